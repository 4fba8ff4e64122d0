"""A problem from the text of a CSV file or a workbook, as R, pandas, polars and spreadsheets save one.

The table may be long (a row for each cell), wide (a row for each point and a column for each label), or raw
data (a row for each example). `of_weight_table` tells the first two apart by their headings and numbers. The
user asks for the third, `of_raw_data`, by naming the column of labels.
"""

import math
import re
from collections.abc import Iterator, Sequence
from contextlib import suppress
from itertools import groupby, islice
from operator import truediv
from typing import Any, NamedTuple

import numpy as np

from exactloo.base.arrays import distinct
from exactloo.base.column import Array
from exactloo.base.errors import ExactlooError, TooLarge, unknown
from exactloo.base.text import count_text, counted
from exactloo.io.delimited import (
    MOST_TITLE_ROWS,
    SEPARATORS,
    START_CHARACTERS,
    TextRow,
    folded,
    likely_separator,
    rows_of,
)
from exactloo.io.entries import (
    MISSING_VALUE,
    Entries,
    Kind,
    OrderedNames,
    of_entries,
    ordered_names,
)
from exactloo.io.headings import (
    ALSO_LABELS,
    COUNT_HEADINGS,
    SHARE_HEADINGS,
    may_count_rows,
    may_name_points,
)
from exactloo.io.numerals import Numerals, is_numeral, shown
from exactloo.io.order import is_sorted_text
from exactloo.io.totals import TableTotals, named_as_totals
from exactloo.io.weights import Weights, check_cells

# Finding the table: its header, its separator and its columns.

_ROLE = re.compile(r"(point|label|probabilit|weight)(?:s|y|ies)?:?(?: ?[(\[]?%[)\]]?)?")
_MOST_FIELDS = 2**25
"""No file within the limit of size holds more, but padding short rows below a long header could make more."""


class TextTable(NamedTuple):
    """A file's header and the fields below it, by column. Short rows are padded with empty fields."""

    header: TextRow
    headings: list[str]
    """One for each column. That of R's row names, or of pandas' unnamed index, is empty."""
    columns: list[list[str]]
    lines: list[int]
    """The line of the file at which each row starts."""
    separator: str

    def place(self, row: int) -> str:
        """What an error calls a row."""
        return f"row {self.lines[row]}"

    def names(self, columns: list[int]) -> list[Any]:
        """The name that these columns give each row: a field, or a tuple of several."""
        if len(columns) == 1:
            return self.columns[columns[0]]
        return list(zip(*(self.columns[column] for column in columns), strict=True))

    def tells_rows_apart(self, columns: list[int]) -> bool:
        """Whether no two rows have the same fields in these columns."""
        return len(set(self.names(columns))) == len(self.lines)

    def floats(self, column: int, rows: int | None = None) -> Array:
        """The first numbers of a column, with 0 for an empty field. All are NaN if any is not a number."""
        fields = self.columns[column][:rows]
        numerals = Numerals(fields, self.separator)
        with suppress(ExactlooError, OverflowError):
            return np.array(
                [truediv(*numerals.ratio(field or "0", "a cell")) for field in fields]
            )
        return np.full(len(fields), np.nan)


def _role_of(heading: str) -> str | None:
    """Which of "point", "label", "probability" and "weight" a heading says, if any: the column's role."""
    match = _ROLE.fullmatch(folded(heading))
    return match and match[1].replace("probabilit", "probability")


