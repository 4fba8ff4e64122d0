"""What a statement is checked on, and the exact facts about it.

A `Case` is a problem, a learner and a size. Statements ask it for distributions and
instabilities, for its `HypothesisClass`, and for its `SampleFits`. Each answer is
charged to one `CheckBudget` before it is found.
"""

import math
from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from fractions import Fraction
from functools import cached_property, lru_cache
from itertools import combinations_with_replacement, islice, product
from typing import Any, Final, TypeAlias

import numpy as np

from exactloo.api.driver import run_one
from exactloo.api.instability import Instability, answers
from exactloo.api.tasks import DistributionTask
from exactloo.api.tie_mass import tie_mass
from exactloo.base.column import Array, integers
from exactloo.base.counting import choose, compositions, multinomial, power
from exactloo.base.exact import reduced
from exactloo.base.sheet import Entry
from exactloo.base.text import count_text
from exactloo.model.learners.contrived import Contrived
from exactloo.model.learners.hypotheses import Hypotheses
from exactloo.model.learners.learner import (
    TOSS,
    Learner,
    LearnerSpec,
    OrderedSample,
    Room,
    count_into,
)
from exactloo.model.problem import Problem, cells_in
from exactloo.model.request import Request
from exactloo.results.distribution import Distribution
from exactloo.runtime import prices
from exactloo.runtime.options import Options
from exactloo.theory.bounds import Form

CellIndices: TypeAlias = tuple[int, ...]
"""A sample, as the places of its examples in `cells_in(problem.weights)`."""

_FREE_NANOSECONDS: Final = 200_000_000
"""How long `SampleFits.samples` may run before it charges the budget."""

_LAW_NANOSECONDS: Final = 20_000
"""The time to turn one block's fit into a law of fractions."""


@dataclass
class CheckBudget:
    """The estimated time of a check's jobs so far, which one budget must cover."""

    options: Options
    nanoseconds: int = 0

    def charge(self, job: str, nanoseconds: int, memory: int = 0) -> None:
        """Refuse a job, before it starts, if it would take the check over budget."""
        self.nanoseconds += nanoseconds
        ways_out = ["a smaller m or fewer cells"]
        self.options.check_cost(
            f"this check, with {job},", self.nanoseconds, memory, ways_out
        )


@dataclass(frozen=True, eq=False)
class HypothesisClass:
    """A class of hypotheses with two labels, on a problem: its risks and VC dimension.

    Hypotheses that agree almost surely count as one, except in the VC dimension.
    """

    problem: Problem
    table: Array
    """`[hypothesis, point]`: the label that it predicts."""
    budget: CheckBudget

    @cached_property
    def masses(self) -> Array:
        """`[cell]`: its probability times `problem.total`, a whole number."""
        return integers(cell.weight for cell in cells_in(self.problem.weights))

    @cached_property
    def all_losses(self) -> Array:
        """`[row of the table, cell]`: whether that hypothesis is wrong on the cell."""
        points, labels, _ = map(list, zip(*cells_in(self.problem.weights), strict=True))
        return np.asarray(self.table[:, points] != labels)

    @cached_property
    def losses(self) -> Array:
        """`[hypothesis, cell]`: the distinct rows of `all_losses`, in their order."""
        _, firsts = np.unique(self.all_losses, return_index=True, axis=0)
        return np.asarray(self.all_losses[np.sort(firsts)])

    def __len__(self) -> int:
        return len(self.losses)

    def mass(self, cells: Array) -> Fraction:
        """The probability of the cells that are marked."""
        return reduced(int(self.masses[cells].sum()), self.problem.total)

    @cached_property
    def risks(self) -> list[Fraction]:
        return list(map(self.mass, self.losses))

    @cached_property
    def risk(self) -> Fraction:
        """The least true error."""
        return min(self.risks)

    @cached_property
    def minimizers(self) -> Array:
        """The rows of `losses` that have the least true error."""
        return self.losses[[risk == self.risk for risk in self.risks]]

    @cached_property
    def margin(self) -> Fraction | None:
        """The least excess error of a hypothesis that is no minimiser, if any is."""
        excesses = [risk - self.risk for risk in self.risks if risk != self.risk]
        return min(excesses, default=None)

    @cached_property
    def dimension(self) -> int:
        """The VC dimension, by searching for shattered sets of growing size."""
        rows = np.unique(self.table, axis=0)
        # A set of hypotheses is a bit mask. The split of a point is the set that gives
        # it label 1.
        packed = (np.packbits(column, bitorder="little") for column in rows.T)
        splits = sorted({int.from_bytes(bits, "little") for bits in packed})
        if len(rows) == 2 ** len(splits):
            return len(splits)
        size = 1
        while 2**size <= len(rows):
            steps = choose(len(splits), size) * 2**size
            each_step = 50 + len(rows) // 30  # Intersecting two masks.
            self.budget.charge("the VC dimension", steps * each_step)
            if not _shatters([2 ** len(rows) - 1], splits, size):
                break
            size += 1
        return size - 1


