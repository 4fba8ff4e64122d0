"""The counts and sequences methods, with each outcome *tagged* by its count vector.

Two kinds of estimator need that. The bootstrap is a function of the count vector, which
is found once the enumeration has shown which vectors occur. And the runs of a repeated
estimator are independent given the count vector; see `repeated.py`.

The tag is the key's highest digit. It is the vector itself, in the mixed radix of the
cells' largest counts.
"""

import math
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np

from exactloo.arithmetic.interface import Mass
from exactloo.base.column import Array, Column
from exactloo.base.counting import COUNTLESS, power
from exactloo.jit.compiling import compiled
from exactloo.methods.bootstrap import resampling_for, value_cost
from exactloo.methods.counts import Counts
from exactloo.methods.sequences import Sequences
from exactloo.methods.shared.enumeration import Enumeration, Workspace
from exactloo.methods.shared.keys import Keys
from exactloo.methods.shared.strata import vectors_of
from exactloo.methods.shared.tally import Tally
from exactloo.methods.shared.visitors import leading_class
from exactloo.model.learners.learner import OrderedSample
from exactloo.model.request import Request
from exactloo.model.samplings import Given
from exactloo.model.schemes import Bootstrap
from exactloo.model.statistics import Statistic
from exactloo.runtime.method import Recipe, Rows
from exactloo.runtime.prices import Work
from exactloo.runtime.runner import Runner


class Tagging(NamedTuple):
    """Adds the tag to the key of a count vector, or of an ordered sample."""

    visitor: Any
    steps: Array
    """`[point, label]`: what one example adds."""

    @compiled
    def visit(self, counts: Array, key: int, mass: Mass) -> None:
        for x in range(counts.shape[0]):
            for y in range(counts.shape[1]):
                key += int(counts[x, y]) * int(self.steps[x, y])
        self.visitor.visit(counts, key, mass)

    @compiled
    def visit_sample(self, sample: OrderedSample, key: int, mass: Mass) -> None:
        for i in range(len(sample.xs)):
            key += int(self.steps[sample.xs[i], sample.ys[i]])
        self.visitor.visit_sample(sample, key, mass)


class TaggedTally(Tally):
    """The probability of each count vector together with each key of the statistics."""

    def __init__(self, method: Enumeration) -> None:
        request = method.request
        super().__init__(request, method.candidates, method.ranks)
        self.radices = _radices(request)
        self.tags = min(vectors_of(request.sampling.strata()), method.ranks)
        """At most how many tags occur."""

    @cached_property
    def keys(self) -> Keys:
        return Keys(self.request, self.candidates, math.prod(self.radices))

    @cached_property
    def likely_keys(self) -> int:
        """For each tag, the other statistics of one sample take few of their values."""
        request = self.request
        keys = self.tags
        if request.spec.most_tied != 1 or request.is_ordered or leading_class(request):
            values = super().likely_keys
            if not request.estimators:  # Then f and the tag settle the key.
                blocks, candidates = self.candidates.shape
                values = min(values, power(candidates, blocks))
            keys *= math.isqrt(values)
        return min(keys, COUNTLESS)

    def columns(self, keys: Array) -> list[Column]:
        """The keys as they are, for `Outcomes` to decode."""
        return [Column(keys, 1)]

    def tag_steps(self) -> Array:
        """`Tagging.steps`."""
        steps = np.zeros(self.request.domain.shape, self.steps.true.dtype)
        step = self.keys.tag_stride
        for (x, y, _), radix in zip(self.request.cells, self.radices, strict=False):
            steps[x, y] = step
            step *= radix
        return steps

    def vectors(self, tags: Array) -> Array:
        """`[tag, cell]`: the counts that these tags stand for."""
        request = self.request
        if isinstance(request.sampling, Given):
            counts = request.sampling.source.counts
            return np.array([[counts[x][y] for x, y, _ in request.cells]])
        vectors = np.zeros((len(tags), len(request.cells)), np.int64)
        for cell, radix in enumerate(self.radices):
            vectors[:, cell] = tags % radix
            tags = tags // radix
        vectors[:, -1] = request.m - vectors.sum(axis=1)
        return vectors


