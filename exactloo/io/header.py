"""Finding the header of a table in text, below any title.

The header is the first row that is as wide as the table and is not shown to be a
title. A header that looks like data is refused, since taking it would lose a row.
"""

import re
from collections import Counter
from collections.abc import Collection
from itertools import pairwise
from typing import Final, NamedTuple

from exactloo.base.errors import ExactlooError
from exactloo.base.spelling import spelt
from exactloo.io.cells import folded, is_missing, is_whole, tidy, whole_value
from exactloo.io.declared import Declared
from exactloo.io.delimited import (
    MOST_TITLE_ROWS,
    START_CHARACTERS,
    TextRow,
    first_rows,
)
from exactloo.io.numerals import is_numeral, shown

_NO_HEADING: Final = re.compile(r"Unnamed: \d+(\.\d+)?|\.\.\.\d+", re.IGNORECASE)
"""What pandas and readr call a column that had no heading."""

_RULE: Final = re.compile(r"|:?-{3,}:?|={3,}")
"""A cell of the line that Markdown, or a database's shell, draws below a header."""

_ORANGE_TYPES: Final = {"continuous", "discrete", "string", "time"}
_ORANGE_LETTERS: Final = {"", "c", "d", "s", "t"}
_ORANGE_ROLES: Final = {"class", "meta", "ignore"}
_ORANGE_ASIDE: Final = {"meta", "m", "ignore", "i"}
_ORANGE_FLAGS: Final = re.compile(r"((class|meta|ignore|[cmi]|\S+=\S*)( +|$))*")


class Header(NamedTuple):
    """What stands above a table's data."""

    headings: list[str]
    """One for each column. That of R's row names, or of pandas' index, is empty."""
    line: int | None
    """None if the table has no header."""
    first_line: int
    """The line at which the data start."""
    left_out: list[int]
    """The lines of the other rows above the data."""
    set_aside: Collection[int] = ()
    """The positions of the columns that Orange's roles say are no features."""


def header_of(text: str, separator: str, declared: Declared) -> Header:
    """The header of the table in this text."""
    if re.search(r"^\s*@attribute\s", text[:START_CHARACTERS], re.I | re.M):
        raise ExactlooError(
            "this is an ARFF file, a format that cannot be read; save it as CSV"
        )
    start = _Start(text, separator, declared)
    position = start.first_table_row()
    row, *below = start.rows[position:]
    left_out = [title.number for title in start.rows[:position]]
    if declared.header is False:
        width = max(len(each.cells) for each in [row, *below] if start.is_data(each))
        headings = [str(number) for number in range(1, width + 1)]
        return Header(headings, None, row.number, left_out)
    if not below:
        raise ExactlooError(f"it has no rows below its header, row {row.number}")
    headings = start.headings_in(position)
    if declared.header is None and start.looks_like_data(headings, below):
        raise ExactlooError(
            f"row {row.number}, {shown(row.cells)}, may be data or a header. If the "
            f"table has no header, pass {spelt(header=False)}, and its columns are "
            f'named "1", "2" and so on. Otherwise pass {spelt(header=True)}'
        )
    described = _describing_rows(below, separator)
    left_out += [each.number for each in below[:described]]
    if described == len(below):
        raise ExactlooError(f"it has no rows below its header, row {row.number}")
    first_line = below[described].number
    roles = below[1].cells if described == 2 else []
    set_aside = [x for x, role in enumerate(roles) if _ORANGE_ASIDE & set(role.split())]
    return Header(headings, row.number, first_line, left_out, set_aside)


