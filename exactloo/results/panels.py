"""Plots of a table: a panel for each column, and a line for each problem and learner."""

import math
from collections.abc import Mapping, Sequence
from typing import Any, Final, TypeAlias

import numpy as np

from exactloo.base.errors import ExactlooError
from exactloo.base.optional import require
from exactloo.results.plots import literal, mark_sizes

Points: TypeAlias = Sequence[tuple[str, str, int, Any]]
"""The problem, the learner, m and the cell of each row."""

_MARKERS: Final = "os^Dv<>PX"
_DASHES: Final = ("-", "--", ":", "-.")


def plot_panels(ax: Any, panels: Mapping[str, Points]) -> Any:
    """On the given axes, one for each panel, or else on a new figure with its legend below the panels."""
    if not panels:
        raise ExactlooError("columns is empty: it needs at least one column")
    places = _new_axes(len(panels)) if ax is None else np.ravel(ax)
    if len(places) != len(panels):
        raise ExactlooError(
            f"{len(panels)} columns need as many axes, not {len(places)}; to choose, pass columns="
        )
    lines: dict[str, Any] = {}
    for place, (name, points) in zip(places, panels.items(), strict=True):
        whole = any(isinstance(point[3], dict) for point in points)
        drawn = (_pmfs if whole else _against_m)(place, points)
        place.set_ylabel(literal(name))
        if ax is not None and drawn:
            place.legend(drawn.values(), drawn, fontsize="small")
        lines |= drawn
    if ax is None and lines:
        figure = places[0].figure
        width, height = figure.get_size_inches()
        across = max(1, min(len(lines), int(width / (0.6 + 0.07 * max(map(len, lines))))))
        figure.set_size_inches(width, height + 0.2 * math.ceil(len(lines) / across))
        figure.legend(
            lines.values(), lines, loc="outside lower center", ncols=across, fontsize="small", frameon=False
        )
    return places[0] if len(places) == 1 else places


def _new_axes(count: int) -> Any:
    across = 2 if count == 4 else min(count, 3)
    down = math.ceil(count / across)
    size = (max(6.4, 3.8 * across), 4 if count == 1 else 3 * down)
    figure = require("matplotlib.pyplot", "plot", "plot").figure(figsize=size, layout="constrained")
    return np.array([figure.add_subplot(down, across, index + 1) for index in range(count)])


def _against_m(ax: Any, points: Points) -> dict[str, Any]:
    """The colour tells the learner and the dashes tell the problem, unless there is only one learner."""
    problems, learners = (list(dict.fromkeys(point[i] for point in points)) for i in (0, 1))
    series: dict[tuple[str, str], dict[int, float]] = {}
    for problem, learner, m, cell in points:
        series.setdefault((problem, learner), {})[m] = math.nan if cell is None else float(cell)
    lines = {}
    for (problem, learner), values in series.items():
        p, k = problems.index(problem), learners.index(learner)
        (lines[literal(f"{problem}, {learner}")],) = ax.plot(
            *np.array(sorted(values.items()), float).T,
            color=f"C{k if len(learners) > 1 else p}",
            marker=_MARKERS[p % len(_MARKERS)],
            linestyle=_DASHES[p % len(_DASHES)],
            markersize=4,
        )
    heights = [y for values in series.values() for y in values.values() if not math.isnan(y)]
    if heights and 0 < 1000 * min(heights) < max(heights):
        ax.set_yscale("log")
    mark_sizes(ax, [point[2] for point in points])
    return lines


def _pmfs(ax: Any, points: Points) -> dict[str, Any]:
    lines = {}
    for index, (problem, learner, m, pmf) in enumerate(point for point in points if point[3]):
        (lines[literal(f"{problem}, {learner}, m = {m}")],) = ax.plot(
            *np.array(list(pmf.items()), float).T,
            marker=_MARKERS[index % len(_MARKERS)],
            markersize=4,
            markerfacecolor="none",
            linestyle="none",
        )
    ax.set(xlabel="value", ylim=(0, None))
    return lines
