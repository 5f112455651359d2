"""The set of mixtures that a search may visit."""

import math
from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any

import numpy as np
from numpy.typing import NDArray

from evoplug.errors import require_choice, require_count
from evoplug.numerics.arrays import Floats
from evoplug_mixture.genome.em import Trainer
from evoplug_mixture.genome.mixture import Mixture
from evoplug_mixture.kernels.seeding import add_centre

MAX_COMPONENTS = 2_000
MAX_COLUMNS = {"diag": 5_000, "full": 200}
_SEEDING_ROWS = 20_000  # More would hardly change where the first means fall.
_DRAWS_FOR_A_ROW = 4  # Drawing with replacement then misses under 2% of the rows.


@dataclass(frozen=True)
class MixtureSpace:
    """Mixtures of up to `max_components` over the rows of a `trainer`, with a flat prior.

    `covariance` is ``"diag"`` or ``"full"``. A sample has `first_sizes` components, drawn
    uniformly, each with its mean on a row and the data's variances. With `spread_out` the rows are
    picked as in k-means++, and the variances are those about the nearest mean.

    Examples
    --------
    >>> MixtureProblem(np.eye(3), max_components=5).representation.max_components
    5
    """

    trainer: Trainer = field(repr=False)
    covariance: str = "diag"
    max_components: int = 200
    first_sizes: tuple[int, int] = (1, 10)
    spread_out: bool = False

    def __post_init__(self) -> None:
        require_choice("covariance", self.covariance, MAX_COLUMNS)
        require_count("max_components", self.max_components, most=MAX_COMPONENTS)
        if (columns := self.trainer.rows.values.shape[1]) > MAX_COLUMNS[self.covariance]:
            raise ValueError(
                f"{columns:,} columns are above the limit of {MAX_COLUMNS[self.covariance]:,} for "
                f"covariance={self.covariance!r}. Use fewer columns."
            )

    def draw_rows(self, count: int, rng: np.random.Generator) -> Floats:
        """Rows drawn by weight, with their missing values."""
        rows = self.trainer.rows
        return rows.values.take(rows.at_shares(rng.random(count)), axis=0)

    def draw_means(self, count: int, rng: np.random.Generator) -> Floats:
        """The same, with each missing value set to its column's mean."""
        rows = self.draw_rows(count, rng)
        if (missing := np.isnan(rows)).any():
            rows = np.where(missing, self.trainer.moments[0], rows)
        return rows

    def sample(self, rng: np.random.Generator) -> Mixture:
        size = min(int(rng.integers(*self.first_sizes, endpoint=True)), self.max_components)
        variances = np.maximum(self.trainer.moments[1], self.trainer.floor)
        if self.spread_out:
            pool_size = min(_DRAWS_FOR_A_ROW * len(self.trainer.rows), _SEEDING_ROWS)
            pool = self.draw_means(pool_size, rng)
            columns = np.divide(pool.T, np.sqrt(variances)[:, None], order="C")
            chosen, leftover = _spread_out(columns, size, rng)
            means = pool[chosen]
            variances = np.maximum(leftover * variances, self.trainer.floor)
        else:
            means = self.draw_means(size, rng)
        mixture = Mixture(np.ones(len(means)), means, np.tile(variances, (len(means), 1)))
        return mixture.as_full() if self.covariance == "full" else mixture

    def log_prior(self, genome: Mixture) -> float:
        return 0.0 if len(genome) <= self.max_components else -math.inf

    def encode(self, genome: Mixture) -> dict[str, NDArray[Any]]:
        return dict(zip(("weights", "means", "covariances"), genome.arrays, strict=True))

    def decode(self, arrays: Mapping[str, NDArray[Any]]) -> Mixture:
        return Mixture(**arrays)


def _spread_out(columns: Floats, size: int, rng: np.random.Generator) -> tuple[list[int], float]:
    """Up to `size` distinct points, and the mean squared distance to them in one column."""
    chosen = [0]
    distances = np.full(columns.shape[1], np.inf)
    reach = np.empty_like(distances)
    while True:
        add_centre(columns, chosen[-1], distances, reach)
        if len(chosen) == size or reach[-1] == 0:
            return chosen, float(reach[-1]) / columns.size
        chosen.append(int(reach.searchsorted(rng.random() * reach[-1], "right")))
