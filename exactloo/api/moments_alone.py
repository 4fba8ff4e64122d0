"""Choosing and running a method that finds moments without the distribution."""

from collections.abc import Callable
from contextlib import suppress
from dataclasses import replace
from typing import Final, TypeAlias

from exactloo.api.choice import METHODS, Choice, NoMethod, check_not_drawn
from exactloo.api.run import Run
from exactloo.base.errors import ExactlooError, TooLarge, unknown, warn
from exactloo.methods.cells.bootstrap_moments import BootstrapMoments
from exactloo.methods.cells.moments import CellMoments
from exactloo.methods.cells.vote_moments import VoteMoments
from exactloo.methods.lattice.method import Lattice
from exactloo.methods.repeated import RepeatedCounts, RepeatedMoments, RepeatedSequences
from exactloo.methods.shared.method import DirectMoments, Refusal
from exactloo.model.learners.learner import Learner, Restart
from exactloo.model.request import Request
from exactloo.model.schemes import Repeated
from exactloo.model.trials import TRIAL_SECONDS
from exactloo.results.moments import Moments
from exactloo.runtime.checkpoint import CannotResume, Recipe
from exactloo.runtime.options import Options
from exactloo.runtime.runner import Runner

_METHODS: Final[
    dict[str, Callable[[Request], VoteMoments | Lattice | RepeatedMoments]]
] = {
    "cells": lambda request: (
        BootstrapMoments(request) if request.bootstrap else CellMoments(request)
    ),
    "lattice": Lattice,
    "counts": RepeatedCounts,
    "sequences": RepeatedSequences,
}
_QUICK: Final = 50_000_000
"""Nanoseconds. If one method is this quick, the later ones are not even planned."""
_BRIEF: Final = 10**9
"""Nanoseconds. If `cells` is this quick, `moments` plans no other method."""


class MomentsAlone:
    """A request's moments without its distribution. It can stand where a `Choice`
    would."""

    result_kind = "moments"
    name = ""
    resumed = False
    finished = False

    def __init__(self, request: Request, method_name: str) -> None:
        """Raises `Refusal` if the method does not apply."""
        self.request = request
        self.method_name = method_name
        self._set_up(request.learner)

    @classmethod
    def of(cls, request: Request, asked: object = "auto") -> "MomentsAlone | None":
        """The cheapest such method, or the one asked for. None if the moments need the
        distribution."""
        check_not_drawn(request)
        names = ["auto", *(each.name for each in METHODS), Lattice.name]
        if not isinstance(asked, str) or asked not in names:
            raise unknown("method", asked, names)
        found: list[MomentsAlone] = []
        reason = ""
        for name in _METHODS:
            if asked in ("auto", name) and not any(
                each.cost.nanoseconds < _QUICK for each in found
            ):
                try:
                    found.append(cls(request, name))
                except (Refusal, TooLarge) as refusal:
                    reason = f"the {name} method does not apply: {refusal}"
        has_no_other_way = asked == Lattice.name or isinstance(request.scheme, Repeated)
        if reason and not found and has_no_other_way:
            raise NoMethod(reason)
        return min(found, key=lambda each: each.cost.rank, default=None)

    def fits(self, options: Options) -> bool:
        return options.allows(self.cost.nanoseconds, self.cost.memory)

    def prepare(self, seconds: float) -> int:
        """As `Choice.prepare`."""
        try:
            return 0 if self.finished else self.method.prepare(seconds)
        except Restart as finding:
            self._restart(finding)
        return self.prepare(seconds / 4)

    def result(self, runner: Runner) -> Moments:
        """Run the method, as one computation of a call. Floats that cancel are found
        again in fractions."""
        while True:
            try:
                found = runner.computation(
                    self.name, self.recipe(), lambda: self._sure(runner)
                )
            except Restart as finding:
                self._restart(finding)
                self.prepare(TRIAL_SECONDS)
                job = f"these moments, by the {self.method_name} method,"
                runner.options.check_cost(
                    job, self.cost.nanoseconds, self.cost.memory, []
                )
            else:
                means, covariances, doubtful = DirectMoments(*found)
                if doubtful:
                    warn_of_cancelling(doubtful)
                return Moments(
                    self.request,
                    self.method_name,
                    tuple(means),
                    tuple(map(tuple, covariances)),
                )

    def recipe(self) -> Recipe:
        findings = self.method.request.learner._findings()
        return {
            "method": self.method_name,
            **({"findings": findings} if findings else {}),
            **self.method.recipe(),
        }

    def resume(self, run: Run, name: str) -> None:
        """As `Choice.resume`."""
        self.name = name
        self.finished = run.has_finished(name)
        run.follow(name, self._follow)

    def _follow(self, recipe: Recipe) -> None:
        if recipe["method"] not in _METHODS:
            raise CannotResume("is of a run by a method that this exactloo lacks")
        self.method_name = recipe["method"]
        self.resumed = True
        self._set_up(self.request.learner._knowing(recipe.get("findings", [])))
        self.method.follow(recipe)
        self.cost = self.method.cost()

    def _sure(self, runner: Runner) -> DirectMoments:
        """The method's result, or its exact one if floats are in doubt and fractions
        are within reach."""
        found = self.method.run(runner)
        if found.doubtful:
            with suppress(ExactlooError, Refusal):  # Fractions may be impossible.
                exact = MomentsAlone(
                    replace(self.method.request, exact=True), self.method_name
                )
                if exact.fits(runner.options):
                    exact.prepare(TRIAL_SECONDS)
                    return exact.method.run(runner.apart())
        return found

    def _restart(self, finding: Restart) -> None:
        finding.announce()
        self._set_up(finding.learner)
        self.resumed = False

    def _set_up(self, learner: Learner) -> None:
        request = (
            self.request
            if learner is self.request.learner
            else replace(self.request, learner=learner)
        )
        self.method = _METHODS[self.method_name](request)
        self.cost = self.method.cost()


Task: TypeAlias = Choice | MomentsAlone
"""One computation that a call or a table has planned."""


def task_for_moments(request: Request, method: str) -> Task:
    """The cheapest way to a request's moments by this method: alone, or through the
    distribution."""
    if (alone := MomentsAlone.of(request, method)) is None:
        return Choice(request, method)
    if method == "auto" and not isinstance(request.scheme, Repeated):
        with suppress(TooLarge):
            choice = Choice(request, method)
            return alone if alone.cost.rank <= choice.cost.rank else choice
    return alone


def preferred_task(request: Request, method: str, options: Options) -> Task:
    """What `moments` runs.

    On independent examples that is `cells`, which proves its digits, unless it is far
    slower than another method.
    """
    cells = None
    if isinstance(method, str) and method == "auto" and not request.class_sizes:
        with suppress(Refusal):
            cells = MomentsAlone(request, "cells")
    if cells is None or not cells.fits(options):
        return task_for_moments(request, method)
    if cells.cost.nanoseconds < _BRIEF:
        return cells
    cheapest = task_for_moments(request, method)
    return cells if cells.cost.nanoseconds < 3 * cheapest.cost.nanoseconds else cheapest


def warn_of_cancelling(moment: str) -> None:
    warn(
        f"{moment} nearly cancels, so it may have fewer than 12 good digits, "
        "and exact arithmetic is out of reach"
    )
