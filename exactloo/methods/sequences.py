"""The sequences method: the definitions, summed over every ordered sample.

    Pr[key] = sum over z_1..z_m of  prod_i p(z_i) * Pr[key | z_1..z_m].

With fixed class sizes the sum is over the samples that have those label counts, and
every order of the labels is equally likely. So it is for the rows of a given sample,
whose strata are its cells.

The kernel, `enumerate_sequences`, goes through the samples. A `SampleVisitor` makes the
scheme's fits on each, one by one, and so supplies Pr[key | sample]. This is the only
method for a learner that depends on order.
"""

import math
from collections.abc import Callable, Iterable, Sequence
from fractions import Fraction
from typing import Any, NamedTuple, Protocol

import numpy as np

from exactloo.arithmetic.interface import Arithmetic, Mass, Masses
from exactloo.base.arrays import scratch
from exactloo.base.column import Array
from exactloo.base.counting import COUNTLESS, choose, power
from exactloo.jit.compiling import compiled
from exactloo.methods.shared.enumeration import (
    ArgumentMaker,
    Enumeration,
    Size,
    Workspace,
)
from exactloo.methods.shared.recorder import Fit, Recorder, Swap
from exactloo.methods.shared.sizes import block_fits, coin_nanoseconds
from exactloo.methods.shared.strata import Stratum, point_sizes, strata_of
from exactloo.methods.shared.visitors import WithoutLoo
from exactloo.model.learners.learner import (
    OrderedSample,
    Rule,
    count_into,
    on_sequences,
)
from exactloo.model.request import Request
from exactloo.model.schemes import Change, HeldOut, LeaveOneOut, Stratified, stratify
from exactloo.model.scope import ON_A_PROBLEM_OR_SAMPLE, Scope


class SampleVisitor(Protocol):
    """Makes a scheme's fits on one ordered sample, and records them. The kernel calls
    it for every sample."""

    def visit_sample(self, sample: OrderedSample, key: int, mass: Mass) -> None:
        """Record the sample, which has this mass, starting from this key."""


class CellChances(NamedTuple):
    """The cells, stratum by stratum."""

    points: Array
    labels: Array
    strata: Array
    """`[cell]`: the number of its stratum."""
    chances: Masses
    """`[cell]`: its probability within its stratum."""
    scale: Masses
    """`[0]`: the chance of any one assignment of the sample's positions to the
    strata."""


class SampleCursor(NamedTuple):
    """The sample that the kernel has reached. Each chunk has a cursor of its own."""

    cells: Array
    """`[position]`: the cell of that example."""
    unused: Array
    """`[stratum]`: how many of its examples have no position. All are 0 between calls
    of `_advance`."""
    products: Masses
    """`[position]`: the scale times the chances of the examples before that
    position."""
    sample: OrderedSample
    halt: Array
    """See `Workspace`, as for `done`."""
    done: Array


def enumerate_sequences(
    table: CellChances,
    cursor: SampleCursor,
    samples: int,
    visitor: SampleVisitor,
    origin: int,
) -> None:
    """Visit this many samples in lexicographic order from `cursor.cells`, each with the
    mass

    scale * prod_i chances[cells[i]].
    """
    cells = cursor.cells
    products = cursor.products
    changed = 0
    products[0] = table.scale[0]
    for done in range(samples):
        if done:
            changed = _advance(cells, table.strata, cursor.unused)
        for i in range(changed, len(cells)):
            cursor.sample.xs[i], cursor.sample.ys[i] = (
                table.points[cells[i]],
                table.labels[cells[i]],
            )
            products[i + 1] = products[i] * table.chances[cells[i]]
        cursor.done[0] = done
        visitor.visit_sample(cursor.sample, origin, products[len(cells)])
        if cursor.halt[0]:
            return


@compiled
def _advance(cells: Array, strata: Array, unused: Array) -> int:
    """Step to the next sample, and return the first position that changed."""
    changed = len(cells)
    cell = len(strata)
    while cell == len(strata):
        changed -= 1
        unused[strata[cells[changed]]] += 1
        cell = _available(cells[changed] + 1, strata, unused)
    for i in range(changed, len(cells)):
        cells[i] = cell
        unused[strata[cell]] -= 1
        cell = _available(0, strata, unused)
    return changed


