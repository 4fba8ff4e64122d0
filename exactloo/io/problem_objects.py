"""A problem from Python's lists, arrays and data frames: a table with a row for each point, or a data set."""

import math
import numbers
import reprlib
from collections import Counter
from collections.abc import Hashable, Iterable, Sequence
from contextlib import suppress
from decimal import Decimal
from fractions import Fraction
from typing import Any, NamedTuple, TypeAlias

import numpy as np

from exactloo.base.arrays import listed
from exactloo.base.column import Array, Column
from exactloo.base.errors import ExactlooError
from exactloo.base.exact import Number, reduced, to_fraction
from exactloo.base.text import counted, fraction_text
from exactloo.io.frames import (
    Frame,
    declared_order,
    frame_of,
    frame_of_points,
    values_of,
)
from exactloo.io.headings import (
    ALSO_LABELS,
    COUNT_HEADINGS,
    SHARE_HEADINGS,
    ends_in_labels,
    may_count_rows,
    may_name_points,
)
from exactloo.io.order import alphabetical, is_plainly_ordered, is_sorted_text
from exactloo.io.totals import TableTotals, totals_of
from exactloo.io.weights import Weights, check_cells, normalised_note, sum_text

# A table of probabilities or weights.

Rows: TypeAlias = Iterable[Iterable[Number]] | Array
Names: TypeAlias = Iterable[Hashable] | None


class _GivenTable(NamedTuple):
    """A user's table without its totals, before its sum is checked."""

    weights: Weights
    total: Fraction
    """The sum of the entries."""
    entries: list[Any]
    """The entries as the user gave them, whose types say how much rounding to allow in the sum."""


def of_probabilities(joint: Rows, points: Names, labels: Names) -> Weights:
    """The weights for `Problem(joint)`, whose entries must sum to 1."""
    weights, total, entries = _given_table(joint, "joint", points, labels)
    return weights._replace(notes=weights.notes + _check_sum(total, entries))


def of_weights(
    weights: Rows, points: Names, labels: Names, name: str = "weights"
) -> Weights:
    """The weights for `Problem.from_weights` or `Sample`, whose entries may have any positive sum."""
    table = _given_table(weights, name, points, labels)
    if not table.total:
        raise ExactlooError(f"{name} are all zero: at least one must be positive")
    return table.weights


def _given_table(given: Any, name: str, points: Names, labels: Names) -> _GivenTable:
    """Check the table, name its rows and columns, and drop its totals. Errors call it `name`."""
    points, labels = (
        None if names is None else listed(names, noun, "a list of names")
        for names, noun in ((points, "points"), (labels, "labels"))
    )
    frame = frame_of(given)
    own = _in_frame(frame, name, labels) if frame else _Layout(given)
    rows = _checked_rows(own.rows, name)
    column = _exact_entries(rows, name)
    whole = column.numerators.reshape(len(rows), -1)
    row_names = _axis_names(own.points, points, len(rows), "points")
    column_names = _axis_names(own.labels, labels, len(rows[0]), "labels")
    # Probabilities in lists are taken as they are, since that is how a saved problem is rebuilt.
    has_names = frame or (name != "joint" and (points or labels))
    totals = (
        totals_of(whole, column.denominator, row_names, column_names)
        if has_names
        else TableTotals()
    )
    is_stated = points is not None
    xs, points = _without_totals(row_names, totals.rows, points, "points")
    if (ranks := own.ranks) and not is_stated:
        xs.sort(key=ranks.__getitem__)
        points = [row_names[x] for x in xs]
    ys, labels = _without_totals(column_names, totals.columns, labels, "labels")
    kept = whole[np.ix_(xs, ys)].ravel().tolist()
    guessed = not is_stated and (
        own.order_guessed
        or any(is_sorted_text(part[x] for x in xs) for part in own.undeclared)
    )
    weights = Weights(
        kept,
        points,
        labels,
        totals.notes,
        order_guessed=guessed,
        unit=column.denominator,
    )
    weights = weights.with_warnings(*own.warnings, *totals.warnings)
    return _GivenTable(
        weights,
        reduced(sum(kept), column.denominator),
        [rows[x][y] for x in xs for y in ys],
    )


def _is_number(value: Any) -> bool:
    with suppress(ExactlooError):
        return to_fraction(value, "a value") is not None
    return False


