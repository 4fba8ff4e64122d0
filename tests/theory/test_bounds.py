import math
import pickle
from fractions import Fraction as F
from functools import partial
from itertools import count, product

import pytest

import exactloo as xl
from exactloo import bounds
from exactloo.arithmetic.balls import compare, root


def r(d, m, a, b):
    return math.sqrt((d + 1) * (math.log(a * m / d) + b) / m)


def vc(d, m, delta):
    return 2 * math.sqrt((d * (math.log(2 * m / d) + 1) + math.log(9 / delta)) / m)


BASE, BETAS, GAMMAS = (3, 500, 0.2), (0.03, 0.05), (0.07, 0.11)
FORMULAS = [
    (bounds.uniform_convergence(*BASE), vc(*BASE)),
    (bounds.hypothesis_stable_gap(500, 0.2, *BETAS), math.sqrt((0.001 + 0.24) / 0.2)),
    (
        bounds.error_stable_gap(*BASE, *BETAS, *GAMMAS),
        (3 * r(3, 500, 9, 1) + 0.32) / 0.2,
    ),
    (
        bounds.error_stable_gap(*BASE, *BETAS, *GAMMAS, form="corrected"),
        (3 * r(3, 500, 2, 1) + 0.33) / 0.2,
    ),
    (bounds.erm_error_stability(*BASE, 0.01), 0.01 + 2 * vc(3, 499, 0.1)),
    (bounds.erm_gap(*BASE), 8 * r(3, 500, 9, 2) / 0.2),
    (bounds.near_erm_gap(*BASE, 0.01), (8 * r(3, 500, 2, 2) + 0.01) / 0.2),
    (bounds.randomized_gap(*BASE, *BETAS, *GAMMAS), (3 * r(3, 500, 2, 1) + 0.32) / 0.2),
    (bounds.gibbs_shortfall(500, 0.2), math.sqrt(math.log(5) / 500)),
    (bounds.gibbs_shortfall(500, 0.2, form="corrected"), math.sqrt(math.log(5) / 1000)),
    (bounds.gibbs_shortfall(500, 0.2, c=0.5), math.sqrt(math.log(5) / 2000)),
    (bounds.gibbs_overestimate(*BASE, *BETAS)[0], 0.4 + 3 * 0.03**0.5),
    (
        bounds.gibbs_overestimate(*BASE, *BETAS)[1],
        2 * 0.03**0.5 + 0.2 + 4 * vc(*BASE) + (math.log(5) / 500) ** 0.5,
    ),
    (
        bounds.gibbs_gap(*BASE, *BETAS),
        (10 * r(3, 500, 9, 1) + 8 * 0.03**0.5 + 0.25) / 0.2,
    ),
    (
        bounds.gibbs_gap(*BASE, *BETAS, form="corrected"),
        (11 * r(3, 500, 9, 1) + 9 * 0.03**0.5 + 0.25) / 0.2,
    ),
    (bounds.unstable_tail(0.9, 0.4, 0.05), 0.13),
    (bounds.central_mass(5), 5 / 16),
    (bounds.majority_training(3), (6 * math.pi) ** -0.5),
    (bounds.majority_weak(36, 0.75), math.exp(-2)),
    (bounds.missed_minimizer(3, 16, 0.5), 3 * math.exp(-2)),
]


@pytest.mark.parametrize(("found", "expected"), FORMULAS)
def test_formulas(found, expected):
    assert found == pytest.approx(expected, rel=1e-13, abs=0)
    assert pickle.loads(pickle.dumps(found)) == found


@pytest.mark.parametrize(
    ("bound", "first"),
    [
        (lambda m: bounds.uniform_convergence(1, m, 1), 30),
        (lambda m: bounds.randomized_gap(1, m, 1), 117),
        (lambda m: bounds.error_stable_gap(1, m, 1, form="printed"), 148),
        (lambda m: bounds.erm_error_stability(1, m, 1), 155),
        (lambda m: bounds.gibbs_overestimate(1, m, "1/2")[1], 764),
        (lambda m: bounds.near_erm_gap(1, m, 1), 1259),
        (lambda m: bounds.erm_gap(1, m, 1), 1471),
        (lambda m: bounds.gibbs_gap(1, m, 1, form="printed"), 2177),
    ],
)
def test_the_first_size_at_which_a_bound_says_anything(bound, first):
    assert next(m for m in count(3) if bound(m) < 1) == first


