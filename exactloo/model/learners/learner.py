"""What every learner gives the engines.

A fitted hypothesis is put together from *blocks* of points, and on each block it is one of several
*candidates*. ERM has one block, and its hypotheses are the candidates. The histogram rule has a block for
each point, and the labels are the candidates. Where a learner tosses coins, it tosses one for each block.
"""

from abc import ABC, abstractmethod
from collections.abc import Callable, Iterable
from dataclasses import dataclass
from typing import Any, Final, NamedTuple, Protocol

from exactloo.base.column import Array
from exactloo.base.errors import ExactlooError, warn
from exactloo.jit.compiling import compiled
from exactloo.model.problem import Problem

TOSS: Final = -1
"""What a fit returns when a coin decides."""


class Rule(Protocol):
    """A learner's definition, as a record."""

    def fit(self, sample: Any, block: int, weights: Array) -> int:
        """The candidate that wins the block, or `TOSS` with each candidate's weight in `weights`.

        The sample is `counts[point, label]`, or a `Sample` if the learner depends on order.
        """


class Chooser(Protocol):
    """The last step of a learner that sees only scores, as a record."""

    def choose(self, weights: Array) -> int:
        """End a fit, given in `weights` how many examples each hypothesis gets right, up to a constant."""


class Listed(NamedTuple):
    """One block, whose candidates are the rows of `hypotheses[candidate, point]`."""

    hypotheses: Array

    @compiled
    def blocks(self, counts: Array) -> int:
        return 1

    @compiled
    def block_of(self, x: int) -> int:
        return 0

    @compiled
    def points_of(self, block: int) -> range:
        return range(self.hypotheses.shape[1])

    @compiled
    def label_of(self, candidate: int, x: int) -> int:
        label: int = self.hypotheses[candidate, x]
        return label

    @property
    def shape(self) -> tuple[int, int]:
        """The number of blocks, and of candidates."""
        return 1, len(self.hypotheses)


class Pointwise(NamedTuple):
    """A block for each point, whose candidates are the labels."""

    shape: tuple[int, int]

    @compiled
    def blocks(self, counts: Array) -> int:
        """Read from the counts, whose shape the compiler may know."""
        return len(counts)

    @compiled
    def block_of(self, x: int) -> int:
        return x

    @compiled
    def points_of(self, block: int) -> range:
        return range(block, block + 1)

    @compiled
    def label_of(self, candidate: int, x: int) -> int:
        return candidate


@dataclass(frozen=True)
class Scores:
    """Structure: the learner sees only the number of mistakes that each of some hypotheses makes."""

    size: int
    hypotheses: Callable[[], Array]
    """Makes the table `[hypothesis, point]`, which can be large."""
    chooser: Chooser
    ties: str | None = None
    """The tie rule, if the fewest mistakes always win."""
    growth: float = 0
    """The bits that exact weights gain for each mistake between the best hypothesis and the worst."""


@dataclass(frozen=True)
class Votes:
    """Structure: each block gets the label that is most frequent in it."""

    ties: str


class Squared(Protocol):
    """A symmetric learner that predicts numbers, and is scored by squared loss."""

    def losses(self, counts: Array) -> Array:
        """`[point, label]`: the loss on each example of the fit on `counts`, as `flint.fmpq`s."""

    def bits(self, m: int) -> int:
        """About the length of a common denominator of all losses, on samples of up to m examples."""


class Workload(NamedTuple):
    """How much a job asks of a user's learner."""

    training_sets: int
    """Distinct ones."""
    calls: int
    """Of `Rule.fit`."""
    compiled: bool
    """Whether the job's kernel is to be compiled."""


