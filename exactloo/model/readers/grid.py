"""The table in a problem's file: where its header is, and the columns below."""

import re
from collections.abc import Iterator
from contextlib import suppress
from itertools import islice
from typing import NamedTuple

from exactloo.base.errors import ExactlooError, TooLarge
from exactloo.base.text import count_text, counted
from exactloo.model.readers.numerals import is_numeral
from exactloo.model.readers.sheet import MOST_TITLE_ROWS, SEPARATORS, Row, folded, likely_separator, rows_of

_ROLE = re.compile(r"(point|label|probabilit|weight)(?:s|y|ies)?:?(?: ?[(\[]?%[)\]]?)?")
_START = 1_000_000
"""The header is looked for in this many characters."""
_MOST_CELLS = 2**25
"""No file within the limit of size holds more, but short rows below a long header are padded."""


class Grid(NamedTuple):
    """A table whose columns are equally long."""

    header: Row
    headings: list[str]
    """One for each column. That of R's row names, or of pandas' unnamed index, is empty."""
    columns: list[list[str]]
    lines: list[int]
    """The number in the file of each row."""
    separator: str

    def place(self, row: int) -> str:
        """What an error calls a row."""
        return f"row {self.lines[row]}"


def role_of(heading: str) -> str | None:
    """Which of "point", "label", "probability" and "weight" a heading says, if any."""
    match = _ROLE.fullmatch(folded(heading))
    return match and match[1].replace("probabilit", "probability")


def grid_of(text: str, label: str | None = None) -> Grid:
    """The table in the text. If `label` is given, the header is the first row that has this heading."""
    found = _header_by_roles(text) if label is None else _header_with(text, label)
    header, separator = found or _header_by_width(text)
    rows = (row for row in rows_of(text, separator) if row.number > header.number and not row.is_comment)
    headings = ["" if re.fullmatch(r"Unnamed: \d+|\.\.\.1", name) else name for name in header.headings]
    if _lacks_corner(text, header, separator):
        headings.insert(0, "")
    width, lines = len(headings), []
    cells: list[str] = []
    for number, row in rows:
        if len(row) > width:
            hint = "; a number with a decimal comma needs quotes" if separator == "," else ""
            raise ExactlooError(
                f"row {number} has {counted(len(row), 'cell')}, but the header in row {header.number} has "
                f"{len(header.cells)}{hint}"
            )
        cells += row
        lines.append(number)
        if len(row) < width:
            cells += [""] * (width - len(row))
            if len(cells) > _MOST_CELLS:
                raise TooLarge(f"its table has over {count_text(_MOST_CELLS)} cells")
    return Grid(header, headings, [cells[start::width] for start in range(width)], lines, separator)


def _first_rows(text: str, separator: str) -> Iterator[Row]:
    # An error here may come of the wrong separator. If it does not, reading the rows meets it again.
    with suppress(ExactlooError):
        yield from islice(rows_of(text[:_START], separator), MOST_TITLE_ROWS)


def _header_by_roles(text: str) -> tuple[Row, str] | None:
    """The row with the most headings such as "point", or else one whose corner is empty."""
    found = []
    for separator in SEPARATORS:
        widest_above = 0
        for row in _first_rows(text, separator):
            roles = set(map(role_of, row.headings[:1000])) - {None}
            # Below a row as wide, numbers after an empty cell are data with a missing name.
            is_data = len(row.cells) <= widest_above and is_numeral(row.cells[-1])
            corner = not row.cells[0] and sum(map(bool, row.cells)) > 1 and not is_data
            if len(row.cells) > 1 and (len(roles) > 1 or "point" in roles or corner):
                # A title may mention the columns, so words that only spaces separate count for less.
                is_prose = separator == " " and len(row.cells) > len(roles) > 1
                merit = -1 if is_prose else len(roles), separator != " " and not row.is_comment
                found.append((merit, row, separator))
            is_title = row.is_comment or separator == " " or " " in "".join(row.cells)
            if all(row.cells) and (is_numeral(row.cells[-1]) or not is_title):
                widest_above = max(widest_above, len(row.cells))
    return max(found, key=lambda candidate: candidate[0])[1:] if found else None


def _header_with(text: str, heading: str) -> tuple[Row, str] | None:
    """The first row with this heading and another, under the likeliest separator that gives one."""
    for separator in dict.fromkeys([likely_separator(text), *SEPARATORS.strip(" ")]):
        for row in _table_rows(text, separator):
            if len(row.cells) > 1 and folded(heading) in map(folded, row.headings[:1000]):
                return row, separator
    return None


def _header_by_width(text: str) -> tuple[Row, str]:
    """The first row that is as wide as the table."""
    separator = likely_separator(text)
    rows = _table_rows(text, separator)
    width = max((len(row.cells) for row in rows[-3:] if not row.is_comment), default=0)
    for row in rows:
        fits = len(row.cells) == width or (len(row.cells) > width and separator != " ")
        if (fits and not row.is_comment) or _lacks_corner(text, row, separator):
            if fits and is_numeral(row.cells[0]) and is_numeral(row.cells[-1]):
                break
            return row, separator
    raise ExactlooError("it has no header: it needs a row that names the columns")


def _table_rows(text: str, separator: str) -> list[Row]:
    """The first rows, without titles that show by their punctuation that they are sentences."""
    rows, lines = list(_first_rows(text, separator)), text[:_START].split("\n")
    if separator == " " or not rows or f"{separator} " in lines[rows[-1].number - 1]:
        return rows
    width = len(rows[-1].cells)
    return [row for row in rows if f"{separator} " not in lines[row.number - 1] or len(row.cells) == width]


def _lacks_corner(text: str, header: Row, separator: str) -> bool:
    """Whether R's write.table wrote the table: each row starts with a name, which has no heading."""
    below = [row for row in _first_rows(text, separator) if row.number > header.number]
    if not below or below[0].number > header.number + 1 or len(header.cells) < 2:
        return False
    names = [row.cells[0] for row in below]
    if any(len(row.cells) != len(header.cells) + 1 for row in below) or len(set(names)) < len(names):
        return False
    # Numbers with unquoted decimal commas also make rows too long. R quotes its names by default.
    lines = text[:_START].split("\n")[header.number - 1 : header.number + 1]
    counts_rows = names == [str(number) for number in range(1, len(names) + 1)]
    is_quoted = all(line.startswith('"') for line in lines)
    return (
        is_quoted or (is_numeral(below[0].cells[-1]) and separator != ",") or (counts_rows and len(names) > 2)
    )
