"""Means over samples, as forms in the cells' probabilities.

Let N count the examples that are drawn, any fresh one included. Given N, no fit depends
on the problem. So with n examples, on K cells,

    Pr[N, outcome] = K^n * Pr_uniform[N, outcome] * prod_z p_z^N_z,

and one `Listing` of the outcomes on the uniform problem serves all problems.
"""

import math
from collections.abc import Callable, Sequence
from fractions import Fraction
from functools import reduce
from operator import add
from typing import Final, NamedTuple, TypeAlias

import numpy as np

from exactloo.arithmetic.forms import Form, ranks_of
from exactloo.base.column import Array, Column
from exactloo.base.counting import compositions
from exactloo.model.moving import terms_of
from exactloo.model.request import Request
from exactloo.model.schemes import REPLACE_ONE
from exactloo.model.statistics import Statistic

_NUMBERS_AT_ONCE: Final = 2**19
"""Rows times monomials. Slices of this size bound the memory, and let Ctrl-C in."""

Integrands: TypeAlias = Callable[[Sequence[Column]], Sequence[Column]]
"""From the values of a request's quantities, the values whose means are wanted."""


class Listing(NamedTuple):
    """A row for each count vector N and each outcome that it may have."""

    vectors: Array
    """`[cell, vector]`, in any order."""
    numbers: Array
    """`[row]`, ascending: the place of its N among `vectors`."""
    masses: Column
    """The rows' probabilities on the uniform problem."""
    statistics: Callable[[Array], dict[Statistic, Array | Column]]
    """The statistics of some rows. Those that move are `Moving`."""


def examples_drawn(request: Request) -> int:
    """The size of the sample, with any fresh example."""
    return request.m + int(REPLACE_ONE in request.schemes)


def means_of(
    integrands: Integrands,
    request: Request,
    listing: Listing,
    report: Callable[[float], object],
) -> list[Form]:
    """The mean of each integrand, on every problem. `report` gets the share done."""
    cells = len(request.cells)
    size = examples_drawn(request)
    row_count = len(listing.numbers)
    length = max(_NUMBERS_AT_ONCE // cells**2, 64)
    sums: dict[int, _Sum] = {}
    for start in range(0, row_count, length):
        rows = np.arange(start, min(start + length, row_count))
        values = request.values(listing.statistics(rows))
        for index, integrand in enumerate(integrands(values)):
            sums.setdefault(index, _Sum(listing, size)).add(rows, integrand)
        report(start / row_count)
    scale = Fraction(cells**size, listing.masses.denominator)
    return [each.times(scale) for each in sums.values()]


class _Sum:
    """The sum over all rows of  mass * integrand * prod_z p_z^N_z, slice by slice."""

    def __init__(self, listing: Listing, size: int) -> None:
        self.listing = listing
        self.size = size
        self.cells = len(listing.vectors)
        self.parts: dict[int, Form] = {}
        """By their degrees."""

    def add(self, rows: Array, integrand: Column) -> None:
        listing = self.listing
        for monomial, factor in terms_of(integrand).items():
            part = self._part(self.size + len(monomial), factor.denominator)
            kept = np.flatnonzero(factor.numerators)
            factors = factor.numerators[kept]
            if part.denominator != factor.denominator:
                factors = factors * (part.denominator // factor.denominator)
            terms = listing.masses.numerators[rows[kept]] * factors
            numbers = listing.numbers[rows[kept]]
            starts = np.flatnonzero(np.diff(numbers, prepend=-1))
            powers = listing.vectors[:, numbers[starts]]
            for cell in monomial:
                powers[cell] += 1
            places = ranks_of(powers, part.degree)
            part.numerators[places] += np.add.reduceat(terms, starts)

    def _part(self, degree: int, denominator: int) -> Form:
        """The sum of the terms of this degree, over a multiple of this denominator."""
        if degree not in self.parts:
            zeros = np.zeros(compositions(degree, self.cells), object)
            self.parts[degree] = Form(degree, self.cells, zeros, denominator)
        part = self.parts[degree]
        if part.denominator % denominator:
            factor = denominator // math.gcd(denominator, part.denominator)
            numerators = part.numerators * factor
            part = Form(degree, self.cells, numerators, part.denominator * factor)
            self.parts[degree] = part
        return part

    def times(self, scale: Fraction) -> Form:
        total = reduce(add, (self.parts[degree] for degree in sorted(self.parts)))
        numerators = total.numerators * scale.numerator
        denominator = total.denominator * scale.denominator
        return Form(total.degree, self.cells, numerators, denominator)
