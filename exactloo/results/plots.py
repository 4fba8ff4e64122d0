"""Plots of a distribution and of draws, and the helpers that other results plot with.

Matplotlib is optional, so it is imported only when a plot is drawn.
"""

import reprlib
from collections.abc import Iterable, Sequence
from typing import Any, Final
from weakref import WeakKeyDictionary

import numpy as np

from exactloo.base.column import Array
from exactloo.base.errors import ExactlooError, require, unknown
from exactloo.base.sheet import Entry

_MOST_STEMS = 120
_MOST_DISCS_ACROSS = 32
_VISIBLE = 1e-5
"""The share of the largest probability below which a long table's values are left
out."""

_USUAL_STYLES: Final = (
    "label",
    "color",
    "alpha",
    "marker",
    "markersize",
    "linestyle",
    "linewidth",
)

_titles: Final[WeakKeyDictionary[Any, dict[str, Entry]]] = WeakKeyDictionary()
"""The facts behind each title that we wrote. Clearing the axes gives them a new title
object."""
_disc_scales: Final[WeakKeyDictionary[Any, float]] = WeakKeyDictionary()
"""By title too: the area of a probability of 1, which later distributions on those axes
share."""


def axes(ax: Any) -> Any:
    """The given axes, or those of a new figure."""
    if ax is None:
        pyplot = require("matplotlib.pyplot", "plot", "plot")
        _, ax = pyplot.subplots(layout="constrained")
    return ax


def set_title(ax: Any, facts: dict[str, Entry], sampling: Iterable[str] = ()) -> None:
    """Title the axes with those facts of a sheet that all results there share.

    `sampling` has the names of the facts that describe the sampling.
    """
    earlier = _titles.get(ax.title, facts)
    shared = {name: fact for name, fact in facts.items() if earlier.get(name) == fact}
    _titles[ax.title] = shared
    fitted = [
        f"{name.removeprefix('learner ')} = {fact}"
        for name, fact in shared.items()
        if name.startswith("learner ")
    ]
    fitted += [str(shared[name]) for name in ("learner", "function") if name in shared]
    if "m" in shared:
        fitted.append(f"m = {shared['m']}")
    lines = [str(shared[name]) for name in ("problem", "sample") if name in shared]
    lines.append(", ".join(fitted))
    settings = [name for name in sampling if name not in ("problem", "sample", "m")]
    for name in "scoring", *settings, "position", "derived":
        if name in shared:
            lines.append(f"{name} {shared[name]}")
    title = "\n".join(filter(None, lines))
    ax.set_title(literal(title), fontsize="medium", wrap=True)


def line_style(style: dict[str, Any]) -> dict[str, Any]:
    """The user's properties of a line, by their long names, without any None."""
    line = require("matplotlib.lines", "plot", "plot").Line2D
    style = require("matplotlib.cbook", "plot", "plot").normalize_kwargs(style, line)
    for name in style:
        if not hasattr(line, f"set_{name}"):
            raise unknown("style", name, _USUAL_STYLES)
    style = {name: value for name, value in style.items() if value is not None}
    if "label" in style:
        style["label"] = str(style["label"])
    return style


def literal(text: str) -> str:
    """The text with "$" escaped: wrapping reads TeX, whatever `parse_math` says."""
    return text.replace("$", r"\$")


def mark_axis(ax: Any, positions: Iterable[float], name: str = "m") -> None:
    """Make the horizontal axis span these positions, in logarithms if far apart."""
    ticks = np.array(sorted(set(positions)), float)
    ax.set_xlabel(name)
    if ticks[0] <= 0 and ax.get_xscale() == "log":
        ax.set_xscale("linear")
    gaps = np.diff(ticks)
    is_wide = ticks[0] > 0 and ticks[-1] >= 20 * ticks[0]
    if is_wide and (len(gaps) == 1 or gaps.max() > 2 * gaps.min()):
        ax.set_xscale("log")
    elif len(ticks) <= 8 and gaps.min(initial=np.inf) > np.ptp(ticks) / 12:
        ax.set_xticks(ticks)
    elif ax.get_xscale() == "linear":
        # An earlier plot may have fixed the ticks.
        ticker = require("matplotlib.ticker", "plot", "plot")
        ax.xaxis.set_major_locator(ticker.AutoLocator())
        ax.locator_params("x", integer=not np.any(ticks % 1))
    ax.update_datalim([(ticks[0], 0), (ticks[-1], 0)], updatey=False)
    ax.autoscale_view()


