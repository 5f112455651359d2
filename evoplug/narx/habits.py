"""Catches ways of calling a model that are right in scikit-learn, and wrong for a series."""

import inspect
import math
from collections.abc import Mapping
from dataclasses import replace
from typing import Any

import numpy as np

from evoplug.models.feedback import ages_since
from evoplug.numerics.arrays import Floats
from evoplug.series.lags import Lags
from evoplug.series.linear.line import Line
from evoplug.series.records import Record

_CALLERS_EXAMINED = 5  # Enough for a subclass and a wrapper.
_SHORTEST_BLOCK = 20  # Rows, on average, of the pieces of a fold that is not shuffled.
_CAUSAL_LAGS = 4
_ROWS_EXAMINED = 2000
_ROWS_A_LAG = 10
_CLEAR_CAUSE = math.log(1.5)  # A ratio of error variances.
_ONE_SIDED = 10.0


def as_cross_validated(record: Record) -> Record:
    """The record with a break where a fold was cut out, if scikit-learn is cross-validating.

    It tells an estimator neither the rows nor the scorer, and turns any error in scoring into a
    score of NaN. So they are read from its function that calls `fit`, and are refused here.
    """
    given = _cross_validation()
    if _compares_with_y(given.get("scorer")):
        raise ValueError(
            "A named scorer, or one from make_scorer, would compare the predictions with u, which "
            "stands where scikit-learn expects y. Leave `scoring` unset, or pass a function "
            "scoring(model, y, u)."
        )
    if record.is_several or "train" not in given or "test" not in given:
        return record
    train, test = np.asarray(given["train"]), np.asarray(given["test"])
    pieces = 1 + np.count_nonzero(np.diff(test) != 1)
    shows_breaks = record.outputs[0].index is not None and len(test) >= _SHORTEST_BLOCK * pieces
    if (np.diff(train) < 0).any() or (pieces > 1 and not shows_breaks):
        raise ValueError(
            "These folds are shuffled or scattered, so rows would lose their neighbours in time. "
            "Use cv=TimeSeriesSplit(), or pass lists of recordings and split those."
        )
    if len(train) != len(record.values):
        return record
    return replace(record, ages=ages_since((record.ages == 0) | (np.diff(train, prepend=-2) != 1)))


def _cross_validation() -> Mapping[str, Any]:
    """The arguments of scikit-learn's function that fits and scores one fold, if it is a caller."""
    frame = inspect.currentframe()
    for _ in range(_CALLERS_EXAMINED):
        frame = frame and frame.f_back
        if frame and frame.f_code.co_name == "_fit_and_score":
            return dict(frame.f_locals)
    return {}


def _compares_with_y(scorer: Any) -> bool:
    scorers = getattr(scorer, "_scorers", {"only": scorer}).values()
    return any(hasattr(own, "_score_func") for own in scorers)


def refuse_if_swapped(record: Record) -> None:
    """Raise for ``fit(X, y)``: a table and then a series, in which the table is the cause."""
    if not record.inputs or np.ndim(record.outputs[0].source) < 2:
        return
    if np.ndim(record.inputs[0].source) != 1:
        return
    n_signals = record.values.shape[1]
    if _ROWS_A_LAG * _CAUSAL_LAGS * n_signals > _ROWS_EXAMINED:
        return
    recent = tuple(range(1, _CAUSAL_LAGS + 1))
    values = record.values[:_ROWS_EXAMINED]
    X = Lags((recent,) * n_signals, n_signals).table(values, record.ages[:_ROWS_EXAMINED])
    complete = ~(np.isnan(X).any(axis=1) | np.isnan(values).any(axis=1))
    if complete.sum() < _ROWS_A_LAG * X.shape[1]:
        return
    past_outputs, past_input = np.hsplit(X[complete], [-_CAUSAL_LAGS])
    outputs, given_input = np.hsplit(values[complete], [-1])
    forward = _gain(past_outputs, past_input, outputs)
    backward = _gain(past_input, past_outputs, given_input)
    if backward > max(_CLEAR_CAUSE, _ONE_SIDED * forward):
        raise ValueError(
            "The second argument follows the first, and does not drive it, so they seem to be in "
            "scikit-learn's order. Narx takes the outputs first: fit(y, u). If they are in that "
            "order, pass u as a table with one column."
        )


def _gain(own: Floats, other: Floats, targets: Floats) -> float:
    """The most by which `other` lowers a target's log error variance, beside its `own` past."""
    alone, together = (
        np.var(targets - Line.fit(X, targets).predict(X), axis=0) + 1e-12 * targets.var(axis=0)
        for X in (own, np.hstack([own, other]))
    )
    return float(np.log((alone + 1e-300) / (together + 1e-300)).max())
