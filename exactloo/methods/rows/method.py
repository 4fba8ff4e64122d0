"""The exact methods for the folds of `cv`, on a sample whose rows keep their order.

    Pr[key] = sum over the labellings of  Pr[labelling] * Pr[key | labelling]

`RowSequences` takes each labelling on its own, and so serves any learner and any
splitter. `RowCounts` is for a learner that ignores order, and merges the rows that
nothing can tell apart:

- under fixed folds, those with the same point and group, which each fit trains on and
  tests equally often;
- under stratified folds, neighbours with the same point and group.

A sample whose labels stay is the case in which each label is a group.
"""

import math
from abc import abstractmethod
from collections.abc import Callable, Iterator
from functools import cached_property
from typing import Any, Final, NamedTuple

import numpy as np

from exactloo.arithmetic.interface import Arithmetic
from exactloo.base.arrays import scratch
from exactloo.base.column import Array
from exactloo.base.counting import power
from exactloo.io.grid import joint_codes
from exactloo.methods.rows.tables import Tables, enumerate_tables
from exactloo.methods.rows.visitors import (
    AskingCutter,
    BlockScorer,
    ConfusionScorer,
    Cutter,
    FitLists,
    FixedCutter,
    Learning,
    OnCounts,
    OnSequences,
    Pieces,
    PieceVisitor,
    RunCutter,
    Scorer,
    StratifiedCutter,
    TossingScorer,
)
from exactloo.methods.sequences import LeaveEachOut
from exactloo.methods.shared.enumeration import (
    ArgumentMaker,
    Enumeration,
    Size,
    Workspace,
)
from exactloo.methods.shared.method import WORD
from exactloo.methods.shared.recorder import Coins
from exactloo.methods.shared.sizes import coin_nanoseconds
from exactloo.methods.shared.visitors import LooVisitor, RuleFitter, WithoutLoo
from exactloo.model.learners.learner import Listed, OrderedSample
from exactloo.model.request import Request
from exactloo.model.samplings import (
    InOrder,
    OnRows,
    PermutedInGroups,
)
from exactloo.model.schemes import (
    Fit,
    HeldOut,
    Holdout,
    KFold,
    LeaveOneOut,
    Stratified,
    checked_fits,
    holding_out,
)
from exactloo.model.scope import ON_ROWS, Scope
from exactloo.model.splits import Folds, Splitter, partition_of
from exactloo.model.statistics import Examples
from exactloo.runtime.method import Recipe, Refusal
from exactloo.runtime.prices import Work

_MOST_FLOAT_KINDS: Final = 1000
"""A table's chance has a few factors for each kind, whose roundings add up."""

_ROW_NANOSECONDS: Final = 1500
"""Sorting one row into its kind, and setting that up, in Python."""
_TERM_NANOSECONDS: Final = 4
"""One term of the law of a sample's coins, in one toss."""
_ASKED_NANOSECONDS: Final = 100_000
"""Turning one of a splitter's answers into a fit, and listing that."""
_LISTED_NANOSECONDS: Final = 10
"""Listing one piece of one fit, in NumPy."""


class _Listing(NamedTuple):
    """How many pieces there are, and how many all the fits train on and test."""

    pieces: int
    trained: int
    tested: int