def _axis_names(
    own: list[Any] | None, stated: list[Any] | None, count: int, noun: str
) -> tuple[Hashable, ...]:
    """The names of all rows or all columns, in the table's order.

    A frame's `own` names are taken, unless they only count from 0 or the `stated` names replace them.
    """
    if own is not None and own != list(range(count)):
        with suppress(ExactlooError):  # pandas allows repeats, which name nothing.
            names = _checked_names(own, count, noun)
            if (
                stated is None
                or len(stated) != count
                or set(_checked_names(stated, count, noun)) == set(names)
            ):
                return names
    return _checked_names(stated, count, noun)


def _without_totals(
    names: Sequence[Hashable],
    totals: Sequence[int],
    stated: list[Any] | None,
    noun: str,
) -> tuple[list[int], list[Any]]:
    """The positions of the rows or columns that are not totals, and their names.

    If `stated` lists the table's own names, it puts them in its order. Otherwise it renames them.
    """
    position = {name: index for index, name in enumerate(names) if index not in totals}
    if stated is not None:
        given = _checked_names(
            stated, len(names) if len(stated) == len(names) else len(position), noun
        )
        if not set(given) >= position.keys():
            return list(position.values()), list(given)
        position = {name: position[name] for name in given if name in position}
    return list(position.values()), list(position)


