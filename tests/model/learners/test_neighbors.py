"""What the test matrix does not reach of `Neighbors`."""

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import exactloo as xl
from tests import naive
from tests.compare import assert_same

PROBLEM = xl.Problem.from_weights([[3, 1], [0, 2], [1, 4]])
BOTH = ("loo", "true")


@settings(max_examples=25)
@given(
    st.integers(1, 4),
    st.lists(
        st.tuples(st.integers(-2, 2), st.fractions(0, 1, max_denominator=2)),
        min_size=3,
        max_size=3,
    ),
    st.sampled_from(["first", "last"]),
)
def test_neighbors_anywhere(k, positions, ties):
    expected = naive.distribution(
        PROBLEM.joint, naive.neighbors(k, positions, ties), 3, BOTH
    )
    assert_same(
        xl.distribution(PROBLEM, xl.Neighbors(k, positions, ties), 3, BOTH), expected
    )


@pytest.mark.parametrize(
    "positions",
    [[0.1, 0.2, 0.3], [10**30 + x for x in range(3)], np.arange(3)[:, None]],
)
def test_equal_distances_stay_equal(positions):
    laws = [
        xl.distribution(PROBLEM, xl.Neighbors(1, at), 3, BOTH).pmf
        for at in (positions, None)
    ]
    assert laws[0] == laws[1]


@settings(max_examples=40)
@given(
    st.lists(
        st.lists(
            st.builds(
                lambda coarse, fine: coarse * 10**25 + fine,
                st.integers(-2, 2),
                st.integers(-2, 2),
            ),
            min_size=2,
            max_size=2,
        ),
        min_size=6,
        max_size=6,
    ),
    st.integers(1, 3),
)
def test_distances_that_floats_cannot_tell_apart(positions, k):
    sample = [(x, x % 3) for x in range(1, 6)]
    counts = [[sample.count((x, y)) for y in range(3)] for x in range(6)]
    (expected,) = naive.neighbors(k, positions)(sample, 6, 3)
    found = xl.Neighbors(k, positions).predict(counts)
    assert tuple(chances.index(1) for chances in found) == expected


def test_compiled_neighbors(as_native):
    for ties in "first", "last", "random":
        result = xl.distribution(
            PROBLEM, xl.Neighbors(2, ties=ties), 4, BOTH, exact=False, method="counts"
        )
        assert_same(
            result,
            naive.distribution(PROBLEM.joint, naive.neighbors(2, ties=ties), 4, BOTH),
        )


def test_enough_neighbors_are_a_majority():
    assert_same(
        *(
            xl.distribution(PROBLEM, one, 4, BOTH)
            for one in (xl.Neighbors(10**30), xl.Majority())
        )
    )


@pytest.mark.parametrize(
    ("make", "message"),
    [
        (lambda: xl.Neighbors(0), "k must be at least 1"),
        (lambda: xl.Neighbors(1, ties="coin"), "unknown ties"),
        (
            lambda: xl.Neighbors(1, [0, 1]),
            "positions describes 2 points, but the problem has 3",
        ),
        (lambda: xl.Neighbors(1, [0, [1, 2], 3]), r"positions\[1\] has 2 numbers"),
        (
            lambda: xl.Neighbors(1, [0, np.nan, 3]),
            r"positions\[1\] must be a finite number",
        ),
        (lambda: xl.Neighbors(1, []), "positions is empty"),
    ],
)
def test_bad_arguments(make, message):
    with pytest.raises(xl.ExactlooError, match=message):
        xl.distribution(PROBLEM, make(), 2)
