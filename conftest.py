"""Tests and the manual's examples run `device="cuda"` in the simulator, unless this variable is set to 0."""

import os

os.environ.setdefault("NUMBA_ENABLE_CUDASIM", "1")

# These need numba-cuda and no simulator, so they run only when the first is named.
collect_ignore = [
    "tests/methods/cuda/test_compiled.py",
    "tests/methods/cuda/stand_in.py",
]
