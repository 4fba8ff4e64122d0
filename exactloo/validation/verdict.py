"""The result of a validation."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

from exactloo.base.sheet import Entry, Sheet, Viewed
from exactloo.results.distribution import Distribution
from exactloo.results.plots import legend_below
from exactloo.validation.diagnosis import Cause
from exactloo.validation.draws import Draws


@dataclass(frozen=True, eq=False, repr=False)
class Verdict(Viewed):
    """What `validate` and `validate_mean` return. It is true if it has passed, and prints its diagnosis."""

    p_value: float
    """On correct draws, this is at most alpha no more than a share alpha of the time."""
    alpha: float
    n: int
    detectable: float
    """Such an error would be caught 9 times in 10: in a cumulative probability, or in a reported mean."""
    skipped: tuple[str, ...]
    """The diagnoses that were not tried, each with the reason."""
    _causes: tuple[Cause, ...]
    _notes: Mapping[str, str]
    _departures: Sheet
    _distribution: Distribution
    _draws: Draws | float

    @property
    def passed(self) -> bool:
        return self.p_value > self.alpha

    @property
    def causes(self) -> tuple[str, ...]:
        """The usual bugs that the draws fit, best first, by short names such as "accuracy" and "tie rule"."""
        return tuple(dict.fromkeys(cause.kind for cause in self._causes))

    def __bool__(self) -> bool:
        return self.passed

    def plot(self, ax: Any = None) -> Any:
        """Plot the draws or the mean over the distribution of one quantity or two. Returns the axes."""
        exact, draws = self._distribution, self._draws
        if isinstance(draws, Draws):
            ax = exact.plot(ax, draws.rows[draws.order])
        else:
            ax = exact.plot(ax)
            ax.axvline(float(exact.mean()), color="C0", linestyle=":", label="exact mean")
            ax.axvline(draws, color="C1", label=f"mean of {self.n:,} draws")
            legend_below(ax)
        heading = "; ".join([f"{self._word}, p = {self.p_value:.2g}", *self.causes])
        ax.set_title(f"{heading}\n{ax.get_title()}", fontsize="medium", wrap=True)
        return ax

    @property
    def _word(self) -> str:
        return "passed" if self.passed else "failed"

    def _sheet(self) -> Sheet:
        facts: dict[str, Entry] = {"verdict": self._word, "draws": self.n}
        facts |= {"p-value": float(f"{self.p_value:.3g}"), "alpha": self.alpha, **self._notes}
        causes = [cause.text for cause in self._causes]
        if not (causes or self.passed):
            causes = ["none of the usual causes fits"]
        for name, lines in ("cause", causes), ("skipped", self.skipped):
            facts |= {name if len(lines) == 1 else f"{name} {i}": line for i, line in enumerate(lines, 1)}
        return Sheet(facts, self._departures.columns, self._departures.rows, self._departures.keys)
