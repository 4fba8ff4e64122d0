"""What a user's function reads, and a digest of it that is the same in every run.

A checkpoint holds the digest of its request and of the user's rule, and resumes only if
they match. So the digest of a given value must never change from one release to the
next.
"""

import copyreg
import dis
import hashlib
import sys
from collections.abc import Iterable, Iterator
from contextlib import suppress
from functools import cached_property
from importlib import import_module
from importlib.util import resolve_name
from pathlib import Path
from types import CodeType, FunctionType, MappingProxyType, MethodType, ModuleType
from typing import Any

import numpy as np


def fingerprint(value: object) -> str:
    """A SHA-256 digest of the value, its functions' code and the data that they read.

    File names and line numbers do not count. A function or class from an installed
    package counts by its name and the package's version. Raises TypeError if some
    object cannot be pickled.
    """
    return _Hasher({}).digest(value)


def is_installed(module: str | None) -> bool:
    """Whether a module comes with Python or a package, and is not the user's own."""
    if module is None or module == "__main__":
        return False
    package = module.partition(".")[0]
    if package == "exactloo" or package in sys.stdlib_module_names:
        return True
    files = (
        getattr(sys.modules.get(name), "__file__", None) for name in (module, package)
    )
    file = Path(next(filter(None, files), "unsaved.py"))
    is_in_site = not {"site-packages", "dist-packages"}.isdisjoint(file.parts)
    return file.suffix != ".py" or is_in_site


def reached_from(values: Iterable[object], seen: dict[int, object]) -> Iterator[object]:
    """All that these values hold or read, except numbers and modules' members.

    `seen` has, by id, the objects to pass over. It gains those that are yielded.
    """
    waiting = list(values)
    while waiting:
        value = waiting.pop()
        if id(value) in seen or isinstance(value, int | float | bytes | None):
            continue
        seen[id(value)] = value
        yield value
        if isinstance(value, set | frozenset):
            waiting += value
        elif isinstance(value, CodeType):
            waiting += value.co_consts
        elif not isinstance(value, str | Path | ModuleType):
            with suppress(Exception):  # An object may hide its state.
                waiting += _parts(value)
        if isinstance(value, FunctionType):
            waiting += _held_by(value)


class _Hasher:
    """Digests one value: a scalar by its bytes, and anything else by its `_parts`."""

    def __init__(self, met: dict[int, tuple[int, object]]) -> None:
        self.met = met
        """By id, the serial number of each object hashed so far, and the object, so
        that its id is not reused. Objects may hold one another, so a second visit
        hashes only the serial number."""

    def digest(self, value: Any) -> str:
        kind = type(value).__name__.encode()
        return hashlib.sha256(kind + b":" + self._content(value)).hexdigest()

    def _content(self, value: Any) -> bytes:
        if type(value) in (bytes, bytearray):
            return bytes(value)
        if type(value) is int:
            return hex(value).encode()
        if value is None or value is ... or type(value) in (bool, float, complex, str):
            return ascii(value).encode()
        if type(value) in (set, frozenset):  # Their order differs from run to run.
            digests = [_Hasher(dict(self.met)).digest(item) for item in value]
            return "".join(sorted(digests)).encode()
        if type(value) is not tuple:
            if id(value) in self.met:
                return b"again %d" % self.met[id(value)][0]
            self.met[id(value)] = len(self.met), value
        return "".join(map(self.digest, _parts(value))).encode()


def _parts(value: Any) -> Any:
    """The smaller values that together identify this one."""
    if type(value) in (tuple, list):
        return value
    if type(value) in (dict, MappingProxyType):
        return value.items()
    if type(value) is np.ndarray:
        entries = value.tolist() if value.dtype.hasobject else value.tobytes()
        return str(value.dtype), value.shape, entries
    if isinstance(value, CodeType):
        return (
            value.co_argcount,
            value.co_kwonlyargcount,
            value.co_flags,
            value.co_varnames,
            value.co_code,
            value.co_consts,
            value.co_names,
            value.co_exceptiontable,
        )
    if isinstance(value, FunctionType):
        return _function_parts(value)
    if isinstance(value, ModuleType):
        if is_installed(value.__name__):
            return _installed_name(value.__name__)
        return _members(value)
    if isinstance(value, type):
        if is_installed(value.__module__):
            return _installed_name(value.__module__, value.__qualname__)
        return value.__bases__, *_members(value)
    if isinstance(value, property):
        return [value.fget]
    if isinstance(value, cached_property):
        return [value.func]
    if isinstance(value, MethodType):
        return value.__func__, value.__self__
    # Numba's functions, cached ones and static methods.
    for name in ("py_func", "__wrapped__"):
        if (callable(value) or isinstance(value, classmethod)) and hasattr(value, name):
            return type(value), getattr(value, name), _own_state(value)
    # What a pickle would hold: a global's name, or a constructor with its arguments,
    # state and items.
    reducer = copyreg.dispatch_table.get(type(value))
    reduction = reducer(value) if reducer else value.__reduce_ex__(4)
    if isinstance(reduction, str):
        return _installed_name(getattr(value, "__module__", None) or "", reduction)
    return [tuple(part) if isinstance(part, Iterator) else part for part in reduction]


