"""The estimator that `cv` defines, with the meaning that it has in scikit-learn.

`CrossValidation.checked` finds the plainest scheme that has the user's fits:

| `cv` | Its scheme |
|---|---|
| a number, or an unshuffled `StratifiedKFold` | `Stratified` |
| a list, or a splitter that never looks at the labels | `Folds` |
| either, if it has just the fits of `KFold`, `LeaveOneOut`, ... | that scheme |
| a splitter that looks at the labels | `Splitter` |
| a random splitter without a seed | `RandomSplitter` |

A *splitter* is any object with scikit-learn's method `split(X, y, groups)`. Nothing
here imports scikit-learn.
"""

import copy
import math
import reprlib
import threading
import warnings
from collections.abc import Hashable, Iterable, Iterator, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from numbers import Integral
from typing import Any, ClassVar, Final, NamedTuple, NoReturn, TypeAlias

import numpy as np

from exactloo.base.column import Array
from exactloo.base.errors import ExactlooError, TooFewExamples, TooLarge, warn
from exactloo.base.fingerprint import fingerprint
from exactloo.base.spelling import caller, spelt
from exactloo.base.text import count_text, counted
from exactloo.io.rows import RowList
from exactloo.model.sample import Sample, Source
from exactloo.model.samplings import Sampling
from exactloo.model.schemes import (
    MOST_WEIGHT,
    Fit,
    HeldOut,
    Holdout,
    KFold,
    LeaveOneOut,
    LeavePOut,
    Stratified,
    holding_out,
)

CV: TypeAlias = Any
"""The argument `cv`: None, a number, a splitter, or pairs of (train, test) indices."""

Pair: TypeAlias = tuple[Array, Array]
"""The trained and the tested positions of one fit."""

_MOST_POSITIONS: Final = 2**25
"""In all the training sets and folds of a `cv` together."""
_MOST_FITS: Final = 2**14
"""Listing more would take over a second."""

_ANSWER_NANOSECONDS: Final = 100_000
_FOLD_NANOSECONDS: Final = 80_000
_POSITION_NANOSECONDS: Final = 50
"""One answer of a splitter; and what each fold, and each row of each fold, adds."""

_IGNORING_GROUPS: Final = (
    "KFold",
    "PredefinedSplit",
    "RepeatedKFold",
    "RepeatedStratifiedKFold",
    "ShuffleSplit",
    "StratifiedKFold",
    "StratifiedShuffleSplit",
    "TimeSeriesSplit",
)

_ASKING: Final = threading.RLock()
"""Held while a splitter's warnings are hidden, since threads share their filters."""


