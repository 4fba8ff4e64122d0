"""Compiling and launching kernels on a GPU, through numba-cuda or Numba's simulator.

The simulator is chosen by NUMBA_ENABLE_CUDASIM=1. It runs a kernel as Python, so tests
need no GPU.
"""

import math
import operator
import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from functools import cache, lru_cache, partial
from typing import Any, Final

import numpy as np
from numba import config, types

from exactloo.base.column import Array
from exactloo.base.errors import ExactlooError, MissingPackage
from exactloo.jit.compiling import register_with
from exactloo.jit.unproved import Unproved
from exactloo.jit.user_functions import CompiledFunction, NotCompiled, reason_for

SIMULATED: Final = bool(config.ENABLE_CUDASIM)

GRID: Final = (2, 3) if SIMULATED else (1024, 128)
"""A launch's number of CUDA blocks, and of threads in each. It affects no result. The
simulator starts a Python thread for each of the GPU's, so it gets few."""

_INSTALL: Final = (
    "install the extra exactloo[cuda12] or exactloo[cuda13], to match your driver"
)
_WITH_OVERFLOW: Final = {
    **dict.fromkeys([operator.add, operator.iadd], "sadd_with_overflow"),
    **dict.fromkeys([operator.sub, operator.isub], "ssub_with_overflow"),
    **dict.fromkeys([operator.mul, operator.imul], "smul_with_overflow"),
}
_GROWING: Final = operator.mul, operator.imul, operator.truediv, operator.itruediv
_lock = threading.Lock()


def check_gpu() -> None:
    """Raise an error that says what to do, unless kernels can be launched."""
    if SIMULATED:
        return
    if np.lib.NumpyVersion(np.__version__) >= "2.5.0":
        raise ExactlooError(
            f'device="cuda" needs NumPy below 2.5, not {np.__version__}; {_INSTALL}'
        )
    try:
        # Without this package, `numba.cuda` is Numba's own, deprecated target.
        import numba_cuda  # noqa: F401
        from numba import cuda
    except ImportError as error:
        raise MissingPackage(
            f'device="cuda" needs numba-cuda, which cannot be imported ({error}); '
            f"{_INSTALL}"
        ) from error
    if not cuda.is_available():
        said = str(cuda.cuda_error() or "the CUDA compiler was not found")
        cause = " ".join(said.split())
        raise ExactlooError(
            'device="cuda" found no usable NVIDIA GPU. Check that nvidia-smi lists '
            f'one, and {_INSTALL}; or use device="cpu". Numba says: {cause}'
        )


def to_device(value: Any) -> Any:
    """An array, or a record with its arrays, copied to the GPU."""
    from numba import cuda

    if isinstance(value, np.ndarray):
        return cuda.to_device(np.array(value, order="C"))
    if isinstance(value, tuple):
        return getattr(value, "_make", tuple)(map(to_device, value))
    return value


def to_host(array: Any) -> Array:
    """A copy of an array that is on the GPU."""
    copy: Array = array.copy_to_host()
    return copy


def launch(kernel: Callable[..., None], *arguments: Any) -> None:
    """Run the kernel on `GRID`, and wait for it."""
    from numba import cuda

    with _lock:  # The simulator runs one kernel at a time.
        ready = _jitted(kernel) if SIMULATED else _specialized(kernel, arguments)
        ready[GRID](*arguments)
        cuda.synchronize()


def _specialized(kernel: Callable[..., None], arguments: tuple[Any, ...]) -> Any:
    """The kernel, compiled for exactly the types of these arguments."""
    from numba.cuda.descriptor import cuda_target
    from numba.cuda.extending import overload_method

    register_with(cuda_target, overload_method)
    try:
        return _jitted(kernel).specialize(*arguments)
    # From Numba, NVIDIA's compiler and linker, or the driver.
    except Exception as error:
        raise ExactlooError(
            f"the kernel cannot be compiled for this GPU ({reason_for(error)}). Keep a "
            f"rule of your own to loops and numbers, and {_INSTALL}; "
            'or use device="cpu"'
        ) from error


@cache
def _jitted(kernel: Callable[..., None]) -> Any:
    from numba import cuda

    if not SIMULATED:
        return cuda.jit(kernel)
    quiet = partial(_quietly, kernel)
    # The simulator looks for `cuda` among the kernel's globals, to replace it with its
    # own.
    quiet.__globals__ = kernel.__globals__  # type: ignore[attr-defined]
    return cuda.jit(quiet)


