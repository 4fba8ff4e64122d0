"""Choosing a method for a request, checking its cost, and running it."""

from collections.abc import Generator, Iterator, Sequence
from dataclasses import replace
from functools import partial
from typing import Any, Final

from exactloo.base.column import Array, Column
from exactloo.base.counting import COUNTLESS, seconds_of
from exactloo.base.errors import ExactlooError, unknown
from exactloo.base.text import count_text, duration_text
from exactloo.calls.running import running
from exactloo.calls.ways_out import lesser_answer, same_answer
from exactloo.engines.cells.engine import Cells
from exactloo.engines.cells.moments import CellMoments
from exactloo.engines.counts import Counts
from exactloo.engines.cuda.engine import CudaCounts
from exactloo.engines.engine import ROW_BYTES, Cost, Engine, Refusal
from exactloo.engines.margins.engine import Margins
from exactloo.engines.sequences.engine import Sequences
from exactloo.engines.squares import SquaredCounts, SquaredSequences
from exactloo.engines.walk import Walk
from exactloo.model.learners.learner import Restart
from exactloo.model.request import Request
from exactloo.model.trials import TRIAL_SECONDS
from exactloo.results.distribution import Distribution, from_rows
from exactloo.runtime.options import DEFAULT_BUDGET, MOST_BYTES, Options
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

    def __init__(
        self, request: Request, method: str, device: str = "cpu", *, offers_moments: bool = False
    ) -> None:
        """`offers_moments` says that a refusal may suggest `moments`, since the user wants a distribution."""
        names = [engine.name for engine in ENGINES]
        if not isinstance(method, str) or method not in ("auto", *names):
            raise unknown("method", method, ["auto", *names])
        self.request, self.device, self.asked, self.offers_moments = request, device, method, offers_moments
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
        return Choice(replace(self.engine.request, **changes), self.engine.name, self.device)

    def prepare(self, seconds: float) -> int:
        """`Engine.prepare`. What that learns about a user's rule may raise the cost."""
        try:
            return self.engine.prepare(seconds)
        except Restart as restart:
            self.restart(restart)
        return self.prepare(seconds / 4)

    def restart(self, restart: Restart) -> None:
        """Keep the method, but set it up again with what has been learnt. `request` stays the user's."""
        restart.announce()
        again = self.changed(learner=restart.learner)
        self.engine, self.costs = again.engine, again.costs

    def run(self, options: Options) -> Distribution:
        (result,) = run_together([self], options)
        return result

    def result(self, runner: Runner) -> Distribution:
        """As one step of a call that has checked its cost."""
        values, masses, denominator = runner.kept(partial(self._rows, runner))
        return from_rows(self.request, self.engine.name, [Column(*v) for v in values], masses, denominator)

    def _rows(self, runner: Runner) -> tuple[list[tuple[Array, int]], Array, int | None]:
        """The engine's `Rows`, as the plain data that a checkpoint can keep."""
        try:
            columns, masses, denominator = self.engine.run(runner)
            return [(column.numerators, column.denominator) for column in columns], masses, denominator
        except Restart as restart:
            self.restart(restart)
        self.prepare(TRIAL_SECONDS)
        self.check(runner.options)
        return self._rows(runner)

    def check(self, options: Options, times: int = 1) -> None:
        """Refuse the job if it costs too much to run so many times.

        Under "auto", the nearest method is quoted.
        """
        if options.allows(self.cost.nanoseconds * times, self.cost.memory):
            return
        name = self.engine.name
        if self.asked == "auto":
            name = min(self.costs, key=lambda name: self.costs[name].excess(options.budget or DEFAULT_BUDGET))
            name = self.engine.name if self._allows(options, name, times) else name
        cost, ways_out = self.costs[name], self._ways_out(options, name, times)
        options.check_cost(self._job(name, times), cost.nanoseconds * times, cost.memory, ways_out)

    def _allows(self, options: Options, name: str, times: int) -> bool:
        return options.allows(self.costs[name].nanoseconds * times, self.costs[name].memory)

    def _job(self, name: str, times: int) -> str:
        """What a refusal calls the job."""
        steps, rows = self.costs[name].steps, max(cost.rows for cost in self.costs.values())
        count = count_text(steps * times) if steps < COUNTLESS else f"over {count_text(COUNTLESS)}"
        job = f"at m = {count_text(self.request.m)} the {name} method, with {count} steps,"
        if rows * ROW_BYTES <= MOST_BYTES:
            return job
        size = f"up to {count_text(rows)}" if rows < COUNTLESS else "countless"
        return f"the answer itself is too large, with {size} rows: {job}"

    def _ways_out(self, options: Options, quoted: str, times: int) -> Iterator[str]:
        """What a refusal suggests, best first."""
        request = self.engine.request

        def fits(other: Request) -> bool:
            named = self.asked if other.fitting.ordered == request.fitting.ordered else "auto"
            choice = Choice(other, named, self.device)
            return choice._allows(options, choice.engine.name, other.m if times > 1 else 1)

        if self._allows(options, self.cheapest, times):
            yield f"method={self.cheapest!r}"
        yield from same_answer(request, fits)
        for exact in dict.fromkeys([request.exact, False] if self.offers_moments else []):
            if moments_fit(options, replace(request, exact=exact)):
                floats = "" if exact == request.exact else " with exact=False"
                yield f"moments{floats}, which gives means, variances and correlations"
                break
        yield from lesser_answer(request, fits, options)
        if quoted != self.engine.name and self.cost.is_possible and not self.costs[quoted].is_possible:
            time = duration_text(seconds_of(self.cost.nanoseconds * times))
            yield f"a larger budget, since the {self.engine.name} method fits in memory, and takes {time}"


def moments_fit(options: Options, request: Request) -> bool:
    """Whether the request's moments can be found without its distribution, within the limits."""
    cost = direct.cost() if (direct := cell_moments(request)) else None
    return cost is not None and options.allows(cost.nanoseconds, cost.memory)


def prepare_together(choices: Sequence[Choice]) -> list[int]:
    """`Choice.prepare` for each. They share the time for trials in proportion to their costs."""
    total = max(sum(choice.cost.nanoseconds for choice in choices), 1)
    return [choice.prepare(TRIAL_SECONDS * (choice.cost.nanoseconds / total)) for choice in choices]


def run_together(choices: Sequence[Choice], options: Options) -> Generator[Distribution]:
    """Each one's result in turn, under one budget and one progress bar. All are costed before any runs."""
    _checked_total(choices, options)
    timed = sum(prepare_together(choices))
    total = _checked_total(choices, options)
    tasks = [(choice.request, f"by {choice.engine.name}") for choice in choices]
    with running(tasks, options, timed) as runner:
        for choice in choices:
            with runner.stage(choice.cost.nanoseconds / total):
                result = choice.result(runner)
            yield result


def _checked_total(choices: Sequence[Choice], options: Options) -> int:
    for choice in choices:
        choice.check(options)
    total = sum(choice.cost.nanoseconds for choice in choices)
    options.check_cost(f"these {len(choices)} distributions", total, 0, ["fewer or smaller sizes"])
    return max(total, 1)
