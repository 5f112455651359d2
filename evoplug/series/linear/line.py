"""A linear map of regressors, which also runs scikit-learn's linear models without their cost."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray
from scipy import linalg
from sklearn import linear_model

from evoplug.numerics.arrays import Floats, Ints
from evoplug.series.linear.kernels.feedback import feed_back
from evoplug.series.recursion import WILD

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

    def predict(self, X: Floats) -> Floats:
        return X @ self.slopes + (self.level - self.centre @ self.slopes)

    def run(self, X: Floats, loops: Ints, shocks: Floats, earlier: Floats | None = None) -> Floats:
        """The free run, with `free_run`'s arguments and result."""
        table = X.copy("K")
        known = 0 if earlier is None else min(earlier.shape[1], int(loops[:, 1].max(initial=0)))
        for column, lag, _ in loops.tolist():
            table[max(lag - known, 0) :, column] = 0.0
        paths = np.empty((known + len(X), len(self.level), len(shocks)))
        if earlier is not None and known:
            paths[:known] = earlier[:, -known:].transpose(1, 2, 0)
        np.add(self.predict(table)[..., None], shocks.transpose(1, 2, 0), out=paths[known:])
        feed_back(np.ascontiguousarray(self.slopes[loops[:, 0]]), loops, known, paths)
        outputs = paths[known:].transpose(2, 0, 1)
        return np.where(np.abs(outputs) < WILD, outputs, np.inf)

    def poles(self, loops: Ints) -> NDArray[np.complex128]:
        """The eigenvalues of the free run. Errors grow if one lies outside the unit circle."""
        n_outputs = len(self.level)
        size = n_outputs * int(loops[:, 1].max(initial=1))
        companion = np.eye(size, k=-n_outputs)
        for column, lag, output in loops.tolist():
            companion[:n_outputs, (lag - 1) * n_outputs + output] = self.slopes[column]
        return np.linalg.eigvals(companion).astype(np.complex128)
