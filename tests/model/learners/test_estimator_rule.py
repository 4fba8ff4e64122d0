"""The result is what scikit-learn itself gives on the user's labels and features."""

import time
import warnings
from collections import Counter
from fractions import Fraction
from functools import cache
from itertools import cycle, product
from math import prod

import numpy as np
import pandas as pd
import polars as pl
import pytest
from sklearn.base import BaseEstimator, ClassifierMixin, clone
from sklearn.calibration import CalibratedClassifierCV
from sklearn.compose import make_column_transformer
from sklearn.dummy import DummyClassifier
from sklearn.ensemble import BaggingClassifier
from sklearn.feature_extraction.text import CountVectorizer
from sklearn.model_selection import (
    GridSearchCV,
    LeaveOneOut,
    RandomizedSearchCV,
    StratifiedKFold,
)
from sklearn.naive_bayes import CategoricalNB, MultinomialNB
from sklearn.neighbors import KNeighborsClassifier, RadiusNeighborsClassifier
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import FunctionTransformer, OneHotEncoder, OrdinalEncoder
from sklearn.tree import DecisionTreeClassifier

import exactloo as xl
from exactloo.model.learners.estimator_inputs import is_simple_model
from tests.compare import assert_same

PROBLEM = xl.Problem.from_weights([[5, 1], [1, 3]])


def tree(**options):
    return DecisionTreeClassifier(random_state=0, **options)


def by_scikit_learn(model, x, y, m):
    """The law of `loo` over all samples of the data's rows, with one fit and one prediction for each fold."""
    x, y = np.asarray(x), np.asarray(y)
    rows = Counter(
        next(j for j in range(len(y)) if np.all(x[j] == x[i]) and y[j] == y[i])
        for i in range(len(y))
    )

    @cache
    def fitted(training):
        return clone(model).fit(x[list(training)], y[list(training)])

    law = Counter()
    for sample in product(rows, repeat=m):
        wrong = sum(
            fitted(sample[:i] + sample[i + 1 :]).predict(x[[z]])[0] != y[z]
            for i, z in enumerate(sample)
        )
        law[Fraction(int(wrong), m)] += prod(Fraction(rows[z], len(y)) for z in sample)
    return dict(law)


def mean_loo(model, x, y, m=3):
    return xl.distribution(xl.Problem.from_data(x, y), xl.Sklearn(model), m).mean()


@pytest.mark.parametrize(
    ("usual", "rare", "weights", "expected"),
    [
        (1, 2, {1: 10}, 28),
        ("ham", "Spam", None, 52),
        ("2", "10", None, 52),
        ("ham", "spam", None, 28),
        (False, True, None, 28),
        (-1.0, 1.0, None, 28),
        (0.5, 1.5, None, 28),
        ((0, 1), (1, 0), None, 28),
        ("ham", "spam", {"ham": 1, "spam": 10}, 52),
        ("ham", "spam", {"spam": 10}, 52),
    ],
)
def test_the_estimator_sees_the_users_labels(usual, rare, weights, expected):
    problem = xl.Problem.from_weights([[4, 1]], [usual, rare])
    assert xl.distribution(
        problem, xl.Sklearn(tree(class_weight=weights)), 3
    ).mean() == Fraction(expected, 125)


@pytest.mark.parametrize(
    ("y", "weights", "expected"),
    [
        ([1, 1, 1, 1, 2], {1: 10}, 28),
        (["ham"] * 4 + ["Spam"], None, 52),
        (["2"] * 4 + ["10"], None, 52),
    ],
)
def test_so_it_does_from_data(y, weights, expected):
    assert mean_loo(tree(class_weight=weights), [0] * 5, y) == Fraction(expected, 125)


@pytest.mark.parametrize(
    ("labels", "model", "message"),
    [
        (
            ["ham", "spam"],
            tree(class_weight={0: 1, 1: 10}),
            "class_weight names 0, but",
        ),
        (["ham", "spam"], tree(class_weight={1: 10}), "class_weight names 1, but"),
        ([1, 2], tree(class_weight={0: 1, 1: 10}), r"the labels are \[1, 2\]"),
        ([1, 1.5], tree(class_weight={1: 10}), "make them all text"),
        (["ham", "spam"], DummyClassifier(strategy="constant", constant=1), "names 1,"),
        (
            [1, 2],
            GridSearchCV(tree(), {"class_weight": [{0: 1, 1: 10}]}, cv=2),
            "class_weight names 0, but",
        ),
    ],
)
@pytest.mark.filterwarnings("ignore::sklearn.exceptions.FitFailedWarning")
def test_a_setting_never_names_a_label_by_its_index(labels, model, message):
    problem = xl.Problem.from_weights([[4, 1]], labels)
    with pytest.raises(xl.ExactlooError, match=message):
        xl.distribution(problem, xl.Sklearn(model), 4, "true", class_sizes=(2, 2))


