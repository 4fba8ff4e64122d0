"""Which warnings fail the tests: ours always, and a dependency's only under `.ci/run`."""

import os
import re
import subprocess
import sys
from pathlib import Path

import pytest

ROOT = Path(__file__).parents[1]
CI_OPTIONS = re.search('PYTEST_ADDOPTS="(.*)"', (ROOT / ".ci" / "run").read_text())[1]

TESTS = """
import warnings
import exactloo

def test_theirs():
    warnings.warn("a default will change", DeprecationWarning)

def test_ours():
    warnings.warn("this may be slow", exactloo.ExactlooWarning)
"""


@pytest.mark.parametrize(
    ("options", "failed"), [("", ["ours"]), (CI_OPTIONS, ["theirs", "ours"])]
)
def test_which_warnings_fail(tmp_path, options, failed):
    (tmp_path / "test_two.py").write_text(TESTS)
    command = [
        sys.executable,
        "-m",
        "pytest",
        "-c",
        ROOT / "pyproject.toml",
        "--rootdir",
        tmp_path,
        tmp_path,
    ]
    environment = os.environ | {"PYTEST_ADDOPTS": options}
    run = subprocess.run(command, env=environment, capture_output=True, text=True)
    assert re.findall(r"^FAILED .*::test_(\w+)", run.stdout, re.MULTILINE) == failed
