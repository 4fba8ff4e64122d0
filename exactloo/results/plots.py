"""Plots of a distribution."""

import reprlib
from collections.abc import Iterable, Sequence
from typing import Any

import numpy as np

from exactloo.base.column import Array
from exactloo.base.errors import ExactlooError
from exactloo.base.optional import require
from exactloo.base.sheet import Entry

_MOST_STEMS = 120
_MOST_DISCS_ACROSS = 32
_VISIBLE = 1e-5
"""The share of the largest probability below which a long table's values are left out."""


def axes(ax: Any) -> Any:
    """The given axes, or those of a new figure."""
    return (
        require("matplotlib.pyplot", "plot", "plot").subplots(layout="constrained")[1] if ax is None else ax
    )


def set_title(ax: Any, facts: dict[str, Entry]) -> None:
    """Say what was computed, with users' names as they are."""
    lines = [f"{facts['problem']}", f"{facts['learner']}" + (f", m = {facts['m']}" if "m" in facts else "")]
    lines += [f"{name} {facts[name]}" for name in ("class sizes", "position", "derived") if name in facts]
    ax.set_title(literal("\n".join(lines)), fontsize="medium", wrap=True)


def literal(text: str) -> str:
    """Escaped, since wrapping measures text as mathematics whatever `parse_math` says."""
    return text.replace("$", r"\$")


def mark_sizes(ax: Any, sizes: Iterable[int]) -> None:
    """A horizontal axis that spans these sample sizes, and is logarithmic if they are far apart."""
    ticks = np.array(sorted(set(sizes)), float)
    ax.set_xlabel("m")
    if ticks[0] > 0 and ticks[-1] >= 20 * ticks[0]:
        ax.set_xscale("log")
    elif len(ticks) <= 8 and np.diff(ticks).min(initial=np.inf) > np.ptp(ticks) / 12:
        ax.set_xticks(ticks)
    else:
        ax.locator_params("x", integer=True)
    ax.update_datalim([(ticks[0], 0), (ticks[-1], 0)], updatey=False)
    ax.autoscale_view()


def legend_below(ax: Any) -> None:
    """A legend that covers no data."""
    below = require("matplotlib.transforms", "plot", "plot").offset_copy(
        ax.transAxes, ax.figure, 0, -30, "points"
    )
    legend = ax.legend(
        loc="upper center", bbox_to_anchor=(0.5, 0), bbox_transform=below, ncols=4, frameon=False
    )
    for handle in legend.legend_handles:
        if hasattr(handle, "set_sizes"):
            handle.set_sizes([50])


def plot_draws(names: Sequence[str], draws: Array) -> Any:
    """The shares of some draws, by themselves."""
    rows, counts = np.unique(_checked(draws, names), axis=0, return_counts=True)
    ax = plot_law(None, names, rows, counts / len(draws), None, ("draws", "share"))
    ax.set_title(f"{len(draws):,} draws", fontsize="medium")
    return ax


def plot_law(
    ax: Any,
    names: Sequence[str],
    values: Array,
    probabilities: Array,
    draws: Any,
    words: tuple[str, str] = ("exact", "probability"),
) -> Any:
    """Stems for one quantity and discs for two, under the shares of the draws. `values` is [row, name]."""
    if len(names) > 2:
        raise ExactlooError(f"plot shows one or two quantities: take a marginal of {', '.join(names)} first")
    layers = [(values, probabilities)]
    if draws is not None:
        sample = _checked(draws, names)
        layers.append((sample, np.full(len(sample), 1 / len(sample))))
    most = _MOST_STEMS if len(names) == 1 else _MOST_DISCS_ACROSS
    grids = [_grid(column, probabilities, most) for column in values.T]
    (places, heights), *drawn = (_gathered(*layer, grids) for layer in layers)
    if len(heights) > most:
        shown = heights > _VISIBLE * heights.max()
        places, heights = places[:, shown], heights[shown]
    labels = [
        f"{name} (bins of {grid[1]:.2g})" if grid else name for name, grid in zip(names, grids, strict=True)
    ]
    ax = axes(ax)
    label = f"{len(layers[-1][0]):,} draws"
    if len(names) == 1:
        ax.vlines(*places, 0, heights, color="C0")
        ax.plot(*places, heights, "o", color="C0", markersize=4, label=words[0])
        for spots, shares in drawn:
            ax.plot(*spots, shares, "x", color="C1", label=label)
        ax.set_ylim(bottom=0)
    else:
        across = max(10, *(len(np.unique(column)) for column in places))
        scale = (300 / across) ** 2 / heights.max()
        ax.scatter(
            *places, heights * scale, "C0", alpha=0.6, linewidths=0, label="{} (area is {})".format(*words)
        )
        for spots, shares in drawn:
            ax.scatter(*spots, shares * scale, facecolors="none", edgecolors="C1", label=label)
        ax.margins(0.1, 0.15)
    for setter, text in zip((ax.set_xlabel, ax.set_ylabel), [*labels, words[1]], strict=False):
        setter(text, parse_math=False)
    if drawn or len(names) == 2:
        legend_below(ax)
    return ax


def _checked(draws: Any, names: Sequence[str]) -> Array:
    expected = (
        f"draws must be finite numbers, with a row for each draw and a column for each of {', '.join(names)}"
    )
    if set(names) <= set(getattr(draws, "columns", ())):
        draws = draws[list(names)]
    try:
        sample = np.asarray(draws, dtype=float)
    except (TypeError, ValueError):
        raise ExactlooError(f"{expected}, not {reprlib.repr(draws)}") from None
    table = sample[:, None] if sample.ndim == 1 else sample
    if table.shape[1:] != (len(names),) or not table.size or not np.isfinite(table).all():
        raise ExactlooError(f"{expected}; these have the shape {sample.shape}")
    return table


def _grid(column: Array, probabilities: Array, most: int) -> tuple[float, float] | None:
    """The first edge and the width of bins, if more than `most` values have a visible probability."""
    visible = np.unique(column[probabilities > _VISIBLE * probabilities.max()])
    if len(visible) <= most:
        return None
    # Whole steps to a bin, or evenly spaced values would fill some bins more than others.
    step = np.diff(visible).min()
    return visible[0] - step / 2, step * np.ceil((visible[-1] - visible[0]) / step / most)


def _gathered(
    values: Array, masses: Array, grids: Sequence[tuple[float, float] | None]
) -> tuple[Array, Array]:
    """The distinct places, as [name, place], and the mass at each."""
    columns = [
        # Rounding joins draws that differ by float noise, as 0.1 and 1 - 0.9 do.
        grid[0] + grid[1] * ((column - grid[0]) // grid[1] + 0.5) if grid else _rounded(column)
        for column, grid in zip(values.T, grids, strict=True)
    ]
    places, inverse = np.unique(columns, axis=1, return_inverse=True)
    return places, np.bincount(inverse.ravel(), masses)


def _rounded(column: Array) -> Array:
    size = np.abs(column).max() or 1.0
    return np.asarray(np.round(column, 12 - int(np.log10(size))))
