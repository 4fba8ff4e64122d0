"""Finding the usual bugs that explain why draws have failed.

A bug is a `WrongExperiment`, such as another tie rule, or a `WrongScale`, such as
accuracy given for error. `Diagnosis` computes the exact distribution that each bug
would give, and reports those that the draws fit.
"""

import math
import re
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass, field, replace
from fractions import Fraction
from itertools import combinations, islice, product
from typing import Any, Final, NamedTuple, TypeAlias

import numpy as np

from exactloo.api.driver import run_one
from exactloo.api.tasks import DistributionTask
from exactloo.base.column import Array
from exactloo.base.errors import ExactlooError, TooLarge
from exactloo.model.learners.kinds import rebuilt
from exactloo.model.learners.learner import Learner
from exactloo.model.learners.ties import TIES
from exactloo.model.quantities import Quantity
from exactloo.model.quantity_names import operands_of
from exactloo.model.request import Request
from exactloo.model.sample import sample_of
from exactloo.model.samplings import (
    FixedClasses,
    Given,
    Independent,
    OnSample,
    Permuted,
    Sampling,
)
from exactloo.model.schemes import Bootstrap
from exactloo.model.scores import Score
from exactloo.model.statistics import ESTIMATES, Examples, Term
from exactloo.model.user_statistic import FunctionRequest
from exactloo.results.distribution import Distribution
from exactloo.runtime.options import Options
from exactloo.validation.matching import FloatLaw

_CALL_NANOSECONDS: Final = 5_000_000
"""The time to plan and start one job."""

_MOST_ROUNDINGS: Final = 6

WrongSampling: TypeAlias = tuple[str, str, Sampling]
"""The short name of a bug, its description, and the sampling that it would give."""


class Cause(NamedTuple):
    """A bug that the draws fit: its short name, its description, and their p-value."""

    kind: str
    text: str
    p_value: float


def float_law(distribution: Distribution) -> FloatLaw:
    return FloatLaw(*distribution._law.floats())


@dataclass(frozen=True)
class WrongExperiment:
    """An experiment that a faulty simulation may have run in place of the right one."""

    kind: str
    cause: str
    names: Sequence[str]
    """The quantity that each column of the draws would really be."""
    sampling: Sampling | None = None
    """None if it is the one that was meant. It is not checked yet."""
    learner: Learner | None = None
    """Likewise."""

    def request(self, meant: Request) -> Request | None:
        """None if there is no such experiment."""
        sampling = self.sampling or meant.sampling
        learner = self.learner or meant.learner
        position = None
        if meant.position < min(meant.m - 1, sampling.m):
            position = meant.position
        arguments: dict[str, Any] = {
            "m": sampling.m,
            "class_sizes": sampling.argument,
            "exact": False,
        }
        has_split = any("split" in name for name in self.names)
        with suppress(ExactlooError):
            if isinstance(meant, FunctionRequest):
                return FunctionRequest.of_function(
                    sampling.source, learner, of=meant.of, **arguments
                )
            return Request.checked(
                sampling.source,
                learner,
                of=list(dict.fromkeys(self.names)),
                cv=meant.cv if has_split else None,
                scoring=meant.score.given,
                position=position,
                **arguments,
            )
        return None


class WrongScale(NamedTuple):
    """The right quantities on the wrong scale: each is drawn as shift + factor * it."""

    kind: str
    cause: str
    shifts: Array
    factors: Array

    def applied(self, law: FloatLaw) -> FloatLaw:
        return law._replace(values=self.shifts + self.factors * law.values)


