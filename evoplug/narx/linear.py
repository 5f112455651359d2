"""Linear dynamics: the baseline, and scikit-learn's linear models without their cost a call."""

import sys
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from scipy import linalg

from evoplug.narx.feedback import WILD
from evoplug.numerics.arrays import Floats, Ints

_ROWS_AT_ONCE = 4096
_PLAINLY_LINEAR = (
    "LinearRegression", "Ridge", "RidgeCV", "Lasso", "LassoCV", "ElasticNet", "ElasticNetCV",
)  # fmt: skip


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
        kind = type(estimators[0])
        module = sys.modules.get("sklearn.linear_model")
        if isinstance(estimators[0], Line):
            return estimators[0]
        if kind.__name__ not in _PLAINLY_LINEAR or kind is not getattr(module, kind.__name__, None):
            return None
        slopes = np.vstack([each.coef_ for each in estimators], dtype=np.float64).T
        level = np.zeros(slopes.shape[1]) + np.ravel([each.intercept_ for each in estimators])
        return cls(np.zeros(len(slopes)), slopes, level)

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
        found = lfilter([1.0], denominator, drive, axis=1)
        return np.where(np.abs(found) < WILD, found, np.inf)
