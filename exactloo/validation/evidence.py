"""The tests of draws against a distribution.

Each test has a share of alpha, and its p-value is divided by that share. By the union bound, the least of
them is then below alpha at most a share alpha of the time, however the tests depend on each other.
"""

import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import combinations_with_replacement
from typing import Final

import numpy as np

from exactloo.base.column import Array
from exactloo.validation.draws import Draws
from exactloo.validation.matching import Match, Table, readings
from exactloo.validation.repeats import p_of_repeats
from exactloo.validation.tails import at_least, at_most, mean_at_least

_CELLS: Final = 0.4
_CUMULATIVE: Final = 0.15
MEANS: Final = 0.25
_SPREADS: Final = 0.15
_REPEATS: Final = 0.05

_SCREENED: Final = 10_000
"""Of more distinct draws than this, so many are first screened for one that cannot occur."""


@dataclass(frozen=True, eq=False)
class Evidence:
    """What the tests make of one match."""

    match: Match
    names: Sequence[str]

    @classmethod
    def weighed(cls, draws: Draws, table: Table, names: Sequence[str], alpha: float) -> "Evidence":
        """For the finest rounding under which the draws pass, or else the one that suits them best."""
        failed = []
        for grids in readings(draws, table):
            evidence = cls(Match.of(draws, table, grids), names)
            if evidence.p_value > alpha:
                return evidence
            failed.append(evidence)
        return min(failed, key=lambda evidence: (evidence.impossible, -evidence.p_value))

    @property
    def impossible(self) -> int:
        """How many draws cannot occur."""
        return int(self.match.counts[~self.match.possible].sum())

    @property
    def p_value(self) -> float:
        return 0.0 if self.impossible else float(min(1.0, *self.findings.values()))

    @cached_property
    def findings(self) -> dict[str, float]:
        """What each test would say of the draws, and its adjusted p-value."""
        return dict(self.tested())

    def tested(self) -> Iterator[tuple[str, float]]:
        """The findings one by one, the quickest first."""
        yield "some values come too often or too seldom", float(self.by_cell.min())
        yield from self._cumulative()
        yield from self._moments()
        yield "the draws repeat themselves", p_of_repeats(self.match) / _REPEATS

    @cached_property
    def by_cell(self) -> Array:
        """An exact binomial test of each cell. Half of the share goes evenly, and half by probability."""
        match, n = self.match, len(self.match.draws)
        tails = np.minimum(at_least(match.counts, n, match.most), at_most(match.counts, n, match.least))
        shares = (1 / match.possible.sum() + match.most / match.most.sum()) / 2
        return np.asarray(2 * tails / (_CELLS * shares))

    def detectable(self, alpha: float) -> float:
        """An error of this much in a cumulative probability is caught 9 times in 10, by Hoeffding's bound."""
        threshold = math.sqrt(math.log(2 * len(self.names) / (_CUMULATIVE * alpha)))
        return min(1.0, (threshold + math.sqrt(math.log(10))) / math.sqrt(2 * len(self.match.draws)))

    def _cumulative(self) -> Iterator[tuple[str, float]]:
        """The Dvoretzky-Kiefer-Wolfowitz inequality with Massart's constant, which holds for any law."""
        match, n = self.match, len(self.match.draws)
        for name, values in zip(self.names, match.values.T, strict=True):
            levels, ranks = np.unique(values, return_inverse=True)
            drawn, least, most = (
                np.bincount(places, weights, len(levels)).cumsum()
                for places, weights in [
                    (ranks, match.counts / n),
                    (match.highest(ranks), match.table.probabilities),
                    (-match.highest(-ranks), match.table.probabilities),
                ]
            )
            gaps = np.maximum(np.maximum(least - drawn, drawn - most), 0)
            at = gaps.argmax()
            finding = f"{name} is at most {levels[at]:.4g} in {drawn[at]:.2%} of draws, not {least[at]:.2%}"
            yield finding, 2 * math.exp(-2 * n * gaps[at] ** 2) * len(self.names) / _CUMULATIVE

    def _moments(self) -> Iterator[tuple[str, float]]:
        match, names = self.match, self.names
        means = match.table.probabilities @ match.table.values
        centred = (match.values - means).T
        for name, values, mean in zip(names, centred, means, strict=True):
            drawn = mean + match.counts @ values / len(match.draws)
            yield f"the mean of {name} is {drawn:.4g}, not {mean:.4g}", self._p(values) * len(names) / MEANS
        pairs = list(combinations_with_replacement(range(len(names)), 2))
        for i, j in pairs:
            what = f"spread of {names[i]}" if i == j else f"covariance of {names[i]} and {names[j]}"
            yield f"the {what} is wrong", self._p(centred[i] * centred[j]) * len(pairs) / _SPREADS

    def _p(self, statistic: Array) -> float:
        """The two-sided test of the mean of a function of the cell."""
        match, n = self.match, len(self.match.draws)
        return 2 * min(
            mean_at_least(match.counts @ signed / n, n, match.highest(signed), match.table.probabilities)
            for signed in (statistic, -statistic)
        )


def p_of_fit(draws: Draws, table: Table, names: Sequence[str], alpha: float) -> float:
    """The p-value if the draws pass, and otherwise 0, which is found at the first test that they fail."""
    few = draws.thinned(_SCREENED)
    if few is not draws and all(
        Evidence(Match.of(few, table, g), names).impossible for g in readings(few, table)
    ):
        return 0.0
    for grids in readings(draws, table):
        evidence = Evidence(Match.of(draws, table, grids), names)
        if not evidence.impossible and all(p > alpha for _, p in evidence.tested()):
            return evidence.p_value
    return 0.0
