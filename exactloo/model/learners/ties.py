"""The tie rules."""

from typing import Final, Literal, TypeAlias

from exactloo.base.column import Array
from exactloo.base.compiling import compiled
from exactloo.base.errors import unknown
from exactloo.model.learners.learner import TOSS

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


@compiled
def choose_highest(weights: Array, ties: int) -> int:
    """End a fit that has put each candidate's merit in `weights`: the highest wins."""
    winner, tied = 0, False
    for candidate in range(1, len(weights)):
        if weights[candidate] > weights[winner]:
            winner, tied = candidate, False
        elif weights[candidate] == weights[winner]:
            winner, tied = candidate if ties == LAST else winner, True
    if ties != RANDOM or not tied:
        return winner
    highest = weights[winner]
    for candidate in range(len(weights)):
        weights[candidate] = 1 if weights[candidate] == highest else 0
    return TOSS