class _Start:
    """The first rows of a text, among which the header is."""

    def __init__(self, text: str, separator: str, declared: Declared) -> None:
        self.rows = first_rows(text, separator, 3 * MOST_TITLE_ROWS)
        if not self.rows:
            raise ExactlooError("it is empty, or its first cell is too long")
        self.lines = text[:START_CHARACTERS].split("\n")
        self.separator = separator
        self.declared = declared
        widths = Counter(len(row.cells) for row in self.rows[1:] if self.is_data(row))
        self.width = max(widths, key=lambda width: (widths[width], width), default=2)
        """The usual number of cells in a row of data."""

    def is_data(self, row: TextRow) -> bool:
        """Whether the row may be one of the table's, which has two or more columns."""
        return len(row.cells) > 1 and not self._is_remark(row)

    def first_table_row(self) -> int:
        """The position of the first row that is not a title."""
        for position in range(min(len(self.rows), MOST_TITLE_ROWS)):
            if not self._is_title(position):
                return position
        raise ExactlooError(
            "it holds no table: that needs two or more columns, with commas, "
            "semicolons, tabs, bars or spaces between them"
        )

    def headings_in(self, position: int) -> list[str]:
        """The heading of each column, if this row is the header."""
        row = self.rows[position]
        headings = row.cells
        if row.is_comment and row.cells[0] != "#":
            headings = row.headings
        elif row.is_comment and self.separator == " " and len(headings) > self.width:
            headings = headings[1:]
        if self._lacks_corner(position):
            headings = ["", *headings]
        return ["" if _NO_HEADING.fullmatch(each) else tidy(each) for each in headings]

    def looks_like_data(self, headings: list[str], below: list[TextRow]) -> bool:
        """Whether each heading is like the cells below it, or some are like counts."""
        pairs = list(zip(headings, _columns(below, len(headings)), strict=True))
        if not headings[0] or any(_stands_out(*pair) for pair in pairs):
            return False
        if all(is_numeral(heading) or heading in cells for heading, cells in pairs):
            return True
        label = self.declared.label
        if label is not None and not is_numeral(str(label)):
            # A word that recurs is a class. A word that does not may be an id or rare.
            return any(
                folded(heading) == folded(label) and heading in cells
                for heading, cells in pairs
            ) and not any(_is_new_word(*pair) for pair in pairs)
        numerals = list(filter(is_numeral, headings))
        is_wide = self.declared.wide or folded(headings[0]) == "point"
        return not is_wide and not _are_class_codes(numerals)

    def _is_title(self, position: int) -> bool:
        row = self.rows[position]
        if len(row.cells) == 1:
            return True
        below = [each for each in self.rows[position + 1 :] if self._is_full(each)]
        if not below:
            return False
        following, *rest = below
        is_aside = row.is_comment or self._is_prose(row, following)
        if self.declared.header is False:
            return is_aside and len(row.cells) != self.width
        if len(row.cells) < len(following.cells):
            return self._is_narrow_title(position, below, is_aside)
        if self._has_label(row) and (not is_aside or len(row.cells) == self.width):
            # Of two rows that have the heading, a comment is not the header.
            return is_aside and self._has_label(following)
        is_too_wide = (
            len(row.cells) > max(len(each.cells) for each in below) + row.is_comment
        )
        if is_too_wide and (is_aside or self.separator == " "):
            return True
        return self._is_title_of_full_width(row, following, rest, is_aside)

    def _is_narrow_title(
        self, position: int, below: list[TextRow], is_aside: bool
    ) -> bool:
        """A short row above a row of data is a header, whose rows are too long."""
        following, *rest = below
        if len(self.rows[position].cells) == self.width and not is_aside:
            return False
        if _is_all_headings(following, rest):
            return True
        if self._lacks_corner(position):
            return False
        return is_aside or not self.looks_like_data(following.cells, rest)

    def _is_title_of_full_width(
        self, row: TextRow, following: TextRow, rest: list[TextRow], is_aside: bool
    ) -> bool:
        """Such a row must stand apart, above one that could hardly be data."""
        has_numbers = any(map(is_numeral, following.cells))
        if _is_all_headings(following, rest):
            is_below_gap = following.number > row.number + 1 and not has_numbers
            return is_aside or is_below_gap or self._is_surely_header(following, rest)
        # A row such as x,0,1 may be a header, or the counts of the point x.
        has_codes = sum(map(is_numeral, following.cells)) > 1
        may_be_header = has_codes and not self.looks_like_data(following.cells, rest)
        is_undeclared = self.declared.header is None and self.declared.label is None
        if is_aside and may_be_header and is_undeclared:
            raise ExactlooError(
                f"row {row.number} may be a title or the header. Remove it if it is a "
                f"title, and otherwise pass {spelt(header=True)}"
            )
        return False

    def _is_surely_header(self, row: TextRow, below: list[TextRow]) -> bool:
        """Whether the row has a heading asked for, and a word above numbers."""
        pairs = zip(row.cells, _columns(below, len(row.cells)), strict=True)
        is_asked_for = self._has_label(row) or "point" in map(folded, row.cells)
        return is_asked_for and any(_stands_out(*pair) for pair in pairs)

    def _is_full(self, row: TextRow) -> bool:
        return len(row.cells) >= self.width and not self._is_remark(row)

    def _is_remark(self, row: TextRow) -> bool:
        return row.is_comment and re.match(r"#+ *[^\W\d]", self._line(row)) is not None

    def _has_label(self, row: TextRow) -> bool:
        label = self.declared.label
        return label is not None and folded(label) in map(folded, row.headings)

    def _is_prose(self, row: TextRow, following: TextRow) -> bool:
        """Whether a space follows the separator in this row, but not in the table."""
        spaced = self.separator + " "
        return spaced in self._line(row) and spaced not in self._line(following)

    def _line(self, row: TextRow) -> str:
        """The row's first line as written, with each quoted cell emptied."""
        return re.sub(r'"[^"]*"', '""', self.lines[row.number - 1].strip())

    def _lacks_corner(self, position: int) -> bool:
        """Whether R's write.table wrote this header, and gave its row names none."""
        row, *below = self.rows[position:]
        if not below or len(row.cells) + 1 != self.width:
            return False
        names = [each.cells[0] for each in below]
        if len(set(names)) < len(names) or self._line(row).endswith(self.separator):
            return False
        # Numbers with unquoted decimal commas also make rows longer than their header.
        is_quoted = all(self._line(each).startswith('"') for each in (row, below[0]))
        counts_rows = names == [str(number + 1) for number in range(len(names))]
        return (
            is_quoted
            or (self.separator != "," and is_numeral(below[0].cells[-1]))
            or (counts_rows and len(names) > 2)
        )


