"""A learner that uses the order of the points warns if that order came from sorting text."""

import pytest
from sklearn.tree import DecisionTreeClassifier

import exactloo as xl

X, Y = ["low", "low", "medium", "high"], [0, 1, 0, 1]
TREE = DecisionTreeClassifier(random_state=0)


@pytest.mark.parametrize(
    "learner",
    [
        xl.ERM.thresholds(3),
        xl.ERM.intervals(3),
        xl.ERM(xl.ERM.intervals(3).hypotheses),
        xl.Gibbs(xl.ERM.thresholds(3).hypotheses, base="1/2"),
        xl.Neighbors(1),
        xl.Sklearn(TREE),
        xl.CountRule(lambda counts, x: int(counts[: x + 1, 1].sum() > counts[: x + 1, 0].sum())),
        xl.SequenceRule(lambda xs, ys, x: int((xs < x).any())),
    ],
    ids=repr,
)
def test_a_learner_that_uses_the_order(learner):
    with pytest.warns(xl.ExactlooWarning, match="taken to be: high, low, medium.*points="):
        guessed = xl.distribution(xl.Problem.from_data(X, Y), learner, 2, "true")
    stated = xl.Problem.from_data(X, Y, points=["high", "low", "medium"])
    assert xl.distribution(stated, learner, 2, "true") == guessed


@pytest.mark.parametrize(
    "learner",
    [
        xl.Majority(),
        xl.Histogram(),
        xl.ERM([[0, 0, 0], [1, 1, 1]]),
        xl.Neighbors(1, [2, 0, 1]),
        xl.Sklearn(TREE, [2, 0, 1]),
        xl.CountRule(lambda counts, x: int(counts[x, 1] > counts[x, 0])),
        xl.SequenceRule(lambda xs, ys, x: int(ys[xs == x].any())),
    ],
    ids=repr,
)
def test_one_that_does_not_is_silent(learner, recwarn):
    xl.distribution(xl.Problem.from_data(X, Y), learner, 2, "true")
    assert list(recwarn) == []
