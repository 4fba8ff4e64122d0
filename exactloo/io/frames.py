"""Data frames and their columns. narwhals makes pandas and polars look alike, and is imported on demand."""

import warnings
from collections.abc import Sequence
from contextlib import suppress
from typing import Any, NamedTuple

import numpy as np

from exactloo.base.errors import ExactlooError


class Frame(NamedTuple):
    """A pandas or polars data frame, taken apart so that the readers need not know which it was."""

    headings: list[Any]
    columns: list[Any]
    """Each is a series of the frame's own library."""
    row_names: list[Any] | None
    """pandas' index, unless it only counts the rows."""
    levels: Sequence[Any] = ()
    """A series for each level of that index. Unnamed row numbers, as sorting leaves them, give none."""


def frame_of(data: Any) -> Frame | None:
    """The parts of a data frame, or None for anything else."""
    if hasattr(
        data, "itertuples"
    ):  # narwhals hides pandas' index, and refuses a repeated heading.
        index = list(data.index)
        counts_rows = index == list(range(len(index))) and data.index.names == [None]
        numbers_rows = (
            data.index.names == [None] and data.index.inferred_type == "integer"
        )
        depth = 0 if numbers_rows else data.index.nlevels
        levels = [
            data.index.get_level_values(level).to_series() for level in range(depth)
        ]
        columns = [column for _, column in data.items()]
        return Frame(
            list(data.columns), columns, None if counts_rows else index, levels
        )
    if not hasattr(type(data), "columns"):
        return None
    import narwhals as nw

    frame = nw.from_native(data, eager_only=True, pass_through=True)
    if not isinstance(frame, nw.DataFrame):
        return None
    return Frame(
        frame.columns, [column.to_native() for column in frame.iter_columns()], None
    )


def values_of(column: Any) -> list[Any]:
    """The values of one of a frame's columns, each of the column's own type."""
    series = _series(column)
    # An array keeps a float32 from turning 0.1 into 0.10000000149, but cannot hold every integer.
    return series.to_list() if series.dtype.is_integer() else list(series.to_numpy())


def declared_order(column: Any) -> list[Any] | None:
    """The categories of a pandas ordered categorical or a polars Enum, in order. None for anything else."""
    if type(column).__module__.partition(".")[0] not in ("pandas", "polars"):
        return None
    import narwhals as nw

    if hasattr(column, "ordered"):  # What pd.cut makes of a list is not yet a series.
        column = nw.dependencies.get_pandas().Series(column)
    dtype = getattr(_series(column), "dtype", None)
    if not isinstance(dtype, nw.Enum):
        return None
    # As an array, pandas' categories have the types of the column's values: float32 or datetime64, say.
    return list(
        column.dtype.categories.to_numpy()
        if hasattr(column, "iloc")
        else dtype.categories
    )


def frame_of_points(data: Any, points: Sequence[Any], row_of: dict[Any, int]) -> Any:
    """The features for `Sklearn`: a row for each point, with the columns and dtypes of `data`.

    `row_of` maps each point that occurs in `data` to one of its rows. A pandas or polars frame gives a frame.
    Other data give an array, or None if the points' names are the features already.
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
        return (
            nw.dependencies.get_pandas()
            .concat(columns, axis=1)
            .set_axis(data.columns, axis=1)
        )
    return type(data)(dict(zip(frame.headings, columns, strict=True)))


def _array_of_points(data: Any, points: Sequence[Any], row_of: dict[Any, int]) -> Any:
    """The data's words, or its numbers where the names differ from them: float32 0.1 is named 0.1."""
    if all(isinstance(point, str) for point in points):
        return np.array(points, object)[:, None]
    with suppress(
        ValueError, TypeError, OverflowError
    ):  # A stated point may not fit the dtype.
        array = data.toarray() if hasattr(data, "toarray") else np.asarray(data)
        if array.dtype.kind in "fiu":
            names, rows = (
                np.array(points).reshape(len(points), -1),
                array.reshape(len(array), -1),
            )
            own = np.array(points, array.dtype).reshape(names.shape)
            if array.dtype.kind != "f" and not np.array_equal(own, names):
                return None
            seen = [index for index, point in enumerate(points) if point in row_of]
            own[seen] = rows[[row_of[points[index]] for index in seen]]
            return (
                None if own.dtype == names.dtype and np.array_equal(own, names) else own
            )
    return None


def _column_like(column: Any, values: list[Any]) -> Any:
    """A series of the values, with the column's dtype if that holds them all."""
    attempts: list[tuple[Any, Any]] = [(values, column.dtype), (values, None)]
    if all(
        isinstance(value, int | float) for value in values
    ):  # polars does not mix the two by itself.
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
