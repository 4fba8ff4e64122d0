"""The statistical tests of draws against a distribution.

They test the count in each bin, each quantity's cumulative distribution, the means, the
covariances, and whether the draws repeat. Each test has a share of alpha, and its
p-value is divided by that share. By the union bound, the least of these adjusted
p-values is below alpha with probability at most alpha, however the tests depend on each
other.
"""

import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import combinations_with_replacement
from typing import Final

import numpy as np

from exactloo.base.column import Array
from exactloo.validation.draws import Draws
from exactloo.validation.matching import FloatLaw, Match, possible_roundings
from exactloo.validation.repeats import p_of_repeats
from exactloo.validation.tails import at_least, at_most, mean_at_least

# Each test's share of alpha. They sum to 1.
_COUNTS_SHARE: Final = 0.4
_CUMULATIVE_SHARE: Final = 0.15
MEANS_SHARE: Final = 0.25
_SPREADS_SHARE: Final = 0.15
_REPEATS_SHARE: Final = 0.05

_SCREENED: Final = 10_000
"""With more distinct rows than this, `p_of_fit` first looks for an impossible row among
this many."""


@dataclass(frozen=True, eq=False)
class Evidence:
    """The results of all the tests on one `Match` of draws and a distribution."""

    match: Match
    names: Sequence[str]

    @classmethod
    def of(
        cls, draws: Draws, law: FloatLaw, names: Sequence[str], alpha: float
    ) -> "Evidence":
        """The evidence under the finest rounding that passes, or that fails least."""
        failed = []
        for roundings in possible_roundings(draws, law):
            evidence = cls(Match.of(draws, law, roundings), names)
            if evidence.p_value > alpha:
                return evidence
            failed.append(evidence)
        return min(failed, key=lambda each: (each.impossible, -each.p_value))

    @property
    def impossible(self) -> int:
        """How many draws cannot occur."""
        return int(self.match.counts[~self.match.possible].sum())

    @property
    def p_value(self) -> float:
        if self.impossible:
            return 0.0
        return float(min(1.0, *self.findings.values()))

    @cached_property
    def findings(self) -> dict[str, float]:
        """For each test, the words that report its failure and its adjusted p-value."""
        return dict(self.tested())

    def tested(self) -> Iterator[tuple[str, float]]:
        """The items of `findings`, computed one at a time and the quickest first."""
        yield "some values come too often or too seldom", float(self.bin_p_values.min())
        yield from self._cumulative()
        yield from self._moments()
        yield "the draws repeat themselves", p_of_repeats(self.match) / _REPEATS_SHARE

    @cached_property
    def bin_p_values(self) -> Array:
        """`[bin]`: the adjusted p-value of a two-sided binomial test of its count.

        Half of this test's share of alpha is spread evenly over the bins, and half by
        their probability.
        """
        match = self.match
        n = len(match.draws)
        tails = np.minimum(
            at_least(match.counts, n, match.upper),
            at_most(match.counts, n, match.lower),
        )
        return np.asarray(2 * tails / (_COUNTS_SHARE * self._bin_shares))

    @property
    def _bin_shares(self) -> Array:
        upper = self.match.upper
        return np.asarray((1 / self.match.possible.sum() + upper / upper.sum()) / 2)

    def could_fail(self, alpha: float) -> bool:
        """Whether so many draws of possible values could have failed.

        Each test is at its harshest when all the draws fall in one bin: the rarest, or
        one at which a tested statistic is least or greatest. With only one bin, any
        other value would fail, however few the draws.
        """
        match = self.match
        possible = np.flatnonzero(match.possible)
        n = len(match.draws)
        if len(possible) == 1 or n >= self.enough_draws(alpha):
            return True
        centred = (match.values - match.law.probabilities @ match.law.values).T
        products = [u * v for u, v in combinations_with_replacement(centred, 2)]
        extremes = {
            possible[pick(statistic[possible])]
            for statistic in [*centred, *products]
            for pick in (np.argmin, np.argmax)
        }
        alike = Draws(match.draws.rows[:1], np.zeros(n, np.uint8), match.draws.epsilon)
        harshest = (
            replace(match, draws=alike, drawn_bins=np.array([at])) for at in extremes
        )
        return any(Evidence(each, self.names).p_value <= alpha for each in harshest)

    def enough_draws(self, alpha: float) -> int:
        """The fewest draws that can fail the test of counts, by falling in one bin."""
        possible = self.match.possible
        chances = np.clip(self.match.upper[possible], 1e-300, 1 - 1e-16)
        levels = alpha * _COUNTS_SHARE * self._bin_shares[possible] / 2
        return int(np.ceil(np.log(levels) / np.log(chances)).min())

    def detectable(self, alpha: float) -> float:
        """The error in a cdf that is caught 9 times in 10, by Hoeffding's bound."""
        level = _CUMULATIVE_SHARE * alpha
        threshold = math.sqrt(math.log(2 * len(self.names) / level))
        margin = math.sqrt(math.log(10))
        return min(1.0, (threshold + margin) / math.sqrt(2 * len(self.match.draws)))

    def _cumulative(self) -> Iterator[tuple[str, float]]:
        """The Dvoretzky-Kiefer-Wolfowitz test, with Massart's constant for any law."""
        match = self.match
        n = len(match.draws)
        probabilities = match.law.probabilities
        for name, values in zip(self.names, match.values.T, strict=True):
            levels, ranks = np.unique(values, return_inverse=True)
            highest = match.highest(ranks)
            lowest = -match.highest(-ranks)
            drawn = np.bincount(ranks, match.counts / n, len(levels)).cumsum()
            least = np.bincount(highest, probabilities, len(levels)).cumsum()
            most = np.bincount(lowest, probabilities, len(levels)).cumsum()
            gaps = np.maximum(np.maximum(least - drawn, drawn - most), 0)
            at = gaps.argmax()
            finding = (
                f"{name} is at most {levels[at]:.4g} in {drawn[at]:.2%} of draws, "
                f"not {least[at]:.2%}"
            )
            p_value = 2 * math.exp(-2 * n * gaps[at] ** 2)
            yield finding, p_value * len(self.names) / _CUMULATIVE_SHARE

    def _moments(self) -> Iterator[tuple[str, float]]:
        """The tests of each mean, and of each covariance about the exact means."""
        match = self.match
        names = self.names
        means = match.law.probabilities @ match.law.values
        centred = (match.values - means).T
        for name, values, mean in zip(names, centred, means, strict=True):
            drawn = mean + match.counts @ values / len(match.draws)
            finding = f"the mean of {name} is {drawn:.4g}, not {mean:.4g}"
            yield finding, self._p_of_mean(values) * len(names) / MEANS_SHARE
        pairs = list(combinations_with_replacement(range(len(names)), 2))
        for i, j in pairs:
            if i == j:
                finding = f"the spread of {names[i]} is wrong"
            else:
                finding = f"the covariance of {names[i]} and {names[j]} is wrong"
            p_value = self._p_of_mean(centred[i] * centred[j])
            yield finding, p_value * len(pairs) / _SPREADS_SHARE

    def _p_of_mean(self, statistic: Array) -> float:
        """The two-sided p-value of the mean of `statistic[bin]` over the draws."""
        match = self.match
        n = len(match.draws)

        def upper_tail(values: Array) -> float:
            mean = match.counts @ values / n
            highest = match.highest(values)
            return mean_at_least(mean, n, highest, match.law.probabilities)

        return 2 * min(upper_tail(statistic), upper_tail(-statistic))


def p_of_fit(draws: Draws, law: FloatLaw, names: Sequence[str], alpha: float) -> float:
    """The p-value if the draws pass, and otherwise 0, found at the first failure."""
    few = draws.thinned(_SCREENED)
    if few is not draws:
        matches = (Match.of(few, law, each) for each in possible_roundings(few, law))
        if all(Evidence(match, names).impossible for match in matches):
            return 0.0
    for roundings in possible_roundings(draws, law):
        evidence = Evidence(Match.of(draws, law, roundings), names)
        if not evidence.impossible and all(p > alpha for _, p in evidence.tested()):
            return evidence.p_value
    return 0.0
