"""Data frames, arrays and lists as columns of a `Grid`, and back as features.

narwhals makes pandas and polars look alike, and is imported on demand.
"""

import reprlib
import warnings
from collections.abc import Callable, Hashable, Sequence
from contextlib import suppress
from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np

from exactloo.base.arrays import listed
from exactloo.base.errors import ExactlooError
from exactloo.base.text import counted
from exactloo.io.grid import Grid, GridColumn, check_grid_size, repeated_header


class Frame(NamedTuple):
    """A pandas or polars data frame, taken apart."""

    headings: list[Any]
    columns: list[Any]
    """Each is a series of the frame's own library."""


def frame_of(data: Any) -> Frame | None:
    """The parts of a data frame, or None for anything else."""
    if _is_pandas_frame(data):  # narwhals refuses a repeated heading.
        return Frame(list(data.columns), [column for _, column in data.items()])
    if not hasattr(type(data), "columns"):
        return None
    import narwhals as nw

    frame = nw.from_native(data, eager_only=True, pass_through=True)
    if not isinstance(frame, nw.DataFrame):
        return None
    return Frame(frame.columns, [column.to_native() for column in frame.iter_columns()])


def _is_pandas_frame(data: Any) -> bool:
    return hasattr(data, "itertuples")


def grid_of_frame(data: Any) -> Grid | None:
    """A frame as the table that it would save, or None if the data are no frame."""
    if getattr(getattr(data, "index", None), "nlevels", 1) > 1 and data.ndim == 1:
        data = data.to_frame()  # The series that `value_counts` gives.
    frame = frame_of(data)
    if frame is None:
        return None
    if not frame.columns or not len(frame.columns[0]):
        raise ExactlooError("the frame is empty")
    check_grid_size(len(frame.columns[0]), len(frame.columns))

    def place(row: int) -> str:
        return f"row {row} (from 0)"

    columns = [
        _column(heading, series, place) for heading, series in zip(*frame, strict=True)
    ]
    has_words = all(isinstance(heading, str) for heading in frame.headings)
    if has_words and (repeat := repeated_header(columns)):
        raise ExactlooError(
            f"{repeat} repeats the headings. Remove it, or if it is data, rename a "
            "column"
        )
    if not _is_pandas_frame(data):
        return Grid(columns)
    index = [
        _column(level.name, level, place, is_index=True)
        for level in _levels(data.index)
    ]
    return Grid(index + columns, is_cross_table=any(data.columns.names))


def _levels(index: Any) -> list[Any]:
    """A series for each level of pandas' index, unless it only counts the rows."""
    is_plain = index.names == [None] and index.inferred_type == "integer"
    if is_plain and np.array_equal(index, np.arange(len(index))):
        return []
    return [index.get_level_values(level).to_series() for level in range(index.nlevels)]


def columns_of(data: Any, name: str) -> tuple[list[GridColumn], Any]:
    """The columns of the x or y of `from_data`, and the data, to be read again."""

    def place(row: int) -> str:
        return f"{name}[{row}]"

    if hasattr(data, "toarray"):
        data = data.toarray()
    frame = frame_of(data)
    if frame is None and hasattr(data, "dtype") and _is_series(data):
        frame = Frame([getattr(data, "name", None)], [_as_series(data)])
    if frame is None:
        if not isinstance(data, np.ndarray):
            data = listed(data, name, "a list of rows")
        columns = _columns_of_rows(data, name, place)
    else:
        columns = [
            _column(heading, series, place)
            for heading, series in zip(*frame, strict=True)
        ]
        if len(columns) == 1 and any(isinstance(c, tuple) for c in columns[0].cells):
            columns = _columns_of_rows(columns[0].head(len(columns[0])), name, place)
    if not columns or not len(columns[0]):
        raise ExactlooError(f"{name} is empty")
    return columns, data


def _is_series(data: Any) -> bool:
    """Whether the data are one column of pandas or polars, of single values."""
    library = type(data).__module__.partition(".")[0]
    if library not in ("pandas", "polars") or not len(data):
        return False
    return np.ndim(next(iter(data))) == 0


def _as_series(data: Any) -> Any:
    """pandas' index, and what `pd.cut` makes of a list, are not yet series."""
    import narwhals as nw

    if nw.dependencies.is_polars_series(data):
        return data
    return nw.dependencies.get_pandas().Series(data)


def _columns_of_rows(
    rows: Any, name: str, place: Callable[[int], str]
) -> list[GridColumn]:
    """The columns of an array or a list, each of whose rows is one value or several."""
    if isinstance(rows, np.ndarray) and rows.ndim in (1, 2) and rows.dtype != object:
        table = rows.reshape(len(rows), rows[:1].size).T
        return [_of_values("", _array_values(column), place) for column in table]
    rows = [_row_values(row) for row in listed(rows, name, "a list of rows")]
    for position, row in enumerate(rows):
        if len(row) != len(rows[0]):
            raise ExactlooError(
                f"{place(position)} has {counted(len(row), 'value')}, but {place(0)} "
                f"has {len(rows[0])}"
            )
    return [_of_values("", values, place) for values in zip(*rows, strict=True)]


def _row_values(row: Any) -> Sequence[Any]:
    if isinstance(row, int | float | str):
        return (row,)
    values = row if isinstance(row, list | tuple) or np.ndim(row) else (row,)
    return [None if value is np.ma.masked else value for value in values]


def _column(
    heading: Any, series: Any, place: Callable[[int], str], *, is_index: bool = False
) -> GridColumn:
    return _of_values(
        "" if heading is None else heading,
        values_of(series),
        place,
        order=declared_order(series),
        series=series,
        is_index=is_index,
    )


