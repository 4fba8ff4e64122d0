"""Each listed operation gives Python's bits, or raises, on edge values and random ones.

The expressions of a group are compiled as one function. All groups together take two
minutes, so most run only if EXACTLOO_SLOW_TESTS is set.
"""

import functools
import math
import os
import re
import warnings

import numba
import numpy as np
import pytest

from exactloo.jit import checks, proof
from exactloo.jit.operations import OPERATIONS
from exactloo.jit.passes import user_options
from exactloo.jit.python_form import python_form
from exactloo.jit.user_functions import checked_helper
from exactloo.jit.user_globals import without_njit

slow = pytest.mark.skipif("EXACTLOO_SLOW_TESTS" not in os.environ, reason="slow")

INTEGERS = [0, 1, -1, 2, -2, 3, 7, 40, 63, 64, 2**31, -(2**32), 3037000500]
INTEGERS += [2**53, 2**53 + 1, -(2**53) - 1, 2**62, 2**63 - 1, -(2**63)]
FLOATS = [0.0, -0.0, 0.5, -1.0, 1.0, 1.5, 2.0, 2.5, 0.1, 5e-324, 1e-200, 1e200, 1.7e308]
FLOATS += [2.0**53, 2.0**63, 710.0, math.inf, -math.inf, math.nan]

OPERANDS = """
def function(whole, real, way):
    I, J, X, Y = whole[0], whole[1], real[0], real[1]
    i, j, x, y = I[0], J[0], X[0], Y[0]  # NumPy's numbers.
    n, k, u, v = int(i), int(j), float(x), float(y)  # Python's.
    p, q, t = i > 0, j > 0, n > 0
"""
MIXED = "(int(i) if q else v)"

