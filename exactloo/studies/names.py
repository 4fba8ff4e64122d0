"""Problems and learners as text, such as "zipf:points=8,alpha=1".

`PROBLEMS`, `LEARNERS` and `CONSTRUCTIONS` map each name to a function, and the
parameters are that function's. One called `domain` is not written: it gets the problem
or sample that the learner is for. Values are passed as text unless `_CONVERTERS` has an
entry for the parameter.
"""

import inspect
import os
import re
import reprlib
from collections.abc import Callable, Mapping
from pathlib import Path
from typing import Any, TypeVar

from exactloo.base.column import Array
from exactloo.base.errors import ExactlooError, unknown
from exactloo.base.exact import to_fraction, to_integer
from exactloo.base.spelling import spelt
from exactloo.io.files import FilePath
from exactloo.io.hypotheses import read_hypotheses
from exactloo.model.learners.erm import ERM
from exactloo.model.learners.gibbs import Gibbs
from exactloo.model.learners.histogram import Histogram
from exactloo.model.learners.learner import Learner
from exactloo.model.learners.least_squares import LeastSquares
from exactloo.model.learners.majority import Majority
from exactloo.model.learners.naive_bayes import NaiveBayes
from exactloo.model.learners.neighbors import Neighbors
from exactloo.model.learners.select import Select
from exactloo.model.learners.tree import Tree
from exactloo.model.problem import Domain, Problem
from exactloo.model.sample import Sample
from exactloo.theory import constructions

Made = TypeVar("Made")

PROBLEMS: dict[str, Callable[..., Problem]] = {
    "coin": Problem.coin,
    "zipf": Problem.zipf,
}

LEARNERS: dict[str, Callable[..., Learner]] = {
    "majority": Majority,
    "histogram": Histogram,
    "thresholds": lambda domain, ties="first": ERM.thresholds(len(domain.points), ties),
    "intervals": lambda domain, ties="first": ERM.intervals(len(domain.points), ties),
    "stumps": lambda domain, ties="first": ERM.stumps(len(domain.points), ties),
    "erm": ERM,
    "neighbors": Neighbors,
    "tree": Tree,
    "naive_bayes": NaiveBayes,
    "gibbs": Gibbs,
    "least_squares": LeastSquares,
    "select": Select,
}

CONSTRUCTIONS: dict[str, Callable[..., tuple[Problem, Learner]]] = {
    "fair_majority": constructions.fair_majority,
    "two_minimizers": constructions.two_minimizers,
    "tied_minimizers": constructions.tied_minimizers,
    "anchored_switches": constructions.anchored_switches,
    "cancelling_erm": constructions.cancelling_erm,
    "cancelling_jumps": constructions.cancelling_jumps,
    "gibbs_coin": constructions.gibbs_coin,
    "random_signs": constructions.random_signs,
    "rotations": constructions.rotations,
    "switches": constructions.switches,
}
"""The examples of the papers, each a problem that comes with its own learner."""


def _whole(text: str, name: str, *_: object) -> int:
    value = to_fraction(text, name)
    if value.denominator != 1:
        raise ExactlooError(f"{name} must be a whole number, not {reprlib.repr(text)}")
    return to_integer(value, name)


def _depth(text: str, name: str, *_: object) -> int | None:
    if text.lower() == "none":
        return None
    return _whole(text, name)


def _hypotheses(text: str, _: str, base: FilePath | None, domain: Domain) -> Array:
    return read_hypotheses(_path(text, base), domain.points, domain.labels)


def _learners(
    text: str, _: str, base: FilePath | None, domain: Domain
) -> list[Learner]:
    """Learners with a + between them, as in "majority+neighbors:k=3,ties=last"."""
    if ":" in text:  # A path may hold a + too, so split only before a learner's name.
        names = "|".join(LEARNERS).replace("_", "[_-]")
        separator = rf"\+(?=\s*(?:{names})\s*(?:[:+]|$))"
        parts = re.split(separator, text, flags=re.IGNORECASE)
    else:  # A misspelt name gets its own error.
        parts = text.split("+")
    return [learner_named(part, domain, base) for part in parts]


