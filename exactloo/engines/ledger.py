"""From fits to keys. Every enumerating engine records its samples here."""

from typing import Any, NamedTuple

from exactloo.base.column import Array
from exactloo.base.compiling import compiled, compiled_apart
from exactloo.engines.coins import Coins
from exactloo.engines.keys import Steps, mistakes_at
from exactloo.model.learners.learner import TOSS, Listed, Pointwise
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
    """Each method that takes a fit returns its step if that is sure, and else opens a coin and returns 0."""

    arithmetic: Arithmetic
    candidates: Listed | Pointwise
    steps: Steps
    coins: Coins
    tally: Any

    @compiled
    def close(self, key: int, mass: Mass) -> None:
        """Record a sample, given the sum of its sure steps."""
        if self.coins.are_open():
            self.coins.settle(self.tally, key, mass)
        else:
            self.tally.enter(key, mass)

    @compiled
    def alone(self, counts: Array, block: int, f: Fit) -> int:
        """f, which was fitted on `counts`."""
        if f.winner == TOSS:
            return self.tossed(counts, self.steps.train, 1, block, f)
        step = int(self.steps.true[block, f.winner])
        if self.steps.train:
            step += self.steps.train * self.mistakes(counts, block, f.winner)
        return step

    @compiled
    def tested(self, fold: Array, worth: int, block: int, fit: Fit) -> int:
        """A fit that is tested on the examples `fold[point, label]`."""
        if fit.winner == TOSS:
            return self.tossed(fold, worth, 0, block, fit)
        return worth * self.mistakes(fold, block, fit.winner)

    @compiled
    def missed(self, x: int, y: int, copies: int, fit: Fit) -> int:
        """So many fits alike, each with a coin of its own and tested on (x, y)."""
        if fit.winner == TOSS:
            right, wrong = self.odds(x, y, fit)
            self.coins.flip(right, wrong, copies)
            return 0
        return int(copies) * int(self.candidates.label_of(fit.winner, x) != y)

    @compiled
    def paired(self, shared: Array, swap: Swap, block: int, f: Fit, g: Fit) -> int:
        """f beside g. Both were fitted on the counts `shared`, and on their example of the swap."""
        if f.winner == TOSS or g.winner == TOSS:
            return self.tossed_pair(shared, swap, block, f, g)
        return self.between(shared, swap, block, f.winner, g.winner)

    @compiled
    def mistakes(self, counts: Array, block: int, candidate: int) -> int:
        mistakes = 0
        for x in self.candidates.points_of(block):
            mistakes += mistakes_at(counts, x, self.candidates.label_of(candidate, x))
        return mistakes

    @compiled
    def between(self, shared: Array, swap: Swap, block: int, f: int, g: int) -> int:
        steps, candidates = self.steps, self.candidates
        step = int(steps.true[block, f] + steps.other_true[block, g])
        if steps.train:
            last = candidates.block_of(swap.x) == block and candidates.label_of(f, swap.x) != swap.y
            step += steps.train * (self.mistakes(shared, block, f) + int(last))
        if f != g:
            for x in candidates.points_of(block):
                one, other = candidates.label_of(f, x), candidates.label_of(g, x)
                if one != other:
                    step += int(steps.differ[x]) + steps.shared_gap * int(shared[x, other] - shared[x, one])
                    if x == swap.fresh_x:
                        step += steps.fresh_gap * (int(other == swap.fresh_y) - int(one == swap.fresh_y))
        return step

    @compiled_apart
    def odds(self, x: int, y: int, fit: Fit) -> tuple[Mass, Mass]:
        """The chances that the fit gets (x, y) right, and wrong. Each is summed, since either may be tiny."""
        right = wrong = 0
        for candidate in range(len(fit.weights)):
            if self.candidates.label_of(candidate, x) == y:
                right += _weight(fit, candidate)
            else:
                wrong += _weight(fit, candidate)
        return self.arithmetic.ratio(right, right + wrong), self.arithmetic.ratio(wrong, right + wrong)

    @compiled_apart
    def tossed(self, counts: Array, worth: int, is_f: int, block: int, fit: Fit) -> int:
        total = _total(fit)
        for candidate in range(len(fit.weights)):
            if fit.weights[candidate]:
                step = is_f * int(self.steps.true[block, candidate])
                step += worth * self.mistakes(counts, block, candidate) if worth else 0
                self.coins.offer(step, self.arithmetic.ratio(fit.weights[candidate], total))
        return self.coins.toss()

    @compiled_apart
    def tossed_pair(self, shared: Array, swap: Swap, block: int, f: Fit, g: Fit) -> int:
        total, other_total = _total(f), _total(g)
        for one in range(len(f.weights)):
            if _weight(f, one):
                chance = self.arithmetic.ratio(_weight(f, one), total)
                for other in range(len(g.weights)):
                    if _weight(g, other):
                        both = chance * self.arithmetic.ratio(_weight(g, other), other_total)
                        self.coins.offer(self.between(shared, swap, block, one, other), both)
        return self.coins.toss()


@compiled
def _weight(fit: Fit, candidate: int) -> Any:
    return fit.weights[candidate] if fit.winner == TOSS else int(candidate == fit.winner)


@compiled
def _total(fit: Fit) -> Any:
    total = 0
    for candidate in range(len(fit.weights)):
        total += _weight(fit, candidate)
    return total
