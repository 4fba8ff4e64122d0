"""The groups of quantities. A group names the fits to make on a sample, and what each is tested on.

Every group includes f, the fit on the whole sample. Positions count from 0.
"""

import math
from abc import ABC, abstractmethod
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from itertools import combinations
from typing import ClassVar, NamedTuple, TypeAlias

import numpy as np

from exactloo.base.column import Array
from exactloo.base.counting import COUNTLESS, choose
from exactloo.base.errors import ExactlooError, TooFewExamples, TooLarge
from exactloo.base.text import count_text
from exactloo.jit.compiling import compiled


class Fold(NamedTuple):
    """A fit on the sample without some positions, tested on them. Each mistake counts `fold_weight` times."""

    positions: Sequence[int]
    fold_weight: int = 1


class HeldOut(ABC):
    """An estimator: the worth of all mistakes on held-out examples, as a share of the most possible."""

    reads_labels: ClassVar[bool] = False
    """Whether the folds depend on the labels. If not, one list serves every sample of a size."""

    @abstractmethod
    def folds(self, ys: Sequence[int]) -> Iterator[Fold]:
        """The fits to make on a sample with these labels. Each trains on the other positions, in order."""

    @abstractmethod
    def fits(self, m: int) -> int:
        """The number of folds, without listing them."""

    @abstractmethod
    def tests(self, m: int) -> int:
        """The sum of the folds' sizes."""

    def total_weight(self, m: int) -> int:
        """The worth of a mistake on every example of every fold."""
        return self.tests(m)

    def least_m(self, classes: int) -> int:
        """A small size at which the estimator is defined, however the sample falls into so many classes."""
        return 1

    def on(self, m: int, class_sizes: Sequence[int] | None) -> "HeldOut":
        """The simplest estimator that equals this one on such samples, or an error that follows its name."""
        return self


@dataclass(frozen=True)
class LeaveOneOut(HeldOut):
    def folds(self, ys: Sequence[int]) -> Iterator[Fold]:
        return (Fold((position,)) for position in range(len(ys)))

    def fits(self, m: int) -> int:
        return m

    def tests(self, m: int) -> int:
        return m


@dataclass(frozen=True)
class Change:
    """f beside g, the fit on the sample with one example removed, or replaced by a fresh one."""

    replaces: bool

    def trained(self, m: int, position: int) -> list[int]:
        """The positions that g is fitted on, in order. Position m is the fresh example."""
        return [*range(position), *[m] * self.replaces, *range(position + 1, m)]


REMOVE_ONE, REPLACE_ONE = Change(replaces=False), Change(replaces=True)

Scheme: TypeAlias = HeldOut | Change


