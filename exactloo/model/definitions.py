"""What the names of one call mean together: its learners, its fits, its statistics.

A name alone does not settle its statistics. "kfold_5_mean" counts only mistakes if the
folds are equal and the score is the error rate, and needs each fold's score under F1.
`Definitions` always picks the plainest statistics that will do, since the fastest
methods serve only those.
"""

import operator
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import replace
from fractions import Fraction
from functools import reduce

import numpy as np

from exactloo.base.column import Array, Column, integers
from exactloo.base.errors import ExactlooError, TooFewExamples, unknown
from exactloo.model.problem import classes_in
from exactloo.model.quantities import Quantity, combined
from exactloo.model.quantity_names import Operand, Summary, operands_of
from exactloo.model.samplings import Sampling
from exactloo.model.schemes import (
    Bootstrap,
    Change,
    HeldOut,
    LeaveOneOut,
    Repeated,
    Scheme,
    Stratified,
)
from exactloo.model.scores import LossTable, Score
from exactloo.model.statistics import NO_INFORMATION_ERROR, Examples, Statistic, Term


class Definitions:
    """The quantities of one call. An error names any that is not defined."""

    def __init__(
        self,
        names: Sequence[str],
        learners: Sequence[str],
        score: Score,
        sampling: Sampling,
        cv: HeldOut | None = None,
    ) -> None:
        """`learners` has their names, if they have any. "split" means `cv`."""
        self._cv = cv
        self._known = learners
        self._score = score
        self._sampling = sampling
        self._m = sampling.m
        named = [(name, each) for name in names for each in operands_of(name, cv)]
        places = {place for pair in named for place in self._places(*pair)}
        self.learners = sorted(places)
        """The places, among the call's learners, of those that are fitted. Statistics
        index this list."""
        self._scheme = self._shared_scheme(named)
        bootstrap = self._shared_bootstrap(named)
        self._scores_differences = any(
            each.summary == "var" and len(each.learners) > 1 for _, each in named
        )
        self.weighs_beside_variance = False
        """Whether a difference of means over weighted folds stands beside the variance
        of a difference."""
        self.quantities = tuple(self._quantity(name) for name in names)
        self.schemes = self._all_schemes(bootstrap)
        """See `Request.schemes`."""

    def _places(self, name: str, operand: Operand) -> list[int]:
        known = self._known
        if not operand.learners:
            if len(known) > 1:
                raise ExactlooError(
                    f"there are several learners, so say which one {name!r} is for, as "
                    f"in '{known[0]}.{name}'"
                )
            return [0]
        for learner in operand.learners:
            if not known:
                raise ExactlooError(
                    f"{name!r} names the learner {learner!r}, but the call's learner "
                    f"has no name; give a mapping, such as {{{learner!r}: ...}}, or "
                    f"--learner {learner}=... to a command"
                )
            if learner not in known:
                complaint = unknown("learner", learner, known)
                raise ExactlooError(f"in {name!r}: {complaint}")
        return [known.index(learner) for learner in operand.learners]

    # The schemes.

    def _shared_scheme(self, named: Sequence[tuple[str, Operand]]) -> Scheme | None:
        """The one estimator or `Change`, apart from leave-one-out beside another."""
        names: dict[Scheme, str] = {}
        summaries = defaultdict(set)
        for name, operand in named:
            if scheme := self._scheme_of(name, operand):
                names[scheme] = name
                summaries[scheme].add(operand.summary)
        if len(names) > 1 and all(isinstance(scheme, HeldOut) for scheme in names):
            names.pop(LeaveOneOut(), None)
        if len(names) > 1:
            raise _clash(*list(names.values())[:2])
        shared = next(iter(names), None)
        if not isinstance(shared, HeldOut):
            return shared
        # Weighted folds give the mean of a linear score from the mistakes alone.
        if summaries[shared] == {"mean"} and self._score.is_linear:
            return shared.averaged(self._m)
        return shared

    def _shared_bootstrap(
        self, named: Sequence[tuple[str, Operand]]
    ) -> Bootstrap | None:
        schemes = (operand.definition.scheme for _, operand in named)
        bootstraps = {scheme for scheme in schemes if isinstance(scheme, Bootstrap)}
        if len(bootstraps) > 1 or (bootstraps and isinstance(self._scheme, Change)):
            raise ExactlooError(
                "a call takes one number of resamples, and no quantity of stability "
                "beside the bootstrap; ask for them in separate calls"
            )
        return next(iter(bootstraps), None)

    def _all_schemes(self, bootstrap: Bootstrap | None) -> tuple[Scheme, ...]:
        schemes = [self._scheme]
        examples = {
            statistic.examples
            for quantity in self.quantities
            for statistic in quantity.statistics
        }
        if Examples.LEFT_OUT in examples:
            schemes.append(LeaveOneOut())
        schemes.append(bootstrap)
        return tuple(scheme for scheme in schemes if scheme is not None)

    def _scheme_of(self, name: str, operand: Operand) -> HeldOut | Change | None:
        """An operand's estimator in its simplest form, or its `Change`."""
        scheme = operand.definition.scheme
        if isinstance(scheme, Bootstrap):
            return None
        if not isinstance(scheme, HeldOut):
            return scheme
        label_sizes = self._sampling.label_sizes
        # With fixed class sizes, `on` sees all that matters of the labels.
        classes = 1
        if scheme.reads_labels and not label_sizes:
            classes = classes_in(self._sampling.weights)
        least = scheme.least_m(classes)
        if isinstance(scheme, Stratified) and not label_sizes and self._m < least:
            raise TooFewExamples(
                f"{name!r} needs class_sizes, or m of at least {least}: a smaller "
                "sample may have more folds than any class has examples, which "
                "scikit-learn refuses too"
            )
        try:
            simplest = scheme.on(self._m, label_sizes)
        except ExactlooError as error:
            raise type(error)(f"{name!r} {error}") from None
        if self._m < least:
            raise TooFewExamples(
                f"m must be at least {least} for {name!r}, not {self._m}"
            )
        return simplest

    # The quantities.

    def _quantity(self, name: str) -> Quantity:
        operands = [self._operand(name, each) for each in operands_of(name, self._cv)]
        return _difference(operands)

    def _operand(self, name: str, operand: Operand) -> Quantity:
        learners = tuple(map(self.learners.index, self._places(name, operand)))
        scheme = self._scheme_of(name, operand)
        is_beside = scheme == LeaveOneOut() and scheme != self._scheme
        examples = Examples.LEFT_OUT if is_beside else Examples.HELD_OUT
        if operand.summary:
            assert isinstance(scheme, HeldOut)
            return self._summarised(name, operand.summary, scheme, examples, learners)
        if isinstance(scheme, Repeated) and not self._score.is_linear:
            runs = _recorded(Statistic(examples, Term.SCORE_OF_RUN, learners=learners))
            return self._scaled(runs, is_difference=len(learners) > 1)
        definition = operand.definition
        scored = [self._scored(name, definition, examples, each) for each in learners]
        return _difference(scored)

    def _summarised(
        self,
        name: str,
        summary: Summary,
        scheme: HeldOut,
        examples: Examples,
        learners: tuple[int, ...],
    ) -> Quantity:
        """What a name's ending takes of an estimator's folds."""
        if summary == "discordant":
            return _recorded(Statistic(examples, Term.DISCORDANCE, learners=learners))
        if summary == "risk":
            risks = _for_each(learners, examples, Term.RISK)
            return _difference([self._scaled(risk) for risk in risks])
        if summary == "folds":
            scores = _recorded(Statistic(examples, Term.EACH_SCORE, learners=learners))
            return self._scaled(scores, is_difference=len(learners) > 1)
        mean = self._mean_of_folds(scheme, examples, learners)
        if summary == "mean":
            return self._scaled(mean, is_difference=len(learners) > 1)
        folds = scheme.fit_count(self._m)
        if folds < 2:
            raise TooFewExamples(
                f"{name!r} is a variance over folds, but at m = {self._m} there is one "
                "fold"
            )
        factor = self._score.scale**2 * Fraction(folds, folds - 1)

        def variance(mean: Column, square: Column) -> Column:
            return (square - mean * mean) * factor

        square = self._mean_square_of_folds(scheme, examples, learners)
        return combined(variance, mean, square)

    def _scored(
        self, name: str, definition: Quantity, held_out: Examples, learner: int
    ) -> Quantity:
        """A definition in terms of mistakes, for this learner and the call's score."""
        if NO_INFORMATION_ERROR in definition.statistics:
            return self._from_errors(name, definition, learner)
        parts = []
        for statistic in definition.statistics:
            examples = statistic.examples
            if examples is Examples.HELD_OUT:
                examples = held_out
            own = replace(statistic, examples=examples, learners=(learner,))
            parts.append(self._in_place_of(name, own))
        return combined(definition.value, *parts, is_linear=definition.is_linear)

    def _from_errors(self, name: str, definition: Quantity, learner: int) -> Quantity:
        """A formula that holds only for error rates. Its accuracy is 1 less it."""
        self._require_mistakes(name)
        parts = []
        for statistic in definition.statistics:
            if statistic == NO_INFORMATION_ERROR:
                parts.append(self._no_information_error(learner))
            else:
                parts.append(_recorded(replace(statistic, learners=(learner,))))
        return self._scaled(combined(definition.value, *parts))

    def _no_information_error(self, learner: int) -> Quantity:
        """1 - sum_y p_y q_y, for the shares p of labels and q of f's predictions."""
        m = self._m
        labels = len(self._sampling.source.labels)

        def mean_of(table: Array) -> Quantity:
            losses = tuple(map(tuple, table.tolist()))
            return _losses(Examples.SAMPLE, losses, [learner])

        label, prediction = np.indices((labels, labels))
        if sizes := self._sampling.label_sizes:
            # A prediction is wrong on a known number of labels, so one sum will do.
            wrong = mean_of(m - integers(sizes)[prediction])
            return combined(lambda mean: mean * Fraction(1, m), wrong)
        # The last label's shares follow from the others, which keeps keys short.
        shares = [mean_of(label == y) for y in range(labels - 1)]
        shares += [mean_of(prediction == y) for y in range(labels - 1)]
        return combined(_chance_of_mismatch, *shares)

    def _require_mistakes(self, name: str) -> None:
        if self._score.kind not in ("error", "accuracy"):
            raise ExactlooError(
                f"{name!r} is about mistakes, so it takes no other scoring than "
                "'error' or 'accuracy'"
            )

    def _in_place_of(self, name: str, statistic: Statistic) -> Quantity:
        """What stands for a statistic of mistakes, under the call's score."""
        score = self._score
        if statistic.term is Term.DISCORDANCE:
            self._require_mistakes(name)
            # With two labels, fits that disagree are right and wrong.
            if len(self._sampling.source.labels) == 2:
                statistic = replace(statistic, term=Term.DISAGREEMENT)
            return _recorded(statistic)
        # One input in other units than the rest would give a wrong value.
        if statistic.table and score.given != "error":
            raise ExactlooError(
                f"{name!r} has losses of its own, so it takes no other scoring"
            )
        if statistic.table or statistic.term is Term.DISAGREEMENT:
            return _recorded(statistic)
        if statistic.term is Term.LOSS_GAP and not score.is_linear:
            raise ExactlooError(
                f"{name!r} compares losses example by example, so it needs a "
                f"scoring that is a mean loss, which {score.kind!r} is not"
            )
        parts = tuple(replace(statistic, table=table) for table in score.tables)
        raw = Quantity(None, parts, score.raw, score.is_linear)
        return self._scaled(raw, is_difference=statistic.term is Term.LOSS_GAP)

    def _mean_of_folds(
        self, scheme: HeldOut, examples: Examples, learners: tuple[int, ...]
    ) -> Quantity:
        """The mean of the folds' raw scores, or of their differences."""
        score = self._score
        if scheme == LeaveOneOut():
            return _losses(examples, score.on_one_example, learners)
        # Beside the squared difference, one digit for the difference makes far fewer
        # keys than two.
        shares_a_digit = len(learners) > 1 and self._scores_differences
        is_weighted = scheme != self._scheme
        if is_weighted:  # The weights would multiply a statistic of folds too.
            self.weighs_beside_variance |= shares_a_digit
            return _losses(examples, score.tables[0], learners)
        if shares_a_digit or not score.is_linear:
            return _recorded(Statistic(examples, Term.SCORE, learners=learners))
        has_equal_folds = len(scheme.fold_sizes(self._m)) == 1
        if has_equal_folds:
            return _losses(examples, score.tables[0], learners)
        return _difference(_for_each(learners, examples, Term.SCORE))

    def _mean_square_of_folds(
        self, scheme: HeldOut, examples: Examples, learners: tuple[int, ...]
    ) -> Quantity:
        table = self._score.on_one_example
        if scheme == LeaveOneOut() and len(learners) == 1:
            squares = tuple(tuple(loss**2 for loss in row) for row in table)
            return _losses(examples, squares, learners)
        if scheme == LeaveOneOut() and not table:
            return _recorded(Statistic(examples, Term.DISCORDANCE, learners=learners))
        return _recorded(Statistic(examples, Term.SQUARED_SCORE, learners=learners))

    def _scaled(self, raw: Quantity, is_difference: bool = False) -> Quantity:
        """The score, from a raw score. In a difference the offsets cancel."""
        scale = self._score.scale
        offset = 0 if is_difference else self._score.offset
        if scale == 1 and not offset:
            return raw
        return combined(lambda value: value * scale + offset, raw, is_linear=True)


