"""What a call's tasks share: its checkpoint, progress bar and overrun warning."""

import re
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager
from functools import partial
from pathlib import Path
from typing import Any, Final, TypeVar

from exactloo.api.surroundings import Surroundings, own_leaves
from exactloo.api.wording import Wording, opened
from exactloo.base.errors import ExactlooError
from exactloo.base.fingerprint import fingerprint
from exactloo.base.text import count_text
from exactloo.jit.first_use import Compilation, skip_if_quick
from exactloo.model.learners.learner import Learner
from exactloo.model.request import Request
from exactloo.model.sample import Sample
from exactloo.model.samplings import OnRows
from exactloo.model.splits import Splitter
from exactloo.model.unchecked_sums import fault_in_sums
from exactloo.results.saved import cv_data, request_data, rows_data
from exactloo.runtime.checkpoint import Call, CannotResume, Checkpoint, Upgrade
from exactloo.runtime.method import Recipe
from exactloo.runtime.options import Options
from exactloo.runtime.progress import OverrunWarning, reporting
from exactloo.runtime.runner import Runner

Value = TypeVar("Value")

_SURROUNDINGS: Final = "surroundings"
"""The checkpoint's name for its record of what the user's learners read."""
_PROVED: Final = "proved"
"""An entry by which a checkpoint says that none of its sums is of an unproved rule."""


class Run:
    """One run of a public call.

    Nothing is written until `started`, so a call that is refused leaves no file.
    Without a checkpoint, the methods that name and follow computations do nothing.
    """

    def __init__(
        self, options: Options, requests: Sequence[Request], extra: object = None
    ) -> None:
        """The call is known by its requests and by `extra`: all else that matters."""
        self.options = options
        self._requests = requests
        self._extra = extra
        self.checkpoint: Checkpoint | None = None
        self._wording = Wording()
        self._named: dict[str, Request] = {}
        self._rules: dict[int, str] = {}
        """The digest of each of the user's own learners, by its id. Running a rule may
        change what it reads."""

    def open(self, upgrade: Upgrade) -> None:
        """Read the checkpoint, if the call has one."""
        path = self.options.checkpoint
        if path and self._requests:
            open_in = partial(self._checkpoint_in, path, upgrade)
            self.checkpoint = opened(self._requests, open_in)
            if self._rules:
                _check_surroundings(self.checkpoint, Surroundings(self._requests))

    def data_of(self, request: Request) -> dict[str, Any]:
        """`lasting_data`, as the checkpoint words it."""
        return self._wording.data(request, lasting_data)

    def _checkpoint_in(
        self, path: Path, upgrade: Upgrade, wording: Wording
    ) -> Checkpoint:
        self._wording = wording
        own = {
            id(request.learner): request
            for request in self._requests
            if is_users(request.learner)
        }
        for key, request in own.items():
            self._rules[key] = rule_digest(wording.learner(request))
        digests = [fingerprint(self.data_of(request)) for request in self._requests]
        rules = [self._rules.get(id(request.learner)) for request in self._requests]
        call = Call(
            about=_about(self._requests),
            requests=fingerprint((digests, self._extra)),
            rules=fingerprint(rules),
        )
        return Checkpoint(path, call, upgrade)

    def name(self, request: Request, result: str) -> str:
        """What the checkpoint calls the computation of this kind of result."""
        if not self.options.checkpoint:
            return ""
        known_by = self.data_of(request), self._rules.get(id(request.learner))
        name = f"{result}-{fingerprint(known_by)[:32]}"
        self._named[name] = request
        return name

    def follow(self, name: str, following: Callable[[Recipe], Value]) -> Value | None:
        """Hand the computation's recipe to `following`, if the checkpoint has one."""
        if self.checkpoint is None:
            return None
        recipe = self.checkpoint.recipe(name)
        if recipe is None:
            return None
        if self._rules and self.checkpoint.recipe(_PROVED) is None:
            request = self._named.get(name, self._requests[0])
            if fault := fault_in_sums(request, recipe):
                raise self.checkpoint.refusal(fault)
        try:
            return following(recipe)
        except CannotResume as reason:
            raise self.checkpoint.refusal(str(reason)) from None

    def has_finished(self, name: str) -> bool:
        return self.checkpoint is not None and name in self.checkpoint

    def skip_compiling_if_quick(
        self, compilations: Iterable[Compilation | None]
    ) -> None:
        """See `jit/first_use.py`."""
        # A checkpoint and an executor know only the plan.
        if not self.options.checkpoint and self.options.executor is None:
            skip_if_quick(filter(None, compilations))

    @contextmanager
    def started(
        self, recipes: dict[str, dict[str, Any]], timed: int
    ) -> Iterator[Runner]:
        """The runner, once the checkpoint has these recipes.

        `timed` is the nanoseconds that the fits of a user's learner will take, judged
        by the first few.
        """
        options = self.options
        checkpoint = self.checkpoint
        overrun = None
        has_own = any(is_users(request.learner) for request in self._requests)
        if has_own and options.budget is not None:
            overrun = OverrunWarning(options.budget)
            overrun.expect(timed)
        if checkpoint is not None:
            if self._rules:
                checkpoint.start(_PROVED, {})
            for name, recipe in recipes.items():
                checkpoint.start(name, recipe)
            checkpoint.try_to_save()  # Other calls then see that the file is taken.
        try:
            with reporting(options.progress) as report:
                yield Runner(options, report, checkpoint, overrun)
        finally:
            if checkpoint is not None:
                checkpoint.close()


