"""The reversible-jump sampler as parts for the engine."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import ClassVar

import numpy as np
from numpy.typing import ArrayLike

import evoplug as ep
from evoplug.errors import require_count
from evoplug_mixture.genome.mixture import Mixture
from evoplug_mixture.kernels import jumps
from evoplug_mixture.kernels.gibbs import Components, Constants
from evoplug_mixture.posterior.prior import Draw, MixturePrior

MAX_SWEEPS = 100_000


class MixturePosterior:
    """The posterior under `prior`, given complete `rows`, which may be none.

    They are not scaled. Give each column midrange 0 and range 1, and add a little noise to repeated
    values, onto which a component could shrink without limit.

    Examples
    --------
    >>> problem = MixturePosterior([[-0.5], [0.1], [0.5]], MixturePrior(n_columns=1))
    """

    prefers_threads = True

    def __init__(self, rows: ArrayLike, prior: MixturePrior) -> None:
        self.rows = np.array(rows, np.float64, order="F")
        self.representation = prior
        if self.rows.shape[1:] != (prior.n_columns,) or not np.isfinite(self.rows).all():
            raise ValueError(
                f"rows must be a table of finite numbers with the prior's {prior.n_columns} "
                f"column(s). It has the shape {self.rows.shape}."
            )

    @property
    def fingerprint(self) -> object:
        return self.rows

    def score(self, genomes: Sequence[Draw]) -> list[float]:
        return [self.swept(genome, 0, np.random.default_rng(0))[1] for genome in genomes]

    def swept(self, draw: Draw, count: int, rng: np.random.Generator) -> tuple[Draw, float]:
        """The draw after `count` sweeps, and its score."""
        prior = self.representation
        size = len(draw.mixture)
        if not prior.fewest <= size <= prior.most:
            return draw, -np.inf
        state = self._unpacked(draw)
        log_likelihood = jumps.sweep(
            np.ascontiguousarray(self.rows.T), state, size, constants(prior), count, rng
        )
        if count:
            order = rng.permutation(np.count_nonzero(state.weights))  # The prior is exchangeable.
            precisions = state.precisions[order]
            if prior.block > 1:
                covariances = np.linalg.inv(precisions)
                covariances = (covariances + covariances.mT) / 2
            else:
                covariances = 1 / precisions.diagonal(0, 1, 2)
            draw = Draw(Mixture(state.weights[order], state.means[order], covariances), state.rates)
        return draw, log_likelihood + prior.log_prior(draw)

    def _unpacked(self, draw: Draw) -> Components:
        size, d = draw.mixture.means.shape
        most = self.representation.most
        mixture = draw.mixture
        weights = np.zeros(most)
        means = np.zeros((most, d))
        precisions = np.zeros((most, d, d))
        weights[:size] = mixture.weights
        means[:size] = mixture.means
        if mixture.is_diagonal:
            precisions[:size] = np.eye(d) / mixture.covariances[:, None]
        else:
            precisions[:size] = np.linalg.inv(mixture.covariances)
        owners = np.zeros(len(self.rows), np.intp)
        counts = np.zeros(most, np.intp)
        return Components(weights, means, precisions, draw.rates.reshape(d).copy(), owners, counts)


def constants(prior: MixturePrior) -> Constants:
    reals = prior.concentration, prior.mean_spread, prior.freedom, prior.rate_shape, prior.rate_rate
    return Constants(int(prior.fewest), int(prior.most), prior.block > 1, *map(float, reals))


@dataclass(frozen=True)
class ReversibleJump:
    """`sweeps` of Gibbs updates, birth and death and, in one dimension, split and merge."""

    sweeps: int = 100
    genome_type: ClassVar[type] = Draw
    exact: ClassVar[bool] = True
    tempers: ClassVar[bool] = False  # A power of the likelihood has no such Gibbs updates.

    def __post_init__(self) -> None:
        require_count("sweeps", self.sweeps, most=MAX_SWEEPS)

    def refine(
        self, individuals: Sequence[ep.Chain], problem: MixturePosterior, seeds: Sequence[int]
    ) -> list[ep.Refined]:
        results = (
            problem.swept(chain.genome, int(self.sweeps), np.random.default_rng(seed))
            for chain, seed in zip(individuals, seeds, strict=True)
        )
        return [ep.Refined(draw, score, self.sweeps + 1) for draw, score in results]


def reversible_jump(sweeps: int = 100, warmup: int = 500) -> ep.Algorithm:
    """One chain for a `MixturePosterior`, which makes `sweeps` in a generation.

    The first `warmup` generations are discarded.

    Examples
    --------
    >>> algorithm = reversible_jump(sweeps=20)  # For ep.sample_posterior.
    """
    step = ep.Step.metropolis(refiner=ReversibleJump(sweeps))
    return ep.Algorithm(1, [step], exact=True, warmup=warmup)
