"""Listing the outcomes of all count vectors, by one exact run on the uniform problem.

The tagged counts method does this, with two additions. Under a change to the sample,
the tag counts the changed examples too. And a statistic that moves with the problem
needs each cell's own loss, so the keys measure it on a *coded* problem, in which cell z
has the weight base^z. The losses are then the digits of its sum.
"""

import math
from collections import Counter, defaultdict
from collections.abc import Callable, Mapping
from dataclasses import fields
from fractions import Fraction
from functools import cached_property
from typing import Any, Final, NamedTuple

import numpy as np

from exactloo.arithmetic.forms import count_vectors, ranks_of
from exactloo.arithmetic.interface import Arithmetic, Mass, Masses
from exactloo.arithmetic.polynomials import from_flint
from exactloo.base.arrays import distinct, scratch
from exactloo.base.column import Array, Column, integers
from exactloo.base.counting import compositions
from exactloo.jit.compiling import compiled
from exactloo.methods.shared.enumeration import Enumeration, Workspace
from exactloo.methods.shared.keys import Keys
from exactloo.methods.shared.method import WORD
from exactloo.methods.shared.recorder import Fitted, Recorder, Swap
from exactloo.methods.shared.visitors import Visitor, leading_class
from exactloo.methods.squares import SquaredCounts
from exactloo.methods.tagged import TaggedCounts, TaggedTally
from exactloo.methods.worst.means import Listing, examples_drawn
from exactloo.model.learners.learner import Rule
from exactloo.model.moving import Moving, moves
from exactloo.model.problem import Cell, Problem, in_rows
from exactloo.model.request import Request
from exactloo.model.schemes import Change, LeaveOneOut
from exactloo.model.statistics import Statistic, Term
from exactloo.runtime.runner import Runner

_PATIENCE: Final = 500_000_000
"""Nanoseconds. No other call has this kernel, so it is seldom compiled already."""


