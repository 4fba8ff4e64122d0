"""The names that users write in `of=`, such as "kfold_5-true" and "(a-b).loo_var".

A name is one *operand*, or the difference of two. An operand may start with the name of
a learner, or with the difference of two learners. An estimator may end in a `Summary`.

>>> for learners, definition, summary in operands_of("a.kfold_5_var-b.true"):
...     learners, definition.scheme, summary
(('a',), KFold(k=5, mean=False), 'var')
(('b',), None, '')
"""

import re
from collections.abc import Callable
from dataclasses import astuple, is_dataclass, replace
from typing import Final, Literal, NamedTuple, TypeAlias, cast

from exactloo.base.errors import ExactlooError, unknown
from exactloo.model.quantities import QUANTITIES, Quantity
from exactloo.model.schemes import (
    Bootstrap,
    HeldOut,
    Holdout,
    KFold,
    LeaveOneOut,
    LeavePOut,
    Repeated,
    Split,
    Stratified,
)
from exactloo.model.statistics import HELD_OUT_ERROR

Summary: TypeAlias = Literal["", "mean", "var", "risk", "discordant", "folds"]
"""What is taken of an estimator's folds. Without a summary, their predictions are
pooled."""


class Operand(NamedTuple):
    learners: tuple[str, ...]
    """The names of no learner, of one, or of two whose difference is meant."""
    definition: Quantity
    """For one learner, under the error rate, and without the summary."""
    summary: Summary


_OPERAND: Final = r"(?:(\w+)\.|\((\w+) *- *(\w+)\)\.)?(\w+)"
_NAME: Final = re.compile(f"{_OPERAND}(?: *- *{_OPERAND})?")
_ESTIMATOR: Final = re.compile(
    r"(?:loo|split"
    r"|(kfold|stratified|lpo|holdout)_([0-9]{1,99})"
    r"|(repeated|shuffle)_([0-9]{1,99})_([0-9]{1,99}))"
    r"(?:_(mean|var|risk|discordant|folds))?"
)

_RESAMPLED: Final = re.compile(r"(bootstrap|b632|b632plus)_([0-9]{1,99})")

_ONE_RUN: Final[dict[str, Callable[[int], HeldOut]]] = {
    "kfold": KFold,
    "stratified": Stratified,
    "lpo": LeavePOut,
    "holdout": Holdout,
    "repeated": KFold,
    "shuffle": Holdout,
}
"""For each family of estimators, what makes one run from the name's first number."""

_FAMILIES: Final = (
    "kfold_K",
    "kfold_K_mean",
    "stratified_K",
    "stratified_K_mean",
    "lpo_P",
    "holdout_N",
    "repeated_K_10",
    "shuffle_N_10",
    "split",
)

_OTHER_NAMES: Final = {
    ours: f"({others})(error|risk|estimate|cv|crossvalidation)?"
    for ours, others in {
        "train": "resub|resubstitution|apparent|empirical|training|insample",
        "true": "generali[sz]ation|population|risk|test|actual|outofsample",
        "loo": "leaveoneout|loo|deleted|jackknife",
        "kfold_K": "k?fold|cv|crossvalidation",
        "stratified_K": "stratified(k?fold)?",
        "repeated_K_10": "repeated(k?fold)?",
        "shuffle_N_10": "shuffle(split)?|montecarlo",
        "bootstrap": "oob|outofbag|boot|(loo|leaveoneout)bootstrap",
        "lpo_P": "leavep?out|lpo",
        "holdout_N": "holdout|validation|traintestsplit",
    }.items()
}
"""What the field also calls some quantities, as patterns for a name's letters in lower
case. These names are not accepted, but the error for an unknown name suggests ours."""


def is_quantity(name: str) -> bool:
    """Whether the name has a quantity's form. Its number may still be refused."""
    words = [word for _, word in _split(name)]
    return bool(words) and all(map(_is_known, words))


def operands_of(name: object, cv: HeldOut | None = None) -> tuple[Operand, ...]:
    """The name's one or two operands, or an error that says what is wrong with it.

    `cv` is the scheme of "split".
    """
    if not (isinstance(name, str) and is_quantity(name)):
        raise _unknown(name)
    return tuple(_operand(name, *parts, cv or Split()) for parts in _split(name))


def name_of(scheme: HeldOut) -> str:
    """The name of an estimator of one run, whose folds are pooled."""
    for family, kind in _ONE_RUN.items():
        if is_dataclass(scheme) and type(scheme) is kind:
            return f"{family}_{astuple(scheme)[0]}"
    assert scheme == LeaveOneOut()
    return "loo"


