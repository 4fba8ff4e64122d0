"""Numbers, counts, times and sizes as text, even past Python's limit of 4300 digits."""

import math
from decimal import MAX_EMAX, MIN_EMIN, ROUND_CEILING, Context, Decimal
from fractions import Fraction

from flint import fmpz


def fraction_text(value: Fraction | int, limit: int | None = None) -> str:
    """The value as "a/b", or "a" if it is whole, or rounded past `limit` characters.

    >>> fraction_text(Fraction(63, 256)), fraction_text(Fraction(1, 3**100), limit=20)
    ('63/256', '~1.940325217e-48')
    """
    # A digit holds under 4 bits, so this spares the conversion of numbers that are far
    # too long.
    bits = value.numerator.bit_length() + value.denominator.bit_length()
    if limit is None or bits <= 4 * limit:
        text = str(fmpz(value.numerator))
        if value.denominator != 1:
            text += f"/{fmpz(value.denominator)}"
        if limit is None or len(text) <= limit:
            return text
    return "~" + decimal_text(value)


def decimal_text(
    value: Fraction | int | float,
    digits: int = 10,
    keep_zeros: bool = False,
    upwards: bool = False,
) -> str:
    """The value correctly rounded to significant digits. A tiny one never shows as 0.

    >>> decimal_text(Fraction(63, 256)), decimal_text(Fraction(1, 2**2000), 4)
    ('0.24609375', '8.71e-603')
    >>> decimal_text(0.5, 3), decimal_text(0.5, 3, keep_zeros=True)
    ('0.5', '0.500')
    >>> decimal_text(Fraction(1, 3), 3, upwards=True)
    '0.334'
    """
    top, bottom = value.as_integer_ratio()
    # Keep some guard digits, and a last one that says whether anything follows:
    # rounding stays correct.
    shift = digits + 3 - (top.bit_length() - bottom.bit_length()) * 30103 // 100000
    dividend = abs(top) * fmpz(10) ** max(shift, 0)
    divisor = bottom * fmpz(10) ** max(-shift, 0)
    kept, rest = divmod(dividend, divisor)
    sign = "-" if top < 0 else ""
    context = Context(prec=digits, Emax=MAX_EMAX, Emin=MIN_EMIN)
    if upwards:
        context.rounding = ROUND_CEILING
    rounded = context.normalize(Decimal(f"{sign}{kept}{int(rest != 0)}e{-shift - 1}"))
    if keep_zeros and rounded:
        last_place = Decimal(f"1e{rounded.adjusted() - digits + 1}")
        rounded = context.quantize(rounded, last_place)
    if -5 <= rounded.adjusted() < digits:
        return format(rounded, "f")
    return format(rounded, "e")


def count_text(count: int) -> str:
    """A count for a person: in full up to a trillion, and to three digits beyond."""
    return f"{count:,}" if count < 10**12 else decimal_text(count, 3)


def counted(count: int, noun: str) -> str:
    """A count and its noun: "1 point", "4 points"."""
    plural = "" if count == 1 else "s"
    return f"{count_text(count)} {noun}{plural}"


def duration_text(seconds: float) -> str:
    """A rough time, in the largest unit that makes the number at least 2.

    >>> [duration_text(seconds) for seconds in (0.00312, 90, 600, 1e9, 1e30, math.inf)]
    ['3.1 ms', '90 s', '10 min', '32 years', '3.2e+22 years', 'over 1e+300 years']
    """
    if seconds == math.inf:
        return "over 1e+300 years"
    units = {
        "years": 31_557_600_000,
        "days": 86_400_000,
        "h": 3_600_000,
        "min": 60_000,
        "s": 1000,
        "ms": 1,
    }
    return _in_units(Fraction(seconds) * 1000, units, 2)


def size_text(size: int) -> str:
    """A rough number of bytes.

    >>> [size_text(size) for size in (512, 1536, 400 * 2**20, 2**32, 10**400)]
    ['512 B', '1.5 KiB', '400 MiB', '4 GiB', '9.1e+387 TiB']
    """
    units = {"TiB": 2**40, "GiB": 2**30, "MiB": 2**20, "KiB": 2**10, "B": 1}
    return _in_units(Fraction(size), units, 1)


def _in_units(amount: Fraction, units: dict[str, int], least: int) -> str:
    """The amount in the largest unit of which it holds at least `least`."""
    fitting = (unit for unit, size in units.items() if amount >= least * size)
    smallest = list(units)[-1]
    unit = next(fitting, smallest)
    number = amount / units[unit]
    if 10 <= number < 10**6:
        return f"{count_text(round(number))} {unit}"
    return f"{decimal_text(number, 2)} {unit}"


def aligned(rows: list[list[str]]) -> list[str]:
    """The rows of a table as lines, with its columns lined up."""
    widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
    return ["  ".join(map(str.ljust, row, widths)).rstrip() for row in rows]
