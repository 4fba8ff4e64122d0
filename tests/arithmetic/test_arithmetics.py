import random
from fractions import Fraction

import numpy as np
import pytest

from exactloo.arithmetic.floats import Floats
from exactloo.arithmetic.residues import Residues, exact_numerators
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
