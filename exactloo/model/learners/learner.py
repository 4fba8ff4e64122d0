"""What every learner gives the methods.

A `Learner` is the object that a user makes, such as `Histogram()`. Given a problem it
states a `LearnerSpec`, which is all that a method knows of it. The heart of the spec is
a `Rule`, whose `fit` does the learning.

A fit is a labelling of the points, but `Rule.fit` never builds one. The points are
partitioned into *blocks*, each block has the same number of *candidate* labellings, and
`Rule.fit` returns the index of the candidate that wins one block. A prediction at x
then costs only the fit of x's block. There are two layouts:

    layout       blocks                    candidates                  used by
    `Listed`     one, of all the points    the hypotheses of a table   ERM, Gibbs, Majority
    `Pointwise`  one for each point        the labels                  Histogram, Neighbors, users' rules

A randomised learner draws no random number. It returns `TOSS` and a weight for each
candidate, and the method sums over the outcomes of that *coin*. Each block of each fit
has a coin of its own.

Take two points. The training set has the label 0 twice at point 0, and each label once
at point 1.

>>> import numpy as np
>>> import exactloo as xl
>>> problem, counts = xl.Problem.zipf(2), np.array([[2, 0], [1, 1]])

The histogram rule gives point 0 the label 0, and tosses a fair coin for point 1:

>>> rule, weights = xl.Histogram("random")._on(problem).rule, np.zeros(2, np.int64)
>>> rule.fit(counts, 0, weights)
0
>>> rule.fit(counts, 1, weights) == TOSS, weights.tolist()
(True, [1, 1])

The thresholds [1, 1], [0, 1] and [0, 0] get 1, 3 and 3 examples right, and ERM takes
the first of the best:

>>> spec = xl.ERM.thresholds(2)._on(problem)
>>> winner = spec.rule.fit(counts, 0, np.zeros(3, np.int64))
>>> winner, [int(spec.candidates.label_of(winner, x)) for x in (0, 1)]
(1, [0, 1])

The rule is enough for the `sequences` and `counts` methods and for simulation. The
faster methods need to know how the rule reads its training set, and a spec can declare
two such structures: `Scores` and `Votes`.

Whatever a kernel holds is a *record*, a named tuple whose methods are marked
`@compiled`; see `exactloo.jit`.
"""

import reprlib
from abc import ABC, abstractmethod
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from typing import Any, Final, NamedTuple, NoReturn, Protocol

import numpy as np

from exactloo.base.arrays import scratch
from exactloo.base.column import Array
from exactloo.base.errors import ExactlooError, warn
from exactloo.base.spelling import spelt
from exactloo.io.order import alphabetical
from exactloo.jit.compiling import compiled
from exactloo.model.problem import Domain

_MOST_WORDS: Final = 12
"""In a message."""

# Rules, and the training sets that they are given.

TOSS: Final = -1
"""What `Rule.fit` returns in place of a candidate when a coin decides."""


class Rule(Protocol):
    """A learner's definition on one problem. Kernels call it for each block of each fit
    that they need.

    It is a record, unless it only ever runs as Python.
    """

    def fit(self, sample: Any, block: int, weights: Array) -> int:
        """The index of the candidate that wins this block, or `TOSS`.

        `sample` is the training set, which may be empty. It is `counts[point, label]`,
        or a `OrderedSample` if `LearnerSpec.ordered` is set.

        `weights` has an entry for each candidate, since a kernel cannot allocate. A
        rule that returns `TOSS` must fill it: candidate c then wins with probability
        `weights[c] / sum(weights)`. Otherwise the rule may use it as scratch space.
        """


class OrderedSample(NamedTuple):
    """Examples in order: the one at position i has the point `xs[i]` and the label
    `ys[i]`."""

    xs: Array
    ys: Array


@compiled
def count_into(counts: Array, sample: OrderedSample, copies: int) -> None:
    """Add `copies` to `counts[point, label]` for each example of the sample. -1 undoes
    1."""
    for i in range(len(sample.xs) if copies else 0):
        counts[sample.xs[i], sample.ys[i]] += copies


def on_sequences(rule: Rule, shape: tuple[int, int]) -> Rule:
    """Adapt a rule that takes counts of this shape to take a `OrderedSample`. Each
    thread needs its own adapter."""
    return _CountingAdapter(rule, scratch(*shape))


