"""The linear baseline for a table: ridge or lasso regression, whichever validates better."""

import warnings

import numpy as np
import pandas as pd
from sklearn.exceptions import ConvergenceWarning
from sklearn.linear_model import lasso_path
from sklearn.preprocessing import StandardScaler

from evoplug.categories import CategoryWarning, encode, read_cells
from evoplug.numerics.arrays import Bools, Floats, Indices

_FOLDS = 5
_RIDGE_PENALTIES = np.append(0, np.logspace(-5, 3, 17))  # For each row, on standardised inputs.
_LASSO_PENALTIES = np.logspace(0, -2.5, 16)  # On a standardised target, so the first keeps nothing.
_ROWS_A_SLOPE = 1000  # With more, no penalty improves on least squares.


def linear_predictions(
    inputs: pd.DataFrame, target: Floats, groups: Indices, new_inputs: pd.DataFrame
) -> Floats:
    """The penalty is chosen on folds of whole `groups`, taken in the order of their numbers.

    Categories and gaps are encoded as for the other models, so that they are no handicap.
    """
    scaling = StandardScaler()
    features, new_features = _encoded(inputs, target, new_inputs)
    X = scaling.fit_transform(features)
    unit = target.std() or 1.0
    y = (target - target.mean()) / unit
    n_groups = groups.max() + 1
    if n_groups < 2 or len(X) > _ROWS_A_SLOPE * X.shape[1]:
        slopes = np.linalg.lstsq(X, y)[0]
    else:
        folds = groups * _FOLDS // n_groups
        errors = sum(_fold_errors(X, y, folds == fold) for fold in np.unique(folds))
        slopes = _candidate_slopes(X, y)[:, np.argmin(errors)]
    return np.asarray(target.mean() + unit * (scaling.transform(new_features) @ slopes))


def _encoded(inputs: pd.DataFrame, y: Floats, new_inputs: pd.DataFrame) -> tuple[Floats, Floats]:
    with warnings.catch_warnings():
        warnings.simplefilter("ignore", CategoryWarning)  # The model has said it already.
        cells, levels = read_cells(inputs)
        encoding, features, _ = encode(np.asarray(cells, np.float64), levels, y[:, None])
        return encoding.filling.filled(features), encoding.transform(new_inputs)


def _fold_errors(X: Floats, y: Floats, held: Bools) -> Floats:
    centre = X[~held].mean(axis=0)
    level = y[~held].mean()
    slopes = _candidate_slopes(X[~held] - centre, y[~held] - level)
    return np.asarray((((y[held] - level)[:, None] - (X[held] - centre) @ slopes) ** 2).sum(axis=0))


def _candidate_slopes(X: Floats, y: Floats) -> Floats:
    """Inputs x penalties, for centred data."""
    left, singular, right = np.linalg.svd(X, full_matrices=False)
    kept = singular > np.finfo(float).eps * max(X.shape) * singular[0]
    sizes = singular[kept, None]
    shrunk = sizes / (sizes**2 + len(X) * _RIDGE_PENALTIES) * (y @ left[:, kept])[:, None]
    with warnings.catch_warnings():
        warnings.simplefilter("ignore", ConvergenceWarning)  # Validation judges what it reached.
        sparse = lasso_path(X, y, alphas=_LASSO_PENALTIES)[1]
    return np.hstack([right[kept].T @ shrunk, sparse])
