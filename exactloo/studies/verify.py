"""Recomputing a saved result, by another method where one applies."""

import math
import os
import re
import reprlib
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from fractions import Fraction
from functools import partial
from itertools import islice
from pathlib import Path
from typing import Any, Final, TypeAlias, Unpack

from exactloo.api.driver import run_one
from exactloo.api.tasks import DistributionTask, Task
from exactloo.base.errors import ExactlooError, TooLarge
from exactloo.base.exact import to_flag
from exactloo.base.output_files import to_path
from exactloo.base.sheet import Entry, Sheet, UpperBound, Viewed
from exactloo.base.text import count_text, counted, decimal_text, fraction_text
from exactloo.model.learners.kinds import is_available
from exactloo.model.problem import Problem
from exactloo.model.request import Request
from exactloo.results.curve import Curve
from exactloo.results.distribution import Distribution
from exactloo.results.law import LEAST_ACCURATE
from exactloo.results.loading import Saved, load
from exactloo.results.of_column import OfColumn
from exactloo.results.permutation_test import SimulatedNull
from exactloo.results.table import SIMULATE, Pair, Row, Table
from exactloo.results.worst_case import WorstCase, float_above
from exactloo.runtime.options import OptionArguments, Options, larger_budget
from exactloo.studies.columns import TableColumn, column_named
from exactloo.studies.curve import lightest_nodes, mixture
from exactloo.studies.polynomials import PolynomialColumn
from exactloo.studies.rows import RowPlan, cheapest_task, plan_row, run_rows
from exactloo.studies.table_csv import is_csv, mismatches, table_beside
from exactloo.studies.worst_case import worst_case

_TOLERANCE: Final = 4e-12
"""Either of two floats may be off by 1e-12, and a variance by twice that."""

_QUICK_NANOSECONDS: Final = 3 * 10**9
_MOST_SLOWDOWN: Final = 10
"""Another method is quick enough if it is within that time, or within this multiple of
the best method's."""

Difference: TypeAlias = tuple[str, Entry, Entry]
OtherMethod: TypeAlias = Callable[[Request, set[Any]], DistributionTask | None]
"""`_other_method`, given the options of the call."""


@dataclass(frozen=True, repr=False)
class Verification(Viewed):
    """What `verify` returns. It is true if nothing differs."""

    differences: tuple[Difference, ...]
    """For each difference: where it is, the saved number, and the number found now."""
    crossed: int
    """How many numbers were recomputed by another method."""
    repeated: int
    """How many numbers were recomputed by the same method."""
    skipped: tuple[str, ...] = ()
    """The learners of a table that were saved by name only."""
    methods: tuple[str, ...] = ()
    simulated: int = 0
    """How many cells of a table are simulated. They are estimates, so they are never
    verified."""
    unproved: str = ""
    """A worst case's upper bound, if a new search neither proved nor refuted it."""

    @property
    def passed(self) -> bool:
        return not self.differences

    def __bool__(self) -> bool:
        return self.passed

    def _sheet(self) -> Sheet:
        facts: dict[str, Entry] = {
            "verdict": self._verdict(),
            "by another method": counted(self.crossed, "number"),
            "by the same method": counted(self.repeated, "number"),
            "methods": ", ".join(self.methods),
        }
        if self.skipped:
            learners = ", ".join(self.skipped)
            facts["not checked"] = f"{learners}: a saved file holds no code"
        if self.simulated:
            facts["not verified"] = counted(self.simulated, "simulated cell")
        if self.unproved:
            facts["not verified"] = self.unproved
        headings = () if self.passed else ("where", "saved", "recomputed")
        return Sheet(facts, headings, self.differences, 1)

    def _verdict(self) -> str:
        if not self.passed:
            # A CSV file may differ in a whole row or column.
            has_text = any(isinstance(saved, str) for _, saved, _ in self.differences)
            noun = "place" if has_text else "number"
            return f"differs in {counted(len(self.differences), noun)}"
        if self.skipped or self.simulated or self.unproved:
            return "agrees, where it could be checked"
        return "agrees"


