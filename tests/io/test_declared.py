"""The arguments that say how to read a table, and the tables that need them."""

import gzip
import io
import re
import zipfile
from fractions import Fraction

import numpy as np
import pandas as pd
import polars as pl
import pytest

import exactloo as xl
from exactloo import ExactlooError, Problem, Sample, TooLarge
from exactloo.io import files, grid


def lines(*rows):
    return "\n".join(rows) + "\n"


def p_value(sample):
    return xl.permutation_test(sample, xl.Histogram()).p_value


def offered(error):
    """The arguments of each reading that an error shows."""
    found = re.findall(r"^  (\S.*)$", str(error.value), re.MULTILINE)
    return [eval(f"dict({arguments})") for arguments in found]


SEPARATE = ["a,no"] * 4 + ["b,yes"] * 4

# Row numbers and ids.


@pytest.mark.parametrize("heading", ["rownames", "X", "id", "index", "", "Unnamed: 0"])
@pytest.mark.parametrize("arguments", [{}, {"label": "label", "count": "Freq"}])
def test_the_row_numbers_of_a_long_table(saved, heading, arguments):
    rows = "1,a,no,4", "2,a,yes,4", "3,b,no,4", "4,b,yes,4"
    sample = Sample.read(
        saved(lines(f"{heading},group,label,Freq", *rows)), **arguments
    )
    assert (sample.points, p_value(sample)) == (("a", "b"), 1)
    assert "without the column" in repr(sample)


def with_ids(heading, ids):
    rows = ["a,no"] * 5 + ["b,yes"] * 5
    return lines(f"{heading},group,result", *map("{},{}".format, ids, rows))


@pytest.mark.parametrize("heading", ["id", "ID", "index", "X", "rownames"])
@pytest.mark.parametrize("ids", [range(10), range(1, 11), range(10, 0, -1)])
def test_the_row_numbers_of_raw_data(saved, heading, ids):
    sample = Sample.read(saved(with_ids(heading, ids)), "result")
    assert p_value(sample) == Fraction(1, 126)
    assert f"without the column '{heading}'" in repr(sample)


@pytest.mark.parametrize(
    ("heading", "ids"),
    [
        ("patient", range(1, 11)),
        ("id", range(1001, 1031, 3)),
        ("name", "abcdefghij"),
        ("id", [1, 2, 3, 4, 5] * 2),
        ("code", [f"{number}.0" for number in range(7, 17)]),
    ],
)
def test_any_other_id_is_refused(saved, heading, ids):
    path = saved(with_ids(heading, ids))
    with pytest.raises(ExactlooError, match=f"'{heading}' may only identify") as error:
        Sample.read(path, "result")
    without, with_id = (Sample.read(path, **each) for each in offered(error))
    assert (p_value(without), len(with_id.points)) == (Fraction(1, 126), 10)


def test_a_column_that_differs_in_every_row_may_be_a_feature(saved):
    path = saved(lines("age,y", "31,no", "45,yes", "52,yes"))
    assert Sample.read(path, "y").points == (31, 45, 52)
    path = saved(lines("age,sex,y", "31,f,no", "45,f,yes", "52,m,yes"))
    assert Sample.read(path, "y", bins={"age": [40]}).points == (
        (0, "f"),
        (1, "f"),
        (1, "m"),
    )
    path = saved(lines("size,sex,y", "3.5,f,no", "4.5,f,yes", "5.25,m,yes"))
    assert len(Sample.read(path, "y").points) == 3


# Headers.


@pytest.mark.parametrize("label", ["yes", "no", "1"])
def test_a_value_is_no_column(saved, label):
    with pytest.raises(ExactlooError, match=f"unknown column '{label}'.*group, result"):
        Sample.read(saved(lines("group,result", *SEPARATE)), label)


def test_a_file_without_a_header(saved):
    path = saved(lines(*SEPARATE), "input.data")
    for label in "2", 2:
        assert p_value(Sample.read(path, label, header=False)) == Fraction(1, 35)
    for label in "2", "no", None:
        with pytest.raises(ExactlooError, match="header=False"):
            Sample.read(path, label)