@dataclass(frozen=True)
class KFold(HeldOut):
    """k contiguous folds, of which the first m mod k hold one example more.

    Their mistakes are pooled, or under `mean` their error rates are averaged.

    >>> list(KFold(2, mean=True).folds([0] * 5))
    [Fold(positions=range(0, 3), fold_weight=2), Fold(positions=range(3, 5), fold_weight=3)]
    """

    k: int
    mean: bool = False

    def folds(self, ys: Sequence[int]) -> Iterator[Fold]:
        size, larger = divmod(len(ys), self.k)
        for fold in range(self.k):
            start = fold * size + min(fold, larger)
            positions = range(start, start + size + (fold < larger))
            yield Fold(positions, self.weight_of_fold(len(positions), len(ys)))

    def fits(self, m: int) -> int:
        return self.k

    def tests(self, m: int) -> int:
        return m

    def total_weight(self, m: int) -> int:
        return self.k * math.lcm(m // self.k, -(-m // self.k)) if self.mean else m

    def least_m(self, classes: int) -> int:
        return self.k

    def weight_of_fold(self, size: int, m: int) -> int:
        """The worth of one mistake in a fold of this size."""
        return self.total_weight(m) // (self.k * size) if self.mean else 1

    def on(self, m: int, class_sizes: Sequence[int] | None) -> HeldOut:
        if self.k > m:
            raise TooFewExamples(f"has more folds than examples: m is {count_text(m)}")
        return LeaveOneOut() if self.k == m else replace(self, mean=self.mean and m % self.k > 0)


@dataclass(frozen=True)
class Stratified(KFold):
    """The folds of scikit-learn's unshuffled `StratifiedKFold`. They have the sizes of `KFold`'s.

    >>> [fold.positions for fold in Stratified(2).folds([1, 1, 1, 0, 0])]
    [[0, 1, 3], [2, 4]]
    """

    reads_labels: ClassVar[bool] = True

    def folds(self, ys: Sequence[int]) -> Iterator[Fold]:
        owners = np.empty(len(ys), np.int64)
        stratify(np.asarray(ys), self.k, owners)
        for fold in range(self.k):
            positions = np.flatnonzero(owners == fold).tolist()
            yield Fold(positions, self.weight_of_fold(len(positions), len(ys)))

    def least_m(self, classes: int) -> int:
        return (self.k - 1) * classes + 1

    def on(self, m: int, class_sizes: Sequence[int] | None) -> HeldOut:
        simplest = super().on(m, class_sizes)
        if class_sizes is None:
            raise ExactlooError("needs class_sizes, the number of examples of each label")
        if self.k > max(class_sizes):
            raise ExactlooError(
                f"has more folds than any class has examples ({count_text(max(class_sizes))} at most), "
                "which scikit-learn refuses too"
            )
        return simplest


@compiled
def stratify(ys: Array, k: int, owners: Array) -> None:
    """Put in `owners` the stratified fold of each position.

    The classes line up in order of appearance and are dealt round the folds, which sets each fold's share
    of a class. The examples of the class then fill those shares in order.
    """
    lined = 0
    for position in range(len(ys)):
        owners[position] = -1
    for first in range(len(ys)):
        if owners[first] < 0:
            size = 0
            for position in range(first, len(ys)):
                size += int(ys[position] == ys[first])
            position = first
            for fold in range(k):
                for _ in range(share_of(fold, k, lined, size)):
                    while ys[position] != ys[first]:
                        position += 1
                    owners[position] = fold
                    position += 1
            lined += size


@compiled
def share_of(fold: int, k: int, lined: int, size: int) -> int:
    """How many examples a stratified fold gets of a class of this size, with `lined` examples before it."""
    return size // k + int((fold - lined) % k < size % k)


@dataclass(frozen=True)
class LeavePOut(HeldOut):
    """Every set of p positions is a fold."""

    p: int

    def folds(self, ys: Sequence[int]) -> Iterator[Fold]:
        return map(Fold, combinations(range(len(ys)), self.p))

    def fits(self, m: int) -> int:
        return choose(m, self.p)

    def tests(self, m: int) -> int:
        return self.p * self.fits(m)

    def least_m(self, classes: int) -> int:
        return self.p

    def on(self, m: int, class_sizes: Sequence[int] | None) -> HeldOut:
        _check_held_out(self.p, m)
        if self.fits(m) == COUNTLESS:
            raise TooLarge(f"has over {count_text(COUNTLESS)} folds at m = {count_text(m)}; hold out fewer")
        return LeaveOneOut() if self.p == 1 else self


@dataclass(frozen=True)
class Holdout(HeldOut):
    """One fold: the last n positions."""

    n: int

    def folds(self, ys: Sequence[int]) -> Iterator[Fold]:
        yield Fold(range(len(ys) - self.n, len(ys)))

    def fits(self, m: int) -> int:
        return 1

    def tests(self, m: int) -> int:
        return self.n

    def least_m(self, classes: int) -> int:
        return self.n

    def on(self, m: int, class_sizes: Sequence[int] | None) -> HeldOut:
        _check_held_out(self.n, m)
        return self


def _check_held_out(size: int, m: int) -> None:
    if size > m:
        raise TooFewExamples(f"holds out more examples than there are: m is {count_text(m)}")
