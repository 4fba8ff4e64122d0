"""Checkpoints and Dask on vote4, enlarged until two threads take 40 s, and the chunks of far larger jobs.

The targets are for 30 s or more, and the rest allows for drift. EXACTLOO_BENCH_SECONDS sets another length.
"""

import heapq
import math
import os
import random
import statistics
import time
import timeit
from functools import partial

import pytest

import exactloo as xl
from bench.test_leave_one_out import job
from bench.workloads import RULE, ramp, smoothed_vote
from exactloo.base.arrays import scratch
from exactloo.runtime.runner import Runner
from tests.runtime.cluster import local_client

SECONDS = float(os.environ.get("EXACTLOO_BENCH_SECONDS", 40))


def vote4(m, **options):
    weights, rule, _ = RULE["vote4"]
    return job(
        weights,
        xl.CountRule(rule),
        m,
        exact=False,
        budget=None,
        **{"workers": 2} | options,
    )


@pytest.fixture(scope="module")
def enlarged():
    """The size, and its result."""
    m, results = RULE["vote4"][2], []
    vote4(m)()
    while (
        seconds := timeit.timeit(lambda m=m: results.append(vote4(m)()), number=1)
    ) < SECONDS:
        m = (
            math.ceil((m + 4) * (SECONDS / seconds) ** (1 / 7)) - 4
        )  # There are about (m + 4)^7 / 7! vectors.
    return m, results[-1]


def same_bits_as(expected):
    def check(result):
        assert result.pmf == expected.pmf

    return check


def test_two_dask_workers(measure, enlarged):
    """The peer is two threads. The workers have started and have compiled the rule."""
    m, expected = enlarged
    with local_client(2) as client:
        vote4(RULE["vote4"][2], executor=client)()
        measure(
            vote4(m, executor=client),
            same_bits_as(expected),
            peer=vote4(m),
            target="0.85 or more",
            warm=True,
        )


def test_checkpoint(measure, enlarged, tmp_path):
    """The peer is the same call without one."""
    m, expected = enlarged
    path = tmp_path / "vote4.ckpt"

    def afresh():
        path.unlink(missing_ok=True)
        return vote4(m, checkpoint=path)()

    measure(
        afresh, same_bits_as(expected), peer=vote4(m), target="0.95 or more", warm=True
    )


@pytest.mark.skipif((os.cpu_count() or 1) < 16, reason="needs 16 cores")
def test_sixteen_threads(measure, enlarged):
    """The peer is one thread, on a job some eight times larger."""
    m, results = enlarged[0] * 4 // 3, []
    peer = timeit.timeit(lambda: results.append(vote4(m, workers=1)()), number=1)
    measure(
        vote4(m, workers=16),
        same_bits_as(results[0]),
        peer=peer,
        target="12 times one thread",
        rounds=1,
    )


class Caught(Exception):
    pass


@pytest.mark.parametrize(("points", "m"), [(4, 330), (6, 75)])
def test_chunks_are_even_and_many(points, m, monkeypatch, capsys):
    """Times a sample of chunks, then deals as many as the job has, with times like those, to 1000 workers."""

    def catch(runner, work, *_, **__):
        raise Caught(work)

    monkeypatch.setattr(Runner, "run", catch)
    with pytest.raises(Caught) as caught:
        job(ramp(points), xl.CountRule(smoothed_vote), m, exact=False, budget=None)()
    (work,), draw = caught.value.args, random.Random(0)
    work.run(0, scratch(1))
    chosen = [
        0,
        work.chunks - 1,
        *draw.sample(range(work.chunks), max(int(SECONDS), 10)),
    ]
    times = [
        timeit.timeit(
            partial(work.run, c, scratch(1)), timer=time.process_time, number=1
        )
        for c in chosen
    ]
    free = [0.0] * 1000
    for seconds in draw.choices(times, k=work.chunks):
        heapq.heapreplace(free, free[0] + seconds)
    busy, mean = statistics.mean(free) / max(free), statistics.mean(times)
    hours = mean * work.chunks / 3600
    with capsys.disabled():
        print(
            f"\n{points} points, m = {m}: {work.chunks} chunks, {hours:.1f} core hours. "
            f"CPU seconds of {len(times)}: least {min(times):.3f}, mean {mean:.3f}, most {max(times):.3f}. "
            f"In a model without overheads, 1000 workers are busy {busy:.1%} of the time."
        )
    assert busy > 0.9
