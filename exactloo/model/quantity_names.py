"""The names that users write in `of=`, such as "kfold_5-true" and "(a-b).loo_var".

A name is one *operand*, or the difference of two. An operand may start with the name of
a learner, or with the difference of two learners. An estimator may end in a `Summary`.

>>> [(each.learners, each.definition.scheme, each.summary) for each in operands_of("a.kfold_5_var-b.true")]
[(('a',), KFold(k=5, mean=False), 'var'), (('b',), None, '')]
"""

import re
from dataclasses import replace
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
    Stratified,
)
from exactloo.model.statistics import HELD_OUT_ERROR

Summary: TypeAlias = Literal["", "mean", "var", "risk", "discordant"]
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
    r"(?:loo|(kfold|stratified|lpo|holdout)_([0-9]{1,99})|(repeated|shuffle)_([0-9]{1,99})_([0-9]{1,99}))"
    r"(?:_(mean|var|risk|discordant))?"
)

_RESAMPLED: Final = re.compile(r"(bootstrap|b632)_([0-9]{1,99})")

_FAMILIES: Final = (
    "kfold_K",
    "kfold_K_mean",
    "stratified_K",
    "stratified_K_mean",
    "lpo_P",
    "holdout_N",
    "repeated_K_10",
    "shuffle_N_10",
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
    """Whether the name has the form of a quantity's. Its number may still be refused,
    as in "kfold_1"."""
    words = [word for _, word in _split(name)]
    return bool(words) and all(
        word in QUANTITIES or _ESTIMATOR.fullmatch(word) or _RESAMPLED.fullmatch(word)
        for word in words
    )


def operands_of(name: object) -> tuple[Operand, ...]:
    """The name's one or two operands, or an error that says what is wrong with the
    name."""
    if not (isinstance(name, str) and is_quantity(name)):
        raise _unknown(name)
    return tuple(_operand(name, learners, word) for learners, word in _split(name))


def in_one_run(name: str) -> list[tuple[str, bool]]:
    """Each operand's name with one run in place of a repeated estimator, and whether it
    had one.

    >>> in_one_run("a.repeated_5_10_mean-true")
    [('a.kfold_5_mean', True), ('a.true', False)]
    """
    found = []
    for learners, word in _split(name):
        prefix = ("", "{}.", "({}-{}).")[len(learners)].format(*learners)
        single = re.sub(
            r"^shuffle(_\d+)_\d+",
            r"holdout\1",
            re.sub(r"^repeated(_\d+)_\d+", r"kfold\1", word),
        )
        found.append((prefix + single, single != word))
    return found


def in_lower_case(name: str) -> str:
    """A name from the command line or a table's column, with only the learners' names
    left as written.

    >>> in_lower_case("(SVM-kNN).LOO-SVM.True")
    '(SVM-kNN).loo-SVM.true'
    """
    return re.sub(
        r"(\(\w+ *- *\w+\)\.|\w+\.)|\w+", lambda word: word[1] or word[0].lower(), name
    )


def _split(name: str) -> list[tuple[tuple[str, ...], str]]:
    """The learners and the last word of each operand, or nothing if the name has
    another form.

    A second operand that names no learner is for those of the first, as in
    "a.loo-true".
    """
    if not (match := _NAME.fullmatch(name)):
        return []
    first, second = (
        tuple(filter(None, match.group(*groups))) for groups in ((1, 2, 3), (5, 6, 7))
    )
    return (
        [(first, match[4]), (second or first, match[8])]
        if match[8]
        else [(first, match[4])]
    )


def _operand(name: str, learners: tuple[str, ...], word: str) -> Operand:
    if len(set(learners)) < len(learners):
        raise ExactlooError(
            f"{name!r} compares a learner with itself; give that learner under two "
            "names"
        )
    if match := _RESAMPLED.fullmatch(word):
        if not int(match[2]):
            raise ExactlooError(f"{name!r} needs at least 1 resample")
        return Operand(
            learners, replace(QUANTITIES[match[1]], scheme=Bootstrap(int(match[2]))), ""
        )
    if word in QUANTITIES or not (match := _ESTIMATOR.fullmatch(word)):
        return Operand(learners, QUANTITIES[word], "")
    family = match[1] or match[3]
    number = int(match[2] or match[4] or 1)
    runs = match[5]
    summary = cast(Summary, match[6] or "")
    scheme: HeldOut = LeaveOneOut()
    if family in ("kfold", "stratified", "repeated"):
        if number < 2:
            raise ExactlooError(
                f"{name!r} needs at least 2 folds: one to test on, and one to train on"
            )
        scheme = (Stratified if family == "stratified" else KFold)(number)
    elif family:
        if number < 1:
            raise ExactlooError(f"{name!r} must hold out at least 1 example")
        scheme = (LeavePOut if family == "lpo" else Holdout)(number)
    if isinstance(scheme, KFold | Holdout) and runs:
        if not int(runs):
            raise ExactlooError(f"{name!r} needs at least 1 run")
        scheme = Repeated(scheme, int(runs))
    if summary == "var" and family == "holdout":
        raise ExactlooError(
            f"{name!r} is a variance over folds, but a holdout has only one fold"
        )
    if summary == "discordant" and len(learners) < 2:
        raise ExactlooError(
            f"{name!r} compares two learners, so write it as '(a-b).{word}'"
        )
    return Operand(
        learners, Quantity(scheme, (HELD_OUT_ERROR,), is_linear=True), summary
    )


def _unknown(name: object) -> ExactlooError:
    """The error for an unknown name, with a suggestion that can be used as it is.

    So families are offered with the name's own number, or else 5: "kfold3" gets
    "kfold_3", not "kfold_K".
    """
    prefix, text = cast(
        re.Match[str], re.match(r"([\w()-]+\.)?(.*)", str(name), re.DOTALL)
    ).groups("")
    number = found[0] if (found := re.search("[1-9][0-9]{0,8}", text)) else "5"
    examples = [re.sub("[KPN]", number, family) for family in _FAMILIES]
    words = re.sub("[^a-z]", "", text.lower().removesuffix("-true"))
    meant = next(
        (ours for ours, others in _OTHER_NAMES.items() if re.fullmatch(others, words)),
        None,
    )
    if meant:
        meant = prefix + re.sub("[KPN]", number, meant)
        meant += "-true" if text.endswith("-true") else ""
    return ExactlooError(
        f"{unknown('quantity', name, [*QUANTITIES, *examples], meant)} (those with a "
        "number take any other; an estimator may end in _mean, _var or _risk; and "
        "'loo-true' or any other difference is a quantity)"
    )
