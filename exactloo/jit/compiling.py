"""Compiling kernels: one source runs as Python or as machine code.

A *kernel* is a plain Python function, and `native` returns its machine code. The
kernel's data comes in *records*: named tuples whose methods are marked `@compiled`. A
kernel calls such a method without knowing the record's class, and is compiled once for
each combination of classes that it meets. So one kernel serves every learner, scheme
and arithmetic, with no cost for the dispatch.

Whatever a kernel calls must keep to these rules:

- It allocates nothing, and uses no negative index.
- A record has at least one field, or Numba calls its methods without the record.
- Methods of one name take the same number of arguments in every record.

Numba is imported by the first compilation, so planning a job and refusing one never
wait for Numba.
"""

import hashlib
import inspect
import itertools
import threading
from collections.abc import Callable, Hashable
from functools import cache, wraps
from pathlib import Path
from types import FunctionType
from typing import Any, TypeVar

import numpy as np

from exactloo.base.errors import ExactlooError

Function = TypeVar("Function", bound=Callable[..., Any])
Record = TypeVar("Record")

_serial = itertools.count()
_lock = threading.RLock()
_waiting: list[tuple[Callable[..., Any], bool]] = []
"""Functions that Numba has not been told of yet, and whether each is forced inline."""
_methods: dict[str, tuple[Callable[..., Any], dict[str, Any]]] = {}
"""For each method name: one method that has it, and Numba's options for it."""
_taught: set[tuple[Any, str]] = set()
_kernels: dict[Hashable, Callable[..., Any]] = {}


def compiled(function: Function) -> Function:
    """Let kernels call this function or record's method. To others it stays Python."""
    _waiting.append((function, True))
    return function


def compiled_apart(function: Function) -> Function:
    """`compiled`, but not forced inline, so that callers do not copy a long path."""
    _waiting.append((function, False))
    return function


def renamed(record: type[Record]) -> type[Record]:
    """Name a record class that is made at run time, since Numba goes by the name."""
    record.__name__ += str(next(_serial))
    return record


def native(
    kernel: Callable[..., Any], arguments: tuple[Any, ...]
) -> Callable[..., Any]:
    """The kernel as machine code for arguments like these, which releases the GIL."""
    key = kernel, _kind(arguments)
    if key not in _kernels:
        with _lock:
            if key not in _kernels:
                _kernels[key] = _compile(kernel, arguments)
    return _kernels[key]


def _kind(value: Any) -> Any:
    """All that decides a value's Numba type. This is ten times faster than `typeof`."""
    if isinstance(value, np.ndarray):
        flags = value.flags
        layout = flags.c_contiguous or (flags.f_contiguous,)
        return value.dtype, value.ndim, layout, flags.writeable
    if isinstance(value, tuple):
        return type(value), *map(_kind, value)
    return type(value), getattr(value, "kind", None)


def _compile(
    kernel: Callable[..., Any], arguments: tuple[Any, ...]
) -> Callable[..., Any]:
    import numba
    from numba.core.registry import cpu_target
    from numba.extending import overload_method

    from exactloo.jit.cache import keep_on_disk
    from exactloo.jit.forward import forward
    from exactloo.jit.parts import KERNEL_OPTIONS

    if numba.config.DISABLE_JIT:
        raise ExactlooError(
            "a job of this size needs Numba's compiler, but NUMBA_DISABLE_JIT is set; "
            "unset it"
        )
    register_with(cpu_target, overload_method)
    signature = tuple(forward(numba.typeof(argument)) for argument in arguments)
    # Numba notices edits to the kernel's own file only, and processes that store
    # variants of one function race for its index. So each variant is a function of its
    # own, named after all of our sources.
    variant = FunctionType(kernel.__code__, kernel.__globals__)
    described = repr(_kind(arguments))
    digest = _digest(_sources() + described.encode())
    variant.__qualname__ = f"{kernel.__name__}_{digest}"
    dispatcher = numba.njit(nogil=True, **KERNEL_OPTIONS)(variant)
    # A class made at run time, around a user's rule, means nothing to another process.
    if "<locals>" not in described:
        keep_on_disk(dispatcher)
    entry: Callable[..., Any] = dispatcher.compile(signature)
    return entry


def register_with(target: Any, overload_method: Callable[..., Any]) -> None:
    """Teach one of Numba's targets all that is marked `@compiled`.

    Targets share functions, but not methods.
    """
    # Numba's own rule for named tuples must come first, so that a field hides another
    # record's method.
    target.target_context.refresh()
    with _lock:
        _register_waiting()
        for name, (example, options) in _methods.items():
            if (target, name) not in _taught:
                _taught.add((target, name))
                _register_method(overload_method, example, options)


def _register_waiting() -> None:
    """Tell Numba of the waiting functions, and put waiting methods in `_methods`."""
    from numba.extending import register_jitable

    from exactloo.jit.parts import part_options

    while _waiting:
        function, inline = _waiting.pop()
        parameters = list(inspect.signature(function).parameters)
        options = part_options(inline)
        if parameters[:1] != ["self"]:
            register_jitable(**options)(function)
            continue
        example, _ = _methods.setdefault(function.__name__, (function, options))
        if len(inspect.signature(example).parameters) != len(parameters):
            raise TypeError(
                f"{function.__qualname__} must take what other methods of its name take"
            )


def _register_method(
    overload_method: Callable[..., Any],
    example: Callable[..., Any],
    options: dict[str, Any],
) -> None:
    """Teach Numba to look this method up in the class of the record at hand."""
    from numba import types

    @overload_method(
        types.BaseNamedTuple, example.__name__, jit_options=options, strict=False
    )
    @wraps(example)
    def look_up(record: Any, *_: Any) -> Any:
        return getattr(record.instance_class, example.__name__, None)


@cache
def release() -> str:
    """Tells apart any two versions of exactloo, whatever their numbers say."""
    return _digest(_sources().replace(b"\r\n", b"\n"))


@cache
def _sources() -> bytes:
    package = Path(__file__).parents[1]
    return b"\0".join(path.read_bytes() for path in sorted(package.rglob("*.py")))


def _digest(content: bytes) -> str:
    return hashlib.sha256(content).hexdigest()[:20]
