"""The moments of a vote between two labels, for a request with the bootstrap.

Given its two counts k, a block adds a known amount g(k) to `bootstrap` and `train`. It
adds an amount with a known mean and variance to `loo` and `true`, for which coins may
decide. So each statistic is a sum over the blocks x of a factor times one table g(k at
x).

Write Δ^i for the i-th forward difference at 0, and q for a block's probabilities. As in
`class_moments.py`,

    E[g(k at x) h(k at x')] = sum over i, j of  q_x^i Δ^i g * q_x'^j Δ^j h * n! / (i! j! (n - |i| - |j|)!)

for two blocks, where i and j have an entry for each label. With fixed class sizes, each
label has a last factor of its own. The form is bilinear, so the sum over all pairs x !=
x' is the form on the sums over the blocks, less the form at each block. A single block
is the case h = 1.
"""

import math
from collections.abc import Callable
from fractions import Fraction
from itertools import combinations_with_replacement
from typing import Any

import numpy as np
from flint import arb, arb_mat, fmpq, fmpz, fmpz_mat

from exactloo.base.column import Array
from exactloo.methods.bootstrap import resampled_losses, vote_nanoseconds
from exactloo.methods.cells.class_moments import bits_lost
from exactloo.methods.cells.vote_moments import VoteMoments
from exactloo.methods.cells.votes import held_out_chance, pattern_of, winners
from exactloo.methods.shared.events import require_linear
from exactloo.methods.shared.method import Cost, Refusal, require_scope
from exactloo.model.request import Request
from exactloo.model.schemes import Bootstrap, LeaveOneOut
from exactloo.model.scope import ON_A_PROBLEM, Scope
from exactloo.model.statistics import (
    HELD_OUT_ERROR,
    RESAMPLED_ERROR,
    TRAINING_ERROR,
    TRUE_ERROR,
    Statistic,
)

Factors = tuple[Statistic, ...]
"""One statistic, or two that are multiplied."""


