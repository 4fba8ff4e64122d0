"""The features of `Tree` and `NaiveBayes`: those that the user gives, or else the names of the points.

Points that are tuples of one length have a feature for each place in the tuple, and other points have one
feature. The default features depend on nothing but the names and their order, since a saved file and a
checkpoint know no more of a problem.
"""

import numbers
import reprlib
from collections.abc import Hashable, Sequence
from contextlib import suppress
from decimal import Decimal
from fractions import Fraction
from graphlib import CycleError, TopologicalSorter
from itertools import pairwise
from typing import Any, Final, NamedTuple

import numpy as np

from exactloo.base.arrays import distinct, listed
from exactloo.base.errors import ExactlooError, warn
from exactloo.base.exact import to_fraction
from exactloo.base.text import fraction_text
from exactloo.io.frames import declared_order, frame_of, values_of
from exactloo.io.order import alphabetical, is_plainly_ordered
from exactloo.model.learners.vectors import Vectors, check_rows
from exactloo.model.problem import Problem

_ADVICE: Final = (
    "Give features=, with a number for each word, or list every combination in points="
)


def given_numbers(features: Any) -> Vectors:
    """The argument `features` of a learner that needs numbers."""
    return Vectors.of(_rows(features), "features")


def given_categories(features: Any) -> Vectors:
    """The argument `features` of a learner that only tells values apart. A column with words is numbered."""
    rows = _rows(features)
    rows = [
        list(row) if isinstance(row, list | tuple) or np.ndim(row) else [row]
        for row in rows
    ]
    for place in range(max(map(len, rows), default=0)):
        column = {x: row[place] for x, row in enumerate(rows) if place < len(row)}
        if not any(map(_is_word, column.values())):
            continue
        names = (
            value if _is_word(value) else to_fraction(value, f"features[{x}][{place}]")
            for x, value in column.items()
        )
        for x, code in zip(column, distinct(names)[1].tolist(), strict=True):
            rows[x][place] = code
    return Vectors.of(rows, "features")


def _rows(features: Any) -> list[Any]:
    if frame := frame_of(
        features
    ):  # As one array, its columns would be cast to one type.
        return list(zip(*map(values_of, frame.columns), strict=True))
    dense = features.toarray() if hasattr(features, "toarray") else features
    return listed(dense, "features", "a list with a value or a row for each point")


def _is_word(value: object) -> bool:
    """Whether the value is text, other than a number as a saved file writes it: "7" or "1/3".

    So the codes "2.1" and "2.10" are two words, and not one number.
    """
    if not isinstance(value, str):
        return False
    with suppress(ExactlooError):
        return fraction_text(to_fraction(value, "a feature")) != value
    return True


def columns_of(features: Vectors | None, problem: Problem) -> list[Sequence[Hashable]]:
    """`[feature][point]`: the given features, or else the parts of the points' names."""
    if features:
        check_rows("features", len(features.rows), problem)
        return list(zip(*features.rows, strict=True))
    lengths = {
        len(point) if isinstance(point, tuple) else 0 for point in problem.points
    }
    if len(lengths) > 1 or 0 in lengths:
        return [problem.points]
    return list(zip(*problem.points, strict=True))


class OrderedColumns(NamedTuple):
    values: list[list[Fraction]]
    """`[feature][point]`. A word stands for its rank."""
    uses_point_order: bool
    """Whether the order of some feature's words matters, and only that of the points vouches for it."""


def ordered_columns(features: Vectors | None, problem: Problem) -> OrderedColumns:
    """The features as numbers, for a learner that cuts them."""
    columns = columns_of(features, problem)
    values = []
    uses_point_order = False
    for place, column in enumerate(columns):
        names: list[Any] = list(dict.fromkeys(column))
        if all(isinstance(name, numbers.Real | Decimal | np.bool_) for name in names):
            number_of = {
                name: to_fraction(name, "a point that is used as a feature")
                for name in names
            }
        else:
            names, is_shown = _words_in_order(columns, place)
            number_of = {name: Fraction(rank) for rank, name in enumerate(names)}
            # Two values have one cut, whichever comes first.
            if len(names) > 2 and not _is_declared(
                names, columns, place, problem, is_shown
            ):
                is_guess = not is_plainly_ordered(list(map(str, names)))
                uses_point_order |= is_guess
                if is_guess and not is_shown and not problem._order_guessed:
                    warn(
                        f"the points do not show the order of the words in their place {place}, which is "
                        f"taken to be {reprlib.repr(names)}. {_ADVICE}"
                    )
        values.append([number_of[name] for name in column])
    return OrderedColumns(values, uses_point_order)


def _words_in_order(
    columns: list[Sequence[Hashable]], place: int
) -> tuple[list[Hashable], bool]:
    """The distinct names of one column, in an order that fits the list of points; and whether no other does.

    Points are listed by their first column, then by their second, and so on. So where two neighbours first
    differ in this column, they show which of two words comes first. The sorted order is tried before others.
    """
    column = columns[place]
    words = list(dict.fromkeys(columns[place]))
    shown = dict.fromkeys(
        (column[x - 1], column[x])
        for x in range(1, len(column))
        if column[x - 1] != column[x]
        and all(earlier[x - 1] == earlier[x] for earlier in columns[:place])
    )
    # Unlike the readers, this sorts dates and other objects as text, which is all that a saved file keeps.
    order = sorted(words, key=alphabetical)
    with suppress(ExactlooError):  # If every word is a number, "9" comes before "10".
        order = sorted(order, key=lambda word: to_fraction(word, "a feature"))
    rank = {word: position for position, word in enumerate(order)}
    if any(rank[before] > rank[after] for before, after in shown):
        sorter: TopologicalSorter[Hashable] = TopologicalSorter(
            dict.fromkeys(words, ())
        )
        for before, after in shown:
            sorter.add(after, before)
        try:
            order = list(sorter.static_order())
        except CycleError:  # The points are listed in some other way, and first appearance is all there is.
            return words, True
    return order, all(pair in shown for pair in pairwise(order))


def _is_declared(
    order: list[Hashable],
    columns: list[Sequence[Hashable]],
    place: int,
    problem: Problem,
    is_shown: bool,
) -> bool:
    """Whether the data's frame declares this order. It refuses a guess that goes against a declared order."""
    frame = frame_of(problem._frame)
    column = columns[place]
    places = len(columns)
    # A frame has fewer columns than the points have places if its one column holds tuples.
    if (
        not frame
        or len(frame.columns) != places
        or not (declared := declared_order(frame.columns[place]))
    ):
        return False
    rank_of = dict(
        zip(column, map(declared.index, values_of(frame.columns[place])), strict=True)
    )
    agrees = order == sorted(order, key=rank_of.__getitem__)
    if not agrees and not is_shown:
        raise ExactlooError(
            "the features come from the points alone, and too few combinations occur among them to show the "
            f"declared order of the column {frame.headings[place]!r}. {_ADVICE}"
        )
    return agrees
