"""Users' numbers, checked and made exact, and arithmetic on long numbers."""

import math
import numbers
import operator
import re
import reprlib
from decimal import Decimal
from fractions import Fraction
from typing import Any, NamedTuple, TypeAlias

import numpy as np
from flint import fmpq, fmpz

from exactloo.base.errors import ExactlooError
from exactloo.base.text import fraction_text

Number: TypeAlias = (
    Fraction | int | float | Decimal | str | np.integer[Any] | np.floating[Any]
)

MAX_DIGITS = 10_000

_RATIO = re.compile(r"([+-]?\d+)\s*/\s*(\d+)", re.ASCII)
_DECIMAL = re.compile(
    r"([+-]?)(?=\.?\d)(\d*)(?:\.(\d*))?(?:[eE]([+-]?\d+))?\s*(%?)", re.ASCII
)


def to_fraction(value: object, name: str) -> Fraction:
    """The exact value that the writer of `value` meant. Errors call it by `name`.

    >>> [str(to_fraction(value, "p")) for value in (0.1, 1 / 3, "12.5%", "2/6")]
    ['1/10', '1/3', '1/8', '1/3']
    """
    if isinstance(value, Fraction):
        return value
    if isinstance(value, bool | np.bool_):
        return Fraction(int(value))
    if isinstance(value, numbers.Rational):
        return Fraction(int(value.numerator), int(value.denominator))
    if isinstance(value, float | np.floating):
        return _from_float(value, name)
    if isinstance(value, str | Decimal):
        return _from_text(str(value).strip(), name)
    raise ExactlooError(f"{name} must be a number, not {reprlib.repr(value)}")


def to_probability(value: object, name: str) -> Fraction:
    """`to_fraction`, for a value from 0 to 1."""
    probability = to_fraction(value, name)
    if not 0 <= probability <= 1:
        raise ExactlooError(
            f"{name} must be from 0 to 1, not {fraction_text(probability, 40)}"
        )
    return probability


def to_integer(value: Any, name: str, least: int = 0) -> int:
    """A whole number of at least `least`. A float counts if it is whole, as 1e6 is."""
    if isinstance(value, float | np.floating | Fraction) and value % 1 == 0:
        value = int(value)
    if isinstance(value, bool | np.bool_) or not isinstance(value, numbers.Integral):
        raise ExactlooError(f"{name} must be a whole number, not {reprlib.repr(value)}")
    whole = operator.index(value)
    if whole < least:
        raise ExactlooError(
            f"{name} must be at least {least}, not {fraction_text(whole, 40)}"
        )
    return whole


def to_flag(value: object, name: str) -> bool:
    """True or False, and nothing that merely has a truth value, as "no" does."""
    if not isinstance(value, bool | np.bool_):
        raise ExactlooError(f"{name} must be True or False, not {reprlib.repr(value)}")
    return bool(value)


def reduced(numerator: int, denominator: int) -> Fraction:
    """`Fraction(numerator, denominator)`, without Python's quadratic gcd."""
    if denominator.bit_length() < 1000:
        return Fraction(numerator, denominator)
    value = fmpq(numerator, denominator)
    coprime: Any = _Coprime(int(value.p), int(value.q))
    return Fraction(coprime)


def long_int(digits: str) -> int:
    """`int(digits)` for text of any length.

    Python's own conversion has a limit: 4300 digits by default, and as few as 640 if
    the user lowers it.
    """
    return int(digits) if len(digits) < 600 else int(fmpz(digits.removeprefix("+")))


def square_root(value: Fraction) -> Fraction | float:
    """The square root: a `Fraction` if it is rational, and otherwise a float."""
    top = math.isqrt(value.numerator)
    bottom = math.isqrt(value.denominator)
    if top * top == value.numerator and bottom * bottom == value.denominator:
        return Fraction(top, bottom)
    # Scaled by a power of 4 first, since the value may be out of a float's range while
    # its root is not.
    half = (value.numerator.bit_length() - value.denominator.bit_length()) // 2
    return math.ldexp(math.sqrt(value / Fraction(4) ** half), half)


@numbers.Rational.register
class _Coprime(NamedTuple):
    """A ratio in lowest terms. `Fraction` copies a `Rational` without taking a gcd."""

    numerator: int
    denominator: int


def _from_float(value: float | np.floating[Any], name: str) -> Fraction:
    """The number that a float stands for.

    That is the first of these that rounds to the float: a decimal of up to 12 digits, a
    fraction whose denominator is at most a million, or the float's binary value.
    """
    if not math.isfinite(value):
        raise ExactlooError(f"{name} must be a finite number, not {value}")
    shortest = Decimal(str(value))
    digits = "".join(map(str, shortest.as_tuple().digits))
    if len(digits.strip("0")) <= 12:
        return Fraction(shortest)
    binary = Fraction(*value.as_integer_ratio())
    simple = binary.limit_denominator(10**6)
    return simple if float(simple) == value else binary


def _from_text(text: str, name: str) -> Fraction:
    too_long = f"{name} has more than {MAX_DIGITS:,} digits, counting its exponent"
    if len(text) > 2 * MAX_DIGITS:
        raise ExactlooError(too_long)
    if ratio := _RATIO.fullmatch(text):
        top, bottom = ratio.groups()
        if len(top.lstrip("+-")) + len(bottom) > MAX_DIGITS:
            raise ExactlooError(too_long)
        if not bottom.strip("0"):
            raise ExactlooError(f"{name} divides by zero: {reprlib.repr(text)}")
        return reduced(long_int(top), long_int(bottom))
    if decimal := _DECIMAL.fullmatch(text):
        sign, whole, places, exponent, percent = decimal.groups("")
        power = long_int(exponent or "0")
        if len(whole + places) + abs(power) > MAX_DIGITS:
            raise ExactlooError(too_long)
        power -= len(places) + 2 * len(percent)
        digits = long_int(sign + whole + places)
        return reduced(digits * 10 ** max(power, 0), 10 ** max(-power, 0))
    raise ExactlooError(
        f"{name} must be a number such as 0.25, 1/4 or 25%, not {reprlib.repr(text)}"
    )
