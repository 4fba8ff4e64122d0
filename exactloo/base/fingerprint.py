"""A digest of a user's code and data that is the same in every run of the same script."""

import copyreg
import dis
import hashlib
import sys
from collections.abc import Iterator
from contextlib import suppress
from functools import cached_property
from importlib import import_module
from pathlib import Path
from types import CodeType, FunctionType, MappingProxyType, MethodType, ModuleType
from typing import Any

import numpy as np

from exactloo.base.inspection import nested_code


def fingerprint(value: object) -> str:
    """It covers all that the value's functions read, but not where they stand in their files.

    What is installed counts by its name and version. Raises TypeError if some object hides its state.
    """
    return _Reader({}).digest(value)


def is_installed(module: str | None) -> bool:
    """Whether a module comes with Python or with a package, and is not one that the user is writing."""
    if module is None or module == "__main__":
        return False
    package = module.partition(".")[0]
    if package == "exactloo" or package in sys.stdlib_module_names:
        return True
    files = (getattr(sys.modules.get(name), "__file__", None) for name in (module, package))
    file = Path(next(filter(None, files), "unsaved.py"))
    return file.suffix != ".py" or not {"site-packages", "dist-packages"}.isdisjoint(file.parts)


class _Reader:
    def __init__(self, met: dict[int, tuple[int, object]]) -> None:
        self.met = met
        """Objects may hold one another, so each is read once. It is held, or its id could be used again."""

    def digest(self, value: Any) -> str:
        content = self._content(value)
        return hashlib.sha256(type(value).__name__.encode() + b":" + content).hexdigest()

    def _content(self, value: Any) -> bytes:
        if type(value) in (bytes, bytearray):
            return bytes(value)
        if type(value) is int:
            return hex(value).encode()
        if value is None or value is ... or type(value) in (bool, float, complex, str):
            return ascii(value).encode()
        if type(value) in (set, frozenset):  # Their order differs from run to run.
            return "".join(sorted(_Reader(dict(self.met)).digest(item) for item in value)).encode()
        if type(value) is not tuple:
            if id(value) in self.met:
                return b"again %d" % self.met[id(value)][0]
            self.met[id(value)] = len(self.met), value
        return "".join(map(self.digest, _parts(value))).encode()


def _parts(value: Any) -> Any:
    if type(value) in (tuple, list):
        return value
    if type(value) in (dict, MappingProxyType):
        return value.items()
    if type(value) is np.ndarray:
        return str(value.dtype), value.shape, value.tolist() if value.dtype.hasobject else value.tobytes()
    if isinstance(value, CodeType):
        arguments = value.co_argcount, value.co_kwonlyargcount, value.co_flags, value.co_varnames
        return *arguments, value.co_code, value.co_consts, value.co_names, value.co_exceptiontable
    if isinstance(value, FunctionType):
        return _function_parts(value)
    if isinstance(value, ModuleType):
        return _named(value.__name__) if is_installed(value.__name__) else _members(value)
    if isinstance(value, type):
        installed = is_installed(value.__module__)
        return (
            _named(value.__module__, value.__qualname__) if installed else (value.__bases__, *_members(value))
        )
    if isinstance(value, property | cached_property):
        return [value.fget if isinstance(value, property) else value.func]
    if isinstance(value, MethodType):
        return value.__func__, value.__self__
    for name in ("py_func", "__wrapped__"):  # Numba's functions, cached ones and static methods.
        if (callable(value) or isinstance(value, classmethod)) and hasattr(value, name):
            return type(value), getattr(value, name), _own_state(value)
    # The recipe that a pickle would hold: a name, or a maker with its arguments, state and items.
    reducer = copyreg.dispatch_table.get(type(value))
    recipe = reducer(value) if reducer else value.__reduce_ex__(4)
    if isinstance(recipe, str):
        return _named(getattr(value, "__module__", None) or "", recipe)
    return [tuple(part) if isinstance(part, Iterator) else part for part in recipe]


def _function_parts(function: FunctionType) -> Iterator[object]:
    held = []
    for cell in function.__closure__ or ():
        with suppress(ValueError):  # Not yet assigned.
            held.append(cell.cell_contents)
    if is_installed(module := function.__globals__.get("__name__")):
        yield from (*_named(str(module), function.__qualname__), *held)
        return
    yield from (function.__code__, function.__defaults__, function.__kwdefaults__, vars(function))
    codes = list(nested_code(function.__code__))
    for step in (step for code in codes for step in dis.get_instructions(code)):
        if step.opname in ("LOAD_GLOBAL", "LOAD_NAME") and step.argval in function.__globals__:
            held.append(function.__globals__[step.argval])
        elif step.opname == "IMPORT_NAME":
            with suppress(ImportError, ValueError):  # It is optional, or relative.
                held.append(import_module(step.argval))
    names = [name for code in codes for name in (*code.co_names, *code.co_consts) if isinstance(name, str)]
    for value in held:
        yield from _used(value, names)


def _used(value: object, names: list[str]) -> Iterator[object]:
    """Of a user's own module, only the members that a function names."""
    if not isinstance(value, ModuleType) or is_installed(value.__name__):
        yield value
        return
    for name in names:
        if name in vars(value):
            yield from _used(vars(value)[name], [other for other in names if other != name])


def _members(holder: type | ModuleType) -> list[tuple[str, object]]:
    """Without Python's own bookkeeping, which from 3.14 on includes a function that gives annotations."""
    return [
        (name, member)
        for name, member in vars(holder).items()
        if (
            isinstance(member, FunctionType | staticmethod | classmethod)
            and not name.startswith("__annotate")
        )
        or not name.startswith(("__", "_abc_"))
    ]


def _own_state(wrapper: object) -> object:
    return None if is_installed(type(wrapper).__module__) else getattr(wrapper, "__dict__", None)


def _named(module: str, name: str = "") -> tuple[str, ...]:
    package = module.partition(".")[0]
    if package == "exactloo":  # Checkpoints outlive our releases, so all count as the first.
        return module, name, "0.1.0"
    return module, name, str(getattr(sys.modules.get(package), "__version__", ""))
