"""Series in two variables, and the kernels that fill a series and multiply two.

A series is an array of coefficients `[key, i, j]`. The indices i and j are the
exponents of the variables. The first index numbers the series' keys, which this file
never sees: the caller lists the pairs of keys that add up to each key of a product. So
a product is sparse in the key, and a convolution in i and j:

    product[key, i, j] = the sum over the key's pairs (a, b), h and k of
                         left[a, h, k] * right[b, i - h, j - k]

A *row* is the coefficients of one key and one i. Most of a row may be zeros, so each
row has a *span*, the range of j outside which it is 0, and the kernels stay within
spans.
"""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, Final, NamedTuple, TypeAlias

import numpy as np

from exactloo.arithmetic.interface import Mass, Masses
from exactloo.arithmetic.residues import LANES, Residues, running_products
from exactloo.base.arrays import scratch
from exactloo.base.column import Array
from exactloo.jit.compiling import compiled
from exactloo.methods.shared.backend import Backend, dot
from exactloo.runtime.runner import Runner, chunks_for

_EMPTY: Final = (2**40, -(2**40))
"""The span of a row of zeros. Joined with any other span, it gives that span."""

_TERMS_PER_SUM: Final = 256
"""A long sum is added up in pieces of this length, so that floats keep their digits."""

_MANY_BLOCKS: Final = 200
"""The roundings of fewer blocks stay far below 1e-12."""

_BAND: Final = 32
"""The rows of one key that a product in place computes together."""

ChunkRows: TypeAlias = list[tuple[Array, Array]]
"""The numbers and the spans of the rows that each of some chunks computed."""


class Series(NamedTuple):
    """A series in NumPy arrays. `SeriesAlgebra` knows how its rows are padded."""

    numbers: Array
    """`[key, i, padding + j]`, and for residues a last axis of primes."""
    spans: Array
    """`[key, i]`: the first j of the row's span, and the one after the last."""
    columns: int
    """The number of values of j."""


class FlatSeries(NamedTuple):
    """A series as the kernels take it."""

    numbers: Masses
    """`[key, i, j]` is at `(key * spans.shape[1] + i) * pitch + padding + j`."""
    spans: Array
    extents: Array
    """`[key]`: the first i whose row is not empty, and the one after the last."""
    pitch: int
    padding: int
    """The number of zeros on each side of a row, over which a strip may hang."""


class KeyPairs(NamedTuple):
    """The pairs of keys that add up to each key of a product.

    Key k is the sum of `left[p]` and `right[p]`, for starts[k] <= p < starts[k + 1].
    """

    starts: Array
    left: Array
    right: Array


class Window(NamedTuple):
    """The coefficients that are wanted of a product.

    They have `rows` values from `i` on, and `columns` values from `j` on.
    """

    i: int
    rows: int
    j: int
    columns: int
    pointwise: bool = False
    """Whether i is a value of the first variable, and not an exponent."""


def spans_of(present: Array) -> Array:
    """Along the last axis: the first true entry, and the one after the last."""
    starts = present.argmax(-1)
    stops = present.shape[-1] - present[..., ::-1].argmax(-1)
    spans = np.stack([starts, stops], -1)
    spans[~present.any(-1)] = _EMPTY
    return spans


