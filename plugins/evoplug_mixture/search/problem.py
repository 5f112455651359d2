"""Density estimation with mixtures, as a problem for the engine."""

from collections.abc import Sequence
from typing import Any

from numpy.typing import ArrayLike

from evoplug.errors import require_count
from evoplug_mixture.genome.em import Trainer
from evoplug_mixture.genome.mixture import Mixture
from evoplug_mixture.genome.rows import Rows
from evoplug_mixture.genome.space import MixtureSpace
from evoplug_mixture.search.objectives import Bic, Objective

DEFAULT_FLOOR = 1e-4  # Of a column's variance.


class MixtureProblem:
    """Scores mixtures on the rows `X` by an `objective`, by default `Bic`.

    A row counts `sample_weight` times. `floor` is the least variance, for all columns or for each;
    by default 1e-4 of the column's. See `Trainer` for `n_targets`. The keywords in `space` go to
    `MixtureSpace`. The data is used as it is given, so standardise it for an objective that has
    units, as `Smooth` does.

    One evaluation is one pass over the rows. So an offspring of `mixture_ea` costs three: a score,
    an EM step, and a score again.
    """

    prefers_threads = True

    def __init__(
        self,
        X: ArrayLike,
        objective: Objective | None = None,
        *,
        sample_weight: ArrayLike | None = None,
        floor: ArrayLike | None = None,
        n_targets: int = 0,
        **space: Any,
    ) -> None:
        rows = Rows(X, sample_weight)
        require_count("n_targets", n_targets, least=0, most=rows.values.shape[1] - 1)
        floor = DEFAULT_FLOOR * Trainer(rows).moments[1] if floor is None else floor
        self.trainer = Trainer(rows, floor, n_targets)
        self.trainer.floor  # noqa: B018 (refuses a bad floor or an empty column before the run)
        self.representation = MixtureSpace(self.trainer, **space)
        self.objective = objective or Bic()

    def score(self, genomes: Sequence[Mixture]) -> list[float]:
        log_prior = self.representation.log_prior
        return [self.objective(mixture, self.trainer) + log_prior(mixture) for mixture in genomes]
