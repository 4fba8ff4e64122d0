"""Finding the usual bugs that explain why draws have failed.

A bug is a `WrongExperiment`, such as another tie rule, or a `WrongScale`, such as accuracy given for error.
`Diagnosis` computes the exact distribution that each bug would give, and reports those that the draws fit.
"""

import math
from collections.abc import Callable, Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass, field, replace
from fractions import Fraction
from itertools import combinations, islice, product
from typing import Any, Final, NamedTuple

import numpy as np

from exactloo.api.choice import Choice
from exactloo.api.running import run_one
from exactloo.base.column import Array
from exactloo.base.errors import ExactlooError
from exactloo.model.learners.kinds import rebuilt
from exactloo.model.learners.ties import TIES
from exactloo.model.quantities import Quantity, quantity_named
from exactloo.model.request import Request
from exactloo.model.schemes import HeldOut
from exactloo.model.statistics import HELD_OUT_ERROR, TRAINING_ERROR, TRUE_ERROR
from exactloo.results.distribution import Distribution
from exactloo.runtime.options import Options
from exactloo.validation.matching import FloatLaw

_CALL_NANOSECONDS: Final = 5_000_000
"""The time to plan and start one job. It matters in a mixture over many class sizes."""

_MOST_ROUNDINGS: Final = 6

_ERRORS: Final = {HELD_OUT_ERROR, TRAINING_ERROR, TRUE_ERROR}


class Cause(NamedTuple):
    """A bug that the draws fit: its short name, its description, and their p-value under it."""

    kind: str
    text: str
    p_value: float


def float_law(distribution: Distribution) -> FloatLaw:
    return FloatLaw(*distribution._law.floats())


@dataclass(frozen=True)
class WrongExperiment:
    """An experiment that a faulty simulation may have run in place of the one that was meant."""

    kind: str
    cause: str
    names: Sequence[str]
    """The quantity that each column of the draws would really be."""
    changes: dict[str, Any]
    """The arguments of the request that differ."""
    any_class_sizes: bool = False
    """Whether to mix over all class sizes: stratified folds need sizes, and here they are random."""
    zeroed: Sequence[int] = ()
    """The columns that would always be 0 instead."""

    def requests(self, meant: Request) -> Iterator[tuple[float, Request]]:
        """The requests whose distributions are mixed, with their weights. Invalid ones are left out."""
        arguments: dict[str, Any] = {"learner": meant.learner, "m": meant.m, "class_sizes": meant.class_sizes}
        arguments |= {"of": list(dict.fromkeys(self.names)), "exact": False, **self.changes}
        if meant.position < min(meant.m - 1, arguments["m"]):
            arguments["position"] = meant.position
        mixture = _random_class_sizes(meant) if self.any_class_sizes else [(1.0, arguments["class_sizes"])]
        for weight, sizes in mixture:
            arguments["class_sizes"] = sizes
            with suppress(ExactlooError):
                yield weight, Request.checked(meant.problem, **arguments)


class WrongScale(NamedTuple):
    """The right quantities on the wrong scale: each drawn column is `shift + factor * quantity`."""

    kind: str
    cause: str
    shifts: Array
    factors: Array

    def applied(self, law: FloatLaw) -> FloatLaw:
        return law._replace(values=self.shifts + self.factors * law.values)


