"""Plots of a distribution, of draws and of a table, and the helpers that other results plot with.

Matplotlib is optional, so it is imported only when a plot is drawn.
"""

import math
import reprlib
from collections.abc import Iterable, Mapping, Sequence
from numbers import Real
from typing import Any, Final, TypeAlias

import numpy as np

from exactloo.base.column import Array
from exactloo.base.errors import ExactlooError, require
from exactloo.base.sheet import Entry

_MOST_STEMS = 120
_MOST_DISCS_ACROSS = 32
_VISIBLE = 1e-5
"""The share of the largest probability below which a long table's values are left out."""

Panel: TypeAlias = Sequence[tuple[str, str, int, Any]]
"""One column of a table: the problem, the learner, m and the value of each row."""

_MARKERS: Final = "os^Dv<>PX"
_DASHES: Final = ("-", "--", ":", "-.")


def axes(ax: Any) -> Any:
    """The given axes, or those of a new figure."""
    return (
        require("matplotlib.pyplot", "plot", "plot").subplots(layout="constrained")[1] if ax is None else ax
    )


def set_title(ax: Any, facts: dict[str, Entry]) -> None:
    """Title the axes with the problem, the learner and the other facts of a result's sheet."""
    source = facts.get("problem") or facts["sample"]
    named = [
        f"{name.removeprefix('learner ')} = {facts[name]}" for name in facts if name.startswith("learner ")
    ]
    learner = ", ".join(named) or facts.get("learner") or facts["function"]
    lines = [f"{source}", f"{learner}" + (f", m = {facts['m']}" if "m" in facts else "")]
    lines += [
        f"{name} {facts[name]}" for name in ("scoring", "class sizes", "position", "derived") if name in facts
    ]
    ax.set_title(literal("\n".join(lines)), fontsize="medium", wrap=True)


def literal(text: str) -> str:
    """The text with "$" escaped: in wrapping, Matplotlib reads it as TeX whatever `parse_math` says."""
    return text.replace("$", r"\$")


