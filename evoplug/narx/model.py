"""The NARX model that users call."""

import copy
import warnings
from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace
from typing import Any, Self, TypeVar

import numpy as np
from sklearn.base import BaseEstimator
from sklearn.utils.metaestimators import available_if
from sklearn.utils.validation import check_is_fitted

from evoplug.display import Displayed
from evoplug.errors import require_count
from evoplug.models import (
    DivergenceError,
    Feedback,
    Front,
    HasFormula,
    HasFront,
    HasIntervals,
    Horizon,
    Part,
    Regressor,
    Renamable,
    fits_free_run,
    supports,
)
from evoplug.models.settings import models_inside
from evoplug.narx import intervals
from evoplug.narx.choosing import choose_lags
from evoplug.narx.dynamics import Dynamics
from evoplug.narx.lags import for_each, wanted_lags
from evoplug.narx.scoring import r_squared
from evoplug.narx.screening import line_suffices, without_flags
from evoplug.narx.training import fitted_estimators, training_errors, training_rows
from evoplug.numerics.arrays import Floats, Ints
from evoplug.series.indexes import following
from evoplug.series.lags import MAX_HORIZON, MAX_LAG, MAX_STEPS, Lags
from evoplug.series.linear.baseline import TunedLinear, tuned_models
from evoplug.series.linear.line import Line
from evoplug.series.linear.tuning import LinearModel, thinned
from evoplug.series.records import Record, Signals
from evoplug.series.running import Series
from evoplug.series.starting import Start
from evoplug.series.validation import Validation as Validation
from evoplug.series.validation import validate

Method = TypeVar("Method")

_ERRORS_KEPT = 5000


def _estimator_is(protocol: Callable[..., object]) -> Callable[[Method], Method]:
    return available_if(lambda self: supports(self.estimator, protocol))  # type: ignore[no-any-return]


def _warn_if_wrapped(estimator: Regressor) -> None:
    """A wrapper may change the columns, so nothing inside it can know which ones are fed back."""
    for inner in filter(fits_free_run, models_inside(estimator)):
        warnings.warn(
            f"{type(inner).__name__} can fit its free run only if Narx is given it directly. "
            f"Inside a {type(estimator).__name__} it is fitted one step ahead. Take it out, or "
            f"pass horizon=1.",
            stacklevel=4,
        )