def legend_below(ax: Any) -> None:
    """Put the legend below the axes, where it covers no data."""
    transforms = require("matplotlib.transforms", "plot", "plot")
    below = transforms.offset_copy(ax.transAxes, ax.figure, 0, -30, "points")
    legend = ax.legend(
        loc="upper center",
        bbox_to_anchor=(0.5, 0),
        bbox_transform=below,
        ncols=4,
        frameon=False,
    )
    for handle in legend.legend_handles:
        if hasattr(handle, "set_sizes"):
            handle.set_sizes([50])


def plot_draws(names: Sequence[str], draws: Array) -> Any:
    """Plot the share of the draws at each value, with no exact distribution."""
    rows, counts = np.unique(_checked_draws(draws, names), axis=0, return_counts=True)
    ax = plot_law(None, names, rows, counts / len(draws), None, {}, ("draws", "share"))
    ax.set_title(f"{len(draws):,} draws", fontsize="medium")
    return ax


def plot_law(
    ax: Any,
    names: Sequence[str],
    values: Array,
    probabilities: Array,
    draws: Any,
    style: dict[str, Any],
    words: tuple[str, str] = ("exact", "probability"),
) -> Any:
    """Plot a distribution under any draws: stems for one quantity, and discs for two.

    `values` is `[row, quantity]`. `style` has the user's properties of a line. `words`
    are the default label in the legend and the name of the heights or areas. Without a
    colour, the plot takes the axes' next.
    """
    if len(names) > 2:
        raise ExactlooError(
            f"plot shows one or two quantities: take a marginal of {', '.join(names)} "
            "first"
        )
    layers = [(values, probabilities)]
    if draws is not None:
        sample = _checked_draws(draws, names)
        layers.append((sample, np.full(len(sample), 1 / len(sample))))
    most = _MOST_STEMS if len(names) == 1 else _MOST_DISCS_ACROSS
    binnings = [_binning(column, probabilities, most) for column in values.T]
    (places, heights), *drawn = (_gathered(*layer, binnings) for layer in layers)
    if len(heights) > most:
        shown = heights > _VISIBLE * heights.max()
        places = places[:, shown]
        heights = heights[shown]
    labels = []
    for name, bins in zip(names, binnings, strict=True):
        if bins:
            _, width = bins
            name += f" (bins of {width:.2g})"
        labels.append(name)
    style = line_style(style)
    ax = axes(ax)
    is_labelled = "label" in style
    # Another result is drawn there, perhaps of other quantities.
    if ax.title in _titles:
        earlier = ax.get_xlabel(), ax.get_ylabel()
        labels = [
            ", ".join(dict.fromkeys([*old.split(", "), new]))
            for old, new in zip(earlier, labels, strict=False)
        ]
    label = f"{len(layers[-1][0]):,} draws"
    if len(names) == 1:
        line = _stems(ax, places[0], heights, {"label": words[0]} | style)
        color = line.get_color() if is_labelled else None
        for spots, shares in drawn:
            ax.plot(*spots, shares, "x", label=label, color=color)
        labels.append(words[1])
    else:
        across = max(10, *(len(np.unique(column)) for column in places))
        scale = _disc_scales.setdefault(ax.title, (300 / across) ** 2 / heights.max())
        named = {"label": "{} (area is {})".format(*words)}
        line = _discs(ax, places, heights * scale, named | style)
        color = line.get_color() if is_labelled else "C1"
        rings = {"facecolors": "none", "edgecolors": color, "zorder": 3}
        for spots, shares in drawn:
            ax.scatter(*spots, shares * scale, label=label, **rings)
        ax.margins(0.1, 0.15)
    ax.set_xlabel(labels[0], parse_math=False)
    ax.set_ylabel(labels[1], parse_math=False)
    if drawn or is_labelled or len(names) == 2:
        legend_below(ax)
    return ax


