import math
import tracemalloc
from fractions import Fraction
from functools import cache

import matplotlib.pyplot as plt
import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import stats

import exactloo as xl
from exactloo.testing import assert_matches
from exactloo.validation.diagnosis import float_law
from exactloo.validation.tails import mean_at_least

PROBLEM = xl.Problem.from_weights([[3, 1], [2, 5]])
NO_DIAGNOSES = {"budget": 1e-9}


@cache
def exact(m=9, of="loo", ties="first", class_sizes=None):
    return xl.distribution(
        PROBLEM, xl.Histogram(ties), m, of, class_sizes=class_sizes, exact=False
    )


def drawn(distribution, n, seed=0):
    values, probabilities = float_law(distribution)
    return values[np.random.default_rng(seed).choice(len(values), n, p=probabilities)]


@pytest.mark.parametrize("n", [10, 300, 10**4])
@pytest.mark.parametrize("of", ["loo", ("loo", "true")], ids=str)
def test_false_alarms(of, n):
    """The rarest values have probabilities near 1e-10."""
    law = exact(30, of)
    p_values = np.array(
        [xl.validate(drawn(law, n, seed), law, 1e-9).p_value for seed in range(100)]
    )
    for alpha in 0.01, 0.1, 0.5:
        assert (p_values <= alpha).sum() <= stats.binom.ppf(0.95, len(p_values), alpha)
    assert p_values.min() < 0.5


def test_the_exact_false_alarm_rate_with_a_rare_value():
    law = xl.distribution(xl.Problem.coin("1/1000"), xl.Majority(), 1, "true")
    alarms = [
        not xl.validate([0.999] * k + [0.001] * (40 - k), law, **NO_DIAGNOSES)
        for k in range(41)
    ]
    assert 0 < stats.binom.pmf(range(41), 40, 0.001) @ alarms <= 0.001


def test_ten_million_draws():
    assert (
        xl.validate(drawn(exact(), 10**7).astype(np.float32), exact()).detectable
        < 0.002
    )


@pytest.mark.parametrize(
    "bug", [lambda x: x, lambda x: 1 - x, lambda x: x.repeat(2, 0)[: len(x)]]
)
@pytest.mark.parametrize("of", ["loo", ("loo", "true")], ids=str)
def test_a_verdict_takes_less_memory_than_its_draws(of, bug):
    law = exact(9, of)
    draws = bug(drawn(law, 10**6))
    xl.validate(draws[:100], law, **NO_DIAGNOSES)  # The imports are not counted.
    tracemalloc.start()
    try:
        xl.validate(draws, law, **NO_DIAGNOSES)
        _, peak = tracemalloc.get_traced_memory()
    finally:
        tracemalloc.stop()
    assert peak < draws.nbytes


@given(st.integers(1, 3000), st.floats(0.001, 0.999), st.floats(0, 1))
def test_the_bound_on_a_mean_is_never_below_the_truth(n, p, share):
    k = round(n * share)
    assert (
        mean_at_least(k / n, n, np.array([0.0, 1.0]), np.array([1 - p, p]))
        >= stats.binom.sf(k - 1, n, p) * (1 - 1e-9) - 1e-300
    )


def test_the_bound_on_a_mean_is_tight_for_many_draws():
    bound = mean_at_least(0.5016, 10**6, np.array([0.0, 1.0]), np.array([0.5, 0.5]))
    assert 1 <= bound / stats.binom.sf(501_599, 10**6, 0.5) < 1.02


def written(form):
    return np.vectorize(lambda value: float(form.format(value)))


NOISES = {
    "float32": lambda x: x.astype(np.float32),
    "float16": lambda x: x.astype(np.float16),
    "1 - accuracy": lambda x: 1 - (1 - x),
    "1 - accuracy in float32": lambda x: 1 - (1 - x).astype(np.float32).astype(float),
    "float32 in 15 digits": lambda x: written("{:.15g}")(
        x.astype(np.float32).astype(float)
    ),
    "half up": lambda x: np.floor(x * 100 + 0.5) / 100,
    "rounded accuracy": lambda x: 1 - np.round(1 - x, 2),
    "rounded in float32": lambda x: np.round(x.astype(np.float32), 2).astype(float),
    **{
        form: written(form)
        for form in (
            "{:.1f}",
            "{:.2f}",
            "{:.4f}",
            "{:.6f}",
            "{:.10f}",
            "{:.2g}",
            "{:g}",
        )
    },
}


