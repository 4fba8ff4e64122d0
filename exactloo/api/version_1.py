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
from itertools import chain, combinations, count, islice, product
from typing import Any, Final, NamedTuple, TypeAlias

import numpy as np

from exactloo.api.run import Run, is_users, lasting_data, rule_digest
from exactloo.api.tasks import DistributionTask, DrawsTask, MomentsTask, Task
from exactloo.arithmetic.residues import exact_numerators
from exactloo.base.arrays import scratch
from exactloo.base.errors import ExactlooError
from exactloo.base.fingerprint import fingerprint
from exactloo.methods.cells.costs import Schedule
from exactloo.methods.counts import Counts
from exactloo.methods.margins.method import Margins
from exactloo.methods.shared.enumeration import Enumeration
from exactloo.methods.shared.sizes import denominator_of
from exactloo.methods.walk import Walk
from exactloo.model.learners.estimator_inputs import Inputs, as_table, default_features
from exactloo.model.learners.estimator_rule import EstimatorRule
from exactloo.model.problem import Problem
from exactloo.model.request import Request
from exactloo.model.samplings import Independent
from exactloo.model.schemes import KFold, LeavePOut
from exactloo.model.trials import trial_sets
from exactloo.model.unchecked_sums import fault_in_sums
from exactloo.runtime.checkpoint import (
    CannotResume,
    another_learner,
    another_request,
    recipe_key,
)
from exactloo.runtime.job import PartialSums
from exactloo.runtime.method import Refusal
from exactloo.runtime.prices import arithmetic_name
from exactloo.runtime.runner import job_state

_METHODS: Final = ("cells", "margins", "counts", "walk", "sequences")
_MOMENTS: Final = "moments"
_FACTORS: Final = [
    Fraction(factor) ** sign for factor in (2, 5, 25, 1000) for sign in (1, -1)
]
_MOST_MIXTURES: Final = 300_000
_FOLDING_PATIENCE: Final = 500_000_000
"""Nanoseconds. The writer left k-fold to Python if that took only so much longer."""

TaskChooser: TypeAlias = Callable[[Request, bool], Task[Any]]
"""How to compute a request, given whether its moments would suffice."""
Header: TypeAlias = dict[str, str]
Entries: TypeAlias = dict[str, Any]
RowTasks: TypeAlias = Sequence[Any]
"""Computations that are planned together. Each has a `task` and its `positions`."""


class _Single(NamedTuple):
    """One task of a call that is no table, in the form of a table's `Computation`."""

    task: Task[Any]
    positions: int = 1


def upgraded_tasks(
    run: Run, tasks: Sequence[Task[Any]], header: Header, old: Entries
) -> Entries:
    """A version 1 file's entries in today's format, for a list of distributions."""

    def plan(pick: TaskChooser) -> list[RowTasks]:
        return [[_Single(pick(task.request, False))] for task in tasks]

    today: list[RowTasks] = [[_Single(task)] for task in tasks]
    rows = _identified(run, header, today, plan, tasks[0].asked, tasks[0].device)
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
    run: Run, task: DrawsTask, header: Header, old: Entries
) -> Entries:
    """A version 1 file's entries in today's format, for a simulation."""
    request = task.request
    how = f"{task.draws} draws of seed {task.seed:#x}"
    parts = [_part(run, request, how, nameless) for nameless in (False, True)]
    if header["requests"] not in [_digest([part]) for part in parts]:
        raise CannotResume(another_request(header["about"]))
    _check_learners([request], header)
    if not old:
        return {}
    last = max(old)
    (_, chunks, compiled), state = old[last]
    merged = PartialSums(*state)
    findings = []
    if last != "0":  # Only a rule's late coin made the job start again.
        findings.append("tosses")
    if not compiled:
        findings.append("interpreted")
    recipe = task.recipe() | {
        "chunk draws": len(merged.waiting[0][0]),
        "findings": request.learner._knowing(findings)._findings(),
    }
    name = task.name_in(run)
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
    """The plan whose digest the header has. Each row may have its own scaling."""
    # The writer dropped the names of a data frame's rows and columns, which a problem
    # now keeps.
    parts = partial(_row_parts, run, {})
    nameless_parts = partial(_row_parts, run, {}, nameless=True)
    alternatives: list[dict[str, RowTasks]] = [{} for _ in today]
    guesses: dict[tuple[str, ...], None] = {}
    tasks: dict[Any, dict[str, Task[Any]]] = {}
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
    """Factors for no estimate, for each alone, for all, and then some at random."""
    yield {}
    names = (*_METHODS, _MOMENTS)
    for factor in _FACTORS:
        yield from ({name: factor} for name in names)
        yield dict.fromkeys(names, factor)
    chooser = random.Random(0)
    mild = [Fraction(1), *_FACTORS[:4]]
    for _ in range(64):
        yield {name: chooser.choice(mild) for name in names}


