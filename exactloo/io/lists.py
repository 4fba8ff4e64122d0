"""A problem from a constructor's table of numbers.

Every program builds one from lists, so the reader of tables is imported only for a
data frame.
"""

from collections.abc import Hashable, Iterable
from typing import Any, TypeAlias

from exactloo.base.arrays import listed
from exactloo.base.column import Array, Column
from exactloo.base.errors import ExactlooError
from exactloo.base.exact import Number, reduced, to_fraction
from exactloo.base.text import counted, fraction_text
from exactloo.io.stated import Names, axis_names, stated_names
from exactloo.io.weights import Weights, may_be_rounding, normalised_note, sum_text

Rows: TypeAlias = Iterable[Iterable[Number]] | Array


def of_table(given: Rows, name: str, points: Names, labels: Names) -> Weights:
    """The weights in the argument `name`. Those of "joint" must sum to 1."""
    points = stated_names(points, "points")
    labels = stated_names(labels, "labels")
    if type(given).__module__.partition(".")[0] not in ("builtins", "numpy"):
        from exactloo.io.table_frames import of_frame

        if weights := of_frame(given, name, points, labels):
            return weights
    weights = _of_lists(given, name, points, labels)
    # Probabilities keep every name, since that is how a saved problem is rebuilt.
    if name == "joint" or labels is None or weights.points[-1] != labels[-1]:
        return weights
    from exactloo.io.table_frames import without_margins

    return without_margins(weights)


def _of_lists(
    given: Rows,
    name: str,
    points: list[Hashable] | None,
    labels: list[Hashable] | None,
) -> Weights:
    rows = _checked_rows(given, name)
    column = _exact_entries(rows, name)
    weights = Weights(
        column.numerators.tolist(),
        axis_names(points, len(rows), "points"),
        axis_names(labels, len(rows[0]), "labels"),
        unit=column.denominator,
    )
    total = reduced(sum(weights.whole), weights.unit)
    if name != "joint":
        if not total:
            raise ExactlooError(f"{name} are all zero: at least one must be positive")
        return weights
    if total == 1:
        return weights
    if not may_be_rounding(total, [entry for row in rows for entry in row]):
        raise ExactlooError(
            f"the probabilities sum to {sum_text(total)}, not 1; if they are weights, "
            "use Problem.from_weights"
        )
    return weights._replace(notes=(normalised_note(total),))


def _checked_rows(table: Rows, name: str) -> list[list[Any]]:
    """The table as lists of equal length."""
    given = listed(table, name, "a list with one row for each point")
    rows = [
        listed(row, f"{name}[{x}]", "a list with one number for each label")
        for x, row in enumerate(given)
    ]
    if not rows:
        raise ExactlooError(f"{name} is empty: it needs one row for each point")
    for x, row in enumerate(rows):
        if len(row) != len(rows[0]):
            raise ExactlooError(
                f"{name}[{x}] has {counted(len(row), 'label')}, but {name}[0] has "
                f"{len(rows[0])}"
            )
    if len(rows[0]) < 2:
        raise ExactlooError(
            f"{name} needs two or more labels, one to a column; a label may have "
            "probability 0"
        )
    return rows


def _exact_entries(rows: list[list[Any]], name: str) -> Column:
    """The entries as exact numbers, row by row. A negative one is refused."""
    values = []
    for x, row in enumerate(rows):
        for y, entry in enumerate(row):
            value = to_fraction(entry, f"{name}[{x}][{y}]")
            if value.numerator < 0:
                raise ExactlooError(
                    f"{name}[{x}][{y}] is negative: {fraction_text(value, 40)}"
                )
            values.append(value)
    return Column.of(values)
