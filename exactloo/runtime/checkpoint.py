"""The file in which a call keeps what it has done.

A call is one or more *computations*, each named after its request. For each, the file
holds a *recipe*: all the decisions that shape its partial sums, such as the method, the
kernel and the arithmetic. A resumed call follows the recipe and consults no estimate,
so a release may change its estimates and add methods freely.

The file is only ever replaced whole, and any state that a run of the call writes is
good for any other run. So it needs no lock, which a killed job could leave behind and a
network file system may not have.

A call does not need the file once it has read it. So a write that fails costs a
warning, and is tried again when the next one is due.

The file is ASCII text, and reading it runs no code. Its lines are:

    first    "exactloo checkpoint 2", where 2 is the format's version
    second   JSON of the `Call`, and `release`: a digest of the writer's source
    others   a key, a space, and JSON of a `packed` value
    last     "sha256:" and the digest of the lines before, joined by line feeds

The keys are:

    NAME:recipe          the recipe of the computation NAME
    NAME.0, NAME.1, ...  each job that has begun: its number of chunks, how many are
                         done, and their sums; or the value of a step
    NAME                 the result, which replaces those
    shares:recipe        in a table, which columns of each row share a computation
    surroundings:recipe  for a user's learners, digests of their answers, and of the
                         module attributes, variables and files that they read
    proved:recipe        for a user's learners, a mark that no sum is of an unproved
                         rule

A file without the last two is refused if their lack could hide a change in the learner.
A file of format 1 has no recipes. `api/version_1.py` finds them by planning the call
again, and the file is next written in format 2.
"""

import hashlib
import json
import time
from base64 import b64decode, b64encode
from collections.abc import Callable
from fractions import Fraction
from pathlib import Path
from typing import Any, Final, NamedTuple, TypeAlias

import numpy as np
from flint import fmpq

from exactloo.base.errors import ExactlooError, warn
from exactloo.base.exact import reduced
from exactloo.base.output_files import PAUSES, write_atomically
from exactloo.jit.compiling import release

VERSION: Final = 2
SECONDS: Final = 2.0
"""Between two writes, unless the file is so large that this would slow the job."""

_SLOWDOWN: Final = 0.04
_MARK: Final = b"exactloo checkpoint "

Upgrade: TypeAlias = Callable[[dict[str, str], dict[str, Any]], dict[str, Any]]
"""From the header and the entries of a file in an earlier format, to today's entries.
It may raise `CannotResume`."""


class CannotResume(Exception):
    """This call cannot use the file. The message follows the words "the checkpoint"."""


class Call(NamedTuple):
    """What a checkpoint belongs to."""

    about: str
    """For people."""
    requests: str
    """A digest of all that the call asks for, except for the user's own learners."""
    rules: str
    """A digest of the user's own learners."""


