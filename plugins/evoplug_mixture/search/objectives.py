"""What a mixture is scored by. Higher is better."""

import math
import warnings
from collections.abc import Callable
from dataclasses import dataclass
from functools import cache

import numpy as np
from numpy.typing import ArrayLike
from scipy import special

from evoplug.errors import require_between, require_count, require_positive
from evoplug.numerics.arrays import Floats
from evoplug_mixture.genome.em import Trainer
from evoplug_mixture.genome.mixture import Mixture
from evoplug_mixture.genome.roughness import roughness
from evoplug_mixture.genome.rows import Rows

Objective = Callable[[Mixture, Trainer], float]


@dataclass(frozen=True)
class Likelihood:
    """The log likelihood. It always favours more components, so fix the size by other means.

    Examples
    --------
    >>> problem = MixtureProblem(np.eye(3), Likelihood(), max_components=2)
    """

    def __call__(self, mixture: Mixture, trainer: Trainer) -> float:
        return trainer.rows.log_likelihood(mixture)


@dataclass(frozen=True)
class Bic:
    """The log likelihood less half the log of the rows' total weight for each parameter.

    Examples
    --------
    >>> problem = MixtureProblem(np.eye(3), Bic())
    """

    def __call__(self, mixture: Mixture, trainer: Trainer) -> float:
        penalty = 0.5 * mixture.n_parameters * math.log(max(trainer.rows.weights.sum(), 2))
        return trainer.rows.log_likelihood(mixture) - penalty


class HeldOut:
    """The log likelihood of rows `X` that EM does not see, each counted `sample_weight` times.

    For a series, hold out whole blocks.

    Examples
    --------
    >>> rows = np.random.default_rng(0).normal(size=(100, 2))
    >>> problem = MixtureProblem(rows[:80], HeldOut(rows[80:]))
    """

    def __init__(self, X: ArrayLike, sample_weight: ArrayLike | None = None) -> None:
        self.rows = Rows(X, sample_weight)

    def __call__(self, mixture: Mixture, trainer: Trainer) -> float:
        return self.rows.log_likelihood(mixture)


@dataclass(frozen=True)
class Smooth:
    """The paper's eq. 3: the log likelihood less `gamma` times the density's roughness.

    `gamma` has units, and the paper's 1e-20 does nothing on standardised data. From five
    dimensions up only the variance floor keeps the criterion bounded.
    """

    gamma: float = 1.0

    def __post_init__(self) -> None:
        require_between("gamma", self.gamma, 0, 1e300)

    def __call__(self, mixture: Mixture, trainer: Trainer) -> float:
        return trainer.rows.log_likelihood(mixture) - self.gamma * roughness(mixture).value


@dataclass(frozen=True)
class EntropyCriterion:
    """The paper's eq. 4: the mean log likelihood plus the fitted density's entropy.

    It grows without limit with the width or distance of a spare component. So a mixture scores
    ``-inf`` if a component's mean square about the data's mean is over `ceiling` times a column's
    variance for each unit of its weight, which no EM fit is at a `ceiling` above 1.

    The entropy is estimated from so many Sobol `points` for each component.

    Examples
    --------
    >>> import warnings
    >>> rows = np.random.default_rng(0).normal(size=(50, 1))
    >>> with warnings.catch_warnings(record=True, action="always") as caught:
    ...     problem = MixtureProblem(rows, EntropyCriterion())
    >>> len(caught)  # It warns that this criterion favours blurred mixtures.
    1
    >>> float(problem.score([Mixture([1.0], [[0.0]], [[1e6]])])[0])
    -inf
    """

    ceiling: float = 2.0
    points: int = 256

    def __post_init__(self) -> None:
        require_positive("ceiling", self.ceiling)
        require_count("points", self.points, most=2**20)
        warnings.warn(
            "The entropy criterion is here to reproduce the paper. It barely changes with a "
            "mixture's size, and ranks a blurred or a memorising mixture above the truth. "
            "Select by BIC or held-out likelihood instead.",
            stacklevel=3,
        )

    def __call__(self, mixture: Mixture, trainer: Trainer) -> float:
        means, variances = trainer.moments
        squares = mixture.weights[:, None] * (mixture.variances + (mixture.means - means) ** 2)
        if (squares > self.ceiling * (variances + trainer.floor)).any():
            return -math.inf
        fit = trainer.rows.log_likelihood(mixture) / trainer.rows.weights.sum()
        return float(fit + entropy(mixture, self.points))


def entropy(mixture: Mixture, points: int = 256) -> float:
    """The density's entropy, by a fixed set of about `points` Sobol points in each component."""
    factors = np.linalg.cholesky(mixture.as_full().covariances)
    scores = _normal_scores(mixture.n_dimensions, points)
    places = mixture.means[:, None] + scores @ factors.transpose(0, 2, 1)
    log_density = mixture.log_density(places.reshape(-1, mixture.n_dimensions))
    return float(-mixture.weights @ log_density.reshape(len(mixture), -1).mean(axis=1))


@cache
def _normal_scores(dimensions: int, points: int) -> Floats:
    from scipy.stats import qmc  # Slow to import, and needed only here.

    cube = qmc.Sobol(dimensions, rng=0).random_base2(math.ceil(math.log2(points)))
    return np.asarray(special.ndtri(cube))
