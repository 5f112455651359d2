"""Linear dynamics: the baseline, and scikit-learn's linear models without their cost a call."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from scipy import linalg
from sklearn import linear_model

from evoplug.models import Regressor
from evoplug.narx.recursion import WILD
from evoplug.numerics.arrays import Floats, Ints

_ROWS_AT_ONCE = 4096
# Exactly these classes, since a subclass may predict something else.
_PLAINLY_LINEAR = {
    linear_model.LinearRegression,
    linear_model.Ridge,
    linear_model.RidgeCV,
    linear_model.Lasso,
    linear_model.LassoCV,
    linear_model.ElasticNet,
    linear_model.ElasticNetCV,
}


@dataclass(frozen=True, eq=False)
class Line:
    """``level + (X - centre) @ slopes``."""

    centre: Floats
    slopes: Floats
    level: Floats

    @classmethod
    def fit(cls, X: Floats, Y: Floats) -> "Line":
        """By least squares. Pieces of rows are reduced to a triangle while they are in cache."""
        centre = X.mean(axis=0)
        level = Y.mean(axis=0)
        width = X.shape[1]
        triangle = np.empty((0, width + Y.shape[1]))
        for first in range(0, len(X), _ROWS_AT_ONCE):
            rows = slice(first, first + _ROWS_AT_ONCE)
            piece = np.empty((len(triangle) + len(X[rows]), triangle.shape[1]), order="F")
            piece[: len(triangle)] = triangle
            np.subtract(X[rows], centre, out=piece[len(triangle) :, :width])
            np.subtract(Y[rows], level, out=piece[len(triangle) :, width:])
            triangle = np.triu(linalg.lapack.dgeqrf(piece, overwrite_a=True)[0][: piece.shape[1]])
        design = triangle[:, :width]
        targets = triangle[:, width:]
        spread = np.where(np.ptp(X, axis=0) > 0, np.linalg.norm(design, axis=0), np.inf)
        slopes = np.linalg.lstsq(design / spread, targets, np.finfo(float).eps * max(X.shape))[0]
        return cls(centre, slopes / spread[:, None], level)

    @classmethod
    def of(cls, estimators: Sequence[Any]) -> "Line | None":
        """What these regressors predict together, if they are known to be linear."""
        if type(estimators[0]) not in _PLAINLY_LINEAR:
            return None
        slopes = np.vstack([model.coef_ for model in estimators], dtype=np.float64).T
        level = np.zeros(slopes.shape[1]) + np.ravel([model.intercept_ for model in estimators])
        return cls(np.zeros(len(slopes)), slopes, level)

    def as_regressor(self) -> Regressor:
        """A fitted `LinearRegression` that predicts the same."""
        regressor = linear_model.LinearRegression()
        intercepts = self.level - self.centre @ self.slopes
        is_single = len(intercepts) == 1
        regressor.coef_ = self.slopes[:, 0] if is_single else self.slopes.T
        regressor.intercept_ = intercepts[0] if is_single else intercepts
        regressor.n_features_in_ = len(self.slopes)
        return regressor  # type: ignore[no-any-return]

    def predict(self, X: Floats) -> Floats:
        return X @ self.slopes + (self.level - self.centre @ self.slopes)

    def filtered(self, X: Floats, loops: Ints, shocks: Floats, earlier: Floats | None) -> Floats:
        """A single output's free run as a recursive filter, with `free_run`'s arguments."""
        from scipy.signal import lfilter  # Slow to import.

        table = X.copy("K")
        drive = shocks.copy()
        denominator = np.zeros(loops[:, 1].max() + 1)
        denominator[0], denominator[loops[:, 1]] = 1.0, -self.slopes[loops[:, 0], 0]
        with np.errstate(invalid="ignore"):
            for column, lag, _ in loops.tolist():
                table[lag if earlier is None else 0 :, column] = 0.0
                if earlier is not None:
                    drive[:, :lag] += self.slopes[column] * earlier[:, -lag:][:, : len(X)]
        drive += self.predict(table)
        paths = lfilter([1.0], denominator, drive, axis=1)
        return np.where(np.abs(paths) < WILD, paths, np.inf)
