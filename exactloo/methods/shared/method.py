"""What a call asks of a method: whether the method applies, what it would cost, and
then the answer.

`api/choice.py` makes every method for the request, compares their `cost`, and calls
`run` on the cheapest.
"""

from abc import ABC, abstractmethod
from collections.abc import Sequence
from contextlib import suppress
from fractions import Fraction
from typing import Any, ClassVar, Final, NamedTuple

from exactloo.base.column import Array, Column
from exactloo.base.errors import TooLarge
from exactloo.jit.first_use import Compilation
from exactloo.model.request import Request
from exactloo.model.scope import Scope
from exactloo.runtime.checkpoint import CannotResume, Recipe
from exactloo.runtime.options import CENTURY, DEFAULT_BUDGET, MOST_BYTES
from exactloo.runtime.runner import Runner

PATIENCE: Final = 20_000_000
"""Nanoseconds. A job that Python finishes this soon is never compiled. See also
`jit/first_use.py`."""

WORD: Final = 2**62
"""Keys and ranks below this are safe in a kernel's integers."""

ROW_BYTES: Final = 250
"""The memory of one row of an answer, besides the digits of an exact probability."""

CANCELLATION: Final = 1000
"""Float probabilities have about 15 good digits, so a sum of terms this much larger
than itself keeps 12."""


class Refusal(Exception):
    """The method does not apply. The message completes "the method does not apply: ",
    so it starts with "it"."""


class Cost(NamedTuple):
    """What a method expects a request to take. The estimate depends on the request
    alone, and on no timing."""

    steps: int
    """How many samples, count vectors or the like the method goes through."""
    nanoseconds: int
    """On one core, with the kernels already loaded."""
    memory: int
    """In bytes."""
    compiles: bool
    """Whether the estimate is for machine code, and not for Python."""
    rows: int = 0
    """About how many rows the answer has, if the method can tell."""

    @property
    def is_possible(self) -> bool:
        """Whether the job could be run with no budget, on a large enough cluster."""
        return self.memory <= MOST_BYTES and self.nanoseconds <= CENTURY

    @property
    def rank(self) -> tuple[bool, Fraction | int]:
        """What `auto` minimises: the time of a possible job, and else the distance from
        the usual limits."""
        if self.is_possible:
            return False, self.nanoseconds + (PATIENCE if self.compiles else 0)
        return True, self.excess(DEFAULT_BUDGET)

    def excess(self, budget: Fraction) -> Fraction:
        """How many times too long or too large the job is, whichever is worse."""
        return max(
            self.nanoseconds / (budget * 10**9), Fraction(self.memory, MOST_BYTES)
        )


class Rows(NamedTuple):
    """A method's result: a row for each outcome. Rows may be in any order, repeated, or
    of zero mass."""

    columns: Sequence[Column]
    """The values of each quantity."""
    masses: Array
    """The probability of each row: a float, or a Python integer to be divided by
    `denominator`."""
    denominator: int | None
    """None for floats."""


class DirectMoments(NamedTuple):
    """The result of a method that needs no distribution. A float comes as its exact
    value."""

    means: Sequence[Fraction]
    covariances: Sequence[Sequence[Fraction]]
    doubtful: str = ""
    """The first moment that has cancelled too far for floats, if any has."""


class Method(ABC):
    """One method, on one request. Making one is quick, and raises `Refusal` if the
    method does not apply."""

    name: ClassVar[str]
    """What users call the method."""
    kernel_name: ClassVar[str] = ""
    """What checkpoints call the code that does the work, if that is not `name`. It
    never changes."""
    layout: int = 1
    """The version of what a chunk covers and returns, the keys included. Checkpoints of
    every layout must resume."""

    scope: ClassVar[Scope] = Scope()
    """The schemes and the samplings that the method was written for."""

    def __init__(self, request: Request) -> None:
        require_scope(self.scope, request)
        self.request = request

    @property
    def route(self) -> str:
        """The method whose code does the work. Two methods with one route are no check
        on each other."""
        return self.name

    def __reduce__(self) -> tuple[Any, ...]:
        """A worker gets the request, and builds the rest again."""
        return type(self), (self.request,)

    @abstractmethod
    def cost(self) -> Cost:
        """The estimate. Even for a hopeless request, this takes well under a second."""

    @property
    def compilation(self) -> Compilation | None:
        """The machine code that `run` needs, if Python could give the same bits
        instead."""
        return None

    @property
    def runs_compiled(self) -> bool:
        """Whether `run` uses machine code: as planned, unless a first use is spared the
        compiling."""
        return self.cost().compiles and not (
            self.compilation and self.compilation.skipped
        )

    def prepare(self, seconds: float) -> int:
        """Do what is too slow for planning, such as trying a user's learner for this
        many seconds.

        Returns the nanoseconds that the fits of such a learner will take, judged by
        these trials.
        """
        return 0

    def recipe(self) -> Recipe:
        """As plain data, every decision that shapes the partial sums and does not
        follow from the request."""
        return {"kernel": self.kernel_name or self.name, "layout": self.layout}

    def follow(self, recipe: Recipe) -> None:
        """Make the decisions of an earlier run's `recipe`, whatever today's estimates
        say."""
        if recipe["kernel"] != (self.kernel_name or self.name):
            raise CannotResume(
                "is of a run on another device, or by a kernel that this exactloo lacks"
            )
        if recipe["layout"] != self.layout:
            raise CannotResume(
                "holds sums in a layout that only a later exactloo knows"
            )

    def check_ranks(self, ranks: int) -> None:
        """Refuse an enumeration that has too many items for a kernel to number."""
        if ranks >= WORD:
            way = "fewer distinct rows" if self.request.sample else "a smaller m"
            raise TooLarge(
                f"the {self.name} method would take centuries, whatever the budget; "
                f"use {way}"
            )

    @abstractmethod
    def run(self, runner: Runner) -> Rows:
        """Compute the answer, handing each long piece of work to the runner as a
        `Job`."""


def require_scope(scope: Scope, request: Request) -> None:
    """Refuse a scheme or a sampling that a method does not list."""
    if obstacle := scope.obstacle(request):
        raise Refusal(obstacle)


def require_mistakes(request: Request) -> None:
    """For a method whose shortcut holds only if every mistake has the same loss."""
    if len(request.learners) > 1:
        raise Refusal("it takes one learner at a time")
    if not request.counts_mistakes:
        raise Refusal(
            "it counts mistakes, and takes no other loss, score of folds or second "
            "estimator"
        )


def planned(
    plain: Cost, compiled: Cost, compiles: bool | None, patience: int | None = None
) -> Cost:
    """The cost of the plan: to compile unless Python is about as quick, or as a
    checkpoint's `compiles` says."""
    if compiles is None:
        compiles = plain.nanoseconds >= compiled.nanoseconds + (
            PATIENCE if patience is None else patience
        )
    return compiled if compiles else plain


def arithmetic_name(exact: bool, compiled: bool) -> str:
    """What a recipe calls the numbers that a kernel works in."""
    if exact:
        return "residues" if compiled else "rationals"
    return "compiled floats" if compiled else "floats"


def cheapest(request: Request, kinds: Sequence[type[Method]]) -> tuple[Cost, Method]:
    """The cost of the cheapest of these methods that applies, and that method. At least
    one must apply."""
    methods = []
    for kind in kinds:
        with suppress(Refusal):
            methods.append(kind(request))
    return min(
        ((method.cost(), method) for method in methods), key=lambda pair: pair[0].rank
    )
