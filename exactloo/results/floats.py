"""What a float means when it meets the exact values of a distribution.

A float that was *written*, such as 0.3 or 1 / 3, means that decimal or fraction. Any
other was *computed*, as 3 * 0.1 and `float(value)` are, so its last bits are noise: it
equals every number within that noise.
"""

import math
import operator
from collections.abc import Callable
from fractions import Fraction
from functools import lru_cache
from typing import Any, Final, NamedTuple

import numpy as np

from exactloo.base.exact import to_fraction

_FLOATS: Final = (float, np.floating)
_NOISE: Final = Fraction(1, 2**48)
"""Relatively, in a computed float: 16 epsilons, which covers 1 - 0.99 and linspace."""
_MOST_DIGITS: Final = 12
"""Of a decimal that was written."""


class Meaning(NamedTuple):
    """The number that was meant, and the least and the most that count as equal."""

    value: Fraction
    least: Fraction
    most: Fraction


def meaning_of(number: object, name: str) -> Meaning:
    """The meaning of any number. `name` is what an error calls it.

    >>> [str(meaning_of(t, "t").value) for t in (0.3, 3 * 0.1, np.float32(1 / 3))]
    ['3/10', '3/10', '1/3']
    """
    if isinstance(number, _FLOATS) and math.isfinite(number):
        return _float_meaning(number)
    value = to_fraction(number, name)
    return Meaning(value, value, value)


@lru_cache(maxsize=1024, typed=True)  # An event meets the same floats in every row.
def _float_meaning(number: Any) -> Meaning:
    limits = np.finfo(number.dtype if isinstance(number, np.floating) else float)
    digits = min(limits.precision, _MOST_DIGITS)
    mantissa, _, _ = str(number).partition("e")
    if len(mantissa.replace(".", "").strip("-0")) <= digits:
        decimal = Fraction(str(number))
        return Meaning(decimal, decimal, decimal)
    binary = Fraction(*number.as_integer_ratio())
    simple = binary.limit_denominator(10 ** (digits // 2))
    if float(simple) == float(number):
        return Meaning(simple, simple, simple)
    noise = abs(binary) * max(_NOISE, 2 * Fraction(float(limits.eps)))
    value = simple if abs(simple - binary) <= noise else binary
    return Meaning(value, binary - noise, binary + noise)


def _comparison(relation: Callable[[Any, Any], Any]) -> Any:
    """The method of `Exact` for a relation such as `operator.le`."""
    plain = getattr(Fraction, f"__{relation.__name__}__")

    def method(self: "Exact", other: Any) -> Any:
        if isinstance(other, _FLOATS) and math.isfinite(other):
            return relation(_side(self, _float_meaning(other)), 0)
        if isinstance(other, np.integer):
            other = int(other)
        elif type(other) is np.ndarray:
            return _elementwise(relation, self, other).astype(bool)
        return plain(self, other)

    return method


def _side(value: Fraction, meaning: Meaning) -> int:
    """-1, 0 or 1, as the value is below, equal to or above the number."""
    top, bottom = value.as_integer_ratio()
    if top * meaning.least.denominator < meaning.least.numerator * bottom:
        return -1
    return int(top * meaning.most.denominator > meaning.most.numerator * bottom)


def _arithmetic(name: str) -> Any:
    """The method of `Exact` in place of a binary one of `Fraction`."""
    plain = getattr(Fraction, name)

    def method(self: "Exact", other: Any) -> Any:
        if isinstance(other, _FLOATS):
            if math.isfinite(other):
                other = _float_meaning(other).value
            else:
                other = float(other)
        elif isinstance(other, np.integer):  # Its products would overflow.
            other = int(other)
        elif type(other) is np.ndarray:
            return _elementwise(method, self, other)
        return _kept(self, plain(self, other))

    return method


def _unary(plain: Callable[..., Any]) -> Any:
    return lambda self, *arguments: _kept(self, plain(self, *arguments))


def _kept(operand: "Exact", result: Any) -> Any:
    """A fraction stays `Exact`, so that it reads the next float in the same way."""
    return type(operand)(result) if type(result) is Fraction else result


def _elementwise(method: Callable[[Any, Any], Any], value: "Exact", array: Any) -> Any:
    # `flat` keeps each float's type, and with it the digits that it was written with.
    results = [method(value, entry) for entry in array.flat]
    return np.array(results, object).reshape(array.shape)


class Exact(Fraction):
    """A value in a user's event or function: a `Fraction` that reads floats as meant.

    >>> value = Exact(3, 10)
    >>> value <= 0.3, np.float32(0.3) == value, value - 0.1 == Fraction(1, 5)
    (True, True, True)
    """

    __slots__ = ()
    __array_priority__ = 1.0  # NumPy's operators then defer to the reflected ones here.
    __hash__ = Fraction.__hash__

    __eq__ = _comparison(operator.eq)
    __lt__ = _comparison(operator.lt)
    __le__ = _comparison(operator.le)
    __gt__ = _comparison(operator.gt)
    __ge__ = _comparison(operator.ge)

    __add__ = _arithmetic("__add__")
    __radd__ = _arithmetic("__radd__")
    __sub__ = _arithmetic("__sub__")
    __rsub__ = _arithmetic("__rsub__")
    __mul__ = _arithmetic("__mul__")
    __rmul__ = _arithmetic("__rmul__")
    __truediv__ = _arithmetic("__truediv__")
    __rtruediv__ = _arithmetic("__rtruediv__")
    __floordiv__ = _arithmetic("__floordiv__")
    __rfloordiv__ = _arithmetic("__rfloordiv__")
    __mod__ = _arithmetic("__mod__")
    __rmod__ = _arithmetic("__rmod__")
    __pow__ = _arithmetic("__pow__")

    __abs__ = _unary(Fraction.__abs__)
    __neg__ = _unary(Fraction.__neg__)
    __pos__ = _unary(Fraction.__pos__)
    __round__ = _unary(Fraction.__round__)

    def __ne__(self, other: Any) -> Any:
        equal = self == other
        return ~equal if isinstance(equal, np.ndarray) else not equal

    def __divmod__(self, other: Any) -> Any:
        return self // other, self % other
