"""Means and covariances of a voting learner's errors, without their distribution.

1. Events. `shared/events.py` makes each moment a short sum of the chances that two
   tests both give a mistake. This file finds those chances for independent examples,
   and `class_moments.py` under fixed class sizes. There an event also says the classes
   of its examples, so other losses only change its coefficient.

2. One block. If the tagged examples fall in the same block, the event's probability is
   a sum over the patterns of the common examples there. `PointLaw` computes it.

3. Two blocks. Different blocks are independent but for the total number n of common
   examples. Let U_x(z) and V_x(z) be the exponential generating functions of the two
   tests' mistakes in block x, and w_x that block's weight. Then the event weighs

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
from collections import Counter, defaultdict
from collections.abc import Callable, Iterable, Mapping, Sequence
from fractions import Fraction
from functools import cache, cached_property, reduce
from itertools import accumulate, product, repeat
from typing import Any, Final, NamedTuple, TypeAlias

import numpy as np
from flint import arb, arb_poly, fmpq, fmpq_poly, fmpz

from exactloo.arithmetic import random_walk
from exactloo.arithmetic.polynomials import in_flint
from exactloo.arithmetic.random_walk import RandomWalk, ball_masses, exact_weights
from exactloo.base.column import Array
from exactloo.base.counting import compositions, power
from exactloo.methods.cells.class_moments import ClassEvents, tensor_work
from exactloo.methods.cells.vote_moments import (
    START_NANOSECONDS,
    Factors,
    Report,
    VoteMoments,
)
from exactloo.methods.cells.votes import (
    Pattern,
    by_pattern,
    coin_weight,
    count_vectors,
    margin_cuts,
    pattern_of,
    require_votes,
    sort_rows,
    ties_of,
    winning,
)
from exactloo.methods.shared.events import (
    EVENT_SCOPE,
    Event,
    Expansion,
    Expansions,
    RoughSize,
    TaggedTest,
    fixed_denominators,
    table_of,
)
from exactloo.methods.shared.polynomials import require_quadratic
from exactloo.model.request import Request
from exactloo.model.statistics import Statistic, Term
from exactloo.runtime.method import Recipe, Refusal
from exactloo.runtime.prices import Work, as_python

_START_BYTES: Final = 3_000_000
"""The memory of even the smallest request."""

TestKind: TypeAlias = tuple[int, bool]
"""All that matters of a test when the other test is in another block: the number of its
own examples, and whether it sees the example that it is tested on."""

Chances: TypeAlias = dict[Event | None, Fraction]
"""A moment, as the coefficient of each event's chance. None is the sure event."""


def _kind(test: TaggedTest) -> TestKind:
    return sum(test.own), test.example in test.sees


def _most_own(events: Iterable[Event]) -> int:
    """The most own examples that any fit has."""
    return max(sum(test.own) for event in events for test in event.tests)


# The weight of an event in one block.


class SortedCounts(NamedTuple):
    """Count vectors, sorted by pattern and then by size.

    A *run* of them has one pattern and one size.
    """

    patterns: tuple[Pattern, ...]
    counts: Array
    starts: Array
    """`[run]`: its first row of `counts`."""
    places: tuple[Array, Array]
    """`[run]`: the index of its pattern, and its size."""


