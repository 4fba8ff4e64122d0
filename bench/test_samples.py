"""Given samples, permutation tests and the bootstrap: warm, on one thread, exact unless stated."""

import math
import timeit
from functools import partial

import numpy as np
import pytest
from sklearn.model_selection import LeaveOneOut, permutation_test_score
from sklearn.tree import DecisionTreeClassifier

import exactloo as xl
from bench.workloads import smoothed_vote

CANCER = xl.Sample(
    [[7, 178], [10, 90], [39, 61], [156, 28]], points=[(0, 0), (0, 1), (1, 0), (1, 1)]
)
"""The breast cancer data that scikit-learn bundles, with its first two features split at their medians."""

LEARNERS = {
    "thresholds": xl.ERM.thresholds,
    "neighbors": lambda points: xl.Neighbors(3),
    "tree": lambda points: xl.Tree(),
    "stump": lambda points: xl.Tree(max_depth=1),
    "naive Bayes": lambda points: xl.NaiveBayes(),
    "own rule": lambda points: xl.CountRule(smoothed_vote),
}


def even(points, m, seed=0):
    """A sample whose points are equally frequent and whose labels are noise. That is the slowest kind."""
    sizes = [(m + x) // points for x in range(points)]
    ones = np.random.default_rng(seed).binomial(sizes, 0.5).tolist()
    return xl.Sample([[size - n, n] for size, n in zip(sizes, ones, strict=True)])


def agrees_with_simulation(source, learner, of, m=None, draws=20_000):
    values = xl.simulate(source, learner, m, of, draws=draws, seed=0)

    def check(result):
        allowed = (
            5 * values.std() / math.sqrt(draws) + 1 / draws
        )  # The draws may miss a rare value.
        assert abs(values.mean() - getattr(result, "null", result).mean()) <= allowed

    return check


def scikit_learn_seconds(sample, permutations=1000):
    """Timed on the observed labels and two permutations."""
    rows = [
        (point, y)
        for point, row in zip(sample.points, sample.counts, strict=True)
        for y, n in enumerate(row)
        for _ in range(n)
    ]
    x, y = map(np.array, zip(*rows, strict=True))
    call = partial(
        permutation_test_score,
        DecisionTreeClassifier(random_state=0),
        x,
        y,
        cv=LeaveOneOut(),
        n_permutations=2,
    )
    return timeit.timeit(call, number=1) * (permutations + 1) / 3


@pytest.mark.parametrize("name", LEARNERS)
@pytest.mark.parametrize("points", [4, 6])
def test_permutation(measure, points, name):
    sample, learner = CANCER if points == 4 else even(6, 100), LEARNERS[name](points)
    peer = scikit_learn_seconds(sample) if (points, name) == (4, "tree") else None
    call = partial(xl.permutation_test, sample, learner, workers=1)
    check = agrees_with_simulation(sample.permuted(), learner, "loo")
    measure(call, check, peer=peer, target="2 s" if points == 4 else "5 s")


@pytest.mark.parametrize("exact", [False, True], ids=["float", "exact"])
def test_permutation_of_histogram(measure, exact):
    sample = even(50, 500)
    call = partial(xl.permutation_test, sample, xl.Histogram(), exact=exact, workers=1)
    measure(
        call,
        agrees_with_simulation(sample.permuted(), xl.Histogram(), "loo"),
        target="" if exact else "2 s",
    )


# name: points, m, the quantity, one with the same mean that `simulate` takes, and the target in seconds
SHUFFLES = {
    "kfold_10": (2, 100, "kfold_10", "kfold_10", 10),
    "kfold_5": (4, 30, "kfold_5", "kfold_5", 10),
    "lpo_10": (4, 100, "lpo_10", "kfold_10", 1),
}


@pytest.mark.parametrize("name", ["thresholds", "neighbors", "stump"])
@pytest.mark.parametrize("job", SHUFFLES)
def test_shuffles(measure, job, name):
    points, m, of, drawn, seconds = SHUFFLES[job]
    sample, learner = even(points, m), LEARNERS[name](points)
    call = partial(xl.distribution, sample, learner, of=of, workers=1)
    measure(call, agrees_with_simulation(sample, learner, drawn), target=f"{seconds} s")


@pytest.mark.parametrize("name", ["thresholds", "neighbors", "stump"])
def test_bootstrap(measure, name):
    sample, learner = xl.Sample([[5, 2], [4, 4], [3, 5], [2, 5]]), LEARNERS[name](4)
    call = partial(
        xl.distribution, sample, learner, of="bootstrap", exact=False, workers=1
    )
    measure(
        call,
        agrees_with_simulation(sample, learner, "bootstrap_500", draws=200),
        target="10 s",
    )


@pytest.mark.parametrize("sizes", [None, (30, 30)], ids=["mixed", "classes"])
def test_moments_of_b632(measure, sizes):
    arguments = xl.Problem.zipf(32), xl.Histogram(), 60
    values = xl.simulate(
        *arguments, "b632_200-true", draws=2000, seed=0, class_sizes=sizes
    )

    def check(result):
        assert abs(values.mean() - result.mean()) < 5 * values.std() / math.sqrt(
            len(values)
        )

    call = partial(
        xl.moments, *arguments, "b632-true", exact=False, class_sizes=sizes, workers=1
    )
    measure(call, check, target="" if sizes else "2 s")
