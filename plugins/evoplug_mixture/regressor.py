"""The regressor."""

from collections.abc import Callable
from dataclasses import replace
from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike, NDArray
from sklearn.base import MultiOutputMixin, RegressorMixin
from sklearn.utils.validation import check_array, check_consistent_length, check_is_fitted

from evoplug.categories import DRAWS, UNSEEN_WIDENING, Filling, encode, read_cells
from evoplug.control import RegressorTools, scaled_errors
from evoplug.equations import Equations
from evoplug.errors import require_between, require_count
from evoplug.estimators import RandomState, require_numbers, seed_from
from evoplug.models.queries import feature_names
from evoplug.numerics.arrays import Floats
from evoplug_mixture.base import ACCEPTED, MixtureEstimator
from evoplug_mixture.equations import regressor_equations
from evoplug_mixture.genome.conditioning import Conditionals, in_batches
from evoplug_mixture.genome.rows import Rows
from evoplug_mixture.model.extrapolation import Extrapolation, measure_extrapolation, optimism_of


class MixtureRegressor(RegressorTools, MultiOutputMixin, RegressorMixin, MixtureEstimator):  # type: ignore[misc]
    """The conditional density of one or more targets, from a mixture with the inputs.

    Results have an axis for the targets only if `y` had one. `mixture_` has the features of
    `encoding_` first, which for a table of numbers are its columns, and the targets last.
    `extrapolation_` widens its conditionals away from the data, and keeps a positive target's
    intervals above 0. It is None in a model from the first release.

    Parameters
    ----------
    method, n_components, max_components, covariance, validation, algorithm, flags
        As for `MixtureDensity`, whose attributes, notes and limits also hold here.
    criterion, gamma, generations, draws, sweeps, prior
        Likewise, for ``"evolve"`` and ``"posterior"``.
    max_time, progress, random_state, n_jobs, checkpoint
        Likewise.

    Notes
    -----
    **Inputs.** A category becomes one column, with its levels in the order of their effects. A
    constant input is ignored. An input's floor for ties is at most 0.3 deviations, and widens a
    component along its line, so that no slope is flattened. Settings are scored by the targets'
    conditional likelihood, and the weights are last adjusted so that smoothing leaves no bias.

    **Away from the data**, with D the inputs' distance from the components in their standard
    deviations, variances are multiplied by ``1 + leverage * (1 + D**2) + drift * beyond**3``.
    ``leverage`` is one over the rows for a component, or 0 if that error is already counted.
    ``beyond`` is how far D exceeds that of 90% of the training rows. ``drift`` runs from 0.5 for a
    straight relation to 15.5 for one whose curvature dwarfs its noise.

    **A target that was never negative** has quantiles and draws of at least 1% of its least value,
    or of the mean if that is lower, unless a trend takes the mean below 0. If the mixture expected
    over three negative training rows, 0 is taken for a limit, and all predictions stop at half the
    least value. `log_density` and `predict_variance` ignore this. A target is never transformed.

    Examples
    --------
    >>> x = np.random.default_rng(0).normal(size=(100, 2))
    >>> model = MixtureRegressor(n_components=1, random_state=0).fit(x[:, :1], x.sum(axis=1))
    >>> model.predict_interval([[0.0], [1.0], [2.0]]).shape
    (3, 2)
    """

    takes_categories = True

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.allow_nan = True
        return tags

    def fit(self, X: ArrayLike, y: ArrayLike, sample_weight: ArrayLike | None = None) -> Self:
        """`X` may have text, categorical and boolean columns, and missing cells.

        Some targets of a row may be missing too, but not all of them.
        """
        cells, levels = read_cells(X)
        inputs = check_array(cells, input_name="X", estimator=self, **ACCEPTED)
        targets = _checked_targets(y, inputs)
        columns = targets.reshape(len(targets), -1)
        if (unknown := np.isnan(columns).all(axis=1)).any():
            raise ValueError(
                f"Input y contains NaN: row {unknown.argmax()} has no target. Drop it."
            )
        target_names = [getattr(y, "name", None) or "y"]
        if targets.ndim == 2:
            target_names = list(getattr(y, "columns", [f"y{i}" for i in range(targets.shape[1])]))
        names = [*getattr(X, "columns", range(inputs.shape[1])), *target_names]
        (inputs, sound), weights, flags = self._screened(
            [inputs, columns], sample_weight, names, levels
        )
        encoding, features, _ = encode(inputs, levels, sound, weights, is_joint=True)
        if not encoding.is_plain:
            features = np.where(encoding.open_features(inputs), np.nan, features)
            labels = [f"x{name}" if isinstance(name, int) else str(name) for name in names]
            names = [*encoding.names(labels), *target_names]
        if self._method == "posterior":
            features = _completed(features, sound, weights)
        request, result = self._fit_mixture([features, sound], weights, names)
        table = request.table
        is_fitted = ~np.isnan(table.values[:, features.shape[1] :])
        fitted_targets = np.where(is_fitted, columns[table.positions], np.nan)
        extrapolation = measure_extrapolation(result, table, fitted_targets)
        self._keep(X, request, result, flags)
        self.encoding_ = encoding
        self.extrapolation_: Extrapolation | None = extrapolation
        self.target_names_ = list(map(str, target_names))
        self.target_shape_ = targets.shape[1:]
        self.constant_inputs_ = table.constant[: features.shape[1]]
        errors = scaled_errors(self, X, sound, table.positions)
        self.scaled_errors_ = optimism_of(result, table) * errors
        if result.interrupted:
            raise KeyboardInterrupt
        return self

    def predict(self, X: ArrayLike) -> Floats:
        """The conditional mean."""

        def mean(given: Conditionals, _: Floats) -> Floats:
            means = given.mean()
            return np.maximum(means, self._lower_limits(means))

        return self._map(X, mean, target_axis=1)

    def predict_variance(self, X: ArrayLike) -> Floats:
        """The conditional variance of each target."""
        return self._map(X, lambda given, _: self._widened(given).variance(), target_axis=1)

    def predict_quantiles(self, X: ArrayLike, levels: ArrayLike) -> Floats:
        """Each target's quantiles, with `levels` along the last axis unless it is one number."""
        wanted = np.asarray(levels, np.float64)
        if wanted.ndim > 1 or not wanted.size or not ((wanted > 0) & (wanted < 1)).all():
            raise ValueError(f"levels must be numbers strictly between 0 and 1, but is {levels!r}.")

        def limited(given: Conditionals, _: Floats) -> Floats:
            limits = self._lower_limits(given.mean())[:, :, None]
            return np.maximum(self._widened(given).quantiles(wanted.ravel()), limits)

        quantiles = self._map(X, limited, target_axis=1)
        return quantiles if wanted.ndim else quantiles[..., 0]

    def predict_interval(self, X: ArrayLike, coverage: float = 0.9) -> Floats:
        """Central intervals, with their two ends along the last axis."""
        require_between("coverage", coverage, 0, 1 - 1e-12)
        return self.predict_quantiles(X, [(1 - coverage) / 2, (1 + coverage) / 2])

    def log_density(self, X: ArrayLike, y: ArrayLike) -> Floats:
        """The joint log density of each row's observed targets, given its inputs."""
        names = list(map(str, getattr(y, "columns", [])))
        if set(names) == set(self.target_names_) and names != self.target_names_:
            raise ValueError(f"y's columns must be in the order {self.target_names_}, as in fit.")
        return self._map(
            X, lambda given, at: self._widened(given).log_density(at), y=_checked_targets(y, X)
        )

    def sample(self, X: ArrayLike, n: int = 1, random_state: RandomState = None) -> Floats:
        """`n` draws for each row, along axis 1, with `random_state` or else the estimator's."""
        require_count("n", n)
        state = self.random_state if random_state is None else random_state
        rng = np.random.default_rng(seed_from(state))

        def draws(given: Conditionals, _: Floats) -> Floats:
            limits = self._lower_limits(given.mean())[:, None]
            return np.maximum(self._widened(given).sample(n, rng), limits)

        return self._map(X, draws, target_axis=2)

    def equations(self) -> Equations:
        """What `predict` computes, as `evoplug.equations.Equations`."""
        check_is_fitted(self)
        return regressor_equations(self)

    def describe(self) -> str:
        """The joint mixture's components as a table, and a posterior's sizes and diagnostics."""
        columns = self._column_names()
        table = self._described([*feature_names(self), *self.target_names_])
        return "\n".join([table, *(self.encoding_.notes(columns) if self.encoding_ else [])])

    def _widened(self, given: Conditionals) -> Conditionals:
        if self.extrapolation_ is None:
            return given
        widened = self.extrapolation_.widened(given)
        return replace(widened, stretch=widened.stretch * given.stretch)

    def _lower_limits(self, means: Floats) -> Floats:
        if self.extrapolation_ is None:
            return np.full_like(means, -np.inf)
        return self.extrapolation_.lower_limits(means)

    def _map(
        self,
        X: ArrayLike,
        summary: Callable[[Conditionals, Floats], Floats],
        target_axis: int | None = None,
        y: NDArray[Any] | None = None,
    ) -> Floats:
        """Apply `summary` to batches of conditionals and their targets, and restore the order."""
        inputs = self._checked(X, depth=1)
        n_inputs = inputs.shape[1]
        n_targets = len(self.target_names_)
        table = np.hstack([inputs, np.full((len(inputs), n_targets), np.nan)])
        if y is not None:
            if y.size != len(y) * n_targets:
                raise ValueError(f"y must have {n_targets} column(s), but has shape {y.shape}.")
            table[:, n_inputs:] = y.reshape(len(y), n_targets)
        table = self._unflagged(table, self.target_names_, depth=1)
        stretches = np.ones((len(table), 1))
        if self.encoding_ and not self.encoding_.is_plain:
            cells, targets = np.hsplit(table, [n_inputs])
            stretches[self.encoding_.unseen(cells).any(axis=1)] = UNSEEN_WIDENING
            table = np.hstack([self.encoding_.known(cells), targets])
            n_inputs = len(self.encoding_.features)
        table[:, np.flatnonzero(self.constant_inputs_)] = np.nan
        is_target = np.arange(table.shape[1]) >= n_inputs
        result = np.empty(0)
        for batch, conditionals in in_batches(self.mixture_, Rows(table), is_target):
            conditionals.stretch[:] = stretches[batch]
            part = summary(conditionals, table[batch, n_inputs:])
            if not result.size:
                result = np.empty((len(table), *part.shape[1:]))
            result[batch] = part
        return result if self.target_shape_ or target_axis is None else result.squeeze(target_axis)


def _completed(features: Floats, targets: Floats, weights: Floats) -> Floats:
    """For the sampler, which takes no gaps: each is drawn given the rest of its row.

    The targets count too, or the drawn inputs would dilute their relation.
    """
    if not np.isnan(features).any():
        return features
    table = np.hstack([features, targets])[weights > 0]
    filling = Filling.fit(table, np.asarray(np.isnan(table).any(axis=0)))
    for draw in range(min(DRAWS, len(table))):
        table[draw::DRAWS] = filling.filled(table[draw::DRAWS], draw)
    completed = np.nan_to_num(features)
    completed[weights > 0] = table[:, : features.shape[1]]
    return completed


def _checked_targets(y: ArrayLike | None, X: ArrayLike) -> NDArray[Any]:
    if y is None:
        raise ValueError("MixtureRegressor requires y to be passed, but the target y is None.")
    require_numbers(y=y)
    targets: NDArray[Any] = check_array(y, ensure_2d=False, input_name="y", **ACCEPTED)
    check_consistent_length(X, targets)
    return targets
