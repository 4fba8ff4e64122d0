"""The one driver, which runs any call's tasks under one budget, bar and checkpoint."""

from collections import Counter
from collections.abc import Generator, Iterator, Mapping, Sequence
from functools import partial
from typing import Any, TypeVar

from exactloo.api import version_1
from exactloo.api.refusals import CallName, check_costs
from exactloo.api.run import Run
from exactloo.api.tasks import Task
from exactloo.model.learners.learner import Restart
from exactloo.model.trials import TRIAL_SECONDS
from exactloo.runtime.options import Options
from exactloo.runtime.runner import Runner

Result = TypeVar("Result")


class Agenda:
    """The tasks of one call. They share a budget, and each gives one result.

    A call that differs, such as `table`, overrides the steps in which it does.
    """

    def __init__(
        self, tasks: Sequence[Task[Any]], options: Options, call: CallName = "other"
    ) -> None:
        """`call` says which ways out a refusal can offer."""
        self.tasks = tasks
        self.options = options
        self.call = call

    def opened(self) -> Run:
        """Read any checkpoint. The tasks may change to those that it records."""
        run = Run(self.options, [task.request for task in self.tasks])
        run.open(partial(version_1.upgraded_tasks, run, self.tasks))
        return run

    def admit(self) -> None:
        """Refuse what costs too much. A resumed task has been admitted before."""
        firsts: dict[tuple[type, int], Task[Any]] = {}
        runs = Counter[Task[Any]]()
        for task in self.tasks:
            if not task.resumed:
                # Tasks that differ only in their position cost the same.
                samples = type(task.request.sampling), task.request.m
                runs[firsts.setdefault(samples, task)] += 1
        check_costs(runs, self.options, self.call)

    def recipes(self) -> dict[str, dict[str, Any]]:
        """What the checkpoint records before anything runs."""
        return {task.name: task.recipe() for task in self.tasks}

    def expected(self, timed: Mapping[Task[Any], int]) -> int:
        """The nanoseconds that one budget must cover, from those of each task."""
        return sum(timed.values())

    def positions(self, task: Task[Any]) -> int:
        """For how many positions of the changed example the task is run."""
        return 1

    def outcome(self, task: Task[Any], results: Iterator[Any]) -> Any:
        """What the call keeps of a task, whose results are computed as it asks."""
        (result,) = results
        return result


def outcomes(agenda: Agenda) -> Generator[Any]:
    """Each task's outcome in turn. All tasks are costed before any runs."""
    # The checkpoint comes first, since its recipes override the choice of methods.
    run = agenda.opened()
    for task in agenda.tasks:
        task.resume(run, task.name_in(run))
    agenda.admit()
    timed = _prepared(agenda.tasks, run)
    agenda.admit()  # A user's rule may have proved to need Python.
    recipes = {} if run.checkpoint is None else agenda.recipes()
    times = [task.cost.nanoseconds * agenda.positions(task) for task in agenda.tasks]
    total = max(sum(times), 1)
    with run.started(recipes, agenda.expected(timed)) as runner:
        for task, nanoseconds in zip(agenda.tasks, times, strict=True):
            results = _at_each_position(task, agenda.positions(task), run, runner)
            with runner.stage(nanoseconds / total):
                outcome = agenda.outcome(task, results)
            yield outcome


def run_together(
    tasks: Sequence[Task[Result]], options: Options, call: CallName = "other"
) -> Generator[Result]:
    """Each task's result in turn."""
    return outcomes(Agenda(tasks, options, call))


def run_one(task: Task[Result], options: Options, call: CallName = "other") -> Result:
    """The result of one task."""
    result: Result = only_outcome(Agenda([task], options, call))
    return result


def only_outcome(agenda: Agenda) -> Any:
    """The outcome of an agenda with one task."""
    (outcome,) = outcomes(agenda)
    return outcome


def _prepared(tasks: Sequence[Task[Any]], run: Run) -> dict[Task[Any], int]:
    """Decide what to compile, try a user's learner, and return the time of its fits.

    The tasks share the time for the trials in proportion to their costs.
    """
    run.skip_compiling_if_quick(task.method.compilation for task in tasks)
    total = max(sum(task.cost.nanoseconds for task in tasks), 1)
    timed = {}
    for task in tasks:
        share = task.cost.nanoseconds / total
        timed[task] = task.prepare(TRIAL_SECONDS * share)
    return timed


def _at_each_position(
    first: Task[Result], positions: int, run: Run, runner: Runner
) -> Iterator[Result]:
    """The task itself is for the last position, so 0 to m - 2 follow."""
    yield _result_of(first, runner, 1 / positions)
    for position in range(positions - 1):
        task = first.changed(position=position)
        if first.name:
            task.resume(run, f"{first.name}@{position}")
        yield _result_of(task, runner, 1 / positions)


def _result_of(task: Task[Result], runner: Runner, share: float) -> Result:
    """Run a task. It starts again if a user's rule tosses coins, or needs Python."""
    with runner.stage(share):
        while True:
            try:
                return task.result(runner)
            except Restart as finding:
                task.restart(finding)
            task.prepare(TRIAL_SECONDS)
            check_costs({task: 1}, runner.options)
