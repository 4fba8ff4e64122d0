"""A table of exact results, with a row for each problem, learner and size."""

import math
import os
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass, field
from fractions import Fraction
from typing import Any, Final, Literal, NamedTuple, TypeAlias

from exactloo.base.arrays import listed
from exactloo.base.errors import ExactlooError, require, unknown
from exactloo.base.exact import to_flag, to_integer
from exactloo.base.sheet import Entry, Numbers, Sheet, Simulated, Viewed, in_floats
from exactloo.base.text import counted, fraction_text
from exactloo.model.learners.kinds import rebuilt
from exactloo.model.learners.learner import Learner
from exactloo.model.learners.tie_rules import tie_rule
from exactloo.model.request import Request
from exactloo.model.sample import Sample, Source
from exactloo.model.scores import ERROR, Score
from exactloo.results.output import render, write
from exactloo.results.saved import (
    as_meant,
    fraction_from,
    number_data,
    positive_data,
    problem_data,
    problem_from,
    score_from,
    unsavable,
    version_for_meaning,
)
from exactloo.results.sweeps import Subject, places
from exactloo.results.table_plots import plot_panels

TableValue: TypeAlias = Fraction | float | dict[Fraction, Fraction | float] | None
"""What one row has in one column: a number, a whole pmf, or None if the row's note says
why."""

_READABLE: Final = 24
"""The most characters of a fraction that a person would want to see."""

SIMULATE: Final = "simulate"
"""The method of a cell that was estimated from draws. Its numbers are `Simulated`."""


class MonteCarlo(NamedTuple):
    """How the cells that are over budget are simulated."""

    draws: int
    seed: int

    def with_error(self, value: TableValue, column: str, score: Score) -> TableValue:
        """The value of a cell, with an error that is not 0 if it is simulated.

        Draws that do not vary show no error, yet may have missed a rare value. Such a
        cell gets the error of an event that was never drawn, times the most by which
        that value could differ.
        """
        if not isinstance(value, Simulated) or value.standard_error:
            return value
        unseen = share_error(0, self.draws)
        width = abs(score.scale) * score.largest or 1
        match column.partition("(")[0].strip().lower():
            case "corr":
                error = unseen
            case "var" | "cov":
                error = unseen * width**2
            case "std":
                error = math.sqrt(unseen) * width
            case "mse":
                error = unseen * width * (width + 2 * math.sqrt(value))
            case "rms":
                error = math.hypot(value, math.sqrt(unseen) * width) - value
            case _:
                error = unseen * width
        return Simulated(value, max(error, math.ulp(value)))


def share_error(count: int, draws: int) -> float:
    """The standard error of a share, with two successes and two failures added."""
    smoothed = (count + 2) / (draws + 4)
    return math.sqrt(smoothed * (1 - smoothed) / (draws + 4))


class Pair(NamedTuple):
    """A problem and a learner, with the names that the table shows."""

    problem_name: str
    learner_name: str
    problem: Source
    learner: Learner
    class_sizes: tuple[int, ...] | Literal["proportional"] | None = None
    score: Score = ERROR
    """These two are the same in all pairs of a table, but for the positive label."""

    def request(self, m: int, names: tuple[str, ...], exact: bool) -> Request:
        return Request.checked(
            self.problem,
            self.learner,
            m,
            names,
            exact=exact,
            class_sizes=self.class_sizes,
            scoring=self.score.given,
        )

    @property
    def other_sampling(self) -> str | None:
        """The word in `class_sizes`, if it names no way to fix the classes' sizes."""
        if isinstance(self.class_sizes, str) and self.class_sizes != "proportional":
            return self.class_sizes
        return None

    @property
    def settings(self) -> dict[str, Any]:
        """The class sizes and the scoring as plain data, unless they are defaults."""
        settings: dict[str, Any] = {}
        if self.class_sizes:
            settings["class_sizes"] = self.class_sizes
        if self.score != ERROR:
            settings["scoring"] = self.score.data
        return settings

    def under(self, class_sizes: Any = None, scoring: Any = "error") -> "Pair":
        """This pair with these arguments of `table`. Each row checks them against m."""
        if not isinstance(class_sizes, str | None):
            expected = "a list with one size for each label"
            given = listed(class_sizes, "class_sizes", expected)
            sizes = [to_integer(size, "each of class_sizes") for size in given]
            class_sizes = tuple(sizes)
        score = Score.checked(scoring, self.problem.labels)
        return self._replace(class_sizes=class_sizes, score=score)


