"""Whether a checkpoint's sums can be trusted, if its writer did not prove users' rules.

Such a writer compiled whatever Numba could, and let integers wrap in either form. Its
sums stand if the rule's plain machine code is proved to have been the rule, with
integers that stay small.
"""

import copy
import math
import time
from itertools import islice
from typing import Any, Final

from exactloo.jit.user_functions import NotCompiled, NotProved
from exactloo.jit.user_globals import without_njit
from exactloo.model.learners.checked_rule import CheckedRule
from exactloo.model.learners.rule_forms import (
    Answer,
    Fault,
    Query,
    are_equal,
    is_overflow,
    quietly,
)
from exactloo.model.learners.rules import OwnRule
from exactloo.model.request import Request
from exactloo.model.trials import trial_sets

_IN_PYTHON: Final = "rationals", "floats"
"""The arithmetics of a kernel that ran as Python."""

_QUERIES: Final = 256
_SLOW_SECONDS: Final = 0.5
"""Even such a kernel called machine code, if the Python rule took twice as long."""


def fault_in_sums(request: Request, recipe: dict[str, Any]) -> str | None:
    """Why the sums that were made by this recipe may be wrong, if they may."""
    learner = request.learner._knowing(recipe.get("findings", []))
    for rule in learner._leaves():
        if isinstance(rule, OwnRule):
            in_python = recipe.get("arithmetic") in _IN_PYTHON
            if fault := _fault(rule, request, in_python):
                return (
                    "holds sums that may be wrong: the exactloo that wrote it did not "
                    f"prove {rule._title}, and {fault}"
                )
    return None


def _fault(rule: OwnRule, request: Request, in_python: bool) -> str | None:
    spec = rule._on(request.domain, request.exact)
    checked = spec.rule
    assert isinstance(checked, CheckedRule)
    queries = [*islice(checked.questions(trial_sets(request, spec.ordered)), _QUERIES)]
    start = time.process_time()
    with quietly():
        answers = list(map(checked.forms.python_answer, queries))
    seconds = (time.process_time() - start) / len(queries)
    if fault := _fault_in_python(checked, queries, answers):
        return fault
    is_quick = _questions(request, spec.ordered) * seconds < _SLOW_SECONDS
    if not spec.compilable or (in_python and is_quick):
        return None
    try:
        proof = checked.machine_code().proof
    except NotProved as reason:
        return str(reason)
    except NotCompiled:  # Then the writer ran it as Python too.
        return None
    points, labels = request.domain.shape
    length = points * labels
    if spec.ordered:
        length = max(length, request.m)
    largest = max(request.m, points, labels)
    in_machine_code: str | None = proof.unchecked_fault(largest, length)
    return in_machine_code


def _fault_in_python(
    checked: CheckedRule, queries: list[Query], answers: list[Answer]
) -> str | None:
    """Where the plain function wraps, the checked one raises or is exact."""
    plain = copy.copy(checked.forms)
    plain.function = without_njit(checked.learner.rule)
    with quietly():
        for query, answer in zip(queries, answers, strict=True):
            if isinstance(answer, Fault):
                if is_overflow(answer.error):
                    return f"it {answer.description} for {query}"
            elif not are_equal(plain.python_answer(query), answer):
                return f"it answered otherwise, without checks, for {query}"
    return None


def _questions(request: Request, ordered: bool) -> int:
    """About how many different ones a job asks, up to a vast number."""
    cells = len(request.cells)
    if ordered:
        samples = cells ** min(request.m, 64)
    else:
        samples = math.comb(request.m + cells - 1, cells - 1)
    return int(min(samples, 2**62)) * len(request.domain.points)
