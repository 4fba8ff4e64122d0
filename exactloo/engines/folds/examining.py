"""The fits of a visit: f first, whose outcomes are kept, and then the folds."""

from typing import Any, NamedTuple

from exactloo.base.column import Array
from exactloo.base.scratch import scratch
from exactloo.engines.fitters import Fitter
from exactloo.engines.ledger import Fit, Ledger
from exactloo.engines.rounds import Desk
from exactloo.jit.compiling import compiled, compiled_apart
from exactloo.model.learners.learner import TOSS
from exactloo.numerics.arithmetic import Arithmetic, Mass, Masses


class Terms(NamedTuple):
    """A list of keys with their masses, which coins can settle into as into a tally."""

    length: Array
    keys: Array
    masses: Masses

    @classmethod
    def of(cls, arithmetic: Arithmetic, room: int, dtype: Any) -> "Terms":
        return cls(scratch(1), scratch(room, dtype=dtype), arithmetic.empty(room))

    @compiled
    def enter(self, key: int, mass: Mass) -> None:
        self.keys[self.length[0]], self.masses[self.length[0]] = key, mass
        self.length[0] += 1


class Beside(NamedTuple):
    """A tally for the held-out step alone. It enters that beside each key that f may give."""

    outcomes: Terms
    tally: Any

    @compiled
    def enter(self, key: int, mass: Mass) -> None:
        for outcome in range(self.outcomes.length[0]):
            self.tally.enter(self.outcomes.keys[outcome] + key, mass * self.outcomes.masses[outcome])


class Examiner(NamedTuple):
    ledger: Ledger
    fitter: Fitter
    weights: Array
    needs_f: bool
    reference: Array
    """`[block]`: a hypothesis to compare the folds' fits with."""
    beside: Beside
    halt: Array
    """One count vector can take long, so visits look at this too."""

    @classmethod
    def of(cls, desk: Desk, fitter: Fitter, needs_f: bool) -> "Examiner":
        ledger, (blocks, candidates) = desk.ledger, desk.ledger.candidates.shape
        room = 1 if ledger.coins is None else 1 + ledger.coins.steps.shape[1]
        outcomes = Terms.of(ledger.arithmetic, room, ledger.steps.true.dtype)
        weights, beside = scratch(candidates, dtype=desk.dtype), Beside(outcomes, ledger.tally)
        return cls(ledger, fitter, weights, needs_f, scratch(blocks), beside, desk.halt)

    @compiled_apart
    def fit_whole(self, counts: Array, key: int) -> None:
        """Start a visit: fill `beside`."""
        ledger = self.ledger
        if self.needs_f:
            self.fitter.load(counts)
            for block in range(ledger.candidates.blocks(counts)):
                if ledger.steps.matters[block]:
                    key += ledger.alone(counts, block, self.fitted(counts, block))
        self.beside.outcomes.length[0] = 0
        ledger.close_into(self.beside.outcomes, key, ledger.arithmetic.one())

    @compiled
    def examine(self, fold: Array, rest: Array, worth: int, copies: int) -> int:
        """The sure step of so many folds alike, which are fitted on `rest`. Each has coins of its own."""
        ledger, step = self.ledger, 0
        self.fitter.load(rest)
        for block in range(ledger.candidates.blocks(fold)):
            if self.reaches(fold, block):
                fit = self.fitted(rest, block)
                if fit.winner != TOSS:
                    step += copies * worth * ledger.held_out_step(fold, block, fit.winner)
                    continue
                for _ in range(copies):
                    step += ledger.tested(fold, worth, block, fit)
                    if self.halt[0]:
                        break
        return step

    @compiled
    def fitted(self, counts: Array, block: int) -> Fit:
        """The fit on the counts that the fitter has loaded."""
        return Fit(self.fitter.fit_with(counts, 0, 0, 0, block, self.weights), self.weights)

    @compiled
    def reaches(self, fold: Array, block: int) -> bool:
        """Whether the fold has an example in the block."""
        for x in self.ledger.candidates.points_of(block):
            for y in range(fold.shape[1]):
                if fold[x, y]:
                    return True
        return False

    @compiled_apart
    def refer_to(self, counts: Array) -> None:
        """Take the fit on these counts for the reference."""
        self.fitter.load(counts)
        for block in range(self.ledger.candidates.blocks(counts)):
            winner = self.fitted(counts, block).winner if self.ledger.steps.matters[block] else TOSS
            self.reference[block] = 0 if winner == TOSS else winner

    @compiled
    def reference_mistakes(self, counts: Array) -> int:
        mistakes = 0
        for block in range(self.ledger.candidates.blocks(counts)):
            mistakes += self.ledger.held_out_step(counts, block, self.reference[block])
        return mistakes