def _of_values(
    heading: Hashable, values: Sequence[Any], place: Callable[[int], str], **others: Any
) -> GridColumn:
    try:
        column = GridColumn.of(heading, values, place, **others)
    except TypeError:
        for row, value in enumerate(values):
            with suppress(TypeError):
                hash(value)
                continue
            raise ExactlooError(
                f"{place(row)} must hold numbers, text or other names, not "
                f"{reprlib.repr(value)}"
            ) from None
        raise
    # Comparing pandas' NA with anything gives no answer, so None stands for it.
    for kind in set(map(type, column.cells)):
        if kind.__name__ == "NAType":
            cells = [None if type(cell) is kind else cell for cell in column.cells]
            return replace(column, cells=cells)
    return column


def values_of(column: Any) -> list[Any]:
    """The values of one of a frame's columns, each of the column's own type."""
    series = _series(column)
    categories = getattr(getattr(column, "cat", None), "categories", None)
    are_whole = series.dtype.is_integer() or np.asarray(categories).dtype.kind in "iu"
    # As an array, integers beside a missing value would become floats, and a struct
    # would become several columns.
    if are_whole or series.dtype.is_nested():
        return list(series.to_list())
    return _array_values(series.to_numpy())


def _array_values(array: Any) -> list[Any]:
    """The values of an array, with None for NaN and for a masked value."""
    is_lost = np.ma.getmaskarray(array).ravel()
    array = np.asarray(array).ravel()
    if array.dtype.kind == "f":
        is_lost = is_lost | np.isnan(array)
    # `tolist` would turn float32 0.1 into 0.10000000149, and a time into an integer.
    is_plain = array.dtype.kind in "biuUO" or array.dtype == np.float64
    values = array.tolist() if is_plain else list(array)
    for row in np.flatnonzero(is_lost).tolist():
        values[row] = None
    return list(values)


def frame_of_columns(columns: list[Any]) -> Any:
    """A data frame of some series of one library."""
    import narwhals as nw

    if nw.dependencies.is_pandas_series(columns[0]):
        renumbered = [column.reset_index(drop=True) for column in columns]
        return nw.dependencies.get_pandas().concat(renumbered, axis=1)
    if nw.dependencies.is_polars_series(columns[0]):
        return nw.dependencies.get_polars().DataFrame(columns)
    return None


def declared_order(column: Any) -> list[Any] | None:
    """The categories of pandas' ordered categorical or polars' Enum, or else None."""
    if type(column).__module__.partition(".")[0] not in ("pandas", "polars"):
        return None
    import narwhals as nw

    dtype = getattr(_series(column), "dtype", None)
    if not isinstance(dtype, nw.Enum):
        return None
    if hasattr(column, "iloc"):
        # As an array, they have the type of the column's values, such as float32.
        return list(column.dtype.categories.to_numpy())
    return list(dtype.categories)


def frame_of_points(data: Any, points: Sequence[Any], row_of: dict[Any, int]) -> Any:
    """The features for `Sklearn`: a row for each point, with the dtypes of `data`.

    `row_of` maps each point that occurs in `data` to one of its rows. A pandas or
    polars frame gives a frame. Other data give an array, or None if the points' names
    are the features already.
    """
    if (frame := frame_of(data)) is None:
        return _array_of_points(data, points, row_of)
    import narwhals as nw

    is_pandas = nw.dependencies.is_pandas_dataframe(data)
    if not is_pandas and not nw.dependencies.is_polars_dataframe(data):
        return None
    if all(point in row_of for point in points):
        rows = [row_of[point] for point in points]
        return data.iloc[rows].reset_index(drop=True) if is_pandas else data[rows]
    values = zip(*points, strict=True) if len(frame.columns) > 1 else [points]
    columns = list(map(_column_like, frame.columns, map(list, values)))
    if is_pandas:
        return frame_of_columns(columns).set_axis(data.columns, axis=1)
    return type(data)(dict(zip(frame.headings, columns, strict=True)))


def _array_of_points(data: Any, points: Sequence[Any], row_of: dict[Any, int]) -> Any:
    """The data's words, or its numbers if their names differ, as float32 0.1's does."""
    if all(isinstance(point, str) for point in points):
        return np.array(points, object)[:, None]
    # A stated point may not fit the dtype.
    with suppress(ValueError, TypeError, OverflowError):
        array = data.toarray() if hasattr(data, "toarray") else np.asarray(data)
        if array.dtype.kind in "fiu":
            names = np.array(points).reshape(len(points), -1)
            rows = array.reshape(len(array), -1)
            own = np.array(points, array.dtype).reshape(names.shape)
            if array.dtype.kind != "f" and not np.array_equal(own, names):
                return None
            seen = [index for index, point in enumerate(points) if point in row_of]
            own[seen] = rows[[row_of[points[index]] for index in seen]]
            if own.dtype != names.dtype or not np.array_equal(own, names):
                return own
    return None


def _column_like(column: Any, values: list[Any]) -> Any:
    """A series of the values, with the column's dtype if that holds them all."""
    attempts: list[tuple[Any, Any]] = [(values, column.dtype), (values, None)]
    if all(isinstance(value, int | float) for value in values):
        # polars does not mix the two by itself.
        attempts.insert(1, (np.array(values), None))
    for given, dtype in attempts:
        # Each library has its own errors and warnings for a value that does not fit.
        with suppress(Exception), warnings.catch_warnings(action="error"):
            return type(column)(given, dtype=dtype)
    raise ExactlooError(
        f"points has a value that the column {column.name!r} of x cannot hold"
    )


def _series(column: Any) -> Any:
    import narwhals as nw

    return nw.from_native(column, series_only=True, pass_through=True)
