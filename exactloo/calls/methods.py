"""Choosing a method for a request, checking its cost, and running it."""

from collections.abc import Generator, Iterator, Sequence
from dataclasses import replace
from functools import partial
from typing import Any, Final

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
from exactloo.engines.sequences.engine import Sequences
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


def _offered(request: Request, device: str) -> tuple[Sequence[type[Engine]], str]:
    """The engines for this device and loss, and why a method that is not among them does not apply."""
    if device == "cuda":
        return [CudaCounts], "it does not run on a GPU"
    return _SQUARED if request.fitting.squared else ENGINES, "it needs a learner that picks labels"


class Choice:
    """The method for a request: the one named, or under "auto" the cheapest that applies."""

    def __init__(self, request: Request, method: str, device: str = "cpu") -> None:
        names = [engine.name for engine in ENGINES]
        if not isinstance(method, str) or method not in ("auto", *names):
            raise unknown("method", method, ["auto", *names])
        self.request, self.device = request, device
        self.costs: dict[str, Cost] = {}
        self.refusals: dict[str, str] = {}
        engines, (kinds, absent) = {}, _offered(request, device)
        for kind in kinds:
            try:
                engine = kind(request)
                engines[kind.name], self.costs[kind.name] = engine, engine.cost()
            except Refusal as refusal:
                self.refusals[kind.name] = str(refusal)
        self.refusals |= {name: absent for name in names if name not in engines | self.refusals}
        if method == "auto":  # If none applies, the first says why.
            method = self.cheapest if engines else kinds[0].name
        if method in self.refusals:
            where = "" if device == "cpu" else f' with device="{device}"'
            raise ExactlooError(f"the {method} method does not apply{where}: {self.refusals[method]}")
        self.routes = {name: engine.route for name, engine in engines.items()}
        self.engine = engines[method]

    @property
    def cheapest(self) -> str:
        return min(self.costs, key=lambda name: self.costs[name].rank)

    @property
    def cost(self) -> Cost:
        return self.costs[self.engine.name]

    def changed(self, **changes: Any) -> "Choice":
        """The same method, for a request that differs in these fields."""
        return Choice(replace(self.request, **changes), self.engine.name, self.device)

    def prepare(self) -> bool:
        """`Engine.prepare`, keeping the cost up to date. True if it has risen."""
        if risen := self.engine.prepare():
            self.costs[self.engine.name] = self.engine.cost()
        return risen

    def run(self, options: Options) -> Distribution:
        (result,) = run_together([self], options)
        return result

    def result(self, runner: Runner) -> Distribution:
        """As one step of a call that has checked its cost."""
        values, masses, denominator = runner.kept(partial(_rows, self, runner))
        return from_rows(self.request, self.engine.name, [Column(*v) for v in values], masses, denominator)

    def check(self, options: Options, times: int = 1) -> None:
        """Refuse the job if it costs too much to run so many times."""
        nanoseconds, memory = self.cost.nanoseconds * times, self.cost.memory
        if not options.allows(nanoseconds, memory):
            options.check_cost(self._job(times), nanoseconds, memory, list(self._ways_out(options)))

    def _job(self, times: int) -> str:
        """What a refusal calls the job."""
        steps, rows = self.cost.steps, max(cost.rows for cost in self.costs.values())
        count = count_text(steps * times) if steps < COUNTLESS else f"over {count_text(COUNTLESS)}"
        job = f"at m = {count_text(self.request.m)} the {self.engine.name} method, with {count} steps,"
        if rows * ROW_BYTES <= MOST_BYTES:
            return job
        size = f"up to {count_text(rows)}" if rows < COUNTLESS else "countless"
        return f"the answer itself is too large, with {size} rows: {job}"

    def _ways_out(self, options: Options) -> Iterator[str]:
        """What a refusal suggests, best first."""
        request, fitting, best = self.request, self.request.fitting, self.costs[self.cheapest]
        if self.engine.name != self.cheapest and options.allows(best.nanoseconds, best.memory):
            yield f"method={self.cheapest!r}"
        if cell_moments(request):
            yield "moments, which gives means, variances and correlations without the distribution"
        yield from fitting.ways_out
        yield "a smaller m or fewer cells"
        if len(request.names) > 1 and self.cost.memory > MOST_BYTES:
            yield "fewer quantities"
        if request.exact and not (fitting.training or fitting.squared):
            yield "exact=False"


def run_together(choices: Sequence[Choice], options: Options) -> Generator[Distribution]:
    """Each one's result in turn, under one budget and one progress bar. All are costed before any runs."""
    total = _checked_total(choices, options)
    if sum(choice.prepare() for choice in choices):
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
        again = choice.changed(learner=coin.learner)
    again.prepare()
    again.check(runner.options)
    return _rows(again, runner)


def _checked_total(choices: Sequence[Choice], options: Options) -> int:
    for choice in choices:
        choice.check(options)
    total = sum(choice.cost.nanoseconds for choice in choices)
    options.check_cost(f"these {len(choices)} distributions", total, 0, ["fewer or smaller sizes"])
    return max(total, 1)
