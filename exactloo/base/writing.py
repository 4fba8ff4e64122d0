"""Writing a file so that a failure leaves the old one whole."""

import os
import reprlib
import secrets
import shutil
from contextlib import suppress
from pathlib import Path

from exactloo.base.errors import ExactlooError


def to_path(path: object, argument: str = "path") -> Path:
    """The path that a user gave, with `~` expanded."""
    name = os.fspath(path) if isinstance(path, os.PathLike) else path
    if not isinstance(name, str) or not name or "\0" in name:
        raise ExactlooError(f"{argument} must be the name of a file, not {reprlib.repr(path)}")
    return Path(os.path.expanduser(name))  # noqa: PTH111  Path's own raises if there is no such user.


def write_atomically(path: str | os.PathLike[str], content: bytes) -> None:
    """Put the content in a new file beside the old one, then swap the two. A link is written through."""
    file = to_path(path)
    try:
        if file.exists() and not file.is_file():
            file.write_bytes(content)  # A device or pipe must not be replaced.
        else:
            _replace(Path(os.path.realpath(file)), content)
    except OSError as error:
        raise ExactlooError(f"cannot write {file}: {error.strerror or error}") from error


def _replace(target: Path, content: bytes) -> None:
    if target.exists() and not os.access(target, os.W_OK):
        raise PermissionError("the file is read-only")
    draft = target.with_name(f".exactloo-{secrets.token_hex(8)}.tmp")
    try:
        with draft.open("xb") as stream:
            with suppress(OSError):  # There may be no old file, or no permissions on this file system.
                shutil.copymode(target, draft)
            stream.write(content)
            stream.flush()
            os.fsync(stream.fileno())
        draft.replace(target)
    finally:
        draft.unlink(missing_ok=True)
