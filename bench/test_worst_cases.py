"""Worst cases and curves of the mean squared error of `loo`, on one thread.

Each time includes finding the polynomial's coefficients.
"""

from fractions import Fraction
from functools import partial

import numpy as np
import pytest

import exactloo as xl
from bench.workloads import ramp, smoothed_vote

MSE = "mse(loo-true)"

# name: (learner, points, m, target)
WORST = {
    "histogram 2 points 100": (xl.Histogram(), 2, 100, "5 s"),
    "histogram 3 points 20": (xl.Histogram(), 3, 20, "5 s"),
    "histogram 4 points 10": (xl.Histogram(), 4, 10, ""),
    "majority 1000": (xl.Majority(), 1, 1000, ""),
    "thresholds 3 points 30": (xl.ERM.thresholds(3), 3, 30, ""),  # A flat ridge.
}

# name: (learner, target)
CURVES = {
    "thresholds": (xl.ERM.thresholds(4), "2 s"),
    "vote4": (xl.CountRule(smoothed_vote), "10 s"),
}

LINES = {
    "noise": ([[3, 1]] * 4, [[4, 0], [3, 1], [1, 3], [0, 4]]),
    "long weights": ([[400, 100], [350, 150], [123, 377], [91, 409]], ramp(4)),
    "coprime totals": (
        [[400, 100], [350, 150], [123, 377], [91, 409]],
        [[17, 211], [95, 33], [140, 260], [301, 34]],
    ),
}


def mse_on(problem, learner, m):
    found = xl.moments(problem, learner, m, "loo-true")
    return found.var() + found.mean() ** 2


@pytest.mark.parametrize("name", WORST)
def test_worst_case(measure, name):
    learner, points, m, target = WORST[name]

    def check(found):
        assert found.lower == mse_on(found.problem, learner, m)
        assert found.lower <= found.upper <= 1.01 * found.lower

    call = partial(xl.worst_case, learner, points, m, MSE, gap=0.01, workers=1)
    measure(call, check, target=target, rounds=3 if target else 1)


@pytest.mark.parametrize("line", LINES)
@pytest.mark.parametrize("name", CURVES)
def test_curve(measure, name, line):
    learner, target = CURVES[name]
    start, end = map(xl.Problem.from_weights, LINES[line])

    def check(curve):
        t = Fraction(123, 1000)
        joint = (1 - t) * np.array(start.joint) + t * np.array(end.joint)
        assert curve(t) == mse_on(xl.Problem(joint.tolist()), learner, 30)

    call = partial(xl.curve, start, end, learner, 30, MSE, workers=1)
    measure(call, check, target=target)


def test_a_long_search_stays_in_its_room(measure):
    def search():
        with pytest.warns(xl.ExactlooWarning, match="budget ended"):
            learner = xl.ERM.thresholds(3)
            return xl.worst_case(learner, 3, 20, MSE, gap=1e-9, budget=20, workers=1)

    def check(found):
        assert found.lower <= found.upper <= 1.01 * found.lower

    measure(search, check, target="2,000 MB", rounds=1, warm=True)
