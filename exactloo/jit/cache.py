"""Numba's cache of compiled kernels, made safe against a damaged file and a full disk.

Numba does not sync its files, so a crash can leave one empty, cut short or filled with
zeros. Numba would then raise in every later process, or hand broken machine code to
LLVM, which aborts. Here the machine code carries a checksum, and any failure to read or
write the cache costs one compilation.
"""

import hashlib
import pickle
from contextlib import suppress
from typing import Any

from numba.core.caching import CompileResultCacheImpl, FunctionCache
from numba.core.serialize import dumps


def keep_on_disk(dispatcher: Any) -> None:
    """Cache what the dispatcher compiles, if some folder can be written to."""
    with suppress(RuntimeError, OSError):
        dispatcher._cache = _HealingCache(dispatcher.py_func)


class _Checksummed(CompileResultCacheImpl):  # type: ignore[misc]
    def reduce(self, compiled: Any) -> tuple[bytes, bytes]:
        content = dumps(super().reduce(compiled))
        return hashlib.sha256(content).digest(), content

    def rebuild(self, target_context: Any, stored: tuple[bytes, bytes]) -> Any:
        checksum, content = stored
        if hashlib.sha256(content).digest() != checksum:
            raise ValueError("the cached kernel is damaged")
        return super().rebuild(target_context, pickle.loads(content))


class _HealingCache(FunctionCache):  # type: ignore[misc]
    """Unpickling a damaged file may raise anything, so both methods catch it all."""

    _impl_class = _Checksummed

    def load_overload(self, signature: Any, target_context: Any) -> Any:
        try:
            return super().load_overload(signature, target_context)
        except Exception:
            with suppress(OSError):
                # Saving reads the index again, so a damaged index is replaced first.
                self.flush()
            return None

    def save_overload(self, signature: Any, compiled: Any) -> None:
        with suppress(Exception):
            super().save_overload(signature, compiled)
