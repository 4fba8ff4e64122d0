"""Which computations answer a row's columns: as few as pays, and as many as the budget allows."""

from collections.abc import Callable, Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from functools import cache
from typing import Any, Final, NamedTuple, TypeAlias, cast

from exactloo.base.counting import seconds_of
from exactloo.base.errors import ExactlooError, TooFewExamples, TooLarge
from exactloo.base.text import count_text, duration_text, size_text
from exactloo.calls.instability import positions_of
from exactloo.calls.methods import Choice, cell_moments, prepare_together
from exactloo.calls.running import running
from exactloo.engines.cells.engine import Cells
from exactloo.engines.cells.moments import CellMoments
from exactloo.engines.engine import Cost
from exactloo.model.request import Request
from exactloo.results.distribution import Distribution
from exactloo.results.moments import Moments
from exactloo.results.table import Pair, TableValue
from exactloo.runtime.options import MOST_BYTES, Options
from exactloo.runtime.runner import Runner
from exactloo.studies.columns import Question

TOO_LARGE: Final = "too large"
"""What a question needs, if that cannot even be estimated."""

Estimate: TypeAlias = Callable[[CellMoments], Cost]


class MomentsAlone:
    """A request's moments without its distribution. It stands where a `Choice` would."""

    def __init__(self, direct: CellMoments, estimate: Estimate = CellMoments.cost) -> None:
        self.direct, self.request, self.cost = direct, direct.request, estimate(direct)

    def result(self, runner: Runner) -> Moments:
        means, covariances = runner.kept(lambda: self.direct.run(lambda share: None))
        return Moments(self.request, Cells.name, tuple(means), tuple(map(tuple, covariances)))


Task: TypeAlias = Choice | MomentsAlone
Picker: TypeAlias = Callable[[Request, Sequence[Question]], Task]
"""How to compute a request that is to answer these questions."""


class Share(NamedTuple):
    """One computation and the questions that it answers."""

    questions: tuple[Question, ...]
    task: Task
    positions: int
    """An order-dependent learner's instability is that of the worst of so many."""

    @property
    def nanoseconds(self) -> int:
        return self.task.cost.nanoseconds * self.positions

    @property
    def method(self) -> str:
        return self.task.engine.name if isinstance(self.task, Choice) else Cells.name

    @property
    def how(self) -> str:
        """For a checkpoint, all besides the request that decides the results."""
        moments = "moments " * isinstance(self.task, MomentsAlone)
        return f"{moments}by {self.method}" + " at every position" * (self.positions > 1)

    def results(self, runner: Runner) -> Iterator[Distribution | Moments]:
        for position in range(self.positions):
            task = self.task
            if position:
                task = cast(Choice, task).changed(position=position - 1)
            with runner.stage(1 / self.positions):
                result = task.result(runner)
            yield result


class Answer(NamedTuple):
    cell: TableValue
    method: str | None = None
    """None if nothing was computed."""
    terms: float = 0
    """Under `exact=False`, the size of the terms in a sum that may cancel."""
    note: str = ""
    rivals: tuple[TableValue, ...] = ()


@dataclass
class RowPlan:
    """The computations of one row, and the questions that are left out."""

    shares: list[Share] = field(default_factory=list)
    refused: dict[Question, str] = field(default_factory=dict)
    """Those over the budget, each with what it would need."""
    undefined: dict[Question, Answer] = field(default_factory=dict)
    """Those for which m is too small."""


def cheapest_task(
    request: Request,
    questions: Sequence[Question],
    method: str = "auto",
    estimate: Estimate = CellMoments.cost,
) -> Task:
    """The moments alone, if they are enough and cost less than the distribution."""
    choice = Choice(request, method)
    enough = method in ("auto", "cells") and all(question.is_moment for question in questions)
    if enough and (direct := cell_moments(request)):
        moments = MomentsAlone(direct, estimate)
        return moments if moments.cost.rank <= choice.cost.rank else choice
    return choice


