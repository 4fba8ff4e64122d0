"""What a checkpoint records of a user's learner beyond its code.

Module attributes, environment variables and files are recorded by their values; see
`base/outside.py`. Any other source, such as a database, can show only in what the
learner answers. So its answers on some fixed training sets are recorded too.

Later releases must find the same record, so these sets must never change.
"""

import random
import warnings
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any, Final

import numpy as np

from exactloo.base.fingerprint import fingerprint
from exactloo.base.one_call import remembering
from exactloo.base.outside import Reads, contents, variables, watching_files
from exactloo.model.learners.learner import (
    TOSS,
    Learner,
    OrderedSample,
    Room,
    count_into,
)
from exactloo.model.learners.scikit import Sklearn
from exactloo.model.request import Request
from exactloo.model.user_statistic import OwnFunction
from exactloo.runtime.checkpoint import CannotResume
from exactloo.runtime.method import Recipe

_RULE_SETS: Final = 64
_ESTIMATOR_SETS: Final = 8
_MOST_EXAMPLES: Final = 1000
_MOST_POINTS: Final = 4
"""At how many points each training set is asked about."""

_CHANGES: Final = {
    "modules": "an attribute of a module that it reads has changed",
    "environment": "an environment variable that it reads has changed",
    "files": "a file that it reads has changed",
    "answers": "it gives other answers, so something that it reads has changed",
}


class Surroundings:
    """Those of the user's own learners in a call's requests."""

    def __init__(self, requests: Sequence[Request]) -> None:
        self._requests = requests
        # Each learner is asked about the largest of its requests.
        largest = {
            id(leaf): (leaf, request)
            for request in sorted(requests, key=lambda request: request.m)
            for leaf in own_leaves(request.learner)
        }
        self._learners = list(largest.values())
        self._reads = Reads([leaf for leaf, _ in self._learners])
        found = {
            "modules": sorted(self._reads.members.values()),
            "environment": sorted(variables(self._reads.variable_texts()).items()),
            "answers": self._answers(),
        }
        # Only now, when the first answers have done any importing and caching.
        self._files = self._files_read()
        found["files"] = contents(self._files)
        self.record = {kind: fingerprint(each) for kind, each in found.items()}

    def check(self, recorded: Recipe | None) -> None:
        """Raise `CannotResume` unless this record is of today's learners."""
        if recorded is None:
            self._check_without_record()
            return
        for kind, change in _CHANGES.items():
            if recorded.get(kind) != self.record[kind]:
                raise CannotResume(f"belongs to another learner: {change}")

    def _check_without_record(self) -> None:
        """For a file whose writer kept no record, and took labels for indices."""
        if self._reads.uses_environment or self._files:
            raise CannotResume(
                "may belong to another learner: the learner reads the environment or a "
                "file, and the exactloo that wrote the checkpoint did not record those"
            )
        for request in self._requests:
            for leaf in own_leaves(request.learner):
                if isinstance(leaf, Sklearn) and leaf._names_indices(request.domain):
                    raise CannotResume(
                        "belongs to another learner: the exactloo that wrote it took "
                        "the labels in a setting such as class_weight for indices"
                    )

    def _answers(self) -> list[list[Any]]:
        # The job may never meet these training sets, so they must not warn.
        with np.errstate(all="ignore"), warnings.catch_warnings(action="ignore"):
            return [list(_answers_of(*pair)) for pair in self._learners]

    def _files_read(self) -> set[Path]:
        """Those that the learners name or open, apart from logs that they write."""
        if not self._reads.uses_files:
            return set()
        with watching_files() as opened:
            self._answers()
        files = {file.resolve() for file in self._reads.named_files()} | opened.keys()
        return {file for file in files if not opened.get(file)}


def own_leaves(learner: Learner) -> list[Learner]:
    """The parts that hold the user's code, and so have no description as plain data."""
    return [
        leaf
        for leaf in learner._leaves()
        if type(leaf)._described is Learner._described
    ]


def _answers_of(learner: Learner, request: Request) -> Iterator[Any]:
    """For each question: a label, weights, a statistic's values, or None."""
    is_statistic = isinstance(learner, OwnFunction)
    sets = _ESTIMATOR_SETS if isinstance(learner, Sklearn) else _RULE_SETS
    with remembering({}):  # The job must not inherit a fit, or a refusal, from here.
        spec = learner._knowing(["tosses"])._on(request.domain)
    blocks, candidates = spec.candidates.shape
    width = learner.width if isinstance(learner, OwnFunction) else candidates
    rule = spec.rule_for(False, Room(_MOST_EXAMPLES, object))
    for number in range(sets):
        sample: Any = _training_set(request, number)
        if not spec.ordered:
            counts = np.zeros(request.domain.shape, np.int64)
            count_into(counts, sample, 1)
            sample = counts
        for step in range(min(blocks, _MOST_POINTS)):
            weights = np.zeros(width, object)
            try:
                label = rule.fit(sample, (number + step) % blocks, weights)
            except Exception:
                yield None
            else:
                has_weights = is_statistic or label == TOSS
                yield weights.tolist() if has_weights else int(label)


def _training_set(request: Request, number: int) -> OrderedSample:
    """m or m - 1 examples, from a lopsided distribution on the problem's cells.

    Python promises the same numbers in every version only from `Random.random`.
    """
    uniform = random.Random(number).random
    size = min(max(request.m - number % 2, 0), _MOST_EXAMPLES)
    cells = np.array([cell[:2] for cell in request.cells], np.int64)
    bounds = np.cumsum([uniform() * uniform() for _ in cells])
    drawn = np.searchsorted(bounds, [uniform() * bounds[-1] for _ in range(size)])
    return OrderedSample(cells[drawn, 0], cells[drawn, 1])