def test_a_header_of_numbers(saved):
    path = saved(pd.DataFrame([[5, 1], [5, 0], [7, 1]]).to_csv(index=False))
    with pytest.raises(ExactlooError, match="header=False.*header=True"):
        Sample.read(path, "1")
    assert Sample.read(path, "1", header=True).counts == ((1, 1), (0, 1))


@pytest.mark.parametrize(
    ("rows", "message"),
    [
        (["x,y", "a,0", "b,1", "x,y", "a,1"], "row 4 repeats the header"),
        (["x,y", "a,0", "b,1", "X,Y", "a,1"], "row 4 repeats the header"),
        ([",x,y", "0,a,0", "1,b,1", ",x,y", "0,a,1"], "row 4 repeats the header"),
        (["x,y", "years,class", "30,0", "40,1", "30,1"], "row 2 has the word 'years'"),
        (["x,y", "a,0", "b,1", "group,result", "a,1"], "row 4 has the word 'result'"),
        (["x,y", "a,no", "# checked,by me", "b,yes"], "may be a comment or data"),
        (["@relation a", "@attribute y {no, yes}", "@data", "a,no"], "an ARFF file"),
    ],
)
def test_rows_that_are_no_examples(saved, rows, message):
    with pytest.raises(ExactlooError, match=message):
        Sample.read(saved(lines(*rows)), "y")


@pytest.mark.parametrize(
    ("above", "between", "below"),
    [
        (["The trial"], [], []),
        (["The trial, revised", ""], [], []),
        (["Exported,today", ""], [], []),
        (["# by ward", "# and by dose, in mg, twice"], [], ["# the end"]),
        ([], ["discrete,discrete", ",class"], []),
        ([], ["d,no yes", ",class"], []),
        ([], ["d,string", "class,meta type=image"], []),
        ([], ["d,d", "meta,meta"], []),
        ([], ["a b,no yes", ",meta"], []),
        ([], ["---,:---:"], []),
        ([], [], ["", "Source: the ward's own records"]),
        ([], [], ["", "Source: the ward, 2020"]),
        ([], [], ["", "Notes:", "All of them, but one, were seen"]),
    ],
)
def test_what_surrounds_the_table_is_left_out_and_reported(
    saved, above, between, below
):
    text = lines(*above, "group,result", *between, *SEPARATE, *below)
    sample = Sample.read(saved(text), "result")
    assert sample.counts == ((4, 0), (0, 4))
    assert "without the title or remarks in row" in repr(sample)


def test_a_row_of_full_width_is_no_comment(saved):
    path = saved(lines("mark,y", "#,no", "# 1,yes", "# a remark", "b,no", "#,no"))
    sample = Sample.read(path, "y")
    assert (sample.points, sample.m) == (("#", "# 1", "b"), 4)


def test_a_note_may_hold_a_line_break_and_a_number(saved):
    text = lines("x,y,note", 'a,no,"seen twice\n3,4,5"', "b,yes,", "b,?,")
    with pytest.raises(ExactlooError, match="row 5 has a missing value"):
        Sample.read(saved(text), "y", "x")
    assert Sample.read(saved(text), "y", "x", missing="drop").counts == ((1, 0), (0, 1))


# Counts.

COUNTED = "9,a,no", "1,a,yes", "1,b,no", "9,b,yes"


@pytest.mark.parametrize(
    "heading", ["Freq", "frequency", "count", "n", "probability", "_freq", "_FREQ_"]
)
@pytest.mark.parametrize("features", [None, "group"])
def test_a_column_that_may_count_the_rows(saved, heading, features):
    path = saved(lines(f"{heading},group,result", *COUNTED))
    with pytest.raises(ExactlooError, match=f"'{heading}' may count the rows") as error:
        Sample.read(path, "result", features)
    counted, plain = (Sample.read(path, **each) for each in offered(error))
    assert (counted.m, round(p_value(counted), 6)) == (20, Fraction("0.001093"))
    assert f"count column '{heading}'" in repr(counted)
    assert plain.m == Sample.read(path, "result", [heading, "group"]).m == 4


