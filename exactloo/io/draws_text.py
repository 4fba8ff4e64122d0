"""Draws in text: a table, a list of numbers, or the vectors that R prints.

Only comments and a header may stand above the draws. Any other line may report that
the simulation failed, and is refused.
"""

import io
import re
from collections.abc import Callable, Iterator, Sequence
from itertools import count, islice
from typing import Final, NamedTuple, TypeAlias

import numpy as np

from exactloo.base.column import Array
from exactloo.base.errors import ExactlooError, unknown
from exactloo.base.text import counted
from exactloo.io.cells import folded
from exactloo.io.delimited import (
    MOST_TITLE_ROWS,
    START_CHARACTERS,
    TextRow,
    first_rows,
    likely_separator,
    rows_of,
    starts_comment,
)
from exactloo.io.numerals import Numerals, is_date, is_numeral, shown

NameTest: TypeAlias = Callable[[str], bool]

_FAILED_DRAW: Final = re.compile(
    r"[+-]?(nan|na|n/a|<na>|inf|infinity|none|null|missing|#\S+[!?]|#n/?[av]|[-.?]+)"
    r"|\W*\d\S*|[a-z]+ ?\d*[.,]\d+"
)
"""What a simulation may print for a failed draw, which is no header."""
_DECIMAL_COMMAS: Final = re.compile(r"\s*[+-]?\d+(,\d+)?([eE][+-]?\d+)? ?%?\s*")
_VARIABLE: Final = re.compile(
    r"(?!(failed|killed|aborted|timeout)$)[a-z_][\w.-]*|V?\d*"
)
_R_INDEX: Final = re.compile(r"^ *\[(\d{1,12})\] +(?=[-\dNI])", re.MULTILINE)
_R_FILLER: Final = re.compile(r"\s*(\[\[\d+\]\]|#.*)?\s*")
"""An empty line, a comment, or the [[2]] that heads an item of a list."""


class _Start(NamedTuple):
    """The start of a table of draws."""

    header: TextRow | None
    first: TextRow
    """The first row of draws."""
    separator: str


def draws_in_text(
    text: str, names: list[str], headings: Sequence[str] | None, is_quantity: NameTest
) -> Array:
    """The values `[draw, quantity]`. `headings` is `columns` of `read_draws`."""
    if headings is None and _R_INDEX.search(text[:START_CHARACTERS]):
        return _printed_by_r(text, names)
    # R prints a matrix with [row,] before each row, and [,column] above.
    if "[1,]" in text[:START_CHARACTERS]:
        text = re.sub(r"\[,(\d+)\]", r"V\1", text)
        text = re.sub(r"^ *\[\d+,\]", "", text, flags=re.MULTILINE)
    separator = likely_separator(text)
    if headings is not None:
        start = _start_with(text, separator, headings, is_quantity)
        columns = _columns(start, list(map(folded, headings)), is_quantity)
        return _in_table(text, start, columns, names)
    if len(names) == 1 and (listed := _in_one_list(text, separator)):
        return _parsed(listed, [0], names, ",")
    start = _start_of(text, separator, names, is_quantity)
    if len(names) == 1 and _is_one_column(text, start, names[0]):
        start = _start_of(text, "\t", names, is_quantity)
    columns = _columns(start, names, is_quantity)
    if start.header is not None and not _is_surely_header(start.header, names):
        start = start._replace(header=None)
    return _in_table(text, start, columns, names)


def _in_table(text: str, start: _Start, columns: list[int], names: list[str]) -> Array:
    """The numbers in these columns, from the first row of draws to the end."""
    header, first, separator = start
    top = header or first
    above = list(islice(io.StringIO(text), top.number - 1))
    if header is not None:  # An empty row of one column is written "", as NaN is.
        above = [line.removeprefix('""') for line in above]
    _check_only_comments(above, separator)
    first_line = first.number if header is None else header.number + 1
    lines = islice(io.StringIO(text), first_line - 1, None)
    # Draws take few values, so only the first of equal lines is parsed.
    first_seen: dict[str, int] = {}
    twins = np.fromiter(map(first_seen.setdefault, lines, count(first_line)), np.int32)
    width = max(len(first.cells), len(top.cells))
    rows = list(_distinct_rows(first_seen, separator, width))
    if header is None:
        _check_first_row(first, rows)
    row_at_line = np.full(twins.max() + 1, -1, np.int32)
    row_at_line[[row.number for row in rows]] = np.arange(len(rows))
    order = row_at_line[twins]
    return np.asarray(_parsed(rows, columns, names, separator)[order[order >= 0]])


