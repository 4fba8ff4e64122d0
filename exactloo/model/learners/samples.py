"""Ordered samples, and symmetric learners' view of them."""

from typing import NamedTuple

from exactloo.base.arrays import scratch
from exactloo.base.column import Array
from exactloo.jit.compiling import compiled
from exactloo.model.learners.learner import Rule


class Sample(NamedTuple):
    """The examples' points and labels, in order."""

    xs: Array
    ys: Array


@compiled
def count_into(counts: Array, sample: Sample, copies: int) -> None:
    """Add so many copies of the sample to `counts[point, label]`."""
    for i in range(len(sample.xs) if copies else 0):
        counts[sample.xs[i], sample.ys[i]] += copies


class _Counting(NamedTuple):
    rule: Rule
    counts: Array

    @compiled
    def fit(self, sample: Sample, block: int, weights: Array) -> int:
        count_into(self.counts, sample, 1)
        winner = self.rule.fit(self.counts, block, weights)
        count_into(self.counts, sample, -1)
        return winner


def on_sequences(rule: Rule, shape: tuple[int, int]) -> Rule:
    """A symmetric learner's rule as one on ordered samples, for use by one thread."""
    return _Counting(rule, scratch(*shape))
