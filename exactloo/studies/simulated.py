"""Monte Carlo estimates of a table's cells over budget, with standard errors.

A smooth function of means has the error of the mean of its influence function (the
delta method). A quantile has its bootstrap error, which needs no density and so suits
quantities with few values. Where these give 0, `MonteCarlo.with_error` supplies the
error.
"""

import math
import secrets
from dataclasses import replace
from fractions import Fraction
from typing import Any, Final

import numpy as np

from exactloo.api.instability import MEAN_NOTIONS, positions_of
from exactloo.api.simulate import draws_of
from exactloo.base.column import Array
from exactloo.base.errors import ExactlooError, TooLarge
from exactloo.base.exact import to_integer
from exactloo.base.sheet import Simulated, in_floats
from exactloo.model.request import Request
from exactloo.model.schemes import Bootstrap
from exactloo.results.table import SIMULATE, MonteCarlo, TableValue, share_error
from exactloo.runtime.options import DEFAULT_BUDGET, Options
from exactloo.studies.columns import TableColumn
from exactloo.studies.rows import ComputedValue, RowPlan

_LARGEST_DENOMINATOR: Final = 2**26
"""No two fractions from -1 to 1 with denominators up to this have the same nearest
float."""

_FEWEST_IN_TAIL: Final = 5
"""With fewer draws on one side of a quantile, its error cannot be told from the
draws."""


def checked_monte_carlo(draws: Any, seed: Any) -> MonteCarlo | None:
    """From the arguments of `table`. A missing seed is chosen, and then shown."""
    if draws is None:
        if seed is not None:
            raise ExactlooError(
                "seed needs draws: how many samples to simulate for a cell that is "
                "over budget"
            )
        return None
    return MonteCarlo(
        to_integer(draws, "draws", 2),
        secrets.randbits(32) if seed is None else to_integer(seed, "seed"),
    )


def simulated_values(
    plan: RowPlan, monte_carlo: MonteCarlo, options: Options
) -> dict[TableColumn, ComputedValue]:
    """For each of the row's refused columns: an estimate, or why there is none.

    A small budget says how long to wait for an exact value, so a simulation may take
    the default budget too.
    """
    budget = options.budget and max(options.budget, DEFAULT_BUDGET)
    options = replace(options, checkpoint=None, budget=budget)
    found = {}
    drawn = {}
    for column in plan.refused:
        try:
            names = tuple(dict.fromkeys(column.names))
            request = plan.pair.request(plan.m, names, exact=False)
            obstacle = _obstacle(column, request, monte_carlo.draws)
            if not obstacle and names not in drawn:
                drawn[names] = draws_of(request, *monte_carlo, options).T
        except TooLarge:
            obstacle = "the draws are over budget too"
        if obstacle:
            found[column] = ComputedValue(None, note=f"not simulated: {obstacle}")
            continue
        values = [drawn[names][names.index(name)] for name in column.names]
        if column.absolute:
            values = [abs(each) for each in values]
        with in_floats(), np.errstate(over="raise"):
            estimate = _estimate(column, values)
        note = ""
        if estimate is None:
            note = f"{column.text} is undefined: a quantity is constant in the draws"
        found[column] = ComputedValue(estimate, SIMULATE, note=note)
    return found


def _obstacle(column: TableColumn, request: Request, draws: int) -> str:
    """Why so many draws give no estimate with a sound error, or "" if they do."""
    if Bootstrap() in request.schemes:
        return "the bootstrap needs a number of resamples, as in b632_200"
    if column.notion and positions_of(request) > 1:
        return "an estimate of the worst position would be biased"
    level = column.number or Fraction(0)
    in_tail = draws * min(level, 1 - level)
    if column.function == "quantile" and in_tail < _FEWEST_IN_TAIL:
        return f"a quantile needs {_FEWEST_IN_TAIL} draws on either side"
    return ""


def _estimate(column: TableColumn, values: list[Array]) -> TableValue:
    """The column's value from its quantities' draws, which are the nearest floats."""
    x = values[0]
    number = float(column.number or 0)
    match column.notion or column.function:
        case notion if notion in ("mean", *MEAN_NOTIONS):
            return _mean(x)
        case "var" | "cov":
            return _covariance(x, values[-1])
        case "std":
            return _root(_covariance(x, x))
        case "mse":
            return _mean(x * x)
        case "rms":
            return _root(_mean(x * x))
        case "corr":
            return _correlation(*values)
        case "quantile":
            return _quantile(x, column.number or Fraction(0))
        case "pmf" if column.number is None:
            seen, counts = np.unique(x, return_counts=True)
            return {
                _fraction(value): _share(n, len(x))
                for value, n in zip(seen, counts, strict=True)
            }
        case "pmf":
            events = [x == number]
        case "cdf":
            events = [x <= number]
        case "overestimate":
            events = [x < -number]
        case _:  # sf, and the other notions of instability.
            events = [each > number for each in values]
    return _share(max(int(event.sum()) for event in events), len(x))


def _mean(x: Array) -> Simulated:
    shifted = x - x[0]  # So that equal draws have exactly their own mean.
    error = np.std(shifted, ddof=1) / math.sqrt(len(x))
    return Simulated(x[0] + np.mean(shifted), error)


def _share(count: int, draws: int) -> Simulated:
    return Simulated(count / draws, share_error(count, draws))


def _covariance(x: Array, y: Array) -> Simulated:
    """The error has its term in 1/n^2, which is all of it for a fair coin."""
    n = len(x)
    u = x - _mean(x)
    v = y - _mean(y)
    found = _mean(u * v * n / (n - 1))
    spread = math.hypot(np.std(u) * np.std(v), np.mean(u * v))
    second_order = spread / math.sqrt(n * (n - 1))
    return Simulated(found, math.hypot(found.standard_error, second_order))


def _root(square: Simulated) -> Simulated:
    root = math.sqrt(square)
    return Simulated(root, root and square.standard_error / (2 * root))


def _correlation(x: Array, y: Array) -> Simulated | None:
    if not (np.ptp(x) and np.ptp(y)):
        return None
    u = (x - x.mean()) / x.std()
    v = (y - y.mean()) / y.std()
    value = np.clip(np.mean(u * v), -1, 1)
    if 1 - abs(value) < 1e-14:  # The draws lie on a line, and any error would be noise.
        return Simulated(round(value), 0)
    influence = u * v - value * (u * u + v * v) / 2
    return Simulated(value, _mean(influence).standard_error)


def _quantile(x: Array, level: Fraction) -> Simulated:
    """The draw of rank r, with its root mean square change over all resamples.

    A resample's quantile is at most v if r of its n draws are, which is a binomial
    tail.
    """
    from scipy.special import betainc

    rank = math.ceil(level * len(x))
    values, counts = np.unique(x, return_counts=True)
    at_most = np.cumsum(counts)
    value = values[np.searchsorted(at_most, rank)]
    # Rounded, so that a quantile which all but never moves gets the error of draws
    # that do not vary, and not one like 1e-40.
    cdf = betainc(rank, len(x) - rank + 1, at_most / len(x)).round(4)
    return Simulated(value, math.sqrt(np.diff(cdf, prepend=0) @ (values - value) ** 2))


def _fraction(value: float) -> Fraction:
    """The fraction that a draw stands for, if its denominator is small, and otherwise
    the float itself."""
    simple = Fraction(value).limit_denominator(_LARGEST_DENOMINATOR)
    return simple if float(simple) == value else Fraction(value)
