"""The arguments `points` and `labels`, which name or reorder a table's two axes."""

import reprlib
from collections import Counter
from collections.abc import Hashable, Iterable, Sequence
from typing import TypeAlias

import numpy as np

from exactloo.base.arrays import listed
from exactloo.base.errors import ExactlooError
from exactloo.base.text import counted
from exactloo.io.weights import Weights, check_cells

Names: TypeAlias = Iterable[Hashable] | None


def stated_names(given: Names, argument: str) -> list[Hashable] | None:
    """The different names that `points` or `labels` lists."""
    if given is None:
        return None
    names = [
        name.item() if isinstance(name, np.generic) else name
        for name in listed(given, argument, "a list of names")
    ]
    try:
        repeated = [name for name, count in Counter(names).items() if count > 1]
    except TypeError:
        raise ExactlooError(
            f"{argument} must be names such as text or numbers, not "
            f"{reprlib.repr(names)}"
        ) from None
    if repeated:
        hint = ""
        if argument == "labels":  # Sample(x, y) looks like scikit-learn's fit(x, y).
            hint = "; a label for each row is the y of from_data(x, y)"
        raise ExactlooError(
            f"{argument} must all differ, but has {reprlib.repr(repeated[0])} more "
            f"than once{hint}"
        )
    return names


def rearranged(
    weights: Weights,
    points: Sequence[Hashable] | None,
    labels: Sequence[Hashable] | None,
    xs: Sequence[int],
    ys: Sequence[int],
) -> Weights:
    """The weights under any new names, where the old ones have the places xs and ys."""
    points = points or weights.points
    labels = labels or weights.labels
    if len(labels) < 2:
        raise ExactlooError(
            f"its only label is {reprlib.repr(labels[0])}, but a problem needs two or "
            "more; labels= can name one that no row has"
        )
    check_cells(len(points), len(labels), "list fewer")
    table = np.zeros((len(points), len(labels)), object)
    table[np.ix_(xs, ys)] = np.array(weights.whole, object).reshape(len(xs), len(ys))
    return weights._replace(
        whole=table.ravel().tolist(),
        points=points,
        labels=labels,
        rows=weights.rows and weights.rows.renumbered(xs, ys),
    )


def axis_names(
    stated: list[Hashable] | None, count: int, argument: str
) -> Sequence[Hashable]:
    """The names of `count` points or labels: those stated, or else 0, 1, 2, ..."""
    if stated is None:
        return range(count)
    if len(stated) != count:
        raise ExactlooError(
            f"{argument} has {counted(len(stated), 'name')}, but the problem has "
            f"{count} {argument}"
        )
    return stated