class BootstrapMoments(VoteMoments):
    """Finds the raw moments from the differences of each statistic's table."""

    scope = Scope({Bootstrap, LeaveOneOut}, ON_A_PROBLEM)

    def __init__(self, request: Request) -> None:
        require_scope(self.scope, request)
        require_linear(request)
        if request.spec.votes is None or len(request.problem.labels) != 2:
            raise Refusal(
                "it needs a vote between two labels, as by Histogram, for moments of "
                "the bootstrap"
            )
        known = {HELD_OUT_ERROR, RESAMPLED_ERROR, TRAINING_ERROR, TRUE_ERROR}
        if request.bootstrap != Bootstrap() or not known.issuperset(request.statistics):
            raise Refusal(
                "it gives the bootstrap's mistakes only beside loo, train and true"
            )
        super().__init__(request)
        self.ties = request.spec.votes.ties
        self.sizes = request.class_sizes or (request.m, request.m)
        """The largest count of each label."""
        totals = [sum(weights) or 1 for weights in zip(*self.blocks, strict=True)]
        self.strata = list(zip(self.sizes, totals, strict=True))
        """The size and the total weight of two strata. Independent examples leave the
        second empty."""
        if not request.class_sizes:
            self.strata = [(request.m, request.problem.total), (0, 1)]

    def _lost_bits(self) -> int:
        largest = max(sum(weights) for weights in self.blocks)
        return sum(
            bits_lost(n, min(largest, total) / total) for n, total in self.strata
        )

    def _cost_at(self, bits: int | None) -> Cost:
        """The constants are nanoseconds and bytes, as measured."""
        m = self.request.m
        tables = len(self.statistics)
        entries = math.prod(size + 1 for size in self.sizes)
        bits = bits or m * self.request.problem.total.bit_length()
        transforming = tables * m // 8 if self.request.class_sizes else 0
        steps = entries * len(self.blocks) * (4 + 2 * tables + transforming)
        length = m * m.bit_length()
        once = entries * (
            vote_nanoseconds(m) // 2 + tables * (tables + 3) * m * (30 + length // 50)
        )
        nanoseconds = (
            2_000_000 + once + steps * (130 + bits * math.isqrt(bits + length) // 600)
        )
        return Cost(
            steps,
            nanoseconds,
            entries * (tables + 2) ** 2 * (100 + (bits + length) // 4),
            False,
        )

    def _raw_moments(
        self, bits: int | None, report: Callable[[float], object]
    ) -> dict[Factors, Any]:
        """The mean of each statistic and of each product of two, exactly or in balls of
        this many bits.

        Here the true error is less that of voting 0 everywhere, which `_offsets` gives.
        What is left is a block's `gain`, if the block votes 1.
        """
        number, matrix = (arb, arb_mat) if bits else (fmpz, fmpz_mat)
        differences, units = self._differences()
        rows, columns = (_form(*stratum, matrix) for stratum in self.strata)
        # The last factor for a single block, where j is 0.
        alone = np.multiply.outer(
            *(np.array(each.tolist()[0], object) for each in (rows, columns))
        )

        def transformed(tensor: Array) -> Array:
            return np.array((rows * matrix(tensor.tolist()) * columns).tolist(), object)

        # A place is an index of the form: both counts under fixed class sizes.
        # Otherwise it is their total, and a binomial coefficient counts the orders of
        # the two labels.
        zeros, ones = self._counts()
        if self.request.class_sizes:
            places = (zeros, ones)
            ways = [1] * len(zeros)
        else:
            places = (zeros + ones, np.zeros_like(ones))
            ways = list(map(math.comb, zeros + ones, ones))
        orders = np.array(list(map(number, ways)), object)
        pairs = [factors for factors in differences if len(factors) == 2]
        # Over the pairs of different blocks.
        sums = dict.fromkeys(differences, number(0))
        totals = {
            statistic: np.full(alone.shape, number(0), object)
            for statistic in self.statistics
        }
        # `[n]`: the sum over the blocks of q^i times the n-th power of the gain.
        powers_with_true = [np.full(len(zeros), number(0), object) for _ in range(3)]
        for block, weights in enumerate(self.blocks):
            report(block / len(self.blocks))
            one, other = (
                np.array([number(w) ** i for i in range(n + 1)], object)
                for w, n in zip(weights, self.sizes, strict=True)
            )
            powers = one[zeros] * other[ones] * orders
            gain = weights[0] - weights[1]
            own = {}
            for times, total in enumerate(
                powers_with_true[: 3 if TRUE_ERROR in totals else 1]
            ):
                total += powers * gain**times if times else powers
            for statistic in self.statistics:
                tensor = np.full(alone.shape, number(0), object)
                np.add.at(tensor, places, powers * differences[statistic,])
                own[statistic] = tensor * gain if statistic == TRUE_ERROR else tensor
                totals[statistic] += own[statistic]
            formed = {
                statistic: transformed(tensor) for statistic, tensor in own.items()
            }
            for first, second in pairs:
                sums[first, second] -= own[first].ravel() @ formed[second].ravel()
        for first, second in pairs:
            sums[first, second] += (
                totals[first].ravel() @ transformed(totals[second]).ravel()
            )
        whole = math.prod(number(total) ** size for size, total in self.strata)
        raw = {}
        for factors, table in differences.items():
            in_one_block = (
                powers_with_true[factors.count(TRUE_ERROR)] * alone[places]
            ) @ table
            unit = math.prod(units[statistic] for statistic in factors)
            raw[factors] = (sums[factors] + in_one_block) * fmpq(1, unit) / whole
        return raw

    def _offsets(self) -> Array:
        voting_zero = fmpq(
            sum(weights[1] for weights in self.blocks), self.request.problem.total
        )
        return np.array(
            [voting_zero if each == TRUE_ERROR else fmpq() for each in self.statistics]
        )

    def _counts(self) -> tuple[Array, ...]:
        """The two counts that a block may have, as two arrays."""
        zeros, ones = np.indices([size + 1 for size in self.sizes])
        return np.nonzero(zeros + ones <= self.request.m)

    def _differences(self) -> tuple[dict[Factors, Array], dict[Statistic, int]]:
        """For each of `_counts`, the differences of each table and of each product's
        mean over the coins.

        The tables hold whole numbers, which the second dictionary divides.
        """
        m = self.request.m
        places = self._counts()
        counts = list(zip(*(each.tolist() for each in places), strict=True))
        laws = np.array([_vote_law(each, self.ties) for each in counts], object).T
        means = dict(
            zip((TRAINING_ERROR, HELD_OUT_ERROR, TRUE_ERROR), laws[:3], strict=True)
        )
        (means[RESAMPLED_ERROR],) = resampled_losses(
            m, self.ties, [RESAMPLED_ERROR], counts
        )
        variances = {HELD_OUT_ERROR: laws[3], TRUE_ERROR: laws[2] * (2 - laws[2])}
        tables: dict[Factors, Array] = {
            (each,): means[each] for each in self.statistics
        }
        for one, other in combinations_with_replacement(self.statistics, 2):
            tables[one, other] = means[one] * means[other] + (
                variances.get(one, 0) if one == other else 0
            )
        rows, columns = (
            fmpz_mat(
                [
                    [(-1) ** ((i - k) % 2) * math.comb(i, k) for k in range(n + 1)]
                    for i in range(n + 1)
                ]
            )
            for n in self.sizes
        )
        for factors, table in tables.items():
            grid = np.zeros([size + 1 for size in self.sizes], object)
            grid[places] = table
            differences = rows * fmpz_mat(grid.tolist()) * columns.transpose()
            tables[factors] = np.array(differences.tolist(), object)[places]
        units = {
            TRAINING_ERROR: m,
            HELD_OUT_ERROR: 2 * m,
            TRUE_ERROR: 2 * self.request.problem.total,
        }
        return tables, units | {RESAMPLED_ERROR: 2 * m * (m - 1) ** m}


def _vote_law(counts: tuple[int, int], ties: str) -> tuple[int, int, int, int]:
    """A block's training mistakes; twice its mean held-out mistakes; twice its chance
    of voting 1; and four times the variance of its held-out mistakes."""
    pattern = pattern_of(counts)
    right = held_out_chance(pattern, ties) * max(counts)
    votes = winners(pattern, ties)
    tosses = right == Fraction(max(counts), 2)
    return (
        min(counts),
        int(2 * (sum(counts) - right)),
        2 * sum(votes) // len(votes),
        max(counts) if tosses else 0,
    )


def _form(size: int, total: int, matrix: Any) -> Any:
    """`[i, j]`: size! / (i! j! (size - i - j)!) * total^(size - i - j), a stratum's
    factor in the form."""
    powers = [total**rest for rest in range(size + 1)]
    return matrix(
        [
            [
                math.comb(size, i)
                * math.comb(size - i, j)
                * powers[max(size - i - j, 0)]
                for j in range(size + 1)
            ]
            for i in range(size + 1)
        ]
    )
