"""The compiled activations and their slopes."""

import math
from typing import SupportsIndex

import numpy as np

from evoplug.jit import LOG2_E, exp2, helper, kernel, sigmoid
from evoplug.numerics.arrays import Floats
from evoplug_neural_tree.kernels.labels import (
    BIAS,
    BUMP,
    HINGE,
    HINGE_ROUNDING,
    IDENTITY,
    PRODUCT,
    PRODUCT_BIT,
    RAMP,
    RAMP_ROUNDING,
    SIGMOID,
    SUM,
    TANH,
)
from evoplug_neural_tree.kernels.plugin_activations import FUNCTION, SLOPE, address, call


@helper
def kind_of(label: int) -> tuple[int, int]:
    """A unit's combination and activation."""
    code = BIAS - 1 - label
    return PRODUCT if code & PRODUCT_BIT else SUM, code & ~PRODUCT_BIT


@helper
def is_known(label: int) -> bool:
    activation = kind_of(label)[1]
    return activation <= BUMP or address(activation, FUNCTION) != 0


@helper
def activate(
    values: Floats, row: int, first: SupportsIndex, last: SupportsIndex, activation: int
) -> None:
    """Replace the net inputs in ``values[row, first:last]`` by outputs."""
    lanes = range(np.uint64(first), np.uint64(last))  # Unsigned, or the loops would not vectorise.
    if activation == SIGMOID:
        for lane in lanes:
            values[row, lane] = sigmoid(values[row, lane])
    elif activation == TANH:
        for lane in lanes:
            values[row, lane] = 2.0 * sigmoid(2.0 * values[row, lane]) - 1.0
    elif activation in (RAMP, HINGE):
        rounding = RAMP_ROUNDING if activation == RAMP else HINGE_ROUNDING
        for lane in lanes:
            net = values[row, lane]
            values[row, lane] = 0.5 * (net + math.sqrt(net * net + rounding))
    elif activation == BUMP:
        for lane in lanes:
            power = -LOG2_E * values[row, lane] ** 2
            values[row, lane] = exp2(-200.0 if power < -200.0 else power)
    elif activation != IDENTITY:
        function = address(activation, FUNCTION)
        for lane in lanes:
            values[row, lane] = call(function, values[row, lane])


@kernel
def times_slope(factors: Floats, nets: Floats, values: Floats, row: int, activation: int) -> None:
    """Multiply a row of `factors` by the activation's derivative at `nets`."""
    lanes = range(factors.shape[1])
    if activation == SIGMOID:
        for lane in lanes:
            factors[row, lane] *= values[row, lane] * (1.0 - values[row, lane])
    elif activation == TANH:
        for lane in lanes:
            factors[row, lane] *= 1.0 - values[row, lane] ** 2
    elif activation in (RAMP, HINGE):
        for lane in lanes:
            factors[row, lane] *= values[row, lane] / (2.0 * values[row, lane] - nets[row, lane])
    elif activation == BUMP:
        for lane in lanes:
            factors[row, lane] *= -2.0 * nets[row, lane] * values[row, lane]
    elif activation != IDENTITY:
        slope = address(activation, SLOPE)
        for lane in lanes:
            factors[row, lane] *= call(slope, nets[row, lane])
