"""Compiled evaluation of a tree, a block of rows at a time.

A block's values sit in a table with one slot of `LANES` rows for each input used and each unit,
which is small enough to stay in the processor's nearest cache.
"""

import numpy as np
from numpy.typing import ArrayLike

from evoplug.jit import helper, kernel
from evoplug.numerics.arrays import Floats, Ints
from evoplug_neural_tree.kernels.activations import activate, is_known, kind_of
from evoplug_neural_tree.kernels.labels import BIAS, SUM

LANES = 64
NODE_ROWS_PER_CALL = 200_000_000  # A fraction of a second, since a kernel does not see Ctrl-C.
_BLOCKS_IN_CACHE = 256

# The rows of a tree's wiring.
PARENT, SIBLING, SLOT = range(3)
NOWHERE = -1
_ONES, _FIRST_FREE = range(2)  # Every table starts with a slot of ones.


def in_blocks(table: Floats) -> Floats:
    """Rows x columns, laid out as blocks x columns x `LANES` and padded with zeros."""
    whole, left = divmod(len(table), LANES)
    width = table.shape[1]
    blocks = np.empty((whole + (left > 0), width, LANES))
    if whole:
        blocks[:whole] = table[: whole * LANES].reshape(whole, LANES, width).swapaxes(1, 2)
    if left:
        blocks[whole, :, :left] = table[whole * LANES :].T
        blocks[whole, :, left:] = 0.0
    return blocks


