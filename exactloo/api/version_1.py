"""Reading checkpoints of format version 1, which do not say how their work was planned.

Such a file has only a digest of its requests together with their methods, and entries
that are numbered in the order of the work. Its writer chose among five methods by
estimates that may since have changed. So the plan is found by search: the call is
planned again with each estimate scaled in turn, until the digest matches. What the
digest does not cover is read from the sums, or proved by computing some of them again.
"""

import copy
import hashlib
import random
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import suppress
from dataclasses import replace
from fractions import Fraction
from functools import partial
from itertools import chain, combinations, islice, product
from typing import Any, Final, NamedTuple, TypeAlias

import numpy as np

from exactloo.api.choice import Choice
from exactloo.api.moments_alone import MomentsAlone, Task
from exactloo.api.run import Run, is_users, lasting_data, rule_digest
from exactloo.arithmetic.residues import exact_numerators
from exactloo.base.arrays import scratch
from exactloo.base.errors import ExactlooError
from exactloo.base.fingerprint import fingerprint
from exactloo.methods.cells.costs import Schedule
from exactloo.methods.counts import Counts
from exactloo.methods.margins.method import Margins
from exactloo.methods.shared.enumeration import Enumeration
from exactloo.methods.shared.method import Refusal, arithmetic_name
from exactloo.methods.shared.sizes import denominator_of
from exactloo.methods.walk import Walk
from exactloo.model.learners.estimator_inputs import Inputs, as_table, default_features
from exactloo.model.learners.estimator_rule import EstimatorRule
from exactloo.model.problem import Problem
from exactloo.model.request import Request
from exactloo.model.schemes import LeavePOut
from exactloo.model.trials import trial_sets
from exactloo.model.unchecked_sums import fault_in_sums
from exactloo.runtime.checkpoint import (
    CannotResume,
    another_learner,
    another_request,
    recipe_key,
)
from exactloo.runtime.job import PartialSums
from exactloo.runtime.runner import job_state
from exactloo.simulation.job import Simulation

_METHODS: Final = ("cells", "margins", "counts", "walk", "sequences")
_MOMENTS: Final = "moments"
_FACTORS: Final = [
    Fraction(factor) ** sign for factor in (2, 5, 25, 1000) for sign in (1, -1)
]
_MOST_MIXTURES: Final = 300_000

TaskChooser: TypeAlias = Callable[[Request, bool], Task]
"""How to compute a request, given whether its moments would suffice."""
Header: TypeAlias = dict[str, str]
Entries: TypeAlias = dict[str, Any]
RowTasks: TypeAlias = Sequence[Any]
"""The computations that are planned together: each has a `task`, to be run at this many
`positions`."""


class _Single(NamedTuple):
    """One computation of a call that is no table, in the form of a table's
    `Computation`."""

    task: Task
    positions: int = 1


def upgraded_choices(
    run: Run, choices: Sequence[Choice], header: Header, old: Entries
) -> Entries:
    """The entries of a version 1 file in today's format, for a call that is a list of
    distributions."""

    def plan(pick: TaskChooser) -> list[RowTasks]:
        return [[_Single(pick(choice.request, False))] for choice in choices]

    rows = _identified(
        run,
        header,
        [[_Single(choice)] for choice in choices],
        plan,
        choices[0].asked,
        choices[0].device,
    )
    return _converted(run, rows, header, old)


def upgraded_table(
    run: Run,
    today: list[RowTasks],
    plan: Callable[[TaskChooser], list[RowTasks]],
    header: Header,
    old: Entries,
) -> tuple[list[RowTasks], Entries]:
    """For a table: its rows as the file's writer planned them, and the entries."""
    rows = _identified(run, header, today, plan, "auto", "cpu")
    return rows, _converted(run, rows, header, old)


def upgraded_simulation(
    run: Run, name: str, job: Simulation, header: Header, old: Entries
) -> Entries:
    """The entries of a version 1 file in today's format, for a simulation."""
    how = f"{job.draws} draws of seed {job.seed:#x}"
    if header["requests"] not in [
        _digest([_part(run, job.request, how, nameless)]) for nameless in (False, True)
    ]:
        raise CannotResume(another_request(header["about"]))
    _check_learners([job.request], header)
    if not old:
        return {}
    (_, chunks, compiled), state = old[last := max(old)]
    merged = PartialSums(*state)
    # Only a rule's late coin made the job start again.
    findings = ["tosses"] if last != "0" else []
    findings += [] if compiled else ["interpreted"]
    findings = job.request.learner._knowing(findings)._findings()
    recipe = dict(job.recipe()) | {
        "chunk draws": len(merged.waiting[0][0]),
        "findings": findings,
    }
    return {recipe_key(name): recipe, f"{name}.0": job_state(chunks, merged)}


