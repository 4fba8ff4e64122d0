"""Exact permutation tests under a user's folds and groups: warm, on one thread."""

import numpy as np
import pytest
from sklearn import model_selection as ms

import exactloo as xl

JOBS = {
    "3 folds, 3 points, m=60": (60, 3, 1, ms.KFold(3)),
    "5 folds, 2 points, m=60": (60, 2, 1, ms.KFold(5)),
    "3 groups left out, 3 points, m=90": (90, 3, 3, ms.LeaveOneGroupOut()),
    "cv=5, 4 points, m=28": (28, 4, 1, 5),
    "cv=5, 4 sorted points, m=400": (400, 4, 1, 5),
    "loo in 5 groups, 4 points, m=200": (200, 4, 5, ms.LeaveOneOut()),
    "shuffled strata, m=14": (
        14,
        3,
        1,
        ms.StratifiedKFold(3, shuffle=True, random_state=0),
    ),
}


@pytest.mark.parametrize("job", JOBS)
def test_naive_bayes(measure, job):
    m, points, groups, cv = JOBS[job]
    generator = np.random.default_rng(0)
    x = generator.integers(0, points, m)
    y = generator.permutation(np.arange(m) % 2)
    if "sorted" in job:
        x.sort()
    sample = xl.Sample.from_data(x, y, np.arange(m) * groups // m)
    pair = sample.permuted(), xl.NaiveBayes()
    draws = xl.simulate(*pair, cv=cv, draws=4000, seed=0)

    def check(test):
        assert abs(draws.mean() - test.null.mean()) < 5 * draws.std() / 4000**0.5

    seconds = measure(
        lambda: xl.permutation_test(sample, pair[1], cv=cv, workers=1),
        check,
        target="the estimate within a factor of two",
        rounds=1,
    )
    if seconds:
        print(f"estimate / time: {xl.plan(*pair, cv=cv).seconds / seconds:.2f}")
