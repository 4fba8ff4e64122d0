"""The reach of tie masses and instabilities, warm, on one thread."""

import math
from fractions import Fraction
from functools import partial

import pytest

import exactloo as xl
from bench.workloads import ERM
from exactloo.constructions import fair_majority, tied_minimizers, two_minimizers

THRESHOLDS4 = xl.Problem.from_weights(ERM["thresholds4"][0]), xl.ERM.thresholds(4)
floats = partial(xl.instability, notion="cv", exact=False, workers=1)

# name: (call, its value from a limit or another program, to this relative accuracy, target in seconds)
JOBS = {
    "exact tie mass 1e5": (
        partial(xl.tie_mass, 10**5, disagreement="1/3"),
        math.sqrt(1.5e-5 / math.pi),
        1e-5,
        2,
    ),
    "exact majority 1e5": (
        partial(xl.instability, *fair_majority(), 10**5, "cv", workers=1),
        float(Fraction(math.comb(10**5 - 1, 50_000), 2**10**5)),
        1e-15,
        2,
    ),
    "float tie mass 1e12": (
        partial(xl.tie_mass, 10**12, exact=False),
        7.978845608026659e-7,
        1e-12,
        0.1,
    ),
    "float two minimizers 1e9": (
        partial(floats, *two_minimizers(), 10**9),
        (4e9 * math.pi) ** -0.5,
        1e-8,
        0.1,
    ),
    "float three minimizers 1000": (
        partial(floats, *tied_minimizers(3), 1000),
        0.48712 / 1000**0.5,
        1e-5,
        2,
    ),
    "float thresholds4 100": (
        partial(floats, *THRESHOLDS4, 100, method="margins"),
        0.0223911382722,
        1e-11,
        5,
    ),
}


@pytest.mark.parametrize("name", JOBS)
def test_reach(measure, name):
    call, value, accuracy, seconds = JOBS[name]

    def check(result):
        assert math.isclose(result, value, rel_tol=accuracy)

    measure(call, check, target=f"{seconds} s")
