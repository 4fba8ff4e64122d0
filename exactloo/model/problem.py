"""A problem: a distribution on a few labelled points."""

import math
from collections.abc import Callable, Hashable, Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from fractions import Fraction
from functools import cached_property
from typing import Any, Literal, NamedTuple, Protocol, TypeAlias

from exactloo.base.errors import ExactlooError, TooLarge
from exactloo.base.exact import Number, reduced, to_fraction, to_integer, to_probability
from exactloo.base.sheet import Computed, Entry, Sheet, html_view
from exactloo.base.text import aligned, counted, fraction_text
from exactloo.io.declared import Bins, Declared, Heading, Missing
from exactloo.io.lists import Rows, of_table
from exactloo.io.stated import Names
from exactloo.io.weights import Orders, Weights

# The exact Zipf weights have a common denominator of about 1.44 * alpha * points bits,
# in every cell.
_MAX_ZIPF_BITS = 2**30

_LEAST_BAYES_ERROR = Fraction(1, 10**12)

_SHOWN = 20
"""Points, in a text view."""
_NAMED = 8
"""Points or labels, in a summary."""
_MOST_NAMED_CHARACTERS = 160
"""Longer names are not listed there: a few rows of real data would fill a screen."""


Table: TypeAlias = Sequence[Sequence[int]]
"""A whole number for each cell, as `[point][label]`."""


class Cell(NamedTuple):
    """A (point, label) pair, by their indices, with a whole weight."""

    point: int
    label: int
    weight: int


class Domain(Protocol):
    """The points and the labels, with no probabilities: all that a learner may know.

    A `Problem` is a domain, and so is a `Sample`.
    """

    @property
    def points(self) -> tuple[Hashable, ...]: ...

    @property
    def labels(self) -> tuple[Hashable, ...]: ...

    @property
    def shape(self) -> tuple[int, int]:
        """The number of points, and of labels."""

    @property
    def _possible(self) -> list[tuple[int, int]]:
        """The (point, label) pairs that can occur in a sample, in order."""

    @property
    def _frame(self) -> Any:
        """A row of features for each point, if that says more than its name."""

    @property
    def _orders(self) -> Orders:
        """The stated order of each feature's words, or None where there is none."""

    @property
    def _order_guessed(self) -> bool:
        """Whether some feature is words whose order nobody has stated."""

    @property
    def _headings(self) -> tuple[str, ...]:
        """The column of each feature, if they were read from a table."""