def _check_only_comments(lines: list[str], separator: str) -> None:
    """Refuse a line above the draws, which may report a failure."""
    for number, line in enumerate(lines, 1):
        line = line.strip(f"{separator} \t\n")
        if (
            line
            and not starts_comment(line.lstrip('"'))
            and line not in ("[[1]]", "sep=")
        ):
            raise ExactlooError(
                f"row {number}, {line[:200]!r}, is no draw, and may report a failure. "
                "If it is a remark, start it with '# '. If it is a header, choose the "
                "column with --column"
            )


def _check_first_row(first: TextRow, rows: list[TextRow]) -> None:
    """pandas writes a float with a point, and numbers the columns that have no name."""
    is_numbered = first.cells == list(map(str, range(len(first.cells))))
    if is_numbered and any(cell.endswith(".0") for row in rows for cell in row.cells):
        line = ",".join(first.cells)
        raise ExactlooError(
            f"row {first.number}, {line}, may be a draw or a header. If it is a "
            f"header, pass --column {line}. Otherwise add a header"
        )


def _is_surely_header(header: TextRow, names: list[str]) -> bool:
    """Whether the row names the quantities, or variables such as x or test_score."""
    has_names = set(names) <= set(map(folded, header.cells))
    return has_names or all(map(_VARIABLE.fullmatch, header.cells))


# What R prints, and plain lists.


def _printed_by_r(text: str, names: list[str]) -> Array:
    """Vectors whose lines start with the index of their first number: "[8] 0.5 1".

    One vector may hold all the draws of one quantity. Otherwise each is a draw.
    """
    vectors = _vectors(text.split("\n"))
    if len(names) == 1 and len(vectors) == 1:
        rows = [TextRow(row.number, [cell]) for row in vectors[0] for cell in row.cells]
        return _parsed(rows, [0], names, ",")
    rows = []
    for vector in vectors:
        cells = [cell for row in vector for cell in row.cells]
        if len(cells) != len(names):
            raise ExactlooError(
                f"row {vector[0].number} starts a vector of "
                f"{counted(len(cells), 'number')}, but a draw is of "
                f"{', '.join(names)}; print one vector for each draw, or else all the "
                "draws at once"
            )
        rows.append(TextRow(vector[0].number, cells))
    return _parsed(rows, list(range(len(names))), names, ",")


def _vectors(lines: list[str]) -> list[list[TextRow]]:
    """The lines of each vector, without their indices."""
    start = next(index for index, line in enumerate(lines) if _R_INDEX.match(line))
    _check_only_comments(lines[:start], " ")
    vectors: list[list[TextRow]] = []
    length = 0
    for number, line in enumerate(lines[start:], start + 1):
        if _R_FILLER.fullmatch(line):
            continue
        index = _R_INDEX.match(line)
        if not index:
            raise ExactlooError(
                f"row {number} is not part of a vector of numbers: "
                f"{line.strip()[:200]!r}"
            )
        if index[1] == "1":
            vectors.append([])
            length = 0
        elif int(index[1]) != length + 1 or not vectors:
            raise ExactlooError(
                f"row {number} starts at [{index[1]}], not [{length + 1}]: draws are "
                "missing"
            )
        cells = line[index.end() :].split()
        vectors[-1].append(TextRow(number, cells))
        length += len(cells)
    return vectors


