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
    names = expected._names
    pairs = [(result.mean(name), expected.mean(name)) for name in names]
    pairs += [
        (result.cov(one, other), expected.cov(one, other))
        for one in names
        for other in names
    ]
    for found, right in pairs:
        assert abs(Fraction(found) - Fraction(right)) <= (
            0 if result.exact else abs(Fraction(right)) / 10**12
        )
