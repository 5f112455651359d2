"""A normalised prior over mixtures, for columns of midrange 0 and range 1."""

import math
from collections.abc import Mapping
from dataclasses import KW_ONLY, dataclass
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray
from scipy import special, stats

from evoplug.errors import require_between, require_choice, require_count
from evoplug.numerics.arrays import Floats
from evoplug_mixture.genome.mixture import Mixture
from evoplug_mixture.genome.space import MAX_COMPONENTS

MAX_COLUMNS = 20
CONSTANTS = ("concentration", "mean_spread", "shape", "rate_shape", "rate_rate")


class Draw(NamedTuple):
    """A mixture, and for each column the rate of its precisions' prior."""

    mixture: Mixture
    rates: Floats


@dataclass(frozen=True)
class MixturePrior:
    """Richardson and Green's, with their constants as the defaults.

    The size is uniform from `fewest` to `most`, the weights are Dirichlet(`concentration`), and the
    means N(0, `mean_spread`²). A column's inverse variances are Gamma(`shape`, rate), and that rate
    is Gamma(`rate_shape`, `rate_rate`). Full covariances are inverse Wishart with those marginals.

    Rows have `n_columns`, and `covariance` is ``"diag"`` or ``"full"``.

    Examples
    --------
    >>> prior = MixturePrior(n_columns=2, most=10)
    """

    n_columns: int = 1
    _: KW_ONLY
    covariance: str = "diag"
    fewest: int = 1
    most: int = 30
    concentration: float = 1.0
    mean_spread: float = 1.0
    shape: float = 2.0
    rate_shape: float = 0.2
    rate_rate: float = 10.0

    def __post_init__(self) -> None:
        require_count("The number of columns in a posterior", self.n_columns, most=MAX_COLUMNS)
        require_choice("covariance", self.covariance, ("diag", "full"))
        require_count("The prior's most components", self.most, most=MAX_COMPONENTS)
        require_count("The prior's fewest components", self.fewest, most=self.most)
        for name in CONSTANTS:
            require_between(f"The prior's {name}", getattr(self, name), 0.05, 1e6)

    @property
    def block(self) -> int:
        """The side of a covariance's independent blocks."""
        return self.n_columns if self.covariance == "full" else 1

    @property
    def freedom(self) -> float:
        """The degrees of freedom of each block's Wishart precision."""
        return 2 * self.shape + self.block - 1

    def sample(self, rng: np.random.Generator) -> Draw:
        size = int(rng.integers(self.fewest, self.most, endpoint=True))
        d = self.n_columns
        rates = rng.gamma(self.rate_shape, 1 / self.rate_rate, d)
        if self.block > 1:
            unit = stats.invwishart.rvs(self.freedom, 2 * np.eye(d), size, rng).reshape(size, d, d)
            covariances = unit * np.sqrt(np.outer(rates, rates))
        else:
            covariances = rates / rng.gamma(self.shape, 1.0, (size, d))
        weights = rng.gamma(self.concentration, 1.0, size)
        return Draw(
            Mixture(weights, rng.normal(0, self.mean_spread, (size, d)), covariances), rates
        )

    def log_prior(self, genome: Draw) -> float:
        weights, means, covariances = genome.mixture.arrays
        rates = genome.rates
        size = len(weights)
        delta = self.concentration
        half = self.freedom / 2
        if not self.fewest <= size <= self.most:
            return -math.inf
        if self.block > 1:
            log_volume = np.linalg.slogdet(covariances)[1].sum()
            precisions = np.linalg.inv(covariances).diagonal(0, 1, 2)
            normaliser = special.multigammaln(half, self.block)
        else:
            log_volume = np.log(covariances).sum()
            precisions = 1 / covariances
            normaliser = self.n_columns * math.lgamma(half)
        log_rates = np.log(rates).sum()
        g = self.rate_shape
        h = self.rate_rate
        terms = (
            -math.log(self.most - self.fewest + 1),
            math.lgamma(size * delta) - size * math.lgamma(delta),
            (delta - 1) * np.log(weights).sum(),
            -means.size * math.log(math.sqrt(2 * math.pi) * self.mean_spread),
            -np.square(means / self.mean_spread).sum() / 2,
            size * (half * log_rates - normaliser) - (precisions @ rates).sum(),
            -(half + (self.block + 1) / 2) * log_volume,
            len(rates) * (g * math.log(h) - math.lgamma(g)) + (g - 1) * log_rates - h * rates.sum(),
        )
        return float(sum(terms))

    def encode(self, genome: Draw) -> dict[str, NDArray[Any]]:
        names = "weights", "means", "covariances", "rates"
        return dict(zip(names, (*genome.mixture.arrays, genome.rates), strict=True))

    def decode(self, arrays: Mapping[str, NDArray[Any]]) -> Draw:
        mixture = Mixture(arrays["weights"], arrays["means"], arrays["covariances"])
        return Draw(mixture, np.array(arrays["rates"], np.float64))
