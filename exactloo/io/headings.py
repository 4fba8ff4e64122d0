"""The headings that R, pandas, polars and spreadsheets give to columns of their own."""

import re
from collections.abc import Sequence
from typing import Final, Literal, TypeAlias

import numpy as np

from exactloo.io.cells import is_missing, is_number, is_whole, whole_value
from exactloo.io.grid import GridColumn

Kind: TypeAlias = Literal["probability", "count", "weight", "number"]
"""What a table's amounts are. Probabilities sum to 1. Counts are whole, or sum to 1,
since R gives shares the same heading. Weights are normalised. A *number* is in a column
that the user has declared, and is any of these."""

_SHARES: Final = re.compile(
    r"(prob(abilit(y|ies))?|prop(ortions?)?|shares?|percent(ages?)?|pct|%)"
    r"[.:]?( ?[(\[]?%[)\]]?)?"
)
_COUNTS: Final = re.compile(r"_?(freq(s|uency|uencies)?|counts?|cnt|n_?obs)[_.:]?")
"""Stata writes `_freq`, and SAS `_FREQ_`."""
_WEIGHTS: Final = re.compile(r"weights?:?( ?[(\[]?%[)\]]?)?")
_TOTAL: Final = re.compile(
    r"All|ALL|(?i:\(all\)|((grand|row|col|column)[ _.]?)?(total|sum)s?:?|overall"
    r"|margins?|gesamt(ergebnis|summe)?|summe|totaal|totale|total g[eé]n[eé]ral)"
)
_MEAN: Final = re.compile(r"(?i:means?|averages?|avg\.?):?")
_ROW_NAMES: Final = re.compile(r"|row[ ._]?names?")
_ROW_NUMBERS: Final = re.compile(r"X(\.\d)?|(?i:id|index|level_0|row|obs|no\.|#)")
_ANSWERS: Final = {"no", "yes", "n", "y", "false", "true"}


def has_role(column: GridColumn, role: Literal["point", "label"]) -> bool:
    """Whether the heading is that of our own long tables."""
    return column.word.removesuffix(":").removesuffix("s") == role


def is_own_table(columns: Sequence[GridColumn]) -> bool:
    """Whether the table has our own headings `point` and `label`."""
    return any(has_role(column, "point") for column in columns) and any(
        has_role(column, "label") for column in columns
    )


def amount_kind(column: GridColumn) -> Kind | None:
    """What a heading such as Freq says of the column's numbers, if anything."""
    if _SHARES.fullmatch(column.word):
        return "probability"
    if _WEIGHTS.fullmatch(column.word):
        return "weight"
    if _COUNTS.fullmatch(column.word) or column.word in ("n", "len", "size", "0"):
        return "count"
    return None


def surely_counts(column: GridColumn) -> bool:
    """Whether the heading is that of amounts, and could hardly be a label."""
    word = column.word
    return bool(_SHARES.fullmatch(word) or _COUNTS.fullmatch(word)) or word == "len"


def is_in_percent(column: GridColumn) -> bool:
    """Whether the heading says that the numbers are percentages, sign or no sign."""
    return "%" in column.word or column.word.startswith(("percent", "pct"))


def is_named_like_total(name: object) -> bool:
    """Whether a heading or a cell is such as "Total" or "All"."""
    return isinstance(name, str) and _TOTAL.fullmatch(name) is not None


def is_named_like_mean(name: object) -> bool:
    """Whether a heading or a cell is such as "Mean" or "Average"."""
    return isinstance(name, str) and _MEAN.fullmatch(name) is not None


def are_usual_labels(columns: Sequence[GridColumn]) -> bool:
    """Whether the headings are all numbers, or all answers such as no and yes."""
    return all(is_number(column.heading) for column in columns) or all(
        column.word in _ANSWERS for column in columns
    )


def names_rows(column: GridColumn) -> bool:
    """Whether the column is an index, or row numbers under a heading such as `id`."""
    if _ROW_NAMES.fullmatch(column.word):
        return True
    return bool(_ROW_NUMBERS.fullmatch(str(column.heading))) and numbers_rows(column)


def numbers_rows(column: GridColumn) -> bool:
    """Whether the cells count the rows from 0 or 1, in any order.

    A last row of totals may have no number.
    """
    cells = column.cells
    if len(cells) < len(column) or not all(map(is_whole, cells[:-1][:20])):
        return False
    if not is_whole(cells[-1]):
        cells = cells[:-1]
    try:
        numbers = np.fromiter(map(int, cells), np.int64)
    except (ValueError, TypeError, OverflowError):
        if not all(map(is_whole, cells)):
            return False
        numbers = np.array(list(map(whole_value, cells)), object)
    if not len(numbers) or numbers.min() not in (0, 1):
        return False
    return bool(numbers.max() - numbers.min() == len(numbers) - 1)


def may_identify_rows(column: GridColumn) -> bool:
    """Whether the heading is `id`, or each row has a new whole number or word."""
    if column.word == "id":
        return True
    repeated = np.flatnonzero(column.frequencies > 1)
    if not all(is_missing(column.cells[code]) for code in repeated):
        return False
    cells = column.typical_cells
    return len(cells) > 1 and all(
        is_whole(cell) or not is_number(cell) for cell in cells
    )
