"""Opening an input file within the limits of size, and decoding it to text.

A spreadsheet's workbook becomes tab-separated text, so every reader of tables reads workbooks too.
"""

import csv
import io
import math
import os
import re
import reprlib
from collections.abc import Iterator
from contextlib import AbstractContextManager, contextmanager, nullcontext
from fractions import Fraction
from pathlib import Path
from typing import IO, Any, TypeAlias

from exactloo.base.errors import ExactlooError, TooLarge, require, warn
from exactloo.base.exact import MAX_DIGITS
from exactloo.base.output_files import check_not_reserved

FilePath: TypeAlias = str | os.PathLike[str]

_MAX_BYTES = 64 * 2**20

_NARROW = ["ascii", "utf_8", "cp1252"]
_WIDE = [f"utf_{bits}{end}" for bits in (16, 32) for end in ("", "_le", "_be")]
"""In these encodings every digit has a zero byte, and in the narrow ones no character has."""

_ZEROS = bytes.maketrans(b"123456789", b"0" * 9)
_HUGE_EXPONENT = re.compile(rb"e(?<=[\d.]e)[+-]?0*[1-9]\d{4,}(?![\w-])")


@contextmanager
def opened(
    source: FilePath | IO[bytes], max_bytes: int = _MAX_BYTES
) -> Iterator[bytes]:
    """Gives the bytes of a file or a stream. An `ExactlooError` raised in the block gains the file's name."""
    if not isinstance(source, str | os.PathLike) and not hasattr(source, "read"):
        raise ExactlooError(
            f"path must be the name of a file, not {reprlib.repr(source)}"
        )
    try:
        yield _content(source, max_bytes)
    except ExactlooError as error:
        raise type(error)(f"{name_of(source)}: {error}") from None


def name_of(source: FilePath | IO[bytes]) -> str:
    """What errors and warnings call the file."""
    return (
        os.fspath(source) if isinstance(source, str | os.PathLike) else "standard input"
    )


def text_of(content: bytes) -> str:
    """The text in a file's bytes, with "\\n" ending each line. The encoding is detected."""
    if content.startswith(_WORKBOOK_SIGNATURES):
        text = _workbook_text(content)
    else:
        from charset_normalizer import from_bytes  # It is slow to import.

        # Its test for garbled text expects prose, and misjudges short tables. So it sees only the start.
        encodings, sample = (_WIDE, 16) if b"\0" in content else (_NARROW, 1)
        best = from_bytes(
            content, steps=1, chunk_size=sample, threshold=100, cp_isolation=encodings
        ).best()
        if best is None or "\0" in (text := str(best)):
            raise ExactlooError(
                "this is not a text file, or it is damaged; save it as UTF-8"
            )
    text = text.replace("\r\n", "\n").replace("\r", "\n").replace("\ufeff", "")
    if not text or text.isspace():
        raise ExactlooError("it is empty")
    _refuse_long_numbers(text.encode(errors="replace").lower())
    return text


def _content(source: FilePath | IO[bytes], max_bytes: int) -> bytes:
    try:
        with _stream(source) as file:
            check_not_reserved(file)
            content = file.read(max_bytes + 1)
    except ExactlooError:
        raise
    except (
        OSError,
        ValueError,
        RuntimeError,
    ) as error:  # An invalid path raises the last two.
        raise ExactlooError(
            f"cannot be read ({getattr(error, 'strerror', None) or error})"
        ) from None
    if len(content) > max_bytes:
        raise TooLarge(f"it is over {max_bytes >> 20} MiB, the limit for such files")
    return content


def _stream(source: FilePath | IO[bytes]) -> AbstractContextManager[IO[bytes]]:
    if isinstance(source, str | os.PathLike):
        return Path(source).expanduser().open("rb")
    return nullcontext(source)


def _refuse_long_numbers(text: bytes) -> None:
    """Refuse a number of more than `MAX_DIGITS` digits, anywhere in the text.

    Parsing checks the limit too, but takes many seconds to reach the end of a large file.
    """
    shape = text.translate(_ZEROS, b"./")
    if (start := shape.find(b"0" * (MAX_DIGITS + 1))) >= 0:
        raise _too_long(shape, start)
    for exponent in _HUGE_EXPONENT.finditer(text):
        before = text[max(exponent.start() - 100, 0) : exponent.start()].rstrip(
            b"0123456789."
        )
        if not before[
            -1:
        ].isalpha():  # Otherwise it is the end of a name, such as a hash.
            raise _too_long(text, exponent.start())


def _too_long(text: bytes, position: int) -> ExactlooError:
    row = text.count(b"\n", 0, position) + 1
    return ExactlooError(
        f"row {row} has a number of more than {MAX_DIGITS:,} digits, counting its exponent"
    )


# Workbooks.

_WORKBOOK_SIGNATURES = b"PK\x03\x04", b"\xd0\xcf\x11\xe0"
"""How .xlsx and .ods files start, and how .xls files do."""


def _workbook_text(content: bytes) -> str:
    """The first visible sheet that is not empty, with a line for each row and tabs between the fields."""
    calamine = require("python_calamine", "reading a workbook", "xlsx")
    try:
        book = calamine.CalamineWorkbook.from_filelike(io.BytesIO(content))
        visible = [
            about.name
            for about in book.sheets_metadata
            if about.visible == calamine.SheetVisibleEnum.Visible
        ]
        try:
            sheets = [
                book.get_sheet_by_name(name, load_merged_cells=True) for name in visible
            ]
            tells_merged_cells = True
        except calamine.MergedCellsNotSupported:  # An .ods file.
            sheets = [
                book.get_sheet_by_name(name, load_merged_cells=False)
                for name in visible
            ]
            tells_merged_cells = False
        sheets = [sheet for sheet in sheets if sheet.height]
        if not sheets:
            return ""
        rows = sheets[0].to_python(skip_empty_area=False)
        merged = sheets[0].merged_cell_ranges if tells_merged_cells else []
    except calamine.CalamineError as error:
        raise ExactlooError(
            f"this is an archive or a damaged workbook ({error})"
        ) from None
    if len(sheets) > 1:
        warn(
            f"the workbook has {len(sheets)} sheets, of which only the first, {sheets[0].name!r}, is read"
        )
    # pandas merges the cells of a name that several rows share.
    for (top, left), (bottom, _) in merged:
        for row in rows[top + 1 : bottom + 1]:
            row[left : left + 1] = rows[top][left : left + 1]
    text = io.StringIO()
    csv.writer(text, delimiter="\t", lineterminator="\n").writerows(
        map(_field_text, row) for row in rows
    )
    return text.getvalue()


def _field_text(value: Any) -> str:
    if not isinstance(value, float):
        return " ".join(str(value).split())
    # pandas saves only 16 digits of a float, too few to tell that it was 1/7.
    if len(repr(value)) > 15 and math.isclose(
        simple := Fraction(value).limit_denominator(), value, rel_tol=1e-15
    ):
        value = float(simple)
    return repr(value).removesuffix(".0")
