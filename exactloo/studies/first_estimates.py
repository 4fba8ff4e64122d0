"""What release 0.1.0 took moments to cost.

A checkpoint knows a table by the computations that were planned for it. To resume one of that release, the
table is planned again with this estimate. It serves nothing else, and must not change.
"""

import math
from collections import Counter
from typing import Final

from exactloo.base.counting import choose, compositions, power
from exactloo.engines.cells.moments import CellMoments
from exactloo.engines.engine import Cost
from exactloo.numerics import walk

_BITS: Final = 112


def first_estimate(moments: CellMoments) -> Cost:
    request, blocks, failures, pairs = moments.request, moments.blocks, moments.failures, moments.pairs
    labels, m, bits = len(blocks[0]), request.m, None if request.exact else _BITS
    length = m * (request.problem.total.bit_length() + m.bit_length()) if request.exact else 0
    product = 300 + length * math.isqrt(length) // 600
    sizes = len({failure.common for failure in failures})
    series = 2 * len({kind for pair in pairs.values() for kind in pair}) + 4 * len({*pairs.values()})
    kinds = Counter((moments._most(sum(weights), bits), sum(map(bool, weights))) for weights in blocks)
    steps, nanoseconds, widest = 0, 1_000_000, 0
    for (most, present), count in kinds.items():
        common, own = (_patterns(min(most, n), present) for n in (moments.own + 3, moments.own))
        terms, tree = common * (own * labels * (present + 1) ** 2 + len(failures) * present**2 * 3), 0
        if len(blocks) > 1:
            terms += choose(most + present, most) * present + (sizes + 2) * common * most // 2
            tree = series * most * (length * 6 + 4000)
        elif labels > 2:
            terms += sizes * compositions(m, present) * present
        else:
            one = walk.cost(walk.Walk(m, blocks[0][0], 0, blocks[0][1]), [0, 1], exact=request.exact)
            nanoseconds += sizes * one.nanoseconds * (1 if request.exact else common // 2 + 1)
        steps, widest = steps + count * terms, max(widest, terms)
        nanoseconds += count * (terms * product + tree + 60_000 * len(failures))
    return Cost(steps, nanoseconds, widest * (100 + length // 12), False)


def _patterns(behind: int, labels: int) -> int:
    return max(power(behind + 1, labels) - power(behind, labels), labels)
