"""The order in which `BlockProduct` multiplies the blocks, and a count of its work.

A product of two series convolves rows for each pair of their keys. So both the order
and the estimate come from counting keys, which is done from the problem's weights
alone, without listing them.
"""

import math
from collections import Counter
from collections.abc import Sequence
from itertools import accumulate, compress
from typing import Final, NamedTuple

from exactloo.base.counting import COUNTLESS, choose, compositions
from exactloo.methods.cells.votes import KeyFormat, counted_strata
from exactloo.methods.shared.sizes import coin_outcomes, denominator_bits
from exactloo.model.statistics import (
    CHANGED_POINTS,
    DISTANCE,
    FRESH_GAP,
    HELD_OUT_ERROR,
    SHARED_GAP,
    TRUE_ERROR,
    TRUE_ERROR_OF_G,
    Statistic,
)
from exactloo.runtime import prices
from exactloo.runtime.prices import Work

_BLOCK_NANOSECONDS: Final = 250_000
_CHANGED_BLOCK_NANOSECONDS: Final = 900_000
"""Python's time for one block in one pass: without a change, and under one."""

_LISTING_NANOSECONDS: Final = 60
_LISTING_BYTES: Final = 50
"""For one label's count in one listed term."""

_PAIR_NANOSECONDS: Final = 100
_PAIR_BYTES: Final = 100
"""For listing one pair of keys."""


class _Products(NamedTuple):
    """How large all products of series are together."""

    pairs: int
    """Of keys."""
    rows: int
    """Convolutions of two rows."""
    short: int
    long: int
    """The average length of a block's row, and of a chain's."""


