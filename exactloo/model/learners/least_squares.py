"""Least squares, the one learner that predicts numbers and has squared loss."""

from dataclasses import dataclass
from fractions import Fraction
from functools import lru_cache
from typing import Any, Final

import numpy as np
from flint import fmpq, fmpq_mat

from exactloo.base.column import Array
from exactloo.base.counting import compositions
from exactloo.base.errors import ExactlooError
from exactloo.base.exact import Number, to_fraction
from exactloo.base.text import fraction_text
from exactloo.model.learners.by_rows.least_squares import Projections
from exactloo.model.learners.learner import (
    CACHE_BYTES,
    ENTRY_BYTES,
    Learner,
    LearnerSpec,
    Pointwise,
    SquaredLossRule,
)
from exactloo.model.learners.vectors import Coordinates, Vectors, plain_number
from exactloo.model.problem import Domain

_FIT_NANOSECONDS: Final = 30_000
"""The calls of NumPy and FLINT in one fit."""
_RATIONAL_NANOSECONDS: Final = 2_000
"""Each entry of the features, of the Gram matrix and of the losses."""


@dataclass(frozen=True, init=False, repr=False)
class LeastSquares(Learner):
    """Fits h(x) = w . features[x] to the problem's numeric `labels`, by squared loss.

    Of several minimisers it takes the shortest, so the empty sample gives w = 0. For an
    intercept, add a feature that is always 1. With one feature, `bound` clips w to
    [-bound, bound]. Errors are mean squared errors, and the quantities are "loo",
    "train", "true", "loo-true", "train-true", "error_jump" and "error_change". A
    simulation also takes `cv`, for "split" and "split_mean".

    >>> LeastSquares([-1, 1], bound=1)
    LeastSquares([-1, 1], bound=1)
    """

    _features: Vectors
    bound: Fraction | None

    def __init__(self, features: Coordinates, bound: Number | None = None) -> None:
        vectors = Vectors.of(features, "features")
        if bound is not None:
            bound = to_fraction(bound, "bound")
            if bound < 0:
                raise ExactlooError(
                    f"bound must not be negative, but is {fraction_text(bound, 40)}"
                )
            if len(vectors.rows[0]) > 1:
                raise ExactlooError(
                    "bound needs a single feature: with more, the best w of bounded "
                    "length is not rational"
                )
        vars(self).update(_features=vectors, bound=bound)

    def __repr__(self) -> str:
        if self.bound is None:
            return f"LeastSquares({self._features})"
        return f"LeastSquares({self._features}, bound={plain_number(self.bound)!r})"

    def _described(self) -> dict[str, Any]:
        bound = None if self.bound is None else plain_number(self.bound)
        return {
            "kind": "least_squares",
            "features": self._features.data(),
            "bound": bound,
        }

    def _on(self, domain: Domain, exact: bool = True) -> LearnerSpec:
        try:
            targets = [
                to_fraction(label, f"labels[{y}]")
                for y, label in enumerate(domain.labels)
            ]
        except ExactlooError as error:
            raise ExactlooError(
                f"LeastSquares predicts the problem's labels, so {error}"
            ) from None
        features, denominator = self._features.on(domain)
        # Scaling all features alike changes no prediction, so they are taken as whole
        # numbers.
        bound = None if self.bound is None else self.bound / denominator
        rule = LeastSquaresRule(features, targets, bound)
        points, size = features.shape
        entries = points * size + size**2 + points * len(targets)
        nanoseconds = _FIT_NANOSECONDS + _RATIONAL_NANOSECONDS * entries
        by_rows = Projections(features, targets) if bound is None else None
        return LearnerSpec(rule, Pointwise(domain.shape), nanoseconds, by_rows=by_rows)


class LeastSquaresRule(SquaredLossRule):
    """The `SquaredLossRule` of least squares, in exact rationals.

    Let X have a row of features for each training example, let y hold their targets,
    and let G = X'X. The minimisers are the solutions of G w = X'y. The shortest lies in
    the range of G, so it is w = G u for any solution u of G G u = X'y. Row reduction
    finds one, whether or not G is singular.
    """

    def __init__(
        self, features: Array, targets: list[Fraction], bound: Fraction | None
    ) -> None:
        self.features = features
        self.shape = (len(features), len(targets))
        self.targets = np.fromiter(
            (fmpq(*value.as_integer_ratio()) for value in targets), object
        )
        self.bound = None if bound is None else fmpq(*bound.as_integer_ratio())
        entry_bytes = ENTRY_BYTES + 100 * len(features) * len(targets)
        self._cached_losses = lru_cache(CACHE_BYTES // entry_bytes)(self._fitted_losses)

    def fit(self, counts: Array, block: int, weights: Array) -> int:
        raise ExactlooError(
            "LeastSquares predicts numbers, and this call needs a learner that picks "
            "labels"
        )

    def losses(self, counts: Array) -> Array:
        return self._cached_losses(np.asarray(counts, np.int64).tobytes())

    def bits(self, m: int) -> int:
        # The denominator of a loss is the square of a minor of G, which is at most
        # `minor`. The square of lcm(1, ..., n) has about 3n bits, which gives the first
        # bound. G depends only on how many examples each point has, so there are few
        # different minors, which gives the second.
        points, size = self.features.shape
        largest_feature = int(abs(self.features).max())
        minor: int = (m * size * largest_feature**2 + 1) ** min(size, points)
        return 64 + min(3 * minor, 4 * minor.bit_length() * compositions(m, points))

    def _fitted_losses(self, content: bytes) -> Array:
        """`losses`, given the bytes of the counts, which can be a cache's key."""
        counts = np.frombuffer(content, np.int64).reshape(self.shape).astype(object)
        features = self.features
        gram = fmpq_mat((features.T * counts.sum(axis=1) @ features).tolist())
        moments = features.T @ (counts @ self.targets)
        size = gram.nrows()
        rows = [
            [*row, moment]
            for row, moment in zip((gram * gram).tolist(), moments, strict=True)
        ]
        echelon, rank = fmpq_mat(rows).rref()
        u = fmpq_mat(size, 1)
        # A row's first 1 is its pivot. The free unknowns stay 0.
        for row in echelon.tolist()[:rank]:
            u[row.index(fmpq(1)), 0] = row[-1]
        w = (gram * u).entries()
        if self.bound is not None:
            w = [min(max(w[0], -self.bound), self.bound)]
        predictions = features @ np.fromiter(w, object)
        losses: Array = (predictions[:, None] - self.targets) ** 2
        losses.flags.writeable = False
        return losses