def _in_one_list(text: str, separator: str) -> list[TextRow]:
    """A row for each draw, if all are on one line or in one pair of brackets."""
    inside = text.strip()
    if inside[0] + inside[-1] == "[]" and inside.count("[") == 1:
        text = re.sub(r"[\[\]]", " ", text)
        separator = "," if "," in text else " "
    elif (
        "\n" in inside
        or _DECIMAL_COMMAS.fullmatch(inside)
        or not is_numeral(inside.split(separator)[0].strip())
    ):
        return []
    if separator == ",":
        rows = _split_at_commas(text)
    else:
        rows = rows_of(text.rstrip(), separator)
    return [TextRow(row.number, [cell]) for row in rows for cell in row.cells]


def _split_at_commas(text: str) -> Iterator[TextRow]:
    for number, line in enumerate(text.split("\n"), 1):
        if line := line.strip().removesuffix(","):
            yield TextRow(number, [cell.strip() for cell in line.split(",")])


# The header of a table.


def _start_of(
    text: str, separator: str, names: list[str], is_quantity: NameTest
) -> _Start:
    """The first row of draws, and the row above it if that may be their header."""
    rows = first_rows(text, separator, MOST_TITLE_ROWS)
    above = None
    is_below_names = False
    for row, below in zip(rows, [*rows[1:], None], strict=False):
        has_names = set(names) <= set(map(folded, row.headings))
        fits_names = is_below_names and above and len(above.cells) == len(row.cells)
        is_draw = _may_be_draw(row, below, separator) or (fits_names and not has_names)
        if is_draw and not row.is_comment and not _is_numbered_header(row, below):
            counts_rows = below and (row.cells[0], below.cells[0]) == ("1", "2")
            has_row_names = bool(counts_rows) and len(row.cells) == len(names) + 1
            header = _as_header(above, row, is_quantity, has_row_names)
            return _Start(header, row, separator)
        if has_names or not (is_below_names and row.is_comment):
            above = row
            is_below_names = has_names
    if not rows:
        raise ExactlooError("it holds no draws")
    raise ExactlooError(
        f"it holds no draws; row {rows[0].number} is {shown(rows[0].cells)}"
    )


def _may_be_draw(row: TextRow, below: TextRow | None, separator: str) -> bool:
    """Whether the row starts with a number or a failure, or has a name and numbers."""
    filled = [folded(cell) for cell in row.cells if cell]
    if _FAILED_DRAW.fullmatch(filled[0]) or is_date(filled[0]) or is_numeral(filled[0]):
        return True
    is_in_table = below is not None and len(below.cells) == len(row.cells)
    return is_in_table and separator != " " and any(map(is_numeral, filled))


def _is_numbered_header(row: TextRow, below: TextRow | None) -> bool:
    """pandas numbers the columns that have no name, and leaves the corner empty."""
    numbers = map(str, range(len(row.cells) - 1))
    return bool(below and below.cells[0]) and row.cells == ["", *numbers]


def _as_header(
    above: TextRow | None, first: TextRow, is_quantity: NameTest, has_row_names: bool
) -> TextRow | None:
    """The row above the draws as their header, or None if its width does not fit."""
    if above is None:
        return None
    headings = _headings(above)
    width = len(first.cells)
    has_quantities = any(is_quantity(folded(heading)) for heading in headings)
    # R gives its column of row names no heading.
    if len(headings) == width - 1 and (has_quantities or has_row_names):
        headings = ["", *headings]
    if len(headings) == width or (len(headings) > width > 1 and has_quantities):
        return TextRow(above.number, headings)
    return None


def _headings(row: TextRow) -> list[str]:
    """Between spaces, the # before NumPy's header is a cell of its own."""
    return row.headings[1:] if row.cells[0] == "#" else row.headings


