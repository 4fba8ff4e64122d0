"""As Python, a user's function does all that it did, but no integer wraps."""

import contextlib
import functools
import math  # noqa: F401 (the expressions read it)
import operator  # noqa: F401
import re
import types
from fractions import Fraction

import numba
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import exactloo as xl
from exactloo.jit.python_form import place_of, python_form
from exactloo.model.request import Request
from exactloo.model.unchecked_sums import fault_in_sums


def square(n):
    return n * n


class Model:
    def square(self, n):
        return n * n

    __call__ = square


class Fitted:
    def __init__(self, n):
        self.square = n * n


@np.errstate(all="ignore")
def silent_square(n):
    return n * n


def silenced(n):
    with np.errstate(all="ignore"):
        return square(n)


def updated(array, other):
    array *= other
    return array


def stored(array, value):
    array[:] = value
    return array


def scattered(array):
    np.multiply.at(array, [0, 0], array[0])
    return array


HOLDER = types.SimpleNamespace(square=square)
REMEMBERED = functools.cache(square)
JITTED = numba.njit(square)
UNLISTED = numba.njit(lambda n: divmod(n * n, 1)[0])

# Each is exact for a = [3, 3], and overflows for a = [2^62, 2^62].
EXPRESSIONS = """
a[0] + a[1]; a[0] * 4; -a[0] - a[1] - 1; a[0] ** 2; 2 ** a[0]; a[0] << 2; a + a;
-3 - a - a; a * a; a ** 2; 3 ** a; a << 1; a @ a; updated(a.copy(), a); pow(a, 3);
a.sum(); a.prod(); a.cumsum(); a.cumprod(); a.dot(a); np.sum(a, axis=0);
np.sum([a, a], 0); np.prod([int(a[0]), 4]); np.cumsum(a); np.dot(a, a); np.outer(a, a);
np.einsum('i,i', a, a); np.power(a, 2); np.square(a); np.multiply(int(a[0]), 4);
np.add.reduce(a); np.convolve(a, a); np.add(a, a, out=a.copy());
np.multiply.outer(a, a); scattered(a.copy()); np.diff([-a[0], a[0]]); sum(a);
sum([a, a]); math.prod(a); functools.reduce(operator.mul, [a, a]); abs(-a - a);
a.astype(np.int32); (a * 4.0).astype(int); np.array(a, np.int8);
stored(np.zeros(2, 'i4'), a); Fitted(a).square; square(a); Model().square(a);
Model()(a); HOLDER.square(a); functools.partial(square)(a);
list(map(square, [a]))[0]; max([a], key=square); np.vectorize(square)(a);
[n ** 2 for n in a]; silent_square(a[0]); silenced(a[0]); 2.0 ** a;
float(a[0]) * 1e300; np.exp(a[0]); np.full(2, a[0], np.int8); np.vander(a, 3);
np.full_like(a, fill_value=a[0], dtype='i4'); np.sum(a=a); np.int64() + a + a;
np.array(object=a, dtype='i4'); np.add.reduceat(a, np.array([0]))
"""
CASES = re.split(r";\s", EXPRESSIONS.strip())


@pytest.mark.parametrize("expression", CASES)
def test_an_overflow_raises_and_names_its_line(expression):
    function = eval(f"lambda a: {expression}")
    small = np.full(2, 3)
    assert np.array_equal(python_form(function)(small), function(small))
    with pytest.raises((OverflowError, FloatingPointError)) as caught:
        python_form(function)(np.full(2, 2**62))
    assert place_of(caught.value)


@pytest.mark.parametrize(
    ("expression", "last"),
    [
        ("np.array([n]) * n", 3037000499),
        ("np.full(100, -n) * np.full(100, -n)", 3037000499),
        ("np.array([2]) ** n", 62),
        ("-np.array([-n])", 2**63 - 1),
        ("np.array([n]).astype(np.int8)", 127),
        ("updated(np.ones(1, np.int8), np.array([n]))", 127),
    ],
)
def test_the_last_number_that_fits(expression, last):
    function = eval(f"lambda n: {expression}")
    assert np.array_equal(python_form(function)(last), function(last))
    with pytest.raises(OverflowError):
        python_form(function)(last + 1)


def raised(array, exponent):
    array **= exponent
    return array


