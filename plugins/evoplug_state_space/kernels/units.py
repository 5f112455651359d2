"""The kinds of nonlinear unit. Each maps a weighted sum `z` to a value."""

import math

from evoplug.jit import helper, kernel
from evoplug.numerics.arrays import Floats

KINDS = ("smooth", "saturating", "abs", "friction", "cubic", "curve", "factor", "product")
SMOOTH, SATURATING, ABS, FRICTION, CUBIC, CURVE, FACTOR, PRODUCT = range(len(KINDS))

FRICTION_WIDTH = 0.02  # Of z, over which friction changes sign. The weights can narrow it.
CURVE_REACH = 2.0  # A curve's knots are spread evenly from minus this to plus this.


@helper
def plain_unit(kind: int, z: float) -> tuple[float, float]:
    """The value and slope of a unit that has no shape. A product's value is still to multiply."""
    if kind == SMOOTH:
        root = math.sqrt(1 + z * z)
        return root - 1, z / root
    if kind in (SATURATING, FRICTION):
        squared_width = 1.0 if kind == SATURATING else FRICTION_WIDTH**2
        inverse = 1 / math.sqrt(squared_width + z * z)
        return z * inverse, squared_width * inverse * inverse * inverse
    if kind == ABS:
        return abs(z), math.copysign(1.0, z)
    if kind == CUBIC:
        return z * z * z, 3 * z * z
    return z, 1.0


@helper
def bend(z: float, knot: int, n_knots: int) -> tuple[float, float]:
    """One term of a curve, and its slope: a corner at the knot, rounded over the knots' spacing."""
    spacing = 2 * CURVE_REACH / (n_knots - 1)
    offset = z + CURVE_REACH - knot * spacing
    root = math.sqrt(offset * offset + spacing * spacing)
    return root, offset / root


@helper
def curve(values: Floats, first: int, stop: int, z: float) -> float:
    """``values[first:stop]`` are the weights of z itself, and then of each bend."""
    total: float = values[first] * z
    for knot in range(stop - first - 1):
        total += values[first + 1 + knot] * bend(z, knot, stop - first - 1)[0]
    return total


@kernel
def evaluate(kind: int, shape: Floats, sums: Floats, values: Floats) -> None:
    """Fill `values` with what one unit gives for each of the `sums`."""
    for i in range(len(sums)):
        if kind == CURVE:
            values[i] = curve(shape, 0, len(shape), sums[i])
        else:
            values[i] = plain_unit(kind, sums[i])[0]
