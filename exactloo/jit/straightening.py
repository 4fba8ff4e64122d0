"""A user's compiled `rule(counts, x)`, as calls that traced code can make.

The rule is wrapped so that it takes each count as a narrow integer, and returns -1 in
place of raising. LLVM then knows the shape of `counts`, the point x and a bound on each
count. So it unrolls the rule's loops, and drops the checks of indices and of overflow
that cannot fire. What is left of most rules is *straight*: it has no loop and no call,
and so can run on a vector unit, often in fewer bits (see `narrowing`).
"""

import itertools
import math
from collections.abc import Sequence
from functools import lru_cache
from graphlib import CycleError, TopologicalSorter
from typing import Any, Final

import numpy as np
from llvmlite import ir
from llvmlite.binding import parse_assembly
from numba import types
from numba.core import cgutils
from numba.core.compiler_lock import global_compiler_lock
from numba.core.registry import cpu_target

from exactloo.jit.block_loop import integer_of
from exactloo.jit.narrowing import bits_needed, narrowed
from exactloo.jit.parts import Unlinked
from exactloo.jit.tracing import Traced, Truth, Whole
from exactloo.jit.user_functions import CompiledFunction

_WORD: Final = ir.IntType(64)

_MOST_COPIED: Final = 8000
"""Instructions, in the copies of a rule for all the fits of one count vector. More
would take seconds to compile, so those fits share one copy."""

_serial = itertools.count()


class RuleCalls:
    """One rule, on counts of one shape, none of which exceeds `most`."""

    def __init__(
        self, rule: CompiledFunction, shape: tuple[int, int], most: int
    ) -> None:
        self.name = f"exactloo_rule_{next(_serial)}"
        self.shape = shape
        self.most = most
        self.entry = integer_of(np.min_scalar_type(most))
        self.label = _WORD
        """The type in which the rule computes, and returns its label."""
        self.is_copied = not _allocates(rule.typed.library.unoptimised)
        """Whether each fit gets a copy of the rule, with its point as a constant."""
        self.is_straight = False
        with global_compiler_lock:
            self.library = self._wrapped(rule.typed)
            if self.is_copied:
                self._look_at_copies()

    def call(
        self, counts: Sequence[Sequence[Whole]], x: int, is_needed: Truth
    ) -> Whole:
        """The rule's label, or -1. Only a straight rule is called needlessly."""
        entries = list(itertools.chain(*counts))
        trace = next(each.trace for each in entries if isinstance(each, Traced))
        builder = trace.builder
        trace.libraries.append(self.library)

        def called() -> Traced:
            narrow = [builder.trunc(trace.value_of(n), self.entry) for n in entries]
            if self.is_copied:
                callee = self._declared(builder.module, self._name_at(x))
                label = builder.call(callee, narrow, attrs=["alwaysinline"])
            else:
                callee = self._declared(builder.module, self.name, _WORD)
                label = builder.call(callee, [*narrow, _WORD(x)], attrs=["noinline"])
            resize = (
                builder.trunc
                if self.label.width > trace.integer.width
                else builder.sext
            )
            return Traced(trace, resize(label, trace.integer))

        if self.is_straight or is_needed is True:
            return called()
        return trace.only_if(is_needed, called)

    def _name_at(self, x: int) -> str:
        return f"{self.name}_at_{x}"

    def _declared(self, module: Any, name: str, *further: Any) -> Any:
        """A function from the counts, and any further arguments, to a label."""
        arguments = [self.entry] * math.prod(self.shape)
        signature = ir.FunctionType(self.label, [*arguments, *further])
        return cgutils.get_or_insert_function(module, signature, name)

    def _wrapped(self, typed: Any) -> Unlinked:
        """A library with the rule at any point, and perhaps a copy for each point."""
        context = cpu_target.target_context
        module = context.create_module(self.name)
        general = self._at_any_point(context, module, typed)
        points, _ = self.shape
        if self.is_copied:
            for x in range(points):
                copy = self._declared(module, self._name_at(x))
                builder = ir.IRBuilder(copy.append_basic_block())
                arguments = [*copy.args, _WORD(x)]
                builder.ret(builder.call(general, arguments, attrs=["alwaysinline"]))
        library = Unlinked(context.codegen(), self.name)
        library.add_ir_module(module)
        library.add_source(typed.library)
        library.finalize()
        return library

    def _at_any_point(self, context: Any, module: Any, typed: Any) -> Any:
        """The rule as a function of the counts and the point."""
        function = self._declared(module, self.name, _WORD)
        builder = ir.IRBuilder(function.append_basic_block())
        *entries, x = function.args
        counts_type, _, *defaults = typed.signature.args
        counts = _on_stack(context, builder, counts_type, self.shape, entries)
        omitted = [context.get_constant_undef(kind) for kind in defaults]
        returned_type = typed.signature.return_type
        status, returned = context.call_conv.call_function(
            builder,
            context.declare_function(module, typed.fndesc),
            returned_type,
            typed.signature.args,
            [counts, x, *omitted],
        )
        with builder.if_then(status.is_error, likely=False):
            builder.ret(_WORD(-1))
        _, labels = self.shape
        builder.ret(_as_label(context, builder, returned, returned_type, labels))
        return function

    def _look_at_copies(self) -> None:
        """Decide whether to use the optimised copies, and narrow them if possible."""
        points, labels = self.shape
        copies = [self.library.get_function(self._name_at(x)) for x in range(points)]
        size = (labels + 1) * sum(map(_length, copies))
        self.is_copied = size <= _MOST_COPIED
        bodies = list(map(_straight_body, copies))
        self.is_straight = self.is_copied and all(bodies)
        if not self.is_straight:
            return
        bits = 16
        for copy, body in zip(copies, bodies, strict=True):
            arguments = {f"%{each.name}": self.most for each in copy.arguments}
            bits = max(bits, bits_needed(list(map(str, body)), arguments))
        if bits <= 32:
            self._narrow(copies, bodies, 16 if bits == 16 else 32)

    def _narrow(self, copies: list[Any], bodies: list[list[Any]], bits: int) -> None:
        calls = [each for each in itertools.chain(*bodies) if each.opcode == "call"]
        intrinsics = {str(_callee(call)) for call in calls}
        text = narrowed("\n".join([*map(str, copies), *sorted(intrinsics)]), bits)
        context = cpu_target.target_context
        heading = str(context.create_module(self.name))
        self.library = Unlinked(context.codegen(), self.name)
        self.library.add_llvm_module(parse_assembly(f"{heading}\n{text}"))
        self.library.finalize()
        self.label = ir.IntType(bits)


