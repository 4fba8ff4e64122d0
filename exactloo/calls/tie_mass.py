"""The probability that two hypotheses tie, or nearly so."""

import math
from fractions import Fraction
from typing import Literal, overload

from exactloo.base.errors import ExactlooError, TooLarge
from exactloo.base.exact import Number, to_flag, to_fraction, to_integer, to_probability
from exactloo.base.text import count_text, decimal_text, fraction_text
from exactloo.numerics.walk import Walk, WalkCost, mass, mass_cost

_MOST_BYTES = 4 * 2**30


@overload
def tie_mass(
    n: int,
    *,
    p: Number = ...,
    disagreement: Number = ...,
    within: int = ...,
    exact: Literal[True] = ...,
    budget: float | None = ...,
) -> Fraction: ...
@overload
def tie_mass(
    n: int,
    *,
    p: Number = ...,
    disagreement: Number = ...,
    within: int = ...,
    exact: bool,
    budget: float | None = ...,
) -> Fraction | float: ...
def tie_mass(
    n: int,
    *,
    p: Number = "1/2",
    disagreement: Number = 1,
    within: int = 0,
    exact: bool = True,
    budget: float | None = 600,
) -> Fraction | float:
    """Pr[abs(W) <= within], where W is a sum of n independent steps.

    A step is non-zero with probability `disagreement`, and is then +1 with probability `p`, else -1. So W
    is the lead of one hypothesis over another after n examples. With `exact=False` the result is a float,
    good to 12 digits for any n. A job estimated at more than `budget` seconds is refused with `TooLarge`.

    >>> tie_mass(10)
    Fraction(63, 256)
    >>> tie_mass(3, disagreement="2/3", within=1)
    Fraction(19, 27)
    >>> tie_mass(10**12, exact=False)
    7.978845608026659e-07
    """
    n, within, exact = to_integer(n, "n"), to_integer(within, "within"), to_flag(exact, "exact")
    heads, moves = to_probability(p, "p"), to_probability(disagreement, "disagreement")
    walk = Walk.of(n, up=moves * heads, down=moves * (1 - heads))
    _check_cost(mass_cost(walk, -within, within, exact=exact), budget, n, exact)
    return mass(walk, -within, within, exact=exact)


def _check_cost(cost: WalkCost, budget: float | None, n: int, exact: bool) -> None:
    allowed = None if budget is None or budget == math.inf else to_fraction(budget, "budget")
    if allowed is not None and allowed <= 0:
        raise ExactlooError(f"budget must be more than 0 seconds, or None, not {fraction_text(allowed, 40)}")
    job = f"the tie mass at n = {count_text(n)}"
    ways = "use exact=False or a smaller n" if exact else "use a smaller n"
    if cost.bytes > _MOST_BYTES:
        size = decimal_text(Fraction(cost.bytes, 2**30), 2)
        raise TooLarge(f"{job} needs about {size} GiB, over the limit of {_MOST_BYTES >> 30} GiB; {ways}")
    if allowed is not None and (seconds := Fraction(cost.nanoseconds, 10**9)) > allowed:
        raise TooLarge(
            f"{job} takes about {decimal_text(seconds, 3)} s, over the budget of {decimal_text(allowed)} s; "
            f"{ways}, or raise budget (None removes it)"
        )
