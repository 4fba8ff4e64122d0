"""A problem from a data set: the share of its rows that each example has."""

import numbers
import reprlib
from collections import Counter
from collections.abc import Hashable, Sequence
from contextlib import suppress
from decimal import Decimal
from typing import Any

import numpy as np

from exactloo.base.arrays import listed
from exactloo.base.errors import ExactlooError
from exactloo.base.exact import to_fraction
from exactloo.base.text import counted
from exactloo.model.readers.frames import declared_order, frame_of, frame_of_points, values_of
from exactloo.model.weights import Weights, check_cells


def of_examples(x: Any, y: Any, points: Any = None, labels: Any = None) -> Weights:
    """See `Problem.from_data`."""
    xs, ys = _names(x, "x"), _names(y, "y")
    if len(xs) != len(ys):
        raise ExactlooError(f"x has {counted(len(xs), 'row')}, but y has {len(ys)}")
    points, guessed = _in_order(xs, x) if points is None else (_as_stated(points, "points", xs, "x"), False)
    labels = _in_order(ys, y)[0] if labels is None else _as_stated(labels, "labels", ys, "y")
    if len(labels) < 2:
        raise ExactlooError(
            f"y needs two or more different labels, but has only {reprlib.repr(labels[0])}; labels= can name "
            "one that no row has"
        )
    check_cells(len(points), len(labels), "round or bin the values")
    rows = Counter(zip(xs, ys, strict=True))
    counts = [rows[point, label] for point in points for label in labels]
    frame = frame_of_points(x, points, {point: row for row, point in enumerate(xs)})
    title = f"data ({counted(len(xs), 'row')})"
    return Weights(counts, points, labels, title=title, frame=frame, order_guessed=guessed)


def _as_stated(given: Any, argument: str, names: list[Hashable], data: str) -> list[Hashable]:
    """The order that an argument states, which must include every name in the data."""
    stated = _names(given, argument)
    if repeated := [name for name, count in Counter(stated).items() if count > 1]:
        raise ExactlooError(f"{argument} has {reprlib.repr(repeated[0])} more than once")
    known = set(stated)
    for row, name in enumerate(names):
        if name not in known:
            raise ExactlooError(
                f"{data}[{row}] is {reprlib.repr(name)}, which is not among the {argument} "
                f"{reprlib.repr(stated)}"
            )
    return stated


def _names(data: Any, name: str) -> list[Hashable]:
    """Each row as one value, or as a tuple of several."""
    if hasattr(data, "toarray"):
        data = data.toarray()
    if frame := frame_of(data):  # As one array, its columns would be cast to one type.
        data = zip(*map(values_of, frame.columns), strict=True)
    rows = [_row(row, f"{name}[{index}]") for index, row in enumerate(listed(data, name, "a list of rows"))]
    if not rows or not rows[0]:
        raise ExactlooError(f"{name} is empty")
    for index, row in enumerate(rows):
        if len(row) != len(rows[0]):
            raise ExactlooError(
                f"{name}[{index}] has {counted(len(row), 'value')}, but {name}[0] has {len(rows[0])}"
            )
    return [row if len(row) > 1 else row[0] for row in rows]


def _row(row: Any, place: str) -> tuple[Hashable, ...]:
    values = row if isinstance(row, list | tuple) or np.ndim(row) else [row]
    return tuple(_value(value, place) for value in values)


def _value(value: Any, place: str) -> Any:
    if not isinstance(value, Hashable):
        raise ExactlooError(f"{place} must hold numbers, text or other names, not {reprlib.repr(value)}")
    missing = True
    with suppress(TypeError):  # Which pandas' NA raises.
        missing = value is None or bool(value != value)
    if missing:
        raise ExactlooError(f"{place} has a missing value, {value}; drop that row, or fill it in")
    if isinstance(value, np.floating):
        return float(str(value))  # 0.1 in any precision.
    is_time = isinstance(value, np.datetime64 | np.timedelta64)  # Whose `item` may be a bare integer.
    return value.item() if isinstance(value, np.generic) and not is_time else value


def _in_order(names: list[Any], data: Any) -> tuple[list[Any], bool]:
    """The distinct names of the data's rows in order, and whether sorting words decided any of that order.

    Tuples go by their first column, then their second, and so on.
    """
    distinct = list(dict.fromkeys(names))
    columns = list(zip(*(name if isinstance(name, tuple) else (name,) for name in distinct), strict=True))
    orders = list(map(declared_order, frame.columns if (frame := frame_of(data)) else [data]))
    if len(orders) != len(columns):
        orders = [None] * len(columns)
    ranks, guessed = zip(*map(_ranks, columns, orders), strict=True)
    keys = list(zip(*ranks, strict=True))
    return [distinct[index] for index in sorted(range(len(distinct)), key=keys.__getitem__)], any(guessed)


def _ranks(column: Sequence[Any], declared: list[Any] | None) -> tuple[list[int], bool]:
    """Each value's rank, and whether the ranks are only alphabetical. Numbers go by value, even as text."""
    values = list(dict.fromkeys(column))
    if declared is not None:
        ranks = {_value(category, "a category"): rank for rank, category in enumerate(declared)}
        return [ranks[value] for value in column], False
    for key in _as_number, _as_it_is, _as_text:
        with suppress(ExactlooError, TypeError):
            ranks = {value: rank for rank, value in enumerate(sorted(values, key=key))}
            break
    by_text = key is _as_text or (key is _as_it_is and isinstance(values[0], str))
    return [ranks[value] for value in column], by_text and len(values) > 1


def _as_number(value: Any) -> tuple[Any, str]:
    return value if isinstance(value, numbers.Real | Decimal) else to_fraction(value, "it"), str(value)


def _as_it_is(value: Any) -> Any:
    return _as_text(value) if isinstance(value, str) else value


def _as_text(value: Any) -> tuple[str, str, str]:
    return str(value).casefold(), str(value), type(value).__name__
