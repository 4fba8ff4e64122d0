"""The fits that are made on one count vector, for a learner that ignores order.

The `counts` kernel hands each count vector to a `Visitor`, and `margins` does so in
some near ties. The visitor knows the scheme: it asks a `Fitter` for each fit, and tells
the `Recorder` the results. `LooVisitor` serves leave-one-out, `ChangeVisitor` serves
remove-one and replace-one, and the visitors for larger folds are in `methods/folds/`.

Outside the kernel, each scheme has a class of `Visits`, which makes its visitors and
counts their work.
"""

import math
from abc import ABC, abstractmethod
from collections.abc import Callable, Sequence
from fractions import Fraction
from functools import reduce
from typing import Any, ClassVar, Final, NamedTuple, Protocol, TypeAlias

import numpy as np

from exactloo.arithmetic.interface import Arithmetic, Mass, Masses
from exactloo.base.arrays import scratch
from exactloo.base.column import Array
from exactloo.jit.compiling import compiled
from exactloo.methods.shared.enumeration import Workspace
from exactloo.methods.shared.recorder import Fitted, Recorder, Swap
from exactloo.methods.shared.sizes import coin_nanoseconds
from exactloo.methods.shared.strata import Part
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
from exactloo.model.samplings import Given, Stratum
from exactloo.model.schemes import Change, HeldOut, LeaveOneOut
from exactloo.model.statistics import Examples


class Fitter(Protocol):
    """Fits the learner on a count vector, and on it with one example more or less."""

    def load(self, counts: Array) -> None:
        """Get ready for fits on and near these counts, before any `fit_with`."""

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
            leader = h if correct > most else leader  # A select, and not a branch.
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
            gain = copies if self.labels[x, h] == y else 0
            weights[h] = int(self.correct[h] + gain)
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
    """Two fitters that are loaded together. Nested, they stand in for a list."""

    one: Any
    other: Any

    @compiled
    def load(self, counts: Array) -> None:
        self.one.load(counts)
        self.other.load(counts)


class JointFitter(NamedTuple):
    """The `Fitter` for several learners. Each has its own, so ERM is scored once."""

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
    """What makes one chunk's fitter, given whether the kernel is compiled."""
    if scores := listed_scores(spec):
        labels = by_point(scores)
        return lambda compiled: ScoreFitter.of(scores, labels)
    assembly = spec.rule
    if not (isinstance(assembly, Assembly) and assembly.passes_sample_on):
        return lambda compiled: RuleFitter(spec.rule_for(compiled, room))
    makers = [fitters(part, room) for part in assembly.parts]

    def joint(compiled: bool) -> Fitter:
        made: list[Any] = [make(compiled) for make in makers]
        rule = assembly.make(list(map(_OnEdits, made)), room)
        return JointFitter(reduce(_Both, made), rule)

    return joint


def fitting_nanoseconds(spec: LearnerSpec, fits: int, points: int) -> int:
    """For cost estimates: loading a fitter, and then this many fits of a block."""
    if scores := listed_scores(spec):
        return scores.size * (1 + points) + fits * scores.size // 2
    if not (isinstance(spec.rule, Assembly) and spec.rule.passes_sample_on):
        return math.ceil(fits * spec.nanoseconds)
    is_whole = isinstance(spec.candidates, Listed)
    nanoseconds = 0
    for part in spec.rule.parts:
        calls = fits
        if is_whole and not isinstance(part.candidates, Listed):
            calls *= points
        nanoseconds += fits + fitting_nanoseconds(part, calls, points)
    return nanoseconds


def by_point(scores: Scores) -> Array:
    """The hypotheses' labels, as `ScoreFitter` reads them."""
    return np.array(scores.hypotheses().T, np.uint32, order="C")


class Visitor(Protocol):
    """Makes a scheme's fits on each count vector of a kernel, and records them."""

    def visit(self, counts: Array, key: int, mass: Mass) -> None:
        """Record the samples with these counts and this total mass, from this key."""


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
        # Here and below, an empty loop compiles to quicker code than a branch does.
        blocks = self.recorder.candidates.blocks(counts) if self.needs_f else 0
        for block in range(blocks):
            step += self.fit_all(counts, block)
        return step + self.leave_each_out(counts)

    @compiled
    def leave_each_out(self, counts: Array) -> int:
        """The step of leave-one-out, once the fitter has loaded the counts."""
        step = 0
        points = counts.shape[0] if self.needs_loo else 0
        for x in range(points):
            for y in range(counts.shape[1]):
                step += self.leave_out(counts, x, y)
        return step

    @compiled
    def fit_all(self, counts: Array, block: int) -> int:
        """The step of f on one block."""
        if not self.recorder.steps.matters[block]:
            return 0
        winner = self.fitter.fit_with(counts, 0, 0, 0, block, self.weights)
        return self.recorder.step_of_f(counts, block, Fitted(winner, self.weights))

    @compiled
    def leave_out(self, counts: Array, x: int, y: int) -> int:
        """The step of leaving out each copy of (x, y) in turn."""
        if not counts[x, y]:
            return 0
        block = self.recorder.candidates.block_of(x)
        winner = self.fitter.fit_with(counts, x, y, -1, block, self.weights)
        fit = Fitted(winner, self.weights)
        return self.recorder.step_of_left_out(x, y, counts[x, y], fit)