class VoteTables:
    """The tables that do not depend on a block's weights, which all blocks share.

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
        self.coin = coin_weight(labels, ties)
        self.sorted_counts = cache(self._sorted_counts)
        self.misses = cache(self._misses)
        self.falling = cache(self._falling)

    def products(self, factors: Iterable[Any], first: Any = 1) -> Array:
        """`[k]` is `first` times the first k factors."""
        running = accumulate(factors, operator.mul, initial=self.number(first))
        return np.fromiter(running, object)

    def factorial(self, n: int) -> Any:
        return self.falling(n, n + 1)[-1]

    def exponential(self, weight: int, most: int) -> Array:
        """The series of exp(weight z), made whole: `[k]` is most! weight^k / k!."""
        powers = self.products(repeat(self.number(weight), most))
        terms: Array = powers * self.falling(most, most + 1)[::-1]
        return terms

    def _falling(self, n: int, length: int) -> Array:
        """`[k]` is n! / (n - k)!."""
        return self.products(range(n, n + 1 - length, -1))

    def _sorted_counts(
        self, present: tuple[bool, ...], most: int, full: bool
    ) -> SortedCounts:
        """The count vectors of the labels that are present.

        Their size is exactly `most` if `full`, and otherwise at most that.
        """
        limits = [most * is_present for is_present in present]
        vectors = count_vectors(limits, most, full=full)
        groups = dict(by_pattern(vectors, self.behind))
        counts = np.concatenate(list(groups.values()))
        lengths = [len(group) for group in groups.values()]
        numbers = np.repeat(np.arange(len(groups)), lengths)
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
        tagged = [votes.count(y) for y in range(labels)]
        picked = winning(tagged - np.array(common)[:, None] - own, self.ties)
        # `[n]`: the odds of one of n winners, or at n = 0 those of any other label.
        odds = [0, *(self.coin // n for n in range(1, labels + 1))]
        numbers = np.array([self.number(self.coin - each) for each in odds], object)
        misses: Array = numbers[picked * picked.sum(2, keepdims=True)]
        return misses.swapaxes(1, 2)


class PointLaw(ABC):
    """The law of the vote in one block, whose labels have these weights.

    A subclass says how the pattern of n examples is distributed. The weight of an event
    follows from that.
    """

    def __init__(self, tables: VoteTables, weights: Sequence[int]) -> None:
        self.tables = tables
        self.weights = weights
        self.labels = [y for y, weight in enumerate(weights) if weight]
        self.pattern_law = cache(self._pattern_law)
        self.misses = cache(self._misses)

    @abstractmethod
    def _pattern_law(self, n: int) -> tuple[tuple[Pattern, ...], Array]:
        """The patterns that n examples of the problem leave here, and their weights."""

    def _misses(
        self, patterns: tuple[Pattern, ...], own: int, votes: tuple[int, ...]
    ) -> Array:
        """`[pattern, y]`: the weight with which a fit does not predict y.

        That is a weight of the `own` examples and of the coins. The common examples
        have that pattern, and the fit also sees one example of each label in `votes`.
        """
        if not own:
            all_tied = (0,) * len(self.weights)
            return self.tables.misses(patterns, (all_tied,), votes)[:, :, 0]
        further, masses = self.pattern_law(own)
        misses: Array = self.tables.misses(patterns, further, votes) @ masses
        return misses

    def event_weight(self, event: Event) -> Any:
        """The weight of the event, with all its tagged examples in this block.

        It is the sum, over their labels and the pattern of the common examples, of

            the weight of those labels * the weight of the pattern
                * the weight with which both tests miss.

        Given those, two fits are independent. One fit misses two different labels with
        the chance Pr[it misses one] + Pr[it misses the other] - 1, since it cannot
        predict both.
        """
        patterns, masses = self.pattern_law(sum(event.common))
        coin = self.tables.coin
        total = 0
        for tagged in product(self.labels, repeat=len(event.strata)):
            one = self._missing(patterns, event.one, tagged)
            other = self._missing(patterns, event.other, tagged)
            if not event.one_fit:
                both = one * other
            elif tagged[0] == tagged[-1]:
                both = coin * one
            else:
                both = coin * (one + other - coin)
            total += masses @ both * math.prod(self.weights[y] for y in tagged)
        return total

    def _missing(
        self, patterns: tuple[Pattern, ...], test: TaggedTest, tagged: Sequence[int]
    ) -> Array:
        """`[pattern]`: the weight with which a test misses, given the tagged labels."""
        votes = tuple(sorted(tagged[example] for example in test.sees))
        return self.misses(patterns, sum(test.own), votes)[:, tagged[test.example]]

    def _tabulated(self, most: int, full: bool) -> tuple[SortedCounts, Array]:
        """The count vectors n, and each run's sum of prod_y most! w_y^n_y / n_y!."""
        tables = self.tables
        sorted_counts = tables.sorted_counts(tuple(map(bool, self.weights)), most, full)
        terms = (
            tables.exponential(self.weights[y], most)[sorted_counts.counts[:, y]]
            for y in self.labels
        )
        products = reduce(operator.mul, terms)
        return sorted_counts, np.add.reduceat(products, sorted_counts.starts)


