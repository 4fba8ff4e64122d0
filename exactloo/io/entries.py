"""A table of either layout as one list of entries: a point, a label and an amount."""

from dataclasses import replace
from typing import NamedTuple

import numpy as np

from exactloo.base.arrays import distinct
from exactloo.base.column import Array
from exactloo.base.errors import ExactlooError
from exactloo.io.amounts import rough_values
from exactloo.io.cells import is_empty
from exactloo.io.grid import Grid, GridColumn, in_order_of_appearance
from exactloo.io.headings import Kind, is_in_percent
from exactloo.io.layout import Rows, Wide, listing
from exactloo.io.numerals import is_numeral
from exactloo.io.weights import check_cells


class Entries(NamedTuple):
    """Columns of one length, with a row for each entry."""

    features: list[GridColumn]
    label: GridColumn
    amount: GridColumn | None = None
    """None if each entry is one example."""
    kind: Kind = "count"
    groups: GridColumn | None = None
    folds: GridColumn | None = None

    @property
    def keys(self) -> list[GridColumn]:
        """The columns that say which cell of the problem an entry belongs to."""
        return [*self.features, self.label]

    @property
    def named(self) -> list[GridColumn]:
        """The columns that hold names: the keys, and then any groups and folds."""
        further = [self.groups, self.folds]
        return self.keys + [column for column in further if column is not None]

    def only(self, is_kept: Array) -> "Entries":
        """The entries that a mask keeps."""
        rows = np.flatnonzero(is_kept)

        def kept(column: GridColumn | None) -> GridColumn | None:
            return None if column is None else column.only(rows)

        return Entries(
            [column.only(rows) for column in self.features],
            self.label.only(rows),
            kept(self.amount),
            self.kind,
            kept(self.groups),
            kept(self.folds),
        )


def of_rows(rows: Rows, kind: Kind) -> Entries:
    """An entry for each row."""
    amount = rows.counts
    if amount is not None:
        _check_not_merged(amount)
        if is_in_percent(amount) and amount.separator and not _holds_shares(amount):
            amount = _with_percent_signs(amount)
    return Entries(rows.features, rows.label, amount, kind)


def of_wide(wide: Wide, grid: Grid, kind: Kind) -> Entries:
    """An entry for each row and label, row by row."""
    width = len(wide.labels)
    check_cells(grid.rows, width, "is it a wide table?")
    for column in wide.labels:
        _check_not_merged(column)
    _check_rows_have_numbers(wide)
    first = wide.labels[0]
    rows = np.repeat(np.arange(grid.rows), width)

    def place(entry: int) -> str:
        row, position = divmod(entry, width)
        return f"{first.place(row)}, column {listing([wide.labels[position]])}"

    features = [column.only(rows) for column in wide.features]
    if not features:
        numbers = list(range(grid.rows))
        features = [GridColumn("", numbers, rows, place, is_index=True)]
    headings = ["Total" if c is wide.total else c.heading for c in wide.labels]
    cells, codes = distinct(headings)
    label = GridColumn(
        "label", cells, np.tile(codes, grid.rows), place, first.separator
    )
    amount = GridColumn("", *_row_by_row(wide.labels), place, first.separator)
    return Entries(features, label, amount, kind)


def _row_by_row(columns: list[GridColumn]) -> tuple[list[object], Array]:
    """The different cells of some columns, and the codes of a row after another's."""
    cells, same = distinct(cell for column in columns for cell in column.cells)
    starts = np.cumsum([0, *(len(column.cells) for column in columns[:-1])])
    table = np.column_stack([column.codes for column in columns]) + starts
    kept, codes = in_order_of_appearance(same[table.ravel()])
    return [cells[code] for code in kept.tolist()], codes


def _holds_shares(column: GridColumn) -> bool:
    """Whether 0.3 stands for 30%, as it does in a workbook's cell that shows 30%.

    Percentages sum to 100 or more. Shares sum to 1, or a few times that with totals.
    """
    values = rough_values(column)
    return bool(values.max() <= 1 and values.sum() < 50)


def _with_percent_signs(column: GridColumn) -> GridColumn:
    cells, same = distinct(
        cell.removesuffix("%") + "%" if is_numeral(cell) else cell
        for cell in column.cells
    )
    return replace(column, cells=cells, codes=same[column.codes])


def _check_not_merged(column: GridColumn) -> None:
    if column.merged_at is not None:
        raise ExactlooError(
            f"{column.merged_at}, column {listing([column])}, is part of a merged "
            "cell, whose number may count once or for each part; unmerge it"
        )


def _check_rows_have_numbers(wide: Wide) -> None:
    """Refuse a row that has only a name, since that may be a heading or a note."""
    is_blank = np.ones(len(wide.labels[0]), bool)
    for column in wide.labels:
        empty = [code for code, cell in enumerate(column.cells) if is_empty(cell)]
        is_blank &= column.rows_with(empty)
    if is_blank.any():
        place = wide.labels[0].place(int(is_blank.argmax()))
        raise ExactlooError(f"{place} has no numbers; remove it, or write 0")
