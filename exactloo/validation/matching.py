"""Matching draws to exact values, despite float arithmetic and rounding.

Draws and exact values are both rounded to a grid, and so fall in *bins*. Noise may carry a value that is
near the edge of a bin to either side, so a bin's probability is known only between two bounds. Every test
takes the bound that favours the draws.
"""

import math
from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property
from typing import Final, NamedTuple

import numpy as np

from exactloo.base.column import Array
from exactloo.base.text import counted
from exactloo.validation.codes import distinct_rows
from exactloo.validation.draws import Draws

_SINGLE_EPSILON: Final = 2.0**-23
_DOUBLE_PLACES: Final = 11
_SINGLE_PLACES: Final = 5
"""A tenth of this place, 8 times float32's epsilon, is allowed for noise."""


class Table(NamedTuple):
    """A distribution in floats."""

    values: Array
    """`[row, quantity]`. Rows may repeat."""
    probabilities: Array


class Grid(NamedTuple):
    """A way in which one quantity may have been rounded."""

    places: int
    noise: float
    name: str
    digits: int | None = None

    def bins(self, values: Array) -> Array:
        values = np.clip(values, -1e200, 1e200)
        if self.digits:
            step = 10.0 ** np.maximum(_magnitudes(values) + 1 - self.digits, -self.places)
            values = np.rint(values / step) * step
        return np.asarray(np.rint(values * 10.0**self.places) + 0.0)  # Adding 0 turns -0 into 0.


def readings(draws: Draws, table: Table) -> Iterator[tuple[Grid, ...]]:
    """A grid for each quantity, for each way in which these draws may have been rounded, finest first."""
    columns = zip(draws.rows.T, table.values.T, strict=True)
    grids = (_grids(drawn, np.abs(exact).max(), draws.epsilon) for drawn, exact in columns)
    return iter(dict.fromkeys(zip(*grids, strict=True)))


def _grids(drawn: Array, largest: float, epsilon: float) -> list[Grid]:
    """The draws as they are, as float32, rounded to places, and rounded to significant digits."""
    shift = math.ceil(math.log10(max(largest, 1)))
    drawn = np.clip(drawn, -(10.0 ** (shift + 1)), 10.0 ** (shift + 1))

    def noisy(places: int, name: str) -> Grid:
        return Grid(places - shift, 10.0 ** (shift - places - 1), name)

    def on_grid(scales: Array | float, slack: float = _SINGLE_EPSILON) -> bool:
        return bool((np.abs(drawn - np.rint(drawn * scales) / scales) <= slack * 10.0**shift).all())

    def scales(digits: int) -> Array:
        return np.asarray(10.0 ** (digits - 1 - _magnitudes(drawn)))

    if epsilon > 1e-4:
        return [Grid(2 - shift, 10.0**shift * epsilon, "float16")] * 4
    single = noisy(_SINGLE_PLACES, "float32")
    plain = single if epsilon > 1e-10 else noisy(_DOUBLE_PLACES, "float64")
    # Single precision shows in a float64 as few digits, or as few bits: in a file, 15 digits' worth of them.
    bits = 2.0 ** (24 - np.frexp(drawn)[1].clip(-60))
    if not (plain is single or on_grid(scales(12), 1e-15) or on_grid(bits, 1e-14) or on_grid(2.0**40, 0)):
        return [plain] * 4
    grids = [plain, single, single, single]
    fewest = 1 if shift == 0 else 0  # Nobody rounds a share to a whole number.
    places = next((p for p in range(fewest, single.places + 1) if on_grid(10.0**p)), None)
    if places is not None:
        grids[2:] = [Grid(places, single.noise, f"rounding to {counted(places, 'decimal')}")] * 2
    if digits := next((d for d in range(2, _SINGLE_PLACES + 1) if on_grid(scales(d))), None):
        grids[3] = single._replace(name=f"rounding to {digits} digits", digits=digits)
    return grids


