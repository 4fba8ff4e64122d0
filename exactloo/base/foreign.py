"""Compiling a user's function."""

import re
import signal
import threading
import warnings
from collections.abc import Callable, Hashable, Iterator
from contextlib import contextmanager
from functools import lru_cache
from types import FunctionType
from typing import Any, NamedTuple

import numpy as np

from exactloo.base.inspection import values_used


class NotCompiled(Exception):
    """Numba cannot compile the function. The message says why."""


class Foreign(NamedTuple):
    function: Callable[..., Any]
    writes: bool
    """Whether the user's function returns a list of numbers. This one then writes them to an array of floats
    that it takes first, and frees the list, which a kernel could not do."""
    instructions: int = 0
    """In its compiled form, which is longer where the processor has wider vectors."""


def compile_foreign(function: Callable[..., Any], *examples: Any) -> Foreign:
    """The function compiled for arguments like these, with bounds checks and with its arrays read-only."""
    plain = getattr(function, "py_func", function)
    if not isinstance(plain, FunctionType):
        raise NotCompiled("Numba compiles only plain functions")
    import numba

    signature = tuple(
        numba.typeof(example).copy(readonly=True)
        if isinstance(example, np.ndarray)
        else numba.typeof(example)
        for example in examples
    )
    # Numba takes globals for constants, so the function is compiled anew whenever one has changed.
    outcome = _compile(plain, signature, (plain.__code__, *map(_snapshot, values_used(plain))))
    if isinstance(outcome, str):
        raise NotCompiled(outcome)
    return outcome


@contextmanager
def _ctrl_c_delayed() -> Iterator[None]:
    """LLVM calls back into Python through ctypes, which would swallow a KeyboardInterrupt."""
    handler, pressed = signal.getsignal(signal.SIGINT), []
    if threading.current_thread() is not threading.main_thread() or not callable(handler):
        yield
        return
    signal.signal(signal.SIGINT, lambda *arguments: pressed.append(arguments))
    try:
        yield
    finally:
        signal.signal(signal.SIGINT, handler)
        if pressed:
            handler(*pressed[0])


@lru_cache(64)
def _compile(function: FunctionType, signature: tuple[Any, ...], _: Hashable) -> Foreign | str:
    import numba

    options = {"nogil": True, "forceinline": True, "boundscheck": True}
    try:
        with _ctrl_c_delayed(), warnings.catch_warnings():
            warnings.simplefilter("ignore", numba.NumbaWarning)
            inner = numba.njit(**options)(function)
            # Called through another function, so that its own may have further arguments with defaults.
            callers: dict[int, Any] = {2: lambda a, b: inner(a, b), 3: lambda a, b, c: inner(a, b, c)}
            outer = numba.njit(signature, **options)(callers[len(signature)])
            types, returned = numba.types, outer.nopython_signatures[0].return_type
            if isinstance(returned, types.Integer | types.Boolean | types.Float):
                return Foreign(outer, writes=False, instructions=_instructions(outer))
            if not isinstance(returned, types.Array | types.List | types.BaseTuple):
                return f"it returns {returned}, and not always a number"
            write = numba.njit(**options)(_write)
            callers = {
                2: lambda out, a, b: write(out, inner(a, b)),
                3: lambda out, a, b, c: write(out, inner(a, b, c)),
            }
            writer = numba.njit((types.float64[:], *signature), **options)(callers[len(signature)])
            return Foreign(writer, writes=True, instructions=_instructions(writer))
    except Exception as error:  # Numba raises many kinds, not all of them its own.
        return reason_for(error)


def _instructions(dispatcher: Any) -> int:
    (compiled,) = dispatcher.overloads.values()
    function = compiled.library.get_function(compiled.fndesc.mangled_name)
    return sum(1 for block in function.blocks for _ in block.instructions)


def reason_for(error: Exception) -> str:
    """Why a compilation failed, in one line."""
    lines = re.sub(r"\x1b\[\d*m", "", str(error)).splitlines()
    reasons = [line.strip() for line in lines if line.strip() and not line.startswith("Failed in")]
    return f"Numba says: {reasons[0] if reasons else repr(error)}"


def _write(out: Any, numbers: Any) -> None:
    if len(numbers) != len(out):
        raise ValueError("a list of the wrong length")
    for index in range(len(out)):
        out[index] = numbers[index]


def _snapshot(value: Any) -> Any:
    if isinstance(value, np.ndarray):
        return value.dtype, value.shape, value.tobytes()
    try:
        hash(value)
    except TypeError:  # A list or the like, which Numba cannot read.
        return type(value).__name__
    return type(value), value
