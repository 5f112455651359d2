"""Measures a finished panel on its training rows."""

import math
from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from evoplug_neural_tree.committee import Committee, FrontPoint, Panel
from evoplug_neural_tree.least_squares import LEAST_NOISE
from evoplug_neural_tree.noise import Noise
from evoplug_neural_tree.tree import Floats

ROWS_EXAMINED = 5000
_ROWS_SHUFFLED = 512


def summarised(
    panel: Panel, noise: Noise, front: Sequence[FrontPoint], best: int, bags: Sequence[int],
    X: Floats, y: Floats, weights: Floats,
) -> Committee:  # fmt: skip
    """The committee, with its inputs' relevance and its optimism as these rows show them."""
    committee = Committee(panel, noise, front, best, bags, relevance(panel, X), 1.0)
    centres, scales = committee.distribution(X)
    seen = float(np.average(np.abs(y - centres), weights=weights))
    expected = float(np.average(scales, weights=weights)) * noise.mean_size()
    return replace(committee, optimism=max(1.0, expected / max(seen, LEAST_NOISE)))


def relevance(panel: Panel, X: Floats) -> Floats:
    """Each input's share of the squared changes that shuffling it makes to the prediction."""
    rng = np.random.default_rng(0)
    rows = X[rng.permutation(len(X))[:_ROWS_SHUFFLED]]
    usual, changes = panel.predict(rows), np.zeros(X.shape[1])
    read = np.concatenate([voter.tree.labels for voter in panel.voters])
    sources = np.array([*range(X.shape[1]), *panel.warps.sources])
    for column in np.unique(sources[read[read >= 0]]):
        shuffled = rows.copy()
        shuffled[:, column] = np.roll(rows[:, column], 1)
        changes[column] = np.mean((panel.predict(shuffled) - usual) ** 2)
    return changes / changes.sum() if 0 < changes.sum() < math.inf else np.zeros_like(changes)
