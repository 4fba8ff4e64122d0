"""What every learner gives the methods.

A `Learner` is the object that a user makes, such as `Histogram()`. Given a `Domain`,
the points and labels without their probabilities, it states a `LearnerSpec`, which is
all that a method knows of it. The heart of the spec is a `Rule`, whose `fit` does the
learning.

A fit is a labelling of the points, but `Rule.fit` never builds one. The points are
partitioned into *blocks*, each block has the same number of *candidate* labellings, and
`Rule.fit` returns the index of the candidate that wins one block. A prediction at x
then costs only the fit of x's block. There are two layouts:

    layout       blocks                  candidates             used by
    `Listed`     one, of all the points  a table's hypotheses   ERM, Gibbs, Majority
    `Pointwise`  one for each point      the labels             all other learners

A randomised learner draws no random number. It returns `TOSS` and a weight for each
candidate, and the method sums over the outcomes of that *coin*. Each block of each fit
has a coin of its own.

Take two points. The training set has the label 0 twice at point 0, and each label once
at point 1.

>>> import numpy as np
>>> import exactloo as xl
>>> problem = xl.Problem.zipf(2)
>>> counts = np.array([[2, 0], [1, 1]])

The histogram rule gives point 0 the label 0, and tosses a fair coin for point 1:

>>> rule = xl.Histogram("random")._on(problem).rule
>>> weights = np.zeros(2, np.int64)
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
three such structures: `Scores`, `Votes` and a `Formula`.

Whatever a kernel holds is a *record*, a named tuple whose methods are marked
`@compiled`; see `exactloo.jit`.
"""

import math
import reprlib
from abc import ABC, abstractmethod
from collections.abc import Callable, Iterable, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from fractions import Fraction
from typing import Any, Final, NamedTuple, NoReturn, Protocol

import numpy as np

from exactloo.base.arrays import listed, scratch
from exactloo.base.column import Array
from exactloo.base.errors import ExactlooError, warn
from exactloo.base.exact import to_integer
from exactloo.base.spelling import spelt
from exactloo.io.order import alphabetical
from exactloo.jit.compiling import compiled
from exactloo.model.learners.by_rows.forms import ByRows
from exactloo.model.learners.formula import Formula
from exactloo.model.problem import Domain, Problem

_MOST_WORDS: Final = 12
"""How many words a message lists."""

CACHE_BYTES: Final = 2**26
"""About the most that a Python rule keeps of its fits, which samples often share."""
ENTRY_BYTES: Final = 400
"""What one entry of such a cache takes, besides its arrays."""

# Rules, and the training sets that they are given.

TOSS: Final = -1
"""What `Rule.fit` returns in place of a candidate when a coin decides."""


class Rule(Protocol):
    """A learner's definition on one domain. Kernels call it for each block of a fit.

    A rule is a record, unless it only ever runs as Python.
    """

    def fit(self, sample: Any, block: int, weights: Array) -> int:
        """The index of the candidate that wins this block, or `TOSS`.

        `sample` is the training set, which may be empty. It is `counts[point, label]`,
        or an `OrderedSample` if `LearnerSpec.ordered` is set.

        `weights` has an entry for each candidate, since a kernel cannot allocate. A
        rule that returns `TOSS` must fill it: candidate c then wins with probability
        `weights[c] / sum(weights)`. Otherwise the rule may use it as scratch space.
        """


class OrderedSample(NamedTuple):
    """Examples in order: example i has the point `xs[i]` and the label `ys[i]`."""

    xs: Array
    ys: Array


@compiled
def count_into(counts: Array, sample: OrderedSample, copies: int) -> None:
    """Add `copies`, which may be negative, to the count of each example's cell."""
    if not copies:
        return
    for i in range(len(sample.xs)):
        counts[sample.xs[i], sample.ys[i]] += copies


def on_sequences(rule: Rule, shape: tuple[int, int]) -> Rule:
    """Adapt a rule that takes counts of this shape to take an `OrderedSample`.

    Each thread needs its own adapter.
    """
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
    """One block of all the points, whose candidates are a table of hypotheses."""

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
        """Turn the scores in `weights` into an answer of `Rule.fit`, in that array.

        Adding one constant to all the scores must not change the answer.
        """


