"""The counts method in blocks: `loo` and `true`, warm, in turn with plain C."""

from functools import partial

import pytest

import exactloo as xl
from bench.plain_c import plain_erm
from bench.test_learners import distance_vote, is_unbiased
from bench.workloads import SQUARE, ramp, smoothed_vote, thresholds
from exactloo.methods.blocks import method

ARITHMETICS = pytest.mark.parametrize("exact", [False, True], ids=["float", "exact"])

# name: (the learner, its targets in floats and in fractions)
LEARNERS = {
    "vote4": (xl.CountRule(smoothed_vote), (20, 12)),
    "loop": (xl.CountRule(distance_vote), (15, 10)),
    "neighbors": (xl.Neighbors(3), (10, 8)),
    "naive Bayes": (xl.NaiveBayes(SQUARE), (6, 5)),
    "stump": (xl.Tree(SQUARE, max_depth=1), (3, 2.5)),
}


def job(problem, learner, m, exact, of=("loo", "true")):
    return partial(xl.distribution, problem, learner, m, of, exact=exact, workers=1)


def beside_c(measure, points, learner, m, exact, target=""):
    """C fits thresholds on the same count vectors, just before."""
    problem = xl.Problem.from_weights(ramp(points))
    _, seconds = plain_erm(ramp(points), thresholds(points), m, afresh=not exact)
    check = is_unbiased(problem, learner, m, exact)
    call = job(problem, learner, m, exact)
    measure(call, check, peer=seconds, target=target, rounds=5)


@pytest.mark.parametrize(
    ("name", "exact"), [(name, exact) for name in LEARNERS for exact in (False, True)]
)
def test_four_points(measure, name, exact):
    learner, targets = LEARNERS[name]
    beside_c(measure, 4, learner, 48, exact, f"{targets[exact]} times C")


@pytest.mark.parametrize("name", ["vote4", "neighbors"])
@ARITHMETICS
@pytest.mark.parametrize(("points", "m"), [(3, 110), (6, 20)])
def test_other_sizes(measure, points, m, name, exact):
    beside_c(measure, points, LEARNERS[name][0], m, exact)


THREE_LABELS = xl.Problem.from_weights([[5, 2, 1], [2, 4, 3], [1, 2, 6]])
SAMPLE = xl.Sample([[14, 6], [12, 8], [10, 10], [7, 13], [5, 15], [9, 11], [10, 10]])


@ARITHMETICS
@pytest.mark.parametrize(
    ("source", "m", "of"),
    [(THREE_LABELS, 32, ("loo", "true")), (SAMPLE.permuted(), None, "loo")],
    ids=["three labels", "permuted"],
)
def test_beside_lines(measure, monkeypatch, source, m, of, exact):
    """C takes neither job. The peer is the same call without blocks."""
    call = job(source, xl.Neighbors(3), m, exact, of)

    def in_lines():
        with monkeypatch.context() as patch:
            patch.setattr(method, "_MOST_CELLS", 0)
            return call()

    expected = in_lines()

    def check(result):
        assert result.pmf == (
            expected.pmf if exact else pytest.approx(expected.pmf, rel=1e-12, abs=0)
        )

    measure(call, check, peer=in_lines, rounds=2)


@ARITHMETICS
@pytest.mark.parametrize("name", ["vote4", "naive Bayes"])
@pytest.mark.parametrize(("m", "rounds"), [(48, 15), (64, 3)])
def test_two_threads(measure, m, rounds, name, exact):
    """The peer is the same call on one thread."""
    call = job(xl.Problem.from_weights(ramp(4)), LEARNERS[name][0], m, exact)
    alone = call()

    def check(result):
        assert result.pmf == alone.pmf

    target = "1.8 times one thread"
    measure(partial(call, workers=2), check, peer=call, target=target, rounds=rounds)
