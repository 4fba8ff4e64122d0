"""Compiling the counts kernel for one shape of problem, which about doubles its speed and changes no result.

Suppose that the counts have a constant shape, that no other array can overlap them, and that each fit has a
constant cell. Then LLVM unrolls the loops of the learner's rule, keeps the counts in registers, and shares
work among the rule's calls on one count vector. Such a kernel is compiled anew in each process.
"""

from functools import cache
from itertools import product
from typing import Any, Final, NamedTuple

from exactloo.arithmetic.interface import Mass
from exactloo.base.column import Array
from exactloo.jit.compiling import compiled, renamed
from exactloo.jit.unrolling import stack_array, unrolled_sum
from exactloo.methods.shared.visitors import LooVisitor, Visitor
from exactloo.model.learners.learner import Rule

_MOST_UNROLLED: Final = 600
"""Instructions in a rule. A longer one gains little from a copy for each fit, and may compile for minutes."""


def specialized(visitor: Visitor, rule: Rule, shape: tuple[int, int]) -> Visitor:
    """A visitor that does the same as this one. Only compiled kernels can call it."""
    if isinstance(visitor, LooVisitor) and getattr(rule, "instructions", 0) <= _MOST_UNROLLED:
        blocks = visitor.recorder.candidates.shape[0] if visitor.needs_f else 0
        visitor = _unrolled(blocks, *(shape if visitor.needs_loo else (0, 0)))(visitor)
    wrapped: Visitor = _on_stack(*shape)(visitor)
    return wrapped


@cache
def _on_stack(points: int, labels: int) -> Any:
    """A class of visitors that hand another visitor a copy of the counts, which is on the stack."""

    allocate = stack_array(points, labels)

    @renamed
    class OnStack(NamedTuple):
        visitor: Visitor
        one: int = 1
        """Hides that the counts are adjacent. A wide load of counts that were just stored would stall."""

        @compiled
        def visit(self, counts: Array, key: int, mass: Mass) -> None:
            copy = allocate()
            for x in range(points):
                for y in range(labels):
                    copy[x, y] = counts[x, y * self.one]
            self.visitor.visit(copy, key, mass)

    return OnStack


@cache
def _unrolled(blocks: int, points: int, labels: int) -> Any:
    """`LooVisitor.visit` without its loops, which LLVM would unroll only around the smallest rules."""
    fits_of_f = unrolled_sum(_fit_all, [(block, 0) for block in range(blocks)])
    held_out = unrolled_sum(_leave_out, list(product(range(points), range(labels))))

    @renamed
    class Unrolled(NamedTuple):
        visitor: LooVisitor

        @compiled
        def visit(self, counts: Array, key: int, mass: Mass) -> None:
            self.visitor.fitter.load(counts)
            key += fits_of_f(self.visitor, counts) + held_out(self.visitor, counts)
            self.visitor.recorder.record(key, mass)

    return Unrolled


@compiled
def _fit_all(visitor: LooVisitor, counts: Array, block: int, _: int) -> int:
    return visitor.fit_all(counts, block)


@compiled
def _leave_out(visitor: LooVisitor, counts: Array, x: int, y: int) -> int:
    return visitor.leave_out(counts, x, y)
