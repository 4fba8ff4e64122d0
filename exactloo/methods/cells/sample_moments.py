"""Means and covariances of a vote's estimates on a given sample, over all shuffles.

An estimate is a weighted sum of its folds' total losses. `shuffles.py` finds the
moments of one fold and of two, and this file adds those up over the scheme's folds.
Only one estimator of a request depends on the shuffle, and each fit has coins of its
own. So `train`, `loo` and that estimator are independent of each other.
"""

from collections import Counter
from collections.abc import Sequence
from dataclasses import replace
from fractions import Fraction
from typing import Final

import numpy as np

from exactloo.base.column import Array
from exactloo.methods.cells.shuffles import Block, FoldMoments, Shuffles, effort_of
from exactloo.methods.cells.vote_moments import START_NANOSECONDS
from exactloo.methods.cells.votes import by_block, require_votes, ties_of, winning
from exactloo.methods.shared.events import (
    EVENT_SCOPE,
    Average,
    Sizes,
    fixed_denominators,
    folds_of,
    table_of,
)
from exactloo.methods.shared.polynomials import (
    coefficients_of,
    require_quadratic,
    without_spread,
)
from exactloo.model.request import Request
from exactloo.model.sample import Sample
from exactloo.model.samplings import Given
from exactloo.model.schemes import LeaveOneOut, LeavePOut, Repeated
from exactloo.model.scope import Scope
from exactloo.model.statistics import ESTIMATES, Examples, Statistic, Term
from exactloo.runtime.method import DirectMoments, Method, Recipe, Refusal
from exactloo.runtime.prices import Work
from exactloo.runtime.runner import Runner, chunks_for

_MOST_STRATIFIED_LABELS: Final = 5
"""Planning lists every order in which the classes may first appear."""


class SampleMoments(Method[DirectMoments]):
    """The moments are found in fractions, also for floats."""

    name = "cells"
    kernel_name = "cells: shuffles"
    scope = Scope(EVENT_SCOPE.schemes, {Given})

    def __init__(self, request: Request, recipe: Recipe | None = None) -> None:
        super().__init__(request, recipe)
        require_votes(request)
        require_quadratic(request)
        assert isinstance(request.source, Sample)
        counts = Counter(map(tuple, by_block(request, request.source.counts)))
        self.blocks = [Block(*each) for each in sorted(counts.items()) if any(each[0])]
        self.fixed = fixed_denominators(request)
        self.estimates = [
            _Estimate(request, self._statistics_of(examples), self.blocks)
            for examples in ESTIMATES[: len(request.estimators)]
        ]

    def work(self) -> Work:
        efforts = [estimate.effort for estimate in self.estimates]
        nanoseconds = sum(effort.nanoseconds for effort in efforts)
        nanoseconds += START_NANOSECONDS + 50_000 * len(self.blocks)
        memory = max((effort.memory for effort in efforts), default=0)
        return Work.in_python(len(self.blocks), nanoseconds, memory + 10**6)

    def run(self, runner: Runner) -> DirectMoments:
        request = self.request
        size = len(request.statistics)
        means = np.full(size, Fraction(0))
        covariances = np.full((size, size), Fraction(0))

        def record(statistics: Sequence[Statistic], found: tuple[Array, Array]) -> None:
            places = list(map(request.statistics.index, statistics))
            means[places], covariances[np.ix_(places, places)] = found

        if of_f := self._statistics_of(Examples.SAMPLE):
            record(of_f, self._training_moments(of_f))
        for estimate in self.estimates:
            share = estimate.effort.nanoseconds / self.cost().nanoseconds
            record(estimate.statistics, estimate.moments(runner, share))
        constants, slopes, squares = coefficients_of(request, self.fixed)
        mean_squares = covariances.diagonal() + means * means
        return DirectMoments(
            list(constants + slopes @ means + squares @ mean_squares),
            without_spread(request, (slopes @ covariances @ slopes.T).tolist()),
        )

    def _statistics_of(self, examples: Examples) -> list[Statistic]:
        return [
            statistic
            for statistic in self.request.statistics
            if statistic.examples is examples and statistic not in self.fixed
        ]

    def _training_moments(self, statistics: Sequence[Statistic]) -> tuple[Array, Array]:
        """Only f's coins are random, and each block has its own."""
        request = self.request
        tables = np.array([table_of(request, each) for each in statistics])
        means = np.full(len(tables), Fraction(0))
        covariances = np.outer(means, means)
        for counts, times in self.blocks:
            picked = winning(np.array(counts), ties_of(request))
            totals = np.array(counts, object) @ tables  # `[statistic, prediction]`
            losses = totals[:, picked] * Fraction(1, request.m)
            tied = int(picked.sum())
            mean = losses.sum(1) / tied
            means += times * mean
            covariances += times * (losses @ losses.T / tied - np.outer(mean, mean))
        return means, covariances


