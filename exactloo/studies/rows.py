"""Planning and running the computations that fill the rows of `table` and `verify`.

Columns can share a computation: one distribution of loo gives both "mean(loo)" and
"sf(loo, 1/2)". `plan_row` groups a row's columns wherever that is cheaper, and leaves
out those that do not fit the budget. `run_rows` then runs all the rows under one
checkpoint and one progress bar.
"""

from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from functools import partial
from typing import Any, Final, NamedTuple, TypeAlias, cast

from exactloo.api import version_1
from exactloo.api.driver import Agenda, outcomes
from exactloo.api.instability import positions_of
from exactloo.api.run import Run
from exactloo.api.tasks import DistributionTask, MomentsTask, Task, cheapest_for_moments
from exactloo.base.counting import seconds_of
from exactloo.base.errors import ExactlooError, TooFewExamples, TooLarge
from exactloo.base.text import count_text, duration_text, size_text
from exactloo.methods.shared.polynomials import variances_in
from exactloo.model.request import Request
from exactloo.model.samplings import sampling_of
from exactloo.model.scores import ERROR
from exactloo.results.distribution import UnsureQuantile
from exactloo.results.table import Pair, TableValue
from exactloo.runtime.checkpoint import recipe_key
from exactloo.runtime.options import MOST_BYTES, Options
from exactloo.studies.columns import TableColumn

TOO_LARGE: Final = "too large"
"""Shown in place of the time that a refused column needs, if there is no estimate."""

_COLUMNS_ENTRY: Final = "shares"
"""The checkpoint's entry that says which columns of each row share a computation."""

TaskFor: TypeAlias = Callable[[Request, Sequence[TableColumn]], Task[Any]]
"""How to compute a request that is to fill these columns."""


class Computation(NamedTuple):
    """One distribution or set of moments, and the columns of a row that it fills."""

    columns: tuple[TableColumn, ...]
    task: Task[Any]
    positions: int
    """How many times the task runs. It is 1, except for the instability of a learner
    that depends on order, which is the worst over the positions of the example that is
    replaced."""

    @property
    def nanoseconds(self) -> int:
        return self.task.cost.nanoseconds * self.positions


class ComputedValue(NamedTuple):
    """What one row has in one column, and how it was found."""

    value: TableValue
    method: str | None = None
    """None if nothing was computed."""
    term_size: float = 0
    """Under `exact=False`, the column's `term_size`."""
    note: str = ""
    """Why the value is None, if it is undefined."""
    near_quantiles: tuple[TableValue, ...] = ()
    """Other values that rounding could have given."""


RowValues: TypeAlias = dict[TableColumn, ComputedValue]


@dataclass
class RowPlan:
    """The computations of one row, and the columns that are left out."""

    pair: Pair
    m: int
    columns: Sequence[TableColumn]
    exact: bool
    task_for: TaskFor
    computations: list[Computation] = field(default_factory=list)
    refused: dict[TableColumn, str] = field(default_factory=dict)
    """The columns over the budget, each with the time or memory that it would need."""
    undefined: RowValues = field(default_factory=dict)
    """The columns for which m is too small."""
    _requests: dict[tuple[str, ...], Request] = field(default_factory=dict)

    def without_quantities(self) -> Request:
        """What a checkpoint knows the row by."""
        pair = self.pair
        sampling = sampling_of(pair.problem, self.m)
        last = sampling.m - 1
        return Request(sampling, pair.learner, (), self.exact, last, pair.score)

    def computation_for(
        self, asked: Sequence[TableColumn], task_for: TaskFor
    ) -> Computation:
        """One computation of the quantities of all the `asked` columns."""
        if any(column.notion for column in asked):
            check_for_instability(self.pair)
        names = tuple(sorted({name for column in asked for name in column.names}))
        if names not in self._requests:
            self._requests[names] = self.pair.request(self.m, names, self.exact)
        request = self._requests[names]
        positions = positions_of(request) if asked[0].notion else 1
        return Computation(tuple(asked), task_for(request, asked), positions)

    def refuse(self, computation: Computation, need: str) -> None:
        self.refused |= dict.fromkeys(computation.columns, need)


def check_for_instability(pair: Pair) -> None:
    if pair.score != ERROR:
        raise ExactlooError(
            "the notions of instability are about mistakes, so they take no scoring"
        )
    if len(getattr(pair.learner, "names", ())) > 1:
        raise ExactlooError(
            "instability is of one learner, so give it a table without named learners"
        )


def cheapest_task(
    request: Request, columns: Sequence[TableColumn], method: str = "auto"
) -> Task[Any]:
    """The request's distribution, or only its moments if they suffice and cost less."""
    # Without its distribution, a variance of folds has only a mean.
    needs_spread = any(column.function != "mean" for column in columns)
    if _moments_suffice(columns) and not (needs_spread and any(variances_in(request))):
        return cheapest_for_moments(request, method)
    return DistributionTask(request, method)


