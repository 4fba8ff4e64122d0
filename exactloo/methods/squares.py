"""The `counts` and `sequences` methods for `LeastSquares`, whose squared errors fit no
integer key.

    Pr[values] = the sum of Pr[sample] over the samples whose statistics have those values

The sum is over the same count vectors or ordered samples as in the two methods, but it
runs as plain Python, in a dictionary of rationals. Floats are rounded only at the end.
"""

import math
from abc import abstractmethod
from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass
from fractions import Fraction
from functools import cached_property
from typing import Any, TypeAlias

import numpy as np

from exactloo.arithmetic.floats import LEAST
from exactloo.base.column import Array, Column, integers
from exactloo.base.exact import reduced
from exactloo.methods.counts import vector_at
from exactloo.methods.sequences import orders_of, sample_at, samples_of
from exactloo.methods.shared.method import Cost, Method, Rows
from exactloo.methods.shared.sizes import denominator_bits
from exactloo.methods.shared.strata import (
    Stratum,
    parts_of,
    point_sizes,
    strata_of,
    vectors_of,
)
from exactloo.model.problem import Cell
from exactloo.model.schemes import Change, LeaveOneOut
from exactloo.model.scope import ON_A_PROBLEM_OR_SAMPLE, Scope
from exactloo.model.statistics import (
    HELD_OUT_ERROR,
    TRAINING_ERROR,
    TRUE_ERROR_OF_G,
    Statistic,
)
from exactloo.runtime.runner import Runner, chunks_for

JointLaw: TypeAlias = dict[tuple[tuple[int, int], ...], Fraction]
"""The probability of each combination of statistics. A value is a numerator and a
denominator."""

Samples: TypeAlias = Iterator[tuple[Counter[Cell], Cell | None, Fraction]]
"""For each sample: the count of each cell, the example that g is fitted without, and
the probability."""


