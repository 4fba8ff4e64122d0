"""What a user's function reads besides its arguments.

Numba takes globals, closure variables and members of modules for constants, and keeps
the values that they had when it compiled. `snapshot` tells when one of them has
changed. `with_new_helpers` gives a function helpers that have not been compiled yet,
and so will see today's values.
"""

import inspect
import operator
import random
import sys
from collections.abc import Callable, Hashable, Iterator
from contextlib import suppress
from functools import partial
from types import CellType, FunctionType, MethodType, ModuleType
from typing import Any, Final

import numpy as np

from exactloo.base.fingerprint import nested_code

_LIBRARIES: Final = {"llvmlite", "numba", "numpy", "scipy", *sys.stdlib_module_names}
"""Their functions are taken as they are, and not looked into."""


def is_jitted(value: object) -> bool:
    """Whether this is a function under `numba.njit`."""
    dispatcher = getattr(sys.modules.get("numba.core.dispatcher"), "Dispatcher", ())
    return isinstance(value, dispatcher)


def without_njit(function: Any) -> Any:
    """The Python under `numba.njit`, also inside a partial or a bound method.

    An object with a `__call__` of the user's becomes that bound method.
    """
    if type(function) is partial:
        return partial(without_njit(function.func), *function.args, **function.keywords)
    if isinstance(function, MethodType):
        return MethodType(without_njit(function.__func__), function.__self__)
    if is_jitted(function):
        return function.py_func
    if _users_function(inspect.getattr_static(type(function), "__call__", None)):
        return without_njit(function.__call__)
    return function


def values_read(function: object) -> list[object]:
    """The function, and all that it reads through `_parts`, modules and functions."""
    return list(_reachable(function, (), set()))


def snapshot(function: object) -> Hashable:
    """Equal at two times only if the function reads the same values at both.

    Objects that Numba cannot look into count by identity, so whoever keeps a snapshot
    must keep them alive.
    """
    return tuple(map(_frozen, values_read(function)))


def can_draw_random_numbers(function: object) -> bool:
    """Whether the function reads a random number generator, or a module with one."""
    return any(map(_is_random, values_read(without_njit(function))))


def _is_random(value: object) -> bool:
    if isinstance(value, ModuleType):
        return value.__name__ in ("random", "secrets", "numpy.random")
    if value is np.random.default_rng:
        return True
    generators = random.Random, np.random.Generator, np.random.RandomState
    return isinstance(getattr(value, "__self__", value), generators)


def with_new_helpers(
    function: Any, jit: Callable[[Any, FunctionType, bool], Any]
) -> Any:
    """A copy of the function, and of every function of the user's that it calls.

    Each is replaced by `jit(original, copy, called_from_njit)`, where the copy is a
    plain function.
    """
    copies: dict[tuple[int, bool], Any] = {}

    def copied(value: Any, names: tuple[str, ...], inside_njit: bool) -> Any:
        if parts := _parts(value):
            new_parts = [copied(part, names, inside_njit) for part in parts]
            if all(map(operator.is_, new_parts, parts)):
                return value
            return _rebuilt(value, new_parts)
        if isinstance(value, ModuleType) and not _is_library(value.__name__):
            module = ModuleType(value.__name__)
            vars(module).update(vars(value))
            for name, member, others in _members(value, names):
                setattr(module, name, copied(member, others, inside_njit))
            return module
        if isinstance(value, np.ndarray) and not inside_njit:
            return _read_only(value)
        plain = _users_function(value)
        if plain is None:
            return value
        inside_njit = inside_njit or is_jitted(value)
        key = id(value), inside_njit
        if key not in copies:
            copy = _blank_copy(plain)
            # Before its reads, since a helper may call itself.
            copies[key] = jit(value, copy, inside_njit)
            fill(copy, plain, inside_njit)
        return copies[key]

    def fill(copy: FunctionType, original: FunctionType, inside_njit: bool) -> None:
        names = _names(original)
        module = original.__globals__
        read = partial(copied, names=names, inside_njit=inside_njit)
        for name in names:
            if name in module:
                copy.__globals__[name] = read(module[name])
        copy.__defaults__ = read(original.__defaults__)
        keywords = original.__kwdefaults__ or {}
        copy.__kwdefaults__ = {name: read(each) for name, each in keywords.items()}
        cells = zip(copy.__closure__ or (), original.__closure__ or (), strict=True)
        for new, old in cells:
            with suppress(ValueError):  # Not yet assigned.
                new.cell_contents = read(old.cell_contents)

    return copied(function, (), inside_njit=False)


