"""A learner's form for many rows predicts exactly what its rule does."""

import random
from fractions import Fraction

import numpy as np
import pytest
from flint import fmpz
from hypothesis import given, settings
from hypothesis import strategies as st
from sklearn.neighbors import KNeighborsClassifier
from sklearn.tree import DecisionTreeClassifier

import exactloo as xl
from exactloo.model.learners.by_rows.tree import GrownTrees, _exceeds
from exactloo.runtime import prices
from exactloo.simulation import fitters, squares

pytestmark = pytest.mark.usefixtures("as_python")


def both_ways(sample, learner, **arguments):
    """The same draws by the rule, and by rows however small the sample is."""
    arguments = {"draws": 3, "seed": 1} | arguments
    found = []
    for few in 10**9, 0:
        with pytest.MonkeyPatch.context() as patch:
            patch.setattr(fitters, "_FEW", few)
            patch.setattr(fitters, "_STEPS_PER_CALL", 10 if few else 10**6)
            patch.setattr(prices, "SIMULATION_PATIENCE", 10**18)
            values = xl.simulate(sample.permuted(), learner, budget=None, **arguments)
            found.append(values.tolist())
    return found


def some_sample(rng, rows):
    """Few values and uneven gaps, so that there are ties and rows on a cut."""
    values = rng.choice([[0, 1], [0, 1, 2, 3], [0, 1, 2, 4, 6, 7, 10, 2**70], "abc"])
    features = rng.randint(1, 3)
    labels = rng.randint(2, 4)
    x = [tuple(rng.choices(values, k=features)) for _ in range(rows)]
    y = [0, 1, *rng.choices(range(labels), k=rows - 2)]
    return xl.Sample.from_data(x, y)


def some_fits(rng, rows):
    """One of each kind that the kernel makes."""
    listed = [
        (rng.choices(range(rows), k=rng.randint(1, rows)), rng.sample(range(rows), 3))
        for _ in range(2)
    ]
    return rng.choice(
        [
            {"of": "loo_folds"},
            {"of": ["loo_folds", "train"]},
            {"of": "kfold_3_folds"},
            {"of": "bootstrap_2"},
            {"of": "split_folds", "cv": listed},
        ]
    )


def some_tree(rng, points):
    return xl.Tree(None, rng.choice([None, None, 0, 1, 2]), rng.choice([1, 1, 2, 3]))


def some_bayes(rng, points):
    return xl.NaiveBayes(alpha=rng.choice([1, 1, 0, "1/2", "1e-30", 10**30]))


def some_scorer(rng, points):
    hypotheses = [rng.choices([0, 1], k=points) for _ in range(4)]
    ties = rng.choice(["first", "last", "random"])
    learners = xl.ERM(hypotheses, ties), xl.Majority(ties), xl.Gibbs(hypotheses, 1)
    return rng.choice(learners)


def some_selection(rng, points):
    by = rng.choice(["train", "loo", "kfold_3_mean", "stratified_3", "holdout_2"])
    return xl.Select([xl.Neighbors(1), xl.Majority(), xl.NaiveBayes()], by)


@pytest.mark.parametrize(
    ("some_learner", "examples", "most_rows"),
    [
        (some_tree, 60, 16),
        (some_bayes, 40, 16),
        (some_scorer, 20, 10),
        (some_selection, 20, 8),
    ],
)
def test_a_form_predicts_as_its_rule(some_learner, examples, most_rows):
    @settings(max_examples=examples)
    @given(st.integers(0, 2**32))
    def check(seed):
        rng = random.Random(seed)
        sample = some_sample(rng, rng.randint(4, most_rows))
        learner = some_learner(rng, len(sample.points))
        by_rule, by_rows = both_ways(sample, learner, **some_fits(rng, sample.m))
        assert by_rule == by_rows

    check()


def test_single_tests_that_are_not_leave_one_out():
    sample = xl.Sample.from_data(range(6), [0, 1] * 3)
    cv = [([row - 1], [row]) for row in range(1, 6)] + [([5], [0])]
    by_rule, by_rows = both_ways(sample, xl.Tree(), of="split_folds", cv=cv)
    assert by_rule == by_rows


