"""The chain method: which requests it serves, what they cost, and how its sums become
quantities."""

import math
from functools import cached_property
from typing import Final, NamedTuple

import numpy as np

from exactloo.arithmetic.residues import passes_for
from exactloo.base.column import Array, Column, integers
from exactloo.jit.first_use import Compilation
from exactloo.methods.chain.inward import FRESH, LAST, SOME_OTHER, InwardSum, Needs
from exactloo.methods.chain.outward import Mistakes, OutwardSum
from exactloo.methods.chain.tables import ScheduledProgram
from exactloo.methods.chain.tree import HypothesisTree
from exactloo.methods.shared import enumeration
from exactloo.methods.shared.backend import Backend, run_passes
from exactloo.methods.shared.method import (
    ROW_BYTES,
    Cost,
    Method,
    Refusal,
    Rows,
    arithmetic_name,
    planned,
    require_mistakes,
)
from exactloo.methods.shared.needs import definitions_of, needs_only_excess
from exactloo.methods.shared.sizes import denominator_bits
from exactloo.model.request import Request
from exactloo.model.schemes import Change, LeaveOneOut
from exactloo.model.scope import Sampling, Scope
from exactloo.model.statistics import (
    CHANGED_POINTS,
    DISTANCE,
    FRESH_GAP,
    HELD_OUT_ERROR,
    SHARED_GAP,
    TRAINING_ERROR,
    TRUE_ERROR,
    TRUE_ERROR_OF_G,
    Statistic,
)
from exactloo.runtime.checkpoint import Recipe
from exactloo.runtime.runner import Runner

_MOST_LABELS: Final = 2**23
"""The most hypotheses times points that are searched for a tree, so that planning stays
quick."""

_TABLES_FOR_TAGS: Final = (1, 3, 10)
_TABLES_FOR_F: Final = (0, 1, 5)
"""For estimates, by the number of tags: the tables of a branch, and those for each f
that it names."""


class PassSize(NamedTuple):
    """How large one pass is."""

    products: int
    """Multiplications in the convolutions."""
    dots: int
    """Numbers that the convolutions write, or that are copied."""
    numbers: int
    """The most numbers that are in memory at once."""
    overhead: int
    """Nanoseconds of Python between the kernels."""
    rows: int
    """The rows of the answer."""
    program_bytes: int = 0
    """The memory of the list of operations."""