QUICK = "sums", "products", "powers", "functions"
NUMBERS = {
    "sums": """
        i + j; n + k; p + q; t + p; t + t; p + i; i + p; i - j; t - t; i - p; p - i;
        x + i; i + x; u - v; i - x; mixed + k; k + mixed; mixed - j; j - mixed
    """,
    "products": """
        i * j; n * k; p * q; x * y; n * v; mixed * k; j * mixed; i / j; n / k; x / y;
        u / v; i / v; i // j; n // k; i % j; n % k; -i; -u; +i; abs(n); abs(x)
    """,
    "powers": """
        i ** 3; i ** j; n ** (k % 70 - 2); u ** v; x ** j; x ** 2; n ** v; u ** j;
        i ** v; i ** 0.5; 2.0 ** j; (u if q else x) ** j; j ** (u if q else x);
        mixed ** 2; math.pow(u, k)
    """,
    "logic": """
        i < j; x < y; n < v; i <= y; n <= k; x <= y; n == v; i == j; x == y; x != y;
        n != v; i != j; x > y; n > v; x >= y; n >= k; v >= n; not x; p & q; i | j;
        t ^ p; ~i; ~p; i << j; i >> j; i in (j, 2); (None if q else i) is None
    """,
    "tuples": """
        (i, j) < (j, j); (i, j) <= (j, j); (i, j) > (j, j); (i, j) >= (j, j);
        (i, j) == (j, j); (i, j) != (j, j)
    """,
    "conversions": """
        int(x); int(p); np.int64(u); np.int64(p); float(i); np.float64(n); round(u);
        round(x); math.floor(x); math.ceil(u); min(i, k, j); max(i, k); min(x, y);
        max(u, v); max(n, v); min(u, y, k); max(x, k, v); math.isnan(x);
        math.isinf(u); float('-inf');
        math.isfinite(u); bool(x); pow(u, v); (None if q else i) is not None
    """,
    "functions": """
        math.log(u); math.log(n); math.sqrt(x); math.exp(u); math.log2(i);
        math.log10(u); math.log1p(u); math.fabs(i); math.lgamma(i);
        math.lgamma(i + 0.5); np.log(x); np.log(i); np.exp(u); np.log2(x); np.log10(x);
        np.log1p(x); np.tanh(x); np.sqrt(i); np.floor(x); np.rint(x); np.sign(x);
        np.sign(i); np.ceil(x)
    """,
}
COLLECTIONS = {
    "elementwise": """
        I + J; (I > 0) + J; (I > 0) + (J > 0); I - J; (I > 0) - J; I * j; (I > 0) * J;
        (I > 0) * (J > 0); X + J; I + Y; X * Y; I * v; X - j; I - Y; I * mixed; I / J;
        X / Y; I // J; I % J; -I; -X; np.abs(I); np.abs(X); ~(I > 0); I < Y; I == J
    """,
    "in place": """
        updated(I.copy(), J, 0); updated(I.copy(), J, 1); updated(I.copy(), J, 2);
        updated(X.copy(), Y, 0); updated(X.copy(), Y, 1); updated(X.copy(), Y, 2);
        divided(X.copy(), J); divided(X.copy(), Y); overlapping(I.copy())
    """,
    "powers of arrays": """
        I ** 2; I ** J; 2 ** J; X ** 2; u ** J; 0.9 ** Y; 2 ** Y; np.log(X); np.log(I);
        np.exp(X); np.log2(real); np.log10(X); np.log1p(X); np.tanh(X);
        np.log(real[:, 0]); np.sqrt(X)
    """,
    "arrays as bases": """
        X ** j; X ** 5; X ** v; X ** 0.5; X ** -1; I ** 0.5; I ** y; real ** 3; X ** J;
        X ** Y; np.power(X, 3); np.power(I, v); np.power(X, J); real[:, ::2] ** 1.5;
        np.linalg.norm(X); np.linalg.norm(real[:, 0])
    """,
    "sorting floats": """
        sorted([u, v, 1.0]); sorted([(x, j), (y, i), (1.0, j)])[1][1];
        in_order([x, y, 1.0]); in_order([(k, u), (n, v), (k, v)])[1][1]
    """,
    "searching lists": """
        [u, v].count(u); [u, v].index(v); [n, k].count(k); min([(n, k), (k, 1)])[1];
        max([(n, k), (n, 1), (k, k)])[1]; np.array_equal(I % 2, J % 2)
    """,
    "Python's types": """
        I.astype(float); (X > 0).astype(int); np.zeros(2, dtype=int); np.ones(2, bool);
        np.array([i, k], float); np.full(2, i, dtype=float); np.full(2, p, np.int64)
    """,
    "totals": """
        sum(I); sum(X); sum((i if q else x, y)); I.sum(); np.sum(I > 0); X.sum();
        real.sum();
        real[:, 1:].sum(); X[::-1].sum(); (I * mixed).sum(); whole.sum(axis=0);
        whole.sum(1); real.sum(axis=0); np.sum(real, axis=1); I.cumsum(); np.cumsum(X);
        I.mean(); np.mean(X); I.prod(); np.prod(X); I.cumprod(); np.cumprod(X)
    """,
    "Python's sum": """
        sum([float(each) for each in X]); sum((u, v, 0.1, -u))
    """,
    "by name": """
        np.add(I, j); np.subtract(X, J); np.multiply(n, k); np.divide(I, J);
        np.divide(u, v); np.square(I); np.square(x); np.power(u, v); np.power(u, k);
        np.power(u, J); np.dot(X, Y); X @ Y; X.dot(Y); np.diff(I); np.unique(I);
        np.concatenate((I, J)); np.hstack((X, Y)); np.append(I, j); np.append(X, Y);
        masked(I > 0, J > 0, q)
    """,
    "extremes": """
        min(I); max(I); min(X); max([u, v]); I.max(); np.min(X); X.max(); X.argmax();
        np.argmin(X); I.argmax(); real.argmax(axis=1); np.minimum(I, J);
        np.maximum(X, Y); np.minimum(X, j); np.maximum(I, y); X.any(); np.all(I);
        np.count_nonzero(X); np.logical_and(I, J); np.logical_not(I); np.isnan(X)
    """,
    "synonyms": """
        np.amin(I); np.amax(X); np.max(I); I.min(); np.argmax(I); I.argmin();
        np.any(I); X.all(); np.logical_or(I, J); np.isinf(X); np.isfinite(X)
    """,
    "sorting": """
        np.sort(X); np.argsort(I); X.argsort(); np.argsort(X, kind='mergesort');
        sorted([n, k, 1]); ordered([n, k, 0]); [n, k].index(k); [u, v].count(1.0);
        np.searchsorted(np.sort(I), j); np.searchsorted(np.sort(I), j, side='right')
    """,
    "making": """
        np.flatnonzero(X); np.where(I > 0)[0]; np.where(I > 0, J, y);
        np.bincount(I % 5); np.bincount(I % 5, minlength=7); np.zeros(k % 5 - 1);
        np.ones(2, np.int64); np.zeros_like(I); np.ones_like(I, dtype=np.float64);
        np.full(2, x); np.arange(k % 9 - 1); np.arange(-1, j % 9); np.array([i, k]);
        np.array([i, k], dtype=np.float64); I.astype(np.float64); whole.T.ravel();
        whole.reshape(-1); np.repeat(I, 2); list(I); [n] + [k]; [n] * (k % 3);
        np.nonzero(I)[0]; I.nonzero()[0]; np.empty(2).size; np.empty_like(whole).ndim;
        np.asarray(I); np.copy(I); whole.flatten(); whole.shape[1]
    """,
    "indexing": """
        I[j]; I[i:j]; I[::-1]; whole[j, 1:]; I[J]; I[J > 0]; I[J[k % 2 :] > 0];
        whole[J % 3, 0]; whole[:, J].ravel(); [n, 1][k]; (n, 1)[k];
        stored(I.copy(), j, i); stored(X.copy(), slice(i, j), n);
        stored(I.copy(), J, i); stored([n, 2], k, n); stored(whole.copy(), j, J);
        len(I); [a * b for a, b in zip(I, J)]; [a for a, _ in enumerate(I)];
        [a for a in range(k % 4, n % 7, 2)]; stored(I.copy(), slice(0, j), i)
    """,
}


