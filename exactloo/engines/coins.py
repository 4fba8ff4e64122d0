"""Summing over a learner's coins.

Given a sample, each coin adds an independent random step to the key. `Coins` holds the law of their sum, as
the product of two polynomials: a dense one for the coins that add 0 or 1, of which leave-one-out has m, and
a sparse one for the rest.
"""

from typing import Any, Final, NamedTuple

from exactloo.base.column import Array
from exactloo.base.scratch import scratch
from exactloo.engines.tally import Full
from exactloo.jit.compiling import compiled, compiled_apart
from exactloo.numerics.arithmetic import Arithmetic, Mass, Masses

# The entries of `Coins.state`.
_DEGREE: Final = 0
_TERMS: Final = 1
_ROW: Final = 2
_OFFERS: Final = 3
_OPEN: Final = 4


class Coins(NamedTuple):
    """The coins that are open on one sample."""

    arithmetic: Arithmetic
    state: Array
    law: Masses
    """`[k]`: the chance that the flips add k."""
    steps: Array
    """`[row, term]`, ascending: what the tosses may add. A toss reads one row and writes the other."""
    chances: Masses
    offered: Array
    """The distinct steps of the coin that is about to be tossed."""
    odds: Masses
    cursors: Array

    @classmethod
    def of(cls, arithmetic: Arithmetic, flips: int, terms: int, offers: int, dtype: Any) -> "Coins":
        """With room for so many flips, terms of the sparse law, and distinct steps of one coin."""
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
        if not self.state[_OPEN]:
            self.state[_DEGREE] = self.state[_ROW] = self.steps[0, 0] = 0
            self.state[_TERMS] = self.state[_OPEN] = 1
            self.law[0] = self.chances[0, 0] = self.arithmetic.one()

    @compiled
    def adopt(self, degree: int) -> None:
        """Take for the flips so far what has been written to `law` since `open`."""
        self.state[_DEGREE] = degree

    @compiled
    def flip(self, right: Mass, wrong: Mass, times: int) -> None:
        """Add so many coins that each add 1 with the chance `wrong`."""
        self.open()
        for _ in range(times):
            times_coin(self.law, self.state[_DEGREE], right, wrong)
            self.state[_DEGREE] += 1

    @compiled
    def offer(self, step: int, chance: Mass) -> None:
        """Name one outcome of the next toss."""
        offers = self.state[_OFFERS]
        for offer in range(offers):
            if self.offered[offer] == step:
                self.odds[offer] += chance
                return
        if offers == len(self.offered):
            raise Full
        self.offered[offers], self.odds[offers] = step, chance
        self.state[_OFFERS] += 1

    @compiled_apart
    def toss(self) -> int:
        """Add the coin whose outcomes were offered. If it has only one, that step is returned instead."""
        offers, self.state[_OFFERS] = self.state[_OFFERS], 0
        if offers == 1:
            return int(self.offered[0])
        self.open()
        row, terms, written = self.state[_ROW], self.state[_TERMS], 0
        steps, cursors = self.steps[row], self.cursors
        for offer in range(offers):
            cursors[offer] = 0
        # Merge the shifted copies of the law, one for each offer.
        while True:
            found, least = False, 0
            for offer in range(offers):
                if cursors[offer] < terms:
                    step = steps[cursors[offer]] + self.offered[offer]
                    found, least = True, min(least, step) if found else step
            if not found:
                break
            chance = self.arithmetic.zero()
            for offer in range(offers):
                if cursors[offer] < terms and steps[cursors[offer]] + self.offered[offer] == least:
                    chance += self.chances[row, cursors[offer]] * self.odds[offer]
                    cursors[offer] += 1
            if written == len(steps):
                raise Full
            self.steps[1 - row, written], self.chances[1 - row, written] = least, chance
            written += 1
        self.state[_ROW], self.state[_TERMS] = 1 - row, written
        return 0

    @compiled_apart
    def settle(self, tally: Any, key: int, mass: Mass) -> None:
        """Spread a sample's mass over all that its coins may add to its key, and close them."""
        row = self.state[_ROW]
        for term in range(self.state[_TERMS]):
            shifted, share = key + self.steps[row, term], mass * self.chances[row, term]
            for k in range(self.state[_DEGREE] + 1):
                tally.enter(shifted + k, share * self.law[k])
        self.state[_OPEN] = 0


@compiled
def times_coin(law: Masses, degree: int, right: Mass, wrong: Mass) -> None:
    """Multiply a polynomial in z by right + wrong z, in place."""
    law[degree + 1] = law[degree] * wrong
    for k in range(degree, 0, -1):
        law[k] = law[k] * right + law[k - 1] * wrong
    law[0] *= right
