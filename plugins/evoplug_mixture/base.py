"""What the two estimators share: their settings, and fitting a joint mixture."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
from numpy.typing import ArrayLike
from sklearn.base import BaseEstimator
from sklearn.utils.validation import check_is_fitted, validate_data

import evoplug as ep
from evoplug.atomic import FilePath
from evoplug.categories import Encoding, Levels, checked_cells, flags_as_gaps
from evoplug.cloning import SharedExecutorMixin
from evoplug.display import Displayed
from evoplug.errors import require_between, require_choice, require_count, require_positive
from evoplug.estimators import (
    FLOATS,
    AlgorithmSetting,
    RandomState,
    checked_weights,
    seed_from,
)
from evoplug.flags import FlagSetting
from evoplug.numerics.arrays import Floats
from evoplug.observations import is_series
from evoplug_mixture.auto.fit import cross_validate, richest_covariance
from evoplug_mixture.genome.mixture import Mixture
from evoplug_mixture.genome.space import MAX_COLUMNS, MAX_COMPONENTS
from evoplug_mixture.kreutz.fit import evolve
from evoplug_mixture.model.fitting import FitRequest, FitResult
from evoplug_mixture.model.pictures import PicturesMixin
from evoplug_mixture.model.screening import Screened, screened
from evoplug_mixture.model.table import Table
from evoplug_mixture.posterior.fit import describe_posterior, sample_mixtures

ACCEPTED: dict[str, Any] = {"dtype": FLOATS, "ensure_all_finite": "allow-nan"}
_USUAL_COMPONENTS = 200
_COMPONENTS_SHOWN = 20  # Of a larger mixture than that, whose table nobody could read.


class MixtureEstimator(PicturesMixin, SharedExecutorMixin, Displayed, BaseEstimator):  # type: ignore[misc]
    """A normal mixture of rows with gaps. `MixtureDensity` explains the settings."""

    encoding_: Encoding | None = None

    def __init__(
        self,
        method: str = "auto",
        *,
        n_components: int | None = None,
        max_components: int | None = None,
        covariance: str = "auto",
        validation: str = "auto",
        criterion: str = "bic",
        gamma: float = 1.0,
        generations: int = 500,
        draws: int = 2000,
        sweeps: int | None = None,
        prior: Mapping[str, float] | None = None,
        algorithm: AlgorithmSetting = None,
        flags: FlagSetting = "auto",
        max_time: float | None = None,
        progress: bool = False,
        random_state: RandomState = None,
        n_jobs: ep.Jobs = 1,
        checkpoint: FilePath | None = None,
    ) -> None:
        self.method = method
        self.n_components = n_components
        self.max_components = max_components
        self.covariance = covariance
        self.validation = validation
        self.criterion = criterion
        self.gamma = gamma
        self.generations = generations
        self.draws = draws
        self.sweeps = sweeps
        self.prior = prior
        self.algorithm = algorithm
        self.flags = flags
        self.max_time = max_time
        self.progress = progress
        self.random_state = random_state
        self.n_jobs = n_jobs
        self.checkpoint = checkpoint

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.allow_nan = self._method != "posterior"
        return tags

    @property
    def _method(self) -> str:
        """The method that runs. A given algorithm is always used."""
        if self.method != "auto" or self.algorithm in (None, {}):
            return self.method
        is_exact = isinstance(self.algorithm, ep.Algorithm) and self.algorithm.exact
        return "posterior" if is_exact else "evolve"

    def _screened(
        self, parts: list[Floats], sample_weight: ArrayLike | None, names: list[object],
        levels: Sequence[Levels] | None = None,
    ) -> Screened:  # fmt: skip
        """A table, or inputs and targets, with NaN for what is no measurement."""
        self._check_settings()
        weights = checked_weights(sample_weight, len(parts[0]))
        labels = [f"x{name}" if isinstance(name, int) else str(name) for name in names]
        return screened(parts, weights, labels, self.flags, self._method, levels)

    def _fit_mixture(
        self, parts: list[Floats], weights: Floats, names: list[object]
    ) -> tuple[FitRequest, FitResult]:
        """It sets no attribute, so a failure changes none."""
        request = self._request(Table.prepare(parts, weights, names))
        if self._method == "auto":
            result = cross_validate(request)
        elif self._method == "evolve":
            result = evolve(request, self.criterion, self.gamma, self.generations)
        else:
            values = np.hstack(parts)
            result = sample_mixtures(request, values, weights, self.prior, self.draws, self.sweeps)
        return request, result

    def _request(self, table: Table) -> FitRequest:
        if self.n_components is not None and self.n_components > len(table):
            raise ValueError(
                f"n_components={self.n_components} is more than the {len(table)} distinct rows. "
                f"Lower it, or give more rows."
            )
        given = self.random_state
        seed = seed_from(ep.saved_seed(self.checkpoint) if given is None else given)
        blocked = self.validation == "blocked" or (
            self.validation == "auto" and is_series(table.values, table.positions)
        )
        covariance = self.covariance
        if self.method == covariance == "auto" and self._method == "evolve":
            covariance = richest_covariance(table)
        return FitRequest(
            table=table,
            blocked=blocked,
            covariance=covariance,
            algorithm=self.algorithm,
            n_components=self.n_components,
            max_components=self.max_components or _USUAL_COMPONENTS,
            max_averaged=self.max_components or MAX_COMPONENTS,
            seed=seed,
            rng=np.random.default_rng(seed),
            max_time=self.max_time,
            progress=bool(self.progress),
            n_jobs=self.n_jobs,
            checkpoint=self.checkpoint,
        )

    def _keep(self, X: ArrayLike, request: FitRequest, result: FitResult, flags: Floats) -> None:
        validate_data(self, X, skip_check_array=True)
        self.column_flags_ = flags
        self.mixture_ = result.mixture
        self.modal_mixture_ = result.modal_mixture
        self.component_posterior_ = result.component_posterior
        self.posterior_ = result.posterior
        self.diagnostics_ = result.posterior.diagnostics if result.posterior else None
        self.n_components_ = len(self._clusters)
        self.seed_ = request.seed
        self.blocked_ = request.blocked
        self.members_ = result.members
        self.logbook_ = result.logbook

    @property
    def _clusters(self) -> Mixture:
        """The mixture whose components are shown, and to which rows are assigned."""
        return self.modal_mixture_ or self.mixture_

    def _described(self, names: list[str]) -> str:
        clusters = self._clusters
        if len(clusters) > _USUAL_COMPONENTS:
            heaviest = clusters.format(names).splitlines()[: 1 + _COMPONENTS_SHOWN]
            rest = len(clusters) - _COMPONENTS_SHOWN
            table = "\n".join([*heaviest, f"and {rest:,} lighter components"])
        else:
            table = clusters.format(names)
        if self.component_posterior_ is None or self.diagnostics_ is None:
            return table
        return describe_posterior(self.component_posterior_, table, self.diagnostics_)

    def _check_settings(self) -> None:
        require_choice("method", self.method, ("auto", "evolve", "posterior"))
        require_choice("covariance", self.covariance, ("auto", *MAX_COLUMNS))
        require_choice("validation", self.validation, ("auto", "blocked", "shuffled"))
        if self.max_components is not None:
            require_count("max_components", self.max_components, most=MAX_COMPONENTS)
        require_count("generations", self.generations, least=0)
        require_between("gamma", self.gamma, 0, 1e300)
        if self.max_time is not None:
            require_positive("max_time", self.max_time)
        if self._method != "evolve" and self.criterion != "bic":
            raise ValueError(
                f"criterion={self.criterion!r} is for method='evolve'; 'auto' always "
                f"cross-validates, and 'posterior' averages. "
                f"Change the method, or leave the criterion out."
            )
        if self._method != "posterior" and self.prior is not None:
            raise ValueError("prior is for method='posterior'. Change the method, or leave it out.")
        if self.n_components is not None:
            require_count("n_components", self.n_components, most=MAX_COMPONENTS)

    def _checked(self, X: ArrayLike, depth: int = 0) -> Floats:
        return np.asarray(checked_cells(self, X, stacklevel=3 + depth), np.float64)

    def _unflagged(self, table: Floats, target_names: Sequence[str] = (), depth: int = 0) -> Floats:
        names = [*self._column_names(), *target_names]
        remembered = self.column_flags_
        return flags_as_gaps(table, remembered, self.encoding_, self.flags, names, 3 + depth)

    def _column_names(self) -> list[str]:
        if not hasattr(self, "n_features_in_"):
            check_is_fitted(self)
        unnamed = [f"x{column}" for column in range(self.n_features_in_)]
        return list(getattr(self, "feature_names_in_", unnamed))
