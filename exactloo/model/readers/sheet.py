"""Text as rows of cells. Rows are numbered as the lines of the file are, from 1."""

import csv
import io
import re
import unicodedata
from collections.abc import Iterator
from typing import NamedTuple

from exactloo.base.errors import ExactlooError

# A comma may be a decimal mark and a space mere padding, so they count only where the others are absent.
SEPARATORS = "\t;|, "

MOST_TITLE_ROWS = 100

_COMMENT = re.compile(r"#+(\s|$)")
_INVISIBLE = re.compile("[\u200b\u200e\u200f\u2060]")


class Row(NamedTuple):
    """A row that is not empty. Its cells are stripped, and its last is not empty."""

    number: int
    cells: list[str]

    @property
    def is_comment(self) -> bool:
        """A mere "#" in front is not enough: "#1" may be a name, and "#N/A" is a missing value."""
        return "#" in self.cells[0] and _COMMENT.match(self.cells[0]) is not None

    @property
    def headings(self) -> list[str]:
        """The cells as a header's, which NumPy writes as a comment."""
        return [_COMMENT.sub("", self.cells[0], 1).strip(), *self.cells[1:]]


def rows_of(text: str, separator: str, first: int = 1) -> Iterator[Row]:
    """The rows that are not empty. `first` is the number of the first line."""
    lines = io.StringIO(text if text.isascii() else _INVISIBLE.sub("", text))
    reader = csv.reader(lines, delimiter=separator, skipinitialspace=True)
    number = first
    try:
        for raw in reader:
            cells = list(map(str.strip, raw))
            while cells and not cells[-1]:
                cells.pop()
            # A quote left open would silently swallow the rows that follow.
            if reader.line_num + first > number + 1 and any(_holds_rows(cell, separator) for cell in raw):
                raise ExactlooError(f"row {number} opens a quote that it does not close")
            if cells:
                yield Row(number, cells)
            number = reader.line_num + first
    except csv.Error as error:
        raise ExactlooError(f"row {number} cannot be split into cells: {error}") from None


def likely_separator(text: str) -> str:
    """The separator of a table that may have no header, judged by its end, where no title is."""
    tail = re.sub(r'"[^"\n]*"', "0", text.rstrip()[-100_000:]).split("\n")
    lines = [line.strip(" ") for line in tail if line.strip() and not _COMMENT.match(line)]
    last = ([line for line in lines[-5:] if re.search(r"(?<![a-z])\d", line, re.I)] or lines)[-3:]
    return next((mark for mark in SEPARATORS if 2 * sum(mark in line for line in last) >= len(last)), ";")


def folded(name: str) -> str:
    """A name without the differences that a reader would not notice, or not mind."""
    return unicodedata.normalize("NFKC", tidy(name)).casefold()


def tidy(name: str) -> str:
    """A name with single spaces, and with its accents in one form."""
    return unicodedata.normalize("NFC", " ".join(name.split()))


def _holds_rows(cell: str, separator: str) -> bool:
    """Whether a later line of the cell looks like a row of a table, and not like more of a note."""
    digit_cell = rf"(^|{re.escape(separator)}) *[\d.]+[\d./%]* *($|{re.escape(separator)})"
    return re.search(digit_cell, cell.partition("\n")[2][:1000], re.M) is not None
