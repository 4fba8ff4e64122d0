import numpy as np
import pytest

from exactloo.validation import draws


@pytest.mark.parametrize(
    "sizes",
    [(1,), (256,), (257,), (1, 256), (256, 1), (16, 16), (255, 258), (7, 40, 3)],
)
def test_distinct_rows_at_the_edges_of_each_type(sizes, monkeypatch):
    monkeypatch.setattr(draws, "_SLICE", 100)
    rng = np.random.default_rng(0)
    table = np.column_stack(
        [rng.permutation(np.arange(3000) % size) / 8 for size in sizes]
    )
    rows, order = draws.distinct_rows(table)
    found = rows, order, draws.counts_of(order, len(rows))
    for ours, numpys in zip(
        found, np.unique(table, False, True, True, axis=0), strict=True
    ):
        assert ours.ravel().tolist() == numpys.ravel().tolist()
