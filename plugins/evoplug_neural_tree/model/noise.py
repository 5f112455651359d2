"""The noise around a prediction: Student's t, with a scale that may follow the inputs."""

import math
from dataclasses import dataclass, replace

import numpy as np
from scipy import special

from evoplug.numerics.arrays import Floats
from evoplug_neural_tree.kernels.least_squares import LEAST_NOISE

_FREEDOM = (2.5, 12.0)  # Never so light a tail that one wild point ruins a log density.
_REACH = 2.5  # Standard deviations, beyond which the scale stops following a column.
_SWAY_OF_PREDICTION = 0.3
_SWAY_OF_INPUTS = 0.4
_MATCHED = 0.9
_WILD = 15.0
_ROWS_TO_TRUST = 100


@dataclass(frozen=True, eq=False)
class Noise:
    """Its own log scale is linear in 1, the prediction, the inputs, and their squares.

    The model's doubt is added to that, and the whole is multiplied by `stretch`.
    """

    coefficients: Floats
    freedom: float
    stretch: float

    @classmethod
    def fit(
        cls, X: Floats, centres: Floats, misses: Floats, model_variances: Floats, weights: Floats,
        least: float,
    ) -> "Noise":  # fmt: skip
        """Maximise the posterior of `misses`, whose squared scale is the noise's plus the model's.

        `model_variances` may not explain them all: the typical scale is at least `least`.
        """
        from scipy import optimize  # Slow to import, and prediction does without it.

        design = _features(X, centres)
        squares = misses**2
        sway = [_SWAY_OF_PREDICTION, *[_SWAY_OF_INPUTS / math.sqrt(2 * X.shape[1])] * X.shape[1]]
        precisions = np.array([0.0, *sway, *sway]).clip(1e-9) ** -2
        precisions[0] = 0.0

        def cost(values: Floats) -> tuple[float, Floats]:
            freedom = values[0]
            coefficients = values[1:]
            own = np.exp(2 * (design * coefficients).sum(axis=1).clip(-40, 40))
            ratios = squares / (freedom * (own + model_variances))
            logs = np.log1p(ratios)
            pulls = (freedom + 1) * ratios / (1 + ratios)
            halves = np.array([freedom + 1, freedom]) / 2
            height = np.subtract(*special.gammaln(halves)) - math.log(freedom) / 2
            steepness = (np.subtract(*special.digamma(halves)) - 1 / freedom) / 2
            each = np.log(own + model_variances) / 2 + (freedom + 1) / 2 * logs - height
            by_freedom = np.sum(weights * (logs / 2 - pulls / (2 * freedom) - steepness))
            by_scale = weights * (1 - pulls) * own / (own + model_variances)
            gradient = (design * by_scale[:, None]).sum(axis=0) + precisions * coefficients
            total = np.sum(weights * each) + np.sum(precisions * coefficients**2) / 2
            return float(total / weights.sum()), np.append(by_freedom, gradient) / weights.sum()

        floor = math.log(max(least, LEAST_NOISE))
        start = np.zeros(1 + len(precisions))
        start[:2] = 8.0, max(floor, math.log(np.median(squares) + 1e-300) / 2)
        bounds = [_FREEDOM, (floor, None), *[(None, None)] * (len(start) - 2)]
        best = optimize.minimize(cost, start, jac=True, bounds=bounds, options={"maxiter": 60}).x
        fitted = cls(best[1:], float(best[0]), 1.0)
        # Tails heavy enough for a few wild points would make the usual intervals too wide.
        sizes = np.abs(misses) / fitted.scales(X, centres, model_variances)
        ratio = np.quantile(
            sizes, _MATCHED, weights=weights * (sizes < _WILD) + 1e-300, method="inverted_cdf"
        )
        ratio = np.clip(ratio / fitted.half_width(_MATCHED), 0.5, 2)
        return replace(fitted, stretch=float(ratio ** (len(X) / (len(X) + _ROWS_TO_TRUST))))

    def scales(self, X: Floats, centres: Floats, model_variances: Floats) -> Floats:
        logs = np.einsum("ij,j->i", _features(X, centres), self.coefficients)
        own = np.exp(2 * logs.clip(math.log(LEAST_NOISE), 40))
        return np.asarray(self.stretch * np.sqrt(own + model_variances))

    def widened(self, factor: float) -> "Noise":
        """With its own scale, but not the model's doubt, multiplied by `factor`."""
        level, *rest = self.coefficients
        return replace(self, coefficients=np.array([level + math.log(factor), *rest]))

    def half_width(self, coverage: float) -> float:
        """Of the central interval, in scales."""
        return float(special.stdtrit(self.freedom, (1 + coverage) / 2))

    def mean_size(self) -> float:
        """The mean absolute value, in scales."""
        freedom = self.freedom
        return float(2 * math.sqrt(freedom) / ((freedom - 1) * special.beta(freedom / 2, 0.5)))

    def log_density(self, misses: Floats, scales: Floats) -> Floats:
        freedom = self.freedom
        height = -special.betaln(freedom / 2, 0.5) - math.log(freedom) / 2
        spans = np.hypot(1, misses / (scales * math.sqrt(freedom)))
        return np.asarray(height - np.log(scales) - (freedom + 1) * np.log(spans))


def _features(X: Floats, centres: Floats) -> Floats:
    bounded = np.vstack([centres, X.T]).clip(-_REACH, _REACH)
    return np.vstack([np.ones(len(X)), bounded, (bounded**2 - 1) / 2]).T
