"""Whether a few rows of a record can stand for all of it."""

import numpy as np

from evoplug.numerics.arrays import Floats

_FEWEST_CROSSINGS = 20


def is_too_slow(outputs: Floats, share: float) -> bool:
    """Whether that `share` of the rows would seldom show some output crossing its median."""
    return any(0 < share * median_crossings(y) < _FEWEST_CROSSINGS for y in outputs.T)


def median_crossings(y: Floats) -> int:
    """How often the values pass from one side of their median to the other. Gaps are skipped."""
    known = y[~np.isnan(y)]
    return int(np.count_nonzero(np.diff(known > np.median(known)))) if len(known) else 0