class Chain(Method):
    """Counts mistakes on the sample by an `OutwardSum`, and finds anything else by an
    `InwardSum`."""

    name = "chain"
    layout = 2
    """In layout 1 the changed points left f unnamed just if spelt "max_change"."""
    scope = Scope({LeaveOneOut, Change}, {Sampling.INDEPENDENT})

    def __init__(self, request: Request) -> None:
        super().__init__(request)
        self.compiles: bool | None = None
        """Whether to compile, if a checkpoint's recipe says so. None leaves that to the
        estimate."""
        self.mistakes = _mistakes_of(request)
        self._needs = _needs_of(request)
        self.tree = _tree_of(request)
        if self.mistakes is not None and self.tree.line is None:
            raise Refusal(
                "it gives loo and train only for hypotheses on a line, and these form "
                "a tree that forks"
            )

    # The cost.

    def cost(self) -> Cost:
        return planned(*self.costs, self.compiles)

    @cached_property
    def costs(self) -> tuple[Cost, Cost]:
        """As Python, and as machine code. The constants are nanoseconds and bytes, as
        measured."""
        request = self.request
        work = self._inward_work() if self.mistakes is None else self._outward_work()
        bits = denominator_bits(request) if request.exact else 0
        answer = work.program_bytes + work.rows * (ROW_BYTES + bits // 2)
        finishing = 150_000 + work.rows * (150 + 5 * bits + bits**2 // 1000)
        slowness = enumeration.PYTHON_SLOWNESS + bits * math.isqrt(bits) // 10
        in_python = (
            (work.products + 8 * work.dots) * slowness + work.overhead + finishing
        )
        poisson_terms = 2 * self.tree.size * (request.m + 1)
        if request.exact:
            one_pass = (
                work.products * 5 // 4
                + 6 * work.dots
                + 100 * poisson_terms
                + work.overhead
                + 500_000
            )
            in_native = passes_for(bits) * one_pass + finishing
        else:
            in_native = (
                work.products // 9
                + work.dots
                + 700 * poisson_terms
                + work.overhead
                + finishing
            )
        return (
            Cost(
                work.products,
                in_python,
                answer + work.numbers * (64 + bits // 4),
                False,
                work.rows,
            ),
            Cost(
                work.products,
                in_native,
                answer + work.numbers * (33 if bits else 9),
                True,
                work.rows,
            ),
        )

    def _outward_work(self) -> PassSize:
        m = self.request.m + 1
        hypotheses = self.tree.size
        steps = hypotheses * (hypotheses - 1)
        walks = 2 * hypotheses
        if self.mistakes is not Mistakes.TRAIN:
            # Out of order, nearly every pair of a winner and a last visit has a tail of
            # its own.
            spread = 2 if self.tree.is_in_order else 2 + hypotheses // 4
            steps = steps * spread
            walks = walks * spread
        tails_and_touches = walks * (m // 2 + 1) * (2 * m + 32 + 2 * hypotheses)
        return PassSize(
            products=steps * m**3 // 12 + hypotheses * m**3 // 4,
            dots=(steps + 4 * hypotheses) * m * m // 2,
            numbers=tails_and_touches + 8 * m * (m + 16) + 2 * walks * hypotheses,
            overhead=600_000 + 2000 * hypotheses**2,
            rows=hypotheses * m,
        )

    def _inward_work(self) -> PassSize:
        """Drawing up the program would take too long for planning, so these counts are
        fitted to programs."""
        m = self.request.m + 1
        tree = self.tree
        tags = self._tags.bit_count()
        names_f = bool(tags) and self._needs.identity
        forks = sum(max(len(branches) - 2, 0) for branches in tree.branches)
        branches = 2 * (len(tree.branches) - 1 + forks)
        # The large tables of one branch: for the places of the tags, for the orders of
        # ties, and for each f.
        each = _TABLES_FOR_TAGS[tags]
        if not tree.is_in_order:
            each *= (
                1 + tree.size // 3 + (0 if forks or not tags else tree.size**2 // 180)
            )
        each += _TABLES_FOR_F[tags] * tree.size if names_f else 0
        branches_alive = branches if forks else 8 if names_f else 5
        # Where no site has examples of both labels, a product needs many examples for
        # each level.
        is_sparse = forks and not any(
            edge.right and edge.wrong for some in tree.branches for edge in some
        )
        tables = branches * each
        entries = m * m // 3 if is_sparse else m * m
        return PassSize(
            products=tables * entries * m // 6,
            dots=4 * tables * entries,
            numbers=(branches_alive * each + 8) * entries,
            overhead=500_000 * (tables + tree.size),
            rows=tree.size * (tree.size if names_f else 1 + 2 * tags),
            program_bytes=tables * (4000 if forks else 12_000),
        )

    @cached_property
    def compilation(self) -> Compilation | None:
        plain, _ = self.costs
        kernel = "inward" if self.mistakes is None else "outward"
        return (
            Compilation(f"{kernel} {self.request.exact}", plain.nanoseconds)
            if self.cost().compiles
            else None
        )

    def recipe(self) -> Recipe:
        return super().recipe() | {
            "arithmetic": arithmetic_name(self.request.exact, self.cost().compiles)
        }

    def follow(self, recipe: Recipe) -> None:
        if recipe["layout"] == 1:
            self.layout = 1
            quantities = zip(self.request.names, self.request.quantities, strict=True)
            if any(
                name != "max_change" and CHANGED_POINTS in quantity.statistics
                for name, quantity in quantities
            ):
                self._needs = self._needs._replace(identity=True)
        super().follow(recipe)
        self.compiles = recipe["arithmetic"] == arithmetic_name(
            self.request.exact, True
        )

    # The answer.

    def run(self, runner: Runner) -> Rows:
        request = self.request
        tree = self.tree
        if self.mistakes is not None:
            outward = OutwardSum(tree, request.m, self.mistakes)
            keys, masses, denominator = self._passes(outward, runner)
            return Rows(
                self._values_of_mistakes(*np.divmod(keys, request.m + 1)),
                masses,
                denominator,
            )
        shared = request.m - 1 if self._tags else request.m
        inward = InwardSum(tree, shared, request.problem.total, self._tags, self._needs)
        keys, masses, denominator = self._passes(inward.program, runner)
        pairs = np.array([(g, *outcome[:3]) for g, outcome in inward.outcomes])[keys]
        return Rows(self._values_of_pairs(*pairs.T), masses, denominator)

    def _passes(
        self, source: OutwardSum | ScheduledProgram, runner: Runner
    ) -> tuple[Array, Array, int | None]:
        """The flat indices of the source's positive probabilities, their masses, and
        the denominator."""

        def one_pass(backend: Backend, share: float) -> tuple[Array, Array]:
            def positive() -> tuple[Array, Array]:
                probabilities = source.probabilities(
                    backend, runner, int(self.cost().nanoseconds * share)
                )
                kept = backend.are_positive(probabilities)
                return np.flatnonzero(kept), probabilities[kept]

            with runner.stage(share):
                return runner.step(positive)

        return run_passes(self, Backend, one_pass)

    def _values_of_mistakes(self, places: Array, mistakes: Array) -> list[Column]:
        """The quantities, from the winner's place on the line and its mistakes.

        An `EXCESS` is asked for only as loo - train, so it stands in for `loo`, with 0
        for `train`.
        """
        assert self.tree.line
        counted = mistakes.astype(object)
        return self.request.values(
            {
                TRUE_ERROR: integers(self.tree.true_errors)[self.tree.line][places],
                HELD_OUT_ERROR: counted,
                TRAINING_ERROR: 0 * counted
                if self.mistakes is Mistakes.EXCESS
                else counted,
            }
        )

    def _values_of_pairs(
        self, g: Array, f: Array, fresh_gap: Array, shared_gap: Array
    ) -> list[Column]:
        """The quantities, from the two winners and the gaps between their losses."""
        tree = self.tree
        statistics = self.request.statistics
        # Any other hypothesis gives the same values.
        f = np.where(f == SOME_OTHER, (g + 1) % tree.size, f)
        errors = integers(tree.true_errors)
        values: dict[Statistic, Array] = {
            TRUE_ERROR: errors[f],
            TRUE_ERROR_OF_G: errors[g],
            FRESH_GAP: fresh_gap.astype(object),
            SHARED_GAP: shared_gap.astype(object),
        }
        if DISTANCE in statistics or CHANGED_POINTS in statistics:
            differs = tree.labels[f] != tree.labels[g]
            values[DISTANCE] = differs @ integers(
                map(sum, self.request.problem.weights)
            )
            values[CHANGED_POINTS] = differs.sum(axis=1).astype(object)
        return self.request.values(values)

    @property
    def _tags(self) -> int:
        """The examples that only one of f and g is fitted on, as bits."""
        scheme = self.request.scheme
        if not isinstance(scheme, Change):
            return 0
        return LAST | FRESH if scheme.replaces else LAST


def _needs_of(request: Request) -> Needs:
    """Some point has changed just if f is not g, which needs no name for f."""
    used = {
        statistic
        for each in definitions_of(request)
        if not each.needs_only_any_change
        for statistic in each.statistics
    }
    return Needs(
        bool(used - {FRESH_GAP, SHARED_GAP}), FRESH_GAP in used, SHARED_GAP in used
    )


def _mistakes_of(request: Request) -> Mistakes | None:
    """Which mistakes on the sample the request counts, if any. Raises `Refusal` if
    chain does not apply."""
    require_mistakes(request)
    scores = request.spec.scores
    scheme = request.scheme
    statistics = request.statistics
    if scores is None or scores.ties is None:
        raise Refusal(
            "it needs a learner that picks the hypothesis with the fewest mistakes, as "
            "ERM does"
        )
    if scores.ties == "random":
        raise Refusal('it needs ties that go to the "first" or "last" hypothesis')
    if len(request.problem.labels) != 2:
        raise Refusal(
            f"it needs two labels, and the problem has {len(request.problem.labels)}"
        )
    if TRAINING_ERROR not in statistics:
        return Mistakes.LOO if HELD_OUT_ERROR in statistics else None
    if scheme is None:
        return Mistakes.TRAIN
    if needs_only_excess(request):
        return Mistakes.EXCESS
    raise Refusal("it gives train only with true, or as loo-train")


def _tree_of(request: Request) -> HypothesisTree:
    scores = request.spec.scores
    weights = request.problem.weights
    assert scores
    if scores.size * len(weights) > _MOST_LABELS:
        raise Refusal("it compares the labels of all hypotheses, and they are too many")
    table = scores.hypotheses()
    if (
        tree := HypothesisTree.of(
            table[::-1] if scores.ties == "last" else table, weights
        )
    ) is None:
        raise Refusal(
            "it needs a class of VC dimension 1, such as thresholds, and two points "
            "are shattered here"
        )
    return tree
