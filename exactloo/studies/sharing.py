"""Which computations answer a row's columns: as few as pays, and as many as the budget allows."""

from collections.abc import Callable, Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from functools import partial
from typing import Any, Final, NamedTuple, TypeAlias, cast

from exactloo.api import version_1
from exactloo.api.choice import Choice, MomentsAlone, Task
from exactloo.api.instability import positions_of
from exactloo.api.run import Run
from exactloo.api.running import prepare_together, result_of
from exactloo.base.counting import seconds_of
from exactloo.base.errors import ExactlooError, TooFewExamples, TooLarge
from exactloo.base.text import count_text, duration_text, size_text
from exactloo.model.request import Request
from exactloo.results.distribution import Distribution
from exactloo.results.moments import Moments
from exactloo.results.table import Pair, TableValue
from exactloo.runtime.checkpoint import Recipe, recipe_key
from exactloo.runtime.options import MOST_BYTES, Options
from exactloo.runtime.runner import Runner
from exactloo.studies.columns import Question

TOO_LARGE: Final = "too large"
"""What a question needs, if that cannot even be estimated."""

_SHARES: Final = "shares"
"""The entry of a table's checkpoint that says which columns of each row share a computation."""

TaskFor: TypeAlias = Callable[[Request, Sequence[Question]], Task]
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

    def results(self, run: Run, runner: Runner) -> Iterator[Distribution | Moments]:
        for position in range(self.positions):
            task = self.task
            if position:
                task = cast(Choice, task).changed(position=position - 1)
                task.resume(run, self.task.name and f"{self.task.name}@{position - 1}")
            with runner.stage(1 / self.positions):
                result = result_of(task, runner) if isinstance(task, Choice) else task.result(runner)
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

    pair: Pair
    m: int
    questions: Sequence[Question]
    exact: bool
    task_for: TaskFor
    shares: list[Share] = field(default_factory=list)
    refused: dict[Question, str] = field(default_factory=dict)
    """Those over the budget, each with what it would need."""
    undefined: dict[Question, Answer] = field(default_factory=dict)
    """Those for which m is too small."""
    _requests: dict[tuple[str, ...], Request] = field(default_factory=dict)

    def share_of(self, asked: Sequence[Question], task_for: TaskFor) -> Share:
        """One computation for all these questions."""
        names = tuple(sorted({name for question in asked for name in question.names}))
        if names not in self._requests:
            pair = self.pair
            self._requests[names] = Request.checked(
                pair.problem, pair.learner, self.m, names, exact=self.exact
            )
        request = self._requests[names]
        return Share(tuple(asked), task_for(request, asked), positions_of(request) if asked[0].notion else 1)


def cheapest_task(request: Request, questions: Sequence[Question], method: str = "auto") -> Task:
    """The moments alone, if they are enough and cost less than the distribution."""
    choice = Choice(request, method)
    if method in ("auto", "cells") and _moments_suffice(questions) and (moments := MomentsAlone.of(request)):
        return moments if moments.cost.rank <= choice.cost.rank else choice
    return choice


def _moments_suffice(questions: Sequence[Question]) -> bool:
    return all(question.is_moment for question in questions)


def plan_row(
    pair: Pair, m: int, questions: Sequence[Question], exact: bool, task_for: TaskFor, options: Options
) -> RowPlan:
    """Cheap columns come first. Each joins a computation if that costs less than one of its own."""
    plan, alone = RowPlan(pair, m, questions, exact, task_for), []
    for question in questions:
        try:
            alone.append(plan.share_of([question], task_for))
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
                    joint = plan.share_of([*other.questions, *share.questions], task_for)
                    if joint.positions == share.positions:
                        ways.append([*plan.shares[:index], joint, *plan.shares[index + 1 :]])
        ways = [way for way in (*ways, [*plan.shares, share]) if _fits(way, options)]
        if ways:
            plan.shares = min(ways, key=lambda way: sum(share.nanoseconds for share in way))
        else:
            plan.refused[share.questions[0]] = _need(share)
    return plan