def _checked_rows(table: Rows, name: str) -> list[list[Any]]:
    """The table as lists of equal length."""
    rows = [
        listed(row, f"{name}[{x}]", "a list with one number for each label")
        for x, row in enumerate(
            listed(table, name, "a list with one row for each point")
        )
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


def _exact_entries(rows: list[list[Any]], name: str) -> Column:
    """The entries as exact numbers, row by row. A negative one is refused."""
    values = []
    for x, row in enumerate(rows):
        for y, entry in enumerate(row):
            values.append(value := to_fraction(entry, f"{name}[{x}][{y}]"))
            if value.numerator < 0:
                raise ExactlooError(
                    f"{name}[{x}][{y}] is negative: {fraction_text(value, 40)}"
                )
    return Column.of(values)


def _check_sum(total: Fraction, entries: list[Any]) -> tuple[str, ...]:
    """Refuse a sum that is not 1, unless rounding to floats explains it. Returns notes for the view."""
    if total == 1:
        return ()
    floats = [
        entry for entry in entries if isinstance(entry, float | np.floating) and entry
    ]
    if abs(total - 1) > min(
        4 * sum(float(np.finfo(type(entry)).eps) for entry in floats), 0.5
    ):
        raise ExactlooError(
            f"the probabilities sum to {sum_text(total)}, not 1; if they are weights, use "
            "Problem.from_weights"
        )
    return (normalised_note(total),)


def _checked_names(given: Names, count: int, name: str) -> tuple[Hashable, ...]:
    """`count` distinct names: those given, or by default 0, 1, ..."""
    if given is None:
        return tuple(range(count))
    names: Sequence[Any] = [
        item.item() if isinstance(item, np.generic) else item
        for item in listed(given, name, "a list of names")
    ]
    if len(names) != count:
        raise ExactlooError(
            f"{name} has {counted(len(names), 'name')}, but the problem has {count} {name}"
        )
    try:
        distinct = len(set(names))
    except TypeError:
        raise ExactlooError(
            f"{name} must be names such as text or numbers, not {reprlib.repr(names)}"
        ) from None
    if distinct < count:
        raise ExactlooError(f"{name} must all differ, but are {reprlib.repr(names)}")
    return tuple(names)


# The layout of a data frame: wide, with a row for each point, or long, with a row for each cell.


class _Layout(NamedTuple):
    """A user's table as a row for each point, with any names that it brings."""

    rows: Any
    points: list[Any] | None = None
    labels: list[Any] | None = None
    order_guessed: bool = False
    """Whether the reader has sorted words to order the points."""
    undeclared: Sequence[list[Any]] = ()
    """The parts of the points' names that have no declared order, which the frame's maker may have sorted."""
    ranks: list[int] | None = None
    """The rank of each row, if the points' values or categories give an order."""
    warnings: tuple[str, ...] = ()


def _in_frame(frame: Frame, name: str, labels: list[Any] | None) -> _Layout:
    """Decide whether the frame is long or wide. `labels`, if it has a name for each column, makes it wide."""
    values = list(map(values_of, frame.columns))
    with suppress(TypeError, ValueError, OverflowError):
        if (floats := np.array(values, float)).min() >= 0 and math.isclose(
            floats.sum(), 1
        ):
            return _wide(frame, values, name, labels)._replace(warnings=())
    columns = [*frame.levels, *frame.columns]
    has_points = (
        frame.levels
        and len(values) > 1
        and len(set(frame.row_names or ())) == len(values[0])
    )
    if (
        has_points
        or len(columns) < 3
        or not values
        or len(labels or ()) == len(values) > 2
    ):
        return _wide(frame, values, name, labels)
    headings = [*(level.name for level in frame.levels), *frame.headings]
    words = [str(heading).casefold() for heading in headings]
    keys, amount = _long_columns(words)
    is_long, in_doubt = _is_long(
        [values_of(columns[key]) for key in keys],
        [words[column] for column in (*keys, amount)],
        ends_in_total=_first_summed(frame.headings, values) is not None,
    )
    if is_long:
        layout = _long(
            [columns[key] for key in keys[:-1]],
            columns[keys[-1]],
            columns[amount],
            name,
        )
    else:
        layout = _wide(frame, values, name, labels)
    label = headings[keys[-1]]
    count = headings[amount]
    doubt = (
        f"the frame is read with a row for each {'point and label' if is_long else 'point'}. If {label!r} "
        f"holds the labels and {count!r} their numbers, rename {label!r} to 'label'; if both are labels, "
        "pass the numbers as an array, with labels="
    )
    return layout._replace(warnings=(*layout.warnings, doubt)) if in_doubt else layout


_NUMBER_HEADINGS = (*COUNT_HEADINGS, *SHARE_HEADINGS, "weight")
_SURE_HEADINGS = set(_NUMBER_HEADINGS) - {*ALSO_LABELS, "weight"}


def _is_long(
    keys: list[list[Any]], headings: list[str], *, ends_in_total: bool
) -> tuple[bool, bool]:
    """Whether a frame is long, and whether that is in doubt.

    If it is long, `keys` are the columns of the point and then the label. `headings` are theirs, and then
    that of the numbers.
    """
    *parts, ys = keys
    is_sure = headings[-1] in _SURE_HEADINGS
    if not all(isinstance(value, Hashable) for column in keys for value in column):
        return False, False
    if headings[-2] == "label":
        return True, False
    if not is_sure and any(map(_is_number, headings[:-1])):
        return False, False
    rows = len(ys)
    points = len(set(zip(*parts, strict=True)))
    labels = len(set(ys))
    fits = len(set(zip(*keys, strict=True))) == rows
    is_full = fits and points * labels == rows and min(points, labels) > 1
    if ends_in_total and not is_full:
        return False, False
    if headings[-1] not in _NUMBER_HEADINGS:
        return False, is_full
    is_first_distinct = len(set(parts[0])) == rows
    if not all(map(_is_number, ys)) or not (
        is_first_distinct or all(map(_is_number, parts[0]))
    ):
        return True, False  # A wide frame has no such words.
    if is_sure:
        return True, is_first_distinct
    is_binary = set(ys) in ({0, 1}, {-1, 1})
    is_long = is_full or (
        fits and max(points, labels) < rows and (is_binary or headings[-1] == "0")
    )
    return is_long, fits and not is_full and (min(points, labels) < rows or is_binary)


def _long_columns(headings: list[str]) -> tuple[list[int], int]:
    """If the frame is long: the columns that make the point and then the label, and that of the numbers."""
    keys = list(range(len(headings)))
    plain = [key for key in keys if headings[key] in _SURE_HEADINGS]
    amount = keys.pop(
        plain[0] if plain and headings[-1] not in _NUMBER_HEADINGS else -1
    )
    while (
        len(keys) > 2 and headings[keys[-1]] in _NUMBER_HEADINGS
    ):  # Shares may follow the counts.
        amount = keys.pop()
    return sorted(keys, key=lambda key: headings[key] == "label"), amount


def _long(features: list[Any], label: Any, amount: Any, name: str) -> _Layout:
    """A long frame, from its columns. `group_by` gives rows in any order, so they are sorted as data are."""
    xs = _row_names(zip(*map(values_of, features), strict=True), name)
    ys = _row_names(values_of(label), name)
    (points, guessed) = _sorted_names(xs, features)
    labels = _sorted_names(ys, [label])[0]
    check_cells(len(points), len(labels), "is the label column the right one?")
    cells: dict[Any, Any] = {}
    for row, (x, y, value) in enumerate(zip(xs, ys, values_of(amount), strict=True)):
        if (x, y) in cells:
            raise ExactlooError(
                f"{name}[{row}] repeats the cell of point {x!r} and label {y!r}; give each cell once, or use "
                "Problem.from_data if each row is one example"
            )
        cells[x, y] = value
    return _Layout(
        [[cells.get((x, y), 0) for y in labels] for x in points],
        points,
        labels,
        guessed,
    )


def _wide(
    frame: Frame, values: list[list[Any]], name: str, labels: list[Any] | None
) -> _Layout:
    """A wide frame, whose columns hold `values`. Its index or its first column may name the points."""
    headings = list(frame.headings)
    points = frame.row_names
    parts = frame.levels
    ranks = None
    warnings: tuple[str, ...] = ()
    all_are_labels = len(labels or ()) == len(values)
    first_summed = None if all_are_labels else _first_summed(headings, values)
    if first_summed is not None:
        headings[-1] = "Total"
    if points is None and len(values) > 2 and not all_are_labels and first_summed != 0:
        if first_summed or _starts_with_names(headings, values[0], name, labels):
            headings = headings[1:]
            (points, *values) = values
            parts = frame.columns[:1]
            if declared_order(parts[0]) is not None or all(map(_is_number, points)):
                # polars' pivot gives its rows as they first appear.
                ranks = _ranks(_row_names(points, name), declared_order(parts[0]))[0]
        elif _may_hold_points(headings, values[0]):
            warnings = (
                f"the column {headings[0]!r} is read as a label; if it holds the points, name it 'point', "
                "and if not, list all the labels in labels=",
            )
    undeclared = [list(part) for part in parts if declared_order(part) is None]
    return _Layout(
        zip(*values, strict=True), points, headings, False, undeclared, ranks, warnings
    )


def _may_hold_points(headings: list[Any], first: list[Any]) -> bool:
    """Whether the numbers in the `first` column of a wide frame may be points, and not a label's weights."""
    if not first or not all(map(_is_number, first)):
        return False
    first = [to_fraction(value, "a weight") for value in first]
    words = list(map(str, headings))
    numbers_rows = sorted(first) in (
        list(range(len(first))),
        list(range(1, len(first) + 1)),
    )
    if numbers_rows or (ends_in_labels(words) and len(set(first)) == len(first)):
        first.sort()  # polars does not sort its points.
    return may_name_points(words, first)


def _starts_with_names(
    headings: list[Any], first: list[Any], name: str, labels: list[Any] | None
) -> bool:
    """Whether the `first` column of a wide frame surely names the points."""
    heading, *others = headings
    if not all(isinstance(value, Hashable) for value in first) or len(set(first)) < len(
        first
    ):
        return False
    return (
        any(
            value is not None and value == value and not _is_number(value)
            for value in first
        )
        or str(heading).lower() == "point"
        or len(labels or ()) == len(others)
        or (
            not _is_number(heading)
            and all(_is_number(other) or other in ("false", "true") for other in others)
            # Before the labels 1 and 2, a word such as "none" may be a label too.
            and not {0, "0", "false"}.isdisjoint(others)
        )
        or (
            name == "joint"
            and any(
                _is_number(value) and to_fraction(value, name) > 1 for value in first
            )
        )
    )


def _first_summed(headings: list[Any], values: list[list[Any]]) -> int | None:
    """If the last column is each row's total under a heading such as N: the first that it sums, 0 or 1."""
    if (
        len(values) < 3
        or len(values[0]) < 2
        or not may_count_rows(list(map(str, headings)))
    ):
        return None
    for start in range(min(2, len(values) - 2)):
        with suppress(TypeError, ValueError, OverflowError):
            table = np.array(values[start:], float)
            if np.allclose(table[:-1].sum(0), table[-1], 1e-9, 0) and not math.isclose(
                table.sum(), 1
            ):
                return start
    return None


# A data set: one row an example.


def of_examples(x: Any, y: Any, points: Any = None, labels: Any = None) -> Weights:
    """The weights for `Problem.from_data`: the number of rows that have each (point, label)."""
    xs = _row_names(x, "x")
    ys = _row_names(y, "y")
    if len(xs) != len(ys):
        raise ExactlooError(f"x has {counted(len(xs), 'row')}, but y has {len(ys)}")
    points, guessed = (
        _sorted_names(xs, _columns(x))
        if points is None
        else (_stated_order(points, "points", xs, "x"), False)
    )
    labels = (
        _sorted_names(ys, _columns(y))[0]
        if labels is None
        else _stated_order(labels, "labels", ys, "y")
    )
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
    return Weights(
        counts, points, labels, title=title, frame=frame, order_guessed=guessed
    )


def _columns(data: Any) -> list[Any]:
    return frame.columns if (frame := frame_of(data)) else [data]


def _stated_order(
    given: Any, argument: str, names: list[Hashable], data: str
) -> list[Hashable]:
    """The names that the argument `points` or `labels` lists. They must include all in the data."""
    stated = _row_names(given, argument)
    if repeated := [name for name, count in Counter(stated).items() if count > 1]:
        raise ExactlooError(
            f"{argument} has {reprlib.repr(repeated[0])} more than once"
        )
    known = set(stated)
    for row, name in enumerate(names):
        if name not in known:
            raise ExactlooError(
                f"{data}[{row}] is {reprlib.repr(name)}, which is not among the {argument} "
                f"{reprlib.repr(stated)}"
            )
    return stated


def _row_names(data: Any, name: str) -> list[Hashable]:
    """Each row of x or y as the name of a point or a label: one value, or a tuple of several."""
    if hasattr(data, "toarray"):
        data = data.toarray()
    if frame := frame_of(data):  # As one array, its columns would be cast to one type.
        data = zip(*map(values_of, frame.columns), strict=True)
    rows = [
        _row_values(row, f"{name}[{index}]")
        for index, row in enumerate(listed(data, name, "a list of rows"))
    ]
    if not rows or not rows[0]:
        raise ExactlooError(f"{name} is empty")
    for index, row in enumerate(rows):
        if len(row) != len(rows[0]):
            raise ExactlooError(
                f"{name}[{index}] has {counted(len(row), 'value')}, but {name}[0] has {len(rows[0])}"
            )
    return [row if len(row) > 1 else row[0] for row in rows]


def _row_values(row: Any, place: str) -> tuple[Hashable, ...]:
    values = row if isinstance(row, list | tuple) or np.ndim(row) else [row]
    return tuple(_checked_value(value, place) for value in values)


def _checked_value(value: Any, place: str) -> Any:
    """One value of a row as a plain Python object. A missing value is refused."""
    if not isinstance(value, Hashable):
        raise ExactlooError(
            f"{place} must hold numbers, text or other names, not {reprlib.repr(value)}"
        )
    missing = True
    with suppress(TypeError):  # Comparing pandas' NA raises this.
        missing = value is None or bool(value != value)
    if missing:
        raise ExactlooError(
            f"{place} has a missing value, {value}; drop that row, or fill it in"
        )
    if isinstance(value, np.floating):
        return float(str(value))  # So float32 0.1 and float64 0.1 are one name.
    is_time = isinstance(
        value, np.datetime64 | np.timedelta64
    )  # `item` may make a bare integer of it.
    return value.item() if isinstance(value, np.generic) and not is_time else value


def _sorted_names(names: list[Any], sources: list[Any]) -> tuple[list[Any], bool]:
    """The distinct names of the data's rows in order, and whether sorting words decided any of that order.

    `sources` are the columns that gave the names, and may declare an order. Tuples go by their first column,
    then their second, and so on.
    """
    distinct = list(dict.fromkeys(names))
    columns = list(
        zip(
            *(name if isinstance(name, tuple) else (name,) for name in distinct),
            strict=True,
        )
    )
    orders = list(map(declared_order, sources))
    if len(orders) != len(columns):
        orders = [None] * len(columns)
    ranks, guessed = zip(*map(_ranks, columns, orders), strict=True)
    keys = list(zip(*ranks, strict=True))
    return [
        distinct[index] for index in sorted(range(len(distinct)), key=keys.__getitem__)
    ], any(guessed)


def _ranks(column: Sequence[Any], declared: list[Any] | None) -> tuple[list[int], bool]:
    """Each value's rank, and whether the ranks are only alphabetical. Numbers go by value, even as text."""
    values = list(dict.fromkeys(column))
    if declared is not None:
        ranks = {
            _checked_value(category, "a category"): rank
            for rank, category in enumerate(declared)
        }
        return [ranks[value] for value in column], False
    for key in _as_number, _as_it_is, alphabetical:
        with suppress(ExactlooError, TypeError):
            ranks = {value: rank for rank, value in enumerate(sorted(values, key=key))}
            break
    by_text = key is alphabetical or (key is _as_it_is and isinstance(values[0], str))
    return [ranks[value] for value in column], by_text and not is_plainly_ordered(
        list(map(str, ranks))
    )


def _as_number(value: Any) -> tuple[Any, str]:
    return value if isinstance(value, numbers.Real | Decimal) else to_fraction(
        value, "it"
    ), str(value)


def _as_it_is(value: Any) -> Any:
    return alphabetical(value) if isinstance(value, str) else value