@pytest.mark.parametrize("heading", ["size", "weight"])
def test_a_size_or_a_weight_is_a_feature_except_beside_our_own_headings(saved, heading):
    assert Sample.read(saved(lines(f"{heading},group,y", *COUNTED)), "y").m == 4
    path = saved(lines(f"{heading},point,label", *COUNTED))
    with pytest.raises(ExactlooError, match="may count the rows"):
        Sample.read(path, "label")
    assert Sample.read(path, "label", count=heading) == Sample.read(path)


def test_a_declared_count_adds_up_and_may_weigh(saved):
    path = saved(lines("x,z,y,w", "a,1,no,0.5", "a,2,no,1", "a,1,yes,1.5", "b,1,yes,3"))
    problem = Problem.read(path, "y", "x", count="w")
    assert problem.weights == ((1, 1), (0, 2))
    assert "normalised from a sum of 6" in repr(problem)
    with pytest.raises(ExactlooError, match="input.csv: a sample needs whole counts"):
        Sample.read(path, "y", "x", count="w")


# Missing values.

COMPLETE = ["a,0"] * 3 + ["b,1"] * 3


@pytest.mark.parametrize(
    "marker", [".", "?", ".a", "-", "", "NA", "nan", "#N/A", "#REF!", "#¡REF!"]
)
def test_a_missing_label(saved, marker):
    path = saved(lines("x,y", *COMPLETE, f"a,{marker}", "b,?"))
    with pytest.raises(
        ExactlooError, match='row 8 has a missing value.*missing="drop"'
    ):
        Sample.read(path, "y")
    sample = Sample.read(path, "y", missing="drop")
    assert (sample.labels, p_value(sample)) == ((0, 1), Fraction(1, 10))
    assert "without 2 rows with a missing value" in repr(sample)
    assert Sample.read(path, "y", missing="keep").m == 8


@pytest.mark.parametrize(
    "y",
    [
        np.ma.array([0, 0, 0, 1, 1, 1, 0, 1], mask=[0] * 6 + [1, 1]),
        list(np.ma.array([0, 0, 0, 1, 1, 1, 0, 1], mask=[0] * 6 + [1, 1])),
        [0, 0, 0, 1, 1, 1, None, np.nan],
        pd.Series([0, 0, 0, 1, 1, 1, None, None], dtype="Int64"),
        pl.Series([0, 0, 0, 1, 1, 1, None, None]),
        ["0", "0", "0", "1", "1", "1", "?", "NA"],
    ],
)
def test_a_missing_label_in_python(y):
    with pytest.raises(ExactlooError, match=r"y\[6\] has a missing value"):
        Sample.from_data(list("aaabbbab"), y)
    assert p_value(Sample.from_data(list("aaabbbab"), y, missing="drop")) == Fraction(
        1, 10
    )


def test_a_masked_count():
    with pytest.raises(ExactlooError, match=r"counts\[0\]\[1\].*masked"):
        Sample(np.ma.array([[1, 2], [3, 4]], mask=[[0, 1], [0, 0]]))


def test_a_word_that_looks_like_a_marker(saved):
    path = saved(lines("region,y", "NA,+", "EU,-", "NA,-"))
    with pytest.raises(ExactlooError, match='missing="keep"'):
        Sample.read(path, "y")
    kept = Sample.read(path, "y", missing="keep")
    assert (kept.points, kept.labels, kept.counts) == (
        ("EU", "NA"),
        ("+", "-"),
        ((0, 1), (1, 1)),
    )
    assert Sample.read(path, "y", order={"region": ["EU", "NA"]}) == kept
    assert Sample.from_data(["NA", "EU", "NA"], ["+", "-", "-"]) == kept


def test_kept_markers_follow_the_numbers_and_take_their_order_away(saved):
    sample = Sample.read(
        saved(lines("x,y", "10,0", ",1", "9,1", "?,0")), "y", missing="keep"
    )
    assert sample.points == (9, 10, "(missing)", "?")
    with pytest.raises(ExactlooError, match="nobody has stated the order"):
        xl.distribution(sample, xl.ERM.thresholds(4))