def _table_in(text: str, label: str | None = None) -> TextTable:
    """Find the header and read the rows below it. With `label`, the header has that heading."""
    found = _header_by_roles(text) if label is None else _header_with(text, label)
    header, separator = found or _header_by_width(text)
    rows = (
        row
        for row in rows_of(text, separator)
        if row.number > header.number and not row.is_comment
    )
    headings = [
        "" if re.fullmatch(r"Unnamed: \d+|\.\.\.1", name) else name
        for name in header.headings
    ]
    if _lacks_corner(text, header, separator):
        headings.insert(0, "")
    width = len(headings)
    lines = []
    fields: list[str] = []
    for number, row in rows:
        if len(row) > width:
            hint = (
                "; a number with a decimal comma needs quotes"
                if separator == ","
                else ""
            )
            raise ExactlooError(
                f"row {number} has {counted(len(row), 'cell')}, but the header in row {header.number} has "
                f"{len(header.fields)}{hint}"
            )
        fields += row
        lines.append(number)
        if len(row) < width:
            fields += [""] * (width - len(row))
            if len(fields) > _MOST_FIELDS:
                raise TooLarge(f"its table has over {count_text(_MOST_FIELDS)} cells")
    return TextTable(
        header,
        headings,
        [fields[start::width] for start in range(width)],
        lines,
        separator,
    )


def _first_rows(text: str, separator: str) -> Iterator[TextRow]:
    # An error may only mean that the separator is wrong. A real one is raised when all the rows are read.
    with suppress(ExactlooError):
        yield from islice(rows_of(text[:START_CHARACTERS], separator), MOST_TITLE_ROWS)


def _header_by_roles(text: str) -> tuple[TextRow, str] | None:
    """The header and the separator, if some row has headings such as "point", or an empty corner.

    Every separator is tried, and the row whose headings name the most roles wins.
    """
    found = []
    for separator in SEPARATORS:
        widest_above = 0
        for row in _first_rows(text, separator):
            roles = set(map(_role_of, row.headings[:1000])) - {None}
            # Below a row as wide, numbers after an empty cell are data with a missing name.
            is_data = len(row.fields) <= widest_above and is_numeral(row.fields[-1])
            corner = (
                not row.fields[0] and sum(map(bool, row.fields)) > 1 and not is_data
            )
            if len(row.fields) > 1 and (len(roles) > 1 or "point" in roles or corner):
                # A title may mention the columns, so words that only spaces separate count for less.
                is_prose = separator == " " and len(row.fields) > len(roles) > 1
                merit = (
                    -1 if is_prose else len(roles),
                    separator != " " and not row.is_comment,
                )
                found.append((merit, row, separator))
            is_title = row.is_comment or separator == " " or " " in "".join(row.fields)
            if all(row.fields) and (is_numeral(row.fields[-1]) or not is_title):
                widest_above = max(widest_above, len(row.fields))
    return max(found, key=lambda candidate: candidate[0])[1:] if found else None


def _header_with(text: str, heading: str) -> tuple[TextRow, str] | None:
    """The first row that has this heading and at least one more, and the separator that splits it so."""
    for separator in dict.fromkeys([likely_separator(text), *SEPARATORS.strip(" ")]):
        for row in _table_rows(text, separator):
            if len(row.fields) > 1 and folded(heading) in map(
                folded, row.headings[:1000]
            ):
                return row, separator
    return None


def _header_by_width(text: str) -> tuple[TextRow, str]:
    """The first row that is as wide as the rows of data, and the separator."""
    separator = likely_separator(text)
    rows = _table_rows(text, separator)
    width = max((len(row.fields) for row in rows[-3:] if not row.is_comment), default=0)
    for row in rows:
        fits = len(row.fields) == width or (
            len(row.fields) > width and separator != " "
        )
        if (fits and not row.is_comment) or _lacks_corner(text, row, separator):
            if fits and is_numeral(row.fields[0]) and is_numeral(row.fields[-1]):
                break
            return row, separator
    raise ExactlooError("it has no header: it needs a row that names the columns")


def _table_rows(text: str, separator: str) -> list[TextRow]:
    """The first rows, apart from titles: those have a space after the separator where the data has none."""
    rows = list(_first_rows(text, separator))
    lines = text[:START_CHARACTERS].split("\n")
    if separator == " " or not rows or f"{separator} " in lines[rows[-1].number - 1]:
        return rows
    width = len(rows[-1].fields)
    return [
        row
        for row in rows
        if f"{separator} " not in lines[row.number - 1] or len(row.fields) == width
    ]


