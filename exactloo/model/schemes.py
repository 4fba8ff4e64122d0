"""Schemes: which fits are made on a sample, and what each is tested on.

A sample has m examples, at the *positions* 0 to m - 1. The fit on all of them is f,
which goes with any scheme. A scheme adds more fits, in one of two ways:

- A `HeldOut` scheme is an estimator of the error. It lists its fits, each with the
  positions that it is trained on and those that it is tested on, its *fold*.
- A `Change` adds one fit, g, on the sample with one example removed or replaced.
  Stability compares g with f.

The `Bootstrap` fits on resamples, and may go with an estimator.

A scheme only defines the fits. `model.statistics` says what is recorded of them, and
each method has its own way to sum over them, for the schemes in its `Scope`.
"""

import math
from abc import ABC, abstractmethod
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import lru_cache
from itertools import combinations, zip_longest
from numbers import Integral
from typing import Any, ClassVar, Final, NamedTuple, TypeAlias

import numpy as np

from exactloo.base.column import Array
from exactloo.base.counting import COUNTLESS, choose
from exactloo.base.errors import ExactlooError, TooFewExamples, TooLarge
from exactloo.base.spelling import spelt
from exactloo.base.text import count_text
from exactloo.jit.compiling import compiled

_WEIGHT_BITS: Final = 53
"""A total weight of this many bits is exact as a float, and leaves room in 64 bits for
the small multiples of it that scores form."""
MOST_WEIGHT: Final = 2**_WEIGHT_BITS


class Fit(NamedTuple):
    """One fit of an estimator. Positions count from 0."""

    trained: Sequence[int]
    """The positions of its training set, in the order in which the learner gets them.
    It may be any list of at most m, with repeats."""
    tested: Sequence[int]
    """Its fold, which is not empty."""
    weight: int = 1
    """What each of its mistakes adds to the estimate's numerator: a whole number, and
    at least 1."""


class Rest(Sequence[int]):
    """The positions outside a fold, in order.

    They are listed only on demand, so the m fits of leave-one-out take no room of m^2.

    >>> list(Rest([1, 2], 5))
    [0, 3, 4]
    """

    __slots__ = ("fold", "m")

    def __init__(self, fold: Sequence[int], m: int) -> None:
        """The fold must hold no position twice."""
        self.fold = fold
        self.m = m

    def __len__(self) -> int:
        return self.m - len(self.fold)

    def __iter__(self) -> Iterator[int]:
        held_out = set(self.fold)
        return (position for position in range(self.m) if position not in held_out)

    def __getitem__(self, place: Any) -> Any:
        return list(self)[place]

    def __array__(self, dtype: Any = None, copy: bool | None = None) -> Array:
        return np.delete(np.arange(self.m, dtype=dtype), list(self.fold))


def holding_out(fold: Sequence[int], m: int, weight: int = 1) -> Fit:
    """The fit that is tested on a fold, and trained on all other positions."""
    return Fit(Rest(fold, m), fold, weight)


