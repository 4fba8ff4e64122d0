"""A given data set, which stands in place of a problem."""

from collections.abc import Hashable, Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from fractions import Fraction
from functools import cached_property
from typing import Any, Final, Literal, TypeAlias

import numpy as np

from exactloo.base.column import Array
from exactloo.base.errors import ExactlooError, TooLarge
from exactloo.base.exact import Number, reduced
from exactloo.base.text import counted, fraction_text
from exactloo.io.declared import Bins, Declared, Heading, Missing
from exactloo.io.lists import Rows, of_table
from exactloo.io.rows import RowList
from exactloo.io.stated import Names
from exactloo.io.weights import Orders, Weights
from exactloo.model.problem import (
    Problem,
    as_html,
    as_text,
    described,
    in_rows,
    summary,
)

_MOST_ROWS: Final = 10**9 - 1
"""NumPy's hypergeometric draws take no more rows, and the exact methods' primes must
exceed m."""


@dataclass(frozen=True, init=False, repr=False)
class Sample:
    """A data set whose rows are in a uniformly random order.

    `counts[point][label]` rows have that example. A sample stands in place of a
    `Problem`, and m may then be left out. So the distribution of "kfold_5" is over all
    shuffles of these rows. A sample has no true error. `labels`, `points` and data
    frames are as for `Problem`.

    A sample that is made from rows also keeps their order, for `cv`, and any groups.

    >>> Sample([[3, 0], [1, 2]], labels=["no", "yes"])
    sample  6 rows; 2 points, 2 labels (no, yes)
    point  no  yes
    0      3   0
    1      1   2
    """

    counts: tuple[tuple[int, ...], ...]
    labels: tuple[Hashable, ...]
    points: tuple[Hashable, ...]
    is_permuted: bool
    """Whether the labels are dealt to the rows at random; see `permuted`."""
    _empirical: Problem = field(compare=False)
    """The rows' own distribution. It also keeps the title, notes and data frame from
    the reader."""
    _rows: RowList | None = field(default=None, compare=False)
    """None if it was made from counts."""
    _grouped_rows: RowList | None = None
    """`_rows`, if they have groups. The counts then no longer settle equality."""

    def __init__(
        self, counts: Rows, labels: Names = None, *, points: Names = None
    ) -> None:
        self._fill(of_table(counts, "counts", points, labels))

    @classmethod
    def from_data(
        cls,
        x: Iterable[Any],
        y: Iterable[Any],
        groups: Iterable[Any] | None = None,
        *,
        points: Names = None,
        labels: Names = None,
        missing: Missing = "refuse",
        bins: Bins | int | Sequence[Number] | None = None,
    ) -> "Sample":
        """The rows `(x[row], y[row])`. See `Problem.from_data`.

        A splitter gets the `groups`, and labels are permuted within each.
        """
        from exactloo.io.examples import of_examples  # It would slow every start.

        given = of_examples(x, y, points, labels, missing, bins, groups)
        return object.__new__(cls)._fill(given._replace(title=""))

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
        groups: Heading | None = None,
        folds: Heading | None = None,
    ) -> "Sample":
        """The raw data or the counts in a file or a data frame. See `Problem.read`.

        Raw data may have a column of `groups`, and one of `folds` for the attribute of
        that name. Neither is a feature, unless `features` lists it.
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
            groups=groups,
            folds=folds,
        )
        return object.__new__(cls)._fill(of_source(path, declared))

    def permuted(self) -> "Sample":
        """The same rows, with the labels dealt at random, as in a permutation test.

        With groups, each group's labels are dealt to its own rows.
        """
        copy = object.__new__(type(self))
        vars(copy).update(self.__getstate__(), is_permuted=True)
        return copy

    @property
    def m(self) -> int:
        """The number of rows."""
        return sum(self._class_sizes)

    @cached_property
    def groups(self) -> tuple[Hashable, ...] | None:
        """The group of each row, if they have any."""
        rows = self._rows
        if rows is None or rows.groups is None:
            return None
        return tuple(rows.group_names[group] for group in rows.groups.tolist())

    @property
    def folds(self) -> list[tuple[Array, Array]]:
        """For `cv`: the (train, test) indices from the column of `folds`.

        A row whose fold is -1 is never tested, as under `PredefinedSplit`.
        """
        if self._rows is None or self._rows.folds is None:
            # As `cv`, None would silently stand for leave-one-out.
            raise ExactlooError(
                "this sample has no column of folds; name one, as in "
                "Sample.read(..., folds='fold')"
            )
        fold_of = self._rows.folds
        tested = np.unique(fold_of[fold_of >= 0])
        if not len(tested):
            raise ExactlooError("the column of folds has only -1, so no row is tested")
        if (fold_of == tested[0]).all():
            raise ExactlooError(
                "the column of folds has only one fold, so no row is left to train on"
            )
        return [
            (np.flatnonzero(fold_of != fold), np.flatnonzero(fold_of == fold))
            for fold in tested
        ]

    def _fill(self, given: Weights) -> "Sample":
        """Set the attributes of a new sample from a reader's result."""
        counts = _whole_counts(given)
        empirical = object.__new__(Problem)._fill(given)
        rows = given.rows
        has_groups = rows is not None and rows.groups is not None
        vars(self).update(
            counts=in_rows(counts, len(given.labels)),
            labels=empirical.labels,
            points=empirical.points,
            is_permuted=False,
            _empirical=empirical,
            _rows=rows,
            _grouped_rows=rows if has_groups else None,
        )
        return self

    @cached_property
    def _class_sizes(self) -> tuple[int, ...]:
        return tuple(map(sum, zip(*self.counts, strict=True)))

    @cached_property
    def _point_sizes(self) -> tuple[int, ...]:
        return tuple(map(sum, self.counts))

    # A sample is a `Domain`.

    @property
    def shape(self) -> tuple[int, int]:
        """The number of points, and of labels."""
        return self._empirical.shape

    @property
    def _possible(self) -> list[tuple[int, int]]:
        return self._with_replacement._possible

    @property
    def _frame(self) -> Any:
        return self._empirical._frame

    @property
    def _orders(self) -> Orders:
        return self._empirical._orders

    @property
    def _order_guessed(self) -> bool:
        return self._empirical._order_guessed

    @property
    def _headings(self) -> tuple[str, ...]:
        return self._empirical._headings

    @cached_property
    def _with_replacement(self) -> Problem:
        """The law of the row at any one position, which a resample would draw from.

        It ignores groups, and so may have cells that no permutation within them fills.
        """
        empirical = self._empirical
        if not self.is_permuted:
            return empirical
        whole = [
            at_point * in_class
            for at_point in self._point_sizes
            for in_class in self._class_sizes
        ]
        given = Weights(
            whole,
            self.points,
            self.labels,
            frame=empirical._frame,
            orders=empirical._orders,
            headings=empirical._headings,
        )
        product = object.__new__(Problem)._fill(given)
        return described(product, empirical._title, empirical._notes)

    def __getstate__(self) -> dict[str, Any]:
        return {name: getattr(self, name) for name in self.__dataclass_fields__}

    def __repr__(self) -> str:
        return as_text(f"sample  {self._summary}", self._empirical, self._row)

    def _repr_html_(self) -> str:
        return as_html({"sample": self._summary}, self._empirical, self._row)

    def _row(self, x: int) -> list[Fraction]:
        return list(map(Fraction, self.counts[x]))

    @property
    def _summary(self) -> str:
        return summary(self._empirical, self._remark)

    @property
    def _remark(self) -> str:
        rows = counted(self.m, "row")
        if grouped := self._grouped_rows:
            rows += f" in {counted(len(grouped.group_names), 'group')}"
        if self.is_permuted:
            rows += " with permuted labels"
        if self.is_permuted and grouped:
            rows += " in each"
        return rows


