"""Draws as a table, as plain numbers, or as R prints them."""

import io
import re
from collections.abc import Iterator, Sequence
from itertools import count, islice

import numpy as np

from exactloo.base.column import Array
from exactloo.base.errors import ExactlooError, unknown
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


_VARIABLE = re.compile(r"[a-z_][\w.-]*|V?\d*")
_R_INDEX = re.compile(r"^ *\[(\d{1,12})\] +(?=[-\dNI])", re.MULTILINE)
_MOST_SHOWN = 5


def draws_in_text(text: str, names: list[str], headings: Sequence[str] | None) -> tuple[Array, list[str]]:
    """The values `[draw, quantity]`, and the warnings that are due. `headings` choose the columns."""
    if headings is None and _R_INDEX.search(text[:1_000_000]):
        return _printed_by_r(text, names)
    if "[1,]" in text[:1_000_000]:  # R prints a matrix with [row,] before each row, and [,column] above.
        text = re.sub(r"^ *\[\d+,\]", "", re.sub(r"\[,(\d+)\]", r"V\1", text), flags=re.MULTILINE)
    separator = likely_separator(text)
    if headings is not None:
        header, first, separator = _top_with(text, separator, headings)
        columns = _columns(header, first, list(map(folded, headings)))
    elif len(names) == 1 and (listed := _listed(text, separator)):
        return _parsed(listed, [0], names, ",", np.arange(len(listed))), []
    else:
        header, first = _top(text, separator, names)
        if len(names) == 1 and separator in ", " and _is_one_column(text, header, first, names[0], separator):
            separator = "\t"
            header, first = _top(text, separator, names)
        columns = _columns(header, first, names)
    # Draws take few values, so only the first of equal lines is parsed.
    seen: dict[str, int] = {}
    is_title = header is None or (headings is None and not _is_surely_header(header, names))
    start = first.number if header is None or is_title else header.number + 1
    above = list(islice(io.StringIO(text), start - 1 if is_title else start - 2))
    lines = islice(io.StringIO(text), start - 1, None)
    firsts = np.fromiter(map(seen.setdefault, lines, count(start)), np.int32)
    width = max(len(first.cells), len(header.cells) if header else 0)
    rows = list(_distinct_rows(seen, separator, width))
    position = np.full(firsts.max() + 1, -1, np.int32)
    position[[row.number for row in rows]] = np.arange(len(rows))
    order = position[firsts]
    draws = _parsed(rows, columns, names, separator, order[order >= 0])
    doubts = _skipped(above, separator)
    # pandas writes a float with a point, and numbers the columns that have no name.
    numbered = header is None and first.cells == list(map(str, range(width)))
    if numbered and any(cell.endswith(".0") for row in rows for cell in row.cells):
        doubts.append(f"row {first.number}, {','.join(first.cells)}, is read as a draw, but may be a header")
    return draws, doubts


def _skipped(lines: list[str], separator: str) -> list[str]:
    """A warning that shows a file's first lines, apart from comments, since they may report a failure."""
    skipped = [
        f"row {number}, {line[:200]!r}"
        for number, line in enumerate((line.strip(f"{separator} \t\n") for line in lines), 1)
        if line and not Row(number, [line]).is_comment and line != "[[1]]"
    ]
    if len(skipped) > 2 * _MOST_SHOWN:
        skipped[_MOST_SHOWN:-_MOST_SHOWN] = [f"{len(skipped) - 2 * _MOST_SHOWN} more"]
    return [f"skipped above the draws: {'; '.join(skipped)}"] if skipped else []


def _is_surely_header(header: Row, names: list[str]) -> bool:
    """Whether the row names the quantities, or variables such as x or test_score, and is not a message."""
    return set(names) <= set(map(folded, header.cells)) or all(map(_VARIABLE.fullmatch, header.cells))