class _OverTables(Enumeration):
    """What the two methods share. A subclass says which rows are alike."""

    kernel = enumerate_tables

    def __init__(self, request: Request, recipe: Recipe | None = None) -> None:
        super().__init__(request, recipe)
        sampling = request.sampling
        assert isinstance(sampling, OnRows)
        self.rows = sampling.rows
        self.only_loo = request.scheme_of(HeldOut) == LeaveOneOut()
        self.scheme = None if self.only_loo else request.scheme_of(HeldOut)
        """The estimator whose fits are listed."""
        if isinstance(sampling, PermutedInGroups) and request.sees_order:
            raise Refusal("it does not shuffle the rows")

    @abstractmethod
    def alike(self) -> Array:
        """`[row]`: a number. Rows of a group that share it are of one kind."""

    @abstractmethod
    def listing(self) -> _Listing:
        """For estimates."""

    @abstractmethod
    def cutting(self) -> tuple[Array, Callable[[], Cutter]]:
        """`Pieces.points`, and what makes each chunk's cutter."""

    # The tables.

    @cached_property
    def groups(self) -> Array:
        """`[row]`: the labels are permuted among the rows that share this number."""
        if isinstance(self.request.sampling, InOrder):
            return np.asarray(np.unique(self.rows.ys, return_inverse=True)[1])
        if self.rows.groups is None:
            return np.zeros_like(self.rows.ys)
        return self.rows.groups

    @cached_property
    def kinds(self) -> tuple[Array, Array]:
        """The first row of each kind, group by group; and the kind of each row."""
        return joint_codes([self.groups, self.alike()])

    @cached_property
    def tables(self) -> Tables:
        firsts, kinds = self.kinds
        shape = (self.groups.max() + 1, len(self.request.domain.labels))
        labels = np.zeros(shape, np.int64)
        np.add.at(labels, (self.groups, self.rows.ys), 1)
        return Tables(np.bincount(kinds), self.groups[firsts], labels)

    @cached_property
    def ranks(self) -> int:
        return self.tables.estimate

    def rank_counts(self) -> list[int]:
        return [self.tables.count]

    # The work.

    def size(self) -> Size:
        request = self.request
        spec = request.spec
        points, labels = request.domain.shape
        blocks, _ = self.candidates.shape
        kinds = len(self.tables.sizes)
        pieces, trained, tested = self.listing()
        folds = self.scheme.fit_count(request.m) if self.scheme else 0
        fits = min(folds * blocks, tested) + blocks * request.needs_f
        if LeaveOneOut() in request.estimators:
            fits += request.m if spec.ordered else min(len(request.cells), request.m)
        moves = kinds + pieces + trained + 2 * tested + folds * points
        if type(self.scheme) is Stratified:
            moves += 2 * kinds
        of_folds = sum(each.is_of_folds for each in request.statistics)
        scoring = folds * (4 + of_folds * 10 * labels ** len(request.learners))
        fitting = fits * (4 + math.ceil(spec.nanoseconds))
        coins = coin_nanoseconds(request, self.tally.likely_keys)
        coins += self._tossing_nanoseconds(folds, min(folds * blocks, tested))
        per_table = 20 + moves * labels + scoring + fitting + coins
        numbers = self.tables.term_count + (kinds + pieces + points) * labels
        numbers += (trained + tested) // 8  # Positions take less room than masses.
        return Size(self.ranks, self.ranks * per_table, numbers, fits=fits)

    def _tossing_nanoseconds(self, folds: int, fits: int) -> int:
        """What the coins of the folds' fits cost on one table.

        Each toss rewrites the law of the earlier ones. Where most points have few rows,
        most fits toss.
        """
        request = self.request
        blocks, _ = self.candidates.shape
        if request.spec.most_tied == 1 or not self.scheme:
            return 0
        tosses = fits
        if request.spec.most_tied:
            # A vote among n rows is tied about once in the root of 2 n times.
            tosses //= max(math.isqrt(2 * request.m // blocks), 1)
        keys = self.tally.likely_keys
        in_fold = 1 + tosses // folds
        if self._gathers_confusion:
            matrices = power(1 + in_fold // 2, len(request.domain.labels))
            terms = min(keys, power(matrices, folds - 1))
            return _TERM_NANOSECONDS * matrices * (tosses + matrices * folds + terms)
        weights = 1  # How many different weights the folds have.
        if self.scheme.total_weight(request.m) > self.scheme.test_count(request.m):
            weights = len(self.scheme.fold_sizes(request.m))
        terms = min(keys, power(1 + tosses // weights, weights))
        return _TERM_NANOSECONDS * tosses * terms

    def work(self) -> Work:
        _, trained, tested = self.listing()
        nanoseconds = self.tables.counting_nanoseconds
        nanoseconds += _ROW_NANOSECONDS * len(self.tables.sizes)
        nanoseconds += _LISTED_NANOSECONDS * (trained + tested)
        if isinstance(self.scheme, Splitter):
            listing = _ASKED_NANOSECONDS * len(self.scheme.sizes)
            nanoseconds += self.ranks * (self.scheme.nanoseconds + listing)
        return super().work().plus(nanoseconds)

    # The kernel's arguments.

    def argument_maker(self, part: int, arithmetic: Arithmetic) -> ArgumentMaker:
        points, labels = self.request.domain.shape
        kinds = self.tables.kinds(arithmetic)
        piece_points, make_cutter = self.cutting()

        def arguments(workspace: Workspace) -> tuple[Any, ...]:
            recorder = workspace.recorder
            weights = scratch(self.candidates.shape[1], dtype=workspace.dtype)
            visitor = PieceVisitor(
                recorder,
                weights,
                Pieces(piece_points, scratch(len(piece_points), labels)),
                make_cutter(),
                self._learning(workspace, weights),
                self._scorer(workspace),
                scratch(points, labels),
                workspace.halt,
            )
            cursor = self.tables.cursor(workspace, arithmetic)
            return kinds, cursor, len(workspace.ranks), visitor, recorder.steps.origin

        return arguments

    def fixed_fits(self) -> list[Fit]:
        """The listed fits, on labels that are all alike."""
        return checked_fits(self.scheme, [0] * self.request.m) if self.scheme else []

    def _learning(self, workspace: Workspace, weights: Array) -> Learning:
        request = self.request
        recorder = workspace.recorder
        beside = workspace.loo_recorder
        needs_f = request.needs_f
        counts = scratch(*request.domain.shape)
        if not request.spec.ordered:
            fitter = RuleFitter(workspace.rule)
            whole = LooVisitor(recorder, fitter, weights, needs_f, self.only_loo)
            also: LooVisitor | WithoutLoo = WithoutLoo()
            if beside:
                also = LooVisitor(
                    beside, fitter, weights, needs_f=False, needs_loo=True
                )
            reads_sample = needs_f or self.only_loo or beside is not None
            return OnCounts(workspace.rule, counts, reads_sample, whole, also)

        def room() -> OrderedSample:
            return OrderedSample(scratch(request.m), scratch(request.m))

        loo: LeaveEachOut | WithoutLoo = WithoutLoo()
        if self.only_loo or beside:
            loo = LeaveEachOut(beside or recorder, workspace.rule, weights, room())
        sample = room()
        sample.xs[:] = self.rows.xs
        return OnSequences(
            recorder, workspace.rule, weights, needs_f, loo, sample, room(), counts
        )

    def _scorer(self, workspace: Workspace) -> Scorer:
        recorder = workspace.recorder
        if not self._gathers_confusion:
            return BlockScorer(recorder)
        _, predictions = self.candidates.shape
        identity = Listed(np.arange(predictions)[None])
        labels = len(self.request.domain.labels)
        confusion = scratch(predictions, labels)
        sure = ConfusionScorer(recorder.steps.held_out, identity, confusion)
        if recorder.coins is None:
            return sure
        dtype = np.int64 if self._packed_size < WORD else object
        powers = [self._radix**digit for digit in range(confusion.size)]
        places = np.array(powers, dtype).reshape(confusion.shape)
        terms = workspace.room // 16
        packed = Coins.of(recorder.arithmetic, 0, terms, predictions, dtype)
        return TossingScorer(sure, self._radix, places, packed, recorder.coins)

    @cached_property
    def _gathers_confusion(self) -> bool:
        """Whether the listed folds have scores that are no sums over blocks."""
        has_scores = any(
            each.is_of_folds and each.examples is Examples.HELD_OUT
            for each in self.request.statistics
        )
        is_pointwise = not isinstance(self.candidates, Listed)
        return has_scores and is_pointwise and self.scheme is not None

    @cached_property
    def _radix(self) -> int:
        """`TossingScorer.radix`."""
        assert self.scheme
        return max(self.scheme.fold_sizes(self.request.m)) + 1

    @cached_property
    def _packed_size(self) -> int:
        """The numbers that a `TossingScorer` packs are less than this."""
        if self.request.spec.most_tied == 1 or not self._gathers_confusion:
            return 1
        _, predictions = self.candidates.shape
        return power(self._radix, predictions * len(self.request.domain.labels))

    @property
    def _can_compile(self) -> bool:
        return super()._can_compile and self._packed_size < WORD


class RowSequences(_OverTables):
    """Each row is a kind, and a piece."""

    name = "sequences"
    kernel_name = "row sequences"
    scope = Scope({LeaveOneOut, Stratified}, ON_ROWS, any_folds=True)

    def alike(self) -> Array:
        return np.arange(self.request.m)

    def listing(self) -> _Listing:
        m = self.request.m
        if not self.scheme:
            return _Listing(m, 0, 0)
        trained = self.scheme.fit_count(m) * max(self.scheme.training_sizes(m))
        return _Listing(m, trained, self.scheme.test_count(m))

    @property
    def _asks(self) -> bool:
        """Whether the scheme's own code must list the fits of each labelling."""
        scheme = self.scheme
        return bool(scheme and scheme.reads_labels and type(scheme) is not Stratified)

    @property
    def _can_compile(self) -> bool:
        return super()._can_compile and not self._asks

    def cutting(self) -> tuple[Array, Callable[[], Cutter]]:
        m = self.request.m
        rows, _ = self.kinds
        fits = FitLists.of([] if self._asks else self.fixed_fits())

        def cutter() -> Cutter:
            if self.scheme and self._asks:
                return AskingCutter(FixedCutter(rows, fits), self.scheme)
            if type(self.scheme) is not Stratified:
                return FixedCutter(rows, fits)
            own = FitLists(fits.bounds, scratch(len(fits.trained)), scratch(m))
            return StratifiedCutter(FixedCutter(rows, own), scratch(m), scratch(m))

        return self.rows.xs, cutter


class RowCounts(_OverTables):
    name = "counts"
    kernel_name = "row counts"
    scope = Scope({LeaveOneOut, KFold, Holdout, Folds, Stratified}, ON_ROWS)

    def __init__(self, request: Request, recipe: Recipe | None = None) -> None:
        super().__init__(request, recipe)
        if request.spec.ordered:
            raise Refusal("it needs a learner that ignores the order of its sample")
        has_many = len(self.tables.sizes) > _MOST_FLOAT_KINDS
        if has_many and not (request.exact or self.tables.are_equally_likely):
            raise Refusal("it would lose digits in floats, with so many distinct rows")

    def alike(self) -> Array:
        if isinstance(self.scheme, Stratified):
            return self._runs(self.scheme.k)
        return self._pieces[1]

    def listing(self) -> _Listing:
        m = self.request.m
        folds = self.scheme.fit_count(m) if self.scheme else 0
        if isinstance(self.scheme, Stratified):
            pieces = folds * len(self._points)
            return _Listing(pieces, (folds - 1) * pieces, pieces)
        pieces = len(self._pieces[0])
        if partition_of(self.scheme, m) is not None:
            return _Listing(pieces, (folds - 1) * pieces, pieces)
        fits = self._fits_of_pieces
        return _Listing(pieces, len(fits.trained), len(fits.tested))

    def cutting(self) -> tuple[Array, Callable[[], Cutter]]:
        if isinstance(self.scheme, Stratified):
            return self._cutting_runs(self.scheme.k)
        firsts_of_pieces, pieces = self._pieces
        firsts_of_kinds, _ = self.kinds
        cutter = FixedCutter(pieces[firsts_of_kinds], self._fits_of_pieces)
        return self.rows.xs[firsts_of_pieces], lambda: cutter

    # Fixed folds.

    @cached_property
    def _pieces(self) -> tuple[Array, Array]:
        """The first row of each piece, and the piece of each row."""
        return joint_codes([self.rows.xs, *self._uses()])

    def _uses(self) -> Iterator[Array]:
        """Arrays `[row]` that together say what the fits do with each row."""
        m = self.request.m
        folds = partition_of(self.scheme, m)
        if folds is not None:
            yield folds
            return
        for fit in self.fixed_fits():
            yield np.bincount(np.asarray(fit.trained, np.int64), minlength=m)
            yield np.bincount(np.asarray(fit.tested, np.int64), minlength=m)

    @cached_property
    def _fits_of_pieces(self) -> FitLists:
        """A piece's first row stands for it."""
        firsts, pieces = self._pieces
        is_first = np.zeros(len(pieces), bool)
        is_first[firsts] = True

        def listed(positions: Any) -> Any:
            rows = np.asarray(positions, np.int64)
            return pieces[rows[is_first[rows]]]

        return FitLists.of(
            Fit(listed(fit.trained), listed(fit.tested), fit.weight)
            for fit in self.fixed_fits()
        )

    # Stratified folds.

    @cached_property
    def _points(self) -> Array:
        """Those that have rows."""
        return np.unique(self.rows.xs)

    def _runs(self, k: int) -> Array:
        """`[row]`: the number of its run.

        The folds' shares depend on the order in which the classes first appear, among
        those that k does not divide. No run may hide that order, so rows stay apart
        for as long as two such classes may be yet to come.
        """
        is_new = np.diff(self.rows.xs, prepend=-1) != 0
        is_new |= np.diff(self.groups, prepend=-1) != 0
        uneven = sorted(size for size in self.request.sampling.label_sizes if size % k)
        if len(uneven) > 1:
            is_new[: self.request.m - uneven[0] - uneven[1] + 2] = True
        return np.cumsum(is_new)

    def _cutting_runs(self, k: int) -> tuple[Array, Callable[[], Cutter]]:
        width = len(self._points)
        fits = FitLists.of(
            holding_out(range(fold * width, (fold + 1) * width), k * width, fit.weight)
            for fold, fit in enumerate(self.fixed_fits())
        )
        firsts, _ = self.kinds
        places = np.searchsorted(self._points, self.rows.xs[firsts])
        sizes = np.array(self.request.sampling.label_sizes)

        def cutter() -> Cutter:
            return RunCutter(firsts.argsort(), places, sizes, scratch(len(sizes)), fits)

        return np.tile(self._points, k), cutter