class Row(NamedTuple):
    """One problem, learner and size, with a value and a method for each column."""

    pair: Pair
    m: int
    values: tuple[TableValue, ...]
    methods: tuple[str | None, ...]
    note: str

    def with_errors(self, columns: Iterable[str], monte_carlo: MonteCarlo) -> "Row":
        """This row, in which no simulated cell has the error 0."""
        with in_floats():
            values = tuple(
                monte_carlo.with_error(value, column, self.pair.score)
                for value, column in zip(self.values, columns, strict=True)
            )
        return self._replace(values=values)

    @property
    def subject(self) -> Subject:
        pair = self.pair
        return Subject(
            pair.problem_name, pair.learner_name, pair.problem, pair.learner, self.m
        )

    def cells(self, key: Fraction | None, zero: Fraction | float) -> list[Entry]:
        """The values, with the probability of `key` in place of each pmf."""
        cells: list[Entry] = []
        for value, method in zip(self.values, self.methods, strict=True):
            if not isinstance(value, dict):
                cells.append(value)
            elif key is not None and key in value:
                cells.append(value[key])
            elif method == SIMULATE:  # A value that was never drawn may yet occur.
                cells.append(None)
            else:
                cells.append(zero)
        return cells


@dataclass(frozen=True, repr=False)
class Table(Viewed):
    """What `table` returns."""

    columns: tuple[str, ...]
    exact: bool
    _rows: tuple[Row, ...]
    _version: int = field(default=1, compare=False)
    """The earliest saved format that can hold it."""
    _monte_carlo: MonteCarlo | None = None
    """None if no cell is simulated."""

    @property
    def rows(self) -> list[dict[str, Any]]:
        """Each row's "problem", "learner", "m" and columns, and "note" if any has one.

        With a column such as "pmf(loo)", each combination has a row for each "value". A
        blank is None. If a column has a simulated cell, the standard errors are under
        its name and " se", as "mean(loo) se".
        """
        sheet = self._sheet().with_error_columns()
        return [dict(zip(sheet.columns, row, strict=True)) for row in sheet.rows]

    def __len__(self) -> int:
        return len(self._sheet().rows)

    def __iter__(self) -> Iterator[dict[str, Any]]:
        return iter(self.rows)

    def save(self, path: str | os.PathLike[str]) -> None:
        """Write a JSON file for `load` and `verify`. A failure leaves any old file."""
        write(self, path, "json")

    def render(
        self,
        format: str = "text",
        numbers: Numbers | None = None,
        *,
        digits: int | None = None,
        headers: Mapping[str, str | None] | None = None,
    ) -> str:
        """The table as "text", "csv", "json", "markdown" or "latex".

        `numbers` is "fractions", "decimals" or "both". `digits` asks for decimals of
        this many significant digits. `headers` maps columns to the text to show above
        them, or to None to leave them out.
        """
        return render(self, format, numbers, digits, headers)

    def write(
        self,
        path: str | os.PathLike[str],
        numbers: Numbers | None = None,
        *,
        digits: int | None = None,
        headers: Mapping[str, str | None] | None = None,
    ) -> None:
        """`render` to a file, in the format of its extension."""
        write(self, path, None, numbers, digits, headers)

    def to_pandas(self, *, exact: bool = False) -> Any:
        """A data frame of `rows`: in floats, or if `exact` as they are."""
        frame = require("pandas", "to_pandas", "pandas").DataFrame(self.rows)
        if to_flag(exact, "exact"):
            return frame
        numbers = [
            name for name in frame if name not in ("problem", "learner", "m", "note")
        ]
        with in_floats():
            return frame.astype(dict.fromkeys(numbers, float))

    def plot(
        self,
        ax: Any = None,
        columns: str | Iterable[str] | None = None,
        *,
        x: str = "m",
        label: str | None = None,
        **style: Any,
    ) -> Any:
        """Plot each column against `x` in a panel. Returns the axes, or their array.

        `x` is "m", "problem", "learner", or a parameter of the problems or learners,
        such as "p" or "k". `label` starts each line's name in the legend, and `style`
        takes Matplotlib's properties of a line.
        """
        if columns is None:
            columns = self.columns
        elif isinstance(columns, str):
            columns = [columns]
        facts = self._facts()
        scoring = f" under {facts['scoring']}" if "scoring" in facts else ""
        panels = {}
        for name in listed(columns, "columns", "a column or a list of columns"):
            if name not in self.columns:
                raise unknown("column", name, self.columns)
            values = [row.values[self.columns.index(name)] for row in self._rows]
            panels[name + scoring] = values
        found = places([row.subject for row in self._rows], x)
        with in_floats():
            return plot_panels(ax, panels, found, x, style | {"label": label})

    def _sheet(self) -> Sheet:
        has_pmf = any(
            isinstance(value, dict) for row in self._rows for value in row.values
        )
        has_note = any(row.note for row in self._rows)
        zero = Fraction(0) if self.exact else 0.0
        keys = ["problem", "learner", "m"]
        if has_pmf:
            keys.append("value")
        columns = [*keys, *self.columns]
        if has_note:
            columns.append("note")

        rows: list[list[Entry]] = []
        for row in self._rows:
            pmfs = [value for value in row.values if isinstance(value, dict)]
            support: list[Any] = sorted({key for pmf in pmfs for key in pmf})
            for key in support or [None]:
                line: list[Entry] = [
                    row.pair.problem_name,
                    row.pair.learner_name,
                    row.m,
                ]
                if has_pmf:
                    line.append(key)
                line += row.cells(key, zero)
                if has_note:
                    line.append(row.note)
                rows.append(line)

        has_simulated = self._monte_carlo is not None
        has_long = any(_is_long(entry) for line in rows for entry in line)
        return Sheet(
            self._facts(),
            tuple(columns),
            rows,
            keys=len(keys),
            numbers="decimals" if has_long or has_simulated else None,
            has_simulated=has_simulated,
        )

    def _facts(self) -> dict[str, Entry]:
        """The lines above the table. They say how files were read, and ties broken."""
        pairs = [row.pair for row in self._rows]
        facts: dict[str, Entry] = {}
        for pair in pairs:
            source = pair.problem
            problem = source._empirical if isinstance(source, Sample) else source
            notes = problem._notes
            if notes:
                facts[f"problem {pair.problem_name}"] = "; ".join(notes)
        for pair in pairs:
            if isinstance(pair.problem, Sample):
                facts[f"ties of {pair.learner_name}"] = tie_rule(pair.learner)
        if pairs[0].score != ERROR:
            facts["scoring"] = ", ".join(dict.fromkeys(str(p.score) for p in pairs))
        sizes = pairs[0].class_sizes
        if pairs[0].other_sampling:
            facts["sampling"] = pairs[0].other_sampling
        elif isinstance(sizes, str):
            facts["class sizes"] = sizes
        elif sizes:
            facts["class sizes"] = ", ".join(map(str, sizes))
        facts["arithmetic"] = "exact" if self.exact else "float"
        if self._monte_carlo:
            draws, seed = self._monte_carlo
            facts["simulated"] = (
                f"the cells with a standard error, from {counted(draws, 'draw')} with "
                f"seed {seed}"
            )
        return facts

    def _saved(self) -> dict[str, Any]:
        word = self._rows[0].pair.other_sampling
        if word:
            raise unsavable(word)
        problems: dict[str, Any] = {}
        for pair, *_ in self._rows:
            if pair.problem_name not in problems:
                problems[pair.problem_name] = {
                    "problem": problem_data(pair.problem),
                    **positive_data(pair.score),
                    "learners": {},
                }
            learners = problems[pair.problem_name]["learners"]
            learners[pair.learner_name] = pair.learner._described()
        rows = [_row_data(row, self.columns) for row in self._rows]
        request = {"problems": problems, "columns": self.columns, "exact": self.exact}
        request |= self._rows[0].pair.settings
        if self._monte_carlo:
            request |= self._monte_carlo._asdict()
        pairs = {row.pair[:2]: row.pair for row in self._rows}.values()
        meanings = (version_for_meaning(p.problem, p.learner, p.score) for p in pairs)
        return {
            "version": max(self._version, *meanings),
            "kind": "table",
            "request": request,
            "rows": rows,
        }


