"""The moments of a repeated estimator, from the distribution of one run.

Given the sample's count vector n, the R runs are independent of each other and of all other quantities. Write

    between(X, Y) = Cov(E[X | n], E[Y | n]),    within(X, Y) = Cov(X, Y) - between(X, Y).

By the law of total covariance, two means over the runs have the covariance between + within / R. Such a mean
and any other quantity have the covariance between. This holds for any learner and score, so it serves the
requests that `lattice` and `cells` refuse, such as those of a given sample.
"""

import math
from dataclasses import replace
from fractions import Fraction
from itertools import product
from typing import Any

import numpy as np

from exactloo.base.column import Array, Column
from exactloo.base.exact import reduced
from exactloo.methods.shared.method import CANCELLATION, Cost, DirectMoments, Refusal
from exactloo.methods.tagged import Tagged
from exactloo.model.quantity_names import in_one_run, operands_of
from exactloo.model.request import Request
from exactloo.model.schemes import Repeated
from exactloo.results.law import Law
from exactloo.runtime.checkpoint import Recipe
from exactloo.runtime.runner import Runner


class RepeatedMoments:
    """Making it is quick, and raises `Refusal` if it does not apply. `kind` is the method for one run."""

    def __init__(self, kind: type[Tagged], request: Request) -> None:
        if not isinstance(request.scheme, Repeated):
            raise Refusal("it finds moments without the distribution only for a repeated estimator")
        operands = (operand for name in request.names for operand in operands_of(name))
        if any(each.summary == "var" and isinstance(each.definition.scheme, Repeated) for each in operands):
            raise Refusal("it needs a mean over the runs, which a variance over all their folds is not")
        self.request, self.runs = request, request.scheme.runs
        self.terms = [in_one_run(name) for name in request.names]
        """For each quantity: one operand, or two to subtract."""
        self.names = tuple(dict.fromkeys(name for terms in self.terms for name, _ in terms))
        self.one_run = kind(replace(request, of=self.names))
        self.compilation = self.one_run.compilation

    def cost(self) -> Cost:
        own, each = self.one_run.cost(), 20_000 if self.request.exact else 2000
        return own._replace(nanoseconds=own.nanoseconds + each * self.one_run.tags * len(self.names) ** 2)

    def prepare(self, seconds: float) -> int:
        return self.one_run.prepare(seconds)

    def recipe(self) -> Recipe:
        return self.one_run.recipe()

    def follow(self, recipe: Recipe) -> None:
        self.one_run.follow(recipe)

    def run(self, runner: Runner) -> DirectMoments:
        tags, (columns, masses, denominator) = self.one_run.tagged_rows(runner)
        law = Law.merged([Column(tags, 1), *columns], masses, denominator or 1.0)
        place, between = {name: index for index, name in enumerate(self.names, 1)}, _between(law)

        def covariance(one: tuple[str, bool], other: tuple[str, bool]) -> Fraction:
            pair, repeated = (place[one[0]], place[other[0]]), one[1] + other[1]
            share = (1, 0, Fraction(1, self.runs))[repeated]
            return between[pair] + share * (law.covariance(*pair) - between[pair])

        def spread(terms: list[tuple[str, bool]]) -> float:
            return sum(math.sqrt(covariance(term, term)) for term in terms)

        means: list[Any] = []
        covariances: list[list[Any]] = []
        sizes = {}
        for name, terms in zip(self.request.names, self.terms, strict=True):
            means.append(sum((-1) ** i * law.mean(place[each]) for i, (each, _) in enumerate(terms)))
            sizes[f"mean({name})"] = (
                means[-1],
                sum(abs(law.mean(place[each])) for each, _ in terms) + spread(terms),
            )
            row = []
            for other_name, others in zip(self.request.names, self.terms, strict=True):
                pairs = product(enumerate(terms), enumerate(others))
                row.append(sum((-1) ** (i + j) * covariance(one, other) for (i, one), (j, other) in pairs))
                sizes[f"cov({name}, {other_name})"] = row[-1], spread(terms) * spread(others)
            covariances.append(row)
        cancelled = (moment for moment, (value, size) in sizes.items() if abs(value) * CANCELLATION < size)
        return DirectMoments(means, covariances, "" if law.exact else next(cancelled, ""))


def _between(law: Law) -> dict[tuple[int, int], Fraction]:
    """The covariances of the columns' means given the first column, by which the rows are sorted."""
    starts = np.flatnonzero(np.diff(law.columns[0].numerators, prepend=-1))
    weights, centered = np.add.reduceat(law.weights, starts), dict[int, Array]()
    for index, column in enumerate(law.columns[1:], 1):
        sums = np.add.reduceat(law.weights * column.numerators.astype(object), starts)
        centered[index] = sums * law.weight - weights * sums.sum()
    found = {}
    for one, other in product(centered, repeat=2):
        terms = centered[one] * centered[other]
        # The weights of floats have unrelated digits, so they get a division that is exact to far more of
        # those.
        total = sum(map(reduced, terms, weights)) if law.exact else (terms // weights).sum()
        found[one, other] = Fraction(total) / (
            law.weight**3 * law.columns[one].denominator * law.columns[other].denominator
        )
    return found
