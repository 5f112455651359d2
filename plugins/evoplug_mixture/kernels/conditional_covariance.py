"""The sweep operator on all of a mixture's covariances at once.

A stack is (d, d, m), of which only the upper triangle counts, or (d, 1, m) if diagonal. Components
come last, so that every inner loop is long and uses vector instructions.
"""

import math

import numpy as np

from evoplug.jit import helper, kernel
from evoplug.numerics.arrays import Floats, Indices


@helper
def inverted(covariances: Floats) -> tuple[Floats, Floats]:
    """The stack of minus each covariance's inverse, and their log determinants."""
    m, d, width = covariances.shape
    stack = np.zeros((d, width, m))
    log_dets = np.zeros(m)
    scratch = np.empty((d + 1, m))
    for i in range(m):
        for a in range(d):
            for b in range(a if width > 1 else 0, width):
                stack[a, b, i] = covariances[i, a, b]
    for k in range(d):
        _sweep(stack, k, scratch)
        for i in range(m):
            if not scratch[k, i] > 0:
                raise ValueError("A covariance matrix of the mixture is not positive definite.")
            log_dets[i] += math.log(scratch[k, i])
    return stack, log_dets


@kernel
def unsweep(
    inverses: Floats, columns: Indices, seen: int, swept: Floats, log_dets: Floats, scratch: Floats
) -> None:
    """Put `inverses` in the order of `columns`, and sweep out all but the first `seen`.

    That leaves minus the observed columns' precision, the slopes of the missing ones on them, and
    the missing ones' conditional covariance, each in its own block. `log_dets` become those of the
    observed columns.
    """
    d, width, m = swept.shape
    for a in range(d):
        for b in range(a if width > 1 else 0, width):
            first = min(columns[a], columns[b])
            second = max(columns[a], columns[b])
            first, second = (first, second) if width > 1 else (columns[a], 0)
            for i in range(m):
                swept[a, b, i] = inverses[first, second, i]
    for k in range(seen, d):
        _sweep(swept, k, scratch)
        for i in range(m):
            log_dets[i] += math.log(-scratch[k, i])


@kernel
def regress(
    covariances: Floats, columns: Indices, seen: int, swept: Floats, log_dets: Floats
) -> None:
    """Fill the stack `swept` and `log_dets` as `unsweep` does."""
    inverses, whole_log_dets = inverted(covariances)
    for i in range(len(log_dets)):
        log_dets[i] = whole_log_dets[i]
    unsweep(inverses, columns, seen, swept, log_dets, np.empty((len(swept) + 1, len(log_dets))))


@helper
def _sweep(stack: Floats, k: int, scratch: Floats) -> None:
    """Sweep column `k` in, or out if it is in. Row k of `scratch`, (d + 1, m), gets the pivots."""
    d, width, m = stack.shape
    corner = k if width > 1 else 0
    for i in range(m):
        scratch[k, i] = stack[k, corner, i]
        stack[k, corner, i] = -1.0 / scratch[k, i]
    for a in range(d - 1 if width > 1 else -1, -1, -1):
        if a != k:
            first = min(a, k)
            second = max(a, k)
            for i in range(m):
                scratch[a, i] = stack[first, second, i]
                scratch[d, i] = scratch[a, i] * stack[k, k, i]
                stack[first, second, i] = scratch[a, i] * abs(stack[k, k, i])
            for b in range(a, d):
                if b != k:
                    for i in range(m):
                        stack[a, b, i] += scratch[d, i] * scratch[b, i]
