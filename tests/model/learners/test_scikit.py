import pickle
from collections import Counter
from fractions import Fraction
from itertools import product
from math import comb, prod

import numpy as np
import pandas as pd
import pytest
from sklearn.base import BaseEstimator, ClassifierMixin
from sklearn.compose import make_column_transformer
from sklearn.dummy import DummyClassifier
from sklearn.ensemble import RandomForestClassifier
from sklearn.linear_model import LinearRegression, LogisticRegression
from sklearn.model_selection import LeaveOneOut, cross_val_score
from sklearn.neighbors import KNeighborsClassifier
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import OneHotEncoder
from sklearn.tree import DecisionTreeClassifier

import exactloo as xl
from tests.compare import assert_same

PROBLEM = xl.Problem.from_weights([[3, 1], [0, 2]])
FEATURES = np.array([[0.0, 1.0], [2.0, -1.0]])
BOTH = ("loo", "true")


@pytest.mark.parametrize(
    ("model", "m", "sizes"),
    [
        (KNeighborsClassifier(1), 4, None),
        (DecisionTreeClassifier(random_state=0), 4, None),
        # scikit-learn's own loop fails on a fold with one label.
        (LogisticRegression(), 4, (2, 2)),
    ],
    ids=lambda value: type(value).__name__,
)
def test_against_scikit_learns_own_leave_one_out(model, m, sizes):
    cells = {
        (x, y): p for x, row in enumerate(PROBLEM.joint) for y, p in enumerate(row) if p
    }
    law = Counter()
    for sample in product(cells, repeat=m):
        xs, ys = np.array(sample).T
        if sizes is None or ys.sum() == sizes[1]:
            scores = cross_val_score(
                model, FEATURES[xs], ys, cv=LeaveOneOut(), error_score="raise"
            )
            law[1 - Fraction(int(scores.sum()), m)] += prod(map(cells.get, sample))
    result = xl.distribution(PROBLEM, xl.Sklearn(model, FEATURES), m, class_sizes=sizes)
    assert len(law) > 1
    assert_same(result, {loo: p / law.total() for loo, p in law.items()})


def test_row_order_matters():
    result = xl.distribution(
        xl.Problem.coin(), xl.Sklearn(KNeighborsClassifier(1)), 4, class_sizes=(3, 1)
    )
    assert result.pmf == {0.25: 0.5, 0.5: 0.25, 1: 0.25}


def test_a_wrong_claim_of_symmetry_is_refused_with_both_orders():
    learner = xl.Sklearn(KNeighborsClassifier(1), symmetric=True)
    for _ in range(2):
        with pytest.raises(
            xl.ExactlooError,
            match=r"symmetric=True is wrong.*ys=\[0, 1, 1\].*ys=\[1, 1, 0\]",
        ):
            xl.distribution(xl.Problem.coin(), learner, 4)


@pytest.mark.parametrize("symmetric", [None, True])
def test_fits_that_differ_are_refused(symmetric):
    np.random.seed(0)
    with pytest.raises(xl.ExactlooError, match="random_state"):
        xl.distribution(
            PROBLEM,
            xl.Sklearn(DummyClassifier(strategy="uniform"), symmetric=symmetric),
            4,
        )


def test_one_label_or_no_rows_need_no_estimator():
    coin, learner = xl.Problem.coin("1/3"), xl.Sklearn(LogisticRegression())
    assert xl.distribution(coin, learner, 4, class_sizes=(3, 1)).pmf == {0.25: 1}
    assert xl.distribution(coin, learner, 4, class_sizes=(0, 4)).pmf == {0: 1}
    assert xl.distribution(coin, learner, 0, "true").pmf == {Fraction(1, 3): 1}


def test_too_few_rows():
    with pytest.raises(
        xl.ExactlooError,
        match=r"n_neighbors.*xs=\[0, 0\], ys=.*more than 2 rows, so use a larger m",
    ):
        xl.distribution(PROBLEM, xl.Sklearn(KNeighborsClassifier(5)), 3)


@pytest.mark.parametrize(
    ("symmetric", "m", "sets"),
    [(True, 20, comb(22, 2) + comb(21, 2)), (False, 5, 3**5 + 3**4)],
)
def test_each_training_set_is_fitted_once_but_for_spot_checks(symmetric, m, sets):
    fitted = Counter()

    class Commonest(ClassifierMixin, BaseEstimator):
        def fit(self, x, y):
            fitted[x.tobytes(), y.tobytes()] += 1
            self.label_ = np.bincount(y).argmax()

        def predict(self, x):
            return [self.label_] * len(x)

    learner = xl.Sklearn(Commonest(), symmetric=symmetric)
    assert_same(
        xl.distribution(PROBLEM, learner, m, BOTH),
        xl.distribution(PROBLEM, xl.Majority(), m, BOTH),
    )
    assert 0.8 * sets < fitted.total() < 1.2 * sets


def test_slow_jobs_are_refused_before_any_fit():
    with pytest.raises(xl.TooLarge, match=r"Ways out: Sklearn\(model, symmetric=True"):
        xl.distribution(PROBLEM, xl.Sklearn(LogisticRegression()), 13)
    tree, forest = (
        xl.plan(PROBLEM, xl.Sklearn(model, symmetric=True), 40).seconds
        for model in (DecisionTreeClassifier(), RandomForestClassifier())
    )
    assert 1 < tree < forest / 20


def test_the_rows_of_a_data_set_are_the_features():
    problem = xl.Problem.from_data([0, 0, 5, 6, 6], list("abbaa"))
    model = KNeighborsClassifier(1)
    own, given, indices = (
        xl.distribution(problem, xl.Sklearn(model, features), 2, "true").pmf
        for features in (None, [[0], [5], [6]], range(3))
    )
    assert own == given != indices


def test_a_pipeline_may_name_columns(tmp_path):
    tree = DecisionTreeClassifier(random_state=0)
    pipeline = make_pipeline(
        make_column_transformer((OneHotEncoder(categories=[["a", "b"]]), ["c"])), tree
    )
    learner = xl.Sklearn(
        pipeline, pd.DataFrame({"c": ["a", "b"], "other": [1, 1]}), symmetric=True
    )
    result = xl.distribution(PROBLEM, pickle.loads(pickle.dumps(learner)), 3, BOTH)
    assert_same(result, xl.distribution(PROBLEM, xl.Sklearn(tree), 3, BOTH))
    result.save(tmp_path / "result.json")
    assert repr(xl.load(tmp_path / "result.json").learner) == repr(learner)


@pytest.mark.parametrize(
    ("make", "message"),
    [
        (lambda: xl.Sklearn(LinearRegression()), "must be a classifier"),
        (lambda: xl.Sklearn(LogisticRegression), "must be a classifier"),
        (lambda: xl.Sklearn("tree"), "must be a classifier"),
        (
            lambda: xl.Sklearn(LogisticRegression(), [1, 2, 3]),
            "features describes 3 points",
        ),
        (
            lambda: xl.Sklearn(LogisticRegression(), [[1], [2, 3]]),
            "rows of equal length",
        ),
        (
            lambda: xl.Sklearn(LogisticRegression(), symmetric="no"),
            "symmetric must be True or False",
        ),
        (LogisticRegression, "wrap an estimator in Sklearn"),
    ],
)
def test_bad_arguments(make, message):
    with pytest.raises(xl.ExactlooError, match=message):
        xl.distribution(PROBLEM, make(), 2)
