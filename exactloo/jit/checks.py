"""Checked operations, which take the place of Numba's in a user's compiled function.

Each returns its result and a *doubt*: whether Python might give anything else, or
raise. A doubt costs only time, since Python then decides. So an array is judged by its
largest entry, and not entry by entry. Operations on numbers do not branch.

The sign of a zero is not kept, since a float that stands for an integer has none. It
could only show in the sign of an infinite quotient or power, and those are doubted.
"""

import math
from collections.abc import Callable
from typing import Any, Final, TypeAlias

import numpy as np
from numba import types
from numba.extending import intrinsic, overload, register_jitable

from exactloo.jit import numpy_loops
from exactloo.jit.numpy_loops import c_power, dot_product, sort_indices
from exactloo.jit.pairwise import pairwise_sum
from exactloo.jit.parts import part_options

Checked: TypeAlias = tuple[Any, Any]
Check: TypeAlias = Callable[..., Checked]

WORD: Final = 2.0**63 * (1 - 2.0**-20)
"""Integers fit below this. The margin allows for rounding in the bounds."""
EXACT: Final = 2.0**53
"""Floats hold every integer below this."""
FINITE: Final = 1e308

_BUFFER: Final = 8192
"""NumPy may add a longer array in pieces."""
_LOG_GAMMAS: Final = np.array([math.inf, *(math.lgamma(n / 2) for n in range(1, 8192))])

_OPTIONS: Final = part_options() | {"_nrt": True}
_part: Any = register_jitable(**_OPTIONS)


# Sizes.


def _largest(value: Any) -> Any:
    """The greatest finite magnitude in a number or an array, as a float."""


@overload(_largest, jit_options=_OPTIONS, strict=False)
def _largest_for(value: Any) -> Any:
    def of_number(value: Any) -> Any:
        size = abs(np.float64(value))
        return size if size < np.inf else 0.0

    def of_array(value: Any) -> Any:
        size = 0.0
        for each in value.flat:
            size = max(size, _largest(each))
        return size

    return of_array if isinstance(value, types.Array) else of_number


def _is_infinite(value: Any) -> Any:
    """Whether a number, or any entry of an array, is infinite."""


@overload(_is_infinite, jit_options=_OPTIONS, strict=False)
def _is_infinite_for(value: Any) -> Any:
    def of_array(value: Any) -> Any:
        found = False
        for each in value.flat:
            found |= math.isinf(each)
        return found

    if isinstance(value, types.Array):
        return of_array
    return lambda value: math.isinf(value)


def is_long(value: Any) -> Any:
    """Whether this is an integer that a float may not hold, or an array with one."""


@overload(is_long, jit_options=_OPTIONS, strict=False)
def _is_long_for(value: Any) -> Any:
    if isinstance(getattr(value, "dtype", value), types.Integer):
        return lambda value: _largest(value) >= EXACT
    return lambda value: False


# Arithmetic.


