"""Scores: what `scoring=` names, as functions of a confusion table.

Every score is data of one form. A *ratio* is two tables `[label][prediction]` of whole
numbers, each summed over the tested examples. Then

    score = offset + scale * raw score
    raw score = the mean of the ratios whose denominators are not 0

With no such ratio the raw score is 0, as in scikit-learn. F1 has the one ratio 2 TP /
(2 TP + FP + FN):

>>> Score.checked("f1:case", ["control", "case"]).ratios
[Ratio(numerator=((0, 0), (0, 2)), denominator=((0, 1), (1, 2)))]
"""

import math
import reprlib
from collections.abc import Callable, Hashable, Sequence
from contextlib import suppress
from dataclasses import dataclass
from fractions import Fraction
from functools import cached_property, reduce
from operator import add, ne
from typing import Any, Final, NamedTuple, SupportsInt, TypeAlias

import numpy as np

from exactloo.base.arrays import listed
from exactloo.base.column import Column
from exactloo.base.errors import ExactlooError, unknown
from exactloo.base.exact import Number, to_fraction, to_integer
from exactloo.base.spelling import spelt
from exactloo.base.text import counted, fraction_text

Scoring: TypeAlias = str | Sequence[Sequence[Number]]
Losses: TypeAlias = tuple[tuple[Fraction, ...], ...]
LossTable: TypeAlias = tuple[tuple[int, ...], ...]
"""`[label][prediction]`. The empty table counts mistakes."""


class Ratio(NamedTuple):
    numerator: LossTable
    denominator: LossTable | None
    """None stands for the tested examples that no other ratio's denominator counts.
    Only the last may."""


_BINARY: Final = {
    "recall": Ratio(((0, 0), (0, 1)), ((0, 0), (1, 1))),
    "precision": Ratio(((0, 0), (0, 1)), ((0, 1), (0, 1))),
    "f1": Ratio(((0, 0), (0, 2)), ((0, 1), (1, 2))),
}
"""With the second label as the positive one."""
_PLAIN_LABELS: Final = (("0", "1"), ("-1", "1"), ("false", "true"), ("no", "yes"))
"""The pairs of labels that leave no doubt which is positive: the second of each."""
_OF_MISTAKES: Final = ("error", "accuracy")
NAMES: Final = (*_OF_MISTAKES, "balanced_accuracy", *_BINARY)


@dataclass(frozen=True)
class Score:
    """A score on the labels of one problem. Make one with `checked`."""

    kind: str | Losses = "error"
    """One of `NAMES`, or the table of losses."""
    labels: int = 0
    """The number of labels; or 0 for "error" and "accuracy", which suit any number."""
    positive: int = 1
    """The index of a binary score's positive label."""
    positive_name: str = ""

    @classmethod
    def checked(cls, scoring: object, labels: Sequence[Hashable]) -> "Score":
        """The score that a call's `scoring` names, on a problem with these labels."""
        if isinstance(scoring, Score):
            return scoring
        if not isinstance(scoring, str):
            return cls(_losses(scoring, len(labels)), len(labels))
        name, colon, named = scoring.partition(":")
        if name not in NAMES:
            raise ExactlooError(
                f"{unknown('scoring', name, NAMES)}, or give a table of losses"
            )
        if name in _BINARY:
            _check_two(name, labels)
            if colon:
                return cls.binary(name, labels, _index_of(named, name, labels))
            return cls.binary(name, labels, _plain_positive(name, labels))
        if colon:
            raise ExactlooError(
                f"{name!r} has no positive label, so write {spelt(scoring=name)}"
            )
        if name in _OF_MISTAKES:
            return cls(name)
        return cls(name, len(labels))

    @classmethod
    def binary(cls, name: str, labels: Sequence[Hashable], positive: int) -> "Score":
        return cls(name, 2, positive, str(labels[positive]))

    @classmethod
    def stored(
        cls, data: object, labels: Sequence[Hashable], positive: object
    ) -> "Score":
        """The score with this `data` and `positive`, as a saved file has them."""
        if not (isinstance(data, str) and data in _BINARY):
            return cls.checked(data, labels)
        _check_two(data, labels)
        return cls.binary(data, labels, to_integer(positive, "positive"))

    @property
    def given(self) -> str | Losses:
        """The `scoring` that asks for this score."""
        return f"{self.kind}:{self.positive_name}" if self.is_binary else self.kind

    @property
    def data(self) -> str | list[list[str]]:
        """The `kind` as plain data."""
        if isinstance(self.kind, str):
            return self.kind
        return [list(map(fraction_text, row)) for row in self.kind]

    def __str__(self) -> str:
        if isinstance(self.given, str):
            return self.given
        return "loss " + "; ".join(map(", ".join, self.data))

    @property
    def is_binary(self) -> bool:
        """Whether the score has a positive label."""
        return self.kind in _BINARY

    @property
    def is_linear(self) -> bool:
        """Whether it is a mean over examples, so that pooling folds averages them."""
        return not isinstance(self.kind, str) or self.kind in _OF_MISTAKES

    @property
    def is_loss(self) -> bool:
        """Whether a lower score is a better one."""
        return self.kind == "error" or not isinstance(self.kind, str)

    @cached_property
    def offset(self) -> Fraction:
        if isinstance(self.kind, str):
            return Fraction(self.kind == "accuracy")
        return min(map(min, self.kind))

    @cached_property
    def scale(self) -> Fraction:
        if isinstance(self.kind, str):
            return Fraction(-1 if self.kind == "accuracy" else 1)
        gaps = Column.of(loss - self.offset for row in self.kind for loss in row)
        return Fraction(math.gcd(*gaps.numerators) or 1, gaps.denominator)

    @cached_property
    def ratios(self) -> list[Ratio]:
        kind = self.kind
        if not isinstance(kind, str):
            return [Ratio(self._whole_losses(kind), None)]
        if kind in _OF_MISTAKES:
            return [Ratio((), None)]
        if kind not in _BINARY:
            return [self._recall_of(label) for label in range(self.labels)]
        if self.positive == 1:
            return [_BINARY[kind]]
        return [_with_labels_swapped(_BINARY[kind])]

    def _whole_losses(self, losses: Losses) -> LossTable:
        table = self._table(lambda y, z: (losses[y][z] - self.offset) / self.scale)
        if table == self._table(ne):
            return ()
        return table

    def _recall_of(self, label: int) -> Ratio:
        hits = self._table(lambda y, z: y == z == label)
        if label == self.labels - 1:
            return Ratio(hits, None)
        return Ratio(hits, self._table(lambda y, z: y == label))

    def _table(self, entry: Callable[[int, int], SupportsInt]) -> LossTable:
        """The table of `entry(label, prediction)`."""
        labels = range(self.labels)
        return tuple(tuple(int(entry(y, z)) for z in labels) for y in labels)

    @property
    def tables(self) -> list[LossTable]:
        """Each ratio's numerator and denominator in turn, less any that is None."""
        return [table for ratio in self.ratios for table in ratio if table is not None]

    @property
    def largest(self) -> int:
        """The largest raw score that any tested examples can have."""
        if not self.is_linear:
            return 1
        return max(map(max, self.tables[0]), default=1)

    @property
    def on_one_example(self) -> LossTable:
        """The raw score of a fold that holds only one example."""
        if self.is_linear:
            return self.tables[0]
        hits = [ratio.numerator for ratio in self.ratios]
        return self._table(lambda y, z: any(table[y][z] for table in hits))

    def raw(self, *means: Column) -> Column:
        """The raw score, from the mean of each of `tables` over the tested examples."""
        if self.is_linear:
            return means[0]
        numerators = means[::2]
        denominators = list(means[1::2])
        if len(denominators) < len(numerators):
            # The last denominator is 1 minus the others.
            denominators.append(reduce(add, denominators, means[0] * 0) * -1 + 1)
        pairs = zip(numerators, denominators, strict=True)
        total = reduce(add, [top.over(bottom) for top, bottom in pairs])
        if len(numerators) == 1:
            return total
        defined = np.count_nonzero([each.numerators for each in denominators], axis=0)
        return total.over(Column(defined, 1))

    def raw_of(self, mean_of: Callable[[LossTable], Column]) -> Column:
        """`raw`, given a function that finds the mean of a table."""
        return self.raw(*map(mean_of, self.tables))

    def common_denominator(self, sizes: set[int]) -> int:
        """A common denominator of the raw scores of all folds of these sizes."""
        if self.is_linear:
            return math.lcm(*sizes)
        most = max(sizes) * max(max(map(max, table)) for table in self.tables)
        return math.lcm(*range(1, most + 1)) * math.lcm(*range(1, len(self.ratios) + 1))