@compiled
def _available(cell: int, strata: Array, unused: Array) -> int:
    """The first cell from this one on whose stratum has an example left, or else the
    number of cells."""
    while cell < len(strata) and not unused[strata[cell]]:
        cell += 1
    return cell


def orders_of(sizes: Iterable[int]) -> int:
    """The multinomial coefficient, up to `COUNTLESS`."""
    orders = 1
    total = 0
    for size in sizes:
        total += size
        orders = min(orders * choose(total, size), COUNTLESS)
    return orders


def samples_of(strata: Sequence[Stratum]) -> int:
    """How many ordered samples the strata have, up to `COUNTLESS`."""
    choices = math.prod(power(len(stratum.cells), stratum.size) for stratum in strata)
    return min(orders_of(stratum.size for stratum in strata) * choices, COUNTLESS)


def sample_at(strata: Sequence[Stratum], rank: int) -> list[int]:
    """The cells of the sample that has this rank in lexicographic order. A chunk starts
    there."""
    cells = []
    samples = samples_of(strata)
    unused = [stratum.size for stratum in strata]
    for left in range(sum(unused), 0, -1):
        first = 0
        for index, stratum in enumerate(strata):
            # Samples that go on with a cell of this stratum.
            starting = samples * unused[index] // left
            if rank < starting:
                samples = starting // len(stratum.cells)
                cell, rank = divmod(rank, samples)
                cells.append(first + cell)
                unused[index] -= 1
                break
            rank = rank - starting
            first = first + len(stratum.cells)
    return cells


class Sequences(Enumeration):
    name = "sequences"
    kernel = enumerate_sequences
    scope = Scope({Stratified, Change}, ON_A_PROBLEM_OR_SAMPLE, any_folds=True)

    def __init__(self, request: Request) -> None:
        super().__init__(request)
        self.strata = strata_of(request)

    def rank_counts(self) -> list[int]:
        return [samples_of(self.strata)]

    def size(self) -> Size:
        request = self.request
        (steps,) = self.rank_counts()
        (points, labels) = self.request.problem.shape
        fits = block_fits(request)
        if isinstance(request.scheme, Change) and request.scheme.replaces:
            # g is fitted for each fresh example.
            fits = self.candidates.shape[0] * (1 + len(request.cells))
        counting = request.m + (0 if request.spec.ordered else points * labels)
        each = fits * (4 + math.ceil(request.spec.nanoseconds) + counting)
        each += 10 + request.m + coin_nanoseconds(request, self.likely_keys)
        # The list of fits is drawn up in Python.
        return Size(
            steps,
            steps * each + 2 * fits * request.m,
            8 * (fits + request.m) + points * labels,
        )

    def argument_maker(self, part: int, arithmetic: Arithmetic) -> ArgumentMaker:
        request = self.request
        strata = self.strata
        cells = [
            (x, y, index)
            for index, stratum in enumerate(strata)
            for x, y, _ in stratum.cells
        ]
        points, labels, owners = np.array(cells).T.copy()
        chances = arithmetic.constants(
            [chance for stratum in strata for chance in stratum.means(1)]
        )
        share = Fraction(1, orders_of(stratum.size for stratum in strata))
        sizes = point_sizes(request)
        scale = (
            arithmetic.scale(share, sizes, [sum(sizes)])
            if sizes
            else arithmetic.constants([share])
        )
        table = CellChances(points, labels, owners, chances, scale)
        visitor = (
            changed_sample_visitors(request, arithmetic)
            if isinstance(request.scheme, Change)
            else held_out_visitors(request)
        )

        def arguments(workspace: Workspace) -> tuple[Any, ...]:
            m = request.m
            current = scratch(request.m)
            current[:] = sample_at(strata, workspace.ranks.start)
            sample = OrderedSample(scratch(m), scratch(m))
            cursor = SampleCursor(
                current,
                scratch(len(strata)),
                arithmetic.empty(m + 1),
                sample,
                workspace.halt,
                workspace.done,
            )
            rule = (
                workspace.rule
                if request.spec.ordered
                else on_sequences(workspace.rule, request.problem.shape)
            )
            visiting = self.wrapped(visitor(workspace, rule), workspace)
            if sizes:
                visiting = WithPointSizes(
                    visiting, np.array(sizes), scratch(len(sizes))
                )
            return (
                table,
                cursor,
                len(workspace.ranks),
                visiting,
                workspace.recorder.steps.origin,
            )

        return arguments

    def wrapped(self, visitor: SampleVisitor, workspace: Workspace) -> SampleVisitor:
        """A chunk's visitor, inside any other that must see each sample first."""
        return visitor


