"""Planning and running the computations that fill a table's rows, for `table` and
`verify`.

Columns can share a computation: one distribution of loo gives both "mean(loo)" and
"sf(loo, 1/2)". `plan_row` groups a row's columns wherever that is cheaper, and leaves
out those that do not fit the budget. `run_rows` then runs all the rows under one
checkpoint and one progress bar.
"""

from collections.abc import Callable, Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from functools import partial
from typing import Any, Final, NamedTuple, TypeAlias, cast

from exactloo.api import version_1
from exactloo.api.choice import Choice
from exactloo.api.instability import positions_of
from exactloo.api.moments_alone import MomentsAlone, Task, task_for_moments
from exactloo.api.run import Run
from exactloo.api.running import prepare_together, result_of
from exactloo.base.counting import seconds_of
from exactloo.base.errors import ExactlooError, TooFewExamples, TooLarge
from exactloo.base.text import count_text, duration_text, size_text
from exactloo.model.request import Request
from exactloo.model.samplings import Independent, sampling_of
from exactloo.model.scores import ERROR
from exactloo.results.distribution import Distribution, UnsureQuantile
from exactloo.results.moments import Moments
from exactloo.results.table import Pair, TableValue
from exactloo.runtime.checkpoint import Recipe, recipe_key
from exactloo.runtime.options import MOST_BYTES, Options
from exactloo.runtime.runner import Runner
from exactloo.studies.columns import TableColumn

TOO_LARGE: Final = "too large"
"""Shown in place of the time that a refused column needs, if that cannot even be
estimated."""

_COLUMNS_ENTRY: Final = "shares"
"""The entry of a table's checkpoint that says which columns of each row share a
computation."""

TaskFor: TypeAlias = Callable[[Request, Sequence[TableColumn]], Task]
"""How to compute a request that is to fill these columns."""


class Computation(NamedTuple):
    """One distribution, or one set of moments, and the columns of a row that it
    fills."""

    columns: tuple[TableColumn, ...]
    task: Task
    positions: int
    """How many times the task runs. It is 1, except for the instability of a learner
    that depends on order, which is the worst over the positions of the example that is
    replaced."""

    @property
    def nanoseconds(self) -> int:
        return self.task.cost.nanoseconds * self.positions

    def results(self, run: Run, runner: Runner) -> Iterator[Distribution | Moments]:
        """Run the task, once for each position."""
        for position in range(self.positions):
            task = self.task
            # The request itself is for the last position, so 0 to m - 2 remain.
            if position:
                task = cast(Choice, task).changed(position=position - 1)
                task.resume(run, self.task.name and f"{self.task.name}@{position - 1}")
            with runner.stage(1 / self.positions):
                result = (
                    result_of(task, runner)
                    if isinstance(task, Choice)
                    else task.result(runner)
                )
            yield result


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
    undefined: dict[TableColumn, ComputedValue] = field(default_factory=dict)
    """The columns for which m is too small."""
    _requests: dict[tuple[str, ...], Request] = field(default_factory=dict)

    def without_quantities(self) -> Request:
        """What a checkpoint knows the row by."""
        pair = self.pair
        m = sampling_of(pair.problem, self.m).m
        # TRANSITION: a row's stored data has no class sizes, even on a given sample.
        sampling = Independent(pair.problem, m)  # type: ignore[arg-type]
        return Request(sampling, pair.learner, (), self.exact, m - 1, pair.score)

    def computation_for(
        self, asked: Sequence[TableColumn], task_for: TaskFor
    ) -> Computation:
        """One computation for all the `asked` columns: that of their quantities
        together."""
        if any(column.notion for column in asked) and self.pair.score != ERROR:
            raise ExactlooError(
                "the notions of instability are about mistakes, so they take no scoring"
            )
        if (
            any(column.notion for column in asked)
            and len(getattr(self.pair.learner, "names", ())) > 1
        ):
            raise ExactlooError(
                "instability is of one learner, so give it a table without named "
                "learners"
            )
        names = tuple(sorted({name for column in asked for name in column.names}))
        if names not in self._requests:
            self._requests[names] = self.pair.request(self.m, names, self.exact)
        request = self._requests[names]
        positions = positions_of(request) if asked[0].notion else 1
        return Computation(tuple(asked), task_for(request, asked), positions)


def cheapest_task(
    request: Request, columns: Sequence[TableColumn], method: str = "auto"
) -> Task:
    """The cheapest way to compute a request: its distribution, or only its moments if
    the columns allow."""
    return (
        task_for_moments(request, method)
        if _moments_suffice(columns)
        else Choice(request, method)
    )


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
            place = f"{column.text} of {pair.learner_name} on {pair.problem_name} at m = {count_text(m)}"
            raise type(error)(f"{place}: {error}") from None
    for computation in sorted(alone, key=lambda computation: computation.nanoseconds):
        groupings = []
        for index, other in enumerate(plan.computations):
            if other.positions == computation.positions:
                with suppress(ExactlooError):  # Their quantities may not go together.
                    joint = plan.computation_for(
                        [*other.columns, *computation.columns], task_for
                    )
                    if joint.positions == computation.positions:
                        groupings.append(
                            [
                                *plan.computations[:index],
                                joint,
                                *plan.computations[index + 1 :],
                            ]
                        )
        groupings.append([*plan.computations, computation])
        if affordable := [
            grouping for grouping in groupings if _fits(grouping, options)
        ]:
            plan.computations = min(affordable, key=_nanoseconds)
        else:
            plan.refused[computation.columns[0]] = _need(computation)
    return plan


