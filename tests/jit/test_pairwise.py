"""A user's compiled function adds floats as NumPy does, to the last bit."""

import numba
import numpy as np
import pytest
from numba.extending import register_jitable

from exactloo.jit.python_form import python_form
from exactloo.jit.unproved import Doubt
from exactloo.jit.user_functions import compiled_form


@register_jitable
def jitable_sum(array):
    return array.sum()


@numba.njit
def jitted_sum(array):
    return array.sum()


def reduced(array, way):
    if way == 0:
        return np.sum(array)
    if way == 1:
        return (2 * array).sum()
    if way == 2:
        return np.mean(array)
    return array.mean() if way == 3 else jitable_sum(array)


def arrays(shape):
    generator = np.random.default_rng(0)
    return [generator.normal(size=shape) for _ in range(10)]


def assert_same_bits(function, cases, ways):
    compiled = compiled_form(function, cases[0], 0).function
    for array in cases:
        assert [compiled(array, way) for way in ways] == [
            function(array, way) for way in ways
        ]


def test_every_length_gives_numpys_bits():
    cases = [
        array
        for length in [*range(1, 40), 127, 128, 129, 263, 1000, 8192]
        for array in arrays(length)
    ]
    assert_same_bits(reduced, cases, range(5))


@pytest.mark.parametrize(
    "view",
    [
        lambda a: a,
        lambda a: a[::-1, 1],
    ],
)
def test_so_does_every_layout(view):
    assert_same_bits(
        lambda array, _: array.sum(), [view(array) for array in arrays((30, 11))], [0]
    )


def test_an_empty_array_has_a_sum_and_no_mean():
    compiled = compiled_form(reduced, np.zeros(0), 0).function
    assert compiled(np.zeros(0), 0) == 0
    with pytest.raises(Doubt):  # NumPy warns.
        compiled(np.zeros(0), 2)


def test_a_helper_under_njit_adds_as_it_does_when_python_calls_it():
    def function(array, _):
        return jitted_sum(array)

    assert_same_bits(function, arrays(100), [0])
    assert all(
        python_form(function)(array, 0) == function(array, 0) for array in arrays(100)
    )


def test_integers_are_left_to_numba_and_nothing_is_allocated():
    def code(array):
        (text,) = (
            compiled_form(lambda array, _: array.sum(), array, 0)
            .function.inspect_llvm()
            .values()
        )
        return text

    assert "pairwise_sum" not in code(np.zeros(9, np.int64))
    assert "pairwise_sum" in code(np.zeros(9))
    assert "NRT_MemInfo_alloc" not in code(np.zeros(9))
