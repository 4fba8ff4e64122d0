import json
import random
import re
from fractions import Fraction
from pathlib import Path

import numpy as np
import pytest

from exactloo import ExactlooError, Problem, TooLarge
from exactloo.io.files import text_of

CLEAN = (
    "point,label,probability\nlow,no,0.3\nlow,yes,0.1\nélevé,no,0.2\nélevé,yes,0.4\n"
)
EXPECTED = Problem(
    [["3/10", "1/10"], ["1/5", "2/5"]], ["no", "yes"], points=["low", "élevé"]
)
WEIGHTS = "point,label,weight\n"
PROBABILITIES = "point,label,probability\n"


def test_each_weight_follows_its_names_when_they_are_sorted(saved):
    problem = Problem.read(saved(WEIGHTS + "1,b,1\n2.5,c,2\n1/3,a,3\n1.0,c,4\n"))
    assert problem == Problem.from_weights(
        [[3, 0, 0], [0, 1, 4], [0, 0, 2]],
        ["a", "b", "c"],
        points=[Fraction(1, 3), 1, 2.5],
    )


def test_the_example():
    problem = Problem.read(Path(__file__).parents[2] / "examples" / "problem.csv")
    assert problem == Problem([["3/10", "1/10"], ["1/5", "2/5"]])
    assert "problem.csv" in repr(problem)


@pytest.mark.parametrize(
    "encoding",
    ["utf-8", "utf-8-sig", "utf-16", "utf-32", "cp1252"],
)
@pytest.mark.parametrize("newline", ["\n", "\r\n", "\r"])
@pytest.mark.parametrize(
    ("separator", "mark"), [",.", ";.", ";,", "\t,", "|.", " .", " ,"]
)
def test_dialects(saved, encoding, newline, separator, mark):
    text = CLEAN.replace(",", separator).replace(".", mark).replace("\n", newline)
    assert Problem.read(saved(text.encode(encoding))) == EXPECTED


@pytest.mark.parametrize(
    "encoding", ["utf-8", "utf-8-sig", "cp1252", "utf-16", "utf-32"]
)
def test_short_tables_with_any_names_keep_their_text(encoding):
    names = ["", "größe", "é", "€5", "±1", "“x”", "x", "低", "да", "β", "½"]
    chooser = random.Random(0)
    for _ in range(200):
        text = f"{chooser.choice(',;|').join(chooser.sample(names, 3))}\n{chooser.choice(names)},1,2"
        content = text.encode(encoding, "replace")
        assert text_of(content) == content.decode(encoding)


@pytest.mark.parametrize("name", ["да", "猫", "Низкий", "≥5", "€5", "Größe", "“x”"])
@pytest.mark.parametrize("separator", ",;\t|")
def test_a_short_table_in_utf_8_keeps_its_names(saved, name, separator):
    text = f"point,label,weight\n{name},0,1\n{name},1,25%\n".replace(",", separator)
    assert Problem.read(saved(text)).points == (name,)


