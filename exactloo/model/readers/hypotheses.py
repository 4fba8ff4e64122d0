"""A class of hypotheses from a file: one row a hypothesis, and one column a point."""

from collections.abc import Hashable, Sequence
from functools import lru_cache
from typing import Any

import numpy as np

from exactloo.base.errors import ExactlooError, warn
from exactloo.base.text import counted
from exactloo.model.learners.hypotheses import Hypotheses
from exactloo.model.problem import Problem
from exactloo.model.readers.documents import cell_of, document_of, fields_of, list_of
from exactloo.model.readers.numerals import Numerals, Ratio, is_numeral, shown
from exactloo.model.readers.sheet import Row, folded, likely_separator, rows_of, tidy
from exactloo.model.readers.source import FilePath, name_of, opened, text_of

_CORNERS = ("", "hypothesis", "hypotheses", "name")


def read_hypotheses(path: FilePath, problem: Problem) -> Hypotheses:
    """The hypotheses in a table or a TOML or JSON file, in its order. Cells are labels' indices or names."""
    with opened(path) as content:
        text = text_of(content)
        data = document_of(path, text)
        rows, doubt = _in_csv(text, problem) if data is None else (_in_document(data), None)
        if not rows:
            raise ExactlooError(
                "it lists no hypotheses: it needs a row for each, with a label for each point"
            )
        for place, cells in rows.items():
            if len(cells) != len(problem.points):
                raise _wrong_width(place, len(cells), problem)
        index = _label_indices(rows, problem)
    if doubt:
        warn(f"{name_of(path)}: {doubt}")
    return Hypotheses.of(np.array([[index[cell] for cell in cells] for cells in rows.values()], np.int32))


class _Names:
    """Finds a point or a label by its name: as spelt, or else by value or in any letter case."""

    def __init__(self, names: Sequence[Hashable]) -> None:
        self._spelt = {str(name): position for position, name in enumerate(names)}
        self._loose: dict[Hashable, int | None] = {}
        for name, position in self._spelt.items():
            self._loose[_key(name)] = None if _key(name) in self._loose else position

    def find(self, cell: str) -> int | None:
        return self._spelt.get(tidy(cell), self._loose.get(_key(cell)))


@lru_cache(1024)
def _key(cell: str) -> Ratio | str:
    name = folded(cell)
    try:
        return Numerals(()).ratio({"false": "0", "true": "1"}.get(name, cell), "a name")
    except ExactlooError:
        return name


def _wrong_width(place: str, width: int, problem: Problem) -> ExactlooError:
    return ExactlooError(
        f"{place} labels {counted(width, 'point')}, but the problem has {len(problem.points)}"
    )


def _in_document(data: Any) -> dict[str, list[str]]:
    if isinstance(data, dict):
        data = fields_of(data, ["hypotheses"], "the file").get("hypotheses", [])
    return {
        f"hypotheses[{h}]": [
            cell_of(cell, f"hypotheses[{h}][{x}]") for x, cell in enumerate(list_of(row, f"hypotheses[{h}]"))
        ]
        for h, row in enumerate(list_of(data, "hypotheses"))
    }


