"""Inputs that trip other tools."""

import math
from fractions import Fraction

import pytest

import exactloo as xl
from tests.compare import assert_same

COIN = xl.Problem.coin(), xl.Majority()


def coin_law(m):
    """With k ones and ties to 0: a held-out example is wrong unless the others still elect it."""
    law, ways = {}, 1
    for k in range(m + 1):
        mistakes = k * (k - 1 <= m - k) + (m - k) * (k > m - k - 1)
        law[mistakes] = law.get(mistakes, 0) + ways
        ways = ways * (m - k) // (k + 1)
    return law


def test_a_zero_cell_costs_nothing():
    problem = xl.Problem([["2/3", 0], [0, "1/3"]])
    assert xl.plan(problem, xl.Histogram(), 30, method="counts").steps == 31
    assert xl.distribution(
        problem, xl.Histogram(), 3, exact=False
    ).mean() == pytest.approx(4 / 27, 1e-12, 0)


@pytest.mark.parametrize("method", ["auto", "counts", "margins"])
@pytest.mark.parametrize("exact", [True, False])
@pytest.mark.parametrize("m", [20, 21, 66, 67, 170, 171, 1020, 1030, 1076])
def test_sizes_where_factorials_wrap_or_powers_underflow(m, exact, method):
    expected = {Fraction(k, m): Fraction(ways, 2**m) for k, ways in coin_law(m).items()}
    assert_same(xl.distribution(*COIN, m, exact=exact, method=method), expected)


def test_a_float_threshold_means_what_was_written():
    assert abs(xl.distribution(*COIN, 10, "deviation")).sf(0.1, inclusive=True) == 1


def test_long_fractions():
    loo = xl.distribution(*COIN, 15000)
    assert loo.pmf[1] == Fraction(math.comb(15000, 7500), 2**15000)
    assert "0.006514591581" in repr(loo)


@pytest.mark.parametrize("sizes", [(50, 50), (50, 50, 50)])
def test_balanced_classes_are_below_chance(sizes):
    problem = xl.Problem.from_weights([[1] * len(sizes)])
    assert dict(
        xl.distribution(problem, xl.Majority(), sum(sizes), class_sizes=sizes).pmf
    ) == {1: 1}


@pytest.mark.parametrize(("sizes", "loo"), [((3, 2), Fraction(2, 5)), ((2, 3), 1)])
def test_label_names_matter_and_the_view_says_why(sizes, loo):
    result = xl.distribution(*COIN, 5, class_sizes=sizes)
    assert dict(result.pmf) == {loo: 1}
    assert "ties='first'" in repr(result)


@pytest.mark.parametrize(("m", "coverage"), [(10, 165 / 256), (100, 0.863523)])
def test_coverage_of_the_usual_interval(m, coverage):
    both = xl.distribution(*COIN, m, ("loo", "true"))
    covers = both.prob(
        lambda loo, true: (
            (loo - true) ** 2 <= Fraction(196, 100) ** 2 * loo * (1 - loo) / m
        )
    )
    assert float(covers) == pytest.approx(coverage, 1e-6, 0)
