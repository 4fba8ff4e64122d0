"""What a table's headings suggest about its layout. Files and data frames go by the same signs."""

from collections.abc import Sequence
from typing import Any

from exactloo.io.delimited import folded
from exactloo.io.numerals import is_numeral
from exactloo.io.order import is_plainly_ordered

COUNT_HEADINGS = ("freq", "frequency", "count", "counts", "n", "size", "len", "0")
"""What R, pandas and polars call the counts of a long table. pandas calls an unnamed series 0."""
SHARE_HEADINGS = ("proportion", "prop", "probability")
ALSO_LABELS = ("n", "size", "0")
"""The headings of counts that may as well be labels of a wide table."""

_ANSWERS = {"no", "yes", "n", "y", "false", "true"}


def may_count_rows(headings: Sequence[str]) -> bool:
    """Whether the last heading, such as N, may be that of each row's total. Beside y, n means no."""
    *others, last = map(folded, headings)
    return (
        last in COUNT_HEADINGS and last != "0" and not (last == "n" and "y" in others)
    )


def ends_in_labels(headings: Sequence[str]) -> bool:
    """Whether the last two headings are the commonest labels: numbers, or answers such as no and yes."""
    return all(
        is_numeral(heading) or folded(heading) in _ANSWERS for heading in headings[-2:]
    )


def may_name_points(headings: Sequence[str], first: Sequence[Any]) -> bool:
    """Whether the numbers in a wide table's `first` column may be points, as `reset_index` leaves them.

    Such points are sorted, and their heading is unlike the labels.
    """
    if len(headings) < 3 or is_numeral(headings[0]) or is_plainly_ordered(headings):
        return False
    rises = first[0] < first[-1] and list(first) == sorted(first)
    return rises and (ends_in_labels(headings) or len(set(first)) == len(first) > 2)