class Narx(Displayed, BaseEstimator):  # type: ignore[misc]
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
        such as a neural tree, can fit more than one step. By default it fits free run if there is
        an input, unless a linear model leaves nothing but white noise.

    Attributes
    ----------
    estimator_
        The fitted regressor, or a list with one for each output if it takes only one.
    y_lags_, u_lags_, regressor_names_, horizon_
        Each signal's lags, the estimator's columns, and the horizon that was fitted.
    history_
        The longest lag: how many rows it takes to start.
    """

    # The last training rows, from which errors are found. A model file holds the errors instead.
    _training: tuple[Floats, Floats, Ints | None] | None = None

    def __init__(
        self,
        estimator: Any = None,
        y_lags: Any = 3,
        u_lags: Any = 3,
        *,
        delay: Any = 0,
        horizon: Horizon | None = None,
    ) -> None:
        self.estimator = estimator
        self.y_lags = y_lags
        self.u_lags = u_lags
        self.delay = delay
        self.horizon = horizon

    def fit(self, y: Any, u: Any = None) -> Self:
        """Fit on every row whose outputs and regressors are all known."""
        if not supports(self.estimator, Regressor) or isinstance(self.estimator, type):
            raise ValueError(f"estimator must be a regressor object, but is {self.estimator!r}.")
        record = Record.read(y, u)
        y_names, u_names = record.names()
        record = without_flags(record, y_names + u_names)
        horizon = self._horizon(bool(u_names))
        lags = self._lags(record, y_names, u_names)
        X, Y, ages = training_rows(record, lags)
        line = Line.fit(X, Y)
        if self.horizon is None and horizon == "free" and line_suffices(line, X, Y):
            horizon = 1
        feedback = Feedback(lags.loops, ages, None if horizon == "free" else int(horizon))
        is_warm = self.estimator.get_params(deep=False).get("warm_start") and self._is_fitted
        earlier = self.dynamics_.estimators if is_warm and self.dynamics_.lags == lags else None
        estimators = fitted_estimators(self.estimator, X, Y, feedback, earlier)
        low = Y.min(axis=0)
        high = Y.max(axis=0)
        self.dynamics_: Dynamics = Dynamics(estimators, lags, low, high)
        self.output_mean_ = line.level
        self._record_kept = thinned(record.values, record.ages)
        self._linear_models: dict[Horizon, LinearModel] | None = None
        self.output_names_ = y_names
        self.input_names_ = u_names
        self.horizon_: Horizon = horizon
        self.has_names_ = [bool(s and s[0].names) for s in (record.outputs, record.inputs)]
        recent = slice(-_ERRORS_KEPT, None)
        self._errors: intervals.Errors | None = None
        self._training = (
            X[recent].copy(),
            Y[recent].copy(),
            ages[recent] if horizon == "free" else None,
        )
        return self

    def predict(self, y: Any, u: Any = None, steps: int = 1) -> Any:
        """Each output from the outputs `steps` rows before it; NaN where history is short."""
        record, X = self._table(y, u, steps)
        return record.split(self._ahead(record, X, steps))

    def simulate(self, y_start: Any, u: Any) -> Any:
        """Free run: as long as `u`, and beginning with `y_start`, of at least `history_` rows."""
        start = self._simulation_start(y_start, u)
        return start.y.shaped(np.vstack([start.y.values, self._run(start)]), start.times)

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

    def simulate_interval(self, y_start: Any, u: Any, coverage: float = 0.9) -> Floats:
        """Intervals around `simulate`, of no width over `y_start`."""
        start = self._simulation_start(y_start, u)
        given = start.y.values[..., None].repeat(2, axis=-1)
        return start.y.squeezed(np.vstack([given, self._band(start, coverage)]))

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

    @_estimator_is(HasFormula)
    def to_text(self, **settings: Any) -> Any:
        """The estimator's formula, in the signals' names."""
        return self.estimator_.to_text(self.regressor_names_, **settings)

    @_estimator_is(HasFormula)
    def to_latex(self, **settings: Any) -> Any:
        return self.estimator_.to_latex(self.regressor_names_, **settings)

    @_estimator_is(HasFormula)
    def to_sympy(self, **settings: Any) -> Any:
        return self.estimator_.to_sympy(self.regressor_names_, **settings)

    @_estimator_is(HasFront)
    def size_front(self) -> Front:
        """The first estimator's."""
        return self._with_fronts[0].size_front()

    @_estimator_is(HasFront)
    def pick(self, nodes: int | None = None) -> Self:
        """This model around ``estimator_.pick(nodes)``: one readable formula for each output."""
        picked = self._around([estimator.pick(nodes) for estimator in self._with_fronts])
        if self._training is None:  # A loaded model has no rows, so its own errors stand in.
            ratio = picked.size_front().train_mse / (self.size_front().train_mse or 1.0)
            growth = max(ratio, 1.0) ** 0.5
            picked._errors = intervals.Errors(*(growth * errors for errors in self.errors_))
        else:
            picked._errors = None
        return picked

    def linear_baseline(self) -> TunedLinear:
        """Linear models with lags of their own, tuned on the training record on first use."""
        if self._linear_models is None:
            n_outputs = len(self.output_names_)
            self._linear_models = tuned_models(*self._record_kept, n_outputs, [self.horizon_])
        baseline = TunedLinear(self.horizon_)
        return baseline.holding(self._linear_models, self.output_names_, self.input_names_)

    def named_parts(self) -> list[Part]:
        """The estimators, in the signals' names where they can take them."""
        inputs = self.regressor_names_
        outputs = [f"{name}[t]" for name in self.output_names_]
        parts = []
        for place, estimator in enumerate(self.dynamics_.estimators):
            targets = outputs if len(self.dynamics_.estimators) == 1 else [outputs[place]]
            if supports(estimator, Renamable):
                parts.append(Part(estimator.with_names(inputs, targets), inputs))
            else:
                parts.append(Part(estimator, inputs))
        return parts

    @property
    def output_range_(self) -> tuple[Floats, Floats]:
        return self.dynamics_.low, self.dynamics_.high

    @property
    def estimator_(self) -> Any:
        estimators = self.dynamics_.estimators
        return estimators[0] if len(estimators) == 1 else estimators

    @property
    def history_(self) -> int:
        return self.dynamics_.lags.history

    @property
    def y_lags_(self) -> list[list[int]]:
        return list(map(list, self.dynamics_.lags.by_signal[: len(self.output_names_)]))

    @property
    def u_lags_(self) -> list[list[int]]:
        return list(map(list, self.dynamics_.lags.by_signal[len(self.output_names_) :]))

    @property
    def regressor_names_(self) -> list[str]:
        return self.dynamics_.lags.names(self.output_names_ + self.input_names_)

    @property
    def errors_(self) -> intervals.Errors:
        """Those of the last training rows, found on first use since that may take refits."""
        if self._errors is None:
            assert self._training is not None  # A loaded model has its errors.
            self._errors = training_errors(self.dynamics_, *self._training)
        return self._errors

    def _check_signals(self, y: Signals, u: Signals | None) -> None:
        """Refuse signals that are not those of the fit."""
        if not self._is_fitted:
            check_is_fitted(self)
        if (u is None) != (not self.input_names_):
            cure = "so pass u" if u is None else "so leave u out"
            hint = " In a grid search, leave `scoring` unset." * (u is None)
            raise ValueError(f"The model has {len(self.input_names_)} input(s), {cure}.{hint}")
        named_y, named_u = self.has_names_
        y.require_like("y", len(self.output_names_), self.output_names_ if named_y else None)
        if u is not None:
            u.require_like("u", len(self.input_names_), self.input_names_ if named_u else None)

    @property
    def _is_fitted(self) -> bool:
        return hasattr(self, "dynamics_")

    @property
    def _with_fronts(self) -> list[HasFront]:
        return [
            estimator for estimator in self.dynamics_.estimators if supports(estimator, HasFront)
        ]

    def _around(self, estimators: Sequence[Regressor]) -> Self:
        """A new model with these fitted estimators, on the same lags."""
        other = copy.copy(self)
        other.dynamics_ = replace(self.dynamics_, estimators=estimators)
        return other

    def _record(self, y: Any, u: Any, steps: int) -> Record:
        require_count("steps", steps, most=MAX_STEPS)
        record = Record.read(y, u)
        self._check_signals(record.outputs[0], record.inputs[0] if record.inputs else None)
        return record

    def _table(self, y: Any, u: Any, steps: int) -> tuple[Record, Floats]:
        record = self._record(y, u, steps)
        return record, self.dynamics_.lags.table(record.values, record.ages)

    def _simulation_start(self, y_start: Any, u: Any) -> Start:
        if u is None:
            raise ValueError("simulate() runs as long as u. Without inputs, use forecast().")
        outputs = Signals.read(y_start, "y_start")
        inputs = Signals.read(u, "u")
        self._check_signals(outputs, inputs)
        return Start.of_simulation(self.dynamics_.lags, outputs, inputs)

    def _forecast_start(self, y: Any, horizon: int, u: Any) -> Start:
        require_count("horizon", horizon, most=MAX_HORIZON)
        outputs = Signals.read(y, "y")
        inputs = None if u is None else Signals.read(u, "u")
        self._check_signals(outputs, inputs)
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

    def _horizon(self, has_inputs: bool) -> Horizon:
        if self.horizon is None:
            if has_inputs and not fits_free_run(self.estimator):
                _warn_if_wrapped(self.estimator)
            return "free" if has_inputs and fits_free_run(self.estimator) else 1
        if self.horizon != "free":
            require_count("horizon, unless it is 'free',", self.horizon, most=MAX_STEPS)
        if self.horizon != 1 and not fits_free_run(self.estimator):
            raise ValueError(
                f"horizon={self.horizon!r} needs an estimator that can fit its own free run, such "
                f"as NeuralTreeRegressor(), and {self.estimator!r} cannot. Leave horizon out."
            )
        return "free" if self.horizon == "free" else int(self.horizon)

    def _lags(self, record: Record, y_names: list[str], u_names: list[str]) -> Lags:
        is_each = isinstance(self.delay, list | tuple | Mapping) and u_names
        delays = for_each("delay", self.delay, u_names) if is_each else [self.delay] * len(u_names)
        wanted = wanted_lags("y_lags", self.y_lags, y_names, least=1)
        inputs = wanted_lags("u_lags", self.u_lags, u_names, least=0) if u_names else []
        for lags, delay in zip(inputs, delays, strict=True):
            require_count("delay", delay, least=0, most=MAX_LAG)
            wanted.append(lags and [lag + int(delay) for lag in lags])
        return choose_lags(record, wanted, [1] * len(y_names) + delays)
