"""The `Grid` of a table in text or in a workbook."""

import math
import re
from array import array
from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import replace
from itertools import chain, count, islice, repeat
from typing import Final

import numpy as np

from exactloo.base.arrays import distinct
from exactloo.base.column import Array
from exactloo.base.errors import ExactlooError
from exactloo.base.spelling import spelt
from exactloo.base.text import counted
from exactloo.io.declared import Declared
from exactloo.io.delimited import (
    likely_separator,
    records_of,
    starts_comment,
    trimmed,
    visible,
)
from exactloo.io.files import text_of
from exactloo.io.grid import Grid, GridColumn, check_grid_size, repeated_header
from exactloo.io.header import Header, header_of
from exactloo.io.numerals import shown
from exactloo.io.workbooks import is_workbook, sheet_of

_BATCH: Final = 256
"""Rows are turned into columns this many at a time, so that they stay in the cache."""
_ROWS_TO_SPOT_MEASUREMENTS: Final = 64 * _BATCH
_DECIMAL: Final = re.compile(r"-?\d*[.,]\d*[1-9]\d*([eE][+-]?\d+)? *")
_FOOTNOTE_CHARACTERS: Final = 10_000
_LINES_SHOWN: Final = 5


def grid_of_file(content: bytes, declared: Declared) -> Grid:
    """The table in a file's bytes."""
    if is_workbook(content):
        sheet = sheet_of(content, declared.sheet)
        grid = _grid_of_text(sheet.text, "\t", declared, sheet.merged)
        if declared.sheet is None:
            return grid
        return replace(grid, notes=(f"sheet {sheet.name!r}", *grid.notes))
    if declared.sheet is not None:
        raise ExactlooError(f"{spelt(sheet=declared.sheet)} needs a workbook")
    text = text_of(content)
    return _grid_of_text(text, likely_separator(text), declared)


def _grid_of_text(
    text: str,
    separator: str,
    declared: Declared,
    merged: Sequence[tuple[int, int]] = (),
) -> Grid:
    text = visible(text)
    header = header_of(text, separator, declared)
    body = _Body(text.split("\n", header.first_line - 1)[-1], separator, header)
    columns = body.columns(is_raw=declared.is_raw)
    if not body.lines:
        raise ExactlooError("it has no rows below its header")
    columns = [
        replace(column, is_set_aside=position in header.set_aside)
        for position, column in enumerate(columns)
    ]
    footnotes = set(body.left_out)
    for line, position in reversed(merged):
        is_data = line >= header.first_line and line not in footnotes
        if is_data and position < len(columns):
            columns[position] = replace(columns[position], merged_at=f"row {line}")
    if header.line is not None and (place := repeated_header(columns)):
        raise ExactlooError(
            f"{place} repeats the header, row {header.line}. Remove it, or if both "
            f"rows are data, pass {spelt(header=False)}"
        )
    _check_no_comment_is_data(columns)
    return Grid(
        [column for column in columns if column.heading or any(column.cells)],
        _left_out_note(header.left_out + body.left_out),
        body.short_row,
    )


class _Cells:
    """Collects the cells of one column, and numbers the different ones."""

    def __init__(self) -> None:
        self.numbering = defaultdict[str, int](count().__next__)
        self.codes = array("i")
        self.measurements: list[str] | None = None
        """Each batch of cells, joined by zeros, once it is known that looking for
        repeats would not pay. Splitting them again leaves them together in memory."""

    def extend(self, cells: Sequence[str]) -> None:
        """Add the cells of some more rows."""
        if self.measurements is None:
            self.codes.extend(map(self.numbering.__getitem__, cells))
        else:
            self.measurements.append("\0".join(map(str.strip, cells)))

    def spot_measurements(self) -> None:
        """Stop numbering if the cells so far are decimals that mostly differ."""
        cells = list(self.numbering)
        decimals = sum(map(bool, map(_DECIMAL.fullmatch, cells[:100])))
        if 10 * len(cells) > 9 * len(self.codes) and decimals > 50:
            self.measurements = []
            self.extend([cells[code] for code in self.codes])

    def coded(self) -> tuple[list[str], Array]:
        """`GridColumn.cells`, stripped, and `GridColumn.codes`."""
        if self.measurements is not None:
            cells = "\0".join(self.measurements).split("\0")
            return cells, np.arange(len(cells))
        written = list(self.numbering)
        stripped = list(map(str.strip, written))
        codes = np.array(self.codes, np.int32)
        if stripped == written:
            return written, codes
        cells, same = distinct(stripped)
        return cells, same[codes]


