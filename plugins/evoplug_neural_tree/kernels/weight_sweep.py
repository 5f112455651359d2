"""The compiled weight sweep, in the precision of the data that it is given."""

import math
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from evoplug.jit import helper, kernel, normal, uniform
from evoplug.numerics.arrays import Floats, Indices, Ints
from evoplug_neural_tree.kernels.evaluation import NOWHERE, PARENT, SLOT, wire
from evoplug_neural_tree.kernels.training_error import (
    ROWS,
    Table,
    block_error,
    depth_of,
    evaluate,
    fire,
)

# Where each use of a weight's random draws sits among its positions in the stream.
_ORDER = 0
_ACCEPT = 1
_STEP = 2
_DRAWS = 4


class Rule(NamedTuple):
    """Steps are normal and accepted by the Metropolis rule, or else uniform and kept if better."""

    step: float
    metropolis: bool
    noise_variance: float
    weight_precision: float


@kernel
def sweep(
    labels: Ints, depths: Ints, weights: Floats, starts: Indices, seeds: NDArray[np.uint64],
    blocks: Table, first: int, last: int, step: float, metropolis: bool, noise_variance: float,
    weight_precision: float,
) -> None:  # fmt: skip
    """Sweep each tree of a `Forest`, changing `weights`.

    A tree's visits are numbered as its nodes are, and this makes those from `first` to `last`.
    """
    rule = Rule(step, metropolis, noise_variance, weight_precision)
    for tree in range(len(seeds)):
        start = starts[tree]
        stop = starts[tree + 1]
        if first < stop and start < last:
            nodes = slice(start, stop)
            _sweep_tree(
                labels[nodes], depths[nodes], weights[nodes], seeds[tree], blocks,
                max(first - start, 1), min(last, stop) - start, rule,
            )  # fmt: skip


@helper
def _sweep_tree(
    labels: Ints, depths: Ints, weights: Floats, stream: np.uint64, blocks: Table, first: int,
    last: int, rule: Rule,
) -> None:  # fmt: skip
    """Unit outputs are cached, so a visit recomputes only the path to the root.

    Its random threshold is drawn first, so it ends once the rows seen have too much error to pass.
    """
    wiring, inputs, n_slots = wire(labels, depths, weights, blocks.shape[1] - 2)
    depth = depth_of(depths)
    spares = np.empty(depth, np.int32)  # A free slot at each depth, for the trial outputs.
    for level in range(depth):
        spares[level] = n_slots + level
    stride = n_slots + depth
    values = np.empty((len(blocks) * stride, ROWS), blocks.dtype)
    error = evaluate(values, stride, blocks, inputs, labels, weights, wiring)

    order = _shuffled_edges(len(labels), stream)
    for visit in range(first, last):
        node = order[visit - 1]
        old = weights[node]
        draws = node * _DRAWS
        if rule.metropolis:
            new = old + rule.step * normal(stream, draws + _STEP)
            slack = -math.log(uniform(stream, draws + _ACCEPT))
        else:
            new = old + rule.step * (2.0 * uniform(stream, draws + _STEP) - 1.0)
            slack = 0.0
        allowance = 2.0 * slack + rule.weight_precision * (old * old - new * new)
        limit = error + rule.noise_variance * allowance

        weights[node] = new
        _swap_path(wiring, depths, spares, node)
        trial = 0.0
        block = 0
        while block < len(blocks) and trial < limit:
            unit = wiring[PARENT, node]
            while unit != NOWHERE:
                fire(values, block * stride, unit, labels, weights, wiring)
                unit = wiring[PARENT, np.uint64(unit)]
            trial += block_error(values, block * stride + wiring[SLOT, 0], blocks, block)
            block += 1
        if trial < limit:
            error = trial
        else:
            weights[node] = old
            _swap_path(wiring, depths, spares, node)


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
