"""Small tables, each of which one rule of the reader settles."""

import io
from fractions import Fraction

import pandas as pd
import pytest
import xlsxwriter

from exactloo import ExactlooError, Problem, Sample, TooLarge
from exactloo.io import files, grid
from tests.io.reading import read_draws

RAW = {"label": "y"}


def numbered(row, rows=6):
    return "".join(row.format(number, 10 + 3 * number) for number in range(rows))


# name: (the text, the arguments, the counts of each point)
READ = {
    "a byte-order mark where files were joined": (
        "x,y\na,0\n\ufeffa,1",
        RAW,
        {"a": (1, 1)},
    ),
    "a space of no width": ("x,y\na,0\na\u200b,1", RAW, {"a": (1, 1)}),
    "a decimal comma in every row": (
        "no;0,5\nyes;1,5",
        {"label": "1", "header": False},
        {0.5: (1, 0), 1.5: (0, 1)},
    ),
    "a quoted semicolon in every row": (
        '"x;z",y\n"a;b",0\n"a;b",1',
        RAW,
        {"a;b": (1, 1)},
    ),
    "padding after quotes": ('x,y\n"a" ,"0" \n"a" ,"1" ', RAW, {"a": (1, 1)}),
    "NumPy's header": ("# x,y\na,0\na,1", RAW | {"features": "x"}, {"a": (1, 1)}),
    "R's row numbers without quotes": (
        "x,y\n1,a,no\n2,a,yes\n3,a,no",
        RAW,
        {"a": (2, 1)},
    ),
    "the labels -1 and 1": ("x,-1,1\na,3,2\nb,2,4", {}, {"a": (3, 2), "b": (2, 4)}),
    "a small sum by chance": (
        "x,no,yes\na,1,2\nb,3,4\nc,4,6",
        {},
        {"a": (1, 2), "b": (3, 4), "c": (4, 6)},
    ),
    "a total with a float's noise": (
        "x,no,yes\na,1,2\nb,3,4\nTotal,4.000000000000001,6",
        {},
        {"a": (1, 2), "b": (3, 4)},
    ),
    "an answer All that recurs": (
        "x,y\nAll,0\nb,1\nAll,1",
        RAW,
        {"All": (1, 1), "b": (0, 1)},
    ),
    "two numbers that give one float": (
        "x,y\n1,0\n1.00000000000000001,1",
        RAW,
        {1: (1, 0), 1 + Fraction(1, 10**17): (0, 1)},
    ),
    "the counts of dropped rows": (
        "x,no,yes\n?,8,9\na,1,2",
        {"missing": "drop"},
        {"a": (1, 2)},
    ),
    "bins beside a kept marker": (
        "x,no,yes\n?,8,9\n1,1,1\n2,1,1\n3,2,2",
        {"missing": "keep", "bins": {"x": 2}},
        {0: (2, 2), 1: (2, 2), "?": (8, 9)},
    ),
    "weighted examples are sorted": (
        "x,y,w\nlow,no,1\nhigh,no,2\nlow,no,3\nhigh,yes,1",
        RAW | {"count": "w"},
        {"high": (2, 1), "low": (4, 0)},
    ),
    "a listed number in another spelling": (
        "x,y\n1.0,0\n2.0,1",
        RAW | {"order": {"x": [2, 1]}},
        {2: (0, 1), 1: (1, 0)},
    ),
    "groups as a feature": (
        "g,y\na,0\na,1",
        RAW | {"groups": "g", "features": "g"},
        {"a": (1, 1)},
    ),
}


@pytest.mark.parametrize("name", READ)
def test_read(saved, name):
    text, arguments, counts = READ[name]
    sample = Sample.read(saved(text), **arguments)
    assert list(zip(sample.points, sample.counts, strict=True)) == list(counts.items())


