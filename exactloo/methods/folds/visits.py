"""The `Visits` of the schemes that hold out several examples at once.

A step is one fit without a fold. Times are in nanoseconds of compiled floats, and their
constants are measured. `kernel.py` explains sources, kinds and allocations.
"""

import math
from abc import abstractmethod
from collections.abc import Sequence
from fractions import Fraction
from functools import cached_property
from typing import Any, Final, NamedTuple

import numpy as np

from exactloo.arithmetic.interface import Arithmetic
from exactloo.base.column import Array
from exactloo.base.counting import COUNTLESS, choose, compositions, power, splits
from exactloo.methods.folds.kernel import (
    PRODUCTS,
    CountNumbering,
    FoldConvolution,
    FoldPolynomials,
    FoldScorer,
    FoldTables,
    LeavePOutVisitor,
    Products,
    Source,
    SparseProducts,
    TwoFoldVisitor,
)
from exactloo.methods.shared.allocations import FoldKinds, allocations
from exactloo.methods.shared.enumeration import Workspace
from exactloo.methods.shared.method import WORD
from exactloo.methods.shared.permuted import check_float_range
from exactloo.methods.shared.sizes import coin_nanoseconds
from exactloo.methods.shared.strata import Part
from exactloo.methods.shared.visitors import (
    Fitter,
    Visitor,
    VisitorMaker,
    Visits,
    VisitSize,
)
from exactloo.model.request import Request
from exactloo.model.samplings import OnSample, Stratum
from exactloo.model.schemes import Holdout, KFold, LeavePOut
from exactloo.model.statistics import HELD_OUT_ERROR, Examples
from exactloo.model.subsets import SubsetIterator

_PRODUCT_NANOSECONDS: Final = 20
"""The usual time of one multiplication in a `FoldConvolution`."""

_PART_NANOSECONDS: Final = 1_000_000
"""Building the tables of each further part, in Python."""

_ORDERING_NANOSECONDS: Final = 50_000
"""Finding one allocation, if three or more classes do not divide evenly."""

_SCHEDULING_NANOSECONDS: Final = 100
"""Listing the multiplication by one fold of one allocation."""


class _Folding(NamedTuple):
    """The work on the folds of an average count vector."""

    fits: int
    numbers: int
    """How many numbers the tables and scratch arrays hold."""
    multiplying: int = 0
    """The nanoseconds of the polynomials' products."""


