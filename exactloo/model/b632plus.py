"""The .632+ estimator of Efron and Tibshirani, from three error rates.

The *no-information error* is that of f, the fit on the whole sample, on every point of
the sample paired with every label of the sample:

    g = 1 - sum_y p_y q_y,

where p_y is the share of the sample that has the label y, and q_y the share that f
gives it. With B = min(bootstrap, g), the *relative overfitting* is

    R = (B - train) / (g - train),  or 0 unless bootstrap and g both exceed train,

and

    b632plus = b632 + (B - train) * 0.368 * 0.632 * R / (1 - 0.368 R).
"""

from typing import Final

from flint import fmpq

from exactloo.base.arrays import distinct
from exactloo.base.column import Column

_LEFT_OUT: Final = fmpq(368, 1000)
_DRAWN: Final = fmpq(632, 1000)
"""About the shares of a sample that a resample lacks, and that it has."""


def b632plus(train: Column, bootstrap: Column, no_information: Column) -> Column:
    """The estimator in each row. Equal rows share one numerator, which can be long."""
    columns = (train, bootstrap, no_information)
    denominators = [column.denominator for column in columns]
    numerators = [column.numerators.tolist() for column in columns]
    rows, which = distinct(list(zip(*numerators, strict=True)))
    values = [_estimate(*map(fmpq, row, denominators)) for row in rows]
    return Column.of_ratios([(int(value.p), int(value.q)) for value in values])[which]


def _estimate(train: fmpq, bootstrap: fmpq, no_information: fmpq) -> fmpq:
    b632 = _LEFT_OUT * train + _DRAWN * bootstrap
    excess = min(bootstrap, no_information) - train
    if excess <= 0:
        return b632
    overfitting = excess / (no_information - train)
    weight = _LEFT_OUT * _DRAWN * overfitting / (1 - _LEFT_OUT * overfitting)
    return b632 + weight * excess
