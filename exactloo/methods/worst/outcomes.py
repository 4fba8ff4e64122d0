"""Means over samples as forms in the cells' probabilities, from one enumeration.

Let N count the examples that are drawn, any fresh one included. Given N, no fit depends
on the problem. So with n examples, on K cells,

    Pr[N, outcome] = K^n * Pr_uniform[N, outcome] * prod_z p_z^N_z,

and one exact run of the tagged counts method on the uniform problem serves them all.

A statistic that moves with the problem needs each cell's own loss. So the keys measure
it on a *coded* problem, in which cell z has the weight base^z. The losses are then the
digits of its sum.
"""

import math
from collections.abc import Callable, Mapping, Sequence
from dataclasses import fields
from fractions import Fraction
from functools import cached_property, reduce
from operator import add
from typing import Any, Final, NamedTuple

import numpy as np

from exactloo.arithmetic.forms import Form, count_vectors, ranks_of
from exactloo.arithmetic.interface import Arithmetic, Mass, Masses
from exactloo.base.arrays import distinct, scratch
from exactloo.base.column import Array, Column, integers
from exactloo.base.counting import compositions
from exactloo.jit.compiling import compiled
from exactloo.methods.shared.enumeration import Enumeration, Workspace
from exactloo.methods.shared.keys import Keys
from exactloo.methods.shared.recorder import Fitted, Recorder, Swap
from exactloo.methods.shared.visitors import Visitor
from exactloo.methods.tagged import TaggedCounts, TaggedTally
from exactloo.model.learners.learner import Rule
from exactloo.model.moving import Moving, moves, terms_of
from exactloo.model.problem import Problem, in_rows
from exactloo.model.request import Request
from exactloo.model.schemes import REPLACE_ONE, Change
from exactloo.model.statistics import Statistic
from exactloo.runtime.runner import Runner

_PATIENCE: Final = 500_000_000
"""Nanoseconds. No other call has this kernel, so it is seldom compiled already."""

_NUMBERS_AT_ONCE: Final = 2**19
"""Rows times monomials. Slices of this size bound the memory, and let Ctrl-C in."""

Integrands = Callable[[Sequence[Column]], Sequence[Column]]
"""From the values of a request's quantities, the values whose means are wanted."""


def examples_drawn(request: Request) -> int:
    """The size of the sample, with any fresh example."""
    return request.m + int(REPLACE_ONE in request.schemes)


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
    """Made from an exact request on the uniform problem. `means` gives the forms."""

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

    def means(self, integrands: Integrands, runner: Runner) -> list[Form]:
        """The mean of each integrand, on every problem."""
        request = self.request
        cells = len(request.cells)
        size = examples_drawn(request)
        with runner.stage(1 / 2):
            numbers, (columns, masses, denominator) = self.tagged_rows(runner)
        assert denominator
        vectors = count_vectors(size, cells)
        # On the uniform problem every vector occurs. These are in the order of tags.
        vectors = vectors[:, np.lexsort(vectors[:-1])]
        sums: dict[int, _Sum] = {}
        length = max(_NUMBERS_AT_ONCE // cells**2, 256)
        with runner.stage(1 / 2):
            for start in range(0, len(masses), length):
                rows = np.arange(start, min(start + length, len(masses)))
                values = request.values(self._statistics(columns, rows))
                for index, integrand in enumerate(integrands(values)):
                    total = sums.setdefault(index, _Sum(vectors, size))
                    total.add(numbers[rows], masses[rows], integrand)
                runner.report(start / len(masses))
        scale = Fraction(cells**size, denominator)
        return [each.times(scale) for each in sums.values()]

    def _statistics(
        self, columns: Sequence[Column], rows: Array
    ) -> dict[Statistic, Array | Column]:
        coded = self.tally.coded
        pairs = zip(coded.statistics, columns, strict=True)
        return {each: coded.decoded(each, column[rows]) for each, column in pairs}


class _Sum:
    """The sum over all rows of  mass * integrand * prod_z p_z^N_z, slice by slice."""

    def __init__(self, vectors: Array, size: int) -> None:
        self.vectors = vectors
        self.size = size
        self.cells = len(vectors)
        self.parts: dict[tuple[int, int], Any] = {}
        """The numerators of a form, by its degree and its denominator."""

    def add(self, numbers: Array, masses: Array, integrand: Column) -> None:
        """`numbers` has the place of each row's N among `vectors`, and ascends."""
        for monomial, factor in terms_of(integrand).items():
            degree = self.size + len(monomial)
            part = degree, factor.denominator
            if part not in self.parts:
                self.parts[part] = np.zeros(compositions(degree, self.cells), object)
            rows = np.flatnonzero(factor.numerators)
            terms = masses[rows] * factor.numerators[rows]
            starts = np.flatnonzero(np.diff(numbers[rows], prepend=-1))
            powers = self.vectors[:, numbers[rows[starts]]]
            for cell in monomial:
                powers[cell] += 1
            self.parts[part][ranks_of(powers, degree)] += np.add.reduceat(terms, starts)

    def times(self, scale: Fraction) -> Form:
        forms = [
            Form(degree, self.cells, numerators, denominator)
            for (degree, denominator), numerators in sorted(self.parts.items())
        ]
        total = reduce(add, forms)
        numerators = total.numerators * scale.numerator
        denominator = total.denominator * scale.denominator
        return Form(total.degree, self.cells, numerators, denominator)
