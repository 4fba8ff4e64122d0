"""Is a learner's score on a data set better than chance? The permutation test."""

import math
import reprlib
from collections.abc import Sequence
from contextlib import closing, suppress
from dataclasses import replace
from fractions import Fraction
from typing import Any, Final, NamedTuple, NoReturn, Unpack

import numpy as np

from exactloo.api.driver import Agenda, only_outcome, outcomes
from exactloo.api.observed import in_draws, in_null, own_in_null
from exactloo.api.refusals import check_finite_resamples, offering_ways_out
from exactloo.api.run import Run
from exactloo.api.simulate import checked_seed
from exactloo.api.tasks import DistributionTask, PermutationsTask
from exactloo.base.column import Column
from exactloo.base.errors import ExactlooError
from exactloo.base.exact import Number, to_flag, to_fraction, to_integer
from exactloo.base.one_call import one_call
from exactloo.base.sheet import in_floats
from exactloo.base.spelling import spelt
from exactloo.base.text import decimal_text
from exactloo.model.learners.several import Learners
from exactloo.model.quantity_names import operands_of
from exactloo.model.request import Request
from exactloo.model.sample import Sample
from exactloo.model.schemes import Bootstrap, LeaveOneOut, LeavePOut
from exactloo.model.scores import Scoring
from exactloo.model.splits import CV, RandomSplitter
from exactloo.results.distribution import Distribution
from exactloo.results.law import Law
from exactloo.results.permutation_test import PermutationTest, SimulatedNull
from exactloo.runtime.checkpoint import CannotResume, another_request
from exactloo.runtime.options import OptionArguments, Options
from exactloo.simulation.permutations import Tally

_MOST_NULL_BITS: Final = 4096
"""If a simulated null's values would need a longer common denominator, it holds the
nearest floats. Its p-value is found before that."""


@one_call
def permutation_test(
    sample: Sample,
    learner: Learners,
    of: str | None = None,
    *,
    cv: CV = None,
    observed: Number | None = None,
    scoring: Scoring = "error",
    exact: bool = True,
    draws: int | None = None,
    seed: int | None = None,
    **options: Unpack[OptionArguments],
) -> PermutationTest:
    """The chance that permuted labels give a value at least as good as the observed.

    Good is low for the error and for a table of losses, and high for the other scores.
    `observed` is by default the sample's own value. If that depends on a shuffle or a
    coin, as for "kfold_5", give the value that you got. It may be rounded, if only one
    possible value rounds to it. The other arguments are `distribution`'s.

    >>> import exactloo as xl
    >>> test = xl.permutation_test(xl.Sample([[5, 1], [1, 5]]), xl.Histogram())
    >>> test.observed, test.p_value
    (Fraction(1, 6), Fraction(37, 462))

    With `draws`, the test is simulated on that many permutations, unless the exact one
    is cheaper. Its p-value is then (hits + 1) / (draws + 1). The `seed` makes it
    repeatable, and also draws any shuffle or coin that the sample's own value needs.
    """
    _check_subject(sample, of)
    if observed is not None:
        to_fraction(observed, "observed")
    checked = Options.checked(**options)
    permuted = Request.checked(
        sample.permuted(),
        learner,
        None,
        of,
        cv=cv,
        exact=to_flag(exact, "exact") and draws is None,
        scoring=scoring,
    )
    test = _Test(sample, permuted, observed, checked)
    if draws is None:
        if seed is not None:
            raise ExactlooError(
                f"a seed is for a simulated test, so give {spelt(draws=...)} too, or "
                "leave the seed out"
            )
        with offering_ways_out(permuted, checked, "test"):
            agenda = test.exact_agenda(exact)
        return test.exactly(agenda, None)
    draws = to_integer(draws, "draws", 1)
    seed = checked_seed(seed, checked)
    agenda = test.cheaper_agenda(exact, draws, seed)
    if isinstance(agenda, _SimulatedAgenda):
        return test.simulated(agenda)
    return test.exactly(agenda, seed)


def _check_subject(sample: object, of: object) -> None:
    if not isinstance(sample, Sample):
        raise ExactlooError(
            "sample must be a Sample, such as Sample.from_data(x, y), not "
            f"{reprlib.repr(sample)}"
        )
    if sample.is_permuted:
        raise ExactlooError(
            "sample is permuted already; give the sample itself, and the test will "
            "permute it"
        )
    if of is None:
        return
    if not isinstance(of, str):
        raise ExactlooError(
            "a permutation test is of one quantity, so of must be one name, not "
            f"{reprlib.repr(of)}"
        )
    summaries = {operand.summary for operand in operands_of(of)}
    if "folds" in summaries:
        raise ExactlooError(
            f"{of!r} has a score for each fold, and a permutation test is of one; test "
            "their mean, whose name ends in _mean"
        )
    if summaries & {"var", "discordant"}:
        raise ExactlooError(
            f"{of!r} is no score, so no value of it is better than another; "
            "distribution(sample.permuted(), ...) gives its null"
        )


class _SimulatedAgenda(Agenda):
    """A checkpoint knows a simulated test by its draws and its seed too."""

    def __init__(self, task: PermutationsTask, options: Options) -> None:
        super().__init__([task], options)
        self.task = task

    def opened(self) -> Run:
        task = self.task
        run = Run(self.options, [task.request], ("test", task.draws, task.seed))
        run.open(_no_upgrade)
        return run