def updated(array, other, way):
    if way == 0:
        array += other
    elif way == 1:
        array -= other
    else:
        array *= other
    return array


def masked(mask, one, other):
    mask &= one
    mask |= other
    return mask


def divided(array, other):
    array /= other
    return array


def overlapping(array):
    array += array[::-1]
    array[1:] = array[:-1]
    return array


def ordered(items):
    items.append(5)
    items.sort()
    return items


def in_order(items):
    items.sort()
    return items


def stored(container, index, value):
    container[index] = value
    return container


@functools.cache
def forms_of(group):
    """Both forms return a tuple, with the expression `way` in its place."""
    expressions = re.split(r";\s+", (NUMBERS | COLLECTIONS)[group].strip())
    lines = [
        f"    r{way} = ({re.sub('mixed', MIXED, expression)}) if way == {way} else None"
        for way, expression in enumerate(expressions)
    ]
    lines.append(f"    return {', '.join(f'r{way}' for way in range(len(lines)))}")
    scope = dict(globals())
    exec(OPERANDS + "\n".join(lines), scope)
    function = scope["function"]
    compiled = numba.njit(**user_options(False))(without_njit(checked_helper(function)))
    with pytest.MonkeyPatch.context() as patch, warnings.catch_warnings():
        warnings.simplefilter("ignore", numba.NumbaWarning)
        patch.setattr(proof, "LARGEST_COUNT", math.inf)  # These operands are no counts.
        compiled.compile("(int64[:, ::1], float64[:, ::1], int64)")
    return expressions, compiled, python_form(function)


def operands(lengths):
    """Every pair of edge values leads, and then come ordinary numbers."""
    generator = np.random.default_rng(0)
    for index in range(len(INTEGERS) ** 2 + 1500):
        shape = 2, generator.choice(lengths)
        whole = generator.integers(-3, generator.choice([4, 40]), shape)
        real = generator.normal(2, 3, shape)
        if index < len(INTEGERS) ** 2:
            whole[:, 0] = np.take(INTEGERS, divmod(index, len(INTEGERS)))
        if index % 2 and index < 2 * len(FLOATS) ** 2:
            real[:, 0] = np.take(FLOATS, divmod(index // 2, len(FLOATS)))
            real[:, 1:2] = generator.choice(FLOATS)
        if index % 5 == 0:
            real = np.round(real)
        if index % 7 == 0 and index >= len(INTEGERS) ** 2:
            whole = np.abs(whole) % shape[1]
        yield whole, real


def exactly(value):
    """Python compares integers and floats without rounding."""
    if isinstance(value, np.ndarray | np.generic):
        value = value.tolist()
    if isinstance(value, list):
        return list(map(exactly, value))
    return "NaN" if value != value else value


@pytest.mark.parametrize(
    "group",
    [
        group if group in QUICK else pytest.param(group, marks=slow)
        for group in NUMBERS | COLLECTIONS
    ],
)
def test_machine_code_answers_as_python_does_or_not_at_all(group):
    expressions, compiled, python = forms_of(group)
    answered = dict.fromkeys(expressions, 0)
    for whole, real in operands([1] if group in NUMBERS else [1, 2, 3, 8, 9, 17, 130]):
        for way, expression in enumerate(expressions):
            try:
                found = compiled(whole, real, way)[way]
            except (ArithmeticError, LookupError, ValueError, MemoryError):
                continue
            case = expression, whole[:, :3], real[:, :3]
            try:
                expected = python(whole, real, way)[way]
            except Exception as error:
                pytest.fail(f"only Python raises {error!r} for {case}")
            assert exactly(found) == exactly(expected), case
            answered[expression] += 1
    assert {
        expression for expression, count in answered.items() if count < 100
    } == set()


@slow
def test_every_form_and_every_function_is_tried():
    forms = set()
    functions = set()
    for group in NUMBERS | COLLECTIONS:
        (compiled,) = forms_of(group)[1].overloads.values()
        proved = compiled.metadata["proof"]
        for step in proved.code.steps:
            if step.function in proof.BY_FUNCTION:
                forms.add(id(proved._form(step)))
                functions.add(step.function)
    untried = [  # Python's version decides whether a sum is compensated.
        (operation.functions[0], index)
        for operation in OPERATIONS
        for index, form in enumerate(operation.forms)
        if id(form) not in forms and form.check is not checks.compensated_sum
    ]
    assert (untried, proof.BY_FUNCTION.keys() - functions) == ([], set())