@dataclass(frozen=True)
class Folds(HeldOut):
    """A list of fits that is the same for every sample of m examples."""

    m: int
    tested: tuple[tuple[int, ...], ...]
    trained: tuple[tuple[int, ...] | None, ...]
    """None for a fit that is trained on all positions outside its fold, in order."""
    mean: bool = False
    """Whether the weights make the estimate the mean of the folds' error rates."""

    is_checked: ClassVar[bool] = True

    @classmethod
    def of(cls, pairs: Sequence[Pair], m: int) -> "Folds":
        tested = tuple(tuple(test.tolist()) for _, test in pairs)
        trained = tuple(
            None if _is_rest(train, test, m) else tuple(train.tolist())
            for train, test in pairs
        )
        return cls(m, tested, trained)

    def fits_on(self, ys: Sequence[int]) -> Iterator[Fit]:
        for trained, tested in zip(self.trained, self.tested, strict=True):
            weight = self.weight_of_fold(len(tested))
            if trained is None:
                yield holding_out(tested, self.m, weight)
            else:
                yield Fit(trained, tested, weight)

    def weight_of_fold(self, size: int) -> int:
        """`Fit.weight`, for a fold of this size."""
        return self._common_size // size if self.mean else 1

    @cached_property
    def _common_size(self) -> int:
        return math.lcm(*map(len, self.tested))

    @cached_property
    def fold_of(self) -> Array | None:
        """`[position]`: its fold, if the fits are a partition, and else None.

        In a partition each position is tested once, and trains all the other fits.
        """
        positions = np.concatenate(self.tested)
        if any(self.trained) or sorted(positions) != list(range(self.m)):
            return None
        fold_of = np.empty(self.m, np.int64)
        for fold, tested in enumerate(self.tested):
            fold_of[list(tested)] = fold
        return fold_of

    def least_m(self, classes: int) -> int:
        return self.m

    def on(self, m: int, label_sizes: Sequence[int]) -> HeldOut:
        _check_size(self.m, m)
        return self

    def averaged(self, m: int) -> HeldOut:
        has_equal_folds = len(self.fold_sizes(m)) == 1
        total_weight = self._common_size * len(self.tested)
        if has_equal_folds or total_weight >= MOST_WEIGHT:
            return self
        return replace(self, mean=True)

    def simplest(self) -> HeldOut:
        """The named scheme that has these very fits, if any. It has faster methods."""
        m = self.m
        folds = len(self.tested)
        if any(self.trained) or folds > m:
            return self
        named: HeldOut = KFold(folds) if folds > 1 else Holdout(len(self.tested[0]))
        named_folds = tuple(tuple(fit.tested) for fit in named.fits_on([0] * m))
        return named.on(m, ()) if self.tested == named_folds else self


class _Unseen:
    """Stands for data that a splitter may count, but not read."""

    def __init__(self, rows: int) -> None:
        self.shape = (rows,)
        self.was_read = False

    def __len__(self) -> int:
        return self.shape[0]

    def __getitem__(self, *_: Any, **__: Any) -> NoReturn:
        self.was_read = True
        raise LookupError

    __array__ = __iter__ = __eq__ = __getitem__


@dataclass(frozen=True, eq=False)
class Asker:
    """A user's splitter, with all that it is given apart from the labelling."""

    splitter: Any
    m: int
    features: Any
    """A row for each position. None on a problem, whose points are drawn."""
    labels: Array
    """What stands for each label."""
    groups: Array | None
    """None too for a splitter that would only warn that it ignores them."""

    @classmethod
    def of(cls, splitter: Any, source: Source, m: int) -> "Asker":
        name = class_in_sklearn(splitter)
        to_array = _for_sklearn if name else _as_array
        features = None
        groups = None
        if isinstance(source, Sample) and (rows := source._rows):
            features = _features_of(source, rows)
            if rows.groups is not None and name not in _IGNORING_GROUPS:
                groups = to_array(rows.group_names)[rows.groups]
        return cls(splitter, m, features, to_array(source.labels), groups)

    def pairs(self, ys: Sequence[int] | Array, seed: int | None = None) -> list[Pair]:
        """The checked fits on these labels. A seed replaces its `random_state`."""
        with _ASKING, warnings.catch_warnings(action="ignore"):
            return self._asked(self.labels[np.asarray(ys)], seed)

    def first_pairs(self, ys: Array, seed: int | None) -> list[Pair]:
        """`pairs`, with the splitter's warnings, which later answers would repeat."""
        with warnings.catch_warnings(record=True, action="always") as caught:
            pairs = self._asked(self.labels[ys], seed)
        for message in dict.fromkeys(str(each.message) for each in caught):
            warn(f"cv, {_title_of(self.splitter)}, warns: {message}")
        return pairs

    def pairs_without_labels(self) -> list[Pair] | None:
        """The fits, if the splitter can list them without looking at the labels."""
        unseen = _Unseen(self.m)
        try:
            with warnings.catch_warnings(action="ignore"):
                pairs = self._asked(unseen, None)
        except ExactlooError:
            return None
        return None if unseen.was_read else pairs

    def _asked(self, y: Any, seed: int | None) -> list[Pair]:
        splitter = self.splitter
        x = _Unseen(self.m) if self.features is None else self.features
        try:
            if seed is not None:
                splitter = copy.copy(splitter)
                object.__setattr__(splitter, "random_state", seed)  # It may be frozen.
            return checked_pairs(splitter.split(x, y, groups=self.groups), self.m)
        except ExactlooError:
            raise
        except Exception as error:  # A user's code may raise anything.
            raise self._failure(error, x) from error

    def _failure(self, error: Exception, x: Any) -> ExactlooError:
        subject = f"cv, {_title_of(self.splitter)},"
        if isinstance(x, _Unseen) and x.was_read:
            return ExactlooError(
                f"{subject} reads the features, so it needs a given sample, and not a "
                "problem"
            )
        advice = ""
        if self.groups is None and _is_about_groups(error):
            advice = f" Make a sample with {spelt(groups=...)}"
        elif self.features is None:
            advice = (
                f" (on a problem, {spelt(class_sizes=...)} fixes the classes' sizes)"
            )
        return ExactlooError(f"{subject} cannot split these rows: {error}{advice}")


