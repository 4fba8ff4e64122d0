"""The way of `cells` to plain k-fold: which requests it serves, and its passes."""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from fractions import Fraction
from functools import cached_property, partial
from typing import Final

import numpy as np
from flint import fmpz

from exactloo.arithmetic.floats import LEAST
from exactloo.arithmetic.prime_fields import PrimeFields, interpolated, residues_of
from exactloo.arithmetic.residues import LANES, primes_for, rebuilt
from exactloo.base.arrays import distinct
from exactloo.base.column import Array, integers
from exactloo.base.counting import multinomial
from exactloo.jit.first_use import Compilation
from exactloo.methods.cells.kfold.costs import Estimate
from exactloo.methods.cells.kfold.necklaces import ranks_of
from exactloo.methods.cells.kfold.roots import ProductTree, Program, RootSum
from exactloo.methods.cells.kfold.table import Table
from exactloo.methods.cells.kfold.terms import Block, FoldSizes, Terms, Votes
from exactloo.methods.cells.votes import blocks_of, check_votes, ties_of
from exactloo.methods.shared.method import check_ranks
from exactloo.model.request import Request
from exactloo.model.samplings import Given, Independent, Permuted
from exactloo.model.schemes import KFold
from exactloo.model.scope import ON_A_PROBLEM_OR_SAMPLE, Scope
from exactloo.model.statistics import HELD_OUT_ERROR
from exactloo.runtime.job import RangeJob
from exactloo.runtime.method import Method, Recipe, Refusal, Rows
from exactloo.runtime.prices import Cost, Work, cost_of
from exactloo.runtime.runner import Runner, chunks_for

_WEIGHT_BITS: Final = 45
"""For floats, a weight keeps this many bits and those of m. A probability is a sum of
products of m weights, over the m-th power of their total, so it moves by under
1e-13, relatively."""

_SHORT_FACTORIAL: Final = 5000
"""Up to this m, the least denominator is found quickly enough for a plan."""

_BRIEF: Final = 2_000_000
"""Nanoseconds. A shorter job gains nothing from threads."""


