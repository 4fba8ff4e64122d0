"""Compiling a user's function."""

import re
import warnings
from collections.abc import Callable, Hashable
from functools import lru_cache
from types import FunctionType
from typing import Any

import numpy as np

from exactloo.base.inspection import values_used


class NotCompiled(Exception):
    """Numba cannot compile the function. The message says why."""


def compile_foreign(function: Callable[..., Any], *examples: Any) -> Callable[..., Any]:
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


@lru_cache(64)
def _compile(function: FunctionType, signature: tuple[Any, ...], _: Hashable) -> Callable[..., Any] | str:
    import numba

    options = {"nogil": True, "forceinline": True, "boundscheck": True}
    try:
        with warnings.catch_warnings():
            warnings.simplefilter("ignore", numba.NumbaWarning)
            inner = numba.njit(**options)(function)
            # Called through another function, so that its own may have further arguments with defaults.
            callers = {2: lambda a, b: inner(a, b), 3: lambda a, b, c: inner(a, b, c)}
            outer = numba.njit(signature, **options)(callers[len(signature)])
    except Exception as error:  # Numba raises many kinds, not all of them its own.
        lines = re.sub(r"\x1b\[\d*m", "", str(error)).splitlines()
        reasons = [line.strip() for line in lines if line.strip() and not line.startswith("Failed in")]
        return f"Numba says: {reasons[0] if reasons else repr(error)}"
    returned = outer.nopython_signatures[0].return_type
    if not isinstance(returned, numba.types.Integer | numba.types.Boolean | numba.types.Float):
        return f"it returns {returned}, and not always a number"
    compiled: Callable[..., Any] = outer
    return compiled


def _snapshot(value: Any) -> Any:
    if isinstance(value, np.ndarray):
        return value.dtype, value.shape, value.tobytes()
    try:
        hash(value)
    except TypeError:  # A list or the like, which Numba cannot read.
        return type(value).__name__
    return type(value), value
