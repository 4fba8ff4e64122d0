"""The fits that are made on one count vector, for a learner that ignores order.

The `counts` kernel hands each count vector to a `Visitor`, and `margins` does so in
some near ties. The visitor knows the scheme: it asks a `Fitter` for each fit, and tells
the `Recorder` the results. `LooVisitor` serves leave-one-out, `ChangeVisitor` serves
remove-one and replace-one, and the visitors for larger folds are in `methods/folds.py`.
"""

import math
from collections.abc import Callable
from fractions import Fraction
from functools import partial, reduce
from typing import Any, NamedTuple, Protocol

import numpy as np

from exactloo.arithmetic.interface import Arithmetic, Mass, Masses
from exactloo.base.arrays import scratch
from exactloo.base.column import Array
from exactloo.jit.compiling import compiled
from exactloo.methods.shared.recorder import Fit, Recorder, Swap
from exactloo.methods.shared.strata import Part, Stratum
from exactloo.model.learners.learner import (
    TOSS,
    Assembly,
    Chooser,
    LearnerSpec,
    Listed,
    Room,
    Rule,
    Scores,
)
from exactloo.model.request import Request
from exactloo.model.schemes import Change
from exactloo.model.statistics import Examples


class Fitter(Protocol):
    """Fits the learner on a count vector, and on that vector with one example more or
    less. Visitors call it."""

    def load(self, counts: Array) -> None:
        """Get ready for fits on and near these counts. A visitor calls this before
        `fit_with`."""

    def fit_with(
        self, counts: Array, x: int, y: int, copies: int, block: int, weights: Array
    ) -> int:
        """`Rule.fit` on the counts with 1, 0 or -1 more copies of (x, y)."""


class RuleFitter(NamedTuple):
    """The `Fitter` for any learner: it calls the rule for every fit."""

    rule: Rule

    @compiled
    def load(self, counts: Array) -> None:
        pass

    @compiled
    def fit_with(
        self, counts: Array, x: int, y: int, copies: int, block: int, weights: Array
    ) -> int:
        counts[x, y] += copies
        winner = self.rule.fit(counts, block, weights)
        counts[x, y] -= copies
        return winner


class ScoreFitter(NamedTuple):
    """The `Fitter` for a learner that sees only its hypotheses' mistakes, such as ERM.

    It scores the hypotheses once for each count vector, since one example more or less
    moves a score by at most 1.
    """

    labels: Array
    """`[point, hypothesis]`."""
    chooser: Chooser
    best_wins: bool
    """Whether a hypothesis with the fewest mistakes always wins, as under ERM but not
    `Gibbs`."""
    correct: Array
    """`[hypothesis]`: how many examples of the loaded counts the hypothesis gets
    right."""
    clear_winner: Array
    """`[0]`: a hypothesis that leads by 2 or more, and so wins every nearby fit; or
    else `TOSS`."""

    @classmethod
    def of(cls, scores: Scores, labels: Array) -> "ScoreFitter":
        """`labels` is `by_point(scores)`, which threads may share."""
        return cls(
            labels,
            scores.chooser,
            scores.ties is not None,
            scratch(scores.size),
            scratch(1),
        )

    @compiled
    def load(self, counts: Array) -> None:
        leader = 0
        most = -2
        second = -2
        for h in range(len(self.correct)):
            correct = 0
            for x in range(len(counts)):
                correct += counts[x, self.labels[x, h]]
            self.correct[h] = correct
            leader = h if correct > most else leader
            second = max(second, min(most, correct))
            most = max(most, correct)
        self.clear_winner[0] = leader if self.best_wins and most > second + 1 else TOSS

    @compiled
    def fit_with(
        self, counts: Array, x: int, y: int, copies: int, block: int, weights: Array
    ) -> int:
        if self.clear_winner[0] != TOSS:
            return int(self.clear_winner[0])
        for h in range(len(self.correct)):
            weights[h] = int(
                self.correct[h] + (copies if self.labels[x, h] == y else 0)
            )
        return self.chooser.choose(weights)


