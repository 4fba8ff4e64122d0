"""The way of `cells` to plain k-fold: which requests it serves, and its passes."""

import math
from collections.abc import Sequence
from fractions import Fraction
from functools import cached_property, partial
from typing import Final

import numpy as np
from flint import fmpz

from exactloo.arithmetic.floats import LEAST
from exactloo.arithmetic.prime_fields import PrimeFields, interpolated
from exactloo.arithmetic.residues import LANES, primes_for, rebuilt
from exactloo.base.arrays import distinct
from exactloo.base.column import Array, integers
from exactloo.jit.first_use import Compilation
from exactloo.methods.cells.kfold.costs import Estimate
from exactloo.methods.cells.kfold.necklaces import ranks_of
from exactloo.methods.cells.kfold.roots import ProductTree, Program, RootJob, RootSum
from exactloo.methods.cells.kfold.table import Table
from exactloo.methods.cells.kfold.terms import Block, FoldSizes, Terms, Votes
from exactloo.methods.cells.votes import blocks_of, check_votes
from exactloo.methods.shared.method import check_ranks, require_mistakes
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
        require_mistakes(request)
        scheme = request.scheme_of(KFold)
        assert scheme and request.spec.votes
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
            request.spec.votes.ties,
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
        """The chunks' sums also depend on the primes, and so on `_denominator`."""
        return {**super().recipe(), "compiled": self.cost().compiles}

    # The denominator.

    def _groups(self) -> list[list[int]]:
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
            return math.prod(map(_multinomial, self._groups()))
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
            partitions = _multinomial(folds.sizes) // _orders_of_equals(folds)
            rows = _multinomial(self._groups()[0])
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
            for sizes in self._groups()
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
            numerators = integers([1])
            denominator = 1
        else:
            check_ranks(self, ranks_of(votes.folds) if len(kinds) > 1 else 1)
            denominator = self._denominator()
            numerators = self._numerators(len(mistakes), denominator, runner)
        if self.request.exact:
            return Rows(columns, numerators, denominator)
        masses = np.array([numerator / denominator for numerator in numerators])
        return Rows(columns, np.where(masses > LEAST, masses, 0.0), None)

    def _numerators(self, values: int, denominator: int, runner: Runner) -> Array:
        """Those of the probabilities of this many values, from the fewest mistakes."""
        votes = self.votes
        folds = votes.folds
        blocks, kinds = distinct(votes.blocks)
        table = Table(votes, blocks)
        scale = Fraction(math.prod(map(math.factorial, folds.sizes)), self._orders())
        if len(kinds) == 1:  # Its one shape is that of the folds, so u is not needed.
            program = None
            primes = primes_for(denominator, 1)
            scale *= (-1) ** folds.k * _orders_of_equals(folds)
        else:
            program = Program.of(table, ProductTree(votes, kinds.tolist()), values)
            primes = primes_for(denominator, folds.order)
            # The first factor undoes the filling of the short folds.
            scale *= (-1) ** folds.short * math.factorial(folds.k - folds.short)
            scale /= folds.order ** (folds.k - 1)

        found = []
        lanes = LANES if self.runs_compiled else 1
        for start in range(0, len(primes), lanes):
            some = primes[start : start + lanes]
            one_pass = partial(self._pass, table, program, values, some, runner)
            with runner.stage(len(some) / len(primes)):
                found.append(runner.step(one_pass))
        moduli = np.array(primes, np.uint64)
        residues = np.hstack(found)
        if program:
            residues = interpolated(residues, moduli)
        factors = [scale.numerator * pow(scale.denominator, -1, p) % p for p in primes]
        residues = residues * np.array(factors, np.uint64) % moduli
        return rebuilt(residues, primes, denominator)

    def _pass(
        self,
        table: Table,
        program: Program | None,
        values: int,
        primes: list[int],
        runner: Runner,
    ) -> Array:
        """`[w, prime]`: the sum over the necklaces, or one block's coefficients."""
        compiled = self.runs_compiled
        fields = PrimeFields(primes, compiled)
        filling = self._estimate.table_nanoseconds
        summing = self._estimate.prime_nanoseconds * len(primes)
        share = filling / (filling + summing)

        numbers = fields.zeros(table.lengths.sum())
        fill = partial(table.fill, fields, table.factors(fields), fields.view(numbers))
        shapes = len(table.shapes)
        job = RangeJob(fill, shapes, min(chunks_for(filling), shapes), compiled)
        with runner.stage(share):
            # No checkpoint keeps the table, so a resumed pass fills it again.
            Runner(runner.options, runner.report).run(
                job, local=True, brief=filling < _BRIEF
            )
        if program is None:
            coefficients = np.zeros((values, len(primes)), np.uint64)
            coefficients[table.lengths > 0] = fields.plain(numbers)[:, : len(primes)]
            return coefficients

        root_sum = RootSum(table.folds, program, fields, numbers)
        # A chunk's last batch of necklaces is partly empty, so it should have several.
        most_chunks = self._estimate.necklaces // (4 * LANES) + 1
        chunks = min(chunks_for(summing), most_chunks)
        sum_job = RootJob(root_sum, np.array(primes, np.uint64), chunks, compiled)
        return runner.run(sum_job, 1 - share, local=True, brief=summing < _BRIEF)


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


def _multinomial(sizes: list[int]) -> int:
    divisor = math.prod(map(fmpz.fac_ui, sizes), start=fmpz(1))
    return int(fmpz.fac_ui(sum(sizes)) // divisor)


def _orders_of_equals(folds: FoldSizes) -> int:
    """In how many ways the folds can be permuted, each to one of its size."""
    return math.factorial(folds.short) * math.factorial(folds.k - folds.short)
