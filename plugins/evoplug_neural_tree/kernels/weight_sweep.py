"""The compiled weight sweep."""

import math

import numpy as np

from evoplug.jit import helper, kernel, normal, uniform
from evoplug.numerics.arrays import Floats, Ints
from evoplug_neural_tree.kernels.evaluation import (
    LANES,
    PARENT,
    SLOT,
    block_error,
    fire,
    forward,
    load_targets,
    residual,
    wire,
)

# Where each use of a weight's random draws sits among its positions in the stream.
_ORDER = 0
_ACCEPT = 1
_STEP = 2
_DRAWS = 4


@kernel
def sweep(
    labels: Ints,
    depths: Ints,
    weights: Floats,
    blocks: Floats,
    seed: int,
    first: int,
    last: int,
    step: float,
    metropolis: bool,
    noise_variance: float,
    weight_precision: float,
) -> float:
    """Make visits `first` to `last` of one sweep, changing `weights`; return the squared error.

    Steps are normal and accepted by the Metropolis rule, or else uniform and kept if they improve.
    Unit outputs are cached, so a visit recomputes only the path to the root. Its random threshold
    is drawn first, so it ends as soon as the rows seen so far have too much error to pass.
    """
    stream = np.uint64(seed)
    wiring, inputs, n_slots = wire(labels, depths, weights, blocks.shape[1] - 2)
    depth = 0
    for node in range(len(depths)):
        depth = max(depth, depths[node])
    spares = np.empty(depth, np.int32)  # A free slot at each depth, for the trial outputs.
    for level in range(depth):
        spares[level] = n_slots + level
    stride = n_slots + depth
    values = np.empty((len(blocks) * stride, LANES))
    error = 0.0
    for block in range(len(blocks)):
        forward(values, block * stride, blocks, block, inputs, labels, weights, wiring)
        load_targets(values, block * stride, blocks, block)
        error += block_error(values, block * stride, wiring[SLOT, 0])
    _put_worst_rows_first(values, stride, n_slots, wiring[SLOT, 0], error)

    order = _shuffled_edges(len(labels), stream)
    for visit in range(first, last):
        node = order[visit]
        old = weights[node]
        draws = node * _DRAWS
        if metropolis:
            new = old + step * normal(stream, draws + _STEP)
            slack = -math.log(uniform(stream, draws + _ACCEPT))
        else:
            new = old + step * (2.0 * uniform(stream, draws + _STEP) - 1.0)
            slack = 0.0
        limit = error + noise_variance * (2.0 * slack + weight_precision * (old * old - new * new))

        weights[node] = new
        _swap_path(wiring, depths, spares, node)
        trial = 0.0
        block = 0
        while block < len(blocks) and trial < limit:
            unit = wiring[PARENT, node]
            while unit >= 0:
                fire(values, block * stride, unit, labels, weights, wiring)
                unit = wiring[PARENT, unit]
            trial += block_error(values, block * stride, wiring[SLOT, 0])
            block += 1
        if trial < limit:
            error = trial
        else:
            weights[node] = old
            _swap_path(wiring, depths, spares, node)
    return error


@helper
def _put_worst_rows_first(
    values: Floats, stride: int, n_slots: int, root_slot: int, error: float
) -> None:
    """Move rows with above-average error to the front, where they end a bad visit sooner."""
    n_blocks = len(values) // stride
    front = 0
    average = error / (n_blocks * LANES)
    for base in range(0, len(values), stride):
        for lane in range(LANES):
            if residual(values, base, root_slot, lane) ** 2 > average:
                other = front // LANES * stride
                other_lane = front % LANES
                for slot in range(n_slots):
                    moved = values[base + slot, lane]
                    values[base + slot, lane] = values[other + slot, other_lane]
                    values[other + slot, other_lane] = moved
                front += 1


@helper
def _shuffled_edges(size: int, stream: np.uint64) -> Ints:
    """Nodes 1 to ``size - 1`` in random order, by the inside-out Fisher-Yates shuffle."""
    order = np.empty(size - 1, np.int32)
    for node in range(1, size):
        place = int(uniform(stream, node * _DRAWS + _ORDER) * node)
        order[node - 1] = order[place]
        order[place] = node
    return order


@helper
def _swap_path(wiring: Ints, depths: Ints, spares: Ints, node: int) -> None:
    """Trade the slots of the units above `node` for the spare ones. Doing it twice undoes it."""
    unit = wiring[PARENT, node]
    while unit >= 0:
        wiring[SLOT, unit], spares[depths[unit]] = spares[depths[unit]], wiring[SLOT, unit]
        unit = wiring[PARENT, unit]
