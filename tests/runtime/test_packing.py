import json

import numpy as np
from flint import fmpq
from hypothesis import given
from hypothesis import strategies as st
from hypothesis.extra.numpy import array_shapes, arrays

from exactloo.base.column import integers
from exactloo.runtime.checkpoint import packed, unpacked


def again(value):
    return unpacked(json.loads(json.dumps(packed(value))))


@given(
    st.recursive(
        st.none() | st.booleans() | st.integers() | st.floats() | st.fractions() | st.text(),
        lambda inner: st.lists(inner) | st.tuples(inner, inner) | st.dictionaries(st.integers(), inner),
        max_leaves=8,
    )
)
def test_plain_values_come_back(value):
    assert repr(again(value)) == repr(value)


@given(arrays(st.sampled_from([np.float64, np.int64, np.uint32]), array_shapes(min_side=0)))
def test_arrays_come_back_bit_for_bit(array):
    found = again(array.T)
    assert (found.dtype, found.shape, found.tobytes()) == (array.dtype, array.T.shape, array.T.tobytes())


def test_numbers_may_have_any_length():
    numbers = [-(10**5000), fmpq(1, 10**5000 + 1)]
    assert again(integers(numbers)).tolist() == numbers
