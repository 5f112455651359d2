"""When a series with no input is taken from the seasonal kind, and when a search gets time."""

import math

import numpy as np

from evoplug.identification.held_back import HeldBack, overall
from evoplug.models import HasSeasons, supports
from evoplug.narx import curved_predictions
from evoplug.numerics.arrays import Floats
from evoplug.series.lags import Lags
from evoplug.series.pace import median_crossings
from evoplug.series.running import Series
from evoplug.series.scores import is_clearly_smaller
from evoplug.series.seasons import USUAL_PERIODS, calendar_periods
from evoplug.series.spacing import Sampling

# Over the root of the number of held-back rows: the share by which a lead may be chance.
_MARGIN = 2.0
_PROMISE = 1.0
_LAGS = 9
_FEWEST_ROWS = 50  # To fit a curve on.
_ROWS_TO_JUDGE = 200
_CROSSINGS = 0.1  # For each row.


def on_shared_rows(*errors: Floats) -> list[Floats]:
    is_unknown = np.isnan(errors).any(axis=0)
    return [np.where(is_unknown, np.nan, own) for own in errors]


def is_level(series: Series) -> bool:
    """Whether a long series keeps crossing its middle, so that a model with no trend is safe."""
    outputs = [y[~np.isnan(y)] for y in series.outputs[series.in_use].T]
    return all(
        len(y) >= _ROWS_TO_JUDGE and median_crossings(y) / (len(y) - 1) >= _CROSSINGS
        for y in outputs
    )


def has_usual_season(model: object, sampling: Sampling | None) -> bool:
    usual = calendar_periods(sampling) or USUAL_PERIODS
    return supports(model, HasSeasons) and any(period in usual for period in model.periods_)


def is_clearly_better(errors: Floats, others: Floats) -> bool:
    """Both are as `HeldBack.errors` gives them. Few rows take a large lead, and a steady one."""
    errors, others = on_shared_rows(errors, others)
    rows = ~np.isnan(errors).all(axis=(0, 2))
    if not rows.any() or np.isinf(errors).any():
        return False
    if np.isinf(others).any():
        return True
    if not overall(errors) < math.exp(-_MARGIN / math.sqrt(rows.sum())) * overall(others):
        return False
    own, other = (np.nansum(each[:, rows] ** 2, axis=(0, 2)) for each in (errors, others))
    return is_clearly_smaller(own, other)


def shows_curvature(held_back: HeldBack, rivals: list[Floats]) -> bool:
    """Whether a polynomial of an output's past beats the `rivals` by more than chance, one step on.

    It takes milliseconds, where a search for a nonlinear model takes seconds.
    """
    series = held_back.series
    ages = np.full(len(series.outputs), -1, np.int32)
    for stretch in series.stretches:
        ages[stretch] = np.arange(stretch.stop - stretch.start)
    for output, y in enumerate(series.outputs.T):
        X = Lags((tuple(range(1, _LAGS + 1)),), 1).table(y[:, None], ages)
        is_whole = ~np.isnan(X).any(axis=1) & ~np.isnan(y)
        shown, new = is_whole & ~held_back.rows, is_whole & held_back.rows
        if shown.sum() < _FEWEST_ROWS or not new.any():
            continue
        if (curved := curved_predictions(X[shown], y[shown], X[new])) is None:
            continue
        own = np.mean((y[new] - curved) ** 2) / np.nanvar(y)
        squares = [errors[0, new[held_back.rows], output] ** 2 for errors in rivals]
        least = min((np.nanmean(s) for s in squares if not np.isnan(s).all()), default=math.inf)
        if own < math.exp(-_PROMISE / math.sqrt(new.sum())) * least:
            return True
    return False
