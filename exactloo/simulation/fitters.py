"""The ways to make a learner's fits on a chunk of samples, and the work of each.

On a few points the kernel simply calls the learner's rule. On real data a learner's
`by_rows` form is far quicker, and predicts the same.
"""

from abc import ABC, abstractmethod
from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field
from itertools import repeat
from typing import Any, Final, NamedTuple, TypeAlias

import numpy as np

from exactloo.base.arrays import scratch
from exactloo.base.column import Array
from exactloo.base.errors import unrepeated
from exactloo.jit.compiling import native
from exactloo.model.learners.by_rows.forms import (
    Batched,
    Fits,
    Plain,
    Selecting,
    Squaring,
    Updating,
)
from exactloo.model.learners.by_rows.scores import RunningScores
from exactloo.model.learners.learner import (
    Assembly,
    LearnerSpec,
    Listed,
    OrderedSample,
    Room,
)
from exactloo.model.schemes import Fit, HeldOut, LeavePOut, Stratified
from exactloo.runtime import prices
from exactloo.runtime.prices import Price
from exactloo.simulation.folds import FoldArrays, picked, row_of
from exactloo.simulation.kernel import (
    Counted,
    FitPlan,
    FitWorkspace,
    Ordered,
    Picked,
    Recounted,
    Training,
    refit,
)

Units: TypeAlias = Counter[Price]

_FEW: Final = 16
"""Up to this many points, a rule is quick as it is. So is one that reads the order of
up to this many examples."""

_HOPELESS: Final = 2**62
"""Examples or fits. No form makes such a job possible, and floats may not hold it."""

_BATCH_EXAMPLES: Final = 2**16
"""In the training sets on which a `Select` chooses at once."""

_STEPS_PER_CALL: Final = 10
"""The kernel's steps around one call of a rule."""


class Questions(NamedTuple):
    """The fits to make on some samples, and what to ask of each."""

    samples: OrderedSample
    """`[draw, position]`."""
    folds: FoldArrays
    points: int = 0
    """If 0, a fit predicts its fold. Otherwise it predicts all these points."""
    coins: Array | None = None
    """`[draw, question]`: uniform numbers, for a learner that tosses."""

    @property
    def shape(self) -> tuple[int, int]:
        """The number of draws, and of questions in each."""
        questions = self.points * self.folds.number or self.folds.held_out.shape[1]
        return len(self.samples.xs), questions

    def of_fit(self, fit: int, draw: int) -> slice:
        """The questions that one fit answers."""
        if self.points:
            return slice(fit * self.points, (fit + 1) * self.points)
        return self.folds.places(fit, draw)


class Fitter(ABC):
    """One learner in one simulation. Its threads share this object."""

    remembers_fits = False
    """Whether `LearnerSpec.training_nanoseconds` is paid for each distinct training
    set, beyond `units`."""

    @abstractmethod
    def answers(self, questions: Questions, compiled: bool, halt: Array) -> Array:
        """`[draw, question]`: the predicted label."""

    @abstractmethod
    def units(self, fits: Fits) -> Units:
        """The work of these fits on one sample."""

    @property
    def variant(self) -> str:
        """Tells apart fitters of one rule that need different machine code."""
        return ""


def fitter_for(
    spec: LearnerSpec,
    shape: tuple[int, int],
    load: Sequence[Fits],
    typical: Callable[[], Array],
) -> Fitter:
    """The quickest way to make these fits on samples with counts like `typical()`."""
    plain = _InKernel(spec, shape, typical)
    examples = max(fits.examples for fits in load)
    if shape[0] <= _FEW and not (spec.ordered and examples > _FEW):
        return plain
    if max(map(max, load)) > _HOPELESS:
        return plain
    form = spec.by_rows
    if isinstance(form, Batched):
        return _InBatches(spec, form)
    if isinstance(form, Selecting):
        if isinstance(form.by, LeavePOut) and not spec.ordered:
            return plain  # The rule merges folds with equal counts.
        assert isinstance(spec.rule, Assembly)
        inner = [each for fits in load for each in _inner_load(form.by, fits)]
        parts = [
            fitter_for(part.timed_on(typical), shape, [*load, *inner], typical)
            for part in spec.rule.parts
        ]
        return _Selection(form.by, parts)
    if form is None and spec.scores and isinstance(spec.candidates, Listed):
        form = RunningScores(spec.candidates.hypotheses, spec.scores)
    if form is None or isinstance(form, Squaring):
        return plain
    updated = _InKernel(spec, shape, typical, form)
    return min(plain, updated, key=lambda fitter: sum(map(fitter.steps, load)))


