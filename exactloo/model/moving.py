"""Quantities that *move* with the problem, such as the true error.

Most statistics are settled by the sample and its fits. A moving one also weighs the
cells by their probabilities: the true error of a fit is the sum over the cells z of
p_z * loss(z). So on each sample it is a polynomial in p, which a `Moving` column holds.
Sums and products of such columns are polynomials too. Whatever else a quantity's
definition does with one raises `NotPolynomial`.

>>> import numpy as np
>>> loo = Column(np.array([1]), 4)
>>> true = Moving.weighing([Column(np.array([loss]), 1) for loss in (0, 1)])
>>> error = loo - true
>>> degree_of(error), degree_of(error * error)
(1, 2)
"""

from collections.abc import Iterable, Sequence
from fractions import Fraction
from typing import NoReturn, TypeAlias

from exactloo.base.column import Array, Column
from exactloo.model.statistics import Examples, Statistic, Term

Monomial: TypeAlias = tuple[int, ...]
"""The cells whose probabilities are multiplied, in order and with any repeats."""

Operand: TypeAlias = Column | Fraction | int


class NotPolynomial(Exception):
    """The message says why, and starts with "it"."""


def moves(statistic: Statistic) -> bool:
    """Whether the statistic of one sample depends on the problem's probabilities."""
    return statistic.examples is Examples.POPULATION or statistic.term is Term.RISK


class Moving(Column):
    """A column of polynomials in the cells' probabilities.

    Python asks a subclass first, so `column - moving` comes here too.
    """

    _terms: dict[Monomial, Column]
    _is_absolute: bool
    """Whether the values are the absolute values of those polynomials."""

    def __init__(
        self, terms: Iterable[tuple[Monomial, Column]], is_absolute: bool = False
    ) -> None:
        """The sum of these terms."""
        sums: dict[Monomial, Column] = {}
        for monomial, factor in terms:
            sums[monomial] = sums[monomial] + factor if monomial in sums else factor
        vars(self).update(_terms=sums, _is_absolute=is_absolute)

    @classmethod
    def weighing(cls, by_cell: Sequence[Column]) -> "Moving":
        """The sum over the cells z of p_z * by_cell[z]."""
        return cls(((cell,), column) for cell, column in enumerate(by_cell))

    def __add__(self, other: Operand) -> "Moving":
        terms = terms_of(self)
        if not isinstance(other, Column):
            any_factor = next(iter(terms.values()))
            other = any_factor * 0 + other
        return Moving([*terms.items(), *terms_of(other).items()])

    __radd__ = __add__

    def __sub__(self, other: Column) -> "Moving":
        return self + other * -1

    def __rsub__(self, other: Column) -> "Moving":
        return self * -1 + other

    def __mul__(self, other: Operand) -> "Moving":
        if other is self:
            return self._squared()
        terms = terms_of(self).items()
        if not isinstance(other, Column):
            return Moving((monomial, factor * other) for monomial, factor in terms)
        return Moving(
            (tuple(sorted(one + another)), factor * second)
            for one, factor in terms
            for another, second in terms_of(other).items()
        )

    __rmul__ = __mul__

    def _squared(self) -> "Moving":
        """An absolute value has the same square, so it is no obstacle here."""
        terms = list(self._terms.items())
        products = []
        for index, (one, factor) in enumerate(terms):
            products.append((tuple(sorted(one + one)), factor * factor))
            twice = factor * 2
            for another, second in terms[:index]:
                products.append((tuple(sorted(one + another)), twice * second))
        return Moving(products)

    def __abs__(self) -> "Moving":
        return Moving(self._terms.items(), is_absolute=True)

    def exceeds(self, threshold: Fraction, *, inclusive: bool = False) -> Array:
        raise NotPolynomial(
            "it is a probability about values that move with the problem, and jumps "
            "where one of them passes the threshold"
        )

    @property
    def numerators(self) -> NoReturn:
        """Any other operation on a column reads this, or `denominator`."""
        raise NotPolynomial(
            "it is a ratio, or another such function, of the problem's probabilities"
        )

    @property
    def denominator(self) -> NoReturn:
        return self.numerators

    def __repr__(self) -> str:
        return f"Moving({self._terms})"


def terms_of(column: Column) -> dict[Monomial, Column]:
    """The factor of each monomial, in a column that may move."""
    if not isinstance(column, Moving):
        return {(): column}
    if column._is_absolute:
        raise NotPolynomial(
            "it takes the absolute value of something that moves with the problem, and "
            "has a kink where that changes its sign"
        )
    return column._terms


def degree_of(column: Column) -> int:
    """The degree of a column's polynomials, or more if their highest terms cancel."""
    return max(map(len, terms_of(column)))
