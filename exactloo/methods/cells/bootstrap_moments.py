"""The moments of a vote between two labels, for a request with the bootstrap.

Given its two counts k, a block adds a known amount g(k) to `bootstrap` and `train`. It
adds an amount with a known mean and variance to `loo` and `true`, for which coins may
decide. So each statistic is a sum over the blocks x of a factor times one table g(k at
x).

Write Δ^i for the i-th forward difference at 0, and q for a block's probabilities. As in
`class_moments.py`,

    E[g(k at x) h(k at x')]
        = sum over i, j of  q_x^i Δ^i g * q_x'^j Δ^j h * n! / (i! j! (n - |i| - |j|)!)

for two blocks, where i and j have an entry for each label. With fixed class sizes, each
label has a last factor of its own. The form is bilinear, so the sum over all pairs of
different blocks is the form on the sums over the blocks, less the form at each block. A
single block is the case h = 1.
"""

import math
from fractions import Fraction
from itertools import combinations_with_replacement
from typing import Any, Final, NamedTuple

import numpy as np
from flint import arb, arb_mat, fmpq, fmpz, fmpz_mat

from exactloo.base.column import Array
from exactloo.methods.bootstrap import resampled_losses, vote_nanoseconds
from exactloo.methods.cells.class_moments import (
    bits_lost,
    difference_matrix,
    dot,
    trinomials,
)
from exactloo.methods.cells.vote_moments import (
    START_NANOSECONDS,
    Factors,
    Report,
    VoteMoments,
)
from exactloo.methods.cells.votes import held_out_chance, pattern_of, winners
from exactloo.methods.shared.events import require_linear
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
from exactloo.runtime.method import Recipe, Refusal
from exactloo.runtime.prices import Work

_KNOWN: Final = {HELD_OUT_ERROR, RESAMPLED_ERROR, TRAINING_ERROR, TRUE_ERROR}


