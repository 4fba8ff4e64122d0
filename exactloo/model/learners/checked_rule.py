"""The checks that keep a result true to the rule that the user wrote.

The Python function is the definition. A rule that draws random numbers is no function
at all, so questions are asked more than once. The compiled form is proved (see
`jit.proof`) to give Python's answer or to raise. Where it raises and Python does not,
as when Python's integers outgrow 64 bits, the job starts again as Python. So it
does if the two differ in the trials, which would be a gap in the proof.
"""

import random
import time
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import replace
from functools import lru_cache
from itertools import islice
from typing import Any, Final, TypeAlias

import numpy as np

from exactloo.base.column import Array
from exactloo.base.errors import ExactlooError
from exactloo.jit.unproved import LARGEST_COUNT
from exactloo.jit.user_functions import CompiledFunction, NotCompiled, compiled_form
from exactloo.jit.user_globals import can_draw_random_numbers
from exactloo.model.learners.compiled_rule import OwnFormula, inlined
from exactloo.model.learners.formula import Formula
from exactloo.model.learners.learner import (
    CACHE_BYTES,
    ENTRY_BYTES,
    TOSS,
    NeedsPython,
    OrderedSample,
    Rule,
    UnforeseenCoin,
    Workload,
    refuse_unstated_order,
)
from exactloo.model.learners.rule_forms import (
    Answer,
    Fault,
    Query,
    RuleForms,
    are_equal,
    described,
    quietly,
)
from exactloo.model.problem import Domain

Answered: TypeAlias = list[tuple[Query, Answer]]

_QUERIES_PER_SECOND: Final = 25_600
_FEWEST_QUERIES: Final = 100
"""A job's allowance of seconds becomes a number of questions, so that identical calls
ask the same ones."""

_OVERRUN: Final = 1.75
_FEWEST_SECONDS: Final = 0.01
"""The clock stops a slow rule's trials at `_OVERRUN` times the allowance, or
`_FEWEST_SECONDS` if later."""

_REPEATED_QUERIES: Final = 256
"""How many of the first questions are asked twice."""

_MOST_TRIAL_SETS: Final = 1024
_MOST_STALE_SETS: Final = 64
"""After this many trial sets in a row that are not new, a job is taken to have no
others."""

_MOST_POINTS: Final = 8
"""At how many points each trial set is asked about."""

_SPOT_CHECK: Final = 16
"""While a job runs as Python, one question in this many is asked twice."""

_CALL_NANOSECONDS: Final = 3000
"""More than Python spends in calling machine code. A compiled rule is timed only for
what it takes beyond."""

_WORTH_COMPILING: Final = 10**9
"""Nanoseconds. A kernel that runs as Python calls the compiled rule if the Python rule
would take longer."""


