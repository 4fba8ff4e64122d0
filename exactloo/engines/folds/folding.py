"""Setting up the visitor for an estimator, and its cost."""

import math
from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from exactloo.base.counting import COUNTLESS, compositions, power
from exactloo.engines.enumeration import Size
from exactloo.engines.fitters import Fitter
from exactloo.engines.folds.dealing import Dealing, Splitting
from exactloo.engines.folds.deals import Deals, Stratum
from exactloo.engines.folds.examining import Examiner
from exactloo.engines.folds.picking import Picker
from exactloo.engines.folds.products import PRODUCTS, Factors, Layout, Products
from exactloo.engines.folds.subsets import LeavingSeveralOut, binomials
from exactloo.engines.keys import largest_held_out_step
from exactloo.engines.rounds import Desk
from exactloo.engines.sampling import pools_of
from exactloo.engines.sizes import coin_nanoseconds
from exactloo.engines.visitors import Visitor
from exactloo.model.estimators import Holdout, KFold, LeavePOut, Stratified
from exactloo.model.request import Request
from exactloo.numerics.arithmetic import Arithmetic


@dataclass(frozen=True)
class Folding:
    request: Request
    group: KFold | Holdout | LeavePOut

    @classmethod
    def of(cls, request: Request) -> "Folding | None":
        """None if the request has no such estimator."""
        return cls(request, request.group) if isinstance(request.group, KFold | Holdout | LeavePOut) else None

    @cached_property
    def strata(self) -> list[Stratum]:
        pools = pools_of(self.request)
        return [[pool] for pool in pools] if isinstance(self.group, Stratified) else [pools]

    def visitors(self, arithmetic: Arithmetic) -> Callable[[Desk, Fitter], Visitor]:
        """A maker of visitors."""
        request, group = self.request, self.group
        cells = [[cell for pool in stratum for cell in pool.cells] for stratum in self.strata]

        def tools(desk: Desk, fitter: Fitter) -> tuple[Examiner, Picker]:
            return Examiner.of(desk, fitter, request.needs_f), Picker.of(cells, request.problem.shape)

        if isinstance(group, LeavePOut):
            table = binomials(request.m, group.p, np.int64 if group.fits(request.m) < 2**62 else object)
            return lambda desk, fitter: LeavingSeveralOut(*tools(desk, fitter), np.array([group.p]), table)
        deals = Deals.of(group, self.strata, arithmetic)
        if group.fits(request.m) <= 2:
            return lambda desk, fitter: Splitting(*tools(desk, fitter), deals)
        rows, width, room = self._rows(), self._width(), sum(map(self._terms, deals.sizes.tolist()))
        return lambda desk, fitter: Dealing(
            *tools(desk, fitter),
            deals,
            Layout.of(len(request.cells)),
            Factors.of(arithmetic, len(deals.sizes), room),
            Products.of(arithmetic, rows, width, desk.halt),
            arithmetic.empty(2 * width),
        )

    def _rows(self) -> int:
        """At most how many rows a layout has. They are most where the counts are as even as they can be."""
        rows = 1
        for stratum in self.strata:
            for pool in stratum:
                count, larger = divmod(pool.size, len(pool.cells))
                rows *= power(count + 2, larger) * power(count + 1, len(pool.cells) - larger)
            rows //= 1 + max(-(-pool.size // len(pool.cells)) for pool in stratum)
        return min(rows, COUNTLESS)

    def _width(self) -> int:
        """More than the mistakes of either half."""
        assert isinstance(self.group, KFold)
        m, k = self.request.m, self.group.k
        larger = m % k * (m // k + 1)
        examples = max(larger, m - larger) if self.group.mean else min(m, (k + 1) // 2 * -(-m // k))
        return 1 + examples * largest_held_out_step(self.request)

    def _terms(self, kind: list[int]) -> int:
        """At most how many terms the polynomial of a fold has."""
        fitting = self.request.fitting
        outcomes = 1 if fitting.most_tied == 1 else power(*reversed(fitting.candidates.shape))
        return min(self._rows(), self._ways(kind)) * min(
            outcomes, sum(kind) * largest_held_out_step(self.request) + 1
        )

    def _ways(self, sizes: list[int]) -> int:
        """How many count vectors have so many examples in each stratum."""
        cells = (sum(len(pool.cells) for pool in stratum) for stratum in self.strata)
        return min(math.prod(map(compositions, sizes, cells)), COUNTLESS)

    def _shares(self, examples: int) -> list[int]:
        """So many examples, drawn evenly from the strata."""
        totals = [sum(pool.size for pool in stratum) for stratum in self.strata]
        return [(2 * total * examples + self.request.m) // (2 * self.request.m) for total in totals]

    def _cuts(self, *sizes: int) -> int:
        """About how many ways there are to take parts of these sizes from an average count vector."""
        whole, parts = self._shares(self.request.m), list(map(self._shares, sizes))
        rest = [max(total - sum(taken), 0) for total, *taken in zip(whole, *parts, strict=True)]
        return 1 + math.prod(map(self._ways, [*parts, rest])) // self._ways(whole)

    def size(self, vectors: int, keys: int) -> Size:
        """Of the whole walk. Its steps are the folds that it fits."""
        request, group, fitting, m = self.request, self.group, self.request.fitting, self.request.m
        cells, (blocks, _), folds = len(request.cells), fitting.candidates.shape, group.fits(m)
        size = group.tests(m) // folds
        fit = 25 + 8 * cells + min(blocks, size) * math.ceil(fitting.nanoseconds)
        uneven = sum(sum(pool.size for pool in stratum) % folds > 0 for stratum in self.strata)
        # Turning the order of the classes round gives the same folds.
        deals = max(min(math.factorial(min(uneven, 99)) // 2, power(folds, uneven)), 1)
        if isinstance(group, LeavePOut):
            fits, further, numbers = self._cuts(size), 0, m * size
        elif folds <= 2:
            fits, further, numbers = deals * folds * self._cuts(size), 0, 2 * deals * cells * m
        else:
            kinds = min(deals * (uneven + 1), power(2, uneven))
            fits, further = kinds * self._cuts(size), deals * self._dealing_nanoseconds(size, folds)
            numbers = PRODUCTS * self._rows() * (self._width() + 4) + 4 * deals * folds
            numbers += 4 * kinds * self._terms([share + 1 for share in self._shares(size)])
        each = (fits + 1) * fit + further + coin_nanoseconds(request, keys)
        tables = 50_000 * deals * (uneven > 2) + 100 * deals * min(folds, m)
        return Size(min(vectors * fits, COUNTLESS), vectors * each + tables, numbers + cells * m)

    def _dealing_nanoseconds(self, size: int, folds: int) -> int:
        """For an average count vector, judged by a few of the multiplications."""
        assert isinstance(self.group, KFold)
        m = self.request.m
        length = (folds + 1) // 2 if not self.group.mean else max(m % folds, folds - m % folds)
        probes = sorted({length * (2 * probe + 1) // 10 for probe in range(5)})

        def span(dealt: int) -> int:
            """How many numbers of mistakes so many folds may make on the same counts."""
            # Without coins the counts decide the first fold's. Only for large folds does that tell.
            settled = max(size - 40, 0) * min(dealt, 1) * (self.request.fitting.most_tied == 1)
            return 1 + (dealt * size - settled) // 4

        def adding(terms: int) -> int:
            """Of `add_times`. Long runs of floats are vectorised, but a residue fills a vector by itself."""
            return terms // 3 + max(terms - 30, 0) * 3 // 2 * self.request.exact

        pairs = sum(self._cuts(dealt * size, size) * (10 + adding(span(dealt))) for dealt in probes)
        products = span(length) * (4 + span(folds - length) * (1 + 11 * self.group.mean) // 3)
        nanoseconds = pairs * length // len(probes) + self._cuts(length * size) * products
        scores, votes = self.request.fitting.scores, self.request.fitting.votes
        if self.group.mean or not (votes or (scores and scores.ties)):
            return nanoseconds
        # A vector is dealt only if the winner's lead is within a fold's size.
        return nanoseconds * min(m, 2 * size * len(self.request.cells)) // m
