"""The tie rules."""

from collections.abc import Callable
from typing import Final, Literal, NamedTuple, TypeAlias

from exactloo.base.column import Array
from exactloo.base.errors import unknown
from exactloo.jit.compiling import compiled
from exactloo.model.learners.learner import TOSS, Scores

Ties: TypeAlias = Literal["first", "last", "random"]

TIES: Final = ("first", "last", "random")
FIRST, LAST, RANDOM = range(3)


def tie_code(ties: object) -> int:
    """The tie rule as kernels know it."""
    if not isinstance(ties, str) or ties not in TIES:
        raise unknown("ties", ties, TIES)
    return TIES.index(ties)


def most_tied(ties: str, candidates: int) -> int:
    """How many candidates a coin may have to pick from."""
    return candidates if ties == "random" else 1


def fewest_mistakes(size: int, hypotheses: Callable[[], Array], ties: str) -> Scores:
    """The structure of ERM."""
    return Scores(size, hypotheses, Highest(tie_code(ties)), ties)


class Highest(NamedTuple):
    ties: int

    @compiled
    def choose(self, weights: Array) -> int:
        return choose_highest(weights, self.ties)


@compiled
def choose_highest(weights: Array, ties: int) -> int:
    """End a fit that has put each candidate's merit, a whole number, in `weights`: the highest wins."""
    winner, highest = 0, weights[0]
    for candidate in range(1, len(weights)):
        if weights[candidate] + (ties == LAST) > highest:
            winner, highest = candidate, weights[candidate]
    if ties != RANDOM:
        return winner
    tied = 0
    for candidate in range(len(weights)):
        weights[candidate] = 1 if weights[candidate] == highest else 0
        tied += weights[candidate]
    return winner if tied == 1 else TOSS
