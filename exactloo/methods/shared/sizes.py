"""How long a request's exact numbers are, and how much work its coins make.

`denominator_of` and `most_flips` are sure, and results depend on them.
The other functions are rough, and serve cost estimates.
"""

import math
from itertools import accumulate

from flint import fmpz

from exactloo.base.counting import compositions, power
from exactloo.methods.shared.strata import point_sizes, sampling_denominator, strata_of
from exactloo.model.request import Request
from exactloo.model.schemes import Change, HeldOut, LeaveOneOut, LeavePOut
from exactloo.model.statistics import ESTIMATES


def denominator_of(request: Request) -> int:
    """A common denominator of the result, for a learner whose coins pick evenly among
    tied candidates.

    It has a factor for the sample's examples, one for each coin, and one for the order
    of the labels.
    """
    factors = [
        *sampling_denominator(request),
        (coin_denominator(request), block_fits(request)),
    ]
    for sizes in _shuffled(request):
        factors += [
            (int(fmpz.bin_uiui(*pair)), 1)
            for pair in zip(accumulate(sizes), sizes, strict=True)
        ]
    return int(
        math.prod(
            (fmpz(base) ** int(exponent) for base, exponent in factors), start=fmpz(1)
        )
    )


def coin_denominator(request: Request) -> int:
    """A common denominator of the chances of one fit's coin on one block."""
    assert request.spec.most_tied
    return math.prod(
        math.lcm(*range(1, tied + 1))
        for tied in request.spec.coins or [request.spec.most_tied]
    )


def denominator_bits(request: Request) -> int:
    """About the bit length of `denominator_of`. If coins are uneven, a guess at the
    rationals' length."""
    spec = request.spec
    coin = (
        sum(map(_coin_bits, spec.coins or [spec.most_tied]))
        if spec.most_tied
        else 4 * request.m
    )
    terms = [
        (math.log2(base), exponent)
        for base, exponent in sampling_denominator(request)
        if exponent
    ]
    terms += [
        (math.log2(request.m) - math.log2(size), size)
        for sizes in _shuffled(request)
        for size in sizes
    ]
    return (
        sum(
            math.ceil(bits * 64) * exponent
            for bits, exponent in [*terms, (coin, block_fits(request))]
        )
        // 64
    )


def _coin_bits(tied: int) -> float:
    """The least common multiple of 1..n is about e^n."""
    return 1.45 * tied if tied > 100 else math.log2(math.lcm(*range(1, tied + 1)))


def long_run_in_python(request: Request, estimate: int) -> int:
    """The nanoseconds of a kernel that runs for about a second as Python, from the
    plan's estimate.

    That estimate is fitted to jobs of milliseconds. In longer jobs the rationals are
    longer, and a learner without scores spends its time in NumPy's scalars, which are
    slower than Python's numbers.
    """
    bits = denominator_bits(request) if request.exact else 0
    return (
        estimate
        * max(bits, 100)
        // 100
        * (1 if request.spec.scores or request.spec.votes else 2)
    )


def summed_bits(request: Request, samples: int) -> int:
    """About how many bits exact sums grow to under `Gibbs`, where each pattern of
    scores has its own denominator."""
    scores = request.spec.scores
    m = request.m
    if not (request.exact and scores and scores.growth):
        return 0
    patterns = min(samples, power(2 * m + 1, scores.size - 1))
    repeats = 1 + m // 8 if isinstance(request.scheme, HeldOut) else 1
    return patterns * m * repeats * math.ceil(scores.growth * 16) // 64


def summing_slowness(request: Request, bits: int) -> int:
    """What sums of this many bits add to `PYTHON_SLOWNESS`. That is most where one
    sample has many outcomes."""
    if isinstance(request.scheme, HeldOut):
        return bits // 20
    return bits // (96 if request.scheme else 4096)


def coin_outcomes(request: Request) -> int:
    """At most how many different keys one enumerated sample can give."""
    scheme = request.scheme
    (blocks, candidates) = request.spec.candidates.shape
    outcomes = len(request.cells) ** 2 if isinstance(scheme, Change) else 1
    if request.spec.most_tied == 1:
        return outcomes
    outcomes *= power(candidates, blocks * (2 if isinstance(scheme, Change) else 1))
    estimates = sum(statistic.examples in ESTIMATES for statistic in request.statistics)
    return outcomes * (
        power(scheme.total_weight(request.m) + 1, estimates)
        if isinstance(scheme, HeldOut)
        else 1
    )


