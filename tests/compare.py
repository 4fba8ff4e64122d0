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


def assert_same_moments(result, expected):
    """Every mean and covariance: as equal fractions, or as floats with 12 digits."""
    pairs = [(result.mean(name), expected.mean(name)) for name in result.of]
    pairs += [(result.cov(one, other), expected.cov(one, other)) for one in result.of for other in result.of]
    for found, right in pairs:
        assert abs(Fraction(found) - right) <= (0 if result.exact else abs(right) / 10**12)
