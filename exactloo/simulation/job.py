"""A simulation as a job for the runner: its cost, its chunks of draws, and the calls of its kernel."""

from dataclasses import dataclass, replace
from functools import cached_property, partial
from typing import Any, Final

import numpy as np

from exactloo.base.arrays import scratch
from exactloo.base.column import Array, Column
from exactloo.base.counting import compositions, power
from exactloo.base.errors import ExactlooError
from exactloo.jit.compiling import native
from exactloo.jit.first_use import Compilation
from exactloo.model.learners.learner import OrderedSample, Rule, Workload
from exactloo.model.request import Request
from exactloo.model.schemes import Change, HeldOut
from exactloo.model.statistics import Examples
from exactloo.model.trials import trial_seconds, trial_sets
from exactloo.runtime.checkpoint import CannotResume, Recipe
from exactloo.simulation.kernel import Counted, FitPlan, FitWorkspace, Ordered, refit
from exactloo.simulation.sampling import Sampler, Stream, Urns
from exactloo.simulation.statistics import FoldArrays, SampleStatistics, squared_values

_PYTHON_SLOWNESS: Final = 100
"""How many times slower the kernel runs as plain Python."""

PATIENCE: Final = 200_000_000
"""Nanoseconds. A job that Python finishes this soon is never compiled. See also `jit/first_use.py`."""

_CHUNK_NUMBERS: Final = 2**16
_CHUNK_NANOSECONDS: Final = 50_000_000


