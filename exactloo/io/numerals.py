"""Numbers as people and spreadsheets write them: 0.25, 0,25, 1/4, 25%, 2.5e-1, 1,234.5 or 1 234."""

import math
import re
import reprlib
from collections.abc import Iterable, Sequence
from functools import cached_property
from typing import TypeAlias

import numpy as np

from exactloo.base.column import Array
from exactloo.base.errors import ExactlooError
from exactloo.base.exact import to_fraction

Ratio: TypeAlias = tuple[int, int]
"""A numerator and a denominator, in lowest terms. `Fraction`s would take most of a large file's time."""

# The common forms, which `Numerals.ratio` reads directly: whole part, denominator, decimals, exponent, "%".
_USUAL = re.compile(
    r"(-?\d{1,99})(?:/([1-9]\d{0,99})|(?:[.,](\d{1,99}))?(?:[eE]([+-]?\d\d?))?(%?))",
    re.ASCII,
)
_SIGNS = str.maketrans("\u2212\u2013\u2044\u00a0\u202f\u2009\u2019", "--/   '")
_KEPT_AS_TEXT = re.compile(r"""^(?:="(.*)"|['=](.*))$""")
_NUMERAL = re.compile(r"[+-]?[.,]?\d[\d.,]*(/\d+|[eE][+-]?\d+)? *%?", re.ASCII)
_SPACED = re.compile(r"[+-]?[1-9]\d{0,2}([ ']\d{3})+([.,]\d*)?")
_TWO_READINGS = re.compile(r"[+-]?[1-9]\d{0,2}([.,])\d{3}")
# By the decimal mark: a number whose thousands are grouped by the other mark.
_GROUPED = {
    ".": re.compile(r"[+-]?[1-9]\d{0,2}(,\d{3})+(\.\d*)?"),
    ",": re.compile(r"[+-]?[1-9]\d{0,2}(\.\d{3})+(,\d*)?"),
}
_OTHER_MARK = {".": ",", ",": "."}
_DATE = re.compile(
    r"\d\d?([-/]|\.? )[^\W\d]{3,9}\.?([-/ ]+\d+)?|[^\W\d]{3}[-/]\d\d|\d\d?月\d\d?日"
    r"|(\d{4}[-/.]\d\d?[-/.]\d\d?|\d\d?[-/.]\d\d?[-/.]\d\d(\d\d)?)([ T][\d:]+)?"
)

KEEP_FRACTIONS = (
    "format the column as text and type the fractions again, or use decimals"
)
"""The advice for a fraction, such as 3/10, that a spreadsheet has turned into a date."""


class Numerals:
    """Reads the numbers of one table exactly.

    A field such as 1,234 may have a decimal comma or a thousands separator. To decide, the reader looks for a
    number among `fields` that can be read in only one way, and then at the table's `separator`.
    """

    def __init__(self, fields: Iterable[str], separator: str = ",") -> None:
        self._cells = fields
        self._separator = separator

    def ratio(self, field: str, place: str) -> Ratio:
        """The exact value of a field. `place` is what an error calls the field."""
        if field.isascii() and field.isdigit() and len(field) < 100:
            return int(field), 1
        usual = _USUAL.fullmatch(field)
        if not usual or (field[-4:-3] in ".," and _TWO_READINGS.fullmatch(field)):
            return to_fraction(self._plain(field, place), place).as_integer_ratio()
        whole, under, places, exponent, percent = usual.groups("")
        top = int(whole + places)
        if under:
            bottom = int(under)
        else:
            power = (
                (int(exponent) if exponent else 0) - len(places) - (2 if percent else 0)
            )
            top, bottom = (top * 10**power, 1) if power >= 0 else (top, 10**-power)
        common = math.gcd(top, bottom)
        return top // common, bottom // common

    def digits(self, field: str) -> tuple[int, int] | None:
        """The decimal places and significant digits of a valid number, or None for a ratio.

        >>> [Numerals(()).digits(cell) for cell in ("0,0330", "1.5e-3", "12.5 %", "1/3")]
        [(4, 3), (4, 2), (3, 3), None]
        """
        usual = _USUAL.fullmatch(field) and not _TWO_READINGS.fullmatch(field)
        return _written_digits(
            field.replace(",", ".") if usual else self._plain(field, field)
        )

    def _plain(self, field: str, place: str) -> str:
        """The field as `to_fraction` takes it: with a decimal point, and no thousands separators."""
        if not field:
            raise ExactlooError(f"{place} is empty")
        if is_date(field):
            raise ExactlooError(
                f"{place} is the date {field!r}, which a spreadsheet may have made of a fraction; "
                f"{KEEP_FRACTIONS}"
            )
        text = _cleaned(field)
        mark = _decimal_mark(text)
        if unsure := _TWO_READINGS.fullmatch(text):
            mark = self._mark or (
                "." if unsure[1] == "." and self._usually_point else None
            )
            if mark is None:
                raise ExactlooError(
                    f"{place} is ambiguous: {field!r} may have a decimal mark or a thousands separator; "
                    f"write {text}0 or {text.replace(unsure[1], '')}"
                )
        if mark and _GROUPED[mark].fullmatch(text):
            text = text.replace(_OTHER_MARK[mark], "")
        if mark == "," and re.fullmatch(r"[+-]?\d*,\d*([eE][+-]?\d+)? *%?", text):
            text = text.replace(",", ".")
        return text

    @cached_property
    def _marks(self) -> set[str]:
        """The decimal marks that the table's unambiguous numbers use."""
        return {
            mark for field in self._cells if (mark := _decimal_mark(_cleaned(field)))
        }

    @property
    def _mark(self) -> str | None:
        return next(iter(self._marks)) if len(self._marks) == 1 else None

    @property
    def _usually_point(self) -> bool:
        """Whether to read 1.234 as a decimal when no other number shows the mark.

        Not between semicolons: spreadsheets use those where the decimal mark is a comma and points group
        thousands.
        """
        return not self._marks and self._separator != ";"


