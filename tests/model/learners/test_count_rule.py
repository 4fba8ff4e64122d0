from fractions import Fraction

import numba
import numpy as np
import pytest

import exactloo as xl

PROBLEM = xl.Problem.from_weights([[3, 1], [1, 2]])
BIAS = 0


def vote(counts, x):
    return int(counts[x, 1] + BIAS > counts[x, 0])


def in_python(counts, x):
    return Fraction(int(counts[x, 1]), 1) > counts[x, 0]


def raises_late(counts, x):
    if counts[1, 1] == 5 and counts[0, 0] == 1:
        raise KeyError("no such case")
    return 0


@pytest.mark.parametrize(
    "rule",
    [vote, numba.njit(vote), lambda counts, x, unused=1: np.argmax(counts[x] * 1.0)],
)
def test_plain_compiled_and_allocating_rules(rule, as_native):
    assert xl.distribution(PROBLEM, xl.CountRule(rule), 9) == xl.distribution(
        PROBLEM, xl.Histogram(), 9, method="counts"
    )


def test_a_rule_that_numba_cannot_compile_runs_with_a_warning(as_native):
    with pytest.warns(xl.ExactlooWarning, match="in_python runs as Python"):
        assert xl.distribution(PROBLEM, xl.CountRule(in_python), 6) == xl.distribution(
            PROBLEM, xl.Histogram(), 6
        )


def test_a_changed_global_is_seen(monkeypatch):
    before = xl.distribution(PROBLEM, xl.CountRule(vote), 4)
    monkeypatch.setitem(globals(), "BIAS", 1)
    assert (
        xl.distribution(PROBLEM, xl.CountRule(vote), 4)
        == xl.distribution(PROBLEM, xl.Histogram("last"), 4)
        != before
    )


@pytest.mark.parametrize(
    ("rule", "message"),
    [
        (
            lambda counts, x: 2 * (counts[1, 0] == 3),
            r"returned 2 for counts=\[\[\d, \d\], \[3, \d\]\], x=\d",
        ),
        (lambda counts, x: -1, "returned -1 for counts"),
        (lambda counts, x: 0.5, "returned 0.5 for counts"),
        (lambda counts, x: counts[x + 1, 0] > 0, "raised IndexError.*x=1"),
    ],
)
def test_a_failure_is_told_with_its_sample(rule, message):
    with pytest.raises(xl.ExactlooError, match=message):
        xl.distribution(PROBLEM, xl.CountRule(rule), 5)


@pytest.mark.parametrize(
    ("rule", "message"),
    [
        (
            raises_late,
            r"raises_late raised KeyError.*counts=\[\[1, \d+\], \[\d+, 5\]\]",
        ),
        (lambda counts, x: 2 * (counts[0, 0] == 17), r"returned 2 for counts=\[\[17, "),
    ],
)
def test_so_is_one_inside_a_kernel(rule, message):
    with pytest.raises(xl.ExactlooError, match=message):
        xl.distribution(PROBLEM, xl.CountRule(rule), 90, exact=False)


def test_a_rule_cannot_change_the_counts(as_native):
    def meddles(counts, x):
        counts[0, 0] = 0
        return 0

    with (
        pytest.warns(xl.ExactlooWarning),
        pytest.raises(xl.ExactlooError, match="read-only"),
    ):
        xl.distribution(PROBLEM, xl.CountRule(meddles), 3)


@pytest.mark.parametrize("rule", [3, lambda counts: 0])
def test_only_functions_of_counts_and_a_point(rule):
    with pytest.raises(xl.ExactlooError, match=r"function of \(counts, x\)"):
        xl.CountRule(rule)
