"""Compiling a visitor for one shape of problem.

Given counts of a constant shape that nothing else can point to, and a constant cell for each fit, LLVM
unrolls a rule's loops, keeps the counts in registers, and shares the work of its K + b calls. Such a kernel
is compiled anew in each process.
"""

from collections.abc import Callable, Sequence
from functools import cache
from itertools import product
from typing import Any, Final, NamedTuple

from numba import types
from numba.core import cgutils
from numba.extending import intrinsic

from exactloo.arithmetic.interface import Mass
from exactloo.base.column import Array
from exactloo.jit.compiling import compiled, renamed
from exactloo.jit.forward import Forward
from exactloo.methods.shared.visitors import LooVisitor, Visitor
from exactloo.model.learners.learner import Rule

_MOST_UNROLLED: Final = 600
"""Instructions in a rule. A longer one gains little from a copy for each fit, and may compile for minutes."""


def pinned(visitor: Visitor, rule: Rule, shape: tuple[int, int]) -> Visitor:
    """The same visitor, for compiled kernels only."""
    if isinstance(visitor, LooVisitor) and getattr(rule, "instructions", 0) <= _MOST_UNROLLED:
        blocks = visitor.recorder.candidates.shape[0] if visitor.needs_f else 0
        visitor = _unrolled(blocks, *(shape if visitor.needs_loo else (0, 0)))(visitor)
    wrapped: Visitor = _on_stack(*shape)(visitor)
    return wrapped


@cache
def _on_stack(points: int, labels: int) -> Any:
    """A class of visitors that give another a copy of the counts."""

    @intrinsic
    def allocate(_: Any) -> Any:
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
    class OnStack(NamedTuple):
        visitor: Visitor

        @compiled
        def visit(self, counts: Array, key: int, mass: Mass) -> None:
            copy = allocate()
            for x in range(points):
                for y in range(labels):
                    copy[x, y] = counts[x, y]
            self.visitor.visit(copy, key, mass)

    return OnStack


@cache
def _unrolled(blocks: int, points: int, labels: int) -> Any:
    """`LooVisitor.visit` without its loops, which LLVM would unroll only around the smallest rules."""
    fits_of_f = _sum_of(_fit_all, [(block, 0) for block in range(blocks)])
    held_out = _sum_of(_leave_out, list(product(range(points), range(labels))))

    @renamed
    class Unrolled(NamedTuple):
        visitor: LooVisitor

        @compiled
        def visit(self, counts: Array, key: int, mass: Mass) -> None:
            self.visitor.fitter.load(counts)
            key += fits_of_f(self.visitor, counts) + held_out(self.visitor, counts)
            self.visitor.recorder.record(key, mass)

    return Unrolled


def _sum_of(step: Callable[..., int], places: Sequence[tuple[int, int]]) -> Any:
    """A function of a visitor and counts that adds up `step(visitor, counts, *place)`, call after call."""

    @intrinsic
    def add_up(typing: Any, visitor: Any, counts: Any) -> Any:
        callee = typing.resolve_value_type(step)
        typed = callee.get_call_type(typing, (visitor, counts, types.intp, types.intp), {})

        def emit(context: Any, builder: Any, signature: Any, values: Any) -> Any:
            call, total = context.get_function(callee, typed), cgutils.intp_t(0)
            for place in places:
                total = builder.add(total, call(builder, [*values, *map(cgutils.intp_t, place)]))
            return total

        return types.intp(visitor, counts), emit

    return add_up


@compiled
def _fit_all(visitor: LooVisitor, counts: Array, block: int, _: int) -> int:
    return visitor.fit_all(counts, block)


@compiled
def _leave_out(visitor: LooVisitor, counts: Array, x: int, y: int) -> int:
    return visitor.leave_out(counts, x, y)
