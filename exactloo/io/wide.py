"""Where the features of a wide table end, and its labels begin.

A *split* takes the first columns for features, which must tell the rows apart, and the
rest for labels. The numbers may prove one split right. Otherwise the headings must
leave only one that is plausible.
"""

import math
from collections.abc import Sequence
from itertools import takewhile
from typing import Final

import numpy as np

from exactloo.base.errors import ExactlooError
from exactloo.io.amounts import rough_values
from exactloo.io.cells import is_number, is_whole
from exactloo.io.declared import Declared
from exactloo.io.grid import Grid, GridColumn, tell_rows_apart
from exactloo.io.headings import (
    are_usual_labels,
    has_role,
    is_named_like_total,
    is_own_table,
    names_rows,
    numbers_rows,
    surely_counts,
)
from exactloo.io.layout import Wide, listing
from exactloo.io.order import is_plainly_ordered

_MOST_FEATURES: Final = 8
_ROWS_TO_JUDGE: Final = 1000


def declared_wide(grid: Grid, declared: Declared) -> Wide:
    """The layout that `wide` and any `features` declare."""
    if declared.features is None:
        features = _first_features(grid)
    else:
        features = list(map(grid.column, declared.features))
    others = [*features, *_index_of(grid)]
    labels = [column for column in grid.columns if column not in others]
    if len(labels) < 2:
        raise ExactlooError(
            "a wide table needs a column for each of two or more labels, but its "
            f"columns are {listing(grid.columns)}"
        )
    return Wide(features, labels, _total_among(features, labels))


def _first_features(grid: Grid) -> list[GridColumn]:
    """The first column, unless the table's shape shows that its features are others."""
    first, *others = grid.columns
    if len(others) < 2:
        return []
    if first.word == "rownames" and len(others) > 2 and numbers_rows(first):
        return _first_features(Grid(others))
    proved = proved_wide(grid)
    readings = [proved] if proved else plausible_wide(grid)
    if len(readings) == 1 and readings[0].features:
        return readings[0].features
    return [first]


def proved_wide(grid: Grid, labels: int = 0) -> Wide | None:
    """The split that leaves no doubt, if any. `labels` is their number, if known.

    A column of totals proves a split. So do numbers that sum to 1, the heading `point`
    above the last feature, and the index of `pd.crosstab`.
    """
    splits = _splits(grid)
    for split in splits:
        total = _total_among(split.features, split.labels)
        if total is not None and (split.features or grid.is_frame):
            return split._replace(total=total)
    if not grid.is_frame:  # A file's first column holds its points, if it may.
        splits.sort(key=lambda split: not split.features)
    for split in filter(_has_no_counts, splits):
        features = split.features
        is_marked = any(has_role(column, "point") for column in features[-1:])
        is_index = features and all(column.is_index for column in features)
        if (
            is_marked
            or (is_index and grid.is_cross_table)
            or len(split.labels) == labels
            or _sum_to_one(split.labels)
        ):
            return split
    return None


def plausible_wide(grid: Grid) -> list[Wide]:
    """The splits that the headings and the cells allow: none, one or two.

    A column of numbers after row numbers, as in ",dose,no,yes", may be the points or a
    third label. It is the points if the labels are 0, 1, ... It is a label if its
    numbers do not rise, unless the other labels are numbers or answers. Otherwise both
    splits are returned, and the table is refused.
    """
    index = _index_of(grid)
    splits = list(filter(_has_no_counts, _splits(grid)))
    # A column that holds a word or two, such as 0, 1, 2, 3+, is a feature.
    splits = [s for s in splits if s.labels[0].holds_numbers] or splits[-1:]
    by_row = [split for split in splits if is_by_row(split, grid)]
    by_name = [split for split in splits if split not in by_row]
    if coded := list(filter(_has_coded_labels, by_name)):
        return coded[:1]
    by_name = list(filter(_has_factors, by_name[:1]))
    if not by_row or not by_name:
        return by_name or by_row
    # The first column of numbers may hold the points, or be one more label.
    [every_column] = by_row
    headings = [str(column.heading) for column in every_column.labels]
    are_alike = are_usual_labels(every_column.labels) or is_plainly_ordered(headings)
    if not index and not grid.is_frame:
        return by_name + by_row if are_alike else by_name
    first, *others = by_name[0].features
    # `reset_index` leaves sorted points after an index that counts the rows.
    is_unlike = _rises(first) or are_usual_labels(by_name[0].labels)
    may_be_points = not index or (numbers_rows(index[-1]) and is_unlike)
    if are_alike or others or not may_be_points:
        return by_row
    return by_name + by_row


