"""Choosing a method for a request, checking its cost, and running it."""

from collections.abc import Sequence
from typing import Final

from exactloo.base.counting import COUNTLESS
from exactloo.base.errors import ExactlooError, unknown
from exactloo.base.text import count_text
from exactloo.engines.cells.engine import Cells
from exactloo.engines.cells.moments import CellMoments
from exactloo.engines.counts import Counts
from exactloo.engines.engine import ROW_BYTES, Cost, Engine, Refusal
from exactloo.engines.margins.engine import Margins
from exactloo.engines.sequences import Sequences
from exactloo.model.request import Request
from exactloo.results.distribution import Distribution, from_rows
from exactloo.runtime.options import MOST_BYTES, Options
from exactloo.runtime.progress import reporting
from exactloo.runtime.runner import Runner

ENGINES: Final[Sequence[type[Engine]]] = (Cells, Margins, Counts, Sequences)


def cell_moments(request: Request) -> CellMoments | None:
    """The way to the request's moments that needs no distribution, if there is one."""
    try:
        return CellMoments(request)
    except Refusal:
        return None


class Choice:
    """The method for a request: the one named, or under "auto" the cheapest that applies."""

    def __init__(self, request: Request, method: str) -> None:
        names = [engine.name for engine in ENGINES]
        if not isinstance(method, str) or method not in ("auto", *names):
            raise unknown("method", method, ["auto", *names])
        self.request = request
        self.costs: dict[str, Cost] = {}
        self.refusals: dict[str, str] = {}
        engines = {}
        for kind in ENGINES:
            try:
                engines[kind.name] = kind(request)
                self.costs[kind.name] = engines[kind.name].cost()
            except Refusal as refusal:
                self.refusals[kind.name] = str(refusal)
        if method in self.refusals:
            raise ExactlooError(f"the {method} method does not apply: {self.refusals[method]}")
        self.cheapest = min(
            self.costs, key=lambda name: (self.costs[name].memory > MOST_BYTES, self.costs[name].rank)
        )
        self.engine = engines[self.cheapest if method == "auto" else method]

    def run(self, options: Options) -> Distribution:
        engine = self.engine
        self.check(options, self.costs[engine.name])
        if engine.prepare():
            self.check(options, engine.cost())
        with reporting(options.progress) as report:
            return from_rows(self.request, engine.name, *engine.run(Runner(options, report)))

    def check(self, options: Options, cost: Cost) -> None:
        """Refuse the job if this cost is too high."""
        if options.allows(cost.nanoseconds, cost.memory):
            return
        request, name, ways_out = self.request, self.engine.name, ["a smaller m or fewer cells"]
        if len(request.names) > 1 and cost.memory > MOST_BYTES:
            ways_out.append("fewer quantities")
        if request.exact:
            ways_out.append("exact=False")
        if cell_moments(request):
            ways_out.insert(
                0, "moments, which gives means, variances and correlations without the distribution"
            )
        best = self.costs[self.cheapest]
        if name != self.cheapest and options.allows(best.nanoseconds, best.memory):
            ways_out.insert(0, f"method={self.cheapest!r}")
        steps = count_text(cost.steps) if cost.steps < COUNTLESS else f"over {count_text(COUNTLESS)}"
        job = f"the {name} method, with {steps} steps,"
        if self.costs.get(Cells.name, cost).rows * ROW_BYTES > MOST_BYTES:
            rows = count_text(min(self.costs[Cells.name].rows, COUNTLESS))
            job = f"the answer itself is too large, with up to {rows} rows: {job}"
        options.check_cost(job, cost.nanoseconds, cost.memory, ways_out)
