"""Random samples, and the other random numbers of a simulation.

Each draw has its own stretch of each random stream, so chunks may be cut anywhere.
"""

from collections.abc import Iterator
from dataclasses import dataclass
from enum import IntEnum
from itertools import count

import numpy as np

from exactloo.base.column import Array
from exactloo.model.learners.learner import OrderedSample
from exactloo.model.samplings import Sampling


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


@dataclass(frozen=True)
class Sampler:
    """The randomness of some consecutive draws.

    Its samples' arrays are `[draw, position]`.
    """

    sampling: Sampling
    seed: int
    draws: range

    def uniforms(self, stream: Stream, width: int, branch: int = 0) -> Array:
        """This many numbers in [0, 1) for each draw.

        The branches of a stream are independent. Each of several learners has its own.
        """
        key = (int(stream), branch) if branch else (int(stream),)
        bits = np.random.PCG64(np.random.SeedSequence(self.seed, spawn_key=key))
        bits.advance(self.draws.start * width)
        return np.random.Generator(bits).random((len(self.draws), width))

    def samples(self) -> OrderedSample:
        return OrderedSample(*self.sampling.draw(self._uniforms_for_samples()))

    def _uniforms_for_samples(self) -> Iterator[Array]:
        m = self.sampling.m
        yield self.uniforms(Stream.EXAMPLES, m)
        for branch in count():
            yield self.uniforms(Stream.ORDER, m, branch)

    def resamples(self, number: int) -> Array:
        """`[draw, resample, place]`: positions, drawn with replacement."""
        m = self.sampling.m
        positions = self.uniforms(Stream.RESAMPLES, number * m) * m
        return positions.astype(np.int64).reshape(-1, number, m)

    def fresh(self) -> OrderedSample:
        """One more example for each draw."""
        uniforms = self.uniforms(Stream.FRESH, 1)
        return OrderedSample(*self.sampling.urn.examples(uniforms))