@pytest.mark.parametrize(
    "text",
    [
        "Table 1, revised; 2024\n\n" + CLEAN,
        "Point and label with their probability\n" + CLEAN,
        'A 5" disk,"noisy"\n' + CLEAN,
        "sep=;\n" + CLEAN.replace(",", ";"),
        "# point, label, probability\n" + CLEAN + "# the end\n",
        "# " + CLEAN,
        CLEAN.replace("\n", "\n\n,,\n \n"),
        CLEAN.replace("\n", ",,\n"),
        CLEAN.replace(",", " , "),
        CLEAN.replace("point,label,probability", "Point,LABEL,Probabilities"),
        CLEAN.replace("é", "e\u0301", 2),
        re.sub(r"[^,\n]+", r'"\g<0>"', CLEAN),
        re.sub(r"0\.(\d)", r'"0,\1"', CLEAN),
        re.sub(r"0\.(\d)", "\\g<1>0\u00a0%", CLEAN),
        re.sub(r"0\.(\d)", r"\g<1>0", CLEAN).replace("probability", "probability (%)"),
        re.sub(r"0\.(\d)", r"'\1/10", CLEAN),
        re.sub(r"0\.(\d)", r"\1.00E-01", CLEAN),
        re.sub(r"0\.(\d)", r'"\1,000.0"', CLEAN).replace("probability", "weight"),
        re.sub(r"0\.(\d)", r"\1 000", CLEAN).replace("probability", "weight"),
        ',weight,label,note,point\n0,1,yes,"two\nlines",low\n1,3,no,,low\n2,4,yes,,élevé\n3,2,no,,élevé',
        "point,no,yes\nlow,3/10,1/10\nélevé,1/5,2/5\n",
        "Title\nPoint;yes;no\nlow;10%;0,3\nélevé;0,4;0,2\n",
        ",no,yes\nlow,.3,.1\nélevé,.2,.4\n",
    ],
)
def test_layouts(saved, text):
    assert Problem.read(saved(text)) == EXPECTED


NAMES = 'labels = ["yes", "no"]\npoints = ["low", "élevé"]\n'
CELLS = [
    dict(zip(["point", "label", "probability"], row.split(","), strict=True))
    for row in CLEAN.split()[1:]
]


@pytest.mark.parametrize(
    ("name", "text"),
    [
        ("p.toml", NAMES + 'joint = [["1/10", 0.3], ["40%", 2e-1]]'),
        (
            "p.TOML",
            "\ufefftitle = 'mine'\n"
            + NAMES
            + "Weights = [[1_000, 3_000.0], [4000, 2000]]",
        ),
        ("p.toml", '[weights]\nlow = {no = 3, yes = 1}\n"élevé" = {no = 2, yes = 4}'),
        ("p.json", json.dumps(CELLS)),
        ("p.json", json.dumps({"cells": CELLS})),
        (
            "p.json",
            '{"weights": [[3, 1], [2, 4]], "labels": ["no", "yes"], "points": ["low", "élevé"]}',
        ),
    ],
)
def test_documents(saved, name, text):
    assert Problem.read(saved(text, name)) == EXPECTED


@pytest.mark.parametrize(
    ("rows", "points", "labels"),
    [
        ("10,1,1\n9,-1,1\n2.5,1.0,1", (2.5, 9, 10), (-1, 1)),
        ("z,Yes,1\n10,no,1\n#1,10,1", ("z", "10", "#1"), ("10", "no", "Yes")),
        ("1/2,10,1\n1/3,9,1", (Fraction(1, 3), 0.5), (9, 10)),
    ],
)
def test_order(saved, rows, points, labels):
    problem = Problem.read(saved(WEIGHTS + rows))
    assert (problem.points, problem.labels) == (points, labels)


@pytest.mark.parametrize(
    "text", [WEIGHTS + "0,0,2\n1,1,1\n2,0,0", "point,0,1\n0,2/3\n1,,1/3\n2,,0"]
)
def test_cells_left_out_are_zero(saved, text):
    assert Problem.read(saved(text)) == Problem([["2/3", 0], [0, "1/3"], [0, 0]])


@pytest.mark.parametrize(
    "row",
    [[1 / 3] * 3, [1 / 7, 6 / 7], np.random.default_rng(0).dirichlet([1] * 9).tolist()],
)
def test_floats_written_in_full_mean_what_they_do_in_python(saved, row):
    assert Problem.read(saved(json.dumps([row]), "p.json")) == Problem([row])
    assert Problem.read(
        saved(PROBABILITIES + "".join(f"0,{y},{p}\n" for y, p in enumerate(row)))
    ) == Problem([row])


