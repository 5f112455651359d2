"""Compiled determinants of small covariances, where NumPy's cost for a call would dominate."""

import math

import numpy as np

from evoplug.jit import helper, kernel
from evoplug.numerics.arrays import Floats
from evoplug.numerics.linear_algebra import factorise

_LARGEST_PRODUCT = 1e100  # Multiplying on from here could overflow, or from its inverse underflow.


@helper
def log_determinant(matrix: Floats, zeros: Floats) -> float:
    """Of a (d, d) matrix, which is overwritten, or a (d, 1) diagonal. `zeros` has length d."""
    d, width = matrix.shape
    if width > 1:
        return 2 * factorise(matrix, zeros, 0.0, matrix)
    total = 0.0
    product = 1.0
    for j in range(d):  # Few logarithms are taken, as they are slow.
        if not 1 / _LARGEST_PRODUCT < product * matrix[j, 0] < _LARGEST_PRODUCT:
            total = total + math.log(product)
            product = 1.0
        product *= matrix[j, 0]
    return total + math.log(product)


@kernel
def all_above_floor(covariances: Floats, floor: Floats) -> bool:
    """Whether every full covariance is above ``diag(floor)`` in every direction."""
    factor = np.empty((len(floor), len(floor)))
    lowering = np.empty(len(floor))
    for a in range(len(floor)):
        lowering[a] = -floor[a]
    for i in range(len(covariances)):
        for a in range(len(floor)):
            for b in range(a + 1):
                factor[a, b] = covariances[i, a, b]
        if math.isnan(factorise(factor, lowering, 0.0, factor)):
            return False
    return True
