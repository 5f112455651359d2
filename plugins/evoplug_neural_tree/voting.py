"""How a committee's votes become one prediction.

Votes are members x lanes: a block of rows in prediction, and a single row in a free run.
"""

import math

import numpy as np

from evoplug.jit import helper, kernel
from evoplug_neural_tree.evaluation import LANES
from evoplug_neural_tree.tree import Floats

_DOUBT = 3.0


@helper
def consensus(votes: Floats, lanes: int, ranked: Floats, found: Floats) -> None:
    """The mean of the middle half, so that a few members that run wild do no harm.

    `ranked` is room for as many votes.
    """
    count = len(votes)
    for lane in range(lanes):
        found[lane] = 0.0
    for member in range(count):
        for lane in range(lanes):
            ranked[member, lane] = vote = votes[member, lane]
            found[lane] += vote if math.isnan(vote) else 0.0
    for turn in range(count):  # An odd-even sort, which has no branch to mispredict.
        for pair in range(turn % 2, count - 1, 2):
            left, right = np.uint64(pair), np.uint64(pair + 1)
            for lane in range(lanes):
                a, b = ranked[left, lane], ranked[right, lane]
                ranked[left, lane], ranked[right, lane] = a if a < b else b, a if a > b else b
    low, high = count // 4, count - count // 4
    for member in range(low, high):
        for lane in range(lanes):
            found[lane] += ranked[member, lane]
    for lane in range(lanes):
        found[lane] /= high - low


@helper
def cautious(votes: Floats, straight: Floats, lane: int, plain: float, safe: float) -> float:
    """The verdict outside the training range, which bends only as far as the members agree.

    `straight` is each member's vote at the nearest point in range, carried on by the linear model.
    `plain` and `safe` are the consensus of each.
    """
    bend, scatter = plain - safe, 0.0
    for member in range(len(votes)):
        scatter += abs(votes[member, lane] - straight[member, lane] - bend) / len(votes)
    if bend == 0 or not math.isfinite(scatter):
        return safe
    return safe + bend / (1 + (_DOUBT * scatter / bend) ** 2)


@kernel
def tally(votes: Floats, verdicts: Floats) -> None:
    """The consensus for each column of `votes`."""
    block, ranked = np.zeros((len(votes), LANES)), np.empty((len(votes), LANES))
    found = np.empty(LANES)
    for first in range(0, len(verdicts), LANES):
        lanes = min(LANES, len(verdicts) - first)
        for member in range(len(votes)):
            own = votes[member, first:]
            for lane in range(lanes):
                block[member, lane] = own[lane]
        consensus(block, lanes, ranked, found)
        for lane in range(lanes):
            verdicts[first + lane] = found[lane]


@kernel
def restrain(votes: Floats, straight: Floats, safe: Floats, verdicts: Floats) -> None:
    """Make each of `verdicts` a `cautious` one."""
    for row in range(len(verdicts)):
        verdicts[row] = cautious(votes, straight, row, verdicts[row], safe[row])
