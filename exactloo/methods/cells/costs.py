"""The order in which `BlockProduct` multiplies the blocks, and an estimate of its time
and memory.

A product of two series convolves rows for each pair of their keys. So both the order
and the estimate come from counting keys, which is done from the problem's weights
alone, without listing them.
"""

import math
from collections import Counter
from collections.abc import Sequence
from functools import cached_property
from itertools import accumulate, compress

from exactloo.arithmetic.residues import passes_for
from exactloo.base.counting import COUNTLESS, choose, compositions
from exactloo.methods.cells.votes import KeyFormat
from exactloo.methods.shared import enumeration
from exactloo.methods.shared.method import ROW_BYTES, Cost, planned
from exactloo.methods.shared.sizes import coin_outcomes, denominator_bits
from exactloo.methods.shared.strata import point_sizes, strata_of
from exactloo.model.schemes import Change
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


class Schedule:
    """The two chains of blocks, and the sizes that the estimate needs.

    The blocks are sorted by the difference between their largest and least weight,
    which is the most that their vote can move the true error. One chain starts from
    each end of that order, and they meet where the work is least.
    """

    def __init__(self, key_format: KeyFormat) -> None:
        self.key_format = key_format
        request = key_format.request
        self.compiles: bool | None = None
        """Whether the kernels are compiled, if a checkpoint says so. None leaves it to
        the estimate."""
        weights = request.problem.weights
        strata = strata_of(request)
        self.parts = len(strata) if isinstance(request.scheme, Change) else 1
        """How many products are computed: one for each stratum that a changed example
        may come from."""
        self.size = strata[-1].size + 1
        """The number of powers of z, which counts the examples of the last stratum."""
        self.strata = [
            stratum.size + 1 for stratum in strata[1 if request.is_permuted else 0 : -1]
        ]
        """The number of values of the count of each other stratum that the key
        counts."""
        self.excess = request.m // 2 + 1 if HELD_OUT_ERROR in key_format.digits else 1
        """How many values the key has for the excess of held-out mistakes over training
        ones."""
        self.tossing = (
            key_format.ties == "random" and HELD_OUT_ERROR in request.statistics
        )
        """Whether held-out examples toss coins."""
        order = sorted(
            range(len(weights)), key=lambda x: max(weights[x]) - min(weights[x])
        )
        # `[n - 1]`: the keys of the first n blocks, and of the last n.
        rising, falling = (
            self._keys([weights[x] for x in some]) for some in (order, order[::-1])
        )
        self.keys = rising[-1]
        self.block_keys = max(rising[0], falling[0])
        """How many keys the whole product has, and how many one block has."""
        before, after = (
            list(accumulate(keys, initial=0)) for keys in (rising, falling)
        )

        def pairs(cut: int) -> tuple[int, int]:
            """The pairs of keys in all products along the two chains, and in the final
            product."""
            along = before[cut - 1] + after[len(order) - cut - 1]
            return along * self.block_keys, rising[cut - 1] * falling[
                len(order) - cut - 1
            ]

        # A pair along a chain needs every power of z, and a pair in the final product
        # only one.
        cut = min(
            range(1, len(order)),
            key=lambda cut: pairs(cut)[0] * (self.size // 4 + 1) + pairs(cut)[1],
        )
        self.chains = order[:cut], order[cut:][::-1]
        self.chain_pairs, self.final_pairs = pairs(cut)
        self.chain_keys = max(rising[cut - 1], falling[len(order) - cut - 1])
        """How many keys the larger chain ends with."""

    def _keys(self, blocks: Sequence[Sequence[int]]) -> list[int]:
        """About how many keys the product of the first block has, of the first two, and
        so on.

        The excess and the counts of the strata are left out.
        """
        statistics = self.key_format.digits
        request = self.key_format.request
        tossing = self.key_format.ties == "random"
        counts = [1] * len(blocks)
        for statistic in {TRUE_ERROR, TRUE_ERROR_OF_G, DISTANCE}.intersection(
            statistics
        ):
            options = [_options(statistic, weights) for weights in blocks]
            # Without coins a block leaves its default label only if it has an example,
            # or the changed one.
            most = (
                len(blocks) if tossing else request.m if statistic == TRUE_ERROR else 1
            )
            counts = [
                min(a * b, COUNTLESS)
                for a, b in zip(counts, _sums(options, most), strict=True)
            ]
        if isinstance(request.scheme, Change):
            # Each of these statistics has few values, and about doubles the keys.
            small = len(
                {CHANGED_POINTS, FRESH_GAP, SHARED_GAP}.intersection(statistics)
            )
            # The removed example is in these blocks or not, and likewise the fresh one.
            marks = 4 if request.scheme.replaces else 2
            return [
                count * marks * 2**small // (1 if tossing else 2) for count in counts
            ]
        return counts

    def cost(self) -> Cost:
        return planned(*self.costs, self.compiles)

    @cached_property
    def costs(self) -> tuple[Cost, Cost]:
        """As Python, and as machine code. The constants are nanoseconds and bytes, as
        measured."""
        request = self.key_format.request
        key_format = self.key_format
        size = self.size
        excess = self.excess
        (blocks, labels) = request.problem.shape
        values = request.m + 1 if key_format.dense else 1
        # Terms are listed once for each set of labels that a block may have, and summed
        # for every block.
        kinds = Counter(
            tuple(map(bool, weights)) for weights in request.problem.weights
        )
        listed = sum(map(self._terms, kinds))
        terms = sum(self._terms(kind) * count for kind, count in kinds.items())
        # Under permuted labels a block's size is fixed.
        if fixed := Counter(point_sizes(request)):
            listed = sum(compositions(examples, labels) for examples in fixed)
            terms = sum(
                compositions(examples, labels) * count
                for examples, count in fixed.items()
            )
        # Each key counted so far stands for several, which differ in the strata's
        # counts and the excess.
        stratum_counts = math.prod(self.strata)
        stratum_pairs = math.prod(n * (n + 1) // 2 for n in self.strata)
        pairs = (
            self.chain_pairs * stratum_pairs + self.final_pairs * stratum_counts**2
        ) * excess**2
        # `rows` counts the convolutions of two rows, whose lengths are about `short`
        # and `long`.
        filled = excess * (excess // 8 + 1 if self.tossing else 1)
        rows = self.chain_pairs * stratum_pairs * filled * size * size // 2
        rows += self.final_pairs * stratum_counts * excess**2 * size
        short, long = self._lengths()
        # A block has few terms, and each has one number of mistakes unless coins
        # decide.
        if fixed:
            stratum_pairs = (
                stratum_counts * -(-terms // blocks) // (1 + request.m // blocks)
            )
            pairs = (
                self.chain_pairs * stratum_pairs + self.final_pairs * stratum_counts**2
            ) * excess
            rows = terms * stratum_counts * size // 2 * filled
            rows += self.final_pairs * stratum_counts * size * long * filled
            short = 1
        steps = self.parts * (rows * short * long + terms)

        # What does not depend on compiling: listing terms and pairs, and making the
        # rows of the answer.
        bits = denominator_bits(request) if request.exact else 0
        outcomes = self._outcomes(values)
        finishing = outcomes * (150 + 5 * bits + bits**2 // 1000)
        once = self.parts * (listed * 60 * labels + pairs * 100) + finishing
        overhead = (
            self.parts
            * blocks
            * (900_000 if isinstance(request.scheme, Change) else 250_000)
        )
        memory = (
            outcomes * (ROW_BYTES + bits // 2)
            + listed * 50 * labels
            + pairs * 100 // blocks
        )
        held = (
            3 * self.chain_keys + self.block_keys
        ) * stratum_counts * size + 2 * self.keys
        numbers = held * excess * values  # The coefficients that are in memory at once.

        slowness = (
            enumeration.PYTHON_SLOWNESS * (400 + bits * math.isqrt(bits) // 100) // 400
        )
        in_python = (
            overhead
            + (steps + (10 * rows if key_format.dense else 0) + 4 * terms) * slowness
        )
        if request.exact:
            block_rows = blocks * self.block_keys * stratum_counts * excess * size
            evaluating = block_rows * values * (25 + values // 4)
            work = self.parts * (rows * values * 3 // 2 + evaluating + terms * 5)
            in_native = passes_for(bits) * (
                work + 2 * overhead + values**2 * 400 + 1_000_000
            )
        else:
            work = (
                rows * (15 + short + long + short * long // 10)
                if key_format.dense
                else rows // 6
            )
            in_native = (
                self.parts * (work + terms * 3 + len(request.cells) * request.m * 1500)
                + overhead
            )
        return (
            Cost(
                steps,
                once + in_python,
                memory + numbers * (64 + bits // 4),
                False,
                outcomes,
            ),
            Cost(
                steps,
                once + in_native,
                memory + numbers * (32 if bits else 10),
                True,
                outcomes,
            ),
        )

    def _lengths(self) -> tuple[int, int]:
        """The average length of a block's row of mistakes, and of a chain's."""
        key_format = self.key_format
        m = self.key_format.request.m
        if not key_format.dense:
            return 1, 1
        with_train = 6 if self.excess == 1 else 12
        per_mistake = (
            3
            if key_format.dense == HELD_OUT_ERROR or key_format.only_excess
            else with_train
        )
        return 1 if self.strata else m // 8 + 1, m // per_mistake + 1

    def _outcomes(self, values: int) -> int:
        """At most how many rows the answer has, if the dense statistic has this number
        of `values`."""
        request = self.key_format.request
        samples = compositions(request.m, len(request.cells)) * coin_outcomes(request)
        return min(self.keys * values * (self.excess // 2 + 1), samples)

    def _terms(self, present: Sequence[bool]) -> int:
        """The terms of a block that has these labels: one for each count vector, and
        more for coins."""
        m = self.key_format.request.m
        sizes = self.key_format.request.class_sizes
        if sizes:
            vectors = math.prod(size + 1 for size in compress(sizes, present))
        else:
            vectors = choose(m + sum(present), m)
        return vectors + vectors // 2 if self.tossing else vectors


def _options(statistic: Statistic, weights: Sequence[int]) -> tuple[int, ...]:
    """The values that a block may add to a statistic, in ascending order and shifted to
    start at 0."""
    if statistic == DISTANCE:
        values = {0, sum(weights)}
    elif statistic == TRUE_ERROR:
        values = {-weight for weight in weights}
    else:
        values = {one - other for one in weights for other in weights}
    least = min(values)
    return tuple(sorted(value - least for value in values))


def _sums(options: Sequence[tuple[int, ...]], most: int) -> list[int]:
    """`[n - 1]`: a bound on the number of distinct sums of one option from each of the
    first n blocks.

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
        span = span + some[-1]
        grid = math.gcd(grid, *some)
        others += len(some) - 1
        few = choose(others + most, most) if few < 2**64 else COUNTLESS
        sums.append(min(multisets, span // (grid or 1) + 1, few))
    return sums
