"""Compiling for the GPU, launching kernels and copying arrays, through numba-cuda or Numba's simulator.

The simulator is chosen by NUMBA_ENABLE_CUDASIM=1. It runs a kernel as Python, so tests need no GPU.
"""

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
from exactloo.jit.user_functions import NotCompiled, reason_for

SIMULATED: Final = bool(config.ENABLE_CUDASIM)

GRID: Final = (2, 3) if SIMULATED else (1024, 128)
"""A launch's number of CUDA blocks, and of threads in each. It affects no result. The simulator starts a
Python thread for each of the GPU's, so it gets few."""

_INSTALL: Final = (
    "install the extra exactloo[cuda12] or exactloo[cuda13], to match your driver"
)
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
        import numba_cuda  # noqa: F401  # Without it, `numba.cuda` is Numba's own, deprecated target.
        from numba import cuda
    except ImportError as error:
        raise MissingPackage(
            f'device="cuda" needs numba-cuda, which cannot be imported ({error}); {_INSTALL}'
        ) from error
    if not cuda.is_available():
        cause = " ".join(
            str(cuda.cuda_error() or "the CUDA compiler was not found").split()
        )
        raise ExactlooError(
            f'device="cuda" found no usable NVIDIA GPU. Check that nvidia-smi lists one, and {_INSTALL}; '
            f'or use device="cpu". Numba says: {cause}'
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
        (_jitted(kernel) if SIMULATED else _specialized(kernel, arguments))[GRID](
            *arguments
        )
        cuda.synchronize()


def _specialized(kernel: Callable[..., None], arguments: tuple[Any, ...]) -> Any:
    """The kernel, compiled for exactly the types of these arguments."""
    from numba.cuda.descriptor import cuda_target
    from numba.cuda.extending import overload_method

    register_with(cuda_target, overload_method)
    try:
        return _jitted(kernel).specialize(*arguments)
    except (
        Exception
    ) as error:  # From Numba, NVIDIA's compiler and linker, or the driver.
        raise ExactlooError(
            f"the kernel cannot be compiled for this GPU ({reason_for(error)}). Keep a rule of your own to "
            f'loops and numbers, and {_INSTALL}; or use device="cpu"'
        ) from error


@cache
def _jitted(kernel: Callable[..., None]) -> Any:
    from numba import cuda

    if not SIMULATED:
        return cuda.jit(kernel)
    quiet = partial(_quietly, kernel)
    # The simulator looks for `cuda` among the kernel's globals, to replace it with its own.
    quiet.__globals__ = kernel.__globals__  # type: ignore[attr-defined]
    return cuda.jit(quiet)


def _quietly(kernel: Callable[..., None], *arguments: Any) -> None:
    """Run a simulated thread as a GPU would: integers wrap, and an exception ends the thread in silence."""
    with suppress(Exception), np.errstate(over="ignore"):
        kernel(*arguments)


@lru_cache(64)
def device_rule(rule: Callable[..., Any], on_cpu: Callable[..., Any]) -> Any:
    """A user's `rule(counts, x)` compiled for the GPU, with checks. Raises `NotCompiled` if it cannot be.

    `on_cpu` is the same rule compiled for the CPU, which the simulator calls. It is also part of the cache's
    key: it is a new object whenever a value that the rule reads has changed.
    """
    if SIMULATED:
        return on_cpu
    from numba import cuda

    inner = cuda.jit(device=True, forceinline=True)(rule)
    # The rule may have further parameters with defaults. This wrapper takes exactly two.
    outer = cuda.jit(device=True, forceinline=True)(lambda counts, x: inner(counts, x))
    try:
        with _lock, _with_runtime_checks():
            outer.compile_device(
                (types.Array(types.int64, 2, "C", readonly=True), types.int64)
            )
    except Exception as error:  # Numba raises many kinds, not all of them its own.
        raise NotCompiled(reason_for(error)) from error
    outer.disable_compile()  # No kernel can then get a variant without the checks.
    return outer


@contextmanager
def _with_runtime_checks() -> Iterator[None]:
    """What is compiled inside raises on a bad index and on division by zero, as it does on the CPU.

    numba-cuda can emit both checks, but has no option for the first, and the second only for debugging.
    Without them a faulty rule would give a wrong answer.
    """
    from numba.cuda.core import callconv, compiler
    from numba.cuda.core.compiler_lock import global_compiler_lock
    from numba.cuda.target import CUDATargetContext

    class BoundsCheckedContext(CUDATargetContext):  # type: ignore[misc]
        enable_boundscheck = True

    def checked(*arguments: Any) -> Any:
        context = unchecked(*arguments)  # A copy, for one function.
        context.__class__ = BoundsCheckedContext
        context.error_model = callconv.PythonErrorModel(context.error_model.call_conv)
        return context

    with global_compiler_lock:
        unchecked = compiler._make_subtarget
        compiler._make_subtarget = checked
        try:
            yield
        finally:
            compiler._make_subtarget = unchecked
