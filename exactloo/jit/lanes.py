"""Teaches Numba to add, multiply and index residues modulo eight primes at once.

The primes p are below 2^30, and R = 2^32. A number x has two of Montgomery's forms:

- *narrow*, xR mod p, as 32-bit arrays hold it;
- *wide*, congruent to xR^2 and below pR, as registers and 64-bit arrays hold it.

Narrow becomes wide by a shift, and the plain product of two narrow numbers is wide. So
a sum of products of stored numbers costs one multiplication a term, and is reduced only
when it is stored or multiplied again.
"""

import operator
from dataclasses import dataclass
from typing import Any

from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.extending import (
    NativeValue,
    intrinsic,
    make_attribute_wrapper,
    models,
    overload,
    register_model,
    typeof_impl,
    unbox,
)

from exactloo.base.column import Array
from exactloo.jit.forward import Forward
from exactloo.jit.parts import part_options

WIDE = ir.VectorType(ir.IntType(64), 8)
HALVES = ir.VectorType(ir.IntType(32), 16)
_SHIFT = ir.Constant(WIDE, [32] * 8)
_LOW = ir.Constant(WIDE, [2**32 - 1] * 8)
_MODULI = types.Array(types.uint64, 2, "C")
_PRIME, _INVERSE, SHIFTED = range(3)


@dataclass(frozen=True)
class Lanes:
    """An array of residues. Kernels index it in full, and do not see the last axis."""

    lanes: Array
    """`[..., lane]`: narrow if it is `uint32`, and wide if `uint64`."""
    moduli: Array
    """`[3, lane]`: p, -1/p mod R, and pR."""

    @property
    def kind(self) -> tuple[str, int]:
        return self.lanes.dtype.char, self.lanes.ndim


class LanesType(types.Type):  # type: ignore[misc]
    def __init__(self, lanes: Any) -> None:
        self.lanes = lanes
        super().__init__(f"Lanes({lanes})")


class ResidueType(types.Type):  # type: ignore[misc]
    """One wide number, with a pointer to its moduli."""


class _VectorType(types.Type):  # type: ignore[misc]
    """Eight 64-bit integers."""


RESIDUE = ResidueType("Residue")
_VECTOR = _VectorType("Vector")


@register_model(_VectorType)
def _vector_model(manager: Any, kind: Any) -> Any:
    return models.PrimitiveModel(manager, kind, WIDE)


@register_model(ResidueType)
def _residue_model(manager: Any, kind: Any) -> Any:
    members = [("wide", _VECTOR), ("moduli", types.CPointer(types.uint64))]
    return models.StructModel(manager, kind, members)


@register_model(LanesType)
def _lanes_model(manager: Any, kind: Any) -> Any:
    members = [("lanes", kind.lanes), ("moduli", _MODULI)]
    return models.StructModel(manager, kind, members)


make_attribute_wrapper(LanesType, "lanes", "lanes")
make_attribute_wrapper(LanesType, "moduli", "moduli")


@typeof_impl.register(Lanes)
def _type_of_lanes(array: Lanes, context: Any) -> LanesType:
    return LanesType(Forward(typeof_impl(array.lanes, context)))


@unbox(LanesType)
def _unbox(kind: LanesType, source: Any, context: Any) -> Any:
    array = cgutils.create_struct_proxy(kind)(context.context, context.builder)
    for name, member in ("lanes", kind.lanes), ("moduli", _MODULI):
        attribute = context.pyapi.object_getattr_string(source, name)
        setattr(array, name, context.unbox(member, attribute).value)
        context.pyapi.decref(attribute)
    return NativeValue(array._getvalue())


