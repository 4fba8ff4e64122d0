"""The counts method: a sum over count vectors.

A learner that ignores order sees only the vector n of how many examples each cell z
has, so

    Pr[key] = sum over n of  m! * prod_z (p_z^n_z / n_z!) * Pr[key | n].

With fixed class sizes there is one such multinomial for each label. The kernel,
`enumerate_counts`, computes the multinomial factor from Poisson terms (see
`Arithmetic.scale`), and a `Visitor` supplies Pr[key | n]. `VISITS` says which visitor
each scheme gets. Those for k-fold, in `folds/`, find the product of the two factors in
one step. The class `Counts` counts the work and builds the kernel's arguments.

A given sample is a single count vector. With permuted labels, `shared/permuted.py` says
which vectors occur.

This kernel takes the vectors in short *lines*, and serves every scheme and learner.
Large jobs under leave-one-out are many times quicker in the blocks of `methods/blocks`.
"""

import math
from bisect import bisect_right
from collections.abc import Callable, Sequence
from functools import cached_property, partial
from typing import Any, Final, NamedTuple, Protocol

import numpy as np

from exactloo.arithmetic.interface import Arithmetic, Masses
from exactloo.arithmetic.residues import passes_for
from exactloo.base.arrays import scratch
from exactloo.base.column import Array
from exactloo.base.counting import COUNTLESS, compositions
from exactloo.jit.compiling import compiled
from exactloo.methods.folds.visits import (
    HoldoutVisits,
    KFoldVisits,
    LeavePOutVisits,
    StratifiedVisits,
)
from exactloo.methods.sequences import Sequences
from exactloo.methods.shared.enumeration import (
    ArgumentMaker,
    Enumeration,
    Size,
    Workspace,
)
from exactloo.methods.shared.permuted import MOST_REPLAYED, PermutedTables
from exactloo.methods.shared.strata import Part, mixes_class_sizes, parts_of, vectors_of
from exactloo.methods.shared.visitors import (
    NEARBY_VISITS,
    Fitter,
    LooVisitor,
    Visitor,
    Visits,
    fitters,
    leading_class,
    listed_scores,
)
from exactloo.model.problem import Cell, classes_in
from exactloo.model.request import Request
from exactloo.model.samplings import FixedClasses, Given, OnSample, Permuted, Stratum
from exactloo.model.schemes import (
    Holdout,
    KFold,
    LeavePOut,
    Stratified,
)
from exactloo.model.scope import ON_A_PROBLEM_OR_SAMPLE, Scope
from exactloo.runtime.method import Recipe, Refusal

VISITS: Final[dict[type | None, type[Visits]]] = {
    **NEARBY_VISITS,
    KFold: KFoldVisits,
    Stratified: StratifiedVisits,
    Holdout: HoldoutVisits,
    LeavePOut: LeavePOutVisits,
}
"""The schemes that the method serves, by their `leading_class`."""

_MOST_SPECIALIZED: Final = 32
"""Cells. A kernel that is specialised to more takes too long to compile."""

_SPECIALIZED_FROM: Final = 100_000_000
"""Count vectors. From this many on, specialising saves more time than compiling
takes."""

_FOLDING_PATIENCE: Final = 500_000_000
"""Nanoseconds. Kernels for folds take several times as long to compile as others."""


class CellTables(NamedTuple):
    """The cells as they are enumerated, stratum by stratum. The last has 2 or more."""

    slots: Array
    """`[i]`: the place of cell i in the flattened counts."""
    ends: Array
    """`[i]`: the last cell of the stratum of cell i."""
    poisson: Masses
    """`[i, count]`: the Poisson term of that count, at the mean count of cell i."""
    scale: Masses
    """`[0]`: the factor that turns a product of Poisson terms into a probability."""


class VectorCursor(NamedTuple):
    """The count vector that one chunk's kernel has reached, in three forms."""

    vector: Array
    """`[i]`: the count of cell i."""
    products: Masses
    """`[i]`: the scale times the Poisson terms of the cells before i."""
    flat: Array
    counts: Array
    """`[point, label]`, a view of `flat`."""
    halt: Array
    """See `Workspace`, as for `done`."""
    done: Array


class LineVisitor(Protocol):
    """Visits a *line* of count vectors, which differ only in the last two cells."""

    def visit_line(
        self, cells: CellTables, cursor: VectorCursor, start: int, stop: int, left: int
    ) -> None:
        """The last two cells hold n and `left - n`, for n in `range(start, stop)`."""


class EachVector(NamedTuple):
    """The `LineVisitor` that hands the vectors to a `Visitor` one by one."""

    visitor: Visitor
    origin: int

    @compiled
    def visit_line(
        self, cells: CellTables, cursor: VectorCursor, start: int, stop: int, left: int
    ) -> None:
        inner = len(cursor.vector) - 2
        poisson = cells.poisson
        one = cells.slots[inner]
        other = cells.slots[inner + 1]
        product = cursor.products[inner]
        for n in range(start, stop):
            cursor.flat[one] = n
            cursor.flat[other] = left - n
            mass = product * poisson[inner, n] * poisson[inner + 1, left - n]
            self.visitor.visit(cursor.counts, self.origin, mass)
            if cursor.halt[0]:
                return


