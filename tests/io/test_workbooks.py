import datetime
import sys

import pandas as pd
import polars as pl
import pytest
import xlsxwriter

from exactloo import ExactlooError, ExactlooWarning, Problem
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
    with pytest.warns(ExactlooWarning, match="label="):
        assert (
            Problem.read(book(pd.crosstab(DATA.dose, DATA.sick, margins=True), **place))
            == EXPECTED
        )
    assert (
        Problem.read(book(pd.crosstab(DATA.dose, DATA.sick, normalize=True), **place))
        == EXPECTED
    )


@pytest.mark.filterwarnings("ignore:.*table of counts")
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
    assert read_draws(book(draws, index=index)).tolist() == [[0.125], [1], [1 / 3]]
    with pytest.raises(ExactlooError, match="row 3: loo is empty"):
        read_draws(book(draws.replace(1, None), index=index))


def test_the_first_visible_sheet_with_cells_is_read(tmp_path):
    with xlsxwriter.Workbook(path := tmp_path / "book.xlsx") as workbook:
        hidden, _, table, notes = map(
            workbook.add_worksheet, ["hidden", "blank", "table", "notes"]
        )
        table.activate()
        hidden.hide()
        for sheet in hidden, notes:
            sheet.write(0, 0, "words")
        table.write_row(0, 0, ["x", "no", "yes"])
        table.write_row(1, 0, ["a", "1/4", 0.75])
    with pytest.warns(
        ExactlooWarning, match="2 sheets, of which only the first, 'table'"
    ):
        assert Problem.read(path).weights == ((1, 3),)


def test_a_fraction_turned_into_a_date(book):
    table = pd.DataFrame({"no": [datetime.date(2026, 3, 10)], "yes": [0.7]})
    with pytest.raises(
        ExactlooError, match="row 2, column 2: the probability is the date"
    ):
        Problem.read(book(table))


def test_a_damaged_workbook(book, saved):
    with pytest.raises(ExactlooError, match="damaged workbook"):
        Problem.read(saved(book(DATA).read_bytes()[:-100], "cut.xlsx"))


def test_the_extra_is_named(book, monkeypatch):
    monkeypatch.setitem(sys.modules, "python_calamine", None)
    with pytest.raises(ExactlooError, match=r"exactloo\[xlsx\]"):
        Problem.read(book(DATA))
