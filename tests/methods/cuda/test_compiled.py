"""The real compiler, which rejects much that the simulator accepts. These need the extra, but no GPU:

NUMBA_ENABLE_CUDASIM=0 pytest tests/methods/cuda/test_compiled.py
"""

import re

import numba
import numpy as np
import pytest

import exactloo as xl
from exactloo.methods.cuda import launches
from exactloo.methods.cuda.method import CudaCounts
from exactloo.methods.shared.enumeration import Pass
from exactloo.model.request import Request
from exactloo.model.trials import TRIAL_SECONDS
from tests import naive
from tests.compare import assert_same
from tests.methods.cuda import stand_in

RAMP = [[4, 1], [3, 2], [2, 3], [1, 4]]
ALL = ("loo", "train", "true")
TABLE = np.array([0, 1, 1, 0, 1])


@pytest.fixture(autouse=True)
def launched(monkeypatch):
    return stand_in.install(monkeypatch)


@numba.njit
def lead(counts, x):
    return counts[x, 1] - counts[x, 0]


def vote(counts, x, own=2):
    """With a default, a helper, a sum, a float and an index from the end."""
    return own * lead(counts, x) + lead(counts, x - 1) > 0.25 * counts[:, 0].sum()


@pytest.mark.parametrize(
    ("learner", "of", "exact", "sizes"),
    [
        (xl.CountRule(vote), ("loo", "true"), False, None),
        (xl.CountRule(vote), ("loo", "true"), True, None),
        (xl.ERM.intervals(4, "last"), ALL, True, (7, 5)),
        (xl.Majority(), "loo", False, None),
        (xl.Histogram(), ("train", "true"), False, None),
        (xl.Neighbors(3), ALL, False, (12, 0)),
        (xl.Tree([[0, 0], [0, 1], [1, 0], [3, 1]], 2, 2), ALL, False, None),
        (xl.NaiveBayes([[0, 0], [0, 1], [1, 0], [1, 1]], 1e-20), ALL, False, (4, 8)),
    ],
    ids=str,
)
def test_compiled_kernels_agree_with_the_cpu(
    launched, monkeypatch, learner, of, exact, sizes
):
    monkeypatch.setattr(launches, "CHUNK_NANOSECONDS", 10**6)
    call = xl.Problem.from_weights(RAMP), learner, 12, of
    result = xl.distribution(*call, exact=exact, class_sizes=sizes, device="cuda")
    assert_same(result, xl.distribution(*call, class_sizes=sizes))
    assert set(re.findall(r"\b(?:atom|red)\.(?:global\.)?(\S+)", launched[0])) == {
        "cas.b64",
        "add.u64",
    }
    assert ".target sm_90" in launched[0]
    assert ".extern" not in launched[0]


@pytest.mark.parametrize(
    "primes", [(), (1009, 1013, 1019, 1021, 1031, 1033, 2**30 - 41, 2**30 - 35)]
)
def test_a_launch_deep_in_a_long_enumeration(primes):
    call = xl.Problem.from_weights(RAMP), xl.CountRule(vote), 140, ("loo", "true")
    method = CudaCounts(Request.checked(*call, exact=bool(primes)))
    method.prepare(TRIAL_SECONDS)
    on_gpu, on_cpu = method.make_pass(0, True, primes), Pass(method, 0, False)
    on_gpu.chunks = on_cpu.chunks = 10**8
    chunk, halt = 76_543_210, np.zeros(1, np.int64)
    assert on_gpu.cut(0, chunk).start > 2**37
    (keys, found), expected = on_gpu.run(chunk, halt), on_cpu.run(chunk, halt)
    assert keys.tolist() == expected.keys.tolist()
    if primes:
        assert (
            on_gpu.arithmetic.plain(found) == on_gpu.arithmetic.reduce(expected.masses)
        ).all()
    else:
        assert found == pytest.approx(expected.masses, rel=1e-14, abs=0)


def test_one_cell():
    result = xl.distribution(
        xl.Problem.from_weights([[0, 1]]), xl.Majority(), 1, ALL, device="cuda"
    )
    assert_same(result, naive.distribution([[0, 1]], naive.majority(), 1, ALL))


LARGE = np.full(3, 2**62)


def faulty(counts, x):
    """The number of examples in the sample picks a fault, which the last point then meets."""
    fault = counts.sum() if x == 1 and counts[0, 0] == 1 else 0
    if fault == 1:
        return counts[x + 1, 0] > 0
    if fault == 2:
        return 1 // (int(counts[0, 0]) - 1) > 0
    if fault == 3:
        return 1 / (int(counts[0, 0]) - 1) > 0
    if fault == 4:
        raise KeyError("mine")
    if fault == 5:
        return TABLE[fault] > 0
    if fault == 7:
        return counts[0, 0] * 2**62 * fault > 0
    if fault == 8:
        return LARGE[: fault - 5].sum() > 0
    if fault == 9:
        return counts[0, 0] * 1e308 * fault > 0
    return 2 if fault == 6 else 0


@pytest.mark.parametrize(
    ("m", "deed"),
    [
        (1, "Index"),
        (2, "ZeroDivision"),
        (3, "ZeroDivision"),
        (4, "KeyError"),
        (5, "Index"),
        (6, "returned 2"),
        (7, "overflowed"),
        (8, "overflowed"),
        (9, "overflowed"),
    ],
)
def test_a_failing_rule_is_reported_with_its_sample(m, deed):
    with pytest.raises(
        xl.ExactlooError, match=rf"faulty .*{deed}.* for counts=\[\[1, \d\], .*x=1"
    ):
        xl.distribution(
            xl.Problem.zipf(2),
            xl.CountRule(faulty),
            m,
            "true",
            exact=False,
            device="cuda",
        )


def test_a_rule_that_only_the_cpu_compiles():
    def allocating(counts, x):
        votes = np.zeros(2)
        votes[1] = counts[x, 1]
        return votes[1] > votes[0]

    with pytest.raises(
        xl.ExactlooError,
        match=r'allocating\) cannot be compiled for the GPU.*device="cpu"',
    ):
        xl.distribution(xl.Problem.coin(), xl.CountRule(allocating), 3, device="cuda")


def test_a_rule_that_only_the_linker_rejects():
    huge = np.arange(10**4) % 2  # A GPU has 64 KiB for constants.
    with pytest.raises(
        xl.ExactlooError, match=r'cannot be compiled for this GPU.*device="cpu"'
    ):
        xl.distribution(
            xl.Problem.coin(),
            xl.CountRule(lambda counts, x: huge[counts[x, 0]]),
            3,
            device="cuda",
        )
