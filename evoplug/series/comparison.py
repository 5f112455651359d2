"""Predicts the same rows with a dynamic model and with its baselines."""

import math
from collections.abc import Mapping, Sequence
from typing import NamedTuple

import numpy as np

from evoplug.models import (
    DivergenceError,
    DynamicModel,
    HasDynamicIntervals,
    HasSeasons,
    Horizon,
    supports,
)
from evoplug.numerics.arrays import Bools, Floats
from evoplug.series.running import Predictions, Series, predict_ahead, run_freely
from evoplug.series.seasons import lead_of, naive_periods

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
    periods: Sequence[int] | None = None,
) -> Comparison:
    """Predict `rows` with each of the models and naively. Measured values before them set states.

    `mean` is each output's in training. `periods` are those of the series' seasons, if known.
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
    if periods is None:
        periods = naive_periods(next(iter(models.values())), series)
    predicted[NAIVE] = naive_predictions(series, rows, horizon, mean, periods)
    is_scored = rows[:, None] & ~np.isnan(list(predicted.values())).any(axis=0)
    return Comparison(np.where(is_scored, series.outputs, np.nan), predicted, diverged, intervals)


def naive_predictions(
    series: Series, rows: Bools, horizon: Horizon, mean: Floats, periods: Sequence[int] = ()
) -> Floats:
    """The last measured value that the horizon allows; in free run, the `mean`.

    The last season of one of the `periods` is repeated instead, if that is nearer in `rows`. So is
    the last value in a free run without inputs, where a trend makes the mean too easy to beat.
    """
    if isinstance(horizon, str):
        best = np.full(series.outputs.shape, mean)
        periods = periods if series.inputs.shape[1] else [1, *periods]
    else:
        best = _repeated(series, rows, horizon, 1)
    for period in periods:
        other = _repeated(series, rows, horizon, period)
        other = np.where(np.isnan(other), best, other)
        errors = [np.nansum((guess - series.outputs)[rows] ** 2, axis=0) for guess in (best, other)]
        best = np.where((errors[1] < errors[0]) & ~np.isnan(best), other, best)
    return best


def _repeated(series: Series, rows: Bools, horizon: Horizon, period: int) -> Floats:
    """The latest value that is a whole number of periods old, and that the horizon allows."""
    values = np.full(series.outputs.shape, np.nan)
    for stretch in series.stretches:
        y = series.outputs[stretch]
        if series.times is not None:
            given = series.times[stretch], rows[stretch], horizon, period
            values[stretch] = np.column_stack([_repeated_in_time(own, *given) for own in y.T])
        elif not isinstance(horizon, str):
            lag = period * math.ceil(horizon / period)
            values[stretch][lag:] = y[:-lag]
        elif (first := int(rows[stretch].argmax())) >= period:
            values[stretch][first:] = np.resize(y[first - period : first], y[first:].shape)
    return values


def _repeated_in_time(
    y: Floats, times: Floats, rows: Bools, horizon: Horizon, period: int
) -> Floats:
    """As `_repeated`, for one output's stretch of rows that are not a step apart."""
    known = np.flatnonzero(~np.isnan(y))
    if not len(known):
        return y
    if isinstance(horizon, str):
        latest = np.full(len(y), known.searchsorted(rows.argmax()) - 1)
    else:
        latest = times[known].searchsorted(times) - horizon
    places = latest
    if period > 1:
        seasons = np.ceil((times - times[known[latest.clip(0)]]) / period)
        places = np.minimum(latest, times[known].searchsorted(times - period * seasons + 0.5) - 1)
    return np.where(places >= 0, y[known[places.clip(0)]], np.nan)


def _forecast(
    model: DynamicModel, series: Series, rows: Bools, coverage: float | None
) -> Predictions:
    """A free run in each stretch, from all that was measured before the first of `rows`."""
    values = np.full(series.outputs.shape, np.nan)
    bounded = model if coverage is not None and supports(model, HasDynamicIntervals) else None
    intervals = np.full((*values.shape, 2), np.nan)
    for stretch in series.within(rows, len(rows)).stretches:
        first = stretch.start + max(int(rows[stretch].argmax()), model.history_)
        count = stretch.stop - first
        given = series.y(slice(stretch.start, first)), count, series.u(stretch)
        if count < 1:
            continue
        try:
            values[first : stretch.stop] = np.reshape(model.forecast(*given), (count, -1))
        except DivergenceError as error:
            raise DivergenceError(first - 1 + error.step) from None
        except ValueError:  # A gap is in the way.
            continue
        if bounded is not None and coverage is not None:
            ends = bounded.forecast_interval(*given, coverage=coverage)
            intervals[first : stretch.stop] = np.reshape(ends, (count, -1, 2))
    return Predictions(values, None if bounded is None else intervals)


def _predict(
    model: DynamicModel, series: Series, rows: Bools, horizon: Horizon, coverage: float | None
) -> Predictions:
    if isinstance(horizon, str):
        if bool(supports(model, HasSeasons)):  # As a plain test, which keeps the model's type.
            return _forecast(model, series, rows, coverage)
        return run_freely(model, series.within(rows, model.history_), coverage)
    reached = series.within(rows, lead_of(model, series) + horizon - 1)
    answer = predict_ahead(model, reached, horizon, coverage)
    if (is_infinite := np.isinf(answer.values).any(axis=1)).any():
        raise DivergenceError(int(is_infinite.argmax()))
    return answer
