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

from exactloo.base.column import Array, Column, integers
from exactloo.base.exact import reduced
from exactloo.engines.counts import vector_at, vectors_of
from exactloo.engines.engine import Cost, Engine, Rows
from exactloo.engines.sampling import Pool, parts_of, pools_of
from exactloo.engines.sequences.engine import orders_of, sample_at, samples_of
from exactloo.engines.sizes import denominator_bits
from exactloo.model.groups import Change
from exactloo.model.problem import Cell
from exactloo.model.statistics import (
    HELD_OUT_ERROR,
    TRAINING_ERROR,
    TRUE_ERROR_OF_G,
    Statistic,
)
from exactloo.numerics.floats import LEAST
from exactloo.runtime.runner import Runner, chunks_for

Law: TypeAlias = dict[tuple[tuple[int, int], ...], Fraction]
"""The probability of each combination of statistics. A statistic is a numerator and a denominator."""

Samples: TypeAlias = Iterator[tuple[Counter[Cell], Cell | None, Fraction]]
"""How often each example occurs, the one that g is fitted without, and the probability."""


class _Squares(Engine):
    @abstractmethod
    def units(self) -> int: ...

    @abstractmethod
    def samples(self, rank: int) -> Samples: ...

    @cached_property
    def statistics(self) -> list[Statistic]:
        return list(self.request.statistics)

    def cost(self) -> Cost:
        request, fitting, cells = self.request, self.request.fitting, len(self.request.cells)
        assert fitting.squared
        steps = self.units() * (cells if isinstance(request.group, Change) and self.name == "counts" else 1)
        rows = min(steps, vectors_of(pools_of(request)) * (cells if isinstance(request.group, Change) else 1))
        bits = denominator_bits(request)
        each = 30_000 + 15_000 * cells + 1_000 * request.m + bits * math.isqrt(bits)
        # Every value of a result is held over one denominator.
        width = (
            fitting.squared.bits(min(request.m, 2**62)) * (len(self.statistics) + len(request.names)) + bits
        )
        fits = 2 * vectors_of(pools_of(request)) * int(fitting.nanoseconds)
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
        request, squared = self.request, self.request.fitting.squared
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
    engine: _Squares
    chunks: int
    compiled: bool = False

    def run(self, chunk: int, halt: Array) -> Law:
        engine, units = self.engine, self.engine.units()
        law: Law = {}
        for rank in range(units * chunk // self.chunks, units * (chunk + 1) // self.chunks):
            for sample, last, mass in engine.samples(rank):
                values = (engine.measured(statistic, sample, last) for statistic in engine.statistics)
                key = tuple((int(value.p), int(value.q)) for value in values)
                law[key] = law.get(key, 0) + mass
        return law

    def merge(self, earlier: Law, later: Law) -> Law:
        return earlier | {key: earlier.get(key, 0) + mass for key, mass in later.items()}


class SquaredCounts(_Squares):
    name, kernel_name = "counts", "squared counts"

    def units(self) -> int:
        return sum(vectors_of(part.pools) for part in parts_of(self.request))

    def samples(self, rank: int) -> Samples:
        for part in parts_of(self.request):
            if rank < vectors_of(part.pools):
                break
            rank -= vectors_of(part.pools)
        cells = [cell for pool in part.pools for cell in pool.cells]
        sample = +Counter(dict(zip(cells, vector_at(part.pools, rank), strict=True)))
        orders = math.prod(math.factorial(pool.size) for pool in part.pools)
        orders //= math.prod(map(math.factorial, sample.values()))
        mass = part.share * orders * _chance(sample, list(part.pools))
        if part.last is None:
            yield sample, None, mass
        else:
            for last, chance in zip(part.last.cells, part.last.means(1), strict=True):
                yield sample + Counter([last]), last, mass * chance


class SquaredSequences(_Squares):
    name, kernel_name = "sequences", "squared sequences"

    def units(self) -> int:
        return samples_of(pools_of(self.request))

    def samples(self, rank: int) -> Samples:
        pools = pools_of(self.request)
        cells = [cell for pool in pools for cell in pool.cells]
        ordered = [cells[index] for index in sample_at(pools, rank)]
        mass = _chance(Counter(ordered), pools) / orders_of(pool.size for pool in pools)
        yield Counter(ordered), ordered[self.request.position] if ordered else None, mass


def _chance(sample: Counter[Cell], pools: list[Pool]) -> Fraction:
    """The probability of these examples in one order, given the pool of each position."""
    weight = math.prod(cell.weight**copies for cell, copies in sample.items())
    return reduced(weight, math.prod(pool.total**pool.size for pool in pools))
