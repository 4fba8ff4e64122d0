"""A file's whole numbers keep their value where a float would round them."""

import pytest

from exactloo import Sample


@pytest.mark.parametrize("number", [2**53 - 1, 2**53, 2**53 + 1, -(2**53) - 1])
def test_a_point_at_the_last_exact_float(saved, number):
    sample = Sample.read(saved(f"x,y\n{number},no\n7,yes\n"), "y")
    assert sample.points == tuple(sorted([number, 7]))
