"""A user's function in its two forms: the Python that defines it, and machine code.

Both forms read today's values, even inside helpers that Numba compiled earlier, and both check every index.
The forms can still disagree, since Numba's arithmetic is not Python's: the caller must compare them.
"""

import re
import signal
import threading
import warnings
from collections.abc import Callable, Hashable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from functools import cache, lru_cache
from types import FunctionType
from typing import Any, NamedTuple

import numpy as np

from exactloo.jit.user_globals import (
    is_jitted,
    snapshot,
    values_read,
    with_new_helpers,
    without_njit,
)


class NotCompiled(Exception):
    """Numba cannot compile the function. The message says why."""


class CompiledFunction(NamedTuple):
    function: Callable[..., Any]
    writes: bool
    """Whether the user's function returns a list of numbers. `function` then takes an array of floats first,
    writes the numbers there, and frees the list, which a kernel could not do."""
    instructions: int = 0
    """The length of the machine code, which is greater where the processor has wider vectors."""


@dataclass(frozen=True)
class _Version:
    """A function, as it is while the values that it reads stay the same."""

    function: Callable[..., Any] = field(compare=False)
    state: Hashable
    kept_alive: list[object] = field(compare=False)

    @classmethod
    def of(cls, function: Callable[..., Any]) -> "_Version":
        return cls(function, snapshot(function), values_read(function))


def python_form(function: Callable[..., Any]) -> Callable[..., Any]:
    """The function without its own `numba.njit`. Helpers under `numba.njit` stay compiled, but afresh."""
    plain: Callable[..., Any] = without_njit(function)
    if any(map(is_jitted, values_read(plain))):
        plain = _with_checked_helpers(_Version.of(plain))
    return plain


def compiled_form(function: Callable[..., Any], *examples: Any) -> CompiledFunction:
    """The function compiled for arguments like these, with bounds checks and with its arrays read-only."""
    plain = without_njit(function)
    if not isinstance(plain, FunctionType):
        raise NotCompiled("Numba compiles only plain functions")
    import numba

    signature = tuple(
        numba.typeof(example).copy(readonly=True)
        if isinstance(example, np.ndarray)
        else numba.typeof(example)
        for example in examples
    )
    outcome = _compile(_Version.of(plain), signature)
    if isinstance(outcome, str):
        raise NotCompiled(outcome)
    return outcome


def reason_for(error: Exception) -> str:
    """Why a compilation failed, in one line."""
    lines = re.sub(r"\x1b\[\d*m", "", str(error)).splitlines()
    reasons = [
        line.strip()
        for line in lines
        if line.strip() and not line.startswith("Failed in")
    ]
    return f"Numba says: {reasons[0] if reasons else repr(error)}"


@lru_cache(64)
def _with_checked_helpers(version: _Version, compiling: bool = False) -> Any:
    """A copy of the function whose helpers under `numba.njit` are compiled afresh, with bounds checks.

    So are helpers under `register_jitable`, where machine code calls them: from another helper, or from the
    function itself if we are `compiling` it. Python calls them as they are.
    """
    import numba

    declared = []

    def jit(helper: Any, copy: FunctionType, called_from_njit: bool) -> Any:
        if not is_jitted(helper):
            if (compiling or called_from_njit) and _numba_knows(helper):
                return numba.njit(**_options(sums_as_numpy=not called_from_njit))(copy)
            return copy
        # The user's Python calls this helper as Numba compiles it, so Numba's sums are its definition.
        fresh = numba.jit(
            locals=helper.locals, **helper.targetoptions | _options(sums_as_numpy=False)
        )(copy)
        if (
            not helper._can_compile
        ):  # It was declared with signatures, which convert its arguments.
            declared.append((fresh, helper.nopython_signatures))
        return fresh

    function = with_new_helpers(version.function, jit)
    for fresh, signatures in reversed(
        declared
    ):  # A helper comes before those that it calls.
        for signature in signatures:
            fresh.compile(signature)
        fresh.disable_compile()
    return function


def _numba_knows(function: FunctionType) -> bool:
    from numba.core.registry import cpu_target

    cpu_target.typing_context.refresh()
    return cpu_target.typing_context._lookup_global(function) is not None