def squaring_form(spec: LearnerSpec, shape: tuple[int, int]) -> Squaring | None:
    """The form of a learner with squared loss, if its rule is not quick enough."""
    form = spec.by_rows
    return form if shape[0] > _FEW and isinstance(form, Squaring) else None


def fits_of(scheme: HeldOut, m: int, labels: int, points: int = 0) -> Fits:
    """An estimator's fits. Each predicts its fold, or else this many points."""
    scheme.total_weight(m)  # Refuses a scheme that tests nothing.
    number = scheme.fit_count(m)
    tests = scheme.test_count(m)
    trained = min(scheme.training_sizes(m))
    is_leave_one_out = number == tests == m == trained + 1 and not points
    absent = number * max(m - trained, 0)
    return Fits(m, labels, number, absent, number * points or tests, is_leave_one_out)


@dataclass
class _InKernel(Fitter):
    """The kernel calls the rule, or an updater that stands for it."""

    spec: LearnerSpec
    shape: tuple[int, int]
    typical: Callable[[], Array]
    form: Updating | None = None

    remembers_fits = True

    @property
    def variant(self) -> str:
        return type(self.form).__name__ if self.form else ""

    def steps(self, fits: Fits) -> float:
        """The nanoseconds of the fits in machine code."""
        if self.form:
            return self.form.steps(fits, self.typical())
        spec = self.spec
        per_call = round(_STEPS_PER_CALL + spec.nanoseconds)
        if spec.ordered:  # Its training set is copied.
            per_call += 2 * fits.examples
        return calls_of(spec, fits) * per_call

    def units(self, fits: Fits) -> Units:
        steps = round(self.steps(fits))
        if self.form:
            return Counter({prices.FIT_STEP: steps})
        if self.spec.compilable:
            return Counter({prices.REFIT_STEP: steps})
        return Counter({prices.PYTHON_REFIT_STEP: steps})

    def answers(self, questions: Questions, compiled: bool, halt: Array) -> Array:
        samples, folds, points, coins = questions
        answers = np.zeros(questions.shape, np.int64)
        if coins is None:
            coins = np.zeros((len(answers), 0))
        plan = FitPlan(folds.held_out, folds.ends, coins)

        def arguments(compiled: bool) -> tuple[Any, ...]:
            workspace = self._workspace(questions, compiled)
            return workspace, samples, plan, points, answers, halt

        if not (compiled and self.spec.compilable):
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

    def _workspace(self, questions: Questions, compiled: bool) -> FitWorkspace:
        spec = self.spec
        m = questions.samples.xs.shape[1]
        blocks, candidates = spec.candidates.shape
        room = Room(m, spec.weight_type(exact=False))
        return FitWorkspace(
            spec.rule_for(compiled, room),
            spec.candidates,
            self._training(questions, m),
            weights=scratch(candidates, dtype=room.dtype),
            winners=scratch(blocks, 2),
            asked=scratch(max(m, questions.points)),
        )

    def _training(self, questions: Questions, m: int) -> Training:
        folds = questions.folds
        if self.spec.ordered:
            kept = OrderedSample(scratch(m), scratch(m))
            if folds.trained:
                return Picked(kept, folds.trained)
            return Ordered(kept, scratch(m))
        counted = Counted(scratch(*self.shape), Plain())
        if self.form:
            has_single_tests = folds.number == folds.held_out.shape[1] == m
            leave_one_out = has_single_tests and not (questions.points or folds.trained)
            updater = self.form.updater(m, self.shape[1], leave_one_out)
            counted = counted._replace(updater=updater)
        if folds.trained:
            return Recounted(counted, folds.trained, scratch(m))
        return counted


def calls_of(spec: LearnerSpec, fits: Fits) -> int:
    """About how often these fits call a learner's rule."""
    blocks, _ = spec.candidates.shape
    return min(fits.number * blocks, fits.asked)


@dataclass
class _InBatches(Fitter):
    """Python makes one fit after another, and asks each only what it must."""

    spec: LearnerSpec
    form: Batched

    def units(self, fits: Fits) -> Units:
        each = self.spec.training_nanoseconds(fits.examples)
        return Counter({prices.PYTHON: fits.number * each})

    def answers(self, questions: Questions, compiled: bool, halt: Array) -> Array:
        samples, folds, points, _ = questions
        answers = np.zeros(questions.shape, np.int64)
        for draw, rows in enumerate(np.stack(samples, axis=1)):
            tested = rows[0, row_of(folds.held_out, draw)]
            for fit in range(folds.number):
                if halt[0]:
                    return answers
                places = questions.of_fit(fit, draw)
                asked = np.arange(points) if points else tested[places]
                trained = folds.training_set(fit, draw, rows.shape[1])
                answers[draw, places] = self.form.predict(rows[:, trained], asked)
        return answers


