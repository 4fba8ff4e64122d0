"""The names of points and labels in a file, and their order."""

import re
from collections.abc import Hashable, Mapping
from decimal import Decimal
from functools import cmp_to_key

from exactloo.base.errors import ExactlooError
from exactloo.base.exact import reduced
from exactloo.base.text import fraction_text
from exactloo.model.readers.numerals import Numerals, Ratio, has_two_readings, is_numeral, shown
from exactloo.model.readers.sheet import folded, tidy

_UNPRINTABLE = re.compile(r"[\x00-\x1f\x7f-\x9f\ud800-\udfff]")


def ordered_names(
    places: Mapping[str, str], noun: str, separator: str | None
) -> tuple[list[Hashable], dict[str, int]]:
    """The names in order, and the index of each spelling. `places` says where each first appears.

    Numbers go by value, so 1 and 1.0 are one name. Other labels are sorted, and other points stay in order.
    `separator` is that of a CSV file, and None for TOML and JSON.
    """
    values = _numbers_among(places, separator or ",")
    if values is not None:
        order = sorted(dict.fromkeys(values.values()), key=cmp_to_key(_compared))
        index = {value: position for position, value in enumerate(order)}
        return list(map(_number_name, order)), {cell: index[value] for cell, value in values.items()}
    tidied = {cell: tidy(cell) for cell in places}
    spellings: dict[str, str] = {}
    for cell, name in tidied.items():
        if not name:
            raise ExactlooError(f"{places[cell]}: the {noun} is empty")
        if _UNPRINTABLE.search(name):
            raise ExactlooError(f"{places[cell]}: the {noun} {shown(name)} is not valid text")
        if separator and tidied[other := spellings.setdefault(folded(name).removesuffix("."), cell)] != name:
            raise ExactlooError(
                f"{places[cell]}: the {noun} {shown(name)} is ambiguous, being so like {shown(other)} in "
                f"{places[other]}; spell them alike, or use TOML or JSON if they are two {noun}s"
            )
    names = list(dict.fromkeys(tidied.values()))
    if noun == "label":
        names.sort(key=lambda name: (name.casefold(), name))
    positions = {name: position for position, name in enumerate(names)}
    return list(names), {cell: positions[name] for cell, name in tidied.items()}


def _numbers_among(places: Mapping[str, str], separator: str) -> dict[str, Ratio] | None:
    """The value of each name, if all are numbers."""
    if all(cell.isascii() and cell.isdigit() and len(cell) < 19 for cell in places):
        return {cell: (int(cell), 1) for cell in places}
    if not all(map(is_numeral, places)):
        return None
    numerals = Numerals(places, separator)
    values = {}
    for cell, place in places.items():
        try:
            values[cell] = numerals.ratio(cell, f"{place}: the name")
        except ExactlooError:
            if has_two_readings(cell):
                raise
            return None  # Such as 1.2.3, which is a good name.
    return values


def _compared(one: Ratio, other: Ratio) -> int:
    return one[0] * other[1] - other[0] * one[1]


def _number_name(value: Ratio) -> Hashable:
    """An int, or a float that prints as the value, or else text."""
    top, bottom = value
    if bottom == 1 and abs(top) < 2**63:
        return top
    if abs(top) < 2**200 and bottom < 2**200 and Decimal(repr(top / bottom)).as_integer_ratio() == value:
        return top / bottom
    return fraction_text(reduced(top, bottom))