def _moments_suffice(columns: Sequence[TableColumn]) -> bool:
    return all(column.is_moment for column in columns)


def plan_row(
    pair: Pair,
    m: int,
    columns: Sequence[TableColumn],
    exact: bool,
    task_for: TaskFor,
    options: Options,
) -> RowPlan:
    """Group the columns of one row into computations that fit the budget.

    Columns are taken from the cheapest up. Each joins an earlier computation or gets
    its own, whichever makes the row cheaper, and is refused if neither fits.
    """
    plan = RowPlan(pair, m, columns, exact, task_for)
    alone = []
    for column in columns:
        try:
            alone.append(plan.computation_for([column], task_for))
        except TooLarge:
            plan.refused[column] = TOO_LARGE
        except TooFewExamples as error:
            plan.undefined[column] = _undefined(column, str(error))
        except ExactlooError as error:
            raise type(error)(
                f"{column.text} of {pair.learner_name} on {pair.problem_name} "
                f"at m = {count_text(m)}: {error}"
            ) from None
    for computation in sorted(alone, key=lambda each: each.nanoseconds):
        groupings = _groupings(plan, computation)
        affordable = [grouping for grouping in groupings if _fits(grouping, options)]
        if affordable:
            plan.computations = min(affordable, key=_nanoseconds)
        else:
            plan.refuse(computation, _need(computation))
    return plan


def note_on_order(plan: RowPlan, options: Options) -> str:
    """Which refused columns would fit if the learner ignored order, or "" if none."""
    if not plan.refused:
        return ""
    ordered = [request for request in plan._requests.values() if request.is_ordered]
    if not ordered or not ordered[0].spec.if_symmetric:
        return ""
    way_out = ordered[0].spec.if_symmetric

    def task_for(request: Request, columns: Sequence[TableColumn]) -> Task[Any]:
        return plan.task_for(request.as_if_symmetric(), columns)

    try:
        other = plan_row(plan.pair, plan.m, plan.columns, plan.exact, task_for, options)
    except ExactlooError:  # The method that was asked for may no longer apply.
        return ""
    gained = [
        column.text
        for column in plan.columns
        if column in plan.refused and column not in other.refused
    ]
    if not gained:
        return ""
    return f"{' and '.join(gained)} would be within budget with {way_out}"


def _groupings(plan: RowPlan, new: Computation) -> list[list[Computation]]:
    """The row's computations with the new one joined to each in turn, and apart."""
    groupings = []
    for index, other in enumerate(plan.computations):
        if other.positions != new.positions:
            continue
        with suppress(ExactlooError):  # Their quantities may not go together.
            joint = plan.computation_for([*other.columns, *new.columns], plan.task_for)
            if joint.positions == new.positions:
                grouping = list(plan.computations)
                grouping[index] = joint
                groupings.append(grouping)
    return [*groupings, [*plan.computations, new]]


def run_rows(plans: Sequence[RowPlan], options: Options, call: str) -> list[RowValues]:
    """Run the plans, and return each row's values. `call` names the checkpoint's call.

    Only one distribution is held at a time. A column that turns out not to fit is added
    to its plan's `refused`.
    """
    rows = [dict(plan.undefined) for plan in plans]
    for row, values in outcomes(_TableAgenda(plans, options, call)):
        rows[row] |= values
    return rows


