"""The values of a feature or of the label: their names, and their order.

Numbers go by value, and words are sorted. Sorted words have no *stated* order, which
comes only from `order`, an ordered categorical, or the words themselves.
"""

import numbers
import re
from collections.abc import Callable, Hashable, Sequence
from contextlib import suppress
from decimal import Decimal
from itertools import islice
from typing import Any, Final, Literal, NamedTuple

import numpy as np
from flint import fmpq

from exactloo.base.arrays import distinct
from exactloo.base.column import Array
from exactloo.base.errors import ExactlooError
from exactloo.base.exact import reduced, to_fraction
from exactloo.base.spelling import spelt
from exactloo.base.text import fraction_text
from exactloo.io.cells import folded, is_number, tidy
from exactloo.io.grid import GridColumn
from exactloo.io.layout import listing
from exactloo.io.numerals import Numerals, Ratio, has_two_readings, is_numeral, shown
from exactloo.io.order import alphabetical, is_plainly_ordered

_UNPRINTABLE: Final = re.compile(r"[\x00-\x1f\x7f-\x9f\ud800-\udfff]")
_ZERO_PADDED: Final = re.compile(r"^0\d", re.MULTILINE)
_MOST_VALUES_SHOWN: Final = 12
_MOST_NAME_BITS: Final = 2000
"""Python may refuse to print an integer of over 640 digits."""


class Variable(NamedTuple):
    """The values of one column. That of a row is `names[ranks[row]]`."""

    names: Sequence[Any]
    ranks: Array
    basis: Literal["value", "stated", "alphabet", "none"]
    """What put the names in order. The alphabet may have done so rightly by luck."""

    @property
    def is_ordered(self) -> bool:
        """Whether the order of the names means anything."""
        if self.basis == "alphabet":
            return is_plainly_ordered(list(map(str, self.names)))
        return self.basis != "none"

    def names_at(self, ranks: Array) -> Array:
        """The names that have these ranks, as an array of objects."""
        if isinstance(self.names, _Numbers):
            return self.names.at(ranks)
        return np.asarray(np.fromiter(self.names, object)[ranks])


class _Numbers(Sequence[int | float]):
    """Names that stay in an array until asked for, since there may be millions."""

    def __init__(self, values: Array) -> None:
        self.values = values

    def __len__(self) -> int:
        return len(self.values)

    def __getitem__(self, rank: Any) -> Any:
        return self.at(np.array([rank]))[0]

    def at(self, ranks: Array) -> Array:
        """See `Variable.names_at`. A whole number is an int."""
        values = self.values[ranks]
        names = values.astype(object)
        is_whole = values == np.floor(values)
        names[is_whole] = values[is_whole].astype(np.int64)
        return np.asarray(names)


def variable_of(
    column: GridColumn, *, is_raw: bool, as_typed: bool = False
) -> Variable:
    """The values in a column that has no missing ones.

    In `is_raw` data, true and false are booleans. Words that look alike are refused,
    unless they are to be taken `as_typed`.
    """
    if column.separator is None:
        return _of_objects(column)
    if of_numbers := _of_numerals(column):
        return of_numbers
    if is_raw and all(cell.lower() in ("false", "true") for cell in column.cells):
        answers = [cell.lower() == "true" for cell in column.cells]
        return _sorted(answers, column.codes, bool, "value")
    words = list(map(tidy, column.cells))
    _check_text(words, column)
    if not as_typed:
        _check_unlike(words, column)
    return _sorted(words, column.codes, alphabetical, "alphabet")


def in_stated_order(column: GridColumn, stated: Sequence[Hashable]) -> Variable:
    """The values in a column, which must be among those that `order` lists."""
    rank_of: dict[Any, int] = {}
    # The loosest match is entered first, so that a closer one replaces it.
    for spelling in _loose_key, _text_key, lambda value: value:
        rank_of |= {spelling(value): rank for rank, value in enumerate(stated)}
    ranks = []
    for code, cell in enumerate(column.cells):
        keys = [
            key for key in (cell, _text_key(cell), _loose_key(cell)) if key in rank_of
        ]
        if not keys:
            raise ExactlooError(
                f"{column.place_of(code)} has {shown(cell)} in the column "
                f"{listing([column])}, whose order lists only {shown(list(stated))}"
            )
        ranks.append(rank_of[keys[0]])
    names = _stated_names(column, stated, ranks)
    return Variable(names, np.array(ranks)[column.codes], "stated")


