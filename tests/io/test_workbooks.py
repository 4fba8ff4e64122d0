import datetime
import sys

import pandas as pd
import polars as pl
import pytest
import xlsxwriter

from exactloo import ExactlooError, Problem
from tests.io.reading import read_draws, read_hypotheses

DATA = pd.DataFrame(
    {
        "dose": [1, 1, 1, 2.5, 2.5, 2.5, 2.5],
        "sick": ["no", "no", "yes", "no"] + ["yes"] * 3,
    }
)
EXPECTED = Problem.from_data(DATA.dose, DATA.sick)


@pytest.fixture
def book(tmp_path):
    """Saves a frame as a workbook, and gives its path."""

    def save(frame, **options):
        frame.to_excel(tmp_path / "book.xlsx", engine="xlsxwriter", **options)
        return tmp_path / "book.xlsx"

    return save


@pytest.mark.parametrize("place", [{}, {"startrow": 2, "startcol": 1}])
def test_problems(book, place):
    assert Problem.read(book(DATA, **place), label="sick") == EXPECTED
    assert (
        Problem.read(book(DATA.groupby(["dose", "sick"]).size(), **place)) == EXPECTED
    )
    assert (
        Problem.read(book(DATA.value_counts().reset_index(), index=False, **place))
        == EXPECTED
    )
    assert (
        Problem.read(book(pd.crosstab(DATA.dose, DATA.sick, margins=True), **place))
        == EXPECTED
    )
    assert (
        Problem.read(book(pd.crosstab(DATA.dose, DATA.sick, normalize=True), **place))
        == EXPECTED
    )


@pytest.mark.parametrize(
    ("points", "row", "column"),
    [
        (["u", "t"], True, True),
        (["u", "t"], True, False),
        (["u", "t"], False, True),
        ([1, 2], True, True),
    ],
)
@pytest.mark.parametrize("unit", [1, 0.125])
def test_the_totals_that_polars_saves(tmp_path, points, row, column, unit):
    table = pl.DataFrame({"x": points, "no": [2 * unit, unit], "yes": [unit, 4 * unit]})
    table.write_excel(tmp_path / "book.xlsx", column_totals=row, row_totals=column)
    problem = Problem.read(tmp_path / "book.xlsx")
    assert problem == Problem.from_weights(
        [[2, 1], [1, 4]], ["no", "yes"], points=points
    )
    assert "of totals" in repr(problem)


def test_hypotheses(book):
    table = pd.DataFrame({2.5: ["yes", "no"], 1: ["no", "no"]})
    assert read_hypotheses(book(table), EXPECTED).tolist() == [[0, 1], [0, 0]]


@pytest.mark.parametrize("index", [False, True])
def test_draws(book, index):
    draws = pd.DataFrame({"loo": [0.125, 1, 1 / 3]})
    for row in 0, 2:
        path = book(draws, index=index, startrow=row)
        assert read_draws(path).tolist() == [[0.125], [1], [1 / 3]]
    with pytest.raises(ExactlooError, match="row 3: loo is empty"):
        read_draws(book(draws.replace(1, None), index=index))


def test_a_fraction_turned_into_a_date(book):
    table = pd.DataFrame({"no": [datetime.date(2026, 3, 10)], "yes": [0.7]})
    with pytest.raises(
        ExactlooError, match="row 2, column 'no': the count is the date"
    ):
        Problem.read(book(table))


def test_a_damaged_workbook(book, saved):
    with pytest.raises(ExactlooError, match="damaged workbook"):
        Problem.read(saved(book(DATA).read_bytes()[:-100], "cut.xlsx"))


def test_the_extra_is_named(book, monkeypatch):
    monkeypatch.setitem(sys.modules, "python_calamine", None)
    with pytest.raises(ExactlooError, match=r"exactloo\[xlsx\]"):
        Problem.read(book(DATA))


TABLE = [["x", "no", "yes"], ["a", 3, 1], ["b", 2, 4]]


def written(path, change=lambda workbook, sheet: None, rows=TABLE):
    with xlsxwriter.Workbook(path) as workbook:
        sheet = workbook.add_worksheet("table")
        for number, row in enumerate(rows):
            sheet.write_row(number, 0, row)
        change(workbook, sheet)
    return path


