"""Gives a density more components than one fit could support, by averaging larger fits.

Cross-validation scores each fit alone, and a large one loses by its noise. Averaging removes much
of that noise, so the best size for an average is several times the best size for one fit.
"""

import time
from itertools import product
from typing import NamedTuple

import numpy as np

from evoplug.numerics.arrays import Floats
from evoplug_mixture.auto.candidates import Candidate, CrossValidation, covariance_type
from evoplug_mixture.auto.runner import PathRunner
from evoplug_mixture.genome.mixture import Mixture
from evoplug_mixture.model.smoothing import Smoothing

_TRIAL_FITS = 3  # Fewer than the folds, which saves time and errs toward the smaller model.
_GROWTH = 3
_LEAST_GROWTH = 2  # Validation could not tell closer sizes apart.
_ROWS_FOR_A_COMPONENT = 6
_SMOOTHINGS = Smoothing(), Smoothing(pooling=0.3), Smoothing(blur=0.01)
_SHARES = 0.5, 0.7, 0.9  # The smaller model keeps some weight, since its tails are safer.
_LEAST_GAIN = 0.02  # Log likelihood for each row. Less is not worth many times the components.
_STANDARD_ERRORS = 2.0


class Bag(NamedTuple):
    """Fits of one size, whose smoothed average takes `share` of the weight from a smaller model."""

    fits: list[Mixture]
    smoothing: Smoothing
    share: float


def best_bag(runner: PathRunner, chosen: list[Candidate], room: int, deadline: float) -> Bag | None:
    """A fit for each fold, with `room` components at most in all, if they improve on `chosen`.

    Sizes are tried on the first fold's rows, and triple for as long as that clearly gains.
    """
    validation = runner.validation
    first, *others = np.unique(validation.folds).tolist()
    largest = min(room // (1 + len(others)), len(validation.rows) // _ROWS_FOR_A_COMPONENT)
    covariance = covariance_type(chosen[0].mixtures[0])
    size = max(member.size for member in chosen)
    smaller = _log_mean([member.of_rows[validation.folds == first] for member in chosen])
    best = None
    best_size = size
    best_scores = smaller
    seconds = 0.0
    while _LEAST_GROWTH * size <= largest and time.perf_counter() + _GROWTH * seconds < deadline:
        began = time.perf_counter()
        size = min(_GROWTH * size, largest)
        fits = runner.fits([first] * _TRIAL_FITS, covariance, size)
        bag, scores = _best_blend(validation, first, fits, smaller)
        gain, error = validation.fold_mean(first, scores - best_scores)
        if gain < _LEAST_GAIN + _STANDARD_ERRORS * error:
            break
        best = bag
        best_size = size
        best_scores = scores
        seconds = time.perf_counter() - began
    if best is None:
        return None
    return best._replace(fits=[best.fits[0], *runner.fits(others, covariance, best_size)])


def _best_blend(
    validation: CrossValidation, fold: int, fits: list[Mixture], smaller: Floats
) -> tuple[Bag, Floats]:
    """The best smoothing and share, and the log densities that they give the fold's rows."""
    averages = {
        smoothing: _log_mean([validation.fold_scores(fold, smoothing(fit, 0)) for fit in fits])
        for smoothing in _SMOOTHINGS
    }
    blends = (
        (Bag(fits, smoothing, share), _log_mean([larger, smaller], [share, 1 - share]))
        for (smoothing, larger), share in product(averages.items(), _SHARES)
    )
    return max(blends, key=lambda blend: validation.fold_mean(fold, blend[1])[0])


def _log_mean(logs: list[Floats], weights: list[float] | None = None) -> Floats:
    peaks = np.max(logs, axis=0)
    return np.asarray(peaks + np.log(np.average(np.exp(logs - peaks), axis=0, weights=weights)))