@pytest.mark.parametrize(
    ("text", "arguments", "message"),
    [
        ("Sick, by, ward\nx,0,1\na,3,1\nb,2,4", {}, "may be a title or the header"),
        ("a,b,u,v\np,s,3,5\np,t,4,6\nq,w,7,9\nr,z,8,2\nk,s,11,12", {}, "Say what is"),
        (",u,v\n" + numbered("{0},{1},{1}\n"), {}, "Say what is meant"),
        ("a,b,count\n" + numbered("p{0},q{0},{1}\n"), {}, "Say what is meant"),
        ("code,x,label,Freq\n17,a,no,4\n23,a,yes,4\n31,b,no,5", {}, "only identify"),
        ("x,n,y,Freq\na,5,no,4\na,5,yes,1", RAW | {"count": "Freq"}, "may only count"),
        ("X,z,y\n1,a,0\n3,a,1\n7,b,1", RAW, "'X' may only identify"),
        ("x;y\n1.234;0\n2.345;1", RAW, "is ambiguous"),
        ("x;a;b\nu;0,5;0.5\nv;1,234;1", {"wide": True}, "is ambiguous"),
        ("x,a,b,c\nu" + f",0.{'3' * 25}" * 3, {}, "not 1"),
        ("x,y\n,0\na,1", RAW | {"order": {"x": ["", "a"]}}, "a missing value"),
    ],
)
def test_refused(saved, text, arguments, message):
    with pytest.raises(ExactlooError, match=message):
        Problem.read(saved(text), **arguments)


def test_words_that_come_in_two_orders_have_none(saved):
    text = "x,y,Freq\nlow,no,1\nhigh,no,2\nhigh,yes,4\nlow,yes,6"
    assert Problem.read(saved(text))._order_guessed


def test_more_features_than_one_integer_can_number():
    x = [[0] * 70, [1] + [0] * 69, [1] * 70]
    assert Sample.from_data(x, [0, 1, 1]).points == tuple(map(tuple, x))


def test_the_names_of_groups(saved):
    path = saved("x,y,g\na,0,u\na,1,U\nb,1,?")
    with pytest.raises(ExactlooError, match="row 4 has a missing value"):
        Sample.read(path, "y", groups="g")
    assert Sample.read(path, "y", groups="g", missing="drop").groups == ("u", "U")


def test_rows_keep_their_index_when_others_are_dropped():
    frame = pd.DataFrame({"x": [None, 5, 7], "y": [0, 1, 0]}, index=[10, 20, 30])
    sample = Sample.read(frame, "y", missing="drop")
    assert (list(sample._rows.index), list(sample._frame.x)) == ([20, 30], [5, 7])


def test_a_model_gets_the_bins_of_a_frame():
    frame = pd.DataFrame({"x": [5, 7], "y": [0, 1]})
    assert list(Sample.read(frame, "y", bins={"x": 2})._frame.x) == [0, 1]


def workbook(rows, merged):
    book = io.BytesIO()
    with xlsxwriter.Workbook(book) as writer:
        sheet = writer.add_worksheet()
        sheet.merge_range(*merged, "", writer.add_format())
        for number, row in rows.items():
            sheet.write_row(number, 0, row)
    return book.getvalue()


def test_a_name_that_is_merged_over_an_empty_row(saved):
    rows = {2: ["x", "y"], 3: ["a", "no"], 5: [None, "yes"]}
    assert Sample.read(saved(workbook(rows, (3, 0, 5, 0))), "y").counts == ((1, 1),)


def test_a_merged_draw(saved):
    rows = {0: ["loo", "true"], 1: [0.5, 0.25], 2: [None, 0.75]}
    with pytest.raises(ExactlooError, match="row 3 has a merged cell"):
        read_draws(saved(workbook(rows, (1, 0, 2, 0))))


def test_the_limits_hold_for_every_source(saved, monkeypatch):
    book = workbook({0: ["x" * 30_000, "y"], 1: ["a", 0]}, (3, 0, 3, 1))
    monkeypatch.setattr(files, "MOST_BYTES", 20_000)
    with pytest.raises(TooLarge, match="once unpacked"):
        Sample.read(saved(book), "y")
    with pytest.raises(TooLarge, match="the limit for a file"):
        Sample.read(saved("x,y\n" + "a,0\nb,1\n" * 3000), "y")
    monkeypatch.setattr(grid, "_MOST_CELLS", 3)
    with pytest.raises(TooLarge, match="2 rows by 2 columns"):
        Sample.read(pd.DataFrame({"x": [5, 7], "y": [0, 1]}), "y")
