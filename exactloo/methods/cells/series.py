"""Series in two variables, with a grid of coefficients under each key, and their products."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, Final, NamedTuple

import numpy as np

from exactloo.arithmetic.arithmetic import Arithmetic, Masses
from exactloo.arithmetic.floats import Floats
from exactloo.arithmetic.residues import Residues
from exactloo.base.arrays import scratch
from exactloo.base.column import Array
from exactloo.jit.compiling import native
from exactloo.methods.cells.kernel import Grid, Pairs, Singly, Window, gather, multiply
from exactloo.runtime.runner import Runner, chunks_for

EMPTY: Final = (2**40, -(2**40))
"""The span of a row of zeros."""

Runs = list[tuple[Array, Array]]
"""The numbers and the spans of some runs of rows."""


class Series(NamedTuple):
    """A `Grid` as plain arrays."""

    numbers: Array
    """`[key, i, margin + j]`, and then a last axis of lanes for residues."""
    spans: Array
    columns: int


def spans_of(present: Array) -> Array:
    """The span of the true entries along the last axis."""
    spans = np.stack([present.argmax(-1), present.shape[-1] - present[..., ::-1].argmax(-1)], -1)
    spans[~present.any(-1)] = EMPTY
    return spans


def bare(masses: Masses) -> Array:
    """An arithmetic's array as a plain one."""
    array: Array = masses if isinstance(masses, np.ndarray) else masses.lanes
    return array


@dataclass(frozen=True)
class Algebra:
    """Makes and multiplies series, in one arithmetic."""

    arithmetic: Arithmetic
    compiled: bool

    @property
    def strips(self) -> Any:
        if not (self.compiled and isinstance(self.arithmetic, Floats)):
            return Singly()
        from exactloo.jit.strips import Strips

        return Strips()

    @property
    def margin(self) -> int:
        width: int = self.strips.width
        return width if width > 1 else 0

    def pitch(self, columns: int) -> int:
        width: int = self.strips.width
        return columns + -columns % width + 2 * self.margin

    def zeros(self, keys: int, rows: int, columns: int) -> Array:
        return bare(self.arithmetic.empty(keys, rows, self.pitch(columns)))

    def series(self, coefficients: Array, spans: Array) -> Series:
        """The series with these `[key, i, j]`."""
        numbers = self.zeros(*coefficients.shape[:3])
        numbers[:, :, self.margin : self.margin + coefficients.shape[2]] = coefficients
        return Series(numbers, spans, coefficients.shape[2])

    def coefficients(self, series: Series) -> Array:
        return series.numbers[:, :, self.margin : self.margin + series.columns]

    def flat(self, numbers: Array) -> Masses:
        """A view of a plain array, for kernels."""
        if isinstance(self.arithmetic, Residues):
            return self.arithmetic.holding(numbers.reshape(-1, numbers.shape[-1]))
        return numbers.reshape(-1)

    def grid(self, series: Series, extents: Array | None = None) -> Grid:
        if extents is None:
            extents = spans_of(series.spans[..., 1] > 0)
        return Grid(self.flat(series.numbers), series.spans, extents, series.numbers.shape[2], self.margin)

    def call(self, kernel: Any, *arguments: Any) -> None:
        (native(kernel, arguments) if self.compiled else kernel)(*arguments)

    def gathered(self, spans: Array, columns: int, terms: Sequence[Array], numbers: Array) -> Series:
        """The series that `gather` makes of some slots, starts and factors."""
        table = self.zeros(len(spans), spans.shape[1], columns)
        self.call(gather, self.flat(table), *terms, self.flat(numbers))
        return Series(table, spans, columns)

    def product(
        self, left: Series, right: Series, pairs: Pairs, window: Window, runner: Runner, share: float = 0
    ) -> Series:
        """The window of their product. It is quickest with the shorter rows on the left."""
        rows = (len(pairs.starts) - 1) * window.rows
        sizes = [
            np.maximum(series.spans[..., 1] - series.spans[..., 0], 0).sum(1) for series in (left, right)
        ]
        terms = float(sizes[0][pairs.left].astype(float) @ sizes[1][pairs.right].astype(float))
        # Of all products of two coefficients, only some fall in the window.
        terms /= left.spans.shape[1] if window.pointwise or window.rows == 1 else 6
        terms /= left.columns if window.columns == 1 else 1
        chunks = min(chunks_for(int(terms) // (2 * self.strips.width)), rows)
        job = Product(self, self.grid(left), self.grid(right), pairs, window, chunks)
        numbers, spans = (
            np.concatenate(blocks, 1) if len(blocks) > 1 else blocks[0]
            for blocks in zip(*runner.run(job, share, local=True), strict=True)
        )
        return Series(
            numbers.reshape(-1, window.rows, *numbers.shape[2:]),
            spans.reshape(-1, window.rows, 2),
            window.columns,
        )

    def transformed(self, series: Series, matrix: Array, runner: Runner) -> Array:
        """`[key, i, value]`: the sum over j of `matrix[value, j] * series[key, i, j]`."""
        (keys, rows, _), last, values = series.spans.shape, series.columns - 1, len(matrix)
        # That is one coefficient of a product with the matrix's rows reversed.
        left = self.series(matrix[None, :, last::-1], np.tile([0, last + 1], (1, values, 1)))
        shape = series.numbers.shape[2:]
        right = Series(series.numbers.reshape(-1, 1, *shape), series.spans.reshape(-1, 1, 2), series.columns)
        live = np.flatnonzero(right.spans[:, 0, 1] > 0)
        pairs = Pairs(np.arange(len(live) + 1), np.zeros_like(live), live)
        product = self.product(left, right, pairs, Window(0, values, last, 1), runner)
        sums = self.coefficients(product)[:, :, 0]
        result = np.zeros((keys * rows, *sums.shape[1:]), sums.dtype)
        result[live] = sums
        return result.reshape(keys, rows, *sums.shape[1:])


@dataclass(frozen=True)
class Product:
    """A job whose chunks are runs of the product's rows. No row depends on where they are cut."""

    algebra: Algebra
    left: Grid
    right: Grid
    pairs: Pairs
    window: Window
    chunks: int

    @property
    def compiled(self) -> bool:
        """One chunk is over too soon to be worth a thread."""
        return self.algebra.compiled and self.chunks > 1

    def run(self, chunk: int, halt: Array) -> Runs:
        algebra, window = self.algebra, self.window
        rows = (len(self.pairs.starts) - 1) * window.rows
        first, stop = rows * chunk // self.chunks, rows * (chunk + 1) // self.chunks
        spans = scratch(1, stop - first, 2)
        spans[:] = EMPTY
        numbers = algebra.zeros(1, stop - first, window.columns)
        product = algebra.grid(Series(numbers, spans, window.columns), self.left.extents)
        algebra.call(
            multiply, first, product, self.pairs, self.left, self.right, window, algebra.strips, halt
        )
        return [(numbers, spans)]

    def merge(self, earlier: Runs, later: Runs) -> Runs:
        return earlier + later
