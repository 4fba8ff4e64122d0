"""The method that gives draws: its work, its chunks, and the calls of its kernel."""

import math
from dataclasses import dataclass
from functools import cached_property, partial
from typing import Any, Final, NamedTuple

import numpy as np

from exactloo.base.arrays import scratch
from exactloo.base.column import Array, Column
from exactloo.base.counting import compositions, power
from exactloo.base.errors import ExactlooError, unrepeated
from exactloo.jit.compiling import native
from exactloo.jit.first_use import Compilation
from exactloo.model.learners.learner import (
    LearnerSpec,
    OrderedSample,
    Room,
    Workload,
    on_sequences,
)
from exactloo.model.request import Request
from exactloo.model.schemes import SINGLE_RUNS, Bootstrap, Change, Repeated
from exactloo.model.scope import Scope
from exactloo.model.statistics import ESTIMATES, Examples, Statistic, Term
from exactloo.model.trials import trial_seconds, trial_sets
from exactloo.runtime import prices
from exactloo.runtime.method import Method, Recipe
from exactloo.runtime.prices import Price, Work
from exactloo.runtime.runner import Runner
from exactloo.simulation.folds import FoldArrays, TrainingSets
from exactloo.simulation.kernel import (
    Counted,
    FitPlan,
    FitWorkspace,
    Ordered,
    Picked,
    refit,
)
from exactloo.simulation.sampling import Sampler, Stream
from exactloo.simulation.statistics import (
    SampleStatistics,
    mean_over_folds,
    squared_values,
)

_RATIOS_AT_ONCE: Final = 64
"""Draws whose ratios share a denominator, which grows with their number."""

_CHUNK_NUMBERS: Final = 2**16
"""The most numbers that a chunk of several draws holds for a learner."""
_CHUNK_NANOSECONDS: Final = 50_000_000
"""The longest that such a chunk takes."""

_VALUE_BYTES: Final = 16
"""One value of the answer, in its chunk and in the joined array."""
_NUMBER_BYTES: Final = 200
"""One number of a draw, with its copies and any Python object."""

_STEPS_PER_NUMBER: Final = 10
"""The kernel's steps in reading or writing one number of a draw."""
_STEPS_PER_CALL: Final = 10
"""The kernel's steps around one call of a rule."""