class CheckedRule:
    """A `CountRule` or `SequenceRule` as the `Rule` of kernels that run as Python.

    `examine` leaves it in one of three states, which say how `fit` answers:

    1. Nothing is compiled (`forms.machine_code` is None). `fit` calls the Python
       function.
    2. The kernel runs as Python, but the rule is slow (`calls_machine_code`). `fit`
       calls the compiled form, and turns to Python only where that gives no label.
    3. The kernel is compiled, with `compiled()` inside. `fit` is called only if that
       kernel has raised, when its chunk is run again as Python. It calls both forms, to
       find the training set that is at fault.
    """

    def __init__(
        self, learner: Any, domain: Domain, exact: bool, forms: RuleForms
    ) -> None:
        self.learner = learner
        self.domain = domain
        self.exact = exact
        self.forms = forms
        self.tosses: bool = learner._tosses or forms.returns_weights()
        self.repeats = 16 if can_draw_random_numbers(learner.rule) else 0
        """How often every question is asked again. Without a generator in sight, only
        some are, once."""
        self.calls_machine_code = False
        self.queries = 0
        """How many questions of the job Python has answered."""
        # Neighbouring samples share their leave-one-out training sets.
        points, labels = domain.shape
        entry_bytes = ENTRY_BYTES + 8 * points * labels
        self.answer = lru_cache(CACHE_BYTES // entry_bytes)(self._answer)

    def fit(self, sample: Any, block: int, weights: Array) -> int:
        answer = self.answer(self.forms.content(sample), int(block))
        if isinstance(answer, int):
            return answer
        weights[:] = answer
        return TOSS

    def examine(self, trials: Iterable[Any], workload: Workload, seconds: float) -> int:
        """`UserCode.examine`: try the rule, and compile it if the job needs that."""
        with quietly():
            answered, nanoseconds = self._python_trials(trials, seconds)
            uses_a_guess = self.domain._order_guessed and self._uses_order(answered)
        if uses_a_guess:
            refuse_unstated_order(self.learner, self.domain)
        if workload.compiled:
            return workload.calls * self._compiled_trials(answered)
        calls = min(workload.calls, workload.training_sets * len(self.domain.points))
        can_compile = not (self.tosses or self.learner._interpreted)
        if can_compile and calls * nanoseconds > _WORTH_COMPILING:
            try:
                nanoseconds = self._compiled_trials(answered)
                self.calls_machine_code = True
            except NeedsPython as finding:  # The job is set up for Python already.
                self.forms.machine_code = None
                finding.announce()
        return calls * nanoseconds

    def compiled(self) -> Rule:
        """The rule for compiled kernels."""
        return inlined(self._compile(), self.forms.ordered, self.forms.labels)

    def formula(self) -> Formula:
        """For a rule that takes counts, and returns a label."""
        return OwnFormula(self.domain.shape, self._compile)

    def ported(self, compiler: Callable[..., Any]) -> Rule:
        """See `UserCode.port`."""
        on_cpu = self._compile()
        if on_cpu.writes:
            raise NotCompiled("it returns a list, and not a label")
        ported = CompiledFunction(compiler(on_cpu), writes=False)
        return inlined(ported, self.forms.ordered, self.forms.labels)

    def machine_code(self) -> CompiledFunction:
        """Raises `NotCompiled` if there is none."""
        example = Query(self.forms.example, self._points()[0])
        return compiled_form(self.learner.rule, *example.arguments)

    def _answer(self, content: bytes, x: int | None) -> Any:
        forms = self.forms
        query = Query(forms.unpacked(content), x)
        if self.calls_machine_code:
            label = forms.compiled_answer(query)
            if isinstance(label, int):
                return label
        answer = forms.python_answer(query)
        self.queries += 1
        if self.repeats or self.queries % _SPOT_CHECK == 0:
            self._ask_again(query, answer)
        if isinstance(answer, Fault):
            raise answer.as_error(self.learner._title, query) from answer.error
        if isinstance(answer, list) and not self.tosses:
            raise UnforeseenCoin(replace(self.learner, _tosses=True))
        if forms.machine_code:  # It has raised, perhaps on this question.
            self._check_machine_code(query, answer)
        if not isinstance(answer, list) or self.exact:
            return answer
        return [weight / max(answer) for weight in answer]

    # Is the rule a function of its arguments?

    def _python_trials(
        self, trials: Iterable[Any], seconds: float
    ) -> tuple[Answered, int]:
        """Python's answers to what these seconds allow, and one call's nanoseconds."""
        answered: Answered = []
        times = []
        count = max(round(seconds * _QUERIES_PER_SECOND), _FEWEST_QUERIES)
        now = time.perf_counter()
        pause = 0.0
        deadline = now + max(seconds * _OVERRUN, _FEWEST_SECONDS)
        for query in islice(self.questions(trials), count):
            before = now
            start = time.perf_counter()
            answer = self.forms.python_answer(query)
            now = time.perf_counter()
            answered.append((query, answer))
            times.append(now - start)
            # One pause, as for collecting garbage, must not end the trials.
            pause = max(pause, now - before)
            if len(answered) > 1 and now - pause > deadline:
                break
            if self.repeats or len(answered) <= _REPEATED_QUERIES:
                self._ask_again(query, answer)
        # A rule that keeps a state may have changed since.
        self._ask_again(*answered[0])
        # The longest call may have loaded a library, or been interrupted.
        without_longest = sum(times) - max(times)
        return answered, int(1e9 * without_longest / max(len(times) - 1, 1))

    def questions(self, trials: Iterable[Any]) -> Iterator[Query]:
        """Questions on these training sets, each about a point that can occur.

        The empty training set comes after the first few.
        """
        points = self._points()
        chooser = random.Random(0)
        seen = set()
        stale = 0
        for index, training_set in enumerate(islice(trials, _MOST_TRIAL_SETS)):
            content = self.forms.content(training_set)
            if content in seen:
                stale += 1
                if stale == _MOST_STALE_SETS:
                    return
            else:
                stale = 0
                seen.add(content)
                arrays = self.forms.unpacked(content)
                for x in chooser.sample(points, min(len(points), _MOST_POINTS)):
                    yield Query(arrays, x)
            if index == 3:
                yield from (Query(self.forms.empty, x) for x in points[:_MOST_POINTS])

    def _points(self) -> Sequence[int | None]:
        return sorted({x for x, _ in self.domain._possible})

    def _ask_again(self, query: Query, answer: Answer) -> None:
        for _ in range(self.repeats or 1):
            again = self.forms.python_answer(query)
            if are_equal(again, answer):
                continue
            advice = ""
            if query.x is not None:  # A statistic cannot return weights.
                advice = (
                    ". In place of drawing random numbers, return weights, one for "
                    f"each label, such as {[1] * self.forms.labels} for a tie"
                )
            raise ExactlooError(
                f"{self.learner._title} {described(answer)} and then "
                f"{described(again)} for {query}, but it must depend on its "
                f"arguments alone{advice}"
            )

    def _uses_order(self, answered: Answered) -> bool:
        """Whether renumbering the points changes one of the first answers."""
        generator = np.random.default_rng(0)
        forms = self.forms
        for (arrays, x), answer in answered[:_FEWEST_QUERIES]:
            new = generator.permutation(len(self.domain.points))
            if forms.ordered:
                xs, ys = arrays
                moved = forms.arguments(OrderedSample(new[xs], ys))
            else:
                moved = forms.arguments(arrays[0][np.argsort(new)])
            new_x = None if x is None else int(new[x])
            if not are_equal(forms.python_answer(Query(moved, new_x)), answer):
                return True
        return False

    # The compiled form.

    def _compile(self) -> CompiledFunction:
        forms = self.forms
        try:
            forms.machine_code = forms.machine_code or self.machine_code()
        except NotCompiled as reason:
            raise self._needing_python(str(reason)) from None
        # The compiled type shows weights that `returns_weights` missed, as when the
        # rule raised there.
        is_rule = self._points()[0] is not None
        if forms.machine_code.writes and is_rule and not self.tosses:
            raise UnforeseenCoin(replace(self.learner, _tosses=True))
        return forms.machine_code

    def _compiled_trials(self, answered: Answered) -> int:
        """The nanoseconds of one call of the compiled form.

        If that already leaves a question to Python, the job is best costed as Python.
        """
        self._compile()
        some = [query for query, _ in answered[::_MOST_POINTS]]
        # Any other training set of the job has about the size of these.
        if any(query.arrays[0].sum() > LARGEST_COUNT >> 4 for query in some):
            raise self._needing_python("its training sets are too large to prove it")
        for query, answer in answered:
            # Few jobs fit an empty training set.
            if query.arrays is not self.forms.empty:
                self._check_machine_code(query, answer)
        times = sorted(map(self.forms.compiled_nanoseconds, some))
        return max(times[len(times) // 4] - _CALL_NANOSECONDS, 0)

    def _check_machine_code(self, query: Query, answer: Answer) -> None:
        """Turn to Python, unless the compiled form gives this answer of Python's."""
        compiled = self.forms.compiled_answer(query)
        # Machine code rounds long weights to floats.
        are_weights = isinstance(compiled, list) and isinstance(answer, list)
        if are_weights or are_equal(compiled, answer):
            return
        reason = f"its machine code {described(compiled)} for {query}"
        if not isinstance(compiled, Fault):
            reason += f", where Python {described(answer)}"
        raise self._needing_python(reason)

    def _needing_python(self, reason: str) -> NeedsPython:
        learner = replace(self.learner, _interpreted=True)
        return NeedsPython(learner, self.learner._title, reason)
