import enum
from fractions import Fraction

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from sklearn.neighbors import RadiusNeighborsClassifier

import exactloo as xl
from exactloo import ExactlooError, Problem

X, Y = [[10, 0.1], [9, 0.5], [10, 0.1], [10, 0.1]], ["yes", "no", "no", "yes"]


@pytest.mark.parametrize(
    ("x", "y"),
    [
        (X, Y),
        (np.array(X, np.float32), np.array(Y)[:, None]),
        (pd.DataFrame(X, index=list("dcba")), pd.Series(Y, dtype="category")),
        (pd.DataFrame(X).convert_dtypes(), pd.DataFrame({"y": Y})),
        (map(tuple, X), iter(Y)),
    ],
)
def test_any_container(x, y):
    expected = Problem.from_weights(
        [[1, 0], [1, 2]], ["no", "yes"], points=[(9, 0.5), (10, 0.1)]
    )
    assert Problem.from_data(x, y) == expected


@pytest.mark.parametrize(
    "container", [np.asarray, list, pd.DataFrame, lambda x: pd.Series(x[:, 0])]
)
def test_scikit_learn_gets_the_datas_own_floats(container):
    """0.2 and 0.3 are within 0.1 of each other in float64, but not in float32."""
    learner = xl.Sklearn(RadiusNeighborsClassifier(0.1, outlier_label=0))
    for dtype, mean in (np.float64, Fraction(13, 32)), (np.float32, Fraction(9, 64)):
        x = container(np.array([[0.1], [0.2], [0.3], [0.3]], dtype))
        assert (
            xl.distribution(Problem.from_data(x, [0, 1, 0, 0]), learner, 3).mean()
            == mean
        )


@pytest.mark.parametrize(
    ("dtype", "unseen"), [(np.float32, 0.1), (np.float16, 0.1), (np.uint8, 7)]
)
def test_the_features_keep_their_dtype_with_a_point_that_no_row_has(dtype, unseen):
    features = Problem.from_data(
        np.array([2, 1], dtype), [0, 1], points=[1, unseen, 2]
    )._frame
    np.testing.assert_array_equal(
        features, np.array([[1], [unseen], [2]], dtype), strict=True
    )


@pytest.mark.parametrize("unseen", [1.5, 1000])
def test_a_point_that_the_dtype_cannot_hold_is_not_rounded(unseen):
    assert (
        Problem.from_data(np.int8([2, 1]), [0, 1], points=[1, unseen, 2])._frame is None
    )


Colour = enum.Enum("Colour", "BLUE RED")


@pytest.mark.parametrize(
    "labels",
    [
        (-1, 2, 10),
        ("9", "10"),
        (False, True),
        ("a", "B", "b"),
        (1, "a"),
        (Colour.BLUE, Colour.RED),
        (1.5, np.inf),
        (np.datetime64("2020-01-01", "ns"), np.datetime64("2021-01-01", "ns")),
    ],
)
def test_labels_of_any_type_are_sorted(labels):
    assert Problem.from_data([0] * len(labels), labels[::-1]).labels == labels


def test_columns_keep_their_types():
    frame = pd.DataFrame({"id": [2**60 + 1, 2**60], "size": [0.5, 0.5]})
    assert Problem.from_data(frame, [0, 1]).points == ((2**60, 0.5), (2**60 + 1, 0.5))


@given(
    st.lists(st.tuples(st.integers(-3, 3), st.integers(0, 2)), max_size=9).map(
        [(0, 0), (0, 1)].__add__
    )
)
def test_shares_of_rows(rows):
    problem = Problem.from_data(*zip(*rows, strict=True))
    assert [[p * len(rows) for p in row] for row in problem.joint] == [
        [rows.count((x, y)) for y in sorted({y for _, y in rows})]
        for x in sorted({x for x, _ in rows})
    ]


@pytest.mark.parametrize(
    ("x", "y", "message"),
    [
        ([0, 1], [0], "x has 2 rows, but y has 1"),
        ([], [], "x is empty"),
        ([0, 1], ["a", "a"], "only label is 'a'.*two or more"),
        ([0, np.nan], [0, 1], r"x\[1\] has a missing value"),
        ([0, 1], [0, None], r"y\[1\] has a missing value"),
        (
            [0, 1],
            pd.Series([True, pd.NA], dtype="boolean"),
            r"y\[1\] has a missing value",
        ),
        ([[0, 1], [2]], [0, 1], r"x\[1\] has 1 value, but x\[0\] has 2"),
        (np.zeros((2, 2, 2)), [0, 1], r"x\[0\] must hold numbers"),
        ("data.csv", [0, 1], "x must be a list of rows"),
    ],
)
def test_bad_data(x, y, message):
    with pytest.raises(ExactlooError, match=message):
        Problem.from_data(x, y)
