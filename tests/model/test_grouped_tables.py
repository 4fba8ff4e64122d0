"""The tables of counts under labels that are permuted within groups."""

from collections import Counter
from itertools import permutations, product

import numpy as np
import pytest

import exactloo as xl
from exactloo.model.samplings import sampling_of


def grouped(x, y, groups):
    return sampling_of(xl.Sample.from_data(x, y, groups).permuted(), None)


def test_three_labels_against_every_labelling():
    x = [0, 0, 1, 1, 0, 1, 2]
    y = [0, 1, 1, 2, 0, 1, 1]
    expected = Counter()
    for first, second in product(set(permutations(y[:4])), set(permutations(y[4:]))):
        counts = np.zeros((3, 3), int)
        np.add.at(counts, (x, first + second), 1)
        expected[tuple(counts.flat)] += 1
    counts, ways = grouped(x, y, [0] * 4 + [1] * 3).tables
    found = [(tuple(table.flat), way) for table, way in zip(counts, ways, strict=True)]
    assert found == sorted(expected.items())


@pytest.mark.parametrize(("labels", "work"), [(2, (111, 8796)), (3, (4914, 493662))])
def test_the_estimate_that_picks_a_checkpoints_kernel_never_changes(labels, work):
    rows = np.arange(120)
    x = np.maximum(rows % 13 - 10, 0)
    sampling = grouped(x, rows % labels, rows // 12)
    assert sampling.listing_work == work
    assert 1 / 2 < work[0] / len(sampling.tables.ways) < 2
