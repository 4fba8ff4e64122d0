"""A score reaches every input of a quantity, or the call is refused."""

from dataclasses import replace

import pytest

import exactloo as xl
from exactloo.model.quantities import QUANTITIES, Quantity
from exactloo.model.schemes import LeaveOneOut
from exactloo.model.statistics import HELD_OUT_ERROR, TRAINING_ERROR

JOB = xl.Problem.from_weights([[3, 1], [1, 2]]), xl.Histogram(), 4
SCORINGS = ["accuracy", "f1", [[1, 5], [2, 0]]]


def add_product(monkeypatch, other):
    product = Quantity(LeaveOneOut(), (HELD_OUT_ERROR, other), lambda a, b: a * b)
    monkeypatch.setitem(QUANTITIES, "toy", product)


@pytest.mark.parametrize("scoring", SCORINGS, ids=str)
def test_each_input_of_a_product_is_scored(scoring, monkeypatch, as_python):
    add_product(monkeypatch, TRAINING_ERROR)
    joint = xl.distribution(*JOB, ("toy", "loo", "train"), scoring=scoring)
    assert all(toy == loo * train for toy, loo, train in joint.pmf)


@pytest.mark.parametrize("scoring", SCORINGS, ids=str)
def test_an_input_that_no_score_can_reach_is_refused(scoring, monkeypatch, as_python):
    false_positives = replace(TRAINING_ERROR, table=((0, 1), (0, 0)))
    add_product(monkeypatch, false_positives)
    assert xl.distribution(*JOB, "toy").mean() > 0
    with pytest.raises(xl.ExactlooError, match="'toy' has losses of its own"):
        xl.distribution(*JOB, "toy", scoring=scoring)