@dataclass(frozen=True)
class Scores:
    """Declares that a fit depends only on the *score* of each hypothesis.

    A score is the number of examples that the hypothesis gets right. ERM takes the
    highest score, and the Gibbs rule draws by score. The `margins` and `walk` methods
    need this structure. If the spec's candidates are `Listed`, they are these
    hypotheses.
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
    """Declares that each block gets the most frequent label among its examples.

    `Histogram` holds such a vote at each point, and `Majority` one for all the points.
    Candidate y gives its whole block the label y. The `cells` method needs this
    structure.
    """

    ties: str
    """The tie rule."""


class SquaredLossRule(ABC):
    """The rule of a learner that predicts numbers, and is scored by squared loss.

    The learner must ignore the order of its sample. The rule runs only as Python, its
    `fit` refuses, and the `candidates` of its spec mean nothing.
    """

    @abstractmethod
    def losses(self, counts: Array) -> Array:
        """`[point, label]`: each cell's loss, an `fmpq`, after a fit on `counts`."""

    @abstractmethod
    def bits(self, m: int) -> int:
        """About the bits of a denominator common to all losses, on up to m examples."""


# The learner.


class Room(NamedTuple):
    """What the scratch arrays of a composite rule must hold."""

    examples: int
    """No training set is larger."""
    dtype: Any
    """The type of the weights in a coin."""


class Assembly(NamedTuple):
    """What stands in for a `Rule` that has scratch arrays, or is made of others.

    Each thread makes its own rule, by `LearnerSpec.rule_for`.
    """

    parts: Sequence["LearnerSpec"]
    make: Callable[[Sequence[Rule], Room], Rule]
    """Makes the rule from those of the parts."""
    passes_sample_on: bool = False
    """Whether the rule only hands its training set to the parts, and never reads it."""


class Workload(NamedTuple):
    """How much a job will ask of a user's learner; see `UserCode.examine`."""

    training_sets: int
    """The number of distinct training sets. A rule that remembers its fits pays once
    for each."""
    calls: int
    """The number of calls of `Rule.fit`."""
    compiled: bool
    """Whether the job's kernel is to be compiled."""


class UserCode(NamedTuple):
    """What a method must do before it trusts or compiles a user's rule or estimator."""

    examine: Callable[[Iterable[Any], Workload, float], int]
    """`examine(training_sets, workload, seconds)` is called before a job starts. It
    tries the learner on those training sets for about that long, and returns the
    nanoseconds that all the job's fits will take. It refuses a learner that is not well
    defined, and raises `Restart` if the job must be set up in another way."""
    compile: Callable[[], Rule] | None = None
    """Compiles the user's function into a rule for compiled kernels. The spec's own
    `rule` runs as Python. None for an estimator."""
    port: Callable[[Callable[..., Any]], Rule] | None = None
    """`port(compiler)` is `compile` for a GPU. It calls `compiler` with the user's
    `CompiledFunction`, and raises `NotCompiled` if the GPU has no form of it."""


@dataclass(frozen=True)
class Surcharge:
    """The time that a rule takes beyond its spec's `nanoseconds`."""

    each_call: Callable[[Array], float] | None = None
    """For a rule whose time depends on its training set: what to add to `nanoseconds`,
    given the counts of a typical sample. A request's specs have it added."""
    each_training_set: Callable[[int], int] | None = None
    """For a Python rule that remembers its fits: the nanoseconds that it takes when it
    first meets a training set, given the number of examples. No arithmetic changes
    them, so methods count them as `prices.PYTHON`."""


