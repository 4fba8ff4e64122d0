"""Arranging a table's rows along a plot's horizontal axis: by m, or by any parameter.

A problem's parameters are read from its title, such as "coin(p=2/5)", and a learner's
from what a saved file holds of it. So a loaded table plots as the original does. A
parameter that neither has is looked for in the name that the table shows, which lets a
user sweep anything by names such as "noise=0.1".
"""

import re
from collections.abc import Iterator, Sequence
from typing import Any, Final, NamedTuple, TypeAlias

from exactloo.base.errors import ExactlooError, unknown
from exactloo.model.learners.learner import Learner
from exactloo.model.sample import Sample, Source

Parameters: TypeAlias = dict[str, str]
"""The value of each parameter as text. "kind" is what they are parameters of, such as
"coin"."""

_SIDES: Final = ("problem", "learner")
_PARAMETER: Final = re.compile(r"(\w+)\s*=\s*([^,()]+)")


class Place(NamedTuple):
    """Where a row goes in a plot. Rows that differ only in `x` make one line."""

    problem: str
    learner: str
    """What the legend calls these two, without the parameter on the axis."""
    x: str | None
    """None if the row lacks the parameter. Its value is then a level line, to compare
    the others with."""


class Subject(NamedTuple):
    """What a row of a table is about."""

    problem_name: str
    learner_name: str
    problem: Source
    learner: Learner
    m: int


class _Reading(NamedTuple):
    """A row's problem or learner: its name, and two sources of its parameters."""

    name: str
    own: Parameters
    in_name: Parameters


def places(rows: Sequence[Subject], x: object) -> list[Place]:
    """The place of each row, in a plot against the parameter x."""
    if x == "m":
        return [Place(row.problem_name, row.learner_name, str(row.m)) for row in rows]
    readings: dict[str, list[_Reading]] = {side: [] for side in _SIDES}
    for row in rows:
        readings["problem"].append(_read(row.problem_name, _of_problem(row.problem)))
        readings["learner"].append(_read(row.learner_name, _of_learner(row.learner)))
    labels = {}
    values = {}
    for side in _SIDES:
        labels[side], values[side] = _swept(side, readings[side], str(x))

    having = [side for side in _SIDES if any(values[side])]
    if not having:
        raise unknown("x", x, _known([*readings["problem"], *readings["learner"]]))
    varying = [side for side in having if len(set(values[side]) - {None}) > 1]
    if not varying:
        varying = having[:1]
    if values[varying[0]] != values[varying[-1]]:
        raise ExactlooError(
            f"both the problems and the learners vary in {x}; write problem.{x} or "
            f"learner.{x}"
        )

    # Constructions each bring a learner of their own, so the side that is swept tells
    # their lines apart.
    are_paired = _are_paired(rows)
    for side in _SIDES:
        if are_paired and side != varying[0]:
            labels[side] = [""] * len(rows)
        elif side not in varying:
            labels[side] = [reading.name for reading in readings[side]]
    if len({row.m for row in rows}) > 1:
        labels["problem"] = [
            ", ".join(filter(None, [label, f"m = {row.m}"]))
            for label, row in zip(labels["problem"], rows, strict=True)
        ]
    return list(map(Place, labels["problem"], labels["learner"], values[varying[0]]))


def _read(name: str, own: Parameters) -> _Reading:
    return _Reading(name, own, _in_text(name))


def _known(readings: Sequence[_Reading]) -> list[str]:
    """All that x may be."""
    names = ["m", *_SIDES]
    for reading in readings:
        keys = [*reading.own, *reading.in_name]
        names += [key for key in keys if not key.endswith("kind")]
    return list(dict.fromkeys(names))


def _are_paired(rows: Sequence[Subject]) -> bool:
    """Whether each problem has one learner, and those are not all the same."""
    pairs = {(row.problem_name, row.learner_name) for row in rows}
    problems = {problem for problem, _ in pairs}
    learners = {learner for _, learner in pairs}
    return len(pairs) == len(problems) and len(learners) > 1


