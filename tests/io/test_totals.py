"""A table's totals never become a point or a label, and a real point is never lost in silence."""

import numpy as np
import pandas as pd
import polars as pl
import pytest

import exactloo as xl
from exactloo import ExactlooError, Problem

COUNTS = [[6, 2], [3, 3], [1, 6]]
X, Y = np.repeat([1, 2, 10], [8, 6, 7]), np.repeat([0, 1] * 3, np.ravel(COUNTS))
EXPECTED = Problem.from_weights(COUNTS, points=[1, 2, 10])
LONG = "point,label,weight\n1,0,6\n1,1,2\n2,0,3\n2,1,3\n10,0,1\n10,1,6\n"


@pytest.mark.parametrize("name", ["All", "Total", "everyone"])
def test_margins_of_a_crosstab(saved, name):
    table = pd.crosstab(X, Y, margins=True, margins_name=name)
    assert Problem.from_weights(table) == EXPECTED
    assert (
        Problem.from_weights(
            table.sort_values(name, ascending=False), points=[1, 2, 10]
        )
        == EXPECTED
    )
    assert (
        Problem.from_weights(table.to_numpy(), table.columns, points=table.index)
        == EXPECTED
    )
    assert Problem.from_weights(table, ["no", "yes"]).labels == ("no", "yes")
    assert Problem.read(saved(table.stack().rename("count").to_csv())) == EXPECTED
    assert Problem.read(saved(table.to_csv())) == EXPECTED
    shares = pd.crosstab(X, Y, margins=True, margins_name=name, normalize=True)
    assert Problem(shares) == Problem.read(saved(shares.to_csv())) == EXPECTED
    assert Problem.from_weights(shares.round(2)).shape == (3, 2)
    assert "without the row and column of totals" in repr(Problem(shares))


@pytest.mark.parametrize("axis", ["index", "columns"])
def test_margins_of_conditional_shares(axis):
    with_margin, without = (
        pd.crosstab(X, Y, margins=margins, normalize=axis) for margins in (True, False)
    )
    assert Problem.from_weights(with_margin) == Problem.from_weights(without)


@pytest.mark.parametrize("name", ["All", "everyone"])
def test_margins_of_an_index_of_two_levels(name):
    problem = Problem.from_weights(
        pd.crosstab([X, X % 2], Y, margins=True, margins_name=name)
    )
    assert problem == Problem.from_weights(COUNTS, points=[(1, 1), (2, 0), (10, 0)])


@pytest.mark.parametrize("name", ["Total", "TOTAL", "Grand Total", "Sum", "All"])
def test_only_a_row_or_only_a_column(name):
    table = pd.crosstab(X, Y)
    assert Problem.from_weights(table.assign(**{name: table.sum(axis=1)})) == EXPECTED
    table.loc[name] = table.sum()
    assert Problem.from_weights(table) == EXPECTED
    frame = pl.DataFrame({"x": ["a", "b", name], "no": [1, 2, 3], "yes": [4, 0, 4]})
    assert Problem.from_weights(frame).points == ("a", "b")


@pytest.mark.parametrize(
    "totals",
    [
        "Total,,21",
        "Total,-,21",
        ",Total,21",
        "Total,Total,21",
        "Total,1,11",
        "Sum,0,10\nSum,1,11",
        "1,Sum,8\n2,Sum,6\n10,Sum,7",
        "1,Total,8\n2,Total,6\n10,Total,7\nGrand Total,Total,21",
    ],
)
def test_totals_in_a_long_table(saved, totals):
    assert Problem.read(saved(LONG + totals)) == EXPECTED


def test_a_spreadsheets_pivot_table(saved):
    rows = (
        "Row Labels,0,1,Grand Total\n1,6,2,8\n2,3,3,6\n10,1,6,7\nGrand Total,10,11,21\n"
    )
    assert Problem.read(saved("Count of y,Column Labels,,\n" + rows)) == EXPECTED


@pytest.mark.parametrize(
    ("weights", "points", "labels"),
    [
        ([[1, 1], [1, 1], [2, 2]], ["a", "b", "c"], ["no", "yes"]),
        ([[1, 1], [1, 1]], ["no", "yes"], ["no", "yes"]),
        ([[1, 1, 2], [1, 1, 2], [2, 2, 4]], [0, 1, 2], [0, 1, 2]),
        (
            [[0.125, 0.125], [0.125, 0.125], [0.25, 0.25]],
            ["None", "Some", "All"],
            [0, 1],
        ),
    ],
)
def test_a_real_point_may_be_the_sum_of_the_others(saved, weights, points, labels):
    frame = pd.DataFrame(weights, points, labels)
    expected = Problem(Problem.from_weights(weights).joint, labels, points=points)
    assert (
        Problem.from_weights(frame)
        == Problem.read(saved(frame.stack().rename("Freq").to_csv()))
        == expected
    )


