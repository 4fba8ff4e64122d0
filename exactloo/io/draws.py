"""Draws from someone's simulation, for `exactloo validate`: a .npy file, a table, a list or what R prints."""

import io
import re
from collections.abc import Callable, Iterator, Sequence
from itertools import count, islice
from typing import IO, TypeAlias
from warnings import catch_warnings

import numpy as np

from exactloo.base.column import Array
from exactloo.base.errors import ExactlooError, unknown, warn
from exactloo.base.text import counted
from exactloo.io.delimited import (
    MOST_TITLE_ROWS,
    START_CHARACTERS,
    TextRow,
    folded,
    likely_separator,
    rows_of,
)
from exactloo.io.files import FilePath, name_of, opened, text_of
from exactloo.io.numerals import Numerals, is_date, is_numeral, shown

NameTest: TypeAlias = Callable[[str], bool]

_MAX_BYTES = 256 * 2**20
"""Ten million draws: of three quantities in a .npy file, or of one as `numpy.savetxt` writes it."""


def read_draws(
    source: FilePath | IO[bytes],
    of: str | Sequence[str] = "loo",
    columns: Sequence[str] | None = None,
    *,
    is_quantity: NameTest,
) -> Array:
    """The finite numbers `[draw, quantity]` in a file, or in standard input's binary stream.

    `of` names the quantities. `columns` has the heading of each one's column, if that is not its name.
    `is_quantity` says whether a heading names any quantity, so that a column "train" is not read as "loo".
    The numbers keep a .npy file's own type, and are float64 from text.

    >>> file = io.BytesIO(b"true;loo\\n0,5;0,33\\n0,5;1\\n")
    >>> read_draws(file, ["loo", "true"], is_quantity=lambda name: name in ("loo", "true")).tolist()
    [[0.33, 0.5], [1.0, 0.5]]
    """
    names = [of] if isinstance(of, str) else list(of)
    if columns is not None and len(columns) != len(names):
        raise ExactlooError(
            f"--column needs one heading for each of {', '.join(names)}, not {len(columns)}"
        )
    with opened(source, _MAX_BYTES) as content:
        if not content.startswith(np.lib.format.MAGIC_PREFIX):
            draws, warnings = _in_text(
                text_of(content), list(map(folded, names)), columns, is_quantity
            )
        elif columns is None:
            return _in_npy(content, names)
        else:
            raise ExactlooError(
                "a .npy file has no headings for --column to choose from"
            )
    for warning in warnings:
        warn(f"{name_of(source)}: {warning}")
    return draws


def _in_npy(content: bytes, names: list[str]) -> Array:
    stream = io.BytesIO(content)
    try:
        with catch_warnings(action="ignore"):
            values: Array = np.load(stream, allow_pickle=False)
    except (
        Exception
    ) as error:  # NumPy lets through whatever parsing a damaged header raises.
        raise ExactlooError(
            f"it is not a .npy file of plain numbers: {error}"
        ) from None
    if stream.read(1):
        raise ExactlooError(
            "more follows its first array; save all the draws as one array"
        )
    if values.dtype.kind not in "biuf":
        raise ExactlooError(f"it holds {values.dtype}, but draws must be real numbers")
    if values.size == 0:
        raise ExactlooError("it holds no draws")
    if len(names) == 1 and values.size == max(values.shape, default=1):
        values = values.reshape(-1, 1)
    if values.ndim != 2 or values.shape[1] != len(names):
        raise ExactlooError(
            f"its shape is {values.shape}, but it needs a row for each draw and a column for each "
            f"of: {', '.join(names)}"
        )
    if not (finite := np.isfinite(values)).all():
        row, column = np.argwhere(~finite)[0]
        raise ExactlooError(
            f"row {row + 1} (index {row}): {names[column]} is {values[row, column]}"
        )
    return values.astype(values.dtype.newbyteorder("="), copy=False)


# Draws in text.

# What a simulation may print for a failed draw. At the top of a file it must not be taken for a title.
_FAILED_DRAW = re.compile(
    r"[+-]?(nan|na|n/a|<na>|inf|infinity|none|null|missing|#\S+[!?]|#n/?[av]|[-.?]+)"
    r"|\W*\d\S*|[a-z]+ ?\d*[.,]\d+"
)
_DECIMAL_COMMAS = re.compile(r"\s*[+-]?\d+(,\d+)?([eE][+-]?\d+)? ?%?\s*")
_VARIABLE = re.compile(r"[a-z_][\w.-]*|V?\d*")
_R_INDEX = re.compile(r"^ *\[(\d{1,12})\] +(?=[-\dNI])", re.MULTILINE)
_MOST_SHOWN = 5


