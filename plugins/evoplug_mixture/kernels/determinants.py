"""Compiled determinants of small covariances, where NumPy's cost for a call would dominate."""

import math

import numpy as np

from evoplug.jit import dot, helper, kernel
from evoplug.numerics.arrays import Floats


@helper
def log_determinant(matrix: Floats) -> float:
    """Of a (d, d) matrix, which is overwritten, or a (d, 1) diagonal. NaN unless it is definite."""
    d, width = matrix.shape
    total = 0.0
    product = 1.0
    for j in range(d):
        pivot = matrix[j, 0] if width == 1 else matrix[j, j] - dot(matrix, j, matrix, j, j)
        if not pivot > 0:
            return math.nan
        if not 1e-100 < product * pivot < 1e100:  # Few logarithms are taken, as they are slow.
            total = total + math.log(product)
            product = 1.0
        product *= pivot
        inverse = 1 / math.sqrt(pivot) if width > 1 else 0.0
        for i in range(j + 1, width):
            matrix[i, j] = (matrix[i, j] - dot(matrix, i, matrix, j, j)) * inverse
    return total + math.log(product)


@kernel
def exceed(covariances: Floats, floor: Floats) -> bool:
    """Whether every full covariance is above ``diag(floor)`` in every direction."""
    excess = np.empty((len(floor), len(floor)))
    for i in range(len(covariances)):
        for a in range(len(floor)):
            for b in range(a + 1):
                excess[a, b] = covariances[i, a, b]
            excess[a, a] -= floor[a]
        if math.isnan(log_determinant(excess)):
            return False
    return True