def table_from(data: dict[str, Any]) -> Table:
    """The inverse of `Table._saved`."""
    request = data["request"]
    pairs = {}
    columns = tuple(map(str, request["columns"]))
    for name, entry in request["problems"].items():
        problem = problem_from(entry["problem"])
        score = score_from(request.get("scoring", "error"), entry, problem)
        for learner_name, described in entry["learners"].items():
            learner = as_meant(rebuilt(described), problem, data["version"])
            pair = Pair(name, learner_name, problem, learner)
            pairs[name, learner_name] = pair.under(request.get("class_sizes"), score)
    rows = tuple(_row_from(row, columns, pairs) for row in data["rows"])
    if not rows or any(len(row.methods) != len(columns) for row in rows):
        raise ExactlooError("its rows and its columns do not agree")
    monte_carlo = None
    if "draws" in request:
        draws = to_integer(request["draws"], "draws")
        seed = to_integer(request["seed"], "seed")
        monte_carlo = MonteCarlo(draws, seed)
        # A stored cell whose draws did not vary may have the error 0.
        rows = tuple(row.with_errors(columns, monte_carlo) for row in rows)
    exact = to_flag(request["exact"], "exact")
    return Table(columns, exact, rows, data["version"], monte_carlo)


def _is_long(entry: Entry) -> bool:
    """Whether this is a fraction that is too long to read."""
    if not isinstance(entry, Fraction):
        return False
    return fraction_text(entry, _READABLE).startswith("~")


