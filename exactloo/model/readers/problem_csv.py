"""A problem as a table of numbers: long, with one row a cell, or wide, with one row a point."""

import math
from contextlib import suppress
from typing import Any

from exactloo.base.errors import ExactlooError
from exactloo.model.readers.entries import Entries, Kind, of_entries
from exactloo.model.readers.grid import Grid, grid_of, role_of
from exactloo.model.readers.numerals import Numerals, is_numeral, shown
from exactloo.model.readers.sheet import folded
from exactloo.model.weights import Weights

AMOUNTS: dict[str, Kind] = {
    **dict.fromkeys(["freq", "frequency", "count", "counts", "n", "size", "len", "0"], "count"),
    **dict.fromkeys(["proportion", "prop", "probability"], "probability"),
}
"""What R, pandas and polars call the numbers of a long table. pandas calls an unnamed series 0."""

_IF_RAW = "if each row is one example, name the column of labels with label= (--label on the command line)"


def of_csv(text: str) -> Weights:
    """The problem in the text of a long or a wide table."""
    roles: list[str | None] = []
    try:
        grid = grid_of(text)
        roles = list(map(role_of, grid.headings))
        return _of_grid(grid, roles)
    except ExactlooError as error:
        if {"point", "label"} <= set(roles) and {"probability", "weight"} & set(roles):
            raise
        raise type(error)(f"{error}; {_IF_RAW}") from None


def _of_grid(grid: Grid, roles: list[str | None]) -> Weights:
    header = f"row {grid.header.number}, the header {shown(grid.header.cells)},"
    for role in "point", "label", "probability", "weight":
        if roles.count(role) > 1:
            raise ExactlooError(f"row {grid.header.number} has the column {role} twice")
    if "probability" in roles and "weight" in roles[1:] and {"point", "label"} & set(roles):
        raise ExactlooError(
            f"row {grid.header.number} is ambiguous: it has both probability and weight; keep one"
        )
    named = [column for column, heading in enumerate(grid.headings) if heading]
    kinds = [AMOUNTS.get(role or folded(heading)) for role, heading in zip(roles, grid.headings, strict=True)]
    amounts = [column for column in named if roles[column] in ("probability", "weight")]
    if "point" in roles and "label" in roles:
        if not (amounts := amounts or [column for column in named if kinds[column]]):
            raise ExactlooError(f"{header} has no column probability or weight")
        return _long(
            grid, [roles.index("point")], roles.index("label"), amounts[0], kinds[amounts[0]] or "weight"
        )
    if "point" in roles and amounts:
        raise ExactlooError(f"{header} has no column label")
    if len(named) == 1 and kinds[named[0]]:  # The levels of pandas' index need not have names.
        named = [column for column in range(named[0]) if any(grid.columns[column])] + named
    # dplyr's users put shares after the counts, so there may be several columns of numbers.
    keys = named.copy()
    while len(keys) > 2 and (last_kind := kinds[keys[-1]]):
        amount, kind = keys.pop(), last_kind
    if keys != named and not _is_wide(grid, roles, keys, amount):
        label = roles.index("label") if "label" in roles else keys[-1]
        return _long(grid, [column for column in keys if column != label], label, amount, kind)
    if "weight" in (others := [roles[column] for column in named[1:]]) or "label" in others:
        raise ExactlooError(f"{header} has no column point")
    return _wide(grid, named, roles, header)


def _is_wide(grid: Grid, roles: list[str | None], keys: list[int], amount: int) -> bool:
    """Whether a last heading such as n or 0 is a label, and not the heading of a long table's counts."""
    names = roles.index("point") if "point" in roles else keys[0] - 1
    if names >= 0 and _sum_to_one(grid, [column for column in range(keys[0], len(roles)) if column != names]):
        return True
    return _may_be_wide(grid, amount) and (
        "point" in roles
        or any(is_numeral(grid.headings[column]) for column in keys[1:])
        or not all(cell.removesuffix(".0").isdigit() for cell in grid.columns[amount])
    )


def _may_be_wide(grid: Grid, amount: int) -> bool:
    names, *numbers = filter(any, grid.columns) if grid.lines else [[]]
    return (
        folded(grid.headings[amount]) in ("n", "0", "size")
        and len(set(names)) == len(names)
        and all(is_numeral(cell) for column in numbers for cell in column if cell)
    )


