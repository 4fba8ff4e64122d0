"""The parts of a saved file as plain data, and back.

docs/saved-results.md defines the parts. Each `x_data` turns an object into what JSON
can hold, and the matching `x_from` turns that back.
"""

import math
import re
import reprlib
from collections.abc import Hashable, Iterable, Sequence
from decimal import Decimal
from fractions import Fraction
from typing import Any, Final

import numpy as np
from flint import fmpq

from exactloo.base.arrays import distinct
from exactloo.base.column import Array, Column
from exactloo.base.errors import ExactlooError
from exactloo.base.exact import long_int, reduced, to_flag, to_integer
from exactloo.base.text import fraction_text
from exactloo.io.rows import RowList
from exactloo.model.learners.composite import Composite
from exactloo.model.learners.earlier_defaults import as_it_was, changed_leaves
from exactloo.model.learners.kinds import is_available, rebuilt
from exactloo.model.learners.learner import Learner
from exactloo.model.learners.naive_bayes import NaiveBayes
from exactloo.model.learners.tree import Tree
from exactloo.model.problem import Problem, described
from exactloo.model.quantity_names import name_of, operands_of
from exactloo.model.request import Request
from exactloo.model.sample import Sample, Source, sample_of
from exactloo.model.samplings import OnSample, Sampling
from exactloo.model.schemes import HeldOut, Rest, Scheme
from exactloo.model.scope import ON_A_PROBLEM_OR_SAMPLE, ON_ROWS
from exactloo.model.scores import ERROR, Score
from exactloo.model.splits import CrossValidation, Folds, Splitter, checked_pairs
from exactloo.model.user_statistic import FunctionRequest
from exactloo.results.law import Law, sums_to_one

_STATED_DEFAULTS: Final = 3
"""The first format in which `Neighbors` and `Tree` have today's defaults, and in which
a score's positive label may be the first."""

_FOLDS_AND_GROUPS: Final = 4
"""The first format that has `cv`, and whose readers keep labels within groups."""

_SAMPLINGS: Final = {*ON_A_PROBLEM_OR_SAMPLE, *ON_ROWS}
"""Those that the formats describe. A subclass would be read back as its base."""

_FRACTION = re.compile(r"(-?[0-9]+)(?:/([1-9][0-9]*))?")


def number_data(number: Fraction | float) -> str | float:
    return number if isinstance(number, float) else fraction_text(number)


def fraction_from(text: str) -> Fraction:
    return reduced(*_ratio_from(text))


def problem_data(source: Source) -> dict[str, Any]:
    if isinstance(source, Sample):
        return problem_data(source._empirical) | {
            "rows": source.m,
            "permuted": source.is_permuted,
            **rows_data(source),
        }
    problem = source
    data: dict[str, Any] = {
        "joint": [list(map(fraction_text, row)) for row in problem.joint],
        "points": _names_data(problem.points),
        "labels": _names_data(problem.labels),
        "title": problem._title,
        "notes": list(problem._notes),
    }
    if problem._orders:
        data["orders"] = {
            str(place): _name_data(order)
            for place, order in sorted(problem._orders.items())
        }
    return data


def problem_from(data: dict[str, Any]) -> Source:
    joint = [list(map(fraction_from, row)) for row in data["joint"]]
    labels = map(_name_from, data["labels"])
    points = map(_name_from, data["points"])
    problem = Problem(joint, labels, points=points)
    described(problem, str(data["title"]), map(str, data["notes"]))
    stored_orders = data.get("orders", {})
    orders = {int(place): _name_from(order) for place, order in stored_orders.items()}
    if "rows" not in data:
        vars(problem).update(_orders=orders)
        return problem
    sample = sample_of(problem, to_integer(data["rows"], "rows", 1), _rows_from(data))
    vars(sample._empirical).update(_orders=orders)
    if to_flag(data["permuted"], "permuted"):
        return sample.permuted()
    return sample


def rows_data(sample: Sample) -> dict[str, Any]:
    """The members that hold the order of a sample's rows and their groups, if any."""
    rows = sample._rows
    if rows is None:
        return {}
    data = {"row_points": rows.xs.tolist(), "row_labels": rows.ys.tolist()}
    if rows.groups is not None:
        data["row_groups"] = rows.groups.tolist()
        data["groups"] = _names_data(rows.group_names)
    return data