def _lacks_corner(text: str, header: TextRow, separator: str) -> bool:
    """Whether R's write.table wrote the table: each row starts with a name, which has no heading."""
    below = [row for row in _first_rows(text, separator) if row.number > header.number]
    if not below or below[0].number > header.number + 1 or len(header.fields) < 2:
        return False
    names = [row.fields[0] for row in below]
    if any(len(row.fields) != len(header.fields) + 1 for row in below) or len(
        set(names)
    ) < len(names):
        return False
    # Numbers with unquoted decimal commas also make rows too long. R quotes its names by default.
    lines = text[:START_CHARACTERS].split("\n")[header.number - 1 : header.number + 1]
    counts_rows = names == [str(number) for number in range(1, len(names) + 1)]
    is_quoted = all(line.startswith('"') for line in lines)
    return (
        is_quoted
        or (is_numeral(below[0].fields[-1]) and separator != ",")
        or (counts_rows and len(names) > 2)
    )


# A table of weights, long or wide.

_KIND_BY_HEADING: dict[str, Kind] = {
    **dict.fromkeys(COUNT_HEADINGS, "count"),
    **dict.fromkeys(SHARE_HEADINGS, "probability"),
}
_ROWS_TO_JUDGE = 100
"""So many rows show which columns a total sums. `totals_of` then checks all the rows."""

_IF_RAW = "if each row is one example, name the column of labels with label= (--label on the command line)"


def of_weight_table(text: str) -> Weights:
    """The weights in the text of a long or a wide table."""
    roles: list[str | None] = []
    try:
        table, totals = _without_sheet_totals(_table_in(text))
        roles = list(map(_role_of, table.headings))
        weights = _of_table(table, roles)
        return weights._replace(notes=totals.notes + weights.notes)
    except ExactlooError as error:
        if {"point", "label"} <= set(roles) and {"probability", "weight"} & set(roles):
            raise  # With those headings, it is surely not raw data.
        raise type(error)(f"{error}; {_IF_RAW}") from None


def _without_sheet_totals(table: TextTable) -> tuple[TextTable, TableTotals]:
    """Drop the totals of a spreadsheet's table that `totals_of` cannot know.

    Their row has no name. And polars saves them as formulas, which are 0 until a spreadsheet computes them.
    """
    roles = list(map(_role_of, table.headings))
    used = [column for column, fields in enumerate(table.columns) if any(fields)]
    if len(table.lines) < 2 or len(used) < 3:
        return table, TableTotals()
    columns = []
    rows = []
    if (
        folded(table.headings[-1]) == "total"
        and set(table.columns[-1]) == {"0"}
        and "label" not in roles
    ):
        columns = [used.pop()]
        table = table._replace(headings=table.headings[:-1], columns=table.columns[:-1])
    *names, name = table.columns[roles.index("point") if "point" in roles else used[0]]
    if (
        all(names)
        and (not name or (name == "0" and columns))
        and not _sum_to_one(table, used)
    ):
        written = (
            table.floats(column)
            for column in used
            if table.columns[column][-1] not in ("", "0")
        )
        if all(math.isclose(values[-1], values[:-1].sum()) for values in written):
            rows = [len(names)]
            table = table._replace(
                columns=[fields[:-1] for fields in table.columns],
                lines=table.lines[:-1],
            )
    return table, TableTotals(rows, columns)


