"""Least squares by rows: one inverse serves every labelling of the same points.

In the terms of `LeastSquaresRule`, the fit is w = G+ b, where b = X'y and G+ is the
pseudo-inverse of G. G depends on the points alone. Without the example (x, t),

    the residual at x  =  (x . w - t) / (1 - h),   where h = x . G+ x,

unless the *leverage* h is 1. Then no other row reaches the direction of x, and the fit
needs the pseudo-inverse of G - x x'.
"""

from collections.abc import Sequence
from fractions import Fraction
from functools import cached_property, lru_cache
from typing import Any, NamedTuple

import numpy as np
from flint import fmpq_mat, fmpz, fmpz_mat

from exactloo.base.column import Array, Column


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

    def training_losses(self, counts: Array) -> list[tuple[Any, Any]]:
        design, _, residuals = self._fit(counts)
        total = sum(copies * residual**2 for _, _, copies, residual in residuals)
        return [(total, (design.scale * self.targets.denominator) ** 2)]

    def left_out_losses(self, counts: Array) -> list[tuple[Any, Any]]:
        design, b, residuals = self._fit(counts)
        losses = []
        for x, t, copies, residual in residuals:
            divisor = design.slacks[x]
            if not divisor:
                row, divisor = design.lone[x]
                rest = b - self._row(x).transpose() * t
                residual = (row * rest)[0, 0] - divisor * t
            divisor *= self.targets.denominator
            losses.append((copies * residual**2, divisor**2))
        return losses

    def nanoseconds(self, examples: int) -> tuple[int, int]:
        points, size = self.features.shape
        largest = int(abs(self.features).max())
        # The scale is a minor of G.
        words = 1 + min(size, points) * (examples * largest**2).bit_length() // 64
        rows = min(points, examples)
        each_sample = rows * (2000 + 3 * words**2 + size * (20 + 2 * words))
        inverse = size**3 * (50 + 10 * words) + points * size**2 * (100 + 2 * words)
        # With no more rows than features, every leverage is 1.
        lone = rows if rows <= size else 0
        return inverse + lone * size**3 * (50 + 50 * words), each_sample

    def _fit(
        self, counts: Array
    ) -> tuple[_Design, Any, list[tuple[int, int, int, Any]]]:
        """The design, b, and each cell's point, target, count and scaled residual."""
        design = self._design(counts.sum(axis=1).tobytes())
        targets = self.targets.numerators
        sums = fmpz_mat([(counts.astype(object) @ targets).tolist()])
        b = (sums * self._matrix).transpose()
        fitted = (self._matrix * (design.inverse * b)).entries()
        scaled = [design.scale * t for t in targets]
        residuals = [
            (x, targets[y], int(counts[x, y]), fitted[x] - scaled[y])
            for x, y in np.argwhere(counts).tolist()
        ]
        return design, b, residuals

    def _design_of(self, content: bytes) -> _Design:
        """Given the bytes of the number of examples at each point."""
        sizes = np.frombuffer(content, np.int64)
        weighted = fmpz_mat((self.features.T * sizes.astype(object)).tolist())
        gram = weighted * self._matrix
        inverse, scale = _pseudo_inverse(gram)
        slacks = []
        lone = {}
        for x, size in enumerate(sizes):
            row = self._row(x)
            slacks.append(scale - (row * inverse * row.transpose())[0, 0])
            if size and not slacks[x]:
                without, divisor = _pseudo_inverse(gram - row.transpose() * row)
                lone[x] = row * without, divisor
        return _Design(inverse, scale, slacks, lone)

    @cached_property
    def _matrix(self) -> Any:
        return fmpz_mat(self.features.tolist())

    def _row(self, x: int) -> Any:
        return fmpz_mat([self.features[x].tolist()])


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