class _SquaredLoss(Method):
    """What the two methods share. A subclass numbers the samples, and gives their
    probabilities."""

    scope = Scope({LeaveOneOut, Change}, ON_A_PROBLEM_OR_SAMPLE)

    @abstractmethod
    def ranks(self) -> int:
        """How many count vectors or ordered samples there are. A chunk is a range of
        their ranks."""

    @abstractmethod
    def samples(self, rank: int) -> Samples:
        """The samples of this rank. Under remove-one, a count vector gives one for each
        removed cell."""

    @cached_property
    def statistics(self) -> list[Statistic]:
        return list(self.request.statistics)

    def cost(self) -> Cost:
        """The constants are nanoseconds and bytes, as measured."""
        request = self.request
        spec = self.request.spec
        cells = len(self.request.cells)
        assert spec.squared
        steps = self.ranks() * (
            cells if isinstance(request.scheme, Change) and self.name == "counts" else 1
        )
        rows = min(
            steps,
            vectors_of(strata_of(request))
            * (cells if isinstance(request.scheme, Change) else 1),
        )
        bits = denominator_bits(request)
        each = 30_000 + 15_000 * cells + 1_000 * request.m + bits * math.isqrt(bits)
        # Every value of a result is held over one denominator.
        width = (
            spec.squared.bits(min(request.m, 2**62))
            * (len(self.statistics) + len(request.names))
            + bits
        )
        fits = 2 * vectors_of(strata_of(request)) * int(spec.nanoseconds)
        return Cost(
            steps,
            steps * each + fits + rows * width // 2,
            rows * (800 + width // 4),
            False,
        )

    def run(self, runner: Runner) -> Rows:
        self.check_ranks(self.ranks())
        law = runner.run(
            _SquaredLossJob(
                self, min(chunks_for(self.cost().nanoseconds), self.ranks())
            )
        )
        recorded = {
            statistic: Column.of(reduced(*value) for value in values)
            for statistic, values in zip(
                self.statistics, zip(*law, strict=True), strict=True
            )
        }
        columns = [
            quantity.value(*map(recorded.get, quantity.statistics))
            for quantity in self.request.quantities
        ]
        if self.request.exact:
            masses = Column.of(law.values())
            return Rows(columns, integers(masses.numerators), masses.denominator)
        floats = np.array(list(map(float, law.values())))
        return Rows(
            [column[floats > LEAST] for column in columns], floats[floats > LEAST], None
        )

    def value_of(
        self, statistic: Statistic, sample: Counter[Cell], last: Cell | None
    ) -> Any:
        """A statistic of one sample, as a rational mean squared error. g is fitted
        without `last`."""
        request = self.request
        squared = self.request.spec.squared
        assert squared
        counts = np.zeros(request.problem.shape, np.int64)
        for (x, y, _), copies in sample.items():
            counts[x, y] = copies

        def without(cell: Cell) -> Array:
            """`[point, label]`: the losses of the fit without one example of this
            cell."""
            others = counts.copy()
            others[cell[:2]] -= 1
            return squared.losses(others)

        if statistic == HELD_OUT_ERROR:
            return (
                sum(copies * without(cell)[cell[:2]] for cell, copies in sample.items())
                / request.m
            )
        losses = (
            without(last)
            if last and statistic == TRUE_ERROR_OF_G
            else squared.losses(counts)
        )
        if statistic == TRAINING_ERROR:
            return (
                sum(copies * losses[cell[:2]] for cell, copies in sample.items())
                / request.m
            )
        return (
            sum(weight * losses[x, y] for x, y, weight in request.cells)
            / request.problem.total
        )


@dataclass
class _SquaredLossJob:
    """The sum over all ranks, for the runner."""

    method: _SquaredLoss
    chunks: int
    compiled: bool = False

    def run(self, chunk: int, halt: Array) -> JointLaw:
        method = self.method
        ranks = self.method.ranks()
        law: JointLaw = {}
        sizes = point_sizes(method.request)
        at_points = [
            Stratum([Cell(x, 0, size) for x, size in enumerate(sizes)], sum(sizes))
        ]
        wanted = Counter({cell: cell.weight for cell in at_points[0].cells})
        condition = orders_of(sizes) * _chance(wanted, at_points)
        for rank in range(
            ranks * chunk // self.chunks, ranks * (chunk + 1) // self.chunks
        ):
            for sample, last, mass in method.samples(rank):
                if sizes and Counter(
                    cell.point for cell in sample.elements()
                ) != Counter(dict(enumerate(sizes))):
                    continue
                values = (
                    method.value_of(statistic, sample, last)
                    for statistic in method.statistics
                )
                key = tuple((int(value.p), int(value.q)) for value in values)
                law[key] = law.get(key, 0) + mass / condition
        return law

    def merge(self, earlier: JointLaw, later: JointLaw) -> JointLaw:
        return earlier | {
            key: earlier.get(key, 0) + mass for key, mass in later.items()
        }


class SquaredCounts(_SquaredLoss):
    """Sums over count vectors. Under remove-one a vector counts the m - 1 examples that
    stay."""

    name = "counts"
    kernel_name = "squared counts"

    def ranks(self) -> int:
        return sum(vectors_of(part.strata) for part in parts_of(self.request))

    def samples(self, rank: int) -> Samples:
        for part in parts_of(self.request):
            if rank < vectors_of(part.strata):
                break
            rank -= vectors_of(part.strata)
        cells = [cell for stratum in part.strata for cell in stratum.cells]
        sample = +Counter(dict(zip(cells, vector_at(part.strata, rank), strict=True)))
        orders = math.prod(math.factorial(stratum.size) for stratum in part.strata)
        orders //= math.prod(map(math.factorial, sample.values()))
        mass = part.share * orders * _chance(sample, list(part.strata))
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
        return samples_of(strata_of(self.request))

    def samples(self, rank: int) -> Samples:
        strata = strata_of(self.request)
        cells = [cell for stratum in strata for cell in stratum.cells]
        ordered = [cells[index] for index in sample_at(strata, rank)]
        mass = _chance(Counter(ordered), strata) / orders_of(
            stratum.size for stratum in strata
        )
        yield (
            Counter(ordered),
            ordered[self.request.position] if ordered else None,
            mass,
        )


def _chance(sample: Counter[Cell], strata: list[Stratum]) -> Fraction:
    """The probability of these examples in one order, given the stratum of each
    position."""
    weight = math.prod(cell.weight**copies for cell, copies in sample.items())
    return reduced(weight, math.prod(stratum.total**stratum.size for stratum in strata))
