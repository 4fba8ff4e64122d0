"""The table of operations against Python, with nothing compiled.

`test_operations.py` tries the machine code, which takes minutes. Here the checks run as
Python on NumPy's numbers, which wrap and round as machine code does.
"""

import copy
import math
import operator as op
from contextlib import suppress
from itertools import product

import numpy as np
import pytest
from numba import typeof, types

from exactloo.jit import checks
from exactloo.jit.magnitudes import GROWTH
from exactloo.jit.operations import BY_FUNCTION, OPERATIONS, Purpose
from exactloo.jit.python_form import python_form
from exactloo.jit.values import Value, classes_of_constant, flattened, joined
from tests.jit.test_operations import exactly

LONG = 2**53 + 1
WHOLE = np.array([-3, 3, 3, 3, 3])
REAL = np.array([0.5, -1.5, 2.0, 0.0, 3.0])
MASK = WHOLE > 0
EXAMPLES = [
    *(0, -2, 3, LONG, np.int64(3), np.int64(64), np.int64(2**62), np.int64(-(2**63))),
    *(True, np.True_, 0.0, 2.0**53, 1e308, np.float64(0.5), math.nan, range(4)),
    *(WHOLE, WHOLE << 61, WHOLE + LONG, np.array([-(2**63)]), MASK, REAL, REAL * 5e307),
    *(np.full((2, 5), 3), np.full((2, 5), 2**62), np.full((2, 5), 1e308)),
    1 / np.arange(1, 31)[:, None],
    *([3, -2], [2**62, 2**62], [math.nan, 0.5], [1e308, 1e308], (3, -2)),
]
UNTRIED = op.setitem, np.empty, np.empty_like, np.arange, np.copy
"""They give no fixed result, or Numba itself refuses some of the examples."""


def value_of(example):
    """What a proof knows of a variable that holds the example."""
    if isinstance(example, Value):
        return example
    if isinstance(example, range):
        return Value(types.range_state64_type, frozenset({int}))
    if isinstance(example, list):
        return Value(typeof(example), joined(map(classes_of_constant, example)))
    is_fixed = isinstance(example, str | type)
    constant = example if is_fixed else None
    return Value(typeof(example), classes_of_constant(example), constant)


def form_for(function, examples):
    operands = list(map(value_of, examples))
    fitting = (form for form in BY_FUNCTION[function].forms if form.fits(operands))
    return next(fitting, None)


def cases(operation):
    """Each of its functions and forms, with all the examples that the form takes."""
    sorts = [value_of(example).sort for example in EXAMPLES]
    for function, form in product(operation.functions, operation.forms):
        if function in UNTRIED:
            continue
        choices = [
            [each for each, sort in zip(EXAMPLES, sorts, strict=True) if sort in taken]
            for taken in form.takes
            if taken is not ...
        ]
        for examples in product(*choices):
            is_vast = function in (op.pow, pow, op.lshift) and examples[1] is LONG
            if not is_vast and form_for(function, examples) is form:
                yield function, form, examples


@python_form
def by_python(function, examples):
    first, *others = copy.deepcopy(examples)
    if isinstance(function, str):
        member = getattr(first, function.strip(".()"))
        return member(*others) if function.endswith("()") else member
    if function in (op.iadd, op.isub, op.imul):
        checked = getattr(op, function.__name__.removeprefix("i"))
        first[...] = checked(first, *others)
        return first
    return function(first, *others)


def numbers_in(value):
    if isinstance(value, range):
        return [*value[:9], *value[9:][-1:]]
    if isinstance(value, list | tuple):
        return [number for each in value for number in numbers_in(each)]
    if isinstance(value, np.ndarray):
        return list(value.flat)
    return [value] if np.isscalar(value) else []


def largest_in(value):
    """As `Magnitudes` holds it, which knows no bound on a float."""
    sizes = [
        math.inf if isinstance(each, float) else abs(int(each))
        for each in numbers_in(value)
    ]
    return max(sizes, default=0)


def in_64_bits(example):
    if isinstance(example, list):
        return list(map(in_64_bits, example))
    return np.array(example)[()] if np.isscalar(example) else copy.copy(example)


@pytest.fixture
def checks_as_python(monkeypatch):
    def by_type(choose):
        return lambda *given: choose(*map(typeof, given))(*given)

    def wrapping(function):
        def check(left, right):
            wrapped = function(np.int64(left), np.int64(right))
            return wrapped, int(wrapped) != function(int(left), int(right))

        return check

    stand_ins = {
        "_largest": by_type(checks._largest_for),
        "_is_infinite": by_type(checks._is_infinite_for),
        "is_long": by_type(checks._is_long_for),
        "_is_outside": by_type(checks._is_outside_for),
        "add": wrapping(op.add),
        "multiply": wrapping(op.mul),
        "pairwise_sum": lambda terms, start, stop: np.sum(terms[start:stop]),
    }
    for name, stand_in in stand_ins.items():
        monkeypatch.setattr(checks, name, stand_in)


