"""k-fold, holdout and leave-p-out, as visitors for the counts method.

The fit without a fold depends only on the sample's counts n and the fold's counts a. So
each a <= n is fitted once, however many folds and orders of the sample it stands for. A
fold of size s, taken alone, has the polynomial

    P_s(z, u) = sum over a <= n of  Pr[s draws have counts a] * z^a * E u^(mistakes on a, fitted on n - a).

The folds of a sample are independent draws, so

    Pr[n, and j mistakes in all] = the coefficient of z^n u^j in the product of the folds' polynomials.

Here z^a has a variable for each cell. These visitors thus find Pr[n, key] themselves,
and use the kernel's Pr[n] only where the folds' order cannot matter.

`FoldConvolution` forms that product in two halves, and multiplies only those terms of
the halves that add up to z^n. Equal folds have one polynomial, so most of the first
half also serves as the second. Two folds need no polynomials (`TwoFoldVisitor`), and
leave-p-out is a plain sum over a (`LeavePOutVisitor`). Under another score than one
learner's error rate, read "the held-out step of the key" for "mistakes". The powers of
u are then far apart, so `SparseProducts` takes the place of `Products`.

Stratified folds need three more words. A *source* is a set of cells from which each
fold takes a fixed number of examples: stratified folds have a source for each label,
and other folds one for all cells. A fold's *kind* is how many examples it takes from
each source. An *allocation* lists the kinds of all k folds.

The file goes from single folds, to allocations, to polynomials, to the visitors, and
ends with `FoldSetup`, through which the counts method gets its visitor and its cost.
"""

import math
from collections import Counter
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from fractions import Fraction
from functools import cached_property
from typing import Any, Final, NamedTuple, TypeAlias

import numpy as np

from exactloo.arithmetic.interface import Arithmetic, Mass, Masses
from exactloo.base.arrays import scratch
from exactloo.base.column import Array
from exactloo.base.counting import COUNTLESS, choose, compositions, power, splits
from exactloo.jit.compiling import compiled, compiled_apart
from exactloo.methods.shared.accumulator import Full, home_of
from exactloo.methods.shared.allocations import FoldKinds, Kind
from exactloo.methods.shared.allocations import allocations as allocations  # TRANSITION
from exactloo.methods.shared.enumeration import Size, Workspace
from exactloo.methods.shared.permuted import check_float_range
from exactloo.methods.shared.recorder import Fit, Recorder
from exactloo.methods.shared.sizes import coin_nanoseconds
from exactloo.methods.shared.strata import Stratum, point_sizes
from exactloo.methods.shared.visitors import Fitter, LooVisitor, Visitor, WithoutLoo
from exactloo.model.learners.learner import TOSS
from exactloo.model.request import Request
from exactloo.model.schemes import Holdout, KFold, LeavePOut, Stratified
from exactloo.model.statistics import HELD_OUT_ERROR, Examples, Statistic
from exactloo.model.subsets import SubsetIterator


class KeyedMasses(NamedTuple):
    """A list of keys with their masses. The recorder can write to it as to an
    accumulator."""

    length: Array
    keys: Array
    masses: Masses

    @classmethod
    def of(cls, arithmetic: Arithmetic, room: int, dtype: Any) -> "KeyedMasses":
        return cls(scratch(1), scratch(room, dtype=dtype), arithmetic.empty(room))

    @compiled
    def accumulate(self, key: int, mass: Mass) -> None:
        if self.length[0] == len(self.keys):
            raise Full
        self.keys[self.length[0]] = key
        self.masses[self.length[0]] = mass
        self.length[0] += 1


class OuterAccumulator(NamedTuple):
    """Takes the step of the folds alone, and accumulates it beside each step that f may
    have.

    Given the counts, f and the folds are independent, so f is fitted once for all ways
    to fill the folds. The same goes for a leave-one-out beside the folds.
    """

    outcomes: KeyedMasses
    """The steps that f may have, with their chances."""
    accumulator: Any

    @compiled
    def accumulate(self, key: int, mass: Mass) -> None:
        for outcome in range(self.outcomes.length[0]):
            self.accumulator.accumulate(
                self.outcomes.keys[outcome] + key, mass * self.outcomes.masses[outcome]
            )