def plain_floats(fields: Sequence[str], separator: str) -> Array | None:
    """The fields as floats, if all are plain decimals below 2^53. Otherwise None.

    This is the quick way to read a long column of measurements.
    """
    text = "\n".join(fields)
    marks = text.encode(errors="replace").translate(None, b"0123456789+-eE\n")
    if marks:
        mark = chr(marks[0])
        if mark not in ".," or marks.count(marks[0]) < len(marks):
            return None
        is_usual = mark == "." and separator != ";"
        if not is_usual and mark not in map(_decimal_mark, fields):
            return None
        if mark == ",":
            fields = [field.replace(",", ".") for field in fields]
    try:
        floats = np.fromiter(map(float, fields), float, len(fields))
    except ValueError:
        return None
    is_in_range = (abs(floats) < 2**53) & ((abs(floats) > 1e-300) | (floats == 0))
    return floats if is_in_range.all() else None


def is_date(field: str) -> bool:
    """Whether the field is a date in one of the forms that spreadsheets save."""
    return len(field) < 40 and _DATE.fullmatch(field) is not None


def has_two_readings(field: str) -> bool:
    """Whether the field is like 1,234, whose mark may be a decimal one or may group thousands."""
    return bool(_TWO_READINGS.fullmatch(field))


def is_numeral(field: str) -> bool:
    """Whether the field is written as a number, and not as a name."""
    return (field.isascii() and field.isdigit()) or bool(
        _NUMERAL.fullmatch(_cleaned(field))
    )


def _written_digits(plain: str) -> tuple[int, int] | None:
    if "/" in plain:
        return None
    mantissa, _, exponent = plain.lower().strip("+-% ").partition("e")
    whole, _, places = mantissa.partition(".")
    shift = (2 if plain.endswith("%") else 0) - int(float(exponent or 0))
    return len(places) + shift, len((whole + places).lstrip("0"))


def shown(field: object) -> str:
    """A field or a name as a message quotes it, cut if it is long."""
    return reprlib.repr(field)


def _cleaned(field: str) -> str:
    """The field with ASCII signs, no spaces between thousands, and no leading ' or = from a spreadsheet."""
    text = _KEPT_AS_TEXT.sub(r"\1\2", field) if field[:1] in "'=" else field
    text = text if text.isascii() else text.translate(_SIGNS)
    return re.sub("[ ']", "", text) if _SPACED.fullmatch(text) else text


def _decimal_mark(text: str) -> str | None:
    """The decimal mark that this number proves to be in use, if it proves one."""
    if _TWO_READINGS.fullmatch(text):
        return None
    for mark in ".,":
        if _GROUPED[mark].fullmatch(text):
            return mark
    return "," if "," in text else "." if "." in text else None
