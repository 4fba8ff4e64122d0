"""Means and covariances, from the chances that tests fail in one block or in two.

Two different blocks are independent but for the total number of examples. So with U_x and V_x the exponential
generating functions of two tests that fail at x, and w_x its weight, they fail in two blocks with weight

    n! [z^n] the sum over x != y of U_x(z) V_y(z) exp((W - w_x - w_y) z),

which is built up over a binary tree of blocks. A covariance is a difference, and may be tiny. So floats are
found as balls, whose precision rises until every answer is sure of its digits.
"""

import math
from bisect import bisect_left
from collections import Counter
from collections.abc import Callable, Sequence
from fractions import Fraction
from itertools import combinations_with_replacement
from typing import Any, Final, NamedTuple

import numpy as np
from flint import arb, arb_poly, fmpq, fmpq_poly, fmpz

from exactloo.arithmetic.balls import precision
from exactloo.base.column import Column, integers
from exactloo.base.exact import reduced
from exactloo.methods.cells.ballots import Election, OnlyBallot, SharedBallot
from exactloo.methods.cells.method import check_votes
from exactloo.methods.cells.moment_costs import Block, MomentCosts
from exactloo.methods.cells.tagged import Failure, Kind, expansion
from exactloo.methods.cells.votes import blocks_of
from exactloo.methods.shared.method import Cost, Refusal
from exactloo.model.request import Request
from exactloo.model.schemes import Change
from exactloo.model.statistics import (
    TRUE_ERROR,
)

_PRECISIONS: Final = (112, 256, 576, 1152)
"""The last is enough to show that a value is below the range of floats."""
_GOOD_BITS: Final = 55


class Node(NamedTuple):
    """Some blocks. The series count the common examples that fall in them."""

    weight: int
    free: Any
    single: dict[Kind, Any]
    double: dict[tuple[Kind, Kind], Any]
    together: dict[Failure, Any]
    """The weight of each failure within one block."""


