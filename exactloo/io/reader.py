"""The one reader of tables: from a `Grid`, through its layout, to `Weights`."""

from collections.abc import Collection, Hashable, Mapping
from dataclasses import replace
from typing import Any, Literal, TypeVar

from exactloo.base.errors import ExactlooError
from exactloo.io import entries
from exactloo.io.declared import Declared
from exactloo.io.frames import frame_of_columns, frame_of_points
from exactloo.io.grid import Grid, GridColumn
from exactloo.io.headings import Kind, amount_kind, has_role
from exactloo.io.layout import Layout, Rows, Wide, listing
from exactloo.io.shapes import layout_of, raw_data_advice
from exactloo.io.tally import Rules, tally
from exactloo.io.totals import without_row_of_totals
from exactloo.io.weights import Weights

Value = TypeVar("Value")


def of_grid(
    grid: Grid,
    declared: Declared,
    kind: Kind | None = None,
    *,
    points: Collection[Hashable] = (),
    labels: Collection[Hashable] = (),
) -> tuple[Weights, Layout]:
    """The weights in a table, with notes of what was read, and the table's layout.

    A constructor knows the `kind` of the amounts, and may list `points` and `labels`.
    """
    if declared.is_raw:
        listed = {value for values in declared.order.values() for value in values}
        grid = without_row_of_totals(grid, listed)
    of_rows = {role: grid.column(name) for role, name in declared.of_rows.items()}
    listed_folds, declared = _order_of_folds(of_rows, grid, declared)
    grid = _without(of_rows, grid, declared)
    layout = layout_of(grid, declared, labels)
    if isinstance(layout, Wide):
        table = entries.of_wide(layout, grid, kind or _kind_of(layout, declared))
    else:
        table = entries.of_rows(layout, kind or _kind_of(layout, declared))
    table = table._replace(groups=of_rows.get("groups"), folds=of_rows.get("folds"))
    order = _by_position(declared.order, "order", layout, grid)
    if listed_folds:
        order[len(table.named) - 1] = listed_folds
    rules = Rules(
        source="wide" if isinstance(layout, Wide) else "rows",
        missing=declared.missing,
        order=order,
        bins=_by_position(declared.bins, "bins", layout, grid),
        listed={*points, *labels},
        adds_repeats=isinstance(layout, Rows) and _is_counted_as_told(layout, declared),
        row_order=_row_order(layout, grid),
    )
    try:
        weights, rows = tally(table, rules)
    except ExactlooError as error:
        if isinstance(layout, Rows) or declared.wide or kind:
            raise
        raise type(error)(
            f"{error}. It is read as a wide table. {raw_data_advice()}"
        ) from None
    if isinstance(layout, Wide) and grid.short_row and weights.unit == 1:
        raise ExactlooError(
            f"{grid.short_row} has fewer cells than the header, so the file may be cut "
            "short; write 0 for a label that has no examples"
        )
    roles = (f"{role} {listing([column])}" for role, column in of_rows.items())
    notes = (*_what_was_read(layout, grid), *roles, *grid.notes, *weights.notes)
    headings = tuple(str(column.heading) or "point" for column in table.features)
    weights = weights._replace(notes=notes, headings=headings)
    if grid.is_frame and isinstance(layout, Rows) and layout.counts is None:
        # A scikit-learn pipeline may pick the features by their headings.
        frame = frame_of_columns([column.series for column in layout.features])
        row_of = {} if declared.bins else dict(zip(weights.points, rows, strict=True))
        weights = weights._replace(frame=frame_of_points(frame, weights.points, row_of))
    return weights, layout


def _order_of_folds(
    of_rows: Mapping[str, GridColumn], grid: Grid, declared: Declared
) -> tuple[list[Hashable] | None, Declared]:
    """The folds that `order` lists, and the arguments that are left for the layout."""
    if not of_rows:
        return None, declared
    features = list(map(grid.column, declared.features or ()))
    listed_folds = None
    order = {}
    for name, values in declared.order.items():
        column = grid.column(name)
        if column is of_rows.get("folds"):
            listed_folds = values
        elif column is of_rows.get("groups") and column not in features:
            raise ExactlooError(f"order names {name!r}, but groups have no order")
        if column is not of_rows.get("folds") or column in features:
            order[name] = values
    return listed_folds, replace(declared, order=order)


def _without(of_rows: Mapping[str, GridColumn], grid: Grid, declared: Declared) -> Grid:
    """The table without its groups and folds, unless `features` lists them."""
    if not of_rows:
        return grid
    for role, column in of_rows.items():
        if column is grid.column(declared.label):
            raise ExactlooError(
                f"the column {listing([column])} cannot hold both labels and {role}"
            )
    features = list(map(grid.column, declared.features or ()))
    columns = [c for c in grid.columns if c in features or c not in of_rows.values()]
    return replace(grid, columns=columns)


def _kind_of(layout: Layout, declared: Declared) -> Kind:
    if declared.count or declared.wide:
        return "number"
    if isinstance(layout, Wide) or layout.counts is None:
        return "count"
    return amount_kind(layout.counts) or "count"


def _is_counted_as_told(rows: Rows, declared: Declared) -> bool:
    return rows.counts is None or bool(declared.count)


def _row_order(
    layout: Layout, grid: Grid
) -> Literal["sorted", "may be chosen", "chosen"]:
    """See `Rules.row_order`. A long frame's rows come from `group_by` in any order."""
    if isinstance(layout, Wide):
        return "may be chosen"
    if layout.counts is None or grid.is_frame:
        return "sorted"
    # No program gives these headings, so the writer has put the rows in order.
    return "chosen" if _has_own_headings(layout) else "may be chosen"


def _has_own_headings(rows: Rows) -> bool:
    """Whether the columns are `point`, `label`, and `probability` or `weight`."""
    return (
        rows.counts is not None
        and rows.counts.word.startswith(("probabilit", "weight"))
        and has_role(rows.label, "label")
        and all(has_role(column, "point") for column in rows.features)
    )


def _by_position(
    given: Mapping[str, Value], argument: str, layout: Layout, grid: Grid
) -> dict[int, Value]:
    """`order` or `bins`, by each column's position among the features and label."""
    positions = {}
    for name, value in given.items():
        position = _position(name, layout, grid)
        if position is None:
            raise ExactlooError(
                f"{argument} names the column {name!r}, which is neither a feature nor "
                f"the label: {layout}"
            )
        positions[position] = value
    return positions


def _position(name: str, layout: Layout, grid: Grid) -> int | None:
    """Points and labels that have no heading are known as "point" and "label"."""
    keys: list[Any] = [*layout.features, None]
    if isinstance(layout, Rows):
        keys[-1] = layout.label
    elif name == "label":
        return max(len(layout.features), 1)
    if name == "point" and (not layout.features or layout.features[0].heading == ""):
        return 0
    column = grid.column(name)
    return keys.index(column) if column in keys else None


def _what_was_read(layout: Layout, grid: Grid) -> list[str]:
    """The notes that name the columns that were read, and those that were not."""
    notes = []
    if isinstance(layout, Wide):
        if any(column.heading != "" for column in layout.features):
            notes.append(f"a wide table, by {listing(layout.features)}")
    elif not _has_own_headings(layout):
        notes.append(str(layout))
    left_out = [column for column in grid.columns if column not in layout.columns]
    if left_out:
        noun = "column" if len(left_out) == 1 else "columns"
        notes.append(f"without the {noun} {listing(left_out)}")
    return notes
