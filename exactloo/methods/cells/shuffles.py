"""The moments of folds' total losses, when a given sample is dealt to them at random.

A fold's loss in one block is a function L(i) of the counts i that the fold takes of the
block's counts n. Write it in Newton's form, with the forward differences c = ΔL(0):

    L(i) = the sum over k of  c(k) prod_y C(i_y, k_y).

That product counts the sets of rows with the counts k that lie in the fold. With (a)_k
for a falling factorial, k named rows lie in a fold of a rows, and l others in another
fold of b rows, with the chance (a)_k (b)_l / (m)_(k + l). So let

    G(t) = the sum over k of  c(k) prod_y C(n_y, k_y) * t^|k|.

- A mean is G with each t^k replaced by (a)_k / (m)_k.
- For two blocks and one fold, the same is done to the product of their G.
- For two blocks and two folds, each G first takes its fold's factor, (a)_k or (b)_l.
  In their product, t^s is replaced by 1 / (m)_s.
- Within one block the two sets share its n rows, so that product keeps the counts of
  all labels, and is then multiplied by prod_y (n_y)_(s_y).

The forms for two blocks do not depend on the blocks. So their sum over all pairs is the
form on the sum of all G, less the form on each single block.

Stratified folds are dealt class by class. Then t has a variable for each class, and
each chance is a product over the classes. All numbers are whole, so no digit is lost.
"""

import math
import operator
from collections import Counter
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from fractions import Fraction
from functools import cached_property, reduce
from itertools import accumulate, combinations_with_replacement, product
from typing import Any, ClassVar, NamedTuple

import numpy as np
from flint import fmpz, fmpz_poly

from exactloo.base.column import Array
from exactloo.base.counting import COUNTLESS
from exactloo.methods.cells.votes import coin_weight, winning
from exactloo.methods.shared.events import Sizes


class Sums(NamedTuple):
    """What some blocks add up to. Arrays hold whole numbers, over `Shuffles.whole`."""

    series: Array
    """`[table, k...]`: the sum of their G."""
    same: Array
    """`[fold, table, table]`: within one block, the mean product of one fold's losses,
    less the form for two blocks."""
    cross: Array
    """`[pair, table, table]`: likewise for two folds."""
    coins: Array
    """`[fold, table, table]`: the mean covariance that a fit's coins alone give."""


class FoldMoments(NamedTuple):
    """Moments of the total losses of folds, in fractions."""

    means: Array
    """`[fold, table]`."""
    same: Array
    cross: Array
    coins: Array
    """As in `Sums`, but for all blocks and pairs of blocks."""


class Block(NamedTuple):
    counts: Sizes
    times: int
    """How many blocks have these counts."""


