"""The layout of a table: as declared, or else the one that its shape allows.

Without `label` or `wide`, these are all the shapes that are read:

- *long*: a column under a heading such as Freq, and the point and the label beside it;
- *wide*: columns that tell the rows apart, and then two or more columns of numbers.

A table that fits neither, or fits in two ways, or also looks like raw data, is refused.
"""

import math
from collections.abc import Collection, Hashable
from dataclasses import replace
from typing import Final

from exactloo.base.errors import ExactlooError
from exactloo.base.spelling import spelt
from exactloo.io.cells import folded, is_number, is_whole, whole_value
from exactloo.io.declared import Declared
from exactloo.io.grid import Grid, GridColumn, different_rows, tell_rows_apart
from exactloo.io.headings import (
    amount_kind,
    are_usual_labels,
    has_role,
    is_own_table,
    names_rows,
    numbers_rows,
    surely_counts,
)
from exactloo.io.layout import (
    Layout,
    Rows,
    Wide,
    ambiguous,
    declared_rows,
    default_features,
    listing,
    may_count,
)
from exactloo.io.wide import (
    declared_wide,
    is_by_row,
    may_be_total,
    plausible_wide,
    proved_wide,
)

_MOST_READINGS: Final = 4
_FEW_ROWS: Final = 5
"""A table may number this many points 1, 2, 3, ..., and a data set has more rows."""
_ID_HEADINGS: Final = ("id", "index", "rownames", "name", "patient", "subject")
_LABEL_HEADINGS: Final = ("label", "class", "target", "outcome")
_RESPONSE_HEADINGS: Final = ("y", "response", "result", "status", "diagnosis", "group")


def layout_of(
    grid: Grid, declared: Declared, labels: Collection[Hashable] = ()
) -> Layout:
    """What each column is. A constructor's user may have listed the `labels`."""
    if declared.label is not None:
        return declared_rows(grid, declared)
    if declared.wide:
        return declared_wide(grid, declared)
    if declared.count:
        readings: list[Layout] = [*_long_readings(grid, [grid.column(declared.count)])]
    else:
        counts = [] if declared.count is False else _count_columns(grid)
        long = _long_readings(grid, counts)
        # The labels that the user lists may as well be those of a long table.
        if long and any(column.word not in map(folded, labels) for column in counts):
            labels = ()
        if proved := proved_wide(grid, len(labels)):
            return proved
        wide = plausible_wide(grid)
        if len(long) == 1 and _is_plainly_long(long[0]):
            wide = [split for split in wide if not is_by_row(split, grid)]
        readings = [*long, *wide]
    if len(readings) != 1 or _is_doubtful(readings[0], grid, declared):
        raise _refusal(readings, grid, declared)
    [reading] = readings
    if (
        isinstance(reading, Rows)
        and reading.counts is not None
        and len(reading.features) > 1
    ):
        # Any of several features may be an id, which `declared_rows` refuses.
        label = str(reading.label.heading)
        count = str(reading.counts.heading)
        declared_rows(grid, replace(declared, label=label, count=count))
    return reading


def raw_data_advice() -> str:
    """What to tell someone whose table may be raw data."""
    return (
        f"If each row is one example, name the column of labels with {spelt(label=...)}"
    )


def _refusal(readings: list[Layout], grid: Grid, declared: Declared) -> ExactlooError:
    """The error for a table that has no one reading."""
    if not any(isinstance(reading, Rows) for reading in readings):
        by_last = _counted_by_last(grid)
        if readings:
            by_last = list(filter(_is_plainly_long, by_last))
        readings = [*readings, *by_last]
    readings = readings[:_MOST_READINGS]
    if not declared.count:
        readings += _raw_readings(grid)
    if len(readings) > 1:
        doubt = "it can be read in more than one way"
    else:
        doubt = f"its columns, {listing(grid.columns)}, do not show its layout"
    advice = (
        f"{raw_data_advice()}, and any column that counts the rows with "
        f"{spelt(count=...)}\nIf each label has a column, pass {spelt(wide=True)}"
    )
    if not readings:
        return ExactlooError(f"{doubt}. {advice}")
    return ambiguous(doubt, readings, grid, declared, advice)


def _is_doubtful(reading: Layout, grid: Grid, declared: Declared) -> bool:
    """Whether a table that fits just one shape may well be raw data."""
    if isinstance(reading, Wide):
        return _may_not_be_wide(reading, grid, has_header=declared.header is not False)
    if declared.count or is_own_table(grid.columns):
        return False
    if not tell_rows_apart(reading.features):
        return False
    # No point recurs, so the numbers may be measurements of each.
    if reading.counts is not None and reading.counts.word in ("size", "weight"):
        return True
    return grid.rows > _FEW_ROWS and tell_rows_apart([reading.label])


