"""Keeping a command from writing over its own input.

The command reserves the files that it will write, and whatever opens an input checks it against them. So
it does not matter how, or in which other file, the input was named.
"""

import os
import stat
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from contextvars import ContextVar
from pathlib import Path
from typing import IO

from exactloo.base.errors import ExactlooError

_reserved: ContextVar[tuple[tuple[str, str], ...]] = ContextVar("reserved", default=())


@contextmanager
def reserved(path: str, option: str) -> Iterator[None]:
    """Inside, the file that this option names may not be an input."""
    token = _reserved.set((*_reserved.get(), (path, option)))
    try:
        yield
    finally:
        _reserved.reset(token)


def check_not_reserved(source: Path | IO[bytes]) -> None:
    """Refuse a file, or a stream from one, that will be replaced. A device or a pipe loses nothing."""
    for path, option in _reserved.get():
        if _is_file_at(source, path):
            raise ExactlooError(f"{option} would replace {path}, which is this command's input")


def _is_file_at(source: Path | IO[bytes], path: str) -> bool:
    with suppress(OSError, ValueError, RuntimeError):  # One of them is no file, or has an impossible name.
        found = source.stat() if isinstance(source, Path) else os.fstat(source.fileno())
        return stat.S_ISREG(found.st_mode) and os.path.samestat(found, Path(path).expanduser().stat())
    return False
