"""Problems with several risk minimisers, after Rubinstein and Simma (arXiv:1002.2044)."""

from fractions import Fraction

import numpy as np

from exactloo.base.errors import ExactlooError, TooLarge
from exactloo.base.exact import Number, to_integer, to_probability
from exactloo.base.text import count_text, fraction_text
from exactloo.model.learners.erm import ERM
from exactloo.model.learners.majority import Majority
from exactloo.model.learners.ties import Ties
from exactloo.model.problem import Problem, described

_MOST_MINIMIZERS = 10_000


def fair_majority(*, ties: Ties = "first") -> tuple[Problem, Majority]:
    """A majority vote on the tosses of a fair coin (RS-Thm2.5).

    Under "first" or "last" ties, sqrt(m) times its CV instability tends to 1 / sqrt(2 pi).
    """
    return Problem.coin(), Majority(ties)


def two_minimizers(disagreement: Number = "1/2", *, ties: Ties = "first") -> tuple[Problem, ERM]:
    """ERM over two equally good hypotheses that disagree with this probability (RS-Lem3.1).

    They differ at point 0, whose label is a fair coin, and both are right at point 1. Under "first" or
    "last" ties, sqrt(m) times the CV instability tends to sqrt(disagreement / (2 pi)).

    >>> problem, learner = two_minimizers("1/3")
    >>> problem.weights, learner
    (((1, 1), (4, 0)), ERM([[0, 0], [1, 0]], ties='first'))
    """
    p = to_probability(disagreement, "disagreement")
    if p == 0:
        raise ExactlooError("disagreement must be more than 0, or the two minimizers are the same")
    problem = Problem([[p / 2, p / 2], [1 - p, 0]])
    title = f"two_minimizers(disagreement={fraction_text(p, 40)})"
    return described(problem, title), ERM([[0, 0], [1, 0]], ties)


def tied_minimizers(n: int = 3, *, ties: Ties = "first") -> tuple[Problem, ERM]:
    """n equally likely points with label 0, and n hypotheses, each wrong at its own point (RS-Thm3.2).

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
    return described(problem, f"tied_minimizers(n={size})"), ERM(np.eye(size, dtype=np.int32), ties)
