"""The bytes of an input file, within the limits, and their text."""

import os
import re
import reprlib
from collections.abc import Iterator
from contextlib import AbstractContextManager, contextmanager, nullcontext
from pathlib import Path
from typing import IO, TypeAlias

from charset_normalizer import from_bytes

from exactloo.base.errors import ExactlooError, TooLarge
from exactloo.base.exact import MAX_DIGITS
from exactloo.base.output_files import check_not_reserved
from exactloo.model.readers.workbook import SIGNATURES, workbook_text

FilePath: TypeAlias = str | os.PathLike[str]

MAX_BYTES = 64 * 2**20

_ENCODINGS = [
    "ascii",
    "utf_8",
    "cp1252",
    *(f"utf_{bits}{end}" for bits in (16, 32) for end in ("", "_le", "_be")),
]
_ZEROS = bytes.maketrans(b"123456789", b"0" * 9)
_HUGE_EXPONENT = re.compile(rb"e(?<=[\d.]e)[+-]?0*[1-9]\d{4,}(?![\w-])")


@contextmanager
def opened(source: FilePath | IO[bytes], most: int = MAX_BYTES) -> Iterator[bytes]:
    """The content of a file, or of standard input. Errors raised inside get its name in front."""
    if not isinstance(source, str | os.PathLike) and not hasattr(source, "read"):
        raise ExactlooError(f"path must be the name of a file, not {reprlib.repr(source)}")
    try:
        yield _content(source, most)
    except ExactlooError as error:
        raise type(error)(f"{name_of(source)}: {error}") from None


def name_of(source: FilePath | IO[bytes]) -> str:
    """What errors and warnings call the file."""
    return os.fspath(source) if isinstance(source, str | os.PathLike) else "standard input"


def text_of(content: bytes) -> str:
    """The text of a file, or of a workbook's table, with lines that end in a line feed."""
    if content.startswith(SIGNATURES):
        text = workbook_text(content)
    else:
        # The library looks for prose. By default it rejects a table for its punctuation, and takes UTF-8 for
        # Windows-1252 where Latin headings meet other letters, which it checks from 14 letters on.
        best = from_bytes(content, steps=1, chunk_size=14, threshold=100, cp_isolation=_ENCODINGS).best()
        if best is None or "\0" in (text := str(best)):
            raise ExactlooError("this is not a text file, or it is damaged; save it as UTF-8")
    text = text.replace("\r\n", "\n").replace("\r", "\n").replace("\ufeff", "")
    if not text or text.isspace():
        raise ExactlooError("it is empty")
    _refuse_long_numbers(text.encode(errors="replace").lower())
    return text


def _content(source: FilePath | IO[bytes], most: int) -> bytes:
    try:
        with _stream(source) as file:
            check_not_reserved(file)
            content = file.read(most + 1)
    except ExactlooError:
        raise
    except (OSError, ValueError, RuntimeError) as error:  # The last two come from an impossible name.
        raise ExactlooError(f"cannot be read ({getattr(error, 'strerror', None) or error})") from None
    if len(content) > most:
        raise TooLarge(f"it is over {most >> 20} MiB, the limit for such files")
    return content


def _stream(source: FilePath | IO[bytes]) -> AbstractContextManager[IO[bytes]]:
    if isinstance(source, str | os.PathLike):
        return Path(source).expanduser().open("rb")
    return nullcontext(source)


def _refuse_long_numbers(text: bytes) -> None:
    """Parsing checks the limit too, but takes many seconds to reach the end of a large file."""
    shape = text.translate(_ZEROS, b"./")
    if (start := shape.find(b"0" * (MAX_DIGITS + 1))) >= 0:
        raise _too_long(shape, start)
    for exponent in _HUGE_EXPONENT.finditer(text):
        before = text[max(exponent.start() - 100, 0) : exponent.start()].rstrip(b"0123456789.")
        if not before[-1:].isalpha():  # Otherwise it is the end of a name, such as a hash.
            raise _too_long(text, exponent.start())


def _too_long(text: bytes, position: int) -> ExactlooError:
    row = text.count(b"\n", 0, position) + 1
    return ExactlooError(f"row {row} has a number of more than {MAX_DIGITS:,} digits, counting its exponent")