class WithoutLoo(NamedTuple):
    """Stands in where no leave-one-out is needed, so that none is compiled."""

    step: int = 0

    @compiled
    def leave_each_out(self, sample: Any) -> int:
        return self.step


class Extensions(NamedTuple):
    """The examples that f and g may have beyond their shared m - 1, with chances."""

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
        change = request.scheme_of(Change)
        assert change
        lasts = [(x, y, 1) for x, y, _ in last.cells]
        others = [(0, 0, 0)]
        chances = [Fraction(1)]
        if change.replaces:
            others = [(x, y, 1) for x, y, _ in request.cells]
            chances = Stratum(request.cells, 1).means(1)
        examples = dict.fromkeys(lasts + others)
        rows = {example: row for row, example in enumerate(examples)}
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
                        f = Fitted(winners[last, block], weights[last, block])
                        g = Fitted(winners[other, block], weights[other, block])
                        step += recorder.step_of_pair(counts, swap, block, f, g)
                chance = self.extensions.other_chances[other_index]
                recorder.record(key + step, share * chance)

    @compiled
    def merge_lasts(self) -> int:
        """Fill `distinct` and `chances`, and return their length, which is small."""
        found = 0
        for index in range(len(self.extensions.lasts)):
            row = self.extensions.lasts[index]
            earlier = 0
            while earlier < found and not self.repeats(row, self.distinct[earlier]):
                earlier += 1
            if earlier < found:
                self.chances[earlier] += self.extensions.last_chances[index]
            else:
                self.distinct[found] = row
                self.chances[found] = self.extensions.last_chances[index]
                found += 1
        return found

    @compiled
    def repeats(self, row: int, earlier: int) -> bool:
        """Whether two extensions for f give the same key beside every g."""
        weights = self.weights
        for block in range(self.winners.shape[1]):
            winner = self.winners[row, block]
            if winner != self.winners[earlier, block]:
                return False
            if winner == TOSS:
                for h in range(weights.shape[2]):
                    if weights[row, block, h] != weights[earlier, block, h]:
                        return False
        # The training error sees the example itself.
        return not self.recorder.steps.train.is_recorded()


VisitorMaker: TypeAlias = Callable[[Workspace, Fitter], Visitor]
"""Makes one chunk's visitor."""

NearbyMaker: TypeAlias = Callable[[Recorder, Fitter, Any], Visitor]
"""The same, from only a recorder, a fitter and `Workspace.dtype`."""


class VisitSize(NamedTuple):
    """The work of visiting an average count vector."""

    nanoseconds: int
    """In compiled floats."""
    numbers: int
    """How many numbers the tables and scratch arrays of all visits hold."""
    steps: int = 1
    fits: int = 1
    """About how often one step calls the learner's rule."""
    products: Fraction = Fraction(0)
    """See `Size.products`."""
    setting_up: int = 0
    """The nanoseconds that come once, before all visits."""


class Visits(ABC):
    """How the count vectors of some strata are visited, under one class of scheme.

    A method has a table of these, which is also its scope. So no scheme can get the
    visitor of another.
    """

    has_folds: ClassVar[bool] = False
    """Whether a fit may hold out several examples."""

    def __init__(self, request: Request, strata: Sequence[Stratum]) -> None:
        self.request = request
        self.strata = strata

    @abstractmethod
    def visitor_maker(self, part: Part, arithmetic: Arithmetic) -> VisitorMaker:
        """Build the tables that the visitors of the part with these strata share."""

    @abstractmethod
    def size(self, keys: int, parts: int) -> VisitSize:
        """The work, in an enumeration of this many likely keys and parts."""


def leading_class(request: Request) -> type | None:
    """The class of the scheme that picks the visitor, or None if only f is fitted.

    A second estimator is made by the visitor of the first, and the bootstrap apart.
    """
    scheme = request.scheme_of(HeldOut) or request.scheme_of(Change)
    return type(scheme) if scheme else None


