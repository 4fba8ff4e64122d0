"""Sums of layout 1 took a shortcut under one spelling only, and resume as they were."""

import pytest

import exactloo as xl
from exactloo.methods.cells.method import Cells
from exactloo.methods.chain.method import Chain
from exactloo.model.request import Request


def resumed(kind, learner, of, layout):
    request = Request.checked(xl.Problem.zipf(3), {"a": learner}, 6, of)
    recipe = {**kind(request).recipe(), "layout": layout}
    method = kind(request, recipe)
    assert method.recipe() == recipe  # Else the stored sums would be thrown away.
    return method


@pytest.mark.parametrize(
    ("of", "layout", "only_excess"),
    [("loo-train", 1, True), ("train-loo", 1, False), ("train-loo", 2, True)],
)
def test_cells(of, layout, only_excess):
    method = resumed(Cells, xl.Histogram(), of, layout)
    assert method.way.key_format.only_excess == only_excess


@pytest.mark.parametrize(
    ("of", "layout", "names_f"),
    [("max_change", 1, False), ("a.max_change", 1, True), ("a.max_change", 2, False)],
)
def test_chain(of, layout, names_f):
    assert resumed(Chain, xl.ERM.thresholds(3), of, layout)._needs.identity == names_f
