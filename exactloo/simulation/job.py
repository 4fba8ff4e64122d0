"""A simulation as a job for the runner: its cost, its chunks of draws, and the calls of
its kernel."""

import math
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, ClassVar, Final, NamedTuple

import numpy as np

from exactloo.base.arrays import scratch
from exactloo.base.column import Array, Column
from exactloo.base.counting import compositions, power
from exactloo.base.errors import ExactlooError, unrepeated
from exactloo.jit.compiling import native
from exactloo.jit.first_use import Compilation
from exactloo.model.learners.learner import LearnerSpec, OrderedSample, Room, Workload
from exactloo.model.request import Request
from exactloo.model.schemes import Bootstrap, Change, HeldOut, Repeated, Stratified
from exactloo.model.scope import ON_A_PROBLEM_OR_SAMPLE, Scope
from exactloo.model.statistics import ESTIMATES, Examples, Term
from exactloo.model.trials import trial_seconds, trial_sets
from exactloo.runtime.checkpoint import CannotResume, Recipe
from exactloo.simulation.kernel import Counted, FitPlan, FitWorkspace, Ordered, refit
from exactloo.simulation.sampling import Sampler, Stream, Urns
from exactloo.simulation.statistics import (
    FoldArrays,
    SampleStatistics,
    mean_over_folds,
    squared_values,
)

_PYTHON_SLOWNESS: Final = 100
"""How many times slower the kernel runs as plain Python."""

PATIENCE: Final = 200_000_000
"""Nanoseconds. A job that Python finishes this soon is never compiled. See also
`jit/first_use.py`."""

_RATIOS_AT_ONCE: Final = 64
_CHUNK_NUMBERS: Final = 2**16
_CHUNK_NANOSECONDS: Final = 50_000_000


