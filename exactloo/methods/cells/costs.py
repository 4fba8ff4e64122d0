"""How to order the blocks, and what multiplying them costs."""

import math
from collections import Counter
from collections.abc import Sequence
from itertools import accumulate, compress

from exactloo.arithmetic.residues import passes_for
from exactloo.base.counting import COUNTLESS, choose, compositions
from exactloo.methods.cells.digits import Digits
from exactloo.methods.shared import enumeration
from exactloo.methods.shared.method import PATIENCE, ROW_BYTES, Cost
from exactloo.methods.shared.sizes import coin_outcomes, denominator_bits
from exactloo.methods.shared.strata import strata_of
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
    """Two chains of blocks, cut where their work is least. Those that move the key least come first."""

    def __init__(self, digits: Digits) -> None:
        self.digits, request = digits, digits.request
        self.compiles: bool | None = None
        """Whether the kernels are compiled, if that is not left to the estimate."""
        weights, strata = request.problem.weights, strata_of(request)
        self.parts = len(strata) if isinstance(request.scheme, Change) else 1
        self.size = strata[-1].size + 1
        """How many counts the last pool can have in a block. The series have a variable for them."""
        self.counted = [stratum.size + 1 for stratum in strata[:-1]]
        """The same for the other pools, whose counts are in the key."""
        self.excess = request.m // 2 + 1 if HELD_OUT_ERROR in digits.statistics else 1
        """How many values the key has for the excess of held-out mistakes over training ones."""
        self.tossing = digits.ties == "random" and HELD_OUT_ERROR in request.statistics
        order = sorted(range(len(weights)), key=lambda x: max(weights[x]) - min(weights[x]))
        rising, falling = (self._keys([weights[x] for x in some]) for some in (order, order[::-1]))
        self.keys, self.own = rising[-1], max(rising[0], falling[0])
        """How many keys the whole product has, and one block."""
        before, after = (list(accumulate(keys, initial=0)) for keys in (rising, falling))

        def pairs(cut: int) -> tuple[int, int]:
            """The pairs of keys along the chains, and in the last product."""
            along = before[cut - 1] + after[len(order) - cut - 1]
            return along * self.own, rising[cut - 1] * falling[len(order) - cut - 1]

        cut = min(range(1, len(order)), key=lambda cut: pairs(cut)[0] * (self.size // 4 + 1) + pairs(cut)[1])
        self.chains = order[:cut], order[cut:][::-1]
        self.along, self.across = pairs(cut)
        self.widest = max(rising[cut - 1], falling[len(order) - cut - 1])

    def _keys(self, blocks: Sequence[Sequence[int]]) -> list[int]:
        """About how many keys the product of the first block has, of the first two, and so on."""
        statistics, request, tossing = (
            self.digits.statistics,
            self.digits.request,
            self.digits.ties == "random",
        )
        counts = [1] * len(blocks)
        for statistic in {TRUE_ERROR, TRUE_ERROR_OF_G, DISTANCE}.intersection(statistics):
            options = [_options(statistic, weights) for weights in blocks]
            # Without coins a block leaves its default label only if it has an example, or the changed one.
            most = len(blocks) if tossing else request.m if statistic == TRUE_ERROR else 1
            counts = [min(a * b, COUNTLESS) for a, b in zip(counts, _sums(options, most), strict=True)]
        if isinstance(request.scheme, Change):
            small = sum(m in statistics for m in (CHANGED_POINTS, FRESH_GAP, SHARED_GAP))
            marks = 4 if request.scheme.replaces else 2
            return [count * marks * 2**small // (1 if tossing else 2) for count in counts]
        return counts

    def cost(self) -> Cost:
        """The constants are nanoseconds and bytes, as measured."""
        request, digits, size, excess = self.digits.request, self.digits, self.size, self.excess
        (blocks, labels), values = request.problem.shape, request.m + 1 if digits.dense else 1
        kinds = Counter(tuple(map(bool, weights)) for weights in request.problem.weights)
        listed = sum(map(self._terms, kinds))
        terms = sum(self._terms(kind) * count for kind, count in kinds.items())
        # Each key that was counted stands for several, which differ in the pools' counts and the excess.
        pooled, spread = math.prod(self.counted), math.prod(n * (n + 1) // 2 for n in self.counted)
        pairs = (self.along * spread + self.across * pooled**2) * excess**2
        filled = excess * (excess // 8 + 1 if self.tossing else 1)
        rows = self.along * spread * filled * size * size // 2 + self.across * pooled * excess**2 * size
        short, long = self._lengths()
        steps = self.parts * (rows * short * long + terms)

        bits, outcomes = denominator_bits(request) if request.exact else 0, self._outcomes(values)
        finishing = outcomes * (150 + 5 * bits + bits**2 // 1000)
        once = self.parts * (listed * 60 * labels + pairs * 100) + finishing
        argument_makers = self.parts * blocks * (900_000 if isinstance(request.scheme, Change) else 250_000)
        memory = outcomes * (ROW_BYTES + bits // 2) + listed * 50 * labels + pairs * 100 // blocks
        numbers = ((3 * self.widest + self.own) * pooled * size + 2 * self.keys) * excess * values

        slowness = enumeration.PYTHON_SLOWNESS * (400 + bits * math.isqrt(bits) // 100) // 400
        plain = argument_makers + (steps + 10 * rows * bool(digits.dense) + 4 * terms) * slowness
        if request.exact:
            evaluating = blocks * self.own * pooled * excess * size * values * (25 + values // 4)
            work = self.parts * (rows * values * 3 // 2 + evaluating + terms * 5)
            native = passes_for(bits) * (work + 2 * argument_makers + values**2 * 400 + 1_000_000)
        else:
            work = rows * (15 + short + long + short * long // 10) if digits.dense else rows // 6
            native = self.parts * (work + terms * 3 + len(request.cells) * request.m * 1500) + argument_makers
        if not (plain >= native + PATIENCE if self.compiles is None else self.compiles):
            return Cost(steps, once + plain, memory + numbers * (64 + bits // 4), False, outcomes)
        return Cost(steps, once + native, memory + numbers * (32 if bits else 10), True, outcomes)

    def _lengths(self) -> tuple[int, int]:
        """The average length of a block's row of mistakes, and of a chain's."""
        digits, m = self.digits, self.digits.request.m
        if not digits.dense:
            return 1, 1
        with_train = 6 if self.excess == 1 else 12
        per_mistake = 3 if digits.dense == HELD_OUT_ERROR or digits.excess else with_train
        return 1 if self.counted else m // 8 + 1, m // per_mistake + 1

    def _outcomes(self, values: int) -> int:
        """At most how many rows the answer has."""
        request = self.digits.request
        samples = compositions(request.m, len(request.cells)) * coin_outcomes(request)
        return min(self.keys * values * (self.excess // 2 + 1), samples)

    def _terms(self, present: Sequence[bool]) -> int:
        """The terms of a block that has these labels: one for each count vector, and more for coins."""
        m, sizes = self.digits.request.m, self.digits.request.class_sizes
        if sizes:
            vectors = math.prod(size + 1 for size in compress(sizes, present))
        else:
            vectors = choose(m + sum(present), m)
        return vectors + vectors // 2 * self.tossing


def _options(statistic: Statistic, weights: Sequence[int]) -> tuple[int, ...]:
    """What a block may add to a statistic, above the least."""
    if statistic == DISTANCE:
        values = {0, sum(weights)}
    elif statistic == TRUE_ERROR:
        values = {-weight for weight in weights}
    else:
        values = {one - other for one in weights for other in weights}
    least = min(values)
    return tuple(sorted(value - least for value in values))


def _sums(options: Sequence[tuple[int, ...]], most: int) -> list[int]:
    """At most how many sums each prefix has, of one option from each block, if `most` leave their first."""
    seen: Counter[tuple[int, ...]] = Counter()
    sums, multisets, span, grid, others, few = [], 1, 0, 0, 0, 1
    for some in options:
        seen[some] += 1
        if multisets < COUNTLESS:
            multisets = multisets * (seen[some] + len(some) - 1) // seen[some]
        span, grid = span + some[-1], math.gcd(grid, *some)
        others += len(some) - 1
        few = choose(others + most, most) if few < 2**64 else COUNTLESS
        sums.append(min(multisets, span // (grid or 1) + 1, few))
    return sums
