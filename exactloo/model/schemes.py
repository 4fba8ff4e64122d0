"""Schemes: which fits are made on a sample, and what each is tested on.

A sample has m examples, at the *positions* 0 to m - 1. The fit on all of them is f,
which goes with any scheme. A scheme adds more fits, in one of two ways:

- A `HeldOut` scheme is an estimator of the error. It lists *folds*, which are sets of
  positions. For each fold the learner is fitted on the other positions, and tested on
  the fold.
- A `Change` adds one fit, g, on the sample with one example removed or replaced.
  Stability compares g with f.

A scheme only defines the fits. `model.statistics` says what is recorded of them, and
each method has its own way to sum over them, for the schemes in its `Scope`.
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
    """Positions that are held out of one fit, which is then tested on them."""

    positions: Sequence[int]
    fold_weight: int = 1
    """What each mistake in this fold adds to the estimate's numerator."""


class HeldOut(ABC):
    """A scheme that estimates the error from held-out examples:

        estimate = (the sum over the folds of  fold_weight * mistakes in the fold) / total_weight(m)

    The weights are whole numbers, so that the numerator is one too. They are all 1,
    unless the estimate is a mean of the error rates of folds that differ in size.

    Folds may overlap, but their sizes differ by at most 1. A new subclass runs at once
    on `sequences` and `simulate`, unless it `reads_labels`. All other code refuses it.
    """

    reads_labels: ClassVar[bool] = False
    """Whether the folds depend on the labels. If not, one list serves every sample of a
    size."""

    @abstractmethod
    def folds(self, ys: Sequence[int]) -> Iterator[Fold]:
        """The folds of a sample with these labels. Each fit sees the other positions in
        their order."""

    @abstractmethod
    def fits(self, m: int) -> int:
        """The number of folds, without listing them."""

    @abstractmethod
    def tests(self, m: int) -> int:
        """The number of predictions that are tested, which is the sum of the folds'
        sizes."""

    def total_weight(self, m: int) -> int:
        """The estimate's denominator: what the numerator would be if every prediction
        were a mistake."""
        return self.tests(m)

    def fold_sizes(self, m: int) -> set[int]:
        """Folds differ in size by at most 1, so each has the mean size, rounded down or
        up."""
        return {self.tests(m) // self.fits(m), -(-self.tests(m) // self.fits(m))}

    def least_m(self, classes: int) -> int:
        """The least m at which the scheme is defined, however the examples fall into
        `classes` classes."""
        return 1

    def on(self, m: int, class_sizes: Sequence[int] | None) -> "HeldOut":
        """The simplest scheme that equals this one on samples of size m, and of these
        class sizes if given.

        Equal schemes can then share a request, and leave-one-out gets its faster
        methods under any name:

        >>> KFold(5).on(5, None), KFold(5, mean=True).on(10, None)
        (LeaveOneOut(), KFold(k=5, mean=False))

        If the scheme is not defined on such samples, it raises an `ExactlooError` whose
        message lacks a subject. `Request` puts the quantity's name in front.
        """
        return self


@dataclass(frozen=True)
class LeaveOneOut(HeldOut):
    """Each position is a fold."""

    def folds(self, ys: Sequence[int]) -> Iterator[Fold]:
        return (Fold((position,)) for position in range(len(ys)))

    def fits(self, m: int) -> int:
        return m

    def tests(self, m: int) -> int:
        return m


@dataclass(frozen=True)
class KFold(HeldOut):
    """k contiguous folds, of which the first m mod k hold one example more, as in
    scikit-learn's `KFold`.

    The estimate is the share of all m predictions that are wrong, or under `mean` the
    mean of the folds' error rates. With folds of 3 and 2 examples that have a and b
    mistakes, the mean is (a/3 + b/2) / 2, or (2a + 3b) / 12:

    >>> list(KFold(2, mean=True).folds([0] * 5))
    [Fold(positions=range(0, 3), fold_weight=2), Fold(positions=range(3, 5), fold_weight=3)]
    >>> KFold(2, mean=True).total_weight(5)
    12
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
        if not self.mean:
            return self.tests(m)
        return self.k * math.lcm(m // self.k, -(-m // self.k))

    def least_m(self, classes: int) -> int:
        return self.k

    def weight_of_fold(self, size: int, m: int) -> int:
        """`Fold.fold_weight`, for a fold of this size in a sample of m examples."""
        return self.total_weight(m) // (self.k * size) if self.mean else 1

    def on(self, m: int, class_sizes: Sequence[int] | None) -> HeldOut:
        if self.k > m:
            raise TooFewExamples(f"has more folds than examples: m is {count_text(m)}")
        if type(self) not in (KFold, Stratified):  # A subclass may have other folds.
            return self
        if self.k == m:
            return LeaveOneOut()
        return replace(self, mean=self.mean and m % self.k > 0)


@dataclass(frozen=True)
class Stratified(KFold):
    """The folds of scikit-learn's unshuffled `StratifiedKFold`. They have the sizes of
    `KFold`'s.

    >>> [fold.positions for fold in Stratified(2).folds([1, 1, 1, 0, 0])]
    [[0, 1, 3], [2, 4]]
    """

    reads_labels: ClassVar[bool] = True

    def folds(self, ys: Sequence[int]) -> Iterator[Fold]:
        fold_of = np.empty(len(ys), np.int64)
        stratify(np.asarray(ys), self.k, fold_of)
        for fold in range(self.k):
            positions = np.flatnonzero(fold_of == fold).tolist()
            yield Fold(positions, self.weight_of_fold(len(positions), len(ys)))

    def least_m(self, classes: int) -> int:
        # Then some class has k examples, as `on` demands.
        return (self.k - 1) * classes + 1

    def on(self, m: int, class_sizes: Sequence[int] | None) -> HeldOut:
        simplest = super().on(m, class_sizes)
        if class_sizes and self.k > max(class_sizes):
            raise ExactlooError(
                "has more folds than any class has examples "
                f"({count_text(max(class_sizes))} at most), which scikit-learn refuses "
                "too"
            )
        return simplest


@compiled
def stratify(ys: Array, k: int, fold_of: Array) -> None:
    """Set `fold_of[position]` to the stratified fold of each position of a sample with
    the labels `ys`.

    First each fold's share of each class is found. Sort the sample by class, with the
    classes in order of first appearance, and give the i-th example to fold i mod k.
    Only the numbers are kept: the examples of a class, in their order in the sample,
    then fill fold 0's share of that class, then fold 1's, and so on.
    """
    earlier = 0
    for position in range(len(ys)):
        fold_of[position] = -1
    for first in range(len(ys)):
        if fold_of[first] < 0:  # The first example of a new class.
            size = 0
            for position in range(first, len(ys)):
                size += int(ys[position] == ys[first])
            position = first
            for fold in range(k):
                for _ in range(share_of(fold, k, earlier, size)):
                    while ys[position] != ys[first]:
                        position += 1
                    fold_of[position] = fold
                    position += 1
            earlier += size


@compiled
def share_of(fold: int, k: int, earlier: int, size: int) -> int:
    """How many examples a stratified fold gets of a class of this size.

    `earlier` is the total size of the classes that appear before this one. So the share
    is the number of i with earlier <= i < earlier + size and i mod k = fold.
    """
    return size // k + int((fold - earlier) % k < size % k)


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
            raise TooLarge(
                f"has over {count_text(COUNTLESS)} folds at m = {count_text(m)}; hold "
                "out fewer"
            )
        return LeaveOneOut() if self == LeavePOut(1) else self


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


@dataclass(frozen=True)
class Repeated(HeldOut):
    """Several runs of k-fold or of a holdout, each on its own random order of the
    sample.

    `folds` gives each run's positions before that shuffle.
    """

    run: KFold | Holdout
    runs: int

    def folds(self, ys: Sequence[int]) -> Iterator[Fold]:
        return (fold for _ in range(self.runs) for fold in self.run.folds(ys))

    def fits(self, m: int) -> int:
        return self.runs * self.run.fits(m)

    def tests(self, m: int) -> int:
        return self.runs * self.run.tests(m)

    def least_m(self, classes: int) -> int:
        return self.run.least_m(classes)

    def on(self, m: int, class_sizes: Sequence[int] | None) -> HeldOut:
        self.run.on(m, class_sizes)
        return self


def _check_held_out(size: int, m: int) -> None:
    if size > m:
        raise TooFewExamples(
            f"holds out more examples than there are: m is {count_text(m)}"
        )


@dataclass(frozen=True)
class Change:
    """A scheme that compares f with g, the fit after one example is removed, or
    replaced by a fresh draw."""

    replaces: bool

    def trained(self, m: int, position: int) -> list[int]:
        """The positions that g is fitted on, in order, if this one is changed. The
        fresh example counts as m.

        >>> REMOVE_ONE.trained(4, 1), REPLACE_ONE.trained(4, 1)
        ([0, 2, 3], [0, 4, 2, 3])
        """
        fresh = [m] if self.replaces else []
        return [*range(position), *fresh, *range(position + 1, m)]


REMOVE_ONE = Change(replaces=False)
REPLACE_ONE = Change(replaces=True)

Scheme: TypeAlias = HeldOut | Change


@dataclass(frozen=True)
class Bootstrap:
    """Fits on *resamples*, of m draws with replacement, each tested on the examples
    that it lacks.

    With infinitely many resamples the estimate is a function of the sample's counts:
    the mean, over the positions, of the expected loss there of a fit on m draws from
    the other m - 1. So it shares no fit with any `HeldOut` scheme, and a request may
    have it beside one.
    """

    resamples: int | None = None
    """If given, only this many are drawn, from the whole sample, and their tests are
    pooled."""
