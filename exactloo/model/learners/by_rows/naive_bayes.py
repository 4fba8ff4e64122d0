"""Naive Bayes by rows.

In the terms of `learners.naive_bayes`, the logarithm of a label's score is

    log n_y - sum_j log(q * n_y + p * v_j)  +  sum_j log(q * n_yj + p).

The counts n_y and n_yj are kept up to date, and the logarithms are looked up. Where
rounding could decide between two labels, the rule itself does.
"""

import math
from dataclasses import dataclass
from fractions import Fraction
from functools import cached_property
from typing import Any, Final, NamedTuple

import numpy as np

from exactloo.base.arrays import scratch
from exactloo.base.column import Array
from exactloo.jit.compiling import compiled, compiled_apart
from exactloo.model.learners.by_rows.forms import Fits, Updater

_LOG_ERROR: Final = 2.0**-40
"""A factor is below 2^200, so its logarithm is below 2^8. This is 16 times the spacing
of floats of that size."""


@dataclass(frozen=True)
class FrequencyTables:
    """The `Updating` form of `NaiveBayes`."""

    codes: Array
    """`[feature, point]`: the number of the point's value, from 0."""
    alpha: Fraction

    def updater(self, examples: int, labels: int, leave_one_out: bool) -> Updater:
        p, q = map(float, self.alpha.as_integer_ratio())
        n = np.arange(examples + 1)
        with np.errstate(divide="ignore", invalid="ignore"):
            log_factors = np.log(q * n + p)
            log_priors = np.log(n)
            for v, features in zip(*self._kinds_of_feature, strict=True):
                log_priors -= features * np.log(q * n + p * v)
        # Each of 2J + 1 additions rounds a sum of at most that many logarithms.
        terms = 2 * len(self.codes) + 1
        return _Frequencies(
            self._places,
            frequencies=scratch(labels, int(self._values.sum())),
            sizes=scratch(labels),
            log_factors=log_factors,
            log_priors=log_priors,
            tolerance=_LOG_ERROR * terms**2,
            balance=scratch(len(n)),
        )

    def steps(self, fits: Fits, typical: Array) -> float:
        features = len(self.codes)
        updates = fits.examples + 2 * fits.absent
        return (2 + 0.6 * features) * (updates + fits.labels * fits.asked)

    @cached_property
    def _values(self) -> Array:
        """`[feature]`: v_j."""
        return np.asarray(self.codes.max(axis=1) + 1)

    @cached_property
    def _kinds_of_feature(self) -> tuple[Array, Array]:
        """The distinct v_j, and how many features have each."""
        return np.unique(self._values, return_counts=True)

    @cached_property
    def _places(self) -> Array:
        starts = self._values.cumsum() - self._values
        return np.ascontiguousarray(self.codes.T + starts)


class _Frequencies(NamedTuple):
    """The `Updater` of n_y and n_yj."""

    places: Array
    """`[point, feature]`: the place of that value among those of all features."""
    frequencies: Array
    """`[label, place]`: n_yj."""
    sizes: Array
    """`[label]`: n_y."""
    log_factors: Array
    """`[n]`: log(q * n + p)."""
    log_priors: Array
    """`[n]`: log n - sum_j log(q * n + p * v_j)."""
    tolerance: float
    """More than the error in the difference of two scores' logarithms."""
    balance: Array
    """`[n]`: scratch, which is all zero between calls."""

    @compiled
    def start_sample(self, counts: Array, xs: Array, ys: Array) -> None:
        for y in range(len(self.sizes)):
            self.sizes[y] = 0
            for place in range(self.frequencies.shape[1]):
                self.frequencies[y, place] = 0
        for i in range(len(xs)):
            self.count_example(xs[i], ys[i], 1)

    @compiled
    def count_example(self, x: int, y: int, copies: int) -> None:
        self.sizes[y] += copies
        for j in range(self.places.shape[1]):
            self.frequencies[y, self.places[x, j]] += copies

    @compiled
    def start_fit(self, counts: Array, asked: Array) -> None:
        pass

    @compiled
    def fit_by(self, rule: Any, counts: Array, block: int, weights: Array) -> int:
        best = 0
        while best + 1 < len(self.sizes) and not self.sizes[best]:
            best += 1
        if not self.sizes[best]:
            return 0
        highest = self.log_score(block, best)
        for y in range(best + 1, len(self.sizes)):
            score = self.log_score(block, y) if self.sizes[y] else -math.inf
            is_near = score > -math.inf and abs(score - highest) <= self.tolerance
            if not is_near:
                best = y if score > highest else best
                highest = max(score, highest)
            elif not self.have_same_factors(block, y, best):
                return _by_the_rule(rule, counts, block, weights)
        return best

    @compiled
    def log_score(self, x: int, y: int) -> float:
        total: float = self.log_priors[self.sizes[y]]
        for j in range(self.places.shape[1]):
            total += self.log_factors[self.frequencies[y, self.places[x, j]]]
        return total

    @compiled_apart
    def have_same_factors(self, x: int, one: int, other: int) -> bool:
        """Whether two labels have equal n_y, and equal n_yj in some order.

        That is the usual tie, as between equal classes at a row of unseen values.
        """
        if self.sizes[one] != self.sizes[other]:
            return False
        for place in self.places[x]:
            self.balance[self.frequencies[one, place]] += 1
            self.balance[self.frequencies[other, place]] -= 1
        are_same = True
        for place in self.places[x]:
            are_same &= self.balance[self.frequencies[one, place]] == 0
            self.balance[self.frequencies[one, place]] = 0
        for place in self.places[x]:
            self.balance[self.frequencies[other, place]] = 0
        return bool(are_same)


@compiled_apart
def _by_the_rule(rule: Any, counts: Array, block: int, weights: Array) -> int:
    winner: int = rule.fit(counts, block, weights)
    return winner