def test_only_the_columns_that_are_read_may_not_be_missing(saved):
    assert Sample.read(saved(lines("x,z,y", "a,,0", "a,?,1")), "y", "x").m == 2


# Names and their order.


@pytest.mark.parametrize(
    "names",
    [("120/80", "150/100"), ("0/1", "0/2"), ("01", "1"), (f"{2**60}", f"{2**60 + 1}")],
)
def test_different_categories_stay_apart(saved, names):
    sample = Sample.read(saved(lines("x,y", f"{names[0]},no", f"{names[1]},yes")), "y")
    assert tuple(map(str, sample.points)) == names


def test_listed_values_are_taken_as_typed(saved):
    path = saved(lines("gene,y", "AA,0", "aa,1", "Aa,1", "aa,0"))
    with pytest.raises(
        ExactlooError, match=re.escape('order={"gene": ["AA", "aa", "Aa"]}')
    ):
        Sample.read(path, "y")
    sample = Sample.read(path, "y", order={"gene": ["AA", "Aa", "aa"], "y": [1, 0]})
    assert sample == Sample([[0, 1], [1, 0], [1, 1]], [1, 0], points=["AA", "Aa", "aa"])
    with pytest.raises(ExactlooError, match="row 3 has 'aa'.*lists only"):
        Sample.read(path, "y", order={"gene": ["AA", "Aa"]})


DOSES = ["low", "medium", "high"]


@pytest.mark.parametrize(
    ("text", "arguments"),
    [
        (lines("dose,y", "high,1", "low,0", "medium,0", "medium,1"), {"label": "y"}),
        (lines("dose,0,1", "high,0,1", "low,1,0", "medium,1,1"), {}),
        (lines("dose,y,n", "high,1,1", "low,0,1", "medium,0,1", "medium,1,1"), {}),
    ],
)
def test_thresholds_need_a_stated_order(saved, text, arguments):
    with pytest.raises(ExactlooError, match=re.escape('order={"dose": [')):
        xl.distribution(Sample.read(saved(text), **arguments), xl.ERM.thresholds(3))
    sample = Sample.read(saved(text), **arguments, order={"dose": DOSES})
    expected = Sample([[1, 0], [1, 1], [0, 1]], points=DOSES)
    assert sample == expected
    assert xl.distribution(sample, xl.ERM.thresholds(3)) == xl.distribution(
        expected, xl.ERM.thresholds(3)
    )


def test_labels_reorder_a_cross_table():
    table = pd.crosstab(np.array([0, 0, 0, 1]), np.array([0, 0, 1, 1]))
    assert Sample(table, labels=[1, 0]).counts == ((1, 2), (1, 0))
    assert Sample(table, points=[1, 0]).counts == ((0, 1), (2, 1))


def test_points_that_are_only_partly_the_frames_own():
    table = pd.DataFrame([[1, 2], [3, 4], [5, 6]], ["high", "low", "mid"])
    with pytest.raises(ExactlooError, match="points lists only some.*'mid'"):
        Sample(table, points=DOSES)


# Bins.


def test_a_value_on_an_edge_goes_below_it(saved):
    ages = [0.1, 0.3, 0.30001, 7, 8]
    path = saved(lines("age,y", *map("{},{}".format, ages, "00111")))
    sample = Sample.read(path, "y", bins={"age": [0.3, 7]})
    assert sample.counts == ((2, 0), (0, 2), (0, 1))
    assert "'age' cut at 0.3, 7" in repr(sample)
    for x, bins in [(ages, [0.3, 7]), (np.array(ages)[:, None], {0: [0.3, 7]})]:
        assert Sample.from_data(x, [0, 0, 1, 1, 1], bins=bins) == sample


@pytest.mark.parametrize("seed", range(20))
def test_groups_are_cut_at_the_gaps_nearest_to_the_quantiles(seed):
    generator = np.random.default_rng(seed)
    x = generator.integers(0, generator.integers(2, 40), 30)
    groups = int(generator.integers(2, 7))
    gaps = np.cumsum(np.unique(x, return_counts=True)[1])[:-1].tolist()
    cuts = {
        min(gaps, key=lambda gap: (abs(gap - Fraction(30 * i, groups)), -gap))
        for i in range(1, groups)
    }
    sample = Sample.from_data(
        pd.DataFrame({"x": x}), np.arange(30) % 2, bins={"x": groups}
    )
    assert list(map(sum, sample.counts)) == np.diff([0, *sorted(cuts), 30]).tolist()


