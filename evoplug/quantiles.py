"""Quantiles of mixtures of normals. Importing this module loads numba."""

import math

import numpy as np

from evoplug.jit import kernel
from evoplug.numerics.arrays import Floats


@kernel
def solve_quantiles(
    weights: Floats, means: Floats, deviations: Floats, scores: Floats, found: Floats
) -> None:
    """Newton's method, kept between the components' own quantiles by bisection.

    `weights` is rows x components, `means` rows x components x targets, and `deviations` components
    x targets. `scores` are the levels as standard normal quantiles. Fills rows x targets x levels.
    """
    for row, target, level in np.ndindex(found.shape):
        # Working in the nearer tail keeps extreme levels precise.
        side = -1.0 if scores[level] > 0 else 1.0
        score = side * scores[level]
        tail = 0.5 * math.erfc(-score / math.sqrt(2))
        least = 1e-12 * tail
        low = math.inf
        high = -math.inf
        x = 0.0
        width = math.inf
        for i in range(weights.shape[1]):
            if weights[row, i] > least:
                own = side * means[row, i, target] + score * deviations[i, target]
                low = min(low, own)
                high = max(high, own)
                x = x + weights[row, i] * own
                width = min(width, deviations[i, target])
        x = min(max(x, low), high)
        for _ in range(200):
            excess = -tail
            slope = 0.0
            for i in range(weights.shape[1]):
                if weights[row, i] > least:
                    z = (x - side * means[row, i, target]) / deviations[i, target]
                    excess += weights[row, i] * 0.5 * math.erfc(-z / math.sqrt(2))
                    slope += weights[row, i] * math.exp(-z * z / 2) / deviations[i, target]
            low, high = (low, x) if excess > 0 else (x, high)
            step = excess * math.sqrt(2 * math.pi) / slope
            if abs(step) < 1e-5 * width:  # Newton squares the error, so this leaves about 1e-10.
                x -= step
                break
            following = x - step if low < x - step < high else low / 2 + high / 2
            if following == x:
                break
            x = following
        found[row, target, level] = side * x