def _quietly(kernel: Callable[..., None], *arguments: Any) -> None:
    """Run a simulated thread as a GPU would: integers wrap, and errors are silent."""
    with suppress(Exception), np.errstate(over="ignore"):
        kernel(*arguments)


@lru_cache(64)
def device_rule(on_cpu: CompiledFunction) -> Any:
    """A user's `rule(counts, x)` compiled for the GPU, with checks, or `NotCompiled`.

    The simulator calls the CPU's machine code. That is also the cache's key: it is a
    new object whenever a value that the rule reads has changed.
    """
    try:
        on_cpu.proof.require_for_gpu()
    except Unproved as error:
        raise NotCompiled(f"{error.reason} on a GPU") from None
    if SIMULATED:
        return on_cpu.function
    from numba import cuda

    inner = cuda.jit(device=True, forceinline=True)(on_cpu.source)
    # The rule may have further parameters with defaults. This wrapper takes exactly
    # two.
    outer = cuda.jit(device=True, forceinline=True)(lambda counts, x: inner(counts, x))
    counts = types.Array(types.int64, 2, "C", readonly=True)
    try:
        with _lock, _with_runtime_checks():
            outer.compile_device((counts, types.int64))
    except Exception as error:  # Numba raises many kinds, not all of them its own.
        raise NotCompiled(reason_for(error)) from error
    outer.disable_compile()  # No kernel can then get a variant without the checks.
    return outer


def _checked_arithmetic(context: Any, function: Any, signature: Any, plain: Any) -> Any:
    """What emits the code for a function: `plain`, unless the function can overflow."""
    result = signature.return_type

    def on_integers(builder: Any, operands: Any, loc: Any = None) -> Any:
        left, right = (
            context.cast(builder, value, kind, result)
            for value, kind in zip(operands, signature.args, strict=True)
        )
        pair = getattr(builder, _WITH_OVERFLOW[function])(left, right)
        value = builder.extract_value(pair, 0)
        # Without -2^63, no negation or quotient overflows.
        is_least = builder.icmp_signed("==", value, value.type(-(2**63)))
        overflowed = builder.extract_value(pair, 1)
        _raise_if(context, builder, builder.or_(overflowed, is_least))
        return value

    def on_floats(builder: Any, operands: Any, loc: Any = None) -> Any:
        value = plain(builder, operands, loc)
        for infinity in math.inf, -math.inf:
            is_infinite = builder.fcmp_ordered("==", value, value.type(infinity))
            _raise_if(context, builder, is_infinite)
        return value

    if result == types.int64 and function in _WITH_OVERFLOW:
        return on_integers
    if result == types.float64 and function in _GROWING:
        return on_floats
    return plain


def _raise_if(context: Any, builder: Any, condition: Any) -> None:
    with builder.if_then(condition, likely=False):
        context.error_model.call_conv.return_user_exc(builder, OverflowError, ())


@contextmanager
def _with_runtime_checks() -> Iterator[None]:
    """What is compiled inside raises on a bad index, a zero divisor or an overflow.

    numba-cuda can emit the first two checks, but has no option for the first, and the
    second only for debugging. It has its own compiler, so `passes` cannot add the
    third.
    """
    from numba.cuda.core import callconv, compiler
    from numba.cuda.core.compiler_lock import global_compiler_lock
    from numba.cuda.target import CUDATargetContext

    class CheckedContext(CUDATargetContext):  # type: ignore[misc]
        enable_boundscheck = True

        def get_function(self, function: Any, signature: Any, **others: Any) -> Any:
            plain = super().get_function(function, signature, **others)
            key = getattr(function, "typing_key", function)
            return _checked_arithmetic(self, key, signature, plain)

        def cast(self, builder: Any, value: Any, old: Any, new: Any) -> Any:
            if old == types.int64 and new == types.float64:
                shifted = builder.add(value, value.type(2**53))
                is_long = builder.icmp_unsigned(">", shifted, value.type(2**54))
                _raise_if(self, builder, is_long)
            return super().cast(builder, value, old, new)

    def checked(*arguments: Any) -> Any:
        context = unchecked(*arguments)  # A copy, for one function.
        context.__class__ = CheckedContext
        context.error_model = callconv.PythonErrorModel(context.error_model.call_conv)
        return context

    with global_compiler_lock:
        unchecked = compiler._make_subtarget
        compiler._make_subtarget = checked
        try:
            yield
        finally:
            compiler._make_subtarget = unchecked
