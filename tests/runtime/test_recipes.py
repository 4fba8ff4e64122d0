"""A checkpoint records its plan, so it resumes whatever has become of the estimates and the methods."""

import shutil
from pathlib import Path

import pytest

import exactloo as xl
from exactloo.methods import squares
from exactloo.methods.cells import costs, sample_moments, series
from exactloo.methods.cells.kfold import method as kfold
from exactloo.methods.chain import leads
from exactloo.methods.shared import enumeration
from exactloo.runtime import runner
from exactloo.simulation import job
from tests.runtime.jobs import CALLS, PROBLEM, SLOW_RULES, change_estimates, law
from tests.runtime.test_checkpoint import interrupt
from tests.runtime.test_released import LONG, TIED

pytestmark = SLOW_RULES
FOLDER = Path(__file__).parents[1] / "reference" / "checkpoints-version-2"
COLUMNS = [
    "mean(loo)",
    "rms(kfold_2-true)",
    "corr(loo, true)",
    "sf(loo, 1/2)",
    "instability(cv)",
]


def table(**options):
    return xl.table(
        [PROBLEM], ["histogram", "thresholds"], [3, 6], COLUMNS, **options
    ).render("csv")


def positions(**options):
    rules = [
        xl.SequenceRule(lambda xs, ys, x, at=at: ys[at] if len(ys) else 0)
        for at in (0, -1)
    ]
    return xl.table(
        [PROBLEM], rules, [3], ["instability(cv)", "mean(loo)"], **options
    ).render("csv")


def shuffles(**options):
    found = xl.moments(ROWS, xl.Histogram(), of="kfold_3", method="cells", **options)
    return found.mean(), found.var()


ROWS = xl.Sample.from_data(
    [0, 1, 2, 0, 1, 2, 0, 1, 0, 3], [0, 1, 1, 0, 0, 1, 1, 1, 0, 0]
)
FOLDS = [
    ([row for row in range(10) if row not in fold], fold)
    for fold in ([0, 1, 2, 3], [4, 5, 6], [7, 8, 9])
]
BALANCED = {"scoring": "balanced_accuracy"}
NULL = xl.Sample([[3, 1], [2, 2], [1, 3]]).permuted()
KINDS = CALLS | {
    "auto": law(xl.ERM.thresholds(2), 7),
    "auto rate": lambda **options: (
        xl.rate(PROBLEM, xl.ERM.thresholds(2), [3, 5, 9], **options).values
    ),
    "residues": law(xl.ERM.thresholds(3), 30, "loo", LONG, method="margins"),
    "walk by margins": law(xl.ERM.thresholds(3), 9, "cv_change", LONG, method="walk"),
    "walk by counts": law(TIED[1], 9, "cv_change", TIED[0], method="walk"),
    "cells": law(xl.Histogram(), 8, problem=xl.Problem.zipf(4), method="cells"),
    "cells residues": law(xl.Histogram(), 36, "loo", LONG, method="cells"),
    "chain": law(xl.ERM.thresholds(3), 9, problem=LONG, method="chain"),
    "chain residues": law(xl.ERM.thresholds(3), 36, "loo", LONG, method="chain"),
    "stumps": law(xl.ERM.stumps(3, "last"), 7, problem=LONG, method="chain"),
    "intervals": law(xl.ERM.intervals(3), 6, problem=LONG, method="chain"),
    "permuted": law(xl.Neighbors(3), None, "loo", NULL),
    "bootstrap": law(xl.Neighbors(3), 5, "b632-true"),
    "table": table,
    "positions": positions,
}
WAYS_OF_CELLS = {
    "cells at roots": law(
        xl.Histogram(),
        None,
        "kfold_5",
        xl.Sample([[9, 7], [6, 8], [3, 4]]),
        method="cells",
    ),
    "cells one vote": law(xl.Majority(), 7, "kfold_3", LONG, method="cells"),
    "cells losses": law(xl.Histogram(), None, "loo", NULL, **BALANCED, method="cells"),
    "cells given folds": law(
        xl.Histogram(), None, "split_mean", ROWS.permuted(), cv=FOLDS, method="cells"
    ),
    "cells shuffles": shuffles,
}
"""These repeat some work when they resume: a table, or an unfinished step."""
STORED = [
    "counts",
    "squares",
    "simulate",
    "residues",
    "walk by margins",
    "cells",
    "cells residues",
    "table",
]
STORED += ["chain", "chain residues", "stumps", "intervals", "permuted", "bootstrap"]


