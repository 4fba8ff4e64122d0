"""A table as columns of cells, whether it came from text, a workbook or a frame."""

from collections.abc import Callable, Hashable, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, Final

import numpy as np

from exactloo.base.arrays import distinct
from exactloo.base.column import Array
from exactloo.base.errors import ExactlooError, TooLarge, unknown
from exactloo.base.spelling import spelt
from exactloo.base.text import count_text
from exactloo.io.cells import folded, is_missing, is_number
from exactloo.io.numerals import is_date, plain_floats, shown

_MOST_CELLS: Final = 2**25
_CELLS_TO_JUDGE: Final = 200
"""This many different cells show what kind of column they are in."""


@dataclass(frozen=True, eq=False)
class GridColumn:
    """One column. The cell in a row is `cells[codes[row]]`.

    Most columns repeat a few values, so whatever reads a cell does so once for each.
    """

    heading: Hashable
    """It is "" if the column has none."""
    cells: list[Any]
    """The different cells, in the order in which they first appear. Only a long column
    of measurements in raw data is not searched for repeats."""
    codes: Array
    place: Callable[[int], str]
    """What an error calls a row."""
    separator: str | None = None
    """That of the file, if the cells are its text. None for values from Python."""
    order: Sequence[Any] | None = None
    """The categories of an ordered categorical."""
    series: Any = None
    """The column in a frame's own library."""
    is_index: bool = False
    """Whether it is a level of pandas' index."""
    merged_at: str | None = None
    """The first place where a workbook's cell only continues a merged one."""
    is_set_aside: bool = False
    """Whether the file itself says that the column is no feature."""

    @classmethod
    def of(
        cls,
        heading: Hashable,
        values: Sequence[Any],
        place: Callable[[int], str],
        **others: Any,
    ) -> "GridColumn":
        """The column that has these values, one for each row."""
        return cls(heading, *distinct(values), place, **others)

    def __len__(self) -> int:
        return len(self.codes)

    def __getitem__(self, row: int) -> Any:
        return self.cells[self.codes[row]]

    def head(self, rows: int) -> list[Any]:
        """The cells of the first rows."""
        return [self.cells[code] for code in self.codes[:rows].tolist()]

    def only(self, rows: Array) -> "GridColumn":
        """The column of these rows, which keep their places."""
        kept, codes = in_order_of_appearance(self.codes[rows])
        return replace(
            self,
            cells=[self.cells[code] for code in kept.tolist()],
            codes=codes,
            place=lambda row: self.place(int(rows[row])),
        )

    def without_order(self) -> "GridColumn":
        """The column, were it not an ordered categorical."""
        return replace(self, order=None)

    def place_of(self, code: int) -> str:
        """The place where one of `cells` first appears."""
        return self.place(int((self.codes == code).argmax()))

    def rows_with(self, codes: Sequence[int]) -> Array:
        """Which rows have one of these `cells`."""
        is_wanted = np.zeros(len(self.cells), bool)
        is_wanted[list(codes)] = True
        return np.asarray(is_wanted[self.codes])

    @cached_property
    def word(self) -> str:
        """The heading, as it is compared with the headings that programs write."""
        return folded(self.heading)

    @cached_property
    def frequencies(self) -> Array:
        """The number of rows that have each of `cells`."""
        return np.bincount(self.codes, minlength=len(self.cells))

    @cached_property
    def floats(self) -> Array | None:
        """The value of each of `cells`, if all are plain decimals in a file."""
        if self.separator is None:
            return None
        return plain_floats(self.cells, self.separator)

    @cached_property
    def typical_cells(self) -> list[Any]:
        """The first different cells, apart from any that may mark a missing value."""
        first = self.cells[:_CELLS_TO_JUDGE]
        return [cell for cell in first if not is_missing(cell, among_numbers=True)]

    @cached_property
    def holds_numbers(self) -> bool:
        """Whether the typical cells are all numbers."""
        return all(map(is_number, self.typical_cells))

    @cached_property
    def holds_words(self) -> bool:
        """Whether most typical cells are no numbers, nor dates made of fractions."""
        cells = self.typical_cells
        numbers = sum(is_number(cell) or is_date(str(cell)) for cell in cells)
        return 2 * numbers < len(cells)


