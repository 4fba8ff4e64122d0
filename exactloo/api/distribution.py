"""The main call, and its plan."""

from collections.abc import Iterable
from typing import Unpack

from exactloo.api.choice import Choice
from exactloo.api.refusals import offering_ways_out
from exactloo.api.running import run_one
from exactloo.base.counting import seconds_of
from exactloo.base.one_call import one_call
from exactloo.model.learners.several import Learners
from exactloo.model.request import ClassSizes, Request
from exactloo.model.sample import Source
from exactloo.model.scores import Scoring
from exactloo.results.distribution import Distribution
from exactloo.results.plan import Plan
from exactloo.runtime.options import DEVICES, MOST_BYTES, OptionArguments, Options


@one_call
def distribution(
    problem: Source,
    learner: Learners,
    m: int | None = None,
    of: str | Iterable[str] = "loo",
    *,
    exact: bool = True,
    method: str = "auto",
    class_sizes: ClassSizes = None,
    scoring: Scoring = "error",
    **options: Unpack[OptionArguments],
) -> Distribution:
    """The distribution of one quantity, or the joint one of several, over all samples
    of m examples.

    A `Sample` may stand in place of the problem, without m. The distribution is then
    over its shuffles.

    `of` names the quantities, such as "loo", "kfold_5_var", "true" and "loo-true". A
    mapping gives several learners, whose quantities are named as in "a.loo-b.loo".
    `scoring` is "error", "accuracy", "balanced_accuracy", "recall", "precision", "f1",
    or a table `loss[label][prediction]`. The last three names take a positive label:
    "f1:case".

    Probabilities are fractions, or floats good to 12 digits under `exact=False`.
    `class_sizes` fixes the number of examples of each label: to a list, or to the
    "proportional" ones.

    Every `method` that applies gives the same answer, and "auto" takes the cheapest.
    The options are `workers`, `executor`, `checkpoint`, `progress` and `budget`; a job
    over the budget raises `TooLarge` before it starts.

    >>> import exactloo as xl
    >>> xl.distribution(xl.Problem.coin(), xl.Majority(), 10).pmf[1]
    Fraction(63, 256)
    """
    request = Request.checked(
        problem, learner, m, of, exact=exact, class_sizes=class_sizes, scoring=scoring
    )
    checked = Options.checked(DEVICES, **options)
    return run_one(_choice(request, method, checked), checked, "distribution")


def plan(
    problem: Source,
    learner: Learners,
    m: int | None = None,
    of: str | Iterable[str] = "loo",
    *,
    exact: bool = True,
    method: str = "auto",
    class_sizes: ClassSizes = None,
    scoring: Scoring = "error",
    **options: Unpack[OptionArguments],
) -> Plan:
    """The method, steps, memory and rough time of the same call to `distribution`,
    without running it.

    A job over the budget is planned all the same. A user's rule is taken to be quick
    and to compile. The time is that of one CPU core, whatever the `device`.

    >>> import exactloo as xl
    >>> xl.plan(xl.Problem.zipf(4), xl.ERM.thresholds(4), 48, method="counts").steps
    202927725
    """
    request = Request.checked(
        problem, learner, m, of, exact=exact, class_sizes=class_sizes, scoring=scoring
    )
    choice = _choice(request, method, Options.checked(DEVICES, **options))
    others = {
        name: seconds_of(cost.nanoseconds) for name, cost in choice.costs.items()
    } | choice.refusals
    cost = choice.cost
    name = choice.method_name
    del others[name]
    too_large = tuple(
        (other, each.memory)
        for other, each in choice.costs.items()
        if each.memory > MOST_BYTES
    )
    seconds = seconds_of(cost.nanoseconds)
    return Plan(
        request,
        name,
        cost.steps,
        cost.memory,
        seconds,
        tuple(others.items()),
        too_large,
    )


def _choice(request: Request, method: str, options: Options) -> Choice:
    with offering_ways_out(request, options, "distribution", method):
        return Choice(request, method, options.device)