class CellMoments:
    """The moments of one request. Making it is quick, and raises `Refusal` if the method does not apply."""

    def __init__(self, request: Request) -> None:
        check_votes(request)
        if request.class_sizes or isinstance(request.scheme, Change):
            raise Refusal("it needs errors and their estimates, on independent examples")
        self.request, self.blocks = request, [weights for weights in blocks_of(request) if any(weights)]
        self.statistics = list(request.statistics)
        products = [*zip(self.statistics), *combinations_with_replacement(self.statistics, 2)]
        self.expansions = {factors: expansion(request, *factors) for factors in products}
        self.failures = list(
            dict.fromkeys(failure for terms in self.expansions.values() for failure in terms)
        )
        self.pairs = {f: (f.one.kind, f.other.kind) for f in self.failures if f.other.example}
        self.own = max(test.own for failure in self.failures for test in (failure.one, failure.other))

    def cost(self) -> Cost:
        """For floats, at the first precision that may be enough."""
        bits = None if self.request.exact else self._precisions()[0]
        blocks = Counter(Block(self._most(sum(w), bits), sum(map(bool, w))) for w in self.blocks)
        return MomentCosts(self.request, self.failures, bits).total(blocks)

    def run(self, report: Callable[[float], object]) -> tuple[list[Fraction], list[list[Fraction]]]:
        """The means of the request's quantities, and their covariances."""
        if self.request.exact:
            means, covariances = self._moments(None, report)
            return _fractions(means), [_fractions(row) for row in covariances]
        for bits in self._precisions():
            with precision(bits + 16):
                means, covariances = self._moments(bits, report)
            if all(map(_is_sure, [*means, *covariances.flat])):
                break
        return _fractions(means), [_fractions(row) for row in covariances]

    def _precisions(self) -> list[int]:
        """The precisions to try, in bits."""
        request, lost = self.request, 0.0
        if any(TRUE_ERROR in q.statistics or len(q.statistics) > 1 for q in request.quantities):
            # Such a moment is about as small as the chance that some block's likeliest label fails to lead.
            shares = (sorted(weight / request.problem.total for weight in w) for w in self.blocks)
            rate = min((math.sqrt(first) - math.sqrt(second)) ** 2 for *_, second, first in shares)
            lost = min(request.m, 2**1000) * rate / math.log(2)
        enough = [bits for bits in _PRECISIONS if bits >= lost + _GOOD_BITS] or _PRECISIONS[-1:]
        # An m-th power magnifies rounding m times, and a variance is about 1/m of a mean square.
        return [bits + 2 * request.m.bit_length() for bits in enough]

    def _moments(self, bits: int | None, report: Callable[[float], object]) -> tuple[Any, Any]:
        chances, size = self._chances(bits, report), len(self.statistics)
        number: Callable[[Any], Any] = arb if bits else fmpq
        raw = {
            factors: sum((chances[f] * fmpq(w.numerator, w.denominator) for f, w in terms.items()), number(0))
            for factors, terms in self.expansions.items()
        }
        means = np.array([raw[statistic,] for statistic in self.statistics])
        covariances = np.empty((size, size), object)
        for i, j in combinations_with_replacement(range(size), 2):
            mean_product = raw[self.statistics[i], self.statistics[j]]
            covariances[i, j] = covariances[j, i] = mean_product - means[i] * means[j]
        if TRUE_ERROR in self.statistics and all(len(set(weights)) == 1 for weights in self.blocks):
            true = self.statistics.index(TRUE_ERROR)  # No precision would show that it is constant.
            covariances[true] = covariances[:, true] = number(0)
        units = {
            statistic: Column(integers(int(other == statistic) for other in self.statistics), 1)
            for statistic in self.statistics
        }
        mixing = np.array(
            [q.value(*map(units.get, q.statistics)).numerators for q in self.request.quantities]
        )
        return mixing @ means, mixing @ covariances @ mixing.T

    def _chances(self, bits: int | None, report: Callable[[float], object]) -> dict[Failure, Any]:
        assert self.request.spec.votes
        total, ties = self.request.problem.total, self.request.spec.votes.ties
        # A fit adds its own examples and at most two tagged ones to the common ones.
        election = Election(total, len(self.blocks[0]), ties, self.own + 3, bits)
        if len(self.blocks) == 1:
            ballot = OnlyBallot(election, self.blocks[0])
            weights = {failure: ballot.failing(failure) for failure in self.failures}
        else:
            root = self._node(election, range(len(self.blocks)), report)
            weights = root.together
            for failure, pair in self.pairs.items():
                weights[failure] += root.double[pair][failure.common] * fmpz.fac_ui(fmpz(failure.common))
        report(1.0)
        # Each of the tree's nodes leaves out some samples of the common examples and of each fit's own.
        slack = arb(0, 6 * len(self.blocks) * arb(2) ** -bits) if bits and len(self.blocks) > 1 else fmpq()
        chances = {}
        for failure, weight in weights.items():
            examples = failure.common + failure.one.own + failure.other.own + failure.other.example + 1
            whole = election.number(total) ** examples * election.coin**2
            chances[failure] = weight * fmpq(1) / whole + slack
        return chances

    def _node(self, election: Election, blocks: range, report: Callable[[float], object]) -> Node:
        weight = sum(sum(self.blocks[x]) for x in blocks)
        most, poly = self._most(weight, election.bits), arb_poly if election.bits else fmpq_poly
        free = poly(list(election.exponential(weight, most))) * (fmpq(1) / election.factorial(most))
        kinds = dict.fromkeys(kind for pair in self.pairs.values() for kind in pair)
        if len(blocks) == 1:
            report(blocks[0] / len(self.blocks))
            ballot = SharedBallot(election, self.blocks[blocks[0]], most)
            single = {kind: poly(list(ballot.series(*kind))) * (fmpq(1) / ballot.scale) for kind in kinds}
            together = {failure: ballot.failing(failure) for failure in self.failures}
            return Node(weight, free, single, dict.fromkeys(self.pairs.values(), poly([])), together)
        half = len(blocks) // 2
        a, b = (self._node(election, some, report) for some in (blocks[:half], blocks[half:]))
        single = {u: (a.single[u] * b.free + b.single[u] * a.free).truncate(most + 1) for u in kinds}
        double = {}
        for u, v in a.double:
            across = a.single[u] * b.single[v]
            across += across if u == v else a.single[v] * b.single[u]
            double[u, v] = (a.double[u, v] * b.free + b.double[u, v] * a.free + across).truncate(most + 1)
        return Node(weight, free, single, double, {f: a.together[f] + b.together[f] for f in self.failures})

    def _most(self, weight: int, bits: int | None) -> int:
        """Blocks of this weight have more examples with a chance below 2^-bits, by Chernoff's bound."""
        m, total = self.request.m, self.request.problem.total
        if bits is None or not 0 < m < 2**53 or weight == total:
            return m
        log_mean = math.log(m * weight) - math.log(total)
        mean = math.exp(log_mean)

        def rare(k: int) -> bool:
            return k * (math.log(k) - log_mean - 1) + mean > (bits + 1) * math.log(2)

        most = bisect_left(range(m + 1), True, int(mean) + 1, key=rare)
        return min(most + -most % 4, m)  # Blocks of like weight can then share their count vectors.


def _is_sure(ball: Any) -> bool:
    return bool(ball.rel_accuracy_bits() >= _GOOD_BITS)


def _fractions(values: Sequence[Any]) -> list[Fraction]:
    """Rationals, or the middles of balls. A ball that could not be made sure is far too small for a float."""
    rationals = (
        v if isinstance(v, fmpq) else v.mid().fmpq() if not v.contains(0) else fmpq() for v in values
    )
    return [reduced(int(value.p), int(value.q)) for value in rationals]