class Simulation(Method[Array]):
    """This many draws of a request's quantities, as an array `[draw, quantity]`."""

    name = "simulate"
    scope = Scope(
        SINGLE_RUNS | {Repeated, Change, Bootstrap}, any_folds=True, any_sampling=True
    )
    """The listed estimators are known to train on all but a fold, and to have their
    fits drawn up in NumPy or in machine code."""

    def __init__(
        self, request: Request, recipe: Recipe | None = None, *, draws: int, seed: int
    ) -> None:
        super().__init__(request, recipe)
        self.draws = draws
        self.seed = seed

    def __reduce__(self) -> tuple[Any, ...]:
        make = partial(Simulation, draws=self.draws, seed=self.seed)
        return make, (self.request, self.recipe())

    def work(self) -> Work:
        request = self.request
        draws = self.draws
        units = {price: draws * count for price, count in self._one_draw.items()}
        memory = _VALUE_BYTES * draws * len(request.names)
        memory += _NUMBER_BYTES * self._numbers
        work = Work(
            draws,
            units,
            other_bytes=memory,
            can_compile=bool(units.get(prices.REFIT_STEP)),
            patience=prices.SIMULATION_PATIENCE,
        )
        return work.plus(self._training_nanoseconds)

    def prepare(self, seconds: float) -> int:
        request = self.request
        allowed = trial_seconds(seconds, self.cost().nanoseconds, self.runs_compiled)
        share = allowed / len(request.specs)
        timed = 0
        for spec in request.specs:
            if spec.user_code:
                calls = self.draws * self._calls(spec)
                is_native = self.is_native(spec)
                workload = Workload(self._training_sets(spec), calls, is_native)
                sets = trial_sets(request, spec.ordered)
                timed += spec.user_code.examine(sets, workload, share)
        return timed

    def recipe(self) -> Recipe:
        return {**super().recipe(), "chunk draws": self.chunk_draws}

    @cached_property
    def compilation(self) -> Compilation | None:
        if not self.cost().compiles:
            return None
        kernel = Work(0, {prices.REFIT_STEP: self._counted.units[prices.REFIT_STEP]})
        in_python = prices.as_python(kernel).nanoseconds
        return self.request.compilation(self.name, in_python)

    def run(self, runner: Runner) -> Array:
        return np.concatenate(runner.run(Draws(self)))

    def is_native(self, spec: LearnerSpec) -> bool:
        """Whether this learner is fitted in machine code."""
        return self.runs_compiled and spec.compilable

    @cached_property
    def chunk_draws(self) -> int:
        """The draws in each chunk. No draw depends on this."""
        if self.stored:
            return int(self.stored["chunk draws"])
        request = self.request
        drawing = self.cost().nanoseconds - self._training_nanoseconds
        training = sum(spec.training_nanoseconds(request.m) for spec in request.specs)
        # Perhaps one training set in ten is new.
        nanoseconds = max(1, drawing // self.draws + training * self._fits // 10)
        most = min(_CHUNK_NUMBERS // self._numbers, _CHUNK_NANOSECONDS // nanoseconds)
        return max(1, most)

    # The work of one draw.

    @cached_property
    def _one_draw(self) -> dict[Price, int]:
        request = self.request
        first = request.specs[0]
        if first.squared:
            # Equal examples share a remembered fit, whose time is Python's already.
            distinct = min(self._fits, len(request.cells))
            return {
                prices.SQUARED_FIT: self._fits,
                prices.PYTHON: round(first.nanoseconds) * distinct,
            }
        units = {
            prices.REFIT_STEP: 0,
            prices.PYTHON_REFIT_STEP: 0,
            prices.DRAWN_NUMBER: self._numbers * len(request.specs),
            prices.DRAWN_FRACTION: self._fractions,
            prices.LISTED_POSITION: self._listed_positions(reading_labels=True),
        }
        for spec in request.specs:
            price = prices.REFIT_STEP if spec.compilable else prices.PYTHON_REFIT_STEP
            units[price] += self._kernel_steps(spec)
        return units

    @cached_property
    def _numbers(self) -> int:
        """Roughly how many numbers one draw holds for a learner."""
        request = self.request
        m = request.m
        points = len(request.domain.points)
        repeated = request.scheme_of(Repeated)
        orders = repeated.runs if repeated else 1
        has_risk = any(each.term is Term.RISK for each in request.statistics)
        whole_fits = self._fits if has_risk else 1
        tests = sum(scheme.test_count(m) for scheme in request.estimators)
        resampled = self._resamples * (2 * m + points)
        listed = self._listed_positions()
        return orders * m + resampled + points * whole_fits + tests + listed

    def _listed_positions(self, reading_labels: bool = False) -> int:
        """The trained positions of estimators that `scope` does not list.

        If `reading_labels`, only those that are listed anew for each draw.
        """
        m = self.request.m
        positions = 0
        for scheme in self.request.estimators:
            is_known = type(scheme) in self.scope.schemes
            if not is_known and (scheme.reads_labels or not reading_labels):
                positions += scheme.fit_count(m) * m
        return positions

    @cached_property
    def _fits(self) -> int:
        """How many fits of a learner one draw makes."""
        request = self.request
        if request.scheme_of(Change):
            return 2
        held_out = sum(scheme.fit_count(request.m) for scheme in request.estimators)
        return 1 + held_out + self._resamples

    @property
    def _resamples(self) -> int:
        bootstrap = self.request.scheme_of(Bootstrap)
        if bootstrap is None:
            return 0
        return bootstrap.resamples or 0

    @property
    def _fractions(self) -> int:
        """How many means one draw holds in Python's integers."""
        request = self.request
        if request.counts_mistakes:
            return 0
        means = sum(self._fits if s.is_of_folds else 1 for s in request.statistics)
        return means * len(request.score.tables)

    def _calls(self, spec: LearnerSpec) -> int:
        """About how often one draw calls a learner's rule."""
        blocks, _ = spec.candidates.shape
        return min(self._fits * blocks, 2 * self._numbers)

    def _kernel_steps(self, spec: LearnerSpec) -> int:
        per_call = round(_STEPS_PER_CALL + spec.nanoseconds)
        if spec.ordered:  # Its training set is copied.
            per_call += 2 * self.request.m
        return _STEPS_PER_NUMBER * self._numbers + self._calls(spec) * per_call

    # The work of learners that remember their fits.

    @cached_property
    def _training_nanoseconds(self) -> int:
        m = self.request.m
        return sum(
            spec.training_nanoseconds(m) * self._training_sets(spec)
            for spec in self.request.specs
        )

    def _training_sets(self, spec: LearnerSpec) -> int:
        """About how many distinct training sets are fitted. A long run meets all."""
        m = self.request.m
        cells = len(self.request.cells)
        possible = 2 * power(cells, m) if spec.ordered else compositions(m, cells + 1)
        return min(self.draws * self._fits, possible)


@dataclass
class Draws:
    """The `Job` of a simulation. Its result has an array `[draw, quantity]` a chunk."""

    method: Simulation

    def __reduce__(self) -> tuple[Any, ...]:
        return Draws, (self.method,)

    @property
    def compiled(self) -> bool:
        return self.method.runs_compiled

    @property
    def chunks(self) -> int:
        return -(-self.method.draws // self.method.chunk_draws)

    def merge(self, earlier: list[Array], later: list[Array]) -> list[Array]:
        return earlier + later

    def run(self, chunk: int, halt: Array) -> list[Array]:
        method = self.method
        request = method.request
        start = chunk * method.chunk_draws
        draws = range(start, min(start + method.chunk_draws, method.draws))
        sampler = Sampler(request.sampling, method.seed, draws)
        if request.specs[0].squared:
            xs, ys = sampler.samples()
            samples = xs * len(request.domain.labels) + ys
            rows = [_floats(squared_values(request, cells)) for cells in samples]
            return [np.vstack(rows)]
        fitting = _Fitting(self, sampler, halt)
        found = SampleStatistics(request, sampler, self._weights, fitting)
        return [_values(found, len(draws))]

    @cached_property
    def folds(self) -> dict[Examples, FoldArrays]:
        """Each estimator's fits on a sample whose labels are all alike."""
        request = self.method.request
        return {
            examples: FoldArrays.of(scheme, [[0] * request.m])
            for examples, scheme in zip(ESTIMATES, request.estimators, strict=False)
        }

    @cached_property
    def _weights(self) -> Array:
        """The cells' weights, in a type in which all quotients are the nearest floats.

        NumPy's quotient is the nearest float for whole numbers below 2^53, and Python's
        is for any.
        """
        request = self.method.request
        denominators = {request.denominator(each) for each in request.statistics}
        largest = max(
            max(request.m, 1) * math.prod(denominators), request.sampling.total
        )
        is_small = largest < 2**53 and request.counts_mistakes
        return np.array(request.sampling.weights, np.int64 if is_small else object)


class _Fitting(NamedTuple):
    """The `Fitting` of one chunk, which runs the kernel."""

    job: Draws
    sampler: Sampler
    halt: Array

    def folds_of(self, examples: Examples, ys: Array) -> FoldArrays:
        folds = self.job.folds[examples]
        scheme = self.job.method.request.estimator(examples)
        if isinstance(scheme, Repeated):
            width = scheme.runs * ys.shape[1]
            uniforms = self.sampler.uniforms(Stream.SHUFFLES, width)
            return folds.shuffled(uniforms, scheme.runs)
        return folds.on(scheme, ys, self.job.compiled)

    def answers(
        self,
        learner: int,
        samples: OrderedSample,
        folds: FoldArrays | None,
        stream: Stream,
        everywhere: bool,
    ) -> Array:
        method = self.job.method
        request = method.request
        spec = request.specs[learner]
        if folds is None:  # One fit, whose fold is empty.
            nothing = np.zeros((1, 1), np.int64)
            folds = FoldArrays(nothing, nothing[0], nothing[0])
        if everywhere:
            points = len(request.domain.points)
            questions = points * len(folds.ends)
        else:
            points = 0
            questions = folds.held_out.shape[1]
        tosses = 0 if spec.most_tied == 1 else questions
        # A draw has one sample, or several resamples.
        rows = len(samples.xs)
        width = tosses * rows // len(self.sampler.draws)
        coins = self.sampler.uniforms(stream, width, request.learner_places[learner])
        plan = FitPlan(folds.held_out, folds.ends, coins.reshape(rows, tosses))
        answers = np.zeros((rows, questions), np.int64)

        def arguments(compiled: bool) -> tuple[Any, ...]:
            workspace = _workspace(request, spec, folds.trained, compiled)
            return workspace, samples, plan, points, answers, self.halt

        if not method.is_native(spec):
            refit(*arguments(compiled=False))
            return answers
        native_arguments = arguments(compiled=True)
        machine_code = native(refit, native_arguments)
        try:
            machine_code(*native_arguments)
        except Exception as error:
            # Machine code cannot say which sample a user's rule failed on. Python can.
            refit(*arguments(compiled=False))
            raise unrepeated(error) from error
        return answers


def _workspace(
    request: Request, spec: LearnerSpec, trained: TrainingSets | None, compiled: bool
) -> FitWorkspace:
    m = request.m
    shape = request.domain.shape
    blocks, candidates = spec.candidates.shape
    room = Room(m, spec.weight_type(exact=False))
    rule = spec.rule_for(compiled, room)
    training: Counted | Ordered | Picked
    if trained is not None:
        training = Picked(OrderedSample(scratch(m), scratch(m)), trained)
        if not spec.ordered:
            rule = on_sequences(rule, shape)
    elif spec.ordered:
        training = Ordered(OrderedSample(scratch(m), scratch(m)), scratch(m))
    else:
        training = Counted(scratch(*shape))
    weights = scratch(candidates, dtype=room.dtype)
    return FitWorkspace(rule, spec.candidates, training, weights, scratch(blocks, 2))


def _values(found: SampleStatistics, draws: int) -> Array:
    """`[draw, quantity]`, for one chunk."""
    request = found.request
    totals = {}
    of_folds = {}
    bagged = {}
    for statistic in request.statistics:
        if statistic.examples is Examples.RESAMPLED:
            bagged[statistic] = found.out_of_bag(statistic)
        elif statistic.is_of_folds:
            of_folds[statistic] = found.table_means(statistic)
        else:
            totals[statistic] = found.total(statistic)

    def values_of(some: slice) -> Array:
        sums: dict[Statistic, Array | Column] = {}
        for statistic, total in totals.items():
            sums[statistic] = total[some]
        for statistic, means in of_folds.items():
            sums[statistic] = mean_over_folds(request, statistic, means, some)
        for statistic, (losses, tests) in bagged.items():
            sums[statistic] = Column(losses[some], 1).over(Column(tests[some], 1))
        return _floats(request.values(sums))

    has_ratios = bool(bagged) or not request.score.is_linear
    size = _RATIOS_AT_ONCE if has_ratios else draws
    starts = range(0, draws, size)
    return np.vstack([values_of(slice(start, start + size)) for start in starts])


def _floats(values: list[Column]) -> Array:
    """`[draw, quantity]`: the float nearest to each value."""
    try:
        quotients = [value.numerators / value.denominator for value in values]
        return np.column_stack(quotients).astype(float)
    except OverflowError:
        raise ExactlooError(
            "a draw is too large for a float; scale the problem's labels down"
        ) from None
