"""The counts method. A symmetric learner sees only the count vector n, so

    Pr[key] = sum over n of  m! * prod_z (p_z^n_z / n_z!) * Pr[key | n].

With fixed class sizes there is one such multinomial for each label.
"""

import math
from bisect import bisect_right
from collections.abc import Sequence
from fractions import Fraction
from functools import cached_property, partial
from typing import Any, Final, NamedTuple

import numpy as np

from exactloo.base.column import Array
from exactloo.base.counting import COUNTLESS, compositions
from exactloo.base.scratch import scratch
from exactloo.engines.engine import PATIENCE, Refusal
from exactloo.engines.enumeration import Enumeration, Size
from exactloo.engines.fitters import Fitter, Refitting, Scoring, by_point
from exactloo.engines.folds.folding import Folding
from exactloo.engines.rounds import Calls, Desk
from exactloo.engines.sampling import Pool, parts_of
from exactloo.engines.sizes import coin_nanoseconds
from exactloo.engines.visitors import Visitor, fits_per_visit, visitors
from exactloo.jit.compiling import compiled
from exactloo.model.groups import Change
from exactloo.model.learners.learner import Listed
from exactloo.model.problem import Cell
from exactloo.model.request import Request
from exactloo.numerics.arithmetic import Arithmetic, Masses

_MOST_PINNED: Final = 32
_PINNED_FROM: Final = 100_000_000
_FOLDING_PATIENCE: Final = 25 * PATIENCE
"""The kernels that deal folds take several times as long to compile as the others."""


class Cells(NamedTuple):
    """The cells in the order of the walk, pool by pool. The last pool has at least two."""

    slots: Array
    """`[i]`: its place in the flattened counts."""
    ends: Array
    """`[i]`: the last cell of its pool."""
    poisson: Masses
    """`[i, count]`."""
    scale: Masses


class Place(NamedTuple):
    """Where the walk stands."""

    vector: Array
    products: Masses
    """`[i]`: the scale times the factors of the cells before i."""
    flat: Array
    counts: Array
    """`[point, label]`, a view of `flat`."""
    halt: Array
    done: Array


def walk_counts(cells: Cells, place: Place, vectors: int, visitor: Visitor, origin: int) -> None:
    """Visit so many count vectors, in lexicographic order from `place.vector`."""
    vector, products, flat, poisson = place.vector, place.products, place.flat, cells.poisson
    inner, changed, done = len(vector) - 2, 0, 0
    products[0] = cells.scale[0]
    while True:
        for i in range(changed, inner):
            flat[cells.slots[i]] = vector[i]
            products[i + 1] = products[i] * poisson[i, vector[i]]
        # A line: the last two cells share what the others have left.
        start, left, product = vector[inner], vector[inner] + vector[inner + 1], products[inner]
        stop = min(left + 1, start + vectors - done)
        one, other = cells.slots[inner], cells.slots[inner + 1]
        for n in range(start, stop):
            flat[one], flat[other] = n, left - n
            visitor.visit(place.counts, origin, product * poisson[inner, n] * poisson[inner + 1, left - n])
            if place.halt[0]:
                return
        place.done[0] = done = done + stop - start
        if done == vectors:
            return
        vector[inner], vector[inner + 1] = 0, left
        changed = advance(vector, cells.ends, inner - 1)


@compiled
def advance(vector: Array, ends: Array, i: int) -> int:
    """Step to the next vector that differs at cell i or before, and return the first cell that changed."""
    while True:
        end = ends[i]
        if i < end:
            if vector[end]:
                vector[i] += 1
                vector[end] -= 1
                return i
            vector[end], vector[i] = vector[i], 0
        i -= 1


def vectors_of(pools: Sequence[Pool]) -> int:
    """How many count vectors the pools have together."""
    return min(math.prod(compositions(pool.size, len(pool.cells)) for pool in pools), COUNTLESS)


def vector_at(pools: Sequence[Pool], rank: int) -> list[int]:
    """The count vector with so many before it."""
    vector: list[int] = []
    for pool in reversed(pools):
        rank, own = divmod(rank, vectors_of([pool]))
        vector[:0] = _composition_at(pool.size, len(pool.cells), own)
    return vector