class HeldOut(ABC):
    """A scheme that estimates the error from the mistakes of some fits:

        estimate = (the sum over the fits of  weight * mistakes) / total_weight(m)

    The weights are whole numbers, so that the numerator is one too, and those of all
    tests sum to less than 2^53. Folds may overlap, and need not cover the sample.

    A new estimator is a frozen dataclass, since schemes are compared and hashed. It
    defines `fits_on`, and `reads_labels` if it does. It then runs on `sequences` and
    `simulate` and in `Select`, and all other code refuses it. The other methods here
    read the list of fits. An estimator with a very long list gives them formulas, so
    that a job can be costed at once.
    """

    reads_labels: ClassVar[bool] = False
    """Whether the fits depend on the labels. If not, one list serves every sample of a
    size. The labels may decide the positions, but not the number of fits, nor the size
    of a fit's fold, nor its weight. (A user's `Splitter` may vary its folds' sizes.)"""
    is_checked: ClassVar[bool] = False
    """Whether `fits_on` checks its own fits, so that `checked_fits` need not."""

    @abstractmethod
    def fits_on(self, ys: Sequence[int]) -> Iterator[Fit]:
        """The fits on a sample with these labels."""

    def fit_count(self, m: int) -> int:
        """The number of fits."""
        return sum(1 for _ in self.fits_on([0] * m))

    def test_count(self, m: int) -> int:
        """The number of predictions that are tested: the sum of the folds' sizes."""
        return sum(len(fit.tested) for fit in self.fits_on([0] * m))

    def total_weight(self, m: int) -> int:
        """The denominator: the numerator, if every prediction were a mistake."""
        total = 0
        for fit in self.fits_on([0] * m):
            if not isinstance(fit.weight, Integral):
                raise ExactlooError(
                    f"{self!r} has the weight {fit.weight}, which is not an integer"
                )
            total += int(fit.weight) * len(fit.tested)
        if not 0 < total < MOST_WEIGHT:
            raise ExactlooError(
                f"the weights of the tests of {self!r} sum to {count_text(total)} at "
                f"m = {count_text(m)}; the sum must be at least 1, and less than "
                f"2^{_WEIGHT_BITS}"
            )
        return total

    def fold_sizes(self, m: int) -> set[int]:
        """The sizes that folds have."""
        return {len(fit.tested) for fit in self.fits_on([0] * m)}

    def training_sizes(self, m: int) -> set[int]:
        """For estimates and trials: the usual sizes of the training sets."""
        return {len(fit.trained) for fit in self.fits_on([0] * m)}

    def least_m(self, classes: int) -> int:
        """The least m at which it is defined on all samples with this many classes."""
        return 1

    def on(self, m: int, label_sizes: Sequence[int]) -> "HeldOut":
        """The simplest scheme that equals this one on samples of m examples.

        `label_sizes` is empty unless the sampling fixes them. Equal schemes can then
        share a request, and leave-one-out gets its faster methods under any name:

        >>> KFold(5).on(5, ()), KFold(5, mean=True).on(10, ())
        (LeaveOneOut(), KFold(k=5, mean=False))

        If the scheme is not defined on such samples, it raises an `ExactlooError` whose
        message lacks a subject. `Definitions` puts the quantity's name in front.
        """
        return self

    def averaged(self, m: int) -> "HeldOut":
        """The same fits, weighted so that the estimate is the mean over the folds.

        A scheme that has no such weights returns itself.
        """
        return self


@dataclass(frozen=True)
class Split(HeldOut):
    """Stands for a call's `cv`, in a name that is read without one."""

    def fits_on(self, ys: Sequence[int]) -> Iterator[Fit]:
        raise NotImplementedError

    def on(self, m: int, label_sizes: Sequence[int]) -> HeldOut:
        raise ExactlooError(
            f"needs the folds, as in {spelt(cv=5)}, which distribution, moments, plan, "
            "simulate and permutation_test take"
        )


class _EvenFolds(HeldOut):
    """An estimator whose fits are trained on all but their folds, which differ in size
    by at most 1. Its counts have formulas."""

    @abstractmethod
    def fit_count(self, m: int) -> int: ...

    @abstractmethod
    def test_count(self, m: int) -> int: ...

    def total_weight(self, m: int) -> int:
        return self.test_count(m)

    def fold_sizes(self, m: int) -> set[int]:
        size, larger = divmod(self.test_count(m), self.fit_count(m))
        return {size, size + 1} if larger else {size}

    def training_sizes(self, m: int) -> set[int]:
        return {m - size for size in self.fold_sizes(m)}


@dataclass(frozen=True)
class LeaveOneOut(_EvenFolds):
    """Each position is a fold."""

    def fits_on(self, ys: Sequence[int]) -> Iterator[Fit]:
        m = len(ys)
        return (holding_out((position,), m) for position in range(m))

    def fit_count(self, m: int) -> int:
        return m

    def test_count(self, m: int) -> int:
        return m


@dataclass(frozen=True)
class KFold(_EvenFolds):
    """k contiguous folds, as in scikit-learn's `KFold`.

    The first m mod k folds hold one example more. The estimate is the share of all m
    predictions that are wrong, or under `mean` the mean of the folds' error rates. With
    folds of 3 and 2 examples that have a and b mistakes, the mean is (a/3 + b/2) / 2,
    or (2a + 3b) / 12:

    >>> [(fit.tested, fit.weight) for fit in KFold(2, mean=True).fits_on([0] * 5)]
    [(range(0, 3), 2), (range(3, 5), 3)]
    >>> KFold(2, mean=True).total_weight(5)
    12
    """

    k: int
    mean: bool = False

    def fits_on(self, ys: Sequence[int]) -> Iterator[Fit]:
        m = len(ys)
        size, larger = divmod(m, self.k)
        for fold in range(self.k):
            start = fold * size + min(fold, larger)
            positions = range(start, start + size + (fold < larger))
            yield holding_out(positions, m, self.weight_of_fold(len(positions), m))

    def fit_count(self, m: int) -> int:
        return self.k

    def test_count(self, m: int) -> int:
        return m

    def total_weight(self, m: int) -> int:
        if not self.mean:
            return self.test_count(m)
        return self.k * math.lcm(*self.fold_sizes(m))

    def least_m(self, classes: int) -> int:
        return self.k

    def weight_of_fold(self, size: int, m: int) -> int:
        """`Fit.weight`, for a fold of this size in a sample of m examples."""
        if not self.mean:
            return 1
        return self.total_weight(m) // (self.k * size)

    def on(self, m: int, label_sizes: Sequence[int]) -> HeldOut:
        if self.k > m:
            raise TooFewExamples(f"has more folds than examples: m is {count_text(m)}")
        if type(self) not in (KFold, Stratified):  # A subclass may have other folds.
            return self
        if self.k == m:
            return LeaveOneOut()
        return replace(self, mean=self.mean and m % self.k > 0)

    def averaged(self, m: int) -> HeldOut:
        return replace(self, mean=m % self.k > 0)


