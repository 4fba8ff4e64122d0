"""Numbers as people and spreadsheets write them.

The forms are 0.25, 0,25, 1/4, 25%, 2.5e-1, 1,234.5 and 1 234.
"""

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
"""A numerator and a denominator, in lowest terms. `Fraction`s would take most of the
time of reading a large file."""

# The common forms, which `Numerals.ratio` reads directly. The groups are the whole
# part, the denominator, the decimals, the exponent and "%".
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
"""The advice for a fraction, such as 3/10, that a spreadsheet has made a date."""


class Numerals:
    """Reads the numbers of one table exactly.

    A cell such as 1,234 may have a decimal comma or a thousands separator. To
    decide, the reader looks for a number among `cells` that can be read in only one
    way, and then at the table's `separator`.
    """

    def __init__(self, cells: Iterable[str], separator: str = ",") -> None:
        self._cells = cells
        self._separator = separator

    def ratio(self, cell: str, place: str) -> Ratio:
        """The exact value of a cell. `place` is what an error calls the cell."""
        if cell.isascii() and cell.isdigit() and len(cell) < 100:
            return int(cell), 1
        usual = _USUAL.fullmatch(cell)
        if not usual or (cell[-4:-3] in ".," and _TWO_READINGS.fullmatch(cell)):
            return to_fraction(self._plain(cell, place), place).as_integer_ratio()
        whole, under, places, exponent, percent = usual.groups("")
        top = int(whole + places)
        if under:
            bottom = int(under)
        else:
            power = int(exponent or 0) - len(places)
            if percent:
                power -= 2
            top *= 10 ** max(power, 0)
            bottom = 10 ** max(-power, 0)
        common = math.gcd(top, bottom)
        return top // common, bottom // common

    def digits(self, cell: str) -> tuple[int, int] | None:
        """A valid number's decimal places and significant digits, or None for a ratio.

        >>> cells = "0,0330", "1.5e-3", "12.5 %", "1/3"
        >>> [Numerals(()).digits(cell) for cell in cells]
        [(4, 3), (4, 2), (3, 3), None]
        """
        if _USUAL.fullmatch(cell) and not _TWO_READINGS.fullmatch(cell):
            return _written_digits(cell.replace(",", "."))
        return _written_digits(self._plain(cell, cell))

    def _plain(self, cell: str, place: str) -> str:
        """The cell as `to_fraction` takes it: with a decimal point, and ungrouped."""
        if not cell:
            raise ExactlooError(f"{place} is empty")
        if is_date(cell):
            raise ExactlooError(
                f"{place} is the date {cell!r}, which a spreadsheet may have made of "
                f"a fraction; {KEEP_FRACTIONS}"
            )
        text = _cleaned(cell)
        mark = _decimal_mark(text)
        if unsure := _TWO_READINGS.fullmatch(text):
            mark = self._mark
            if unsure[1] == "." and self._usually_point:
                mark = "."
            if mark is None:
                raise ExactlooError(
                    f"{place} is ambiguous: {cell!r} may have a decimal mark or a "
                    f"thousands separator; write {text}0 or "
                    f"{text.replace(unsure[1], '')}"
                )
        if mark and _GROUPED[mark].fullmatch(text):
            text = text.replace(_OTHER_MARK[mark], "")
        if mark == "," and re.fullmatch(r"[+-]?\d*,\d*([eE][+-]?\d+)? *%?", text):
            text = text.replace(",", ".")
        return text

    @cached_property
    def _marks(self) -> set[str]:
        """The decimal marks that the table's unambiguous numbers use."""
        return {mark for cell in self._cells if (mark := _decimal_mark(_cleaned(cell)))}

    @property
    def _mark(self) -> str | None:
        return next(iter(self._marks)) if len(self._marks) == 1 else None

    @property
    def _usually_point(self) -> bool:
        """Whether to read 1.234 as a decimal when no other number shows the mark.

        Not between semicolons: spreadsheets use those where the decimal mark is a comma
        and points group thousands.
        """
        return not self._marks and self._separator != ";"


def plain_floats(cells: Sequence[str], separator: str) -> Array | None:
    """The cells as floats, if all are plain decimals below 2^53. Otherwise None.

    This is the quick way to read a long column of measurements.
    """
    text = "\n".join(cells)
    marks = text.encode(errors="replace").translate(None, b"0123456789+-eE\n")
    if marks:
        mark = chr(marks[0])
        if mark not in ".," or marks.count(marks[0]) < len(marks):
            return None
        is_usual = mark == "." and separator != ";"
        if not is_usual and mark not in map(_decimal_mark, cells):
            return None
        if mark == ",":
            cells = [cell.replace(",", ".") for cell in cells]
    try:
        floats = np.fromiter(map(float, cells), float, len(cells))
    except ValueError:
        return None
    is_in_range = (abs(floats) < 2**53) & ((abs(floats) > 1e-300) | (floats == 0))
    return floats if is_in_range.all() else None


def is_date(cell: str) -> bool:
    """Whether the cell is a date in one of the forms that spreadsheets save."""
    return len(cell) < 40 and _DATE.fullmatch(cell) is not None


def has_two_readings(cell: str) -> bool:
    """Whether the cell is like 1,234, whose mark may be decimal or group thousands."""
    return bool(_TWO_READINGS.fullmatch(cell))


def is_numeral(cell: str) -> bool:
    """Whether the cell is written as a number, and not as a name."""
    if cell.isascii() and cell.isdigit():
        return True
    return bool(_NUMERAL.fullmatch(_cleaned(cell)))


def _written_digits(plain: str) -> tuple[int, int] | None:
    if "/" in plain:
        return None
    mantissa, _, exponent = plain.lower().strip("+-% ").partition("e")
    whole, _, places = mantissa.partition(".")
    shift = (2 if plain.endswith("%") else 0) - int(float(exponent or 0))
    return len(places) + shift, len((whole + places).lstrip("0"))


def shown(cell: object) -> str:
    """A cell or a name as a message quotes it, cut if it is long."""
    return reprlib.repr(cell)


def _cleaned(cell: str) -> str:
    """The cell with ASCII signs, no spaces in thousands, and no leading ' or =."""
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
    return next((mark for mark in ",." if mark in text), None)