@pytest.mark.parametrize(
    "expression",
    [
        "Fraction(n, n + 1) ** 20",
        "Fraction(numerator=n) ** 20",
        "Fraction(9, 10) ** n",
        "raised(Fraction(9, 10), n)",
        "math.prod([Fraction(n, 61)] * 30)",
        "max(map(Fraction, [n])) ** 20",
        "(np.array([n], object) ** 20)[0]",
        "(np.array([n], object) << 70)[0]",
        "np.power(np.array([n], object), 20)[0]",
        "raised(np.array([n], object), 20)[0]",
    ],
)
def test_fractions_and_arrays_of_objects_are_exact(expression):
    function = eval(f"lambda n: {expression}")
    assert python_form(function)(np.int64(30)) == function(30)


def test_a_remembering_helper_is_checked_too():
    function = python_form(lambda n: REMEMBERED(n))
    assert function(np.int64(3)) == 9
    with pytest.raises(FloatingPointError) as caught:
        function(np.int64(2**40))
    line = square.__code__.co_firstlineno + 1
    assert place_of(caught.value) == f"line {line} of test_python_form.py"


def test_a_compiled_helper_gives_the_exact_answer_or_raises():
    function = python_form(lambda n: JITTED(n))
    assert function(3) == 9
    assert function(2**40) == 2**80
    with pytest.raises(FloatingPointError):
        function(np.int64(2**40))
    assert python_form(lambda n: UNLISTED(n))(2**40) == 2**80


@given(
    st.sampled_from(["+", "-", "*", "**", "<<"]),
    st.sampled_from([np.int64, np.int8, np.uint8, np.int32]),
    st.booleans(),
    st.data(),
)
def test_a_result_is_refused_just_if_it_does_not_fit(symbol, dtype, as_array, data):
    limits = np.iinfo(dtype)
    numbers = st.integers(limits.min, limits.max) | st.integers(0, 9)
    left = data.draw(numbers)
    right = data.draw(st.integers(0, 70) if symbol in ("**", "<<") else numbers)
    function = eval(f"lambda left, right: left {symbol} right")
    exact = function(left, right)
    operands = np.array([left], dtype) if as_array else dtype(left), dtype(right)
    if limits.min <= exact <= limits.max:
        assert python_form(function)(*operands) == exact
    else:
        with pytest.raises((OverflowError, FloatingPointError)):
            python_form(function)(*operands)


class Derived(Model):
    def square(self, n):
        return super().square(n) + 1


def much_of_python(n, *others, step=2, **named):
    seen = []

    def counted():
        nonlocal n
        while n < 40:
            n += step
            yield n

    @functools.wraps(square)
    def decorated(k):
        return -k

    for k in counted():
        try:
            with contextlib.suppress(KeyError):
                seen += [k // (k % 3), {1: 2}[k % 2]]
        except ZeroDivisionError:
            seen.append(f"{k:>{step + 2}}")
            continue
        finally:
            seen[-1:] = seen[-1:] * 2
    match others:
        case (first, *rest):
            seen.append(max(*rest, first, **named))
    table = {k: [j * k for j in range(k)] for k in range(3)}
    return seen, table, decorated(n), Derived().square(n), "a" + "b" * step


def test_the_rest_of_python_is_as_it_was():
    function = python_form(much_of_python)
    for n in range(60):  # Python specialises code that has run a while.
        assert function(n, 1, -5, key=abs) == much_of_python(n, 1, -5, key=abs)


def test_long_jumps_and_many_constants():
    body = "".join(f"        n = n * 3 % 1009 + {k}\n" for k in range(400))
    scope = {}
    exec(f"def long(n):\n    for _ in range(3):\n{body}    return 1 // (n - n)", scope)
    with pytest.raises(ZeroDivisionError) as caught:
        python_form(scope["long"])(1)
    assert place_of(caught.value) == "line 403 of <string>"


def test_sums_that_were_made_with_wrapped_fractions_are_not_trusted():
    def rule(counts, x):
        no, yes = (Fraction(n + 1, counts.sum() + 2) ** 20 for n in counts[x])
        return yes > no

    request = Request.checked(xl.Problem.coin(), xl.CountRule(rule), 40, "loo")
    assert "answered otherwise" in fault_in_sums(request, {"arithmetic": "rationals"})
