"""Scores: what `scoring=` names, as functions of a confusion table.

Every score is data of one form. A *ratio* is two tables `[label][prediction]` of whole numbers, each summed
over the tested examples. Then

    score = offset + scale * raw score,    raw score = the mean of the ratios whose denominators are not 0.

With no such ratio the raw score is 0, as in scikit-learn. F1 has the one ratio 2 TP / (2 TP + FP + FN):

>>> Score.checked("f1", 2).ratios
[Ratio(numerator=((0, 0), (0, 2)), denominator=((0, 1), (1, 2)))]
"""

import math
import reprlib
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from fractions import Fraction
from functools import cached_property, reduce
from operator import add
from typing import Any, Final, NamedTuple, TypeAlias

import numpy as np

from exactloo.base.arrays import listed
from exactloo.base.column import Column
from exactloo.base.errors import ExactlooError, unknown
from exactloo.base.exact import Number, to_fraction
from exactloo.base.text import counted, fraction_text

Scoring: TypeAlias = str | Sequence[Sequence[Number]]
LossTable: TypeAlias = tuple[tuple[int, ...], ...]
"""`[label][prediction]`. The empty table counts mistakes."""


class Ratio(NamedTuple):
    numerator: LossTable
    denominator: LossTable | None
    """None stands for the tested examples that no other ratio's denominator counts. Only the last may."""


_BINARY: Final = {
    "recall": Ratio(((0, 0), (0, 1)), ((0, 0), (1, 1))),
    "precision": Ratio(((0, 0), (0, 1)), ((0, 1), (0, 1))),
    "f1": Ratio(((0, 0), (0, 2)), ((0, 1), (1, 2))),
}
_OF_MISTAKES: Final = ("error", "accuracy")
NAMES: Final = (*_OF_MISTAKES, "balanced_accuracy", *_BINARY)


@dataclass(frozen=True)
class Score:
    """A score on problems with this many labels. Make one with `checked`."""

    given: str | tuple[tuple[Fraction, ...], ...] = "error"
    """One of `NAMES`, or the table of losses."""
    labels: int = 0
    """The number of labels; or 0 for "error" and "accuracy", which are the same for any number."""

    @classmethod
    def checked(cls, scoring: object, labels: int) -> "Score":
        if not isinstance(scoring, str):
            return cls(_losses(scoring, labels), labels)
        if scoring not in NAMES:
            raise ExactlooError(
                f"{unknown('scoring', scoring, NAMES)}, or give a table of losses"
            )
        if scoring in _BINARY and labels != 2:
            raise ExactlooError(
                f"scoring={scoring!r} needs two labels, of which the second is positive, but the problem has "
                f"{labels}; 'balanced_accuracy' takes any number"
            )
        return cls(scoring, 0 if scoring in _OF_MISTAKES else labels)

    @property
    def data(self) -> str | list[list[str]]:
        """As plain data, which `checked` takes."""
        given = self.given
        return (
            given
            if isinstance(given, str)
            else [list(map(fraction_text, row)) for row in given]
        )

    def __str__(self) -> str:
        data = self.data
        return (
            data if isinstance(data, str) else "loss " + "; ".join(map(", ".join, data))
        )

    @property
    def is_linear(self) -> bool:
        """Whether the score is a mean over the examples, so that pooling folds is averaging them."""
        return not isinstance(self.given, str) or self.given in _OF_MISTAKES

    @property
    def is_loss(self) -> bool:
        """Whether a lower score is a better one."""
        return self.given == "error" or not isinstance(self.given, str)

    @cached_property
    def offset(self) -> Fraction:
        if isinstance(self.given, str):
            return Fraction(self.given == "accuracy")
        return min(map(min, self.given))

    @cached_property
    def scale(self) -> Fraction:
        if isinstance(self.given, str):
            return Fraction(-1 if self.given == "accuracy" else 1)
        gaps = Column.of(loss - self.offset for row in self.given for loss in row)
        return Fraction(math.gcd(*gaps.numerators) or 1, gaps.denominator)

    @cached_property
    def ratios(self) -> list[Ratio]:
        given = self.given
        labels = range(self.labels)
        if not isinstance(given, str):
            table = tuple(
                tuple(int((loss - self.offset) / self.scale) for loss in row)
                for row in given
            )
            mistakes = tuple(tuple(int(y != z) for z in labels) for y in labels)
            return [Ratio(() if table == mistakes else table, None)]
        if given != "balanced_accuracy":
            return [_BINARY.get(given, Ratio((), None))]
        return [
            Ratio(
                tuple(tuple(int(y == z == label) for z in labels) for y in labels),
                tuple((int(y == label),) * self.labels for y in labels)
                if label < labels[-1]
                else None,
            )
            for label in labels
        ]

    @property
    def tables(self) -> list[LossTable]:
        """The numerator and the denominator of each ratio in turn, less a denominator that is None."""
        return [table for ratio in self.ratios for table in ratio if table is not None]

    @property
    def largest(self) -> int:
        """The largest raw score that any tested examples can have."""
        return max(map(max, self.tables[0]), default=1) if self.is_linear else 1

    @property
    def on_one_example(self) -> LossTable:
        """The raw score of a fold that holds only one example."""
        if self.is_linear:
            return self.tables[0]
        hits = [ratio.numerator for ratio in self.ratios]
        labels = range(self.labels)
        return tuple(
            tuple(int(any(table[y][z] for table in hits)) for z in labels)
            for y in labels
        )

    def raw(self, *means: Column) -> Column:
        """The raw score, from the mean of each of `tables` over the tested examples."""
        if self.is_linear:
            return means[0]
        numerators = means[::2]
        denominators = list(means[1::2])
        if len(denominators) < len(
            numerators
        ):  # The last denominator is 1 minus the others.
            denominators.append(reduce(add, denominators, means[0] * 0) * -1 + 1)
        total = reduce(
            add,
            (
                top.over(bottom)
                for top, bottom in zip(numerators, denominators, strict=True)
            ),
        )
        if len(numerators) == 1:
            return total
        defined = np.count_nonzero([each.numerators for each in denominators], axis=0)
        return total.over(Column(defined, 1))

    def raw_of(self, mean_of: Callable[[LossTable], Column]) -> Column:
        """`raw`, given a function that finds the mean of a table."""
        return self.raw(*map(mean_of, self.tables))

    def common_denominator(self, sizes: set[int]) -> int:
        """A common denominator of the raw scores of all folds that have one of these sizes."""
        if self.is_linear:
            return math.lcm(*sizes)
        most = max(sizes) * max(max(map(max, table)) for table in self.tables)
        return math.lcm(*range(1, most + 1)) * math.lcm(*range(1, len(self.ratios) + 1))


ERROR: Final = Score()


def _losses(given: Any, labels: int) -> tuple[tuple[Fraction, ...], ...]:
    expected = "a name such as 'f1', or a table loss[label][prediction]"
    rows = [
        listed(row, "each row of scoring", "a list")
        for row in listed(given, "scoring", expected)
    ]
    if len(rows) != labels or any(len(row) != labels for row in rows):
        raise ExactlooError(
            f"the problem has {counted(labels, 'label')}, so scoring must be a table loss[label][prediction] "
            f"with as many rows and columns, not {reprlib.repr(given)}"
        )
    return tuple(
        tuple(to_fraction(loss, f"scoring[{y}][{z}]") for z, loss in enumerate(row))
        for y, row in enumerate(rows)
    )