def _text_key(value: Any) -> str:
    return tidy(str(value))


def _loose_key(value: Any) -> Any:
    """What 1, 1.0 and "1,0" share, or True and "TRUE". For a word, the word."""
    text = str(value).lower()
    if text in ("false", "true"):
        return text, "answer"
    with suppress(ExactlooError):
        return Numerals(()).ratio(text, "a value"), "number"
    return value


def _stated_names(
    column: GridColumn, stated: Sequence[Hashable], ranks: list[int]
) -> list[Any]:
    """The listed values, of the type that they would have had without the list."""
    names: list[Any] = list(stated)
    if column.separator is None:
        for rank, cell in zip(ranks, column.cells, strict=True):
            names[rank] = plain_value(cell)
        return names
    texts = list(map(_text_key, stated))
    values = _exact_values(GridColumn.of("", texts, column.place, separator=","))
    if values is None or len(set(values)) < len(texts):
        return texts
    return list(map(_number_name, values))


def _sorted(
    names: list[Any],
    codes: Array,
    key: Callable[[Any], Any],
    basis: Literal["value", "alphabet"],
) -> Variable:
    """The variable whose rows are `names[codes[row]]`. The names may repeat."""
    names, same = distinct(names)
    keys = list(map(key, names))
    order = sorted(range(len(names)), key=keys.__getitem__)
    ranks = np.argsort(order)[same]
    return Variable([names[position] for position in order], ranks[codes], basis)


# Values from Python, which keep their types.


def plain_value(value: Any) -> Any:
    """A NumPy scalar as a plain Python object."""
    if isinstance(value, np.floating):
        return float(str(value))  # So float32 0.1 and float64 0.1 are one name.
    if isinstance(value, np.datetime64 | np.timedelta64):
        return value  # `item` may make a bare integer of it.
    return value.item() if isinstance(value, np.generic) else value


def _of_objects(column: GridColumn) -> Variable:
    if column.order is not None:
        categories = list(map(plain_value, column.order))
        rank_of = {category: rank for rank, category in enumerate(categories)}
        ranks = np.array([rank_of[plain_value(cell)] for cell in column.cells])
        return Variable(categories, ranks[column.codes], "stated")
    names = column.cells
    kinds = set(map(type, names))
    if not kinds <= {int, float, str, bool}:
        names = list(map(plain_value, names))
    if kinds <= {int, float}:
        return _sorted(names, column.codes, lambda number: number, "value")
    with suppress(ExactlooError, TypeError):
        return _sorted(names, column.codes, _as_number, "value")
    if not any(isinstance(name, str) for name in names):
        with suppress(TypeError):  # Dates and intervals have an order of their own.
            return _sorted(names, column.codes, lambda name: name, "value")
    return _sorted(names, column.codes, alphabetical, "alphabet")


def _as_number(value: Any) -> tuple[Any, str]:
    """Numbers go by value, even as text."""
    if isinstance(value, numbers.Real | Decimal):
        return value, str(value)
    if isinstance(value, str) and not _is_plain_ratio(value):
        raise TypeError("a ratio such as 120/80 is a word")
    return to_fraction(value, "a name"), str(value)


# Values from text.


def _of_numerals(column: GridColumn) -> Variable | None:
    """The variable, if every cell is a number. 1 and 1.0 are then one value."""
    if column.floats is not None:
        values, ranks = np.unique(column.floats, return_inverse=True)
        shared = np.flatnonzero(np.bincount(ranks)[ranks] > 1)
        if _merge_rightly([column.cells[code] for code in shared.tolist()]):
            return Variable(_Numbers(values), ranks[column.codes], "value")
    exact = _exact_values(column)
    if exact is None:
        return None
    variable = _sorted(exact, column.codes, lambda ratio: fmpq(*ratio), "value")
    return variable._replace(names=list(map(_number_name, variable.names)))


