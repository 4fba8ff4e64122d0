"""Compiled residues at their greatest values, which ordinary numbers seldom reach."""

import numpy as np
import pytest

from exactloo.arithmetic.prime_fields import PrimeFields
from exactloo.methods.cells.kfold.roots import TOGETHER, Dots

PRIME = 2**30 - 35
LONGEST = 80


def dot_products(dots, left, right, out, sums):
    dots.multiply_out(left, right, 0, out, sums)


@pytest.mark.parametrize("least", [PRIME - 1, PRIME - PRIME // 8, 0])
def test_dot_products_of_every_length_are_reduced_in_full(least):
    """Stored numbers are x R mod p, so the stored sum is that of the products over R."""
    field = PrimeFields([PRIME], compiled=True)
    generator = np.random.default_rng(0)
    left = generator.integers(least, PRIME, LONGEST, np.uint32)
    right = generator.integers(least, PRIME, (LONGEST, field.lanes), np.uint32)
    lengths = np.arange(1, LONGEST + 1)
    targets = np.arange(LONGEST * TOGETHER).reshape(LONGEST, TOGETHER)
    dots = Dots(targets, up=np.zeros_like(targets), down=lengths - 1, length=lengths)
    out = field.zeros(targets.size)

    field.call(dot_products, dots, left, field.view(right), field.view(out), field.sums)

    for length, places in zip(lengths, targets, strict=True):
        total = left[:length].astype(object) @ right[:length][::-1].astype(object)
        stored = total * pow(2**32, -1, PRIME) % PRIME
        assert out[places].tolist() == [stored.tolist()] * TOGETHER
