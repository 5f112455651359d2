"""The density estimator."""

from collections.abc import Mapping, Sequence
from typing import Self

import numpy as np
from numpy.typing import ArrayLike
from sklearn.base import DensityMixin
from sklearn.utils.validation import check_array, check_is_fitted

from evoplug.control import DensityTools
from evoplug.errors import require_choice, require_count
from evoplug.estimators import RandomState, checked_weights, require_numbers, seed_from
from evoplug.numerics.arrays import Floats, Indices
from evoplug_mixture.base import ACCEPTED, MixtureEstimator
from evoplug_mixture.genome.mixture import Mixture


class MixtureDensity(DensityTools, DensityMixin, MixtureEstimator):  # type: ignore[misc]
    """The density of a table's rows. See `MixtureEstimator` for settings and attributes."""

    def fit(self, X: ArrayLike, y: None = None, sample_weight: ArrayLike | None = None) -> Self:
        require_numbers(X=X)
        rows = check_array(X, input_name="X", estimator=self, **ACCEPTED)
        names = list(getattr(X, "columns", range(rows.shape[1])))
        parts, weights, flags = self._screened([rows], sample_weight, names)
        request, result = self._fit_mixture(parts, weights, names)
        self._keep(X, request, result, flags)
        if result.interrupted:
            raise KeyboardInterrupt
        return self

    def score_samples(self, X: ArrayLike) -> Floats:
        """The log density of each row's observed values."""
        rows = self._unflagged(self._checked(X))
        return self.mixture_.log_density(rows)

    def score(self, X: ArrayLike, y: None = None, sample_weight: ArrayLike | None = None) -> float:
        """The mean log density."""
        scores = self.score_samples(X)
        return float(np.average(scores, weights=checked_weights(sample_weight, len(scores))))

    def predict_proba(self, X: ArrayLike) -> Floats:
        """Responsibilities: for each row, the probability that each component produced it."""
        rows = self._unflagged(self._checked(X))
        return self._clusters.responsibilities(rows)

    def predict(self, X: ArrayLike) -> Indices:
        """Each row's likeliest component. In an average, several may describe one cluster."""
        return np.asarray(self.predict_proba(X).argmax(axis=1))

    def sample(self, n: int = 1, random_state: RandomState = None) -> Floats:
        """`n` rows, drawn with `random_state` or else with the estimator's."""
        check_is_fitted(self)
        require_count("n", n)
        state = self.random_state if random_state is None else random_state
        return self.mixture_.sample(n, seed_from(state))

    def marginal(self, columns: Sequence[int | str]) -> Mixture:
        """The density of some columns, given by name or position."""
        positions = [self._position(column) for column in columns]
        return self.mixture_.marginal(positions)

    def conditional(self, given: Mapping[int | str, float]) -> Mixture:
        """The density of the other columns, in their order, given values by name or position."""
        row = np.full(len(self._column_names()), np.nan)
        row[[self._position(column) for column in dict(given)]] = list(dict(given).values())
        return self.mixture_.conditional(self._unflagged(row[None])[0])

    def describe(self) -> str:
        """The components as a table, and a posterior's sizes and diagnostics."""
        return self._described(self._column_names())

    def _position(self, column: int | str) -> int:
        names = self._column_names()
        if isinstance(column, str):
            require_choice("column", column, names)
            return names.index(column)
        require_count("A column's position", column, least=-len(names), most=len(names) - 1)
        return column
