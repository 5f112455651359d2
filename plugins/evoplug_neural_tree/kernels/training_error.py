"""A tree's squared error on training data, in the precision of that data: float32 or float64.

Zhang and Cho's methods spend their time here, so a unit's work is arranged for sigmoids. The table
of values has the slots that `wire` gives out, with `ROWS` rows in each.
"""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from evoplug.jit import LOG2_E, helper, kernel, summing
from evoplug.numerics.arrays import Floats, Indices, Ints
from evoplug_neural_tree.kernels.activations import activate, kind_of
from evoplug_neural_tree.kernels.evaluation import NOWHERE, SIBLING, SLOT, wire
from evoplug_neural_tree.kernels.labels import BIAS, SIGMOID, SUM

Table = NDArray[Any]

ROWS = 128


def training_blocks(table: Floats) -> Floats:
    """Rows of inputs, target and the root of the row's weight, as blocks x columns x `ROWS`.

    Unusual targets come first. They tend to be fitted worst, so they end a bad trial soonest.
    """
    targets = table[:, -2]
    emphasis = table[:, -1]
    distances = emphasis * np.abs(targets - np.average(targets, weights=emphasis**2))
    rows = np.pad(table[np.argsort(-distances, kind="stable")], ((0, -len(table) % ROWS), (0, 0)))
    return rows.reshape(-1, ROWS, table.shape[1]).swapaxes(1, 2).copy()


@kernel
def measure_trees(
    labels: Ints, depths: Ints, weights: Floats, starts: Indices, blocks: Table, first: int,
    last: int, measures: Floats,
) -> None:  # fmt: skip
    """Find the squared error, the depth and the sum of squared weights, as rows of `measures`.

    It does so for those trees of a `Forest` that start at nodes `first` to `last`.
    """
    for tree in range(len(starts) - 1):
        if first <= starts[tree] < last:
            nodes = slice(starts[tree], starts[tree + 1])
            wiring, inputs, n_slots = wire(
                labels[nodes], depths[nodes], weights[nodes], blocks.shape[1] - 2
            )
            values = np.empty((n_slots, ROWS), blocks.dtype)
            error = evaluate(values, 0, blocks, inputs, labels[nodes], weights[nodes], wiring)
            squares = 0.0
            for node in range(starts[tree], starts[tree + 1]):
                squares += weights[node] ** 2
            measures[0, tree] = error
            measures[1, tree] = depth_of(depths[nodes])
            measures[2, tree] = squares


@helper
def depth_of(depths: Ints) -> int:
    depth = 0
    for node in range(len(depths)):
        depth = max(depth, depths[node])
    return depth


@helper
def evaluate(
    values: Table, stride: int, blocks: Table, inputs: Ints, labels: Ints, weights: Floats,
    wiring: Ints,
) -> float:  # fmt: skip
    """The squared error. Each block's slots start `stride` after those of the block before."""
    error = 0.0
    for block in range(len(blocks)):
        base = block * stride
        ones = base + wiring[SLOT, 1]
        for lane in range(ROWS):
            values[ones, lane] = 1.0
        for column in range(len(inputs)):
            if inputs[column] != NOWHERE:
                slot = base + inputs[column]
                for lane in range(ROWS):
                    values[slot, lane] = blocks[block, column, lane]
        for node in range(len(labels) - 1, -1, -1):
            if labels[node] < BIAS:
                fire(values, base, node, labels, weights, wiring)
        error += block_error(values, base + wiring[SLOT, 0], blocks, block)
    return error


