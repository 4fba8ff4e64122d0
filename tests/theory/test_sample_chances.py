from fractions import Fraction
from math import comb

import exactloo as xl
from exactloo.runtime.options import Options
from exactloo.theory.statements.case import CheckBudget, SampleFits


def test_a_sample_with_over_1e1000_orders_has_its_exact_chance():
    coin = xl.Problem.coin()
    fits = SampleFits(coin, xl.Majority()._on(coin), CheckBudget(Options.checked()))
    sample = (0,) * 2000 + (1,) * 2000
    assert fits.chance(sample) == Fraction(comb(4000, 2000), 2**4000)
