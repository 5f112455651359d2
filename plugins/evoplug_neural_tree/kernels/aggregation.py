"""How the members' outputs become one prediction.

Outputs are members x lanes: a block of rows in prediction, and a single row in a free run.
"""

import math

import numpy as np

from evoplug.jit import helper, kernel
from evoplug.numerics.arrays import Floats, Ints
from evoplug_neural_tree.kernels.evaluation import LANES


@helper
def trimmed_mean(member_outputs: Floats, lanes: int, ranked: Floats, means: Floats) -> None:
    """The mean of the middle half, so that a few members that run wild do no harm.

    `ranked` is room for as many outputs.
    """
    count = len(member_outputs)
    for lane in range(lanes):
        means[lane] = 0.0
    for member in range(count):
        for lane in range(lanes):
            ranked[member, lane] = output = member_outputs[member, lane]
            means[lane] += output if math.isnan(output) else 0.0
    for turn in range(count):  # An odd-even sort, which has no branch to mispredict.
        for pair in range(turn % 2, count - 1, 2):
            left = np.uint64(pair)
            right = np.uint64(pair + 1)
            for lane in range(lanes):
                a = ranked[left, lane]
                b = ranked[right, lane]
                ranked[left, lane], ranked[right, lane] = a if a < b else b, a if a > b else b
    low = count // 4
    high = count - count // 4
    for member in range(low, high):
        for lane in range(lanes):
            means[lane] += ranked[member, lane]
    for lane in range(lanes):
        means[lane] /= high - low


@kernel
def trimmed_means(member_outputs: Floats, aggregates: Floats) -> None:
    """The trimmed mean for each column of `member_outputs`."""
    block = np.zeros((len(member_outputs), LANES))
    ranked = np.empty((len(member_outputs), LANES))
    means = np.empty(LANES)
    for first in range(0, len(aggregates), LANES):
        lanes = min(LANES, len(aggregates) - first)
        for member in range(len(member_outputs)):
            own = member_outputs[member, first:]
            for lane in range(lanes):
                block[member, lane] = own[lane]
        trimmed_mean(block, lanes, ranked, means)
        for lane in range(lanes):
            aggregates[first + lane] = means[lane]


@kernel
def add_leaves(splits: Ints, numbers: Floats, roots: Ints, X: Floats, totals: Floats) -> None:
    """Add to each row's total the leaf that it reaches in each decision tree. See `Steps`."""
    for tree in range(len(roots)):
        for row in range(len(X)):
            node = np.uint32(roots[tree])
            while splits[node, 0] >= 0:
                is_above = X[row, np.uint32(splits[node, 0])] > numbers[node]
                node = np.uint32(splits[node, 1 + is_above])
            totals[row] += numbers[node]
