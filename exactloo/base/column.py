"""A column of fractions, kept as integers over one denominator."""

import math
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from fractions import Fraction
from typing import Any, TypeAlias

import numpy as np

Array: TypeAlias = np.ndarray[Any, np.dtype[Any]]


def integers(values: Iterable[int]) -> Array:
    """An array of Python integers, which cannot overflow as int64 can."""
    return np.fromiter(values, object)


@dataclass(frozen=True, eq=False)
class Column:
    """Many fractions, `numerators[row] / denominator`, such as a quantity's values.

    The numerators are Python integers in an array of objects, so NumPy's operations on
    them are exact.
    """

    numerators: Array
    denominator: int

    @classmethod
    def of(cls, values: Iterable[Fraction]) -> "Column":
        """These fractions, over their least common denominator."""
        return cls.of_ratios([(value.numerator, value.denominator) for value in values])

    @classmethod
    def of_ratios(cls, ratios: Sequence[tuple[int, int]]) -> "Column":
        """Like `of`, from pairs (numerator, denominator), which are cheaper to make."""
        denominators = {bottom for _, bottom in ratios}
        common = math.lcm(*denominators)
        factors = {bottom: common // bottom for bottom in denominators}
        return cls(integers(top * factors[bottom] for top, bottom in ratios), common)

    def __add__(self, other: "Column | Fraction | int") -> "Column":
        return self._combined(other, 1)

    def __sub__(self, other: "Column") -> "Column":
        return self._combined(other, -1)

    def _combined(self, other: "Column | Fraction | int", sign: int) -> "Column":
        common = math.lcm(self.denominator, other.denominator)
        mine = common // self.denominator
        theirs = sign * common // other.denominator
        return Column(self.numerators * mine + _numerators(other) * theirs, common)

    def __mul__(self, other: "Column | Fraction | int") -> "Column":
        numerators = _numerators(self) * _numerators(other)
        return Column(numerators, self.denominator * other.denominator)

    def over(self, other: "Column") -> "Column":
        """Divide row by row, by a column that is not negative. Anything over 0 is 0."""
        bottoms = other.numerators.tolist()
        divisors = set(bottoms) - {0}
        common = math.lcm(*divisors)
        shared = math.gcd(self.denominator, other.denominator)
        scale = other.denominator // shared
        factors = {bottom: common // bottom * scale for bottom in divisors}
        factors[0] = 0
        numerators = self.numerators * integers(map(factors.__getitem__, bottoms))
        return Column(numerators, common * self.denominator // shared)

    def __abs__(self) -> "Column":
        return Column(np.abs(self.numerators), self.denominator)

    def __getitem__(self, rows: Array) -> "Column":
        return Column(self.numerators[rows], self.denominator)

    def exceeds(self, threshold: Fraction, *, inclusive: bool = False) -> Array:
        """Which rows are above the threshold, or also at it, compared exactly."""
        scaled = threshold * self.denominator
        least = math.ceil(scaled) if inclusive else math.floor(scaled) + 1
        return np.asarray(self.numerators >= least, dtype=bool)


def _numerators(value: Column | Fraction | int) -> Any:
    """As Python integers, which no product overflows."""
    if isinstance(value, Column):
        return value.numerators.astype(object, copy=False)
    return value.numerator
