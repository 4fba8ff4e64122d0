"""What a kernel may ask of its numbers.

Kernels multiply, add and index with the ordinary operators, and never subtract or divide. An arithmetic
makes their arrays and the few numbers that they cannot get that way. So one source runs on floats, on
residues modulo eight primes at once, and, as plain Python, on rationals.
"""

from collections.abc import Sequence
from fractions import Fraction
from typing import Any, Protocol, TypeAlias

from exactloo.base.column import Array

Mass: TypeAlias = Any
"""A number of some arithmetic."""

Masses: TypeAlias = Any
"""An array of such numbers."""


class Arithmetic(Protocol):
    """A record. Kernels may call the first four methods."""

    def zero(self) -> Mass: ...

    def one(self) -> Mass: ...

    def ratio(self, part: Any, total: Any) -> Mass:
        """The chance of an event that has this part of a coin's total weight."""

    def add(self, sums: Any, slot: int, mass: Mass) -> None:
        """Add to one of `sums`, with no loss however many terms there are."""

    def empty(self, *shape: int) -> Masses:
        """An array to work in."""

    def constants(self, values: Sequence[Fraction]) -> Masses: ...

    def powers(self, bases: Sequence[Fraction], length: int) -> Masses:
        """`[row, n]` is `bases[row] ** n`. No base is above 1."""

    def poisson(self, means: Sequence[Fraction], length: int) -> Masses:
        """`[row, n]` is mean^n / n!, times exp(-mean) if that is needed to keep it in range."""

    def scale(self, share: Fraction, sizes: Sequence[int]) -> Masses:
        """One number: `share`, divided for each size by the `poisson` term of that mean at that size.

        Independent Poisson counts, given their total, are multinomial. So this times a product of `poisson`
        terms is a probability, and no factorial is ever formed.
        """

    def joined(self, arrays: Sequence[Masses]) -> Masses:
        """The arrays, end to end."""

    def sums(self, slots: int) -> Any:
        """Zeros to `add` to."""

    def totals(self, sums: Any) -> Array:
        """`sums` as a plain array with a row for each slot."""

    def combine(self, totals: Array, starts: Array) -> Array:
        """The sum of each run of rows."""