def in_one_run(name: str) -> list[tuple[str, bool]]:
    """Each operand's name for one run of a repeated estimator, and whether it had one.

    >>> in_one_run("a.repeated_5_10_mean-true")
    [('a.kfold_5_mean', True), ('a.true', False)]
    """
    found = []
    for learners, word in _split(name):
        prefix = ("", "{}.", "({}-{}).")[len(learners)].format(*learners)
        single = re.sub(r"^repeated(_\d+)_\d+", r"kfold\1", word)
        single = re.sub(r"^shuffle(_\d+)_\d+", r"holdout\1", single)
        found.append((prefix + single, single != word))
    return found


def in_lower_case(name: str) -> str:
    """A name from the command line or a table's column. Learners keep their case.

    >>> in_lower_case("(SVM-kNN).LOO-SVM.True")
    '(SVM-kNN).loo-SVM.true'
    """
    learners_or_word = r"(\(\w+ *- *\w+\)\.|\w+\.)|\w+"
    return re.sub(learners_or_word, lambda found: found[1] or found[0].lower(), name)


def _is_known(word: str) -> bool:
    if word in QUANTITIES:
        return True
    return bool(_ESTIMATOR.fullmatch(word) or _RESAMPLED.fullmatch(word))


def _split(name: str) -> list[tuple[tuple[str, ...], str]]:
    """The learners and the last word of each operand, or nothing for another form.

    A second operand that names no learner is for those of the first, as in
    "a.loo-true".
    """
    match = _NAME.fullmatch(name)
    if not match:
        return []
    first_learners = tuple(filter(None, match.group(1, 2, 3)))
    second_learners = tuple(filter(None, match.group(5, 6, 7)))
    operands = [(first_learners, match[4])]
    if match[8]:
        operands.append((second_learners or first_learners, match[8]))
    return operands


def _operand(name: str, learners: tuple[str, ...], word: str, cv: HeldOut) -> Operand:
    if len(set(learners)) < len(learners):
        raise ExactlooError(
            f"{name!r} compares a learner with itself; give that learner under two "
            "names"
        )
    if match := _RESAMPLED.fullmatch(word):
        resamples = int(match[2])
        if not resamples:
            raise ExactlooError(f"{name!r} needs at least 1 resample")
        definition = replace(QUANTITIES[match[1]], scheme=Bootstrap(resamples))
        return Operand(learners, definition, "")
    if word in QUANTITIES:
        return Operand(learners, QUANTITIES[word], "")
    match = _ESTIMATOR.fullmatch(word)
    assert match
    scheme = cv if word.startswith("split") else _estimator(name, match)
    summary = cast(Summary, match[6] or "")
    if summary == "var" and isinstance(scheme, Holdout):
        raise ExactlooError(
            f"{name!r} is a variance over folds, but a holdout has only one fold"
        )
    if summary == "discordant" and len(learners) < 2:
        raise ExactlooError(
            f"{name!r} compares two learners, so write it as '(a-b).{word}'"
        )
    definition = Quantity(scheme, (HELD_OUT_ERROR,), is_linear=True)
    return Operand(learners, definition, summary)


def _estimator(name: str, match: re.Match[str]) -> HeldOut:
    """The scheme of a word that matches `_ESTIMATOR`."""
    family = match[1] or match[3]
    if not family:
        return LeaveOneOut()
    number = int(match[2] or match[4])
    scheme = _ONE_RUN[family](number)
    if isinstance(scheme, KFold) and number < 2:
        raise ExactlooError(
            f"{name!r} needs at least 2 folds: one to test on, and one to train on"
        )
    if number < 1:
        raise ExactlooError(f"{name!r} must hold out at least 1 example")
    if not match[5]:
        return scheme
    runs = int(match[5])
    if not runs:
        raise ExactlooError(f"{name!r} needs at least 1 run")
    assert isinstance(scheme, KFold | Holdout)
    return Repeated(scheme, runs)


def _unknown(name: object) -> ExactlooError:
    """The error for an unknown name, with a suggestion that can be used as it is.

    So families are offered with the name's own number, or else 5: "kfold3" gets
    "kfold_3", not "kfold_K".
    """
    parts = re.match(r"([\w()-]+\.)?(.*)", str(name), re.DOTALL)
    assert parts
    prefix, text = parts.groups("")
    digits = re.search("[1-9][0-9]{0,8}", text)
    number = digits[0] if digits else "5"
    examples = [re.sub("[KPN]", number, family) for family in _FAMILIES]
    meant = _our_name_for(text.lower().removesuffix("-true"))
    if meant:
        meant = prefix + re.sub("[KPN]", number, meant)
        if text.endswith("-true"):
            meant += "-true"
    return ExactlooError(
        f"{unknown('quantity', name, [*QUANTITIES, *examples], meant)} (those with a "
        "number take any other; an estimator may end in _mean, _var or _risk; and "
        "'loo-true' or any other difference is a quantity)"
    )


def _our_name_for(text: str) -> str | None:
    if "632+" in text:
        return "b632plus"
    letters = re.sub("[^a-z]", "", text)
    for ours, others in _OTHER_NAMES.items():
        if re.fullmatch(others, letters):
            return ours
    return None
