"""From the raw moments of a vote's statistics to the means and covariances of a
request's quantities.

A covariance is a difference, and may be tiny. So for floats the raw moments are balls,
whose precision rises until every answer is sure of its digits. Where fractions are
quicker than the next precision, they take its place.
"""

import math
from abc import ABC, abstractmethod
from collections.abc import Callable, Iterable, Iterator
from fractions import Fraction
from itertools import combinations_with_replacement
from typing import Any, Final

import numpy as np
from flint import arb, fmpq

from exactloo.arithmetic.balls import precision
from exactloo.base.column import Array
from exactloo.base.exact import reduced
from exactloo.methods.cells.votes import blocks_of
from exactloo.methods.shared.events import coefficients_of
from exactloo.methods.shared.method import Cost, DirectMoments
from exactloo.model.request import Request
from exactloo.model.statistics import TRUE_ERROR
from exactloo.runtime.checkpoint import Recipe
from exactloo.runtime.runner import Runner

_PRECISIONS: Final = (112, 256, 576, 1152)
"""The bits to try. The last is enough to show that a value is below the range of
floats."""

_GOOD_BITS: Final = 55
"""A ball this accurate is sure of the digits of a float."""


class VoteMoments(ABC):
    """The means and covariances of one request's quantities, found without their
    distribution.

    Making one is quick, and raises `Refusal` if the method does not apply.
    """

    name = "cells"
    compilation = None

    def __init__(self, request: Request) -> None:
        self.request = request
        self.statistics = list(request.statistics)
        self.blocks = [weights for weights in blocks_of(request) if any(weights)]

    def cost(self) -> Cost:
        """The estimate. For floats it supposes that the first precision is enough."""
        return self._cost_at(next(self._attempts()))

    @abstractmethod
    def _cost_at(self, bits: int | None) -> Cost:
        """The estimate for balls of this precision, or for rationals if it is None."""

    @abstractmethod
    def _raw_moments(
        self, bits: int | None, report: Callable[[float], object]
    ) -> dict[Any, Any]:
        """E[S] and E[S T] for all statistics S and T, each less its entry of
        `_offsets`."""

    @abstractmethod
    def _lost_bits(self) -> int:
        """What sums of alternating terms cost a ball."""

    def _offsets(self) -> Any:
        """`[statistic]`: the constant that `_raw_moments` leaves out."""
        return 0

    def prepare(self, seconds: float) -> int:
        return 0

    def recipe(self) -> Recipe:
        """The moments are computed in one piece, so there are no partial sums to
        describe."""
        return {}

    def follow(self, recipe: Recipe) -> None:  # noqa: B027
        """An empty recipe leaves nothing to follow."""

    def run(self, runner: Runner) -> DirectMoments:
        for bits in self._attempts():
            if bits is None:
                return _direct(*self._moments(None, runner.report))
            with precision(bits + 16):
                means, covariances = self._moments(bits, runner.report)
            if all(map(_is_sure, [*means, *covariances.flat])):
                break
        return _direct(means, covariances)

    def _attempts(self) -> Iterator[int | None]:
        """The precisions to try in turn. None stands for rationals."""
        if self.request.exact:
            yield None
            return
        exact = self._cost_at(None)
        for bits in self._precisions():
            yield None if exact.rank < self._cost_at(bits).rank else bits

    def _precisions(self) -> list[int]:
        """The precisions to try, in bits."""
        request = self.request
        lost = 0.0
        if any(
            TRUE_ERROR in q.statistics or len(q.statistics) > 1
            for q in request.quantities
        ):
            # Such a moment is about as small as the chance that some block's likeliest
            # label fails to lead.
            shares = (
                sorted(weight / request.problem.total for weight in w)
                for w in self.blocks
            )
            rate = min(
                (math.sqrt(first) - math.sqrt(second)) ** 2
                for *_, second, first in shares
            )
            lost = min(request.m, 2**1000) * rate / math.log(2)
        enough = [
            bits for bits in _PRECISIONS if bits >= lost + _GOOD_BITS
        ] or _PRECISIONS[-1:]
        # An m-th power magnifies rounding m times, and a variance is about 1/m of a
        # mean square.
        further = 2 * request.m.bit_length() + self._lost_bits()
        return [bits + further for bits in enough]

    def _moments(
        self, bits: int | None, report: Callable[[float], object]
    ) -> tuple[Any, Any]:
        """The quantities' means and covariances: as balls of this precision, or as
        rationals for None."""
        raw = self._raw_moments(bits, report)
        size = len(self.statistics)
        number: Callable[[Any], Any] = arb if bits else fmpq
        means = np.array([raw[statistic,] for statistic in self.statistics])
        covariances = np.empty((size, size), object)
        for i, j in combinations_with_replacement(range(size), 2):
            mean_product = raw[self.statistics[i], self.statistics[j]]
            covariances[i, j] = covariances[j, i] = mean_product - means[i] * means[j]
        if TRUE_ERROR in self.statistics and all(
            len(set(weights)) == 1 for weights in self.blocks
        ):
            # All predictions have the same true error. No ball could show that its
            # variance is exactly 0.
            true = self.statistics.index(TRUE_ERROR)
            covariances[true] = covariances[:, true] = number(0)
        mixing, offsets = map(
            np.frompyfunc(lambda f: fmpq(*f.as_integer_ratio()), 1, 1),
            coefficients_of(self.request),
        )
        return mixing @ (
            means + self._offsets()
        ) + offsets, mixing @ covariances @ mixing.T


def _is_sure(ball: Any) -> bool:
    return bool(ball.rel_accuracy_bits() >= _GOOD_BITS)


def _direct(means: Array, covariances: Array) -> DirectMoments:
    return DirectMoments(_fractions(means), [_fractions(row) for row in covariances])


def _fractions(values: Iterable[Any]) -> list[Fraction]:
    """Rationals, or the middles of balls. A ball that could not be made sure is far too
    small for a float."""
    rationals = (
        v if isinstance(v, fmpq) else v.mid().fmpq() if not v.contains(0) else fmpq()
        for v in values
    )
    return [reduced(int(value.p), int(value.q)) for value in rationals]
