"""How a committee's votes become one prediction."""

import math

from evoplug.jit import kernel, summing
from evoplug_neural_tree.tree import Floats

_DOUBT = 3.0


@summing
def consensus(votes: Floats) -> float:
    """The mean of the middle half, so that a few members that run wild do no harm."""
    count = len(votes)
    if count == 1:
        return float(votes[0])
    low, high, total = count // 4, count - count // 4, 0.0
    for i in range(count):
        below = level = 0
        for j in range(count):
            below += votes[j] < votes[i]
            level += votes[j] == votes[i]
        inside = min(below + level, high) - max(below, low)  # Equal votes share their ranks.
        if inside > 0 or level == 0:
            total += votes[i] * inside / level
    return total / (high - low)


@kernel
def cautious_consensus(votes: Floats, straight: Floats) -> float:
    """The consensus outside the training range, which bends only as far as the members agree.

    `straight` is each member's vote at the nearest point in range, carried on by the linear model.
    """
    if len(votes) == 1:
        return float(votes[0])
    safe = consensus(straight)
    bend, scatter = consensus(votes) - safe, 0.0
    for i in range(len(votes)):
        scatter += abs(votes[i] - straight[i] - bend) / len(votes)
    if bend == 0 or not math.isfinite(scatter):
        return safe
    return safe + bend / (1 + (_DOUBT * scatter / bend) ** 2)


@kernel
def tally(votes: Floats, straight: Floats, verdicts: Floats) -> None:
    """A verdict for each row of `votes`; a cautious one unless `straight` is empty."""
    for row in range(len(votes)):
        if len(straight):
            verdicts[row] = cautious_consensus(votes[row], straight[row])
        else:
            verdicts[row] = consensus(votes[row])
