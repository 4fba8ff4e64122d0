"""The law of any losses of a vote: under leave-one-out, or under given folds."""

from functools import cached_property, partial
from typing import Final

import numpy as np

from exactloo.base.column import Array
from exactloo.jit.first_use import Compilation
from exactloo.methods.cells.losses.costs import LossCosts
from exactloo.methods.cells.losses.digits import Cuts
from exactloo.methods.cells.losses.plan import LossPlan, Partition
from exactloo.methods.cells.losses.product import LossProduct
from exactloo.methods.cells.series import SeriesAlgebra, without_drift
from exactloo.methods.cells.votes import require_votes
from exactloo.methods.shared.backend import run_passes
from exactloo.methods.shared.sizes import long_run_in_python
from exactloo.model.request import Request
from exactloo.model.samplings import (
    FixedClasses,
    Independent,
    Permuted,
    PermutedInOrder,
)
from exactloo.model.schemes import KFold, LeaveOneOut
from exactloo.model.scope import Scope
from exactloo.model.splits import Folds, partition_of
from exactloo.model.statistics import Examples, Term
from exactloo.runtime.method import Method, Recipe, Refusal, Rows
from exactloo.runtime.prices import Work
from exactloo.runtime.runner import Runner

_MOST_LABELS: Final = 12
"""Each label is an axis of the product, so more could serve only a handful of rows."""


class Losses(Method[Rows]):
    """The distribution of `loo`, `train` and `true`, under any score."""

    name = "cells"
    kernel_name = "cells: losses"
    scope = Scope(
        {LeaveOneOut},
        {Independent, FixedClasses, Permuted},
        gives="loo, train and true under this score",
    )

    def __init__(self, request: Request, recipe: Recipe | None = None) -> None:
        super().__init__(request, recipe)
        _check_losses(request)
        partition = self._partition()
        if recipe and "cuts" in recipe:
            cuts = Cuts(*recipe["cuts"])
            plans = [LossPlan(request, partition, cuts, recipe["widest"])]
        else:
            plans = LossPlan.candidates(request, partition)
        self._costs = {plan: LossCosts(plan) for plan in plans}
        self.plan = min(plans, key=lambda plan: self._costs[plan].rank)

    def _partition(self) -> Partition | None:
        """The given folds, if any."""
        return None

    def work(self) -> Work:
        return self._costs[self.plan].work

    @cached_property
    def compilation(self) -> Compilation | None:
        if not self.cost().compiles:
            return None
        in_python = long_run_in_python(self.request, self.python_nanoseconds)
        return self.request.compilation(self.name, in_python)

    def recipe(self) -> Recipe:
        return {
            **super().recipe(),
            "arithmetic": self.arithmetic_name,
            "cuts": list(self.plan.digits.cuts),
            "widest": self.plan.widest,
        }

    def run(self, runner: Runner) -> Rows:
        product = LossProduct(self.plan, self._costs[self.plan].shares)
        keys = np.zeros(0)
        width = 1

        def one_pass(algebra: SeriesAlgebra, share: float) -> tuple[Array, Array]:
            """The places whose mass is not 0, and those masses.

            A place is row * width + the widest digit. This also sets `keys[row]` and
            `width`, which are the same in every pass.
            """
            nonlocal keys, width
            with runner.stage(share):
                keys, masses = runner.step(partial(product.masses, algebra, runner))
            kept = algebra.are_positive(masses)
            width = kept.shape[1]
            return np.flatnonzero(kept), masses[kept]

        places, masses, denominator = run_passes(self, SeriesAlgebra, one_pass)
        if denominator is None:
            masses = without_drift(masses, len(self.plan.order))
        outcomes = product.outcomes(keys[places // width], places % width)
        return Rows(self.plan.digits.columns(*outcomes), masses, denominator)


class GivenFolds(Losses):
    """The same for permuted labels, under folds that are a fixed partition of rows."""

    kernel_name = "cells: given folds"
    scope = Scope({Folds, KFold, LeaveOneOut}, {PermutedInOrder})

    def _partition(self) -> Partition:
        request = self.request
        assert isinstance(request.sampling, PermutedInOrder)
        rows = request.sampling.rows
        if len(rows.by_group) > 1:
            raise Refusal("it does not permute labels within groups")
        fold_of = partition_of(request.estimators[0], request.m)
        if fold_of is None:
            raise Refusal(
                "it needs folds that test each row once, with fits on all other rows"
            )
        return Partition.of(request, rows.xs, fold_of)


def _check_losses(request: Request) -> None:
    """Refuse a request whose statistics are not sums of losses over the blocks."""
    require_votes(request)
    if len(request.domain.labels) > _MOST_LABELS:
        raise Refusal(f"it takes at most {_MOST_LABELS} labels under these losses")
    for statistic in request.statistics:
        is_mean = statistic.term is Term.SCORE and request.score.is_linear
        if not (statistic.term is Term.LOSS or is_mean):
            raise Refusal(
                "it adds up losses, and takes no variance of folds, nor their mean "
                "under a score that is a ratio"
            )
        if statistic.examples is Examples.LEFT_OUT:
            raise Refusal("it takes no second estimator")
    if not (request.score.is_linear or request.sampling.label_sizes):
        raise Refusal("it needs class_sizes for a score that is a ratio")
