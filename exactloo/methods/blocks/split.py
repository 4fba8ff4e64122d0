"""Splitting count vectors into a head and a tail.

The cells are listed stratum by stratum, and the tail is the last few of them. If the
split falls inside a stratum, each side of it gets a *slack* cell, which holds the
examples of the other side. Then the heads are the count vectors of some strata, and so
are the tails.

A tail completes a head if together they have the sums that the sampling fixes. Each
cell has a *code*, and that is so just when the codes of all their examples add up to
the `target`.
"""

import math
from collections.abc import Iterator, Sequence
from fractions import Fraction
from typing import Final, NamedTuple

import numpy as np

from exactloo.arithmetic.interface import Arithmetic, Masses
from exactloo.base.column import Array
from exactloo.base.counting import all_compositions, compositions, power
from exactloo.methods.counts import vector_at
from exactloo.methods.shared.permuted import rows_of
from exactloo.methods.shared.strata import parts_of, vectors_of
from exactloo.model.problem import Cell
from exactloo.model.request import Request
from exactloo.model.samplings import Permuted, Stratum

SLACK: Final = Cell(-1, 0, 0)


class Tails(NamedTuple):
    """All the tails. Those that complete one head are consecutive."""

    counts: Array
    """`[cell, tail]`."""
    starts: Array
    """`[code]`: the first tail that completes a head with this code. The next entry is
    where those tails end."""


class Stretch(NamedTuple):
    """A chunk's count vectors. It ends when its heads or its vectors are used up."""

    head: list[int]
    """The first head, with any slack."""
    skipped: int
    """How many tails of that head belong to earlier chunks."""
    heads: int
    vectors: int


class Split:
    """The count vectors of a problem, with this many cells in the tail.

    A *rank* numbers a count vector in lexicographic order, as it does without blocks.
    """

    def __init__(self, request: Request, strata: list[Stratum], tail: int) -> None:
        self.request = request
        self.strata = strata
        self.cells = [cell for stratum in self.strata for cell in stratum.cells]
        self.head = len(self.cells) - tail
        self.tail = tail
        self.head_strata: list[Stratum] = []
        self.tail_strata: list[Stratum] = []
        self.divided: Stratum | None = None
        """The stratum that has cells on both sides, if any has."""
        before = 0
        for stratum in self.strata:
            cells, size = stratum
            in_head = self.head - before
            if in_head >= len(cells):
                self.head_strata.append(stratum)
            elif in_head <= 0:
                self.tail_strata.append(stratum)
            else:
                self.divided = stratum
                self.head_strata.append(Stratum([*cells[:in_head], SLACK], size))
                self.tail_strata.append(Stratum([SLACK, *cells[in_head:]], size))
            before += len(cells)
        self.head_count = vectors_of(self.head_strata)
        self.tail_count = vectors_of(self.tail_strata)

    @classmethod
    def strata_of(cls, request: Request) -> list[Stratum]:
        (part,) = parts_of(request)
        return sorted(part.strata, key=lambda stratum: len(stratum.cells))

    @classmethod
    def tail_sizes(cls, strata: list[Stratum]) -> Sequence[int]:
        """The numbers of cells that a tail may have."""
        cells = sum(len(stratum.cells) for stratum in strata)
        return range(1, cells + 1)

    @property
    def entry_type(self) -> np.dtype[np.unsignedinteger]:
        """The narrowest type that holds any count."""
        return np.min_scalar_type(self.request.m)

    @property
    def ranks(self) -> int:
        return vectors_of(self.strata)

    def stretch(self, ranks: range) -> Stretch:
        vector = vector_at(self.strata, ranks.start)
        head = vector[: self.head]
        tail = vector[self.head :]
        lengths = [len(stratum.cells) for stratum in self.tail_strata]
        if self.divided:
            lengths[0] -= 1  # The slack.
            head.append(sum(tail[: lengths[0]]))
        return Stretch(head, _rank_of(tail, lengths), self.head_count, len(ranks))

    def code_of(self, cell: Cell) -> int:
        """Only the size of the divided stratum binds a tail to a head."""
        return int(self.divided is not None and cell in self.divided.cells)

    @property
    def target(self) -> int:
        return self.divided.size if self.divided else 0

    @property
    def code_count(self) -> int:
        """Every head's code is below this."""
        return self.target + 1

    def listed_tails(self) -> Tails:
        counts = _all_vectors(self.tail_strata, self.entry_type)[-self.tail :]
        needed = np.full(counts.shape[1], self.target, np.int32)
        for row, cell in zip(counts, self.cells[self.head :], strict=True):
            needed -= np.int32(self.code_of(cell)) * row
        if (needed[1:] < needed[:-1]).any():
            order = np.argsort(needed, kind="stable")
            counts = counts[:, order]
            needed = needed[order]
        codes = np.arange(self.code_count + 1, dtype=np.int32)
        return Tails(counts, np.searchsorted(needed, codes))

    def poisson(self, arithmetic: Arithmetic) -> Masses:
        """`[cell, count]`: the Poisson term of that count."""
        strata = self.strata
        means = [mean for stratum in strata for mean in stratum.means(stratum.size)]
        return arithmetic.poisson(means, max(stratum.size for stratum in strata) + 1)

    def scale(self, arithmetic: Arithmetic) -> Masses:
        """`[0]`: what turns a product of Poisson terms into a probability."""
        return arithmetic.scale(Fraction(1), [stratum.size for stratum in self.strata])