class _Coded(Request):
    """The request that lays out the keys. Its moving statistics are coded."""

    @cached_property
    def base(self) -> int:
        """More than any cell can add to a moving statistic."""
        most = 1
        for statistic in filter(moves, self.statistics):
            loss = max(statistic.largest_loss, self.score.largest)
            most = max(most, self._fits_in(statistic) * loss)
        return most + 1

    def _fits_in(self, statistic: Statistic) -> int:
        if statistic.is_of_folds:
            return self.estimator(statistic.examples).fit_count(self.m)
        return 1

    @cached_property
    def population(self) -> Problem:
        weights = [self.base**cell for cell in range(len(self.cells))]
        return Problem.from_weights(in_rows(weights, len(self.domain.labels)))

    def values(self, sums: Mapping[Statistic, Array | Column]) -> list[Column]:
        """The mean of each statistic, in place of the quantities."""
        means = []
        for statistic in self.statistics:
            found = sums[statistic]
            if not isinstance(found, Column):
                found = Column(found, self.denominator(statistic))
            means.append(found)
        return means

    def decoded(self, statistic: Statistic, mean: Column) -> Column:
        """A statistic on any problem, from its value on the coded one."""
        if not moves(statistic):
            return mean
        fits = self._fits_in(statistic)
        numerators, which = distinct(mean.numerators.tolist())
        total = fits * self.population.total
        sums = integers(numerators) * total // mean.denominator
        digits = [sums // self.base**z % self.base for z in range(len(self.cells))]
        return Moving.weighing([Column(each[which], fits) for each in digits])


class _CodedTally(TaggedTally):
    """The tag counts every example that is drawn, and moving statistics are coded."""

    def __init__(self, method: Enumeration) -> None:
        super().__init__(method)
        request = self.request
        size = examples_drawn(request)
        self.radices = [size + 1] * (len(request.cells) - 1)
        self.tags = compositions(size, len(request.cells))
        self.coded = _Coded(*(getattr(request, each.name) for each in fields(Request)))

    @cached_property
    def likely_keys(self) -> int:
        request = self.request
        if request.scheme_of(Change):  # Most changes move no fit.
            return 2 * self.tags
        most_tied = request.spec.most_tied
        if leading_class(request) not in (None, LeaveOneOut) or most_tied is None:
            return super().likely_keys
        if most_tied == 1:  # The vector settles all.
            return self.tags
        return self.tags * len(request.cells)  # A tie has many outcomes, but is rare.

    @cached_property
    def keys(self) -> Keys:
        return Keys(self.coded, self.candidates, math.prod(self.radices))


class TaggedChange(NamedTuple):
    """The `Visitor` for remove-one and replace-one, which tags the changed examples.

    The kernel enumerates the m - 1 shared examples. f has one more, from any cell. So
    has g if that example is replaced.
    """

    recorder: Recorder
    rule: Rule
    examples: Array
    """`[row]`: a point, a label, the copies added, and the step of the tag. The rows
    are the cells, and then no example at all."""
    others: Array
    """The rows that g may have."""
    chance: Masses
    """`[0]`: the chance of any one pair of rows."""
    winners: Array
    """`[row, block]`: the fit on the shared examples and that row."""
    weights: Array
    """`[row, block, candidate]`: the coin of that fit."""

    @compiled
    def visit(self, counts: Array, key: int, mass: Mass) -> None:
        examples = self.examples
        cells = counts.shape[0] * counts.shape[1]
        for row in range(len(examples)):
            x = examples[row, 0]
            y = examples[row, 1]
            counts[x, y] += examples[row, 2]
            for block in range(self.winners.shape[1]):
                coin = self.weights[row, block]
                self.winners[row, block] = self.rule.fit(counts, block, coin)
            counts[x, y] -= examples[row, 2]
        share = mass * self.chance[0]
        for last in range(cells):
            for index in range(len(self.others)):
                other = self.others[index]
                tag = int(examples[last, 3]) + int(examples[other, 3])
                step = self.step_of_rows(counts, last, other)
                self.recorder.record(key + tag + step, share)

    @compiled
    def step_of_rows(self, shared: Array, last: int, other: int) -> int:
        examples = self.examples
        swap = Swap(
            examples[last, 0], examples[last, 1], examples[other, 0], examples[other, 1]
        )
        step = 0
        for block in range(self.winners.shape[1]):
            f = Fitted(self.winners[last, block], self.weights[last, block])
            g = Fitted(self.winners[other, block], self.weights[other, block])
            step += self.recorder.step_of_pair(shared, swap, block, f, g)
        return step


class Outcomes(TaggedCounts):
    """Made from an exact request on the uniform problem, whose outcomes it lists."""

    kernel_name = "tagged counts for all problems"

    @cached_property
    def tally(self) -> _CodedTally:
        return _CodedTally(self)

    @property
    def patience(self) -> int:
        return max(super().patience, _PATIENCE)

    def visitor_maker(
        self, part: int, arithmetic: Arithmetic
    ) -> Callable[[Workspace], Visitor]:
        change = self.request.scheme_of(Change)
        if not change:
            return super().visitor_maker(part, arithmetic)
        tags = self.tally.tag_steps()
        rows = [(x, y, 1, tags[x, y]) for x, y, _ in self.request.cells]
        cells = len(rows)
        others = np.arange(cells)
        if not change.replaces:
            rows.append((0, 0, 0, 0))
            others = np.array([cells])
        examples = np.array(rows, tags.dtype)
        chance = arithmetic.constants([Fraction(1, cells * len(others))])
        blocks, candidates = self.candidates.shape

        def visitor(workspace: Workspace) -> Visitor:
            return TaggedChange(
                workspace.recorder,
                workspace.rule,
                examples,
                others,
                chance,
                winners=scratch(len(rows), blocks),
                weights=scratch(len(rows), blocks, candidates, dtype=workspace.dtype),
            )

        return visitor

    @property
    def likely_rows(self) -> int:
        return self.tally.likely_keys

    @property
    def row_bits(self) -> int:
        """For estimates: the length of a row's mass, times a product of two values."""
        return self.tally.denominator_bits()

    def listed(self, runner: Runner) -> Listing:
        numbers, (columns, masses, denominator) = self.tagged_rows(runner)
        assert denominator
        vectors = count_vectors(examples_drawn(self.request), len(self.request.cells))
        # On the uniform problem every vector occurs. These are in the order of tags.
        vectors = vectors[:, np.lexsort(vectors[:-1])]
        coded = self.tally.coded

        def statistics(rows: Array) -> dict[Statistic, Array | Column]:
            pairs = zip(coded.statistics, columns, strict=True)
            return {each: coded.decoded(each, column[rows]) for each, column in pairs}

        return Listing(vectors, numbers, Column(masses, denominator), statistics)


class SquaredOutcomes(SquaredCounts):
    """`Outcomes` for a learner that predicts numbers, whose losses fit no key."""

    kernel_name = "squared counts for all problems"

    @property
    def likely_rows(self) -> int:
        return self.sample_count()

    @property
    def row_bits(self) -> int:
        assert self.request.spec.squared
        return 2 * self.request.spec.squared.bits(min(self.request.m, WORD))

    def listed(self, runner: Runner) -> Listing:
        request = self.request
        counts = []
        masses = []
        found: dict[Statistic, list[list[Any]]] = defaultdict(list)
        ranks = self.ranks()
        for rank in range(ranks):
            for sample, last, mass in self.samples(rank):
                counts.append([sample[cell] for cell in request.cells])
                masses.append(mass)
                for statistic in request.statistics:
                    found[statistic].append(self._parts_of(statistic, sample, last))
            runner.report(rank / ranks)
        numbers = ranks_of(np.array(counts).T, request.m)
        order = np.argsort(numbers, kind="stable")
        columns = {
            statistic: [
                Column.of(map(from_flint, part))[order]
                for part in zip(*rows, strict=True)
            ]
            for statistic, rows in found.items()
        }

        def statistics(rows: Array) -> dict[Statistic, Array | Column]:
            values: dict[Statistic, Array | Column] = {}
            for statistic, parts in columns.items():
                some = [part[rows] for part in parts]
                values[statistic] = (
                    Moving.weighing(some) if moves(statistic) else some[0]
                )
            return values

        vectors = count_vectors(request.m, len(request.cells))
        return Listing(vectors, numbers[order], Column.of(masses)[order], statistics)

    def _parts_of(
        self, statistic: Statistic, sample: Counter[Cell], last: Cell | None
    ) -> list[Any]:
        """A statistic's one value, or if it moves, its loss on each cell."""
        if not moves(statistic):
            return [self.value_of(statistic, sample, last)]
        trained = sample
        if last and statistic.term is Term.LOSS_OF_G:
            trained = sample - Counter([last])
        counts = np.array([trained[cell] for cell in self.request.cells])
        assert self.request.spec.squared
        losses = self.request.spec.squared.losses(
            counts.reshape(self.request.domain.shape)
        )
        return list(losses.flat)
