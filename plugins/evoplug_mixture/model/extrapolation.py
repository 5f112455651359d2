"""What a regression allows for beyond its mixture: distance from the data, and a target's sign."""

from dataclasses import replace
from typing import NamedTuple

import numpy as np

from evoplug.numerics.arrays import Bools, Floats
from evoplug_mixture.genome.conditioning import Conditionals, in_batches
from evoplug_mixture.genome.em import average_of
from evoplug_mixture.genome.mixture import Mixture
from evoplug_mixture.genome.rows import Rows
from evoplug_mixture.model.fitting import FitResult
from evoplug_mixture.model.table import Table

_ROWS_MEASURED = 1000  # Enough to place the edge, and quick for a posterior's many components.
_INSIDE = 0.9  # The share of rows within the edge. The rest are so near it that they widen little.
_MOST_OPTIMISM = 2.0  # How much farther a new row is taken to lie than a fitted one, at most.
_OPTIMISM_POWER = 0.6  # 1 for plain least squares. This suited simulated data, with smoothing.
_EVIDENT_BOUND = 3.0  # Negative rows expected. Seeing none then has a chance under 5%.
_NEAR_ZERO = 0.01  # Of the least value. A target that was never 0 is not predicted to be.

# The slope's drift for a straight relation, and what a wholly curved one adds. Chosen so that 90%
# intervals cover about 95% beyond the range of simulated smooth functions.
_LEAST_DRIFT = 0.5
_CURVED_DRIFT = 15.0


class Extrapolation(NamedTuple):
    """Each component is a straight line, which is known only where it had rows.

    With D the inputs' distance from the components, in their standard deviations, a target's
    variance is multiplied by ``1 + leverage * (1 + D**2) + drift * beyond**3``. The second term is
    the error of a fitted line. The third lets the slope drift as a random walk `beyond` the data's
    `edge`, as a cubic smoothing spline does. `edge` is measured from the usual D, which is the
    root of the number of inputs given.

    `least` is each target's least value in training. A `bounded` target came so close to 0, without
    passing it, that 0 must be its limit.
    """

    edge: float
    leverage: float
    drift: Floats
    least: Floats
    bounded: Bools

    def widened(self, conditionals: Conditionals) -> Conditionals:
        distances = conditionals.distances()[:, None]
        beyond = np.maximum(distances - conditionals.n_given**0.5 - self.edge, 0)
        factors = 1 + self.leverage * (1 + distances**2) + self.drift * beyond**3
        return replace(conditionals, stretch=np.sqrt(factors))

    def lower_limits(self, means: Floats) -> Floats:
        """For each row and target. A trend may lead below 0, unless 0 is known to be a limit."""
        near_zero = _NEAR_ZERO * np.minimum(self.least, means)
        trend_limits = np.where((self.least >= 0) & (means > 0), near_zero, -np.inf)
        return np.where(self.bounded, self.least / 2, trend_limits)  # Midway to the limit.


def measure_extrapolation(result: FitResult, table: Table, targets: Floats) -> Extrapolation:
    """From the rows of `table`, and the same rows' `targets` in the user's units."""
    n_rows = table.weights.sum()
    n_targets = table.n_targets
    spaced = np.linspace(0, len(table) - 1, min(len(table), _ROWS_MEASURED)).astype(int)
    rows = Rows(np.where(table.constant, np.nan, table.scaling.invert(table.values[spaced])))
    is_target = np.arange(len(table.scale)) >= len(table.scale) - n_targets
    sizes = [member.n_components for member in result.members or ()]
    size = np.mean(sizes or len(result.modal_mixture or result.mixture))
    leverage = float(size / n_rows)

    excesses = np.empty(len(rows))
    means, variances, below_zero = np.empty((3, len(rows), n_targets))
    for batch, conditionals in in_batches(result.mixture, rows, is_target):
        distances = conditionals.distances()
        # The distance that a row would have had if it had been left out of the fit.
        distances /= np.sqrt(np.maximum(1 - leverage * distances**2, _MOST_OPTIMISM**-2))
        excesses[batch] = distances - conditionals.n_given**0.5
        means[batch] = conditionals.mean()
        variances[batch] = conditionals.variance()
        below_zero[batch] = conditionals.probability_below(0.0)

    curved = np.zeros(n_targets)
    for batch, line in in_batches(_as_one_normal(result.mixture), rows, is_target):
        curved += ((means[batch] - line.mean()) ** 2).sum(axis=0)
    least = np.nanmin(targets, axis=0).astype(np.float64)
    # A posterior holds the lines' errors already, and so does a widening that validation chose.
    is_counted = result.posterior or any(m.smoothing.widening for m in result.members or ())
    return Extrapolation(
        edge=max(float(np.quantile(excesses, _INSIDE)), 0.0),
        leverage=0.0 if is_counted else leverage,
        drift=_LEAST_DRIFT + _CURVED_DRIFT * curved / (curved + variances.sum(axis=0)),
        least=least,
        bounded=(least >= 0) & (n_rows * below_zero.mean(axis=0) > _EVIDENT_BOUND),
    )


def optimism_of(result: FitResult, table: Table) -> float:
    """About how many times larger errors will be on new rows, from the numbers in the lines."""
    per_line = len(table.scale) - table.n_targets + 1
    kept = result.modal_mixture or result.mixture
    sizes = [(m.n_components, m.covariance == "diag") for m in result.members or ()]
    counts = [n * (1 if flat else per_line) for n, flat in sizes or [(len(kept), kept.is_diagonal)]]
    return float((1 - min(np.mean(counts) / len(table), 0.5)) ** -_OPTIMISM_POWER)


def _as_one_normal(mixture: Mixture) -> Mixture:
    """With the same mean and covariance, so its conditional mean is the best straight line."""
    weights, means, covariances = mixture.arrays
    mean = weights @ means
    within = average_of(covariances, weights)
    between = (weights * (means - mean).T) @ (means - mean)
    total = (np.diag(within) if mixture.is_diagonal else within) + (between + between.T) / 2
    return Mixture([1.0], [mean], [total])