@dataclass(frozen=True)
class SeriesAlgebra(Backend):
    """Makes and multiplies series, in one pass."""

    @property
    def padding(self) -> int:
        """The number of zeros on each side of a row."""
        width: int = self.strips.width
        return width if width > 1 else 0

    def pitch(self, columns: int) -> int:
        """The stored length of a row: whole strips, and the padding."""
        width: int = self.strips.width
        return columns + -columns % width + 2 * self.padding

    def zeros(self, keys: int, rows: int, columns: int) -> Array:
        return self.empty(keys, rows, self.pitch(columns))

    def series(self, coefficients: Array, spans: Array) -> Series:
        """The series with these coefficients `[key, i, j]`, copied into padded rows."""
        keys, rows, columns = coefficients.shape[:3]
        numbers = self.zeros(keys, rows, columns)
        numbers[:, :, self.padding : self.padding + columns] = coefficients
        return Series(numbers, spans, columns)

    def full_series(self, coefficients: Array) -> Series:
        """The same, if each span is a whole row."""
        keys, rows, columns = coefficients.shape[:3]
        return self.series(coefficients, np.tile([0, columns], (keys, rows, 1)))

    def coefficients(self, series: Series) -> Array:
        """`[key, i, j]`: a view of the series without its padding."""
        return series.numbers[:, :, self.padding : self.padding + series.columns]

    def flat_series(self, series: Series, extents: Array | None = None) -> FlatSeries:
        """A view of a series, for kernels."""
        if extents is None:
            extents = spans_of(series.spans[..., 1] > 0)
        numbers = self.flat(series.numbers)
        pitch = series.numbers.shape[2]
        return FlatSeries(numbers, series.spans, extents, pitch, self.padding)

    def gathered(
        self, spans: Array, columns: int, terms: Sequence[Array], numbers: Array
    ) -> Series:
        """The series that `gather` fills in. `terms` is its three arrays of indices."""
        table = self.zeros(len(spans), spans.shape[1], columns)
        self.call(gather, self.flat(table), *terms, self.flat(numbers))
        return Series(table, spans, columns)

    def product(
        self,
        left: Series,
        right: Series,
        pairs: KeyPairs,
        window: Window,
        runner: Runner,
        share: float = 0,
        room: Array | None = None,
    ) -> Series:
        """A window of left * right, as a job that is this `share` of the runner's work.

        It is quickest with the shorter rows on the left. If there is a `room`, a flat
        array of at least the product's size, the product overwrites it. That spares a
        large product fresh memory and a copy, but no checkpoint can keep its chunks.
        """
        rows = (len(pairs.starts) - 1) * window.rows
        terms = _terms_of_product(left, right, pairs, window)
        chunks = min(chunks_for(terms // (2 * self.strips.width)), rows)
        factors = self.flat_series(left), self.flat_series(right)
        if room is None:
            job = ProductJob(self, *factors, pairs, window, chunks)
            by_chunk = runner.run(job, share, local=True)
            numbers, spans = map(_joined, zip(*by_chunk, strict=True))
        else:
            pitch = self.pitch(window.columns)
            numbers = room[: rows * pitch].reshape(1, rows, pitch, *room.shape[1:])
            spans = scratch(1, rows, 2)
            job = ProductJob(self, *factors, pairs, window, chunks, (numbers, spans))
            runner.run(job, share, local=True)
        return Series(
            numbers.reshape(-1, window.rows, *numbers.shape[2:]),
            spans.reshape(-1, window.rows, 2),
            window.columns,
        )

    def transformed(self, series: Series, matrix: Array, runner: Runner) -> Array:
        """`[key, i, value]`: the sum over j of matrix[value, j] * series[key, i, j]."""
        keys, rows, _ = series.spans.shape
        last = series.columns - 1
        # That is one coefficient of a product with the matrix's rows reversed.
        left = self.full_series(matrix[None, :, last::-1])
        # Each row of the series becomes a key of its own.
        numbers = series.numbers.reshape(-1, 1, *series.numbers.shape[2:])
        right = Series(numbers, series.spans.reshape(-1, 1, 2), series.columns)
        live = np.flatnonzero(right.spans[:, 0, 1] > 0)
        pairs = KeyPairs(np.arange(len(live) + 1), np.zeros_like(live), live)
        window = Window(0, len(matrix), last, 1)
        product = self.product(left, right, pairs, window, runner)
        sums = self.coefficients(product)[:, :, 0]
        result = np.zeros((keys * rows, *sums.shape[1:]), sums.dtype)
        result[live] = sums
        return result.reshape(keys, rows, *sums.shape[1:])


def _terms_of_product(
    left: Series, right: Series, pairs: KeyPairs, window: Window
) -> int:
    """About how many products of two coefficients fall in the window."""

    def coefficients_by_key(series: Series) -> Array:
        lengths = np.maximum(series.spans[..., 1] - series.spans[..., 0], 0)
        return np.asarray(lengths.sum(1), float)

    in_left = coefficients_by_key(left)[pairs.left]
    in_right = coefficients_by_key(right)[pairs.right]
    terms = float(in_left @ in_right)
    if window.pointwise or window.rows == 1:
        terms /= left.spans.shape[1]
    else:  # Most pairs of rows have more examples than the sample.
        terms /= 6
    if window.columns == 1:
        terms /= left.columns
    return int(terms)


def _joined(pieces: Sequence[Array]) -> Array:
    """The rows of all chunks. Those of a single chunk are not copied."""
    if len(pieces) == 1:
        return pieces[0]
    return np.concatenate(pieces, 1)


@dataclass(frozen=True)
class ProductJob:
    """One product of two series, as a job. A chunk is a range of the product's rows.

    Each row is computed whole by one chunk, so no bit depends on the number of chunks.
    """

    algebra: SeriesAlgebra
    left: FlatSeries
    right: FlatSeries
    pairs: KeyPairs
    window: Window
    chunks: int
    whole: tuple[Array, Array] | None = None
    """The numbers and the spans of all rows, if chunks write theirs in place."""

    @property
    def compiled(self) -> bool:
        """Whether to use threads. A job of one chunk is too brief to be worth one."""
        return self.algebra.compiled and self.chunks > 1

    def run(self, chunk: int, halt: Array) -> ChunkRows:
        algebra = self.algebra
        window = self.window
        rows = (len(self.pairs.starts) - 1) * window.rows
        first = rows * chunk // self.chunks
        stop = rows * (chunk + 1) // self.chunks
        if self.whole:
            numbers, spans = self.whole
            some = self._in_bands(first, stop)
            first = 0
            numbers[0, some] = 0
        else:
            numbers = algebra.zeros(1, stop - first, window.columns)
            spans = scratch(1, stop - first, 2)
            some = np.arange(first, stop)
        spans[0, some - first] = _EMPTY
        # The kernel never reads the product's extents, so any array of the right type
        # will do.
        series = Series(numbers, spans, window.columns)
        product = algebra.flat_series(series, self.left.extents)
        factors = self.pairs, self.left, self.right
        strips = algebra.strips
        algebra.call(multiply, some, first, product, *factors, window, strips, halt)
        return [(numbers, spans)]

    def _in_bands(self, first: int, stop: int) -> Array:
        """These of the rows, in the order of their band of i, their key, and i.

        Neighbouring keys read the same rows of a factor, which then stay in the cache.
        """
        keys = len(self.pairs.starts) - 1
        band, place = np.divmod(np.arange(first, stop), keys * _BAND)
        key, i = np.divmod(place, np.minimum(self.window.rows - band * _BAND, _BAND))
        return np.asarray(key * self.window.rows + band * _BAND + i)

    def merge(self, earlier: ChunkRows, later: ChunkRows) -> ChunkRows:
        return earlier + later


def without_drift(masses: Array, blocks: int) -> Array:
    """The float probabilities of a product of so many blocks, scaled to sum to 1.

    Equal blocks round alike, so their errors add up. Nearly all of that is one factor,
    which all outcomes share. A sum that rounding cannot explain is left to be noticed.
    """
    if blocks < _MANY_BLOCKS:
        return masses
    total = math.fsum(masses)
    if abs(total - 1) > blocks * 1e-14:
        return masses
    return masses / total


def vandermonde(residues: Residues, size: int) -> tuple[Array, Array]:
    """The matrix `[node, exponent]` of node^exponent, of this size, and its inverse.

    The first takes a polynomial's coefficients to its values at 0, 1, 2, ..., and the
    second takes them back. Both are in the form in which kernels hold residues.
    """
    primes = residues.primes
    nodes = np.arange(size, dtype=np.uint64)[:, None]
    powers = np.ones((size, size, LANES), np.uint64)
    # The product of all (u - node), highest term first.
    vanishing = np.zeros((size + 1, LANES), np.uint64)
    vanishing[0] = 1
    for k in range(size):
        minus_node = primes - np.uint64(k)
        vanishing[1:] = (vanishing[1:] + vanishing[:-1] * minus_node) % primes
        if k:
            powers[k] = powers[k - 1] * nodes % primes
    # A column of the inverse is Lagrange's polynomial for a node: vanishing / (u -
    # node), divided by its own value at the node, which is node! (size - 1 - node)!
    # (-1)^(size - 1 - node).
    scales = running_products(residues.reciprocals_to(size - 1), primes)
    scales = scales * scales[::-1] % primes
    scales[-2::-2] = primes - scales[-2::-2]
    inverse = np.zeros_like(powers)
    quotient = np.zeros_like(scales)
    for k in range(size):
        quotient = (quotient * nodes + vanishing[k] * scales) % primes
        inverse[size - 1 - k] = quotient
    return residues.stored(powers.swapaxes(0, 1)).lanes, residues.stored(inverse).lanes


# The kernels.


def gather(
    table: Masses, slots: Array, starts: Array, factors: Array, numbers: Masses
) -> None:
    """table[slots[s]] += the sum over t of prod_f numbers[factors[t, f]].

    The sum is over starts[s] <= t < starts[s + 1].
    """
    for s in range(len(slots)):
        for first in range(starts[s], starts[s + 1], _TERMS_PER_SUM):
            total = _term(factors, first, numbers)
            for t in range(first + 1, min(first + _TERMS_PER_SUM, starts[s + 1])):
                total += _term(factors, t, numbers)
            table[slots[s]] += total


@compiled
def _term(factors: Array, t: int, numbers: Masses) -> Mass:
    term = numbers[factors[t, 0]]
    for f in range(1, factors.shape[1]):
        term *= numbers[factors[t, f]]
    return term


def multiply(
    rows: Array,
    first: int,
    product: FlatSeries,
    pairs: KeyPairs,
    left: FlatSeries,
    right: FlatSeries,
    window: Window,
    strips: Any,
    halt: Array,
) -> None:
    """product[key, i, j] = the sum of left[a, h, k] * right[b, i - h, j - k].

    The sum is over h, k and the pairs (a, b) of `key`. If the window is pointwise there
    is no sum over h, and both factors are taken at i. The window's rows (key, i) are
    numbered in order. These `rows` are computed, and `product` starts at row `first`.
    """
    for number in rows:
        row = number - first
        key = number // window.rows
        i = number % window.rows + window.i
        for pair in range(pairs.starts[key], pairs.starts[key + 1]):
            if halt[0]:
                return
            a = pairs.left[pair]
            b = pairs.right[pair]
            low = i
            high = i + 1
            if not window.pointwise:
                low = max(left.extents[a, 0], i - right.extents[b, 1] + 1)
                high = min(left.extents[a, 1], i - right.extents[b, 0] + 1)
            for h in range(low, high):
                one = _row(left, a, h)
                other = _row(right, b, i if window.pointwise else i - h)
                _convolve(
                    product,
                    row,
                    left.numbers,
                    one,
                    right.numbers,
                    other,
                    window,
                    strips,
                )


@compiled
def _row(series: FlatSeries, key: int, i: int) -> tuple[int, int, int]:
    """The index of the coefficient [key, i, 0], and the ends of that row's span."""
    start = (key * series.spans.shape[1] + i) * series.pitch + series.padding
    return start, series.spans[key, i, 0], series.spans[key, i, 1]


@compiled
def _convolve(
    product: FlatSeries,
    row: int,
    left: Masses,
    one: tuple[int, int, int],
    right: Masses,
    other: tuple[int, int, int],
    window: Window,
    strips: Any,
) -> None:
    """product[row, j - window.j] += the sum over k of one[k] * other[j - k].

    `one` and `other` are rows of `left` and `right`, as `_row` gives them. The
    product's span grows to fit.
    """
    start, low, high = one
    other_start, other_low, other_high = other
    least = max(low + other_low - window.j, 0)
    most = min(high + other_high - 1 - window.j, window.columns)
    if least >= most:
        return
    product.spans[0, row, 0] = min(product.spans[0, row, 0], least)
    product.spans[0, row, 1] = max(product.spans[0, row, 1], most)
    column = least & -strips.width  # Rounded down to a whole strip.
    while column < most:
        j = column + window.j
        k = max(low, j - other_high + 1)
        stop = min(high, j + strips.width - other_low)
        total = dot(left, start + k, right, other_start + j - k, 1, stop - k, strips)
        place = row * product.pitch + product.padding + column
        strips.add_strip(product.numbers, place, total)
        column += strips.width
