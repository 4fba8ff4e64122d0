"""Which functions are compiled, and what is said of the others."""

import math
import types

import numba
import numpy as np
import pytest

from exactloo.jit.python_form import python_form
from exactloo.jit.unproved import Doubt
from exactloo.jit.user_functions import NotCompiled, NotProved, compiled_form
from tests.jit import corpus
from tests.jit.test_operations import slow

COUNTS = np.array([[0, 1], [2, 3]])
QUICK = (
    "vote",
    "vote_by_share",
    "vote_with_decay",
    "stump",
    "neighbours",
    "bayes_by_logs",
)


@pytest.mark.parametrize(
    "name",
    [
        name if name in QUICK else pytest.param(name, marks=slow)
        for name in corpus.COUNT_RULES | corpus.SEQUENCE_RULES
    ],
)
def test_the_usual_rules_compile_and_never_doubt(name):
    generator = np.random.default_rng(0)
    rule = (corpus.COUNT_RULES | corpus.SEQUENCE_RULES)[name]

    def arguments():
        x = int(generator.integers(4))
        if name in corpus.COUNT_RULES:
            return generator.integers(0, generator.choice([2, 3, 12]), (4, 2)), x
        return generator.integers(0, 4, 20), generator.integers(0, 2, 20), x

    compiled = compiled_form(rule, *arguments()).function
    python = python_form(rule)
    for _ in range(500):
        case = arguments()
        assert compiled(*case) == python(*case), case


SMALL = np.array([100, 100], np.int8)
SINGLE = np.array([0.1, 0.2], np.float32)
REVERSED = np.array([0.1, 0.2])[::-1]
TIMES = np.array([10**9 + 1, 0])
HALVES = np.array([0, 2**62])
COLUMNS = np.array([1, 0])
FIRST = numba.njit(lambda items: items[0])
HASTY = numba.njit(fastmath=True)(lambda n: n * 0.1 + 0.2)
GAMMA = numba.njit(lambda n: math.gamma(n + 1))


def truncating(counts, x):
    votes = [0, 0]
    votes[x] += 0.5
    return votes[1] > votes[0]


def indexing_by_what_may_be_a_boolean(counts, x):
    label = 0
    for q in range(x):
        label = q > 0
    return counts[x, label] > 0


def adding_what_may_be_booleans(counts, x):
    seen = counts[x, 0] > 0 if x else 0
    return seen + (counts[x, 1] > 0)


def adding_what_an_alias_made_a_boolean(counts, x):
    first = [0]
    second = first
    second[0] = counts[x, 0] > 0
    return first[0] + (counts[x, 1] > 0)


def inverting_a_product(counts, x):
    return ~((counts[x, 0] > 0) * (counts[x, 1] > 0))


def masking_by_a_product(counts, x):
    return np.full(2, (counts[x, 0] > 0) * (counts[x, 1] > 0))[x]


@pytest.mark.parametrize(
    ("rule", "operation"),
    [
        (lambda counts, x: math.erf(x) > 0.5, "math.erf"),
        (lambda counts, x: SMALL[x] + SMALL[0] > 0, "a number of type int8"),
        (lambda counts, x: SINGLE[x] > 0.1, "a number of type float32"),
        (lambda counts, x: REVERSED[x] > 0.1, "a global array with gaps, .*"),
        (lambda counts, x, row=REVERSED: row[x] > 0.1, "a global array with gaps, .*"),
        (lambda counts, x: ~(x > 0), "~ of bool"),
        (
            lambda counts, x: (counts[x, 0] > 0) - (counts[x, 1] > 0),
            "- of np.bool and .*",
        ),
        (indexing_by_what_may_be_a_boolean, "indexing of .* bool.int"),
        (lambda counts, x: round(counts[x, 0] / 3, 1) > 0, "round of float and int"),
        (lambda counts, x: (counts.T * 0.1).sum() > 1, ".sum.. of a table that .*"),
        (lambda counts, x: HASTY(x) > 0.3, "fastmath in <lambda>"),
        (lambda counts, x: GAMMA(x) > 1, "math.gamma"),
        (lambda counts, x: isinstance(counts[x, 0], int), "isinstance"),
        (lambda counts, x: hasattr(counts[x, 0], "dtype"), "hasattr"),
        (lambda counts, x: np.log(counts.T + 1)[0, x] > 1, "np.log of a transposed .*"),
        (lambda counts, x: (counts[:, COLUMNS] / 3).sum() > 1, ".sum.. of a table .*"),
        (lambda counts, x: counts.sum(dtype=np.int64) > 0, ".sum.. with dtype="),
        (lambda counts, x: FIRST([x]), "<lambda> of list of int"),
        (inverting_a_product, "~ of np.bool"),
        (masking_by_a_product, "np.full of int and np.bool"),
        (adding_what_an_alias_made_a_boolean, r"\+ of np.bool.int and np.bool"),
        (truncating, "storing float64 as int64"),
        (adding_what_may_be_booleans, r"\+ of np.bool.int and np.bool"),
    ],
)
def test_any_other_operation_is_named_with_its_line(rule, operation):
    with pytest.raises(NotProved, match=rf"^{operation} in line \d+ of test_proof.py"):
        compiled_form(rule, COUNTS, 0)