class SolePointLaw(PointLaw):
    """The only block of a problem. It gets all examples, so its law is multinomial."""

    def _pattern_law(self, n: int) -> tuple[tuple[Pattern, ...], Array]:
        tables = self.tables
        if len(self.labels) == 1:
            counts = [n * bool(weight) for weight in self.weights]
            whole = tables.number(sum(self.weights)) ** n
            return (pattern_of(counts, tables.behind),), np.array([whole], object)
        if len(self.weights) > 2:
            sorted_counts, sums = self._tabulated(n, full=True)
            scale = tables.factorial(n) ** (len(self.labels) - 1)
            return sorted_counts.patterns, sums / scale
        walk = RandomWalk(n, self.weights[0], 0, self.weights[1])
        cuts, patterns = margin_cuts(n, tables.behind)
        if tables.bits is None:
            masses = list(map(fmpz, exact_weights(walk, cuts)))
        else:
            low, _, high = ball_masses(walk, [cuts[0], cuts[-1]], tables.bits)
            whole = arb(walk.total) ** n
            # Each interval between the two tails is a single margin.
            middle = [_ball_weight(walk, margin) for margin in cuts[:-1]]
            masses = [low * whole, *middle, high * whole]
        # A margin has the parity of n, so half of them are impossible.
        possible = {
            pattern: mass
            for pattern, mass in zip(patterns, masses, strict=True)
            if not mass.is_zero()
        }
        return tuple(possible), np.array(list(possible.values()), object)


def _ball_weight(walk: RandomWalk, margin: int) -> Any:
    """The weight with which a walk without steps of 0 ends at this margin.

    It is C(n, ups) up^ups down^downs.
    """
    ups, odd = divmod(walk.n + margin, 2)
    if odd:
        return arb(0)
    downs = walk.n - ups
    orders = arb(walk.n + 1).gamma() / arb(ups + 1).gamma() / arb(downs + 1).gamma()
    return orders * arb(walk.up) ** ups * arb(walk.down) ** downs


class SeriesPointLaw(PointLaw):
    """One block of several, which gets any number of the examples.

    Each pattern has a series in that number:

        T_pattern(z) = the sum over the count vectors n of that pattern of
                       prod_y (weights[y] z)^n_y / n_y!

    The series are cut off after z^most, which leaves out the samples with more examples
    in this block.
    """

    def __init__(self, tables: VoteTables, weights: Sequence[int], most: int) -> None:
        super().__init__(tables, weights)
        if len(self.labels) == len(weights) == 2:
            self.patterns, self.table = self._by_margin(most)
        else:
            self.patterns, self.table = self._by_counts(most)
        self.scale = tables.factorial(most) ** len(self.labels)
        """`table[pattern, k]` is the coefficient of z^k in T_pattern, times this."""

    def _by_counts(self, most: int) -> tuple[tuple[Pattern, ...], Array]:
        """The patterns and the table, from all count vectors."""
        sorted_counts, sums = self._tabulated(most, full=False)
        shape = len(sorted_counts.patterns), most + 1
        table = np.full(shape, self.tables.number(0), object)
        table[sorted_counts.places] = sums
        return sorted_counts.patterns, table

    def _by_margin(self, most: int) -> tuple[tuple[Pattern, ...], Array]:
        """The patterns and the table for two labels, from the few close votes.

        A margin and a size fix a count vector, so the row of one margin has single
        terms. The first and the last row are for all leads of `reach` or more. One more
        example enters or leaves such a lead only at its edge. So if the leading label
        weighs `gain` and the other `loss`, that row T satisfies

            (k + 1) T[k + 1] = (gain + loss) T[k]
                               + gain * (lead of reach - 1)[k]
                               - loss * (lead of reach)[k].
        """
        tables = self.tables
        reach = min(self.tables.behind, most + 1)
        terms = [tables.exponential(weight, most) for weight in self.weights]
        table = np.full((2 * reach + 1, most + 1), tables.number(0), object)
        for margin, row in enumerate(table, -reach):
            sizes = np.arange(abs(margin), most + 1, 2)
            zeros = (sizes - margin) // 2
            ones = (sizes + margin) // 2
            row[sizes] = terms[0][zeros] * terms[1][ones]
        for leader, wide, near in (0, 0, 1), (1, -1, -2):
            gain = self.weights[leader]
            loss = self.weights[1 - leader]
            crossing = table[near] * gain - table[wide] * loss
            for size in range(most):
                grown = table[wide, size] * (gain + loss) + crossing[size]
                table[wide, size + 1] = grown / (size + 1)
        return tuple(margin_cuts(most, tables.behind)[1]), table

    def _pattern_law(self, n: int) -> tuple[tuple[Pattern, ...], Array]:
        """A pattern weighs n! [z^n] T_pattern(z) exp(z * the other blocks' weight)."""
        tables = self.tables
        length = min(n + 1, self.table.shape[1])
        rest = tables.number(tables.total - sum(self.weights))
        rising = tables.products(repeat(rest, length - 1), rest ** (n + 1 - length))
        elsewhere = rising[::-1] * tables.falling(n, length)
        rows = [row for row, pattern in enumerate(self.patterns) if max(pattern) <= n]
        masses = self.table[rows, :length] @ elsewhere / self.scale
        return tuple(self.patterns[row] for row in rows), masses

    def series(self, own: int, seen: bool) -> Array:
        """U_x(z) times `scale`, for a test here while the other test is elsewhere.

        U_x is the sum, over the patterns and the labels y, of

            weights[y] * misses[pattern, y] * T_pattern.
        """
        by_label = []
        for y in self.labels:
            votes = (y,) if seen else ()
            misses = self.misses(self.patterns, own, votes)[:, y]
            by_label.append(misses * self.weights[y])
        coefficients: Array = sum(by_label) @ self.table
        return coefficients


