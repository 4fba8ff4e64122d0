"""First and second moments as short sums over *events*, without a distribution.

`true`, `train` and every estimator are averages of a fit's loss on single examples. So
a product of two of them is an average over pairs of examples, which are called
*tagged*. The examples of a stratum are exchangeable, so there are only a few kinds of
pair. For example,

    E[loo^2] = 1/m Pr[example 0 is missed]
               + (m - 1)/m Pr[examples 0 and 1 are both missed].

An `Event` describes one kind. An untagged example is *common* to both fits, or one
fit's *own*, or is seen by neither. Given the common and the tagged examples, the losses
of two different fits are independent.

The strata are the classes, if their sizes are fixed or the folds are stratified.
Otherwise there is one.

All that depends on the scheme is how two of its folds may overlap. `_FOLDS` has a class
that knows this for each scheme that is served.
"""

import math
from abc import ABC, abstractmethod
from collections import Counter, defaultdict
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from fractions import Fraction
from functools import cached_property
from itertools import combinations_with_replacement, product
from typing import Any, ClassVar, Final, NamedTuple, TypeAlias

import numpy as np

from exactloo.base.column import Array
from exactloo.base.counting import compositions, power
from exactloo.methods.shared.allocations import allocations
from exactloo.methods.shared.strata import mixes_class_sizes, parts_of
from exactloo.model.problem import Cell
from exactloo.model.request import Request
from exactloo.model.schemes import (
    HeldOut,
    Holdout,
    KFold,
    LeaveOneOut,
    LeavePOut,
    Repeated,
    Stratified,
)
from exactloo.model.scope import ON_A_PROBLEM, Scope
from exactloo.model.statistics import ESTIMATES, Examples, Statistic, Term
from exactloo.runtime.method import Refusal

Sizes: TypeAlias = tuple[int, ...]
"""A number of examples from each stratum."""

_MOST_PAIRS: Final = 6000
"""Kinds of pairs of folds. Listing their events takes a few seconds."""

_QUICK_PAIRS: Final = 130
"""The events of this many kinds of pairs can be listed while planning. With a single
stratum, three times as many can."""


class TaggedTest(NamedTuple):
    """A fit, and the tagged example that it is tested on."""

    example: int
    """0 or 1."""
    sees: tuple[int, ...]
    """The tagged examples that the fit is trained on."""
    own: Sizes
    """The untagged examples that this fit is trained on, and the other fit is not."""


class Event(NamedTuple):
    """Two tests, whose losses are multiplied.

    For the mean of a single test, `one` and `other` are the same.
    """

    common: Sizes
    strata: tuple[int, ...]
    """The stratum of each tagged example."""
    one: TaggedTest
    other: TaggedTest
    one_fit: bool
    """Whether both tests are of the same fold, so that one learner's tests share its
    coins too."""

    @property
    def tests(self) -> tuple[TaggedTest, TaggedTest]:
        return self.one, self.other

    @property
    def has_two_examples(self) -> bool:
        """Whether the two tests are on different examples."""
        return len(self.strata) == 2

    def trained(self, test: TaggedTest) -> Sizes:
        """The size of a test's training set."""
        untagged = plus(self.common, test.own)
        return changed(untagged, *(self.strata[seen] for seen in test.sees))

    def alone(self, test: TaggedTest) -> "Event":
        """The event for the mean of one of the tests."""
        is_seen = test.example in test.sees
        return _single(self.trained(test), self.strata[test.example], is_seen)


Expansion: TypeAlias = dict[Event, Fraction]
"""A moment, as the coefficient of each event."""


def plus(one: Sizes, other: Sizes) -> Sizes:
    return tuple(a + b for a, b in zip(one, other, strict=True))


def minus(one: Sizes, other: Sizes) -> Sizes:
    return tuple(a - b for a, b in zip(one, other, strict=True))


def changed(sizes: Sizes, *strata: int, by: int = 1) -> Sizes:
    """The sizes with one more example from each of these strata, or `by` more."""
    return tuple(
        size + by * strata.count(stratum) for stratum, size in enumerate(sizes)
    )


