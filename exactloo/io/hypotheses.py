"""A class of hypotheses from a file: one row a hypothesis, and one column a point."""

from collections.abc import Hashable, Sequence
from functools import lru_cache
from typing import Any, TypeAlias

import numpy as np

from exactloo.base.column import Array
from exactloo.base.errors import ExactlooError, warn
from exactloo.base.text import counted
from exactloo.io.delimited import TextRow, folded, likely_separator, rows_of, tidy
from exactloo.io.documents import document_of, fields_of, list_of, scalar_text
from exactloo.io.files import FilePath, name_of, opened, text_of
from exactloo.io.numerals import Numerals, Ratio, is_numeral, shown

_CORNERS = ("", "hypothesis", "hypotheses", "name")
"""Headings of a first column that names the hypotheses."""

NameList: TypeAlias = Sequence[Hashable]


def read_hypotheses(path: FilePath, points: NameList, labels: NameList) -> Array:
    """The index of the label that each hypothesis in a file gives each point: `[hypothesis, point]`.

    `points` and `labels` are the problem's names. The file is a table, TOML or JSON, and gives labels by
    index or by name. The hypotheses keep its order.
    """
    with opened(path) as content:
        text = text_of(content)
        data = document_of(path, text)
        rows, warning = (
            _in_table(text, points, labels)
            if data is None
            else (_in_document(data), None)
        )
        if not rows:
            raise ExactlooError(
                "it lists no hypotheses: it needs a row for each, with a label for each point"
            )
        for place, fields in rows.items():
            if len(fields) != len(points):
                raise _wrong_width(place, len(fields), len(points))
        index = _label_indices(rows, points, labels)
    if warning:
        warn(f"{name_of(path)}: {warning}")
    return np.array(
        [[index[field] for field in fields] for fields in rows.values()], np.int32
    )


class _NameIndex:
    """Finds the index of a point or a label: as spelt, or else by value or in any letter case."""

    def __init__(self, names: NameList) -> None:
        self._spelt = {str(name): position for position, name in enumerate(names)}
        self._loose: dict[Hashable, int | None] = {}
        for name, position in self._spelt.items():
            self._loose[_loose_key(name)] = (
                None if _loose_key(name) in self._loose else position
            )

    def find(self, field: str) -> int | None:
        return self._spelt.get(tidy(field), self._loose.get(_loose_key(field)))


@lru_cache(1024)
def _loose_key(field: str) -> Ratio | str:
    """What two spellings of one name share: their value as numbers, or else their `folded` text."""
    name = folded(field)
    try:
        return Numerals(()).ratio(
            {"false": "0", "true": "1"}.get(name, field), "a name"
        )
    except ExactlooError:
        return name


def _wrong_width(place: str, width: int, points: int) -> ExactlooError:
    return ExactlooError(
        f"{place} labels {counted(width, 'point')}, but the problem has {points}"
    )


def _in_document(data: Any) -> dict[str, list[str]]:
    """The fields of each hypothesis in a TOML or JSON file, keyed by its place."""
    if isinstance(data, dict):
        data = fields_of(data, ["hypotheses"], "the file").get("hypotheses", [])
    return {
        f"hypotheses[{h}]": [
            scalar_text(field, f"hypotheses[{h}][{x}]")
            for x, field in enumerate(list_of(row, f"hypotheses[{h}]"))
        ]
        for h, row in enumerate(list_of(data, "hypotheses"))
    }


