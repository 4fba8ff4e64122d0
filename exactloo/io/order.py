"""Whether the order of some points means anything. A learner that uses an order which may not, warns.

R and pandas sort words, which puts high before low and medium. So points in alphabetical order are in a
guessed order, unless the names themselves show it to be right.
"""

import re
from collections.abc import Hashable, Iterable, Sequence
from itertools import pairwise

from exactloo.io.numerals import is_numeral

_NUMBER = re.compile(r"(?:(?<!\w)-)?\d+(?:\.\d+)?")
_SORTS_RIGHTLY = re.compile(r"true|false|\d{4}-\d\d\b.*", re.IGNORECASE)


def alphabetical(name: object) -> tuple[str, str, str]:
    """The key by which words are sorted. `Tree` retraces the readers' order, so all use this one.

    >>> sorted(["b", "a", "B", "A"], key=alphabetical)
    ['A', 'a', 'B', 'b']
    """
    return str(name).casefold(), str(name), type(name).__name__


def is_sorted_text(names: Iterable[Hashable]) -> bool:
    """Whether a table's points, or one part of its tuples, are words in an order that is only alphabetical.

    >>> [is_sorted_text(names.split()) for names in ("high low", "low high", "x1 x2", "x1 x10 x2")]
    [True, False, False, True]
    """
    names = list(dict.fromkeys(names))
    if tuples := [name for name in names if isinstance(name, tuple)]:
        return any(map(is_sorted_text, zip(*tuples, strict=False)))
    words = [name for name in names if isinstance(name, str)]
    is_sorted = words in (sorted(words), sorted(words, key=str.casefold))
    return is_sorted and len(words) == len(names) and not is_plainly_ordered(words)


def is_plainly_ordered(names: Sequence[str]) -> bool:
    """Whether the names show that they stand in their right order.

    >>> all(map(is_plainly_ordered, [["a", "b"], ["0-9", "10-19", "20+"], ["1 low", "2 high"]]))
    True
    >>> any(map(is_plainly_ordered, [["L", "M", "S"], ["1 year", "6 months"]]))
    False
    """
    if (
        len(names) < 2
        or all(map(is_numeral, names))
        or all(map(_SORTS_RIGHTLY.fullmatch, names))
    ):
        return True
    if all(names) and all(
        after[:-1] == before[:-1] and ord(after[-1]) == ord(before[-1]) + 1
        for before, after in pairwise(names)
    ):
        return True
    numbers = [float(found[0]) for found in map(_NUMBER.search, names) if found]
    if len(numbers) < len(names) or not all(
        before < after for before, after in pairwise(numbers)
    ):
        return False
    same_letters = len({"".join(filter(str.isalpha, name)) for name in names}) == 1
    return same_letters or numbers in (
        list(range(len(names))),
        list(range(1, len(names) + 1)),
    )
