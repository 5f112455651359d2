"""The NARX model that users call."""

from collections.abc import Mapping
from dataclasses import replace
from typing import Any, Self

import numpy as np
from sklearn.base import BaseEstimator

from evoplug.display import Displayed
from evoplug.flags import FlagSetting
from evoplug.models import DivergenceError, Feedback, HasIntervals, Horizon, Regressor, supports
from evoplug.narx import intervals
from evoplug.narx.dynamics import Dynamics
from evoplug.narx.fitted import FittedMixin
from evoplug.narx.formulas import regressors
from evoplug.narx.habits import as_cross_validated, refuse_if_swapped
from evoplug.narx.lags import for_each
from evoplug.narx.planning import Plan, plan
from evoplug.narx.scoring import warn_unless_it_simulates
from evoplug.narx.training import fitted_estimators, training_rows, without_flag_search
from evoplug.numerics.arrays import Floats
from evoplug.series.linear.tuning import thinned
from evoplug.series.records import Record
from evoplug.series.screening import without_lone_errors
from evoplug.series.signals.layout import Layout
from evoplug.series.signals.training import Training
from evoplug.series.starting import Start
from evoplug.series.validation import Validation as Validation

_ERRORS_KEPT = 5000


class Narx(Displayed, FittedMixin, BaseEstimator):  # type: ignore[misc]
    """Predicts outputs `y` from their own past, and from the present and past of inputs `u`.

    `y` and `u` are arrays or pandas objects with a row for each time, or lists of them for several
    recordings. NaN in `y`, and a skip in a pandas index, mark gaps, which no lag reaches across.
    Inputs may be categories, their short holes are filled, and uneven times are put on an even
    grid. Results have the form and times of `y`. Intervals are arrays with the two ends last.

    Parameters
    ----------
    estimator
        Any scikit-learn regressor.
    y_lags, u_lags
        A count n for lags 1 to n, a list of lags (0 is allowed for `u`), or ``"auto"``. A list of
        lists, or a dict by column name, gives each signal its own.
    delay
        Dead time that is added to the inputs' lags: one count, or a list or dict of them.
    horizon
        The error to fit: 1, up to n steps ahead, or ``"free"`` run. Only a `FreeRunRegressor`,
        such as a neural tree, can fit more than one step. By default, if there is an input, the
        record decides: free run, a few steps for an unstable plant, or one step if a linear model
        leaves nothing but white noise.
    flags
        A logger's values for a missing measurement, such as -999, which count as gaps. ``"auto"``
        recognises the usual ones, and a list states them.

    Attributes
    ----------
    estimator_
        The fitted regressor, or a list with one for each output if it takes only one.
    y_lags_, u_lags_, regressor_names_, horizon_
        Each signal's lags, the estimator's columns, and the horizon that was fitted.
    history_
        The longest lag: how many rows it takes to start.
    stability_
        For each output "stable", "integrating" or "unstable"; empty unless the record decided the
        horizon. The estimator is fitted to the changes of an output that integrates.

    Notes
    -----
    ``"auto"`` takes the lags of a polynomial that is built term by term, or for a longer horizon
    those of the linear baseline. An unstable plant is fitted over as many steps as multiply an
    error by 2.7.

    Each tree of a committee runs on its own outputs, and the middle half of those runs is averaged.
    So a simulation is not what feeding `predict` its own results would give, except for the single
    tree of `pick`. A run that leaves the training range a thousand times over raises
    `DivergenceError`. A free run calls a regressor once a step, unless it is a tree or one of
    scikit-learn's plain linear models.

    An interval is the spread of 200 simulated paths, so its coverage is at most 0.99. Each path
    takes consecutive errors from the training rows, which pile up as disturbances do in the plant.
    For an estimator that lacks `HasOptimism`, the first call finds those errors by three refits.

    The limits are a lag of 10,000; 1,000 lagged values in a row, and 4 GiB for their table at 8
    bytes each; 1,000 for `steps` and for a fit's `horizon`; and 1,000,000 rows of a forecast.
    """

    def __init__(
        self,
        estimator: Any = None,
        y_lags: Any = 3,
        u_lags: Any = 3,
        *,
        delay: Any = 0,
        horizon: Horizon | None = None,
        flags: FlagSetting = "auto",
    ) -> None:
        self.estimator = estimator
        self.y_lags = y_lags
        self.u_lags = u_lags
        self.delay = delay
        self.horizon = horizon
        self.flags = flags

    def fit(self, y: Any, u: Any = None) -> Self:
        """Fit on every row whose outputs and regressors are all known.

        If the estimator keeps a model after Ctrl-C, so does this, and the interrupt is raised.
        """
        if not supports(self.estimator, Regressor) or isinstance(self.estimator, type):
            raise ValueError(f"estimator must be a regressor object, but is {self.estimator!r}.")
        training = Training.of(y, u, self.flags)
        record = as_cross_validated(training)
        values = record.values
        sound = replace(record, values=without_lone_errors(values, record.n_outputs))
        refuse_if_swapped(sound)
        planned = plan(sound, self._settings_by_signal(training.layout))
        differences, horizon, behaviours, line = planned
        X, Y, ages = training_rows(record, differences.levels)
        restarts = None if horizon == "free" else int(horizon)
        y_names, u_names = record.names()
        written = regressors(differences, y_names + u_names)
        feedback = Feedback(differences.lags.loops, ages, restarts, line, written)
        estimators, is_interrupted = fitted_estimators(
            without_flag_search(self.estimator), differences.table(X), Y - differences.base(X),
            feedback, self._warm_estimators(planned),
        )  # fmt: skip
        if sound.values is not values:
            X, Y, ages = training_rows(sound, differences.levels)
        self.dynamics_ = Dynamics(estimators, differences, Y.min(axis=0), Y.max(axis=0))
        self.adopt(training.layout)
        self.output_mean_ = Y.mean(axis=0)
        self.horizon_ = horizon
        self.stability_: list[str] = [behaviour.kind for behaviour in behaviours]
        recent = slice(-_ERRORS_KEPT, None)
        settles = horizon == "free" and all(behaviour.forgets for behaviour in behaviours)
        self._recent_rows = X[recent].copy(), Y[recent].copy(), ages[recent] if settles else None
        self._rows_to_tune_on = thinned(sound.values, sound.ages)
        self._behaviours = behaviours
        self._errors = None
        self._linear_models = None
        if is_interrupted:
            raise KeyboardInterrupt
        warn_unless_it_simulates(self.dynamics_, X, Y, ages, self.stability_)
        return self

    def values_ahead(self, record: Record, steps: int) -> Floats:
        return self._ahead(record, self.dynamics_.lags.table(record.values, record.ages), steps)

    def values_of_run(self, start: Start) -> Floats:
        return self._run(start, start.regressors(self.dynamics_.lags))

    def ends_ahead(self, record: Record, steps: int, coverage: float) -> Floats:
        """The estimator's own, if it has them and was fitted one step ahead."""
        dynamics = self.dynamics_
        X = dynamics.lags.table(record.values, record.ages)
        centre = self._ahead(record, X, steps)
        if not (steps == self.horizon_ == 1 and supports(self.estimator_, HasIntervals)):
            return intervals.around_predictions(dynamics, X, centre, steps, self.errors_, coverage)
        known = ~np.isnan(centre[:, 0])
        ends = np.full((*centre.shape, 2), np.nan)
        if known.any():
            own = self.estimator_.predict_interval(X[known], coverage=coverage)
            ends[known] = np.reshape(own, ends[known].shape)
        return ends

    def ends_of_run(self, start: Start, coverage: float) -> Floats:
        X = start.regressors(self.dynamics_.lags)
        return intervals.around_run(self.dynamics_, X, self._run(start, X), self.errors_, coverage)

    def _least_input_lag(self) -> int:
        return self.dynamics_.lags.least_of_inputs

    @property
    def _is_fitted(self) -> bool:
        return hasattr(self, "dynamics_")

    def _settings_by_signal(self, layout: Layout) -> dict[str, Any]:
        """What is set for a category holds for each of its levels."""
        settings: dict[str, Any] = self.get_params(deep=False)
        if layout.encoding is None:
            return settings
        for name in ("u_lags", "delay"):
            value = settings[name]
            is_list = isinstance(value, list | tuple)
            if isinstance(value, Mapping) or (
                is_list and (name == "delay" or any(map(np.ndim, value)))
            ):
                own = for_each(name, value, layout.columns)
                settings[name] = [own[source] for source in layout.sources]
        return settings

    def _warm_estimators(self, planned: Plan) -> Any:
        is_warm = self.estimator.get_params(deep=False).get("warm_start") and self._is_fitted
        is_same = is_warm and self.dynamics_.differences == planned.differences
        return self.dynamics_.estimators if is_same else None

    def _ahead(self, record: Record, X: Floats, steps: int) -> Floats:
        outputs = self.dynamics_.ahead(X, steps)
        if steps > 1:
            self._require_tame(outputs, record.values[:, : record.n_outputs], 0)
        return outputs

    def _run(self, start: Start, X: Floats) -> Floats:
        outputs = self.dynamics_.plain_run(X)
        self._require_tame(outputs, start.y, start.first_step)
        return outputs

    def _require_tame(self, values: Floats, measured: Floats, first_step: int) -> None:
        if (wild := self.dynamics_.is_wild(values, measured)).any():
            raise DivergenceError(first_step + int(wild.argmax()))
