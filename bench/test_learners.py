"""An order-dependent rule and a scikit-learn model, through the public call."""

import timeit
from functools import partial
from itertools import combinations_with_replacement

import numpy as np
import pytest
from sklearn.base import clone
from sklearn.linear_model import LogisticRegression
from sklearn.tree import DecisionTreeClassifier

import exactloo as xl
from bench.workloads import ramp


def recent_vote(xs, ys, x):
    """A vote at x in which later examples count more. It reads the whole sample."""
    lead = 0
    for i in range(len(xs)):
        if xs[i] == x:
            lead += (i + 1) * (2 * ys[i] - 1)
    return 1 if lead > 0 else 0


def distance_vote(counts, x):
    """A rule with a loop of its own: every example votes, the nearer the louder."""
    lead = 0
    for z in range(len(counts)):
        lead += (counts[z, 1] - counts[z, 0]) * (12 // (1 + abs(z - x)))
    return int(lead > 0)


def is_unbiased(problem, learner, m, exact):
    """The check that E loo at m is E true at m - 1."""
    expected = xl.distribution(problem, learner, m - 1, "true", exact=exact).mean()

    def check(result):
        assert result.mean("loo") == (
            expected if exact else pytest.approx(expected, rel=1e-12, abs=0)
        )

    return check


def test_sequence_rule(measure):
    job = xl.Problem.from_weights(ramp(2)), xl.SequenceRule(recent_vote), 12
    measure(
        partial(xl.distribution, *job, exact=False, workers=1),
        is_unbiased(*job, False),
        target="5 s",
    )


@pytest.mark.parametrize(
    "model",
    [DecisionTreeClassifier(), LogisticRegression()],
    ids=lambda model: type(model).__name__,
)
def test_scikit_learn(measure, model):
    """The peer makes each distinct fit that has both labels, and predicts at both points."""
    problem = xl.Problem.from_weights(ramp(2))
    m = 20
    features = np.array([[0.0], [1.0]])
    sets = [
        np.divmod(cells, 2)
        for n in (m - 1, m)
        for cells in combinations_with_replacement(range(4), n)
    ]

    def fits():
        for xs, ys in sets:
            if 0 < ys.sum() < len(ys):
                clone(model).fit(features[xs], ys).predict(features)

    def call():
        return xl.distribution(
            problem, xl.Sklearn(model, features, symmetric=True), m, ("loo", "true")
        )

    check = is_unbiased(problem, xl.Sklearn(model, features, symmetric=True), m, True)
    peer = min(timeit.repeat(fits, number=1, repeat=2))
    measure(call, check, peer=peer, target="half as fast as its fits", rounds=2)
