"""Each formula gives its rule's labels, and forms no number beyond its bound."""

import operator
from types import SimpleNamespace

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import exactloo as xl
from exactloo.model.learners.formula import FAILED
from exactloo.model.learners.joint import JointFormula


class Watched(int):
    """An integer whose sums, products and comparisons record their numbers."""

    largest = 0


def _recording(operation):
    def apply(self, other):
        result = operation(int(self), int(other))
        Watched.largest = max(Watched.largest, abs(result), abs(int(other)))
        return result if isinstance(result, bool) else Watched(result)

    return apply


Watched.__add__ = Watched.__radd__ = _recording(operator.add)
Watched.__mul__ = Watched.__rmul__ = _recording(operator.mul)
Watched.__sub__ = _recording(operator.sub)
Watched.__lt__ = _recording(operator.lt)
Watched.__ge__ = _recording(operator.ge)


def check(learner, counts):
    spec = learner._on(xl.Problem.from_weights(np.ones_like(counts)))
    formula = spec.formula()
    Watched.largest = 0
    watched = [list(map(Watched, row)) for row in counts]
    found = [formula.label_at(watched, x, True) for x in range(len(counts))]
    assert found == [chances.index(1) for chances in learner.predict(counts)]
    assert Watched.largest <= formula.largest(max(int(np.sum(counts)), 1))


@st.composite
def cases(draw):
    """Features and counts, both with many ties."""
    points = draw(st.integers(1, 6))
    labels = draw(st.integers(2, 3))
    width = draw(st.integers(1, 3))
    values = st.sampled_from([0, 1, 2, 3, 7])
    counts = st.sampled_from([0, 0, 0, 1, 1, 2, 3, 30])

    def table(entries, columns):
        row = st.lists(entries, min_size=columns, max_size=columns)
        return draw(st.lists(row, min_size=points, max_size=points))

    return table(values, width), table(counts, labels)


@settings(max_examples=300)
@given(cases(), st.sampled_from([None, 0, 1, 2]), st.integers(1, 3))
def test_tree(case, depth, least):
    features, counts = case
    check(xl.Tree(features, depth, least), counts)


@settings(max_examples=300)
@given(cases(), st.sampled_from([0, 1, "1/2", 3]))
def test_naive_bayes(case, alpha):
    features, counts = case
    check(xl.NaiveBayes(features, alpha), counts)


@settings(max_examples=200)
@given(cases(), st.sampled_from([1, 2, 3, 5, 1000]), st.sampled_from(["first", "last"]))
def test_neighbors_and_the_histogram_rule(case, k, ties):
    features, counts = case
    check(xl.Neighbors(k, features, ties), counts)
    check(xl.Histogram(ties), counts)


@pytest.mark.parametrize(
    ("learner", "counts"),
    [
        (xl.Tree([0, 1, 2], 1), [[20, 20], [1, 0], [20, 20]]),
        (xl.Tree([0, 1], min_samples_leaf=10**6), [[1, 0], [0, 1]]),
        (xl.NaiveBayes([[0, 0], [1, 1]]), [[60, 0], [0, 40]]),
        (xl.NaiveBayes([[0, 0], [1, 1]], alpha=1000), [[1, 0], [0, 0]]),
    ],
)
def test_counts_that_come_near_the_bound(learner, counts):
    check(learner, counts)


def test_a_joint_formula_has_each_members_bound_and_failure():
    failing = SimpleNamespace(label_at=lambda *_: FAILED, largest=lambda m: m)
    sure = SimpleNamespace(label_at=lambda *_: 1, largest=lambda m: m**2)
    joint = JointFormula((failing, sure), labels=2)
    assert joint.label_at([[0, 1]], 0, True) == FAILED
    assert joint.largest(10) == 100
