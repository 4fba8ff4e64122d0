"""Leave-p-out. A sample with counts n has prod_z C(n_z, f_z) folds with counts f."""

from typing import Any, NamedTuple

import numpy as np

from exactloo.base.column import Array
from exactloo.base.counting import choose
from exactloo.engines.folds.examining import Examiner
from exactloo.engines.folds.picking import Picker
from exactloo.jit.compiling import compiled
from exactloo.numerics.arithmetic import Mass


class LeavingSeveralOut(NamedTuple):
    """A visitor."""

    examiner: Examiner
    picker: Picker
    sizes: Array
    """`[0]`: p."""
    binomials: Array

    @compiled
    def visit(self, counts: Array, key: int, mass: Mass) -> None:
        examiner, picker = self.examiner, self.picker
        examiner.fit_whole(counts, key)
        picker.pick_first(counts, self.sizes)
        step, more = 0, True
        while more and not examiner.halt[0]:
            copies = 1
            for cell in range(len(picker.cells)):
                copies *= int(self.binomials[picker.held(counts, cell), picker.held(picker.fold, cell)])
            step += examiner.examine(picker.fold, picker.rest, 1, copies)
            more = picker.pick_next(counts)
        examiner.ledger.close_into(examiner.beside, step, mass)


def binomials(m: int, p: int, dtype: Any) -> Array:
    """`[n, k]` is C(n, k), or C(m, p) if that is less: no fold needs a larger one, and it might not fit."""
    table, most = np.zeros((m + 1, p + 1), object), choose(m, p)
    table[:, 0] = 1
    for k in range(p):
        table[1:, k + 1] = np.minimum(np.cumsum(table[:-1, k]), np.array(most, object))
    return table.astype(dtype)
