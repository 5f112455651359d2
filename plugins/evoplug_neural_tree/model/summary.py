"""Measures a finished committee on its training rows."""

import math
from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from evoplug.numerics.arrays import Floats
from evoplug_neural_tree.kernels.least_squares import LEAST_NOISE
from evoplug_neural_tree.model.committee import Committee, Ensemble, FrontPoint
from evoplug_neural_tree.model.noise import Noise
from evoplug_neural_tree.model.steps import Steps

ROWS_EXAMINED = 5000
_ROWS_SHUFFLED = 512


def summarised(
    ensemble: Ensemble, noise: Noise, front: Sequence[FrontPoint], best: int, bags: Sequence[int],
    X: Floats, y: Floats, weights: Floats, steps: Steps | None = None,
) -> Committee:  # fmt: skip
    """The committee, with its inputs' relevance and its optimism as these rows show them."""
    shares = relevance(ensemble, X, steps)
    committee = Committee(ensemble, noise, front, best, bags, shares, 1.0, steps=steps)
    centres, scales = committee.distribution(X)
    seen = float(np.average(np.abs(y - centres), weights=weights))
    expected = float(np.average(scales, weights=weights)) * noise.mean_size()
    return replace(committee, optimism=max(1.0, expected / max(seen, LEAST_NOISE)))


def relevance(ensemble: Ensemble, X: Floats, steps: Steps | None = None) -> Floats:
    """Each input's share of the squared changes that shuffling it makes to the prediction."""

    def predict(rows: Floats) -> Floats:
        return ensemble.predict(rows) + (steps.predict(rows) if steps else 0.0)

    rng = np.random.default_rng(0)
    rows = X[rng.permutation(len(X))[:_ROWS_SHUFFLED]]
    usual = predict(rows)
    changes = np.zeros(X.shape[1])
    read = np.concatenate([fitted_tree.tree.labels for fitted_tree in ensemble.fitted_trees])
    if steps:
        read = np.append(read, steps.columns)
    sources = np.array([*range(X.shape[1]), *ensemble.warps.sources])
    for column in np.unique(sources[read[read >= 0]]):
        shuffled = rows.copy()
        shuffled[:, column] = np.roll(rows[:, column], 1)
        changes[column] = np.mean((predict(shuffled) - usual) ** 2)
    return changes / changes.sum() if 0 < changes.sum() < math.inf else np.zeros_like(changes)