def _row_data(row: Row, columns: tuple[str, ...]) -> dict[str, Any]:
    return {
        "problem": row.pair.problem_name,
        "learner": row.pair.learner_name,
        "m": row.m,
        **dict(zip(columns, map(_value_data, row.values), strict=True)),
        "methods": row.methods,
        "note": row.note,
    }


def _row_from(
    data: dict[str, Any], columns: tuple[str, ...], pairs: dict[tuple[str, str], Pair]
) -> Row:
    return Row(
        pairs[data["problem"], data["learner"]],
        to_integer(data["m"], "m"),
        tuple(_value_from(data[column]) for column in columns),
        tuple(method and str(method) for method in data["methods"]),
        str(data["note"]),
    )


def _value_data(value: TableValue) -> Any:
    if isinstance(value, dict):
        return [list(map(_value_data, item)) for item in value.items()]
    if isinstance(value, Simulated):
        return {"simulated": float(value), "standard_error": value.standard_error}
    if value is None:
        return None
    return number_data(value)


def _value_from(data: Any) -> TableValue:
    if isinstance(data, list):
        return {
            fraction_from(value): _number_from(probability)
            for value, probability in data
        }
    if data is None:
        return None
    return _number_from(data)


def _number_from(data: Any) -> Fraction | float:
    if isinstance(data, dict):
        return Simulated(data["simulated"], data["standard_error"])
    if isinstance(data, str):
        return fraction_from(data)
    return float(data)