class _Edit(NamedTuple):
    """The arguments of `Fitter.fit_with` that say what the training set is."""

    counts: Array
    x: int
    y: int
    copies: int


class _OnEdits(NamedTuple):
    """A fitter as a `Rule`, whose training set is an `_Edit`."""

    fitter: Fitter

    @compiled
    def fit(self, edit: _Edit, block: int, weights: Array) -> int:
        return self.fitter.fit_with(
            edit.counts, edit.x, edit.y, edit.copies, block, weights
        )


class _Both(NamedTuple):
    """Two fitters that are loaded together. Nested, these stand in for a list of
    different records."""

    one: Any
    other: Any

    @compiled
    def load(self, counts: Array) -> None:
        self.one.load(counts)
        self.other.load(counts)


class JointFitter(NamedTuple):
    """The `Fitter` for several learners. Each keeps a fitter of its own, so ERM is
    still scored only once."""

    fitters: Any
    """The learners' fitters: one, or a `_Both`."""
    rule: Rule
    """The joint rule, made of the fitters."""

    @compiled
    def load(self, counts: Array) -> None:
        self.fitters.load(counts)

    @compiled
    def fit_with(
        self, counts: Array, x: int, y: int, copies: int, block: int, weights: Array
    ) -> int:
        return self.rule.fit(_Edit(counts, int(x), int(y), int(copies)), block, weights)


def listed_scores(spec: LearnerSpec) -> Scores | None:
    """The scores that a `ScoreFitter` can keep for this learner, if any."""
    return spec.scores if isinstance(spec.candidates, Listed) else None


def fitters(spec: LearnerSpec, room: Room) -> Callable[[bool], Fitter]:
    """A function that makes one chunk's fitter, given whether the kernel is
    compiled."""
    if scores := listed_scores(spec):
        labels = by_point(scores)
        return lambda compiled: ScoreFitter.of(scores, labels)
    assembly = spec.rule
    if not (isinstance(assembly, Assembly) and assembly.passes_sample_on):
        return lambda compiled: RuleFitter(spec.rule_for(compiled, room))
    makers = [fitters(part, room) for part in assembly.parts]

    def joint(compiled: bool) -> Fitter:
        made: list[Any] = [make(compiled) for make in makers]
        return JointFitter(
            reduce(_Both, made), assembly.make(list(map(_OnEdits, made)), room)
        )

    return joint


def fitting_nanoseconds(spec: LearnerSpec, fits: int, points: int) -> int:
    """For cost estimates: loading a fitter, and then this many fits of a block."""
    if scores := listed_scores(spec):
        return scores.size * (1 + points) + fits * scores.size // 2
    if isinstance(spec.rule, Assembly) and spec.rule.passes_sample_on:
        whole = isinstance(spec.candidates, Listed)
        calls = (
            (part, points if whole and not isinstance(part.candidates, Listed) else 1)
            for part in spec.rule.parts
        )
        return sum(
            fits + fitting_nanoseconds(part, fits * times, points)
            for part, times in calls
        )
    return math.ceil(fits * spec.nanoseconds)


def by_point(scores: Scores) -> Array:
    """The hypotheses' labels, as `ScoreFitter` reads them."""
    return np.array(scores.hypotheses().T, np.uint32, order="C")


class Visitor(Protocol):
    """Makes a scheme's fits on one count vector, and records them. A kernel calls it
    for every vector."""

    def visit(self, counts: Array, key: int, mass: Mass) -> None:
        """Record the samples with these counts, which have this mass together, starting
        from this key."""


