"""The two layouts of a table, and the one that the user's arguments declare.

`Rows` has columns of features, a column of labels, and perhaps one that counts the
rows. Raw data and long tables are both this. `Wide` has a column for each label.
"""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any, Final, NamedTuple, TypeAlias

from exactloo.base.errors import ExactlooError
from exactloo.base.spelling import spelt
from exactloo.io.cells import is_number, is_whole, is_word
from exactloo.io.declared import Declared
from exactloo.io.grid import Grid, GridColumn
from exactloo.io.headings import (
    amount_kind,
    has_role,
    is_own_table,
    may_identify_rows,
    names_rows,
    surely_counts,
)
from exactloo.io.numerals import shown

_HEADINGS_SHOWN: Final = 40
_MOST_SUMMARY_ROWS: Final = 8


class Rows(NamedTuple):
    """Each row is an example, or as many as its `counts` say."""

    features: list[GridColumn]
    label: GridColumn
    counts: GridColumn | None = None

    @property
    def columns(self) -> list[GridColumn]:
        """All that are read."""
        if self.counts is None:
            return [*self.features, self.label]
        return [*self.features, self.label, self.counts]

    def __str__(self) -> str:
        parts = [f"label {listing([self.label])}", f"features {listing(self.features)}"]
        if self.counts is not None:
            parts.append(f"count column {listing([self.counts])}")
        return "; ".join(parts)


class Wide(NamedTuple):
    """Each row is a point. Without `features`, the points are numbered from 0."""

    features: list[GridColumn]
    labels: list[GridColumn]
    total: GridColumn | None = None
    """The one among `labels` that has been found to be the sum of the others."""

    @property
    def columns(self) -> list[GridColumn]:
        """All that are read."""
        return [*self.features, *self.labels]

    def __str__(self) -> str:
        labels = [column for column in self.labels if column is not self.total]
        points = f"features {listing(self.features)}"
        if not any(column.heading != "" for column in self.features):
            points = "a point for each row"
        return f"{points}; a column for each of the labels {listing(labels)}"


Layout: TypeAlias = Rows | Wide


def listing(columns: Sequence[GridColumn]) -> str:
    """The headings of some columns, for a message or a view."""
    names = [
        "(no heading)" if column.heading == "" else repr(str(column.heading)[:80])
        for column in columns[:_HEADINGS_SHOWN]
    ]
    if len(columns) > _HEADINGS_SHOWN:
        names.append(f"and {len(columns) - _HEADINGS_SHOWN} more")
    return ", ".join(names)


def declared_rows(grid: Grid, declared: Declared) -> Rows:
    """The layout that `label`, `count` and `features` declare.

    It is refused if a column that they leave open may count or identify the rows.
    """
    rows = _as_declared(grid, declared)
    vouched_for = [grid.column(name) for name in (*declared.order, *declared.bins)]
    if declared.features is not None:
        vouched_for += rows.features
    if declared.count is None:
        others = [c for c in grid.columns if c not in [rows.label, *vouched_for]]
        if counts := [column for column in others if may_count(column, grid)]:
            readings = [
                _as_declared(grid, replace(declared, count=str(count.heading)))
                for count in counts
            ]
            doubt = f"the column {listing(counts[:1])} may count the rows"
            raise ambiguous(doubt, [*readings, rows], grid, declared)
    if unsure := [c for c in _doubtful_features(rows, grid) if c not in vouched_for]:
        others = [column for column in rows.features if column not in unsure]
        readings = [rows._replace(features=others), rows] if others else [rows]
        role = "count" if may_count(unsure[0], grid) else "identify"
        doubt = f"the column {listing(unsure[:1])} may only {role} the rows"
        raise ambiguous(doubt, readings, grid, declared)
    if rows.counts is None and rows.label not in vouched_for:
        _check_first_row(rows, grid)
        _check_last_rows(rows.label, grid)
    return rows


def _check_first_row(rows: Rows, grid: Grid) -> None:
    """Refuse a second header that shows only in a column which is not read."""
    if grid.rows < 3 or rows.label.frequencies[0] > 1:
        return
    for column in grid.columns:
        if column in rows.columns or column.frequencies[0] > 1:
            continue
        words = [cell for cell in column.typical_cells if not is_number(cell)]
        if words == column.head(1) and len(column.typical_cells) > 1:
            order = {str(rows.label.heading): [rows.label[0], ...]}
            raise ExactlooError(
                f"{column.place(0)} has a label of its own, and a word above the "
                f"numbers of the column {listing([column])}. Remove the row if it is a "
                f"second header. Otherwise list the labels, as in {spelt(order=order)}"
            )


