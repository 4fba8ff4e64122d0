"""The trial of an estimator: fit f, and each fold."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from exactloo.base.column import Array
from exactloo.base.scratch import scratch
from exactloo.engines.ledger import Fit, Ledger
from exactloo.engines.rounds import Desk
from exactloo.jit.compiling import compiled
from exactloo.model.estimators import Stratified, stratify
from exactloo.model.groups import Change, HeldOut, LeaveOneOut
from exactloo.model.learners.learner import Rule
from exactloo.model.learners.samples import Sample, count_into
from exactloo.model.request import Request
from exactloo.numerics.arithmetic import Mass


class Folds(NamedTuple):
    """A group's folds. Each training set is made by editing the one before, which is often little work."""

    bounds: Array
    """`[fold]`: where its edits end, where its tested positions end, its training size, and its worth."""
    edits: Array
    """`[edit]`: a place in the training set, and the position of the sample that goes there."""
    tested: Array

    @classmethod
    def of(cls, group: HeldOut | None, m: int) -> "Folds":
        edits: list[tuple[int, int]] = []
        tested: list[int] = []
        bounds, held = [], np.full(m, -1)
        for positions, worth in group.folds([0] * m) if group else ():
            trained = np.delete(np.arange(m), list(positions))
            places = np.flatnonzero(trained != held[: len(trained)])
            held[places] = trained[places]
            edits += zip(places, trained[places], strict=True)
            tested += positions
            bounds.append((len(edits), len(tested), len(trained), worth))
        return cls(
            np.array(bounds, np.int64).reshape(-1, 4),
            np.array(edits, np.int64).reshape(-1, 2),
            np.array(tested, np.int64),
        )


class HoldingOut(NamedTuple):
    ledger: Ledger
    rule: Rule
    weights: Array
    needs_f: bool
    leaves_one_out: bool
    folds: Folds
    trained: Sample
    counts: Array
    """Zeros, between uses."""

    @compiled
    def test(self, sample: Sample, key: int, mass: Mass) -> None:
        ledger, weights, folds, trained = self.ledger, self.weights, self.folds, self.trained
        if self.needs_f:
            count_into(self.counts, sample, 1 if ledger.steps.train.is_recorded() else 0)
            for block in range(ledger.candidates.blocks(self.counts)):
                if ledger.steps.matters[block]:
                    key += ledger.alone(
                        self.counts, block, Fit(self.rule.fit(sample, block, weights), weights)
                    )
            count_into(self.counts, sample, -1 if ledger.steps.train.is_recorded() else 0)
        if self.leaves_one_out:
            ledger.close(key + self.each_left_out(sample), mass)
            return
        edited = first = 0
        for fold in range(len(folds.bounds)):
            for edit in range(edited, folds.bounds[fold, 0]):
                place, position = folds.edits[edit, 0], folds.edits[edit, 1]
                trained.xs[place], trained.ys[place] = sample.xs[position], sample.ys[position]
            edited, stop, size = folds.bounds[fold, 0], folds.bounds[fold, 1], folds.bounds[fold, 2]
            training = Sample(trained.xs[:size], trained.ys[:size])
            key += self.fold_step(sample, training, folds.tested[first:stop], int(folds.bounds[fold, 3]))
            first = stop
        ledger.close(key, mass)

    @compiled
    def each_left_out(self, sample: Sample) -> int:
        """The folds of leave-one-out, in a tight loop. Leaving out any of a run of equal examples leaves the
        same sequence, so one fit serves the run."""
        m, step, copies = len(sample.xs), 0, 0
        trained = Sample(self.trained.xs[: m - 1], self.trained.ys[: m - 1])
        for i in range(m - 1):
            trained.xs[i], trained.ys[i] = sample.xs[i + 1], sample.ys[i + 1]
        for i in range(m):
            x, y, copies = sample.xs[i], sample.ys[i], copies + 1
            if i == m - 1 or (x != trained.xs[i]) | (y != trained.ys[i]):
                winner = self.rule.fit(trained, self.ledger.candidates.block_of(x), self.weights)
                step += self.ledger.missed(x, y, copies, Fit(winner, self.weights))
                self.trained.xs[i], self.trained.ys[i], copies = x, y, 0
        return step

    @compiled
    def fold_step(self, sample: Sample, training: Sample, tested: Array, worth: int) -> int:
        ledger, weights, step = self.ledger, self.weights, 0
        if len(tested) == 1 and worth == 1:
            x, y = sample.xs[tested[0]], sample.ys[tested[0]]
            winner = self.rule.fit(training, ledger.candidates.block_of(x), weights)
            return ledger.missed(x, y, 1, Fit(winner, weights))
        for position in tested:
            self.counts[sample.xs[position], sample.ys[position]] += 1
        for position in tested:
            # One fit, and one coin, serves a whole block. Clearing its counts marks it as done.
            if self.counts[sample.xs[position], sample.ys[position]]:
                block = ledger.candidates.block_of(sample.xs[position])
                step += ledger.tested(
                    self.counts, worth, block, Fit(self.rule.fit(training, block, weights), weights)
                )
                for x in ledger.candidates.points_of(block):
                    for y in range(self.counts.shape[1]):
                        self.counts[x, y] = 0
        return step


class Stratifying(NamedTuple):
    """Holds out stratified folds, which it draws up anew for each sample."""

    holding: HoldingOut
    owners: Array

    @classmethod
    def of(cls, holding: HoldingOut, m: int) -> "Stratifying":
        """From a trial whose folds have the right sizes. Every place of each training set becomes an edit."""
        bounds = holding.folds.bounds.copy()
        bounds[:, 0] = np.cumsum(bounds[:, 2])
        return cls(holding._replace(folds=Folds(bounds, scratch(bounds[-1, 0], 2), scratch(m))), scratch(m))

    @compiled
    def test(self, sample: Sample, key: int, mass: Mass) -> None:
        folds, edit, tested = self.holding.folds, 0, 0
        stratify(sample.ys, len(folds.bounds), self.owners)
        for fold in range(len(folds.bounds)):
            first = edit
            for position in range(len(self.owners)):
                if self.owners[position] == fold:
                    folds.tested[tested] = position
                    tested += 1
                else:
                    folds.edits[edit, 0], folds.edits[edit, 1] = edit - first, position
                    edit += 1
        self.holding.test(sample, key, mass)


def holding_out(request: Request) -> Callable[[Desk, Rule], HoldingOut | Stratifying]:
    """A maker of trials, each for one chunk."""
    group, m = request.group, request.m
    assert not isinstance(group, Change)
    folds = Folds.of(group, m)

    def trial(desk: Desk, rule: Rule) -> HoldingOut | Stratifying:
        holding = HoldingOut(
            desk.ledger,
            rule,
            scratch(desk.ledger.candidates.shape[1], dtype=desk.dtype),
            request.needs_f,
            isinstance(group, LeaveOneOut),
            folds,
            Sample(scratch(m), scratch(m)),
            scratch(*request.problem.shape),
        )
        return Stratifying.of(holding, m) if isinstance(group, Stratified) else holding

    return trial
