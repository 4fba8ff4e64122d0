"""Nearest neighbours by rows. The rule shares no work, so only its time is new."""

from dataclasses import dataclass
from typing import Final

from exactloo.base.column import Array
from exactloo.model.learners.by_rows.forms import Fits, Plain, Updater

_POINTS_TRIED: Final = 64


@dataclass(frozen=True)
class Neighborhoods:
    """The `Updating` form of `Neighbors`. The fields are those of its rule."""

    nearest: Array
    k: int

    def updater(self, examples: int, labels: int, leave_one_out: bool) -> Updater:
        return Plain()

    def steps(self, fits: Fits, typical: Array) -> float:
        """A prediction reads the points out to its k-th example twice."""
        some = self.nearest[:: 1 + len(typical) // _POINTS_TRIED]
        voters = typical.sum(axis=1)[some[:, :, 0]].cumsum(axis=1)
        may_end = (voters > self.k) & (some[:, :, 1] == 1)
        may_end[:, -1] = True
        reach = float(may_end.argmax(axis=1).mean()) + 1
        return fits.asked * (10 + 2 * fits.labels * reach)
