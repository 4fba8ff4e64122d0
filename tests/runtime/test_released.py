"""Checkpoints that release 0.1.0 left halfway resume, and none of their chunks is run again.

They were cut into seven chunks a round, which no later estimate need match. They are in format version 1. If
one of these tests fails, a change has broken users' files: see "Checkpoints" in docs/architecture.md.
"""

import json
import shutil
import sys
from pathlib import Path

import pandas as pd
import pytest

import exactloo as xl
from exactloo.runtime import runner
from tests.runtime.jobs import CALLS, PROBLEM, SLOW_RULES, change_estimates, law

FOLDER = Path(__file__).parents[1] / "reference" / "checkpoints-version-1"
STARTS = FOLDER / "starts.json"
"""For each call, the chunk at which each of its remaining rounds starts."""


LONG = xl.Problem.from_weights([[2000, 1001], [1003, 3000], [7, 5]])
"""Its denominators need more than one round of primes."""


TIED = xl.constructions.tied_minimizers(3)


class Least:
    """An estimator that predicts the label that sorts first."""

    def fit(self, rows, ys):
        self.label = min(ys)

    def predict(self, rows):
        return [self.label] * len(rows)


def named(*labels):
    return xl.Problem.from_weights([[2, 1], [1, 3]], labels)


def halving(counts, x):
    lead = 0
    for q in range(len(counts)):
        lead += 2 ** -abs(q - x) * (counts[q, 1] - counts[q, 0])
    return 1 if lead > 0 else 0


def table(**options):
    columns = [
        "mean(loo)",
        "rms(deviation)",
        "corr(loo, true)",
        "sf(loo, 1/2)",
        "instability(cv)",
    ]
    learners = [xl.Histogram(), xl.Majority(), xl.ERM.thresholds(2)]
    return xl.table([PROBLEM], learners, [3, 6, 12, 24], columns, **options).render(
        "csv"
    )


def replanned_table(**options):
    """Later estimates would find some of its cells by other computations."""
    column, learners = "rms(kfold_2-true)", ["majority", "thresholds"]
    rows = xl.table(
        "zipf:points=2", learners, [5, 6, 8], column, exact=False, **options
    ).rows
    return [row[column] for row in rows]


AS_PYTHON = {name: call for name, call in CALLS.items() if name != "sklearn"} | {
    "classes": law(
        xl.ERM.thresholds(2), 9, "cv_change", class_sizes=(4, 5), method="counts"
    ),
    # Today another method would be chosen.
    "folds": law(xl.Majority(), 6, "kfold_2"),
    "gibbs": law(xl.Gibbs([[0, 0], [0, 1], [1, 1]], base="1/2"), 7),
    "estimator": law(xl.Sklearn(Least(), symmetric=True), 5, problem=named("a", "b")),
    "neighbors": law(xl.Neighbors(3), 8),
}
AS_PLANNED = {
    "residues": law(xl.ERM.thresholds(3), 30, "loo", LONG),
    "cells": law(xl.Histogram(), 8, problem=xl.Problem.zipf(4), method="cells"),
    "cells residues": law(xl.Histogram(), 36, "loo", LONG, method="cells"),
    "walk margins": law(xl.ERM.thresholds(3), 30, "cv_change", LONG, method="walk"),
    "walk floats": law(
        xl.ERM.thresholds(4), 40, "true", xl.Problem.zipf(4), method="walk", exact=False
    ),
    "walk counts": law(TIED[1], 9, "cv_change", TIED[0], method="walk"),
    "table": table,
    "replanned table": replanned_table,
}
FLOATS = {"margins", "rate", "rule", "replanned table", "walk floats"}
OWN_CODE = {"estimator", "rule", "late coin", "sequences"}


ON_3_11 = pytest.mark.skipif(
    sys.version_info[:2] != (3, 11),
    reason="a rule is known by its bytecode, and these are Python 3.11's",
)
NAMES = [
    pytest.param(name, marks=[ON_3_11] if name in OWN_CODE else [])
    for name in AS_PYTHON | AS_PLANNED
]


