"""How a sample is drawn, as *strata*: sets of cells, each with the number of examples
that it supplies.

An ordinary sample has one stratum, of all cells. With fixed class sizes there is one
stratum for each label. A given sample has one for each cell. If its labels are
permuted, it is a sample with fixed class sizes that is conditioned on the number of
examples at each point too: see `point_sizes` and `permuted.py`.
"""

import math
import operator
from collections import Counter
from collections.abc import Iterator, Sequence
from fractions import Fraction
from itertools import accumulate, combinations, pairwise
from typing import NamedTuple

from exactloo.base.counting import COUNTLESS, compositions, power
from exactloo.base.exact import reduced
from exactloo.model.problem import Cell
from exactloo.model.request import Request
from exactloo.model.samplings import Stratum as Stratum
from exactloo.model.schemes import Change, HeldOut


class Part(NamedTuple):
    """One term of the sum over samples, which a method enumerates on its own.

    Most requests have one part. If an example is removed or replaced, there is a part
    for each stratum that this example may come from. Stratified folds on a random
    sample have a part for each list of class sizes.
    """

    share: Fraction
    """The probability of this part."""
    strata: Sequence[Stratum]
    last: Stratum | None
    """The stratum of the example that is removed or replaced. `strata` then holds the
    other m - 1 examples."""


def strata_of(request: Request) -> list[Stratum]:
    """The strata of the whole sample."""
    if request.sample and not request.is_permuted:
        return [
            Stratum([Cell(x, y, 1)], request.sample.counts[x][y])
            for x, y, _ in request.cells
        ]
    if request.class_sizes is None or not request.m:
        return [Stratum(request.cells, request.m)]
    return strata_with(request, request.class_sizes)


def strata_with(request: Request, class_sizes: Sequence[int]) -> list[Stratum]:
    sizes = enumerate(class_sizes)
    return [
        Stratum([cell for cell in request.cells if cell.label == y], size)
        for y, size in sizes
        if size
    ]


def point_sizes(request: Request) -> list[int]:
    """The number of examples at each point, if the strata are conditioned on that. Else
    it is empty."""
    return (
        list(request.sample._point_sizes)
        if request.sample and request.is_permuted
        else []
    )


def vectors_of(strata: Sequence[Stratum]) -> int:
    """How many count vectors the strata have together, up to `COUNTLESS`."""
    kinds = Counter((stratum.size, len(stratum.cells)) for stratum in strata)
    return min(
        math.prod(power(compositions(*kind), times) for kind, times in kinds.items()),
        COUNTLESS,
    )


def mixes_class_sizes(request: Request) -> bool:
    """Whether the folds depend on class sizes that are random."""
    return (
        isinstance(request.scheme, HeldOut)
        and request.scheme.reads_labels
        and not request.class_sizes
    )


def _parts_by_class_sizes(request: Request) -> Iterator[Part]:
    """The sizes are multinomial. They are listed by stars and bars."""
    m = request.m
    classes = strata_with(request, [1] * len(request.problem.labels))
    classes = [stratum for stratum in classes if stratum.cells]
    places = m + len(classes) - 1
    factorials = list(accumulate(range(1, m + 1), operator.mul, initial=1))
    for bars in combinations(range(places), len(classes) - 1):
        sizes = [
            later - earlier - 1 for earlier, later in pairwise([-1, *bars, places])
        ]
        strata = [
            Stratum(each.cells, size)
            for each, size in zip(classes, sizes, strict=True)
            if size
        ]
        orders = factorials[m] // math.prod(factorials[size] for size in sizes)
        weight = orders * math.prod(stratum.total**stratum.size for stratum in strata)
        yield Part(reduced(weight, request.problem.total**m), strata, None)


def parts_of(request: Request) -> list[Part]:
    """The parts of the sum over samples, for a learner that ignores order."""
    if mixes_class_sizes(request):
        return list(_parts_by_class_sizes(request))
    strata = strata_of(request)
    if not isinstance(request.scheme, Change):
        return [Part(Fraction(1), strata, None)]
    return [
        Part(
            Fraction(last.size, request.m),
            [
                Stratum(each.cells, each.size - 1) if each is last else each
                for each in strata
            ],
            last,
        )
        for last in strata
    ]


def sampling_denominator(request: Request) -> list[tuple[int, int]]:
    """Bases and exponents whose product is a common denominator of the probabilities of
    all samples."""
    # Its probabilities count orders of the rows; see `sizes.denominator_of`.
    if request.sample:
        return []
    factors = [(stratum.total, stratum.size) for stratum in strata_of(request)]
    if isinstance(request.scheme, Change):
        if request.scheme.replaces:
            factors.append((request.problem.total, 1))  # For the fresh example.
        if request.class_sizes:
            factors.append((request.m, 1))  # For the shares of the parts.
    return factors
