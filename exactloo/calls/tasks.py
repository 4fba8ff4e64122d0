"""Running the distributions that one call needs, under one budget, progress bar and checkpoint."""

from collections.abc import Generator, Sequence
from functools import partial

from exactloo.calls import version_1
from exactloo.calls.methods import Choice
from exactloo.calls.running import Run
from exactloo.model.trials import TRIAL_SECONDS
from exactloo.results.distribution import Distribution
from exactloo.runtime.options import Options


def run_one(choice: Choice, options: Options) -> Distribution:
    (result,) = run_together([choice], options)
    return result


def run_together(choices: Sequence[Choice], options: Options) -> Generator[Distribution]:
    """Each choice's result in turn. All are costed before any runs."""
    run = Run(options, [choice.request for choice in choices])
    run.open(partial(version_1.upgraded_choices, run, choices))
    for choice in choices:
        choice.resume(run, run.name(choice.request, choice.result_kind))
    _check_costs(choices, options)
    timed = sum(prepare_together(choices))
    _check_costs(choices, options)  # A user's rule may have proved to need Python.
    total = max(sum(choice.cost.nanoseconds for choice in choices), 1)
    with run.started({choice.name: choice.recipe() for choice in choices if run.checkpoint}, timed) as runner:
        for choice in choices:
            with runner.stage(choice.cost.nanoseconds / total):
                result = choice.result(runner)
            yield result


def prepare_together(choices: Sequence[Choice]) -> list[int]:
    """`Choice.prepare` for each. They share the time for trials in proportion to their costs."""
    total = max(sum(choice.cost.nanoseconds for choice in choices), 1)
    return [choice.prepare(TRIAL_SECONDS * (choice.cost.nanoseconds / total)) for choice in choices]


def _check_costs(choices: Sequence[Choice], options: Options) -> None:
    """A computation that a checkpoint records has been let through before."""
    new = [choice for choice in choices if not choice.resumed]
    for choice in new:
        choice.check(options)
    total = sum(choice.cost.nanoseconds for choice in new)
    options.check_cost(f"these {len(new)} distributions", total, 0, ["fewer or smaller sizes"])
