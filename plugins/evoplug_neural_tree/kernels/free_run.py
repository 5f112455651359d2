"""Compiled free runs: each row's lagged outputs are a tree's own earlier outputs."""

import math
from typing import NamedTuple

import numpy as np

from evoplug.jit import helper, kernel
from evoplug.numerics.arrays import Floats, Ints
from evoplug_neural_tree.kernels.evaluate_row import compile_tree, evaluate
from evoplug_neural_tree.kernels.evaluation import LANES, SLOT, forward, wire
from evoplug_neural_tree.kernels.warping import GAIN, HEIGHT, LEVEL, SHIFT, SOURCE, warp_row

COLUMN, LAG, OUTPUT = range(3)  # What a row of `loops` holds.


class Members(NamedTuple):
    """One tree that holds a committee, in which no member reads what another one puts out.

    It reads the regressors, then a column for each row of `loops`, and then the `warps`. A loop
    names the regressor that it stands for, its lag, and the place in `roots` that feeds it.
    `roots` has the nodes of each output's members in turn.
    """

    labels: Ints
    depths: Ints
    weights: Floats
    roots: Ints
    loops: Ints
    warps: Floats
    n_members: int


@kernel
def free_run(
    labels: Ints, depths: Ints, weights: Floats, roots: Ints,
    blocks: Floats, ages: Ints, loops: Ints, outputs: Floats,
) -> None:  # fmt: skip
    """Fill `outputs` (outputs x rows) for a fit, and write what is fed back into `blocks`.

    `ages` and `loops` are as in `evoplug.narx.Feedback`. `roots` has each output's node.
    """
    n_inputs = blocks.shape[1]
    places, runs, sources, gains = compile_tree(labels, depths, weights, n_inputs)
    values = np.empty((1, places[0] + 1))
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
        evaluate(runs, sources, gains, values, 0, n_inputs)
        for output in range(len(roots)):
            outputs[output, row] = values[0, places[np.uint32(roots[output])]]


@kernel
def run_in_turn(members: Members, X: Floats, shocks: Floats, known: int, outputs: Floats) -> None:
    """Run each path in turn. `X` and any `shocks` are paths x rows x columns.

    `outputs` is roots x rows x paths, and begins with `known` rows from before those of `X`.
    """
    labels, depths, weights, roots, loops, warps, n_members = members
    n_paths, n_rows, width = X.shape
    n_columns = width + len(loops) + len(warps)
    places, runs, sources, gains = compile_tree(labels, depths, weights, n_columns)
    values = np.empty((1, places[0] + 1))
    for path in range(n_paths):
        for row in range(n_rows):
            now = known + row
            for column in range(width):
                values[0, column] = X[path, row, column]
            for loop in range(len(loops)):
                if loops[loop, LAG] <= now:
                    then = np.uint64(now - loops[loop, LAG])
                    fed = outputs[np.uint32(loops[loop, OUTPUT]), then, path]
                else:
                    fed = X[path, row, loops[loop, COLUMN]]
                values[0, np.uint64(width + loop)] = fed
            warp_row(values, 0, width + len(loops), warps)
            evaluate(runs, sources, gains, values, 0, n_columns)
            for root in range(len(roots)):
                value = values[0, places[np.uint32(roots[root])]]
                if len(shocks):
                    value += shocks[path, row, root // n_members]
                outputs[root, np.uint64(now), path] = _ranked(value, root)


@kernel
def run_abreast(members: Members, X: Floats, shocks: Floats, known: int, outputs: Floats) -> None:
    """As `run_in_turn`, with a block of paths at a time, which is faster if there are many."""
    labels, depths, weights, roots, loops, warps, n_members = members
    n_paths, n_rows, width = X.shape
    block = np.zeros((1, width + len(loops) + len(warps), LANES))
    wiring, inputs, n_slots = wire(labels, depths, weights, block.shape[1])
    values = np.empty((n_slots, LANES))
    for first in range(0, n_paths, LANES):
        lanes = min(LANES, n_paths - first)
        for row in range(n_rows):
            now = known + row
            for lane in range(lanes):
                for column in range(width):
                    block[0, column, lane] = X[first + lane, row, column]
            for loop in range(len(loops)):
                fed = block[0, loops[loop, COLUMN]]
                if loops[loop, LAG] <= now:
                    fed = outputs[loops[loop, OUTPUT], now - loops[loop, LAG], first:]
                own = block[0, width + loop]
                for lane in range(lanes):
                    own[lane] = fed[lane]
            _warp_lanes(block[0], lanes, warps)
            forward(values, 0, block, 0, inputs, labels, weights, wiring)
            for root in range(len(roots)):
                results = values[wiring[SLOT, roots[root]]]
                output = root // n_members
                own = outputs[root, now, first:]
                for lane in range(lanes):
                    shock = shocks[first + lane, row, output] if len(shocks) else 0.0
                    own[lane] = _ranked(results[lane] + shock, root)


@helper
def _warp_lanes(columns: Floats, lanes: int, warps: Floats) -> None:
    for place in range(len(warps)):
        warp = warps[place]
        source = columns[int(warp[SOURCE])]
        warped = columns[len(columns) - len(warps) + place]
        for lane in range(lanes):
            net = warp[SHIFT] + warp[GAIN] * source[lane]
            warped[lane] = warp[LEVEL] + warp[HEIGHT] * math.asinh(net)


@helper
def _ranked(value: float, root: int) -> float:
    """Members that overflowed to NaN rank highest and lowest by turns, and so are trimmed away."""
    if math.isnan(value):
        return math.inf if root % 2 else -math.inf
    return value
