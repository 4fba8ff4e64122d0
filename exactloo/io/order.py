"""Whether the order of some words means anything.

R and pandas sort words, which puts high before low and medium. So words in
alphabetical order have no stated order, unless they show it to be right.
"""

import re
from collections.abc import Sequence
from itertools import pairwise
from typing import Final

from exactloo.io.numerals import is_numeral

_NUMBER: Final = re.compile(r"(?:(?<!\w)-)?\d+(?:\.\d+)?")
_SORTS_RIGHTLY: Final = re.compile(r"true|false|\d{4}-\d\d\b.*", re.IGNORECASE)


def alphabetical(name: object) -> tuple[str, str, str]:
    """The key by which words are sorted.

    >>> sorted(["b", "a", "B", "A"], key=alphabetical)
    ['A', 'a', 'B', 'b']
    """
    return str(name).casefold(), str(name), type(name).__name__


def is_plainly_ordered(names: Sequence[str]) -> bool:
    """Whether the names show that they stand in their right order.

    >>> plain = ["a", "b"], ["0-9", "10-19", "20+"], ["1 low", "2 high"]
    >>> all(map(is_plainly_ordered, plain))
    True
    >>> any(map(is_plainly_ordered, [["L", "M", "S"], ["1 year", "6 months"]]))
    False
    """
    if len(names) < 2:
        return True
    if all(map(is_numeral, names)) or all(map(_SORTS_RIGHTLY.fullmatch, names)):
        return True
    if all(names) and all(_follows(before, after) for before, after in pairwise(names)):
        return True
    numbers: list[float] = []
    for name in names:
        found = _NUMBER.search(name)
        if not found or (numbers and float(found[0]) <= numbers[-1]):
            return False
        numbers.append(float(found[0]))
    letters = {"".join(filter(str.isalpha, name)) for name in names}
    counting = list(range(len(names))), list(range(1, len(names) + 1))
    return len(letters) == 1 or numbers in counting


def _follows(before: str, after: str) -> bool:
    """Whether a name is the next by its last character, as "site B" after "site A"."""
    return after[:-1] == before[:-1] and ord(after[-1]) == ord(before[-1]) + 1
