"""The integers that stand for the kinds of node. Importing this module does not load numba.

A label of 0 or more is an input's column, `BIAS` is the constant 1, and lower labels are units.
"""

import zlib
from collections.abc import Callable
from dataclasses import dataclass

BIAS = -1

# Saved labels depend on these positions, so new entries go at the end.
COMBINATIONS = ("sum", "product")
ACTIVATIONS = ("sigmoid", "tanh", "identity", "ramp", "hinge", "bump")
SUM, PRODUCT = range(2)
SIGMOID, TANH, IDENTITY, RAMP, HINGE, BUMP = range(6)
PRODUCT_BIT = 16
LINEAR_LABEL = BIAS - 1 - IDENTITY
# Both are (z + sqrt(z² + rounding)) / 2.
RAMP_ROUNDING = 1.0
HINGE_ROUNDING = 0.01


@dataclass(frozen=True)
class Activation:
    """A plugin's activation: it and its `slope`, as functions of a float that numba can compile.

    Formulas call it `symbol`, which in SymPy means the function of that name if there is one.
    """

    function: Callable[[float], float]
    slope: Callable[[float], float]
    symbol: str


def activation_code(name: str) -> int:
    """A plugin's code comes from its name, so that it is the same whatever else is installed."""
    if name in ACTIVATIONS:
        return ACTIVATIONS.index(name)
    return 2 * PRODUCT_BIT * (1 + zlib.crc32(name.encode()) % 2**25)