def _is_about_groups(error: Exception) -> bool:
    """Whether scikit-learn's error is one of those that a lack of groups causes."""
    return "'groups' parameter" in str(error) or "number of groups" in str(error)


@dataclass(frozen=True)
class Splitter(HeldOut):
    """A splitter that is asked again for each labelling.

    The labels may decide the sizes of its folds too. So `fold_sizes` has every size,
    and `test_count` is only typical unless the scheme `is_pooled`.
    """

    asker: Asker | None
    """None in a result that was read from a file."""
    m: int
    sizes: tuple[tuple[int, int], ...]
    """Of each fit's training set and fold, on one labelling."""
    is_pooled: bool = True
    """Whether some quantity pools the folds, and so needs a fixed number of tests."""
    nanoseconds: int = field(default=0, compare=False)
    """About how long one answer takes."""

    reads_labels: ClassVar[bool] = True
    is_checked: ClassVar[bool] = True

    def fits_on(self, ys: Sequence[int]) -> Iterator[Fit]:
        return self.fits_from(ys, None)

    def fits_from(self, ys: Sequence[int], seed: int | None) -> Iterator[Fit]:
        """`pairs`, as fits."""
        for train, test in self.pairs(ys, seed):
            if _is_rest(train, test, self.m):
                yield holding_out(test.tolist(), self.m)
            else:
                yield Fit(train.tolist(), test.tolist())

    def pairs(self, ys: Sequence[int] | Array, seed: int | None = None) -> list[Pair]:
        """The fits on these labels, as arrays. Only a `RandomSplitter` takes a seed."""
        if self.asker is None:
            raise ExactlooError("a saved result names its splitter, but cannot run it")
        pairs = self.asker.pairs(ys, seed)
        if len(pairs) != len(self.sizes):
            raise ExactlooError(
                f"cv gives {counted(len(self.sizes), 'fold')} for one labelling and "
                f"{len(pairs)} for another, but their number must not change"
            )
        tests = sum(len(test) for _, test in pairs)
        if self.is_pooled and tests != self.test_count(self.m):
            raise ExactlooError(
                f"cv tests {counted(self.test_count(self.m), 'row')} for one labelling "
                f"and {tests} for another, so its folds cannot be pooled; ask for "
                "'split_mean'"
            )
        return pairs

    def folds_on(self, ys: Array) -> Folds:
        """Its fits, for a sample whose labels are always these."""
        return Folds.of(self.pairs(ys), self.m)

    @cached_property
    def digest(self) -> str:
        """For a checkpoint: of the splitter's code and settings, and of what it is
        given beyond the sample's points and labels."""
        assert self.asker
        index = list(map(str, getattr(self.asker.features, "index", ())))
        try:
            return fingerprint((self.asker.splitter, self.asker.groups, index))
        # An object's own way of telling its state may raise anything.
        except Exception as error:
            raise ExactlooError(
                "a checkpoint could not tell whether cv has changed, since it reads an "
                f"object that hides its state ({error})"
            ) from error

    def fit_count(self, m: int) -> int:
        return len(self.sizes)

    def test_count(self, m: int) -> int:
        return sum(tested for _, tested in self.sizes)

    def total_weight(self, m: int) -> int:
        return self.test_count(m)

    def fold_sizes(self, m: int) -> set[int]:
        return set(range(1, m + 1))

    def training_sizes(self, m: int) -> set[int]:
        return {trained for trained, _ in self.sizes}

    def least_m(self, classes: int) -> int:
        return self.m

    def on(self, m: int, label_sizes: Sequence[int]) -> HeldOut:
        _check_size(self.m, m)
        return self


