"""What the names of one call mean together: which learners are fitted, on which folds,
and what is recorded.

A name alone does not settle its statistics. "kfold_5_mean" counts only mistakes if the
folds are equal and the score is the error rate, and needs each fold's score under F1.
`Definitions` always picks the plainest statistics that will do, since the fastest
methods serve only those.
"""

import operator
from collections.abc import Sequence
from dataclasses import replace
from fractions import Fraction
from functools import partial

from exactloo.base.errors import ExactlooError, TooFewExamples, unknown
from exactloo.model.problem import classes_in
from exactloo.model.quantities import Quantity, combined
from exactloo.model.quantity_names import Operand, operands_of
from exactloo.model.samplings import Sampling
from exactloo.model.schemes import (
    Bootstrap,
    Change,
    HeldOut,
    KFold,
    LeaveOneOut,
    Repeated,
    Scheme,
)
from exactloo.model.scores import LossTable, Score
from exactloo.model.statistics import Examples, Statistic, Term


class Definitions:
    """The quantities of one call. Making them raises an error that names any which is
    not defined."""

    def __init__(
        self,
        names: Sequence[str],
        learners: Sequence[str],
        score: Score,
        sampling: Sampling,
    ) -> None:
        """`learners` has their names, if they have any."""
        self._score = score
        self._sampling = sampling
        self._m = sampling.m
        named = [(name, operand) for name in names for operand in operands_of(name)]
        self._known = learners
        self.learners = sorted(
            {place for name, operand in named for place in self._places(name, operand)}
        )
        """The places, among the call's learners, of those that are fitted. Statistics
        index this list."""
        self._scheme = self._shared_scheme(named)
        """The one scheme of the quantities, apart from any leave-one-out beside another
        estimator."""
        bootstrap = self._shared_bootstrap(named)
        self._scores_differences = any(
            each.summary == "var" and len(each.learners) > 1 for _, each in named
        )
        self.quantities = tuple(self._quantity(name) for name in names)
        self.schemes = self._all_schemes(bootstrap)
        """See `Request.schemes`."""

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
                    f"{name!r} names the learner {learner!r}, but the call's learner has no name; give a "
                    f"mapping, such as {{{learner!r}: ...}}, or --learner {learner}=... to a command"
                )
            if learner not in known:
                raise ExactlooError(
                    f"in {name!r}: {unknown('learner', learner, known)}"
                )
        return [known.index(learner) for learner in operand.learners]

    # The scheme.

    def _shared_scheme(self, named: Sequence[tuple[str, Operand]]) -> Scheme | None:
        own = [
            (self._scheme_of(name, operand), name, operand.summary)
            for name, operand in named
        ]
        schemes = {scheme: name for scheme, name, _ in own if scheme}
        if len(schemes) > 1 and all(isinstance(scheme, HeldOut) for scheme in schemes):
            schemes.pop(LeaveOneOut(), None)
        if len(schemes) > 1:
            one, another, *_ = schemes.values()
            clash = (
                f"{one!r} needs" if one == another else f"{one!r} and {another!r} need"
            )
            raise ExactlooError(
                f"{clash} different fits, so ask for them in separate calls; 'true' "
                "and 'train' go with any quantity, and 'loo' with any one estimator"
            )
        shared = next(iter(schemes), None)
        summaries = {summary for scheme, _, summary in own if scheme == shared}
        if (
            isinstance(shared, KFold)
            and summaries == {"mean"}
            and self._score.is_linear
        ):
            return replace(shared, mean=self._m % shared.k > 0)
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

    def _scheme_of(self, name: str, operand: Operand) -> Scheme | None:
        scheme = operand.definition.scheme
        if not isinstance(scheme, HeldOut):
            return None if isinstance(scheme, Bootstrap) else scheme
        if (
            scheme.reads_labels
            and not self._sampling.label_sizes
            and self._m < (least := scheme.least_m(classes_in(self._sampling.weights)))
        ):
            raise TooFewExamples(
                f"{name!r} needs class_sizes, or m of at least {least}: a smaller "
                "sample may have more folds than any class has examples, which "
                "scikit-learn refuses too"
            )
        try:
            return scheme.on(self._m, self._sampling.label_sizes)
        except ExactlooError as error:
            raise type(error)(f"{name!r} {error}") from None

    # The quantities.

    def _quantity(self, name: str) -> Quantity:
        return _difference(
            [self._operand(name, operand) for operand in operands_of(name)]
        )

    def _operand(self, name: str, operand: Operand) -> Quantity:
        learners = tuple(map(self.learners.index, self._places(name, operand)))
        scheme = self._scheme_of(name, operand)
        summary = operand.summary
        score = self._score
        beside = scheme == LeaveOneOut() != self._scheme
        examples = Examples.LEFT_OUT if beside else Examples.HELD_OUT
        if not summary and isinstance(scheme, Repeated) and not score.is_linear:
            runs = _recorded(Statistic(examples, Term.SCORE_OF_RUN, learners=learners))
            return self._scaled(runs, is_difference=len(learners) > 1)
        if not summary:
            return _difference(
                [
                    self._scored(name, operand.definition, examples, each)
                    for each in learners
                ]
            )
        assert isinstance(scheme, HeldOut)
        if summary == "discordant":
            return _recorded(Statistic(examples, Term.DISCORDANCE, learners=learners))
        if summary == "risk":
            risks = [
                _recorded(Statistic(examples, Term.RISK, learners=(each,)))
                for each in learners
            ]
            return _difference([self._scaled(risk) for risk in risks])
        mean = self._mean_of_folds(scheme, examples, learners)
        if summary == "mean":
            return self._scaled(mean, is_difference=len(learners) > 1)
        if (folds := scheme.fit_count(self._m)) < 2:
            raise TooFewExamples(
                f"{name!r} is a variance over folds, but at m = {self._m} there is one "
                "fold"
            )
        factor = score.scale**2 * Fraction(folds, folds - 1)
        square = self._mean_square_of_folds(scheme, examples, learners)
        return combined(
            lambda mean, square: (square - mean * mean) * factor, mean, square
        )

    def _scored(
        self, name: str, definition: Quantity, held_out: Examples, learner: int
    ) -> Quantity:
        """A definition that counts one learner's mistakes, for this learner and the
        call's score."""
        score = self._score

        def in_place_of(statistic: Statistic) -> Quantity:
            examples = (
                held_out
                if statistic.examples is Examples.HELD_OUT
                else statistic.examples
            )
            statistic = replace(statistic, examples=examples, learners=(learner,))
            if statistic.term is Term.DISCORDANCE:
                if score.kind not in ("error", "accuracy"):
                    raise ExactlooError(
                        f"{name!r} is about mistakes, so it takes no other scoring"
                    )
                # With two labels, fits that disagree are right and wrong.
                return _recorded(
                    replace(statistic, term=Term.DISAGREEMENT)
                    if len(self._sampling.source.labels) == 2
                    else statistic
                )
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

        parts = map(in_place_of, definition.statistics)
        return combined(definition.value, *parts, is_linear=definition.is_linear)

    def _mean_of_folds(
        self, scheme: HeldOut, examples: Examples, learners: tuple[int, ...]
    ) -> Quantity:
        """The mean of the folds' raw scores, or of their differences."""
        score = self._score
        m = self._m
        if scheme == LeaveOneOut():
            return _losses(examples, score.on_one_example, learners)
        # Weighted, or equal folds.
        pools = (
            scheme != self._scheme or scheme.test_count(m) % scheme.fit_count(m) == 0
        )
        # Beside the squared difference, one digit for the difference makes far fewer
        # keys than two.
        if score.is_linear and not (len(learners) > 1 and self._scores_differences):
            if pools:
                return _losses(examples, score.tables[0], learners)
            return _difference(
                [
                    _recorded(Statistic(examples, Term.SCORE, learners=(each,)))
                    for each in learners
                ]
            )
        return _recorded(Statistic(examples, Term.SCORE, learners=learners))

    def _mean_square_of_folds(
        self, scheme: HeldOut, examples: Examples, learners: tuple[int, ...]
    ) -> Quantity:
        table = self._score.on_one_example
        if scheme == LeaveOneOut() and len(learners) == 1:
            return _losses(
                examples,
                tuple(tuple(loss**2 for loss in row) for row in table),
                learners,
            )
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


def _recorded(statistic: Statistic) -> Quantity:
    return Quantity(None, (statistic,), is_linear=True)


def _losses(examples: Examples, table: LossTable, learners: Sequence[int]) -> Quantity:
    """The mean loss of one learner, or the difference of two."""
    statistic = partial(Statistic, examples, Term.LOSS, table)
    return _difference([_recorded(statistic((learner,))) for learner in learners])


def _difference(quantities: Sequence[Quantity]) -> Quantity:
    """The first quantity, less the second if there is one."""
    return (
        quantities[0]
        if len(quantities) == 1
        else combined(operator.sub, *quantities, is_linear=True)
    )
