"""The histogram rule on a given sample: losses, given folds and shuffles.

The calls are public, warm and on one thread. Each job is also timed at about ten times
its work, and its estimate must be within a factor of two of its time.
"""

import math
from functools import partial

import numpy as np
import pytest
from sklearn.model_selection import KFold

import exactloo as xl

RULE = xl.Histogram()
BALANCED = {"of": "loo", "scoring": "balanced_accuracy"}
POOLED = {"of": "split", "cv": KFold(10)}
MEAN = {"of": "split_mean", "cv": KFold(10)}


def rows(m, points, ones=212 / 569):
    """This share of the labels are 1, at rows that are drawn at random."""
    generator = np.random.default_rng(0)
    x = generator.integers(points, size=m)
    y = generator.permutation(np.arange(m) < round(m * ones))
    return xl.Sample.from_data(x, y.astype(int))


def assert_near(exact, draws):
    assert abs(draws.mean() - exact) < 5 * draws.std() / math.sqrt(len(draws))


def assert_estimated(seconds, plan):
    if seconds:  # It is None if the benchmarks only run as tests.
        assert plan.seconds / 2 < seconds < 2 * plan.seconds


@pytest.mark.parametrize(
    ("m", "question", "exact", "target"),
    [
        pytest.param(569, BALANCED, False, "5 s", id="balanced-float"),
        pytest.param(569, BALANCED, True, "", id="balanced-exact"),
        pytest.param(1069, BALANCED, False, "", id="balanced-float-tenfold"),
        pytest.param(569, POOLED, True, "5 s", id="split-exact"),
        pytest.param(1069, POOLED, True, "", id="split-exact-tenfold"),
        pytest.param(569, MEAN, False, "5 s", id="split_mean-float"),
        pytest.param(565, MEAN, False, "", id="split_mean-float-five-of-each-size"),
        pytest.param(569, MEAN, True, "", id="split_mean-exact"),
        pytest.param(939, MEAN, False, "", id="split_mean-float-tenfold"),
    ],
)
def test_permutation_test(measure, m, question, exact, target):
    sample = rows(m, 30)
    null = sample.permuted()
    options = {**question, "exact": exact, "workers": 1}

    def check(test):
        assert test.null.method == "cells"
        draws = np.ravel(xl.simulate(null, RULE, **question, draws=4000, seed=0))
        assert_near(float(test.null.mean()), draws)
        assert_near(float(test.null.var()), (draws - draws.mean()) ** 2)

    call = partial(xl.permutation_test, sample, RULE, **options)
    seconds = measure(call, check, target=target, rounds=3 if target else 1)
    assert_estimated(seconds, xl.plan(null, RULE, **options))


@pytest.mark.parametrize(
    ("m", "points", "estimator", "target"),
    [
        (569, 60, "kfold_10", "10 s"),
        (569, 60, "stratified_10", ""),
        (569, 4, "kfold_10", ""),
        (5691, 60, "kfold_10", ""),
        (5691, 600, "kfold_10", ""),
    ],
)
def test_moments_over_shuffles(measure, m, points, estimator, target):
    sample = rows(m, points, ones=1 / 2)  # Close votes are the slow case.
    variance = f"{estimator}_var"
    options = {"of": (estimator, variance), "exact": False, "workers": 1}

    def check(found):
        assert found.method == "cells"
        draws = xl.simulate(sample, RULE, of=options["of"], draws=2000, seed=0)
        errors, variances = draws.T
        assert_near(found.mean(estimator), errors)
        assert_near(found.var(estimator), (errors - errors.mean()) ** 2)
        assert_near(found.mean(variance), variances)

    call = partial(xl.moments, sample, RULE, **options)
    seconds = measure(call, check, target=target)
    assert_estimated(seconds, xl.plan(sample, RULE, **options, moments=True))
