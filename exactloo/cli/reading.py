"""The options that say how to read a file: the arguments of `Problem.read`."""

from collections.abc import Callable
from typing import Any, Final

import click

from exactloo.cli import option_types


def _only(
    context: click.Context, option: click.Parameter, texts: tuple[str, ...]
) -> Any:
    """The callback of an option that may be repeated only with one value."""
    if len(set(texts)) > 1:
        raise click.BadParameter(f"give only one of {', '.join(texts)}")
    return texts[0] if texts else None


def _by_column(
    context: click.Context, option: click.Parameter, pairs: tuple[tuple[str, Any], ...]
) -> dict[str, Any] | None:
    """The callback of an option that is repeated for each column."""
    if len(dict(pairs)) < len(pairs):
        raise click.BadParameter("give each column once")
    return dict(pairs) or None


def _order(text: str) -> tuple[str, tuple[str, ...]]:
    column, equals, values = text.partition("=")
    if not equals:
        raise click.BadParameter(
            "write it as COLUMN=VALUES, as in dose=low,medium,high"
        )
    return column.strip(), option_types.headings(values)


def _bins(text: str) -> tuple[str, int | list[str]]:
    """A whole number alone counts the groups, so one whole edge needs a comma."""
    column, equals, value = text.rpartition("=")
    if not equals:
        raise click.BadParameter("write it as age=4, or with edges as age=30,60")
    if value.strip().isdigit():
        return column.strip(), option_types.whole(value)
    return column.strip(), value.strip().removesuffix(",").split(",")


def _single(flag: str, metavar: str, help: str) -> Callable[..., Any]:
    return click.option(flag, metavar=metavar, multiple=True, callback=_only, help=help)


OPTIONS: Final = (
    _single("--label", "COLUMN", "The column of labels. Each row is then one example."),
    click.option(
        "--features",
        type=option_types.headings,
        metavar="COLUMNS",
        multiple=True,
        callback=option_types.joined,
        help="The columns that make a point, with commas between them. By default, "
        "all others but row numbers.",
    ),
    _single("--count", "COLUMN", "The column that counts or weighs the rows."),
    click.option("--no-count", is_flag=True, help="No column counts the rows."),
    click.option(
        "--wide",
        is_flag=True,
        default=None,
        help="The first column names the points, and each other column is a label.",
    ),
    click.option(
        "--header/--no-header",
        default=None,
        help="Whether the file has a header. Without one, the columns are 1, 2, ...",
    ),
    click.option(
        "--missing",
        type=click.Choice(("refuse", "drop", "keep"), case_sensitive=False),
        help="Refuse a missing value (the default), drop its row, or keep each marker "
        "as a category.",
    ),
    click.option(
        "--order",
        type=_order,
        metavar="COLUMN=VALUES",
        multiple=True,
        callback=_by_column,
        help="The order of a column's values, as in dose=low,medium,high.",
    ),
    click.option(
        "--bins",
        type=_bins,
        metavar="COLUMN=N",
        multiple=True,
        callback=_by_column,
        help="Cut a column into N groups of about equal size, as in age=4, or at "
        "edges, as in age=30,60 or age=30.0.",
    ),
    _single("--sheet", "NAME", "The sheet of a workbook."),
)

GROUPS: Final = _single(
    "--groups", "COLUMN", "The column of groups, within which labels are permuted."
)
"""Only for a given sample."""

_NAMES: Final = (
    *("label", "features", "count", "wide", "header"),
    *("missing", "order", "bins", "sheet"),
)


def taken_from(options: dict[str, Any]) -> dict[str, Any]:
    """Remove these options from a command's, and give those that were used."""
    arguments = {name: options.pop(name) for name in _NAMES}
    if options.pop("no_count"):
        if arguments["count"] is not None:
            raise click.UsageError("Give --count or --no-count, not both.")
        arguments["count"] = False
    return {name: value for name, value in arguments.items() if value is not None}
