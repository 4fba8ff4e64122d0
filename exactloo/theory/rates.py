"""Instability over several sample sizes, beside its limiting law."""

import math
from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from fractions import Fraction
from types import MappingProxyType
from typing import Any, Unpack

from exactloo.base.errors import ExactlooError
from exactloo.base.exact import to_integer
from exactloo.base.sheet import Entry, Sheet, Viewed
from exactloo.base.tables import listed
from exactloo.calls.instability import Instability, answers
from exactloo.model.learners.learner import Learner
from exactloo.model.problem import Problem, summary
from exactloo.results.plots import axes, legend_below, mark_sizes, set_title
from exactloo.runtime.options import OptionArguments, Options
from exactloo.theory.limits import PARITIES, Limits, limits


@dataclass(frozen=True, repr=False)
class Rate(Viewed):
    """What `rate` returns. What is not known for the learner is None, and the view says why."""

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
        return MappingProxyType({m: math.sqrt(m) * float(delta) for m, delta in self._values.items()})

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
        """In the exponential regime, the c in exp(-c m). It is infinite if delta becomes 0."""
        return self._limits.decay

    def plot(self, ax: Any = None) -> Any:
        """Draw sqrt(m) * delta and its limits, or in the exponential regime delta and its slope."""
        ax, falls = axes(ax), self.regime == "exponential" and any(map(float, self._values.values()))
        points = {
            m: float(y) for m, y in (self._values if falls else self.scaled).items() if float(y) or not falls
        }
        for index, parity in enumerate(PARITIES):
            if sizes := [m for m in points if m % 2 == index]:
                ax.plot(
                    sizes,
                    [points[m] for m in sizes],
                    "os"[index] + "-",
                    color=f"C{index}",
                    markersize=4,
                    label=f"{parity} m",
                )
        if falls and self.decay is not None and self.decay < math.inf:
            last = max(points)
            line = [math.exp(min(math.log(points[last]) + self.decay * (last - m), 0)) for m in points]
            ax.plot(list(points), line, "--", color="0.4", label=f"slope of exp(-{self.decay:.4g} m)")
        if self.regime == "root-m":
            for index, limit in enumerate(dict.fromkeys(self.constant.values())):
                if limit is not None:
                    ax.axhline(limit, linestyle=("--", ":")[index], color="0.4", label=f"limit {limit:.5g}")
        name = f"{self.notion} instability"
        ax.set(ylabel=name if falls else rf"$\sqrt{{m}}\ \times$ {name}")
        ax.set(xlabel="m", yscale="log") if falls else mark_sizes(ax, points)
        legend_below(ax)
        set_title(ax, self._sheet().facts)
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
            **{
                f"limit, {parity} m": known.constant[parity]
                for parity in PARITIES
                if known.regime == "root-m"
            },
            "decay": "delta becomes 0" if known.decay == math.inf else known.decay,
            "note": known.note or None,
        }
        rows = list(zip(self._values, self._values.values(), self.scaled.values(), strict=True))
        shown: dict[str, Entry] = {name: fact for name, fact in facts.items() if fact is not None}
        return Sheet(shown, ("m", "delta", "sqrt(m) * delta"), rows, keys=1)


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
    """The `instability` at each size, with beta = 0, and for ERM or `Majority` the law that it tends to.

    The regime and the constants are derived from the risk minimisers, and not fitted to the values. The
    budget covers all sizes together.

    >>> import exactloo as xl
    >>> found = xl.rate(*xl.constructions.fair_majority(), [10, 10**6])
    >>> found.regime, round(found.scaled[10**6], 6), round(found.constant["even"], 6)
    ('root-m', 0.398942, 0.398942)
    """
    given = listed(sizes, "sizes", "a list of sample sizes")
    ascending = sorted({to_integer(size, f"sizes[{index}]", 1) for index, size in enumerate(given)})
    if not ascending:
        raise ExactlooError("sizes is empty: it needs at least one sample size")
    if ascending[-1] > 10**300:
        raise ExactlooError("sizes must be at most 1e300, since sqrt(m) * delta is a float")
    questions = [Instability(problem, learner, m, notion, exact=exact, method=method) for m in ascending]
    values = dict(zip(ascending, answers(questions, Options.checked(**options)), strict=True))
    return Rate(
        problem, learner, notion, values, limits(problem, questions[0].first.request.fitting.scores, notion)
    )
