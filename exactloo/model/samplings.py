"""Samplings: how the sample is drawn.

| Sampling | The sample is |
|---|---|
| `Independent` | m independent examples from a problem |
| `FixedClasses` | the same, given the number of examples of each label |
| `Given` | the rows of a `Sample`, in a random order |
| `Permuted` | the same, with the labels dealt to the rows at random |
| `PermutedInGroups` | the same, with each group's labels dealt to its own rows |
| `InOrder` | the rows of a `Sample` in their own order, as `cv` needs |
| `PermutedInOrder` | the same, with the labels dealt at random, within any groups |

A sampling is defined by `chance`, and again by `draw`, so that simulation can check the
exact methods. The first four are also products of *strata*, as the fast methods need.

>>> sampling = FixedClasses(Problem.from_weights([[3, 1], [1, 2]]), 3, (1, 2))
>>> [(stratum.size, stratum.total) for stratum in sampling.strata()]
[(1, 4), (2, 3)]
>>> sampling.chance([[1, 0], [0, 2]])  # 3/4 * (2/3)^2, in one of 3 orders.
Fraction(1, 9)
"""

import reprlib
from abc import ABC, abstractmethod
from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass, field, fields, replace
from fractions import Fraction
from functools import cached_property
from itertools import accumulate, count, pairwise
from typing import Any, ClassVar, Final, Literal, NamedTuple, Self, TypeAlias

import numpy as np

from exactloo.base.arrays import listed
from exactloo.base.column import Array
from exactloo.base.counting import multinomial
from exactloo.base.errors import ExactlooError
from exactloo.base.exact import reduced, to_integer
from exactloo.base.sheet import Entry
from exactloo.base.text import count_text, counted
from exactloo.io.rows import RowList
from exactloo.model.grouped_tables import (
    Group,
    GroupedTables,
    groups_of,
    listing_work,
    tables_of,
)
from exactloo.model.problem import Cell, Problem, Table, cells_in, summary
from exactloo.model.sample import Sample, Source

ClassSizes: TypeAlias = Iterable[int] | Literal["proportional"] | None
"""The argument by which a call chooses its sampling."""

RESAMPLE: Final = (
    "to draw from the rows' own distribution, make them a Problem, as by "
    "Problem.from_data"
)
"""Advice for a call that asks of a given sample what only a problem has."""

_MOST_DRAWN: Final = 10**9
"""A larger sample would be no more typical."""


class Stratum(NamedTuple):
    """`size` independent examples from these cells, in proportion to their weights."""

    cells: Sequence[Cell]
    size: int

    @property
    def total(self) -> int:
        """The sum of the cells' weights."""
        return sum(cell.weight for cell in self.cells)

    def means(self, draws: int) -> list[Fraction]:
        """How often each cell is expected in this many draws."""
        total = self.total
        return [reduced(draws * cell.weight, total) for cell in self.cells]


class Urn(NamedTuple):
    """Some cells, each with a stretch of [0, 1) in proportion to its weight."""

    edges: Array
    points: Array
    labels: Array

    @classmethod
    def of(cls, cells: Sequence[Cell]) -> "Urn":
        *below, total = accumulate(cell.weight for cell in cells)
        points, labels, _ = zip(*cells, strict=True)
        edges = np.array([weight / total for weight in below])
        return cls(edges, np.array(points, np.int64), np.array(labels, np.int64))

    def examples(self, uniforms: Array) -> tuple[Array, Array]:
        """The points and the labels of the cells in whose stretches the numbers lie."""
        chosen = np.searchsorted(self.edges, uniforms, side="right")
        return self.points[chosen], self.labels[chosen]