class _TableAgenda(Agenda):
    """Each row has a budget of its own, and goes without the columns beyond it."""

    def __init__(self, plans: Sequence[RowPlan], options: Options, title: str) -> None:
        super().__init__([], options)
        self.plans = plans
        self.title = title
        self._list_tasks()

    def _list_tasks(self) -> None:
        """Bring `tasks` up to date with the plans."""
        self._places = {
            computation.task: (row, computation)
            for row, plan in enumerate(self.plans)
            for computation in plan.computations
        }
        self.tasks = list(self._places)

    def opened(self) -> Run:
        plans = self.plans
        columns = [[column.text for column in plan.columns] for plan in plans]
        known_by: tuple[Any, ...] = (self.title, columns)
        if plans[0].pair.settings:
            known_by += (plans[0].pair.settings,)
        rows = [plan.without_quantities() for plan in plans]
        run = Run(self.options, rows, known_by)
        run.open(partial(self._upgraded, run))
        recorded = run.follow(_COLUMNS_ENTRY, lambda recipe: recipe["rows"])
        for plan, computations in zip(plans, recorded or [], strict=False):
            if computations:
                _follow(plan, computations, self.options)
        self._list_tasks()
        return run

    def _upgraded(
        self, run: Run, header: dict[str, str], old: dict[str, Any]
    ) -> dict[str, Any]:
        today: list[Sequence[Computation]] = [plan.computations for plan in self.plans]
        then, entries = version_1.upgraded_table(
            run, today, self._replanned, header, old
        )
        entries[recipe_key(_COLUMNS_ENTRY)] = _columns_recipe(self.plans, then)
        return entries

    def _replanned(self, pick: version_1.TaskChooser) -> list[Sequence[Computation]]:
        def task_for(request: Request, columns: Sequence[TableColumn]) -> Task[Any]:
            return pick(request, _moments_suffice(columns))

        plans = [
            plan_row(old.pair, old.m, old.columns, old.exact, task_for, self.options)
            for old in self.plans
        ]
        return [plan.computations for plan in plans]

    def admit(self) -> None:
        """A row gives up its costliest computations, but none that has been started."""
        for plan in self.plans:
            new = [each for each in plan.computations if not each.task.resumed]
            while new and not _fits(plan.computations, self.options):
                costliest = max(new, key=lambda each: each.nanoseconds)
                new.remove(costliest)
                plan.computations.remove(costliest)
                plan.refuse(costliest, _need(costliest))
        self._list_tasks()

    def recipes(self) -> dict[str, dict[str, Any]]:
        rows = [plan.computations for plan in self.plans]
        return super().recipes() | {_COLUMNS_ENTRY: _columns_recipe(self.plans, rows)}

    def expected(self, timed: Mapping[Task[Any], int]) -> int:
        """That of the slowest row."""
        return max(
            sum(timed[each.task] * each.positions for each in plan.computations)
            for plan in self.plans
        )

    def positions(self, task: Task[Any]) -> int:
        _, computation = self._places[task]
        return computation.positions

    def outcome(self, task: Task[Any], results: Iterator[Any]) -> tuple[int, RowValues]:
        """The number of the task's row, and the values that it adds there."""
        row, computation = self._places[task]
        try:
            return row, _values_of(computation, results)
        except TooLarge:  # A user's rule has turned out to toss coins, or need Python.
            self.plans[row].refuse(computation, TOO_LARGE)
            return row, {}


def _columns_recipe(
    plans: Sequence[RowPlan], rows: Sequence[Sequence[Computation]]
) -> dict[str, Any]:
    """The checkpoint's record of each computation: its columns and kind of result."""

    def record(plan: RowPlan, computation: Computation) -> tuple[list[int], str]:
        places = list(map(plan.columns.index, computation.columns))
        return places, computation.task.result_kind

    records = [
        [record(plan, computation) for computation in computations]
        for plan, computations in zip(plans, rows, strict=True)
    ]
    return {"rows": records}


def _follow(
    plan: RowPlan, recorded: Sequence[tuple[list[int], str]], options: Options
) -> None:
    """Give a row the computations that a checkpoint records, and plan the rest anew."""

    def task_for(kind: str, request: Request, _: Sequence[TableColumn]) -> Task[Any]:
        if kind == MomentsTask.result_kind:
            return MomentsTask.if_any(request) or DistributionTask(request)
        return DistributionTask(request)

    computations = []
    for places, kind in recorded:
        columns = [plan.columns[place] for place in places]
        computations.append(plan.computation_for(columns, partial(task_for, kind)))
    covered = {column for each in computations for column in each.columns}
    others = [column for column in plan.columns if column not in covered]
    rest = plan_row(plan.pair, plan.m, others, plan.exact, plan.task_for, options)
    plan.computations = computations + rest.computations
    plan.refused = rest.refused


def _values_of(computation: Computation, results: Iterator[Any]) -> RowValues:
    """Each column's value: the largest, if there are results for several positions."""
    by_position = [
        [_value_of(column, result) for column in computation.columns]
        for result in results
    ]
    worst = (
        max(values, key=lambda each: cast(float, each.value))
        for values in zip(*by_position, strict=True)
    )
    return dict(zip(computation.columns, worst, strict=True))


def _value_of(column: TableColumn, result: Any) -> ComputedValue:
    if column.function == "corr":
        for name in column.names:
            if not result._variance(result._index(name)):
                return _undefined(column, f"{name} is constant", result.method)
    term_size = 0 if result.exact else column.term_size(result)
    near = column.near_quantiles(result)
    try:
        value = column.value_in(result)
    except UnsureQuantile as error:
        note = f"{column.text} is unsure: {error}"
        return ComputedValue(None, result.method, note=note, near_quantiles=near)
    return ComputedValue(value, result.method, term_size, near_quantiles=near)


def _undefined(
    column: TableColumn, reason: str, method: str | None = None
) -> ComputedValue:
    return ComputedValue(None, method, note=f"{column.text} is undefined: {reason}")


def _nanoseconds(computations: Sequence[Computation]) -> int:
    return sum(computation.nanoseconds for computation in computations)


def _fits(computations: Sequence[Computation], options: Options) -> bool:
    """Whether a row's computations, run one after another, are within the limits."""
    memory = max((each.task.cost.memory for each in computations), default=0)
    return options.allows(_nanoseconds(computations), memory)


def _need(computation: Computation) -> str:
    """A refused computation's memory if that is too much, or else its time."""
    memory = computation.task.cost.memory
    if memory > MOST_BYTES:
        return size_text(memory)
    return duration_text(seconds_of(computation.nanoseconds))
