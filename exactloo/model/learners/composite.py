"""What `Select` and the several learners of one call share: they have members."""

import math
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, replace
from functools import partial
from itertools import tee
from typing import Any, Final, NamedTuple, Self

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
    Surcharge,
    UserCode,
    Workload,
    count_into,
    on_sequences,
)
from exactloo.model.problem import Domain

CALL_NANOSECONDS: Final = 2
"""What a composite rule adds to each call of a part's rule."""


@dataclass(frozen=True, repr=False)
class Composite(Learner):
    """A learner with members. It passes on what runs find out about users' rules."""

    learners: tuple[Learner, ...]

    def _member_on(self, place: int, domain: Domain, exact: bool) -> LearnerSpec:
        """One member's spec. A `Restart` from it holds this learner, not the member."""
        spec = self.learners[place]._on(domain, exact)
        return _restarting(spec, partial(self._with_member, place))

    def _with_member(self, place: int, member: Learner) -> Self:
        members = list(self.learners)
        members[place] = member
        return self._with_members(members)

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
        members = []
        for place, member in enumerate(self.learners):
            own = [name for owner, _, name in parts if owner == str(place)]
            members.append(member._knowing(own))
        return self._with_members(members)


def _restarting(spec: LearnerSpec, whole: Callable[[Learner], Learner]) -> LearnerSpec:
    """The spec, with `whole(learner)` as the learner of any `Restart` from it."""
    if not spec.has_own_function:
        return spec

    def watched(function: Callable[..., Any], *arguments: Any) -> Any:
        try:
            return function(*arguments)
        except Restart as finding:
            raise type(finding)(whole(finding.learner), *finding.args[1:]) from None

    rule: Rule | Assembly
    if isinstance(spec.rule, Assembly):
        parts = [_restarting(part, whole) for part in spec.rule.parts]
        rule = spec.rule._replace(parts=parts)
    else:
        rule = _PythonRule(partial(watched, spec.rule.fit))
    assert spec.user_code
    user_code = UserCode(partial(watched, spec.user_code.examine))
    if spec.user_code.compile:
        user_code = user_code._replace(compile=partial(watched, spec.user_code.compile))
    return replace(spec, rule=rule, user_code=user_code)


@dataclass(frozen=True)
class _PythonRule:
    fit: Callable[[Any, int, Array], int]


def composite_spec(
    assembly: Assembly,
    candidates: Listed | Pointwise,
    shape: tuple[int, int],
    ordered: bool = False,
    refits: int = 1,
    coins: tuple[int, ...] | None = (),
) -> LearnerSpec:
    """The spec of a rule that calls each part's rule about `refits` times.

    The rule is `ordered` if any part is. The rules that `assembly.make` gets then all
    take sequences.
    """
    parts = assembly.parts
    ordered |= any(part.ordered for part in parts)

    def make(rules: Sequence[Rule], room: Room) -> Rule:
        adapted = []
        for rule, part in zip(rules, parts, strict=True):
            if ordered and not part.ordered:
                adapted.append(on_sequences(rule, shape))
            else:
                adapted.append(rule)
        return assembly.make(adapted, room)

    counting = math.prod(shape) if ordered else 0
    each_once = sum(CALL_NANOSECONDS + counting + part.nanoseconds for part in parts)
    ways_out = dict.fromkeys(part.if_symmetric for part in parts if part.ordered)
    return LearnerSpec(
        assembly._replace(make=make),
        candidates,
        nanoseconds=refits * each_once,
        coins=coins,
        ordered=ordered,
        compilable=all(part.compilable for part in parts),
        surcharge=_surcharge_of(parts, refits),
        user_code=_user_code_of(parts, shape, ordered, refits),
        uses_point_order=any(part.uses_point_order for part in parts),
        if_symmetric=" and ".join(ways_out),
    )


def _surcharge_of(parts: Sequence[LearnerSpec], refits: int) -> Surcharge:
    per_call = [part.surcharge.each_call for part in parts if part.surcharge.each_call]

    def each_call(counts: Array) -> float:
        return refits * sum(surcharge(counts) for surcharge in per_call)

    def each_training_set(examples: int) -> int:
        # Most inner training sets recur, and the parts remember those.
        new_sets = min(refits, 2)
        return new_sets * sum(part.training_nanoseconds(examples) for part in parts)

    surcharge = Surcharge()
    if per_call:
        surcharge = replace(surcharge, each_call=each_call)
    if any(part.remembers_fits for part in parts):
        surcharge = replace(surcharge, each_training_set=each_training_set)
    return surcharge


def _user_code_of(
    parts: Sequence[LearnerSpec], shape: tuple[int, int], ordered: bool, refits: int
) -> UserCode | None:
    """Examines each part that has a user's code, for an equal share of the time."""
    examined = [(part.user_code, part.ordered) for part in parts if part.user_code]
    if not examined:
        return None

    def counts_of(sample: Any) -> Array:
        counts = np.zeros(shape, np.int64)
        count_into(counts, sample, 1)
        return counts

    def examine(trials: Iterable[Any], workload: Workload, seconds: float) -> int:
        workload = workload._replace(calls=workload.calls * refits)
        share = seconds / len(examined)
        copies = tee(trials, len(examined))
        nanoseconds = 0
        for (code, takes_sequences), sets in zip(examined, copies, strict=True):
            if ordered and not takes_sequences:
                sets = map(counts_of, sets)
            nanoseconds += code.examine(sets, workload, share)
        return nanoseconds

    return UserCode(examine)


def pointwise(rule: Rule, spec: LearnerSpec, room: Room) -> Rule:
    """A part's rule, in the `Pointwise` layout."""
    if isinstance(spec.candidates, Pointwise):
        return rule
    hypotheses = spec.candidates.hypotheses
    return _AtPoint(rule, hypotheses, scratch(len(hypotheses), dtype=room.dtype))


class _AtPoint(NamedTuple):
    """A `Listed` rule's prediction at one point, with a coin for each point."""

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
