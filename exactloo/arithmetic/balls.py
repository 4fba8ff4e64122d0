"""Ball arithmetic, to compare fractions with irrational numbers without rounding.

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
    """A real number that acts as a float, but that `compare` can evaluate further."""

    enclose: Callable[[], arb]
    """Computes a ball around the number, at the working precision."""

    def __new__(cls, enclose: Callable[[], arb]) -> "Irrational":
        with precision(_FIRST_BITS):
            number = super().__new__(cls, float(enclose()))
        number.enclose = enclose
        return number

    def __reduce__(self) -> tuple[Any, ...]:
        """A copy is a plain float, since the lambda in `enclose` cannot be pickled."""
        return float, (float(self),)


Real: TypeAlias = Fraction | Irrational


def ball(number: Real | int) -> arb:
    """A ball around the number, at the working precision."""
    if isinstance(number, Irrational):
        return number.enclose()
    return arb(fmpq(*number.as_integer_ratio()))


def root(number: Fraction) -> Real:
    """The square root. A rational one stays a fraction: no ball can show equality."""
    found = square_root(number)
    if isinstance(found, Fraction):
        return found
    return Irrational(lambda: ball(number).sqrt())


def compare(value: Fraction, bound: Real) -> int:
    """The sign of value - bound. The precision rises until that ball excludes 0.

    >>> nearest, exact = Fraction(2**0.5), root(Fraction(2))
    >>> compare(nearest, exact), nearest == exact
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
