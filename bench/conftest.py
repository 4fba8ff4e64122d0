"""Times a call with pytest-benchmark, and prints it beside its peer and its target."""

import operator
import statistics
import timeit
from contextlib import suppress
from pathlib import Path

import pytest

ROWS = []


def _reset_peak():
    with suppress(OSError):
        Path("/proc/self/clear_refs").write_text("5")


def peak_megabytes():
    """The most memory that this process has held since the last reset. Only Linux tells."""
    with suppress(OSError):
        return (
            int(Path("/proc/self/status").read_text().split("VmHWM:")[1].split()[0])
            / 1000
        )
    return None


@pytest.fixture
def measure(benchmark, request):
    """`measure(call, check)` runs the call once, which warms it, checks that result, and then times it.

    If it is `warm` already, the timed result is checked instead. `peer` is the seconds that the peer took in
    this run, or a call. That is timed before each round, and the ratio is the median of the rounds' own,
    so that the machine's drift cancels. Returns the best time.
    """

    def run(call, check, *, peer=None, target="", rounds=3, warm=False):
        peers = []

        def time_peer():
            peers.append(timeit.timeit(peer, number=1))

        if not warm:
            check(call())
        _reset_peak()
        result = benchmark.pedantic(
            call, setup=time_peer if callable(peer) else None, rounds=rounds
        )
        peak = peak_megabytes()
        if warm:
            check(result)
        if benchmark.disabled:
            return None
        times = benchmark.stats.stats.data
        if peers:
            peer = min(peers)
            ratio = statistics.median(map(operator.truediv, peers, times))
        else:
            ratio = peer and peer / min(times)
        benchmark.extra_info.update(peer=peer, ratio=ratio, peak_megabytes=peak)
        ROWS.append(
            (
                request.node.name.removeprefix("test_"),
                min(times),
                benchmark.extra_info,
                target,
            )
        )
        return min(times)

    return run


def pytest_terminal_summary(terminalreporter):
    terminalreporter.section("beside peers and targets")
    line = "{:<52}{:>10}{:>10}{:>10}{:>10}  {}".format
    terminalreporter.line(line("job", "best s", "peer s", "ratio", "peak MB", "target"))
    for name, best, info, target in ROWS:
        figures = best, info["peer"], info["ratio"], info["peak_megabytes"]
        terminalreporter.line(
            line(name, *(f"{x:.4g}" if x else "" for x in figures), target)
        )
