"""The fits on one table of labels.

A *piece* is a set of rows at one point, which every fit treats alike. So a fit is two
lists of pieces: those that it is trained on, and those that it is tested on. For a
learner that reads the order of its sample, each row is a piece.

A `PieceVisitor` has three parts. A `Cutter` turns the table of kinds into the pieces'
labels, a `Learning` makes training sets of them, and a `Scorer` finds a fold's step.
"""

from collections.abc import Iterable
from typing import Any, NamedTuple, Protocol

import numpy as np

from exactloo.arithmetic.interface import Mass
from exactloo.base.column import Array
from exactloo.jit.compiling import compiled
from exactloo.methods.sequences import LeaveEachOut
from exactloo.methods.shared.recorder import Coins, Fitted, Recorder
from exactloo.methods.shared.visitors import LooVisitor, WithoutLoo
from exactloo.model.learners.learner import (
    TOSS,
    Listed,
    OrderedSample,
    Rule,
    count_into,
)
from exactloo.model.schemes import Fit, HeldOut, checked_fits, share_of, stratify


class Pieces(NamedTuple):
    points: Array
    """`[piece]`."""
    counts: Array
    """`[piece, label]`: how many of its rows have the label."""


class FitLists(NamedTuple):
    """Some fits, each as lists of pieces. A list may repeat a piece."""

    bounds: Array
    """`[fit]`: where its `trained` end, where its `tested` end, and its weight."""
    trained: Array
    tested: Array

    @classmethod
    def of(cls, fits: Iterable[Fit]) -> "FitLists":
        trained = [np.zeros(0, np.int64)]
        tested = [np.zeros(0, np.int64)]
        sizes = []
        for fit in fits:
            trained.append(np.asarray(fit.trained, np.int64))
            tested.append(np.asarray(fit.tested, np.int64))
            sizes.append((len(fit.trained), len(fit.tested), fit.weight))
        bounds = np.array(sizes, np.int64).reshape(-1, 3)
        bounds[:, :2] = bounds[:, :2].cumsum(axis=0)
        return cls(bounds, np.concatenate(trained), np.concatenate(tested))


# From kinds to pieces.


class Cutter(Protocol):
    def cut_table(self, table: Array, counts: Array) -> FitLists:
        """Fill in `Pieces.counts` from a table `[kind, label]`, and give the fits."""


class FixedCutter(NamedTuple):
    """The `Cutter` for fits that ignore the labels. Each kind lies in one piece."""

    pieces: Array
    """`[kind]`."""
    fits: FitLists

    @compiled
    def cut_table(self, table: Array, counts: Array) -> FitLists:
        _clear(counts)
        for kind in range(len(table)):
            for y in range(table.shape[1]):
                counts[self.pieces[kind], y] += table[kind, y]
        return self.fits


class RunCutter(NamedTuple):
    """The `Cutter` for stratified folds, where each kind is a run of rows at a point.

    A class fills the folds one after another (see `stratify`), so it does not matter
    which rows of a run have its label. There is a piece for each fold and point.
    """

    runs: Array
    """The kinds, in the order of their rows."""
    points: Array
    """`[kind]`: its piece in fold 0."""
    class_sizes: Array
    is_dealt: Array
    """`[label]`: scratch."""
    fits: FitLists

    @compiled
    def cut_table(self, table: Array, counts: Array) -> FitLists:
        _clear(counts)
        for y in range(table.shape[1]):
            self.is_dealt[y] = 0
        earlier = 0
        for first in range(len(self.runs)):
            for y in range(table.shape[1]):
                if table[self.runs[first], y] and not self.is_dealt[y]:
                    self.deal_class(table, counts, y, earlier)
                    self.is_dealt[y] = 1
                    earlier += self.class_sizes[y]
        return self.fits

    @compiled
    def deal_class(self, table: Array, counts: Array, y: int, earlier: int) -> None:
        k = len(self.fits.bounds)
        width = len(counts) // k
        fold = -1
        room = 0  # In that fold.
        for kind in self.runs:
            rows = table[kind, y]
            while rows:
                while not room:
                    fold += 1
                    room = share_of(fold, k, earlier, self.class_sizes[y])
                taken = min(rows, room)
                counts[fold * width + self.points[kind], y] += taken
                rows -= taken
                room -= taken


class StratifiedCutter(NamedTuple):
    """The `Cutter` for stratified folds, where each row is a kind and a piece."""

    inner: FixedCutter
    """Its fits have the right sizes, and their lists are rewritten."""
    ys: Array
    fold_of: Array

    @compiled
    def cut_table(self, table: Array, counts: Array) -> FitLists:
        fits = self.inner.cut_table(table, counts)
        _read_labels(counts, self.ys)
        stratify(self.ys, len(fits.bounds), self.fold_of)
        trained = 0
        tested = 0
        for fold in range(len(fits.bounds)):
            for row in range(len(self.ys)):
                if self.fold_of[row] == fold:
                    fits.tested[tested] = row
                    tested += 1
                else:
                    fits.trained[trained] = row
                    trained += 1
        return fits


