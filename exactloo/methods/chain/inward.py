"""The joint law of two winners on a tree: f on the sample, and g with one example
removed or replaced.

f and g share m - 1 examples. f also has the *last* example, and under replace-one g has
the *fresh* one. These two are *tags*: each lies on one edge, with one label. Levels are
those of g's training set, counted from g. On f's training set, counted from f, a node's
level is higher by a *gap* of -2 to 2, which changes only across a tag. f and g win if
every hypothesis is on or above both of its floors, and f's own level is 0:

    level >= the floor against g,    level + gap >= the floor against f,    level + gap = 0 at f.

Take the hypotheses g and f, one edge apart, where g wins ties. Let the last example lie
on that edge, and let g get it wrong. The gap at g is then 0 or 1, and the gap at f is 1
less. Under remove-one, f's level is at least 0, and its level plus its gap is 0. With
the gap 1 at g that means a tie on the shared examples, which the last example breaks
for f. With the gap 0 at g, the last example makes only a tie, and g fails its floor.

Hang the tree from g. The table of a branch (see `tables`) is the chance that these
conditions hold throughout the branch. That table follows from the tables of the
branches further out, so the recursion works inward:

    across an edge    sum over the tags on the edge, and add the edge's site
    at a node         multiply the node's branches, and keep the levels that its floors allow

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
    """What the request must know about a pair of winners that differ. The rest is
    summed over early."""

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
        """The conditions on a smaller part. Masks are cut to its members, so that equal
        cases meet."""
        return Conditions(
            self.gap,
            tags,
            self.beat_g & members,
            None if beat_f is None else beat_f & members,
        )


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
        branches = self._tree.branches[g]
        beat_g = (1 << g) - 1
        # These cells change no level that matters, as if on an edge to nowhere.
        if any(self._tree.common):
            branches += (
                Branch(-1, len(self._tree.branches), sum(self._tree.common), 0, 0),
            )
        found = defaultdict(list)
        # First f is g. Then f is in some branch, for each gap at g that the tags allow.
        for table in self._result(
            self._joined, branches, Conditions(0, tags, beat_g, beat_g), 0
        ).values():
            found[Outcome(f=g)].append(table)
        for gap in range(tags.bit_count() + 1 if tags else 0):
            with_f = self._result(
                self._joined, branches, Conditions(gap, tags, beat_g, None), 0
            )
            for outcome, table in with_f.items():
                if gap >= outcome.beat_f >> g & 1:  # g's own floor against f.
                    found[outcome._replace(beat_f=0)].append(table)
        return _summed(found)

    def _joined(
        self, branches: tuple[Branch, ...], given: Conditions, level: int | None
    ) -> Recursion:
        """The product of a node's branches, over all ways to share the tags and f among
        them.

        If the node's `level` is known, only that level is multiplied.
        """
        if not branches:
            return (
                {}
                if given.tags or given.beat_f is None
                else {_WITHOUT_F: NOTHING_BEYOND}
            )
        if len(branches) == 1:
            tables = yield (
                self._across,
                branches[0],
                given.on(branches[0].members, given.tags, given.beat_f),
            )
            if level is None:
                return tables
            return {
                outcome: self._program.sum(within(table, level, level))
                for outcome, table in tables.items()
            }
        # Tables that share their outcome and their other factor are added up before
        # they are multiplied.
        factors: dict[tuple[Outcome, Combination], list[Combination]] = defaultdict(
            list
        )
        splits = [(branches[:1], branches[1:]), (branches[1:], branches[:1])]
        for holder, others in splits if given.beat_f is None else splits[:1]:
            held, beside = (
                sum(branch.members for branch in part) for part in (holder, others)
            )
            for tags in _subsets(given.tags):
                tables = yield (
                    self._joined,
                    holder,
                    given.on(held, tags, given.beat_f),
                    level,
                )
                for outcome, table in tables.items():
                    beat_f = outcome.beat_f if given.beat_f is None else given.beat_f
                    rest = yield (
                        self._joined,
                        others,
                        given.on(beside, given.tags ^ tags, beat_f),
                        level,
                    )
                    for other in rest.values():
                        factors[
                            outcome._replace(beat_f=outcome.beat_f & ~beside), other
                        ].append(table)
        found = defaultdict(list)
        for (outcome, other), some in factors.items():
            found[outcome].append(self._program.product(combined(some), other))
        return _summed(found)

    def _across(self, branch: Branch, given: Conditions) -> Recursion:
        """The tables of one branch, by the level at its start."""
        found = defaultdict(list)
        holds_f = given.beat_f is None
        for tags in _subsets(given.tags):
            for last, fresh, chance in self._placements(branch, tags):
                beyond = given._replace(
                    gap=given.gap + last - fresh, tags=given.tags ^ tags
                )
                # The gap at f is at most 0, and each tag lowers the gap by at most 1.
                if holds_f and beyond.gap > beyond.tags.bit_count():
                    continue
                for outcome, table in (yield self._at_end, branch, beyond).items():
                    if holds_f and fresh:  # The fresh example lies between f and g.
                        outcome = outcome._replace(
                            fresh_gap=fresh if self._needs.fresh_gap else 0,
                            shared_gap=outcome.shared_gap - fresh
                            if self._needs.shared_gap
                            else 0,
                        )
                    found[outcome].append(shifted(table, fresh, chance))
        return {
            outcome: self._program.site(table, branch.right, branch.wrong)
            for outcome, table in _summed(found).items()
        }

    def _placements(
        self, branch: Branch, tags: int
    ) -> Iterator[tuple[int, int, Fraction | None]]:
        """The labels that these tags can have on an edge: what each adds to its own
        level, and the chance."""
        steps = [
            (step, weight)
            for step, weight in ((1, branch.right), (-1, branch.wrong))
            if weight
        ]
        for last, one in steps if tags & LAST else [(0, 1)]:
            for fresh, other in steps if tags & FRESH else [(0, 1)]:
                yield (
                    last,
                    fresh,
                    Fraction(one * other, self._total ** tags.bit_count())
                    if tags
                    else None,
                )

    def _at_end(self, branch: Branch, given: Conditions) -> Recursion:
        """The tables of a branch without its first edge, by the level of the node at
        that edge's end."""
        node = branch.end
        tree = self._tree
        onward = (
            tuple(e for e in tree.branches[node] if e.end != branch.start)
            if branch.members
            else ()
        )
        tables = yield self._joined, onward, given, None
        if node >= tree.size:  # A fork is no hypothesis, so it has no floor.
            return tables
        found = defaultdict(list)
        floor = given.beat_g >> node & 1
        for outcome, table in tables.items():
            beat_f = outcome.beat_f if given.beat_f is None else given.beat_f
            lowest = max(floor, (beat_f >> node & 1) - given.gap)
            found[outcome._replace(beat_f=outcome.beat_f & ~branch.members)].append(
                within(table, lowest)
            )
        # This node may be f.
        if given.beat_f is None and (level := -given.gap) >= floor:
            beat_f = (1 << node) - 1
            needs = self._needs
            outcome = Outcome(
                f=node if needs.identity else SOME_OTHER,
                shared_gap=level if needs.shared_gap else 0,
                beat_f=beat_f & ~branch.members,
            )
            tables = yield (
                self._joined,
                onward,
                given.on(branch.members, given.tags, beat_f),
                level,
            )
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
                if (value := self._known.get(inner)) is None:
                    stack.append((inner, inner[0](*inner[1:])))
        found: Found = value
        return found


def _subsets(tags: int) -> list[int]:
    return [subset for subset in range(tags + 1) if not subset & ~tags]


def _summed(found: dict[Outcome, list[Combination]]) -> Found:
    """Each outcome's tables added up. An outcome whose sum is empty cannot occur, and
    is left out."""
    return {
        outcome: table
        for outcome, tables in found.items()
        if (table := combined(tables))
    }