def plan_row(
    pair: Pair, m: int, questions: Sequence[Question], exact: bool, pick: Picker, options: Options
) -> RowPlan:
    """Cheap columns come first. Each joins a computation if that costs less than one of its own."""

    @cache
    def request_of(names: tuple[str, ...]) -> Request:
        return Request.checked(pair.problem, pair.learner, m, names, exact=exact)

    def share_of(*asked: Question) -> Share:
        request = request_of(tuple(sorted({name for question in asked for name in question.names})))
        return Share(asked, pick(request, asked), positions_of(request) if asked[0].notion else 1)

    plan, alone = RowPlan(), []
    for question in questions:
        try:
            alone.append(share_of(question))
        except TooLarge:
            plan.refused[question] = TOO_LARGE
        except TooFewExamples as error:
            plan.undefined[question] = _undefined(question, str(error))
        except ExactlooError as error:
            place = f"{question.text} of {pair.learner_name} on {pair.problem_name} at m = {count_text(m)}"
            raise type(error)(f"{place}: {error}") from None
    for share in sorted(alone, key=lambda share: share.nanoseconds):
        ways = []
        for index, other in enumerate(plan.shares):
            if other.positions == share.positions:
                with suppress(ExactlooError):  # Their quantities may not go together.
                    joint = share_of(*other.questions, *share.questions)
                    if joint.positions == share.positions:
                        ways.append([*plan.shares[:index], joint, *plan.shares[index + 1 :]])
        ways = [way for way in (*ways, [*plan.shares, share]) if _fits(way, options)]
        if ways:
            plan.shares = min(ways, key=lambda way: sum(share.nanoseconds for share in way))
        else:
            plan.refused[share.questions[0]] = _need(share)
    return plan


def run_rows(plans: Sequence[RowPlan], options: Options) -> list[dict[Question, Answer]]:
    """Each row's answers, from one run. A distribution is let go as soon as its questions are answered."""
    choices = [task for plan in plans for _, task, _ in plan.shares if isinstance(task, Choice)]
    timed: dict[Task, int] = dict(zip(choices, prepare_together(choices), strict=True))
    for plan in plans:  # A user's rule may have proved to need Python.
        while not _fits(plan.shares, options):
            plan.shares.remove(share := max(plan.shares, key=lambda share: share.nanoseconds))
            plan.refused |= dict.fromkeys(share.questions, _need(share))
    shares = [share for plan in plans for share in plan.shares]
    total = max(sum(share.nanoseconds for share in shares), 1)
    tasks = [(share.task.request, share.how) for share in shares]
    rows = [dict(plan.undefined) for plan in plans]
    slowest = max((sum(timed.get(task, 0) * times for _, task, times in p.shares) for p in plans), default=0)
    with running(tasks, options, slowest) as runner:
        for plan, row in zip(plans, rows, strict=True):
            for share in plan.shares:
                with runner.stage(share.nanoseconds / total):
                    try:
                        row |= _answers(share, runner)
                    except TooLarge:  # A user's learner has turned out to toss coins, or to need Python.
                        plan.refused |= dict.fromkeys(share.questions, TOO_LARGE)
    return rows


def _answers(share: Share, runner: Runner) -> dict[Question, Answer]:
    found = [[_answer(question, result) for question in share.questions] for result in share.results(runner)]
    worst = (
        max(answers, key=lambda answer: cast(float, answer.cell)) for answers in zip(*found, strict=True)
    )
    return dict(zip(share.questions, worst, strict=True))


def _answer(question: Question, result: Any) -> Answer:
    if question.function == "corr":
        for name in question.names:
            if not result._variance(result._index(name)):
                return _undefined(question, f"{name} is constant", result.method)
    terms = 0 if result.exact else question.terms(result)
    return Answer(question.answer(result), result.method, terms, rivals=question.rivals(result))


def _undefined(question: Question, reason: str, method: str | None = None) -> Answer:
    return Answer(None, method, note=f"{question.text} is undefined: {reason}")


def _fits(shares: Sequence[Share], options: Options) -> bool:
    memory = max((share.task.cost.memory for share in shares), default=0)
    return options.allows(sum(share.nanoseconds for share in shares), memory)


def _need(share: Share) -> str:
    memory = share.task.cost.memory
    return size_text(memory) if memory > MOST_BYTES else duration_text(seconds_of(share.nanoseconds))
