"""From the fits on one sample to its key: the `Recorder`, which every visitor calls.

A visitor makes the fits that the scheme names, asks the recorder for the step of each,
and hands the sum of the steps to `record` with the sample's mass.

A randomised learner tosses an independent coin at each fit, so given the sample the key
is a sum of independent random steps. `Coins` holds the law of that sum as a polynomial
in z, where z^k stands for a step of k. The polynomial is kept as two factors:

- *flips* are coins that add 0 or 1, of which leave-one-out has up to m. Their factor is
  dense.
- *tosses* are all other coins. Their steps can be far apart, so their factor is a
  sorted list of terms.
"""

from typing import Any, Final, NamedTuple

from exactloo.arithmetic.interface import Arithmetic, Mass, Masses
from exactloo.base.arrays import scratch
from exactloo.base.column import Array
from exactloo.jit.compiling import compiled, compiled_apart
from exactloo.methods.shared.accumulator import Full
from exactloo.methods.shared.keys import Steps
from exactloo.model.learners.learner import TOSS, Listed, Pointwise

# The entries of `Coins.state`.
_DEGREE: Final = 0
_TERMS: Final = 1
_ROW: Final = 2
_OFFERS: Final = 3
_OPEN: Final = 4


class Coins(NamedTuple):
    """The law of what the coins of the current sample add to its key.

    The coins are *open* from a sample's first coin until `settle`, so a sample without
    a tie costs nothing here.
    """

    arithmetic: Arithmetic
    state: Array
    """The degree of `law`, the number of terms in `steps`, the row in use, the offers
    so far, and if open."""
    law: Masses
    """`[k]`: the chance that the flips add k."""
    steps: Array
    """`[row, term]`, ascending: what the tosses may add. Each toss reads one row and
    writes the other."""
    chances: Masses
    """`[row, term]`: the chance of each of `steps`."""
    offered: Array
    """The distinct steps of the coin that is about to be tossed."""
    odds: Masses
    """The chance of each of `offered`."""
    cursors: Array
    """Scratch for `toss`."""

    @classmethod
    def of(
        cls, arithmetic: Arithmetic, flips: int, terms: int, offers: int, dtype: Any
    ) -> "Coins":
        """With room for this many flips, terms of the tosses, and offers of a coin."""
        return cls(
            arithmetic,
            scratch(5),
            arithmetic.empty(flips + 1),
            scratch(2, terms, dtype=dtype),
            arithmetic.empty(2, terms),
            scratch(offers, dtype=dtype),
            arithmetic.empty(offers),
            scratch(offers),
        )

    @compiled
    def are_open(self) -> bool:
        return bool(self.state[_OPEN])

    @compiled
    def open(self) -> None:
        """Start the law at 1, unless this sample has had a coin already."""
        if not self.state[_OPEN]:
            self.state[_DEGREE] = self.state[_ROW] = self.steps[0, 0] = 0
            self.state[_TERMS] = self.state[_OPEN] = 1
            self.law[0] = self.chances[0, 0] = self.arithmetic.one()

    @compiled
    def adopt(self, degree: int) -> None:
        """Take the polynomial that the caller has written to `law` for the flips."""
        self.state[_DEGREE] = degree

    @compiled
    def flip(self, right: Mass, wrong: Mass, times: int) -> None:
        """Add this many coins that each add 1 with the chance `wrong`."""
        self.open()
        for _ in range(times):
            times_coin(self.law, self.state[_DEGREE], right, wrong)
            self.state[_DEGREE] += 1

    @compiled
    def offer(self, step: int, chance: Mass) -> None:
        """Name one outcome of the next toss. Outcomes with equal steps are merged."""
        offers = self.state[_OFFERS]
        for offer in range(offers):
            if self.offered[offer] == step:
                self.odds[offer] += chance
                return
        if offers == len(self.offered):
            raise Full
        self.offered[offers] = step
        self.odds[offers] = chance
        self.state[_OFFERS] += 1

    @compiled_apart
    def toss(self) -> int:
        """Multiply the law by the offered coin and return 0, or return a sure step."""
        offers = self.state[_OFFERS]
        self.state[_OFFERS] = 0
        if offers == 1:
            return int(self.offered[0])
        self.open()
        row = self.state[_ROW]
        terms = self.state[_TERMS]
        written = 0
        steps = self.steps[row]
        cursors = self.cursors
        for offer in range(offers):
            cursors[offer] = 0
        # Merge the shifted copies of the law, one for each offer.
        while True:
            found = False
            least = 0
            for offer in range(offers):
                if cursors[offer] < terms:
                    step = steps[cursors[offer]] + self.offered[offer]
                    least = min(least, step) if found else step
                    found = True
            if not found:
                break
            chance = self.arithmetic.zero()
            for offer in range(offers):
                if (
                    cursors[offer] < terms
                    and steps[cursors[offer]] + self.offered[offer] == least
                ):
                    chance += self.chances[row, cursors[offer]] * self.odds[offer]
                    cursors[offer] += 1
            if written == len(steps):
                raise Full
            self.steps[1 - row, written] = least
            self.chances[1 - row, written] = chance
            written += 1
        self.state[_ROW] = 1 - row
        self.state[_TERMS] = written
        return 0

    @compiled
    def toss_copies(self, copies: int) -> int:
        """Multiply the law by this many coins like the offered one.

        Returns the part of their step that the law leaves out. Coins with two outcomes
        are quickest, since they usually need no merging.
        """
        offers = self.state[_OFFERS]
        self.state[_OFFERS] = 0
        if offers == 1:
            return int(copies) * int(self.offered[0])
        self.open()
        low = int(self.offered[1] < self.offered[0])
        gap = self.offered[1 - low] - self.offered[low]
        if offers == 2 and gap == 1:
            self.flip(self.odds[low], self.odds[1 - low], copies)
        elif offers == 2 and self.has_spacing(gap):
            self.flip_spaced(gap, self.odds[low], self.odds[1 - low], copies)
        else:
            for _ in range(copies):
                self.state[_OFFERS] = offers
                self.toss()
            return 0
        return int(copies) * int(self.offered[low])

    @compiled
    def has_spacing(self, gap: int) -> bool:
        """Whether each term of the tosses is `gap` above the one before."""
        steps = self.steps[self.state[_ROW]]
        spaced = True
        for term in range(1, self.state[_TERMS]):
            spaced &= steps[term] - steps[term - 1] == gap
        return spaced

    @compiled
    def flip_spaced(self, gap: int, stays: Mass, rises: Mass, times: int) -> None:
        """Add coins that each add `gap` or nothing, to tosses that have this spacing.

        Their factor is then a dense polynomial in z^gap, so nothing needs merging.
        """
        row = self.state[_ROW]
        terms = self.state[_TERMS]
        steps = self.steps[row]
        chances = self.chances
        if terms + times > len(steps):
            raise Full
        # As `times_coin`. An array of residues has no view of a row.
        for top in range(terms, terms + times):
            steps[top] = steps[top - 1] + gap
            chances[row, top] = chances[row, top - 1] * rises
            for k in range(top - 1, 0, -1):
                chances[row, k] = chances[row, k] * stays + chances[row, k - 1] * rises
            chances[row, 0] *= stays
        self.state[_TERMS] = terms + times

    @compiled_apart
    def settle(self, accumulator: Any, key: int, mass: Mass) -> None:
        """Spread a sample's mass over all that its coins may add, and close them."""
        row = self.state[_ROW]
        for term in range(self.state[_TERMS]):
            shifted = key + self.steps[row, term]
            share = mass * self.chances[row, term]
            for k in range(self.state[_DEGREE] + 1):
                accumulator.accumulate(shifted + k, share * self.law[k])
        self.state[_OPEN] = 0


