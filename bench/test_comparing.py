"""Several learners, scores, statistics of folds and a user's statistic: warm, in floats, on one thread."""

import math
from functools import partial

import pytest

import exactloo as xl
from bench.plain_c import plain_erm
from bench.workloads import ERM, ramp, smoothed_vote

thresholds = xl.ERM.thresholds


def job(points, learner, m, of, **options):
    problem = xl.Problem.from_weights(ramp(points))
    return partial(
        xl.distribution, problem, learner, m, of, exact=False, workers=1, **options
    )


def has_mean(name, expected):
    def check(result):
        assert math.isclose(result.mean(name), expected, rel_tol=1e-11)

    return check


PAIRS = {
    "thresholds neighbors": (3, thresholds(3), xl.Neighbors(3), 60),
    "histogram majority": (4, xl.Histogram(), xl.Majority(), 30),
    "intervals thresholds": (5, xl.ERM.intervals(5), thresholds(5), 18),
    "vote histogram": (4, xl.CountRule(smoothed_vote), xl.Histogram(), 30),
    "random ties": (3, thresholds(3, "random"), xl.Histogram("random"), 36),
}


@pytest.mark.parametrize("name", PAIRS)
def test_two_learners(measure, name):
    """The peer is one call for each learner."""
    points, a, b, m = PAIRS[name]
    apart = [job(points, learner, m, "loo", method="counts") for learner in (a, b)]
    check = has_mean("b.loo", [call() for call in apart][1].mean())
    both = job(points, {"a": a, "b": b}, m, ("a.loo", "b.loo"))
    measure(
        both, check, peer=lambda: [call() for call in apart], target="2/3", rounds=5
    )


def test_difference_and_discordance(measure):
    points, a, b, m = PAIRS["thresholds neighbors"]
    expected = job(points, a, m, "loo")().mean() - job(points, b, m, "loo")().mean()
    call = job(points, {"a": a, "b": b}, m, ("a.loo-b.loo", "(a-b).loo_discordant"))
    measure(call, has_mean("a.loo-b.loo", expected), target="10 s")


@pytest.mark.parametrize(
    "scoring", ["f1", "balanced_accuracy", "precision", [[0, 1], ["5/2", 0]]], ids=str
)
@pytest.mark.parametrize(
    "learner", [thresholds(3), xl.Neighbors(3)], ids=["thresholds", "neighbors"]
)
def test_scoring(measure, learner, scoring):
    """The peer is the error rate."""
    problem = xl.Problem.from_weights(ramp(3))
    peer = job(3, learner, 60, "loo", method="counts")
    draws = xl.simulate(problem, learner, 60, scoring=scoring, draws=2000, seed=0)
    peer()
    check = partial(xl.testing.assert_matches, draws)
    measure(
        job(3, learner, 60, "loo", scoring=scoring),
        check,
        peer=peer,
        target="1/2",
        rounds=5,
    )


def test_variance_of_folds(measure):
    expected = job(2, thresholds(2), 24, "true")().mean()
    measure(
        job(2, thresholds(2), 30, ("kfold_5", "kfold_5_var")),
        has_mean("kfold_5", expected),
        target="10 s",
    )


def test_nested_cross_validation(measure):
    select = xl.Select([xl.Majority(), thresholds(3), xl.Neighbors(3)])
    measure(
        job(3, select, 30, ("loo", "true")),
        has_mean("loo", job(3, select, 29, "true")().mean()),
    )


def ones_and_minority(counts):
    ones = minority = 0
    for x in range(len(counts)):
        ones, minority = ones + counts[x, 1], minority + min(counts[x, 0], counts[x, 1])
    return ones, minority


def test_statistic(measure):
    weights, _, m = ERM["thresholds4"]
    problem, peer = xl.Problem.from_weights(weights), plain_erm(*ERM["thresholds4"])[1]
    call = partial(xl.statistic, problem, ones_and_minority, m, exact=False, workers=1)
    measure(call, has_mean("value_1", m / 2), peer=peer, target="2 times C")