def _with_overflow(instruction: str) -> Check:
    def emit(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        pair = getattr(builder, f"{instruction}_with_overflow")(*arguments)
        parts = [builder.extract_value(pair, index) for index in range(2)]
        return context.make_tuple(builder, signature.return_type, parts)

    signature = types.Tuple([types.int64, types.boolean])(types.int64, types.int64)
    check: Check = intrinsic(lambda context, left, right: (signature, emit))
    return check


add: Final = _with_overflow("sadd")
subtract: Final = _with_overflow("ssub")
multiply: Final = _with_overflow("smul")


def bounded(function: Any, bound: Any, limit: float) -> Any:
    """Doubted unless `bound` of the operands' sizes is below the limit."""

    def check(left: Any, right: Any) -> Checked:
        doubt = bound(_largest(left), _largest(right)) >= limit
        return function(left, right), doubt

    return _part(check)


def in_place(plain: Any) -> Any:
    """The check, writing to its left operand. As in NumPy, the operands may overlap."""

    def check(left: Any, right: Any) -> Checked:
        result, doubt = plain(left, right)
        if result.shape != left.shape:
            raise ValueError("the shapes differ")
        for index in np.ndindex(left.shape):
            left[index] = result[index]
        return left, doubt

    return _part(check)


def below(limit: float, function: Any) -> Any:
    """A function of one operand, which is doubted unless that is below the limit."""
    return _part(lambda value: (function(value), _largest(value) >= limit))


def of_short(function: Any) -> Any:
    """An operation in floats, which is doubted if it has to round an integer first."""

    def check(left: Any, right: Any) -> Checked:
        return function(left, right), is_long(left) | is_long(right)

    return _part(check)


@_part
def either(left: Any, right: Any) -> Checked:
    return (left != 0) | (right != 0), False


@_part
def floor_divide(left: Any, right: Any) -> Checked:
    doubt = (right == 0) | (_largest(left) >= WORD)
    return left // (1 if doubt else right), doubt


@_part
def remainders(left: Any, right: Any) -> Checked:
    if _largest(left) >= WORD:  # Numba's -2^63 % -1 would end the process.
        raise OverflowError("a dividend is too large")
    return left % right, False


@_part
def shift_left(value: Any, places: Any) -> Checked:
    shifted = value << (places & 63)
    return shifted, (places & 63 != places) | (shifted >> (places & 63) != value)


@_part
def shift_right(value: Any, places: Any) -> Checked:
    return value >> (places & 63), places & 63 != places


@_part
def divide_as_numpy(left: Any, right: Any) -> Checked:
    """An integer divisor gives no overflow, and its zero has no sign."""
    return left / right, False


@_part
def divide_by_floats(left: Any, right: Any) -> Checked:
    quotient = left / right
    return quotient, _is_infinite(quotient)


@_part
def divide_as_python(left: Any, right: Any) -> Checked:
    """Python divides two integers without rounding them first, and raises for zero."""
    quotient = left / right
    return quotient, is_long(left) | is_long(right) | (not math.isfinite(quotient))


# Powers and logarithms.


@_part
def whole_power(base: Any, exponent: Any) -> Checked:
    """By squaring. A negative exponent gives a float in Python, and raises in NumPy."""
    power = 1
    factor = np.int64(base)
    doubt = exponent < 0
    while exponent > 0:
        if exponent & 1:
            power, overflows = multiply(power, factor)
            doubt |= overflows
        exponent >>= 1
        factor, overflows = multiply(factor, factor)
        doubt |= overflows & (exponent > 0)
    return power, doubt


@_part
def whole_powers(bases: Any, exponents: Any) -> Checked:
    """Entry by entry, since Numba raises an array to a power in floats."""
    powers = bases + 0 * exponents
    spread = exponents + 0 * bases
    doubt = False
    for index in np.ndindex(powers.shape):
        powers[index], overflows = whole_power(powers[index], spread[index])
        doubt |= overflows
    return powers, doubt


_numpys_power: Final = numpy_loops.on_floats(np.power)
_numpys_powers: Final = numpy_loops.on_arrays(np.power)


@_part
def power_as_c(base: Any, exponent: Any) -> Checked:
    power = c_power(base, exponent)
    return power, not math.isfinite(power)


@_part
def _is_doubtful_power(power: Any, base: Any, exponent: Any) -> Any:
    """Some versions of NumPy take a shortcut for these exponents, so all must agree."""
    doubt = not math.isfinite(power)
    doubt |= (exponent == 2) & (power != np.float64(base) * base)
    doubt |= (exponent == 0.5) & (power != math.sqrt(base))
    doubt |= (exponent == -1) & (power != 1 / base)
    return doubt


@_part
def power_as_ufunc(base: Any, exponent: Any) -> Checked:
    power = _numpys_power((np.float64(base), np.float64(exponent)))
    return power, _is_doubtful_power(power, base, exponent)


@_part
def power_as_either(base: Any, exponent: Any) -> Checked:
    """The operands may also both be integers, whose power is exact."""
    power, doubt = power_as_ufunc(base, exponent)
    return power, doubt | (power != c_power(base, exponent)) | (abs(power) >= EXACT)


@_part
def powers_of_number(base: Any, exponents: Any) -> Checked:
    """NumPy takes a single exponent for a constant, and may then take a shortcut."""
    powers = np.empty(exponents.shape)
    operands = np.full(1, np.float64(base)), _as_floats(exponents), powers
    _numpys_powers(powers.size, operands, (0, 8, 8))
    doubt = (powers.size == 1) | _is_reversed(exponents)
    return powers, doubt | _is_infinite(powers)


@_part
def powers_of_array(bases: Any, exponent: Any) -> Checked:
    powers = np.empty(bases.shape)
    floats = _as_floats(bases)
    operands = floats, np.full(1, np.float64(exponent)), powers
    _numpys_powers(powers.size, operands, (8, 0, 8))
    doubt = _is_reversed(bases)
    for index, power in enumerate(powers.flat):
        doubt |= _is_doubtful_power(power, floats[index], exponent)
    return powers, doubt


@_part
def powers_in_pairs(bases: Any, exponents: Any) -> Checked:
    """Of two vectors. NumPy takes a single exponent for a constant."""
    powers = np.zeros(len(bases))
    if len(exponents) != len(bases) or len(exponents) == 1:
        return powers, True
    operands = _as_floats(bases), _as_floats(exponents), powers
    _numpys_powers(powers.size, operands, (8, 8, 8))
    return powers, _is_reversed(bases) | _is_reversed(exponents) | _is_infinite(powers)


def square(limit: float) -> Any:
    return _part(lambda base: (base * base, _largest(base) ** 2 >= limit))


def squared(limit: float) -> Any:
    """`square`, as a power."""
    check = square(limit)
    return _part(lambda base, exponent: check(base))


@_part
def _as_floats(array: Any) -> Any:
    """The entries as a contiguous vector, row after row."""
    floats = np.empty(array.size)
    for index, each in enumerate(array.flat):
        floats[index] = each
    return floats


@_part
def _is_reversed(array: Any) -> Any:
    """NumPy's loops turn to the C library for such an array."""
    return min(array.strides) < 0


def as_ufunc(ufunc: Any) -> Any:
    """Of a number. The logarithm of 0 is not doubted, but an overflow is."""
    function = numpy_loops.on_floats(ufunc)

    def check(value: Any) -> Checked:
        result = function((np.float64(value),))
        return result, result == np.inf

    return _part(check)


def as_ufunc_of_array(ufunc: Any) -> Any:
    function = numpy_loops.on_arrays(ufunc)

    def check(values: Any) -> Checked:
        results = np.empty(values.shape)
        function(values.size, (_as_floats(values), results), (8, 8))
        doubt = _is_reversed(values)
        for result in results.flat:
            doubt |= result == np.inf
        return results, doubt

    return _part(check)


def finite(function: Any) -> Any:
    """A function of `math`, which raises where C gives an infinity or a NaN."""

    def check(value: Any) -> Checked:
        result = function(np.float64(value))
        return result, not math.isfinite(result)

    return _part(check)


@_part
def log_gamma(value: Any) -> Checked:
    """Python has its own algorithm. Its values at whole and half numbers are listed."""
    twice = 2.0 * value
    is_listed = (0 < twice < len(_LOG_GAMMAS)) & (twice == np.floor(twice))
    return _LOG_GAMMAS[int(twice) if is_listed else 0], not is_listed


def to_integer(function: Any) -> Any:
    def check(value: Any) -> Checked:
        fits = abs(value) < WORD
        return function(value if fits else 0.0), not fits

    return _part(check)


# Sums, products and extremes.


def totalled(function: Any, limit: float) -> Any:
    """A sum or running sum, in which no partial sum can reach the limit."""
    return _part(lambda array: (function(array), _largest(array) * array.size >= limit))


@_part
def whole_sum(array: Any) -> Checked:
    """A plain loop, which LLVM unrolls and frees of checks if it knows the shape."""
    total = 0
    doubt = False
    for term in array.flat:
        total, overflows = add(total, np.int64(term))
        doubt |= overflows
    return total, doubt


@_part
def whole_sums(array: Any, axis: Any) -> Checked:
    doubt = (_largest(array) * array.size >= WORD) | (axis < 0)
    return array.sum(axis=abs(axis)), doubt


def float_sum(limit: float) -> Any:
    def check(array: Any) -> Checked:
        doubt = (_largest(array) * array.size >= limit) | (array.size > _BUFFER)
        if array.ndim > 1:
            doubt |= _is_reversed(array)
        return pairwise_sum(array.flat, 0, array.size), doubt

    return _part(check)


_float_sum: Final = float_sum(FINITE)


@_part
def float_sums(table: Any, axis: Any) -> Checked:
    """NumPy adds pairwise along a row, or down a single column, and else row by row."""
    lines = table.T if axis == 0 else table
    sums = np.zeros(len(lines))
    for index in range(len(lines)):
        if axis == 1 or len(lines) == 1:
            sums[index] = pairwise_sum(lines[index].flat, 0, lines.shape[1])
        else:
            for term in lines[index]:
                sums[index] += term
    doubt = (_largest(table) * table.size >= FINITE) | (table.size > _BUFFER)
    return sums, doubt | _is_reversed(table) | (axis & 1 != axis)


@_part
def float_mean(array: Any) -> Checked:
    total, doubt = _float_sum(array)
    return total / array.size, doubt | (array.size == 0)


@_part
def whole_mean(array: Any) -> Checked:
    doubt = (_largest(array) * array.size >= EXACT) | (array.size == 0)
    return array.sum() / array.size, doubt


@_part
def float_dot(left: Any, right: Any) -> Checked:
    """The order of NumPy's additions depends on the strides."""
    if len(left) != len(right) or left.strides[0] != 8 or right.strides[0] != 8:
        return 0.0, True
    product = dot_product(left, right, len(left))
    return product, not math.isfinite(product)


@_part
def float_norm(vector: Any) -> Checked:
    """As in NumPy, the root of a contiguous copy's product with itself."""
    floats = _as_floats(vector)
    product, doubt = float_dot(floats, floats)
    return np.sqrt(product), doubt | _is_reversed(vector)


def folded(step: Any, first: Any) -> Any:
    """From left to right, as the built-in `sum` adds and as NumPy multiplies."""

    def check(terms: Any) -> Checked:
        result = first
        doubt = False
        for term in terms:
            result, overflows = step(result, term)
            doubt |= overflows
        return result, doubt

    return _part(check)


@_part
def compensated_sum(terms: Any) -> Checked:
    """Neumaier's, by which Python adds its own floats from version 3.12 on."""
    total = 0.0
    error = 0.0
    for term in terms:
        rounded = total + term
        if abs(total) >= abs(term):
            error += (total - rounded) + term
        else:
            error += (term - rounded) + total
        total = rounded
    return total + error, not math.isfinite(total + error)


def running(fold: Any) -> Any:
    """`cumprod`, which overflows where the product does."""
    return _part(lambda array: (np.cumprod(array), fold(array)[1]))


def extreme_of_two(beats: Any) -> Any:
    """Python's `min` or `max` keeps the first unless another beats it: no NaN does."""

    def check(first: Any, second: Any) -> Checked:
        doubt = is_long(first) | is_long(second)
        return np.float64(second if beats(second, first) else first), doubt

    return _part(check)


def extreme_of_three(of_two: Any) -> Any:
    def check(first: Any, second: Any, third: Any) -> Checked:
        leader, doubt = of_two(first, second)
        return of_two(leader, third)[0], doubt | is_long(third)

    return _part(check)


def extreme_of_items(beats: Any) -> Any:
    def check(items: Any) -> Checked:
        if not len(items):
            raise ValueError("there are no items")
        leader = items[0]
        for item in items:
            leader = item if beats(item, leader) else leader
        return leader, False

    return _part(check)


@_part
def _has_nan(items: Any) -> Any:
    """Among numbers or tuples. Where a NaN ends up depends on the way of sorting."""
    found = False
    for item in items:
        found |= item != item
    return found


@_part
def count_of_float(items: Any, value: Any) -> Checked:
    """Python finds a NaN in a list if it is the very same object."""
    return items.count(value), value != value


@_part
def sorted_items(items: Any) -> Checked:
    doubt = _has_nan(items)
    return list(items) if doubt else sorted(items), doubt


@_part
def sort_in_place(items: Any) -> Checked:
    doubt = _has_nan(items)
    if not doubt:
        items.sort()
    return None, doubt


@_part
def argsort(keys: Any) -> Checked:
    order = np.arange(len(keys))
    if len(keys) > 1:
        sort_indices(keys.copy(), order)
    return order, False


# Indices. Numba checks neither an array of indices, nor a write to a slice.


def _is_outside(index: Any, shape: Any) -> Any:
    """Whether an index, or a tuple of them, does not fit the first axes of a shape."""


@overload(_is_outside, jit_options=_OPTIONS, strict=False)
def _is_outside_for(index: Any, shape: Any) -> Any:
    def of_tuple(index: Any, shape: Any) -> Any:
        return _is_outside(index[0], shape) | _is_outside(index[1:], shape[1:])

    def of_array(index: Any, shape: Any) -> Any:
        found = False
        for each in index:
            found |= _is_outside(each, shape)
        return found

    if isinstance(index, types.BaseTuple) and len(index):
        return of_tuple
    if isinstance(index, types.Integer):
        return lambda index, shape: not -shape[0] <= index < shape[0]
    if not isinstance(index, types.Array):
        return lambda index, shape: False
    if index.dtype == types.boolean:
        return lambda index, shape: len(index) != shape[0]
    return of_array


@_part
def gather(array: Any, index: Any) -> Checked:
    if _is_outside(index, array.shape):
        raise IndexError("an index is out of bounds")
    return array[index], False


@_part
def scatter(array: Any, index: Any, value: Any) -> Checked:
    if _is_outside(index, array.shape):
        raise IndexError("an index is out of bounds")
    array[index] = value
    return None, False


@_part
def scatter_array(array: Any, index: Any, values: Any) -> Checked:
    """The values may be a view of the array."""
    result: Checked = scatter(array, index, values.copy())
    return result


@intrinsic
def require_bound(context: Any, is_bound: Any) -> Any:
    """Raise unless a variable that is about to be read has a value."""

    def emit(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        with builder.if_then(builder.not_(arguments[0]), likely=False):
            context.call_conv.return_user_exc(builder, UnboundLocalError, ())
        return context.get_dummy_value()

    return types.none(types.boolean), emit
