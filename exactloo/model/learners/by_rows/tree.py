"""Decision trees by rows: one tree serves all the predictions of a fit.

A *cell* is a point and a label that the sample has. A node keeps its cells sorted by
each feature, so finding its best cut takes one sweep for each feature, and a child's
lists are the parent's with some cells dropped. `learners.tree` defines the merit of a
cut, and the ties.

A *query* is a point to predict. Queries go down the tree together, and a node without
any is never made.

Under leave-one-out each cell is a query, whose tree is grown without one of its own
examples. These trees share their work too. Taking an example of the label y from a side
with the counts l changes the merit by

    (sum_z l_z^2 / l  -  2 * l_y  +  1) / (l - 1),

which lies between -1 and 1. So a node is swept once, with all its examples, and each
query then chooses among the *candidates*: the cuts within 2 of the best. Queries that
choose the same cut and side stay together.
"""

import math
from collections.abc import Callable
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any, Final, NamedTuple

import numpy as np

from exactloo.base.arrays import scratch
from exactloo.base.column import Array
from exactloo.jit.compiling import compiled, compiled_apart
from exactloo.model.learners.by_rows.forms import Fits, Plain, Updater

_MOST_EXAMPLES: Final = 2**21
"""A merit's numerator is at most n^3 / 4, which must fit in 63 bits."""
_CELL_BITS: Final = 32
"""An entry of a sorted list is the cell's rank, shifted by this, plus the cell."""
_CELL_MASK: Final = 2**_CELL_BITS - 1
_DIGIT_BITS: Final = 60
"""As in `learners.tree`."""
_ROUNDING: Final = 2.0**-20
"""A merit is at most n, so in floats it is off by far less than this."""
_NO_CHILD: Final = -1


@dataclass
class GrownTrees:
    """The `Updating` form of `Tree`. The first four fields are those of its rule."""

    ranks: Array
    digits: Array
    max_depth: int
    least: int
    mean_depth: Callable[[Array], float]
    """For cost estimates: the mean depth of a leaf, given the counts."""
    _depths: dict[bytes, float] = field(default_factory=dict)

    def updater(self, examples: int, labels: int, leave_one_out: bool) -> Updater:
        if examples > _MOST_EXAMPLES:
            return Plain()
        features, points = self.ranks.shape
        cells = min(examples, points * labels)
        queries = max(cells, points)
        # The sample's own lists, the root's, and one more whenever the queries halve.
        levels = 2 + queries.bit_length()
        return _Grower(
            _Features(self.ranks, self._order, self.digits),
            _Cells.for_at_most(cells, points),
            _Path(scratch(levels, features, cells + 1), *scratch(4, levels)),
            _Candidates.for_at_most(features * cells, labels),
            _Queries(*scratch(4, queries)),
            votes=scratch(labels),
            predictions=scratch(points, labels),
            absent_label=scratch(1),
            max_depth=self.max_depth,
            least=min(self.least, _MOST_EXAMPLES),
            leave_one_out=leave_one_out,
        )

    def steps(self, fits: Fits, typical: Array) -> float:
        if fits.examples > _MOST_EXAMPLES:
            return math.inf
        key = typical.tobytes()
        if key not in self._depths:
            self._depths[key] = self.mean_depth(typical)
        depth = self._depths[key]
        cells = min(fits.examples, int(np.count_nonzero(typical)))
        level = (16 + 3 * len(self.ranks)) * cells
        if fits.leave_one_out:
            # Measured: the queries part ways, the more so the deeper they go.
            paths = min(1 + depth**2 / 8, cells / 2)
            return level * (1 + paths * depth)
        return level * (1 + fits.number * depth)

    @cached_property
    def _order(self) -> Array:
        return np.argsort(self.ranks, axis=1, kind="stable")


