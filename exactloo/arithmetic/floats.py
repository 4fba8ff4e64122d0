"""The arithmetic of `exact=False`: floats that keep twelve digits, however tiny.

No term is negative, so nothing cancels. Long tables are computed in 34 decimal digits
and rounded once, and long sums are compensated.
"""

from collections.abc import Sequence
from decimal import MAX_EMAX, MIN_EMIN, Context, Decimal, localcontext
from fractions import Fraction
from functools import lru_cache
from typing import Any, Final, NamedTuple

import numpy as np

from exactloo.base.arrays import scratch
from exactloo.base.column import Array
from exactloo.jit.compiling import compiled

LEAST: Final = 1e-300
"""A smaller result may have lost digits to underflow, and is dropped."""

CONTEXT = Context(prec=34, Emax=MAX_EMAX, Emin=MIN_EMIN, traps=[])
"""The decimals that tables are computed in. Their exponents have no practical limit."""

UNDERFLOW: Final = Decimal("1e-330")
"""A smaller term is 0.0 as a float, so a table may end there."""

_NEGLIGIBLE: Final = Decimal("1e-25")
"""A smaller term cannot show in a float, once it is added to a sum of 1 or more."""

_SHORT: Final = 128
"""Poisson tables up to this length are made in floats, which is ten times quicker. Term
n is then off by at most about 4 n roundings, so the product for a sample of m examples
by under 1e-13."""


class Floats(NamedTuple):
    """The `Arithmetic` of floats. A sum is a pair: a rounded sum, and its error."""

    lanes: int = 1
    """Never read: Numba needs a named tuple to have a field."""

    @compiled
    def zero(self) -> float:
        return 0.0

    @compiled
    def one(self) -> float:
        return 1.0

    @compiled
    def ratio(self, part: float, total: float) -> float:
        return part / total

    @compiled
    def add(self, sums: Any, slot: int, mass: float) -> None:
        # Knuth's two-sum: the second entry gathers exactly what rounding took from the
        # first.
        pair = sums[slot]
        before = pair[0]
        after = before + mass
        added = after - before
        pair[0] = after
        pair[1] += (before - (after - added)) + (mass - added)

    def empty(self, *shape: int) -> Array:
        return scratch(*shape, dtype=np.float64)

    def constants(self, values: Sequence[Fraction]) -> Array:
        return np.array([float(value) for value in values])

    def powers(self, bases: Sequence[Fraction], length: int) -> Array:
        table = np.zeros((len(bases), length))
        with localcontext(CONTEXT):
            for row, base in zip(table, map(_decimal, bases), strict=True):
                if base == 1:
                    row[:] = 1
                    continue
                terms = [Decimal(1)]
                while len(terms) < length and terms[-1] > UNDERFLOW:
                    terms.append(terms[-1] * base)
                row[: len(terms)] = terms
        return table

    def poisson(self, means: Sequence[Fraction], length: int) -> Array:
        if length <= _SHORT and max(means, default=0) <= _SHORT:
            rates = self.constants(means)[:, None]
            factors = np.hstack([np.exp(-rates), rates / np.arange(1, length)])
            return np.cumprod(factors, axis=1)
        table = np.zeros((len(means), length))
        known = {mean: _poisson(mean, length) for mean in set(means)}
        for row, mean in zip(table, means, strict=True):
            first, terms = known[mean]
            row[first : first + len(terms)] = terms
        return table

    def scale(
        self, share: Fraction, sizes: Sequence[int], totals: Sequence[int] = ()
    ) -> Array:
        top = np.prod([_poisson_at_mean(total) for total in totals])
        bottom = np.prod([_poisson_at_mean(size) for size in sizes])
        return np.array([float(share) * top / bottom])

    def joined(self, arrays: Sequence[Array]) -> Array:
        return np.concatenate(arrays)

    def sums(self, slots: int) -> Array:
        return self.empty(slots, 2)

    def totals(self, sums: Array) -> Array:
        totals: Array = sums[:, 0] + sums[:, 1]
        return totals

    def combine(self, totals: Array, starts: Array) -> Array:
        return np.add.reduceat(totals, starts)


def _decimal(value: Fraction) -> Decimal:
    return Decimal(value.numerator) / value.denominator


@lru_cache(1024)
def _poisson_at_mean(n: int) -> float:
    _, terms = _poisson(Fraction(n), n + 1)
    return terms[-1]


def _poisson(mean: Fraction, length: int) -> tuple[int, list[float]]:
    """`first`, and exp(-mean) mean^n / n! for n = first, first + 1, ... below `length`.

    Terms that underflow are left out at both ends.
    """
    with localcontext(CONTEXT):
        rate = _decimal(mean)
        mode = int(mean)
        # Set the mode's term to 1, go outwards by the ratio mean / n of neighbours, and
        # divide by the sum.
        terms = [Decimal(1)]
        first = mode
        while first and terms[-1] > UNDERFLOW:
            terms.append(terms[-1] * first / rate)
            first -= 1
        terms.reverse()
        while first + len(terms) < length and terms[-1] > UNDERFLOW:
            terms.append(terms[-1] * rate / (first + len(terms)))
        while terms[-1] > _NEGLIGIBLE:  # Past the table, terms only add to the sum.
            terms.append(terms[-1] * rate / (first + len(terms)))
        total = sum(terms)
        return first, [float(term / total) for term in terms[: max(length - first, 0)]]
