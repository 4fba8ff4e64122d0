"""Tables as R and pandas save them. The texts from R are the output of the calls that name them."""

import pandas as pd
import pytest

from exactloo import ExactlooError, Problem

EXPECTED = Problem.from_weights([[6, 2], [3, 9]], ["no", "yes"], points=["low", "high"])
LONG = "low,no,6\nhigh,no,3\nlow,yes,2\nhigh,yes,9\n"
NUMBERED = (
    '"1","low","no",6\n"2","high","no",3\n"3","low","yes",2\n"4","high","yes",9\n'
)
SHARES = "low,0.3,0.1\nhigh,0.15,0.45\n"

WITHOUT_DOUBT = {
    "write.csv(prop.table(t))": '"","no","yes"\n"low",0.3,0.1\n"high",0.15,0.45\n',
    "write.csv2(prop.table(t))": '"";"no";"yes"\n"low";0,3;0,1\n"high";0,15;0,45\n',
    "write.table(prop.table(t))": '"no" "yes"\n"low" 0.3 0.1\n"high" 0.15 0.45\n',
    "write.csv(as.data.frame(t))": '"","Var1","Var2","Freq"\n' + NUMBERED,
    "write.table(as.data.frame(t))": ('"Var1","Var2","Freq"\n' + NUMBERED).replace(
        ",", " "
    ),
    "write.csv(count(d, dose, sick))": '"","dose","sick","n"\n' + NUMBERED,
    "counts and shares": "dose,sick,n,prop\nlow,no,6,0.3\nlow,yes,2,0.1\nhigh,no,3,0.15\nhigh,yes,9,0.45\n",
    "shares as Freq": "dose,sick,Freq\nlow,no,0.3\nlow,yes,0.1\nhigh,no,0.15\nhigh,yes,0.45\n",
    "shares as percent": "dose,sick,percent\nlow,no,0.3\nlow,yes,0.1\nhigh,no,0.15\nhigh,yes,0.45\n",
    "label first": "label,dose,count\nno,low,6\nyes,low,2\nno,high,3\nyes,high,9\n",
    "an index before the names": ",dose,no,yes\n0,low,0.3,0.1\n1,high,0.15,0.45\n",
    "a title": "Table 1, by dose, in the trial, revised\nWeights\n\ndose,no,yes\n"
    + SHARES,
    "a margin": ",,,\n,dose,no,yes\n,low,0.3,0.1\n,high,0.15,0.45\n",
    **{
        f"corner {corner}": f"{corner},no,yes\n{SHARES}"
        for corner in ("soil", "weight", "n", "Unnamed: 0")
    },
    **{
        f"x,y,{name}": f"x,y,{name}\n{LONG}"
        for name in ("Freq", "count", "n", "N", "size", "len", "0")
    },
    "point,label,count": "point,label,count\n" + LONG,
}
WIDE_COUNTS = {
    "write.csv(t)": '"","no","yes"\n"low",6,2\n"high",3,9\n',
    "write.table(t)": '"no" "yes"\n"low" 6 2\n"high" 3 9\n',
    "write.table(t, sep = ',')": '"no","yes"\n"low",6,2\n"high",3,9\n',
    "write.table(t, sep = tab, quote = FALSE)": "no\tyes\nlow\t6\t2\nhigh\t3\t9\n",
    "write.csv(addmargins(t))": '"","no","yes","Sum"\n"low",6,2,8\n"high",3,9,12\n"Sum",9,11,20\n',
    **{
        f"totals as {name}": f"x,no,yes,{name}\nlow,6,2,8\nhigh,3,9,12\n"
        for name in ("N", "n", "count")
    },
    "totals as N, and a row of them": "x,no,yes,N\nlow,6,2,8\nhigh,3,9,12\nTotal,9,11,20\n",
    "totals as N, and only their sum": "x,no,yes,N\nlow,6,2,8\nhigh,3,9,12\nTotal,,,20\n",
    "a row of totals with no name": "x,no,yes,total\nlow,6,2,8\nhigh,3,9,12\n,9,11,20\n",
    "print(t)": "      sick\ndose   no yes\n  low   6   2\n  high  3   9\n",
    "print(t), unnamed": "      \n       no yes\n  low   6   2\n  high  3   9\n",
}


@pytest.mark.parametrize("name", WITHOUT_DOUBT)
def test_a_table_with_one_reading(saved, name):
    assert Problem.read(saved(WITHOUT_DOUBT[name])) == EXPECTED


@pytest.mark.parametrize("name", WIDE_COUNTS)
def test_a_cross_table_of_counts(saved, name):
    assert Problem.read(saved(WIDE_COUNTS[name])) == EXPECTED


