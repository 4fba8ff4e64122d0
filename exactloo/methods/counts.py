"""The counts method: a sum over count vectors.

A learner that ignores order sees only the vector n of how many examples each cell z
has, so

    Pr[key] = sum over n of  m! * prod_z (p_z^n_z / n_z!) * Pr[key | n].

With fixed class sizes there is one such multinomial for each label. The kernel,
`enumerate_counts`, computes the multinomial factor from Poisson terms (see
`Arithmetic.scale`), and a `Visitor` supplies Pr[key | n]. The class `Counts` estimates
the cost and builds the kernel's arguments. The visitors for k-fold, in `folds`, find
the product of the two factors in one step.

A given sample is a single count vector. With permuted labels, `shared/permuted.py` says
which vectors occur.
"""

import math
from bisect import bisect_right
from collections.abc import Callable, Sequence
from dataclasses import replace
from fractions import Fraction
from functools import cached_property, partial
from typing import Any, Final, NamedTuple, Protocol

import numpy as np

from exactloo.arithmetic.interface import Arithmetic, Masses
from exactloo.arithmetic.residues import passes_for
from exactloo.base.arrays import scratch
from exactloo.base.column import Array
from exactloo.base.counting import compositions
from exactloo.jit.compiling import compiled
from exactloo.methods.folds import FoldSetup
from exactloo.methods.sequences import Sequences
from exactloo.methods.shared.enumeration import (
    ArgumentMaker,
    Enumeration,
    Size,
    Workspace,
)
from exactloo.methods.shared.method import PATIENCE, Refusal
from exactloo.methods.shared.permuted import MOST_REPLAYED, PermutedTables
from exactloo.methods.shared.sizes import coin_nanoseconds
from exactloo.methods.shared.strata import (
    Part,
    Stratum,
    mixes_class_sizes,
    parts_of,
    strata_of,
    strata_with,
    vectors_of,
)
from exactloo.methods.shared.visitors import (
    Fitter,
    LooVisitor,
    Visitor,
    fits_per_visit,
    fitters,
    fitting_nanoseconds,
    listed_scores,
    visitors,
)
from exactloo.model.problem import Cell, classes_of
from exactloo.model.request import Request, proportional_sizes
from exactloo.model.schemes import Change
from exactloo.model.scope import ON_A_PROBLEM_OR_SAMPLE, SINGLE_RUNS, Scope

_MOST_SPECIALIZED: Final = 32
"""Cells. A kernel that is specialised to more takes too long to compile."""

_SPECIALIZED_FROM: Final = 100_000_000
"""Count vectors. From this many on, specialising saves more time than compiling
takes."""

_FOLDING_PATIENCE: Final = 25 * PATIENCE
"""The kernels for folds take several times as long to compile as the others."""


class CellTables(NamedTuple):
    """The cells in the order of enumeration, stratum by stratum. The last stratum has
    at least two cells."""

    slots: Array
    """`[i]`: the place of cell i in the flattened counts."""
    ends: Array
    """`[i]`: the last cell of the stratum of cell i."""
    poisson: Masses
    """`[i, count]`: the Poisson term of that count, at the mean count of cell i."""
    scale: Masses
    """`[0]`: the factor that turns a product of Poisson terms into a probability."""


