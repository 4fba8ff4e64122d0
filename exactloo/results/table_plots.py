"""The plot of a table: a panel for each column, a line for each problem and learner."""

import math
import textwrap
from collections.abc import Mapping, Sequence
from contextlib import suppress
from numbers import Real
from typing import Any, Final, NamedTuple, TypeAlias
from weakref import WeakKeyDictionary

import numpy as np

from exactloo.base.errors import ExactlooError, require
from exactloo.base.exact import to_fraction
from exactloo.base.sheet import Simulated
from exactloo.results.plots import line_style, literal, mark_axis
from exactloo.results.sweeps import Place

Series: TypeAlias = Sequence[tuple[float, Any]]
"""The rows of one line: the position of each on the horizontal axis, and its value."""

_MARKERS: Final = "os^Dv<>PX"
_DASHES: Final = ("-", "--", ":", "-.")
_LABEL_WIDTH: Final = 100


class _Drawn(NamedTuple):
    """What earlier tables have put on some axes. A later one must leave it true."""

    xs: tuple[str, ...] = ()
    heights: tuple[float, ...] = ()
    names: tuple[str, ...] = ()


_drawn: Final[WeakKeyDictionary[Any, _Drawn]] = WeakKeyDictionary()
"""By the axes' title object, which clearing the axes replaces."""


def plot_panels(
    ax: Any,
    panels: Mapping[str, Sequence[Any]],
    places: Sequence[Place],
    x: str,
    style: dict[str, Any],
) -> Any:
    """Plot each of `panels` against the parameter `x`.

    A panel has a column's value in each row. `ax` has axes for each panel. If it is
    None, a new figure is made, with its legend below the panels.
    """
    if not panels:
        raise ExactlooError("columns is empty: it needs at least one column")
    style = line_style(style)
    all_axes = _new_axes(len(panels)) if ax is None else np.ravel(ax)
    if len(all_axes) != len(panels):
        raise ExactlooError(
            f"{len(panels)} columns need as many axes, not {len(all_axes)}; to choose, "
            "pass columns="
        )
    lines: dict[str, Any] = {}
    for own_axes, (name, values) in zip(all_axes, panels.items(), strict=True):
        panel = _panel(own_axes, name, places, values, x, style)
        drawn = {line.get_label(): line for line in panel}
        if _has_pmf(values):
            # The legend shows a line rather than a marker, where there are both.
            lines = drawn | lines
        else:
            lines |= drawn
    lines.pop("_", None)
    if lines and ax is None:
        _legend_below_panels(all_axes[0].figure, lines)
    elif lines:
        earlier, labels = all_axes[-1].get_legend_handles_labels()
        lines = dict(zip(labels, earlier, strict=True)) | lines
        all_axes[-1].legend(lines.values(), lines, fontsize="small")
    return all_axes[0] if len(all_axes) == 1 else all_axes


def _new_axes(count: int) -> Any:
    across = 2 if count == 4 else min(count, 3)
    down = math.ceil(count / across)
    width = max(6.4, 3.8 * across)
    height = 4 if count == 1 else 3 * down
    pyplot = require("matplotlib.pyplot", "plot", "plot")
    figure = pyplot.figure(figsize=(width, height), layout="constrained")
    figure.get_layout_engine().set(wspace=0.06, hspace=0.04, w_pad=0.08, h_pad=0.08)
    return np.array(
        [figure.add_subplot(down, across, index + 1) for index in range(count)]
    )


def _legend_below_panels(figure: Any, lines: Mapping[str, Any]) -> None:
    width, height = figure.get_size_inches()
    entry_width = 0.6 + 0.07 * max(map(len, lines))  # In inches.
    across = max(1, min(len(lines), int(width / entry_width)))
    figure.set_size_inches(width, height + 0.2 * math.ceil(len(lines) / across))
    figure.legend(
        lines.values(),
        lines,
        loc="outside lower center",
        ncols=across,
        fontsize="small",
        frameon=False,
    )