@dataclass
class _Selection(Fitter):
    """`Select`: its parts are cross-validated on each training set, in their own ways.

    Every part also makes the outer fits, and each fit takes the chosen part's answers.
    """

    by: HeldOut | None
    parts: Sequence[Fitter]
    _inner_folds: dict[int, FoldArrays] = field(default_factory=dict)
    """Those of `by`, on equal labels, for each size of a training set."""

    @property
    def variant(self) -> str:
        return repr([part.variant for part in self.parts])

    def units(self, fits: Fits) -> Units:
        units: Units = Counter()
        for part in self.parts:
            units += part.units(fits)
            for inner in _inner_load(self.by, fits):
                of_one_fit = part.units(inner)
                of_one_fit[prices.DRAWN_NUMBER] += inner.asked
                for price, count in of_one_fit.items():
                    units[price] += fits.number * count
        return units

    def answers(self, questions: Questions, compiled: bool, halt: Array) -> Array:
        folds = questions.folds
        draws, _ = questions.shape
        chosen = np.zeros((draws, folds.number), np.int64)
        for which, training in _training_sets(questions):
            chosen.flat[which] = self._choices(training, compiled, halt)
            if halt[0]:
                break
        if questions.points:
            chosen = chosen.repeat(questions.points, axis=1)
        else:
            chosen = picked(chosen, folds.fold_of_place)
        answers = [part.answers(questions, compiled, halt) for part in self.parts]
        taken: Array = np.take_along_axis(np.stack(answers), chosen[None], axis=0)[0]
        return taken

    def _choices(self, training: OrderedSample, compiled: bool, halt: Array) -> Array:
        """`[training set]`: the first part with the least error on it."""
        sets, size = training.xs.shape
        choices = np.zeros(sets, np.int64)
        if size < (self.by.least_m(1) if self.by else 1):
            return choices
        is_enough = np.ones(sets, bool)
        if isinstance(self.by, Stratified):
            largest = np.array([np.bincount(ys).max() for ys in training.ys])
            is_enough = largest >= self.by.k
        if not is_enough.any():
            return choices
        training = OrderedSample(training.xs[is_enough], training.ys[is_enough])
        folds = self._folds_on(training.ys, compiled)
        labels = folds.tested(training.ys)
        mistakes = []
        for part in self.parts:
            predicted = part.answers(Questions(training, folds), compiled, halt)
            mistakes.append(folds.weighted_sum((predicted != labels).astype(np.int64)))
        choices[is_enough] = np.argmin(mistakes, axis=0)
        return choices

    def _folds_on(self, ys: Array, compiled: bool) -> FoldArrays:
        size = ys.shape[1]
        if self.by is None:
            return FoldArrays.of_fits([[Fit(range(size), range(size))]])
        if size not in self._inner_folds:
            self._inner_folds[size] = FoldArrays.of(self.by, [[0] * size])
        return self._inner_folds[size].on(self.by, ys, compiled)


def _inner_load(by: HeldOut | None, outer: Fits) -> list[Fits]:
    """What one of these fits of a `Select` asks of each part, to choose among them."""
    size = outer.examples - outer.absent // outer.number
    if by is None:
        return [Fits(size, outer.labels, 1, 0, size)]
    return [fits_of(by, size, outer.labels)] if size >= by.least_m(1) else []


def _training_sets(questions: Questions) -> Iterator[tuple[Array, OrderedSample]]:
    """Batches of equally long training sets, each with its draw * fits + fit."""
    xs, ys = questions.samples
    folds = questions.folds
    draws, m = xs.shape
    sizes = folds.trained.sizes if folds.trained else m - folds.sizes
    sizes = np.broadcast_to(sizes, (draws, folds.number)).ravel()
    for size in np.unique(sizes):
        alike = np.flatnonzero(sizes == size)
        at_once = max(_BATCH_EXAMPLES // max(m, 1), 1)
        for start in range(0, len(alike), at_once):
            which = alike[start : start + at_once]
            draw, fit = np.divmod(which, folds.number)
            trained = np.stack(list(map(folds.training_set, fit, draw, repeat(m))))
            rows = draw[:, None], trained
            yield which, OrderedSample(xs[rows], ys[rows])