@dataclass(frozen=True, eq=False)
class Grid:
    """A table's columns, of which there is at least one, without its header."""

    columns: list[GridColumn]
    notes: tuple[str, ...] = ()
    """What was left out to find the table, such as a title."""
    short_row: str | None = None
    """The place of the first row that ends early. Its last cells count as empty."""
    is_cross_table: bool = False
    """Whether a frame's headings are known to be the values of one variable."""

    @property
    def is_frame(self) -> bool:
        """Whether the cells are values from Python, and not a file's text."""
        return self.columns[0].separator is None

    @property
    def rows(self) -> int:
        """The number of rows."""
        return len(self.columns[0])

    def column(self, name: object) -> GridColumn:
        """The column with this heading: as it is spelt, or else in any letter case."""
        for spelling in str, folded:
            found = [c for c in self.columns if spelling(c.heading) == spelling(name)]
            if len(found) > 1:
                raise ExactlooError(
                    f"it has the column {shown(name)} twice; give each column a "
                    "heading of its own"
                )
            if found:
                return found[0]
        headings = [str(column.heading)[:80] for column in self.columns[:100]]
        message = str(unknown("column", name, filter(None, headings)))
        if str(name).isdigit() and not self.is_frame and "1" not in headings:
            message += (
                f"; if those are data and not a header, add {spelt(header=False)}"
            )
        raise ExactlooError(message)


def check_grid_size(rows: int, columns: int) -> None:
    """Refuse a table that has too many cells to hold."""
    if rows * columns > _MOST_CELLS:
        raise TooLarge(
            f"its {count_text(rows)} rows by {count_text(columns)} columns are over "
            f"the limit of {count_text(_MOST_CELLS)} cells"
        )


def repeated_header(columns: Sequence[GridColumn]) -> str | None:
    """The place of a row that has every heading again, as where files were joined."""
    named = [column for column in columns if column.heading != ""]
    # Below the headings 0 and 1, the counts 0 and 1 are no header.
    if all(column.word.lstrip("-").isdigit() for column in named):
        return None
    repeats = np.ones(len(columns[0]), bool)
    for column in sorted(named, key=lambda column: len(column.cells)):
        codes = np.unique(column.codes[repeats]).tolist()
        same = [code for code in codes if folded(column.cells[code]) == column.word]
        if not same:
            return None
        repeats &= column.rows_with(same)
    return columns[0].place(int(repeats.argmax()))


def joint_codes(codes: Sequence[Array]) -> tuple[Array, Array]:
    """Number the different rows of some columns of codes, in lexicographic order.

    Returns the first row that has each number, and each row's number.

    >>> joint_codes([np.array([1, 0, 1, 1]), np.array([2, 5, 0, 2])])
    (array([1, 2, 0]), array([2, 0, 1, 2]))
    """
    joint = np.zeros(len(codes[0]), np.int64)
    span = 1
    for column in codes:
        radix = int(column.max(initial=0)) + 1
        if span * radix >= 2**63:
            values, joint = np.unique(joint, return_inverse=True)
            span = len(values)
            if span == len(joint):  # The columns so far tell all the rows apart.
                break
        joint = joint * radix + column
        span *= radix
    _, firsts, numbers = np.unique(joint, return_index=True, return_inverse=True)
    return firsts, numbers


def different_rows(columns: Sequence[GridColumn]) -> int:
    """How many different rows these columns have."""
    if len(columns) == 1:
        return len(columns[0].cells)
    return len(joint_codes([column.codes for column in columns])[0])


def tell_rows_apart(columns: Sequence[GridColumn]) -> bool:
    """Whether no two rows have the same cells in these columns."""
    return different_rows(columns) == len(columns[0])


def in_order_of_appearance(codes: Array) -> tuple[Array, Array]:
    """The different codes as they first appear, and each row's index among those."""
    firsts = np.full(codes.max(initial=-1) + 1, len(codes))
    np.minimum.at(firsts, codes, np.arange(len(codes)))
    appearing = codes[np.sort(firsts[firsts < len(codes)])]
    index = np.empty(len(firsts), np.int64)
    index[appearing] = np.arange(len(appearing))
    return appearing, index[codes]