class AskingCutter(NamedTuple):
    """The `Cutter` that asks a scheme for each labelling. It runs only as Python."""

    inner: FixedCutter
    scheme: HeldOut

    def cut_table(self, table: Array, counts: Array) -> FitLists:
        self.inner.cut_table(table, counts)
        return FitLists.of(checked_fits(self.scheme, counts.argmax(axis=1).tolist()))


@compiled
def _clear(counts: Array) -> None:
    for row in range(counts.shape[0]):
        for y in range(counts.shape[1]):
            counts[row, y] = 0


@compiled
def _add_piece(counts: Array, pieces: Pieces, piece: int) -> None:
    for y in range(counts.shape[1]):
        counts[pieces.points[piece], y] += pieces.counts[piece, y]


@compiled
def _read_labels(counts: Array, ys: Array) -> None:
    """The label of each piece of one row."""
    for row in range(len(ys)):
        for y in range(counts.shape[1]):
            if counts[row, y]:
                ys[row] = y


# Training sets.


class Learning(Protocol):
    def step_of_sample(self, pieces: Pieces) -> int:
        """Take up a new table. Returns the step of f, and of any leave-one-out."""

    def train_on(self, pieces: Pieces, trained: Array) -> None:
        """Make these pieces the training set."""

    def fit_trained(self, size: int, block: int, weights: Array) -> int:
        """`Rule.fit` on that training set, which has this many pieces."""


class OnCounts(NamedTuple):
    """The `Learning` of a learner that ignores order."""

    rule: Rule
    counts: Array
    """`[point, label]`: scratch."""
    reads_sample: bool
    whole: LooVisitor
    """For f, and for leave-one-out if that is the only estimator."""
    beside: LooVisitor | WithoutLoo

    @compiled
    def step_of_sample(self, pieces: Pieces) -> int:
        if not self.reads_sample:
            return 0
        _clear(self.counts)
        for piece in range(len(pieces.points)):
            _add_piece(self.counts, pieces, piece)
        step = self.whole.step_of_fits(self.counts)
        return step + self.beside.leave_each_out(self.counts)

    @compiled
    def train_on(self, pieces: Pieces, trained: Array) -> None:
        _clear(self.counts)
        for piece in trained:
            _add_piece(self.counts, pieces, piece)

    @compiled
    def fit_trained(self, size: int, block: int, weights: Array) -> int:
        return self.rule.fit(self.counts, block, weights)


class OnSequences(NamedTuple):
    """The `Learning` of a learner that reads the order of its sample."""

    recorder: Recorder
    rule: Rule
    weights: Array
    needs_f: bool
    loo: LeaveEachOut | WithoutLoo
    sample: OrderedSample
    trained: OrderedSample
    counts: Array
    """`[point, label]`: scratch, as is `trained`."""

    @compiled
    def step_of_sample(self, pieces: Pieces) -> int:
        recorder = self.recorder
        _read_labels(pieces.counts, self.sample.ys)
        step = self.loo.leave_each_out(self.sample)
        if not self.needs_f:
            return step
        _clear(self.counts)
        count_into(self.counts, self.sample, 1)
        for block in range(recorder.candidates.blocks(self.counts)):
            if recorder.steps.matters[block]:
                winner = self.rule.fit(self.sample, block, self.weights)
                f = Fitted(winner, self.weights)
                step += recorder.step_of_f(self.counts, block, f)
        return step

    @compiled
    def train_on(self, pieces: Pieces, trained: Array) -> None:
        for place in range(len(trained)):
            self.trained.xs[place] = self.sample.xs[trained[place]]
            self.trained.ys[place] = self.sample.ys[trained[place]]

    @compiled
    def fit_trained(self, size: int, block: int, weights: Array) -> int:
        training = OrderedSample(self.trained.xs[:size], self.trained.ys[:size])
        return self.rule.fit(training, block, weights)


# The step of a fold.


class Scorer(Protocol):
    """A fold's step is the sum of those of its blocks, and then of the rest."""

    def step_of_block(self, fold: Array, weight: int, block: int, fit: Fitted) -> int:
        """See `Recorder.step_of_fold`."""

    def step_of_rest(self) -> int: ...


class BlockScorer(NamedTuple):
    """The `Scorer` where steps add up over blocks, as the recorder expects."""

    recorder: Recorder

    @compiled
    def step_of_block(self, fold: Array, weight: int, block: int, fit: Fitted) -> int:
        return self.recorder.step_of_fold(fold, weight, block, fit)

    @compiled
    def step_of_rest(self) -> int:
        return 0