def _printed_by_r(text: str, names: list[str]) -> tuple[Array, list[str]]:
    """Vectors as R prints them: each line starts with the index of its first number, as in "[8] 0.5 1".

    For one quantity every number is a draw. For several, every vector is a draw.
    """
    lines = text.split("\n")
    start = next(index for index, line in enumerate(lines) if _R_INDEX.match(line))
    vectors: list[list[Row]] = []
    length = 0
    for number, line in enumerate(lines[start:], start + 1):
        if re.fullmatch(r"\s*(\[\[\d+\]\]|#.*)?\s*", line):  # [[2]] heads an item of a list.
            continue
        if not (index := _R_INDEX.match(line)):
            raise ExactlooError(f"row {number} is not part of a vector of numbers: {line.strip()[:200]!r}")
        if index[1] == "1":
            vectors.append([])
            length = 0
        elif int(index[1]) != length + 1 or not vectors:
            raise ExactlooError(f"row {number} starts at [{index[1]}], not [{length + 1}]: draws are missing")
        vectors[-1].append(Row(number, line[index.end() :].split()))
        length += len(vectors[-1][-1].cells)
    doubts = _skipped(lines[:start], " ")
    rows = [Row(vector[0].number, [cell for row in vector for cell in row.cells]) for vector in vectors]
    if len(names) == 1:
        if len(rows) > 1 and max(len(row.cells) for row in rows) > 1:
            doubts.append(
                f"it has {len(rows)} vectors, and all their numbers are read as draws of {names[0]}"
            )
        rows = [Row(number, [cell]) for vector in vectors for number, cells in vector for cell in cells]
    for number, cells in rows:
        if len(cells) != len(names):
            raise ExactlooError(
                f"row {number} starts a vector of {counted(len(cells), 'number')}, but a draw is of "
                f"{', '.join(names)}; print one vector for each draw, or a matrix"
            )
    return _parsed(rows, list(range(len(names))), names, ",", np.arange(len(rows))), doubts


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
            counts_rows = (
                len(row.cells) == len(names) + 1 and below and (row.cells[0], below.cells[0]) == ("1", "2")
            )
            return _header(above, row, row_names=bool(counts_rows)), row
        if heading or not (headed and row.is_comment):
            above, headed = row, heading
    raise ExactlooError(
        f"it holds no draws; row {rows[0].number} is {shown(rows[0].cells)}" if rows else "it holds no draws"
    )


def _top_with(text: str, separator: str, headings: Sequence[str]) -> tuple[Row | None, Row, str]:
    """The first row that has all these headings, the first row of draws, and the separator."""
    rows = list(islice(rows_of(text[:1_000_000], separator), MOST_TITLE_ROWS))
    for position, row in enumerate(rows):
        if not set(map(folded, headings)) <= set(map(folded, row.headings)):
            continue
        if not (below := [later for later in rows[position + 1 :] if not later.is_comment]):
            raise ExactlooError("it holds no draws")
        cells = row.headings[1:] if row.cells[0] == "#" else row.headings
        if len(cells) == 1 and separator == ",":  # The comma is a decimal mark.
            return _top_with(text, "\t", headings)
        if len(below[0].cells) > len(cells) + (separator != "," or below[0].cells[0] == "1"):
            raise ExactlooError(f"row {below[0].number} has more cells than the header in row {row.number}")
        row_names = [""] if len(below[0].cells) > len(cells) else []
        return Row(row.number, row_names + cells), below[0], separator
    header = _top(text, separator, [])[0]
    if header is None:
        raise ExactlooError("it has no header for --column to choose from")
    missing = next((name for name in headings if folded(name) not in map(folded, header.cells)), headings[0])
    raise unknown("column", missing, filter(None, header.cells[:100]))


def _header(above: Row | None, first: Row, *, row_names: bool) -> Row | None:
    """The row above the draws, if it fits them. `row_names` says that the draws are numbered from 1."""
    if above is None:
        return None
    headings = above.headings[1:] if above.cells[0] == "#" else above.headings
    quantities = any(is_quantity(folded(heading)) for heading in headings)
    # R gives its column of row names no heading.
    if len(headings) == len(first.cells) - 1 and (quantities or row_names):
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
            f"{', '.join(names)}; give just those columns, or choose them by their headings with --column"
            + (f" from {shown(list(filter(None, header.cells)))}" if header else "")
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
