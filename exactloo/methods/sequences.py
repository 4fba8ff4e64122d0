"""The sequences method: the definitions, summed over every ordered sample.

    Pr[key] = sum over z_1..z_m of  prod_i p(z_i) * Pr[key | z_1..z_m].

With fixed class sizes the sum is over the samples that have those label counts, and
every order of the labels is equally likely. So it is for the rows of a given sample,
whose strata are its cells. Under any other sampling, `Sampling.chance` takes the
product's place.

The kernel, `enumerate_sequences`, goes through the samples. A `SampleVisitor` makes the
scheme's fits on each, one by one, and so supplies Pr[key | sample]. This is the only
method for a learner that depends on order, and for a scheme or a sampling that no
faster method lists.
"""

import math
from collections.abc import Callable, Hashable, Iterable, Sequence
from fractions import Fraction
from typing import Any, Final, NamedTuple, Protocol, TypeVar

import numpy as np

from exactloo.arithmetic.interface import Arithmetic, Mass, Masses
from exactloo.base.arrays import scratch
from exactloo.base.column import Array
from exactloo.base.counting import COUNTLESS, choose, compositions, power
from exactloo.jit.compiling import compiled
from exactloo.methods.shared.enumeration import (
    ArgumentMaker,
    Enumeration,
    Size,
    Workspace,
)
from exactloo.methods.shared.recorder import Fitted, Recorder, Swap
from exactloo.methods.shared.sizes import block_fits, coin_nanoseconds
from exactloo.methods.shared.visitors import WithoutLoo
from exactloo.model import schemes
from exactloo.model.learners.learner import (
    OrderedSample,
    Rule,
    count_into,
    on_sequences,
)
from exactloo.model.problem import classes_in, in_rows
from exactloo.model.request import Request
from exactloo.model.samplings import Sampling, Stratum
from exactloo.model.schemes import (
    Change,
    HeldOut,
    LeaveOneOut,
    Stratified,
    checked_fits,
    stratify,
)
from exactloo.model.scope import ON_A_PROBLEM_OR_SAMPLE, Scope
from exactloo.model.splits import Splitter
from exactloo.runtime.method import Recipe, Refusal
from exactloo.runtime.prices import Work

_State = TypeVar("_State", bound=Hashable)

_PLACE_NANOSECONDS: Final = 2
"""Listing one position of a training set, in NumPy."""
_ENTRY_NANOSECONDS: Final = 2000
"""Making one entry of the tables of a scheme or a sampling that is not listed."""


class SampleVisitor(Protocol):
    """Makes a scheme's fits on each ordered sample of the kernel, and records them."""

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
    """`[position]`: the scale times the chances of all earlier examples."""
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
    """Visit this many samples, in lexicographic order from `cursor.cells`.

    The mass of each is  scale * prod_i chances[cells[i]].
    """
    cells = cursor.cells
    products = cursor.products
    changed = 0
    products[0] = table.scale[0]
    for done in range(samples):
        if done:
            changed = _advance(cells, table.strata, cursor.unused)
        for i in range(changed, len(cells)):
            cell = cells[i]
            cursor.sample.xs[i] = table.points[cell]
            cursor.sample.ys[i] = table.labels[cell]
            products[i + 1] = products[i] * table.chances[cell]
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
    """The first cell from this one on whose stratum has an example left.

    If there is none, it is the number of cells.
    """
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
    """The cells of the sample that has this rank in lexicographic order."""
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
            rank -= starting
            first += len(stratum.cells)
    return cells