def _shatters(parts: list[int], splits: Sequence[int], more: int) -> bool:
    """Whether some `more` of the points get every labelling from each of the parts."""
    if not more:
        return True
    useful = [
        split for split in splits if all(0 != part & split != part for part in parts)
    ]
    for index, split in enumerate(useful):
        halves = [part & side for part in parts for side in (split, ~split)]
        if _shatters(halves, useful[index + 1 :], more - 1):
            return True
    return False


class SampleFits:
    """A learner's fits on single samples, for claims that speak of every sample."""

    def __init__(
        self, problem: Problem, spec: LearnerSpec, budget: CheckBudget
    ) -> None:
        self.problem = problem
        self.spec = spec
        self.budget = budget
        self.cells = cells_in(problem.weights)
        self.law = lru_cache(2**12)(self._law)

    def samples(self, size: int, work: int = 1) -> Iterator[CellIndices]:
        """Every sample of this size, in one order unless the learner reads the order.

        The caller spends about `work` fits on each. A failing condition mostly shows at
        once, so the first few samples are yielded before the rest are charged to the
        budget.
        """
        spec = self.spec
        cells = range(len(self.cells))
        if spec.ordered:
            count = power(len(cells), size)
        else:
            count = compositions(size, len(cells))
        blocks, _ = spec.candidates.shape
        fit = blocks * (
            _LAW_NANOSECONDS + int(spec.nanoseconds * prices.PYTHON_SLOWNESS)
        )
        each = work * (fit + spec.training_nanoseconds(size) + 1000 * size)
        free = _FREE_NANOSECONDS // each
        job = f"the fits on every sample of {count_text(size)}"
        memory = 100 * size
        if free:
            self.budget.charge(job, 0, memory)
        else:
            self.budget.charge(job, count * each, memory)
        found: Iterator[CellIndices]
        if spec.ordered:
            found = product(cells, repeat=size)
        else:
            found = combinations_with_replacement(cells, size)
        if free:
            yield from islice(found, free)
            self.budget.charge(job, count * each)
        yield from found

    def chance(self, sample: CellIndices) -> Fraction:
        """The probability of this sample, in any order if the learner ignores order."""
        orders = 1
        if not self.spec.ordered:
            orders = multinomial(list(Counter(sample).values()))
        weight = math.prod(self.cells[cell].weight for cell in sample)
        return reduced(orders * weight, self.problem.total ** len(sample))

    def _law(self, sample: CellIndices) -> list[dict[int, Fraction]]:
        """For each block of points that is fitted apart, each candidate's chance."""
        blocks, candidates = self.spec.candidates.shape
        pairs = [self.cells[cell][:2] for cell in sample]
        examples = np.array(pairs, np.int64).reshape(-1, 2)
        ordered = OrderedSample(*examples.T.copy())
        counts = np.zeros(self.problem.shape, np.int64)
        count_into(counts, ordered, 1)
        weights = np.zeros(candidates, self.spec.weight_type(exact=True))
        laws = []
        rule = self.spec.rule_for(False, Room(len(sample), weights.dtype))
        training = ordered if self.spec.ordered else counts
        for block in range(blocks):
            winner = rule.fit(training, block, weights)
            if winner == TOSS:
                drawn = {i: int(weight) for i, weight in enumerate(weights) if weight}
            else:
                drawn = {int(winner): 1}
            total = sum(drawn.values())
            laws.append({i: reduced(weight, total) for i, weight in drawn.items()})
        return laws

    def errs(self, sample: CellIndices, cell: int) -> Fraction:
        """The chance that the fit on the sample is wrong on an example in this cell."""
        x, y, _ = self.cells[cell]
        candidates = self.spec.candidates
        law = self.law(sample)[candidates.block_of(x)]
        wrong = (p for drawn, p in law.items() if candidates.label_of(drawn, x) != y)
        return sum(wrong, Fraction(0))

    def outputs(self, sample: CellIndices) -> Iterator[Array]:
        """Each hypothesis that the fit may be, as its loss on each cell."""
        candidates = self.spec.candidates
        laws = self.law(sample)
        blocks = sorted({candidates.block_of(cell.point) for cell in self.cells})
        for choice in product(*(laws[block] for block in blocks)):
            drawn = dict(zip(blocks, choice, strict=True))
            losses = [
                candidates.label_of(drawn[candidates.block_of(x)], x) != y
                for x, y, _ in self.cells
            ]
            yield np.array(losses)

    def text(self, sample: CellIndices) -> str:
        """The sample as (point, label) pairs. A long one is told by its counts."""
        if len(sample) <= 8:
            return f"the sample {[self.cells[cell][:2] for cell in sample]}"
        counts = (
            f"{n} of {self.cells[cell][:2]}" for cell, n in Counter(sample).items()
        )
        return f"a sample with {', '.join(counts)}"


