"""Compiled moments of columns with missing values."""

import math

from evoplug.jit import kernel
from evoplug.numerics.arrays import Floats


@kernel
def add_moments(values: Floats, weights: Floats, totals: Floats) -> None:
    """Fill three rows of zeros with each column's observed weight, mean and variance.

    The sums keep the rows' order, since a checkpoint knows its table by their last digits.
    """
    mass, means, variances = totals[0], totals[1], totals[2]
    n_rows, n_columns = values.shape
    for row in range(n_rows):
        weight = weights[row]
        for column in range(n_columns):
            value = values[row, column]
            observed = 0.0 if math.isnan(value) else weight
            mass[column] += observed
            means[column] += observed * (0.0 if math.isnan(value) else value)
    for column in range(n_columns):
        means[column] /= mass[column]
    for row in range(n_rows):
        weight = weights[row]
        for column in range(n_columns):
            offset = values[row, column] - means[column]
            offset = 0.0 if math.isnan(offset) else offset
            variances[column] += weight * offset * offset
    for column in range(n_columns):
        variances[column] /= mass[column]
