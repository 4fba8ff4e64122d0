"""The fits of a user's splitter on each simulated sample.

Any splitter can be asked once for each draw. That takes longer than all the fits of a
compiled learner, so the fits of scikit-learn's own are made for many draws at once,
where we know how. A subclass may differ, and is always asked.
"""

from collections import Counter
from collections.abc import Iterable
from functools import cached_property, lru_cache
from itertools import starmap
from typing import Any, Final

import numpy as np

from exactloo.base.arrays import distinct
from exactloo.base.column import Array
from exactloo.base.counting import multinomial
from exactloo.base.errors import ExactlooError
from exactloo.model.samplings import OnRows, Sampling
from exactloo.model.schemes import Fit, holding_out
from exactloo.model.splits import RandomSplitter, Splitter, class_in_sklearn
from exactloo.simulation.folds import FoldArrays, TrainingSets, picked
from exactloo.simulation.sampling import Sampler, Stream

_STRATIFIED_FOLDS: Final = ("StratifiedKFold", "RepeatedStratifiedKFold")
"""These number the classes in the order of their first examples."""

_KEPT_POSITIONS: Final = 2**22
"""In all the patterns that are remembered."""

_PLACING_NANOSECONDS: Final = 3_000
"""For one group in one draw: its share of the calls of NumPy."""
_SHARE_NANOSECONDS: Final = 30
"""For the same: each class's share in each fold, for each fold that is tried."""


def splitter_folds(scheme: Splitter, sampling: Sampling) -> "SplitterFolds":
    """The quickest way to get this splitter's fits."""
    asked = SplitterFolds(scheme, sampling)
    name = asked.name
    if name in _STRATIFIED_FOLDS:
        return _Patterns(scheme, sampling)
    if not asked.is_random:
        has_pattern = name == "StratifiedShuffleSplit"
        return _Patterns(scheme, sampling) if has_pattern else asked
    if name in ("KFold", "RepeatedKFold"):
        return _Patterns(scheme, sampling)
    if name in ("ShuffleSplit", "StratifiedShuffleSplit"):
        return _ShuffleSplits(scheme, sampling)
    if name == "StratifiedGroupKFold":
        placed = _PlacedGroups(scheme, sampling)
        return placed if placed.agrees_with_splitter() else asked
    return asked


class SplitterFolds:
    """Asks the splitter for each draw. All the threads of a job share one of these."""

    shuffles = 1
    """For cost estimates: how many orders of the rows are drawn for each sample."""

    def __init__(self, scheme: Splitter, sampling: Sampling) -> None:
        assert scheme.asker
        self.scheme = scheme
        self.asker = scheme.asker
        self.sampling = sampling
        self.name = class_in_sklearn(scheme.asker.splitter)
        self.is_random = isinstance(scheme, RandomSplitter)

    def on(self, ys: Array, sampler: Sampler) -> FoldArrays:
        """The fits on the sampler's samples, which have these labels."""
        seeds: list[int | None] = [None] * len(ys)
        if self.is_random:
            uniforms = sampler.uniforms(Stream.SHUFFLES, 1)[:, 0]
            seeds = (uniforms * 2**32).astype(np.int64).tolist()
        answers: Iterable[Any] = map(self.scheme.pairs, ys, seeds)
        return FoldArrays.of_fits([list(starmap(Fit, pairs)) for pairs in answers])

    def nanoseconds(self, draws: int) -> int:
        """The time that these draws take, apart from their `shuffles`."""
        return draws * self.scheme.nanoseconds

    def _classes(self, ys: Array) -> tuple[Array, Array]:
        """`[draw, position]`: its class, as the splitter numbers them; and their sizes.

        The numbers are short integers, which NumPy sorts in linear time.
        """
        if "Stratified" not in self.name:
            return np.zeros(ys.shape, np.uint8), np.full((len(ys), 1), ys.shape[1])
        labels = len(self.asker.labels)
        has_label = ys[:, None, :] == np.arange(labels)[:, None]
        sizes = np.count_nonzero(has_label, axis=2)
        if self.name in _STRATIFIED_FOLDS:
            firsts = np.where(sizes, has_label.argmax(axis=2), ys.shape[1])
            order = firsts.argsort(kind="stable")
            ys = picked(order.argsort(), ys)
            sizes = picked(sizes, order)
        return ys.astype(np.min_scalar_type(labels)), sizes


