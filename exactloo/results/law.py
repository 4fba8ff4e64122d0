"""The table of values and masses behind a distribution.

There may be millions of rows, so the work is done on arrays of numerators over shared
denominators, and a `Fraction` is made only when a row is asked for.
"""

import math
import operator
from bisect import bisect_left, bisect_right
from collections.abc import Callable, Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass
from fractions import Fraction
from functools import cached_property
from typing import Any, Final

import numpy as np
from flint import fmpz

from exactloo.base.column import Array, Column
from exactloo.base.exact import reduced
from exactloo.base.sheet import Below, in_floats

LEAST_ACCURATE: Final = 1e-290
"""A float mass below this may have lost digits to underflow."""

MASS_ERROR: Final = Fraction(1, 10**12)
"""The relative error of any other probability in floats is at most this."""

_LONG: Final = 10_000
"""Bits. FLINT multiplies longer numbers so much faster that converting them pays."""


@dataclass(frozen=True, eq=False)
class Law(Sequence[tuple[Any, ...]]):
    """Distinct rows of values, in order, with positive masses.

    An item is a row's values and then its probability.
    """

    columns: tuple[Column, ...]
    """One for each quantity. Numerators that fit are 64-bit, for sorting; arithmetic
    uses `_numerators`."""
    masses: Array
    total: int | float
    """A row's probability is its mass divided by this total. Both are integers, or both
    floats."""

    @classmethod
    def merged(
        cls, columns: Sequence[Column], masses: Array, total: int | float
    ) -> "Law":
        """The law of rows that may be unsorted, repeated or of zero mass."""
        kept = np.flatnonzero(masses)
        narrow = [_narrow(column) for column in columns]
        order, starts = _runs(_codes(narrow)[kept])
        kept = kept[order]
        # NumPy adds floats in pairs here, so a long run of equal rows keeps its digits.
        sums = np.add.reduceat(masses[kept], starts)
        return cls(tuple(column[kept[starts]] for column in narrow), sums, total)

    def marginal(self, indices: Sequence[int]) -> "Law":
        """The joint law of the columns with these indices."""
        columns = [self.columns[index] for index in indices]
        return Law.merged(columns, self.masses, self.total)

    def within(self, rows: Array) -> "Law":
        """The law given these rows. Masses are not rescaled, so underflow shows."""
        masses = self.masses[rows]
        total = sum(masses) if self.exact else math.fsum(masses)
        return Law(tuple(column[rows] for column in self.columns), masses, total)

    @property
    def exact(self) -> bool:
        return isinstance(self.total, int)

    @cached_property
    def weights(self) -> Array:
        """Python integers in exact proportion to the masses.

        Questions about floats are worked out on these and rounded once, so no step
        loses a digit.
        """
        if self.exact:
            return self.masses
        mantissas, exponents = np.frexp(self.masses)
        digits = np.ldexp(mantissas, 53).astype(np.int64).astype(object)
        return np.asarray(digits << (exponents - exponents.min()).astype(object))

    @cached_property
    def weight(self) -> int:
        """The sum of `weights`."""
        return int(self.total if self.exact else self.weights.sum())

    def equals(self, other: "Law") -> bool:
        """Whether the two have the same items."""
        if len(self) != len(other) or len(self.columns) != len(other.columns):
            return False
        for index, column in enumerate(self.columns):
            mine = self._numerators(index) * other.columns[index].denominator
            theirs = other._numerators(index) * column.denominator
            if (mine != theirs).any():
                return False
        if self.exact and other.exact and self.total == other.total:
            return bool((self.masses == other.masses).all())
        return all(map(operator.eq, self.probabilities(), other.probabilities()))

    def row_of(self, values: Sequence[Fraction]) -> int | None:
        """The row that has these values, if there is one.

        The rows are sorted, so it is found by bisection.
        """
        if len(values) != len(self.columns):
            return None
        start = 0
        stop = len(self)
        for column, value in zip(self.columns, values, strict=True):
            scaled = value.numerator * column.denominator
            numerator, rest = divmod(scaled, value.denominator)
            start = bisect_left(column.numerators, numerator, start, stop, key=int)
            stop = bisect_right(column.numerators, numerator, start, stop, key=int)
            if rest or start == stop:
                return None
        return start

    def quantile_rows(self, level: Fraction) -> range:
        """The rows of a law of one column that may hold the quantile at this level.

        There is only one unless the cdf is within a float's error of the level. That
        error is relative to the smaller tail.
        """
        slack = 0 if self.exact else MASS_ERROR * min(level, 1 - level)
        cdf = Column(np.cumsum(self.weights), self.weight)
        first = cdf.exceeds(level - slack, inclusive=True).argmax()
        last = cdf.exceeds(level + slack, inclusive=True).argmax()
        return range(first, last + 1)

    def mean(self, index: int) -> Fraction:
        top = int(self.weights @ self._numerators(index))
        return reduced(top, self.weight * self.columns[index].denominator)

    def covariance(self, one: int, other: int) -> Fraction:
        weighted = self.weights * self._numerators(one)
        values = self._numerators(other)
        if self.columns[other].denominator.bit_length() > _LONG:
            products = map(operator.mul, map(fmpz, weighted), values)
            mean_of_product = self.weight * int(sum(products))
        else:
            mean_of_product = self.weight * (weighted @ values)
        product_of_means = weighted.sum() * (self.weights @ values)
        units = self.columns[one].denominator * self.columns[other].denominator
        return reduced(mean_of_product - product_of_means, self.weight**2 * units)

    def means_by(
        self, index: int, by: Sequence[int]
    ) -> Iterator[tuple[tuple[Fraction, ...], Fraction]]:
        """Each value of the columns `by`, and a column's mean given that value.

        A value that is too rare for floats to condition on is left out.
        """
        order, starts = _runs(_codes([self.columns[key] for key in by]))
        weighted = self.weights * self._numerators(index)
        tops = np.add.reduceat(weighted[order], starts)
        weights = np.add.reduceat(self.weights[order], starts)
        bottoms = weights * self.columns[index].denominator
        conditions = self.marginal(by)
        for row, mass, top, bottom in zip(
            conditions.values(), conditions.masses, tops, bottoms, strict=True
        ):
            if mass >= LEAST_ACCURATE:
                yield row, reduced(top, bottom)

    def _numerators(self, index: int) -> Array:
        """A column's numerators as Python integers, whose products cannot overflow."""
        return self.columns[index].numerators.astype(object, copy=False)

    def values(
        self, kind: Callable[[Fraction], Fraction] = lambda value: value
    ) -> Iterator[tuple[Fraction, ...]]:
        """The rows as fractions. `kind` converts each distinct value, once."""
        return zip(*(_fractions(column, kind) for column in self.columns), strict=True)

    def probabilities(self) -> Iterator[Fraction | float]:
        return map(self._probability, self.masses.tolist())

    def floats(self) -> tuple[Array, Array]:
        """The values `[row, column]` and the probabilities, as the nearest floats."""
        with in_floats():
            values = [
                self._numerators(index) / column.denominator
                for index, column in enumerate(self.columns)
            ]
        return np.array(values, float).T, np.array(self.masses / self.total, float)

    def _probability(self, mass: Any) -> Fraction | float:
        if isinstance(self.total, int):
            return reduced(mass, self.total)
        return min(float(mass) / self.total, 1.0)

    def __len__(self) -> int:
        return len(self.masses)

    def __getitem__(self, row: int) -> tuple[Any, ...]:  # type: ignore[override]
        values = (
            reduced(int(column.numerators[row]), column.denominator)
            for column in self.columns
        )
        return *values, self._probability(self.masses[row])

    def __iter__(self) -> Iterator[tuple[Any, ...]]:
        for values, p in zip(self.values(), self.probabilities(), strict=True):
            yield *values, p

    def __reduce__(self) -> tuple[Any, ...]:
        return Law, (self.columns, self.masses, self.total)


