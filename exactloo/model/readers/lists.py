"""A problem from Python's lists, arrays or data frames, with a row for each point."""

import reprlib
from collections.abc import Hashable, Iterable, Sequence
from contextlib import suppress
from fractions import Fraction
from typing import Any, NamedTuple, TypeAlias

import numpy as np

from exactloo.base.arrays import listed
from exactloo.base.column import Array, Column
from exactloo.base.errors import ExactlooError
from exactloo.base.exact import Number, reduced, to_fraction
from exactloo.base.text import counted, fraction_text
from exactloo.model.readers.frames import Frame, frame_of, values_of
from exactloo.model.readers.totals import Totals, totals_of
from exactloo.model.weights import Weights, normalised_note, sum_text

Rows: TypeAlias = Iterable[Iterable[Number]] | Array
Names: TypeAlias = Iterable[Hashable] | None


class _Table(NamedTuple):
    weights: Weights
    total: Fraction
    entries: list[Any]
    """As they were given."""


def of_probabilities(joint: Rows, points: Names, labels: Names) -> Weights:
    """See `Problem`."""
    weights, total, entries = _table(joint, "joint", points, labels)
    return weights._replace(notes=weights.notes + _check_sum(total, entries))


def of_weights(weights: Rows, points: Names, labels: Names) -> Weights:
    """See `Problem.from_weights`."""
    table = _table(weights, "weights", points, labels)
    if not table.total:
        raise ExactlooError("weights are all zero: at least one must be positive")
    return table.weights


def _table(given: Any, name: str, points: Names, labels: Names) -> _Table:
    """The table under its names and without its totals. `name` is the argument that gave the table."""
    points, labels = (
        None if names is None else listed(names, noun, "a list of names")
        for names, noun in ((points, "points"), (labels, "labels"))
    )
    own_points = own_labels = None
    doubts: tuple[str, ...] = ()
    if frame := frame_of(given):
        frame, doubts = _with_row_names(frame, name, labels)
        given = zip(*map(values_of, frame.columns), strict=True)
        own_points, own_labels = frame.row_names, frame.headings
    rows = _rows(given, name)
    column = _entries(rows, name)
    whole = column.numerators.reshape(len(rows), -1)
    row_names = _axis(own_points, points, len(rows), "points")
    column_names = _axis(own_labels, labels, len(rows[0]), "labels")
    # Probabilities in lists are taken as they are, since that is how a saved problem is rebuilt.
    has_names = frame or (name == "weights" and (points or labels))
    totals = totals_of(whole, column.denominator, row_names, column_names) if has_names else Totals()
    xs, points = _kept(row_names, totals.rows, points, "points")
    ys, labels = _kept(column_names, totals.columns, labels, "labels")
    kept = whole[np.ix_(xs, ys)].ravel().tolist()
    weights = Weights(kept, points, labels, totals.notes, doubts=doubts + totals.doubts)
    return _Table(weights, reduced(sum(kept), column.denominator), [rows[x][y] for x in xs for y in ys])


def _with_row_names(frame: Frame, name: str, labels: list[Any] | None) -> tuple[Frame, tuple[str, ...]]:
    """The frame with its first column as the names of its rows, if that is what the column holds."""
    if frame.row_names is not None or len(frame.columns) < 3 or len(labels or ()) == len(frame.columns):
        return frame, ()
    heading, *others = frame.headings
    first = values_of(frame.columns[0])
    if not all(isinstance(value, Hashable) for value in first) or len(set(first)) < len(first):
        return frame, ()
    if (
        any(value is not None and value == value and not _is_number(value) for value in first)
        or str(heading).lower() == "point"
        or len(labels or ()) == len(others)
        or (
            not _is_number(heading)
            and all(_is_number(other) or other in ("false", "true") for other in others)
        )
        or (name == "joint" and any(_is_number(value) and to_fraction(value, name) > 1 for value in first))
    ):
        return Frame(others, frame.columns[1:], first), ()
    if len(first) > 2 and set(first) in (set(range(len(first))), set(range(1, len(first) + 1))):
        return frame, (
            f"the column {heading!r} is read as a label; if it numbers the points, name it 'point'",
        )
    return frame, ()


