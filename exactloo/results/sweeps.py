"""Arranging a table's rows along a plot's horizontal axis, which may be m or any other
parameter.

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


def places(
    rows: Sequence[tuple[str, str, Source, Learner, int]], x: object
) -> list[Place]:
    """The place of each row, given as the names of its problem and learner, the two
    themselves, and m."""
    if x == "m":
        return [Place(problem, learner, str(m)) for problem, learner, *_, m in rows]
    readings = {
        "problem": [
            (name, [_of_problem(problem), _in_text(name)])
            for name, _, problem, _, _ in rows
        ],
        "learner": [
            (name, [_of_learner(learner), _in_text(name)])
            for _, name, _, learner, _ in rows
        ],
    }
    swept = {side: _swept(side, readings[side], str(x)) for side in _SIDES}
    values = {side: [value for _, value in swept[side]] for side in _SIDES}
    having = [side for side in _SIDES if any(values[side])]
    if not having:
        known = (
            key
            for side in _SIDES
            for _, found in readings[side]
            for each in found
            for key in each
        )
        raise unknown(
            "x",
            x,
            dict.fromkeys(
                ["m", *_SIDES, *(k for k in known if not k.endswith("kind"))]
            ),
        )
    varying = [
        side for side in having if len(set(values[side]) - {None}) > 1
    ] or having[:1]
    if values[varying[0]] != values[varying[-1]]:
        raise ExactlooError(
            f"both the problems and the learners vary in {x}; write problem.{x} or "
            f"learner.{x}"
        )
    # Constructions each bring a learner of their own, so the side that is swept tells
    # their lines apart.
    are_paired = len({row[:2] for row in rows}) == len({row[0] for row in rows})
    are_paired &= len({row[1] for row in rows}) > 1
    problems, learners = (
        [rest for rest, _ in swept[side]]
        if side in varying
        else ["" if are_paired else name for name, _ in readings[side]]
        for side in _SIDES
    )
    if are_paired and len(varying) > 1:
        learners = [""] * len(rows)
    if len({row[-1] for row in rows}) > 1:
        problems = [
            ", ".join(filter(None, [p, f"m = {r[-1]}"]))
            for p, r in zip(problems, rows, strict=True)
        ]
    return list(map(Place, problems, learners, values[varying[0]]))


def _swept(
    side: str, readings: Sequence[tuple[str, list[Parameters]]], x: str
) -> list[tuple[str, str | None]]:
    """For each row's problem, or each row's learner: what to call it apart from x, and
    its value of x."""
    if x == side:
        return [("", name) for name, _ in readings]
    x = x.removeprefix(f"{side}.")
    # The rows of a line must be read alike, so the names come first if more of them
    # have x.
    order = sorted(
        (0, 1), key=lambda i: -sum(bool(_keys(found[i], x)) for _, found in readings)
    )
    matches = [
        next((found[i] for i in order if _keys(found[i], x)), {})
        for _, found in readings
    ]
    varying = _varying(matches)
    values = []
    others = []
    for each in matches:
        # Of several learners, those whose x varies are swept.
        keys = [key for key in _keys(each, x) if key in varying] or _keys(each, x)[:1]
        if len({each[key] for key in keys}) > 1:
            raise ExactlooError(
                f"several learners vary in {x}; write {' or '.join(keys)}"
            )
        values.append(each[keys[0]] if keys else None)
        others.append({key: value for key, value in each.items() if key not in keys})
    telling = _varying(others)
    return [
        (name if value is None else _label(rest, telling), value)
        for (name, _), value, rest in zip(readings, values, others, strict=True)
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
    return {
        key
        for key, kind in kinds
        if len({row.get(key) for row in rows if key in row or row.get("kind") == kind})
        > 1
    }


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
    return {"kind": kind} | {
        key: value.strip(" '\"") for key, value in _PARAMETER.findall(text)
    }


def _of_problem(problem: Source) -> Parameters:
    return {} if isinstance(problem, Sample) else _in_text(problem._title)


def _of_learner(learner: Learner) -> Parameters:
    return dict(_flattened(learner._described()))


def _flattened(
    description: dict[str, Any], prefix: str = ""
) -> Iterator[tuple[str, str]]:
    """The parameters of a learner. A member's follow the member's name or number, as in
    "a.k"."""
    if description["kind"] == "custom":
        description = _in_text(description["name"])
    members = description.get("learners", ())
    for name, member in zip(
        description.get("names", range(1, len(members) + 1)), members, strict=True
    ):
        yield from _flattened(member, f"{prefix}{name}.")
    yield from (
        (prefix + key, str(value))
        for key, value in description.items()
        if key not in ("learners", "names")
    )
