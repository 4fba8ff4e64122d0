"""The histogram and majority rules through the public calls, warm, on one thread."""

import math
import time
from fractions import Fraction
from functools import partial

import pytest

import exactloo as xl
from bench.histogram_peers import with_flint, with_icepool, with_numpy
from bench.workloads import HISTOGRAM

ZIPF, COIN = xl.Problem.zipf(32), xl.Problem.coin("2/5")
ARITHMETICS = pytest.mark.parametrize("exact", [False, True], ids=["float", "exact"])


def same(found, expected):
    return (
        found == expected
        if isinstance(found, Fraction)
        else math.isclose(found, expected, rel_tol=1e-12)
    )


@pytest.mark.parametrize(
    ("name", "peer", "target"),
    [
        *((name, with_numpy, 20) for name in HISTOGRAM),
        *((name, with_flint, 5) for name in HISTOGRAM),
        ("histogram8", with_icepool, 100),
    ],
)
def test_beside(measure, name, peer, target):
    if peer is with_icepool:
        pytest.importorskip("icepool")
    (weights, m), exact = HISTOGRAM[name], peer is not with_numpy
    total, start = sum(map(sum, weights)), time.perf_counter()
    law = peer(weights, m)
    seconds = time.perf_counter() - start

    def check(result):
        found = {(loo * m, true * total): p for (loo, true), p in result.pmf.items()}
        assert found.keys() == law.keys()
        assert all(
            same(found[key], Fraction(p, total**m) if exact else p)
            for key, p in law.items()
        )

    problem = xl.Problem.from_weights(weights)
    call = partial(
        xl.distribution,
        problem,
        xl.Histogram(),
        m,
        ("loo", "true"),
        exact=exact,
        workers=1,
    )
    measure(call, check, peer=seconds, target=f"{target} times the peer", rounds=9)


@pytest.mark.parametrize(
    ("problem", "learner", "m", "exact", "target"),
    [
        pytest.param(ZIPF, xl.Histogram(), 200, False, "1 s", id="histogram-200-float"),
        pytest.param(ZIPF, xl.Histogram(), 200, True, "60 s", id="histogram-200-exact"),
        pytest.param(
            COIN, xl.Majority(), 10**6, False, "2 s", id="majority-1000000-float"
        ),
        pytest.param(
            COIN, xl.Majority(), 15_000, True, "10 s", id="majority-15000-exact"
        ),
    ],
)
def test_loo(measure, problem, learner, m, exact, target):
    def call():
        result = xl.distribution(problem, learner, m, exact=exact, workers=1)
        dict(result.pmf)  # Its entries are made on demand.
        return result

    def check(result):
        assert same(
            result.mean(),
            xl.moments(problem, learner, m - 1, "true", exact=exact).mean(),
        )

    measure(call, check, target=target, rounds=1 if exact else 3)


def test_moments_on_256_points(measure):
    arguments = xl.Problem.zipf(256), xl.Histogram()

    def check(result):
        assert same(
            result.mean("loo"), xl.moments(*arguments, 999, "true", exact=False).mean()
        )

    measure(
        partial(
            xl.moments, *arguments, 1000, ("loo", "true", "deviation"), exact=False
        ),
        check,
        target="5 s",
    )


def test_moments_of_k_fold(measure):
    def check(result):
        assert (round(result.mean(), 10), round(result.rms(), 10)) == (
            0.0121126389,
            0.1406840792,
        )

    call = partial(
        xl.moments, xl.Problem.zipf(8), xl.Histogram(), 20, "kfold_5-true", exact=False
    )
    measure(call, check, target="5 s")


@ARITHMETICS
def test_cv_instability_on_32_points(measure, exact):
    def check(delta):
        assert same(
            delta,
            -xl.moments(ZIPF, xl.Histogram(), 200, "train-true", exact=exact).mean(),
        )

    measure(
        partial(
            xl.instability, ZIPF, xl.Histogram(), 200, "cv", exact=exact, workers=1
        ),
        check,
    )
