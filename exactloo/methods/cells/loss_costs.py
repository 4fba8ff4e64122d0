"""A count of the work in a product under any losses, made without listing a term.

A step multiplies each row of a block's series with each row of the chain's. How many
rows a count vector has, and how long they are, follows from how many mistakes a vote
can make on those counts. That is averaged over a fixed spread of count vectors, in some
of the steps. The constants are measured.
"""

import math
from collections.abc import Sequence
from functools import cache
from typing import Final, NamedTuple

import numpy as np

from exactloo.base.column import Array
from exactloo.base.counting import COUNTLESS, compositions
from exactloo.methods.cells.costs import count_sums
from exactloo.methods.cells.loss_plan import LossPlan
from exactloo.methods.shared.sizes import coin_outcomes, denominator_bits
from exactloo.runtime import prices
from exactloo.runtime.prices import Work, as_machine_code

_SPREAD: Final = 64
"""The count vectors that stand for all those of a step."""

_STEPS: Final = 12
"""The steps that stand for all those between the first two and the last."""

_HOPELESS: Final = 10**30
"""Counts are floats, which are capped at this so that products stay in range."""


class _Step(NamedTuple):
    """The size of one block, and of its product with the chain."""

    terms: float
    """Of the block."""
    fold_products: float
    """Of two terms, in the block's product over the folds."""
    pairs: float
    """Of keys."""
    rows: float
    """Convolutions of two rows."""
    entries: float
    """The numbers that they write."""
    products: float
    """Of two numbers."""
    product_rows: float
    numbers: float
    """The product's rows and numbers, with those that are 0."""


@cache
def _uniforms(columns: int) -> Array:
    """`[point, column]`: points that fill the unit cube evenly in each column."""
    levels = np.tile((np.arange(_SPREAD) + 0.5) / _SPREAD, (columns, 1))
    return np.random.default_rng(0).permuted(levels, axis=1).T


def _capped(values: Array | float) -> Array:
    return np.asarray(np.minimum(values, float(_HOPELESS)))


