"""Random numbers for kernels, as functions of a seed and a position."""

import math

import numpy as np

from evoplug.numerics.compiling import helper


@helper
def uniform(seed: np.uint64, position: int) -> float:
    """The draw at `position` in the SplitMix64 stream of `seed`, strictly between 0 and 1.

    It keeps no state, so a long job can be cut into calls without changing its draws.
    """
    bits = np.uint64(seed) + np.uint64(position + 1) * np.uint64(0x9E3779B97F4A7C15)
    bits = (bits ^ (bits >> np.uint64(30))) * np.uint64(0xBF58476D1CE4E5B9)
    bits = (bits ^ (bits >> np.uint64(27))) * np.uint64(0x94D049BB133111EB)
    bits = bits ^ (bits >> np.uint64(31))
    return (float(bits >> np.uint64(12)) + 0.5) * 2.0**-52


@helper
def normal(seed: np.uint64, position: int) -> float:
    """A standard normal draw, from `seed`'s uniform ones at `position` and `position + 1`."""
    radius = math.sqrt(-2.0 * math.log(uniform(seed, position)))
    return radius * math.cos(2.0 * math.pi * uniform(seed, position + 1))
