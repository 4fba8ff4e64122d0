"""Tables by level and number of examples, and a program that computes many of them.

A table belongs to a part of the tree. Its entry `[level, n]` is the chance that the
part has n examples and meets some conditions, given the level of the node that the part
hangs from. There are three operations:

    sum        a `Combination` of earlier tables
    site       table[l, n] = sum over r and w of
                             Poisson(r) * Poisson(w) * beyond[l + r - w, n - r - w]
    product    table[l, n] = sum over k of  one[l, k] * other[l, n - k]

A site is two convolutions along diagonals, and a product is one along rows. Either
costs up to m^3 / 4 multiplications. `Program` first collects the operations, so that
equal ones are done once, and then runs them.
"""

from collections import defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from fractions import Fraction
from functools import partial
from typing import Any, Final, NamedTuple, TypeAlias

import numpy as np

from exactloo.arithmetic.interface import Arithmetic, Masses
from exactloo.base.column import Array
from exactloo.jit.compiling import compiled
from exactloo.methods.shared.backend import Backend, bare, dot
from exactloo.runtime.runner import Runner

ANY_LEVEL: Final = 2**40
"""Beyond every level."""

_SLACK: Final = 5
"""The other m - n examples make the level, so an entry matters only if n + |level|
exceeds m by at most this. The fresh example moves a level by 1, and `Program.site` by
up to 4."""

_NO_EXAMPLES: Final = -1
"""The number of the table of an empty part, which is 1 at n = 0 on every level."""


class Summand(NamedTuple):
    """`table[l + shift]` on the levels l from `low` to `high`, and 0 on the others."""

    table: int
    shift: int = 0
    low: int = -ANY_LEVEL
    high: int = ANY_LEVEL


Combination: TypeAlias = tuple[tuple[Summand, Fraction], ...]
"""Sorted summands with their factors. It is computed when an operation reads it."""

NOTHING_BEYOND: Final[Combination] = ((Summand(_NO_EXAMPLES), Fraction(1)),)


def combined(combinations: Iterable[Combination]) -> Combination:
    """Their sum."""
    factors: dict[Summand, Fraction] = {}
    for combination in combinations:
        for summand, factor in combination:
            if summand in factors:
                factors[summand] += factor
            else:
                factors[summand] = factor
    return tuple(sorted(factors.items()))


def within(combination: Combination, low: int, high: int = ANY_LEVEL) -> Combination:
    """The combination on these levels, and 0 on the others."""
    kept = []
    for summand, factor in combination:
        cut = summand._replace(low=max(summand.low, low), high=min(summand.high, high))
        if cut.low <= cut.high:
            kept.append((cut, factor))
    return combined([tuple(kept)])


def shifted(
    combination: Combination, by: int, factor: Fraction | None = None
) -> Combination:
    """The combination whose level l is this one's level l + `by`, times the factor."""

    def moved(end: int) -> int:
        return end if abs(end) == ANY_LEVEL else end - by

    summands = []
    for (table, shift, low, high), own in combination:
        if table != _NO_EXAMPLES:  # That table is the same on every level.
            shift += by
        if factor is not None:
            own *= factor
        summands.append((Summand(table, shift, moved(low), moved(high)), own))
    return tuple(summands)


class Operation(NamedTuple):
    """A product if it has two inputs, a site if it has `weights`, and else a sum."""

    inputs: tuple[Combination, ...]
    weights: tuple[int, ...] = ()
    """The weight of the site's cells that raise the level, and that lower it."""


class LevelTable(NamedTuple):
    """A computed table, on the levels from `low` up. It is 0 on all other levels."""

    numbers: Any
    """`[level - low, n]`: bare between kernels."""
    present: Array
    """The same shape: false where the number is known to be 0. Kernels cannot compare
    numbers."""
    low: int


LevelTables: TypeAlias = dict[int, LevelTable]


