"""The chain method on many points, warm, beside the bare recursion of `chain_peer.py`."""

import math
from functools import partial

import pytest

import exactloo as xl
from bench.chain_peer import threshold_law
from bench.workloads import ramp
from exactloo.constructions import tied_minimizers


def job(points, m, **options):
    arguments = (
        xl.Problem.from_weights(ramp(points)),
        xl.ERM.thresholds(points),
        m,
        ("loo", "true"),
    )
    return partial(xl.distribution, *arguments, **{"workers": 1} | options)


def agrees_with_peer(points, m):
    law = threshold_law(ramp(points), m).sum(axis=0)

    def check(result):
        found = result.marginal("loo").pmf
        assert all(
            math.isclose(p, law[int(loo * m)], rel_tol=1e-10)
            for loo, p in found.items()
        )

    return check


@pytest.mark.parametrize(("points", "m"), [(32, 100), (100, 200), (8, 1000)])
def test_floats(measure, points, m):
    peer = partial(threshold_law, ramp(points), m)
    measure(
        job(points, m, exact=False), agrees_with_peer(points, m), peer=peer, target="1"
    )


def test_exact(measure):
    measure(job(32, 100), agrees_with_peer(32, 100), target="30 s")


def test_two_threads(measure):
    call = job(100, 200, exact=False)
    alone = call()

    def check(result):
        assert result.pmf == alone.pmf

    measure(
        partial(call, workers=2),
        check,
        peer=call,
        target="1.7 times one thread",
        rounds=7,
    )


TIED = {
    "10 tied thresholds": (
        xl.Problem.from_weights([[1, 1]] * 10),
        xl.ERM.thresholds(10),
    ),
    "tied_minimizers(6)": tied_minimizers(6),
}


@pytest.mark.parametrize("name", TIED)
def test_cv_instability(measure, name):
    limit = xl.rate(*TIED[name], [2]).constant["even"]

    def check(delta):
        assert math.isclose(delta * math.sqrt(1000), limit, rel_tol=0.03)

    call = partial(xl.instability, *TIED[name], 1000, "cv", exact=False, workers=1)
    measure(call, check, target="30 s", rounds=2)
