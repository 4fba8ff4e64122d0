"""Random samples. Each draw has its own stretch of each random stream, so chunks may be cut anywhere."""

from enum import IntEnum
from itertools import accumulate

import numpy as np

from exactloo.base.column import Array
from exactloo.model.learners.samples import Sample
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


class Sampler:
    """The randomness of some consecutive draws. Its samples' arrays are `[draw, position]`."""

    def __init__(self, request: Request, seed: int, draws: range) -> None:
        self.request, self.seed, self.draws = request, seed, draws

    def uniforms(self, stream: Stream, width: int) -> Array:
        """So many numbers in [0, 1) for each draw."""
        bits = np.random.PCG64(np.random.SeedSequence(self.seed, spawn_key=(int(stream),)))
        bits.advance(self.draws.start * width)
        return np.random.Generator(bits).random((len(self.draws), width))

    def samples(self) -> Sample:
        m, cells, sizes = self.request.m, self.request.cells, self.request.class_sizes
        uniforms = self.uniforms(Stream.EXAMPLES, m)
        if sizes is None:
            return _examples(cells, uniforms)
        ys = np.repeat(np.arange(len(sizes)), sizes)[self.uniforms(Stream.ORDER, m).argsort()]
        xs = np.zeros_like(ys)
        for y in np.flatnonzero(sizes):
            xs[ys == y] = _examples([cell for cell in cells if cell.label == y], uniforms[ys == y]).xs
        return Sample(xs, ys)

    def fresh(self) -> Sample:
        """One more example for each draw."""
        return _examples(self.request.cells, self.uniforms(Stream.FRESH, 1))


def _examples(cells: list[Cell], uniforms: Array) -> Sample:
    *below, total = accumulate(cell.weight for cell in cells)
    chosen = np.searchsorted([weight / total for weight in below], uniforms, side="right")
    points, labels = np.array([cell[:2] for cell in cells], np.int64).T
    return Sample(points[chosen], labels[chosen])
