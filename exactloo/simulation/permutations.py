"""The simulated permutation test: the exact value on a sample, and on its permutations.

Values are fractions, so a tie with the sample's own is a tie. Only a squared loss of
thousands of digits is rounded, and only once it is known to be no tie.
"""

import copy
from collections import Counter
from collections.abc import Iterator
from fractions import Fraction
from functools import cached_property
from typing import Final, NamedTuple, TypeAlias

import numpy as np

from exactloo.base.column import Array, Column, integers
from exactloo.base.exact import reduced
from exactloo.model.sample import Sample
from exactloo.model.samplings import in_order, sampling_of
from exactloo.runtime.prices import Work
from exactloo.runtime.runner import Runner
from exactloo.simulation.job import Drawing, Draws
from exactloo.simulation.sampling import Sampler
from exactloo.simulation.squares import MeanLoss

_Tallies: TypeAlias = list[tuple[Array, int, Array]]
"""For some stretches of draws: distinct numerators, their denominator, and how often
each was drawn."""

_BIT_NANOSECONDS: Final = 110
"""Adding up and reducing the sample's own squared loss, for each bit of it."""


class Tally(NamedTuple):
    """Some values, and the number of draws that gave each."""

    values: Column
    counts: Array


class Permutations(Drawing[_Tallies]):
    """The request is on the permuted sample. Draw 0 is of the sample itself."""

    def work(self) -> Work:
        if not self.squaring:
            return super().work()
        bits = sum(map(self.squaring.bits, self._load))
        return super().work().plus(bits * _BIT_NANOSECONDS)

    def run(self, runner: Runner) -> _Tallies:
        return runner.run(Draws(self))

    def results_of(self, draws: range, halt: Array) -> _Tallies:
        return list(map(_tallied, self._values_of(draws, halt)))

    def _values_of(self, draws: range, halt: Array) -> Iterator[Column]:
        """The quantity in these draws, a stretch at a time."""
        if not draws.start:
            yield self._own_value(halt)
            draws = draws[1:]
        if not draws:
            return
        sampler = Sampler(self.request.sampling, self.seed, draws)
        if self.squaring:
            for loss in self._mean_losses(sampler, halt):
                yield loss.beside(self._own_loss)
        else:
            for (column,) in self.values(sampler, halt):
                yield column

    def _own_value(self, halt: Array) -> Column:
        if self.squaring:
            return self._own_loss.column
        ((column,),) = self.values(self._own_sampler, halt)
        return column

    @cached_property
    def _own_loss(self) -> MeanLoss:
        (loss,) = self._mean_losses(self._own_sampler, np.zeros(1, np.int64))
        return loss

    def _mean_losses(self, sampler: Sampler, halt: Array) -> Iterator[MeanLoss]:
        assert self.squaring
        for errors in self.squared_errors(sampler, halt):
            yield from errors.by_rows(self.squaring)

    @property
    def _own_sampler(self) -> Sampler:
        sample = self.request.source
        assert isinstance(sample, Sample)
        own = copy.copy(sample)
        vars(own).update(is_permuted=False)
        sampling = sampling_of(own, None)
        if self.request.cv:
            sampling = in_order(sampling)
        return Sampler(sampling, self.seed, range(1))


def own_and_permuted(tallies: _Tallies) -> tuple[Fraction, list[Tally]]:
    """From the method's answer: the sample's value, and those of the permutations."""
    (numerators, denominator, _), *others = tallies
    own = reduced(int(numerators[0]), denominator)
    permuted = [
        Tally(Column(numerators.astype(object), denominator), counts)
        for numerators, denominator, counts in others
    ]
    return own, permuted


def _tallied(column: Column) -> tuple[Array, int, Array]:
    counts = Counter(column.numerators.tolist())
    return integers(counts), column.denominator, np.fromiter(counts.values(), np.int64)
