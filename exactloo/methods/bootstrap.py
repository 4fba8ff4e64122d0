"""The bootstrap with infinitely many resamples, as a function of the count vector n:

    bootstrap(n) = sum over the cells z of  n_z / m * G_z(n less one example of z),

    G_z(r) = sum over count vectors c of size m of
        m! prod_i (r_i / (m - 1))^c_i / c_i! * E loss_z(fit on c).

Here r counts the m - 1 examples that are resampled, and c counts one resample. The fits
do not depend on r. So the kernel fits each c once, and evaluates the polynomials G_z at
all the r that are wanted together, by Horner's rule with one cell after another. The r
that agree in their later cells share those cells' sums.

A learner that depends on order is fitted on each arrangement of c. For a vote between
two labels G_z has a closed form, and `VoteResampling` makes no fits at all.
"""

import math
from collections.abc import Callable
from dataclasses import replace
from fractions import Fraction
from functools import cache, cached_property, partial
from typing import Any, Final, NamedTuple

import numpy as np

from exactloo.arithmetic.interface import Arithmetic, Masses
from exactloo.arithmetic.random_walk import RandomWalk, exact_weights
from exactloo.base.arrays import scratch
from exactloo.base.column import Array, Column, integers
from exactloo.base.counting import compositions, power
from exactloo.jit.compiling import compiled, compiled_apart
from exactloo.methods.counts import advance, vector_at
from exactloo.methods.sequences import Sequences
from exactloo.methods.shared.accumulator import Accumulator, PythonAccumulator
from exactloo.methods.shared.enumeration import (
    ArgumentMaker,
    Enumeration,
    Pass,
    Size,
    Workspace,
)
from exactloo.methods.shared.method import WORD
from exactloo.methods.shared.needs import definitions_of
from exactloo.methods.shared.sizes import coin_denominator
from exactloo.methods.shared.tally import Tally
from exactloo.methods.shared.visitors import Fitter, fitters, fitting_nanoseconds
from exactloo.model.learners.joint import prediction_of
from exactloo.model.learners.learner import TOSS, Listed, OrderedSample, Pointwise, Rule
from exactloo.model.request import Request
from exactloo.model.samplings import OnSample, Stratum
from exactloo.model.schemes import Bootstrap
from exactloo.model.scores import ERROR
from exactloo.model.statistics import NO_INFORMATION_ERROR, Examples, Statistic
from exactloo.model.subsets import next_arrangement
from exactloo.runtime.method import Recipe
from exactloo.runtime.prices import Cost
from exactloo.runtime.runner import Runner, chunks_for

_ROUNDING: Final = 2**41
"""Floats of the bootstrap that differ by under one part in this many are taken to be
one value."""

_INTEGER_BYTES: Final = 40
"""The memory of a Python integer in an array, besides its digits."""

_BYTE_NANOSECONDS: Final = 2
"""The time to form and sort one byte of the bootstrap's values."""

_BIT_PAIRS_A_NANOSECOND: Final = 300
"""Putting a value over a column's denominator takes the product of their lengths,
divided by this."""

_MOST_OCCUPIED: Final = 20
"""Blocks. A job in which more of them hold examples is hopeless on any estimate."""


class Tests(NamedTuple):
    """The losses that are wanted of each fit. A *test* is one statistic on one cell."""

    arithmetic: Arithmetic
    candidates: Listed | Pointwise
    points: Array
    """`[test]`, ascending."""
    losses: Masses
    """`[test * predictions + joint prediction]`."""
    predictions: int
    weights: Array
    """Scratch for a fit's coin."""

    @compiled
    def add_losses(self, rule: Rule, resample: Any, sums: Masses) -> None:
        """Add to `sums[test]` the expected loss of the fit on a resample."""
        fitted = -1
        winner = 0
        for test in range(len(self.points)):
            x = self.points[test]
            if self.candidates.block_of(x) != fitted:
                fitted = self.candidates.block_of(x)
                winner = rule.fit(resample, fitted, self.weights)
            if winner == TOSS:
                self.add_mean_loss(test, sums)
            else:
                prediction = int(self.candidates.label_of(winner, x))
                sums[test] += self.losses[test * self.predictions + prediction]

    @compiled_apart
    def add_mean_loss(self, test: int, sums: Masses) -> None:
        total = self.weights[0]
        for candidate in range(1, len(self.weights)):
            total += self.weights[candidate]
        for candidate in range(len(self.weights)):
            prediction = int(self.candidates.label_of(candidate, self.points[test]))
            chance = self.arithmetic.ratio(self.weights[candidate], total)
            sums[test] += chance * self.losses[test * self.predictions + prediction]