@lru_cache(64)
def _compile(version: _Version, signature: tuple[Any, ...]) -> CompiledFunction | str:
    """The compiled function, or the reason why there is none."""
    import numba

    options = {"nogil": True, "forceinline": True, **_options(sums_as_numpy=True)}
    try:
        with _ctrl_c_delayed(), warnings.catch_warnings():
            warnings.simplefilter("ignore", numba.NumbaWarning)
            inner = numba.njit(**options)(
                without_njit(_with_checked_helpers(version, compiling=True))
            )
            # Called through another function, so that its own may have further arguments with defaults.
            callers: dict[int, Any] = {
                1: lambda a: inner(a),
                2: lambda a, b: inner(a, b),
                3: lambda a, b, c: inner(a, b, c),
            }
            outer = numba.njit(signature, **options)(callers[len(signature)])
            if _draws_without_a_seed(outer):
                return "it can draw random numbers, and only Python can tell on which training set"
            types, returned = numba.types, outer.nopython_signatures[0].return_type
            if isinstance(returned, types.Integer | types.Boolean | types.Float):
                return CompiledFunction(
                    outer, writes=False, instructions=_instructions(outer)
                )
            if not isinstance(returned, types.Array | types.List | types.BaseTuple):
                return f"it returns {returned}, and not always a number"
            write = numba.njit(**options)(_write)
            callers = {
                1: lambda out, a: write(out, inner(a)),
                2: lambda out, a, b: write(out, inner(a, b)),
                3: lambda out, a, b, c: write(out, inner(a, b, c)),
            }
            writer = numba.njit((types.float64[:], *signature), **options)(
                callers[len(signature)]
            )
            return CompiledFunction(
                writer, writes=True, instructions=_instructions(writer)
            )
    except Exception as error:  # Numba raises many kinds, not all of them its own.
        return reason_for(error)


def _write(out: Any, numbers: Any) -> None:
    if len(numbers) != len(out):
        raise ValueError("a list of the wrong length")
    for index in range(len(out)):
        out[index] = numbers[index]


def _instructions(dispatcher: Any) -> int:
    (compiled,) = dispatcher.overloads.values()
    function = compiled.library.get_function(compiled.fndesc.mangled_name)
    return sum(1 for block in function.blocks for _ in block.instructions)


def _draws_without_a_seed(dispatcher: Any) -> bool:
    """Whether the machine code uses one of Numba's random number generators, and never seeds one."""
    (code,) = dispatcher.inspect_llvm().values()
    return (
        bool(re.search(r"call .*@numba_get_(np|py)_random_state", code))
        and "@numba_rnd_init" not in code
    )


@cache
def _options(sums_as_numpy: bool) -> dict[str, Any]:
    """Numba's options for a user's function. They check every index, even under `NUMBA_BOUNDSCHECK=0`."""
    from numba import config
    from numba.core.compiler import Compiler
    from numba.core.typed_passes import NopythonTypeInference

    from exactloo.jit.pairwise import PairwiseSums

    class UserCompiler(Compiler):  # type: ignore[misc]
        def define_pipelines(self) -> Any:
            (pipeline,) = super().define_pipelines()
            if sums_as_numpy:
                pipeline.add_pass_after(PairwiseSums, NopythonTypeInference)
                pipeline.finalize()
            return [pipeline]

        def compile_extra(
            self, function: Any
        ) -> Any:  # Numba holds its lock, so no other thread compiles.
            setting = config.BOUNDSCHECK
            config.BOUNDSCHECK = None
            try:
                return super().compile_extra(function)
            finally:
                config.BOUNDSCHECK = setting

    return {"boundscheck": True, "pipeline_class": UserCompiler}


@contextmanager
def _ctrl_c_delayed() -> Iterator[None]:
    """LLVM calls back into Python through ctypes, which would swallow a KeyboardInterrupt."""
    handler = signal.getsignal(signal.SIGINT)
    pressed = []
    if threading.current_thread() is not threading.main_thread() or not callable(
        handler
    ):
        yield
        return
    signal.signal(signal.SIGINT, lambda *arguments: pressed.append(arguments))
    try:
        yield
    finally:
        signal.signal(signal.SIGINT, handler)
        if pressed:
            handler(*pressed[0])