def _discs(ax: Any, places: Array, areas: Array, style: dict[str, Any]) -> Any:
    """Draw discs, and return an empty line that has their colour and legend entry."""
    defaults = {"marker": "o", "alpha": 0.6, "markeredgewidth": 0}
    (line,) = ax.plot([], [], **defaults | style | {"linestyle": "none"})
    ax.scatter(
        *places,
        areas,
        color=line.get_color(),
        linewidths=0,
        marker=line.get_marker(),
        alpha=line.get_alpha(),
        zorder=line.get_zorder(),
    )
    return line


def _stems(ax: Any, places: Array, heights: Array, style: dict[str, Any]) -> Any:
    """Draw markers on stems, and return the line of the markers."""
    defaults = {"marker": "o", "markersize": 4}
    (line,) = ax.plot(places, heights, **defaults | style | {"linestyle": "none"})
    look = {
        name: style[name]
        for name in ("alpha", "linestyle", "linewidth")
        if name in style
    }
    stems = ax.vlines(places, 0, heights, color=line.get_color(), **look)
    # Unlike a fixed limit, this lets the axis grow for a later plot.
    stems.sticky_edges.y.append(0)
    return line


def _checked_draws(draws: Any, names: Sequence[str]) -> Array:
    """The draws as finite floats `[draw, quantity]`."""
    expected = (
        "draws must be finite numbers, with a row for each draw and a column for "
        f"each of {', '.join(names)}"
    )
    if set(names) <= set(getattr(draws, "columns", ())):
        draws = draws[list(names)]
    try:
        sample = np.asarray(draws, dtype=float)
    except (TypeError, ValueError):
        raise ExactlooError(f"{expected}, not {reprlib.repr(draws)}") from None
    table = sample[:, None] if sample.ndim == 1 else sample
    has_shape = table.shape[1:] == (len(names),) and table.size > 0
    if not has_shape or not np.isfinite(table).all():
        raise ExactlooError(f"{expected}; these have the shape {sample.shape}")
    return table


def _binning(
    column: Array, probabilities: Array, most: int
) -> tuple[float, float] | None:
    """The first edge and the width of bins, if over `most` values can be seen."""
    visible = np.unique(column[probabilities > _VISIBLE * probabilities.max()])
    if len(visible) <= most:
        return None
    # A bin is a whole number of steps wide, so that evenly spaced values fill all bins
    # alike.
    step = np.diff(visible).min()
    steps_in_bin = np.ceil((visible[-1] - visible[0]) / step / most)
    return visible[0] - step / 2, step * steps_in_bin


def _gathered(
    values: Array, masses: Array, binnings: Sequence[tuple[float, float] | None]
) -> tuple[Array, Array]:
    """The distinct positions after binning, `[quantity, position]`, and their mass."""
    columns = []
    for column, bins in zip(values.T, binnings, strict=True):
        if bins:
            edge, width = bins
            columns.append(edge + width * ((column - edge) // width + 0.5))
        else:  # Rounding joins draws that differ by float noise, as 0.1 and 1 - 0.9 do.
            columns.append(_rounded(column))
    places, inverse = np.unique(columns, axis=1, return_inverse=True)
    return places, np.bincount(inverse.ravel(), masses)


def _rounded(column: Array) -> Array:
    size = np.abs(column).max() or 1.0
    return np.asarray(np.round(column, 12 - int(np.log10(size))))
