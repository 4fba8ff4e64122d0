"""The result of a validation, and the notes and table that report its evidence."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any, Final

import numpy as np

from exactloo.base.sheet import Entry, Sheet, Viewed
from exactloo.base.text import counted, fraction_text
from exactloo.results.distribution import Distribution
from exactloo.results.facts import tie_facts
from exactloo.results.law import Law, or_below
from exactloo.results.permutation_test import p_text
from exactloo.results.plot_text import add_heading, legend_below
from exactloo.validation.diagnosis import Cause
from exactloo.validation.draws import Draws
from exactloo.validation.evidence import MEANS_SHARE, Evidence
from exactloo.validation.tails import detectable_shift

_MOST_ROWS: Final = 5


@dataclass(frozen=True, eq=False, repr=False)
class Verdict(Viewed):
    """What `validate` and `validate_mean` return. It is true if it has passed."""

    p_value: float
    """For correct draws, Pr[p_value <= alpha] is at most alpha."""
    alpha: float
    n: int
    detectable: float
    """The error that would be caught 9 times in 10: in a cumulative probability, or in
    a reported mean."""
    skipped: tuple[str, ...]
    """The diagnoses that were not tried, each with the reason."""
    _causes: tuple[Cause, ...]
    _notes: Mapping[str, str]
    _departures: Sheet
    _distribution: Distribution
    _draws: Draws | float
    """The draws, or the mean that `validate_mean` was given."""
    _could_fail: bool
    """False if no possible values would have failed, so a pass would say nothing."""

    @property
    def passed(self) -> bool:
        return self._could_fail and self.p_value > self.alpha

    @property
    def causes(self) -> tuple[str, ...]:
        """The usual bugs that the draws fit, best first, such as "tie rule"."""
        return tuple(dict.fromkeys(cause.kind for cause in self._causes))

    def __bool__(self) -> bool:
        return self.passed

    def plot(self, ax: Any = None, *, label: str | None = None, **style: Any) -> Any:
        """Plot the draws or their mean over the distribution. Returns the axes."""
        exact = self._distribution
        draws = self._draws
        if isinstance(draws, Draws):
            ax = exact.plot(ax, draws.rows[draws.order], label=label, **style)
        else:
            ax = exact.plot(ax, label=label, **style)
            ax.axvline(
                float(exact.mean()),
                color=ax.lines[-1].get_color(),
                linestyle=":",
                label="exact mean",
            )
            reported = f"mean of {counted(self.n, 'draw')}"
            ax.axvline(draws, color="C1", linestyle="--", label=reported)
            legend_below(ax)
        outcome = p_text(or_below(self.p_value), 2)
        if not self._could_fail:
            outcome = "too few draws"
        heading = [f"{self._word}, {outcome}"]
        if self.causes:
            heading.append(f"possible cause: {', or '.join(self.causes)}")
        add_heading(ax, heading)
        return ax

    @property
    def _word(self) -> str:
        return "passed" if self.passed else "failed"

    def _sheet(self) -> Sheet:
        facts: dict[str, Entry] = {
            "verdict": self._word,
            "draws": self.n,
            "p-value": or_below(float(f"{self.p_value:.3g}")),
            "alpha": self.alpha,
            **tie_facts(self._distribution._request),
            **self._notes,
        }
        causes = [cause.text for cause in self._causes]
        if not causes and self.p_value <= self.alpha:
            causes = ["none of the usual causes fits"]
        facts |= _numbered("cause", causes)
        facts |= _numbered("skipped", self.skipped)
        return replace(self._departures, facts=facts)


def _numbered(name: str, lines: Sequence[str]) -> dict[str, Entry]:
    """A fact for each line. If there are several, their names have numbers."""
    if len(lines) == 1:
        return {name: lines[0]}
    return {f"{name} {number}": line for number, line in enumerate(lines, 1)}


def too_few(advice: str) -> str:
    """The finding of a check that could not have failed."""
    return f"too few draws: no possible values could have failed; {advice}"


def notes_of(evidence: Evidence, alpha: float, could_fail: bool) -> dict[str, str]:
    """The lines of a verdict: what failed, or what error could have been caught."""
    roundings = zip(evidence.names, evidence.match.merged_by, strict=True)
    merged = [f"{name} under {how}" for name, how in roundings if how]
    notes = {}
    if merged:
        notes["pooled"] = f"values that cannot be told apart: {', '.join(merged)}"
    if evidence.impossible:
        notes["finding"] = f"{counted(evidence.impossible, 'draw')} cannot occur"
    elif evidence.p_value <= alpha:
        failures = [text for text, p in evidence.findings.items() if p <= alpha]
        notes["finding"] = "; ".join(failures)
    elif not could_fail:
        advice = f"take at least {evidence.enough_draws(alpha):,}, and better thousands"
        notes["finding"] = too_few(advice)
    else:
        notes["could catch"] = _could_catch(evidence, alpha)
    return notes


def _could_catch(evidence: Evidence, alpha: float) -> str:
    """The errors that so many draws would show 9 times in 10."""
    error = evidence.detectable(alpha)
    if error > 0.5:
        return "next to nothing: these are too few draws"
    level = alpha * MEANS_SHARE / len(evidence.names)
    n = len(evidence.match.draws)
    values, probabilities = evidence.match.law
    shifts = []
    for name, column in zip(evidence.names, values.T, strict=True):
        shift = detectable_shift(n, column, probabilities, level)
        shifts.append(f"about {shift:.2g} in the mean of {name}")
    in_cdf = f"an error of {error:.2g} in a cumulative probability"
    return f"{in_cdf}, or {', '.join(shifts)}"


def departures_of(evidence: Evidence, law: Law) -> Sheet:
    """The table of a failure: any impossible draws, or the counts farthest out."""
    if evidence.impossible:
        return _impossible_draws(evidence)
    match = evidence.match
    n = len(match.draws)
    gaps = np.abs(match.counts - n * match.upper)
    worst = np.lexsort((-gaps, evidence.bin_p_values))[:_MOST_ROWS]
    rows: list[list[Entry]] = []
    for index in np.sort(worst):
        members = match.pair_rows[match.pair_bins == index]
        ranges = []
        for column, values in enumerate(match.law.values[members].T):
            least = law[members[values.argmin()]][column]
            most = law[members[values.argmax()]][column]
            ends = dict.fromkeys([least, most])
            ranges.append(" to ".join(fraction_text(end, 20) for end in ends))
        expected = float(n * match.upper[index])
        rounded = round(expected, 1) or float(f"{expected:.2g}")
        rows.append([*ranges, int(match.counts[index]), rounded])
    names = evidence.names
    return Sheet({}, (*names, "drawn", "expected"), rows, keys=len(names))


def _impossible_draws(evidence: Evidence) -> Sheet:
    """The commonest of the draws that cannot occur."""
    match = evidence.match
    draws = match.draws
    wrong = np.flatnonzero(~match.possible[match.drawn_bins])
    commonest = np.argsort(-draws.counts[wrong], kind="stable")[:_MOST_ROWS]
    rows: list[list[Entry]] = []
    for row in wrong[commonest]:
        first = int((draws.order == row).argmax()) + 1
        rows.append([*draws.rows[row].tolist(), int(draws.counts[row]), first])
    names = evidence.names
    return Sheet({}, (*names, "drawn", "first in draw"), rows, keys=len(names))
