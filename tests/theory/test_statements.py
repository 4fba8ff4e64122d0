import json
import pickle
import re
from dataclasses import replace
from fractions import Fraction as F
from itertools import combinations, product
from math import comb

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import exactloo as xl
from exactloo import constructions as made
from exactloo.model.learners import rules
from exactloo.results.distribution import Distribution
from exactloo.results.output import render
from exactloo.theory import bounds
from exactloo.theory.statements import case as cases
from exactloo.theory.statements import kr_erm
from exactloo.theory.statements.calls import STATEMENTS
from exactloo.theory.statements.case import Case, HypothesisClass, SampleFits

pytestmark = pytest.mark.usefixtures("as_python")

COIN, CONSTANTS = xl.Problem.coin(), [[0], [1]]
FAIR, BIASED = made.fair_majority(), (xl.Problem.coin("3/4"), xl.Majority())
MINORITY = xl.CountRule(lambda counts, x: int(counts[0, 1] < counts[0, 0]))
VOTE = xl.CountRule(lambda counts, x: int(counts[0, 1] > counts[0, 0]))
FIRST_BREAKS_TIES = xl.SequenceRule(
    lambda xs, ys, x: (
        int(2 * ys.sum() > len(ys)) if 2 * ys.sum() != len(ys) or not len(ys) else ys[0]
    )
)


@pytest.fixture(autouse=True)
def _rules_stay_python(monkeypatch):
    on = rules.OwnRule._on

    def uncompiled(*given):
        spec = on(*given)
        return replace(spec, user_code=spec.user_code._replace(compile=lambda: None))

    monkeypatch.setattr(rules.OwnRule, "_on", uncompiled)


def test_claims_cover_every_statement_with_the_expected_verdict():
    found = xl.claims()
    assert not found.unexpected
    assert len(STATEMENTS) == 27
    assert [
        (check.statement, check.verdict) for check in found if check.form == "corrected"
    ] == [
        (name, "holds") for name in STATEMENTS for _ in range(1 + (name == "RS-Thm2.5"))
    ]
    assert {
        (check.statement, check.form) for check in found if check.verdict != "holds"
    } == {
        (name, "printed")
        for name in [
            "KR-Lem4.3",
            "KR-Thm4.3",
            "KR-Thm4.4",
            "KR-Lem4.5",
            "KR-Thm4.7",
            "KR-Thm5.2",
            "KR-Thm5.3",
            "KR-Thm5.4",
            "RS-Thm2.5",
            "RS-Eq4",
        ]
    }
    assert len(repr(found).splitlines()) == 4 + len(found)
    assert pickle.loads(pickle.dumps(found[0])) == found[0]


def shown(found, name):
    """What the view of a check has on the line with this name, or None."""
    line = re.search(f"^{name}  +(.*)$", repr(found), re.MULTILINE)
    return line and line[1]


def test_claims_check_every_statement_as_printed_and_say_corrected_only_of_a_flaw():
    forms = {form: set() for form in ("printed", "corrected", "variant")}
    flawed, credits = set(), {}
    for row in json.loads(render(xl.claims(), "json"))["rows"]:
        forms[row["form"]].add(row["statement"])
        if row["flaw"]:
            flawed.add(row["statement"])
        if row["credit"]:
            credits[row["statement"]] = row["credit"]
    assert forms["printed"] == set(STATEMENTS)
    assert forms["corrected"] == flawed - {
        "KR-Lem4.5"
    }  # Its flaw is in the proof alone.
    assert forms["variant"] == {
        *(
            "KR-Thm3.1",
            "KR-Thm4.1",
            "KR-Lem4.4",
            "KR-Lem4.5",
            "KR-Thm4.6",
            "RS-Thm2.5",
            "RS-Eq1",
            "RS-Lem3.1",
        )
    }
    assert credits == {
        "KR-Thm2.1": "Vapnik",
        "KR-Thm3.1": "Devroye and Wagner",
        "RS-Thm2.5": "Kutin and Niyogi",
        "RS-Thm2.6": "Kutin and Niyogi",
    }


@pytest.mark.parametrize("name", STATEMENTS)
def test_our_form_is_shown_as_printed_just_where_it_is_the_same(name):
    example = STATEMENTS[name].demonstrations[0]
    ours, printed = (
        xl.check(name, *example.make(), min(example.m, 16), form=form)
        for form in ("corrected", "printed")
    )
    assert (ours.form, printed.form, shown(printed, "form")) == (
        "corrected",
        "printed",
        "printed",
    )
    assert (shown(ours, "form") == "printed") == (ours.parts == printed.parts)