class Sequences(Enumeration):
    name = "sequences"
    kernel = enumerate_sequences
    scope = Scope(
        {LeaveOneOut, Stratified, Change},
        ON_A_PROBLEM_OR_SAMPLE,
        any_folds=True,
        any_sampling=True,
    )
    """The listed classes have code of their own. The others are read as data."""

    def __init__(self, request: Request, recipe: Recipe | None = None) -> None:
        super().__init__(request, recipe)
        if request.sampling.keeps_order:
            raise Refusal("it does not keep the order of a sample's rows")
        self.strata = request.sampling.strata()
        self.has_independent_strata = type(request.sampling) in ON_A_PROBLEM_OR_SAMPLE

    def rank_counts(self) -> list[int]:
        return [samples_of(self.strata)]

    def size(self) -> Size:
        request = self.request
        m = request.m
        (steps,) = self.rank_counts()
        cells = math.prod(request.domain.shape)
        fits = block_fits(request)
        change = request.scheme_of(Change)
        if change and change.replaces:
            # g is fitted for each fresh example.
            fits = self.candidates.shape[0] * (1 + len(request.cells))
        counting = m if request.spec.ordered else m + cells
        per_fit = 4 + math.ceil(request.spec.nanoseconds) + counting
        coins = coin_nanoseconds(request, self.tally.likely_keys)
        per_sample = fits * per_fit + 10 + m + coins
        entries = self._table_entries()
        listing = _PLACE_NANOSECONDS * fits * m + _ENTRY_NANOSECONDS * entries
        numbers = 8 * (fits + m) + cells + entries
        return Size(steps, steps * per_sample + listing, numbers)

    def work(self) -> Work:
        splitter = self.request.scheme_of(Splitter)
        asking = self._labellings() * splitter.nanoseconds if splitter else 0
        return super().work().plus(asking)

    def _labellings(self) -> int:
        sampling = self.request.sampling
        if sampling.label_sizes:
            return orders_of(sampling.label_sizes)
        return power(classes_in(sampling.weights), sampling.m)

    def _table_entries(self) -> int:
        """About how large the tables of `FitsByLabels` and `WithChances` are."""
        request = self.request
        m = request.m
        cells = math.prod(request.domain.shape)
        entries = 0
        if not self.has_independent_strata:
            entries += cells * compositions(m, len(request.cells) + 1)
        estimator = request.scheme_of(HeldOut)
        if estimator and _is_read_for_each_labelling(estimator):
            entries += self._labellings() * m * (2 * estimator.fit_count(m) + cells)
        return entries

    def argument_maker(self, part: int, arithmetic: Arithmetic) -> ArgumentMaker:
        request = self.request
        m = request.m
        strata = self.strata
        table = self._cell_chances(arithmetic)
        conditioned = self._conditioning(arithmetic)
        visitor_for: Callable[[Workspace, Rule], SampleVisitor]
        if change := request.scheme_of(Change):
            visitor_for = changed_sample_visitors(request, change, arithmetic)
        else:
            visitor_for = held_out_visitors(request)

        def arguments(workspace: Workspace) -> tuple[Any, ...]:
            cells = scratch(m)
            cells[:] = sample_at(strata, workspace.ranks.start)
            cursor = SampleCursor(
                cells,
                scratch(len(strata)),
                arithmetic.empty(m + 1),
                _room_for(m),
                workspace.halt,
                workspace.done,
            )
            rule = workspace.rule
            if not request.spec.ordered:
                rule = on_sequences(rule, request.domain.shape)
            visitor = conditioned(self.wrapped(visitor_for(workspace, rule), workspace))
            origin = workspace.recorder.steps.origin
            return table, cursor, len(workspace.ranks), visitor, origin

        return arguments

    def wrapped(self, visitor: SampleVisitor, workspace: Workspace) -> SampleVisitor:
        """A chunk's visitor, inside any other that must see each sample first."""
        return visitor

    def _cell_chances(self, arithmetic: Arithmetic) -> CellChances:
        strata = self.strata
        cells = [
            (x, y, index)
            for index, stratum in enumerate(strata)
            for x, y, _ in stratum.cells
        ]
        points, labels, owners = np.array(cells).T.copy()
        if not self.has_independent_strata:  # `WithChances` supplies the whole mass.
            ones = arithmetic.constants([Fraction(1)] * len(cells))
            return CellChances(points, labels, owners, ones, ones)
        means = [chance for stratum in strata for chance in stratum.means(1)]
        chances = arithmetic.constants(means)
        share = Fraction(1, orders_of(stratum.size for stratum in strata))
        if point_sizes := self.request.sampling.point_sizes:
            scale = arithmetic.scale(share, point_sizes, [sum(point_sizes)])
        else:
            scale = arithmetic.constants([share])
        return CellChances(points, labels, owners, chances, scale)

    def _conditioning(
        self, arithmetic: Arithmetic
    ) -> Callable[[SampleVisitor], SampleVisitor]:
        """What wraps a visitor, so that the strata's masses become the sampling's."""
        sampling = self.request.sampling
        if not self.has_independent_strata:
            return WithChances.wrapping(sampling, arithmetic)
        if not sampling.point_sizes:
            return lambda visitor: visitor
        sizes = np.array(sampling.point_sizes)
        return lambda visitor: WithPointSizes(visitor, sizes, scratch(len(sizes)))


def _room_for(examples: int) -> OrderedSample:
    return OrderedSample(scratch(examples), scratch(examples))