@dataclass(frozen=True)
class Stratified(KFold):
    """The folds of scikit-learn's unshuffled `StratifiedKFold`, with `KFold`'s sizes.

    >>> [fit.tested for fit in Stratified(2).fits_on([1, 1, 1, 0, 0])]
    [[0, 1, 3], [2, 4]]
    """

    reads_labels: ClassVar[bool] = True

    def fits_on(self, ys: Sequence[int]) -> Iterator[Fit]:
        m = len(ys)
        fold_of = np.empty(m, np.int64)
        stratify(np.asarray(ys), self.k, fold_of)
        for fold in range(self.k):
            positions = np.flatnonzero(fold_of == fold).tolist()
            yield holding_out(positions, m, self.weight_of_fold(len(positions), m))

    def least_m(self, classes: int) -> int:
        # Then some class has k examples, as `on` demands.
        return (self.k - 1) * classes + 1

    def on(self, m: int, label_sizes: Sequence[int]) -> HeldOut:
        simplest = super().on(m, label_sizes)
        if label_sizes and self.k > max(label_sizes):
            raise ExactlooError(
                "has more folds than any class has examples "
                f"({count_text(max(label_sizes))} at most), which scikit-learn refuses "
                "too"
            )
        return simplest


@compiled
def stratify(ys: Array, k: int, fold_of: Array) -> None:
    """Set `fold_of[position]` to its stratified fold, in a sample with these labels.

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
class LeavePOut(_EvenFolds):
    """Every set of p positions is a fold."""

    p: int

    def fits_on(self, ys: Sequence[int]) -> Iterator[Fit]:
        m = len(ys)
        return (holding_out(fold, m) for fold in combinations(range(m), self.p))

    def fit_count(self, m: int) -> int:
        return choose(m, self.p)

    def test_count(self, m: int) -> int:
        return self.p * self.fit_count(m)

    def least_m(self, classes: int) -> int:
        return self.p

    def on(self, m: int, label_sizes: Sequence[int]) -> HeldOut:
        _check_held_out(self.p, m)
        if self.fit_count(m) == COUNTLESS:
            raise TooLarge(
                f"has over {count_text(COUNTLESS)} folds at m = {count_text(m)}; hold "
                "out fewer"
            )
        return LeaveOneOut() if self == LeavePOut(1) else self


@dataclass(frozen=True)
class Holdout(_EvenFolds):
    """One fold: the last n positions."""

    n: int

    def fits_on(self, ys: Sequence[int]) -> Iterator[Fit]:
        m = len(ys)
        yield holding_out(range(m - self.n, m), m)

    def fit_count(self, m: int) -> int:
        return 1

    def test_count(self, m: int) -> int:
        return self.n

    def least_m(self, classes: int) -> int:
        return self.n

    def on(self, m: int, label_sizes: Sequence[int]) -> HeldOut:
        _check_held_out(self.n, m)
        return self


@dataclass(frozen=True)
class Repeated(_EvenFolds):
    """Runs of k-fold or of a holdout, each on its own random order of the sample.

    `fits_on` gives each run's positions before that shuffle.
    """

    run: KFold | Holdout
    runs: int

    def fits_on(self, ys: Sequence[int]) -> Iterator[Fit]:
        return (fit for _ in range(self.runs) for fit in self.run.fits_on(ys))

    def fit_count(self, m: int) -> int:
        return self.runs * self.run.fit_count(m)

    def test_count(self, m: int) -> int:
        return self.runs * self.run.test_count(m)

    def least_m(self, classes: int) -> int:
        return self.run.least_m(classes)

    def on(self, m: int, label_sizes: Sequence[int]) -> HeldOut:
        self.run.on(m, label_sizes)
        return self


SINGLE_RUNS: Final = frozenset({LeaveOneOut, KFold, Stratified, LeavePOut, Holdout})
"""This module's estimators whose folds follow from the sample, with no shuffle."""


