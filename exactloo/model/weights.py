"""What a problem is made from, whatever was read, and the rules that all readers share."""

from collections.abc import Hashable, Sequence
from fractions import Fraction
from typing import Any, Final, NamedTuple

from exactloo.base.errors import TooLarge
from exactloo.base.text import count_text, decimal_text

_MOST_CELLS: Final = 2**24


class Weights(NamedTuple):
    """Checked already: the names differ, and the weights are neither negative nor all zero."""

    whole: Sequence[int]
    """In proportion to the probabilities, by point and then by label."""
    points: Sequence[Hashable]
    labels: Sequence[Hashable]
    notes: tuple[str, ...] = ()
    title: str = ""
    frame: Any = None
    """See `Problem._frame`."""
    order_guessed: bool = False
    """See `Problem._order_guessed`."""
    from_counts: bool = False
    """Whether a file's numbers were normalised, and were not probabilities."""
    doubts: tuple[str, ...] = ()
    """Warnings that the input can be read in another way. They are given only once all of it is read."""

    def doubting(self, *doubts: str) -> "Weights":
        """The same, with more warnings."""
        return self._replace(doubts=(*self.doubts, *doubts))


def check_cells(points: int, labels: int, hint: str) -> None:
    """Refuse a huge table, which a few rows can describe if it is mostly zeros."""
    if points * labels > _MOST_CELLS:
        raise TooLarge(
            f"{count_text(points)} points by {count_text(labels)} labels are too many cells, being over the "
            f"limit of {count_text(_MOST_CELLS)}; {hint}"
        )


def sum_text(total: Fraction) -> str:
    """A sum that is not 1, written so that it does not look like 1."""
    shown = decimal_text(total, 17)
    return f"1 {'+' if total > 1 else '-'} {decimal_text(abs(total - 1), 3)}" if shown == "1" else shown


def normalised_note(total: Fraction) -> str:
    """What a view says of floats that had this sum."""
    return f"normalised, since the floats missed a sum of 1 by {decimal_text(abs(total - 1), 2)}"