class KFoldLaw(Method[Rows]):
    """The distribution of plain k-fold, for a vote between two labels."""

    name = "cells"
    kernel_name = "cells at roots of unity"
    scope = Scope({KFold}, ON_A_PROBLEM_OR_SAMPLE)

    def __init__(self, request: Request, recipe: Recipe | None = None) -> None:
        super().__init__(request, recipe)
        check_votes(request)
        scheme = request.scheme_of(KFold)
        assert scheme
        if request.statistics != (HELD_OUT_ERROR,):
            raise Refusal("it gives k-fold only on its own, without true, train or loo")
        if scheme.mean:
            raise Refusal("it gives the mean of the folds only if they have one size")
        if len(request.domain.labels) != 2:
            raise Refusal("it gives k-fold only for two labels")
        label_sizes = request.sampling.label_sizes
        self.votes = Votes(
            FoldSizes.of(scheme.k, request.m),
            _blocks(request),
            ties_of(request),
            counts_ones=bool(label_sizes),
            goal=label_sizes[1] if label_sizes else request.m,
        )

    # The plan.

    @cached_property
    def _estimate(self) -> Estimate:
        return Estimate(self.votes, self._bits())

    def work(self) -> Work:
        return self._estimate.work()

    def cost(self) -> Cost:
        """Floats cost as much as fractions, from which they are rounded."""
        compiles = self.stored.get("compiled") if self.stored else None
        return cost_of(self._counted, exact=True, compiles=compiles)

    @cached_property
    def compilation(self) -> Compilation | None:
        if not self.cost().compiles:
            return None
        # One block needs only the first of the kernels.
        variant = repr((self.kernel_name, len(self.votes.blocks) == 1))
        return Compilation(variant, self.python_nanoseconds)

    def recipe(self) -> Recipe:
        """A pass has eight primes if it is compiled, and otherwise one.

        The primes follow from `_denominator`, so a change there needs a new `layout`.
        """
        return {**super().recipe(), "compiled": self.cost().compiles}

    # The denominator.

    def _shuffled(self) -> list[list[int]]:
        """Where the class sizes are fixed: the lists of sizes that are shuffled."""
        blocks = self.votes.blocks
        if all(block.least_ones == block.most_ones for block in blocks):
            ones = [block.most_ones for block in blocks]
            return [ones + [block.most_size - block.most_ones for block in blocks]]
        point_sizes = [block.most_size for block in blocks]
        return [point_sizes, list(self.request.sampling.label_sizes)]

    def _total_weight(self) -> int:
        return sum(sum(block.weights) for block in self.votes.blocks)

    def _orders(self) -> int:
        """The total weight of all ordered samples."""
        if self.votes.counts_ones:
            return math.prod(map(multinomial, self._shuffled()))
        return int(fmpz(self._total_weight()) ** self.request.m)

    def _coins(self) -> int:
        """At most how many coins are tossed on one sample."""
        if self.votes.ties != "random":
            return 0
        k = self.votes.folds.k
        fits = sum(min(block.most_size, k) for block in self.votes.blocks)
        return min(fits, self.request.m)

    def _denominator(self) -> int:
        """A common denominator of the probabilities."""
        orders = self._orders()
        if self.votes.counts_ones:
            # Shuffling the rows is the same as drawing one of their partitions into
            # folds. Either count is a denominator, so their greatest divisor is one.
            folds = self.votes.folds
            partitions = multinomial(folds.sizes) // _orders_of_equals(folds)
            rows = multinomial(self._shuffled()[0])
            orders = orders // rows * math.gcd(rows, partitions)
        return orders << self._coins()

    def _bits(self) -> int:
        """About the length of `_denominator`."""
        m = self.request.m
        if not self.votes.counts_ones:
            drawn = m * math.ceil(64 * math.log2(self._total_weight())) // 64
            return drawn + self._coins()
        if m <= _SHORT_FACTORIAL:
            return self._denominator().bit_length()
        shuffled = sum(
            size * math.ceil(64 * (math.log2(m) - math.log2(size)))
            for sizes in self._shuffled()
            for size in filter(None, sizes)
        )
        return shuffled // 64 + self._coins()

    # The run.

    def run(self, runner: Runner) -> Rows:
        votes = self.votes
        blocks, kinds = distinct(votes.blocks)
        terms = Terms(votes, blocks)
        fewest = int(terms.fewest[kinds].sum())
        most = min(int(terms.most[kinds].sum()), self.request.m)
        mistakes = np.arange(fewest, most + 1)
        columns = self.request.values({HELD_OUT_ERROR: mistakes})
        if fewest == most:  # No fold can overturn a vote.
            denominator = 1
            numerators = integers([1])
        elif len(kinds) == 1:
            denominator = self._denominator()
            numerators = self._of_one_block(Table(votes, blocks), denominator, runner)
        else:
            check_ranks(self, ranks_of(votes.folds))
            denominator = self._denominator()
            table = Table(votes, blocks)
            program = Program.of(
                table, ProductTree(votes, kinds.tolist()), len(mistakes)
            )
            numerators = self._of_blocks(table, program, denominator, runner)
        if self.request.exact:
            return Rows(columns, numerators, denominator)
        masses = np.array([numerator / denominator for numerator in numerators])
        return Rows(columns, np.where(masses > LEAST, masses, 0.0), None)

    def _of_one_block(self, table: Table, denominator: int, runner: Runner) -> Array:
        """The numerators. The only shape is that of the folds, so no u is needed."""
        folds = self.votes.folds

        def one_pass(fields: PrimeFields) -> Array:
            factors = table.factors(fields)

            def add_shuffled(first: int, step: int, halt: Array) -> Array:
                numbers = fields.zeros(table.lengths.sum())
                groups = table.groups[first::step]
                table.fill(
                    fields, factors, fields.view(numbers), groups, range(1), halt
                )
                coefficients = np.zeros((len(table.lengths), fields.lanes), np.uint64)
                coefficients[table.lengths > 0] = fields.plain(numbers)
                return coefficients[:, : len(fields.distinct)]

            nanoseconds = self._estimate.table_nanoseconds
            return _summed(add_shuffled, len(table.groups), nanoseconds, fields, runner)

        primes = primes_for(denominator, 1)
        coefficients = self._in_passes(one_pass, primes, runner)
        scale = Fraction((-1) ** folds.k * _orders_of_equals(folds))
        return self._numerators(coefficients, scale, primes, denominator)

    def _of_blocks(
        self, table: Table, program: Program, denominator: int, runner: Runner
    ) -> Array:
        """The numerators, from the mean over roots of unity."""
        folds = self.votes.folds
        estimate = self._estimate

        def one_pass(fields: PrimeFields) -> Array:
            filling = estimate.table_nanoseconds
            summing = estimate.prime_nanoseconds * len(fields.distinct)
            with runner.stage(filling / (filling + summing)):
                numbers = _filled(table, filling, fields, runner)
            root_sum = RootSum(folds, program, fields, numbers)
            # A chunk's last batch of necklaces is partly empty, so it gets several.
            most_chunks = estimate.necklaces // (4 * LANES) + 1
            with runner.stage(summing / (filling + summing)):
                return _summed(root_sum.over, most_chunks, summing, fields, runner)

        primes = primes_for(denominator, folds.order)
        values = self._in_passes(one_pass, primes, runner)
        coefficients = interpolated(values, np.array(primes, np.uint64))
        # The mean needs k! L / L^k. The filler has (-1)^r k! / (k - r)! terms.
        filled = (-1) ** folds.short * math.factorial(folds.k - folds.short)
        scale = Fraction(filled, folds.order ** (folds.k - 1))
        return self._numerators(coefficients, scale, primes, denominator)

    def _in_passes(
        self,
        one_pass: Callable[[PrimeFields], Array],
        primes: list[int],
        runner: Runner,
    ) -> Array:
        """`[:, prime]`: the results of all passes, side by side."""
        compiled = self.runs_compiled
        lanes = LANES if compiled else 1
        found = []
        for start in range(0, len(primes), lanes):
            fields = PrimeFields(primes[start : start + lanes], compiled)
            with runner.stage(len(fields.distinct) / len(primes)):
                found.append(runner.step(partial(one_pass, fields)))
        return np.hstack(found)

    def _numerators(
        self, coefficients: Array, scale: Fraction, primes: list[int], denominator: int
    ) -> Array:
        """Those of scale * coefficients * prod_j s_j! / orders."""
        within_folds = math.prod(map(math.factorial, self.votes.folds.sizes))
        scale *= Fraction(within_folds, self._orders())
        moduli = np.array(primes, np.uint64)
        residues = coefficients * residues_of(scale, moduli) % moduli
        return rebuilt(residues, primes, denominator)


