"""Data frames keep their names, their types and their declared orders."""

import pickle
import subprocess
import sys
from fractions import Fraction

import numpy as np
import pandas as pd
import polars as pl
import pytest

import exactloo as xl
from exactloo import ExactlooError, Problem

LEVELS, COUNTS = ["low", "medium", "high"], [[6, 2], [3, 3], [1, 5]]
X = np.repeat(LEVELS, [8, 6, 6]).tolist()[::-1]
Y = np.repeat(["no", "yes"] * 3, np.ravel(COUNTS)).tolist()[::-1]
EXPECTED = Problem.from_weights(COUNTS, ["no", "yes"], points=LEVELS)

ORDERED = {
    "categorical": lambda values, order: pd.Categorical(values, order, ordered=True),
    "pandas series": lambda values, order: pd.Series(
        pd.Categorical(values, order, ordered=True)
    ),
    "pandas index": lambda values, order: pd.CategoricalIndex(
        values, order, ordered=True
    ),
    "pandas frame": lambda values, order: pd.DataFrame(
        {"x": pd.Categorical(values, order, ordered=True)}
    ),
    "polars series": lambda values, order: pl.Series(values, dtype=pl.Enum(order)),
    "polars frame": lambda values, order: pl.DataFrame(
        {"x": values}, {"x": pl.Enum(order)}
    ),
}
both_libraries = pytest.mark.parametrize("library", [pd, pl])


@pytest.mark.parametrize("kind", ORDERED)
def test_a_declared_order_is_kept(kind):
    x, y = ORDERED[kind](X, [*LEVELS, "unseen"]), ORDERED[kind](Y, ["yes", "no"])
    problem = Problem.from_data(x, y)
    assert problem == Problem.from_weights(
        np.fliplr(COUNTS), ["yes", "no"], points=LEVELS
    )
    assert not problem._order_guessed


def test_thresholds_follow_the_declared_order():
    problem = Problem.from_data(ORDERED["polars series"](X, LEVELS), Y)
    assert round(
        xl.distribution(problem, xl.ERM.thresholds(3), 5).mean(), 5
    ) == Fraction("0.36987")


@pytest.mark.parametrize(
    "x",
    [
        pd.cut([20, 1, 7], [0, 5, 10, 30]),
        pd.cut(pd.Series([20, 1, 7]), [0, 5, 10, 30], labels=LEVELS),
        *(
            ORDERED[kind](order[[2, 0, 1]], order)
            for order in (
                np.array([3, 1, 2]),
                np.float32([0.3, 0.1, 0.2]),
                pd.to_datetime(["2003", "2001", "2002"]),
            )
            for kind in ("categorical", "pandas frame")
        ),
    ],
)
def test_categories_of_any_type(x):
    assert Problem.from_data(x, [2, 0, 1]).weights == ((1, 0, 0), (0, 1, 0), (0, 0, 1))


@both_libraries
def test_each_column_has_its_own_order_and_type(library):
    dose = ORDERED[f"{library.__name__} series"](["high", "low", "low", "low"], LEVELS)
    x = library.DataFrame(
        {
            "dose": dose,
            "id": [2**53, 2**53 + 1, 2**53, 2**53],
            "size": np.float32([0.1] * 4),
        }
    )
    problem = pickle.loads(pickle.dumps(Problem.from_data(x, [0, 1, 0, 1])))
    assert problem.points == (
        ("low", 2**53, 0.1),
        ("low", 2**53 + 1, 0.1),
        ("high", 2**53, 0.1),
    )
    rows = x.iloc[[2, 1, 0]].reset_index(drop=True) if library is pd else x[[2, 1, 0]]
    assert problem._frame.equals(rows)
    assert list(problem._frame.dtypes) == list(x.dtypes)


def test_large_ids_beside_floats_stay_apart_in_polars():
    x = pl.DataFrame({"id": [2**53, 2**53 + 1], "size": [0.5, 0.5]})
    assert Problem.from_data(x, [0, 1]).points == ((2**53, 0.5), (2**53 + 1, 0.5))


