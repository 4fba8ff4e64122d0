"""The counts and sequences methods under squared loss, whose values fit no integer key.

Both sum over the same samples as their namesakes, in plain Python and big rationals.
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
from exactloo.methods.counts import vector_at, vectors_of
from exactloo.methods.sequences import orders_of, sample_at, samples_of
from exactloo.methods.shared.method import Cost, Method, Rows
from exactloo.methods.shared.sizes import denominator_bits
from exactloo.methods.shared.strata import Stratum, parts_of, strata_of
from exactloo.model.problem import Cell
from exactloo.model.schemes import Change
from exactloo.model.statistics import (
    HELD_OUT_ERROR,
    TRAINING_ERROR,
    TRUE_ERROR_OF_G,
    Statistic,
)
from exactloo.runtime.runner import Runner, chunks_for

Law: TypeAlias = dict[tuple[tuple[int, int], ...], Fraction]
"""The probability of each combination of statistics. A statistic is a numerator and a denominator."""

Samples: TypeAlias = Iterator[tuple[Counter[Cell], Cell | None, Fraction]]
"""How often each example occurs, the one that g is fitted without, and the probability."""


class _Squares(Method):
    @abstractmethod
    def units(self) -> int: ...

    @abstractmethod
    def samples(self, rank: int) -> Samples: ...

    @cached_property
    def statistics(self) -> list[Statistic]:
        return list(self.request.statistics)

    def cost(self) -> Cost:
        request, spec, cells = self.request, self.request.spec, len(self.request.cells)
        assert spec.squared
        steps = self.units() * (cells if isinstance(request.scheme, Change) and self.name == "counts" else 1)
        rows = min(
            steps, vectors_of(strata_of(request)) * (cells if isinstance(request.scheme, Change) else 1)
        )
        bits = denominator_bits(request)
        each = 30_000 + 15_000 * cells + 1_000 * request.m + bits * math.isqrt(bits)
        # Every value of a result is held over one denominator.
        width = spec.squared.bits(min(request.m, 2**62)) * (len(self.statistics) + len(request.names)) + bits
        fits = 2 * vectors_of(strata_of(request)) * int(spec.nanoseconds)
        return Cost(steps, steps * each + fits + rows * width // 2, rows * (800 + width // 4), False)

    def run(self, runner: Runner) -> Rows:
        self.check_ranks(self.units())
        law = runner.run(_Job(self, min(chunks_for(self.cost().nanoseconds), self.units())))
        measured = {
            statistic: Column.of(reduced(*value) for value in values)
            for statistic, values in zip(self.statistics, zip(*law, strict=True), strict=True)
        }
        columns = [
            quantity.value(*map(measured.get, quantity.statistics)) for quantity in self.request.quantities
        ]
        if self.request.exact:
            masses = Column.of(law.values())
            return Rows(columns, integers(masses.numerators), masses.denominator)
        floats = np.array(list(map(float, law.values())))
        return Rows([column[floats > LEAST] for column in columns], floats[floats > LEAST], None)

    def measured(self, statistic: Statistic, sample: Counter[Cell], last: Cell | None) -> Any:
        request, squared = self.request, self.request.spec.squared
        assert squared
        counts = np.zeros(request.problem.shape, np.int64)
        for (x, y, _), copies in sample.items():
            counts[x, y] = copies

        def without(cell: Cell) -> Array:
            others = counts.copy()
            others[cell[:2]] -= 1
            return squared.losses(others)

        if statistic == HELD_OUT_ERROR:
            return sum(copies * without(cell)[cell[:2]] for cell, copies in sample.items()) / request.m
        losses = without(last) if last and statistic == TRUE_ERROR_OF_G else squared.losses(counts)
        if statistic == TRAINING_ERROR:
            return sum(copies * losses[cell[:2]] for cell, copies in sample.items()) / request.m
        return sum(weight * losses[x, y] for x, y, weight in request.cells) / request.problem.total


@dataclass
class _Job:
    method: _Squares
    chunks: int
    compiled: bool = False

    def run(self, chunk: int, halt: Array) -> Law:
        method, units = self.method, self.method.units()
        law: Law = {}
        for rank in range(units * chunk // self.chunks, units * (chunk + 1) // self.chunks):
            for sample, last, mass in method.samples(rank):
                values = (method.measured(statistic, sample, last) for statistic in method.statistics)
                key = tuple((int(value.p), int(value.q)) for value in values)
                law[key] = law.get(key, 0) + mass
        return law

    def merge(self, earlier: Law, later: Law) -> Law:
        return earlier | {key: earlier.get(key, 0) + mass for key, mass in later.items()}


class SquaredCounts(_Squares):
    name, kernel_name = "counts", "squared counts"

    def units(self) -> int:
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


class SquaredSequences(_Squares):
    name, kernel_name = "sequences", "squared sequences"

    def units(self) -> int:
        return samples_of(strata_of(self.request))

    def samples(self, rank: int) -> Samples:
        strata = strata_of(self.request)
        cells = [cell for stratum in strata for cell in stratum.cells]
        ordered = [cells[index] for index in sample_at(strata, rank)]
        mass = _chance(Counter(ordered), strata) / orders_of(stratum.size for stratum in strata)
        yield Counter(ordered), ordered[self.request.position] if ordered else None, mass


def _chance(sample: Counter[Cell], strata: list[Stratum]) -> Fraction:
    """The probability of these examples in one order, given the pool of each position."""
    weight = math.prod(cell.weight**copies for cell, copies in sample.items())
    return reduced(weight, math.prod(stratum.total**stratum.size for stratum in strata))