@pytest.mark.parametrize(
    ("name", "form"),
    [("p.json", '{{"weights": [[{}, 1]]}}'), ("p.toml", "weights = [[{}, 1]]")],
)
def test_no_digit_is_lost(saved, name, form):
    for number in "1e-400", "0.1234567890123456789012345":
        [[first, second]] = Problem.read(saved(form.format(number), name)).joint
        assert first / second == Fraction(number)


@pytest.mark.parametrize(
    ("first", "second", "ratio"),
    [
        ("1,234", "0,5", "2468/1000"),
        ("1,234", "0.5", "2468"),
        ("1.234", "0,5", "2468"),
        ("1.234", "1.000.000", "0.001234"),
    ],
)
def test_other_cells_settle_the_decimal_mark(saved, first, second, ratio):
    [row] = Problem.read(saved(f"point;label;weight\n0;0;{first}\n0;1;{second}")).joint
    assert row[0] / row[1] == Fraction(ratio)


@pytest.mark.parametrize(
    "date",
    [
        "10-Mar",
        "Mar-10",
        "03. Okt",
        "3/10/2026",
        "2026-03-10 00:00:00",
        "10.03.26",
        "3月10日",
    ],
)
def test_a_fraction_turned_into_a_date(saved, date):
    with pytest.raises(
        ExactlooError, match=f"input.csv: row 3: the probability is the date '{date}'"
    ):
        Problem.read(saved(CLEAN.replace("0.1", date)))


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (" \n", "it is empty"),
        (b"PK\x03\x04rest", "workbook"),
        (b"\x89PNG\r\n\x1a\n\0\0\0", "not a text file"),
        ("0,0,0.5\n0,1,0.5", "no header"),
        (PROBABILITIES, "no rows"),
        (CLEAN.encode("utf-16-le"), "UTF-16 without a byte-order mark"),
        (
            CLEAN.replace("probability", "chance"),
            'count="chance"',
        ),
        (CLEAN.replace("probability", "probability,weight"), "more than one way"),
        (CLEAN.replace("probability", "probability,Label"), "more than one way"),
        (
            CLEAN + "low,no,0",
            "row 6 repeats the point 'low' and the label 'no' from row 2",
        ),
        (WEIGHTS + "1,0,1\n1,1,1\n1.0,1,1", "row 4 repeats"),
        ("point,a,a,b\n0,0,0,1", "row 2, column 'a' repeats"),
        ("point,a,b\n0,1,0\n0,,0", "Say what is meant"),
        ("point,a,b\n0,1,0\nSource: mine", "row 3 has no numbers"),
        (CLEAN.replace("low,yes", "low.,yes"), "row 3: 'low.' is ambiguous"),
        (CLEAN.replace("low,yes", "Low,yes"), "row 3: 'Low' is ambiguous"),
        (CLEAN.replace("0.1", "0,1"), "row 3 has 4 cells.*needs quotes"),
        (CLEAN.replace("0.1", ""), "row 3: the probability is a missing value"),
        (CLEAN.replace("low,yes", ",yes"), "row 3 has a missing value"),
        (
            CLEAN.replace("0.1", "NaN"),
            "row 3: the probability is a missing value, 'NaN'",
        ),
        (CLEAN.replace("0.1", "\u22120.1"), "row 3: the probability is negative"),
        (CLEAN.replace("0.1", "1/0"), "row 3.*divides by zero"),
        (CLEAN.replace("0.1", "0.1000383"), "sum to 1.0000383, not 1.*count="),
        (
            CLEAN.replace("0.1", "46032"),
            "row 3 has 46032, which may be a fraction turned into a date",
        ),
        (PROBABILITIES + "0,0,25\n0,1,75", "sum to 100, not 1 .percentages"),
        (PROBABILITIES + "0,0,0.333333\n0,1,0.666666", "sum to 0.999999"),
        (WEIGHTS + "0,0,0\n0,1,0", "all zero"),
        (WEIGHTS + "0,0,1\n1,0,1", "only label is 0"),
        (
            WEIGHTS + '0,0,"1,234"\n0,1,5',
            "row 2: the weight is ambiguous.*write 1,2340 or 1234",
        ),
        ("point;label;weight\n0;0;5\n0;1;1.234", "row 3: the weight is ambiguous"),
        (
            'point,label,weight,note\n0,0,1\n0,1,1,"oops\n1,1,5\n',
            "row 3 has a quote that is not closed",
        ),
        (
            WEIGHTS + "0,0,1\n0,1," + "7" * 10_001,
            "row 3: the weight has more than 10,000 digits",
        ),
        (
            WEIGHTS + "0,0,1\n0,1,1E-999999999",
            "row 3: the weight has more than 10,000 digits",
        ),
    ],
    ids=lambda value: repr(value)[:40],
)
def test_bad_csv(saved, content, message):
    with pytest.raises(ExactlooError, match=f"(?s)input.csv: .*{message}"):
        Problem.read(saved(content))