def _start_with(
    text: str, separator: str, headings: Sequence[str], is_quantity: NameTest
) -> _Start:
    """The first row that has all these headings, and the first row of draws."""
    rows = first_rows(text, separator, MOST_TITLE_ROWS)
    for position, row in enumerate(rows):
        if not set(map(folded, headings)) <= set(map(folded, row.headings)):
            continue
        below = [later for later in rows[position + 1 :] if not later.is_comment]
        if not below:
            raise ExactlooError("it holds no draws")
        first = below[0]
        cells = _headings(row)
        if len(cells) == 1 and separator == ",":  # The comma is a decimal mark.
            return _start_with(text, "\t", headings, is_quantity)
        # One more cell may be R's row name, or between commas come of a decimal comma.
        may_have_row_name = separator != "," or first.cells[0] == "1"
        if len(first.cells) > len(cells) + may_have_row_name:
            raise ExactlooError(
                f"row {first.number} has more cells than the header in row {row.number}"
            )
        if len(first.cells) > len(cells):
            cells = ["", *cells]
        return _Start(TextRow(row.number, cells), first, separator)
    header = _start_of(text, separator, [], is_quantity).header
    if header is None:
        raise ExactlooError("it has no header for --column to choose from")
    known = set(map(folded, header.cells))
    absent = next((name for name in headings if folded(name) not in known), headings[0])
    raise unknown("column", absent, filter(None, header.cells[:100]))


def _is_one_column(text: str, start: _Start, name: str) -> bool:
    """Whether the seeming separator is part of the numbers, as in "0,25" and "25 %"."""
    header, first, separator = start
    if separator not in ", ":
        return False
    headings = header.cells if header else []
    if len(headings) > 1 and (not headings[0] or name in map(folded, headings)):
        return False
    lines = text[:100_000].split("\n")[first.number - 1 :][:20]
    lines = [line for line in lines if line.strip()]
    if separator == ",":
        fitting = [line for line in lines if _DECIMAL_COMMAS.fullmatch(line)]
    else:
        fitting = [line for line in lines if line.endswith(" %")]
    return 2 * len(fitting) > len(lines)


def _columns(start: _Start, names: list[str], is_quantity: NameTest) -> list[int]:
    """The column of each quantity: by its heading, or else in the order of `names`."""
    header, first, _ = start
    headings = list(map(folded, header.cells)) if header else []
    for name in names:
        if header and headings.count(name) > 1:
            raise ExactlooError(f"row {header.number} has the column {name} twice")
    if all(name in headings for name in names):
        return list(map(headings.index, names))
    cells = headings if any(headings) else first.cells
    columns = [column for column, cell in enumerate(cells) if cell]
    if len(columns) != len(names):
        choices = f" from {shown(list(filter(None, header.cells)))}" if header else ""
        raise ExactlooError(
            f"row {first.number} has {counted(len(columns), 'column')}, but the draws "
            f"should be of {', '.join(names)}; give just those columns, or choose them "
            f"by their headings with --column{choices}"
        )
    for column, name in zip(columns, names, strict=True):
        if header and is_quantity(headings[column]) and headings[column] != name:
            raise ExactlooError(
                f"row {header.number} has the column {headings[column]} where {name} "
                "should be"
            )
    return columns


# The numbers.


def _distinct_rows(
    lines: dict[str, int], separator: str, width: int
) -> Iterator[TextRow]:
    """The rows of data, padded to `width`. `lines` has each line's first number."""
    for line, number in lines.items():
        if line.strip() == '""':  # How pandas writes NaN in a single column.
            yield TextRow(number, [""] * width)
        for row in rows_of(line, separator, number):
            if row.is_comment:
                continue
            if len(row.cells) > width:
                raise ExactlooError(
                    f"row {number} has {len(row.cells)} cells, not {width}: "
                    f"{shown(line.strip())}"
                )
            yield TextRow(number, row.cells + [""] * (width - len(row.cells)))


def _parsed(
    rows: list[TextRow], columns: list[int], names: list[str], separator: str
) -> Array:
    """The numbers in these columns of the rows, as floats."""
    cells = (row.cells[column] for row in rows for column in columns)
    numerals = Numerals(cells, separator)
    values: dict[str, float] = {}
    for row in rows:
        for column, name in zip(columns, names, strict=True):
            cell = row.cells[column]
            if cell not in values:
                place = f"row {row.number}: {name}"
                top, bottom = numerals.ratio(cell, place)
                if top.bit_length() - bottom.bit_length() > 1000:
                    raise ExactlooError(f"{place} is too large: {shown(cell)}")
                values[cell] = top / bottom
    return np.array([[values[row.cells[column]] for column in columns] for row in rows])
