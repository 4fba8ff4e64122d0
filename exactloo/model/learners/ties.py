"""Picking the candidate with the highest score or the most votes, and breaking ties.

A tie goes to the "first" or "last" of the tied candidates, in the order of their
indices, or to a "random" one.
"""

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
    """`FIRST`, `LAST` or `RANDOM`, for kernels. Any other name is refused."""
    if not isinstance(ties, str) or ties not in TIES:
        raise unknown("ties", ties, TIES)
    return TIES.index(ties)


def tie_coins(ties: str, candidates: int) -> tuple[int, ...]:
    """`LearnerSpec.coins`, if this rule breaks the ties among the candidates."""
    return (candidates,) if ties == "random" else ()


def fewest_mistakes(size: int, hypotheses: Callable[[], Array], ties: str) -> Scores:
    """The `Scores` of ERM over the `size` hypotheses that `hypotheses()` lists."""
    return Scores(size, hypotheses, HighestScore(tie_code(ties)), ties)


class HighestScore(NamedTuple):
    """The `Chooser` of ERM."""

    ties: int

    @compiled
    def choose(self, weights: Array) -> int:
        return choose_highest(weights, self.ties)


@compiled
def choose_highest(weights: Array, ties: int) -> int:
    """The argmax of the whole numbers in `weights`, given as the answer of `Rule.fit`.

    >>> import numpy as np
    >>> scores = np.array([3, 1, 3])
    >>> choose_highest(scores, FIRST), choose_highest(scores, LAST)
    (0, 2)
    >>> choose_highest(scores, RANDOM) == TOSS, scores.tolist()
    (True, [1, 0, 1])
    """
    winner = 0
    highest = weights[0]
    for candidate in range(1, len(weights)):
        # On whole numbers, the 1 turns > into >=.
        if weights[candidate] + (ties == LAST) > highest:
            winner = candidate
            highest = weights[candidate]
    if ties != RANDOM:
        return winner
    tied = 0
    for candidate in range(len(weights)):
        weights[candidate] = 1 if weights[candidate] == highest else 0
        tied += weights[candidate]
    return winner if tied == 1 else TOSS