def _about(requests: Sequence[Request]) -> str:
    """The call, in words for whoever finds its checkpoint."""
    first, *others = requests
    subject = f"of {', '.join(first.names)}" if first.names else "in a table"
    if first.cv:
        subject += f" by {first.cv.title}"
    numbers = "exact" if first.exact else "floats"
    about = f"{first.learner!r}, m = {count_text(first.m)}, {subject}, {numbers}"
    if others:
        about += f"; and {len(others)} more"
    return about


def _check_surroundings(checkpoint: Checkpoint, surroundings: Surroundings) -> None:
    """Refuse work that was done in other surroundings, and record these."""
    try:
        if checkpoint.size:
            surroundings.check(checkpoint.recipe(_SURROUNDINGS))
    except CannotResume as reason:
        raise checkpoint.refusal(str(reason)) from None
    checkpoint.start(_SURROUNDINGS, surroundings.record)


def is_users(learner: Learner) -> bool:
    """Whether the learner holds the user's code, which no plain data describe."""
    return bool(own_leaves(learner))


def rule_digest(learners: Learner | list[Learner]) -> str:
    """A digest of the user's code, and of all that it reads."""
    try:
        return fingerprint(learners)
    # An object's own way of telling its state may raise anything.
    except Exception as error:
        raise ExactlooError(
            "a checkpoint could not tell whether the learner has changed, since it "
            f"reads an object that hides its state ({error})"
        ) from error


def lasting_data(request: Request) -> dict[str, Any]:
    """The request as plain data, without a file's path or an object's address.

    Those may differ between two runs of a call. Checkpoints know a request by this
    data, so a new field must be left out when it has its default.
    """
    data = request_data(request)
    problem = data["problem"]
    names = ascii([problem["points"], problem["labels"]])
    data["problem"] = problem["joint"], re.sub(" at 0x[0-9a-fA-F]+", "", names)
    if is_users(request.learner):
        data["learner"] = None
    if isinstance(request.source, Sample):
        data["permuted"] = request.source.is_permuted
    if isinstance(request.sampling, OnRows):
        data["rows"] = rows_data(request.sampling.source)
        data["rows"].pop("groups", None)
    if request.weighs_beside_variance:
        data["weighted"] = True  # A file without this holds wrong sums.
    if request.cv:
        data["cv"] = cv_data(request.cv.scheme)
        if isinstance(request.cv.scheme, Splitter):
            data["cv"] = request.cv.scheme.digest
    return data