# Finding the plan.


def _identified(
    run: Run,
    header: Header,
    today: list[RowTasks],
    plan: Callable[[TaskChooser], list[RowTasks]],
    method: str,
    device: str,
) -> list[RowTasks]:
    """The plan whose digest the header has. Each row may have been planned under
    another scaling."""
    # The writer dropped the names of a data frame's rows and columns, which a problem
    # now keeps.
    parts = partial(_row_parts, run, {})
    nameless_parts = partial(_row_parts, run, {}, nameless=True)
    alternatives: list[dict[str, RowTasks]] = [{} for _ in today]
    guesses: dict[tuple[str, ...], None] = {}
    tasks: dict[Any, dict[str, Task]] = {}
    replanned = (
        plan(partial(_picked, tasks, method, device, factors))
        for factors in _scalings()
    )
    for rows in chain([today], replanned):
        guess = tuple(map(parts, rows))
        if header["requests"] in (_digest(guess), _digest(map(nameless_parts, rows))):
            return rows
        guesses[guess] = None
        for known, part, row in zip(alternatives, guess, rows, strict=True):
            known.setdefault(part, row)
    for mixture in islice(_mixtures(guesses, alternatives), _MOST_MIXTURES):
        if _digest(mixture) == header["requests"]:
            return [
                known[part] for known, part in zip(alternatives, mixture, strict=True)
            ]
    raise CannotResume(another_request(header["about"]))


def _scalings() -> Iterator[dict[str, Fraction]]:
    """Factors for the estimates: for none, for each alone, for all, and then some at
    random."""
    yield {}
    names = (*_METHODS, _MOMENTS)
    for factor in _FACTORS:
        yield from ({name: factor} for name in names)
        yield dict.fromkeys(names, factor)
    chooser = random.Random(0)
    yield from (
        {name: chooser.choice([Fraction(1), *_FACTORS[:4]]) for name in names}
        for _ in range(64)
    )


def _picked(
    known: dict[Any, dict[str, Task]],
    method: str,
    device: str,
    factors: dict[str, Fraction],
    request: Request,
    moments_suffice: bool,
) -> Task:
    """The cheapest of version 1's ways to compute a request, with the estimates scaled
    by these factors."""
    key = (
        id(request.problem),
        id(request.learner),
        request.m,
        request.of,
        request.position,
    )
    if key not in known:
        choice = Choice(request, method, device)
        names = [
            name
            for name in _METHODS
            if name in choice.costs and method in ("auto", name)
        ]
        known[key] = {name: _as_then(Choice(request, name, device)) for name in names}
        had_moments = not (isinstance(request.scheme, LeavePOut) or request.class_sizes)
        if had_moments and (alone := MomentsAlone.of(request, "cells")):
            known[key] = {_MOMENTS: alone, **known[key]}
    tasks = []
    for name, task in known[key].items():
        if moments_suffice or name != _MOMENTS:
            route = task.method.route if isinstance(task, Choice) else name
            factor = factors.get(name, factors.get(route, Fraction(1)))
            tasks.append(scaled := copy.copy(task))
            scaled.cost = task.cost._replace(
                nanoseconds=int(task.cost.nanoseconds * factor)
            )
    return min(tasks, key=lambda task: task.cost.rank)


def _as_then(choice: Choice) -> Choice:
    """The writer left k-fold to Python for up to half a second, even where `sequences`
    was quicker."""
    if isinstance(method := choice.method, Counts) and method.folds:
        plain, compiled = method.costs
        if compiled and plain.nanoseconds < compiled.nanoseconds + 500_000_000:
            arithmetic = arithmetic_name(method.request.exact, False)
            method.follow({**method.recipe(), "arithmetic": arithmetic})
            choice.cost = plain
    return choice


