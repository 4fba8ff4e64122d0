"""The result of `permutation_test`."""

import math
from dataclasses import dataclass, replace
from fractions import Fraction
from typing import Any, Final, NoReturn

from exactloo.base.errors import ExactlooError
from exactloo.base.sheet import Below, Entry, Sheet, Simulated, Style, Viewed
from exactloo.base.text import counted, decimal_text
from exactloo.results.distribution import Distribution
from exactloo.results.facts import facts_of
from exactloo.results.law import or_below
from exactloo.results.plot_text import legend_below

_HEADINGS: Final = {"probability": "simulated probability"}
"""A data frame or a CSV file has only its headings to say so."""


def p_text(p_value: Fraction | float, digits: int) -> str:
    """A p-value for a plot, as "p = 0.05" or "p below 1e-290"."""
    if isinstance(p_value, Below):
        return f"p {p_value}"
    if isinstance(p_value, Simulated):
        return f"p = {Style(digits=digits).entry(p_value)}"
    return f"p = {decimal_text(p_value, digits)}"


@dataclass(frozen=True, eq=False, repr=False)
class SimulatedNull(Distribution):
    """The share of some random permutations that gave each value."""

    draws: int = 0
    seed: int = 0

    def plot(
        self,
        ax: Any = None,
        draws: Any = None,
        *,
        label: str | None = None,
        **style: Any,
    ) -> Any:
        """As for any distribution. The legend says that this one is simulated."""
        label = f"{label or 'null'}, simulated from {counted(self.draws, 'draw')}"
        return super().plot(ax, draws, label=label, **style)

    def to_pandas(self, *, exact: bool = False) -> Any:
        """As for any distribution, with the heading "simulated probability"."""
        return super().to_pandas(exact=exact).rename(columns=_HEADINGS)

    def _sheet(self) -> Sheet:
        sheet = super()._sheet().headed(_HEADINGS)
        return replace(sheet, facts=self._as_simulated(sheet.facts))

    def _as_simulated(self, facts: dict[str, Entry]) -> dict[str, Entry]:
        method = f"simulated, {counted(self.draws, 'draw')}"
        facts = facts | {"method": method, "seed": str(self.seed)}
        del facts["arithmetic"]
        return facts

    def _saved(self) -> NoReturn:
        raise ExactlooError(
            "a simulated null cannot be saved as a distribution, which a reader would "
            "take for exact; export it, as with to_pandas()"
        )


@dataclass(frozen=True, repr=False)
class PermutationTest(Viewed):
    """An observed value beside its `null`, its distribution under permuted labels."""

    observed: Fraction
    null: Distribution
    _hits: int | None = None
    """How many draws of a simulated null are at least as good as the observed value."""
    _observed_seed: int | None = None
    """If the observed value depends on a shuffle or a coin: the seed that drew it."""

    @property
    def draws(self) -> int | None:
        """The number of random permutations, or None if the test is exact."""
        return self.null.draws if isinstance(self.null, SimulatedNull) else None

    @property
    def p_value(self) -> Fraction | float:
        """The chance under the null of a value at least as good as the observed one.

        A float that would be under 1e-290 is that bound, and prints as "below 1e-290".
        A simulated one is the float (hits + 1) / (draws + 1), with a `standard_error`.
        """
        if self.draws is not None and self._hits is not None:
            # This share is never 0 or 1, and so neither is the error 0.
            share = (self._hits + 1) / (self.draws + 2)
            error = math.sqrt(share * (1 - share) / self.draws)
            return Simulated((self._hits + 1) / (self.draws + 1), error)
        if self.null._request.score.is_loss:
            return or_below(self.null.cdf(self.observed))
        return or_below(self.null.sf(self.observed, inclusive=True))

    def plot(self, ax: Any = None, *, label: str | None = None, **style: Any) -> Any:
        """Plot the null, with a line at the observed value. Returns the axes."""
        ax = self.null.plot(ax, label=label or "null", **style)
        color = ax.lines[-1].get_color() if label else "C3"
        label = f"observed {decimal_text(self.observed, 4)}, {p_text(self.p_value, 3)}"
        ax.axvline(float(self.observed), color=color, linestyle="--", label=label)
        legend_below(ax)
        return ax

    def _sheet(self) -> Sheet:
        null = self.null
        good = "low" if null._request.score.is_loss else "high"
        facts = facts_of(null._request, null.method)
        mean = null._entry(null._mean(0))
        std = null._entry(null._std(0))
        if isinstance(null, SimulatedNull):
            facts = null._as_simulated(facts)
            mean, std = _with_errors(null)
        facts["of"] = f"{null.of}, where {good} is good"
        if self._observed_seed is not None:
            facts["observed"] = (
                f"on one draw of its shuffles and coins, by seed {self._observed_seed}"
            )
        rows: list[tuple[str, Entry]] = [
            ("observed", self.observed),
            ("p-value", self.p_value),
            ("mean of the null", mean),
            ("std of the null", std),
        ]
        # On a real data set the fractions have hundreds of digits.
        return Sheet(
            facts,
            ("result", "value"),
            rows,
            keys=1,
            numbers="decimals",
            has_simulated=self.draws is not None,
        )


def _with_errors(null: SimulatedNull) -> tuple[Entry, Entry]:
    """The mean and the standard deviation. Equal draws tell nothing of their errors."""
    values, shares = null._law.floats()
    mean = shares @ values[:, 0]
    squares = (values[:, 0] - mean) ** 2
    variance = shares @ squares
    if len(shares) == 1 or not variance:
        return f"{decimal_text(null._mean(0), 10)} in every draw", "0 in the draws"
    std = math.sqrt(variance)
    # The error of a variance s^2 over n draws is sqrt((m_4 - s^4 (n-3)/(n-1)) / n).
    n = null.draws
    excess = shares @ (squares / variance) ** 2 - (n - 3) / (n - 1)
    std_error = std * math.sqrt(excess / n) / 2
    return Simulated(mean, std / math.sqrt(n - 1)), Simulated(std, std_error)
