import math
import os

import pytest
from hypothesis import settings

from exactloo.engines import enumeration
from exactloo.simulation import job

# Numba reads this when it is first imported. Set it to 0 to test on a real GPU.
os.environ.setdefault("NUMBA_ENABLE_CUDASIM", "1")
# These need numba-cuda and no simulator, so they run only when they are named.
collect_ignore = ["engines/cuda/test_compiled.py", "engines/cuda/stand_in.py"]

settings.register_profile("exactloo", derandomize=True, deadline=None, database=None)
settings.load_profile("exactloo")


@pytest.fixture
def as_python(monkeypatch):
    """Kernels run as plain Python, as they do for small jobs."""
    monkeypatch.setattr(enumeration, "PYTHON_SLOWNESS", 0)
    monkeypatch.setattr(job, "PATIENCE", math.inf)


@pytest.fixture
def as_native(monkeypatch):
    """Kernels are compiled however small the job. Each variant takes seconds, so use few."""
    monkeypatch.setattr(enumeration, "PYTHON_SLOWNESS", 10**6)
    monkeypatch.setattr(job, "PATIENCE", 0)
