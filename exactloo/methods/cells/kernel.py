"""The two kernels: adding up a block's terms, and multiplying series."""

from typing import Any, Final, NamedTuple

from exactloo.arithmetic.interface import Mass, Masses
from exactloo.base.column import Array
from exactloo.jit.compiling import compiled

_RUN: Final = 256
"""A long sum is added up in runs of this length, so that floats keep their digits."""


class Singly(NamedTuple):
    """Takes the numbers of an array one at a time, where `Strips` takes several floats."""

    width: int = 1

    @compiled
    def strip_at(self, numbers: Masses, index: int) -> Mass:
        return numbers[index]

    @compiled
    def add_strip(self, numbers: Masses, index: int, strip: Mass) -> None:
        numbers[index] += strip


class Grid(NamedTuple):
    """Coefficients `[key, i, j]`, of which the kernel visits only those that can be other than 0."""

    numbers: Masses
    """Flat. That of `[key, i, j]` is at `(key * spans.shape[1] + i) * pitch + margin + j`."""
    spans: Array
    """`[key, i]`: the first j and the one after the last."""
    extents: Array
    """`[key]`: the same for i."""
    pitch: int
    margin: int
    """The zeros on each side of a row, for strips to hang over."""


class Pairs(NamedTuple):
    """The keys of two factors that add up to each key of their product."""

    starts: Array
    left: Array
    right: Array


class Window(NamedTuple):
    """The coefficients wanted: `rows` values of i and `columns` of j, from these first ones."""

    i: int
    rows: int
    j: int
    columns: int
    pointwise: bool = False
    """Whether i numbers the values at which a variable was evaluated, and is not its exponent."""


def gather(table: Masses, slots: Array, starts: Array, factors: Array, numbers: Masses) -> None:
    """table[slots[s]] = the sum over terms t from starts[s] to starts[s+1] of prod numbers[factors[t]]."""
    for s in range(len(slots)):
        for first in range(starts[s], starts[s + 1], _RUN):
            total = _term(factors, first, numbers)
            for t in range(first + 1, min(first + _RUN, starts[s + 1])):
                total += _term(factors, t, numbers)
            table[slots[s]] += total


@compiled
def _term(factors: Array, t: int, numbers: Masses) -> Mass:
    term = numbers[factors[t, 0]]
    for f in range(1, factors.shape[1]):
        term *= numbers[factors[t, f]]
    return term


def multiply(
    first: int, product: Grid, pairs: Pairs, left: Grid, right: Grid, window: Window, strips: Any, halt: Array
) -> None:
    """product[key, i, j] = the sum over pairs (a, b), h and k of left[a, h, k] * right[b, i - h, j - k].

    If the window is pointwise, both factors are taken at i. `product` is a run of rows, from the `first`.
    """
    for row in range(product.spans.shape[1]):
        key, i = (first + row) // window.rows, (first + row) % window.rows + window.i
        for pair in range(pairs.starts[key], pairs.starts[key + 1]):
            if halt[0]:
                return
            a, b = pairs.left[pair], pairs.right[pair]
            low, high = i, i + 1
            if not window.pointwise:
                low = max(left.extents[a, 0], i - right.extents[b, 1] + 1)
                high = min(left.extents[a, 1], i - right.extents[b, 0] + 1)
            for h in range(low, high):
                one, other = _row(left, a, h), _row(right, b, i if window.pointwise else i - h)
                _convolve(product, row, left.numbers, one, right.numbers, other, window, strips)


@compiled
def _row(grid: Grid, key: int, i: int) -> tuple[int, int, int]:
    """Where a row's coefficient of j = 0 is, and its span."""
    start = (key * grid.spans.shape[1] + i) * grid.pitch + grid.margin
    return start, grid.spans[key, i, 0], grid.spans[key, i, 1]


@compiled
def _convolve(
    product: Grid,
    row: int,
    left: Masses,
    one: tuple[int, int, int],
    right: Masses,
    other: tuple[int, int, int],
    window: Window,
    strips: Any,
) -> None:
    """Add the product of two rows to a row."""
    start, low, high = one
    other_start, other_low, other_high = other
    least, most = max(low + other_low - window.j, 0), min(high + other_high - 1 - window.j, window.columns)
    if least >= most:
        return
    product.spans[0, row, 0] = min(product.spans[0, row, 0], least)
    product.spans[0, row, 1] = max(product.spans[0, row, 1], most)
    column = least & -strips.width
    while column < most:
        j = column + window.j
        k, stop = max(low, j - other_high + 1), min(high, j + strips.width - other_low)
        total = _dot(left, start + k, right, other_start + j - k, stop - k, strips)
        strips.add_strip(product.numbers, row * product.pitch + product.margin + column, total)
        column += strips.width


@compiled
def _dot(left: Masses, up: int, right: Masses, down: int, length: int, strips: Any) -> Mass:
    """The sum over k below a positive `length` of left[up + k] * right[down - k]."""
    total = left[up] * strips.strip_at(right, down)
    k = 1
    # Four terms are added to each other first, so that the processor need not wait for the total.
    while k + 3 < length:
        u, d = up + k, down - k - 3
        near = left[u] * strips.strip_at(right, d + 3) + left[u + 1] * strips.strip_at(right, d + 2)
        total += near + (
            left[u + 2] * strips.strip_at(right, d + 1) + left[u + 3] * strips.strip_at(right, d)
        )
        k += 4
    while k < length:
        total += left[up + k] * strips.strip_at(right, down - k)
        k += 1
    return total