class _Features(NamedTuple):
    ranks: Array
    """`[feature, point]`."""
    order: Array
    """`[feature, place]`: the points, from the lowest rank to the highest."""
    digits: Array

    @compiled_apart
    def is_at_most_midway(self, feature: int, low: int, own: int, high: int) -> bool:
        """Whether 2 * value(own) <= value(low) + value(high), given the three ranks."""
        values = self.digits[feature]
        carry = 0
        for place in range(values.shape[1]):
            ends = values[low, place] + values[high, place]
            carry = (carry + ends - 2 * values[own, place]) >> _DIGIT_BITS
        return carry >= 0


class _Cells(NamedTuple):
    """The sample's cells, by point and then by label."""

    xs: Array
    ys: Array
    sizes: Array
    """`[cell]`: its examples in the training set."""
    is_kept: Array
    """`[cell]`: 1 if it is in the node that is being made."""
    firsts: Array
    """`[point]`: its first cell."""

    @classmethod
    def for_at_most(cls, cells: int, points: int) -> "_Cells":
        xs, ys, sizes, is_kept = scratch(4, cells)
        return cls(xs, ys, sizes, is_kept, scratch(points + 1))


class _Path(NamedTuple):
    """The nodes that still have queries to send down. Level 0 has the whole sample."""

    lists: Array
    """`[level, feature, place]`: the node's cells, in the order of that feature."""
    lengths: Array
    depths: Array
    starts: Array
    stops: Array
    """The node's waiting queries are `queries.order[starts[level] : stops[level]]`."""


class _Candidates(NamedTuple):
    """Some cuts of one node, by feature and then from low to high."""

    merits: Array
    features: Array
    places: Array
    """`[cut]`: the place in the feature's list of the last cell on the left."""
    ranks: Array
    """`[cut]`: that cell's rank."""
    sizes: Array
    """`[cut]`: the examples on the left."""
    shortlist: Array
    """Scratch, for the cuts that the queries of one label choose among."""
    squares: Array
    """`[cut, side]`: the sum of the squares of the votes on the left, and the right."""
    votes: Array
    """`[cut, label]`: the votes on the left."""
    passed: Array
    """`[label]`: scratch, for the votes that a sweep has passed."""

    @classmethod
    def for_at_most(cls, cuts: int, labels: int) -> "_Candidates":
        return cls(
            merits=scratch(cuts, dtype=float),
            features=scratch(cuts),
            places=scratch(cuts),
            ranks=scratch(cuts),
            sizes=scratch(cuts),
            shortlist=scratch(cuts),
            squares=scratch(cuts, 2),
            votes=scratch(cuts, labels),
            passed=scratch(labels),
        )


class _Queries(NamedTuple):
    xs: Array
    ys: Array
    """`[query]`: under leave-one-out the label of its absent example, and else 0."""
    children: Array
    """`[query]`: the child that it goes to next, as `_child` numbers them."""
    order: Array
    """The queries, with those of one node side by side."""

    @compiled
    def bring_forward(self, start: int, stop: int, child: int) -> int:
        """Move the queries of this child to the front, and return where they end."""
        end = start
        for place in range(start, stop):
            query = self.order[place]
            if self.children[query] == child:
                self.order[place] = self.order[end]
                self.order[end] = query
                end += 1
        return end


@compiled
def _child(feature: int, rank: int, is_left: bool) -> int:
    """A number for the cells with at most this rank if `is_left`, or else the rest."""
    return (feature << _CELL_BITS | rank) << 1 | int(is_left)