@dataclass
class Simulation:
    """This many draws of a request's quantities. The job's result is a list of arrays
    `[draw, quantity]`, one a chunk."""

    request: Request
    draws: int
    seed: int
    chunk_draws: int = 0
    """The draws in each chunk. By default, as many as suit the estimate. No draw
    depends on this."""

    scope: ClassVar[Scope] = Scope(
        {Stratified, Repeated, Change, Bootstrap},
        ON_A_PROBLEM_OR_SAMPLE,
        any_folds=True,
    )

    def __post_init__(self) -> None:
        if obstacle := self.scope.obstacle(self.request):
            raise ExactlooError(f"simulate does not apply: {obstacle}")
        self.chunk_draws = self.chunk_draws or self._best_chunk_draws()

    def __reduce__(self) -> tuple[Any, ...]:
        return Simulation, (self.request, self.draws, self.seed, self.chunk_draws)

    def prepare(self, seconds: float) -> int:
        """Try a user's learner for this many seconds, and return the nanoseconds that
        its fits will take."""
        request = self.request
        timed = 0
        seconds = trial_seconds(seconds, self.cost()[0], self.compiled) / len(
            request.specs
        )
        for spec in request.specs:
            if spec.examine:
                workload = Workload(
                    self._training_sets(spec),
                    self.draws * self._calls(spec),
                    self._is_native(spec),
                )
                timed += spec.examine(
                    trial_sets(request, spec.ordered), workload, seconds
                )
        return timed

    def recipe(self) -> Recipe:
        """What a checkpoint records of how the draws are cut into chunks."""
        findings = self.request.learner._findings()
        return {
            "kernel": "simulate",
            "layout": 1,
            "chunk draws": self.chunk_draws,
            "findings": findings,
        }

    def following(self, recipe: Recipe) -> "Simulation":
        """The same draws, in the chunks of an earlier run."""
        if recipe["layout"] != 1:
            raise CannotResume(
                "holds draws in a layout that only a later exactloo knows"
            )
        request = replace(
            self.request, learner=self.request.learner._knowing(recipe["findings"])
        )
        return Simulation(request, self.draws, self.seed, recipe["chunk draws"])

    def cost(self) -> tuple[int, int]:
        """The rough nanoseconds of one core, and bytes."""
        memory = 16 * self.draws * len(self.request.names) + 200 * self._numbers
        m = self.request.m
        specs = self.request.specs
        training = sum(
            spec.training_nanoseconds(m) * self._training_sets(spec) for spec in specs
        )
        return self.draws * self._nanoseconds + training, memory

    @cached_property
    def compilation(self) -> Compilation | None:
        """The machine code that the plan needs, if Python could take its place on a
        first use."""
        return (
            self.request.compilation("simulate", self._in_python)
            if self._compiles
            else None
        )

    @property
    def compiled(self) -> bool:
        return self._compiles and not (self.compilation and self.compilation.skipped)

    @property
    def chunks(self) -> int:
        return -(-self.draws // self.chunk_draws)

    def run(self, chunk: int, halt: Array) -> list[Array]:
        start = chunk * self.chunk_draws
        draws = range(start, min(start + self.chunk_draws, self.draws))
        request = self.request
        sampler = Sampler(self.request, self._urns, self.seed, draws)
        if request.specs[0].squared:
            xs, ys = sampler.samples()
            samples = xs * request.problem.shape[1] + ys
            return [
                np.vstack(
                    [_floats(squared_values(request, cells)) for cells in samples]
                )
            ]
        found = SampleStatistics(
            request, sampler, self._weights, _Fitting(self, sampler, halt)
        )
        bagged = {
            s: found.out_of_bag(s)
            for s in request.statistics
            if s.examples is Examples.RESAMPLED
        }
        totals = {
            s: found.total(s)
            for s in request.statistics
            if not (s.is_of_folds or s in bagged)
        }
        of_folds = {
            each: found.table_means(each)
            for each in request.statistics
            if each.is_of_folds
        }

        def values(some: slice) -> Array:
            means = {
                each: mean_over_folds(request, each, sums, some)
                for each, sums in of_folds.items()
            }
            for each, (losses, tests) in bagged.items():
                means[each] = Column(losses[some], 1).over(Column(tests[some], 1))
            return _floats(
                request.values(
                    {**{each: sums[some] for each, sums in totals.items()}, **means}
                )
            )

        # Ratios are put over one denominator, which grows with their number.
        size = len(draws) if request.score.is_linear and not bagged else _RATIOS_AT_ONCE
        return [
            np.vstack(
                [
                    values(slice(first, first + size))
                    for first in range(0, len(draws), size)
                ]
            )
        ]

    def merge(self, earlier: list[Array], later: list[Array]) -> list[Array]:
        return earlier + later

    def _is_native(self, spec: LearnerSpec) -> bool:
        return self.compiled and spec.compilable

    @cached_property
    def _folds(self) -> dict[Examples, FoldArrays]:
        return {
            examples: FoldArrays.of(scheme, self.request.m)
            for examples, scheme in self._estimators.items()
        }

    @cached_property
    def _estimators(self) -> dict[Examples, HeldOut]:
        kinds = {statistic.examples for statistic in self.request.statistics}
        return {
            examples: self.request.estimator(examples)
            for examples in ESTIMATES
            if examples in kinds
        }

    @cached_property
    def _urns(self) -> Urns:
        return Urns.of(self.request)

    @cached_property
    def _weights(self) -> Array:
        """The problem's weights, in a type in which every statistic divides to the
        nearest float.

        NumPy's quotient is the nearest float for whole numbers below 2^53, and Python's
        is for any.
        """
        request = self.request
        largest = max(request.m, 1) * math.prod(
            {request.denominator(each) for each in request.statistics}
        )
        fits = (
            largest < 2**53
            and request.problem.total < 2**53
            and request.counts_mistakes
        )
        return np.array(request.problem.weights, np.int64 if fits else object)

    @cached_property
    def _numbers(self) -> int:
        """Roughly how many numbers one draw holds for a learner."""
        m = self.request.m
        points = self.request.problem.shape[0]
        m *= (
            self.request.scheme.runs if isinstance(self.request.scheme, Repeated) else 1
        )
        has_risk = any(
            statistic.term is Term.RISK for statistic in self.request.statistics
        )
        return (
            m
            + self._resamples * (2 * self.request.m + points)
            + points * (self._fits if has_risk else 1)
            + sum(s.tests(self.request.m) for s in self._estimators.values())
        )

    def _training_sets(self, spec: LearnerSpec) -> int:
        """About how many distinct training sets are fitted. A long simulation may meet
        them all."""
        m = self.request.m
        cells = len(self.request.cells)
        return min(
            self.draws * self._fits,
            2 * power(cells, m) if spec.ordered else compositions(m, cells + 1),
        )

    def _calls(self, spec: LearnerSpec) -> int:
        """About how often one draw calls a learner's rule."""
        return min(self._fits * spec.candidates.shape[0], 2 * self._numbers)

    @property
    def _fits(self) -> int:
        """How many fits of a learner one draw makes."""
        held_out = sum(
            scheme.fits(self.request.m) for scheme in self._estimators.values()
        )
        return (
            2
            if isinstance(self.request.scheme, Change)
            else 1 + held_out + self._resamples
        )

    @property
    def _resamples(self) -> int:
        """How many resamples one draw makes."""
        bootstrap = self.request.bootstrap
        return bootstrap.resamples if bootstrap and bootstrap.resamples else 0

    def _fitting_nanoseconds(self, spec: LearnerSpec) -> int:
        """The compiled kernel's time for one draw."""
        copying = 2 * self.request.m if spec.ordered else 0
        return 10 * self._numbers + self._calls(spec) * (
            round(10 + spec.nanoseconds) + copying
        )

    @cached_property
    def _in_python(self) -> int:
        """The time of the kernels that could be compiled, for all draws, as Python."""
        specs = (
            spec for spec in self.request.specs if spec.compilable and not spec.squared
        )
        return (
            self.draws * sum(map(self._fitting_nanoseconds, specs)) * _PYTHON_SLOWNESS
        )

    @cached_property
    def _compiles(self) -> bool:
        """Whether the plan is to compile."""
        return self._in_python > PATIENCE

    @property
    def _nanoseconds(self) -> int:
        """The whole time of one draw."""
        request = self.request
        first = self.request.specs[0]
        # Its time is Python's already, and equal examples share a remembered fit.
        if first.squared:
            return 20_000 * self._fits + round(first.nanoseconds) * min(
                self._fits, len(request.cells)
            )
        fitting = sum(
            self._fitting_nanoseconds(spec)
            * (1 if self._compiles and spec.compilable else _PYTHON_SLOWNESS)
            for spec in request.specs
        )
        fractions = sum(
            self._fits if each.is_of_folds else 1 for each in request.statistics
        )
        exact = (
            0
            if request.counts_mistakes
            else 200 * fractions * len(request.score.tables)
        )
        return 25 * self._numbers * len(request.specs) + fitting + exact

    def _best_chunk_draws(self) -> int:
        training = sum(
            spec.training_nanoseconds(self.request.m) for spec in self.request.specs
        )
        nanoseconds = self._nanoseconds + training * self._fits // 10
        return max(
            1, min(_CHUNK_NUMBERS // self._numbers, _CHUNK_NANOSECONDS // nanoseconds)
        )


class _Fitting(NamedTuple):
    """The `Fitting` of one chunk, which runs the kernel."""

    job: Simulation
    sampler: Sampler
    halt: Array

    def folds_of(self, examples: Examples, ys: Array) -> FoldArrays:
        folds = self.job._folds[examples]
        scheme = self.job._estimators[examples]
        if isinstance(scheme, Repeated):
            return folds.shuffled(
                self.sampler.uniforms(Stream.SHUFFLES, scheme.runs * ys.shape[1]),
                scheme.runs,
            )
        return folds.on(scheme, ys, self.job.compiled)

    def answers(
        self,
        learner: int,
        samples: OrderedSample,
        folds: FoldArrays | None,
        stream: Stream,
        everywhere: bool,
    ) -> Array:
        request = self.job.request
        nothing = np.zeros((1, 1), np.int64)
        spec = request.specs[learner]
        points = request.problem.shape[0] if everywhere else 0
        held_out, ends = (
            (nothing, nothing[0]) if folds is None else (folds.held_out, folds.ends)
        )
        questions = points * len(ends) or held_out.shape[1]
        tosses = 0 if spec.most_tied == 1 else questions
        each = len(samples.xs) // len(self.sampler.draws)
        coins = self.sampler.uniforms(
            stream, each * tosses, request.learner_places[learner]
        )
        # A draw has one sample, or several resamples.
        coins = coins.reshape(len(samples.xs), tosses)
        answers = np.zeros((len(coins), questions), np.int64)
        rest = samples, FitPlan(held_out, ends, coins), points, answers, self.halt
        if not self.job._is_native(spec):
            refit(self._workspace(spec, compiled=False), *rest)
            return answers
        arguments = self._workspace(spec, compiled=True), *rest
        entry = native(refit, arguments)
        try:
            entry(*arguments)
        except Exception as error:
            # Machine code cannot say which sample a user's rule failed on. Python can.
            refit(self._workspace(spec, compiled=False), *rest)
            raise unrepeated(error) from error
        return answers

    def _workspace(self, spec: LearnerSpec, compiled: bool) -> FitWorkspace:
        m = self.job.request.m
        (blocks, candidates) = spec.candidates.shape
        training: Counted | Ordered
        if spec.ordered:
            training = Ordered(OrderedSample(scratch(m), scratch(m)), scratch(m))
        else:
            training = Counted(scratch(*self.job.request.problem.shape))
        room = Room(m, spec.weight_type(exact=False))
        weights = scratch(candidates, dtype=room.dtype)
        return FitWorkspace(
            spec.rule_for(compiled, room),
            spec.candidates,
            training,
            weights,
            scratch(blocks, 2),
        )


def _floats(values: list[Column]) -> Array:
    """`[draw, quantity]`: the float nearest to each value."""
    try:
        return np.column_stack(
            [value.numerators / value.denominator for value in values]
        ).astype(float)
    except OverflowError:
        raise ExactlooError(
            "a draw is too large for a float; scale the problem's labels down"
        ) from None
