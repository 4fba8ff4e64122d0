"""The usual bugs of a simulation, each as the exact distribution that it would give."""

import math
from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass
from fractions import Fraction
from itertools import combinations, islice, product
from typing import Any, Final

import numpy as np

from exactloo.base.errors import ExactlooError
from exactloo.model.learners.kinds import rebuilt
from exactloo.model.learners.ties import TIES
from exactloo.model.quantities import quantity_named
from exactloo.model.request import Request
from exactloo.model.schemes import HeldOut
from exactloo.model.statistics import (
    HELD_OUT_ERROR,
    TRUE_ERROR,
)

_MOST_ROUNDINGS: Final = 6


@dataclass(frozen=True)
class Suspect:
    """Another experiment than the one that was meant."""

    kind: str
    cause: str
    names: Sequence[str]
    """The quantity that each column of the draws would really be."""
    changes: dict[str, Any]
    """To the arguments of the request."""
    any_class_sizes: bool = False
    """Whether its quantities need class sizes, which vary from draw to draw."""
    zeroed: Sequence[int] = ()
    """The columns that would always be 0 instead."""

    def requests(self, meant: Request) -> Iterator[tuple[float, Request]]:
        """The requests to mix, and their weights. None if the experiment cannot be made."""
        arguments: dict[str, Any] = {"learner": meant.learner, "m": meant.m, "class_sizes": meant.class_sizes}
        arguments |= {"of": list(dict.fromkeys(self.names)), "exact": False, **self.changes}
        if meant.position < min(meant.m - 1, arguments["m"]):
            arguments["position"] = meant.position
        mixture = _class_sizes(meant) if self.any_class_sizes else [(1.0, arguments["class_sizes"])]
        for weight, sizes in mixture:
            arguments["class_sizes"] = sizes
            with suppress(ExactlooError):
                yield weight, Request.checked(meant.problem, **arguments)


def suspects(request: Request, names: Sequence[str]) -> Iterator[Suspect]:
    for kind in _leaks, _folds, _ties, _sizes, _classes:
        yield from kind(request, names)


def _leaks(request: Request, names: Sequence[str]) -> Iterator[Suspect]:
    def in_place_of(name: str) -> str:
        statistics = quantity_named(name).statistics
        if HELD_OUT_ERROR not in statistics:
            return name
        return "train-true" if TRUE_ERROR in statistics else "train"

    if (leaked := list(map(in_place_of, names))) != list(names):
        cause = "training error: the held-out examples leak into the fit"
        zeroed = [column for column, name in enumerate(names) if name == "loo-train"]
        yield Suspect("training error", cause, leaked, {}, zeroed=zeroed)


def _folds(request: Request, names: Sequence[str]) -> Iterator[Suspect]:
    """scikit-learn stratifies a classifier's folds, and its scores are usually averaged."""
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
        yield Suspect(kind, f"{kind}: {name}, not {meant}", columns, {}, mixed)


def _ties(request: Request, names: Sequence[str]) -> Iterator[Suspect]:
    described = request.learner._described()
    for ties in TIES:
        if (meant := described.get("ties", ties)) != ties:
            changes = {"learner": rebuilt(described | {"ties": ties})}
            yield Suspect("tie rule", f"another tie rule: {ties!r}, not {meant!r}", names, changes)


def _sizes(request: Request, names: Sequence[str]) -> Iterator[Suspect]:
    for step, label in product((-1, 1), range(len(request.class_sizes or [0]))):
        sizes = request.class_sizes and [n + step * (y == label) for y, n in enumerate(request.class_sizes)]
        classes = f", in classes of {sizes}" if sizes else ""
        cause = f"m off by one: {request.m + step}, not {request.m}{classes}"
        yield Suspect("m off by one", cause, names, {"m": request.m + step, "class_sizes": sizes})


def _classes(request: Request, names: Sequence[str]) -> Iterator[Suspect]:
    if request.class_sizes is not None:
        mixed = isinstance(request.scheme, HeldOut) and request.scheme.reads_labels
        cause = "random class sizes: they are not held fixed"
        yield Suspect("random class sizes", cause, names, {"class_sizes": None}, mixed)
        return
    priors = _priors(request)
    even = [Fraction(prior > 0, sum(map(bool, priors))) for prior in priors]
    for sizes in dict.fromkeys([*_roundings(priors, request.m), *_roundings(even, request.m)]):
        cause = f"fixed class sizes: every sample has classes of {list(sizes)}"
        yield Suspect("fixed class sizes", cause, names, {"class_sizes": sizes})


def _priors(request: Request) -> list[Fraction]:
    return [
        Fraction(sum(column), request.problem.total) for column in zip(*request.problem.weights, strict=True)
    ]


def _roundings(shares: list[Fraction], m: int) -> Iterator[tuple[int, ...]]:
    """The likeliest ways to round these shares of m to whole numbers."""
    floors = [math.floor(share * m) for share in shares]
    broken = sorted(
        (y for y, share in enumerate(shares) if share * m % 1), key=lambda y: -(shares[y] * m % 1)
    )
    for raised in islice(combinations(broken, m - sum(floors)), _MOST_ROUNDINGS):
        yield tuple(floor + (y in raised) for y, floor in enumerate(floors))


def _class_sizes(request: Request) -> Iterator[tuple[float, list[int]]]:
    """The multinomial law of a sample's class sizes, by stars and bars."""
    priors, m = _priors(request), request.m
    possible, sizes = [y for y, prior in enumerate(priors) if prior], [0] * len(priors)
    places = m + len(possible) - 1
    for bars in combinations(range(places), len(possible) - 1):
        for y, size in zip(possible, np.diff([-1, *bars, places]).tolist(), strict=True):
            sizes[y] = size - 1
        shares = (prior**size / math.factorial(size) for prior, size in zip(priors, sizes, strict=True))
        yield float(math.factorial(m) * math.prod(shares)), sizes.copy()
