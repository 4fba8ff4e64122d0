"""The whole law of k-fold for the histogram rule, warm and on one thread."""

import math
from fractions import Fraction
from functools import partial

import numpy as np
import pytest
from threadpoolctl import threadpool_limits

import exactloo as xl
from bench.kfold_peer import kfold_law

EVEN = [[15, 10], [10, 15], [12, 13], [18, 7]]
UNEVEN = [[20, 11], [10, 17], [12, 11], [12, 7]]
TWENTY = [[3, 2], [2, 3], [4, 1], [1, 4]] * 5
ZIPF = [[12, 3], [6, 4], [4, 6], [3, 12]]

# name: (source, counts or weights, m, k). Points of one size share work, so both kinds are here.
JOBS = {
    "sample-4-in-5": ("sample", EVEN, 100, 5),
    "sample-4-in-10": ("sample", EVEN, 100, 10),
    "sample-4-uneven-in-10": ("sample", UNEVEN, 100, 10),
    "permuted-4-in-5": ("permuted", EVEN, 100, 5),
    "permuted-4-in-10": ("permuted", EVEN, 100, 10),
    "permuted-4-uneven-in-5": ("permuted", UNEVEN, 100, 5),
    "permuted-4-uneven-in-10": ("permuted", UNEVEN, 100, 10),
    "permuted-20-in-5": ("permuted", TWENTY, 100, 5),
    "problem-60-in-5": ("problem", ZIPF, 60, 5),
    "problem-50-in-10": ("problem", ZIPF, 50, 10),
}

# About ten times the work of the like job above, and some other numbers of folds.
LARGER = {
    "sample-120-in-10": ("sample", [[24, 13], [12, 20], [15, 13], [14, 9]], 120, 10),
    "permuted-140-in-5": ("permuted", [[28, 15], [14, 24], [17, 15], [17, 10]], 140, 5),
    "problem-80-in-5": ("problem", ZIPF, 80, 5),
    "problem-60-in-10": ("problem", ZIPF, 60, 10),
    "sample-1600-in-2": ("sample", [[410, 390], [370, 430]], 1600, 2),
    "sample-200-in-50": ("sample", [[26, 24], [25, 27], [23, 24], [25, 26]], 200, 50),
}


def arguments_of(kind, counts, m, k):
    if kind == "problem":
        source = xl.Problem.from_weights(counts)
    elif kind == "permuted":
        source = xl.Sample(counts).permuted()
    else:
        source = xl.Sample(counts)
    return source, xl.Histogram(), m, f"kfold_{k}"


@pytest.mark.parametrize("exact", [True, False], ids=["exact", "float"])
@pytest.mark.parametrize("name", JOBS)
def test_beside_complex_floats(measure, name, exact):
    kind, counts, m, k = JOBS[name]
    peer = partial(kfold_law, counts, k, kind, m)

    def check(result):
        assert result.method == "cells"
        for mistakes, chance in enumerate(peer()):
            if chance > 1e-4:
                found = float(result.pmf[Fraction(mistakes, m)])
                assert found == pytest.approx(chance, rel=1e-9, abs=0)

    call = partial(xl.distribution, *arguments_of(*JOBS[name]), exact=exact, workers=1)
    with threadpool_limits(1):
        measure(call, check, peer=peer, target="at least 0.1; 2 GB", rounds=2)


@pytest.mark.parametrize("name", LARGER)
def test_larger(measure, name):
    arguments = arguments_of(*LARGER[name])
    plan = xl.plan(*arguments)
    xl.distribution(*arguments_of(*JOBS["sample-4-in-5"]))

    def check(result):
        draws = xl.simulate(*arguments, draws=4000, seed=0)
        error = float(result.std()) / math.sqrt(len(draws))
        assert abs(np.mean(draws) - float(result.mean())) < 4 * error

    measure(
        partial(xl.distribution, *arguments, workers=1),
        check,
        peer=plan.seconds,
        target=f"1/2 to 2 times the plan, which has {plan.memory / 1e6:.0f} MB",
        rounds=1,
        warm=True,
    )