ERROR: Final = Score()


def _with_labels_swapped(ratio: Ratio) -> Ratio:
    def swapped(table: LossTable) -> LossTable:
        return tuple(row[::-1] for row in table[::-1])

    assert ratio.denominator
    return Ratio(swapped(ratio.numerator), swapped(ratio.denominator))


def _check_two(name: str, labels: Sequence[Hashable]) -> None:
    if len(labels) != 2:
        raise ExactlooError(
            f"{spelt(scoring=name)} needs two labels, but the problem has "
            f"{len(labels)}; {spelt(scoring='balanced_accuracy')} takes any number"
        )


def _plain_positive(name: str, labels: Sequence[Hashable]) -> int:
    """The index of the positive label, if the labels leave no doubt."""
    texts = tuple(map(_plain_text, labels))
    if texts in _PLAIN_LABELS:
        return 1
    if texts[::-1] in _PLAIN_LABELS:
        return 0
    raise ExactlooError(
        f"{name} needs a positive label, and the labels {labels[0]} and {labels[1]} "
        f"do not say which it is; {_choices(name, labels)}"
    )


def _index_of(text: str, name: str, labels: Sequence[Hashable]) -> int:
    """The index of the label that is written so; or else that differs only in form."""
    for form in str, _plain_text:
        found = [y for y, label in enumerate(labels) if form(label) == form(text)]
        if len(found) == 1:
            return found[0]
    raise ExactlooError(
        f"{text!r} does not name one of the labels {labels[0]!r} and {labels[1]!r}; "
        f"{_choices(name, labels)}"
    )


def _plain_text(label: Hashable) -> str:
    """The same for "Yes" and "yes", and for 1, 1.0 and "+1"."""
    text = str(label).strip()
    with suppress(ExactlooError):
        return fraction_text(to_fraction(text, "a label"))
    return text.casefold()


def _choices(name: str, labels: Sequence[Hashable]) -> str:
    return "give " + " or ".join(spelt(scoring=f"{name}:{label}") for label in labels)


def _losses(given: Any, labels: int) -> Losses:
    expected = "a name such as 'f1', or a table loss[label][prediction]"
    table = listed(given, "scoring", expected)
    rows = [listed(row, "each row of scoring", "a list") for row in table]
    if len(rows) != labels or any(len(row) != labels for row in rows):
        raise ExactlooError(
            f"the problem has {counted(labels, 'label')}, so scoring must be a table "
            "loss[label][prediction] with as many rows and columns, not "
            f"{reprlib.repr(given)}"
        )
    return tuple(
        tuple(to_fraction(loss, f"scoring[{y}][{z}]") for z, loss in enumerate(row))
        for y, row in enumerate(rows)
    )