class _CountingAdapter(NamedTuple):
    rule: Rule
    counts: Array
    """All zero between fits."""

    @compiled
    def fit(self, sample: OrderedSample, block: int, weights: Array) -> int:
        count_into(self.counts, sample, 1)
        winner = self.rule.fit(self.counts, block, weights)
        count_into(self.counts, sample, -1)
        return winner


# The two layouts of blocks and candidates. They have the same methods, so one kernel
# serves both.


class Listed(NamedTuple):
    """One block of all the points, whose candidates are the rows of a table of
    hypotheses."""

    hypotheses: Array
    """`[candidate, point]`: a label."""

    @compiled
    def blocks(self, counts: Array) -> int:
        """The number of blocks, given any array of the shape `[point, label]`."""
        return 1

    @compiled
    def block_of(self, x: int) -> int:
        return 0

    @compiled
    def points_of(self, block: int) -> range:
        return range(self.hypotheses.shape[1])

    @compiled
    def label_of(self, candidate: int, x: int) -> int:
        """The prediction at point x, if this candidate wins x's block."""
        label: int = self.hypotheses[candidate, x]
        return label

    @property
    def shape(self) -> tuple[int, int]:
        """The number of blocks, and of candidates for each."""
        return 1, len(self.hypotheses)


class Pointwise(NamedTuple):
    """A block for each point, whose candidates are the labels."""

    shape: tuple[int, int]
    """The number of points, and of labels."""

    @compiled
    def blocks(self, counts: Array) -> int:
        # Not `self.shape[0]`: where the shape of `counts` is a constant, this lets the
        # compiler unroll loops.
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


# Structure that a method can exploit.


class Chooser(Protocol):
    """The record that turns scores into a choice of hypothesis.

    A method that keeps the scores up to date by itself calls this in place of
    `Rule.fit`.
    """

    def choose(self, weights: Array) -> int:
        """Read each hypothesis's score from `weights`, and answer as `Rule.fit` does,
        in the same array.

        Adding one constant to all the scores must not change the answer.
        """


@dataclass(frozen=True)
class Scores:
    """Declares that a fit depends only on the *score* of each hypothesis: the examples
    that it gets right.

    ERM takes the highest score, and the Gibbs rule draws by score. The `margins` and
    `walk` methods need this structure. If the spec's candidates are `Listed`, they are
    these hypotheses.
    """

    size: int
    """The number of hypotheses."""
    hypotheses: Callable[[], Array]
    """Makes the table `[hypothesis, point]`, which can be too large to make while
    planning."""
    chooser: Chooser
    ties: str | None = None
    """The tie rule, if the highest score always wins. None if a lower score can win
    too."""
    growth: float = 0
    """For cost estimates: the bits that a coin's exact weights gain for each unit of
    difference between the highest score and the lowest."""


@dataclass(frozen=True)
class Votes:
    """Declares that each block gets the label that is most frequent among the examples
    in that block.

    `Histogram` holds such a vote at each point, and `Majority` one for all the points.
    Candidate y gives its whole block the label y. The `cells` method needs this
    structure.
    """

    ties: str
    """The tie rule."""


class SquaredLossRule(Protocol):
    """What stands in for the `Rule` of a learner that predicts numbers, and is scored
    by squared loss.

    The learner must ignore the order of its sample. `methods.squares` calls this, as
    Python.
    """

    def losses(self, counts: Array) -> Array:
        """`[point, label]`: the loss on each cell of the fit on `counts`, as
        `flint.fmpq`s."""

    def bits(self, m: int) -> int:
        """For cost estimates: the bits in a common denominator of all losses, on up to
        m examples."""


# The learner.


class Room(NamedTuple):
    """What the scratch arrays of a composite rule must hold."""

    examples: int
    """No training set is larger."""
    dtype: Any
    """The type of the weights in a coin."""


class Assembly(NamedTuple):
    """What stands in for a `Rule` that has scratch arrays, as that of a learner made of
    others does.

    Each thread makes its own, by `LearnerSpec.rule_for`.
    """

    parts: Sequence["LearnerSpec"]
    make: Callable[[Sequence[Rule], Room], Rule]
    """Makes the rule from those of the parts."""
    passes_sample_on: bool = False
    """Whether the rule only hands its training set to the parts, and never reads it."""


class Workload(NamedTuple):
    """How much a job will ask of a user's learner; see `LearnerSpec.examine`."""

    training_sets: int
    """The number of distinct training sets. A rule that remembers its fits pays once
    for each."""
    calls: int
    """The number of calls of `Rule.fit`."""
    compiled: bool
    """Whether the job's kernel is to be compiled."""