def is_by_row(split: Wide, grid: Grid) -> bool:
    """Whether the points have no column, or only one that names the rows."""
    return split.features in ([], _index_of(grid))


def may_be_total(column: GridColumn, labels: Sequence[GridColumn]) -> bool:
    """Whether the heading is one that totals have. Beside y, the heading n means no."""
    if column.word == "n":
        return all(label.word != "y" for label in labels)
    return is_named_like_total(column.heading) or surely_counts(column)


def _index_of(grid: Grid) -> list[GridColumn]:
    """The first columns, if they name or number the rows."""
    return list(takewhile(names_rows, grid.columns))


def _splits(grid: Grid) -> list[Wide]:
    """All splits, from the fewest features up."""
    if is_own_table(grid.columns):
        return []
    index = _index_of(grid)
    named = grid.columns[len(index) :]
    splits = []
    for count in range(min(len(named) - 2, _MOST_FEATURES) + 1):
        labels = named[count:]
        if any(column.holds_words or column.is_index for column in labels):
            continue
        features = _features_among(index, named[:count])
        if features is not None and not any(map(surely_counts, features)):
            splits.append(Wide(features, labels))
    return splits


def _features_among(
    index: list[GridColumn], named: list[GridColumn]
) -> list[GridColumn] | None:
    """The columns that tell the rows apart, with the index if it means something."""
    is_numbers = all(all(map(is_whole, column.typical_cells)) for column in index)
    if named and is_numbers and tell_rows_apart(named):
        return named
    if named and any(map(numbers_rows, index)):
        return None
    if index and tell_rows_apart(index + named):
        return index + named
    # pandas allows an index with repeats, which names nothing.
    return [] if is_numbers and not named else None


def _has_no_counts(split: Wide) -> bool:
    return not any(map(surely_counts, split.labels))


def _has_coded_labels(split: Wide) -> bool:
    """Whether the labels are 0, 1, ... or false and true, and the features are not."""
    words = [column.word for column in split.labels]
    are_numbers = all(map(is_number, words)) and "0" in words
    if not are_numbers and sorted(words) != ["false", "true"]:
        return False
    return not any(is_number(column.heading) for column in split.features)


def _has_factors(split: Wide) -> bool:
    """Whether a further feature is needed, and repeats as a cross table's does."""
    *outer, inner = split.features
    if not outer or inner.is_index or are_usual_labels(split.labels):
        return True
    return not tell_rows_apart(outer) and not tell_rows_apart([inner])


def _rises(column: GridColumn) -> bool:
    return bool((np.diff(rough_values(column, _ROWS_TO_JUDGE)) > 0).all())


def _sum_to_one(columns: Sequence[GridColumn]) -> bool:
    """Whether these columns hold the probabilities of a whole problem."""
    if all(is_whole(cell) for column in columns for cell in column.typical_cells):
        return False
    start = sum(rough_values(column, _ROWS_TO_JUDGE).sum() for column in columns)
    if not start < 2:
        return False
    return math.isclose(sum(rough_values(column).sum() for column in columns), 1)


def _total_among(
    features: list[GridColumn], labels: list[GridColumn]
) -> GridColumn | None:
    """The column that is headed as a total, and is the sum of the other labels."""
    if len(labels) < 3:
        return None
    # pandas gives its row and its column of margins one name, which may be any word.
    last_point = features[0][-1] if features else None
    is_word = isinstance(last_point, str) and not is_number(last_point)
    has_margins = is_word and labels[-1].heading == last_point
    if has_margins and set(features[0].cells) == {c.heading for c in labels}:
        has_margins = False  # The points and the labels have all their names in common.
    for column in reversed(labels):
        is_candidate = may_be_total(column, labels) or (
            has_margins and column is labels[-1]
        )
        if is_candidate and _is_sum(column, [c for c in labels if c is not column]):
            return column
    return None


def _is_sum(total: GridColumn, parts: list[GridColumn]) -> bool:
    """Whether the first rows add up. A last row of totals may be incomplete."""
    written = rough_values(total, _ROWS_TO_JUDGE)
    table = np.array([rough_values(part, _ROWS_TO_JUDGE) for part in parts])
    if total.heading == "total" and not written.any():
        return True  # polars saves formulas, which are 0 until they are computed.
    # Rounding to two decimals moves a sum by less than this.
    slack = 0 if (table % 1 == 0).all() else 0.005 * (len(parts) + 1)
    agrees = abs(table.sum(axis=0) - written) <= slack
    rows = len(agrees)
    if is_named_like_total(total.heading):
        return bool(agrees[: max(rows - 1, 1)].all())
    return rows > 1 and bool(agrees[: max(rows - 1, 2)].all())