class FoldScorer(NamedTuple):
    """Fits the learner without a fold, and scores the fit on the fold. All three
    visitors use it."""

    recorder: Recorder
    fitter: Fitter
    weights: Array
    """Scratch for a fit's coin."""
    loads_sample: bool
    needs_f: bool
    loo: LooVisitor | WithoutLoo
    reference: Array
    """`[block]`: one fold's fit. If every fold errs as this hypothesis does, no product
    is needed."""
    outer: OuterAccumulator
    halt: Array
    """One count vector can take long, so visits look at the halt flag too."""

    @classmethod
    def of(cls, workspace: Workspace, fitter: Fitter, needs_f: bool) -> "FoldScorer":
        recorder = workspace.recorder
        (blocks, candidates) = workspace.recorder.candidates.shape
        room = 1 if recorder.coins is None else 1 + workspace.room // 16
        outcomes = KeyedMasses.of(recorder.arithmetic, room, recorder.steps.true.dtype)
        weights = scratch(candidates, dtype=workspace.dtype)
        outer = OuterAccumulator(outcomes, recorder.accumulator)
        beside = workspace.loo_recorder
        loo = (
            LooVisitor(beside, fitter, weights, False, True) if beside else WithoutLoo()
        )
        loads = needs_f or beside is not None
        return cls(
            recorder,
            fitter,
            weights,
            loads,
            needs_f,
            loo,
            scratch(blocks),
            outer,
            workspace.halt,
        )

    @compiled_apart
    def fit_whole(self, counts: Array, key: int) -> None:
        """Start a visit: fit f on the counts, and put its outcomes in `outer`."""
        recorder = self.recorder
        if self.loads_sample:
            self.fitter.load(counts)
            key += self.loo.leave_each_out(counts)
            for block in range(
                recorder.candidates.blocks(counts) if self.needs_f else 0
            ):
                if recorder.steps.matters[block]:
                    key += recorder.step_of_f(counts, block, self.fitted(counts, block))
        self.outer.outcomes.length[0] = 0
        recorder.record_into(self.outer.outcomes, key, recorder.arithmetic.one())

    @compiled
    def step_of_folds(
        self, fold: Array, rest: Array, fold_weight: int, copies: int
    ) -> int:
        """The step of `copies` equal folds, each fitted on `rest`. Any coins go to the
        recorder."""
        recorder = self.recorder
        step = 0
        self.fitter.load(rest)
        for block in range(recorder.candidates.blocks(fold)):
            if self.reaches(fold, block):
                fit = self.fitted(rest, block)
                if fit.winner != TOSS:
                    step += (
                        copies
                        * fold_weight
                        * recorder.held_out_step(fold, block, fit.winner)
                    )
                    continue
                for _ in range(copies):
                    step += recorder.step_of_fold(fold, fold_weight, block, fit)
                    if self.halt[0]:
                        break
        return step

    @compiled
    def fitted(self, counts: Array, block: int) -> Fit:
        """The fit on the counts that the fitter has loaded."""
        return Fit(
            self.fitter.fit_with(counts, 0, 0, 0, block, self.weights), self.weights
        )

    @compiled
    def reaches(self, fold: Array, block: int) -> bool:
        """Whether the fold has an example in the block."""
        for x in self.recorder.candidates.points_of(block):
            for y in range(fold.shape[1]):
                if fold[x, y]:
                    return True
        return False

    @compiled_apart
    def refer_to(self, counts: Array) -> None:
        """Take the fit on these counts for the reference."""
        self.fitter.load(counts)
        for block in range(self.recorder.candidates.blocks(counts)):
            winner = (
                self.fitted(counts, block).winner
                if self.recorder.steps.matters[block]
                else TOSS
            )
            self.reference[block] = 0 if winner == TOSS else winner

    @compiled
    def reference_mistakes(self, counts: Array) -> int:
        """The mistakes of the reference hypothesis on these examples."""
        mistakes = 0
        for block in range(self.recorder.candidates.blocks(counts)):
            mistakes += self.recorder.held_out_step(
                counts, block, self.reference[block]
            )
        return mistakes


Source: TypeAlias = Sequence[Stratum]


