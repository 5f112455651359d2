"""Compiled free run: each row's lagged outputs are the tree's own earlier outputs."""

import numpy as np

from evoplug.jit import kernel
from evoplug_neural_tree.evaluation import LANES
from evoplug_neural_tree.planning import evaluate, plan_of
from evoplug_neural_tree.tree import Floats, Ints
from evoplug_neural_tree.voting import cautious, consensus
from evoplug_neural_tree.warping import warp_row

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
    give the training range and the linear model for `cautious`. Any `shocks` are added to the
    outputs.
    """
    n_inputs, n_members = blocks.shape[1], roots.shape[1]
    n_columns = n_inputs + len(warps)
    places, runs, sources, gains = plan_of(labels, depths, weights, n_columns)
    values = np.empty((2, places[0] + 1))  # At the row, and the nearest in range.
    votes, near_votes = np.empty((n_members, 1)), np.empty((n_members, 1))
    ranked, found = np.empty((n_members, 1)), np.empty(1)
    for row in range(len(ages)):
        block, lane = np.uint64(row) // np.uint64(LANES), np.uint64(row) % np.uint64(LANES)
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
                verdict = votes[member, 0] = values[0, places[np.uint32(roots[output, member])]]
            if n_members > 1:
                consensus(votes, 1, ranked, found)
                verdict = found[0]
            if is_outside:
                line = 0.0
                for column in range(n_inputs):
                    line += slopes[output, column] * (values[0, column] - values[1, column])
                for member in range(n_members):
                    near_votes[member, 0] = values[1, places[roots[output, member]]] + line
                consensus(near_votes, 1, ranked, found)
                verdict = cautious(votes, near_votes, 0, verdict, found[0])
            outputs[output, row] = verdict + (shocks[output, row] if len(shocks) else 0.0)
