"""A model's own score, which needs no baseline."""

import math

import numpy as np

from evoplug.models import DivergenceError, DynamicModel, Horizon
from evoplug.series.running import Series, predict_ahead, run_freely


def r_squared(model: DynamicModel, series: Series, horizon: Horizon) -> float:
    """The mean over the outputs, on the rows that can be predicted; ``-inf`` if it diverges."""
    try:
        if isinstance(horizon, str):
            errors = series.outputs - run_freely(model, series).values
        else:
            errors = series.outputs - predict_ahead(model, series, horizon).values
    except DivergenceError:
        return -math.inf
    is_unknown = np.isnan(errors)
    if is_unknown.all(axis=0).any():
        raise ValueError("No row has enough unbroken history to be scored. Give a longer record.")
    variances = np.nanvar(np.where(is_unknown, np.nan, series.outputs), axis=0)
    return float(
        np.mean(1 - np.nanmean(errors**2, axis=0) / np.where(variances, variances, np.nan))
    )