def test_bins_weigh_the_counts(saved):
    path = saved(lines("x,no,yes", "1,5,5", "2,2,1", "3,2,2", "4,1,2"))
    assert Sample.read(path, bins={"x": 2}).counts == ((5, 5), (5, 5))


def test_an_edge_may_have_all_the_digits_of_a_float(saved):
    for value in np.random.default_rng(0).random(8).tolist():
        path = saved(lines("x,y", f"{value},no", "2,yes"))
        for edge in value, str(value):
            assert Sample.read(path, "y", bins={"x": [edge]}).points == (0, 1)


# Layouts in doubt.


@pytest.mark.parametrize(
    ("rows", "header"),
    [
        (["x1,x2,y", "30,170,2", "40,180,4"], None),
        (["age,height,grade", "30,170,2", "40,180,1", "50,175,2"], None),
        (["p1,170,0", "p2,180,1", "p3,175,1"], False),
    ],
)
def test_a_few_rows_of_measurements_are_no_wide_table(saved, rows, header):
    with pytest.raises(ExactlooError, match="(?s)wide=True.*label="):
        Sample.read(saved(lines(*rows)), header=header)
    assert Sample.read(saved(lines(*rows)), header=header, wide=True).m > 350


def test_no_reading_is_offered_that_names_a_repeated_heading(saved):
    with pytest.raises(ExactlooError, match="the column 'x' twice"):
        Sample.read(saved(lines("x,x,y", "a,u,0", "b,u,1", "c,v,0")), "y")


def test_a_cross_table_of_numeric_points(saved):
    path = saved(lines("dose,no,yes", "10,3,1", "20,2,4"))
    assert Sample.read(path) == Sample([[3, 1], [2, 4]], ["no", "yes"], points=[10, 20])


@pytest.mark.parametrize("as_frame", [False, True])
@pytest.mark.parametrize(
    ("rows", "shapes"),
    [
        (["dose,y,n", "10,3,1", "20,2,4"], [(2, 2), (2, 2)]),
        (["age,height,sick", "30,170,0", "40,180,1", "50,170,1"], [(3, 2), (3, 2)]),
        (["a,b,y,Freq", "u,s,0,3", "u,t,1,4", "v,t,1,2"], [(3, 2), (3, 2), (2, 2)]),
        ([",x,no,yes", "0,1,6,2", "1,5,3,3", "2,7,2,5"], [(3, 2), (3, 3)]),
        (["dose,n,dead", "1,20,3", "2,20,9", "4,19,15"], [(3, 2)]),
        (["name,age,height", "ann,30,170", "bob,41,182"], [(2, 2)]),
        (["label,a,b", "no,5,2", "yes,3,4"], [(2, 2)]),
    ],
)
def test_every_reading_that_is_shown_can_be_selected(saved, rows, shapes, as_frame):
    source = saved(lines(*rows))
    if as_frame:
        source = pd.read_csv(source, index_col=0 if rows[0][0] == "," else None)
    with pytest.raises(ExactlooError, match="Say what is meant") as error:
        Sample.read(source)
    samples = [Sample.read(source, **arguments) for arguments in offered(error)]
    assert len(set(samples)) == len(samples)
    found = [(len(sample.points), len(sample.labels)) for sample in samples]
    assert all(found.count(shape) >= shapes.count(shape) for shape in shapes)


@pytest.mark.parametrize("library", [pd, pl])
def test_a_frame_of_raw_data_is_no_table_of_counts(library):
    frame = library.DataFrame({"x": [0, 0, 1, 1, 2], "y": [0, 1, 1, 1, 0]})
    with pytest.raises(ExactlooError, match='(?s)wide=True.*label="y".*Sample.read'):
        Sample(frame)
    assert Sample.read(frame, "y") == Sample.from_data(frame["x"], frame["y"])


