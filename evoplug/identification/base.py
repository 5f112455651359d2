"""The methods that users call on a dynamic model, built on two that work on plain arrays."""

import warnings
from dataclasses import replace
from typing import Any, NamedTuple, Self

import numpy as np
import pandas as pd
from scipy.special import ndtri
from sklearn.base import BaseEstimator
from sklearn.utils.validation import check_is_fitted

from evoplug.cloning import SharedExecutorMixin
from evoplug.display import Displayed
from evoplug.errors import require_count
from evoplug.flags import FlagSetting, FlagWarning, describe_flags, find_flags, flagged_cells
from evoplug.identification.error_growth import ErrorGrowth
from evoplug.identification.linear import Arx, read_horizon
from evoplug.models import DivergenceError, Horizon
from evoplug.numerics.arrays import Floats
from evoplug.saving import Fields
from evoplug.series.indexes import following, stretch_openings
from evoplug.series.lags import MAX_HORIZON, MAX_LAG, MAX_STEPS
from evoplug.series.linear.baseline import tuned_models
from evoplug.series.linear.tuning import thinned
from evoplug.series.records import Record, Signals, shared_index
from evoplug.series.running import Series, require_finite
from evoplug.series.screening import without_lone_errors
from evoplug.series.starting import recordings_to_simulate
from evoplug.series.validation import Validation, validate

# These settings describe the run. A file must not hold code, or say where to write.
_OF_THE_RUN = frozenset({"algorithm", "checkpoint", "n_jobs", "progress"})


class Estimate(NamedTuple):
    """Rows x outputs, and the standard deviation among the members that gave them."""

    values: Floats
    spread: Floats