class _Patterns(SplitterFolds):
    """Asks only for a *pattern*: the fits on a sample that is sorted by class.

    - With a seed, a stratified splitter deals out the first, second, ... example of
      each class in a way that depends only on the sizes of the classes. So the pattern
      gives the very fits that it would.
    - Without a seed, the folds of k-fold are those of any one answer, on rows that are
      shuffled anew for each run. Stratified k-fold shuffles each class by itself.
    """

    def __init__(self, scheme: Splitter, sampling: Sampling) -> None:
        super().__init__(scheme, sampling)
        if self.is_random:
            self.shuffles = getattr(self.asker.splitter, "n_repeats", 1)
        kept = _KEPT_POSITIONS // (scheme.m * len(scheme.sizes))
        self._pattern = lru_cache(max(kept, 1))(self._asked_for_pattern)

    def on(self, ys: Array, sampler: Sampler) -> FoldArrays:
        draws, m = ys.shape
        classes, sizes = self._classes(ys)
        kinds, which = distinct(map(tuple, sizes.tolist()))
        folds = FoldArrays.of_fits([self._pattern(kind) for kind in kinds])
        if len(kinds) > 1:
            folds = folds.rows(which)
        if not self.is_random:
            return folds.moved(classes.argsort(kind="stable")[:, None])
        uniforms = sampler.uniforms(Stream.SHUFFLES, self.shuffles * m)
        uniforms = uniforms.reshape(draws, self.shuffles, m)
        return folds.moved(_shuffled_by(classes[:, None], uniforms))

    def nanoseconds(self, draws: int) -> int:
        label_sizes = self.sampling.label_sizes
        if "Stratified" in self.name and not label_sizes:
            patterns = self.scheme.m
        elif self.name in _STRATIFIED_FOLDS:
            patterns = multinomial(list(Counter(label_sizes).values()))
        else:
            patterns = 1
        return super().nanoseconds(min(draws, patterns))

    def _asked_for_pattern(self, sizes: tuple[int, ...]) -> list[Fit]:
        ys = np.repeat(np.arange(len(sizes)), sizes)
        pairs: list[Any] = self.scheme.pairs(ys, 0 if self.is_random else None)
        if self.name == "StratifiedShuffleSplit":  # It shuffles its training sets.
            return list(starmap(Fit, pairs))
        return [holding_out(test, len(ys)) for _, test in pairs]


class _ShuffleSplits(SplitterFolds):
    """`ShuffleSplit` and `StratifiedShuffleSplit`, without a seed.

    Each class gives its share to the training set, and then its share of what is left
    to the fold. The training set is in a random order, which a learner may read.
    """

    def __init__(self, scheme: Splitter, sampling: Sampling) -> None:
        super().__init__(scheme, sampling)
        self.shuffles = 2 * len(scheme.sizes)

    def on(self, ys: Array, sampler: Sampler) -> FoldArrays:
        draws, m = ys.shape
        fits = len(self.scheme.sizes)
        trained, tested = self.scheme.sizes[0]
        classes, sizes = self._classes(ys)
        is_too_small = (sizes == 1).any(axis=1)
        is_too_small |= np.count_nonzero(sizes, axis=1) > min(trained, tested)
        for labels in ys[is_too_small]:
            self.scheme.pairs(labels, 0)  # The splitter says what is wrong.

        def uniforms(branch: int, width: int) -> Array:
            drawn = sampler.uniforms(Stream.SHUFFLES, fits * width, branch)
            return drawn.reshape(draws, fits, width)

        sizes = sizes[:, None].repeat(fits, axis=1)  # [draw, fit, class]
        in_training = _shares(sizes, trained, uniforms(0, sizes.shape[2]))
        in_fold = _shares(sizes - in_training, tested, uniforms(1, sizes.shape[2]))
        parts = np.stack([in_training, in_fold, sizes - in_training - in_fold], axis=3)
        part_of_place = np.resize(np.arange(3), parts.size).repeat(parts.ravel())
        by_class = _shuffled_by(classes[:, None], uniforms(2, m))
        places = _shuffled_by(part_of_place.reshape(by_class.shape), uniforms(3, m))
        rows = np.take_along_axis(by_class, places, axis=2)
        return FoldArrays(
            held_out=rows[..., trained : trained + tested].copy().reshape(draws, -1),
            ends=tested * np.arange(1, fits + 1)[None],
            fold_weights=np.ones(fits, np.int64),
            trained=TrainingSets(rows, np.full((1, fits), trained)),
        )

    def nanoseconds(self, draws: int) -> int:
        return 0