def test_a_data_set_needs_no_preparation(saved):
    ages = [25, 31, "NA", 38, 44, 52, 59, 63, 70]
    rows = map("{},{},{},{}".format, range(1, 10), ages, "fmfmfmfm?", "nnnnnyyyy")
    path = saved(lines("id,age,sex,sick", *rows))
    sample = Sample.read(path, "sick", missing="drop", bins={"age": 2})
    assert sample.counts == ((2, 0), (2, 0), (0, 1), (0, 2))
    assert (
        "label 'sick'; features 'age', 'sex'; without the column 'id'; without 2 rows "
        "with a missing value; 'age' cut at 44"
    ) in repr(xl.permutation_test(sample, xl.Histogram()))


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ({"label": "y", "wide": True}, "cannot go with"),
        ({"label": "y", "count": True}, "count must name one column"),
        ({"label": "y", "count": "y"}, "must all differ"),
        ({"label": "y", "missing": "skip"}, "unknown value of missing"),
        ({"label": "y", "header": "no"}, "header must be True or False"),
        ({"label": "y", "order": ["a", "b"]}, "order must name its columns"),
        ({"label": "y", "order": {"x": ["a", "a"]}}, "lists a value twice"),
        ({"label": "y", "order": {"z": [1]}, "features": "x"}, "neither a feature nor"),
        ({"label": "y", "bins": {"x": 2}}, "bins needs numbers, but row 2 has 'a'"),
        ({"label": "y", "bins": {"z": 1}}, "at least 2"),
        ({"label": "y", "bins": {"z": [2, 1]}}, "rising numbers"),
        ({"label": "y", "bins": {"w": 2}}, "unknown column 'w'"),
        ({"label": "y", "bins": {"z": 2}, "order": {"z": [1]}}, "both order and bins"),
        ({"label": "y", "sheet": "one"}, "needs a workbook"),
    ],
)
def test_bad_arguments(saved, arguments, message):
    with pytest.raises(ExactlooError, match=message):
        Sample.read(saved(lines("x,z,y", "a,1,0", "a,2,1", "b,2,1")), **arguments)


# Folds and groups.


@pytest.mark.parametrize("word", ["(1)", "1-", "train"])
def test_a_word_among_numbered_folds(saved, word):
    path = saved(lines("x,y,Fold", *[f"a,no,{word}"] * 3, "b,yes,1", "a,no,2"))
    with pytest.raises(ExactlooError, match='Write -1 .* order={"Fold"'):
        Sample.read(path, "y", folds="fold")
    sample = Sample.read(path, "y", folds="fold", order={"Fold": [1, 2, word]})
    assert [test.tolist() for _, test in sample.folds] == [[3], [4], [0, 1, 2]]


def test_groups_have_no_order(saved):
    path = saved(lines("x,y,site", "a,no,u", "b,yes,v"))
    with pytest.raises(ExactlooError, match="groups have no order"):
        Sample.read(path, "y", groups="site", order={"site": ["v", "u"]})


# Size.


@pytest.mark.parametrize(("name", "separator"), [("a.csv.gz", ","), ("a.tsv.gz", "\t")])
def test_a_packed_file(saved, name, separator):
    packed = gzip.compress(lines("x,y", *SEPARATE).replace(",", separator).encode())
    assert Sample.read(saved(packed, name), "y").counts == ((4, 0), (0, 4))
    with pytest.raises(ExactlooError, match="cannot be read"):
        Sample.read(saved(packed[:-9], name), "y")


def test_the_limits_hold_once_a_file_is_unpacked(saved, monkeypatch):
    packed = gzip.compress(lines("x,y", *SEPARATE * 30_000).encode())
    monkeypatch.setattr(grid, "_MOST_CELLS", 1000)
    with pytest.raises(TooLarge, match="240,000 rows by 2 columns"):
        Sample.read(saved(packed), "y")
    monkeypatch.setattr(files, "MOST_BYTES", 2**20)
    with pytest.raises(TooLarge, match="once unpacked, it is over 1 MiB"):
        Sample.read(saved(packed), "y")


