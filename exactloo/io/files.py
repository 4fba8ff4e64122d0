"""Opening an input file within the limit of size, and decoding it to text."""

import gzip
import io
import os
import reprlib
import zlib
from collections.abc import Iterator
from contextlib import AbstractContextManager, contextmanager, nullcontext
from pathlib import Path
from typing import IO, Final, TypeAlias

from exactloo.base.errors import ExactlooError, TooLarge
from exactloo.base.output_files import check_not_reserved

FilePath: TypeAlias = str | os.PathLike[str]

MOST_BYTES: Final = 256 * 2**20
"""A million rows of ten floats written in full, or ten million draws."""

_GZIP_SIGNATURE: Final = b"\x1f\x8b"


@contextmanager
def opened(source: FilePath | IO[bytes]) -> Iterator[bytes]:
    """Gives the bytes of a file or a stream, unpacked if gzip has packed them.

    An `ExactlooError` raised in the block gains the file's name.
    """
    if not isinstance(source, str | os.PathLike) and not hasattr(source, "read"):
        raise ExactlooError(
            f"path must be the name of a file, not {reprlib.repr(source)}"
        )
    try:
        yield _content(source)
    except ExactlooError as error:
        raise type(error)(f"{name_of(source)}: {error}") from None


def name_of(source: FilePath | IO[bytes]) -> str:
    """What errors call the file."""
    if isinstance(source, str | os.PathLike):
        return os.fspath(source)
    return "standard input"


def text_of(content: bytes) -> str:
    """The text in a file's bytes, with "\\n" ending each line."""
    from bs4 import UnicodeDammit  # It is slow to import.

    if not content:
        raise ExactlooError("it is empty")
    encodings = ["utf-8", "cp1252", "latin-1"]
    text = UnicodeDammit(content, user_encodings=encodings).unicode_markup or ""
    if "\0" in text:
        raise ExactlooError(
            "this is not a text file, or it is damaged, or it is UTF-16 without a "
            "byte-order mark; save it as CSV in UTF-8"
        )
    text = text.replace("\r\n", "\n").replace("\r", "\n").replace("\ufeff", "")
    if not text or text.isspace():
        raise ExactlooError("it is empty")
    return text


def check_size(size: int, state: str = "") -> None:
    """Refuse a file of this many bytes. `state` may say that it has been unpacked."""
    if size > MOST_BYTES:
        raise TooLarge(
            f"{state}it is over {MOST_BYTES >> 20} MiB, the limit for a file"
        )


def _content(source: FilePath | IO[bytes]) -> bytes:
    try:
        with _stream(source) as file:
            check_not_reserved(file)
            content = file.read(MOST_BYTES + 1)
        check_size(len(content))
        if content.startswith(_GZIP_SIGNATURE):
            with gzip.open(io.BytesIO(content)) as packed:
                content = packed.read(MOST_BYTES + 1)
            check_size(len(content), "once unpacked, ")
    except ExactlooError:
        raise
    # An invalid path raises ValueError or RuntimeError, and damaged gzip the last two.
    except (OSError, ValueError, RuntimeError, EOFError, zlib.error) as error:
        cause = getattr(error, "strerror", None) or error
        raise ExactlooError(f"cannot be read ({cause})") from None
    return content


def _stream(source: FilePath | IO[bytes]) -> AbstractContextManager[IO[bytes]]:
    if isinstance(source, str | os.PathLike):
        return Path(source).expanduser().open("rb")
    return nullcontext(source)
