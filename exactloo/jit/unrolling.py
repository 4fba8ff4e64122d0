"""Two things that Numba cannot say, which let LLVM unroll a kernel around a rule."""

from collections.abc import Callable, Sequence
from typing import Any

from numba import types
from numba.core import cgutils
from numba.extending import intrinsic

from exactloo.jit.forward import Forward


def stack_array(rows: int, columns: int) -> Any:
    """A function for kernels that makes an integer array on its caller's stack.

    LLVM then knows the shape, and that no other array overlaps this one, so it can keep
    the entries in registers.
    """

    @intrinsic
    def allocate(_: Any) -> Any:
        def emit(context: Any, builder: Any, signature: Any, values: Any) -> Any:
            array = context.make_array(signature.return_type)(context, builder)
            entry = context.get_value_type(types.int64)
            data = cgutils.alloca_once(builder, entry, size=rows * columns)
            shape = [cgutils.intp_t(rows), cgutils.intp_t(columns)]
            strides = [cgutils.intp_t(8 * columns), cgutils.intp_t(8)]
            return context.populate_array(
                array, data=data, shape=shape, strides=strides, itemsize=8, meminfo=None
            )._getvalue()

        return Forward(types.int64[:, ::1])(), emit

    return allocate


def unrolled_sum(term: Callable[..., int], pairs: Sequence[tuple[int, int]]) -> Any:
    """A function `(a, b)` for kernels: the sum of `term(a, b, i, j)` over the pairs.

    The pairs (i, j) are constants, and the calls are written out with no loop.
    """

    @intrinsic
    def add_up(typing: Any, a: Any, b: Any) -> Any:
        callee = typing.resolve_value_type(term)
        typed = callee.get_call_type(typing, (a, b, types.intp, types.intp), {})

        def emit(context: Any, builder: Any, signature: Any, values: Any) -> Any:
            call = context.get_function(callee, typed)
            total = cgutils.intp_t(0)
            for pair in pairs:
                arguments = [*values, *map(cgutils.intp_t, pair)]
                total = builder.add(total, call(builder, arguments))
            return total

        return types.intp(a, b), emit

    return add_up
