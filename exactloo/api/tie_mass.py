"""The probability that two hypotheses tie, or nearly so."""

from collections.abc import Iterator
from fractions import Fraction
from typing import Literal, overload

from exactloo.api.search import largest
from exactloo.arithmetic.random_walk import RandomWalk, mass, mass_cost
from exactloo.base.exact import Number, to_flag, to_integer, to_probability
from exactloo.base.spelling import spelt
from exactloo.base.text import count_text
from exactloo.runtime.options import Options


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

    A step is non-zero with probability `disagreement`, and is then +1 with probability
    `p`, else -1. So W is the lead of one hypothesis over another after n examples. With
    `exact=False` the result is a float, good to 12 digits for any n. A job estimated at
    more than `budget` seconds is refused with `TooLarge`.

    >>> tie_mass(10)
    Fraction(63, 256)
    >>> tie_mass(3, disagreement="2/3", within=1)
    Fraction(19, 27)
    >>> tie_mass(10**12, exact=False)
    7.978845608026659e-07
    """
    n = to_integer(n, "n")
    within = to_integer(within, "within")
    exact = to_flag(exact, "exact")
    heads = to_probability(p, "p")
    moves = to_probability(disagreement, "disagreement")
    walk = RandomWalk.of(n, up=moves * heads, down=moves * (1 - heads))
    options = Options.checked(budget=budget)

    def fits(steps: int, exact: bool = exact) -> bool:
        shorter = walk._replace(n=steps)
        return options.allows(*mass_cost(shorter, -within, within, exact=exact))

    def ways_out() -> Iterator[str]:
        if fits(n, not exact):
            yield spelt(exact=not exact)
        if steps := largest(fits, 1, n):
            yield f"a smaller n, such as {count_text(steps)}"

    cost = mass_cost(walk, -within, within, exact=exact)
    options.check_cost(f"the tie mass at n = {count_text(n)}", *cost, ways_out())
    return mass(walk, -within, within, exact=exact)
