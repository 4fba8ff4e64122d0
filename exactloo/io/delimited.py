"""CSV and similar text, as rows of fields. Rows are numbered as the lines of the file are, from 1."""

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
START_CHARACTERS = 1_000_000
"""A header is looked for only among that many rows and characters at the start of a file."""

_COMMENT = re.compile(r"#+(\s|$)")
_INVISIBLE = re.compile("[\u200b\u200e\u200f\u2060]")


class TextRow(NamedTuple):
    """A row that is not empty. Its fields are stripped, and empty ones at its end are dropped."""

    number: int
    fields: list[str]

    @property
    def is_comment(self) -> bool:
        """Whether the row starts with "# ". A bare "#" is not enough: "#1" and "#N/A" are data."""
        return "#" in self.fields[0] and _COMMENT.match(self.fields[0]) is not None

    @property
    def headings(self) -> list[str]:
        """The fields without a leading "# ", since NumPy writes a header as a comment."""
        return [_COMMENT.sub("", self.fields[0], 1).strip(), *self.fields[1:]]


def rows_of(text: str, separator: str, first: int = 1) -> Iterator[TextRow]:
    """The rows that are not empty. `first` is the number of the first line."""
    lines = io.StringIO(text if text.isascii() else _INVISIBLE.sub("", text))
    reader = csv.reader(lines, delimiter=separator, skipinitialspace=True)
    number = first
    try:
        for raw in reader:
            fields = list(map(str.strip, raw))
            while fields and not fields[-1]:
                fields.pop()
            # A quote left open would silently swallow the rows that follow.
            if reader.line_num + first > number + 1 and any(
                _holds_rows(field, separator) for field in raw
            ):
                raise ExactlooError(
                    f"row {number} opens a quote that it does not close"
                )
            if fields:
                yield TextRow(number, fields)
            number = reader.line_num + first
    except csv.Error as error:
        raise ExactlooError(
            f"row {number} cannot be split into cells: {error}"
        ) from None


def likely_separator(text: str) -> str:
    """Guess the separator from the last lines of the text, since the first may be a title."""
    tail = re.sub(r'"[^"\n]*"', "0", text.rstrip()[-100_000:]).split("\n")
    lines = [
        line.strip(" ") for line in tail if line.strip() and not _COMMENT.match(line)
    ]
    last = (
        [line for line in lines[-5:] if re.search(r"(?<![a-z])\d", line, re.I)] or lines
    )[-3:]
    return next(
        (
            mark
            for mark in SEPARATORS
            if 2 * sum(mark in line for line in last) >= len(last)
        ),
        ";",
    )


def folded(name: str) -> str:
    """A name in the form used to compare names loosely: `tidy`, with letter case and width removed."""
    return unicodedata.normalize("NFKC", tidy(name)).casefold()


def tidy(name: str) -> str:
    """A name with single spaces, and with its accents in one form."""
    return unicodedata.normalize("NFC", " ".join(name.split()))


def _holds_rows(field: str, separator: str) -> bool:
    """Whether a quoted field of several lines seems to hold rows of numbers, and not just a long note."""
    number_field = (
        rf"(^|{re.escape(separator)}) *[\d.]+[\d./%]* *($|{re.escape(separator)})"
    )
    return re.search(number_field, field.partition("\n")[2][:1000], re.M) is not None
