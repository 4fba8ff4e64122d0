"""A problem from a data set: the share of its rows that each example has."""

import numbers
import reprlib
from collections import Counter
from collections.abc import Hashable, Iterable, Sequence
from contextlib import suppress
from decimal import Decimal
from typing import Any

import numpy as np

from exactloo.base.errors import ExactlooError
from exactloo.base.exact import to_fraction
from exactloo.base.tables import listed
from exactloo.base.text import counted
from exactloo.model.weights import Weights, check_cells


def of_examples(x: Any, y: Any) -> Weights:
    """See `Problem.from_data`."""
    xs, ys = _names(x, "x"), _names(y, "y")
    if len(xs) != len(ys):
        raise ExactlooError(f"x has {counted(len(xs), 'row')}, but y has {len(ys)}")
    points, labels = _in_order(xs), _in_order(ys)
    if len(labels) < 2:
        raise ExactlooError(f"y needs two or more different labels, but has only {reprlib.repr(labels[0])}")
    check_cells(len(points), len(labels), "round or bin the values")
    rows = Counter(zip(xs, ys, strict=True))
    counts = [rows[point, label] for point in points for label in labels]
    return Weights(counts, points, labels, title=f"data ({counted(len(xs), 'row')})")


def _names(data: Any, name: str) -> list[Hashable]:
    """Each row as one value, or as a tuple of several."""
    if hasattr(data, "toarray"):
        data = data.toarray()
    if hasattr(data, "itertuples"):  # As one array, its columns would be cast to one type.
        data = zip(*(column.to_numpy() for _, column in data.items()), strict=True)
    rows = [_row(row, f"{name}[{index}]") for index, row in enumerate(listed(data, name, "a list of rows"))]
    if not rows or not rows[0]:
        raise ExactlooError(f"{name} is empty: it needs a row for each example")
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


def _in_order(names: Iterable[Any]) -> list[Any]:
    """The distinct names, sorted. Tuples go by their first column, then their second, and so on."""
    distinct = list(dict.fromkeys(names))
    rows = [name if isinstance(name, tuple) else (name,) for name in distinct]
    keys = list(zip(*map(_ranks, zip(*rows, strict=True)), strict=True))
    return [distinct[index] for index in sorted(range(len(distinct)), key=keys.__getitem__)]


def _ranks(column: Sequence[Any]) -> list[int]:
    """Numbers go by value, even as text, and other text alphabetically, as in a file."""
    values = list(dict.fromkeys(column))
    for key in _as_number, _as_it_is, _as_text:
        with suppress(ExactlooError, TypeError):
            ranks = {value: rank for rank, value in enumerate(sorted(values, key=key))}
            break
    return [ranks[value] for value in column]


def _as_number(value: Any) -> tuple[Any, str]:
    return value if isinstance(value, numbers.Real | Decimal) else to_fraction(value, "it"), str(value)


def _as_it_is(value: Any) -> Any:
    return _as_text(value) if isinstance(value, str) else value


def _as_text(value: Any) -> tuple[str, str, str]:
    return str(value).casefold(), str(value), type(value).__name__