class _Estimate:
    """The statistics of one estimator."""

    def __init__(
        self, request: Request, statistics: Sequence[Statistic], blocks: Sequence[Block]
    ) -> None:
        self.request = request
        self.statistics = statistics
        scheme = request.estimator(statistics[0].examples)
        self.runs = 1
        if isinstance(scheme, Repeated):
            self.runs = scheme.runs
            scheme = scheme.run
        self.has_all_subsets = isinstance(scheme, LeaveOneOut | LeavePOut)
        """Whether a shuffle leaves the folds as they are, so that only coins vary."""
        self.folds = folds_of(scheme)
        sizes: Sizes = (request.m,)
        if scheme.reads_labels:
            sizes = request.sampling.label_sizes
            if len(sizes) > _MOST_STRATIFIED_LABELS:
                raise Refusal(f"it stratifies at most {_MOST_STRATIFIED_LABELS} labels")
        self.numbers: dict[Sizes, Fraction] = {}
        """The expected number of folds of each kind, in one run."""
        for number, fold in self.folds.kinds(sizes):
            self.numbers[fold] = self.numbers.get(fold, 0) + number
        kinds = list(self.numbers)
        self.pairs: dict[tuple[int, int], Fraction] = {}
        """The same for ordered pairs of different folds, under their sorted kinds."""
        if not self.has_all_subsets:
            for pair in self.folds.pairs(sizes):
                if not pair.one_fit:
                    a, b = sorted(map(kinds.index, (pair.first, pair.second)))
                    self.pairs[a, b] = self.pairs.get((a, b), 0) + pair.number
        flat = [tuple(table_of(request, each).flat) for each in statistics]
        tables = list(dict.fromkeys(flat))
        self.places = list(map(tables.index, flat))
        """`[statistic]`: its table of losses."""
        labels = len(request.domain.labels)
        losses = np.array(tables, object).reshape(-1, labels, labels)
        self.job = Shuffles(
            blocks, sizes, kinds, list(self.pairs), losses, ties_of(request)
        )
        self.effort = effort_of(self.job)

    def moments(self, runner: Runner, share: float) -> tuple[Array, Array]:
        """The means and covariances. Those of a squared score have no meaning."""
        chunks = min(chunks_for(self.effort.nanoseconds), len(self.job.blocks))
        sums = runner.run(replace(self.job, chunks=chunks), share)
        return self._combined(self.job.moments(sums))

    def _combined(self, found: FoldMoments) -> tuple[Array, Array]:
        places = self.places
        both = np.ix_(places, places)
        is_square = np.array(
            [each.term is Term.SQUARED_SCORE for each in self.statistics]
        )
        averages = [
            Average(each.examples, self.folds, each.term) for each in self.statistics
        ]
        weights = [
            np.array([each.weight(sum(fold), self.request.m) for each in averages])
            for fold in self.numbers
        ]
        means = np.full(len(places), Fraction(0))
        products = np.outer(means, means)
        of_one_fold = found.coins if self.has_all_subsets else found.same
        for kind, number in enumerate(self.numbers.values()):
            squares = found.same[kind].diagonal()[places]
            totals = np.where(is_square, squares, found.means[kind, places])
            means += number * weights[kind] * totals
            pair_weights = np.outer(weights[kind], weights[kind])
            products += number * pair_weights * of_one_fold[kind][both]
        if self.has_all_subsets:
            return means, products
        for cross, ((a, b), number) in zip(
            found.cross, self.pairs.items(), strict=True
        ):
            # Half of these pairs come in each order.
            one_order = np.outer(weights[a], weights[b]) * cross[both]
            products += number * (one_order + one_order.T) / 2
        return means, (products - np.outer(means, means)) / self.runs