@dataclass(frozen=True)
class StridedSum:
    """A sum modulo primes. A chunk takes every `chunks`-th item, for even loads."""

    over: Callable[[int, int, Array], Array]
    """The sum over the items first, first + step, ..."""
    primes: Array
    chunks: int
    compiled: bool

    def run(self, chunk: int, halt: Array) -> Array:
        return self.over(chunk, self.chunks, halt)

    def merge(self, earlier: Array, later: Array) -> Array:
        return np.asarray((earlier + later) % self.primes)


def _summed(
    over: Callable[[int, int, Array], Array],
    most_chunks: int,
    nanoseconds: int,
    fields: PrimeFields,
    runner: Runner,
) -> Array:
    primes = np.array(fields.distinct, np.uint64)
    chunks = min(chunks_for(nanoseconds), most_chunks)
    job = StridedSum(over, primes, chunks, fields.compiled)
    return runner.run(job, local=True, brief=nanoseconds < _BRIEF)


def _filled(
    table: Table, nanoseconds: int, fields: PrimeFields, runner: Runner
) -> Array:
    """The table's numbers. They are many, so a resumed pass finds them again."""
    numbers = fields.zeros(table.lengths.sum())
    factors = table.factors(fields)
    fill = partial(table.fill, fields, factors, fields.view(numbers), table.groups)
    shapes = len(table.shapes)
    job = RangeJob(fill, shapes, min(chunks_for(nanoseconds), shapes), fields.compiled)
    without_checkpoint = Runner(runner.options, runner.report)
    without_checkpoint.run(job, local=True, brief=nanoseconds < _BRIEF)
    return numbers


def _blocks(request: Request) -> list[Block]:
    """The blocks that examples can fall on, sorted."""
    m = request.m
    sampling = request.sampling
    weights = [row for row in blocks_of(request) if any(row)]
    if type(sampling) is Independent:
        least = m if len(weights) == 1 else 0
        pairs = _short_weights(weights, request)
        return sorted(Block(least, m, 0, m, tuple(pair)) for pair in pairs)
    zeros, ones = sampling.label_sizes
    if len(weights) == 1:
        return [Block(m, m, ones, ones)]
    if isinstance(sampling, Given):
        counts = filter(any, sampling.source.counts)
        return sorted(Block(a + b, a + b, b, b) for a, b in counts)
    if isinstance(sampling, Permuted):
        sizes = filter(None, sampling.point_sizes)
        return sorted(Block(n, n, max(n - zeros, 0), min(n, ones)) for n in sizes)
    raise Refusal("it gives k-fold with class_sizes only for Majority")


def _short_weights(rows: Sequence[Sequence[int]], request: Request) -> list[list[int]]:
    """The weights in lowest terms. For floats they are rounded, if that is shorter."""

    def lowest_terms(weights: list[int]) -> list[int]:
        common = math.gcd(*weights)
        return [weight // common for weight in weights]

    def rounded(weight: int) -> int:
        bits = _WEIGHT_BITS + request.m.bit_length()
        dropped = max(weight.bit_length() - bits, 0)
        return weight >> dropped << dropped

    weights = lowest_terms([weight for row in rows for weight in row])
    if not request.exact:
        weights = min(weights, lowest_terms(list(map(rounded, weights))), key=sum)
    return [weights[place : place + 2] for place in range(0, len(weights), 2)]


def _orders_of_equals(folds: FoldSizes) -> int:
    """In how many ways the folds can be permuted, each to one of its size."""
    return math.factorial(folds.short) * math.factorial(folds.k - folds.short)