# All blocks together.


class Subtree(NamedTuple):
    """Some blocks, of total weight w. In their series, z counts the common examples."""

    weight: int
    free: Any
    """exp(w z), for when no tagged example is in these blocks."""
    single: dict[TestKind, Any]
    """For one test: the sum over the blocks x of U_x(z) exp((w - w_x) z)."""
    double: dict[tuple[TestKind, TestKind], Any]
    """For two tests: the sum over x != y of U_x(z) V_y(z) exp((w - w_x - w_y) z)."""
    together: dict[Event, Any]
    """The weight of each event, with its tagged examples in one of these blocks."""


def _check_losses(request: Request) -> None:
    """Refuse all but a vote's mistakes, or losses that follow from those by class."""
    require_votes(request)
    require_quadratic(request)
    fixed_denominators(request)
    for statistic in request.statistics:
        table = table_of(request, statistic)
        is_wrong = ~np.eye(len(table), dtype=bool)
        if np.array_equal(table, is_wrong):
            continue
        if not request.sampling.label_sizes:
            raise Refusal(
                "it counts mistakes, and needs class_sizes for any other loss"
            )
        if any(
            len(set(row[wrong])) > 1 for row, wrong in zip(table, is_wrong, strict=True)
        ):
            raise Refusal("it needs one loss for all the mistakes on a label")


