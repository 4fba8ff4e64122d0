"""Scopes: the schemes and the samplings that a piece of code was written for.

Each method has one `Scope`, and refuses whatever lies outside it. A scheme or a
sampling is in a scope only if its very class is listed. A subclass may have other fits
or other chances, so it inherits no shortcut.

>>> scope = Scope({LeaveOneOut}, ON_A_PROBLEM)
>>> scope.serves(LeaveOneOut()), scope.serves(KFold(5))
(True, False)
"""

from collections.abc import Set
from typing import TYPE_CHECKING, Final, NamedTuple

from exactloo.model.samplings import (
    FixedClasses,
    Given,
    Independent,
    InOrder,
    Permuted,
    PermutedInGroups,
    PermutedInOrder,
)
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
from exactloo.model.splits import Folds, RandomSplitter, Splitter

if TYPE_CHECKING:
    from exactloo.model.request import Request


ON_A_PROBLEM: Final[Set[type]] = frozenset({Independent, FixedClasses})
ON_A_SAMPLE: Final[Set[type]] = frozenset({Given, Permuted})
ON_A_PROBLEM_OR_SAMPLE: Final = ON_A_PROBLEM | ON_A_SAMPLE
ON_ROWS: Final[Set[type]] = frozenset({InOrder, PermutedInOrder, PermutedInGroups})

_TITLES: Final[dict[type, str]] = {
    LeaveOneOut: "leave-one-out",
    KFold: "k-fold",
    Stratified: "stratified k-fold",
    LeavePOut: "leave-p-out",
    Holdout: "holdout",
    Repeated: "repeated estimator",
    Change: "change to the sample",
    Bootstrap: "bootstrap",
    Folds: "given folds",
    Splitter: "splitter that reads the labels",
    RandomSplitter: "splitter without a seed",
}


_WHY_NOT: Final[dict[type, str]] = {
    Independent: "it needs class_sizes, or a given sample",
    FixedClasses: "it needs independent examples, without class_sizes",
    Given: "it draws from a problem, and not from a given sample",
    Permuted: "it does not permute the labels of a given sample",
    PermutedInGroups: "it does not permute labels within groups",
    InOrder: "it does not keep the order of a sample's rows, as cv needs",
    PermutedInOrder: "it does not keep the order of a sample's rows, as cv needs",
}


class Scope(NamedTuple):
    """What is served. The fit on the whole sample needs no scheme, and always is."""

    schemes: Set[type] = frozenset()
    samplings: Set[type] = frozenset({Independent})
    any_folds: bool = False
    """Whether the code makes whatever fits `HeldOut.fits_on` lists. It then serves any
    estimator that does not shuffle."""
    any_sampling: bool = False
    """Whether the code follows `Sampling.chance` or `Sampling.draw`."""
    gives: str = ""
    """For a refusal: the quantities that are served, if a few words can say."""

    def adding(self, scheme: type) -> "Scope":
        """The scope of code that adds a scheme to this, under the listed samplings."""
        return self._replace(schemes={*self.schemes, scheme}, any_sampling=False)

    def serves(self, scheme: Scheme) -> bool:
        if isinstance(scheme, Repeated):
            has_plain_runs = type(scheme.run) in (KFold, Holdout)
            return type(scheme) in self.schemes and has_plain_runs
        if type(scheme) in self.schemes:
            return True
        shuffles = isinstance(scheme, RandomSplitter)
        return self.any_folds and isinstance(scheme, HeldOut) and not shuffles

    def obstacle(self, request: "Request") -> str:
        """Why the request lies outside the scope, or "" if it lies within."""
        sampling = type(request.sampling)
        if sampling not in self.samplings and not self.any_sampling:
            if sampling is Permuted and Given not in self.samplings:
                return _WHY_NOT[Given]
            return _WHY_NOT.get(sampling, f"it takes no sampling {sampling.__name__}")
        for scheme in request.schemes:
            if not self.serves(scheme):
                title = _TITLES.get(type(scheme), f"scheme {type(scheme).__name__}")
                only = f"gives only {self.gives}, and " if self.gives else ""
                return f"it {only}takes no {title}"
        return ""
