"""A rule written without a branch, so that a vector unit makes many fits at once."""

from abc import ABC, abstractmethod
from collections.abc import Sequence
from typing import Any, Final, TypeAlias

import numpy as np

from exactloo.jit.tracing import Truth, Whole, where

CountTable: TypeAlias = Sequence[Sequence[Whole]]
"""`[point][label]`: a training set."""

FAILED: Final = -1
"""What a user's rule gives in place of a label, if it raises or returns no label."""


class Formula(ABC):
    """The predictions of a deterministic, `Pointwise` rule on a small domain.

    `label_at` is traced (see `jit.tracing`), and must agree with `Rule.fit` on every
    training set. It computes in whole numbers, so it settles every tie exactly.

    A formula is frozen and hashable, since equal ones share their machine code.
    """

    @abstractmethod
    def label_at(self, counts: CountTable, x: int, is_needed: Truth) -> Whole:
        """The prediction at x. Where it is not needed, a slow formula may skip it."""

    @abstractmethod
    def largest(self, m: int) -> int:
        """A bound on every number that `label_at` forms, from at most m examples."""

    @property
    @abstractmethod
    def operations(self) -> int:
        """For cost estimates: about how many operations one `label_at` makes."""

    def compiled(self, m: int) -> "Formula":
        """The formula, with any function of a user's compiled for up to m examples."""
        return self

    @property
    def vectorises(self) -> bool:
        """Whether the `compiled` formula is indeed free of loops and calls."""
        return True


def integer_for(largest: int) -> np.dtype[Any]:
    """The narrowest type to compute in. The narrower, the more fit in a register.

    >>> integer_for(2**15 - 1), integer_for(2**15)
    (dtype('int16'), dtype('int32'))
    """
    return np.promote_types(np.int16, np.min_scalar_type(-largest - 1))


def highest(scores: Sequence[Whole], last_wins: bool = False) -> Whole:
    """The index of the first of the highest scores, or of the last.

    >>> highest([3, 1, 3]), highest([3, 1, 3], last_wins=True)
    (0, 2)
    """
    winner = 0
    most = scores[0]
    for index, score in enumerate(scores[1:], 1):
        wins = score >= most if last_wins else score > most
        winner = where(wins, index, winner)
        most = where(wins, score, most)
    return winner


def votes_at(counts: CountTable, points: Sequence[int]) -> list[Whole]:
    """`[label]`: the number of examples at these points."""
    labels = range(len(counts[0]))
    return [sum(counts[z][y] for z in points) for y in labels]