class CellMoments(VoteMoments):
    """Finds the raw moments from the chances of events."""

    scope = EVENT_SCOPE

    def __init__(self, request: Request, recipe: Recipe | None = None) -> None:
        super().__init__(request, recipe)
        _check_losses(request)
        self.ties = ties_of(request)
        self.total = request.population.total
        self.labels = len(request.domain.labels)
        self.source = Expansions(request)
        if self.source.by_class and len(self.blocks) == 1:
            raise Refusal(
                "it leaves one vote under fixed class sizes to the other methods"
            )

    def _fixed(self) -> Mapping[Statistic, Fraction]:
        return fixed_denominators(self.request)

    @cached_property
    def expansions(self) -> dict[Factors, Chances]:
        """E[S] and E[S T] for all statistics S and T, as sums of events' chances."""
        found: dict[Factors, Chances] = {}
        for statistic, expansion in self.source.means.items():
            is_square = statistic.term is Term.SQUARED_SCORE
            factors = (statistic,) * (1 + is_square)
            found[statistic,] = self._as_mistakes(factors, expansion)
        for pair, expansion in self.source.products.items():
            found[pair] = self._as_mistakes(pair, expansion)
        return found

    def _as_mistakes(self, factors: Factors, expansion: Expansion) -> Chances:
        """The same sum, in which each test's loss is right + extra * [a mistake]."""
        if not self.source.by_class:
            return dict(expansion.items())
        one, *others = map(self._losses_by_class, factors)
        chances: Chances = defaultdict(Fraction)
        for event, coefficient in expansion.items():
            right, extra = one[event.strata[0]]
            # A mean has no second factor.
            other_right, other_extra = others[0][event.strata[-1]] if others else (1, 0)
            if both := extra * other_extra:
                chances[event] += coefficient * both
            if first := extra * other_right:
                chances[event.alone(event.one)] += coefficient * first
            if second := right * other_extra:
                chances[event.alone(event.other)] += coefficient * second
            if neither := right * other_right:
                chances[None] += coefficient * neither
        return chances

    def _losses_by_class(self, statistic: Statistic) -> list[tuple[int, int]]:
        """`[stratum]`: the loss of a right prediction, and what a mistake adds."""
        table = table_of(self.request, statistic)
        labels = (cells[0].label for cells in self.source.strata)
        return [(table[y, y], table[y, y - 1] - table[y, y]) for y in labels]

    @cached_property
    def events(self) -> list[Event]:
        every = (event for terms in self.expansions.values() for event in terms)
        return list(dict.fromkeys(filter(None, every)))

    @cached_property
    def pairs(self) -> dict[Event, tuple[TestKind, TestKind]]:
        """The events that have two tagged examples, and the kinds of their tests."""
        return {
            event: (_kind(event.one), _kind(event.other))
            for event in self.events
            if event.has_two_examples
        }

    @cached_property
    def kinds(self) -> list[TestKind]:
        """Those that occur in `pairs`."""
        every = (kind for pair in self.pairs.values() for kind in pair)
        return list(dict.fromkeys(every))

    @cached_property
    def by_class(self) -> ClassEvents | None:
        """What finds the events' chances if the strata are the classes."""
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
        return ClassEvents(self.events, shares, list(totals), self.labels, self.ties)

    def _lost_bits(self) -> int:
        if self.by_class is None:
            return 0
        return self.by_class.lost_bits

    # The work.

    def work(self) -> Work:
        rough = self.source.rough_size
        if rough is None:
            return super().work()
        # The precision depends on the events, which are too many to list for a plan.
        works = [self._rough_work(rough, exact) for exact in (self.request.exact, True)]
        return min(works, key=lambda work: as_python(work).rank)

    @property
    def _rational_bits(self) -> int:
        """The length of an exact chance's numerator and denominator together."""
        return 2 * self.request.m * self.total.bit_length()

    def _work_at(self, bits: int | None) -> Work:
        if rough := self.source.rough_size:
            return self._rough_work(rough, exact=bits is None)
        if self.by_class:
            work = self.by_class.work(bits or self._rational_bits)
        else:
            blocks = Counter(
                BlockSize(self._most(sum(weights), bits), sum(map(bool, weights)))
                for weights in self.blocks
            )
            work = Work.in_python(*MomentCosts(self, bits).total(blocks))
        return work.plus(START_NANOSECONDS, _START_BYTES)

    def _rough_work(self, rough: RoughSize, exact: bool) -> Work:
        """The work when the events are too many to list. The constants are measured."""
        m = self.request.m
        blocks = len(self.blocks)
        bits = self._rational_bits if exact else 130 + 2 * m
        if self.source.by_class:
            entries = math.prod(size + 1 for size in rough.largest)
            steps = 8 * rough.steps * (blocks + 1) * entries
            return tensor_work(steps, 20 * rough.fold * entries, bits)
        steps = rough.fold**3 * power(rough.fold, self.labels - 2)
        if blocks > 1:
            steps *= m * blocks // 30
        step_nanoseconds = 300
        if exact:
            step_nanoseconds += bits // 8
        memory = rough.fold * m * (bits + 400)
        return Work.in_python(steps, steps * step_nanoseconds, memory)

    # The answer.

    def _raw_moments(self, bits: int | None, report: Report) -> dict[Factors, Any]:
        if self.by_class:
            chances = self.by_class.chances(bits is None, report)
        else:
            chances = self._chances(bits, report)
        raw = {}
        for factors, expansion in self.expansions.items():
            total = arb(0) if bits else fmpq()
            for event, coefficient in expansion.items():
                chance = chances[event] if event else 1
                total += chance * in_flint(coefficient)
            raw[factors] = total
        return raw

    def _chances(self, bits: int | None, report: Report) -> dict[Event, Any]:
        """Each event's weight in one block plus that in two, over the whole weight."""
        # A fit adds its own examples and at most two tagged ones to the common ones.
        behind = _most_own(self.events) + 3
        tables = VoteTables(self.total, self.labels, self.ties, behind, bits)
        slack: Any = fmpq()
        if len(self.blocks) == 1:
            law = SolePointLaw(tables, self.blocks[0])
            weights = {event: law.event_weight(event) for event in self.events}
        else:
            root = self._subtree(tables, range(len(self.blocks)), report)
            weights = root.together
            for event, pair in self.pairs.items():
                n = sum(event.common)
                weights[event] += root.double[pair][n] * fmpz.fac_ui(fmpz(n))
            if bits:
                # There are under 2 nodes for each block. By cutting its series off, a
                # node loses a probability of under 2^-bits for each of 3 sets of
                # examples: the common ones, and each fit's own.
                slack = arb(0, 6 * len(self.blocks) * arb(2) ** -bits)
        report(1.0)
        chances = {}
        for event, weight in weights.items():
            own = sum(event.one.own) + sum(event.other.own)
            examples = sum(event.common) + own + len(event.strata)
            whole = tables.number(self.total) ** examples * tables.coin**2
            chances[event] = weight * fmpq(1) / whole + slack
        return chances

    def _subtree(self, tables: VoteTables, blocks: range, report: Report) -> Subtree:
        """The series of these blocks, from those of their two halves."""
        weight = sum(sum(self.blocks[x]) for x in blocks)
        most = self._most(weight, tables.bits)
        poly = arb_poly if tables.bits else fmpq_poly

        def series(coefficients: Array, scale: Any) -> Any:
            return poly(list(coefficients)) * (fmpq(1) / scale)

        free = series(tables.exponential(weight, most), tables.factorial(most))
        if len(blocks) == 1:
            report(blocks[0] / len(self.blocks))
            law = SeriesPointLaw(tables, self.blocks[blocks[0]], most)
            single = {u: series(law.series(*u), law.scale) for u in self.kinds}
            double = dict.fromkeys(self.pairs.values(), poly([]))
            together = {event: law.event_weight(event) for event in self.events}
            return Subtree(weight, free, single, double, together)

        half = len(blocks) // 2
        a = self._subtree(tables, blocks[:half], report)
        b = self._subtree(tables, blocks[half:], report)
        single = {
            u: (a.single[u] * b.free + b.single[u] * a.free).truncate(most + 1)
            for u in self.kinds
        }
        double = {}
        for u, v in a.double:
            across = a.single[u] * b.single[v]
            if u == v:
                across += across
            else:
                across += a.single[v] * b.single[u]
            in_one_half = a.double[u, v] * b.free + b.double[u, v] * a.free
            double[u, v] = (in_one_half + across).truncate(most + 1)
        together = {
            event: a.together[event] + b.together[event] for event in self.events
        }
        return Subtree(weight, free, single, double, together)

    def _most(self, weight: int, bits: int | None) -> int:
        """Where to cut off the series of blocks of this total weight.

        They rarely get more examples. By Chernoff's bound, the chance of k or more is
        at most exp(-mean) (e mean / k)^k, which is brought below 2^-bits.
        """
        m = self.request.m
        total = self.total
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