def _in_text(
    text: str, names: list[str], headings: Sequence[str] | None, is_quantity: NameTest
) -> tuple[Array, list[str]]:
    """The values `[draw, quantity]` in text, and any warnings. `headings` is `columns` of `read_draws`."""
    if headings is None and _R_INDEX.search(text[:START_CHARACTERS]):
        return _printed_by_r(text, names)
    # R prints a matrix with [row,] before each row, and [,column] above.
    if "[1,]" in text[:START_CHARACTERS]:
        text = re.sub(
            r"^ *\[\d+,\]", "", re.sub(r"\[,(\d+)\]", r"V\1", text), flags=re.MULTILINE
        )
    separator = likely_separator(text)
    if headings is not None:
        header, first, separator = _header_with(text, separator, headings, is_quantity)
        columns = _columns(header, first, list(map(folded, headings)), is_quantity)
    elif len(names) == 1 and (listed := _in_one_list(text, separator)):
        return _parsed(listed, [0], names, ",", np.arange(len(listed))), []
    else:
        header, first = _header_and_first_row(text, separator, names, is_quantity)
        if (
            len(names) == 1
            and separator in ", "
            and _is_one_column(text, header, first, names[0], separator)
        ):
            separator = "\t"
            header, first = _header_and_first_row(text, separator, names, is_quantity)
        columns = _columns(header, first, names, is_quantity)
    is_title = header is None or (
        headings is None and not _is_surely_header(header, names)
    )
    start = first.number if header is None or is_title else header.number + 1
    above = list(islice(io.StringIO(text), start - 1 if is_title else start - 2))
    lines = islice(io.StringIO(text), start - 1, None)
    # Draws take few values, so only the first of equal lines is parsed. `firsts` has, for each line, the
    # number of the first line that equals it, and `order` has that line's index in `rows`.
    seen: dict[str, int] = {}
    firsts = np.fromiter(map(seen.setdefault, lines, count(start)), np.int32)
    width = max(len(first.fields), len(header.fields) if header else 0)
    rows = list(_distinct_rows(seen, separator, width))
    position = np.full(firsts.max() + 1, -1, np.int32)
    position[[row.number for row in rows]] = np.arange(len(rows))
    order = position[firsts]
    draws = _parsed(rows, columns, names, separator, order[order >= 0])
    warnings = _skipped_warning(above, separator)
    # pandas writes a float with a point, and numbers the columns that have no name.
    numbered = header is None and first.fields == list(map(str, range(width)))
    if numbered and any(field.endswith(".0") for row in rows for field in row.fields):
        warnings.append(
            f"row {first.number}, {','.join(first.fields)}, is read as a draw, but may be a header"
        )
    return draws, warnings


def _skipped_warning(lines: list[str], separator: str) -> list[str]:
    """A warning that shows the lines above the draws, which may report a failure. Comments give none."""
    skipped = [
        f"row {number}, {line[:200]!r}"
        for number, line in enumerate(
            (line.strip(f"{separator} \t\n") for line in lines), 1
        )
        if line and not TextRow(number, [line]).is_comment and line != "[[1]]"
    ]
    if len(skipped) > 2 * _MOST_SHOWN:
        skipped[_MOST_SHOWN:-_MOST_SHOWN] = [f"{len(skipped) - 2 * _MOST_SHOWN} more"]
    return [f"skipped above the draws: {'; '.join(skipped)}"] if skipped else []


def _is_surely_header(header: TextRow, names: list[str]) -> bool:
    """Whether the row names the quantities, or variables such as x or test_score, and is not a message."""
    return set(names) <= set(map(folded, header.fields)) or all(
        map(_VARIABLE.fullmatch, header.fields)
    )


