import signal
import threading

import pytest

import exactloo as xl
from exactloo.methods.shared import enumeration
from exactloo.runtime.options import Options
from exactloo.runtime.runner import Runner
from tests.runtime.jobs import Brackets

ZIPF = xl.Problem.zipf(4), xl.ERM.thresholds(4)


@pytest.mark.parametrize(
    ("workers", "compiled"), [(1, False), (1, True), (3, True), (50, True)]
)
def test_chunks_merge_in_one_order(workers, compiled):
    shares = []
    runner = Runner(Options.checked(workers=workers), shares.append)
    assert runner.run(Brackets(7, compiled, 0.001)) == "(((01)(23))((45)6))"
    assert shares == [done / 7 for done in range(1, 8)]


@pytest.mark.parametrize(
    ("method", "m"), [("margins", 700), ("counts", 300), ("sequences", 15)]
)
def test_ctrl_c_stops_a_kernel_in_the_middle_of_a_chunk(method, m, monkeypatch):
    """The chunks would each run for hours."""
    monkeypatch.setattr(enumeration, "chunks_for", lambda nanoseconds: 2)
    compile_kernel = enumeration.native
    timer = threading.Timer(0.1, signal.raise_signal, [signal.SIGINT])

    def interrupt_soon(*arguments):
        entry = compile_kernel(*arguments)
        if not timer.ident:
            timer.start()
        return entry

    monkeypatch.setattr(enumeration, "native", interrupt_soon)
    with pytest.raises(KeyboardInterrupt):
        xl.distribution(*ZIPF, m, exact=False, method=method, budget=None, workers=1)
    assert not [
        thread for thread in threading.enumerate() if thread.name.startswith("exactloo")
    ]
