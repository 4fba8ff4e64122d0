"""What a user's function reads besides its arguments.

Numba takes globals, closure variables and members of modules for constants, and keeps the values that they
had when it compiled. `snapshot` tells when one of them has changed. `with_new_helpers` gives a function
helpers that have not been compiled yet, and so will see today's values.
"""

import random
import sys
from collections.abc import Callable, Hashable, Iterator
from contextlib import suppress
from types import CellType, FunctionType, ModuleType
from typing import Any, Final

import numpy as np

from exactloo.base.fingerprint import nested_code

_LIBRARIES: Final = {"llvmlite", "numba", "numpy", "scipy", *sys.stdlib_module_names}
"""Their functions are taken as they are, and not looked into."""


def is_jitted(value: object) -> bool:
    """Whether this is a function under `numba.njit`."""
    dispatcher = getattr(sys.modules.get("numba.core.dispatcher"), "Dispatcher", ())
    return isinstance(value, dispatcher)


def values_read(function: object) -> list[object]:
    """The function, and all that it reads through tuples, modules and other functions, to any depth."""
    return list(_reachable(function, (), set()))


def snapshot(function: object) -> Hashable:
    """Equal at two times only if the function reads the same values at both.

    Objects that Numba cannot look into count by identity, so whoever keeps a snapshot must keep them alive.
    """
    return tuple(map(_frozen, values_read(function)))


def can_draw_random_numbers(function: object) -> bool:
    """Whether the function reads a random number generator, or a module that has one."""
    generators = random.Random, np.random.Generator, np.random.RandomState
    return any(
        isinstance(getattr(value, "__self__", value), generators)
        or value is np.random.default_rng
        or (isinstance(value, ModuleType) and value.__name__ in ("random", "secrets", "numpy.random"))
        for value in values_read(function)
    )


def with_new_helpers(function: FunctionType, jit: Callable[[Any, FunctionType], Any]) -> FunctionType:
    """A copy of the function, and of every function of the user's that it calls.

    Each call of a helper goes to `jit(helper, copy)` instead, where the copy is a plain function.
    """
    copies: dict[int, Any] = {}

    def copied(value: Any, names: tuple[str, ...]) -> Any:
        if id(value) in copies:
            return copies[id(value)]
        if isinstance(value, tuple):
            items = [copied(item, names) for item in value]
            unchanged = all(new is old for new, old in zip(items, value, strict=True))
            return value if unchanged else getattr(value, "_make", tuple)(items)
        if isinstance(value, ModuleType) and not _is_library(value.__name__):
            module = ModuleType(value.__name__)
            vars(module).update(vars(value))
            for name, member, others in _members(value, names):
                setattr(module, name, copied(member, others))
            return module
        if (plain := _users_function(value)) is None:
            return value
        copy = _blank_copy(plain)
        copies[id(value)] = jit(value, copy)  # Before its reads are copied, since a helper may call itself.
        fill(copy, plain)
        return copies[id(value)]

    def fill(copy: FunctionType, original: FunctionType) -> None:
        names, module = _names(original), original.__globals__
        copy.__globals__.update({name: copied(module[name], names) for name in names if name in module})
        copy.__defaults__ = copied(original.__defaults__, names)
        for new, old in zip(copy.__closure__ or (), original.__closure__ or (), strict=True):
            with suppress(ValueError):  # Not yet assigned.
                new.cell_contents = copied(old.cell_contents, names)

    root = _blank_copy(function)
    fill(root, function)
    return root


def _blank_copy(function: FunctionType) -> FunctionType:
    """With globals and closure cells of its own. The cells are empty."""
    cells = tuple(CellType() for _ in function.__closure__ or ())
    copy = FunctionType(function.__code__, dict(function.__globals__), function.__name__, closure=cells)
    copy.__kwdefaults__ = function.__kwdefaults__
    vars(copy).update(vars(function))
    return copy


def _reachable(value: Any, names: tuple[str, ...], seen: set[int]) -> Iterator[object]:
    """`names` are those in the code that reads the value: only such members of a module can matter."""
    yield value
    if isinstance(value, tuple):
        for item in value:
            yield from _reachable(item, names, seen)
    elif isinstance(value, ModuleType):
        for _, member, others in _members(value, names):
            yield from _reachable(member, others, seen)
    elif (function := _users_function(value)) and id(function) not in seen:
        seen.add(id(function))
        names, module = _names(function), function.__globals__
        read = [function.__code__, function.__defaults__, *(function.__kwdefaults__ or {}).values()]
        read += [module[name] for name in names if name in module]
        for cell in function.__closure__ or ():
            with suppress(ValueError):  # Not yet assigned.
                read.append(cell.cell_contents)
        for each in read:
            yield from _reachable(each, names, seen)


def _members(module: ModuleType, names: tuple[str, ...]) -> Iterator[tuple[str, Any, tuple[str, ...]]]:
    """Each named member, with the names that are left. Modules may hold one another, but names run out."""
    for name in names:
        if name in vars(module):
            yield name, vars(module)[name], tuple(other for other in names if other != name)


def _names(function: FunctionType) -> tuple[str, ...]:
    """Text counts too, for the sake of `getattr`."""
    words = (word for code in nested_code(function.__code__) for word in (*code.co_names, *code.co_consts))
    return tuple(dict.fromkeys(word for word in words if isinstance(word, str)))


def _users_function(value: Any) -> FunctionType | None:
    function = value.py_func if is_jitted(value) else value
    return function if isinstance(function, FunctionType) and not _is_library(function.__module__) else None


def _is_library(module: str | None) -> bool:
    return module != "__main__" and str(module).partition(".")[0] in _LIBRARIES


def _frozen(value: Any) -> Any:
    if isinstance(value, np.ndarray):  # Numba copies a small array, but keeps the address of a large one.
        return value.dtype, value.shape, value.strides, value.ctypes.data, value.tobytes()
    if isinstance(value, np.generic):
        return value.dtype, value.tobytes()
    if isinstance(value, float | complex):  # 0.0 equals -0.0, and a NaN does not equal itself.
        return type(value), repr(value)
    if isinstance(value, tuple):
        return type(value), len(value)
    return (type(value), value) if isinstance(value, int | str | bytes) else id(value)
