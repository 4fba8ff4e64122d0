"""First and second moments as short sums over *events*, for the methods that need no
distribution.

`true`, `train` and every estimator are averages of a fit's loss on single examples. So
a product of two of them is an average over pairs of examples, which are called
*tagged*. The examples of a stratum are exchangeable, so there are only a few kinds of
pair. For example,

    E[loo^2] = 1/m Pr[example 0 is missed] + (m - 1)/m Pr[examples 0 and 1 are both missed].

An `Event` describes one kind. An untagged example is *common* to both fits, or one
fit's *own*, or is seen by neither. Given the common and the tagged examples, the losses
of two different fits are independent.

The strata are the classes, if their sizes are fixed or the folds are stratified.
Otherwise there is one.
"""

import math
from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from fractions import Fraction
from functools import cached_property
from itertools import combinations_with_replacement, product
from typing import Final, NamedTuple, TypeAlias

import numpy as np

from exactloo.base.column import Array, Column, integers
from exactloo.base.counting import compositions, power
from exactloo.methods.folds import allocations
from exactloo.methods.shared.method import Refusal, require_scope
from exactloo.methods.shared.strata import mixes_class_sizes, parts_of
from exactloo.model.problem import Cell
from exactloo.model.request import Request
from exactloo.model.schemes import HeldOut, KFold, LeavePOut, Repeated
from exactloo.model.scope import ON_A_PROBLEM, SINGLE_RUNS, Scope
from exactloo.model.statistics import ESTIMATES, Examples, Statistic, Term

Sizes: TypeAlias = tuple[int, ...]
"""A number of examples from each stratum."""

_MOST_PAIRS: Final = 6000
"""Kinds of pairs of folds. Listing their events takes a few seconds."""

_QUICK_PAIRS: Final = 130


class TaggedTest(NamedTuple):
    """A fit, and the tagged example that it is tested on."""

    example: int
    """0 or 1."""
    sees: tuple[int, ...]
    """The tagged examples that the fit is trained on."""
    own: Sizes
    """The untagged examples that this fit is trained on, and the other fit is not."""


class Event(NamedTuple):
    """Two tests, whose losses are multiplied. For the mean of one test, `one` and
    `other` are the same."""

    common: Sizes
    strata: tuple[int, ...]
    """The stratum of each tagged example."""
    one: TaggedTest
    other: TaggedTest
    one_fit: bool
    """Whether both tests are of the same fold, so that one learner's tests share its
    coins too."""

    def trained(self, test: TaggedTest) -> Sizes:
        """The size of a test's training set."""
        return changed(
            plus(self.common, test.own), *(self.strata[seen] for seen in test.sees)
        )

    def alone(self, test: TaggedTest) -> "Event":
        """The event for the mean of one of the tests."""
        return _single(
            self.trained(test), self.strata[test.example], test.example in test.sees
        )


Expansion: TypeAlias = dict[Event, Fraction]
"""A moment, as the coefficient of each event."""


def plus(one: Sizes, other: Sizes, times: int = 1) -> Sizes:
    """one + times * other, in each stratum."""
    return tuple(a + times * b for a, b in zip(one, other, strict=True))


def changed(sizes: Sizes, *strata: int, by: int = 1) -> Sizes:
    """The sizes with one more example from each of these strata, or `by` more."""
    return tuple(
        size + by * strata.count(stratum) for stratum, size in enumerate(sizes)
    )


def _single(trained: Sizes, stratum: int, is_seen: bool) -> Event:
    """The event for the mean of one test, by a fit on these sizes. They count the
    example if it `is_seen`."""
    test = TaggedTest(0, (0,) if is_seen else (), (0,) * len(trained))
    return Event(changed(trained, stratum, by=-is_seen), (stratum,), test, test, True)


class _Average(NamedTuple):
    """What a statistic averages over, whatever its learner and its loss."""

    examples: Examples
    scheme: HeldOut | None
    term: Term

    def weight(self, size: int, m: int) -> Fraction:
        """The weight in the average of one test, whose fold has this size, in one run
        of the scheme."""
        if self.scheme is None:
            return Fraction(1, m if self.examples is Examples.SAMPLE else 1)
        run = _one_run(self.scheme)
        if self.term is Term.RISK:
            return Fraction(1, run.fits(m))
        if self.term is Term.SCORE or (isinstance(run, KFold) and run.mean):
            return Fraction(1, run.fits(m) * size)
        return Fraction(1, run.tests(m))

    def fold_sizes(self, m: int) -> dict[int, int]:
        """How many folds of each size one run has. f is a fit without a fold of size
        0."""
        if self.scheme is None:
            return {0: 1}
        run = _one_run(self.scheme)
        size, larger = divmod(run.tests(m), run.fits(m))
        return {
            n: count
            for n, count in ((size + 1, larger), (size, run.fits(m) - larger))
            if count
        }

    def regions(self, held_out: Sequence[int]) -> Sequence[int]:
        """The regions in which a tested example may lie, given those that make up the
        fit's fold."""
        if self.examples is Examples.POPULATION or self.term is Term.RISK:
            return [_FRESH]
        return range(4) if self.examples is Examples.SAMPLE else held_out