def _single(trained: Sizes, stratum: int, is_seen: bool) -> Event:
    """The event for the mean of one test, by a fit on these sizes.

    The sizes count the tested example if it `is_seen`.
    """
    common = trained
    sees: tuple[int, ...] = ()
    if is_seen:
        common = changed(trained, stratum, by=-1)
        sees = (0,)
    test = TaggedTest(0, sees, (0,) * len(trained))
    return Event(common, (stratum,), test, test, one_fit=True)


# How the folds of each scheme overlap.


class _FoldPair(NamedTuple):
    """One kind of pair of folds, by the sizes of their overlap and of the rest."""

    number: Fraction
    """The expected number of such pairs, with each fold taken from one run."""
    both: Sizes
    first: Sizes
    """In the first fold only."""
    second: Sizes
    one_fit: bool
    """Whether the two are one fold."""


class _Folds(ABC):
    """The folds of a scheme, each of whose fits is trained on all other examples."""

    averagings: ClassVar[int] = 1
    """For estimates: how often the own examples of a pair's fits are averaged over."""

    @abstractmethod
    def numbers(self, m: int) -> dict[int, int]:
        """How many folds of each size one run has."""

    @abstractmethod
    def pairs(self, sizes: Sizes) -> Iterator[_FoldPair]:
        """The kinds of pair that two of the folds form, in a sample of these sizes."""

    @abstractmethod
    def pair_kinds(self, request: Request, strata: int) -> int:
        """About how many `pairs` there are, for all sizes of the sample together."""

    def test_weight(self, size: int, m: int) -> Fraction:
        """The weight, in one run's estimate, of a test whose fold has this size."""
        tests = sum(each * number for each, number in self.numbers(m).items())
        return Fraction(1, tests)

    def kinds(self, sizes: Sizes) -> Iterator[tuple[Fraction, Sizes]]:
        """The sizes that a fold may take from a sample, with their number in a run.

        That number is an expectation. Unless a scheme reads the labels, a fold is a
        random set of its size.
        """
        for size, number in self.numbers(sum(sizes)).items():
            for chance, fold in _draws(sizes, size):
                yield number * chance, fold

    def independent_pairs(
        self, other: "_Folds", sizes: Sizes, may_be_one: bool
    ) -> Iterator[_FoldPair]:
        """The pairs in which the other fold is a random set of its size.

        Two folds that coincide are one fit only if they `may_be_one`.
        """
        strata = len(sizes)
        for number, fold in self.kinds(sizes):
            inside_and_outside = (*fold, *minus(sizes, fold))
            for size, others in other.numbers(sum(sizes)).items():
                for chance, drawn in _draws(inside_and_outside, size):
                    both = drawn[:strata]
                    first = minus(fold, both)
                    second = drawn[strata:]
                    one_fit = may_be_one and both == fold and not any(second)
                    pairs = number * others * chance
                    yield _FoldPair(pairs, both, first, second, one_fit)


@dataclass(frozen=True)
class _WholeSample(_Folds):
    """f, as the fit without a fold of size 0."""

    def numbers(self, m: int) -> dict[int, int]:
        return {0: 1}

    def pairs(self, sizes: Sizes) -> Iterator[_FoldPair]:
        return self.independent_pairs(self, sizes, may_be_one=True)

    def pair_kinds(self, request: Request, strata: int) -> int:
        return 1


@dataclass(frozen=True)
class _DisjointFolds(_Folds):
    """Two folds are the same, or disjoint."""

    scheme: LeaveOneOut | Holdout | KFold

    def numbers(self, m: int) -> dict[int, int]:
        folds = self.scheme.fit_count(m)
        size, larger = divmod(self.scheme.test_count(m), folds)
        if larger:
            return {size + 1: larger, size: folds - larger}
        return {size: folds}

    def pairs(self, sizes: Sizes) -> Iterator[_FoldPair]:
        none = (0,) * len(sizes)
        for number, fold in self.kinds(sizes):
            yield _FoldPair(number, fold, none, none, one_fit=True)
        for number, first, second in self._different_pairs(sizes):
            yield _FoldPair(number, none, first, second, one_fit=False)

    def pair_kinds(self, request: Request, strata: int) -> int:
        return compositions(max(self.numbers(request.m)), strata)

    def _different_pairs(self, sizes: Sizes) -> Iterator[tuple[Fraction, Sizes, Sizes]]:
        """The sizes of two different folds, after the expected number of such pairs."""
        for number, fold in self.kinds(sizes):
            for size, count in self.numbers(sum(sizes)).items():
                others = count - (size == sum(fold))
                if not others:
                    continue
                for chance, second in _draws(minus(sizes, fold), size):
                    yield number * others * chance, fold, second