def copied(name, folder):
    return Path(shutil.copy(FOLDER / f"{name.replace(' ', '-')}.ckpt", folder))


@SLOW_RULES
@pytest.mark.parametrize("change", [None, "margins", "counts", "cells", "a new method"])
@pytest.mark.parametrize("name", NAMES)
def test_a_released_checkpoint_resumes(name, change, request, tmp_path, monkeypatch):
    """Also once a method is estimated at 5 times its cost, or a cheaper one is added."""
    if name in AS_PYTHON:
        request.getfixturevalue("as_python")
    call, path = (AS_PYTHON | AS_PLANNED)[name], copied(name, tmp_path)
    expected, starts, results_of = call(), [], runner.results_of
    monkeypatch.setattr(xl, "__version__", "9.9")
    monkeypatch.setattr(
        runner,
        "results_of",
        lambda job, start, options: (
            starts.append(start),
            results_of(job, start, options),
        )[1],
    )
    change_estimates(monkeypatch, change, 5)
    found = call(checkpoint=path)
    assert found == (
        pytest.approx(expected, rel=1e-13, abs=0) if name in FLOATS else expected
    )
    assert starts == json.loads(STARTS.read_text())[name]
    assert path.read_text().startswith("exactloo checkpoint 2")
    starts.clear()
    assert (call(checkpoint=path), starts) == (found, [])


@pytest.mark.parametrize("change", [None, "a new method"])
def test_a_problem_may_have_gained_the_names_of_its_frame(
    change, tmp_path, as_python, monkeypatch
):
    frame = pd.DataFrame([[2, 1], [1, 3]], index=["low", "high"], columns=["no", "yes"])
    call = law(xl.Neighbors(3), 8, problem=xl.Problem.from_weights(frame))
    expected = call()
    change_estimates(monkeypatch, change, 1)
    assert call(checkpoint=copied("neighbors", tmp_path)) == expected


@pytest.mark.parametrize("name", ["walk margins", "walk floats", "walk counts"])
@pytest.mark.parametrize("dearer", ["margins", "counts"])
def test_the_kernel_of_a_walk_is_read_from_its_sums(
    name, dearer, tmp_path, monkeypatch
):
    expected = AS_PLANNED[name]()
    change_estimates(monkeypatch, dearer, 10**6)
    found = AS_PLANNED[name](checkpoint=copied(name, tmp_path))
    assert found == (
        pytest.approx(expected, rel=1e-13, abs=0) if name in FLOATS else expected
    )


@pytest.mark.parametrize(
    ("name", "call", "reason"),
    [
        (
            "counts",
            law(xl.ERM.thresholds(2, ties="random"), 10),
            "belongs to another request",
        ),
        (
            "counts",
            law(xl.ERM.thresholds(2, ties="random"), 9, method="margins"),
            "belongs to another request",
        ),
        ("table", replanned_table, "belongs to another request"),
        (
            "simulate",
            lambda **options: xl.simulate(
                PROBLEM, xl.Majority(), 8, draws=9, seed=1, **options
            ),
            "belongs",
        ),
        (
            "rule",
            law(xl.CountRule(halving), 9, exact=False),
            "belongs to another learner",
        ),
        pytest.param(
            "halving",
            law(xl.CountRule(halving), 4, "loo", xl.Problem.zipf(3)),
            "holds sums that may be wrong",
            marks=ON_3_11,
        ),
        pytest.param(
            "unsorted labels",
            law(xl.Sklearn(Least(), symmetric=True), 5, problem=named("b", "a")),
            "holds wrong sums",
            marks=ON_3_11,
        ),
    ],
)
def test_sums_of_another_question_are_refused_and_kept(name, call, reason, tmp_path):
    path = copied(name, tmp_path)
    before = path.read_bytes()
    with pytest.raises(xl.ExactlooError, match=rf"\.ckpt {reason}"):
        call(checkpoint=path)
    assert path.read_bytes() == before
