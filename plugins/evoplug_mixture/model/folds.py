"""Which rows to hold out together."""

import numpy as np

from evoplug.numerics.arrays import Indices
from evoplug_mixture.model.table import Table

N_FOLDS = 5


def assign_folds(table: Table, blocked: bool, rng: np.random.Generator) -> Indices:
    """Each row's fold: a contiguous block of the original order, or a random share."""
    ranks = table.positions.argsort().argsort() if blocked else rng.permutation(len(table))
    return ranks * min(N_FOLDS, len(table)) // len(table)
