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
from exactloo.base.errors import ExactlooError
from exactloo.jit.compiling import native
from exactloo.jit.user_functions import compiled_form

KERNEL = """
from exactloo.toy_helper import helper

def kernel(x):
    return helper(x)
"""
HELPER = """
from exactloo.jit.compiling import compiled

@compiled
def helper(x):
    return x + {}
"""
PROGRAM = """
from exactloo.jit.compiling import native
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
        Path(exactloo.__file__).parent,
        tmp_path / "exactloo",
        ignore=lambda *_: ["__pycache__"],
    )
    (package / "toy_kernel.py").write_text(KERNEL)
    seen = []
    for step in 1, 1, 2:
        (package / "toy_helper.py").write_text(HELPER.format(step))
        output = python(
            PROGRAM,
            tmp_path,
            NUMBA_CACHE_DIR=str(tmp_path / "cache"),
            NUMBA_DEBUG_CACHE="1",
        )
        seen.append(("data loaded" in output, output.split()[-1]))
    assert seen == [(False, "11"), (True, "11"), (False, "12")]


def test_a_second_process_loads_the_real_kernels(pytestconfig):
    program = (
        "import exactloo as xl; "
        "xl.distribution(xl.Problem.zipf(4), xl.ERM.thresholds(4), 200)"
    )
    python(program, pytestconfig.rootpath)
    output = python(program, pytestconfig.rootpath, NUMBA_DEBUG_CACHE="1")
    assert ("data loaded" in output, "data saved" in output) == (True, False)


def test_a_small_job_and_a_plan_do_without_numba(pytestconfig):
    program = """
import sys, exactloo as xl
xl.distribution(xl.Problem.coin(), xl.Majority(), 10)
xl.distribution(xl.Problem.zipf(2), xl.CountRule(lambda counts, x: counts[x, 1] > 1), 5)
xl.plan(xl.Problem.zipf(4), xl.ERM.thresholds(4), 48)
print("numba" in sys.modules)
"""
    assert python(program, pytestconfig.rootpath) == "False\n"


def test_ctrl_c_is_not_lost_while_a_rule_compiles(monkeypatch):
    find = ExecutionEngine._find_module_ptr

    def interrupting(
        engine, pointer
    ):  # LLVM calls back into Python here, through ctypes.
        monkeypatch.undo()
        signal.raise_signal(signal.SIGINT)
        return find(engine, pointer)

    monkeypatch.setattr(ExecutionEngine, "_find_module_ptr", interrupting)
    before = signal.signal(signal.SIGINT, signal.default_int_handler)
    try:
        with pytest.raises(KeyboardInterrupt):
            compiled_form(lambda one, other: one + other, 1, 2)
        assert signal.getsignal(signal.SIGINT) is signal.default_int_handler
    finally:
        signal.signal(signal.SIGINT, before)


def test_a_disabled_compiler_is_named(monkeypatch):
    monkeypatch.setattr("numba.config.DISABLE_JIT", 1)
    with pytest.raises(ExactlooError, match="NUMBA_DISABLE_JIT"):
        native(lambda number: number, (1,))


TOY = """
from exactloo.jit.compiling import native
from exactloo.model.schemes import share_of
print(native(share_of, (0, 0, 0, 0))(1, 3, 0, 8))
"""

DAMAGE = {
    "empty": lambda content: b"",
    "cut short": lambda content: content[: len(content) // 2],
    "zeros": lambda content: bytes(len(content)),
    "zeros inside": lambda content: (
        content[:-900] + bytes(min(800, len(content))) + content[-100:]
    ),
}


@pytest.fixture(scope="module")
def sound_cache(tmp_path_factory, pytestconfig):
    folder = tmp_path_factory.mktemp("cache")
    assert python(TOY, pytestconfig.rootpath, NUMBA_CACHE_DIR=str(folder)) == "3\n"
    return folder


@pytest.mark.parametrize("damage", DAMAGE)
@pytest.mark.parametrize("suffix", ["nbi", "nbc"])
def test_a_damaged_cache_costs_one_compilation(
    sound_cache, suffix, damage, tmp_path, pytestconfig
):
    cache = shutil.copytree(sound_cache, tmp_path / "cache")
    (file,) = cache.rglob(f"*.{suffix}")
    file.write_bytes(DAMAGE[damage](file.read_bytes()))
    for compiles in True, False:
        output = python(
            TOY,
            pytestconfig.rootpath,
            NUMBA_CACHE_DIR=str(cache),
            NUMBA_DEBUG_CACHE="1",
        )
        assert ("data saved" in output, output.split()[-1]) == (compiles, "3")


@pytest.mark.parametrize("room", [0, 4000])
@pytest.mark.parametrize("damaged", [False, True])
def test_a_cache_without_room_costs_a_compilation(
    sound_cache, room, damaged, tmp_path, pytestconfig
):
    """A limit on a file's size fails as a full disk does: in the index or the code."""
    pytest.importorskip("resource")
    cache = tmp_path / "cache"
    if damaged:
        for file in shutil.copytree(sound_cache, cache).rglob("*.nb?"):
            file.write_bytes(b"")
    limit = (
        f"import resource; resource.setrlimit(resource.RLIMIT_FSIZE, ({room}, {room}))"
    )
    assert (
        python(limit + TOY, pytestconfig.rootpath, NUMBA_CACHE_DIR=str(cache)) == "3\n"
    )
    assert not any(file.stat().st_size for file in cache.rglob("*.nbc"))


@pytest.mark.parametrize("setting", ["0", "1"])
def test_a_rule_keeps_its_bounds_checks_whatever_the_variable_says(
    setting, pytestconfig
):
    program = """
import numba, numpy as np
from exactloo.jit.user_functions import compiled_form
from exactloo.jit.python_form import python_form

@numba.njit
def helper(counts, x):
    return counts[x, 0]

counts = np.zeros((2, 2), np.int64)
helper(counts, 0)
direct = lambda counts, x: counts[x, 0]
through = lambda counts, x: helper(counts, x)
forms = [compiled_form(rule, counts, 0).function for rule in (direct, through)]
for function in [*forms, python_form(through)]:
    try:
        function(counts, 2)
    except IndexError:
        print("checked")
print(numba.config.BOUNDSCHECK)
"""
    assert python(
        program, pytestconfig.rootpath, NUMBA_BOUNDSCHECK=setting
    ).split() == ["checked"] * 3 + [setting]
