"""Close decisions of the forms for many rows, which random samples seldom reach."""

import pytest

import exactloo as xl
from exactloo.simulation import fitters
from tests.simulation.test_by_rows import both_ways

pytestmark = pytest.mark.usefixtures("as_python")


def unpermuted(x, y):
    """Each label is a group, so that every draw is the sample itself."""
    return xl.Sample.from_data(x, y, groups=y)


def test_the_twin_of_a_row_that_is_left_out_still_places_the_cut():
    """Without both rows at 1 the cut would be at 5, and 1 would lie below it."""
    sample = unpermuted([0, 0, 1, 1, 10, 10], [0, 0, 1, 1, 1, 1])
    stump = xl.Tree(max_depth=1)
    assert both_ways(sample, stump, of="loo", draws=1) == [[0], [0]]


def test_a_selection_weighs_folds_of_unequal_sizes():
    sample = xl.Sample.from_data([0, 0, 0, 1, 1, 1], [0, 0, 0, 1, 1, 1])

    def drawn(by):
        learner = xl.Select([xl.ERM([[0, 0]]), xl.ERM([[0, 1]])], by)
        return both_ways(sample, learner, of="loo", draws=20)

    by_rule, by_rows = drawn("kfold_2_mean")
    assert by_rows == by_rule
    assert by_rule not in drawn("kfold_2")


def test_leave_one_out_fits_that_are_asked_about_every_point(monkeypatch):
    """Such a fit has a single test, but its tree must answer more than that one."""
    problem = xl.Problem.from_weights([[3, 1], [1, 3], [2, 1], [1, 4]])
    arguments = problem, xl.Tree(), 5, "loo_risk"
    by_rule = xl.simulate(*arguments, draws=5, seed=1)
    monkeypatch.setattr(fitters, "_FEW", 0)
    monkeypatch.setattr(fitters, "_STEPS_PER_CALL", 10**6)
    monkeypatch.setattr("exactloo.runtime.prices.SIMULATION_PATIENCE", 10**18)
    by_rows = xl.simulate(*arguments, draws=5, seed=1)
    assert by_rows.tolist() == by_rule.tolist()
