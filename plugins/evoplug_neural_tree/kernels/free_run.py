"""Compiled free run: each row's lagged outputs are the tree's own earlier outputs."""

import numpy as np

from evoplug.jit import kernel
from evoplug.numerics.arrays import Floats, Ints
from evoplug_neural_tree.kernels.aggregation import damped, trimmed_mean
from evoplug_neural_tree.kernels.evaluate_row import compile_tree, evaluate
from evoplug_neural_tree.kernels.evaluation import LANES
from evoplug_neural_tree.kernels.warping import warp_row

COLUMN, LAG, OUTPUT = range(3)  # What a row of `loops` holds.


@kernel
def free_run(
    labels: Ints, depths: Ints, weights: Floats, roots: Ints,
    blocks: Floats, ages: Ints, loops: Ints, warps: Floats, box: Floats, slopes: Floats,
    shocks: Floats, outputs: Floats,
) -> None:  # fmt: skip
    """Fill `outputs` (outputs x rows), and write what is fed back into `blocks`.

    `ages` and `loops` are as in `evoplug.narx.Feedback`. `roots` (outputs x members) are the nodes
    that vote on each output. `warps` is the table of `Warps`. If several vote, `box` and `slopes`
    give the training range and the linear model for `damped`. Any `shocks` are added to the
    outputs.
    """
    n_inputs = blocks.shape[1]
    n_members = roots.shape[1]
    n_columns = n_inputs + len(warps)
    places, runs, sources, gains = compile_tree(labels, depths, weights, n_columns)
    values = np.empty((2, places[0] + 1))  # At the row, and the nearest in range.
    member_outputs = np.empty((n_members, 1))
    near_outputs = np.empty((n_members, 1))
    ranked = np.empty((n_members, 1))
    found = np.empty(1)
    for row in range(len(ages)):
        block = np.uint64(row) // np.uint64(LANES)
        lane = np.uint64(row) % np.uint64(LANES)
        for column in range(n_inputs):
            values[0, column] = blocks[block, column, lane]
        for loop in range(len(loops)):
            if loops[loop, LAG] <= ages[row]:
                fed = outputs[np.uint32(loops[loop, OUTPUT]), np.uint64(row - loops[loop, LAG])]
                fed_column = np.uint32(loops[loop, COLUMN])
                values[0, fed_column] = blocks[block, fed_column, lane] = fed
        is_outside = False
        for column in range(n_inputs if n_members > 1 else 0):
            values[1, column] = min(max(values[0, column], box[0, column]), box[1, column])
            is_outside |= values[1, column] != values[0, column]
        for place in range(1 + is_outside):
            warp_row(values, place, n_inputs, warps)
            evaluate(runs, sources, gains, values, place, n_columns)
        for output in range(len(roots)):
            for member in range(n_members):
                aggregate = member_outputs[member, 0] = values[
                    0, places[np.uint32(roots[output, member])]
                ]
            if n_members > 1:
                trimmed_mean(member_outputs, 1, ranked, found)
                aggregate = found[0]
            if is_outside:
                line = 0.0
                for column in range(n_inputs):
                    line += slopes[output, column] * (values[0, column] - values[1, column])
                for member in range(n_members):
                    near_outputs[member, 0] = values[1, places[roots[output, member]]] + line
                trimmed_mean(near_outputs, 1, ranked, found)
                aggregate = damped(member_outputs, near_outputs, 0, aggregate, found[0])
            outputs[output, row] = aggregate + (shocks[output, row] if len(shocks) else 0.0)
