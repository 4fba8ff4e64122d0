"""CSV and similar text, as rows of cells. Rows are numbered as lines are, from 1."""

import csv
import io
import re
from collections.abc import Iterator
from contextlib import suppress
from itertools import chain, groupby, islice
from typing import Final, NamedTuple

from exactloo.base.errors import ExactlooError

MOST_TITLE_ROWS: Final = 100
START_CHARACTERS: Final = 1_000_000
"""A header is looked for only among that many rows and characters at a file's start."""

_COMMENT: Final = re.compile(r"#+(\s|$)")
_INVISIBLE: Final = re.compile("[\u200b\u200e\u200f\u2060]")
_QUOTED: Final = re.compile(r'"[^"]*"')
_DECIMAL_COMMA: Final = re.compile(r"(?<=\d),(?=\d)")
_ALIGNED: Final = re.compile(r"(?<!\S)-?[\d.]+  +-?[\d.]+(?!\S)")


class TextRow(NamedTuple):
    """A row that is not empty. Its cells are stripped, and empty last ones dropped."""

    number: int
    cells: list[str]

    @property
    def is_comment(self) -> bool:
        """Whether the row starts as a comment does."""
        return starts_comment(self.cells[0])

    @property
    def headings(self) -> list[str]:
        """The cells without a leading "# ": NumPy writes a header as a comment."""
        return [_COMMENT.sub("", self.cells[0], 1).strip(), *self.cells[1:]]


def starts_comment(text: str) -> bool:
    """Whether the text starts with "# ". "#1" and "#N/A" are data."""
    return "#" in text and _COMMENT.match(text) is not None


def visible(text: str) -> str:
    """The text without the marks of zero width that copying from a web page leaves."""
    return text if text.isascii() else _INVISIBLE.sub("", text)


def trimmed(cells: list[str]) -> list[str]:
    """The cells stripped, without the empty ones at the end."""
    cells = list(map(str.strip, cells))
    while cells and not cells[-1]:
        cells.pop()
    return cells


def records_of(
    text: str, separator: str, first: int = 1, *, strict: bool = True
) -> Iterator[tuple[int, list[str]]]:
    """Each row's number and its cells as written. `first` numbers the first line.

    Unless `strict`, a stray quote may swallow the rows that follow it.
    """
    if separator == " ":
        text = text.replace("\t", " ")
    elif strict and '" ' in text:
        # A strict reader allows no padding after a closing quote.
        text = re.sub(f'" +(?={re.escape(separator)}|\n|$)', '"', text)
    reader = csv.reader(
        _lines(text), delimiter=separator, skipinitialspace=True, strict=strict
    )
    number = first
    try:
        for cells in reader:
            yield number, cells
            number = first + reader.line_num
    except csv.Error as error:
        raise ExactlooError(
            f"row {number} has a quote that is not closed at the end of its cell, or a "
            f"cell that is too long ({error})"
        ) from None


def _lines(text: str) -> Iterator[str]:
    """The lines, from pieces of the text: `StringIO` takes four bytes a character."""
    return chain.from_iterable(map(io.StringIO, _pieces(text)))


def _pieces(text: str) -> Iterator[str]:
    start = 0
    while start < len(text):
        end = text.find("\n", start + 2**16) + 1 or len(text)
        yield text[start:end]
        start = end


def rows_of(
    text: str, separator: str, first: int = 1, *, strict: bool = True
) -> Iterator[TextRow]:
    """The rows that are not empty. See `records_of`."""
    for number, written in records_of(visible(text), separator, first, strict=strict):
        if cells := trimmed(written):
            yield TextRow(number, cells)


def first_rows(text: str, separator: str, count: int) -> list[TextRow]:
    """Some rows from the start. Their faults are left for whoever reads all rows."""
    rows: list[TextRow] = []
    with suppress(ExactlooError):
        rows.extend(islice(rows_of(_start(text), separator, strict=False), count))
    return rows


def likely_separator(text: str) -> str:
    """The separator that stands in the most rows in succession.

    A title or a note may hold any mark, and a decimal comma stands in every row but
    the header. Only the separator runs through the header and all the data.

    >>> likely_separator("Doses, by ward\\nward;dose\\neast;0,5\\nwest;1,5")
    ';'
    """
    unquoted = _QUOTED.sub("q", _start(text))
    lines = [line.strip(" ") for line in unquoted.split("\n") if line.strip()]
    lines = lines[: 2 * MOST_TITLE_ROWS]
    lines = [line for line in lines if not starts_comment(line)] or lines
    runs = {mark: _longest_run(lines, mark) for mark in "\t;|,"}
    best = max(runs, key=lambda mark: len(runs[mark]))
    spaced = _longest_run(lines, " ")
    if best == "\t" and _are_aligned_by_spaces(lines):
        return " "
    # Any title has spaces, so they separate only if nothing else does.
    if best == "," and "," not in _DECIMAL_COMMA.sub("", "\n".join(runs[best])):
        has_rival = len(spaced) <= len(runs[best])
    else:
        has_rival = len(runs[best]) > 1 or any(best in line for line in lines[-1:])
    if not has_rival and spaced and spaced[-1] is lines[-1]:
        return " "
    return best


def _are_aligned_by_spaces(lines: list[str]) -> bool:
    """Whether most lines have several spaces between two numbers, as no cell has."""
    return 2 * sum(map(bool, map(_ALIGNED.search, lines))) > len(lines)


def _longest_run(lines: list[str], mark: str) -> list[str]:
    runs = groupby(lines, key=lambda line: mark in line)
    return max((list(run) for has_mark, run in runs if has_mark), key=len, default=[])


def _start(text: str) -> str:
    """The whole lines among the first characters."""
    if len(text) <= START_CHARACTERS:
        return text
    return text[: text.rfind("\n", 0, START_CHARACTERS) + 1] or text[:START_CHARACTERS]
