"""Teaches Numba to scale and add eight neighbouring floats in a vector register.

The compiler vectorises long loops by itself, but leaves short ones to scalar code.
"""

import operator
from typing import Any, Final, NamedTuple

from llvmlite import ir
from numba import types
from numba.extending import intrinsic, models, overload, register_model

from exactloo.base.column import Array
from exactloo.jit.compiling import compiled
from exactloo.jit.parts import part_options

_WIDTH: Final = 8
_VECTOR = ir.VectorType(ir.DoubleType(), _WIDTH)


class Strips(NamedTuple):
    """A record for compiled kernels only. Indices are unchecked, and never negative."""

    width: int = _WIDTH

    @compiled
    def strip_at(self, numbers: Array, index: int) -> Any:
        return _load(numbers, index)

    @compiled
    def set_strip(self, numbers: Array, index: int, strip: Any) -> None:
        _store(numbers, index, strip)

    @compiled
    def add_strip(self, numbers: Array, index: int, strip: Any) -> None:
        _store(numbers, index, _load(numbers, index) + strip)


class _StripType(types.Type):  # type: ignore[misc]
    """Eight floats."""


_STRIP = _StripType("Strip")


@register_model(_StripType)
def _strip_model(manager: Any, kind: Any) -> Any:
    return models.PrimitiveModel(manager, kind, _VECTOR)


def _address(context: Any, builder: Any, signature: Any, values: Any) -> Any:
    data = context.make_array(signature.args[0])(context, builder, values[0]).data
    return builder.bitcast(builder.gep(data, [values[1]]), _VECTOR.as_pointer())


@intrinsic
def _load(_: Any, numbers: Any, index: Any) -> Any:
    def emit(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        return builder.load(_address(context, builder, signature, values), align=8)

    return _STRIP(numbers, index), emit


@intrinsic
def _store(_: Any, numbers: Any, index: Any, strip: Any) -> Any:
    def emit(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        builder.store(values[2], _address(context, builder, signature, values), align=8)
        return context.get_dummy_value()

    return types.none(numbers, index, strip), emit


@intrinsic
def _added(_: Any, one: Any, other: Any) -> Any:
    def emit(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        return builder.fadd(*values)

    return _STRIP(one, other), emit


@intrinsic
def _scaled(_: Any, factor: Any, strip: Any) -> Any:
    def emit(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        factors = ir.Constant(_VECTOR, None)
        for lane in range(_WIDTH):
            factors = builder.insert_element(factors, values[0], ir.IntType(32)(lane))
        return builder.fmul(factors, values[1])

    return _STRIP(factor, strip), emit


@overload(operator.add, jit_options=part_options(), strict=False)
@overload(operator.iadd, jit_options=part_options(), strict=False)
def _add(one: Any, other: Any) -> Any:
    if one == other == _STRIP:
        return lambda one, other: _added(one, other)
    return None


@overload(operator.mul, jit_options=part_options(), strict=False)
def _multiply(one: Any, other: Any) -> Any:
    if one == types.float64 and other == _STRIP:
        return lambda one, other: _scaled(one, other)
    return None
