import importlib
import os
import pickle
import sys
from concurrent.futures import Executor, Future, ProcessPoolExecutor, ThreadPoolExecutor
from multiprocessing import get_context

import pytest

import exactloo as xl
from exactloo.jit import compiling
from exactloo.methods.shared import enumeration
from exactloo.runtime import executors, serialization
from exactloo.runtime.options import Options
from exactloo.runtime.runner import Runner
from tests.runtime.jobs import CALLS, SLOW_RULES, Brackets, law, vote

pytestmark = SLOW_RULES


@pytest.fixture(scope="module")
def pool():
    with ProcessPoolExecutor(1, get_context("spawn")) as pool:
        yield pool


class AtOnce(Executor):
    def __init__(self):
        self.batches = []

    def submit(self, function, *arguments):
        self.batches.append(arguments[-1])
        future = Future()
        future.set_result(function(*arguments))
        return future


def merged(job, report=lambda share: None, **options):
    return Runner(Options.checked(**options), report).run(job)


@pytest.mark.parametrize("name", CALLS)
def test_processes_give_the_bits_of_one_thread(name, pool, as_python, monkeypatch):
    monkeypatch.setattr(enumeration, "chunks_for", lambda nanoseconds: 8)
    sent, submit = [], pool.submit
    monkeypatch.setattr(
        pool, "submit", lambda *arguments: sent.append(1) or submit(*arguments)
    )
    assert CALLS[name](executor=pool) == CALLS[name](workers=1)
    assert len(sent) > 1


def test_threads_of_the_users_own_are_left_running():
    with ThreadPoolExecutor(2) as threads:
        assert [CALLS["rule"](executor=threads) for _ in range(2)] == [
            CALLS["rule"]()
        ] * 2


@pytest.mark.parametrize("chunks", [2, 7, 64, 333, 1000])
def test_batches_merge_as_chunks_do_and_few_are_in_flight(chunks):
    executor, in_flight = AtOnce(), []

    def count(share):
        in_flight.append(len(executor.batches) - len(in_flight))

    assert merged(Brackets(chunks), count, executor=executor, workers=2) == merged(
        Brackets(chunks)
    )
    assert max(in_flight) <= 2 * executors.BATCHES_AHEAD
    assert (max(map(len, executor.batches)) > 1) == (chunks >= 64)


def test_a_worker_compiles_a_rule_once_for_all_chunks_and_passes(
    pool, as_native, monkeypatch
):
    monkeypatch.setattr(enumeration, "chunks_for", lambda nanoseconds: 4)
    monkeypatch.setattr("exactloo.methods.blocks.method._MOST_CELLS", 0)
    problem = xl.Problem.from_weights(
        [[10**20, 1], [1, 3]]
    )  # Its denominators need several passes.
    call, shares = law(xl.CountRule(vote), 9, problem=problem), []
    kernels = "len(__import__('exactloo.jit.compiling').jit.compiling._kernels)"
    before = pool.submit(eval, kernels).result()
    found = call(executor=pool, progress=shares.append)
    assert (len(shares) > 8, pool.submit(eval, kernels).result()) == (True, before + 1)
    monkeypatch.setattr("exactloo.runtime.prices.PYTHON_SLOWNESS", 0)
    assert found == call()


def test_a_worker_takes_the_blocks_that_the_client_chose(pool, in_blocks, monkeypatch):
    monkeypatch.setattr("exactloo.methods.blocks.job.chunks_for", lambda nanoseconds: 4)
    call = law(xl.Neighbors(3), 4)
    assert call(executor=pool) == call(method="sequences")


def test_a_pass_that_has_run_still_pickles_small(monkeypatch):
    jobs, run = [], Runner.run
    monkeypatch.setattr(
        Runner,
        "run",
        lambda self, job, **how: jobs.append(job) or run(self, job, **how),
    )
    CALLS["margins"]()
    assert len(pickle.dumps(jobs[0])) < 2000
    copy = pickle.loads(pickle.dumps(jobs[0]))
    assert copy.run(1, [0]).masses.tolist() == jobs[0].run(1, [0]).masses.tolist()


def test_a_rule_from_the_users_own_module_is_sent_as_it_is_now(
    pool, tmp_path, monkeypatch
):
    (tmp_path / "own_rules.py").write_text(
        "from functools import cache\n"
        "LEAD = 0\n"
        "@cache\n"
        "def doubled(n): return n and 2 + doubled(n - 1)\n"
        "def rule(counts, x): return doubled(counts[x, 1]) > counts[x, 0] + LEAD\n"
    )
    monkeypatch.syspath_prepend(tmp_path)
    module = importlib.import_module("own_rules")
    monkeypatch.setitem(sys.modules, "own_rules", sys.modules.pop("own_rules"))
    call, results = law(xl.CountRule(module.rule), 7), []
    for module.LEAD in 0, 2:
        results += [call(executor=pool), call()]
    assert results[0] == results[1] != results[2] == results[3]


def test_a_rules_error_comes_back_with_its_sample(pool):
    with pytest.raises(xl.ExactlooError, match=r"returned 7 for counts=\[\["):
        law(xl.CountRule(lambda counts, x: 7 * (counts[0, 0] == 3)), 7)(executor=pool)


def test_failures_are_named(pool, monkeypatch):
    class Fatal(Brackets):
        def run(self, chunk, halt):
            os._exit(1)

    with pytest.raises(xl.ExactlooError, match="executor must be a concurrent"):
        CALLS["counts"](executor="tcp://127.0.0.1:8786")
    with pytest.raises(xl.ExactlooError, match="cannot be sent to workers.*generator"):
        merged(Brackets(2, pause=(n for n in range(2))), executor=pool)
    doomed = ProcessPoolExecutor(1, get_context("spawn"))
    with (
        doomed,
        pytest.raises(xl.ExactlooError, match="the executor failed: BrokenProcessPool"),
    ):
        merged(Fatal(2), executor=doomed)
    monkeypatch.setattr(serialization, "release", lambda: compiling.release()[::-1])
    with pytest.raises(xl.ExactlooError, match="a worker has another release"):
        merged(Brackets(2), executor=pool)
