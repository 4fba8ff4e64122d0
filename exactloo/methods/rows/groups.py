"""The counts method under labels that are permuted within groups.

Without `cv`, no fit tells two rows of a point apart, so only the sample's counts
matter. `PermutedInGroups.tables` lists them with their chances. Given its counts, the
sample is in a random order as under any sampling, so each scheme keeps its visitor.

The visitors for folds find a table's chance themselves, as if there were no groups.
What they add up is therefore multiplied by the ratio of the two chances.
"""

import math
import operator
from functools import cached_property
from typing import Any, Final, NamedTuple

from exactloo.arithmetic.interface import Arithmetic, Mass, Masses
from exactloo.base.arrays import scratch
from exactloo.base.column import Array
from exactloo.base.exact import reduced
from exactloo.base.spelling import spelt
from exactloo.jit.compiling import compiled
from exactloo.methods.counts import Counts
from exactloo.methods.function import FunctionCounts
from exactloo.methods.repeated import RepeatedMoments
from exactloo.methods.shared.enumeration import ArgumentMaker, Size, Workspace
from exactloo.methods.shared.visitors import Visitor
from exactloo.methods.tagged import Tagged
from exactloo.model.request import Request
from exactloo.model.samplings import PermutedInGroups, multinomial
from exactloo.model.schemes import Bootstrap
from exactloo.runtime import prices
from exactloo.runtime.method import Recipe, Refusal
from exactloo.runtime.prices import Work

_MOST_NUMBERS: Final = 2**23
"""The most counts that the list of tables may hold."""
_MOST_PRODUCTS: Final = 2**28
"""The most products of two terms that may go into that list. They take seconds."""
_MOST_FLOAT_ROWS: Final = 800
"""Times the bits of a label. With more, a chance without groups may underflow."""

_PRODUCT_NANOSECONDS: Final = 15
_LISTING_NANOSECONDS: Final = 3000
"""Python's work on one table of the list, once and then in each pass."""


class ListedTables(NamedTuple):
    counts: Array
    """`[table, point, label]`."""
    masses: Masses
    ratios: Masses
    """`[table]`: its chance, divided by its mass. Only visitors for folds read it."""


class Reweighing(NamedTuple):
    """An accumulator that multiplies each mass by the current table's ratio."""

    accumulator: Any
    ratio: Masses

    @compiled
    def accumulate(self, key: int, mass: Mass) -> None:
        self.accumulator.accumulate(key, mass * self.ratio[0])


def enumerate_listed(
    tables: ListedTables,
    start: int,
    stop: int,
    counts: Array,
    ratio: Masses,
    visitor: Visitor,
    origin: int,
    halt: Array,
    done: Array,
) -> None:
    """Visit the tables from `start` to `stop`, each with its mass and its ratio."""
    for table in range(start, stop):
        for x in range(counts.shape[0]):
            for y in range(counts.shape[1]):
                counts[x, y] = tables.counts[table, x, y]
        ratio[0] = tables.ratios[table]
        done[0] = table - start
        visitor.visit(counts, origin, tables.masses[table])
        if halt[0]:
            return


def can_list(sampling: PermutedInGroups) -> bool:
    """Whether the tables are few enough for `GroupedCounts`."""
    tables, products = sampling.listing_work
    numbers = tables * math.prod(sampling.source.shape)
    return numbers <= _MOST_NUMBERS and products <= _MOST_PRODUCTS


class GroupedCounts(Counts):
    kernel_name = "grouped counts"
    kernel = enumerate_listed  # type: ignore[assignment]
    scope = Counts.scope._replace(samplings={PermutedInGroups})

    def __init__(self, request: Request, recipe: Recipe | None = None) -> None:
        super().__init__(request, recipe)
        assert isinstance(request.sampling, PermutedInGroups)
        self.sampling = request.sampling
        if not can_list(self.sampling):
            raise Refusal("it would have to list too many tables of counts")
        bits = request.m * math.log2(len(request.domain.labels))
        if self.visits.has_folds and not request.exact and bits > _MOST_FLOAT_ROWS:
            raise Refusal(f"it needs {spelt(exact=True)} for so many rows in groups")

    @cached_property
    def ranks(self) -> int:
        tables, _ = self.sampling.listing_work
        return tables

    def rank_counts(self) -> list[int]:
        return [len(self.sampling.tables.counts)]

    def size(self) -> Size:
        size = super().size()
        listed = self.ranks * (2 + math.prod(self.request.domain.shape) // 8)
        return size._replace(numbers=size.numbers + listed)

    def work(self) -> Work:
        tables, products = self.sampling.listing_work
        listing = tables * _LISTING_NANOSECONDS
        work = super().work().plus(listing + products * _PRODUCT_NANOSECONDS)
        return work._replace(units={**work.units, prices.EACH_PASS: listing})

    @property
    def patience(self) -> int:
        """Not that of `Counts`, which would cost `sequences` beside it."""
        return super(Counts, self).patience

    def argument_maker(self, part: int, arithmetic: Arithmetic) -> ArgumentMaker:
        tables = self._listed(arithmetic)
        make_visitor = self.visitor_maker(part, arithmetic)

        def arguments(workspace: Workspace) -> tuple[Any, ...]:
            ratio = arithmetic.empty(1)
            recorder = workspace.recorder
            if self.visits.has_folds:
                reweighing = Reweighing(recorder.accumulator, ratio)
                recorder = recorder._replace(accumulator=reweighing)
            visitor = make_visitor(workspace._replace(recorder=recorder))
            return (
                tables,
                workspace.ranks.start,
                workspace.ranks.stop,
                scratch(*self.request.domain.shape),
                ratio,
                self.wrapped(visitor, workspace),
                recorder.steps.origin,
                workspace.halt,
                workspace.done,
            )

        return arguments

    def _listed(self, arithmetic: Arithmetic) -> ListedTables:
        counts, ways = self.sampling.tables
        labellings = sum(ways)
        chances = [reduced(way, labellings) for way in ways]
        if not self.visits.has_folds:
            masses = arithmetic.constants(chances)
            return ListedTables(counts, masses, masses)
        orders = multinomial(self.sampling.label_sizes)
        ungrouped = [
            reduced(math.prod(map(multinomial, table)), orders)
            for table in counts.tolist()
        ]
        ratios = list(map(operator.truediv, chances, ungrouped))
        return ListedTables(
            counts, arithmetic.constants(ungrouped), arithmetic.constants(ratios)
        )


class TaggedGroupedCounts(Tagged, GroupedCounts):
    kernel_name = "tagged grouped counts"
    scope = GroupedCounts.scope.adding(Bootstrap)


class GroupedFunctionCounts(FunctionCounts, GroupedCounts):
    kernel_name = "grouped counts of a function"


class RepeatedGroupedCounts(RepeatedMoments):
    name = "counts"
    scope = RepeatedMoments.scope._replace(samplings={PermutedInGroups})
    tagged = TaggedGroupedCounts