class Program:
    """Operations on the tables of `size` examples, from weights that sum to `total`."""

    def __init__(self, size: int, total: int) -> None:
        self.size = size
        self.total = total
        self._numbers: dict[Operation, int] = {}

    def sum(self, combination: Combination) -> Combination:
        """The combination as a table, so that the tables that it reads can be freed."""
        return self._table(Operation((combination,)))

    def site(self, beyond: Combination, right: int, wrong: int) -> Combination:
        # A site commutes with shifts, so tables that differ only in their floor share
        # one operation.
        floor = beyond[0][0].low
        by = 0 if floor == -ANY_LEVEL else floor
        operation = Operation((shifted(beyond, by),), (right, wrong))
        return shifted(self._table(operation), -by)

    def product(self, one: Combination, other: Combination) -> Combination:
        return self._table(Operation((min(one, other), max(one, other))))

    def _table(self, operation: Operation) -> Combination:
        return ((Summand(self._number(operation)), Fraction(1)),)

    def _number(self, operation: Operation) -> int:
        return self._numbers.setdefault(operation, len(self._numbers))

    def scheduled(self, answers: Sequence[Combination]) -> "ScheduledProgram":
        """The operations that lead to the entry `[0, size]` of each answer."""
        wanted = [self._number(Operation((within(each, 0, 0),))) for each in answers]
        operations = list(self._numbers)
        levels = _levels_needed(operations, wanted, self.size + _SLACK)
        depth = {_NO_EXAMPLES: -1}
        layers = defaultdict(list)
        last_use: dict[int, int] = {}
        for number in sorted(levels):
            inputs = [each.table for each in _summands(operations[number])]
            depth[number] = 1 + max((depth[table] for table in inputs), default=-1)
            layers[depth[number]].append(number)
            for table in inputs:
                last_use[table] = max(last_use.get(table, 0), depth[number])
        last_use |= dict.fromkeys(wanted, len(layers))
        return ScheduledProgram(
            self.size, self.total, operations, levels, dict(layers), last_use, wanted
        )


def _summands(operation: Operation) -> list[Summand]:
    return [summand for combination in operation.inputs for summand, _ in combination]


def _levels_needed(
    operations: Sequence[Operation], wanted: Sequence[int], reach: int
) -> dict[int, tuple[int, int]]:
    """The lowest and highest level of each table on which the answers depend."""
    levels = dict.fromkeys(wanted, (0, 0))
    for number in reversed(range(len(operations))):
        if number not in levels:
            continue
        low, high = _levels_read(operations[number], *levels[number], reach)
        for summand in _summands(operations[number]):
            first = max(low, summand.low) + summand.shift
            last = min(high, summand.high) + summand.shift
            lowest, highest = levels.get(summand.table, (first, last))
            levels[summand.table] = min(lowest, first), max(highest, last)
    levels.pop(_NO_EXAMPLES, None)
    return levels


def _levels_read(
    operation: Operation, low: int, high: int, reach: int
) -> tuple[int, int]:
    """The levels of its inputs that an operation needs, for these levels of its own."""
    right, wrong = operation.weights or (0, 0)
    lowest = -reach if wrong else max(low, -reach)
    highest = reach if right else min(high, reach)
    return lowest, highest


