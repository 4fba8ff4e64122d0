"""The features of `Neighbors`, `Tree` and `NaiveBayes`: given, or the points' names.

Points that are tuples of one length have a feature for each place in the tuple, and
other points have one feature. Numbers count by value, words with a stated order by
rank, and other words are categories.

The default features depend on nothing but the list of points and `Domain._orders`,
since a saved file knows no more of a problem.
"""

import math
import numbers
from collections.abc import Callable, Hashable, Iterable, Sequence
from contextlib import suppress
from decimal import Decimal
from fractions import Fraction
from graphlib import CycleError, TopologicalSorter
from itertools import pairwise
from typing import Any, Final, NamedTuple, TypeVar

import numpy as np

from exactloo.base.arrays import distinct, listed
from exactloo.base.errors import ExactlooError
from exactloo.base.exact import to_fraction
from exactloo.base.one_call import once_a_call
from exactloo.base.text import fraction_text
from exactloo.io.frames import frame_of, values_of
from exactloo.io.order import alphabetical, is_plainly_ordered
from exactloo.model.learners.vectors import Vectors, check_rows
from exactloo.model.problem import Domain

Value = TypeVar("Value")

_MANY_FLOATS: Final = 64
"""From this many on, a column's floats are screened together."""


def given_numbers(features: Any, name: str = "features") -> Vectors:
    """The argument with this name, of a learner that needs numbers."""
    return Vectors.of(_rows(features, name), name)


def given_categories(features: Any) -> Vectors:
    """The argument `features` of a learner that only tells values apart.

    A column with words is numbered.
    """
    rows = []
    for row in _rows(features, "features"):
        if isinstance(row, list | tuple) or np.ndim(row):
            rows.append(list(row))
        else:
            rows.append([row])
    for place in range(max(map(len, rows), default=0)):
        column = {x: row[place] for x, row in enumerate(rows) if place < len(row)}
        if not any(map(_is_word, column.values())):
            continue
        names = []
        for x, value in column.items():
            if _is_word(value):
                names.append(value)
            else:
                names.append(to_fraction(value, f"features[{x}][{place}]"))
        for x, code in zip(column, distinct(names)[1].tolist(), strict=True):
            rows[x][place] = code
    return Vectors.of(rows, "features")


def _rows(features: Any, name: str) -> list[Any]:
    # As one array, a frame's columns would be cast to one type.
    if frame := frame_of(features):
        return list(zip(*map(values_of, frame.columns), strict=True))
    dense = features.toarray() if hasattr(features, "toarray") else features
    return listed(dense, name, "a list with a value or a row for each point")


def _is_word(value: object) -> bool:
    """Whether the value is text, other than a number as saved: "7" or "1/3".

    So the codes "2.1" and "2.10" are two words, and not one number.
    """
    if not isinstance(value, str):
        return False
    with suppress(ExactlooError):
        return fraction_text(to_fraction(value, "a feature")) != value
    return True


def columns_of(features: Vectors | None, domain: Domain) -> list[Sequence[Hashable]]:
    """`[feature][point]`: the given features, or the parts of the points' names."""
    if features:
        check_rows(features.name, len(features.rows), domain)
        return list(zip(*features.rows, strict=True))
    lengths = {len(point) if isinstance(point, tuple) else 0 for point in domain.points}
    if len(lengths) > 1 or 0 in lengths:
        return [domain.points]
    return list(zip(*domain.points, strict=True))


class Feature(NamedTuple):
    """One feature, for a learner that cuts it or measures along it."""

    values: list[Fraction]
    """`[point]`: a number, or the rank of a word."""
    is_ordered: bool = True
    """If not, the values only number the categories, in alphabetical order."""


def features_of(given: Vectors | None, domain: Domain) -> list[Feature]:
    """The given features, or else those of the points."""
    columns = columns_of(given, domain)
    if given:
        return [Feature(_numbers(column)) for column in columns]
    return [_feature(columns, place, domain) for place in range(len(columns))]


def from_features(
    make: Callable[[list[Feature]], Value], given: Vectors | None, domain: Domain
) -> Value:
    """`make(features_of(given, domain))`, which the requests of one call share.

    On real data that takes most of a second, and a refusal costs many requests.
    """

    def made() -> tuple[object, Value]:
        # The points are kept, so that no other object gets their id.
        return (given, domain.points), make(features_of(given, domain))

    key = (make, id(given), id(domain.points), repr(domain._orders))
    return once_a_call(key, made)[1]