class PermutedSplit(Split):
    """The tables of a sample whose labels are permuted; see `shared/permuted.py`.

    Each point is a stratum, and the tail is the last few points. A code has a digit for
    each label but the first, in the base m + 1, so that no digit carries.

    The tables are not easily numbered, so here a rank numbers a head.
    """

    @classmethod
    def strata_of(cls, request: Request) -> list[Stratum]:
        return rows_of(request.sampling)

    @classmethod
    def tail_sizes(cls, strata: list[Stratum]) -> Sequence[int]:
        labels = len(strata[0].cells)
        return range(labels, labels * len(strata) + 1, labels)

    @property
    def ranks(self) -> int:
        return self.head_count

    def stretch(self, ranks: range) -> Stretch:
        head = vector_at(self.head_strata, ranks.start)
        return Stretch(head, 0, len(ranks), len(ranks) * self.tail_count)

    @property
    def _labels(self) -> Sequence[Cell]:
        """The cells of any one point. Each one's weight is the size of its class."""
        return self.strata[0].cells

    def code_of(self, cell: Cell) -> int:
        digit = [each.label for each in self._labels].index(cell.label)
        return power(self.request.m + 1, digit - 1) if digit else 0

    @property
    def target(self) -> int:
        return sum(cell.weight * self.code_of(cell) for cell in self._labels)

    @property
    def code_count(self) -> int:
        return power(self.request.m + 1, len(self._labels) - 1)

    def scale(self, arithmetic: Arithmetic) -> Masses:
        sums = [stratum.size for stratum in self.strata]
        sums += [cell.weight for cell in self._labels]
        return arithmetic.scale(Fraction(1), sums, [self.request.m])


def splits_of(request: Request) -> Iterator[Split]:
    """Every split of the request's cells, from the shortest tail on."""
    kind = PermutedSplit if isinstance(request.sampling, Permuted) else Split
    strata = kind.strata_of(request)
    for tail in kind.tail_sizes(strata):
        yield kind(request, strata, tail)


def _all_vectors(strata: Sequence[Stratum], dtype: np.dtype) -> Array:
    """`[cell, rank]`: every count vector of these strata, in lexicographic order."""
    shape = [vectors_of([stratum]) for stratum in strata]
    cells = sum(len(stratum.cells) for stratum in strata)
    vectors = np.empty((cells, *shape), dtype)
    rows = iter(vectors)
    for axis, stratum in enumerate(strata):
        for counts in all_compositions(stratum.size, len(stratum.cells), dtype):
            later_axes = len(strata) - 1 - axis
            next(rows)[...] = counts.reshape(-1, *[1] * later_axes)
    return vectors.reshape(cells, math.prod(shape))


def _rank_of(vector: Sequence[int], lengths: Sequence[int]) -> int:
    """The inverse of `vector_at`, for strata with these numbers of cells."""
    rank = 0
    start = 0
    for length in lengths:
        counts = vector[start : start + length]
        start += length
        later = 0
        for cell in range(1, length):
            # The splits that agree before cell - 1, and give that cell more.
            later += compositions(sum(counts[cell:]) - 1, length - cell + 1)
        rank = (rank + 1) * compositions(sum(counts), length) - 1 - later
    return rank
