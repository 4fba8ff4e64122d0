"""Choosing a method for a request, checking its cost, and running it."""

from collections.abc import Generator, Sequence
from dataclasses import replace
from functools import partial
from typing import Final

from exactloo.base.column import Array, Column
from exactloo.base.counting import COUNTLESS
from exactloo.base.errors import ExactlooError, unknown
from exactloo.base.text import count_text
from exactloo.calls.running import running
from exactloo.engines.cells.engine import Cells
from exactloo.engines.cells.moments import CellMoments
from exactloo.engines.counts import Counts
from exactloo.engines.cuda.engine import CudaCounts
from exactloo.engines.engine import ROW_BYTES, Cost, Engine, Refusal
from exactloo.engines.margins.engine import Margins
from exactloo.engines.sequences import Sequences
from exactloo.engines.squares import SquaredCounts, SquaredSequences
from exactloo.engines.walk import Walk
from exactloo.model.learners.learner import UnforeseenCoin
from exactloo.model.request import Request
from exactloo.results.distribution import Distribution, from_rows
from exactloo.runtime.options import MOST_BYTES, Options
from exactloo.runtime.runner import Runner

ENGINES: Final[Sequence[type[Engine]]] = (Cells, Margins, Counts, Walk, Sequences)
_SQUARED: Final[Sequence[type[Engine]]] = (SquaredCounts, SquaredSequences)


def cell_moments(request: Request) -> CellMoments | None:
    """The way to the request's moments that needs no distribution, if there is one."""
    try:
        return CellMoments(request)
    except Refusal:
        return None


class Choice:
    """The method for a request: the one named, or under "auto" the cheapest that applies."""

    def __init__(self, request: Request, method: str, device: str = "cpu") -> None:
        names = [engine.name for engine in ENGINES]
        if not isinstance(method, str) or method not in ("auto", *names):
            raise unknown("method", method, ["auto", *names])
        self.request, self.device = request, device
        self.costs: dict[str, Cost] = {}
        self.refusals: dict[str, str] = {}
        engines = {}
        kinds, absent = (
            _SQUARED if request.fitting.squared else ENGINES,
            "it needs a learner that picks labels",
        )
        if device == "cuda":
            kinds, absent = [CudaCounts], "it does not run on a GPU"
            method = CudaCounts.name if method == "auto" else method
        for kind in kinds:
            try:
                engines[kind.name] = kind(request)
                self.costs[kind.name] = engines[kind.name].cost()
            except Refusal as refusal:
                self.refusals[kind.name] = str(refusal)
        for name in names:
            if name not in engines:
                self.refusals.setdefault(name, absent)
        if method in self.refusals:
            where = ' with device="cuda"' * (device == "cuda")
            raise ExactlooError(f"the {method} method does not apply{where}: {self.refusals[method]}")
        self.routes = {name: engine.route for name, engine in engines.items()}
        self.cheapest = min(self.costs, key=lambda name: self.costs[name].rank)
        self.engine = engines[self.cheapest if method == "auto" else method]

    @property
    def cost(self) -> Cost:
        return self.costs[self.engine.name]

    def run(self, options: Options) -> Distribution:
        (result,) = run_together([self], options)
        return result

    def result(self, runner: Runner) -> Distribution:
        """As one step of a call that has checked its cost."""
        values, masses, denominator = runner.kept(partial(_rows, self, runner))
        return from_rows(self.request, self.engine.name, [Column(*v) for v in values], masses, denominator)

    def check(self, options: Options, times: int = 1) -> None:
        """Refuse the job if it costs too much to run so many times."""
        request, name, cost = self.request, self.engine.name, self.cost
        if options.allows(cost.nanoseconds * times, cost.memory):
            return
        ways_out = [*request.fitting.ways_out, "a smaller m or fewer cells"]
        if len(request.names) > 1 and cost.memory > MOST_BYTES:
            ways_out.append("fewer quantities")
        if request.exact and not (request.fitting.training or request.fitting.squared):
            ways_out.append("exact=False")
        if cell_moments(request):
            ways_out.insert(
                0, "moments, which gives means, variances and correlations without the distribution"
            )
        best = self.costs[self.cheapest]
        if name != self.cheapest and options.allows(best.nanoseconds, best.memory):
            ways_out.insert(0, f"method={self.cheapest!r}")
        steps = count_text(cost.steps * times) if cost.steps < COUNTLESS else f"over {count_text(COUNTLESS)}"
        job = f"at m = {count_text(request.m)} the {name} method, with {steps} steps,"
        if (rows := self.costs.get(Cells.name, cost).rows) * ROW_BYTES > MOST_BYTES:
            size = f"up to {count_text(rows)}" if rows < COUNTLESS else "countless"
            job = f"the answer itself is too large, with {size} rows: {job}"
        options.check_cost(job, cost.nanoseconds * times, cost.memory, ways_out)


def run_together(choices: Sequence[Choice], options: Options) -> Generator[Distribution]:
    """Each one's result in turn, under one budget and one progress bar. All are costed before any runs."""
    total = _checked_total(choices, options)
    for choice in choices:
        if choice.engine.prepare():
            choice.costs[choice.engine.name] = choice.engine.cost()
            total = _checked_total(choices, options)
    with running([(choice.request, f"by {choice.engine.name}") for choice in choices], options) as runner:
        for choice in choices:
            with runner.stage(choice.cost.nanoseconds / total):
                result = choice.result(runner)
            yield result


def _rows(choice: Choice, runner: Runner) -> tuple[list[tuple[Array, int]], Array, int | None]:
    """The engine's `Rows`, as the plain data that a checkpoint can keep."""
    try:
        columns, masses, denominator = choice.engine.run(runner)
        return [(column.numerators, column.denominator) for column in columns], masses, denominator
    except UnforeseenCoin as coin:
        again = Choice(replace(choice.request, learner=coin.learner), choice.engine.name, choice.device)
    again.engine.prepare()
    again.costs[again.engine.name] = again.engine.cost()
    again.check(runner.options)
    return _rows(again, runner)


def _checked_total(choices: Sequence[Choice], options: Options) -> int:
    for choice in choices:
        choice.check(options)
    total = sum(choice.cost.nanoseconds for choice in choices)
    options.check_cost(f"these {len(choices)} distributions", total, 0, ["fewer or smaller sizes"])
    return max(total, 1)
