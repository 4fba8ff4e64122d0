"""Estimates follow the work and the memory that a job really takes."""

import tracemalloc
from pathlib import Path

import pytest

import exactloo as xl
from exactloo.api.tasks import MomentsTask
from exactloo.methods.cells import moments
from exactloo.methods.cells.vote_moments import VoteMoments
from exactloo.model.request import Request

CANCER = Path(__file__).parents[2] / "examples" / "breast-cancer.csv"
ZIPF = xl.Problem.zipf(3)
RARE = xl.Problem.coin("3/100")


@pytest.mark.parametrize(
    ("scoring", "least", "most"),
    [
        ("f1", 250, 1000),
        ("precision", 250, 1000),
        ("recall", 1, 30),
        ("balanced_accuracy", 1, 30),
    ],
)
def test_a_ratio_of_the_bootstrap_is_within_the_limits(scoring, least, most):
    plan = xl.plan(ZIPF, xl.Histogram(), 14, "b632", scoring=scoring)
    assert least < plan.memory / 2**20 < most
    assert plan.seconds < 10


@pytest.mark.parametrize(
    ("points", "m", "scoring"), [(2, 16, "f1"), (3, 7, "precision"), (2, 16, "recall")]
)
def test_the_memory_of_the_bootstrap(points, m, scoring, as_python):
    job = xl.Problem.zipf(points), xl.Histogram(), m, "b632"
    estimate = xl.plan(*job, scoring=scoring).memory
    tracemalloc.start()
    try:
        xl.distribution(*job, scoring=scoring, workers=1)
        _, peak = tracemalloc.get_traced_memory()
    finally:
        tracemalloc.stop()
    assert peak / 3 < estimate < peak * 3


@pytest.mark.parametrize("of", ["deviation", "kfold_10-true", "true"])
@pytest.mark.parametrize("m", [40, 400, 1000])
def test_floats_of_a_short_vote_are_rounded_fractions(m, of, monkeypatch):
    monkeypatch.delattr(moments, "ball_masses")
    exact = xl.moments(RARE, xl.Majority(), m, of)
    rounded = xl.moments(RARE, xl.Majority(), m, of, exact=False)
    assert (rounded.mean(), rounded.var()) == (float(exact.mean()), float(exact.var()))
    assert isinstance(rounded.mean(), float)


@pytest.mark.parametrize("problem", [RARE, xl.Problem.coin("2/5"), ZIPF], ids=str)
@pytest.mark.parametrize("m", [20, 400, 10**6])
def test_floats_of_a_vote_never_cost_more_than_fractions(problem, m):
    def nanoseconds(exact):
        request = Request.checked(problem, xl.Histogram(), m, "deviation", exact=exact)
        return MomentsTask(request, "cells").cost.nanoseconds

    assert nanoseconds(exact=False) <= nanoseconds(exact=True)
    if m == 10**6:
        assert nanoseconds(exact=False) < nanoseconds(exact=True) / 10


@pytest.mark.parametrize(
    ("problem", "of", "class_sizes"),
    [
        (RARE, "deviation", None),
        (xl.Problem.from_weights([[5, 1, 2]]), "kfold_3", None),
        (ZIPF, "deviation", None),
        (ZIPF, "lpo_2", None),
        (ZIPF, "stratified_3", (5, 7)),
        (ZIPF, "b632", None),
        (ZIPF, "b632", (5, 7)),
    ],
)
@pytest.mark.parametrize("ties", ["first", "random"])
def test_balls_agree_with_fractions(problem, of, class_sizes, ties, monkeypatch):
    """Small jobs are quicker in fractions, so here they are made to take balls."""
    job = problem, xl.Histogram(ties), 12, (of, "true")
    exact = xl.moments(*job, class_sizes=class_sizes, method="cells")
    monkeypatch.setattr(VoteMoments, "_attempts", lambda self: iter(self._precisions()))
    balls = xl.moments(*job, class_sizes=class_sizes, method="cells", exact=False)
    assert (balls.mean(of), balls.var(of), balls.cov()) == pytest.approx(
        (exact.mean(of), exact.var(of), exact.cov()), rel=1e-14, abs=0
    )


@pytest.mark.parametrize("of", ["kfold_10", "stratified_5", "holdout_100", "b632"])
@pytest.mark.parametrize("is_permuted", [False, True])
def test_the_steps_of_a_plan_bear_on_its_time(of, is_permuted):
    cancer = xl.Sample.read(CANCER, label="diagnosis")
    source = cancer.permuted() if is_permuted else cancer
    plan = xl.plan(source, xl.Neighbors(3), of=of, exact=False, method="counts")
    assert 1e-9 < plan.seconds / plan.steps < 1e-5