class _Body:
    """Reads the rows below a header, and remembers which lines they were."""

    def __init__(self, text: str, separator: str, header: Header) -> None:
        self.text = text
        self.separator = separator
        self.header = header
        self.width = self._width()
        check_grid_size(text.count("\n"), self.width)
        self.lines = array("i")
        """The line at which each row starts."""
        self.left_out: list[int] = []
        """The lines of comments and footnotes."""
        self.short_row: str | None = None

    def columns(self, *, is_raw: bool) -> list[GridColumn]:
        """Read all the rows. `is_raw` says that each is one example."""
        collected = [_Cells() for _ in range(self.width)]
        rows = self._rows()
        while batch := list(islice(rows, _BATCH)):
            for cells, more in zip(collected, zip(*batch, strict=True), strict=True):
                cells.extend(more)
            if is_raw and len(self.lines) == _ROWS_TO_SPOT_MEASUREMENTS:
                for cells in collected:
                    cells.spot_measurements()
        lines = self.lines

        def place(row: int) -> str:
            return f"row {lines[row]}"

        headings = chain(self.header.headings, repeat(""))
        return [
            GridColumn(heading, *cells.coded(), place, self.separator)
            for heading, cells in zip(headings, collected, strict=False)
        ]

    def _width(self) -> int:
        """A workbook's rows all have one length, and may hold more than its header."""
        width = len(self.header.headings)
        if self.separator == " ":
            return width
        starts = islice(records_of(self.text[:10_000], self.separator, strict=False), 1)
        for _, cells in starts:
            if len(trimmed(cells)) <= width:
                return max(width, min(len(cells), 2 * width + 10))
        return width

    def _rows(self) -> Iterator[list[str]]:
        """The rows of the table, each with a cell for every column."""
        width = self.width
        footnotes_line = self._footnotes_line()
        for line, cells in records_of(
            self.text, self.separator, self.header.first_line
        ):
            is_usual = len(cells) == width and cells[-1].strip() and "#" not in cells[0]
            if not is_usual or line > footnotes_line:
                filled = trimmed(cells)
                if not filled:
                    continue
                if line > footnotes_line or self._is_comment(filled):
                    self.left_out.append(line)
                    continue
                cells = self._padded(line, filled, len(cells))
            self.lines.append(line)
            yield cells

    def _footnotes_line(self) -> float:
        """Where any footnotes start: sentences below an empty line."""
        padding = f"{self.separator} "
        tail = self.text[-_FOOTNOTE_CHARACTERS:].split("\n")
        last_line = self.header.first_line + self.text.count("\n")
        has_footnote = False
        for distance, line in enumerate(reversed(tail[1:])):
            sentence = line.rstrip(padding)
            if not sentence and has_footnote:
                return last_line - distance
            if sentence:
                if not self._is_footnote(sentence):
                    break
                has_footnote = True
        return math.inf

    def _is_footnote(self, line: str) -> bool:
        """Whether the line is a phrase, whose separators only punctuate it."""
        unquoted = re.sub(r'^"[^"]*"', "", line)
        if self.separator not in unquoted:
            return " " in line or line.endswith(":")
        prose = f"{self.separator} "
        first_row = self.text[: self.text.find("\n")]
        return (
            " " in line.split(self.separator)[0]
            and prose not in first_row
            and self.separator not in unquoted.replace(prose, "")
        )

    def _is_comment(self, cells: list[str]) -> bool:
        """A row of the header's width is data, though its first cell be "#"."""
        return starts_comment(cells[0]) and len(cells) != len(self.header.headings)

    def _padded(self, line: int, cells: list[str], written: int) -> list[str]:
        """A cell for every column, from a row that was `written` with so many."""
        width = len(self.header.headings)
        if self.separator == " ":  # Spaces at the end of a line are padding.
            written = len(cells)
        if len(cells) > self.width:
            message = (
                f"row {line} has {counted(len(cells), 'cell')}, but the table has "
                f"{counted(width, 'column')}"
            )
            if self.separator == ",":
                message += "; a name or a number that holds a comma needs quotes"
            raise ExactlooError(message)
        # Nothing shows which cell is absent, or whether the longer rows are wrong.
        is_unmarked = self.separator == " " or self.header.line is None
        if is_unmarked and written < width and len(cells) > 1:
            raise ExactlooError(
                f"row {line} has {counted(written, 'cell')}, but the table has "
                f"{counted(width, 'column')}; give every row one cell for each, with "
                "NA for a missing value"
            )
        if written < width and self.short_row is None:
            self.short_row = f"row {line}"
        return cells + [""] * (self.width - len(cells))


def _check_no_comment_is_data(columns: list[GridColumn]) -> None:
    """Refuse a comment whose commas happen to give it the table's width."""
    first, *others = columns
    if "# " not in "".join(first.cells):
        return
    for code, cell in enumerate(first.cells):
        if re.match(r"#+ [^\W\d]", cell) and first.frequencies[code] == 1:
            row = int((first.codes == code).argmax())
            if all(column.frequencies[column.codes[row]] == 1 for column in others):
                raise ExactlooError(
                    f"{first.place(row)}, which starts with {shown(cell)}, may be a "
                    "comment or data; remove the row, or its #"
                )


def _left_out_note(lines: list[int]) -> tuple[str, ...]:
    if not lines:
        return ()
    numbers = ", ".join(map(str, lines[:_LINES_SHOWN]))
    if len(lines) > _LINES_SHOWN:
        numbers += f" and {len(lines) - _LINES_SHOWN} more"
    return (f"without the title or remarks in row{'s' * (len(lines) > 1)} {numbers}",)
