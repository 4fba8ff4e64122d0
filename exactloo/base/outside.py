"""What a user's code reads from outside itself: modules, the environment and files.

A pickle of the code carries none of these to a worker, and its `fingerprint` covers
only the members that a function names of a module that the same function holds.

Code says what it reads by words: `config.LEAD`, `os.environ["LEAD"]`,
`open("lead.txt")`. So all the words that it can reach are collected, and tried as names
of each kind. That may find too much, which costs at worst a refusal.
"""

import builtins
import hashlib
import os
import sys
from collections.abc import Iterable, Iterator
from contextlib import contextmanager, suppress
from contextvars import ContextVar
from functools import cache
from pathlib import Path
from types import CodeType, FunctionType, ModuleType
from typing import Any, Final, TypeAlias

import numpy as np

from exactloo.base.fingerprint import (
    fingerprint,
    imported_by,
    is_installed,
    reached_from,
)

Member: TypeAlias = tuple[str, str]
"""The name of a module, and of one of its attributes."""

_ENVIRONMENT_READERS: Final = {"environ", "environb", "getenv", "getenvb"}
_FILE_READERS: Final = ("open", "read", "load", "genfromtxt", "fromfile", "memmap")
"""How the names of the functions that read a file begin."""
_LOOKUPS: Final = {"globals", "eval", "exec", "modules", "import_module", "__import__"}
"""These reach a global or a module through its name as text."""

_DATA: Final = (int, float, str, bytes, tuple, list, dict, set, np.ndarray, np.generic)
_SHORTEST_PART: Final = 3
"""A text of this length may be part of a variable's name, as "LEAD_" is of "LEAD_0"."""


class Reads:
    """The words and modules that a value's code can reach."""

    def __init__(self, value: object) -> None:
        self.names: set[str] = set()
        """The globals and attributes in the code."""
        self.texts: set[str] = set()
        """The strings and paths in the code and in its data."""
        self.members: dict[Member, str] = {}
        """The digest of each attribute of a module that one of the words names."""
        self._modules: dict[str, dict[str, Any]] = {"builtins": vars(builtins)}
        self._imported: set[str] = set()
        self._seen: dict[int, object] = {id(os.environ): os.environ}
        found = [value]
        while found:  # A member may hold further words and modules.
            for each in reached_from(found, self._seen):
                self._note(each)
            found = list(self._new_members())

    @property
    def words(self) -> set[str]:
        return self.names | self.texts

    @property
    def uses_environment(self) -> bool:
        return not _ENVIRONMENT_READERS.isdisjoint(self.words)

    @property
    def uses_files(self) -> bool:
        return any(word.startswith(_FILE_READERS) for word in self.words)

    def variable_texts(self) -> set[str]:
        """The texts that may name an environment variable; see `variables`."""
        return self.texts if self.uses_environment else set()

    def named_files(self) -> set[Path]:
        """The data files that a text names, alone or in a folder that another names."""
        paths = {Path(os.path.expanduser(text)) for text in self.texts}  # noqa: PTH111
        folders = {path.parent for path in paths if path.is_absolute()} | paths
        folders = set(filter(os.path.isdir, folders))
        joined = {folder / path for folder in folders for path in paths}
        return set(filter(_is_data_file, paths | joined))

    def members_not_pickled(self) -> dict[Member, str]:
        """Those that a worker takes from its own copy of their module."""
        return {
            (module, name): digest
            for (module, name), digest in self.members.items()
            if is_installed(module) or module in self._imported
        }

    def _note(self, value: object) -> None:
        if isinstance(value, str | Path):
            self.texts.add(str(value))
        elif isinstance(value, CodeType):
            self.names.update(value.co_names)
        elif isinstance(value, ModuleType):
            self._modules[value.__name__] = vars(value)
        elif isinstance(value, FunctionType):
            self._note_function(value)

    def _note_function(self, function: FunctionType) -> None:
        home = function.__globals__.get("__name__")
        if is_installed(home):
            return
        imported = list(imported_by(function))
        code = function.__code__
        if not _LOOKUPS.isdisjoint(code.co_names):
            self._modules[str(home)] = function.__globals__
            imported += filter(None, map(sys.modules.get, code.co_consts))
        for module in imported:
            self._note(module)
            self._imported.add(module.__name__)

    def _new_members(self) -> Iterator[object]:
        words = self.words
        for module, attributes in list(self._modules.items()):
            for name in sorted(words & attributes.keys()):
                value = attributes[name]
                is_new = (module, name) not in self.members
                if isinstance(value, ModuleType):
                    if id(value) not in self._seen:
                        yield value
                elif is_new and _counts(module, name, value):
                    # A word may happen to name an object that hides its state.
                    with suppress(Exception):
                        self.members[module, name] = fingerprint(value)
                        yield value


def _counts(module: str, name: str, value: object) -> bool:
    """Installed code counts by its version, so only its data can change unseen."""
    if name.startswith("__") or value is sys.modules or value is sys.path:
        return False
    return not is_installed(module) or isinstance(value, _DATA)


def variables(texts: set[str]) -> dict[str, str]:
    """The digest of each environment variable that these texts name, even in part."""
    parts = tuple(text for text in texts if len(text) >= _SHORTEST_PART)
    return {
        name: fingerprint(value)
        for name, value in os.environ.items()
        if name in texts or name.startswith(parts) or name.endswith(parts)
    }


def contents(files: Iterable[Path]) -> list[str]:
    """The digests of these files, sorted, so that their folder may move."""
    digests = []
    for file in {file.resolve() for file in files}:
        with suppress(OSError), file.open("rb") as stream:
            digests.append(hashlib.file_digest(stream, "sha256").hexdigest())
    return sorted(digests)


def _is_data_file(path: Path) -> bool:
    """Code counts by its fingerprint, and the system's own files always change."""
    # Path.is_file would raise if the name is too long.
    return (
        os.path.isfile(path)  # noqa: PTH113
        and path.suffix not in (".py", ".pyc")
        and not any(map(path.is_relative_to, ("/proc", "/sys")))
    )


# The files that code is seen to open, whose names it may have computed.

_opened: ContextVar[dict[Path, bool] | None] = ContextVar("opened", default=None)


@contextmanager
def watching_files() -> Iterator[dict[Path, bool]]:
    """The data files that the block opens, and whether it may have written to each."""
    _start_auditing()
    opened: dict[Path, bool] = {}
    token = _opened.set(opened)
    try:
        yield opened
    finally:
        _opened.reset(token)


@cache
def _start_auditing() -> None:
    """Python cannot remove an audit hook, so there is one, added when first needed."""
    sys.addaudithook(_audit)


def _audit(event: str, arguments: tuple[Any, ...]) -> None:
    if event != "open":
        return
    opened = _opened.get()
    name, _, flags = arguments
    if opened is None or isinstance(name, int):
        return
    path = Path(os.fsdecode(name))
    if _is_data_file(path):
        opened[path.resolve()] = bool(flags & os.O_WRONLY)
