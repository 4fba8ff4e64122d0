"""A problem as CSV: one row a cell, or one row a point with a column for each label."""

import re
from collections.abc import Iterator
from contextlib import suppress
from itertools import islice

from exactloo.base.errors import ExactlooError
from exactloo.base.text import counted
from exactloo.model.readers.entries import Entries, of_entries
from exactloo.model.readers.numerals import shown
from exactloo.model.readers.sheet import MOST_TITLE_ROWS, SEPARATORS, Row, folded, rows_of
from exactloo.model.weights import Weights

_COLUMN = re.compile(r"(point|label|probabilit|weight)(?:s|y|ies)?:?(?: ?[(\[]?%[)\]]?)?")
_LAYOUTS = "the columns point, label and probability (or weight), or point and then one for each label"


def of_csv(text: str) -> Weights:
    """The problem in the text of a CSV file."""
    header, separator = _header(text)
    columns = [_column(heading) for heading in header.headings]
    for name in "point", "label", "probability", "weight":
        if columns.count(name) > 1:
            raise ExactlooError(f"row {header.number} has the column {name} twice")
    rows = _body(text, header, separator)
    kinds = [kind for kind in ("probability", "weight") if kind in columns]
    if not kinds and "label" not in columns:
        return of_entries(_by_label(header, columns, rows), "probability", separator)
    if len(kinds) == 2:
        raise ExactlooError(f"row {header.number} is ambiguous: it has both probability and weight; keep one")
    if not kinds or "point" not in columns or "label" not in columns:
        missing = next((name for name in ("point", "label") if name not in columns), "probability or weight")
        raise ExactlooError(f"row {header.number}, the header {shown(header.cells)}, has no column {missing}")
    x, y, amount = map(columns.index, ("point", "label", *kinds))
    unit = "%" * ("%" in header.cells[amount])
    entries = Entries()
    for number, cells in rows:
        written = cells[amount] and cells[amount].removesuffix(unit) + unit
        entries.add(cells[x], cells[y], written, f"row {number}")
    return of_entries(entries, kinds[0], separator)


def _column(heading: str) -> str | None:
    match = _COLUMN.fullmatch(folded(heading))
    return match and match[1].replace("probabilit", "probability")


def _header(text: str) -> tuple[Row, str]:
    """The row, among the first, that is most like a header, and the separator that makes it so."""
    start = text[:1_000_000]
    best: tuple[tuple[int, bool], Row, str] | None = None
    for separator in SEPARATORS:
        # An error here may come of the wrong separator. If it does not, reading the rows meets it again.
        with suppress(ExactlooError):
            for row in islice(rows_of(start, separator), MOST_TITLE_ROWS):
                columns = set(map(_column, row.headings[:1000])) - {None}
                # pandas and R leave the corner of a table empty.
                if not columns and (row.cells[0] or sum(map(bool, row.cells)) < 2):
                    continue
                # A title may mention the columns, so words that only spaces separate count for less.
                named = len(columns) if len(row.cells) > 1 else -1
                if separator == " " and len(row.cells) > len(columns) > 1:
                    named = -1
                merit = named, separator != " " and not row.is_comment
                if best is None or merit > best[0]:
                    best = merit, row, separator
    if best is None:
        raise ExactlooError(f"it has no header: it needs {_LAYOUTS}")
    return best[1:]


def _body(text: str, header: Row, separator: str) -> Iterator[Row]:
    """The rows below the header, each as wide as it is."""
    width = len(header.cells)
    for row in rows_of(text, separator):
        if row.number <= header.number or row.is_comment:
            continue
        if len(row.cells) > width:
            hint = "; a number with a decimal comma needs quotes" * (separator == ",")
            raise ExactlooError(
                f"row {row.number} has {counted(len(row.cells), 'cell')}, but the header in row "
                f"{header.number} has {width}{hint}"
            )
        if len(row.cells) < width:
            row.cells.extend([""] * (width - len(row.cells)))
        yield row


def _by_label(header: Row, columns: list[str | None], rows: Iterator[Row]) -> Entries:
    """An empty cell counts as 0. That hides no loss, since the rest must still sum to 1."""
    headings = header.headings
    named = [position for position, heading in enumerate(headings) if heading]
    x = columns.index("point") if "point" in columns else named[0] - 1
    labels = [position for position in named if position != x]
    if len(labels) < 2:
        raise ExactlooError(f"row {header.number}, the header {shown(header.cells)}, needs {_LAYOUTS}")
    entries = Entries()
    for number, cells in rows:
        if not any(cells[y] for y in labels):
            raise ExactlooError(f"row {number} has no probability; remove it, or write 0")
        for y in labels:
            # Only the first row's zeros are needed, to name every label; and one cell to name each point.
            if cells[y] or y == labels[0] or len(entries.places) < len(labels):
                entries.add(cells[x], headings[y], cells[y] or "0", f"row {number}, column {y + 1}")
    return entries
