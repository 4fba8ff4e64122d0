import os
import runpy
import signal
import socket
import subprocess
import sys
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import dask
import pytest
from click.testing import CliRunner

import exactloo as xl
from exactloo.cli import main
from exactloo.methods.shared import enumeration
from exactloo.runtime.options import Options
from exactloo.runtime.runner import Runner
from tests.runtime.cluster import local_client
from tests.runtime.jobs import CALLS, SLOW_RULES, Brackets, law, vote

pytestmark = SLOW_RULES
ROOT = Path(__file__).parents[2]

SCRIPT = """
import sys, time
import exactloo as xl

LEADS = {"first": 1}  # Numba cannot read this, which spares four processes from compiling.

def rule(counts, x):
    return int(counts[x, 1] + counts[0, 1] > counts[x, 0] + LEADS["first"])

def call(**options):
    problem = xl.Problem.from_weights([[3, 1], [2, 2], [1, 3]])
    return xl.distribution(problem, xl.CountRule(rule), 8, ("loo", "true"), exact=False, **options)

def halfway(share):
    if share == 0.25:
        time.sleep(2)  # A write falls due.
    if share == 0.5:
        print("halfway", flush=True)
        time.sleep(600)

if __name__ == "__main__":
    call(checkpoint=sys.argv[1], progress=halfway)
"""


@pytest.fixture(scope="module")
def client():
    with local_client() as client:
        yield client


def eventually(condition):
    deadline = time.monotonic() + 60
    while not condition():
        assert time.monotonic() < deadline
        time.sleep(0.05)


def test_a_job_killed_halfway_resumes_on_a_cluster(client, tmp_path):
    script, path = tmp_path / "job.py", tmp_path / "job.ckpt"
    script.write_text(SCRIPT)
    environment = os.environ | {"PYTHONPATH": str(ROOT)}
    with subprocess.Popen(
        [sys.executable, script, path], stdout=subprocess.PIPE, env=environment
    ) as job:
        try:
            assert job.stdout.readline().strip() == b"halfway"
        finally:
            job.kill()
    call, shares = runpy.run_path(str(script))["call"], []
    assert (
        call(checkpoint=path, executor=client, progress=shares.append).pmf
        == call(workers=1).pmf
    )
    assert (
        0.25 < shares[0] <= 0.75
    )  # Of four chunks or more, so it did not start again.


@pytest.mark.parametrize("name", ["counts", "late coin", "rate"])
def test_a_cluster_gives_the_bits_of_one_thread(name, client):
    assert CALLS[name](executor=client) == CALLS[name](workers=1)


def test_dasks_own_executor_works_too(client):
    assert CALLS["rule"](executor=client.get_executor()) == CALLS["rule"](workers=1)


def test_a_rule_with_a_large_table_reaches_the_workers(client):
    table = bytes(2**18)
    call = law(
        xl.CountRule(lambda counts, x: vote(counts, x) + table[x]), 9, exact=False
    )
    assert call(executor=client) == CALLS["rule"]()


def test_a_worker_may_be_killed_and_one_added(client, tmp_path, monkeypatch):
    """Part of the way through, the first two workers stall until a new one has started on the job."""
    first = set(client.run(os.getpid).values())
    parent = os.getpid()
    gate = tmp_path / "gate"

    def rule(counts, x):
        if os.getpid() not in (*first, parent):
            gate.touch()
        while os.getpid() in first and counts[0, 0] > 2 and not gate.exists():
            (tmp_path / f"{os.getpid()}.held").touch()
            time.sleep(0.05)
        return vote(counts, x)

    def disturb():
        try:
            eventually(lambda: list(tmp_path.glob("*.held")))
            os.kill(int(next(tmp_path.glob("*.held")).stem), signal.SIGKILL)
            client.cluster.scale(3)
            eventually(gate.exists)
        finally:
            gate.touch()

    monkeypatch.setattr(enumeration, "chunks_for", lambda nanoseconds: 64)
    with ThreadPoolExecutor(1) as pool:
        disturbed = pool.submit(disturb)
        found = law(xl.CountRule(rule), 9, exact=False)(executor=client)
    disturbed.result()
    assert found == CALLS["rule"](workers=1)
    eventually(
        lambda: len(set(client.run(os.getpid, on_error="ignore").values()) - first) == 2
    )


def test_ctrl_c_cancels_queued_chunks_and_halts_running_ones(client, tmp_path):
    class Endless(Brackets):
        def run(self, chunk, halt):
            if chunk:
                (tmp_path / f"{chunk}.started").touch()
                eventually(lambda: halt[0])
                (tmp_path / f"{chunk}.halted").touch()
            return str(chunk)

    def chunks(kind):
        return {file.stem for file in tmp_path.glob(f"*.{kind}")}

    def interrupt(share):
        eventually(lambda: chunks("started"))
        signal.raise_signal(signal.SIGINT)

    with pytest.raises(KeyboardInterrupt):
        Runner(Options.checked(executor=client), interrupt).run(Endless(10_000))
    eventually(
        lambda: (
            not client.cluster.scheduler.tasks and chunks("started") == chunks("halted")
        )
    )
    assert 0 < len(chunks("started")) <= 12


def test_the_command_line_reaches_a_scheduler(client, tmp_path):
    line = [
        "distribution",
        "zipf:points=2",
        "--learner",
        "thresholds",
        "-m",
        "9",
        "--method",
        "counts",
    ]
    before = client.cluster.scheduler.n_tasks
    far = [
        "--scheduler",
        client.scheduler.address,
        "--checkpoint",
        str(tmp_path / "job.ckpt"),
    ]
    result = CliRunner().invoke(main, [*line, *far], catch_exceptions=False)
    assert (result.exit_code, result.stdout) == (
        0,
        CliRunner().invoke(main, line).stdout,
    )
    assert client.cluster.scheduler.n_tasks > before
    assert (tmp_path / "job.ckpt").exists()


def test_a_scheduler_that_does_not_answer_is_named():
    with (
        socket.socket() as deaf,
        dask.config.set({"distributed.comm.timeouts.connect": "0.2s"}),
    ):
        deaf.bind(("127.0.0.1", 0))
        address = f"tcp://127.0.0.1:{deaf.getsockname()[1]}"
        result = CliRunner().invoke(
            main, ["distribution", "fair_majority", "-m", "4", "--scheduler", address]
        )
    assert result.exit_code == 2
    assert f"cannot reach a Dask scheduler at {address}" in result.stderr
