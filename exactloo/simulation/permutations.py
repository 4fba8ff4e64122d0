"""The simulated permutation test: the exact value on a sample, and on its permutations.

No value is rounded, so a tie with the observed one is a tie.
"""

from collections import Counter
from dataclasses import dataclass
from fractions import Fraction
from typing import NamedTuple, TypeAlias

import numpy as np

from exactloo.base.column import Array, Column, integers
from exactloo.base.exact import reduced
from exactloo.model.sample import Sample
from exactloo.model.samplings import Sampling, in_order, sampling_of
from exactloo.runtime.runner import Runner
from exactloo.simulation.job import Drawing
from exactloo.simulation.sampling import Sampler

_Tallies: TypeAlias = list[tuple[Array, int, Array]]
"""For some stretches of draws: distinct numerators, their denominator, and how often
each was drawn."""


class Tally(NamedTuple):
    """Some values, and the number of draws that gave each."""

    values: Column
    counts: Array


class Permutations(Drawing[_Tallies]):
    """The request is on the permuted sample. Draw 0 is of the sample itself."""

    def run(self, runner: Runner) -> _Tallies:
        return runner.run(_Permuting(self))

    @property
    def unpermuted(self) -> Sampling:
        sample = self.request.source
        assert isinstance(sample, Sample)
        own = object.__new__(type(sample))
        vars(own).update(sample.__getstate__(), is_permuted=False)
        sampling = sampling_of(own, None)
        return in_order(sampling) if self.request.cv else sampling


def own_and_permuted(tallies: _Tallies) -> tuple[Fraction, list[Tally]]:
    """From the method's answer: the sample's value, and those of the permutations."""
    (numerators, denominator, _), *others = tallies
    own = reduced(int(numerators[0]), denominator)
    permuted = [
        Tally(Column(numerators.astype(object), denominator), counts)
        for numerators, denominator, counts in others
    ]
    return own, permuted


@dataclass
class _Permuting:
    """The `Job`. Its first chunk starts with the sample itself."""

    method: Permutations

    @property
    def compiled(self) -> bool:
        return self.method.runs_compiled

    @property
    def chunks(self) -> int:
        return self.method.chunks

    def merge(self, earlier: _Tallies, later: _Tallies) -> _Tallies:
        return earlier + later

    def run(self, chunk: int, halt: Array) -> _Tallies:
        method = self.method
        draws = method.draws_in(chunk)
        samplers = []
        if not chunk:
            samplers.append(Sampler(method.unpermuted, method.seed, draws[:1]))
            draws = draws[1:]
        if draws:
            samplers.append(Sampler(method.request.sampling, method.seed, draws))
        return [
            _tallied(column)
            for sampler in samplers
            for (column,) in method.values(sampler, halt)
        ]


def _tallied(column: Column) -> tuple[Array, int, Array]:
    counts = Counter(column.numerators.tolist())
    return integers(counts), column.denominator, np.fromiter(counts.values(), np.int64)