def _whole_counts(given: Weights) -> Sequence[int]:
    """The number of rows in each cell."""
    source = f"{given.title}: " if given.title else ""
    counts = given.whole
    if given.unit > 1:
        for cell, count in enumerate(counts):
            if count % given.unit:
                x, y = divmod(cell, len(given.labels))
                raise ExactlooError(
                    f"{source}a sample needs whole counts, but the point "
                    f"{given.points[x]!r} has "
                    f"{fraction_text(reduced(count, given.unit), 24)} rows of the "
                    f"label {given.labels[y]!r}; probabilities and weights make a "
                    "Problem"
                )
        counts = [count // given.unit for count in counts]
    if sum(counts) > _MOST_ROWS:
        raise TooLarge(
            f"{source}a sample may have at most {counted(_MOST_ROWS, 'row')}"
        )
    return counts


Source: TypeAlias = Problem | Sample
"""What a call draws its samples from."""


def sample_of(empirical: Problem, rows: int, row_list: RowList | None = None) -> Sample:
    """The sample of this many rows whose own distribution is this problem."""
    whole = [weight * rows for row in empirical.weights for weight in row]
    given = Weights(
        whole,
        empirical.points,
        empirical.labels,
        empirical._notes,
        empirical._title,
        unit=empirical.total,
        rows=row_list,
    )
    sample = object.__new__(Sample)._fill(given)
    if row_list:
        cells = np.ravel_multi_index((row_list.xs, row_list.ys), sample.shape)
        counts = np.ravel(sample.counts)
        if not np.array_equal(np.bincount(cells, minlength=len(counts)), counts):
            raise ExactlooError("its rows and its counts do not agree")
    return sample