def _vectors(text: str, *_: object) -> list[list[str]]:
    """A vector for each point, as in "0 1,1 1", with commas between the points."""
    return [point.split() for point in text.split(",")]


# By the parameter's name. Each takes the text, that name, the folder for relative
# paths, and the domain.
_CONVERTERS: dict[str, Callable[..., object]] = {
    "points": _whole,
    "n": _whole,
    "ties": lambda text, *_: text.lower(),
    "hypotheses": _hypotheses,
    "learners": _learners,
    "by": lambda text, *_: text.lower(),
    "k": _whole,
    "d": _whole,
    "r": _whole,
    "m": _whole,
    "max_depth": _depth,
    "min_samples_leaf": _whole,
    "positions": _vectors,
    "features": _vectors,
    "prior": lambda text, *_: text.split(","),
}


def problem_and_own_learner(
    text: str, base: FilePath | None = None
) -> tuple[Problem, Learner | None]:
    """The problem that the text names, and its learner if it is a construction.

    Text that names nothing built in is the path of a file, which may be relative to
    `base`.

    >>> problem_and_own_learner("coin:p=2/5") == (Problem.coin("2/5"), None)
    True
    """
    name = _name(text, "problem")
    if name in PROBLEMS:
        return _call_with_parameters(text, PROBLEMS[name], base), None
    if name in CONSTRUCTIONS:
        return _call_with_parameters(text, CONSTRUCTIONS[name], base)
    path = _path(text, base)
    # A bare word that is no file is more likely a misspelt name. One letter may be a
    # Windows drive.
    is_word = re.fullmatch(r"\w{2,}", name)
    if not text.strip() or (is_word and not os.path.lexists(path)):
        error = unknown("problem", name, [*PROBLEMS, *CONSTRUCTIONS])
        raise ExactlooError(f"{error}, or give the path of a file")
    return Problem.read(path), None


def problem_in(
    text: str, reading: Mapping[str, Any], base: FilePath | None = None
) -> Problem:
    """The problem in a file, whose path may be relative to `base`.

    `reading` has the other arguments of `Problem.read`.
    """
    if name := _built_in_name(text):
        arguments = spelt(**dict.fromkeys(reading or ["file"], ...))
        raise ExactlooError(
            f"{arguments} describes a file, but {name} is a built-in problem"
        )
    return Problem.read(_path(text, base), **reading)


def sample_in(
    text: str, reading: Mapping[str, Any], base: FilePath | None = None
) -> Sample:
    """As `problem_in`, for a file that is a given sample."""
    if name := _built_in_name(text):
        raise ExactlooError(
            f"a given sample must be a file, but {name} is a built-in problem"
        )
    return Sample.read(_path(text, base), **reading)


def _built_in_name(text: str) -> str | None:
    name = _name(text, "problem")
    return name if name in PROBLEMS or name in CONSTRUCTIONS else None


def learner_named(text: str, domain: Domain, base: FilePath | None = None) -> Learner:
    """A built-in learner for this domain. Its files may be relative to `base`.

    >>> learner_named("thresholds:ties=random", Problem.zipf(4))
    ERM.thresholds(4, ties='random')
    """
    name = _name(text, "learner")
    if name not in LEARNERS:
        if re.search(r"\.py(:|$)", text.strip(), re.IGNORECASE):
            raise ExactlooError(
                f"{text!r} names Python code, which only the option --learner runs"
            )
        raise unknown("learner", name, LEARNERS)
    return _call_with_parameters(text, LEARNERS[name], base, domain)