@dataclass(frozen=True)
class ScheduledProgram:
    """A program in *layers*. An operation reads only earlier layers than its own.

    So threads can share the operations of a layer.
    """

    size: int
    total: int
    operations: Sequence[Operation]
    levels: dict[int, tuple[int, int]]
    """For each table: the lowest and the highest level that is read."""
    layers: dict[int, list[int]]
    last_use: dict[int, int]
    """For each table: the last layer that reads it."""
    wanted: Sequence[int]
    """The table of each answer."""

    def probabilities(
        self, backend: Backend, runner: Runner, nanoseconds: int
    ) -> Array:
        """The probability of each answer, from one pass that takes about this long."""
        evaluator = _Evaluator(self, backend)
        work = [sum(map(self._work, layer)) for _, layer in sorted(self.layers.items())]
        total = sum(work)
        shares = [each / total for each in work]

        def advance(index: int, kept: LevelTables) -> LevelTables:
            layer = self.layers[index]
            tables = {number: LevelTable(*table) for number, table in kept.items()}
            compute = partial(evaluator.tables, layer, tables)
            time = int(nanoseconds * shares[index])
            parts = runner.over_ranges(compute, len(layer), time, backend.compiled)
            computed = (table for part in parts for table in part)
            still_read = {n: tables[n] for n in tables if self.last_use[n] > index}
            return still_read | dict(zip(layer, computed, strict=True))

        tables = runner.stepwise(advance, LevelTables(), shares)
        masses = backend.empty(len(self.wanted))
        for index, number in enumerate(self.wanted):
            numbers = tables[number][0]  # A checkpoint holds plain tuples.
            if len(numbers):
                masses[index] = numbers[0, self.size]
        return backend.probabilities(masses, Fraction(1), [self.size])

    def _work(self, number: int) -> int:
        """The relative work on a table. A single level is little beside the others."""
        low, high = self.levels[number]
        return 1 if low == high else self.size + 1


class _Evaluator:
    """Does a program's operations, in one arithmetic."""

    def __init__(self, program: ScheduledProgram, backend: Backend) -> None:
        self.program = program
        self.backend = backend
        self.size = program.size
        arithmetic = backend.arithmetic
        self.reach = program.size + _SLACK
        all_weights: set[int] = set()
        all_factors: set[Fraction] = set()
        for number in program.levels:
            operation = program.operations[number]
            all_weights.update(operation.weights)
            for combination in operation.inputs:
                all_factors.update(factor for _, factor in combination)

        weights = sorted(all_weights)
        means = [Fraction(program.size * weight, program.total) for weight in weights]
        terms = bare(arithmetic.poisson(means, program.size + 1))
        self.poisson = dict(zip(weights, terms, strict=True))

        factors = list(all_factors)
        constants = bare(arithmetic.constants(factors))
        self.factors = dict(zip(factors, constants[:, None], strict=True))

        levels = 2 * self.reach + 1
        one = bare(arithmetic.constants([Fraction(1)]))
        ones = one[None].repeat(levels, axis=0)
        self.no_examples = LevelTable(ones, np.ones((levels, 1), bool), -self.reach)

    def tables(
        self, layer: Sequence[int], known: LevelTables, some: range, halt: Array
    ) -> list[LevelTable]:
        """The tables of some operations of a layer."""
        backend = self.backend
        length = self.size + 1 + 2 * self.backend.strips.width
        factors, line, result = (backend.view(backend.empty(length)) for _ in range(3))
        lines = Lines(backend.arithmetic, backend.strips, factors, line, result, halt)
        tables = []
        for index in some:
            if halt[0]:
                break
            tables.append(self._table(layer[index], known, lines))
        return tables

    def _table(self, number: int, known: LevelTables, lines: "Lines") -> LevelTable:
        operation = self.program.operations[number]
        low, high = self.program.levels[number]
        low = max(low, -self.reach)
        high = min(high, self.reach)
        lowest, highest = _levels_read(operation, low, high, self.reach)
        table, *others = (
            self._summed(each, known, lowest, highest) for each in operation.inputs
        )
        if others:
            table = self._product(table, others[0], lines)
        right, wrong = operation.weights or (0, 0)
        if wrong:
            table = self._spread(table, -1, wrong, max(low, table.low), highest, lines)
        if right:
            table = self._spread(table, 1, right, low, min(high, _top(table)), lines)
        return _trimmed(table)

    def _product(
        self, one: LevelTable, other: LevelTable, lines: "Lines"
    ) -> LevelTable:
        table = self._zeros(max(one.low, other.low), min(_top(one), _top(other)))
        self.backend.call(multiply_rows, *map(self._viewed, (one, other, table)), lines)
        return table

    def _summed(
        self, combination: Combination, known: LevelTables, low: int, high: int
    ) -> LevelTable:
        """The combination as a table, on these levels at most."""
        parts = []
        for summand, factor in combination:
            if summand.table == _NO_EXAMPLES:
                source = self.no_examples
            else:
                source = known[summand.table]
            first = max(low, summand.low, source.low - summand.shift)
            last = min(high, summand.high, _top(source) - summand.shift)
            if first <= last:
                parts.append((first, last, source, summand.shift, factor))
        lowest = min((first for first, *_ in parts), default=0)
        highest = max((last for _, last, *_ in parts), default=-1)
        table = self._zeros(lowest, highest)
        target = self._viewed(table)
        for first, last, source, shift, factor in parts:
            added = self._viewed(source)
            times = self.backend.view(self.factors[factor])
            self.backend.call(add_levels, target, first, last, added, shift, times)
        return table

    def _spread(
        self,
        source: LevelTable,
        slope: int,
        weight: int,
        low: int,
        high: int,
        lines: "Lines",
    ) -> LevelTable:
        """The source with a Poisson number of examples added, on these levels."""
        table = self._zeros(low, high)
        terms = self.poisson[weight]
        nonzero = np.flatnonzero(terms.reshape(len(terms), -1).any(axis=1))
        poisson = self.backend.view(terms), int(nonzero[0]), int(nonzero[-1])
        tables = self._viewed(source), self._viewed(table)
        self.backend.call(add_examples, *tables, slope, *poisson, lines)
        return table

    def _zeros(self, low: int, high: int) -> LevelTable:
        shape = max(high - low + 1, 0), self.size + 1
        return LevelTable(self.backend.empty(*shape), np.zeros(shape, bool), low)

    def _viewed(self, table: LevelTable) -> LevelTable:
        return LevelTable(self.backend.view(table.numbers), table.present, table.low)