def verify(
    result: Saved | str | os.PathLike[str],
    *,
    thorough: bool = False,
    **options: Unpack[OptionArguments],
) -> Verification:
    """Recompute a result or a saved file, and report any difference.

    Fractions must be equal. The cheapest other method does the work if it takes under 3
    seconds or under ten times the quickest method's time. If `thorough`, it may take
    the whole `budget`, which for a table is for each row.

    A table's NAME.csv is compared with the saved table NAME.json beside it, which is
    then recomputed. A curve is recomputed at enough values of t to determine it. A
    worst case's `lower` is recomputed on its problem, and its search is run again.

    >>> import exactloo as xl
    >>> found = xl.verify(xl.distribution(xl.Problem.coin(), xl.Majority(), 10))
    >>> found.passed, found.crossed
    (True, 6)
    """
    checked = Options.checked(**options)
    thorough = to_flag(thorough, "thorough")
    other_method = partial(_other_method, options=checked, thorough=thorough)
    if isinstance(result, str | os.PathLike) and is_csv(to_path(result)):
        return _verify_csv(to_path(result), other_method, checked)
    saved = load(result) if isinstance(result, str | os.PathLike) else result
    if isinstance(saved, SimulatedNull):
        raise ExactlooError("this null is simulated, so there is nothing to verify")
    if isinstance(saved, Distribution):
        return _verify_distribution(saved, other_method, checked)
    if isinstance(saved, Table):
        return _verify_table(saved, other_method, checked)
    if isinstance(saved, Curve):
        return _verify_table(_table_of_curve(saved), other_method, checked)
    if isinstance(saved, WorstCase):
        return _verify_worst_case(saved, other_method, checked)
    raise ExactlooError(
        "verify takes a Distribution, a Table, a Curve, a WorstCase or a saved file, "
        f"not {reprlib.repr(result)}"
    )


def _verify_distribution(
    saved: Distribution, other_method: OtherMethod, options: Options
) -> Verification:
    steps = list(map(_step, saved._steps))
    request = replace(saved._request)  # Without the answers that its learner gave then.
    task = other_method(request, {saved.method}) or DistributionTask(request)
    found = run_one(task, options)
    for step in steps:
        found = step(found)
    count = len(saved.pmf.keys() | found.pmf.keys())
    crossed = count if _is_cross_check(task, saved.method) else 0
    where = ", ".join(saved._names)
    differences = tuple(_differences(where, saved.pmf, found.pmf, saved.exact))
    return Verification(differences, crossed, count - crossed, methods=(found.method,))


def _step(step: str) -> Callable[[Distribution], Distribution]:
    """The function that repeats a recorded step, such as "marginal(loo)"."""
    if step == "abs":
        return abs
    if names := re.fullmatch(r"marginal\((.*)\)", step):
        return lambda found: found.marginal(*names[1].split(", "))
    if values := re.fullmatch(r"given\(((?:[\w(). -]+=-?[\d/]+(?:, )?)+)\)", step):
        conditions = dict(part.split("=") for part in values[1].split(", "))
        return lambda found: found.given(None, **conditions)
    lack = "only the first digits of so long a value" if "=~" in step else "no code"
    raise ExactlooError(
        f"it was derived by {step}, which cannot be repeated, since a result keeps "
        f"{lack}; verify the distribution that it came from"
    )


def _verify_csv(
    file: Path, other_method: OtherMethod, options: Options
) -> Verification:
    saved = table_beside(file)
    in_csv = tuple(mismatches(file, saved))
    found = _verify_table(saved, other_method, options)
    return replace(found, differences=in_csv + found.differences)


def _table_of_curve(saved: Curve) -> Table:
    """Its values at so many t that no other polynomial can share them all."""
    column = _column_of(saved)
    nodes = max(column.degree(column.request) + 1, len(saved.coefficients))
    rows = []
    for t in islice(lightest_nodes(saved.start, saved.end), nodes):
        problem = mixture(saved.start, saved.end, t)
        rows.append(_row_of(saved, f"t = {t}", problem, saved._at(t)))
    return Table((column.column.text,), True, tuple(rows))


