"""What a kernel may ask of its numbers.

Kernels multiply, add and index with the ordinary operators, and never subtract or
divide. An arithmetic makes their arrays and the few numbers that they cannot get that
way. So one source runs on floats, on residues modulo eight primes at once, and, as
plain Python, on rationals.
"""

from collections.abc import Sequence
from fractions import Fraction
from typing import Any, Protocol, TypeAlias

from exactloo.base.column import Array

Mass: TypeAlias = Any
"""A probability, or a factor of one, as a number of some arithmetic."""

Masses: TypeAlias = Any
"""An array of such numbers."""


class Arithmetic(Protocol):
    """The number system of one pass over a job: `Floats`, `Residues` or `Rationals`.

    A method calls it before the pass to build the kernel's tables, and afterwards to
    read the sums. It is passed to the kernel too, so each implementation is a named
    tuple with its first four methods compiled.
    """

    # For kernels.

    def zero(self) -> Mass: ...

    def one(self) -> Mass: ...

    def ratio(self, part: Any, total: Any) -> Mass:
        """part / total: the chance that a random fit makes a choice of this weight."""

    def add(self, sums: Any, slot: int, mass: Mass) -> None:
        """sums[slot] += mass, with no loss however many terms there are."""

    # For building a kernel's tables.

    def empty(self, *shape: int) -> Masses:
        """An array of zeros, for a kernel to work in."""

    def constants(self, values: Sequence[Fraction]) -> Masses:
        """The fractions as an array of this arithmetic."""

    def powers(self, bases: Sequence[Fraction], length: int) -> Masses:
        """`[row, n]` is `bases[row] ** n`. No base is above 1."""

    def poisson(self, means: Sequence[Fraction], length: int) -> Masses:
        """`[row, n]` is mean^n / n!, times exp(-mean) if the range calls for it."""

    def scale(
        self, share: Fraction, sizes: Sequence[int], totals: Sequence[int] = ()
    ) -> Masses:
        """An array of one number: share / the product of a term for each of the sizes.

        The term of a size s is the `poisson` term of mean s at s.

        Independent Poisson counts, given their total, are multinomial. So this times a
        product of `poisson` terms is a probability, and no factorial is ever formed.

        It is multiplied by the same terms of `totals`. If those are sums of the sizes,
        the number is share / the chance of drawing just these sizes, which conditions a
        multinomial on them.
        """

    def joined(self, arrays: Sequence[Masses]) -> Masses:
        """The arrays, end to end."""

    # For collecting its results.

    def sums(self, slots: int) -> Any:
        """Zeros to `add` to."""

    def totals(self, sums: Any) -> Array:
        """`sums` as a plain array with a row for each slot."""

    def combine(self, totals: Array, starts: Array) -> Array:
        """`[i]` is the sum of `totals` from `starts[i]` to the next, or to the end."""
