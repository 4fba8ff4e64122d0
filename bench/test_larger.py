"""Each kind of job at ten times its usual size. The peer is the usual size, so 0.1 is proportional.

Where ten times m is out of reach, m grows until the work is about ten times as much. A process keeps
memory that earlier jobs took, so select one job with -k to see its own peak.
"""

import math
import timeit
from functools import partial

import numpy as np
import pytest
from sklearn.model_selection import KFold
from sklearn.tree import DecisionTreeClassifier

import exactloo as xl
from bench.test_learners import recent_vote
from bench.test_samples import even
from bench.test_simulated_test import categories
from bench.test_worst_cases import LINES, MSE, mse_on
from bench.workloads import SQUARE, ramp, smoothed_vote
from exactloo.constructions import fair_majority, tied_minimizers, two_minimizers
from exactloo.testing import assert_matches

BOTH, COIN, ZIPF = ("loo", "true"), xl.Problem.coin("2/5"), xl.Problem.zipf(32)
RAMP = {points: xl.Problem.from_weights(ramp(points)) for points in (2, 3, 4, 6, 8, 16)}
OPTIONS = {"workers": 1, "budget": None}
thresholds = xl.ERM.thresholds


def tree():
    return xl.Sklearn(DecisionTreeClassifier(), symmetric=True)


# name: (problem, learner or its maker, quantities, exact, the usual m, the larger m)
LAWS = {
    "thresholds4 float": (RAMP[4], thresholds(4), BOTH, False, 48, 84),
    "thresholds4 exact": (RAMP[4], thresholds(4), BOTH, True, 48, 84),
    "intervals6 float": (RAMP[6], xl.ERM.intervals(6), BOTH, False, 20, 30),
    "intervals6 exact": (RAMP[6], xl.ERM.intervals(6), BOTH, True, 20, 30),
    "vote4 float": (RAMP[4], xl.CountRule(smoothed_vote), BOTH, False, 48, 69),
    "vote4 exact": (RAMP[4], xl.CountRule(smoothed_vote), BOTH, True, 48, 66),
    "neighbors float": (RAMP[4], xl.Neighbors(3), BOTH, False, 48, 69),
    "sequence rule float": (
        RAMP[2],
        xl.SequenceRule(recent_vote),
        "loo",
        False,
        12,
        14,
    ),
    "tree exact": (RAMP[2], tree, BOTH, True, 20, 46),
    "histogram8 float": (RAMP[8], xl.Histogram(), BOTH, False, 50, 500),
    "histogram8 exact": (RAMP[8], xl.Histogram(), BOTH, True, 50, 500),
    "histogram16 float": (RAMP[16], xl.Histogram(), BOTH, False, 60, 600),
    "zipf32 float": (ZIPF, xl.Histogram(), "loo", False, 200, 400),
    "zipf32 cv float": (ZIPF, xl.Histogram(), "cv_change", False, 200, 2000),
    "thresholds4 cv float": (RAMP[4], thresholds(4), "cv_change", False, 100, 180),
    "majority float": (COIN, xl.Majority(), "loo", False, 10**6, 10**7),
    "majority exact": (COIN, xl.Majority(), "loo", True, 15_000, 48_000),
    "majority kfold exact": (COIN, xl.Majority(), "kfold_10", True, 100, 1000),
    "thresholds2 kfold exact": (RAMP[2], thresholds(2), "kfold_5", True, 20, 30),
}


@pytest.mark.parametrize("name", LAWS)
def test_distribution(measure, name):
    problem, learner, of, exact, usual, larger = LAWS[name]

    def made():  # A scikit-learn model remembers its fits, so each call has a new one.
        return learner() if callable(learner) else learner

    method = "margins" if name.startswith(("thresholds4", "intervals6")) else "auto"

    def call(m):
        return xl.distribution(
            problem, made(), m, of, exact=exact, method=method, **OPTIONS
        )

    def check(result):
        assert_matches(
            xl.simulate(
                problem, made(), larger, of, draws=20 if larger > 10**4 else 200, seed=0
            ),
            result,
        )

    call(usual)
    peer = timeit.timeit(partial(call, usual), number=1)
    plan = xl.plan(problem, made(), larger, of, exact=exact, method=method)
    target = f"m = {larger}, planned {plan.seconds:.3g} s, {plan.memory / 1e6:.0f} MB"
    measure(partial(call, larger), check, peer=peer, target=target, rounds=1, warm=True)


