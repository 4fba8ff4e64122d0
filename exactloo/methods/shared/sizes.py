"""How long a request's exact numbers are, and how much work its coins make.

`denominator_of`, `block_fits` and `most_flips` are sure, and results depend on them.
They hold for any estimator and any sampling, since `sequences` runs them all. The other
functions are rough, and serve cost estimates.
"""

import math
from collections.abc import Sequence

from flint import fmpz

from exactloo.base.counting import compositions, multinomial, power
from exactloo.model.request import Request
from exactloo.model.samplings import Given, OnRows, OnSample, PermutedInGroups
from exactloo.model.schemes import Change, LeavePOut
from exactloo.model.statistics import ESTIMATES


def denominator_of(request: Request) -> int:
    """A common denominator of the result, if coins pick evenly among tied candidates.

    It has a factor for the sample's examples, one for each coin, and one for the order
    of the labels.
    """
    denominator = fmpz(coin_denominator(request)) ** block_fits(request)
    for base, exponent in _drawn_factors(request):
        denominator *= fmpz(base) ** int(exponent)
    for sizes in _shuffled(request):
        denominator *= multinomial(sizes)
    return int(denominator)


def denominator_bits(request: Request) -> int:
    """About the bit length of `denominator_of`. If coins are uneven, it is a guess."""
    spec = request.spec
    coin_bits: float = 4 * request.m
    if spec.coins is not None:
        coin_bits = sum(map(_coin_bits, spec.coins))
    factors = [(coin_bits, block_fits(request))]  # Each has its bits and its exponent.
    for base, exponent in _drawn_factors(request):
        if exponent:
            factors.append((math.log2(base), exponent))
    for sizes in _shuffled(request):
        factors += [(math.log2(request.m) - math.log2(size), size) for size in sizes]
    # In 64ths of a bit, since an exponent may be too large for a float.
    return sum(math.ceil(bits * 64) * exponent for bits, exponent in factors) // 64


def _drawn_factors(request: Request) -> list[tuple[int, int]]:
    """`Sampling.denominator`, with the factors that a change to the sample adds."""
    factors = list(request.sampling.denominator())
    if change := request.scheme_of(Change):
        if change.replaces:
            factors.append((request.population.total, 1))  # For the fresh example.
        if request.sampling.label_sizes:
            factors.append((request.m, 1))  # For the label of the changed example.
    return factors


def _shuffled(request: Request) -> list[list[int]]:
    """The lists of fixed sizes whose numbers of orders stay in the denominator.

    Where the order of the sample does not matter, the sum over its orders cancels one
    such list. Only permuted labels have a second.
    """
    sampling = request.sampling
    if isinstance(sampling, PermutedInGroups) and request.sees_order:
        # Rows of one point are alike only within a group.
        groups = sampling.groups.elements()
        return [[size for group in groups for _, size in group.points]]
    if isinstance(sampling, OnRows):  # Its own denominator is all of it.
        return []
    classes: Sequence[int] = sampling.label_sizes
    if isinstance(sampling, Given):
        classes = [stratum.size for stratum in sampling.strata()]
    class_sizes = list(filter(None, classes))
    point_sizes = list(filter(None, sampling.point_sizes))
    if request.sees_order:
        return [class_sizes, point_sizes]
    return [class_sizes] if point_sizes else []


def coin_denominator(request: Request) -> int:
    """A common denominator of the chances of one fit's coin on one block."""
    coins = request.spec.coins
    assert coins is not None
    return math.prod(math.lcm(*range(1, tied + 1)) for tied in coins)


def _coin_bits(tied: int) -> float:
    """The bit length of the least common multiple of 1..n, which is about e^n."""
    if tied > 100:
        return 1.45 * tied
    return math.log2(math.lcm(*range(1, tied + 1)))


def block_fits(request: Request) -> int:
    """At most how many fits of a block one sample has. Each may toss a coin."""
    m = request.m
    blocks, _ = request.spec.candidates.shape
    if request.scheme_of(Change):
        return 2 * blocks
    fits = 0
    if request.needs_f or not request.estimators:
        fits += blocks
    for estimator in request.estimators:
        fits += min(estimator.fit_count(m) * blocks, estimator.test_count(m))
    return fits


def most_flips(request: Request) -> int:
    """At most how many coins of one sample each decide a single held-out example."""
    m = request.m
    flips = 0
    for estimator in request.estimators:
        if 1 in estimator.fold_sizes(m):  # An example may be in several folds.
            flips += max(m, estimator.fit_count(m))
        else:
            flips += m
    return max(flips, m)