@dataclass
class Diagnosis:
    """The search for bugs that fit some draws, all within the budget of `options`."""

    distribution: Distribution
    fit: Callable[[FloatLaw], float]
    """The p-value of the user's draws under a law."""
    alpha: float
    options: Options
    skipped: list[str] = field(default_factory=list)
    """The bugs that `causes` did not try, each with the reason."""

    def causes(self) -> list[Cause]:
        """The bugs that fit, best first. Two are paired only if none fits alone."""
        request = self.distribution._request
        names = self.distribution._names
        if not all(step.startswith("marginal") for step in self.distribution._steps):
            self.skipped.append(
                "all but a reused seed, since the distribution is derived from another"
            )
            return []
        meant = float_law(self.distribution)
        rescalings = list(_wrong_scales(request, names))
        laws = list(self._wrong_laws())
        alone = [
            (scale.kind, scale.cause, scale.applied(meant)) for scale in rescalings
        ]
        alone += [(experiment.kind, experiment.cause, law) for experiment, law in laws]
        paired = (
            (
                f"{scale.kind} and {experiment.kind}",
                f"{scale.cause}; and {experiment.cause}",
                scale.applied(law),
            )
            for scale in rescalings
            for experiment, law in laws
        )
        for candidates in alone, paired:
            tested = (
                Cause(kind, text, self.fit(law)) for kind, text, law in candidates
            )
            fitting = [cause for cause in tested if cause.p_value > self.alpha]
            if fitting:
                return sorted(fitting, key=lambda cause: -cause.p_value)
        return []

    def _wrong_laws(self) -> Iterator[tuple[WrongExperiment, FloatLaw]]:
        """The law of each wrong experiment that the budget allows, cheapest first."""
        request = self.distribution._request
        spent = 0
        try:
            _ = request.specs
        except ExactlooError as error:
            self.skipped.append(f"those that need another distribution, since {error}")
            return
        plans = []
        for experiment in _wrong_experiments(request, self.distribution._names):
            with suppress(TooLarge):
                if other := experiment.request(request):
                    plans.append((DistributionTask(other), experiment))
        options = replace(self.options, progress=False, checkpoint=None)
        plans.sort(key=lambda plan: plan[0].cost.nanoseconds)
        for task, experiment in plans:
            nanoseconds = task.cost.nanoseconds + _CALL_NANOSECONDS
            if not options.allows(spent + nanoseconds, 0):
                self.skipped.append(f"{experiment.cause} (over the budget)")
                continue
            spent += nanoseconds
            try:
                law = float_law(run_one(task, options))
            except ExactlooError as error:
                self.skipped.append(f"{experiment.cause} ({error})")
            else:
                columns = list(map(task.request.names.index, experiment.names))
                yield experiment, law._replace(values=law.values[:, columns])


def _wrong_experiments(
    request: Request, names: Sequence[str]
) -> Iterator[WrongExperiment]:
    """Every usual departure from this request. `names` are the quantities drawn."""
    if request.quantities:  # A user's statistic may have any names.
        yield from _leaks(names)
        yield from _other_folds(request, names)
    yield from _other_ties(request, names)
    for kind, cause, sampling in _other_samplings(request.sampling):
        yield WrongExperiment(kind, cause, names, sampling)


def _leaks(names: Sequence[str]) -> Iterator[WrongExperiment]:
    """Held-out examples stayed in training, so each estimate is the training error."""
    estimator = r"\b(loo|(kfold|stratified|lpo|holdout)_\d+)(_mean)?\b(?![.]|-\w+\))"
    in_full = [re.sub(r"\bdeviation$", "loo-true", name) for name in names]
    leaked = [re.sub(estimator, "train", name) for name in in_full]
    if leaked != list(names):
        cause = "training error: the held-out examples leak into the fit"
        yield WrongExperiment("training error", cause, leaked)


