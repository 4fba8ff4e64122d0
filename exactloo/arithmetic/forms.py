"""Forms: exact polynomials in the cells' probabilities, whose terms have one degree.

    F(p) = the sum over the count vectors N of size D of  a[N] * prod_z p_z^N_z

The probabilities sum to 1, so multiplying by their sum raises the degree and changes no
value. Any polynomial in them is therefore a form.

Arrays of count vectors are `[cell, vector]`. The *tail* of a vector from cell z is the
sum of its counts from z on, and vectors are ordered by their tails from 1, from 2, and
so on:

>>> count_vectors(2, 3).T.tolist()
[[2, 0, 0], [1, 1, 0], [1, 0, 1], [0, 2, 0], [0, 1, 1], [0, 0, 2]]
"""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from fractions import Fraction
from functools import cached_property
from itertools import accumulate, chain, repeat
from operator import mul
from typing import Any

import numpy as np
from flint import fmpq, fmpz_mpoly_ctx, fmpz_poly

from exactloo.base.column import Array, integers
from exactloo.base.counting import all_compositions, compositions
from exactloo.base.exact import reduced


def count_vectors(size: int, cells: int) -> Array:
    """`[cell, vector]`: all count vectors of this size, in order."""
    return all_compositions(size, cells, np.int32)[:, ::-1].copy()


def ranks_of(vectors: Array, size: int) -> Array:
    """The place of each vector of this size among `count_vectors`."""
    ranks = np.zeros(vectors.shape[1], np.int64)
    tails = np.zeros_like(ranks)
    smaller = np.arange(size + 1)  # [s]: how many tails of this length sum to under s.
    for counts in vectors[:0:-1]:
        tails += counts
        ranks += smaller[tails]
        smaller = np.cumsum(smaller)
    return ranks


def _multinomials(size: int, cells: int, factor: int) -> Array:
    """The factor times the number of orders of each of `count_vectors`."""
    orders = integers([factor])
    tails = np.array([size])
    for _ in range(cells - 1):
        listed = tails.tolist()
        rows = {tail: _binomials(tail) for tail in set(listed)}
        binomials = np.concatenate([rows[tail] for tail in listed])
        ways = tails + 1  # To split the last count in two.
        orders = np.repeat(orders, ways) * binomials
        tails = np.arange(len(orders)) - np.repeat(np.cumsum(ways) - ways, ways)
    return orders