class WithPointSizes(NamedTuple):
    """Under permuted labels: hands on only the samples that have the given number of
    examples at each point."""

    visitor: SampleVisitor
    sizes: Array
    found: Array

    @compiled
    def visit_sample(self, sample: OrderedSample, key: int, mass: Mass) -> None:
        for x in range(len(self.found)):
            self.found[x] = 0
        for x in sample.xs:
            self.found[x] += 1
            if self.found[x] > self.sizes[x]:
                return
        self.visitor.visit_sample(sample, key, mass)


class FoldEdits(NamedTuple):
    """A scheme's folds. Each training set is made by editing the one before, which is
    often little work."""

    bounds: Array
    """`[fold]`: where its `edits` end, where its `tested` end, its training set's size,
    and its weight."""
    edits: Array
    """`[edit]`: a place in the training set, and the position of the sample that goes
    there."""
    tested: Array
    """The positions that are held out, fold after fold."""

    @classmethod
    def of(cls, scheme: HeldOut | None, m: int) -> "FoldEdits":
        edits: list[tuple[int, int]] = []
        tested: list[int] = []
        bounds = []
        held = np.full(m, -1)
        for positions, fold_weight in scheme.folds([0] * m) if scheme else ():
            trained = np.delete(np.arange(m), list(positions))
            places = np.flatnonzero(trained != held[: len(trained)])
            held[places] = trained[places]
            edits += zip(places, trained[places], strict=True)
            tested += positions
            bounds.append((len(edits), len(tested), len(trained), fold_weight))
        return cls(
            np.array(bounds, np.int64).reshape(-1, 4),
            np.array(edits, np.int64).reshape(-1, 2),
            np.array(tested, np.int64),
        )


class LeaveEachOut(NamedTuple):
    """Makes the fits of leave-one-out, in a tight loop."""

    recorder: Recorder
    rule: Rule
    weights: Array
    trained: OrderedSample

    @compiled
    def leave_each_out(self, sample: OrderedSample) -> int:
        """The step of all folds.

        Leaving out any of a run of equal examples leaves the same sequence, so one fit
        serves the run.
        """
        m = len(sample.xs)
        step = 0
        copies = 0
        trained = OrderedSample(self.trained.xs[: m - 1], self.trained.ys[: m - 1])
        for i in range(m - 1):
            trained.xs[i], trained.ys[i] = sample.xs[i + 1], sample.ys[i + 1]
        for i in range(m):
            x = sample.xs[i]
            y = sample.ys[i]
            copies = copies + 1
            if i == m - 1 or (x != trained.xs[i]) | (y != trained.ys[i]):
                winner = self.rule.fit(
                    trained, self.recorder.candidates.block_of(x), self.weights
                )
                step += self.recorder.step_of_left_out(
                    x, y, copies, Fit(winner, self.weights)
                )
                self.trained.xs[i] = x
                self.trained.ys[i] = y
                copies = 0
        return step


