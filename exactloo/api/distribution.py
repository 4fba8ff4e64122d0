"""The calls that give a `Distribution`: of named quantities, or of a user's own."""

from collections.abc import Callable, Iterable
from typing import Any, Unpack

from exactloo.api.driver import run_one
from exactloo.api.refusals import offering_ways_out
from exactloo.api.tasks import DistributionTask
from exactloo.base.one_call import one_call
from exactloo.model.learners.several import Learners
from exactloo.model.request import Request
from exactloo.model.sample import Source
from exactloo.model.samplings import ClassSizes
from exactloo.model.scores import Scoring
from exactloo.model.splits import CV
from exactloo.model.user_statistic import FunctionRequest
from exactloo.results.distribution import Distribution
from exactloo.runtime.options import DEVICES, OptionArguments, Options


@one_call
def distribution(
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
    **options: Unpack[OptionArguments],
) -> Distribution:
    """The distribution of one or more quantities, over all samples of m examples.

    A `Sample` may stand in place of the problem, without m. The distribution is then
    over its shuffles.

    `of` names the quantities, such as "loo", "kfold_5_var", "true" and "loo-true". A
    mapping gives several learners, whose quantities are named as in "a.loo-b.loo".
    `scoring` is "error", "accuracy", "balanced_accuracy", "recall", "precision", "f1",
    or a table `loss[label][prediction]`. The last three names take a positive label:
    "f1:case".

    `cv` is as in scikit-learn: a number of stratified folds, a splitter, or a list of
    (train, test) indices. It defines the estimator "split", and a sample's rows then
    keep their order. `of` is by default "split_mean" with `cv`, and "loo" without.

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
    with offering_ways_out(request, checked, "distribution", method):
        task = DistributionTask(request, method, checked.device)
    return run_one(task, checked, "distribution")


def statistic(
    problem: Source,
    function: Callable[..., Any],
    m: int | None = None,
    *,
    names: str | Iterable[str] | None = None,
    exact: bool = True,
    class_sizes: ClassSizes = None,
    **options: Unpack[OptionArguments],
) -> Distribution:
    """The distribution of `function(counts)` over all samples of m examples.

    The function gets the array `counts[point, label]`. It returns a whole number, or a
    tuple of them with one of `names` for each. For a ratio, return both parts, and
    divide them with `Distribution.map`. The function is compiled and checked as a
    `CountRule` is. The other arguments are `distribution`'s.

    >>> import exactloo as xl
    >>> def lead(counts):
    ...     return abs(counts[0, 1] - counts[0, 0])
    >>> xl.statistic(xl.Problem.coin(), lead, 4).mean()
    Fraction(3, 2)
    """
    request = FunctionRequest.of_user(problem, function, m, names, exact, class_sizes)
    return run_one(DistributionTask(request), Options.checked(**options))