def _check_last_rows(label: GridColumn, grid: Grid) -> None:
    """Refuse a summary such as "Mean, 0.5", whose label is the first fraction."""
    fractions = (c for c in label.typical_cells if is_number(c) and not is_whole(c))
    fraction = next(fractions, None)
    if fraction is None:
        return
    row = int((label.codes == label.cells.index(fraction)).argmax())
    if grid.rows - row > min(row, _MOST_SUMMARY_ROWS):
        return
    for column in grid.columns:
        cell = column[row]
        if is_word(cell) and column.frequencies[column.codes[row]] == 1:
            order = {str(label.heading): [..., fraction]}
            raise ExactlooError(
                f"{label.place(row)} has {shown(cell)} and the label "
                f"{shown(fraction)}, unlike the rows above it. Remove the row if it is "
                f"a summary. Otherwise list the labels, as in {spelt(order=order)}"
            )


def _as_declared(grid: Grid, declared: Declared) -> Rows:
    label = grid.column(declared.label)
    count = grid.column(declared.count) if declared.count else None
    if declared.features is None:
        features = default_features(grid, label, count)
    else:
        features = list(map(grid.column, declared.features))
    rows = Rows(features, label, count)
    if len(set(rows.columns)) < len(rows.columns):
        raise ExactlooError(
            f"the label, the features and the count column must all differ: {rows}"
        )
    if not features:
        raise ExactlooError(
            f"it needs a column of features beside {listing([label])}; row names and "
            f"numbers are left out, unless {spelt(features=...)} lists them"
        )
    return rows


def default_features(
    grid: Grid, label: GridColumn, count: GridColumn | None
) -> list[GridColumn]:
    """All other columns, apart from any that name the rows or are set aside."""
    others = [column for column in grid.columns if column not in (label, count)]
    if count is not None and has_role(label, "label") and is_own_table(grid.columns):
        return [column for column in others if has_role(column, "point")]
    features = [column for column in others if not names_rows(column)]
    features = [column for column in features if not column.is_set_aside] or features
    # The doses 1, 2 and 3 under the heading X are not row numbers if they are all.
    return features or [column for column in others if column.word == "x"]


def _doubtful_features(rows: Rows, grid: Grid) -> list[GridColumn]:
    """The features that may instead be ids, or further amounts."""
    if len(rows.features) == 1:
        return []
    return [
        column
        for column in rows.features
        if may_identify_rows(column)
        or (rows.counts is not None and may_count(column, grid))
    ]


def may_count(column: GridColumn, grid: Grid) -> bool:
    """Whether the column's heading and its numbers suggest that it counts the rows."""
    if amount_kind(column) is None or column.holds_words:
        return False
    if column.word == "len":  # As polars writes it, and not a length.
        return all(map(is_whole, column.typical_cells))
    if column.word == "0":  # As pandas calls a series that has no name.
        return column is grid.columns[-1] and not grid.columns[-2].word.isdigit()
    return surely_counts(column) or column.word == "n" or is_own_table(grid.columns)


def ambiguous(
    doubt: str,
    readings: Sequence[Layout],
    grid: Grid,
    declared: Declared,
    advice: str = "",
) -> ExactlooError:
    """The error that shows some readings, each with the arguments that select it."""
    lines = [f"{doubt}. Say what is meant:"]
    for reading in readings:
        selecting = _selecting(reading, grid, declared)
        _check_selectable(selecting, grid)
        lines.append(f"  {spelt(**selecting)}")
        lines.append(f"      {_described(reading)}")
    if advice:
        lines.append(advice)
    return ExactlooError("\n".join(lines))


def _check_selectable(arguments: dict[str, Any], grid: Grid) -> None:
    """Refuse the table if the arguments name a heading that it has twice."""
    named = [arguments.get("label"), arguments.get("count")]
    for heading in [*filter(None, named), *arguments.get("features", ())]:
        grid.column(heading)


def _described(reading: Layout) -> str:
    if isinstance(reading, Wide):
        return f"a wide table: {reading}"
    if reading.counts is None:
        return f"each row is one example: {reading}"
    return f"each row is counted: {reading}"


def _selecting(reading: Layout, grid: Grid, declared: Declared) -> dict[str, Any]:
    """The arguments that declare this reading."""
    features = [str(column.heading) for column in reading.features]
    if isinstance(reading, Wide):
        if (
            reading.features == grid.columns[:1]
            and reading.features[0].word != "rownames"
        ):
            return {"wide": True}
        return {"wide": True, "features": features}
    arguments: dict[str, Any] = {"label": str(reading.label.heading)}
    others = [column for column in grid.columns if column is not reading.label]
    if reading.counts is not None:
        arguments["count"] = str(reading.counts.heading)
    elif any(may_count(column, grid) for column in others):
        arguments["count"] = False
    if (
        declared.features is not None
        or reading.features != default_features(grid, reading.label, reading.counts)
        or _doubtful_features(reading, grid)
    ):
        arguments["features"] = features
    return arguments
