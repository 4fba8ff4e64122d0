"""Teaches Numba to multiply, add and index residues modulo eight primes at once, in
vector registers.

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

_WIDE = ir.VectorType(ir.IntType(64), 8)
_HALVES = ir.VectorType(ir.IntType(32), 16)
_SHIFT = ir.Constant(_WIDE, [32] * 8)
_LOW = ir.Constant(_WIDE, [2**32 - 1] * 8)
_MODULI = types.Array(types.uint64, 2, "C")
_PRIME, _INVERSE, _SHIFTED = range(3)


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


_RESIDUE = ResidueType("Residue")
_VECTOR = _VectorType("Vector")

register_model(_VectorType)(
    lambda manager, kind: models.PrimitiveModel(manager, kind, _WIDE)
)
register_model(ResidueType)(
    lambda manager, kind: models.StructModel(
        manager, kind, [("wide", _VECTOR), ("moduli", types.CPointer(types.uint64))]
    )
)
register_model(LanesType)(
    lambda manager, kind: models.StructModel(
        manager, kind, [("lanes", kind.lanes), ("moduli", _MODULI)]
    )
)
make_attribute_wrapper(LanesType, "lanes", "lanes")
make_attribute_wrapper(LanesType, "moduli", "moduli")
typeof_impl.register(Lanes)(
    lambda array, context: LanesType(Forward(typeof_impl(array.lanes, context)))
)


@unbox(LanesType)
def _unbox(kind: LanesType, source: Any, context: Any) -> Any:
    array = cgutils.create_struct_proxy(kind)(context.context, context.builder)
    for name, member in ("lanes", kind.lanes), ("moduli", _MODULI):
        attribute = context.pyapi.object_getattr_string(source, name)
        setattr(array, name, context.unbox(member, attribute).value)
        context.pyapi.decref(attribute)
    return NativeValue(array._getvalue())


class _Modulo:
    """Emits the arithmetic of one set of moduli."""

    def __init__(self, builder: Any, moduli: Any) -> None:
        self.builder = builder
        self.moduli = moduli

    def row(self, row: int) -> Any:
        rows = self.builder.bitcast(self.moduli, _WIDE.as_pointer())
        vector = self.builder.load(
            self.builder.gep(rows, [ir.IntType(32)(row)]), align=8
        )
        vector.set_metadata("invariant.load", self.builder.module.add_metadata([]))
        return vector

    def times(self, one: Any, other: Any) -> Any:
        """The product of the low halves, which is one instruction."""
        return self.builder.mul(
            self.builder.and_(one, _LOW), self.builder.and_(other, _LOW)
        )

    def narrowed(self, wide: Any) -> Any:
        """Montgomery's reduction, to below 2p. The product of two such is below 4p^2 <
        pR, so it is wide."""
        multiple = self.times(self.times(wide, self.row(_INVERSE)), self.row(_PRIME))
        return self.builder.lshr(self.builder.add(wide, multiple), _SHIFT)

    def below(self, vector: Any, row: int) -> Any:
        """Take off p, or pR, where that leaves no negative half: a wrapped difference
        is the larger."""
        halves = self.builder.bitcast(vector, _HALVES)
        less = self.builder.sub(halves, self.builder.bitcast(self.row(row), _HALVES))
        least = self.builder.select(
            self.builder.icmp_unsigned("<", less, halves), less, halves
        )
        return self.builder.bitcast(least, _WIDE)

    def residue(self, wide: Any) -> Any:
        return cgutils.make_anonymous_struct(self.builder, [wide, self.moduli])


def _address(context: Any, builder: Any, kind: Any, array: Any) -> Any:
    """The start of an array, as a pointer to eight of its items."""
    data = context.make_array(kind)(context, builder, array).data
    return builder.bitcast(
        data, ir.VectorType(ir.IntType(kind.dtype.bitwidth), 8).as_pointer()
    )


@intrinsic
def load(_: Any, lanes: Any, moduli: Any) -> Any:
    def emit(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        vector = builder.load(_address(context, builder, lanes, values[0]), align=4)
        if lanes.dtype == types.uint32:
            vector = builder.shl(builder.zext(vector, _WIDE), _SHIFT)
        return _Modulo(
            builder, context.make_array(moduli)(context, builder, values[1]).data
        ).residue(vector)

    return _RESIDUE(lanes, moduli), emit


@intrinsic
def store(_: Any, lanes: Any, residue: Any) -> Any:
    def emit(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        vector, moduli = cgutils.unpack_tuple(builder, values[1], 2)
        if lanes.dtype == types.uint32:
            modulo = _Modulo(builder, moduli)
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
            modulo = _Modulo(builder, builder.extract_value(values[0], 1))
            return modulo.residue(
                formula(modulo, *(builder.extract_value(value, 0) for value in values))
            )

        return _RESIDUE(one, other), emit

    for symbol in operators:
        overload(symbol, jit_options=part_options())(
            lambda one, other: (
                (lambda one, other: apply(one, other))
                if one == other == _RESIDUE
                else None
            )
        )


_define(
    lambda mod, a, b: mod.times(mod.narrowed(a), mod.narrowed(b)),
    operator.mul,
    operator.imul,
)
_define(
    lambda mod, a, b: mod.below(mod.builder.add(a, b), _SHIFTED),
    operator.add,
    operator.iadd,
)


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
