"""What a statement is checked on, and the exact facts about it."""

from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from fractions import Fraction
from functools import cached_property
from typing import Any

from exactloo.api.choice import Choice
from exactloo.api.instability import Instability, answers
from exactloo.api.running import run_one
from exactloo.api.tie_mass import tie_mass
from exactloo.base.sheet import Entry
from exactloo.model.learners.contrived import Contrived
from exactloo.model.learners.hypotheses import Hypotheses
from exactloo.model.learners.learner import Learner, LearnerSpec
from exactloo.model.problem import Problem
from exactloo.model.request import Request
from exactloo.results.distribution import Distribution
from exactloo.runtime.options import Options
from exactloo.theory.bounds import Form
from exactloo.theory.statements.classes import Class
from exactloo.theory.statements.costs import Account
from exactloo.theory.statements.fits import Fits


class Inapplicable(Exception):
    """A condition of the statement fails. The message says how."""


def require(holds: object, reason: str) -> None:
    if not holds:
        raise Inapplicable(reason)


@dataclass(frozen=True)
class Case:
    problem: Problem
    learner: Learner
    m: int
    delta: Fraction
    form: Form
    hypotheses: Hypotheses | None
    given: Mapping[str, Fraction]
    """The statement's own parameters, where the user has fixed them."""
    account: Account
    first_m: int
    """The size that was asked for, which `at` keeps."""
    facts: dict[str, Entry] = field(default_factory=dict)
    """What has been established or chosen, for the view."""
    _laws: dict[tuple[Any, ...], Distribution] = field(default_factory=dict)

    @property
    def options(self) -> Options:
        return self.account.options

    @property
    def printed(self) -> bool:
        return self.form == "printed"

    def at(self, m: int) -> "Case":
        """The same at another size, on the same account."""
        return self if m == self.m else replace(self, m=m, facts={})

    @cached_property
    def spec(self) -> LearnerSpec:
        return self.learner._on(self.problem)

    @cached_property
    def fits(self) -> Fits:
        return Fits(self.problem, self.spec, self.account)

    @cached_property
    def stated(self) -> Hypotheses | None:
        """The class that the learner states, if it does."""
        if isinstance(self.learner, Contrived):
            return Hypotheses.of(self.learner.hypotheses)
        return Hypotheses.of(self.spec.scores.hypotheses()) if self.spec.scores else None

    @property
    def by_scores(self) -> bool:
        """Whether the learner is defined by its scores on the very class that is being checked."""
        return self.spec.scores is not None and (self.hypotheses is None or self.hypotheses == self.stated)

    @property
    def ties(self) -> str | None:
        """The tie rule, if the learner is by definition ERM over the class."""
        return self.spec.scores.ties if self.spec.scores and self.by_scores else None

    @cached_property
    def family(self) -> Class:
        """The class H."""
        labels = len(self.problem.labels)
        require(labels == 2, f"it is about two labels, and the problem has {labels}")
        if (hypotheses := self.hypotheses or self.stated) is None:
            raise Inapplicable("it is about a class, and the learner states none: give it as hypotheses")
        return Class(self.problem, hypotheses.on(self.problem), self.account)

    @property
    def d(self) -> int:
        return self.family.dimension

    def law(self, of: str | tuple[str, ...]) -> Distribution:
        key = self.problem, repr(self.learner), self.m, of
        if key not in self._laws:
            choice = Choice(Request.checked(self.problem, self.learner, self.m, of), "auto")
            self.account.charge(f"the distribution of {of}", choice.cost.nanoseconds, choice.cost.memory)
            self._laws[key] = run_one(choice, self.options)
        return self._laws[key]

    def mean(self, of: str) -> Fraction:
        return Fraction(self.law(of).mean())

    @cached_property
    def gap(self) -> Distribution:
        """The distribution of |loo - true|."""
        return abs(self.law("deviation"))

    def instability(self, notion: str, beta: Fraction | int = 0, strict: bool = True) -> Fraction:
        question = Instability(self.problem, self.learner, self.m, notion, beta, strict=strict)
        cost = question.first.cost
        self.account.charge(f"the {notion} instability", cost.nanoseconds * question.positions, cost.memory)
        return Fraction(answers([question], self.options)[0])

    def tie_mass(self, **walk: Any) -> Fraction:
        """`tie_mass` on the m - 1 examples that two fits share."""
        budget = self.options.budget
        return Fraction(tie_mass(self.m - 1, budget=None if budget is None else float(budget), **walk))