@dataclass(frozen=True)
class LearnerSpec:
    """All that the methods know of a learner on one problem. No method tests for a
    learner's class.

    The first three fields are enough for a deterministic learner that ignores the order
    of its sample.
    """

    rule: Rule | Assembly
    candidates: Listed | Pointwise
    """The blocks and candidates that the rule's argument and answer refer to."""
    nanoseconds: float
    """For cost estimates: the rough time of one compiled call of `Rule.fit`."""
    most_tied: int | None = 1
    """What kind of coin the rule may toss. 1: none, for the learner is deterministic. n
    > 1: a fair choice among at most n candidates, so every weight is 0 or 1. None: any
    weights, which are then whole numbers of any size in an exact job, and floats
    otherwise."""
    coins: tuple[int, ...] = ()
    """If the coin is a product of fair ones, the `most_tied` of each. Its weights may
    then exceed 1."""
    ordered: bool = False
    """Whether the order of the examples may matter. `Rule.fit` then takes a
    `OrderedSample`, and not counts."""
    scores: Scores | None = None
    votes: Votes | None = None
    compilable: bool = True
    """Whether a compiled kernel can call the rule. If not, the whole kernel runs as
    Python."""
    uses_point_order: bool = False
    """Whether the learner takes the points to lie on a line, in the order of their
    indices. It is then refused unless that order is stated."""
    further_nanoseconds: Callable[[Array], float] | None = None
    """For a rule whose time depends on its training set: what to add to `nanoseconds`,
    given the counts of a typical sample. A request's specs have it added."""
    examine: Callable[[Iterable[Any], Workload, float], int] | None = None
    """For a user's learner, `examine(training_sets, workload, seconds)` is called
    before a job starts. It tries the learner on those training sets for about that
    long, and returns the nanoseconds that all the job's fits will take. It refuses a
    learner that is not well defined, and raises `Restart` if the job must be set up in
    another way."""
    compile_rule: Callable[[], Rule] | None = None
    """For a user's function, whose `rule` runs as Python: compiles it into a rule for
    compiled kernels."""
    port_rule: Callable[[Callable[..., Any]], Rule] | None = None
    """`port_rule(compiler)` is `compile_rule` for a GPU. It calls `compiler` with the
    Python and compiled forms of the user's function, to get a form for the GPU, and
    raises `NotCompiled` if there is none."""
    training: Callable[[int], int] | None = None
    """For a rule that only Python can run, and that remembers its fits: `training(n)`
    estimates the nanoseconds that the rule takes when it first meets a training set of
    n examples."""
    squared: SquaredLossRule | None = None
    """For a learner that predicts numbers. If this is given, `rule` and `candidates`
    mean nothing."""
    if_symmetric: str = ""
    """For an `ordered` learner: how its user can declare that order does not matter
    after all. The refusal of a job that is too large offers these words as a way
    out."""

    def rule_for(self, compiled: bool, room: Room) -> Rule:
        """The rule for one thread of a kernel."""
        if isinstance(self.rule, Assembly):
            return self.rule.make(
                [part.rule_for(compiled, room) for part in self.rule.parts], room
            )
        return self.compile_rule() if compiled and self.compile_rule else self.rule

    def weight_type(self, exact: bool) -> Any:
        """The type of the weights in the rule's coin."""
        return np.int64 if self.most_tied else object if exact else np.float64

    @property
    def has_own_function(self) -> bool:
        """Whether a kernel holds a function of the user's, and so is compiled anew in
        each process."""
        parts = self.rule.parts if isinstance(self.rule, Assembly) else ()
        return self.compile_rule is not None or any(
            part.has_own_function for part in parts
        )

    @property
    def rule_classes(self) -> Any:
        """Tells apart rules that need different machine code."""
        if isinstance(self.rule, Assembly):
            return self.ordered, *(part.rule_classes for part in self.rule.parts)
        return type(self.rule).__name__

    def training_nanoseconds(self, examples: int) -> int:
        """`training(examples)`, or 0 for a rule that has no such cost."""
        return self.training(examples) if self.training else 0


