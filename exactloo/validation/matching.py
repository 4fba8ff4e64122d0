"""Matching draws to exact values, despite float arithmetic and rounding.

Draws and exact values are rounded alike, and so fall in *bins*. Float noise may carry a
value that is near the edge of a bin to either side, so a bin's probability is known
only between two bounds. Every test takes the bound that favours the draws.
"""

import math
from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property
from typing import Final, NamedTuple

import numpy as np

from exactloo.base.column import Array
from exactloo.base.text import counted
from exactloo.validation.draws import Draws, distinct_rows

_SINGLE_EPSILON: Final = 2.0**-23
_DOUBLE_PLACES: Final = 11
_SINGLE_PLACES: Final = 5
"""The decimals trusted in float32. Noise may be a tenth of the last, which is 8 times
the epsilon."""


class FloatLaw(NamedTuple):
    """A distribution in floats: the exact one, or the one that a bug would give."""

    values: Array
    """`[row, quantity]`. Rows may repeat."""
    probabilities: Array


class Rounding(NamedTuple):
    """One way in which the draws of a quantity may have been rounded."""

    places: int
    """The decimal places that are kept."""
    noise: float
    """How far float arithmetic may have moved a value before it was rounded."""
    name: str
    digits: int | None = None
    """The significant digits that are kept, if they are limited too."""

    def bins(self, values: Array) -> Array:
        """The bin of each value: the rounded value times 10^places."""
        values = np.clip(values, -1e200, 1e200)
        if self.digits:
            exponents = np.maximum(_magnitudes(values) + 1 - self.digits, -self.places)
            step = 10.0**exponents
            values = np.rint(values / step) * step
        # Adding 0 turns -0 into 0.
        return np.asarray(np.rint(values * 10.0**self.places) + 0.0)


def possible_roundings(draws: Draws, law: FloatLaw) -> Iterator[tuple[Rounding, ...]]:
    """Each way in which the quantities' draws may have been rounded, finest first."""
    columns = zip(draws.rows.T, law.values.T, strict=True)
    roundings = (
        _column_roundings(drawn, np.abs(exact).max(), draws.epsilon)
        for drawn, exact in columns
    )
    return iter(dict.fromkeys(zip(*roundings, strict=True)))


def _column_roundings(drawn: Array, largest: float, epsilon: float) -> list[Rounding]:
    """Four roundings of a quantity: none, to float32, to decimals, and to digits.

    One that the draws rule out is replaced by an earlier one, so that all quantities
    have four. `largest` is the greatest absolute exact value. Above 1, the first two
    roundings lose a decimal for each digit before the point.

    Draws with 6 to 12 digits count as float32. Coarser ones are matched to their 1 to 5
    decimals, or 2 to 5 significant digits, with halves going either way.
    """
    shift = math.ceil(math.log10(max(largest, 1)))
    drawn = np.clip(drawn, -(10.0 ** (shift + 1)), 10.0 ** (shift + 1))

    def noisy(places: int, name: str) -> Rounding:
        return Rounding(places - shift, 10.0 ** (shift - places - 1), name)

    def on_grid(scales: Array | float, slack: float = _SINGLE_EPSILON) -> bool:
        distances = np.abs(drawn - np.rint(drawn * scales) / scales)
        return bool((distances <= slack * 10.0**shift).all())

    def scales(digits: int) -> Array:
        return np.asarray(10.0 ** (digits - 1 - _magnitudes(drawn)))

    if epsilon > 1e-4:
        return [Rounding(2 - shift, 10.0**shift * epsilon, "float16")] * 4
    single = noisy(_SINGLE_PLACES, "float32")
    plain = single if epsilon > 1e-10 else noisy(_DOUBLE_PLACES, "float64")
    # A float64 that was once rounded, or a float32, has few digits or few bits. The
    # slack for bits allows for a file that kept only 15 digits.
    bits = 2.0 ** (24 - np.frexp(drawn)[1].clip(-60))
    if not (
        plain is single
        or on_grid(scales(12), 1e-15)
        or on_grid(bits, 1e-14)
        or on_grid(2.0**40, 0)
    ):
        return [plain] * 4
    roundings = [plain, single, single, single]
    fewest = 1 if shift == 0 else 0  # Nobody rounds a share to a whole number.
    for places in range(fewest, single.places + 1):
        if on_grid(10.0**places):
            name = f"rounding to {counted(places, 'decimal')}"
            roundings[2] = roundings[3] = Rounding(places, single.noise, name)
            break
    for digits in range(2, _SINGLE_PLACES + 1):
        if on_grid(scales(digits)):
            name = f"rounding to {digits} digits"
            roundings[3] = single._replace(name=name, digits=digits)
            break
    return roundings


