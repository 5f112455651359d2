"""Finds hidden states from a few measured rows.

Exported NumPy modules hold this function's source, and exported C takes the very
same steps. So it needs no derivative, and no decision in it turns on a rounding error.
"""

from collections.abc import Callable

import numpy as np

from evoplug.numerics.arrays import Floats


def most_probable(misfits_of: Callable[[Floats], Floats], guesses: Floats) -> Floats:
    """The states that lower the sum of their own squares and those of their misfits.

    `misfits_of` maps rows of states, which are of about unit size, to rows of misfits. Marquardt's
    method sets out from the first of the `guesses`, and from the one that fits best.

    Examples
    --------
    >>> most_probable(lambda states: states - 2, np.zeros((1, 1))).round(3)
    array([1.])
    """
    nudge = 1e-3
    size = guesses.shape[1]
    nudges = nudge * np.vstack([np.zeros(size), np.eye(size), -np.eye(size)])
    dampings = [0.0, 1e-6, 1e-4, 1e-3, 1e-2, 0.1, 1.0, 10.0, 100.0]

    def costs_of(states: Floats) -> Floats:
        costs = (misfits_of(states) ** 2).sum(axis=1) + (states**2).sum(axis=1)
        return np.where(np.isnan(costs), np.inf, costs)

    best = guesses[0]
    least = np.inf
    with np.errstate(all="ignore"):
        first_costs = costs_of(guesses)
        for guess in sorted({0, int(first_costs.argmin())}):
            state = guesses[guess]
            cost = first_costs[guess]
            for _ in range(15):
                misfits = misfits_of(state + nudges)
                slopes = (misfits[1 : 1 + size] - misfits[1 + size :]) / (2 * nudge)
                curvature = slopes @ slopes.T
                diagonal = curvature.diagonal()
                pull = slopes @ misfits[0] + state
                if not np.isfinite(diagonal.sum() + pull.sum()):
                    break
                ridges = [np.diag(1 + (damping + 1e-13) * diagonal) for damping in dampings]
                steps = np.array([np.linalg.solve(curvature + ridge, pull) for ridge in ridges])
                if not steps[0] @ pull > 1e-6 * (1 + cost):
                    break
                costs = costs_of(state - steps)
                if not (is_better := costs < cost - 1e-8 * (1 + cost)).any():
                    break
                state = state - steps[is_better.argmax()]
                cost = costs[is_better.argmax()]
            if cost + 1e-3 * (1 + cost) < least:
                best = state
                least = cost
    return np.asarray(best)
