"""Running the distributions that one call needs, under one budget, progress bar and
checkpoint."""

from collections import Counter
from collections.abc import Generator, Sequence
from functools import partial

from exactloo.api import version_1
from exactloo.api.choice import Choice
from exactloo.api.moments_alone import Task
from exactloo.api.refusals import CallName, check_distributions
from exactloo.api.run import Run
from exactloo.model.learners.learner import Restart
from exactloo.model.trials import TRIAL_SECONDS
from exactloo.results.distribution import Distribution
from exactloo.runtime.options import Options
from exactloo.runtime.runner import Runner


def run_one(choice: Choice, options: Options, call: CallName = "other") -> Distribution:
    """The result of one choice. `call` says which ways out a refusal can offer."""
    (result,) = run_together([choice], options, call)
    return result


def run_together(
    choices: Sequence[Choice], options: Options, call: CallName = "other"
) -> Generator[Distribution]:
    """Each choice's result in turn. All choices are costed before any runs.

    First any checkpoint is read, since its recipes override the choices. Then the costs
    are checked, a user's learner is tried, and the methods run.
    """
    run = Run(options, [choice.request for choice in choices])
    run.open(partial(version_1.upgraded_choices, run, choices))
    for choice in choices:
        choice.resume(run, run.name(choice.request, choice.result_kind))
    _check_costs(choices, options, call)
    timed = sum(prepare_together(choices, run))
    # A user's rule may have proved to need Python.
    _check_costs(choices, options, call)
    total = max(sum(choice.cost.nanoseconds for choice in choices), 1)
    with run.started(
        {choice.name: choice.recipe() for choice in choices if run.checkpoint}, timed
    ) as runner:
        for choice in choices:
            with runner.stage(choice.cost.nanoseconds / total):
                result = result_of(choice, runner)
            yield result


def result_of(choice: Choice, runner: Runner) -> Distribution:
    """Run a choice. It starts again if a user's rule turns out to return weights, or to
    need Python."""
    while True:
        try:
            return choice.result(runner)
        except Restart as finding:
            choice.restart(finding)
        choice.prepare(TRIAL_SECONDS)
        check_distributions({choice: 1}, runner.options)


def prepare_together(choices: Sequence[Task], run: Run) -> list[int]:
    """Decide what to compile, and then `Choice.prepare` each.

    The choices share the time for trying a user's learner in proportion to their costs.
    """
    run.skip_compiling_if_quick(choice.method.compilation for choice in choices)
    total = max(sum(choice.cost.nanoseconds for choice in choices), 1)
    return [
        choice.prepare(TRIAL_SECONDS * (choice.cost.nanoseconds / total))
        for choice in choices
    ]


def _check_costs(choices: Sequence[Choice], options: Options, call: CallName) -> None:
    """A computation that a checkpoint records has been let through before."""
    firsts: dict[tuple[int, bool], Choice] = {}
    runs = Counter[Choice]()
    for choice in choices:
        if not choice.resumed:
            # Choices that differ only in their position cost the same.
            samples = (choice.request.m, choice.request.is_permuted)
            runs[firsts.setdefault(samples, choice)] += 1
    check_distributions(runs, options, call)
