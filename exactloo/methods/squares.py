"""The `counts` and `sequences` methods for `LeastSquares`, whose errors fit no key.

    Pr[values] = the sum of Pr[sample] over the samples whose statistics have the values

The sum is over the same count vectors or ordered samples as in the two methods, but it
runs as plain Python, in a dictionary of rationals. Floats are rounded only at the end.
"""

import math
from abc import abstractmethod
from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from fractions import Fraction
from functools import cached_property
from typing import Any, Final, TypeAlias

import numpy as np

from exactloo.arithmetic.floats import LEAST
from exactloo.base.column import Array, Column, integers
from exactloo.base.counting import multinomial, power
from exactloo.base.exact import reduced
from exactloo.methods.counts import vector_at
from exactloo.methods.sequences import orders_of, sample_at, samples_of
from exactloo.methods.shared.method import WORD, check_ranks
from exactloo.methods.shared.sizes import denominator_bits
from exactloo.methods.shared.strata import Part, parts_of, vectors_of
from exactloo.model.problem import Cell
from exactloo.model.request import Request
from exactloo.model.samplings import Permuted, Stratum
from exactloo.model.schemes import Change, LeaveOneOut
from exactloo.model.scope import ON_A_PROBLEM_OR_SAMPLE, Scope
from exactloo.model.statistics import (
    HELD_OUT_ERROR,
    TRAINING_ERROR,
    TRUE_ERROR,
    TRUE_ERROR_OF_G,
    Statistic,
)
from exactloo.runtime.method import Method, Recipe, Refusal, Rows
from exactloo.runtime.prices import Work
from exactloo.runtime.runner import Runner, chunks_for

JointLaw: TypeAlias = dict[tuple[tuple[int, int], ...], Fraction]
"""The probability of each combination of statistics. A value is a numerator and a
denominator."""

Samples: TypeAlias = Iterator[tuple[Counter[Cell], Cell | None, Fraction]]
"""For each sample: the count of each cell, the example that g is fitted without, and
the probability."""


_SAMPLE_NANOSECONDS: Final = 30_000
"""Finding one sample from its rank, and adding its mass to the law."""

_CELL_NANOSECONDS: Final = 15_000
"""What each cell adds to that: its part of the chance, and its losses."""

_EXAMPLE_NANOSECONDS: Final = 1_000
"""What each example adds."""

_ENTRY_BYTES: Final = 800
"""One entry of a `JointLaw`, besides the digits of its numbers."""