class LooVisitor(NamedTuple):
    """The `Visitor` for f and for leave-one-out.

    Leaving out any copy of an example leaves the same counts, so one fit serves all
    copies of a cell.
    """

    recorder: Recorder
    fitter: Fitter
    weights: Array
    """Scratch for a fit's coin."""
    needs_f: bool
    needs_loo: bool

    @compiled
    def visit(self, counts: Array, key: int, mass: Mass) -> None:
        self.recorder.record(key + self.step_of_fits(counts), mass)

    @compiled
    def step_of_fits(self, counts: Array) -> int:
        step = 0
        self.fitter.load(counts)
        for block in range(
            self.recorder.candidates.blocks(counts) if self.needs_f else 0
        ):
            step += self.fit_all(counts, block)
        return step + self.leave_each_out(counts)

    @compiled
    def leave_each_out(self, counts: Array) -> int:
        """The step of leave-one-out, once the fitter has loaded the counts."""
        step = 0
        for x in range(counts.shape[0] if self.needs_loo else 0):
            for y in range(counts.shape[1]):
                step += self.leave_out(counts, x, y)
        return step

    @compiled
    def fit_all(self, counts: Array, block: int) -> int:
        """The step of f on one block."""
        if not self.recorder.steps.matters[block]:
            return 0
        winner = self.fitter.fit_with(counts, 0, 0, 0, block, self.weights)
        return self.recorder.step_of_f(counts, block, Fit(winner, self.weights))

    @compiled
    def leave_out(self, counts: Array, x: int, y: int) -> int:
        """The step of leaving out each copy of (x, y) in turn."""
        if not counts[x, y]:
            return 0
        winner = self.fitter.fit_with(
            counts, x, y, -1, self.recorder.candidates.block_of(x), self.weights
        )
        return self.recorder.step_of_left_out(
            x, y, counts[x, y], Fit(winner, self.weights)
        )


class WithoutLoo(NamedTuple):
    """Stands in where no leave-one-out is needed, so that no code for one is
    compiled."""

    step: int = 0

    @compiled
    def leave_each_out(self, sample: Any) -> int:
        return self.step


class Extensions(NamedTuple):
    """The examples that f and g may have beyond the m - 1 that they share, with their
    chances."""

    examples: Array
    """`[row]`: a point, a label, and 1; or three zeros for no example, which is g's
    under remove-one."""
    lasts: Array
    """The rows that f may have: the sample's last example."""
    last_chances: Masses
    others: Array
    """The rows that g may have."""
    other_chances: Masses

    @classmethod
    def of(
        cls, request: Request, last: Stratum, arithmetic: Arithmetic
    ) -> "Extensions":
        assert isinstance(request.scheme, Change)
        lasts = [(x, y, 1) for x, y, _ in last.cells]
        others = [(0, 0, 0)]
        chances = [Fraction(1)]
        if request.scheme.replaces:
            others = [(x, y, 1) for x, y, _ in request.cells]
            chances = Stratum(request.cells, 1).means(1)
        rows = {
            example: row for row, example in enumerate(dict.fromkeys(lasts + others))
        }
        return cls(
            np.array(list(rows)),
            np.array([rows[example] for example in lasts]),
            arithmetic.constants(last.means(1)),
            np.array([rows[example] for example in others]),
            arithmetic.constants(chances),
        )