@pytest.mark.parametrize("dialect", [{}, {"sep": ";", "decimal": ","}])
def test_a_long_column_of_measurements(saved, dialect):
    generator = np.random.default_rng(0)
    x = np.tile(generator.normal(size=17_000), 2)
    x[[5, 30_000]] = np.nan
    data = pd.DataFrame({"x": x, "y": generator.integers(0, 2, len(x))})
    path = saved(data.to_csv(index=False, **dialect))
    for bins in None, {"x": 3}:
        expected = Sample.from_data(data[["x"]], data.y, missing="drop", bins=bins)
        assert Sample.read(path, "y", missing="drop", bins=bins) == expected


def test_a_whole_number_may_recur_in_a_long_column_of_measurements(saved):
    values = [*np.arange(17_000) + 0.5, 7, 7, 2**60]
    path = saved(lines("x,y", *(f"{x},{i % 2}" for i, x in enumerate(values))))
    assert Sample.read(path, "y").points == tuple(sorted(set(values)))


def test_a_workbook_with_a_changed_byte(saved):
    book = io.BytesIO()
    pd.DataFrame({"x": ["clay", "sand"], "y": [0, 1]}).to_excel(book)
    plain = io.BytesIO()
    with zipfile.ZipFile(book) as packed, zipfile.ZipFile(plain, "w") as stored:
        for name in packed.namelist():
            stored.writestr(name, packed.read(name))
    assert Sample.read(saved(plain.getvalue()), "y").points == ("clay", "sand")
    with pytest.raises(ExactlooError, match="damaged workbook"):
        Sample.read(saved(plain.getvalue().replace(b"clay", b"play")), "y")


@pytest.mark.parametrize("values", [("120/80", "90/60"), ("01", "1")])
@pytest.mark.parametrize("cut", [2, [5]])
def test_words_of_digits_cannot_be_binned(saved, values, cut):
    text = lines("x,y", *(f"{value},no" for value in values), "10,yes", "4,yes")
    with pytest.raises(ExactlooError, match="bins needs numbers"):
        Sample.read(saved(text), "y", bins={"x": cut})


def test_orange_s_letters_above_an_empty_row_of_roles(saved):
    rows = "a\tno", "b\tyes"
    assert Sample.read(saved(lines("x\ty", "d\td", "\t", *rows)), "y").m == 2
    assert Sample.read(saved(lines("x\ty", "d\td", *rows)), "y").m == 3


@pytest.mark.parametrize("role", ["meta", "ignore"])
def test_a_column_that_orange_sets_aside(saved, role):
    rows = "frog,a,no", "frog,b,yes", "toad,a,no"
    path = saved(lines("name,x,y", "string,d,d", f"{role},,class", *rows))
    assert "features 'x'; without the column 'name'" in repr(Sample.read(path, "y"))
    assert Sample.read(path, "y", "name").points == ("frog", "toad")


def test_a_spaced_row_below_an_empty_one_is_no_footnote(saved):
    text = lines("x, y", "new york, no", "new york, yes", "", "new delhi, yes")
    assert Sample.read(saved(text), "y").m == 3


def test_a_date_and_its_time_are_one_cell(saved):
    text = lines("at\ty", "2020-01-01  10:00\tno", "2020-01-02  10:00\tyes")
    assert Sample.read(saved(text), "y").points[0] == "2020-01-01 10:00"


def test_spaces_and_tabs_together(saved):
    text = lines('18.0   8   1\t"a b"', '15.0\t8   2\t"c d"', '15.0   6   2\t"c d"')
    sample = Sample.read(saved(text), "3", "2", header=False)
    assert (sample.points, sample.counts) == ((6, 8), ((0, 1), (1, 1)))


@pytest.mark.parametrize(
    ("rows", "arguments"),
    [
        (["1\t5\t0", "1\t\t6\t1", "2\t5\t1"], {"label": "3", "header": False}),
        (["1 y z", "a no 1", "yes 2", "b yes 1"], {"label": "y", "header": True}),
    ],
)
def test_rows_whose_cells_may_have_moved(saved, rows, arguments):
    with pytest.raises(ExactlooError, match="cells, but the table has"):
        Sample.read(saved(lines(*rows)), features="1", missing="drop", **arguments)


