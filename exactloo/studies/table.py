"""The `table` call: a row of exact results for each problem, learner and size."""

import os
import reprlib
from collections import Counter
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import fields
from functools import partial
from itertools import product
from typing import Any, Final, TypeAlias, Unpack

from exactloo.base.arrays import listed
from exactloo.base.errors import ExactlooError
from exactloo.base.exact import to_flag, to_integer
from exactloo.base.one_call import one_call
from exactloo.base.spelling import caller, spelt_for
from exactloo.io.declared import Declared
from exactloo.io.files import FilePath
from exactloo.io.frames import frame_of
from exactloo.methods.shared.method import CANCELLATION
from exactloo.model.learners.learner import Learner
from exactloo.model.learners.several import as_learner
from exactloo.model.problem import Problem
from exactloo.model.sample import Sample, Source
from exactloo.model.samplings import ClassSizes
from exactloo.model.scores import Scoring
from exactloo.results.saved import version_for
from exactloo.results.table import SIMULATE, MonteCarlo, Pair, Row, Table
from exactloo.runtime.options import OptionArguments, Options
from exactloo.studies.columns import TableColumn, column_named
from exactloo.studies.names import learners_named, problem_and_own_learner
from exactloo.studies.rows import (
    TOO_LARGE,
    ComputedValue,
    RowPlan,
    cheapest_task,
    note_on_order,
    plan_row,
    run_rows,
)
from exactloo.studies.simulated import checked_monte_carlo, simulated_values

OneProblem: TypeAlias = Source | FilePath | tuple[Problem, Learner]
OneLearner: TypeAlias = Learner | str | Mapping[str, Learner | str]

OVER_BUDGET: Final = "over budget"

READING: Final = tuple(each.name for each in fields(Declared) if each.name != "folds")
"""The arguments that say how to read a problem's file."""

NO_CV: Final = (
    'a table takes no cv. Its columns name their own folds, as "mean(stratified_5)" '
    "does for the mean over all shuffles. Under given folds, distribution compares "
    "learners"
)


@one_call
def table(
    problems: OneProblem | Iterable[OneProblem] | Mapping[str, OneProblem],
    learners: OneLearner | Iterable[OneLearner] | Mapping[str, OneLearner] | None,
    sizes: int | Iterable[int] | None = None,
    columns: str | Iterable[str] = (),
    *,
    exact: bool = True,
    method: str = "auto",
    class_sizes: ClassSizes = None,
    scoring: Scoring = "error",
    draws: int | None = None,
    seed: int | None = None,
    **options: Unpack[OptionArguments],
) -> Table:
    """A row for each problem, learner and size, with columns such as "mean(loo)".

    Problems and learners are objects, or text as on the command line. A mapping gives
    them the names to show. `learners=None` takes each construction's own, and
    `sizes=None` each `Sample`'s.

    Everything is checked and costed before anything runs. The `budget` is for each row.
    A value beyond it stays empty, or with `draws` is simulated and shown with its
    standard error. The row's note says which.

    If the columns name learners, as "mean(a.loo-b.loo)" does, a mapping of learners
    makes one row, and a list of mappings makes a row for each. `class_sizes` and
    `scoring` apply to every row.

    >>> import exactloo as xl
    >>> found = xl.table(["coin"], ["majority"], [4, 10], ["mean(loo)", "pmf(loo, 1)"])
    >>> found.rows[1]["pmf(loo, 1)"]
    Fraction(63, 256)
    """
    _check_not_misplaced(problems, sizes, columns, options)
    settings = {"class_sizes": class_sizes, "scoring": scoring}
    monte_carlo = checked_monte_carlo(draws, seed)
    checked = Options.checked(**options)
    return tabulate(
        problems,
        learners,
        sizes,
        columns,
        exact,
        method,
        settings,
        monte_carlo,
        checked,
    )


def _check_not_misplaced(
    problems: object, sizes: object, columns: object, options: Mapping[str, object]
) -> None:
    """Refuse an argument of `table` that belongs elsewhere, and say where."""
    reader = "Sample.read(data, label=...), or Problem.read for a distribution"
    if frame_of(problems) is not None:
        raise ExactlooError(f"problems is a data frame, so pass it through {reader}")
    for name in READING:
        if name in options:
            raise ExactlooError(f"{name} says how to read data, so give it to {reader}")
    if "cv" in options:
        raise ExactlooError(NO_CV)
    if isinstance(columns, tuple) and not columns:
        missing = 'columns is missing: give it by name, as in columns=["mean(loo)"]'
        if sizes is not None:
            missing += ", since the third argument is sizes"
        raise ExactlooError(missing)


