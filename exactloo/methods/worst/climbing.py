"""Lower bounds on a form's greatest value: climbing to a peak, in floats.

Nothing that is proved rests on these floats. They only suggest whole weights, at which
the search then finds the form's exact value.
"""

import math
from collections.abc import Callable, Iterator
from typing import Final

import numpy as np

from exactloo.base.column import Array
from exactloo.jit.compiling import native

_MOST_STEPS: Final = 100

_NO_GAIN: Final = 1e-13
"""A climb ends when a step promises no more than this share of the height."""

_NEGLIGIBLE: Final = 1e-30
"""A smaller Poisson term counts as 0, which keeps products from slow denormals."""

_STEP_NANOSECONDS: Final = 80_000
_COUNT_NANOSECONDS: Final = 1
"""Python's part of one step, and the kernel's time for one count of one vector."""


def weigh(coefficients: Array, vectors: Array, poisson: Array, sums: Array) -> None:
    """With w[N] = c[N] * prod_z poisson[z, N_z],

    sums[z] = the sum over N of  N_z * w[N].
    """
    cells = len(vectors)
    for z in range(cells):
        sums[z] = 0
    for n in range(len(coefficients)):
        term = float(coefficients[n])
        for z in range(cells):
            term *= poisson[z, vectors[z, n]]
        if term:
            for z in range(cells):
                sums[z] += vectors[z, n] * term


class Climber:
    """Climbs the form with these Bernstein coefficients, whose degree is at least 1."""

    def __init__(self, coefficients: Array, vectors: Array) -> None:
        self.coefficients = coefficients
        self.vectors = vectors.view(np.uint32)  # Machine code then needs no sign test.
        self.degree = int(vectors[0, 0])
        self.nanoseconds = 0
        """The work so far, by count."""
        self._counts = np.arange(self.degree + 1)
        self._log_factorials = np.array([math.lgamma(n + 1) for n in self._counts])

    def peak_from(self, start: Array, sign: int = 1) -> tuple[float, Array]:
        """A local maximum's value and its probabilities. The sign -1 gives a minimum.

        The climb is in the roots of the cells' mean counts. There a peak is about 1
        wide, and one with empty cells is like any other.
        """

        def landscape(roots: Array) -> tuple[float, Array]:
            shares = _shares(roots)
            by_cell = sign * self._by_cell(shares)
            height = by_cell.sum()
            pulls = 2 * self.degree * (by_cell - shares * height)
            slopes = np.divide(pulls, roots, out=np.zeros(len(roots)), where=roots != 0)
            return height, slopes

        height, roots = _ascent(landscape, np.sqrt(self.degree * start / start.sum()))
        return sign * height, _shares(roots)

    def whole_weights(self, shares: Array, least: float) -> list[int]:
        """Small weights close to these shares, where the value is still `least`."""
        for weights in _roundings(shares):
            if self._by_cell(weights / weights.sum()).sum() >= least:
                break
        return list(weights.tolist())

    def _by_cell(self, shares: Array) -> Array:
        """`[z]`: the form with each c[N] times N_z / D. These sum to its value."""
        means = self.degree * shares[:, None]
        logs = self._counts * np.log(np.maximum(means, 1e-300))
        poisson = np.exp(np.maximum(logs - means - self._log_factorials, -100))
        poisson[poisson < _NEGLIGIBLE] = 0
        sums = np.zeros(len(shares))
        arguments = self.coefficients, self.vectors, poisson, sums
        native(weigh, arguments)(*arguments)
        self.nanoseconds += _STEP_NANOSECONDS + self.vectors.size * _COUNT_NANOSECONDS
        # Independent Poisson counts, given their total, are multinomial.
        degree = self.degree
        log_total = degree * math.log(degree) - degree - self._log_factorials[-1]
        return sums / (degree * math.exp(log_total))


def _ascent(
    landscape: Callable[[Array], tuple[float, Array]], place: Array
) -> tuple[float, Array]:
    """The height and the place that BFGS reaches. `landscape` gives height and slopes.

    SciPy's optimisers start threads whatever `workers` says, and those take longer than
    the whole climb.
    """
    height, slopes = landscape(place)
    steepness = math.hypot(*slopes)
    if not steepness:
        return height, place
    inverse = np.eye(len(place)) / steepness  # Of the curvature, as far as it is known.
    step = inverse @ slopes
    for _ in range(_MOST_STEPS):
        step /= max(math.hypot(*step), 1)
        gain = step @ slopes
        if gain <= _NO_GAIN * abs(height):
            break
        new_height, new_slopes = landscape(place + step)
        if new_height < height + gain / 10_000:
            step /= 3
            continue
        change = slopes - new_slopes
        bend = step @ change
        if bend > 0:
            left = np.eye(len(place)) - np.outer(step, change) / bend
            inverse = left @ inverse @ left.T + np.outer(step, step) / bend
        else:  # No peak is near, so take longer steps.
            inverse *= 2
        place = place + step
        height = new_height
        slopes = new_slopes
        step = inverse @ slopes
    return height, place


def _shares(roots: Array) -> Array:
    squares = roots**2 + 1e-300
    shares: Array = squares / squares.sum()
    return shares


def _roundings(shares: Array) -> Iterator[Array]:
    """Whole weights ever closer to the shares: the closest with a bounded total."""
    for most in 12, 100, 1000, 10_000:
        totals = np.arange(1, most + 1)[:, None]
        weights = np.rint(totals * shares)
        errors = abs(weights / totals - shares).max(axis=1)
        closest = weights[errors.argmin()].astype(np.int64)
        if closest.any():
            yield closest
    for digits in 5, 6, 7, 9:
        yield np.rint(10**digits * shares).astype(np.int64)
