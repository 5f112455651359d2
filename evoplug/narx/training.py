"""Fits regressors to a record's lagged rows, and finds out how wrong they will be."""

from collections.abc import Sequence

import numpy as np
from sklearn.base import clone

from evoplug.models import Feedback, HasOptimism, Regressor, fits_free_run, supports
from evoplug.models.feedback import ages_since
from evoplug.models.settings import set_everywhere, takes_several_targets
from evoplug.narx.dynamics import Dynamics
from evoplug.narx.intervals import Errors
from evoplug.numerics.arrays import Floats, Ints
from evoplug.series.lags import Lags
from evoplug.series.records import Record
from evoplug.series.recursion import as_index, defensive_copy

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


def without_flag_search(estimator: Regressor) -> Regressor:
    """A copy in which nothing looks for flags, since the record has been judged as a whole."""
    searching = [
        path
        for path, value in estimator.get_params().items()
        if path.rpartition("__")[2] == "flags" and isinstance(value, str) and value == "auto"
    ]
    copy: Regressor = clone(estimator)
    copy.set_params(**{path: [] for path in searching})
    return copy


def fitted_estimators(
    estimator: Regressor,
    X: Floats,
    Y: Floats,
    feedback: Feedback | None = None,
    earlier: Sequence[Regressor] | None = None,
) -> tuple[Sequence[Regressor], bool]:
    """One regressor for all outputs if it takes several, and otherwise one for each.

    Also gives whether Ctrl-C cut the last one short. That is raised unless they can all predict.
    """
    takes_several = takes_several_targets(estimator)
    targets = [Y] if takes_several and Y.shape[1] > 1 else list(Y.T)
    fitted = earlier or [clone(estimator) for _ in targets]
    try:
        for model, target in zip(fitted, targets, strict=True):
            if earlier:
                model.set_params(**estimator.get_params(deep=False))
            if fits_free_run(model):
                model.fit(X, target, feedback=feedback)
            else:
                model.fit(defensive_copy(X, model), defensive_copy(target, model))
    except KeyboardInterrupt:
        if not all(_can_predict(model, X[:1].copy()) for model in fitted):
            raise
        return fitted, True
    return fitted, False


def _can_predict(model: Regressor, row: Floats) -> bool:
    try:
        model.predict(row)
    except Exception:  # A regressor that is half fitted may raise anything.
        return False
    return True


def training_errors(dynamics: Dynamics, X: Floats, Y: Floats, ages: Ints | None) -> Errors:
    """With `ages`, of the free run too. Without an `optimism_`, an estimator is cross-validated."""
    estimator = dynamics.estimators[0]
    if not supports(estimator, HasOptimism):
        return Errors.of(_held_out_errors(estimator, X, Y), Y[:0])
    free_run = Y[:0]
    if ages is not None:
        stretches = np.split(X, np.flatnonzero(ages[1:] == 0) + 1)
        free_run = Y - np.vstack([dynamics.run(stretch)[0] for stretch in stretches])
        free_run = free_run[np.isfinite(free_run).all(axis=1)]
    one_step = Y - dynamics.one_step(X)
    return Errors.of(one_step * estimator.optimism_, free_run * estimator.optimism_)


def _held_out_errors(estimator: Regressor, X: Floats, Y: Floats) -> Floats:
    errors = np.empty_like(Y)
    # The refits stay quiet, and off the fit's checkpoint.
    template = clone(estimator)
    set_everywhere(template, "checkpoint", None)
    set_everywhere(template, "progress", False)
    for fold in np.array_split(np.arange(len(X)), _FOLDS):
        rest = np.delete(X, fold, 0), np.delete(Y, fold, 0)
        others, is_interrupted = fitted_estimators(template, *rest)
        if is_interrupted:
            raise KeyboardInterrupt
        errors[fold] = Y[fold] - np.column_stack([model.predict(X[fold]) for model in others])
    return errors
