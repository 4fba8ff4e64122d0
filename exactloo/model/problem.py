"""A problem: a distribution on a few labelled points."""

import math
import os
import reprlib
from collections.abc import Hashable, Iterable, Sequence
from dataclasses import dataclass, field
from fractions import Fraction
from functools import cached_property
from typing import Any, NamedTuple, TypeAlias

import numpy as np

from exactloo.base.column import Array, Column
from exactloo.base.errors import ExactlooError, TooLarge
from exactloo.base.exact import Number, reduced, to_fraction, to_integer, to_probability
from exactloo.base.sheet import Sheet, html_view
from exactloo.base.tables import listed
from exactloo.base.text import aligned, counted, decimal_text, fraction_text

Rows: TypeAlias = Iterable[Iterable[Number]] | Array

# The exact Zipf weights have a common denominator of about 1.44 * alpha * points bits, in every cell.
_MAX_ZIPF_BITS = 2**30


class Cell(NamedTuple):
    """An example z = (x, y), and its probability times the problem's `total`."""

    point: int
    label: int
    weight: int


@dataclass(frozen=True, init=False, repr=False)
class Problem:
    """A distribution on labelled points: `joint[point][label]` is the probability of that example.

    Probabilities may be fractions, integers, decimals, floats or text ("1/3", "0.1", "10%"), and must sum
    to 1. A float means what its writer meant: 0.1 is 1/10. `labels` and `points` are names for display;
    hypotheses and rules speak in indices.

    >>> Problem([["3/10", 0.1], ["20%", "2/5"]], labels=["no", "yes"])
    problem  2 points, 2 labels (no, yes)
    point  no    yes
    0      3/10  1/10
    1      1/5   2/5
    """

    weights: tuple[tuple[int, ...], ...]
    """The probabilities times `total`: whole numbers with no common factor."""
    labels: tuple[Hashable, ...]
    points: tuple[Hashable, ...]
    total: int
    _title: str = field(compare=False)
    _notes: tuple[str, ...] = field(compare=False)

    def __init__(
        self,
        joint: Rows,
        labels: Iterable[Hashable] | None = None,
        *,
        points: Iterable[Hashable] | None = None,
    ) -> None:
        rows = _rows(joint, "joint")
        column = _entries(rows, "joint")
        notes = _check_sum(reduced(sum(column.numerators), column.denominator), rows)
        names = _names(labels, len(rows[0]), "labels"), _names(points, len(rows), "points")
        vars(self).update(vars(from_whole_weights(column.numerators.tolist(), *names, notes)))

    @classmethod
    def from_weights(
        cls,
        weights: Rows,
        labels: Iterable[Hashable] | None = None,
        *,
        points: Iterable[Hashable] | None = None,
    ) -> "Problem":
        """The problem whose probabilities are in proportion to `weights[point][label]`."""
        rows = _rows(weights, "weights")
        whole = _entries(rows, "weights").numerators
        if (total := sum(whole)) == 0:
            raise ExactlooError("weights are all zero: at least one must be positive")
        joint = [[reduced(weight, total) for weight in row] for row in whole.reshape(len(rows), -1)]
        return cls(joint, labels, points=points)

    @classmethod
    def from_data(cls, x: Iterable[Any], y: Iterable[Any]) -> "Problem":
        """The empirical distribution of the examples `(x[row], y[row])`, from lists, arrays or data frames.

        Each distinct row of `x` is a point, named by its value or by the tuple of its values. Points and
        labels are sorted, by value if they are all numbers.
        """
        from exactloo.model.readers.data import empirical

        return empirical(x, y)

    @classmethod
    def coin(cls, p: Number = "1/2") -> "Problem":
        """One point, whose label is 1 with probability `p`."""
        heads = to_probability(p, "p")
        return described(cls([[1 - heads, heads]]), f"coin(p={fraction_text(heads, 40)})")

    @classmethod
    def zipf(cls, points: int, alpha: Number = 1) -> "Problem":
        """Two equally likely labels. Given 0, point x has weight (x+1)^-alpha; given 1, the reverse."""
        size, power = to_integer(points, "points", 1), to_fraction(alpha, "alpha")
        if power < 0:
            raise ExactlooError(f"alpha must not be negative, but is {fraction_text(power, 40)}")
        if size * size * max(power, Fraction(1)) > _MAX_ZIPF_BITS:
            raise TooLarge(
                "the weights of this Zipf problem are too long: use fewer points or a smaller alpha"
            )
        if power.denominator == 1:
            falling, notes = [Fraction(1, (x + 1) ** power.numerator) for x in range(size)], []
        else:
            falling = [Fraction((x + 1) ** -float(power)) for x in range(size)]
            notes = ["alpha is not whole, so the weights are rounded to floats"]
        problem = cls.from_weights(zip(falling, reversed(falling), strict=True))
        return described(problem, f"zipf(points={size}, alpha={fraction_text(power, 40)})", notes)

    @classmethod
    def read(cls, path: str | os.PathLike[str]) -> "Problem":
        """The problem in a CSV file with the columns point, label, and probability or weight.

        A CSV file may instead have a column for each label, and a .toml or .json file holds this class's
        arguments. Labels are sorted, and so are points that are numbers; named points keep their order.
        """
        from exactloo.model.readers.problems import read_problem

        return read_problem(path)

    @cached_property
    def joint(self) -> tuple[tuple[Fraction, ...], ...]:
        """The probabilities, as `joint[point][label]`."""
        return tuple(tuple(reduced(weight, self.total) for weight in row) for row in self.weights)

    @property
    def shape(self) -> tuple[int, int]:
        """The number of points, and of labels."""
        return len(self.points), len(self.labels)

    def __repr__(self) -> str:
        shown = min(len(self.points), 20)
        rows = [["point", *map(str, self.labels)]] + [
            [str(name), *(fraction_text(reduced(weight, self.total), 24) for weight in row)]
            for name, row in zip(self.points[:shown], self.weights, strict=False)
        ]
        more = [f"... and {counted(len(self.points) - shown, 'more point')}"] * (len(self.points) > shown)
        return "\n".join([f"problem  {summary(self)}", *aligned(rows), *more])

    def _repr_html_(self) -> str:
        rows: list[Any] = [(str(name), *row) for name, row in zip(self.points, self.joint, strict=True)]
        columns = ("point", *map(str, self.labels))
        return html_view(Sheet({"problem": summary(self)}, columns, rows, keys=len(columns)))


