"""Means and covariances of a voting learner's errors, without their distribution.

1. Events. `shared/events.py` makes each moment a short sum of the chances that two
tests both give a mistake.
   This file finds those chances for independent examples, and `class_moments.py` under fixed class sizes.

2. One block. If the tagged examples fall in the same block, the event's probability is
a sum over the
   patterns of the common examples there. `PointLaw` computes it.

3. Two blocks. Different blocks are independent but for the total number n of common
examples. Let U_x(z) and
   V_x(z) be the exponential generating functions of the two tests' mistakes in block x, and w_x that block's
   weight. Then the event has the weight

       n! [z^n] the sum over x != y of U_x(z) V_y(z) exp((W - w_x - w_y) z),

   which `CellMoments` builds up over a binary tree of the blocks.

Probabilities are kept as whole *weights*: times the problem's total weight W for each
example, and times `VoteTables.coin` for each fit. For floats the weights are balls,
whose precision `VoteMoments` picks.
"""

import math
import operator
from abc import ABC, abstractmethod
from bisect import bisect_left
from collections import Counter
from collections.abc import Callable, Iterable, Mapping, Sequence
from functools import cache, cached_property, reduce
from itertools import accumulate, product, repeat
from typing import Any, Final, NamedTuple, TypeAlias

import numpy as np
from flint import arb, arb_poly, fmpq, fmpq_poly, fmpz

from exactloo.arithmetic import random_walk
from exactloo.arithmetic.random_walk import RandomWalk, ball_masses, exact_weights
from exactloo.base.column import Array
from exactloo.base.counting import compositions, power
from exactloo.methods.cells.class_moments import ClassEvents
from exactloo.methods.cells.vote_moments import VoteMoments
from exactloo.methods.cells.votes import (
    Pattern,
    blocks_of,
    by_pattern,
    check_votes,
    count_vectors,
    margin_cuts,
    pattern_of,
    sort_rows,
    winners,
)
from exactloo.methods.shared.events import (
    Event,
    Expansion,
    Expansions,
    RoughSize,
    TaggedTest,
)
from exactloo.methods.shared.method import Cost, Refusal
from exactloo.model.request import Request
from exactloo.model.statistics import Statistic

_START: Final = Cost(0, 2_000_000, 3_000_000, False)
"""The cost of even the smallest request."""

TestKind: TypeAlias = tuple[int, bool]
"""All that matters of a test when the other is in another block: `own`, and whether it
sees its example."""


def _kind(test: TaggedTest) -> TestKind:
    return sum(test.own), test.example in test.sees


# The weight of an event in one block.


class SortedCounts(NamedTuple):
    """Count vectors, sorted by pattern and then by size. A *run* of them has one
    pattern and one size."""

    patterns: tuple[Pattern, ...]
    counts: Array
    starts: Array
    """`[run]`: its first row of `counts`."""
    places: tuple[Array, Array]
    """`[run]`: the index of its pattern, and its size."""


