"""A committee whose members are posterior draws, each with normal noise of its own."""

import math
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from scipy import special

import evoplug as ep
from evoplug.numerics.arrays import Floats
from evoplug.quantiles import solve_quantiles
from evoplug_neural_tree.model.committee import Committee


@dataclass(frozen=True, eq=False)
class Draws(Committee):
    """`sizes` and `inclusion` are from every draw.

    Unless the noise `is_normal`, intervals and densities are those of `noise`, which otherwise
    serves only a tree picked alone.
    """

    deviations: Floats
    sizes: dict[int, float]
    inclusion: Floats
    diagnostics: ep.Diagnostics
    is_normal: bool = True

    def centres(self, X: Floats, member_outputs: Floats) -> Floats:
        return np.asarray(member_outputs.mean(axis=1))

    def interval(self, X: Floats, coverage: float) -> Floats:
        if not self.is_normal:
            return super().interval(X, coverage)
        member_outputs = self.ensemble.member_outputs(X)
        ends = np.empty((len(X), 1, 2))
        shares = np.full(member_outputs.shape, 1 / member_outputs.shape[1])
        scores = special.ndtri([(1 - coverage) / 2, (1 + coverage) / 2])
        solve_quantiles(
            shares, member_outputs[:, :, None].copy(), self.deviations[:, None].copy(), scores, ends
        )
        if not self.floor or ends.min() > self.floor.zero:
            return ends[:, 0].T
        holds, _ = self._floor_at(X, *self.distribution(X))
        return np.maximum(ends[:, 0].T, np.where(holds, self.floor.zero, -np.inf))

    def log_density(self, X: Floats, y: Floats) -> Floats:
        if not self.is_normal:
            return super().log_density(X, y)
        misses = (y[:, None] - self.ensemble.member_outputs(X)) / self.deviations
        heights = -(misses**2) / 2 - np.log(self.deviations * math.sqrt(2 * math.pi))
        return np.asarray(special.logsumexp(heights, axis=1) - math.log(len(self.deviations)))

    def notes(self, names: Sequence[str]) -> list[str]:
        sizes = list(self.sizes)
        shares = list(self.sizes.values())
        low, middle, high = np.quantile(
            sizes, [0.05, 0.5, 0.95], weights=shares, method="inverted_cdf"
        )
        chances = ", ".join(
            f"{name} {p:.2f}" for name, p in zip(names, self.inclusion, strict=True)
        )
        return [
            f"This is one draw. Predictions are the mean of {len(self.deviations)} draws.",
            f"Trees have a median of {middle} nodes, and 90% have {low} to {high}.",
            f"Probability that a tree reads each input: {chances}.",
            self.diagnostics["message"],
        ]