def enumerate_counts(
    cells: CellTables, cursor: VectorCursor, vectors: int, lines: LineVisitor
) -> None:
    """Visit this many count vectors, in lexicographic order from `cursor.vector`.

    Each has the mass

        scale * prod_i poisson[i, vector[i]].

    Consecutive vectors differ in their last cells, so the products over the earlier
    cells are kept.
    """
    vector = cursor.vector
    products = cursor.products
    flat = cursor.flat
    poisson = cells.poisson
    inner = len(vector) - 2
    changed = 0
    done = 0
    products[0] = cells.scale[0]
    while True:
        for i in range(changed, inner):
            flat[cells.slots[i]] = vector[i]
            products[i + 1] = products[i] * poisson[i, vector[i]]
        start = vector[inner]
        left = vector[inner] + vector[inner + 1]
        stop = min(left + 1, start + vectors - done)
        lines.visit_line(cells, cursor, start, stop, left)
        if cursor.halt[0]:
            return
        done += stop - start
        cursor.done[0] = done
        if done == vectors:
            return
        vector[inner] = 0
        vector[inner + 1] = left
        changed = advance(vector, cells.ends, inner - 1)


@compiled
def advance(vector: Array, ends: Array, i: int) -> int:
    """Step to the next vector that differs at cell i or before.

    Returns the first cell that changed.
    """
    while True:
        end = ends[i]
        if i < end:
            if vector[end]:
                vector[i] += 1
                vector[end] -= 1
                return i
            vector[end] = vector[i]
            vector[i] = 0
        i -= 1


def vector_at(strata: Sequence[Stratum], rank: int) -> list[int]:
    """The count vector that has this rank in lexicographic order."""
    vector: list[int] = []
    for stratum in reversed(strata):
        rank, own = divmod(rank, vectors_of([stratum]))
        vector[:0] = _composition_at(stratum.size, len(stratum.cells), own)
    return vector


def _composition_at(total: int, parts: int, rank: int) -> list[int]:
    """The split of a total into this many parts that has this lexicographic rank."""
    counts = []
    later = compositions(total, parts) - rank - 1
    for rest in range(parts - 1, 0, -1):
        # The number of splits that leave at most n to the rest.
        leaving_at_most = partial(compositions, parts=rest + 1)
        left = bisect_right(range(total), later, key=leaving_at_most)
        later -= compositions(left - 1, rest + 1)
        counts.append(total - left)
        total = left
    return [*counts, total]


