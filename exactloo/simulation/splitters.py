"""The fits of a user's splitter on each simulated sample.

Any splitter can be asked once for each draw. That takes longer than all the fits of a
compiled learner, so some of scikit-learn's own are asked only for a *pattern*: their
fits on a sample that is sorted by class.

- With a seed, the stratified splitters deal out the first, second, ... example of each
  class in a way that depends only on the sizes of the classes. So the pattern gives the
  very fits that they would.
- Without a seed, a splitter's fits are those of any one answer, on rows that are
  shuffled anew for each run. A stratified one shuffles each class by itself.
"""

from collections import Counter
from collections.abc import Iterable, Sequence
from functools import lru_cache
from itertools import starmap
from typing import Any, Final

import numpy as np

from exactloo.base.arrays import distinct
from exactloo.base.column import Array
from exactloo.base.counting import multinomial
from exactloo.model.schemes import Fit, Rest, holding_out
from exactloo.model.splits import RandomSplitter, Splitter
from exactloo.simulation.folds import FoldArrays, picked
from exactloo.simulation.sampling import Sampler, Stream

_STRATIFIED_FOLDS: Final = ("StratifiedKFold", "RepeatedStratifiedKFold")
"""These number the classes in the order of their first examples."""
_SEEDED: Final = (*_STRATIFIED_FOLDS, "StratifiedShuffleSplit")
_UNSEEDED: Final = (*_SEEDED, "KFold", "RepeatedKFold", "ShuffleSplit")

_KEPT_POSITIONS: Final = 2**22
"""In all the patterns that are remembered."""


class SplitterFolds:
    """A splitter's fits. All the threads of a job share one of these."""

    def __init__(self, scheme: Splitter, label_sizes: Sequence[int]) -> None:
        """`label_sizes` is empty unless every sample has the same."""
        assert scheme.asker
        self.scheme = scheme
        self.label_sizes = label_sizes
        self.is_random = isinstance(scheme, RandomSplitter)
        splitter = scheme.asker.splitter
        kind = type(splitter)
        self.name = kind.__name__ if kind.__module__.startswith("sklearn.") else ""
        self.has_pattern = self.name in (_UNSEEDED if self.is_random else _SEEDED)
        if self.is_random and self.name == "StratifiedShuffleSplit":
            self.has_pattern = _has_settled_shares(label_sizes, *scheme.sizes[0])
        self.runs = 1
        """How many independent shuffles are drawn for each sample."""
        if self.has_pattern and self.is_random:
            repeats = getattr(splitter, "n_repeats", 1)
            self.runs = len(scheme.sizes) if "Shuffle" in self.name else repeats
        kept = _KEPT_POSITIONS // (scheme.m * len(scheme.sizes))
        self._pattern = lru_cache(max(kept, 1))(self._asked_for_pattern)

    def on(self, ys: Array, sampler: Sampler) -> FoldArrays:
        """The fits on the sampler's samples, which have these labels."""
        if self.has_pattern:
            return self._from_patterns(ys, sampler)
        seeds: list[int | None] = [None] * len(ys)
        if self.is_random:
            uniforms = sampler.uniforms(Stream.SHUFFLES, 1)[:, 0]
            seeds = (uniforms * 2**32).astype(np.int64).tolist()
        answers: Iterable[Any] = map(self.scheme.pairs, ys, seeds)
        return FoldArrays.of_fits([list(starmap(Fit, pairs)) for pairs in answers])

    def answers_needed(self, draws: int) -> int:
        """For cost estimates: about how often this many draws ask the splitter."""
        if not self.has_pattern:
            return draws
        if "Stratified" not in self.name:
            return 1
        if not self.label_sizes:
            return min(draws, self.scheme.m)
        orders = multinomial(list(Counter(self.label_sizes).values()))
        return min(draws, orders if self.name in _STRATIFIED_FOLDS else 1)

    def _from_patterns(self, ys: Array, sampler: Sampler) -> FoldArrays:
        draws, m = ys.shape
        classes, sizes = self._classes(ys)
        kinds, which = distinct(map(tuple, sizes.tolist()))
        folds = FoldArrays.of_fits([self._pattern(kind) for kind in kinds])
        if len(kinds) > 1:
            folds = folds.rows(which)
        if not self.is_random:
            return folds.moved(classes.argsort(kind="stable")[:, None])
        uniforms = sampler.uniforms(Stream.SHUFFLES, self.runs * m)
        keys = classes[:, None] + uniforms.reshape(draws, self.runs, m) / 2
        return folds.moved(keys.argsort())

    def _classes(self, ys: Array) -> tuple[Array, Array]:
        """`[draw, position]`: its class, as the splitter numbers them; and their sizes.

        The numbers are short integers, which NumPy sorts in linear time.
        """
        if "Stratified" not in self.name:
            return np.zeros(ys.shape, np.uint8), np.full((len(ys), 1), ys.shape[1])
        assert self.scheme.asker
        labels = len(self.scheme.asker.labels)
        has_label = ys[:, None, :] == np.arange(labels)[:, None]
        sizes = np.count_nonzero(has_label, axis=2)
        if self.name in _STRATIFIED_FOLDS:
            firsts = np.where(sizes, has_label.argmax(axis=2), ys.shape[1])
            order = firsts.argsort(kind="stable")
            ys = picked(order.argsort(), ys)
            sizes = picked(sizes, order)
        return ys.astype(np.min_scalar_type(labels)), sizes

    def _asked_for_pattern(self, sizes: tuple[int, ...]) -> list[Fit]:
        ys = np.repeat(np.arange(len(sizes)), sizes)
        fits = self.scheme.fits_from(ys.tolist(), 0 if self.is_random else None)
        return [_in_arrays(fit) for fit in fits]


def _has_settled_shares(label_sizes: Sequence[int], trained: int, tested: int) -> bool:
    """Whether `StratifiedShuffleSplit` always takes as many rows of each class.

    It rounds the classes' shares by largest remainder, and breaks a tie at random.
    """
    if not label_sizes:
        return False
    left = np.array(label_sizes)
    for wanted in trained, tested:
        shares, remainders = np.divmod(left * wanted, left.sum())
        order = np.argsort(-remainders)
        lacking = wanted - shares.sum()
        if lacking and remainders[order[lacking - 1]] == remainders[order[lacking]]:
            return False
        shares[order[:lacking]] += 1
        left -= shares
    return True


def _in_arrays(fit: Fit) -> Fit:
    """The same fit, in a form that is quick to copy."""
    tested: Any = np.array(fit.tested)
    if isinstance(fit.trained, Rest):
        return holding_out(tested, fit.trained.m)
    trained: Any = np.array(fit.trained)
    return Fit(trained, tested)