def tabulate(
    problems: Any,
    learners: Any,
    sizes: Any,
    texts: Any,
    exact: bool,
    method: str,
    settings: dict[str, Any],
    monte_carlo: MonteCarlo | None,
    options: Options,
    base: FilePath | None = None,
) -> Table:
    """The work of `table` and of study files. Paths are relative to `base`.

    `texts` has the columns as the user wrote them, and `settings` any `class_sizes` and
    `scoring`.
    """
    given = [] if sizes is None else _several(sizes, "sizes")
    sizes = [to_integer(size, f"sizes[{index}]") for index, size in enumerate(given)]
    columns = list(map(column_named, _several(texts, "columns")))
    _check_distinct(sizes, "sizes")
    _check_distinct([column.text for column in columns], "columns")
    if any(column.names_learners for column in columns) and _are_named(learners):
        learners = [learners]  # They make one row together.
    class_sizes = settings.get("class_sizes")
    if not isinstance(class_sizes, str | None):  # It may be an iterator.
        class_sizes = listed(class_sizes, "class_sizes", "a list")
        settings = settings | {"class_sizes": class_sizes}
    pairs = [pair.under(**settings) for pair in pairs_of(problems, learners, base)]
    exact = to_flag(exact, "exact")
    if sizes:
        cases = list(product(pairs, sizes))
    else:  # Each given sample has one size.
        cases = [(pair, _own_size(pair)) for pair in pairs]
    task_for = partial(cheapest_task, method=method)
    plans = [plan_row(pair, m, columns, exact, task_for, options) for pair, m in cases]
    computed = run_rows(plans, options, f"table by {method}")
    headings = tuple(column.text for column in columns)
    rows = []
    for plan, found in zip(plans, computed, strict=True):
        if monte_carlo:
            simulated = simulated_values(plan, monte_carlo, options)
            row = _row(plan, found | simulated, options)
            rows.append(row.with_errors(headings, monte_carlo))
        else:
            rows.append(_row(plan, found, options))
    if not any(SIMULATE in row.methods for row in rows):
        monte_carlo = None
    version = _format_version(pairs, columns, is_simulated=monte_carlo is not None)
    return Table(headings, exact, tuple(rows), version, monte_carlo)


def _are_named(learners: Any) -> bool:
    """Whether this maps names to learners, and not to further mappings."""
    if not isinstance(learners, Mapping):
        return False
    return not all(isinstance(each, Mapping) for each in learners.values())


def _format_version(
    pairs: Sequence[Pair], columns: Sequence[TableColumn], is_simulated: bool
) -> int:
    """The earliest format of saved files that holds the table."""
    versions = []
    for pair, column in product(pairs, columns):
        is_new = is_simulated or bool(pair.settings) or isinstance(pair.problem, Sample)
        versions.append(version_for(column.names, pair.learner, None, is_new))
    return max(versions)


def _row(
    plan: RowPlan, found: dict[TableColumn, ComputedValue], options: Options
) -> Row:
    cells = [found.get(column, ComputedValue(None)) for column in plan.columns]
    values = tuple(cell.value for cell in cells)
    methods = tuple(cell.method for cell in cells)
    filled = {column for column, cell in found.items() if cell.method}
    refused = {
        column: need for column, need in plan.refused.items() if column not in filled
    }
    notes = [_budget_note(plan.columns, refused)]
    if SIMULATE in methods:
        notes.append("simulated")
    notes += map(_value_note, plan.columns, cells)
    notes.append(note_on_order(plan, options))
    note = "; ".join(filter(None, dict.fromkeys(notes)))
    return Row(plan.pair, plan.m, values, methods, note)


def pairs_of(problems: Any, learners: Any, base: FilePath | None = None) -> list[Pair]:
    """Every problem with every learner. Paths are relative to `base`."""
    named = None if learners is None else _named(learners, "learners", _learner_name)
    pairs = []
    for name, given in _named(problems, "problems", _problem_name).items():
        problem, own = _problem_and_own(given, base)
        if named is None and own is None:
            raise ExactlooError(
                f"learners is missing, and the problem {name!r} does not bring its own"
            )
        for learner_name, learner in (named or {repr(own): own}).items():
            try:
                made = as_learner(learners_named(learner, problem, base))
            except ExactlooError as error:
                raise type(error)(f"with the problem {name!r}: {error}") from None
            pairs.append(Pair(name, learner_name, problem, made))
    return pairs


