"""The overlaps of folds against each scheme's own fits, and the ways to moments."""

import pickle
from collections import defaultdict
from fractions import Fraction
from itertools import permutations, product

import pytest

import exactloo as xl
from exactloo.methods.cells.bootstrap_moments import BootstrapMoments
from exactloo.methods.cells.moments import CellMoments
from exactloo.methods.lattice.method import Lattice
from exactloo.methods.repeated import RepeatedCounts, RepeatedSequences
from exactloo.methods.shared.events import EVENT_SCOPE, folds_of
from exactloo.model.request import Request
from exactloo.model.schemes import (
    Holdout,
    KFold,
    LeaveOneOut,
    LeavePOut,
    Repeated,
    Stratified,
)
from exactloo.runtime.checkpoint import CannotResume

SCHEMES = [
    LeaveOneOut(),
    Holdout(2),
    KFold(2),
    KFold(3),
    Stratified(2),
    Stratified(3),
    LeavePOut(2),
    Repeated(KFold(2), 1),
    Repeated(KFold(2), 3),
    Repeated(Holdout(2), 2),
]


def listed_pairs(scheme, sizes):
    """The mean number of each kind of pair of folds, over all orders of the sample."""
    labels = [y for y, size in enumerate(sizes) for _ in range(size)]
    orders = list(permutations(range(len(labels))))
    run = getattr(scheme, "run", scheme)
    same_run = Fraction(1, getattr(scheme, "runs", 1))
    found = defaultdict(Fraction)

    def folds(order):
        fits = run.fits_on([labels[example] for example in order])
        return [frozenset(order[position] for position in fit.tested) for fit in fits]

    def count(one, other, one_fit, weight):
        regions = one & other, one - other, other - one
        by_label = [
            tuple(sum(labels[example] == y for example in region) for y in range(2))
            for region in regions
        ]
        found[*by_label, one_fit] += weight

    mean_number = defaultdict(Fraction)
    for order in orders:
        for fold in folds(order):
            mean_number[fold] += Fraction(1, len(orders))
        for one, other in product(folds(order), repeat=2):
            count(one, other, one == other, same_run / len(orders))
    for one, other in product(mean_number, repeat=2):
        pairs = mean_number[one] * mean_number[other]
        count(one, other, False, (1 - same_run) * pairs)
    return {kind: number for kind, number in found.items() if number}


def test_every_scheme_in_the_scope_is_checked():
    assert set(map(type, SCHEMES)) == set(EVENT_SCOPE.schemes)


@pytest.mark.parametrize("sizes", [(3, 2), (1, 4), (4, 0)])
@pytest.mark.parametrize("scheme", SCHEMES, ids=repr)
def test_the_overlaps_are_those_of_the_listed_fits(scheme, sizes):
    found = defaultdict(Fraction)
    for number, *kind in folds_of(scheme).pairs(sizes):
        found[tuple(kind)] += number
    assert found == listed_pairs(scheme, sizes)


@pytest.mark.parametrize("scheme", SCHEMES, ids=repr)
def test_a_subclass_inherits_no_overlaps(scheme):
    other = type("Other", (type(scheme),), {})(**vars(scheme))
    assert EVENT_SCOPE.serves(scheme)
    assert not EVENT_SCOPE.serves(other)


WAYS = [
    (CellMoments, "kfold_2"),
    (BootstrapMoments, "b632"),
    (Lattice, "kfold_2"),
    (RepeatedCounts, "repeated_2_3"),
    (RepeatedSequences, "repeated_2_3"),
]


def request_for(of):
    return Request.checked(xl.Problem.zipf(2), xl.Histogram(), 4, of)


@pytest.mark.parametrize(("kind", "of"), WAYS)
def test_a_way_to_moments_follows_its_recipe(kind, of):
    request = request_for(of)
    recipe = dict(kind(request).recipe())
    has_kernels = "arithmetic" in recipe
    if has_kernels:
        assert recipe["arithmetic"] == "rationals"
        recipe["arithmetic"] = "residues"
    resumed = pickle.loads(pickle.dumps(kind(request, recipe)))
    assert resumed.recipe() == recipe
    assert resumed.cost().compiles == has_kernels


@pytest.mark.parametrize(("kind", "of"), WAYS)
def test_a_way_to_moments_refuses_a_later_layout(kind, of):
    request = request_for(of)
    with pytest.raises(CannotResume, match="later exactloo"):
        kind(request, {**kind(request).recipe(), "layout": 99})
