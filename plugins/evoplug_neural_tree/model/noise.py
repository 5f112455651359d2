"""The noise around a prediction: Student's t, with a scale that may follow the inputs.

If the errors are skewed or come in groups, the t is bent to follow their own quantiles.
"""

import math
from dataclasses import dataclass, field, replace

import numpy as np
from scipy import special

from evoplug.numerics.arrays import Floats
from evoplug_neural_tree.kernels.least_squares import LEAST_NOISE

MEDIAN_DEVIATION = 0.6745  # Of a standard normal.
_FREEDOM = (2.5, 12.0)  # Never so light a tail that one wild point ruins a log density.
REACH = 2.5  # Standard deviations, beyond which the scale stops following a column.
# The priors' standard deviations, for the slopes of the log scale:
_SWAY_OF_PREDICTION = 0.3
_SWAY_OF_INPUTS = 0.4
LARGEST_LOG = 40  # Of a scale, whose square then cannot overflow.
_FIRST_FREEDOM = 8.0
_MATCHED = 0.9  # The coverage that `stretch` makes right.
_WILD = 15.0  # Scales. Larger misses say nothing about the usual width.
_ROWS_TO_TRUST = 100  # So many misses earn half of the stretch that they ask for.
_KNOT_LEVELS = np.array([0.005, 0.02, 0.05, 0.12, 0.25, 0.5, 0.75, 0.88, 0.95, 0.98, 0.995])
_ROWS_BEYOND_A_KNOT = 5
_CLOSEST_KNOTS = 1e-3  # Scales. Tied misses must not make the density infinite.


@dataclass(frozen=True, eq=False)
class Noise:
    """Its own log scale is linear in 1, the prediction, the inputs, and their squares.

    The model's variance is added to its square, and the whole is multiplied by `stretch`. It is
    centred `location` away from the prediction. Each column of `knots` holds a miss, in scales, and
    the t score that it counts as.
    """

    coefficients: Floats
    freedom: float
    stretch: float
    location: float = 0.0
    knots: Floats = field(default_factory=lambda: np.empty((2, 0)))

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
            own = np.exp(2 * (design * coefficients).sum(axis=1).clip(-LARGEST_LOG, LARGEST_LOG))
            ratios = squares / (freedom * (own + model_variances))
            logs = np.log1p(ratios)
            pulls = (freedom + 1) * ratios / (1 + ratios)
            halves = np.array([freedom + 1, freedom]) / 2
            height = np.subtract(*special.gammaln(halves)) - math.log(freedom) / 2
            steepness = (np.subtract(*special.digamma(halves)) - 1 / freedom) / 2
            costs = np.log(own + model_variances) / 2 + (freedom + 1) / 2 * logs - height
            by_freedom = np.sum(weights * (logs / 2 - pulls / (2 * freedom) - steepness))
            by_scale = weights * (1 - pulls) * own / (own + model_variances)
            gradient = (design * by_scale[:, None]).sum(axis=0) + precisions * coefficients
            total = np.sum(weights * costs) + np.sum(precisions * coefficients**2) / 2
            return float(total / weights.sum()), np.append(by_freedom, gradient) / weights.sum()

        floor = math.log(max(least, LEAST_NOISE))
        start = np.zeros(1 + len(precisions))
        start[:2] = _FIRST_FREEDOM, max(floor, math.log(np.median(squares) + 1e-300) / 2)
        bounds = [_FREEDOM, (floor, None), *[(None, None)] * (len(start) - 2)]
        best = optimize.minimize(cost, start, jac=True, bounds=bounds, options={"maxiter": 60}).x
        fitted = cls(best[1:], float(best[0]), 1.0)
        scores = misses / fitted.scales(X, centres, model_variances)
        return fitted._calibrated(scores, weights)

    def _calibrated(self, scores: Floats, weights: Floats) -> "Noise":
        """Bent to these misses, in scales, if the Bayesian information criterion favours that."""
        count = weights.sum() ** 2 / (weights**2).sum()
        levels = _KNOT_LEVELS[
            count * np.minimum(_KNOT_LEVELS, 1 - _KNOT_LEVELS) >= _ROWS_BEYOND_A_KNOT
        ]
        places = np.quantile(scores, levels, weights=weights, method="inverted_cdf")
        places = places + _CLOSEST_KNOTS * np.arange(len(levels))
        bent = replace(self, knots=np.array([places, special.stdtrit(self.freedom, levels)]))
        ones = np.ones(len(scores))
        gains = bent.log_density(scores, ones) - self.log_density(scores, ones)
        if count * np.average(gains, weights=weights) > len(levels) * math.log(count) / 2 > 0:
            return bent
        # Tails heavy enough for a few wild points would make the usual intervals too wide.
        sizes = np.abs(scores)
        ratio = np.quantile(
            sizes, _MATCHED, weights=weights * (sizes < _WILD) + 1e-300, method="inverted_cdf"
        )
        ratio = np.clip(ratio / special.stdtrit(self.freedom, (1 + _MATCHED) / 2), 0.5, 2)
        trust = len(scores) / (len(scores) + _ROWS_TO_TRUST)
        return replace(self, stretch=float(ratio**trust))

    @property
    def is_bent(self) -> bool:
        return bool(self.knots.size)

    def scales(self, X: Floats, centres: Floats, model_variances: Floats) -> Floats:
        logs = np.einsum("ij,j->i", _features(X, centres), self.coefficients)
        own = np.exp(2 * logs.clip(math.log(LEAST_NOISE), LARGEST_LOG))
        return np.asarray(self.stretch * np.sqrt(own + model_variances))

    def widened(self, factor: float) -> "Noise":
        """With its own scale, but not the model's, multiplied by `factor`."""
        level, *rest = self.coefficients
        return replace(self, coefficients=np.array([level + math.log(factor), *rest]))

    def quantile(self, levels: Floats, scales: Floats) -> Floats:
        """The misses below which these shares lie."""
        scores = special.stdtrit(self.freedom, levels)
        return self.location + scales * _through(scores, *self.knots[::-1])

    def share_below(self, misses: Floats, scales: Floats) -> Floats:
        scores = _through((misses - self.location) / scales, *self.knots)
        return np.asarray(special.stdtr(self.freedom, scores))

    def mean_size(self) -> float:
        """The mean absolute value, in scales."""
        freedom = self.freedom
        return float(2 * math.sqrt(freedom) / ((freedom - 1) * special.beta(freedom / 2, 0.5)))

    def log_density(self, misses: Floats, scales: Floats) -> Floats:
        freedom = self.freedom
        height = -special.betaln(freedom / 2, 0.5) - math.log(freedom) / 2
        sizes = (misses - self.location) / scales
        if self.is_bent:
            places, scores = self.knots
            slopes = np.pad(np.diff(scores) / np.diff(places), 1, constant_values=1.0)
            height = height + np.log(slopes)[places.searchsorted(sizes)]
        spans = np.hypot(1, _through(sizes, *self.knots) / math.sqrt(freedom))
        return np.asarray(height - np.log(scales) - (freedom + 1) * np.log(spans))


def _through(values: Floats, sources: Floats, images: Floats) -> Floats:
    """The broken line through these points, which has a slope of 1 beyond them."""
    if not len(sources):
        return values
    return np.asarray(values + np.interp(values, sources, images - sources))


def _features(X: Floats, centres: Floats) -> Floats:
    bounded = np.vstack([centres, X.T]).clip(-REACH, REACH)
    return np.vstack([np.ones(len(X)), bounded, (bounded**2 - 1) / 2]).T
