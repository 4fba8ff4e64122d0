"""The values of options, from their text. The library checks their ranges."""

import math
import re
import reprlib

import click


def whole(text: str | int) -> int:
    """A whole number, which may be written as 1e6 or 1_000_000."""
    match = re.fullmatch(
        r"([+-]?\d{1,500})(?:[eE]\+?(\d{1,2}))?", str(text).strip().replace("_", ""), re.ASCII
    )
    if not match:
        raise click.BadParameter(f"{reprlib.repr(text)} is not a whole number")
    return int(match[1] + "0" * int(match[2] or 0))


def wholes(text: str) -> tuple[int, ...]:
    """Whole numbers with commas between them."""
    return tuple(map(whole, text.split(",")))


def quantities(text: str) -> str | tuple[str, ...]:
    """One name, or a tuple of several. Commas inside brackets belong to a name."""
    names = tuple(name.strip().lower() for name in re.split(r",(?![^(]*\))", text))
    return names[0] if len(names) == 1 else names


def seconds(text: str | float) -> float:
    """A budget. "none" is infinite, since click takes None for an option that was not given."""
    try:
        value = math.inf if str(text).strip().lower() == "none" else float(text)
    except ValueError:
        value = math.nan
    if not value >= 0:
        raise click.BadParameter(f"{reprlib.repr(text)} is neither a number of seconds nor 'none'")
    return value
