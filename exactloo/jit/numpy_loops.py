"""Calling the very machine code that NumPy and Python call, from a compiled rule.

With AVX-512, NumPy's `log`, `exp` and `power` differ from the C library's in the last
bit, and its default sort leaves ties in an order of its own. No imitation would be
right on every processor. The addresses come from NumPy's C interface.
"""

import ctypes
from collections.abc import Callable
from typing import Any, Final

import numpy as np
from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.extending import intrinsic

_ADDRESSES: Final = ctypes.POINTER(ctypes.c_void_p)
_WORD: Final = ir.IntType(64)
_DOUBLE: Final = ir.DoubleType()

_GET_ARRAY_FUNCTIONS: Final = 365
"""The place of `PyDataType_GetArrFuncs` in the table of NumPy 2's C interface."""
_DOT: Final = 27
_DEFAULT_ARGSORT: Final = 36
"""The places of `dotfunc` and `argsort[NPY_QUICKSORT]` in a `PyArray_ArrFuncs`."""


class _Ufunc(ctypes.Structure):
    """The beginning of a `PyUFuncObject`."""

    _fields_ = (
        ("head", ctypes.c_byte * object.__basicsize__),
        ("nin_nout_nargs_identity", ctypes.c_int * 4),
        ("functions", _ADDRESSES),
        ("data", _ADDRESSES),
    )


def _call(builder: Any, address: int, words: list[Any]) -> None:
    """Call a C function whose arguments are all pointers or sizes."""
    kind = ir.FunctionType(ir.VoidType(), [_WORD] * len(words))
    builder.call(builder.inttoptr(_WORD(address), kind.as_pointer()), words)


def _on_stack(builder: Any, values: list[Any]) -> Any:
    """The address of an array of these values."""
    array = cgutils.alloca_once_value(builder, cgutils.pack_array(builder, values))
    return builder.ptrtoint(array, _WORD)


def _run_loop(builder: Any, ufunc: Any, size: Any, places: Any, steps: Any) -> None:
    index = ufunc.types.index("d" * ufunc.nin + "->d")
    loops = _Ufunc.from_address(id(ufunc))
    data = loops.data[index] if loops.data else None
    arrays = [_on_stack(builder, values) for values in (places, [size], steps)]
    _call(builder, loops.functions[index], [*arrays, _WORD(data or 0)])


def on_floats(ufunc: Any) -> Callable[..., Any]:
    """`function(operands)` is the ufunc of a tuple of floats."""

    def emit(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        # The numbers lie apart, since a loop may take neighbours to overlap.
        numbers = [*cgutils.unpack_tuple(builder, arguments[0]), _DOUBLE(0)]
        places = [_on_stack(builder, [number] * 16) for number in numbers]
        _run_loop(builder, ufunc, _WORD(1), places, [_WORD(0)] * len(places))
        return builder.load(builder.inttoptr(places[-1], _DOUBLE.as_pointer()))

    floats = types.UniTuple(types.float64, ufunc.nin)
    function: Callable[..., Any] = intrinsic(
        lambda context, operands: (types.float64(floats), emit)
    )
    return function


def on_arrays(ufunc: Any) -> Callable[..., Any]:
    """`function(size, arrays, steps)` writes the ufunc of floats to the last array."""

    def emit(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        size, arrays, steps = arguments
        places = [
            _address(context, builder, kind, array)
            for kind, array in zip(
                signature.args[1], cgutils.unpack_tuple(builder, arrays), strict=True
            )
        ]
        _run_loop(builder, ufunc, size, places, cgutils.unpack_tuple(builder, steps))
        return context.get_dummy_value()

    words = types.UniTuple(types.int64, ufunc.nargs)
    function: Callable[..., Any] = intrinsic(
        lambda context, size, arrays, steps: (types.none(size, arrays, words), emit)
    )
    return function


def _address(context: Any, builder: Any, kind: Any, array: Any) -> Any:
    fields = context.make_array(kind)(context, builder, array)
    return builder.ptrtoint(fields.data, _WORD)


def _array_function(kind: Any, place: int) -> int:
    """The address of one of NumPy's functions for arrays of this type."""
    get_pointer = ctypes.PYFUNCTYPE(_ADDRESSES, ctypes.py_object, ctypes.c_char_p)(
        ("PyCapsule_GetPointer", ctypes.pythonapi)
    )
    capsule = np._core._multiarray_umath._ARRAY_API  # type: ignore[attr-defined]
    functions_of = ctypes.PYFUNCTYPE(_ADDRESSES, ctypes.py_object)(
        get_pointer(capsule, None)[_GET_ARRAY_FUNCTIONS]
    )
    address: int = functions_of(np.dtype(kind.dtype.name))[place]
    return address


@intrinsic
def dot_product(context: Any, left: Any, right: Any, size: Any) -> Any:
    """Of two contiguous vectors of floats."""
    dot = _array_function(left, _DOT)

    def emit(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        first = _address(context, builder, left, arguments[0])
        second = _address(context, builder, right, arguments[1])
        result = _on_stack(builder, [_DOUBLE(0)])
        step = _WORD(8)
        _call(builder, dot, [first, step, second, step, result, arguments[2], _WORD(0)])
        return builder.load(builder.inttoptr(result, _DOUBLE.as_pointer()))

    return types.float64(left, right, types.int64), emit


@intrinsic
def sort_indices(context: Any, keys: Any, order: Any) -> Any:
    """Sort `order`, which counts from 0, by the contiguous `keys`."""
    sort = _array_function(keys, _DEFAULT_ARGSORT)

    def emit(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        places = [
            _address(context, builder, kind, array)
            for kind, array in zip(signature.args, arguments, strict=True)
        ]
        size = context.make_array(order)(context, builder, arguments[1]).nitems
        _call(builder, sort, [*places, size, _WORD(0)])
        return context.get_dummy_value()

    return (types.none(keys, order), emit) if sort else None


@intrinsic
def c_power(context: Any, base: Any, exponent: Any) -> Any:
    """The C library's `pow`. LLVM would put `x * x` or `exp2` in its place."""

    def emit(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        kind = ir.FunctionType(_DOUBLE, [_DOUBLE, _DOUBLE])
        power = cgutils.get_or_insert_function(builder.module, kind, "pow")
        call = builder.call(power, arguments)
        set.add(call.attributes, "nobuiltin")  # llvmlite does not list this attribute.
        return call

    return types.float64(types.float64, types.float64), emit