class HeldOutVisitor(NamedTuple):
    """The `SampleVisitor` for f, and for any scheme that holds out the same positions
    of every sample."""

    recorder: Recorder
    rule: Rule
    weights: Array
    """Scratch for a fit's coin."""
    needs_f: bool
    loo: LeaveEachOut | WithoutLoo
    folds: FoldEdits
    """Those of any estimator but leave-one-out."""
    trained: OrderedSample
    """Scratch for a fold's training set."""
    counts: Array
    """`[point, label]`: scratch, which holds zeros between uses."""

    @compiled
    def visit_sample(self, sample: OrderedSample, key: int, mass: Mass) -> None:
        recorder = self.recorder
        weights = self.weights
        folds = self.folds
        trained = self.trained
        if self.needs_f:
            count_into(
                self.counts, sample, 1 if recorder.steps.train.is_recorded() else 0
            )
            for block in range(recorder.candidates.blocks(self.counts)):
                if recorder.steps.matters[block]:
                    key += recorder.step_of_f(
                        self.counts,
                        block,
                        Fit(self.rule.fit(sample, block, weights), weights),
                    )
            count_into(
                self.counts, sample, -1 if recorder.steps.train.is_recorded() else 0
            )
        key += self.loo.leave_each_out(sample)
        edited = first = 0
        for fold in range(len(folds.bounds)):
            for edit in range(edited, folds.bounds[fold, 0]):
                place = folds.edits[edit, 0]
                position = folds.edits[edit, 1]
                trained.xs[place], trained.ys[place] = (
                    sample.xs[position],
                    sample.ys[position],
                )
            edited = folds.bounds[fold, 0]
            stop = folds.bounds[fold, 1]
            size = folds.bounds[fold, 2]
            training = OrderedSample(trained.xs[:size], trained.ys[:size])
            key += self.fold_step(
                sample, training, folds.tested[first:stop], int(folds.bounds[fold, 3])
            )
            first = stop
        recorder.record(key, mass)

    @compiled
    def fold_step(
        self,
        sample: OrderedSample,
        training: OrderedSample,
        tested: Array,
        fold_weight: int,
    ) -> int:
        """The step of one fold: fit on `training`, and test on these positions of the
        sample."""
        recorder = self.recorder
        weights = self.weights
        step = 0
        if len(tested) == 1 and fold_weight == 1:
            x = sample.xs[tested[0]]
            y = sample.ys[tested[0]]
            winner = self.rule.fit(training, recorder.candidates.block_of(x), weights)
            return recorder.step_of_left_out(x, y, 1, Fit(winner, weights))
        for position in tested:
            self.counts[sample.xs[position], sample.ys[position]] += 1
        for position in tested:
            # One fit, and one coin, serves a whole block. Clearing its counts marks it
            # as done.
            if self.counts[sample.xs[position], sample.ys[position]]:
                block = recorder.candidates.block_of(sample.xs[position])
                step += recorder.step_of_fold(
                    self.counts,
                    fold_weight,
                    block,
                    Fit(self.rule.fit(training, block, weights), weights),
                )
                for x in recorder.candidates.points_of(block):
                    for y in range(self.counts.shape[1]):
                        self.counts[x, y] = 0
        return step


class StratifiedVisitor(NamedTuple):
    """The `SampleVisitor` for stratified folds, which depend on the labels and so are
    drawn up for each sample."""

    inner: HeldOutVisitor
    owners: Array
    """`[position]`: its fold."""

    @classmethod
    def of(cls, inner: HeldOutVisitor, m: int) -> "StratifiedVisitor":
        """From a visitor whose folds have the right sizes. Every place of each training
        set becomes an edit."""
        bounds = inner.folds.bounds.copy()
        bounds[:, 0] = np.cumsum(bounds[:, 2])
        return cls(
            inner._replace(
                folds=FoldEdits(bounds, scratch(bounds[-1, 0], 2), scratch(m))
            ),
            scratch(m),
        )

    @compiled
    def visit_sample(self, sample: OrderedSample, key: int, mass: Mass) -> None:
        folds = self.inner.folds
        edit = 0
        tested = 0
        stratify(sample.ys, len(folds.bounds), self.owners)
        for fold in range(len(folds.bounds)):
            first = edit
            for position in range(len(self.owners)):
                if self.owners[position] == fold:
                    folds.tested[tested] = position
                    tested += 1
                else:
                    folds.edits[edit, 0] = edit - first
                    folds.edits[edit, 1] = position
                    edit += 1
        self.inner.visit_sample(sample, key, mass)