def _of_table(table: TextTable, roles: list[str | None]) -> Weights:
    """Decide from the headings whether the table is long or wide, and which column holds what.

    `named` lists the columns that have a heading. In a long table, `keys` are those that give the point and
    the label, and `amount` is the column of numbers.
    """
    header = f"row {table.header.number}, the header {shown(table.header.fields)},"
    for role in "point", "label", "probability", "weight":
        if roles.count(role) > 1:
            raise ExactlooError(
                f"row {table.header.number} has the column {role} twice"
            )
    if (
        "probability" in roles
        and "weight" in roles[1:]
        and {"point", "label"} & set(roles)
    ):
        raise ExactlooError(
            f"row {table.header.number} is ambiguous: it has both probability and weight; keep one"
        )
    named = [column for column, heading in enumerate(table.headings) if heading]
    kinds = [
        _KIND_BY_HEADING.get(role or folded(heading))
        for role, heading in zip(roles, table.headings, strict=True)
    ]
    amounts = [column for column in named if roles[column] in ("probability", "weight")]
    if "point" in roles and "label" in roles:
        if not (amounts := amounts or [column for column in named if kinds[column]]):
            raise ExactlooError(f"{header} has no column probability or weight")
        return _of_long(
            table,
            [roles.index("point")],
            roles.index("label"),
            amounts[0],
            kinds[amounts[0]] or "weight",
        )
    if "point" in roles and amounts:
        raise ExactlooError(f"{header} has no column label")
    if (
        len(named) == 1 and kinds[named[0]]
    ):  # The levels of pandas' index need not have names.
        named = [
            column for column in range(named[0]) if any(table.columns[column])
        ] + named
    if "label" not in roles and (points := _points_before_summed(table, named)):
        if kinds[named[-1]]:
            table = table._replace(headings=[*table.headings[: named[-1]], "Total"])
        return _of_wide(table, points, named, header)
    # dplyr's users put shares after the counts, so there may be several columns of numbers.
    keys = named.copy()
    while len(keys) > 2 and (last_kind := kinds[keys[-1]]):
        amount = keys.pop()
        kind = last_kind
    if keys != named and not _is_wide(table, roles, keys, amount):
        label = roles.index("label") if "label" in roles else keys[-1]
        return _of_long(
            table, [column for column in keys if column != label], label, amount, kind
        )
    if (
        "weight" in (others := [roles[column] for column in named[1:]])
        or "label" in others
    ):
        raise ExactlooError(f"{header} has no column point")
    points = _columns_of_points(table, named, roles)
    weights = _of_wide(table, points, named, header)
    if "label" in roles:
        return weights.with_warnings(
            "it is read with a row for each point, though its corner says label"
        )
    if "point" in roles or not weights.from_counts:
        return weights
    if keys != named and not is_numeral(table.headings[keys[-1]]):
        return weights.with_warnings(_two_readings(table, keys[-1], amount))
    if points[0] < named[0] and _may_be_reset_index(table, named):
        return weights.with_warnings(
            f"the column {shown(table.headings[named[0]])} is read as a label, and the row numbers as the "
            "points; write 'point' above the column that holds the points to settle that"
        )
    return weights


def _two_readings(table: TextTable, label: int, amount: int) -> str:
    """The warning for a table that fits both layouts, whichever is taken."""
    first = shown(table.headings[label])
    second = shown(table.headings[amount])
    return (
        f"if {first} holds the labels and {second} their counts, rename {first} to 'label'; if both are "
        "labels, write 'point' above the column of points"
    )


def _is_wide(
    table: TextTable, roles: list[str | None], keys: list[int], amount: int
) -> bool:
    """Whether the heading of `amount`, such as n or 0, is a label, and not that of a long table's counts."""
    names = roles.index("point") if "point" in roles else keys[0] - 1
    if names >= 0 and _sum_to_one(
        table, [column for column in range(keys[0], len(roles)) if column != names]
    ):
        return True
    answers = set(table.columns[keys[-1]])
    return (
        _may_be_wide(table, amount)
        and (
            "point" in roles
            # Under y and n, numbers that vary too much for labels count the answers yes and no.
            or (
                [folded(table.headings[column]) for column in (keys[-1], amount)]
                == ["y", "n"]
                and 2 * len(answers) > len(table.lines)
                and not answers <= {"-1", "0", "1"}
            )
            or any(is_numeral(table.headings[column]) for column in keys[1:])
            or not all(
                field.removesuffix(".0").isdigit() for field in table.columns[amount]
            )
        )
    )