@both_libraries
def test_a_point_with_no_example_has_a_row_in_the_frame(library):
    dose = ORDERED[f"{library.__name__} series"](["low", "high"], LEVELS)
    x = library.DataFrame({"dose": dose, "age": np.int16([1, 2])})
    frame = Problem.from_data(
        x, [0, 1], points=[("high", 2), ["medium", 7], ("low", 1)]
    )._frame
    assert (list(frame["dose"]), list(frame["age"])) == (LEVELS[::-1], [2, 7, 1])
    assert list(frame.dtypes) == list(x.dtypes)


@both_libraries
@pytest.mark.parametrize("points", [[1, 1.5, 2], [1.5, 1, 2], [1, 2, 1000]])
def test_a_point_that_its_column_cannot_hold_is_not_rounded(library, points):
    x = library.DataFrame({"age": np.int8([1, 2])})
    assert list(Problem.from_data(x, [0, 1], points=points)._frame["age"]) == points


def test_points_and_labels_state_the_order():
    assert Problem.from_data(X, Y, points=LEVELS) == EXPECTED
    problem = Problem.from_data(
        ORDERED["categorical"](X, LEVELS),
        Y,
        points=LEVELS[::-1],
        labels=["yes", "?", "no"],
    )
    assert problem.weights == ((5, 0, 1), (3, 0, 3), (2, 0, 6))
    assert Problem.from_data([0], ["a"], labels=["a", "b"]).weights == ((1, 0),)


@pytest.mark.parametrize(
    ("names", "message"),
    [
        (
            {"points": ["low", "high"]},
            "x has 'medium', which is not among the points",
        ),
        ({"labels": ["no", "YES"]}, "y has 'yes'"),
        ({"points": [*LEVELS, "low"]}, "points .*'low' more than once"),
        ({"points": set(LEVELS)}, "points must be a list"),
    ],
)
def test_bad_orders(names, message):
    with pytest.raises(ExactlooError, match=message):
        Problem.from_data(X, Y, **names)


@pytest.mark.parametrize(
    ("x", "points", "guessed"),
    [
        (["low", "high"], None, True),
        ([(1, "low"), (2, "high")], None, True),
        (pd.Categorical(["low", "high"]), None, True),
        (pl.Series(["low", "high"], dtype=pl.Categorical), None, True),
        (["low", "high"], ["high", "low"], False),
        (["b", "a"], None, False),
        (["9", "10"], None, False),
        ([True, False], None, False),
        (["a", "a"], None, False),
    ],
)
def test_an_alphabetical_order_is_marked(x, points, guessed):
    problem = Problem.from_data(x, [0, 1], points=points)
    assert problem._order_guessed == guessed


@both_libraries
@pytest.mark.parametrize("column", [[1, None], ["a", None], [0.5, float("nan")]])
def test_a_missing_value_in_a_frame(library, column):
    with pytest.raises(ExactlooError, match=r"x\[1\] has a missing value"):
        Problem.from_data(library.DataFrame({"a": [0, 1], "b": column}), [0, 1])


WIDE = {"dose": LEVELS, "no": [6, 3, 1], "yes": [2, 3, 5]}


@pytest.mark.parametrize(
    "frame",
    [
        pd.crosstab(ORDERED["categorical"](X, LEVELS), np.array(Y)),
        pd.DataFrame(WIDE),
        pl.DataFrame(WIDE),
        pl.DataFrame(WIDE).cast({"dose": pl.Enum(LEVELS)}),
    ],
)
def test_a_table_keeps_its_names(frame):
    assert Problem.from_weights(frame) == EXPECTED


@both_libraries
@pytest.mark.parametrize(
    ("columns", "points", "labels"),
    [
        ({"no": [0.25, 0.25], "yes": [0.5, 0]}, (0, 1), ("no", "yes")),
        (
            {"a": ["1/4", "1/4"], "b": [0.25, 0], "c": [0.25, 0]},
            (0, 1),
            ("a", "b", "c"),
        ),
        (
            {"age": [20, 30], "no": [0.25, 0.25], "yes": [0.5, 0]},
            (20, 30),
            ("no", "yes"),
        ),
        ({"x": [0, 1], "0": [0.25, 0.25], "1": [0.5, 0]}, (0, 1), ("0", "1")),
    ],
)
def test_whether_the_first_column_holds_names(library, columns, points, labels):
    problem = Problem(library.DataFrame(columns))
    assert (problem.points, problem.labels) == (points, labels)


