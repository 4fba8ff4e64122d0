"""The chain method: which requests it serves, their work, and their quantities."""

from functools import cached_property
from typing import Final, NamedTuple

import numpy as np

from exactloo.base.column import Array, Column, integers
from exactloo.jit.first_use import Compilation
from exactloo.methods.chain.inward import FRESH, LAST, SOME_OTHER, InwardSum, Needs
from exactloo.methods.chain.outward import Mistakes, OutwardSum
from exactloo.methods.chain.tables import ScheduledProgram
from exactloo.methods.chain.tree import HypothesisTree
from exactloo.methods.shared.backend import Backend, run_passes
from exactloo.methods.shared.method import require_mistakes
from exactloo.methods.shared.needs import definitions_of, needs_only_excess
from exactloo.methods.shared.sizes import denominator_bits
from exactloo.model.request import Request
from exactloo.model.samplings import Independent
from exactloo.model.schemes import Change, LeaveOneOut
from exactloo.model.scope import Scope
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
from exactloo.runtime import prices
from exactloo.runtime.method import Method, Recipe, Refusal, Rows
from exactloo.runtime.prices import Work
from exactloo.runtime.runner import Runner

_MOST_LABELS: Final = 2**23
"""The most hypotheses times points that planning may search for a tree."""

_START_NANOSECONDS: Final = 150_000
"""The time of even the smallest request, besides its passes."""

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