@dataclass(frozen=True, init=False, repr=False)
class Problem:
    """A distribution on labelled points.

    `joint[point][label]` is the probability of that example. Probabilities may be
    fractions, integers, decimals, floats or text ("1/3", "0.1", "10%"), and must sum to
    1. A float means what its writer meant: 0.1 is 1/10. `labels` and `points` are names
    for display; hypotheses and rules speak in indices.

    A data frame brings its own names, and is read as by `read`. `labels` and `points`
    put those names in order if they list them all, and rename them if they list none.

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
    """What views call the problem, such as its file's name. It may be empty."""
    _notes: tuple[str, ...] = field(compare=False)
    """What was read, and what was left out. Views show them."""
    _frame: Any = field(default=None, compare=False)
    """A row for each point, in the form of `from_data`'s x, if that says more than the
    points' names."""
    _orders: Orders = field(default_factory=dict, compare=False)
    """The stated order of each feature's words, or None where there is none."""
    _headings: tuple[str, ...] = field(default=(), compare=False)
    """The column of each feature, if they were read from a table."""

    def __init__(
        self, joint: Rows, labels: Names = None, *, points: Names = None
    ) -> None:
        self._fill(of_table(joint, "joint", points, labels))

    @classmethod
    def from_weights(
        cls, weights: Rows, labels: Names = None, *, points: Names = None
    ) -> "Problem":
        """The problem with probabilities in proportion to `weights[point][label]`."""
        return object.__new__(cls)._fill(of_table(weights, "weights", points, labels))

    @classmethod
    def from_data(
        cls,
        x: Iterable[Any],
        y: Iterable[Any],
        *,
        points: Names = None,
        labels: Names = None,
        missing: Missing = "refuse",
        bins: Bins | int | Sequence[Number] | None = None,
    ) -> "Problem":
        """The empirical distribution of the examples `(x[row], y[row])`.

        `x` and `y` are lists, arrays or data frames. Each distinct row of `x` is a
        point, named by its value or by the tuple of its values. `points` and `labels`
        state the order, and may add names that no row has. Without them, a pandas
        ordered categorical or a polars `Enum` keeps its order, and other values are
        sorted.

        `missing` and `bins` are as for `read`. `bins` knows a column by its heading or
        by its position from 0. A bare number or list of edges cuts every column.

        >>> doses = ["low", "medium", "high"]
        >>> Problem.from_data(["high", "low", "low"], [1, 0, 1], points=doses).weights
        ((1, 1), (0, 0), (0, 1))
        """
        from exactloo.io.examples import of_examples  # It would slow every start.

        given = of_examples(x, y, points, labels, missing, bins)
        return object.__new__(cls)._fill(given)

    @classmethod
    def coin(cls, p: Number = "1/2") -> "Problem":
        """One point, whose label is 1 with probability `p`."""
        heads = to_probability(p, "p")
        title = f"coin(p={fraction_text(heads, 40)})"
        return described(cls([[1 - heads, heads]]), title)

    @classmethod
    def zipf(
        cls,
        points: int,
        alpha: Number | None = None,
        *,
        bayes_error: Number | None = None,
    ) -> "Problem":
        """Two equally likely labels, whose points follow Zipf's law in opposite orders.

        Given the label 0, point x has weight (x+1)^-alpha; given 1, the reverse. alpha
        is 1 by default. In its place, `bayes_error` states the least true error of any
        hypothesis.
        """
        size = to_integer(points, "points", 1)
        power = to_fraction(1 if alpha is None else alpha, "alpha")
        if alpha is not None and bayes_error is not None:
            raise ExactlooError("give alpha or bayes_error, not both")
        if power < 0:
            raise ExactlooError(
                f"alpha must not be negative, but is {fraction_text(power, 40)}"
            )
        if size * size * max(power, Fraction(1)) > _MAX_ZIPF_BITS:
            raise TooLarge(
                "the weights of this Zipf problem are too long: use fewer points or a "
                "smaller alpha"
            )
        title = f"zipf(points={size}, alpha={fraction_text(power, 40)})"
        if bayes_error is not None:
            error = to_probability(bayes_error, "bayes_error")
            falling, found = _zipf_with_error(size, error)
            title = f"zipf(points={size}, bayes_error={fraction_text(error, 40)})"
            notes = [
                f"alpha is about {found:.6g}, and the weights are rounded to floats"
            ]
        elif power.denominator == 1:
            falling = [Fraction(1, (x + 1) ** power.numerator) for x in range(size)]
            notes = []
        else:
            falling = [Fraction((x + 1) ** -float(power)) for x in range(size)]
            notes = ["alpha is not whole, so the weights are rounded to floats"]
        problem = cls.from_weights(zip(falling, reversed(falling), strict=True))
        return described(problem, title, notes)

    @classmethod
    def read(
        cls,
        path: Any,
        label: Heading | None = None,
        features: Heading | Iterable[Heading] | None = None,
        *,
        count: Heading | Literal[False] | None = None,
        wide: bool = False,
        header: bool | None = None,
        missing: Missing = "refuse",
        order: Mapping[Any, Iterable[Hashable]] | None = None,
        bins: Bins | None = None,
        sheet: str | None = None,
    ) -> "Problem":
        """The problem in a CSV file, a workbook, a data frame, or TOML or JSON.

        A long table, which has a point, a label and a count in each row, needs no
        argument. Nor does a cross table. A table that can be read in two ways is
        refused, and the error shows the arguments that select each reading.

        - `label`: the column of labels. Each row is then one example.
        - `features`: the columns that make a point. By default these are all the
          others, apart from row numbers.
        - `count`: the column that counts or weighs the rows, or False if none does.
        - `wide`: the first column names the points, and each other column is a label.
        - `header`: False if there is none. The columns are then "1", "2" and so on.
        - `missing`: "refuse" a missing value, "drop" its row, or "keep" each marker as
          a category.
        - `order`: for some columns, all of their values in order, taken as typed.
        - `bins`: for some numeric columns, a number of groups of about equal size, or
          a list of inner edges. A value on an edge goes below it.
        - `sheet`: the sheet of a workbook.
        """
        from exactloo.io.problem_file import of_source  # It would slow every start.

        declared = Declared.checked(
            label,
            features,
            count=count,
            wide=wide,
            header=header,
            missing=missing,
            order=order,
            bins=bins,
            sheet=sheet,
        )
        return object.__new__(cls)._fill(of_source(path, declared))

    def _fill(self, given: Weights) -> "Problem":
        """Set the attributes of a new problem from a reader's result."""
        common = math.gcd(*filter(None, given.whole))
        whole = given.whole
        if common > 1:
            whole = [weight // common for weight in whole]
        vars(self).update(
            weights=in_rows(whole, len(given.labels)),
            labels=tuple(given.labels),
            points=tuple(given.points),
            total=sum(filter(None, whole)),
            _title=given.title,
            _notes=given.notes,
            _frame=given.frame,
            _orders=given.orders or {},
            _headings=given.headings,
        )
        return self

    @property
    def _order_guessed(self) -> bool:
        """Whether some feature is words whose order nobody has stated."""
        return None in self._orders.values()

    @property
    def _possible(self) -> list[tuple[int, int]]:
        return [(x, y) for x, y, _ in cells_in(self.weights)]

    @cached_property
    def joint(self) -> tuple[tuple[Fraction, ...], ...]:
        """The probabilities, as `joint[point][label]`."""
        return tuple(
            tuple(reduced(weight, self.total) for weight in row) for row in self.weights
        )

    @property
    def shape(self) -> tuple[int, int]:
        """The number of points, and of labels."""
        return len(self.points), len(self.labels)

    def __repr__(self) -> str:
        return as_text(f"problem  {summary(self)}", self, self._row)

    def _repr_html_(self) -> str:
        return as_html({"problem": summary(self)}, self, self._row)

    def _row(self, x: int) -> list[Fraction]:
        return [reduced(weight, self.total) for weight in self.weights[x]]


def in_rows(cells: Sequence[int], labels: int) -> tuple[tuple[int, ...], ...]:
    """A number for each cell, as a table `[point][label]`."""
    return tuple(zip(*(cells[y::labels] for y in range(labels)), strict=True))


def as_text(
    heading: str, problem: Problem, row: Callable[[int], Iterable[Fraction]]
) -> str:
    """A table of the first points by the labels. `row` gives a point's entries."""
    rows = [["point", *map(str, problem.labels)]]
    for x, name in enumerate(problem.points[:_SHOWN]):
        rows.append([str(name), *(fraction_text(entry, 24) for entry in row(x))])
    lines = [heading, *aligned(rows)]
    hidden = len(problem.points) - _SHOWN
    if hidden > 0:
        lines.append(f"... and {counted(hidden, 'more point')}")
    return "\n".join(lines)


def as_html(
    facts: dict[str, Entry], problem: Problem, row: Callable[[int], Iterable[Fraction]]
) -> str:
    """The table of `as_text`, for a notebook."""
    columns = ("point", *map(str, problem.labels))
    rows = Computed(len(problem.points), lambda x: [str(problem.points[x]), *row(x)])
    return html_view(Sheet(facts, columns, rows, keys=len(columns)))


def _zipf_with_error(points: int, error: Fraction) -> tuple[list[Fraction], float]:
    """The falling weights of the Zipf problem that has this Bayes error, and its alpha.

    The Bayes error is the share of the lighter half of the weights, and falls as alpha
    grows. Bisection finds alpha to a float's precision. The first weight then takes up
    the rounding, so that the error is exact.
    """
    half = Fraction(1, 2)
    if points == 1:
        least = half
        allowed = "1/2 on one point"
    else:
        least = _LEAST_BAYES_ERROR
        allowed = "from 1e-12 to 1/2"
    if not least <= error <= half:
        raise ExactlooError(
            f"bayes_error must be {allowed}, not {fraction_text(error, 40)}"
        )

    def lighter_half(weights: Sequence[Any]) -> Any:
        return (sum(weights[points // 2 :]) + sum(weights[(points + 1) // 2 :])) / 2

    low = 0.0
    high = 64.0
    while error < half:
        middle = (low + high) / 2
        if not low < middle < high:
            break
        trial = [(x + 1) ** -middle for x in range(points)]
        if lighter_half(trial) > error * sum(trial):
            low = middle
        else:
            high = middle
    weights = [Fraction((x + 1) ** -low) for x in range(points)]
    weights[0] += lighter_half(weights) / error - sum(weights)
    return weights, low


def cells_in(weights: Table) -> list[Cell]:
    """The cells of positive weight, by point and then by label."""
    return [
        Cell(x, y, weight)
        for x, row in enumerate(weights)
        for y, weight in enumerate(row)
        if weight
    ]


def described(problem: Problem, title: str, notes: Iterable[str] = ()) -> Problem:
    """Give a new problem the title and the notes that its views show, in place."""
    vars(problem).update(_title=title, _notes=(*problem._notes, *notes))
    return problem


def summary(problem: Problem, *remarks: str) -> str:
    """The problem in one line.

    It shows the order of named points and labels, which decides ties.
    """
    parts = [_named(problem.points, "point"), _named(problem.labels, "label")]
    return titled(problem, "; ".join([*remarks, ", ".join(parts), *problem._notes]))


def titled(problem: Problem, line: str) -> str:
    """The line, after the problem's title if it has one."""
    return f"{problem._title}: {line}" if problem._title else line


def _named(names: tuple[Hashable, ...], noun: str) -> str:
    """How many points or labels there are, and any names that are not just indices."""
    number = counted(len(names), noun)
    if names == tuple(range(len(names))):
        return number
    shown = list(map(str, names[:_NAMED]))
    if len(names) > _NAMED:
        shown.append("...")
    if sum(map(len, shown)) > _MOST_NAMED_CHARACTERS:
        return number
    return f"{number} ({', '.join(shown)})"


def classes_in(weights: Table) -> int:
    """How many labels can occur."""
    return sum(map(any, zip(*weights, strict=True)))
