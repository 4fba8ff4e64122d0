import math

import pytest
from hypothesis import settings

from exactloo.engines import enumeration
from exactloo.simulation import job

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
