"""Whether a few rows of a record can stand for all of it."""

import numpy as np

from evoplug.numerics.arrays import Floats

_FEWEST_CROSSINGS = 20


def is_too_slow(outputs: Floats, share: float) -> bool:
    """Whether that `share` of the rows would seldom show some output crossing its median."""
    is_above = outputs > np.nanmedian(outputs, axis=0)
    crossings = np.diff(is_above, axis=0).sum(axis=0)
    return bool((share * crossings[crossings > 0] < _FEWEST_CROSSINGS).any())
