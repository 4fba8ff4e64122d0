"""Examples for the statements of Rubinstein and Simma (RS) and of Kearns and Ron (KR).

`fair_majority`, `anchored_switches` and `rotations` come from the papers. The others
are ours.
"""

from fractions import Fraction

import numpy as np

from exactloo.base.errors import ExactlooError, TooLarge
from exactloo.base.exact import Number, to_integer, to_probability
from exactloo.base.text import count_text, fraction_text
from exactloo.model.learners.contrived import (
    Cancelling,
    CancellingErm,
    Rotation,
    Switches,
)
from exactloo.model.learners.erm import ERM
from exactloo.model.learners.gibbs import Gibbs
from exactloo.model.learners.least_squares import LeastSquares
from exactloo.model.learners.majority import Majority
from exactloo.model.learners.ties import Ties
from exactloo.model.problem import Problem, described

_MOST_MINIMIZERS = 10_000


def fair_majority(*, ties: Ties = "first") -> tuple[Problem, Majority]:
    """A majority vote on a fair coin (KR-Thm5.1, and Kutin and Niyogi's RS-Thm2.5).

    Under "first" or "last" ties, sqrt(m) times its CV instability tends to
    1 / sqrt(2 pi).
    """
    return Problem.coin(), Majority(ties)


def two_minimizers(
    disagreement: Number = "1/2", *, ties: Ties = "first"
) -> tuple[Problem, ERM]:
    """ERM over two equally good hypotheses that disagree with this chance (RS-Lem3.1).

    They differ at point 0, whose label is a fair coin, and both are right at point 1.
    Under "first" or "last" ties, sqrt(m) times the CV instability tends to
    sqrt(disagreement / (2 pi)).

    >>> problem, learner = two_minimizers("1/3")
    >>> problem.weights, learner
    (((1, 1), (4, 0)), ERM([[0, 0], [1, 0]], ties='first'))
    """
    p = to_probability(disagreement, "disagreement")
    if p == 0:
        raise ExactlooError(
            "disagreement must be more than 0, or the two minimizers are the same"
        )
    problem = Problem([[p / 2, p / 2], [1 - p, 0]])
    title = f"two_minimizers(disagreement={fraction_text(p, 40)})"
    return described(problem, title), ERM([[0, 0], [1, 0]], ties)


def tied_minimizers(n: int = 3, *, ties: Ties = "first") -> tuple[Problem, ERM]:
    """ERM over n hypotheses, each wrong at its own point (RS-Thm3.2).

    The n points are equally likely, and have label 0.

    >>> tied_minimizers(3, ties="random")[1]
    ERM([[1, 0, 0], [0, 1, 0], [0, 0, 1]], ties='random')
    """
    size = to_integer(n, "n", 2)
    if size > _MOST_MINIMIZERS:
        raise TooLarge(
            f"{count_text(size)} hypotheses on as many points do not fit in memory; "
            f"n may be at most {count_text(_MOST_MINIMIZERS)}"
        )
    problem = Problem([[Fraction(1, size), 0]] * size)
    learner = ERM(np.eye(size, dtype=np.int32), ties)
    return described(problem, f"tied_minimizers(n={size})"), learner


def gibbs_coin(base: Number = "9/10") -> tuple[Problem, Gibbs]:
    """The Gibbs rule over the two constants, on a fair coin (KR-Lem4.5)."""
    return Problem.coin(), Gibbs([[0], [1]], base=base)


def random_signs() -> tuple[Problem, LeastSquares]:
    """Least squares through the origin, for x = -1 or 1 and target 1 (KR-Thm4.7)."""
    return described(_uniform([1, 1]), "random_signs"), LeastSquares([-1, 1], bound=1)


def switches(d: int = 1, r: int = 2) -> tuple[Problem, Switches]:
    """Our exact ERM for KR-Thm5.2, on d + 1 runs of r points whose labels alternate.

    The learner is ERM over functions with at most d switches. It finds the target on
    samples of even size, and on the others puts each switch as far left as it can.

    >>> import exactloo as xl
    >>> xl.distribution(*switches(d=1, r=2), 4).mean()
    Fraction(25, 128)
    """
    learner = Switches(d, r, anchors=False)
    problem = _uniform(learner.target.tolist())
    return described(problem, f"switches(d={learner.d}, r={learner.r})"), learner


def anchored_switches(d: int = 1, r: int = 2) -> tuple[Problem, Switches]:
    """The proof of KR-Thm5.2, on a grid: `switches`, and two anchors.

    Each anchor has label 0 and probability 1/4. A hypothesis is wrong on one anchor,
    which the learner picks by the parity of the sample's size. So the learner is only
    near ERM, as the proof says, and the VC dimension is d + 1. The anchors serve the
    proof's further claim, that removing an example moves the fit by a constant
    distance: here at least 1/2. By default the learner misses the least training error
    with probability 5/16 at m = 2.
    """
    learner = Switches(d, r, anchors=True)
    grid = [[2 - 2 * y, 2 * y] for y in learner.target.tolist()]
    anchor = [len(grid), 0]
    problem = Problem.from_weights([*grid, anchor, anchor])
    title = f"anchored_switches(d={learner.d}, r={learner.r})"
    return described(problem, title), learner


def cancelling_jumps(m: int = 2) -> tuple[Problem, Cancelling]:
    """Against KR-Thm5.3: loo always equals true, yet the last example moves it by 1/2.

    This is so at every size of the same parity as m.
    """
    learner = Cancelling(to_integer(m, "m", 1))
    return described(_uniform([0, 0]), "cancelling_jumps"), learner


def cancelling_erm() -> tuple[Problem, CancellingErm]:
    """Against KR-Thm5.3 at m = 2, with ERM over all functions on 16 points."""
    return described(_uniform([0] * 16), "cancelling_erm"), CancellingErm()


def rotations(n: int = 4) -> tuple[Problem, Rotation]:
    """KR-Thm5.4: n points with label 0. For even n, true is 1/2 and loo is 0 or 1."""
    learner = Rotation(n)
    return described(_uniform([0] * learner.n), f"rotations(n={learner.n})"), learner


def _uniform(target: list[int]) -> Problem:
    return Problem.from_weights([[1 - y, y] for y in target])
