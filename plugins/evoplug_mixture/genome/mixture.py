"""The normal mixture: the genome, and the model that a user reads.

Methods import the compiled code when they are called, so that importing the class loads no numba.
"""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from evoplug.numerics.arrays import Floats
from evoplug_mixture.genome.components import draw_noise

_ROWS_IN_CACHE = 2**14
_SUM_TOLERANCE = 1e-12  # Weights this close to summing to 1 are kept, so that a copy is exact.
_SKEW_TOLERANCE = 1e-6  # In a correlation. Single precision leaves less than this.


@dataclass(frozen=True, slots=True, eq=False, init=False)
class Mixture:
    """A weighted sum of m normal densities in d dimensions, held as read-only copies.

    `means` have shape (m, d). `covariances` of shape (m, d) are diagonal, and of shape (m, d, d)
    full. `weights` are scaled to sum to 1. Wherever rows are passed in, NaN marks a missing value,
    which is marginalised.

    Notes
    -----
    One compiled pass over the rows serves EM, densities and responsibilities. A log density is
    linear in a row's features (1, x, and products of x), and EM's statistics are sums of the same
    features. So each block of rows takes two matrix products with a softmax between. Rows are
    grouped by which values are missing.
    """

    weights: Floats
    means: Floats
    covariances: Floats

    def __init__(self, weights: ArrayLike, means: ArrayLike, covariances: ArrayLike) -> None:
        shares = np.array(weights, np.float64)
        centres = np.array(means, np.float64, order="C")
        spreads = np.array(covariances, np.float64, order="C")
        total = _checked_total(shares, centres, spreads)
        if abs(total - 1) > _SUM_TOLERANCE:
            shares /= total
        for name, array in zip(self.__slots__, (shares, centres, spreads), strict=True):
            array.setflags(write=False)
            object.__setattr__(self, name, array)

    @classmethod
    def average(cls, mixtures: Sequence["Mixture"]) -> "Mixture":
        """The mean of several densities, which is a mixture of all their components."""
        if len({mixture.is_diagonal for mixture in mixtures}) > 1:
            mixtures = [mixture.as_full() for mixture in mixtures]
        return cls(*map(np.concatenate, zip(*(m.arrays for m in mixtures), strict=True)))

    def __len__(self) -> int:
        return len(self.weights)

    @property
    def arrays(self) -> tuple[Floats, Floats, Floats]:
        return self.weights, self.means, self.covariances

    @property
    def n_dimensions(self) -> int:
        return int(self.means.shape[1])

    @property
    def is_diagonal(self) -> bool:
        return self.covariances.ndim == 2

    @property
    def variances(self) -> Floats:
        """Each component's variance in each dimension."""
        return self.covariances if self.is_diagonal else self.covariances.diagonal(0, 1, 2)

    @property
    def n_parameters(self) -> int:
        """The number of free parameters."""
        d = self.n_dimensions
        return len(self) * (1 + d + (d if self.is_diagonal else d * (d + 1) // 2)) - 1

    def as_full(self) -> "Mixture":
        """The same density, with full covariance matrices."""
        if not self.is_diagonal:
            return self
        matrices = self.covariances[:, :, None] * np.eye(self.n_dimensions)
        return Mixture(self.weights, self.means, matrices)

    def take(self, components: ArrayLike) -> "Mixture":
        """The mixture of some components, given as positions or a mask."""
        return Mixture(*(array[np.asarray(components)] for array in self.arrays))

    def rescaled(self, scale: Floats, shift: Floats) -> "Mixture":
        """The density of ``scale * x + shift``."""
        factor = scale**2 if self.is_diagonal else np.outer(scale, scale)
        return Mixture(self.weights, scale * self.means + shift, factor * self.covariances)

    def marginal(self, columns: Sequence[int]) -> "Mixture":
        """The density of some columns, in the order given."""
        kept = np.arange(self.n_dimensions)[list(columns)]
        if len(set(kept)) != len(kept) or not len(kept):
            raise ValueError(f"Give one or more columns, each once, not {list(columns)}.")
        spreads = self.covariances[:, kept]
        if not self.is_diagonal:
            spreads = spreads[:, :, kept]
        return Mixture(self.weights, self.means[:, kept], spreads)

    def conditional(self, row: ArrayLike) -> "Mixture":
        """The density of the columns that are NaN in `row`, given the others."""
        from evoplug_mixture.genome.conditioning import given_row

        return Mixture(*given_row(self, row))

    def log_density(self, X: ArrayLike) -> Floats:
        """The log density of each row's observed values."""
        from evoplug_mixture.genome.rows import Rows

        return Rows(X).log_density(self)

    def responsibilities(self, X: ArrayLike) -> Floats:
        """For each row, the probability that each component produced it."""
        from evoplug_mixture.genome.rows import Rows

        _, logs = Rows(X).log_density_and_responsibilities(self)
        return np.exp(logs, out=logs)

    def sample(self, n: int, rng: np.random.Generator | int | None = None) -> Floats:
        """`n` independent rows."""
        rng = np.random.default_rng(rng)
        rows = np.empty((n, self.n_dimensions))
        for first in range(0, n, _ROWS_IN_CACHE):
            some = rows[first : first + _ROWS_IN_CACHE]
            sources = rng.choice(len(self), len(some), p=self.weights)
            noise = draw_noise(self.covariances, sources, rng)
            np.add(noise, self.means.take(sources, 0), out=some)
        return rows

    def format(self, names: Sequence[str] | None = None) -> str:
        """A table of each component's weight, and its mean and standard deviation by column."""
        header = [f"x{column}" for column in range(self.n_dimensions)] if names is None else names
        table = [["weight", *map(str, header)]]
        for weight, means, variances in zip(self.weights, self.means, self.variances, strict=True):
            table.append([f"{weight:.3g}", *map(_with_spread, means, np.sqrt(variances))])
        widths = [max(map(len, column)) for column in zip(*table, strict=True)]
        return "\n".join("  ".join(map(str.rjust, line, widths)) for line in table)

    def __str__(self) -> str:
        return self.format()

    def __repr__(self) -> str:
        kind = "diagonal" if self.is_diagonal else "full"
        return f"<Mixture of {len(self)} {kind} components in {self.n_dimensions} dimensions>"

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Mixture) and all(map(np.array_equal, self.arrays, other.arrays))

    def __reduce__(self) -> tuple[Any, ...]:
        # Through the constructor, because copying and pickling make arrays writable again.
        return Mixture, self.arrays


def _with_spread(mean: float, spread: float) -> str:
    digits = 3 + int(np.log10(max(abs(mean) / spread, 1)))
    return f"{mean:.{digits}g} +- {spread:.3g}"


def _checked_total(weights: Floats, means: Floats, covariances: Floats) -> float:
    """The sum of the weights. A search makes thousands of mixtures, so each call here counts."""
    m, d = means.shape if means.ndim == 2 else (0, 0)
    if not m * d or weights.shape != (m,) or covariances.shape not in ((m, d), (m, d, d)):
        raise ValueError(
            f"A mixture needs weights of shape (m,), means (m, d) and covariances (m, d) or "
            f"(m, d, d), but has {weights.shape}, {means.shape} and {covariances.shape}."
        )
    shares = weights.tolist()
    if not math.isfinite((total := sum(shares)) + means.sum() + covariances.sum()):
        raise ValueError("A mixture's weights, means and covariances must be finite.")
    variances = covariances if covariances.ndim == 2 else covariances.diagonal(0, 1, 2)
    if min(shares) < 0 or total == 0 or variances.min() <= 0:
        raise ValueError(
            "A mixture's variances must be positive, and its weights not negative nor all 0."
        )
    if covariances.ndim == 3 and covariances.tobytes() != covariances.mT.tobytes():
        skew = (covariances - covariances.mT) / np.sqrt(variances)[:, None]
        if (np.abs(skew) > _SKEW_TOLERANCE * np.sqrt(variances)[:, :, None]).any():
            raise ValueError("A mixture's covariance matrices must be symmetric.")
    return float(total)
