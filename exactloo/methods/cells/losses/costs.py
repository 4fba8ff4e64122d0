"""A count of the work in a product under any losses, made without listing a term.

A step multiplies each row of a block's series with each row of the chain's. How many
rows a count vector has, and how long they are, follows from how many mistakes a vote
can make on those counts. That is averaged over a fixed spread of count vectors, in some
of the steps. The constants are measured.
"""

import math
from functools import cache
from typing import Any, Final, NamedTuple

import numpy as np

from exactloo.base.column import Array
from exactloo.base.counting import COUNTLESS, compositions, power
from exactloo.methods.cells.costs import count_sums
from exactloo.methods.cells.losses.plan import LossPlan
from exactloo.methods.shared.sizes import coin_outcomes, denominator_bits
from exactloo.runtime import prices
from exactloo.runtime.prices import Work, as_machine_code

_SPREAD: Final = 64
"""The count vectors that stand for all those of a step."""

_STEPS: Final = 12
"""The steps that stand for all those between the first two and the last."""

_HOPELESS: Final = 10**30
"""Counts are floats, which are capped at this so that products stay in range."""

_STEP_NANOSECONDS: Final = 500_000
"""Python's time for one block in one pass."""

_FOLD_TERM_NANOSECONDS: Final = 6000
"""Reading one term of given folds from FLINT, and making it a fraction."""

_FOLD_PRODUCT_NANOSECONDS: Final = 12
"""One product of two terms, in FLINT."""

_CALL_PRODUCTS: Final = 2000
"""Python's part in one product of polynomials takes as long as this many."""


class _Step(NamedTuple):
    """The size of one block, and of its product with the chain."""

    terms: Any
    """Of the block."""
    fold_products: Any
    """Of two terms, in the block's product over the folds."""
    pairs: Any
    """Of keys."""
    visits: Any
    """Of a pair of keys, for one row of the product."""
    rows: Any
    """Convolutions of two rows."""
    entries: Any
    """The numbers that they write."""
    products: Any
    """Of two numbers."""
    numbers: Any
    """In the product's array, with those that are 0."""