class NearbyVisits(Visits):
    """Visits whose fits are all within one example of the count vector."""

    @abstractmethod
    def nearby_maker(self, part: Part, arithmetic: Arithmetic) -> NearbyMaker:
        """`visitor_maker`, for a caller that may have no workspace."""

    def visitor_maker(self, part: Part, arithmetic: Arithmetic) -> VisitorMaker:
        make = self.nearby_maker(part, arithmetic)
        return lambda space, fitter: make(space.recorder, fitter, space.dtype)

    @abstractmethod
    def fit_count(self, blocks: int) -> int:
        """About how many fits of a block one visit makes."""

    def record_count(self, blocks: int) -> int:
        """About how many steps one visit asks of the recorder."""
        return self.fit_count(blocks)

    def record_nanoseconds(self, blocks: int) -> int:
        """The time of one such step."""
        return 2

    def size(self, keys: int, parts: int) -> VisitSize:
        request = self.request
        points, labels = request.domain.shape
        blocks, candidates = request.spec.candidates.shape
        fits = self.fit_count(blocks)
        stepping = 3 + points * labels // 2  # To the next count vector.
        fitting = fitting_nanoseconds(request.spec, fits, points)
        recording = self.record_count(blocks) * self.record_nanoseconds(blocks)
        nanoseconds = stepping + fitting + recording + coin_nanoseconds(request, keys)
        poisson_terms = parts * len(request.cells)
        if not isinstance(request.sampling, Given):
            poisson_terms *= request.m + 1
        return VisitSize(nanoseconds, poisson_terms + blocks * candidates, fits=fits)


class WholeVisits(NearbyVisits):
    """No scheme: only f is fitted."""

    needs_loo: ClassVar[bool] = False

    def nearby_maker(self, part: Part, arithmetic: Arithmetic) -> NearbyMaker:
        needs_f = self.request.needs_f

        def visitor(recorder: Recorder, fitter: Fitter, dtype: Any) -> Visitor:
            weights = scratch(recorder.candidates.shape[1], dtype=dtype)
            return LooVisitor(recorder, fitter, weights, needs_f, self.needs_loo)

        return visitor

    def fit_count(self, blocks: int) -> int:
        return blocks if self.request.needs_f else 0


class LooVisits(WholeVisits):
    needs_loo = True

    def fit_count(self, blocks: int) -> int:
        return super().fit_count(blocks) + min(len(self.request.cells), self.request.m)


class ChangeVisits(NearbyVisits):
    def nearby_maker(self, part: Part, arithmetic: Arithmetic) -> NearbyMaker:
        assert part.last
        extensions = Extensions.of(self.request, part.last, arithmetic)
        rows = len(extensions.examples)

        def visitor(recorder: Recorder, fitter: Fitter, dtype: Any) -> Visitor:
            blocks, candidates = recorder.candidates.shape
            return ChangeVisitor(
                recorder,
                fitter,
                extensions,
                winners=scratch(rows, blocks),
                weights=scratch(rows, blocks, candidates, dtype=dtype),
                distinct=scratch(rows),
                chances=recorder.arithmetic.empty(rows),
            )

        return visitor

    def fit_count(self, blocks: int) -> int:
        return (len(self.request.cells) + 1) * blocks

    def record_count(self, blocks: int) -> int:
        request = self.request
        change = request.scheme_of(Change)
        assert change
        cells = len(request.cells)
        pairs = min(cells, 1 + blocks)  # The distinct fits f.
        if any(each.examples is Examples.SAMPLE for each in request.statistics):
            pairs = cells
        if change.replaces:
            pairs *= cells
        return pairs * blocks

    def record_nanoseconds(self, blocks: int) -> int:
        return 3 + len(self.request.domain.points) // blocks

    def size(self, keys: int, parts: int) -> VisitSize:
        size = super().size(keys, parts)
        blocks, candidates = self.request.spec.candidates.shape
        in_coins = len(self.request.cells) * (blocks * candidates // 2)
        return size._replace(numbers=size.numbers + in_coins)


NEARBY_VISITS: Final[dict[type | None, type[NearbyVisits]]] = {
    None: WholeVisits,
    LeaveOneOut: LooVisits,
    Change: ChangeVisits,
}
"""By the `leading_class` of a request."""


def visitors(request: Request, part: Part, arithmetic: Arithmetic) -> NearbyMaker:
    """What makes a part's visitors, for a scheme of `NEARBY_VISITS`."""
    visits = NEARBY_VISITS[leading_class(request)](request, part.strata)
    return visits.nearby_maker(part, arithmetic)