@dataclass(frozen=True)
class LearnerSpec:
    """A learner on one problem."""

    rule: Rule
    candidates: Listed | Pointwise
    nanoseconds: float
    """The rough time of one compiled `fit`."""
    most_tied: int | None = 1
    """A coin picks evenly among at most this many candidates. None if weights may be anything: then they
    are whole numbers of any size in an exact fit, and floats otherwise."""
    ordered: bool = False
    """Whether the order of the sample may matter."""
    scores: Scores | None = None
    votes: Votes | None = None
    compilable: bool = True
    """Whether compiled kernels can hold the rule."""
    uses_point_order: bool = False
    """Whether the learner takes the points to lie on a line, in the order of their indices."""
    examine: Callable[[Iterable[Any], Workload, float], int] | None = None
    """For a user's learner: tries the learner on some of these training sets for about so many seconds, and
    returns the nanoseconds that its fits will take in all. It refuses a learner that is not well defined, and
    raises `Restart` if the job must be set up in another way."""
    compile_rule: Callable[[], Rule] | None = None
    """For a user's rule, whose `rule` runs in Python: makes the rule that compiled kernels hold."""
    port_rule: Callable[[Callable[..., Any]], Rule] | None = None
    """The same for another device, given a function that compiles for the device from the user's function and
    its compiled form. It raises `NotCompiled` if it cannot."""
    training: Callable[[int], int] | None = None
    """For a rule that only Python can run, and that remembers its fits: the nanoseconds that the rule takes
    when it first meets a training set of so many examples."""
    squared: Squared | None = None
    """If this is given, it stands in place of `rule` and `candidates`."""
    if_symmetric: str = ""
    """How the user of an `ordered` learner can say that the order of the sample does not matter."""

    def native_rule(self) -> Rule:
        """The rule for compiled kernels."""
        return self.compile_rule() if self.compile_rule else self.rule

    def training_nanoseconds(self, examples: int) -> int:
        return self.training(examples) if self.training else 0


class Learner(ABC):
    """A learning algorithm. Its `repr` is the call that makes it."""

    @abstractmethod
    def _on(self, problem: Problem, exact: bool = True) -> LearnerSpec:
        """This learner on a problem, or an error if the two do not fit together."""

    def _described(self) -> dict[str, Any]:
        """Plain data for a saved file: a "kind" in `kinds.KINDS`, and the arguments of that kind's maker.

        A learner that holds a user's code keeps this default, and is saved by name only.
        """
        return {"kind": "custom", "name": repr(self)}

    def _findings(self) -> list[str]:
        """For a checkpoint: what a run has found out about a user's rule; see `Restart`."""
        return []

    def _knowing(self, findings: list[str]) -> "Learner":
        """This learner with those `_findings` added."""
        return self


def warn_of_order(learner: Learner, problem: Problem) -> None:
    """Tell the user that a learner's answer depends on an order of the points that nobody has stated."""
    shown = ", ".join([*map(str, problem.points[:8]), *(["..."] if len(problem.points) > 8 else [])])
    warn(
        f"{learner!r} uses the order of the points, which nobody has stated, and is taken to be: {shown}. "
        "State it with points= in Problem.from_data, or an ordered categorical; in a file, number the values"
    )


class Restart(ExactlooError):
    """Something has been learnt about a user's rule that changes how its job is run.

    Whoever runs the job starts it again with `learner`, which is the same rule with that knowledge added.
    """

    @property
    def learner(self) -> Learner:
        learner: Learner = self.args[0]
        return learner

    def announce(self) -> None:
        """Tell the user whatever they should know about the new start."""


class UnforeseenCoin(Restart):
    """The rule was taken to be deterministic, but has returned weights."""

    def __str__(self) -> str:
        return f"{self.learner} returns weights for some samples only; make it return them for all"


class NeedsPython(Restart):
    """The rule cannot be compiled, or its compiled form is another rule. Its name and the reason follow."""

    @property
    def reason(self) -> str:
        return str(self.args[2])

    def __str__(self) -> str:
        return f"the rule {self.args[1]} runs as Python, which is far slower: {self.reason}"

    def announce(self) -> None:
        warn(str(self))
