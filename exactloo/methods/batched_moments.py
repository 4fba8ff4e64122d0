"""The moments of a request with `b632plus`, from a few rows of its law at a time.

That estimator has another long denominator on each count vector. A distribution puts
all its values over one denominator, so its size is the square of their number. But
moments are sums over the rows,

    E[X] = sum of p x,    E[X Y] = sum of p x y,

and so only the values of one small batch need share a denominator. The batches' sums
are added in pairs, which makes few of the additions long.
"""

from collections.abc import Iterator, Sequence
from itertools import combinations
from typing import ClassVar, Final

import numpy as np
from flint import fmpq

from exactloo.arithmetic.polynomials import from_flint
from exactloo.base.column import Array, Column
from exactloo.jit.first_use import Compilation
from exactloo.methods.bootstrap import has_b632plus, resample_bits, value_bits
from exactloo.methods.shared.method import CANCELLATION
from exactloo.methods.tagged import Tagged, TaggedCounts, TaggedSequences
from exactloo.model.request import Request
from exactloo.results.law import Law
from exactloo.runtime.method import DirectMoments, Method, Recipe, Refusal
from exactloo.runtime.prices import Work
from exactloo.runtime.runner import Runner

_BATCH: Final = 32
"""Rows."""

_PLACES: Final = 1100
"""For floats, values are cut off after this many binary places, which keeps the sums
short. No float can tell."""

_ROW_NANOSECONDS: Final = 10_000
_ROW_BIT_NANOSECONDS: Final = 140
"""The time of one quantity in one row, and what each bit of the bootstrap adds."""
_BIT_NANOSECONDS: Final = 4
"""Adding up an exact variance takes n log2(n)^2 times this long, if the values' common
denominator has n bits."""


class BatchedMoments(Method[DirectMoments]):
    """Has `enumeration` find the rows, and sums over them."""

    tagged: ClassVar[type[Tagged]]
    """The class of `enumeration`."""

    def __init__(self, request: Request, recipe: Recipe | None = None) -> None:
        if not has_b632plus(request):
            raise Refusal("it sums over batches of rows only for b632plus")
        super().__init__(request, recipe)
        self.enumeration = self.tagged(request, recipe, forms_columns=False)

    def work(self) -> Work:
        request = self.request
        quantities = len(request.names)
        rows = self.enumeration.tally.likely_keys
        each = _ROW_NANOSECONDS + resample_bits(request.m) * _ROW_BIT_NANOSECONDS
        work = self.enumeration.work().plus(rows * quantities * each)
        if not request.exact:
            return work
        bits = value_bits(request, self.enumeration.tags)
        adding = bits * bits.bit_length() ** 2 * _BIT_NANOSECONDS
        return work.plus(quantities * adding, memory=quantities**2 * bits)

    @property
    def compilation(self) -> Compilation | None:
        return self.enumeration.compilation

    def prepare(self, seconds: float) -> int:
        return self.enumeration.prepare(seconds)

    def recipe(self) -> Recipe:
        return self.enumeration.recipe()

    def run(self, runner: Runner) -> DirectMoments:
        outcomes = self.enumeration.outcomes(runner)
        law = Law((), outcomes.masses, outcomes.denominator or 1.0)
        sums = []
        for start in range(0, len(law), _BATCH):
            rows = np.arange(start, min(start + _BATCH, len(law)))
            columns = outcomes.columns(rows)
            if not law.exact:
                columns = list(map(_cut_off, columns))
            sums.append(_sums(law.weights[rows], columns))
        totals = _added_in_pairs(sums) / fmpq(law.weight)
        means = totals[0]
        covariances = totals[1:] - np.outer(means, means)
        return DirectMoments(
            list(map(from_flint, means)),
            [list(map(from_flint, row)) for row in covariances],
            "" if law.exact else next(self._doubts(means, covariances), ""),
        )

    def _doubts(self, means: Array, covariances: Array) -> Iterator[str]:
        """The moments that are much smaller than the terms of which they are sums."""
        names = self.request.names
        variances = covariances.diagonal()
        for name, mean, variance in zip(names, means, variances, strict=True):
            if (mean * CANCELLATION) ** 2 < variance:
                yield f"mean({name})"
        for i, j in combinations(range(len(names)), 2):
            if (covariances[i, j] * CANCELLATION) ** 2 < variances[i] * variances[j]:
                yield f"cov({names[i]}, {names[j]})"


class BatchedCounts(BatchedMoments):
    name = "counts"
    tagged = TaggedCounts
    scope = TaggedCounts.scope


class BatchedSequences(BatchedMoments):
    name = "sequences"
    tagged = TaggedSequences
    scope = TaggedSequences.scope


def _cut_off(column: Column) -> Column:
    return Column((column.numerators << _PLACES) // column.denominator, 2**_PLACES)


def _sums(weights: Array, columns: Sequence[Column]) -> Array:
    """The weighted sum of each column; and below that, of each product of two."""
    values = np.array([column.numerators for column in columns], object)
    weighted = values * weights
    tops = np.vstack([weighted.sum(axis=1), weighted @ values.T])
    units = np.array([fmpq(1, column.denominator) for column in columns])
    return np.asarray(tops * np.vstack([units, np.outer(units, units)]))


def _added_in_pairs(terms: Sequence[Array]) -> Array:
    if len(terms) == 1:
        return terms[0]
    half = len(terms) // 2
    return np.asarray(_added_in_pairs(terms[:half]) + _added_in_pairs(terms[half:]))