class Inapplicable(Exception):
    """A condition of the statement fails. The message says how."""


def require(holds: object, reason: str) -> None:
    """Raise `Inapplicable` with this reason, unless the condition holds."""
    if not holds:
        raise Inapplicable(reason)


@dataclass(frozen=True)
class Case:
    """The arguments of one `check`, and exact facts about them, found when needed."""

    problem: Problem
    learner: Learner
    m: int
    delta: Fraction
    form: Form
    hypotheses: Hypotheses | None
    given: Mapping[str, Fraction]
    """The statement's own parameters, where the user has fixed them."""
    budget: CheckBudget
    first_m: int
    """The size that was asked for, which `at` keeps."""
    facts: dict[str, Entry] = field(default_factory=dict)
    """The conditions established and the parameters chosen so far, which the `Check`
    prints."""
    _laws: dict[tuple[Any, ...], Distribution] = field(default_factory=dict)

    @property
    def options(self) -> Options:
        return self.budget.options

    @property
    def printed(self) -> bool:
        return self.form == "printed"

    def at(self, m: int) -> "Case":
        """This case at another size, with the same budget and stored distributions."""
        return self if m == self.m else replace(self, m=m, facts={})

    @cached_property
    def spec(self) -> LearnerSpec:
        return self.learner._on(self.problem)

    @cached_property
    def fits(self) -> SampleFits:
        return SampleFits(self.problem, self.spec, self.budget)

    @cached_property
    def stated(self) -> Hypotheses | None:
        """The class that the learner states, if it does."""
        if isinstance(self.learner, Contrived):
            return Hypotheses.of(self.learner.hypotheses)
        if self.spec.scores:
            return Hypotheses.of(self.spec.scores.hypotheses())
        return None

    @property
    def by_scores(self) -> bool:
        """Whether the learner is defined by its scores on the very class checked."""
        if self.spec.scores is None:
            return False
        return self.hypotheses is None or self.hypotheses == self.stated

    @property
    def ties(self) -> str | None:
        """The tie rule, if the learner is by definition ERM over the class."""
        if self.spec.scores and self.by_scores:
            return self.spec.scores.ties
        return None

    @cached_property
    def family(self) -> HypothesisClass:
        """The papers' class H: the one that the user gave, or else the learner's."""
        labels = len(self.problem.labels)
        require(labels == 2, f"it is about two labels, and the problem has {labels}")
        hypotheses = self.hypotheses or self.stated
        if hypotheses is None:
            raise Inapplicable(
                "it is about a class, and the learner states none: give it as "
                "hypotheses"
            )
        return HypothesisClass(self.problem, hypotheses.on(self.problem), self.budget)

    @property
    def d(self) -> int:
        """The VC dimension of the class."""
        return self.family.dimension

    def law(self, of: str | tuple[str, ...]) -> Distribution:
        """The exact distribution of these quantities."""
        key = self.problem, repr(self.learner), self.m, of
        if key not in self._laws:
            task = DistributionTask(
                Request.checked(self.problem, self.learner, self.m, of)
            )
            self.budget.charge(
                f"the distribution of {of}", task.cost.nanoseconds, task.cost.memory
            )
            self._laws[key] = run_one(task, self.options)
        return self._laws[key]

    def mean(self, of: str) -> Fraction:
        return Fraction(self.law(of).mean())

    @cached_property
    def gap(self) -> Distribution:
        """The distribution of |loo - true|."""
        return abs(self.law("deviation"))

    def instability(
        self, notion: str, beta: Fraction | int = 0, strict: bool = True
    ) -> Fraction:
        question = Instability(
            self.problem, self.learner, self.m, notion, beta, strict=strict
        )
        cost = question.first.cost
        self.budget.charge(
            f"the {notion} instability",
            cost.nanoseconds * question.positions,
            cost.memory,
        )
        return Fraction(answers([question], self.options)[0])

    def tie_mass(self, **walk: Any) -> Fraction:
        """`tie_mass` on the m - 1 examples that two fits share."""
        seconds = self.options.budget
        budget = None if seconds is None else float(seconds)
        return Fraction(tie_mass(self.m - 1, budget=budget, **walk))
