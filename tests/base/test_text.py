from fractions import Fraction

from exactloo.base.text import decimal_text


def test_a_distant_digit_breaks_a_tie_in_rounding():
    tiny = Fraction(1, 10**50)
    assert [decimal_text(Fraction(1, 8) + nudge, 2) for nudge in (-tiny, 0, tiny)] == [
        "0.12",
        "0.12",
        "0.13",
    ]
