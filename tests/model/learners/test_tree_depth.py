"""The cost of a `Tree` allows for its depth."""

import numpy as np
import pytest
from sklearn.tree import DecisionTreeClassifier

import exactloo as xl
from exactloo.model.learners import tree
from exactloo.model.learners.features import features_of
from exactloo.model.learners.tree_depth import mean_depth


def line(labels):
    return xl.Sample.from_data(range(len(labels)), labels)


def alternating(rows):
    return line([row % 2 for row in range(rows)])


def estimated_depth(sample, max_depth):
    ranks, _ = tree._ranks_and_levels(features_of(None, sample))
    steps = tree._steps(ranks)[:-1]
    return mean_depth(np.array(sample.counts), ranks, steps, max_depth, 1)


def seconds(source, learner, m=None):
    return xl.plan(source, learner, m, exact=False).seconds


@pytest.mark.parametrize("max_depth", [3, 200])
def test_a_small_tree_is_grown_whole(max_depth):
    generator = np.random.default_rng(0)
    rows = np.arange(200)[:, None]
    labels = generator.integers(0, 3, 200)
    fitted = DecisionTreeClassifier(max_depth=max_depth).fit(rows, labels)
    expected = fitted.decision_path(rows).sum() / 200 - 1
    # Rounding may settle a tie between two cuts the other way.
    assert estimated_depth(line(labels), max_depth) == pytest.approx(expected, rel=0.1)


def test_a_large_one_is_extrapolated():
    assert estimated_depth(alternating(4000), 4000) == pytest.approx(2000, rel=0.05)


def test_only_a_deep_tree_costs_more():
    tidy = seconds(line([row // 750 for row in range(1500)]), xl.Tree())
    deep = alternating(1500)
    assert seconds(deep, xl.Tree()) > 30 * tidy
    assert seconds(deep, xl.Tree(max_depth=4)) <= tidy


def test_a_small_sample_of_many_points_is_shallow():
    problem = xl.Problem.from_data(range(300), [0, 1] * 150)
    deepest = seconds(problem, xl.Tree(), 2)
    assert deepest == seconds(problem, xl.Tree(max_depth=5), 2)


@pytest.mark.parametrize("learner", [xl.Tree(), xl.Select([xl.Tree()], "train")])
def test_hours_are_refused(learner):
    with pytest.raises(xl.TooLarge):
        xl.distribution(alternating(8000), learner, exact=False)
