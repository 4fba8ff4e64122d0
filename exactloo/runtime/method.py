"""The contract of a method, whether it gives rows, moments or draws.

`api/tasks.py` picks among the methods, and `api/driver.py` runs them.
"""

from abc import ABC, abstractmethod
from collections.abc import Mapping, Sequence
from fractions import Fraction
from functools import cached_property
from typing import Any, ClassVar, Generic, NamedTuple, TypeAlias, TypeVar

from exactloo.base.column import Array, Column
from exactloo.jit.first_use import Compilation
from exactloo.model.request import Request
from exactloo.model.scope import Scope
from exactloo.runtime.checkpoint import CannotResume
from exactloo.runtime.prices import Cost, Work, arithmetic_name, as_python, cost_of
from exactloo.runtime.runner import Runner

Recipe: TypeAlias = Mapping[str, Any]
"""A method's decisions, as plain data that a checkpoint keeps and nothing changes."""

Answer = TypeVar("Answer", covariant=True)
"""`Rows`, `DirectMoments`, or an array of draws."""


class Refusal(Exception):
    """The method does not apply. The message says why, and starts with "it"."""


class Method(ABC, Generic[Answer]):
    """One way to answer one request.

    A method sets `name` and `scope`, and defines `work` and `run`. The driver then:

    1. Makes it from the request. That is quick, and raises `Refusal` if the method does
       not apply. Whatever lies outside `scope` is refused here.
    2. Reads its `cost`, which the price list finds from its `work`. The cheapest method
       is taken, and a job over the budget is refused.
    3. Calls `prepare`, to try a user's learner.
    4. Records its `recipe` in the checkpoint, and calls `run`.

    A method never changes its plan. To resume, it is made anew from the request and the
    stored recipe, and then decides as that says, whatever today's estimates are. Its
    own `recipe` must equal the stored one, or the stored sums are dropped. If `prepare`
    or `run` raises `Restart`, it is made anew for the learner that is named there.
    """

    name: ClassVar[str]
    """What users call the method."""
    scope: ClassVar[Scope] = Scope()
    """The schemes and the samplings that the method was written for."""
    kernel_name: ClassVar[str] = ""
    """What checkpoints call the code that does the work, if that is not `name`. It
    never changes."""
    layout: int = 1
    """The version of what a chunk covers and returns, the keys included. The class has
    the latest, and a resumed method has that of its recipe."""

    def __init__(self, request: Request, recipe: Recipe | None = None) -> None:
        if obstacle := self.scope.obstacle(request):
            raise Refusal(obstacle)
        self.request = request
        self.stored = recipe
        """The recipe to follow, if the method resumes."""
        kernel = self.kernel_name or self.name
        # A recipe for another kernel is for a method that this one hands its work to.
        if recipe and recipe.get("kernel", kernel) == kernel:
            layout = recipe.get("layout", 1)
            if layout > self.layout:
                raise CannotResume(
                    "holds sums in a layout that only a later exactloo knows"
                )
            self.layout = layout

    def __reduce__(self) -> tuple[Any, ...]:
        """A worker gets the request and the recipe, and builds the rest again."""
        return type(self), (self.request, self.stored)

    @abstractmethod
    def work(self) -> Work:
        """Count the work. Even for a hopeless request, this is well under a second."""

    @abstractmethod
    def run(self, runner: Runner) -> Answer:
        """Compute the answer, handing each long piece to the runner as a `Job`."""

    def prepare(self, seconds: float) -> int:
        """Do what is too slow for planning, such as trying a user's learner this long.

        Returns the nanoseconds that such a learner's fits will take, by these trials.
        """
        return 0

    def recipe(self) -> Recipe:
        """Each decision that shapes the partial sums, and that the request leaves open.

        A method whose sums depend on the arithmetic adds its `arithmetic_name`.
        """
        return {"kernel": self.kernel_name or self.name, "layout": self.layout}

    @property
    def compilation(self) -> Compilation | None:
        """The machine code that `run` needs, if Python could give the same bits."""
        return None

    @property
    def route(self) -> str:
        """The method whose code does the work. One route is no check on itself."""
        return self.name

    # What follows from the work.

    def cost(self) -> Cost:
        """The estimate, in the arithmetic of the plan or of the stored recipe."""
        return self._priced

    @property
    def python_nanoseconds(self) -> int:
        """The estimate, were the kernels run as Python."""
        return as_python(self._counted).nanoseconds

    @property
    def arithmetic_name(self) -> str:
        return arithmetic_name(self.request.exact, self.cost().compiles)

    @property
    def runs_compiled(self) -> bool:
        """Whether `run` uses machine code: as planned, unless a first use is spared."""
        is_spared = self.compilation is not None and self.compilation.skipped
        return self.cost().compiles and not is_spared

    @cached_property
    def _counted(self) -> Work:
        return self.work()

    @cached_property
    def _priced(self) -> Cost:
        exact = self.request.exact
        compiles = None
        if self.stored and "arithmetic" in self.stored:
            compiles = self.stored["arithmetic"] == arithmetic_name(exact, True)
        return cost_of(self._counted, exact, compiles)


class Rows(NamedTuple):
    """A distribution. Its rows may be in any order, repeated, or of zero mass."""

    columns: Sequence[Column]
    """The values of each quantity."""
    masses: Array
    """The probability of each row: a float, or an integer over `denominator`."""
    denominator: int | None
    """None for floats."""


class DirectMoments(NamedTuple):
    """Moments that were found without the distribution. A float is held exactly."""

    means: Sequence[Fraction]
    covariances: Sequence[Sequence[Fraction | None]]
    """None where a quantity is a variance of folds, of which only the mean is found."""
    doubtful: str = ""
    """The first moment that has cancelled too far for floats, if any has."""