def _binomials(n: int) -> Array:
    row = accumulate(range(n), lambda last, k: last * (n - k) // (k + 1), initial=1)
    return integers(row)


@dataclass(frozen=True, eq=False)
class Form:
    """A form with rational coefficients.

    >>> p0 = Form(1, 2, integers([1, 0]), 1)
    >>> (p0 - p0 * p0).at([1, 2])
    Fraction(2, 9)
    """

    degree: int
    cells: int
    numerators: Array
    """Of a[N], for each of `vectors`. They are Python integers."""
    denominator: int

    @cached_property
    def vectors(self) -> Array:
        return count_vectors(self.degree, self.cells)

    def at(self, weights: Sequence[int]) -> Fraction:
        """The value where the probabilities are in proportion to these weights."""
        denominator = self.denominator * sum(weights) ** self.degree
        if self.cells == 2 and weights[0]:  # The degree may be too high to list powers.
            in_odds = fmpz_poly(self.numerators.tolist())(fmpq(weights[1], weights[0]))
            total = in_odds * fmpq(weights[0]) ** self.degree
            return reduced(int(total.p), denominator)
        powers = [
            integers(accumulate(repeat(weight, self.degree), mul, initial=1))
            for weight in weights
        ]
        vectors = self.vectors
        sums = self.numerators * powers[-1][vectors[-1]]
        # Sum over the vectors that agree before a cell, from the last cell back.
        for cell in reversed(range(self.cells - 1)):
            starts = np.flatnonzero(vectors[cell + 1] == 0)
            sums = np.add.reduceat(sums * powers[cell][vectors[cell]], starts)
            vectors = vectors[:, starts]
        return reduced(sums[0], denominator)

    def raised_to(self, degree: int) -> "Form":
        """The same function as a form of this degree, which is no lower."""
        form = self
        for higher in range(self.degree + 1, degree + 1):
            numerators = np.zeros(compositions(higher, self.cells), object)
            for step in np.eye(self.cells, dtype=np.int32):
                places = ranks_of(form.vectors + step[:, None], higher)
                numerators[places] += form.numerators
            form = Form(higher, self.cells, numerators, self.denominator)
        return form

    def __add__(self, other: "Form") -> "Form":
        return self._combined(other, 1)

    def __sub__(self, other: "Form") -> "Form":
        return self._combined(other, -1)

    def _combined(self, other: "Form", sign: int) -> "Form":
        degree = max(self.degree, other.degree)
        common = math.lcm(self.denominator, other.denominator)
        mine = self.raised_to(degree).numerators * (common // self.denominator)
        theirs = other.raised_to(degree).numerators
        theirs = theirs * (sign * common // other.denominator)
        return Form(degree, self.cells, mine + theirs, common)

    def __mul__(self, other: "Form") -> "Form":
        """Layer by layer, which bounds FLINT's memory, and lets Ctrl-C in."""
        degree = self.degree + other.degree
        denominator = self.denominator * other.denominator
        numerators = np.zeros(compositions(degree, self.cells), object)
        if self.cells == 2:
            one, another = (fmpz_poly(f.numerators.tolist()) for f in (self, other))
            found = (one * another).coeffs()
            numerators[: len(found)] = integers(map(int, found))
            return Form(degree, self.cells, numerators, denominator)
        for tail in range(degree + 1):
            layer = self._layers[0] * 0
            for mine in range(max(tail - other.degree, 0), min(tail, self.degree) + 1):
                theirs = tail - mine
                if other is not self or mine == theirs:
                    layer += self._layers[mine] * other._layers[theirs]
                elif mine < theirs:  # A square has each such product twice.
                    layer += 2 * (self._layers[mine] * self._layers[theirs])
            vectors = np.zeros((self.cells, len(layer)), np.int32)
            exponents = np.fromiter(chain.from_iterable(layer.monoms()), np.int32)
            vectors[2:] = exponents.reshape(len(layer), self.cells - 2).T
            vectors[1] = tail - vectors[2:].sum(axis=0)
            numerators[ranks_of(vectors, degree)] = integers(map(int, layer.coeffs()))
        return Form(degree, self.cells, numerators, denominator)

    @cached_property
    def _layers(self) -> list[Any]:
        """`[s]`: the terms whose tail from cell 1 is s, as a polynomial in p_2 on."""
        ring = fmpz_mpoly_ctx.get(("p", self.cells - 2))
        layers = []
        for tail in range(self.degree + 1):
            places = np.flatnonzero(self.vectors[0] == self.degree - tail)
            exponents = map(tuple, self.vectors[2:, places].T.tolist())
            terms = zip(exponents, self.numerators[places], strict=True)
            layers.append(ring.from_dict(dict(terms)))
        return layers

    def bernstein(self, bits: int) -> tuple[Array, Fraction]:
        """Whole numbers c[N] of at most this many bits, and their unit, for which

            F(p) <= unit * the sum over N of  c[N] * Multinomial(N; p).

        Each is the coefficient that gives equality, rounded up.
        """
        tops = self.numerators
        bottoms = _multinomials(self.degree, self.cells, self.denominator)
        length_of: Any = np.frompyfunc(int.bit_length, 1, 1)
        excess = (length_of(tops) - length_of(bottoms))[tops != 0]
        shift = bits - 1 - max(excess, default=0)
        if shift >= 0:
            tops = tops * -(1 << shift)
        else:
            tops = -tops
            bottoms = bottoms << -shift
        rounded_up = -(tops // bottoms).astype(np.int64)
        return rounded_up, Fraction(2) ** -shift