@dataclass
class Simulation:
    """This many draws of a request's quantities. The job's result is a list of arrays `[draw, quantity]`, one
    a chunk."""

    request: Request
    draws: int
    seed: int
    chunk_draws: int = 0
    """The draws in each chunk. By default, as many as suit the estimate. No draw depends on this."""

    def __post_init__(self) -> None:
        self.chunk_draws = self.chunk_draws or self._best_chunk_draws()

    def __reduce__(self) -> tuple[Any, ...]:
        return Simulation, (self.request, self.draws, self.seed, self.chunk_draws)

    def prepare(self, seconds: float) -> int:
        """Try a user's learner for this many seconds, and return the nanoseconds that its fits will take."""
        if (examine := self.request.spec.examine) is None:
            return 0
        workload = Workload(self._training_sets, self.draws * self._calls, self.compiled)
        seconds = trial_seconds(seconds, self.cost()[0], self.compiled)
        return examine(trial_sets(self.request), workload, seconds)

    def recipe(self) -> Recipe:
        """What a checkpoint records of how the draws are cut into chunks."""
        findings = self.request.learner._findings()
        return {"kernel": "simulate", "layout": 1, "chunk draws": self.chunk_draws, "findings": findings}

    def following(self, recipe: Recipe) -> "Simulation":
        """The same draws, in the chunks of an earlier run."""
        if recipe["layout"] != 1:
            raise CannotResume("holds draws in a layout that only a later exactloo knows")
        request = replace(self.request, learner=self.request.learner._knowing(recipe["findings"]))
        return Simulation(request, self.draws, self.seed, recipe["chunk draws"])

    def cost(self) -> tuple[int, int]:
        """The rough nanoseconds of one core, and bytes."""
        memory = 16 * self.draws * len(self.request.names) + 200 * self._numbers
        training = self.request.spec.training_nanoseconds(self.request.m) * self._training_sets
        return self.draws * self._nanoseconds + training, memory

    @cached_property
    def compilation(self) -> Compilation | None:
        """The machine code that the plan needs, if Python could take its place on a first use."""
        return self.request.compilation("simulate", self._in_python) if self._compiles else None

    @property
    def compiled(self) -> bool:
        return self._compiles and not (self.compilation and self.compilation.skipped)

    @property
    def chunks(self) -> int:
        return -(-self.draws // self.chunk_draws)

    def run(self, chunk: int, halt: Array) -> list[Array]:
        start = chunk * self.chunk_draws
        draws = range(start, min(start + self.chunk_draws, self.draws))
        sampler = Sampler(self.request, self._urns, self.seed, draws)
        if self.request.spec.squared:
            xs, ys = sampler.samples()
            samples = xs * self.request.problem.shape[1] + ys
            return [np.vstack([_floats(squared_values(self.request, cells)) for cells in samples])]
        answers = partial(self._answers, sampler, halt)
        statistics = SampleStatistics(self.request, sampler, self._weights, self._folds_of, answers)
        totals = {statistic: statistics.total(statistic) for statistic in self.request.statistics}
        return [_floats(self.request.values(totals))]

    def merge(self, earlier: list[Array], later: list[Array]) -> list[Array]:
        return earlier + later

    def _answers(
        self, sampler: Sampler, halt: Array, samples: OrderedSample, folds: FoldArrays | None, stream: Stream
    ) -> Array:
        """Run the kernel. See `SampleStatistics.answers`."""
        spec = self.request.spec
        questions = self.request.problem.shape[0] if folds is None else folds.held_out.shape[1]
        coins = sampler.uniforms(stream, 0 if spec.most_tied == 1 else questions)
        nothing = np.zeros((1, 1), np.int64)
        fits = (
            FitPlan(nothing, nothing[0], coins)
            if folds is None
            else FitPlan(folds.held_out, folds.ends, coins)
        )
        answers = np.zeros((len(coins), questions), np.int64)
        rest = samples, fits, folds is None, answers, halt
        if not self.compiled:
            refit(self._workspace(spec.rule), *rest)
            return answers
        arguments = self._workspace(self._native_rule), *rest
        entry = native(refit, arguments)
        try:
            entry(*arguments)
        except Exception as error:
            # Machine code cannot say which sample a user's rule failed on. Python can.
            refit(self._workspace(spec.rule), *rest)
            raise ExactlooError(f"the rule raised {error!r}, but not when it was called again") from error
        return answers

    def _workspace(self, rule: Rule) -> FitWorkspace:
        spec, m = self.request.spec, self.request.m
        blocks, candidates = spec.candidates.shape
        training: Counted | Ordered
        if spec.ordered:
            training = Ordered(OrderedSample(scratch(m), scratch(m)), scratch(m))
        else:
            training = Counted(scratch(*self.request.problem.shape))
        weights = scratch(candidates, dtype=np.int64 if spec.most_tied else np.float64)
        return FitWorkspace(rule, spec.candidates, training, weights, scratch(blocks, 2))

    def _folds_of(self, ys: Array) -> FoldArrays:
        assert isinstance(self.request.scheme, HeldOut)
        return self._folds.on(self.request.scheme, ys, self.compiled)

    @cached_property
    def _folds(self) -> FoldArrays:
        assert isinstance(self.request.scheme, HeldOut)
        return FoldArrays.of(self.request.scheme, self.request.m)

    @cached_property
    def _urns(self) -> Urns:
        return Urns.of(self.request)

    @cached_property
    def _weights(self) -> Array:
        """The problem's weights, in a type in which every statistic divides to the nearest float.

        NumPy's quotient is the nearest float for whole numbers below 2^53, and Python's is for any.
        """
        request, problem = self.request, self.request.problem
        totals = (
            request.denominator(each)
            for each in request.statistics
            if each.examples is not Examples.POPULATION
        )
        largest = (
            problem.total * max(request.m, *totals, 1) * max(each.largest_loss for each in request.statistics)
        )
        return np.array(problem.weights, np.int64 if largest < 2**53 else object)

    @cached_property
    def _numbers(self) -> int:
        """Roughly how many numbers one draw holds."""
        scheme, m = self.request.scheme, self.request.m
        return m + self.request.problem.shape[0] + (scheme.tests(m) if isinstance(scheme, HeldOut) else 0)

    @cached_property
    def _native_rule(self) -> Rule:
        return self.request.spec.native_rule()

    @property
    def _training_sets(self) -> int:
        """About how many distinct training sets are fitted. A long simulation may meet them all."""
        m, cells = self.request.m, len(self.request.cells)
        distinct = 2 * power(cells, m) if self.request.spec.ordered else compositions(m, cells + 1)
        return min(self.draws * self._fits, distinct)

    @property
    def _calls(self) -> int:
        """About how often one draw calls the learner's rule."""
        return min(self._fits * self.request.spec.candidates.shape[0], 2 * self._numbers)

    @property
    def _fits(self) -> int:
        """How many fits one draw makes."""
        scheme = self.request.scheme
        if isinstance(scheme, HeldOut):
            return 1 + scheme.fits(self.request.m)
        return 2 if isinstance(scheme, Change) else 1

    @cached_property
    def _fitting_nanoseconds(self) -> int:
        """The compiled kernel's time for one draw."""
        m, spec = self.request.m, self.request.spec
        return 10 * self._numbers + self._calls * (
            round(10 + spec.nanoseconds) + (2 * m if spec.ordered else 0)
        )

    @property
    def _in_python(self) -> int:
        """The kernel's time for all draws, as Python."""
        return self.draws * self._fitting_nanoseconds * _PYTHON_SLOWNESS

    @cached_property
    def _compiles(self) -> bool:
        """Whether the plan is to compile."""
        spec = self.request.spec
        return spec.compilable and not spec.squared and self._in_python > PATIENCE

    @property
    def _nanoseconds(self) -> int:
        """The whole time of one draw."""
        spec = self.request.spec
        if spec.squared:  # Its time is Python's already, and equal examples share a remembered fit.
            return 20_000 * self._fits + round(spec.nanoseconds) * min(self._fits, len(self.request.cells))
        return 25 * self._numbers + self._fitting_nanoseconds * (1 if self._compiles else _PYTHON_SLOWNESS)

    def _best_chunk_draws(self) -> int:
        training = self.request.spec.training_nanoseconds(self.request.m)
        nanoseconds = self._nanoseconds + training * self._fits // 10
        return max(1, min(_CHUNK_NUMBERS // self._numbers, _CHUNK_NANOSECONDS // nanoseconds))


def _floats(values: list[Column]) -> Array:
    """`[draw, quantity]`: the float nearest to each value."""
    try:
        return np.column_stack([value.numerators / value.denominator for value in values]).astype(float)
    except OverflowError:
        raise ExactlooError("a draw is too large for a float; scale the problem's labels down") from None
