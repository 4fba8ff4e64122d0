"""`check` decides one statement on any problem, and `claims` each on its example."""

import re
import reprlib
from collections.abc import Iterable
from dataclasses import replace
from difflib import get_close_matches
from fractions import Fraction
from typing import Final, Unpack

from exactloo.base.arrays import listed
from exactloo.base.errors import ExactlooError
from exactloo.base.exact import Number, to_integer, to_probability
from exactloo.base.one_call import one_call
from exactloo.model.learners.gibbs import Gibbs
from exactloo.model.learners.hypotheses import Hypotheses, Table
from exactloo.model.learners.learner import Learner, UnforeseenCoin
from exactloo.model.problem import Problem
from exactloo.model.request import check_pair
from exactloo.results.floats import meaning_of
from exactloo.runtime.options import OptionArguments, Options
from exactloo.theory.bounds import (
    Form,
    is_printed,
    to_nonnegative,
    to_positive_probability,
)
from exactloo.theory.rates import to_sizes
from exactloo.theory.statements import kr_erm, kr_lower, kr_stability, rubinstein_simma
from exactloo.theory.statements.case import Case, CheckBudget, Inapplicable, require
from exactloo.theory.statements.results import Check, Claims, Finding
from exactloo.theory.statements.statement import Statement

_ORDER: Final = """
    KR-Thm2.1 KR-Thm3.1 KR-Thm3.2
    KR-Lem4.1 KR-Thm4.1 KR-Lem4.2 KR-Lem4.3 KR-Thm4.2 KR-Thm4.3 KR-Thm4.4
    KR-Lem4.4 KR-Lem4.5 KR-Thm4.5 KR-Thm4.6 KR-Thm4.7
    KR-Thm5.1 KR-Thm5.2 KR-Thm5.3 KR-Thm5.4
    RS-Thm2.5 RS-Thm2.6 RS-Eq1 RS-Eq2 RS-Eq3 RS-Eq4 RS-Lem3.1 RS-Thm3.2
"""
_MODULES: Final = kr_stability, kr_erm, kr_lower, rubinstein_simma

_BY_NAME: Final[dict[str, Statement]] = {
    statement.name: statement for module in _MODULES for statement in module.STATEMENTS
}

STATEMENTS: Final = {
    name: _BY_NAME[name] for name in sorted(_BY_NAME, key=_ORDER.index)
}
"""Every statement by name, in the order of the papers."""

_PARAMETER_READERS: Final = {
    "beta1": to_probability,
    "gamma1": to_probability,
    "gamma": to_positive_probability,
}


@one_call
def check(
    statement: str,
    problem: Problem,
    learner: Learner,
    m: int,
    *,
    delta: Number = "1/20",
    form: Form | None = None,
    hypotheses: Table | Hypotheses | None = None,
    sizes: Iterable[int] | None = None,
    beta1: Number | None = None,
    beta2: Number | None = None,
    gamma1: Number | None = None,
    gamma2: Number | None = None,
    gamma: Number | None = None,
    tau: Number | None = None,
    c: Number | None = None,
    **options: Unpack[OptionArguments],
) -> Check:
    """Both sides of a paper's statement, such as "KR-Thm4.2" or "RS-Lem3.1".

    KR is Kearns and Ron, and RS is Rubinstein and Simma. The statement's conditions are
    computed first. `hypotheses` gives the class, for a learner that states none. `form`
    is "printed" for the statement as published, or "corrected" for our form. By default
    it is the printed one, unless we have found a flaw in that. The view calls our form
    "variant" where it mends no flaw.

    The parameters from `beta1` to `tau` are the papers', and default to the exact ones
    that make the bound tightest; `gamma` defaults to `delta`, and `c` is the constant
    of KR-Lem4.5. An O or Omega claim shows its scaled quantity at `sizes`, by default
    some up to m.

    >>> import exactloo as xl
    >>> problem, learner = xl.Problem.coin(), xl.Majority()
    >>> found = xl.check("KR-Lem4.3", problem, learner, 3, form="printed")
    >>> found.verdict, found.reason
    ('violated', 'Pr[loo <= train] is 5/8, and should be <= 0')
    """
    named = _named(statement)
    check_pair(problem, learner)
    if form is not None:
        is_printed(form)
    if isinstance(learner, Gibbs) and learner.base is None:
        raise ExactlooError(
            "a check is exact, so Gibbs needs a rational base in place of its "
            "temperature"
        )
    if hypotheses is not None:
        hypotheses = Hypotheses.of(hypotheses)
        # This refuses a wrong shape, even if the statement does not read the table.
        hypotheses.on(problem)
    written = {
        "beta1": beta1,
        "beta2": beta2,
        "gamma1": gamma1,
        "gamma2": gamma2,
        "gamma": gamma,
        "tau": tau,
        "c": c,
    }
    given = _given(named, written)
    m = to_integer(m, "m", 1)
    chance = to_positive_probability(meaning_of(delta, "delta").value, "delta")
    budget = CheckBudget(Options.checked(**options))
    case = Case(
        problem=problem,
        learner=learner,
        m=m,
        delta=chance,
        form=form or "corrected",
        hypotheses=hypotheses,
        given=given,
        budget=budget,
        first_m=m,
    )
    if form is None and named.reading(case) != "corrected":
        case = replace(case, form="printed")
    shown = _sizes(named, m, sizes)
    try:
        return _decided(named, case, shown)
    except UnforeseenCoin as coin:
        case = replace(case, learner=coin.learner, facts={}, _laws={})
        return _decided(named, case, shown)


