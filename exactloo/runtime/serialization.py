"""Sending a job to another process, and running batches of its chunks there.

The client pickles a job once, and names that run of the job with a *token*. Each task is then
`run_batch(token, pickled, batch)`. A worker caches the unpickled job under its token, so it builds the job's
tables and compiles its kernel once, however many batches it gets.
"""

import io
import pickle
import secrets
import sys
import threading
import time
import traceback
from functools import lru_cache
from types import FunctionType, ModuleType
from typing import Any, Final

import cloudpickle

from exactloo.base.arrays import scratch
from exactloo.base.column import Array
from exactloo.base.errors import ExactlooError
from exactloo.base.fingerprint import is_installed
from exactloo.jit.compiling import release
from exactloo.model.learners.learner import Learner
from exactloo.runtime.job import Job, PartialSums

_CACHED_JOBS: Final = 4
"""How many jobs and learners a worker keeps unpickled. Several calls may be using the worker at once."""

_LRU_CACHED: Final = type(lru_cache(len))
"""The class of the functions that `lru_cache` returns."""

_sending = threading.RLock()
"""Guards cloudpickle's list of the modules that it pickles by value, which all threads share."""
_building = threading.Lock()
"""Ensures that a worker's threads share one copy of a job."""


def new_token() -> str:
    """A name for one run of one job. It starts with our release, so a worker can tell if its own differs."""
    return f"{release()}-{secrets.token_hex(16)}"


def pickled_with_code(value: object) -> bytes:
    """A pickle with the user's own code inside, which a worker may lack, or have in an older version."""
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
    """Pickles the user's functions, classes and modules by value, and whatever is installed by name.

    `root` is the value that is being pickled. The caller must unregister the modules in `registered`
    afterwards.
    """

    def __init__(self, stream: io.BytesIO, root: object) -> None:
        super().__init__(stream)
        self.root = root
        self.registered: list[ModuleType] = []

    def reducer_override(self, value: Any) -> Any:
        if isinstance(value, Learner) and not isinstance(self.root, Learner):
            # A learner gets a pickle of its own, by which a worker can recognise it in the next job.
            return _unpickled_learner, (pickled_with_code(value),)
        if isinstance(value, _LRU_CACHED) and not is_installed(value.__module__):
            # cloudpickle would send only the name of a function that is under `lru_cache`.
            return _with_lru_cache, (value.__wrapped__, value.cache_parameters())
        if isinstance(value, FunctionType | type | ModuleType):
            name = value.__name__ if isinstance(value, ModuleType) else value.__module__
            known = (
                is_installed(name)
                or name in cloudpickle.list_registry_pickle_by_value()
            )
            if not known and name in sys.modules and sys.modules[name].__name__ == name:
                cloudpickle.register_pickle_by_value(sys.modules[name])
                self.registered.append(sys.modules[name])
        return super().reducer_override(value)


@lru_cache(_CACHED_JOBS)
def _unpickled_learner(pickled: bytes) -> Any:
    """A call's jobs all get the same object, so its rule is compiled once and its fits are remembered."""
    return pickle.loads(pickled)


def _with_lru_cache(function: Any, parameters: dict[str, Any]) -> Any:
    return lru_cache(**parameters)(function)


def run_batch(token: str, pickled: bytes, batch: range) -> bytes:
    """On a worker: run and merge a batch of chunks. Returns a pickle of the result and the seconds it took.

    An error is returned as a pickle too, and not raised. It may hold a user's rule, as a `Restart` does,
    which the executor's own pickler could not send.
    """
    try:
        if not token.startswith(release()):
            raise ExactlooError(
                "a worker has another release of exactloo; install the same one everywhere"
            )
        with _building:
            job, halt = _unpickled_job(token, pickled), _halt_flag(token)
        start, merged = time.monotonic(), PartialSums()
        for chunk in batch:
            merged = merged.plus(job, job.run(chunk, halt))
            if halt[0]:
                raise ExactlooError("the job was cancelled")
        return pickle.dumps((merged.result(job), time.monotonic() - start))
    except Exception as error:
        error.add_note(f"On a worker:\n{traceback.format_exc()}")
        return pickled_with_code(error)


def cancel_run(token: str) -> None:
    """On a worker: stop the chunks that are running under this token."""
    _halt_flag(token)[0] = 1


@lru_cache(_CACHED_JOBS)
def _unpickled_job(token: str, pickled: bytes) -> Job[Any]:
    job: Job[Any] = pickle.loads(pickled)
    return job


@lru_cache(64 * _CACHED_JOBS)
def _halt_flag(token: str) -> Array:
    """The `halt` argument of `Job.run`, shared by all of this worker's batches under the token."""
    return scratch(1)