def on_problem(problem, learner, of, call=xl.distribution, exact=False, **settings):
    return lambda m: (call, (problem, learner, m, of), settings, exact)


def on_sample(points, learner, of, permuted=False, exact=True):
    def job(m):
        sample = even(points, m).permuted() if permuted else even(points, m)
        return xl.distribution, (sample, learner, m, of), {}, exact

    return job


def under_folds(m):
    generator = np.random.default_rng(0)
    x = generator.integers(0, 3, m)
    y = generator.permutation(np.arange(m) % 2)
    arguments = xl.Sample.from_data(x, y).permuted(), xl.NaiveBayes(), m, "split_mean"
    return xl.distribution, arguments, {"cv": KFold(3)}, True


SQUARES = xl.Problem.from_weights(ramp(4), points=SQUARE)
RAMP32 = xl.Problem.from_weights(ramp(32))
NEAREST, STUMP = xl.Neighbors(3), xl.Tree(max_depth=1)
SELECT = xl.Select([xl.Majority(), thresholds(3), xl.Histogram()])

# name: (the job of each m, the usual m, the larger m)
QUESTIONS = {
    "chain float": (on_problem(RAMP32, thresholds(32), BOTH), 100, 215),
    "chain exact": (on_problem(RAMP32, thresholds(32), BOTH, exact=True), 100, 155),
    "stumps": (on_problem(RAMP32, xl.ERM.stumps(32), BOTH), 100, 190),
    "intervals": (on_problem(RAMP32, xl.ERM.intervals(32), BOTH), 50, 100),
    "two learners": (
        on_problem(RAMP[3], {"a": thresholds(3), "b": NEAREST}, "a.loo-b.loo"),
        60,
        97,
    ),
    "f1": (on_problem(RAMP[3], thresholds(3), "loo", scoring="f1"), 60, 97),
    "select": (on_problem(RAMP[3], SELECT, BOTH), 30, 50),
    "compiled tree": (on_problem(SQUARES, xl.Tree(), BOTH), 30, 43),
    "naive Bayes": (on_problem(SQUARES, xl.NaiveBayes(), BOTH), 30, 43),
    "lattice": (
        on_problem(RAMP[3], thresholds(3), "kfold_10-true", xl.moments),
        100,
        200,
    ),
    "b632 moments": (
        on_problem(ZIPF, xl.Histogram(), "b632-true", xl.moments),
        60,
        120,
    ),
    "b632plus moments": (
        on_problem(RAMP[2], xl.Histogram(), "b632plus-true", xl.moments),
        20,
        30,
    ),
    "given folds": (under_folds, 60, 81),
    "permuted": (on_sample(6, NEAREST, "loo", permuted=True), 100, 162),
    "permuted histogram": (
        on_sample(50, xl.Histogram(), "loo", permuted=True, exact=False),
        500,
        1500,
    ),
    "shuffles": (on_sample(4, STUMP, "kfold_5"), 30, 40),
    "lpo of a sample": (on_sample(4, STUMP, "lpo_10"), 100, 1000),
    "bootstrap": (on_sample(4, NEAREST, "bootstrap", exact=False), 30, 43),
}


@pytest.mark.parametrize("name", QUESTIONS)
def test_question(measure, name):
    job, usual, larger = QUESTIONS[name]

    def run(m):
        call, arguments, settings, exact = job(m)
        return call(*arguments, **settings, exact=exact, **OPTIONS)

    def check(result):
        _, (*arguments, of), settings, _ = job(larger)
        of = of if isinstance(of, str) else of[0]
        drawn = {
            "lpo_10": "holdout_10",
            "bootstrap": "bootstrap_500",
            "b632-true": "b632_200-true",
            "b632plus-true": "b632plus_200-true",
        }.get(of, of)
        values = xl.simulate(*arguments, drawn, draws=400, seed=0, **settings)
        assert abs(values.mean() - result.mean(of)) <= 5 * values.std() / math.sqrt(
            len(values)
        )

    run(usual)
    peer = timeit.timeit(partial(run, usual), number=1)
    measure(
        partial(run, larger),
        check,
        peer=peer,
        target=f"m = {larger}",
        rounds=1,
        warm=True,
    )


