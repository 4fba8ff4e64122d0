"""The joint law of two winners on a tree: f on the sample, and g after a change.

f and g share m - 1 examples. f also has the *last* example, and under replace-one g has
the *fresh* one. These two are *tags*: each lies on one edge, with one label. Levels are
those of g's training set, counted from g. On f's training set, counted from f, a node's
level is higher by a *gap* of -2 to 2, which changes only across a tag. f and g win if
every hypothesis is on or above both of its floors, and f's own level is 0:

    level       >= the floor against g,
    level + gap >= the floor against f,
    level + gap  = 0 at f.

Take the hypotheses g and f, one edge apart, where g wins ties. Let the last example lie
on that edge, and let g get it wrong. The gap at g is then 0 or 1, and the gap at f is 1
less. Under remove-one, f's level is at least 0, and its level plus its gap is 0. With
the gap 1 at g that means a tie on the shared examples, which the last example breaks
for f. With the gap 0 at g, the last example makes only a tie, and g fails its floor.

Hang the tree from g. The table of a branch (see `tables`) is the chance that these
conditions hold throughout the branch. That table follows from the tables of the
branches further out, so the recursion works inward:

    across an edge    sum over the tags on the edge, and add the edge's site
    at a node         multiply its branches, and keep the levels that its floors allow

The entry `[0, m - 1]` at g, summed over the gaps there, is the probability of the pair.
Without tags, f is g, and the recursion gives the law of the winner on m examples.

A branch's table depends on f and g only through the members that would beat them in a
tie. So on a chain of thresholds one table serves every winner on one side, and each
edge needs a fixed number of operations. If f is in the branch, there is a table for
each `Outcome`. A request that does not ask which hypothesis f is has few outcomes.
"""

from collections import defaultdict
from collections.abc import Callable, Generator, Iterator
from fractions import Fraction
from itertools import product
from typing import Any, Final, NamedTuple, TypeAlias

from exactloo.methods.chain.tables import (
    NOTHING_BEYOND,
    Combination,
    Program,
    combined,
    shifted,
    within,
)
from exactloo.methods.chain.tree import Branch, HypothesisTree

LAST: Final = 1
FRESH: Final = 2
"""The two tags, as bits."""

SOME_OTHER: Final = -1
"""Stands for f if the request needs to know only that f is not g."""


class Needs(NamedTuple):
    """What the request must know of two winners that differ. The rest is summed out."""

    identity: bool
    fresh_gap: bool
    shared_gap: bool


class Outcome(NamedTuple):
    """What a branch that holds f tells the rest of the tree."""

    f: int = SOME_OTHER
    fresh_gap: int = 0
    """The loss of f minus that of g, on the fresh example."""
    shared_gap: int = 0
    """The same on the shared examples."""
    beat_f: int = 0
    """The hypotheses outside the branch that would win a tie against f."""

    def including(self, members: int) -> "Outcome":
        """The outcome of a part that has grown by these hypotheses."""
        return self._replace(beat_f=self.beat_f & ~members)


_WITHOUT_F: Final = Outcome()
"""The one outcome of a branch that does not hold f."""


class Conditions(NamedTuple):
    """What the rest of the tree tells a part of it."""

    gap: int
    """The gap at the node that the part hangs from."""
    tags: int
    """The tags that lie in this part."""
    beat_g: int
    """The hypotheses that would win a tie against g, as a bit mask."""
    beat_f: int | None
    """The same for f, or None if f is to be in this part."""

    def on(self, members: int, tags: int, beat_f: int | None) -> "Conditions":
        """The conditions on a smaller part.

        The masks are cut to its members, so that equal cases meet.
        """
        if beat_f is not None:
            beat_f &= members
        return Conditions(self.gap, tags, self.beat_g & members, beat_f)

    @property
    def holds_f(self) -> bool:
        return self.beat_f is None

    def beating_f(self, outcome: Outcome) -> int:
        """Who would win a tie against f, be f in this part or elsewhere."""
        if self.beat_f is None:
            return outcome.beat_f
        return self.beat_f


