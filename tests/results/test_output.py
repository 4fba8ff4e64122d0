import csv
import io
import json
import math
import os
import shutil
import subprocess
from decimal import Decimal, localcontext
from fractions import Fraction as F

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from markdown_it import MarkdownIt

import exactloo as xl
from exactloo.base.sheet import Sheet, html_view
from exactloo.results.output import EXTENSIONS, FORMATS, render, write
from tests.results.made import coin, made

NAMES = [
    "=1+1",
    " @x",
    "-a",
    "+1",
    "<b>a&amp;b</b>",
    "a|b",
    "*x* _y_ `z`",
    "[a](b)",
    r"\end{x} $^~%#",
    "λ é \"'",
]
SHEET = Sheet(
    {"bound": F(1, 3)},
    ("name", "m", "p"),
    [("a_b", 10, F(-2, 3)), (None, 20, 1e-300)],
    keys=2,
)
seeded = settings(derandomize=True, deadline=None, database=None)


def records(text):
    return list(csv.reader(io.StringIO(text)))


def test_text():
    assert render(SHEET).splitlines() == [
        "bound  1/3 (0.3333333333)",
        "",
        "name  m   p       p (decimal)",
        "a_b   10  -2/3    -0.6666666667",
        "      20  1e-300  1e-300",
    ]


def test_csv():
    assert (
        render(SHEET, "csv")
        == "name,m,p,p_decimal\na_b,10,-2/3,-0.66666666666666667\n,20,1e-300,1e-300\n"
    )
    assert (
        render(Sheet({"holds": True, "bound": F(1, 4)}), "csv", "decimals")
        == "holds,bound\nTrue,0.25\n"
    )


def test_json():
    rows = [{"name": "a_b", "m": 10, "p": "-2/3"}, {"name": None, "m": 20, "p": 1e-300}]
    assert json.loads(render(SHEET, "json")) == {"bound": "1/3", "rows": rows}
    assert json.loads(render(F(1, 4), "json", "both")) == {
        "rows": [{"value": "1/4", "value_decimal": "0.25"}]
    }
    assert json.loads(render(Sheet({"a": math.inf, "b": 10**5000}), "json")) == {
        "a": "inf",
        "b": "1" + "0" * 5000,
    }


def test_markdown():
    assert render(SHEET, "markdown", "fractions").splitlines() == [
        "- bound: 1/3",
        "",
        "| name | m   | p      |",
        "| ---- | --- | ------ |",
        "| a_b  | 10  | -2/3   |",
        "|      | 20  | 1e-300 |",
    ]


def test_latex():
    assert render(SHEET, "latex", "decimals").splitlines() == [
        "% bound: 0.3333333333",
        r"\begin{tabular}{lrr}",
        r"\toprule",
        r"name & m & p \\",
        r"\midrule",
        r"a\_b & $10$ & $-0.6666666667$ \\",
        r" & $20$ & $1 \times 10^{-300}$ \\",
        r"\bottomrule",
        r"\end{tabular}",
    ]


@seeded
@given(st.fractions(), st.integers(0, 3000))
def test_decimals_are_correctly_rounded(value, shift):
    value /= 2**shift
    with localcontext(prec=17):
        expected = Decimal(value.numerator) / value.denominator
    assert Decimal(records(render(value, "csv", "decimals"))[1][0]) == expected


@pytest.mark.parametrize("format", FORMATS)
def test_output_is_whole_however_long(format):
    tiny = F(1, 10**5000)
    text = render(made([(i, tiny) for i in range(40)] + [(40, 1 - 40 * tiny)]), format)
    assert text.count("1/1" + "0" * 5000) == 40
    assert format == "json" or text.count("-5000") == 40


def test_names_stay_text_in_spreadsheets():
    cells = records(render(Sheet(columns=tuple(NAMES), rows=[NAMES]), "csv"))
    assert cells == [["'" + name for name in NAMES[:4]] + NAMES[4:]] * 2


@pytest.mark.parametrize("name", NAMES)
def test_names_stay_text_in_markdown(name):
    tokens = (
        MarkdownIt()
        .enable("table")
        .parse(render(Sheet({"a": name}, ("b",), [(name,)]), "markdown"))
    )
    fact, _, cell = (
        [(child.type, child.content) for child in t.children]
        for t in tokens
        if t.children
    )
    assert (fact, cell) == ([("text", f"a: {name}")], [("text", name.strip())])