def test_a_setting_may_name_a_label():
    model = DummyClassifier(strategy="constant", constant="spam")
    assert mean_loo(model, [0] * 5, ["ham"] * 4 + ["spam"], 2) == Fraction(8, 25)


def test_an_estimator_that_takes_only_indices_gets_them():
    class Numbered(DummyClassifier):
        def fit(self, x, y):
            np.bincount(y)
            return super().fit(x, y)

    assert mean_loo(Numbered(), [0] * 5, ["b"] * 4 + ["c"]) == Fraction(28, 125)


def test_chance_is_looked_for_in_every_fit_that_draws_without_a_seed():
    """Only one training set shows it, which no spot check is made on."""

    class RarelyRandom(DummyClassifier):
        def fit(self, x, y):
            if np.bincount(y, minlength=2).tolist() == [9, 50]:
                np.random.random()
                y = np.full_like(y, next(tosses))
            return super().fit(x, y)

    tosses = cycle([0, 1])
    learner = xl.Sklearn(RarelyRandom(), symmetric=True)
    with pytest.raises(
        xl.ExactlooError, match="Give it a fixed random_state|symmetric"
    ):
        xl.distribution(xl.Problem.coin(), learner, 60)


def test_only_a_simple_model_is_copied_in_place_of_cloned():
    class Own(DummyClassifier):
        pass

    drawing = DecisionTreeClassifier(random_state=np.random.RandomState(0))
    assert is_simple_model(tree(max_depth=2))
    assert not any(map(is_simple_model, [Own(), drawing, make_pipeline(tree())]))


def test_remembered_fits_belong_to_their_labels():
    learner = xl.Sklearn(tree())
    problems = [
        xl.Problem.from_weights([[4, 1]], labels) for labels in (["a", "b"], ["b", "a"])
    ]
    assert [
        xl.distribution(problem, learner, 3).mean() * 125 for problem in problems
    ] == [28, 52]


@pytest.mark.filterwarnings("ignore:Outlier label")
def test_one_label_goes_to_the_estimator_first():
    model = RadiusNeighborsClassifier(1.0, outlier_label=0)
    x = [[0], [0], [5], [5], [5]]
    y = [0, 1, 1, 1, 0]
    result = xl.distribution(xl.Problem.from_data(x, y), xl.Sklearn(model), 3)
    assert result.mean() == Fraction(63, 125)
    assert_same(result, by_scikit_learn(model, x, y, 3))


def test_a_warning_about_one_label_does_not_change_the_result():
    class Contrary(ClassifierMixin, BaseEstimator):
        def fit(self, x, y):
            if len(set(y)) == 1:
                warnings.warn("one label", stacklevel=1)
            self.label_ = 1 - y[0]

        def predict(self, x):
            return [self.label_] * len(x)

    assert xl.distribution(xl.Problem.coin(1), xl.Sklearn(Contrary()), 3).pmf == {1: 1}


class Centring(ClassifierMixin, BaseEstimator):
    """Compares each row with the rest of its batch."""

    def fit(self, x, y):
        return self

    def predict(self, x):
        return (x[:, 0] > x[:, 0].mean()).astype(int)


@pytest.mark.parametrize("problem", [PROBLEM, xl.Problem.coin()])
def test_a_prediction_that_depends_on_its_place_in_the_batch_is_refused(problem):
    with pytest.raises(xl.ExactlooError, match="depends on the batch"):
        xl.distribution(
            problem,
            xl.Sklearn(DummyClassifier(strategy="stratified", random_state=0)),
            4,
        )


def test_so_is_one_that_depends_on_the_other_rows():
    with pytest.raises(
        xl.ExactlooError,
        match="depends on the batch.*point 1 gets 1 in one place and 0",
    ):
        xl.simulate(PROBLEM, xl.Sklearn(Centring()), 4, draws=3)


@pytest.mark.parametrize(
    ("model", "message"),
    [
        (CategoricalNB(), "IndexError"),
        (make_pipeline(OneHotEncoder(), tree()), "unknown categories"),
    ],
)
def test_an_unseen_category_gets_advice_that_helps(model, message):
    with pytest.raises(
        xl.ExactlooError, match=f"{message}.*training set xs=.*all the categories"
    ) as caught:
        xl.distribution(PROBLEM, xl.Sklearn(model), 3)
    assert "larger m" not in str(caught.value)


