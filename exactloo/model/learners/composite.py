"""What the learners that are made of other learners share: `Select`, and the several
learners of one call."""

import math
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, replace
from functools import partial
from itertools import tee
from typing import Any, NamedTuple, Self

import numpy as np

from exactloo.base.arrays import scratch
from exactloo.base.column import Array
from exactloo.jit.compiling import compiled
from exactloo.model.learners.learner import (
    TOSS,
    Assembly,
    Learner,
    LearnerSpec,
    Listed,
    Pointwise,
    Restart,
    Room,
    Rule,
    Workload,
    count_into,
    on_sequences,
)
from exactloo.model.problem import Domain


@dataclass(frozen=True, repr=False)
class Composite(Learner):
    """A learner with members. It passes on what runs find out about a member that is a
    user's rule."""

    learners: tuple[Learner, ...]

    def _member_on(self, place: int, domain: Domain, exact: bool) -> LearnerSpec:
        """The spec of one member. A `Restart` that it raises holds this whole learner,
        and not the member."""
        return _restarting(
            self.learners[place]._on(domain, exact), partial(self._with_member, place)
        )

    def _with_member(self, place: int, member: Learner) -> Self:
        return self._with_members(
            [*self.learners[:place], member, *self.learners[place + 1 :]]
        )

    def _with_members(self, members: Iterable[Learner]) -> Self:
        copy = object.__new__(type(self))
        vars(copy).update(vars(self), learners=tuple(members))
        return copy

    def _check_size(self, examples: int) -> None:
        """Refuse training sets of a size that some member cannot take."""
        for member in self.learners:
            if isinstance(member, Composite):
                member._check_size(examples)

    def _leaves(self) -> list[Learner]:
        return [leaf for member in self.learners for leaf in member._leaves()]

    def _findings(self) -> list[str]:
        return [
            f"{place} {name}"
            for place, each in enumerate(self.learners)
            for name in each._findings()
        ]

    def _knowing(self, findings: list[str]) -> Learner:
        parts = [finding.partition(" ") for finding in findings]
        return self._with_members(
            member._knowing([name for owner, _, name in parts if owner == str(place)])
            for place, member in enumerate(self.learners)
        )


def _restarting(spec: LearnerSpec, whole: Callable[[Learner], Learner]) -> LearnerSpec:
    """The spec, with `whole(learner)` in place of the learner of any `Restart` that it
    raises."""
    if not spec.has_own_function:
        return spec

    def watched(function: Callable[..., Any], *arguments: Any) -> Any:
        try:
            return function(*arguments)
        except Restart as finding:
            raise type(finding)(whole(finding.learner), *finding.args[1:]) from None

    rule = spec.rule
    return replace(
        spec,
        rule=rule._replace(parts=[_restarting(part, whole) for part in rule.parts])
        if isinstance(rule, Assembly)
        else _PythonRule(partial(watched, rule.fit)),
        examine=spec.examine and partial(watched, spec.examine),
        compile_rule=spec.compile_rule and partial(watched, spec.compile_rule),
        port_rule=None,
    )


@dataclass(frozen=True)
class _PythonRule:
    fit: Callable[[Any, int, Array], int]


def composite_spec(
    assembly: Assembly,
    candidates: Listed | Pointwise,
    shape: tuple[int, int],
    ordered: bool = False,
    refits: int = 1,
    **fields: Any,
) -> LearnerSpec:
    """The spec of a rule that calls each part's rule about `refits` times.

    The rule is `ordered` if any part is. The rules that `assembly.make` gets then all
    take sequences.
    """
    parts = assembly.parts
    ordered |= any(part.ordered for part in parts)
    examined = [part for part in parts if part.examine]
    trained = [part.training for part in parts if part.training]

    def make(rules: Sequence[Rule], room: Room) -> Rule:
        adapted = (
            on_sequences(rule, shape) if ordered and not part.ordered else rule
            for rule, part in zip(rules, parts, strict=True)
        )
        return assembly.make(list(adapted), room)

    def counts_of(sample: Any) -> Array:
        count_into(counts := np.zeros(shape, np.int64), sample, 1)
        return counts

    def examine(trials: Iterable[Any], workload: Workload, seconds: float) -> int:
        nanoseconds = 0
        workload = workload._replace(calls=workload.calls * refits)
        for part, sets in zip(examined, tee(trials, len(examined)), strict=True):
            assert part.examine
            own = sets if part.ordered == ordered else map(counts_of, sets)
            nanoseconds += part.examine(own, workload, seconds / len(examined))
        return nanoseconds

    further = [part.further_nanoseconds for part in parts if part.further_nanoseconds]

    def further_nanoseconds(counts: Array) -> float:
        return refits * sum(each(counts) for each in further)

    # Most inner training sets recur, and a rule that has a `training` cost remembers
    # those.
    sizes = min(refits, 2)
    counting = math.prod(shape) if ordered else 0
    return LearnerSpec(
        assembly._replace(make=make),
        candidates,
        nanoseconds=refits * sum(2 + counting + part.nanoseconds for part in parts),
        ordered=ordered,
        compilable=all(part.compilable for part in parts),
        uses_point_order=any(part.uses_point_order for part in parts),
        further_nanoseconds=further_nanoseconds if further else None,
        examine=examine if examined else None,
        training=(lambda rows: sizes * sum(each(rows) for each in trained))
        if trained
        else None,
        if_symmetric=" and ".join(
            dict.fromkeys(part.if_symmetric for part in parts if part.ordered)
        ),
        **fields,
    )


def pointwise(rule: Rule, spec: LearnerSpec, room: Room) -> Rule:
    """A part's rule, in the `Pointwise` layout."""
    if isinstance(spec.candidates, Pointwise):
        return rule
    hypotheses = spec.candidates.hypotheses
    return _AtPoint(rule, hypotheses, scratch(len(hypotheses), dtype=room.dtype))


class _AtPoint(NamedTuple):
    """A `Listed` rule's prediction at one point. Each point then has a coin of its
    own."""

    rule: Rule
    hypotheses: Array
    own: Array
    """Scratch for the rule's weights."""

    @compiled
    def fit(self, sample: Any, block: int, weights: Array) -> int:
        winner = self.rule.fit(sample, 0, self.own)
        if winner != TOSS:
            return int(self.hypotheses[winner, block])
        for y in range(len(weights)):
            weights[y] = 0
        for h in range(len(self.own)):
            weights[self.hypotheses[h, block]] += self.own[h]
        return TOSS