@pytest.mark.parametrize(
    ("name", "text", "message"),
    [
        ("p.toml", "joint = [[1/2, 1/2]]", "not valid TOML.*line 1.*needs quotes"),
        (
            "p.toml",
            "joint = [[2026-01-02, 0]]",
            r"joint\[0\]\[0\]: the probability is the date",
        ),
        ("p.toml", "weights = [[true, 1]]", "must be a number"),
        ("p.toml", "weights = [[nan, 1]]", "missing value"),
        ("p.toml", f"weights = [[{'7' * 5000}, 1]]", "put it in quotes"),
        ("p.toml", "wieghts = [[1, 1]]", "did you mean 'weights'"),
        ("p.toml", "weights = [[1, 1]]\njoint = [[1, 0]]", "has weights and joint"),
        ("p.toml", "weights = [[1, 1]]\nlabels = ['a']", "labels has 1 name"),
        ("p.json", "[[1, 0], [0]]", r"joint\[1\] has 1 label"),
        ("p.json", "[[1, null]]", "not null"),
        ("p.json", '{"weights": {"a": {"no": 1, "no": 2}}}', "'no' is repeated"),
        (
            "p.json",
            '{"weights": [[1, 1]], "labels": ["a", "\\ud800"]}',
            "not valid text",
        ),
        (
            "p.json",
            '[{"point": 0, "label": 1}]',
            r"cells\[0\] needs just point, label and probability",
        ),
        ("p.json", "[" * 100_000, "nested too deeply"),
    ],
    ids=lambda value: value[:40],
)
def test_bad_documents(saved, name, text, message):
    with pytest.raises(ExactlooError, match=f"{name}: .*{message}"):
        Problem.read(saved(text, name))


def test_bad_paths(tmp_path):
    for path in tmp_path / "absent.csv", tmp_path, "a\0b":
        with pytest.raises(ExactlooError, match="cannot be read"):
            Problem.read(path)
    with pytest.raises(ExactlooError, match="path must be"):
        Problem.read(0)


def test_numbers_at_the_limit_and_names_that_look_past_it(saved):
    problem = Problem.read(
        saved(WEIGHTS + "ab3e123456,0,1\nab3e123456,1,1" + "0" * 9999)
    )
    assert problem.weights == ((1, 10**9999),)


def test_limits(saved):
    with saved("").open("wb") as file:
        file.truncate(256 * 2**20 + 1)
    with pytest.raises(TooLarge, match="256 MiB"):
        Problem.read(file.name)
    with pytest.raises(TooLarge, match="5,000 points by 5,000 labels"):
        Problem.read(saved(WEIGHTS + "".join(f"{x},{x},1\n" for x in range(5000))))
    with pytest.raises(TooLarge, match="common denominator"):
        Problem.read(
            saved(
                WEIGHTS + "".join(f"{x},{x % 2},1/{10**90 + x}\n" for x in range(2000))
            )
        )