@pytest.mark.filterwarnings("ignore:Outlier label")
@pytest.mark.parametrize("outlier", [None, -1])
def test_advice_names_only_the_estimators_own_parameters(outlier):
    with pytest.raises(
        xl.ExactlooError,
        match="lacks, so set its parameter outlier_label to one of the labels$",
    ):
        xl.distribution(
            PROBLEM,
            xl.Sklearn(RadiusNeighborsClassifier(0.5, outlier_label=outlier)),
            3,
        )


def test_a_point_that_no_fold_asks_about_may_be_unseen():
    x, y = [[0]] * 3, [0, 1, 1]
    found = xl.distribution(
        xl.Problem.from_weights([[1, 2], [0, 0]]),
        xl.Sklearn(CategoricalNB()),
        4,
        "kfold_4",
    )
    assert_same(found, by_scikit_learn(CategoricalNB(), x, y, 4))


def test_an_inner_cross_validation_needs_class_sizes_and_not_a_larger_m():
    model = CalibratedClassifierCV(tree(), cv=2)
    with pytest.raises(
        xl.ExactlooError, match="more rows of each label, so give class_sizes"
    ):
        xl.distribution(xl.Problem.coin(), xl.Sklearn(model, symmetric=True), 5)


def test_a_fault_that_nothing_mends_gets_no_advice():
    with pytest.raises(xl.ExactlooError, match=r"max_depth.*ys=\[[01, ]+\]$"):
        xl.distribution(PROBLEM, xl.Sklearn(tree(max_depth=-1)), 3)


@pytest.mark.parametrize("frame", [pd.DataFrame, pl.DataFrame])
def test_a_frame_keeps_its_names(frame):
    encoder = make_column_transformer(
        (OneHotEncoder(handle_unknown="ignore"), ["colour"])
    )
    model = make_pipeline(encoder, tree())
    expected = xl.distribution(PROBLEM, xl.Sklearn(tree()), 3).mean()
    features = frame({"size": [1, 1], "colour": ["blue", "red"]})
    data = frame({"size": [1] * 10, "colour": ["blue"] * 6 + ["red"] * 4})
    assert xl.distribution(PROBLEM, xl.Sklearn(model, features), 3).mean() == expected
    assert mean_loo(model, data, [0] * 5 + [1, 0, 1, 1, 1]) == expected


@pytest.mark.parametrize("frame", [pd.DataFrame, pl.DataFrame])
def test_a_pipeline_that_takes_only_arrays_still_gets_one(frame):
    model = make_pipeline(
        FunctionTransformer(lambda rows: np.ndarray.copy(rows)[:, :1]), tree()
    )
    data, y = frame({"a": [0, 0, 1], "b": [2, 2, 2]}), [0, 1, 1]
    assert mean_loo(model, data, y) == mean_loo(tree(), [0, 0, 1], y)


@pytest.mark.parametrize(
    ("model", "shape"),
    [
        (
            make_pipeline(
                OrdinalEncoder(categories=[["low", "mid", "high"]]),
                KNeighborsClassifier(1),
            ),
            (-1, 1),
        ),
        (make_pipeline(CountVectorizer(), MultinomialNB()), -1),
    ],
)
def test_points_that_are_words_reach_an_encoder_as_words(model, shape):
    x, y = ["low", "mid", "high", "high"], ["no", "no", "yes", "yes"]
    found = xl.distribution(xl.Problem.from_data(x, y), xl.Sklearn(model), 3)
    assert_same(found, by_scikit_learn(model, np.array(x, object).reshape(shape), y, 3))


WORDS = xl.Problem(
    [["3/10", "1/10"], ["1/5", "2/5"]], points=["low", "high"], labels=["no", "yes"]
)


@pytest.mark.parametrize(
    "step",
    [
        OneHotEncoder(categories=[[0, 1]], handle_unknown="ignore"),
        FunctionTransformer(lambda x: x == 1),
    ],
)
def test_a_pipeline_that_differs_on_indices_and_words_is_refused(step):
    model = make_pipeline(step, tree())
    ways_out = r"features=\[\[0\], \[1\]\].*features=\[\['low'\], \['high'\]\]"
    with pytest.raises(xl.ExactlooError, match=f"another learner on each.*{ways_out}"):
        xl.distribution(WORDS, xl.Sklearn(model, symmetric=True), 4)
    assert xl.distribution(
        WORDS, xl.Sklearn(model, [0, 1], symmetric=True), 4
    ).mean() == Fraction(1121, 2500)
    assert (
        xl.distribution(
            WORDS, xl.Sklearn(model, [["low"], ["high"]], symmetric=True), 4
        ).mean()
        == 0.5
    )