def _radices(request: Request) -> list[int]:
    """One more than the largest count of each cell but the last, whose count follows.

    A given sample has one vector, and needs no tag.
    """
    if isinstance(request.sampling, Given):
        return []
    points = request.sampling.point_sizes
    classes = request.sampling.label_sizes
    radices = []
    for x, y, _ in request.cells[:-1]:
        most = classes[y] if classes else request.m
        if points:
            most = min(most, points[x])
        radices.append(most + 1)
    return radices


class Outcomes(NamedTuple):
    """The keys that occur, with all that their values need."""

    layout: Keys
    keys: Array
    vectors: Array
    """`[row]`: the number of its count vector among those that occur."""
    resampled: dict[Statistic, Column]
    """Each statistic of the bootstrap, on each of those vectors."""
    masses: Array
    denominator: int | None
    """These two are as in `Rows`."""

    def columns(self, rows: Array | slice = slice(None)) -> list[Column]:
        """The values of the quantities in these rows."""
        vectors = self.vectors[rows]
        resampled = {each: mean[vectors] for each, mean in self.resampled.items()}
        return self.layout.columns(self.keys[rows], resampled)


class Tagged(Enumeration):
    """Comes before `Counts` or `Sequences` among a method's bases."""

    def __init__(
        self, request: Request, recipe: Recipe | None = None, forms_columns: bool = True
    ) -> None:
        """Unless it `forms_columns` of all rows at once, those are not in its cost."""
        super().__init__(request, recipe)
        self.forms_columns = forms_columns
        self.tags = self.tally.tags
        self.resampling = None
        if request.scheme_of(Bootstrap):
            stored = recipe["resampling"] if recipe else None
            self.resampling = resampling_for(request, self.tags, stored)

    @cached_property
    def tally(self) -> TaggedTally:
        return TaggedTally(self)

    def wrapped(self, visitor: Any, workspace: Workspace) -> Any:
        return Tagging(visitor, self.tally.tag_steps())

    def work(self) -> Work:
        return super().work().plus(*self._resampling_work)

    @property
    def python_nanoseconds(self) -> int:
        """Without the resampling, which compiling this kernel would not speed up."""
        resampling, _, _ = self._resampling_work
        return super().python_nanoseconds - resampling

    @cached_property
    def _resampling_work(self) -> tuple[int, int, int]:
        """The nanoseconds, bytes and steps that finding the bootstrap adds."""
        if not self.resampling:
            return 0, 0, 0
        cost = self.resampling.cost()
        nanoseconds, memory = value_cost(self.request, self.tags, self.forms_columns)
        return cost.nanoseconds + nanoseconds, cost.memory + memory, cost.steps

    def prepare(self, seconds: float) -> int:
        if not self.resampling:
            return super().prepare(seconds)
        return super().prepare(seconds / 2) + self.resampling.prepare(seconds / 2)

    def recipe(self) -> Recipe:
        if not self.resampling:
            return super().recipe()
        return {**super().recipe(), "resampling": self.resampling.recipe()}

    def run(self, runner: Runner) -> Rows:
        return self.tagged_rows(runner)[1]

    def tagged_rows(self, runner: Runner) -> tuple[Array, Rows]:
        """The number of each row's count vector among those that occur; the rows."""
        found = self.outcomes(runner)
        return found.vectors, Rows(found.columns(), found.masses, found.denominator)

    def outcomes(self, runner: Runner) -> Outcomes:
        resampling, _, _ = self._resampling_work
        share = 1 - resampling / self.cost().nanoseconds
        with runner.stage(share):
            (column,), masses, denominator = super().run(runner)
        keys = column.numerators
        layout = self.tally.keys
        tags, numbers = np.unique(keys // layout.tag_stride, return_inverse=True)
        resampled = {}
        with runner.stage(1 - share):
            if self.resampling:
                resampled = self.resampling.means(self.tally.vectors(tags), runner)
        return Outcomes(layout, keys, numbers, resampled, masses, denominator)


class TaggedCounts(Tagged, Counts):
    kernel_name = "tagged counts"
    scope = Counts.scope.adding(Bootstrap)


class TaggedSequences(Tagged, Sequences):
    kernel_name = "tagged sequences"
    scope = Sequences.scope.adding(Bootstrap)
