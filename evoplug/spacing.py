"""Finds the skips in a sequence of times."""

import numpy as np
from numpy.typing import NDArray

# Wide enough for a logger's jitter, for months of 28 to 31 days and for days of 23 or 25 hours.
JITTER = 0.35


def usual_step(steps: NDArray[np.float64]) -> float:
    """The sampling interval, or 0 if no step goes forward."""
    forward = steps[steps > 0]
    if not len(forward):
        return 0.0
    middle = np.quantile(forward, 0.5, method="lower")
    # The mean, because rounded times give steps such as 0.2 and 0.3 for 0.25.
    return float(forward[np.abs(forward / middle - 1) < 0.51].mean())


def skips(steps: NDArray[np.float64], step: float) -> NDArray[np.bool_]:
    """Marks the steps that are not `step`, and those that are unknown."""
    return ~(np.abs(steps / step - 1) <= JITTER)