def test_numbers_in_text_are_compared_too():
    problem = xl.Problem.from_weights([[3, 1], [1, 3], [3, 1]], points=["1", "2", "10"])
    with pytest.raises(xl.ExactlooError, match="another learner on each"):
        xl.distribution(problem, xl.Sklearn(KNeighborsClassifier(1)), 3)


def test_forms_that_differ_on_one_training_set_are_refused():
    class Rarely(DummyClassifier):
        def fit(self, x, y):
            is_rare = x.dtype == object and y.tolist().count("no") == 13
            return super().fit(x, np.full_like(y, "no") if is_rare else y)

    problem = xl.Problem([["1/100", "99/100"]], points=["only"], labels=["no", "yes"])
    with pytest.raises(xl.ExactlooError, match="another learner on each"):
        xl.distribution(problem, xl.Sklearn(Rarely(), symmetric=True), 40)


@pytest.mark.parametrize(
    "container", [list, pd.Series, lambda words: pd.DataFrame({"size": words})]
)
def test_words_in_the_data_reach_the_estimator_as_words(container):
    """The encoder sorts words alphabetically, so it makes another learner of the indices."""
    words = ["low", "mid", "high"]
    model = make_pipeline(OrdinalEncoder(**UNKNOWN), tree(max_depth=1))
    problem = xl.Problem.from_data(container(words), [0, 1, 1], points=words)
    found = xl.distribution(problem, xl.Sklearn(model), 4)
    assert found == xl.distribution(
        problem, xl.Sklearn(model, [[word] for word in words]), 4
    )
    assert found != xl.distribution(problem, xl.Sklearn(model, [0, 1, 2]), 4)


def test_forms_that_agree_need_no_warning():
    model = make_pipeline(OneHotEncoder(handle_unknown="ignore"), tree())
    assert mean_loo(model, ["a", "a", "b"], [0, 1, 1]) == mean_loo(
        model, [0, 0, 1], [0, 1, 1]
    )


@pytest.mark.parametrize("steps", [[], [OrdinalEncoder(categories=[["low", "high"]])]])
def test_an_estimator_that_needs_many_rows_finds_its_form(steps):
    problem = xl.Problem([["1/2", 0], ["1/4", "1/4"]], points=["low", "high"])
    model = make_pipeline(*steps, KNeighborsClassifier(30, weights="distance"))
    numbered = xl.Problem([["1/2", 0], ["1/4", "1/4"]]), xl.Sklearn(model[-1])
    found = xl.simulate(problem, xl.Sklearn(model), 32, draws=2, seed=0)
    assert found.tolist() == xl.simulate(*numbered, 32, draws=2, seed=0).tolist()


UNKNOWN = {"handle_unknown": "use_encoded_value", "unknown_value": -1}
GRID = {"max_depth": [1, 2, 3, 4], "min_samples_leaf": [1, 2]}


@pytest.mark.parametrize(
    ("model", "fits"),
    [
        (GridSearchCV(tree(), GRID, cv=3), 25),
        (GridSearchCV(tree(), [GRID, GRID]), 81),
        (GridSearchCV(tree(), GRID, cv=LeaveOneOut()), 161),
        (
            make_pipeline(
                OneHotEncoder(), GridSearchCV(tree(), GRID, cv=StratifiedKFold(3))
            ),
            25,
        ),
        (RandomizedSearchCV(tree(), GRID, n_iter=3, cv=3), 10),
        (
            GridSearchCV(
                BaggingClassifier(n_estimators=4), {"max_samples": [1, 2]}, cv=2
            ),
            15,
        ),
        (CalibratedClassifierCV(tree(), cv=4), 5),
    ],
)
def test_a_plan_counts_inner_fits(model, fits):
    search, plain = (
        xl.plan(PROBLEM, xl.Sklearn(each, symmetric=True), 20).seconds
        for each in (model, tree())
    )
    assert search / plain == pytest.approx(fits, rel=0.1, abs=0)


def test_a_slow_estimator_warns_before_its_job_starts():
    class Slow(DummyClassifier):
        def fit(self, x, y):
            time.sleep(0.03)
            return super().fit(x, y)

    with pytest.raises(xl.ExactlooWarning, match="first fits.*over the budget of 15 s"):
        xl.distribution(
            PROBLEM, xl.Sklearn(Slow(), symmetric=True), 20, ("loo", "true"), budget=15
        )
