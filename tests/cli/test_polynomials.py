"""The commands `worst-case` and `curve`, and the views and files of their results."""

import json
import re
from fractions import Fraction as F
from pathlib import Path

import pytest

import exactloo as xl
from exactloo.results.checksum import saved_text

pytestmark = pytest.mark.usefixtures("as_python")

STORED = Path(__file__).parents[1] / "reference" / "format-3"
WORST = "worst-case --learner majority --points 1 -m 2"
CURVE = "curve coin:p=0 coin:p=1 --learner majority -m 4 --of rms(loo-true)"
COINS = xl.Problem.coin(0), xl.Problem.coin(1)


def test_the_worst_case_in_each_format(run):
    assert "lower, attained       0.2962962963" in run(WORST).stdout
    assert '"lower, attained",8/27,' in run(WORST, "--format", "csv").stdout
    assert "| upper, proved " in run(WORST, "--format", "markdown").stdout
    assert "upper, proved & $0.29" in run(WORST, "--format", "latex").stdout


def test_the_upper_bound_is_printed_rounded_up(run):
    found = xl.worst_case(xl.Majority(), 1, 2)
    (shown,) = [line for line in repr(found).splitlines() if line.startswith("upper")]
    assert found.upper <= F(shown.split()[-1]) <= found.upper * (1 + 1e-9)


@pytest.mark.parametrize("format", ["text", "csv", "markdown", "latex"])
@pytest.mark.parametrize(("digits", "shown"), [(1, "0.3"), (3, "0.298"), (4, "0.2975")])
def test_fewer_digits_keep_the_upper_bound_proved(run, format, digits, shown):
    call = "worst-case --learner majority --points 1 -m 3 --gap 1e-6"
    lines = run(call, "--format", format, "--digits", digits).stdout.splitlines()
    (line,) = [line for line in lines if "upper" in line]
    assert re.findall(r"[\d.]+", line) == [shown]  # The supremum is 0.297409.


def test_a_budget_that_ends_warns(run):
    done = run(
        "worst-case --learner thresholds --points 2 -m 4 --gap 1e-9 --budget 0.01"
    )
    assert done.exit_code == 0
    assert "budget ended" in done.stderr
    assert "NOT closed" in done.stdout


def test_the_curve_in_each_format(run):
    text = "sqrt(1/4 t + 17/4 t^2 - 15 t^3 + 33/2 t^4 - 6 t^5)"
    latex = r"\sqrt{\frac{1}{4} t + \frac{17}{4} t^{2} - 15 t^{3} + \frac{33}{2} t^{4} - 6 t^{5}}"
    assert text in run(CURVE).stdout
    assert run(CURVE, "--format", "latex").stdout.endswith(f"\n\\[ {latex} \\]\n")
    assert (
        "0.250 t + 4.25 t^{2}" in run(CURVE, "--format", "latex", "--digits", 3).stdout
    )
    header, *rows = run(CURVE, "--format", "csv").stdout.splitlines()
    assert header.startswith("power,coefficient under the root,")
    assert rows[2] == "2,17/4,4.25"
    curve = xl.curve(*COINS, xl.Majority(), 4, "rms(loo-true)")
    assert text in repr(curve)
    assert f"${latex}$" in curve._repr_html_()


def test_a_view_leaves_out_long_terms_and_keeps_names_as_text():
    start = xl.Problem([[1, 0]], ["<b>", "$x$"])
    end = xl.Problem([["1/1009", "1008/1009"]], ["<b>", "$x$"])
    curve = xl.curve(start, end, xl.Majority(), 20)
    assert "long terms)" in repr(curve)
    assert "long" not in curve.formula()
    assert "<b>" not in curve._repr_html_()


def test_the_plot(run, tmp_path):
    assert run(CURVE, "--plot", tmp_path / "curve.svg").exit_code == 0
    assert "rms(loo-true)" in (tmp_path / "curve.svg").read_text()
    from matplotlib.figure import Figure

    curve = xl.curve(*COINS, xl.Majority(), 2, "rms(loo-true)")
    (line,) = curve.plot(Figure().subplots(), label="m = 2").lines
    assert [0.5, 0.5] in line.get_xydata().tolist()


def test_files_of_raw_data(run, tmp_path):
    files = tmp_path / "start.csv", tmp_path / "end.csv"
    files[0].write_text("x,y\n0,a\n1,b\n1,a\n")
    files[1].write_text("x,y\n0,b\n1,b\n0,a\n")
    saved = tmp_path / "curve.json"
    run("curve --learner thresholds -m 3 --label y -o", saved, *files)
    ends = [xl.Problem.read(file, "y") for file in files]
    assert xl.load(saved) == xl.curve(*ends, xl.ERM.thresholds(2), 3)


def test_saved_results_load_as_they_were(run, tmp_path):
    path = tmp_path / "saved.json"
    run(WORST, "--scoring", "0 2,1 0", "-o", path)
    assert xl.load(path) == xl.worst_case(xl.Majority(), 1, 2, scoring=[[0, 2], [1, 0]])
    own = xl.curve(*COINS, xl.CountRule(lambda counts, x: 0), 2, "std(loo)")
    own.save(path)
    assert repr(xl.load(path)) == repr(own)
    assert "was saved by name only" in run("verify", path).stderr
    assert run(CURVE, "--digits", 3, "-o", path).exit_code == 2


def test_stored_files_still_load():
    found = xl.load(STORED / "worst-case.json")
    assert (found.of, found.m, found.closed) == ("mse(loo-true)", 2, True)
    assert (found.lower, found.problem.weights) == (F(8, 27), ((2, 1),))
    assert found.lower <= found.upper <= found.lower * (1 + found.gap)
    stored = xl.load(STORED / "curve.json")
    assert stored.coefficients == (0, 2, -4, 2)
    assert (stored.start, stored.end, stored(F(1, 2))) == (*COINS, F(1, 2))


@pytest.mark.parametrize(
    ("name", "change"),
    [
        ("worst-case", {"upper": 0.25}),
        ("worst-case", {"closed": "yes"}),
        ("curve", {"coefficients": []}),
        ("curve", {"coefficients": ["1e999999999"]}),
    ],
)
def test_a_file_that_another_program_miswrote(tmp_path, name, change):
    data = json.loads((STORED / f"{name}.json").read_text()) | change
    del data["checksum"]
    (tmp_path / "bad.json").write_text(saved_text(data))
    with pytest.raises(
        xl.ExactlooError, match="not a result that this exactloo can load"
    ):
        xl.load(tmp_path / "bad.json")
