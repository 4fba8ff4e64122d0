"""k-fold, holdout and leave-p-out, as visitors for the counts method.

The fit without a fold depends only on the sample's counts n and the fold's counts a. So
each a <= n is fitted once, however many folds and orders of the sample it stands for. A
fold of size s, taken alone, has the polynomial

    P_s(z, u) = sum over a <= n of
        Pr[s draws have counts a] * z^a * E u^(mistakes on a, fitted on n - a).

The folds of a sample are independent draws, so

    Pr[n, and j mistakes in all] = [z^n u^j] of the product of the folds' polynomials.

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

The file goes from single folds, to allocations, to polynomials, to the visitors.
"""

from collections import Counter
from collections.abc import Mapping, Sequence
from fractions import Fraction
from typing import Any, Final, NamedTuple, TypeAlias

import numpy as np

from exactloo.arithmetic.interface import Arithmetic, Mass, Masses
from exactloo.base.arrays import scratch
from exactloo.base.column import Array
from exactloo.jit.compiling import compiled, compiled_apart
from exactloo.methods.shared.accumulator import Full, home_of
from exactloo.methods.shared.allocations import FoldKinds, Kind
from exactloo.methods.shared.enumeration import Workspace
from exactloo.methods.shared.recorder import Fitted, Recorder
from exactloo.methods.shared.visitors import Fitter, LooVisitor, WithoutLoo
from exactloo.model.learners.learner import TOSS
from exactloo.model.samplings import Stratum
from exactloo.model.subsets import SubsetIterator


class KeyedMasses(NamedTuple):
    """A list of keys with their masses, which can stand in for an accumulator."""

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
    """Takes the folds' step alone, and accumulates it beside each possible step of f.

    Given the counts, f and the folds are independent, so f is fitted once for all ways
    to fill the folds. The same goes for a leave-one-out beside the folds.
    """

    outcomes: KeyedMasses
    """The steps that f may have, with their chances."""
    accumulator: Any

    @compiled
    def accumulate(self, key: int, mass: Mass) -> None:
        outcomes = self.outcomes
        for outcome in range(outcomes.length[0]):
            share = mass * outcomes.masses[outcome]
            self.accumulator.accumulate(outcomes.keys[outcome] + key, share)


class FoldScorer(NamedTuple):
    """Fits the learner without a fold, and scores the fit on the fold."""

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
        blocks, candidates = recorder.candidates.shape
        room = 1
        if recorder.coins is not None:
            room += workspace.room // 16
        outcomes = KeyedMasses.of(recorder.arithmetic, room, recorder.steps.true.dtype)
        weights = scratch(candidates, dtype=workspace.dtype)
        loo: LooVisitor | WithoutLoo = WithoutLoo()
        if workspace.loo_recorder:
            loo = LooVisitor(
                workspace.loo_recorder, fitter, weights, needs_f=False, needs_loo=True
            )
        return cls(
            recorder,
            fitter,
            weights,
            loads_sample=needs_f or workspace.loo_recorder is not None,
            needs_f=needs_f,
            loo=loo,
            reference=scratch(blocks),
            outer=OuterAccumulator(outcomes, recorder.accumulator),
            halt=workspace.halt,
        )

    @compiled_apart
    def fit_whole(self, counts: Array, key: int) -> None:
        """Start a visit: fit f on the counts, and put its outcomes in `outer`."""
        recorder = self.recorder
        if self.loads_sample:
            self.fitter.load(counts)
            key += self.loo.leave_each_out(counts)
        if self.needs_f:
            for block in range(recorder.candidates.blocks(counts)):
                if recorder.steps.matters[block]:
                    key += recorder.step_of_f(counts, block, self.fitted(counts, block))
        self.outer.outcomes.length[0] = 0
        recorder.record_into(self.outer.outcomes, key, recorder.arithmetic.one())

    @compiled
    def step_of_folds(
        self, fold: Array, rest: Array, fold_weight: int, copies: int
    ) -> int:
        """The step of equal folds, each fitted on `rest`. Coins go to the recorder."""
        recorder = self.recorder
        step = 0
        self.fitter.load(rest)
        for block in range(recorder.candidates.blocks(fold)):
            if self.reaches(fold, block):
                fit = self.fitted(rest, block)
                if fit.winner != TOSS:
                    of_one = recorder.held_out_step(fold, block, fit.winner)
                    step += copies * fold_weight * of_one
                    continue
                for _ in range(copies):
                    step += recorder.step_of_fold(fold, fold_weight, block, fit)
                    if self.halt[0]:
                        break
        return step

    @compiled
    def fitted(self, counts: Array, block: int) -> Fitted:
        """The fit on the counts that the fitter has loaded."""
        winner = self.fitter.fit_with(counts, 0, 0, 0, block, self.weights)
        return Fitted(winner, self.weights)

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
            self.reference[block] = 0
            if self.recorder.steps.matters[block]:
                winner = self.fitted(counts, block).winner
                if winner != TOSS:
                    self.reference[block] = winner

    @compiled
    def reference_mistakes(self, counts: Array) -> int:
        """The mistakes of the reference hypothesis on these examples."""
        mistakes = 0
        for block in range(self.recorder.candidates.blocks(counts)):
            candidate = self.reference[block]
            mistakes += self.recorder.held_out_step(counts, block, candidate)
        return mistakes