@dataclass(frozen=True)
class _KFolds(_DisjointFolds):
    """Several large folds, which may be weighted by their sizes."""

    scheme: KFold

    averagings: ClassVar[int] = 2

    def pair_kinds(self, request: Request, strata: int) -> int:
        return super().pair_kinds(request, strata) ** 2

    def test_weight(self, size: int, m: int) -> Fraction:
        weight = self.scheme.weight_of_fold(size, m)
        return Fraction(weight, self.scheme.total_weight(m))


@dataclass(frozen=True)
class _StratifiedFolds(_KFolds):
    """Each class is shared out evenly among the folds, in one of a few ways."""

    def kinds(self, sizes: Sizes) -> Iterator[tuple[Fraction, Sizes]]:
        for folds, chance in allocations(sizes, self.scheme.k).items():
            for fold, count in Counter(folds).items():
                yield chance * count, fold

    def pair_kinds(self, request: Request, strata: int) -> int:
        return _sample_kinds(request, strata) * power(3, strata - 1)

    def _different_pairs(self, sizes: Sizes) -> Iterator[tuple[Fraction, Sizes, Sizes]]:
        for folds, chance in allocations(sizes, self.scheme.k).items():
            counts = Counter(folds)
            for first, second in product(counts, repeat=2):
                pairs = counts[first] * (counts[second] - (first == second))
                if pairs:
                    yield chance * pairs, first, second


class _OverlappingFolds(_Folds):
    """Two folds may share any number of examples."""

    def pair_kinds(self, request: Request, strata: int) -> int:
        size = max(self.numbers(request.m))
        return compositions(size, strata) * compositions(size, 2 * strata)


@dataclass(frozen=True)
class _AllSubsets(_OverlappingFolds):
    """Every set of one size is a fold."""

    scheme: LeavePOut

    def numbers(self, m: int) -> dict[int, int]:
        return {self.scheme.p: self.scheme.fit_count(m)}

    def pairs(self, sizes: Sizes) -> Iterator[_FoldPair]:
        return self.independent_pairs(self, sizes, may_be_one=True)


@dataclass(frozen=True)
class _ShuffledRuns(_OverlappingFolds):
    """Two folds are of the same run, or else independent."""

    scheme: Repeated

    @cached_property
    def _run(self) -> _Folds:
        return folds_of(self.scheme.run)

    def numbers(self, m: int) -> dict[int, int]:
        return self._run.numbers(m)

    def test_weight(self, size: int, m: int) -> Fraction:
        return self._run.test_weight(size, m)

    def pairs(self, sizes: Sizes) -> Iterator[_FoldPair]:
        same_run = Fraction(1, self.scheme.runs)
        for pair in self._run.pairs(sizes):
            yield pair._replace(number=same_run * pair.number)
        if same_run < 1:
            for pair in self.independent_pairs(self, sizes, may_be_one=False):
                yield pair._replace(number=(1 - same_run) * pair.number)


_FOLDS: Final[dict[type, Callable[[Any], _Folds]]] = {
    LeaveOneOut: _DisjointFolds,
    Holdout: _DisjointFolds,
    KFold: _KFolds,
    Stratified: _StratifiedFolds,
    LeavePOut: _AllSubsets,
    Repeated: _ShuffledRuns,
}
"""By a scheme's very class, since a subclass may have other folds."""

EVENT_SCOPE: Final = Scope(_FOLDS.keys(), ON_A_PROBLEM)
"""The scope of a method that uses `Expansions`."""


def folds_of(scheme: HeldOut) -> _Folds:
    return _FOLDS[type(scheme)](scheme)


def _sample_kinds(request: Request, strata: int) -> int:
    """How many different sizes the strata of a sample may have."""
    if request.sampling.label_sizes:
        return 1
    return compositions(request.m, strata)


