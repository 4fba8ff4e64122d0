import pickle
from fractions import Fraction

import pytest

import exactloo as xl
from exactloo.results import law


def test_one_lookup_or_the_length_reduces_few_fractions(monkeypatch):
    m, reduced, made = 4000, law.reduced, []
    result = xl.distribution(xl.Problem.coin("1/3"), xl.Majority(), m)
    monkeypatch.setattr(
        law, "reduced", lambda *ratio: made.append(ratio) or reduced(*ratio)
    )
    found = (
        result.pmf[Fraction(1, 4)],
        len(result.pmf),
        0.25 in result.pmf,
        Fraction(1, 7) in result.pmf,
    )
    assert repr(result.pmf).endswith(f"... and {m // 2 - 29:,} more}}")
    assert len(made) < 100
    whole = dict(result.pmf)
    assert found == (whole[Fraction(1, 4)], len(whole), True, False)


@pytest.mark.parametrize("exact", [True, False])
@pytest.mark.parametrize("of", ["deviation", ("loo",), ("deviation", "train", "true")])
@pytest.mark.parametrize("scale", [1, 10**30])
def test_a_lookup_finds_just_what_iterating_does(of, exact, scale):
    def pmf():
        problem = xl.Problem.from_weights([[3 * scale, 1], [scale + 1, 2 * scale]])
        return xl.distribution(problem, xl.Histogram(), 4, of, exact=exact).pmf

    whole, lazy = dict(pmf()), pickle.loads(pickle.dumps(pmf()))
    assert {key: lazy[key] for key in whole} == whole
    for key in whole:
        parts = key if isinstance(key, tuple) else (key,)
        nudged = [
            (*parts[:-1], parts[-1] + step)
            for step in (Fraction(1, 4), Fraction(1, 10**40), -(10**40))
        ]
        for other in [
            *nudged,
            *(each[-1] for each in nudged),
            parts,
            parts[0],
            parts * 2,
            (),
            "x",
            None,
        ]:
            assert lazy.get(other) == whole.get(other)
