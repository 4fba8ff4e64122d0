"""A problem from a file of raw data, with one row an example."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from exactloo.base.arrays import distinct
from exactloo.base.errors import ExactlooError, unknown
from exactloo.model.readers.grid import Grid, grid_of
from exactloo.model.readers.naming import MISSING, Named, ordered_names
from exactloo.model.readers.numerals import is_numeral, shown
from exactloo.model.readers.sheet import folded
from exactloo.model.weights import Weights, check_cells

_COUNTS = ("freq", "count", "n", "proportion", "probability")


def of_raw(text: str, label: str, features: Sequence[str] | None) -> Weights:
    """The share of the rows that each example has. `features` defaults to all other named columns."""
    grid = grid_of(text, label)
    label_column = _column(grid, label)
    others = [column for column, heading in enumerate(grid.headings) if heading and column != label_column]
    chosen = others if features is None else [_column(grid, feature) for feature in features]
    if label_column in chosen or len(set(chosen)) < len(chosen):
        raise ExactlooError(f"features must differ from each other and from the label, but are {features}")
    if not chosen:
        raise ExactlooError(f"it needs a column of features beside {shown(label)}")
    if not grid.lines:
        raise ExactlooError("it has no rows below its header")
    for column in (*chosen, label_column):
        _check_complete(grid, column)
    points, xs = _named(grid, chosen, "point")
    labels, ys = _named(grid, [label_column], "label")
    if len(labels) < 2:
        raise ExactlooError(
            f"the column {shown(label)} needs two or more labels, but has only {shown(labels[0])}"
        )
    check_cells(len(points), len(labels), "choose fewer features, or round or bin their values")
    counts = np.bincount(xs * len(labels) + ys, minlength=len(points) * len(labels))
    values = (set(grid.columns[column]) for column in chosen)
    guessed = any(len(cells) > 1 and not all(map(_has_order, cells)) for cells in values)
    weights = Weights(counts.tolist(), points, labels, order_guessed=guessed and len(points) > 1)
    last = others[-1]
    if (
        folded(grid.headings[last]) in _COUNTS
        and len(others) > 1
        and last not in (chosen if features else ())
    ):
        keys = [grid.columns[column] for column in (*others[:-1], label_column)]
        if len(set(zip(*keys, strict=True))) == len(grid.lines):
            return weights.doubting(
                f"each row is read as one example, though the column {shown(grid.headings[last])} may count "
                "the examples; to read a table of counts, leave out label="
            )
    return weights


def _column(grid: Grid, name: str) -> int:
    """The column with this heading: as it is spelt, or else in any letter case."""
    for spelling in str, folded:
        found = [
            i for i, heading in enumerate(grid.headings) if heading and spelling(heading) == spelling(name)
        ]
        if len(found) > 1:
            raise ExactlooError(f"row {grid.header.number} has the column {shown(name)} twice")
        if found:
            return found[0]
    raise unknown("column", name, [heading[:80] for heading in grid.headings[:100] if heading])


def _check_complete(grid: Grid, column: int) -> None:
    for cell in dict.fromkeys(grid.columns[column]):
        if not cell or MISSING.fullmatch(cell):
            raise ExactlooError(
                f"{grid.place(grid.columns[column].index(cell))} has a missing value, {shown(cell)}, in the "
                f"column {shown(grid.headings[column])}; drop that row, or fill it in"
            )


def _named(grid: Grid, columns: list[int], noun: str) -> Named:
    """The sorted names in these columns, and the index of each row's name."""
    cells: list[Any] = grid.columns[columns[0]]
    if len(columns) > 1:
        cells = list(zip(*(grid.columns[column] for column in columns), strict=True))
    spellings, which = distinct(cells)
    names, indices = ordered_names(
        spellings, lambda i: grid.place(cells.index(spellings[i])), noun, grid.separator, raw=True
    )
    return names, indices[which]


def _has_order(cell: str) -> bool:
    return is_numeral(cell) or cell.lower() in ("false", "true")
