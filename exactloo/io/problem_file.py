"""A problem from a file: the choice of reader, and the layouts of TOML and JSON."""

from collections.abc import Iterable
from pathlib import Path
from typing import Any

from exactloo.base.arrays import listed
from exactloo.base.errors import ExactlooError
from exactloo.base.text import counted
from exactloo.io.documents import document_of, fields_of, list_of, scalar_text
from exactloo.io.entries import Entries, Kind, of_entries
from exactloo.io.files import FilePath, name_of, opened, text_of
from exactloo.io.problem_table import of_raw_data, of_weight_table
from exactloo.io.weights import Weights

_KINDS: dict[str, Kind] = {
    "joint": "probability",
    "probabilities": "probability",
    "weights": "weight",
}


def of_file(path: FilePath, label: Any = None, features: Any = None) -> Weights:
    """The weights in a file, titled with its name. `Problem.read` calls this, and describes the arguments."""
    if features is not None:
        if label is None:
            raise ExactlooError(
                "features names columns of raw data, so it needs label too"
            )
        several = (
            [features]
            if isinstance(features, str)
            else listed(features, "features", "a list of headings")
        )
        features = list(map(str, several))
    with opened(path) as content:
        text = text_of(content)
        if (data := document_of(path, text)) is None:
            weights = (
                of_weight_table(text)
                if label is None
                else of_raw_data(text, str(label), features)
            )
        elif label is None:
            weights = _in_document(data)
        else:
            raise ExactlooError(
                "label names a column of raw data, which must be CSV or a workbook"
            )
    return weights._replace(
        # A file's name need not be valid text, but the title is printed and saved.
        title=Path(path).name.encode(errors="replace").decode(),
        warnings=tuple(f"{name_of(path)}: {warning}" for warning in weights.warnings),
    )


def _entries(cells: Iterable[tuple[str, str, str, str]]) -> Entries:
    """`Entries` from a tuple for each cell: its point, its label, its amount and its place in the file."""
    points, labels, amounts, places = list(map(list, zip(*cells, strict=True))) or [
        [],
        [],
        [],
        [],
    ]
    return Entries(points, labels, amounts, places.__getitem__)


def _in_document(data: Any) -> Weights:
    """The weights in a TOML or JSON file, which holds rows, nested tables or records."""
    if isinstance(data, list):
        data = {"cells" if data and isinstance(data[0], dict) else "joint": data}
    fields = fields_of(data, (*_KINDS, "cells", "labels", "points"), "the file")
    keys = [key for key in fields if key not in ("labels", "points")]
    if len(keys) != 1:
        raise ExactlooError(
            f"it needs one of joint, weights and cells, but has {' and '.join(keys) or 'none'}"
        )
    [key] = keys
    if key != "cells" and not isinstance(fields[key], dict):
        return of_entries(_in_rows(fields, key), _KINDS[key])
    if len(fields) > 1:
        raise ExactlooError(
            f"labels and points go with a list of rows, but {key} has its own names"
        )
    if key == "cells":
        return _in_records(list_of(fields[key], key))
    return of_entries(_in_tables(fields[key], key), _KINDS[key])


def _in_rows(fields: dict[str, Any], key: str) -> Entries:
    """The layout `joint[point][label]`: a list of rows, with optional lists of names beside it."""
    rows = [
        list_of(row, f"{key}[{x}]") for x, row in enumerate(list_of(fields[key], key))
    ]
    points = _names(fields, "points", len(rows))
    labels = _names(fields, "labels", len(rows[0]) if rows else 0)
    cells = []
    for x, row in enumerate(rows):
        if len(row) != len(labels):
            raise ExactlooError(
                f"{key}[{x}] has {counted(len(row), 'label')}, but {key}[0] has {len(labels)}"
            )
        for y, amount in enumerate(row):
            place = f"{key}[{x}][{y}]"
            cells.append((points[x], labels[y], scalar_text(amount, place), place))
    return _entries(cells)


def _names(fields: dict[str, Any], key: str, count: int) -> list[str]:
    names = list_of(fields[key], key) if key in fields else range(count)
    if len(names) != count:
        raise ExactlooError(
            f"{key} has {counted(len(names), 'name')}, but the problem has {count} {key}"
        )
    return [
        scalar_text(name, f"{key}[{position}]") for position, name in enumerate(names)
    ]


def _in_tables(table: dict[str, Any], key: str) -> Entries:
    """The layout `joint.point.label`: a table of tables, whose keys are the names."""
    cells = []
    for point, row in table.items():
        if not isinstance(row, dict):
            raise ExactlooError(f"{key}.{point} must be a table from labels to numbers")
        for label, amount in row.items():
            place = f"{key}.{point}.{label}"
            cells.append(
                (point.strip(), label.strip(), scalar_text(amount, place), place)
            )
    return _entries(cells)


def _in_records(records: list[Any]) -> Weights:
    """The layout with a record for each cell, whose keys are point, label and probability or weight."""
    cells = []
    kind: Kind = "probability"
    for position, record in enumerate(records):
        place = f"cells[{position}]"
        fields = fields_of(record, ("point", "label", "probability", "weight"), place)
        if position == 0 and "weight" in fields:
            kind = "weight"
        if fields.keys() != {"point", "label", kind}:
            raise ExactlooError(
                f"{place} needs just point, label and {kind}, but has {', '.join(fields) or 'none'}"
            )
        point, label, amount = (
            scalar_text(fields[key], f"{place}.{key}")
            for key in ("point", "label", kind)
        )
        cells.append((point, label, amount, place))
    return of_entries(_entries(cells), kind)