def _mixtures(
    guesses: Iterable[tuple[str, ...]], alternatives: list[dict[str, RowTasks]]
) -> Iterator[list[str]]:
    """The guesses with one row changed to another of its alternatives, then with two
    rows, and so on."""
    free = [row for row, known in enumerate(alternatives) if len(known) > 1]
    for changes in range(1, len(free) + 1):
        for guess, rows in product(guesses, combinations(free, changes)):
            mixture = list(guess)
            for changed in product(
                *(alternatives[row].keys() - {guess[row]} for row in rows)
            ):
                for row, part in zip(rows, changed, strict=True):
                    mixture[row] = part
                yield mixture


def _row_parts(
    run: Run, known: dict[Any, str], row: RowTasks, nameless: bool = False
) -> str:
    """What a row adds to the text that the header's digest is of."""
    text = ""
    for computation in row:
        request = computation.task.request
        how = f"by {computation.task.method_name}"
        how = f"moments {how}" if isinstance(computation.task, MomentsAlone) else how
        how += " at every position" if computation.positions > 1 else ""
        key = (
            id(request.problem),
            id(request.learner),
            request.m,
            request.of,
            request.position,
            how,
        )
        text += known.get(key) or known.setdefault(
            key, _part(run, request, how, nameless)
        )
    return text


def _part(run: Run, request: Request, how: str, nameless: bool) -> str:
    """What one computation adds to the text that the header's digest is of."""
    data = run.data_of(request)
    if nameless and isinstance(request.source, Problem):
        problem = Problem.from_weights(request.source.weights)
        data["problem"] = lasting_data(request.on(problem))["problem"]
    return fingerprint((data, how))


def _digest(parts: Iterable[str]) -> str:
    """`fingerprint` of the joined parts, but quicker."""
    return hashlib.sha256(f"str:'{''.join(parts)}'".encode()).hexdigest()


# Converting the entries.


def _converted(run: Run, rows: list[RowTasks], header: Header, old: Entries) -> Entries:
    """The old file's numbered entries under today's names, each with the recipe that
    its writer followed."""
    computations = [computation for row in rows for computation in row]
    _check_learners([computation.task.request for computation in computations], header)
    entries = {}
    number = 0
    for computation in computations:
        task = computation.task
        first = run.name(computation.task.request, computation.task.result_kind)
        for name in [
            first,
            *(f"{first}@{position}" for position in range(computation.positions - 1)),
        ]:
            key = str(number)
            number = number + 1
            steps = {
                inner.removeprefix(key): value
                for inner, value in old.items()
                if inner.startswith(f"{key}.")
            }
            recipe = task.recipe()
            if key in old:
                entries[name] = old[key]
            elif steps:
                recipe, steps = _recipe_and_steps(task, steps)
                entries |= {name + step: value for step, value in steps.items()}
            entries[recipe_key(name)] = recipe
            if key not in old and computation.positions > 1:
                # The writer may have given up the other positions, and numbered on from
                # here.
                old = {}
    return entries


def _recipe_and_steps(choice: Choice, steps: Entries) -> tuple[dict[str, Any], Entries]:
    """A job's entry was its class, its chunks and whether it was compiled, and then its
    sums."""
    recipe = choice.recipe()
    exact = choice.request.exact
    jobs = {
        step: value
        for step, value in sorted(steps.items())
        if isinstance(value[0], tuple)
    }
    converted = steps | {
        step: job_state(cut[1], PartialSums(*state))
        for step, (cut, state) in jobs.items()
    }
    if isinstance(getattr(choice.method, "way", None), Schedule):
        # A product in one chunk does not say whether it was compiled. Such a product
        # takes a millisecond, so it is dropped.
        converted = {
            step: value
            for step, value in converted.items()
            if step not in jobs or value["chunks"] > 1
        }
        flags = [cut[2] for cut, _ in jobs.values() if cut[1] > 1]
        flags += [
            exact and masses.dtype != object
            for step, (_, masses) in steps.items()
            if step not in jobs
        ]
        return recipe | (
            {"arithmetic": arithmetic_name(exact, flags[0])} if flags else {}
        ), converted
    kind, _, compiled = next(iter(jobs.values()))[0]
    if (kind == "Launches") != (choice.device == "cuda"):
        raise CannotResume("is of a run on another device")
    if kind == "Round":
        recipe["arithmetic"] = arithmetic_name(exact, compiled)
        # Only a rule's late coin made such a job start again.
        if not compiled and ".1" in jobs:
            return recipe | {"findings": ["tosses"]}, {".0": converted[".1"]}
        if isinstance(choice.method, Walk):
            recipe |= _inner_method(choice.method, compiled, converted).recipe()
    return recipe, converted


