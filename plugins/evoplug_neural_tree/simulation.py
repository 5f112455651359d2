"""Compiled free run: each row's lagged outputs are the tree's own earlier outputs.

That is serial in time, so the vector instructions go across units instead of rows. A plan puts
units that do not depend on each other, and are of one kind, side by side in one array.
"""

import numpy as np
from numpy.typing import NDArray

from evoplug.jit import helper, kernel
from evoplug_neural_tree.activations import activate, kind_of
from evoplug_neural_tree.evaluation import LANES, NOWHERE, PARENT, SIBLING, wire
from evoplug_neural_tree.tree import Floats, Ints
from evoplug_neural_tree.units import BIAS, SUM
from evoplug_neural_tree.voting import cautious_consensus, consensus
from evoplug_neural_tree.warping import warp_row

Places = NDArray[np.uint32]  # Unsigned, so that indexing need not allow for negative ones.

COLUMN, LAG, OUTPUT = range(3)  # What a row of `loops` holds.


@kernel
def free_run(
    labels: Ints, depths: Ints, weights: Floats, roots: Ints,
    blocks: Floats, ages: Ints, loops: Ints, warps: Floats, box: Floats, slopes: Floats,
    shocks: Floats, outputs: Floats,
) -> None:  # fmt: skip
    """Fill `outputs` (outputs x rows), and write what is fed back into `blocks`.

    `ages` and `loops` are as in `evoplug.narx.Feedback`. `roots` (outputs x members) are the nodes
    that vote on each output. `warps` is the table of `Warps`. Unless they are empty, `box` and
    `slopes` give the training range and linear model for `cautious_consensus`, and `shocks` is
    added to the outputs.
    """
    n_inputs, n_members = blocks.shape[1], roots.shape[1]
    n_columns = n_inputs + len(warps)
    places, runs, ends, sources, gains, biases = _plan(labels, depths, weights, n_columns)
    values = np.empty((2, n_columns + len(biases)))  # At the row, and at the nearest in range.
    votes, near_votes = np.empty(n_members), np.empty(n_members)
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
        for column in range(n_inputs if len(box) else 0):
            values[1, column] = min(max(values[0, column], box[0, column]), box[1, column])
            is_outside |= values[1, column] != values[0, column]
        for place in range(1 + is_outside):
            warp_row(values, place, n_inputs, warps)
            _step(values, place, n_columns, runs, ends, sources, gains, biases)
        for output in range(len(roots)):
            for member in range(n_members):
                votes[member] = values[0, places[np.uint32(roots[output, member])]]
            if is_outside:
                line = 0.0
                for column in range(n_inputs):
                    line += slopes[output, column] * (values[0, column] - values[1, column])
                for member in range(n_members):
                    near_votes[member] = values[1, places[roots[output, member]]] + line
                verdict = cautious_consensus(votes, near_votes)
            else:
                verdict = consensus(votes)
            outputs[output, row] = verdict + (shocks[output, row] if len(shocks) else 0.0)


@helper
def _step(
    values: Floats, row: int, n_inputs: int, runs: Ints, ends: Ints, sources: Places, gains: Floats,
    biases: Floats,
) -> None:  # fmt: skip
    offset, first, edge = np.uint64(n_inputs), np.uint64(0), np.uint64(0)
    for run in range(len(runs)):
        last = np.uint64(runs[run, 0])
        for unit in range(first, last):
            net, end = biases[unit], np.uint64(ends[unit])
            if runs[run, 1] == SUM:
                while edge < end:
                    net += gains[edge] * values[row, sources[edge]]
                    edge += np.uint64(1)
            else:
                while edge < end:
                    net *= gains[edge] * values[row, sources[edge]]
                    edge += np.uint64(1)
            values[row, offset + unit] = net
        activate(values, row, offset + first, offset + last, runs[run, 2])
        first = last


@kernel
def _plan(
    labels: Ints, depths: Ints, weights: Floats, n_inputs: int
) -> tuple[Places, Ints, Ints, Places, Floats, Floats]:
    """Each node's place; each run's end and kind; each unit's last edge; the edges; the biases."""
    wiring, _, _ = wire(labels, depths, weights, n_inputs)
    size, n_units = len(labels), 0
    heights, order = np.zeros(size, np.int32), np.empty(size, np.int32)
    for node in range(size - 1, -1, -1):
        if node > 0:
            parent = wiring[PARENT, node]
            heights[parent] = max(heights[parent], heights[node] + 1)
        if labels[node] < BIAS:
            place = n_units  # An insertion sort by height and label, which compiles quickly.
            while place and (heights[order[place - 1]], labels[order[place - 1]]) > (
                heights[node],
                labels[node],
            ):
                order[place] = order[place - 1]
                place -= 1
            order[place] = node
            n_units += 1
    places, sources = np.empty(size, np.uint32), np.empty(size, np.uint32)
    runs, ends = np.empty((n_units, 3), np.int32), np.empty(n_units, np.int32)
    gains, biases = np.empty(size), np.empty(n_units)
    n_runs = n_edges = 0
    for unit in range(n_units):
        node, before = order[unit], order[max(unit - 1, 0)]
        places[node], biases[unit] = n_inputs + unit, weights[node + 1]
        child = node + 2
        while child != NOWHERE:
            sources[n_edges] = labels[child] if labels[child] > BIAS else places[child]
            gains[n_edges] = weights[child]
            n_edges += 1
            child = wiring[SIBLING, child]
        ends[unit] = n_edges
        n_runs += unit == 0 or heights[node] != heights[before] or labels[node] != labels[before]
        runs[n_runs - 1, 0] = unit + 1
        runs[n_runs - 1, 1], runs[n_runs - 1, 2] = kind_of(labels[node])
    return places, runs[:n_runs], ends, sources, gains, biases
