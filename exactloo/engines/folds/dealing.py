"""Dealing a count vector n into disjoint folds. A fold of size s, taken alone, has the polynomial

    P_s(u, z) = sum over f <= n of  Pr[s draws have counts f] * u^f * E z^(mistakes on f, fitted on n - f),

and the folds of a sample are independent draws, so

    Pr[n, and j mistakes in all] = the coefficient of u^n z^j in the product of the folds' polynomials.

The product is formed in two halves, of which only the terms that add up to u^n are multiplied together.
Folds of one kind have one polynomial, so most of the first half also serves as the second.
"""

from typing import NamedTuple

from exactloo.base.column import Array
from exactloo.engines.folds.deals import Deals
from exactloo.engines.folds.examining import Examiner
from exactloo.engines.folds.picking import Picker
from exactloo.engines.folds.products import Factors, Layout, Products, add_times
from exactloo.jit.compiling import compiled, compiled_apart
from exactloo.numerics.arithmetic import Mass, Masses


class Splitting(NamedTuple):
    """A visitor for holdout and for two folds, where one fold's counts settle the other's."""

    examiner: Examiner
    picker: Picker
    deals: Deals

    @compiled
    def visit(self, counts: Array, key: int, mass: Mass) -> None:
        examiner, picker, deals = self.examiner, self.picker, self.deals
        examiner.fit_whole(counts, key)
        for deal in range(len(deals.halves)):
            kinds = deals.steps[2 * deal :, 0]  # Each deal has one step for each of its two folds.
            scale, more = deals.scale_of(deal), True
            picker.pick_first(counts, deals.sizes[kinds[0]])
            while more and not examiner.halt[0]:
                step, chance, fold, rest = 0, scale, picker.fold, picker.rest
                for half in range(2):
                    chance *= deals.chance_of(kinds[half], fold, picker)
                    if deals.worths[half]:
                        step += examiner.examine(fold, rest, int(deals.worths[half]), 1)
                    fold, rest = rest, fold
                examiner.ledger.close_into(examiner.beside, step, chance)
                more = picker.pick_next(counts)


class Dealing(NamedTuple):
    """A visitor for three folds or more."""

    examiner: Examiner
    picker: Picker
    deals: Deals
    layout: Layout
    factors: Factors
    products: Products
    law: Masses
    """`[mistakes]`. Zeros, between uses."""

    @compiled
    def visit(self, counts: Array, key: int, mass: Mass) -> None:
        examiner, deals, start = self.examiner, self.deals, 0
        examiner.fit_whole(counts, key)
        self.layout.fit_to(counts, self.picker)
        if self.expand_folds(counts):
            examiner.beside.enter(examiner.reference_mistakes(counts), mass)
            return
        for deal in range(len(deals.halves)):
            for step in range(start, deals.halves[deal, 0]):
                kind, source, target = deals.steps[step, 0], deals.steps[step, 1], deals.steps[step, 2]
                self.products.multiply(source, self.factors, kind, target, self.layout)
            start = deals.halves[deal, 0]
            self.join(deals.halves[deal, 1], deals.halves[deal, 2], deals.scale_of(deal))

    @compiled_apart
    def expand_folds(self, counts: Array) -> bool:
        """Fill `factors`. True if the deal does not matter, since all folds err as one hypothesis does."""
        examiner, picker, deals, factors = self.examiner, self.picker, self.deals, self.factors
        ledger, terms = examiner.ledger, factors.terms
        stable = deals.worths[0] == deals.worths[1]
        terms.length[0] = 0
        for kind in range(len(deals.sizes)):
            picker.pick_first(counts, deals.sizes[kind])
            if not kind:
                examiner.refer_to(picker.rest)
            more = True
            while more and not examiner.halt[0]:
                mistakes, first = examiner.examine(picker.fold, picker.rest, 1, 1), terms.length[0]
                if stable:
                    stable = not ledger.is_tossing() and mistakes == examiner.reference_mistakes(picker.fold)
                ledger.close_into(terms, mistakes, deals.chance_of(kind, picker.fold, picker))
                row, code = self.layout.numbers_of(picker.fold, picker)
                for term in range(first, terms.length[0]):
                    factors.rows[term], factors.codes[term] = row, code
                more = picker.pick_next(counts)
            factors.bounds[kind + 1] = terms.length[0]
        return bool(stable)

    @compiled_apart
    def join(self, one: int, other: int, scale: Mass) -> None:
        """Record the coefficient of u^n in the product of two halves."""
        products, laws, worths = self.products, self.products.laws, self.deals.worths
        beside, least, stop = self.examiner.beside, 2 * products.width, 0
        for state in range(products.states[one]):
            row = products.rows[one, state]
            left, right = products.span(one, row), products.span(other, self.layout.whole[0] - row)
            if worths[0] == worths[1]:
                least, stop = min(least, left.least + right.least), max(stop, left.stop + right.stop - 1)
                start, length = right.origin + right.least, right.stop - right.least
                for i in range(left.least, left.stop):
                    add_times(self.law, i + right.least, laws, start, length, laws[left.origin + i])
            else:  # Few of the possible sums occur, so they go straight to the tally.
                for i in range(left.least, left.stop):
                    mass = scale * laws[left.origin + i]
                    for j in range(right.least, right.stop):
                        beside.enter(int(worths[0] * i + worths[1] * j), mass * laws[right.origin + j])
            if self.examiner.halt[0]:
                return
        for mistakes in range(least, stop):
            beside.enter(mistakes, scale * self.law[mistakes])
            self.law[mistakes] = self.examiner.ledger.arithmetic.zero()