@dataclass(frozen=True)
class RandomSplitter(Splitter):
    """A splitter that shuffles, and has no seed. A simulation seeds each answer."""

    def fits_on(self, ys: Sequence[int]) -> Iterator[Fit]:
        raise ExactlooError(self.why_not_exact())

    def why_not_exact(self) -> str:
        """The refusal of an exact call."""
        assert self.asker
        splitter = self.asker.splitter
        advice = "give it a random_state"
        if name := _averaging_name(splitter, self.sizes, self.m):
            advice += (
                f", or leave cv out and ask for {name!r}, which averages over its "
                "shuffles"
            )
        return (
            f"cv, {_title_of(splitter)}, is random and has no fixed seed, so it has no "
            f"one exact answer; {advice}"
        )


class CrossValidation(NamedTuple):
    """A call's `cv`, once checked. It serves as `cv` again, for the same rows."""

    scheme: HeldOut
    title: str
    """What a result's view calls it."""

    @classmethod
    def checked(cls, cv: CV, sampling: Sampling, is_pooled: bool) -> "CrossValidation":
        """From a user's argument. See `Splitter.is_pooled`."""
        source = sampling.source
        if isinstance(source, Sample) and source._rows is None:
            raise _without_rows(cv)
        if isinstance(cv, cls):
            return cv
        if isinstance(cv, Integral) and not isinstance(cv, bool):
            return cls(_stratified(int(cv), sampling), f"{cv} stratified folds")
        if hasattr(cv, "split") and not isinstance(cv, str | bytes | type):
            return cls(_of_splitter(cv, sampling, is_pooled), _title_of(cv))
        if isinstance(cv, str | bytes) or not isinstance(cv, Iterable):
            raise ExactlooError(
                "cv must be a number of folds, a splitter such as KFold(5), or a list "
                f"of (train, test) indices, not {reprlib.repr(cv)}"
            )
        pairs = checked_pairs(cv, sampling.m)
        scheme = Folds.of(pairs, sampling.m).simplest()
        return cls(scheme, counted(len(pairs), "given fold"))


def partition_of(scheme: object, m: int) -> Array | None:
    """`[position]`: its fold, if the scheme's fits are a fixed partition, or None."""
    if type(scheme) is Folds:
        return scheme.fold_of
    if type(scheme) is LeaveOneOut:
        return np.arange(m)
    if type(scheme) is KFold:
        sizes = [len(fit.tested) for fit in scheme.fits_on([0] * m)]
        return np.repeat(np.arange(scheme.k), sizes)
    return None


def in_random_order(scheme: HeldOut, sampling: Sampling) -> HeldOut:
    """A named scheme with the same law, if the examples' order is random and unread.

    It then matters only how large the folds of a partition are.
    """
    m = sampling.m
    if type(scheme) is Splitter and scheme.asker:
        is_stratified = class_in_sklearn(scheme.asker.splitter) == "StratifiedKFold"
        return Stratified(len(scheme.sizes)) if is_stratified else scheme
    if type(scheme) is not Folds:
        return scheme
    fits = scheme.fits_on(())
    pairs = [(np.sort(fit.trained), np.array(fit.tested)) for fit in fits]
    unordered = Folds.of(pairs, m)
    if any(unordered.trained):  # Some fit is not trained on all the other rows.
        return scheme
    sizes = scheme.fold_sizes(m)
    if len(pairs) == 1:
        return Holdout(*sizes)
    is_even = max(sizes) - min(sizes) <= 1
    if is_even and unordered.fold_of is not None:
        return KFold(len(pairs))
    return scheme