@dataclass(frozen=True)
class LearnerSpec:
    """All that the methods know of a learner on one domain.

    No method tests for a learner's class. The first three fields are enough for a
    deterministic learner that ignores the order of its sample. The others are of three
    kinds:

    - `coins`, `ordered` and `compilable` say how to call the rule. Every method relies
      on them, so a wrong one gives a wrong result.
    - `scores`, `votes` and `formula` promise a structure. Each opens faster methods,
      which use it in place of the rule, so the two must agree on every training set.
    - The last four fields serve cost estimates, checks and refusals.

    A rule's answer depends on its arguments alone, and it leaves its training set as it
    found it. Threads share a `Rule`, so a rule with scratch arrays is an `Assembly`.
    Methods get the rule from `rule_for`.
    """

    rule: Rule | Assembly
    candidates: Listed | Pointwise
    """The blocks and candidates that the rule's argument and answer refer to."""
    nanoseconds: float
    """The rough time of one compiled call of `Rule.fit`. That is its number of steps in
    `runtime.prices`, which gives their price in each arithmetic."""

    coins: tuple[int, ...] | None = ()
    """The fair coins whose product the rule may toss, each as its most sides. A
    deterministic rule has none, and a fair choice among at most n candidates is `(n,)`.
    None stands for any weights, which are whole numbers of any size in an exact job,
    and floats otherwise."""
    ordered: bool = False
    """Whether the order of the examples may matter. `Rule.fit` then takes an
    `OrderedSample`, and not counts."""
    compilable: bool = True
    """Whether a compiled kernel can call the rule. If not, the whole kernel runs as
    Python."""

    scores: Scores | None = None
    votes: Votes | None = None
    formula: Callable[[], Formula] | None = None
    """Makes the rule's `Formula`, which only a small domain is asked for."""
    by_rows: ByRows | None = None
    """The same learner, in a form for simulations on many points."""

    surcharge: Surcharge = Surcharge()
    user_code: UserCode | None = None
    """None unless the rule calls a user's function or estimator."""
    uses_point_order: bool = False
    """Whether the learner takes the points to lie on a line, in the order of their
    indices. It is then refused unless that order is stated."""
    if_symmetric: str = ""
    """For an `ordered` learner: how its user can declare that order does not matter
    after all. The refusal of a job that is too large offers these words as a way
    out."""

    def rule_for(self, compiled: bool, room: Room) -> Rule:
        """The rule for one thread of a kernel."""
        if isinstance(self.rule, Assembly):
            rules = [part.rule_for(compiled, room) for part in self.rule.parts]
            return self.rule.make(rules, room)
        if compiled and self.user_code and self.user_code.compile:
            return self.user_code.compile()
        return self.rule

    @property
    def squared(self) -> SquaredLossRule | None:
        """The rule, if the learner predicts numbers."""
        return self.rule if isinstance(self.rule, SquaredLossRule) else None

    @property
    def most_tied(self) -> int | None:
        """The most candidates that a toss picks among, or None if weights are uneven.

        It is 1 for a deterministic learner.
        """
        return None if self.coins is None else math.prod(self.coins)

    def weight_type(self, exact: bool) -> Any:
        """The type of the weights in the rule's coin."""
        if self.coins is not None:
            return np.int64
        return object if exact else np.float64

    @property
    def has_own_function(self) -> bool:
        """Whether a kernel holds a user's function, and so each process compiles it."""
        if self.user_code and self.user_code.compile:
            return True
        if isinstance(self.rule, Assembly):
            return any(part.has_own_function for part in self.rule.parts)
        return False

    @property
    def rule_classes(self) -> Any:
        """Tells apart rules that need different machine code."""
        if isinstance(self.rule, Assembly):
            return self.ordered, *(part.rule_classes for part in self.rule.parts)
        return type(self.rule).__name__

    def timed_on(self, typical_counts: Callable[[], Array]) -> "LearnerSpec":
        """This spec, with `surcharge.each_call` added to its `nanoseconds`."""
        each_call = self.surcharge.each_call
        if not each_call:
            return self
        return replace(
            self,
            nanoseconds=self.nanoseconds + each_call(typical_counts()),
            surcharge=replace(self.surcharge, each_call=None),
        )

    @property
    def remembers_fits(self) -> bool:
        """Whether the rule keeps the predictions of each training set that it meets."""
        return self.surcharge.each_training_set is not None

    def training_nanoseconds(self, examples: int) -> int:
        """The surcharge for a new training set of this size, or 0 if there is none."""
        each_training_set = self.surcharge.each_training_set
        return each_training_set(examples) if each_training_set else 0


class Learner(ABC):
    """A learning algorithm, as users hold it. Its `repr` is the call that makes it.

    A subclass must define `_on`. The underscores keep these methods out of the public
    interface, but the whole package calls them.
    """

    def predict(self, counts: Any) -> list[list[Any]]:
        """`[point][label]`: the chance of each prediction, after a fit on `counts`.

        `counts[point][label]` is the training set, so the learner must ignore the order
        of its sample. The chances are fractions wherever they can be.

        >>> import exactloo as xl
        >>> xl.Histogram("random").predict([[2, 0], [1, 1]])
        [[Fraction(1, 1), Fraction(0, 1)], [Fraction(1, 2), Fraction(1, 2)]]
        """
        checked = _checked_counts(counts)
        ones = np.ones_like(checked)
        if hasattr(counts, "index") and hasattr(counts, "columns"):
            # A data frame names the points and labels, which a learner may read.
            ones = counts * 0 + ones
        domain = Problem.from_weights(ones)
        # The chances may be irrational. Any other error comes again below.
        with suppress(ExactlooError):
            return _chances(self, domain, checked, exact=True)
        return _chances(self, domain, checked, exact=False)

    @abstractmethod
    def _on(self, domain: Domain, exact: bool = True) -> LearnerSpec:
        """This learner's spec, or an `ExactlooError` if it does not fit the domain.

        `exact` says whether the job is in fractions or in floats, which decides the
        type of a coin's weights.
        """

    def _described(self) -> dict[str, Any]:
        """For a saved file: a "kind" in `kinds.KINDS`, and its maker's arguments.

        A learner that holds a user's code keeps this default, and is saved by name
        only.
        """
        return {"kind": "custom", "name": repr(self)}

    def _leaves(self) -> list["Learner"]:
        """The learners that this one is made of, at any depth; or else itself."""
        return [self]

    def _findings(self) -> list[str]:
        """The names of what runs have found out about a user's rule; see `Restart`."""
        return []

    def _knowing(self, findings: list[str]) -> "Learner":
        """This learner with a checkpoint's `_findings`, to set its job up as it was."""
        return self


