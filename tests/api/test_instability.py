from fractions import Fraction
from itertools import product
from math import comb

import pytest

import exactloo as xl
from exactloo.api.instability import MEAN_NOTIONS, NOTIONS
from exactloo.constructions import fair_majority, tied_minimizers, two_minimizers
from tests import naive
from tests.matrix import LEARNERS, TIES

PROBLEM = xl.Problem.from_weights([[3, 1], [0, 2], [1, 4]])
METHODS = ("auto", "walk", "counts", "margins")


@pytest.mark.parametrize("notion", MEAN_NOTIONS)
@pytest.mark.parametrize(
    "name", ["thresholds random", "histogram last", "sequence rule"]
)
def test_the_notions_that_are_means(name, notion):
    learner, twin = LEARNERS[name](*PROBLEM.shape)
    laws = (
        naive.distribution(PROBLEM.joint, twin, 3, NOTIONS[notion], position=at)
        for at in range(3)
    )
    expected = max(sum(value * p for (value,), p in law.items()) for law in laws)
    assert xl.instability(PROBLEM, learner, 3, notion) == expected
    assert (
        xl.table(PROBLEM, learner, 3, f"instability({notion})").rows[0][
            f"instability({notion})"
        ]
        == expected
    )


@pytest.mark.parametrize("notion", sorted(NOTIONS.keys() - set(MEAN_NOTIONS)))
@pytest.mark.parametrize("name", ["thresholds random", "histogram last", "count rule"])
def test_against_the_brute_force(name, notion):
    learner, twin = LEARNERS[name](*PROBLEM.shape)
    law = naive.distribution(PROBLEM.joint, twin, 3, NOTIONS[notion])
    changes = (
        [lambda key: -key[0]]
        if notion == "overestimate"
        else [lambda key: key[0], lambda key: key[-1]]
    )
    for beta, strict in product(
        [0, Fraction(2, 11), Fraction(1, 3), Fraction(1, 2), 1], [True, False]
    ):
        expected = max(
            sum(
                p
                for key, p in law.items()
                if change(key) > beta or (change(key) == beta and not strict)
            )
            for change in changes
        )
        assert (
            xl.instability(PROBLEM, learner, 3, notion, beta, strict=strict) == expected
        )
        found = xl.instability(
            PROBLEM, learner, 3, notion, float(beta), strict=strict, exact=False
        )
        assert (type(found), found) == (float, pytest.approx(float(expected), 1e-12, 0))


def test_a_rule_that_is_not_erm_can_overestimate():
    assert (
        xl.instability(
            PROBLEM,
            xl.CountRule(lambda counts, x: counts[x, 1] < counts[x, 0]),
            3,
            "overestimate",
        )
        > 0
    )


@pytest.mark.parametrize("ties", TIES)
@pytest.mark.parametrize("p", [Fraction(1, 2), Fraction(2, 3)])
@pytest.mark.parametrize("m", [2, 3, 4, 5, 12, 13])
def test_the_closed_form_of_majority(m, p, ties):
    """RS-Thm2.5."""
    q, half = 1 - p, m // 2
    if m % 2:
        cv = 2 * comb(m - 1, half) * (p * q) ** (half + 1)
    else:
        cv = (
            {"first": 2 * p, "last": 2 * q, "random": Fraction(3, 2)}[ties]
            * comb(m - 1, half)
            * (p * q) ** half
        )
    expected = {
        "cv": cv,
        "weak-hypothesis": cv,
        "training": cv,
        "overlap": 0 if m % 2 else cv,
    }
    for notion, method in product(expected, METHODS + ("sequences",) * (m < 6)):
        assert (
            xl.instability(
                xl.Problem.coin(p), xl.Majority(ties), m, notion, method=method
            )
            == expected[notion]
        )


@pytest.mark.parametrize("ties", TIES)
@pytest.mark.parametrize("p", [Fraction(1), Fraction(1, 2), Fraction(1, 3)])
@pytest.mark.parametrize("m", [2, 3, 4, 5, 10, 11])
def test_the_closed_form_of_two_minimizers(m, p, ties):
    """RS-Lem3.1."""
    level, near = (
        xl.tie_mass(m - 1, disagreement=p, within=within) for within in (0, 1)
    )
    one = (near - level) / 2
    expected = {
        "cv": p / 2 * (level + one) + (p * p * one / 4 if ties == "random" else 0)
    }
    if ties != "random":
        expected |= {
            "weak-hypothesis": p * (1 - p / 2) * (level + one),
            "overlap": p * (1 - p / 2) * one,
        }
    for notion, method in product(expected, METHODS):
        assert (
            xl.instability(*two_minimizers(p, ties=ties), m, notion, method=method)
            == expected[notion]
        )


def test_three_minimizers():
    values = [xl.instability(*tied_minimizers(3), m, "cv") for m in (2, 3, 4)]
    assert values == [Fraction(1, 3), Fraction(7, 27), Fraction(2, 9)]
    assert (
        round(
            1000**0.5 * xl.instability(*tied_minimizers(3), 1000, "cv", exact=False), 5
        )
        == 0.48712
    )


def test_the_walk_reaches_large_sizes():
    assert xl.instability(*fair_majority(), 20_001, "cv") == Fraction(
        comb(20_000, 10_000), 2**20_001
    )
    many = xl.Problem.from_weights([[x + 1, 50 - x] for x in range(50)])
    delta = xl.instability(many, xl.Majority(), 10**12 + 1, "cv", exact=False)
    assert delta == pytest.approx(xl.tie_mass(10**12, exact=False) / 2, 1e-12, 0)


@pytest.mark.parametrize(
    ("m", "arguments", "options", "message"),
    [
        (5, ["CV"], {}, "did you mean 'cv'"),
        (5, [None], {}, "unknown notion"),
        (5, ["cv", -0.1], {}, "beta must not be negative, but is -1/10"),
        (1, ["overlap"], {}, "m must be at least 2"),
        (1, ["training"], {}, "m must be at least 2 for 'overlap_change'"),
        (5, ["cv"], {"position": 5}, "less than m = 5"),
        (5, ["overestimate"], {"position": 0}, "position does not apply"),
        (5, ["cv"], {"strict": "no"}, "strict must be True or False"),
    ],
)
def test_bad_input_is_named(m, arguments, options, message):
    with pytest.raises(xl.ExactlooError, match=message):
        xl.instability(*fair_majority(), m, *arguments, **options)