def doubling(counts, x):
    total = counts[x, 1]
    for _ in range(70 * x):
        total += total
    return total > 0


def never_ending(counts, x):
    power = 1
    while x and power < 2**63 - 1:
        power *= 2
    return power > 0


def through_a_list(counts, x):
    first = [1]
    second = first
    second[0] = 2**62 * x
    return first[0] + first[0] > 0


def through_a_view(counts, x):
    table = np.zeros((1, 1), np.int64)
    for row in table:
        row[0] = 2**62 * x
    return table[0, 0] + table[0, 0] > 0


def through_an_update(counts, x):
    first = np.zeros(1, np.int64)
    second = first
    second += 2**62 * x
    return first[0] + first[0] > 0


def through_appending(counts, x):
    items = [0]
    items.append(2**62 * x)
    return items[1] + items[1] > 0


@numba.njit
def fill(array, number):
    array[0] = number


def through_a_helper(counts, x):
    array = np.zeros(1, np.int64)
    fill(array, 2**62 * x)
    return array[0] + array[0] > 0


def through_a_global(counts, x):
    return HALVES[x] + HALVES[x] > 0


def rounded(counts, x):
    best = 0.5
    if x:
        best = 2**53 + x
    return best > 2.0**53


@pytest.mark.parametrize(
    "rule",
    [
        *(doubling, never_ending, through_a_list, through_a_view, through_an_update),
        *(through_appending, through_a_helper, through_a_global, rounded),
    ],
)
def test_a_check_that_can_fire_is_kept(rule):
    compiled = compiled_form(rule, COUNTS, 0).function
    assert compiled(COUNTS, 0) == rule(COUNTS, 0)
    with pytest.raises(Doubt, match=r"in line \d+ of test_proof.py"):
        compiled(COUNTS, 1)


def test_a_square_of_over_53_bits_is_exact():
    compiled = compiled_form(lambda counts, x: (TIMES**2)[x] % 2, COUNTS, 0).function
    assert compiled(COUNTS, 0) == 1


SETTINGS = types.ModuleType("settings")
SETTINGS.scratch = np.zeros(2)


def writing_to_a_default(counts, x, scratch=SETTINGS.scratch):
    scratch[1] = counts[x, 1]
    return scratch[1] > 0


def writing_to_a_module(counts, x):
    SETTINGS.scratch[1] = counts[x, 1]
    return SETTINGS.scratch[1] > 0


@pytest.mark.parametrize("rule", [writing_to_a_default, writing_to_a_module])
def test_an_array_that_numba_freezes_is_not_written_to(rule):
    with pytest.raises(NotCompiled, match="setitem|readonly"):
        compiled_form(rule, COUNTS, 0)


def test_a_short_vote_needs_no_check():
    def vote(counts, x):
        return 2 * (counts[x, 1] - counts[x, 0]) + counts[x - 1, 1] > counts[x - 1, 0]

    assert compiled_form(vote, COUNTS, 0).proof.forms == []


def test_a_variable_without_a_value_raises():
    def rule(counts, x):
        for y in range(2):
            if counts[x, y] > 1:
                label = y
        return label

    compiled = compiled_form(rule, COUNTS, 0).function
    assert compiled(COUNTS, 1) == 1
    with pytest.raises(UnboundLocalError):
        compiled(COUNTS, 0)


def test_no_line_of_ours_is_blamed_for_a_keyword_only_default():
    with pytest.raises(NotCompiled, match="^Numba says"):
        compiled_form(lambda counts, x, *, least=2: counts[x, 1] > least, COUNTS, 0)


def test_a_method_that_numba_lacks_is_named():
    with pytest.raises(NotCompiled, match=r"Numba says.*min"):
        compiled_form(lambda counts, x: counts.min(axis=1)[x] > 0, COUNTS, 0)