def _is_number(value: Any) -> bool:
    with suppress(ExactlooError):
        return to_fraction(value, "a value") is not None
    return False


def _axis(own: list[Any] | None, stated: list[Any] | None, count: int, noun: str) -> tuple[Hashable, ...]:
    """The names of all the rows or columns, in the table's order, from a frame or else an argument."""
    if own is not None and own != list(range(count)):
        with suppress(ExactlooError):  # pandas allows repeats, which name nothing.
            names = _names(own, count, noun)
            if stated is None or len(stated) != count or set(_names(stated, count, noun)) == set(names):
                return names
    return _names(stated, count, noun)


def _kept(
    names: Sequence[Hashable], totals: Sequence[int], stated: list[Any] | None, noun: str
) -> tuple[list[int], list[Any]]:
    """The positions of the rows or columns that are not totals, and their names.

    An argument that lists the table's own names puts them in its order. Any other argument renames them.
    """
    position = {name: index for index, name in enumerate(names) if index not in totals}
    if stated is not None:
        given = _names(stated, len(names) if len(stated) == len(names) else len(position), noun)
        if not set(given) >= position.keys():
            return list(position.values()), list(given)
        position = {name: position[name] for name in given if name in position}
    return list(position.values()), list(position)


def _rows(table: Rows, name: str) -> list[list[Any]]:
    rows = [
        listed(row, f"{name}[{x}]", "a list with one number for each label")
        for x, row in enumerate(listed(table, name, "a list with one row for each point"))
    ]
    if not rows:
        raise ExactlooError(f"{name} is empty: it needs one row for each point")
    for x, row in enumerate(rows):
        if len(row) != len(rows[0]):
            raise ExactlooError(
                f"{name}[{x}] has {counted(len(row), 'label')}, but {name}[0] has {len(rows[0])}"
            )
    if len(rows[0]) < 2:
        raise ExactlooError(
            f"{name} needs two or more labels, one to a column; a label may have probability 0"
        )
    return rows


def _entries(rows: list[list[Any]], name: str) -> Column:
    values = []
    for x, row in enumerate(rows):
        for y, entry in enumerate(row):
            values.append(value := to_fraction(entry, f"{name}[{x}][{y}]"))
            if value.numerator < 0:
                raise ExactlooError(f"{name}[{x}][{y}] is negative: {fraction_text(value, 40)}")
    return Column.of(values)


def _check_sum(total: Fraction, entries: list[Any]) -> tuple[str, ...]:
    """Refuse a sum that is not 1, unless rounding to floats explains it. Returns the view's notes."""
    if total == 1:
        return ()
    floats = [entry for entry in entries if isinstance(entry, float | np.floating) and entry]
    if abs(total - 1) > min(4 * sum(float(np.finfo(type(entry)).eps) for entry in floats), 0.5):
        raise ExactlooError(
            f"the probabilities sum to {sum_text(total)}, not 1; if they are weights, use "
            "Problem.from_weights"
        )
    return (normalised_note(total),)


def _names(given: Names, count: int, name: str) -> tuple[Hashable, ...]:
    if given is None:
        return tuple(range(count))
    names: Sequence[Any] = [
        item.item() if isinstance(item, np.generic) else item
        for item in listed(given, name, "a list of names")
    ]
    if len(names) != count:
        raise ExactlooError(f"{name} has {counted(len(names), 'name')}, but the problem has {count} {name}")
    try:
        distinct = len(set(names))
    except TypeError:
        raise ExactlooError(
            f"{name} must be names such as text or numbers, not {reprlib.repr(names)}"
        ) from None
    if distinct < count:
        raise ExactlooError(f"{name} must all differ, but are {reprlib.repr(names)}")
    return tuple(names)