@pytest.mark.parametrize(
    ("text", "points", "labels"),
    [
        ("no,yes\n0.3,0.1\n0.2,0.4", (0, 1), ("no", "yes")),
        ("dose,y,n\n1,0.3,0.1\n2,0.2,0.4", (1, 2), ("n", "y")),
        ("point,y,n\n1,0.5,0\n2,0.5,0", (1, 2), ("n", "y")),
        (",point,y,n\n0,a,0.3,0.1\n1,b,0.2,0.4", ("a", "b"), ("n", "y")),
        (",a,b,size\n0,0.5,0,0\n1,0,0.5,0", (0, 1), ("a", "b", "size")),
        ("x,1,0\na,0.5,0\nb,0.5,0", ("a", "b"), (0, 1)),
        ("x,y,n\n1,0,3\n1,1,2\n2,0,1", (1, 2), (0, 1)),
        ("factor,a,b\nweight,0.5,0\nlabel,0.5,0", ("weight", "label"), ("a", "b")),
    ],
)
def test_which_columns_are_labels(saved, text, points, labels):
    problem = Problem.read(saved(text))
    assert (problem.points, problem.labels) == (points, labels)


DATA = pd.DataFrame(
    {
        "x": [1] * 8 + [5] * 6 + [7] * 6,
        "z": [0, 1] * 10,
        "y": [0] * 6 + [1, 1, 0, 0, 0, 1, 1, 1, 0] + [1] * 5,
    }
)
WORDS = DATA.replace(
    {
        "x": {1: "high", 5: "low", 7: "mid"},
        "z": {0: "f", 1: "m"},
        "y": {0: "no", 1: "yes"},
    }
)


@pytest.mark.parametrize("suffix", ["csv", "xlsx"])
@pytest.mark.parametrize(
    "options", [{}, {"margins": True}, {"margins": True, "normalize": True}], ids=str
)
@pytest.mark.parametrize("words", ["", "xy", "xzy"])
def test_a_cross_table_of_two_features(tmp_path, suffix, options, words):
    data = DATA.assign(**{name: WORDS[name] for name in words})
    table = pd.crosstab([data.x, data.z], data.y, **options)
    path = tmp_path / f"table.{suffix}"
    (table.to_csv if suffix == "csv" else table.to_excel)(path)
    assert Problem.read(path) == Problem.from_data(data[["x", "z"]], data.y)


@pytest.mark.parametrize(
    ("y", "options"),
    [(DATA.y, {}), (WORDS.y, {"margins": True}), (WORDS.y, {"normalize": True})],
)
def test_numeric_points_after_row_numbers(saved, y, options):
    text = pd.crosstab(DATA.x, y, **options).reset_index().to_csv()
    assert Problem.read(saved(text)) == Problem.from_data(DATA.x, y)


def test_an_order_by_frequency_is_marked(saved):
    data = pd.DataFrame({"x": ["low", "high", "high", "high"], "y": [0, 1, 1, 0]})
    assert Problem.read(saved(data.value_counts().to_csv()))._order_guessed
    assert not Problem.read(saved("x,y,count\n" + LONG))._order_guessed


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("x,y,proportion\na,0,0.5\na,1,0.5\nb,0,1", "sum to 2, not 1"),
        ("x,y,Freq\na,0,0.5\na,1,0.5\nb,0,1", 'not whole.*sum to 2.*count="Freq"'),
        ("x,a,b\nu,0.33,0.33\nv,0.33,0", "sum to 0.99.*wide=True.*label="),
        ("x,a,b\nu,1,2\n,3,4\nv,5,6", "row 3 has a missing value"),
        ("x,a,b\nu,1,2\nv,5,6\n,3,4", "row 4 has a missing value"),
        ("x,a,b\n,3,4\nv,5,6", "row 2 has a missing value"),
        ("x,a,b\nu,3,4\nv,5", "row 3 has fewer cells than the header"),
        ("x,a,b\nu,3,NA\nv,5,6", "row 2, column 'b': the count is a missing value"),
        ("x,a,b\n1,0,25,0,25\n2,0,25,0,25", "row 2 has 5 cells.*needs quotes"),
        ("low,6,2\nhigh,3,9", "row 1.*may be data or a header"),
    ],
)
def test_bad_tables(saved, text, message):
    with pytest.raises(ExactlooError, match=message):
        Problem.read(saved(text))


def test_the_view_says_that_an_empty_cell_is_zero(saved):
    problem = Problem.read(saved("x,a,b\nu,2.0,\nv,1.0,3.0"))
    assert problem.weights == ((2, 0), (1, 3))
    assert "empty cells count as 0" in repr(problem)
