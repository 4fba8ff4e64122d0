"""A task is one request with its chosen method, and gives one result.

`Task` carries the method through trials, checkpoints and restarts. Each subclass says
only which methods there are to choose from, and how their answer becomes a result.
"""

import copy
from abc import ABC, abstractmethod
from contextlib import suppress
from dataclasses import replace
from fractions import Fraction
from functools import partial
from typing import Any, ClassVar, Final, Generic, Self, TypeVar

from exactloo.api.choice import (
    Choice,
    NoMethod,
    choice_for_moments,
    choice_for_rows,
    names_for_moments,
    names_for_rows,
)
from exactloo.api.run import Run
from exactloo.base.column import Array, Column
from exactloo.base.errors import ExactlooError, TooLarge, unknown, warn
from exactloo.base.spelling import spelt
from exactloo.base.text import counted
from exactloo.methods.shared.polynomials import variances_in
from exactloo.model.learners.learner import Restart
from exactloo.model.request import Request
from exactloo.model.samplings import Independent
from exactloo.model.schemes import Bootstrap, Repeated
from exactloo.model.trials import TRIAL_SECONDS
from exactloo.results.distribution import Distribution, from_rows
from exactloo.results.moments import Moments
from exactloo.runtime.checkpoint import CannotResume, another_request
from exactloo.runtime.method import DirectMoments, Method, Recipe, Refusal
from exactloo.runtime.options import Options
from exactloo.runtime.prices import Cost
from exactloo.runtime.runner import Runner
from exactloo.simulation.job import Drawing, Simulation
from exactloo.simulation.permutations import Permutations, Tally, own_and_permuted
from exactloo.simulation.statistics import fold_counts

Result = TypeVar("Result", covariant=True)

_BRIEF: Final = 10**9
"""Nanoseconds. If `cells` is this quick, `moments` plans no other method."""

_CELLS_SLOWDOWN: Final = 3
"""`moments` prefers `cells` unless another method is this many times quicker."""


class Task(ABC, Generic[Result]):
    """A request, by the method that was `asked` for, or under "auto" the cheapest.

    Making a task computes nothing. It raises `NoMethod` if the method does not apply.
    """

    result_kind: ClassVar[str]
    """What checkpoints call this kind of result."""
    method: Method[Any]
    method_name: str
    cost: Cost
    choice: Choice
    """What the other methods would cost."""
    name = ""
    """What the call's checkpoint calls this task."""
    resumed = False
    """Whether the checkpoint has its recipe."""
    finished = False
    """Whether the checkpoint has its result."""

    def __init__(
        self, request: Request, asked: str = "auto", device: str = "cpu"
    ) -> None:
        self.request = request
        """As the user gave it. The method's own also has what trials have found."""
        self.asked = asked
        self.device = device
        self._set_up(request, asked)

    @abstractmethod
    def _choice(self, request: Request, method_name: str) -> Choice:
        """The methods' costs. Only that of this method is needed, unless "auto"."""

    @abstractmethod
    def _answer(self, runner: Runner) -> Any:
        """Run the method, and give its answer as data that a checkpoint can keep."""

    @abstractmethod
    def _result_from(self, answer: Any) -> Result:
        """What the user gets."""

    def fits(self, options: Options) -> bool:
        """Whether the method stays within the budget and the memory limit."""
        return options.allows(self.cost.nanoseconds, self.cost.memory)

    def changed(self, **changes: Any) -> Self:
        """A new task by the same method, whose request differs in these fields."""
        task = copy.copy(self)
        task.request = replace(self.method.request, **changes)
        task.name = ""
        task.resumed = False
        task.finished = False
        task._set_up(task.request, self.method_name)
        return task

    def name_in(self, run: Run) -> str:
        return run.name(self.request, self.result_kind)

    def resume(self, run: Run, name: str) -> None:
        """Take this name in the call's checkpoint, and follow any recipe under it."""
        self.name = name
        self.finished = run.has_finished(name)
        run.follow(name, self._follow)

    def recipe(self) -> dict[str, Any]:
        """What a checkpoint records of this task."""
        findings = self.method.request.learner._findings()
        return {
            "method": self.method_name,
            "findings": findings,
            **self.method.recipe(),
        }

    def decide(self, recipe: Recipe) -> None:
        """Make the method anew, to decide as this recipe says."""
        self.method = self._made(recipe)
        if self.method.recipe().get("kernel") != recipe.get("kernel"):
            raise CannotResume(
                "is of a run on another device, or by a kernel that this exactloo lacks"
            )
        self.cost = self.method.cost()

    def prepare(self, seconds: float) -> int:
        """Try a user's learner, as `Method.prepare` does. This may raise the cost."""
        if self.finished:
            return 0
        try:
            return self.method.prepare(seconds)
        except Restart as finding:
            self.restart(finding)
        return self.prepare(seconds / 4)

    def restart(self, finding: Restart) -> None:
        """Make the method anew, with what has been found out about a user's rule."""
        finding.announce()
        self._set_up(replace(self.request, learner=finding.learner), self.method_name)
        self.resumed = False

    def result(self, runner: Runner) -> Result:
        """Run the method, unless the checkpoint has its answer.

        This raises `Restart` if a user's rule proves to toss coins, or to need Python.
        """
        recipe = self.recipe() if self.name else {}
        answer = runner.computation(self.name, recipe, partial(self._answer, runner))
        return self._result_from(answer)

    def _set_up(self, request: Request, method_name: str) -> None:
        choice = self._choice(request, method_name)
        if method_name == "auto":
            method_name = choice.cheapest
        if method_name not in choice.methods:
            raise self._no_method(method_name, choice)
        self.choice = choice
        self.method_name = method_name
        self.method = choice.methods[method_name]
        self.cost = choice.costs[method_name]

    def _no_method(self, name: str, choice: Choice) -> NoMethod:
        where = "" if self.device == "cpu" else f" with {spelt(device=self.device)}"
        reason = choice.refusals.get(name, "it gives no such result")
        return NoMethod(f"the {name} method does not apply{where}: {reason}")

    def _follow(self, recipe: Recipe) -> None:
        name = recipe.get("method", self.method_name)
        if self.asked not in ("auto", name):
            raise CannotResume(another_request(f"by the {name} method"))
        self.resumed = True
        if self.finished:
            self.method_name = name
            return
        learner = self.request.learner._knowing(recipe.get("findings", []))
        try:
            self._set_up(replace(self.request, learner=learner), name)
        except NoMethod:
            raise CannotResume(
                "is of a run on another device, or by a method that this exactloo lacks"
            ) from None
        self.decide(recipe)

    def _made(self, recipe: Recipe) -> Method[Any]:
        return type(self.method)(self.method.request, recipe)