class Automaton(NamedTuple):
    """Reads a sample, example by example, to find its row in a table made in Python."""

    following: Array
    """`[state, point, label]`: the next state. At the sample's end, it is the row."""

    @classmethod
    def of(
        cls,
        sampling: Sampling,
        start: _State,
        extended: Callable[[_State, int, int], _State | None],
    ) -> tuple["Automaton", list[_State]]:
        """The automaton, and the state that each row stands for.

        `extended(state, x, y)` is the state after one more example, or None if no
        sample goes on that way.
        """
        shape = sampling.source.shape
        levels = [np.zeros((0, *shape), np.int64)]
        states = [start]
        earlier = 0
        for position in range(sampling.m):
            level = np.zeros((len(states), *shape), np.int64)
            numbers: dict[_State, int] = {}
            for index, state in enumerate(states):
                for x, y, _ in sampling.cells:
                    after = extended(state, x, y)
                    if after is not None:
                        level[index, x, y] = numbers.setdefault(after, len(numbers))
            earlier += len(states)
            if position < sampling.m - 1:
                level += earlier
            levels.append(level)
            states = list(numbers)
        return cls(np.concatenate(levels)), states

    @compiled
    def row_of_sample(self, sample: OrderedSample) -> int:
        state = 0
        for i in range(len(sample.xs)):
            state = int(self.following[state, sample.xs[i], sample.ys[i]])
        return state


# What the sampling adds to its strata.


class WithChances(NamedTuple):
    """Under a sampling that is not listed: gives each sample its `Sampling.chance`."""

    visitor: SampleVisitor
    count_vectors: Automaton
    can_occur: Array
    """`[count vector]`, as is `chances`."""
    chances: Masses

    @classmethod
    def wrapping(
        cls, sampling: Sampling, arithmetic: Arithmetic
    ) -> Callable[[SampleVisitor], "WithChances"]:
        points, labels = sampling.source.shape

        def extended(counts: tuple[int, ...], x: int, y: int) -> tuple[int, ...]:
            cell = x * labels + y
            return (*counts[:cell], counts[cell] + 1, *counts[cell + 1 :])

        automaton, vectors = Automaton.of(sampling, (0,) * (points * labels), extended)
        chances = [sampling.chance(in_rows(counts, labels)) for counts in vectors]
        can_occur = np.array([chance > 0 for chance in chances])
        masses = arithmetic.constants(chances)
        return lambda visitor: cls(visitor, automaton, can_occur, masses)

    @compiled
    def visit_sample(self, sample: OrderedSample, key: int, mass: Mass) -> None:
        vector = self.count_vectors.row_of_sample(sample)
        if self.can_occur[vector]:
            self.visitor.visit_sample(sample, key, mass * self.chances[vector])


class WithPointSizes(NamedTuple):
    """Under permuted labels: hands on only the samples with these sizes of points."""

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


# The fits of an estimator.


class FoldEdits(NamedTuple):
    """A list of fits. Each training set is made by editing the one before.

    That is often little work.
    """

    bounds: Array
    """`[fold]`: where its `edits` end, where its `tested` end, its training set's size,
    and its weight."""
    edits: Array
    """`[edit]`: a place in the training set, and the position of the sample that goes
    there."""
    tested: Array
    """The positions that are held out, fold after fold."""

    @classmethod
    def of(cls, fits: Iterable[schemes.Fit], m: int) -> "FoldEdits":
        edits: list[tuple[int, int]] = []
        tested: list[int] = []
        bounds = []
        held = np.full(m, -1)
        for fit in fits:
            trained = np.asarray(fit.trained, np.int64)
            places = np.flatnonzero(trained != held[: len(trained)])
            held[places] = trained[places]
            edits += zip(places, trained[places], strict=True)
            tested.extend(fit.tested)
            bounds.append((len(edits), len(tested), len(trained), fit.weight))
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
            trained.xs[i] = sample.xs[i + 1]
            trained.ys[i] = sample.ys[i + 1]
        for i in range(m):
            x = sample.xs[i]
            y = sample.ys[i]
            copies += 1
            if i == m - 1 or (x != trained.xs[i]) | (y != trained.ys[i]):
                block = self.recorder.candidates.block_of(x)
                fit = Fitted(self.rule.fit(trained, block, self.weights), self.weights)
                step += self.recorder.step_of_left_out(x, y, copies, fit)
                self.trained.xs[i] = x
                self.trained.ys[i] = y
                copies = 0
        return step