def test_a_check_credits_a_quoted_theorem():
    assert (
        shown(xl.check("RS-Thm2.5", *FAIR, 4), "credit")
        == "Kutin and Niyogi, as quoted in the paper"
    )
    assert shown(xl.check("RS-Thm3.2", *FAIR, 4), "credit") is None


@pytest.mark.parametrize(
    ("name", "bound", "delta"),
    [
        ("KR-Thm4.1", bounds.error_stable_gap, "1/2"),
        ("KR-Thm4.6", bounds.gibbs_gap, "3/4"),
    ],
)
def test_claims_check_the_printed_constants(name, bound, delta):
    printed, ours = xl.claims(name)
    assert (printed.form, printed.verdict) == ("printed", "holds")
    assert (
        printed.bound == float(bound(1, printed.m, delta, form="printed")) != ours.bound
    )


@pytest.mark.parametrize("m", [2, 3, 6])
@pytest.mark.parametrize("pair", [FAIR, BIASED, made.tied_minimizers()])
def test_erm_never_meets_the_printed_premise_on_near_erm(pair, m):
    found = xl.check("KR-Thm4.3", *pair, m, form="printed")
    chance = xl.distribution(*pair, m, "loo-train").pmf[0]
    assert found.verdict == "not applicable"
    assert (
        found.reason
        == f"loo is at or below the training error with probability {chance}"
    )
    assert xl.check("KR-Thm4.3", *pair, m).verdict == "vacuous"


def test_the_dropped_term_of_the_majority_bound_is_named():
    assert "O(1), which is taken as 0" in shown(
        xl.check("RS-Thm2.5", *BIASED, 4, form="printed"), "note"
    )


def wrong_law(of, function):
    """Plants a function of the true quantity in its place."""

    def plant(monkeypatch):
        law = Case.law

        def planted(case, name):
            found = law(case, name)
            return found.map(function, found.of) if name == of else found

        monkeypatch.setattr(Case, "law", planted)

    return plant


def wrong(owner, name, function):
    def plant(monkeypatch):
        true = getattr(owner, name)
        monkeypatch.setattr(
            owner, name, lambda *given, **named: function(true(*given, **named))
        )

    return plant


WIDE_GAP = wrong_law("deviation", lambda gap: 1)
PLANTS = {
    "KR-Thm2.1": wrong_law("train-true", lambda gap: gap + F(1, 3)),
    "KR-Thm3.1": WIDE_GAP,
    "KR-Thm3.2": wrong_law("distance", lambda distance: distance + F(1, 10**30)),
    "KR-Lem4.1": wrong_law("loo", lambda loo: loo + F(1, 10**30)),
    "KR-Thm4.1": WIDE_GAP,
    "KR-Lem4.2": wrong_law("error_change", lambda change: 20 * change),
    "KR-Lem4.3": wrong(Case, "instability", lambda delta: delta + F(1, 10**30)),
    "KR-Thm4.2": WIDE_GAP,
    "KR-Thm4.3": WIDE_GAP,
    "KR-Thm4.4": WIDE_GAP,
    "KR-Lem4.4": wrong(SampleFits, "errs", lambda chance: 1 - chance),
    "KR-Lem4.5": wrong(bounds, "gibbs_shortfall", lambda bound: F(bound) / 2),
    "KR-Thm4.5": wrong_law("loo-train", lambda gap: -1),
    "KR-Thm4.6": WIDE_GAP,
    "KR-Thm4.7": wrong_law(("loo", "train"), lambda loo, train: (train, loo)),
    "KR-Thm5.1": wrong_law("deviation", lambda gap: -gap),
    "KR-Thm5.2": wrong_law("deviation", lambda gap: 0),
    "KR-Thm5.3": wrong_law("deviation", lambda gap: 0),
    "KR-Thm5.4": wrong_law("deviation", lambda gap: gap / 2),
    "RS-Thm2.5": wrong(Case, "instability", lambda delta: delta / 2),
    "RS-Thm2.6": wrong(Case, "instability", lambda delta: F(1, 2)),
    "RS-Eq1": wrong(Distribution, "sf", lambda chance: 1),
    "RS-Eq2": wrong(HypothesisClass, "mass", lambda mass: mass + F(1, 100)),
    "RS-Eq3": wrong(cases, "tie_mass", lambda mass: mass + F(1, 10**30)),
    "RS-Eq4": wrong(SampleFits, "errs", lambda chance: 0),
    "RS-Lem3.1": wrong(Case, "instability", lambda delta: delta + F(1, 10**30)),
    "RS-Thm3.2": wrong(Case, "instability", lambda delta: delta + F(1, 10**30)),
}


