"""A user's rule inside a traced loop gives Python's labels, in whatever width it runs."""

import os
import random

import numpy as np
import pytest

import exactloo as xl
from exactloo.jit.block_loop import OVERRUN, BlockLoop, LoopShape
from exactloo.jit.narrowing import bits_needed, narrowed
from exactloo.jit.straightening import RuleCalls
from exactloo.jit.user_functions import compiled_form
from tests.jit import corpus

IS_SLOW = bool(os.environ.get("EXACTLOO_SLOW_TESTS"))


def training_sets(most):
    """`[set, cell]`, with ties, empty cells, and every choice of extreme counts."""
    generator = np.random.default_rng(0)
    corners = (np.arange(256)[:, None] >> np.arange(8) & 1) * most
    small = generator.integers(0, 3, (100, 8))
    return np.vstack([corners, small, generator.integers(0, most + 1, (100, 8))])


def python_label(rule, counts, x):
    try:
        with np.errstate(all="ignore"):
            label = rule(counts, x)
    except Exception:
        return -1
    return int(label) if label in (0, 1) else -1


def checked(rule, most=63):
    """The rule's `RuleCalls`, once it has given Python's label at each point."""
    calls = RuleCalls(compiled_form(rule, np.zeros((4, 2), np.int64), 0), (4, 2), most)

    def labels_in_base_3(vector, parameters):
        counts = [vector[start : start + 2] for start in range(0, 8, 2)]
        return sum((calls.call(counts, x, True) + 1) * 3**x for x in range(4))

    byte, short = np.dtype(np.uint8), np.dtype(np.int16)
    shape = LoopShape(0, 8, 0, byte, short, short, calls.is_straight)
    sets = training_sets(most)
    tails = np.ascontiguousarray(np.pad(sets.T, [(0, 0), (0, OVERRUN)]), byte)
    found = np.zeros(len(sets) + OVERRUN, short)
    zero = np.zeros(1, np.int64)
    loop = BlockLoop(labels_in_base_3, shape)
    loop(zero, tails, zero, zero + len(sets), zero, found, zero)
    for counts, digits in zip(sets.reshape(-1, 4, 2), found, strict=False):
        for x in range(4):
            label = digits // 3**x % 3 - 1
            # Machine code may leave a question to Python, but must not answer otherwise.
            assert label in (python_label(rule, counts, x), -1), (counts.tolist(), x)
            if label == -1:
                assert python_label(calls_plainly(rule), counts, x) == -1
    return calls


def calls_plainly(rule):
    function = compiled_form(rule, np.zeros((4, 2), np.int64), 0).function

    def call(counts, x):
        counts = counts.view()
        counts.flags.writeable = False
        return function(counts, x)

    return call


