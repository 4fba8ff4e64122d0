"""The kinds of fold that an estimator has, their chances, and the order to multiply them in.

A fold's *kind* is the number of examples that it takes from each stratum. Stratified folds have a stratum
for each label, and other folds one for all cells.
"""

from collections import Counter
from collections.abc import Sequence
from fractions import Fraction
from typing import NamedTuple, TypeAlias

import numpy as np

from exactloo.base.column import Array
from exactloo.engines.folds.picking import Picker
from exactloo.engines.folds.products import ONE, PRODUCTS
from exactloo.engines.sampling import Pool
from exactloo.jit.compiling import compiled
from exactloo.model.estimators import Holdout, KFold, share_of
from exactloo.numerics.arithmetic import Arithmetic, Mass, Masses

Kind: TypeAlias = tuple[int, ...]
Folds: TypeAlias = tuple[Kind, ...]
Stratum: TypeAlias = Sequence[Pool]


class Deals(NamedTuple):
    """The ways to share the strata among the folds. Only stratified folds have more than one."""

    sizes: Array
    """`[kind, stratum]`."""
    poisson: Masses
    """`[kind * cells + cell, count]`."""
    kind_scales: Masses
    steps: Array
    """`[step]`: a kind, the product to multiply by its polynomial, and the product to put that in."""
    halves: Array
    """`[deal]`: where its steps end, and the products that then hold the two halves."""
    worths: Array
    """Of a mistake in each half."""
    deal_scales: Masses
    drawn: int
    """m if the class sizes are fixed although the folds mix the labels, and else 0."""
    drawn_poisson: Masses

    @classmethod
    def of(cls, group: KFold | Holdout, strata: Sequence[Stratum], arithmetic: Arithmetic) -> "Deals":
        totals = [sum(pool.size for pool in stratum) for stratum in strata]
        m, steps, halves = sum(totals), _Steps(), []
        deals: dict[Folds, Fraction]
        if isinstance(group, Holdout):
            deals, worths = {((group.n,), (m - group.n,)): Fraction(1)}, (1, 0)
        else:
            deals = allocations(totals, group.k)
            worths = group.worth_in(-(-m // group.k), m), group.worth_in(m // group.k, m)
        for folds in deals:
            shared, first, second = _halved(folds, m, worths[0] == worths[1])
            common = steps.chain(ONE, shared, keep=ONE)
            one = steps.chain(common, first, keep=common)
            other = steps.chain(common, second, keep=one)
            halves.append((len(steps.rows), one, other))
        kinds = list(steps.kinds)
        means = [
            mean * size / total
            for kind in kinds
            for stratum, size, total in zip(strata, kind, totals, strict=True)
            for pool in stratum
            for mean in pool.means(pool.size)
        ]
        fixed = [pool.size for pool in strata[0]] if len(strata[0]) > 1 else []
        return cls(
            sizes=np.array(kinds),
            poisson=arithmetic.poisson(means, max(map(max, kinds)) + 1),
            kind_scales=arithmetic.joined([arithmetic.scale(Fraction(1), kind) for kind in kinds]),
            steps=np.array(steps.rows),
            halves=np.array(halves),
            worths=np.array(worths),
            deal_scales=arithmetic.joined([arithmetic.scale(chance, fixed) for chance in deals.values()]),
            drawn=sum(fixed),
            drawn_poisson=arithmetic.poisson([Fraction(sum(fixed))], sum(fixed) + 1),
        )

    @compiled
    def chance_of(self, kind: int, fold: Array, picker: Picker) -> Mass:
        """The chance that a fold of this kind, drawn on its own, has these counts."""
        chance, cells = self.kind_scales[kind], len(picker.cells)
        for cell in range(cells):
            chance *= self.poisson[kind * cells + cell, picker.held(fold, cell)]
        return chance

    @compiled
    def scale_of(self, deal: int) -> Mass:
        """The deal's chance, over the chance that folds drawn on their own have the class sizes."""
        return self.deal_scales[deal] * self.drawn_poisson[0, self.drawn]


def _halved(folds: Folds, m: int, equally_worth: bool) -> tuple[Folds, Folds, Folds]:
    """The kinds that both halves have, those that only the first has, and those that only the second has."""
    if len(folds) == 2:
        return (), folds[:1], folds[1:]
    if not equally_worth:  # A half counts mistakes, so its folds must be of one size.
        return (), folds[: m % len(folds)], folds[m % len(folds) :]
    counted = Counter(folds).items()
    odd = tuple(kind for kind, times in counted if times % 2)
    return tuple(kind for kind, times in counted for _ in range(times // 2)), odd[::2], odd[1::2]


class _Steps:
    """`Deals.steps` so far, and a number for each kind in them."""

    def __init__(self) -> None:
        self.rows: list[tuple[int, int, int]] = []
        self.kinds: dict[Kind, int] = {}

    def chain(self, source: int, folds: Folds, keep: int) -> int:
        """Multiply a product by these folds without overwriting `keep`, and return where the result is."""
        for kind in folds:
            target = min(set(range(PRODUCTS)) - {ONE, source, keep})
            self.rows.append((self.kinds.setdefault(kind, len(self.kinds)), source, target))
            source = target
        return source


def allocations(sizes: Sequence[int], k: int) -> dict[Folds, Fraction]:
    """The law of the kinds of k stratified folds, largest first, over the order in which classes appear.

    Of the classes yet to appear, each comes next in proportion to its size. One that the folds share evenly
    makes no difference to the others.
    """
    uneven = [y for y, size in enumerate(sizes) if size % k]
    # For each class, the fold that its first example is dealt to.
    starts: dict[frozenset[tuple[int, int]], Fraction] = {frozenset(): Fraction(1)}
    for _ in uneven:
        earlier, starts = starts, {}
        for placed, chance in earlier.items():
            waiting = sorted(set(uneven) - dict(placed).keys())
            lined, left = sum(sizes[y] for y, _ in placed), sum(sizes[y] for y in waiting)
            for y in waiting:
                later = placed | {(y, lined % k)}
                starts[later] = starts.get(later, 0) + chance * sizes[y] / left
    law: dict[Folds, Fraction] = {}
    for placed, chance in starts.items():
        start = dict(placed)
        kinds = (
            tuple(share_of(fold, k, start.get(y, 0), size) for y, size in enumerate(sizes))
            for fold in range(k)
        )
        folds = tuple(sorted(kinds, key=lambda kind: (-sum(kind), kind)))
        law[folds] = law.get(folds, 0) + chance
    return law