def run_rows(plans: Sequence[RowPlan], options: Options, call: str) -> list[dict[Question, Answer]]:
    """Each row's answers, from one run of the `call`.

    A distribution is let go once its questions are answered.
    """
    run = _resumed(plans, options, call)
    choices = [task for plan in plans for _, task, _ in plan.shares if isinstance(task, Choice)]
    timed: dict[Task, int] = dict(zip(choices, prepare_together(choices, run), strict=True))
    for plan in plans:  # A user's rule may have proved to need Python.
        while not _fits(plan.shares, options) and (new := [s for s in plan.shares if not s.task.resumed]):
            plan.shares.remove(share := max(new, key=lambda share: share.nanoseconds))
            plan.refused |= dict.fromkeys(share.questions, _need(share))
    shares = [share for plan in plans for share in plan.shares]
    total = max(sum(share.nanoseconds for share in shares), 1)
    rows = [dict(plan.undefined) for plan in plans]
    slowest = max((sum(timed.get(task, 0) * times for _, task, times in p.shares) for p in plans), default=0)
    recipes = {}
    if run.checkpoint is not None:
        recipes = {share.task.name: share.task.recipe() for share in shares}
        recipes[_SHARES] = _shares_recipe(plans, [plan.shares for plan in plans])
    with run.started(recipes, slowest) as runner:
        for plan, row in zip(plans, rows, strict=True):
            for share in plan.shares:
                with runner.stage(share.nanoseconds / total):
                    try:
                        row |= _answers(share, run, runner)
                    except TooLarge:  # A user's learner has turned out to toss coins, or to need Python.
                        plan.refused |= dict.fromkeys(share.questions, TOO_LARGE)
    return rows


def _resumed(plans: Sequence[RowPlan], options: Options, call: str) -> Run:
    """The call's run, once the plans have been brought into line with its checkpoint."""
    rows = [Request(p.pair.problem, p.pair.learner, p.m, (), p.exact, None, p.m - 1) for p in plans]
    run = Run(options, rows, (call, [[question.text for question in plan.questions] for plan in plans]))

    def replanned(pick: version_1.TaskChooser) -> list[Sequence[Share]]:
        def task_for(request: Request, questions: Sequence[Question]) -> Task:
            return pick(request, _moments_suffice(questions))

        return [plan_row(p.pair, p.m, p.questions, p.exact, task_for, options).shares for p in plans]

    def upgrade(header: dict[str, str], old: dict[str, Any]) -> dict[str, Any]:
        shares, entries = version_1.upgraded_table(run, [p.shares for p in plans], replanned, header, old)
        return entries | {recipe_key(_SHARES): _shares_recipe(plans, shares)}

    run.open(upgrade)
    recorded = run.follow(_SHARES, lambda recipe: recipe["rows"]) or [[] for _ in plans]
    for plan, shares in zip(plans, recorded, strict=True):
        if shares:
            _follow(plan, shares, options)
        for _, task, _ in plan.shares:
            task.resume(run, run.name(task.request, task.result_kind))
    return run


def _shares_recipe(plans: Sequence[RowPlan], rows: Sequence[Sequence[Share]]) -> Recipe:
    """For each computation of each row: the columns that it answers, and the kind of its result."""
    return {
        "rows": [
            [(list(map(plan.questions.index, share.questions)), share.task.result_kind) for share in shares]
            for plan, shares in zip(plans, rows, strict=True)
        ]
    }


def _follow(plan: RowPlan, recorded: Sequence[tuple[list[int], str]], options: Options) -> None:
    """Take the recorded computations for a row. Columns that they leave out are planned anew."""

    def task_for(kind: str, request: Request, questions: Sequence[Question]) -> Task:
        if kind == MomentsAlone.result_kind and (moments := MomentsAlone.of(request)):
            return moments
        return Choice(request, "auto")

    shares = [
        plan.share_of([plan.questions[column] for column in columns], partial(task_for, kind))
        for columns, kind in recorded
    ]
    others = [question for question in plan.questions if not any(question in s.questions for s in shares)]
    rest = plan_row(plan.pair, plan.m, others, plan.exact, plan.task_for, options)
    plan.shares, plan.refused = shares + rest.shares, rest.refused


def _answers(share: Share, run: Run, runner: Runner) -> dict[Question, Answer]:
    found = [
        [_answer(question, result) for question in share.questions] for result in share.results(run, runner)
    ]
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
