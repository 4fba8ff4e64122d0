"""Plots of a distribution and of draws, and the helpers that other results plot with.

Matplotlib is optional, so it is imported only when a plot is drawn. Titles, labels and
legends are in `plot_text.py`.
"""

import reprlib
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from typing import Any, Final, Literal
from weakref import WeakKeyDictionary

import numpy as np

from exactloo.base.column import Array
from exactloo.base.errors import ExactlooError, require, unknown
from exactloo.base.text import counted
from exactloo.model.quantity_names import Operand, is_quantity, operands_of
from exactloo.model.request import Request
from exactloo.model.statistics import (
    HELD_OUT_ERROR,
    RESAMPLED_ERROR,
    TRAINING_ERROR,
    TRUE_ERROR,
)
from exactloo.results.facts import facts_of
from exactloo.results.plot_text import (
    add_heading,
    headline,
    legend_below,
    name_axis,
    set_title,
)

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

_DIAGONAL: Final = "diagonal"
_SAMPLE_ERRORS: Final = (HELD_OUT_ERROR, RESAMPLED_ERROR, TRAINING_ERROR)


@dataclass
class _Drawn:
    """What distributions have put on some axes. A later one must leave it true."""

    x_names: list[str] = field(default_factory=list)
    y_names: list[str] = field(default_factory=list)
    disc_scale: float | None = None
    """The area of a probability of 1."""
    has_diagonal: bool = True
    """Whether all of them set an estimate against the true value."""


_drawn: Final[WeakKeyDictionary[Any, _Drawn]] = WeakKeyDictionary()
"""By the axes' title object, which clearing the axes replaces."""


def axes(ax: Any) -> Any:
    """The given axes, or those of a new figure."""
    if ax is None:
        pyplot = require("matplotlib.pyplot", "plot", "plot")
        _, ax = pyplot.subplots(layout="constrained")
    return ax


def line_style(style: dict[str, Any]) -> dict[str, Any]:
    """The user's properties of a line, by their long names, without any None."""
    line = require("matplotlib.lines", "plot", "plot").Line2D
    style = require("matplotlib.cbook", "plot", "plot").normalize_kwargs(style, line)
    for name in style:
        if not hasattr(line, f"set_{name}"):
            raise unknown("style", name, _USUAL_STYLES)
    return {name: value for name, value in style.items() if value is not None}


def mark_axis(ax: Any, positions: Iterable[float], name: str = "m") -> None:
    """Make the horizontal axis span these positions, in logarithms if far apart."""
    ticker = require("matplotlib.ticker", "plot", "plot")
    ticks = np.array(sorted(set(positions)), float)
    ax.set_xlabel(name)
    if ticks[0] <= 0 and ax.get_xscale() == "log":
        ax.set_xscale("linear")
    gaps = np.diff(ticks)
    is_wide = ticks[0] > 0 and ticks[-1] >= 20 * ticks[0]
    if is_wide and (len(gaps) == 1 or gaps.max() > 2 * gaps.min()):
        ax.set_xscale("log")
        if ticks[-1] < 100 * ticks[0]:  # Matplotlib may label minor ticks, which meet.
            ax.xaxis.set_major_locator(ticker.LogLocator(subs=(1, 2, 5)))
            ax.xaxis.set_major_formatter("{x:g}")
            ax.xaxis.set_minor_formatter(ticker.NullFormatter())
    elif len(ticks) <= 8 and gaps.min(initial=np.inf) > np.ptp(ticks) / 12:
        ax.set_xticks(ticks)
    elif ax.get_xscale() == "linear":
        # An earlier plot may have fixed the ticks.
        ax.xaxis.set_major_locator(ticker.AutoLocator())
        ax.locator_params("x", integer=not np.any(ticks % 1))
    ax.update_datalim([(ticks[0], 0), (ticks[-1], 0)], updatey=False)
    ax.autoscale_view()


def plot_draws(names: Sequence[str], draws: Array, request: Request) -> Any:
    """Plot the share of the draws at each value, with no exact distribution."""
    rows, counts = np.unique(_checked_draws(draws, names), axis=0, return_counts=True)
    ax = plot_law(
        None,
        names,
        rows,
        counts / len(draws),
        None,
        {},
        words=("draws", "share"),
        has_diagonal=is_estimate_and_truth(names),
    )
    facts = facts_of(request, "simulated") | headline(request.source)
    set_title(ax, facts, request.sampling.description())
    add_heading(ax, [f"simulated, {counted(len(draws), 'draw')}"])
    return ax


