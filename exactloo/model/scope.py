"""Scopes: the schemes and the samplings that a piece of code was written for.

Each method, `simulate` and `Select` has one `Scope`, and refuses whatever lies outside
it. A scheme is in a scope only if its very class is listed. A subclass may have other
folds, so it inherits no shortcut.

>>> scope = Scope({LeaveOneOut}, ON_A_PROBLEM)
>>> scope.serves(LeaveOneOut()), scope.serves(KFold(5))
(True, False)
"""

from collections.abc import Set
from enum import Enum
from typing import TYPE_CHECKING, Final, NamedTuple

from exactloo.model.schemes import (
    Bootstrap,
    Change,
    HeldOut,
    Holdout,
    KFold,
    LeaveOneOut,
    LeavePOut,
    Repeated,
    Scheme,
    Stratified,
)

if TYPE_CHECKING:
    from exactloo.model.request import Request


class Sampling(Enum):
    """How a request's sample is drawn. A value says why a scope lacks that sampling."""

    INDEPENDENT = "it needs class_sizes, or a given sample"
    FIXED_CLASSES = "it needs independent examples, without class_sizes"
    GIVEN = "it draws from a problem, and not from a given sample"
    PERMUTED = "it does not permute the labels of a given sample"

    @classmethod
    def of(cls, request: "Request") -> "Sampling":
        if request.sample:
            return cls.PERMUTED if request.is_permuted else cls.GIVEN
        return cls.FIXED_CLASSES if request.class_sizes else cls.INDEPENDENT


ON_A_PROBLEM: Final = frozenset({Sampling.INDEPENDENT, Sampling.FIXED_CLASSES})
ON_A_PROBLEM_OR_SAMPLE: Final = ON_A_PROBLEM | {Sampling.GIVEN, Sampling.PERMUTED}
"""Spelt out, so that a further `Sampling` is in no scope until it is listed."""

SINGLE_RUNS: Final = frozenset({LeaveOneOut, KFold, Stratified, LeavePOut, Holdout})
"""The estimators whose folds follow from the sample, with no shuffle."""

_TITLES: Final[dict[type, str]] = {
    LeaveOneOut: "leave-one-out",
    KFold: "k-fold",
    Stratified: "stratified k-fold",
    LeavePOut: "leave-p-out",
    Holdout: "holdout",
    Repeated: "repeated estimator",
    Change: "change to the sample",
    Bootstrap: "bootstrap",
}


class Scope(NamedTuple):
    """What is served. The fit on the whole sample needs no scheme, and always is."""

    schemes: Set[type] = frozenset()
    samplings: Set[Sampling] = frozenset({Sampling.INDEPENDENT})
    any_folds: bool = False
    """Whether the code fits whatever `HeldOut.folds` lists, once for all samples. It
    then serves any estimator that neither reads labels nor shuffles."""
    gives: str = ""
    """For a refusal: the quantities that are served, if a few words can say."""

    def adding(self, scheme: type) -> "Scope":
        return self._replace(schemes={*self.schemes, scheme})

    def serves(self, scheme: Scheme | Bootstrap) -> bool:
        if isinstance(scheme, Repeated):
            has_plain_runs = type(scheme.run) in (KFold, Holdout)
            return type(scheme) in self.schemes and has_plain_runs
        has_fixed_folds = isinstance(scheme, HeldOut) and not scheme.reads_labels
        return type(scheme) in self.schemes or (self.any_folds and has_fixed_folds)

    def obstacle(self, request: "Request") -> str:
        """Why the request lies outside the scope, or "" if it lies within."""
        sampling = Sampling.of(request)
        if request.sample and self.samplings <= ON_A_PROBLEM:
            return Sampling.GIVEN.value
        if sampling not in self.samplings:
            return sampling.value
        beside = LeaveOneOut() if request.also_loo else None
        for scheme in (request.scheme, beside, request.bootstrap):
            if scheme is not None and not self.serves(scheme):
                title = _TITLES.get(type(scheme), f"scheme {type(scheme).__name__}")
                only = f"gives only {self.gives}, and " if self.gives else ""
                return f"it {only}takes no {title}"
        return ""