def _verify_worst_case(
    saved: WorstCase, other_method: OtherMethod, options: Options
) -> Verification:
    problem = saved.problem
    row = _row_of(saved, "the worst problem", problem, saved._lower)
    table = Table((_column_of(saved).column.text,), True, (row,))
    found = _verify_table(table, other_method, options)

    again = worst_case(
        saved.learner,
        problem.points,
        saved.m,
        saved.of,
        labels=problem.labels,
        gap=saved.gap,
        scoring=saved._request.score.given,
        budget=None if options.budget is None else float(options.budget),
        workers=options.workers,
        progress=options.progress,
    )
    if float_above(again._lower, again.is_root) > saved.upper:
        exceeded = (
            "upper, which a problem exceeds",
            UpperBound(saved.upper),
            again.lower,
        )
        return replace(found, differences=(*found.differences, exceeded))
    if again.upper > saved.upper:
        proved = decimal_text(again.upper, upwards=True)
        return replace(found, unproved=f"upper: a new search proved only {proved}")
    return replace(found, repeated=found.repeated + 1)


def _column_of(saved: OfColumn) -> PolynomialColumn:
    request = saved._request
    return PolynomialColumn(
        saved.of, request.population, saved.learner, saved.m, request.score.given
    )


def _row_of(saved: OfColumn, name: str, problem: Problem, value: Fraction) -> Row:
    """A table's row that has this value of the polynomial, before any root."""
    learner = saved._request.learner
    pair = Pair(name, repr(learner), problem, learner, score=saved._request.score)
    return Row(pair, saved.m, (value,), (saved.method,), "")


def _verify_table(
    saved: Table, other_method: OtherMethod, options: Options
) -> Verification:
    columns = list(map(column_named, saved.columns))
    rows = [row for row in saved._rows if is_available(row.pair.learner)]
    pairs = [row.pair for row in saved._rows]
    skipped = dict.fromkeys(
        pair.learner_name for pair in pairs if not is_available(pair.learner)
    )
    if not rows:
        raise ExactlooError(
            f"{', '.join(skipped)} was saved by name only, so nothing can be recomputed"
        )
    plans = [
        _plan_check(row, columns, saved.exact, other_method, options) for row in rows
    ]
    differences: list[Difference] = []
    crossed = 0
    repeated = 0
    methods = set()
    recomputed = run_rows(plans, options, "verify")
    for row, plan, computed_values in zip(rows, plans, recomputed, strict=True):
        _check_complete(row, plan)
        tasks = {
            column: computation.task
            for computation in plan.computations
            for column in computation.columns
        }
        for column, value, method in zip(columns, row.values, row.methods, strict=True):
            if column not in computed_values:
                continue
            computed = computed_values[column]
            if value not in computed.near_quantiles:
                where = f"{_place(row)}: {column.text}"
                differences += _differences(
                    where, value, computed.value, saved.exact, computed.term_size
                )
            if computed.method is None:
                continue
            methods.add(computed.method)
            numbers = len(value) if isinstance(value, dict) else 1
            if _is_cross_check(tasks[column], method):
                crossed += numbers
            else:
                repeated += numbers
    if not methods and not differences:
        raise ExactlooError(
            "every cell of the table is empty or simulated, so there is nothing to "
            "verify"
        )
    simulated = sum(row.methods.count(SIMULATE) for row in saved._rows)
    return Verification(
        tuple(differences),
        crossed,
        repeated,
        tuple(skipped),
        tuple(sorted(methods)),
        simulated,
    )


