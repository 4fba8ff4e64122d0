"""The method that gives draws: its work, its chunks, and the calls of its kernel."""

import math
from abc import abstractmethod
from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property, partial
from typing import Any, Final, NamedTuple

import numpy as np

from exactloo.base.column import Array, Column
from exactloo.base.counting import compositions, power
from exactloo.base.errors import ExactlooError
from exactloo.jit.first_use import Compilation
from exactloo.model.learners.by_rows.forms import Fits, Squaring
from exactloo.model.learners.learner import LearnerSpec, OrderedSample, Workload
from exactloo.model.request import Request
from exactloo.model.samplings import OnSample
from exactloo.model.schemes import SINGLE_RUNS, Bootstrap, Change, Repeated
from exactloo.model.scope import Scope
from exactloo.model.splits import Folds, RandomSplitter, Splitter
from exactloo.model.statistics import ESTIMATES, Examples, Term
from exactloo.model.trials import trial_seconds, trial_sets
from exactloo.runtime import prices
from exactloo.runtime.method import Answer, Method, Recipe
from exactloo.runtime.prices import Work
from exactloo.runtime.runner import Runner
from exactloo.simulation.fitters import (
    Fitter,
    Questions,
    Units,
    calls_of,
    fits_of,
    fitter_for,
    squaring_form,
)
from exactloo.simulation.folds import FoldArrays
from exactloo.simulation.sampling import Sampler, Stream
from exactloo.simulation.splitters import SplitterFolds, splitter_folds
from exactloo.simulation.squares import SquaredErrors
from exactloo.simulation.statistics import SampleStatistics, fold_counts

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
_DEALT_PER_DRAWN: Final = 4
"""Shuffling a given sample is this many times quicker than drawing from a problem."""
_POSITIONS_PER_NUMBER: Final = 4
"""A splitter's listed positions are only copied, so this many count as one number."""

_KERNEL_PRICES: Final = (prices.REFIT_STEP, prices.FIT_STEP)


