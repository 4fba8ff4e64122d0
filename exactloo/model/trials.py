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
from itertools import count, cycle
from typing import Any, Final

import numpy as np

from exactloo.base.column import Array
from exactloo.base.counting import seconds_of
from exactloo.model.learners.learner import OrderedSample
from exactloo.model.request import Request

TRIAL_SECONDS: Final = 0.04
"""What one call allows for trials, in all of its jobs together.

A job's share of this sets its number of questions. The shares come from estimates,
never from a clock.
"""

_LEAST_SECONDS: Final = 0.001
_KINDS: Final = 4


def trial_seconds(allowed: float, job_nanoseconds: int, compiled: bool) -> float:
    """The allowance for trying a job's learner.

    A job that runs as Python checks as it goes, so a short one needs less.
    """
    return max(
        allowed if compiled else min(allowed, seconds_of(job_nanoseconds) / 8),
        _LEAST_SECONDS,
    )


def trial_sets(request: Request, ordered: bool | None = None) -> Iterator[Any]:
    """Training sets without end, the same in every run: as sequences if `ordered`, and
    else as counts.

    By default they have the form that the request's own `Rule.fit` takes.
    """
    ordered = request.is_ordered if ordered is None else ordered
    generator = np.random.default_rng(0)
    cells = request.cells
    xs, ys = (np.array(part, np.int64) for part in list(zip(*cells, strict=True))[:2])
    chances = np.array([cell.weight / request.problem.total for cell in cells])
    batch = max(1, min(32, 2**16 // len(cells)))
    sizes = cycle(sorted(request.training_sizes))
    for start in count(0, batch):
        kinds = (start + np.arange(batch)) % _KINDS
        size = next(sizes)
        patterns = generator.integers(0, 3, (batch, len(cells)))
        patterns[kinds == 1] = generator.integers(0, 3, (batch, xs.max() + 1))[
            kinds == 1
        ][:, xs]
        patterns[(kinds == 0) | (kinds == 3)] = 0
        # A small gamma shape puts the examples beyond the pattern into few cells, so
        # most of its ties stay.
        shares = generator.gamma(
            np.where(kinds == 3, 0.4, 0.05)[:, None], size=patterns.shape
        )
        shares[kinds == 0] = chances
        drawn = np.zeros_like(patterns)
        if request.sample:
            drawn = _from_sample(request, xs, ys, size, batch, generator)
        else:
            for members, totals in _strata(request, ys, size, batch, generator):
                drawn[:, members] = _counts(
                    patterns[:, members], shares[:, members], totals, generator
                )
        for row in drawn:
            if ordered:
                order = generator.permutation(np.repeat(np.arange(len(cells)), row))
                yield OrderedSample(xs[order], ys[order])
            else:
                counts = np.zeros(request.problem.shape, np.int64)
                counts[xs, ys] = row
                yield counts


def _from_sample(
    request: Request,
    xs: Array,
    ys: Array,
    size: int,
    batch: int,
    generator: np.random.Generator,
) -> Array:
    """`[set, cell]`: the counts of this many of a given sample's rows, or of a resample
    of them."""
    assert request.sample
    sets = []
    counts = np.array(request.sample.counts)
    for _ in range(batch):
        if request.is_permuted:
            undealt = counts.sum(axis=1)
            for y, class_size in enumerate(request.sample._class_sizes):
                counts[:, y] = generator.multivariate_hypergeometric(
                    undealt, class_size
                )
                undealt -= counts[:, y]
        if request.bootstrap and size == request.m:
            sets.append(generator.multinomial(size, counts[xs, ys] / size))
        else:
            sets.append(generator.multivariate_hypergeometric(counts[xs, ys], size))
    return np.array(sets)


def _strata(
    request: Request, ys: Array, size: int, batch: int, generator: np.random.Generator
) -> Iterator[tuple[Array, Array]]:
    """The cells that are drawn from together, and how many examples each set of the
    batch takes from them."""
    if not request.class_sizes or not request.m:
        yield np.ones(len(ys), bool), np.full(batch, size)
        return
    if request.m < 10**9:  # NumPy's limit for this distribution.
        left_out = generator.multivariate_hypergeometric(
            request.class_sizes, request.m - size, batch
        )
    else:
        left_out = np.tile(
            [n * (request.m - size) // request.m for n in request.class_sizes],
            (batch, 1),
        )
    for y, class_size in enumerate(request.class_sizes):
        if class_size:
            yield ys == y, class_size - left_out[:, y]


def _counts(
    patterns: Array, shares: Array, totals: Array, generator: np.random.Generator
) -> Array:
    """Each row is its pattern, once or as often as fits in its total, and then a draw
    from its shares."""
    repeats = totals // np.maximum(patterns.sum(axis=1), 1)
    repeats = np.where(
        generator.random(len(totals)) < 0.5, repeats, np.minimum(repeats, 1)
    )
    counts = patterns * repeats[:, None]
    shares = shares + 1e-300
    rest = generator.multinomial(
        totals - counts.sum(axis=1), shares / shares.sum(axis=1, keepdims=True)
    )
    return np.asarray(counts + rest)
