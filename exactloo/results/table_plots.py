"""The plot of a table: a panel for each column, a line for each problem and learner."""

import math
from collections.abc import Mapping, Sequence
from contextlib import suppress
from itertools import chain
from numbers import Real
from typing import Any, Final, NamedTuple, TypeAlias
from weakref import WeakKeyDictionary

import numpy as np

from exactloo.base.errors import ExactlooError, require
from exactloo.base.exact import to_fraction
from exactloo.base.sheet import Simulated
from exactloo.results.plot_text import fitted, fitted_apart, literal, room
from exactloo.results.plots import line_style, mark_axis
from exactloo.results.sweeps import Place

Series: TypeAlias = Sequence[tuple[float, Any]]
"""The rows of one line: the position of each on the horizontal axis, and its value."""

_MARKERS: Final = "os^Dv<>PX"
_DASHES: Final = ("-", "--", ":", "-.")
_LABEL_WIDTH: Final = 80
_COLUMN_WIDTH: Final = 32
"""The characters that fit beside the lowest of our panels."""
_WIDE_TICK: Final = 16
"""The characters that a tick needs room for, if its words are to be broken."""
_SLANTED_TICK: Final = 36
_SLANT: Final = 60
_INCHES_PER_CHARACTER: Final = 0.07
_BELOW_PANELS: Final = "legend-below-panels"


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
    lines |= _keys_of_simulation(panels)
    if ax is None:
        _heighten_for_ticks(all_axes[0])
    if lines:
        _add_to_legend(all_axes[-1], lines, is_new_figure=ax is None)
    return all_axes[0] if len(all_axes) == 1 else all_axes


def _add_to_legend(ax: Any, lines: dict[str, Any], is_new_figure: bool) -> None:
    """Our own figures have one legend, below the panels. Others have it in the axes."""
    figure = ax.figure
    ours = [legend for legend in figure.legends if legend.get_gid() == _BELOW_PANELS]
    if is_new_figure or ours:
        for legend in ours:
            lines = _entries(legend) | lines
            legend.remove()
        _legend_below_panels(figure, lines)
        return
    handles, labels = ax.get_legend_handles_labels()
    earlier = dict(zip(labels, handles, strict=True))
    if legend := ax.get_legend():  # It may have keys that are not lines of the axes.
        earlier = _entries(legend) | earlier
    lines = earlier | lines
    ax.legend(lines.values(), lines, fontsize="small")


def _entries(legend: Any) -> dict[str, Any]:
    labels = [text.get_text() for text in legend.texts]
    return dict(zip(labels, legend.legend_handles, strict=True))


def _keys_of_simulation(panels: Mapping[str, Sequence[Any]]) -> dict[str, Any]:
    """Legend entries that say which markers are simulated, if any are."""
    line = require("matplotlib.lines", "plot", "plot").Line2D
    keys = {}
    for value in chain(*panels.values()):
        if isinstance(value, Simulated):
            hollow = {"marker": "o", "markerfacecolor": "white", "linestyle": "none"}
            keys["simulated, ± 1 standard error"] = hollow
        elif isinstance(value, dict) and Simulated in map(type, value.values()):
            keys["dotted marker: simulated"] = {"linestyle": ":"}
    return {text: line([], [], color="0.3", **look) for text, look in keys.items()}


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


def _heighten_for_ticks(ax: Any) -> None:
    """Add the height that slanted names take from each row of panels like this one."""
    slanted = [tick for tick in ax.get_xticklabels() if tick.get_rotation()]
    longest = max((len(tick.get_text()) for tick in slanted), default=0)
    rows = ax.get_gridspec().nrows
    width, height = ax.figure.get_size_inches()
    ax.figure.set_size_inches(width, height + rows * longest * _INCHES_PER_CHARACTER)


def _legend_below_panels(figure: Any, lines: Mapping[str, Any]) -> None:
    width, height = figure.get_size_inches()
    longest = max(len(line) for label in lines for line in label.split("\n"))
    entry_width = 0.6 + _INCHES_PER_CHARACTER * longest
    across = max(1, min(len(lines), int(width / entry_width)))
    down = sum(1 + label.count("\n") for label in lines) / across
    figure.set_size_inches(width, height + 0.2 * math.ceil(down))
    legend = figure.legend(
        lines.values(),
        lines,
        loc="outside lower center",
        ncols=across,
        fontsize="small",
        frameon=False,
    )
    legend.set_gid(_BELOW_PANELS)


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
    problem_names = fitted_apart(problems, _LABEL_WIDTH)
    learner_names = fitted_apart(learners, _LABEL_WIDTH)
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
        names_of_line = ""
        if len(series) > 1 or "label" not in style:
            names_of_line = _line_name(problem_names[p], learner_names[k])
        label = ", ".join(filter(None, [style.get("label"), names_of_line]))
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
    ax.set_ylabel(literal(fitted(", ".join(drawn.names), _COLUMN_WIDTH)))
    mark_axis(ax, positions.values(), literal(x))
    if not are_numbers:
        _mark_words(ax, list(positions))
    return lines


def _are_far_apart(heights: Sequence[float]) -> bool:
    """Whether these need a logarithmic axis, and can all be shown on one."""
    return bool(heights) and 0 < 1000 * min(heights) < max(heights)


def _line_name(problem: str, learner: str) -> str:
    names = [name for name in (problem, learner) if name]
    separator = ", " if sum(map(len, names)) <= _LABEL_WIDTH else ",\n"
    return literal(separator.join(names))


def _mark_words(ax: Any, words: Sequence[str]) -> None:
    """Name the positions 0, 1, ... so that no two names meet."""
    width = room(ax) // len(words) - 2
    longest = max(len(part) for word in words for part in word.split() or [""])
    if longest <= width or width >= _WIDE_TICK:
        labels = fitted_apart(words, max(width, 2), lines=4)
        look = {"rotation": 0, "ha": "center"}
    else:
        labels = fitted_apart(words, _SLANTED_TICK, lines=1)
        look = {"rotation": _SLANT, "ha": "right"}
    ticks = range(len(words))
    ax.set_xticks(ticks, list(map(literal, labels)), rotation_mode="anchor", **look)
    ax.set_xlim(-0.5, len(words) - 0.5)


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