def _rows_from(data: dict[str, Any]) -> RowList | None:
    if "row_points" not in data:
        return None
    xs = np.array(data["row_points"], np.int64)
    ys = np.array(data["row_labels"], np.int64)
    index = np.arange(len(xs))
    if "groups" not in data:
        return RowList(xs, ys, index)
    groups = np.array(data["row_groups"], np.int64)
    names = tuple(map(_name_from, data["groups"]))
    if groups.shape != xs.shape or np.unique(groups).tolist() != [*range(len(names))]:
        raise ExactlooError("its rows and its groups do not agree")
    return RowList(xs, ys, index, groups, names)


def cv_data(scheme: HeldOut) -> dict[str, Any]:
    """The fits of `cv`. Of a splitter that reads the labels, only their sizes."""
    if isinstance(scheme, Folds):
        return {"tested": scheme.tested, "trained": scheme.trained}
    if isinstance(scheme, Splitter):
        return {"sizes": scheme.sizes}
    return {"as": name_of(scheme)}


def _cv_from(data: dict[str, Any], m: int) -> CrossValidation:
    scheme: Scheme | None
    if "as" in data:
        (operand,) = operands_of(data["as"])
        scheme = operand.definition.scheme
    elif "sizes" in data:
        sizes = tuple((int(trained), int(tested)) for trained, tested in data["sizes"])
        scheme = Splitter(None, m, sizes)
    else:
        fits = zip(data["trained"], data["tested"], strict=True)
        pairs = ((trained or Rest(tested, m), tested) for trained, tested in fits)
        scheme = Folds.of(checked_pairs(pairs, m), m)
    if not isinstance(scheme, HeldOut):
        raise ExactlooError("its cv names no estimator")
    return CrossValidation(scheme, str(data["title"]))


def as_meant(learner: Learner, source: Source, version: int) -> Learner:
    """What a file of this format version means by the learner that it describes."""
    if version >= _STATED_DEFAULTS:
        return learner
    return as_it_was(learner, source)


def positive_data(score: Score) -> dict[str, int]:
    """The member that says which label is positive, unless that is the second."""
    if score.positive == 1:
        return {}
    return {"positive": score.positive}


def score_from(scoring: Any, holder: dict[str, Any], source: Source) -> Score:
    """`holder` is the object that has any `positive_data`."""
    return Score.stored(scoring, source.labels, holder.get("positive", 1))


def unsavable(class_sizes: object) -> ExactlooError:
    """The error for a result whose sampling no saved format can describe."""
    return ExactlooError(
        f"a saved file cannot describe the sampling {class_sizes!r}; to keep the "
        "numbers, use another format such as csv, or to_pandas"
    )


def check_savable(sampling: Sampling) -> None:
    """Refuse a sampling that a reader of the file would take for another."""
    if type(sampling) not in _SAMPLINGS:
        raise unsavable(sampling.argument)


def request_data(request: Request) -> dict[str, Any]:
    sampling = request.sampling
    is_last = request.position == request.m - 1
    data = {
        "problem": problem_data(sampling.source),
        "learner": request.learner._described(),
        "m": sampling.m,
        "of": request.of,
        "exact": request.exact,
        "class_sizes": sampling.argument,
        "position": None if is_last else request.position,
    }
    if request.score != ERROR:
        data["scoring"] = request.score.data
    data |= positive_data(request.score)
    if cv := request.settled_cv:
        data["cv"] = {"title": cv.title, **cv_data(cv.scheme)}
    if isinstance(request, FunctionRequest):
        data["statistic"] = True
    return data


def request_from(data: dict[str, Any], version: int) -> Request:
    learner = rebuilt(data["learner"])
    problem = problem_from(data["problem"])
    learner = as_meant(learner, problem, version)
    options = {name: data[name] for name in ("m", "of", "exact", "class_sizes")}
    if data.get("statistic"):
        return FunctionRequest.of_function(problem, learner, **options)
    scoring = score_from(data.get("scoring", "error"), data, problem)
    to_run = is_available(learner)
    return Request.checked(
        problem,
        learner,
        **options,
        cv=_cv_from(data["cv"], data["m"]) if "cv" in data else None,
        scoring=scoring,
        position=data["position"],
        to_run=to_run,
    )


def version_of(request: Request) -> int:
    """The earliest format that holds the distribution of this request, as meant."""
    if request.cv:
        return _FOLDS_AND_GROUPS
    is_new = (
        request.score != ERROR
        or isinstance(request, FunctionRequest)
        or isinstance(request.sampling, OnSample)
    )
    sizes = request.sampling.label_sizes
    holding = version_for(request.names, request.learner, sizes, is_new)
    meaning = version_for_meaning(request.source, request.learner, request.score)
    return max(holding, meaning)