# Checking a list of fits.


def checked_pairs(pairs: Iterable[Any], m: int) -> list[Pair]:
    """The (train, test) indices as arrays, or an error that names the fold at fault."""
    checked = []
    positions = 0
    for number, pair in enumerate(pairs):
        if isinstance(pair, Integral):
            raise ExactlooError(
                "each fold of cv must be a pair of (train, test) indices, not a "
                "number; for a list of each row's fold, pass PredefinedSplit(list), or "
                f"read it as a column with {spelt(folds=...)}"
            )
        try:
            train, test = pair
        except (TypeError, ValueError):
            raise ExactlooError(
                f"fold {number} of cv must be a pair of (train, test) indices, not "
                f"{reprlib.repr(pair)}"
            ) from None
        train = _positions(train, m, f"the training set of fold {number} of cv")
        test = _positions(test, m, f"the test set of fold {number} of cv")
        checked.append((train, test))
        positions += len(train) + len(test)
        if positions > _MOST_POSITIONS or len(checked) > _MOST_FITS:
            raise TooLarge(
                f"cv has over {counted(number, 'fold')} of {counted(m, 'row')}, which "
                "are too many to list; use fewer folds"
            )
    if not checked:
        raise ExactlooError("cv has no folds; a generator gives its folds only once")
    return checked


def _positions(given: Any, m: int, subject: str) -> Array:
    """Indices, or a mask of the rows."""
    try:
        array = np.asarray(given)
    except ValueError:  # It is ragged.
        array = np.asarray(None)
    if array.shape == (m,) and array.dtype == bool:
        array = np.flatnonzero(array)
    if array.shape == (0,):
        raise ExactlooError(f"{subject} is empty")
    if array.ndim != 1 or array.dtype.kind not in "iu":
        raise ExactlooError(
            f"{subject} must list indices of rows, or be a mask of all {m}, not "
            f"{reprlib.repr(given)}"
        )
    for index in array.min(), array.max():
        if not 0 <= index < m:
            raise ExactlooError(
                f"{subject} has the index {index}, which is out of range: the "
                f"{counted(m, 'row')} are numbered from 0 to {m - 1}"
            )
    if len(array) > m:
        raise ExactlooError(
            f"{subject} has {len(array)} indices, but may have at most as many as the "
            f"{counted(m, 'row')}"
        )
    return array.astype(np.int64)


def _is_rest(train: Array, test: Array, m: int) -> bool:
    """Whether `train` is all positions outside `test`, in order, and none repeats."""
    if len(train) + len(test) != m:
        return False
    is_trained = np.ones(m, bool)
    is_trained[test] = False
    return np.array_equal(train, np.flatnonzero(is_trained))


def _check_size(own: int, m: int) -> None:
    if m != own:
        raise TooFewExamples(f"has folds for m = {own}, and not {count_text(m)}")


# A number of folds.


def _stratified(k: int, sampling: Sampling) -> Stratified:
    if k < 2:
        raise ExactlooError(
            f"cv must be at least 2 folds, one to test on and one to train on, not {k}"
        )
    if fault := _small_class(k, sampling):
        splitter = f"StratifiedKFold({k}), which lets some folds lack that class"
        raise _unstratified(fault, splitter, sampling)
    return Stratified(k)


