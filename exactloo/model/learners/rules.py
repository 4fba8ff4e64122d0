"""A user's own learner, as a function of the training set and a point."""

import inspect
import reprlib
from collections.abc import Callable
from dataclasses import dataclass, field, replace
from typing import Any, ClassVar, Final

from exactloo.base.errors import ExactlooError
from exactloo.model.learners.checked_rule import CheckedRule
from exactloo.model.learners.learner import Learner, LearnerSpec, Pointwise, UserCode
from exactloo.model.learners.rule_forms import RuleForms
from exactloo.model.problem import Domain

_LABEL_NANOSECONDS: Final = 1
_WEIGHTS_NANOSECONDS: Final = 10
"""Checking a rule's answer. The rule's own time is measured, by `UserCode.examine`."""

INTERPRETED_STEPS: Final = 20
"""A call of a function that needs Python, with its checks: 8 microseconds, in steps of
`prices.PYTHON_SLOWNESS`. It stands in a spec's `nanoseconds`."""


@dataclass(frozen=True, repr=False)
class OwnRule(Learner):
    """A user's function of a sample, with what has been found out about it."""

    rule: Callable[..., Any]
    _tosses: bool = field(default=False, compare=False, kw_only=True)
    """Whether the rule is known to return weights, whatever it does on the first
    samples tried."""
    _interpreted: bool = field(default=False, compare=False, kw_only=True)
    """Whether the rule needs Python: it is not proved, or its machine code raised."""

    _arrays: ClassVar[tuple[str, ...]]
    """The names of the arguments that hold the training set."""
    _ordered: ClassVar[bool]

    def __post_init__(self) -> None:
        try:
            inspect.signature(self.rule).bind(*self._arrays, "x")
        except TypeError:
            arguments = ", ".join(self._arrays)
            raise ExactlooError(
                f"rule must be a function of ({arguments}, x), not {self._name}"
            ) from None
        except ValueError:
            pass  # Some callables do not tell their signature.

    @property
    def _name(self) -> str:
        return getattr(self.rule, "__name__", None) or reprlib.repr(self.rule)

    @property
    def _title(self) -> str:
        """What a message calls it."""
        return f"the rule {self._name}"

    def __repr__(self) -> str:
        return f"{type(self).__name__}({self._name})"

    def __getstate__(self) -> dict[str, Any]:
        """What checkpoints know the learner by. A new field's default is left out."""
        return {
            name: value
            for name, value in vars(self).items()
            if name != "_interpreted" or value
        }

    def _findings(self) -> list[str]:
        found = {"tosses": self._tosses, "interpreted": self._interpreted}
        return [name for name in found if found[name]]

    def _knowing(self, findings: list[str]) -> Learner:
        return replace(
            self, _tosses="tosses" in findings, _interpreted="interpreted" in findings
        )

    def _on(self, domain: Domain, exact: bool = True) -> LearnerSpec:
        forms = RuleForms(self.rule, domain, self._ordered)
        checked = CheckedRule(self, domain, exact, forms)
        # Exact weights may have any size, and only Python has big rationals.
        compilable = not (self._interpreted or (checked.tosses and exact))
        coins: tuple[int, ...] | None = ()
        nanoseconds = _LABEL_NANOSECONDS
        if checked.tosses:
            coins = None
            nanoseconds = _WEIGHTS_NANOSECONDS
        if self._interpreted:
            nanoseconds = INTERPRETED_STEPS
        has_formula = compilable and not (checked.tosses or self._ordered)
        return LearnerSpec(
            checked,
            Pointwise(domain.shape),
            nanoseconds,
            coins=coins,
            ordered=self._ordered,
            compilable=compilable,
            formula=checked.formula if has_formula else None,
            user_code=UserCode(checked.examine, checked.compiled, checked.ported),
            if_symmetric="a CountRule, if the order of the sample does not matter",
        )


class CountRule(OwnRule):
    """A learner given by `rule(counts, x) -> label`, for the label at the point x.

    `counts[point, label]` is the training set. A randomised rule returns a whole,
    non-negative weight for each label instead, and each point of each fit then has a
    coin of its own.

    The Python function is the definition, with or without `numba.njit`, except that an
    overflow is an error. A large job compiles the rule if each of its operations is
    known to give Python's result. Otherwise the rule runs as Python, with a warning.
    The rule must depend on its arguments alone, leave them unchanged, and accept an
    empty training set.
    """

    _arrays = ("counts",)
    _ordered = False


class SequenceRule(OwnRule):
    """A learner that may depend on order, given by `rule(xs, ys, x) -> label`.

    `xs` and `ys` are the examples' points and labels. All else is as for `CountRule`,
    which reaches far larger samples.
    """

    _arrays = ("xs", "ys")
    _ordered = True