class DistributionTask(Task[Distribution]):
    result_kind = "distribution"

    def __init__(
        self, request: Request, asked: str = "auto", device: str = "cpu"
    ) -> None:
        if isinstance(asked, str) and asked == "lattice":
            raise NoMethod("the lattice method gives only moments")
        _check_method(asked, names_for_rows())
        if request.scheme_of(Repeated):
            raise NoMethod("no method gives the distribution of a repeated estimator")
        _check_not_drawn(request)
        super().__init__(request, asked, device)

    def _choice(self, request: Request, method_name: str) -> Choice:
        # A refusal and a plan also quote the methods that were not asked for.
        return choice_for_rows(request, self.device)

    def _answer(self, runner: Runner) -> Any:
        columns, masses, denominator = self.method.run(runner)
        values = [(column.numerators, column.denominator) for column in columns]
        return values, masses, denominator

    def _result_from(self, answer: Any) -> Distribution:
        values, masses, denominator = answer
        columns = [Column(*each) for each in values]
        return from_rows(self.request, self.method_name, columns, masses, denominator)


class MomentsTask(Task[Moments]):
    """Moments, by a method that needs no distribution."""

    result_kind = "moments"

    def __init__(self, request: Request, asked: str = "auto") -> None:
        _check_not_drawn(request)
        super().__init__(request, asked)

    @classmethod
    def if_any(cls, request: Request, asked: str = "auto") -> Self | None:
        """The task, or None if these moments need the distribution."""
        _check_not_drawn(request)
        _check_method(asked, names_for_moments())
        try:
            return cls(request, asked)
        except NoMethod:
            if asked == "lattice" or request.scheme_of(Repeated):  # There is none.
                raise
        return None

    def recipe(self) -> dict[str, Any]:
        recipe = super().recipe()
        if not recipe["findings"]:  # As stored recipes have it.
            del recipe["findings"]
        return recipe

    def _choice(self, request: Request, method_name: str) -> Choice:
        names = names_for_moments() if method_name == "auto" else [method_name]
        return choice_for_moments(request, names)

    def _no_method(self, name: str, choice: Choice) -> NoMethod:
        if name in choice.refusals:
            return super()._no_method(name, choice)
        return NoMethod(
            f"the {name} method does not apply: it finds moments from a distribution, "
            "and no method gives the distribution of a repeated estimator"
        )

    def _answer(self, runner: Runner) -> DirectMoments:
        """Floats that cancel are found again in fractions, if those are in reach."""
        found: DirectMoments = self.method.run(runner)
        if found.doubtful:
            with suppress(ExactlooError):  # Fractions may be impossible.
                exact = self.changed(exact=True)
                if exact.fits(runner.options):
                    exact.prepare(TRIAL_SECONDS)
                    found = exact.method.run(runner.apart())
        return found

    def _result_from(self, answer: Any) -> Moments:
        # A stored answer is a plain tuple, which may lack the last field.
        means, covariances, doubtful = DirectMoments(*answer)
        if doubtful:
            warn_of_cancelling(doubtful)
        rows = tuple(map(tuple, covariances))
        return Moments(self.request, self.method_name, tuple(means), rows)


