"""Choosing the method for a request, and carrying that choice through trials,
checkpoints and restarts."""

from collections.abc import Sequence
from dataclasses import replace
from functools import partial
from typing import Any, Final

from exactloo.api.run import Run
from exactloo.base.column import Array, Column
from exactloo.base.errors import ExactlooError, unknown
from exactloo.base.text import counted
from exactloo.methods.cells.method import Cells
from exactloo.methods.chain.method import Chain
from exactloo.methods.counts import Counts
from exactloo.methods.cuda.method import CudaCounts
from exactloo.methods.function import FunctionCounts
from exactloo.methods.margins.method import Margins
from exactloo.methods.sequences import Sequences
from exactloo.methods.squares import SquaredCounts, SquaredSequences
from exactloo.methods.tagged import TaggedCounts, TaggedSequences
from exactloo.methods.walk import Walk
from exactloo.model.learners.learner import Learner, Restart
from exactloo.model.request import Request
from exactloo.model.schemes import Repeated
from exactloo.model.user_statistic import FunctionRequest
from exactloo.results.distribution import Distribution, from_rows
from exactloo.runtime.checkpoint import CannotResume, Recipe, another_request
from exactloo.runtime.method import Method, Refusal, Rows
from exactloo.runtime.options import Options
from exactloo.runtime.prices import Cost
from exactloo.runtime.runner import Runner

METHODS: Final[Sequence[type[Method[Rows]]]] = (
    Cells,
    Margins,
    Counts,
    Walk,
    Chain,
    Sequences,
)
"""Every method for a learner that picks labels. Of two with equal estimates, the
earlier is chosen."""

_SQUARED: Final[Sequence[type[Method[Rows]]]] = (SquaredCounts, SquaredSequences)
"""The methods for a learner that predicts numbers."""


class NoMethod(ExactlooError):
    """No method serves the request as it was asked. `refusals` finds the ways out."""