def _merge_rightly(cells: list[str]) -> bool:
    """Whether those of the cells that give one float are one number.

    They need not be if they are long, or if they are codes such as 01 and 1.
    """
    is_short = max(map(len, cells), default=0) <= 15
    if is_short and not _ZERO_PADDED.search("\n".join(cells)):
        return True
    spellings = set(cells)
    return len(spellings) == len({float(cell.replace(",", ".")) for cell in spellings})


def _exact_values(column: GridColumn) -> list[Ratio] | None:
    """The value of each of the column's cells, or None unless all are numbers."""
    cells = column.cells
    if not all(map(is_numeral, cells)) or not all(map(_is_plain_ratio, cells)):
        return None
    numerals = Numerals(cells, column.separator or ",")
    values = []
    for code, cell in enumerate(cells):
        try:
            values.append(numerals.ratio(cell, "the value"))
        except ExactlooError as error:
            if has_two_readings(cell):
                raise ExactlooError(f"{column.place_of(code)}: {error}") from None
            return None  # Such as 1.2.3, which is a good name.
    codes = set(filter(str.isdigit, cells))
    if len({cell.lstrip("0") for cell in codes}) < len(codes):
        return None
    return values


def _is_plain_ratio(cell: str) -> bool:
    """Whether the cell is no ratio, or is one that a person would write for a number.

    >>> [_is_plain_ratio(cell) for cell in ("0.5", "1/3", "120/80", "0/1")]
    [True, True, False, False]
    """
    if "/" not in cell:
        return True
    with suppress(ExactlooError):
        return fraction_text(to_fraction(cell, "a name")) == cell
    return False


def _number_name(value: Ratio) -> Hashable:
    """An int, or a float that prints as the value, or else a fraction.

    It is never text, since learners measure only between numbers.
    """
    top, bottom = value
    bits = max(top.bit_length(), bottom.bit_length())
    if bits > _MOST_NAME_BITS:
        raise ExactlooError("a point or a label is a number of over 600 digits")
    if bottom == 1 and bits < 64:
        return top
    if bits < 1000 and Decimal(repr(top / bottom)).as_integer_ratio() == value:
        return top / bottom
    return top if bottom == 1 else reduced(top, bottom)


def _check_text(words: list[str], column: GridColumn) -> None:
    for code, word in enumerate(words):
        if not word:
            raise ExactlooError(f"{column.place_of(code)}: a name is empty")
        if _UNPRINTABLE.search(word):
            raise ExactlooError(
                f"{column.place_of(code)}: {shown(word)} is not valid text"
            )


def _check_unlike(words: list[str], column: GridColumn) -> None:
    """Refuse two words that differ only in letter case, width or a final full stop."""
    firsts: dict[str, int] = {}
    for code, word in enumerate(words):
        first = firsts.setdefault(folded(word).removesuffix("."), code)
        if words[first] != word:
            raise ExactlooError(
                f"{column.place_of(code)}: {shown(word)} is ambiguous, being so like "
                f"{shown(words[first])} in {column.place_of(first)}. Spell them alike. "
                f"If they do differ, {listing_advice(column)}"
            )


def check_no_stray_word(column: GridColumn) -> None:
    """Refuse a word that stands once among numbers, as in a second row of headings.

    A word with a number in front, such as "3+", is a value.
    """
    words = (code for code, cell in enumerate(column.cells) if not is_number(cell))
    strays = list(islice(words, 3))
    rows = int(column.frequencies[strays].sum())
    if not 0 < rows == len(strays) < 3 or len(column) < 3 * rows:
        return
    for code in strays:
        if not re.match(r"[<>=≤≥ ]*\d", str(column.cells[code])):
            raise ExactlooError(
                f"{column.place_of(code)} has the word {shown(column.cells[code])} "
                f"among the numbers of the column {listing([column])}. Remove the row "
                f"if it is a second header or a note. If the word is a value, "
                f"{listing_advice(column)}"
            )


def listing_advice(column: GridColumn) -> str:
    """How to have a column's values taken as they are typed."""
    values: list[Any] = list(dict.fromkeys(map(_text_key, column.cells)))
    if len(values) > _MOST_VALUES_SHOWN:
        values = [*values[:2], ...]
    order = {str(column.heading) or "point": values}
    return f"list the values in their order, as in {spelt(order=order)}"