def _printed_by_r(text: str, names: list[str]) -> tuple[Array, list[str]]:
    """Vectors as R prints them: each line starts with the index of its first number, as in "[8] 0.5 1".

    For one quantity every number is a draw. For several, every vector is a draw.
    """
    lines = text.split("\n")
    start = next(index for index, line in enumerate(lines) if _R_INDEX.match(line))
    vectors: list[list[TextRow]] = []
    length = 0
    for number, line in enumerate(lines[start:], start + 1):
        if re.fullmatch(
            r"\s*(\[\[\d+\]\]|#.*)?\s*", line
        ):  # [[2]] heads an item of a list.
            continue
        if not (index := _R_INDEX.match(line)):
            raise ExactlooError(
                f"row {number} is not part of a vector of numbers: {line.strip()[:200]!r}"
            )
        if index[1] == "1":
            vectors.append([])
            length = 0
        elif int(index[1]) != length + 1 or not vectors:
            raise ExactlooError(
                f"row {number} starts at [{index[1]}], not [{length + 1}]: draws are missing"
            )
        vectors[-1].append(TextRow(number, line[index.end() :].split()))
        length += len(vectors[-1][-1].fields)
    warnings = _skipped_warning(lines[:start], " ")
    rows = [
        TextRow(vector[0].number, [field for row in vector for field in row.fields])
        for vector in vectors
    ]
    if len(names) == 1:
        if len(rows) > 1 and max(len(row.fields) for row in rows) > 1:
            warnings.append(
                f"it has {len(rows)} vectors, and all their numbers are read as draws of {names[0]}"
            )
        rows = [
            TextRow(number, [field])
            for vector in vectors
            for number, fields in vector
            for field in fields
        ]
    for number, fields in rows:
        if len(fields) != len(names):
            raise ExactlooError(
                f"row {number} starts a vector of {counted(len(fields), 'number')}, but a draw is of "
                f"{', '.join(names)}; print one vector for each draw, or a matrix"
            )
    return _parsed(
        rows, list(range(len(names))), names, ",", np.arange(len(rows))
    ), warnings


def _in_one_list(text: str, separator: str) -> list[TextRow]:
    """A row for each draw, if all are on one line or in one pair of brackets. Otherwise empty."""
    inside = text.strip()
    if inside[0] + inside[-1] == "[]" and inside.count("[") == 1:
        text = re.sub(r"[\[\]]", " ", text)
    elif (
        "\n" in inside
        or _DECIMAL_COMMAS.fullmatch(inside)
        or not is_numeral(inside.split(separator)[0].strip())
    ):
        return []
    rows = (
        rows_of(text.rstrip(), separator)
        if separator != ","
        else _split_at_commas(text)
    )
    return [TextRow(number, [field]) for number, fields in rows for field in fields]


def _split_at_commas(text: str) -> Iterator[TextRow]:
    for number, line in enumerate(text.split("\n"), 1):
        if line := line.strip().removesuffix(","):
            yield TextRow(number, [field.strip() for field in line.split(",")])


def _header_and_first_row(
    text: str, separator: str, names: list[str], is_quantity: NameTest
) -> tuple[TextRow | None, TextRow]:
    """The header, if there is one, and the first row of draws. Rows above those are a title."""
    rows = list(islice(rows_of(text[:START_CHARACTERS], separator), MOST_TITLE_ROWS))
    above = None
    headed = False
    for row, below in zip(rows, [*rows[1:], None], strict=False):
        filled = [folded(field) for field in row.fields if field]
        # pandas numbers the columns that have no name, and leaves the corner above its index empty.
        numbered = (
            below
            and below.fields[0]
            and row.fields == ["", *map(str, range(len(filled)))]
        )
        failed = (
            _FAILED_DRAW.fullmatch(filled[0])
            or is_date(filled[0])
            or is_numeral(filled[0])
        )
        named = (
            below
            and len(below.fields) == len(row.fields)
            and separator != " "
            and any(map(is_numeral, filled))
        )
        heading = set(names) <= set(map(folded, row.headings))
        next_to_header = (
            headed and not heading and above and len(above.fields) == len(row.fields)
        )
        if (failed or named or next_to_header) and not numbered and not row.is_comment:
            counts_rows = (
                len(row.fields) == len(names) + 1
                and below
                and (row.fields[0], below.fields[0]) == ("1", "2")
            )
            return _as_header(above, row, is_quantity, row_names=bool(counts_rows)), row
        if heading or not (headed and row.is_comment):
            above = row
            headed = heading
    raise ExactlooError(
        f"it holds no draws; row {rows[0].number} is {shown(rows[0].fields)}"
        if rows
        else "it holds no draws"
    )


def _header_with(
    text: str, separator: str, headings: Sequence[str], is_quantity: NameTest
) -> tuple[TextRow | None, TextRow, str]:
    """The first row that has all these headings, the first row of draws, and the separator."""
    rows = list(islice(rows_of(text[:START_CHARACTERS], separator), MOST_TITLE_ROWS))
    for position, row in enumerate(rows):
        if not set(map(folded, headings)) <= set(map(folded, row.headings)):
            continue
        if not (
            below := [later for later in rows[position + 1 :] if not later.is_comment]
        ):
            raise ExactlooError("it holds no draws")
        fields = row.headings[1:] if row.fields[0] == "#" else row.headings
        if len(fields) == 1 and separator == ",":  # The comma is a decimal mark.
            return _header_with(text, "\t", headings, is_quantity)
        # One more field may be R's row name. Between commas it may instead come of a decimal comma.
        spare = 1 if separator != "," or below[0].fields[0] == "1" else 0
        if len(below[0].fields) > len(fields) + spare:
            raise ExactlooError(
                f"row {below[0].number} has more cells than the header in row {row.number}"
            )
        row_names = [""] if len(below[0].fields) > len(fields) else []
        return TextRow(row.number, row_names + fields), below[0], separator
    header = _header_and_first_row(text, separator, [], is_quantity)[0]
    if header is None:
        raise ExactlooError("it has no header for --column to choose from")
    missing = next(
        (name for name in headings if folded(name) not in map(folded, header.fields)),
        headings[0],
    )
    raise unknown("column", missing, filter(None, header.fields[:100]))