@pytest.mark.parametrize("name", STATEMENTS)
def test_every_check_fails_on_a_planted_value(name, monkeypatch):
    PLANTS[name](monkeypatch)
    found = xl.claims(name)
    assert found[-1].verdict == "violated"
    assert found[-1] in found.unexpected


@pytest.mark.parametrize(
    ("names", "pair", "m", "reason"),
    [
        (
            "KR-Lem4.2 KR-Lem4.3 KR-Thm4.2 KR-Thm5.1 KR-Thm5.2 RS-Thm2.5",
            (COIN, MINORITY),
            6,
            "not ERM",
        ),
        ("RS-Eq1 RS-Eq4 RS-Lem3.1 RS-Thm3.2", made.gibbs_coin(), 2, "not ERM"),
        ("KR-Thm3.2 RS-Thm2.6", (xl.Problem.coin(1), MINORITY), 2, "not ERM"),
        (
            "KR-Thm3.1 KR-Lem4.1 KR-Thm4.1 KR-Thm4.4 KR-Thm5.3 RS-Eq4",
            (COIN, FIRST_BREAKS_TIES),
            3,
            "not symm",
        ),
        (
            "KR-Thm4.1 KR-Thm4.3",
            made.fair_majority(ties="random"),
            3,
            "not deterministic",
        ),
        ("KR-Lem4.5 KR-Thm4.5 KR-Thm4.6", (COIN, MINORITY), 3, "lacks the property"),
        ("KR-Thm4.3", (COIN, MINORITY), 3, "below the training error"),
        ("KR-Thm3.2", FAIR, 3, "target is not in the class"),
        ("KR-Thm2.1 KR-Lem4.2", FAIR, 4, "needs m of at least"),
        ("KR-Lem4.4 KR-Thm4.7", FAIR, 3, "it is about"),
        ("KR-Thm5.2 KR-Thm5.4", FAIR, 4, "its own construction"),
        ("KR-Thm5.3", FAIR, 4, "lacks error stability"),
        ("KR-Thm5.1", BIASED, 4, "equally likely"),
        ("KR-Thm5.1", made.fair_majority(ties="random"), 4, "fixed order"),
        ("RS-Thm2.5", (xl.Problem.coin("1/3"), xl.Majority()), 4, "at least 1/2"),
        ("RS-Thm2.6", FAIR, 4, "exactly 1 risk minimiser, and the class has 2"),
        (
            "RS-Eq1 RS-Eq2 RS-Eq3 RS-Eq4 RS-Lem3.1 RS-Thm3.2",
            BIASED,
            4,
            "2 risk minimisers, and the class has 1",
        ),
    ],
)
def test_a_failed_condition_is_named(names, pair, m, reason):
    for name in names.split():
        found = xl.check(name, *pair, m, hypotheses=CONSTANTS, form="printed")
        assert (found.verdict, found.value, found.bound) == (
            "not applicable",
            None,
            None,
        )
        assert reason in found.reason


@pytest.mark.parametrize(
    ("name", "pair", "arguments", "reason"),
    [
        ("KR-Thm4.2", (COIN, VOTE), {}, "states none"),
        (
            "KR-Thm4.3",
            (COIN, MINORITY),
            {"hypotheses": CONSTANTS},
            "loo is below the training error",
        ),
        ("KR-Thm4.2", FAIR, {"hypotheses": [[0]]}, "the class has 0"),
        ("KR-Thm4.2", (xl.Problem.zipf(3), xl.Histogram()), {}, "the class has 3"),
        (
            "KR-Thm4.4",
            (xl.Problem.zipf(2), xl.Histogram()),
            {"hypotheses": [[0, 0], [1, 1]]},
            "not in the class",
        ),
        (
            "KR-Thm4.2",
            (xl.Problem.from_weights([[1, 1, 1]]), xl.Majority()),
            {},
            "two labels",
        ),
        ("KR-Thm3.1", made.random_signs(), {}, "squared loss"),
        ("KR-Thm3.1", FAIR, {"beta1": 0, "beta2": 0}, "least beta1 is 1/4"),
        ("KR-Thm5.2", made.switches(), {}, "even m"),
        ("RS-Thm2.5", made.two_minimizers(), {}, "two constants"),
        (
            "RS-Thm2.6",
            (xl.Problem([[1, 0], [0, 0]]), xl.Histogram("random")),
            {},
            "probability 0",
        ),
        (
            "RS-Eq4",
            (made.two_minimizers()[0], xl.Histogram()),
            {},
            "class of two hypotheses",
        ),
    ],
)
def test_other_obstacles(name, pair, arguments, reason):
    assert reason in xl.check(name, *pair, 3, **arguments).reason