def _function_parts(function: FunctionType) -> Iterator[object]:
    """A function's code, defaults and closure, and the globals that it names."""
    held = _held_by(function)
    module = function.__globals__.get("__name__")
    if is_installed(module):
        yield from _installed_name(str(module), function.__qualname__)
        yield from held
        return
    yield function.__code__
    yield function.__defaults__
    yield function.__kwdefaults__
    yield vars(function)
    names = [
        name
        for code in nested_code(function.__code__)
        for name in (*code.co_names, *code.co_consts)
        if isinstance(name, str)
    ]
    for value in held:
        yield from _named_members(value, names)


def _held_by(function: FunctionType) -> list[object]:
    """A function's closure and, if it is the user's, its globals and imports."""
    held = []
    for cell in function.__closure__ or ():
        with suppress(ValueError):  # Not yet assigned.
            held.append(cell.cell_contents)
    if is_installed(function.__globals__.get("__name__")):
        return held
    for step in _instructions(function):
        is_global = step.opname in ("LOAD_GLOBAL", "LOAD_NAME")
        if is_global and step.argval in function.__globals__:
            held.append(function.__globals__[step.argval])
        elif step.opname == "IMPORT_NAME":
            with suppress(ImportError, ValueError):  # It is optional, or relative.
                held.append(import_module(step.argval))
    return held


def imported_by(function: FunctionType) -> Iterator[ModuleType]:
    """The modules that the import statements in a function's body give it."""
    steps = [step for step in _instructions(function) if step.opname != "EXTENDED_ARG"]
    package = function.__globals__.get("__package__")
    # Each import is preceded by its number of leading dots, and its list of names.
    for dots, names, step in zip(steps, steps[1:], steps[2:], strict=False):
        if step.opname != "IMPORT_NAME":
            continue
        with suppress(ImportError):  # It is optional.
            module = resolve_name("." * dots.argval + step.argval, package)
            yield import_module(module.partition(".")[0])
            yield import_module(module)
            for name in names.argval or ():
                with suppress(ImportError):  # It is an attribute, and no module.
                    yield import_module(f"{module}.{name}")


def _instructions(function: FunctionType) -> Iterator[dis.Instruction]:
    for code in nested_code(function.__code__):
        yield from dis.get_instructions(code)


def _named_members(value: object, names: list[str]) -> Iterator[object]:
    """The value itself or, for a user's own module, its members with these names."""
    if not isinstance(value, ModuleType) or is_installed(value.__name__):
        yield value
        return
    for name in names:
        if name in vars(value):
            others = [other for other in names if other != name]
            yield from _named_members(vars(value)[name], others)


def _members(holder: type | ModuleType) -> list[tuple[str, object]]:
    """The attributes of a user's class or module, apart from those that Python adds.

    From Python 3.14 on, those include a function that gives the annotations.
    """
    members = []
    for name, member in vars(holder).items():
        is_function = isinstance(member, FunctionType | staticmethod | classmethod)
        is_own_function = is_function and not name.startswith("__annotate")
        if is_own_function or not name.startswith(("__", "_abc_")):
            members.append((name, member))
    return members


def _own_state(wrapper: object) -> object:
    """The attributes of a function's wrapper, if the user wrote the wrapper's class."""
    if is_installed(type(wrapper).__module__):
        return None
    return getattr(wrapper, "__dict__", None)


def _installed_name(module: str, name: str = "") -> tuple[str, ...]:
    """What identifies installed code: its module, name and package's version."""
    package = module.partition(".")[0]
    # Checkpoints outlive our releases, so all count as the first.
    if package == "exactloo":
        return module, name, "0.1.0"
    return module, name, str(getattr(sys.modules.get(package), "__version__", ""))


def values_used(function: object) -> Iterator[object]:
    """The constants, defaults, closure variables and globals that a function reads."""
    if not isinstance(function, FunctionType):
        return
    values: list[object] = [
        *(function.__defaults__ or ()),
        *(function.__kwdefaults__ or {}).values(),
    ]
    for cell in function.__closure__ or ():
        with suppress(ValueError):  # Not yet assigned.
            values.append(cell.cell_contents)
    names: list[str] = []
    for code in nested_code(function.__code__):
        values += code.co_consts
        names += code.co_names
    values += [
        function.__globals__[name] for name in names if name in function.__globals__
    ]
    for value in values:
        if isinstance(value, ModuleType):
            yield from (vars(value)[name] for name in names if name in vars(value))
        else:
            yield from _flattened(value)


def nested_code(code: CodeType) -> Iterator[CodeType]:
    """A code object, and those of the functions and comprehensions inside it."""
    yield code
    for constant in code.co_consts:
        if isinstance(constant, CodeType):
            yield from nested_code(constant)


def _flattened(value: object) -> Iterator[object]:
    if isinstance(value, tuple | frozenset):
        for item in value:
            yield from _flattened(item)
    else:
        yield value