def _top(table: LevelTable) -> int:
    """The table's highest level."""
    return table.low + len(table.present) - 1


def _trimmed(table: LevelTable) -> LevelTable:
    """The table without the empty levels at its ends, if that halves its memory."""
    rows = np.flatnonzero(table.present.any(axis=1))
    first = 0
    stop = 0
    if len(rows):
        first = int(rows[0])
        stop = int(rows[-1]) + 1
    if 2 * (stop - first) > len(table.present):
        return table
    numbers = table.numbers[first:stop].copy()
    present = table.present[first:stop].copy()
    return LevelTable(numbers, present, table.low + first)


# The kernels.


class Lines(NamedTuple):
    """Scratch arrays for one convolution. `line` holds a copy of a diagonal."""

    arithmetic: Arithmetic
    strips: Any
    factors: Masses
    line: Masses
    """Entry n is at `strips.width + n`, so that a strip may overhang both ends."""
    result: Masses
    halt: Array

    @compiled
    def gather(
        self, table: LevelTable, row: int, slope: int, start: int, stop: int
    ) -> tuple[int, int]:
        """Copy the entries `[row - slope * n, n]` to `line`.

        Returns the first and the last n that are present.
        """
        first = start
        last = stop - 1
        while first <= last and not table.present[row - slope * first, first]:
            first += 1
        while first <= last and not table.present[row - slope * last, last]:
            last -= 1
        if first <= last:
            width = self.strips.width
            for n in range(width):
                self.line[first + n] = self.arithmetic.zero()
                self.line[width + last + 1 + n] = self.arithmetic.zero()
            for n in range(first, last + 1):
                self.line[width + n] = table.numbers[row - slope * n, n]
        return first, last

    @compiled
    def convolve(
        self,
        factors: Masses,
        span: tuple[int, int],
        line_span: tuple[int, int],
        start: int,
        stop: int,
    ) -> range:
        """result[n] = sum over k of  factors[k] * line[n - k].

        A span is the first and last index in use. Returns the n in range(start, stop)
        that have a term.
        """
        strips = self.strips
        first, last = line_span
        start = max(start, span[0] + first)
        stop = min(stop, span[1] + last + 1)
        for n in range(start, stop, strips.width):
            k = max(span[0], n - last)
            top = min(span[1], n + strips.width - 1 - first)
            place = strips.width + n - k
            strip = dot(factors, k, self.line, place, 1, top - k + 1, strips)
            strips.set_strip(self.result, n, strip)
        return range(start, stop)