def cv(pair, exact=False):
    return partial(xl.instability, *pair, notion="cv", exact=exact, **OPTIONS)


# name: (a function of the size, the usual size). Each value falls as 1 / sqrt(size).
NUMBERS = {
    "tie mass float": (partial(xl.tie_mass, exact=False), 10**12),
    "tie mass exact": (partial(xl.tie_mass, disagreement="1/3"), 10**5),
    "cv of two minimizers": (cv(two_minimizers()), 10**9),
    "cv of three minimizers": (cv(tied_minimizers(3)), 1000),
    "cv of majority exact": (cv(fair_majority(), exact=True), 10**5),
}


@pytest.mark.parametrize("name", NUMBERS)
def test_number(measure, name):
    call, usual = NUMBERS[name]
    expected = call(usual) / math.sqrt(10)

    def check(result):
        assert math.isclose(result, expected, rel_tol=0.01)

    measure(
        partial(call, 10 * usual),
        check,
        peer=timeit.timeit(partial(call, usual), number=1),
        rounds=1,
    )


def ten_times(measure, call, check, usual, larger):
    call(usual)
    peer = timeit.timeit(partial(call, usual), number=1)
    measure(partial(call, larger), check, peer=peer, rounds=1, warm=True)


def test_moments(measure):
    job = xl.Problem.zipf(256), xl.Histogram()
    call = partial(xl.moments, *job, of=("loo", "true", "deviation"), exact=False)

    def check(result):
        assert math.isclose(
            result.mean("loo"),
            xl.moments(*job, 9999, "true", exact=False).mean(),
            rel_tol=1e-12,
        )

    ten_times(measure, call, check, 1000, 10_000)


def test_worst_case(measure):
    def check(found):
        assert found.lower == mse_on(found.problem, xl.Histogram(), 180)
        assert found.closed

    call = partial(xl.worst_case, xl.Histogram(), 2, of=MSE, workers=1)
    ten_times(measure, call, check, 100, 180)


def test_curve(measure):
    start, end = map(xl.Problem.from_weights, LINES["noise"])

    def check(curve):
        halfway = (np.array(start.joint) + np.array(end.joint)) / 2
        assert curve("1/2") == mse_on(xl.Problem(halfway.tolist()), thresholds(4), 80)

    call = partial(xl.curve, start, end, thresholds(4), of=MSE, workers=1)
    ten_times(measure, call, check, 30, 80)


def test_simulated_test(measure):
    def call(rows):
        sample = xl.Sample.from_data(*categories(rows, 30))
        return xl.permutation_test(
            sample, xl.NaiveBayes(), cv=5, draws=999, seed=0, workers=1
        )

    def check(test):
        # On permuted labels, naive Bayes nearly always predicts the commoner one.
        _, labels = categories(10_000, 30)
        rarer_share = np.bincount(labels).min() / len(labels)
        assert math.isclose(test.null.mean(), rarer_share, rel_tol=0.02)

    ten_times(measure, call, check, 1000, 10_000)


def test_simulate(measure):
    job = xl.Problem.coin(), xl.Majority(), 50
    call = partial(xl.simulate, *job, seed=0, workers=1)
    call(draws=10**5)
    peer = timeit.timeit(partial(call, draws=10**6), number=1)
    check = partial(assert_matches, distribution=xl.distribution(*job))
    measure(partial(call, draws=10**7), check, peer=peer, rounds=1, warm=True)


def test_validate(measure):
    loo = xl.distribution(xl.Problem.coin(), xl.Majority(), 50, exact=False)
    values = np.array(list(loo.pmf), float)
    chances = list(loo.pmf.values())
    rng = np.random.default_rng(0)
    draws = np.empty((10, 10**7))
    for row in draws:
        row[:] = rng.choice(values, len(row), p=chances)

    def check(verdict):
        assert verdict.passed

    peer = min(timeit.repeat(partial(xl.validate, draws[0], loo), number=1, repeat=2))
    measure(
        partial(xl.validate, draws.ravel(), loo),
        check,
        peer=peer,
        target="draws take 800 MB",
        rounds=1,
        warm=True,
    )
