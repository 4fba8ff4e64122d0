"""Numbers that a learner is given for each point: its positions or features."""

import math
from collections.abc import Iterable
from dataclasses import dataclass
from fractions import Fraction
from typing import Any, TypeAlias

from exactloo.base.arrays import listed
from exactloo.base.column import Array, integers
from exactloo.base.errors import ExactlooError
from exactloo.base.exact import Number, to_fraction
from exactloo.base.text import counted, fraction_text
from exactloo.model.problem import Domain

Coordinates: TypeAlias = Iterable[Number] | Iterable[Iterable[Number]] | Array


@dataclass(frozen=True)
class Vectors:
    """A vector of exact numbers for each point. A number stands for a vector of one."""

    name: str
    """The name of the user's argument, for error messages."""
    rows: tuple[tuple[Fraction, ...], ...]
    """`[point][axis]`."""

    @classmethod
    def of(cls, given: Coordinates, name: str) -> "Vectors":
        """The argument of this name, or an error that names the entry at fault."""
        entries = listed(given, name, "a list with a number or a vector for each point")
        rows = tuple(_vector(entry, f"{name}[{x}]") for x, entry in enumerate(entries))
        if not rows or not rows[0]:
            raise ExactlooError(
                f"{name} is empty: it needs a number or a vector for each point"
            )
        for x, row in enumerate(rows):
            if len(row) != len(rows[0]):
                raise ExactlooError(
                    f"{name}[{x}] has {counted(len(row), 'number')}, but {name}[0] has "
                    f"{len(rows[0])}"
                )
        return cls(name, rows)

    def on(self, domain: Domain) -> tuple[Array, int]:
        """The numerators `[point, axis]`, as Python integers, and their denominator.

        It refuses a domain that has another number of points.
        """
        check_rows(self.name, len(self.rows), domain)
        common = math.lcm(*{value.denominator for row in self.rows for value in row})
        whole = integers(int(value * common) for row in self.rows for value in row)
        return whole.reshape(len(self.rows), -1), common

    def data(self) -> list[Any]:
        """Plain data that `of` reads back."""
        rows = [list(map(plain_number, row)) for row in self.rows]
        if len(rows[0]) == 1:
            return [row[0] for row in rows]
        return rows

    def __str__(self) -> str:
        text = repr(self.data())
        if len(text) <= 80:
            return text
        return f"<{self.name} of {counted(len(self.rows), 'point')}>"


def plain_number(value: Fraction) -> int | str:
    """A number for a `repr` or a saved file: a small integer, or text such as "1/3"."""
    if value.denominator == 1 and abs(value) < 2**53:
        return value.numerator
    return fraction_text(value)


def check_rows(name: str, rows: int, domain: Domain) -> None:
    """Refuse a table that does not have a row for each point."""
    if rows != len(domain.points):
        raise ExactlooError(
            f"{name} describes {counted(rows, 'point')}, but the problem has "
            f"{len(domain.points)}"
        )


def _vector(entry: Any, name: str) -> tuple[Fraction, ...]:
    if isinstance(entry, str) or not isinstance(entry, Iterable):
        return (to_fraction(entry, name),)
    values = listed(entry, name, "a number or a vector")
    return tuple(
        to_fraction(value, f"{name}[{axis}]") for axis, value in enumerate(values)
    )