def _small_class(k: int, sampling: Sampling) -> str:
    """What to say if a class that has examples cannot give one to every fold.

    If no class can, that is an error, as it is in scikit-learn.
    """
    sizes = sampling.label_sizes
    size = min(filter(None, sizes), default=k)
    if size >= k:
        return ""
    label = sampling.source.labels[sizes.index(size)]
    fault = (
        f"the class {label!r} has only {counted(size, 'row')}, so it is too small to "
        f"stratify into {count_text(k)} folds"
    )
    if max(sizes) < k:
        raise _unstratified(fault, f"KFold({k}), which does not stratify", sampling)
    return fault


def _unstratified(fault: str, splitter: str, sampling: Sampling) -> ExactlooError:
    """The refusal, with a splitter that Python can give in place of `cv`."""
    way = splitter
    if caller() != "python":
        way = f"{spelt(cv=...)} with a column of fold numbers"
    if 1 not in sampling.label_sizes:
        way = f"fewer folds, or {way}"
    return ExactlooError(f"{fault}; use {way}")


# Splitters.


def _of_splitter(splitter: Any, sampling: Sampling, is_pooled: bool) -> HeldOut:
    m = sampling.m
    if named := _named_scheme(splitter, sampling):
        return named
    if m > _MOST_POSITIONS:
        raise TooLarge(f"the folds of cv are too long to list at m = {count_text(m)}")
    asker = Asker.of(splitter, sampling.source, m)
    ys = _some_labelling(sampling)
    seed = 0 if _lacks_seed(splitter) else None
    pairs = asker.first_pairs(ys, seed)
    sizes = tuple((len(train), len(test)) for train, test in pairs)
    per_fold = _FOLD_NANOSECONDS + m * _POSITION_NANOSECONDS
    nanoseconds = _ANSWER_NANOSECONDS + len(pairs) * per_fold
    folds = Folds.of(pairs, m)
    if Folds.of(asker.pairs(ys, seed), m) != folds:
        raise ExactlooError(
            f"cv, {_title_of(splitter)}, gave other folds when it was asked again; let "
            "each call of split start from an attribute random_state, or list its folds"
        )
    if seed is not None:
        return RandomSplitter(asker, m, sizes, is_pooled, nanoseconds)
    if _ignores_labelling(asker, folds):
        return folds.simplest()
    return Splitter(asker, m, sizes, is_pooled, nanoseconds)


def _ignores_labelling(asker: Asker, folds: Folds) -> bool:
    """Whether the splitter, which gave these folds once, gives them every time."""
    if class_in_sklearn(asker.splitter) == "StratifiedGroupKFold":
        return True  # It reads each group's numbers of labels, which permutations keep.
    blind = asker.pairs_without_labels()
    return blind is not None and Folds.of(blind, asker.m) == folds


def class_in_sklearn(splitter: Any) -> str:
    """The name of its very class, if that is scikit-learn's own."""
    kind = type(splitter)
    return kind.__name__ if kind.__module__.startswith("sklearn.") else ""


def _named_scheme(splitter: Any, sampling: Sampling) -> HeldOut | None:
    """The scheme that is known to have a splitter's fits, at any size."""
    match class_in_sklearn(splitter):
        case "LeaveOneOut" if sampling.m > 1:
            return LeaveOneOut()
        case "LeavePOut" if 0 < splitter.p < sampling.m:
            return LeavePOut(int(splitter.p))
        case "KFold" if not splitter.shuffle:
            return KFold(splitter.n_splits)
        case "StratifiedKFold" if not splitter.shuffle:
            if fault := _small_class(splitter.n_splits, sampling):
                warn(f"{fault}, and some will lack it")
            return Stratified(splitter.n_splits)
    return None


def _lacks_seed(splitter: Any) -> bool:
    """A generator is no fixed seed, since each answer moves it on."""
    is_random = hasattr(splitter, "random_state") and getattr(splitter, "shuffle", True)
    return bool(is_random) and not isinstance(splitter.random_state, Integral)


