"""Draws as CSV or plain numbers."""

import io
import re
from collections.abc import Iterator
from itertools import count, islice

import numpy as np

from exactloo.base.column import Array
from exactloo.base.errors import ExactlooError
from exactloo.base.text import counted
from exactloo.model.quantities import is_quantity
from exactloo.model.readers.numerals import Numerals, is_date, is_numeral, shown
from exactloo.model.readers.sheet import MOST_TITLE_ROWS, Row, folded, likely_separator, rows_of

# What a failed draw looks like. At the top of a file it must not pass for a title.
_FAILED = re.compile(
    r"[+-]?(nan|na|n/a|<na>|inf|infinity|none|null|missing|#\S+[!?]|#n/?[av]|[-.?]+)"
    r"|\W*\d\S*|[a-z]+ ?\d*[.,]\d+"
)
_DECIMAL_COMMAS = re.compile(r"\s*[+-]?\d+(,\d+)?([eE][+-]?\d+)? ?%?\s*")


def draws_in_text(text: str, names: list[str]) -> Array:
    """The values `[draw, quantity]`."""
    separator = likely_separator(text)
    if len(names) == 1 and (listed := _listed(text, separator)):
        return _parsed(listed, [0], names, ",", np.arange(len(listed)))
    header, first = _top(text, separator, names)
    if len(names) == 1 and separator in ", " and _is_one_column(text, header, first, names[0], separator):
        separator = "\t"
        header, first = _top(text, separator, names)
    columns = _columns(header, first, names)
    # Draws take few values, so only the first of equal lines is parsed.
    seen: dict[str, int] = {}
    start = header.number + 1 if header else first.number
    lines = islice(io.StringIO(text), start - 1, None)
    firsts = np.fromiter(map(seen.setdefault, lines, count(start)), np.int32)
    width = max(len(first.cells), len(header.cells) if header else 0)
    rows = list(_distinct_rows(seen, separator, width))
    position = np.full(firsts.max() + 1, -1, np.int32)
    position[[row.number for row in rows]] = np.arange(len(rows))
    order = position[firsts]
    return _parsed(rows, columns, names, separator, order[order >= 0])


def _listed(text: str, separator: str) -> list[Row]:
    """The draws of one quantity, if they are all on one line or in one pair of brackets."""
    inside = text.strip()
    if inside[0] + inside[-1] == "[]" and inside.count("[") == 1:
        text = re.sub(r"[\[\]]", " ", text)
    elif (
        "\n" in inside
        or _DECIMAL_COMMAS.fullmatch(inside)
        or not is_numeral(inside.split(separator)[0].strip())
    ):
        return []
    rows = rows_of(text.rstrip(), separator) if separator != "," else _split(text)
    return [Row(number, [cell]) for number, cells in rows for cell in cells]


def _split(text: str) -> Iterator[Row]:
    for number, line in enumerate(text.split("\n"), 1):
        if line := line.strip().removesuffix(","):
            yield Row(number, [cell.strip() for cell in line.split(",")])


def _top(text: str, separator: str, names: list[str]) -> tuple[Row | None, Row]:
    """The header, if there is one, and the first row of draws. Rows above those are a title."""
    rows = list(islice(rows_of(text[:1_000_000], separator), MOST_TITLE_ROWS))
    above, headed = None, False
    for row, below in zip(rows, [*rows[1:], None], strict=False):
        filled = [folded(cell) for cell in row.cells if cell]
        # pandas numbers the columns that have no name, and leaves the corner above its index empty.
        numbered = below and below.cells[0] and row.cells == ["", *map(str, range(len(filled)))]
        failed = _FAILED.fullmatch(filled[0]) or is_date(filled[0]) or is_numeral(filled[0])
        named = (
            below and len(below.cells) == len(row.cells) and separator != " " and any(map(is_numeral, filled))
        )
        heading = set(names) <= set(map(folded, row.headings))
        next_to_header = headed and not heading and above and len(above.cells) == len(row.cells)
        if (failed or named or next_to_header) and not numbered and not row.is_comment:
            return _header(above, row), row
        if heading or not (headed and row.is_comment):
            above, headed = row, heading
    raise ExactlooError(
        f"it holds no draws; row {rows[0].number} is {shown(rows[0].cells)}" if rows else "it holds no draws"
    )


def _header(above: Row | None, first: Row) -> Row | None:
    if above is None:
        return None
    headings = above.headings[1:] if above.cells[0] == "#" else above.headings
    quantities = any(is_quantity(folded(heading)) for heading in headings)
    if len(headings) == len(first.cells) - 1 and quantities:  # R gives its column of row names no heading.
        headings = ["", *headings]
    fits = len(headings) == len(first.cells) or (len(headings) > len(first.cells) > 1 and quantities)
    return Row(above.number, headings) if fits else None


def _is_one_column(text: str, header: Row | None, first: Row, name: str, separator: str) -> bool:
    """Whether the separator is part of the numbers, as in "0,25" and "25 %"."""
    if header and len(header.cells) > 1 and (not header.cells[0] or name in map(folded, header.cells)):
        return False
    lines = [line for line in text[:100_000].split("\n")[first.number - 1 :][:20] if line.strip()]
    fitting = [_DECIMAL_COMMAS.fullmatch(line) if separator == "," else line.endswith(" %") for line in lines]
    return 2 * sum(map(bool, fitting)) > len(lines)


def _columns(header: Row | None, first: Row, names: list[str]) -> list[int]:
    """The column of each quantity: by its heading, or else in the order of `names`."""
    headings = list(map(folded, header.cells)) if header else []
    for name in names:
        if header and headings.count(name) > 1:
            raise ExactlooError(f"row {header.number} has the column {name} twice")
    if all(name in headings for name in names):
        return list(map(headings.index, names))
    columns = [column for column, cell in enumerate(headings if any(headings) else first.cells) if cell]
    if len(columns) != len(names):
        raise ExactlooError(
            f"row {first.number} has {counted(len(columns), 'column')}, but the draws should be of "
            f"{', '.join(names)}; give just those columns, or a header that names them"
        )
    for column, name in zip(columns, names, strict=True):
        if header and is_quantity(headings[column]) and headings[column] != name:
            raise ExactlooError(
                f"row {header.number} has the column {headings[column]} where {name} should be"
            )
    return columns


def _distinct_rows(lines: dict[str, int], separator: str, width: int) -> Iterator[Row]:
    for line, number in lines.items():
        if line.strip() == '""':  # How pandas writes NaN in a single column.
            yield Row(number, [""] * width)
        for row in rows_of(line, separator, number):
            if not row.is_comment:
                if len(row.cells) > width:
                    raise ExactlooError(
                        f"row {number} has {len(row.cells)} cells, not {width}: {shown(line.strip())}"
                    )
                yield Row(number, row.cells + [""] * (width - len(row.cells)))


def _parsed(rows: list[Row], columns: list[int], names: list[str], separator: str, order: Array) -> Array:
    """The values of the rows, taken in this order."""
    numerals = Numerals((row.cells[column] for row in rows for column in columns), separator)
    values: dict[str, float] = {}
    for number, cells in rows:
        for column, name in zip(columns, names, strict=True):
            if (cell := cells[column]) not in values:
                place = f"row {number}: {name}"
                top, bottom = numerals.ratio(cell, place)
                if top.bit_length() - bottom.bit_length() > 1000:
                    raise ExactlooError(f"{place} is too large: {shown(cell)}")
                values[cell] = top / bottom
    table = np.array([[values[row.cells[column]] for column in columns] for row in rows])
    return np.asarray(table[order])
