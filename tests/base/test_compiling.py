"""The disk cache, as separate processes see it."""

import os
import shutil
import signal
import subprocess
import sys
from pathlib import Path

import pytest
from llvmlite.binding import ExecutionEngine

import exactloo
from exactloo.base.compiling import native
from exactloo.base.errors import ExactlooError
from exactloo.base.foreign import compile_foreign

KERNEL = """
from exactloo.toy_helper import helper

def kernel(x):
    return helper(x)
"""
HELPER = """
from exactloo.base.compiling import compiled

@compiled
def helper(x):
    return x + {}
"""
PROGRAM = """
from exactloo.base.compiling import native
from exactloo.toy_kernel import kernel
print(native(kernel, (0,))(10))
"""


def python(program, folder, **variables):
    done = subprocess.run(
        [sys.executable, "-B", "-c", program],
        cwd=folder,
        env=os.environ | variables,
        text=True,
        capture_output=True,
    )
    assert (done.returncode, done.stderr) == (0, "")
    return done.stdout


def test_a_second_process_hits_and_an_edit_in_another_file_invalidates(tmp_path):
    package = shutil.copytree(
        Path(exactloo.__file__).parent, tmp_path / "exactloo", ignore=lambda *_: ["__pycache__"]
    )
    (package / "toy_kernel.py").write_text(KERNEL)
    seen = []
    for step in 1, 1, 2:
        (package / "toy_helper.py").write_text(HELPER.format(step))
        output = python(PROGRAM, tmp_path, NUMBA_CACHE_DIR=str(tmp_path / "cache"), NUMBA_DEBUG_CACHE="1")
        seen.append(("data loaded" in output, output.split()[-1]))
    assert seen == [(False, "11"), (True, "11"), (False, "12")]


def test_a_second_process_loads_the_real_kernels(pytestconfig):
    program = "import exactloo as xl; xl.distribution(xl.Problem.zipf(4), xl.ERM.thresholds(4), 24)"
    python(program, pytestconfig.rootpath)
    output = python(program, pytestconfig.rootpath, NUMBA_DEBUG_CACHE="1")
    assert ("data loaded" in output, "data saved" in output) == (True, False)


def test_a_small_job_and_a_plan_do_without_numba(pytestconfig):
    program = """
import sys, exactloo as xl
xl.distribution(xl.Problem.coin(), xl.Majority(), 10)
xl.plan(xl.Problem.zipf(4), xl.ERM.thresholds(4), 48)
print("numba" in sys.modules)
"""
    assert python(program, pytestconfig.rootpath) == "False\n"


def test_ctrl_c_is_not_lost_while_a_rule_compiles(monkeypatch):
    find = ExecutionEngine._find_module_ptr

    def interrupting(engine, pointer):  # LLVM calls back into Python here, through ctypes.
        monkeypatch.undo()
        signal.raise_signal(signal.SIGINT)
        return find(engine, pointer)

    monkeypatch.setattr(ExecutionEngine, "_find_module_ptr", interrupting)
    before = signal.signal(signal.SIGINT, signal.default_int_handler)
    try:
        with pytest.raises(KeyboardInterrupt):
            compile_foreign(lambda one, other: one + other, 1, 2)
        assert signal.getsignal(signal.SIGINT) is signal.default_int_handler
    finally:
        signal.signal(signal.SIGINT, before)


def test_a_disabled_compiler_is_named(monkeypatch):
    monkeypatch.setattr("numba.config.DISABLE_JIT", 1)
    with pytest.raises(ExactlooError, match="NUMBA_DISABLE_JIT"):
        native(lambda number: number, (1,))