def _picked(
    known: dict[Any, dict[str, Task[Any]]],
    method: str,
    device: str,
    factors: dict[str, Fraction],
    request: Request,
    moments_suffice: bool,
) -> Task[Any]:
    """The cheapest of version 1's ways, with the estimates scaled by these factors."""
    key = _identity(request)
    if key not in known:
        known[key] = _ways_then(request, method, device)
    tasks = []
    for name, task in known[key].items():
        if name == _MOMENTS and not moments_suffice:
            continue
        route = name if name == _MOMENTS else task.method.route
        factor = factors.get(name, factors.get(route, Fraction(1)))
        nanoseconds = int(task.cost.nanoseconds * factor)
        scaled = copy.copy(task)
        scaled.cost = task.cost._replace(nanoseconds=nanoseconds)
        tasks.append(scaled)
    return min(tasks, key=lambda task: task.cost.rank)


def _identity(request: Request) -> tuple[Any, ...]:
    """What tells the requests of one call apart."""
    objects = id(request.source), id(request.learner)
    return *objects, request.m, request.of, request.position


def _ways_then(request: Request, method: str, device: str) -> dict[str, Task[Any]]:
    """The tasks that the writer chose among, by the names of their estimates."""
    applying = DistributionTask(request, method, device).choice.methods
    ways: dict[str, Task[Any]] = {}
    if isinstance(request.sampling, Independent) and not request.scheme_of(LeavePOut):
        alone = MomentsTask.if_any(request, "cells")
        if alone:
            ways[_MOMENTS] = alone
    for name in _METHODS:
        if name == "cells" and method == "auto" and request.scheme_of(KFold):
            continue  # The writer's had no distribution of k-fold.
        if name in applying and method in ("auto", name):
            ways[name] = _as_then(DistributionTask(request, name, device))
    return ways


def _as_then(task: DistributionTask) -> DistributionTask:
    """The writer left k-fold to Python for long, even where `sequences` was quicker."""
    method = task.method
    if not (isinstance(method, Counts) and method.visits.has_folds):
        return task
    if method.python_nanoseconds < task.cost.nanoseconds + _FOLDING_PATIENCE:
        task.decide(_recipe_in(method, compiled=False))
    return task


def _recipe_in(method: Enumeration, compiled: bool) -> dict[str, Any]:
    """The method's recipe, as Python or as machine code."""
    arithmetic = arithmetic_name(method.request.exact, compiled)
    return {**method.recipe(), "arithmetic": arithmetic}


def _mixtures(
    guesses: Iterable[tuple[str, ...]], alternatives: list[dict[str, RowTasks]]
) -> Iterator[list[str]]:
    """The guesses with one row changed to another alternative, then two, and so on."""
    free = [row for row, known in enumerate(alternatives) if len(known) > 1]
    for changes in range(1, len(free) + 1):
        for guess, rows in product(guesses, combinations(free, changes)):
            mixture = list(guess)
            others = [alternatives[row].keys() - {guess[row]} for row in rows]
            for changed in product(*others):
                for row, part in zip(rows, changed, strict=True):
                    mixture[row] = part
                yield mixture


def _row_parts(
    run: Run, known: dict[Any, str], row: RowTasks, nameless: bool = False
) -> str:
    """What a row adds to the text that the header's digest is of."""
    text = ""
    for computation in row:
        task = computation.task
        how = f"by {task.method_name}"
        if isinstance(task, MomentsTask):
            how = f"moments {how}"
        if computation.positions > 1:
            how += " at every position"
        key = _identity(task.request), how
        if key not in known:
            known[key] = _part(run, task.request, how, nameless)
        text += known[key]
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
    """The old numbered entries under today's names, each with its writer's recipe."""
    computations = [computation for row in rows for computation in row]
    _check_learners([computation.task.request for computation in computations], header)
    entries = {}
    keys = map(str, count())
    for computation in computations:
        task = computation.task
        first = task.name_in(run)
        others = (f"{first}@{place}" for place in range(computation.positions - 1))
        for name in [first, *others]:
            key = next(keys)
            steps = {
                inner.removeprefix(key): value
                for inner, value in old.items()
                if inner.startswith(f"{key}.")
            }
            recipe = _recipe_then(task)
            if key in old:
                entries[name] = old[key]
            elif steps:
                recipe, steps = _recipe_and_steps(task, steps)
                entries |= {name + step: value for step, value in steps.items()}
            entries[recipe_key(name)] = recipe
            if key not in old and computation.positions > 1:
                # The writer may have given up the other positions, and numbered on.
                old = {}
    return entries


def _recipe_then(task: Task[Any]) -> dict[str, Any]:
    """The task's recipe, but never in blocks, which the writer did not have."""
    recipe = task.recipe()
    if recipe.pop("blocks", None):
        recipe["layout"] = 1
    return recipe


