"""From the raw moments of a vote's statistics to the moments of the quantities.

A covariance is a difference, and may be tiny. So for floats the raw moments are balls,
whose precision rises until every answer is sure of its digits. Where fractions are
quicker than the next precision, they take its place.
"""

import math
from abc import abstractmethod
from collections.abc import Callable, Iterator, Mapping, Sequence
from fractions import Fraction
from functools import cached_property
from itertools import combinations_with_replacement
from typing import Any, Final, TypeAlias

import numpy as np
from flint import arb, fmpq

from exactloo.arithmetic.balls import precision
from exactloo.arithmetic.polynomials import from_flint, in_flint
from exactloo.base.column import Array
from exactloo.methods.cells.votes import blocks_of
from exactloo.methods.shared.polynomials import (
    coefficients_of,
    variances_in,
    without_spread,
)
from exactloo.model.statistics import TRUE_ERROR, Statistic
from exactloo.runtime.method import DirectMoments, Method, Recipe
from exactloo.runtime.prices import Work, as_python
from exactloo.runtime.runner import Runner

START_NANOSECONDS: Final = 2_000_000
"""The time of even the smallest request."""

_PRECISIONS: Final = (112, 256, 576, 1152)
"""The bits to try. The last can show that a value is below the range of floats."""

_GOOD_BITS: Final = 55
"""A ball this accurate is sure of the digits of a float."""

Factors: TypeAlias = tuple[Statistic, ...]
"""One statistic, or two that are multiplied."""

Report: TypeAlias = Callable[[float], object]
"""Takes the share of the work that is done."""


class VoteMoments(Method[DirectMoments]):
    """The means and covariances of a voting learner's quantities.

    A precision of `bits` means balls of that many bits, and None means rationals.
    """

    name = "cells"

    @abstractmethod
    def _work_at(self, bits: int | None) -> Work:
        """The work at this precision."""

    @abstractmethod
    def _raw_moments(self, bits: int | None, report: Report) -> dict[Factors, Any]:
        """E[S] and E[S T] for all statistics, each less its entry of `_offsets`."""

    @abstractmethod
    def _lost_bits(self) -> int:
        """What sums of alternating terms cost a ball."""

    def _offsets(self) -> Any:
        """`[statistic]`: the constant that `_raw_moments` leaves out."""
        return 0

    def _fixed(self) -> Mapping[Statistic, Fraction]:
        """The statistics that have the same value on every sample."""
        return {}

    @cached_property
    def blocks(self) -> list[Sequence[int]]:
        """`[block][label]`: the weights of the blocks that can get an example."""
        return [weights for weights in blocks_of(self.request) if any(weights)]

    def work(self) -> Work:
        """For floats, this supposes that the first precision is enough."""
        return self._work_at(next(self._attempts()))

    def recipe(self) -> Recipe:
        """The moments are computed in one piece, so there are no partial sums."""
        return {}

    def run(self, runner: Runner) -> DirectMoments:
        for bits in self._attempts():
            if bits is None:
                return self._direct(*self._moments(None, runner.report))
            with precision(bits + 16):
                means, covariances = self._moments(bits, runner.report)
            if all(map(_is_sure, [*means, *covariances.flat])):
                break
        return self._direct(means, covariances)

    def _attempts(self) -> Iterator[int | None]:
        """The precisions to try in turn."""
        if self.request.exact:
            yield None
            return
        in_rationals = as_python(self._work_at(None))
        for bits in self._precisions():
            in_balls = as_python(self._work_at(bits))
            yield None if in_rationals.rank < in_balls.rank else bits

    def _precisions(self) -> list[int]:
        """The precisions of balls that may be enough."""
        least = self._smallness() + _GOOD_BITS
        enough = [bits for bits in _PRECISIONS if bits >= least]
        # An m-th power magnifies rounding m times, and a variance is about 1/m of a
        # mean square.
        further = 2 * self.request.m.bit_length() + self._lost_bits()
        return [bits + further for bits in enough or _PRECISIONS[-1:]]

    def _smallness(self) -> float:
        """About -log2 of the smallest moment.

        A moment of the true error, or of a difference, is about as small as the chance
        that some block's likeliest label fails to lead.
        """
        request = self.request
        inputs = [quantity.statistics for quantity in request.quantities]
        if not any(TRUE_ERROR in some or len(some) > 1 for some in inputs):
            return 0.0
        total = request.population.total
        rates = []
        for weights in self.blocks:
            *_, second, first = sorted(weight / total for weight in weights)
            rates.append((math.sqrt(first) - math.sqrt(second)) ** 2)
        return min(request.m, 2**1000) * min(rates) / math.log(2)

    def _moments(self, bits: int | None, report: Report) -> tuple[Array, Array]:
        """The quantities' means and covariances, at this precision."""
        statistics = self.request.statistics
        raw = self._raw_moments(bits, report)
        size = len(statistics)
        means = np.array([raw[statistic,] for statistic in statistics])
        covariances = np.empty((size, size), object)
        for i, j in combinations_with_replacement(range(size), 2):
            # Only variances of folds have a statistic whose products are unknown.
            apart = means[i] * means[j]
            mean_product = raw.get((statistics[i], statistics[j]), apart)
            covariances[i, j] = covariances[j, i] = mean_product - apart
        is_pure_noise = all(len(set(weights)) == 1 for weights in self.blocks)
        if TRUE_ERROR in statistics and is_pure_noise:
            # All predictions have the same true error. No ball could show that its
            # variance is exactly 0.
            true = statistics.index(TRUE_ERROR)
            covariances[true] = covariances[:, true] = arb(0) if bits else fmpq(0)
        coefficients = coefficients_of(self.request, self._fixed())
        constants, slopes, squares = map(np.vectorize(in_flint, "O"), coefficients)
        means = means + self._offsets()
        mean_squares = covariances.diagonal() + means * means
        means = constants + slopes @ means + squares @ mean_squares
        slopes[variances_in(self.request)] = fmpq(0)
        return means, slopes @ covariances @ slopes.T

    def _direct(self, means: Array, covariances: Array) -> DirectMoments:
        rows = [list(map(_fraction, row)) for row in covariances]
        known = without_spread(self.request, rows)
        return DirectMoments(list(map(_fraction, means)), known)


def _is_sure(ball: Any) -> bool:
    return bool(ball.rel_accuracy_bits() >= _GOOD_BITS)


def _fraction(value: Any) -> Fraction:
    """A rational, or the middle of a ball."""
    if not isinstance(value, fmpq):
        # A ball that could not be made sure is far too small for a float.
        if value.contains(0):
            return Fraction(0)
        value = value.mid().fmpq()
    return from_flint(value)