def _may_be_wide(table: TextTable, amount: int) -> bool:
    """Whether a table that looks long also fits the wide layout: distinct names, then only numbers."""
    names, *numbers = filter(any, table.columns) if table.lines else [[]]
    return (
        folded(table.headings[amount]) in ALSO_LABELS
        and len(set(names)) == len(names)
        and all(is_numeral(field) for column in numbers for field in column if field)
    )


def _sum_to_one(table: TextTable, columns: list[int]) -> bool:
    """Whether these columns hold only numbers, which are the probabilities of a whole problem."""
    fields = [field for column in columns for field in table.columns[column] if field]
    numerals = Numerals(fields, table.separator)
    total = 0.0
    with suppress(ExactlooError, OverflowError):
        for field in fields:
            top, bottom = numerals.ratio(field, "a cell")
            if (total := total + top / bottom) > 2:
                return False
        return math.isclose(total, 1)
    return False


def _of_long(
    table: TextTable, features: list[int], label: int, amount: int, kind: Kind
) -> Weights:
    """The weights in a long table. `features` are the columns that together make a point."""
    columns = table.columns
    headings = table.headings
    points = table.names(features)
    numbers = columns[amount]
    if "%" in headings[amount]:
        numbers = [field and field.removesuffix("%") + "%" for field in numbers]
    weights = of_entries(
        Entries(points, columns[label], numbers, table.place), kind, table.separator
    )
    may_be_wide = _may_be_wide(table, amount) and table.tells_rows_apart(features)
    if _role_of(headings[label]) != "label" and (len(features) > 1 or may_be_wide):
        advice = "name the column of labels 'label' to settle that, or name a wide table's totals 'Total'"
        weights = weights.with_warnings(
            f"the column {shown(headings[label])} is read as the labels, and {shown(headings[amount])} as "
            f"their numbers; {_two_readings(table, label, amount) if may_be_wide else advice}; {_IF_RAW}"
        )
    if [_role_of(headings[column]) for column in (*features, label)] == [
        "point",
        "label",
    ] and _role_of(headings[amount]):
        return weights  # No library chose these headings, so the order is the writer's.
    by_frequency = (
        folded(headings[amount]) in ("count", "proportion")
        and _is_by_frequency(table, amount)
        and not all(
            is_numeral(field) for feature in features for field in columns[feature]
        )
        and len(weights.points) > 1
    )
    return weights._replace(
        order_guessed=by_frequency or is_sorted_text(weights.points)
    )


def _is_by_frequency(table: TextTable, amount: int) -> bool:
    """Whether the rows go from the commonest down, as `value_counts` sorts them."""
    with suppress(ValueError):
        numbers = list(map(float, table.columns[amount]))
        return numbers[0] > numbers[-1] and numbers == sorted(numbers, reverse=True)
    return False


def _of_wide(
    table: TextTable, features: list[int], named: list[int], header: str
) -> Weights:
    """The weights in a wide table, where an empty field is 0.

    `features` are the columns that make a point, if any. `header` is how an error cites the header.
    """
    labels = [column for column in named if column not in features]
    if len(labels) < 2:
        raise ExactlooError(
            f"{header} needs the columns point, label and probability (or weight), or a column of points and "
            "then one for each label"
        )
    points = (
        table.names(features) if features else list(map(str, range(len(table.lines))))
    )
    is_entry = np.array(
        [list(map(bool, table.columns[column])) for column in labels], bool
    ).T
    if blank_rows := np.flatnonzero(~is_entry.any(1)).tolist():
        raise ExactlooError(
            f"{table.place(blank_rows[0])} has no probability; remove it, or write 0"
        )
    # Only the first row's zeros are needed, to name every label, and one column's, to find a repeated point.
    is_entry[:1] = is_entry[:, 0] = True
    xs, ys = np.nonzero(is_entry)
    rows = xs.tolist()
    columns = np.array(labels)[ys].tolist()
    entries = Entries(
        [points[row] for row in rows],
        [table.headings[column] for column in columns],
        [
            table.columns[column][row] or "0"
            for row, column in zip(rows, columns, strict=True)
        ],
        lambda entry: f"{table.place(rows[entry])}, column {columns[entry] + 1}",
    )
    try:
        weights = of_entries(entries, "probability or count", table.separator)
    except ExactlooError as error:
        reading = "it is read as a column of points, then one for each label"
        if len(set(points)) < len(points):
            reading += (
                "; if the last column counts the others' combinations, name it 'count'"
            )
        raise type(error)(f"{error} ({reading})") from None
    weights = weights._replace(order_guessed=is_sorted_text(weights.points))
    if not weights.from_counts:
        return weights
    made_of = (
        f" of {shown([table.headings[column] for column in features])}"
        if len(features) > 1
        else ""
    )
    empty = (
        ""
        if all(all(table.columns[column]) for column in labels)
        else ", and with 0 for an empty cell"
    )
    return weights.with_warnings(
        f"it is read as a table of counts, with a row for each point{made_of} and a column for each of the "
        f"labels {shown(list(weights.labels))}{empty}; {_IF_RAW}"
    )


