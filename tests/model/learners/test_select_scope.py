"""`Select` chooses only by the schemes that it lists."""

from dataclasses import replace

import pytest

import exactloo as xl
from exactloo.model.quantities import QUANTITIES
from tests.test_extending import Pairs, PairsAsKFold, PairsAsLoo


@pytest.mark.parametrize("scheme", [Pairs(), PairsAsLoo(), PairsAsKFold(2)], ids=repr)
def test_another_scheme_is_refused(scheme, monkeypatch):
    monkeypatch.setitem(QUANTITIES, "toy", replace(QUANTITIES["loo"], scheme=scheme))
    with pytest.raises(xl.ExactlooError, match="not written for the folds of by='toy'"):
        xl.Select([xl.Histogram(), xl.Majority()], "toy")