def _magnitudes(values: Array) -> Array:
    """The power of ten of each value's leading digit."""
    return np.asarray(np.floor(np.log10(np.maximum(np.abs(values), 1e-30))))


@dataclass(frozen=True, eq=False)
class Match:
    """Draws and a distribution, sorted into the same bins of all their quantities.

    A row of the law may fall in several bins. `pair_rows` and `pair_bins` list every
    such (row, bin) pair, in the order of the rows.
    """

    draws: Draws
    law: FloatLaw
    pair_rows: Array
    pair_bins: Array
    drawn_bins: Array
    """The bin of each distinct row of the draws."""
    values: Array
    """`[bin, quantity]`: the rounded value that the bin stands for."""
    merged_by: tuple[str, ...]
    """For each quantity, the name of the rounding if that merges some exact values, and
    otherwise empty."""

    @classmethod
    def of(
        cls, draws: Draws, law: FloatLaw, roundings: tuple[Rounding, ...]
    ) -> "Match":
        rows = np.arange(len(law.values))
        bins = np.empty((len(law.values), 0))
        drawn = []
        merged_by = []
        for column, rounding in enumerate(roundings):
            low, high, seen, merges = _binned(
                law.values[:, column], draws.rows[:, column], rounding
            )
            copies = np.repeat(np.arange(len(rows)), np.where(low != high, 2, 1)[rows])
            rows = rows[copies]
            second = np.diff(copies, prepend=-1) == 0
            own_bins = np.where(second, high[rows], low[rows])
            bins = np.column_stack([bins[copies], own_bins])
            drawn.append(seen)
            merged_by.append(rounding.name if merges else "")
        distinct, indices = distinct_rows(np.vstack([bins, np.column_stack(drawn)]))
        values = distinct / [10.0**rounding.places for rounding in roundings]
        pair_bins = indices[: len(rows)]
        drawn_bins = indices[len(rows) :]
        return cls(draws, law, rows, pair_bins, drawn_bins, values, tuple(merged_by))

    @cached_property
    def counts(self) -> Array:
        """`[bin]`: the number of draws in it."""
        return self._sum_by_bin(self.drawn_bins, self.draws.counts)

    @cached_property
    def possible(self) -> Array:
        """`[bin]`: whether any row of the law can fall in it."""
        return np.asarray(self._sum_by_bin(self.pair_bins, None) > 0)

    @cached_property
    def upper(self) -> Array:
        """`[bin]`: an upper bound on its probability, from rows that may be in it."""
        possible = self.law.probabilities[self.pair_rows]
        return np.minimum(self._sum_by_bin(self.pair_bins, possible), 1)

    @cached_property
    def lower(self) -> Array:
        """`[bin]`: a lower bound on its probability, from rows that must be in it."""
        sure = self.law.probabilities * (np.bincount(self.pair_rows) == 1)
        return np.minimum(self._sum_by_bin(self.pair_bins, sure[self.pair_rows]), 1)

    def highest(self, statistic: Array) -> Array:
        """For each row of the law, the greatest `statistic[bin]` of its bins."""
        starts = np.flatnonzero(np.diff(self.pair_rows, prepend=-1))
        return np.maximum.reduceat(statistic[self.pair_bins], starts)

    def _sum_by_bin(self, indices: Array, weights: Array | None) -> Array:
        return np.bincount(indices, weights, len(self.values))


def _binned(
    exact: Array, drawn: Array, rounding: Rounding
) -> tuple[Array, Array, Array, bool]:
    """Each exact value's two possible bins, the draws' bins, and if values merge."""
    distinct, places = np.unique(exact, return_inverse=True)
    low = rounding.bins(distinct - rounding.noise)
    high = rounding.bins(distinct + rounding.noise)
    split = low != high
    bins, reached_by = np.unique(np.concatenate([low, high[split]]), return_counts=True)
    # A bin that only one split value can reach joins that value's other bin, which
    # removes the doubt.
    joined = bins.copy()
    lower = np.searchsorted(bins, low)
    upper = np.searchsorted(bins, high)
    down = split & (reached_by[upper] == 1)
    up = split & (reached_by[lower] == 1) & ~down
    joined[upper[down]] = low[down]
    joined[lower[up]] = high[up]
    seen = rounding.bins(drawn)
    nearest = np.searchsorted(bins, seen).clip(max=len(bins) - 1)
    seen = np.where(bins[nearest] == seen, joined[nearest], seen)
    merges = bool((reached_by > 1).any())
    return joined[lower][places], joined[upper][places], seen, merges
