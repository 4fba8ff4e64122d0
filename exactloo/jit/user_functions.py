"""A user's function as machine code, if it can be proved to give Python's bits.

The machine code reads today's values, even inside helpers that Numba compiled earlier.
It returns what `python_form` would, or else it raises, and the caller then asks Python.
"""

import re
import signal
import threading
import warnings
from collections.abc import Callable, Hashable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from functools import lru_cache
from pathlib import Path
from types import FunctionType
from typing import Any, NamedTuple

import numpy as np

from exactloo.jit.unproved import Unproved
from exactloo.jit.user_globals import (
    is_jitted,
    snapshot,
    values_read,
    with_new_helpers,
    without_njit,
)


class NotCompiled(Exception):
    """The function cannot be compiled, or not proved. The message says why."""


class NotProved(NotCompiled):
    """Numba can compile the function, but it has an operation that is not listed."""


class CompiledFunction(NamedTuple):
    function: Callable[..., Any]
    writes: bool
    """Whether the user's function returns a list of numbers. `function` then takes an
    array of floats first, writes the numbers there, and frees the list, which a kernel
    could not do."""
    instructions: int = 0
    """The length of the machine code, which is greater where the processor has wider
    vectors."""
    proof: Any = None
    """A `Proof`, whose module imports Numba."""
    inner: Any = None
    """Numba's dispatcher of the user's function itself, which `function` calls."""
    source: Any = None
    """The Python that was compiled, with its fresh helpers."""

    @property
    def typed(self) -> Any:
        """Numba's result for the user's function itself, with its types and library."""
        (compiled,) = self.inner.overloads.values()
        return compiled


@dataclass(frozen=True)
class _Version:
    """A function, as it is while the values that it reads stay the same."""

    function: Callable[..., Any] = field(compare=False)
    state: Hashable
    kept_alive: list[object] = field(compare=False)

    @classmethod
    def of(cls, function: Callable[..., Any]) -> "_Version":
        return cls(function, snapshot(function), values_read(function))


def checked_helper(helper: Any) -> Any:
    """A helper under `numba.njit`, compiled afresh, with indices and overflow checked.

    A call raises `Unproved` if it has integer operations that cannot be checked.
    """
    return _with_checked_helpers(_Version.of(helper))


def compiled_form(function: Callable[..., Any], *examples: Any) -> CompiledFunction:
    """The function compiled for arguments like these, whose arrays it can only read."""
    plain = without_njit(function)
    if not isinstance(plain, FunctionType):
        raise NotCompiled("Numba compiles only plain functions")
    signature = tuple(map(_read_only_type, examples))
    outcome = _compile(_Version.of(plain), signature)
    if isinstance(outcome, NotCompiled):
        raise type(outcome)(*outcome.args)  # Anew, or its traceback would grow.
    return outcome


def _read_only_type(example: Any) -> Any:
    import numba

    kind = numba.typeof(example)
    return kind.copy(readonly=True) if isinstance(example, np.ndarray) else kind


def reason_for(error: Exception) -> str:
    """Why a compilation failed, in one line."""
    lines = re.sub(r"\x1b\[\d*m", "", str(error)).splitlines()
    headings = "Failed in", "- Resolution failure"
    reasons = [line.strip() for line in lines if not line.startswith(headings)]
    reasons = list(filter(None, reasons)) or [repr(error)]
    reason = reasons[0]
    if reason.startswith("No implementation") and len(reasons) > 1:
        reason += reasons[1].removeprefix(">>>")
    places = re.findall(r'File "(.*)", line (\d+)', str(error))
    for file, line in places:
        path = Path(file)
        is_ours = path.resolve() == Path(__file__).resolve()
        if "numba" not in path.parts and not is_ours:
            return f"in line {line} of {path.name}, Numba says: {reason}"
    return f"Numba says: {reason}"


