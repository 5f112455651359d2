"""Chooses the weights with which the kinds of model are averaged.

Errors are kinds x trials x rows x outputs, and are NaN in the same places for every kind.
"""

import math
import operator
from collections.abc import Sequence
from functools import reduce
from itertools import combinations_with_replacement
from typing import Any

import numpy as np

from evoplug.numerics.arrays import Floats

_VOTES = 4  # So weights are multiples of a quarter at the finest.
_PRICE_OF_A_KIND = 1.01  # Times the error without it.
_PARTS = 6  # Of the held-back rows, whose differences show how far a comparison can be trusted.
_STANDARD_ERRORS = 2.0
_RANGES_TO_RUN_OFF = 100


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


def trusted_weights(
    values: Sequence[Any], shares: Sequence[float], low: Any, high: Any
) -> list[Any]:
    """Each kind's share, or 0 where its value is not to be trusted. For arrays or expressions.

    `low` and `high` bound the training range. A value loses its share if it is not finite, if it
    has run off while another has not, or if it is a whole range outside while most weight is not.
    """
    is_tame = [abs(value - low) <= _RANGES_TO_RUN_OFF * (high - low) for value in values]
    is_none_tame = ~reduce(operator.or_, is_tame)
    weights = [
        share * ((abs(value) < math.inf) & (tame | is_none_tame))
        for share, value, tame in zip(shares, values, is_tame, strict=True)
    ]
    is_near = [(value >= 2 * low - high) & (value <= 2 * high - low) for value in values]
    is_most_far = 2 * sum(map(operator.mul, weights, is_near)) <= sum(weights)
    return [weight * (near | is_most_far) for weight, near in zip(weights, is_near, strict=True)]


def _mean_squares(weights: Floats, errors: Floats) -> Floats:
    """A row for each average, and a column for each trial and output. 0 where none is known."""
    counts = np.count_nonzero(~np.isnan(errors[0]), axis=1).clip(1)
    known = np.nan_to_num(errors).clip(-1e50, 1e50)
    products = np.einsum("atro,btro->abto", known, known) / counts
    squares: Floats = np.einsum("wa,wb,abto->wto", weights, weights, products)
    return squares.reshape(len(weights), -1).clip(0)
