"""Compiling only when it pays: a kernel's first use runs as Python, if that is quick.

Compiling a kernel takes seconds, and running it then takes a few hundredths of Python's
time. A method's plan ignores the compiling, so that the plan depends on the request
alone. Just before a call runs, `skip_if_quick` looks at what this machine has compiled.
The call runs the same chunks in the same order either way, and so gives the same bits.

Only a first use is spared. Whoever needs a kernel twice is likely to need it many
times, as in a sweep. A first use that is slower than loading the kernel from disk
counts for later processes too, so that a script which is run again fills the cache.
"""

import hashlib
import os
import sys
from collections import defaultdict
from collections.abc import Iterable
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Final

from exactloo.jit.compiling import release

MOST_IN_PYTHON: Final = 2 * 10**9
"""Nanoseconds, for one variant in one call. Compiling any kernel takes longer."""

_LOADING: Final = 10**9
"""About the nanoseconds of importing Numba, and loading a kernel from disk."""

_used: set[str] = set()
"""The variants that this process has needed."""

_marked: set[str] = set()
"""The variants that are known to have a marker, so that a warm call touches no file."""


@dataclass
class Compilation:
    """A job's need of machine code. Making one does not import Numba."""

    variant: str
    """Names the kernel and the classes of its arguments. Jobs with one variant share
    their machine code."""
    python_nanoseconds: int
    """The estimate for the job as Python."""
    skipped: bool = False
    """Whether the job is to run as Python after all."""


def skip_if_quick(compilations: Iterable[Compilation]) -> None:
    """Skip one call's needs of a new variant, if Python is quick on them all."""
    by_variant: dict[str, list[Compilation]] = defaultdict(list)
    for compilation in compilations:
        by_variant[compilation.variant].append(compilation)
    for variant, needs in by_variant.items():
        nanoseconds = sum(need.python_nanoseconds for need in needs)
        is_first = variant not in _used and not _is_marked(variant)
        skips = is_first and nanoseconds <= MOST_IN_PYTHON
        if skips:
            for need in needs:
                need.skipped = True
        if not skips or nanoseconds > _LOADING:
            _mark(variant)
        _used.add(variant)


def _is_marked(variant: str) -> bool:
    # Unlike `Path.exists`, this never raises.
    return variant in _marked or os.path.exists(_marker(variant))  # noqa: PTH110


def _mark(variant: str) -> None:
    if variant not in _marked:
        _marked.add(variant)
        with suppress(OSError):
            _marker(variant).parent.mkdir(parents=True, exist_ok=True)
            _marker(variant).touch()


def _marker(variant: str) -> Path:
    """An empty file that says the variant is in Numba's cache, or belongs there.

    Asking Numba would mean importing it. A wrong or missing marker costs only time.
    """
    folder = os.environ.get("NUMBA_CACHE_DIR") or Path(__file__).parent / "__pycache__"
    digest = hashlib.sha256(f"{release()} {sys.version} {variant}".encode()).hexdigest()
    return Path(folder, f"exactloo-{digest[:20]}.compiled")
