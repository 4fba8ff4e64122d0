"""The counts and sequences methods, with each outcome *tagged* by the count vector that
gave it.

Two kinds of estimator need that. The bootstrap is a function of the count vector, which
is found once the enumeration has shown which vectors occur. And the runs of a repeated
estimator are independent given the count vector; see `repeated.py`.

The tag is the key's highest digit. It is the vector itself, in the mixed radix of the
cells' largest counts.
"""

import math
from functools import cached_property
from typing import Any, Final, NamedTuple

import numpy as np

from exactloo.arithmetic.interface import Mass
from exactloo.base.column import Array, Column
from exactloo.base.counting import COUNTLESS
from exactloo.jit.compiling import compiled
from exactloo.methods.bootstrap import resampling_for, value_bytes
from exactloo.methods.counts import Counts
from exactloo.methods.sequences import Sequences
from exactloo.methods.shared.enumeration import Enumeration, Workspace
from exactloo.methods.shared.keys import Keys
from exactloo.methods.shared.method import Cost, Rows
from exactloo.methods.shared.strata import point_sizes, strata_of, vectors_of
from exactloo.model.learners.learner import OrderedSample
from exactloo.model.request import Request
from exactloo.model.schemes import Bootstrap
from exactloo.runtime.checkpoint import Recipe
from exactloo.runtime.runner import Runner

_BYTE_NANOSECONDS: Final = 2
"""The time to form and sort one byte of the bootstrap's values."""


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


class Tagged(Enumeration):
    """Comes before `Counts` or `Sequences` among a method's bases."""

    def __init__(self, request: Request) -> None:
        super().__init__(request)
        points = point_sizes(request)
        classes = request.class_sizes
        most = (
            min(
                points[x] if points else request.m, classes[y] if classes else request.m
            )
            for x, y, _ in request.cells
        )
        self.radices = (
            [] if request.sample and not points else [count + 1 for count in most][:-1]
        )
        """Of all cells but the last, whose count follows. A given sample has one
        vector, and needs no tag."""
        self.tags = min(vectors_of(strata_of(request)), self.ranks)
        """At most how many tags occur."""
        self.resampling = (
            resampling_for(request, self.tags) if request.bootstrap else None
        )

    @cached_property
    def keys(self) -> Keys:
        return Keys(self.request, self.candidates, math.prod(self.radices))

    @cached_property
    def likely_keys(self) -> int:
        """For each tag, the other statistics of one sample take few of their values."""
        varies = (
            self.request.spec.most_tied != 1
            or self.request.is_ordered
            or self.request.scheme
        )
        return min(
            self.tags * (math.isqrt(super().likely_keys) if varies else 1), COUNTLESS
        )

    def wrapped(self, visitor: Any, workspace: Workspace) -> Any:
        steps = np.zeros(self.request.problem.shape, self.steps.true.dtype)
        step = self.keys.tag_stride
        for (x, y, _), radix in zip(self.request.cells, self.radices, strict=False):
            steps[x, y] = step
            step = step * radix
        return Tagging(visitor, steps)

    def cost(self) -> Cost:
        own = super().cost()
        if not self.resampling:
            return own
        other = self.resampling.cost()
        values = value_bytes(self.request, self.tags)
        return own._replace(
            steps=own.steps + other.steps,
            nanoseconds=own.nanoseconds
            + other.nanoseconds
            + values * _BYTE_NANOSECONDS,
            memory=own.memory + other.memory + values,
        )

    def prepare(self, seconds: float) -> int:
        if not self.resampling:
            return super().prepare(seconds)
        return super().prepare(seconds / 2) + self.resampling.prepare(seconds / 2)

    def recipe(self) -> Recipe:
        return super().recipe() | (
            {"resampling": self.resampling.recipe()} if self.resampling else {}
        )

    def follow(self, recipe: Recipe) -> None:
        super().follow(recipe)
        if self.resampling:
            self.resampling.follow(recipe["resampling"])

    def columns(self, keys: Array) -> list[Column]:
        """The keys as they are, for `tagged_rows` to decode."""
        return [Column(keys, 1)]

    def run(self, runner: Runner) -> Rows:
        return self.tagged_rows(runner)[1]

    def tagged_rows(self, runner: Runner) -> tuple[Array, Rows]:
        """The number of each row's count vector, among those that occur, and the
        rows."""
        share = super().cost().nanoseconds / self.cost().nanoseconds
        with runner.stage(share):
            (keys,), masses, denominator = super().run(runner)
        tags, numbers = np.unique(
            keys.numerators // self.keys.tag_stride, return_inverse=True
        )
        with runner.stage(1 - share):
            means = (
                self.resampling.means(self._vectors(tags), runner)
                if self.resampling
                else {}
            )
        columns = self.keys.columns(
            keys.numerators, {each: mean[numbers] for each, mean in means.items()}
        )
        return numbers, Rows(columns, masses, denominator)

    def _vectors(self, tags: Array) -> Array:
        """`[tag, cell]`: the counts."""
        request = self.request
        if request.sample and not request.is_permuted:
            return np.array(
                [[request.sample.counts[x][y] for x, y, _ in request.cells]]
            )
        vectors = np.zeros((len(tags), len(request.cells)), np.int64)
        for cell, radix in enumerate(self.radices):
            tags, vectors[:, cell] = tags // radix, tags % radix
        vectors[:, -1] = request.m - vectors.sum(axis=1)
        return vectors


class TaggedCounts(Tagged, Counts):
    kernel_name = "tagged counts"
    scope = Counts.scope.adding(Bootstrap)


class TaggedSequences(Tagged, Sequences):
    kernel_name = "tagged sequences"
    scope = Sequences.scope.adding(Bootstrap)