@pytest.fixture
def chunks_run(monkeypatch):
    seen, results_of = [], runner.results_of

    def counting(*arguments):
        for result in results_of(*arguments):
            seen.append(result[1])
            yield result

    for module in enumeration, squares, series, kfold, sample_moments, leads, runner:
        monkeypatch.setattr(module, "chunks_for", lambda nanoseconds: 7)
    monkeypatch.setattr(runner, "results_of", counting)
    return seen


@pytest.mark.parametrize("name", KINDS)
def test_a_half_done_file_resumes_under_any_estimates(
    name, tmp_path, chunks_run, monkeypatch
):
    call, half = KINDS[name], tmp_path / "half.ckpt"
    expected, whole = call(), len(chunks_run)
    chunks_run.clear()
    interrupt(call, half, 0.4)
    left = whole - len(chunks_run)
    assert 0 < left < whole
    changes = [
        "all",
        "margins",
        "counts",
        "sequences",
        "cells",
        "walk",
        "chain",
        "moments",
    ]
    for change, factor in [
        ("a new method", 1),
        *((c, f) for c in changes for f in (5, 0.2, 10**9)),
    ]:
        with monkeypatch.context() as patch:
            change_estimates(patch, change, factor)
            patch.setattr(job, "_CHUNK_NUMBERS", 1000)
            chunks_run.clear()
            assert (
                call(checkpoint=shutil.copy(half, tmp_path / "copy.ckpt")) == expected
            )
            assert len(chunks_run) == left


@pytest.mark.parametrize(
    "name", ["auto", "residues", "cells", "cells residues", "chain"]
)
@pytest.mark.parametrize("way", ["as_python", "as_native"])
def test_it_keeps_its_arithmetic(name, way, tmp_path, chunks_run, request):
    expected = KINDS[name]()
    interrupt(KINDS[name], tmp_path / "job.ckpt")
    request.getfixturevalue(way)
    assert KINDS[name](checkpoint=tmp_path / "job.ckpt") == expected


def test_it_keeps_the_order_of_the_points(tmp_path, chunks_run, monkeypatch):
    expected, schedule = KINDS["cells"](), costs.Schedule.__init__
    interrupt(KINDS["cells"], tmp_path / "job.ckpt")

    def reordered(self, digits):
        schedule(self, digits)
        self.chains = [3], [2, 1, 0]

    monkeypatch.setattr(costs.Schedule, "__init__", reordered)
    assert KINDS["cells"](checkpoint=tmp_path / "job.ckpt") == expected


def test_a_table_fills_the_cells_that_a_larger_budget_allows(tmp_path):
    def run(**options):
        return xl.table(
            [PROBLEM], ["thresholds"], [9], ["mean(loo)", "mean(kfold_3)"], **options
        ).rows[0]

    path = tmp_path / "job.ckpt"
    small = 1.5 * xl.plan(PROBLEM, xl.ERM.thresholds(2), 9).seconds
    assert run(checkpoint=path, budget=small)["mean(kfold_3)"] is None
    assert run(checkpoint=path) == run()
    assert run(checkpoint=path, budget=small) == run()


@pytest.mark.parametrize("name", [*STORED, *WAYS_OF_CELLS])
def test_a_stored_file_of_version_2_resumes(name, tmp_path, chunks_run):
    call = (KINDS | WAYS_OF_CELLS)[name]
    expected, whole = call(), len(chunks_run)
    chunks_run.clear()
    path = shutil.copy(FOLDER / f"{name.replace(' ', '-')}.ckpt", tmp_path)
    assert call(checkpoint=path) == expected
    assert 0 < len(chunks_run) < whole
