"""Which requests a GPU takes, and what they cost."""

from functools import cached_property
from typing import Final

from exactloo.base.errors import ExactlooError
from exactloo.base.spelling import spelt
from exactloo.base.text import size_text
from exactloo.jit.user_functions import NotCompiled
from exactloo.methods.blocks.method import BlockCounts
from exactloo.methods.counts import Counts
from exactloo.methods.shared.enumeration import Pass
from exactloo.methods.shared.method import WORD
from exactloo.model.learners.learner import Assembly, NeedsPython, Rule
from exactloo.model.request import Request
from exactloo.model.schemes import LeaveOneOut
from exactloo.model.scope import ON_A_PROBLEM, Scope
from exactloo.runtime.method import Recipe, Refusal
from exactloo.runtime.prices import Work

_MOST_SCRATCH: Final = 8 * 2**10
"""Bytes of each thread's own arrays. The driver sets them aside for every thread that
the GPU can hold."""

_KEY_BYTES: Final = 2400
"""The memory for each key: a row of 37 sums (see `FloatDigits`), in a table that may be
an eighth full."""


class CudaCounts(Counts):
    """The `counts` method on a GPU, for deterministic learners and leave-one-out.

    Its cost is the time that one CPU core would take for the same enumeration: no GPU's
    speed is assumed.
    """

    kernel_name = "counts on cuda"
    scope = Scope(
        {LeaveOneOut}, ON_A_PROBLEM, gives="loo, train, true and their differences"
    )

    def __init__(self, request: Request, recipe: Recipe | None = None) -> None:
        super().__init__(request, recipe)
        spec = request.spec
        points, labels = request.domain.shape
        if spec.most_tied != 1 and not spec.squared:
            raise Refusal(
                'it needs a deterministic learner, such as one with ties="first"'
            )
        if spec.squared or not spec.compilable:
            raise Refusal("it cannot run this learner, which needs Python")
        if isinstance(spec.rule, Assembly):
            raise Refusal("it takes one learner that is not made of others")
        if any(statistic.is_of_folds for statistic in request.statistics):
            raise Refusal("it gives no statistic of folds")
        _, candidates = self.candidates.shape
        # A cell has a count and a mass. The counts and the scores are each held twice.
        scratch = 40 * len(request.cells) + 16 * (points * labels + candidates)
        if scratch > _MOST_SCRATCH:
            raise Refusal(
                f"it gives a thread {size_text(_MOST_SCRATCH)}, and so many cells and "
                f"hypotheses need {size_text(scratch)}"
            )
        if self.tally.key_count >= WORD:
            raise Refusal(
                "it needs the values of the quantities to fit in 62 bits together"
            )

    @cached_property
    def compilation(self) -> None:
        """Python never stands in for a GPU."""

    @cached_property
    def native_rule(self) -> Rule:
        """The rule for the GPU, unless `prepare` puts a user's rule here."""
        return self.request.spec.rule_for(True, self.room)

    def work(self) -> Work:
        work = BlockCounts(self.request).work()
        table_bytes = min(self.tally.key_count, work.steps) * _KEY_BYTES
        return work.plus(memory=table_bytes)._replace(can_interpret=False)

    def prepare(self, seconds: float) -> int:
        """Check for a GPU. Try a user's rule on the CPU, and compile it for the GPU."""
        from exactloo.jit.cuda import check_gpu, device_rule

        check_gpu()
        user_code = self.request.spec.user_code
        if user_code and user_code.port:
            try:
                super().prepare(seconds)
                self.native_rule = user_code.port(device_rule)
            except NeedsPython as failure:
                raise ExactlooError(
                    f"{failure.name} runs only as Python, and cannot be compiled for "
                    f"the GPU ({failure.reason}); use {spelt(device='cpu')}"
                ) from failure
            except NotCompiled as failure:
                raise ExactlooError(
                    f"{self.request.learner} cannot be compiled for the GPU "
                    f"({failure}). Write the rule with loops and whole numbers, making "
                    f"no arrays or lists, or use {spelt(device='cpu')}"
                ) from failure
        return 0  # The time of a CPU says nothing about a GPU's.

    def make_pass(
        self, nanoseconds: int, compiled: bool, primes: tuple[int, ...] = ()
    ) -> Pass:
        from exactloo.methods.cuda.launches import Launches, chunk_count

        chunks = chunk_count(self.ranks, nanoseconds)
        # The pass is marked as not compiled, so that the runtime runs its launches one
        # at a time in the caller's thread. That thread has the GPU's context, and gets
        # Ctrl-C.
        return Launches(self, chunks, False, primes, rule=self.native_rule)
