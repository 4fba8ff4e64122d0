"""The mean, variance and RMS of k-fold minus the true error: warm, on one thread, in floats unless stated."""

import math
import time
from functools import partial

import pytest
from sklearn.tree import DecisionTreeClassifier

import exactloo as xl
from bench import lattice_peer
from bench.workloads import ramp, smoothed_vote, thresholds


def job(points, learner, m, of="kfold_10-true", **options):
    problem = (
        xl.Problem.from_weights(ramp(points)) if isinstance(points, int) else points
    )
    return partial(
        xl.moments, problem, learner, m, of, **{"exact": False, "workers": 1} | options
    )


def agrees_with_simulation(call, draws=100_000):
    values = xl.simulate(
        *call.args, class_sizes=call.keywords.get("class_sizes"), draws=draws, seed=0
    )

    def check(result):
        for terms, expected in (values, result.mean()), (values**2, result.rms() ** 2):
            assert abs(terms.mean() - expected) < 5 * terms.std() / math.sqrt(draws)

    return check


@pytest.mark.parametrize("exact", [False, True], ids=["float", "exact"])
def test_beside_numpy(measure, exact):
    peer = partial(lattice_peer.moments, ramp(3), thresholds(3), 60, 10)
    *_, square = peer()

    def check(result):
        assert math.isclose(result.rms() ** 2, square, rel_tol=1e-10)

    target = "30 s" if exact else "20 times NumPy"
    measure(
        job(3, xl.ERM.thresholds(3), 60, exact=exact), check, peer=peer, target=target
    )


REACH = {
    "thresholds3": (job(3, xl.ERM.thresholds(3), 200), 10),
    "intervals4": (job(4, xl.ERM.intervals(4), 100), 60),
    "neighbors4": (job(4, xl.Neighbors(3), 30), 20),
    "vote4": (job(4, xl.CountRule(smoothed_vote), 30), 20),
    "histogram32": (
        job(
            xl.Problem.zipf(32),
            xl.Histogram(),
            60,
            "stratified_10-true",
            class_sizes=(30, 30),
        ),
        5,
    ),
    "thresholds3 stratified": (
        job(3, xl.ERM.thresholds(3), 100, "stratified_10-true"),
        None,
    ),
    "thresholds3 classes": (
        job(3, xl.ERM.thresholds(3), 100, class_sizes=(50, 50)),
        None,
    ),
    "thresholds3 repeated": (
        job(3, xl.ERM.thresholds(3), 100, "repeated_10_10-true"),
        None,
    ),
}


@pytest.mark.parametrize("name", REACH)
def test_reach(measure, name):
    call, seconds = REACH[name]
    measure(
        call,
        agrees_with_simulation(call),
        target=f"{seconds} s" if seconds else "",
        rounds=1,
    )


def test_two_threads(measure):
    call = REACH["thresholds3"][0]
    alone = call()

    def check(result):
        assert result == alone

    measure(partial(call, workers=2), check, peer=call)


def test_a_tree(measure, benchmark, monkeypatch):
    """The peer is the time within the estimator's own `fit` and `predict`."""
    spent = []

    def timed(method):
        def call(*arguments):
            start = time.perf_counter()
            result = method(*arguments)
            spent.append(time.perf_counter() - start)
            return result

        return call

    for name in "fit", "predict":
        monkeypatch.setattr(
            DecisionTreeClassifier, name, timed(getattr(DecisionTreeClassifier, name))
        )
    tree = xl.Sklearn(DecisionTreeClassifier(random_state=0), symmetric=True)
    expected = job(2, xl.Histogram(), 50)()

    def check(result):
        assert math.isclose(result.rms(), expected.rms(), rel_tol=1e-6)

    if best := measure(job(2, tree, 50), check, target="1/2", rounds=1, warm=True):
        benchmark.extra_info.update(peer=sum(spent), ratio=sum(spent) / best)
