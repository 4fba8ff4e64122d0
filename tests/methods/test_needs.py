"""A recipe says which shortcut its sums took. One that does not say took it by name."""

import pytest

import exactloo as xl
from exactloo.methods.cells.method import Cells
from exactloo.methods.chain.method import Chain
from exactloo.model.request import Request

PROBLEM = xl.Problem.zipf(3)


@pytest.mark.parametrize(
    ("kind", "learner", "entry", "of", "then"),
    [
        (Cells, xl.Histogram(), "only excess", "loo-train", True),
        (Cells, xl.Histogram(), "only excess", "train-loo", False),
        (Chain, xl.ERM.thresholds(3), "needs", "max_change", [False, False, False]),
        (Chain, xl.ERM.thresholds(3), "needs", "a.max_change", [True, False, False]),
    ],
)
def test_stored_sums_keep_their_layout(kind, learner, entry, of, then):
    request = Request.checked(PROBLEM, {"a": learner}, 6, of)
    silent = kind(request).recipe()
    del silent[entry]
    resumed = kind(request)
    resumed.follow(silent)
    assert resumed.recipe()[entry] == then
    again = kind(request)
    again.follow(resumed.recipe())
    assert again.recipe() == resumed.recipe()