@compiled
def _columns(table: LevelTable, level: int, size: int) -> int:
    """How many entries of a level matter."""
    return int(min(table.present.shape[1], size + _SLACK - abs(level) + 1))


def add_levels(
    target: LevelTable,
    low: int,
    high: int,
    source: LevelTable,
    shift: int,
    factor: Masses,
) -> None:
    """target[l, n] += factor[0] * source[l + shift, n], for low <= l <= high."""
    for level in range(low, high + 1):
        row = level - target.low
        source_row = level + shift - source.low
        for n in range(_columns(source, level, target.present.shape[1] - 1)):
            if source.present[source_row, n]:
                target.numbers[row, n] += factor[0] * source.numbers[source_row, n]
                target.present[row, n] = True


def add_examples(
    source: LevelTable,
    target: LevelTable,
    slope: int,
    poisson: Masses,
    first: int,
    last: int,
    lines: Lines,
) -> None:
    """target[l, n] = sum over k of  poisson[k] * source[l + slope * k, n - k].

    The sum is over first <= k <= last, and `slope` is 1 or -1. It runs along a
    diagonal, on which l + slope * n is constant.
    """
    size = target.present.shape[1] - 1
    rows = len(target.present)
    lowest = target.low + min(slope * size, 0)
    highest = target.low + rows - 1 + max(slope * size, 0)
    for diagonal in range(lowest, highest + 1):
        start, stop = _crossing(target, diagonal, slope)
        # n + |level| is at least 2 n - slope * diagonal.
        stop = min(stop, (size + _SLACK + slope * diagonal) // 2 + 1)
        if start >= stop or lines.halt[0]:
            continue
        source_start, source_stop = _crossing(source, diagonal, slope)
        source_stop = min(source_stop, stop)
        source_row = diagonal - source.low
        span = lines.gather(source, source_row, slope, source_start, source_stop)
        if span[0] <= span[1]:
            for n in lines.convolve(poisson, (first, last), span, start, stop):
                row = diagonal - slope * n - target.low
                target.numbers[row, n] = lines.result[n]
                target.present[row, n] = True


@compiled
def _crossing(table: LevelTable, diagonal: int, slope: int) -> tuple[int, int]:
    """The range of n over which the level diagonal - slope * n is in the table."""
    rows, columns = table.present.shape
    first = diagonal - table.low - rows + 1 if slope > 0 else table.low - diagonal
    return max(first, 0), min(first + rows, columns)


def multiply_rows(
    one: LevelTable, other: LevelTable, target: LevelTable, lines: Lines
) -> None:
    """target[l, n] = sum over k of  one[l, k] * other[l, n - k]."""
    for row in range(len(target.present)):
        level = target.low + row
        stop = _columns(target, level, target.present.shape[1] - 1)
        span = lines.gather(one, level - one.low, 0, 0, stop)
        for n in range(span[0], span[1] + 1):
            lines.factors[n] = lines.line[lines.strips.width + n]
        other_span = lines.gather(other, level - other.low, 0, 0, stop)
        if span[0] <= span[1] and other_span[0] <= other_span[1] and not lines.halt[0]:
            for n in lines.convolve(lines.factors, span, other_span, 0, stop):
                target.numbers[row, n] = lines.result[n]
                target.present[row, n] = True