Found: TypeAlias = dict[Outcome, Combination]
Call: TypeAlias = tuple[Any, ...]
Recursion: TypeAlias = Generator[Call, Found, Found]
"""A function that calls another by yielding it with its arguments. A chain may be
deeper than Python's stack."""


class InwardSum:
    """Draws up the program for the law of the winners.

    `outcomes[i]` is g and the outcome of f, and the program's answer i is their
    probability.
    """

    def __init__(
        self, tree: HypothesisTree, size: int, total: int, tags: int, needs: Needs
    ) -> None:
        self._tree = tree
        self._total = total
        self._needs = needs
        self._program = Program(size, total)
        self._known: dict[Call, Found] = {}
        answers = {
            (g, outcome): table
            for g in range(tree.size)
            for outcome, table in self._hung(g, tags).items()
        }
        self.outcomes = list(answers)
        self.program = self._program.scheduled(list(answers.values()))
        self._known.clear()

    def _hung(self, g: int, tags: int) -> Found:
        """The tables of the whole tree, hung from g."""
        tree = self._tree
        branches = tree.branches[g]
        beat_g = (1 << g) - 1
        # These cells change no level that matters, as if on an edge to nowhere.
        if any(tree.common):
            nowhere = len(tree.branches)
            branches += (Branch(-1, nowhere, sum(tree.common), 0, 0),)
        found = defaultdict(list)
        f_is_g = Conditions(0, tags, beat_g, beat_g)
        for table in self._result(self._joined, branches, f_is_g, 0).values():
            found[Outcome(f=g)].append(table)
        if not tags:
            return _summed(found)
        # Else f is in some branch, for each gap at g that the tags allow.
        for gap in range(tags.bit_count() + 1):
            given = Conditions(gap, tags, beat_g, None)
            with_f = self._result(self._joined, branches, given, 0)
            for outcome, table in with_f.items():
                if gap >= _floor(g, outcome.beat_f):
                    found[outcome._replace(beat_f=0)].append(table)
        return _summed(found)

    def _joined(
        self, branches: tuple[Branch, ...], given: Conditions, level: int | None
    ) -> Recursion:
        """The product of a node's branches, over all ways to share the tags and f.

        If the node's `level` is known, only that level is multiplied.
        """
        if not branches:
            if given.tags or given.holds_f:
                return {}
            return {_WITHOUT_F: NOTHING_BEYOND}
        if len(branches) == 1:
            (branch,) = branches
            on_branch = given.on(branch.members, given.tags, given.beat_f)
            tables = yield self._across, branch, on_branch
            if level is None:
                return tables
            return {
                outcome: self._program.sum(within(table, level, level))
                for outcome, table in tables.items()
            }
        splits = [(branches[:1], branches[1:])]
        if given.holds_f:  # Either side of the split may be the holder of f.
            splits.append((branches[1:], branches[:1]))
        # Tables that share their outcome and their other factor are added up before
        # they are multiplied.
        factors = defaultdict[tuple[Outcome, Combination], list[Combination]](list)
        for holder, others in splits:
            held = sum(branch.members for branch in holder)
            beside = sum(branch.members for branch in others)
            for tags in _subsets(given.tags):
                on_holder = given.on(held, tags, given.beat_f)
                tables = yield self._joined, holder, on_holder, level
                for outcome, table in tables.items():
                    beat_f = given.beating_f(outcome)
                    on_others = given.on(beside, given.tags ^ tags, beat_f)
                    rest = yield self._joined, others, on_others, level
                    for other in rest.values():
                        factors[outcome.including(beside), other].append(table)
        found = defaultdict(list)
        for (outcome, other), some in factors.items():
            found[outcome].append(self._program.product(combined(some), other))
        return _summed(found)

    def _across(self, branch: Branch, given: Conditions) -> Recursion:
        """The tables of one branch, by the level at its start."""
        found = defaultdict(list)
        holds_f = given.holds_f
        for tags in _subsets(given.tags):
            for last, fresh, chance in self._placements(branch, tags):
                gap = given.gap + last - fresh
                beyond = given._replace(gap=gap, tags=given.tags ^ tags)
                # The gap at f is at most 0, and each tag lowers the gap by at most 1.
                if holds_f and gap > beyond.tags.bit_count():
                    continue
                tables = yield self._at_end, branch, beyond
                for outcome, table in tables.items():
                    if holds_f and fresh:
                        outcome = self._past_fresh(outcome, fresh)
                    found[outcome].append(shifted(table, fresh, chance))
        return {
            outcome: self._program.site(table, branch.right, branch.wrong)
            for outcome, table in _summed(found).items()
        }

    def _past_fresh(self, outcome: Outcome, fresh: int) -> Outcome:
        """The outcome once the fresh example, with this step, lies between f and g."""
        if self._needs.fresh_gap:
            outcome = outcome._replace(fresh_gap=fresh)
        if self._needs.shared_gap:
            outcome = outcome._replace(shared_gap=outcome.shared_gap - fresh)
        return outcome

    def _placements(
        self, branch: Branch, tags: int
    ) -> Iterator[tuple[int, int, Fraction | None]]:
        """The labels that these tags can have on an edge.

        Yields what the last and the fresh example add to their own levels, and the
        chance of that. Without tags the chance is None, which spares a multiplication.
        """
        if not tags:
            yield 0, 0, None
            return
        sides = (1, branch.right), (-1, branch.wrong)
        steps = [(step, weight) for step, weight in sides if weight]
        elsewhere = [(0, 1)]
        of_last = steps if tags & LAST else elsewhere
        of_fresh = steps if tags & FRESH else elsewhere
        whole = self._total ** tags.bit_count()
        for (last, one), (fresh, other) in product(of_last, of_fresh):
            yield last, fresh, Fraction(one * other, whole)

    def _at_end(self, branch: Branch, given: Conditions) -> Recursion:
        """The tables of a branch beyond its first edge, by the level at that node."""
        node = branch.end
        tree = self._tree
        onward: tuple[Branch, ...] = ()
        if branch.members:  # The edge of the common cells leads nowhere.
            edges = tree.branches[node]
            onward = tuple(edge for edge in edges if edge.end != branch.start)
        tables = yield self._joined, onward, given, None
        if node >= tree.size:  # A fork is no hypothesis, so it has no floor.
            return tables
        found = defaultdict(list)
        against_g = _floor(node, given.beat_g)
        for outcome, table in tables.items():
            against_f = _floor(node, given.beating_f(outcome))
            lowest = max(against_g, against_f - given.gap)
            found[outcome.including(branch.members)].append(within(table, lowest))
        level = -given.gap
        if given.holds_f and level >= against_g:  # This node may be f.
            beat_f = (1 << node) - 1
            outcome = Outcome(
                f=node if self._needs.identity else SOME_OTHER,
                shared_gap=level if self._needs.shared_gap else 0,
                beat_f=beat_f & ~branch.members,
            )
            beyond_f = given.on(branch.members, given.tags, beat_f)
            tables = yield self._joined, onward, beyond_f, level
            found[outcome] += [within(table, level, level) for table in tables.values()]
        return _summed(found)

    def _result(self, function: Callable[..., Recursion], *arguments: Any) -> Found:
        """What a `Recursion` returns. No call is made twice."""
        stack = [((function, *arguments), function(*arguments))]
        value: Any = None
        while stack:
            call, running = stack[-1]
            try:
                inner = running.send(value)
            except StopIteration as finished:
                value = self._known[call] = finished.value
                stack.pop()
            else:
                value = self._known.get(inner)
                if value is None:
                    stack.append((inner, inner[0](*inner[1:])))
        found: Found = value
        return found


def _floor(hypothesis: int, beating: int) -> int:
    """1 if the hypothesis is in the mask of those that win the tie, and else 0."""
    return beating >> hypothesis & 1


def _subsets(tags: int) -> list[int]:
    return [subset for subset in range(tags + 1) if not subset & ~tags]


def _summed(found: dict[Outcome, list[Combination]]) -> Found:
    """Each outcome's tables added up, without the outcomes that cannot occur."""
    sums = {outcome: combined(tables) for outcome, tables in found.items()}
    return {outcome: table for outcome, table in sums.items() if table}