def _sum_to_one(grid: Grid, columns: list[int]) -> bool:
    """Whether these columns hold only numbers, which are the probabilities of a whole problem."""
    cells = [cell for column in columns for cell in grid.columns[column] if cell]
    numerals, total = Numerals(cells, grid.separator), 0.0
    with suppress(ExactlooError, OverflowError):
        for cell in cells:
            top, bottom = numerals.ratio(cell, "a cell")
            if (total := total + top / bottom) > 2:
                return False
        return math.isclose(total, 1)
    return False


def _long(grid: Grid, features: list[int], label: int, amount: int, kind: Kind) -> Weights:
    columns, headings = grid.columns, grid.headings
    points: list[Any] = columns[features[0]]
    if len(features) > 1:
        points = list(zip(*(columns[feature] for feature in features), strict=True))
    numbers = columns[amount]
    if "%" in headings[amount]:
        numbers = [cell and cell.removesuffix("%") + "%" for cell in numbers]
    weights = of_entries(Entries(points, columns[label], numbers, grid.place), kind, grid.separator)
    if role_of(headings[label]) != "label" and (
        len(features) > 1 or (_may_be_wide(grid, amount) and len(set(points)) == len(points))
    ):
        weights = weights.doubting(
            f"the column {shown(headings[label])} is read as the labels, and {shown(headings[amount])} as "
            f"their numbers; name the column of labels 'label' to settle that, or, {_IF_RAW}"
        )
    if folded(headings[amount]) in ("count", "proportion") and _is_by_frequency(grid, amount):
        words = not all(is_numeral(cell) for feature in features for cell in columns[feature])
        weights = weights._replace(order_guessed=words and len(weights.points) > 1)
    return weights


def _is_by_frequency(grid: Grid, amount: int) -> bool:
    """Whether the rows go from the commonest down, as value_counts sorts them, whatever the points mean."""
    with suppress(ValueError):
        numbers = list(map(float, grid.columns[amount]))
        return numbers[0] > numbers[-1] and numbers == sorted(numbers, reverse=True)
    return False


def _wide(grid: Grid, named: list[int], roles: list[str | None], header: str) -> Weights:
    """An empty cell counts as 0."""
    names = roles.index("point") if "point" in roles else _column_of_points(grid, named)
    labels = [column for column in named if column != names]
    if len(labels) < 2:
        raise ExactlooError(
            f"{header} needs the columns point, label and probability (or weight), or a column of points and "
            "then one for each label"
        )
    points = list(map(str, range(len(grid.lines)))) if names is None else grid.columns[names]
    cells = []
    for row in range(len(grid.lines)):
        if not (filled := [column for column in labels if grid.columns[column][row]]):
            raise ExactlooError(f"{grid.place(row)} has no probability; remove it, or write 0")
        # Only the first row's zeros are needed, to name every label, and one column's, to find a repeat.
        cells += [(row, column) for column in (sorted({labels[0], *filled}) if row else labels)]
    entries = Entries(
        [points[row] for row, _ in cells],
        [grid.headings[column] for _, column in cells],
        [grid.columns[column][row] or "0" for row, column in cells],
        lambda entry: f"{grid.place(cells[entry][0])}, column {cells[entry][1] + 1}",
    )
    try:
        weights = of_entries(entries, "probability or count", grid.separator)
    except ExactlooError as error:
        raise type(error)(f"{error} (it is read as a column of points, then one for each label)") from None
    reading = f"a row for each point and a column for each of the labels {shown(list(weights.labels))}"
    if weights.from_counts:
        empty = (
            "" if all(all(grid.columns[column]) for column in labels) else ", and with 0 for an empty cell"
        )
        return weights.doubting(f"it is read as a table of counts, with {reading}{empty}; {_IF_RAW}")
    if "label" in roles:
        return weights.doubting(f"it is read with {reading}, though its corner says label")
    return weights


def _column_of_points(grid: Grid, named: list[int]) -> int | None:
    """The column that names the points of a wide table, or None if the table was saved without one."""
    if not named:
        return None
    first = named[0]
    if first > 0 and any(unnamed := grid.columns[first - 1]):
        # Row numbers come before the points' names if those were a column of the frame.
        are_words = len(named) > 2 and not any(is_numeral(cell) for cell in grid.columns[first][:1] if cell)
        return (
            first if are_words and all(grid.columns[first]) and all(map(str.isdigit, unnamed)) else first - 1
        )
    shares = not all(cell.isdigit() for cell in grid.columns[first])
    return None if shares and _sum_to_one(grid, named) else first
