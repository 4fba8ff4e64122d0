"""`E_folds`: the score of each fold."""

import numpy as np
import pytest
from sklearn.model_selection import TimeSeriesSplit, cross_val_score
from sklearn.naive_bayes import CategoricalNB

import exactloo as xl

pytestmark = pytest.mark.usefixtures("as_python")

PROBLEM = xl.Problem.from_weights([[3, 1], [2, 2], [1, 3]])
LEARNERS = {"a": xl.Histogram("random"), "b": xl.Majority()}


def drawn(of, m=9, **arguments):
    return xl.simulate(PROBLEM, LEARNERS, m, of, draws=20, seed=0, **arguments)


@pytest.mark.parametrize("scoring", ["error", "f1", [[2, 5], [3, 2]]])
@pytest.mark.parametrize(
    ("name", "folds"),
    [
        ("a.kfold_4", 4),
        ("a.loo", 9),
        ("b.stratified_2", 2),
        ("a.lpo_2", 36),
        ("(a-b).repeated_2_5", 10),
        ("(a-b).shuffle_3_2", 2),
    ],
)
def test_the_folds_have_their_mean_and_variance(name, folds, scoring):
    of = [f"{name}_mean", f"{name}_folds", f"{name}_var"]
    values = drawn(of, scoring=scoring)
    scores = values[:, 1:-1]
    assert scores.shape == (20, folds)
    # Scores are below 6, so adding 6 makes the comparison relative.
    np.testing.assert_allclose(6 + scores.mean(axis=1), 6 + values[:, 0], 1e-14)
    np.testing.assert_allclose(6 + scores.var(axis=1, ddof=1), 6 + values[:, -1], 1e-14)
    assert (drawn(f"{name}_folds", scoring=scoring) == scores).all()


def test_one_fold_is_still_a_column():
    assert drawn("a.holdout_3_folds").tolist() == drawn(["a.holdout_3"]).tolist()


def test_a_difference_is_taken_in_each_fold():
    of = ["a.kfold_2_folds", "b.kfold_2_folds", "b.train"]
    a, b, train = np.split(drawn(of, 8), [2, 4], axis=1)
    assert (drawn("a.kfold_2_folds-b.kfold_2_folds", 8) == a - b).all()
    assert (drawn("b.kfold_2_folds-train", 8) == b - train).all()
    with pytest.raises(xl.ExactlooError, match="different folds"):
        drawn("a.kfold_2_folds-loo_folds")


@pytest.mark.parametrize("cv", [4, TimeSeriesSplit(3)])
def test_the_scores_are_those_of_cross_val_score(cv):
    rng = np.random.default_rng(0)
    x = rng.integers(0, 3, (50, 4))
    y = rng.integers(0, 3, 50)
    sample = xl.Sample.from_data(x, y)
    (ours,) = xl.simulate(
        sample, xl.NaiveBayes(), of="split_folds", cv=cv, scoring="accuracy", draws=1
    )
    theirs = cross_val_score(CategoricalNB(min_categories=3), x, y, cv=cv)
    assert ours.tolist() == theirs.tolist()


@pytest.mark.parametrize("call", [xl.distribution, xl.moments])
def test_an_exact_call_names_simulate(call):
    with pytest.raises(xl.ExactlooError, match=r"only simulate .* Ways out: simulate"):
        call(PROBLEM, xl.Majority(), 6, "kfold_3_folds")


def test_calls_that_need_one_value_refuse_it():
    with pytest.raises(xl.ExactlooError, match="only simulate"):
        xl.table(PROBLEM, xl.Majority(), [6], ["mean(kfold_3_folds)"], draws=100)
    with pytest.raises(xl.ExactlooError, match="a score for each fold"):
        xl.permutation_test(xl.Sample([[3, 3]]), xl.Majority(), "loo_folds", draws=9)


def test_the_command_heads_each_fold(run):
    line = "simulate coin --learner majority -m 6 --draws 2 --seed 1 --format csv --of"
    header, *rows = run(line, "kfold_2_folds,true").stdout.splitlines()
    assert header == "kfold_2_folds[0],kfold_2_folds[1],true"
    assert [len(row.split(",")) for row in rows] == [3, 3]