class VoteTables:
    """The tables that do not depend on a block's weights, cached for all blocks of one
    computation.

    Numbers are FLINT's integers, or its balls if `bits` is given. `total` is W, and
    `behind` caps patterns.
    """

    def __init__(
        self, total: int, labels: int, ties: str, behind: int, bits: int | None
    ) -> None:
        self.total = total
        self.ties = ties
        self.behind = behind
        self.bits = bits
        self.number: Callable[[Any], Any] = arb if bits else fmpz
        self.coin = math.lcm(*range(1, labels + 1)) if ties == "random" else 1
        """The total weight of one fit's coin: a multiple of every number of labels that
        may tie."""
        self.sorted_counts = cache(self._sorted_counts)
        self.misses = cache(self._misses)
        self.falling = cache(self._falling)

    def products(self, factors: Iterable[Any], first: Any = 1) -> Array:
        """`[k]` is `first` times the first k factors."""
        return np.fromiter(
            accumulate(factors, operator.mul, initial=self.number(first)), object
        )

    def factorial(self, n: int) -> Any:
        return self.falling(n, n + 1)[-1]

    def exponential(self, weight: int, most: int) -> Array:
        """`[k]` is most! weight^k / k!, for k up to `most`: the series of exp(weight
        z), made whole."""
        terms: Array = (
            self.products(repeat(self.number(weight), most))
            * self.falling(most, most + 1)[::-1]
        )
        return terms

    def _falling(self, n: int, length: int) -> Array:
        """`[k]` is n! / (n - k)!."""
        return self.products(range(n, n + 1 - length, -1))

    def _sorted_counts(
        self, present: tuple[bool, ...], most: int, full: bool
    ) -> SortedCounts:
        """The count vectors of the labels that are present, of size at most `most`, or
        exactly if `full`."""
        vectors = count_vectors(
            [most if here else 0 for here in present], most, full=full
        )
        groups = dict(by_pattern(vectors, self.behind))
        counts = np.concatenate(list(groups.values()))
        numbers = np.repeat(
            np.arange(len(groups)), [len(group) for group in groups.values()]
        )
        places = np.column_stack([numbers, counts.sum(1)])
        order, starts = sort_rows(places)
        kinds, sizes = places[order[starts[:-1]]].T
        return SortedCounts(tuple(groups), counts[order], starts[:-1], (kinds, sizes))

    def _misses(
        self,
        common: tuple[Pattern, ...],
        own: tuple[Pattern, ...],
        votes: tuple[int, ...],
    ) -> Array:
        """`[i, y, k]`: `coin` times the chance that a fit does not predict y.

        The fit is trained on examples of the pattern `common[i]`, others of the pattern
        `own[k]`, and one more of each label in `votes`.
        """
        labels = len(own[0])
        behind = (
            np.array(common)[:, None]
            + np.array(own)
            - [votes.count(y) for y in range(labels)]
        )
        trailing = (
            (behind > behind.min(2, keepdims=True)).reshape(-1, labels).astype(np.int8)
        )
        order, starts = sort_rows(trailing)
        misses = np.full(trailing.shape, self.number(self.coin), object)
        for rows in np.split(order, starts[1:-1]):
            picked = winners(trailing[rows[0]].tolist(), self.ties)
            misses[rows[:, None], picked] = self.number(
                self.coin - self.coin // len(picked)
            )
        return misses.reshape(behind.shape).swapaxes(1, 2)


class PointLaw(ABC):
    """The law of the vote in one block, whose labels have these weights.

    A subclass says how the pattern of n examples is distributed. The weight of an event
    follows from that.
    """

    def __init__(self, tables: VoteTables, weights: Sequence[int]) -> None:
        self.tables = tables
        self.weights = weights
        self.labels = [y for y, weight in enumerate(weights) if weight]
        self.pattern_law, self.misses = cache(self._pattern_law), cache(self._misses)

    @abstractmethod
    def _pattern_law(self, n: int) -> tuple[tuple[Pattern, ...], Array]:
        """The patterns that n examples of the whole problem may leave in this block,
        and their weights."""

    def _misses(
        self, patterns: tuple[Pattern, ...], own: int, votes: tuple[int, ...]
    ) -> Array:
        """`[pattern, y]`: the weight of the `own` examples and the coins with which a
        fit does not predict y.

        The common examples have that pattern, and the fit also sees one example of each
        label in `votes`.
        """
        if not own:
            return self.tables.misses(patterns, ((0,) * len(self.weights),), votes)[
                :, :, 0
            ]
        further, masses = self.pattern_law(own)
        misses: Array = self.tables.misses(patterns, further, votes) @ masses
        return misses

    def event_weight(self, event: Event) -> Any:
        """The weight of the event, with all its tagged examples in this block.

        It is the sum, over their labels and the pattern of the common examples, of

            the weight of those labels * the weight of the pattern * the weight with which both tests miss.

        Given those, two fits are independent. One fit misses two different labels with
        the chance Pr[it misses one] + Pr[it misses the other] - 1, since it cannot
        predict both.
        """
        (patterns, masses) = self.pattern_law(sum(event.common))
        coin = self.tables.coin
        total = 0
        for tagged in product(self.labels, repeat=event.other.example + 1):
            one, other = (
                self._missing(patterns, test, tagged)
                for test in (event.one, event.other)
            )
            if event.one_fit:
                both = coin * (one if tagged[0] == tagged[-1] else one + other - coin)
            else:
                both = one * other
            total += masses @ both * math.prod(self.weights[y] for y in tagged)
        return total

    def _missing(
        self, patterns: tuple[Pattern, ...], test: TaggedTest, tagged: Sequence[int]
    ) -> Array:
        """`[pattern]`: the weight with which the test misses, if the tagged examples
        have these labels."""
        votes = tuple(sorted(tagged[example] for example in test.sees))
        return self.misses(patterns, sum(test.own), votes)[:, tagged[test.example]]

    def _tabulated(self, most: int, full: bool) -> tuple[SortedCounts, Array]:
        """The count vectors n, and for each run the sum of prod_y most! weights[y]^n_y
        / n_y!."""
        tables = self.tables
        sorted_counts = tables.sorted_counts(tuple(map(bool, self.weights)), most, full)
        terms = (
            tables.exponential(self.weights[y], most)[sorted_counts.counts[:, y]]
            for y in self.labels
        )
        return sorted_counts, np.add.reduceat(
            reduce(operator.mul, terms), sorted_counts.starts
        )


