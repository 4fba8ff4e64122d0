import pytest

from exactloo.cli.option_types import whole


@pytest.mark.parametrize(
    ("text", "value"),
    [
        (" 1_000 ", 1000),
        ("2.5e6", 2_500_000),
        ("1.50E+1", 15),
        ("-0.5e1", -5),
        ("0", 0),
        (7, 7),
    ],
)
def test_whole_numbers(text, value):
    assert whole(text) == value


def test_a_huge_size_is_judged_by_its_cost(run):
    assert (
        "over the budget" in run("distribution coin --learner majority -m 1e400").stderr
    )
    assert run("tie-mass 1e400 --no-exact").stdout == "7.978845608e-201\n"