def test_names_stay_text_in_html():
    problem = xl.Problem([["1/2", "1/2"]], labels=["<b>", "&lt;"], points=["<b>"])
    views = (
        problem._repr_html_(),
        made([(0, 1)], problem=problem).map(abs, "<b>")._repr_html_(),
    )
    for view in *views, html_view(Sheet({"<b>": "&lt;"})):
        assert "<b>" not in view
        assert "&lt;b&gt;" in view
        assert "&amp;lt;" in view
    assert "<tr><td>&lt;b&gt;</td><td>1/2</td><td>1/2</td></tr>" in views[0]


def test_names_stay_text_in_latex():
    lines = render(
        Sheet({"a": "1\n2^^M"}, ("b",), [("[1]--",), (r"\x{$%}",)]), "latex"
    ).splitlines()
    assert lines[0] == "% a: 1 2^ ^ M"
    assert lines[5:7] == [r"{[}1]-{}- \\", r"\textbackslash{}x\{\$\%\} \\"]


def test_a_line_break_or_control_character_in_latex_is_a_space():
    lines = render(Sheet(columns=("a",), rows=[("b\n\nc\x7fd",)]), "latex").splitlines()
    assert r"b  c d \\" in lines


def test_latex_has_capital_greek_letters_and_inequalities():
    heading = render(Sheet(columns=("ΓΔΣΩ≤≥",)), "latex").splitlines()[2]
    assert heading == r"$\Gamma$$\Delta$$\Sigma$$\Omega$$\leq$$\geq$ \\"


def test_the_heading_of_a_decimal_column_stays_text():
    sheet = Sheet(columns=("=<b>%",), rows=[(F(1, 2),)])
    assert records(render(sheet, "csv"))[0][1] == "'=<b>%_decimal"
    assert r"\% (decimal)" in render(sheet, "latex")
    assert "<b>" not in html_view(sheet)


@pytest.mark.skipif(not shutil.which("pdflatex"), reason="needs pdflatex")
def test_latex_compiles(tmp_path):
    names = Sheet(
        {"a": "\n^^^M\\x"}, ("(a)", "[b]"), [(name, math.inf) for name in NAMES]
    )
    tables = "\n".join(
        render(result, "latex")
        for result in (coin(), SHEET, names, Sheet({"[a]": "&"}))
    )
    document = rf"\documentclass{{article}}\usepackage{{booktabs}}\begin{{document}}{tables}\end{{document}}"
    (tmp_path / "tables.tex").write_text(document, "utf-8")
    run = subprocess.run(
        ["pdflatex", "-interaction=nonstopmode", "tables"],
        cwd=tmp_path,
        capture_output=True,
    )
    assert run.returncode == 0, run.stdout


@pytest.mark.parametrize(("extension", "format"), EXTENSIONS.items())
def test_the_extension_gives_the_format(tmp_path, extension, format):
    write(coin(), file := tmp_path / f"a{extension.upper()}")
    assert file.read_text() == render(coin(), format)


def test_a_spreadsheet_is_told_the_encoding(tmp_path):
    write(Sheet({"é": 1}), tmp_path / "a.csv")
    assert (tmp_path / "a.csv").read_bytes() == "é\n1\n".encode("utf-8-sig")


@pytest.mark.parametrize(
    ("failure", "raised"),
    [
        (OSError(28, "No space"), xl.ExactlooError),
        (KeyboardInterrupt(), KeyboardInterrupt),
    ],
)
def test_a_failed_write_leaves_the_old_file(tmp_path, monkeypatch, failure, raised):
    def fail(_):
        raise failure

    (file := tmp_path / "a.json").write_text("old")
    monkeypatch.setattr(os, "fsync", fail)
    with pytest.raises(raised):
        coin().save(file)
    assert (file.read_text(), list(tmp_path.iterdir())) == ("old", [file])


def test_writing_keeps_links_and_permissions(tmp_path):
    (file := tmp_path / "a.txt").touch(0o600)
    (link := tmp_path / "b.txt").symlink_to(file)
    write(0.5, link)
    assert (link.is_symlink(), file.read_text(), file.stat().st_mode & 0o777) == (
        True,
        "0.5\n",
        0o600,
    )


@pytest.mark.parametrize(
    ("name", "options", "message"),
    [
        ("a.xlsx", {}, "cannot tell the format"),
        ("a", {"format": "latx"}, "did you mean 'latex'"),
        ("a.csv", {"numbers": "decimal"}, "did you mean 'decimals'"),
        ("a.json", {"numbers": "decimals"}, "saved file"),
        ("missing/a.csv", {}, "cannot write .*a.csv: No such file"),
        ("", {"format": "csv"}, "cannot write .*directory"),
    ],
)
def test_bad_writes(tmp_path, name, options, message):
    with pytest.raises(xl.ExactlooError, match=message):
        write(coin(), tmp_path / name, **options)
    assert not list(tmp_path.iterdir())