class SolePointLaw(PointLaw):
    """The only block of a problem. It gets every example, so its counts are
    multinomial."""

    def _pattern_law(self, n: int) -> tuple[tuple[Pattern, ...], Array]:
        tables = self.tables
        if len(self.labels) == 1:
            pattern = pattern_of(
                [n if weight else 0 for weight in self.weights], tables.behind
            )
            return (pattern,), np.array([tables.number(sum(self.weights)) ** n], object)
        if len(self.weights) > 2:
            sorted_counts, sums = self._tabulated(n, True)
            return sorted_counts.patterns, sums / tables.factorial(n) ** (
                len(self.labels) - 1
            )
        walk = RandomWalk(n, self.weights[0], 0, self.weights[1])
        cuts, patterns = margin_cuts(n, tables.behind)
        if tables.bits is None:
            masses = list(map(fmpz, exact_weights(walk, cuts)))
        else:
            low, _, high = ball_masses(walk, [cuts[0], cuts[-1]], tables.bits)
            whole = arb(walk.total) ** n
            # Each interval between the two tails is a single margin.
            masses = [
                low * whole,
                *(_ball_weight(walk, margin) for margin in cuts[:-1]),
                high * whole,
            ]
        # A margin has the parity of n, so half of them are impossible.
        possible = {
            pattern: mass
            for pattern, mass in zip(patterns, masses, strict=True)
            if not mass.is_zero()
        }
        return tuple(possible), np.array(list(possible.values()), object)


def _ball_weight(walk: RandomWalk, margin: int) -> Any:
    """C(n, ups) up^ups down^downs: the weight with which a walk without steps of 0 ends
    at this margin."""
    ups, odd = divmod(walk.n + margin, 2)
    if odd:
        return arb(0)
    downs = walk.n - ups
    orders = arb(walk.n + 1).gamma() / arb(ups + 1).gamma() / arb(downs + 1).gamma()
    return orders * arb(walk.up) ** ups * arb(walk.down) ** downs