def name_of(operation):
    return getattr(operation.functions[0], "__name__", operation.functions[0])


@pytest.mark.parametrize("operation", OPERATIONS, ids=name_of)
def test_a_line_of_the_table(operation, checks_as_python):
    for function, form, examples in cases(operation):
        case = function, examples
        try:
            result = by_python(function, examples)
        except Exception as error:
            result = error
        numbers = numbers_in(result)
        whole = [each for each in numbers if isinstance(each, int | np.int64)]
        bounds = [float(largest_in(each)) for each in examples]
        length = max(len(numbers_in(each)) for each in examples)
        if whole:
            bound = GROWTH[operation.grows](bounds, length)
            assert largest_in(whole) <= max(bound, 1) * (1 + 2**-40), case
        if form.check:
            found = vouched_for(form.check, examples)
            if found is None:
                continue
            assert exactly(found) == exactly(result), case
            assert largest_in(whole) <= 2**63, case
        assert not isinstance(result, OverflowError | FloatingPointError), case
        if numbers:
            operands = list(map(value_of, examples))
            classes = operation.gives(function, operands, value_of(result).type)
            assert set(map(type, numbers)) <= flattened(classes), case


def vouched_for(check, examples):
    """None if the check doubts or raises. As Python, an intrinsic always raises."""
    with suppress(Exception), np.errstate(all="ignore"):
        found, doubt = check(*map(in_64_bits, examples))
        return None if doubt else found
    return None


def fixed(number):
    return value_of(number)._replace(constant=number)


MIXED = Value(types.float64, frozenset({int, float}))
TABLE = np.ones((2, 2))


@pytest.mark.parametrize(
    "call",
    [
        (op.add, np.True_, True),
        (op.pow, 2, fixed(-1)),
        (op.pow, 2, 3),
        (op.pow, REAL, fixed(3)),
        (np.power, 0.5, 3),
        (np.log, 0.5),
        (np.exp, REAL),
        (math.lgamma, 3),
        (np.dot, REAL, REAL),
        (np.linalg.norm, REAL),
        (np.argsort, WHOLE),
        (np.sum, TABLE, 0),
        (sorted, [0.5]),
        (".sort()", [(0.5, 1)]),
        (".count()", [0.5], 0.5),
    ],
)
def test_where_numba_differs_on_ordinary_operands_a_check_mends_it(call):
    function, *examples = call
    assert form_for(function, examples).purpose is Purpose.MENDS


@pytest.mark.parametrize(
    "call",
    [
        (op.add, MIXED, 1),
        (op.lt, 1, 0.5),
        (op.truediv, 1, 2),
        (op.mod, WHOLE, WHOLE),
        (op.rshift, 1, 2),
        (max, 0.5, 0.5),
        (max, [0.5]),
        (int, 0.5),
        (math.log, 0.5),
        (np.sum, REAL),
        (np.mean, REAL),
        (np.mean, WHOLE),
        (op.iand, MASK, MASK),
        (op.getitem, WHOLE, WHOLE),
        (op.getitem, TABLE, MASK, 0),
        (op.setitem, WHOLE, 1, WHOLE),
        (op.setitem, TABLE, 0.5, 0),
        (op.setitem, REAL, REAL, slice(1)),
    ],
)
def test_where_it_may_differ_on_others_a_check_is_always_made(call):
    function, *examples = call
    assert form_for(function, examples).purpose is Purpose.GUARDS


@pytest.mark.parametrize(
    "call",
    [
        (op.sub, MASK, MASK),
        (op.neg, MASK),
        (op.invert, True),
        (op.floordiv, 0.5, 0.5),
        (op.mod, 0.5, 0.5),
        (op.pow, MIXED, 1),
        (op.contains, [0.5], 0.5),
        (op.iadd, WHOLE, 0.5),
        (op.getitem, WHOLE, True),
        (op.add, [1], [0.5]),
        (np.dot, WHOLE, WHOLE),
        (np.sqrt, MASK),
        (np.floor, WHOLE),
        (np.unique, REAL),
        (np.argsort, WHOLE, "quicksort"),
        (np.concatenate, (WHOLE, REAL)),
        (".astype()", REAL, np.int64),
        (np.full, 2, 0.5, np.int64),
    ],
)
def test_where_no_check_covers_a_difference_the_operands_are_not_listed(call):
    function, *examples = call
    assert form_for(function, examples) is None


@pytest.mark.parametrize(
    ("index", "is_outside"),
    [
        (np.array([-2, 1]), False),
        (np.array([0, 2]), True),
        (np.array([-3, 0]), True),
        (np.array([True, False]), False),
        (np.array([True]), True),
        ((slice(9), 2), False),
        ((1, np.array([3])), True),
    ],
)
def test_the_indices_that_numba_does_not_check(index, is_outside, checks_as_python):
    assert checks._is_outside(index, (2, 3)) == is_outside
