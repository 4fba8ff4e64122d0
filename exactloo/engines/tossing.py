"""The ledger of a learner that may toss coins."""

from typing import Any

from exactloo.base.column import Array
from exactloo.engines.ledger import Fit, Ledger, Swap
from exactloo.jit.compiling import compiled, compiled_apart
from exactloo.model.learners.learner import TOSS
from exactloo.numerics.arithmetic import Mass


class TossingLedger(Ledger):
    """It has `Coins`. A fit that is a toss opens one and gives the step 0, and `close` settles them."""

    @compiled
    def close_into(self, tally: Any, key: int, mass: Mass) -> None:
        if self.coins.are_open():
            self.coins.settle(tally, key, mass)
        else:
            tally.enter(key, mass)

    @compiled
    def is_tossing(self) -> bool:
        return bool(self.coins.are_open())

    @compiled
    def alone(self, counts: Array, block: int, f: Fit) -> int:
        if f.winner == TOSS:
            return self.tossed(counts, 0, block, f)
        return self.sure().alone(counts, block, f)

    @compiled
    def tested(self, fold: Array, worth: int, block: int, fit: Fit) -> int:
        if fit.winner == TOSS:
            return self.tossed(fold, worth, block, fit)
        return self.sure().tested(fold, worth, block, fit)

    @compiled
    def missed(self, x: int, y: int, copies: int, fit: Fit) -> int:
        """Each copy has a coin of its own."""
        if fit.winner != TOSS:
            return self.sure().missed(x, y, copies, fit)
        if self.steps.held_out.is_unit():
            right, wrong = self.odds(x, y, fit)
            self.coins.flip(right, wrong, copies)
            return 0
        return self.tossed_copies(x, y, copies, fit)

    @compiled
    def paired(self, shared: Array, swap: Swap, block: int, f: Fit, g: Fit) -> int:
        if f.winner == TOSS or g.winner == TOSS:
            return self.tossed_pair(shared, swap, block, f, g)
        return self.sure().paired(shared, swap, block, f, g)

    @compiled
    def sure(self) -> Ledger:
        """Stands in for `super()`, which Numba lacks."""
        return Ledger(self.arithmetic, self.candidates, self.steps, self.tally, None)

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
    def tossed(self, counts: Array, worth: int, block: int, fit: Fit) -> int:
        """The coin of a fold that has this worth and these counts; or for the worth 0, of f."""
        total = _total(fit)
        for candidate in range(len(fit.weights)):
            if fit.weights[candidate]:
                sure, drawn = self.sure(), Fit(candidate, fit.weights)
                step = sure.tested(counts, worth, block, drawn) if worth else sure.alone(counts, block, drawn)
                self.coins.offer(step, self.arithmetic.ratio(fit.weights[candidate], total))
        return int(self.coins.toss())

    @compiled_apart
    def tossed_copies(self, x: int, y: int, copies: int, fit: Fit) -> int:
        total, sure_step = _total(fit), 0
        for _ in range(copies):
            for candidate in range(len(fit.weights)):
                if fit.weights[candidate]:
                    step = self.sure().missed(x, y, 1, Fit(candidate, fit.weights))
                    self.coins.offer(step, self.arithmetic.ratio(fit.weights[candidate], total))
            sure_step += int(self.coins.toss())
        return sure_step

    @compiled_apart
    def tossed_pair(self, shared: Array, swap: Swap, block: int, f: Fit, g: Fit) -> int:
        total, other_total = _total(f), _total(g)
        for one in range(len(f.weights)):
            if _weight(f, one):
                chance = self.arithmetic.ratio(_weight(f, one), total)
                for other in range(len(g.weights)):
                    if _weight(g, other):
                        step = self.sure().paired(
                            shared, swap, block, Fit(one, f.weights), Fit(other, g.weights)
                        )
                        self.coins.offer(step, chance * self.arithmetic.ratio(_weight(g, other), other_total))
        return int(self.coins.toss())


@compiled
def _weight(fit: Fit, candidate: int) -> Any:
    return fit.weights[candidate] if fit.winner == TOSS else int(candidate == fit.winner)


@compiled
def _total(fit: Fit) -> Any:
    total = 0
    for candidate in range(len(fit.weights)):
        total += _weight(fit, candidate)
    return total
