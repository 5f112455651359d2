"""Which rows to hold out together."""

import numpy as np

from evoplug_mixture.mixture import Ints
from evoplug_mixture.table import Table

N_FOLDS = 5


def assign_folds(table: Table, blocked: bool, rng: np.random.Generator) -> Ints:
    """Each row's fold: a contiguous block of the original order, or a random share."""
    ranks = table.positions.argsort().argsort() if blocked else rng.permutation(len(table))
    return ranks * min(N_FOLDS, len(table)) // len(table)