def _one_run(scheme: HeldOut) -> HeldOut:
    return scheme.run if isinstance(scheme, Repeated) else scheme


# Two folds cut the sample into four regions. A fresh example lies in none.
_BOTH, _FIRST, _SECOND, _NEITHER, _FRESH = range(5)

FoldPair: TypeAlias = tuple[Fraction, Sizes, Sizes, Sizes, bool]
"""The expected number of such pairs of folds; the sizes in both, in the first only and
in the second only; and whether the two are one fold."""


class RoughSize(NamedTuple):
    """What a cost estimate needs to know of the events, found without listing them."""

    sizes: Sizes
    """The sizes of the strata in a usual sample."""
    samples: int
    """How many different `sizes` a sample may have."""
    fold: int
    """The size of the largest fold."""
    steps: int
    """In proportion to the own examples of all events together, which are averaged over
    one by one."""


def require_linear(request: Request) -> None:
    """Raises `Refusal` unless the quantities' moments follow from the statistics'."""
    is_linear = request.score.is_linear and all(
        quantity.is_linear for quantity in request.quantities
    )
    if not (is_linear and request.quantities) or any(
        len(each.learners) > 1 for each in request.statistics
    ):
        raise Refusal("it needs quantities that are linear in each learner's losses")


def coefficients_of(request: Request) -> tuple[Array, Array]:
    """`[quantity, statistic]` and `[quantity]`, in fractions: the quantities as linear
    functions."""
    units = {
        statistic: Column(
            integers(int(other == statistic) for other in [*request.statistics, None]),
            1,
        )
        for statistic in request.statistics
    }
    columns = [q.value(*map(units.get, q.statistics)) for q in request.quantities]
    values = np.array(
        [
            [Fraction(top, each.denominator) for top in each.numerators]
            for each in columns
        ]
    )
    return values[:, :-1] - values[:, -1:], values[:, -1]