def checked_fits(scheme: HeldOut, ys: Sequence[int]) -> list[Fit]:
    """`scheme.fits_on(ys)`, or an error if those fits break the rules of `HeldOut`.

    Kernels check no index, and a key has room for only the mistakes that were counted.
    """
    fits = list(scheme.fits_on(ys))
    if type(scheme) in SINGLE_RUNS or type(scheme) is Repeated or scheme.is_checked:
        return fits
    m = len(ys)
    for fit in fits:
        is_inside = all(0 <= position < m for position in (*fit.trained, *fit.tested))
        if not (
            is_inside and len(fit.trained) <= m and len(fit.tested) and fit.weight >= 1
        ):
            raise ExactlooError(
                f"{scheme!r} trains on {list(fit.trained)} and tests on "
                f"{list(fit.tested)} with the weight {fit.weight}; positions must be "
                f"from 0 to {m - 1}, with at most {m} trained and at least 1 tested, "
                "and a weight must be at least 1"
            )
    if _outline(fits) != _checked_outline(scheme, m):
        raise ExactlooError(
            f"{scheme!r} has other numbers of tests, or other weights, for the labels "
            f"{list(ys)} than for equal labels; only the positions may depend on them"
        )
    return fits


def _outline(fits: Iterable[Fit]) -> list[tuple[int, int]]:
    """What the labels must not change: the size of each fit's fold, and its weight."""
    return [(len(fit.tested), fit.weight) for fit in fits]


@lru_cache(64)
def _checked_outline(scheme: HeldOut, m: int) -> list[tuple[int, int]]:
    """A subclass may have inherited formulas that do not count its own fits."""
    for count in ("fit_count", "test_count", "total_weight", "fold_sizes"):
        stated = getattr(scheme, count)(m)
        listed = getattr(HeldOut, count)(scheme, m)
        if stated != listed:
            raise ExactlooError(
                f"{scheme!r} has {count}({m}) = {stated}, but its fits give {listed}"
            )
    if not scheme.reads_labels:
        _check_ignores_labels(scheme, m)
    return _outline(scheme.fits_on([0] * m))


def _check_ignores_labels(scheme: HeldOut, m: int) -> None:
    """Catch most schemes that forget `reads_labels`. One labelling is no proof."""
    alternating = [position % 2 for position in range(m)]
    pairs = zip_longest(scheme.fits_on([0] * m), scheme.fits_on(alternating))
    for one, other in pairs:
        if one is None or other is None or _in_lists(one) != _in_lists(other):
            raise ExactlooError(
                f"{scheme!r} has other fits for the labels 0, 1, 0, ... than for equal "
                "labels, so it must set reads_labels = True"
            )


def _in_lists(fit: Fit) -> Fit:
    """A copy that compares by its positions, whatever sequences held them."""
    return Fit(list(fit.trained), list(fit.tested), fit.weight)


def _check_held_out(size: int, m: int) -> None:
    if size > m:
        raise TooFewExamples(
            f"holds out more examples than there are: m is {count_text(m)}"
        )


@dataclass(frozen=True)
class Change:
    """Compares f with g, the fit after one example is removed, or drawn afresh."""

    replaces: bool

    def trained(self, m: int, position: int) -> list[int]:
        """The positions that g is fitted on, in order, if this one is changed.

        The fresh example has the position m.

        >>> REMOVE_ONE.trained(4, 1), REPLACE_ONE.trained(4, 1)
        ([0, 2, 3], [0, 4, 2, 3])
        """
        fresh = [m] if self.replaces else []
        return [*range(position), *fresh, *range(position + 1, m)]


REMOVE_ONE = Change(replaces=False)
REPLACE_ONE = Change(replaces=True)


@dataclass(frozen=True)
class Bootstrap:
    """Fits on *resamples* of m draws with replacement, each tested on what it lacks.

    With infinitely many resamples the estimate is a function of the sample's counts:
    the mean, over the positions, of the expected loss there of a fit on m draws from
    the other m - 1. So it shares no fit with any `HeldOut` scheme, and a request may
    have it beside one.
    """

    resamples: int | None = None
    """If given, only this many are drawn, from the whole sample, and their tests are
    pooled."""


Scheme: TypeAlias = HeldOut | Change | Bootstrap
