import pytest

import exactloo as xl
from exactloo.runtime import progress

ZIPF = xl.Problem.zipf(4), xl.ERM.thresholds(4)


def test_progress_rises_to_one_over_all_passes():
    shares = []
    xl.distribution(*ZIPF, 50, progress=shares.append)
    assert len(shares) > 4
    assert (shares == sorted(shares), shares[-1]) == (True, 1)


@pytest.mark.parametrize(
    ("wanted", "shown"), [(True, True), (False, False), (None, False)]
)
def test_the_bar_goes_to_standard_error_only_if_wanted(
    wanted, shown, monkeypatch, capsys
):
    monkeypatch.setattr(progress, "_QUIET_SECONDS", 0)
    monkeypatch.setenv("TTY_COMPATIBLE", "1")
    monkeypatch.setenv("TERM", "xterm")
    xl.distribution(*ZIPF, 40, progress=wanted)
    captured = capsys.readouterr()
    assert (captured.out, "exactloo" in captured.err) == ("", shown)