class ConfusionScorer(NamedTuple):
    """The `Scorer` for a score of single folds, such as F1, if each point is a block.

    It gathers the fold's confusion matrix. That is a fold whose points are predictions,
    under the hypothesis that predicts each point itself. Folds that are scored one by
    one have no weights.
    """

    steps: Any
    """The `FoldSteps`."""
    identity: Listed
    confusion: Array
    """`[joint prediction, label]`. It holds zeros between folds."""

    @compiled
    def step_of_block(self, fold: Array, weight: int, block: int, fit: Fitted) -> int:
        for y in range(fold.shape[1]):
            self.confusion[fit.winner, y] += fold[block, y]
        return 0

    @compiled
    def step_of_rest(self) -> int:
        step = self.step_of_confusion()
        _clear(self.confusion)
        return step

    @compiled
    def step_of_confusion(self) -> int:
        return int(self.steps.without_risks(self.identity, self.confusion, 0))


class TossingScorer(NamedTuple):
    """`ConfusionScorer`, where coins may decide some of a fold's predictions.

    What those add to the confusion matrix is packed into one number, with a digit for
    each entry. Its law is built up as that of a key is. All the fold's coins then
    become one coin of the recorder, with an outcome for each such number.
    """

    sure: ConfusionScorer
    radix: int
    places: Array
    """`[joint prediction, label]`: the value of that digit."""
    packed: Coins
    coins: Coins
    """The recorder's."""

    @compiled
    def step_of_block(self, fold: Array, weight: int, block: int, fit: Fitted) -> int:
        if fit.winner != TOSS:
            return self.sure.step_of_block(fold, weight, block, fit)
        possible = 0  # If it is the only prediction, the coin has nothing to decide.
        total = 0
        for prediction in range(len(fit.weights)):
            if fit.weights[prediction]:
                total += fit.weights[prediction]
                possible = prediction
        if fit.weights[possible] == total:
            certain = Fitted(possible, fit.weights)
            return self.sure.step_of_block(fold, weight, block, certain)
        for prediction in range(len(fit.weights)):
            if fit.weights[prediction]:
                added = 0
                for y in range(fold.shape[1]):
                    added += int(fold[block, y]) * int(self.places[prediction, y])
                chance = self.packed.arithmetic.ratio(fit.weights[prediction], total)
                self.packed.offer(added, chance)
        return int(self.packed.toss())

    @compiled
    def step_of_rest(self) -> int:
        if not self.packed.are_open():
            return self.sure.step_of_rest()
        self.packed.settle(self, 0, self.packed.arithmetic.one())
        _clear(self.sure.confusion)
        return int(self.coins.toss())

    @compiled
    def accumulate(self, key: int, mass: Mass) -> None:
        """Offer the fold's step, if its coins add this packed matrix."""
        self.add_packed(key, 1)
        self.coins.offer(self.sure.step_of_confusion(), mass)
        self.add_packed(key, -1)

    @compiled
    def add_packed(self, packed: int, sign: int) -> None:
        confusion = self.sure.confusion
        for prediction in range(confusion.shape[0]):
            for y in range(confusion.shape[1]):
                digit = packed // int(self.places[prediction, y]) % self.radix
                confusion[prediction, y] += sign * digit


class PieceVisitor(NamedTuple):
    """The `Visitor` of a table `[kind, label]`."""

    recorder: Recorder
    weights: Array
    """Scratch for a fit's coin."""
    pieces: Pieces
    cutter: Cutter
    learning: Learning
    scorer: Scorer
    fold: Array
    """`[point, label]`: scratch, which holds zeros between folds."""
    halt: Array
    """One table can take long, so visits look at the halt flag too."""

    @compiled
    def visit(self, counts: Array, key: int, mass: Mass) -> None:
        pieces = self.pieces
        fits = self.cutter.cut_table(counts, pieces.counts)
        key += self.learning.step_of_sample(pieces)
        first_trained = 0
        first_tested = 0
        for fit in range(len(fits.bounds)):
            if self.halt[0]:
                return
            trained = fits.trained[first_trained : fits.bounds[fit, 0]]
            tested = fits.tested[first_tested : fits.bounds[fit, 1]]
            key += self.step_of_pieces(trained, tested, int(fits.bounds[fit, 2]))
            first_trained = fits.bounds[fit, 0]
            first_tested = fits.bounds[fit, 1]
        self.recorder.record(key, mass)

    @compiled
    def step_of_pieces(self, trained: Array, tested: Array, weight: int) -> int:
        """The step of the fit that is trained and tested on these pieces."""
        candidates = self.recorder.candidates
        fold = self.fold
        step = 0
        self.learning.train_on(self.pieces, trained)
        for piece in tested:
            _add_piece(fold, self.pieces, piece)
        for piece in tested:
            # One fit, and one coin, serves a whole block. Clearing its counts marks it
            # as done.
            x = int(self.pieces.points[piece])
            waiting = 0
            for y in range(fold.shape[1]):
                waiting += fold[x, y]
            if waiting:
                block = candidates.block_of(x)
                winner = self.learning.fit_trained(len(trained), block, self.weights)
                fit = Fitted(winner, self.weights)
                step += self.scorer.step_of_block(fold, weight, block, fit)
                for point in candidates.points_of(block):
                    for y in range(fold.shape[1]):
                        fold[point, y] = 0
        return step + self.scorer.step_of_rest()
