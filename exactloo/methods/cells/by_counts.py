"""The way of `cells` in which each block adds to the statistics by its counts alone."""

from collections.abc import Sequence
from dataclasses import replace
from functools import cached_property, partial

import numpy as np

from exactloo.base.column import Array
from exactloo.jit.first_use import Compilation
from exactloo.methods.cells.costs import Schedule
from exactloo.methods.cells.losses.method import Losses
from exactloo.methods.cells.one_block import OneBlock
from exactloo.methods.cells.product import BlockProduct
from exactloo.methods.cells.series import SeriesAlgebra, without_drift
from exactloo.methods.cells.votes import (
    KeyFormat,
    blocks_of,
    check_votes,
    require_votes,
)
from exactloo.methods.counts import Counts
from exactloo.methods.shared.backend import run_passes
from exactloo.methods.shared.needs import needs_only_excess
from exactloo.methods.shared.sizes import long_run_in_python
from exactloo.methods.shared.strata import parts_of
from exactloo.model.problem import Problem
from exactloo.model.request import Request
from exactloo.model.samplings import Given, sampling_of
from exactloo.model.schemes import Change, LeaveOneOut
from exactloo.model.scope import ON_A_PROBLEM_OR_SAMPLE, Scope
from exactloo.model.statistics import TRAINING_ERROR
from exactloo.runtime.method import Method, Recipe, Refusal, Rows
from exactloo.runtime.prices import Work
from exactloo.runtime.runner import Runner


class ByCounts(Method[Rows]):
    """The distribution under leave-one-out, under a change, or of f alone.

    Its `way` is one of four:

    - a `Schedule`, for several blocks, whose generating functions `BlockProduct`
      multiplies in that order;
    - `OneBlock`, for one block whose counts are binomial or fixed;
    - `Counts`, for any other single block, on the problem with all its points merged
      into one;
    - `Losses`, for several blocks under another score than the error or accuracy.
    """

    name = "cells"
    layout = 2
    """Under layout 1, the excess was kept alone only if it was spelt "loo-train"."""
    scope = Scope({LeaveOneOut, Change}, ON_A_PROBLEM_OR_SAMPLE)

    def __init__(self, request: Request, recipe: Recipe | None = None) -> None:
        super().__init__(request, recipe)
        require_votes(request)
        if isinstance(request.sampling, Given) and len(blocks_of(request)) > 1:
            raise Refusal(
                "it has nothing to multiply for one count vector; see the counts method"
            )
        self.way: Schedule | OneBlock | Counts | Losses
        if not (request.counts_mistakes or request.scheme_of(Change)):
            self.way = self._way_to_losses()
            return
        check_votes(request)
        if self.layout == 1:
            only_excess = set(request.names) - {"true"} == {"loo-train"}
        else:
            only_excess = needs_only_excess(request)
        self.key_format = KeyFormat(request, only_excess)
        self.way = self._way()

    def _way(self) -> Schedule | OneBlock | Counts:
        request = self.request
        blocks = blocks_of(request)
        # Under a change only patterns are kept, and they do not give training mistakes.
        has_change = self.key_format.change is not None
        train_and_change = has_change and TRAINING_ERROR in request.statistics
        if len(blocks) == 1:
            has_simple_counts = len(blocks[0]) == 2 or request.sampling.label_sizes
            if has_simple_counts and not train_and_change:
                return OneBlock(self.key_format)
            return Counts(request.on(Problem.from_weights(blocks)), self.stored)
        if train_and_change:
            raise Refusal("it does not give train together with a change to the sample")
        return Schedule(self.key_format)

    def _way_to_losses(self) -> Counts | Losses:
        request = self.request
        blocks = blocks_of(request)
        if len(blocks) > 1:
            return Losses(request, self.stored)
        merged = Problem.from_weights(blocks)
        sizes = request.sampling.label_sizes or None
        sampling = sampling_of(merged, request.m, sizes)
        return Counts(replace(request, sampling=sampling), self.stored)

    def work(self) -> Work:
        return self.way.work()

    @cached_property
    def compilation(self) -> Compilation | None:
        if isinstance(self.way, Counts | Losses):
            return self.way.compilation
        if not self.cost().compiles:
            return None
        in_python = long_run_in_python(self.request, self.python_nanoseconds)
        return self.request.compilation(self.name, in_python)

    @property
    def route(self) -> str:
        return self.way.route if isinstance(self.way, Counts) else self.name

    def recipe(self) -> Recipe:
        if isinstance(self.way, Counts | Losses):
            return self.way.recipe()
        if isinstance(self.way, OneBlock):
            return super().recipe()
        chains = self.stored["chains"] if self.stored else self.way.chains
        return {
            **super().recipe(),
            "arithmetic": self.arithmetic_name,
            "chains": chains,
        }

    def run(self, runner: Runner) -> Rows:
        if isinstance(self.way, Counts | Losses):
            return self.way.run(runner)
        if isinstance(self.way, OneBlock):
            return self.way.rows()
        return self._multiplied(self.recipe()["chains"], runner)

    def _multiplied(self, chains: Sequence[Sequence[int]], runner: Runner) -> Rows:
        """The distribution of several blocks."""
        key_format = self.key_format
        parts = parts_of(self.request)
        products = [BlockProduct(key_format, part, chains) for part in parts]
        keys = np.zeros(0)
        width = key_format.dense_values

        def one_pass(algebra: SeriesAlgebra, share: float) -> tuple[Array, Array]:
            """The places whose mass is not 0, and those masses.

            A place is row * width + the dense statistic. This also sets `keys[row]`,
            which is the same in every pass.
            """
            nonlocal keys
            found = [
                runner.step(partial(each.masses, algebra, runner, share / len(parts)))
                for each in products
            ]
            keys, masses = map(np.concatenate, zip(*found, strict=True))
            kept = algebra.are_positive(masses)
            rows, mistakes = np.nonzero(kept)
            return rows * width + mistakes, masses[kept]

        places, masses, denominator = run_passes(self, SeriesAlgebra, one_pass)
        if denominator is None:
            masses = without_drift(masses, sum(map(len, chains)))
        columns = key_format.columns(keys[places // width], places % width)
        return Rows(columns, masses, denominator)
