"""A problem from a file or a data frame, and the layouts of TOML and JSON."""

import os
from pathlib import Path
from typing import Any, Final, NamedTuple

from exactloo.base.errors import ExactlooError
from exactloo.base.spelling import spelt
from exactloo.base.text import counted
from exactloo.io.declared import Declared
from exactloo.io.documents import (
    document_of,
    fields_of,
    is_document,
    list_of,
    scalar_text,
)
from exactloo.io.entries import Entries
from exactloo.io.files import opened, text_of
from exactloo.io.frames import grid_of_frame
from exactloo.io.grid import GridColumn
from exactloo.io.headings import Kind
from exactloo.io.reader import of_grid
from exactloo.io.tally import Rules, tally
from exactloo.io.text_grid import grid_of_file
from exactloo.io.weights import Weights

_KINDS: Final[dict[str, Kind]] = {
    "joint": "probability",
    "probabilities": "probability",
    "weights": "weight",
}


def of_source(source: Any, declared: Declared) -> Weights:
    """The weights for `Problem.read`. Those of a file are titled with its name."""
    if not isinstance(source, str | os.PathLike):
        return _of_frame(source, declared)
    with opened(source) as content:
        if not is_document(source):
            weights, _ = of_grid(grid_of_file(content, declared), declared)
        elif declared.given:
            raise ExactlooError(
                f"{spelt(**dict.fromkeys(declared.given, ...))} describes a table, "
                "which must be CSV or a workbook"
            )
        else:
            weights = _in_document(document_of(source, text_of(content)))
    # A file's name need not be valid text, but the title is printed and saved.
    return weights._replace(title=Path(source).name.encode(errors="replace").decode())


def _of_frame(source: Any, declared: Declared) -> Weights:
    grid = grid_of_frame(source)
    if grid is None:
        raise ExactlooError(
            "path must be the name of a file, or a data frame, not "
            f"{type(source).__name__}"
        )
    if declared.header is False or declared.sheet is not None:
        raise ExactlooError("header and sheet describe a file, and not a data frame")
    weights, _ = of_grid(grid, declared)
    return weights._replace(rows=weights.rows and weights.rows.indexed_as(source))


class _Entry(NamedTuple):
    """One number of a document, as text."""

    point: str
    label: str
    amount: str
    place: str


def _of_entries(entries: list[_Entry], kind: Kind) -> Weights:
    if not entries:
        raise ExactlooError("it lists no cells")
    *columns, places = zip(*entries, strict=True)
    point, label, amount = (
        GridColumn.of("", texts, places.__getitem__, separator=",") for texts in columns
    )
    rules = Rules("document", adds_repeats=False, row_order="chosen")
    return tally(Entries([point], label, amount, kind), rules)[0]


def _in_document(data: Any) -> Weights:
    """The weights in a TOML or JSON file: in rows, nested tables or records."""
    if isinstance(data, list):
        has_records = data and isinstance(data[0], dict)
        data = {"cells" if has_records else "joint": data}
    fields = fields_of(data, (*_KINDS, "cells", "labels", "points"), "the file")
    keys = [key for key in fields if key not in ("labels", "points")]
    if len(keys) != 1:
        found = " and ".join(keys) or "none"
        raise ExactlooError(
            f"it needs one of joint, weights and cells, but has {found}"
        )
    [key] = keys
    if key != "cells" and not isinstance(fields[key], dict):
        return _of_entries(_in_rows(fields, key), _KINDS[key])
    if len(fields) > 1:
        raise ExactlooError(
            f"labels and points go with a list of rows, but {key} has its own names"
        )
    if key == "cells":
        return _in_records(list_of(fields[key], key))
    return _of_entries(_in_tables(fields[key], key), _KINDS[key])


def _in_rows(fields: dict[str, Any], key: str) -> list[_Entry]:
    """The layout `joint[point][label]`, with optional lists of names beside it."""
    rows = [
        list_of(row, f"{key}[{x}]") for x, row in enumerate(list_of(fields[key], key))
    ]
    points = _names(fields, "points", len(rows))
    labels = _names(fields, "labels", len(rows[0]) if rows else 0)
    entries = []
    for x, row in enumerate(rows):
        if len(row) != len(labels):
            raise ExactlooError(
                f"{key}[{x}] has {counted(len(row), 'label')}, but {key}[0] has "
                f"{len(labels)}"
            )
        for y, amount in enumerate(row):
            place = f"{key}[{x}][{y}]"
            text = scalar_text(amount, place)
            entries.append(_Entry(points[x], labels[y], text, place))
    return entries


def _names(fields: dict[str, Any], key: str, count: int) -> list[str]:
    names = list_of(fields[key], key) if key in fields else range(count)
    if len(names) != count:
        raise ExactlooError(
            f"{key} has {counted(len(names), 'name')}, but the problem has "
            f"{count} {key}"
        )
    return [
        scalar_text(name, f"{key}[{position}]") for position, name in enumerate(names)
    ]


def _in_tables(table: dict[str, Any], key: str) -> list[_Entry]:
    """The layout `joint.point.label`: a table of tables, whose keys are the names."""
    entries = []
    for point, row in table.items():
        if not isinstance(row, dict):
            raise ExactlooError(f"{key}.{point} must be a table from labels to numbers")
        for label, amount in row.items():
            place = f"{key}.{point}.{label}"
            text = scalar_text(amount, place)
            entries.append(_Entry(point.strip(), label.strip(), text, place))
    return entries


def _in_records(records: list[Any]) -> Weights:
    """The layout with a record of a point, a label and an amount for each cell."""
    entries = []
    kind: Kind = "probability"
    for position, record in enumerate(records):
        place = f"cells[{position}]"
        fields = fields_of(record, ("point", "label", "probability", "weight"), place)
        if position == 0 and "weight" in fields:
            kind = "weight"
        if fields.keys() != {"point", "label", kind}:
            raise ExactlooError(
                f"{place} needs just point, label and {kind}, but has "
                f"{', '.join(fields) or 'none'}"
            )
        point, label, amount = (
            scalar_text(fields[key], f"{place}.{key}")
            for key in ("point", "label", kind)
        )
        entries.append(_Entry(point, label, amount, place))
    return _of_entries(entries, kind)
