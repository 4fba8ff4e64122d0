"""The held-out schemes: their names, their folds, and the errors for those that are not defined."""

import re
from dataclasses import replace
from itertools import product

import pytest
from sklearn.model_selection import KFold, LeavePOut, StratifiedKFold

import exactloo as xl
from exactloo.model.quantity_names import operands_of

COIN = xl.Problem.coin(), xl.Majority()


def assert_folds(name, splitter, ys):
    ((_, definition, summary),) = operands_of(name)
    scheme = replace(definition.scheme, mean=True) if summary else definition.scheme
    folds = list(scheme.fits_on(ys))
    assert [list(fold.tested) for fold in folds] == [
        test.tolist() for _, test in splitter.split(ys, ys)
    ]
    assert [list(fold.trained) for fold in folds] == [
        train.tolist() for train, _ in splitter.split(ys, ys)
    ]
    assert scheme.fit_count(len(ys)) == len(folds)
    assert scheme.test_count(len(ys)) == sum(len(fold.tested) for fold in folds)
    assert scheme.total_weight(len(ys)) == sum(
        len(fold.tested) * fold.weight for fold in folds
    )


@pytest.mark.parametrize(("m", "k"), [(m, k) for m in (3, 7, 8) for k in range(2, m)])
def test_folds_are_those_of_scikit_learn(m, k):
    assert_folds(f"kfold_{k}", KFold(k), [0] * m)
    assert_folds(f"kfold_{k}_mean", KFold(k), [0] * m)
    assert_folds(f"lpo_{k}", LeavePOut(k), [0] * m)


@pytest.mark.filterwarnings("ignore:The least populated class")
@pytest.mark.parametrize("k", [2, 3, 4])
def test_stratified_folds_are_those_of_scikit_learn(k):
    for ys in product(range(3), repeat=7):
        if list(map(ys.count, range(3))) == [2, 4, 1]:
            assert_folds(f"stratified_{k}_mean", StratifiedKFold(k), ys)


@pytest.mark.parametrize(
    ("of", "sizes", "message"),
    [
        ("kfold_7", None, "'kfold_7' has more folds than examples: m is 6"),
        (
            "stratified_7_mean",
            (3, 3),
            "'stratified_7_mean' has more folds than examples",
        ),
        ("kfold_1", None, "'kfold_1' needs at least 2 folds"),
        ("stratified_0-true", (3, 3), "needs at least 2 folds"),
        ("stratified_4", None, "'stratified_4' needs class_sizes, or m of at least 7"),
        ("stratified_6", None, "needs class_sizes"),
        ("stratified_4", (3, 3), "more folds than any class has examples (3 at most)"),
        ("lpo_0", None, "must hold out at least 1 example"),
        ("holdout_0", None, "must hold out at least 1 example"),
        (
            "lpo_7-true",
            None,
            "'lpo_7-true' holds out more examples than there are: m is 6",
        ),
        ("holdout_7", None, "holds out more examples than there are"),
        ("kfold3", None, "did you mean 'kfold_3'?"),
        ("KFold_K", None, "did you mean 'kfold_5'?"),
        ("lpo_2_median", None, "unknown quantity"),
        ("kfold_-2", None, "unknown quantity"),
        (("kfold_2", "kfold_3"), None, "ask for them in separate calls"),
        (("kfold_4", "distance"), None, "ask for them in separate calls"),
        (("kfold_2", "stratified_2"), (3, 3), "ask for them in separate calls"),
    ],
)
def test_errors(of, sizes, message):
    with pytest.raises(xl.ExactlooError, match=re.escape(message)):
        xl.distribution(*COIN, 6, of, class_sizes=sizes)


def test_the_same_fits_go_together_and_use_the_fast_methods():
    problem, learner = xl.Problem.zipf(3), xl.ERM.thresholds(3, "random")
    loo = xl.distribution(problem, learner, 4)
    for name in "kfold_4", "kfold_4_mean", "lpo_1":
        assert (
            xl.distribution(problem, learner, 4, name, method="margins").pmf == loo.pmf
        )
    assert all(
        pooled == mean
        for pooled, mean in xl.distribution(*COIN, 6, ("kfold_3", "kfold_3_mean")).pmf
    )


@pytest.mark.parametrize(
    "m", [10**6 + 1, 10**40 + 1, 10**400 + 1], ids=["1e6", "1e40", "1e400"]
)
@pytest.mark.parametrize(
    "name",
    ["kfold_10", "kfold_999999_mean", "stratified_7", "lpo_500", "holdout_500000"],
)
def test_huge_jobs_are_refused_at_once(name, m):
    with pytest.raises(xl.TooLarge):
        xl.distribution(
            xl.Problem.zipf(3),
            xl.Histogram("random"),
            m,
            name,
            class_sizes=(m // 2, m // 2 + 1),
        )
