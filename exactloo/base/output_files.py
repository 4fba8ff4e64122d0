"""Writing a file so that a failure leaves the old one whole, and no input is lost.

A command reserves the files that it will write (`reserved`), and whatever opens an
input checks it against them (`check_not_reserved`). So it does not matter how, or in
which other file, the input was named.
"""

import os
import reprlib
import secrets
import shutil
import stat
import time
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from contextvars import ContextVar
from pathlib import Path
from typing import IO, Final

from exactloo.base.errors import ExactlooError

PAUSES: Final = (0.02, 0.05, 0.1, 0.2, 0.5)
"""Seconds between tries. Windows cannot replace a file while another program, such as a
virus scanner, has it open."""

_reserved: ContextVar[tuple[tuple[str, str], ...]] = ContextVar("reserved", default=())
"""The path of each file that the running command will write, and the option that named
it."""


def to_path(path: object, argument: str = "path") -> Path:
    """The path that a user gave, with `~` expanded."""
    name = os.fspath(path) if isinstance(path, os.PathLike) else path
    if not isinstance(name, str) or not name or "\0" in name:
        raise ExactlooError(
            f"{argument} must be the name of a file, not {reprlib.repr(path)}"
        )
    # Path.expanduser would raise if there is no such user.
    return Path(os.path.expanduser(name))  # noqa: PTH111


def write_atomically(
    path: str | os.PathLike[str], content: bytes, pauses: Sequence[float] = PAUSES
) -> None:
    """Put the content in a new file beside the old one, then swap the two.

    A swap that is denied is tried again after each pause. A link is written through.
    """
    file = to_path(path)
    try:
        if file.exists() and not file.is_file():
            file.write_bytes(content)  # A device or pipe must not be replaced.
        else:
            _replace(Path(os.path.realpath(file)), content, pauses)
    except OSError as error:
        raise ExactlooError(
            f"cannot write {file}: {error.strerror or error}"
        ) from error


def _replace(target: Path, content: bytes, pauses: Sequence[float]) -> None:
    if target.exists() and not os.access(target, os.W_OK):
        raise PermissionError("the file is read-only")
    draft = target.with_name(f".exactloo-{secrets.token_hex(8)}.tmp")
    try:
        with draft.open("xb") as stream:
            # There may be no old file, or no permissions on this file system.
            with suppress(OSError):
                shutil.copymode(target, draft)
            stream.write(content)
            stream.flush()
            os.fsync(stream.fileno())
        for pause in pauses:
            with suppress(PermissionError):
                draft.replace(target)
                return
            time.sleep(pause)
        draft.replace(target)
    finally:
        with suppress(OSError):  # It must not hide Ctrl-C, or why the write failed.
            draft.unlink()


@contextmanager
def reserved(path: str, option: str) -> Iterator[None]:
    """Within the block, refuse as an input the output file that `option` names."""
    token = _reserved.set((*_reserved.get(), (path, option)))
    try:
        yield
    finally:
        _reserved.reset(token)


def check_not_reserved(source: Path | IO[bytes]) -> None:
    """Refuse an input that the command will overwrite. Devices and pipes are safe."""
    for path, option in _reserved.get():
        if _is_file_at(source, path):
            raise ExactlooError(
                f"{option} would replace {path}, which is this command's input"
            )


def _is_file_at(source: Path | IO[bytes], path: str) -> bool:
    # One of them is no file, or has an impossible name.
    with suppress(OSError, ValueError, RuntimeError):
        if isinstance(source, Path):
            found = source.stat()
        else:
            found = os.fstat(source.fileno())
        output = Path(path).expanduser().stat()
        return stat.S_ISREG(found.st_mode) and os.path.samestat(found, output)
    return False