class FoldTables(NamedTuple):
    """The kinds of fold and the allocations of a scheme, with their chances. Threads
    share the tables."""

    sizes: Array
    """`[kind, source]`: how many examples such a fold takes from that source."""
    poisson: Masses
    """`[kind * cells + cell, count]`: Poisson terms, at the cell's mean count in such a
    fold."""
    kind_scales: Masses
    """`[kind]`: the factor that turns a product of those terms into a probability."""
    multiplications: Array
    """`[row]`: a kind, the product to multiply by that kind's polynomial, and the
    product to write."""
    halves: Array
    """`[allocation]`: where its multiplications end, and the products that then hold
    the two halves."""
    fold_weights: Array
    """`[half]`: the weight of a mistake in the folds of that half."""
    allocation_scales: Masses
    """`[allocation]`: its chance, divided by the chance that independent folds add up
    to the sizes that are fixed: those of the strata within a source, and under permuted
    labels those of the points."""

    @classmethod
    def of(
        cls,
        scheme: KFold | Holdout,
        sources: Sequence[Source],
        points: Sequence[int],
        share: Fraction,
        arithmetic: Arithmetic,
    ) -> "FoldTables":
        """`share` is the chance of the part that these sources make up.

        Under permuted labels, `points` has the number of examples at each point. Else
        it is empty.
        """
        totals = [sum(stratum.size for stratum in source) for source in sources]
        m = sum(totals)
        schedule = _Multiplications()
        halves = []
        chances: dict[FoldKinds, Fraction]
        # The training set counts as a second fold, of weight 0.
        if isinstance(scheme, Holdout):
            chances = {((scheme.n,), (m - scheme.n,)): Fraction(1)}
            fold_weights = (1, 0)
        else:
            chances = allocations(totals, scheme.k)
            fold_weights = (
                scheme.weight_of_fold(-(-m // scheme.k), m),
                scheme.weight_of_fold(m // scheme.k, m),
            )
        for folds in chances:
            shared, first, second = _halved(
                folds, m, fold_weights[0] == fold_weights[1]
            )
            common = schedule.chain(ONE, shared, keep=ONE)
            one = schedule.chain(common, first, keep=common)
            other = schedule.chain(common, second, keep=one)
            halves.append((len(schedule.rows), one, other))
        kinds = list(schedule.kinds)
        means = [
            mean * size / total
            for kind in kinds
            for source, size, total in zip(sources, kind, totals, strict=True)
            for stratum in source
            for mean in stratum.means(stratum.size)
        ]
        groups = [
            [stratum.size for stratum in source]
            for source in sources
            if len(source) > 1
        ] + [[*points]]
        fixed = [size for group in groups for size in group]
        fixed_totals = list(map(sum, groups))
        return cls(
            sizes=np.array(kinds),
            poisson=arithmetic.poisson(means, max(map(max, kinds)) + 1),
            kind_scales=arithmetic.joined(
                [arithmetic.scale(Fraction(1), kind) for kind in kinds]
            ),
            multiplications=np.array(schedule.rows),
            halves=np.array(halves),
            fold_weights=np.array(fold_weights),
            allocation_scales=arithmetic.joined(
                [
                    arithmetic.scale(share * chance, fixed, fixed_totals)
                    for chance in chances.values()
                ]
            ),
        )

    @compiled
    def chance_of(self, kind: int, fold: Array, subsets: SubsetIterator) -> Mass:
        """The chance that a fold of this kind, drawn on its own, has these counts."""
        chance = self.kind_scales[kind]
        cells = len(subsets.cells)
        for cell in range(cells):
            chance *= self.poisson[kind * cells + cell, subsets.held(fold, cell)]
        return chance


def _halved(
    folds: FoldKinds, m: int, equal_weights: bool
) -> tuple[FoldKinds, FoldKinds, FoldKinds]:
    """The kinds that both halves have, those that only the first has, and those that
    only the second has."""
    if len(folds) == 2:
        return (), folds[:1], folds[1:]
    if not equal_weights:  # A half counts mistakes, so its folds must be of one size.
        return (), folds[: m % len(folds)], folds[m % len(folds) :]
    counted = Counter(folds).items()
    odd = tuple(kind for kind, times in counted if times % 2)
    return (
        tuple(kind for kind, times in counted for _ in range(times // 2)),
        odd[::2],
        odd[1::2],
    )


class _Multiplications:
    """Draws up `FoldTables.multiplications`, and numbers the kinds in the order in
    which they come."""

    def __init__(self) -> None:
        self.rows: list[tuple[int, int, int]] = []
        self.kinds: dict[Kind, int] = {}

    def chain(self, operand: int, folds: FoldKinds, keep: int) -> int:
        """Multiply a product by these folds without overwriting `keep`, and return
        where the result is."""
        for kind in folds:
            target = min(set(range(PRODUCTS)) - {ONE, operand, keep})
            self.rows.append(
                (self.kinds.setdefault(kind, len(self.kinds)), operand, target)
            )
            operand = target
        return operand


ONE: Final = 0
"""The product of no folds."""

PRODUCTS: Final = 4
"""How many products are stored: `ONE`, one to keep, and two that take turns as operand
and target."""

_ROW_SCATTER: Final = 0x9E3779B1


class CountNumbering(NamedTuple):
    """Two numberings of the powers z^a, for counts a <= n. Under both, multiplying
    powers is adding numbers.

    A *row* is the place of z^a in a table. The row ignores each source's fullest cell,
    whose count the other cells determine.

    A *code* tests a <= n in one subtraction. The code has a bit field for each cell,
    topped by a guard bit which a borrow would clear.
    """

    strides: Array
    """`[cell]`: what one example adds to the row."""
    units: Array
    """`[cell]`: what one example adds to the code."""
    whole: Array
    """The row of n, the code of n with the guard bits set, and the guard bits alone."""

    @classmethod
    def of(cls, cells: int) -> "CountNumbering":
        return cls(scratch(cells), scratch(cells), scratch(3))

    @compiled_apart
    def fit_to(self, counts: Array, subsets: SubsetIterator) -> None:
        """Choose the numberings for the count vector n."""
        start = 0
        stride = 1
        unit = 1
        code = 0
        guards = 0
        for end in subsets.ends:
            fullest = start
            most = 0
            total = 0
            for cell in range(start, end):
                count = subsets.held(counts, cell)
                total += count
                if count > most:
                    fullest = cell
                    most = count
            for cell in range(start, end):
                count = subsets.held(counts, cell)
                self.strides[cell] = self.units[cell] = 0
                if 0 < count < total:  # Else the folds cannot take too many.
                    if cell != fullest:
                        self.strides[cell] = stride
                        stride = stride * (count + 1)
                    self.units[cell] = guard = unit
                    code += count * unit
                    while count:
                        # That takes over 1e9 rows or vectors, so no job gets here.
                        if guard >= 2**61:
                            raise OverflowError
                        count = count // 2
                        guard = 2 * guard
                    guards = guards + guard
                    unit = 2 * guard
            start = end
        self.whole[0] = stride - 1
        self.whole[1] = code + guards
        self.whole[2] = guards

    @compiled
    def numbers_of(self, counts: Array, subsets: SubsetIterator) -> tuple[int, int]:
        """The row and the code of these counts."""
        row = code = 0
        for cell in range(len(subsets.cells)):
            row += subsets.held(counts, cell) * self.strides[cell]
            code += subsets.held(counts, cell) * self.units[cell]
        return row, code


class FoldPolynomials(NamedTuple):
    """The polynomial P_s of each kind of fold, as one list of terms."""

    terms: KeyedMasses
    """`[term]`: its power of u, as the key, and its coefficient, as the mass."""
    rows: Array
    """`[term]`: the row of its power of z. `codes` has the code."""
    codes: Array
    bounds: Array
    """`[kind]`: where its terms start."""
    chosen: Array
    """Scratch for `choose_within`."""

    @classmethod
    def of(
        cls, arithmetic: Arithmetic, kinds: int, room: int, dtype: Any
    ) -> "FoldPolynomials":
        terms = KeyedMasses.of(arithmetic, room, dtype)
        return cls(
            terms, scratch(room), scratch(room), scratch(kinds + 1), scratch(room)
        )

    @compiled
    def choose_within(self, left: int, guards: int, kind: int) -> int:
        """List in `chosen` the terms of a kind whose examples are still to be had, and
        return how many there are.

        `left` is the code of the examples that no fold has taken yet, with the guard
        bits set.
        """
        found = 0
        for term in range(self.bounds[kind], self.bounds[kind + 1]):
            self.chosen[found] = term
            found += int((left - self.codes[term]) & guards == guards)
        return found


class Span(NamedTuple):
    """Where the coefficient of one z^a is stored.

    u^j has `laws[origin + j]`, which is 0 unless `least <= j < stop`.
    """

    origin: int
    least: int
    stop: int


class Products(NamedTuple):
    """A few products of folds' polynomials, without the terms z^a in which a exceeds
    n."""

    arithmetic: Arithmetic
    states: Array
    """`[product]`: how many powers of z the product has."""
    rows: Array
    """`[product, state]`: the rows of those powers. `codes` has their codes."""
    codes: Array
    spans: Array
    """`[product, row]`: `width - least` and `stop` of its `Span`. Both are 0 in an
    unused row, and only grow."""
    laws: Masses
    """The coefficients: `width` of them for each product and row."""
    width: int
    law: Masses
    """`[mistakes]`: scratch for `join`, which holds zeros between uses."""
    halt: Array

    @classmethod
    def of(
        cls, arithmetic: Arithmetic, rows: int, width: int, halt: Array
    ) -> "Products":
        """With room for this many powers of z, and of u."""
        rows += 1  # `multiply` writes a state before it knows whether that is new.
        return cls(
            arithmetic,
            states=scratch(PRODUCTS),
            rows=scratch(PRODUCTS, rows),
            codes=scratch(PRODUCTS, rows),
            spans=scratch(PRODUCTS, rows, 2),
            laws=arithmetic.empty(PRODUCTS * rows * width),
            width=width,
            law=arithmetic.empty(2 * width),
            halt=halt,
        )

    @compiled
    def span(self, product: int, row: int) -> Span:
        origin = (product * self.rows.shape[1] + row) * self.width
        return Span(
            origin,
            self.width - self.spans[product, row, 0],
            self.spans[product, row, 1],
        )

    @compiled_apart
    def multiply(
        self,
        operand: int,
        factors: FoldPolynomials,
        kind: int,
        target: int,
        numbering: CountNumbering,
    ) -> None:
        """Make `target` the product of `operand` and the polynomial of this kind of
        fold.

        Which terms fit and which rows are new is hard to predict, so both are listed
        without branching.
        """
        self.states[ONE] = self.spans[ONE, 0, 1] = 1
        self.spans[ONE, 0, 0], self.laws[0] = self.width, self.arithmetic.one()
        self.erase(target)
        terms = factors.terms
        spans = self.spans[target]
        rows = self.rows[target]
        codes = self.codes[target]
        base = self.span(target, 0).origin
        states = 0
        for state in range(self.states[operand]):
            row = self.rows[operand, state]
            code = self.codes[operand, state]
            origin, least, stop = self.span(operand, row)
            for choice in range(
                factors.choose_within(
                    numbering.whole[1] - code, numbering.whole[2], kind
                )
            ):
                term = factors.chosen[choice]
                reached = row + factors.rows[term]
                shift = terms.keys[term]
                rows[states], codes[states] = reached, code + factors.codes[term]
                states += int(spans[reached, 1] == 0)
                spans[reached, 0] = max(spans[reached, 0], self.width - least - shift)
                spans[reached, 1] = max(spans[reached, 1], stop + shift)
                place = base + reached * self.width + least + shift
                add_times(
                    self.laws,
                    place,
                    self.laws,
                    origin + least,
                    stop - least,
                    terms.masses[term],
                )
            if self.halt[0]:
                break
        self.states[target] = states

    @compiled_apart
    def join(
        self,
        halves: Array,
        whole: int,
        fold_weights: Array,
        scale: Mass,
        outer: OuterAccumulator,
    ) -> None:
        """Record the coefficient of z^n, whose row is `whole`, in the product of these
        two products."""
        laws = self.laws
        least = 2 * self.width
        stop = 0
        for state in range(self.states[halves[0]]):
            row = self.rows[halves[0], state]
            left = self.span(halves[0], row)
            right = self.span(halves[1], whole - row)
            if fold_weights[0] == fold_weights[1]:
                least = min(least, left.least + right.least)
                stop = max(stop, left.stop + right.stop - 1)
                start = right.origin + right.least
                length = right.stop - right.least
                for i in range(left.least, left.stop):
                    add_times(
                        self.law,
                        i + right.least,
                        laws,
                        start,
                        length,
                        laws[left.origin + i],
                    )
            # Few of the possible sums occur, so they go straight to the accumulator.
            else:
                for i in range(left.least, left.stop):
                    mass = scale * laws[left.origin + i]
                    for j in range(right.least, right.stop):
                        outer.accumulate(
                            int(fold_weights[0] * i + fold_weights[1] * j),
                            mass * laws[right.origin + j],
                        )
            if self.halt[0]:
                return
        for mistakes in range(least, stop):
            outer.accumulate(mistakes, scale * self.law[mistakes])
            self.law[mistakes] = self.arithmetic.zero()

    @compiled
    def erase(self, product: int) -> None:
        """Set a product to 0, touching only the coefficients that are in use."""
        for state in range(self.states[product]):
            row = self.rows[product, state]
            origin, least, stop = self.span(product, row)
            for place in range(origin + least, origin + stop):
                self.laws[place] = self.arithmetic.zero()
            self.spans[product, row, 0] = self.spans[product, row, 1] = 0


class SparseProducts(NamedTuple):
    """`Products` for any steps: each term z^a u^j is listed on its own, and found again
    by hashing."""

    arithmetic: Arithmetic
    sizes: Array
    """`[product]`: how many terms it has."""
    terms: Array
    """`[product, term]`: the row and the code of z^a, and 1 + the previous term of that
    row, or 0."""
    steps: Array
    """`[product, term]`: j. `masses` has the coefficient."""
    masses: Masses
    latest: Array
    """`[product, row]`: 1 + the last term of that row, or 0."""
    slots: Array
    """The hash table of the product that is being made: 1 + a term, or 0. It is all 0
    between uses."""
    slot_of: Array
    halt: Array

    @classmethod
    def of(
        cls, arithmetic: Arithmetic, rows: int, room: int, dtype: Any, halt: Array
    ) -> "SparseProducts":
        """With room for this many powers of z, and this many terms, a power of two."""
        products = cls(
            arithmetic,
            sizes=scratch(PRODUCTS),
            terms=scratch(PRODUCTS, room, 3),
            steps=scratch(PRODUCTS, room, dtype=dtype),
            masses=arithmetic.empty(PRODUCTS, room),
            latest=scratch(PRODUCTS, rows),
            slots=scratch(4 * room),
            slot_of=scratch(room),
            halt=halt,
        )
        products.sizes[ONE] = products.latest[ONE, 0] = 1
        return products

    @compiled_apart
    def multiply(
        self,
        operand: int,
        factors: FoldPolynomials,
        kind: int,
        target: int,
        numbering: CountNumbering,
    ) -> None:
        self.masses[ONE, 0] = self.arithmetic.one()
        for term in range(self.sizes[target]):
            self.latest[target, self.terms[target, term, 0]] = 0
        self.sizes[target] = 0
        for last in range(self.sizes[operand]):
            row = self.terms[operand, last, 0]
            code = self.terms[operand, last, 1]
            if self.latest[operand, row] != last + 1 or self.halt[0]:
                continue
            for choice in range(
                factors.choose_within(
                    numbering.whole[1] - code, numbering.whole[2], kind
                )
            ):
                factor = factors.chosen[choice]
                term = last
                while term >= 0:
                    step = int(self.steps[operand, term] + factors.terms.keys[factor])
                    mass = self.masses[operand, term] * factors.terms.masses[factor]
                    self.add_term(
                        target,
                        row + factors.rows[factor],
                        code + factors.codes[factor],
                        step,
                        mass,
                    )
                    term = self.terms[operand, term, 2] - 1
        for term in range(self.sizes[target]):
            self.slots[self.slot_of[term]] = 0

    @compiled
    def add_term(
        self, product: int, row: int, code: int, step: int, mass: Mass
    ) -> None:
        slot = home_of(step + int(row) * _ROW_SCATTER, len(self.slots))
        while self.slots[slot]:
            term = self.slots[slot] - 1
            if (
                self.steps[product, term] == step
                and self.terms[product, term, 0] == row
            ):
                self.masses[product, term] += mass
                return
            slot = slot + 1 & len(self.slots) - 1
        term = self.sizes[product]
        if term == len(self.slot_of):
            raise Full
        self.terms[product, term, 0] = row
        self.terms[product, term, 1] = code
        self.terms[product, term, 2] = self.latest[product, row]
        self.slot_of[term] = slot
        self.steps[product, term] = step
        self.masses[product, term] = mass
        self.sizes[product] = self.latest[product, row] = self.slots[slot] = term + 1

    @compiled_apart
    def join(
        self,
        halves: Array,
        whole: int,
        fold_weights: Array,
        scale: Mass,
        outer: OuterAccumulator,
    ) -> None:
        one = halves[0]
        other = halves[1]
        for term in range(self.sizes[one]):
            step = int(fold_weights[0]) * int(self.steps[one, term])
            mass = scale * self.masses[one, term]
            partner = self.latest[other, whole - self.terms[one, term, 0]] - 1
            while partner >= 0 and not self.halt[0]:
                further = int(fold_weights[1]) * int(self.steps[other, partner])
                outer.accumulate(step + further, mass * self.masses[other, partner])
                partner = self.terms[other, partner, 2] - 1


@compiled
def add_times(
    target: Masses, place: int, terms: Masses, start: int, length: int, factor: Mass
) -> None:
    """Add a multiple of a stretch of `terms` to `target`."""
    for i in range(length):
        target[place + i] += terms[start + i] * factor


class TwoFoldVisitor(NamedTuple):
    """The `Visitor` for holdout and for two folds, where the counts of one fold settle
    those of the other."""

    scorer: FoldScorer
    subsets: SubsetIterator
    tables: FoldTables

    @compiled
    def visit(self, counts: Array, key: int, mass: Mass) -> None:
        scorer = self.scorer
        subsets = self.subsets
        tables = self.tables
        scorer.fit_whole(counts, key)
        for allocation in range(len(tables.halves)):
            kinds = tables.multiplications[2 * allocation :, 0]  # Each fold is one row.
            scale = tables.allocation_scales[allocation]
            more = True
            subsets.first_subset(counts, tables.sizes[kinds[0]])
            while more and not scorer.halt[0]:
                step = 0
                chance = scale
                fold = subsets.fold
                rest = subsets.rest
                for half in range(2):
                    chance *= tables.chance_of(kinds[half], fold, subsets)
                    if tables.fold_weights[half]:
                        step += scorer.step_of_folds(
                            fold, rest, int(tables.fold_weights[half]), 1
                        )
                    fold, rest = rest, fold
                scorer.recorder.record_into(scorer.outer, step, chance)
                more = subsets.next_subset(counts)


class FoldConvolution(NamedTuple):
    """The `Visitor` for three folds or more, which multiplies the folds'
    polynomials."""

    scorer: FoldScorer
    subsets: SubsetIterator
    tables: FoldTables
    numbering: CountNumbering
    factors: FoldPolynomials
    products: Products | SparseProducts
    adds_up: bool
    """Whether a hypothesis's step on the sample is the sum of its steps on the
    folds."""

    @compiled
    def visit(self, counts: Array, key: int, mass: Mass) -> None:
        scorer = self.scorer
        tables = self.tables
        todo = self.tables.multiplications
        start = 0
        scorer.fit_whole(counts, key)
        self.numbering.fit_to(counts, self.subsets)
        if self.expand_folds(counts):
            scorer.outer.accumulate(scorer.reference_mistakes(counts), mass)
            return
        for allocation in range(len(tables.halves)):
            for row in range(start, tables.halves[allocation, 0]):
                kind = todo[row, 0]
                operand = todo[row, 1]
                target = todo[row, 2]
                self.products.multiply(
                    operand, self.factors, kind, target, self.numbering
                )
            start = tables.halves[allocation, 0]
            halves = tables.halves[allocation, 1:]
            scale = tables.allocation_scales[allocation]
            self.products.join(
                halves,
                self.numbering.whole[0],
                tables.fold_weights,
                scale,
                scorer.outer,
            )

    @compiled_apart
    def expand_folds(self, counts: Array) -> bool:
        """Fill `factors` with the polynomial of each kind of fold.

        Returns whether every fold errs as the reference hypothesis does. The total is
        then the same however the folds are filled.
        """
        scorer = self.scorer
        subsets = self.subsets
        tables = self.tables
        factors = self.factors
        recorder = scorer.recorder
        terms = factors.terms
        stable = self.adds_up and tables.fold_weights[0] == tables.fold_weights[1]
        terms.length[0] = 0
        for kind in range(len(tables.sizes)):
            subsets.first_subset(counts, tables.sizes[kind])
            if not kind:
                scorer.refer_to(subsets.rest)
            more = True
            while more and not scorer.halt[0]:
                mistakes = scorer.step_of_folds(subsets.fold, subsets.rest, 1, 1)
                first = terms.length[0]
                if stable:
                    stable = (
                        not recorder.is_tossing()
                        and mistakes == scorer.reference_mistakes(subsets.fold)
                    )
                recorder.record_into(
                    terms, mistakes, tables.chance_of(kind, subsets.fold, subsets)
                )
                row, code = self.numbering.numbers_of(subsets.fold, subsets)
                for term in range(first, terms.length[0]):
                    factors.rows[term] = row
                    factors.codes[term] = code
                more = subsets.next_subset(counts)
            factors.bounds[kind + 1] = terms.length[0]
        return bool(stable)


class LeavePOutVisitor(NamedTuple):
    """The `Visitor` for leave-p-out. Counts n have prod_c C(n_c, a_c) folds with the
    counts a."""

    scorer: FoldScorer
    subsets: SubsetIterator
    sizes: Array
    """`[0]`: p."""
    binomials: Array

    @compiled
    def visit(self, counts: Array, key: int, mass: Mass) -> None:
        scorer = self.scorer
        subsets = self.subsets
        scorer.fit_whole(counts, key)
        subsets.first_subset(counts, self.sizes)
        step = 0
        more = True
        while more and not scorer.halt[0]:
            copies = 1
            for cell in range(len(subsets.cells)):
                copies *= int(
                    self.binomials[
                        subsets.held(counts, cell), subsets.held(subsets.fold, cell)
                    ]
                )
            step += scorer.step_of_folds(subsets.fold, subsets.rest, 1, copies)
            more = subsets.next_subset(counts)
        scorer.recorder.record_into(scorer.outer, step, mass)


def binomials(m: int, p: int, dtype: Any) -> Array:
    """`[n, k]` is C(n, k), or C(m, p) if that is less: no fold needs a larger one, and
    it might not fit."""
    table = np.zeros((m + 1, p + 1), object)
    most = choose(m, p)
    table[:, 0] = 1
    for k in range(p):
        table[1:, k + 1] = np.minimum(np.cumsum(table[:-1, k]), np.array(most, object))
    return table.astype(dtype)


_PRODUCT_NANOSECONDS: Final = 20
"""The usual time of one multiplication in a `FoldConvolution`, which is a step."""


@dataclass(frozen=True)
class FoldSetup:
    """Makes the visitors for a request that holds out several examples at once, and
    estimates their cost."""

    request: Request
    scheme: KFold | Holdout | LeavePOut
    strata: Sequence[Stratum]

    @classmethod
    def of(cls, request: Request, strata: Sequence[Stratum]) -> "FoldSetup | None":
        """None if the request's scheme is of another kind."""
        scheme = request.scheme
        if request.sample and isinstance(scheme, KFold | Holdout):
            check_float_range(
                request, [*(stratum.size for stratum in strata), *point_sizes(request)]
            )
        return (
            cls(request, scheme, strata)
            if isinstance(scheme, KFold | Holdout | LeavePOut)
            else None
        )

    @cached_property
    def sources(self) -> list[Source]:
        if not isinstance(self.scheme, Stratified):
            return [self.strata]
        labels = dict.fromkeys(stratum.cells[0].label for stratum in self.strata)
        return [
            [stratum for stratum in self.strata if stratum.cells[0].label == y]
            for y in labels
        ]

    @cached_property
    def _statistics(self) -> list[Statistic]:
        return [
            each
            for each in self.request.statistics
            if each.examples is Examples.HELD_OUT
        ]

    @property
    def _is_dense(self) -> bool:
        return self._statistics == [HELD_OUT_ERROR] and len(self.request.learners) == 1

    @property
    def _adds_up(self) -> bool:
        return not any(statistic.is_of_folds for statistic in self._statistics)

    def visitors(
        self, arithmetic: Arithmetic, share: Fraction
    ) -> Callable[[Workspace, Fitter], Visitor]:
        """A function that makes one chunk's visitor, for a part that has this
        chance."""
        request = self.request
        scheme = self.scheme
        cells = [
            [cell for stratum in source for cell in stratum.cells]
            for source in self.sources
        ]

        def tools(
            workspace: Workspace, fitter: Fitter
        ) -> tuple[FoldScorer, SubsetIterator]:
            return FoldScorer.of(workspace, fitter, request.needs_f), SubsetIterator.of(
                cells, request.problem.shape
            )

        if isinstance(scheme, LeavePOut):
            table = binomials(
                request.m,
                scheme.p,
                np.int64 if scheme.fits(request.m) < 2**62 else object,
            )
            return lambda workspace, fitter: LeavePOutVisitor(
                *tools(workspace, fitter), np.array([scheme.p]), table
            )
        tables = FoldTables.of(
            scheme, self.sources, point_sizes(request), share, arithmetic
        )
        if scheme.fits(request.m) <= 2:
            return lambda workspace, fitter: TwoFoldVisitor(
                *tools(workspace, fitter), tables
            )
        rows = self._rows()
        terms = sum(map(self._terms, tables.sizes.tolist()))

        def convolution(workspace: Workspace, fitter: Fitter) -> Visitor:
            room = workspace.room
            halt = workspace.halt
            dtype = workspace.recorder.steps.true.dtype
            return FoldConvolution(
                *tools(workspace, fitter),
                tables,
                CountNumbering.of(sum(map(len, cells))),
                FoldPolynomials.of(arithmetic, len(tables.sizes), terms, np.int64)
                if self._is_dense
                else FoldPolynomials.of(
                    arithmetic, len(tables.sizes), terms + room, dtype
                ),
                Products.of(arithmetic, rows, self._width(), halt)
                if self._is_dense
                else SparseProducts.of(arithmetic, rows, room, dtype, halt),
                self._adds_up,
            )

        return convolution

    def _rows(self) -> int:
        """At most how many rows a `CountNumbering` has. That is most where the counts
        are as even as can be."""
        rows = 1
        for source in self.sources:
            for stratum in source:
                count, larger = divmod(stratum.size, len(stratum.cells))
                rows *= power(count + 2, larger) * power(
                    count + 1, len(stratum.cells) - larger
                )
            rows //= 1 + max(
                -(-stratum.size // len(stratum.cells)) for stratum in source
            )
        return min(rows, COUNTLESS)

    def _width(self) -> int:
        """More than the mistakes that either half can have."""
        assert isinstance(self.scheme, KFold)
        m = self.request.m
        k = self.scheme.k
        larger = m % k * (m // k + 1)
        examples = (
            max(larger, m - larger)
            if self.scheme.mean
            else min(m, (k + 1) // 2 * -(-m // k))
        )
        return 1 + examples

    def _terms(self, kind: list[int]) -> int:
        """At most how many terms the polynomial of a fold has, if it counts
        mistakes."""
        spec = self.request.spec
        outcomes = 1 if spec.most_tied == 1 else power(*reversed(spec.candidates.shape))
        return min(self._rows(), self._ways(kind)) * min(outcomes, sum(kind) + 1)

    def _ways(self, sizes: list[int]) -> int:
        """How many count vectors have this many examples from each source."""
        cells = (
            sum(len(stratum.cells) for stratum in source) for source in self.sources
        )
        return min(math.prod(map(compositions, sizes, cells)), COUNTLESS)

    def _shares(self, examples: int) -> list[int]:
        """How many of `examples` examples come from each source, if they are drawn
        evenly."""
        totals = [sum(stratum.size for stratum in source) for source in self.sources]
        return [
            (2 * total * examples + self.request.m) // (2 * self.request.m)
            for total in totals
        ]

    def _cuts(self, *sizes: int) -> int:
        """About how many ways there are to take parts of these sizes from an average
        count vector."""
        whole = self._shares(self.request.m)
        parts = list(map(self._shares, sizes))
        if self.request.sample:
            means = (
                [round(n) for each in source for n in each.means(each.size)]
                for source in self.sources
            )
            pairs = zip(means, zip(*parts, strict=True), strict=True)
            return math.prod(
                splits([max(n, 1) for n in counts], taken) for counts, taken in pairs
            )
        rest = [
            max(total - sum(taken), 0)
            for total, *taken in zip(whole, *parts, strict=True)
        ]
        return 1 + math.prod(map(self._ways, [*parts, rest])) // self._ways(whole)

    def size(self, vectors: int, keys: int, parts: int) -> Size:
        """The size of an enumeration of this many count vectors. Its steps are the
        folds that it fits."""
        request = self.request
        scheme = self.scheme
        spec = self.request.spec
        m = self.request.m
        cells = len(request.cells)
        (blocks, _) = spec.candidates.shape
        folds = scheme.fits(m)
        size = scheme.tests(m) // folds
        fit = 25 + 8 * cells + min(blocks, size) * math.ceil(spec.nanoseconds)
        fit += 4 * cells * sum(statistic.is_of_folds for statistic in self._statistics)
        uneven = sum(
            sum(stratum.size for stratum in source) % folds > 0
            for source in self.sources
        )
        # About how many allocations there are. Turning the order of the classes round
        # gives the same folds.
        ways = max(min(math.factorial(min(uneven, 99)) // 2, power(folds, uneven)), 1)
        if isinstance(scheme, LeavePOut):
            fits = self._cuts(size)
            further = 0
            numbers = m * size
        elif folds <= 2:
            fits = ways * folds * self._cuts(size)
            further = 0
            numbers = 2 * ways * cells * m
        else:
            kinds = min(ways * (uneven + 1), power(2, uneven))
            fits = kinds * self._cuts(size)
            further = ways * self._multiplying_nanoseconds(size, folds)
            numbers = PRODUCTS * self._rows() * (self._width() + 4) + 4 * ways * folds
            numbers += (
                4 * kinds * self._terms([share + 1 for share in self._shares(size)])
            )
        fits += min(cells, m) if request.also_loo else 0
        each = (fits + 1) * fit + further + coin_nanoseconds(request, keys)
        setting_up = (
            parts * ways * ((50_000 if uneven > 2 else 0) + 100 * min(folds, m))
        )
        setting_up += (parts - 1) * 1_000_000
        return Size(
            min(vectors * fits, COUNTLESS),
            vectors * each + setting_up,
            numbers + parts * cells * m,
            vectors * further // _PRODUCT_NANOSECONDS,
        )

    def _multiplying_nanoseconds(self, size: int, folds: int) -> int:
        """The time of the products for an average count vector, judged by a few of the
        multiplications."""
        assert isinstance(self.scheme, KFold)
        m = self.request.m
        length = (
            (folds + 1) // 2
            if not self.scheme.mean
            else max(m % folds, folds - m % folds)
        )
        probes = sorted({length * (2 * probe + 1) // 10 for probe in range(5)})

        def span(multiplied: int) -> int:
            """How many numbers of mistakes this many folds may make on the same
            counts."""
            if not self._is_dense:
                return _sparse_span(multiplied, size, self._statistics)
            # Without coins the counts decide the first fold's. Only for large folds
            # does that tell.
            settled = (
                max(size - 40, 0)
                if multiplied and self.request.spec.most_tied == 1
                else 0
            )
            return 1 + (multiplied * size - settled) // 4

        def adding(terms: int) -> int:
            """The time of `add_times`. Long runs of floats are vectorised, but a
            residue fills a vector."""
            if not self._is_dense:
                return 5 * terms
            return terms // 3 + (
                max(terms - 30, 0) * 3 // 2 if self.request.exact else 0
            )

        pairs = sum(
            self._cuts(multiplied * size, size) * (10 + adding(span(multiplied)))
            for multiplied in probes
        )
        products = span(length) * (
            4
            + span(folds - length)
            * (1 if self._is_dense and not self.scheme.mean else 12)
            // 3
        )
        nanoseconds = (
            pairs * length // len(probes) + self._cuts(length * size) * products
        )
        scores = self.request.spec.scores
        votes = self.request.spec.votes
        may_lead = self._adds_up and (votes or (scores and scores.ties))
        if self.scheme.mean or self.request.sample or not may_lead:
            return nanoseconds
        # A vector needs products only if the winner's lead is within a fold's size.
        return nanoseconds * min(m, 2 * size * len(self.request.cells)) // m


def _sparse_span(folds: int, size: int, statistics: Sequence[Statistic]) -> int:
    """About how many different steps this many folds make on the same counts."""
    learners = len(
        {learner for statistic in statistics for learner in statistic.learners}
    )
    of_folds = sum(statistic.is_of_folds for statistic in statistics)
    pooled = 1 + max(folds - 1, 0) * size * (len(statistics) - of_folds + learners) // 8
    return pooled * power(max(folds, 1), min(of_folds, 2))