class VectorCursor(NamedTuple):
    """The count vector that the kernel has reached, in three forms. Each chunk has a
    cursor of its own."""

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
    """Visits a *line* of count vectors, which differ only in how the last two cells
    share their examples."""

    def visit_line(
        self, cells: CellTables, cursor: VectorCursor, start: int, stop: int, left: int
    ) -> None:
        """The two cells hold n and `left - n`, for n in `range(start, stop)`. The
        cursor has the others."""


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
    """Visit this many count vectors in lexicographic order from `cursor.vector`, each
    with the mass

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
        cursor.done[0] = done = done + stop - start
        if done == vectors:
            return
        vector[inner] = 0
        vector[inner + 1] = left
        changed = advance(vector, cells.ends, inner - 1)


@compiled
def advance(vector: Array, ends: Array, i: int) -> int:
    """Step to the next vector that differs at cell i or before, and return the first
    cell that changed."""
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
    """The count vector that has this rank in lexicographic order. A chunk starts
    there."""
    vector: list[int] = []
    for stratum in reversed(strata):
        rank, own = divmod(rank, vectors_of([stratum]))
        vector[:0] = _composition_at(stratum.size, len(stratum.cells), own)
    return vector


def _composition_at(total: int, parts: int, rank: int) -> list[int]:
    """The way to split a total into this many parts that has this rank in lexicographic
    order."""
    counts = []
    later = compositions(total, parts) - rank - 1
    for rest in range(parts - 1, 0, -1):
        left = bisect_right(
            range(total), later, key=partial(compositions, parts=rest + 1)
        )
        # Those that leave less than this to the rest.
        later -= compositions(left - 1, rest + 1)
        counts.append(total - left)
        total = left
    return [*counts, total]


class Counts(Enumeration):
    name = "counts"
    kernel = enumerate_counts
    scope = Scope(SINGLE_RUNS | {Change}, ON_A_PROBLEM_OR_SAMPLE)

    def __init__(self, request: Request) -> None:
        super().__init__(request)
        if request.spec.ordered:
            raise Refusal("it needs a learner that ignores the order of its sample")
        self.scores = listed_scores(request.spec)
        self.mixes = mixes_class_sizes(request)
        usual = (
            strata_with(request, proportional_sizes(request.problem, request.m))
            if self.mixes
            else None
        )
        self.folds = FoldSetup.of(request, usual or strata_of(request))
        """If the class sizes are random, for the likeliest. `visitor_maker` makes one
        for each part."""
        self.permuted = PermutedTables(request) if request.is_permuted else None

    @cached_property
    def parts(self) -> list[Part]:
        return parts_of(self.request)

    @property
    def _part_count(self) -> int:
        return (
            compositions(self.request.m, classes_of(self.request.problem))
            if self.mixes
            else len(self.parts)
        )

    @cached_property
    def ranks(self) -> int:
        return (
            vectors_of(strata_of(self.request))
            if self.mixes
            else sum(self.rank_counts())
        )

    def rank_counts(self) -> list[int]:
        return [vectors_of(self._enumerated(part)) for part in self.parts]

    def _enumerated(self, part: Part) -> Sequence[Stratum]:
        """The strata whose counts the kernel steps through. A given sample's counts
        never change."""
        return (
            self.permuted.free
            if self.permuted
            else []
            if self.request.sample
            else part.strata
        )

    @property
    def vectors(self) -> int:
        """About how many count vectors are visited."""
        return min(self.ranks, self.permuted.tables) if self.permuted else self.ranks

    def size(self) -> Size:
        request = self.request
        steps = self.vectors
        (points, labels) = request.problem.shape
        (blocks, candidates) = self.candidates.shape
        completing = self.ranks * (2 + len(request.cells)) if self.permuted else 0
        if self.folds:
            size = self.folds.size(steps, self.tally.likely_keys, self._part_count)
            return size._replace(nanoseconds=size.nanoseconds + completing, fits=1)
        fits, records = fits_per_visit(request, blocks)
        record = 3 + points // blocks if isinstance(request.scheme, Change) else 2
        each = (
            3
            + points * labels // 2
            + records * record
            + coin_nanoseconds(request, self.tally.likely_keys)
        )
        each += fitting_nanoseconds(request.spec, fits, points)
        if self._is_specialized:
            each //= 2
        longest = 0 if request.sample and not self.permuted else request.m
        coins = blocks * candidates // 2 if isinstance(request.scheme, Change) else 0
        numbers = (
            len(request.cells) * (len(self.parts) * (longest + 1) + coins)
            + blocks * candidates
        )
        return Size(steps, steps * each + completing, numbers, fits=fits)

    def laid_out(
        self, part: int, arithmetic: Arithmetic
    ) -> tuple[list[Stratum], CellTables]:
        """A part's strata and cells, in the order of enumeration."""
        points, labels = self.request.problem.shape
        strata = sorted(
            self._enumerated(self.parts[part]), key=lambda stratum: len(stratum.cells)
        )
        # The innermost loop needs two cells, so it may get spare, empty ones.
        if not strata or len(strata[-1].cells) < 2:
            strata.append(Stratum([Cell(points, 0, 1)] * 2, 0))
        means: list[Fraction] = [
            mean for stratum in strata for mean in stratum.means(stratum.size)
        ]
        lengths = [len(stratum.cells) for stratum in strata]
        sizes = [stratum.size for stratum in strata]
        return strata, CellTables(
            np.array(
                [x * labels + y for stratum in strata for x, y, _ in stratum.cells]
            ),
            np.repeat(np.cumsum(lengths) - 1, lengths),
            arithmetic.poisson(means, max(sizes) + 1),
            arithmetic.scale(self.parts[part].share, sizes),
        )

    def visitor_maker(
        self, part: int, arithmetic: Arithmetic
    ) -> Callable[[Workspace], Visitor]:
        """Build the tables that the visitors of a part's chunks share, and return what
        makes each visitor."""
        if self.folds:
            share, strata, _ = self.parts[part]
            folds = replace(self.folds, strata=strata).visitors(arithmetic, share)
            return lambda workspace: folds(workspace, self._fitters(workspace.compiled))
        visitor = visitors(self.request, self.parts[part], arithmetic)
        return lambda workspace: visitor(
            workspace.recorder, self._fitters(workspace.compiled), workspace.dtype
        )

    def argument_maker(self, part: int, arithmetic: Arithmetic) -> ArgumentMaker:
        request = self.request
        (points, labels) = self.request.problem.shape
        (strata, cells), visitor = (
            self.laid_out(part, arithmetic),
            self.visitor_maker(part, arithmetic),
        )
        completing = self.permuted and self.permuted.completing(arithmetic)

        def arguments(workspace: Workspace) -> tuple[Any, ...]:
            vector = scratch(len(cells.slots))
            flat = scratch(points * labels + 1)
            vector[:] = vector_at(strata, workspace.ranks.start)
            counts = flat[:-1].reshape(points, labels)
            if request.sample:
                counts[:] = request.sample.counts
            cursor = VectorCursor(
                vector,
                arithmetic.empty(len(vector)),
                flat,
                counts,
                workspace.halt,
                workspace.done,
            )
            visiting = self.wrapped(visitor(workspace), workspace)
            origin = self.tally.steps.origin
            lines: LineVisitor = EachVector(
                completing(visiting, flat) if completing else visiting, origin
            )
            if (
                workspace.compiled
                and self._is_specialized
                and cells.slots[-1] < counts.size
            ):
                from exactloo.methods.shared.specialize import specialized

                lines = specialized(
                    visiting, origin, workspace.rule, request, cells.slots[-2:].tolist()
                )
            return cells, cursor, len(workspace.ranks), lines

        return arguments

    def wrapped(self, visitor: Visitor, workspace: Workspace) -> Visitor:
        """A chunk's visitor, inside any other that must see each count vector first."""
        if (
            self.permuted
            and self._replays
            and workspace.compiled
            and isinstance(visitor, LooVisitor)
        ):
            return self.permuted.replaying(visitor, workspace.ranks)
        return visitor

    @cached_property
    def _replays(self) -> bool:
        """Whether later passes reuse the fits of the first; see `Replaying`."""
        has_passes = self.request.exact and self.request.spec.most_tied == 1
        return (
            has_passes
            and passes_for(self.tally.denominator_bits()) > 1
            and self.ranks <= MOST_REPLAYED
        )

    @cached_property
    def _fitters(self) -> Callable[[bool], Fitter]:
        return fitters(self.request.spec, self.room)

    @cached_property
    def _is_specialized(self) -> bool:
        """Whether the kernel is specialised to the problem's shape. A user's rule is
        compiled anew in any case."""
        small = math.prod(self.request.problem.shape) <= _MOST_SPECIALIZED
        repays = self.request.spec.has_own_function or self.ranks > _SPECIALIZED_FROM
        return (
            small and repays and not (self.scores or self.folds or self.request.sample)
        )

    @property
    def patience(self) -> int:
        if not self.folds:
            return super().patience
        # Were Python given longer than the sequences method takes, "auto" would compile
        # that method instead.
        sequences = Sequences(self.request).cost().nanoseconds
        return max(super().patience, min(_FOLDING_PATIENCE, sequences))