class Effort(NamedTuple):
    """The work of one stage."""

    steps: int
    nanoseconds: int
    memory: int

    def plus(self, other: "Effort") -> "Effort":
        return Effort(*map(operator.add, self, other))


class MomentCosts:
    """The estimate for independent examples, in balls of `bits` bits or in integers.

    The constants are measured.
    """

    def __init__(self, method: CellMoments, bits: int | None) -> None:
        self.method = method
        self.events = method.events
        self.m = method.request.m
        self.bits = bits
        self.labels = method.labels
        self.weight_bits = method.total.bit_length()
        self.own = _most_own(self.events)
        self.sizes = len({sum(event.common) for event in self.events})
        """For how many numbers of common examples the law of the pattern is needed."""
        self.length = bits or self.m * (self.weight_bits + self.m.bit_length())
        """The bits of a generating function's coefficient."""

    def total(self, blocks: Mapping[BlockSize, int]) -> Effort:
        """The whole effort, given how many blocks there are of each size."""
        if sum(blocks.values()) == 1:
            return self._sole_block(*blocks)
        steps = 0
        nanoseconds = 0
        memory = 0
        for block, count in blocks.items():
            each = self._series_block(block)
            steps += count * each.steps
            nanoseconds += count * each.nanoseconds
            memory = max(memory, each.memory)
        return Effort(steps, nanoseconds, memory).plus(self._tree(blocks))

    def _sole_block(self, block: BlockSize) -> Effort:
        """That of a `SolePointLaw`."""
        present = block.labels
        vectors = compositions(self.m, present)
        # With the number of examples fixed, most patterns are impossible.
        patterns = _patterns(min(self.m, self.own + 3), present) // present + 2
        patterns = min(patterns, vectors)
        tests = {
            (event.common, sum(test.own), len(test.sees))
            for event in self.events
            for test in event.tests
        }
        misses = sum(
            compositions(seen, present) * compositions(own, present)
            for _, own, seen in tests
            if own
        )
        if self.labels > 2:
            laws = self._products(self.sizes * vectors * present, kept=vectors)
        else:
            laws = self._random_walks()
        return laws.plus(self._event_weights(present, patterns, misses))

    def _random_walks(self) -> Effort:
        """That of the laws of the margin, in a sole block of two labels."""
        down, up = self.method.blocks[0]
        walk = RandomWalk(self.m, down, 0, up)
        cuts = [-self.own - 2, self.own + 3]
        if self.bits:
            nanoseconds, memory = random_walk.ball_cost(walk, cuts, self.bits)
        else:
            nanoseconds, memory = random_walk.cost(walk, cuts, exact=True)
        return Effort(self.sizes, self.sizes * nanoseconds, memory)

    def _series_block(self, block: BlockSize) -> Effort:
        """That of a `SeriesPointLaw`."""
        most, present = block
        patterns = _patterns(min(most, self.own + 3), present)
        if self.labels == present == 2:  # Only the close votes are listed.
            vectors = 8 * most
        else:
            vectors = compositions(most, present + 1)
        tests = {
            (sum(test.own), len(test.sees))
            for event in self.events
            for test in event.tests
        }
        misses = sum(
            compositions(seen, present) * _patterns(min(most, own), present)
            for own, seen in tests
            if own
        )
        table = patterns * most // 2
        readings = 1 + self.sizes + len(self.method.kinds)
        kept = table
        if self.labels > 2:
            kept += vectors
        series = self._products(vectors * present + table * readings, kept)
        return series.plus(self._event_weights(present, patterns, misses))

    def _products(self, count: int, kept: int) -> Effort:
        """That of `count` products of coefficients, with `kept` of them in memory."""
        product_nanoseconds = 200 + self.length * math.isqrt(self.length) // 200
        memory = kept * _number_bytes(self.length)
        return Effort(count, count * product_nanoseconds, memory)

    def _event_weights(self, present: int, patterns: int, misses: int) -> Effort:
        """That of `event_weight` for all events, in a block of `present` labels.

        `misses` is the number of outcomes of a fit's own and tagged examples, summed
        over the tests.
        """
        own_bits = self.bits or self.own * self.weight_bits
        bits = self.bits or self.m * self.weight_bits
        # The tables of misses take products of short numbers.
        short = misses * patterns * self.labels
        bits_per_nanosecond = 8 if self.bits else 2
        short_nanoseconds = 220 + own_bits // bits_per_nanosecond
        # A case is an event with the labels of its tagged examples.
        cases = len(self.events) * present**2
        pattern_nanoseconds = 2000 + bits * math.isqrt(own_bits + 64) // 32
        case_nanoseconds = 30_000 + patterns * pattern_nanoseconds
        nanoseconds = short * short_nanoseconds + cases * case_nanoseconds
        memory = short * 20 + patterns * self.sizes * _number_bytes(bits)
        return Effort(short + cases * patterns, nanoseconds, memory)

    def _tree(self, blocks: Mapping[BlockSize, int]) -> Effort:
        """That of multiplying the blocks' series."""
        m = self.m
        length = self.length
        depth = sum(blocks.values()).bit_length()
        series = 2 * len(self.method.kinds) + 4 * len(set(self.method.pairs.values()))
        terms = sum(block.most * count for block, count in blocks.items())
        if self.bits:
            # Series are cut short, but those of one level have m terms or more in all.
            terms += m * depth
            # Coefficients like 1/k! span so wide a range that a long product of balls
            # takes quadratic time.
            term_nanoseconds = (2500 + 8 * length) * (10_000 + m) // 10_000
        else:
            term_nanoseconds = length * (m * length).bit_length() // 9
        memory = (series * depth + 20) * m * (length + 600) // 7
        return Effort(series * terms, series * terms * term_nanoseconds, memory)


def _number_bytes(bits: int) -> int:
    """The memory of one of FLINT's numbers in an array, with its working copies."""
    return 230 + bits // 3


def _patterns(behind: int, labels: int) -> int:
    """How many patterns there are under this cap. In each, some label is 0 behind."""
    return max(power(behind + 1, labels) - power(behind, labels), labels)
