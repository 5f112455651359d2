"""Compiled linear algebra for the small matrices of a fit.

BLAS would start threads for these sizes, and its results would then depend on the machine's load.
"""

import math

import numpy as np

from evoplug.numerics.arrays import Floats
from evoplug.numerics.compiling import kernel, summing_apart
from evoplug.numerics.fast_math import dot

TILE = 3
_JITTER = 1e-13  # Keeps exactly collinear columns positive definite.


@summing_apart
def add_gram(table: Floats, width: int, total: Floats) -> None:
    """Add the products of `table`'s rows, a multiple of `TILE`, to the lower half of `total`."""
    for i in range(0, len(table), TILE):
        for j in range(0, i + 1, TILE):
            aa = ab = ac = ba = bb = bc = ca = cb = cc = 0.0
            for lane in range(width):
                a = table[i, lane]
                b = table[i + 1, lane]
                c = table[i + 2, lane]
                x = table[j, lane]
                y = table[j + 1, lane]
                z = table[j + 2, lane]
                aa = aa + a * x
                ab = ab + a * y
                ac = ac + a * z
                ba = ba + b * x
                bb = bb + b * y
                bc = bc + b * z
                ca = ca + c * x
                cb = cb + c * y
                cc = cc + c * z
            for row, sums in enumerate(((aa, ab, ac), (ba, bb, bc), (ca, cb, cc))):
                total[i + row, j] += sums[0]
                total[i + row, j + 1] += sums[1]
                total[i + row, j + 2] += sums[2]


@kernel
def mirror(lower: Floats, full: Floats) -> None:
    for i in range(len(full)):
        for j in range(i + 1):
            full[i, j] = full[j, i] = lower[i, j]


@kernel
def factorise(gram: Floats, ridge: Floats, damping: float, factor: Floats) -> float:
    """Cholesky factor of the first ``len(ridge)`` rows of `gram`, with both added to the diagonal.

    The diagonal is stored inverted. Later rows of `gram` are right-hand sides, and get the forward
    substitution. Returns half the log determinant, or NaN if there is no factor.
    """
    size = len(ridge)
    half_log_det = 0.0
    for j in range(size):
        pivot = gram[j, j] * (1 + _JITTER) + ridge[j] + damping - dot(factor, j, factor, j, j)
        if not 0 < pivot < math.inf:
            return math.nan
        factor[j, j] = inverse = 1 / math.sqrt(pivot)
        half_log_det += 0.5 * math.log(pivot)
        for i in range(j + 1, len(gram)):
            factor[i, j] = (gram[i, j] - dot(factor, i, factor, j, j)) * inverse
    return half_log_det


@kernel
def solve(factor: Floats, solution: Floats) -> None:
    """The back substitution of `factorise`'s first right-hand side."""
    size = len(solution)
    for i in range(size):
        solution[i] = factor[size, i]
    for i in range(size - 1, -1, -1):
        solution[i] = known = solution[i] * factor[i, i]
        for k in range(i):
            solution[k] -= factor[i, k] * known


@kernel
def invert(factor: Floats, root: Floats) -> None:
    """Fill `root` with the upper triangle R for which R R' is the factorised matrix's inverse."""
    root[:] = 0.0
    for i in range(len(root)):
        root[i, i] = factor[i, i]
        for j in range(i):
            root[j, i] = -dot(factor, i, root, j, i) * factor[i, i]


@kernel
def eliminate(matrix: Floats, pivot: int) -> None:
    """Take the Schur complement of a diagonal entry, in a symmetric matrix's last rows."""
    skipped = matrix.shape[1] - len(matrix)
    column = np.empty(len(matrix))
    scale = 1 / math.sqrt(matrix[pivot - skipped, pivot])
    for i in range(len(matrix)):
        column[i] = matrix[pivot - skipped, skipped + i] * scale
    for i in range(len(matrix)):
        row = matrix[i, skipped:]
        multiple = column[i]
        for j in range(len(matrix)):
            row[j] -= multiple * column[j]
