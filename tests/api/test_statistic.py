import random
from collections import Counter
from concurrent.futures import ProcessPoolExecutor
from itertools import product
from math import prod
from multiprocessing import get_context

import numpy as np
import pytest

import exactloo as xl
from exactloo.methods.shared import enumeration
from tests.compare import assert_same
from tests.runtime.test_checkpoint import interrupt

PROBLEM = xl.Problem.from_weights([[3, 1], [0, 2], [1, 4]])


def brute_force(function, m, sizes=None):
    law = Counter()
    for sample in product(np.ndindex(PROBLEM.shape), repeat=m):
        counts = np.array([[sample.count((x, y)) for y in range(2)] for x in range(3)])
        if (p := prod(PROBLEM.joint[x][y] for x, y in sample)) and sizes in (
            None,
            tuple(counts.sum(axis=0)),
        ):
            law[function(counts)] += p
    return {value: p / sum(law.values()) for value, p in law.items()}


def lead(counts):
    return counts[0, 1] - 256 * counts[2, 0]


def several(counts):
    return counts[:, 1].sum(), -counts[0, 0] * 2**40, int(counts[2, 0] > 0)


@pytest.mark.parametrize(
    ("way", "exact"), [("as_python", True), ("as_python", False), ("as_native", True)]
)
@pytest.mark.parametrize("function", [lead, several])
def test_it_equals_the_brute_force(
    function, exact, way, request, machine_code, monkeypatch
):
    request.getfixturevalue(way)
    monkeypatch.setattr(enumeration, "chunks_for", lambda nanoseconds: 3)
    for m, sizes in (4, None), (4, (1, 3)), (0, None):
        found = xl.statistic(PROBLEM, function, m, exact=exact, class_sizes=sizes)
        assert_same(found, brute_force(function, m, sizes))
    assert bool(machine_code) == (way == "as_native")


def test_many_values_and_a_checkpoint(tmp_path, as_native):
    def call(**options):
        return xl.statistic(
            PROBLEM,
            lambda n: (n[0, 0], n[0, 1], n[1, 1], n[2, 0]),
            40,
            names=list("abcd"),
            **options,
        )

    found = call()
    assert (len(found.pmf), found.mean("c")) == (135_751, 40 * PROBLEM.joint[1][1])
    interrupt(call, tmp_path / "job")
    assert call(checkpoint=tmp_path / "job") == found


def test_numbers_too_long_for_machine_code(as_native):
    def long(counts):
        return int(counts[0, 0]) * 2**60 + 1

    with pytest.warns(xl.ExactlooWarning, match="the function long runs as Python"):
        assert_same(xl.statistic(PROBLEM, long, 4), brute_force(long, 4))


def test_machine_code_checks_values_that_the_trials_miss(as_native):
    def rarely(value):
        return lambda n: (
            value if (n[0, 0], n[0, 1], n[1, 1], n[2, 0]) == (13, 5, 9, 2) else n[0, 0]
        )

    with pytest.raises(xl.ExactlooError, match=r"returned 0\.5 for counts=\[\[13, 5\]"):
        xl.statistic(PROBLEM, rarely(0.5), 30, exact=False)
    with pytest.warns(xl.ExactlooWarning, match="over 53 bits"):
        # The job restarts as Python, which `as_native` makes seem very slow.
        found = xl.statistic(
            PROBLEM, rarely(-(2**60) - 1), 30, exact=False, budget=None
        )
    assert min(found.pmf) == -(2**60) - 1


def test_other_processes(as_python, monkeypatch):
    monkeypatch.setattr(enumeration, "chunks_for", lambda nanoseconds: 3)
    with ProcessPoolExecutor(1, get_context("spawn")) as pool:
        assert_same(
            xl.statistic(PROBLEM, several, 4, executor=pool), brute_force(several, 4)
        )


def test_it_is_named_saved_and_validated(tmp_path):
    found = xl.statistic(PROBLEM, lead, 4, names="lead")
    assert (found.of, xl.statistic(PROBLEM, several, 1).of) == (
        "lead",
        ("value_1", "value_2", "value_3"),
    )
    found.save(tmp_path / "lead.json")
    assert repr(xl.load(tmp_path / "lead.json")) == repr(found)
    draws = np.random.default_rng(0).multinomial(
        5, np.array(PROBLEM.joint, float).ravel(), 5000
    )
    assert (
        "m off by one"
        in xl.validate([lead(row.reshape(3, 2)) for row in draws], found).causes
    )


@pytest.mark.parametrize(
    ("function", "options", "message"),
    [
        (lambda counts, x: 0, {}, r"a function of \(counts\)"),
        (
            lambda counts: counts[0, 0] / 2,
            {},
            "returned [01].5 for counts=.*must return a whole number",
        ),
        (lambda counts: counts[9, 9], {}, "raised IndexError.* for counts="),
        (lambda counts: (1,) * (1 + counts[0, 0] % 2), {}, "must return"),
        (
            lambda counts: random.randrange(10**9),
            {},
            "must depend on its arguments alone$",
        ),
        (several, {"names": ("a", "b")}, "returns 3 numbers, so names must"),
        (lead, {"m": 10**4}, "Ways out: a smaller m"),
    ],
)
def test_bad_input(function, options, message):
    with pytest.raises(xl.ExactlooError, match=message):
        xl.statistic(PROBLEM, function, **{"m": 3} | options)