def most_flips(request: Request) -> int:
    """At most how many coins of one sample each decide a single held-out example."""
    scheme = request.scheme
    m = request.m
    flips = m
    if isinstance(scheme, HeldOut) and 1 in scheme.fold_sizes(m):
        flips = max(m, scheme.fits(m))  # An example may be in several folds.
    return flips + m if request.also_loo else flips


def coin_nanoseconds(request: Request, keys: int) -> int:
    """Roughly what the coins of an average count vector cost, given the number of
    keys."""
    tied = request.spec.most_tied
    m = request.m
    (blocks, candidates) = request.spec.candidates.shape
    if tied == 1:
        return 0
    if isinstance(request.scheme, Change):
        points = len(request.problem.points)
        return (
            2
            * tossed_pairs_nanoseconds(request)
            // (1 + m // (4 * points) if tied else 1)
        )
    # Of the vectors with n examples in a block, about one in n/4 is tied or nearly so.
    rarity = 1 + m // (4 * blocks) if tied else 1
    flips = (
        m // min(rarity + 1, blocks + 1) + 1
        if isinstance(request.scheme, HeldOut)
        else 0
    )
    terms = 1
    if request.needs_f:
        terms = min(
            power(
                min(candidates, 2) if tied else candidates, 1 + blocks // (2 * rarity)
            ),
            keys,
        )
    work = (
        8 * (terms + candidates) * (1 + min(m, 12) // blocks)
        + flips * flips // 2
        + 2 * flips * terms
    )
    # Each toss rewrites the law of those before it.
    if isinstance(request.scheme, LeavePOut):
        work += (
            request.scheme.fits(m)
            // 3
            * min(request.scheme.tests(m) // 3 * terms, keys)
        )
    return work * min(rarity, blocks) // rarity


def tossed_pairs_nanoseconds(request: Request) -> int:
    """Roughly what comparing f with g costs on one count vector, if coins decide those
    fits."""
    assert isinstance(request.scheme, Change)
    (blocks, candidates) = request.spec.candidates.shape
    cells = len(request.cells)
    pairs = (cells + 1) // 2 * (cells if request.scheme.replaces else 1)
    likely = 2 + candidates // 8 if request.spec.most_tied else candidates
    outcome = 8 + 2 * len(request.problem.points) // blocks
    return pairs * blocks * (10 + likely * (candidates + likely * outcome // 2))


def _shuffled(request: Request) -> list[list[int]]:
    """The fixed sizes whose order in the sample matters, where all orders are equally
    likely.

    Those are the sizes of the strata, and of the points under permuted labels.
    """
    scheme = request.scheme
    ignores_order = type(scheme) in (LeaveOneOut, LeavePOut)
    folded = isinstance(scheme, HeldOut) and not ignores_order
    strata = [
        stratum.size
        for stratum in strata_of(request)
        if request.class_sizes and stratum.size
    ]
    if folded or request.spec.ordered:
        return [strata, list(filter(None, point_sizes(request)))]
    return [strata] if request.is_permuted else []


def training_sets(request: Request, samples: int) -> int:
    """About how many distinct training sets are fitted in enumerating this many
    samples."""
    scheme = request.scheme
    m = request.m
    cells = len(request.cells)
    sizes = request.training_sizes
    if isinstance(scheme, Change):
        samples *= cells
    if request.spec.ordered:
        return sum(min(power(cells, size), samples) for size in sizes)
    labels = cells if request.sample else len(request.problem.labels)
    return sum(
        min(compositions(size, cells), samples * compositions(m - size, labels))
        for size in sizes
    )


def block_fits(request: Request) -> int:
    """At most how many times the rule is fitted on a block, for one sample. Each such
    fit may toss a coin."""
    scheme = request.scheme
    blocks = request.spec.candidates.shape[0]
    if isinstance(scheme, HeldOut):
        held_out = min(scheme.fits(request.m) * blocks, scheme.tests(request.m))
        held_out += request.m if request.also_loo else 0
        return held_out + blocks if request.needs_f else held_out
    return blocks * (2 if scheme else 1)
