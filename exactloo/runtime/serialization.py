"""Sending a job to another process, and running batches of its chunks there.

The client pickles a job once, and names that run of the job with a *token*. Each task
is then `run_batch(token, pickled, batch)`. A worker caches the unpickled job under its
token, so it builds the job's tables and compiles its kernel once, however many batches
it gets.

The jobs of one call share their learners. A later call never gets those, even if its
pickles are the same, since what a learner reads may have changed.
"""

import io
import pickle
import secrets
import sys
import threading
import time
import traceback
from collections.abc import Iterator
from functools import lru_cache, partial
from importlib import import_module
from types import FunctionType, ModuleType
from typing import Any, Final, NamedTuple

import cloudpickle

from exactloo.base.arrays import scratch
from exactloo.base.column import Array
from exactloo.base.errors import ExactlooError
from exactloo.base.fingerprint import fingerprint, is_installed
from exactloo.base.one_call import Memory, once_a_call, remembering
from exactloo.base.outside import Member, Reads, variables
from exactloo.jit.compiling import release
from exactloo.jit.copies import reduced_afresh
from exactloo.jit.user_globals import is_jitted
from exactloo.model.learners.learner import Learner
from exactloo.runtime.job import Job, PartialSums

_CACHED_JOBS: Final = 4
"""How many jobs and calls a worker remembers. Several may be using it at once."""

_LRU_CACHED: Final = type(lru_cache(len))
"""The class of the functions that `lru_cache` returns."""

_sending = threading.RLock()
"""Guards cloudpickle's list of the modules that it pickles by value, which all threads
share."""
_building = threading.Lock()
"""Ensures that a worker's threads share one copy of a job."""


def new_token(call: str) -> str:
    """A name for one run of one job of a call.

    It starts with our release, so a worker can tell if its own differs.
    """
    return f"{release()}-{call}-{secrets.token_hex(16)}"


def pickled_with_code(value: object) -> bytes:
    """A pickle with the user's code inside, since a worker's may be absent or old."""
    stream = io.BytesIO()
    with _sending:
        pickler = _CodePickler(stream, value)
        try:
            pickler.dump(value)
        finally:
            for module in pickler.registered:
                cloudpickle.unregister_pickle_by_value(module)
    return stream.getvalue()


class _CodePickler(cloudpickle.Pickler):  # type: ignore[misc]
    """Pickles the user's code by value, and whatever is installed by name.

    `root` is the value that is being pickled. The caller must unregister the modules in
    `registered` afterwards.
    """

    def __init__(self, stream: io.BytesIO, root: object) -> None:
        super().__init__(stream)
        self.root = root
        self.registered: list[ModuleType] = []

    def reducer_override(self, value: Any) -> Any:
        if isinstance(value, Learner) and not isinstance(self.root, Learner):
            # A learner gets a pickle of its own, by which a worker can recognise it in
            # the next job.
            return _shared_learner, (pickled_with_code(value), _Outside.of(value))
        if isinstance(value, _LRU_CACHED) and not is_installed(value.__module__):
            # cloudpickle would send only the name of a function that is under
            # `lru_cache`.
            return _with_lru_cache, (value.__wrapped__, value.cache_parameters())
        if is_jitted(value) and not is_installed(value.__module__):
            return reduced_afresh(value)
        if isinstance(value, ModuleType):
            self._send_by_value(value.__name__)
        elif isinstance(value, FunctionType | type):
            self._send_by_value(value.__module__)
        return super().reducer_override(value)

    def _send_by_value(self, name: str) -> None:
        """Register the module of this name with cloudpickle, if it is the user's."""
        if is_installed(name) or name in cloudpickle.list_registry_pickle_by_value():
            return
        module = sys.modules.get(name)
        if module is not None and module.__name__ == name:
            cloudpickle.register_pickle_by_value(module)
            self.registered.append(module)


class _Outside(NamedTuple):
    """Digests of what a learner reads on the client, and its pickle does not carry."""

    texts: set[str]
    variables: dict[str, str]
    members: dict[Member, str]

    @classmethod
    def of(cls, learner: Learner) -> "_Outside":
        reads = Reads(learner)
        texts = reads.variable_texts()
        return cls(texts, variables(texts), reads.members_not_pickled())

    def differences(self) -> Iterator[str]:
        """On a worker: the names of those that have another value here."""
        for name, _ in sorted(self.variables.items() ^ variables(self.texts).items()):
            yield f"the environment variable {name}"
        for (module, name), digest in self.members.items():
            if _digest_here(module, name) != digest:
                yield f"{module}.{name}"


def _digest_here(module: str, name: str) -> str | None:
    try:
        return fingerprint(getattr(import_module(module), name))
    except (ImportError, AttributeError):
        return None


def _shared_learner(pickled: bytes, outside: _Outside) -> Any:
    """A call's jobs get one object, so they compile once and share their fits."""
    if difference := next(outside.differences(), None):
        raise ExactlooError(
            f"the learner reads {difference}, which has another value on a worker. "
            "Read it into a global of the learner's own module, which is sent along"
        )
    return once_a_call(pickled, partial(pickle.loads, pickled))


def _with_lru_cache(function: Any, parameters: dict[str, Any]) -> Any:
    return lru_cache(**parameters)(function)


def run_batch(token: str, pickled: bytes, batch: range) -> bytes:
    """On a worker: run and merge a batch, and pickle the result with its seconds.

    An error is returned as a pickle too, and not raised. It may hold a user's rule, as
    a `Restart` does, which the executor's own pickler could not send.
    """
    try:
        if not token.startswith(release()):
            raise ExactlooError(
                "a worker has another release of exactloo; install the same one "
                "everywhere"
            )
        with remembering(_memory_of(token.rpartition("-")[0])):
            return pickle.dumps(_merged_and_timed(token, pickled, batch))
    except Exception as error:
        error.add_note(f"On a worker:\n{traceback.format_exc()}")
        return pickled_with_code(error)


def _merged_and_timed(token: str, pickled: bytes, batch: range) -> tuple[Any, float]:
    with _building:
        job = _unpickled_job(token, pickled)
        halt = _halt_flag(token)
    start = time.monotonic()
    merged = PartialSums()
    for chunk in batch:
        merged = merged.plus(job, job.run(chunk, halt))
        if halt[0]:
            raise ExactlooError("the job was cancelled")
    return merged.result(job), time.monotonic() - start


def cancel_run(token: str) -> None:
    """On a worker: stop the chunks that are running under this token."""
    _halt_flag(token)[0] = 1


@lru_cache(_CACHED_JOBS)
def _unpickled_job(token: str, pickled: bytes) -> Job[Any]:
    job: Job[Any] = pickle.loads(pickled)
    return job


@lru_cache(_CACHED_JOBS)
def _memory_of(call: str) -> Memory:
    return {}


@lru_cache(64 * _CACHED_JOBS)
def _halt_flag(token: str) -> Array:
    """The `halt` of `Job.run`, which this worker's batches under the token share."""
    return scratch(1)