def _draws(urn: Sizes, size: int) -> Iterator[tuple[Fraction, Sizes]]:
    """The hypergeometric law of the sizes of this many examples from the urn."""
    if len(urn) == 1:
        yield Fraction(1), (size,)
        return
    first = urn[0]
    rest = sum(urn[1:])
    for taken in range(max(size - rest, 0), min(first, size) + 1):
        ways = math.comb(first, taken) * math.comb(rest, size - taken)
        chance = Fraction(ways, math.comb(first + rest, size))
        for further, others in _draws(urn[1:], size - taken):
            yield chance * further, (taken, *others)


# From statistics to events.

# Two folds cut the sample into four regions. A fresh example lies in none.
_BOTH, _FIRST, _SECOND, _NEITHER, _FRESH = range(5)


class _Tag(NamedTuple):
    """Where a tagged example lies."""

    region: int
    stratum: int


class Average(NamedTuple):
    """What a statistic averages over, whatever its learner and its loss."""

    examples: Examples
    folds: _Folds
    term: Term

    def weight(self, size: int, m: int) -> Fraction:
        """The weight, in one run's average, of a test whose fold has this size.

        For a squared score it is that of a pair of the fold's tests.
        """
        if self.examples is Examples.SAMPLE:
            return Fraction(1, m)
        if self.examples is Examples.POPULATION:
            return Fraction(1)
        fits = sum(self.folds.numbers(m).values())
        if self.term is Term.RISK:
            return Fraction(1, fits)
        if self.term is Term.SCORE:
            return Fraction(1, fits * size)
        if self.term is Term.SQUARED_SCORE:
            return Fraction(1, fits * size**2)
        return self.folds.test_weight(size, m)

    def regions(self, fold: Sequence[int]) -> Sequence[int]:
        """The regions in which a tested example may lie, given those of the fold."""
        if self.examples is Examples.POPULATION or self.term is Term.RISK:
            return [_FRESH]
        if self.examples is Examples.SAMPLE:
            return [_BOTH, _FIRST, _SECOND, _NEITHER]
        return fold


class RoughSize(NamedTuple):
    """What a cost estimate needs to know of the events, found without listing them."""

    sizes: Sizes
    """The sizes of the strata in a usual sample."""
    largest: Sizes
    """The largest size of each stratum in any sample."""
    samples: int
    """How many different `sizes` a sample may have."""
    fold: int
    """The size of the largest fold."""
    steps: int
    """In proportion to the own examples of all events together, which are averaged over
    one by one."""


def require_linear(request: Request) -> None:
    """Raises `Refusal` unless the quantities' moments follow from the statistics'."""
    quantities = request.quantities
    is_linear = request.score.is_linear and all(each.is_linear for each in quantities)
    joins_learners = any(len(each.learners) > 1 for each in request.statistics)
    if not is_linear or joins_learners or not quantities:
        raise Refusal("it needs quantities that are linear in each learner's losses")


def table_of(request: Request, statistic: Statistic) -> Array:
    """`[label, prediction]`: the losses that a statistic adds up.

    A statistic of folds must be of a score that is a mean loss.
    """
    if statistic.is_of_folds:
        statistic = Statistic(statistic.examples, table=request.score.tables[0])
    labels = np.arange(len(request.domain.labels))
    return statistic.loss(labels[:, None], labels).astype(object)


def fixed_denominators(request: Request) -> dict[Statistic, Fraction]:
    """The denominators of a score that is a ratio. Raises `Refusal` if any may vary.

    One is fixed if it counts labels, the class sizes are fixed, and each example is
    tested as often as any other. The score is then linear in the other statistics.
    """
    if request.score.is_linear:
        return {}
    tables = {ratio.denominator for ratio in request.score.ratios} - {None}
    counts_labels = all(len(set(row)) == 1 for table in tables for row in table or ())
    is_pooled = not any(statistic.is_of_folds for statistic in request.statistics)
    sizes = request.sampling.label_sizes
    if not (counts_labels and is_pooled and sizes) or request.scheme_of(Holdout):
        raise Refusal("it takes no score whose denominator may vary")
    fixed = {}
    for statistic in request.statistics:
        if statistic.table in tables:
            counts = np.array([sizes], object)
            if statistic.examples is Examples.POPULATION:
                counts = np.array(request.population.weights, object)
            total = statistic.expected_losses(counts)[:, 0].sum()
            fixed[statistic] = Fraction(total, counts.sum())
    return fixed


