"""The file in which a call keeps what it has done. docs/long-jobs.md defines it.

It is only ever replaced whole, and any state that a run of the call writes is good for any other run.
So it needs no lock, which a killed job could leave behind and a network file system may not have.
"""

import hashlib
import json
import time
from pathlib import Path
from typing import Any, Final, NamedTuple

from exactloo.base.errors import ExactlooError
from exactloo.base.writing import write_atomically
from exactloo.jit.compiling import release
from exactloo.runtime.packing import packed, unpacked

VERSION: Final = 1
SECONDS: Final = 2.0
"""Between two writes, unless the file is so large that this would slow the job."""

_SLOWDOWN: Final = 0.04
_MARK: Final = b"exactloo checkpoint "


class ForeignCheckpoint(ExactlooError):
    """The file is whole, but of other computations."""


class Call(NamedTuple):
    """What a checkpoint belongs to."""

    about: str
    """For people."""
    requests: str
    """A digest of all that decides the results, but for the next."""
    rules: str
    """A digest of the user's own learners."""


class Checkpoint:
    """Values under keys such as "2.0", which stands for the first step within the third."""

    def __init__(self, path: Path, call: Call) -> None:
        self.path, self.size, self._call = path, 0, call
        self._entries: dict[str, bytes] = {}
        self._changed, self._due = True, time.monotonic() + SECONDS
        if lines := self._read():
            for key, _, entry in (line.partition(b" ") for line in lines[2:-1]):
                self._entries[key.decode()] = entry
            self.size, self._changed = sum(map(len, self._entries.values())), False
        self.save()  # A path that cannot be written fails now, and other calls see that it is taken.

    @property
    def due(self) -> bool:
        return time.monotonic() >= self._due

    def __contains__(self, key: str) -> bool:
        return key in self._entries

    def __getitem__(self, key: str) -> Any:
        try:
            return unpacked(json.loads(self._entries[key]))
        except (ValueError, TypeError, LookupError, ArithmeticError, RecursionError):
            raise self.refusal("is damaged") from None

    def put(self, key: str, value: Any, instead_of: int = 0) -> None:
        """Keep a value in place of so many steps within it, and write the file if that is due."""
        start, due = time.monotonic(), self.due
        entry = json.dumps(packed(value), separators=(",", ":")).encode()
        self.size += len(entry) - len(self._entries.get(key, b""))
        self._entries[key], self._changed = entry, True
        for step in range(instead_of):
            self.size -= len(self._entries.pop(f"{key}.{step}", b""))
        if due:
            self.save()
            self._due = start + max(SECONDS, (time.monotonic() - start) / _SLOWDOWN)

    def save(self) -> None:
        if not self._changed:
            return
        self._read()  # Another call may have started at the same moment, and won.
        header = json.dumps({"release": release(), **self._call._asdict()}).encode()
        entries = (b"%s %s" % (key.encode(), entry) for key, entry in self._entries.items())
        lines = [b"%s%d" % (_MARK, VERSION), header, *entries]
        write_atomically(self.path, b"\n".join([*lines, _checksum(lines), b""]))
        self._changed = False

    def refusal(self, reason: str, kind: type[ExactlooError] = ExactlooError) -> ExactlooError:
        return kind(
            f"the checkpoint {self.path} {reason}. It is left as it is: give another path, or delete it"
        )

    def _read(self) -> list[bytes]:
        """The file's lines, if they are whole and this call's. There are none if it is absent or empty."""
        try:
            if self.path.exists() and not self.path.is_file():
                raise ExactlooError(f"the checkpoint {self.path} must be a file, not a folder or a device")
            with self.path.open("rb") as stream:
                if (start := stream.read(len(_MARK))) and start != _MARK:
                    raise self.refusal("is damaged, or is not a checkpoint")
                lines = list(filter(None, map(bytes.strip, (start + stream.read()).splitlines())))
        except FileNotFoundError:
            return []
        except OSError as error:
            raise ExactlooError(f"cannot read {self.path}: {error.strerror or error}") from error
        if lines:
            self._check(lines)
        return lines

    def _check(self, lines: list[bytes]) -> None:
        version = lines[0].removeprefix(_MARK)
        if version.isdigit() and version != b"%d" % VERSION:
            raise self.refusal(
                f"is in format version {version[:9].decode()}, but this exactloo reads {VERSION}"
            )
        if lines[-1] != _checksum(lines[:-1]):
            raise self.refusal("is cut short or damaged: its checksum does not match")
        try:
            header = json.loads(lines[1])
            call = Call(*(header[name] for name in Call._fields))
        except (ValueError, TypeError, LookupError):
            raise self.refusal("is damaged") from None
        if call.requests != self._call.requests:
            raise self.refusal(f"belongs to another request ({call.about})", ForeignCheckpoint)
        if call.rules != self._call.rules:
            raise self.refusal(
                f"belongs to another learner ({call.about}): its code, a value that it reads, "
                "or the version of Python or of a package has changed"
            )


def _checksum(lines: list[bytes]) -> bytes:
    return b"sha256:" + hashlib.sha256(b"\n".join(lines)).hexdigest().encode()
