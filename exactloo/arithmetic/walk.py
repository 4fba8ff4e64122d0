"""The law of W, a sum of n independent steps that are +1, -1 or 0.

Ascending *cuts* c_1, ..., c_k divide the line into k + 1 intervals: W < c_1, c_1 <= W < c_2, ..., c_k <= W.

>>> walk = RandomWalk.of(4, up=Fraction(1, 2), down=Fraction(1, 4))
>>> exact_weights(walk, [0, 1]), walk.total**walk.n
([47, 49, 160], 256)
>>> float_masses(walk, [0, 1])
[0.18359375, 0.19140625, 0.625]
>>> mass(walk, 0, None, exact=True)
Fraction(209, 256)
"""

from collections.abc import Sequence
from fractions import Fraction
from typing import NamedTuple

from exactloo.arithmetic.walk_exact import exact_cost, exact_weights
from exactloo.arithmetic.walk_float import float_cost, float_masses
from exactloo.arithmetic.walk_steps import RandomWalk
from exactloo.base.exact import reduced

__all__ = ["RandomWalk", "WalkCost", "cost", "exact_weights", "float_masses", "mass", "mass_cost"]


class WalkCost(NamedTuple):
    """Rough time on one core, and rough peak memory."""

    nanoseconds: int
    bytes: int


def cost(walk: RandomWalk, cuts: Sequence[int], *, exact: bool) -> WalkCost:
    """The cost of `exact_weights` with a reduction to lowest terms, or of `float_masses`."""
    return WalkCost(*(exact_cost if exact else float_cost)(walk, cuts))


def mass(walk: RandomWalk, low: int | None, high: int | None, *, exact: bool) -> Fraction | float:
    """Pr[low <= W <= high], where None leaves that end open."""
    cuts = _window(walk, low, high)
    if (known := _without_work(walk, cuts)) is not None:
        return Fraction(known) if exact else float(known)
    if not exact:
        return float_masses(walk, cuts)[1]
    weights = exact_weights(walk, cuts)
    return reduced(weights[1], sum(weights))


def mass_cost(walk: RandomWalk, low: int | None, high: int | None, *, exact: bool) -> WalkCost:
    """The cost of `mass`."""
    cuts = _window(walk, low, high)
    return cost(walk, cuts, exact=exact) if _without_work(walk, cuts) is None else WalkCost(0, 0)


def _window(walk: RandomWalk, low: int | None, high: int | None) -> tuple[int, int]:
    return -walk.n if low is None else low, (walk.n if high is None else high) + 1


def _without_work(walk: RandomWalk, cuts: tuple[int, int]) -> int | None:
    """0 or 1, if none or all of the values of W lie between the cuts."""
    inside = walk.rank(cuts[1]) - walk.rank(cuts[0])
    return 0 if inside <= 0 else 1 if inside == walk.size else None
