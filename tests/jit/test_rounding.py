"""Machine code gives no answer where it would round otherwise than Python."""

import operator as op

import numpy as np
import pytest

from exactloo.jit import checks
from exactloo.jit.unproved import Doubt
from exactloo.jit.user_functions import compiled_form
from tests.jit.test_table import form_for

LONG = 2**53 + 1
NEAREST = float(LONG)


@pytest.mark.parametrize(
    "call",
    [
        (op.contains, [LONG], NEAREST),
        (op.contains, (LONG, 0), NEAREST),
        (op.contains, range(4), 0.5),
        (op.contains, [NEAREST], LONG),
        (".index()", [LONG], NEAREST),
        (".index()", [NEAREST], LONG),
        (".count()", [LONG], NEAREST),
        (".count()", [NEAREST], LONG),
        (op.eq, (LONG, 0), (NEAREST, 0.0)),
        (max, NEAREST, LONG),
        (min, LONG, LONG, LONG, NEAREST),
    ],
)
def test_no_integer_is_compared_with_a_float_unchecked(call):
    """Python compares the two exactly, and Numba as floats."""
    function, *examples = call
    form = form_for(function, examples)
    assert form is None or form.check


ROWS = np.array([[1, 2, 3, 6], [2**53 - 1, 1, 1, 1]])


def test_a_mean_of_short_integers_whose_sum_is_long():
    """NumPy adds them as floats, and so loses the last two of the second row."""

    def rule(counts, x):
        return ROWS[x].mean() == 3

    counts = np.zeros((2, 2), np.int64)
    compiled = compiled_form(rule, counts, 0).function
    assert compiled(counts, 0)
    with pytest.raises(Doubt):
        compiled(counts, 1)


@pytest.mark.parametrize("step", [2, -1])
def test_a_dot_product_is_doubted_if_either_vector_has_gaps(step):
    """The machine code reads both as contiguous, and NumPy adds in another order."""
    contiguous = np.ones(3)
    strided = np.ones(6)[::step][:3]
    for vectors in (contiguous, strided), (strided, contiguous):
        _, doubt = checks.float_dot(*vectors)
        assert doubt