class ChangeVisitor(NamedTuple):
    """The `Visitor` for remove-one and replace-one.

    The kernel enumerates the counts of the m - 1 shared examples. The visitor fits each
    extension of these counts once, and then records every pair of an extension for f
    and an extension for g.
    """

    recorder: Recorder
    fitter: Fitter
    extensions: Extensions
    winners: Array
    """`[row, block]`: the fit on each extension."""
    weights: Array
    """`[row, block, candidate]`: the coin of that fit."""
    distinct: Array
    """The rows for f, less those that repeat the fit of an earlier one."""
    chances: Masses
    """The chance of each of `distinct`, with those of its repeats added."""

    @compiled
    def visit(self, counts: Array, key: int, mass: Mass) -> None:
        recorder = self.recorder
        winners = self.winners
        weights = self.weights
        examples = self.extensions.examples
        others = self.extensions.others
        self.fitter.load(counts)
        for row in range(len(examples)):
            x = examples[row, 0]
            y = examples[row, 1]
            copies = examples[row, 2]
            for block in range(winners.shape[1]):
                if recorder.steps.matters[block]:
                    winners[row, block] = self.fitter.fit_with(
                        counts, x, y, copies, block, weights[row, block]
                    )
        for index in range(self.merge_lasts()):
            last = self.distinct[index]
            share = mass * self.chances[index]
            for other_index in range(len(others)):
                other = others[other_index]
                step = 0
                swap = Swap(
                    examples[last, 0],
                    examples[last, 1],
                    examples[other, 0],
                    examples[other, 1],
                )
                for block in range(winners.shape[1]):
                    if recorder.steps.matters[block]:
                        f = Fit(winners[last, block], weights[last, block])
                        g = Fit(winners[other, block], weights[other, block])
                        step += recorder.step_of_pair(counts, swap, block, f, g)
                recorder.record(
                    key + step, share * self.extensions.other_chances[other_index]
                )

    @compiled
    def merge_lasts(self) -> int:
        """Fill `distinct` and `chances`, and return their length. Most last examples
        give the same f."""
        found = 0
        for index in range(len(self.extensions.lasts)):
            row = self.extensions.lasts[index]
            earlier = 0
            while earlier < found and not self.repeats(row, self.distinct[earlier]):
                earlier += 1
            if earlier < found:
                self.chances[earlier] += self.extensions.last_chances[index]
            else:
                self.distinct[found], self.chances[found] = (
                    row,
                    self.extensions.last_chances[index],
                )
                found += 1
        return found

    @compiled
    def repeats(self, row: int, earlier: int) -> bool:
        """Whether two extensions for f give the same key beside every g."""
        for block in range(self.winners.shape[1]):
            if self.winners[row, block] != self.winners[earlier, block]:
                return False
            for candidate in range(
                self.weights.shape[2] if self.winners[row, block] == TOSS else 0
            ):
                if (
                    self.weights[row, block, candidate]
                    != self.weights[earlier, block, candidate]
                ):
                    return False
        # The training error sees the example itself.
        return not self.recorder.steps.train.is_recorded()


def visitors(
    request: Request, part: Part, arithmetic: Arithmetic
) -> Callable[[Recorder, Fitter, Any], Visitor]:
    """A function that makes one chunk's visitor from its recorder, its fitter and
    `Workspace.dtype`."""
    if part.last is None:
        return partial(_leaving_out, request)
    return partial(_changing, Extensions.of(request, part.last, arithmetic))


def fits_per_visit(request: Request, blocks: int) -> tuple[int, int]:
    """For cost estimates: roughly how many fits a visit makes, and how many steps it
    records."""
    cells = len(request.cells)
    needs_f = request.needs_f
    if not isinstance(request.scheme, Change):
        fits = (blocks if needs_f else 0) + (
            min(cells, request.m) if request.scheme else 0
        )
        return fits, fits
    distinct = (
        cells
        if any(each.examples is Examples.SAMPLE for each in request.statistics)
        else min(cells, 1 + blocks)
    )
    return (cells + 1) * blocks, distinct * (
        cells if request.scheme.replaces else 1
    ) * blocks


def _leaving_out(
    request: Request, recorder: Recorder, fitter: Fitter, dtype: Any
) -> Visitor:
    weights = scratch(recorder.candidates.shape[1], dtype=dtype)
    return LooVisitor(
        recorder, fitter, weights, request.needs_f, request.scheme is not None
    )


def _changing(
    extensions: Extensions, recorder: Recorder, fitter: Fitter, dtype: Any
) -> Visitor:
    rows = len(extensions.examples)
    (blocks, candidates) = recorder.candidates.shape
    winners = scratch(rows, blocks)
    weights = scratch(rows, blocks, candidates, dtype=dtype)
    return ChangeVisitor(
        recorder,
        fitter,
        extensions,
        winners,
        weights,
        scratch(rows),
        recorder.arithmetic.empty(rows),
    )
