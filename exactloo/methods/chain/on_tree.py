"""The route for a class of VC dimension 1: its work, and its quantities."""

from functools import cached_property
from typing import Final

import numpy as np

from exactloo.base.column import Array, Column, integers
from exactloo.methods.chain.inward import FRESH, LAST, SOME_OTHER, InwardSum, Needs
from exactloo.methods.chain.outward import Mistakes, OutwardSum
from exactloo.methods.chain.route import PassSize
from exactloo.methods.chain.tree import HypothesisTree
from exactloo.methods.shared.backend import Backend
from exactloo.methods.shared.needs import definitions_of, needs_only_excess
from exactloo.model.request import Request
from exactloo.model.schemes import Change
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
from exactloo.runtime.method import Refusal
from exactloo.runtime.runner import Runner

_TABLES_FOR_TAGS: Final = (1, 3, 10)
_TABLES_FOR_F: Final = (0, 1, 5)
"""For estimates, by the number of tags: the tables of a branch, and those for each f
that it names."""


class OnTree:
    """Counts mistakes by an `OutwardSum`, and finds anything else by an `InwardSum`."""

    def __init__(self, request: Request, tree: HypothesisTree, layout: int) -> None:
        self.request = request
        self.tree = tree
        self.mistakes = _mistakes_of(request)
        self._needs = _needs_of(request)
        if layout == 1 and _names_f_in_layout_1(request):
            self._needs = self._needs._replace(identity=True)
        if self.mistakes is not None and tree.line is None:
            raise Refusal(
                "it gives loo and train only for hypotheses on a line, and these form "
                "a tree that forks"
            )
        self.kernel = "inward" if self.mistakes is None else "outward"

    # The work.

    @cached_property
    def size(self) -> PassSize:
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
        products = steps * m**3 // 12 + hypotheses * m**3 // 4
        return PassSize(
            products=products,
            units=self._units(products, (steps + 4 * hypotheses) * m * m // 2),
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
        products = tables * entries * m // 6
        return PassSize(
            products=products,
            units=self._units(products, 4 * tables * entries),
            numbers=(branches_alive * each + 8) * entries,
            overhead=500_000 * (tables + tree.size),
            rows=tree.size * outcomes_of_f,
            program_bytes=tables * table_bytes,
        )

    def _units(self, products: int, results: int) -> dict[prices.Price, int]:
        return {
            prices.TABLE_PRODUCT: products,
            prices.TABLE_RESULT: results,
            prices.POISSON_TERM: self.tree.size * (self.request.m + 1),
        }

    # The answer.

    @cached_property
    def _sum(self) -> OutwardSum | InwardSum:
        m = self.request.m
        if self.mistakes is not None:
            return OutwardSum(self.tree, m, self.mistakes)
        shared = m - 1 if self._tags else m
        total = self.request.population.total
        return InwardSum(self.tree, shared, total, self._tags, self._needs)

    def probabilities(
        self, backend: Backend, runner: Runner, nanoseconds: int
    ) -> Array:
        if isinstance(self._sum, OutwardSum):
            return self._sum.probabilities(backend, runner, nanoseconds)
        return self._sum.program.probabilities(backend, runner, nanoseconds)

    def columns(self, outcomes: Array) -> list[Column]:
        if isinstance(self._sum, OutwardSum):
            places, mistakes = np.divmod(outcomes, self.request.m + 1)
            return self._values_of_mistakes(places, mistakes)
        pairs = np.array([(g, *outcome[:3]) for g, outcome in self._sum.outcomes])
        return self._values_of_pairs(*pairs[outcomes].T)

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
