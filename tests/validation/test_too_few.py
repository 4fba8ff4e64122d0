"""No validation passes that could not have failed, and none shows p = 0."""

from itertools import combinations_with_replacement

import pytest

import exactloo as xl
from exactloo.results.output import FORMATS, render
from exactloo.testing import assert_matches
from tests.results.made import coin, made, thresholds

pytestmark = pytest.mark.usefixtures("as_python")


def test_too_few_draws_fail_and_say_how_many_to_take():
    loo = coin()
    with pytest.raises(AssertionError, match=r"(?s)too few draws.*at least 5,"):
        assert_matches([0.25, 1], loo)
    assert not xl.validate([0.25, 1], loo).causes
    assert assert_matches([0.25, 1, 0.25, 0, 1], loo)
    assert xl.validate([0] * 5, loo).p_value < 0.001


@pytest.mark.parametrize("law", [coin(), coin("train", 5), thresholds(m=2)])
@pytest.mark.parametrize("alpha", [0.3, 0.02])
def test_draws_are_too_few_just_if_no_values_fail(law, alpha):
    for n in 1, 2, 3:
        verdicts = [
            xl.validate(draws, law.map(lambda *row: row), alpha)
            for draws in combinations_with_replacement(law._law.floats()[0], n)
        ]
        can_fail = any(verdict.p_value <= alpha for verdict in verdicts)
        assert any(verdicts) == can_fail


def test_one_draw_checks_a_constant():
    constant = made([("1/2", 1)])
    assert xl.validate([0.5], constant) and not xl.validate([0.4], constant)
    assert xl.validate_mean(0.5, 1, constant)


@pytest.mark.parametrize(("mean", "n"), [(0.5, 2), ("0.5", 3)])
def test_a_mean_that_could_not_fail(mean, n):
    verdict = xl.validate_mean(mean, n, coin())
    assert not verdict
    assert "too few draws" in repr(verdict)
    assert xl.validate_mean(mean, 100, coin())


def test_the_command_fails_on_too_few_draws(run):
    result = run("validate coin --learner majority -m 4", input="0.25\n1\n")
    assert (result.exit_code, "too few draws" in result.stdout) == (1, True)


@pytest.mark.parametrize("draws", [[0.6] * 9, [0.0] * 5000])
def test_no_verdict_shows_a_p_value_of_zero(draws):
    verdict = xl.validate(draws, coin().map(lambda loo: loo))
    assert "p below 1e-290" in verdict.plot().get_title()
    assert "p-value  below 1e-290" in repr(verdict)
    for format in FORMATS.keys() - {"csv"}:  # CSV holds the table of departures alone.
        assert "below 1e-290" in render(verdict, format)
