"""Files with one row an example."""

import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from exactloo import ExactlooError, Problem

RAW = "dose,age,sick\nlow,10,no\nhigh,9,yes\nlow,10,yes\nlow,9,no\n"
EXPECTED = Problem.from_weights(
    [[0, 1], [1, 0], [1, 1]],
    ["no", "yes"],
    points=[("high", 9), ("low", 9), ("low", 10)],
)


@pytest.mark.parametrize(
    "text",
    [
        RAW,
        "Who was sick, by dose\n\n" + RAW.replace("sick", "Sick"),
        RAW.replace(",", ";").replace("10", "10,0"),
        '"dose" "age" "sick"\n"1" "low" 10 "no"\n"2" "high" 9 "yes"\n"3" "low" 10 "yes"\n"4" "low" 9 "no"\n',
        '"dose" "age" "sick"\n"7" "low" 10 "no"\n"2" "high" 9 "yes"\n"3" "low" 10 "yes"\n"9" "low" 9 "no"\n',
        "Unnamed: 0,sick,dose,age\n0,no,low,10\n1,yes,high,9\n2,yes,low,10\n3,no,low,9\n",
    ],
)
def test_layouts(saved, text):
    assert Problem.read(saved(text), label="sick") == EXPECTED


def test_features_choose_the_columns_and_their_order(saved):
    by_age = Problem.read(saved(RAW), "sick", "age")
    assert (by_age.points, by_age.weights, by_age._order_guessed) == (
        (9, 10),
        ((1, 1), (1, 1)),
        False,
    )
    by_both = Problem.read(saved(RAW), "sick", ["age", "dose"])
    assert by_both.points == ((9, "high"), (9, "low"), (10, "low"))
    assert (by_both._order_guessed, by_both._frame) == (True, None)


@settings(derandomize=True, deadline=None, database=None, max_examples=60)
@given(
    rows=st.lists(st.tuples(*[st.integers(0, 2)] * 3), max_size=8),
    kinds=st.lists(
        st.sampled_from(
            [(10, 9, -1), (0.5, 2, 1.25), ("b", "A", "c, d"), (True, False, True)]
        ),
        min_size=3,
        max_size=3,
    ),
    index=st.booleans(),
    dialect=st.sampled_from([{}, {"sep": ";", "decimal": ","}, {"sep": "\t"}]),
)
def test_a_file_gives_what_from_data_does(saved, rows, kinds, index, dialect):
    values = [
        list(map(tuple.__getitem__, kinds, row))
        for row in [(0, 0, 0), (0, 0, 1), *rows]
    ]
    data = pd.DataFrame(values, columns=["a", "b", "y"])
    read = Problem.read(saved(data.to_csv(index=index, **dialect)), "y")
    made = Problem.from_data(data[["a", "b"]], data.y)
    assert (read, read._order_guessed) == (made, made._order_guessed)


@pytest.mark.parametrize(
    "text",
    [
        RAW,
        "x,y\n0,1\n1,0\n",
        "a,b,y\n0,1,1\n0,1,0\n",
        "point,label\n0,1\n1,0\n",
        "x,label\na,1\nb,0\n",
        "height,age,weight\n170,30,60\n170,40,70\n",
        '"","x","y"\n"1","a","no"\n"2","b","yes"\n',
        "a,b,y\n0.5,1.5,1\n2.5,1,0\n",
    ],
)
def test_without_label_the_error_names_it(saved, text):
    with pytest.raises(ExactlooError, match="label="):
        Problem.read(saved(text))


@pytest.mark.parametrize(
    ("text", "arguments", "message"),
    [
        (RAW, ["sik"], "unknown column 'sik' .did you mean 'sick'"),
        (
            RAW,
            ["sick", ["dose", "weight"]],
            "unknown column 'weight'; choose from dose, age, sick",
        ),
        (RAW.replace("sick", "'sick'"), ["sick"], "with its single quotation marks"),
        (RAW.replace("sick", "'SICK'"), ["SICK"], "with its single quotation marks"),
        (RAW, ["sick", ["sick"]], "must all differ"),
        (RAW, ["sick", []], "needs a column of features"),
        (RAW, [None, ["dose"]], "needs label="),
        (
            RAW.replace("high", ""),
            ["sick"],
            "row 3 has a missing value, '', in the column 'dose'",
        ),
        (
            RAW.replace("9", "NA"),
            ["sick"],
            "row 3 has a missing value, 'NA', in the column 'age'. Drop 2 rows of 4",
        ),
        (RAW.replace("yes", "no"), ["sick"], "only label is 'no'"),
        (RAW.replace("high", "Low"), ["sick"], "row 3: 'Low' is ambiguous"),
        (RAW.replace("age", "sick"), ["sick"], "column 'sick' twice"),
        ("dose,sick\n", ["sick"], "no rows"),
    ],
)
def test_bad_data(saved, text, arguments, message):
    with pytest.raises(ExactlooError, match=message):
        Problem.read(saved(text), *arguments)


def test_a_document_has_no_columns(saved):
    with pytest.raises(ExactlooError, match="must be CSV or a workbook"):
        Problem.read(saved("[[1, 0]]", "p.json"), "y")


@pytest.mark.parametrize("error", ["#N/A", "#NV", "#N/B", "#\u041d/\u0414", "#WERT!"])
def test_a_spreadsheets_error_in_any_language_is_missing(saved, error):
    path = saved(f"x,y\na,0\na,1\nb,1\n{error},0\n{error},1\n")
    assert Problem.read(path, "y", missing="drop").points == ("a", "b")
