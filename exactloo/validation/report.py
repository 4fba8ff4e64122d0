"""Putting the evidence into words and a table."""

from typing import Final

import numpy as np

from exactloo.base.sheet import Entry, Sheet
from exactloo.base.text import counted, fraction_text
from exactloo.results.law import Law
from exactloo.validation.evidence import MEANS, Evidence
from exactloo.validation.tails import detectable_shift

_MOST_ROWS: Final = 5


def notes(evidence: Evidence, alpha: float) -> dict[str, str]:
    """What the draws could show if they pass, and what they do show if they fail."""
    match, names, said = evidence.match, evidence.names, {}
    if pooled := [f"{name} under {grid}" for name, grid in zip(names, match.pooled, strict=True) if grid]:
        said["pooled"] = f"values that cannot be told apart: {', '.join(pooled)}"
    if evidence.impossible:
        return said | {"finding": f"{counted(evidence.impossible, 'draw')} cannot occur"}
    if evidence.p_value <= alpha:
        return said | {"finding": "; ".join([text for text, p in evidence.findings.items() if p <= alpha])}
    if (error := evidence.detectable(alpha)) > 0.5:
        return said | {"could catch": "next to nothing: these are too few draws"}
    level, (values, probabilities) = alpha * MEANS / len(names), match.table
    shifts = (
        f"about {detectable_shift(len(match.draws), column, probabilities, level):.2g} in the mean of {name}"
        for name, column in zip(names, values.T, strict=True)
    )
    return said | {
        "could catch": f"an error of {error:.2g} in a cumulative probability, or {', '.join(shifts)}"
    }


def departures(evidence: Evidence, law: Law) -> Sheet:
    """The draws that cannot occur, or else the values whose counts are farthest out."""
    match, names, draws = evidence.match, tuple(evidence.names), evidence.match.draws
    rows: list[list[Entry]] = []
    if evidence.impossible:
        wrong = np.flatnonzero(~match.possible[match.drawn_cells])
        for row in wrong[np.argsort(-draws.counts[wrong], kind="stable")[:_MOST_ROWS]]:
            rows.append(
                [*draws.rows[row].tolist(), int(draws.counts[row]), int((draws.order == row).argmax()) + 1]
            )
        return Sheet({}, (*names, "drawn", "first in draw"), rows, len(names))
    gaps = np.abs(match.counts - len(draws) * match.most)
    for cell in np.sort(np.lexsort((-gaps, evidence.by_cell))[:_MOST_ROWS]):
        members = match.option_rows[match.option_cells == cell]
        columns = match.table.values[members].T
        ends = [(law[members[c.argmin()]][i], law[members[c.argmax()]][i]) for i, c in enumerate(columns)]
        values = [" to ".join(fraction_text(value, 20) for value in dict.fromkeys(pair)) for pair in ends]
        expected = float(len(draws) * match.most[cell])
        rows.append([*values, int(match.counts[cell]), round(expected, 1) or float(f"{expected:.2g}")])
    return Sheet({}, (*names, "drawn", "expected"), rows, len(names))