class Drawing(Method[Answer]):
    """A method that finds a request's quantities on this many random samples."""

    name = "simulate"
    scope = Scope(
        SINGLE_RUNS | {Repeated, Change, Bootstrap, Folds, Splitter, RandomSplitter},
        any_folds=True,
        any_sampling=True,
    )
    """The listed estimators have their fits drawn up as arrays, or in machine code."""

    def __init__(
        self, request: Request, recipe: Recipe | None = None, *, draws: int, seed: int
    ) -> None:
        super().__init__(request, recipe)
        self.draws = draws
        self.seed = seed

    def __reduce__(self) -> tuple[Any, ...]:
        make = partial(type(self), draws=self.draws, seed=self.seed)
        return make, (self.request, self.recipe())

    def work(self) -> Work:
        draws = self.draws
        units = {price: draws * count for price, count in self._one_draw.items()}
        memory = _VALUE_BYTES * draws * self._columns
        memory += _NUMBER_BYTES * self._numbers
        work = Work(
            draws,
            units,
            other_bytes=memory,
            can_compile=any(map(units.get, _KERNEL_PRICES)),
            patience=prices.SIMULATION_PATIENCE,
        )
        return work.plus(self._training_nanoseconds + self._splitting_nanoseconds)

    def prepare(self, seconds: float) -> int:
        request = self.request
        allowed = trial_seconds(seconds, self.cost().nanoseconds, self.runs_compiled)
        share = allowed / len(request.specs)
        timed = 0
        for spec in request.specs:
            if spec.user_code:
                calls = self.draws * sum(calls_of(spec, fits) for fits in self._load)
                is_native = self.runs_compiled and spec.compilable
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
        units = self._counted.units
        kernel = Work(0, {price: units.get(price, 0) for price in _KERNEL_PRICES})
        in_python = prices.as_python(kernel).nanoseconds
        name = self.name + "".join(fitter.variant for fitter in self.fitters)
        return self.request.compilation(name, in_python)

    @abstractmethod
    def results_of(self, draws: range, halt: Array) -> list[Any]:
        """What is kept of one chunk's draws."""

    def values(self, sampler: Sampler, halt: Array) -> Iterator[list[Column]]:
        """`SampleStatistics.values`, on the sampler's samples."""
        request = self.request
        if not request.specs[0].squared:
            fitting = _Fitting(self, sampler, halt)
            yield from SampleStatistics(
                request, sampler, self._weights, fitting
            ).values()
            return
        for errors in self.squared_errors(sampler, halt):
            if self.squaring:
                yield [loss.beside(None) for loss in errors.by_rows(self.squaring)]
            else:
                yield errors.by_rule()

    def squared_errors(self, sampler: Sampler, halt: Array) -> Iterator[SquaredErrors]:
        """One for each of the sampler's samples."""
        request = self.request
        xs, ys = sampler.samples()
        fitting = _Fitting(self, sampler, halt)
        estimates = ESTIMATES[: len(request.estimators)]
        folds = {examples: fitting.folds_of(examples, ys) for examples in estimates}
        for draw, sample in enumerate(map(OrderedSample, xs, ys)):
            yield SquaredErrors(request, sample, folds, draw)

    def draws_in(self, chunk: int) -> range:
        start = chunk * self.chunk_draws
        return range(start, min(start + self.chunk_draws, self.draws))

    @property
    def chunks(self) -> int:
        return -(-self.draws // self.chunk_draws)

    @cached_property
    def chunk_draws(self) -> int:
        """The draws in each chunk. No draw depends on this."""
        if self.stored:
            return int(self.stored["chunk draws"])
        request = self.request
        drawing = self.cost().nanoseconds - self._training_nanoseconds
        training = sum(
            spec.training_nanoseconds(request.m) for spec in self._remembering
        )
        # Perhaps one training set in ten is new.
        nanoseconds = max(1, drawing // self.draws + training * self._fits // 10)
        most = min(_CHUNK_NUMBERS // self._numbers, _CHUNK_NANOSECONDS // nanoseconds)
        return max(1, most)

    # What all chunks share.

    @cached_property
    def fitters(self) -> list[Fitter]:
        """One for each of the request's learners."""
        request = self.request
        shape = request.domain.shape
        return [
            fitter_for(spec, shape, self._load, lambda: request._typical_counts)
            for spec in request.specs
        ]

    @cached_property
    def squaring(self) -> Squaring | None:
        """A given sample's points are the same in every draw, as this form needs."""
        request = self.request
        if not isinstance(request.sampling, OnSample):
            return None
        return squaring_form(request.specs[0], request.domain.shape)

    @cached_property
    def folds(self) -> dict[Examples, FoldArrays]:
        """The fits on a sample whose labels are all alike, except a splitter's."""
        request = self.request
        return {
            examples: FoldArrays.of(scheme, [[0] * request.m])
            for examples, scheme in zip(ESTIMATES, request.estimators, strict=False)
            if not isinstance(scheme, Splitter)
        }

    @cached_property
    def splitter(self) -> SplitterFolds | None:
        scheme = self.request.scheme_of(Splitter)
        if scheme is None:
            return None
        return splitter_folds(scheme, self.request.sampling)

    @cached_property
    def _weights(self) -> Array:
        """The cells' weights, in a type in which all quotients are the nearest floats.

        NumPy's quotient is the nearest float for whole numbers below 2^53, and Python's
        is for any.
        """
        request = self.request
        denominators = {request.denominator(each) for each in request.statistics}
        largest = max(
            max(request.m, 1) * math.prod(denominators), request.sampling.total
        )
        is_small = largest < 2**53 and request.counts_mistakes
        return np.array(request.sampling.weights, np.int64 if is_small else object)

    # The work of one draw.

    @cached_property
    def _one_draw(self) -> Units:
        request = self.request
        first = request.specs[0]
        units: Units = Counter()
        if self.squaring:
            for fits in self._load:
                once, each = self.squaring.nanoseconds(fits)
                units[prices.PYTHON] += once // self.draws + each
            return units
        if first.squared:
            # Equal examples share a remembered fit, whose time is Python's already.
            distinct = min(self._fits, len(request.cells))
            units[prices.SQUARED_FIT] = self._fits
            units[prices.PYTHON] = round(first.nanoseconds) * distinct
            return units
        drawn = self._numbers * len(request.specs)
        if isinstance(request.sampling, OnSample):
            drawn //= _DEALT_PER_DRAWN
        units[prices.DRAWN_NUMBER] = drawn
        units[prices.DRAWN_FRACTION] = self._fractions
        units[prices.LISTED_POSITION] = self._listed_anew
        for spec, fitter in zip(request.specs, self.fitters, strict=True):
            price = prices.REFIT_STEP if spec.compilable else prices.PYTHON_REFIT_STEP
            units[price] += _STEPS_PER_NUMBER * self._numbers
            for fits in self._load:
                units += fitter.units(fits)
        return units

    @cached_property
    def _load(self) -> list[Fits]:
        """The fits that one draw makes of a learner."""
        request = self.request
        m = request.m
        points, labels = request.domain.shape
        whole = Fits(m, labels, number=1, absent=0, asked=points)
        load = []
        if request.needs_f:
            load.append(whole)
        if request.scheme_of(Change):
            load.append(whole)
        if resamples := self._resamples:
            # Each is a sample of its own, so in effect all examples come and go.
            load.append(Fits(m, labels, resamples, resamples * m, resamples * points))
        for scheme in request.estimators:
            load.append(fits_of(scheme, m, labels, points if self._has_risk else 0))
        return load

    @property
    def _has_risk(self) -> bool:
        return any(each.term is Term.RISK for each in self.request.statistics)

    @cached_property
    def _columns(self) -> int:
        return sum(max(folds, 1) for folds in fold_counts(self.request))

    @cached_property
    def _numbers(self) -> int:
        """Roughly how many numbers one draw holds for a learner."""
        request = self.request
        m = request.m
        points = len(request.domain.points)
        repeated = request.scheme_of(Repeated)
        orders = repeated.runs if repeated else 1
        whole_fits = self._fits if self._has_risk else int(request.needs_f)
        tests = sum(scheme.test_count(m) for scheme in request.estimators)
        resampled = self._resamples * (2 * m + points)
        listed = self._listed_anew
        if splitter := self.splitter:
            orders += splitter.shuffles
            listed += splitter.scheme.fit_count(m) * m // _POSITIONS_PER_NUMBER
        return orders * m + resampled + points * whole_fits + tests + listed

    @property
    def _listed_anew(self) -> int:
        """The trained positions of any unlisted estimator that reads the labels."""
        m = self.request.m
        return sum(
            scheme.fit_count(m) * m
            for scheme in self.request.estimators
            if scheme.reads_labels and type(scheme) not in self.scope.schemes
        )

    @property
    def _splitting_nanoseconds(self) -> int:
        """The time of a user's splitter, in all the draws."""
        return self.splitter.nanoseconds(self.draws) if self.splitter else 0

    @cached_property
    def _fits(self) -> int:
        """How many fits of a learner one draw makes."""
        return sum(fits.number for fits in self._load)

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

    # The work of learners that remember their fits.

    @property
    def _remembering(self) -> list[LearnerSpec]:
        if self.squaring:
            return []
        pairs = zip(self.request.specs, self.fitters, strict=True)
        return [spec for spec, fitter in pairs if fitter.remembers_fits]

    @cached_property
    def _training_nanoseconds(self) -> int:
        m = self.request.m
        return sum(
            spec.training_nanoseconds(m) * self._training_sets(spec)
            for spec in self._remembering
        )

    def _training_sets(self, spec: LearnerSpec) -> int:
        """About how many distinct training sets are fitted. A long run meets all."""
        m = self.request.m
        cells = len(self.request.cells)
        possible = 2 * power(cells, m) if spec.ordered else compositions(m, cells + 1)
        return min(self.draws * self._fits, possible)


class Simulation(Drawing[Array]):
    """The draws themselves, as an array `[draw, column]`."""

    def run(self, runner: Runner) -> Array:
        return np.concatenate(runner.run(Draws(self)))

    def results_of(self, draws: range, halt: Array) -> list[Array]:
        sampler = Sampler(self.request.sampling, self.seed, draws)
        return [np.vstack([_floats(values) for values in self.values(sampler, halt)])]


@dataclass
class Draws:
    """The `Job` of a `Drawing`. It joins the chunks' results, in order."""

    method: Drawing[Any]

    @property
    def compiled(self) -> bool:
        return self.method.runs_compiled

    @property
    def chunks(self) -> int:
        return self.method.chunks

    def merge(self, earlier: list[Any], later: list[Any]) -> list[Any]:
        return earlier + later

    def run(self, chunk: int, halt: Array) -> list[Any]:
        return self.method.results_of(self.method.draws_in(chunk), halt)


class _Fitting(NamedTuple):
    """The `Fitting` of one chunk."""

    method: Drawing[Any]
    sampler: Sampler
    halt: Array

    def folds_of(self, examples: Examples, ys: Array) -> FoldArrays:
        method = self.method
        if method.splitter and examples not in method.folds:
            return method.splitter.on(ys, self.sampler)
        folds = method.folds[examples]
        scheme = method.request.estimator(examples)
        if isinstance(scheme, Repeated):
            draws, m = ys.shape
            uniforms = self.sampler.uniforms(Stream.SHUFFLES, scheme.runs * m)
            return folds.moved(uniforms.reshape(draws, scheme.runs, m).argsort())
        return folds.on(scheme, ys, method.runs_compiled)

    def answers(
        self,
        learner: int,
        samples: OrderedSample,
        folds: FoldArrays | None,
        stream: Stream,
        everywhere: bool,
    ) -> Array:
        method = self.method
        request = method.request
        points = len(request.domain.points) if everywhere else 0
        questions = Questions(samples, folds or FoldArrays.of_whole_sample(), points)
        if request.specs[learner].most_tied != 1:
            rows, tosses = questions.shape
            if method.splitter and stream is Stream.COINS_OF_FOLDS and not everywhere:
                # A draw's coins must not depend on the folds of other draws.
                tosses = questions.folds.number * request.m
            # A draw has one sample, or several resamples.
            width = tosses * rows // len(self.sampler.draws)
            coins = self.sampler.uniforms(
                stream, width, request.learner_places[learner]
            )
            questions = questions._replace(coins=coins.reshape(rows, tosses))
        fitter = method.fitters[learner]
        return fitter.answers(questions, method.runs_compiled, self.halt)


def _floats(values: list[Column]) -> Array:
    """`[draw, column]`: the float nearest to each value."""
    try:
        quotients = [value.numerators / value.denominator for value in values]
        return np.column_stack(quotients).astype(float)
    except OverflowError:
        raise ExactlooError(
            "a draw is too large for a float; scale the problem's labels down"
        ) from None
