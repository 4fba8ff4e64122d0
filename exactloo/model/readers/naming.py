"""The names of points and labels in a file, and their order."""

import re
from collections.abc import Callable, Hashable
from decimal import Decimal
from itertools import chain
from typing import Any, TypeAlias

import numpy as np
from flint import fmpq

from exactloo.base.arrays import distinct
from exactloo.base.column import Array
from exactloo.base.errors import ExactlooError, warn
from exactloo.base.exact import reduced
from exactloo.base.text import fraction_text
from exactloo.model.readers.numerals import Numerals, Ratio, has_two_readings, is_numeral, shown
from exactloo.model.readers.sheet import folded, tidy

_UNPRINTABLE = re.compile(r"[\x00-\x1f\x7f-\x9f\ud800-\udfff]")
MISSING = re.compile(r"nan|na|n/a|<na>|null|#\S+[!?]|#n/?[av]", re.IGNORECASE)


Named: TypeAlias = tuple[list[Hashable], Array]
"""Names in their order, and the index among them of each thing that was named."""


def ordered_names(
    spellings: list[Any], place: Callable[[int], str], noun: str, separator: str | None, *, raw: bool = False
) -> Named:
    """The names that these distinct cells, or tuples of cells, spell. `place` says where a spelling is.

    Numbers go by value, so 1 and 1.0 are one name. Other labels are sorted, and other points stay in order,
    except in `raw` data, whose rows come in any order. `separator` is None for TOML and JSON.
    """
    if isinstance(spellings[0], tuple):
        return _ordered_tuples(spellings, place, noun, separator, raw)
    names: list[Any]
    keys: list[Any]
    if (numbers := _numbers(spellings, place, separator or ",")) is not None:
        values, name_of = distinct(numbers)
        names = list(map(_number_name, values))
        keys = [top if bottom == 1 else fmpq(top, bottom) for top, bottom in values]
    elif raw and all(cell.lower() in ("false", "true") for cell in spellings):
        names, name_of = distinct(cell.lower() == "true" for cell in spellings)
        keys = names
    else:
        tidied = list(map(tidy, spellings))
        _check_text(tidied, place, noun)
        _warn_of_missing(tidied, place, noun)
        if separator:
            _check_unlike(tidied, place, noun)
        names, name_of = distinct(tidied)
        keys = [(word.casefold(), word) if raw or noun == "label" else 0 for word in names]
    order = sorted(range(len(names)), key=keys.__getitem__)
    return [names[name] for name in order], np.argsort(order)[name_of]


def _ordered_tuples(
    rows: list[tuple[str, ...]], place: Callable[[int], str], noun: str, separator: str | None, raw: bool
) -> Named:
    """Tuples go by their first column, then their second, and so on."""

    def ordered(column: tuple[str, ...]) -> Named:
        cells, which = distinct(column)
        names, ranks = ordered_names(cells, lambda i: place(column.index(cells[i])), noun, separator, raw=raw)
        return names, ranks[which]

    names, ranks = zip(*map(ordered, zip(*rows, strict=True)), strict=True)
    tuples, which = np.unique(np.column_stack(ranks), axis=0, return_inverse=True)
    return [tuple(map(list.__getitem__, names, row)) for row in tuples.tolist()], which.ravel()


def _numbers(spellings: list[str], place: Callable[[int], str], separator: str) -> list[Ratio] | None:
    """The value of each name, if all are numbers."""
    if not all(map(is_numeral, spellings)):
        return None
    numerals, values = Numerals(spellings, separator), []
    for index, cell in enumerate(spellings):
        try:
            values.append(numerals.ratio(cell, "the name"))
        except ExactlooError as error:
            if has_two_readings(cell):
                raise ExactlooError(f"{place(index)}: {error}") from None
            return None  # Such as 1.2.3, which is a good name.
    return values


def _check_text(names: list[str], place: Callable[[int], str], noun: str) -> None:
    for index, name in enumerate(names):
        if not name:
            raise ExactlooError(f"{place(index)}: the {noun} is empty")
        if _UNPRINTABLE.search(name):
            raise ExactlooError(f"{place(index)}: the {noun} {shown(name)} is not valid text")


def _warn_of_missing(names: list[str], place: Callable[[int], str], noun: str) -> None:
    """One lost value among numbers turns them all into words, and so changes their order."""
    words = (index for index, name in enumerate(names) if not is_numeral(name))
    if (first := next(words, None)) is None:
        return
    all_missing = all(MISSING.fullmatch(names[index]) for index in chain([first], words))
    if all_missing and any(map(is_numeral, names)):
        warn(
            f"{place(first)}: the {noun} {shown(names[first])} looks like a missing value. It is taken as "
            f"a name, so the {noun}s are not ordered by value"
        )


def _check_unlike(names: list[str], place: Callable[[int], str], noun: str) -> None:
    """Refuse two names that differ only as a slip of the hand would make them."""
    firsts: dict[str, int] = {}
    for index, name in enumerate(names):
        first = firsts.setdefault(folded(name).removesuffix("."), index)
        if names[first] != name:
            raise ExactlooError(
                f"{place(index)}: the {noun} {shown(name)} is ambiguous, being so like {shown(names[first])} "
                f"in {place(first)}; spell them alike, or less alike if they are two {noun}s"
            )


def _number_name(value: Ratio) -> Hashable:
    """An int, or a float that prints as the value, or else text."""
    top, bottom = value
    if bottom == 1 and abs(top) < 2**63:
        return top
    if abs(top) < 2**200 and bottom < 2**200 and Decimal(repr(top / bottom)).as_integer_ratio() == value:
        return top / bottom
    return fraction_text(reduced(top, bottom))