def _magnitudes(values: Array) -> Array:
    return np.asarray(np.floor(np.log10(np.maximum(np.abs(values), 1e-30))))


@dataclass(frozen=True, eq=False)
class Match:
    """Draws and a distribution over the same *cells*, which are tuples of bins.

    An *option* is a row of the table and a cell that it may fall in. Options are in the order of their rows.
    """

    draws: Draws
    table: Table
    option_rows: Array
    option_cells: Array
    drawn_cells: Array
    """The cell of each distinct row of the draws."""
    values: Array
    """`[cell, quantity]`: a value that stands for the cell's bin."""
    pooled: tuple[str, ...]
    """For each quantity, what merges some of its values, or nothing."""

    @classmethod
    def of(cls, draws: Draws, table: Table, grids: tuple[Grid, ...]) -> "Match":
        rows, bins = np.arange(len(table.values)), np.empty((len(table.values), 0))
        drawn, pooled = [], []
        for column, grid in enumerate(grids):
            low, high, seen, merges = _binned(table.values[:, column], draws.rows[:, column], grid)
            copies = np.repeat(np.arange(len(rows)), 1 + (low != high)[rows])
            rows, second = rows[copies], np.diff(copies, prepend=-1) == 0
            bins = np.column_stack([bins[copies], np.where(second, high[rows], low[rows])])
            drawn.append(seen)
            pooled.append(grid.name if merges else "")
        distinct, cells = distinct_rows(np.vstack([bins, np.column_stack(drawn)]))
        values = distinct / [10.0**grid.places for grid in grids]
        return cls(draws, table, rows, cells[: len(rows)], cells[len(rows) :], values, tuple(pooled))

    @cached_property
    def counts(self) -> Array:
        """The number of draws in each cell."""
        return self._by_cell(self.drawn_cells, self.draws.counts)

    @cached_property
    def possible(self) -> Array:
        return np.asarray(self._by_cell(self.option_cells, None) > 0)

    @cached_property
    def most(self) -> Array:
        """The most that each cell's probability can be."""
        return np.minimum(self._by_cell(self.option_cells, self.table.probabilities[self.option_rows]), 1)

    @cached_property
    def least(self) -> Array:
        sure = self.table.probabilities * (np.bincount(self.option_rows) == 1)
        return np.minimum(self._by_cell(self.option_cells, sure[self.option_rows]), 1)

    def highest(self, statistic: Array) -> Array:
        """For each row of the table, the most that a function of the cell can be."""
        starts = np.flatnonzero(np.diff(self.option_rows, prepend=-1))
        return np.maximum.reduceat(statistic[self.option_cells], starts)

    def _by_cell(self, cells: Array, weights: Array | None) -> Array:
        return np.bincount(cells, weights, len(self.values))


def _binned(exact: Array, drawn: Array, grid: Grid) -> tuple[Array, Array, Array, bool]:
    """The two bins that each exact value may fall in, those of the draws, and whether values share a bin."""
    distinct, places = np.unique(exact, return_inverse=True)
    low, high = grid.bins(distinct - grid.noise), grid.bins(distinct + grid.noise)
    split = low != high
    bins, users = np.unique(np.concatenate([low, high[split]]), return_counts=True)
    # A bin that only one split value can reach joins that value's other bin, which removes the doubt.
    joined, lower, upper = bins.copy(), np.searchsorted(bins, low), np.searchsorted(bins, high)
    down = split & (users[upper] == 1)
    up = split & (users[lower] == 1) & ~down
    joined[upper[down]], joined[lower[up]] = low[down], high[up]
    seen = grid.bins(drawn)
    nearest = np.searchsorted(bins, seen).clip(max=len(bins) - 1)
    seen = np.where(bins[nearest] == seen, joined[nearest], seen)
    return joined[lower][places], joined[upper][places], seen, bool((users > 1).any())
