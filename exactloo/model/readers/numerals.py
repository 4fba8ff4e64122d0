"""Numbers as people and spreadsheets write them."""

import math
import re
import reprlib
from collections.abc import Iterable
from functools import cached_property
from typing import TypeAlias

from exactloo.base.errors import ExactlooError
from exactloo.base.exact import to_fraction

Ratio: TypeAlias = tuple[int, int]
"""In lowest terms. Making, hashing and sorting `Fraction`s would take most of a large file's time."""

_USUAL = re.compile(
    r"(-?\d{1,99})(?:/([1-9]\d{0,99})|(?:[.,](\d{1,99}))?(?:[eE]([+-]?\d\d?))?(%?))", re.ASCII
)
_SIGNS = str.maketrans("\u2212\u2013\u2044\u00a0\u202f\u2009\u2019", "--/   '")
_KEPT_AS_TEXT = re.compile(r"""^(?:="(.*)"|['=](.*))$""")
_NUMERAL = re.compile(r"[+-]?[.,]?\d[\d.,]*(/\d+|[eE][+-]?\d+)? *%?", re.ASCII)
_SPACED = re.compile(r"[+-]?[1-9]\d{0,2}([ ']\d{3})+([.,]\d*)?")
_TWO_READINGS = re.compile(r"[+-]?[1-9]\d{0,2}([.,])\d{3}")
_GROUPED = {
    ".": re.compile(r"[+-]?[1-9]\d{0,2}(,\d{3})+(\.\d*)?"),
    ",": re.compile(r"[+-]?[1-9]\d{0,2}(\.\d{3})+(,\d*)?"),
}
_OTHER_MARK = {".": ",", ",": "."}
_DATE = re.compile(
    r"\d\d?([-/]|\.? )[^\W\d]{3,9}\.?([-/ ]+\d+)?|[^\W\d]{3}[-/]\d\d|\d\d?月\d\d?日"
    r"|(\d{4}[-/.]\d\d?[-/.]\d\d?|\d\d?[-/.]\d\d?[-/.]\d\d(\d\d)?)([ T][\d:]+)?"
)

KEEP_FRACTIONS = "format the column as text and type the fractions again, or use decimals"


class Numerals:
    """Reads the numbers of one table. Its other cells decide whether 1,234 has a decimal comma."""

    def __init__(self, cells: Iterable[str], separator: str = ",") -> None:
        self._cells = cells
        self._separator = separator

    def ratio(self, cell: str, place: str) -> Ratio:
        """The exact value of a cell. `place` is what an error calls it."""
        if cell.isascii() and cell.isdigit() and len(cell) < 100:
            return int(cell), 1
        if not (usual := _USUAL.fullmatch(cell)) or _TWO_READINGS.fullmatch(cell):
            return to_fraction(self._plain(cell, place), place).as_integer_ratio()
        whole, under, places, exponent, percent = usual.groups("")
        power = int(exponent or 0) - len(places) - 2 * len(percent)
        top, bottom = int(whole + places), int(under or 1)
        top, bottom = (top * 10**power, bottom) if power >= 0 else (top, 10**-power)
        common = math.gcd(top, bottom)
        return top // common, bottom // common

    def digits(self, cell: str) -> tuple[int, int] | None:
        """The decimal places and significant digits of a valid number, or None for a ratio.

        >>> [Numerals(()).digits(cell) for cell in ("0,0330", "1.5e-3", "12.5 %", "1/3")]
        [(4, 3), (4, 2), (3, 3), None]
        """
        usual = _USUAL.fullmatch(cell) and not _TWO_READINGS.fullmatch(cell)
        return _written_digits(cell.replace(",", ".") if usual else self._plain(cell, cell))

    def _plain(self, cell: str, place: str) -> str:
        """The cell as `to_fraction` takes it, if it is a number."""
        if not cell:
            raise ExactlooError(f"{place} is empty")
        if is_date(cell):
            raise ExactlooError(
                f"{place} is the date {cell!r}, which a spreadsheet may have made of a fraction; "
                f"{KEEP_FRACTIONS}"
            )
        text = _cleaned(cell)
        mark = _decimal_mark(text)
        if unsure := _TWO_READINGS.fullmatch(text):
            mark = self._mark or ("." if unsure[1] == "." and self._usually_point else None)
            if mark is None:
                raise ExactlooError(
                    f"{place} is ambiguous: {cell!r} may have a decimal mark or a thousands separator; "
                    f"write {text}0 or {text.replace(unsure[1], '')}"
                )
        if mark and _GROUPED[mark].fullmatch(text):
            text = text.replace(_OTHER_MARK[mark], "")
        if mark == "," and re.fullmatch(r"[+-]?\d*,\d*([eE][+-]?\d+)? *%?", text):
            text = text.replace(",", ".")
        return text

    @cached_property
    def _marks(self) -> set[str]:
        return {mark for cell in self._cells if (mark := _decimal_mark(_cleaned(cell)))}

    @property
    def _mark(self) -> str | None:
        return next(iter(self._marks)) if len(self._marks) == 1 else None

    @property
    def _usually_point(self) -> bool:
        """Spreadsheets separate by semicolons where the comma is the decimal mark, and the point groups."""
        return not self._marks and self._separator != ";"


def is_date(cell: str) -> bool:
    """Whether the cell is a date in one of the forms that spreadsheets save."""
    return len(cell) < 40 and _DATE.fullmatch(cell) is not None


def has_two_readings(cell: str) -> bool:
    """Whether the cell is like 1,234, whose mark may be a decimal one or may group thousands."""
    return bool(_TWO_READINGS.fullmatch(cell))


def is_numeral(cell: str) -> bool:
    """Whether the cell is written as a number, and not as a name."""
    return bool(_NUMERAL.fullmatch(_cleaned(cell)))


def _written_digits(plain: str) -> tuple[int, int] | None:
    if "/" in plain:
        return None
    mantissa, _, exponent = plain.lower().strip("+-% ").partition("e")
    whole, _, places = mantissa.partition(".")
    shift = 2 * plain.endswith("%") - int(float(exponent or 0))
    return len(places) + shift, len((whole + places).lstrip("0"))


def shown(cell: object) -> str:
    """A cell for a message, cut if it is long."""
    return reprlib.repr(cell)


def _cleaned(cell: str) -> str:
    text = _KEPT_AS_TEXT.sub(r"\1\2", cell) if cell[:1] in "'=" else cell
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