class SeriesPointLaw(PointLaw):
    """One block of several. It gets any number of the examples, so each pattern has a
    series in that number:

        T_pattern(z) = the sum over the count vectors n of that pattern of prod_y (weights[y] z)^n_y / n_y!

    The series are cut off after z^most, which leaves out the samples with more examples
    in this block.
    """

    def __init__(self, tables: VoteTables, weights: Sequence[int], most: int) -> None:
        super().__init__(tables, weights)
        by_margin = len(self.labels) == len(weights) == 2
        self.patterns, self.table = (
            self._by_margin(most) if by_margin else self._by_counts(most)
        )
        """`table[pattern, k]` is the coefficient of z^k in T_pattern, times `scale` to
        make it whole."""
        self.scale = tables.factorial(most) ** len(self.labels)

    def _by_counts(self, most: int) -> tuple[tuple[Pattern, ...], Array]:
        """The patterns and the table, from all count vectors."""
        sorted_counts, sums = self._tabulated(most, False)
        table = np.full(
            (len(sorted_counts.patterns), most + 1), self.tables.number(0), object
        )
        table[sorted_counts.places] = sums
        return sorted_counts.patterns, table

    def _by_margin(self, most: int) -> tuple[tuple[Pattern, ...], Array]:
        """The patterns and the table for two labels, from the few count vectors whose
        vote is close.

        A margin and a size fix a count vector, so the row of one margin has single
        terms. The first and the last row are for all leads of `reach` or more. One more
        example enters or leaves such a lead only at its edge. So if the leading label
        weighs `gain` and the other `loss`, that row T satisfies

            (k + 1) T[k + 1] = (gain + loss) T[k] + gain * (lead of reach - 1)[k] - loss * (lead of reach)[k].
        """
        tables = self.tables
        reach = min(self.tables.behind, most + 1)
        terms = [tables.exponential(weight, most) for weight in self.weights]
        table = np.full((2 * reach + 1, most + 1), tables.number(0), object)
        for margin, row in enumerate(table, -reach):
            sizes = np.arange(abs(margin), most + 1, 2)
            row[sizes] = (
                terms[0][(sizes - margin) // 2] * terms[1][(sizes + margin) // 2]
            )
        for (wide, near), (gain, loss) in (
            ((0, 1), self.weights),
            ((-1, -2), self.weights[::-1]),
        ):
            crossing = table[near] * gain - table[wide] * loss
            for size in range(most):
                table[wide, size + 1] = (
                    table[wide, size] * (gain + loss) + crossing[size]
                ) / (size + 1)
        return tuple(margin_cuts(most, tables.behind)[1]), table

    def _pattern_law(self, n: int) -> tuple[tuple[Pattern, ...], Array]:
        """A pattern weighs n! [z^n] T_pattern(z) exp(rest z), where `rest` is the other
        blocks' weight."""
        tables = self.tables
        length = min(n + 1, self.table.shape[1])
        rest = tables.number(tables.total - sum(self.weights))
        elsewhere = tables.products(repeat(rest, length - 1), rest ** (n + 1 - length))[
            ::-1
        ]
        rows = [row for row, pattern in enumerate(self.patterns) if max(pattern) <= n]
        masses = (
            self.table[rows, :length]
            @ (elsewhere * tables.falling(n, length))
            / self.scale
        )
        return tuple(self.patterns[row] for row in rows), masses

    def series(self, own: int, seen: bool) -> Array:
        """U_x(z) times `scale`, for a test of this kind in this block while the other
        test is elsewhere.

        U_x = the sum over patterns and labels y of weights[y] * misses[pattern, y] *
        T_pattern
        """
        misses = (
            self.misses(self.patterns, own, (y,) if seen else ())[:, y]
            * self.weights[y]
            for y in self.labels
        )
        coefficients: Array = sum(misses) @ self.table
        return coefficients


# All blocks together.


class Subtree(NamedTuple):
    """Some blocks, of total weight w. In their series, z counts the common examples
    that fall in them."""

    weight: int
    free: Any
    """exp(w z), for when no tagged example is in these blocks."""
    single: dict[TestKind, Any]
    """For one test: the sum over the blocks x of U_x(z) exp((w - w_x) z)."""
    double: dict[tuple[TestKind, TestKind], Any]
    """For two tests: the sum over the blocks x != y of U_x(z) V_y(z) exp((w - w_x -
    w_y) z)."""
    together: dict[Event, Any]
    """The weight of each event with its tagged examples in a single one of these
    blocks."""


class CellMoments(VoteMoments):
    """Finds the raw moments from the chances of events."""

    def __init__(self, request: Request) -> None:
        check_votes(request)
        super().__init__(request)
        self.source = Expansions(request)
        if self.source.by_class and len(self.blocks) == 1:
            raise Refusal(
                "it leaves one vote under fixed class sizes to the other methods"
            )

    @cached_property
    def expansions(self) -> dict[tuple[Statistic, ...], Expansion]:
        """E[S] and E[S T] for all statistics S and T, as sums over events."""
        means: dict[Any, Expansion] = {
            (statistic,): terms for statistic, terms in self.source.means.items()
        }
        return means | self.source.products

    @cached_property
    def events(self) -> list[Event]:
        return list(
            dict.fromkeys(
                event for terms in self.expansions.values() for event in terms
            )
        )

    @cached_property
    def pairs(self) -> dict[Event, tuple[TestKind, TestKind]]:
        """The events that have two tagged examples, and the kinds of their two
        tests."""
        return {
            event: (_kind(event.one), _kind(event.other))
            for event in self.events
            if event.other.example
        }

    def _lost_bits(self) -> int:
        return self.by_class.lost_bits if self.by_class else 0

    @cached_property
    def by_class(self) -> ClassEvents | None:
        """What finds the events' chances if the strata are the classes."""
        assert self.request.spec.votes
        if not self.source.by_class:
            return None
        totals = {
            cells[0].label: sum(cell.weight for cell in cells)
            for cells in self.source.strata
        }
        shares = [
            [fmpq(weights[y], total) for y, total in totals.items()]
            for weights in self.blocks
        ]
        return ClassEvents(
            self.events,
            shares,
            list(totals),
            len(self.blocks[0]),
            self.request.spec.votes.ties,
        )

    def cost(self) -> Cost:
        rough = self.source.rough_size
        if rough is None:
            return super().cost()
        # The precision depends on the events, which are too many to list for a plan.
        costs = (self._rough_cost(rough, exact) for exact in (self.request.exact, True))
        return min(costs, key=lambda cost: cost.rank)

    def _cost_at(self, bits: int | None) -> Cost:
        request = self.request
        if rough := self.source.rough_size:
            return self._rough_cost(rough, exact=bits is None)
        if self.by_class:
            return _sum(
                _START,
                self.by_class.cost(
                    bits or 2 * request.m * request.problem.total.bit_length()
                ),
            )
        blocks = Counter(
            BlockSize(self._most(sum(w), bits), sum(map(bool, w))) for w in self.blocks
        )
        return MomentCosts(request, self.events, bits).total(blocks)

    def _rough_cost(self, rough: RoughSize, exact: bool) -> Cost:
        """The estimate when the events are too many to list. Its constants are
        measured."""
        m = self.request.m
        blocks = len(self.blocks)
        labels = len(self.blocks[0])
        bits = 2 * m * self.request.problem.total.bit_length() if exact else 130 + 2 * m
        if not self.source.by_class:
            steps = (
                rough.fold**3
                * (1 if blocks == 1 else m * blocks // 30)
                * power(rough.fold, labels - 2)
            )
            nanoseconds = steps * (300 + (bits // 8 if exact else 0))
            return Cost(steps, nanoseconds, rough.fold * m * (bits + 400), False)
        entries = math.prod(
            (size if rough.samples == 1 else m) + 1 for size in rough.sizes
        )
        steps = 8 * rough.steps * (blocks + 1) * entries
        memory = entries * 20 * rough.fold * (100 + bits // 4)
        return Cost(steps, steps * (120 + bits * math.isqrt(bits) // 60), memory, False)

    def _raw_moments(
        self, bits: int | None, report: Callable[[float], object]
    ) -> dict[Any, Any]:
        chances = self._chances(bits, report)
        zero = arb(0) if bits else fmpq()
        return {
            factors: sum(
                (
                    chances[event] * fmpq(w.numerator, w.denominator)
                    for event, w in terms.items()
                ),
                zero,
            )
            for factors, terms in self.expansions.items()
        }

    def _chances(
        self, bits: int | None, report: Callable[[float], object]
    ) -> dict[Event, Any]:
        """The probability of each event: its weight in one block plus that in two, over
        the whole weight."""
        if self.by_class:
            return self.by_class.chances(bits is None, report)
        assert self.request.spec.votes
        total = self.request.problem.total
        ties = self.request.spec.votes.ties
        own = max(
            sum(test.own) for event in self.events for test in (event.one, event.other)
        )
        # A fit adds its own examples and at most two tagged ones to the common ones.
        tables = VoteTables(total, len(self.blocks[0]), ties, own + 3, bits)
        if len(self.blocks) == 1:
            law = SolePointLaw(tables, self.blocks[0])
            weights = {event: law.event_weight(event) for event in self.events}
        else:
            root = self._subtree(tables, range(len(self.blocks)), report)
            weights = root.together
            for event, pair in self.pairs.items():
                weights[event] += root.double[pair][sum(event.common)] * fmpz.fac_ui(
                    fmpz(sum(event.common))
                )
        report(1.0)
        # There are under 2 nodes for each block. By cutting its series off, a node
        # loses a probability of under 2^-bits for each of 3 sets of examples: the
        # common ones, and each fit's own.
        slack = (
            arb(0, 6 * len(self.blocks) * arb(2) ** -bits)
            if bits and len(self.blocks) > 1
            else fmpq()
        )
        chances = {}
        for event, weight in weights.items():
            examples = (
                sum(event.common)
                + sum(event.one.own + event.other.own)
                + event.other.example
                + 1
            )
            whole = tables.number(total) ** examples * tables.coin**2
            chances[event] = weight * fmpq(1) / whole + slack
        return chances

    def _subtree(
        self, tables: VoteTables, blocks: range, report: Callable[[float], object]
    ) -> Subtree:
        """The series of these blocks, from those of their two halves."""
        weight = sum(sum(self.blocks[x]) for x in blocks)
        most = self._most(weight, tables.bits)
        poly = arb_poly if tables.bits else fmpq_poly
        free = poly(list(tables.exponential(weight, most))) * (
            fmpq(1) / tables.factorial(most)
        )
        kinds = dict.fromkeys(kind for pair in self.pairs.values() for kind in pair)
        if len(blocks) == 1:
            report(blocks[0] / len(self.blocks))
            law = SeriesPointLaw(tables, self.blocks[blocks[0]], most)
            single = {
                kind: poly(list(law.series(*kind))) * (fmpq(1) / law.scale)
                for kind in kinds
            }
            together = {event: law.event_weight(event) for event in self.events}
            return Subtree(
                weight,
                free,
                single,
                dict.fromkeys(self.pairs.values(), poly([])),
                together,
            )
        half = len(blocks) // 2
        a, b = (
            self._subtree(tables, some, report)
            for some in (blocks[:half], blocks[half:])
        )
        single = {
            u: (a.single[u] * b.free + b.single[u] * a.free).truncate(most + 1)
            for u in kinds
        }
        double = {}
        for u, v in a.double:
            across = a.single[u] * b.single[v]
            across += across if u == v else a.single[v] * b.single[u]
            double[u, v] = (
                a.double[u, v] * b.free + b.double[u, v] * a.free + across
            ).truncate(most + 1)
        together = {
            event: a.together[event] + b.together[event] for event in self.events
        }
        return Subtree(weight, free, single, double, together)

    def _most(self, weight: int, bits: int | None) -> int:
        """Where to cut off the series of blocks of this total weight: they rarely get
        more examples.

        By Chernoff's bound, Pr[k or more] <= exp(-mean) (e mean / k)^k, which is
        brought below 2^-bits.
        """
        m = self.request.m
        total = self.request.problem.total
        if bits is None or not 0 < m < 2**53 or weight == total:
            return m
        log_mean = math.log(m * weight) - math.log(total)
        mean = math.exp(log_mean)

        def rare(k: int) -> bool:
            return k * (math.log(k) - log_mean - 1) + mean > (bits + 1) * math.log(2)

        most = bisect_left(range(m + 1), True, int(mean) + 1, key=rare)
        # Rounded up, so that similar blocks share their count vectors.
        return min(most + -most % 4, m)


# The estimate of time and memory.


class BlockSize(NamedTuple):
    """What the work on a block depends on."""

    most: int
    """The number of examples at which its series are cut off."""
    labels: int
    """How many labels have any weight there."""


class MomentCosts:
    """The estimate for `CellMoments`, in balls of `bits` bits, or in integers if that
    is None.

    The constants are nanoseconds and bytes, as measured.
    """

    def __init__(
        self, request: Request, events: Sequence[Event], bits: int | None
    ) -> None:
        self.request = request
        self.events = events
        self.bits = bits
        self.labels = request.problem.shape[1]
        self.weight_bits = request.problem.total.bit_length()
        self.own = max(
            sum(test.own) for event in events for test in (event.one, event.other)
        )
        self.sizes = len({sum(event.common) for event in events})
        """For how many numbers of common examples the law of the pattern is needed."""
        self.pairs = {(_kind(e.one), _kind(e.other)) for e in events if e.other.example}
        self.kinds = {kind for pair in self.pairs for kind in pair}
        self.length = bits or request.m * (self.weight_bits + request.m.bit_length())
        """The bits of a generating function's coefficient."""

    def total(self, blocks: Mapping[BlockSize, int]) -> Cost:
        """The whole cost, given how many blocks there are of each size."""
        if sum(blocks.values()) == 1:
            return _sum(_START, self._sole_block(*blocks))
        costs = [(self._series_block(block), count) for block, count in blocks.items()]
        tree = _sum(_START, self._tree(blocks))
        return Cost(
            tree.steps + sum(cost.steps * count for cost, count in costs),
            tree.nanoseconds + sum(cost.nanoseconds * count for cost, count in costs),
            tree.memory + max(cost.memory for cost, _ in costs),
            False,
        )

    def _sole_block(self, block: BlockSize) -> Cost:
        """The cost of a `SolePointLaw`."""
        m = self.request.m
        present = block.labels
        vectors = compositions(m, present)
        # With the number of examples fixed, most patterns are impossible.
        patterns = min(_patterns(min(m, self.own + 3), present) // present + 2, vectors)
        tests = {
            (e.common, sum(test.own), len(test.sees))
            for e in self.events
            for test in (e.one, e.other)
        }
        misses = sum(
            compositions(seen, present) * compositions(own, present)
            for _, own, seen in tests
            if own
        )
        if self.labels > 2:
            patterns_cost = self._products(self.sizes * vectors * present, kept=vectors)
        else:
            down, up = next(filter(any, blocks_of(self.request)))
            walk = RandomWalk(m, down, 0, up)
            cuts = [-self.own - 2, self.own + 3]
            if self.bits:
                nanoseconds, memory = random_walk.ball_cost(walk, cuts, self.bits)
            else:
                nanoseconds, memory = random_walk.cost(walk, cuts, exact=True)
            patterns_cost = Cost(self.sizes, self.sizes * nanoseconds, memory, False)
        return _sum(patterns_cost, self._event_weights(present, patterns, misses))

    def _series_block(self, block: BlockSize) -> Cost:
        """The cost of a `SeriesPointLaw`."""
        most, present = block
        patterns = _patterns(min(most, self.own + 3), present)
        vectors = (
            8 * most if self.labels == present == 2 else compositions(most, present + 1)
        )
        tests = {
            (sum(test.own), len(test.sees))
            for e in self.events
            for test in (e.one, e.other)
        }
        misses = sum(
            compositions(seen, present) * _patterns(min(most, own), present)
            for own, seen in tests
            if own
        )
        table = patterns * most // 2
        products = vectors * present + table * (1 + self.sizes + len(self.kinds))
        kept = table + vectors if self.labels > 2 else table
        return _sum(
            self._products(products, kept),
            self._event_weights(present, patterns, misses),
        )

    def _products(self, count: int, kept: int) -> Cost:
        """The cost of `count` products of coefficients, while `kept` coefficients are
        in memory."""
        each = 200 + self.length * math.isqrt(self.length) // 200
        return Cost(count, count * each, kept * (230 + self.length // 3), False)

    def _event_weights(self, present: int, patterns: int, misses: int) -> Cost:
        """The cost of `event_weight` for every event, in one block that has `present`
        labels.

        `misses` is the number of outcomes of a fit's own and tagged examples, summed
        over the tests.
        """
        cases = len(self.events) * present**2
        short = misses * patterns * self.labels
        own_bits, bits = (
            self.bits or examples * self.weight_bits
            for examples in (self.own, self.request.m)
        )
        each = 2000 + bits * math.isqrt(own_bits + 64) // 32
        nanoseconds = short * (220 + own_bits // (8 if self.bits else 2)) + cases * (
            30_000 + patterns * each
        )
        memory = short * 20 + patterns * self.sizes * (230 + bits // 3)
        return Cost(short + cases * patterns, nanoseconds, memory, False)

    def _tree(self, blocks: Mapping[BlockSize, int]) -> Cost:
        """The cost of multiplying the blocks' series."""
        m = self.request.m
        length = self.length
        depth = sum(blocks.values()).bit_length()
        series = 2 * len(self.kinds) + 4 * len(self.pairs)
        terms = sum(block.most * count for block, count in blocks.items())
        # Series are cut short, but those of one level have m terms or more in all.
        if self.bits:
            terms += m * depth
            # Coefficients like 1/k! span so wide a range that a long product of balls
            # takes quadratic time.
            each = (2500 + 8 * length) * (10_000 + m) // 10_000
        else:
            each = length * (m * length).bit_length() // 9
        memory = (series * depth + 20) * m * (length + 600) // 7
        return Cost(series * terms, series * terms * each, memory, False)


def _sum(one: Cost, other: Cost) -> Cost:
    return Cost(
        one.steps + other.steps,
        one.nanoseconds + other.nanoseconds,
        one.memory + other.memory,
        False,
    )


def _patterns(behind: int, labels: int) -> int:
    """How many patterns there are under the cap `behind`. In a pattern, some label is 0
    behind."""
    return max(power(behind + 1, labels) - power(behind, labels), labels)
