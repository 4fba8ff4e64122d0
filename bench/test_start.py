"""Whole processes: the first call, which compiles; later ones, which load the cache; and their memory."""

import os
import subprocess
import sys
from itertools import count

import pytest

PROGRAM = """
import exactloo as xl
from bench.workloads import ERM, RULE
weights, given, m = (ERM | RULE)[{name!r}]
learner = xl.CountRule(given) if callable(given) else xl.ERM(given)
problem = xl.Problem.from_weights(weights)
print(xl.distribution(problem, learner, m + {more}, ("loo", "true"), exact={exact}, workers=1))
"""


@pytest.fixture
def start(measure, benchmark, pytestconfig, tmp_path):
    """Measures a Python process. The peak memory is that process's own."""

    def run(arguments, expected, *, cold=False, target="", rounds=1):
        caches, peaks = count(), []

        def call():
            cache = {"NUMBA_CACHE_DIR": str(tmp_path / str(next(caches) * cold))}
            command = [sys.executable, *arguments]
            with subprocess.Popen(
                command,
                cwd=pytestconfig.rootpath,
                env=os.environ | cache,
                stdout=subprocess.PIPE,
                text=True,
            ) as process:
                output = process.stdout.read()
                peaks.append(
                    os.wait4(process.pid, 0)[2].ru_maxrss
                    / (1e6 if sys.platform == "darwin" else 1e3)
                )
            return output

        def check(output):
            assert expected in output

        measure(call, check, target=target, rounds=rounds)
        benchmark.extra_info["peak_megabytes"] = peaks[-1]

    return run


def test_small_command(start):
    line = "-m exactloo distribution coin --learner majority -m 10"
    start(line.split(), "63/256", cold=True, target="3 s", rounds=3)


def test_first_answer(start):
    line = "-m exactloo distribution zipf:points=3 --learner thresholds -m 20 --of loo,true"
    start(line.split(), "probability", cold=True, target="1.5 s", rounds=3)


@pytest.mark.parametrize(
    ("name", "exact", "cache"),
    [
        ("thresholds4", False, "cold"),
        ("thresholds4", True, "cold"),
        ("thresholds4", True, "warm"),
        ("intervals6", True, "cold"),
        ("vote4", False, "cold"),
        ("vote4", True, "cold"),
    ],
)
def test_process(start, name, exact, cache):
    start(
        ["-c", PROGRAM.format(name=name, exact=exact, more=0)],
        "probability",
        cold=cache == "cold",
        target="400 MB",
    )


def test_process_with_1000_times_the_vectors(start):
    start(
        ["-c", PROGRAM.format(name="thresholds4", exact=True, more=87)],
        "probability",
        target="400 MB",
    )


@pytest.mark.parametrize(
    "job",
    [
        "zipf:points=2 --learner thresholds -m 20 --of kfold_5",
        "zipf:points=4 --learner thresholds:ties=random -m 20",
    ],
)
def test_the_largest_kernels(start, job):
    start(f"-m exactloo distribution {job}".split(), "probability", cold=True)
