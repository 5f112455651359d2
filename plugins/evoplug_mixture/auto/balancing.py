"""Keeps a smoothed mixture's regression unbiased."""

import numpy as np

from evoplug_mixture.genome.mixture import Mixture
from evoplug_mixture.genome.rows import Rows
from evoplug_mixture.model.table import Table

_PASSES = 2  # The first removes most of the bias.
_ROWS_ADDED = 0.1  # To both counts, so that a component with next to no rows keeps its weight.


def balance_weights(mixture: Mixture, table: Table) -> Mixture:
    """Weights at which the table's inputs give each component the share that it was fitted to.

    Smoothing widens components, and a light one then loses rows to its heavy neighbours. Where the
    light ones hold a target's tail, the predictions would average less than the target does.
    """
    inputs = table.values.copy()
    inputs[:, -table.n_targets :] = np.nan
    rows = Rows(inputs, table.weights)
    wanted = mixture.weights * table.weights.sum()
    for _ in range(_PASSES):
        counts = rows.statistics(mixture, np.zeros(mixture.n_dimensions)).counts
        ratios = (wanted + _ROWS_ADDED) / (counts + _ROWS_ADDED)
        mixture = Mixture(ratios * mixture.weights, mixture.means, mixture.covariances)
    return mixture
