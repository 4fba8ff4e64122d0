"""Machine code that evaluates a traced function on blocks of vectors.

A *block* is one head followed by each of some consecutive tails:

    for each block j:
        for i in range(firsts[j], firsts[j] + lengths[j]):
            append function(heads[j], tails[:, i], parameters) to the results

The inner loop only loads columns and stores results, and the head is constant in it. So
LLVM hoists what depends on the head alone, and vectorises the rest. No Numba types are
inferred, so this compiles in a fraction of a second.
"""

import ctypes
import itertools
from collections.abc import Callable, Sequence
from typing import Any, Final, NamedTuple, TypeAlias

import numpy as np
from llvmlite import ir
from numba.core import cgutils
from numba.core.compiler_lock import global_compiler_lock
from numba.core.registry import cpu_target

from exactloo.base.column import Array
from exactloo.jit.tracing import Trace, Traced, Whole

OVERRUN: Final = 32
"""A vectorised loop rounds each length up to a multiple of this, and so has no slow
remainder. The tails and the results need that much room after their ends."""

BlockFunction: TypeAlias = Callable[[Sequence[Whole], Sequence[Whole]], Whole]
"""Takes a vector's entries, the head's first, and the parameters."""

_INDEX: Final = ir.IntType(64)
_serial = itertools.count()


class LoopShape(NamedTuple):
    """All that a loop is compiled for, besides its function."""

    head: int
    """The number of entries in a head."""
    tail: int
    parameters: int
    entry_type: np.dtype[Any]
    """Of heads and tails. It is unsigned."""
    number_type: np.dtype[Any]
    """Of all numbers in the function, and of its parameters."""
    result_type: np.dtype[Any]
    vectorises: bool
    """If not, the function may be slow. The loop then makes no needless call, and ends
    at the first negative result, or as soon as `halt[0]` is set."""


class BlockLoop:
    """The compiled loop. A call releases the GIL."""

    def __init__(self, function: BlockFunction, shape: LoopShape) -> None:
        name = f"exactloo_block_loop_{next(_serial)}"
        with global_compiler_lock:
            context = cpu_target.target_context
            module = context.create_module(name)
            trace = _Writer(module, name, shape).written(function)
            self.library = context.codegen().create_library(name)
            self.library.add_ir_module(module)
            for library in trace.libraries:
                self.library.add_linking_library(library)
            address = self.library.get_pointer_to_function(name)
        arguments = [ctypes.c_int64] * 2 + [ctypes.c_void_p] * 7
        self._call = ctypes.CFUNCTYPE(None, *arguments)(address)

    def __call__(
        self,
        heads: Array,
        tails: Array,
        firsts: Array,
        lengths: Array,
        parameters: Array,
        results: Array,
        halt: Array,
    ) -> None:
        """`heads[block, entry]` and `tails[entry, tail]`. All arrays are contiguous."""
        arrays = heads, tails, firsts, lengths, parameters, results, halt
        addresses = [array.ctypes.data for array in arrays]
        self._call(len(firsts), tails.shape[1], *addresses)


def integer_of(dtype: np.dtype[Any]) -> Any:
    """LLVM's type for one of NumPy's integers."""
    return ir.IntType(8 * dtype.itemsize)


class _Writer:
    """Writes the loop, as a function with the arguments of `BlockLoop._call`."""

    def __init__(self, module: Any, name: str, shape: LoopShape) -> None:
        entry = integer_of(shape.entry_type)
        number = integer_of(shape.number_type)
        self.result = integer_of(shape.result_type)
        pointees = entry, entry, _INDEX, _INDEX, number, self.result, _INDEX
        pointers = [pointee.as_pointer() for pointee in pointees]
        signature = ir.FunctionType(ir.VoidType(), [_INDEX, _INDEX, *pointers])
        function = ir.Function(module, signature, name)
        (
            self.blocks,
            self.row_length,
            self.heads,
            self.tails,
            self.firsts,
            self.lengths,
            self.parameters,
            self.results,
            self.halt,
        ) = function.args
        self.results.add_attribute("noalias")
        self.shape = shape
        self.builder = ir.IRBuilder(function.append_basic_block())
        self.trace = Trace(self.builder, number)

    def written(self, function: BlockFunction) -> Trace:
        builder = self.builder
        shape = self.shape
        parameters = [
            self._number(self.parameters, _INDEX(index))
            for index in range(shape.parameters)
        ]
        filled = cgutils.alloca_once_value(builder, _INDEX(0))
        with cgutils.for_range(builder, self.blocks) as block:
            row = builder.mul(block.index, _INDEX(shape.head))
            head = [
                self._number(self.heads, builder.add(row, _INDEX(entry)))
                for entry in range(shape.head)
            ]
            first = builder.load(builder.gep(self.firsts, [block.index]))
            length = builder.load(builder.gep(self.lengths, [block.index]))
            place = builder.load(filled)
            builder.store(builder.add(place, length), filled)
            with cgutils.for_range(builder, self._rounded(length)) as step:
                tail = self._tail(builder.add(first, step.index))
                result = self.trace.value_of(function(head + tail, parameters))
                self._store(result, builder.add(place, step.index))
        builder.ret_void()
        return self.trace

    def _number(self, array: Any, index: Any) -> Traced:
        loaded = self.builder.load(self.builder.gep(array, [index]))
        return Traced(self.trace, self.builder.zext(loaded, self.trace.integer))

    def _tail(self, index: Any) -> list[Traced]:
        builder = self.builder
        entries = []
        for entry in range(self.shape.tail):
            row = builder.mul(self.row_length, _INDEX(entry))
            entries.append(self._number(self.tails, builder.add(row, index)))
        return entries

    def _rounded(self, length: Any) -> Any:
        if not self.shape.vectorises:
            return length
        padded = self.builder.add(length, _INDEX(OVERRUN - 1))
        return self.builder.and_(padded, _INDEX(-OVERRUN))

    def _store(self, result: Any, place: Any) -> None:
        builder = self.builder
        narrow = builder.trunc(result, self.result)
        builder.store(narrow, builder.gep(self.results, [place]))
        if self.shape.vectorises:
            return
        halt = builder.load_atomic(self.halt, "monotonic", align=8)
        is_halted = builder.icmp_signed("!=", halt, _INDEX(0))
        has_failed = builder.icmp_signed("<", narrow, self.result(0))
        with builder.if_then(builder.or_(is_halted, has_failed), likely=False):
            builder.ret_void()
