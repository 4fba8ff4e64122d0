"""The moments of a vote on a given sample, and the mean of a variance of folds."""

import math
import pickle
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import exactloo as xl
from exactloo.api.driver import run_one
from exactloo.api.tasks import MomentsTask
from exactloo.methods.cells import sample_moments
from exactloo.methods.cells.shuffles import Shuffles
from exactloo.model.request import Request
from exactloo.runtime.checkpoint import Checkpoint
from exactloo.runtime.options import Options
from tests import naive
from tests.compare import assert_same_moments
from tests.matrix import TIES

pytestmark = pytest.mark.usefixtures("as_python")

LARGE = xl.Sample(np.random.default_rng(0).integers(1, 9, size=(60, 2)))

LINEAR = [
    ("kfold_3", "kfold_3_mean", "train", "loo"),
    ("kfold_2-train",),
    ("stratified_2", "stratified_2_mean"),
    ("holdout_3",),
    ("lpo_2", "loo"),
    ("repeated_3_2",),
    ("shuffle_2_3",),
]
VARIANCES = ["kfold_2_var", "kfold_3_var", "stratified_2_var", "loo_var", "lpo_2_var"]


def direct(source, learner, m, of, **more):
    """`moments` would take a small job's distribution, for a variance of folds."""
    request = Request.checked(source, learner, m, of, **more)
    return run_one(MomentsTask(request, "cells"), Options.checked())


@st.composite
def requests(draw):
    labels = draw(st.integers(2, 3))
    row = st.lists(st.sampled_from([0, 1, 1, 2, 5]), min_size=labels, max_size=labels)
    rows = st.lists(row, min_size=1, max_size=3)
    counts = draw(rows.filter(lambda rows: 4 <= sum(map(sum, rows)) <= 7))
    kind = draw(st.sampled_from([xl.Histogram, xl.Majority]))
    table = st.lists(row, min_size=labels, max_size=labels)
    scoring = draw(st.just("accuracy") | table)
    return xl.Sample(counts), kind(draw(st.sampled_from(TIES))), scoring


@settings(max_examples=60)
@given(requests(), st.sampled_from(LINEAR))
def test_moments_equal_those_of_counts(request, of):
    sample, learner, scoring = request
    expected = xl.moments(sample, learner, of=of, scoring=scoring, method="counts")
    assert_same_moments(direct(sample, learner, None, of, scoring=scoring), expected)


@settings(max_examples=30)
@given(requests(), st.sampled_from(VARIANCES))
def test_the_mean_of_a_variance_equals_that_of_counts(request, of):
    sample, learner, scoring = request
    expected = xl.moments(sample, learner, of=of, scoring=scoring, method="counts")
    assert direct(sample, learner, None, of, scoring=scoring).mean() == expected.mean()


@pytest.mark.parametrize("ties", TIES)
def test_moments_equal_those_of_the_brute_force(ties):
    counts = [[2, 1], [1, 1]]
    law = naive.compared(
        counts,
        {"a": naive.histogram(ties)},
        5,
        ("a.kfold_2", "a.kfold_2_var"),
        samples=naive.orders_of(counts, permuted=False),
    )
    of = ("kfold_2", "kfold_2_var")
    found = direct(xl.Sample(counts), xl.Histogram(ties), None, of)
    mean = sum(p * error for (error, _), p in law.items())
    assert found.mean("kfold_2") == mean
    assert found.var("kfold_2") == sum(p * (e - mean) ** 2 for (e, _), p in law.items())
    assert found.mean("kfold_2_var") == sum(p * var for (_, var), p in law.items())


@pytest.mark.parametrize("ties", TIES)
def test_more_labels_than_numpy_has_axes(ties):
    """Random ties among 70 labels also need a coin of over 64 bits."""
    counts = np.zeros((2, 70), int)
    counts[0, [0, 40, 69]] = 2, 1, 1
    counts[1, 40] = 1
    arguments = xl.Sample(counts), xl.Histogram(ties), None, "holdout_2"
    expected = xl.moments(*arguments, method="counts")
    assert_same_moments(direct(*arguments), expected)


@pytest.mark.parametrize("scoring", ["balanced_accuracy", "recall"])
@pytest.mark.parametrize("of", [("kfold_3", "loo", "train"), ("stratified_2",)])
def test_pooled_recalls(of, scoring):
    arguments = xl.Sample([[2, 1], [1, 3]]), xl.Histogram("random"), None, of
    expected = xl.moments(*arguments, scoring=scoring, method="counts")
    assert_same_moments(direct(*arguments, scoring=scoring), expected)


def test_equal_points_have_coins_of_their_own():
    """Each of three ties costs 1 or 5, which has the variance 4."""
    sample = xl.Sample([[1, 1]] * 3)
    costs = [[0, 1], [5, 0]]
    found = direct(sample, xl.Histogram("random"), None, "train", scoring=costs)
    assert found.var() * sample.m**2 == 3 * 4


@pytest.mark.parametrize("sizes", [None, (3, 2)])
@pytest.mark.parametrize("of", [*VARIANCES, "kfold_2_var-true", "kfold_2_risk"])
def test_the_mean_of_a_variance_on_a_problem(of, sizes):
    arguments = xl.Problem.from_weights([[3, 1], [1, 2]]), xl.Histogram("random"), 5, of
    expected = xl.moments(*arguments, class_sizes=sizes, method="counts").mean()
    assert direct(*arguments, class_sizes=sizes).mean() == expected
    in_floats = direct(*arguments, class_sizes=sizes, exact=False).mean()
    assert in_floats == pytest.approx(float(expected), rel=1e-12, abs=0)


