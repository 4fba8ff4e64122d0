"""The chain method on stumps and intervals, warm, beside the bare recursions and plain C."""

import math
from collections import Counter
from fractions import Fraction
from functools import partial
from itertools import combinations

import pytest
from threadpoolctl import threadpool_limits

import exactloo as xl
from bench.intervals_peer import interval_law
from bench.plain_c import plain_erm
from bench.stumps_peer import stump_law
from bench.test_leave_one_out import agrees_with
from bench.workloads import ERM, ramp

LOO = ("loo",)
BOTH = ("loo", "true")
ALL = ("loo", "train", "true")

JOBS = {
    "intervals 8 30 loo": ("intervals", 8, 30, LOO),
    "intervals 16 30 loo": ("intervals", 16, 30, LOO),
    "intervals 16 30 both": ("intervals", 16, 30, BOTH),
    "intervals 32 50 loo": ("intervals", 32, 50, LOO),
    "stumps 16 100 both": ("stumps", 16, 100, BOTH),
    "stumps 32 100 both": ("stumps", 32, 100, BOTH),
}


def arguments(kind, points, m, of):
    return xl.Problem.from_weights(ramp(points)), getattr(xl.ERM, kind)(points), m, of


def job(*case, **options):
    return partial(xl.distribution, *arguments(*case), **{"workers": 1} | options)


def peer(kind, points, m, of):
    """The peer's law, as `[winner, mistakes]` if `true` is asked for."""
    if kind == "stumps":
        with threadpool_limits(1):
            return stump_law(ramp(points), m)
    law = interval_law(ramp(points), m, joint=of == BOTH)
    if of == LOO:
        return law.sum(axis=1)
    return [law[ends] for ends in [(0, 0), *combinations(range(points + 1), 2)]]


def agrees_with_peer(kind, points, m, of):
    problem, learner, *_ = arguments(kind, points, m, of)
    expected = Counter()
    for labels, row in zip(learner.hypotheses, peer(kind, points, m, of), strict=False):
        true = sum(cells[1 - y] for cells, y in zip(problem.joint, labels, strict=True))
        for mistakes, p in enumerate(row):
            if p:
                expected[(Fraction(mistakes, m), true)[: len(of)]] += p

    def check(result):
        assert result.method == "chain"
        assert result.pmf.keys() == expected.keys()
        for value, p in expected.items():
            assert math.isclose(result.pmf[value], p, rel_tol=1e-10)

    return check


def is_unbiased(kind, points, m):
    """E loo at m is E true at m - 1."""
    expected = job(kind, points, m - 1, "true", exact=False)().mean()

    def check(result):
        assert math.isclose(result.mean("loo"), expected, rel_tol=1e-12)

    return check


@pytest.mark.parametrize("name", JOBS)
def test_floats(measure, name):
    case = JOBS[name]
    call = job(*case, exact=False)
    measure(call, agrees_with_peer(*case), peer=partial(peer, *case), target="1")


@pytest.mark.parametrize("name", JOBS)
def test_exact(measure, name):
    """The peer is the estimate."""
    case = JOBS[name]
    seconds = xl.plan(*arguments(*case)).seconds
    measure(
        job(*case), is_unbiased(*case[:3]), peer=seconds, target="1/2 to 2", rounds=1
    )


@pytest.mark.parametrize(
    ("case", "target"),
    [
        (("intervals", 32, 100, BOTH), "10 s"),
        (("stumps", 32, 100, ALL), "10 s"),
        (("intervals", 16, 30, ALL), ""),
        (("intervals", 100, 30, BOTH), ""),
        (("intervals", 4, 200, BOTH), ""),
        (("stumps", 8, 300, BOTH), ""),
    ],
    ids=[
        "intervals 32 100",
        "stumps all",
        "intervals all",
        "wide",
        "long",
        "long stumps",
    ],
)
def test_larger(measure, case, target):
    """The peer is the estimate."""
    seconds = xl.plan(*arguments(*case), exact=False).seconds
    call = job(*case, exact=False)
    measure(call, is_unbiased(*case[:3]), peer=seconds, target=target, rounds=1)


@pytest.mark.parametrize(
    ("exact", "times"), [(False, 100), (True, 50)], ids=["float", "exact"]
)
def test_intervals6(measure, exact, times):
    weights, hypotheses, m = ERM["intervals6"]
    law, seconds = plain_erm(weights, hypotheses, m)
    given = xl.Problem.from_weights(weights), xl.ERM(hypotheses), m, BOTH
    call = partial(xl.distribution, *given, exact=exact, workers=1)
    measure(
        call, agrees_with(law, m), peer=seconds, target=f"{times} times C", rounds=21
    )


@pytest.mark.parametrize(
    ("kind", "m", "exact"),
    [
        ("intervals", 50, False),
        ("intervals", 100, False),
        ("intervals", 30, True),
        ("stumps", 100, False),
        ("stumps", 40, True),
    ],
)
def test_two_threads(measure, kind, m, exact):
    """On 32 points. The peer is the same call on one thread."""
    call = job(kind, 32, m, BOTH, exact=exact)
    alone = call()

    def check(result):
        assert result.pmf == alone.pmf

    two = partial(call, workers=2)
    measure(two, check, peer=call, target="1.7 times one thread", rounds=5)


@pytest.mark.parametrize(("kind", "m"), [("intervals", 50), ("stumps", 100)])
def test_the_sanity_check_bound(measure, kind, m):
    """Kearns and Ron's bound on |loo - true| at VC dimension 2, in fractions."""
    problem, learner, *_ = arguments(kind, 32, m, BOTH)

    def check(result):
        assert result.verdict == "vacuous"

    call = partial(xl.check, "KR-Thm4.2", problem, learner, m, workers=1)
    measure(call, check, rounds=1, warm=True)
