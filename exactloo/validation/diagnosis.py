"""Finding the usual bugs that explain a failure."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, field, replace
from typing import Final, NamedTuple

import numpy as np

from exactloo.api.choice import Choice
from exactloo.api.running import run_one
from exactloo.base.errors import ExactlooError
from exactloo.results.distribution import Distribution
from exactloo.runtime.options import Options
from exactloo.validation.matching import Table
from exactloo.validation.scales import scales
from exactloo.validation.suspects import Suspect, suspects

_CALL_NANOSECONDS: Final = 5_000_000
"""To plan and start one job, which tells in a mixture of many."""


class Cause(NamedTuple):
    kind: str
    text: str
    p_value: float


def table_of(distribution: Distribution) -> Table:
    return Table(*distribution._law.floats())


@dataclass
class Diagnosis:
    """`fit` gives the p-value of the user's draws under a distribution. The budget is for all suspects."""

    distribution: Distribution
    fit: Callable[[Table], float]
    alpha: float
    options: Options
    skipped: list[str] = field(default_factory=list)

    def causes(self) -> list[Cause]:
        """Those that fit, best first. A bug is paired with a change of scale only if none fits alone."""
        request, names = self.distribution._request, self.distribution._names
        if not all(step.startswith("marginal") for step in self.distribution._steps):
            self.skipped.append("all but a reused seed, since the distribution is derived from another")
            return []
        meant, rescalings = table_of(self.distribution), list(scales(request, names))
        tables = list(self._tables())
        alone = [(scale.kind, scale.cause, scale.applied(meant)) for scale in rescalings]
        alone += [(suspect.kind, suspect.cause, table) for suspect, table in tables]
        paired = (
            (f"{scale.kind} and {suspect.kind}", f"{scale.cause}; and {suspect.cause}", scale.applied(table))
            for scale in rescalings
            for suspect, table in tables
        )
        for candidates in alone, paired:
            tested = (Cause(kind, text, self.fit(table)) for kind, text, table in candidates)
            if spec := [cause for cause in tested if cause.p_value > self.alpha]:
                return sorted(spec, key=lambda cause: -cause.p_value)
        return []

    def _tables(self) -> Iterator[tuple[Suspect, Table]]:
        """The distribution of each suspect that the budget allows, taking the cheapest first."""
        request, spent = self.distribution._request, 0
        try:
            _ = request.spec
        except ExactlooError as error:
            self.skipped.append(f"those that need another distribution, since {error}")
            return
        plans = [
            (*self._planned(suspect), suspect) for suspect in suspects(request, self.distribution._names)
        ]
        for nanoseconds, parts, suspect in sorted(plans, key=lambda plan: plan[0]):
            if not self.options.allows(spent + nanoseconds, 0):
                self.skipped.append(f"{suspect.cause} (over the budget)")
            elif parts:
                spent += nanoseconds
                try:
                    yield suspect, self._mixed(suspect, parts)
                except ExactlooError as error:
                    self.skipped.append(f"{suspect.cause} ({error})")

    def _planned(self, suspect: Suspect) -> tuple[int, list[tuple[float, Choice]]]:
        nanoseconds, parts = 0, []
        for weight, request in suspect.requests(self.distribution._request):
            parts.append((weight, choice := Choice(request, "auto")))
            nanoseconds += choice.cost.nanoseconds + _CALL_NANOSECONDS
            if not self.options.allows(nanoseconds, 0):
                break
        return nanoseconds, parts

    def _mixed(self, suspect: Suspect, parts: list[tuple[float, Choice]]) -> Table:
        options = replace(self.options, progress=False, checkpoint=None)
        tables = [table_of(run_one(choice, options)) for _, choice in parts]
        columns = list(map(parts[0][1].request.names.index, suspect.names))
        values = np.vstack([table.values for table in tables])[:, columns]
        values[:, list(suspect.zeroed)] = 0
        weighed = zip(parts, tables, strict=True)
        masses = np.concatenate([weight * table.probabilities for (weight, _), table in weighed])
        return Table(values, masses / masses.sum())
