"""Fits regressors to a record's lagged rows, and finds out how wrong they will be."""

from typing import Any

import numpy as np
from sklearn.base import clone
from sklearn.utils import get_tags

from evoplug.narx.dynamics import Dynamics
from evoplug.narx.feedback import Feedback, ages_since, as_index, feeds_back, lent
from evoplug.narx.intervals import Errors
from evoplug.narx.lags import Lags
from evoplug.narx.records import Record
from evoplug.numerics.arrays import Floats, Ints

_FEWEST_ROWS = 3
_FOLDS = 3


def training_rows(record: Record, lags: Lags) -> tuple[Floats, Floats, Ints]:
    """The regressors and outputs of rows without a gap, and their ages."""
    longest = int(record.ages.max(initial=-1)) + 1
    if longest <= lags.history:
        count = len(record.outputs)
        several = f" y was a list of {count:,} recordings; pass one as an array." * (count > 1)
        raise ValueError(
            f"The longest lag is {lags.history}, but the longest unbroken record has {longest} "
            f"rows. Use shorter lags, or a longer record.{several}"
        )
    X = lags.table(record.values, record.ages)
    Y = record.values[:, : lags.n_outputs]
    complete = np.asarray(~(np.isnan(X).any(axis=1) | np.isnan(Y).any(axis=1)))
    rows = np.flatnonzero(complete)
    chosen = as_index(complete)
    if len(rows) < _FEWEST_ROWS:
        raise ValueError(
            f"Only {len(rows)} row(s) have all their lags, up to {lags.history}, without a gap. "
            f"Use shorter lags, or a longer record with fewer gaps."
        )
    return X[chosen], Y[chosen], ages_since(np.diff(rows, prepend=-2) != 1)


def fitted_estimators(
    estimator: Any,
    X: Floats,
    Y: Floats,
    feedback: Feedback | None = None,
    earlier: list[Any] | None = None,
) -> list[Any]:
    """One regressor for all outputs if it takes several, and otherwise one for each."""
    takes_several = hasattr(estimator, "__sklearn_tags__") and (
        get_tags(estimator).target_tags.multi_output
    )
    targets = [Y] if takes_several and Y.shape[1] > 1 else list(Y.T)
    extras = {"feedback": feedback} if feeds_back(estimator) else {}
    fitted = earlier or [clone(estimator) for _ in targets]
    for each, target in zip(fitted, targets, strict=True):
        if earlier:
            each.set_params(**estimator.get_params(deep=False))
        each.fit(lent(X, each), lent(target, each), **extras)
    return fitted


def training_errors(dynamics: Dynamics, X: Floats, Y: Floats, ages: Ints | None) -> Errors:
    """With `ages`, of the free run too. Without an `optimism_`, an estimator is cross-validated."""
    estimator = dynamics.estimators[0]
    if not hasattr(estimator, "optimism_"):
        errors = np.empty_like(Y)
        estimator = clone(estimator)
        settings = estimator.get_params()
        estimator.set_params(**{name: None for name in settings if name.endswith("checkpoint")})
        for fold in np.array_split(np.arange(len(X)), _FOLDS):
            others = fitted_estimators(estimator, np.delete(X, fold, 0), np.delete(Y, fold, 0))
            errors[fold] = Y[fold] - np.column_stack([each.predict(X[fold]) for each in others])
        return Errors(errors, Y[:0])
    free_run = Y[:0]
    if ages is not None:
        stretches = np.split(X, np.flatnonzero(ages[1:] == 0) + 1)
        free_run = Y - np.vstack([dynamics.run(stretch)[0] for stretch in stretches])
        free_run = free_run[np.isfinite(free_run).all(axis=1)]
    return Errors(*(each * estimator.optimism_ for each in (Y - dynamics.one_step(X), free_run)))