@pytest.mark.parametrize("noise", NOISES)
@pytest.mark.parametrize(
    "arguments", [(40,), (200,), (21, ("deviation", "true"))], ids=str
)
def test_noise_passes_and_hides_no_bug(arguments, noise):
    law = exact(*arguments)
    for n in 10, 20_000:
        assert_matches(NOISES[noise](drawn(law, n)), law, **NO_DIAGNOSES)
    assert not xl.validate(
        NOISES[noise](drawn(exact(arguments[0] // 2, *arguments[1:]), 20_000)),
        law,
        **NO_DIAGNOSES,
    )


def test_a_failure_is_told_under_the_rounding_that_suits_it():
    """Tenths can all occur at m = 40, so taken as they are the draws are possible, but far worse."""
    draws = drawn(exact(30), 3000).round(1)
    passed, failed = (
        xl.validate(draws, exact(40), alpha, **NO_DIAGNOSES) for alpha in (1e-100, 0.5)
    )
    assert (passed.passed, failed.passed, failed.p_value) == (
        True,
        False,
        passed.p_value,
    )
    assert "rounding to 1 decimal" in repr(failed)


def test_pooling_is_reported():
    draws = drawn(exact(40), 500)
    assert "told apart: loo under rounding to 1 decimal" in repr(
        xl.validate(draws.round(1), exact(40))
    )
    assert "pooled" not in repr(xl.validate(draws.round(2), exact(40)))


@pytest.mark.parametrize("value", [0.4, 4 / 9 + 1e-9, -1 / 9, 1e300])
def test_one_impossible_draw_fails_and_is_shown(value):
    draws = drawn(exact(), 1000)
    draws[41] = value
    verdict = xl.validate(draws, exact())
    assert (verdict.p_value, verdict.causes) == (0, ())
    assert verdict._sheet().rows == [[value, 1, 42]]


def test_columns_that_are_right_apart_but_not_together():
    law = exact(9, ("loo", "train"))
    draws = np.column_stack([drawn(law, 500, seed)[:, seed] for seed in (0, 1)])
    assert xl.validate(draws[:, 1], law.marginal("train"))
    assert not xl.validate(draws, law)


def test_an_error_of_the_stated_size_is_caught():
    law, n = xl.distribution(xl.Problem.coin(), xl.Majority(), 1), 2000
    error = xl.validate(drawn(law, n), law).detectable
    rng = np.random.default_rng(0)
    assert (
        sum(
            not xl.validate(rng.random(n) < 0.5 + error, law, **NO_DIAGNOSES)
            for _ in range(30)
        )
        >= 27
    )
    assert error < 0.08
    assert "too few draws" in repr(xl.validate(drawn(law, 20), law))


def test_sorted_draws_and_other_containers():
    law = exact(9, ("loo", "true"))
    loo, true = drawn(law, 2000).T
    for draws in (
        pd.DataFrame({"run": 1, "true": true, "loo": loo}),
        {"true": true, "loo": loo},
        {"true": iter(true), "loo": dict(enumerate(loo)).values()},
        zip(loo, true, strict=True),
    ):
        assert_matches(draws, law)
    assert_matches(np.sort(loo), exact())
    assert_matches([Fraction(1, 9), Fraction(2, 9), Fraction(1, 3)], exact())


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (([], exact), "no draws"),
        (([0, math.nan], exact), r"draws\[1\]: loo is nan"),
        ((np.ma.array([0, 1], mask=[0, 1]), exact), r"draws\[1\]: loo is nan"),
        (([0, "oops"], exact), r"draws\[1\] holds 'oops'"),
        (([0, None], exact), r"draws\[1\] holds None"),
        (([1j], exact), "not a number"),
        (([[0, 1]], exact), r"shape \(1, 2\)"),
        (([[0], [0, 1]], exact), "differ in length"),
        (
            ({"loo": [0], "true": [0, 1]}, lambda: exact(9, ("loo", "true"))),
            "columns differ in length",
        ),
        ((0.5, exact), "not 0.5"),
        (([0], dict), "distribution must be"),
        (([0], exact, 0), "alpha must be between"),
        (([0], exact, 1), "alpha must be between"),
    ],
)
def test_bad_input(arguments, message):
    with pytest.raises(xl.ExactlooError, match=message):
        xl.validate(arguments[0], arguments[1](), *arguments[2:])


def test_assert_matches_raises_with_the_diagnosis():
    with pytest.raises(AssertionError, match="accuracy given for error"):
        assert_matches(1 - drawn(exact(), 500), exact())


@pytest.mark.parametrize("n", [10, 10**4])
def test_false_alarms_of_a_mean(n):
    law = exact()
    p_values = np.array(
        [
            xl.validate_mean(drawn(law, n, seed).mean(), n, law, 1e-9).p_value
            for seed in range(200)
        ]
    )
    assert 0 < (p_values <= 0.2).mean() <= 0.25


def test_a_mean_may_be_rounded():
    law, n = exact(), 10**8
    mean = float(law.mean())
    for text in f"{mean:.2f}", f"{mean:.1%}", f"{mean:.1e}", round(mean, 3), mean:
        assert xl.validate_mean(text, n, law)
    assert not xl.validate_mean(f"{mean:.2f}000", n, law)
    assert xl.validate_mean(round(1 - mean, 4), n, law).causes == ("accuracy",)
    assert xl.validate_mean(1.5, 1, law).p_value == 0
    with pytest.raises(xl.ExactlooError, match="take a marginal"):
        xl.validate_mean(0.5, 10, exact(9, ("loo", "true")))


def test_a_certain_value():
    law = xl.distribution(xl.Problem.coin(), xl.Majority(), 10, class_sizes=(5, 5))
    assert xl.validate([1] * 1000, law) and xl.validate_mean(1, 1000, law)
    assert not xl.validate_mean(0.9, 1000, law)


def test_plots():
    verdicts = (
        xl.validate(1 - drawn(exact(), 500), exact()),
        xl.validate_mean(0.9, 500, exact()),
    )
    for verdict, label in zip(
        verdicts, ["500 draws", "mean of 500 draws"], strict=True
    ):
        ax = verdict.plot()
        assert ax.get_title().startswith("failed")
        assert label in [text.get_text() for text in ax.get_legend().texts]
        plt.close(ax.figure)


@pytest.mark.parametrize("digits", [300, 400])
def test_values_too_rare_for_floats_do_not_stop_a_verdict(digits):
    loo = xl.distribution(
        xl.Problem.from_weights([[10**digits, 1]]), xl.Majority("random"), 2
    )
    assert [xl.validate_mean(mean, 10, loo).passed for mean in (0, "0.500")] == [
        True,
        False,
    ]
    assert [xl.validate([draw] * 10, loo).passed for draw in (0, 1)] == [True, False]