def _panel(
    ax: Any,
    name: str,
    places: Sequence[Place],
    values: Sequence[Any],
    x: str,
    style: dict[str, Any],
) -> list[Any]:
    """Draw one column, and return the lines for the legend.

    The marker tells the problem. The colour tells the learner, or the problem if there
    is only one learner.
    """
    problems = list(dict.fromkeys(place.problem for place in places))
    learners = list(dict.fromkeys(place.learner for place in places))
    has_pmf = _has_pmf(values)
    if has_pmf:
        name += ": area is probability"
    earlier = _drawn.get(ax.title, _Drawn())
    xs = tuple(place.x for place in places if place.x is not None)
    heights = tuple(float(value) for value in values if isinstance(value, Real))
    names = tuple(dict.fromkeys([*earlier.names, name]))
    drawn = _Drawn(earlier.xs + xs, earlier.heights + heights, names)
    positions, are_numbers = _positions(drawn.xs)
    if earlier.xs and not are_numbers and _positions(earlier.xs)[1]:
        raise ExactlooError(
            f"the axes hold numbers, but this table has words for {x}; plot it first"
        )
    _drawn[ax.title] = drawn
    ends = min(positions.values()), max(positions.values())
    series: dict[tuple[str, str, bool], list[tuple[float, Any]]] = {}
    for (problem, learner, at), value in zip(places, values, strict=True):
        spots = ends if at is None else [positions[at]]
        own_rows = series.setdefault((problem, learner, at is None), [])
        own_rows += [(spot, value) for spot in spots]
    draw = _discs if has_pmf else _line
    lines = []
    colors_used = len({str(line.get_color()) for line in ax.lines})
    for (problem, learner, is_level), rows in series.items():
        p = problems.index(problem)
        k = learners.index(learner)
        parts = [style.get("label")]
        if len(series) > 1 or "label" not in style:
            parts += [literal(_shortened(problem)), literal(_shortened(learner))]
        label = ", ".join(filter(None, parts))
        color = k if len(learners) > 1 else p
        own = {
            "color": f"C{colors_used + color}",
            "marker": _MARKERS[p % len(_MARKERS)],
            "linestyle": _DASHES[p % len(_DASHES)],
            "markersize": 4,
        }
        if is_level and not has_pmf:
            own["marker"] = ""
        lines.append(draw(ax, rows, own | style | {"label": label or "_"}))
    if _are_far_apart(drawn.heights):
        ax.set_yscale("log")
    elif _are_far_apart(earlier.heights):
        ax.set_yscale("linear")
    ax.set_ylabel(literal(", ".join(drawn.names)))
    mark_axis(ax, positions.values(), literal(x))
    if not are_numbers:
        labels = [literal(_shortened(text)) for text in positions]
        ax.set_xticks(list(positions.values()), labels)
    return lines


def _are_far_apart(heights: Sequence[float]) -> bool:
    """Whether these need a logarithmic axis, and can all be shown on one."""
    return bool(heights) and 0 < 1000 * min(heights) < max(heights)


def _shortened(name: str) -> str:
    return textwrap.fill(name, _LABEL_WIDTH, max_lines=2)


def _positions(texts: Sequence[str]) -> tuple[dict[str, float], bool]:
    """Where each value of x goes, and whether all are numbers. Words go in order."""
    with suppress(ExactlooError, OverflowError):
        return {text: float(to_fraction(text, "x")) for text in texts}, True
    words = dict.fromkeys(texts)
    return {word: float(index) for index, word in enumerate(words)}, False


def _has_pmf(values: Sequence[Any]) -> bool:
    return any(isinstance(value, dict) for value in values)


def _line(ax: Any, series: Series, style: dict[str, Any]) -> Any:
    """Draw numbers as a line. A simulated one is hollow, with a standard error bar."""
    rows = sorted(series, key=lambda row: row[0])
    heights = [math.nan if value is None else float(value) for _, value in rows]
    (line,) = ax.plot([at for at, _ in rows], heights, **style)
    simulated = [
        (at, value, value.standard_error)
        for at, value in rows
        if isinstance(value, Simulated)
    ]
    if simulated:
        hollow = {
            "label": "_",
            "linestyle": "none",
            "markerfacecolor": "white",
            "zorder": 3,
        }
        ax.errorbar(*np.array(simulated).T, capsize=3, **style | hollow)
    return line


def _discs(ax: Any, series: Series, style: dict[str, Any]) -> Any:
    """Draw each pmf as markers whose area is the probability, dotted if simulated."""
    hollow = {"linestyle": "none", "markerfacecolor": "none"}
    (line,) = ax.plot([], [], **style | hollow)
    entries = [(at, *item) for at, pmf in series for item in (pmf or {}).items()]
    spots, values, probabilities = np.array(entries, float).reshape(-1, 3).T
    edges = [
        ":" if isinstance(probability, Simulated) else "-"
        for *_, probability in entries
    ]
    ax.scatter(
        spots,
        values,
        400 * probabilities,
        facecolors="none",
        linestyles=edges or "-",
        marker=line.get_marker(),
        edgecolors=line.get_color(),
        alpha=line.get_alpha(),
    )
    ax.margins(0.1)
    return line