@dataclass(frozen=True)
class Shuffles:
    """The `Job` that adds up the blocks. Sizes have an entry for each stratum."""

    blocks: Sequence[Block]
    sizes: Sizes
    """Of the sample: m alone, or the class sizes."""
    folds: Sequence[Sizes]
    """The sizes that a fold may have."""
    pairs: Sequence[tuple[int, int]]
    """Those of two different folds, as places in `folds`."""
    tables: Array
    """`[table, label, prediction]`."""
    ties: str
    chunks: int = 1

    compiled: ClassVar[bool] = False

    def run(self, chunk: int, halt: Array) -> Sums:
        """The blocks are dealt to the chunks in turn, which evens out the work."""
        blocks = self.blocks[chunk :: self.chunks]
        sums = reduce(self.merge, map(self._sums, blocks))
        return Sums(*(np.asarray(np.frompyfunc(int, 1, 1)(each)) for each in sums))

    def merge(self, earlier: Sums, later: Sums) -> Sums:
        return Sums(*map(_added, earlier, later))

    def moments(self, sums: Sums) -> FoldMoments:
        """The moments, from the sums over all blocks."""
        series, same, cross, coins = sums
        in_one_fold, in_two_folds = self._apart(series)
        means = [[self._mean(each, fold) for each in series] for fold in self.folds]
        scaled = np.array(means, object) * self.coin
        moments = scaled, same + in_one_fold, cross + in_two_folds, coins
        whole = self.whole
        to_fractions = np.frompyfunc(lambda top: Fraction(int(top), whole), 1, 1)
        return FoldMoments(*map(to_fractions, moments))

    @property
    def coin(self) -> int:
        return coin_weight(self.tables.shape[1], self.ties)

    @property
    def whole(self) -> int:
        """A common denominator of all the moments."""
        orders = math.prod(reciprocals[0] for reciprocals in self._reciprocals)
        return int(orders) * self.coin**2

    @cached_property
    def largest(self) -> Sizes:
        """`[stratum]`: the most rows that a fold takes of it."""
        return tuple(map(max, zip(*self.folds, strict=True)))

    def reach(self, counts: Sizes) -> Sizes:
        """`[label]`: the highest order of differences that a block needs."""
        *_, second, first = sorted(counts)
        if first - second > sum(self.largest):
            # No fold overturns the vote, so even a product of two losses is quadratic.
            return tuple(min(count, 2, sum(self.largest)) for count in counts)
        by_label = self.largest * (len(counts) // len(self.largest))
        return tuple(map(min, counts, by_label))

    @cached_property
    def degrees(self) -> Sizes:
        """`[stratum]`: the highest power of t in a product of two G that can count."""
        reaches = [self.reach(block.counts) for block in self.blocks]
        if len(self.sizes) == 1:
            reaches = [(sum(reach),) for reach in reaches]
        highest = map(max, zip(*reaches, strict=True))
        return tuple(
            min(2 * degree, 2 * fold, size)
            for degree, fold, size in zip(
                highest, self.largest, self.sizes, strict=True
            )
        )

    @cached_property
    def _reciprocals(self) -> list[Array]:
        """`[stratum][s]`: 1 / (m)_s, times (m)_degree."""
        return [
            _products(range(size - degree + 1, size + 1))[::-1]
            for size, degree in zip(self.sizes, self.degrees, strict=True)
        ]

    def _sums(self, block: Block) -> Sums:
        # Some of NumPy stops at 32 axes, so an absent label has one only as a stratum.
        is_stratified = len(self.sizes) > 1
        axes = [y for y, count in enumerate(block.counts) if count or is_stratified]
        counts = tuple(block.counts[y] for y in axes)
        reach = self.reach(block.counts)
        shape = tuple(reach[y] + 1 for y in axes)
        losses, products = self._losses(block.counts, axes, shape)
        binomials = _outer(
            [_binomials(*each) for each in zip(counts, shape, strict=True)]
        )
        differences = [_differences(each) for each in losses]
        series = np.array([self._by_stratum(each * binomials) for each in differences])

        def mean_products(tensor: Array) -> list[Any]:
            polynomial = self._by_stratum(_differences(tensor) * binomials)
            return [self._mean(polynomial, fold) for fold in self.folds]

        tables = len(losses)
        same = np.zeros((len(self.folds), tables, tables), object)
        coins = np.zeros_like(same)
        for t, u in combinations_with_replacement(range(tables), 2):
            same[:, t, u] = same[:, u, t] = mean_products(products[t, u])
            if self.coin > 1:
                noise = products[t, u] - losses[t] * losses[u]
                coins[:, t, u] = coins[:, u, t] = mean_products(noise)
        in_one_fold, in_two_folds = self._apart(series)
        cross = self._together(differences, counts) - in_two_folds
        sums = series, same - in_one_fold, cross, coins
        return Sums(*(each * block.times for each in sums))

    def _losses(
        self, counts: Sizes, axes: list[int], shape: Sizes
    ) -> tuple[Array, Array]:
        """A fold's losses in a block, by the counts i that it takes of these labels.

        They are `[table, i...]` times `coin`, and their products
        `[table, table, i...]` times its square, each averaged over the fit's one coin.
        """
        held_out = np.moveaxis(np.indices(shape), 0, -1)
        trained = np.tile(counts, (*shape, 1))
        trained[..., axes] -= held_out
        picked = winning(trained, self.ties)
        tied = picked.sum(-1, keepdims=True).astype(object)
        odds = picked * (self.coin // tied)
        if_predicted = np.array([held_out @ each[axes] for each in self.tables])
        weighted = if_predicted * odds
        products = (weighted[:, None] * if_predicted).sum(-1) * self.coin
        return weighted.sum(-1), products

    def _apart(self, series: Array) -> tuple[Array, Array]:
        """The forms for two blocks, in the shapes of `Sums.same` and `Sums.cross`."""
        tables = len(series)
        same = np.zeros((len(self.folds), tables, tables), object)
        for t, u in combinations_with_replacement(range(tables), 2):
            both = _convolved(series[t], series[u])
            same[:, t, u] = [self._mean(both, fold) for fold in self.folds]
            same[:, u, t] = same[:, t, u]
        shape = series.shape[1:]
        in_fold = [series * _outer(_fallings(fold, shape)) for fold in self.folds]
        return same, self._crossed(in_fold, lambda both: both)

    def _together(self, differences: Sequence[Array], counts: Sizes) -> Array:
        """`[pair, table, table]`: the mean product of two folds' losses in a block."""
        shape = differences[0].shape
        orders = _outer([_products(range(1, length)) for length in shape])
        in_fold = []
        for fold in self.folds:
            if len(fold) == 1:
                degrees = np.indices(shape).sum(0)
                placings = _falling(fold[0], sum(shape))[degrees]
            else:
                placings = _outer(_fallings(fold, shape))
            in_fold.append(np.array(differences) * (placings // orders))
        lengths = [
            min(2 * length - 1, n + 1) for length, n in zip(shape, counts, strict=True)
        ]
        choices = _outer(_fallings(counts, lengths))

        def named(both: Array) -> Array:
            return self._by_stratum(_cut(both, lengths) * choices)

        return self._crossed(in_fold, named)

    def _crossed(
        self, in_fold: Sequence[Array], named: Callable[[Array], Array]
    ) -> Array:
        """`[pair, table, table]`, from each fold's polynomials `[table, k...]`.

        `named` turns the product of two into a polynomial in t.
        """
        tables = len(in_fold[0])
        cross = np.zeros((len(self.pairs), tables, tables), object)
        for found, (a, b) in zip(cross, self.pairs, strict=True):
            for t, u in product(range(tables), repeat=2):
                if a == b and u < t:
                    found[t, u] = found[u, t]
                else:
                    both = _convolved(in_fold[a][t], in_fold[b][u])
                    found[t, u] = _contracted(named(both), self._reciprocals)
        return cross

    def _mean(self, polynomial: Array, fold: Sizes) -> Any:
        """The polynomial, with (a)_k / (m)_k in place of t^k."""
        lengths = list(map(min, polynomial.shape, map(len, self._reciprocals)))
        fallings = _fallings(fold, lengths)
        chances = [
            falling * reciprocals[: len(falling)]
            for falling, reciprocals in zip(fallings, self._reciprocals, strict=True)
        ]
        return _contracted(polynomial, chances)

    def _by_stratum(self, tensor: Array) -> Array:
        """A polynomial with a variable for each label, as a polynomial in t."""
        if len(self.sizes) > 1:
            return tensor
        sums = np.zeros(sum(tensor.shape) - tensor.ndim + 1, object)
        np.add.at(sums, np.indices(tensor.shape).sum(0), tensor)
        return sums


# Tensors of whole numbers, which are also polynomials in several variables.


def _products(factors: range) -> Array:
    """`[k]`: the product of the first k factors."""
    return np.fromiter(accumulate(factors, operator.mul, initial=fmpz(1)), object)


def _falling(n: int, length: int) -> Array:
    """`[k]`: (n)_k."""
    return _products(range(n, n + 1 - length, -1))


def _fallings(sizes: Sequence[int], lengths: Sequence[int]) -> list[Array]:
    return list(map(_falling, sizes, lengths))


def _binomials(n: int, length: int) -> Array:
    return np.asarray(_falling(n, length) // _products(range(1, length)))


def _outer(vectors: Sequence[Array]) -> Array:
    return reduce(np.multiply.outer, vectors)


def _cut(tensor: Array, shape: Sequence[int]) -> Array:
    return tensor[tuple(map(slice, shape))]


def _padded(tensor: Array, shape: Sequence[int]) -> Array:
    padded = np.zeros(shape, object)
    _cut(padded, tensor.shape)[...] = tensor
    return padded


def _added(one: Array, other: Array) -> Array:
    total = _padded(one, list(map(max, one.shape, other.shape)))
    _cut(total, other.shape)[...] += other
    return total


def _differences(tensor: Array) -> Array:
    """`[k]`: the k-th forward difference at 0, along all axes."""
    tensor = tensor.copy()
    for axis in range(tensor.ndim):
        along = np.moveaxis(tensor, axis, 0)
        for order in range(1, len(along)):
            along[order:] = along[order:] - along[order - 1 : -1]
    return tensor


def _convolved(one: Array, other: Array) -> Array:
    """The product. FLINT forms it in one variable, with the axes laid end to end."""
    shape = [a + b - 1 for a, b in zip(one.shape, other.shape, strict=True)]
    left, right = (
        fmpz_poly(list(_padded(each, [len(each), *shape[1:]]).flat))
        for each in (one, other)
    )
    coefficients = np.fromiter((left * right).coeffs(), object)
    return _padded(coefficients, [math.prod(shape)]).reshape(shape)


def _contracted(tensor: Array, vectors: Sequence[Array]) -> Any:
    """The sum of tensor[k] prod_axis vectors[axis][k_axis], as far as both go."""
    for vector in reversed(vectors):
        length = min(len(vector), tensor.shape[-1])
        tensor = tensor[..., :length] @ vector[:length]
    return tensor


# The estimate of time and memory. The constants are measured.


class Effort(NamedTuple):
    nanoseconds: int
    memory: int


def effort_of(job: Shuffles) -> Effort:
    """That of each block, and of the forms on the sum of all their G."""
    reaches = Counter(job.reach(block.counts) for block in job.blocks)
    nanoseconds = _forms_nanoseconds(job, tuple(map(max, zip(*reaches, strict=True))))
    memory = 0
    for reach, count in reaches.items():
        each = _block_effort(job, reach)
        nanoseconds += count * (each.nanoseconds + _forms_nanoseconds(job, reach))
        memory = max(memory, each.memory)
    memory += sum(job.degrees) ** 2 * sum(job.sizes).bit_length() // 4
    return Effort(min(nanoseconds, COUNTLESS), min(memory, COUNTLESS))


def _crossings(job: Shuffles) -> int:
    """The products of polynomials that `Shuffles._crossed` forms."""
    tables = len(job.tables)
    return sum(
        tables * (tables + 1) // 2 if a == b else tables**2 for a, b in job.pairs
    )


def _block_effort(job: Shuffles, reach: Sizes) -> Effort:
    """That of a block's differences, and of `Shuffles._together`."""
    tables = len(job.tables)
    tensors = tables + tables * (tables + 1) // 2 * (1 + (job.coin > 1))
    entries = math.prod(each + 1 for each in reach)
    in_product = math.prod(2 * each + 1 for each in reach)
    fold = sum(job.largest)
    degree = min(sum(reach), fold)
    bits = degree * (2 + (fold * len(reach) // (degree + 1)).bit_length())
    differences = tensors * entries * (1000 + sum(reach) * (10 + degree // 60))
    placings = len(job.folds) * entries * (tables + 2) * _product_nanoseconds(bits)
    products = _crossings(job) * in_product * _coefficient_nanoseconds(2 * bits)
    means = len(job.folds) * tensors * _mean_nanoseconds(job, reach)
    memory = in_product * (300 + 3 * bits // 2) + tensors * entries * 300
    return Effort(differences + placings + products + means, memory)


def _forms_nanoseconds(job: Shuffles, reach: Sizes) -> int:
    """That of `Shuffles._apart`."""
    tables = len(job.tables)
    forms = _crossings(job) + tables * (tables + 1) // 2
    terms = 2 * sum(reach) + 1
    if len(job.sizes) > 1:
        terms = math.prod(2 * each + 1 for each in reach)
    bits = 2 * min(sum(reach), sum(job.largest)) * sum(job.sizes).bit_length()
    product = terms * _coefficient_nanoseconds(bits) + 40_000
    return forms * (product + _mean_nanoseconds(job, reach))


def _mean_nanoseconds(job: Shuffles, reach: Sizes) -> int:
    bits = sum(job.degrees) * sum(job.sizes).bit_length()
    return 2 * sum(reach) * _product_nanoseconds(bits) + 15_000


def _product_nanoseconds(bits: int) -> int:
    """That of multiplying two of FLINT's numbers."""
    return 130 + bits * math.isqrt(bits) // 300


def _coefficient_nanoseconds(bits: int) -> int:
    """That of one coefficient in a product of polynomials."""
    return 330 + 4 * bits // 3