def _points_before_summed(table: TextTable, named: list[int]) -> list[int]:
    """The columns that make a point, if the last column is a total and so shows where the labels start."""
    if len(table.lines) < 2 or len(named) < 3:
        return []
    *others, total = named
    heading = table.headings[total]
    is_count = may_count_rows([table.headings[column] for column in named])
    if not (
        is_count or named_as_totals([heading]) or heading == table.columns[named[0]][-1]
    ):
        return []
    # A last row of totals may be incomplete.
    rows = len(table.lines) - len(named_as_totals(table.columns[named[0]][-1:]))
    values = np.array(
        [table.floats(column, min(rows, _ROWS_TO_JUDGE)) for column in named]
    )
    sums = values[-2::-1].cumsum(0)[::-1]  # [i]: the sum of the columns others[i:].
    starts = np.flatnonzero(np.isclose(sums[:-1], values[-1], rtol=1e-9, atol=0).all(1))
    if not starts.size or _sum_to_one(table, named) or _sum_to_one(table, named[1:]):
        return []
    # A long table's counts may be its point plus its label by chance, but then its points repeat.
    if is_count and not starts[0] and not table.tells_rows_apart(others[:1]):
        return []
    points = others[: starts[0]] or [
        column for column in range(named[0]) if any(table.columns[column])
    ]
    return points if points and table.tells_rows_apart(points) else []


def _columns_of_points(
    table: TextTable, named: list[int], roles: list[str | None]
) -> list[int]:
    """The columns that make the points of a wide table. A cross table may have several, and groups rows."""
    if (
        first := roles.index("point")
        if "point" in roles
        else _column_of_points(table, named)
    ) is None:
        return []
    points = [first]
    for column in [column for column in named if column > first][:-2]:
        names = table.names(points)
        fields = table.columns[column]
        is_grouped = len(set(names)) == len(list(groupby(names))) < len(names)
        is_factor = not table.tells_rows_apart([column]) or not any(
            map(is_numeral, fields)
        )
        if not is_grouped or not is_factor or is_numeral(table.headings[column]):
            break
        points.append(column)
    return points if table.tells_rows_apart(points) else [first]


def _may_be_reset_index(table: TextTable, named: list[int]) -> bool:
    """Whether the first column with a heading may hold numeric points, after a column of row numbers."""
    row_numbers = table.columns[named[0] - 1]
    headings = [table.headings[column] for column in named]
    return any(
        row_numbers == list(map(str, range(start, start + len(row_numbers))))
        for start in (0, 1)
    ) and may_name_points(headings, table.floats(named[0]).tolist())


