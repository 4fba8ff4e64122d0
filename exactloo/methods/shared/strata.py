"""The sum over samples, in *parts* that each have independent strata.

A sampling gives the strata of the whole sample. A scheme may split the sum further: see
`Part`. Under permuted labels the strata are conditioned on the number of examples at
each point too, as `permuted.py` explains.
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
from exactloo.model.request import Request
from exactloo.model.samplings import Stratum, strata_by_label
from exactloo.model.schemes import Change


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


def parts_of(request: Request) -> list[Part]:
    """The parts of the sum over samples, for a learner that ignores order."""
    if mixes_class_sizes(request):
        return list(_parts_by_class_sizes(request))
    if request.scheme_of(Change):
        return list(_parts_by_last_example(request))
    return [Part(Fraction(1), _drawn_strata(request), None)]


def mixes_class_sizes(request: Request) -> bool:
    """Whether the folds depend on class sizes that are random."""
    reads_labels = any(estimator.reads_labels for estimator in request.estimators)
    return reads_labels and not request.sampling.label_sizes


def vectors_of(strata: Sequence[Stratum]) -> int:
    """How many count vectors the strata have together, up to `COUNTLESS`."""
    shapes = Counter((stratum.size, len(stratum.cells)) for stratum in strata)
    ways = (power(compositions(*shape), times) for shape, times in shapes.items())
    return min(math.prod(ways), COUNTLESS)


def _drawn_strata(request: Request) -> list[Stratum]:
    """The sampling's strata, with the request's cells: `walk` merges some of those."""
    strata = request.sampling.strata()
    if len(request.cells) == len(request.sampling.cells):
        return strata
    merged = {(cell.point, cell.label): cell for cell in request.cells}
    return [
        Stratum([merged[x, y] for x, y, _ in cells if (x, y) in merged], size)
        for cells, size in strata
    ]


def _parts_by_class_sizes(request: Request) -> Iterator[Part]:
    """The sizes are multinomial. They are listed by stars and bars."""
    m = request.m
    by_label = strata_by_label(request.cells, [1] * len(request.domain.labels))
    classes = [stratum.cells for stratum in by_label if stratum.cells]
    places = m + len(classes) - 1
    factorials = list(accumulate(range(1, m + 1), operator.mul, initial=1))
    denominator = request.sampling.total**m
    for bars in combinations(range(places), len(classes) - 1):
        sizes = [end - start - 1 for start, end in pairwise([-1, *bars, places])]
        strata = [stratum for stratum in map(Stratum, classes, sizes) if stratum.size]
        orders = factorials[m] // math.prod(factorials[size] for size in sizes)
        weight = orders * math.prod(stratum.total**stratum.size for stratum in strata)
        yield Part(reduced(weight, denominator), strata, None)


def _parts_by_last_example(request: Request) -> Iterator[Part]:
    strata = _drawn_strata(request)
    for index, last in enumerate(strata):
        others = list(strata)
        others[index] = Stratum(last.cells, last.size - 1)
        yield Part(Fraction(last.size, request.m), others, last)
