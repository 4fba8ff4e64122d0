"""One budget for all the jobs of a check."""

from dataclasses import dataclass

from exactloo.runtime.options import Options


@dataclass
class Account:
    options: Options
    nanoseconds: int = 0

    def charge(self, job: str, nanoseconds: int, memory: int = 0) -> None:
        """Refuse a job, before it starts, if it would take the check over the budget."""
        self.nanoseconds += nanoseconds
        ways_out = ["a smaller m or fewer cells"]
        self.options.check_cost(f"this check, with {job},", self.nanoseconds, memory, ways_out)