class Counts(Enumeration):
    name = "counts"
    kernel = enumerate_counts
    scope = Scope(set(filter(None, VISITS)), ON_A_PROBLEM_OR_SAMPLE)

    def __init__(self, request: Request, recipe: Recipe | None = None) -> None:
        super().__init__(request, recipe)
        if request.spec.ordered:
            raise Refusal("it needs a learner that ignores the order of its sample")
        self.scores = listed_scores(request.spec)
        self._mixes = mixes_class_sizes(request)
        likeliest = request.sampling
        if self._mixes:
            likeliest = FixedClasses.proportional(request.population, request.m)
        self.visits = VISITS[leading_class(request)](request, likeliest.strata())
        """For estimates. `visitor_maker` makes the like for each part's own strata."""
        self.permuted = None
        if isinstance(request.sampling, Permuted):
            self.permuted = PermutedTables(request)

    @cached_property
    def parts(self) -> list[Part]:
        return parts_of(self.request)

    @property
    def _part_count(self) -> int:
        """Parts by class sizes may be too many to list."""
        if self._mixes:
            classes = classes_in(self.request.sampling.weights)
            return compositions(self.request.m, classes)
        return len(self.parts)

    @cached_property
    def ranks(self) -> int:
        if self._mixes:
            return vectors_of(self.request.sampling.strata())
        return sum(self.rank_counts())

    def rank_counts(self) -> list[int]:
        return [vectors_of(self._enumerated(part)) for part in self.parts]

    def _enumerated(self, part: Part) -> Sequence[Stratum]:
        """The strata whose counts the kernel steps through."""
        if self.permuted:
            return self.permuted.free
        if isinstance(self.request.sampling, Given):
            return []
        return part.strata

    @property
    def vectors(self) -> int:
        """About how many count vectors are visited."""
        if self.permuted:
            return min(self.ranks, self.permuted.tables)
        return self.ranks

    def size(self) -> Size:
        vectors = self.vectors
        visit = self.visits.size(self.tally.likely_keys, self._part_count)
        each = visit.nanoseconds
        if self._is_specialized:
            each //= 2
        nanoseconds = vectors * each + visit.setting_up
        if self.permuted:  # Each rank is completed, whether or not it gives a table.
            nanoseconds += self.ranks * (2 + len(self.request.cells))
        return Size(
            steps=min(vectors * visit.steps, COUNTLESS),
            nanoseconds=nanoseconds,
            numbers=visit.numbers,
            products=math.floor(vectors * visit.products),
            fits=visit.fits,
        )

    def _laid_out(
        self, part: int, arithmetic: Arithmetic
    ) -> tuple[list[Stratum], CellTables]:
        """A part's strata and cells, in the order of enumeration."""
        points, labels = self.request.domain.shape
        enumerated = self._enumerated(self.parts[part])
        strata = sorted(enumerated, key=lambda stratum: len(stratum.cells))
        # The innermost loop needs two cells, so it may get spare, empty ones.
        if not strata or len(strata[-1].cells) < 2:
            strata.append(Stratum([Cell(points, 0, 1)] * 2, 0))
        slots = [x * labels + y for stratum in strata for x, y, _ in stratum.cells]
        means = [mean for stratum in strata for mean in stratum.means(stratum.size)]
        lengths = [len(stratum.cells) for stratum in strata]
        sizes = [stratum.size for stratum in strata]
        return strata, CellTables(
            slots=np.array(slots),
            ends=np.repeat(np.cumsum(lengths) - 1, lengths),
            poisson=arithmetic.poisson(means, max(sizes) + 1),
            scale=arithmetic.scale(self.parts[part].share, sizes),
        )

    def visitor_maker(
        self, part: int, arithmetic: Arithmetic
    ) -> Callable[[Workspace], Visitor]:
        """Build the tables that a part's visitors share, for making each chunk's."""
        visits = type(self.visits)(self.request, self.parts[part].strata)
        visitor = visits.visitor_maker(self.parts[part], arithmetic)
        return lambda workspace: visitor(workspace, self._fitters(workspace.compiled))

    def argument_maker(self, part: int, arithmetic: Arithmetic) -> ArgumentMaker:
        request = self.request
        strata, cells = self._laid_out(part, arithmetic)
        make_visitor = self.visitor_maker(part, arithmetic)
        completing = self.permuted and self.permuted.completing(arithmetic)
        origin = self.tally.steps.origin
        has_spare_cells = cells.slots[-1] == math.prod(request.domain.shape)
        may_specialize = self._is_specialized and not has_spare_cells

        def arguments(workspace: Workspace) -> tuple[Any, ...]:
            cursor = self._cursor(strata, workspace, arithmetic)
            visitor = self.wrapped(make_visitor(workspace), workspace)
            if completing:
                visitor = completing(visitor, cursor.flat)
            lines: LineVisitor = EachVector(visitor, origin)
            if workspace.compiled and may_specialize:
                from exactloo.methods.shared.specialize import specialized

                last_two = cells.slots[-2:].tolist()
                lines = specialized(visitor, origin, workspace.rule, request, last_two)
            return cells, cursor, len(workspace.ranks), lines

        return arguments

    def _cursor(
        self, strata: Sequence[Stratum], workspace: Workspace, arithmetic: Arithmetic
    ) -> VectorCursor:
        """A cursor at the start of a chunk."""
        points, labels = self.request.domain.shape
        start = vector_at(strata, workspace.ranks.start)
        vector = scratch(len(start))
        vector[:] = start
        flat = scratch(points * labels + 1)  # The last is for any spare cells.
        counts = flat[:-1].reshape(points, labels)
        if isinstance(self.request.sampling, OnSample):
            counts[:] = self.request.sampling.source.counts
        products = arithmetic.empty(len(vector))
        return VectorCursor(
            vector, products, flat, counts, workspace.halt, workspace.done
        )

    def wrapped(self, visitor: Visitor, workspace: Workspace) -> Visitor:
        """A chunk's visitor, inside any other that must see each count vector first."""
        may_replay = workspace.compiled and self._replays
        if self.permuted and may_replay and isinstance(visitor, LooVisitor):
            return self.permuted.replaying(visitor, workspace.ranks)
        return visitor

    @cached_property
    def _replays(self) -> bool:
        """Whether later passes reuse the fits of the first; see `Replaying`."""
        request = self.request
        if not (self.permuted and request.exact and request.spec.most_tied == 1):
            return False
        passes = passes_for(self.tally.denominator_bits())
        return passes > 1 and self.ranks <= MOST_REPLAYED

    @cached_property
    def _fitters(self) -> Callable[[bool], Fitter]:
        return fitters(self.request.spec, self.room)

    @cached_property
    def _is_specialized(self) -> bool:
        """Whether the kernel is specialised to the problem's shape."""
        request = self.request
        is_on_sample = isinstance(request.sampling, OnSample)
        if self.scores or self.visits.has_folds or is_on_sample:
            return False
        is_small = math.prod(request.domain.shape) <= _MOST_SPECIALIZED
        # A user's rule is compiled anew in any case.
        repays = request.spec.has_own_function or self.ranks > _SPECIALIZED_FROM
        return is_small and repays

    @property
    def patience(self) -> int:
        if not self.visits.has_folds:
            return super().patience
        # Were Python given longer than the sequences method takes, "auto" would compile
        # that method instead.
        sequences = Sequences(self.request).cost().nanoseconds
        return max(super().patience, min(_FOLDING_PATIENCE, sequences))