def _other_folds(request: Request, names: Sequence[str]) -> Iterator[WrongExperiment]:
    """The folds were stratified the other way, or scored the other way.

    scikit-learn stratifies by default, and its users average the folds' scores.
    """
    folded = re.search(r"\b(kfold|stratified)_(\d+)(_mean)?", " ".join(names))
    if not folded:
        return
    meant = folded[0]
    family, k, suffix = folded.groups("")
    if family == "kfold":
        other_family = "stratified"
        refolded = "stratified folds"
    else:
        other_family = "kfold"
        refolded = "unstratified folds"
    if suffix:
        other_suffix = ""
        rescored = "pooled scoring"
    else:
        other_suffix = "_mean"
        rescored = "mean-of-folds scoring"
    variants = {refolded: (other_family, suffix)}
    if request.m % int(k) or not request.score.is_linear:
        variants[rescored] = (family, other_suffix)
        variants[f"{refolded} and {rescored}"] = (other_family, other_suffix)
    for kind, (new_family, new_suffix) in variants.items():
        columns = []
        for name in names:
            column = re.sub(rf"\b{meant}\b", f"{family}_{k}{new_suffix}", name)
            columns.append(column.replace(f"{family}_{k}", f"{new_family}_{k}"))
        cause = f"{kind}: {new_family}_{k}{new_suffix}, not {meant}"
        yield WrongExperiment(kind, cause, columns)


def _other_ties(request: Request, names: Sequence[str]) -> Iterator[WrongExperiment]:
    """The learner broke ties by another rule."""
    described = request.learner._described()
    if "ties" not in described:
        return
    meant = described["ties"]
    for ties in TIES:
        if ties != meant:
            learner = rebuilt(described | {"ties": ties})
            cause = f"another tie rule: {ties!r}, not {meant!r}"
            yield WrongExperiment("tie rule", cause, names, learner=learner)


def _other_samplings(meant: Sampling) -> Iterable[WrongSampling]:
    """The usual mistakes in drawing the sample. A new sampling has none listed."""
    if type(meant) is Independent:
        return _for_independent(meant)
    if type(meant) is FixedClasses:
        return _for_fixed_classes(meant)
    if type(meant) is Given or type(meant) is Permuted:
        return _for_sample(meant)
    return ()


def _for_independent(meant: Independent) -> Iterator[WrongSampling]:
    """The sample had one example more or fewer, or its class sizes were fixed."""
    for m in meant.m - 1, meant.m + 1:
        yield "m off by one", f"m off by one: {m}, not {meant.m}", meant.resized(m)
    columns = zip(*meant.weights, strict=True)
    priors = [Fraction(sum(column), meant.total) for column in columns]
    classes = sum(prior > 0 for prior in priors)
    even = [Fraction(prior > 0, classes) for prior in priors]
    roundings = [*_roundings(priors, meant.m), *_roundings(even, meant.m)]
    for sizes in dict.fromkeys(roundings):
        cause = f"fixed class sizes: every sample has classes of {list(sizes)}"
        yield "fixed class sizes", cause, FixedClasses(meant.source, meant.m, sizes)


def _for_fixed_classes(meant: FixedClasses) -> Iterator[WrongSampling]:
    """One class had one example more or fewer, or the class sizes were random."""
    for step, label in product((-1, 1), range(len(meant.sizes))):
        m = meant.m + step
        sizes = list(meant.sizes)
        sizes[label] += step
        cause = f"m off by one: {m}, not {meant.m}, in classes of {sizes}"
        yield "m off by one", cause, FixedClasses(meant.source, m, tuple(sizes))
    cause = "random class sizes: they are not held fixed"
    yield "random class sizes", cause, Independent(meant.source, meant.m)


def _for_sample(meant: OnSample) -> Iterator[WrongSampling]:
    """The rows were drawn with replacement, or the labels wrongly permuted or kept."""
    sample = meant.source
    cause = "resampled rows: they are drawn with replacement, and not shuffled"
    yield "resampled rows", cause, Independent(sample._with_replacement, meant.m)
    if isinstance(meant, Permuted):
        as_given = sample_of(sample._empirical, meant.m)
        cause = "labels not permuted: they stay with their rows"
        yield "labels not permuted", cause, Given(as_given, meant.m)
    else:
        cause = "permuted labels: they are shuffled apart from their rows"
        yield "permuted labels", cause, Permuted(sample.permuted(), meant.m)