def predict(arrays: tuple[Ints, Ints, Floats], X: ArrayLike, nodes: ArrayLike = (0,)) -> Floats:
    """The outputs of the units at `nodes` of a tree with these `arrays`, as nodes x rows."""
    rows = np.asarray(X, dtype=np.float64)
    units = np.array(nodes, np.int32)
    if rows.ndim != 2 or rows.shape[1] == 0:
        raise ValueError(f"X must be a table of rows by inputs, but has shape {rows.shape}.")
    stride = LANES * min(max(1, NODE_ROWS_PER_CALL // (LANES * len(arrays[0]))), _BLOCKS_IN_CACHE)
    parts = []
    for first in range(0, max(len(rows), 1), stride):
        blocks = in_blocks(rows[first : first + stride])
        parts.append(np.empty((len(units), len(blocks) * LANES)))
        unit_outputs(*arrays, units, blocks, parts[-1])
    return (np.hstack(parts) if len(parts) > 1 else parts[0])[:, : len(rows)]


@kernel
def unit_outputs(
    labels: Ints, depths: Ints, weights: Floats, units: Ints, blocks: Floats, outputs: Floats
) -> None:
    wiring, inputs, n_slots = wire(labels, depths, weights, blocks.shape[1])
    values = np.empty((n_slots, LANES))
    for block in range(len(blocks)):
        forward(values, 0, blocks, block, inputs, labels, weights, wiring)
        for place in range(len(units)):
            slot = wiring[SLOT, units[place]]
            block_outputs = outputs[place, block * LANES :]
            for lane in range(LANES):
                block_outputs[lane] = values[slot, lane]


@kernel
def wire(labels: Ints, depths: Ints, weights: Floats, n_inputs: int) -> tuple[Ints, Ints, int]:
    """Each node's parent, next sibling and slot; each input's slot; and the number of slots.

    Kernels do not check bounds, so this is also where a malformed tree is refused.
    """
    size = len(labels)
    if size < 3 or len(depths) != size or len(weights) != size or depths[0] != 0:
        raise ValueError("A tree needs a root, a bias and a child, in three arrays of one length.")
    if labels[size - 1] < 0:
        raise ValueError("A tree's last node must be an input.")
    wiring = np.empty((3, size), np.int32)
    inputs = np.empty(n_inputs, np.int32)
    for column in range(n_inputs):
        inputs[column] = NOWHERE
    n_slots = _FIRST_FREE
    for node in range(size):
        label = labels[node]
        wiring[PARENT, node] = wiring[SIBLING, node] = wiring[SLOT, node] = NOWHERE
        if node > 0:
            before = node - 1
            if labels[before] < BIAS:
                fits = label == BIAS and depths[node] == depths[before] + 1
                wiring[PARENT, node] = before
            else:
                least = depths[before] if labels[before] == BIAS else 1
                fits = label != BIAS and 0 < least <= depths[node] <= depths[before]
                while fits and depths[before] > depths[node]:
                    before = wiring[PARENT, before]
                wiring[SIBLING, before] = node
                wiring[PARENT, node] = wiring[PARENT, before]
            if not fits:
                raise ValueError(
                    "A tree must be in prefix order, each unit followed by one bias leaf and at "
                    "least one more child. NeuralTree.build() makes such trees."
                )
        if label >= n_inputs:
            raise ValueError("The tree reads an input column that the data does not have.")
        if label >= 0:
            if inputs[label] == NOWHERE:
                inputs[label] = n_slots
                n_slots += 1
            wiring[SLOT, node] = inputs[label]
        elif label == BIAS:
            wiring[SLOT, node] = _ONES
        else:
            if not is_known(label):
                raise ValueError("The tree holds a label that is no known unit's.")
            wiring[SLOT, node] = n_slots
            n_slots += 1
    return wiring, inputs, n_slots


@kernel
def forward(
    values: Floats,
    base: int,
    blocks: Floats,
    block: int,
    inputs: Ints,
    labels: Ints,
    weights: Floats,
    wiring: Ints,
) -> None:
    """Evaluate one block into the slots that start at row `base` of `values`."""
    load_inputs(values, base, blocks, block, inputs)
    for node in range(len(labels) - 1, -1, -1):
        if labels[node] < BIAS:
            fire(values, base, node, labels, weights, wiring)


@helper
def load_inputs(values: Floats, base: int, blocks: Floats, block: int, inputs: Ints) -> None:
    for lane in range(LANES):
        values[base + _ONES, lane] = 1.0
    for column in range(len(inputs)):
        if inputs[column] != NOWHERE:
            slot = base + inputs[column]
            for lane in range(LANES):
                values[slot, lane] = blocks[block, column, lane]


@helper
def fire(values: Floats, base: int, unit: int, labels: Ints, weights: Floats, wiring: Ints) -> None:
    """Compute one unit's slot from its children's."""
    combination, activation = kind_of(labels[unit])
    combine(values, base, unit, combination, weights, wiring)
    activate(values, base + wiring[SLOT, unit], 0, LANES, activation)


@helper
def combine(
    values: Floats, base: int, unit: int, combination: int, weights: Floats, wiring: Ints
) -> None:
    """Put a unit's net input in its slot."""
    out = base + wiring[SLOT, unit]
    # Three children in one pass over the rows. The slot of ones stands in for any that is absent.
    neutral = 0.0 if combination == SUM else 1.0
    a, weight_a, child = _operand(unit + 2, base, neutral, weights, wiring)
    b, weight_b, child = _operand(child, base, neutral, weights, wiring)
    c, weight_c, child = _operand(child, base, neutral, weights, wiring)
    bias = weights[unit + 1]
    if combination == SUM:
        for lane in range(LANES):
            values[out, lane] = (bias + weight_a * values[a, lane]) + (
                weight_b * values[b, lane] + weight_c * values[c, lane]
            )
    else:
        gain = bias * weight_a * weight_b * weight_c
        for lane in range(LANES):
            values[out, lane] = (gain * values[a, lane]) * (values[b, lane] * values[c, lane])
    while child != NOWHERE:
        source, weight, child = _operand(child, base, neutral, weights, wiring)
        if combination == SUM:
            for lane in range(LANES):
                values[out, lane] += weight * values[source, lane]
        else:
            for lane in range(LANES):
                values[out, lane] *= weight * values[source, lane]


@helper
def _operand(
    child: int, base: int, neutral: float, weights: Floats, wiring: Ints
) -> tuple[int, float, int]:
    """A child's row in the table, its weight and its next sibling."""
    if child == NOWHERE:
        return base + _ONES, neutral, NOWHERE
    return base + wiring[SLOT, child], weights[child], wiring[SIBLING, child]