def test_totals_that_do_not_add_up_are_refused():
    table = pd.crosstab(X, Y, margins=True).drop(2)
    with pytest.raises(ExactlooError, match="point 'All' is named like a total"):
        Problem.from_weights(table)


def test_a_saved_problem_keeps_whatever_points_it_had(tmp_path):
    names = ["a", "b", "All"]
    problem = Problem(
        np.array([[1, 1, 2], [1, 1, 2], [2, 2, 4]]) / 16, names, points=names
    )
    (result := xl.distribution(problem, xl.Majority(), 1)).save(tmp_path / "saved.json")
    assert (problem.shape, xl.load(tmp_path / "saved.json")) == ((3, 3), result)


@pytest.mark.parametrize(
    ("weights", "points", "labels", "cause"),
    [
        ([[1, 2], [3, 4], [5, 6]], ["a", "b", "Total"], "xy", "named like a total"),
        ([[10, 20], [30, 5], [40, 25]], ["a", "b", "both"], "xy", "sum of the others"),
        ([[1, 1, 2], [1, 1, 2], [2, 2, 4]], "abc", "xyz", "sum of the others"),
        ([[1, 1, 2], [1, 1, 2], [2, 2, 4]], "abc", "abc", "sum of the others"),
    ],
)
def test_what_may_be_a_total_is_refused_until_it_is_listed(
    saved, weights, points, labels, cause
):
    frame = pd.DataFrame(weights, list(points), list(labels))
    expected = Problem(
        Problem.from_weights(weights).joint, list(labels), points=list(points)
    )
    with pytest.raises(ExactlooError, match=f"{cause}.*order="):
        Problem.from_weights(frame)
    assert Problem.from_weights(frame, points=list(points)) == expected
    assert (
        Problem.read(saved(frame.to_csv()), order={"point": list(points)}) == expected
    )


def test_all_may_be_an_answer():
    frame = pd.DataFrame([[1, 2], [3, 4], [5, 6]], ["None", "Some", "All"], ["x", "y"])
    assert Problem.from_weights(frame).shape == (3, 2)


def test_the_margins_of_a_table_of_three_ways(saved):
    data = pd.DataFrame({"x": X, "z": np.arange(len(X)) % 2, "y": Y})
    cells = (
        data.value_counts()
        .rename("Freq")
        .reset_index()
        .astype({"x": str, "z": str, "y": str})
    )
    for name in "xzy":
        sums = (
            cells.assign(**{name: "Sum"}).groupby(["x", "z", "y"], as_index=False).sum()
        )
        cells = pd.concat([cells, sums])
    read = Problem.read(saved(cells.to_csv(index=False)), "y", count="Freq")
    assert read == Problem.from_data(data[["x", "z"]], data.y)


@pytest.mark.parametrize("last", ["Total,9,2", "Total,,4", "TOTAL,9,"])
def test_a_row_of_totals_below_raw_data(saved, last):
    rows = "ward,dose,sick\na,1,0\na,2,1\nb,2,0\nb,4,1\n"
    sample = xl.Sample.read(saved(rows + last), "sick")
    assert "without the row of totals" in repr(sample)
    assert sample == xl.Sample.read(saved(rows), "sick")
    with pytest.raises(ExactlooError, match="row 6 is named like a row of totals"):
        xl.Sample.read(saved(rows + "Total,10,3"), "sick")


def test_a_listed_last_row_of_raw_data_is_no_total(saved):
    order = {"x": ["None", "Some", "All"]}
    assert xl.Sample.read(saved("x,y\nNone,0\nSome,1\nAll,1"), "y", order=order).m == 3


@pytest.mark.parametrize("summary", ["Mean,3,0.5", "Mittel,2.5,50%\nMax,4,1"])
@pytest.mark.parametrize("features", ["ward", "dose"])
def test_a_summary_below_raw_data(saved, summary, features):
    rows = "ward,dose,sick\na,1,0\na,2,1\nb,2,0\nb,4,1\n"
    with pytest.raises(ExactlooError, match="row 6 has 'M.* if it is a summary"):
        xl.Sample.read(saved(rows + summary), "sick", features)
    assert xl.Sample.read(saved(rows + "b,3,0.5"), "sick", features).m == 5


@pytest.mark.parametrize(
    ("text", "name"),
    [
        ("x,no,yes\na,1,2\nb,4,4\nAverage,3,3", "point"),
        ("x,no,yes,Average\na,1,3,2\nb,3,8,5.5", "label"),
    ],
)
@pytest.mark.parametrize("word", ["Average", "Mean:", "avg."])
def test_a_row_or_a_column_of_means(saved, text, name, word):
    text = text.replace("Average", word)
    with pytest.raises(ExactlooError, match=f"{name} '{word}' is the mean"):
        Problem.read(saved(text), wide=True)
    problem = Problem.read(saved(text.replace("a,1", "a,9")), wide=True)
    assert word in problem.points + problem.labels
