"""Each test of the draws, against its formula."""

import math

import numpy as np
import pytest
from scipy import stats

from exactloo.validation.draws import Draws
from exactloo.validation.evidence import Evidence
from exactloo.validation.matching import FloatLaw
from exactloo.validation.tails import at_least, at_most

THIRDS = FloatLaw(np.array([[0], [1 / 3], [2 / 3]]), np.array([0.25, 0.5, 0.25]))


def findings(counts):
    draws = np.repeat(THIRDS.values, counts, axis=0)
    return Evidence.of(Draws.checked(draws, ["x"]), THIRDS, ["x"], 0.001).findings


def test_binomial_tails():
    counts = np.arange(8)
    assert at_least(counts, 7, 0.3) == pytest.approx(
        stats.binom.sf(counts - 1, 7, 0.3), 1e-12, 0
    )
    assert at_most(counts, 7, 0.3) == pytest.approx(
        stats.binom.cdf(counts, 7, 0.3), 1e-12, 0
    )


def test_counts_and_cumulative_shares():
    found = findings([350, 450, 200])
    count = 2 * stats.binom.sf(349, 1000, 0.25) / (0.4 * (1 / 3 + 0.25) / 2)
    assert found["some values come too often or too seldom"] == pytest.approx(
        count, 1e-9, 0
    )
    share = 2 * math.exp(-2 * 1000 * 0.1**2) / 0.15
    assert found["x is at most 0 in 35.00% of draws, not 25.00%"] == pytest.approx(
        share, 1e-9, 0
    )


@pytest.mark.parametrize(
    ("counts", "finding", "exact"),
    [
        (
            [2400, 5000, 2600],
            "the mean of x is 0.34, not 0.3333",
            stats.binom.sf(10_199, 20_000, 0.5) / 0.25,
        ),
        (
            [2600, 4800, 2600],
            "the spread of x is wrong",
            stats.binom.sf(5199, 10_000, 0.5) / 0.15,
        ),
    ],
)
def test_moments_are_bounded_just_above_their_binomial_tails(counts, finding, exact):
    assert 1 <= findings(counts)[finding] / (2 * exact) < 1.2
