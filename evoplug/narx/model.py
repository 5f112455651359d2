"""The NARX model that users call."""

from dataclasses import replace
from typing import Any, Self

import numpy as np
from sklearn.base import BaseEstimator
from sklearn.utils.validation import check_is_fitted

from evoplug.display import Displayed
from evoplug.errors import require_count
from evoplug.flags import FlagSetting
from evoplug.models import DivergenceError, Feedback, HasIntervals, Horizon, Regressor, supports
from evoplug.narx import intervals
from evoplug.narx.dynamics import Dynamics
from evoplug.narx.fitted import FittedMixin
from evoplug.narx.habits import as_cross_validated, refuse_if_swapped
from evoplug.narx.planning import Plan, plan
from evoplug.narx.scoring import r_squared, warn_unless_it_simulates
from evoplug.narx.training import fitted_estimators, training_rows, without_flag_search
from evoplug.numerics.arrays import Floats
from evoplug.series.indexes import following
from evoplug.series.lags import MAX_HORIZON, MAX_STEPS
from evoplug.series.linear.tuning import thinned
from evoplug.series.records import Record, Signals
from evoplug.series.running import Series
from evoplug.series.screening import FlagScreen, without_lone_errors
from evoplug.series.starting import Start, recordings_to_simulate
from evoplug.series.validation import Validation as Validation
from evoplug.series.validation import validate

_ERRORS_KEPT = 5000