class BaseDynamicModel(Displayed, SharedExecutorMixin, BaseEstimator):  # type: ignore[misc]
    """A `DynamicModel` with intervals and validation, which takes data as `Narx` does.

    A subclass supplies `estimate_ahead`, `estimate_run`, and a `fit` that calls `read_training` and
    `remember`. That also sets `seed_`, `history_`, `horizon_`, and last `error_growth_`.
    """

    seed_: int
    history_: int
    horizon_: Horizon
    error_growth_: ErrorGrowth

    def estimate_ahead(self, series: Series, steps: int) -> Estimate:
        """Every row from outputs at least `steps` rows old; NaN where there are too few."""
        raise NotImplementedError

    def estimate_run(self, y: Floats, u: Floats, count: int) -> Estimate:
        """The `count` rows after `y`. `u`, which may have no column, is as long as both."""
        raise NotImplementedError

    @staticmethod
    def read_training(y: Any, u: Any, flags: FlagSetting) -> Record:
        """The record, with a gap for each of a logger's flags and each lone absurd cell."""
        record = Record.read(y, u)
        y_names, u_names = record.names()
        if flagged := find_flags(record.values.T, y_names + u_names, flags):
            warnings.warn(describe_flags(flagged), FlagWarning, stacklevel=3)
            values = np.where(flagged_cells(record.values, flagged), np.nan, record.values)
            record = replace(record, values=values)
        for name, column in zip(y_names + u_names, record.values.T, strict=True):
            if np.isnan(column).all():
                raise ValueError(f"{name!r} has no value in any row. Leave it out.")
        values = without_lone_errors(record.values, record.n_outputs)
        for row, signal in np.argwhere(np.isnan(values) & ~np.isnan(record.values)):
            warnings.warn(
                f"{(y_names + u_names)[signal]!r} is {record.values[row, signal]:g} in row {row}, "
                f"so far from all its other values that it was taken for a gap.",
                FlagWarning,
                stacklevel=3,
            )
        return replace(record, values=values)

    def remember(self, record: Record) -> None:
        """Keep the training signals' names and ranges, and rows on which to tune the baseline."""
        outputs = record.values[:, : record.n_outputs]
        self.output_names_, self.input_names_ = record.names()
        self.has_names_ = [bool(s and s[0].names) for s in (record.outputs, record.inputs)]
        self.output_mean_ = np.nanmean(outputs, axis=0)
        self.output_range_ = np.nanmin(outputs, axis=0), np.nanmax(outputs, axis=0)
        self._baseline_rows = thinned(record.values, record.ages)
        self._baseline: Arx | None = None

    def predict(self, y: Any, u: Any = None, steps: int = 1) -> Any:
        """Each output from the outputs `steps` rows before it; NaN where history is short."""
        record = self._record(y, u, steps)
        return record.split(self._ahead(record, steps).values)

    def simulate(self, y_start: Any, u: Any) -> Any:
        """Free run: as long as `u`, and beginning with `y_start`, of at least `history_` rows."""
        pairs, is_several = recordings_to_simulate(y_start, u)
        runs = [
            y.shaped(np.vstack([y.values, self._simulation(y, inputs).values]), inputs.index)
            for y, inputs in pairs
        ]
        return runs if is_several else runs[0]

    def forecast(self, y: Any, horizon: int, u: Any = None) -> Any:
        """The `horizon` values after `y`. `u` starts with `y`, and goes on to the last of them."""
        outputs, estimate = self._forecast(y, horizon, u)
        return outputs.shaped(estimate.values, following(outputs.index, horizon))

    def predict_interval(self, y: Any, u: Any = None, steps: int = 1, coverage: float = 0.9) -> Any:
        """Intervals around `predict`, with their two ends along a last axis."""
        record = self._record(y, u, steps)
        ends = self._band(self._ahead(record, steps), np.array([steps]), coverage)
        return record.split(record.outputs[0].squeezed(ends), plain=True)

    def simulate_interval(self, y_start: Any, u: Any, coverage: float = 0.9) -> Any:
        """Intervals around `simulate`, of no width over `y_start`."""
        pairs, is_several = recordings_to_simulate(y_start, u)
        bands = []
        for y, inputs in pairs:
            steps = np.arange(1.0, len(inputs) - len(y) + 1)
            ends = self._band(self._simulation(y, inputs), steps, coverage)
            bands.append(y.squeezed(np.vstack([y.values[..., None].repeat(2, axis=-1), ends])))
        return bands if is_several else bands[0]

    def forecast_interval(
        self, y: Any, horizon: int, u: Any = None, coverage: float = 0.9
    ) -> Floats:
        """Intervals around `forecast`."""
        outputs, estimate = self._forecast(y, horizon, u)
        return outputs.squeezed(self._band(estimate, np.arange(1.0, horizon + 1), coverage))

    def validate(
        self, y: Any, u: Any = None, steps: int | None = None, skip: int = 0
    ) -> Validation:
        """Scores beside naive and linear baselines, and residual tests, as for `Narx`."""
        require_count("skip", skip, least=0)
        record = self._record(y, u, 1 if steps is None else steps)
        return validate(self, self.linear_baseline(), self.output_mean_, record, steps, skip)

    def score(self, y: Any, u: Any = None) -> float:
        """R² at the fitted horizon, averaged over the outputs."""
        return self.validate(y, u).r_squared(self.horizon_)

    def linear_baseline(self) -> Arx:
        """Linear models with lags of their own, tuned on the training record on first use."""
        check_is_fitted(self)
        if self._baseline is None:
            models = tuned_models(*self._baseline_rows, len(self.output_names_), [self.horizon_])
            names = self.output_names_, self.input_names_
            self._baseline = Arx(self.horizon_).holding(models, *names)
        return self._baseline

    def shared_fields(self) -> dict[str, Any]:
        """What a codec saves of this class's part of the model. `restored` reads it."""
        check_is_fitted(self)
        settings = self.get_params(deep=False) | {"random_state": self.seed_}
        return {
            "settings": {name: settings[name] for name in settings if name not in _OF_THE_RUN},
            "baseline": self.linear_baseline(),
            "output_names": self.output_names_,
            "input_names": self.input_names_,
            "has_names": self.has_names_,
            "levels": np.array([self.output_mean_, *self.output_range_]),
            "history": self.history_,
            "horizon": self.horizon_,
            "errors": dict(vars(self.error_growth_)),
        }

    @classmethod
    def restored(cls, fields: Fields) -> Self:
        """A model with what `shared_fields` gave, to which a codec then adds its own."""
        settings = fields.get("settings", dict)
        if not _OF_THE_RUN.isdisjoint(settings):
            raise ValueError("it holds a setting that model files never keep")
        model = cls(**settings)
        model._restore(fields)
        return model

    def _restore(self, fields: Fields) -> None:
        self.seed_ = Fields(fields.get("settings", dict)).get("random_state", int)
        self.output_names_ = fields.list("output_names", str)
        self.input_names_ = fields.list("input_names", str)
        self.has_names_ = fields.list("has_names", bool, length=2)
        n_outputs = len(self.output_names_)
        self.output_mean_, low, high = fields.array("levels", float, 3, n_outputs)
        self.output_range_ = low, high
        self.history_ = fields.get("history", int)
        require_count("the history", self.history_, least=0, most=MAX_LAG)
        self.horizon_ = read_horizon(fields)
        self.error_growth_ = ErrorGrowth.from_fields(Fields(fields.get("errors", dict)), n_outputs)
        self._baseline = fields.get("baseline", Arx)

    def _least_history(self) -> int:
        return self.history_

    def _band(self, estimate: Estimate, steps: Floats, coverage: float) -> Floats:
        usual = self.error_growth_.half_widths(steps, coverage)
        half = np.hypot(usual, ndtri(0.5 + coverage / 2) * estimate.spread)
        return np.stack([estimate.values - half, estimate.values + half], axis=-1)

    def _check_signals(self, y: Signals, u: Signals | None) -> None:
        check_is_fitted(self)
        if (u is None) != (not self.input_names_):
            cure = "so pass u" if u is None else "so leave u out"
            raise ValueError(f"The model has {len(self.input_names_)} input(s), {cure}.")
        named_y, named_u = self.has_names_
        y.require_like("y", len(self.output_names_), self.output_names_ if named_y else None)
        if u is not None:
            u.require_like("u", len(self.input_names_), self.input_names_ if named_u else None)

    def _record(self, y: Any, u: Any, steps: int) -> Record:
        require_count("steps", steps, most=MAX_STEPS)
        record = Record.read(y, u)
        self._check_signals(record.outputs[0], record.inputs[0] if record.inputs else None)
        return record

    def _ahead(self, record: Record, steps: int) -> Estimate:
        estimate = self.estimate_ahead(Series.of_record(record), steps)
        if (is_infinite := np.isinf(estimate.values).any(axis=1)).any():
            raise DivergenceError(int(is_infinite.argmax()))
        return estimate

    def _simulation(self, y: Signals, u: Signals) -> Estimate:
        self._check_signals(y, u)
        if len(y) > len(u):
            raise ValueError(f"y_start has {len(y)} rows, which is more than u's {len(u)}.")
        return self._run(y, u, len(u) - len(y), first_step=len(y))

    def _forecast(self, y: Any, horizon: int, u: Any) -> tuple[Signals, Estimate]:
        require_count("horizon", horizon, most=MAX_HORIZON)
        outputs = Signals.read(y, "y")
        inputs = None if u is None else Signals.read(u, "u")
        self._check_signals(outputs, inputs)
        if inputs is not None and len(inputs) < len(outputs) + horizon:
            raise ValueError(
                f"u has {len(inputs)} rows, but must start with y and have at least "
                f"{len(outputs) + horizon}: the past inputs, and then the planned ones."
            )
        return outputs, self._run(outputs, inputs, horizon, first_step=1)

    def _run(self, y: Signals, u: Signals | None, count: int, first_step: int) -> Estimate:
        history = self._least_history()
        if len(y) < history:
            raise ValueError(
                f"The model needs {history} measured outputs to start from, but got {len(y)}."
            )
        length = len(y) + count
        inputs = np.empty((length, 0)) if u is None else u.values[:length]
        index = y.index if u is None else shared_index(y, u)
        first = _last_opening(y.values, inputs, index, history)
        if not count:
            return Estimate(y.values[:0], y.values[:0])
        try:
            estimate = self.estimate_run(y.values[first:], inputs[first:], count)
            require_finite(estimate.values, 1)
        except DivergenceError as error:
            raise DivergenceError(error.step - 1 + first_step) from None
        return estimate


def _last_opening(y: Floats, u: Floats, index: pd.Index | None, history: int) -> int:
    """The first row after the last gap, which must come before the rows that start the run."""
    needed = len(y) - history
    cure = "and a free run cannot cross a gap. Fill it, or start after it."
    for name, values in (("y", y), ("u", u)):
        if (is_missing := np.isnan(values[needed:]).any(axis=1)).any():
            raise ValueError(f"{name} is missing in row {needed + is_missing.argmax()}, {cure}")
    opens = np.arange(len(u) + 1) == 0
    opens[1:] |= np.isnan(u).any(axis=1)
    if index is not None:
        skips = stretch_openings(index, len(index))[: len(u)]
        if skips[needed + 1 :].any():
            place = index[needed + 1 + skips[needed + 1 :].argmax()]
            raise ValueError(f"The index skips just before {place}, {cure}")
        opens[: len(skips)] |= skips
    return int(np.flatnonzero(opens)[-1])