def claims(
    statements: str | Iterable[str] | None = None, **options: Unpack[OptionArguments]
) -> Claims:
    """Every statement, or those named, checked on its own construction.

    Each is checked as printed, and again in our form if that differs. The result is a
    sequence of `Check`s, and its `unexpected` has those with a surprising verdict.

    >>> import exactloo as xl
    >>> [(found.form, found.verdict) for found in xl.claims("RS-Eq4")]
    [('printed', 'violated'), ('corrected', 'holds')]
    """
    if statements is None:
        statements = STATEMENTS.keys()
    elif isinstance(statements, str):
        statements = [statements]
    else:
        statements = listed(statements, "statements", "a list of names")
    chosen = map(_named, statements)
    pairs = [
        (named.name, demonstration)
        for named in chosen
        for demonstration in named.demonstrations
    ]
    if not pairs:
        raise ExactlooError(
            "statements is empty, so nothing would be checked; leave it out for all"
        )
    checks = (
        check(
            name,
            *demonstration.make(),
            demonstration.m,
            form=demonstration.form,
            **demonstration.arguments,
            **options,
        )
        for name, demonstration in pairs
    )
    return Claims(tuple(checks), tuple(demonstration for _, demonstration in pairs))


def _decided(statement: Statement, case: Case, sizes: list[int]) -> Check:
    """Test the conditions, decide the inequalities, and scale at these sizes."""
    found = Check(
        statement=statement.name,
        form=case.form,
        problem=case.problem,
        learner=case.learner,
        m=case.m,
        parts=(),
        _facts=case.facts,
        _reading=statement.reading(case),
        _credit=statement.credit,
    )
    try:
        require(
            statement.squared or not case.spec.squared,
            "it is about mistakes in labels, not squared loss",
        )
        for condition in statement.conditions:
            condition(case)
        parts = tuple(map(Finding.of, statement.inequalities(case)))
    except Inapplicable as obstacle:
        return replace(found, _obstacle=str(obstacle))
    found = replace(found, parts=parts)
    if statement.scaled is None:
        return found
    name, scale = statement.scaled
    scaled = {}
    for m in sizes:
        if m > 10**300:  # A scaled quantity is a float, and so is the m in it.
            continue
        value = scale(case.at(m))
        if value is not None:
            scaled[m] = value
    return replace(found, _scale=name, _scaled=scaled)


def _named(name: object) -> Statement:
    """The statement of this name, in any case and spacing, with "Thm" or "Theorem"."""

    def plain(text: str) -> str:
        text = text.lower()
        for word, short in ("theorem", "thm"), ("lemma", "lem"), ("equation", "eq"):
            text = text.replace(word, short)
        return re.sub(r"[\s_.-]", "", text)

    names = {plain(known): known for known in STATEMENTS}
    if isinstance(name, str) and plain(name) in names:
        return STATEMENTS[names[plain(name)]]
    by_lower_case = {known.lower(): known for known in STATEMENTS}
    matches = get_close_matches(str(name)[:99].lower(), by_lower_case)
    nearest = [by_lower_case[match] for match in matches]
    hint = f" (did you mean {' or '.join(nearest)}?)" if nearest else ""
    raise ExactlooError(
        f"unknown statement {reprlib.repr(name)}{hint}; choose from "
        f"{', '.join(STATEMENTS)}"
    )


def _given(
    statement: Statement, written: dict[str, Number | None]
) -> dict[str, Fraction]:
    """The parameters that the user has fixed. The statement must take each of them."""
    given = {}
    for name, number in written.items():
        if number is not None:
            read = _PARAMETER_READERS.get(name, to_nonnegative)
            given[name] = read(meaning_of(number, name).value, name)
    for name in given:
        if name not in statement.parameters:
            raise ExactlooError(
                f"{statement.name} has no {name}; it takes "
                f"{', '.join(statement.parameters) or 'none'}"
            )
    return given


def _sizes(statement: Statement, m: int, sizes: Iterable[int] | None) -> list[int]:
    """The sizes at which to show a scaled quantity.

    By default they have the parity of m, since the limits along even and odd sizes can
    differ.
    """
    if sizes is None:
        spread = (m * eighths // 8 for eighths in (1, 2, 4, 6, 8))
        return sorted({size + (m - size) % 2 for size in spread} - {0, 1})
    if statement.scaled is None:
        raise ExactlooError(
            f"sizes is for O and Omega claims, and {statement.name} is not one"
        )
    return to_sizes(sizes, 2)