class HeldOutVisitor(NamedTuple):
    """The `SampleVisitor` for f, and for any estimator that does not read labels."""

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
        self.visit_with_folds(sample, self.folds, key, mass)

    @compiled
    def visit_with_folds(
        self, sample: OrderedSample, folds: FoldEdits, key: int, mass: Mass
    ) -> None:
        recorder = self.recorder
        weights = self.weights
        trained = self.trained
        if self.needs_f:
            # Only the training error needs the counts.
            copies = int(recorder.steps.train.is_recorded())
            count_into(self.counts, sample, copies)
            for block in range(recorder.candidates.blocks(self.counts)):
                if recorder.steps.matters[block]:
                    f = Fitted(self.rule.fit(sample, block, weights), weights)
                    key += recorder.step_of_f(self.counts, block, f)
            count_into(self.counts, sample, -copies)
        key += self.loo.leave_each_out(sample)
        edited = 0
        first = 0
        for fold in range(len(folds.bounds)):
            for edit in range(edited, folds.bounds[fold, 0]):
                place = folds.edits[edit, 0]
                position = folds.edits[edit, 1]
                trained.xs[place] = sample.xs[position]
                trained.ys[place] = sample.ys[position]
            edited = folds.bounds[fold, 0]
            stop = folds.bounds[fold, 1]
            size = folds.bounds[fold, 2]
            weight = int(folds.bounds[fold, 3])
            training = OrderedSample(trained.xs[:size], trained.ys[:size])
            key += self.fold_step(sample, training, folds.tested[first:stop], weight)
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
        """The step of one fold: fit on `training`, and test on these positions."""
        recorder = self.recorder
        weights = self.weights
        step = 0
        if len(tested) == 1 and fold_weight == 1:
            x = sample.xs[tested[0]]
            y = sample.ys[tested[0]]
            winner = self.rule.fit(training, recorder.candidates.block_of(x), weights)
            return recorder.step_of_left_out(x, y, 1, Fitted(winner, weights))
        for position in tested:
            self.counts[sample.xs[position], sample.ys[position]] += 1
        for position in tested:
            # One fit, and one coin, serves a whole block. Clearing its counts marks it
            # as done.
            if self.counts[sample.xs[position], sample.ys[position]]:
                block = recorder.candidates.block_of(sample.xs[position])
                fit = Fitted(self.rule.fit(training, block, weights), weights)
                step += recorder.step_of_fold(self.counts, fold_weight, block, fit)
                for x in recorder.candidates.points_of(block):
                    for y in range(self.counts.shape[1]):
                        self.counts[x, y] = 0
        return step


class FitsByLabels(NamedTuple):
    """The fits of an estimator that reads labels, for each labelling that can occur."""

    labellings: Automaton
    bounds: Array
    """`[labelling]`: that part of its `FoldEdits`, as are `edits` and `tested`."""
    edits: Array
    tested: Array

    @classmethod
    def of(cls, scheme: HeldOut, sampling: Sampling) -> "FitsByLabels":
        m = sampling.m
        sizes = sampling.label_sizes

        def extended(ys: tuple[int, ...], x: int, y: int) -> tuple[int, ...] | None:
            if sizes and ys.count(y) == sizes[y]:
                return None
            return (*ys, y)

        no_labels: tuple[int, ...] = ()
        automaton, labellings = Automaton.of(sampling, no_labels, extended)
        lists = [FoldEdits.of(checked_fits(scheme, ys), m) for ys in labellings]
        most_edits = max(len(folds.edits) for folds in lists)
        edits = np.zeros((len(lists), most_edits, 2), np.int64)
        for row, folds in zip(edits, lists, strict=True):
            row[: len(folds.edits)] = folds.edits
        bounds = np.array([folds.bounds for folds in lists])
        tested = np.zeros((len(lists), bounds[:, -1, 1].max()), np.int64)
        for row, folds in zip(tested, lists, strict=True):
            row[: len(folds.tested)] = folds.tested
        return cls(automaton, bounds, edits, tested)


class LabelReadingVisitor(NamedTuple):
    """The `SampleVisitor` for any estimator that reads labels. It looks its fits up."""

    inner: HeldOutVisitor
    fits: FitsByLabels

    @compiled
    def visit_sample(self, sample: OrderedSample, key: int, mass: Mass) -> None:
        fits = self.fits
        row = fits.labellings.row_of_sample(sample)
        folds = FoldEdits(fits.bounds[row], fits.edits[row], fits.tested[row])
        self.inner.visit_with_folds(sample, folds, key, mass)


