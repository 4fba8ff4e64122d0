"""The result of `plan`: what a call would cost, found without running it."""

from dataclasses import dataclass

from exactloo.base.sheet import Sheet, Viewed
from exactloo.base.text import count_text, duration_text, size_text
from exactloo.model.request import Request
from exactloo.results.facts import facts_of


@dataclass(frozen=True, repr=False)
class Plan(Viewed):
    """The method that `distribution` or `moments` would use, and its estimated cost."""

    _request: Request
    method: str
    steps: int
    memory: int
    """In bytes."""
    seconds: float
    """On one core. It is infinite past the range of a float."""
    others: tuple[tuple[str, float | str], ...] = ()
    """Each other method, with its seconds or its reason for refusing."""
    _too_large: tuple[tuple[str, int], ...] = ()
    """Each method that is over the memory limit, with its bytes."""
    _result: str = ""
    """What is planned, unless it is a distribution."""

    def _sheet(self) -> Sheet:
        too_large = dict(self._too_large)
        facts = facts_of(self._request, self.method)
        facts["of"] = ", ".join(self._request.names)
        if self._result:
            facts["result"] = self._result
        facts["steps"] = count_text(self.steps)
        facts["memory"] = size_text(self.memory)
        if self.method in too_large:
            facts["memory"] = f"{size_text(self.memory)}, over the limit"
        facts["time"] = f"{duration_text(self.seconds)} on one core"
        rows = [
            (name, _verdict(outcome, too_large.get(name)))
            for name, outcome in self.others
        ]
        headings = ("other method", "time, or why not") if rows else ()
        return Sheet(facts, headings, rows)


def _verdict(outcome: float | str, too_large: int | None) -> str:
    """Another method's reason, or its time and any bytes that are too many."""
    if isinstance(outcome, str):
        return outcome
    time = duration_text(outcome)
    if too_large is None:
        return time
    return f"{time}, and {size_text(too_large)} of memory, over the limit"
