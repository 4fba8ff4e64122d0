"""Values of a file that the reader must not round, merge or take for a total."""

import pytest
from sklearn.neighbors import KNeighborsClassifier

import exactloo as xl
from exactloo import Sample


@pytest.mark.parametrize("number", [2**53 - 1, 2**53, 2**53 + 1, -(2**53) - 1])
def test_a_point_at_the_last_exact_float(saved, number):
    sample = Sample.read(saved(f"x,y\n{number},no\n7,yes\n"), "y")
    assert sample.points == tuple(sorted([number, 7]))


def test_the_shortest_decimals_that_share_a_float_stay_apart(saved):
    cells = "9.000000000000001", "9.000000000000002"
    assert float(cells[0]) == float(cells[1])
    sample = Sample.read(saved("x,y\n{},no\n{},yes\n".format(*cells)), "y")
    assert sample.counts == ((1, 0), (0, 1))


def test_a_last_row_named_total_with_an_ordinary_label_is_an_example(saved):
    path = saved("loss,y\nminor,no\npartial,yes\ntotal,yes\n")
    sample = Sample.read(path, "y")
    assert sample.points == ("minor", "partial", "total")
    assert sample.counts == ((1, 0), (0, 1), (0, 1))


@pytest.mark.parametrize("cell", ["1/3", "1e-310", "3.333333333333333148e-01"])
@pytest.mark.parametrize("is_alone", [True, False])
def test_any_number_is_measured_by_value(saved, tmp_path, cell, is_alone):
    """By rank, 9.1 would be as near to the cell as to 10, and be predicted wrongly."""
    rows = ["0,1,a", "9.1,1,b", "10,1,b", f"{cell},1,a"]
    path = saved("\n".join(["x,z,y", *rows]))
    sample = Sample.read(path, "y", ["x"] if is_alone else ["x", "z"])
    model = xl.Sklearn(KNeighborsClassifier(1), symmetric=True)
    for learner in model, xl.Tree(), xl.Neighbors(1):
        loo = xl.distribution(sample, learner)
        assert loo.pmf == {0: 1}
    loo.save(tmp_path / "loo.json")
    assert xl.load(tmp_path / "loo.json").problem.points == sample.points


def test_a_name_of_very_many_digits(saved):
    with pytest.raises(xl.ExactlooError, match="a number of over 600 digits"):
        Sample.read(saved("x,y\n1,a\n1,b\n1e5000,b\n"), "y")