@both_libraries
def test_large_counts_beside_floats_stay_exact(library):
    frame = library.DataFrame({"a": [2**53 + 1], "b": [1.0]})
    assert Problem.from_weights(frame).weights == ((2**53 + 1, 1),)


def test_arguments_reorder_a_frames_own_names_and_replace_others():
    table = pd.crosstab(np.array(X), np.array(Y))
    assert Problem.from_weights(table, points=LEVELS) == EXPECTED
    renamed = Problem.from_weights(table, [0, 1], points=list("abc"))
    assert renamed == Problem.from_weights(table.to_numpy(), points=list("abc"))


LONG = {"xi": [2, 1, 2, 1], "yi": [1, 0, 0, 1]}
OF_LONG = Problem.from_weights([[3, 1], [2, 4]], points=[1, 2])


@both_libraries
@pytest.mark.parametrize("heading", ["count", "len", "Freq", "n", "size", "weight"])
def test_a_long_frame(library, heading):
    assert (
        Problem.from_weights(library.DataFrame(LONG | {heading: [4, 3, 2, 1]}))
        == OF_LONG
    )
    words = library.DataFrame({"x": ["a", "a"], "y": [0, 1], heading: [3, 1]})
    assert Problem.from_weights(words) == Problem.from_weights([[3, 1]], points=["a"])


@both_libraries
def test_a_long_frame_of_probabilities(library):
    assert (
        Problem(library.DataFrame({"probability": [0.4, 0.3, 0.2, 0.1]} | LONG))
        == OF_LONG
    )


@pytest.mark.parametrize(
    "counted",
    [
        lambda data: pl.DataFrame(data.to_dict("list")).group_by("x", "y").len(),
        lambda data: data.value_counts().to_frame(),
        lambda data: data.value_counts().reset_index().sort_values("y"),
        lambda data: data.value_counts().reset_index().set_index("x"),
        lambda data: (
            data.value_counts()
            .reset_index()
            .assign(prop=lambda rows: rows["count"] / len(data))
        ),
        lambda data: data.set_axis([0, 1], axis=1).value_counts().reset_index(),
        lambda data: data.groupby(["x", "y"]).size().reset_index(),
        lambda data: data.groupby(["x", "y"], as_index=False).size(),
    ],
)
@pytest.mark.parametrize("x", [X, [len(word) for word in X]], ids=["words", "numbers"])
def test_counted_rows_give_what_the_rows_do(counted, x):
    data = pd.DataFrame({"x": x, "y": [int(word == "yes") for word in Y]})
    found = Problem.from_weights(counted(data))
    expected = Problem.from_data(data.x, data.y)
    assert (found, found._order_guessed) == (expected, expected._order_guessed)


def test_polars_tables_keep_a_declared_order():
    data = pl.DataFrame({"x": X, "y": Y}, {"x": pl.Enum(LEVELS), "y": pl.String})
    counts = data.group_by("x", "y").len()
    assert Problem.from_weights(counts) == EXPECTED
    wide = counts.sort("len").pivot("y", index="x", values="len", sort_columns=True)
    assert Problem.from_weights(wide) == EXPECTED


@both_libraries
@pytest.mark.parametrize("points", [LEVELS, [10, 20, 30]])
def test_a_frames_totals_under_a_heading_of_counts(library, points):
    problem = Problem.from_weights(
        library.DataFrame(WIDE | {"dose": points, "N": [8, 6, 6]})
    )
    assert problem == Problem.from_weights(COUNTS, ["no", "yes"], points=points)


def test_an_index_with_repeats_names_nothing():
    assert Problem.from_weights(
        pd.DataFrame(COUNTS, index=[0, 0, 1])
    ) == Problem.from_weights(COUNTS)


def test_lists_need_no_library_of_frames():
    script = "import exactloo as xl, sys; xl.Problem.from_data([0, 1], ['a', 'b']); print(*sys.modules)"
    loaded = subprocess.run(
        [sys.executable, "-c", script], capture_output=True, text=True, check=True
    ).stdout
    assert {"narwhals", "bs4", "numpy"} & set(loaded.split()) == {"numpy"}