rule_calls = lru_cache(64)(RuleCalls)


def _on_stack(
    context: Any, builder: Any, kind: Any, shape: tuple[int, int], entries: list[Any]
) -> Any:
    """An array of this type and shape, with these entries."""
    data = cgutils.alloca_once(builder, _WORD, size=len(entries))
    for place, entry in enumerate(entries):
        builder.store(builder.zext(entry, _WORD), builder.gep(data, [_WORD(place)]))
    _, columns = shape
    array = context.make_array(kind)(context, builder)
    context.populate_array(
        array,
        data=data,
        shape=list(map(_WORD, shape)),
        strides=[_WORD(8 * columns), _WORD(8)],
        itemsize=8,
        meminfo=None,
    )
    return array._getvalue()


def _as_label(context: Any, builder: Any, returned: Any, kind: Any, labels: int) -> Any:
    """The number that a rule has returned, or -1 if it is no label."""
    if not isinstance(kind, types.Float):
        whole = context.cast(builder, returned, kind, types.int64)
        is_label = builder.icmp_unsigned("<", whole, _WORD(labels))
        return builder.select(is_label, whole, _WORD(-1))
    number = context.cast(builder, returned, kind, types.float64)
    found = _WORD(-1)
    for label in range(labels):
        is_label = builder.fcmp_ordered("==", number, number.type(label))
        found = builder.select(is_label, _WORD(label), found)
    return found


def _allocates(module: Any) -> bool:
    """Whether a module makes arrays or lists. Copies of it then gain nothing."""
    makers = "NRT_MemInfo_alloc", "NRT_MemInfo_new"
    return any(function.name.startswith(makers) for function in module.functions)


def _length(function: Any) -> int:
    return sum(1 for block in function.blocks for _ in block.instructions)


def _straight_body(function: Any) -> list[Any]:
    """The instructions, each after those that it uses; or none, if it is not straight.

    A straight function has no loop, no array of its own, and no real call.
    """
    instructions = {block: list(block.instructions) for block in function.blocks}
    order: TopologicalSorter[Any] = TopologicalSorter()
    for block, (*_, terminator) in instructions.items():
        order.add(block)
        for operand in terminator.operands:
            if operand in instructions:
                order.add(operand, block)
    try:
        body = [each for block in order.static_order() for each in instructions[block]]
    except CycleError:
        return []
    for each in body:
        is_real_call = each.opcode == "call" and not _callee(each).name.startswith(
            "llvm."
        )
        if is_real_call or each.opcode in ("alloca", "store"):
            return []
    return body


def _callee(call: Any) -> Any:
    *_, callee = call.operands
    return callee
