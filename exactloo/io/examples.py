"""The arguments of `from_data`: a data set, with one row for each example."""

import reprlib
from collections.abc import Hashable, Mapping, Sequence
from typing import Any

from exactloo.base.errors import ExactlooError
from exactloo.base.text import counted
from exactloo.io.declared import Declared
from exactloo.io.entries import Entries
from exactloo.io.frames import columns_of, frame_of_points
from exactloo.io.grid import Grid, GridColumn
from exactloo.io.names import plain_value
from exactloo.io.stated import rearranged, stated_names
from exactloo.io.tally import Rules, tally
from exactloo.io.weights import Weights


def of_examples(
    x: Any,
    y: Any,
    points: Any,
    labels: Any,
    missing: Any,
    bins: Any,
    groups: Any = None,
) -> Weights:
    """The weights for `from_data`: the number of rows that have each (point, label)."""
    features, x = columns_of(x, "x")
    label = _one_column(columns_of(y, "y")[0])
    if len(features[0]) != len(label):
        raise ExactlooError(
            f"x has {counted(len(features[0]), 'row')}, but y has {len(label)}"
        )
    if groups is not None:
        groups = _one_column(columns_of(groups, "groups")[0])
        if len(groups) != len(label):
            raise ExactlooError(
                f"groups has the wrong length: it has {counted(len(groups), 'row')}, "
                f"but x and y have {len(label)}"
            )
    points = _stated_rows(points, "points")
    labels = _stated_rows(labels, "labels")
    if bins is not None and not isinstance(bins, Mapping):
        bins = dict.fromkeys(range(len(features)), bins)
    declared = Declared.checked(missing=missing, bins=bins)
    parts = [part for point in points or () for part in _parts(point)]
    rules = Rules(
        "examples",
        declared.missing,
        bins={_position(name, features): cut for name, cut in declared.bins.items()},
        listed={*parts, *(labels or ())},
    )
    weights, rows = tally(Entries(features, label, groups=groups), rules)
    row_of = {} if declared.bins else dict(zip(weights.points, rows, strict=True))
    if points is not None or labels is not None:
        xs = _stated_places(weights.points, points, "points", "x")
        ys = _stated_places(weights.labels, labels, "labels", "y")
        weights = rearranged(weights, points, labels, xs, ys)
    return weights._replace(
        title=f"data ({counted(sum(weights.whole), 'row')})",
        frame=frame_of_points(x, weights.points, row_of),
        orders=weights.orders if points is None else {},
        rows=weights.rows and weights.rows.indexed_as(x),
    )


def _parts(point: Hashable) -> tuple[Hashable, ...]:
    return point if isinstance(point, tuple) else (point,)


def _one_column(columns: list[GridColumn]) -> GridColumn:
    """The only column, or one of tuples if there are several."""
    if len(columns) == 1:
        return columns[0]
    values = (map(plain_value, column.head(len(column))) for column in columns)
    return GridColumn.of("", list(zip(*values, strict=True)), columns[0].place)


def _stated_rows(given: Any, argument: str) -> list[Hashable] | None:
    """The names that `points` or `labels` lists, each written as a row of the data."""
    if given is None:
        return None
    column = _one_column(columns_of(given, argument)[0])
    return stated_names(column.head(len(column)), argument)


def _stated_places(
    own: Sequence[Hashable], stated: list[Hashable] | None, argument: str, data: str
) -> Sequence[int]:
    """The place of each of the data's names among those stated."""
    if stated is None:
        return range(len(own))
    place_of = {name: place for place, name in enumerate(stated)}
    for name in own:
        if name not in place_of:
            raise ExactlooError(
                f"{data} has {reprlib.repr(name)}, which is not among the {argument} "
                f"{reprlib.repr(stated)}"
            )
    return [place_of[name] for name in own]


def _position(name: str, features: list[GridColumn]) -> int:
    """The feature that a key of `bins` means: a heading, or a position from 0."""
    headings = [str(column.heading) for column in features]
    if name not in headings and name.isdigit() and int(name) < len(features):
        return int(name)
    if not any(headings):
        raise ExactlooError(
            f"the columns of x have no headings, so bins takes their positions, from 0 "
            f"to {len(features) - 1}, and not {name!r}"
        )
    return features.index(Grid(features).column(name))