def _in_csv(text: str, problem: Problem) -> tuple[dict[str, list[str]], str | None]:
    """The cells of each hypothesis, in the order of the problem's points, and a warning if one is due."""
    width, points = len(problem.points), _Names(problem.points)
    names, indices = _Names(problem.labels), _Names(range(len(problem.labels)))

    def is_label(cell: str) -> bool:
        return names.find(cell) is not None or indices.find(cell) is not None

    def is_numbered_header(row: Row) -> bool:
        """Names of points can look like labels. A corner cell, or one that is no label, tells them apart."""
        corner, headings = row.headings[:-width], row.headings[-width:]
        found = {points.find(heading) for heading in headings} - {None}
        if len(found) < width and headings != list(map(str, range(width))):
            return False
        if corner:
            return folded(corner[-1]) in _CORNERS
        return row.is_comment or not all(map(is_label, headings))

    rows = list(rows_of(text, likely_separator(text)))
    margin = min((next(x for x, cell in enumerate(row.cells) if cell) for row in rows), default=0)
    rows = [Row(number, cells[margin:]) for number, cells in rows]
    header, start = None, 0
    for row in rows:
        numbered = is_numbered_header(row)
        words = not is_numeral(row.cells[0]) and not any(map(is_label, row.cells))
        if not (numbered or words or row.is_comment):
            break
        start += 1
        if numbered or (len(row.cells) >= width and not row.is_comment):
            header = row
        if numbered:
            break
    body = [row for row in rows[start:] if not row.is_comment]
    if not body:
        return {}, None
    first = body[0].cells
    doubt = None if header else _doubt_of_first_row(body, problem)
    named = len(first) > width and not is_numeral(first[0]) and not is_label(first[0])
    if header and len(header.cells) == width < len(first):  # R's write.table numbers the rows.
        named |= all(row.cells[0] == str(number) for number, row in enumerate(body, 1))
    columns, most = _columns(header, points, width, named=named)
    for number, cells in body:
        if not max(columns) < len(cells) <= most:
            raise _wrong_width(f"row {number}", max(len(cells) - most + width, 0), problem)
    return {f"row {number}": [cells[column] for column in columns] for number, cells in body}, doubt


def _doubt_of_first_row(body: list[Row], problem: Problem) -> str | None:
    """pandas numbers the columns 0, 1, ..., and such a header can also be a hypothesis."""
    first, *rest = body
    numbered = first.cells == list(map(str, range(len(problem.points))))
    if not rest or not (numbered or first.cells == list(map(str, problem.points))):
        return None
    repeated = any(row.cells == first.cells for row in rest)
    way_out = "add a first column named hypothesis, with a header"
    if len(first.cells) > 1 and numbered and repeated:
        raise ExactlooError(f"row {first.number} is ambiguous: it may be a hypothesis or a header; {way_out}")
    if len(first.cells) == 1 and not repeated:
        return None
    return (
        f"row {first.number}, {','.join(first.cells)}, is read as a hypothesis, but may be a header; to say "
        f"which, {way_out}"
    )


def _columns(header: Row | None, points: _Names, width: int, *, named: bool) -> tuple[Sequence[int], int]:
    """The column of each point, and the most cells in a row. `named` says that rows start with a name."""
    headings = header.headings if header else []
    if len(headings) <= width:
        headings = [""] * named + headings
    found = sorted(
        (x, column) for column, name in enumerate(headings) if (x := points.find(name)) is not None
    )
    if [x for x, _ in found] == list(range(width)):
        return [column for _, column in found], len(headings)
    # Headings such as V1, V2, which name no point, leave the order as it is.
    if header and found and headings[-width:] != list(map(str, range(width))):
        raise ExactlooError(f"row {header.number} must name each point once, but is {shown(header.cells)}")
    skip = int(named or (len(headings) > width and folded(headings[0]) in _CORNERS))
    return range(skip, skip + width), skip + width


def _label_indices(rows: dict[str, list[str]], problem: Problem) -> dict[str, int | None]:
    """The label of each spelling. The whole file speaks in indices, or else the whole file in names."""
    cells = list(dict.fromkeys(cell for row in rows.values() for cell in row))
    indices, names = _Names(range(len(problem.labels))), _Names(problem.labels)
    by_index, by_name = ({cell: known.find(cell) for cell in cells} for known in (indices, names))
    if None not in by_index.values():
        if None not in by_name.values() and by_name != by_index:
            warn(
                f"the hypotheses are read as indices of labels, from 0, though they could be the names in "
                f"{shown(problem.labels)}"
            )
        return by_index
    if None not in by_name.values():
        return by_name
    strays = [cell for cell in cells if by_name[cell] is None]
    stray = next((cell for cell in strays if by_index[cell] is None), strays[0])
    place, row = next((place, row) for place, row in rows.items() if stray in row)
    raise ExactlooError(
        f"{place} gives point {shown(problem.points[row.index(stray)])} the label {shown(stray)}; use the "
        f"indices 0..{len(problem.labels) - 1} throughout, or the names {shown(problem.labels)} throughout"
    )
