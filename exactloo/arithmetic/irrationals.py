"""Irrational numbers that can be compared with fractions, without rounding."""

from collections.abc import Callable
from fractions import Fraction
from typing import Any, TypeAlias

from flint import arb, fmpq

from exactloo.arithmetic.balls import precision
from exactloo.base.exact import square_root

_FIRST_BITS, _MOST_BITS = 128, 2**22


class Irrational(float):
    """The nearest float to a number, and `enclose`, which gives a ball around it at the working precision."""

    enclose: Callable[[], arb]

    def __new__(cls, enclose: Callable[[], arb]) -> "Irrational":
        with precision(_FIRST_BITS):
            number = super().__new__(cls, float(enclose()))
        number.enclose = enclose
        return number

    def __reduce__(self) -> tuple[Any, ...]:
        return float, (float(self),)


Real: TypeAlias = Fraction | Irrational


def ball(number: Real | int) -> arb:
    """A ball around the number, at the working precision."""
    return number.enclose() if isinstance(number, Irrational) else arb(fmpq(*number.as_integer_ratio()))


def root(number: Fraction) -> Real:
    """The square root. A rational one stays a fraction, since no ball could show that it equals another."""
    found = square_root(number)
    return found if isinstance(found, Fraction) else Irrational(lambda: ball(number).sqrt())


def compare(value: Fraction, bound: Real) -> int:
    """The sign of value - bound. The precision rises until the balls are apart.

    >>> compare(Fraction(2**0.5), root(Fraction(2))), Fraction(2**0.5) == root(Fraction(2))
    (1, True)
    """
    if isinstance(bound, Fraction):
        return (value > bound) - (value < bound)
    bits = _FIRST_BITS
    while bits <= _MOST_BITS:
        with precision(bits):
            gap = ball(value) - ball(bound)
            if gap.is_zero() or not gap.contains(arb(0)):
                return (gap > 0) - (gap < 0)
        bits *= 4
    raise ArithmeticError(f"a fraction cannot be told from the bound {bound}; this is a bug in exactloo")
