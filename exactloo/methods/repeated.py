"""The moments of a repeated estimator, from the distribution of one run.

Given the sample's count vector n, the R runs are independent of each other and of all
other quantities. Write

    between(X, Y) = Cov(E[X | n], E[Y | n]),    within(X, Y) = Cov(X, Y) - between(X, Y).

By the law of total covariance, two means over the runs have the covariance between +
within / R. Such a mean and any other quantity have the covariance between. This holds
for any learner and score, so it serves the requests that `lattice` and `cells` refuse,
such as those of a given sample.
"""

import math
from dataclasses import replace
from fractions import Fraction
from itertools import combinations_with_replacement

import numpy as np

from exactloo.base.column import Array, Column
from exactloo.base.exact import reduced
from exactloo.methods.shared.method import (
    CANCELLATION,
    Cost,
    DirectMoments,
    Refusal,
    require_scope,
)
from exactloo.methods.tagged import Tagged
from exactloo.model.quantity_names import in_one_run, operands_of
from exactloo.model.request import Request
from exactloo.model.schemes import Bootstrap, LeaveOneOut, Repeated
from exactloo.model.scope import ON_A_PROBLEM_OR_SAMPLE, Scope
from exactloo.results.law import Law
from exactloo.runtime.checkpoint import Recipe
from exactloo.runtime.runner import Runner


class RepeatedMoments:
    """Making it is quick, and raises `Refusal` if it does not apply. `kind` is the
    method for one run."""

    scope = Scope({Repeated, LeaveOneOut, Bootstrap}, ON_A_PROBLEM_OR_SAMPLE)

    def __init__(self, kind: type[Tagged], request: Request) -> None:
        if not isinstance(request.scheme, Repeated):
            raise Refusal(
                "it finds moments without the distribution only for a repeated "
                "estimator"
            )
        require_scope(self.scope, request)
        operands = (operand for name in request.names for operand in operands_of(name))
        if any(
            each.summary == "var" and isinstance(each.definition.scheme, Repeated)
            for each in operands
        ):
            raise Refusal(
                "it needs a mean over the runs, which a variance over all their folds "
                "is not"
            )
        self.request = request
        self.runs = request.scheme.runs
        by_quantity = [in_one_run(name) for name in request.names]
        self.operands = list(
            dict.fromkeys(operand for operands in by_quantity for operand in operands)
        )
        """Each has its name in one run, and whether it is a mean over the runs."""
        self.signs = np.zeros((len(by_quantity), len(self.operands)), object)
        """`[quantity, operand]`. A quantity is one operand, or the difference of
        two."""
        for row, own in zip(self.signs, by_quantity, strict=True):
            for sign, operand in zip((1, -1), own, strict=False):
                row[self.operands.index(operand)] += sign
        self.names = tuple(dict.fromkeys(name for name, _ in self.operands))
        self.one_run = kind(replace(request, of=self.names))
        self.compilation = self.one_run.compilation

    def cost(self) -> Cost:
        own = self.one_run.cost()
        each = 20_000 if self.request.exact else 2000
        return own._replace(
            nanoseconds=own.nanoseconds
            + each * self.one_run.tags * len(self.names) ** 2
        )

    def prepare(self, seconds: float) -> int:
        return self.one_run.prepare(seconds)

    def recipe(self) -> Recipe:
        return self.one_run.recipe()

    def follow(self, recipe: Recipe) -> None:
        self.one_run.follow(recipe)

    def run(self, runner: Runner) -> DirectMoments:
        tags, (columns, masses, denominator) = self.one_run.tagged_rows(runner)
        law = Law.merged([Column(tags, 1), *columns], masses, denominator or 1.0)
        places = [1 + self.names.index(name) for name, _ in self.operands]
        between = _between(law)
        of_operands = np.empty((len(places), len(places)), object)
        for i, j in np.ndindex(of_operands.shape):
            pair = (places[i], places[j])
            repeated = self.operands[i][1] + self.operands[j][1]
            within = law.covariance(*pair) - between[pair]
            of_operands[i, j] = (
                between[pair] + within * (1, 0, Fraction(1, self.runs))[repeated]
            )
        means = self.signs @ np.array([law.mean(place) for place in places])
        covariances = self.signs @ of_operands @ self.signs.T
        if law.exact:
            return DirectMoments(list(means), covariances.tolist())
        mean_sizes = abs(self.signs) @ np.array(
            [_absolute_mean(law, place) for place in places]
        )
        spreads = abs(self.signs) @ np.array(
            [_root(variance) for variance in of_operands.diagonal()]
        )
        names = self.request.names
        sizes = np.outer(spreads, spreads)
        doubts = [
            f"mean({names[i]})"
            for i in np.flatnonzero(abs(means) * CANCELLATION < mean_sizes)
        ]
        for i, j in np.argwhere(abs(covariances) * CANCELLATION < sizes):
            doubts.append(f"cov({names[i]}, {names[j]})")
        return DirectMoments(list(means), covariances.tolist(), next(iter(doubts), ""))


def _absolute_mean(law: Law, index: int) -> Fraction:
    column = law.columns[index]
    return Fraction(
        law.weights @ abs(column.numerators).astype(object),
        law.weight * column.denominator,
    )


def _root(value: Fraction) -> Fraction:
    """Roughly the square root, even beyond the range of floats."""
    return Fraction(math.isqrt(value.numerator * value.denominator), value.denominator)


def _between(law: Law) -> dict[tuple[int, int], Fraction]:
    """The covariances of the columns' means given the first column, by which the rows
    are sorted."""
    starts = np.flatnonzero(np.diff(law.columns[0].numerators, prepend=-1))
    weights = np.add.reduceat(law.weights, starts)
    centred = dict[int, Array]()
    for index, column in enumerate(law.columns[1:], 1):
        sums = np.add.reduceat(law.weights * column.numerators.astype(object), starts)
        centred[index] = sums * law.weight - weights * sums.sum()
    found = {}
    for one, other in combinations_with_replacement(centred, 2):
        terms = centred[one] * centred[other]
        # Weights from floats share no factors, so an exact sum would have a huge
        # denominator. Rounding each quotient down costs under 2^-150.
        total = (
            sum(map(reduced, terms, weights)) if law.exact else (terms // weights).sum()
        )
        scale = (
            law.weight**3
            * law.columns[one].denominator
            * law.columns[other].denominator
        )
        found[one, other] = found[other, one] = Fraction(total) / scale
    return found