@compiled
def times_coin(law: Masses, degree: int, right: Mass, wrong: Mass) -> None:
    """Multiply a polynomial in z by right + wrong z, in place."""
    law[degree + 1] = law[degree] * wrong
    for k in range(degree, 0, -1):
        law[k] = law[k] * right + law[k - 1] * wrong
    law[0] *= right


class Fitted(NamedTuple):
    """What `Rule.fit` gave on one block."""

    winner: int
    """The candidate that won, or `TOSS` if a coin decides."""
    weights: Array
    """`[candidate]`: its weight in the coin, if the winner is `TOSS`."""


class Swap(NamedTuple):
    """The example (x, y) that only f is fitted on, and the fresh one that only g is."""

    x: int
    y: int
    fresh_x: int
    fresh_y: int


class Recorder(NamedTuple):
    """Turns fits into steps of the key, and accumulates a sample's mass under its key.

    This class serves deterministic learners, so their kernels hold no code for coins.
    Others get a `CoinRecorder`.
    """

    arithmetic: Arithmetic
    candidates: Listed | Pointwise
    steps: Steps
    accumulator: Any
    coins: Any
    """`Coins` in a `CoinRecorder`, and else None."""

    @compiled
    def record(self, key: int, mass: Mass) -> None:
        """Record a sample, given the sum of its steps."""
        self.record_into(self.accumulator, key, mass)

    @compiled
    def record_into(self, accumulator: Any, key: int, mass: Mass) -> None:
        """`record`, into anything that has an `accumulate` method."""
        accumulator.accumulate(key, mass)

    @compiled
    def is_tossing(self) -> bool:
        """Whether a coin has decided any fit of this sample so far."""
        return False

    @compiled
    def step_of_f(self, counts: Array, block: int, f: Fitted) -> int:
        """The step of f on one block: its true loss, and its loss on `counts`."""
        step = int(self.steps.true[block, f.winner])
        if self.steps.train.is_recorded():
            step += self.steps.train.of_block(self.candidates, counts, block, f.winner)
        return step

    @compiled
    def step_of_fold(
        self, fold: Array, fold_weight: int, block: int, fit: Fitted
    ) -> int:
        """The step of a fit, tested on a block's part of `fold[point, label]`."""
        return fold_weight * self.held_out_step(fold, block, fit.winner)

    @compiled
    def step_of_left_out(self, x: int, y: int, copies: int, fit: Fitted) -> int:
        """The step of leaving out each copy of (x, y) in turn. All have this fit."""
        of_one = self.steps.held_out.of_left_out(self.candidates, x, y, fit.winner)
        return int(copies) * of_one

    @compiled
    def step_of_pair(
        self, shared: Array, swap: Swap, block: int, f: Fitted, g: Fitted
    ) -> int:
        """The step of f and g on one block. Both were also fitted on `shared`."""
        steps = self.steps
        candidates = self.candidates
        step = int(steps.true[block, f.winner] + steps.true_of_g[block, g.winner])
        if steps.train.is_recorded():
            step += steps.train.of_block(candidates, shared, block, f.winner)
            if candidates.block_of(swap.x) == block:
                prediction = candidates.label_of(f.winner, swap.x)
                step += steps.train.of_example(swap.y, prediction)
        if f.winner != g.winner:
            for x in candidates.points_of(block):
                one = candidates.label_of(f.winner, x)
                other = candidates.label_of(g.winner, x)
                if one != other:
                    step += steps.disagreement.between(x, one, other)
                    step += steps.shared_gap.gap_at(shared, x, one, other)
                    if x == swap.fresh_x:
                        step += steps.fresh_gap.of_example(swap.fresh_y, one)
                        step -= steps.fresh_gap.of_example(swap.fresh_y, other)
        return step

    @compiled
    def held_out_step(self, fold: Array, block: int, candidate: int) -> int:
        """The step of one candidate on a block's part of a fold of weight 1."""
        return self.steps.held_out.of_block(self.candidates, fold, block, candidate)


