"""Choosing a method for a request, checking its cost, and running it."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from functools import partial
from typing import Any, Final, TypeAlias

from exactloo.base.column import Array, Column
from exactloo.base.counting import COUNTLESS, seconds_of
from exactloo.base.errors import ExactlooError, unknown
from exactloo.base.text import count_text, duration_text
from exactloo.calls.running import Run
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
from exactloo.model.learners.learner import Learner, Restart
from exactloo.model.request import Request
from exactloo.model.trials import TRIAL_SECONDS
from exactloo.results.distribution import Distribution, from_rows
from exactloo.results.moments import Moments
from exactloo.runtime.checkpoint import CannotResume, Recipe, another_request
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

    result_kind = "distribution"
    name = ""
    """What the call's checkpoint calls this computation."""
    resumed = finished = False
    """Whether the checkpoint had its recipe, and its result."""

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
        self.method, self.engine, self.cost = method, engines[method], self.costs[method]

    @property
    def cheapest(self) -> str:
        return min(self.costs, key=lambda name: self.costs[name].rank)

    def changed(self, **changes: Any) -> "Choice":
        """The same method, for a request that differs in these fields."""
        choice = Choice(replace(self.engine.request, **changes), self.method, self.device)
        choice.asked = self.asked
        return choice

    def recipe(self) -> Recipe:
        """For a checkpoint."""
        findings = self.engine.request.learner._findings()
        return {"method": self.method, "findings": findings, **self.engine.recipe()}

    def resume(self, run: Run, name: str) -> None:
        """Take this name in the call's checkpoint, and follow the recipe that the checkpoint has for it."""
        self.name, self.finished = name, run.has_finished(name)
        run.follow(name, self._follow)

    def _follow(self, recipe: Recipe) -> None:
        if self.asked not in ("auto", recipe["method"]):
            raise CannotResume(another_request(f"by the {recipe['method']} method"))
        self.method, self.resumed = recipe["method"], True
        if self.finished:
            return
        if self.method not in self.costs:
            raise CannotResume("is of a run on another device, or by a method that this exactloo lacks")
        self._set_up(self.request.learner._knowing(recipe["findings"]))
        self.engine.follow(recipe)
        self.cost = self.engine.cost()

    def _set_up(self, learner: Learner) -> None:
        """The method again, for the same learner with more known about it. `request` stays the user's."""
        again = self.changed(learner=learner)
        self.engine, self.costs, self.cost = again.engine, again.costs, again.cost

    def _restart(self, restart: Restart) -> None:
        restart.announce()
        self._set_up(restart.learner)
        self.resumed = False

    def prepare(self, seconds: float) -> int:
        """`Engine.prepare`. What that learns about a user's rule may raise the cost."""
        try:
            return 0 if self.finished else self.engine.prepare(seconds)
        except Restart as restart:
            self._restart(restart)
        return self.prepare(seconds / 4)

    def result(self, runner: Runner) -> Distribution:
        """As one step of a call that has checked its cost."""
        while True:
            try:
                recipe = self.recipe() if self.name else {}
                values, masses, denominator = runner.computation(
                    self.name, recipe, partial(self._rows, runner)
                )
            except Restart as restart:
                self._restart(restart)
                self.prepare(TRIAL_SECONDS)
                self.check(runner.options)
            else:
                return from_rows(self.request, self.method, [Column(*v) for v in values], masses, denominator)

    def _rows(self, runner: Runner) -> tuple[list[tuple[Array, int]], Array, int | None]:
        """The engine's `Rows`, as the plain data that a checkpoint can keep."""
        columns, masses, denominator = self.engine.run(runner)
        return [(column.numerators, column.denominator) for column in columns], masses, denominator

    def check(self, options: Options, times: int = 1) -> None:
        """Refuse the job if it costs too much to run so many times.

        Under "auto", the nearest method is quoted.
        """
        if options.allows(self.cost.nanoseconds * times, self.cost.memory):
            return
        name = self.method
        if self.asked == "auto":
            name = min(self.costs, key=lambda name: self.costs[name].excess(options.budget or DEFAULT_BUDGET))
            name = self.method if self._allows(options, name, times) else name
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
            return choice._allows(options, choice.method, other.m if times > 1 else 1)

        if self._allows(options, self.cheapest, times):
            yield f"method={self.cheapest!r}"
        yield from same_answer(request, fits)
        for exact in dict.fromkeys([request.exact, False] if self.offers_moments else []):
            if moments_fit(options, replace(request, exact=exact)):
                floats = "" if exact == request.exact else " with exact=False"
                yield f"moments{floats}, which gives means, variances and correlations"
                break
        yield from lesser_answer(request, fits, options)
        if quoted != self.method and self.cost.is_possible and not self.costs[quoted].is_possible:
            time = duration_text(seconds_of(self.cost.nanoseconds * times))
            yield f"a larger budget, since the {self.method} method fits in memory, and takes {time}"


def moments_fit(options: Options, request: Request) -> bool:
    """Whether the request's moments can be found without its distribution, within the limits."""
    cost = direct.cost() if (direct := cell_moments(request)) else None
    return cost is not None and options.allows(cost.nanoseconds, cost.memory)


class MomentsAlone:
    """A request's moments without its distribution. In a table it stands where a `Choice` would."""

    result_kind, method = "moments", Cells.name
    name, resumed = "", False

    def __init__(self, direct: CellMoments) -> None:
        self.direct, self.request, self.cost = direct, direct.request, direct.cost()

    def recipe(self) -> Recipe:
        """It is computed in one piece, so nothing else shapes its sums."""
        return {"method": self.method}

    def resume(self, run: Run, name: str) -> None:
        self.name, self.resumed = name, run.follow(name, bool) or False

    def result(self, runner: Runner) -> Moments:
        means, covariances = runner.computation(
            self.name, self.recipe(), lambda: self.direct.run(lambda _: None)
        )
        return Moments(self.request, self.method, tuple(means), tuple(map(tuple, covariances)))


Task: TypeAlias = Choice | MomentsAlone
Picker: TypeAlias = Callable[[Request, bool], Task]
"""How to compute a request, given whether its moments would suffice."""
