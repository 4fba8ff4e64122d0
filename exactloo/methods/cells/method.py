"""The cells method as the planner sees it: which requests it serves, how, and in which
arithmetic."""

from functools import cached_property, partial

import numpy as np

from exactloo.base.column import Array
from exactloo.jit.first_use import Compilation
from exactloo.methods.cells.costs import Schedule
from exactloo.methods.cells.one_block import OneBlock
from exactloo.methods.cells.product import BlockProduct
from exactloo.methods.cells.series import SeriesAlgebra
from exactloo.methods.cells.votes import KeyFormat, blocks_of, check_votes
from exactloo.methods.counts import Counts
from exactloo.methods.shared.backend import run_passes
from exactloo.methods.shared.method import Cost, Method, Refusal, Rows, arithmetic_name
from exactloo.methods.shared.needs import needs_only_excess
from exactloo.methods.shared.sizes import long_run_in_python
from exactloo.methods.shared.strata import parts_of
from exactloo.model.problem import Problem
from exactloo.model.request import Request
from exactloo.model.schemes import Change, LeaveOneOut
from exactloo.model.scope import ON_A_PROBLEM_OR_SAMPLE, Scope
from exactloo.model.statistics import TRAINING_ERROR
from exactloo.runtime.checkpoint import Recipe
from exactloo.runtime.runner import Runner


class Cells(Method):
    """The distribution of a request whose learner predicts by votes. Its `way` is one
    of three:

    - a `Schedule`, for several blocks: `BlockProduct` multiplies their generating
      functions in that order;
    - `OneBlock`, for one block whose counts are binomial or fixed;
    - `Counts`, for any other single block, on the problem with all its points merged
      into one.
    """

    name = "cells"
    layout = 2
    """In layout 1 a key held only the excess just if that was spelt "loo-train"."""
    scope = Scope({LeaveOneOut, Change}, ON_A_PROBLEM_OR_SAMPLE)

    def __init__(self, request: Request) -> None:
        super().__init__(request)
        check_votes(request)
        self._set_up(needs_only_excess(request))

    def _set_up(self, only_excess: bool) -> None:
        request = self.request
        self.key_format = KeyFormat(request, only_excess)
        blocks = blocks_of(request)
        # Under remove-one and replace-one only patterns are kept, and they do not give
        # training mistakes.
        train_and_change = (
            isinstance(request.scheme, Change) and TRAINING_ERROR in request.statistics
        )
        self.way: Schedule | OneBlock | Counts
        if len(blocks) > 1 and request.sample and not request.is_permuted:
            raise Refusal(
                "it has nothing to multiply for one count vector; see the counts method"
            )
        if len(blocks) > 1 and train_and_change:
            raise Refusal("it does not give train together with a change to the sample")
        if len(blocks) > 1:
            self.way = Schedule(self.key_format)
        elif (len(blocks[0]) == 2 or request.class_sizes) and not train_and_change:
            self.way = OneBlock(self.key_format)
        else:
            self.way = Counts(request.on(Problem.from_weights(blocks)))

    def cost(self) -> Cost:
        return self.way.cost()

    @cached_property
    def compilation(self) -> Compilation | None:
        if isinstance(self.way, Counts):
            return self.way.compilation
        if isinstance(self.way, Schedule) and self.cost().compiles:
            in_python = long_run_in_python(self.request, self.way.costs[0].nanoseconds)
            return self.request.compilation(self.name, in_python)
        return None

    def recipe(self) -> Recipe:
        if isinstance(self.way, Counts):
            return self.way.recipe()
        if isinstance(self.way, OneBlock):
            return super().recipe()
        arithmetic = arithmetic_name(self.request.exact, self.cost().compiles)
        return super().recipe() | {"arithmetic": arithmetic, "chains": self.way.chains}

    def follow(self, recipe: Recipe) -> None:
        if isinstance(self.way, Counts):
            self.way.follow(recipe)
            return
        if recipe["layout"] == 1:
            self.layout = 1
            self._set_up(set(self.request.names) - {"true"} == {"loo-train"})
        super().follow(recipe)
        if isinstance(self.way, Schedule):
            self.way.compiles = recipe["arithmetic"] == arithmetic_name(
                self.request.exact, True
            )
            self.way.chains = recipe["chains"]

    def run(self, runner: Runner) -> Rows:
        if isinstance(self.way, Schedule):
            return self._multiplied(self.way, runner)
        return (
            self.way.rows() if isinstance(self.way, OneBlock) else self.way.run(runner)
        )

    def _multiplied(self, schedule: Schedule, runner: Runner) -> Rows:
        """The distribution of several blocks."""
        parts = [
            BlockProduct(self.key_format, part, schedule.chains)
            for part in parts_of(self.request)
        ]
        keys = np.zeros(0)
        width = self.request.m + 1 if self.key_format.dense else 1

        def one_pass(algebra: SeriesAlgebra, share: float) -> tuple[Array, Array]:
            """The places (row * width + dense statistic) whose mass is not 0, and those
            masses.

            It also sets `keys[row]`, which is the same in every pass.
            """
            nonlocal keys
            found = [
                runner.step(partial(part.masses, algebra, runner, share / len(parts)))
                for part in parts
            ]
            keys, masses = (
                np.concatenate(arrays) for arrays in zip(*found, strict=True)
            )
            kept = algebra.are_positive(masses)
            rows, mistakes = np.nonzero(kept)
            return rows * width + mistakes, masses[kept]

        places, masses, denominator = run_passes(self, SeriesAlgebra, one_pass)
        return Rows(
            self.key_format.columns(keys[places // width], places % width),
            masses,
            denominator,
        )