def _some_labelling(sampling: Sampling) -> Array:
    """The sample's own labels, or those of a likely sample of the problem."""
    source = sampling.source
    if isinstance(source, Sample) and source._rows:
        return source._rows.ys
    sizes = sampling.label_sizes
    if not sizes:
        label_weights = np.array(sampling.weights, object).sum(axis=0)
        ends = label_weights.cumsum() * sampling.m // sampling.total
        sizes = tuple(np.diff(ends, prepend=0))
    return np.repeat(np.arange(len(sizes)), sizes)


def _features_of(sample: Sample, rows: RowList) -> Any:
    """The X of a splitter: the rows of the user's frame, or an array."""
    frame = sample._frame
    if hasattr(frame, "iloc"):
        return frame.iloc[rows.xs].set_axis(rows.index)
    if frame is not None:
        return frame[rows.xs]
    try:
        table = np.array(sample.points)
    except ValueError:  # Stated points need not be alike.
        table = np.fromiter(sample.points, object)
    if table.dtype.kind == "U":  # Numbers beside words must stay numbers.
        table = np.array(sample.points, object)
    return table.reshape(len(table), -1)[rows.xs]


def _as_array(names: Sequence[Hashable]) -> Array:
    """The names of groups or labels. They stay objects if NumPy would merge some."""
    if all(isinstance(name, str | int | float | np.datetime64) for name in names):
        array = np.array(names)
        if array.dtype != object and len(np.unique(array)) == len(names):
            return array
    return np.fromiter(names, object)


def _for_sklearn(names: Sequence[Hashable]) -> Array:
    """`_as_array` for text and whole numbers, and otherwise the names' ranks.

    Scikit-learn's own splitters only sort the names, and take no others for classes.
    """
    array = _as_array(names)
    are_whole = array.dtype.kind == "f" and all(map(float.is_integer, array.tolist()))
    return array if are_whole or array.dtype.kind in "biU" else _ranks(names)


def _ranks(names: Sequence[Any]) -> Array:
    """Each name's place in sorted order, or in the given order if they have none."""
    try:
        ascending = sorted(range(len(names)), key=names.__getitem__)
    except TypeError:
        return np.arange(len(names))
    return np.argsort(ascending)


def _title_of(splitter: Any) -> str:
    """Its `repr` on one line, without any address, which would differ between runs."""
    text = " ".join(repr(splitter).split())
    if " at 0x" in text or len(text) > 120:
        return f"{type(splitter).__name__}(...)"
    return text


# Refusals.


def _averaging_name(splitter: Any, sizes: Sequence[tuple[int, int]], m: int) -> str:
    """Our quantity whose law is that of `split_mean` over the splitter's shuffles."""
    fits = len(sizes)
    trained, tested = sizes[0]
    if trained + tested < m:  # Ours are all trained on every other row.
        return ""
    match class_in_sklearn(splitter):
        case "KFold":
            return f"kfold_{fits}_mean"
        case "StratifiedKFold":
            return f"stratified_{fits}_mean"
        case "RepeatedKFold":
            return f"repeated_{fits // splitter.n_repeats}_{splitter.n_repeats}_mean"
        case "ShuffleSplit" if fits == 1:
            return f"holdout_{tested}"
        case "ShuffleSplit":
            return f"shuffle_{tested}_{fits}_mean"
    return ""


def _without_rows(cv: CV) -> ExactlooError:
    name = "stratified_5_mean"
    if isinstance(cv, Integral):
        name = f"stratified_{cv}_mean"
    elif class_in_sklearn(cv) == "StratifiedKFold":
        name = f"stratified_{cv.n_splits}_mean"
    elif class_in_sklearn(cv) == "KFold":
        name = f"kfold_{cv.n_splits}_mean"
    elif class_in_sklearn(cv) == "LeaveOneOut":
        name = "loo"
    return ExactlooError(
        "cv needs the order of the rows, and a sample that was made from counts has "
        "none; make it from data with one row for each example, or leave cv out and "
        f"ask for an estimator that averages over the shuffles, such as {name!r}"
    )
