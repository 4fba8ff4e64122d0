"""How to order the blocks, and what multiplying them costs."""

import math
from collections import Counter
from collections.abc import Sequence
from itertools import accumulate

from exactloo.base.counting import COUNTLESS, choose, compositions, power
from exactloo.engines import enumeration
from exactloo.engines.cells.digits import Digits
from exactloo.engines.engine import PATIENCE, ROW_BYTES, Cost
from exactloo.engines.sampling import pools_of
from exactloo.engines.sizes import denominator_bits
from exactloo.model.groups import Change
from exactloo.model.quantities import Measure
from exactloo.numerics.remaindering import rounds_for


class Schedule:
    """Two chains of blocks, cut where their work is least. Those that move the key least come first."""

    def __init__(self, digits: Digits) -> None:
        self.digits, request = digits, digits.request
        weights, pools = request.problem.weights, pools_of(request)
        self.size, self.parts = pools[-1].size + 1, len(pools) if isinstance(request.group, Change) else 1
        self.counted = [pool.size + 1 for pool in pools[:-1]]
        order = sorted(range(len(weights)), key=lambda x: max(weights[x]) - min(weights[x]))
        rising, falling = (self._keys([weights[x] for x in some]) for some in (order, order[::-1]))
        self.outcomes, self.own = rising[-1], rising[0] if digits.measures else 1
        self.own = max(self.own, falling[0])
        before, after = (list(accumulate(keys, initial=0)) for keys in (rising, falling))

        def pairs(cut: int) -> tuple[int, int]:
            """The pairs of keys along the chains, and in the last product."""
            along = before[cut - 1] + after[len(order) - cut - 1]
            return along * self.own, rising[cut - 1] * falling[len(order) - cut - 1]

        cut = min(range(1, len(order)), key=lambda cut: pairs(cut)[0] * (self.size // 4 + 1) + pairs(cut)[1])
        self.chains, (self.along, self.across) = (order[:cut], order[cut:][::-1]), pairs(cut)
        self.widest = max(rising[cut - 1], falling[len(order) - cut - 1])

    def _keys(self, blocks: Sequence[Sequence[int]]) -> list[int]:
        """About how many keys the product of the first block has, of the first two, and so on."""
        measures, request, tossing = self.digits.measures, self.digits.request, self.digits.ties == "random"
        counts = [1] * len(blocks)
        for measure in {Measure.TRUE, Measure.OTHER_TRUE, Measure.DISTANCE}.intersection(measures):
            options = [_options(measure, weights) for weights in blocks]
            # Without coins a block leaves its default label only if it has an example, or the changed one.
            most = len(blocks) if tossing else request.m if measure is Measure.TRUE else 1
            counts = [min(a * b, COUNTLESS) for a, b in zip(counts, _sums(options, most), strict=True)]
        if isinstance(request.group, Change):
            small = sum(m in measures for m in (Measure.DIFFERENCES, Measure.FRESH_GAP, Measure.SHARED_GAP))
            return [
                count * (2 + 2 * request.group.replaces) * 2**small // (1 + (not tossing)) for count in counts
            ]
        return counts

    def cost(self) -> Cost:
        request, digits, size = self.digits.request, self.digits, self.size
        m, (blocks, labels) = request.m + 1, request.problem.shape
        values, pooled = m if digits.dense else 1, math.prod(self.counted)
        excess = m // 2 + 1 if Measure.HELD_OUT in digits.measures else 1
        tossing = digits.ties == "random" and Measure.HELD_OUT in request.measures
        kinds = Counter(tuple(map(bool, weights)) for weights in request.problem.weights)
        vectors = {kind: self._vectors(kind) * (3 if tossing else 2) // 2 for kind in kinds}
        listing, terms = sum(vectors.values()), sum(vectors[kind] * kinds[kind] for kind in kinds)
        # Each key stands for several, which differ in the pools' counts and the excess.
        keys, spread = pooled * excess, math.prod(n * (n + 1) // 2 for n in self.counted)
        thin = excess * (excess // 8 if tossing else 1) if excess > 1 else 1
        along, across = self.along * spread * max(thin, 1), self.across * pooled * excess * excess
        rows = along * size * size // 2 + across * size
        # The lengths of two rows, whose product is the work on them.
        short, long = (
            (m // 8 + 1, m // (3 if digits.dense is Measure.HELD_OUT else 6) + 1) if digits.dense else (1, 1)
        )
        short, long = 1 if self.counted else short, long // 2 + 1 if excess > 1 else long
        steps = self.parts * (rows * short * long + terms)
        fixed = self.parts * (
            listing * 50 * labels + (self.along * spread + self.across * pooled**2) * excess**2 * 40
        )
        each = self.parts * blocks * (900_000 if isinstance(request.group, Change) else 200_000)
        bits = denominator_bits(request) if request.exact else 0
        outcomes = min(
            self.outcomes * values * excess // (1 + (excess > 1)),
            compositions(request.m, len(request.cells))
            * (
                power(labels, blocks) * m
                if digits.ties == "random"
                else blocks**2
                if isinstance(request.group, Change)
                else 1
            ),
        )
        fixed += outcomes * (100 + bits * 2 + bits * bits // 2000)
        memory = (
            outcomes * (ROW_BYTES + bits // 2) + listing * 40 * labels + self.across * keys * excess * 100
        )
        numbers = (3 * self.widest + self.own) * keys * size * values + 2 * self.outcomes * excess * values
        slowness = enumeration.PYTHON_SLOWNESS * (400 + bits * math.isqrt(bits) // 100) // 400
        plain = fixed + each + (steps + 10 * rows * bool(digits.dense) + 4 * terms) * slowness
        if request.exact:
            work = rows * values * 2 // 3 + blocks * self.own * keys * size * values * (12 + values // 8)
            native = rounds_for(bits) * (self.parts * (work + terms * 3) + each + values**2 * 300 + 1_000_000)
        else:
            work = rows * (10 + (short + long) // 2 + short * long // 16) if digits.dense else rows // 12
            native = self.parts * (work + terms * 3 + len(request.cells) * m * 1000) + each
        if plain < fixed + native + PATIENCE:
            return Cost(steps, plain, memory + numbers * (64 + bits // 4), False, outcomes)
        return Cost(steps, fixed + native, memory + numbers * (32 if bits else 10), True, outcomes)

    def _vectors(self, present: Sequence[bool]) -> int:
        """The count vectors of a block that has these labels."""
        request = self.digits.request
        if request.class_sizes is None:
            return choose(request.m + sum(present), request.m)
        return math.prod(size + 1 for size, here in zip(request.class_sizes, present, strict=True) if here)


def _options(measure: Measure, weights: Sequence[int]) -> tuple[int, ...]:
    """What a block may add to a measure, above the least."""
    if measure is Measure.DISTANCE:
        values = {0, sum(weights)}
    else:
        values = (
            {-w for w in weights} if measure is Measure.TRUE else {a - b for a in weights for b in weights}
        )
    least = min(values)
    return tuple(sorted(value - least for value in values))


def _sums(options: Sequence[tuple[int, ...]], most: int) -> list[int]:
    """At most how many sums each prefix has, of one option from each block, if `most` leave their first."""
    seen: Counter[tuple[int, ...]] = Counter()
    sums, multisets, span, grid, others = [], 1, 0, 0, 0
    for some in options:
        seen[some] += 1
        if multisets < COUNTLESS:
            multisets = multisets * (seen[some] + len(some) - 1) // seen[some]
        span, grid = span + some[-1], math.gcd(grid, *some)
        others += len(some) - 1
        few = choose(others + most, most) if most < others else COUNTLESS
        sums.append(min(multisets, span // (grid or 1) + 1, few))
    return sums