def test_a_tree_that_is_deeper_than_its_levels():
    """Each cut takes off the lowest row, and the highest is asked about first."""
    y = [0, 1] * 8
    sample = xl.Sample.from_data(range(16), y, groups=y)
    cv = [(range(16), range(15, -1, -1))]
    assert both_ways(sample, xl.Tree(), cv=cv, draws=1) == [[0], [0]]


def test_a_selection_whose_largest_class_just_fills_the_folds():
    y = [0, 0, 0, 1, 1]
    sample = xl.Sample.from_data(y, y, groups=y)
    learner = xl.Select([xl.Majority(), xl.Histogram()], "stratified_3")
    assert both_ways(sample, learner, of="train", draws=1) == [[0], [0]]


@pytest.mark.parametrize("symmetric", [False, True])
def test_an_estimator_predicts_alike_in_batches(symmetric):
    sample = some_sample(random.Random(3), 12)
    tree = DecisionTreeClassifier(random_state=0)
    features = np.arange(len(sample.points))[:, None]
    learner = xl.Sklearn(tree, features, symmetric)
    by_rule, by_rows = both_ways(sample, learner, of=["kfold_2_folds", "train"])
    assert by_rule == by_rows


def test_an_estimator_that_fails_on_real_data_gets_a_short_message():
    sample = xl.Sample.from_data(range(200), [0, 1] * 100)
    learner = xl.Sklearn(KNeighborsClassifier(190))
    with pytest.raises(xl.ExactlooError, match="needs more than 100 rows") as failure:
        xl.permutation_test(sample, learner, cv=2, draws=9)
    assert len(str(failure.value)) < 700


@given(*[st.integers(1, 2**40)] * 2, st.integers(1, 2**20), st.integers(-1, 1))
def test_merits_are_compared_exactly(top, bottom, factor, step):
    top = min(top, bottom << 21)
    merits = (top * factor + step, bottom * factor), (top, bottom)
    for one, other in merits, merits[::-1]:
        assert _exceeds(*one, *other) == (Fraction(*one) > Fraction(*other))


def test_a_cut_wins_by_less_than_the_rounding_of_its_merit():
    """Each cut leaves a lead of one vote on both sides, so the more uneven cut wins.

    That is the second, and the middle point then takes the label of the first point.
    """
    ranks = np.array([[0, 1, 2]])
    stumps = GrownTrees(ranks, ranks[..., None], 1, 1, lambda counts: 1)
    middle = np.array([1])
    rng = random.Random(0)
    for _ in range(200):
        ends = rng.randint(300_000, 400_000)
        between = rng.randint(1, 200_000)
        counts = np.array([[ends + 1, ends], [between, between], [ends - 1, ends]])
        updater = stumps.updater(counts.sum(), 2, leave_one_out=False)
        updater.start_sample(counts, middle, middle)
        updater.start_fit(counts, middle)
        assert updater.predictions[1, 0] == 0


def test_equal_long_losses_tie_however_they_round(monkeypatch):
    monkeypatch.setattr(squares, "_SHORT", 0)
    in_thirds = squares.MeanLoss([(fmpz(1), fmpz(3)), (fmpz(2), fmpz(3))], 1)
    whole = squares.MeanLoss([(fmpz(1), fmpz(1))], 1)
    value = in_thirds.beside(whole)
    assert value.numerators[0] == value.denominator


@settings(max_examples=40)
@given(st.integers(0, 2**32))
def test_least_squares_by_rows_has_the_same_errors(seed):
    """Few rows and small features make singular designs, and leverages of 1."""
    rng = random.Random(seed)
    rows = rng.randint(2, 7)
    labels = [0, *rng.choices([0, 1, Fraction(-5, 2)], k=rows - 2), 1]
    sample = xl.Sample.from_data(rng.choices(range(6), k=rows), labels)
    size = rng.randint(1, 4)
    features = [rng.choices([0, 0, 1, "1/3", -2], k=size) for _ in sample.points]
    learner = xl.LeastSquares(features)
    by_rule, by_rows = both_ways(sample, learner, of=["loo", "train"])
    assert by_rule == by_rows
