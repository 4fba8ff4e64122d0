"""What one cell may hold: a number, a word, or a marker of a missing value.

A cell of a file is text. A cell of a frame or a list is any value, text included.
"""

import numbers
import re
import unicodedata
from decimal import Decimal
from typing import Any, Final

import numpy as np

from exactloo.io.numerals import is_numeral

_MISSING_SIGN: Final = re.compile(
    r"|\?|\.[a-zA-Z_]?|\\N|<NA>|(?i:#[^\d\s]\S*[!?]|#n[av]|#\D/\D)", re.ASCII
)
"""The markers of UCI and Weka, SAS and Stata, MySQL, pandas and spreadsheets, which
translate their errors."""
_MISSING_WORDS: Final = {"na", "n/a", "nan", "null"}
_MISSING_AMONG_NUMBERS: Final = {
    *("-", "--", "\u2013", "\u2014", "*", "..", "..."),
    *("n.a.", "n.d.", "nd", "missing", "unknown"),
}
"""Among words these are words: a class may be + or -."""


def is_number(cell: Any) -> bool:
    """Whether the cell is a number, or is written as one."""
    if isinstance(cell, str):
        return is_numeral(cell)
    return isinstance(cell, numbers.Real | Decimal | np.bool_) and not is_empty(cell)


def is_whole(cell: Any) -> bool:
    """Whether the cell is a whole number, in a form that programs give to one."""
    if isinstance(cell, str):
        return re.fullmatch(r"[+-]?[0-9]{1,99}([.,]0{1,2})?", cell) is not None
    return is_number(cell) and abs(cell) < 2**63 and cell == int(cell)


def whole_value(cell: Any) -> int:
    """The value of a cell that `is_whole`."""
    return int(re.split("[.,]", cell)[0] if isinstance(cell, str) else cell)


def is_word(cell: Any) -> bool:
    """Whether the cell is text, and neither empty nor a number."""
    return isinstance(cell, str) and cell != "" and not is_numeral(cell)


def is_empty(cell: Any) -> bool:
    """Whether the cell holds nothing: no text, None, NaN, or pandas' NA."""
    if isinstance(cell, str):
        return not cell
    try:
        return cell is None or bool(cell != cell)
    except TypeError:  # pandas' NA is neither true nor false.
        return True


def is_missing(cell: Any, *, among_numbers: bool = False, words: bool = True) -> bool:
    """Whether the cell marks a missing value.

    Unless `words`, such a word as NA does so only among numbers.

    >>> [is_missing(cell) for cell in ("", "?", ".a", "NA", "#REF!", "-", "none")]
    [True, True, True, True, True, False, False]
    """
    if not isinstance(cell, str):
        return is_empty(cell)
    if _MISSING_SIGN.fullmatch(cell):
        return True
    if cell.lower() in _MISSING_WORDS:
        return words or among_numbers
    return among_numbers and cell.lower() in _MISSING_AMONG_NUMBERS


def tidy(name: str) -> str:
    """A name with single spaces, and with its accents in one form."""
    return unicodedata.normalize("NFC", " ".join(name.split()))


def folded(name: object) -> str:
    """A name as it is compared loosely: `tidy`, without letter case or width."""
    return unicodedata.normalize("NFKC", tidy(str(name))).casefold()
