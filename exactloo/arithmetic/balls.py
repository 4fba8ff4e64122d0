"""Ball arithmetic: setting its precision, and comparing fractions with irrational
numbers without rounding.

A *ball* is FLINT's `arb` or `acb`: a midpoint, and a radius that is sure to cover every
error so far.
"""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from fractions import Fraction
from threading import RLock
from typing import Any, TypeAlias

from flint import arb, ctx, fmpq

from exactloo.base.exact import square_root

_FIRST_BITS = 128
_MOST_BITS = 2**22

_LOCK = RLock()


@contextmanager
def precision(bits: int) -> Iterator[None]:
    """Work with balls at this precision. Uses may nest.

    FLINT has one precision for all threads. So it is set only here, under a lock that
    other threads wait for.
    """
    with _LOCK, ctx.workprec(bits):
        yield


class Irrational(float):
    """A real number that acts as its nearest float, but that `compare` can evaluate to
    any precision."""

    enclose: Callable[[], arb]
    """Computes a ball around the number, at the working precision."""

    def __new__(cls, enclose: Callable[[], arb]) -> "Irrational":
        with precision(_FIRST_BITS):
            number = super().__new__(cls, float(enclose()))
        number.enclose = enclose
        return number

    def __reduce__(self) -> tuple[Any, ...]:
        """`enclose` is usually a lambda, which cannot be pickled, so a copy is a plain
        float."""
        return float, (float(self),)


Real: TypeAlias = Fraction | Irrational


def ball(number: Real | int) -> arb:
    """A ball around the number, at the working precision."""
    return (
        number.enclose()
        if isinstance(number, Irrational)
        else arb(fmpq(*number.as_integer_ratio()))
    )


def root(number: Fraction) -> Real:
    """The square root. A rational one stays a fraction, since no ball could show that
    it equals another."""
    found = square_root(number)
    return (
        found
        if isinstance(found, Fraction)
        else Irrational(lambda: ball(number).sqrt())
    )


def compare(value: Fraction, bound: Real) -> int:
    """The sign of value - bound. The precision rises until the ball of that difference
    excludes 0.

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
    raise ArithmeticError(
        f"a fraction cannot be told from the bound {bound}; this is a bug in exactloo"
    )
