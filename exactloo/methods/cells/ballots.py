"""One block's votes, for moments. Chances are left as weights: times the problem's total for each example."""

import math
import operator
from abc import ABC, abstractmethod
from collections.abc import Callable, Iterable, Sequence
from functools import cache, reduce
from itertools import accumulate, product, repeat
from typing import Any, NamedTuple

import numpy as np
from flint import arb, fmpz

from exactloo.arithmetic.random_walk import RandomWalk, ball_masses, exact_weights
from exactloo.base.column import Array
from exactloo.methods.cells.majority import margin_cuts
from exactloo.methods.cells.tagged import Failure, Test
from exactloo.methods.cells.votes import Pattern, by_pattern, count_vectors, pattern_of, runs, winners


class Tallied(NamedTuple):
    """Count vectors in order of pattern and then of size. Those from each of `starts` share both."""

    patterns: tuple[Pattern, ...]
    counts: Array
    starts: Array
    places: tuple[Array, Array]
    """The pattern and the size of each run."""


class Election:
    """What all blocks share. Numbers are FLINT's integers, or its balls if `bits` is given."""

    def __init__(self, total: int, labels: int, ties: str, behind: int, bits: int | None) -> None:
        self.total, self.ties, self.behind, self.bits = total, ties, behind, bits
        self.number: Callable[[Any], Any] = arb if bits else fmpz
        self.coin = math.lcm(*range(1, labels + 1)) if ties == "random" else 1
        """The weight of all outcomes of one fit's coin."""
        self.tallied = cache(self._tallied)
        self.misses = cache(self._misses)
        self.falling = cache(self._falling)

    def products(self, factors: Iterable[Any], first: Any = 1) -> Array:
        """The running products, from `first`."""
        return np.fromiter(accumulate(factors, operator.mul, initial=self.number(first)), object)

    def factorial(self, n: int) -> Any:
        return self.falling(n, n + 1)[-1]

    def exponential(self, weight: int, most: int) -> Array:
        """`[k]` is weight^k / k!, times most!."""
        terms: Array = self.products(repeat(self.number(weight), most)) * self.falling(most, most + 1)[::-1]
        return terms

    def _falling(self, n: int, length: int) -> Array:
        """`[k]` is n! / (n - k)!."""
        return self.products(range(n, n + 1 - length, -1))

    def _tallied(self, present: tuple[bool, ...], most: int, full: bool) -> Tallied:
        vectors = count_vectors([most * here for here in present], most, full=full)
        schemes = dict(by_pattern(vectors, self.behind))
        counts = np.concatenate(list(schemes.values()))
        numbers = np.repeat(np.arange(len(schemes)), [len(scheme) for scheme in schemes.values()])
        places = np.column_stack([numbers, counts.sum(1)])
        order, starts = runs(places)
        kinds, sizes = places[order[starts[:-1]]].T
        return Tallied(tuple(schemes), counts[order], starts[:-1], (kinds, sizes))

    def _misses(self, common: tuple[Pattern, ...], own: tuple[Pattern, ...], votes: tuple[int, ...]) -> Array:
        """`[common, label, own]`: the weight of the coins with which a fit on all three misses it."""
        labels = len(own[0])
        behind = np.array(common)[:, None] + np.array(own) - [votes.count(y) for y in range(labels)]
        trailing = (behind > behind.min(2, keepdims=True)).reshape(-1, labels).astype(np.int8)
        order, starts = runs(trailing)
        misses = np.full(trailing.shape, self.number(self.coin), object)
        for rows in np.split(order, starts[1:-1]):
            picked = winners(trailing[rows[0]].tolist(), self.ties)
            misses[rows[:, None], picked] = self.number(self.coin - self.coin // len(picked))
        return misses.reshape(behind.shape).swapaxes(1, 2)


class Ballot(ABC):
    """A block, with these weights for its labels."""

    def __init__(self, election: Election, weights: Sequence[int]) -> None:
        self.election, self.weights = election, weights
        self.labels = [y for y, weight in enumerate(weights) if weight]
        self.law, self.misses = cache(self._law), cache(self._misses)

    @abstractmethod
    def _law(self, n: int) -> tuple[tuple[Pattern, ...], Array]:
        """The patterns that n examples of the whole problem may leave here, and their weights."""

    def _misses(self, patterns: tuple[Pattern, ...], own: int, votes: tuple[int, ...]) -> Array:
        """`[pattern, label]`: the weight with which a fit misses it, after `own` examples and the votes."""
        if not own:
            return self.election.misses(patterns, ((0,) * len(self.weights),), votes)[:, :, 0]
        further, masses = self.law(own)
        misses: Array = self.election.misses(patterns, further, votes) @ masses
        return misses

    def failing(self, failure: Failure) -> Any:
        """The weight of a failure whose tagged examples are all in this block."""
        (patterns, masses), coin, total = self.law(failure.common), self.election.coin, 0
        for tagged in product(self.labels, repeat=failure.other.example + 1):
            one, other = (self._missing(patterns, test, tagged) for test in (failure.one, failure.other))
            if failure.one_fit:
                both = coin * (one if tagged[0] == tagged[-1] else one + other - coin)
            else:
                both = one * other
            total += masses @ both * math.prod(self.weights[y] for y in tagged)
        return total

    def _missing(self, patterns: tuple[Pattern, ...], test: Test, tagged: Sequence[int]) -> Array:
        votes = tuple(sorted(tagged[example] for example in test.sees))
        return self.misses(patterns, test.own, votes)[:, tagged[test.example]]

    def _tabulated(self, most: int, full: bool) -> tuple[Tallied, Array]:
        """The sum of prod weight^count * most! / count! over each run of count vectors."""
        election = self.election
        tallied = election.tallied(tuple(map(bool, self.weights)), most, full)
        terms = (election.exponential(self.weights[y], most)[tallied.counts[:, y]] for y in self.labels)
        return tallied, np.add.reduceat(reduce(operator.mul, terms), tallied.starts)


class OnlyBallot(Ballot):
    """The block that gets every example."""

    def _law(self, n: int) -> tuple[tuple[Pattern, ...], Array]:
        election = self.election
        if len(self.labels) == 1:
            pattern = pattern_of([n * bool(weight) for weight in self.weights], election.behind)
            return (pattern,), np.array([election.number(sum(self.weights)) ** n], object)
        if len(self.weights) > 2:
            tallied, sums = self._tabulated(n, True)
            return tallied.patterns, sums / election.factorial(n) ** (len(self.labels) - 1)
        walk = RandomWalk(n, self.weights[0], 0, self.weights[1])
        cuts, patterns = margin_cuts(n, election.behind)
        if election.bits is None:
            masses = list(map(fmpz, exact_weights(walk, cuts)))
        else:
            low, _, high = ball_masses(walk, [cuts[0], cuts[-1]], election.bits)
            whole = arb(walk.total) ** n
            masses = [low * whole, *(_ball_weight(walk, margin) for margin in cuts[:-1]), high * whole]
        # Every other margin is impossible.
        possible = {
            pattern: mass for pattern, mass in zip(patterns, masses, strict=True) if not mass.is_zero()
        }
        return tuple(possible), np.array(list(possible.values()), object)


def _ball_weight(walk: RandomWalk, margin: int) -> Any:
    """The weight with which a walk that never stays ends at this margin."""
    ups, odd = divmod(walk.n + margin, 2)
    if odd:
        return arb(0)
    downs = walk.n - ups
    orders = arb(walk.n + 1).gamma() / arb(ups + 1).gamma() / arb(downs + 1).gamma()
    return orders * arb(walk.up) ** ups * arb(walk.down) ** downs


class SharedBallot(Ballot):
    """One block of several. Samples in which it has over `most` examples are left out."""

    def __init__(self, election: Election, weights: Sequence[int], most: int) -> None:
        super().__init__(election, weights)
        by_margin = len(self.labels) == len(weights) == 2
        self.patterns, self.table = self._by_margin(most) if by_margin else self._by_counts(most)
        """`[pattern]`: its exponential generating function, times `scale`."""
        self.scale = election.factorial(most) ** len(self.labels)

    def _by_counts(self, most: int) -> tuple[tuple[Pattern, ...], Array]:
        tallied, sums = self._tabulated(most, False)
        table = np.full((len(tallied.patterns), most + 1), self.election.number(0), object)
        table[tallied.places] = sums
        return tallied.patterns, table

    def _by_margin(self, most: int) -> tuple[tuple[Pattern, ...], Array]:
        """The same for two labels, from the few count vectors whose vote is close.

        One more example takes a sample into or out of a wide lead only at the edge of that lead.
        """
        election, reach = self.election, min(self.election.behind, most + 1)
        terms = [election.exponential(weight, most) for weight in self.weights]
        table = np.full((2 * reach + 1, most + 1), election.number(0), object)
        for margin, row in enumerate(table, -reach):
            sizes = np.arange(abs(margin), most + 1, 2)
            row[sizes] = terms[0][(sizes - margin) // 2] * terms[1][(sizes + margin) // 2]
        for (wide, near), (gain, loss) in ((0, 1), self.weights), ((-1, -2), self.weights[::-1]):
            crossing = table[near] * gain - table[wide] * loss
            for size in range(most):
                table[wide, size + 1] = (table[wide, size] * (gain + loss) + crossing[size]) / (size + 1)
        return tuple(margin_cuts(most, election.behind)[1]), table

    def _law(self, n: int) -> tuple[tuple[Pattern, ...], Array]:
        election, length = self.election, min(n + 1, self.table.shape[1])
        rest = election.number(election.total - sum(self.weights))
        elsewhere = election.products(repeat(rest, length - 1), rest ** (n + 1 - length))[::-1]
        rows = [row for row, pattern in enumerate(self.patterns) if max(pattern) <= n]
        masses = self.table[rows, :length] @ (elsewhere * election.falling(n, length)) / self.scale
        return tuple(self.patterns[row] for row in rows), masses

    def series(self, own: int, seen: bool) -> Array:
        """The generating function, times `scale`, of a test that fails here while the other is elsewhere."""
        misses = (self.misses(self.patterns, own, (y,) * seen)[:, y] * self.weights[y] for y in self.labels)
        coefficients: Array = sum(misses) @ self.table
        return coefficients
