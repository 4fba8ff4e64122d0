"""A problem from Python's lists, arrays or data frames, with a row for each point."""

import reprlib
from collections.abc import Hashable, Iterable, Sequence
from fractions import Fraction
from typing import Any, TypeAlias

import numpy as np

from exactloo.base.column import Array, Column
from exactloo.base.errors import ExactlooError
from exactloo.base.exact import Number, reduced, to_fraction
from exactloo.base.tables import listed
from exactloo.base.text import counted, fraction_text
from exactloo.model.weights import Weights, normalised_note, sum_text

Rows: TypeAlias = Iterable[Iterable[Number]] | Array
Names: TypeAlias = Iterable[Hashable] | None


def of_probabilities(joint: Rows, points: Names, labels: Names) -> Weights:
    """See `Problem`."""
    rows = _rows(joint, "joint")
    column = _entries(rows, "joint")
    whole = column.numerators.tolist()
    notes = _check_sum(reduced(sum(whole), column.denominator), rows)
    return Weights(whole, _names(points, len(rows), "points"), _names(labels, len(rows[0]), "labels"), notes)


def of_weights(weights: Rows, points: Names, labels: Names) -> Weights:
    """See `Problem.from_weights`."""
    rows = _rows(weights, "weights")
    whole = _entries(rows, "weights").numerators.tolist()
    if not any(whole):
        raise ExactlooError("weights are all zero: at least one must be positive")
    return Weights(whole, _names(points, len(rows), "points"), _names(labels, len(rows[0]), "labels"))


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


def _check_sum(total: Fraction, rows: list[list[Any]]) -> tuple[str, ...]:
    """Refuse a sum that is not 1, unless rounding to floats explains it. Returns the view's notes."""
    if total == 1:
        return ()
    floats = [entry for row in rows for entry in row if isinstance(entry, float | np.floating) and entry]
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
