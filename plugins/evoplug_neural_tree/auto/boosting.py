"""Boosts decision trees on what a committee leaves, if held-out rows show that they help.

A step of the search costs the square of a tree's weights, so a member stays at a few hundred
however many rows there are. A large table can hold far more detail than that, such as a level for
each of an input's values. Boosting adds such detail at a cost that is only linear.
"""

import math
import time
from collections.abc import Iterator
from dataclasses import replace
from itertools import islice
from typing import NamedTuple

import numpy as np
from sklearn.tree import DecisionTreeRegressor

from evoplug.numerics.arrays import Bools, Floats
from evoplug_neural_tree.model.steps import LEAF, Steps

HELD_OUT = 0.2
FEWEST_ROWS = 300  # Fewer leave too few held-out rows to show a gain.
_RATE = 0.3
_ROWS_OF_A_LEAF = 10
_ROWS_OF_A_TREE = 20_000
_LEAVES_PER_ROOT_OF_ROWS = 1 / 3
_MOST_LEAVES = 64
_MOST_TREES = 100
_INPUTS_TRIED = 0.6  # The share at each split.
_PATIENCE = 5  # Trees without a gain, or half as many as are kept.
_LEAST_GAIN = 0.02  # Of the error. Less is not worth a prediction that jumps.
_BEYOND_CHANCE = 3.0  # Standard errors.


class Boosted(NamedTuple):
    """`trial` is what a fit without the held-out rows predicts for them."""

    steps: Steps
    trial: Floats


def boost(
    X: Floats, residuals: Floats, weights: Floats, is_held: Bools, seed: int, deadline: float
) -> Boosted | None:
    """The rows `is_held` choose the number of trees. `deadline` is by `time.perf_counter`."""
    halfway = (time.perf_counter() + deadline) / 2
    held = X[is_held]
    misses = residuals[is_held]
    shares = weights[is_held] / weights[is_held].sum()
    guesses = trial = np.zeros(len(held))
    least = at_first = shares @ misses**2
    n_trees = 0
    trees = _trees(X[~is_held], residuals[~is_held], weights[~is_held], seed, halfway)
    for count, tree in enumerate(islice(trees, _MOST_TREES), 1):
        guesses = guesses + tree.predict(held)
        if (square := shares @ (misses - guesses) ** 2) < least:
            least = square
            trial = guesses
            n_trees = count
        if count >= n_trees + max(_PATIENCE, n_trees // 2):
            break
    gains = shares * (misses**2 - (misses - trial) ** 2)
    is_sure = gains.sum() > _BEYOND_CHANCE * math.sqrt(gains @ gains)
    if not (is_sure and 0 < least < (1 - _LEAST_GAIN) ** 2 * at_first):
        return None
    final = list(islice(_trees(X, residuals, weights, seed, math.inf), n_trees))
    return Boosted(replace(_joined(final), error_ratio=math.sqrt(least / at_first)), trial)


def _trees(
    X: Floats, residuals: Floats, weights: Floats, seed: int, deadline: float
) -> Iterator[Steps]:
    """Each is fitted to what the earlier ones leave."""
    rng = np.random.default_rng(seed)
    leaves = min(round(_LEAVES_PER_ROOT_OF_ROWS * math.sqrt(len(X))), _MOST_LEAVES)
    while time.perf_counter() < deadline:
        chosen = rng.permutation(len(X))[:_ROWS_OF_A_TREE]
        learner = DecisionTreeRegressor(
            max_leaf_nodes=leaves,
            min_samples_leaf=_ROWS_OF_A_LEAF,
            max_features=math.ceil(_INPUTS_TRIED * X.shape[1]),
            random_state=rng.integers(2**31),
        )
        nodes = learner.fit(X[chosen], residuals[chosen], weights[chosen]).tree_
        is_leaf = nodes.children_left < 0
        columns = np.where(is_leaf, LEAF, nodes.feature)
        splits = np.column_stack([columns, nodes.children_left, nodes.children_right])
        numbers = np.where(is_leaf, _RATE * nodes.value[:, 0, 0], nodes.threshold)
        tree = Steps(splits.astype(np.int32), numbers, np.zeros(1, np.int32))
        yield tree
        residuals = residuals - tree.predict(X)


def _joined(trees: list[Steps]) -> Steps:
    roots = np.cumsum([0, *(len(tree.numbers) for tree in trees[:-1])], dtype=np.int32)
    splits = np.vstack([tree.splits for tree in trees])
    starts = roots.repeat([len(tree.numbers) for tree in trees])
    splits[:, 1:] += np.where(splits[:, 0] == LEAF, 0, starts)[:, None]
    return Steps(splits, np.concatenate([tree.numbers for tree in trees]), roots)
