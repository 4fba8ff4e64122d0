"""What the test matrix does not reach of `Gibbs`."""

from decimal import Decimal, localcontext
from fractions import Fraction

import pytest

import exactloo as xl
from tests import naive
from tests.compare import assert_same

PROBLEM = xl.Problem.from_weights([[3, 1], [0, 2], [1, 4]])
CLASS = naive.thresholds(3)
BOTH = ("loo", "true")


@pytest.mark.parametrize("exact", [True, False])
def test_gibbs_at_zero_is_erm(exact):
    erm = xl.distribution(PROBLEM, xl.ERM(CLASS[1:], "random"), 4, BOTH)
    assert_same(
        xl.distribution(
            PROBLEM, xl.Gibbs(CLASS, 0, prior=[0, 1, 1, 1]), 4, BOTH, exact=exact
        ),
        erm,
    )


def test_compiled_gibbs(as_native):
    arguments = {"base": "2/3", "prior": [1, 0, 2, 3]}
    result = xl.distribution(
        PROBLEM, xl.Gibbs(CLASS, **arguments), 4, BOTH, exact=False, method="margins"
    )
    assert_same(
        result,
        naive.distribution(PROBLEM.joint, naive.gibbs(CLASS, **arguments), 4, BOTH),
    )


def test_gibbs_at_infinity_is_its_prior():
    hot = xl.Gibbs([[0], [1]], float("inf"), prior=[1, 3])
    assert xl.distribution(xl.Problem.coin(1), hot, 5, "true").pmf == {
        0: Fraction(3, 4),
        1: Fraction(1, 4),
    }


@pytest.mark.parametrize(
    ("temperature", "m", "prior"), [(2, 5, 1), (1000, 600_000, 1), (1, 1000, 10**200)]
)
def test_gibbs_keeps_the_digits_of_tiny_chances(temperature, m, prior):
    learner = xl.Gibbs([[0], [1]], temperature, prior=[prior, 1])
    result = xl.distribution(
        xl.Problem.coin(1), learner, m, "true", exact=False, method="counts"
    )
    with localcontext(prec=50):
        odds = Fraction(prior * (Decimal(-m) / temperature).exp())
    assert_same(result, {0: 1 / (1 + odds), 1: odds / (1 + odds)})


def test_the_cost_of_exact_gibbs_counts_its_long_sums():
    short, long = (
        xl.plan(PROBLEM, xl.Gibbs(CLASS, base=base), 30)
        for base in ("1/2", "0.123456789")
    )
    assert long.seconds > 10 * short.seconds


@pytest.mark.parametrize(
    ("make", "message"),
    [
        (lambda: xl.Gibbs(CLASS), "either temperature or base"),
        (lambda: xl.Gibbs(CLASS, 1, 0.5), "either temperature or base"),
        (lambda: xl.Gibbs(CLASS, 1), "irrational.*exact=False"),
        (lambda: xl.Gibbs(CLASS, -1), "temperature must not be negative"),
        (lambda: xl.Gibbs(CLASS, base=2), "base must be from 0 to 1"),
        (lambda: xl.Gibbs(CLASS, base=1, prior=[1]), "prior has 1 weight, but needs 4"),
        (lambda: xl.Gibbs(CLASS, base=1, prior=[0] * 4), "prior is all zero"),
        (
            lambda: xl.Gibbs(CLASS, base=1, prior=[1, -1, 1, 1]),
            r"prior\[1\] is negative",
        ),
    ],
)
def test_bad_arguments(make, message):
    with pytest.raises(xl.ExactlooError, match=message):
        xl.distribution(PROBLEM, make(), 2)