@dataclass(frozen=True)
class Sampling(ABC):
    """A law of ordered samples. Unless it `keeps_order`, their order is random.

    A new sampling defines `chance`, `denominator`, `draw` and `argument`, and has its
    name in `SAMPLINGS`. It then runs on `sequences` and `simulate`, and all other code
    refuses it.
    """

    source: Source
    """The problem or the sample, as the user gave it."""
    m: int

    has_population: ClassVar[bool] = False
    """Whether the source is a problem from which further examples would be drawn,
    whatever the sample. Only then is there a true error, or a fresh example."""

    keeps_order: ClassVar[bool] = False
    """Whether the examples are a given sample's rows in their own order. Otherwise all
    orders of a sample are equally likely."""

    @abstractmethod
    def chance(self, counts: Table) -> Fraction:
        """The probability of one ordered sample with these counts `[point][label]`."""

    @abstractmethod
    def denominator(self) -> list[tuple[int, int]]:
        """Bases and exponents whose product is a common denominator of all `chance`s.

        It leaves out the numbers of orders of `label_sizes` and of `point_sizes`,
        which cancel in most results.
        """

    @abstractmethod
    def draw(self, uniforms: Iterator[Array]) -> tuple[Array, Array]:
        """The points and the labels of some random samples, as `[draw, position]`.

        `uniforms` yields any number of independent arrays of that shape, with entries
        in [0, 1). Each draw must depend on its own rows alone.
        """

    @property
    @abstractmethod
    def argument(self) -> tuple[int, ...] | str | None:
        """The `class_sizes` that asks for this sampling, which stored files hold."""

    def description(self) -> dict[str, Entry]:
        """What a result's view says of it. The first entry is about the source."""
        if isinstance(self.source, Sample):
            return {"sample": self.source._summary}
        return {"problem": summary(self.source), "m": self.m}

    def strata(self) -> list[Stratum]:
        """Sets of cells, each with the number of examples that it supplies.

        Under the first four samplings of this module the strata are independent, apart
        from any `point_sizes`. Under another they only say which samples can occur.
        """
        return [Stratum(self.cells, self.m)]

    @property
    def label_sizes(self) -> tuple[int, ...]:
        """The number of examples of each label, or nothing if those are random."""
        return ()

    @property
    def point_sizes(self) -> tuple[int, ...]:
        """The number of examples at each point, if the strata are conditioned on it."""
        return ()

    @property
    def weights(self) -> Table:
        """`[point][label]`: the weights of the cells that examples are drawn from.

        They are whole numbers with no common factor, and 0 for a cell that cannot
        occur. Under a sampling from a problem they are the problem's.
        """
        return self._example.weights

    @property
    def total(self) -> int:
        """The sum of the weights."""
        return self._example.total

    @cached_property
    def cells(self) -> list[Cell]:
        """The cells that can occur, by point and then by label."""
        return cells_in(self.weights)

    @cached_property
    def urn(self) -> Urn:
        """All cells."""
        return Urn.of(self.cells)

    def typical_counts(self, generator: np.random.Generator) -> Array:
        """For cost estimates: the counts `[point, label]` of a likely sample."""
        total = self.total
        chances = [weight / total for row in self.weights for weight in row]
        drawn = generator.multinomial(min(self.m, _MOST_DRAWN), chances)
        return drawn.reshape(self.source.shape)

    def resized(self, m: int) -> Self:
        """The like sampling of m examples. The source must be a problem."""
        return replace(self, m=m)

    @property
    def _example(self) -> Problem:
        if isinstance(self.source, Sample):
            return self.source._with_replacement
        return self.source

    def __getstate__(self) -> dict[str, Any]:
        """Only the fields are pickled, and not the cached properties."""
        return {each.name: getattr(self, each.name) for each in fields(self)}


@dataclass(frozen=True)
class Independent(Sampling):
    """m independent examples from a problem."""

    source: Problem

    has_population: ClassVar[bool] = True

    def chance(self, counts: Table) -> Fraction:
        return _chance_in(self.strata(), counts)

    def denominator(self) -> list[tuple[int, int]]:
        return [(self.total, self.m)]

    def draw(self, uniforms: Iterator[Array]) -> tuple[Array, Array]:
        return self.urn.examples(next(uniforms))

    @property
    def argument(self) -> None:
        return None