def _clash(one: str, another: str) -> ExactlooError:
    """The error for two names, or two operands of one, with different schemes."""
    if one == another:
        subject = f"{one!r} needs"
    else:
        subject = f"{one!r} and {another!r} need"
    return ExactlooError(
        f"{subject} different fits, so ask for them in separate calls; 'true' "
        "and 'train' go with any quantity, and 'loo' with any one estimator"
    )


def _chance_of_mismatch(*shares: Column) -> Column:
    """1 - sum_y p_y q_y, from all p_y but the last, and then all q_y but the last."""
    half = len(shares) // 2
    p = _with_last_share(shares[:half])
    q = _with_last_share(shares[half:])
    match: Column = reduce(operator.add, map(operator.mul, p, q))
    return match * -1 + 1


def _with_last_share(shares: Sequence[Column]) -> list[Column]:
    return [*shares, reduce(operator.add, shares) * -1 + 1]


def _recorded(statistic: Statistic) -> Quantity:
    return Quantity(None, (statistic,), is_linear=True)


def _for_each(
    learners: Sequence[int], examples: Examples, term: Term, table: LossTable = ()
) -> list[Quantity]:
    return [_recorded(Statistic(examples, term, table, (each,))) for each in learners]


def _losses(examples: Examples, table: LossTable, learners: Sequence[int]) -> Quantity:
    """The mean loss of one learner, or the difference of two."""
    return _difference(_for_each(learners, examples, Term.LOSS, table))


def _difference(quantities: Sequence[Quantity]) -> Quantity:
    """The first quantity, less the second if there is one."""
    if len(quantities) == 1:
        return quantities[0]
    return combined(operator.sub, *quantities, is_linear=True)