class Checkpoint:
    """Plain values under names. Opening a checkpoint only reads it.

    The computation "c" has its recipe under "c:recipe", and its result under "c". Until
    it has a result, its steps are under "c.0", "c.1" and so on, and the steps within a
    step under "c.0.0".
    """

    def __init__(self, path: Path, call: Call, upgrade: Upgrade) -> None:
        self.path = path
        self._call = call
        self._due = time.monotonic() + SECONDS
        self._entries: dict[str, bytes] = {}
        self._upgraded: bytes | None = None
        """The checksum of the file in an earlier format that these entries came
        from."""
        lines = self._read()
        for key, _, entry in (line.partition(b" ") for line in lines[2:-1]):
            self._entries[key.decode()] = entry
        if lines and self._version(lines) < VERSION:
            header = self._header(lines)
            old = {key: self[key] for key in self._entries}
            try:
                entries = upgrade(header, old)
            except CannotResume as reason:
                raise self.refusal(str(reason)) from None
            self._entries = {key: _encoded(value) for key, value in entries.items()}
            self._upgraded = lines[-1]
        self._check_owner(lines)
        self.size = sum(map(len, self._entries.values()))
        self._changed = not lines
        self._warned = False

    @property
    def due(self) -> bool:
        """Whether it is time to write the file again."""
        return time.monotonic() >= self._due

    def __contains__(self, key: str) -> bool:
        return key in self._entries

    def __getitem__(self, key: str) -> Any:
        try:
            return unpacked(json.loads(self._entries[key]))
        except (ValueError, TypeError, LookupError, ArithmeticError, RecursionError):
            raise self.refusal("is damaged") from None

    def recipe(self, name: str) -> dict[str, Any] | None:
        """How the computation was started, if it was."""
        key = recipe_key(name)
        return self[key] if key in self._entries else None

    def start(self, name: str, recipe: dict[str, Any]) -> None:
        """Record how a computation is run, and drop any sums of another recipe."""
        if name not in self and self.recipe(name) != recipe:
            self.drop_steps(name)
            self._store(recipe_key(name), recipe)

    def put(self, key: str, value: Any) -> None:
        """Keep a value in place of the steps within it, and write the file if due."""
        start = time.monotonic()
        due = self.due
        self._store(key, value)
        self.drop_steps(key)  # Not before, or Ctrl-C could lose them and the value too.
        if due:
            self.try_to_save()
            self._due = start + max(SECONDS, (time.monotonic() - start) / _SLOWDOWN)

    def drop_steps(self, key: str) -> None:
        """Forget the steps within a computation, or within a step."""
        for inner in [inner for inner in self._entries if inner.startswith(f"{key}.")]:
            self.size -= len(self._entries.pop(inner))

    def try_to_save(self) -> None:
        """`save`, but the first failure gives a warning, and later ones nothing."""
        try:
            self.save()
        except ExactlooError as error:
            if not self._warned:
                self._warned = True
                warn(
                    f"{error}. The job goes on, and will try its checkpoint again; "
                    "until that succeeds, an interruption loses the latest work"
                )

    def close(self) -> None:
        """The last write. No later one would make up for it, so it gets more tries."""
        self.try_to_save()
        for pause in PAUSES:
            if self._changed:
                time.sleep(pause)
                self.try_to_save()

    def save(self) -> None:
        """Write the file if it is out of date. A failure raises `ExactlooError`."""
        if not self._changed:
            return
        # Another call may have started at the same moment, and won.
        self._check_owner(self._read())
        header = json.dumps({"release": release(), **self._call._asdict()}).encode()
        entries = (
            b"%s %s" % (key.encode(), entry) for key, entry in self._entries.items()
        )
        lines = [b"%s%d" % (_MARK, VERSION), header, *entries]
        content = b"\n".join([*lines, _checksum(lines), b""])
        write_atomically(self.path, content, ())  # The job must not wait for it.
        self._changed = False

    def refusal(self, reason: str) -> ExactlooError:
        return ExactlooError(
            f"the checkpoint {self.path} {reason}. It is left as it is: give another "
            "path, or delete it"
        )

    def _store(self, key: str, value: Any) -> None:
        entry = _encoded(value)
        self.size += len(entry) - len(self._entries.get(key, b""))
        self._entries[key] = entry
        self._changed = True

    def _read(self) -> list[bytes]:
        """The file's lines, if they are whole. An absent or empty file has none."""
        try:
            if self.path.exists() and not self.path.is_file():
                raise ExactlooError(
                    f"the checkpoint {self.path} must be a file, not a folder or a "
                    "device"
                )
            with self.path.open("rb") as stream:
                start = stream.read(len(_MARK))
                if start and start != _MARK:
                    raise self.refusal("is damaged, or is not a checkpoint")
                content = start + stream.read()
        except FileNotFoundError:
            return []
        except OSError as error:
            raise ExactlooError(
                f"cannot read {self.path}: {error.strerror or error}"
            ) from error
        stripped = map(bytes.strip, content.splitlines())
        lines = [line for line in stripped if line]
        if not lines:
            return []
        version = self._version(lines)
        if version > VERSION:
            raise self.refusal(
                f"is in format version {version}, but this exactloo reads up to "
                f"{VERSION}"
            )
        if lines[-1] != _checksum(lines[:-1]):
            raise self.refusal("is cut short or damaged: its checksum does not match")
        return lines

    def _version(self, lines: list[bytes]) -> int:
        digits = lines[0].removeprefix(_MARK)[:9]
        if not digits.isdigit():
            raise self.refusal("is damaged")
        return int(digits)

    def _header(self, lines: list[bytes]) -> dict[str, str]:
        try:
            header = json.loads(lines[1])
            return {name: str(header[name]) for name in Call._fields}
        except (ValueError, TypeError, LookupError):
            raise self.refusal("is damaged") from None

    def _check_owner(self, lines: list[bytes]) -> None:
        if not lines or lines[-1] == self._upgraded:
            return
        owner = Call(**self._header(lines))
        if owner.requests != self._call.requests:
            raise self.refusal(another_request(owner.about))
        if owner.rules != self._call.rules:
            raise self.refusal(another_learner(owner.about))


def recipe_key(name: str) -> str:
    return f"{name}:recipe"


def another_request(about: str) -> str:
    return f"belongs to another request ({about})"


def another_learner(about: str) -> str:
    return (
        f"belongs to another learner ({about}): its code, a value that it reads, "
        "or the version of Python or of a package has changed"
    )


def _encoded(value: Any) -> bytes:
    return json.dumps(packed(value), separators=(",", ":")).encode()


def _checksum(lines: list[bytes]) -> bytes:
    return b"sha256:" + hashlib.sha256(b"\n".join(lines)).hexdigest().encode()


def packed(value: Any) -> Any:
    """Data for `json.dumps`. A named tuple becomes a plain one."""
    if isinstance(value, np.generic):
        return packed(value.item())
    if value is None or isinstance(value, bool | str | float):
        return value
    # Python limits how many decimal digits it reads, but not hexadecimal ones.
    if isinstance(value, int):
        return value if abs(value) < 2**53 else ["int", hex(value)]
    if isinstance(value, Fraction | fmpq):
        parts = int(value.numerator), int(value.denominator)
        return [type(value).__name__, *map(packed, parts)]
    if isinstance(value, np.ndarray):
        if value.dtype.hasobject:
            return ["objects", packed(value.shape), *map(packed, value.flat)]
        text = b64encode(value.tobytes()).decode()
        return ["array", packed(value.shape), value.dtype.str, text]
    if isinstance(value, tuple):
        return ["tuple", *map(packed, value)]
    if isinstance(value, list):
        return ["list", *map(packed, value)]
    if isinstance(value, dict):
        return ["dict", *map(packed, value.items())]
    raise TypeError(f"a checkpoint cannot hold a {type(value).__name__}")


def unpacked(data: Any) -> Any:
    """The value that `packed` was given."""
    if not isinstance(data, list):
        return data
    kind, *parts = map(unpacked, data)
    return _MAKERS[kind](*parts)


def _array_of_objects(shape: tuple[int, ...], *items: Any) -> Any:
    return np.fromiter(items, object, len(items)).reshape(shape)


def _array_of_bytes(shape: tuple[int, ...], dtype: str, text: str) -> Any:
    return np.frombuffer(b64decode(text), dtype).reshape(shape).copy()


_MAKERS: dict[str, Any] = {
    "int": lambda digits: int(digits, 16),
    "Fraction": reduced,
    "fmpq": fmpq,
    "objects": _array_of_objects,
    "array": _array_of_bytes,
    "tuple": lambda *items: items,
    "list": lambda *items: list(items),
    "dict": lambda *items: dict(items),
}
