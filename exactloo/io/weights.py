"""`Weights`, which every reader of problems returns, and the checks that they share."""

from collections.abc import Hashable, Iterable, Sequence
from fractions import Fraction
from typing import Any, Final, NamedTuple, TypeAlias

import numpy as np

from exactloo.base.errors import TooLarge
from exactloo.base.text import count_text, decimal_text
from exactloo.io.rows import RowList

_MOST_CELLS: Final = 2**24


Orders: TypeAlias = dict[int, tuple[Hashable, ...] | None]
"""What is known of the order of each feature's values, by its place in a point's name.

A tuple lists the values in their stated order, and may hold some that no point has.
None marks words whose order nobody has stated. A feature with no entry is numbers,
which go by value, or has the order that the list of points shows.
"""


class Weights(NamedTuple):
    """All that a `Problem` is built from.

    The names differ. No weight is negative, and not all are zero.
    """

    whole: Sequence[int]
    """The weight of each cell, by point and then by label."""
    points: Sequence[Hashable]
    labels: Sequence[Hashable]
    notes: tuple[str, ...] = ()
    """What was read, and what was left out. The problem's view shows them."""
    title: str = ""
    frame: Any = None
    """A row for each point, if the examples' columns or dtype say more than names."""
    orders: Orders | None = None
    headings: tuple[str, ...] = ()
    """What `order` calls each feature, if they were read from a table."""
    unit: int = 1
    """What the input's numbers were multiplied by, to make them whole."""
    rows: RowList | None = None
    """The examples in their order, if each had a row of its own."""


def check_cells(points: int, labels: int, hint: str) -> None:
    """Refuse a table of too many cells. `hint` ends the message.

    A few rows can describe such a table, if it is mostly zeros.
    """
    if points * labels > _MOST_CELLS:
        raise TooLarge(
            f"{count_text(points)} points by {count_text(labels)} labels are too many "
            f"cells, being over the limit of {count_text(_MOST_CELLS)}; {hint}"
        )


def may_be_rounding(total: Fraction, entries: Iterable[Any]) -> bool:
    """Whether some probabilities miss a sum of 1 only because they are floats."""
    floats = (
        each for each in entries if isinstance(each, float | np.floating) and each
    )
    rounding = sum(float(np.finfo(type(each)).eps) for each in floats)
    return abs(total - 1) <= min(4 * rounding, 0.5)


def sum_text(total: Fraction) -> str:
    """A sum that is not 1, written so that it does not look like 1."""
    shown = decimal_text(total, 17)
    if shown != "1":
        return shown
    sign = "+" if total > 1 else "-"
    return f"1 {sign} {decimal_text(abs(total - 1), 3)}"


def normalised_note(total: Fraction) -> str:
    """A view's note that the probabilities were floats with this sum, and not 1."""
    gap = decimal_text(abs(total - 1), 2)
    return f"normalised, since the floats missed a sum of 1 by {gap}"