def _no_upgrade(header: Any, entries: Any) -> NoReturn:
    """No file of format version 1 is of a simulated test."""
    raise CannotResume(another_request(header["about"]))


class _Test(NamedTuple):
    """A call's checked arguments, and its two routes."""

    sample: Sample
    permuted: Request
    observed: Number | None
    options: Options

    def exact_agenda(self, exact: bool) -> Agenda:
        """The sample's own value, unless that is given, and then the null."""
        permuted = self.permuted
        if permuted.exact != exact:
            permuted = replace(permuted, exact=exact)
        requests = [permuted]
        if self.observed is None:
            own = Request.checked(
                self.sample,
                permuted.learner,
                None,
                permuted.of,
                cv=permuted.cv,
                exact=exact,
                scoring=permuted.score,
            )
            requests.insert(0, own)
        return Agenda(list(map(DistributionTask, requests)), self.options, "test")

    def cheaper_agenda(self, exact: bool, draws: int, seed: int) -> Agenda:
        """That of the exact test or the simulated one; or the one that is under way."""
        agendas = []
        with suppress(ExactlooError):  # There may be no exact method.
            agendas.append(self.exact_agenda(exact))
        if Bootstrap() in self.permuted.schemes:  # Nothing draws endless resamples.
            if agendas:
                return agendas[0]
            check_finite_resamples(self.permuted, self.options, draws)
        task = PermutationsTask(self.permuted, draws, seed)
        agendas.append(_SimulatedAgenda(task, self.options))
        agendas.sort(key=_expense)
        if self.options.checkpoint:  # It may have been started under other estimates.
            for agenda in agendas:
                with suppress(ExactlooError):
                    agenda.opened()
                    return agenda
        return agendas[0]

    def exactly(self, agenda: Agenda, seed: int | None) -> PermutationTest:
        """Without a seed, the sample must have only one value."""
        if self.observed is not None:
            (null,) = outcomes(agenda)
            return PermutationTest(in_null(self.observed, null), null)
        with closing(outcomes(agenda)) as results:
            own = next(results)
            value = _own_value(own, seed)
            (null,) = results
        drawn_by = seed if len(own.pmf) > 1 else None
        return PermutationTest(own_in_null(value, null), null, None, drawn_by)

    def simulated(self, agenda: _SimulatedAgenda) -> PermutationTest:
        request = self.permuted
        task = agenda.task
        value, tallies = only_outcome(agenda)
        drawn_by = task.seed if _depends_on_chance(request) else None
        if self.observed is not None:
            value = in_draws(self.observed, request, value, tallies)
            drawn_by = None
        hits = 0
        for values, counts in tallies:
            if request.score.is_loss:
                are_as_good = ~values.exceeds(value)
            else:
                are_as_good = values.exceeds(value, inclusive=True)
            hits += int(counts[are_as_good].sum())
        null = SimulatedNull(
            request,
            task.method_name,
            request.of,
            _law_of(tallies, task.draws),
            draws=task.draws,
            seed=task.seed,
        )
        return PermutationTest(value, null, hits, drawn_by)


def _expense(agenda: Agenda) -> tuple[bool, bool, int]:
    """Whether it is over the limits; if so, whether it is the exact test; its time.

    If neither fits, the simulation is refused, since fewer draws are a way out.
    """
    nanoseconds = sum(task.cost.nanoseconds for task in agenda.tasks)
    memory = max(task.cost.memory for task in agenda.tasks)
    is_refused = not agenda.options.allows(nanoseconds, memory)
    is_exact = not isinstance(agenda, _SimulatedAgenda)
    return is_refused, is_refused and is_exact, nanoseconds


def _own_value(own: Distribution, seed: int | None) -> Fraction:
    """The quantity's value on the sample itself. If it has several, one is drawn."""
    values: list[Fraction] = list(own.pmf)
    if len(values) == 1:
        return values[0]
    if seed is None:
        raise ExactlooError(
            f"on this sample {own.of} depends on a shuffle or a coin, and runs from "
            f"{decimal_text(values[0], 4)} to {decimal_text(values[-1], 4)}; "
            "give the value that you got as observed"
        )
    _, chances = own._law.floats()
    return values[np.random.default_rng(seed).choice(len(values), p=chances)]


def _depends_on_chance(request: Request) -> bool:
    """Whether a shuffle or a coin may decide the value on the sample itself."""
    if any(spec.most_tied != 1 for spec in request.specs):
        return True
    if request.scheme_of((RandomSplitter, Bootstrap)):
        return True
    if request.sampling.keeps_order:
        return False
    kinds = set(map(type, request.estimators))
    return request.is_ordered or not kinds <= {LeaveOneOut, LeavePOut}


def _law_of(tallies: Sequence[Tally], draws: int) -> Law:
    common = 1
    for denominator in {tally.values.denominator for tally in tallies}:
        if common.bit_length() <= _MOST_NULL_BITS:
            common = math.lcm(common, denominator)
    columns = [tally.values for tally in tallies]
    if common.bit_length() <= _MOST_NULL_BITS:
        scaled = [each.numerators * (common // each.denominator) for each in columns]
        values = Column(np.concatenate(scaled), common)
    else:
        with in_floats():
            floats = [each.numerators / each.denominator for each in columns]
        values = Column.of(map(Fraction, np.concatenate(floats)))
    counts = np.concatenate([tally.counts for tally in tallies])
    law = Law.merged([values], counts, draws)
    return Law(law.columns, law.masses / draws, 1.0)