@pytest.mark.parametrize("library", [pd, pl])
@pytest.mark.parametrize(
    ("rows", "message"),
    [
        (["a,no", "b,yes", "x,y", "a,no"], "row 2 .* repeats the headings"),
        (["mg,status", "1,0", "2,1", "1,1"], "row 0 .* has the word 'mg'"),
    ],
)
def test_a_second_header_in_a_frame(saved, library, rows, message):
    frame = library.read_csv(saved(lines("x,y", *rows)))
    with pytest.raises(ExactlooError, match=message):
        Sample.read(frame, "y")


@pytest.mark.parametrize("dtype", ["string", "Int64", object])
def test_a_point_that_is_pandas_na(dtype):
    points = pd.Series([1, 2, pd.NA], dtype=dtype)
    frame = pd.DataFrame({"x": points, "no": [3, 2, 9], "yes": [1, 4, 7]})
    assert Sample.read(frame, wide=True, missing="drop").counts == ((3, 1), (2, 4))


@pytest.mark.parametrize("ordered", [False, True])
def test_whole_categories_beside_a_missing_one(ordered):
    x = pd.Categorical([2**60, 2**60 + 1, None], ordered=ordered)
    assert Sample.from_data(x, [0, 1, 1], missing="drop").points == (2**60, 2**60 + 1)


@pytest.mark.parametrize("x", [[{"a": 1, "b": 2}] * 2, np.eye(2)])
def test_a_column_with_several_values_in_a_row(x):
    with pytest.raises(ExactlooError, match="must hold numbers, text or other names"):
        Sample.read(pl.DataFrame({"x": x, "y": [0, 1]}), "y")


def test_unsorted_points_after_row_numbers(saved):
    path = saved(lines(",dose,no,yes", "0,20,3,1", "1,10,2,4"))
    with pytest.raises(ExactlooError, match="more than one way") as error:
        Sample.read(path)
    assert Sample.read(path, **offered(error)[0]).counts == ((2, 4), (3, 1))


def test_counts_and_their_total_are_no_header(saved):
    with pytest.raises(ExactlooError, match="may be data or a header"):
        Sample.read(saved(lines("a,3,6,9", "b,9,7,16", "All,12,13,25")))


def test_a_footnote_merged_across_the_table(saved):
    book = io.BytesIO()
    with pd.ExcelWriter(book, engine="xlsxwriter") as writer:
        table = pd.DataFrame({"x": ["a", "b"], "no": [3, 2], "yes": [1, 4]})
        table.to_excel(writer, index=False)
        writer.sheets["Sheet1"].merge_range(4, 0, 4, 2, "Source: the ward")
    assert Sample.read(saved(book.getvalue())).counts == ((3, 1), (2, 4))


def test_a_row_of_units_in_a_column_that_is_not_read(saved):
    path = saved(lines("x,y,dose", "name,status,mg", "a,no,1", "b,yes,2", "a,no,2"))
    with pytest.raises(ExactlooError, match="row 2 .* second header"):
        Sample.read(path, "y", "x")
    assert Sample.read(path, "y", "x", order={"y": ["status", "no", "yes"]}).m == 4


@pytest.mark.parametrize("marker", [".A", "._"])
def test_the_markers_of_sas(saved, marker):
    path = saved(lines("x,y", *SEPARATE, f"{marker},no", f"{marker},yes"))
    assert Sample.read(path, "y", missing="drop").m == 8


def test_row_numbers_as_the_only_feature(saved):
    path = saved(lines("id,y", "1,no", "2,yes", "3,no"))
    with pytest.raises(ExactlooError, match="unless features=... lists them"):
        Sample.read(path, "y")
    assert Sample.read(path, "y", "id").points == (1, 2, 3)


@pytest.mark.parametrize("label", ["y", "no", None])
def test_a_stray_comma_in_the_first_row(saved, label):
    path = saved(lines("x,y", "clay,wet,no", "sand,yes", "loam,yes", "sand,yes"))
    with pytest.raises(ExactlooError, match="row 2 has 3 cells"):
        Sample.read(path, label)
