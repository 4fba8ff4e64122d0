"""A class of hypotheses from a file: one row a hypothesis, and one column a point."""

from collections.abc import Hashable, Sequence
from functools import lru_cache
from typing import Any, Final, NamedTuple, TypeAlias

import numpy as np

from exactloo.base.column import Array
from exactloo.base.errors import ExactlooError
from exactloo.base.text import counted
from exactloo.io.cells import folded, tidy
from exactloo.io.delimited import TextRow, likely_separator, rows_of
from exactloo.io.documents import (
    document_of,
    fields_of,
    is_document,
    list_of,
    scalar_text,
)
from exactloo.io.files import FilePath, opened, text_of
from exactloo.io.numerals import Numerals, Ratio, is_numeral, shown
from exactloo.io.workbooks import table_text

_KEYS: Final = ("hypotheses", "indices", "labels")
"""The last two also say how the cells give labels: by index, or by name."""
_CORNERS: Final = ("", "hypothesis", "name", *_KEYS)
"""Headings of a first column that names the hypotheses."""

NameList: TypeAlias = Sequence[Hashable]


class _Written(NamedTuple):
    """The hypotheses as a file gives them."""

    rows: dict[str, list[str]]
    """The cells of each hypothesis, in the order of the points, keyed by its place."""
    key: str
    """A document's key, or a table's corner."""


def read_hypotheses(path: FilePath, points: NameList, labels: NameList) -> Array:
    """The index of the label that each hypothesis gives each point.

    `points` and `labels` are the problem's names. The file is a table, TOML or JSON,
    and gives labels by index or by name. The hypotheses keep its order.
    """
    with opened(path) as content:
        if is_document(path):
            written = _in_document(document_of(path, text_of(content)))
        else:
            written = _in_table(table_text(content), points, labels)
        if not written.rows:
            raise ExactlooError(
                "it lists no hypotheses: it needs a row for each, with a label for "
                "each point"
            )
        for place, cells in written.rows.items():
            if len(cells) != len(points):
                raise _wrong_width(place, len(cells), len(points))
        index = _label_indices(written, points, labels)
    table = [[index[cell] for cell in cells] for cells in written.rows.values()]
    return np.array(table, np.int32)


class _NameIndex:
    """Finds a point or a label: as spelt, or else by value or in any letter case."""

    def __init__(self, names: NameList) -> None:
        self._spelt = {str(name): position for position, name in enumerate(names)}
        self._loose: dict[Hashable, int | None] = {}
        for name, position in self._spelt.items():
            is_shared = _loose_key(name) in self._loose
            self._loose[_loose_key(name)] = None if is_shared else position

    def find(self, cell: str) -> int | None:
        return self._spelt.get(tidy(cell), self._loose.get(_loose_key(cell)))


@lru_cache(1024)
def _loose_key(cell: str) -> Ratio | str:
    """What two spellings of one name share: their value, or their `folded` text."""
    name = folded(cell)
    try:
        return Numerals(()).ratio({"false": "0", "true": "1"}.get(name, cell), "a name")
    except ExactlooError:
        return name


def _wrong_width(place: str, width: int, points: int) -> ExactlooError:
    return ExactlooError(
        f"{place} labels {counted(width, 'point')}, but the problem has {points}"
    )


def _in_document(data: Any) -> _Written:
    key = "hypotheses"
    if isinstance(data, dict):
        fields = fields_of(data, _KEYS, "the file")
        if len(fields) > 1:
            raise ExactlooError(f"it needs just one of the keys {', '.join(fields)}")
        key, data = next(iter(fields.items()), (key, []))
    rows = {}
    for h, row in enumerate(list_of(data, key)):
        place = f"{key}[{h}]"
        cells = enumerate(list_of(row, place))
        rows[place] = [scalar_text(cell, f"{place}[{x}]") for x, cell in cells]
    return _Written(rows, key)


def _in_table(text: str, points: NameList, labels: NameList) -> _Written:
    width = len(points)
    rows = _without_margin(list(rows_of(text, likely_separator(text))))
    header, body = _header_and_body(rows, points, labels)
    if not body:
        return _Written({}, "")
    if header is None:
        _check_first_row(body, points)
    first = body[0].cells
    is_named = len(first) > width and not _may_be_label(first[0], labels)
    if header and len(header.cells) == width < len(first):
        # R's write.table numbers the rows, and gives their numbers no heading.
        is_named |= all(row.cells[0] == str(n) for n, row in enumerate(body, 1))
    columns, most = _columns(header, points, is_named=is_named)
    for number, cells in body:
        if not max(columns) < len(cells) <= most:
            given = max(len(cells) - most + width, 0)
            raise _wrong_width(f"row {number}", given, width)
    has_corner = header and 0 not in columns
    return _Written(
        {f"row {row.number}": [row.cells[c] for c in columns] for row in body},
        folded(header.headings[0]) if header and has_corner else "",
    )