def looping(counts, x, loudest=12):
    lead = 0
    for z in range(len(counts)):
        lead += (counts[z, 1] - counts[z, 0]) * (loudest // (1 + abs(z - x)))
    return int(lead < 0)


def cubing(counts, x):
    return (
        counts[x, 1] * counts[x - 1, 1] * counts[0, 0]
        > counts[x, 0] * counts[1, 0] * 40
    )


def searching(counts, x):
    steps = 0
    n = counts[x, 0] + 1
    while n != 1:
        n = 3 * n + 1 if n % 2 else n // 2
        steps += 1
    return float(steps % 2)


def test_loops_are_unrolled_and_numbers_narrowed():
    calls = checked(looping)
    assert calls.is_straight
    assert calls.label.width == 16


def test_numbers_keep_the_width_that_they_need():
    assert checked(cubing).label.width >= 32


def test_counts_may_fill_a_byte_and_no_negative_number_is_a_label():
    checked(lambda counts, x: (counts[x, 1] - counts[x, 0]) // 200, most=255)


def test_a_job_allows_for_counts_up_to_its_sample_size():
    formula = xl.CountRule(looping)._on(xl.Problem.zipf(2)).formula()
    assert formula.compiled(100).calls.most >= 100


@pytest.mark.parametrize(
    "rule",
    [
        lambda *both: both[0][both[1], 1] > both[0][0, 0],
        lambda counts, *rest: counts[rest[0], 1] > counts[0, 0],
        lambda counts, x=0, lead=2, *rest: counts[x, 1] > counts[0, 0] + lead,
    ],
)
def test_arguments_are_bound_as_in_python(rule):
    checked(rule)


def test_a_vectorised_loop_halts_between_blocks():
    byte, short = np.dtype(np.uint8), np.dtype(np.int16)
    shape = LoopShape(0, 1, 0, byte, short, short, vectorises=True)
    loop = BlockLoop(lambda vector, parameters: vector[0], shape)
    tails = np.ones((1, OVERRUN), byte)
    firsts = np.zeros(3, np.int64)
    found = np.zeros(3 * OVERRUN, short)
    halt = np.ones(1, np.int64)
    loop(firsts, tails, firsts, firsts + OVERRUN, firsts, found, halt)
    assert found.sum() == OVERRUN


def test_a_loop_of_unknown_length_stays():
    assert not checked(searching).is_straight


def test_a_rule_that_allocates_has_one_copy():
    assert not checked(corpus.vote_in_a_list).is_copied


def test_later_rules_still_get_numbas_own_runtime():
    """They would crash on a copy of `NRT_decref` that has lost its test for null."""
    checked(corpus.vote_in_a_list)
    call = calls_plainly(lambda counts, x: counts[x + (counts[0, 0] == 0), 0] > 0)
    with pytest.raises(IndexError):
        call(np.zeros((4, 2), np.int64), 3)


@pytest.mark.parametrize("name", corpus.COUNT_RULES if IS_SLOW else ["vote_by_share"])
def test_rules_as_people_write_them(name):
    checked(corpus.COUNT_RULES[name])


def expression(chooser, depth):
    if not depth:
        cell = f"counts[x - {chooser.randrange(3)}, {chooser.randrange(2)}]"
        return chooser.choice([cell] * 4 + ["1", "7", "(-3)", "500"])
    a, b, c = (expression(chooser, chooser.randrange(depth)) for _ in range(3))
    a = expression(chooser, depth - 1)
    return chooser.choice(
        [
            *(f"({a} {symbol} {b})" for symbol in "++--**&|^"),
            *(
                f"({a} {symbol} {n})"
                for symbol in ("//", "%", "<<", ">>")
                for n in (2, 5)
            ),
            *(f"{name}({a}, {b})" for name in ("min", "max")),
            f"abs({a})",
            f"int({a} < 0)",
            f"({a} if {b} > {c} else {c})",
        ]
    )


@pytest.mark.parametrize("seed", range(300 if IS_SLOW else 4))
def test_random_arithmetic(seed):
    chooser = random.Random(seed)
    test = chooser.choice(["{} > {}", "({} - {}) & 1", "({} + {}) % 3"])
    body = test.format(expression(chooser, 4), expression(chooser, 3))
    checked(eval(f"lambda counts, x: {body}"))


@pytest.mark.parametrize(
    ("last", "bits"),
    [
        ("%c = mul nuw nsw i64 %b, 128", 16),
        ("%c = mul i64 %b, 129", 17),
        ("%c = shl i64 %d, 8", 17),
        ("%c = lshr i64 %d, 63", 9),
        ("%c = lshr i64 %d, 1", 64),
        ("%c = udiv i64 %d, 3", 64),
        ("%c = ashr i64 %b, 20", 64),
        ("%c = icmp ult i64 %d, 4294967296", 34),
        ("%c = trunc i64 %d to i32", 33),
        ("%c = select i1 %e, i64 %b, i64 poison", 64),
        ("%c = phi i64 [ %b, %one ], [ -70000, %other ]", 18),
        ("%c = tail call i64 @llvm.smax.i64(i64 %d, i64 1000) #2", 11),
        ("%c = call i64 @llvm.ctpop.i64(i64 %d)", 64),
        ("%c = fptosi double %f to i64", 64),
        ("%c = getelementptr i8, ptr @table, i64 %b", 64),
        ("%c = or i64 %b, 256; %e = mul i64 %c, 100", 17),
        ("%c = sdiv i64 %d, -1; %e = add i64 %c, 32600", 17),
        ("%c = sext i1 %t to i64; %e = sub i64 32767, %c", 17),
        ("%c = ashr i64 %d, 63; %e = sub i64 32767, %c", 17),
    ],
)
def test_the_bits_that_instructions_need(last, bits):
    instructions = ["%b = zext i8 %a to i64", "%d = sub i64 0, %b", *last.split("; ")]
    assert bits_needed(instructions, {"%a": 255}) == bits


def test_the_sign_bit_moves_with_the_width():
    assert narrowed("%c = lshr exact i64 %d, 63", 16) == "%c = lshr i16 %d, 15"
