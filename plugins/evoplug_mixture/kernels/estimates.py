"""Compiled parts of an M step, whose arrays are too small to repay a call to NumPy."""

import numpy as np

from evoplug.jit import kernel
from evoplug.numerics.arrays import Floats


@kernel
def to_estimates(counts: Floats, sums: Floats, squares: Floats, centre: Floats) -> None:
    """Turn `sums` and `squares` about `centre` into means and covariances, in place."""
    m, d, width = squares.shape
    for i in range(m):
        for a in range(d):
            sums[i, a] /= counts[i]
        for a in range(d):
            for b in range(width):
                product = sums[i, a] * sums[i, b if width > 1 else a]
                squares[i, a, b] = squares[i, a, b] / counts[i] - product
        for a in range(d):
            sums[i, a] += centre[a]


@kernel
def pull_to_average(counts: Floats, covariances: Floats, needed: int) -> None:
    """Move each of the flattened `covariances` ``(needed / (needed + count))**2`` of the way."""
    m, size = covariances.shape
    summed = np.zeros(size)
    total = 0.0
    for i in range(m):
        total += counts[i]
        for cell in range(size):
            summed[cell] += counts[i] * covariances[i, cell]
    for i in range(m):
        share = needed / (needed + counts[i])
        for cell in range(size):
            covariances[i, cell] += share * share * (summed[cell] / total - covariances[i, cell])
