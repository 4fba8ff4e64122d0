"""Plots of a table: a panel for each column, and a line for each problem and learner."""

import math
from collections.abc import Mapping, Sequence
from numbers import Real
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
        drawn = _against_m(place, points)
        place.set_ylabel(literal(name) + ": area is probability" * _has_pmf(points))
        lines = lines | drawn if not _has_pmf(points) else drawn | lines
    if ax is not None:
        places[-1].legend(lines.values(), lines, fontsize="small")
    else:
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
    figure.get_layout_engine().set(wspace=0.06, hspace=0.04, w_pad=0.08, h_pad=0.08)
    return np.array([figure.add_subplot(down, across, index + 1) for index in range(count)])


def _against_m(ax: Any, points: Points) -> dict[str, Any]:
    """The colour tells the learner and the marker tells the problem, unless there is only one learner."""
    problems, learners = (list(dict.fromkeys(point[i] for point in points)) for i in (0, 1))
    series: dict[tuple[str, str], dict[int, Any]] = {}
    for problem, learner, m, cell in points:
        series.setdefault((problem, learner), {})[m] = cell
    lines, draw = {}, _discs if _has_pmf(points) else _line
    for (problem, learner), cells in series.items():
        p, k = problems.index(problem), learners.index(learner)
        lines[literal(f"{problem}, {learner}")] = draw(ax, cells, f"C{k if len(learners) > 1 else p}", p)
    heights = [float(cell) for *_, cell in points if isinstance(cell, Real)]
    if heights and 0 < 1000 * min(heights) < max(heights):
        ax.set_yscale("log")
    mark_sizes(ax, [point[2] for point in points])
    return lines


def _has_pmf(points: Points) -> bool:
    return any(isinstance(cell, dict) for *_, cell in points)


def _line(ax: Any, cells: Mapping[int, Any], color: str, style: int) -> Any:
    sizes = sorted(cells)
    heights = [math.nan if cells[m] is None else float(cells[m]) for m in sizes]
    form = _MARKERS[style % len(_MARKERS)] + _DASHES[style % len(_DASHES)]
    return ax.plot(np.array(sizes, float), heights, form, color=color, markersize=4)[0]


def _discs(ax: Any, cells: Mapping[int, Any], color: str, style: int) -> Any:
    entries = [(m, *item) for m, pmf in cells.items() for item in (pmf or {}).items()]
    sizes, values, probabilities = np.array(entries, float).reshape(-1, 3).T
    marker = _MARKERS[style % len(_MARKERS)]
    ax.scatter(sizes, values, 400 * probabilities, marker=marker, facecolors="none", edgecolors=color)
    ax.margins(0.1)
    return ax.plot([], [], marker, color=color, markerfacecolor="none")[0]