def _composition_at(total: int, parts: int, rank: int) -> list[int]:
    counts = []
    later = compositions(total, parts) - rank - 1
    for rest in range(parts - 1, 0, -1):
        left = bisect_right(range(total), later, key=partial(compositions, parts=rest + 1))
        later -= compositions(left - 1, rest + 1)  # Those that leave less than this to the rest.
        counts.append(total - left)
        total = left
    return [*counts, total]


class Counts(Enumeration):
    name = "counts"
    kernel = walk_counts

    def __init__(self, request: Request) -> None:
        super().__init__(request)
        if request.fitting.ordered:
            raise Refusal("it needs a learner that ignores the order of its sample")
        self.parts = parts_of(request)
        self.scores = request.fitting.scores if isinstance(self.candidates, Listed) else None
        self.folding = Folding.of(request)

    def units(self) -> list[int]:
        return [vectors_of(part.pools) for part in self.parts]

    def size(self) -> Size:
        request, steps = self.request, sum(self.units())
        (points, labels), (blocks, candidates) = request.problem.shape, self.candidates.shape
        if self.folding:
            return self.folding.size(steps, self.key_count)
        fits, records = fits_per_visit(request, blocks)
        record = 3 + points // blocks if isinstance(request.group, Change) else 2
        each = 3 + points * labels // 2 + records * record + coin_nanoseconds(request, self.key_count)
        if self.scores:
            each += candidates * (1 + points) + fits * candidates // 2
        else:
            each += math.ceil(fits * request.fitting.nanoseconds)
        if self._pins:
            each //= 2
        numbers = len(request.cells) * (len(self.parts) * (request.m + 1) + blocks * candidates // 2)
        return Size(steps, steps * each, numbers)

    def fits_per_step(self) -> int:
        return 1 if self.folding else fits_per_visit(self.request, self.candidates.shape[0])[0]

    def laid_out(self, part: int, arithmetic: Arithmetic) -> tuple[list[Pool], Cells]:
        """A part's pools and cells, in the order of the walk."""
        points, labels = self.request.problem.shape
        pools = sorted(self.parts[part].pools, key=lambda pool: len(pool.cells))
        if len(pools[-1].cells) < 2:  # The line then runs over a spare, empty slot.
            pools.append(Pool([Cell(points, 0, 1)] * 2, 0))
        means: list[Fraction] = [mean for pool in pools for mean in pool.means(pool.size)]
        lengths, sizes = [len(pool.cells) for pool in pools], [pool.size for pool in pools]
        return pools, Cells(
            np.array([x * labels + y for pool in pools for x, y, _ in pool.cells]),
            np.repeat(np.cumsum(lengths) - 1, lengths),
            arithmetic.poisson(means, max(sizes) + 1),
            arithmetic.scale(self.parts[part].share, sizes),
        )

    def calls(self, part: int, arithmetic: Arithmetic) -> Calls:
        request, (points, labels) = self.request, self.request.problem.shape
        pools, cells = self.laid_out(part, arithmetic)
        visitor = visitors(request, self.parts[part], arithmetic)
        folding = self.folding and self.folding.visitors(arithmetic)
        table = by_point(self.scores) if self.scores else np.empty(0)

        def arguments(desk: Desk) -> tuple[Any, ...]:
            vector, flat = scratch(len(cells.slots)), scratch(points * labels + 1)
            vector[:] = vector_at(pools, desk.ranks.start)
            counts = flat[:-1].reshape(points, labels)
            place = Place(vector, arithmetic.empty(len(vector)), flat, counts, desk.halt, desk.done)
            fitter: Fitter = Scoring.of(self.scores, table) if self.scores else Refitting(desk.rule)
            visiting = folding(desk, fitter) if folding else visitor(desk.ledger, fitter, desk.dtype)
            if desk.compiled and self._pins:
                from exactloo.engines.pinning import pinned

                visiting = pinned(visiting, desk.rule, request.problem.shape)
            return cells, place, len(desk.ranks), visiting, self.steps.origin

        return arguments

    @cached_property
    def _pins(self) -> bool:
        """Whether a kernel of its own repays compiling, which a user's rule needs anyway; see `pinning`."""
        small = math.prod(self.request.problem.shape) <= _MOST_PINNED
        repays = self.request.fitting.compile_rule is not None or sum(self.units()) > _PINNED_FROM
        return small and repays and not (self.scores or self.folding)

    @property
    def patience(self) -> int:
        return max(super().patience, _FOLDING_PATIENCE if self.folding else 0)