def _swept(
    side: str, readings: Sequence[_Reading], x: str
) -> tuple[list[str], list[str | None]]:
    """What to call each row's problem or learner apart from x, and its value of x."""
    if x == side:
        return [""] * len(readings), [reading.name for reading in readings]
    x = x.removeprefix(f"{side}.")
    matches = _having(readings, x)
    varying = _varying(matches)
    values: list[str | None] = []
    others = []
    for each in matches:
        # Of several learners, those whose x varies are swept.
        candidates = _keys(each, x)
        keys = [key for key in candidates if key in varying] or candidates[:1]
        if len({each[key] for key in keys}) > 1:
            raise ExactlooError(
                f"several learners vary in {x}; write {' or '.join(keys)}"
            )
        values.append(each[keys[0]] if keys else None)
        others.append({key: value for key, value in each.items() if key not in keys})
    telling = _varying(others)
    labels = []
    for reading, value, rest in zip(readings, values, others, strict=True):
        labels.append(reading.name if value is None else _label(rest, telling))
    return labels, values


def _having(readings: Sequence[_Reading], x: str) -> list[Parameters]:
    """For each row, the parameters that include x, or none."""
    first = [reading.own for reading in readings]
    second = [reading.in_name for reading in readings]

    def rows_with_x(rows: list[Parameters]) -> int:
        return sum(bool(_keys(row, x)) for row in rows)

    # The rows of a line must be read alike, so the names come first if more of them
    # have x.
    if rows_with_x(second) > rows_with_x(first):
        first, second = second, first
    return [
        next((each for each in sources if _keys(each, x)), {})
        for sources in zip(first, second, strict=True)
    ]


def _keys(parameters: Parameters, x: str) -> list[str]:
    """The parameters that x may mean: "k" stands for "a.k" and "b.k" too."""
    return [key for key in parameters if f".{key}".endswith(f".{x}")]


def _varying(rows: Sequence[Parameters]) -> set[str]:
    """The parameters that differ between rows.

    A name may leave out a default, as scikit-learn's do. So a parameter also varies if
    only some rows of one kind have it.
    """
    kinds = {(key, row.get("kind")) for row in rows for key in row}
    varying = set()
    for key, kind in kinds:
        values = {row.get(key) for row in rows if key in row or row.get("kind") == kind}
        if len(values) > 1:
            varying.add(key)
    return varying


def _label(parameters: Parameters, telling: set[str]) -> str:
    """The kind, and those parameters that tell one line from another."""
    shown = [
        f"{key}={value}"
        for key, value in parameters.items()
        if key in telling and key != "kind"
    ]
    return ", ".join(filter(None, [parameters.get("kind"), *shown]))


def _in_text(text: str) -> Parameters:
    """The parameters in a name.

    >>> _in_text("zipf(points=4, alpha=1)")
    {'kind': 'zipf', 'points': '4', 'alpha': '1'}
    """
    kind = " ".join(re.findall(r"[^\s,:()]+", _PARAMETER.sub("", text)))
    parameters = {key: value.strip(" '\"") for key, value in _PARAMETER.findall(text)}
    return {"kind": kind} | parameters


def _of_problem(problem: Source) -> Parameters:
    if isinstance(problem, Sample):
        return {}
    return _in_text(problem._title)


def _of_learner(learner: Learner) -> Parameters:
    return dict(_flattened(learner._described()))


def _flattened(
    description: dict[str, Any], prefix: str = ""
) -> Iterator[tuple[str, str]]:
    """A learner's parameters. A member's follow its name or number, as in "a.k"."""
    if description["kind"] == "custom":
        description = _in_text(description["name"])
    members = description.get("learners", ())
    names = description.get("names", range(1, len(members) + 1))
    for name, member in zip(names, members, strict=True):
        yield from _flattened(member, f"{prefix}{name}.")
    for key, value in description.items():
        if key not in ("learners", "names"):
            yield prefix + key, str(value)