def _as_header(
    above: TextRow | None, first: TextRow, is_quantity: NameTest, *, row_names: bool
) -> TextRow | None:
    """The row above the draws as their header, or None if its width does not fit them.

    `row_names` says that the first column numbers the draws from 1.
    """
    if above is None:
        return None
    headings = above.headings[1:] if above.fields[0] == "#" else above.headings
    quantities = any(is_quantity(folded(heading)) for heading in headings)
    # R gives its column of row names no heading.
    if len(headings) == len(first.fields) - 1 and (quantities or row_names):
        headings = ["", *headings]
    fits = len(headings) == len(first.fields) or (
        len(headings) > len(first.fields) > 1 and quantities
    )
    return TextRow(above.number, headings) if fits else None


def _is_one_column(
    text: str, header: TextRow | None, first: TextRow, name: str, separator: str
) -> bool:
    """Whether the seeming separator is part of the numbers, as in "0,25" and "25 %"."""
    if (
        header
        and len(header.fields) > 1
        and (not header.fields[0] or name in map(folded, header.fields))
    ):
        return False
    lines = [
        line
        for line in text[:100_000].split("\n")[first.number - 1 :][:20]
        if line.strip()
    ]
    fitting = [
        _DECIMAL_COMMAS.fullmatch(line) if separator == "," else line.endswith(" %")
        for line in lines
    ]
    return 2 * sum(map(bool, fitting)) > len(lines)


def _columns(
    header: TextRow | None, first: TextRow, names: list[str], is_quantity: NameTest
) -> list[int]:
    """The column of each quantity: by its heading, or else in the order of `names`."""
    headings = list(map(folded, header.fields)) if header else []
    for name in names:
        if header and headings.count(name) > 1:
            raise ExactlooError(f"row {header.number} has the column {name} twice")
    if all(name in headings for name in names):
        return list(map(headings.index, names))
    columns = [
        column
        for column, field in enumerate(headings if any(headings) else first.fields)
        if field
    ]
    if len(columns) != len(names):
        raise ExactlooError(
            f"row {first.number} has {counted(len(columns), 'column')}, but the draws should be of "
            f"{', '.join(names)}; give just those columns, or choose them by their headings with --column"
            + (f" from {shown(list(filter(None, header.fields)))}" if header else "")
        )
    for column, name in zip(columns, names, strict=True):
        if header and is_quantity(headings[column]) and headings[column] != name:
            raise ExactlooError(
                f"row {header.number} has the column {headings[column]} where {name} should be"
            )
    return columns


def _distinct_rows(
    lines: dict[str, int], separator: str, width: int
) -> Iterator[TextRow]:
    """The rows of data, padded to `width`. `lines` maps each distinct line to its first number."""
    for line, number in lines.items():
        if line.strip() == '""':  # How pandas writes NaN in a single column.
            yield TextRow(number, [""] * width)
        for row in rows_of(line, separator, number):
            if not row.is_comment:
                if len(row.fields) > width:
                    raise ExactlooError(
                        f"row {number} has {len(row.fields)} cells, not {width}: {shown(line.strip())}"
                    )
                yield TextRow(number, row.fields + [""] * (width - len(row.fields)))


def _parsed(
    rows: list[TextRow],
    columns: list[int],
    names: list[str],
    separator: str,
    order: Array,
) -> Array:
    """The numbers in these columns of `rows[order]`, as floats."""
    numerals = Numerals(
        (row.fields[column] for row in rows for column in columns), separator
    )
    values: dict[str, float] = {}
    for number, fields in rows:
        for column, name in zip(columns, names, strict=True):
            if (field := fields[column]) not in values:
                place = f"row {number}: {name}"
                top, bottom = numerals.ratio(field, place)
                if top.bit_length() - bottom.bit_length() > 1000:
                    raise ExactlooError(f"{place} is too large: {shown(field)}")
                values[field] = top / bottom
    table = np.array(
        [[values[row.fields[column]] for column in columns] for row in rows]
    )
    return np.asarray(table[order])