def _columns(rows: list[TextRow], width: int) -> list[set[str]]:
    """The different cells in each column, apart from markers of a missing value."""
    columns: list[set[str]] = [set() for _ in range(width)]
    for row in rows:
        for column, cell in zip(columns, row.cells, strict=False):
            if not is_missing(cell, among_numbers=True):
                column.add(cell)
    return columns


def _stands_out(heading: str, cells: set[str]) -> bool:
    """Whether the heading is a word above numbers."""
    is_word = not is_numeral(heading) and not is_missing(heading, among_numbers=True)
    return is_word and 2 * sum(map(is_numeral, cells)) > len(cells)


def _is_new_word(heading: str, cells: set[str]) -> bool:
    return not is_numeral(heading) and heading not in cells


def _is_all_headings(row: TextRow, below: list[TextRow]) -> bool:
    """Whether the row could hardly be data, going by the rows below it."""
    if not below or not _are_class_codes(list(filter(is_numeral, row.cells))):
        return False
    pairs = list(zip(row.cells, _columns(below, len(row.cells)), strict=True))
    if any(heading in cells and not is_numeral(heading) for heading, cells in pairs):
        return any(_stands_out(*pair) for pair in pairs[1:])
    has_corner = not row.cells[0] and all(each.cells[0] for each in below)
    return (
        has_corner
        or any(_stands_out(*pair) for pair in pairs)
        or all(_is_new_word(*pair) for pair in pairs)
    )


def _are_class_codes(numerals: list[str]) -> bool:
    """Whether these headings of a cross table number the classes in a usual way.

    >>> rows = "1 0", "-1 1", "4 6 8", "3 1", "1 1"
    >>> [_are_class_codes(row.split()) for row in rows]
    [True, True, True, False, False]
    """
    if len(numerals) < 2:
        return True
    if not all(map(is_whole, numerals)):
        return False
    values = sorted(map(whole_value, numerals))
    steps = {after - before for before, after in pairwise(values)}
    if steps == {1} and values[0] in (-1, 0, 1):
        return True
    is_sorted = values == list(map(whole_value, numerals))
    is_even = len(steps) == 1 and 0 not in steps and len(values) > 2
    ends_in_total = values[-1] == sum(values[:-1])
    return values == [-1, 1] or (is_sorted and is_even and not ends_in_total)


def _describing_rows(below: list[TextRow], separator: str) -> int:
    """How many rows below the header are a rule, or Orange's account of the columns.

    Orange's first row has their types. Its second has their roles, or is empty.
    """
    first, *rest = below
    if all(map(_RULE.fullmatch, first.cells)):
        return 1
    if not rest:
        return 0
    second = rest[0]
    are_flags = all(map(_ORANGE_FLAGS.fullmatch, second.cells))
    roles = _ORANGE_ROLES & set(" ".join(second.cells).split())
    has_types = set(first.cells) <= _ORANGE_TYPES | _ORANGE_LETTERS
    if are_flags and roles and ("class" in roles or has_types or "" in second.cells):
        return 2
    if set(first.cells) <= _ORANGE_TYPES:
        return 1
    # Letters may be data, so they count only in Orange's own form of file.
    has_letters = separator == "\t" and set(first.cells) <= _ORANGE_LETTERS
    return int(has_letters and second.number > first.number + 1)
