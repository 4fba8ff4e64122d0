"""Every kernel, layout and call has a half-finished checkpoint that must always resume.

This file has those that no other has. If one of these tests fails, a change has broken
users' files: see "Checkpoints" in docs/architecture.md.
"""

import json
import shutil
from unittest.mock import patch

import pytest

import exactloo as xl
from exactloo.methods.lattice.tables import Tables
from exactloo.runtime.checkpoint import unpacked
from exactloo.runtime.method import Method
from tests.runtime.jobs import PROBLEM, law
from tests.runtime.test_recipes import FOLDER, ROWS, chunks_run  # noqa: F401
from tests.runtime.test_released import ON_3_11

ZIPF = xl.Problem.zipf(3)
HEAVY = xl.Problem.from_weights([[10**40, 1], [3, 7], [1, 1]])
"""It needs several passes of residues."""
NULL = xl.Sample([[2, 1], [1, 2], [1, 1], [0, 2]]).permuted()
THRESHOLDS = xl.ERM.thresholds(2)


def moments(m, of, **fixed):
    def call(**options):
        found = xl.moments(PROBLEM, THRESHOLDS, m, of, **fixed, **options)
        return found._means, found._covariances

    return call


def lead(counts):
    return counts[0, 1] - counts[0, 0]


def statistic(**options):
    return dict(xl.statistic(PROBLEM, lead, 5, **options).pmf)


def simulated_test(**options):
    test = xl.permutation_test(
        ROWS, xl.Neighbors(1), of="kfold_3", draws=19, seed=1, **options
    )
    return test.draws, test.observed, test.p_value, dict(test.null.pmf)


def exact_test(**options):
    return xl.permutation_test(ROWS, xl.Neighbors(1), cv=2, **options).p_value


def each_fold(**options):
    arguments = ROWS.permuted(), xl.Histogram(), None, "split_folds"
    return xl.simulate(*arguments, cv=2, draws=40, seed=1, **options).tolist()


def curve(**options):
    end = xl.Problem.from_weights([[0, 3], [2, 0]])
    return xl.curve(PROBLEM, end, THRESHOLDS, 3, "var(loo)", **options).coefficients


IN_PYTHON = {
    "repeated": moments(4, "repeated_2_3", method="counts"),
    "sequences": law(xl.Histogram(), 4, method="sequences"),
    "tagged-sequences": law(xl.Histogram(), 3, "b632", method="sequences"),
    "squared-sequences": law(xl.LeastSquares([[1], [2]]), 3, method="sequences"),
    "statistic": statistic,
    "cells-layout-1": law(xl.Histogram(), 5, "train-loo", ZIPF, method="cells"),
    "cells-layout-2": law(xl.Histogram(), 5, "train-loo", ZIPF, method="cells"),
    "chain-layout-2": law(xl.ERM.thresholds(3), 5, "max_change", ZIPF, method="chain"),
    "curve": curve,
    "exact-test": exact_test,
}
DRAWN = {"simulated-test": simulated_test, "each-fold": each_fold}
IN_BLOCKS = {
    "blocks": law(xl.Neighbors(3), 5, "loo", HEAVY),
    "blocks-permuted": law(xl.Neighbors(3), None, "loo", NULL),
}
NOT_STORED = {
    "walk",  # It has the recipe of another kernel.
    "resampling",  # Its recipe is inside that of a tagged kernel.
    "lead",  # It has no chunks.
    "counts on cuda",
    "tagged counts for all problems",  # A worst case takes no checkpoint.
    "squared counts for all problems",
}


def resumed(call, name, folder, **options):
    return call(checkpoint=shutil.copy(FOLDER / f"{name}.ckpt", folder), **options)


@pytest.mark.parametrize(
    "name",
    [pytest.param(n, marks=[ON_3_11] if n == "statistic" else []) for n in IN_PYTHON],
)
def test_a_stored_file_resumes(name, tmp_path, chunks_run, as_python):  # noqa: F811
    expected = IN_PYTHON[name]()
    whole = len(chunks_run)
    chunks_run.clear()
    assert resumed(IN_PYTHON[name], name, tmp_path) == expected
    assert 0 < len(chunks_run) < whole


@pytest.mark.parametrize("name", DRAWN | IN_BLOCKS)
def test_it_keeps_chunks_that_no_new_job_has(name, tmp_path, as_python):
    call = (DRAWN | IN_BLOCKS)[name]
    shares = []
    assert resumed(call, name, tmp_path, progress=shares.append) == call()
    assert 0.3 < min(filter(None, shares)) < 1


def test_lattice_keeps_its_finished_groups(tmp_path, as_python):
    call = moments(6, ("kfold_3", "true"), method="lattice")
    with patch.object(Tables, "sums", autospec=True, side_effect=Tables.sums) as sums:
        expected = call()
        whole = sums.call_count
        assert resumed(call, "lattice", tmp_path) == expected
    assert 0 < sums.call_count - whole < whole


def stored_layouts():
    for file in FOLDER.parent.glob("checkpoints-*/*.ckpt"):
        for line in file.read_text().splitlines():
            key, _, entry = line.partition(" ")
            if key.endswith(":recipe"):
                recipe = unpacked(json.loads(entry))
                yield recipe.get("kernel", recipe.get("method")), recipe.get("layout")


def subclasses(kind):
    for each in kind.__subclasses__():
        yield each
        yield from subclasses(each)


def test_the_latest_layout_of_every_kernel_is_stored():
    layouts = {
        (kind.kernel_name or kind.name, kind.layout)
        for kind in subclasses(Method)
        if kind.__module__.startswith("exactloo.") and hasattr(kind, "name")
    }
    assert len(layouts) > 20
    assert {name for name, _ in layouts - set(stored_layouts())} <= NOT_STORED
