"""Local search over a mixture's parameters. One evaluation is one pass over the rows."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import ClassVar

import evoplug as ep
from evoplug.errors import require_count
from evoplug_mixture.genome.mixture import Mixture
from evoplug_mixture.genome.roughness import penalised_step
from evoplug_mixture.kernels.estimates import pull_to_average
from evoplug_mixture.search.objectives import Smooth
from evoplug_mixture.search.problem import MixtureProblem

_LEAST_ROWS = 0.5  # A component with less is not the likeliest source of any row.


@dataclass(frozen=True)
class Em:
    """Take `steps` EM steps on the plain likelihood, whatever the problem's objective."""

    steps: int = 1
    genome_type: ClassVar[type] = Mixture

    def __post_init__(self) -> None:
        require_count("steps", self.steps)

    def refine(
        self, individuals: Sequence[ep.Individual], problem: MixtureProblem, seeds: Sequence[int]
    ) -> list[ep.Refined]:
        mixtures = [self.fit(individual.genome, problem) for individual in individuals]
        scored = zip(mixtures, problem.score(mixtures), strict=True)
        return [ep.Refined(mixture, score, self.steps + 1) for mixture, score in scored]

    def fit(self, mixture: Mixture, problem: MixtureProblem) -> Mixture:
        for _ in range(self.steps):
            mixture = self.step(mixture, problem)
        return mixture

    def step(self, mixture: Mixture, problem: MixtureProblem) -> Mixture:
        return problem.trainer.step(mixture)


@dataclass(frozen=True)
class PenalisedEm(Em):
    """EM on a `Smooth` objective, with `iterations` of L-BFGS as the M step."""

    iterations: int = 5

    def __post_init__(self) -> None:
        super().__post_init__()
        require_count("iterations", self.iterations)

    def step(self, mixture: Mixture, problem: MixtureProblem) -> Mixture:
        if not isinstance(problem.objective, Smooth):
            raise ep.CompositionError(
                f"PenalisedEm needs the objective Smooth(gamma), but the problem has "
                f"{problem.objective!r}. Change the objective, or use the refiner 'mixture.em'."
            )
        return penalised_step(mixture, problem.trainer, problem.objective.gamma, self.iterations)


class ShrunkEm(Em):
    """EM in which a component with few rows for its parameters borrows the average covariance.

    The pull fades with the square of the rows, so a well-supported narrow component stays narrow.
    Components with under half a row are dropped.
    """

    def step(self, mixture: Mixture, problem: MixtureProblem) -> Mixture:
        trainer = problem.trainer
        counts, means, covariances = trainer.estimate(mixture)
        if counts.min() < _LEAST_ROWS:
            kept = counts >= min(_LEAST_ROWS, counts.max())
            counts = counts[kept]
            means = means[kept]
            covariances = covariances[kept]
        needed = 2 if mixture.is_diagonal else mixture.n_dimensions + 1
        pull_to_average(counts, covariances.reshape(len(counts), -1), needed)
        return trainer.mixture(counts, means, covariances)