@dataclass
class Diagnosis:
    """The search for the bugs that fit some draws. All its computations share the budget of `options`."""

    distribution: Distribution
    fit: Callable[[FloatLaw], float]
    """The p-value of the user's draws under a law."""
    alpha: float
    options: Options
    skipped: list[str] = field(default_factory=list)
    """The bugs that `causes` did not try, each with the reason."""

    def causes(self) -> list[Cause]:
        """The bugs that fit, best first. A wrong experiment and scale are paired only if none fits alone."""
        request, names = self.distribution._request, self.distribution._names
        if not all(step.startswith("marginal") for step in self.distribution._steps):
            self.skipped.append("all but a reused seed, since the distribution is derived from another")
            return []
        meant, rescalings = float_law(self.distribution), list(_wrong_scales(request, names))
        laws = list(self._wrong_laws())
        alone = [(scale.kind, scale.cause, scale.applied(meant)) for scale in rescalings]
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
            tested = (Cause(kind, text, self.fit(law)) for kind, text, law in candidates)
            if fitting := [cause for cause in tested if cause.p_value > self.alpha]:
                return sorted(fitting, key=lambda cause: -cause.p_value)
        return []

    def _wrong_laws(self) -> Iterator[tuple[WrongExperiment, FloatLaw]]:
        """The distribution of each wrong experiment that the budget allows, taking the cheapest first."""
        request, spent = self.distribution._request, 0
        try:
            _ = request.spec
        except ExactlooError as error:
            self.skipped.append(f"those that need another distribution, since {error}")
            return
        plans = [
            (*self._planned(experiment), experiment)
            for experiment in _wrong_experiments(request, self.distribution._names)
        ]
        for nanoseconds, parts, experiment in sorted(plans, key=lambda plan: plan[0]):
            if not self.options.allows(spent + nanoseconds, 0):
                self.skipped.append(f"{experiment.cause} (over the budget)")
            elif parts:
                spent += nanoseconds
                try:
                    yield experiment, self._mixed(experiment, parts)
                except ExactlooError as error:
                    self.skipped.append(f"{experiment.cause} ({error})")

    def _planned(self, experiment: WrongExperiment) -> tuple[int, list[tuple[float, Choice]]]:
        """The experiment's cost in nanoseconds and its weighted jobs, cut short once over the budget."""
        nanoseconds, parts = 0, []
        for weight, request in experiment.requests(self.distribution._request):
            parts.append((weight, choice := Choice(request, "auto")))
            nanoseconds += choice.cost.nanoseconds + _CALL_NANOSECONDS
            if not self.options.allows(nanoseconds, 0):
                break
        return nanoseconds, parts

    def _mixed(self, experiment: WrongExperiment, parts: list[tuple[float, Choice]]) -> FloatLaw:
        """Run the experiment's jobs, and mix their distributions by weight."""
        options = replace(self.options, progress=False, checkpoint=None)
        laws = [float_law(run_one(choice, options)) for _, choice in parts]
        columns = list(map(parts[0][1].request.names.index, experiment.names))
        values = np.vstack([law.values for law in laws])[:, columns]
        values[:, list(experiment.zeroed)] = 0
        weighted = zip(parts, laws, strict=True)
        masses = np.concatenate([weight * law.probabilities for (weight, _), law in weighted])
        return FloatLaw(values, masses / masses.sum())


def _wrong_experiments(request: Request, names: Sequence[str]) -> Iterator[WrongExperiment]:
    """Every usual departure from this request. `names` are the quantities that were drawn."""
    for kind in _leaks, _other_folds, _other_ties, _other_sizes, _other_class_sizes:
        yield from kind(request, names)


def _leaks(request: Request, names: Sequence[str]) -> Iterator[WrongExperiment]:
    """The held-out examples were left in the training set, so each estimate is the training error."""

    def in_place_of(name: str) -> str:
        statistics = quantity_named(name).statistics
        if HELD_OUT_ERROR not in statistics:
            return name
        return "train-true" if TRUE_ERROR in statistics else "train"

    if (leaked := list(map(in_place_of, names))) != list(names):
        cause = "training error: the held-out examples leak into the fit"
        zeroed = [column for column, name in enumerate(names) if name == "loo-train"]
        yield WrongExperiment("training error", cause, leaked, {}, zeroed=zeroed)


def _other_folds(request: Request, names: Sequence[str]) -> Iterator[WrongExperiment]:
    """Folds stratified or scored the other way: scikit-learn stratifies, and users average its scores."""
    folded = [name for name in names if name.startswith(("kfold", "stratified"))]
    if not folded:
        return
    meant = folded[0].removesuffix("-true")
    folding, k, *mean = meant.split("_")
    refold = {"kfold": "stratified", "stratified": "kfold"}[folding]
    refolded = "stratified folds" if refold == "stratified" else "unstratified folds"
    rescored = "pooled scoring" if mean else "mean-of-folds scoring"
    same, other = ("_mean", "") if mean else ("", "_mean")
    variants = {refolded: f"{refold}_{k}{same}"}
    if request.m % int(k):
        variants |= {rescored: f"{folding}_{k}{other}", f"{refolded} and {rescored}": f"{refold}_{k}{other}"}
    for kind, name in variants.items():
        mixed = name.startswith("stratified") and request.class_sizes is None
        columns = [column.replace(meant, name) for column in names]
        yield WrongExperiment(kind, f"{kind}: {name}, not {meant}", columns, {}, mixed)


def _other_ties(request: Request, names: Sequence[str]) -> Iterator[WrongExperiment]:
    """The learner broke ties by another rule."""
    described = request.learner._described()
    for ties in TIES:
        if (meant := described.get("ties", ties)) != ties:
            changes = {"learner": rebuilt(described | {"ties": ties})}
            yield WrongExperiment("tie rule", f"another tie rule: {ties!r}, not {meant!r}", names, changes)