def _recipe_and_steps(
    task: Task[Any], steps: Entries
) -> tuple[dict[str, Any], Entries]:
    """A job's entry was (its class, its chunks, whether it was compiled), its sums."""
    recipe = _recipe_then(task)
    exact = task.request.exact
    jobs = {
        step: value
        for step, value in sorted(steps.items())
        if isinstance(value[0], tuple)
    }
    converted = dict(steps)
    for step, ((_, chunks, _), state) in jobs.items():
        converted[step] = job_state(chunks, PartialSums(*state))
    blocks = getattr(task.method, "way", None)
    if isinstance(getattr(blocks, "way", None), Schedule):
        flags = []
        for step, ((_, chunks, compiled), _) in jobs.items():
            if chunks > 1:
                flags.append(compiled)
            else:  # It does not say whether it was compiled, and takes a millisecond.
                del converted[step]
        for step, (_, masses) in steps.items():
            if step not in jobs:
                flags.append(exact and masses.dtype != object)
        if flags:
            recipe["arithmetic"] = arithmetic_name(exact, flags[0])
        return recipe, converted
    (kind, _, compiled), _ = next(iter(jobs.values()))
    if (kind == "Launches") != (task.device == "cuda"):
        raise CannotResume("is of a run on another device")
    if kind == "Round":
        recipe["arithmetic"] = arithmetic_name(exact, compiled)
        # Only a rule's late coin made such a job start again.
        if not compiled and ".1" in jobs:
            return recipe | {"findings": ["tosses"]}, {".0": converted[".1"]}
        if isinstance(task.method, Walk):
            recipe.update(_inner_method(task.method, compiled, converted).recipe())
    return recipe, converted


def _inner_method(walk: Walk, compiled: bool, jobs: Entries) -> Enumeration:
    """Whether `margins` or `counts` made these sums, by computing a batch again."""
    methods: list[Enumeration] = []
    for kind in Margins, Counts:
        with suppress(Refusal):
            recipe = _recipe_in(kind(walk.merged), compiled)
            methods.append(kind(walk.merged, recipe))
    if len(methods) == 1:
        return methods[0]
    batches = [_last_batch(jobs[f".{number}"]["done"]) for number in range(len(jobs))]
    batch = min(batches, key=len)
    number = batches.index(batch)
    job = jobs[f".{number}"]
    for candidate in sorted(methods, key=lambda each: each.cost().rank):
        if job["chunks"] % len(candidate.rank_counts()):
            continue
        again = candidate.make_pass(1, compiled, _primes(candidate, number))
        again = replace(again, chunks=job["chunks"])
        merged = PartialSums()
        for chunk in batch:
            merged = merged.plus(again, again.run(chunk, scratch(1)))
        if _same_sums(again.arithmetic, merged.result(again), job["sums"][-1]):
            return candidate
    raise CannotResume("holds sums that neither of the walk method's two kernels gives")


def _last_batch(done: int) -> range:
    """The chunks of the last waiting sum: as many as the lowest set bit of `done`."""
    return range(done & (done - 1), done)


def _primes(method: Enumeration, number: int) -> tuple[int, ...]:
    """The primes of the pass with this number, or none unless it is in residues."""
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
    keys, masses = one
    other_keys, other_masses = other
    if not np.array_equal(keys, other_keys):
        return False
    if masses.ndim == 2:
        primes = arithmetic.primes
        return np.array_equal(masses % primes, other_masses % primes)
    if masses.dtype == object:
        return np.array_equal(masses, other_masses)
    return np.allclose(masses, other_masses, 1e-12, 0)


# A user's own learner.


def _check_learners(requests: list[Request], header: Header) -> None:
    """Refuse the file unless its sums are of the learners that today's call computes.

    The writer trusted a rule's compiled form, and gave an estimator indices for labels.
    Either may have made it compute another learner.
    """
    own = [request for request in requests if is_users(request.learner)]
    if header["rules"] != rule_digest([request.learner for request in own]):
        raise CannotResume(another_learner(header["about"]))
    by_pair = {(id(each.learner), id(each.source)): each for each in own}
    for request in by_pair.values():
        rule = request.spec.rule
        if fault := fault_in_sums(request, {}):
            raise CannotResume(fault)
        if isinstance(rule, EstimatorRule) and _was_given_other_inputs(request, rule):
            raise CannotResume(
                "holds wrong sums: the exactloo that wrote it computed another learner "
                f"than {request.learner!r}"
            )


def _was_given_other_inputs(request: Request, rule: EstimatorRule) -> bool:
    """Whether the estimator predicts otherwise on indices than on the user's data."""
    shape = request.domain.shape
    points, labels = shape
    features = vars(request.learner)["_features"]
    if features is None:
        table = default_features(request.domain)
    else:
        table = as_table(features)
    inputs = Inputs(table, np.arange(labels))
    indexed = EstimatorRule(rule.estimator, lambda: inputs, shape, rule.symmetric)
    for sample in islice(trial_sets(request), 32):
        if rule.symmetric:
            present = np.flatnonzero(sample.any(axis=0))
        else:
            present = np.unique(sample.ys)
        for x in range(points):
            # Then the writer has failed too, or never asked.
            with suppress(ExactlooError):
                then = present[0]
                if len(present) > 1:
                    then = indexed.fit(sample, x, present)
                if rule.fit(sample, x, present) != then:
                    return True
    return False
