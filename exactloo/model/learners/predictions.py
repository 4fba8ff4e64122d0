"""`Learner.predict`: one fit, outside any job."""

from contextlib import suppress
from fractions import Fraction
from typing import Any

import numpy as np

from exactloo.base.arrays import listed
from exactloo.base.column import Array
from exactloo.base.errors import ExactlooError
from exactloo.base.exact import to_integer
from exactloo.model.learners.learner import TOSS, Learner, Restart, Room
from exactloo.model.problem import Domain, Problem


def predicted(learner: Learner, given: Any) -> list[list[Any]]:
    """`learner.predict(given)`."""
    counts = _checked(given)
    ones = np.ones_like(counts)
    if hasattr(given, "index") and hasattr(given, "columns"):
        # A data frame names the points and labels, which a learner may read.
        ones = given * 0 + ones
    domain = Problem.from_weights(ones)
    # The chances may be irrational. Any other error comes again below.
    with suppress(ExactlooError):
        return _chances(learner, domain, counts, exact=True)
    return _chances(learner, domain, counts, exact=False)


def _checked(given: Any) -> Array:
    expected = "a table counts[point][label]"
    rows = [
        listed(row, "counts", expected) for row in listed(given, "counts", expected)
    ]
    lengths = set(map(len, rows))
    if len(lengths) != 1 or 0 in lengths:
        raise ExactlooError(
            "counts must have a row for each point, and in each row a count for each "
            "label"
        )
    if lengths == {1}:
        raise ExactlooError("counts needs a column for each of two or more labels")
    counts = [
        [to_integer(n, f"counts[{x}][{y}]") for y, n in enumerate(row)]
        for x, row in enumerate(rows)
    ]
    if sum(map(sum, counts)) >= 2**62:
        raise ExactlooError("counts must sum to less than 2^62")
    return np.array(counts, np.int64)


def _chances(
    learner: Learner, domain: Domain, counts: Array, exact: bool
) -> list[list[Any]]:
    spec = learner._on(domain, exact)
    if spec.squared:
        raise ExactlooError(
            f"{learner!r} predicts numbers, so it has no chances of labels"
        )
    if spec.ordered:
        way_out = f". Way out: {spec.if_symmetric}" if spec.if_symmetric else ""
        raise ExactlooError(
            f"{learner!r} may depend on the order of its sample, which counts do not "
            f"give{way_out}"
        )
    dtype = spec.weight_type(exact)
    blocks, candidates = spec.candidates.shape
    rule = spec.rule_for(False, Room(int(counts.sum()), dtype))
    weights = np.zeros(candidates, dtype)
    zero = Fraction(0) if exact else 0.0
    chances = [[zero] * counts.shape[1] for _ in counts]
    for block in range(blocks):
        try:
            winner = rule.fit(counts, block, weights)
        except Restart as finding:
            return _chances(finding.learner, domain, counts, exact)
        coin = {winner: 1}
        if winner == TOSS:
            coin = dict(enumerate(weights.tolist()))
        total: Any = sum(coin.values())
        if exact:
            total = Fraction(int(total))
        for candidate, weight in coin.items():
            if not weight:
                continue
            for x in spec.candidates.points_of(block):
                chances[x][spec.candidates.label_of(candidate, x)] += weight / total
    return chances
