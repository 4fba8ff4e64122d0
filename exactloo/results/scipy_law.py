"""A distribution for `scipy.stats`, which is slow to import: import this lazily."""

from typing import Any

import numpy as np
from scipy import stats

from exactloo.base.column import Array
from exactloo.results.law import MASS_ERROR

# SciPy does not export the class that `rv_discrete(values=...)` makes.
_Tabulated: Any = type(stats.rv_discrete(values=([0], [1])))


class Discrete(_Tabulated):  # type: ignore[misc]
    """An `rv_discrete` whose quantile at an atom's edge is that atom, as ours is."""

    def __new__(cls, *arguments: Any, **options: Any) -> Any:
        return object.__new__(cls)  # SciPy's own would not make a subclass.

    def _ppf(self, q: Array) -> Any:
        slack = float(MASS_ERROR) * np.minimum(q, 1 - q) + 2 * np.spacing(q)
        return super()._ppf(q - slack)
