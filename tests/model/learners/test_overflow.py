"""A rule's result is its Python function's, with exact integers, or else an error."""

import math
from concurrent.futures import ProcessPoolExecutor
from fractions import Fraction
from multiprocessing import get_context

import numpy as np
import pytest

import exactloo as xl
from exactloo.model.learners.checked_rule import CheckedRule
from exactloo.model.request import Request
from exactloo.model.unchecked_sums import fault_in_sums
from tests.jit import corpus
from tests.jit.test_operations import slow

PAIR = xl.Problem.from_weights([[4, 1], [1, 4]])


def powers(counts, x):
    return 2 ** counts[x, 1] > 3 ** counts[x, 0]


def exact_powers(counts, x):
    return 2 ** int(counts[x, 1]) > 3 ** int(counts[x, 0])


def overflow_in(rule, line):
    line += rule.__code__.co_firstlineno
    message = rf"{rule.__name__} overflowed in line {line} of .*Way out.*int\(n\)"
    return pytest.raises(xl.ExactlooError, match=message)


def test_naive_bayes_in_whole_numbers_is_refused():
    rule = corpus.bayes_in_whole_numbers
    with pytest.raises(xl.ExactlooError, match=r"overflowed in line \d+ of corpus.py"):
        xl.distribution(PAIR, xl.CountRule(rule), 120)


@slow
def test_and_the_way_out_gives_its_answer():
    def rule(counts, x):
        return corpus.bayes_in_whole_numbers(counts.astype(object), x)

    # The mean of loo at m = 120 is that of true at m = 119, which takes fewer fits.
    with pytest.warns(xl.ExactlooWarning, match="runs as Python"):
        found = xl.distribution(PAIR, xl.CountRule(rule), 119, "true", exact=False)
    assert found.mean() == pytest.approx(0.2000000000005, rel=1e-12, abs=0)


RULE = xl.CountRule(powers)
SAMPLE = xl.Sample([[70, 1], [1, 70]])


@pytest.mark.parametrize(
    "call",
    [
        lambda: xl.distribution(PAIR, RULE, 100),
        lambda: xl.distribution(SAMPLE, RULE),
        lambda: RULE.predict(SAMPLE.counts),
        lambda: xl.simulate(PAIR, RULE, 200, draws=2),
        lambda: xl.distribution(SAMPLE, xl.Select([xl.Majority(), RULE])),
        lambda: xl.distribution(SAMPLE, {"a": xl.Majority(), "b": RULE}, of="b.loo"),
    ],
)
def test_a_power_is_refused_in_every_call(call):
    with overflow_in(powers, 1):
        call()


def test_and_in_another_process():
    with ProcessPoolExecutor(1, get_context("spawn")) as pool, overflow_in(powers, 1):
        xl.distribution(SAMPLE, RULE, executor=pool)


def test_and_in_a_statistic():
    def product(counts):
        return (counts**5).prod()

    with overflow_in(product, 1):
        xl.statistic(xl.Sample([[70, 3], [3, 70]]), product)


def test_pythons_integers_are_exact_even_if_the_job_starts_compiled(
    as_native, monkeypatch
):
    monkeypatch.setattr(CheckedRule, "_compiled_trials", lambda self, answered: 0)
    with pytest.warns(xl.ExactlooWarning, match=r"cannot vouch for \*\* in line"):
        found = xl.distribution(
            xl.Problem.coin(), xl.CountRule(exact_powers), 100, "train"
        )
    mistakes = sum(
        math.comb(100, ones) * (100 - ones if 2**ones > 3 ** (100 - ones) else ones)
        for ones in range(101)
    )
    assert found.mean() == Fraction(mistakes, 100 * 2**100)


def test_a_stump_rounds_lgamma_as_python_does():
    problem = xl.Problem.from_weights([[4, 1], [3, 2], [1, 4]])
    stump = xl.CountRule(corpus.COUNT_RULES["stump_by_evidence"])
    found = xl.distribution(problem, stump, 25, exact=False)
    assert found.mean() == pytest.approx(0.3011385567, rel=1e-9, abs=0)


def both(counts, x):
    return int((counts[x, 0] == 41) + (counts[x, 1] == 23) == 2)


def test_numpy_adds_booleans_by_or():
    problem = xl.Problem.from_weights([[1, 1], [1, 1]])
    found = xl.distribution(problem, xl.CountRule(both), 120, "train")
    assert found.mean() == Fraction(1, 2)


@pytest.mark.parametrize(
    ("rule", "m", "recipe", "fault"),
    [
        (corpus.neighbours, 1000, {}, None),
        (lambda counts, x: counts[x, 1] ** 8 > 9, 100, {}, None),
        (both, 120, {}, "+ in line"),
        (both, 120, {"findings": ["interpreted"]}, None),
        (both, 3, {"arithmetic": "rationals"}, None),
        (both, 1000, {"arithmetic": "rationals"}, "+ in line"),
        (lambda counts, x: math.erf(x) > 0.5, 9, {}, "math.erf in line"),
        (lambda counts, x: len(counts.tolist()) % 2, 9, {}, None),
        (powers, 100, {"findings": ["interpreted"]}, "overflowed in line"),
        (
            lambda counts, x: np.int64(counts[x, 0] == 41) * 2**62 * counts[x, 0] > 0,
            10**4,
            {},
            "may have overflowed",
        ),
    ],
)
def test_sums_that_were_made_without_checks(rule, m, recipe, fault):
    found = fault_in_sums(Request.checked(PAIR, xl.CountRule(rule), m, "loo"), recipe)
    assert fault in found if fault else found is None