@dataclass(frozen=True)
class FixedClasses(Sampling):
    """Independent examples from a problem, given how many have each label."""

    source: Problem
    sizes: tuple[int, ...]

    has_population: ClassVar[bool] = True

    @classmethod
    def checked(cls, problem: Problem, m: int, class_sizes: Any) -> "FixedClasses":
        """The sampling with the sizes that a call gave."""
        sizes = _checked_sizes(class_sizes, problem, m)
        return cls(problem, m, sizes)

    @classmethod
    def proportional(cls, problem: Problem, m: int) -> "FixedClasses":
        """m times each label's probability, rounded by largest remainder.

        The earlier label wins a tie.
        """
        columns = zip(*problem.weights, strict=True)
        quotas = [Fraction(m * sum(column), problem.total) for column in columns]
        sizes = [int(quota) for quota in quotas]
        by_remainder = sorted(range(len(quotas)), key=lambda y: -(quotas[y] % 1))
        for y in by_remainder[: m - sum(sizes)]:
            sizes[y] += 1
        return cls(problem, m, tuple(sizes))

    def chance(self, counts: Table) -> Fraction:
        return _chance_in(self.strata(), counts)

    def denominator(self) -> list[tuple[int, int]]:
        return [(stratum.total, stratum.size) for stratum in self.strata()]

    def draw(self, uniforms: Iterator[Array]) -> tuple[Array, Array]:
        within_class = next(uniforms)
        order = next(uniforms).argsort()
        ys = np.repeat(np.arange(len(self.sizes)), self.sizes)[order]
        xs = np.zeros_like(ys)
        for y, urn in self._urns.items():
            xs[ys == y], _ = urn.examples(within_class[ys == y])
        return xs, ys

    @property
    def argument(self) -> tuple[int, ...]:
        return self.sizes

    def description(self) -> dict[str, Entry]:
        return super().description() | {"class sizes": ", ".join(map(str, self.sizes))}

    def strata(self) -> list[Stratum]:
        if not self.m:
            return super().strata()
        return strata_by_label(self.cells, self.sizes)

    @property
    def label_sizes(self) -> tuple[int, ...]:
        return self.sizes

    def resized(self, m: int) -> Self:
        ends = [m * end // self.m for end in accumulate(self.sizes, initial=0)]
        sizes = tuple(end - start for start, end in pairwise(ends))
        return replace(self, m=m, sizes=sizes)

    @cached_property
    def _urns(self) -> dict[int, Urn]:
        """One for each label that has examples."""
        strata = strata_by_label(self.cells, self.sizes)
        return {stratum.cells[0].label: Urn.of(stratum.cells) for stratum in strata}


@dataclass(frozen=True)
class OnSample(Sampling):
    """What the samplings of a given sample share."""

    source: Sample

    def denominator(self) -> list[tuple[int, int]]:
        return []

    @property
    def argument(self) -> tuple[int, ...]:
        return self.label_sizes

    @property
    def label_sizes(self) -> tuple[int, ...]:
        return self.source._class_sizes

    @cached_property
    def _rows(self) -> tuple[Array, Array]:
        """The points and the labels of the rows, sorted by point and then by label."""
        counts = np.ravel(self.source.counts)
        cells = np.repeat(np.arange(len(counts)), counts)
        return np.divmod(cells, len(self.source.labels))


@dataclass(frozen=True)
class Given(OnSample):
    """The rows of a sample, in a random order. Each cell is a stratum."""

    def chance(self, counts: Table) -> Fraction:
        return _chance_in(self.strata(), counts)

    def draw(self, uniforms: Iterator[Array]) -> tuple[Array, Array]:
        xs, ys = self._rows
        order = next(uniforms).argsort()
        return xs[order], ys[order]

    def strata(self) -> list[Stratum]:
        counts = self.source.counts
        return [Stratum([Cell(x, y, 1)], counts[x][y]) for x, y, _ in self.cells]

    def typical_counts(self, generator: np.random.Generator) -> Array:
        return np.array(self.source.counts)


@dataclass(frozen=True)
class Permuted(OnSample):
    """The points and the labels of a sample's rows, each in its own random order.

    That is sampling with fixed class sizes, given the number of examples at each point.
    """

    def chance(self, counts: Table) -> Fraction:
        point_sizes = tuple(map(sum, counts))
        label_sizes = tuple(map(sum, zip(*counts, strict=True)))
        if point_sizes != self.point_sizes or label_sizes != self.label_sizes:
            return Fraction(0)
        return Fraction(1, multinomial(point_sizes) * multinomial(label_sizes))

    def draw(self, uniforms: Iterator[Array]) -> tuple[Array, Array]:
        xs, ys = self._rows
        point_order = next(uniforms).argsort()
        label_order = next(uniforms).argsort()
        return xs[point_order], ys[label_order]

    def strata(self) -> list[Stratum]:
        return strata_by_label(self.cells, self.label_sizes)

    @property
    def point_sizes(self) -> tuple[int, ...]:
        return self.source._point_sizes

    def typical_counts(self, generator: np.random.Generator) -> Array:
        shares = np.array(self.label_sizes) / self.m
        return generator.multinomial(np.array(self.point_sizes), shares)


@dataclass(frozen=True)
class OnRows(OnSample):
    """A sampling that needs the sample's rows, and not only its counts."""

    rows: RowList = field(init=False)
    """It is a field since two samples are equal in whatever order their rows are."""

    def __post_init__(self) -> None:
        assert self.source._rows
        vars(self)["rows"] = self.source._rows

    def chance(self, counts: Table) -> Fraction:
        raise NotImplementedError("the counts do not settle it where rows keep order")

    def typical_counts(self, generator: np.random.Generator) -> Array:
        xs, ys = self.draw(generator.random((1, self.m)) for _ in count())
        counts = np.zeros(self.source.shape, np.int64)
        np.add.at(counts, (xs, ys), 1)
        return counts

    def dealt(self, uniforms: Array) -> Array:
        """`[draw, row]`: the labels, permuted within each group."""
        rows = self.rows
        order = uniforms.argsort()
        if rows.groups is None:
            return np.asarray(rows.ys[order])
        # A stable sort by group leaves each group's rows in a random order.
        by_group = rows.groups[order].argsort(kind="stable")
        ys = np.empty_like(order)
        places = rows.groups.argsort(kind="stable")
        ys[:, places] = rows.ys[np.take_along_axis(order, by_group, axis=1)]
        return ys


@dataclass(frozen=True)
class InOrder(OnRows):
    """The rows of a sample as they are. Nothing is random."""

    keeps_order: ClassVar[bool] = True

    def draw(self, uniforms: Iterator[Array]) -> tuple[Array, Array]:
        copies = (len(next(uniforms)), 1)
        return np.tile(self.rows.xs, copies), np.tile(self.rows.ys, copies)


@dataclass(frozen=True)
class PermutedInOrder(OnRows):
    """The points of a sample's rows as they are, and the labels dealt within groups."""

    keeps_order: ClassVar[bool] = True

    def denominator(self) -> list[tuple[int, int]]:
        return _labellings_in_groups(self.rows)

    def draw(self, uniforms: Iterator[Array]) -> tuple[Array, Array]:
        ys = self.dealt(next(uniforms))
        return np.tile(self.rows.xs, (len(ys), 1)), ys


@dataclass(frozen=True)
class PermutedInGroups(OnRows):
    """The labels dealt within groups, and the rows then put in a random order."""

    def denominator(self) -> list[tuple[int, int]]:
        return _labellings_in_groups(self.rows)

    def draw(self, uniforms: Iterator[Array]) -> tuple[Array, Array]:
        ys = self.dealt(next(uniforms))
        order = next(uniforms).argsort()
        return self.rows.xs[order], np.take_along_axis(ys, order, axis=1)

    def chance(self, counts: Table) -> Fraction:
        tables = self.tables
        (found,) = np.nonzero((tables.counts == counts).all(axis=(1, 2)))
        if not len(found):
            return Fraction(0)
        orders = multinomial(np.ravel(counts).tolist())
        return Fraction(tables.ways[found[0]], sum(tables.ways) * orders)

    def strata(self) -> list[Stratum]:
        """As under `Permuted`, whose law is the same, given the sample's counts."""
        return strata_by_label(self.cells, self.label_sizes)

    @property
    def point_sizes(self) -> tuple[int, ...]:
        return self.source._point_sizes

    @cached_property
    def tables(self) -> GroupedTables:
        """The counts that can occur. See `listing_work` before asking."""
        return tables_of(self.groups, self.source.shape)

    @cached_property
    def listing_work(self) -> tuple[int, int]:
        """About how many `tables` there are, and the products that find them."""
        return listing_work(self.groups)

    @cached_property
    def groups(self) -> Counter[Group]:
        return groups_of(self.rows, len(self.source.labels))


def _labellings_in_groups(rows: RowList) -> list[tuple[int, int]]:
    """Bases and exponents whose product is the number of labellings."""
    sizes = (np.bincount(rows.ys[members]).tolist() for members in rows.by_group)
    return list(Counter(map(multinomial, sizes)).items())


def in_order(sampling: Sampling) -> Sampling:
    """The sampling of a call that has `cv`. A given sample must have its rows."""
    sample = sampling.source
    if not isinstance(sample, Sample):
        return sampling
    kind = PermutedInOrder if sample.is_permuted else InOrder
    return kind(sample, sample.m)


SAMPLINGS: Final[dict[str, Callable[[Problem, int], Sampling]]] = {
    "proportional": FixedClasses.proportional,
}
"""The words that `class_sizes` takes, and what makes each one's sampling."""


def sampling_of(source: Source, m: object, class_sizes: ClassSizes = None) -> Sampling:
    """The sampling of a call, or an error that names the argument at fault."""
    if isinstance(source, Sample):
        return _on_sample(source, m, class_sizes)
    check_problem(source)
    if m is None:
        raise ExactlooError("m is missing: a problem needs the size of its samples")
    size = to_integer(m, "m")
    if class_sizes is None:
        return Independent(source, size)
    if isinstance(class_sizes, str) and class_sizes in SAMPLINGS:
        return _named(class_sizes, source, size)
    return FixedClasses.checked(source, size, class_sizes)


def _named(word: str, problem: Problem, m: int) -> Sampling:
    """A checkpoint knows a sampling by its `argument`, which must be its own."""
    sampling = SAMPLINGS[word](problem, m)
    is_built_in = type(sampling) in (Independent, FixedClasses)
    if not is_built_in and sampling.argument != word:
        raise ExactlooError(
            f"the sampling {type(sampling).__name__} is listed as {word!r}, so that "
            f"must be its argument, not {sampling.argument!r}"
        )
    return sampling


def check_problem(problem: object) -> None:
    """Refuse anything but a `Problem`."""
    if isinstance(problem, Sample):
        raise ExactlooError(
            "this call needs a Problem, since a given sample has no true error; "
            f"{RESAMPLE}"
        )
    if not isinstance(problem, Problem):
        raise ExactlooError(
            "problem must be a Problem, such as Problem.coin(), not "
            f"{reprlib.repr(problem)}"
        )


def strata_by_label(cells: Sequence[Cell], sizes: Sequence[int]) -> list[Stratum]:
    """A stratum for each label whose size is not 0."""
    by_label: list[list[Cell]] = [[] for _ in sizes]
    for cell in cells:
        by_label[cell.label].append(cell)
    return [Stratum(by_label[y], size) for y, size in enumerate(sizes) if size]


def _on_sample(sample: Sample, m: object, class_sizes: ClassSizes) -> OnSample:
    """A sample has its own m and class sizes, which a call may only repeat."""
    if isinstance(m, str | tuple | list):
        raise ExactlooError(
            f"m must be left out or be the number of rows; write of={reprlib.repr(m)}"
        )
    if m is not None:
        size = to_integer(m, "m")
        if size != sample.m:
            raise ExactlooError(
                f"m is {count_text(size)}, but the sample has "
                f"{counted(sample.m, 'row')}; leave m out, or {RESAMPLE}"
            )
    if class_sizes is not None:
        asked = sampling_of(sample._empirical, sample.m, class_sizes)
        if asked.argument != sample._class_sizes:
            raise ExactlooError(
                f"the sample has the class sizes {sample._class_sizes}; leave "
                "class_sizes out"
            )
    if sample.is_permuted and len(set(sample.groups or ())) > 1:
        return PermutedInGroups(sample, sample.m)
    if sample.is_permuted:
        return Permuted(sample, sample.m)
    return Given(sample, sample.m)


def _checked_sizes(class_sizes: Any, problem: Problem, m: int) -> tuple[int, ...]:
    expected = "a list with one size for each label, or 'proportional'"
    given = listed(class_sizes, "class_sizes", expected)
    sizes = tuple(to_integer(size, f"class_sizes[{y}]") for y, size in enumerate(given))
    if len(sizes) != len(problem.labels):
        raise ExactlooError(
            f"class_sizes has {counted(len(sizes), 'size')}, but the problem has "
            f"{len(problem.labels)} labels"
        )
    if sum(sizes) != m:
        raise ExactlooError(
            f"class_sizes sum to {count_text(sum(sizes))}, but m is {count_text(m)}"
        )
    for y, size in enumerate(sizes):
        if size and not any(row[y] for row in problem.weights):
            raise ExactlooError(
                f"class_sizes[{y}] is {count_text(size)}, but label {y} has "
                "probability 0"
            )
    return sizes


def _chance_in(strata: Sequence[Stratum], counts: Table) -> Fraction:
    """The chance of one ordered sample, if these strata are independent."""
    chance = Fraction(1, multinomial([stratum.size for stratum in strata]))
    for stratum in strata:
        drawn = [counts[x][y] for x, y, _ in stratum.cells]
        if sum(drawn) != stratum.size:
            return Fraction(0)
        for share, times in zip(stratum.means(1), drawn, strict=True):
            chance *= share**times
    return chance