def plot_law(
    ax: Any,
    names: Sequence[str],
    values: Array,
    probabilities: Array,
    draws: Any,
    style: dict[str, Any],
    *,
    words: tuple[str, str] = ("exact", "probability"),
    has_diagonal: bool = False,
) -> Any:
    """Plot a distribution under any draws: stems for one quantity, and discs for two.

    `values` is `[row, quantity]`. `style` has the user's properties of a line. `words`
    are the default label in the legend and the name of the heights or areas. Without a
    colour, the plot takes the axes' next. With a diagonal, both axes span one range.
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
    visible = values[probabilities > _VISIBLE * probabilities.max()]
    binnings = [
        _binning(column, np.ptp(visible if has_diagonal else column), most)
        for column in visible.T
    ]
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
    there = _drawn.setdefault(ax.title, _Drawn())
    label = counted(len(layers[-1][0]), "draw")
    if len(names) == 1:
        line = _stems(ax, places[0], heights, {"label": words[0]} | style)
        color = line.get_color() if is_labelled else None
        for spots, shares in drawn:
            ax.plot(*spots, shares, "x", label=label, color=color)
        labels.append(words[1])
    else:
        if there.disc_scale is None:
            across = max(10, *(len(np.unique(column)) for column in places))
            if any(binnings):  # The bins may fill only a part of their axis.
                across = most
            there.disc_scale = (300 / across) ** 2 / heights.max()
        named = {"label": "{} (area is {})".format(*words)}
        line = _discs(ax, places, heights * there.disc_scale, named | style)
        color = line.get_color() if is_labelled else "C1"
        rings = {"facecolors": "none", "edgecolors": color, "zorder": 3}
        for spots, shares in drawn:
            ax.scatter(*spots, shares * there.disc_scale, label=label, **rings)
        ax.margins(0.1, 0.1 if has_diagonal else 0.15)

    for earlier in list(ax.lines):
        if earlier.get_gid() == _DIAGONAL:  # It may be too short now, or out of place.
            earlier.remove()
    there.has_diagonal &= has_diagonal
    if there.has_diagonal:
        _diagonal(ax)
    there.x_names.append(labels[0])
    there.y_names.append(labels[1])
    name_axis(ax, "x", dict.fromkeys(there.x_names))
    name_axis(ax, "y", dict.fromkeys(there.y_names))
    if drawn or is_labelled or len(names) == 2:
        legend_below(ax)
    return ax


def is_estimate_and_truth(names: Sequence[str]) -> bool:
    """Whether these are an estimate and the true value that it is for, in any order.

    >>> is_estimate_and_truth(["a.loo-b.loo", "(a-b).true"])
    True
    >>> is_estimate_and_truth(["a.loo", "b.true"])
    False
    """
    if len(names) != 2 or not all(map(is_quantity, names)):
        return False
    roles = []
    subjects = []  # For each name: its learner, or the two of a difference.
    for operands in map(operands_of, names):
        roles.append({_role(operand) for operand in operands})
        subjects.append([name for each in operands for name in each.learners or [""]])
    first, second = subjects
    # A learner comes twice in a difference such as "loo-train", which is no estimate.
    if first != second or len(set(first)) < len(first):
        return False
    return {"estimate"} in roles and {"truth"} in roles


def _role(operand: Operand) -> Literal["estimate", "truth", "other"]:
    statistics = operand.definition.statistics
    if statistics == (TRUE_ERROR,) or operand.summary == "risk":
        return "truth"
    if operand.summary not in ("", "mean") or TRUE_ERROR in statistics:
        return "other"
    return "estimate" if statistics[0] in _SAMPLE_ERRORS else "other"


def _diagonal(ax: Any) -> None:
    """Draw y = x over the range of all that is drawn, so that both axes span it."""
    low = ax.dataLim.min.min()
    high = ax.dataLim.max.max()
    if low == high:
        low -= 0.05
        high += 0.05
    line = np.linspace(low, high, 100)  # It stays true if the user changes a scale.
    look = {"color": "0.4", "linestyle": "--", "linewidth": 1, "zorder": 0.9}
    ax.plot(line, line, label="estimate = true", gid=_DIAGONAL, **look)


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


def _binning(column: Array, span: float, most: int) -> tuple[float, float] | None:
    """The first edge and the width of bins, if the column has over `most` values.

    Then `most` bins would fill `span`, the length of its axis.
    """
    visible = np.unique(column)
    if len(visible) <= most:
        return None
    # A bin is a whole number of steps wide, so that evenly spaced values fill all bins
    # alike.
    step = np.diff(visible).min()
    steps_in_bin = np.ceil(span / step / most)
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
