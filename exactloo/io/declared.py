"""What the user has said about a table: the arguments of `read`, once checked."""

import reprlib
from collections.abc import Hashable, Mapping, Sequence
from dataclasses import dataclass, field, fields
from fractions import Fraction
from itertools import pairwise
from typing import Any, Final, Literal, TypeAlias

import numpy as np

from exactloo.base.arrays import listed
from exactloo.base.errors import ExactlooError, unknown
from exactloo.base.exact import Number, to_flag, to_fraction, to_integer
from exactloo.base.spelling import spelt

Missing: TypeAlias = Literal["refuse", "drop", "keep"]
Heading: TypeAlias = str | int
Bins: TypeAlias = Mapping[Any, int | Sequence[Number]]
Cut: TypeAlias = int | list[Fraction]
"""How to bin a column: into this number of groups, or at these edges."""

_WAYS_WITH_MISSING: Final = ("refuse", "drop", "keep")


@dataclass(frozen=True)
class Declared:
    """See `Problem.read`. Columns are known by their headings, as text."""

    label: str | None = None
    features: list[str] | None = None
    count: str | Literal[False] | None = None
    wide: bool = False
    header: bool | None = None
    missing: Missing = "refuse"
    order: dict[str, list[Hashable]] = field(default_factory=dict)
    bins: dict[str, Cut] = field(default_factory=dict)
    sheet: str | None = None
    groups: str | None = None
    folds: str | None = None
    """These two are only for a `Sample`."""

    @classmethod
    def checked(
        cls,
        label: Any = None,
        features: Any = None,
        *,
        count: Any = None,
        wide: Any = False,
        header: Any = None,
        missing: Any = "refuse",
        order: Any = None,
        bins: Any = None,
        sheet: Any = None,
        groups: Any = None,
        folds: Any = None,
    ) -> "Declared":
        """From a user's arguments."""
        if count is not None and count is not False:
            count = _heading(count, "count")
        if not isinstance(missing, str) or missing not in _WAYS_WITH_MISSING:
            raise unknown("value of missing", missing, _WAYS_WITH_MISSING)
        declared = cls(
            label=None if label is None else _heading(label, "label"),
            features=None if features is None else _headings(features),
            count=count,
            wide=to_flag(wide, "wide"),
            header=None if header is None else to_flag(header, "header"),
            missing=missing,  # type: ignore[arg-type]
            order={name: _values(name, each) for name, each in _items(order, "order")},
            bins={name: _cut(name, each) for name, each in _items(bins, "bins")},
            sheet=None if sheet is None else str(sheet),
            groups=None if groups is None else _heading(groups, "groups"),
            folds=None if folds is None else _heading(folds, "folds"),
        )
        declared._check_consistent()
        return declared

    @property
    def is_raw(self) -> bool:
        """Whether each row is one example, unless a column turns out to count them."""
        return self.label is not None and not self.count

    @property
    def of_rows(self) -> dict[str, str]:
        """The headings of any columns of groups and of folds."""
        named = {"groups": self.groups, "folds": self.folds}
        return {role: name for role, name in named.items() if name is not None}

    @property
    def given(self) -> dict[str, Any]:
        """The arguments that do not have their defaults."""
        default = Declared()
        return {
            each.name: getattr(self, each.name)
            for each in fields(self)
            if getattr(self, each.name) != getattr(default, each.name)
        }

    def _check_consistent(self) -> None:
        if self.wide and (self.label is not None or self.count):
            raise ExactlooError(
                f"{spelt(wide=True)} says that each label has a column of its own, so "
                f"it cannot go with {spelt(label=...)} or {spelt(count=...)}"
            )
        if self.features is not None and self.label is None and not self.wide:
            raise ExactlooError(
                f"{spelt(features=...)} needs {spelt(label=...)} or "
                f"{spelt(wide=True)} too"
            )
        if self.of_rows and not self.is_raw:
            raise ExactlooError(
                f"a column of {' or '.join(self.of_rows)} needs one row for each "
                f"example: name the column of labels with {spelt(label=...)}, and none "
                "of counts"
            )
        for name in self.order.keys() & self.bins.keys():
            raise ExactlooError(f"the column {name!r} cannot have both order and bins")


def _heading(given: Any, argument: str) -> str:
    if isinstance(given, bool | np.bool_) or not isinstance(given, Hashable):
        raise ExactlooError(
            f"{argument} must name one column, not {reprlib.repr(given)}"
        )
    return str(given)


def _headings(given: Any) -> list[str]:
    if not isinstance(given, str | int | np.integer):
        several = listed(given, "features", "a list of headings")
        return [_heading(each, "each of features") for each in several]
    return [_heading(given, "features")]


def _items(given: Any, argument: str) -> list[tuple[str, Any]]:
    if given is None:
        return []
    if not isinstance(given, Mapping):
        example = {"column": 4 if argument == "bins" else ["low", "high"]}
        raise ExactlooError(
            f"{argument} must name its columns, as in {spelt(**{argument: example})}, "
            f"not {reprlib.repr(given)}"
        )
    return [(str(name), value) for name, value in given.items()]


def _values(column: str, given: Any) -> list[Hashable]:
    """The values that `order` lists for one column."""
    name = f"the order of {column!r}"
    values = [
        value.item() if isinstance(value, np.generic) else value
        for value in listed(given, name, "a list of its values")
    ]
    if not all(isinstance(value, Hashable) for value in values):
        raise ExactlooError(f"{name} must list values, not {reprlib.repr(values)}")
    if len(set(values)) < len(values):
        raise ExactlooError(f"{name} lists a value twice: {reprlib.repr(values)}")
    return values


def _cut(column: str, given: Any) -> Cut:
    if np.isscalar(given):
        return to_integer(given, f"the number of bins of {column!r}", 2)
    name = f"the edges of {column!r}"
    edges = [
        to_fraction(edge, f"each of {name}")
        for edge in listed(
            given, f"the bins of {column!r}", "a number or a list of edges"
        )
    ]
    if not edges or any(below >= above for below, above in pairwise(edges)):
        raise ExactlooError(
            f"{name} must be one or more rising numbers, not {reprlib.repr(given)}"
        )
    return edges
