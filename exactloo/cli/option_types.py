"""Converters of an option's text, for click's `type=`. The call checks the range."""

import csv
import math
import re
import reprlib
from itertools import chain
from typing import Any

import click

_MOST_DIGITS = 600
"""Python may refuse to read or print an integer of over 640."""


def whole(text: str | int) -> int:
    """A whole number, which may be written 1e6, 2.5e6 or 1_000_000, but not 1.000."""
    plain = str(text).strip().replace("_", "")
    shown = reprlib.repr(text)
    match = re.fullmatch(r"([+-]?\d+)(?:(?:\.(\d+))?[eE]\+?(\d+))?", plain, re.ASCII)
    if not match:
        raise click.BadParameter(
            f"{shown} is not a whole number such as 1000, 1_000 or 1e3"
        )
    digits, places, exponent = match.groups("")
    if len(digits) + float(exponent or 0) > _MOST_DIGITS:
        raise click.BadParameter(
            f"{shown} is too large: it has over {_MOST_DIGITS} digits"
        )
    power = int(float(exponent or 0))
    if places[power:].strip("0"):
        raise click.BadParameter(f"{shown} is not a whole number")
    return int(digits + places[:power].ljust(power, "0"))


def wholes(text: str) -> tuple[int, ...]:
    """Whole numbers with commas between them."""
    return tuple(map(whole, text.split(",")))


def cv(text: str) -> int | str:
    """A number of folds, or the heading of a column. "column:4" is always a heading."""
    if re.fullmatch(r"\s*[+-]?[\d.]+\s*", text):
        return whole(text)
    return text.removeprefix("column:")


def class_sizes(text: str) -> str | tuple[int, ...]:
    if text.strip().lower() == "proportional":
        return "proportional"
    return wholes(text)


def scoring(text: str) -> str | list[list[str]]:
    """A name, as in "f1:Case"; or a table of losses, as in "0 1,5 0"."""
    name, colon, label = text.partition(":")
    if re.fullmatch(r"\s*[A-Za-z][\w-]*\s*", name):
        return name.strip().lower().replace("-", "_") + colon + label
    return [row.split() for row in text.split(",")]


def quantities(text: str) -> tuple[str, ...]:
    """The names in one --of. Commas inside brackets belong to a name."""
    from exactloo.model.quantity_names import in_lower_case

    names = re.split(r",(?![^(]*\))", text)
    return tuple(in_lower_case(name.strip()) for name in names)


def joined(
    context: click.Context, option: click.Parameter, lists: tuple[tuple[Any, ...], ...]
) -> tuple[Any, ...] | None:
    """The callback of an option that takes a list: all that its repeats give."""
    return tuple(chain.from_iterable(lists)) if lists else None


def joined_quantities(
    context: click.Context, option: click.Parameter, lists: tuple[tuple[str, ...], ...]
) -> str | tuple[str, ...]:
    """The value of --of: one name, or a tuple of several."""
    names = tuple(chain.from_iterable(lists))
    return names[0] if len(names) == 1 else names


def headings(text: str) -> tuple[str, ...]:
    """Names of columns, with commas between. A name with a comma needs quotes."""
    line = " ".join(text.splitlines())
    (names,) = csv.reader([line], skipinitialspace=True)
    return tuple(name.strip() for name in names)


def seconds(text: str | float) -> float:
    """The value of --budget. "none" is infinity, since None means "not given"."""
    if str(text).strip().lower() == "none":
        return math.inf
    try:
        value = float(text)
    except ValueError:
        value = math.nan
    if not value >= 0:
        raise click.BadParameter(
            f"{reprlib.repr(text)} is neither a number of seconds nor 'none'"
        )
    return value