@lru_cache(64)
def _with_checked_helpers(version: _Version) -> Any:
    """A copy of the function whose helpers will be compiled afresh, with checks.

    A plain helper means what Python makes of it, so it is inlined and proved with its
    caller. Under a helper with `numba.njit`, everything means what Numba makes of it.
    """
    import numba

    from exactloo.jit.passes import user_options

    declared = []

    def jit(helper: Any, copy: FunctionType, called_from_njit: bool) -> Any:
        options = user_options(is_helper=True)
        if not called_from_njit:
            is_recursive = any(each is helper for each in values_read(helper)[1:])
            return copy if is_recursive else numba.njit(inline="always")(copy)
        if not is_jitted(helper):
            return numba.njit(**options)(copy) if _numba_knows(helper) else copy
        options = helper.targetoptions | options | {"inline": "never"}
        fresh = numba.jit(locals=helper.locals, **options)(copy)
        if not helper._can_compile:  # Its declared signatures convert its arguments.
            declared.append((fresh, helper.nopython_signatures))
        return fresh

    function = with_new_helpers(version.function, jit)
    # A helper comes before those that it calls.
    for fresh, signatures in reversed(declared):
        for signature in signatures:
            fresh.compile(signature)
        fresh.disable_compile()
    return function


def _numba_knows(function: FunctionType) -> bool:
    from numba.core.registry import cpu_target

    cpu_target.typing_context.refresh()
    return cpu_target.typing_context._lookup_global(function) is not None


@lru_cache(64)
def _compile(
    version: _Version, signature: tuple[Any, ...]
) -> CompiledFunction | NotCompiled:
    """The compiled function, or the reason why there is none."""
    import numba
    from numba.core.compiler_lock import global_compiler_lock

    try:
        # Under the lock, since threads that catch warnings at once can lose later ones.
        with _ctrl_c_delayed(), global_compiler_lock, warnings.catch_warnings():
            warnings.simplefilter("ignore", numba.NumbaWarning)
            return _proved(without_njit(_with_checked_helpers(version)), signature)
    except NotCompiled as reason:
        return reason
    except Unproved as error:
        return NotProved(error.reason)
    except Exception as error:  # Numba raises many kinds, not all of them its own.
        return NotCompiled(reason_for(error))


def _proved(function: FunctionType, signature: tuple[Any, ...]) -> CompiledFunction:
    import numba
    from numba import types

    from exactloo.jit.passes import user_options

    options = {"nogil": True, "forceinline": True}
    inner = numba.njit(**options, **user_options(is_helper=False))(function)
    # Called through another function, since its own may have arguments with defaults.
    callers: dict[int, Any] = {
        1: lambda a: inner(a),
        2: lambda a, b: inner(a, b),
        3: lambda a, b, c: inner(a, b, c),
    }
    outer = numba.njit(signature, **options)(callers[len(signature)])
    (compiled,) = inner.overloads.values()
    proof = compiled.metadata["proof"]
    returned = outer.nopython_signatures[0].return_type
    if isinstance(returned, types.Integer | types.Boolean | types.Float):
        return CompiledFunction(
            outer, False, _instructions(outer), proof, inner, function
        )
    if not isinstance(returned, types.Array | types.List | types.BaseTuple):
        raise NotCompiled(f"it returns {returned}, and not always a number")
    write = numba.njit(**options)(_write)
    callers = {
        1: lambda out, a: write(out, inner(a)),
        2: lambda out, a, b: write(out, inner(a, b)),
        3: lambda out, a, b, c: write(out, inner(a, b, c)),
    }
    writing = (types.float64[:], *signature)
    writer = numba.njit(writing, **options)(callers[len(signature)])
    return CompiledFunction(writer, True, _instructions(writer), proof, inner, function)


def _write(out: Any, numbers: Any) -> None:
    if len(numbers) != len(out):
        raise ValueError("a list of the wrong length")
    for index in range(len(out)):
        out[index] = numbers[index]


def _instructions(dispatcher: Any) -> int:
    (compiled,) = dispatcher.overloads.values()
    function = compiled.library.get_function(compiled.fndesc.mangled_name)
    return sum(1 for block in function.blocks for _ in block.instructions)


@contextmanager
def _ctrl_c_delayed() -> Iterator[None]:
    """LLVM calls Python through ctypes, which would swallow a KeyboardInterrupt."""
    handler = signal.getsignal(signal.SIGINT)
    pressed = []
    is_main_thread = threading.current_thread() is threading.main_thread()
    if not is_main_thread or not callable(handler):
        yield
        return
    signal.signal(signal.SIGINT, lambda *arguments: pressed.append(arguments))
    try:
        yield
    finally:
        signal.signal(signal.SIGINT, handler)
        if pressed:
            handler(*pressed[0])
