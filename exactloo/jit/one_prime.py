"""Two more operations on the residues of `lanes`, for long sums of products.

- If all eight lanes have one prime, a `uint32` in narrow form multiplies them all. A
  table of such numbers takes an eighth of the room.
- A product of stored numbers is below p^2 < pR / 4. So a wide number and twelve such
  products sum to under 4pR < 2^64, and one reduction serves them all.
"""

import operator
from typing import Any, NamedTuple

from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.extending import intrinsic, overload

from exactloo.jit.compiling import compiled
from exactloo.jit.lanes import HALVES, RESIDUE, SHIFTED, WIDE, Modulo
from exactloo.jit.parts import part_options


class LazySums(NamedTuple):
    """A record for compiled kernels only."""

    terms: int = 12
    """How many products may be added to a sum before it must be `settled`."""

    @compiled
    def lazy_sum(self, total: Any, product: Any) -> Any:
        return _added(total, product)

    @compiled
    def settled(self, total: Any) -> Any:
        return _reduced(total)


@intrinsic
def _reduced(_: Any, total: Any) -> Any:
    def emit(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        vector, moduli = cgutils.unpack_tuple(builder, values[0], 2)
        modulo = Modulo(builder, moduli)
        for _ in range(3):
            vector = modulo.below(vector, SHIFTED)
        return modulo.residue(vector)

    return RESIDUE(total), emit


@intrinsic
def _added(_: Any, one: Any, other: Any) -> Any:
    def emit(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        left, moduli = cgutils.unpack_tuple(builder, values[0], 2)
        right = builder.extract_value(values[1], 0)
        return Modulo(builder, moduli).residue(builder.add(left, right))

    return RESIDUE(one, other), emit


@intrinsic
def _scaled(_: Any, factor: Any, residue: Any) -> Any:
    def emit(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        wide, moduli = cgutils.unpack_tuple(builder, values[1], 2)
        modulo = Modulo(builder, moduli)
        # Filling the high halves too makes it a plain load, and `times` ignores them.
        zeros = ir.Constant(HALVES, None)
        first = builder.insert_element(zeros, values[0], ir.IntType(32)(0))
        factors = builder.bitcast(builder.shuffle_vector(first, zeros, zeros), WIDE)
        return modulo.residue(modulo.times(factors, modulo.narrowed(wide)))

    return RESIDUE(factor, residue), emit


@overload(operator.mul, jit_options=part_options(), strict=False)
def _multiply(one: Any, other: Any) -> Any:
    if one == types.uint32 and other == RESIDUE:
        return lambda one, other: _scaled(one, other)
    return None
