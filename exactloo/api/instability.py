"""How unstable a learner is, under each notion of the two papers."""

from collections.abc import Iterator
from contextlib import closing
from fractions import Fraction
from typing import Any, Final, Literal, Unpack, overload

from exactloo.api.driver import run_together
from exactloo.api.refusals import check_costs
from exactloo.api.tasks import DistributionTask, Task
from exactloo.base.errors import ExactlooError, unknown
from exactloo.base.exact import Number, to_flag
from exactloo.base.one_call import one_call
from exactloo.base.text import fraction_text
from exactloo.model.learners.learner import Learner
from exactloo.model.problem import Problem
from exactloo.model.request import Request, check_pair
from exactloo.model.samplings import ClassSizes
from exactloo.model.schemes import REPLACE_ONE
from exactloo.results.distribution import Distribution
from exactloo.results.floats import meaning_of
from exactloo.runtime.options import OptionArguments, Options

NOTIONS: Final = {
    "cv": ("cv_change",),
    "overlap": ("overlap_change",),
    "weak-hypothesis": ("max_change",),
    "training": ("cv_change", "overlap_change"),
    "hypothesis": ("distance",),
    "error": ("error_change",),
    "overestimate": ("loo-train",),
    "mean-square": ("mean_square_change",),
    "loss": ("centered_change",),
}
"""The quantities that each notion is about."""

MEAN_NOTIONS: Final = ("mean-square", "loss")
"""These bound the mean of their quantity, and not a tail, so they take no beta."""


class Instability:
    """One checked call of `instability`, with a task for each position that matters."""

    def __init__(
        self,
        problem: Problem,
        learner: Learner,
        m: int,
        notion: str,
        beta: Number = 0,
        *,
        strict: bool = True,
        position: int | None = None,
        exact: bool = True,
        method: str = "auto",
        class_sizes: ClassSizes = None,
    ) -> None:
        check_pair(problem, learner)
        if not isinstance(notion, str) or notion not in NOTIONS:
            raise unknown("notion", notion, NOTIONS)
        self.notion = notion
        self.beta = meaning_of(beta, "beta").value
        self.strict = to_flag(strict, "strict")
        if self.beta < 0:
            raise ExactlooError(
                f"beta must not be negative, but is {fraction_text(self.beta, 40)}"
            )
        if notion in MEAN_NOTIONS and (self.beta or not self.strict):
            raise ExactlooError(
                f"{notion!r} is a mean and not a tail, so it takes neither beta nor "
                "strict"
            )
        if notion == "overestimate" and position is not None:
            raise ExactlooError(
                "position does not apply to 'overestimate', which leaves out every "
                "example"
            )
        request = Request.checked(
            problem,
            learner,
            m,
            NOTIONS[notion],
            exact=exact,
            class_sizes=class_sizes,
            position=position,
        )
        self.first = DistributionTask(request, method)
        self.positions = positions_of(request) if position is None else 1

    def tasks(self) -> Iterator[DistributionTask]:
        """One for each position."""
        yield self.first
        for position in range(self.positions - 1):
            yield self.first.changed(position=position)

    def delta(self, result: Distribution) -> Fraction | float:
        """The least delta at one position."""
        return least_delta(result, self.notion, self.beta, self.strict)


def positions_of(request: Request) -> int:
    """How many positions an instability is the worst of."""
    if request.is_ordered and REPLACE_ONE in request.schemes:
        return request.m
    return 1


def least_delta(
    result: Distribution, notion: str, beta: Fraction, strict: bool = True
) -> Fraction | float:
    """The least delta under a notion, from the distribution of its quantities."""
    if notion in MEAN_NOTIONS:
        mean: Fraction | float = result.mean(*NOTIONS[notion])
        return mean
    if notion == "overestimate":
        return result.cdf(-beta, "loo-train", inclusive=not strict)
    return max(result.sf(beta, name, inclusive=not strict) for name in NOTIONS[notion])


def answers(questions: list[Instability], options: Options) -> list[Fraction | float]:
    """The least delta of each. They share a budget, and are all costed first."""
    resumes = options.checkpoint is not None and options.checkpoint.is_file()
    # A hopeless job is refused before a task is made for each position.
    runs: dict[Task[Any], int] = {
        question.first: question.positions
        for question in questions
        if not (resumes and question.first.cost.is_possible)
    }
    check_costs(runs, options)
    tasks = [task for question in questions for task in question.tasks()]
    with closing(run_together(tasks, options)) as results:
        return [
            max(each.delta(next(results)) for _ in range(each.positions))
            for each in questions
        ]


@overload
def instability(
    problem: Problem,
    learner: Learner,
    m: int,
    notion: str,
    beta: Number = ...,
    *,
    strict: bool = ...,
    position: int | None = ...,
    exact: Literal[True] = ...,
    method: str = ...,
    class_sizes: ClassSizes = ...,
    **options: Unpack[OptionArguments],
) -> Fraction: ...
@overload
def instability(
    problem: Problem,
    learner: Learner,
    m: int,
    notion: str,
    beta: Number = ...,
    *,
    strict: bool = ...,
    position: int | None = ...,
    exact: bool,
    method: str = ...,
    class_sizes: ClassSizes = ...,
    **options: Unpack[OptionArguments],
) -> Fraction | float: ...
@one_call
def instability(
    problem: Problem,
    learner: Learner,
    m: int,
    notion: str,
    beta: Number = 0,
    *,
    strict: bool = True,
    position: int | None = None,
    exact: bool = True,
    method: str = "auto",
    class_sizes: ClassSizes = None,
    **options: Unpack[OptionArguments],
) -> Fraction | float:
    """The least delta for which the learner is (beta, delta)-stable on m examples.

    That is the probability that a change exceeds beta, or reaches it if `strict` is
    False. The notions "cv", "overlap", "weak-hypothesis" and "training" replace one
    example: the worst one for a learner that depends on order, unless `position` names
    it. "hypothesis" and "error" remove the last example, or the one at `position`.
    "overestimate" is the probability that `loo` is more than beta below `train`.

    "mean-square" and "loss" replace one example too, but give the least constant in
    place of a delta. With D the change in the loss on an independent test example, they
    are E D^2, and the same with D centred.

    >>> import exactloo as xl
    >>> xl.instability(xl.Problem.coin(), xl.Majority(), 7, "cv")
    Fraction(5, 32)
    """
    question = Instability(
        problem,
        learner,
        m,
        notion,
        beta,
        strict=strict,
        position=position,
        exact=exact,
        method=method,
        class_sizes=class_sizes,
    )
    return answers([question], Options.checked(**options))[0]
