"""The estimators that stand beside leave-one-out: k-fold, stratified k-fold, leave-p-out and holdout."""

import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from itertools import combinations
from typing import ClassVar

import numpy as np

from exactloo.base.column import Array
from exactloo.base.counting import COUNTLESS, choose
from exactloo.base.errors import ExactlooError, TooFewExamples, TooLarge
from exactloo.base.text import count_text
from exactloo.jit.compiling import compiled
from exactloo.model.groups import Fold, HeldOut, LeaveOneOut


@dataclass(frozen=True)
class KFold(HeldOut):
    """k contiguous folds, of which the first m mod k hold one example more.

    Their mistakes are pooled, or under `mean` their error rates are averaged.

    >>> list(KFold(2, mean=True).folds([0] * 5))
    [Fold(positions=range(0, 3), worth=2), Fold(positions=range(3, 5), worth=3)]
    """

    k: int
    mean: bool = False

    def folds(self, ys: Sequence[int]) -> Iterator[Fold]:
        size, larger = divmod(len(ys), self.k)
        for fold in range(self.k):
            start = fold * size + min(fold, larger)
            positions = range(start, start + size + (fold < larger))
            yield Fold(positions, self.worth_in(len(positions), len(ys)))

    def fits(self, m: int) -> int:
        return self.k

    def tests(self, m: int) -> int:
        return m

    def worth(self, m: int) -> int:
        return self.k * math.lcm(m // self.k, -(-m // self.k)) if self.mean else m

    def least_m(self, classes: int) -> int:
        return self.k

    def worth_in(self, size: int, m: int) -> int:
        """The worth of one mistake in a fold of this size."""
        return self.worth(m) // (self.k * size) if self.mean else 1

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
            yield Fold(positions, self.worth_in(len(positions), len(ys)))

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
