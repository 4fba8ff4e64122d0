"""The result of `plan`: what a call would cost, found without running it."""

from dataclasses import dataclass

from exactloo.base.sheet import Sheet, Viewed
from exactloo.base.text import count_text, duration_text, size_text
from exactloo.model.request import Request
from exactloo.results.facts import facts_of


@dataclass(frozen=True, repr=False)
class Plan(Viewed):
    """The method that `distribution` would use, and its estimated cost."""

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

    def _sheet(self) -> Sheet:
        over = {
            name: f", and {size_text(size)} of memory, over the limit"
            for name, size in self._too_large
        }
        facts = facts_of(self._request, self.method) | {
            "of": ", ".join(self._request.names),
            "steps": count_text(self.steps),
            "memory": size_text(self.memory)
            + (", over the limit" if self.method in over else ""),
            "time": f"{duration_text(self.seconds)} on one core",
        }
        rows = [
            (
                name,
                cost
                if isinstance(cost, str)
                else duration_text(cost) + over.get(name, ""),
            )
            for name, cost in self.others
        ]
        return Sheet(facts, ("other method", "time, or why not") if rows else (), rows)
