"""Instability over several sample sizes, beside its limiting law."""

import math
from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from fractions import Fraction
from types import MappingProxyType
from typing import Any, Unpack

from exactloo.api.instability import Instability, answers
from exactloo.base.arrays import listed
from exactloo.base.errors import ExactlooError
from exactloo.base.exact import to_integer
from exactloo.base.one_call import one_call
from exactloo.base.sheet import Below, Entry, Sheet, Viewed
from exactloo.model.learners.learner import Learner
from exactloo.model.problem import Problem, summary
from exactloo.results.law import or_below
from exactloo.results.plot_text import headline, legend_below, set_title
from exactloo.results.plots import axes, line_style, mark_axis
from exactloo.runtime.options import OptionArguments, Options
from exactloo.theory.limits import PARITIES, Limits, limits


@dataclass(frozen=True, repr=False)
class Rate(Viewed):
    """What `rate` returns. What is not known is None, and the view says why."""

    problem: Problem
    learner: Learner
    notion: str
    _values: dict[int, Fraction | float]
    _limits: Limits

    @property
    def values(self) -> Mapping[int, Fraction | float]:
        """delta at each size, in ascending order."""
        return MappingProxyType(self._values)

    @property
    def scaled(self) -> Mapping[int, float]:
        """sqrt(m) * delta at each size."""
        scaled = {m: math.sqrt(m) * float(delta) for m, delta in self._values.items()}
        return MappingProxyType(scaled)

    @property
    def regime(self) -> str | None:
        """Whether delta falls like 1 / sqrt(m), "root-m", or is "exponential"."""
        return self._limits.regime

    @property
    def constant(self) -> Mapping[str, float | None]:
        """The limits of `scaled` along "even" and "odd" m."""
        return MappingProxyType(self._limits.constant)

    @property
    def decay(self) -> float | None:
        """The c in exp(-c m), if that is the regime; inf if delta becomes 0."""
        return self._limits.decay

    def plot(self, ax: Any = None, *, label: str | None = None, **style: Any) -> Any:
        """Plot sqrt(m) * delta and its limits, or delta and its exponential slope."""
        style = line_style(style | {"label": label})
        ax = axes(ax)
        name = f"{self.notion} instability"
        positive = {
            m: float(delta) for m, delta in self._values.items() if float(delta)
        }
        if self.regime == "exponential" and positive:
            _plot_by_parity(ax, positive, style)
            _plot_slope(ax, positive, self.decay)
            ax.set(xlabel="m", ylabel=name, yscale="log")
        else:
            _plot_by_parity(ax, self.scaled, style)
            if self.regime == "root-m":
                _plot_limits(ax, self.constant)
            ax.set(ylabel=rf"$\sqrt{{m}}\ \times$ {name}")
            mark_axis(ax, self.scaled)
        legend_below(ax)
        set_title(ax, self._sheet().facts | headline(self.problem))
        return ax

    def _sheet(self) -> Sheet:
        known = self._limits
        facts: dict[str, Entry] = {
            "problem": summary(self.problem),
            "learner": repr(self.learner),
            "notion": self.notion,
            "risk minimisers": len(known.minimizers or ()) or None,
            "least true error": known.risk,
            "regime": known.regime and f"{known.regime} ({known.statement})",
        }
        if known.regime == "root-m":
            for parity in PARITIES:
                facts[f"limit, {parity} m"] = known.constant[parity]
        facts["decay"] = "delta becomes 0" if known.decay == math.inf else known.decay
        facts["note"] = known.note or None
        rows: list[list[Entry]] = []
        for m, scaled in self.scaled.items():
            delta = self._values[m]
            # With a finite rate of decay, a float that is 0 may have underflowed.
            if delta or known.decay not in (None, math.inf):
                delta = or_below(delta)
            rows.append([m, delta, None if isinstance(delta, Below) else scaled])
        shown: dict[str, Entry] = {
            name: fact for name, fact in facts.items() if fact is not None
        }
        return Sheet(shown, ("m", "delta", "sqrt(m) * delta"), rows, keys=1)


def _plot_by_parity(
    ax: Any, points: Mapping[int, float], style: dict[str, Any]
) -> None:
    for odd, (parity, marker) in enumerate(zip(PARITIES, "os", strict=True)):
        own = {m: height for m, height in points.items() if m % 2 == odd}
        if own:
            label = ", ".join(filter(None, [style.get("label"), f"{parity} m"]))
            look = {"marker": marker, "markersize": 4} | style | {"label": label}
            ax.plot(list(own), list(own.values()), **look)


def _plot_slope(ax: Any, points: Mapping[int, float], decay: float | None) -> None:
    """Draw the slope of exp(-decay m) as a line through the last point, capped at 1."""
    if decay is None or decay == math.inf:
        return
    last = max(points)
    logs = [math.log(points[last]) + decay * (last - m) for m in points]
    line = [math.exp(min(log, 0)) for log in logs]
    label = f"slope of exp(-{decay:.4g} m)"
    ax.plot(list(points), line, "--", color="0.4", label=label)


def _plot_limits(ax: Any, constant: Mapping[str, float | None]) -> None:
    distinct = dict.fromkeys(constant.values())
    for limit, style in zip(distinct, ("--", ":"), strict=False):
        if limit is not None:
            ax.axhline(limit, linestyle=style, color="0.4", label=f"limit {limit:.5g}")


@one_call
def rate(
    problem: Problem,
    learner: Learner,
    sizes: Iterable[int],
    notion: str = "cv",
    *,
    exact: bool = False,
    method: str = "auto",
    **options: Unpack[OptionArguments],
) -> Rate:
    """The `instability` at each size, with beta = 0, and the law that it tends to.

    That law is known for ERM and `Majority`. Its regime and constants are derived from
    the risk minimisers, and not fitted to the values. The budget covers all sizes
    together.

    >>> import exactloo as xl
    >>> found = xl.rate(*xl.constructions.fair_majority(), [10, 10**6])
    >>> found.regime
    'root-m'
    >>> round(found.scaled[10**6], 6), round(found.constant["even"], 6)
    (0.398942, 0.398942)
    """
    ascending = to_sizes(sizes, 1)
    if not ascending:
        raise ExactlooError("sizes is empty: it needs at least one sample size")
    if ascending[-1] > 10**300:
        raise ExactlooError(
            "sizes must be at most 1e300, since sqrt(m) * delta is a float"
        )
    questions = [
        Instability(problem, learner, m, notion, exact=exact, method=method)
        for m in ascending
    ]
    deltas = answers(questions, Options.checked(**options))
    values = dict(zip(ascending, deltas, strict=True))
    scores = questions[0].first.request.spec.scores
    return Rate(problem, learner, notion, values, limits(problem, scores, notion))


def to_sizes(sizes: Iterable[int], least: int) -> list[int]:
    """Distinct sample sizes, in ascending order."""
    given = listed(sizes, "sizes", "a list of sample sizes")
    return sorted(
        {to_integer(size, f"sizes[{index}]", least) for index, size in enumerate(given)}
    )
