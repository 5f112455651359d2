"""Compiled moments of columns with missing values."""

import math

from evoplug.jit import kernel
from evoplug.numerics.arrays import Floats


@kernel
def add_moments(values: Floats, weights: Floats, totals: Floats) -> None:
    """Fill three rows of zeros with each column's observed weight, mean and variance."""
    for moment in range(1, 3):
        for row in range(len(values)):
            for column in range(values.shape[1]):
                if not math.isnan(values[row, column]):
                    if moment == 1:
                        totals[0, column] += weights[row]
                        totals[1, column] += weights[row] * values[row, column]
                    else:
                        offset = values[row, column] - totals[1, column]
                        totals[2, column] += weights[row] * offset * offset
        for column in range(values.shape[1]):
            totals[moment, column] /= totals[0, column]