class Choice:
    """The method for a request: the one that was `asked` for, or under "auto" the
    cheapest that applies.

    Making a choice asks every method for its cost or its reason for refusing, and
    computes nothing.
    """

    result_kind = "distribution"
    name = ""
    """What the call's checkpoint calls this computation."""
    resumed = False
    """Whether the checkpoint has the recipe of this computation."""
    finished = False
    """Whether the checkpoint has its result."""

    def __init__(self, request: Request, asked: str, device: str = "cpu") -> None:
        names = [kind.name for kind in METHODS]
        if isinstance(asked, str) and asked == "lattice":
            raise NoMethod("the lattice method gives only moments")
        if not isinstance(asked, str) or asked not in ("auto", *names):
            raise unknown("method", asked, ["auto", *names])
        if isinstance(request.scheme, Repeated):
            raise NoMethod("no method gives the distribution of a repeated estimator")
        check_not_drawn(request)
        self.request = request
        self.device = device
        self.asked = asked
        self.costs: dict[str, Cost] = {}
        self.refusals: dict[str, str] = {}
        methods = {}
        (kinds, why_absent) = _offered(request, device)
        for kind in kinds:
            try:
                method = kind(request)
                methods[kind.name], self.costs[kind.name] = method, method.cost()
            except Refusal as refusal:
                self.refusals[kind.name] = str(refusal)
        self.refusals |= {
            name: why_absent for name in names if name not in methods | self.refusals
        }
        name = asked
        if asked == "auto":  # If no method applies, the most general says why.
            name = self.cheapest if methods else kinds[-1].name
        if name in self.refusals:
            where = "" if device == "cpu" else f' with device="{device}"'
            raise NoMethod(
                f"the {name} method does not apply{where}: {self.refusals[name]}"
            )
        self.routes = {each: method.route for each, method in methods.items()}
        self.method_name, self.method, self.cost = name, methods[name], self.costs[name]

    @property
    def cheapest(self) -> str:
        """The name of the method that "auto" takes."""
        return min(self.costs, key=lambda name: self.costs[name].rank)

    def fits(self, options: Options) -> bool:
        """Whether the method stays within the budget and the memory limit."""
        return options.allows(self.cost.nanoseconds, self.cost.memory)

    def changed(self, **changes: Any) -> "Choice":
        """The same method, for a request that differs in these fields."""
        choice = Choice(
            replace(self.method.request, **changes), self.method_name, self.device
        )
        choice.asked = self.asked
        return choice

    def prepare(self, seconds: float) -> int:
        """Try a user's learner, as `Method.prepare` does. What the trials find out may
        raise this choice's cost."""
        try:
            return 0 if self.finished else self.method.prepare(seconds)
        except Restart as finding:
            self.restart(finding)
        return self.prepare(seconds / 4)

    def restart(self, finding: Restart) -> None:
        """Set the method up again, with what has been found out about a user's rule."""
        finding.announce()
        self._set_up(finding.learner)
        self.resumed = False

    def result(self, runner: Runner) -> Distribution:
        """Run the method, and make the `Distribution` from its rows. The caller has
        checked the cost.

        This raises `Restart` if a user's rule proves to return weights, or to need
        Python.
        """
        recipe = self.recipe() if self.name else {}
        values, masses, denominator = runner.computation(
            self.name, recipe, partial(self._rows, runner)
        )
        return from_rows(
            self.request,
            self.method_name,
            [Column(*v) for v in values],
            masses,
            denominator,
        )

    def recipe(self) -> Recipe:
        """What a checkpoint records of this choice."""
        findings = self.method.request.learner._findings()
        return {
            "method": self.method_name,
            "findings": findings,
            **self.method.recipe(),
        }

    def resume(self, run: Run, name: str) -> None:
        """Take this name in the call's checkpoint, and follow any recipe that the
        checkpoint has for it."""
        self.name = name
        self.finished = run.has_finished(name)
        run.follow(name, self._follow)

    def _follow(self, recipe: Recipe) -> None:
        if self.asked not in ("auto", recipe["method"]):
            raise CannotResume(another_request(f"by the {recipe['method']} method"))
        self.method_name = recipe["method"]
        self.resumed = True
        if self.finished:
            return
        if self.method_name not in self.costs:
            raise CannotResume(
                "is of a run on another device, or by a method that this exactloo lacks"
            )
        self._set_up(self.request.learner._knowing(recipe["findings"]))
        self.method.follow(recipe)
        self.cost = self.method.cost()

    def _set_up(self, learner: Learner) -> None:
        """Make the method again for this learner. `self.request` stays the user's, for
        the result to show."""
        again = self.changed(learner=learner)
        self.method = again.method
        self.costs = again.costs
        self.cost = again.cost

    def _rows(
        self, runner: Runner
    ) -> tuple[list[tuple[Array, int]], Array, int | None]:
        """The method's `Rows`, as the plain data that a checkpoint can keep."""
        columns, masses, denominator = self.method.run(runner)
        return (
            [(column.numerators, column.denominator) for column in columns],
            masses,
            denominator,
        )


def check_not_drawn(request: Request) -> None:
    if request.bootstrap and request.bootstrap.resamples:
        resamples = counted(request.bootstrap.resamples, "resample")
        raise NoMethod(f"only simulate draws {resamples}")


def _offered(request: Request, device: str) -> tuple[Sequence[type[Method[Rows]]], str]:
    """The methods for this device and loss, and why a method that is not among them
    does not apply."""
    if device == "cuda":
        return [CudaCounts], "it does not run on a GPU"
    if isinstance(request, FunctionRequest):
        return [FunctionCounts], "it knows nothing of a user's function"
    if request.bootstrap:
        return [
            TaggedCounts,
            TaggedSequences,
        ], "it gives no distribution of the bootstrap"
    return (
        _SQUARED if request.spec.squared else METHODS,
        "it needs a learner that picks labels",
    )
