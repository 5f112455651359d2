"""Lets validation choose between an input with long gaps and the rows that it would cost."""

import numpy as np
import pandas as pd
from sklearn.linear_model import RidgeCV
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import PolynomialFeatures, StandardScaler

from evoplug.numerics.arrays import Bools, Floats
from evoplug.series.scores import is_clearly_smaller

_COSTLY_SHARE = 0.25  # Of the rows that are complete without it.
_FEWEST_ROWS = 30
_MOST_ROWS = 20_000
_MOST_INPUTS = 12  # The products of more would be slow to fit.
_LAGS = (1, 2)
_LONGEST_DEAD_TIME = 100
_STANDARD_ERRORS = 4  # Chance seldom gives this at any of those dead times.
_FOLDS = 5
_PENALTIES = np.logspace(-4, 2, 7)


def costly_input(inputs: pd.DataFrame, target: pd.Series, test_share: float) -> str | None:
    """An input of a series that shows no effect, and without which predictions are clearly better.

    Quadratic models with and without it are compared on the same rows, none of them a test row.
    """
    gaps = inputs.isna()
    if not 1 < inputs.shape[1] <= _MOST_INPUTS or not gaps.any(axis=None):
        return None
    name = gaps.sum().idxmax()
    others = inputs.drop(columns=name)
    without = (others.notna().all(axis=1) & target.notna()).to_numpy()
    complete = without & ~gaps[name].to_numpy()
    if not _FEWEST_ROWS <= complete.sum() < (1 - _COSTLY_SHARE) * without.sum():
        return None
    cuts = [np.quantile(np.flatnonzero(rows), 1 - test_share) for rows in (without, complete)]
    training = slice(min(int(min(cuts)), _MOST_ROWS))
    y, column = target.iloc[training], inputs[name].iloc[training]
    narrow = _lagged(others.iloc[training], (0, *_LAGS)) + _lagged(y, _LAGS)
    wide = np.column_stack(narrow + _lagged(column, (0, *_LAGS)))
    values = y.to_numpy(np.float64)
    scored = ~np.isnan(wide).any(axis=1) & ~np.isnan(values)
    if scored.sum() < _FEWEST_ROWS:
        return None
    errors = _validation_errors(np.column_stack(narrow), values, scored)
    if _is_related(pd.Series(errors, column.index), column):
        return None
    rival = _validation_errors(wide, values, scored)
    return str(name) if is_clearly_smaller(errors[scored] ** 2, rival[scored] ** 2) else None


def _lagged(signals: pd.DataFrame | pd.Series, lags: tuple[int, ...]) -> list[Floats]:
    return [signals.shift(lag).to_numpy(np.float64) for lag in lags]


def _validation_errors(X: Floats, y: Floats, scored: Bools) -> Floats:
    """NaN outside `scored`, each block of which is predicted from all other complete rows."""
    usable = ~np.isnan(X).any(axis=1) & ~np.isnan(y)
    errors = np.full(len(y), np.nan)
    for block in np.array_split(np.flatnonzero(scored), _FOLDS):
        train = usable.copy()
        train[block] = False
        model = make_pipeline(StandardScaler(), PolynomialFeatures(2), RidgeCV(_PENALTIES))
        errors[block] = y[block] - model.fit(X[train], y[train]).predict(X[block])
    return errors


def _is_related(errors: pd.Series, column: pd.Series) -> bool:
    """Whether it explains the errors at some dead time, which the short lags above would miss."""
    for lag in range(_LONGEST_DEAD_TIME + 1):
        pairs = pd.concat([errors, column.shift(lag)], axis=1).dropna()
        if abs(pairs.corr().to_numpy()[0, 1]) * len(pairs) ** 0.5 > _STANDARD_ERRORS:
            return True
    return False