def _in_table(
    text: str, points: NameList, labels: NameList
) -> tuple[dict[str, list[str]], str | None]:
    """The fields of each hypothesis, keyed by its place and in the order of `points`, and any warning."""
    width = len(points)
    point_index = _NameIndex(points)
    names = _NameIndex(labels)
    indices = _NameIndex(range(len(labels)))

    def is_label(field: str) -> bool:
        return names.find(field) is not None or indices.find(field) is not None

    def is_numbered_header(row: TextRow) -> bool:
        """Whether the row names or numbers the points, which can look like labels.

        It is a header if it has a corner such as "hypothesis", is a comment, or has a field that is no label.
        """
        corner = row.headings[:-width]
        headings = row.headings[-width:]
        found = {point_index.find(heading) for heading in headings} - {None}
        if len(found) < width and headings != list(map(str, range(width))):
            return False
        if corner:
            return folded(corner[-1]) in _CORNERS
        return row.is_comment or not all(map(is_label, headings))

    rows = list(rows_of(text, likely_separator(text)))
    margin = min(
        (next(x for x, field in enumerate(row.fields) if field) for row in rows),
        default=0,
    )
    rows = [TextRow(number, fields[margin:]) for number, fields in rows]
    header = None
    start = 0
    for row in rows:
        numbered = is_numbered_header(row)
        words = not is_numeral(row.fields[0]) and not any(map(is_label, row.fields))
        if not (numbered or words or row.is_comment):
            break
        start += 1
        if numbered or (len(row.fields) >= width and not row.is_comment):
            header = row
        if numbered:
            break
    body = [row for row in rows[start:] if not row.is_comment]
    if not body:
        return {}, None
    first = body[0].fields
    warning = None if header else _first_row_warning(body, points)
    named = len(first) > width and not is_numeral(first[0]) and not is_label(first[0])
    if header and len(header.fields) == width < len(
        first
    ):  # R's write.table numbers the rows.
        named |= all(row.fields[0] == str(number) for number, row in enumerate(body, 1))
    columns, most = _columns(header, point_index, width, named=named)
    for number, fields in body:
        if not max(columns) < len(fields) <= most:
            raise _wrong_width(
                f"row {number}", max(len(fields) - most + width, 0), width
            )
    return {
        f"row {number}": [fields[column] for column in columns]
        for number, fields in body
    }, warning


def _first_row_warning(body: list[TextRow], points: NameList) -> str | None:
    """The warning for a first row such as 0,1: a hypothesis, but also a header that pandas writes."""
    first, *rest = body
    numbered = first.fields == list(map(str, range(len(points))))
    if not rest or not (numbered or first.fields == list(map(str, points))):
        return None
    repeated = any(row.fields == first.fields for row in rest)
    way_out = "add a first column named hypothesis, with a header"
    if len(first.fields) > 1 and numbered and repeated:
        raise ExactlooError(
            f"row {first.number} is ambiguous: it may be a hypothesis or a header; {way_out}"
        )
    if len(first.fields) == 1 and not repeated:
        return None
    return (
        f"row {first.number}, {','.join(first.fields)}, is read as a hypothesis, but may be a header; to say "
        f"which, {way_out}"
    )


def _columns(
    header: TextRow | None, points: _NameIndex, width: int, *, named: bool
) -> tuple[Sequence[int], int]:
    """The column of each point, and the most fields in a row. `named` says that rows start with a name."""
    headings = header.headings if header else []
    if named and len(headings) <= width:
        headings = ["", *headings]
    found = sorted(
        (x, column)
        for column, name in enumerate(headings)
        if (x := points.find(name)) is not None
    )
    if [x for x, _ in found] == list(range(width)):
        return [column for _, column in found], len(headings)
    # Headings such as V1, V2, which name no point, leave the order as it is.
    if header and found and headings[-width:] != list(map(str, range(width))):
        raise ExactlooError(
            f"row {header.number} must name each point once, but is {shown(header.fields)}"
        )
    skip = (
        1 if named or (len(headings) > width and folded(headings[0]) in _CORNERS) else 0
    )
    return range(skip, skip + width), skip + width


def _label_indices(
    rows: dict[str, list[str]], points: NameList, labels: NameList
) -> dict[str, int | None]:
    """The index of the label that each field means. A file has only indices, or only names."""
    fields = list(dict.fromkeys(field for row in rows.values() for field in row))
    indices = _NameIndex(range(len(labels)))
    names = _NameIndex(labels)
    by_index, by_name = (
        {field: known.find(field) for field in fields} for known in (indices, names)
    )
    if None not in by_index.values():
        if None not in by_name.values() and by_name != by_index:
            warn(
                f"the hypotheses are read as indices of labels, from 0, though they could be the names in "
                f"{shown(labels)}"
            )
        return by_index
    if None not in by_name.values():
        return by_name
    strays = [field for field in fields if by_name[field] is None]
    stray = next((field for field in strays if by_index[field] is None), strays[0])
    place, row = next((place, row) for place, row in rows.items() if stray in row)
    raise ExactlooError(
        f"{place} gives point {shown(points[row.index(stray)])} the label {shown(stray)}; use the "
        f"indices 0..{len(labels) - 1} throughout, or the names {shown(labels)} throughout"
    )
