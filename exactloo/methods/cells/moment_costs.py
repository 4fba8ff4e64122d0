"""What finding moments costs. The constants are nanoseconds and bytes, as measured."""

import math
from collections.abc import Mapping, Sequence
from typing import Final, NamedTuple

from exactloo.arithmetic import random_walk
from exactloo.base.counting import compositions, power
from exactloo.methods.cells.tagged import Failure
from exactloo.methods.cells.votes import blocks_of
from exactloo.methods.shared.method import Cost
from exactloo.model.request import Request

_START: Final = Cost(0, 2_000_000, 3_000_000, False)


class Block(NamedTuple):
    """All that decides the work on a block."""

    most: int
    """The most examples that it is given."""
    labels: int
    """How many have any weight there."""


class MomentCosts:
    """For balls of so many bits, or for integers if that is None."""

    def __init__(self, request: Request, failures: Sequence[Failure], bits: int | None) -> None:
        self.request, self.failures, self.bits = request, failures, bits
        self.labels, self.weight_bits = request.problem.shape[1], request.problem.total.bit_length()
        self.own = max(test.own for failure in failures for test in (failure.one, failure.other))
        self.sizes = len({failure.common for failure in failures})
        self.pairs = {(f.one.kind, f.other.kind) for f in failures if f.other.example}
        self.kinds = {kind for pair in self.pairs for kind in pair}
        self.length = bits or request.m * (self.weight_bits + request.m.bit_length())
        """The bits of a generating function's coefficient."""

    def total(self, blocks: Mapping[Block, int]) -> Cost:
        """Given how many blocks there are of each kind."""
        if sum(blocks.values()) == 1:
            return _sum(_START, self._only(*blocks))
        costs = [(self._shared(block), count) for block, count in blocks.items()]
        tree = _sum(_START, self._tree(blocks))
        return Cost(
            tree.steps + sum(cost.steps * count for cost, count in costs),
            tree.nanoseconds + sum(cost.nanoseconds * count for cost, count in costs),
            tree.memory + max(cost.memory for cost, _ in costs),
            False,
        )

    def _only(self, block: Block) -> Cost:
        """Of an `OnlyBallot`."""
        m, present = self.request.m, block.labels
        vectors = compositions(m, present)
        # With the number of examples fixed, most patterns are impossible.
        patterns = min(_patterns(min(m, self.own + 3), present) // present + 2, vectors)
        tests = {(f.common, test.own, len(test.sees)) for f in self.failures for test in (f.one, f.other)}
        misses = sum(
            compositions(seen, present) * compositions(own, present) for _, own, seen in tests if own
        )
        if self.labels > 2:
            tables = self._products(self.sizes * vectors * present, kept=vectors)
        else:
            down, up = next(filter(any, blocks_of(self.request)))
            cuts = [-self.own - 2, self.own + 3]
            nanoseconds, memory = random_walk.cost(
                random_walk.RandomWalk(m, down, 0, up), cuts, exact=self.request.exact
            )
            tables = Cost(self.sizes, self.sizes * nanoseconds, memory, False)
        return _sum(tables, self._failing(present, patterns, misses))

    def _shared(self, block: Block) -> Cost:
        """Of a `SharedBallot`."""
        most, present = block
        patterns = _patterns(min(most, self.own + 3), present)
        vectors = 8 * most if self.labels == present == 2 else compositions(most, present + 1)
        tests = {(test.own, len(test.sees)) for f in self.failures for test in (f.one, f.other)}
        misses = sum(
            compositions(seen, present) * _patterns(min(most, own), present) for own, seen in tests if own
        )
        table = patterns * most // 2
        products = vectors * present + table * (1 + self.sizes + len(self.kinds))
        kept = table + vectors * (present > 2 or self.labels > 2)
        return _sum(self._products(products, kept), self._failing(present, patterns, misses))

    def _products(self, count: int, kept: int) -> Cost:
        """Of so many products of coefficients, while so many are held."""
        each = 200 + self.length * math.isqrt(self.length) // 200
        return Cost(count, count * each, kept * (230 + self.length // 3), False)

    def _failing(self, present: int, patterns: int, misses: int) -> Cost:
        """Of every failure in one block, where fits see so many outcomes of their own and tagged examples."""
        cases, short = len(self.failures) * present**2, misses * patterns * self.labels
        own_bits, bits = (self.bits or examples * self.weight_bits for examples in (self.own, self.request.m))
        each = 2000 + bits * math.isqrt(own_bits + 64) // 32
        nanoseconds = short * (220 + own_bits // (8 if self.bits else 2)) + cases * (30_000 + patterns * each)
        memory = short * 20 + patterns * self.sizes * (230 + bits // 3)
        return Cost(short + cases * patterns, nanoseconds, memory, False)

    def _tree(self, blocks: Mapping[Block, int]) -> Cost:
        """Of multiplying the blocks' series."""
        m, length, depth = self.request.m, self.length, sum(blocks.values()).bit_length()
        series = 2 * len(self.kinds) + 4 * len(self.pairs)
        terms = sum(block.most * count for block, count in blocks.items())
        if self.bits:  # Series are cut short, but those of one level have m terms or more in all.
            terms, each = terms + m * depth, 2500 + 8 * length
        else:
            each = length * (m * length).bit_length() // 9
        memory = (series * depth + 20) * m * (length + 600) // 7
        return Cost(series * terms, series * terms * each, memory, False)


def _sum(one: Cost, other: Cost) -> Cost:
    return Cost(
        one.steps + other.steps, one.nanoseconds + other.nanoseconds, one.memory + other.memory, False
    )


def _patterns(behind: int, labels: int) -> int:
    """How many patterns have no label more than so far behind."""
    return max(power(behind + 1, labels) - power(behind, labels), labels)