class _Grower(NamedTuple):
    """The `Updater` that grows the trees."""

    features: _Features
    cells: _Cells
    path: _Path
    candidates: _Candidates
    queries: _Queries
    votes: Array
    """`[label]`: the examples of the latest node."""
    predictions: Array
    """`[x, y]`: that of the query with this point and this label."""
    absent_label: Array
    """`[0]`: the label of the example that was last taken away."""
    max_depth: int
    least: int
    leave_one_out: bool

    @compiled
    def start_sample(self, counts: Array, xs: Array, ys: Array) -> None:
        cells = self.list_cells(counts)
        if self.leave_one_out:
            for cell in range(cells):
                self.queries.xs[cell] = self.cells.xs[cell]
                self.queries.ys[cell] = self.cells.ys[cell]
            self.answer_queries(counts, cells)

    @compiled
    def count_example(self, x: int, y: int, copies: int) -> None:
        if self.leave_one_out:
            self.absent_label[0] = y

    @compiled
    def start_fit(self, counts: Array, asked: Array) -> None:
        if self.leave_one_out:
            return
        for x in asked:
            self.predictions[x, 0] = -1
        queries = 0
        for x in asked:
            if self.predictions[x, 0]:  # It is not listed yet.
                self.predictions[x, 0] = 0
                self.queries.xs[queries] = x
                queries += 1
        self.answer_queries(counts, queries)

    @compiled
    def fit_by(self, rule: Any, counts: Array, block: int, weights: Array) -> int:
        return int(self.predictions[block, self.absent_label[0]])

    @compiled
    def list_cells(self, counts: Array) -> int:
        """Number the sample's cells, sort them into level 0, and return how many."""
        cells = self.cells
        size = 0
        for x in range(counts.shape[0]):
            for y in range(counts.shape[1]):
                if counts[x, y]:
                    cells.xs[size] = x
                    cells.ys[size] = y
                    size += 1
            cells.firsts[x + 1] = size
        for feature in range(len(self.features.order)):
            entries = self.path.lists[0, feature]
            place = 0
            for x in self.features.order[feature]:
                rank = self.features.ranks[feature, x]
                for cell in range(cells.firsts[x], cells.firsts[x + 1]):
                    entries[place] = rank << _CELL_BITS | cell
                    place += 1
        self.path.lengths[0] = size
        return size

    # The walk down the tree.

    @compiled_apart
    def answer_queries(self, counts: Array, number: int) -> None:
        """Fill in `predictions` for this many queries, depth first."""
        path = self.path
        queries = self.queries
        for cell in range(path.lengths[0]):
            self.cells.sizes[cell] = counts[self.cells.xs[cell], self.cells.ys[cell]]
        root = _child(0, _CELL_MASK, True)
        for query in range(number):
            queries.order[query] = query
            queries.children[query] = root
        path.depths[0] = -1
        path.starts[0] = 0
        path.stops[0] = number
        level = 0
        while level >= 0:
            start = path.starts[level]
            stop = path.stops[level]
            if start == stop:
                level -= 1
                continue
            # The child with most of the queries comes last, and takes its parent's
            # level. So a new level has at most half the queries of the one above it.
            child = queries.children[queries.order[start]]
            end = queries.bring_forward(start, stop, child)
            if end < stop and 2 * (end - start) > stop - start:
                child = queries.children[queries.order[end]]
                end = queries.bring_forward(start, stop, child)
            path.starts[level] = end
            parent = level
            if end < stop or not level:
                level += 1
            path.starts[level] = start
            path.stops[level] = end
            path.depths[level] = path.depths[parent] + 1
            self.make_node(parent, level, child)

    @compiled
    def make_node(self, parent: int, level: int, child: int) -> None:
        """Answer the queries whose leaf this is, and find the others' next child."""
        path = self.path
        queries = self.queries
        size = self.mark_cells(parent, child)
        goes_on = False
        for place in range(path.starts[level], path.stops[level]):
            query = queries.order[place]
            is_leaf = self.vote_for(query, size) or path.depths[level] == self.max_depth
            queries.children[query] = _NO_CHILD if is_leaf else 0
            goes_on |= not is_leaf
        if goes_on:
            self.keep_marked(parent, level)
            self.choose_children(level, size)
        start = path.starts[level]
        path.starts[level] = queries.bring_forward(start, path.stops[level], _NO_CHILD)

    @compiled
    def mark_cells(self, parent: int, child: int) -> int:
        """Set `is_kept` and `votes` for this child, and return its examples."""
        cells = self.cells
        feature = child >> 1 >> _CELL_BITS
        rank = child >> 1 & _CELL_MASK
        for y in range(len(self.votes)):
            self.votes[y] = 0
        size = 0
        for entry in self.path.lists[parent, feature, : self.path.lengths[parent]]:
            cell = entry & _CELL_MASK
            is_inside = (entry >> _CELL_BITS <= rank) == child & 1
            examples = cells.sizes[cell] if is_inside else 0
            cells.is_kept[cell] = examples > 0
            self.votes[cells.ys[cell]] += examples
            size += examples
        return size

    @compiled
    def keep_marked(self, parent: int, level: int) -> None:
        """Copy the marked cells of the parent's lists. The two levels may be one."""
        path = self.path
        length = 0
        for feature in range(path.lists.shape[1]):
            kept = path.lists[level, feature]
            length = 0
            for entry in path.lists[parent, feature, : path.lengths[parent]]:
                kept[length] = entry
                length += self.cells.is_kept[entry & _CELL_MASK]
        path.lengths[level] = length

    @compiled
    def vote_for(self, query: int, size: int) -> bool:
        """Predict the node's first label with the most votes. Is that final?"""
        absent = int(self.leave_one_out)
        own = self.queries.ys[query]
        label = 0
        most = 0
        for y in range(len(self.votes)):
            votes = self.votes[y] - (absent if y == own else 0)
            label = y if votes > most else label
            most = max(most, votes)
        self.predictions[self.queries.xs[query], own] = label
        return bool(most == size - absent or size - absent < 2 * self.least)

    # The choice of a cut.

    @compiled
    def choose_children(self, level: int, size: int) -> None:
        queries = self.queries
        found, good = self.find_candidates(level, size)
        for y in range(len(self.votes) if self.leave_one_out else 1):
            listed = -1
            cut = -1
            for place in range(self.path.starts[level], self.path.stops[level]):
                query = queries.order[place]
                if queries.children[query] == _NO_CHILD or queries.ys[query] != y:
                    continue
                is_first = listed < 0
                if is_first:
                    listed = self.fill_shortlist(y, size, found, good)
                if is_first or self.leave_one_out:
                    cut = self.best_cut_for(query, size, listed)
                if cut < 0:
                    queries.children[query] = _NO_CHILD
                else:
                    queries.children[query] = self.child_for(query, level, cut)

    @compiled
    def find_candidates(self, level: int, size: int) -> tuple[int, int]:
        """List every cut that may be a query's best, among a few that are not.

        Returns how many there are, and the best of those that are allowed to every
        query, or -1.
        """
        cells = self.cells
        candidates = self.candidates
        passed = candidates.passed
        absent = int(self.leave_one_out)
        all_squares = 0
        for votes in self.votes:
            all_squares += votes * votes
        found = 0
        best = -1
        highest = 0.0
        needed = 0.0
        for feature in range(self.path.lists.shape[1]):
            entries = self.path.lists[level, feature]
            for y in range(len(passed)):
                passed[y] = 0
            left = 0
            on_left = 0
            on_right = all_squares
            for place in range(self.path.lengths[level] - 1):
                cell = entries[place] & _CELL_MASK
                moved = cells.sizes[cell]
                y = cells.ys[cell]
                change = moved * (2 * passed[y] + moved)
                on_left += change
                on_right += change - 2 * moved * self.votes[y]
                passed[y] += moved
                left += moved
                rank = entries[place] >> _CELL_BITS
                if entries[place + 1] >> _CELL_BITS == rank:
                    continue
                right = size - left
                top = float(on_left * right + on_right * left)
                bottom = float(left * right)
                if top < needed * bottom or min(left, right) < self.least:
                    continue
                merit = top / bottom
                candidates.merits[found] = merit
                candidates.features[found] = feature
                candidates.places[found] = place
                candidates.ranks[found] = rank
                candidates.sizes[found] = left
                candidates.squares[found, 0] = on_left
                candidates.squares[found, 1] = on_right
                for label in range(len(passed) * absent):
                    candidates.votes[found, label] = passed[label]
                if merit > highest and min(left, right) - absent >= self.least:
                    best = found
                    highest = merit
                    needed = merit - 2 * absent - _ROUNDING
                found += 1
        return found, best

    @compiled
    def fill_shortlist(self, y: int, size: int, found: int, good: int) -> int:
        """List the candidates that may be best for a query of this label. How many?

        They must have a chance against `good`, unless that is -1.
        """
        candidates = self.candidates
        needed = 0.0
        if good >= 0:
            needed, _ = self.merit_range(good, size, y)
            needed -= _ROUNDING
        most_gain = int(self.leave_one_out)
        listed = 0
        for cut in range(found):
            if candidates.merits[cut] + most_gain >= needed:
                candidates.shortlist[listed] = cut
                listed += self.merit_range(cut, size, y)[1] >= needed
        return listed

    @compiled
    def merit_range(self, cut: int, size: int, y: int) -> tuple[float, float]:
        """A candidate's least and greatest merit for queries that it is allowed to."""
        if not self.leave_one_out:
            return self.candidates.merits[cut], self.candidates.merits[cut]
        least = math.inf
        most = -math.inf
        on_left = self.candidates.votes[cut, y]
        for is_left in (True, False):
            top, bottom = self.merit_without(cut, size, y, is_left)
            if bottom and (on_left if is_left else self.votes[y] - on_left):
                least = min(least, top / bottom)
                most = max(most, top / bottom)
        return least, most

    @compiled
    def best_cut_for(self, query: int, size: int, listed: int) -> int:
        """The first allowed cut of the greatest merit on the shortlist, or -1."""
        candidates = self.candidates
        x = self.queries.xs[query]
        y = self.queries.ys[query]
        best = -1
        best_top = 0
        best_bottom = 1
        for cut in candidates.shortlist[:listed]:
            own = self.features.ranks[candidates.features[cut], x]
            top, bottom = self.merit_without(cut, size, y, own <= candidates.ranks[cut])
            if bottom and _exceeds(top, bottom, best_top, best_bottom):
                best = cut
                best_top = top
                best_bottom = bottom
        return best

    @compiled
    def merit_without(
        self, cut: int, size: int, y: int, is_left: bool
    ) -> tuple[int, int]:
        """A candidate's merit as top and bottom, which is 0 if the cut is not allowed.

        Under leave-one-out, this side lacks an example of the label y.
        """
        candidates = self.candidates
        left = int(candidates.sizes[cut])
        right = size - left
        on_left = int(candidates.squares[cut, 0])
        on_right = int(candidates.squares[cut, 1])
        if self.leave_one_out and is_left:
            left -= 1
            on_left -= 2 * candidates.votes[cut, y] - 1
        elif self.leave_one_out:
            right -= 1
            on_right -= 2 * (self.votes[y] - candidates.votes[cut, y]) - 1
        bottom = left * right if min(left, right) >= self.least else 0
        return on_left * right + on_right * left, bottom

    @compiled
    def child_for(self, query: int, level: int, cut: int) -> int:
        """The side of the cut that the query lies on.

        The cut is midway between two examples. The lower is not the absent one, or else
        the cut before would be as good.
        """
        feature = self.candidates.features[cut]
        low = self.candidates.ranks[cut]
        own = self.features.ranks[feature, self.queries.xs[query]]
        if own <= low:
            return _child(feature, low, True)
        entries = self.path.lists[level, feature]
        above = self.candidates.places[cut] + 1
        cell = entries[above] & _CELL_MASK
        # Under leave-one-out the cells are the queries.
        if self.leave_one_out and cell == query and self.cells.sizes[cell] == 1:
            above += 1
        high = entries[above] >> _CELL_BITS
        if own >= high or not self.features.is_at_most_midway(feature, low, own, high):
            return _child(feature, low, False)
        # A node must hold its queries' absent examples.
        return _child(feature, own if self.leave_one_out else low, True)


@compiled
def _exceeds(a: int, b: int, c: int, d: int) -> bool:
    """Whether a / b > c / d. No product is formed unless it fits in 63 bits."""
    gap = a / b - c / d
    if abs(gap) > _ROUNDING:
        return gap > 0
    # Compare the two continued fractions, term by term.
    while max(a, b, c, d) >= 2**31:
        if a // b != c // d:
            return a // b > c // d
        a %= b
        c %= d
        if not a or not c:
            return a > 0
        a, b, c, d = d, c, b, a
    return a * d > c * b
