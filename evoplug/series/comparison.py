"""Predicts the same rows with a dynamic model and with its baselines."""

from collections.abc import Mapping
from typing import NamedTuple

import numpy as np

from evoplug.models import DivergenceError, DynamicModel, Horizon
from evoplug.numerics.arrays import Bools, Floats
from evoplug.series.running import Predictions, Series, predict_ahead, run_freely

MODEL = "model"
LINEAR = "linear"
NAIVE = "naive"


class Comparison(NamedTuple):
    """Each predictor is in `predicted`, as rows x outputs, or in `diverged`, with the row.

    `measured` is NaN except where it is to be scored, which is where every predictor reaches.
    `intervals` are the first predictor's.
    """

    measured: Floats
    predicted: dict[str, Floats]
    diverged: dict[str, int]
    intervals: Floats | None


def horizon_label(horizon: Horizon) -> str:
    return {1: "one-step", "free": "free-run"}.get(horizon, f"{horizon}-step")


def compare(
    models: Mapping[str, DynamicModel],
    series: Series,
    rows: Bools,
    horizon: Horizon,
    mean: Floats,
    coverage: float | None = None,
) -> Comparison:
    """Predict `rows` with each of the models and naively. Measured values before them set states.

    `mean` is each output's in training.
    """
    predicted = {}
    diverged = {}
    intervals = None
    for place, (name, model) in enumerate(models.items()):
        try:
            answer = _predict(model, series, rows, horizon, None if place else coverage)
        except DivergenceError as error:
            diverged[name] = error.step
        else:
            predicted[name] = answer.values
            intervals = intervals if place else answer.intervals
    predicted[NAIVE] = naive_predictions(series, horizon, mean)
    is_scored = rows[:, None] & ~np.isnan(list(predicted.values())).any(axis=0)
    return Comparison(np.where(is_scored, series.outputs, np.nan), predicted, diverged, intervals)


def naive_predictions(series: Series, horizon: Horizon, mean: Floats) -> Floats:
    """The last measured value that the horizon allows; in free run, the `mean`."""
    if isinstance(horizon, str):
        return np.full(series.outputs.shape, mean)
    values = np.full(series.outputs.shape, np.nan)
    for stretch in series.stretches:
        values[stretch][horizon:] = series.outputs[stretch][:-horizon]
    return values


def _predict(
    model: DynamicModel, series: Series, rows: Bools, horizon: Horizon, coverage: float | None
) -> Predictions:
    if isinstance(horizon, str):
        return run_freely(model, series.within(rows, model.history_), coverage)
    reached = series.within(rows, model.history_ + horizon - 1)
    answer = predict_ahead(model, reached, horizon, coverage)
    if (is_infinite := np.isinf(answer.values).any(axis=1)).any():
        raise DivergenceError(int(is_infinite.argmax()))
    return answer
