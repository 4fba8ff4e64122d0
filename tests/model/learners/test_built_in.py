"""What the generated test does not reach of Neighbors and Gibbs."""

import pickle
from decimal import Decimal, localcontext
from fractions import Fraction

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import exactloo as xl
from tests import naive
from tests.compare import assert_same

PROBLEM = xl.Problem.from_weights([[3, 1], [0, 2], [1, 4]])
CLASS = naive.thresholds(3)
BOTH = ("loo", "true")


@settings(max_examples=25)
@given(
    st.integers(1, 4),
    st.lists(st.tuples(st.integers(-2, 2), st.fractions(0, 1, max_denominator=2)), min_size=3, max_size=3),
    st.sampled_from(["first", "last"]),
)
def test_neighbors_anywhere(k, positions, ties):
    expected = naive.distribution(PROBLEM.joint, naive.neighbors(k, positions, ties), 3, BOTH)
    assert_same(xl.distribution(PROBLEM, xl.Neighbors(k, positions, ties), 3, BOTH), expected)


@pytest.mark.parametrize(
    "positions", [[0.1, 0.2, 0.3], [10**30 + x for x in range(3)], np.arange(3)[:, None]]
)
def test_equal_distances_stay_equal(positions):
    laws = [xl.distribution(PROBLEM, xl.Neighbors(1, at), 3, BOTH).pmf for at in (positions, None)]
    assert laws[0] == laws[1]


def test_compiled_neighbors(as_native):
    for ties in "first", "last", "random":
        result = xl.distribution(PROBLEM, xl.Neighbors(2, ties=ties), 4, BOTH, exact=False, method="counts")
        assert_same(result, naive.distribution(PROBLEM.joint, naive.neighbors(2, ties=ties), 4, BOTH))


def test_enough_neighbors_are_a_majority():
    assert_same(*(xl.distribution(PROBLEM, one, 4, BOTH) for one in (xl.Neighbors(10**30), xl.Majority())))


@pytest.mark.parametrize("exact", [True, False])
def test_gibbs_at_zero_is_erm(exact):
    erm = xl.distribution(PROBLEM, xl.ERM(CLASS[1:], "random"), 4, BOTH)
    assert_same(xl.distribution(PROBLEM, xl.Gibbs(CLASS, 0, prior=[0, 1, 1, 1]), 4, BOTH, exact=exact), erm)


def test_compiled_gibbs(as_native):
    arguments = {"base": "2/3", "prior": [1, 0, 2, 3]}
    result = xl.distribution(PROBLEM, xl.Gibbs(CLASS, **arguments), 4, BOTH, exact=False, method="margins")
    assert_same(result, naive.distribution(PROBLEM.joint, naive.gibbs(CLASS, **arguments), 4, BOTH))


def test_gibbs_at_infinity_is_its_prior():
    hot = xl.Gibbs([[0], [1]], float("inf"), prior=[1, 3])
    assert xl.distribution(xl.Problem.coin(1), hot, 5, "true").pmf == {0: Fraction(3, 4), 1: Fraction(1, 4)}


@pytest.mark.parametrize(("temperature", "m", "prior"), [(2, 5, 1), (1000, 600_000, 1), (1, 1000, 10**200)])
def test_gibbs_keeps_the_digits_of_tiny_chances(temperature, m, prior):
    learner = xl.Gibbs([[0], [1]], temperature, prior=[prior, 1])
    result = xl.distribution(xl.Problem.coin(1), learner, m, "true", exact=False, method="counts")
    with localcontext(prec=50):
        odds = Fraction(prior * (Decimal(-m) / temperature).exp())
    assert_same(result, {0: 1 / (1 + odds), 1: odds / (1 + odds)})


@pytest.mark.parametrize(
    "learner",
    [
        xl.Neighbors(2, ties="random"),
        xl.Neighbors(1, [[0, 0.5], [1, "1/3"], [2, 2]]),
        xl.Gibbs(CLASS, temperature=0.5, prior=[1, 2, 0.5, 0]),
        xl.Gibbs(CLASS, base="1/3"),
        xl.LeastSquares([1, 0.5, -2], bound="1/4"),
        xl.LeastSquares([[1, 0], [1, 1], [1, 2]]),
    ],
    ids=repr,
)
def test_saved_pickled_and_printed(learner, tmp_path):
    result = xl.distribution(PROBLEM, learner, 2, BOTH, exact=False)
    result.save(tmp_path / "result.json")
    loaded = xl.load(tmp_path / "result.json")
    assert (loaded.learner, loaded.pmf) == (learner, result.pmf)
    assert pickle.loads(pickle.dumps(learner)) == learner
    assert eval(f"xl.{learner!r}") == learner


@pytest.mark.parametrize(
    ("make", "message"),
    [
        (lambda: xl.Neighbors(0), "k must be at least 1"),
        (lambda: xl.Neighbors(1, ties="coin"), "unknown ties"),
        (lambda: xl.Neighbors(1, [0, 1]), "positions describes 2 points, but the problem has 3"),
        (lambda: xl.Neighbors(1, [0, [1, 2], 3]), r"positions\[1\] has 2 numbers"),
        (lambda: xl.Neighbors(1, [0, np.nan, 3]), r"positions\[1\] must be a finite number"),
        (lambda: xl.Neighbors(1, []), "positions is empty"),
        (lambda: xl.Gibbs(CLASS), "either temperature or base"),
        (lambda: xl.Gibbs(CLASS, 1, 0.5), "either temperature or base"),
        (lambda: xl.Gibbs(CLASS, 1), "irrational.*exact=False"),
        (lambda: xl.Gibbs(CLASS, -1), "temperature must not be negative"),
        (lambda: xl.Gibbs(CLASS, base=2), "base must be from 0 to 1"),
        (lambda: xl.Gibbs(CLASS, base=1, prior=[1]), "prior has 1 weight, but needs 4"),
        (lambda: xl.Gibbs(CLASS, base=1, prior=[0] * 4), "prior is all zero"),
        (lambda: xl.Gibbs(CLASS, base=1, prior=[1, -1, 1, 1]), r"prior\[1\] is negative"),
    ],
)
def test_bad_arguments(make, message):
    with pytest.raises(xl.ExactlooError, match=message):
        xl.distribution(PROBLEM, make(), 2)


def test_the_cost_of_exact_gibbs_counts_its_long_sums():
    short, long = (xl.plan(PROBLEM, xl.Gibbs(CLASS, base=base), 30) for base in ("1/2", "0.123456789"))
    assert long.seconds > 10 * short.seconds
