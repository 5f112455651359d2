"""Ways to steady a fitted mixture of standardised rows, among which validation chooses."""

from dataclasses import dataclass

import numpy as np

from evoplug_mixture.mixture import Floats, Mixture


@dataclass(frozen=True)
class Smoothing:
    """Changes to each component, applied in this order.

    `pooling` moves its covariance that share of the way to the components' average, which steadies
    small components. `blur` adds that multiple of the whole mixture's covariance, which allows for
    drift; for a regression it leaves out the targets' residual variance, so adds no noise.
    `straightening` moves its regression line that share of the way to the whole mixture's.
    `widening` adds that share to its targets' residual variance.
    """

    pooling: float = 0.0
    blur: float = 0.0
    straightening: float = 0.0
    widening: float = 0.0

    def __call__(self, mixture: Mixture, n_targets: int) -> Mixture:
        weights, means, covariances = mixture.arrays
        n_inputs = mixture.n_dimensions - n_targets
        within = np.average(covariances, axis=0, weights=weights)
        covariances = covariances + self.pooling * (within - covariances)
        offsets = means - weights @ means
        if mixture.is_diagonal:
            is_input, spread = np.arange(len(within)) < n_inputs, within + weights @ offsets**2
            covariances += np.where(is_input, self.blur * spread, self.widening * covariances)
            return Mixture(weights, means, covariances)
        total = within + (weights * offsets.T) @ offsets
        line = _lines(total, n_inputs)
        covariances += self.blur * _explained(total, line)
        if self.straightening or self.widening:
            lines = _lines(covariances, n_inputs)
            residuals = (1 + self.widening) * (covariances - _explained(covariances, lines))
            covariances = residuals + _explained(
                covariances, lines + self.straightening * (line - lines)
            )
            means = means + self.straightening * (offsets[:, :n_inputs] @ line - offsets)
        return Mixture(weights, means, covariances)


def _lines(covariances: Floats, n_inputs: int) -> Floats:
    """The slopes of every column on the inputs."""
    inputs = covariances[..., :n_inputs, :]
    return np.asarray(np.linalg.solve(inputs[..., :n_inputs], inputs))


def _explained(covariances: Floats, lines: Floats) -> Floats:
    """The covariance that the inputs' spread gives all columns through `lines`."""
    n_inputs = lines.shape[-2]
    product = lines.mT @ covariances[..., :n_inputs, :n_inputs] @ lines
    return np.asarray(product + product.mT) / 2


def choices(mixture: Mixture, n_targets: int) -> list[Smoothing]:
    """The smoothings worth trying on a mixture."""
    found = [Smoothing(blur=blur) for blur in (0.0, 0.003, 0.01, 0.03, 0.1, 0.3, 1.0)]
    if len(mixture) > 1:
        found += [Smoothing(pooling=pooling) for pooling in (0.1, 0.3, 0.7)]
        if n_targets and not mixture.is_diagonal:
            found += [Smoothing(blur=blur, straightening=0.4) for blur in (0.0, 0.01, 0.03, 0.1)]
    return found
