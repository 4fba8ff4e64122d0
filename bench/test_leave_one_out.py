"""The joint law of (loo, true) through the public call, warm, beside plain C."""

import math
from functools import partial

import pytest

import exactloo as xl
from bench.plain_c import plain_erm
from bench.workloads import ERM, OTHER_ERM

ARITHMETICS = pytest.mark.parametrize("exact", [False, True], ids=["float", "exact"])


def job(weights, learner, m, **options):
    problem = xl.Problem.from_weights(weights)
    return partial(
        xl.distribution,
        problem,
        learner,
        m,
        ("loo", "true"),
        **{"workers": 1} | options,
    )


def agrees_with(law, m):
    def check(result):
        found = {(loo * m, true): p for (loo, true), p in result.pmf.items()}
        assert found.keys() == law.keys()
        # The peer adds 1e8 floats naively.
        assert all(math.isclose(found[key], p, rel_tol=1e-8) for key, p in law.items())

    return check


@ARITHMETICS
@pytest.mark.parametrize("name", ["thresholds4", "thresholds6"])
def test_chain(measure, name, exact):
    weights, hypotheses, m = (ERM | OTHER_ERM)[name]
    law, seconds = plain_erm(weights, hypotheses, m)
    call = job(weights, xl.ERM(hypotheses), m, exact=exact)
    assert call().method == "chain"
    target = f"{1000 if exact else 5000} times C" if name in ERM else ""
    measure(call, agrees_with(law, m), peer=seconds, target=target, rounds=51)


@ARITHMETICS
@pytest.mark.parametrize("name", ERM | OTHER_ERM)
def test_margins(measure, name, exact):
    weights, hypotheses, m = (ERM | OTHER_ERM)[name]
    law, seconds = plain_erm(weights, hypotheses, m)
    target = ((100, 15) if name == "thresholds4" else (20, 5))[exact]
    call = job(weights, xl.ERM(hypotheses), m, exact=exact, method="margins")
    measure(
        call, agrees_with(law, m), peer=seconds, target=f"{target} times C", rounds=9
    )


@ARITHMETICS
@pytest.mark.parametrize("name", ERM)
def test_two_threads(measure, name, exact):
    """The peer is the same call on one thread."""
    weights, hypotheses, m = ERM[name]
    call = job(weights, xl.ERM(hypotheses), m, exact=exact, method="margins")
    alone = call()

    def check(result):
        assert result.pmf == alone.pmf

    measure(
        partial(call, workers=2),
        check,
        peer=call,
        target="1.8 times one thread",
        rounds=41,
    )
