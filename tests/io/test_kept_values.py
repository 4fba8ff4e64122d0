"""Values of a file that the reader must not round, merge or take for a total."""

import pytest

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
