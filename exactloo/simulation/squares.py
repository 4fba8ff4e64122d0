"""The quantities of simulated samples under squared loss, in rationals."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any, Final

import numpy as np
from flint import fmpq

from exactloo.base.column import Array, Column, integers
from exactloo.model.learners.by_rows.forms import Squaring
from exactloo.model.request import Request
from exactloo.model.schemes import checked_fits
from exactloo.model.statistics import (
    HELD_OUT_ERROR,
    TRAINING_ERROR,
    TRUE_ERROR_OF_G,
    Examples,
    Statistic,
)
from exactloo.simulation.statistics import trained_by_g

_DIGITS: Final = 192
"""The bits to which a long sum of losses is first found."""
_SHORT: Final = 2**13
"""Losses whose denominators have no more bits in all are simply added."""


def squared_values(request: Request, cells: Array) -> list[Column]:
    """The quantities of one sample under `LeastSquares`.

    Each example is given as its cell: point * labels + label.
    """
    points, labels = request.domain.shape
    m = request.m
    learner = request.spec.squared
    assert learner is not None

    def losses(trained: Any) -> Array:
        """`[cell]`: the loss of the fit on these positions."""
        examples = cells[np.asarray(trained, np.int64)]
        counts = np.bincount(examples, minlength=points * labels)
        return learner.losses(counts.reshape(points, labels)).ravel()

    def held_out_error() -> Any:
        scheme = request.estimator(Examples.HELD_OUT)
        total = 0
        for fit in checked_fits(scheme, (cells % labels).tolist()):
            tested = cells[list(fit.tested)]
            total += fit.weight * losses(fit.trained)[tested].sum()
        return total / scheme.total_weight(m)

    def true_error(trained: Array) -> Any:
        problem = request.population
        weights = integers(weight for row in problem.weights for weight in row)
        return losses(trained) @ weights / problem.total

    def mean_of(statistic: Statistic) -> Any:
        if statistic == TRAINING_ERROR:
            return losses(np.arange(m))[cells].sum() / m
        if statistic == HELD_OUT_ERROR:
            return held_out_error()
        if statistic == TRUE_ERROR_OF_G:
            return true_error(trained_by_g(request))
        return true_error(np.arange(m))

    return request.values({each: _column(mean_of(each)) for each in request.statistics})


@dataclass(frozen=True)
class MeanLoss:
    """The "loo" or "train" of one given sample, as a sum of fractions, over m.

    On real data the denominators of "loo" have thousands of digits each, and nothing in
    common. Their sum takes seconds, and is seldom needed.
    """

    losses: list[tuple[Any, Any]]
    m: int

    @classmethod
    def of(cls, form: Squaring, name: str, counts: Array) -> "MeanLoss":
        losses = form.left_out_losses if name == "loo" else form.training_losses
        return cls(losses(counts), int(counts.sum()))

    def beside(self, other: "MeanLoss | None") -> Column:
        """The value; or one within 2^-100 of it, relatively, on its side of `other`."""
        if sum(bottom.bit_length() for _, bottom in self.losses) > _SHORT:
            low, high = self.bounds
            if other is None or high < other.bounds[0] or other.bounds[1] < low:
                return _column(low)
        return _column(self.exact)

    @cached_property
    def bounds(self) -> tuple[Any, Any]:
        """The least and the most that the value can be."""
        magnitudes = [
            top.bit_length() - bottom.bit_length() for top, bottom in self.losses if top
        ]
        shift = max(_DIGITS - max(magnitudes, default=0), 0)
        total = sum((top << shift) // bottom for top, bottom in self.losses)
        denominator = self.m << shift
        return fmpq(total, denominator), fmpq(total + len(magnitudes), denominator)

    @cached_property
    def exact(self) -> Any:
        """Added in pairs, so that only the last few sums are long."""
        sums = self.losses
        while len(sums) > 1:
            pairs = zip(sums[::2], sums[1::2], strict=False)
            odd = sums[len(sums) // 2 * 2 :]
            sums = [(a * d + c * b, b * d) for (a, b), (c, d) in pairs] + odd
        ((top, bottom),) = sums
        return fmpq(top, bottom * self.m)

    @property
    def column(self) -> Column:
        return _column(self.exact)


def _column(value: Any) -> Column:
    return Column(integers([int(value.p)]), int(value.q))