def test_hidden_and_empty_sheets_do_not_count(tmp_path):
    def change(workbook, sheet):
        workbook.add_worksheet("blank")
        hidden = workbook.add_worksheet("hidden")
        hidden.write(0, 0, "words")
        hidden.hide()

    assert Problem.read(written(tmp_path / "a.xlsx", change)).weights == (
        (3, 1),
        (2, 4),
    )


def test_two_sheets_of_data(tmp_path):
    def change(workbook, sheet):
        other = workbook.add_worksheet("Second")
        other.write_row(0, 0, TABLE[0])
        other.write_row(1, 0, ["c", 5, 7])

    path = written(tmp_path / "a.xlsx", change)
    with pytest.raises(ExactlooError, match='sheet="table" or sheet="Second"'):
        Problem.read(path)
    assert Problem.read(path, sheet="table").weights == ((3, 1), (2, 4))
    assert "sheet 'Second'" in repr(Problem.read(path, sheet="second"))
    with pytest.raises(ExactlooError, match="unknown sheet 'third'"):
        Problem.read(path, sheet="third")
    with pytest.raises(ExactlooError, match="hide or delete all but one"):
        read_draws(path)


def test_a_cell_that_holds_an_error(tmp_path):
    def change(workbook, sheet):
        sheet.write_formula(1, 2, "=#REF!", value="#REF!")

    with pytest.raises(ExactlooError, match="row 2, column 'yes'.*#REF!"):
        Problem.read(written(tmp_path / "a.xlsx", change))


@pytest.mark.parametrize("cells", [(1, 1, 2, 1), (1, 1, 1, 2)])
def test_a_merged_number(tmp_path, cells):
    def change(workbook, sheet):
        sheet.merge_range(*cells, 3, workbook.add_format())

    with pytest.raises(ExactlooError, match="is part of a merged cell"):
        Problem.read(written(tmp_path / "a.xlsx", change))


def test_merged_names_and_titles(tmp_path):
    def change(workbook, sheet):
        sheet.merge_range(0, 0, 0, 1, "The trial", workbook.add_format())
        sheet.merge_range(2, 0, 3, 0, 10, workbook.add_format())

    rows = [[], ["dose", "sick"], [None, "no"], [None, "yes"], [20, "yes"]]
    problem = Problem.read(written(tmp_path / "a.xlsx", change, rows), "sick")
    assert (problem.points, problem.weights) == ((10, 20), ((1, 1), (0, 1)))


@pytest.mark.parametrize("unit", [1, 100])
def test_percentages_above_their_total(tmp_path, unit):
    shares = [("a", "no", 0.375), ("a", "yes", 0.125), ("b", "no", 0.5)]
    rows = [[x, y, share * unit] for x, y, share in [*shares, ("Total", "", 1)]]
    path = written(tmp_path / "a.xlsx", rows=[["x", "y", "percent"], *rows])
    assert Problem.read(path).weights == ((3, 1), (4, 0))


def test_only_a_simple_fraction_is_restored(book):
    values = (1 / 7, 1000 / 7, 827.273622386477, 848450925.518518)
    path = book(pd.DataFrame({"x": values, "y": list("abab")}), index=False)
    assert Problem.read(path, "y", "x").points == values


def test_a_far_cell_is_refused_before_the_sheet_is_filled(tmp_path):
    def change(workbook, sheet):
        sheet.write(10**6, 16_000, "note")

    with pytest.raises(ExactlooError, match="limit"):
        Problem.read(written(tmp_path / "a.xlsx", change))


def test_a_formula_must_have_been_computed(tmp_path):
    path = tmp_path / "book.xlsx"
    with xlsxwriter.Workbook(path) as book:
        for name, saved in [("computed", 3), ("written", 0), ("blank", "")]:
            sheet = book.add_worksheet(name)
            for row, cells in enumerate([["x", "no", "yes"], ["a", 7, 1], ["b", 2]]):
                sheet.write_row(row, 0, cells)
            sheet.write_formula("C3", "=1+2", value=saved)
    assert Problem.read(path, sheet="computed").weights == ((7, 1), (2, 3))
    for name in ("written", "blank"):
        with pytest.raises(ExactlooError, match="cell C3 has never been computed"):
            Problem.read(path, sheet=name)
