import math
from fractions import Fraction

import pytest

from exactloo import ExactlooError, TooLarge, tie_mass


@pytest.mark.parametrize(
    ("n", "expected"),
    [
        (1030, 0.024855129936574467),
        (1076, 0.02431828931608774),
        (20_000_000_000, 5.64189583540704e-6),
    ],
)
def test_sizes_that_trip_other_tools(n, expected):
    assert tie_mass(n, exact=False) == pytest.approx(expected, rel=1e-14, abs=0)


@pytest.mark.parametrize("n", [0, 1, 20, 21, 66, 67, 170, 171, 1020, 1030, 1076, 15000])
def test_nothing_changes_where_factorials_wrap(n):
    expected = Fraction(math.comb(n, n // 2) * (1 + n % 2), 2**n)
    assert tie_mass(n, within=1) == expected
    assert tie_mass(n, within=1, exact=False) == pytest.approx(
        float(expected), rel=1e-15, abs=0
    )


def test_oeis_a001790_over_a046161():
    assert [str(tie_mass(2 * n)) for n in range(1, 6)] == [
        "1/2",
        "3/8",
        "5/16",
        "35/128",
        "63/256",
    ]
    assert tie_mass(50) == Fraction(15801325804719, 140737488355328)


def test_oeis_a002426():
    terms = [3**n * tie_mass(n, disagreement="2/3") for n in [*range(1, 9), 29]]
    assert terms == [1, 3, 7, 19, 51, 141, 393, 1107, 6186675630819]


def test_p_applies_to_the_steps_that_are_not_zero():
    assert tie_mass(2, p=0.1, disagreement="50%") == Fraction(1, 4) + 2 * Fraction(
        1, 20
    ) * Fraction(9, 20)


@pytest.mark.parametrize("exact", [True, False])
@pytest.mark.parametrize(
    ("arguments", "expected"),
    [
        ({"n": 10**30 + 1}, 0),
        ({"n": 10**30, "within": 10**30}, 1),
        ({"n": 10**30, "disagreement": 0}, 1),
        ({"n": 1e30, "p": 1, "within": 5}, 0),
    ],
)
def test_certain_answers_cost_nothing(arguments, expected, exact):
    result = tie_mass(**arguments, exact=exact)
    assert result == expected
    assert type(result) is (Fraction if exact else float)


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ({"n": -1}, "n must be at least 0"),
        ({"n": 2.5}, "n must be a whole number"),
        ({"p": 1.5}, "p must be from 0 to 1"),
        ({"p": math.nan}, "p must be a finite number"),
        ({"disagreement": "half"}, "disagreement must be a number"),
        ({"within": -1}, "within must be at least 0"),
        ({"exact": "no"}, "exact must be True or False"),
        ({"budget": 0}, "budget must be more than 0"),
        ({"budget": "long"}, "budget must be a number"),
    ],
)
def test_bad_input_is_named(arguments, message):
    with pytest.raises(ExactlooError, match=message):
        tie_mass(**{"n": 10, **arguments})


def test_large_jobs_are_refused_with_the_ways_out():
    with pytest.raises(
        TooLarge,
        match="the budget of 10 min.*exact=False; a smaller n, .*; a larger budget",
    ):
        tie_mass(2 * 10**8)
    with pytest.raises(TooLarge, match="over the limit of 4 GiB.*exact=False"):
        tie_mass(10**5000, budget=None)
    with pytest.raises(TooLarge, match="budget"):
        tie_mass(10, budget=1e-9)
    assert (
        tie_mass(10, budget=None) == tie_mass(10, budget=math.inf) == Fraction(63, 256)
    )