class BootstrapMoments(VoteMoments):
    """Finds the raw moments from the differences of each statistic's table."""

    scope = Scope({Bootstrap, LeaveOneOut}, ON_A_PROBLEM)

    def __init__(self, request: Request, recipe: Recipe | None = None) -> None:
        super().__init__(request, recipe)
        require_linear(request)
        if request.spec.votes is None or len(request.domain.labels) != 2:
            raise Refusal(
                "it needs a vote between two labels, as by Histogram, for moments of "
                "the bootstrap"
            )
        has_all_resamples = request.scheme_of(Bootstrap) == Bootstrap()
        if not has_all_resamples or not _KNOWN.issuperset(request.statistics):
            raise Refusal(
                "it gives the bootstrap's mistakes only beside loo, train and true"
            )
        self.ties = request.spec.votes.ties
        self.by_class = bool(request.sampling.label_sizes)
        self.sizes = request.sampling.label_sizes or (request.m, request.m)
        """The largest count of each label."""
        self.strata = [(request.m, request.population.total), (0, 1)]
        """The size and the total weight of two strata. Independent examples leave the
        second empty."""
        if self.by_class:
            totals = [sum(weights) or 1 for weights in zip(*self.blocks, strict=True)]
            self.strata = list(zip(self.sizes, totals, strict=True))

    def _lost_bits(self) -> int:
        largest = max(sum(weights) for weights in self.blocks)
        return sum(
            bits_lost(n, min(largest, total) / total) for n, total in self.strata
        )

    def _work_at(self, bits: int | None) -> Work:
        """A step is one product of long numbers. The constants are measured."""
        m = self.request.m
        tables = len(self.request.statistics)
        entries = math.prod(size + 1 for size in self.sizes)
        bits = bits or m * self.request.population.total.bit_length()
        table_bits = m * m.bit_length()

        differencing = tables * (tables + 3) * m * (30 + table_bits // 50)
        tabulating = entries * (vote_nanoseconds(m) // 2 + differencing)
        steps_per_entry = 4 + 2 * tables
        if self.by_class:  # The form then has two full matrices.
            steps_per_entry += tables * m // 8
        steps = entries * len(self.blocks) * steps_per_entry
        step_nanoseconds = 130 + bits * math.isqrt(bits + table_bits) // 600
        nanoseconds = START_NANOSECONDS + tabulating + steps * step_nanoseconds

        number_bytes = 100 + (bits + table_bits) // 4
        memory = entries * (tables + 2) ** 2 * number_bytes
        return Work.in_python(steps, nanoseconds, memory)

    def _raw_moments(self, bits: int | None, report: Report) -> dict[Factors, Any]:
        """The mean of each statistic, and of each product of two.

        Here the true error is less that of voting 0 everywhere, which `_offsets` gives.
        What is left is a block's `gain`, if the block votes 1.
        """
        statistics = self.request.statistics
        number = arb if bits else fmpz
        matrix = arb_mat if bits else fmpz_mat
        differences = self._differences()
        rows, columns = (_form(*stratum, matrix) for stratum in self.strata)
        # The last factor for a single block, where j is 0.
        alone = np.multiply.outer(_first_row(rows), _first_row(columns))

        def transformed(tensor: Array) -> Array:
            return np.array((rows * matrix(tensor.tolist()) * columns).tolist(), object)

        def empty(shape: int | tuple[int, ...]) -> Array:
            return np.full(shape, number(0), object)

        def powers_of(weight: int, most: int) -> Array:
            return np.array([number(weight) ** i for i in range(most + 1)], object)

        zeros, ones = self._counts()
        places, ways = self._places(zeros, ones)
        orders = np.array(list(map(number, ways)), object)
        pairs = [factors for factors in differences if len(factors) == 2]
        in_two_blocks = dict.fromkeys(differences, number(0))
        totals = {statistic: empty(alone.shape) for statistic in statistics}
        # `[n]`: the sum over the blocks of q^i times the n-th power of the gain.
        with_gain = [empty(len(zeros)) for _ in range(3)]
        for block, weights in enumerate(self.blocks):
            report(block / len(self.blocks))
            one, other = map(powers_of, weights, self.sizes)
            powers = one[zeros] * other[ones] * orders
            gain = weights[0] - weights[1]
            with_gain[0] += powers
            if TRUE_ERROR in statistics:
                with_gain[1] += powers * gain
                with_gain[2] += powers * gain**2
            own = {}
            for statistic in statistics:
                tensor = empty(alone.shape)
                np.add.at(tensor, places, powers * differences[statistic,])
                own[statistic] = tensor * gain if statistic == TRUE_ERROR else tensor
                totals[statistic] += own[statistic]
            formed = {statistic: transformed(own[statistic]) for statistic in own}
            for first, second in pairs:
                in_two_blocks[first, second] -= dot(own[first], formed[second])
        for first, second in pairs:
            all_pairs = dot(totals[first], transformed(totals[second]))
            in_two_blocks[first, second] += all_pairs

        whole = math.prod(number(total) ** size for size, total in self.strata)
        units = self._units()
        raw = {}
        for factors, table in differences.items():
            powers = with_gain[factors.count(TRUE_ERROR)]
            in_one_block = (powers * alone[places]) @ table
            weight = in_two_blocks[factors] + in_one_block
            unit = math.prod(units[statistic] for statistic in factors)
            raw[factors] = weight * fmpq(1, unit) / whole
        return raw

    def _offsets(self) -> Array:
        weight_of_ones = sum(weights[1] for weights in self.blocks)
        voting_zero = {TRUE_ERROR: fmpq(weight_of_ones, self.request.population.total)}
        statistics = self.request.statistics
        return np.array([voting_zero.get(each, fmpq()) for each in statistics])

    def _counts(self) -> tuple[Array, ...]:
        """The two counts that a block may have, as two arrays."""
        zeros, ones = np.indices([size + 1 for size in self.sizes])
        return np.nonzero(zeros + ones <= self.request.m)

    def _places(
        self, zeros: Array, ones: Array
    ) -> tuple[tuple[Array, Array], list[int]]:
        """The index of these counts in the form, and the number of their orders.

        The index is the count of each stratum. With one stratum, a binomial coefficient
        counts the orders of the two labels.
        """
        if self.by_class:
            return (zeros, ones), [1] * len(zeros)
        sizes = zeros + ones
        return (sizes, np.zeros_like(ones)), list(map(math.comb, sizes, ones))

    def _units(self) -> dict[Statistic, int]:
        """What the whole numbers of each table are to be divided by."""
        m = self.request.m
        return {
            TRAINING_ERROR: m,
            HELD_OUT_ERROR: 2 * m,
            TRUE_ERROR: 2 * self.request.population.total,
            RESAMPLED_ERROR: 2 * m * (m - 1) ** m,
        }

    def _tables(self) -> dict[Factors, Array]:
        """For each of `_counts`, the mean over the coins of each of the `Factors`."""
        statistics = self.request.statistics
        zeros, ones = self._counts()
        counts = list(zip(zeros.tolist(), ones.tolist(), strict=True))
        laws = np.array([_vote_law(each, self.ties) for each in counts], object)
        training, held_out, votes_one, held_out_variance = laws.T
        m = self.request.m
        (resampled,) = resampled_losses(m, self.ties, [RESAMPLED_ERROR], counts)
        means = {
            TRAINING_ERROR: training,
            HELD_OUT_ERROR: held_out,
            TRUE_ERROR: votes_one,
            RESAMPLED_ERROR: resampled,
        }
        variances = {
            HELD_OUT_ERROR: held_out_variance,
            TRUE_ERROR: votes_one * (2 - votes_one),
        }
        tables: dict[Factors, Array] = {(each,): means[each] for each in statistics}
        for one, other in combinations_with_replacement(statistics, 2):
            tables[one, other] = means[one] * means[other]
            if one == other:
                tables[one, other] += variances.get(one, 0)
        return tables

    def _differences(self) -> dict[Factors, Array]:
        """For each of `_counts` i, the difference Δ^i of each of `_tables`."""
        places = self._counts()
        shape = [size + 1 for size in self.sizes]
        rows, columns = (fmpz_mat(difference_matrix(length)) for length in shape)
        tables = self._tables()
        for factors, table in tables.items():
            grid = np.zeros(shape, object)
            grid[places] = table
            differences = rows * fmpz_mat(grid.tolist()) * columns.transpose()
            tables[factors] = np.array(differences.tolist(), object)[places]
        return tables


class _VoteLaw(NamedTuple):
    """What a block adds, given its counts, in whole numbers."""

    training: int
    """Its training mistakes."""
    held_out: int
    """Twice the mean of its held-out mistakes."""
    votes_one: int
    """Twice its chance of voting 1."""
    held_out_variance: int
    """Four times the variance of its held-out mistakes."""


def _vote_law(counts: tuple[int, int], ties: str) -> _VoteLaw:
    pattern = pattern_of(counts)
    leading = max(counts)
    chance = held_out_chance(pattern, ties)
    votes = winners(pattern, ties)
    return _VoteLaw(
        training=min(counts),
        held_out=int(2 * (sum(counts) - chance * leading)),
        votes_one=2 * sum(votes) // len(votes),
        held_out_variance=leading if chance == Fraction(1, 2) else 0,
    )


def _form(size: int, total: int, matrix: Any) -> Any:
    """A stratum's factor in the form.

    The entry `[i, j]` is size! / (i! j! (size - i - j)!) * total^(size - i - j).
    """
    powers = [total**rest for rest in range(size + 1)]
    entries = trinomials(size)
    for i, row in enumerate(entries):
        for j in range(size - i + 1):
            row[j] *= powers[size - i - j]
    return matrix(entries)


def _first_row(matrix: Any) -> Array:
    return np.array(matrix.tolist()[0], object)
