"""Exact polynomials in t: interpolation, and their real roots between 0 and 1."""

from collections.abc import Iterable, Iterator, Sequence
from fractions import Fraction
from itertools import pairwise
from typing import Final, NamedTuple

from flint import fmpq, fmpq_poly, fmpz_poly

from exactloo.base.exact import reduced

_BITS: Final = 80
"""A root that is not found exactly is bracketed to this many bits, relatively."""

_PLUS_ONE: Final = fmpz_poly([1, 1])


def in_flint(value: Fraction) -> fmpq:
    return fmpq(value.numerator, value.denominator)


def from_flint(value: fmpq) -> Fraction:
    return reduced(int(value.p), int(value.q))


def polynomial_of(coefficients: Iterable[Fraction]) -> fmpq_poly:
    """The lowest coefficient comes first."""
    return fmpq_poly(list(map(in_flint, coefficients)))


def through(nodes: Sequence[Fraction], values: Sequence[Fraction]) -> fmpq_poly:
    """The polynomial of least degree with these values at these distinct nodes.

    With M(t) the product of t - t_j, Lagrange's formula is

        P(t) / M(t) = the sum over j of  value_j / M'(t_j) / (t - t_j).

    >>> through([Fraction(0), Fraction(1, 2), Fraction(1)], [1, 0, 1]).coeffs()
    [1, -4, 4]
    """
    factors = [fmpq_poly([-in_flint(node), 1]) for node in nodes]
    _, whole = _sum_of_ratios([(fmpq_poly(), factor) for factor in factors])
    slope = whole.derivative()
    tops = [
        fmpq_poly([in_flint(value) / slope(in_flint(node))])
        for node, value in zip(nodes, values, strict=True)
    ]
    polynomial, _ = _sum_of_ratios(list(zip(tops, factors, strict=True)))
    return polynomial


def _sum_of_ratios(
    ratios: Sequence[tuple[fmpq_poly, fmpq_poly]],
) -> tuple[fmpq_poly, fmpq_poly]:
    """Over the product of all denominators. Halves keep the products balanced."""
    if len(ratios) == 1:
        return ratios[0]
    middle = len(ratios) // 2
    a, b = _sum_of_ratios(ratios[:middle])
    c, d = _sum_of_ratios(ratios[middle:])
    return a * d + c * b, b * d


class Root(NamedTuple):
    """A real root, from `low` to `high`. They are equal if it is known exactly."""

    low: Fraction
    high: Fraction

    @property
    def value(self) -> Fraction | float:
        return self.low if self.low == self.high else float(self.low)


def roots_of(polynomial: fmpq_poly) -> list[Root]:
    """The distinct roots with 0 < t < 1, in order. Zero is taken to have none.

    No two brackets touch, and none touches 0 or 1. A root is exact if it is a fraction
    whose denominator is under 2^39.

    >>> [root.value for root in roots_of(fmpq_poly([-1, 3]) * fmpq_poly([-1, 0, 2]))]
    [Fraction(1, 3), 0.7071067811865476]
    """
    whole = polynomial.numer()
    if whole.degree() < 1:
        return []
    simple = whole // whole.gcd(whole.derivative())
    return sorted(_isolated(simple))


def _isolated(polynomial: fmpz_poly) -> Iterator[Root]:
    """Bisect until Descartes' rule of signs shows no root, or one, in each piece.

    A piece has the polynomial in a variable that runs from 0 to 1 across it.
    """
    pieces = [(polynomial, Fraction(0), Fraction(1))]
    while pieces:
        piece, low, high = pieces.pop()
        # The signs of the Bernstein coefficients, from the high end to the low.
        bernstein = fmpz_poly(piece.coeffs()[::-1])(_PLUS_ONE).coeffs()
        signs = [each > 0 for each in bernstein if each]
        changes = sum(one != other for one, other in pairwise(signs))
        if changes == 1:
            yield _narrowed(polynomial, low, high, rises=signs[0])
        elif changes:
            middle = (low + high) / 2
            degree = piece.degree()
            left = fmpz_poly([a << (degree - k) for k, a in enumerate(piece.coeffs())])
            if not left(1):
                yield Root(middle, middle)
            pieces += [(left, low, middle), (left(_PLUS_ONE), middle, high)]


def _narrowed(
    polynomial: fmpz_poly, start: Fraction, stop: Fraction, rises: bool
) -> Root:
    """The one root strictly between `start` and `stop`, by bisection."""
    low = start
    high = stop
    while low == start or high == stop or (high - low) * 2**_BITS > low:
        middle = (low + high) / 2
        value = polynomial(in_flint(middle))
        if not value:
            return Root(middle, middle)
        if (value > 0) == rises:
            high = middle
        else:
            low = middle
    simplest = low.limit_denominator(2 ** (_BITS // 2 - 1))
    if low < simplest < high and not polynomial(in_flint(simplest)):
        return Root(simplest, simplest)
    return Root(low, high)
