"""What a call would cost, found without running it."""

from collections.abc import Iterable
from dataclasses import replace
from typing import Any, Unpack

from exactloo.api.choice import (
    Choice,
    choice_for_moments,
    choice_for_rows,
    names_for_moments,
)
from exactloo.api.refusals import offering_ways_out
from exactloo.api.tasks import DistributionTask, Task, preferred_for_moments
from exactloo.base.counting import seconds_of
from exactloo.base.errors import ExactlooError, TooLarge
from exactloo.base.exact import to_flag
from exactloo.base.one_call import one_call
from exactloo.base.spelling import spelt
from exactloo.model.learners.rules import OwnRule
from exactloo.model.learners.several import Learners
from exactloo.model.request import Request
from exactloo.model.sample import Source
from exactloo.model.samplings import ClassSizes
from exactloo.model.schemes import Repeated
from exactloo.model.scores import Scoring
from exactloo.model.splits import CV
from exactloo.model.trials import TRIAL_SECONDS
from exactloo.results.plan import Plan
from exactloo.runtime.options import DEVICES, MOST_BYTES, OptionArguments, Options


@one_call
def plan(
    problem: Source,
    learner: Learners,
    m: int | None = None,
    of: str | Iterable[str] | None = None,
    *,
    cv: CV = None,
    exact: bool = True,
    method: str = "auto",
    class_sizes: ClassSizes = None,
    scoring: Scoring = "error",
    moments: bool = False,
    **options: Unpack[OptionArguments],
) -> Plan:
    """The method, steps, memory and rough time of a call, without running it.

    The call is `distribution` with the same arguments, or `moments` if that is set.

    A job over the budget is planned all the same. A user's rule is tried as the call
    would try it, which shows whether it compiles and how slow it is. The time is that
    of one CPU core, whatever the `device`.

    >>> import exactloo as xl
    >>> pair = xl.Problem.zipf(4), xl.ERM.thresholds(4)
    >>> xl.plan(*pair, 48, method="counts").steps
    202927725
    >>> xl.plan(*pair, 48, "kfold_4", moments=True).method
    'lattice'
    """
    request = Request.checked(
        problem,
        learner,
        m,
        of,
        cv=cv,
        exact=exact,
        class_sizes=class_sizes,
        scoring=scoring,
    )
    checked = Options.checked(DEVICES, **options)
    if to_flag(moments, "moments"):
        return _plan_of_moments(request, method, checked)
    with offering_ways_out(request, checked, "distribution", method):
        task = DistributionTask(request, method, checked.device)
    timed = _tried(task)
    return _plan_of(task, task.choice, timed)


def _plan_of_moments(request: Request, method: str, options: Options) -> Plan:
    if options.device != "cpu":
        raise ExactlooError(
            f"moments are found on the CPU, so leave out {spelt(device=options.device)}"
        )
    with offering_ways_out(request, options, "moments", method):
        task = preferred_for_moments(request, method, options)
    is_direct = not isinstance(task, DistributionTask)
    result = f"moments, {'without' if is_direct else 'from'} the distribution"
    timed = _tried(task)
    tried = replace(request, learner=task.method.request.learner)
    return _plan_of(task, _choice_by_name(tried), timed, result)


def _tried(task: Task[Any]) -> int:
    """Try any rule of the user's, and return the nanoseconds of its fits in the job.

    If the rule proves to need Python, the task is costed anew.
    """
    leaves = task.request.learner._leaves()
    has_rule = any(isinstance(leaf, OwnRule) for leaf in leaves)
    if not has_rule or task.device != "cpu" or not task.cost.is_possible:
        return 0
    return task.prepare(TRIAL_SECONDS)


def _choice_by_name(request: Request) -> Choice:
    """What `moments` would make of the request under each name of a method."""
    names = names_for_moments()
    if request.scheme_of(Repeated):
        reason = "it gives no distribution of a repeated estimator"
        choice = Choice(refusals=dict.fromkeys(names, reason))
    else:
        try:
            choice = choice_for_rows(request)
        except TooLarge as error:
            choice = Choice(refusals=dict.fromkeys(names, str(error)))
    for name in names:
        alone = choice_for_moments(request, [name])
        if name in alone.methods:
            choice.add(alone.methods[name])
            choice.refusals.pop(name, None)
        elif name == "lattice" or request.scheme_of(Repeated):  # There is no other way.
            choice.refusals |= alone.refusals
    return choice


def _plan_of(task: Task[Any], choice: Choice, timed: int, result: str = "") -> Plan:
    own = task.cost._replace(nanoseconds=max(task.cost.nanoseconds, timed))
    costs = choice.costs | {task.method_name: own}
    seconds = {name: seconds_of(cost.nanoseconds) for name, cost in costs.items()}
    others = seconds | choice.refusals
    del others[task.method_name]
    too_large = tuple(
        (name, cost.memory) for name, cost in costs.items() if cost.memory > MOST_BYTES
    )
    return Plan(
        task.request,
        task.method_name,
        task.cost.steps,
        task.cost.memory,
        seconds[task.method_name],
        tuple(others.items()),
        too_large,
        result,
    )