def long_run_in_python(request: Request, estimate: int) -> int:
    """The nanoseconds of a kernel that runs for about a second as Python.

    The plan's `estimate` is fitted to jobs of milliseconds. In longer jobs the
    rationals are longer, and a learner without scores spends its time in NumPy's
    scalars, which are slower than Python's numbers.
    """
    if request.exact:
        estimate = estimate * max(denominator_bits(request), 100) // 100
    if request.spec.scores or request.spec.votes:
        return estimate
    return 2 * estimate


def summed_bits(request: Request, samples: int) -> int:
    """About how many bits exact sums grow to under `Gibbs`.

    Each pattern of scores has its own denominator there.
    """
    scores = request.spec.scores
    m = request.m
    if not (request.exact and scores and scores.growth):
        return 0
    patterns = min(samples, power(2 * m + 1, scores.size - 1))
    repeats = 1 + m // 8 if request.estimators else 1
    return patterns * m * repeats * math.ceil(scores.growth * 16) // 64


def summing_slowness(request: Request, bits: int) -> int:
    """The nanoseconds that sums of this many bits add to a step in Python.

    That is most where one sample has many outcomes.
    """
    if request.estimators:
        return bits // 20
    if request.scheme_of(Change):
        return bits // 96
    return bits // 4096


def coin_outcomes(request: Request) -> int:
    """At most how many different keys one enumerated sample can give."""
    tossed_blocks, candidates = request.spec.candidates.shape
    outcomes = 1
    if request.scheme_of(Change):
        outcomes = len(request.cells) ** 2
        tossed_blocks *= 2
    if request.spec.most_tied == 1:
        return outcomes
    outcomes *= power(candidates, tossed_blocks)
    if request.estimators:
        values = request.estimators[0].total_weight(request.m) + 1
        estimates = sum(each.examples in ESTIMATES for each in request.statistics)
        outcomes *= power(values, estimates)
    return outcomes


def coin_nanoseconds(request: Request, keys: int) -> int:
    """Roughly what the coins of an average count vector cost, among this many keys."""
    tied = request.spec.most_tied
    m = request.m
    blocks, candidates = request.spec.candidates.shape
    if tied == 1:
        return 0
    if request.scheme_of(Change):
        rarity = _rarity_of_ties(request, len(request.domain.points))
        return 2 * tossed_pairs_nanoseconds(request) // rarity
    rarity = _rarity_of_ties(request, blocks)
    flips = 0
    if request.estimators:
        flips = m // min(rarity + 1, blocks + 1) + 1
    terms = 1  # Of the law of f's step.
    if request.needs_f:
        likely = min(candidates, 2) if tied else candidates
        terms = min(power(likely, 1 + blocks // (2 * rarity)), keys)
    tossing = 8 * (terms + candidates) * (1 + min(m, 12) // blocks)
    flipping = flips * flips // 2
    settling = 2 * flips * terms
    if subsets := request.scheme_of(LeavePOut):
        # Each toss rewrites the law of those before it.
        length = min(subsets.test_count(m) // 3 * terms, keys)
        tossing += subsets.fit_count(m) // 3 * length
    return (tossing + flipping + settling) * min(rarity, blocks) // rarity


def _rarity_of_ties(request: Request, blocks: int) -> int:
    """Of the vectors with n examples in a block, about one in n/4 is nearly tied."""
    if not request.spec.most_tied:  # `Gibbs` tosses at every fit.
        return 1
    return 1 + request.m // (4 * blocks)


def tossed_pairs_nanoseconds(request: Request) -> int:
    """Roughly what comparing f with g costs on a count vector, if coins decide both."""
    change = request.scheme_of(Change)
    assert change
    blocks, candidates = request.spec.candidates.shape
    cells = len(request.cells)
    pairs = (cells + 1) // 2
    if change.replaces:
        pairs *= cells
    likely = 2 + candidates // 8 if request.spec.most_tied else candidates
    per_outcome = 8 + 2 * len(request.domain.points) // blocks
    per_block = 10 + likely * (candidates + likely * per_outcome // 2)
    return pairs * blocks * per_block


def training_sets(request: Request, samples: int) -> int:
    """About how many distinct training sets this many enumerated samples have."""
    if request.sampling.keeps_order:
        held_out = sum(each.fit_count(request.m) for each in request.estimators)
        return samples * (held_out + request.needs_f)
    cells = len(request.cells)
    sizes = request.training_sizes
    if request.scheme_of(Change):
        samples *= cells
    if request.spec.ordered:
        return sum(min(power(cells, size), samples) for size in sizes)
    # The examples that are held out of a fit come from this many groups.
    groups = len(request.domain.labels)
    if isinstance(request.sampling, OnSample):
        groups = cells
    return sum(
        min(compositions(size, cells), samples * compositions(request.m - size, groups))
        for size in sizes
    )
