"""What each block may hold, and where that goes in its polynomial.

A *term* is a pair of counts that a block may have: a examples of the leading label, and
b <= a of the other. The fit on all of them makes b mistakes. A fold in which the leader
is e ahead *overturns* the vote if the rest of the block prefers the other label, and it
then makes e more mistakes. So

    mistakes = b + the sum of e over the folds with 2e > threshold,

where the threshold is 2 (a - b), plus 1 if the leader wins ties, and less 1 if it loses
them. Under random ties a coin decides each fold with 2e = threshold.

A term also has a *degree*, and the degrees of all blocks must sum to a `goal`. It is
the number of ones if the class sizes are fixed, and otherwise the number of examples.
A block's terms of one degree make a *row*, which is a polynomial in the mistakes.
"""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from exactloo.base.column import Array
from exactloo.methods.cells.votes import ragged_ranges


class FoldSizes(NamedTuple):
    """The sizes of the folds."""

    k: int
    size: int
    """That of the largest."""
    short: int
    """How many have one example fewer."""

    @classmethod
    def of(cls, k: int, m: int) -> "FoldSizes":
        size = -(-m // k)
        return cls(k, size, k * size - m)

    @property
    def sizes(self) -> list[int]:
        return [self.size] * (self.k - self.short) + [self.size - 1] * self.short

    @property
    def order(self) -> int:
        """That of the roots of unity, which must exceed every fold's size."""
        return self.size + 1


class Block(NamedTuple):
    """The ranges of a block's counts, and the weight of one example of each label."""

    least_size: int
    most_size: int
    least_ones: int
    most_ones: int
    weights: tuple[int, ...] = (1, 1)


class Votes(NamedTuple):
    """All that the law depends on."""

    folds: FoldSizes
    blocks: Sequence[Block]
    ties: str
    counts_ones: bool
    """Whether a term's degree is its number of ones."""
    goal: int

    def degrees(self, block: Block) -> tuple[int, int]:
        """The least and the greatest that the block's terms have."""
        if self.counts_ones:
            return block.least_ones, block.most_ones
        return block.least_size, block.most_size


class Group(NamedTuple):
    """The terms of one threshold, which share their work."""

    threshold: int
    least_excess: int
    """The fewest mistakes that an overturned vote adds."""
    most_excess: int
    most_size: int
    most_leading: int
    most_trailing: int
    least_margin: int
    most_margin: int
    terms: Array
    """Their indices, by size."""
    starts: Array
    """`[n]`: where those of n examples begin in `terms`."""


class Terms:
    """The terms and the rows of some blocks, in order, as arrays."""

    def __init__(self, votes: Votes, blocks: Sequence[Block]) -> None:
        ranges = np.array([block[:4] for block in blocks])
        least_size, most_size, least_ones, most_ones = ranges.T
        block, size = ragged_ranges(most_size - least_size + 1)
        size += least_size[block]
        most = np.minimum(most_ones[block], size)
        which, ones = ragged_ranges(most - least_ones[block] + 1)

        # For each term.
        self.block: Array = block[which]
        self.size: Array = size[which]
        self.ones: Array = ones + least_ones[self.block]
        self.leading: Array = np.maximum(self.ones, self.size - self.ones)
        self.trailing: Array = self.size - self.leading
        thresholds = self._thresholds(votes.ties)
        may_overturn = 2 * np.minimum(self.leading, votes.folds.size) >= thresholds
        self.never = 2 * votes.folds.size + 1
        """The threshold of every term that no fold can overturn."""
        self.threshold: Array = np.where(may_overturn, thresholds, self.never)
        highest = np.where(may_overturn, self.size, self.trailing)

        # For each row.
        opens_row = np.ones(len(which), bool)
        if not votes.counts_ones:
            opens_row[1:] = which[1:] != which[:-1]
        starts = np.flatnonzero(opens_row)
        self.row: Array = np.cumsum(opens_row) - 1
        """`[term]`: its row."""
        self.row_block: Array = self.block[starts]
        self.row_size: Array = self.size[starts]
        self.lowest: Array = np.minimum.reduceat(self.trailing, starts)
        self.highest: Array = np.maximum.reduceat(highest, starts)
        """`[row]`: bounds on its mistakes."""
        self.gap: Array = np.zeros(len(starts), np.int64)
        """`[row]`: how many values just above `lowest` cannot occur."""
        if votes.counts_ones:  # Each row is one term.
            self.gap = np.maximum((thresholds - 1) // 2, 0) * may_overturn

        # For each block.
        self.first_row: Array = np.searchsorted(self.row_block, range(len(blocks)))
        self.fewest: Array = np.minimum.reduceat(self.lowest, self.first_row)
        self.most: Array = np.maximum.reduceat(self.highest, self.first_row)
        """`[block]`: bounds on its mistakes."""

    def _thresholds(self, ties: str) -> Array:
        doubled: Array = 2 * (self.leading - self.trailing)
        if ties == "random":
            return doubled
        favoured = self.ones if ties == "last" else self.size - self.ones
        return np.where(favoured == self.leading, doubled + 1, doubled - 1)

    def group(self, threshold: int) -> Group:
        terms = np.flatnonzero(self.threshold == threshold)
        terms = terms[np.argsort(self.size[terms], kind="stable")]
        leading = self.leading[terms]
        trailing = self.trailing[terms]
        margins = leading - trailing
        most_leading = int(leading.max())
        return Group(
            threshold,
            least_excess=max((threshold + 1) // 2, 1),
            most_excess=0 if threshold == self.never else most_leading,
            most_size=int(self.size[terms[-1]]),
            most_leading=most_leading,
            most_trailing=int(trailing.max()),
            least_margin=int(margins.min()),
            most_margin=int(margins.max()),
            terms=terms,
            starts=np.searchsorted(self.size[terms], np.arange(self.size.max() + 2)),
        )