class Expansions:
    """E[S] and E[S T] for a request's statistics, each taken as a mean over its
    examples."""

    scope = Scope(SINGLE_RUNS | {Repeated}, ON_A_PROBLEM)
    """The schemes whose pairs of folds `_fold_pairs` knows. This is the scope of
    `lattice`, and of `cells` for moments without the bootstrap."""

    def __init__(self, request: Request) -> None:
        """Raises `Refusal` unless the quantities' moments follow from these."""
        require_scope(self.scope, request)
        require_linear(request)
        self.request = request
        self.statistics = list(request.statistics)
        self.by_class = bool(request.class_sizes) or mixes_class_sizes(request)
        labels = sorted({cell.label for cell in request.cells})
        self.strata: list[list[Cell]] = [request.cells]
        """The cells of each stratum."""
        if self.by_class:
            self.strata = [
                [cell for cell in request.cells if cell.label == y] for y in labels
            ]
        self._labels = labels
        self.pair_kinds = self._pair_kinds()
        if self.pair_kinds > _MOST_PAIRS:
            raise Refusal(
                "it lists the ways in which two folds can overlap, and they are too "
                "many"
            )

    @property
    def rough_size(self) -> RoughSize | None:
        """The size of the job, if the events are too many to list while planning; or
        else None."""
        request = self.request
        strata = len(self.strata)
        if self.pair_kinds <= _QUICK_PAIRS * (1 if self.by_class else 3):
            return None
        assert isinstance(request.scheme, HeldOut)
        fold = max(request.scheme.fold_sizes(request.m))
        sizes = request.class_sizes
        usual = (
            tuple(sizes[y] for y in self._labels)
            if sizes
            else (-(-request.m // strata),) * strata
        )
        samples = 1 if sizes else compositions(request.m, strata)
        steps = self.pair_kinds * fold * (2 if isinstance(request.scheme, KFold) else 1)
        return RoughSize(usual, samples, fold, steps)

    @cached_property
    def means(self) -> dict[Statistic, Expansion]:
        """E[S] for each statistic."""
        found = {
            average: self._mean(average)
            for average in set(map(self._average, self.statistics))
        }
        return {
            statistic: found[self._average(statistic)] for statistic in self.statistics
        }

    @cached_property
    def products(self) -> dict[tuple[Statistic, Statistic], Expansion]:
        """E[S T] for each pair of statistics in which S does not come after T."""
        pairs = {
            p: tuple(map(self._average, p))
            for p in combinations_with_replacement(self.statistics, 2)
        }
        found = {averages: self._product(*averages) for averages in set(pairs.values())}
        return {pair: found[averages] for pair, averages in pairs.items()}

    def _average(self, statistic: Statistic) -> _Average:
        scheme = (
            self.request.estimator(statistic.examples)
            if statistic.examples in ESTIMATES
            else None
        )
        return _Average(statistic.examples, scheme, statistic.term)

    def _pair_kinds(self) -> int:
        """About how many `FoldPair`s a product has."""
        scheme = self.request.scheme
        m = self.request.m
        strata = len(self.strata)
        if not isinstance(scheme, HeldOut):
            return 1
        if scheme.reads_labels:
            return (1 if self.request.class_sizes else compositions(m, strata)) * power(
                3, strata - 1
            )
        size = max(scheme.fold_sizes(m))
        if isinstance(scheme, LeavePOut | Repeated):
            return compositions(size, strata) * compositions(size, 2 * strata)
        return compositions(size, strata) ** (2 if isinstance(scheme, KFold) else 1)

    @cached_property
    def _samples(self) -> list[tuple[Fraction, Sizes]]:
        """The law of the sample's sizes."""
        if not self.by_class:
            return [(Fraction(1), (self.request.m,))]
        by_label = (
            (share, {s.cells[0].label: s.size for s in strata})
            for share, strata, _ in parts_of(self.request)
        )
        return [
            (share, tuple(sizes.get(y, 0) for y in self._labels))
            for share, sizes in by_label
        ]

    @cached_property
    def _priors(self) -> list[Fraction]:
        return [
            Fraction(sum(c.weight for c in cells), self.request.problem.total)
            for cells in self.strata
        ]

    def _mean(self, average: _Average) -> Expansion:
        found: Expansion = defaultdict(Fraction)
        for share, sizes in self._samples:
            for number, fold in self._folds(average, sizes):
                rest = plus(sizes, fold, -1)
                weight = share * number * average.weight(sum(fold), sum(sizes))
                counts: dict[int, Sequence[Fraction | int]] = {
                    _FIRST: fold,
                    _NEITHER: rest,
                    _FRESH: self._priors,
                }
                for region in counts.keys() & average.regions([_FIRST]):
                    for stratum, count in enumerate(counts[region]):
                        if count:
                            found[_single(rest, stratum, region == _NEITHER)] += (
                                weight * count
                            )
        return dict(found)

    def _product(self, one: _Average, other: _Average) -> Expansion:
        found: Expansion = defaultdict(Fraction)
        for share, sizes in self._samples:
            for number, both, first, second, one_fit in self._fold_pairs(
                one, other, sizes
            ):
                neither = plus(plus(plus(sizes, both, -1), first, -1), second, -1)
                weight = share * number * one.weight(sum(both) + sum(first), sum(sizes))
                weight *= other.weight(sum(both) + sum(second), sum(sizes))
                for count, event in self._tagged(
                    one, other, [both, first, second, neither], one_fit
                ):
                    found[event] += weight * count
        return dict(found)

    def _tagged(
        self, one: _Average, other: _Average, regions: list[Sizes], one_fit: bool
    ) -> Iterator[tuple[Fraction | int, Event]]:
        """The ways to choose the two tested examples, with their number. A fresh one
        has its chance."""

        def choices(
            among: Sequence[int], left: list[Sizes]
        ) -> Iterator[tuple[Fraction | int, int, int]]:
            for region in among:
                counts: Sequence[Fraction | int] = (
                    self._priors if region == _FRESH else left[region]
                )
                yield from (
                    (count, region, stratum)
                    for stratum, count in enumerate(counts)
                    if count
                )

        def without(left: list[Sizes], region: int, stratum: int) -> list[Sizes]:
            return [
                changed(each, stratum, by=-1) if at == region else each
                for at, each in enumerate(left)
            ]

        def event(left: list[Sizes], *tags: tuple[int, int]) -> Event:
            first, second = (
                tuple(
                    tag
                    for tag, (region, _) in enumerate(tags)
                    if region in (own, _NEITHER)
                )
                for own in (_SECOND, _FIRST)
            )
            tests = (
                TaggedTest(0, first, left[_SECOND]),
                TaggedTest(len(tags) - 1, second, left[_FIRST]),
            )
            return Event(
                left[_NEITHER], tuple(stratum for _, stratum in tags), *tests, one_fit
            )

        others = other.regions([_BOTH, _SECOND])
        for count, region, stratum in choices(one.regions([_BOTH, _FIRST]), regions):
            left = without(regions, region, stratum)
            if region != _FRESH and region in others:
                yield count, event(left, (region, stratum))
            for further, other_region, other_stratum in choices(others, left):
                tag = other_region, other_stratum
                yield (
                    count * further,
                    event(without(left, *tag), (region, stratum), tag),
                )

    def _folds(
        self, average: _Average, sizes: Sizes
    ) -> Iterator[tuple[Fraction, Sizes]]:
        """The expected number of folds, in one run, that take these sizes from a
        sample."""
        if isinstance(average.scheme, KFold) and average.scheme.reads_labels:
            for kinds, chance in allocations(sizes, average.scheme.k).items():
                yield from (
                    (chance * count, kind) for kind, count in Counter(kinds).items()
                )
            return
        for size, count in average.fold_sizes(sum(sizes)).items():
            yield from ((count * chance, fold) for chance, fold in _draws(sizes, size))

    def _fold_pairs(
        self, one: _Average, other: _Average, sizes: Sizes
    ) -> Iterator[FoldPair]:
        """The kinds of pair that a fold of each average can form, in a sample of these
        sizes."""
        scheme = one.scheme
        if scheme != other.scheme or scheme is None or isinstance(scheme, LeavePOut):
            yield from self._independent_pairs(
                one, other, sizes, may_be_one=scheme == other.scheme
            )
            return
        within = Fraction(1, scheme.runs if isinstance(scheme, Repeated) else 1)
        for pair in self._pairs_in_one_run(one, sizes):
            yield within * pair[0], *pair[1:]
        if within < 1:
            for pair in self._independent_pairs(one, other, sizes, may_be_one=False):
                yield (1 - within) * pair[0], *pair[1:]

    def _independent_pairs(
        self, one: _Average, other: _Average, sizes: Sizes, may_be_one: bool
    ) -> Iterator[FoldPair]:
        """The second fold is a random set of its size. If the two coincide, they
        `may_be_one` fit."""
        for number, fold in self._folds(one, sizes):
            for size, count in other.fold_sizes(sum(sizes)).items():
                for chance, drawn in _draws((*fold, *plus(sizes, fold, -1)), size):
                    both = drawn[: len(sizes)]
                    second = drawn[len(sizes) :]
                    one_fit = may_be_one and both == fold and not any(second)
                    yield (
                        number * count * chance,
                        both,
                        plus(fold, both, -1),
                        second,
                        one_fit,
                    )

    def _pairs_in_one_run(self, average: _Average, sizes: Sizes) -> Iterator[FoldPair]:
        """Two folds of k-fold, holdout or leave-one-out are the same, or disjoint."""
        none = (0,) * len(sizes)
        scheme = average.scheme
        for number, fold in self._folds(average, sizes):
            yield number, fold, none, none, True
        if isinstance(scheme, KFold) and scheme.reads_labels:
            for kinds, chance in allocations(sizes, scheme.k).items():
                for (fold, count), (second, further) in product(
                    Counter(kinds).items(), repeat=2
                ):
                    if pairs := count * (further - (fold == second)):
                        yield chance * pairs, none, fold, second, False
            return
        for number, fold in self._folds(average, sizes):
            for size, count in average.fold_sizes(sum(sizes)).items():
                if others := count - (size == sum(fold)):
                    for chance, second in _draws(plus(sizes, fold, -1), size):
                        yield number * others * chance, none, fold, second, False


def _draws(urn: Sizes, size: int) -> Iterator[tuple[Fraction, Sizes]]:
    """The hypergeometric law of how many of each kind there are among this many
    examples from the urn."""
    if len(urn) == 1:
        yield Fraction(1), (size,)
        return
    first = urn[0]
    rest = sum(urn[1:])
    for taken in range(max(size - rest, 0), min(first, size) + 1):
        chance = Fraction(
            math.comb(first, taken) * math.comb(rest, size - taken),
            math.comb(first + rest, size),
        )
        yield from (
            (chance * further, (taken, *others))
            for further, others in _draws(urn[1:], size - taken)
        )
