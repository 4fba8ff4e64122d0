import gc
import math
import signal

import pytest
from click.testing import CliRunner
from hypothesis import settings

from exactloo.cli import main
from exactloo.jit import compiling, first_use
from exactloo.methods.blocks import method as blocks
from exactloo.runtime import prices

settings.register_profile("exactloo", derandomize=True, deadline=None, database=None)
settings.load_profile("exactloo")

# Compiling makes millions of objects that stay, and each full collection would walk them all.
gc.set_threshold(50_000, 20, 100)


@pytest.fixture(scope="session", autouse=True)
def _interruptible():
    """A shell starts background jobs with Ctrl-C ignored, and the tests of it would then never end."""
    signal.signal(signal.SIGINT, signal.default_int_handler)


@pytest.fixture(scope="session", autouse=True)
def _as_planned():
    """Whether a test's job is compiled must not depend on the tests before it."""
    first_use.MOST_IN_PYTHON = -1


@pytest.fixture
def machine_code(monkeypatch):
    """A list that gets a kernel's name whenever a job fetches that kernel's machine code."""
    fetched, kernels = [], compiling._kernels

    class Watched:
        __contains__, __setitem__ = kernels.__contains__, kernels.__setitem__

        def __getitem__(self, key):
            fetched.append(key[0].__name__)
            return kernels[key]

    monkeypatch.setattr(compiling, "_kernels", Watched())
    return fetched


@pytest.fixture
def as_python(monkeypatch):
    """Kernels run as plain Python, as they do for small jobs."""
    monkeypatch.setattr(prices, "PYTHON_SLOWNESS", 0)


@pytest.fixture
def as_native(monkeypatch):
    """Kernels are compiled however small the job. Each variant takes seconds, so use few."""
    monkeypatch.setattr(prices, "PYTHON_SLOWNESS", 10**6)
    monkeypatch.setattr(prices, "RULE_PATIENCE", 0)
    monkeypatch.setattr(prices, "SIMULATION_PATIENCE", 0)


@pytest.fixture
def in_blocks(monkeypatch):
    """The counts method takes blocks wherever they can serve, however small the job."""
    monkeypatch.setattr(blocks, "MOST_IN_PYTHON", -1)
    monkeypatch.setattr(blocks.BlockCounts, "_further_compiling", -math.inf)


@pytest.fixture
def in_lines(monkeypatch):
    """The counts method never takes blocks."""
    monkeypatch.setattr(blocks, "MOST_IN_PYTHON", math.inf)


@pytest.fixture
def run():
    """Runs a command line in this process. An exception that would be a traceback fails the test."""

    def invoke(line, *more, **options):
        return CliRunner().invoke(
            main, [*line.split(), *map(str, more)], catch_exceptions=False, **options
        )

    return invoke