class LossCosts:
    """The `work` of a plan, its `rank` among plans, and the `shares` of its steps."""

    def __init__(self, plan: LossPlan) -> None:
        self.plan = plan
        blocks = len(plan.order)
        if plan.request.m > _HOPELESS:
            self.work = Work.in_python(COUNTLESS, COUNTLESS, COUNTLESS)
            self.shares = [1 / blocks] * blocks
        else:
            with np.errstate(over="ignore", invalid="ignore"):
                self.sizes = _Sizes(plan)
                by_step = self._by_step()
                self.work = self._work(by_step)
            steps = _Step(*by_step)
            effort = 20 * steps.rows + steps.entries + steps.numbers + _STEP_NANOSECONDS
            self.shares = (effort / effort.sum()).tolist()
        self.rank = as_machine_code(self.work, plan.request.exact).rank

    def _by_step(self) -> Array:
        """`[field of _Step, step]`. Most steps are interpolated."""
        blocks = len(self.plan.order)
        inner = np.geomspace(2, max(blocks - 2, 2), _STEPS).round().astype(int)
        counted = sorted({0, 1, *inner.tolist(), blocks - 1} & set(range(blocks)))
        found = _capped(np.array([self._step(done) for done in counted], float))
        return np.array([np.interp(range(blocks), counted, each) for each in found.T])

    def _step(self, done: int) -> _Step:
        """The step in which a block joins the chain of `done` blocks."""
        plan = self.plan
        sizes = self.sizes
        x = plan.order[done]
        before = np.array(plan.windows(done), float).T
        after = np.array(plan.windows(done + 1), float).T
        own = np.array(plan.windows_at(x), float).T
        in_chain, in_block, anywhere = np.hsplit(_uniforms(3 * len(plan.axes)), 3)
        vectors = _widths(own).prod()
        possible = vectors
        if plan.block_sizes:  # The counts on all axes share the block's examples.
            ways = compositions(plan.block_sizes[x], len(plan.strata))
            possible = min(ways, _HOPELESS, vectors)

        # For each count vector of the chain: those of the block that it may join.
        chain = _spread(before, in_chain)
        least = np.maximum(after[0] - chain, own[0])
        most = np.minimum(after[1] - chain, own[1])
        partners = np.maximum(most - least + 1, 0).prod(1) * possible / vectors
        block = _spread(np.array([least, np.maximum(most, least)]), in_block)
        chain_rows, chain_length = sizes.of_chain(chain, done)
        block_rows, block_length = sizes.of_block(block, x)
        rows = _capped(_widths(before).prod() * partners * chain_rows * block_rows)

        some = _spread(own, anywhere)
        some_rows, lengths = sizes.of_block(some, x)
        terms = possible * (some_rows * lengths).mean()
        if not plan.request.sampling.label_sizes:
            labels = sum(map(bool, plan.limits_at(x)))
            terms = min(compositions(plan.request.m, labels + 1), _HOPELESS)
        keys, _ = sizes.shape(done)
        pairs = keys * self._block_keys(own, possible * some_rows.mean())
        later_keys, columns = sizes.shape(done + 1)
        product_rows = _widths(after)[-1]
        return _Step(
            terms=terms,
            fold_products=possible * self._fold_products(x, some, some_rows * lengths),
            pairs=pairs,
            visits=pairs * product_rows,
            rows=rows.mean(),
            entries=(rows * (chain_length + block_length)).mean(),
            products=(rows * chain_length * block_length).mean(),
            numbers=later_keys * product_rows * (columns + lengths.max() + 20),
        )

    def _block_keys(self, windows: Array, rows: float) -> float:
        """The keys of a block with so many rows, less those that no key can join."""
        plan = self.plan
        on_axes = _widths(windows)
        keys = float(on_axes[:-1].prod())
        if plan.in_key:
            if plan.partition:  # A key has a row for many counts.
                keys = max(keys, 4 * rows / on_axes[-1])
            elif plan.block_sizes:  # The key's label is wrong in half of the rows.
                keys = rows / 2
            elif plan.counted:  # The key's label is wrong always or never.
                keys *= 2
            else:
                keys = 2 * rows / on_axes[-1]
        if plan.counted and not plan.block_sizes:
            keys /= 2
        return keys * min(self.sizes.true_keys[1], len(plan.blocks[0]))

    def _fold_products(self, x: int, on_axes: Array, terms: Array) -> float:
        """Those of an average count vector, from some with these numbers of terms."""
        shares = self.plan.folds_at(x)
        if not shares:
            return 0
        labels = len(self.plan.strata)
        examples = self.plan.block_sizes[x]
        layers = len({share.layer for share in shares})
        in_folds = sum(compositions(share.rows, labels) for share in shares)
        # The count vectors of half of the folds, and the terms of each.
        vectors = float(min(compositions(examples // 2, labels), _HOPELESS))
        spread = np.full(len(terms), 1 + 0.3 * examples)
        if len(self.plan.digits.steps) > 1:
            spread *= 1.6
        in_others = np.full(len(terms), 30 * vectors)
        if layers > 2:  # A half has several layers, so it matters where labels lie.
            spread = np.maximum(spread, terms ** (math.ceil(layers / 2) / layers))
            in_others = vectors * terms
        in_halves = vectors * spread * float(min(in_folds, _HOPELESS)) / 3
        in_close = (in_halves + vectors * spread**2) / max(labels - 1, 1)
        # Few folds leave a half few values of the digits for each count vector.
        in_close *= min(len(shares) / 9, 1.4)
        in_close += _CALL_PRODUCTS * len(shares)
        products = np.where(self.sizes.are_close(on_axes, x), in_close, in_others)
        return float(products.mean()) + 4 * _CALL_PRODUCTS

    def _work(self, by_step: Array) -> Work:
        plan = self.plan
        request = plan.request
        total = _Step(*map(int, by_step.sum(1)))
        largest = _Step(*map(int, by_step.max(1)))
        blocks = len(plan.order)
        labels = len(request.domain.labels)
        # Blocks of any size share one list of terms.
        listed = total.terms if plan.block_sizes else largest.terms
        fractions = total.terms if plan.partition else 0
        listing = 100 * labels * listed + _FOLD_TERM_NANOSECONDS * fractions
        listing += _FOLD_PRODUCT_NANOSECONDS * total.fold_products
        each_pass = _STEP_NANOSECONDS * blocks + 100 * total.pairs + 1000 * fractions
        in_residues = 15 * total.rows + 8 * total.numbers + 10_000 * fractions
        units = {
            prices.PYTHON: listing,
            prices.EACH_PASS: each_pass + 20 * total.visits,
            prices.SERIES_TERM: total.terms,
            # Under several axes, neighbouring pairs' rows lie far apart in memory.
            prices.SERIES_ROW: total.rows * (2 if plan.counted else 1),
            prices.TABLE_PRODUCT: total.products + 2 * total.entries,
            prices.SERIES_ENTRY: 2 * total.numbers,
            prices.RESIDUE_STEP: in_residues,
            prices.TABLE_ENTRY: largest.numbers * 3 // 4,  # Fresh memory is slow.
            prices.PASS: 2,
        }
        if not request.exact:
            longest = max(plan.limits_at(plan.order[0]))
            average = request.m // blocks if plan.block_sizes else longest
            # Short tables are made in floats.
            units[prices.POISSON_TERM] = labels * blocks * average * (average > 128)
        keys, columns = self.sizes.shape(blocks)
        samples = compositions(request.m, len(request.cells))
        if plan.partition:
            samples = power(labels, request.m)
        outcomes = min(int(keys * columns), samples * coin_outcomes(request))
        return Work(
            total.products + total.terms,
            units,
            bits=denominator_bits(request) if request.exact else 0,
            rows=outcomes,
            # A step that no array has room for must never be tried.
            numbers=2 * largest.numbers + plan.digits.steps.max(initial=0),
            other_bytes=50 * labels * listed + 100 * largest.pairs + 250 * fractions,
        )


class _Sizes:
    """How many rows the series have at some counts, and how long those are.

    Counts come as `[vector, axis]`, for the plan's axes.
    """

    def __init__(self, plan: LossPlan) -> None:
        self.plan = plan
        steps = np.minimum(plan.digits.steps, _HOPELESS).astype(float)
        is_right = np.eye(steps.shape[-1], dtype=bool)
        self.if_right = steps[..., is_right]
        self.if_wrong = np.where(is_right, 0, steps).max(-1)
        """`[digit, layer, label]`: the most that a prediction adds."""
        self.layer_shares = np.array(plan.layer_rows, float) / max(plan.request.m, 1)
        self.sees_layers = (steps[:, 1:] != steps[:, 1:2]).any((1, 2, 3))
        """`[digit]`: whether it matters which fold has an example."""
        self.true_keys = [1, *self._true_keys()]
        """`[n]`: how many values the true losses of the first n blocks may take."""
        self.shape = cache(self._shape)

    def _true_keys(self) -> list[int]:
        plan = self.plan
        if not plan.digits.of_population:
            return [1] * len(plan.order)
        losses = plan.digits.true_losses(plan.blocks)[plan.order]
        moves = losses - losses.min(1, keepdims=True)
        most = len(moves) if plan.ties == "random" else plan.request.m

        def sums(table: Array) -> list[int]:
            return count_sums([tuple(sorted(set(row))) for row in table], most)

        # In a radix that no sum reaches, all statistics are one number.
        radix = moves.sum() + 1
        places = np.array([radix**place for place in range(moves.shape[2])], object)
        apart = zip(*map(sums, moves.transpose(2, 0, 1)), strict=True)
        return [
            min(together, math.prod(each), _HOPELESS)
            for together, each in zip(sums(moves @ places), apart, strict=True)
        ]

    def _shape(self, blocks: int) -> tuple[float, float]:
        """The keys and the columns of the chain of so many blocks."""
        plan = self.plan
        windows = np.array(plan.windows(blocks), float).T
        counts = _spread(windows, _uniforms(len(plan.axes)))
        if not plan.block_sizes:  # A key has rows up to the greatest count.
            counts[:, -1] = windows[1, -1]
        rows, lengths = self._filled(counts, blocks)
        keys = rows.max()
        if plan.counted:
            keys = rows.mean() * _widths(windows)[:-1].prod()
        return float(_capped(keys)), float(lengths.max())

    def _filled(self, on_axes: Array, blocks: int) -> tuple[Array, Array]:
        """`of_chain`, if the digits take all combinations of their values."""
        plan = self.plan
        examples = plan.rows_so_far[blocks] if plan.block_sizes else None
        values = 1 + self._ranges(self._counts(on_axes, examples), blocks)
        rows = values[:, plan.in_key].prod(1) * float(self.true_keys[blocks])
        return _capped(rows), values[:, plan.widest].prod(1)

    def of_chain(self, on_axes: Array, blocks: int) -> tuple[Array, Array]:
        """The rows of the chain of so many blocks, and their length."""
        plan = self.plan
        if blocks == 1:
            return self.of_block(on_axes, plan.order[0])
        rows, lengths = self._filled(on_axes, blocks)
        if plan.request.sampling.label_sizes and not plan.partition and blocks:
            # The counts of all blocks settle the key, and few blocks have few.
            ways = (1 + on_axes).prod(1) / 2 + 1
            rows = np.minimum(rows, ways ** (blocks - 1))
        return rows, lengths

    def of_block(self, on_axes: Array, x: int) -> tuple[Array, Array]:
        """The rows of block x, and their length."""
        plan = self.plan
        examples = plan.block_sizes[x] if plan.block_sizes else None
        counts = self._counts(on_axes, examples)
        ranges = self._ranges(counts, 1)
        if not plan.request.sampling.label_sizes:  # The axis has only their total.
            vectors = (1 + on_axes[:, 0]) ** (counts.shape[1] - 1)
            rows = (1 + ranges[:, plan.in_key]).prod(1) * float(self.true_keys[1])
            spread = ranges[:, plan.widest].sum(1)
            if plan.in_key:  # A key leaves few count vectors.
                rows /= 2
                spread /= 8
            return _capped(np.clip(rows, 1, vectors)), 1 + spread
        # The counts settle the digits, but for close votes and the folds' own digits.
        sees_layers = self.sees_layers.copy()
        has_layer_in_key = sees_layers[plan.in_key].any()
        if has_layer_in_key:  # The other layers settle the last.
            sees_layers[plan.widest] = False
        varies = self.are_close(on_axes, x)[:, None] | sees_layers
        values = 1 + 0.6 * ranges * varies
        rows = _capped(values[:, plan.in_key].prod(1))
        lengths = values[:, plan.widest].prod(1)
        if has_layer_in_key and len(plan.folds_at(x)) == 2 and plan.ties != "random":
            # The first fold's share of each rarer label settles all the digits.
            outcomes = (1 + np.sort(counts)[:, :-1]).prod(1)
            lengths = np.clip(outcomes / rows, 1, lengths)
        return rows, lengths

    def are_close(self, on_axes: Array, x: int) -> Array:
        """Whether the folds or the coins can decide a vote in block x."""
        plan = self.plan
        tosses = int(plan.ties == "random")
        reach = max((share.rows for share in plan.folds_at(x)), default=tosses)
        examples = plan.block_sizes[x] if plan.block_sizes else None
        *_, second, first = np.sort(self._counts(on_axes, examples)).T
        return np.asarray((first - second <= reach) & bool(reach))

    def _counts(self, on_axes: Array, examples: int | None) -> Array:
        """`[vector, label]`. The labels of a stratum share its count evenly."""
        plan = self.plan
        counts = np.zeros((len(on_axes), len(plan.blocks[0])))
        for labels, count in zip(plan.axes, on_axes.T, strict=True):
            counts[:, labels] = count[:, None] / len(labels)
        if examples is not None and len(plan.strata) > 1:
            first = plan.strata[0].cells[0].label
            counts[:, first] = np.maximum(examples - counts.sum(1), 0)
        return counts

    def _ranges(self, counts: Array, blocks: int) -> Array:
        """`[vector, digit]`: about the greatest value, on so many blocks."""
        total = counts.sum(1, keepdims=True)
        minority = total - counts.max(1, keepdims=True)
        of_f = minority * self.if_wrong[:, 0].max(1)
        # A held-out label is wrong only where it is outvoted, or nearly.
        wrong = np.minimum(counts, (total - counts) * 1.1 + blocks / 2)
        held_out = wrong @ self.if_wrong[:, 1:].max(1).T
        if_all_wrong = total * (self.if_wrong[:, 1:].max(2) @ self.layer_shares[1:])
        right = total * self.if_right.max((1, 2))
        return _capped(np.maximum(of_f + np.minimum(held_out, if_all_wrong), right))


@cache
def _uniforms(columns: int) -> Array:
    """`[point, column]`: points that fill the unit cube evenly in each column."""
    levels = np.tile((np.arange(_SPREAD) + 0.5) / _SPREAD, (columns, 1))
    return np.random.default_rng(0).permuted(levels, axis=1).T


def _widths(windows: Array) -> Array:
    """How many whole numbers there are from `windows[0]` to `windows[1]`."""
    return np.asarray(windows[1] - windows[0] + 1)


def _spread(windows: Array, uniforms: Array) -> Array:
    """Some of those numbers."""
    return np.asarray(np.floor(windows[0] + uniforms * _widths(windows)))


def _capped(values: Array) -> Array:
    return np.asarray(np.fmin(values, float(_HOPELESS)))
