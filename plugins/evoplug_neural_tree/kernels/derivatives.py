"""Compiled derivatives of a tree's outputs by its weights, through any feedback."""

import numpy as np

from evoplug.jit import helper, kernel
from evoplug.numerics.arrays import Floats, Ints
from evoplug.numerics.linear_algebra import TILE, add_gram, mirror
from evoplug_neural_tree.kernels.activations import activate, kind_of, times_slope
from evoplug_neural_tree.kernels.evaluation import (
    LANES,
    NOWHERE,
    PARENT,
    SIBLING,
    SLOT,
    combine,
    load_inputs,
    wire,
)
from evoplug_neural_tree.kernels.free_run import COLUMN, LAG, OUTPUT
from evoplug_neural_tree.kernels.labels import BIAS, IDENTITY, PRODUCT

_CHUNK = 4 * LANES
_VECTORS = 16  # Loops over a multiple of this have no scalar remainder.
_PADDING = 8  # Rows a power of two apart would compete for the same cache lines.


@kernel
def normal_equations(
    labels: Ints, depths: Ints, weights: Floats, roots: Ints, free: Ints,
    blocks: Floats, ages: Ints, loops: Ints, scales: Floats, residuals: Floats, gram: Floats,
) -> None:  # fmt: skip
    """Fill `gram` with A'A, where A is the Jacobian of the `free` weights and then the residual.

    Each of A's rows is first multiplied by its entry in `scales` (outputs x rows). With `loops`,
    `blocks` must hold the free run's regressors.
    """
    n_free = len(free)
    n_outputs = len(roots)
    height = (n_free + TILE) // TILE * TILE
    chunk = np.zeros((n_outputs, height, _CHUNK + _PADDING))
    by_input = np.zeros((n_outputs, len(loops), _CHUNK))
    longest = 0
    for loop in range(len(loops)):
        longest = max(longest, loops[loop, LAG])
    earlier = np.zeros((longest + 1, n_outputs, -(-n_free // _VECTORS) * _VECTORS))
    total = np.zeros((height, height))
    for start in range(0, len(blocks) * LANES, _CHUNK):
        width = min(_CHUNK, len(blocks) * LANES - start)
        part = blocks[start // LANES : (start + width) // LANES]
        jacobian(labels, depths, weights, roots, free, part, loops, chunk, by_input)
        if len(loops):
            real = min(width, len(ages) - start)
            _propagate(chunk, n_free, by_input, earlier, ages, loops, start, real)
        for output in range(n_outputs):
            table = chunk[output]
            scale = scales[output, start:]
            missed = residuals[output, start:]
            for lane in range(width):
                table[n_free, lane] = missed[lane]
            for column in range(n_free + 1):
                for lane in range(width):
                    table[column, lane] *= scale[lane]
            add_gram(table, width, total)
    mirror(total, gram)


@kernel
def jacobian(
    labels: Ints, depths: Ints, weights: Floats, roots: Ints, free: Ints,
    blocks: Floats, loops: Ints, by_weight: Floats, by_input: Floats,
) -> None:  # fmt: skip
    """Each root's derivatives by the `free` weights and by the fed-back inputs, without feedback.

    Both results are outputs x derivatives x rows.
    """
    wiring, inputs, n_slots = wire(labels, depths, weights, blocks.shape[1])
    values = np.empty((n_slots, LANES))
    nets = np.empty((n_slots, LANES))
    adjoints = np.empty((n_slots, LANES))
    column_of = np.empty(len(labels), np.int32)
    is_fed = np.empty(len(labels), np.int32)
    for node in range(len(labels)):
        column_of[node] = NOWHERE
        is_fed[node] = False
    for column in range(len(free)):
        column_of[free[column]] = column
    for loop in range(len(loops)):
        for node in range(len(labels)):
            is_fed[node] |= labels[node] == loops[loop, COLUMN]
    for block in range(len(blocks)):
        load_inputs(values, 0, blocks, block, inputs)
        for node in range(len(labels) - 1, -1, -1):
            if labels[node] < BIAS:
                slot = wiring[SLOT, node]
                combination, activation = kind_of(labels[node])
                combine(values, 0, node, combination, weights, wiring)
                if activation != IDENTITY:
                    for lane in range(LANES):
                        nets[slot, lane] = values[slot, lane]
                    activate(values, slot, 0, LANES, activation)
        first = np.uint64(block * LANES)
        for output in range(len(roots)):
            if len(roots) > 1:  # Another output's weights matter only through feedback.
                for column in range(len(free)):
                    for lane in range(LANES):
                        by_weight[output, column, first + np.uint64(lane)] = 0.0
            for loop in range(len(loops)):
                fed = inputs[loops[loop, COLUMN]]
                for lane in range(LANES if fed != NOWHERE else 0):
                    adjoints[fed, lane] = 0.0
            _backward(
                labels, depths, weights, wiring, roots[output], column_of,
                values, nets, adjoints, by_weight[output], first, is_fed,
            )  # fmt: skip
            for loop in range(len(loops)):
                fed = inputs[loops[loop, COLUMN]]
                slopes = by_input[output, loop, first:]
                for lane in range(LANES if fed != NOWHERE else 0):
                    slopes[lane] = adjoints[fed, lane]


@helper
def _backward(
    labels: Ints, depths: Ints, weights: Floats, wiring: Ints, root: int, column_of: Ints,
    values: Floats, nets: Floats, adjoints: Floats, by_weight: Floats, first: np.uint64,
    is_fed: Ints,
) -> None:  # fmt: skip
    """Reverse-mode differentiation of one block. A unit's adjoint becomes that of its net input."""
    for lane in range(LANES):
        adjoints[wiring[SLOT, root], lane] = 1.0
    times_slope(adjoints, nets, values, wiring[SLOT, root], kind_of(labels[root])[1])
    for node in range(root + 1, len(labels)):
        if depths[node] <= depths[root]:
            break
        parent = wiring[PARENT, node]
        slot = wiring[SLOT, node]
        column = column_of[node]
        is_unit = labels[node] < BIAS
        if column == NOWHERE and not is_unit and not is_fed[node]:
            continue
        upper = wiring[SLOT, parent]
        weight = weights[node]
        if kind_of(labels[parent])[0] == PRODUCT:
            upper = _times_siblings(adjoints, upper, values, weights, wiring, node)
        if column != NOWHERE:
            for lane in range(LANES):
                by_weight[column, first + np.uint64(lane)] = (
                    adjoints[upper, lane] * values[slot, lane]
                )
        if is_unit:
            for lane in range(LANES):
                adjoints[slot, lane] = weight * adjoints[upper, lane]
            times_slope(adjoints, nets, values, slot, kind_of(labels[node])[1])
        elif is_fed[node]:
            for lane in range(LANES):
                adjoints[slot, lane] += weight * adjoints[upper, lane]


@helper
def _times_siblings(
    adjoints: Floats, upper: int, values: Floats, weights: Floats, wiring: Ints, node: int
) -> int:
    """A product's adjoint times all its factors but `node`. Returns the slot that holds that."""
    sibling = wiring[PARENT, node] + 1
    spare = wiring[SLOT, sibling]  # The bias's slot, whose own adjoint nothing reads.
    for lane in range(LANES):
        adjoints[spare, lane] = adjoints[upper, lane]
    while sibling != NOWHERE:
        if sibling != node:
            slot = wiring[SLOT, sibling]
            weight = weights[sibling]
            for lane in range(LANES):
                adjoints[spare, lane] *= weight * values[slot, lane]
        sibling = wiring[SIBLING, sibling]
    return int(spare)


@helper
def _propagate(
    chunk: Floats, n_free: int, by_input: Floats, earlier: Floats, ages: Ints, loops: Ints,
    start: int, width: int,
) -> None:  # fmt: skip
    """Add to each row's derivatives what arrives through the outputs that it was fed."""
    ring, n_outputs, padded = earlier.shape
    now = start % ring
    for lane in range(width):
        for output in range(n_outputs):
            for column in range(n_free):
                earlier[now, output, column] = chunk[output, column, lane]
            for loop in range(len(loops)):
                lag = loops[loop, LAG]
                fed = loops[loop, OUTPUT]
                if lag <= ages[start + lane]:
                    then = now - lag  # A negative index wraps around the ring.
                    gain = by_input[output, loop, lane]
                    for column in range(padded):
                        earlier[now, output, column] += gain * earlier[then, fed, column]
            for column in range(n_free):
                chunk[output, column, lane] = earlier[now, output, column]
        now = now + 1 if now + 1 < ring else 0


@kernel
def weight_variances(
    labels: Ints, depths: Ints, weights: Floats, free: Ints, root: Floats, blocks: Floats,
    variances: Floats,
) -> None:  # fmt: skip
    """Add ``|root' j|²`` to `variances`, for each row's derivatives j by the `free` weights."""
    size = -(-len(free) // 4) * 4
    table = np.zeros((1, size, _CHUNK + _PADDING))
    padded = np.zeros((size, size))
    for row in range(len(free)):
        for column in range(row, len(free)):
            padded[row, column] = root[row, column]
    slopes = table[0]
    left = np.empty(_CHUNK)
    right = np.empty(_CHUNK)
    roots = np.empty(1, np.int32)
    roots[0] = 0
    no_loops = np.empty((0, 3), np.int32)
    no_slopes = np.empty((1, 0, 0))
    for start in range(0, len(variances), _CHUNK):
        width = min(_CHUNK, len(variances) - start)
        part = blocks[start // LANES : (start + _CHUNK) // LANES]
        block_variances = variances[start:]
        jacobian(labels, depths, weights, roots, free, part, no_loops, table, no_slopes)
        for column in range(0, len(free), 2):  # Tiles of 4 x 2 do more sums than loads and stores.
            for lane in range(width):
                left[lane] = right[lane] = 0.0
            for row in range(0, column + 2, 4):
                l0 = padded[row, column]
                l1 = padded[row + 1, column]
                l2 = padded[row + 2, column]
                l3 = padded[row + 3, column]
                r0 = padded[row, column + 1]
                r1 = padded[row + 1, column + 1]
                r2 = padded[row + 2, column + 1]
                r3 = padded[row + 3, column + 1]
                for lane in range(width):
                    a = slopes[row, lane]
                    b = slopes[row + 1, lane]
                    c = slopes[row + 2, lane]
                    d = slopes[row + 3, lane]
                    left[lane] = left[lane] + l0 * a + l1 * b + l2 * c + l3 * d
                    right[lane] = right[lane] + r0 * a + r1 * b + r2 * c + r3 * d
            for lane in range(width):
                block_variances[lane] += left[lane] ** 2 + right[lane] ** 2