def check_learner(learner: object, name: str) -> None:
    """Refuse anything but a learner, as the argument with this name."""
    if isinstance(learner, Learner):
        return
    hint = ""
    if callable(learner) and not isinstance(learner, type):
        hint = "; wrap a rule in CountRule or SequenceRule"
    elif hasattr(learner, "predict") and hasattr(learner, "fit"):
        hint = "; wrap an estimator in Sklearn"
    elif isinstance(learner, str):
        hint = "; only table and the commands take a learner by name"
    raise ExactlooError(
        f"{name} must be a learner, such as Majority(), not "
        f"{reprlib.repr(learner)}{hint}"
    )


def refuse_unstated_order(learner: Learner, domain: Domain) -> NoReturn:
    """Refuse a learner whose answer depends on an order that nobody has stated."""
    place = min(place for place, order in domain._orders.items() if order is None)
    parts = set()
    for point in domain.points:
        if isinstance(point, tuple) and place < len(point):
            parts.add(point[place])
        else:
            parts.add(point)
    words = [str(word) for word in sorted(parts, key=alphabetical)]
    shown = ", ".join(words[:_MOST_WORDS])
    values: list[Any] = words
    if len(words) > _MOST_WORDS:
        shown += ", ..."
        values = [*words[:_MOST_WORDS], ...]
    if domain._headings:
        order = {domain._headings[place]: values}
        way = f"{spelt(order=order)} where the data are read"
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
    """`UnforeseenCoin(learner)`: a rule taken to be deterministic returned weights."""

    def __str__(self) -> str:
        return (
            f"{self.learner} returns weights for some samples only; make it return "
            "them for all"
        )


class NeedsPython(Restart):
    """`NeedsPython(learner, name, reason)`: the rule has no machine code to trust."""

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


# One fit outside any job, for `Learner.predict`.


def _checked_counts(given: Any) -> Array:
    expected = "a table counts[point][label]"
    rows = [
        listed(row, "counts", expected) for row in listed(given, "counts", expected)
    ]
    lengths = set(map(len, rows))
    if len(lengths) != 1 or 0 in lengths:
        raise ExactlooError(
            "counts must have a row for each point, and in each row a count for each "
            "label"
        )
    if lengths == {1}:
        raise ExactlooError("counts needs a column for each of two or more labels")
    counts = [
        [to_integer(n, f"counts[{x}][{y}]") for y, n in enumerate(row)]
        for x, row in enumerate(rows)
    ]
    if sum(map(sum, counts)) >= 2**62:
        raise ExactlooError("counts must sum to less than 2^62")
    return np.array(counts, np.int64)


def _chances(
    learner: Learner, domain: Domain, counts: Array, exact: bool
) -> list[list[Any]]:
    spec = learner._on(domain, exact)
    if spec.squared:
        raise ExactlooError(
            f"{learner!r} predicts numbers, so it has no chances of labels"
        )
    if spec.ordered:
        way_out = f". Way out: {spec.if_symmetric}" if spec.if_symmetric else ""
        raise ExactlooError(
            f"{learner!r} may depend on the order of its sample, which counts do not "
            f"give{way_out}"
        )
    dtype = spec.weight_type(exact)
    blocks, candidates = spec.candidates.shape
    rule = spec.rule_for(False, Room(int(counts.sum()), dtype))
    weights = np.zeros(candidates, dtype)
    zero = Fraction(0) if exact else 0.0
    chances = [[zero] * counts.shape[1] for _ in counts]
    for block in range(blocks):
        try:
            winner = rule.fit(counts, block, weights)
        except Restart as finding:
            return _chances(finding.learner, domain, counts, exact)
        coin = {winner: 1}
        if winner == TOSS:
            coin = dict(enumerate(weights.tolist()))
        total: Any = sum(coin.values())
        if exact:
            total = Fraction(int(total))
        for candidate, weight in coin.items():
            if not weight:
                continue
            for x in spec.candidates.points_of(block):
                chances[x][spec.candidates.label_of(candidate, x)] += weight / total
    return chances
