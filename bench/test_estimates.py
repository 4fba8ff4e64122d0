"""Whether `plan` is near the truth, and `auto` near the fastest method. The peer is the estimate."""

import timeit
from functools import partial

import pytest

import exactloo as xl
from bench.workloads import ramp, smoothed_vote

BOTH, thresholds = ("loo", "true"), xl.ERM.thresholds

# name: (points, learner, m, quantities)
JOBS = {
    "thresholds2": (2, thresholds(2), 400, BOTH),
    "thresholds4": (4, thresholds(4), 26, BOTH),
    "thresholds4 large": (4, thresholds(4), 80, BOTH),
    "thresholds8": (8, thresholds(8), 11, BOTH),
    "thresholds12": (12, thresholds(12), 6, BOTH),
    "thresholds4 random": (4, thresholds(4, "random"), 20, BOTH),
    "intervals6 random": (6, xl.ERM.intervals(6, "random"), 9, BOTH),
    "thresholds4 cv": (4, thresholds(4), 20, "cv_change"),
    "thresholds6 random cv": (6, thresholds(6, "random"), 7, "cv_change"),
    "histogram3": (3, xl.Histogram(), 80, BOTH),
    "histogram8": (8, xl.Histogram(), 10, BOTH),
    "histogram12 random": (12, xl.Histogram("random"), 30, BOTH),
    "majority": (3, xl.Majority(), 3000, BOTH),
    "majority kfold": (1, xl.Majority(), 200, "kfold_10"),
    "thresholds2 kfold": (2, thresholds(2), 30, "kfold_5"),
    "thresholds3 holdout": (3, thresholds(3), 20, "holdout_5"),
    "gibbs2": (2, xl.Gibbs([[0, 0], [0, 1], [1, 1]], base="1/2"), 16, BOTH),
    "gibbs3 true": (
        3,
        xl.Gibbs([[0, 0, 0], [0, 0, 1], [0, 1, 1], [1, 1, 1]], base="2/3"),
        14,
        "true",
    ),
    "vote3": (3, xl.CountRule(smoothed_vote), 70, BOTH),
    "vote6": (6, xl.CountRule(smoothed_vote), 14, BOTH),
    "neighbors3": (3, xl.Neighbors(3), 50, BOTH),
    "neighbors4 cv": (4, xl.Neighbors(3), 14, "cv_change"),
}


@pytest.mark.parametrize("exact", [False, True], ids=["float", "exact"])
@pytest.mark.parametrize("name", JOBS)
def test_auto(measure, name, exact):
    points, *rest = JOBS[name]
    arguments = xl.Problem.from_weights(ramp(points)), *rest
    call = partial(xl.distribution, *arguments, exact=exact, workers=1)
    plan = xl.plan(*arguments, exact=exact)
    others = [
        method
        for method, cost in plan.others
        if not isinstance(cost, str) and cost < 8 * plan.seconds
    ]
    times = {
        method: min(timeit.repeat(partial(call, method=method), number=1, repeat=2))
        for method in others
    }

    def check(result):
        assert result.method == plan.method

    others = "".join(
        f"; {method} took {seconds:.3g} s" for method, seconds in times.items()
    )
    measure(
        call,
        check,
        peer=plan.seconds,
        target=f"1/3 to 3; {plan.method}{others}",
        rounds=2,
    )