def _problem_and_own(given: Any, base: FilePath | None) -> tuple[Source, Any]:
    """One of `problems`, and the learner that it brings, or None."""
    if isinstance(given, str | os.PathLike):
        # Only a study file has a base. Its command has no options for reading a file.
        with spelt_for(caller() if base is None else "study"):
            given = problem_and_own_learner(os.fspath(given), base)
    problem = given
    own = None
    if isinstance(given, tuple) and len(given) == 2:
        problem, own = given
    if not isinstance(problem, Source):
        raise ExactlooError(
            "each of problems must be a Problem, a Sample or a name, not "
            f"{reprlib.repr(given)}"
        )
    return problem, own


def _own_size(pair: Pair) -> int:
    if not isinstance(pair.problem, Sample):
        raise ExactlooError(
            f"sizes is missing, and the problem {pair.problem_name!r} is no given "
            "sample. To take a file's rows as they are, use Sample.read, or in a study "
            "file put sample = true in its braces"
        )
    return pair.problem.m


def _learner_name(given: Any, number: int) -> str:
    if isinstance(given, Mapping):
        return ", ".join(
            f"{name} = {_learner_name(each, number)}" for name, each in given.items()
        )
    return given if isinstance(given, str) else repr(given)


def _several(given: Any, name: str) -> list[Any]:
    """An argument as a list. A single item or construction gives a list of one."""
    is_text = isinstance(given, str)
    if is_text or not isinstance(given, Iterable) or _is_construction(given):
        return [given]
    items = listed(given, name, "a list")
    if not items:
        raise ExactlooError(f"{name} is empty: it needs at least one")
    return items


def _is_construction(given: object) -> bool:
    """Whether this is a problem with its learner."""
    if not isinstance(given, tuple) or len(given) != 2:
        return False
    problem, learner = given
    return isinstance(problem, Source) and isinstance(learner, Learner)


def _named(given: Any, kind: str, name_of: Callable[[Any, int], str]) -> dict[str, Any]:
    """The items of an argument, by the names to show.

    A name is a mapping's key, the item's own text, or `name_of` the item. Objects that
    print alike are told apart by a number.
    """
    if isinstance(given, Mapping):
        names = list(map(str, given))
        items = _several(list(given.values()), kind)
        _check_distinct(names, kind)
        return dict(zip(names, items, strict=True))
    items = _several(given, kind)
    _check_distinct([item for item in items if isinstance(item, str)], kind)
    named: dict[str, Any] = {}
    for number, item in enumerate(items, 1):
        if isinstance(item, str | os.PathLike):
            name = os.fspath(item)
        else:
            name = name_of(item, number)
        while name in named:
            name += f" ({number})"
        named[name] = item
    return named


def _problem_name(given: Any, number: int) -> str:
    problem = given[0] if isinstance(given, tuple) and given else given
    if not isinstance(problem, Sample):
        return getattr(problem, "_title", "") or f"problem {number}"
    name = problem._empirical._title or f"sample {number}"
    return f"{name}, permuted" if problem.is_permuted else name


def _check_distinct(items: list[Any], name: str) -> None:
    for item, count in Counter(items).items():
        if count > 1:
            raise ExactlooError(f"{name} has {reprlib.repr(item)} more than once")


def _budget_note(
    columns: Sequence[TableColumn], refused: dict[TableColumn, str]
) -> str:
    """A row's note on the columns that were over the budget, or "" if there are none.

    `refused` lists the cheapest first, apart from those whose need is unknown.
    """
    if not refused:
        return ""
    if len(refused) == len(columns) > 1:
        known = [need for need in refused.values() if need != TOO_LARGE]
        least = f"the least needs {known[0]}" if known else TOO_LARGE
        return f"{OVER_BUDGET}: every column ({least})"
    needs = [
        f"{column.text} ({refused[column]})" for column in columns if column in refused
    ]
    return f"{OVER_BUDGET}: {', '.join(needs)}"


def _value_note(column: TableColumn, computed: ComputedValue) -> str:
    value = computed.value
    if isinstance(value, float) and abs(value) * CANCELLATION < computed.term_size:
        return f"{column.text} nearly cancels, so it has fewer than 12 good digits"
    return computed.note