class CoinRecorder(Recorder):
    """The `Recorder` of a randomised learner.

    A fit that a coin decides goes into `coins`, and its step is returned as 0. `record`
    then spreads the sample's mass over the outcomes of all its coins.
    """

    @compiled
    def record_into(self, accumulator: Any, key: int, mass: Mass) -> None:
        if self.coins.are_open():
            self.coins.settle(accumulator, key, mass)
        else:
            accumulator.accumulate(key, mass)

    @compiled
    def is_tossing(self) -> bool:
        return bool(self.coins.are_open())

    @compiled
    def step_of_f(self, counts: Array, block: int, f: Fitted) -> int:
        if f.winner == TOSS:
            return self.tossed(counts, 0, block, f)
        return self.without_coins().step_of_f(counts, block, f)

    @compiled
    def step_of_fold(
        self, fold: Array, fold_weight: int, block: int, fit: Fitted
    ) -> int:
        if fit.winner == TOSS:
            return self.tossed(fold, fold_weight, block, fit)
        return self.without_coins().step_of_fold(fold, fold_weight, block, fit)

    @compiled
    def step_of_left_out(self, x: int, y: int, copies: int, fit: Fitted) -> int:
        """Each copy has a coin of its own."""
        if fit.winner != TOSS:
            return self.without_coins().step_of_left_out(x, y, copies, fit)
        if self.steps.held_out.is_unit():
            right, wrong = self.odds(x, y, fit)
            self.coins.flip(right, wrong, copies)
            return 0
        return self.tossed_copies(x, y, copies, fit)

    @compiled
    def step_of_pair(
        self, shared: Array, swap: Swap, block: int, f: Fitted, g: Fitted
    ) -> int:
        if f.winner == TOSS or g.winner == TOSS:
            return self.tossed_pair(shared, swap, block, f, g)
        return self.without_coins().step_of_pair(shared, swap, block, f, g)

    @compiled
    def without_coins(self) -> Recorder:
        """Stands in for `super()`, which Numba lacks."""
        return Recorder(
            self.arithmetic, self.candidates, self.steps, self.accumulator, None
        )

    @compiled_apart
    def odds(self, x: int, y: int, fit: Fitted) -> tuple[Mass, Mass]:
        """The chances that the fit gets (x, y) right, and wrong."""
        right = wrong = 0
        for candidate in range(len(fit.weights)):
            if self.candidates.label_of(candidate, x) == y:
                right += _weight(fit, candidate)
            else:
                wrong += _weight(fit, candidate)
        # Each is a ratio, since 1 less the other could lose all its digits.
        total = right + wrong
        return self.arithmetic.ratio(right, total), self.arithmetic.ratio(wrong, total)

    @compiled_apart
    def tossed(self, counts: Array, fold_weight: int, block: int, fit: Fitted) -> int:
        """Toss the coin of a fold with these counts, or for the weight 0 that of f."""
        total = _total(fit)
        for candidate in range(len(fit.weights)):
            if fit.weights[candidate]:
                without_coins = self.without_coins()
                drawn = Fitted(candidate, fit.weights)
                if fold_weight:
                    step = without_coins.step_of_fold(counts, fold_weight, block, drawn)
                else:
                    step = without_coins.step_of_f(counts, block, drawn)
                chance = self.arithmetic.ratio(fit.weights[candidate], total)
                self.coins.offer(step, chance)
        return int(self.coins.toss())

    @compiled_apart
    def tossed_copies(self, x: int, y: int, copies: int, fit: Fitted) -> int:
        """Toss a coin for each left-out copy of (x, y), if a loss may add more than 1.

        The learners' coins are independent, so each is tossed apart if the step is a
        sum over the learners. Only the owner of the key's lowest digit can make flips,
        so `most_flips` still bounds them.
        """
        total = _total(fit)
        candidates = self.candidates
        held_out = self.steps.held_out
        by_learner = self.steps.held_out_by_learner
        sure_step = 0
        for learner in range(max(len(by_learner), 1)):
            for candidate in range(len(fit.weights)):
                if fit.weights[candidate]:
                    if len(by_learner):
                        prediction = candidates.label_of(candidate, x)
                        step = int(by_learner[learner, y, prediction])
                    else:
                        step = held_out.of_left_out(candidates, x, y, candidate)
                    chance = self.arithmetic.ratio(fit.weights[candidate], total)
                    self.coins.offer(step, chance)
            sure_step += self.coins.toss_copies(copies)
        return sure_step

    @compiled_apart
    def tossed_pair(
        self, shared: Array, swap: Swap, block: int, f: Fitted, g: Fitted
    ) -> int:
        """Toss the coins of f and g as one, since their step depends on both."""
        f_total = _total(f)
        g_total = _total(g)
        for one in range(len(f.weights)):
            if not _weight(f, one):
                continue
            f_drawn = Fitted(one, f.weights)
            f_chance = self.arithmetic.ratio(_weight(f, one), f_total)
            for other in range(len(g.weights)):
                if _weight(g, other):
                    g_drawn = Fitted(other, g.weights)
                    g_chance = self.arithmetic.ratio(_weight(g, other), g_total)
                    sure = self.without_coins()
                    step = sure.step_of_pair(shared, swap, block, f_drawn, g_drawn)
                    self.coins.offer(step, f_chance * g_chance)
        return int(self.coins.toss())


@compiled
def _weight(fit: Fitted, candidate: int) -> Any:
    """The candidate's weight in the fit's coin. A sure winner has the weight 1."""
    if fit.winner == TOSS:
        return fit.weights[candidate]
    return int(candidate == fit.winner)


@compiled
def _total(fit: Fitted) -> Any:
    total = 0
    for candidate in range(len(fit.weights)):
        total += _weight(fit, candidate)
    return total
