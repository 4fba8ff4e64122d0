"""Each usual bug is planted, caught and named."""

import numpy as np
import pytest
from sklearn.dummy import DummyClassifier
from sklearn.model_selection import KFold, cross_val_score

import exactloo as xl
from tests.validation.test_validate import PROBLEM, drawn, exact

N = 20_000
BOTH = ("loo", "true")

BUGS = {
    "accuracy": lambda of: 1 - drawn(exact(9, of), N),
    "percentages": lambda of: (100 * drawn(exact(9, of), N)).round(1),
    "counts": lambda of: drawn(exact(9, of), N) * [9, 1][: np.size(of)],
    "accuracy and percentages": lambda of: 100 - 100 * drawn(exact(9, of), N),
    "training error": lambda of: drawn(
        exact(9, "train" if of == "loo" else ("train", "true")), N
    ),
    "tie rule": lambda of: drawn(exact(9, of, "random"), N),
    "m off by one": lambda of: drawn(exact(8 if of == "loo" else 10, of), N),
    "fixed class sizes": lambda of: drawn(exact(9, of, class_sizes=(4, 5)), N),
    "accuracy and tie rule": lambda of: 1 - drawn(exact(9, of, "last"), N),
}


@pytest.mark.parametrize("bug", BUGS)
@pytest.mark.parametrize("of", ["loo", BOTH], ids=str)
def test_a_bug_is_named_alone(of, bug, as_python):
    verdict = xl.validate(BUGS[bug](of), exact(9, of))
    assert (verdict.passed, verdict.causes, verdict.skipped) == (False, (bug,), ())


@pytest.mark.parametrize("slice_length", [7, 2**16])
@pytest.mark.parametrize(
    ("repeat", "words"),
    [
        (lambda x: np.full(50, x[0]), "every draw is the same"),
        (lambda x: np.tile(x, 2), "first 200 draws come again from draw 201"),
        (lambda x: np.resize(x[:7], 100), "first 7 draws come again"),
        (lambda x: np.r_[x, x[:60], x[::-1]], "come again from draw 201"),
        (lambda x: np.repeat(x, 2), "2 times in a row"),
        (
            lambda x: np.random.default_rng(0).permutation(np.repeat(x, 100)),
            "multiple of 100",
        ),
    ],
)
def test_a_reused_seed(repeat, words, slice_length, monkeypatch):
    monkeypatch.setattr("exactloo.validation.draws._SLICE", slice_length)
    verdict = xl.validate(repeat(drawn(exact(), 200)[:, 0]), exact())
    assert verdict.causes == ("reused seed",)
    assert words in repr(verdict)


def test_one_column_of_accuracies_and_a_gap():
    draws = drawn(exact(9, BOTH), N) * [-1, 1] + [1, 0]
    assert "accuracy given for loo" in repr(xl.validate(draws, exact(9, BOTH)))
    assert xl.validate(
        -drawn(exact(9, "deviation"), N), exact(9, "deviation")
    ).causes == ("accuracy",)


def test_a_leak_leaves_no_difference_from_the_training_error():
    of = ("loo-train", "true")
    assert xl.validate(drawn(exact(9, of), N) * [0, 1], exact(9, of)).causes == (
        "training error",
    )
    assert (
        xl.validate(drawn(exact(9, "train-true"), N), exact(9, "loo-train")).causes
        == ()
    )


def test_class_sizes_that_should_be_fixed():
    assert xl.validate(drawn(exact(), N), exact(class_sizes=(4, 5))).causes == (
        "random class sizes",
    )


def test_no_cause_is_named_that_the_draws_do_not_fit():
    other = xl.distribution(xl.Problem.zipf(2), xl.Histogram(), 9)
    verdict = xl.validate(drawn(other, N), exact())
    assert (verdict.passed, verdict.causes) == (False, ())
    assert "none of the usual causes" in repr(verdict)


def test_what_is_skipped_is_listed(tmp_path):
    draws = BUGS["tie rule"]("loo")
    verdict = xl.validate(draws, exact(), budget=1e-9)
    assert verdict.causes == ()
    assert (
        "another tie rule: 'random', not 'first' (over the budget)" in verdict.skipped
    )
    assert "derived" in xl.validate(draws, abs(exact())).skipped[0]
    assert xl.validate(draws, exact(9, BOTH).marginal("loo")).causes == ("tie rule",)
    xl.distribution(PROBLEM, xl.CountRule(lambda counts, x: 0), 3).save(
        tmp_path / "own.json"
    )
    assert (
        "saved by name only"
        in xl.validate(draws, xl.load(tmp_path / "own.json")).skipped[0]
    )


@pytest.mark.parametrize(
    ("meant", "made", "cause"),
    [
        ("kfold_2", "stratified_2", "stratified folds"),
        ("kfold_2", "kfold_2_mean", "mean-of-folds scoring"),
        (
            "kfold_2-true",
            "stratified_2_mean-true",
            "stratified folds and mean-of-folds scoring",
        ),
        ("stratified_2", "kfold_2", "unstratified folds"),
        ("kfold_2_mean", "kfold_2", "pooled scoring"),
    ],
)
def test_folds(meant, made, cause, as_python):
    draws = xl.simulate(
        PROBLEM, xl.Histogram(), 7, made, draws=1500, seed=0, class_sizes=(3, 4)
    )
    assert xl.validate(draws, exact(7, meant, class_sizes=(3, 4))).causes == (cause,)


@pytest.mark.filterwarnings("ignore:The least populated class")
def test_the_defaults_of_scikit_learn(as_python):
    def errors(cv):
        labels = np.random.default_rng(0).integers(2, size=(250, 7))
        return [
            1 - cross_val_score(DummyClassifier(), np.zeros((7, 1)), y, cv=cv).mean()
            for y in labels
        ]

    pooled, averaged = (
        xl.distribution(xl.Problem.coin(), xl.Majority(), 7, of)
        for of in ("kfold_2", "kfold_2_mean")
    )
    assert xl.validate(errors(2), pooled).causes == (
        "stratified folds and mean-of-folds scoring",
    )
    assert xl.validate(errors(KFold(2)), averaged)