def version_for(
    names: Iterable[str], learner: Learner, fixed_sizes: object, is_new: bool
) -> int:
    """The earliest format that holds such a computation, so older releases open it."""
    stratified = r"|stratified_\d+(?:_mean)?" if fixed_sizes else ""
    estimator = rf"(loo|kfold_\d+(?:_mean)?|lpo_\d+|holdout_\d+{stratified})(?:-true)?"
    others = "true|train|train-true|distance|error_(?:jump|change)"
    others += "|(?:cv|overlap|max)_change"
    of_loo = {"deviation": "loo", "loo-train": "loo"}
    plain_names = (of_loo.get(name, name) for name in names)
    matches = [re.fullmatch(f"{estimator}|{others}", name) for name in plain_names]
    estimators = {match[1] for match in matches if match} - {None}
    is_new = is_new or isinstance(learner, Composite | NaiveBayes | Tree)
    if is_new or not all(matches) or len(estimators) > 1:
        return 2
    return 1


def version_for_meaning(source: Source, learner: Learner, score: Score) -> int:
    """The earliest format whose readers take these three as they are meant."""
    if isinstance(source, Sample) and source._grouped_rows:
        return _FOLDS_AND_GROUPS
    if positive_data(score) or changed_leaves(learner, source):
        return _STATED_DEFAULTS
    return 1


def law_data(law: Law) -> list[tuple[Any, ...]]:
    """Each row's values and probability. No `Fraction` is made, for speed."""
    values = [
        _column_data(column.numerators, column.denominator) for column in law.columns
    ]
    probabilities: Iterable[Any]
    if law.exact:
        probabilities = _column_data(law.masses, int(law.total))
    else:
        probabilities = law.probabilities()
    return list(zip(*values, probabilities, strict=True))


def law_from(rows: list[list[Any]], exact: bool) -> Law:
    widths = set(map(len, rows))
    if len(widths) != 1:
        raise ExactlooError("it has no rows, or rows of different lengths")
    (width,) = widths
    *values, probabilities = [[row[index] for row in rows] for index in range(width)]
    total: int | float
    if exact:
        column = _column_from(probabilities)
        masses = column.numerators
        total = column.denominator
    else:
        masses = np.array(list(map(float, probabilities)))
        total = 1.0
    if not sums_to_one(masses, total) or masses.min() < 0:
        raise ExactlooError("its probabilities are negative or do not sum to 1")
    return Law.merged(list(map(_column_from, values)), masses, total)


def _column_data(numerators: Array, denominator: int) -> Array:
    tops, which = distinct(numerators.tolist())
    return np.array([str(fmpq(top, denominator)) for top in tops], object)[which]


def _column_from(texts: list[str]) -> Column:
    different, which = distinct(texts)
    return Column.of_ratios(list(map(_ratio_from, different)))[which]


def _ratio_from(text: str) -> tuple[int, int]:
    """The numerator and denominator of a text such as "-3/4".

    Any length is accepted: the format has no exponents, so a short text cannot stand
    for a huge number.
    """
    parts = _FRACTION.fullmatch(text)
    if not parts:
        raise ExactlooError(f"{reprlib.repr(text)} is not a fraction")
    return long_int(parts[1]), long_int(parts[2] or "1")


def _names_data(names: Sequence[Hashable]) -> list[Any]:
    """The names of points or labels, which must stay distinct when read back."""
    data = list(map(_name_data, names))
    if len(set(map(_name_from, data))) < len(names):  # Objects may print alike.
        return [f"{name} ({index})" for index, name in enumerate(names)]
    return data


def _name_data(name: object) -> Any:
    if isinstance(name, np.generic):
        name = name.item()
    if isinstance(name, tuple):
        return list(map(_name_data, name))
    if isinstance(name, Fraction) or (isinstance(name, int) and abs(name) >= 2**53):
        return {"fraction": fraction_text(name)}
    is_unbounded = isinstance(name, float) and not math.isfinite(name)
    if isinstance(name, Decimal) or is_unbounded:
        return {"decimal": str(name)}
    if isinstance(name, str | int | float | None):
        return name
    return str(name)


def _name_from(data: Any) -> Any:
    if isinstance(data, dict) and "fraction" in data:
        value = fraction_from(data["fraction"])
        return value if value.denominator > 1 else value.numerator
    if isinstance(data, dict):
        return Decimal(data["decimal"])
    if isinstance(data, list):
        return tuple(map(_name_from, data))
    return data
