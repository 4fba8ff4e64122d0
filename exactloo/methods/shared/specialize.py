"""Compiling the counts kernel for one shape of problem, which about doubles its speed.

Suppose that the counts have a constant shape, that no other array can overlap them, and
that each fit has a constant cell. Then LLVM unrolls the loops of the learner's rule,
keeps the counts in registers, and shares work among the rule's calls on one count
vector. Only two cells change along a line of vectors, so LLVM also makes a call that
reads neither cell once for the whole line. No result changes. Such a kernel is compiled
anew in each process.
"""

from collections.abc import Callable, Sequence
from functools import cache
from itertools import product
from typing import Any, Final, NamedTuple, TypeAlias

from exactloo.arithmetic.interface import Mass
from exactloo.base.column import Array
from exactloo.jit.compiling import compiled, renamed
from exactloo.jit.unrolling import stack_array, unrolled_sum
from exactloo.methods.shared.recorder import Fitted
from exactloo.methods.shared.visitors import LooVisitor, Visitor
from exactloo.model.learners.learner import Rule
from exactloo.model.request import Request

_MOST_UNROLLED: Final = 600
"""Instructions in a rule. A longer one gains little from a copy for each fit, and may
compile for minutes."""

_MOST_BRANCHLESS: Final = 100
"""Instructions in a rule. A call of a longer one costs more than a branch around the
call."""

Term: TypeAlias = Callable[[LooVisitor, Array, int, int], int]
"""The step of one fit, given its block or its cell as two constants."""


def specialized(
    visitor: Visitor, origin: int, rule: Rule, request: Request, slots: Sequence[int]
) -> Any:
    """A `LineVisitor` for this visitor, which only compiled kernels can call.

    `slots` has the places, in the flattened counts, of the two cells that change along
    a line.
    """
    instructions = getattr(rule, "instructions", 0)
    if isinstance(visitor, LooVisitor) and instructions <= _MOST_UNROLLED:
        visitor = _without_loops(visitor, request, instructions)
    return _on_stack(*request.domain.shape, *slots)(visitor, origin)


def _without_loops(visitor: LooVisitor, request: Request, instructions: int) -> Any:
    """The visitor with a copy of the rule for each fit. 0 instructions are unknown."""
    steps = visitor.recorder.steps
    is_sure = request.spec.most_tied == 1
    blocks = []
    if visitor.needs_f:
        blocks = [(block, 0) for block, matters in enumerate(steps.matters) if matters]
    cells = []
    if visitor.needs_loo:
        points, labels = request.domain.shape
        cells = list(product(range(points), range(labels)))
    of_f: Term = _fit_all
    if is_sure and not steps.train.is_recorded():
        of_f = _true_loss
    of_cell: Term = _leave_out
    fits_all_blocks = len(blocks) == len(steps.matters)
    if is_sure and fits_all_blocks and 0 < instructions <= _MOST_BRANCHLESS:
        of_cell = _leave_out_or_refit
    return _unrolled(of_f, tuple(blocks), of_cell, tuple(cells))(visitor)


@cache
def _on_stack(points: int, labels: int, one: int, other: int) -> Any:
    """A class like `EachVector`, whose visitor gets the counts on the stack."""
    allocate = stack_array(points, labels)
    x, y = divmod(one, labels)
    other_x, other_y = divmod(other, labels)

    @renamed
    class OnStack(NamedTuple):
        visitor: Visitor
        origin: int
        unit: int = 1
        """Hides that the counts are adjacent. A wide load of counts that were just
        stored would stall."""

        @compiled
        def visit_line(
            self, cells: Any, cursor: Any, start: int, stop: int, left: int
        ) -> None:
            counts = allocate()
            inner = len(cursor.vector) - 2
            poisson = cells.poisson
            for row in range(points):
                for column in range(labels):
                    counts[row, column] = cursor.counts[row, column * self.unit]
            before = cursor.products[inner]
            for n in range(start, stop):
                counts[x, y] = n
                counts[other_x, other_y] = left - n
                mass = before * poisson[inner, n] * poisson[inner + 1, left - n]
                self.visitor.visit(counts, self.origin, mass)
                if cursor.halt[0]:
                    return

    return OnStack


@cache
def _unrolled(
    of_f: Term,
    blocks: Sequence[tuple[int, int]],
    of_cell: Term,
    cells: Sequence[tuple[int, int]],
) -> Any:
    """`LooVisitor.visit` without its loops, which LLVM unrolls only for tiny rules."""
    fits_of_f = unrolled_sum(of_f, blocks)
    held_out = unrolled_sum(of_cell, cells)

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
def _true_loss(visitor: LooVisitor, counts: Array, block: int, _: int) -> int:
    """`_fit_all` for a learner without coins, if its training loss is not recorded."""
    winner = visitor.fitter.fit_with(counts, 0, 0, 0, block, visitor.weights)
    return int(visitor.recorder.steps.true[block, winner])


@compiled
def _leave_out(visitor: LooVisitor, counts: Array, x: int, y: int) -> int:
    return visitor.leave_out(counts, x, y)


@compiled
def _leave_out_or_refit(visitor: LooVisitor, counts: Array, x: int, y: int) -> int:
    """`_leave_out` without a branch. An empty cell repeats f, which counts 0 times."""
    recorder = visitor.recorder
    copies = counts[x, y]
    removed = int(copies > 0)
    block = recorder.candidates.block_of(x)
    winner = visitor.fitter.fit_with(counts, x, y, -removed, block, visitor.weights)
    return recorder.step_of_left_out(x, y, copies, Fitted(winner, visitor.weights))