def mark_sizes(ax: Any, sizes: Iterable[int]) -> None:
    """Make the horizontal axis span these sample sizes, logarithmically if they are far apart."""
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
    """Put the legend below the axes, where it covers no data."""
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
    """Plot the share of the draws at each value, with no exact distribution."""
    rows, counts = np.unique(_checked_draws(draws, names), axis=0, return_counts=True)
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
    """Plot a distribution: stems for one quantity, and discs for two. Any draws are laid over it.

    `values` is `[row, quantity]`. `words` are the label in the legend and the name of the heights or areas.
    """
    if len(names) > 2:
        raise ExactlooError(f"plot shows one or two quantities: take a marginal of {', '.join(names)} first")
    layers = [(values, probabilities)]
    if draws is not None:
        sample = _checked_draws(draws, names)
        layers.append((sample, np.full(len(sample), 1 / len(sample))))
    most = _MOST_STEMS if len(names) == 1 else _MOST_DISCS_ACROSS
    binnings = [_binning(column, probabilities, most) for column in values.T]
    (places, heights), *drawn = (_gathered(*layer, binnings) for layer in layers)
    if len(heights) > most:
        shown = heights > _VISIBLE * heights.max()
        places, heights = places[:, shown], heights[shown]
    labels = [
        f"{name} (bins of {bins[1]:.2g})" if bins else name
        for name, bins in zip(names, binnings, strict=True)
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


def _checked_draws(draws: Any, names: Sequence[str]) -> Array:
    """The draws as finite floats `[draw, quantity]`."""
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


def _binning(column: Array, probabilities: Array, most: int) -> tuple[float, float] | None:
    """The first edge and the width of bins, if more than `most` values have a visible probability."""
    visible = np.unique(column[probabilities > _VISIBLE * probabilities.max()])
    if len(visible) <= most:
        return None
    # A bin is a whole number of steps wide, so that evenly spaced values fill all bins alike.
    step = np.diff(visible).min()
    return visible[0] - step / 2, step * np.ceil((visible[-1] - visible[0]) / step / most)


def _gathered(
    values: Array, masses: Array, binnings: Sequence[tuple[float, float] | None]
) -> tuple[Array, Array]:
    """The distinct positions after binning, as `[quantity, position]`, and the mass at each."""
    columns = [
        # Rounding joins draws that differ by float noise, as 0.1 and 1 - 0.9 do.
        bins[0] + bins[1] * ((column - bins[0]) // bins[1] + 0.5) if bins else _rounded(column)
        for column, bins in zip(values.T, binnings, strict=True)
    ]
    places, inverse = np.unique(columns, axis=1, return_inverse=True)
    return places, np.bincount(inverse.ravel(), masses)


def _rounded(column: Array) -> Array:
    size = np.abs(column).max() or 1.0
    return np.asarray(np.round(column, 12 - int(np.log10(size))))


def plot_panels(ax: Any, panels: Mapping[str, Panel]) -> Any:
    """Plot a table: a panel for each column, with a line against m for each problem and learner.

    `ax` has axes for each panel. If it is None, a new figure is made, with its legend below the panels.
    """
    if not panels:
        raise ExactlooError("columns is empty: it needs at least one column")
    all_axes = _new_axes(len(panels)) if ax is None else np.ravel(ax)
    if len(all_axes) != len(panels):
        raise ExactlooError(
            f"{len(panels)} columns need as many axes, not {len(all_axes)}; to choose, pass columns="
        )
    lines: dict[str, Any] = {}
    for own_axes, (name, panel) in zip(all_axes, panels.items(), strict=True):
        drawn = _against_m(own_axes, panel)
        if _has_pmf(panel):
            own_axes.set_ylabel(f"{literal(name)}: area is probability")
            lines = drawn | lines  # The legend shows a line rather than a marker, where there are both.
        else:
            own_axes.set_ylabel(literal(name))
            lines |= drawn
    if ax is not None:
        all_axes[-1].legend(lines.values(), lines, fontsize="small")
    else:
        figure = all_axes[0].figure
        width, height = figure.get_size_inches()
        across = max(1, min(len(lines), int(width / (0.6 + 0.07 * max(map(len, lines))))))
        figure.set_size_inches(width, height + 0.2 * math.ceil(len(lines) / across))
        figure.legend(
            lines.values(), lines, loc="outside lower center", ncols=across, fontsize="small", frameon=False
        )
    return all_axes[0] if len(all_axes) == 1 else all_axes


def _new_axes(count: int) -> Any:
    across = 2 if count == 4 else min(count, 3)
    down = math.ceil(count / across)
    size = (max(6.4, 3.8 * across), 4 if count == 1 else 3 * down)
    figure = require("matplotlib.pyplot", "plot", "plot").figure(figsize=size, layout="constrained")
    figure.get_layout_engine().set(wspace=0.06, hspace=0.04, w_pad=0.08, h_pad=0.08)
    return np.array([figure.add_subplot(down, across, index + 1) for index in range(count)])


def _against_m(ax: Any, panel: Panel) -> dict[str, Any]:
    """Draw one panel, and return its legend's lines by label.

    The marker tells the problem. The colour tells the learner, or the problem if there is only one learner.
    """
    problems, learners = (list(dict.fromkeys(row[i] for row in panel)) for i in (0, 1))
    series: dict[tuple[str, str], dict[int, Any]] = {}
    for problem, learner, m, value in panel:
        series.setdefault((problem, learner), {})[m] = value
    lines, draw = {}, _discs if _has_pmf(panel) else _line
    for (problem, learner), by_size in series.items():
        p, k = problems.index(problem), learners.index(learner)
        lines[literal(f"{problem}, {learner}")] = draw(ax, by_size, f"C{k if len(learners) > 1 else p}", p)
    heights = [float(value) for *_, value in panel if isinstance(value, Real)]
    if heights and 0 < 1000 * min(heights) < max(heights):
        ax.set_yscale("log")
    mark_sizes(ax, [row[2] for row in panel])
    return lines


def _has_pmf(panel: Panel) -> bool:
    return any(isinstance(value, dict) for *_, value in panel)


def _line(ax: Any, by_size: Mapping[int, Any], color: str, style: int) -> Any:
    sizes = sorted(by_size)
    heights = [math.nan if by_size[m] is None else float(by_size[m]) for m in sizes]
    form = _MARKERS[style % len(_MARKERS)] + _DASHES[style % len(_DASHES)]
    return ax.plot(np.array(sizes, float), heights, form, color=color, markersize=4)[0]


def _discs(ax: Any, by_size: Mapping[int, Any], color: str, style: int) -> Any:
    """Draw a pmf at each size, as markers whose area is the probability. Returns a line for the legend."""
    entries = [(m, *item) for m, pmf in by_size.items() for item in (pmf or {}).items()]
    sizes, values, probabilities = np.array(entries, float).reshape(-1, 3).T
    marker = _MARKERS[style % len(_MARKERS)]
    ax.scatter(sizes, values, 400 * probabilities, marker=marker, facecolors="none", edgecolors=color)
    ax.margins(0.1)
    return ax.plot([], [], marker, color=color, markerfacecolor="none")[0]
