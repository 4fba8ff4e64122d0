"""Comparing a table's CSV file with the saved table beside it.

A CSV file holds no request. Its names need not say what the problems and learners are,
and nothing in it tells that a row or a column is gone. So `verify` takes the request
from NAME.json, and NAME.csv must be what that table writes, in any order of rows and
columns.
"""

from collections import Counter
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import Final, TypeAlias

from exactloo.base.errors import ExactlooError
from exactloo.base.text import counted
from exactloo.io.delimited import records_of
from exactloo.io.files import opened, text_of
from exactloo.results.loading import load
from exactloo.results.table import Table

Mismatch: TypeAlias = tuple[str, str, str]
"""Where it is, what the CSV file has, and what it should have."""

_KEYS: Final = {"problem": "{}", "learner": "{}", "m": "m = {}", "value": "value {}"}
"""The columns that say which row it is, and how a report shows each."""


def is_csv(file: Path) -> bool:
    """Whether this is a CSV file. A saved result may have any name, even NAME.csv."""
    if file.suffix.lower() != ".csv":
        return False
    with opened(file) as content:
        return not text_of(content).lstrip().startswith("{")


def table_beside(file: Path) -> Table:
    """The saved table that a CSV file was written from."""
    beside = file.with_suffix(".json")
    saved = load(beside) if beside.exists() else None
    if not isinstance(saved, Table):
        raise ExactlooError(
            f"{file} does not say what was asked, so verify needs its saved table "
            f"beside it, as {beside.name}; copy that there, or save the table again"
        )
    return saved


def mismatches(file: Path, table: Table) -> Iterator[Mismatch]:
    """The columns, rows and cells in which the file differs from the table's CSV."""
    with opened(file) as content:
        header, rows = _records(text_of(content))
    due_header, due_rows = _records(table.render("csv"))
    yield from _miscounted("the column", header, due_header)

    keys = [name for name in _KEYS if name in due_header]
    if not set(keys) <= set(header):  # No row can be told from another.
        return

    def place(row: dict[str, str]) -> str:
        return ", ".join(_KEYS[name].format(row[name]) for name in keys)

    yield from _miscounted("the row", map(place, rows), map(place, due_rows))
    due_at = {place(row): row for row in due_rows}
    for row in rows:
        for name, due in due_at.get(place(row), {}).items():
            if name in row and row[name] != due:
                yield f"{place(row)}: {name}", row[name], due


def _records(text: str) -> tuple[list[str], list[dict[str, str]]]:
    """The header, and each row's cells by their headings."""
    lines = [(number, cells) for number, cells in records_of(text, ",") if cells]
    _, header = lines[0]
    for number, cells in lines:
        if len(cells) != len(header):
            raise ExactlooError(
                f"row {number} has {counted(len(cells), 'cell')}, but the header has "
                f"{len(header)}"
            )
    return header, [dict(zip(header, cells, strict=True)) for _, cells in lines[1:]]


def _miscounted(
    kind: str, found: Iterable[str], due: Iterable[str]
) -> Iterator[Mismatch]:
    """The rows or columns that are missing, extra or repeated."""
    times = Counter(found)
    due_times = Counter(due)
    for name in due_times | times:
        if times[name] != due_times[name]:
            yield f"{kind} {name}", _presence(times[name]), _presence(due_times[name])


def _presence(times: int) -> str:
    return {0: "absent", 1: "present"}.get(times, f"present {times} times")