def _plan_check(
    row: Row,
    columns: Sequence[TableColumn],
    exact: bool,
    other_method: OtherMethod,
    options: Options,
) -> RowPlan:
    """Plan to recompute a saved row, by other methods as far as the budget allows."""
    used = {}
    for column, value, method in zip(columns, row.values, row.methods, strict=True):
        is_filled = method or value is not None
        if is_filled and method != SIMULATE:
            used[column] = method
    # The columns that must do without another method. It grows until the row fits.
    repeated: set[TableColumn] = set()

    def pick(request: Request, asked: Sequence[TableColumn]) -> Task[Any]:
        cheapest = cheapest_task(request, asked)
        avoided = {used[column] for column in asked if column not in repeated}
        if not avoided:
            return cheapest
        return other_method(request, avoided) or cheapest

    while True:
        plan = plan_row(row.pair, row.m, list(used), exact, pick, options)
        if not plan.refused or used.keys() <= repeated | plan.undefined.keys():
            _check_complete(row, plan)
            return plan
        if plan.refused.keys() <= repeated:
            # Even the cheapest method does not fit, so give up the costliest
            # cross-check to make room.
            checks = [
                each for each in plan.computations if not repeated >= set(each.columns)
            ]
            costliest = max(checks, key=lambda each: each.nanoseconds)
            repeated.update(costliest.columns)
        repeated.update(plan.refused)


def _other_method(
    request: Request, avoided: set[Any], options: Options, thorough: bool
) -> DistributionTask | None:
    """The cheapest method on another route than all the `avoided`, if it is quick.

    A method's route names the code that does its work, which may be another method's.
    """
    try:
        auto = DistributionTask(request)
    except ExactlooError:  # Only its moments can be found.
        return None
    choice = auto.choice
    routes = set(map(choice.route_of, avoided))
    most = math.inf
    if not thorough:
        most = max(_QUICK_NANOSECONDS, _MOST_SLOWDOWN * auto.cost.nanoseconds)
    for name, cost in sorted(choice.costs.items(), key=lambda item: item[1].rank):
        fits = options.allows(cost.nanoseconds, cost.memory)
        if fits and cost.nanoseconds <= most and choice.route_of(name) not in routes:
            return DistributionTask(request, name)
    return None


def _is_cross_check(task: Task[Any], method: str | None) -> bool:
    """Whether the task runs other code than the `method` that gave the saved number."""
    if not isinstance(task, DistributionTask):
        return method != task.method_name
    return task.method.route != task.choice.route_of(method or "")


def _check_complete(row: Row, plan: RowPlan) -> None:
    """Raise `TooLarge` if any column of the row was left out of the plan."""
    for column, need in plan.refused.items():
        raise TooLarge(
            f"{_place(row)}: recomputing {column.text} ({need}) would put the row over "
            f"the budget. Ways out: {larger_budget()}"
        )


def _place(row: Row) -> str:
    return f"{row.pair.problem_name}, {row.pair.learner_name}, m = {count_text(row.m)}"


def _differences(
    where: str, saved: Any, found: Any, exact: bool, term_size: float = 0
) -> Iterator[Difference]:
    """How a saved value differs from today's. A pmf is compared at each value."""
    if isinstance(saved, Mapping) and isinstance(found, Mapping):
        zero = Fraction(0) if exact else 0.0
        for key in sorted(saved.keys() | found.keys()):
            place = f"{where} at {_outcome_text(key)}"
            chances = saved.get(key, zero), found.get(key, zero)
            yield from _differences(place, *chances, exact)
    elif not _agree(saved, found, exact, term_size):
        yield where, _as_entry(saved), _as_entry(found)


def _outcome_text(outcome: Any) -> str:
    parts = outcome if isinstance(outcome, tuple) else [outcome]
    return ", ".join(fraction_text(part, 40) for part in parts)


def _as_entry(value: Any) -> Any:
    return "a pmf" if isinstance(value, Mapping) else value


def _agree(saved: Any, found: Any, exact: bool, term_size: float) -> bool:
    if exact or not (isinstance(saved, float) and isinstance(found, float)):
        return bool(saved == found)
    size = max(abs(found), term_size)
    if max(abs(saved), size) < LEAST_ACCURATE:
        return True
    return abs(saved - found) <= _TOLERANCE * size
