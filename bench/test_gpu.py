"""A user's rule on a GPU, beside the same call on all of the CPU's threads.

With few cores the peer takes many minutes. `-k m48` is a quick trial.
"""

import time
from functools import partial

import pytest

import exactloo as xl
from bench.workloads import RULE
from exactloo.jit import cuda as toolkit
from tests.compare import assert_same


@pytest.fixture(autouse=True)
def gpu():
    if toolkit.SIMULATED:
        pytest.skip("the simulator's speed means nothing; set NUMBA_ENABLE_CUDASIM=0")
    try:
        toolkit.check_gpu()
    except xl.ExactlooError as error:
        pytest.skip(str(error))


@pytest.mark.parametrize("exact", [False, True], ids=["float", "exact"])
@pytest.mark.parametrize("m", [48, 140], ids="m{}".format)
def test_vote4_on_a_gpu(measure, benchmark, capsys, m, exact):
    weights, rule, _ = RULE["vote4"]
    pair = xl.Problem.from_weights(weights), xl.CountRule(rule)
    call = partial(xl.distribution, *pair, of=("loo", "true"), exact=exact, budget=None)
    call(48)  # Large enough to compile the kernel that the peer uses.
    start = time.perf_counter()
    expected = call(m)
    peer = time.perf_counter() - start
    vectors = xl.plan(*pair, m, device="cuda").steps
    target = (
        f"{vectors / 1e11:.1f} s (1e11 vectors/s) on an H100"
        if (m, exact) == (140, False)
        else ""
    )
    check = partial(assert_same, expected=expected)
    if best := measure(
        partial(call, m, device="cuda"), check, peer=peer, target=target, rounds=1
    ):
        benchmark.extra_info["vectors_per_second"] = vectors / best
        with capsys.disabled():
            print(
                f" {vectors / best:.3g} count vectors a second on the GPU, {vectors / peer:.3g} on the CPU"
            )
