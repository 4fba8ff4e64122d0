"""Draws that repeat, as when a seed is reused: a test for them, and their removal."""

import math
import sys
from collections.abc import Iterator

import numpy as np

from exactloo.base.column import Array
from exactloo.validation.draws import Draws, counts_of, slices
from exactloo.validation.matching import Match
from exactloo.validation.tails import at_least


def p_of_repeats(match: Match) -> float:
    """The p-value of two tests: that the first draws recur, and that neighbours agree.

    At a given position, a prefix recurs with the product of its values' probabilities.
    Of disjoint pairs of neighbours, a binomial number are equal. Draws that are grouped
    by value have no order to test.
    """
    bins = match.drawn_bins[match.draws.order]
    n = len(match.draws)
    if np.count_nonzero(bins[1:] != bins[:-1]) < np.count_nonzero(match.counts):
        return 1.0
    _, length = _longest_repeated_prefix(bins)
    recurring = n * _chance(bins[:length], match.upper)
    equal = np.count_nonzero(bins[: n - 1 : 2] == bins[1::2])
    chance_of_equal = min(match.upper @ match.upper, 1)
    return 2 * min(recurring, float(at_least(equal, n // 2, chance_of_equal)))


def without_repeats(draws: Draws) -> Iterator[tuple[str, Draws]]:
    """If the draws plainly repeat, yield how they do, and the draws without repeats."""
    order = draws.order
    n = len(draws)
    if len(draws.rows) == 1:
        yield "every draw is the same", draws.only(order[:1])
        return
    # The chance comes from the draws' own frequencies, so that a wrong law does not
    # look like a repeat.
    start, length = _longest_repeated_prefix(order)
    if n * _chance(order[:length], draws.counts / n) < 1e-6:
        if start + length == n:
            kept = order[:start]
        else:
            kept = np.delete(order, slice(start, start + length))
        repeated = min(start, length)
        how = f"the first {repeated:,} draws come again from draw {start + 1:,}"
        yield how, draws.only(kept)
        return
    changed = order[1:] != order[:-1]
    changes = (part.start + 1 + np.flatnonzero(changed[part]) for part in slices(n))
    copies = math.gcd(*map(np.gcd.reduce, changes))
    if copies > 1 and np.count_nonzero(changed) * math.log2(copies) > 20:
        yield f"each draw comes {copies:,} times in a row", draws.only(order[::copies])
        return
    copies = int(np.gcd.reduce(draws.counts))
    if copies > 1 and (len(draws.rows) - 1) * math.log2(copies) > 10:
        kept = np.sort(order)[::copies]
        yield f"every count is a multiple of {copies:,}", draws.only(kept)


def _chance(codes: Array, probabilities: Array) -> float:
    """The probability of drawing exactly these codes, in this order."""
    return float(np.prod(probabilities ** counts_of(codes, len(probabilities))))


def _longest_repeated_prefix(codes: Array) -> tuple[int, int]:
    """The longest prefix that occurs again: where it does so, and its length."""
    # Python searches text in linear time.
    text = "".join(_text(codes[part]) for part in slices(len(codes)))
    best = 0
    length = 0
    start = 0
    for _ in range(100):  # Random draws set a new record about log n times.
        start = text.find(text[: length + 1], start + 1)
        if start < 0:
            break
        shared = _common_prefix(codes[start:], codes[:-start])
        if shared > length:
            best = start
            length = shared
    return best, length


def _text(codes: Array) -> str:
    """The codes as a string, with one character for each."""
    points: Array = codes.astype(np.int64) % sys.maxunicode
    return points.astype("<u4").tobytes().decode("utf-32-le", "surrogatepass")


def _common_prefix(one: Array, other: Array) -> int:
    """The length of the longest prefix that the two arrays share."""
    for part in slices(len(one)):
        differ = one[part] != other[part]
        if differ.any():
            return int(part.start + differ.argmax())
    return len(one)
