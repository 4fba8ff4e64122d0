"""Times a call with pytest-benchmark, and prints it beside its peer and its target."""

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
        return int(Path("/proc/self/status").read_text().split("VmHWM:")[1].split()[0]) / 1000
    return None


@pytest.fixture
def measure(benchmark, request):
    """`measure(call, check)` runs the call once, which warms it, checks that result, and then times it.

    `peer` is the seconds that the peer took in this run. Returns the best time.
    """

    def run(call, check, *, peer=None, target="", rounds=3):
        check(call())
        _reset_peak()
        benchmark.pedantic(call, rounds=rounds)
        if benchmark.disabled:
            return None
        best = benchmark.stats.stats.min
        benchmark.extra_info.update(peer=peer, ratio=peer and peer / best, peak_megabytes=peak_megabytes())
        ROWS.append((request.node.name.removeprefix("test_"), best, benchmark.extra_info, target))
        return best

    return run


def pytest_terminal_summary(terminalreporter):
    terminalreporter.section("beside peers and targets")
    line = "{:<52}{:>10}{:>10}{:>10}{:>10}  {}".format
    terminalreporter.line(line("job", "best s", "peer s", "ratio", "peak MB", "target"))
    for name, best, info, target in ROWS:
        figures = best, info["peer"], info["ratio"], info["peak_megabytes"]
        terminalreporter.line(line(name, *(f"{x:.4g}" if x else "" for x in figures), target))