class LossCosts:
    """The `work` of a plan, its `rank` among plans, and the `shares` of its steps."""

    def __init__(self, plan: LossPlan) -> None:
        self.plan = plan
        request = plan.request
        blocks = len(plan.order)
        if request.m > _HOPELESS:
            self.work = Work.in_python(COUNTLESS, COUNTLESS, COUNTLESS)
            self.shares = [1 / blocks] * blocks
        else:
            self._prepare()
            inner = np.geomspace(2, max(blocks - 2, 2), _STEPS).round().astype(int)
            counted = sorted({0, 1, *inner.tolist(), blocks - 1} & set(range(blocks)))
            with np.errstate(over="ignore"):
                found = _capped(np.array([self._step(done) for done in counted]))
            by_step = [np.interp(range(blocks), counted, each) for each in found.T]
            steps = _Step(*by_step)
            self.work = self._work(steps)
            effort = 20 * steps.rows + steps.entries + steps.numbers + 10**5
            self.shares = (effort / effort.sum()).tolist()
        self.rank = as_machine_code(self.work, request.exact).rank

    def _prepare(self) -> None:
        plan = self.plan
        steps = np.minimum(plan.digits.steps, _HOPELESS).astype(float)
        is_right = np.eye(steps.shape[-1], dtype=bool)
        self.if_right = steps[..., is_right]
        self.if_wrong = np.where(is_right, 0, steps).max(-1)
        """`[digit, layer, label]`: the most that a prediction adds."""
        self.layer_shares = np.array(plan.layer_rows, float) / max(plan.request.m, 1)
        self.is_whole = (steps.any((2, 3)) @ self.layer_shares) > 0.999
        """`[digit]`: whether it counts every example, whichever fold has it."""
        self.true_keys = [1, *self._true_keys()]
        """`[n]`: how many values the true losses of the first n blocks may take."""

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
        together = sums(moves @ [radix**place for place in range(moves.shape[2])])
        apart = zip(*map(sums, moves.transpose(2, 0, 1)), strict=True)
        return [
            min(joint, math.prod(each), _HOPELESS)
            for joint, each in zip(together, apart, strict=True)
        ]

    def _step(self, done: int) -> _Step:
        """The step in which a block joins the chain of `done` blocks."""
        plan = self.plan
        x = plan.order[done]
        labels = len(plan.blocks[x])
        before = np.array(plan.windows(done), float).T
        after = np.array(plan.windows(done + 1), float).T
        limits = plan.limits_at(x)
        room = np.array([max(limits[y] for y in axis) for axis in plan.axes], float)
        in_chain, in_block, anywhere = np.hsplit(_uniforms(3 * len(room)), 3)

        chain = _spread(*before, in_chain)
        least = np.maximum(after[0] - chain, 0)
        most = np.minimum(after[1] - chain, room)
        landing = np.maximum(most - least + 1, 0).prod(1)
        block = _spread(least, np.maximum(most, least), in_block)
        vectors = (room + 1).prod()
        if plan.block_sizes:  # Counts on several axes share the block's examples.
            possible = min(
                compositions(plan.block_sizes[x], len(plan.strata)), _HOPELESS
            )
            landing = landing * min(possible / vectors, 1)
            vectors = min(possible, vectors)
        chain_rows, chain_length = self._of_chain(chain, done)
        block_rows, block_length = self._of_block(block, x)
        rows = self._vectors(done) * landing * chain_rows * block_rows
        rows = _capped(rows)
        entries = rows * (chain_length + block_length)

        some_rows, lengths = self._of_block(_spread(0 * room, room, anywhere), x)
        all_rows = vectors * some_rows.mean()
        terms = vectors * (some_rows * lengths).mean()
        if not plan.request.sampling.label_sizes:
            present = sum(map(bool, limits))
            terms = min(compositions(plan.request.m, present + 1), _HOPELESS)
        shares = plan.folds_at(x)
        fold_terms = sum(compositions(share.rows, labels) for share in shares)
        keys, _ = self._shape(done)
        later_keys, columns = self._shape(done + 1)
        # With fixed class sizes, a key's counts leave its digits about three values.
        block_keys = 3 * (room[:-1] + 1).prod()
        if plan.in_key and (plan.block_sizes or not plan.counted):
            block_keys = all_rows / (2 if plan.block_sizes else plan.request.m + 1)
        product_rows = _capped(later_keys * (after[1, -1] - after[0, -1] + 1))
        return _Step(
            terms,
            min(fold_terms, _HOPELESS) * (terms * math.sqrt(vectors) + 50 * vectors),
            keys * block_keys,
            rows.mean(),
            entries.mean(),
            (rows * chain_length * block_length).mean(),
            product_rows,
            product_rows * (columns + lengths.max() + 20),
        )

    def _vectors(self, blocks: int) -> float:
        """How many combinations of counts the chain of so many blocks has."""
        windows = self.plan.windows(blocks)
        return min(math.prod(most - least + 1 for least, most in windows), _HOPELESS)

    def _shape(self, blocks: int) -> tuple[float, float]:
        """The keys and the columns of the chain of so many blocks."""
        windows = np.array(self.plan.windows(blocks), float).T
        counts = _spread(*windows, _uniforms(windows.shape[1]))
        if not self.plan.block_sizes:  # A key has rows up to the greatest count.
            counts[:, -1] = windows[1, -1]
        rows, lengths = self._of_chain(counts, blocks)
        widths = (windows[1] - windows[0] + 1)[:-1]
        keys = widths.prod() * (rows.mean() if len(widths) else rows.max())
        return float(_capped(keys)), lengths.max()

    def _of_chain(self, on_axes: Array, blocks: int) -> tuple[Array, Array]:
        """For each of these counts: the chain's rows, and their length."""
        plan = self.plan
        examples = plan.rows_so_far[blocks] if plan.block_sizes else None
        values = 1 + self._ranges(self._counts(on_axes, examples), blocks)
        rows = values[:, plan.in_key].prod(1) * float(self.true_keys[blocks])
        if blocks == 1:
            return self._of_block(on_axes, plan.order[0])
        # In few blocks, the counts of each settle the key.
        ways = (1 + on_axes).prod(1) / 2 + 1
        if plan.request.sampling.label_sizes and not plan.partition and blocks:
            rows = np.minimum(rows, ways ** (blocks - 1))
        return _capped(rows), values[:, plan.widest].prod(1)

    def _of_block(self, on_axes: Array, x: int) -> tuple[Array, Array]:
        """For each of these counts: the rows of block x, and their length."""
        plan = self.plan
        counts = self._counts(
            on_axes, plan.block_sizes[x] if plan.block_sizes else None
        )
        ranges = self._ranges(counts, 1)
        if not plan.request.sampling.label_sizes:  # The axis has only their total.
            vectors = (1 + on_axes[:, 0]) ** (counts.shape[1] - 1)
            rows = (1 + ranges[:, plan.in_key]).prod(1) * self.true_keys[1]
            share = 1 / 4 if plan.in_key else 1
            lengths = 1 + share * ranges[:, plan.widest].sum(1)
            return _capped(np.minimum(rows, vectors)), lengths
        # The counts settle the digits, but for close votes and the folds' own digits.
        shares = plan.folds_at(x)
        overturned = max(
            (share.rows for share in shares), default=plan.ties == "random"
        )
        *_, second, first = np.sort(counts).T
        is_close = (first - second < overturned + 0.5)[:, None] & bool(overturned)
        varies = is_close | ~self.is_whole
        varies[:, plan.widest] = is_close
        values = 1 + 0.6 * ranges * varies
        return _capped(values[:, plan.in_key].prod(1)), values[:, plan.widest].prod(1)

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
        # A label is wrong only where it is outvoted, or nearly.
        wrong = np.minimum(counts, (total - counts) * 1.1 + blocks / 2)
        of_f = minority * self.if_wrong[:, 0].max(1)
        held_out = wrong @ self.if_wrong[:, 1:].max(1).T
        if_all_wrong = total * (self.if_wrong[:, 1:].max(2) @ self.layer_shares[1:])
        right = total * self.if_right.max((1, 2))
        return _capped(np.maximum(of_f + np.minimum(held_out, if_all_wrong), right))

    def _work(self, steps: Sequence[Array]) -> Work:
        plan = self.plan
        request = plan.request
        total = _Step(*(int(each.sum()) for each in steps))
        largest = _Step(*(int(each.max()) for each in steps))
        self.total = total
        blocks = len(plan.order)
        labels = len(request.domain.labels)
        listed = total.terms if plan.block_sizes else largest.terms
        listing = 100 * labels * listed + 300_000 * blocks
        each_pass = 700_000 * blocks + 100 * total.pairs + 12 * total.product_rows
        fractions = 0
        if plan.partition:
            listing += 6000 * total.terms + 10 * total.fold_products
            fractions = total.terms
        units = {
            prices.PYTHON: listing,
            prices.EACH_PASS: each_pass + 1000 * fractions,
            prices.SERIES_TERM: total.terms,
            prices.SERIES_ROW: total.rows,
            prices.TABLE_PRODUCT: total.products + 2 * total.entries,
            prices.SERIES_ENTRY: total.numbers,
            prices.RESIDUE_STEP: 15 * total.rows
            + 4 * total.numbers
            + 10**4 * fractions,
            prices.PASS: 2,
        }
        if not request.exact:
            units[prices.POISSON_TERM] = (
                labels * blocks * max(plan.limits_at(plan.order[0]))
            )
        keys, columns = self._shape(blocks)
        samples = compositions(request.m, len(request.cells)) * coin_outcomes(request)
        outcomes = min(int(keys * columns), samples)
        return Work(
            total.products + total.terms,
            units,
            bits=denominator_bits(request) if request.exact else 0,
            rows=outcomes,
            numbers=3 * largest.numbers,
            other_bytes=50 * labels * listed + 100 * largest.pairs + 250 * fractions,
        )


def _spread(least: Array, most: Array, uniforms: Array) -> Array:
    """Whole numbers from least to most."""
    return np.asarray(np.floor(least + uniforms * (most - least + 1)))