def _other_sizes(request: Request, names: Sequence[str]) -> Iterator[WrongExperiment]:
    """The sample had one example more or fewer: in any one class, if the class sizes are fixed."""
    for step, label in product((-1, 1), range(len(request.class_sizes or [0]))):
        sizes = request.class_sizes and [
            n + step if y == label else n for y, n in enumerate(request.class_sizes)
        ]
        classes = f", in classes of {sizes}" if sizes else ""
        cause = f"m off by one: {request.m + step}, not {request.m}{classes}"
        yield WrongExperiment("m off by one", cause, names, {"m": request.m + step, "class_sizes": sizes})


def _other_class_sizes(request: Request, names: Sequence[str]) -> Iterator[WrongExperiment]:
    """Class sizes that should be fixed were random, or the other way round."""
    if request.class_sizes is not None:
        mixed = isinstance(request.scheme, HeldOut) and request.scheme.reads_labels
        cause = "random class sizes: they are not held fixed"
        yield WrongExperiment("random class sizes", cause, names, {"class_sizes": None}, mixed)
        return
    priors = _priors(request)
    even = [Fraction(prior > 0, sum(map(bool, priors))) for prior in priors]
    for sizes in dict.fromkeys([*_roundings(priors, request.m), *_roundings(even, request.m)]):
        cause = f"fixed class sizes: every sample has classes of {list(sizes)}"
        yield WrongExperiment("fixed class sizes", cause, names, {"class_sizes": sizes})


def _priors(request: Request) -> list[Fraction]:
    """The probability of each label."""
    return [
        Fraction(sum(column), request.problem.total) for column in zip(*request.problem.weights, strict=True)
    ]


def _roundings(shares: list[Fraction], m: int) -> Iterator[tuple[int, ...]]:
    """The likeliest ways to round these shares of m to whole numbers."""
    floors = [math.floor(share * m) for share in shares]
    fractional = sorted(
        (y for y, share in enumerate(shares) if share * m % 1), key=lambda y: -(shares[y] * m % 1)
    )
    for raised in islice(combinations(fractional, m - sum(floors)), _MOST_ROUNDINGS):
        yield tuple(floor + (y in raised) for y, floor in enumerate(floors))


def _random_class_sizes(request: Request) -> Iterator[tuple[float, list[int]]]:
    """The multinomial law of a sample's class sizes, by stars and bars."""
    priors, m = _priors(request), request.m
    possible, sizes = [y for y, prior in enumerate(priors) if prior], [0] * len(priors)
    places = m + len(possible) - 1
    for bars in combinations(range(places), len(possible) - 1):
        for y, size in zip(possible, np.diff([-1, *bars, places]).tolist(), strict=True):
            sizes[y] = size - 1
        shares = (prior**size / math.factorial(size) for prior, size in zip(priors, sizes, strict=True))
        yield float(math.factorial(m) * math.prod(shares)), sizes.copy()


def _wrong_scales(request: Request, names: Sequence[str]) -> Iterator[WrongScale]:
    """Accuracy for error, percentages or counts for shares, and their combinations."""
    quantities = list(map(quantity_named, names))
    flips, units = list(_accuracies(quantities, names)), list(_units(quantities, request.m))
    yield from units
    for flip in flips:
        yield flip
        for unit in units:
            kind, cause = f"{flip.kind} and {unit.kind}", f"{flip.cause}, as {unit.kind}"
            yield WrongScale(kind, cause, flip.shifts * unit.factors, flip.factors * unit.factors)


def _accuracies(quantities: list[Quantity], names: Sequence[str]) -> Iterator[WrongScale]:
    """1 - error, in all the columns that are errors or in one. A difference of errors changes sign."""
    errors = np.array([set(quantity.statistics) <= _ERRORS for quantity in quantities])
    single = np.array([len(quantity.statistics) == 1 for quantity in quantities], float)
    choices = {"error": errors} if errors.any() else {}
    if errors.sum() > 1:
        choices |= {name: np.arange(len(names)) == i for i, name in enumerate(names) if errors[i]}
    for name, flipped in choices.items():
        yield WrongScale(
            "accuracy", f"accuracy given for {name}", single * flipped, np.where(flipped, -1.0, 1.0)
        )


def _units(quantities: list[Quantity], m: int) -> Iterator[WrongScale]:
    """Percentages, or counts of mistakes, in place of shares."""
    tests = np.array([_tests(quantity, m) for quantity in quantities], float)
    for unit, factors in ("percentages", np.full_like(tests, 100)), ("counts", tests):
        if (factors != 1).any():
            yield WrongScale(unit, f"{unit} given for shares", np.zeros_like(factors), factors)


def _tests(quantity: Quantity, m: int) -> int:
    """The number of predictions that a quantity is a share of, or 1 if it is no such share."""
    if quantity.statistics == (HELD_OUT_ERROR,) and isinstance(quantity.scheme, HeldOut):
        return min(quantity.scheme.tests(m), 2**53)
    return m if quantity.statistics == (TRAINING_ERROR,) else 1