class Schedule:
    """The two chains of blocks, and the work of multiplying them.

    The blocks are sorted by the difference between their largest and least weight,
    which is the most that their vote can move the true error. One chain starts from
    each end of that order, and they meet where the work is least.
    """

    def __init__(self, key_format: KeyFormat) -> None:
        self.key_format = key_format
        self.request = request = key_format.request
        weights = request.sampling.weights
        strata = request.sampling.strata()
        self.parts = len(strata) if key_format.change else 1
        """The number of products: one for each stratum of the changed example."""
        self.size = strata[-1].size + 1
        """The number of powers of z, which counts the examples of the last stratum."""
        counted = counted_strata(request, strata)
        self.strata = [stratum.size + 1 for stratum in counted]
        """For each stratum that the key counts, the number of values of that count."""
        self.excess = request.m // 2 + 1 if HELD_OUT_ERROR in key_format.digits else 1
        """How many values the key has for held-out less training mistakes."""

        blocks = len(weights)
        order = sorted(range(blocks), key=lambda x: max(weights[x]) - min(weights[x]))
        # `[n - 1]`: the keys of the first n blocks, and of the last n.
        rising = self._keys([weights[x] for x in order])
        falling = self._keys([weights[x] for x in reversed(order)])
        self.keys = rising[-1]
        """How many keys the whole product has."""
        self.block_keys = max(rising[0], falling[0])
        before = list(accumulate(rising, initial=0))
        after = list(accumulate(falling, initial=0))

        def pairs(cut: int) -> tuple[int, int]:
            """The pairs of keys along the two chains, and in the final product."""
            along = before[cut - 1] + after[blocks - cut - 1]
            final = rising[cut - 1] * falling[blocks - cut - 1]
            return along * self.block_keys, final

        def effort(cut: int) -> int:
            """A pair along a chain needs every power of z, and a final one only one."""
            along, final = pairs(cut)
            return along * (self.size // 4 + 1) + final

        cut = min(range(1, blocks), key=effort)
        self.chains = order[:cut], order[cut:][::-1]
        self.chain_pairs, self.final_pairs = pairs(cut)
        self.chain_keys = max(rising[cut - 1], falling[blocks - cut - 1])
        """How many keys the larger chain ends with."""

    def _keys(self, blocks: Sequence[Sequence[int]]) -> list[int]:
        """`[n - 1]`: about how many keys the product of the first n blocks has.

        The excess and the counts of the strata are left out.
        """
        digits = self.key_format.digits
        tossing = self.key_format.ties == "random"
        counts = [1] * len(blocks)
        for statistic in {TRUE_ERROR, TRUE_ERROR_OF_G, DISTANCE}.intersection(digits):
            options = [_options(statistic, weights) for weights in blocks]
            # How many blocks may leave their default option.
            if tossing:
                most = len(blocks)
            elif statistic == TRUE_ERROR:  # Those that have an example.
                most = self.request.m
            else:  # The block of the changed example.
                most = 1
            sums = count_sums(options, most)
            counts = [min(a * b, COUNTLESS) for a, b in zip(counts, sums, strict=True)]
        change = self.key_format.change
        if change is None:
            return counts
        # The removed example is in these blocks or not, and likewise the fresh one.
        factor = 4 if change.replaces else 2
        # Each of these statistics has few values, and about doubles the keys.
        factor *= 2 ** len({CHANGED_POINTS, FRESH_GAP, SHARED_GAP}.intersection(digits))
        if not tossing:
            factor //= 2
        return [count * factor for count in counts]

    def work(self) -> Work:
        request = self.request
        blocks, labels = request.domain.shape
        values = self.key_format.dense_values
        listed, terms = self._term_counts()
        pairs, rows, short, long = self._products(terms)

        # A key that was counted so far has rows for the strata's counts and the excess.
        counts = math.prod(self.strata)
        block_rows = blocks * self.block_keys * counts * self.excess * self.size
        evaluating = block_rows * values * (25 + values // 4)
        listing = listed * labels * _LISTING_NANOSECONDS + pairs * _PAIR_NANOSECONDS
        overhead = blocks * _BLOCK_NANOSECONDS
        if self.key_format.change:
            overhead = blocks * _CHANGED_BLOCK_NANOSECONDS
        for_each_part = {
            prices.SERIES_TERM: terms,
            prices.SERIES_PRODUCT: rows * short * long,
            prices.RESIDUE_STEP: rows * values * 3 // 2 + evaluating + overhead,
            prices.EACH_PASS: overhead,
            prices.PYTHON: listing,
        }
        if self.key_format.dense:
            for_each_part[prices.SERIES_ROW] = rows
            for_each_part[prices.SERIES_ENTRY] = rows * (short + long)
        else:
            for_each_part[prices.SERIES_ENTRY] = rows // 15
        if not request.exact:
            for_each_part[prices.POISSON_TERM] = len(request.cells) * request.m
        units = {price: self.parts * count for price, count in for_each_part.items()}
        units[prices.PASS] = 2
        units[prices.RESIDUE_STEP] += 400 * values**2  # The Vandermonde matrices.

        held_keys = 3 * self.chain_keys + self.block_keys
        held_rows = held_keys * counts * self.size + 2 * self.keys
        numbers = held_rows * self.excess * values
        other_bytes = listed * labels * _LISTING_BYTES + pairs * _PAIR_BYTES // blocks
        if not request.exact:  # Rows of floats are padded.
            other_bytes += 2 * numbers
        return Work(
            self.parts * (rows * short * long + terms),
            units,
            bits=denominator_bits(request) if request.exact else 0,
            rows=self._outcomes(),
            numbers=numbers,
            other_bytes=other_bytes,
        )

    def _term_counts(self) -> tuple[int, int]:
        """How many terms are listed, and how many are summed.

        They are listed once for each kind of block, and summed for every block.
        """
        sampling = self.request.sampling
        if sampling.point_sizes:
            labels = len(self.request.domain.labels)
            sizes = Counter(sampling.point_sizes)
            kinds = [(compositions(n, labels), count) for n, count in sizes.items()]
        else:
            present = Counter(tuple(map(bool, weights)) for weights in sampling.weights)
            kinds = [(self._terms(kind), count) for kind, count in present.items()]
        listed = sum(terms for terms, _ in kinds)
        return listed, sum(terms * count for terms, count in kinds)

    def _terms(self, present: Sequence[bool]) -> int:
        """For a block with these labels: its count vectors, and more for coins."""
        m = self.request.m
        sizes = self.request.sampling.label_sizes
        if sizes:
            vectors = math.prod(size + 1 for size in compress(sizes, present))
        else:
            vectors = choose(m + sum(present), m)
        if self.key_format.tosses_for_loo:
            return vectors + vectors // 2
        return vectors

    def _products(self, terms: int) -> _Products:
        size = self.size
        excess = self.excess
        counts = math.prod(self.strata)
        final_pairs = self.final_pairs * counts**2
        final_rows = self.final_pairs * counts * size
        short, long = self._lengths()
        # The pairs of values of the excess that occur in a product along a chain.
        excess_pairs = excess
        if self.key_format.tosses_for_loo:
            excess_pairs *= excess // 8 + 1
        if blocks := len(self.request.sampling.point_sizes):
            # A block of fixed size has few terms, and each has one number of mistakes
            # unless coins decide.
            block_terms = -(-terms // blocks)
            count_pairs = counts * block_terms // (1 + self.request.m // blocks)
            pairs = (self.chain_pairs * count_pairs + final_pairs) * excess
            rows = (terms * counts * size // 2 + final_rows * long) * excess_pairs
            return _Products(pairs, rows, 1, long)
        count_pairs = math.prod(n * (n + 1) // 2 for n in self.strata)
        chain_pairs = self.chain_pairs * count_pairs
        pairs = (chain_pairs + final_pairs) * excess**2
        rows = chain_pairs * excess_pairs * size**2 // 2 + final_rows * excess**2
        return _Products(pairs, rows, short, long)

    def _lengths(self) -> tuple[int, int]:
        """The average length of a block's row of mistakes, and of a chain's."""
        key_format = self.key_format
        m = self.request.m
        if not key_format.dense:
            return 1, 1
        if key_format.dense == HELD_OUT_ERROR or key_format.only_excess:
            examples_per_mistake = 3
        elif self.excess == 1:
            examples_per_mistake = 6
        else:
            examples_per_mistake = 12
        # The counts of all strata settle a block's mistakes.
        short = 1 if self.strata else m // 8 + 1
        return short, m // examples_per_mistake + 1

    def _outcomes(self) -> int:
        """At most how many rows the answer has."""
        request = self.request
        samples = compositions(request.m, len(request.cells)) * coin_outcomes(request)
        keys = self.keys * self.key_format.dense_values * (self.excess // 2 + 1)
        return min(keys, samples)


def _options(statistic: Statistic, weights: Sequence[int]) -> tuple[int, ...]:
    """The values that a block may add to a statistic, sorted and less the least."""
    if statistic == DISTANCE:
        values = {0, sum(weights)}
    elif statistic == TRUE_ERROR:
        values = {-weight for weight in weights}
    else:
        values = {one - other for one in weights for other in weights}
    least = min(values)
    return tuple(sorted(value - least for value in values))


def count_sums(options: Sequence[tuple[int, ...]], most: int) -> list[int]:
    """`[n - 1]`: how many sums the first n blocks may have, with one option each.

    It is the least of three bounds:

    - `multisets`: blocks that have the same options can be exchanged without changing
      the sum;
    - the sums are multiples of `grid` from 0 to `span`;
    - `few`: at most `most` blocks take one of their `others`, the options besides their
      default.
    """
    seen: Counter[tuple[int, ...]] = Counter()
    sums = []
    multisets = 1
    span = 0
    grid = 0
    others = 0
    few = 1
    for some in options:
        seen[some] += 1
        if multisets < COUNTLESS:
            multisets = multisets * (seen[some] + len(some) - 1) // seen[some]
        span += some[-1]
        grid = math.gcd(grid, *some)
        others += len(some) - 1
        few = choose(others + most, most) if few < 2**64 else COUNTLESS
        sums.append(min(multisets, span // (grid or 1) + 1, few))
    return sums