class FoldVisits(Visits):
    """What these schemes share: the sources, and the count of the ways to cut them."""

    has_folds = True

    def __init__(self, request: Request, strata: Sequence[Stratum]) -> None:
        super().__init__(request, strata)
        estimator = request.estimators[0]
        self.folds = estimator.fit_count(request.m)
        self.fold_size = estimator.test_count(request.m) // self.folds
        self.statistics = [
            each for each in request.statistics if each.examples is Examples.HELD_OUT
        ]

    @cached_property
    def sources(self) -> list[Source]:
        return [self.strata]

    @cached_property
    def totals(self) -> list[int]:
        """`[source]`: its number of examples."""
        return [sum(stratum.size for stratum in source) for source in self.sources]

    def scorer(self, workspace: Workspace, fitter: Fitter) -> FoldScorer:
        return FoldScorer.of(workspace, fitter, self.request.needs_f)

    def subsets(self) -> SubsetIterator:
        cells = [
            [cell for stratum in source for cell in stratum.cells]
            for source in self.sources
        ]
        return SubsetIterator.of(cells, self.request.domain.shape)

    @abstractmethod
    def folding(self) -> _Folding:
        """The work that depends on the scheme."""

    def size(self, keys: int, parts: int) -> VisitSize:
        request = self.request
        m = request.m
        cells = len(request.cells)
        blocks, _ = request.spec.candidates.shape
        fits, numbers, multiplying = self.folding()
        if len(request.estimators) > 1:  # Leave-one-out is made too.
            fits += min(cells, m)
        stepping = 25 + 8 * cells  # To the next fold, and finding its chance.
        fitting = min(blocks, self.fold_size) * math.ceil(request.spec.nanoseconds)
        scoring = 4 * cells * sum(each.is_of_folds for each in self.statistics)
        nanoseconds = (fits + 1) * (stepping + fitting + scoring)
        nanoseconds += multiplying + coin_nanoseconds(request, keys)
        allocating = _SCHEDULING_NANOSECONDS * min(self.folds, m)
        if self.uneven_sources > 2:
            allocating += _ORDERING_NANOSECONDS
        setting_up = parts * self.allocation_count * allocating
        setting_up += (parts - 1) * _PART_NANOSECONDS
        return VisitSize(
            nanoseconds,
            numbers + parts * cells * m,
            steps=fits,
            products=Fraction(multiplying, _PRODUCT_NANOSECONDS),
            setting_up=setting_up,
        )

    @cached_property
    def uneven_sources(self) -> int:
        """How many sources cannot be shared equally among the folds."""
        return sum(total % self.folds > 0 for total in self.totals)

    @cached_property
    def allocation_count(self) -> int:
        """About how many allocations there are."""
        uneven = self.uneven_sources
        # Turning the order of the classes round gives the same folds.
        orders = math.factorial(min(uneven, 99)) // 2
        return max(min(orders, power(self.folds, uneven)), 1)

    def vectors_with(self, sizes: Sequence[int]) -> int:
        """How many count vectors have this many examples from each source."""
        cells = (sum(len(each.cells) for each in source) for source in self.sources)
        return min(math.prod(map(compositions, sizes, cells)), COUNTLESS)

    def shares(self, examples: int) -> list[int]:
        """`[source]`: how many of these examples it gives, if they are drawn evenly."""
        m = self.request.m
        return [(2 * total * examples + m) // (2 * m) for total in self.totals]

    def cuts(self, *sizes: int) -> int:
        """About how many ways an average count vector has to yield sets this large."""
        whole = self.shares(self.request.m)
        pieces = list(map(self.shares, sizes))  # [piece][source]
        by_source = list(zip(*pieces, strict=True))
        if isinstance(self.request.sampling, OnSample):
            counts = map(_average_counts, self.sources)
            return math.prod(map(splits, counts, by_source))
        rest = [
            max(total - sum(taken), 0)
            for total, taken in zip(whole, by_source, strict=True)
        ]
        ways = math.prod(map(self.vectors_with, [*pieces, rest]))
        return 1 + ways // self.vectors_with(whole)


def _average_counts(source: Source) -> list[int]:
    """`[cell]`: its mean count, rounded, and at least 1."""
    means = (mean for stratum in source for mean in stratum.means(stratum.size))
    return [max(round(mean), 1) for mean in means]


class LeavePOutVisits(FoldVisits):
    def visitor_maker(self, part: Part, arithmetic: Arithmetic) -> VisitorMaker:
        scheme = self.request.scheme_of(LeavePOut)
        assert scheme
        dtype = np.int64 if self.folds < WORD else object
        table = _binomials(self.request.m, scheme.p, dtype)
        sizes = np.array([scheme.p])

        def visitor(workspace: Workspace, fitter: Fitter) -> Visitor:
            scorer = self.scorer(workspace, fitter)
            return LeavePOutVisitor(scorer, self.subsets(), sizes, table)

        return visitor

    def folding(self) -> _Folding:
        return _Folding(self.cuts(self.fold_size), self.request.m * self.fold_size)


def _binomials(m: int, p: int, dtype: Any) -> Array:
    """`[n, k]`: C(n, k), or C(m, p) if that is less.

    No fold needs a larger number, and it might not fit the type.
    """
    table = np.zeros((m + 1, p + 1), object)
    most = np.array(choose(m, p), object)
    table[:, 0] = 1
    for k in range(p):
        table[1:, k + 1] = np.minimum(np.cumsum(table[:-1, k]), most)
    return table.astype(dtype)


class _PartitionVisits(FoldVisits):
    """For a scheme that cuts the sample into disjoint sets. Here there are two."""

    def __init__(self, request: Request, strata: Sequence[Stratum]) -> None:
        super().__init__(request, strata)
        if isinstance(request.sampling, OnSample):
            sizes = [stratum.size for stratum in strata]
            check_float_range(request, [*sizes, *request.sampling.point_sizes])

    @abstractmethod
    def allocations(self) -> dict[FoldKinds, Fraction]:
        """The chance of each allocation."""

    @abstractmethod
    def fold_weights(self) -> tuple[int, int]:
        """`FoldTables.fold_weights`."""

    def tables(self, part: Part, arithmetic: Arithmetic) -> FoldTables:
        chances = {
            folds: part.share * chance for folds, chance in self.allocations().items()
        }
        point_sizes = self.request.sampling.point_sizes
        return FoldTables.of(
            chances, self.fold_weights(), self.sources, point_sizes, arithmetic
        )

    def visitor_maker(self, part: Part, arithmetic: Arithmetic) -> VisitorMaker:
        tables = self.tables(part, arithmetic)

        def visitor(workspace: Workspace, fitter: Fitter) -> Visitor:
            scorer = self.scorer(workspace, fitter)
            return TwoFoldVisitor(scorer, self.subsets(), tables)

        return visitor

    def folding(self) -> _Folding:
        fits = self.allocation_count * self.folds * self.cuts(self.fold_size)
        numbers = 2 * self.allocation_count * len(self.request.cells) * self.request.m
        return _Folding(fits, numbers)


class HoldoutVisits(_PartitionVisits):
    """The training set counts as a second fold, of weight 0."""

    def allocations(self) -> dict[FoldKinds, Fraction]:
        scheme = self.request.scheme_of(Holdout)
        assert scheme
        tested = (scheme.n,)
        trained = (self.request.m - scheme.n,)
        return {(tested, trained): Fraction(1)}

    def fold_weights(self) -> tuple[int, int]:
        return 1, 0


class KFoldVisits(_PartitionVisits):
    """Three folds or more get a `FoldConvolution`."""

    @cached_property
    def scheme(self) -> KFold:
        scheme = self.request.scheme_of(KFold)
        assert scheme
        return scheme

    def allocations(self) -> dict[FoldKinds, Fraction]:
        return allocations(self.totals, self.folds)

    def fold_weights(self) -> tuple[int, int]:
        m = self.request.m
        of_larger = self.scheme.weight_of_fold(-(-m // self.folds), m)
        of_smaller = self.scheme.weight_of_fold(m // self.folds, m)
        return of_larger, of_smaller

    def visitor_maker(self, part: Part, arithmetic: Arithmetic) -> VisitorMaker:
        if self.folds == 2:
            return super().visitor_maker(part, arithmetic)
        tables = self.tables(part, arithmetic)
        kinds = len(tables.sizes)
        rows = self._rows
        terms = sum(map(self._terms, tables.sizes.tolist()))
        cells = sum(len(stratum.cells) for stratum in self.strata)

        def visitor(workspace: Workspace, fitter: Fitter) -> Visitor:
            room = workspace.room
            halt = workspace.halt
            products: Products | SparseProducts
            if self._is_dense:
                factors = FoldPolynomials.of(arithmetic, kinds, terms, np.int64)
                products = Products.of(arithmetic, rows, self._width, halt)
            else:
                dtype = workspace.recorder.steps.true.dtype
                factors = FoldPolynomials.of(arithmetic, kinds, terms + room, dtype)
                products = SparseProducts.of(arithmetic, rows, room, dtype, halt)
            return FoldConvolution(
                self.scorer(workspace, fitter),
                self.subsets(),
                tables,
                CountNumbering.of(cells),
                factors,
                products,
                self._adds_up,
            )

        return visitor

    @cached_property
    def _is_dense(self) -> bool:
        """Whether the folds' steps are one learner's mistakes, as `Products` needs."""
        return self.statistics == [HELD_OUT_ERROR] and len(self.request.learners) == 1

    @cached_property
    def _adds_up(self) -> bool:
        """`FoldConvolution.adds_up`."""
        return not any(statistic.is_of_folds for statistic in self.statistics)

    @cached_property
    def _rows(self) -> int:
        """At most how many rows a `CountNumbering` has: those of the evenest counts."""
        rows = 1
        for source in self.sources:
            fullest = 0
            for stratum in source:
                cells = len(stratum.cells)
                count, larger = divmod(stratum.size, cells)
                rows *= power(count + 2, larger) * power(count + 1, cells - larger)
                fullest = max(fullest, -(-stratum.size // cells))
            rows //= fullest + 1
        return min(rows, COUNTLESS)

    @cached_property
    def _width(self) -> int:
        """More than the mistakes that either half can have."""
        m = self.request.m
        k = self.folds
        if self.scheme.mean:  # The larger folds are one half.
            in_larger_folds = m % k * (m // k + 1)
            return 1 + max(in_larger_folds, m - in_larger_folds)
        largest_fold = -(-m // k)
        return 1 + min(m, (k + 1) // 2 * largest_fold)

    def _terms(self, kind: list[int]) -> int:
        """At most how many terms a fold's polynomial has, if it counts mistakes."""
        spec = self.request.spec
        blocks, candidates = spec.candidates.shape
        outcomes = 1 if spec.most_tied == 1 else power(candidates, blocks)
        return min(self._rows, self.vectors_with(kind)) * min(outcomes, sum(kind) + 1)

    def folding(self) -> _Folding:
        if self.folds == 2:
            return super().folding()
        ways = self.allocation_count
        uneven = self.uneven_sources
        kinds = min(ways * (uneven + 1), power(2, uneven))
        largest_kind = [share + 1 for share in self.shares(self.fold_size)]
        in_products = PRODUCTS * self._rows * (self._width + 4)
        in_schedule = 4 * ways * self.folds
        in_factors = 4 * kinds * self._terms(largest_kind)
        return _Folding(
            fits=kinds * self.cuts(self.fold_size),
            numbers=in_products + in_schedule + in_factors,
            multiplying=ways * self._multiplying_nanoseconds(),
        )

    def _multiplying_nanoseconds(self) -> int:
        """The products of an average count vector, judged by a few of them."""
        m = self.request.m
        k = self.folds
        size = self.fold_size
        length = (k + 1) // 2  # The folds of the longer half.
        if self.scheme.mean:
            length = max(m % k, k - m % k)
        probes = {length * (2 * probe + 1) // 10 for probe in range(5)}
        probed = 0
        for multiplied in probes:
            per_pair = 10 + self._adding_nanoseconds(self._span(multiplied))
            probed += self.cuts(multiplied * size, size) * per_pair
        multiplying = probed * length // len(probes)
        # Unless the halves have one weight, each pair of terms goes to the accumulator.
        slowness = 1 if self._is_dense and not self.scheme.mean else 12
        per_term = 4 + self._span(k - length) * slowness // 3
        joining = self.cuts(length * size) * self._span(length) * per_term
        nanoseconds = multiplying + joining
        if not self._may_skip_products:
            return nanoseconds
        # A vector needs products only if the winner's lead is within a fold's size.
        return nanoseconds * min(m, 2 * size * len(self.request.cells)) // m

    @property
    def _may_skip_products(self) -> bool:
        """Whether many vectors are expected to give every fold the same fit."""
        spec = self.request.spec
        if self.scheme.mean or isinstance(self.request.sampling, OnSample):
            return False
        return self._adds_up and bool(spec.votes or (spec.scores and spec.scores.ties))

    def _span(self, folds: int) -> int:
        """About how many different steps this many folds make on the same counts."""
        size = self.fold_size
        if self._is_dense:
            examples = folds * size
            # Without coins the counts decide the first fold's mistakes. Only for large
            # folds does that tell.
            if folds and self.request.spec.most_tied == 1:
                examples -= max(size - 40, 0)
            return 1 + examples // 4
        learners = {learner for each in self.statistics for learner in each.learners}
        of_folds = sum(each.is_of_folds for each in self.statistics)
        digits = len(self.statistics) - of_folds + len(learners)
        pooled = 1 + max(folds - 1, 0) * size * digits // 8
        return pooled * power(max(folds, 1), min(of_folds, 2))

    def _adding_nanoseconds(self, terms: int) -> int:
        """The time to add a multiple of this many terms to a product."""
        if not self._is_dense:
            return 5 * terms
        nanoseconds = terms // 3
        # Long runs of floats are vectorised, but one residue fills a vector.
        if self.request.exact:
            nanoseconds += max(terms - 30, 0) * 3 // 2
        return nanoseconds


class StratifiedVisits(KFoldVisits):
    """Each label is a source."""

    @cached_property
    def sources(self) -> list[Source]:
        by_label: dict[int, list[Stratum]] = {}
        for stratum in self.strata:
            by_label.setdefault(stratum.cells[0].label, []).append(stratum)
        return list(by_label.values())