class Narx(Displayed, FittedMixin, BaseEstimator):  # type: ignore[misc]
    """Predicts outputs `y` from their own past, and from the present and past of inputs `u`.

    `y` and `u` are arrays or pandas objects with a row for each time, or lists of them for several
    recordings. NaN, and a skip in a pandas index, mark gaps, which no lag reaches across. Results
    have the form of `y`. Intervals are arrays with the two ends along a last axis.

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
        record = as_cross_validated(Record.read(y, u))
        y_names, u_names = record.names()
        screen, values = FlagScreen.fit(record.values, y_names + u_names, self.flags)
        record = replace(record, values=values)
        sound = replace(record, values=without_lone_errors(values, record.n_outputs))
        refuse_if_swapped(sound)
        planned = plan(sound, self.get_params(deep=False))
        differences, horizon, behaviours, line = planned
        X, Y, ages = training_rows(record, differences.levels)
        restarts = None if horizon == "free" else int(horizon)
        feedback = Feedback(differences.lags.loops, ages, restarts, line)
        estimators, is_interrupted = fitted_estimators(
            without_flag_search(self.estimator), differences.table(X), Y - differences.base(X),
            feedback, self._warm_estimators(planned),
        )  # fmt: skip
        if sound.values is not values:
            X, Y, ages = training_rows(sound, differences.levels)
        self.dynamics_ = Dynamics(estimators, differences, Y.min(axis=0), Y.max(axis=0))
        self.output_names_ = y_names
        self.input_names_ = u_names
        self.output_mean_ = Y.mean(axis=0)
        self.horizon_ = horizon
        self.stability_: list[str] = [behaviour.kind for behaviour in behaviours]
        self.flag_screen_ = screen
        self.has_names_ = [bool(s and s[0].names) for s in (record.outputs, record.inputs)]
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

    def predict(self, y: Any, u: Any = None, steps: int = 1) -> Any:
        """Each output from the outputs `steps` rows before it; NaN where history is short."""
        record, X = self._table(y, u, steps)
        return record.split(self._ahead(record, X, steps))

    def simulate(self, y_start: Any, u: Any) -> Any:
        """Free run: as long as `u`, and beginning with `y_start`, of at least `history_` rows."""
        starts, is_several = self._simulation_starts(y_start, u)
        runs = [
            start.y.shaped(np.vstack([start.y.values, self._run(start)]), start.times)
            for start in starts
        ]
        return runs if is_several else runs[0]

    def forecast(self, y: Any, horizon: int, u: Any = None) -> Any:
        """The `horizon` values after `y`. `u` starts with `y`, and goes on as far as is needed."""
        start = self._forecast_start(y, horizon, u)
        return start.y.shaped(self._run(start), following(start.y.index, horizon))

    def predict_interval(self, y: Any, u: Any = None, steps: int = 1, coverage: float = 0.9) -> Any:
        """Intervals around `predict`; the estimator's own, if it has them and fitted one step."""
        record, X = self._table(y, u, steps)
        centre = self._ahead(record, X, steps)
        dynamics = self.dynamics_
        if steps == self.horizon_ == 1 and supports(self.estimator_, HasIntervals):
            known = ~np.isnan(centre[:, 0])
            ends = np.full((*centre.shape, 2), np.nan)
            if known.any():
                own = self.estimator_.predict_interval(X[known], coverage=coverage)
                ends[known] = np.reshape(own, ends[known].shape)
        else:
            ends = intervals.around_predictions(dynamics, X, centre, steps, self.errors_, coverage)
        return record.split(record.outputs[0].squeezed(ends), plain=True)

    def simulate_interval(self, y_start: Any, u: Any, coverage: float = 0.9) -> Any:
        """Intervals around `simulate`, of no width over `y_start`."""
        starts, is_several = self._simulation_starts(y_start, u)
        bands = []
        for start in starts:
            given = start.y.values[..., None].repeat(2, axis=-1)
            bands.append(start.y.squeezed(np.vstack([given, self._band(start, coverage)])))
        return bands if is_several else bands[0]

    def forecast_interval(
        self, y: Any, horizon: int, u: Any = None, coverage: float = 0.9
    ) -> Floats:
        """Intervals around `forecast`."""
        start = self._forecast_start(y, horizon, u)
        return start.y.squeezed(self._band(start, coverage))

    def validate(
        self, y: Any, u: Any = None, steps: int | None = None, skip: int = 0
    ) -> Validation:
        """Scores beside naive and linear baselines, and residual tests. Print the result.

        The horizons are one step, `steps` or the fitted horizon, and free run if there is an input.
        The first `skip` rows of each stretch only set the state, and are not scored.
        """
        require_count("skip", skip, least=0)
        record = self._record(y, u, 1 if steps is None else steps)
        return validate(self, self.linear_baseline(), self.output_mean_, record, steps, skip)

    def score(self, y: Any, u: Any = None) -> float:
        """R² at the fitted horizon, averaged over the outputs."""
        series = Series.of_record(self._record(y, u, 1))
        return r_squared(self, series, self.horizon_)

    def _check_signals(self, y: Signals, u: Signals | None) -> None:
        """Refuse signals that are not those of the fit."""
        if not self._is_fitted:
            check_is_fitted(self)
        if (u is None) != (not self.input_names_):
            cure = "so pass u" if u is None else "so leave u out"
            hint = " The outputs come first: fit(y, u) and predict(y, u)." * (u is None)
            raise ValueError(f"The model has {len(self.input_names_)} input(s), {cure}.{hint}")
        named_y, named_u = self.has_names_
        y.require_like("y", len(self.output_names_), self.output_names_ if named_y else None)
        if u is not None:
            u.require_like("u", len(self.input_names_), self.input_names_ if named_u else None)

    @property
    def _is_fitted(self) -> bool:
        return hasattr(self, "dynamics_")

    def _warm_estimators(self, planned: Plan) -> Any:
        is_warm = self.estimator.get_params(deep=False).get("warm_start") and self._is_fitted
        is_same = is_warm and self.dynamics_.differences == planned.differences
        return self.dynamics_.estimators if is_same else None

    def _record(self, y: Any, u: Any, steps: int) -> Record:
        require_count("steps", steps, most=MAX_STEPS)
        record = Record.read(y, u)
        self._check_signals(record.outputs[0], record.inputs[0] if record.inputs else None)
        names = self.output_names_ + self.input_names_
        return replace(record, values=self.flag_screen_.apply(record.values, names, self.flags))

    def _screened(self, y: Signals, u: Signals | None) -> tuple[Signals, Signals | None]:
        """The checked signals, with a gap for each flag."""
        self._check_signals(y, u)
        apply = self.flag_screen_.apply
        y = replace(y, values=apply(y.values, self.output_names_, self.flags))
        if u is not None:
            first = len(self.output_names_)
            u = replace(u, values=apply(u.values, self.input_names_, self.flags, first))
        return y, u

    def _table(self, y: Any, u: Any, steps: int) -> tuple[Record, Floats]:
        record = self._record(y, u, steps)
        return record, self.dynamics_.lags.table(record.values, record.ages)

    def _simulation_starts(self, y_start: Any, u: Any) -> tuple[list[Start], bool]:
        pairs, is_several = recordings_to_simulate(y_start, u)
        starts = []
        for pair in pairs:
            outputs, inputs = self._screened(*pair)
            assert inputs is not None
            starts.append(Start.of_simulation(self.dynamics_.lags, outputs, inputs))
        return starts, is_several

    def _forecast_start(self, y: Any, horizon: int, u: Any) -> Start:
        require_count("horizon", horizon, most=MAX_HORIZON)
        given = Signals.read(y, "y"), None if u is None else Signals.read(u, "u")
        outputs, inputs = self._screened(*given)
        return Start.of_forecast(self.dynamics_.lags, outputs, horizon, inputs)

    def _ahead(self, record: Record, X: Floats, steps: int) -> Floats:
        outputs = self.dynamics_.ahead(X, steps)
        if steps > 1:
            self._require_tame(outputs, record.values[:, : record.n_outputs], 0)
        return outputs

    def _run(self, start: Start) -> Floats:
        if not len(start.X):
            return start.y.values[:0]
        outputs = self.dynamics_.plain_run(start.X)
        self._require_tame(outputs, start.y.values, start.first_step)
        return outputs

    def _band(self, start: Start, coverage: float) -> Floats:
        return intervals.around_run(
            self.dynamics_, start.X, self._run(start), self.errors_, coverage
        )

    def _require_tame(self, values: Floats, measured: Floats, first_step: int) -> None:
        if (wild := self.dynamics_.is_wild(values, measured)).any():
            raise DivergenceError(first_step + int(wild.argmax()))