def learners_named(given: Any, domain: Domain, base: FilePath | None = None) -> Any:
    """A learner, or a mapping of several, with each text replaced by its learner."""
    if isinstance(given, Mapping):
        return {
            name: learners_named(each, domain, base) for name, each in given.items()
        }
    if isinstance(given, str):
        return learner_named(given, domain, base)
    return given


def pair_named(
    problem: str,
    learner: str | Learner | Mapping[str, str | Learner] | None,
    base: FilePath | None = None,
    reading: Mapping[str, Any] | None = None,
) -> tuple[Problem, Any]:
    """The problem and the learner that a command's text names.

    A `Learner` object is passed through. Without a learner, the problem must be a
    construction. With `reading`, it must be a file: see `problem_in`.
    """
    own = None
    if reading:
        made = problem_in(problem, reading, base)
    else:
        made, own = problem_and_own_learner(problem, base)
    if learner is not None:
        return made, learners_named(learner, made, base)
    if own is None:
        raise ExactlooError(
            f"the problem {problem!r} needs a learner; choose from "
            f"{', '.join(LEARNERS)}"
        )
    return made, own


def sample_named(
    text: str, learner: Any, reading: Mapping[str, Any]
) -> tuple[Sample, Any]:
    """As `pair_named`, for a file that is a given sample."""
    sample = sample_in(text, reading)
    if learner is None:
        raise ExactlooError(
            f"the sample {text!r} needs a learner; choose from {', '.join(LEARNERS)}"
        )
    return sample, learners_named(learner, sample)


def _name(text: object, kind: str) -> str:
    """The part of the text before any colon, normalised."""
    if not isinstance(text, str):
        raise ExactlooError(f"a {kind} must be named in text, not {reprlib.repr(text)}")
    return _normalised(text.partition(":")[0])


def _normalised(word: str) -> str:
    return word.strip().lower().replace("-", "_")


def _path(text: str, base: FilePath | None) -> Path:
    # Path.expanduser would raise if there is no such user.
    return Path(base or "") / os.path.expanduser(text)  # noqa: PTH111


def _call_with_parameters(
    text: str,
    make: Callable[..., Made],
    base: FilePath | None,
    domain: Domain | None = None,
) -> Made:
    """Call `make` with the parameters that are written after the colon in `text`."""
    parameters = dict(inspect.signature(make).parameters)
    arguments: dict[str, Any] = {}
    if parameters.pop("domain", None):
        arguments["domain"] = domain
    try:
        for name, value in _written_parameters(text, parameters).items():
            if name in _CONVERTERS:
                arguments[name] = _CONVERTERS[name](value, name, base, domain)
            else:
                arguments[name] = value
        return make(**arguments)
    except ExactlooError as error:
        raise type(error)(f"in {text[:200]!r}: {error}") from None


def _written_parameters(
    text: str, parameters: Mapping[str, inspect.Parameter]
) -> dict[str, str]:
    """The parameters after the colon.

    A comma separates them only before a name, so that a path may hold one.
    """
    head, _, tail = text.partition(":")
    written: dict[str, str] = {}
    if "learners" in parameters:
        names = "learners|by"  # Any other belongs to one of the learners.
    else:
        names = r"[\w-]+"
    parts = re.split(rf"(?i),(?=\s*(?:{names})\s*=)", tail.strip().removesuffix(","))
    for part in filter(str.strip, parts):
        key, _, value = map(str.strip, part.partition("="))
        if not parameters:
            raise ExactlooError(f"{head} takes no parameters")
        if not value:
            raise ExactlooError(
                f"write each parameter as name=value; {head} takes "
                f"{', '.join(parameters)}"
            )
        name = _normalised(key)
        if name not in parameters:
            raise unknown("parameter", key, parameters)
        if name in written:
            raise ExactlooError(f"{name} is given twice")
        written[name] = value
    for name, parameter in parameters.items():
        if parameter.default is parameter.empty and name not in written:
            raise ExactlooError(f"{name} is missing; give it as {head}:{name}=...")
    return written