def _may_not_be_wide(wide: Wide, grid: Grid, *, has_header: bool) -> bool:
    """Whether a wide reading that the numbers do not prove may be raw data instead.

    Labels that are numbers, or answers such as no and yes, vouch for it. Otherwise it
    is doubted if a column looks like labels or is headed like a count, if its points
    are ids or row numbers, if under half of its features' combinations occur, or if it
    may be a few rows of measurements.
    """
    if not wide.features and not grid.is_frame:
        return True
    if any(has_role(column, "label") for column in wide.columns):
        return True
    if has_header and are_usual_labels(wide.labels):
        return False
    is_numbered = is_by_row(wide, grid) and all(map(numbers_rows, wide.features))
    combinations = math.prod(len(column.cells) for column in wide.features)
    return (
        (is_numbered and grid.rows > _FEW_ROWS)
        or combinations > 2 * grid.rows
        or any(column.word in _ID_HEADINGS for column in wide.features)
        or any(may_be_total(column, wide.labels) for column in wide.labels)
        or any(map(_looks_like_labels, wide.labels))
        or _may_be_measurements(wide)
    )


def _may_be_measurements(wide: Wide) -> bool:
    """Whether all columns are numbers, and the last may be the labels of a few rows."""
    features = [column for column in wide.features if not names_rows(column)]
    if not features or not all(column.holds_numbers for column in features):
        return False
    last = wide.labels[-1]
    repeats_a_code = 1 < len(last.cells) < len(last) and _holds_codes(last)
    return repeats_a_code or last.word in _RESPONSE_HEADINGS


# Long tables and raw data.


def _count_columns(grid: Grid) -> list[GridColumn]:
    """The columns that hold a long table's amounts, going by their headings."""
    if is_own_table(grid.columns):
        return [column for column in grid.columns if amount_kind(column)]
    counts = [c for c in grid.columns if surely_counts(c) and not c.holds_words]
    others = [column for column in grid.columns if column not in counts]
    if len(others) < 3 or any(amount_kind(column) == "count" for column in counts):
        return counts
    # These headings may be labels too, so they count only where programs put them.
    *_, label, last = others
    may_be_labels = ["n", "size", "0"]
    if grid.is_frame:
        may_be_labels.append("weight")
    if (
        last.word in may_be_labels
        and not last.holds_words
        and not is_number(label.heading)
    ):
        return [last, *counts]
    return counts


def _long_readings(grid: Grid, counts: list[GridColumn]) -> list[Rows]:
    """A reading for each choice of the count column and of the label."""
    others = [column for column in grid.columns if column not in counts]
    keys = [column for column in others if not names_rows(column)]
    if len(keys) < 2:  # The levels of pandas' index need not have names.
        keys = [c for c in others if c in keys or c.word == "x" or not numbers_rows(c)]
    labels = [column for column in keys if has_role(column, "label")]
    if is_own_table(keys):
        keys = [column for column in keys if has_role(column, "point")] + labels
    if len(keys) < 2:
        return []
    if not labels:
        labels = keys[-1:] if len(keys) == 2 else keys[::-1]
    # dplyr's users put shares beside the counts from which they came.
    not_shares = [column for column in counts if amount_kind(column) != "probability"]
    if len(not_shares) == 1 and amount_kind(not_shares[0]) == "count":
        counts = not_shares
    return [
        Rows([column for column in keys if column is not label], label, count)
        for count in counts
        for label in labels[:_MOST_READINGS]
    ]


def _is_plainly_long(rows: Rows) -> bool:
    """Whether the points recur with different labels, as few wide tables' would."""
    points = different_rows(rows.features)
    if points == len(rows.label) or not tell_rows_apart([*rows.features, rows.label]):
        return False
    # Without a heading of counts, or where n may mean no, it takes more to be sure.
    if rows.counts is not None and amount_kind(rows.counts):
        has_y = any(column.word == "y" for column in rows.columns)
        if not has_y or rows.counts.word != "n":
            return True
    lists_every_cell = points * len(rows.label.cells) == len(rows.label)
    return lists_every_cell or _looks_like_labels(rows.label)


def _counted_by_last(grid: Grid) -> list[Rows]:
    """The long reading of a table whose last column has an unknown heading."""
    last = grid.columns[-1]
    if not last.holds_numbers or _looks_like_labels(last):
        return []
    return [
        rows
        for rows in _long_readings(grid, [last])[:1]
        if tell_rows_apart([*rows.features, rows.label])
    ]


def _raw_readings(grid: Grid) -> list[Rows]:
    """The likeliest readings with one example in each row."""
    labels = [c for c in grid.columns if c.heading != "" and _looks_like_labels(c)]
    readings = [
        Rows(default_features(grid, label, None), label)
        for label in reversed(labels[-2:])
        if not may_count(label, grid)
    ]
    return [reading for reading in readings if reading.features]


def _looks_like_labels(column: GridColumn) -> bool:
    """Whether the column has the heading, or the few values, of a column of labels."""
    if column.word in _LABEL_HEADINGS:
        return True
    cells = column.typical_cells
    if len(cells) < 2:
        return False
    if not column.holds_numbers:
        return len(cells) < len(column)
    if not all(map(is_whole, cells)):
        return False
    values = sorted(set(map(whole_value, cells)))
    if values in ([0, 1], [-1, 1], [-1, 0, 1]):
        return True
    return len(column) >= len(column.cells) * (2 if _holds_codes(column) else 4)


def _holds_codes(column: GridColumn) -> bool:
    """Whether the values are 0, 1, 2, ... or 1, 2, 3, ..., with none left out."""
    cells = column.typical_cells
    if not all(map(is_whole, cells)):
        return False
    values = set(map(whole_value, cells))
    return values in (set(range(len(values))), set(range(1, len(values) + 1)))