class OnCounts(NamedTuple):
    """Fits a learner that ignores order once a count vector. It is `Tests`' rule."""

    fitter: Fitter

    @compiled
    def test_resamples(self, tests: Tests, counts: Array, sums: Masses) -> None:
        self.fitter.load(counts)
        tests.add_losses(self, counts, sums)

    @compiled
    def fit(self, sample: Any, block: int, weights: Array) -> int:
        return self.fitter.fit_with(sample, 0, 0, 0, block, weights)


class OnArrangements(NamedTuple):
    """Fits a learner that depends on order on each arrangement of a count vector."""

    rule: Rule
    slots: Array
    """`[position]`: point * labels + label."""
    resample: OrderedSample
    halt: Array

    @compiled
    def test_resamples(self, tests: Tests, counts: Array, sums: Masses) -> None:
        labels = counts.shape[1]
        position = 0
        more = True
        for slot in range(counts.size):
            for _ in range(counts[slot // labels, slot % labels]):
                self.slots[position] = slot
                position += 1
        while more and not self.halt[0]:
            for i in range(position):
                slot = self.slots[i]
                self.resample.xs[i] = slot // labels
                self.resample.ys[i] = slot % labels
            tests.add_losses(self.rule, self.resample, sums)
            more = next_arrangement(self.slots)


class Nodes(NamedTuple):
    """The partial sums of Horner's rule.

    The first nodes are the tests. Then comes a *level* for each cell, from the last
    cell to the first. A node of the level of cell i stands for a test and r_i, r_(i+1),
    ..., and sums over c_i, c_(i+1), ... The nodes of the first cell hold G's values.
    """

    bounds: Array
    """`[level]`: where its nodes start, and at the end their number. The tests are
    level 0."""
    parents: Array
    """`[node]`: the node of the level before, which lacks r_i."""
    rows: Array
    """`[node]`: the row of `terms` for its r_i."""
    terms: Masses
    """`[row, c_i]`: the factor of one cell."""
    scale: Masses
    slots: Array
    """`[cell]`: its place in the flattened counts."""
    ends: Array
    """For `advance`."""


class ResampleCursor(NamedTuple):
    """One chunk's scratch arrays. `halt` and `done` are the `Workspace`'s."""

    vector: Array
    """`[cell]`: the counts c."""
    flat: Array
    counts: Array
    """`[point, label]`, a view of `flat`."""
    sums: Masses
    """`[node]`."""
    halt: Array
    done: Array


def enumerate_resamples(
    nodes: Nodes,
    cursor: ResampleCursor,
    vectors: int,
    tests: Tests,
    fits: Any,
    accumulator: Any,
) -> None:
    """Sum G over this many count vectors c, in lexicographic order from the cursor's.

    Whenever the next c differs at cell i or before, the sums over the later cells are
    complete, and so

        sums[node of cell i] += terms[r_i, c_i] * sums[its parent].
    """
    vector = cursor.vector
    sums = cursor.sums
    bounds = nodes.bounds
    cells = len(cursor.vector)
    changed = 0
    for done in range(vectors):
        for cell in range(changed, cells):
            cursor.flat[nodes.slots[cell]] = vector[cell]
        cursor.done[0] = done
        fits.test_resamples(tests, cursor.counts, sums)
        if cursor.halt[0]:
            return
        changed = 0  # After the last vector, all sums are complete.
        if done + 1 < vectors:
            changed = advance(vector, nodes.ends, cells - 2)
        for level in range(1, cells - changed + 1):
            count = cursor.flat[nodes.slots[cells - level]]
            for node in range(bounds[level], bounds[level + 1]):
                term = nodes.terms[nodes.rows[node], count]
                sums[node] += term * sums[nodes.parents[node]]
            for node in range(bounds[level - 1], bounds[level]):
                sums[node] = tests.arithmetic.zero()
    for node in range(bounds[cells], bounds[cells + 1]):
        accumulator.accumulate(node - bounds[cells], sums[node] * nodes.scale[0])


class NodeLayout(NamedTuple):
    """Which `Nodes` some count vectors need. Every arithmetic uses the same layout."""

    bounds: Array
    parents: Array
    resampled: Array
    """`[node]`: its r_i."""
    finals: Array
    """`[vector, cell, statistic]`: the place of that G in the last level, or -1 if the
    vector lacks the cell."""

    @classmethod
    def of(cls, vectors: Array, statistics: int, m: int) -> "NodeLayout":
        cells = vectors.shape[1]
        wanted = np.repeat(vectors[:, :, None], statistics, axis=2)
        owners, tested, statistic = np.nonzero(wanted)
        # `places` follows each wanted G through the levels. Those with one parent and
        # one r_i share a node.
        places = tested * statistics + statistic
        bounds = [0, cells * statistics]
        parents = [np.zeros(bounds[1], np.int64)]
        resampled = [np.zeros(bounds[1], np.int64)]
        for cell in reversed(range(cells)):
            codes = places * m + vectors[owners, cell] - (tested == cell)
            distinct, places = np.unique(codes, return_inverse=True)
            parents.append(bounds[-2] + distinct // m)
            resampled.append(distinct % m)
            bounds.append(bounds[-1] + len(distinct))
        finals = np.full((len(vectors), cells, statistics), -1)
        finals[owners, tested, statistic] = places
        return cls(
            np.array(bounds), np.concatenate(parents), np.concatenate(resampled), finals
        )

    @property
    def values(self) -> int:
        """The size of the last level, which holds the values of G."""
        return int(self.bounds[-1] - self.bounds[-2])


class NodeTally(Tally):
    """The values of G. A key is a place in the last level of the nodes.

    The values are divided by the largest loss, so that they lie between 0 and 1 as
    masses must.
    """

    def __init__(self, method: "Resampling") -> None:
        super().__init__(method.request, method.candidates, method.ranks)
        self.samples = method.samples
        self.vectors = method.vectors
        self.statistics = _resampled(self.request)
        self.largest = max(each.largest_loss for each in self.statistics) or 1

    @cached_property
    def layout(self) -> NodeLayout:
        assert self.vectors is not None
        return NodeLayout.of(self.vectors, len(self.statistics), self.request.m)

    def level_size(self, level: int) -> int:
        """At most how many nodes the level has."""
        cells = len(self.request.cells)
        suffixes = compositions(self.request.m - 1, min(level + 1, cells))
        return len(self.statistics) * cells * min(self.samples, suffixes)

    @cached_property
    def key_count(self) -> int:
        return self.level_size(len(self.request.cells))

    @cached_property
    def likely_keys(self) -> int:
        return self.key_count

    def denominator(self) -> int:
        m = self.request.m
        return int((m - 1) ** m * coin_denominator(self.request) * self.largest)

    def denominator_bits(self) -> int:
        return resample_bits(self.request.m) + self.largest.bit_length()

    def accumulator(self, arithmetic: Arithmetic, room: int, compiled: bool) -> Any:
        if not compiled:
            return PythonAccumulator(arithmetic)
        return Accumulator.of(arithmetic, self.layout.values, self.layout.values)

    def columns(self, keys: Array) -> list[Column]:
        return [Column(keys, 1)]


def resample_bits(m: int) -> int:
    """About the bit length of (m - 1)^m, the number of ordered resamples."""
    return m * math.ceil(64 * math.log2(m)) // 64


class Resampling(Enumeration):
    """Enumerates the resamples, to find G wherever some count vectors need it."""

    name = "resampling"
    kernel = enumerate_resamples
    scope = Sequences.scope.adding(Bootstrap)._replace(any_sampling=True)
    """The sampling, and the fits of any other scheme, concern only the method that
    enumerates the samples."""

    def __init__(
        self,
        request: Request,
        recipe: Recipe | None,
        samples: int,
        vectors: Array | None = None,
    ) -> None:
        """For about `samples` count vectors n.

        Their number is enough for the cost. A run needs the `vectors` themselves,
        `[sample, cell]`, and so `means` makes a method that has them.
        """
        super().__init__(request, recipe)
        self.samples = samples
        self.vectors = vectors

    @cached_property
    def tally(self) -> NodeTally:
        return NodeTally(self)

    def __reduce__(self) -> tuple[Any, ...]:
        return type(self), (self.request, self.stored, self.samples, self.vectors)

    def means(self, vectors: Array, runner: Runner) -> dict[Statistic, Column]:
        """Each statistic's value on each of these count vectors."""
        method = Resampling(self.request, self.recipe(), self.samples, vectors)
        (nodes,), masses, denominator = method.run(runner)
        if denominator:
            found = Column(masses, denominator)
        else:
            found = Column.of(map(Fraction, masses))
        tally = method.tally
        # The last value stays 0, for the cells that a vector lacks.
        values = np.zeros(tally.layout.values + 1, object)
        values[nodes.numerators.astype(np.int64)] = found.numerators
        copies = vectors[:, :, None].astype(object)
        sums = (values[tally.layout.finals] * copies).sum(axis=1) * tally.largest
        if not self.request.exact:
            sums = _with_ties_restored(sums)
        return {
            statistic: Column(sums[:, index], found.denominator * self.request.m)
            for index, statistic in enumerate(tally.statistics)
        }

    def rank_counts(self) -> list[int]:
        return [compositions(self.request.m, len(self.request.cells))]

    @cached_property
    def compilation(self) -> None:
        return None

    def size(self) -> Size:
        request = self.request
        m = request.m
        cells = len(request.cells)
        blocks, candidates = self.candidates.shape
        per_test = 4
        if request.spec.most_tied != 1:
            per_test += candidates
        each = fitting_nanoseconds(request.spec, blocks, len(request.domain.points))
        each += per_test * self.tally.level_size(0)
        steps = self.ranks
        if request.is_ordered:
            steps = power(cells, m)
            each += m
        first_level = 1
        if self.ranks > WORD:  # The job is hopeless, so a rough answer will do.
            first_level = max(cells - 64, 1)
        nodes = 0
        products = 0
        for level in range(first_level, cells + 1):
            size = self.tally.level_size(level)
            nodes += size
            products += size * compositions(m, min(cells - level + 2, cells))
        numbers = 3 * nodes + m * min(m, 2 * cells * self.samples)
        return Size(steps, steps * each + 3 * products, numbers, products, blocks)

    def make_pass(
        self, nanoseconds: int, compiled: bool, primes: tuple[int, ...] = ()
    ) -> Pass:
        # Each chunk returns all the values, so it must have far more to do than that.
        worthwhile = 1 + nanoseconds // (1000 * self.tally.likely_keys)
        chunks = min(chunks_for(nanoseconds), self.ranks, worthwhile)
        return Pass(self, chunks, compiled, primes)

    def _nodes(self, arithmetic: Arithmetic) -> Nodes:
        m = self.request.m
        cells = self.request.cells
        layout = self.tally.layout
        distinct, rows = np.unique(layout.resampled, return_inverse=True)
        chances = [Fraction(r, m - 1) for r in distinct.tolist()]
        # The kernel sums over the arrangements, so a term has no factorial.
        if self.request.is_ordered:
            terms = arithmetic.powers(chances, m + 1)
            sizes = []
        else:
            terms = arithmetic.poisson([m * p for p in chances], m + 1)
            sizes = [m]
        labels = len(self.request.domain.labels)
        slots = np.array([x * labels + y for x, y, _ in cells])
        scale = arithmetic.scale(Fraction(1), sizes)
        ends = np.full(len(cells), len(cells) - 1)
        return Nodes(layout.bounds, layout.parents, rows, terms, scale, slots, ends)

    def _tests(self, arithmetic: Arithmetic) -> Callable[[Array], Tests]:
        """A function that makes one chunk's `Tests` from its scratch."""
        cells = self.request.cells
        labels = len(self.request.domain.labels)
        ys = np.arange(labels)[:, None]
        joint = np.arange(labels ** len(self.request.learners))
        tables = [
            each.loss(ys, prediction_of(each.learners[0], joint, labels))
            for each in self.tally.statistics
        ]
        shares = [
            Fraction(int(loss), self.tally.largest)
            for _, y, _ in cells
            for table in tables
            for loss in table[y]
        ]
        losses = arithmetic.constants(shares)
        points = np.repeat([cell.point for cell in cells], len(tables))
        return partial(Tests, arithmetic, self.candidates, points, losses, len(joint))

    def argument_maker(self, part: int, arithmetic: Arithmetic) -> ArgumentMaker:
        request = self.request
        m = request.m
        cells = request.cells
        points, labels = request.domain.shape
        nodes = self._nodes(arithmetic)
        tests = self._tests(arithmetic)
        fitter = fitters(request.spec, self.room)

        def arguments(workspace: Workspace) -> tuple[Any, ...]:
            vector = scratch(len(cells))
            flat = scratch(points * labels)
            vector[:] = vector_at([Stratum(cells, m)], workspace.ranks.start)
            counts = flat.reshape(points, labels)
            sums = arithmetic.empty(len(nodes.parents))
            cursor = ResampleCursor(
                vector, flat, counts, sums, workspace.halt, workspace.done
            )
            weights = scratch(self.candidates.shape[1], dtype=workspace.dtype)
            fits: OnArrangements | OnCounts
            if request.is_ordered:
                resample = OrderedSample(scratch(m), scratch(m))
                fits = OnArrangements(
                    workspace.rule, scratch(m), resample, workspace.halt
                )
            else:
                fits = OnCounts(fitter(workspace.compiled))
            accumulator = workspace.recorder.accumulator
            vectors = len(workspace.ranks)
            return nodes, cursor, vectors, tests(weights), fits, accumulator

        return arguments


def vote_weights(m: int, ties: str, zeros: int, ones: int) -> tuple[int, int]:
    """The chances that a block votes 0 and 1 on a resample, times 2 (m - 1)^m.

    Of the m - 1 examples that are resampled, the block has this many of each label.
    """
    elsewhere = m - 1 - zeros - ones
    below, tied, above = exact_weights(RandomWalk(m, zeros, elsewhere, ones), [0, 1])
    to_zero = {"first": 2, "random": 1, "last": 0}[ties]
    return 2 * below + to_zero * tied, 2 * above + (2 - to_zero) * tied


def vote_nanoseconds(m: int) -> int:
    """The time of `vote_weights`, as measured."""
    return 30_000 + 3000 * m + 3 * m * m


class VoteResampling:
    """Stands in for `Resampling`, if a learner votes between two labels in each block.

    A block's vote on a resample is the sign of a random walk, so there is nothing to
    enumerate or to resume.
    """

    def __init__(self, request: Request, samples: int) -> None:
        self.request = request
        self.samples = samples

    def cost(self) -> Cost:
        m = self.request.m
        steps = self.samples * len(self.request.cells)
        distinct_blocks = min(steps, m * m // 2)
        voting = distinct_blocks * vote_nanoseconds(m)
        adding = steps * (600 + m) * len(_resampled(self.request))  # Long integers.
        return Cost(steps, voting + adding, memory=50 * steps, compiles=False)

    def prepare(self, seconds: float) -> int:
        return 0

    def recipe(self) -> Recipe:
        return {}

    def means(self, vectors: Array, runner: Runner) -> dict[Statistic, Column]:
        request = self.request
        m = request.m
        spec = request.spec
        assert spec.votes
        blocks = np.zeros((len(vectors), spec.candidates.shape[0], 2), np.int64)
        for cell, (x, y, _) in enumerate(request.cells):
            blocks[:, spec.candidates.block_of(x), y] += vectors[:, cell]
        codes = blocks[:, :, 0] * (m + 1) + blocks[:, :, 1]
        distinct, which = np.unique(codes, return_inverse=True)
        which = which.reshape(len(vectors), -1)
        counts = [divmod(code, m + 1) for code in distinct.tolist()]
        statistics = _resampled(request)
        tables = resampled_losses(m, spec.votes.ties, statistics, counts)
        denominator = 2 * m * (m - 1) ** m
        return {
            statistic: Column(table[which].sum(axis=1), denominator)
            for statistic, table in zip(statistics, tables, strict=True)
        }


def resampled_losses(
    m: int, ties: str, statistics: list[Statistic], blocks: list[tuple[int, int]]
) -> list[Array]:
    """`[statistic][block]`: what a block with these counts of the two labels adds.

    The values are multiplied by 2 m (m - 1)^m, which makes them whole.
    """
    weights = cache(partial(vote_weights, m, ties))

    def added(losses: list[list[int]], counts: tuple[int, int]) -> int:
        zeros, ones = counts
        total = 0
        for y, count in enumerate(counts):
            if count:  # An example with the label y is tested, and so not resampled.
                to_zero, to_one = weights(zeros - (y == 0), ones - (y == 1))
                total += count * (losses[y][0] * to_zero + losses[y][1] * to_one)
        return total

    tables = (statistic.loss(*np.indices((2, 2))).tolist() for statistic in statistics)
    return [integers(added(losses, counts) for counts in blocks) for losses in tables]


def resampling_for(
    request: Request, samples: int, recipe: Recipe | None = None
) -> Resampling | VoteResampling:
    """The way to find the bootstrap on about this many count vectors.

    The values are exact even if the probabilities are to be floats, unless the
    learner's coins are uneven.
    """
    if request.spec.votes and len(request.domain.labels) == 2:
        return VoteResampling(request, samples)
    if request.spec.most_tied and not request.exact:
        request = replace(request, exact=True)
    return Resampling(request, recipe, samples)


def _with_ties_restored(numerators: Array) -> Array:
    """Each numerator, replaced by the least of a run that differ only by rounding.

    Count vectors that mirror each other have one value, but their floats are summed in
    different orders. Left apart, they would be different outcomes, and a permutation
    test would miss their tie.
    """
    distinct, places = np.unique(numerators, return_inverse=True)
    opens = np.concatenate([[True], np.diff(distinct) * _ROUNDING > distinct[1:]])
    least: Array = distinct[opens][np.cumsum(opens) - 1]
    return least[places].reshape(numerators.shape)


def _resampled(request: Request) -> list[Statistic]:
    return [
        statistic
        for statistic in request.statistics
        if statistic.examples is Examples.RESAMPLED
    ]


def has_b632plus(request: Request) -> bool:
    """Whether some quantity divides by the gap to the no-information error."""
    definitions = definitions_of(request)
    return any(NO_INFORMATION_ERROR in each.statistics for each in definitions)


def value_bits(request: Request, samples: int) -> int:
    """The length of the common denominator of a column, on this many count vectors.

    F1 and precision divide by an expected number of predictions, which is as long as
    (m - 1)^m and differs between vectors. The column's denominator is then about the
    product of all those numbers. `b632plus` has such a divisor wherever the bootstrap
    lies between the two other errors, which is on about half of the vectors.
    """
    bits = resample_bits(request.m)
    divides_by_predictions = any(
        len(set(row)) > 1
        for ratio in request.score.ratios
        for row in ratio.denominator or ()
    )
    if divides_by_predictions:
        return bits * len(request.learners) * _distinct_values(request, samples)
    if has_b632plus(request):
        return bits * len(request.learners) * _distinct_values(request, samples) // 2
    return bits


def value_cost(request: Request, samples: int, forms_columns: bool) -> tuple[int, int]:
    """The nanoseconds and bytes of the bootstrap's values on this many count vectors.

    Unless the method `forms_columns` of all vectors at once, no value is long.
    """
    columns = len(request.statistics) + len(request.names)
    short = resample_bits(request.m)
    long = value_bits(request, samples) if forms_columns else short
    long_columns = columns
    dividing = 0
    if has_b632plus(request):
        long_columns = len(request.names)
        is_combined = len(definitions_of(request)) > long_columns
        if is_combined or request.score != ERROR:  # Both terms of a sum are copied.
            long_columns += 2
        dividing = samples * long * short // _BIT_PAIRS_A_NANOSECOND
    bits = long_columns * long + (columns - long_columns) * short
    memory = samples * (columns * _INTEGER_BYTES + bits // 8)
    return memory * _BYTE_NANOSECONDS + dividing, memory


def _distinct_values(request: Request, samples: int) -> int:
    """About how many values the bootstrap takes on this many count vectors."""
    if not request.spec.votes or isinstance(request.sampling, OnSample):
        return samples
    # A vote treats all blocks alike, so the order of their counts does not matter.
    # Of many blocks, only some are occupied.
    blocks = min(request.spec.candidates.shape[0], _MOST_OCCUPIED)
    labels = len(request.domain.labels)

    def vectors(occupied: int) -> int:
        if class_sizes := request.sampling.label_sizes:
            return math.prod(compositions(n, occupied) for n in class_sizes)
        return compositions(request.m, occupied * labels)

    unordered = max(
        vectors(occupied) // math.factorial(occupied)
        for occupied in range(1, blocks + 1)
    )
    return min(samples, unordered)
