"""Files that cannot be written, and executors that have stopped."""

import errno
import os
import shutil
from concurrent.futures import Future, ProcessPoolExecutor, ThreadPoolExecutor
from functools import partial
from itertools import count
from pathlib import Path

import pytest
from click.testing import CliRunner

import exactloo as xl
from exactloo.base import output_files
from exactloo.cli import main
from exactloo.methods.shared import enumeration
from exactloo.runtime import runner
from exactloo.runtime.checkpoint import Checkpoint
from exactloo.runtime.options import Options
from tests.runtime.jobs import CALLS, PROBLEM, Brackets

pytestmark = pytest.mark.usefixtures("as_python")

DENIED = PermissionError(errno.EACCES, "Access is denied")
FULL = OSError(errno.ENOSPC, "No space left on device")


def table(**options):
    return xl.table(PROBLEM, xl.Majority(), [3, 4], "mean(loo)", **options).render(
        "csv"
    )


@pytest.fixture(autouse=True)
def often_and_without_pauses(monkeypatch):
    monkeypatch.setattr(enumeration, "chunks_for", lambda nanoseconds: 4)
    monkeypatch.setattr(Checkpoint, "due", True)
    monkeypatch.setattr(output_files.time, "sleep", lambda seconds: None)


@pytest.fixture
def path(tmp_path):
    (tmp_path / "folder").mkdir()
    return tmp_path / "folder" / "job.ckpt"


def break_calls(monkeypatch, owner, name, error, fails=lambda number: True):
    """Make the calls of a function raise, if their number `fails`."""
    function = getattr(owner, name)
    numbers = count()

    def broken(*arguments):
        if fails(next(numbers)):
            raise error
        return function(*arguments)

    monkeypatch.setattr(owner, name, broken)


@pytest.mark.parametrize("call", [CALLS["counts"], CALLS["simulate"], table])
@pytest.mark.parametrize("first", [0, 1])
@pytest.mark.parametrize(
    ("owner", "name", "error"), [(os, "fsync", FULL), (Path, "replace", DENIED)]
)
def test_writes_that_fail_cost_one_warning(
    call, first, owner, name, error, path, monkeypatch
):
    break_calls(monkeypatch, owner, name, error, lambda number: number >= first)
    with pytest.warns(xl.ExactlooWarning, match=error.strerror) as caught:
        assert call(checkpoint=path) == call()
    assert len(caught) == 1
    assert list(path.parent.iterdir()) == [path] * first


def test_the_last_write_is_tried_again(path, monkeypatch):
    monkeypatch.setattr(Checkpoint, "due", False)
    break_calls(monkeypatch, Path, "replace", DENIED, lambda number: number < 4)
    with pytest.warns(xl.ExactlooWarning, match="try its checkpoint again"):
        expected = CALLS["counts"](checkpoint=path)
    monkeypatch.setattr(runner, "results_of", pytest.fail)
    assert CALLS["counts"](checkpoint=path) == expected


def test_the_folder_may_be_removed(path):
    with pytest.warns(xl.ExactlooWarning, match="cannot write"):
        found = CALLS["counts"](
            checkpoint=path,
            progress=lambda share: shutil.rmtree(path.parent, ignore_errors=True),
        )
    assert found == CALLS["counts"]()


def test_a_file_that_takes_its_place_is_left_alone(path):
    with pytest.warns(xl.ExactlooWarning, match="is not a checkpoint"):
        found = CALLS["counts"](
            checkpoint=path, progress=lambda share: path.write_text("notes")
        )
    assert (found, path.read_text()) == (CALLS["counts"](), "notes")


def test_a_failed_write_does_not_hide_ctrl_c(path, monkeypatch):
    def interrupt(share):
        break_calls(monkeypatch, os, "fsync", FULL)
        raise KeyboardInterrupt

    monkeypatch.setattr(Checkpoint, "due", False)
    with pytest.warns(xl.ExactlooWarning), pytest.raises(KeyboardInterrupt):
        CALLS["counts"](checkpoint=path, progress=interrupt)


def test_an_unusable_second_checkpoint_does_not_cost_the_fractions(path):
    Path(f"{path}.exact").write_text("notes")
    question = xl.Problem.coin(), xl.CountRule(lambda counts, x: 0), 6, "loo-true"
    with pytest.warns(xl.ExactlooWarning, match="without a checkpoint") as caught:
        found = xl.moments(*question, exact=False, checkpoint=path)
    assert (found.mean(), len(caught)) == (0, 1)


@pytest.mark.parametrize("command", ["distribution", "simulate --draws 5 --seed 1"])
def test_a_command_prints_what_it_cannot_write(command, path, monkeypatch):
    words = f"{command} coin --learner majority -m 3 --format csv".split()
    expected = CliRunner().invoke(main, words).stdout
    break_calls(monkeypatch, os, "fsync", FULL)
    found = CliRunner().invoke(main, [*words, "-o", str(path)])
    assert (found.exit_code, found.stdout) == (2, expected)
    assert "No space left" in found.stderr


def test_save_waits_for_a_file_that_is_in_use(path, monkeypatch):
    result = xl.distribution(PROBLEM, xl.Majority(), 3)
    break_calls(monkeypatch, Path, "replace", DENIED, lambda number: number != 2)
    result.save(path)
    with pytest.raises(xl.ExactlooError, match="cannot write.*denied"):
        xl.distribution(PROBLEM, xl.Majority(), 4).save(path)
    assert xl.load(path) == result


@pytest.mark.parametrize("kind", [ThreadPoolExecutor, ProcessPoolExecutor])
def test_an_executor_that_was_shut_down(kind):
    pool = kind(1)
    pool.shutdown()
    with pytest.raises(
        xl.ExactlooError, match="after shutdown. Give one that is running"
    ):
        CALLS["counts"](executor=pool)


@pytest.mark.parametrize("reason", ["CancelledError", "BrokenThreadPool"])
def test_threads_that_stop_during_the_job(reason):
    class Stopping(ThreadPoolExecutor):
        def submit(self, *arguments):
            future = Future()
            future.cancel()
            return future

    pool = Stopping(1)
    if reason == "BrokenThreadPool":
        pool = ThreadPoolExecutor(1, initializer=partial(int, "no number"))
    driver = runner.Runner(Options.checked(executor=pool), lambda share: None)
    with pool, pytest.raises(xl.ExactlooError, match=f"executor failed: {reason}"):
        driver.run(Brackets(2))
