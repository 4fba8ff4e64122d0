"""Random samples. Each draw has its own stretch of each random stream, so chunks may be
cut anywhere."""

from dataclasses import dataclass
from enum import IntEnum
from itertools import accumulate
from typing import NamedTuple

import numpy as np

from exactloo.base.column import Array
from exactloo.model.learners.learner import OrderedSample
from exactloo.model.problem import Cell
from exactloo.model.request import Request


class Stream(IntEnum):
    """Apart, so that one seed gives the same samples to every learner and quantity."""

    EXAMPLES = 0
    ORDER = 1
    FRESH = 2
    COINS_OF_F = 3
    COINS_OF_G = 4
    COINS_OF_FOLDS = 5
    COINS_OF_LOO = 6
    """For a leave-one-out beside another estimator."""
    SHUFFLES = 7
    RESAMPLES = 8
    COINS_OF_RESAMPLES = 9


class Urn(NamedTuple):
    """Some cells, each with a stretch of [0, 1) in proportion to its weight."""

    edges: Array
    points: Array
    labels: Array

    @classmethod
    def of(cls, cells: list[Cell]) -> "Urn":
        *below, total = accumulate(cell.weight for cell in cells)
        points, labels, _ = zip(*cells, strict=True)
        edges = np.array([weight / total for weight in below])
        return cls(edges, np.array(points, np.int64), np.array(labels, np.int64))

    def examples(self, uniforms: Array) -> OrderedSample:
        chosen = np.searchsorted(self.edges, uniforms, side="right")
        return OrderedSample(self.points[chosen], self.labels[chosen])


class Urns(NamedTuple):
    whole: Urn
    by_class: dict[int, Urn]
    """For each label that has a fixed, positive number of examples."""

    @classmethod
    def of(cls, request: Request) -> "Urns":
        cells = request.cells
        sizes = request.class_sizes or ()
        by_class = {
            y: Urn.of([c for c in cells if c.label == y])
            for y, size in enumerate(sizes)
            if size
        }
        return cls(Urn.of(cells), by_class)


@dataclass(frozen=True)
class Sampler:
    """The randomness of some consecutive draws. Its samples' arrays are `[draw,
    position]`."""

    request: Request
    urns: Urns
    seed: int
    draws: range

    def uniforms(self, stream: Stream, width: int, learner: int = 0) -> Array:
        """This many numbers in [0, 1) for each draw. Each of several learners has
        streams of its own."""
        key = (int(stream), learner) if learner else (int(stream),)
        bits = np.random.PCG64(np.random.SeedSequence(self.seed, spawn_key=key))
        bits.advance(self.draws.start * width)
        return np.random.Generator(bits).random((len(self.draws), width))

    def samples(self) -> OrderedSample:
        m = self.request.m
        sizes = self.request.class_sizes
        uniforms = self.uniforms(Stream.EXAMPLES, m)
        if sample := self.request.sample:
            counts = np.ravel(sample.counts)
            order = uniforms.argsort()
            xs, ys = np.divmod(
                np.repeat(np.arange(len(counts)), counts), len(sample.labels)
            )
            label_order = (
                self.uniforms(Stream.ORDER, m).argsort()
                if sample.is_permuted
                else order
            )
            return OrderedSample(xs[order], ys[label_order])
        if sizes is None:
            return self.urns.whole.examples(uniforms)
        ys = np.repeat(np.arange(len(sizes)), sizes)[
            self.uniforms(Stream.ORDER, m).argsort()
        ]
        xs = np.zeros_like(ys)
        for y, urn in self.urns.by_class.items():
            xs[ys == y] = urn.examples(uniforms[ys == y]).xs
        return OrderedSample(xs, ys)

    def resamples(self, number: int) -> Array:
        """`[draw, resample, place]`: positions of the sample, drawn with
        replacement."""
        m = self.request.m
        return (
            (self.uniforms(Stream.RESAMPLES, number * m) * m)
            .astype(np.int64)
            .reshape(-1, number, m)
        )

    def fresh(self) -> OrderedSample:
        """One more example for each draw."""
        return self.urns.whole.examples(self.uniforms(Stream.FRESH, 1))
