"""Tests and the manual run `device="cuda"` in the simulator, unless told otherwise."""

import os

os.environ.setdefault("NUMBA_ENABLE_CUDASIM", "1")

# These need numba-cuda and no simulator, so they run only when the first is named.
collect_ignore = [
    "tests/methods/cuda/test_compiled.py",
    "tests/methods/cuda/stand_in.py",
]
