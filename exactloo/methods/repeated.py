"""The moments of a repeated estimator, from the distribution of one run.

Given the sample's count vector n, the R runs are independent of each other and of all
other quantities. Write

    between(X, Y) = Cov(E[X | n], E[Y | n]),
    within(X, Y)  = Cov(X, Y) - between(X, Y).

By the law of total covariance, two means over the runs have the covariance between +
within / R. Such a mean and any other quantity have the covariance between. This holds
for any learner and score, so it serves the requests that `lattice` and `cells` refuse,
such as those of a given sample.
"""

import math
from collections.abc import Iterator
from dataclasses import replace
from fractions import Fraction
from itertools import combinations_with_replacement
from typing import ClassVar, Final

import numpy as np

from exactloo.base.column import Array, Column
from exactloo.base.exact import reduced
from exactloo.jit.first_use import Compilation
from exactloo.methods.bootstrap import value_bits
from exactloo.methods.shared.method import CANCELLATION
from exactloo.methods.tagged import Tagged, TaggedCounts, TaggedSequences
from exactloo.model.quantity_names import in_one_run, operands_of
from exactloo.model.request import Request
from exactloo.model.schemes import Bootstrap, LeaveOneOut, Repeated
from exactloo.model.scope import ON_A_PROBLEM_OR_SAMPLE, Scope
from exactloo.results.law import Law
from exactloo.runtime.method import DirectMoments, Method, Recipe, Refusal
from exactloo.runtime.prices import Work
from exactloo.runtime.runner import Runner

_EXACT_TERM_NANOSECONDS: Final = 20_000
_FLOAT_TERM_NANOSECONDS: Final = 2000
"""The time of one count vector's term in one covariance."""