def cells_of(problem: Problem) -> list[Cell]:
    """The examples of positive probability, by point and then by label."""
    return [Cell(x, y, w) for x, row in enumerate(problem.weights) for y, w in enumerate(row) if w]


def from_whole_weights(
    weights: Sequence[int], labels: Sequence[Hashable], points: Sequence[Hashable], notes: Iterable[str] = ()
) -> Problem:
    """The problem with these weights, listed by point and then by label. The caller has checked it all."""
    if (common := math.gcd(*filter(None, weights))) > 1:
        weights = [weight // common for weight in weights]
    width = len(labels)
    problem = object.__new__(Problem)
    vars(problem).update(
        weights=tuple(tuple(weights[start : start + width]) for start in range(0, len(weights), width)),
        labels=tuple(labels),
        points=tuple(points),
        total=sum(filter(None, weights)),
        _title="",
        _notes=tuple(notes),
    )
    return problem


def described(problem: Problem, title: str, notes: Iterable[str] = ()) -> Problem:
    """A problem just made, with the title and notes that its views show."""
    vars(problem).update(_title=title, _notes=(*problem._notes, *notes))
    return problem


def summary(problem: Problem) -> str:
    """The problem in one line. It shows the order of named points and labels, which decides ties."""
    parts = []
    for noun, names in ("point", problem.points), ("label", problem.labels):
        shown = ", ".join([*map(str, names[:8]), *["..."] * (len(names) > 8)])
        parts.append(counted(len(names), noun) + ("" if names == tuple(range(len(names))) else f" ({shown})"))
    line = "; ".join([", ".join(parts), *problem._notes])
    return f"{problem._title}: {line}" if problem._title else line


def sum_text(total: Fraction) -> str:
    """A sum that is not 1, written so that it does not look like 1."""
    shown = decimal_text(total, 17)
    return f"1 {'+' if total > 1 else '-'} {decimal_text(abs(total - 1), 3)}" if shown == "1" else shown


def normalised_note(total: Fraction) -> str:
    """What a view says of floats that had this sum."""
    return f"normalised, since the floats missed a sum of 1 by {decimal_text(abs(total - 1), 2)}"


def _rows(table: Rows, name: str) -> list[list[Any]]:
    rows = [
        listed(row, f"{name}[{x}]", "a list with one number for each label")
        for x, row in enumerate(listed(table, name, "a list with one row for each point"))
    ]
    if not rows:
        raise ExactlooError(f"{name} is empty: it needs one row for each point")
    for x, row in enumerate(rows):
        if len(row) != len(rows[0]):
            raise ExactlooError(
                f"{name}[{x}] has {counted(len(row), 'label')}, but {name}[0] has {len(rows[0])}"
            )
    if len(rows[0]) < 2:
        raise ExactlooError(
            f"{name} needs two or more labels, one to a column; a label may have probability 0"
        )
    return rows


def _entries(rows: list[list[Any]], name: str) -> Column:
    values = []
    for x, row in enumerate(rows):
        for y, entry in enumerate(row):
            values.append(value := to_fraction(entry, f"{name}[{x}][{y}]"))
            if value.numerator < 0:
                raise ExactlooError(f"{name}[{x}][{y}] is negative: {fraction_text(value, 40)}")
    return Column.of(values)


def _check_sum(total: Fraction, rows: list[list[Any]]) -> tuple[str, ...]:
    """Refuse a sum that is not 1, unless rounding to floats explains it. Returns the view's notes."""
    if total == 1:
        return ()
    floats = [entry for row in rows for entry in row if isinstance(entry, float | np.floating) and entry]
    if abs(total - 1) > min(4 * sum(float(np.finfo(type(entry)).eps) for entry in floats), 0.5):
        raise ExactlooError(
            f"the probabilities sum to {sum_text(total)}, not 1; if they are weights, use "
            "Problem.from_weights"
        )
    return (normalised_note(total),)


def _names(given: Iterable[Hashable] | None, count: int, name: str) -> tuple[Hashable, ...]:
    if given is None:
        return tuple(range(count))
    names: Sequence[Any] = [
        item.item() if isinstance(item, np.generic) else item
        for item in listed(given, name, "a list of names")
    ]
    if len(names) != count:
        raise ExactlooError(f"{name} has {counted(len(names), 'name')}, but the problem has {count} {name}")
    try:
        distinct = len(set(names))
    except TypeError:
        raise ExactlooError(
            f"{name} must be names such as text or numbers, not {reprlib.repr(names)}"
        ) from None
    if distinct < count:
        raise ExactlooError(f"{name} must all differ, but are {reprlib.repr(names)}")
    return tuple(names)