def _inner_method(walk: Walk, compiled: bool, jobs: Entries) -> Enumeration:
    """Whether `margins` or `counts` made these sums. The smallest batch of them is
    computed again to tell."""
    number = min(
        range(len(jobs)), key=lambda n: jobs[f".{n}"]["done"] & -jobs[f".{n}"]["done"]
    )
    job = jobs[f".{number}"]
    batch = range(job["done"] & job["done"] - 1, job["done"])
    (keys, masses) = job["sums"][-1]
    methods: list[Enumeration] = []
    for kind in Margins, Counts:
        with suppress(Refusal):
            methods.append(kind(walk.merged))
            methods[-1].follow(
                {"arithmetic": arithmetic_name(walk.merged.exact, compiled)}
            )
    for method in sorted(methods, key=lambda method: method.cost().rank):
        if len(methods) == 1:
            return method
        again = replace(
            method.make_pass(1, compiled, _primes(method, number)), chunks=job["chunks"]
        )
        merged = PartialSums()
        for chunk in batch if job["chunks"] % len(method.rank_counts()) == 0 else ():
            merged = merged.plus(again, again.run(chunk, scratch(1)))
        if merged.done and _same_sums(
            again.arithmetic, merged.result(again), (keys, masses)
        ):
            return method
    raise CannotResume("holds sums that neither of the walk method's two kernels gives")


def _primes(method: Enumeration, number: int) -> tuple[int, ...]:
    """The primes of the pass with this number, or none if the method does not run in
    residues."""
    passes: list[tuple[int, ...]] = []

    def note(primes: tuple[int, ...]) -> tuple[Any, Any]:
        # This raises if a prime is unusable, as in a real pass.
        _ = method.make_pass(1, True, primes).argument_makers
        passes.append(primes)
        return np.zeros(1, np.int64), np.zeros((1, len(primes)))

    if not (method.request.exact and method.cost().compiles):
        return ()
    exact_numerators(note, denominator_of(method.request))
    return passes[number]


def _same_sums(arithmetic: Any, one: tuple[Any, Any], other: tuple[Any, Any]) -> bool:
    (keys, masses) = one
    (other_keys, other_masses) = other
    if not np.array_equal(keys, other_keys):
        return False
    if masses.ndim == 2:
        return np.array_equal(
            masses % arithmetic.primes, other_masses % arithmetic.primes
        )
    exact = masses.dtype == object
    return (
        np.array_equal(masses, other_masses)
        if exact
        else np.allclose(masses, other_masses, 1e-12, 0)
    )


# A user's own learner.


def _check_learners(requests: list[Request], header: Header) -> None:
    """Refuse the file unless its sums are of the learners that today's call computes.

    The writer trusted a rule's compiled form, and gave an estimator indices for labels.
    Either may have made it compute another learner.
    """
    own = [request for request in requests if is_users(request.learner)]
    if header["rules"] != rule_digest([request.learner for request in own]):
        raise CannotResume(another_learner(header["about"]))
    for request in {
        (id(request.learner), id(request.problem)): request for request in own
    }.values():
        rule = request.spec.rule
        if fault := fault_in_sums(request, {}):
            raise CannotResume(fault)
        if isinstance(rule, EstimatorRule) and _was_given_other_inputs(request, rule):
            raise CannotResume(
                "holds wrong sums: the exactloo that wrote it computed another learner "
                f"than {request.learner!r}"
            )


def _was_given_other_inputs(request: Request, rule: EstimatorRule) -> bool:
    """Whether the estimator predicts otherwise on the indices that the writer gave it
    than on the user's data."""
    (points, labels) = request.problem.shape
    features = vars(request.learner)["_features"]
    inputs = Inputs(
        default_features(request.problem) if features is None else as_table(features),
        np.arange(labels),
    )
    indexed = EstimatorRule(
        rule.estimator, lambda: inputs, (points, labels), rule.symmetric
    )
    for sample in islice(trial_sets(request), 32):
        present = (
            np.flatnonzero(sample.any(axis=0))
            if rule.symmetric
            else np.unique(sample.ys)
        )
        for x in range(points):
            # Then the writer has failed too, or never asked.
            with suppress(ExactlooError):
                then = (
                    present[0] if len(present) == 1 else indexed.fit(sample, x, present)
                )
                if rule.fit(sample, x, present) != then:
                    return True
    return False