class RepeatedMoments(Method[DirectMoments]):
    """Hands the request for a single run to `one_run`, and sums over its rows."""

    scope = Scope({Repeated, LeaveOneOut, Bootstrap}, ON_A_PROBLEM_OR_SAMPLE)
    tagged: ClassVar[type[Tagged]]
    """The class of `one_run`."""

    def __init__(self, request: Request, recipe: Recipe | None = None) -> None:
        repeated = request.scheme_of(Repeated)
        if repeated is None:
            raise Refusal(
                "it finds moments without the distribution only for a repeated "
                "estimator"
            )
        super().__init__(request, recipe)
        _require_means(request)
        self.runs = repeated.runs
        by_quantity = [in_one_run(name) for name in request.names]
        every = (operand for operands in by_quantity for operand in operands)
        self.operands = list(dict.fromkeys(every))
        """Each has its name in one run, and whether it is a mean over the runs."""
        self.signs = np.zeros((len(by_quantity), len(self.operands)), object)
        """`[quantity, operand]`. A quantity is one operand, or a difference of two."""
        for row, own in zip(self.signs, by_quantity, strict=True):
            for sign, operand in zip((1, -1), own, strict=False):
                row[self.operands.index(operand)] += sign
        self.names = tuple(dict.fromkeys(name for name, _ in self.operands))
        self.places = [1 + self.names.index(name) for name, _ in self.operands]
        """`[operand]`: its column in the law of one run. Column 0 holds the tag."""
        self.one_run = self.tagged(replace(request, of=self.names), recipe)

    def work(self) -> Work:
        terms = self.one_run.tags * len(self.names) ** 2
        work = self.one_run.work()
        if self.request.scheme_of(Bootstrap):  # Each vector squares a long value.
            bits = value_bits(self.request, self.one_run.tags)
            work = work.plus(self.one_run.tags * bits * math.isqrt(bits) // 20)
        if self.request.exact:
            return work.plus(terms * _EXACT_TERM_NANOSECONDS)
        return work.plus(terms * _FLOAT_TERM_NANOSECONDS)

    @property
    def compilation(self) -> Compilation | None:
        return self.one_run.compilation

    def prepare(self, seconds: float) -> int:
        return self.one_run.prepare(seconds)

    def recipe(self) -> Recipe:
        return self.one_run.recipe()

    def run(self, runner: Runner) -> DirectMoments:
        tags, rows = self.one_run.tagged_rows(runner)
        columns = [Column(tags, 1), *rows.columns]
        law = Law.merged(columns, rows.masses, rows.denominator or 1.0)
        of_operands = self._covariances_of_operands(law)
        means = self.signs @ np.array([law.mean(place) for place in self.places])
        covariances = self.signs @ of_operands @ self.signs.T
        doubtful = ""
        if not law.exact:
            doubts = self._doubts(law, means, covariances, of_operands.diagonal())
            doubtful = next(doubts, "")
        return DirectMoments(list(means), covariances.tolist(), doubtful)

    def _covariances_of_operands(self, law: Law) -> Array:
        # By how many of the two operands are means over the runs.
        share_of_within = (1, 0, Fraction(1, self.runs))
        is_mean = [over_runs for _, over_runs in self.operands]
        between = _between(law)
        covariances = np.empty((len(self.places), len(self.places)), object)
        for i, j in np.ndindex(covariances.shape):
            pair = self.places[i], self.places[j]
            within = law.covariance(*pair) - between[pair]
            share = share_of_within[is_mean[i] + is_mean[j]]
            covariances[i, j] = between[pair] + within * share
        return covariances

    def _doubts(
        self, law: Law, means: Array, covariances: Array, operand_variances: Array
    ) -> Iterator[str]:
        """The moments that are much smaller than the terms of which they are sums."""
        names = self.request.names
        absolute_means = [_absolute_mean(law, place) for place in self.places]
        mean_sizes = abs(self.signs) @ np.array(absolute_means)
        for i in np.flatnonzero(abs(means) * CANCELLATION < mean_sizes):
            yield f"mean({names[i]})"
        spreads = abs(self.signs) @ np.array(list(map(_root, operand_variances)))
        sizes = np.outer(spreads, spreads)
        for i, j in np.argwhere(abs(covariances) * CANCELLATION < sizes):
            yield f"cov({names[i]}, {names[j]})"


class RepeatedCounts(RepeatedMoments):
    name = "counts"
    tagged = TaggedCounts


class RepeatedSequences(RepeatedMoments):
    name = "sequences"
    tagged = TaggedSequences


def _require_means(request: Request) -> None:
    for name in request.names:
        for operand in operands_of(name):
            is_repeated = isinstance(operand.definition.scheme, Repeated)
            if is_repeated and operand.summary == "var":
                raise Refusal(
                    "it needs a mean over the runs, which a variance over all their "
                    "folds is not"
                )


def _absolute_mean(law: Law, index: int) -> Fraction:
    column = law.columns[index]
    total = law.weights @ abs(column.numerators).astype(object)
    return Fraction(total, law.weight * column.denominator)


def _root(value: Fraction) -> Fraction:
    """Roughly the square root, even beyond the range of floats."""
    return Fraction(math.isqrt(value.numerator * value.denominator), value.denominator)


def _between(law: Law) -> dict[tuple[int, int], Fraction]:
    """The covariances of the columns' means, given the tag that sorts the rows."""
    starts = np.flatnonzero(np.diff(law.columns[0].numerators, prepend=-1))
    weights = np.add.reduceat(law.weights, starts)
    centred = dict[int, Array]()
    for index, column in enumerate(law.columns[1:], 1):
        sums = np.add.reduceat(law.weights * column.numerators.astype(object), starts)
        centred[index] = sums * law.weight - weights * sums.sum()
    found = {}
    for one, other in combinations_with_replacement(centred, 2):
        terms = centred[one] * centred[other]
        if law.exact:
            total = sum(map(reduced, terms, weights))
        else:
            # Weights from floats share no factors, so an exact sum would have a huge
            # denominator. Rounding each quotient down costs under 2^-150.
            total = (terms // weights).sum()
        denominators = law.columns[one].denominator * law.columns[other].denominator
        scale = law.weight**3 * denominators
        found[one, other] = found[other, one] = Fraction(total) / scale
    return found
