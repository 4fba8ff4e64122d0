"""Training sets on which to try a user's learner before its job starts.

They are sets that the job itself could fit, of its sizes and from its cells. Typical
sets alone would miss most faults, which show at ties and at empty points, so four kinds
take turns:

0. a draw from the problem;
1. equally many examples of each label at every point, with some points empty;
2. the same few counts in many cells, so that points tie with each other;
3. a draw from a random, lopsided distribution.

The job of a given sample fits only parts of that sample, so its sets are random parts.
"""

from collections.abc import Iterator
from itertools import count, cycle, islice
from typing import Any, Final

import numpy as np

from exactloo.base.column import Array
from exactloo.base.counting import seconds_of
from exactloo.model.learners.learner import OrderedSample
from exactloo.model.request import Request
from exactloo.model.samplings import OnSample, Sampling
from exactloo.model.schemes import Bootstrap
from exactloo.model.splits import RandomSplitter

TRIAL_SECONDS: Final = 0.04
"""What one call allows for trials, in all of its jobs together.

A job's share of this sets its number of questions. The shares come from estimates,
never from a clock.
"""

_LEAST_SECONDS: Final = 0.001
_TYPICAL, _EVEN_LABELS, _FEW_COUNTS, _LOPSIDED = _KINDS = range(4)
_MOST_HYPERGEOMETRIC: Final = 10**9 - 1
"""NumPy's limit on the number of items to draw from."""


def trial_seconds(allowed: float, job_nanoseconds: int, compiled: bool) -> float:
    """The allowance for trying a job's learner.

    A job that runs as Python checks as it goes, so a short one needs less.
    """
    if not compiled:
        allowed = min(allowed, seconds_of(job_nanoseconds) / 8)
    return max(allowed, _LEAST_SECONDS)


def trial_sets(request: Request, ordered: bool | None = None) -> Iterator[Any]:
    """Training sets without end, the same in every run.

    They are sequences if `ordered`, and else counts. By default they have the form that
    the request's own `Rule.fit` takes.
    """
    if ordered is None:
        ordered = request.is_ordered
    generator = np.random.default_rng(0)
    sampling = request.sampling
    if sampling.keeps_order:
        yield from _own_training_sets(request, ordered, generator)
    cells = request.cells
    xs = np.array([cell.point for cell in cells], np.int64)
    ys = np.array([cell.label for cell in cells], np.int64)
    chances = np.array([cell.weight / sampling.total for cell in cells])
    batch = max(1, min(32, 2**16 // len(cells)))
    sizes = cycle(sorted(request.training_sizes))
    for start in count(0, batch):
        kinds = (start + np.arange(batch)) % len(_KINDS)
        size = next(sizes)
        patterns, shares = _patterns_and_shares(kinds, xs, chances, generator)
        if isinstance(sampling, OnSample):
            resamples = bool(request.scheme_of(Bootstrap)) and size == request.m
            sets = _from_sample(sampling, xs, ys, size, resamples, generator)
            drawn = np.array(list(islice(sets, batch)))
        else:
            drawn = np.zeros_like(patterns)
            for members, totals in _strata(sampling, ys, size, batch, generator):
                drawn[:, members] = _counts(
                    patterns[:, members], shares[:, members], totals, generator
                )
        for row in drawn:
            if ordered:
                order = generator.permutation(np.repeat(np.arange(len(cells)), row))
                yield OrderedSample(xs[order], ys[order])
            else:
                counts = np.zeros(request.domain.shape, np.int64)
                counts[xs, ys] = row
                yield counts


def _own_training_sets(
    request: Request, ordered: bool, generator: np.random.Generator
) -> Iterator[Any]:
    """Those of `cv` itself, without end. A learner need not take any others."""
    scheme = request.estimators[0]
    for seed in count():
        uniforms = (generator.random((1, request.m)) for _ in count())
        (xs,), (ys,) = request.sampling.draw(uniforms)
        if isinstance(scheme, RandomSplitter):
            fits = scheme.fits_from(ys, seed)
        else:
            fits = scheme.fits_on(ys)
        for fit in fits:
            trained = np.asarray(fit.trained, np.int64)
            if ordered:
                yield OrderedSample(xs[trained], ys[trained])
            else:
                counts = np.zeros(request.domain.shape, np.int64)
                np.add.at(counts, (xs[trained], ys[trained]), 1)
                yield counts


def _patterns_and_shares(
    kinds: Array, xs: Array, chances: Array, generator: np.random.Generator
) -> tuple[Array, Array]:
    """`[set, cell]`: the counts that a set repeats, and weights for its other draws."""
    batch = len(kinds)
    patterns = generator.integers(0, 3, (batch, len(xs)))
    at_points = generator.integers(0, 3, (batch, xs.max() + 1))
    is_even = kinds == _EVEN_LABELS
    patterns[is_even] = at_points[is_even][:, xs]
    patterns[(kinds == _TYPICAL) | (kinds == _LOPSIDED)] = 0
    # A small gamma shape puts the examples beyond the pattern into few cells, so most
    # of its ties stay.
    gamma_shapes = np.where(kinds == _LOPSIDED, 0.4, 0.05)
    shares = generator.gamma(gamma_shapes[:, None], size=patterns.shape)
    shares[kinds == _TYPICAL] = chances
    return patterns, shares


def _from_sample(
    sampling: OnSample,
    xs: Array,
    ys: Array,
    size: int,
    resamples: bool,
    generator: np.random.Generator,
) -> Iterator[Array]:
    """`[cell]`: the counts of this many of the sample's rows, or of a resample."""
    counts = np.array(sampling.source.counts)
    while True:
        if sampling.source.is_permuted:
            undealt = counts.sum(axis=1)
            for y, examples in enumerate(sampling.label_sizes):
                counts[:, y] = generator.multivariate_hypergeometric(undealt, examples)
                undealt -= counts[:, y]
        if resamples:
            yield generator.multinomial(size, counts[xs, ys] / size)
        else:
            yield generator.multivariate_hypergeometric(counts[xs, ys], size)


def _strata(
    sampling: Sampling, ys: Array, size: int, batch: int, generator: np.random.Generator
) -> Iterator[tuple[Array, Array]]:
    """The cells that are drawn from together, and the examples that each set takes."""
    label_sizes = sampling.label_sizes
    m = sampling.m
    if not label_sizes or not m:
        yield np.ones(len(ys), bool), np.full(batch, size)
        return
    if m <= _MOST_HYPERGEOMETRIC:
        left_out = generator.multivariate_hypergeometric(label_sizes, m - size, batch)
    else:
        in_proportion = [examples * (m - size) // m for examples in label_sizes]
        left_out = np.tile(in_proportion, (batch, 1))
    for y, examples in enumerate(label_sizes):
        if examples:
            yield ys == y, examples - left_out[:, y]


def _counts(
    patterns: Array, shares: Array, totals: Array, generator: np.random.Generator
) -> Array:
    """Each row is its pattern, once or as often as fits, and a draw from its shares."""
    fitting = totals // np.maximum(patterns.sum(axis=1), 1)
    repeats_often = generator.random(len(totals)) < 0.5
    repeats = np.where(repeats_often, fitting, np.minimum(fitting, 1))
    counts = patterns * repeats[:, None]
    shares = shares + 1e-300  # A whole row of them may have underflowed.
    chances = shares / shares.sum(axis=1, keepdims=True)
    rest = generator.multinomial(totals - counts.sum(axis=1), chances)
    return np.asarray(counts + rest)
