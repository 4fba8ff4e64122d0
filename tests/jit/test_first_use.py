"""A kernel's first use runs as Python if that is sooner, with machine code's bits."""

import os
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest

import exactloo as xl
from exactloo.jit import first_use

THREE = xl.Problem.zipf(3)
SMALL = THREE, xl.ERM.thresholds(3), 20, ("loo", "true")


@pytest.fixture(autouse=True)
def new_machine(monkeypatch, tmp_path):
    """Nothing is known to be compiled.

    Numba has read its settings already, and keeps its own cache.
    """
    monkeypatch.setattr(first_use, "MOST_IN_PYTHON", 2 * 10**9)
    monkeypatch.setattr(
        first_use, "_marker", lambda variant: tmp_path / "markers" / str(hash(variant))
    )
    new_process(monkeypatch)


def new_process(monkeypatch):
    monkeypatch.setattr(first_use, "_used", set())
    monkeypatch.setattr(first_use, "_marked", set())


CALLS = {
    "margins": (SMALL, {"method": "margins"}),
    "chain": (SMALL, {"method": "chain"}),
    "chain, stability": (
        (THREE, xl.ERM.thresholds(3), 24, "cv_change"),
        {"method": "chain"},
    ),
    "margins with coins": (
        (THREE, xl.ERM.thresholds(3, "random"), 11, ("loo", "true")),
        {"method": "margins"},
    ),
    "counts": (
        (THREE, xl.ERM.thresholds(3), 14, ("loo", "train")),
        {"method": "counts"},
    ),
    "counts, coins": ((THREE, xl.Histogram("random"), 9, "loo"), {"method": "counts"}),
    "sequences": (
        (THREE, xl.ERM.thresholds(3, "random"), 4, "cv_change"),
        {"method": "sequences"},
    ),
    "walk": ((THREE, xl.ERM.thresholds(3), 24, "cv_change"), {"method": "walk"}),
    "cells": (
        (xl.Problem.zipf(6), xl.Histogram("random"), 26, "loo"),
        {"method": "cells"},
    ),
    "cells with true": (
        (xl.Problem.zipf(4), xl.Histogram(), 24, ("loo", "true")),
        {"method": "cells"},
    ),
}


@pytest.mark.parametrize("exact", [True, False])
@pytest.mark.parametrize("name", CALLS)
def test_the_second_use_is_compiled_and_gives_the_same_bits(name, exact, machine_code):
    arguments, options = CALLS[name]
    first = xl.distribution(*arguments, exact=exact, **options)
    assert not machine_code
    second = xl.distribution(*arguments, exact=exact, **options)
    assert machine_code
    assert dict(first.pmf) == dict(second.pmf)


def test_gibbs_in_floats_gives_the_same_bits(machine_code):
    learner = xl.Gibbs([[0, 0, 1], [0, 1, 1], [1, 1, 0]], temperature=0.7)
    first = xl.distribution(
        THREE, learner, 7, ("loo", "true"), exact=False, method="counts"
    )
    assert not machine_code
    assert (
        first.pmf
        == xl.distribution(
            THREE, learner, 7, ("loo", "true"), exact=False, method="counts"
        ).pmf
    )
    assert machine_code


def test_a_simulation_gives_the_same_draws(machine_code):
    first = xl.simulate(*SMALL, draws=5000, seed=3)
    assert not machine_code
    assert np.array_equal(first, xl.simulate(*SMALL, draws=5000, seed=3))
    assert machine_code


def test_a_table_is_one_use(machine_code):
    xl.table(THREE, xl.ERM.thresholds(3), [16, 18, 20], ["mean(loo)"])
    assert not machine_code


def test_a_kernel_that_is_on_disk_is_used_at_once(monkeypatch, machine_code):
    for _ in range(2):
        xl.distribution(*SMALL)
    new_process(monkeypatch)
    machine_code.clear()
    xl.distribution(*SMALL)
    assert machine_code


def test_a_first_use_leaves_the_next_process_a_first_use(monkeypatch, machine_code):
    xl.distribution(*SMALL)
    new_process(monkeypatch)
    xl.distribution(*SMALL)
    assert not machine_code


def test_but_not_if_loading_the_kernel_would_be_sooner(monkeypatch):
    for skipped in True, False:
        new_process(monkeypatch)
        need = first_use.Compilation("a kernel", first_use.MOST_IN_PYTHON)
        first_use.skip_if_quick([need])
        assert need.skipped == skipped


def test_a_long_job_is_compiled_at_once(machine_code):
    xl.distribution(THREE, xl.ERM.thresholds(3), 300, ("loo", "true"), exact=False)
    assert machine_code


def test_a_checkpoint_or_an_executor_follows_the_plan(
    monkeypatch, tmp_path, machine_code
):
    xl.distribution(*SMALL, checkpoint=tmp_path / "checkpoint")
    assert machine_code
    machine_code.clear()
    with ThreadPoolExecutor(1) as executor:
        xl.distribution(*SMALL, executor=executor)
    assert machine_code


def test_a_small_job_with_folds_is_not_sent_to_another_kernel(machine_code):
    assert xl.distribution(THREE, xl.ERM.thresholds(3), 6, "lpo_2").method == "counts"
    assert not machine_code


def test_the_kernel_for_two_folds_says_nothing_of_that_for_more(machine_code):
    for _ in range(2):
        xl.distribution(THREE, xl.ERM.thresholds(3), 9, "kfold_2", exact=False)
    assert machine_code
    machine_code.clear()
    assert xl.plan(THREE, xl.ERM.thresholds(3), 8, "kfold_4", exact=False).seconds < 0.1
    xl.distribution(THREE, xl.ERM.thresholds(3), 8, "kfold_4", exact=False)
    assert not machine_code


def test_a_cache_that_cannot_be_written_costs_only_time(monkeypatch, tmp_path):
    (tmp_path / "markers").write_text("a file, where the folder should be")
    assert xl.distribution(*SMALL).pmf == xl.distribution(*SMALL).pmf


def test_a_first_command_does_not_import_numba(tmp_path):
    line = "distribution zipf:points=3 --learner thresholds -m 20 --of loo,true"
    command = line.split()
    done = subprocess.run(
        [sys.executable, "-X", "importtime", "-m", "exactloo", *command],
        env=os.environ | {"NUMBA_CACHE_DIR": str(tmp_path)},
        capture_output=True,
        text=True,
        check=True,
    )
    assert "margins" in done.stdout
    assert " numpy\n" in done.stderr
    assert " numba\n" not in done.stderr