@pytest.mark.parametrize(
    "name", [name for name in STATEMENTS if name not in ("KR-Thm5.1", "RS-Thm2.5")]
)
def test_an_own_rule_gets_the_verdict_of_its_built_in_twin(name):
    own, built_in = (
        xl.check(name, COIN, rule, 6, hypotheses=CONSTANTS)
        for rule in (VOTE, xl.Majority())
    )
    assert (own.verdict, own.parts[:1]) == (built_in.verdict, built_in.parts[:1])


def test_a_rule_that_tosses_only_on_some_samples():
    rule = xl.CountRule(
        lambda counts, x: (
            [1, 1] if counts.min() == counts.max() == 2 else counts[0].argmax()
        )
    )
    assert (
        "not deterministic"
        in xl.check("KR-Thm4.1", COIN, rule, 4, hypotheses=CONSTANTS).reason
    )


@pytest.mark.parametrize(
    "name",
    [
        "KR-Thm2.1",
        "KR-Thm3.1",
        "KR-Thm4.1",
        "KR-Lem4.2",
        "KR-Thm4.2",
        "KR-Thm4.3",
        "KR-Thm4.4",
        "KR-Thm4.5",
        "KR-Thm4.6",
    ],
)
def test_small_samples_are_vacuous(name):
    found = xl.check(name, *FAIR, 10)
    assert found.verdict == "vacuous"
    with pytest.raises(xl.ExactlooError, match="neither true nor false"):
        bool(found)


def test_the_verdict_turns_where_the_bound_passes_one():
    found = [
        xl.check("KR-Thm4.2", *FAIR, m, delta="0.9999").verdict for m in (1470, 1472)
    ]
    assert found == ["vacuous", "holds"]


def test_parameters_are_the_tightest_unless_given():
    def betas(**given):
        found = xl.check("KR-Thm3.1", xl.Problem.zipf(3), xl.Histogram(), 4, **given)
        return found._facts["beta1"], found._facts["beta2"]

    law = xl.distribution(xl.Problem.zipf(3), xl.Histogram(), 4, "distance")
    assert sum(betas()) == min(law.sf(t) + t for t in law.pmf)
    assert betas(beta2="1/3") == (law.sf("1/3"), F(1, 3))
    assert betas(beta1=0) == (0, max(law.pmf))
    assert betas(beta1=law.sf("1/3")) == (
        law.sf("1/3"),
        max(t for t in law.pmf if t <= F(1, 3)),
    )


def test_uniform_convergence_against_every_sample():
    problem, learner = xl.Problem.from_weights([[3, 1], [0, 2]]), xl.ERM.thresholds(2)
    cells, law = {(0, 0): F(1, 2), (0, 1): F(1, 6), (1, 1): F(1, 3)}, {}
    for sample in product(cells, repeat=5):
        worst = max(
            abs(
                F(sum(int(h[x] != y) for x, y in sample), 5)
                - sum(p for (x, y), p in cells.items() if h[x] != y)
            )
            for h in learner.hypotheses
        )
        law[worst] = law.get(worst, 0) + np.prod([cells[z] for z in sample])
    for delta in F(1, 2), F(1, 10), F(1, 100):
        least = min(
            t for t in law if sum(p for value, p in law.items() if value > t) <= delta
        )
        assert xl.check("KR-Thm2.1", problem, learner, 5, delta=delta).value == least


def test_uniform_convergence_in_machine_code(monkeypatch):
    arguments = "KR-Thm2.1", xl.Problem.zipf(2), xl.ERM.thresholds(2), 9
    expected = xl.check(*arguments)
    monkeypatch.setattr(kr_erm, "_FEW_SAMPLES", 0)
    monkeypatch.setattr("exactloo.runtime.prices.PYTHON_SLOWNESS", 10**6)
    assert xl.check(*arguments) == expected


