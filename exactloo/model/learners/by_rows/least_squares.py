"""Least squares by rows: one inverse serves every labelling of the same points.

In the terms of `LeastSquaresRule`, the fit is w = G+ b, where b = X'y and G+ is the
pseudo-inverse of G. G depends on the points alone. Without the example (x, t),

    the residual at x  =  (x . w - t) / (1 - h),   where h = x . G+ x,

unless the *leverage* h is 1. Then no other row reaches the direction of x, and the fit
needs the pseudo-inverse of G - x x'. Any other fit is solved afresh.
"""

from collections import Counter
from collections.abc import Sequence
from fractions import Fraction
from functools import cached_property, lru_cache
from typing import Any, NamedTuple

import numpy as np
from flint import fmpq_mat, fmpz, fmpz_mat

from exactloo.base.column import Array, Column
from exactloo.model.learners.by_rows.forms import Fits, Rows


class _Design(NamedTuple):
    """What a sample's points decide. G+ is `inverse / scale`."""

    inverse: Any
    scale: Any
    slacks: list[Any]
    """`[point]`: (1 - h) * scale."""
    lone: dict[int, tuple[Any, Any]]
    """For each point of leverage 1: x' (G - x x')+, as numerators and a denominator."""


class Projections:
    """The `Squaring` form of `LeastSquares` without a bound, in FLINT's numbers."""

    def __init__(self, features: Array, targets: Sequence[Fraction]) -> None:
        """The features are whole numbers, `[point, axis]`."""
        self.features = features
        self.targets = Column.of(targets)
        self._design = lru_cache(1)(self._design_of)

    def total_loss(self, trained: Rows, tested: Rows) -> tuple[Any, Any]:
        xs, ys = trained
        rows = self._rows(xs)
        columns = rows.transpose()
        gram = columns * rows
        b = columns * self._targets(ys)
        try:
            w, scale = gram.solve(b).numer_denom()
        except ZeroDivisionError:  # G is singular.
            inverse, scale = _pseudo_inverse(gram)
            w = inverse * b
        xs, ys = tested
        residuals = self._rows(xs) * w - self._targets(ys) * scale
        total = (residuals.transpose() * residuals)[0, 0]
        return total, (scale * self.targets.denominator) ** 2

    def left_out_losses(self, sample: Rows) -> list[tuple[Any, Any]]:
        xs, ys = sample
        points = len(self.features)
        design = self._design(np.bincount(xs, minlength=points).tobytes())
        targets = self.targets.numerators[ys]
        sums = np.zeros(points, object)
        np.add.at(sums, xs, targets)
        b = (fmpz_mat([sums.tolist()]) * self._matrix).transpose()
        fitted = (self._matrix * (design.inverse * b)).entries()
        losses = []
        for (x, t), copies in Counter(zip(xs, targets, strict=True)).items():
            if divisor := design.slacks[x]:
                residual = fitted[x] - design.scale * t
            else:
                row, divisor = design.lone[x]
                rest = b - self._rows([x]).transpose() * t
                residual = (row * rest)[0, 0] - divisor * t
            divisor *= self.targets.denominator
            losses.append((copies * residual**2, divisor**2))
        return losses

    def nanoseconds(self, fits: Fits) -> tuple[int, int]:
        points, size = self.features.shape
        examples = fits.examples
        words = 1 + self._scale_bits(examples) // 64
        inverse = size**3 * (50 + 10 * words)
        singular = 5 * inverse if examples <= size else 0
        each_test = 2000 + 3 * words**2 + size * (20 + 2 * words)
        if not fits.leave_one_out:
            each_fit = examples * size * (200 + 10 * size) + inverse // 4 + singular
            return 0, fits.number * each_fit + fits.asked * each_test
        rows = min(points, examples)
        leverages = points * size**2 * (100 + 2 * words)
        # With no more rows than features, every leverage is 1.
        return inverse + leverages + rows * singular, rows * each_test

    def bits(self, fits: Fits) -> int:
        divisors = fits.number
        if fits.leave_one_out:
            divisors = min(len(self.features) * fits.labels, fits.examples)
        return 2 * divisors * self._scale_bits(fits.examples)

    def _scale_bits(self, examples: int) -> int:
        """The scale is a minor of G."""
        largest = int(abs(self.features).max())
        rank: int = min(self.features.shape)
        return rank * (examples * largest**2).bit_length()

    def _design_of(self, content: bytes) -> _Design:
        """Given the bytes of the number of examples at each point."""
        sizes = np.frombuffer(content, np.int64)
        weighted = fmpz_mat((self.features.T * sizes.astype(object)).tolist())
        gram = weighted * self._matrix
        inverse, scale = _pseudo_inverse(gram)
        slacks = []
        lone = {}
        for x, size in enumerate(sizes):
            row = self._rows([x])
            slacks.append(scale - (row * inverse * row.transpose())[0, 0])
            if size and not slacks[x]:
                without, divisor = _pseudo_inverse(gram - row.transpose() * row)
                lone[x] = row * without, divisor
        return _Design(inverse, scale, slacks, lone)

    @cached_property
    def _matrix(self) -> Any:
        return fmpz_mat(self.features.tolist())

    def _rows(self, xs: Array | list[int]) -> Any:
        return fmpz_mat(self.features[xs].tolist())

    def _targets(self, ys: Array) -> Any:
        return fmpz_mat(len(ys), 1, self.targets.numerators[ys].tolist())


def _pseudo_inverse(gram: Any) -> tuple[Any, Any]:
    """C (C' G C)^-1 C' for a basis C of G's range, as numerators and a denominator."""
    size = gram.nrows()
    echelon, _, rank = gram.rref()
    if not rank:
        return gram, fmpz(1)
    if rank == size:
        inverse: tuple[Any, Any] = fmpq_mat(gram).inv().numer_denom()
        return inverse
    # G is symmetric, so its rows at the pivots' columns are a basis.
    pivots = [
        next(j for j, entry in enumerate(row) if entry)
        for row in echelon.tolist()[:rank]
    ]
    rows = gram.tolist()
    basis = fmpq_mat([rows[j] for j in pivots])
    core = (basis * gram * basis.transpose()).inv()
    numerators, denominator = (basis.transpose() * core * basis).numer_denom()
    return numerators, denominator
