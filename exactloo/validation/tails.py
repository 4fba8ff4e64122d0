"""Tail probabilities for any number of draws: each is exact, or a proven bound."""

import math
from typing import Any, Final

import numpy as np
from scipy.optimize import brentq
from scipy.special import betainc, betaincc, erfcx

from exactloo.base.column import Array

_BERRY_ESSEEN: Final = 0.56


def at_least(counts: Any, n: int, p: Any) -> Array:
    """Pr[Binomial(n, p) >= counts]."""
    return np.where(counts > 0, betainc(np.maximum(counts, 1), n - counts + 1, p), 1.0)


def at_most(counts: Any, n: int, p: Any) -> Array:
    """Pr[Binomial(n, p) <= counts]."""
    return np.where(counts < n, betaincc(counts + 1, np.maximum(n - counts, 1), p), 1.0)


def mean_at_least(mean: float, n: int, values: Array, probabilities: Array) -> float:
    """A bound, tight as n grows, on the chance that n draws have at least this mean.

    Tilt the law by exp(t x) until its mean is the given one. The chance is then M(t)^n
    E[exp(-u Z); Z >= 0], where M is the generating function of x - mean, Z the
    standardised tilted sum, and u = t sigma sqrt(n). Chernoff takes the expectation as
    1. By Berry and Esseen, it is also within 2 C rho / (sigma^3 sqrt(n)) of its value
    for a normal Z, since the function has a total variation of 2.
    """
    values = values[probabilities > 0]
    probabilities = probabilities[probabilities > 0]
    # The slack covers the rounding of the mean, and of the sums here.
    slack = 1e-12 * np.abs(values).max()
    gaps = values - (mean - slack)
    if gaps @ probabilities >= 0:
        return 1.0
    if gaps.max() < 0:
        return 0.0
    if gaps.max() <= 2 * slack:  # Every draw must have the greatest value.
        greatest = probabilities[gaps >= -n * 2 * slack].sum()
        return float(min(greatest, 1.0) ** n)
    gaps = gaps / np.abs(gaps).max()
    logs = np.log(probabilities / probabilities.sum())

    def tilted(t: float) -> tuple[Array, float]:
        exponents = logs + t * gaps
        top = exponents.max()
        weights = np.exp(exponents - top)
        return weights / weights.sum(), top + math.log(weights.sum())

    def drift(t: float) -> float:
        return float(tilted(t)[0] @ gaps)

    if drift(0) >= 0:
        return 1.0
    far = 1.0
    while drift(far) < 0:
        far *= 4
    t = brentq(drift, 0, far, xtol=1e-15, disp=False)
    law, log_generating = tilted(t)
    sigma = math.sqrt(law @ gaps**2)
    rho = law @ np.abs(gaps) ** 3
    approximation_error = 2 * _BERRY_ESSEEN * rho / (sigma**3 * math.sqrt(n))
    normal = erfcx(t * sigma * math.sqrt(n / 2)) / 2
    chernoff = math.exp(min(n * log_generating, 0))
    return float(chernoff * min(1.0, normal + approximation_error))


def detectable_shift(
    n: int, values: Array, probabilities: Array, alpha: float
) -> float:
    """Roughly how far the mean alone must move, to be caught 9 times in 10."""
    values = values[probabilities > 0]
    probabilities = probabilities[probabilities > 0]
    mean = probabilities @ values
    noise = 1.28 * math.sqrt(probabilities @ (values - mean) ** 2 / n)

    def least_rejected(gaps: Array) -> float:
        def excess(shift: float) -> float:
            return 2 * mean_at_least(shift, n, gaps, probabilities) - alpha

        far = gaps.max()
        if far <= 0 or excess(far) > 0:
            return float(far)
        return float(brentq(excess, 0, far, xtol=1e-300, rtol=1e-3, disp=False))

    return max(least_rejected(values - mean), least_rejected(mean - values)) + noise