def test_uniform_convergence_with_long_probabilities():
    found = xl.check("KR-Thm2.1", xl.Problem.coin(F(1, 10**30)), xl.Majority(), 5)
    assert found.value == F(1, 10**30)


def test_the_constant_in_the_proof_of_the_gibbs_lemma():
    found = xl.check("KR-Lem4.5", *made.gibbs_coin(), 2, delta="1/5", c="1/2")
    assert (found.verdict, found._facts["Pr[above the bound] there"]) == (
        "violated",
        F(81, 361),
    )
    assert (
        xl.check(
            "KR-Lem4.5", *made.gibbs_coin(), 2, delta="1/5", form="printed"
        ).verdict
        == "holds"
    )


def test_the_gibbs_lemma_shows_its_constant():
    proof, lemma, ours = found = xl.claims("KR-Lem4.5")
    assert [shown(check, "c") for check in found] == ["1/2 (0.5)", "1", "1/sqrt(2)"]
    assert (proof.verdict, lemma.verdict, ours.verdict) == (
        "violated",
        "holds",
        "holds",
    )
    assert "c = 1/2, with log as ln" in repr(found)


def test_the_constant_in_the_proof_with_logarithms_to_base_two():
    below, above = F(600, 1000), F(601, 1000)
    assert below < 1 / 2 / np.sqrt(np.log(2)) < above
    assert (
        xl.check("KR-Lem4.5", *made.gibbs_coin(), 2, delta="1/5", c=below).verdict
        == "holds"
    )
    found = xl.check(
        "KR-Lem4.5", *made.gibbs_coin("99/100"), 24, delta="1/10000", c=above
    )
    assert (found.verdict, found.value) == ("violated", F(3, 8))
    # With 12 examples of each label, train has mean 1/2, and each held-out fit errs with probability 100/199.
    few = sum(F(comb(24, k) * 100**k * 99 ** (24 - k), 199**24) for k in range(4))
    assert found._facts["Pr[above the bound] there"] == few > F(1, 10000)


def test_the_gibbs_lemma_may_fail_with_probability_just_delta():
    at, below = (
        xl.check(
            "KR-Lem4.5", *made.gibbs_coin(), 2, delta=F(81, 361) - less, c="1/2"
        ).value
        for less in (0, F(1, 10**30))
    )
    assert at < below == F(1, 2)


def test_both_sides_of_the_bound_on_several_minimizers():
    pair, p = (made.two_minimizers()[0], xl.ERM([[0, 1], [0, 0], [1, 0]])), F(1, 2)
    tie, lead = (bounds.lead_mass(4, p, j) for j in (0, 1))
    missed = xl.distribution(*pair, 5, "true").sf(F(1, 4))
    lower, upper, _ = xl.check("RS-Thm3.2", *pair, 5).parts
    assert missed > 0
    assert (lower.bound, upper.bound) == (
        p / 2 * (tie + lead),
        p * (tie + 2 * lead) + 2 * missed,
    )


@pytest.mark.parametrize(
    ("ties", "p"), list(product(["first", "last", "random"], ["1/2", "2/3", 1]))
)
def test_the_majority_formulas(ties, p):
    for m, table in product(range(2, 8), (CONSTANTS, CONSTANTS[::-1])):
        found = xl.check(
            "RS-Thm2.5", xl.Problem.coin(p), xl.ERM(table, ties), m, form="corrected"
        )
        assert (found.verdict, found.parts[0].relation) == ("holds", "=")


def test_ties_that_depend_on_order_double_the_instability():
    found = xl.check("RS-Thm2.5", COIN, FIRST_BREAKS_TIES, 4, hypotheses=CONSTANTS)
    assert (found.verdict, found.value) == (
        "holds",
        2 * xl.instability(*FAIR, 4, "training"),
    )


@pytest.mark.parametrize(("p", "printed"), [(1, "1/4"), ("1/2", "3/8")])
def test_the_misprinted_event_halves_the_chance(p, printed):
    values = [
        xl.check("RS-Eq4", *made.two_minimizers(p), 2, form=form).value
        for form in bounds.FORMS
    ]
    assert values == [2 * F(printed), F(printed)]


def test_asymptotic_claims_say_what_was_checked():
    found = xl.check(
        "RS-Lem3.1", *made.two_minimizers(), 5, sizes=[4, 1000], form="corrected"
    )
    assert (found.value, "finite core" in found.reason) == (F(63, 512), True)
    assert found.scaled[4] == 2 * 35 / 256
    assert found.scaled[1000] == pytest.approx((4 * np.pi) ** -0.5, rel=1e-3, abs=0)
    assert all(m % 2 for m in xl.check("RS-Lem3.1", *made.two_minimizers(), 33).scaled)


