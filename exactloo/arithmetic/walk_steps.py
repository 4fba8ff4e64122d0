"""A walk's steps, and the values that it can reach."""

import math
from collections.abc import Sequence
from fractions import Fraction
from itertools import pairwise
from typing import NamedTuple


class RandomWalk(NamedTuple):
    """n steps, each -1, 0 or +1 with probability in proportion to these whole weights."""

    n: int
    down: int
    stay: int
    up: int

    @classmethod
    def of(cls, n: int, *, up: Fraction, down: Fraction) -> "RandomWalk":
        """The walk whose steps are +1 and -1 with these probabilities."""
        total = math.lcm(up.denominator, down.denominator)
        return cls(n, int(down * total), int((1 - up - down) * total), int(up * total))

    @property
    def total(self) -> int:
        """Probabilities are whole numbers over total**n."""
        return self.down + self.stay + self.up

    @property
    def mirror(self) -> "RandomWalk":
        """The walk of -W."""
        return RandomWalk(self.n, self.up, self.stay, self.down)

    @property
    def lowest(self) -> int:
        """The least value of W."""
        return -self.n if self.down else 0 if self.stay else self.n

    @property
    def spacing(self) -> int:
        """The distance between neighbouring values of W."""
        return 1 if self.stay else 2

    @property
    def size(self) -> int:
        """The number of values of W."""
        return (-self.mirror.lowest - self.lowest) // self.spacing + 1

    def rank(self, cut: int) -> int:
        """The number of values of W below the cut."""
        return min(max(-((self.lowest - cut) // self.spacing), 0), self.size)

    def ranks(self, cuts: Sequence[int]) -> list[int]:
        """The ranks of ascending cuts, between those of the two ends of the line."""
        if any(left > right for left, right in pairwise(cuts)):
            raise ValueError("cuts must ascend")
        return [0, *map(self.rank, cuts), self.size]