class _PlacedGroups(SplitterFolds):
    """`StratifiedGroupKFold`, without a seed.

    The groups are shuffled, and then sorted from the most uneven class counts to the
    least. Each in turn joins the fold that leaves the classes' shares in the folds
    least spread. Rounding decides some ties, so the floats are computed as the
    splitter's are.
    """

    def on(self, ys: Array, sampler: Sampler) -> FoldArrays:
        shuffled = sampler.uniforms(Stream.SHUFFLES, len(self._counts)).argsort()
        fold_of_row = self._folds_of(shuffled)[:, self._group_of_row]
        folds = np.arange(len(self.scheme.sizes))
        sizes = np.count_nonzero(fold_of_row[:, None] == folds[:, None], axis=2)
        if not sizes.all():
            raise ExactlooError(
                "cv, a StratifiedGroupKFold, leaves a test set empty after some "
                "shuffles of these groups; use fewer folds"
            )
        held_out = fold_of_row.argsort(kind="stable")
        return FoldArrays(held_out, sizes.cumsum(axis=1), np.ones_like(folds))

    def nanoseconds(self, draws: int) -> int:
        groups, classes = self._counts.shape
        shares = classes * len(self.scheme.sizes) ** 2
        return int(
            draws * groups * (_PLACING_NANOSECONDS + _SHARE_NANOSECONDS * shares)
        )

    def agrees_with_splitter(self) -> bool:
        """On one shuffle. Not every version of scikit-learn shuffles in this way."""
        shuffled = np.random.RandomState(0).permutation(len(self._counts))
        fold_of_row = self._folds_of(shuffled[None])[0, self._group_of_row]
        pairs = self.scheme.pairs(self._own_labels, 0)
        return all(
            (fold_of_row[test] == fold).all() for fold, (_, test) in enumerate(pairs)
        )

    def _folds_of(self, shuffled: Array) -> Array:
        """`[draw, group]`: its fold, if the groups were shuffled into these orders."""
        counts = self._counts
        k = len(self.scheme.sizes)
        draws = np.arange(len(shuffled))
        unevenness = counts.std(axis=1)[shuffled]
        turns = picked(shuffled, np.argsort(-unevenness, kind="stable"))
        placed = np.zeros((len(draws), k, counts.shape[1]))  # [draw, fold, class]
        is_tried = np.eye(k)[:, :, None]
        class_sizes = counts.sum(axis=0)
        fold_of = np.empty(shuffled.shape, np.min_scalar_type(k))
        for groups in turns.T:
            tried = placed[:, None] + is_tried * counts[groups, None, None]
            spreads = (tried / class_sizes).std(axis=2).mean(axis=2)
            best = _best_folds(spreads, placed.sum(axis=2))
            placed[draws, best] += counts[groups]
            fold_of[draws, groups] = best
        return fold_of

    @cached_property
    def _counts(self) -> Array:
        """`[group, class]`. A permutation within the groups keeps these."""
        _, classes = np.unique(self.asker.labels[self._own_labels], return_inverse=True)
        counts = np.zeros((self._group_of_row.max() + 1, classes.max() + 1))
        np.add.at(counts, (self._group_of_row, classes), 1)
        return counts

    @cached_property
    def _group_of_row(self) -> Array:
        assert self.asker.groups is not None
        return np.unique(self.asker.groups, return_inverse=True)[1]

    @property
    def _own_labels(self) -> Array:
        assert isinstance(self.sampling, OnRows)
        return self.sampling.rows.ys


def _best_folds(spreads: Array, sizes: Array) -> Array:
    """`[draw]`, from two arrays `[draw, fold]`.

    A fold beats the best so far if it has less spread, or nearly as little and fewer
    rows. "Nearly" is that of `np.isclose`.
    """
    best = np.zeros(len(spreads), np.int64)
    least = spreads[:, 0]
    rows = sizes[:, 0]
    for fold in range(1, spreads.shape[1]):
        is_near = spreads[:, fold] - least <= 1e-8 + 1e-5 * least
        is_better = (spreads[:, fold] < least) | (is_near & (sizes[:, fold] < rows))
        best[is_better] = fold
        least = np.where(is_better, spreads[:, fold], least)
        rows = np.where(is_better, sizes[:, fold], rows)
    return best


def _shares(sizes: Array, wanted: int, uniforms: Array) -> Array:
    """`[..., class]`: how many of the wanted rows each class gives.

    The quotas are rounded by largest remainder, and the uniform numbers break ties.
    They are floats, as in scikit-learn, where rounding decides what is a tie.
    """
    quotas = sizes / sizes.sum(axis=-1, keepdims=True) * wanted
    shares = quotas.astype(np.int64)
    lacking = wanted - shares.sum(axis=-1, keepdims=True)
    ranks = np.lexsort((uniforms, shares - quotas)).argsort()
    return np.asarray(shares + (ranks < lacking))


def _shuffled_by(kinds: Array, uniforms: Array) -> Array:
    """The positions, sorted by these whole numbers, and otherwise in a random order."""
    return np.asarray((kinds + uniforms / 2).argsort())