class Learner(ABC):
    """A learning algorithm, as users hold it. Its `repr` is the call that makes it.

    A subclass must define `_on`. The underscores keep these methods out of the public
    interface, but the whole package calls them.
    """

    def predict(self, counts: Any) -> list[list[Any]]:
        """`[point][label]`: the chance of each prediction, after fitting on
        `counts[point][label]`.

        The learner must ignore the order of its sample. The chances are fractions
        wherever they can be.

        >>> import exactloo as xl
        >>> xl.Histogram("random").predict([[2, 0], [1, 1]])
        [[Fraction(1, 1), Fraction(0, 1)], [Fraction(1, 2), Fraction(1, 2)]]
        """
        # That module imports this one.
        from exactloo.model.learners.predictions import predicted

        return predicted(self, counts)

    @abstractmethod
    def _on(self, domain: Domain, exact: bool = True) -> LearnerSpec:
        """This learner's spec for a problem, or an `ExactlooError` if the two do not
        fit together.

        `exact` says whether the job is in fractions or in floats, which decides the
        type of a coin's weights.
        """

    def _described(self) -> dict[str, Any]:
        """Plain data for a saved file: a "kind" in `kinds.KINDS`, and the arguments of
        that kind's maker.

        A learner that holds a user's code keeps this default, and is saved by name
        only.
        """
        return {"kind": "custom", "name": repr(self)}

    def _leaves(self) -> list["Learner"]:
        """The learners that this one is made of, at any depth; or else itself."""
        return [self]

    def _findings(self) -> list[str]:
        """The names of what runs have found out about a user's rule, for a checkpoint;
        see `Restart`."""
        return []

    def _knowing(self, findings: list[str]) -> "Learner":
        """This learner with the `_findings` of an earlier run, so that a resumed job is
        set up as it was."""
        return self


def check_learner(learner: object, name: str) -> None:
    """Refuse anything but a learner, as the argument with this name."""
    if not isinstance(learner, Learner):
        hint = (
            "; wrap an estimator in Sklearn"
            if hasattr(learner, "predict") and hasattr(learner, "fit")
            else ""
        )
        if callable(learner) and not isinstance(learner, type):
            hint = "; wrap a rule in CountRule or SequenceRule"
        raise ExactlooError(
            f"{name} must be a learner, such as Majority(), not "
            f"{reprlib.repr(learner)}{hint}"
        )


def refuse_unstated_order(learner: Learner, domain: Domain) -> NoReturn:
    """Refuse a learner whose answer depends on an order that nobody has stated."""
    place = min(place for place, order in domain._orders.items() if order is None)
    parts = (
        point[place] if isinstance(point, tuple) and place < len(point) else point
        for point in domain.points
    )
    words = [str(word) for word in sorted(set(parts), key=alphabetical)]
    shown = ", ".join(words[:_MOST_WORDS])
    listed: list[Any] = words
    if len(words) > _MOST_WORDS:
        shown += ", ..."
        listed = [*words[:_MOST_WORDS], ...]
    if domain._headings:
        way = (
            f"{spelt(order={domain._headings[place]: listed})} where the data are read"
        )
    else:
        way = f"{spelt(points=...)} where the problem or sample is made"
    raise ExactlooError(
        f"{learner!r} uses the order of the points, but nobody has stated the order "
        f"of {shown}. List them from lowest to highest, with {way}"
    )


# A spec that proves wrong. That of a user's rule is a guess, since only running the
# rule shows what it does.


class Restart(ExactlooError):
    """Raised when a user's rule turns out not to be as its `LearnerSpec` says.

    The caller catches it, and starts the job again with `learner`: the same rule, with
    that finding added. The data are kept in `args`, so that they survive pickling when
    a worker process raises this.
    """

    @property
    def learner(self) -> Learner:
        learner: Learner = self.args[0]
        return learner

    def announce(self) -> None:
        """Tell the user whatever they should know about the new start."""


class UnforeseenCoin(Restart):
    """`UnforeseenCoin(learner)`: the rule was taken to be deterministic, but has
    returned weights."""

    def __str__(self) -> str:
        return f"{self.learner} returns weights for some samples only; make it return them for all"


class NeedsPython(Restart):
    """`NeedsPython(learner, name, reason)`: the rule cannot be compiled, or then gives
    other answers."""

    @property
    def name(self) -> str:
        return str(self.args[1])

    @property
    def reason(self) -> str:
        return str(self.args[2])

    def __str__(self) -> str:
        return f"{self.name} runs as Python, which is far slower: {self.reason}"

    def announce(self) -> None:
        warn(str(self))
