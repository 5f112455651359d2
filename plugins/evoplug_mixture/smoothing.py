"""Ways to widen a fitted mixture of standardised rows, among which validation chooses."""

from dataclasses import dataclass

import numpy as np

from evoplug_mixture.mixture import Floats, Mixture


@dataclass(frozen=True)
class Smoothing:
    """Each component's covariance is widened in two ways.

    It moves `pooling` of the way to the components' average, which steadies small components.
    Then `blur` times the whole mixture's covariance is added, which allows for drift. For a
    regression the blur leaves out the targets' residual variance: it then softens the borders
    between components and draws their slopes toward the linear model's, but adds no noise.
    """

    pooling: float = 0.0
    blur: float = 0.0

    def __call__(self, mixture: Mixture, n_targets: int) -> Mixture:
        weights, means, covariances = mixture.arrays
        average = np.average(covariances, axis=0, weights=weights)
        widened = covariances + self.pooling * (average - covariances)
        if self.blur:
            widened += self.blur * _spread(mixture, average, n_targets)
        return Mixture(weights, means, widened)


def _spread(mixture: Mixture, within: Floats, n_targets: int) -> Floats:
    offsets = mixture.means - mixture.weights @ mixture.means
    n_inputs = mixture.n_dimensions - n_targets
    if mixture.is_diagonal:
        return (within + mixture.weights @ offsets**2) * (np.arange(len(within)) < n_inputs)
    total = within + (mixture.weights * offsets.T) @ offsets
    if not n_targets:
        return total
    inputs = total[:n_inputs]
    explained = inputs.T @ np.linalg.solve(inputs[:, :n_inputs], inputs)
    return np.asarray(explained + explained.T) / 2


CHOICES = (
    Smoothing(),
    *(Smoothing(pooling=pooling) for pooling in (0.1, 0.3, 0.7)),
    *(Smoothing(blur=blur) for blur in (0.003, 0.01, 0.03, 0.1, 0.3, 1.0)),
)
