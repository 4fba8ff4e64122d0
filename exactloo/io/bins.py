"""Cutting a numeric column into bins, which are numbered from 0."""

import math
from bisect import bisect_right
from typing import Any

import numpy as np

from exactloo.base.column import Array
from exactloo.base.errors import ExactlooError
from exactloo.base.exact import to_fraction
from exactloo.base.text import decimal_text
from exactloo.io.cells import is_number
from exactloo.io.declared import Cut
from exactloo.io.grid import GridColumn
from exactloo.io.layout import listing
from exactloo.io.names import Variable
from exactloo.io.numerals import shown


def not_numeric(column: GridColumn) -> ExactlooError:
    """The error for binning a column whose values are words."""
    for code, cell in enumerate(column.cells):
        if not is_number(cell):
            return ExactlooError(
                f"bins needs numbers, but {column.place_of(code)} has {shown(cell)} in "
                f"the column {listing([column])}"
            )
    return ExactlooError(
        f"bins needs numbers, but the column {listing([column])} has words such as "
        "120/80, or codes such as 01 beside 1"
    )


def binned(variable: Variable, cut: Cut, weights: Array | None) -> tuple[Variable, str]:
    """The bin of each row, and the edges as text. A value on an edge goes below it.

    The variable's names are rising numbers. `weights` says how much each row counts.
    """
    values = variable.names
    if isinstance(cut, int):
        sizes = np.zeros(len(values), np.int64 if weights is None else object)
        np.add.at(sizes, variable.ranks, 1 if weights is None else weights)
        ends = _ends_of_equal_groups(sizes, cut)
        edges = [str(values[end - 1]) for end in ends]
    else:
        ends = [bisect_right(values, edge, key=_exact) for edge in cut]
        edges = [decimal_text(edge, 15) for edge in cut]
    bin_of_value = np.searchsorted(ends, np.arange(len(values)), side="right")
    bins = Variable(list(range(len(ends) + 1)), bin_of_value[variable.ranks], "value")
    return bins, f"cut at {', '.join(edges)}" if edges else "in one bin"


def _ends_of_equal_groups(sizes: Array, groups: int) -> list[int]:
    """Where to cut a list of sizes: at the gaps nearest to the quantiles i / groups.

    Equal values stay together, so there may be fewer groups. Sizes that may be huge
    must be Python integers.

    >>> _ends_of_equal_groups(np.array([1, 1, 1, 1, 1, 1]), 3)
    [2, 4]
    >>> _ends_of_equal_groups(np.array([2, 8]), 4)
    [1]
    """
    if len(sizes) < 2:
        return []
    total = int(sizes.sum())
    if groups > 2 * total:  # Every gap is then the nearest to some quantile.
        return list(range(1, len(sizes)))
    below_gap = np.cumsum(sizes)[:-1]
    # Gap j is the nearest to the quantiles from the midpoint before it to the next.
    midpoints = (below_gap[:-1] + below_gap[1:]) * groups
    quantiles_below = np.clip((midpoints - 1) // (2 * total), 0, groups - 1)
    quantiles_at_gap = np.diff(quantiles_below, prepend=0, append=groups - 1)
    return [int(gap) + 1 for gap in np.flatnonzero(quantiles_at_gap)]


def _exact(value: Any) -> Any:
    """The value, to compare with an edge that may be the same float, or its digits."""
    if not isinstance(value, float):
        return to_fraction(value, "a value")
    if math.isinf(value):
        return value
    return min(to_fraction(value, "a value"), to_fraction(repr(value), "a value"))