@helper
def fire(values: Table, base: int, unit: int, labels: Ints, weights: Floats, wiring: Ints) -> None:
    """Compute one unit's slot from its children's.

    A sigmoid is 1 / (1 + 2**power). The pass that combines the children also scales and bounds that
    power, since the processor gets through two short passes faster than a short and a long one.
    """
    number = values.dtype.type
    combination, activation = kind_of(labels[np.uint64(unit)])
    scale = -LOG2_E if activation == SIGMOID else 1.0
    bound = _most_power(number(0)) if activation == SIGMOID else np.inf
    out = np.uint64(base + wiring[SLOT, np.uint64(unit)])
    neutral = 0.0 if combination == SUM else 1.0
    a, weight_a, child = _operand(unit + 2, base, neutral, weights, wiring)
    b, weight_b, child = _operand(child, base, neutral, weights, wiring)
    c, weight_c, child = _operand(child, base, neutral, weights, wiring)
    bias = scale * weights[np.uint64(unit + 1)]
    most = number(bound if child == NOWHERE else np.inf)
    if combination == SUM:
        offset = number(bias)
        gain_a = number(scale * weight_a)
        gain_b = number(scale * weight_b)
        gain_c = number(scale * weight_c)
        for lane in range(ROWS):
            net = offset + gain_a * values[a, lane] + gain_b * values[b, lane]
            values[out, lane] = _clipped(net + gain_c * values[c, lane], most)
    else:
        gain = number(bias * weight_a * weight_b * weight_c)
        for lane in range(ROWS):
            net = (gain * values[a, lane]) * (values[b, lane] * values[c, lane])
            values[out, lane] = _clipped(net, most)
    while child != NOWHERE:
        source, weight, child = _operand(child, base, neutral, weights, wiring)
        most = number(bound if child == NOWHERE else np.inf)
        gain = number(scale * weight if combination == SUM else weight)
        for lane in range(ROWS):
            term = gain * values[source, lane]
            net = values[out, lane] + term if combination == SUM else values[out, lane] * term
            values[out, lane] = _clipped(net, most)
    if activation == SIGMOID:
        for lane in range(ROWS):
            numerator, denominator = _power_of_two(values[out, lane])
            values[out, lane] = denominator / (denominator + numerator)
    else:
        activate(values, base + wiring[SLOT, unit], 0, values.shape[1], activation)


@helper
def _operand(
    child: int, base: int, neutral: float, weights: Floats, wiring: Ints
) -> tuple[np.uint64, float, int]:
    """A child's row in the table, its weight and its next sibling. Ones stand in for no child."""
    if child == NOWHERE:
        return np.uint64(base + wiring[SLOT, 1]), neutral, NOWHERE
    node = np.uint64(child)  # Unsigned, so that indexing need not look for negative numbers.
    return np.uint64(base + wiring[SLOT, node]), weights[node], wiring[SIBLING, node]


@helper
def _clipped(net: Any, most: Any) -> Any:
    below = most if net > most else net
    return -most if below < -most else below


@helper
def _most_power(sample: Any) -> float:
    """In float32 it is low enough to keep a product of outputs clear of slow subnormal numbers."""
    return 40.0 if isinstance(sample, np.float32) else 995.0


@helper
def _power_of_two(power: Any) -> tuple[Any, Any]:
    """Numerator and denominator of 2**power, to a relative 1e-6 in float32 and 2e-14 in float64.

    That is 2**n * 2**f with n whole. Adding `rounder` leaves the exponent of 2**n in the low bits.
    2**f is p(f) / p(-f), for the polynomial p of its degree with about the least greatest error.
    numba compiles only the branch for the type at hand.
    """
    rounder: Any
    if isinstance(power, np.float32):
        rounder = np.float32(1.5 * 2**23 + 127)
        whole = np.int32(np.float32(power + rounder).view(np.int32) << 23).view(np.float32)
        f = power - ((power + rounder) - rounder)
        linear = np.float32(8.6778388)
        constant = np.float32(25.0391067)
        return ((f + linear) * f + constant) * whole, (f - linear) * f + constant
    rounder = 1.5 * 2**52 + 1023
    scale = np.int64(np.float64(power + rounder).view(np.int64) << 52).view(np.float64)
    f = power - ((power + rounder) - rounder)
    square = f * f
    even = (square + 375.02158105727983) * square + 7285.732079648878
    odd = 28.87555955535764 * square + 2525.042324661157
    return (even + f * odd) * scale, even - f * odd


@summing
def block_error(values: Table, row: int, blocks: Table, block: int) -> float:
    """The squared error of the outputs in `row` of the table."""
    total = values.dtype.type(0)
    for lane in range(ROWS):
        residual = (values[row, lane] - blocks[block, -2, lane]) * blocks[block, -1, lane]
        total += residual * residual
    return float(np.float64(total))