class Chain(Method[Rows]):
    """Counts mistakes by an `OutwardSum`, and finds anything else by an `InwardSum`."""

    name = "chain"
    layout = 2
    """Under layout 1, changed points left f unnamed only if spelt "max_change"."""
    scope = Scope({LeaveOneOut, Change}, {Independent})

    def __init__(self, request: Request, recipe: Recipe | None = None) -> None:
        super().__init__(request, recipe)
        _require_erm(request)
        self.mistakes = _mistakes_of(request)
        self._needs = _needs_of(request)
        if self.layout == 1 and _names_f_in_layout_1(request):
            self._needs = self._needs._replace(identity=True)
        self.tree = _tree_of(request)
        if self.mistakes is not None and self.tree.line is None:
            raise Refusal(
                "it gives loo and train only for hypotheses on a line, and these form "
                "a tree that forks"
            )

    # The work.

    def work(self) -> Work:
        request = self.request
        size = self._size
        units = {
            prices.TABLE_PRODUCT: size.products,
            prices.TABLE_RESULT: size.dots,
            prices.POISSON_TERM: self.tree.size * (request.m + 1),
            prices.EACH_PASS: size.overhead,
            prices.PASS: 1,
            prices.PYTHON: _START_NANOSECONDS,
        }
        return Work(
            size.products,
            units,
            bits=denominator_bits(request) if request.exact else 0,
            rows=size.rows,
            numbers=size.numbers,
            # Each number has a byte that says whether it is present.
            other_bytes=size.program_bytes + size.numbers,
        )

    @cached_property
    def _size(self) -> PassSize:
        return self._inward_size() if self.mistakes is None else self._outward_size()

    def _outward_size(self) -> PassSize:
        m = self.request.m + 1
        hypotheses = self.tree.size
        steps = hypotheses * (hypotheses - 1)
        walks = 2 * hypotheses
        if self.mistakes is not Mistakes.TRAIN:
            # Out of order, nearly every pair of a winner and a last visit has a tail of
            # its own.
            spread = 2 if self.tree.is_in_order else 2 + hypotheses // 4
            steps *= spread
            walks *= spread
        tails_and_touches = walks * (m // 2 + 1) * (2 * m + 32 + 2 * hypotheses)
        return PassSize(
            products=steps * m**3 // 12 + hypotheses * m**3 // 4,
            dots=(steps + 4 * hypotheses) * m * m // 2,
            numbers=tails_and_touches + 8 * m * (m + 16) + 2 * walks * hypotheses,
            overhead=600_000 + 2000 * hypotheses**2,
            rows=hypotheses * m,
        )

    def _inward_size(self) -> PassSize:
        """These counts are fitted to programs, since drawing one up takes too long."""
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
            orders = 1 + tree.size // 3
            if tags and not forks:
                orders += tree.size**2 // 180
            each *= orders
        if names_f:
            each += _TABLES_FOR_F[tags] * tree.size
        if forks:
            branches_alive = branches
        else:
            branches_alive = 8 if names_f else 5
        # Where no site has examples of both labels, a product needs many examples for
        # each level.
        edges = (edge for some in tree.branches for edge in some)
        is_sparse = forks and not any(edge.right and edge.wrong for edge in edges)
        outcomes_of_f = tree.size if names_f else 1 + 2 * tags
        table_bytes = 4000 if forks else 12_000
        tables = branches * each
        entries = m * m // 3 if is_sparse else m * m
        return PassSize(
            products=tables * entries * m // 6,
            dots=4 * tables * entries,
            numbers=(branches_alive * each + 8) * entries,
            overhead=500_000 * (tables + tree.size),
            rows=tree.size * outcomes_of_f,
            program_bytes=tables * table_bytes,
        )

    @cached_property
    def compilation(self) -> Compilation | None:
        if not self.cost().compiles:
            return None
        kernel = "inward" if self.mistakes is None else "outward"
        return Compilation(f"{kernel} {self.request.exact}", self.python_nanoseconds)

    def recipe(self) -> Recipe:
        return {**super().recipe(), "arithmetic": self.arithmetic_name}

    # The answer.

    def run(self, runner: Runner) -> Rows:
        m = self.request.m
        if self.mistakes is not None:
            outward = OutwardSum(self.tree, m, self.mistakes)
            keys, masses, denominator = self._passes(outward, runner)
            places, mistakes = np.divmod(keys, m + 1)
            return Rows(self._values_of_mistakes(places, mistakes), masses, denominator)
        shared = m - 1 if self._tags else m
        total = self.request.population.total
        inward = InwardSum(self.tree, shared, total, self._tags, self._needs)
        keys, masses, denominator = self._passes(inward.program, runner)
        pairs = np.array([(g, *outcome[:3]) for g, outcome in inward.outcomes])[keys]
        return Rows(self._values_of_pairs(*pairs.T), masses, denominator)

    def _passes(
        self, source: OutwardSum | ScheduledProgram, runner: Runner
    ) -> tuple[Array, Array, int | None]:
        """The flat indices of the positive masses, those, and their denominator."""

        def one_pass(backend: Backend, share: float) -> tuple[Array, Array]:
            # Threads cannot share the overhead, so it must not be what starts them.
            whole = int(self.cost().nanoseconds * share)
            nanoseconds = max(whole - self._size.overhead, 0)

            def positive() -> tuple[Array, Array]:
                probabilities = source.probabilities(backend, runner, nanoseconds)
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
        training = counted
        if self.mistakes is Mistakes.EXCESS:
            training = np.zeros_like(counted)
        errors = integers(self.tree.true_errors)[self.tree.line]
        values = {
            TRUE_ERROR: errors[places],
            HELD_OUT_ERROR: counted,
            TRAINING_ERROR: training,
        }
        return self.request.values(values)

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
            point_weights = integers(map(sum, self.request.population.weights))
            values[DISTANCE] = differs @ point_weights
            values[CHANGED_POINTS] = differs.sum(axis=1).astype(object)
        return self.request.values(values)

    @property
    def _tags(self) -> int:
        """The examples that only one of f and g is fitted on, as bits."""
        change = self.request.scheme_of(Change)
        if change is None:
            return 0
        return LAST | FRESH if change.replaces else LAST


def _require_erm(request: Request) -> None:
    require_mistakes(request)
    scores = request.spec.scores
    if scores is None or scores.ties is None:
        raise Refusal(
            "it needs a learner that picks the hypothesis with the fewest mistakes, as "
            "ERM does"
        )
    if scores.ties == "random":
        raise Refusal('it needs ties that go to the "first" or "last" hypothesis')
    labels = len(request.domain.labels)
    if labels != 2:
        raise Refusal(f"it needs two labels, and the problem has {labels}")


def _mistakes_of(request: Request) -> Mistakes | None:
    """Which mistakes on the sample the request counts, if any."""
    if TRAINING_ERROR not in request.statistics:
        return Mistakes.LOO if HELD_OUT_ERROR in request.statistics else None
    if not request.schemes:
        return Mistakes.TRAIN
    if needs_only_excess(request):
        return Mistakes.EXCESS
    raise Refusal("it gives train only with true, or as loo-train")


def _needs_of(request: Request) -> Needs:
    used: set[Statistic] = set()
    for definition in definitions_of(request):
        # Some point has changed just if f is not g, which needs no name for f.
        if not definition.needs_only_any_change:
            used.update(definition.statistics)
    return Needs(
        identity=bool(used - {FRESH_GAP, SHARED_GAP}),
        fresh_gap=FRESH_GAP in used,
        shared_gap=SHARED_GAP in used,
    )


def _names_f_in_layout_1(request: Request) -> bool:
    quantities = zip(request.names, request.quantities, strict=True)
    return any(
        name != "max_change" and CHANGED_POINTS in quantity.statistics
        for name, quantity in quantities
    )


def _tree_of(request: Request) -> HypothesisTree:
    scores = request.spec.scores
    weights = request.population.weights
    assert scores
    if scores.size * len(weights) > _MOST_LABELS:
        raise Refusal("it compares the labels of all hypotheses, and they are too many")
    table = scores.hypotheses()
    if scores.ties == "last":
        table = table[::-1]
    tree = HypothesisTree.of(table, weights)
    if tree is None:
        raise Refusal(
            "it needs a class of VC dimension 1, such as thresholds, and two points "
            "are shattered here"
        )
    return tree
