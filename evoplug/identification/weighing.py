"""Chooses the weights with which the kinds of model are averaged.

Errors are kinds x trials x rows x outputs, and are NaN in the same places for every kind.
"""

from itertools import combinations_with_replacement

import numpy as np

from evoplug.numerics.arrays import Floats

_VOTES = 4  # So weights are multiples of a quarter at the finest.
_PRICE_OF_A_KIND = 1.01  # Times the error without it.
_PARTS = 6  # Of the held-back rows, whose differences show how far a comparison can be trusted.
_STANDARD_ERRORS = 2.0


def best_weights(held_back: Floats, fitted: Floats | None) -> Floats:
    """Those with the least error on the held-back rows.

    A few blocks are a noisy test, and one odd episode can decide it. So if the errors on the
    `fitted` rows are given, the geometric mean of the two errors decides among all weights that
    the blocks cannot tell from the best.
    """
    n_kinds = len(held_back)
    votes = (combinations_with_replacement(range(n_kinds), n + 1) for n in range(_VOTES))
    weights = np.array([np.bincount(v, minlength=n_kinds) / len(v) for own in votes for v in own])
    prices = _PRICE_OF_A_KIND ** np.count_nonzero(weights, axis=1)
    squares = _mean_squares(weights, held_back)
    errors = np.sqrt(squares).sum(axis=1)
    best = np.argmin(prices * errors)
    if fitted is None:
        return np.asarray(weights[best])
    # Each part's share in the error, to first order about the best.
    slopes = 1 / np.sqrt(squares[best]).clip(1e-300)
    parts = np.array_split(held_back, _PARTS, axis=2)
    shares = np.array([_mean_squares(weights, part) @ slopes for part in parts])
    losses = shares - shares[:, [best]]
    is_as_good = losses.mean(axis=0) <= _STANDARD_ERRORS * losses.std(axis=0, ddof=1) / _PARTS**0.5
    pooled = np.sqrt(errors * np.sqrt(_mean_squares(weights, fitted)).sum(axis=1))
    return np.asarray(weights[np.argmin(np.where(is_as_good, prices * pooled, np.inf))])


def _mean_squares(weights: Floats, errors: Floats) -> Floats:
    """A row for each average, and a column for each trial and output. 0 where none is known."""
    counts = np.count_nonzero(~np.isnan(errors[0]), axis=1).clip(1)
    known = np.nan_to_num(errors).clip(-1e50, 1e50)
    products = np.einsum("atro,btro->abto", known, known) / counts
    squares: Floats = np.einsum("wa,wb,abto->wto", weights, weights, products)
    return squares.reshape(len(weights), -1).clip(0)
