"""Compiling a visitor for one shape of problem.

Given counts of a constant shape that nothing else can point to, LLVM unrolls the loops over cells, keeps the
counts in registers, and shares the work of a rule's K + b calls. Such a kernel is compiled anew in
each process.
"""

from functools import cache
from typing import Any, NamedTuple

from numba import types
from numba.core import cgutils
from numba.extending import intrinsic

from exactloo.base.column import Array
from exactloo.base.compiling import compiled, renamed
from exactloo.base.forward import Forward
from exactloo.engines.visitors import Visitor
from exactloo.numerics.arithmetic import Mass


def pinned(visitor: Visitor, shape: tuple[int, int]) -> Visitor:
    """The same visitor, for compiled kernels only."""
    wrapped: Visitor = _class_for(*shape)(visitor)
    return wrapped


@cache
def _class_for(points: int, labels: int) -> Any:
    @intrinsic
    def on_stack(_: Any) -> Any:
        def emit(context: Any, builder: Any, signature: Any, values: Any) -> Any:
            array = context.make_array(signature.return_type)(context, builder)
            data = cgutils.alloca_once(builder, context.get_value_type(types.int64), size=points * labels)
            shape, strides = (
                [cgutils.intp_t(n) for n in pair] for pair in [(points, labels), (8 * labels, 8)]
            )
            return context.populate_array(
                array, data=data, shape=shape, strides=strides, itemsize=8, meminfo=None
            )._getvalue()

        return Forward(types.int64[:, ::1])(), emit

    @renamed
    class Pinned(NamedTuple):
        visitor: Visitor

        @compiled
        def visit(self, counts: Array, key: int, mass: Mass) -> None:
            copy = on_stack()
            for x in range(points):
                for y in range(labels):
                    copy[x, y] = counts[x, y]
            self.visitor.visit(copy, key, mass)

    return Pinned