@both_libraries
@pytest.mark.parametrize("points", [[1, 2, 3], [10, 20, 50], [30, 10, 20]])
def test_a_first_column_of_numbers_may_be_the_points_or_a_label(library, points):
    frame = library.DataFrame(WIDE | {"dose": points})
    with pytest.raises(ExactlooError, match=r"(?s)wide=True\n.*features=\[\].*read"):
        Problem.from_weights(frame)
    assert Problem.from_weights(frame, ["dose", "no", "yes"]).shape == (3, 3)
    by_dose = Problem.from_weights(frame, ["no", "yes"])
    assert by_dose == Problem.read(frame, wide=True)
    assert dict(zip(by_dose.points, map(list, by_dose.weights), strict=True)) == dict(
        zip(points, COUNTS, strict=True)
    )


@both_libraries
def test_headings_that_settle_a_frame_of_numbers(library):
    marked = {"point": [1, 2, 3], "no": WIDE["no"], "yes": WIDE["yes"]}
    assert Problem.from_weights(library.DataFrame(marked)).weights == EXPECTED.weights
    long = {"xi": LONG["xi"], "label": LONG["yi"], "count": [4, 3, 2, 1]}
    assert Problem.from_weights(library.DataFrame(long)) == OF_LONG
    alike = {"a": [1, 4, 7], "b": [2, 5, 8], "c": [3, 6, 9]}
    assert Problem.from_weights(library.DataFrame(alike)).total == 45


@both_libraries
@pytest.mark.parametrize(
    "columns",
    [
        {"y": [2, 4, 0, 0], "m": [2, 0, 0, 3], "n": [3, 1, 1, 2]},
        {"none": [1, 4], "1": [2, 1], "2": [3, 1]},
        LONG | {"z": [4, 3, 2, 1]},
        {"speed": [4, 7, 8, 9, 10, 11, 12], "distance": [2, 4, 16, 10, 18, 17, 14]},
    ],
)
def test_listing_the_labels_settles_a_frame_in_doubt(library, columns):
    frame = library.DataFrame(columns)
    with pytest.raises(ExactlooError, match="wide=True"):
        Problem.from_weights(frame)
    expected = Problem.from_weights(zip(*columns.values(), strict=True), list(columns))
    assert Problem.from_weights(frame, list(columns)) == expected
    assert Problem.read(frame, wide=True, features=[]) == expected


@both_libraries
def test_a_long_frame_gives_each_cell_once(library):
    frame = library.DataFrame({"x": [1, 1, 1], "y": [0, 0, 1], "count": [3, 1, 2]})
    with pytest.raises(
        ExactlooError, match=r'row 1 .* repeats the point 1.*count="count"'
    ):
        Problem.from_weights(frame)
    assert xl.Sample.read(frame, "y", count="count").counts == ((4, 2),)


@both_libraries
def test_labels_reorder_the_columns_however_a_library_spells_them(library):
    frame = library.DataFrame({"x": ["a", "b"], "0": [3, 2], "1": [1, 4]})
    assert xl.Sample(frame, [1, 0]) == xl.Sample(
        [[1, 3], [4, 2]], [1, 0], points=["a", "b"]
    )


def test_points_may_add_to_a_frames_own():
    table = pd.crosstab(np.array(X), np.array(Y))
    sample = xl.Sample(table, points=["none", *LEVELS])
    assert sample.counts == ((0, 0), (6, 2), (3, 3), (1, 5))


@both_libraries
def test_read_gives_a_pipeline_the_frames_own_columns(library):
    data = library.DataFrame(
        {"id": [1, 2, 3], "a": ["u", "v", "u"], "b": [0.5, 2, 0.5], "y": [0, 1, 1]}
    )
    frame = Problem.read(data, "y")._frame
    assert (list(frame.columns), list(frame["a"]), list(frame["b"])) == (
        ["a", "b"],
        ["u", "v"],
        [0.5, 2],
    )


def test_a_series_of_counts():
    data = pd.DataFrame({"x": X, "y": Y})
    assert xl.Sample(data.value_counts()) == xl.Sample.from_data(X, Y)