def or_below(probability: Fraction | float) -> Fraction | float:
    """The probability, or a bound on it if it is a float that may have underflowed."""
    if isinstance(probability, float) and probability < LEAST_ACCURATE:
        return Below(LEAST_ACCURATE)
    return probability


def sums_to_one(masses: Array, total: int | float) -> bool:
    """Whether the masses sum to `total`: integers exactly, floats up to rounding."""
    if isinstance(total, int):
        return bool(masses.sum() == total)
    return bool(abs(masses.sum() - total) <= 1e-11)


def _narrow(column: Column) -> Column:
    """The column with 64-bit numerators if they fit, since those sort much faster."""
    with suppress(OverflowError):
        numerators = column.numerators.astype(np.int64, copy=False)
        if numerators.min() > -(2**63):  # The absolute value of -2^63 would overflow.
            return Column(numerators, int(column.denominator))
    return Column(column.numerators.astype(object, copy=False), int(column.denominator))


def _codes(columns: Sequence[Column]) -> Array:
    """A 64-bit integer for each row, in the rows' lexicographic order."""
    codes = np.zeros(len(columns[0].numerators), np.int64)
    span = 1
    for column in columns:
        digits = column.numerators
        is_wide = digits.dtype == object
        if is_wide or span * (int(digits.max()) - int(digits.min()) + 1) >= 2**63:
            # Use ranks instead: each is below the number of rows, so a pair of ranks
            # fits in 64 bits.
            digits = np.unique(digits, return_inverse=True)[1]
            if span > len(codes):
                codes = np.unique(codes, return_inverse=True)[1]
                span = len(codes)
        digits = digits - digits.min()
        base = int(digits.max()) + 1
        codes = codes * base + digits
        span *= base
    return codes


def _runs(codes: Array) -> tuple[Array, Array]:
    """The order that sorts the codes, and the places in it where a new code starts."""
    order = np.argsort(codes, kind="stable")
    ordered = codes[order]
    is_start = np.concatenate(([True], ordered[1:] != ordered[:-1]))
    return order, np.flatnonzero(is_start)


def _fractions(
    column: Column, kind: Callable[[Fraction], Fraction]
) -> Iterator[Fraction]:
    numerators = column.numerators.tolist()
    made = {
        numerator: kind(reduced(numerator, column.denominator))
        for numerator in set(numerators)
    }
    return map(made.__getitem__, numerators)