def _column_of_points(table: TextTable, named: list[int]) -> int | None:
    """The column that names the points of a wide table, or None if the table was saved without one."""
    if not named:
        return None
    first = named[0]
    if first > 0 and any(unnamed := table.columns[first - 1]):
        # Row numbers come before the points' names if those were a column of the frame.
        are_words = len(named) > 2 and not any(
            is_numeral(field) for field in table.columns[first][:1] if field
        )
        if are_words and all(table.columns[first]) and all(map(str.isdigit, unnamed)):
            return first
        are_numbers = (
            _may_be_reset_index(table, named)
            and not _sum_to_one(table, named)
            and (
                all(is_numeral(table.headings[column]) for column in named[-2:])
                or _sum_to_one(table, named[1:])
            )
        )
        return first if are_numbers else first - 1
    shares = not all(field.isdigit() for field in table.columns[first])
    return None if shares and _sum_to_one(table, named) else first


# Raw data: one row an example.

_COUNT_HEADINGS = ("freq", "count", "n", "proportion", "probability")


def of_raw_data(text: str, label: str, features: Sequence[str] | None) -> Weights:
    """The number of rows that have each (point, label). `features` defaults to all other named columns."""
    table = _table_in(text, label)
    label_column = _column_headed(table, label)
    others = [
        column
        for column, heading in enumerate(table.headings)
        if heading and column != label_column
    ]
    chosen = (
        others
        if features is None
        else [_column_headed(table, feature) for feature in features]
    )
    if label_column in chosen or len(set(chosen)) < len(chosen):
        raise ExactlooError(
            f"features must differ from each other and from the label, but are {features}"
        )
    if not chosen:
        raise ExactlooError(f"it needs a column of features beside {shown(label)}")
    if not table.lines:
        raise ExactlooError("it has no rows below its header")
    for column in (*chosen, label_column):
        _check_complete(table, column)
    points, xs = _names_in(table, chosen, "point")
    labels, ys = _names_in(table, [label_column], "label")
    if len(labels) < 2:
        raise ExactlooError(
            f"the column {shown(label)} needs two or more labels, but has only {shown(labels[0])}"
        )
    check_cells(
        len(points), len(labels), "choose fewer features, or round or bin their values"
    )
    counts = np.bincount(xs * len(labels) + ys, minlength=len(points) * len(labels))
    parts = zip(*points, strict=True) if len(chosen) > 1 else [points]
    guessed = any(
        is_sorted_text(sorted(set(part), key=lambda name: str(name).casefold()))
        for part in parts
    )
    weights = Weights(counts.tolist(), points, labels, order_guessed=guessed)
    last = others[-1]
    if (
        folded(table.headings[last]) in _COUNT_HEADINGS
        and len(others) > 1
        and last not in (chosen if features else ())
        and table.tells_rows_apart([*others[:-1], label_column])
    ):
        return weights.with_warnings(
            f"each row is read as one example, though the column {shown(table.headings[last])} may count "
            "the examples; to read a table of counts, leave out label="
        )
    return weights


def _column_headed(table: TextTable, name: str) -> int:
    """The column with this heading: as it is spelt, or else in any letter case."""
    for spelling in str, folded:
        found = [
            i
            for i, heading in enumerate(table.headings)
            if heading and spelling(heading) == spelling(name)
        ]
        if len(found) > 1:
            raise ExactlooError(
                f"row {table.header.number} has the column {shown(name)} twice"
            )
        if found:
            return found[0]
    raise unknown(
        "column", name, [heading[:80] for heading in table.headings[:100] if heading]
    )


def _check_complete(table: TextTable, column: int) -> None:
    """Refuse a missing value in this column."""
    for field in dict.fromkeys(table.columns[column]):
        if not field or MISSING_VALUE.fullmatch(field):
            place = table.place(table.columns[column].index(field))
            raise ExactlooError(
                f"{place} has a missing value, {shown(field)}, in the column "
                f"{shown(table.headings[column])}; drop that row, or fill it in"
            )


def _names_in(table: TextTable, columns: list[int], noun: str) -> OrderedNames:
    """The sorted names in these columns, and the index of each row's name."""
    fields = table.names(columns)
    spellings, which = distinct(fields)
    names, indices = ordered_names(
        spellings,
        lambda i: table.place(fields.index(spellings[i])),
        noun,
        table.separator,
        raw=True,
    )
    return names, indices[which]