@pytest.mark.parametrize(
    ("general", "of_root", "of_beta1"),
    [
        (bounds.randomized_gap, 5, 3),
        (partial(bounds.error_stable_gap, form="corrected"), 8, 1),
    ],
)
def test_where_the_constants_of_the_gibbs_bound_come_from(general, of_root, of_beta1):
    """As beta1 <= sqrt(beta1), KR-Thm4.5 gives the printed 5 + 3 in KR-Thm4.4, and 8 + 1 in our KR-Thm4.1."""

    def added(rooted, beta2):
        def chain(*betas):
            return general(
                1,
                10**6,
                1,
                *betas,
                *bounds.gibbs_overestimate(1, 10**6, "1/1000", *betas),
            )

        return chain(rooted**2, beta2) - chain(0, 0)

    rooted = F(1, 10)
    expected = of_root * rooted + of_beta1 * rooted**2 + 5 * F(1, 7)
    assert added(rooted, F(1, 7)) == pytest.approx(expected, rel=1e-12, abs=0)


def test_the_printed_ten_of_the_gibbs_bound_is_within_reach_of_the_papers_steps():
    for d, m in product(
        [1, 2, 5, 10, 20, 100, 10**4, 10**8], [10**k for k in range(4, 21, 2)]
    ):
        if d < m and (printed := bounds.gibbs_gap(d, m, 1, form="printed")) < 1:
            free = F(1, math.isqrt(m))
            gammas = bounds.gibbs_overestimate(d, m, free)
            assert (
                bounds.uniform_convergence(d, m, free) + free + sum(gammas) < printed
            )  # KR's equation 18.


@pytest.mark.parametrize("p", [0, "1/3", "1/2", 1])
def test_lead_masses_sum_to_tie_masses(p):
    for n in range(7):
        masses = [bounds.lead_mass(n, p, lead) for lead in range(3)]
        assert masses[0] + 2 * sum(masses[1:]) == xl.tie_mass(
            n, disagreement=p, within=2
        )
        assert masses[0] == xl.tie_mass(n, disagreement=p)


@pytest.mark.parametrize("p", [F(1, 3), F(1)])
def test_lead_masses_against_their_sum(p):
    for n, j in product(range(7), range(8)):
        terms = (
            math.comb(n, k)
            * (p / 2) ** k
            * (1 - p) ** (n - k)
            * math.comb(k, (k + j) // 2)
            for k in range(j, n + 1, 2)
        )
        assert bounds.lead_mass(n, p, j) == sum(terms)


def test_rounding_decides_no_comparison():
    below = F(math.isqrt(2 * 10**400), 10**200)
    assert (compare(below, root(F(2))), compare(below + F(1, 10**200), root(F(2)))) == (
        -1,
        1,
    )
    assert compare(F(1, 3), bounds.hypothesis_stable_gap(9, "1/2")) == 0
    assert compare(F(1, 10**5000), bounds.missed_minimizer(1, 10**4, 1)) == -1


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: bounds.erm_gap(5, 5, 0.1), "d must be less than the 5 examples"),
        (lambda: bounds.erm_gap(1, 5, 0), "delta must be more than 0"),
        (lambda: bounds.gibbs_gap(1, 5, 0.1, 2), "beta1 must be from 0 to 1"),
        (lambda: bounds.gibbs_gap(1, 5, 0.1, 0, -1), "beta2 must not be negative"),
        (lambda: bounds.gibbs_gap(1, 5, 0.1, form="print"), "did you mean 'printed'"),
        (lambda: bounds.majority_weak(5, 0.5), "p must be more than 1/2"),
        (
            lambda: bounds.central_mass(10**20),
            "central mass at n = 1e.20 would need about",
        ),
        (
            lambda: bounds.lead_mass(10**20, 1, 0),
            "lead mass at n = 1e.20 would need about",
        ),
    ],
)
def test_bad_input(call, message):
    with pytest.raises(xl.ExactlooError, match=message):
        call()