def _roundings(shares: list[Fraction], m: int) -> Iterator[tuple[int, ...]]:
    """The likeliest ways to round these shares of m to whole numbers."""
    floors = [math.floor(share * m) for share in shares]
    remainders = [share * m % 1 for share in shares]
    fractional = [y for y, remainder in enumerate(remainders) if remainder]
    fractional.sort(key=lambda y: -remainders[y])
    for raised in islice(combinations(fractional, m - sum(floors)), _MOST_ROUNDINGS):
        yield tuple(floor + (y in raised) for y, floor in enumerate(floors))


def _wrong_scales(request: Request, names: Sequence[str]) -> Iterator[WrongScale]:
    """Accuracy for error, percentages or counts for shares, and their combinations."""
    quantities = []
    if request.quantities:  # A user's statistic has none.
        quantities = [request.quantities[request.names.index(name)] for name in names]
    flips = list(_accuracies(quantities, names, request.score))
    units = list(_units(quantities, request))
    yield from units
    for flip in flips:
        yield flip
        for unit in units:
            kind = f"{flip.kind} and {unit.kind}"
            cause = f"{flip.cause}, as {unit.kind}"
            shifts = flip.shifts * unit.factors
            factors = flip.factors * unit.factors
            yield WrongScale(kind, cause, shifts, factors)


def _accuracies(
    quantities: list[Quantity], names: Sequence[str], score: Score
) -> Iterator[WrongScale]:
    """1 - error, in all the columns of errors or in one. A difference changes sign."""
    if score.given not in ("error", "accuracy"):
        return
    other = "accuracy" if score.given == "error" else "error"
    named = list(zip(names, quantities, strict=False))
    errors = np.array([_is_of_errors(*each) for each in named])
    single = np.array([_is_single(*each) for each in named], float)
    choices = {}
    if errors.any():
        choices[str(score)] = errors
    if errors.sum() > 1:
        for index in np.flatnonzero(errors).tolist():
            choices[names[index]] = np.arange(len(names)) == index
    for name, flipped in choices.items():
        factors = np.where(flipped, -1.0, 1.0)
        yield WrongScale(other, f"{other} given for {name}", single * flipped, factors)


def _is_of_errors(name: str, quantity: Quantity) -> bool:
    """Whether the quantity is an error, or a difference of errors."""
    terms = {statistic.term for statistic in quantity.statistics}
    is_an_error = quantity.is_linear or _resamples(name)
    return is_an_error and terms <= {Term.LOSS, Term.SCORE, Term.RISK}


def _resamples(name: str) -> bool:
    """Whether the name has a bootstrap, and no variance over folds beside it."""
    operands = operands_of(name)
    if any(each.summary == "var" for each in operands):
        return False
    return any(isinstance(each.definition.scheme, Bootstrap) for each in operands)


def _is_single(name: str, quantity: Quantity) -> bool:
    """Whether the quantity is one error of one learner, and so no difference."""
    if _resamples(name):  # The .632 estimators are made of several statistics.
        first, *others = operands_of(name)
        return not others and len(first.learners) < 2
    return sum(len(statistic.learners) for statistic in quantity.statistics) == 1


def _units(quantities: list[Quantity], request: Request) -> Iterator[WrongScale]:
    """Percentages, or counts of mistakes, in place of shares."""
    tests = np.array([_tests(quantity, request) for quantity in quantities], float)
    units = {"percentages": np.full_like(tests, 100), "counts": tests}
    for unit, factors in units.items():
        if (factors != 1).any():
            shifts = np.zeros_like(factors)
            yield WrongScale(unit, f"{unit} given for shares", shifts, factors)


def _tests(quantity: Quantity, request: Request) -> int:
    """The number of predictions that a quantity is a share of, or else 1."""
    statistic, *others = quantity.statistics
    if others or statistic.is_of_folds or not quantity.is_linear:
        return 1
    if statistic.examples in ESTIMATES:
        return min(request.estimator(statistic.examples).test_count(request.m), 2**53)
    if statistic.examples is Examples.SAMPLE:
        return request.m
    return 1
