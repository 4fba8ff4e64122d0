"""The reach of exact k-fold, warm."""

from functools import partial

import pytest

import exactloo as xl

# name: (problem, learner, m, k, target)
JOBS = {
    "majority-100-in-10": (xl.Problem.coin(), xl.Majority(), 100, 10, "2 s, 2 GB"),
    "thresholds2-20-in-5": (
        xl.Problem.zipf(2),
        xl.ERM.thresholds(2),
        20,
        5,
        "5 s, 2 GB",
    ),
    "majority-400-in-10": (xl.Problem.coin(), xl.Majority(), 400, 10, ""),
    "thresholds2-40-in-10": (xl.Problem.zipf(2), xl.ERM.thresholds(2), 40, 10, ""),
}


@pytest.mark.parametrize("name", JOBS)
def test_exact_kfold(measure, name):
    problem, learner, m, k, target = JOBS[name]

    def check(result):
        assert (
            result.mean()
            == xl.distribution(problem, learner, m - m // k, "true").mean()
        )

    measure(
        partial(xl.distribution, problem, learner, m, f"kfold_{k}", workers=1),
        check,
        target=target,
    )
