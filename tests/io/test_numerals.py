from hypothesis import given, settings
from hypothesis import strategies as st

from exactloo.base.exact import to_fraction
from exactloo.io.numerals import Numerals

NUMBERS = st.from_regex(
    r"[+-]?[0-9]{1,5}(/[1-9][0-9]{0,3}|(\.[0-9]{0,5})?([eE][+-]?[0-9]{1,3})?%?)",
    fullmatch=True,
)


@settings(derandomize=True, deadline=None, database=None)
@given(NUMBERS)
def test_a_cell_means_what_the_same_text_does_in_python(text):
    expected = to_fraction(text, "it").as_integer_ratio()
    assert Numerals(["0.5"]).ratio(text, "it") == expected
    assert Numerals(["0,5"]).ratio(text.replace(".", ","), "it") == expected
