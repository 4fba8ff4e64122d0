"""The value that a rounded `observed` stands for, and p-values too small for floats."""

import pickle
from decimal import Decimal
from fractions import Fraction as F

import numpy as np
import pytest

import exactloo as xl
from exactloo.results.output import FORMATS, render

pytestmark = pytest.mark.usefixtures("as_python")

SAMPLE = xl.Sample([[5, 1], [0, 6]])


@pytest.mark.parametrize(
    "observed",
    [
        0.0833,
        0.08,
        0.1,
        "0.0833",
        "8.3%",
        "8.33e-2",
        Decimal("0.083"),
        np.float32(1 / 12),
    ],
)
def test_a_rounded_value_keeps_its_tie(observed):
    test = xl.permutation_test(SAMPLE, xl.Histogram(), observed=observed)
    assert (test.observed, test.p_value) == (F(1, 12), F(1, 66))


def test_every_value_is_found_from_its_rounding():
    options = {"sample": SAMPLE, "learner": xl.Histogram(), "scoring": "accuracy"}
    for value in xl.permutation_test(**options).null.pmf:
        for places in 2, 3, 6:
            observed = round(float(value), places)
            assert xl.permutation_test(**options, observed=observed).observed == value


@pytest.mark.parametrize("exact", [True, False])
@pytest.mark.parametrize(
    "observed", [0.0834, "0.080", "2/25", F(2, 25), 83, -1, 0, 0.0]
)
def test_a_value_that_none_rounds_to_is_refused(observed, exact):
    with pytest.raises(xl.ExactlooError, match=r"no permutation .* the nearest is"):
        xl.permutation_test(SAMPLE, xl.Histogram(), observed=observed, exact=exact)


def test_a_huge_loss_does_not_make_any_value_near_enough():
    scoring = [[0, 10**15], [1, 0]]
    with pytest.raises(xl.ExactlooError, match="no permutation"):
        xl.permutation_test(SAMPLE, xl.Histogram(), observed=0.0123, scoring=scoring)


def test_a_value_that_several_round_to_is_refused():
    sample = xl.Sample([[12, 4], [5, 10]])
    with pytest.raises(xl.ExactlooError, match="round to the observed") as refusal:
        xl.permutation_test(sample, xl.Histogram(), observed=0.4)
    advice = str(refusal.value).split('"')[1]
    assert xl.permutation_test(sample, xl.Histogram(), observed=advice).p_value > 0


def test_a_rounded_value_on_the_command_line(run, tmp_path):
    file = tmp_path / "counts.csv"
    file.write_text("point,0,1\na,5,1\nb,0,6\n")
    line = "permutation-test --learner histogram --numbers fractions --observed"
    assert "1/66" in run(line, "0.0833", file).stdout
    assert run(line, "0.0834", file).exit_code == 2


@pytest.mark.parametrize("observed", [None, 0])
def test_a_p_value_that_underflows_is_shown_as_a_bound(observed):
    perfect = xl.Sample([[600, 0], [0, 600]])
    test = xl.permutation_test(perfect, xl.Histogram(), observed=observed, exact=False)
    assert 0 < test.p_value < 1e-290
    assert pickle.loads(pickle.dumps(test.p_value)) == test.p_value
    legend = test.plot().get_legend_handles_labels()[1]
    for view in repr(test), test._repr_html_(), str(test.p_value), legend[-1]:
        assert "below 1e-290" in view
    for format in FORMATS:
        bound = r"$1 \times 10^{-290}$" if format == "latex" else "1e-290"
        assert f"below {bound}" in render(test, format)


@pytest.mark.parametrize("observed", [-0.1, 85])
def test_underflow_does_not_excuse_a_value_out_of_range(observed):
    perfect = xl.Sample([[600, 0], [0, 600]])
    with pytest.raises(xl.ExactlooError, match="no permutation"):
        xl.permutation_test(perfect, xl.Histogram(), observed=observed, exact=False)
