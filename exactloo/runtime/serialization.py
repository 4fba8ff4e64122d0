"""Sending a job to another process, and running blocks of its chunks there."""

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

_KEPT: Final = 4
"""How many jobs and learners a worker keeps ready, since calls may share it."""

_sending, _building = threading.RLock(), threading.Lock()


def new_token() -> str:
    """Names one run of one job."""
    return f"{release()}-{secrets.token_hex(16)}"


def pickled_with_code(value: object) -> bytes:
    """A pickle with the user's own code inside, which a worker may lack, or have in an older version."""
    stream = io.BytesIO()
    with _sending:
        pickler = _Pickler(stream, value)
        try:
            pickler.dump(value)
        finally:
            for module in pickler.registered:
                cloudpickle.unregister_pickle_by_value(module)
    return stream.getvalue()


class _Pickler(cloudpickle.Pickler):  # type: ignore[misc]
    def __init__(self, stream: io.BytesIO, root: object) -> None:
        super().__init__(stream)
        self.root = root
        self.registered: list[ModuleType] = []

    def reducer_override(self, value: Any) -> Any:
        if isinstance(value, Learner) and not isinstance(self.root, Learner):
            return _learner, (pickled_with_code(value),)
        if isinstance(value, type(_learner)) and not is_installed(value.__module__):
            return _cached, (value.__wrapped__, value.cache_parameters())  # It would go by name.
        if isinstance(value, FunctionType | type | ModuleType):
            name = value.__name__ if isinstance(value, ModuleType) else value.__module__
            known = is_installed(name) or name in cloudpickle.list_registry_pickle_by_value()
            if not known and name in sys.modules and sys.modules[name].__name__ == name:
                cloudpickle.register_pickle_by_value(sys.modules[name])
                self.registered.append(sys.modules[name])
        return super().reducer_override(value)


@lru_cache(_KEPT)
def _learner(pickled: bytes) -> Any:
    """Rounds get the very same learner, so its rule is compiled once and its fits are remembered."""
    return pickle.loads(pickled)


def _cached(function: Any, parameters: dict[str, Any]) -> Any:
    return lru_cache(**parameters)(function)


def work(token: str, pickled: bytes, block: range) -> bytes:
    """On a worker: a pickle of the block's result and seconds, or of its error, which may hold a rule."""
    try:
        if not token.startswith(release()):
            raise ExactlooError("a worker has another release of exactloo; install the same one everywhere")
        with _building:
            job, halt = _job(token, pickled), _halt(token)
        start, merged = time.monotonic(), PartialSums()
        for chunk in block:
            merged = merged.plus(job, job.run(chunk, halt))
            if halt[0]:
                raise ExactlooError("the job was cancelled")
        return pickle.dumps((merged.result(job), time.monotonic() - start))
    except Exception as error:
        error.add_note(f"On a worker:\n{traceback.format_exc()}")
        return pickled_with_code(error)


def cancel(token: str) -> None:
    """On a worker: stop this run's kernels."""
    _halt(token)[0] = 1


@lru_cache(_KEPT)
def _job(token: str, pickled: bytes) -> Job[Any]:
    job: Job[Any] = pickle.loads(pickled)
    return job


@lru_cache(64 * _KEPT)
def _halt(token: str) -> Array:
    return scratch(1)
