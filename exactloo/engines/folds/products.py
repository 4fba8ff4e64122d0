"""Polynomials in u and z, where u^a stands for the counts a that have been dealt, and z for a mistake."""

from typing import Final, NamedTuple

import numpy as np

from exactloo.base.column import Array
from exactloo.base.scratch import scratch
from exactloo.engines.folds.examining import Terms
from exactloo.engines.folds.picking import Picker
from exactloo.jit.compiling import compiled, compiled_apart
from exactloo.numerics.arithmetic import Arithmetic, Mass, Masses

ONE: Final = 0
"""The product of no folds."""

PRODUCTS: Final = 4
"""That one, one to keep, and two to take turns."""


class Layout(NamedTuple):
    """Two numberings of the counts a <= n. Both add up as the counts do.

    A *row* is a's place in a table. It leaves out each stratum's fullest cell, which the others determine.
    A *code* has a bit field for each cell, topped by a guard bit that a borrow would clear.
    """

    strides: Array
    """`[cell]`: what an example adds to the row."""
    units: Array
    """`[cell]`: what it adds to the code."""
    whole: Array
    """The row of n, its code with the guard bits set, and those bits."""

    @classmethod
    def of(cls, cells: int) -> "Layout":
        return cls(scratch(cells), scratch(cells), scratch(3))

    @compiled_apart
    def fit_to(self, counts: Array, picker: Picker) -> None:
        start, stride, unit, code, guards = 0, 1, 1, 0, 0
        for end in picker.ends:
            fullest, most, total = start, 0, 0
            for cell in range(start, end):
                count = picker.held(counts, cell)
                total += count
                if count > most:
                    fullest, most = cell, count
            for cell in range(start, end):
                count = picker.held(counts, cell)
                self.strides[cell] = self.units[cell] = 0
                if 0 < count < total:  # Else no deal can take too many.
                    if cell != fullest:
                        self.strides[cell], stride = stride, stride * (count + 1)
                    self.units[cell] = guard = unit
                    code += count * unit
                    while count:
                        if guard >= 2**61:  # That takes over 1e9 rows or vectors, so no job gets here.
                            raise OverflowError
                        count, guard = count // 2, 2 * guard
                    guards, unit = guards + guard, 2 * guard
            start = end
        self.whole[0], self.whole[1], self.whole[2] = stride - 1, code + guards, guards

    @compiled
    def numbers_of(self, counts: Array, picker: Picker) -> tuple[int, int]:
        """The row and the code."""
        row = code = 0
        for cell in range(len(picker.cells)):
            row += picker.held(counts, cell) * self.strides[cell]
            code += picker.held(counts, cell) * self.units[cell]
        return row, code


class Factors(NamedTuple):
    """The polynomials of single folds, kind by kind."""

    terms: Terms
    """Their keys are the powers of z."""
    rows: Array
    """`[term]`: its power of u."""
    codes: Array
    bounds: Array
    """`[kind]`: where its terms start."""
    chosen: Array

    @classmethod
    def of(cls, arithmetic: Arithmetic, kinds: int, room: int) -> "Factors":
        terms = Terms.of(arithmetic, room, np.int64)
        return cls(terms, scratch(room), scratch(room), scratch(kinds + 1), scratch(room))

    @compiled
    def choose_within(self, left: int, guards: int, kind: int) -> int:
        """List in `chosen`, and count, a kind's terms that fit in what is left, a code with guards set."""
        found = 0
        for term in range(self.bounds[kind], self.bounds[kind + 1]):
            self.chosen[found] = term
            found += int((left - self.codes[term]) & guards == guards)
        return found


class Span(NamedTuple):
    """The coefficient of one u^a: z^j has `laws[origin + j]`, which is 0 unless `least <= j < stop`."""

    origin: int
    least: int
    stop: int


class Products(NamedTuple):
    """A few products of folds' polynomials, without the terms that deal more than n has."""

    arithmetic: Arithmetic
    states: Array
    """`[product]`: how many powers of u it has."""
    rows: Array
    """`[product, state]`: those powers."""
    codes: Array
    spans: Array
    """`[product, row]`: width - least, and stop. Both only grow, from zeros while the row is not in use."""
    laws: Masses
    width: int
    halt: Array

    @classmethod
    def of(cls, arithmetic: Arithmetic, rows: int, width: int, halt: Array) -> "Products":
        """With room for so many powers of u, and of z."""
        rows += 1  # `multiply` writes a state before it knows whether that is new.
        return cls(
            arithmetic,
            states=scratch(PRODUCTS),
            rows=scratch(PRODUCTS, rows),
            codes=scratch(PRODUCTS, rows),
            spans=scratch(PRODUCTS, rows, 2),
            laws=arithmetic.empty(PRODUCTS * rows * width),
            width=width,
            halt=halt,
        )

    @compiled
    def span(self, product: int, row: int) -> Span:
        origin = (product * self.rows.shape[1] + row) * self.width
        return Span(origin, self.width - self.spans[product, row, 0], self.spans[product, row, 1])

    @compiled_apart
    def multiply(self, source: int, factors: Factors, kind: int, target: int, layout: Layout) -> None:
        """Make `target` the product of `source` and the polynomial of this kind of fold.

        Which terms fit and which rows are new is hard to predict, so both are listed without branching.
        """
        self.states[ONE] = self.spans[ONE, 0, 1] = 1
        self.spans[ONE, 0, 0], self.laws[0] = self.width, self.arithmetic.one()
        self.erase(target)
        terms, spans, rows, codes = factors.terms, self.spans[target], self.rows[target], self.codes[target]
        base, states = self.span(target, 0).origin, 0
        for state in range(self.states[source]):
            row, code = self.rows[source, state], self.codes[source, state]
            origin, least, stop = self.span(source, row)
            for choice in range(factors.choose_within(layout.whole[1] - code, layout.whole[2], kind)):
                term = factors.chosen[choice]
                reached, shift = row + factors.rows[term], terms.keys[term]
                rows[states], codes[states] = reached, code + factors.codes[term]
                states += int(spans[reached, 1] == 0)
                spans[reached, 0] = max(spans[reached, 0], self.width - least - shift)
                spans[reached, 1] = max(spans[reached, 1], stop + shift)
                place = base + reached * self.width + least + shift
                add_times(self.laws, place, self.laws, origin + least, stop - least, terms.masses[term])
            if self.halt[0]:
                break
        self.states[target] = states

    @compiled
    def erase(self, product: int) -> None:
        for state in range(self.states[product]):
            row = self.rows[product, state]
            origin, least, stop = self.span(product, row)
            for place in range(origin + least, origin + stop):
                self.laws[place] = self.arithmetic.zero()
            self.spans[product, row, 0] = self.spans[product, row, 1] = 0


@compiled
def add_times(target: Masses, place: int, source: Masses, start: int, length: int, factor: Mass) -> None:
    """Add a multiple of a stretch of `source` to `target`."""
    for i in range(length):
        target[place + i] += source[start + i] * factor