def run_rows(
    plans: Sequence[RowPlan], options: Options, call: str
) -> list[dict[TableColumn, ComputedValue]]:
    """Run the plans, and return the values of each row by column. `call` names the call
    in its checkpoint.

    Only one distribution is held at a time. A column that turns out not to fit is added
    to its plan's `refused`.
    """
    run = _resumed(plans, options, call)
    tasks = [task for plan in plans for _, task, _ in plan.computations]
    timed = dict(zip(tasks, prepare_together(tasks, run), strict=True))
    # Trying a user's rule may have raised its cost, if it does not compile.
    for plan in plans:
        while not _fits(plan.computations, options) and (
            new := [each for each in plan.computations if not each.task.resumed]
        ):
            plan.computations.remove(
                computation := max(new, key=lambda computation: computation.nanoseconds)
            )
            plan.refused |= dict.fromkeys(computation.columns, _need(computation))
    computations = [computation for plan in plans for computation in plan.computations]
    total = max(_nanoseconds(computations), 1)
    rows = [dict(plan.undefined) for plan in plans]
    slowest = max(
        (
            sum(timed.get(task, 0) * times for _, task, times in p.computations)
            for p in plans
        ),
        default=0,
    )
    recipes = {}
    if run.checkpoint is not None:
        recipes = {
            computation.task.name: computation.task.recipe()
            for computation in computations
        }
        recipes[_COLUMNS_ENTRY] = _columns_recipe(
            plans, [plan.computations for plan in plans]
        )
    with run.started(recipes, slowest) as runner:
        for plan, row in zip(plans, rows, strict=True):
            for computation in plan.computations:
                with runner.stage(computation.nanoseconds / total):
                    try:
                        row |= _values_of(computation, run, runner)
                    # A user's learner has turned out to toss coins, or to need Python.
                    except TooLarge:
                        plan.refused |= dict.fromkeys(computation.columns, TOO_LARGE)
    return rows


def _resumed(plans: Sequence[RowPlan], options: Options, call: str) -> Run:
    """Open the call's checkpoint, if it has one, and change the plans to the
    computations that it records."""
    rows = [plan.without_quantities() for plan in plans]
    columns = [[column.text for column in plan.columns] for plan in plans]
    settings = plans[0].pair.settings
    run = Run(options, rows, (call, columns, settings) if settings else (call, columns))

    def replanned(pick: version_1.TaskChooser) -> list[Sequence[Computation]]:
        def task_for(request: Request, columns: Sequence[TableColumn]) -> Task:
            return pick(request, _moments_suffice(columns))

        return [
            plan_row(p.pair, p.m, p.columns, p.exact, task_for, options).computations
            for p in plans
        ]

    def upgrade(header: dict[str, str], old: dict[str, Any]) -> dict[str, Any]:
        computations, entries = version_1.upgraded_table(
            run, [p.computations for p in plans], replanned, header, old
        )
        return entries | {
            recipe_key(_COLUMNS_ENTRY): _columns_recipe(plans, computations)
        }

    run.open(upgrade)
    recorded = run.follow(_COLUMNS_ENTRY, lambda recipe: recipe["rows"]) or [
        [] for _ in plans
    ]
    for plan, computations in zip(plans, recorded, strict=True):
        if computations:
            _follow(plan, computations, options)
        for _, task, _ in plan.computations:
            task.resume(run, run.name(task.request, task.result_kind))
    return run


def _columns_recipe(
    plans: Sequence[RowPlan], rows: Sequence[Sequence[Computation]]
) -> Recipe:
    """The checkpoint's record of each computation of each row: its columns and its kind
    of result."""
    return {
        "rows": [
            [
                (
                    list(map(plan.columns.index, computation.columns)),
                    computation.task.result_kind,
                )
                for computation in computations
            ]
            for plan, computations in zip(plans, rows, strict=True)
        ]
    }


def _follow(
    plan: RowPlan, recorded: Sequence[tuple[list[int], str]], options: Options
) -> None:
    """Replace a row's computations with those that a checkpoint records, and plan the
    other columns anew."""

    def task_for(kind: str, request: Request, columns: Sequence[TableColumn]) -> Task:
        if kind == MomentsAlone.result_kind and (moments := MomentsAlone.of(request)):
            return moments
        return Choice(request, "auto")

    computations = [
        plan.computation_for(
            [plan.columns[index] for index in indices], partial(task_for, kind)
        )
        for indices, kind in recorded
    ]
    others = [
        column
        for column in plan.columns
        if not any(column in each.columns for each in computations)
    ]
    rest = plan_row(plan.pair, plan.m, others, plan.exact, plan.task_for, options)
    plan.computations = computations + rest.computations
    plan.refused = rest.refused


def _values_of(
    computation: Computation, run: Run, runner: Runner
) -> dict[TableColumn, ComputedValue]:
    """Run a computation, and take each column's value from it: the largest, if it has
    several positions."""
    found = [
        [_value_of(column, result) for column in computation.columns]
        for result in computation.results(run, runner)
    ]
    worst = (
        max(values, key=lambda each: cast(float, each.value))
        for values in zip(*found, strict=True)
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
    """Whether the computations of a row, run one after another, are within the limits
    of time and memory."""
    memory = max(
        (computation.task.cost.memory for computation in computations), default=0
    )
    return options.allows(_nanoseconds(computations), memory)


def _need(computation: Computation) -> str:
    """What a refused computation would need, as text: its memory if that is too much,
    or else its time."""
    memory = computation.task.cost.memory
    return (
        size_text(memory)
        if memory > MOST_BYTES
        else duration_text(seconds_of(computation.nanoseconds))
    )
