"""A data frame that is passed to a constructor, with any `points` and `labels`."""

import reprlib
from collections.abc import Hashable, Sequence
from typing import Any

import numpy as np

from exactloo.base.errors import ExactlooError
from exactloo.io.amounts import Amounts
from exactloo.io.cells import folded
from exactloo.io.declared import Declared
from exactloo.io.entries import Entries
from exactloo.io.frames import grid_of_frame
from exactloo.io.grid import GridColumn
from exactloo.io.headings import Kind
from exactloo.io.layout import Wide
from exactloo.io.reader import of_grid
from exactloo.io.stated import axis_names, rearranged
from exactloo.io.totals import totals_in
from exactloo.io.weights import Weights


def of_frame(
    given: Any, name: str, points: list[Hashable] | None, labels: list[Hashable] | None
) -> Weights | None:
    """The weights in the argument `name`, or None if that is no data frame."""
    kind: Kind = "probability" if name == "joint" else "weight"
    try:
        grid = grid_of_frame(given)
        if grid is None:
            return None
        weights, layout = of_grid(
            grid, Declared(), kind, points=points or (), labels=labels or ()
        )
    except ExactlooError as error:
        raise type(error)(
            f"{name}: {error}\nProblem.read and Sample.read take a frame too, with "
            "arguments that say how to read it."
        ) from None
    is_numbered = list(weights.labels) == list(range(len(weights.labels)))
    are_positions = isinstance(layout, Wide) and is_numbered and not grid.is_cross_table
    xs = _places(weights.points, points, "points", are_own=bool(layout.features))
    ys = _places(weights.labels, labels, "labels", are_own=not are_positions)
    weights = weights._replace(headings=())  # A constructor takes no `order`.
    if points is not None:
        weights = weights._replace(orders={})
    return rearranged(weights, points, labels, xs, ys)


def _places(
    own: Sequence[Hashable], stated: list[Hashable] | None, argument: str, are_own: bool
) -> Sequence[int]:
    """The place of each of a frame's names among those stated.

    They are reordered if all are among the stated ones, and renamed if none is. Names
    that only number the rows or columns, and so are not the frame's `own`, may be
    renamed anyhow.
    """
    if stated is None:
        return range(len(own))
    for key in (lambda name: name), folded:
        place_of = {key(name): place for place, name in enumerate(stated)}
        places = [place_of.get(key(name)) for name in own]
        if None not in places and len(set(places)) == len(own):
            return [place for place in places if place is not None]
    if are_own and any(place is not None for place in places):
        absent = own[places.index(None)] if None in places else own[0]
        raise ExactlooError(
            f"{argument} lists only some of the frame's own {argument}, and not "
            f"{reprlib.repr(absent)}. List them all to put them in order, or list none "
            "of them to rename them"
        )
    return range(len(axis_names(stated, len(own), argument)))


def without_margins(weights: Weights) -> Weights:
    """Drop the margins that came along with a cross table's array and its names."""
    width = len(weights.labels)
    xs, ys = np.divmod(np.arange(len(weights.whole)), width)
    point = GridColumn("", list(weights.points), xs, str)
    label = GridColumn("", list(weights.labels), ys, str)
    whole = np.array(weights.whole, object)
    is_total, notes = totals_in(
        Entries([point], label),
        Amounts(whole, weights.unit),
        {*weights.points, *weights.labels},
    )
    return weights._replace(
        whole=whole[~is_total].tolist(),
        points=[weights.points[x] for x in np.unique(xs[~is_total])],
        labels=[weights.labels[y] for y in np.unique(ys[~is_total])],
        notes=notes,
    )
