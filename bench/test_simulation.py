"""`simulate` beside a scikit-learn loop, and `validate` on many draws."""

import time
from functools import partial

import numpy as np
import pytest
from sklearn.dummy import DummyClassifier
from sklearn.model_selection import LeaveOneOut, cross_val_score

import exactloo as xl
from exactloo.testing import assert_matches

M, DRAWS, PEER_DRAWS = 50, 10**6, 40
COIN = xl.Problem.coin(), xl.Majority(), M


@pytest.fixture(scope="module")
def loo():
    return xl.distribution(*COIN, exact=False)


@pytest.fixture(scope="module")
def peer_seconds(loo):
    """For one draw, at its best."""
    draws, seconds = [], []
    for labels in np.random.default_rng(0).integers(2, size=(PEER_DRAWS, M)):
        start = time.perf_counter()
        majority = DummyClassifier(strategy="most_frequent")
        draws.append(
            1
            - cross_val_score(
                majority, np.zeros((M, 1)), labels, cv=LeaveOneOut()
            ).mean()
        )
        seconds.append(time.perf_counter() - start)
    assert_matches(draws, loo)
    return min(seconds)


@pytest.mark.parametrize("workers", [1, 2])
def test_simulate_a_million_draws(measure, loo, peer_seconds, workers):
    call = partial(xl.simulate, *COIN, draws=DRAWS, seed=0, workers=workers)
    check = partial(assert_matches, distribution=loo)
    measure(call, check, peer=peer_seconds * DRAWS, target="1000 times scikit-learn")


def test_validate_ten_million_draws(measure, loo):
    draws = np.random.default_rng(0).choice(
        np.array(list(loo.pmf), float), 10**7, p=list(loo.pmf.values())
    )

    def check(verdict):
        assert verdict.passed

    measure(partial(xl.validate, draws, loo), check)