class Expansions:
    """E[S] and E[S T] for the statistics of a request within `EVENT_SCOPE`.

    Each statistic is taken as a mean over its examples. The folds' mean squared score
    is a product already, so it has only a mean.
    """

    def __init__(self, request: Request) -> None:
        """Raises `Refusal` if the events are too many."""
        self.request = request
        self.statistics = list(request.statistics)
        self.by_class = bool(request.sampling.label_sizes) or mixes_class_sizes(request)
        self._labels = sorted({cell.label for cell in request.cells})
        self.strata: list[list[Cell]] = [request.cells]
        """The cells of each stratum."""
        if self.by_class:
            self.strata = [
                [cell for cell in request.cells if cell.label == y]
                for y in self._labels
            ]
        self._largest_folds: _Folds = _WholeSample()
        if request.estimators:  # Any second estimator is leave-one-out.
            self._largest_folds = folds_of(request.estimators[0])
        self.pair_kinds = self._largest_folds.pair_kinds(request, len(self.strata))
        if self.pair_kinds > _MOST_PAIRS:
            raise Refusal(
                "it lists the ways in which two folds can overlap, and they are too "
                "many"
            )

    @cached_property
    def rough_size(self) -> RoughSize | None:
        """The size of the job, if the events are too many to list while planning."""
        quick_pairs = _QUICK_PAIRS if self.by_class else 3 * _QUICK_PAIRS
        if self.pair_kinds <= quick_pairs:
            return None
        m = self.request.m
        strata = len(self.strata)
        label_sizes = self.request.sampling.label_sizes
        if label_sizes:
            usual = tuple(label_sizes[y] for y in self._labels)
            largest = usual
        else:
            usual = (-(-m // strata),) * strata
            largest = (m,) * strata
        fold = max(self._largest_folds.numbers(m))
        steps = self.pair_kinds * fold * self._largest_folds.averagings
        samples = _sample_kinds(self.request, strata)
        return RoughSize(usual, largest, samples, fold, steps)

    @cached_property
    def means(self) -> dict[Statistic, Expansion]:
        """E[S] for each statistic."""
        averages = self._averages
        found = {average: self._mean(average) for average in set(averages.values())}
        return {statistic: found[average] for statistic, average in averages.items()}

    @cached_property
    def products(self) -> dict[tuple[Statistic, Statistic], Expansion]:
        """E[S T] for each pair of statistics in which S does not come after T."""
        linear = [
            each for each in self.statistics if each.term is not Term.SQUARED_SCORE
        ]
        pairs = {
            (one, other): (self._averages[one], self._averages[other])
            for one, other in combinations_with_replacement(linear, 2)
        }
        found = {averages: self._product(*averages) for averages in set(pairs.values())}
        return {pair: found[averages] for pair, averages in pairs.items()}

    @cached_property
    def _averages(self) -> dict[Statistic, Average]:
        averages = {}
        for statistic in self.statistics:
            folds: _Folds = _WholeSample()
            if statistic.examples in ESTIMATES:
                folds = folds_of(self.request.estimator(statistic.examples))
            averages[statistic] = Average(statistic.examples, folds, statistic.term)
        return averages

    @cached_property
    def _samples(self) -> list[tuple[Fraction, Sizes]]:
        """The law of the sample's sizes."""
        if not self.by_class:
            return [(Fraction(1), (self.request.m,))]
        law = []
        for part in parts_of(self.request):
            by_label = {stratum.cells[0].label: stratum.size for stratum in part.strata}
            law.append((part.share, tuple(by_label.get(y, 0) for y in self._labels)))
        return law

    @cached_property
    def _priors(self) -> list[Fraction]:
        """`[stratum]`: the chance that a fresh example lies in it."""
        total = self.request.population.total
        weights = (sum(cell.weight for cell in cells) for cells in self.strata)
        return [Fraction(weight, total) for weight in weights]

    def _mean(self, average: Average) -> Expansion:
        if average.term is Term.SQUARED_SCORE:
            return self._mean_square(average)
        m = self.request.m
        found: Expansion = defaultdict(Fraction)
        for share, sizes in self._samples:
            none = (0,) * len(sizes)
            for number, fold in average.folds.kinds(sizes):
                rest = minus(sizes, fold)
                weight = share * number * average.weight(sum(fold), m)
                regions = [none, fold, none, rest]
                for count, tag in self._choices(average.regions([_FIRST]), regions):
                    event = _single(rest, tag.stratum, tag.region == _NEITHER)
                    found[event] += weight * count
        return dict(found)

    def _mean_square(self, average: Average) -> Expansion:
        """Both tests are of one fold."""
        m = self.request.m
        found: Expansion = defaultdict(Fraction)
        for share, sizes in self._samples:
            none = (0,) * len(sizes)
            for number, fold in average.folds.kinds(sizes):
                weight = share * number * average.weight(sum(fold), m)
                regions = [fold, none, none, minus(sizes, fold)]
                for count, event in self._tagged(average, average, regions, True):
                    found[event] += weight * count
        return dict(found)

    def _product(self, one: Average, other: Average) -> Expansion:
        m = self.request.m
        found: Expansion = defaultdict(Fraction)
        for share, sizes in self._samples:
            if one.folds == other.folds:
                pairs = one.folds.pairs(sizes)
            else:  # One of them is f or leave-one-out, which favours no example.
                pairs = one.folds.independent_pairs(other.folds, sizes, False)
            for number, both, first, second, one_fit in pairs:
                neither = minus(sizes, plus(both, plus(first, second)))
                weight = share * number
                weight *= one.weight(sum(both) + sum(first), m)
                weight *= other.weight(sum(both) + sum(second), m)
                regions = [both, first, second, neither]
                for count, event in self._tagged(one, other, regions, one_fit):
                    found[event] += weight * count
        return dict(found)

    def _tagged(
        self, one: Average, other: Average, regions: list[Sizes], one_fit: bool
    ) -> Iterator[tuple[Fraction | int, Event]]:
        """The ways to choose the two tested examples, after their number."""
        for_one = one.regions([_BOTH, _FIRST])
        for_other = other.regions([_BOTH, _SECOND])
        for count, tag in self._choices(for_one, regions):
            left = _without(regions, tag)
            # Both tests may be on the same example.
            if tag.region != _FRESH and tag.region in for_other:
                yield count, _event(left, [tag], one_fit)
            for further, other_tag in self._choices(for_other, left):
                untagged = _without(left, other_tag)
                yield count * further, _event(untagged, [tag, other_tag], one_fit)

    def _choices(
        self, among: Sequence[int], regions: list[Sizes]
    ) -> Iterator[tuple[Fraction | int, _Tag]]:
        """Where an example may lie, after the number of such examples.

        For a fresh example that number is its chance.
        """
        for region in among:
            counts: Sequence[Any] = self._priors
            if region != _FRESH:
                counts = regions[region]
            for stratum, count in enumerate(counts):
                if count:
                    yield count, _Tag(region, stratum)


def _without(regions: list[Sizes], tag: _Tag) -> list[Sizes]:
    """The sizes of the regions, less a tagged example."""
    left = list(regions)
    if tag.region != _FRESH:
        left[tag.region] = changed(regions[tag.region], tag.stratum, by=-1)
    return left


def _event(untagged: list[Sizes], tags: list[_Tag], one_fit: bool) -> Event:
    """The event in which the first fit is tested on `tags[0]`, the second on the last.

    A fit is trained on what lies in the other's fold only, or in neither fold.
    """

    def test(example: int, own: int) -> TaggedTest:
        sees = tuple(i for i, tag in enumerate(tags) if tag.region in (own, _NEITHER))
        return TaggedTest(example, sees, untagged[own])

    strata = tuple(tag.stratum for tag in tags)
    one = test(0, _SECOND)
    other = test(len(tags) - 1, _FIRST)
    return Event(untagged[_NEITHER], strata, one, other, one_fit)
