"""Floats. Every term is positive and every table is rounded once, so small results keep their digits."""

from collections.abc import Sequence
from decimal import MAX_EMAX, MIN_EMIN, Context, Decimal, localcontext
from fractions import Fraction
from typing import Any, Final, NamedTuple

import numpy as np

from exactloo.base.arrays import scratch
from exactloo.base.column import Array
from exactloo.jit.compiling import compiled

LEAST: Final = 1e-300
"""A smaller result may have lost digits to underflow, and is dropped."""

CONTEXT = Context(prec=34, Emax=MAX_EMAX, Emin=MIN_EMIN, traps=[])
UNDERFLOW, _NEGLIGIBLE = Decimal("1e-330"), Decimal("1e-25")


class Floats(NamedTuple):
    """See `Arithmetic`."""

    lanes: int = 1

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
        # Knuth's two-sum: the second entry gathers exactly what rounding took from the first.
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
                terms = [Decimal(1)]
                while base < 1 and len(terms) < length and terms[-1] > UNDERFLOW:
                    terms.append(terms[-1] * base)
                row[: length if base == 1 else len(terms)] = terms
        return table

    def poisson(self, means: Sequence[Fraction], length: int) -> Array:
        table = np.zeros((len(means), length))
        known = {mean: _poisson(mean, length) for mean in set(means)}
        for row, mean in zip(table, means, strict=True):
            first, terms = known[mean]
            row[first : first + len(terms)] = terms
        return table

    def scale(self, share: Fraction, sizes: Sequence[int]) -> Array:
        return np.array([float(share) / np.prod([_poisson(Fraction(n), n + 1)[1][-1] for n in sizes])])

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


def _poisson(mean: Fraction, length: int) -> tuple[int, list[float]]:
    """The Poisson probabilities below `length` that do not underflow, and the count that they start at."""
    with localcontext(CONTEXT):
        rate, mode = _decimal(mean), int(mean)
        # Outwards from the mode, up to a factor, which the sum of 1 then gives.
        terms, first = [Decimal(1)], mode
        while first and terms[-1] > UNDERFLOW:
            terms.append(terms[-1] * first / rate)
            first -= 1
        terms.reverse()
        while terms[-1] > (UNDERFLOW if first + len(terms) < length else _NEGLIGIBLE):
            terms.append(terms[-1] * rate / (first + len(terms)))
        total = sum(terms)
        return first, [float(term / total) for term in terms[: max(length - first, 0)]]
