"""Setting up the cells method."""

from dataclasses import replace
from functools import partial

import numpy as np

from exactloo.arithmetic.floats import LEAST, Floats
from exactloo.arithmetic.interface import Arithmetic
from exactloo.arithmetic.rationals import Rationals, over_one_denominator
from exactloo.arithmetic.residues import Residues, exact_numerators, passes_for
from exactloo.base.column import Array
from exactloo.methods.cells.costs import Schedule
from exactloo.methods.cells.digits import Digits
from exactloo.methods.cells.histogram import Chains
from exactloo.methods.cells.majority import OneBlock
from exactloo.methods.cells.series import Algebra
from exactloo.methods.cells.votes import blocks_of
from exactloo.methods.counts import Counts
from exactloo.methods.shared.method import Cost, Method, Refusal, Rows, arithmetic_name, require_mistakes
from exactloo.methods.shared.sizes import denominator_of
from exactloo.methods.shared.strata import parts_of
from exactloo.model.problem import Problem
from exactloo.model.request import Request
from exactloo.model.schemes import Change, HeldOut, LeaveOneOut
from exactloo.model.statistics import (
    TRAINING_ERROR,
)
from exactloo.runtime.checkpoint import Recipe
from exactloo.runtime.runner import Runner


def check_votes(request: Request) -> None:
    if request.spec.votes is None:
        raise Refusal("it needs a learner that decides each point by its own votes, as Histogram does")
    require_mistakes(request)


class Cells(Method):
    name = "cells"

    def __init__(self, request: Request) -> None:
        super().__init__(request)
        check_votes(request)
        if isinstance(request.scheme, HeldOut) and not isinstance(request.scheme, LeaveOneOut):
            raise Refusal("it holds out one example at a time, except for moments")
        self.digits, blocks = Digits(request), blocks_of(request)
        entangled = isinstance(request.scheme, Change) and TRAINING_ERROR in request.statistics
        self.way: Schedule | OneBlock | Counts
        if len(blocks) > 1 and entangled:
            raise Refusal("it does not give train together with a change to the sample")
        if len(blocks) > 1:
            self.way = Schedule(self.digits)
        elif (len(blocks[0]) == 2 or request.class_sizes) and not entangled:
            self.way = OneBlock(self.digits)
        else:
            self.way = Counts(replace(request, problem=Problem.from_weights(blocks)))

    def cost(self) -> Cost:
        return self.way.cost()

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
        super().follow(recipe)
        if isinstance(self.way, Schedule):
            self.way.compiles = recipe["arithmetic"] == arithmetic_name(self.request.exact, True)
            self.way.chains = recipe["chains"]

    def run(self, runner: Runner) -> Rows:
        if isinstance(self.way, Schedule):
            return self._multiplied(self.way, runner)
        return self.way.rows() if isinstance(self.way, OneBlock) else self.way.run(runner)

    def _multiplied(self, schedule: Schedule, runner: Runner) -> Rows:
        request, compiled = self.request, self.cost().compiles
        parts = [Chains(self.digits, part, schedule.chains) for part in parts_of(request)]
        keys = np.zeros(0)
        width = request.m + 1 if self.digits.dense else 1

        def masses_in(arithmetic: Arithmetic, passes: int = 1) -> tuple[Array, Array]:
            """The places, among all keys and mistakes, of the masses that are not 0, and those masses."""
            nonlocal keys
            algebra, share = Algebra(arithmetic, compiled), 1 / passes / len(parts)
            found = [runner.step(partial(part.masses, algebra, runner, share)) for part in parts]
            keys, masses = (np.concatenate(arrays) for arrays in zip(*found, strict=True))
            if isinstance(arithmetic, Residues):
                kept = masses.any(axis=2)
            else:
                kept = masses != 0 if request.exact else masses > LEAST
            rows, mistakes = np.nonzero(kept)
            return rows * width + mistakes, masses[kept]

        denominator: int | None = None
        if request.exact and compiled:
            denominator = denominator_of(request)
            passes = passes_for(denominator.bit_length())
            places, masses = exact_numerators(
                lambda primes: masses_in(Residues.modulo(primes, 1), passes), denominator
            )
        elif request.exact:
            places, rationals = masses_in(Rationals())
            masses, denominator = over_one_denominator(rationals)
        else:
            places, masses = masses_in(Floats())
        return Rows(self.digits.columns(keys[places // width], places % width), masses, denominator)