class StratifiedVisitor(NamedTuple):
    """The `SampleVisitor` for stratified folds, which it draws up for each sample."""

    inner: HeldOutVisitor
    owners: Array
    """`[position]`: its fold."""

    @classmethod
    def of(cls, inner: HeldOutVisitor, m: int) -> "StratifiedVisitor":
        """From a visitor whose folds have the right sizes.

        Every place of each training set becomes an edit.
        """
        bounds = inner.folds.bounds.copy()
        bounds[:, 0] = np.cumsum(bounds[:, 2])
        folds = FoldEdits(bounds, scratch(bounds[-1, 0], 2), scratch(m))
        return cls(inner._replace(folds=folds), scratch(m))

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


def _is_read_for_each_labelling(scheme: HeldOut) -> bool:
    return scheme.reads_labels and type(scheme) is not Stratified


def held_out_visitors(request: Request) -> Callable[[Workspace, Rule], SampleVisitor]:
    """A function that makes one chunk's visitor."""
    scheme = request.scheme_of(HeldOut)
    m = request.m
    only_loo = scheme == LeaveOneOut()
    fits = []
    by_labels = None
    if scheme and _is_read_for_each_labelling(scheme):
        by_labels = FitsByLabels.of(scheme, request.sampling)
    elif scheme and not only_loo:
        fits = checked_fits(scheme, [0] * m)
    folds = FoldEdits.of(fits, m)

    def visitor(workspace: Workspace, rule: Rule) -> SampleVisitor:
        recorder = workspace.recorder
        weights = scratch(recorder.candidates.shape[1], dtype=workspace.dtype)
        loo_recorder = recorder if only_loo else workspace.loo_recorder
        loo: LeaveEachOut | WithoutLoo = WithoutLoo()
        if loo_recorder:
            loo = LeaveEachOut(loo_recorder, rule, weights, _room_for(m))
        counts = scratch(*request.domain.shape)
        inner = HeldOutVisitor(
            recorder, rule, weights, request.needs_f, loo, folds, _room_for(m), counts
        )
        if by_labels:
            return LabelReadingVisitor(inner, by_labels)
        if type(scheme) is Stratified:
            return StratifiedVisitor.of(inner, m)
        return inner

    return visitor


# The fits of a change to the sample.


class FreshExamples(NamedTuple):
    """What may replace an example: all cells, or a dummy if it is only removed."""

    position: int
    trained: Array
    """The positions that g is fitted on, where m stands for the fresh example."""
    examples: Array
    chances: Masses


class ChangedSampleVisitor(NamedTuple):
    """The `SampleVisitor` for a `Change`: fits f, and g for each fresh example."""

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
                if position < len(sample.xs):
                    trained.xs[place] = sample.xs[position]
                    trained.ys[place] = sample.ys[position]
                else:
                    trained.xs[place] = swap.fresh_x
                    trained.ys[place] = swap.fresh_y
            for block in range(blocks):
                if recorder.steps.matters[block]:
                    f = Fitted(self.winners[block], weights[block])
                    winner = self.rule.fit(trained, block, weights[blocks])
                    g = Fitted(winner, weights[blocks])
                    step += recorder.step_of_pair(self.counts, swap, block, f, g)
            recorder.record(key + step, mass * fresh.chances[index])
        self.counts[x, y] += 1
        count_into(self.counts, sample, -1)


def changed_sample_visitors(
    request: Request, change: Change, arithmetic: Arithmetic
) -> Callable[[Workspace, Rule], ChangedSampleVisitor]:
    """A function that makes one chunk's visitor."""
    blocks, candidates = request.spec.candidates.shape
    if change.replaces:
        examples = [(x, y) for x, y, _ in request.cells]
        chances = Stratum(request.cells, 1).means(1)
    else:
        examples = [(0, 0)]
        chances = [Fraction(1)]
    trained = np.array(change.trained(request.m, request.position), np.int64)
    fresh = FreshExamples(
        request.position, trained, np.array(examples), arithmetic.constants(chances)
    )

    def visitor(workspace: Workspace, rule: Rule) -> ChangedSampleVisitor:
        return ChangedSampleVisitor(
            workspace.recorder,
            rule,
            scratch(blocks + 1, candidates, dtype=workspace.dtype),
            scratch(blocks),
            fresh,
            _room_for(len(trained)),
            scratch(*request.domain.shape),
        )

    return visitor