def whole_numbers(values: Sequence[Fraction], unit: int | None = None) -> list[int]:
    """The values times `unit`, which by default is their least common denominator."""
    unit = unit or math.lcm(*{value.denominator for value in values})
    return [value.numerator * (unit // value.denominator) for value in values]


def _feature(columns: list[Sequence[Hashable]], place: int, domain: Domain) -> Feature:
    column = columns[place]
    present = set(column)
    stated = domain._orders.get(place, ())
    if stated and present <= set(stated):
        in_order = [name for name in stated if name in present]
        if not (_are_numbers(column) and _increase(_numbers(in_order))):
            return Feature(_ranks(column, stated))
    if _are_numbers(column):
        return Feature(_numbers(column))
    if stated is not None:
        order, is_shown = _words_in_order(columns, place)
        if is_shown or is_plainly_ordered(list(map(str, order))):
            return Feature(_ranks(column, order))
    # Two words are one apart and have one cut, with an order or without.
    ranks = _ranks(column, sorted(present, key=alphabetical))
    return Feature(ranks, is_ordered=len(present) <= 2)


def ranked_as_listed(domain: Domain) -> list[Feature]:
    """The points' features, with all words ranked as the list of points suggests.

    Stored files of formats 1 and 2 mean these by a `Tree` without features.
    """
    columns = columns_of(None, domain)
    features = []
    for place, column in enumerate(columns):
        if _are_numbers(column):
            features.append(Feature(_numbers(column)))
        else:
            order, _ = _words_in_order(columns, place)
            features.append(Feature(_ranks(column, order)))
    return features


def _are_numbers(names: Iterable[Hashable]) -> bool:
    kinds = set(map(type, names))
    return all(issubclass(kind, numbers.Real | Decimal | np.bool_) for kind in kinds)


def _numbers(names: Sequence[Hashable]) -> list[Fraction]:
    different = list(dict.fromkeys(names))
    number_of: dict[Hashable, Fraction] = {}
    floats = [name for name in different if type(name) is float]
    if len(floats) >= _MANY_FLOATS:
        number_of = {value: Fraction(value) for value in _plainly_binary(floats)}
    for name in different:
        if name not in number_of:
            number_of[name] = to_fraction(name, "a point that is used as a feature")
    return [number_of[name] for name in names]


def _plainly_binary(floats: list[float]) -> list[float]:
    """Most of the floats that `to_fraction` takes as they are, found far more quickly.

    Those are no decimal of 12 digits, and no p / q with q up to a million. Below 2^11,
    such a fraction is within 1 / (2 q^2) of its float, and so is a convergent of it.
    """
    values = np.array([value for value in floats if float(f"{value:.12g}") != value])
    # Without its whole part, each of these is a multiple of 2^-62.
    values = values[(abs(values) >= 2.0**-10) & (abs(values) < 2.0**11)]
    divisor = np.ldexp(abs(values) % 1, 62).astype(np.int64)
    dividend = np.full(len(values), 2**62)
    q = np.ones(len(values))
    earlier_q = np.zeros(len(values))
    is_simple = np.zeros(len(values), bool)
    while (is_open := (q <= 10**6) & ~is_simple).any():
        is_simple |= is_open & ((np.rint(values * q) / q == values) | (divisor == 0))
        term, rest = np.divmod(dividend, np.maximum(divisor, 1))
        dividend, divisor = divisor, rest
        q, earlier_q = np.where(is_open, term * q + earlier_q, q), q
    binary: list[float] = values[~is_simple].tolist()
    return binary


def _increase(values: Sequence[Fraction]) -> bool:
    return all(before < after for before, after in pairwise(values))


def _ranks(column: Sequence[Hashable], order: Sequence[Hashable]) -> list[Fraction]:
    rank_of = {name: Fraction(rank) for rank, name in enumerate(order)}
    return [rank_of[name] for name in column]


def _words_in_order(
    columns: list[Sequence[Hashable]], place: int
) -> tuple[list[Hashable], bool]:
    """A column's words in an order that fits the points; and whether no other does.

    Points are listed by their first column, then by their second, and so on. So where
    two neighbours first differ in this column, they show which of two words comes
    first. The sorted order is tried before others. Stored files depend on this order.
    """
    column = columns[place]
    words = list(dict.fromkeys(column))
    shown: dict[tuple[Hashable, Hashable], None] = {}  # A set, in order of meeting.
    for x in range(1, len(column)):
        if column[x - 1] == column[x]:
            continue
        if all(earlier[x - 1] == earlier[x] for earlier in columns[:place]):
            shown[column[x - 1], column[x]] = None
    # This sorts dates and other objects as text, which is all that a saved file keeps.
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
        except CycleError:
            # The points are listed in some other way: first appearance is all there is.
            return words, True
    return order, all(pair in shown for pair in pairwise(order))
