"""The named learners of one call."""

import re
import reprlib
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any, TypeAlias

from exactloo.base.errors import ExactlooError
from exactloo.model.learners.composite import Composite
from exactloo.model.learners.learner import Learner, LearnerSpec, check_learner
from exactloo.model.problem import Domain

Learners: TypeAlias = Learner | Mapping[str, Learner]


@dataclass(frozen=True, repr=False)
class Several(Composite):
    """A mapping of learners, as a request holds it. Users never see this class."""

    names: tuple[str, ...]

    @classmethod
    def of(cls, learners: Mapping[str, Learner]) -> "Several":
        if not learners:
            raise ExactlooError(
                "learner is an empty mapping: it needs at least one learner"
            )
        for name, learner in learners.items():
            if not isinstance(name, str) or not re.fullmatch(r"\w+", name):
                raise ExactlooError(
                    "a learner's name goes into names such as 'a.loo', so it must be "
                    f"text of letters, digits and _, not {reprlib.repr(name)}"
                )
            check_learner(learner, f"learner[{name!r}]")
        return cls(tuple(learners.values()), tuple(learners))

    @property
    def mapping(self) -> dict[str, Learner]:
        return dict(zip(self.names, self.learners, strict=True))

    def __repr__(self) -> str:
        return ", ".join(
            f"{name} = {learner!r}" for name, learner in self.mapping.items()
        )

    def _described(self) -> dict[str, Any]:
        return {
            "kind": "several",
            "names": self.names,
            "learners": [member._described() for member in self.learners],
        }

    def _on(self, domain: Domain, exact: bool = True) -> LearnerSpec:
        raise ExactlooError(
            f"this call takes one learner, and not several with names: {self!r}"
        )


def as_learner(learner: Learners) -> Learner:
    """The `learner` argument of a call, checked."""
    if isinstance(learner, Mapping):
        return Several.of(learner)
    check_learner(learner, "learner")
    return learner


def as_given(learner: Learner) -> Learners:
    """The inverse of `as_learner`."""
    return learner.mapping if isinstance(learner, Several) else learner
