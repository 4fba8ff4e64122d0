"""The quantities of simulated samples under squared loss, in rationals."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from functools import cached_property
from typing import Any, Final

import numpy as np
from flint import fmpq

from exactloo.base.column import Array, Column, integers
from exactloo.model.learners.by_rows.forms import Squaring
from exactloo.model.learners.learner import OrderedSample
from exactloo.model.request import Request
from exactloo.model.schemes import Fit, LeaveOneOut
from exactloo.model.statistics import (
    ESTIMATES,
    TRAINING_ERROR,
    TRUE_ERROR_OF_G,
    Examples,
    Statistic,
)
from exactloo.simulation.folds import FoldArrays
from exactloo.simulation.statistics import trained_by_g

_DIGITS: Final = 192
"""The bits to which a long sum of losses is first found."""
_SHORT: Final = 2**13
"""Losses whose denominators have no more bits in all are simply added."""


@dataclass
class SquaredErrors:
    """The errors of `LeastSquares` on one sample."""

    request: Request
    sample: OrderedSample
    folds: Mapping[Examples, FoldArrays]
    """Those of each estimator, on the samples of a chunk."""
    draw: int
    """The place of this sample among those."""

    def by_rule(self) -> list[Column]:
        """The value of each quantity."""
        statistics = self.request.statistics
        means = {each: _column(self._mean_by_rule(each)) for each in statistics}
        return self.request.values(means)

    def by_rows(self, form: Squaring) -> list["MeanLoss"]:
        """The same on a given sample, where each quantity is one statistic."""
        return [
            self._mean_by_rows(form, *quantity.statistics)
            for quantity in self.request.quantities
        ]

    def _mean_by_rule(self, statistic: Statistic) -> Any:
        request = self.request
        everything = range(request.m)
        if statistic == TRAINING_ERROR:
            return self._total_loss(Fit(everything, everything)) / request.m
        if statistic.examples in ESTIMATES:
            shares = self._shares(statistic)
            return sum(share * self._total_loss(fit) for fit, share in shares)
        trained = trained_by_g(request) if statistic == TRUE_ERROR_OF_G else everything
        problem = request.population
        weights = integers(weight for row in problem.weights for weight in row)
        return self._losses(trained).ravel() @ weights / problem.total

    def _mean_by_rows(self, form: Squaring, statistic: Statistic) -> "MeanLoss":
        request = self.request
        if statistic == TRAINING_ERROR:
            return MeanLoss([form.total_loss(self.sample, self.sample)], request.m)
        if request.estimator(statistic.examples) == LeaveOneOut():
            return MeanLoss(form.left_out_losses(self.sample), request.m)
        losses = []
        for fit, share in self._shares(statistic):
            top, bottom = form.total_loss(self._at(fit.trained), self._at(fit.tested))
            losses.append((top * share.p, bottom * share.q))
        return MeanLoss(losses, 1)

    def _shares(self, statistic: Statistic) -> Iterator[tuple[Fit, Any]]:
        """Each fit, with the weight of one of its losses in the statistic's mean."""
        request = self.request
        folds = request.estimator(statistic.examples).fit_count(request.m)
        total_weight = request.denominator(statistic)
        for fit in self.folds[statistic.examples].fits(self.draw, request.m):
            if statistic.is_of_folds:
                yield fit, fmpq(1, folds * len(fit.tested))
            else:
                yield fit, fmpq(fit.weight, total_weight)

    def _total_loss(self, fit: Fit) -> Any:
        return self._losses(fit.trained)[self._at(fit.tested)].sum()

    def _losses(self, trained: Any) -> Array:
        """`[point, label]`: the loss of the fit on these positions."""
        rule = self.request.spec.squared
        assert rule
        counts = np.zeros(self.request.domain.shape, np.int64)
        np.add.at(counts, self._at(trained), 1)
        return rule.losses(counts)

    def _at(self, positions: Any) -> OrderedSample:
        positions = np.asarray(positions, np.int64)
        return OrderedSample(self.sample.xs[positions], self.sample.ys[positions])


@dataclass(frozen=True)
class MeanLoss:
    """An error on one given sample: a sum of fractions, over a divisor.

    On real data the fits' denominators have thousands of digits each, and nothing in
    common. Their sum may take seconds, and is seldom needed.
    """

    losses: list[tuple[Any, Any]]
    divisor: int

    def beside(self, other: "MeanLoss | None") -> Column:
        """The value; or one within 2^-100 of it, relatively, on its side of `other`."""
        if sum(bottom.bit_length() for _, bottom in self.losses) > _SHORT:
            low, high = self.bounds
            if other is None or high < other.bounds[0] or other.bounds[1] < low:
                return _column(low)
        return _column(fmpq(*self.exact))

    @cached_property
    def bounds(self) -> tuple[Any, Any]:
        """The least and the most that the value can be."""
        magnitudes = [
            top.bit_length() - bottom.bit_length() for top, bottom in self.losses if top
        ]
        shift = max(_DIGITS - max(magnitudes, default=0), 0)
        total = sum((top << shift) // bottom for top, bottom in self.losses)
        denominator = self.divisor << shift
        return fmpq(total, denominator), fmpq(total + len(magnitudes), denominator)

    @cached_property
    def exact(self) -> tuple[Any, Any]:
        """Not in lowest terms. Added in pairs, so that only the last sums are long."""
        sums = self.losses
        while len(sums) > 1:
            pairs = zip(sums[::2], sums[1::2], strict=False)
            odd = sums[len(sums) // 2 * 2 :]
            sums = [(a * d + c * b, b * d) for (a, b), (c, d) in pairs] + odd
        ((top, bottom),) = sums
        return top, bottom * self.divisor

    @property
    def column(self) -> Column:
        top, bottom = self.exact
        return Column(integers([int(top)]), int(bottom))


def _column(value: Any) -> Column:
    return Column(integers([int(value.p)]), int(value.q))