def _read_only(array: Any) -> Any:
    """Numba freezes every array that is no argument, but guards only the globals.

    It would compile a write to a default or to a module's array, and then lose it.
    """
    view = array.view()
    view.flags.writeable = False
    return view


def _parts(value: Any) -> list[Any]:
    """The inside of a tuple, partial, bound method, or list or dict of functions.

    Those functions must all be the user's: other lists and dicts may be large, or hold
    themselves. Anything else has no parts.
    """
    if isinstance(value, tuple):
        return list(value)
    if type(value) is list and all(map(_users_function, value)):
        return list(value)
    if type(value) is dict and all(map(_users_function, value.values())):
        return list(value.items())
    if type(value) is partial:
        return [value.func, value.args, *value.keywords.items()]
    if isinstance(value, MethodType):
        return [value.__func__]
    return []


def _rebuilt(value: Any, parts: list[Any]) -> Any:
    """A value of the same kind, whose `_parts` are these."""
    if isinstance(value, partial):
        function, arguments, *keywords = parts
        return partial(function, *arguments, **dict(keywords))
    if isinstance(value, MethodType):
        return MethodType(parts[0], value.__self__)
    if isinstance(value, tuple):
        return getattr(value, "_make", tuple)(parts)
    return type(value)(parts)


def _blank_copy(function: FunctionType) -> FunctionType:
    """With globals and closure cells of its own. The cells are empty."""
    cells = tuple(CellType() for _ in function.__closure__ or ())
    copy = FunctionType(
        function.__code__, dict(function.__globals__), function.__name__, closure=cells
    )
    vars(copy).update(vars(function))
    return copy


def _reachable(value: Any, names: tuple[str, ...], seen: set[int]) -> Iterator[object]:
    """The value, and all that it reads.

    `names` are those in the code that reads it. Only such members of a module matter.
    """
    yield value
    if parts := _parts(value):
        for part in parts:
            yield from _reachable(part, names, seen)
    elif isinstance(value, ModuleType):
        for _, member, others in _members(value, names):
            yield from _reachable(member, others, seen)
    elif (function := _users_function(value)) and id(function) not in seen:
        seen.add(id(function))
        names = _names(function)
        module = function.__globals__
        read = [
            function.__code__,
            function.__defaults__,
            *(function.__kwdefaults__ or {}).values(),
        ]
        read += [module[name] for name in names if name in module]
        for cell in function.__closure__ or ():
            with suppress(ValueError):  # Not yet assigned.
                read.append(cell.cell_contents)
        for each in read:
            yield from _reachable(each, names, seen)


def _members(
    module: ModuleType, names: tuple[str, ...]
) -> Iterator[tuple[str, Any, tuple[str, ...]]]:
    """Each named member, with the names that are left.

    Modules may hold one another, but the names run out.
    """
    for name in names:
        if name in vars(module):
            others = tuple(other for other in names if other != name)
            yield name, vars(module)[name], others


def _names(function: FunctionType) -> tuple[str, ...]:
    """Text counts too, for the sake of `getattr`."""
    words = (
        word
        for code in nested_code(function.__code__)
        for word in (*code.co_names, *code.co_consts)
    )
    return tuple(dict.fromkeys(word for word in words if isinstance(word, str)))


def _users_function(value: Any) -> FunctionType | None:
    function = value.py_func if is_jitted(value) else value
    if isinstance(function, FunctionType) and not _is_library(function.__module__):
        return function
    return None


def _is_library(module: str | None) -> bool:
    return module != "__main__" and str(module).partition(".")[0] in _LIBRARIES


def package_of(function: object) -> str:
    inner = getattr(function, "func", function)
    return str(getattr(inner, "__module__", None)).partition(".")[0]


def _frozen(value: Any) -> Any:
    # Numba copies a small array, but keeps the address of a large one.
    if isinstance(value, np.ndarray):
        return (
            value.dtype,
            value.shape,
            value.strides,
            value.ctypes.data,
            value.tobytes(),
        )
    if isinstance(value, np.generic):
        return value.dtype, value.tobytes()
    # 0.0 equals -0.0, and a NaN does not equal itself.
    if isinstance(value, float | complex):
        return type(value), repr(value)
    if isinstance(value, tuple):
        return type(value), len(value)
    # `without_njit` makes partials and methods anew, so their identity changes.
    if type(value) is partial:
        return partial, len(value.keywords)
    if isinstance(value, MethodType):
        return MethodType, id(value.__self__)
    if isinstance(value, int | str | bytes):
        return type(value), value
    return id(value)
