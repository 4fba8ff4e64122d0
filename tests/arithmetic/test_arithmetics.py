import math
import random
from fractions import Fraction

import numpy as np
import pytest

from exactloo.arithmetic.floats import Floats
from exactloo.arithmetic.forms import Form
from exactloo.arithmetic.residues import Residues, exact_numerators, primes_for, rebuilt
from exactloo.base.column import integers
from exactloo.jit.compiling import native


def test_floats_keep_what_a_plain_sum_would_lose():
    floats = Floats()
    sums = floats.sums(1)
    for mass in [1.0, *[2.0**-54] * 2**15]:
        floats.add(sums, 0, mass)
    assert floats.totals(sums)[0] == 1 + 2.0**-39


@pytest.mark.parametrize(
    "bits", [1, 209, 238, 239, 240, 241, 268, 478, 481, 1911, 1912, 5000, 30_000]
)
def test_remaindering_has_primes_enough_for_any_length(bits):
    denominator = 2**bits - 1
    numerators = [denominator, 1, random.Random(bits).randrange(denominator), 0]

    def residues(primes):
        rows = [[n * pow(denominator, -1, p) % p for p in primes] for n in numerators]
        return np.arange(4), np.array(rows, np.uint64)

    assert exact_numerators(residues, denominator)[1].tolist() == numerators


@pytest.mark.parametrize(("bits", "rows"), [(238, 5000), (1911, 2100), (1912, 300)])
def test_remaindering_many_rows(bits, rows):
    draw, denominator = random.Random(bits), 2**bits - 1
    numerators = np.array(
        [draw.getrandbits(draw.choice([bits, bits // 3])) for _ in range(rows)], object
    )

    def residues(primes):
        columns = [numerators % p * pow(denominator, -1, p) % p for p in primes]
        return np.arange(rows), np.array(columns, np.uint64).T

    assert exact_numerators(residues, denominator)[1].tolist() == numerators.tolist()


@pytest.mark.parametrize("order", [1, 6, 11])
@pytest.mark.parametrize("slack", [1, Fraction(3, 2), 2, 4])
@pytest.mark.parametrize("count", [1, 3, 9])
def test_primes_with_roots_of_unity_are_enough(count, slack, order):
    """The denominator is just under the product of some primes, or a multiple of one."""
    first = primes_for(2**300, order)[:count]
    for denominator in math.prod(first) // slack - 1, first[-1]:
        primes = primes_for(denominator, order)
        numerators = [denominator, denominator - 1, 1, 0]
        rows = [[n * pow(denominator, -1, p) % p for p in primes] for n in numerators]
        found = rebuilt(np.array(rows, np.uint64), primes, denominator)
        assert found.tolist() == numerators


@pytest.mark.parametrize("size", [1, 2**20 - 1, 2**200 - 1])
def test_bernstein_coefficients_fill_their_bits_at_any_scale(size):
    exact = [size, Fraction(-size, 2), 1]
    coefficients, unit = Form(2, 2, integers([size, -size, 1]), 1).bernstein(61)
    assert coefficients.tolist() == [math.ceil(each / unit) for each in exact]
    assert 2**59 <= coefficients[0] <= 2**61


def sum_of_products(arithmetic, values, sums, times):
    for _ in range(times):
        for i in range(3):
            arithmetic.add(sums, 0, values[i] * values[i] * (values[i] + values[2 - i]))


def test_long_sums_of_residues_do_not_overflow():
    primes = [2**30 - gap for gap in (35, 41, 83, 101, 105, 107, 135, 153)]
    arithmetic = Residues.modulo(primes, 1)
    values = [Fraction(-1), Fraction(-2, 3), Fraction(3**100, 7)]
    arguments = arithmetic, arithmetic.constants(values), arithmetic.sums(1), 10**6
    native(sum_of_products, arguments)(*arguments)
    total = 10**6 * sum(
        a * a * (a + b) for a, b in zip(values, values[::-1], strict=True)
    )
    expected = [total.numerator * pow(total.denominator, -1, p) % p for p in primes]
    assert arithmetic.plain(arithmetic.totals(arguments[2])).tolist() == [expected]
