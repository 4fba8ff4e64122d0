"""Comparing results exactly or relatively."""

from fractions import Fraction


def assert_same(result, expected):
    """Fractions must be equal. Floats must have the same values, and keep 12 digits above 1e-290."""
    found, expected = dict(result.pmf), dict(getattr(expected, "pmf", expected))
    if result.exact:
        assert found == expected
        assert all(type(p) is Fraction for p in found.values())
        return
    assert found.keys() <= expected.keys()
    for value, p in expected.items():
        if p > 1e-290:
            assert abs(Fraction(found[value]) / Fraction(p) - 1) < 1e-12, value