def _without_margin(rows: list[TextRow]) -> list[TextRow]:
    """The rows without the empty columns to the left of a spreadsheet's table."""
    starts = (next(x for x, cell in enumerate(row.cells) if cell) for row in rows)
    margin = min(starts, default=0)
    return [TextRow(number, cells[margin:]) for number, cells in rows]


def _may_be_label(cell: str, labels: NameList) -> bool:
    return is_numeral(cell) or _NameIndex(labels).find(cell) is not None


def _header_and_body(
    rows: list[TextRow], points: NameList, labels: NameList
) -> tuple[TextRow | None, list[TextRow]]:
    """The header, if there is one, and the rows of hypotheses. Titles come before."""
    names = _NameIndex(labels)
    indices = _NameIndex(range(len(labels)))

    def is_label(cell: str) -> bool:
        return names.find(cell) is not None or indices.find(cell) is not None

    header = None
    start = 0
    for row in rows:
        corner = row.headings[: -len(points)]
        headings = row.headings[-len(points) :]
        # The points' names or numbers can look like labels, unless they have a corner.
        if corner:
            is_marked = folded(corner[-1]) in _CORNERS
        else:
            is_marked = row.is_comment or not all(map(is_label, headings))
        if is_marked and _lists_points(headings, points):
            header = row
            start += 1
            break
        is_words = not is_numeral(row.cells[0]) and not any(map(is_label, row.cells))
        if not is_words and not row.is_comment:
            break
        if len(row.cells) >= len(points) and not row.is_comment:
            header = row
        start += 1
    return header, [row for row in rows[start:] if not row.is_comment]


def _lists_points(headings: list[str], points: NameList) -> bool:
    """Whether the headings name the points in any order, or number them from 0."""
    found = set(map(_NameIndex(points).find, headings)) - {None}
    return len(found) == len(points) or headings == _numbers(len(points))


def _numbers(count: int) -> list[str]:
    return list(map(str, range(count)))


def _check_first_row(body: list[TextRow], points: NameList) -> None:
    """Refuse a first row such as 0,1: a hypothesis, but also the header of pandas."""
    first, *rest = body
    if first.cells not in (_numbers(len(points)), list(map(str, points))) or not rest:
        return
    # On one point, the rows 0 and 1 are the two constants.
    if len(points) == 1 and all(row.cells != first.cells for row in rest):
        return
    raise ExactlooError(
        f"row {first.number}, {','.join(first.cells)}, may be a "
        "hypothesis or a header. Add a first column named hypothesis, with a header"
    )


def _columns(
    header: TextRow | None, points: NameList, *, is_named: bool
) -> tuple[Sequence[int], int]:
    """The column of each point, and the most cells that a row may have.

    `is_named` says that each row starts with the name of its hypothesis.
    """
    width = len(points)
    headings = header.headings if header else []
    if is_named and len(headings) <= width:
        headings = ["", *headings]
    places = map(_NameIndex(points).find, headings)
    found = sorted((x, column) for column, x in enumerate(places) if x is not None)
    if [x for x, _ in found] == list(range(width)):
        return [column for _, column in found], len(headings)
    # Headings such as V1, V2, which name no point, leave the order as it is.
    if header and found and headings[-width:] != _numbers(width):
        raise ExactlooError(
            f"row {header.number} must name each point once, but is "
            f"{shown(header.cells)}"
        )
    has_corner = len(headings) > width and folded(headings[0]) in _CORNERS
    skip = 1 if is_named or has_corner else 0
    return range(skip, skip + width), skip + width


def _label_indices(
    written: _Written, points: NameList, labels: NameList
) -> dict[str, int | None]:
    """The index of the label that each cell means. All are indices, or all names."""
    cells = list(dict.fromkeys(cell for row in written.rows.values() for cell in row))
    indices = _NameIndex(range(len(labels)))
    names = _NameIndex(labels)
    readings = {
        "indices": {cell: indices.find(cell) for cell in cells},
        "labels": {cell: names.find(cell) for cell in cells},
    }
    if written.key in readings:
        readings = {written.key: readings[written.key]}
    fitting = [each for each in readings.values() if None not in each.values()]
    if fitting and fitting[0] != fitting[-1]:
        raise ExactlooError(
            f"its cells may be indices from 0, or the labels {shown(labels)} "
            "themselves. Say which: head a first column `indices` or `labels`, or in "
            "TOML or JSON use that key"
        )
    if fitting:
        return fitting[0]
    strays = ([c for c in cells if each[c] is None] for each in readings.values())
    stray = min(reversed(list(strays)), key=len)[0]
    place, row = next(
        (place, row) for place, row in written.rows.items() if stray in row
    )
    raise ExactlooError(
        f"{place} gives point {shown(points[row.index(stray)])} the label "
        f"{shown(stray)}; use the indices 0..{len(labels) - 1} throughout, or the "
        f"names {shown(labels)} throughout"
    )
