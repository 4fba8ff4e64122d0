"""The result of `permutation_test`."""

from dataclasses import dataclass
from fractions import Fraction
from typing import Any

from exactloo.base.sheet import Below, Entry, Sheet, Viewed
from exactloo.base.text import decimal_text
from exactloo.results.distribution import Distribution
from exactloo.results.facts import facts_of
from exactloo.results.law import or_below
from exactloo.results.plots import legend_below


def p_text(p_value: Fraction | float, digits: int) -> str:
    """A p-value for a plot, as "p = 0.05" or "p below 1e-290"."""
    if isinstance(p_value, Below):
        return f"p {p_value}"
    return f"p = {decimal_text(p_value, digits)}"


@dataclass(frozen=True, repr=False)
class PermutationTest(Viewed):
    """An observed value beside its `null`, its distribution under permuted labels."""

    observed: Fraction
    null: Distribution

    @property
    def p_value(self) -> Fraction | float:
        """The chance under the null of a value at least as good as the observed one.

        A float that would be under 1e-290 is that bound, and prints as "below 1e-290".
        """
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
        facts["of"] = f"{null.of}, where {good} is good"
        rows: list[tuple[str, Entry]] = [
            ("observed", self.observed),
            ("p-value", self.p_value),
            ("mean of the null", null._entry(null._mean(0))),
            ("std of the null", null._entry(null._std(0))),
        ]
        # On a real data set the fractions have hundreds of digits.
        return Sheet(facts, ("result", "value"), rows, keys=1, numbers="decimals")
