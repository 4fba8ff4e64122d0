"""From fits to keys. Every enumerating engine records its samples here."""

from typing import Any, NamedTuple

from exactloo.base.column import Array
from exactloo.engines.keys import Steps
from exactloo.jit.compiling import compiled
from exactloo.model.learners.learner import Listed, Pointwise
from exactloo.numerics.arithmetic import Arithmetic, Mass


class Fit(NamedTuple):
    """A fit on one block."""

    winner: int
    weights: Array
    """Each candidate's, if the winner is `TOSS`."""


class Swap(NamedTuple):
    """The example that only f is fitted on, and the one that only g is."""

    x: int
    y: int
    fresh_x: int
    fresh_y: int


class Ledger(NamedTuple):
    """Each method that takes a fit returns its step. This one is for learners that never toss, whose kernels
    then hold no code for coins; see `TossingLedger`."""

    arithmetic: Arithmetic
    candidates: Listed | Pointwise
    steps: Steps
    tally: Any
    coins: Any
    """None here."""

    @compiled
    def close(self, key: int, mass: Mass) -> None:
        """Record a sample, given the sum of its steps."""
        self.close_into(self.tally, key, mass)

    @compiled
    def close_into(self, tally: Any, key: int, mass: Mass) -> None:
        tally.enter(key, mass)

    @compiled
    def is_tossing(self) -> bool:
        """Whether a fit of this sample has opened a coin."""
        return False

    @compiled
    def alone(self, counts: Array, block: int, f: Fit) -> int:
        """f, which was fitted on `counts`."""
        step = int(self.steps.true[block, f.winner])
        if self.steps.train.is_recorded():
            step += self.steps.train.of_block(self.candidates, counts, block, f.winner)
        return step

    @compiled
    def tested(self, fold: Array, worth: int, block: int, fit: Fit) -> int:
        """A fit that is tested on the examples `fold[point, label]`."""
        return worth * self.held_out_step(fold, block, fit.winner)

    @compiled
    def missed(self, x: int, y: int, copies: int, fit: Fit) -> int:
        """So many fits alike, each tested on (x, y)."""
        return int(copies) * self.steps.held_out.of_example(y, self.candidates.label_of(fit.winner, x))

    @compiled
    def paired(self, shared: Array, swap: Swap, block: int, f: Fit, g: Fit) -> int:
        """f beside g. Both were fitted on the counts `shared`, and on their example of the swap."""
        steps, candidates = self.steps, self.candidates
        step = int(steps.true[block, f.winner] + steps.true_of_g[block, g.winner])
        if steps.train.is_recorded():
            step += steps.train.of_block(candidates, shared, block, f.winner)
            if candidates.block_of(swap.x) == block:
                step += steps.train.of_example(swap.y, candidates.label_of(f.winner, swap.x))
        if f.winner != g.winner:
            for x in candidates.points_of(block):
                one, other = candidates.label_of(f.winner, x), candidates.label_of(g.winner, x)
                if one != other:
                    step += int(steps.disagreement[x]) + steps.shared_gap.gap_at(shared, x, one, other)
                    if x == swap.fresh_x:
                        fresh = steps.fresh_gap
                        step += fresh.of_example(swap.fresh_y, one) - fresh.of_example(swap.fresh_y, other)
        return step

    @compiled
    def held_out_step(self, fold: Array, block: int, candidate: int) -> int:
        return self.steps.held_out.of_block(self.candidates, fold, block, candidate)
