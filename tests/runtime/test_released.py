"""Checkpoints that release 0.1.0 left halfway resume, and none of their chunks is run again.

They were cut into seven chunks a round, which no later estimate need match. If one of these tests fails, a
change has broken users' files: see "What a checkpoint relies on" in docs/architecture.md.
"""

import json
import shutil
import sys
from pathlib import Path

import pytest

import exactloo as xl
from exactloo.runtime import runner
from tests.runtime.jobs import CALLS, PROBLEM, SLOW_RULES, law

FOLDER = Path(__file__).parents[1] / "reference" / "checkpoints-version-1"
STARTS = FOLDER / "starts.json"
"""For each call, the chunk at which each of its remaining rounds starts."""


LONG = xl.Problem.from_weights([[2000, 1001], [1003, 3000], [7, 5]])
"""Its denominators need more than one round of primes."""


def table(**options):
    columns = ["mean(loo)", "rms(deviation)", "corr(loo, true)", "sf(loo, 1/2)", "instability(cv)"]
    learners = [xl.Histogram(), xl.Majority(), xl.ERM.thresholds(2)]
    return xl.table([PROBLEM], learners, [3, 6, 12, 24], columns, **options).render("csv")


def replanned_table(**options):
    """Later estimates would find some of its cells by other computations."""
    column, learners = "rms(kfold_2-true)", ["majority", "thresholds"]
    rows = xl.table("zipf:points=2", learners, [5, 6, 8], column, exact=False, **options).rows
    return [row[column] for row in rows]


AS_PYTHON = {name: call for name, call in CALLS.items() if name != "sklearn"} | {
    "classes": law(xl.ERM.thresholds(2), 9, "cv_change", class_sizes=(4, 5), method="counts"),
    "gibbs": law(xl.Gibbs([[0, 0], [0, 1], [1, 1]], base="1/2"), 7),
    "neighbors": law(xl.Neighbors(3), 8),
}
AS_PLANNED = {
    "residues": law(xl.ERM.thresholds(3), 30, "loo", LONG),
    "cells": law(xl.Histogram(), 8, problem=xl.Problem.zipf(4), method="cells"),
    "cells residues": law(xl.Histogram(), 36, "loo", LONG, method="cells"),
    "table": table,
    "replanned table": replanned_table,
}
FLOATS = {"margins", "rule", "replanned table"}
OWN_CODE = {"rule", "late coin", "sequences"}


@pytest.mark.parametrize(
    ("problem", "learner", "m", "method"),
    [
        (xl.Problem.zipf(2), xl.ERM.thresholds(2), 6, "sequences"),
        (xl.Problem.zipf(3), xl.Neighbors(3), 7, "counts"),
    ],
)
def test_close_choices_of_method_stay_as_released(problem, learner, m, method):
    assert xl.plan(problem, learner, m, "kfold_3").method == method


@SLOW_RULES
@pytest.mark.parametrize("name", AS_PYTHON | AS_PLANNED)
def test_a_released_checkpoint_resumes(name, request, tmp_path, monkeypatch):
    if name in OWN_CODE and sys.version_info[:2] != (3, 11):
        pytest.skip("a rule is known by its bytecode, and these were written under Python 3.11")
    if name in AS_PYTHON:
        request.getfixturevalue("as_python")
    call, path = (
        (AS_PYTHON | AS_PLANNED)[name],
        shutil.copy(FOLDER / f"{name.replace(' ', '-')}.ckpt", tmp_path),
    )
    expected, starts, results_of = call(), [], runner.results_of
    monkeypatch.setattr(xl, "__version__", "9.9")
    monkeypatch.setattr(
        runner,
        "results_of",
        lambda job, start, options: (starts.append(start), results_of(job, start, options))[1],
    )
    found = call(checkpoint=path)
    assert found == (pytest.approx(expected, rel=1e-13, abs=0) if name in FLOATS else expected)
    assert starts == json.loads(STARTS.read_text())[name]