class _SquaredLoss(Method[Rows]):
    """What the two methods share. A subclass numbers and weighs the samples."""

    scope = Scope({LeaveOneOut, Change}, ON_A_PROBLEM_OR_SAMPLE)

    def __init__(self, request: Request, recipe: Recipe | None = None) -> None:
        super().__init__(request, recipe)
        sampling = request.sampling
        if isinstance(sampling, Permuted):
            # Each label goes to every point in turn. Real targets make as many labels
            # as rows, and then even costing takes seconds.
            points = sum(map(bool, sampling.point_sizes))
            labels = sum(map(bool, sampling.label_sizes))
            if power(points, labels) >= WORD:
                raise Refusal(
                    "it would take centuries, since the rows and targets have too many "
                    "permutations"
                )

    @abstractmethod
    def ranks(self) -> int:
        """How many count vectors or ordered samples there are."""

    @abstractmethod
    def samples(self, rank: int) -> Samples:
        """The samples of this rank."""

    def sample_count(self) -> int:
        """About how many samples all ranks have together."""
        return self.ranks()

    @property
    def removals(self) -> int:
        """How many different examples of one count vector g may be fitted without."""
        return len(self.request.cells) if self.request.scheme_of(Change) else 1

    def work(self) -> Work:
        request = self.request
        spec = request.spec
        assert spec.squared
        steps = self.sample_count()
        vectors = vectors_of(request.sampling.strata())
        rows = min(steps, vectors * self.removals)
        bits = denominator_bits(request)
        each = _SAMPLE_NANOSECONDS + bits * math.isqrt(bits)
        each += _CELL_NANOSECONDS * len(request.cells)
        each += _EXAMPLE_NANOSECONDS * request.m
        # Every value of a result is held over one denominator.
        values = len(request.statistics) + len(request.names)
        row_bits = values * spec.squared.bits(min(request.m, WORD)) + bits
        fitting = 2 * vectors * int(spec.nanoseconds)
        nanoseconds = steps * each + fitting + rows * row_bits // 2
        return Work.in_python(steps, nanoseconds, rows * (_ENTRY_BYTES + row_bits // 4))

    def run(self, runner: Runner) -> Rows:
        request = self.request
        check_ranks(self, self.ranks())
        chunks = min(chunks_for(self.cost().nanoseconds), self.ranks())
        law = runner.run(_SquaredLossJob(self, chunks))
        by_statistic = zip(*law, strict=True)
        recorded = {
            statistic: Column.of(reduced(*value) for value in values)
            for statistic, values in zip(request.statistics, by_statistic, strict=True)
        }
        columns = request.values(recorded)
        if request.exact:
            masses = Column.of(law.values())
            return Rows(columns, integers(masses.numerators), masses.denominator)
        floats = np.array(list(map(float, law.values())))
        kept = floats > LEAST
        return Rows([column[kept] for column in columns], floats[kept], None)

    def value_of(
        self, statistic: Statistic, sample: Counter[Cell], last: Cell | None
    ) -> Any:
        """A statistic of one sample, as a rational. g is fitted without `last`."""
        request = self.request
        squared = request.spec.squared
        assert squared
        counts = np.zeros(request.domain.shape, np.int64)
        for (x, y, _), copies in sample.items():
            counts[x, y] = copies

        def without(cell: Cell) -> Array:
            """`[point, label]`: the losses of the fit without one such example."""
            others = counts.copy()
            others[cell[:2]] -= 1
            return squared.losses(others)

        if statistic == HELD_OUT_ERROR:
            total = sum(n * without(cell)[cell[:2]] for cell, n in sample.items())
            return total / request.m
        if statistic == TRAINING_ERROR:
            losses = squared.losses(counts)
            return sum(n * losses[cell[:2]] for cell, n in sample.items()) / request.m
        if statistic == TRUE_ERROR:
            losses = squared.losses(counts)
        else:
            assert statistic == TRUE_ERROR_OF_G and last
            losses = without(last)
        total = sum(weight * losses[x, y] for x, y, weight in request.cells)
        return total / request.population.total


@dataclass
class _SquaredLossJob:
    """The sum over all ranks, for the runner."""

    method: _SquaredLoss
    chunks: int
    compiled: bool = False

    def run(self, chunk: int, halt: Array) -> JointLaw:
        method = self.method
        statistics = method.request.statistics
        point_sizes = method.request.sampling.point_sizes
        condition = _chance_of_sizes(point_sizes)
        ranks = method.ranks()
        start = ranks * chunk // self.chunks
        stop = ranks * (chunk + 1) // self.chunks
        law: JointLaw = {}
        for rank in range(start, stop):
            for sample, last, mass in method.samples(rank):
                if point_sizes and not _has_sizes(sample, point_sizes):
                    continue
                values = (method.value_of(each, sample, last) for each in statistics)
                key = tuple((int(value.p), int(value.q)) for value in values)
                law[key] = law.get(key, 0) + mass / condition
        return law

    def merge(self, earlier: JointLaw, later: JointLaw) -> JointLaw:
        return earlier | {
            key: earlier.get(key, 0) + mass for key, mass in later.items()
        }


class SquaredCounts(_SquaredLoss):
    """Sums over count vectors.

    Under remove-one a vector counts the m - 1 examples that stay, and gives a sample
    for each cell of the example that goes.
    """

    name = "counts"
    kernel_name = "squared counts"

    @cached_property
    def parts(self) -> list[Part]:
        return parts_of(self.request)

    def ranks(self) -> int:
        return sum(vectors_of(part.strata) for part in self.parts)

    def sample_count(self) -> int:
        return self.ranks() * self.removals

    def samples(self, rank: int) -> Samples:
        for part in self.parts:
            if rank < vectors_of(part.strata):
                break
            rank -= vectors_of(part.strata)
        cells = [cell for stratum in part.strata for cell in stratum.cells]
        counted = zip(cells, vector_at(part.strata, rank), strict=True)
        sample = Counter({cell: count for cell, count in counted if count})
        orders = math.prod(math.factorial(stratum.size) for stratum in part.strata)
        orders //= math.prod(map(math.factorial, sample.values()))
        mass = part.share * orders * _chance(sample, part.strata)
        if part.last is None:
            yield sample, None, mass
        else:
            for last, chance in zip(part.last.cells, part.last.means(1), strict=True):
                yield sample + Counter([last]), last, mass * chance


class SquaredSequences(_SquaredLoss):
    """Sums over ordered samples."""

    name = "sequences"
    kernel_name = "squared sequences"

    def ranks(self) -> int:
        return samples_of(self.request.sampling.strata())

    def samples(self, rank: int) -> Samples:
        strata = self.request.sampling.strata()
        cells = [cell for stratum in strata for cell in stratum.cells]
        ordered = [cells[index] for index in sample_at(strata, rank)]
        sample = Counter(ordered)
        last = ordered[self.request.position] if ordered else None
        orders = orders_of(stratum.size for stratum in strata)
        yield sample, last, _chance(sample, strata) / orders


def _has_sizes(sample: Counter[Cell], point_sizes: Sequence[int]) -> bool:
    """Whether the sample has these numbers of examples at the points."""
    found = Counter(cell.point for cell in sample.elements())
    return all(found[x] == size for x, size in enumerate(point_sizes))


def _chance_of_sizes(point_sizes: Sequence[int]) -> Fraction:
    """The chance of these sizes, if points are drawn in proportion to them."""
    cells = [Cell(x, 0, size) for x, size in enumerate(point_sizes)]
    sample = Counter({cell: cell.weight for cell in cells})
    chance = _chance(sample, [Stratum(cells, sum(point_sizes))])
    return multinomial(point_sizes) * chance


def _chance(sample: Counter[Cell], strata: Sequence[Stratum]) -> Fraction:
    """The chance of these examples in one order, given each position's stratum."""
    weight = math.prod(cell.weight**copies for cell, copies in sample.items())
    return reduced(weight, math.prod(stratum.total**stratum.size for stratum in strata))