def held_out_visitors(
    request: Request,
) -> Callable[[Workspace, Rule], HeldOutVisitor | StratifiedVisitor]:
    """A function that makes one chunk's visitor."""
    scheme = request.scheme
    m = request.m
    assert not isinstance(scheme, Change)
    only_loo = scheme == LeaveOneOut()
    folds = FoldEdits.of(None if only_loo else scheme, m)

    def visitor(workspace: Workspace, rule: Rule) -> HeldOutVisitor | StratifiedVisitor:
        weights = scratch(workspace.recorder.candidates.shape[1], dtype=workspace.dtype)
        loo = workspace.recorder if only_loo else workspace.loo_recorder
        inner = HeldOutVisitor(
            workspace.recorder,
            rule,
            weights,
            request.needs_f,
            LeaveEachOut(loo, rule, weights, OrderedSample(scratch(m), scratch(m)))
            if loo
            else WithoutLoo(),
            folds,
            OrderedSample(scratch(m), scratch(m)),
            scratch(*request.problem.shape),
        )
        return StratifiedVisitor.of(inner, m) if type(scheme) is Stratified else inner

    return visitor


class FreshExamples(NamedTuple):
    """The examples that may replace the one at `position`: all cells, or a dummy if it
    is only removed."""

    position: int
    trained: Array
    """The positions that g is fitted on, where m stands for the fresh example."""
    examples: Array
    chances: Masses


class ChangedSampleVisitor(NamedTuple):
    """The `SampleVisitor` for remove-one and replace-one: fits f once, and g for each
    fresh example."""

    recorder: Recorder
    rule: Rule
    weights: Array
    """`[block, candidate]` for f, and a last row for g."""
    winners: Array
    """`[block]`: f."""
    fresh: FreshExamples
    trained: OrderedSample
    counts: Array

    @compiled
    def visit_sample(self, sample: OrderedSample, key: int, mass: Mass) -> None:
        recorder = self.recorder
        weights = self.weights
        fresh = self.fresh
        trained = self.trained
        blocks = len(self.winners)
        x = sample.xs[fresh.position]
        y = sample.ys[fresh.position]
        for block in range(blocks):
            if recorder.steps.matters[block]:
                self.winners[block] = self.rule.fit(sample, block, weights[block])
        count_into(self.counts, sample, 1)
        self.counts[x, y] -= 1
        for index in range(len(fresh.examples)):
            swap = Swap(x, y, fresh.examples[index, 0], fresh.examples[index, 1])
            step = 0
            for place in range(len(fresh.trained)):
                position = fresh.trained[place]
                trained.xs[place] = (
                    sample.xs[position] if position < len(sample.xs) else swap.fresh_x
                )
                trained.ys[place] = (
                    sample.ys[position] if position < len(sample.xs) else swap.fresh_y
                )
            for block in range(blocks):
                if recorder.steps.matters[block]:
                    g = Fit(
                        self.rule.fit(trained, block, weights[blocks]), weights[blocks]
                    )
                    step += recorder.step_of_pair(
                        self.counts,
                        swap,
                        block,
                        Fit(self.winners[block], weights[block]),
                        g,
                    )
            recorder.record(key + step, mass * fresh.chances[index])
        self.counts[x, y] += 1
        count_into(self.counts, sample, -1)


def changed_sample_visitors(
    request: Request, arithmetic: Arithmetic
) -> Callable[[Workspace, Rule], ChangedSampleVisitor]:
    """A function that makes one chunk's visitor."""
    scheme = request.scheme
    (blocks, candidates) = request.spec.candidates.shape
    assert isinstance(scheme, Change)
    examples: list[Any] = (
        [cell[:2] for cell in request.cells] if scheme.replaces else [(0, 0)]
    )
    chances = Stratum(request.cells, 1).means(1) if scheme.replaces else [Fraction(1)]
    trained = np.array(scheme.trained(request.m, request.position), np.int64)
    fresh = FreshExamples(
        request.position, trained, np.array(examples), arithmetic.constants(chances)
    )
    return lambda workspace, rule: ChangedSampleVisitor(
        workspace.recorder,
        rule,
        scratch(blocks + 1, candidates, dtype=workspace.dtype),
        scratch(blocks),
        fresh,
        OrderedSample(scratch(len(trained)), scratch(len(trained))),
        scratch(*request.problem.shape),
    )