class DrawingTask(Task[Result]):
    """This many draws, by a simulation."""

    kind: ClassVar[type[Drawing[Any]]]

    def __init__(self, request: Request, draws: int, seed: int) -> None:
        self.draws = draws
        self.seed = seed
        super().__init__(request)

    def name_in(self, run: Run) -> str:
        return self.result_kind  # A call has only one.

    def recipe(self) -> dict[str, Any]:
        recipe = super().recipe()
        del recipe["method"]  # As stored recipes have it.
        return recipe

    def _choice(self, request: Request, method_name: str) -> Choice:
        choice = Choice(most_general=Drawing.name)
        try:
            choice.add(self._drawing(request, None))
        except Refusal as refusal:
            raise NoMethod(f"simulate does not apply: {refusal}") from None
        return choice

    def _made(self, recipe: Recipe) -> Method[Any]:
        return self._drawing(self.method.request, recipe)

    def _drawing(self, request: Request, recipe: Recipe | None) -> Method[Any]:
        return self.kind(request, recipe, draws=self.draws, seed=self.seed)

    def _answer(self, runner: Runner) -> Any:
        return self.method.run(runner)


class DrawsTask(DrawingTask[Array]):
    """The draws of `simulate`, as `[draw, column]`."""

    result_kind = "draws"
    kind = Simulation

    def _result_from(self, answer: Array) -> Array:
        return answer


class PermutationsTask(DrawingTask[tuple[Fraction, list[Tally]]]):
    """The value on a sample, and those on this many permutations of its labels."""

    result_kind = "permutations"
    kind = Permutations

    def _drawing(self, request: Request, recipe: Recipe | None) -> Method[Any]:
        return self.kind(request, recipe, draws=1 + self.draws, seed=self.seed)

    def _result_from(self, answer: Any) -> tuple[Fraction, list[Tally]]:
        return own_and_permuted(answer)


def cheapest_for_moments(request: Request, asked: str) -> Task[Moments | Distribution]:
    """The cheaper of the moments alone and the distribution, by this method."""
    alone = MomentsTask.if_any(request, asked)
    if alone is None:
        return _through_distribution(request, asked)
    if asked == "auto" and not request.scheme_of(Repeated):
        with suppress(TooLarge):
            whole = DistributionTask(request)
            if whole.cost.rank < alone.cost.rank:
                return whole
    return alone


def _through_distribution(request: Request, asked: str) -> DistributionTask:
    """`cells` serves other requests for moments alone, so its refusal has two parts."""
    try:
        return DistributionTask(request, asked)
    except NoMethod:
        if asked != "cells":
            raise
        alone = choice_for_moments(request, [asked]).refusals[asked]
        whole = choice_for_rows(request).refusals[asked]
        if alone == whole:
            raise
        raise NoMethod(
            f"the cells method does not apply: for moments alone, {alone}; and for "
            f"their distribution, {whole}"
        ) from None


def preferred_for_moments(
    request: Request, asked: str, options: Options
) -> Task[Moments | Distribution]:
    """What `moments` runs.

    On independent examples that is `cells`, which proves its digits, unless it is far
    slower than another method.
    """
    _check_method(asked, names_for_moments())
    if any(variances_in(request)):
        return _for_variance_of_folds(request, asked, options)
    cells = None
    if asked == "auto" and isinstance(request.sampling, Independent):
        with suppress(NoMethod):
            cells = MomentsTask(request, "cells")
            cells.asked = asked
    if cells is None or not cells.fits(options):
        return cheapest_for_moments(request, asked)
    if cells.cost.nanoseconds < _BRIEF:
        return cells
    cheapest = cheapest_for_moments(request, asked)
    if cells.cost.nanoseconds < _CELLS_SLOWDOWN * cheapest.cost.nanoseconds:
        return cells
    return cheapest


def _for_variance_of_folds(
    request: Request, asked: str, options: Options
) -> Task[Moments | Distribution]:
    """Only the distribution gives more than its mean, so that is taken if it fits."""
    with suppress(NoMethod, TooLarge):
        whole = DistributionTask(request, asked)
        if whole.fits(options):
            return whole
    return cheapest_for_moments(request, asked)


def warn_of_cancelling(moment: str) -> None:
    warn(
        f"{moment} nearly cancels, so it may have fewer than 12 good digits, "
        "and exact arithmetic is out of reach"
    )


def _check_method(asked: object, names: list[str]) -> None:
    known = ["auto", *names]
    if not isinstance(asked, str) or asked not in known:
        raise unknown("method", asked, known)


def _check_not_drawn(request: Request) -> None:
    if any(fold_counts(request)):
        raise NoMethod("only simulate gives the score of each fold")
    bootstrap = request.scheme_of(Bootstrap)
    if bootstrap and bootstrap.resamples:
        resamples = counted(bootstrap.resamples, "resample")
        raise NoMethod(f"only simulate draws {resamples}")