@pytest.mark.parametrize(
    "source", [xl.Sample([[2, 1], [1, 1]]), xl.Problem.from_weights([[3, 1], [1, 2]])]
)
def test_repeating_keeps_the_mean_square_of_a_fold(source):
    def mean_square(estimator, folds, method):
        arguments = source, xl.Histogram("random"), 5
        mean = xl.moments(*arguments, f"{estimator}_mean", method="counts")
        variance = xl.moments(*arguments, f"{estimator}_var", method=method).mean()
        return variance * (folds - 1) / folds + mean.var() + mean.mean() ** 2

    assert mean_square("repeated_2_3", 6, "auto") == mean_square("kfold_2", 2, "counts")


def test_two_estimators_and_risks_on_a_problem():
    of = ("kfold_2", "kfold_2_mean", "kfold_2_risk", "loo")
    arguments = xl.Problem.from_weights([[3, 1], [1, 2]]), xl.Histogram("random"), 5, of
    assert_same_moments(direct(*arguments), xl.moments(*arguments, method="counts"))


def test_hundreds_of_rows_are_near_shuffles():
    """The rows are shuffled and the votes are counted here, in NumPy."""
    of = ("kfold_10_mean", "kfold_10_var")
    found = xl.moments(LARGE, xl.Histogram(), of=of, exact=False)
    assert found.method == "cells"
    draws = 10_000
    cell_of = np.repeat(np.arange(120), np.ravel(LARGE.counts))
    fold_of = np.arange(LARGE.m) % 10
    folds = np.random.default_rng(1).permuted(np.tile(fold_of, (draws, 1)), axis=1)
    places = (np.arange(draws)[:, None] * 10 + folds) * 120 + cell_of
    held_out = np.bincount(places.ravel(), minlength=draws * 1200).reshape(
        -1, 10, 60, 2
    )
    says_one = np.diff(LARGE.counts - held_out)[..., 0] > 0
    mistakes = np.where(says_one, held_out[..., 0], held_out[..., 1]).sum(2)
    rates = mistakes / np.bincount(fold_of)
    means = rates.mean(1)
    for exact, drawn in [
        (found.mean(of[0]), means),
        (found.var(of[0]), (means - means.mean()) ** 2),
        (found.mean(of[1]), rates.var(1, ddof=1)),
    ]:
        assert abs(drawn.mean() - exact) < 5 * drawn.std() / math.sqrt(draws)


def test_a_variance_of_folds_has_all_its_moments_where_its_distribution_fits():
    arguments = xl.Sample([[3, 1], [1, 3]]), xl.Histogram()
    law = xl.distribution(*arguments, of="kfold_2_var")
    assert xl.moments(*arguments, of="kfold_2_var").var() == law.var() > 0
    table = xl.table(*arguments, None, ["mean(kfold_2_var)", "var(kfold_2_var)"])
    assert f"{law.var()}" in table.render("csv", numbers="fractions")


def test_a_variance_of_folds_has_only_a_mean_beyond_that():
    found = xl.moments(LARGE, xl.Histogram(), of=("kfold_10", "kfold_10_var"))
    assert "mean(kfold_10_var)" in str(found)
    assert "var(kfold_10_var)" not in str(found)
    for ask in found.var, found.std, lambda name: found.cov("kfold_10", name):
        with pytest.raises(xl.ExactlooError, match="only the mean of kfold_10_var"):
            ask("kfold_10_var")


def test_an_interrupted_job_resumes_on_an_executor(tmp_path, monkeypatch):
    arguments = LARGE, xl.Histogram(), None, "stratified_5"
    expected = xl.moments(*arguments)
    run = Shuffles.run
    done = []

    def counted(job, chunk, halt):
        done.append(chunk)
        if done == [0, 1, 2, 3]:
            raise KeyboardInterrupt
        return run(pickle.loads(pickle.dumps(job)), chunk, halt)

    monkeypatch.setattr(sample_moments, "chunks_for", lambda nanoseconds: 6)
    monkeypatch.setattr(Shuffles, "run", counted)
    monkeypatch.setattr(Checkpoint, "due", True)
    with pytest.raises(KeyboardInterrupt):
        xl.moments(*arguments, checkpoint=tmp_path / "job")
    shares = []
    with ThreadPoolExecutor(2) as pool:
        options = {"executor": pool, "progress": shares.append}
        found = xl.moments(*arguments, checkpoint=tmp_path / "job", **options)
    assert (found.mean(), found.var()) == (expected.mean(), expected.var())
    assert sorted(done[4:]) == [3, 4, 5]
    assert shares[-1] == pytest.approx(1, rel=1e-9, abs=0)


@pytest.mark.parametrize(
    ("learner", "of", "scoring", "cause"),
    [
        (xl.Neighbors(1), "kfold_5", "error", "its own votes"),
        (xl.Histogram(), "kfold_5", "f1", "denominator may vary"),
        (xl.Histogram(), "kfold_5_mean", "recall", "denominator may vary"),
        (xl.Histogram(), "holdout_5", "recall", "denominator may vary"),
    ],
)
def test_what_it_was_not_written_for_is_refused(learner, of, scoring, cause):
    with pytest.raises(xl.ExactlooError, match=cause):
        direct(LARGE, learner, None, of, scoring=scoring)


def test_a_job_that_is_too_large_is_refused():
    with pytest.raises(xl.TooLarge):
        xl.moments(xl.Sample([[10**8, 10**8]] * 2), xl.Histogram(), of="kfold_10")