Source: TypeAlias = Sequence[Stratum]


class FoldTables(NamedTuple):
    """The kinds of fold and the allocations, with their chances. Threads share it."""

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
        chances: Mapping[FoldKinds, Fraction],
        fold_weights: tuple[int, int],
        sources: Sequence[Source],
        point_sizes: Sequence[int],
        arithmetic: Arithmetic,
    ) -> "FoldTables":
        """For allocations with these chances. `point_sizes` is the sampling's."""
        totals = [sum(stratum.size for stratum in source) for source in sources]
        equal_weights = fold_weights[0] == fold_weights[1]
        schedule = _Multiplications()
        halves = []
        for folds in chances:
            shared, first, second = _halved(folds, sum(totals), equal_weights)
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
        fixed_sizes = []
        fixed_totals = []
        for source, total in zip(sources, totals, strict=True):
            if len(source) > 1:
                fixed_sizes += [stratum.size for stratum in source]
                fixed_totals.append(total)
        fixed_sizes += point_sizes
        fixed_totals.append(sum(point_sizes))
        kind_scales = [arithmetic.scale(Fraction(1), kind) for kind in kinds]
        allocation_scales = [
            arithmetic.scale(chance, fixed_sizes, fixed_totals)
            for chance in chances.values()
        ]
        return cls(
            sizes=np.array(kinds),
            poisson=arithmetic.poisson(means, max(map(max, kinds)) + 1),
            kind_scales=arithmetic.joined(kind_scales),
            multiplications=np.array(schedule.rows),
            halves=np.array(halves),
            fold_weights=np.array(fold_weights),
            allocation_scales=arithmetic.joined(allocation_scales),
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
    """The kinds that both halves have, that only the first has, and only the second."""
    if len(folds) == 2:
        return (), folds[:1], folds[1:]
    if not equal_weights:  # A half counts mistakes, so its folds must be of one size.
        larger = m % len(folds)
        return (), folds[:larger], folds[larger:]
    counted = Counter(folds).items()
    shared = tuple(kind for kind, times in counted for _ in range(times // 2))
    odd = tuple(kind for kind, times in counted if times % 2)
    return shared, odd[::2], odd[1::2]


class _Multiplications:
    """Draws up `FoldTables.multiplications`, and numbers the kinds as they come."""

    def __init__(self) -> None:
        self.rows: list[tuple[int, int, int]] = []
        self.kinds: dict[Kind, int] = {}

    def chain(self, operand: int, folds: FoldKinds, keep: int) -> int:
        """Multiply a product by these folds, sparing `keep`. Returns the result."""
        for kind in folds:
            number = self.kinds.setdefault(kind, len(self.kinds))
            target = min(set(range(PRODUCTS)) - {ONE, operand, keep})
            self.rows.append((number, operand, target))
            operand = target
        return operand


ONE: Final = 0
"""The product of no folds."""

PRODUCTS: Final = 4
"""How many products are stored: `ONE`, one to keep, and two that take turns as operand
and target."""

_ROW_SCATTER: Final = 0x9E3779B1
"""An odd multiplier that mixes a term's row into its hash."""


class CountNumbering(NamedTuple):
    """Two numberings of the powers z^a with a <= n, which turn products into sums.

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
                    self.units[cell] = unit
                    guard = unit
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
        """List in `chosen` the terms of a kind whose examples are still to be had.

        `left` is the code of the examples that no fold has taken yet, with the guard
        bits set. Returns the number of terms.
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
    """A few products of folds' polynomials, less the terms z^a where a exceeds n."""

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
        least = self.width - self.spans[product, row, 0]
        return Span(origin, least, self.spans[product, row, 1])

    @compiled_apart
    def multiply(
        self,
        operand: int,
        factors: FoldPolynomials,
        kind: int,
        target: int,
        numbering: CountNumbering,
    ) -> None:
        """Make `target` the product of `operand` and this kind of fold's polynomial.

        Which terms fit and which rows are new is hard to predict, so both are listed
        without branching.
        """
        self.states[ONE] = self.spans[ONE, 0, 1] = 1
        self.spans[ONE, 0, 0] = self.width
        self.laws[0] = self.arithmetic.one()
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
            left = numbering.whole[1] - code
            choices = factors.choose_within(left, numbering.whole[2], kind)
            for choice in range(choices):
                term = factors.chosen[choice]
                reached = row + factors.rows[term]
                shift = terms.keys[term]
                new_code = code + factors.codes[term]
                rows[states] = reached
                codes[states] = new_code
                states += int(spans[reached, 1] == 0)
                spans[reached, 0] = max(spans[reached, 0], self.width - least - shift)
                spans[reached, 1] = max(spans[reached, 1], stop + shift)
                place = base + reached * self.width + least + shift
                start = origin + least
                factor = terms.masses[term]
                add_times(self.laws, place, self.laws, start, stop - least, factor)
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
        """Record the coefficient of z^n in the halves' product. Its row is `whole`."""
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
                    factor = laws[left.origin + i]
                    add_times(self.law, i + right.least, laws, start, length, factor)
            else:
                # Few of the possible sums occur, so they go to the accumulator at once.
                for i in range(left.least, left.stop):
                    mass = scale * laws[left.origin + i]
                    for j in range(right.least, right.stop):
                        step = int(fold_weights[0] * i + fold_weights[1] * j)
                        outer.accumulate(step, mass * laws[right.origin + j])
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
    """`Products` for any steps: each term z^a u^j is listed, and found by hashing."""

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
            left = numbering.whole[1] - code
            choices = factors.choose_within(left, numbering.whole[2], kind)
            for choice in range(choices):
                factor = factors.chosen[choice]
                new_row = row + factors.rows[factor]
                new_code = code + factors.codes[factor]
                term = last
                while term >= 0:
                    step = int(self.steps[operand, term] + factors.terms.keys[factor])
                    mass = self.masses[operand, term] * factors.terms.masses[factor]
                    self.add_term(target, new_row, new_code, step, mass)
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
            slot = (slot + 1) & (len(self.slots) - 1)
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
    """The `Visitor` for holdout and two folds: one fold's counts settle the other's."""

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
                    weight = int(tables.fold_weights[half])
                    if weight:
                        step += scorer.step_of_folds(fold, rest, weight, 1)
                    fold, rest = rest, fold
                scorer.recorder.record_into(scorer.outer, step, chance)
                more = subsets.next_subset(counts)


class FoldConvolution(NamedTuple):
    """The `Visitor` for three folds or more, which multiplies their polynomials."""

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
        numbering = self.numbering
        scorer.fit_whole(counts, key)
        numbering.fit_to(counts, self.subsets)
        is_stable = self.expand_folds(counts)
        if is_stable:
            scorer.outer.accumulate(scorer.reference_mistakes(counts), mass)
            return
        start = 0
        for allocation in range(len(tables.halves)):
            stop = tables.halves[allocation, 0]
            for row in range(start, stop):
                kind = tables.multiplications[row, 0]
                operand = tables.multiplications[row, 1]
                target = tables.multiplications[row, 2]
                self.products.multiply(operand, self.factors, kind, target, numbering)
            start = stop
            halves = tables.halves[allocation, 1:]
            scale = tables.allocation_scales[allocation]
            whole = numbering.whole[0]
            self.products.join(halves, whole, tables.fold_weights, scale, scorer.outer)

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
                chance = tables.chance_of(kind, subsets.fold, subsets)
                recorder.record_into(terms, mistakes, chance)
                row, code = self.numbering.numbers_of(subsets.fold, subsets)
                for term in range(first, terms.length[0]):
                    factors.rows[term] = row
                    factors.codes[term] = code
                more = subsets.next_subset(counts)
            factors.bounds[kind + 1] = terms.length[0]
        return bool(stable)


class LeavePOutVisitor(NamedTuple):
    """The `Visitor` for leave-p-out. Of its folds, prod_c C(n_c, a_c) have counts a."""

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
                count = subsets.held(counts, cell)
                taken = subsets.held(subsets.fold, cell)
                copies *= int(self.binomials[count, taken])
            step += scorer.step_of_folds(subsets.fold, subsets.rest, 1, copies)
            more = subsets.next_subset(counts)
        scorer.recorder.record_into(scorer.outer, step, mass)
