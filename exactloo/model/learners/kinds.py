"""Rebuilding a learner from a saved file's plain data, which runs no user's code.

>>> Majority("last")._described()
{'kind': 'majority', 'ties': 'last'}
>>> rebuilt({"kind": "majority", "ties": "last"})
Majority(ties='last')
"""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, Final

from exactloo.base.errors import ExactlooError, unknown
from exactloo.model.learners.contrived import (
    Cancelling,
    CancellingErm,
    Rotation,
    Switches,
)
from exactloo.model.learners.erm import ERM
from exactloo.model.learners.gibbs import Gibbs
from exactloo.model.learners.histogram import Histogram
from exactloo.model.learners.learner import Learner, LearnerSpec
from exactloo.model.learners.least_squares import LeastSquares
from exactloo.model.learners.majority import Majority
from exactloo.model.learners.naive_bayes import NaiveBayes
from exactloo.model.learners.neighbors import Neighbors
from exactloo.model.learners.select import Select
from exactloo.model.learners.several import Several
from exactloo.model.learners.tree import Tree
from exactloo.model.problem import Domain


@dataclass(frozen=True, repr=False)
class Unavailable(Learner):
    """Stands for a user's learner in a loaded result. It has a name, but cannot run."""

    name: str

    def __repr__(self) -> str:
        return str(self.name)

    def _on(self, domain: Domain, exact: bool = True) -> LearnerSpec:
        raise ExactlooError(
            f"{self.name} was saved by name only, since a saved file holds no code; "
            "to run it, make it again in Python"
        )


def _select(learners: list[dict[str, Any]], by: Any) -> Select:
    return Select(map(rebuilt, learners), by)


def _several(names: list[str], learners: list[dict[str, Any]]) -> Several:
    return Several.of(dict(zip(names, map(rebuilt, learners), strict=True)))


KINDS: Final[dict[str, Callable[..., Learner]]] = {
    "cancelling": Cancelling,
    "cancelling_erm": CancellingErm,
    "custom": Unavailable,
    "erm": ERM,
    "gibbs": Gibbs,
    "histogram": Histogram,
    "intervals": ERM.intervals,
    "least_squares": LeastSquares,
    "majority": Majority,
    "naive_bayes": NaiveBayes,
    "neighbors": Neighbors,
    "rotation": Rotation,
    "select": _select,
    "several": _several,
    "stumps": ERM.stumps,
    "switches": Switches,
    "thresholds": ERM.thresholds,
    "tree": Tree,
}
"""The maker of each kind of learner. Saved files hold these names and the names of the
makers' arguments."""


def is_available(learner: Learner) -> bool:
    """Whether a loaded learner can be run."""
    return not any(isinstance(leaf, Unavailable) for leaf in learner._leaves())


def rebuilt(description: dict[str, Any]) -> Learner:
    """The learner whose `_described()` this is."""
    arguments = dict(description)
    kind = arguments.pop("kind")
    if kind not in KINDS:
        raise unknown("learner", kind, KINDS)
    return KINDS[kind](**arguments)