def test_a_bound_too_small_for_floats():
    found = xl.check("RS-Thm2.6", *BIASED, 8000, sizes=[])
    assert found.verdict == "holds"
    assert 0 < found.value < found.bound < F(1, 10**400)


TABLES = st.lists(
    st.lists(st.integers(0, 1), min_size=2, max_size=2), min_size=1, max_size=4
)


@settings(max_examples=25)
@given(
    st.lists(st.integers(0, 2), min_size=4, max_size=4).filter(any),
    TABLES,
    st.sampled_from(["first", "last", "random", "0", "1/2"]),
    st.integers(1, 4),
)
def test_no_corrected_statement_is_violated(weights, table, ties, m):
    learner = xl.ERM(table, ties) if ties.isalpha() else xl.Gibbs(table, base=ties)
    problem = xl.Problem.from_weights([weights[:2], weights[2:]])
    assert [
        name
        for name in STATEMENTS
        if xl.check(name, problem, learner, m, form="corrected").verdict == "violated"
    ] == []


@given(
    st.lists(
        st.lists(st.integers(0, 1), min_size=5, max_size=5), min_size=1, max_size=20
    )
)
def test_vc_dimension(table):
    sets = (points for size in range(6) for points in combinations(range(5), size))
    shattered = (
        s
        for s in sets
        if len({tuple(row[x] for x in s) for row in table}) == 2 ** len(s)
    )
    found = xl.check("KR-Thm3.2", xl.Problem.zipf(5), xl.ERM(table), 1)
    assert found._facts["VC dimension"] == max(map(len, shattered))


@pytest.mark.parametrize(
    ("name", "arguments", "message"),
    [
        ("KR-Thm4.9", {}, "did you mean KR-Thm4"),
        ("Lem3.1", {}, "did you mean RS-Lem3.1"),
        (None, {}, "unknown statement None"),
        ("kr theorem 4.2", {"tau": 1}, "KR-Thm4.2 has no tau"),
        ("KR-Thm4.2", {"sizes": [2]}, "is not one"),
        ("KR-Thm4.2", {"delta": 0}, "delta must be more than 0"),
        ("KR-Thm4.2", {"form": "print"}, "did you mean 'printed'"),
        ("KR-Thm4.2", {"hypotheses": [[0, 1]]}, "label 2 points"),
        ("KR-Lem4.2", {"beta1": 0}, "beta1 must be more than 0"),
    ],
)
def test_bad_input(name, arguments, message):
    with pytest.raises(xl.ExactlooError, match=message):
        xl.check(name, *FAIR, 6, **arguments)


def test_checks_are_exact_and_within_budget():
    with pytest.raises(xl.ExactlooError, match="rational base"):
        xl.check("KR-Lem4.4", COIN, xl.Gibbs(CONSTANTS, temperature=1), 3)
    for name, pair in (
        ("KR-Thm4.2", FAIR),
        ("KR-Lem4.4", made.gibbs_coin()),
        ("RS-Eq3", FAIR),
    ):
        with pytest.raises(xl.TooLarge, match="this check") as refusal:
            xl.check(name, *pair, 10**9)
        assert "exact=False" not in str(refusal.value)


def test_a_bound_too_small_to_write_out_is_still_decided():
    found = xl.check(
        "RS-Eq1", xl.Problem([[1, 0]]), xl.Majority(), 10**19, form="corrected"
    )
    assert (found.verdict, found.value, found.bound) == ("holds", 0, 0.0)


def test_a_size_too_large_for_a_float_is_still_decided():
    assert (
        xl.check("KR-Thm3.2", xl.Problem([[1, 0]]), xl.Histogram(), 10**310).verdict
        == "holds"
    )


def test_the_default_form_is_the_papers_unless_it_has_a_flaw():
    for name, statement in STATEMENTS.items():
        if statement.ours in ("variant", "corrected"):
            found = xl.check(name, *xl.constructions.fair_majority(), 4)
            expected = "printed" if statement.ours == "variant" else "corrected"
            assert found.form == found._shown_form == expected


def test_claims_of_no_statement_are_refused():
    with pytest.raises(xl.ExactlooError, match="nothing would be checked"):
        xl.claims([])
