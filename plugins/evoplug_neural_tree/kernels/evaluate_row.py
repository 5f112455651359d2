"""Compiled evaluation of a tree on a single row, which is all that a free run has at a time.

A plan is a flat list of steps that each fold three children into a unit, so most units take one
step and branches are foreseen. Units of one height and kind sit side by side in a run, and are
activated together.
"""

import numpy as np
from numpy.typing import NDArray

from evoplug.jit import helper, kernel
from evoplug.numerics.arrays import Floats, Ints
from evoplug_neural_tree.kernels.activations import activate, kind_of
from evoplug_neural_tree.kernels.evaluation import NOWHERE, PARENT, SIBLING, wire
from evoplug_neural_tree.kernels.labels import BIAS, SUM

Places = NDArray[np.uint32]  # Unsigned, so that indexing need not allow for negative ones.

_END, _COMBINATION, _ACTIVATION = range(3)  # What a row of `runs` holds.
_IS_LAST = _BIAS = 3  # The last column of `sources` and of `gains`.


@helper
def evaluate(
    runs: Ints, sources: Places, gains: Floats, values: Floats, row: int, n_inputs: int
) -> None:
    """Fill in a row of `values`, which holds the inputs, then a 1, and then the units' outputs."""
    step = np.uint64(0)
    first = np.uint64(n_inputs + 1)
    values[row, n_inputs] = 1.0
    for run in range(len(runs)):
        last = np.uint64(runs[run, _END])
        is_sum = runs[run, _COMBINATION] == SUM
        for place in range(first, last):
            net = gains[step, _BIAS]
            while True:
                a = values[row, sources[step, 0]]
                b = values[row, sources[step, 1]]
                c = values[row, sources[step, 2]]
                is_last = sources[step, _IS_LAST]
                if is_sum:
                    net += gains[step, 0] * a + gains[step, 1] * b + gains[step, 2] * c
                else:
                    net *= a * b * c
                step += np.uint64(1)
                if is_last:
                    break
            values[row, place] = net
        activate(values, row, first, last, runs[run, _ACTIVATION])
        first = last


@kernel
def compile_tree(
    labels: Ints, depths: Ints, weights: Floats, n_inputs: int
) -> tuple[Places, Ints, Places, Floats]:
    """Where each unit's output is in a row; the runs; and each step's sources and gains."""
    wiring, _, _ = wire(labels, depths, weights, n_inputs)
    size = len(labels)
    n_units = 0
    kinds = np.zeros(size, np.int64)
    order = np.empty(size, np.int32)
    shapes = np.zeros(size, np.int64)  # The number of children, and then a digest of their labels.
    for node in range(size - 1, -1, -1):
        # Its children have raised the first.
        height = kinds[node]
        parent = wiring[PARENT, node]
        if node > 0:
            kinds[parent] = max(kinds[parent], height + 1)
            shapes[parent] += (1 << 40) + (labels[node] + 2) ** 5 % 1_000_003
        if labels[node] < BIAS:
            kinds[node], place = (height << 32) - labels[node], n_units
            while place:  # An insertion sort, which compiles much faster than NumPy's.
                other = order[place - 1]
                if (kinds[other], shapes[other]) <= (kinds[node], shapes[node]):
                    break
                order[place] = other
                place -= 1
            order[place] = node
            n_units += 1
    places = np.empty(size, np.uint32)
    runs = np.empty((n_units, 3), np.int32)
    sources = np.empty((size, 4), np.uint32)
    gains = np.empty((size, 4))
    n_runs = 0
    step = 0
    place = n_inputs
    for unit in range(n_units):
        node = order[unit]
        before = order[max(unit - 1, 0)]
        opening = step
        if unit and _are_twins(labels, depths, weights, node, before):
            places[node] = places[before]
            continue
        combination, activation = kind_of(labels[node])
        place += 1
        places[node], gains[opening, _BIAS], child = place, weights[node + 1], node + 2
        while child != NOWHERE:
            for part in range(3):
                sources[step, part] = n_inputs
                gains[step, part] = 0.0
                if child != NOWHERE:
                    sources[step, part] = labels[child] if labels[child] > BIAS else places[child]
                    gains[step, part] = weights[child]
                    gains[opening, _BIAS] *= 1.0 if combination == SUM else weights[child]
                    child = wiring[SIBLING, child]
            sources[step, _IS_LAST] = child == NOWHERE
            step += 1
        n_runs += unit == 0 or kinds[node] != kinds[before]
        runs[n_runs - 1, _END] = places[node] + 1
        runs[n_runs - 1, _COMBINATION], runs[n_runs - 1, _ACTIVATION] = combination, activation
    return places, runs[:n_runs], sources, gains


@helper
def _are_twins(labels: Ints, depths: Ints, weights: Floats, first: int, second: int) -> bool:
    """Whether two units have the same subtree, as a committee's products often do."""
    for offset in range(len(labels)):
        a = first + offset
        b = second + offset
        depth_a = depths[a] - depths[first] if a < len(labels) else 0
        depth_b = depths[b] - depths[second] if b < len(labels) else 0
        if offset and min(depth_a, depth_b) <= 0:
            return bool(max(depth_a, depth_b) <= 0)
        if depth_a != depth_b or labels[a] != labels[b] or (offset and weights[a] != weights[b]):
            break
    return False
