"""The words around a plot: its title, the names of its axes, and its legend.

Names come from users' data, so they may be of any length and hold any character. Each
is fitted to the room that its axes give it, and none is read as mathematics. A
plot's `label` is Matplotlib's own, and may hold some.
"""

import textwrap
from collections.abc import Iterable, Sequence
from typing import Any, Final, Literal
from weakref import WeakKeyDictionary

from exactloo.base.errors import require
from exactloo.base.sheet import Entry
from exactloo.base.text import counted
from exactloo.model.problem import titled
from exactloo.model.sample import Sample, Source

_CHARACTER_WIDTH: Final = 0.5
"""The usual width of a character, as a share of the font's size."""
_LEAST_ROOM: Final = 20
_LEGEND_KEY: Final = 10
"""The characters that would fill an entry's marker and the gaps around it."""
_MOST_LEARNER_LINES: Final = 3

_titles: Final[WeakKeyDictionary[Any, dict[str, Entry]]] = WeakKeyDictionary()
"""The facts behind each title that we wrote. Clearing the axes gives them a new title
object."""


def literal(text: str) -> str:
    """The text with "$" escaped: wrapping reads TeX, whatever `parse_math` says."""
    return text.replace("$", r"\$")


def room(ax: Any, side: Literal["x", "y"] = "x") -> int:
    """About how many characters fit along one side of the axes."""
    # The layout comes later, and gives some of the height to a title and a legend.
    pixels = ax.bbox.width if side == "x" else 0.8 * ax.bbox.height
    points = 72 * pixels / ax.figure.dpi
    character = _CHARACTER_WIDTH * ax.xaxis.label.get_fontsize()
    return max(_LEAST_ROOM, int(points / character))


def fitted(text: str, width: int, lines: int = 3) -> str:
    """The text in so many lines at most. Its middle goes if it is too long for them.

    Names that start alike, as those of files and pipelines do, differ at their ends.

    >>> fitted("a pipeline of many steps, with C=10", 20, lines=1)
    'a pipelin…with C=10'
    """
    whole = " ".join(text.split())
    wrapped = textwrap.wrap(whole, width)
    kept = min(width * lines, len(whole)) // 2
    while len(wrapped) > lines:
        kept -= 1
        wrapped = textwrap.wrap(f"{whole[:kept]}…{whole[-kept:]}", width)
    return "\n".join(wrapped)


def fitted_apart(names: Sequence[str], width: int, lines: int = 3) -> list[str]:
    """Each name `fitted`, on wider lines if two would otherwise become the same."""
    longest = max(map(len, names))
    while True:
        texts = [fitted(name, width, lines) for name in names]
        if len(set(texts)) == len(set(names)) or width >= longest:
            return texts
        width += 4


def headline(source: Source) -> dict[str, Entry]:
    """The fact about a problem or sample, without its names and notes."""
    points, labels = source.shape
    line = f"{counted(points, 'point')}, {counted(labels, 'label')}"
    if isinstance(source, Sample):
        return {"sample": titled(source._empirical, f"{source._remark}; {line}")}
    return {"problem": titled(source, line)}


def set_title(ax: Any, facts: dict[str, Entry], sampling: Iterable[str] = ()) -> None:
    """Title the axes with those facts of a sheet that all results there share.

    `sampling` has the names of the facts that describe the sampling.
    """
    earlier = _titles.get(ax.title, facts)
    shared = {name: fact for name, fact in facts.items() if earlier.get(name) == fact}
    _titles[ax.title] = shared
    width = room(ax)

    lines = []
    for name in "problem", "sample":
        if name in shared:
            lines += _packed(str(shared[name]).split("; "), width, "; ")
    learners = [str(shared[name]) for name in ("learner", "function") if name in shared]
    for name, fact in shared.items():
        if name.startswith("learner "):
            learners.append(f"{name.removeprefix('learner ')} = {fact}")
    if len(_packed(learners, width)) > _MOST_LEARNER_LINES:
        learners = [counted(len(learners), "learner")]  # The axes name those drawn.
    if "m" in shared:
        learners.append(f"m = {shared['m']}")
    lines += _packed(learners, width)
    others = [name for name in sampling if name not in ("problem", "sample", "m")]
    settings = dict.fromkeys(["scoring", "cv", *others, "position", "derived"])
    phrases = [f"{name} {shared[name]}" for name in settings if name in shared]
    lines += _packed(phrases, width, "; ")
    ax.set_title(literal("\n".join(lines)), fontsize="medium", wrap=True)


def add_heading(ax: Any, phrases: Sequence[str]) -> None:
    """Put these phrases above the title."""
    heading = literal("\n".join(_packed(phrases, room(ax), "; ")))
    ax.set_title(f"{heading}\n{ax.get_title()}", fontsize="medium", wrap=True)


def _packed(phrases: Sequence[str], width: int, separator: str = ", ") -> list[str]:
    """Lines that break between phrases, and within one only if it fills a line.

    >>> _packed(["a = Tree()", "b = Majority()", "m = 9"], 22)
    ['a = Tree()', 'b = Majority(), m = 9']
    """
    lines: list[str] = []
    for phrase in phrases:
        if lines and len(lines[-1] + separator + phrase) <= width:
            lines[-1] += separator + phrase
        else:
            lines += fitted(phrase, width).splitlines()
    return lines


def name_axis(ax: Any, side: Literal["x", "y"], names: Iterable[str]) -> None:
    """Label an axis with the names of all that it shows."""
    text = fitted(", ".join(names), room(ax, side))
    getattr(ax, f"set_{side}label")(literal(text))


def legend_below(ax: Any) -> None:
    """Put the legend below the axes, where it covers no data."""
    handles, labels = ax.get_legend_handles_labels()
    width = room(ax)
    wrapper = textwrap.TextWrapper(
        width, break_long_words=False, replace_whitespace=False
    )
    labels = list(map(wrapper.fill, labels))
    # Room for the ticks' numbers, and for each line of the axis's name.
    lines = 2 + ax.get_xlabel().count("\n")
    drop = (0.6 + 1.2 * lines) * ax.xaxis.label.get_fontsize()
    transforms = require("matplotlib.transforms", "plot", "plot")
    legend = ax.legend(
        handles,
        labels,
        loc="upper center",
        bbox_to_anchor=(0.5, 0),
        bbox_transform=transforms.offset_copy(
            ax.transAxes, ax.figure, 0, -drop, "points"
        ),
        ncols=_columns(labels, width + _LEGEND_KEY),
        frameon=False,
    )
    for handle in legend.legend_handles:
        if hasattr(handle, "set_sizes"):
            handle.set_sizes([50])


def _columns(labels: Sequence[str], width: int) -> int:
    """The most columns of a legend that fit, whichever labels come side by side."""
    needed = sorted((len(label) + _LEGEND_KEY for label in labels), reverse=True)
    fitting = [count for count in range(1, 5) if sum(needed[:count]) <= width]
    return max(fitting, default=1)