class Modulo:
    """Emits the arithmetic of one set of moduli."""

    def __init__(self, builder: Any, moduli: Any) -> None:
        self.builder = builder
        self.moduli = moduli

    def row(self, row: int) -> Any:
        rows = self.builder.bitcast(self.moduli, WIDE.as_pointer())
        address = self.builder.gep(rows, [ir.IntType(32)(row)])
        vector = self.builder.load(address, align=8)
        vector.set_metadata("invariant.load", self.builder.module.add_metadata([]))
        return vector

    def times(self, one: Any, other: Any) -> Any:
        """The product of the low halves, which is one instruction."""
        return self.builder.mul(
            self.builder.and_(one, _LOW), self.builder.and_(other, _LOW)
        )

    def narrowed(self, wide: Any) -> Any:
        """Montgomery's reduction, to below 2p.

        The product of two such numbers is below 4p^2 < pR, so it is wide.
        """
        multiple = self.times(self.times(wide, self.row(_INVERSE)), self.row(_PRIME))
        return self.builder.lshr(self.builder.add(wide, multiple), _SHIFT)

    def below(self, vector: Any, row: int) -> Any:
        """Take off p, or pR, where that leaves no negative half."""
        halves = self.builder.bitcast(vector, HALVES)
        less = self.builder.sub(halves, self.builder.bitcast(self.row(row), HALVES))
        # A difference that has wrapped is the larger.
        is_less = self.builder.icmp_unsigned("<", less, halves)
        least = self.builder.select(is_less, less, halves)
        return self.builder.bitcast(least, WIDE)

    def product(self, one: Any, other: Any) -> Any:
        """Of two wide numbers, as a wide number."""
        return self.times(self.narrowed(one), self.narrowed(other))

    def sum(self, one: Any, other: Any) -> Any:
        """Of two wide numbers, as a wide number."""
        return self.below(self.builder.add(one, other), SHIFTED)

    def residue(self, wide: Any) -> Any:
        return cgutils.make_anonymous_struct(self.builder, [wide, self.moduli])


def _address(context: Any, builder: Any, kind: Any, array: Any) -> Any:
    """The start of an array, as a pointer to eight of its items."""
    data = context.make_array(kind)(context, builder, array).data
    eight = ir.VectorType(ir.IntType(kind.dtype.bitwidth), 8)
    return builder.bitcast(data, eight.as_pointer())


@intrinsic
def load(_: Any, lanes: Any, moduli: Any) -> Any:
    def emit(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        vector = builder.load(_address(context, builder, lanes, values[0]), align=4)
        if lanes.dtype == types.uint32:
            vector = builder.shl(builder.zext(vector, WIDE), _SHIFT)
        table = context.make_array(moduli)(context, builder, values[1])
        return Modulo(builder, table.data).residue(vector)

    return RESIDUE(lanes, moduli), emit


@intrinsic
def store(_: Any, lanes: Any, residue: Any) -> Any:
    def emit(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        vector, moduli = cgutils.unpack_tuple(builder, values[1], 2)
        if lanes.dtype == types.uint32:
            modulo = Modulo(builder, moduli)
            narrow = modulo.below(modulo.narrowed(vector), _PRIME)
            vector = builder.trunc(narrow, ir.VectorType(ir.IntType(32), 8))
        builder.store(vector, _address(context, builder, lanes, values[0]), align=4)
        return context.get_dummy_value()

    return types.none(lanes, residue), emit


def _define(formula: Any, *operators: Any) -> None:
    """Give residues these operators, which emit `formula(modulo, one, other)`."""

    @intrinsic
    def apply(_: Any, one: Any, other: Any) -> Any:
        def emit(context: Any, builder: Any, signature: Any, values: Any) -> Any:
            modulo = Modulo(builder, builder.extract_value(values[0], 1))
            operands = [builder.extract_value(value, 0) for value in values]
            return modulo.residue(formula(modulo, *operands))

        return RESIDUE(one, other), emit

    def implementation(one: Any, other: Any) -> Any:
        if one == other == RESIDUE:
            return lambda one, other: apply(one, other)
        return None

    for symbol in operators:
        overload(symbol, jit_options=part_options(), strict=False)(implementation)


_define(Modulo.product, operator.mul, operator.imul)
_define(Modulo.sum, operator.add, operator.iadd)


@overload(operator.getitem, jit_options=part_options(), strict=False)
def _get(array: Any, index: Any) -> Any:
    if isinstance(array, LanesType):
        return lambda array, index: load(array.lanes[index], array.moduli)
    return None


@overload(operator.setitem, jit_options=part_options(), strict=False)
def _set(array: Any, index: Any, residue: Any) -> Any:
    if isinstance(array, LanesType):
        return lambda array, index, residue: store(array.lanes[index], residue)
    return None
