"""Ways to steady a fitted mixture of standardised rows, among which validation chooses."""

from dataclasses import dataclass

import numpy as np

from evoplug_mixture.genome.em import along, average_of, regression_lines
from evoplug_mixture.genome.mixture import Mixture

_FEW_ROWS = 30  # For each column. Below this, a full covariance is poorly determined.
_FEW_COMPONENTS = 3  # With few rows, larger mixtures do not win, so need no further choices.

# The strengths that are tried. Steps of about three times are as fine as validation can tell apart.
_BLURS = 0.0, 0.003, 0.01, 0.03, 0.1, 0.3, 1.0
_POOLINGS = 0.1, 0.3, 0.7
_STRAIGHTENING = 0.4
_BLURS_IF_STRAIGHTENED = 0.0, 0.01, 0.03, 0.1
_RIDGES = 0.0, 0.001, 0.01, 0.1, 0.3, 1.0
_WIDENINGS = 0.0, 0.5, 2.0, 6.0


@dataclass(frozen=True)
class Smoothing:
    """Changes to each component, applied in this order.

    `pooling` moves its covariance that share of the way to the components' average, which steadies
    small components. `blur` adds that multiple of the whole mixture's covariance, which allows for
    drift; for a regression it leaves out the targets' residual variance, so adds no noise.
    `ridge` adds that share to each input's own variance, which weakens correlations and slopes.
    `straightening` moves its regression line that share of the way to the whole mixture's.
    `widening` adds that share to its targets' residual variance.
    """

    pooling: float = 0.0
    blur: float = 0.0
    straightening: float = 0.0
    widening: float = 0.0
    ridge: float = 0.0

    def __call__(self, mixture: Mixture, n_targets: int) -> Mixture:
        weights, means, covariances = mixture.arrays
        n_inputs = mixture.n_dimensions - n_targets
        within = average_of(covariances, weights)
        covariances = covariances + self.pooling * (within - covariances)
        offsets = means - weights @ means
        if mixture.is_diagonal:
            is_input = np.arange(len(within)) < n_inputs
            spread = within + weights @ offsets**2
            covariances += np.where(is_input, self.blur * spread, self.widening * covariances)
            return Mixture(weights, means, covariances)
        total = within + (weights * offsets.T) @ offsets
        line = regression_lines(total, n_inputs) if n_targets else np.eye(n_inputs)
        if self.blur:
            covariances += self.blur * (along(line, total) if n_targets else (total + total.T) / 2)
        if self.ridge:
            inputs = np.arange(n_inputs)
            covariances[:, inputs, inputs] *= 1 + self.ridge
        if self.straightening or self.widening:
            lines = regression_lines(covariances, n_inputs)
            residuals = (1 + self.widening) * (covariances - along(lines, covariances))
            covariances = residuals + along(
                lines + self.straightening * (line - lines), covariances
            )
            means = means + self.straightening * (offsets[:, :n_inputs] @ line - offsets)
        return Mixture(weights, means, covariances)


def choices(mixture: Mixture, n_targets: int, n_rows: int) -> list[Smoothing]:
    """The smoothings worth trying on a mixture."""
    tried = [Smoothing(blur=blur) for blur in _BLURS]
    if len(mixture) > 1:
        tried += [Smoothing(pooling=pooling) for pooling in _POOLINGS]
        if n_targets and not mixture.is_diagonal:
            tried += [
                Smoothing(blur=b, straightening=_STRAIGHTENING) for b in _BLURS_IF_STRAIGHTENED
            ]
    has_few_rows = n_rows < _FEW_ROWS * mixture.n_dimensions
    if not mixture.is_diagonal and has_few_rows and len(mixture) <= _FEW_COMPONENTS:
        widenings = _WIDENINGS if n_targets else (0.0,)
        tried += [Smoothing(ridge=r, widening=w) for r in _RIDGES for w in widenings]
    return tried
