"""The simulated permutation test beside `permutation_test_score`: warm, on one thread.

Both get the same rows and the same `cv`. Our time is that of the whole call, from the
arrays. The peer's is scaled from fewer permutations, since each takes as long.
"""

import timeit
from functools import partial

import numpy as np
import pytest
from sklearn import model_selection as ms
from sklearn.linear_model import LogisticRegression
from sklearn.naive_bayes import CategoricalNB
from sklearn.neighbors import KNeighborsClassifier
from sklearn.tree import DecisionTreeClassifier
from threadpoolctl import threadpool_limits

import exactloo as xl


class OwnSplitter(ms.StratifiedKFold):
    """A user's class, which must be asked again for each permutation."""


def categories(rows, features, labels=2, values=3):
    rng = np.random.default_rng(0)
    x = rng.integers(0, values, (rows, features))
    return x, (x[:, 0] * rng.integers(0, 2, rows) + rng.integers(0, 5, rows)) % labels


def measurements(rows, features):
    rng = np.random.default_rng(0)
    x = rng.normal(size=(rows, features))
    return x, (x[:, 0] + 5 * rng.normal(size=rows) > 0).astype(int)


def compare(measure, data, learner, peer, cv, scoring="accuracy", **arguments):
    x, y = data
    groups = arguments.get("groups")
    draws = arguments.get("draws", 999)
    theirs = partial(ms.permutation_test_score, peer, x, y, groups=groups, cv=cv)
    theirs = partial(theirs, scoring=scoring)
    permutations = 1 if isinstance(cv, ms.LeaveOneOut) else 19
    scores = []

    def run_peer():
        scores.append(theirs(n_permutations=permutations)[0])

    def ours():
        sample = xl.Sample.from_data(x, y, groups)
        return xl.permutation_test(
            sample, learner, cv=cv, scoring=scoring, draws=draws, seed=0, workers=1
        )

    def check(test):
        assert test.draws == draws
        allowed = arguments.get("allowed", 1e-12)
        assert float(test.observed) == pytest.approx(scores[0], allowed, 0)

    with threadpool_limits(1):
        seconds = min(
            timeit.repeat(run_peer, number=1, repeat=arguments.get("runs", 3))
        )
        seconds *= (draws + 1) / (permutations + 1)
        measure(ours, check, peer=seconds, target=arguments.get("target", ""))


SPLITTERS = {
    "cv=5": (5, "100x"),
    "leave-one-out": (ms.LeaveOneOut(), "500x"),
    "KFold": (ms.KFold(5, shuffle=True, random_state=0), "15x"),
    "StratifiedKFold": (ms.StratifiedKFold(5, shuffle=True, random_state=0), "15x"),
    "ShuffleSplit": (ms.ShuffleSplit(5, random_state=0), "15x"),
    "StratifiedShuffleSplit": (ms.StratifiedShuffleSplit(5, random_state=0), "15x"),
    "TimeSeriesSplit": (ms.TimeSeriesSplit(5), "15x"),
    "GroupKFold": (ms.GroupKFold(5), "15x"),
    "StratifiedGroupKFold": (ms.StratifiedGroupKFold(5), "15x"),
    "own splitter": (OwnSplitter(5, shuffle=True, random_state=0), "15x"),
    "no seed": (ms.StratifiedKFold(5, shuffle=True), "15x"),
}


@pytest.mark.parametrize("name", SPLITTERS)
def test_naive_bayes(measure, name):
    cv, target = SPLITTERS[name]
    compare(
        measure,
        categories(300, 10),
        xl.NaiveBayes(),
        CategoricalNB(),
        cv,
        groups=np.arange(300) % 30 if "Group" in name else None,
        target=target,
        allowed=0.3 if name == "no seed" else 1e-12,  # The two shuffles differ.
    )


@pytest.mark.parametrize(
    ("scoring", "labels"),
    [("f1", 2), ("balanced_accuracy", 2), ("balanced_accuracy", 5)],
)
def test_other_scores(measure, scoring, labels):
    data = categories(300, 10, labels)
    compare(measure, data, xl.NaiveBayes(), CategoricalNB(), 5, scoring)


# name: the data, our learner, the peer, and how far ties may move the score, relatively.
LEARNERS = {
    "naive Bayes": (categories, xl.NaiveBayes(), CategoricalNB(), 1e-12),
    "neighbors": (measurements, xl.Neighbors(5), KNeighborsClassifier(), 1e-12),
    "tree": (measurements, xl.Tree(), DecisionTreeClassifier(random_state=0), 0.1),
    "Sklearn": (
        measurements,
        xl.Sklearn(LogisticRegression()),
        LogisticRegression(),
        1e-12,
    ),
}


@pytest.mark.parametrize("name", LEARNERS)
def test_1000_rows(measure, name):
    make, learner, peer, allowed = LEARNERS[name]
    draws = 99 if name == "Sklearn" else 999
    compare(measure, make(1000, 30), learner, peer, 5, allowed=allowed, draws=draws)


@pytest.mark.parametrize("name", ["naive Bayes", "neighbors", "tree"])
def test_1000_rows_left_out(measure, name):
    make, learner, peer, allowed = LEARNERS[name]
    cv = ms.LeaveOneOut()
    draws = 199 if name == "tree" else 999
    data = make(1000, 30)
    compare(measure, data, learner, peer, cv, allowed=allowed, draws=draws, runs=1)
