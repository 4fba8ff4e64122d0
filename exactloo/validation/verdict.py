"""The result of a validation, and the notes and the table in which it reports the
evidence."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any, Final

import numpy as np

from exactloo.base.sheet import Entry, Sheet, Viewed
from exactloo.base.text import counted, fraction_text
from exactloo.results.distribution import Distribution
from exactloo.results.law import Law, or_below
from exactloo.results.permutation_test import p_text
from exactloo.results.plots import legend_below
from exactloo.validation.diagnosis import Cause
from exactloo.validation.draws import Draws
from exactloo.validation.evidence import MEANS_SHARE, Evidence
from exactloo.validation.tails import detectable_shift

_MOST_ROWS: Final = 5


@dataclass(frozen=True, eq=False, repr=False)
class Verdict(Viewed):
    """What `validate` and `validate_mean` return. It is true if it has passed, and
    prints its diagnosis."""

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
        """The usual bugs that the draws fit, best first, by short names such as
        "accuracy" and "tie rule"."""
        return tuple(dict.fromkeys(cause.kind for cause in self._causes))

    def __bool__(self) -> bool:
        return self.passed

    def plot(self, ax: Any = None, *, label: str | None = None, **style: Any) -> Any:
        """Plot the draws or the mean over the distribution of one quantity or two.
        Returns the axes."""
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
            ax.axvline(draws, color="C1", label=f"mean of {self.n:,} draws")
            legend_below(ax)
        outcome = p_text(or_below(self.p_value), 2)
        if not self._could_fail:
            outcome = "too few draws"
        heading = "; ".join([f"{self._word}, {outcome}", *self.causes])
        ax.set_title(f"{heading}\n{ax.get_title()}", fontsize="medium", wrap=True)
        return ax

    @property
    def _word(self) -> str:
        return "passed" if self.passed else "failed"

    def _sheet(self) -> Sheet:
        facts: dict[str, Entry] = {"verdict": self._word, "draws": self.n}
        facts |= {
            "p-value": or_below(float(f"{self.p_value:.3g}")),
            "alpha": self.alpha,
            **self._notes,
        }
        causes = [cause.text for cause in self._causes]
        if not causes and self.p_value <= self.alpha:
            causes = ["none of the usual causes fits"]
        for name, lines in ("cause", causes), ("skipped", self.skipped):
            facts |= {
                name if len(lines) == 1 else f"{name} {i}": line
                for i, line in enumerate(lines, 1)
            }
        return Sheet(
            facts,
            self._departures.columns,
            self._departures.rows,
            self._departures.keys,
        )


def too_few(advice: str) -> str:
    """The finding of a check that could not have failed."""
    return f"too few draws: no possible values could have failed; {advice}"


def notes_of(evidence: Evidence, alpha: float, could_fail: bool) -> dict[str, str]:
    """The lines of a verdict that say what failed, or for a pass, what error could have
    been caught."""
    match = evidence.match
    names = evidence.names
    notes = {}
    if merged := [
        f"{name} under {how}"
        for name, how in zip(names, match.merged_by, strict=True)
        if how
    ]:
        notes["pooled"] = f"values that cannot be told apart: {', '.join(merged)}"
    if evidence.impossible:
        return notes | {
            "finding": f"{counted(evidence.impossible, 'draw')} cannot occur"
        }
    if evidence.p_value <= alpha:
        return notes | {
            "finding": "; ".join(
                [text for text, p in evidence.findings.items() if p <= alpha]
            )
        }
    if not could_fail:
        advice = f"take at least {evidence.enough_draws(alpha):,}, and better thousands"
        return notes | {"finding": too_few(advice)}
    if (error := evidence.detectable(alpha)) > 0.5:
        return notes | {"could catch": "next to nothing: these are too few draws"}
    level = alpha * MEANS_SHARE / len(names)
    (values, probabilities) = match.law
    shifts = (
        f"about {detectable_shift(len(match.draws), column, probabilities, level):.2g} "
        f"in the mean of {name}"
        for name, column in zip(names, values.T, strict=True)
    )
    return notes | {
        "could catch": f"an error of {error:.2g} in a cumulative probability, or {', '.join(shifts)}"
    }


def departures_of(evidence: Evidence, law: Law) -> Sheet:
    """The table of a failure: the impossible draws, or else the values whose counts are
    farthest out."""
    match = evidence.match
    names = tuple(evidence.names)
    draws = evidence.match.draws
    rows: list[list[Entry]] = []
    if evidence.impossible:
        wrong = np.flatnonzero(~match.possible[match.drawn_bins])
        for row in wrong[np.argsort(-draws.counts[wrong], kind="stable")[:_MOST_ROWS]]:
            rows.append(
                [
                    *draws.rows[row].tolist(),
                    int(draws.counts[row]),
                    int((draws.order == row).argmax()) + 1,
                ]
            )
        return Sheet({}, (*names, "drawn", "first in draw"), rows, len(names))
    gaps = np.abs(match.counts - len(draws) * match.upper)
    for index in np.sort(np.lexsort((-gaps, evidence.bin_p_values))[:_MOST_ROWS]):
        members = match.pair_rows[match.pair_bins == index]
        columns = match.law.values[members].T
        ends = [
            (law[members[c.argmin()]][i], law[members[c.argmax()]][i])
            for i, c in enumerate(columns)
        ]
        values = [
            " to ".join(fraction_text(value, 20) for value in dict.fromkeys(pair))
            for pair in ends
        ]
        expected = float(len(draws) * match.upper[index])
        rows.append(
            [
                *values,
                int(match.counts[index]),
                round(expected, 1) or float(f"{expected:.2g}"),
            ]
        )
    return Sheet({}, (*names, "drawn", "expected"), rows, len(names))
