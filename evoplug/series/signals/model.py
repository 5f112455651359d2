"""The methods that users call on every dynamic model, built on a few that work on plain arrays."""

from typing import Any

import numpy as np
from sklearn.utils.validation import check_is_fitted

from evoplug.errors import require_count
from evoplug.flags import FlagSetting
from evoplug.models import DynamicModel, Horizon
from evoplug.numerics.arrays import Floats
from evoplug.series.indexes import following
from evoplug.series.lags import MAX_HORIZON, MAX_STEPS
from evoplug.series.records import Record, Signals
from evoplug.series.running import Series
from evoplug.series.signals.layout import Layout
from evoplug.series.spacing import Sampling
from evoplug.series.starting import Start, recordings_to_simulate
from evoplug.series.validation import Validation, r_squared, validate


class SignalModel:
    """Reads a user's signals, and gives answers their form.

    A subclass supplies `values_ahead` and `values_of_run`. Its `fit` reads a `Training`, passes
    that record's layout to `adopt`, and sets `history_` and `horizon_`.

    Attributes
    ----------
    output_names_, input_names_
        The signals' names.
    sampling_
        The training rows' `Sampling`, or None if they had no times.
    """

    history_: int
    horizon_: Horizon

    def adopt(self, layout: Layout) -> None:
        """Read signals from now on as this layout says."""
        self.layout_ = layout
        self.output_names_ = layout.output_names
        self.input_names_ = layout.input_names
        self.sampling_: Sampling | None = layout.sampling

    def values_ahead(self, record: Record, steps: int) -> Floats:
        """Rows x outputs, from outputs at least `steps` rows old; NaN where there are too few."""
        raise NotImplementedError

    def values_of_run(self, start: Start) -> Floats:
        """The rows x outputs that follow the measured ones."""
        raise NotImplementedError

    def predict(self, y: Any, u: Any = None, steps: int = 1) -> Any:
        """Each output from the outputs `steps` rows before it; NaN where history is short."""
        record = self._record(y, u, steps)
        return record.split(self.values_ahead(record, steps))

    def simulate(self, y_start: Any, u: Any) -> Any:
        """Free run: as long as `u`, and beginning with `y_start`, of at least `history_` rows."""
        pairs, is_several = recordings_to_simulate(y_start, u)
        runs = []
        for outputs, inputs in pairs:
            start = self._simulation(outputs, inputs)
            after = self.values_of_run(start) if start.count else start.y[:0]
            runs.append(outputs.shaped(np.vstack([start.y, after]), inputs.index))
        return runs if is_several else runs[0]

    def forecast(self, y: Any, horizon: int, u: Any = None) -> Any:
        """The `horizon` values after `y`. `u` starts with `y`, and goes on as far as is needed."""
        outputs, start = self._forecast(y, horizon, u)
        return outputs.shaped(self.values_of_run(start), following(outputs.index, horizon))

    def _least_history(self) -> int:
        return self.history_

    def _least_input_lag(self) -> int:
        """So many of a forecast's last rows need no input."""
        return 0

    @property
    def _flags(self) -> FlagSetting:
        return getattr(self, "flags", "auto")

    @property
    def _layout(self) -> Layout:
        if not hasattr(self, "layout_"):  # scikit-learn's check is slow beside a short forecast.
            check_is_fitted(self, "layout_")
        return self.layout_

    def _record(self, y: Any, u: Any, steps: int) -> Record:
        require_count("steps", steps, most=MAX_STEPS)
        return self._layout.record(y, u, self._flags)

    def _simulation(self, y: Signals, u: Signals) -> Start:
        if len(y) > len(u):
            raise ValueError(f"y_start has {len(y)} rows, which is more than u's {len(u)}.")
        checked = self._layout.checked(y, u, self._flags)
        return Start.of(*checked, len(u) - len(y), self._least_history(), first_step=len(y))

    def _forecast(self, y: Any, horizon: int, u: Any) -> tuple[Signals, Start]:
        require_count("horizon", horizon, most=MAX_HORIZON)
        given = Signals.read(y, "y"), None if u is None else Signals.read(u, "u")
        outputs, inputs = self._layout.checked(*given, self._flags)
        needed = len(outputs) + horizon - self._least_input_lag()
        if inputs is not None and len(inputs) < needed:
            raise ValueError(
                f"u has {len(inputs)} rows, but must start with y and have at least {needed}: the "
                f"past inputs, and then the planned ones."
            )
        return outputs, Start.of(outputs, inputs, horizon, self._least_history(), first_step=1)


class ValidatedModel(SignalModel):
    """A `SignalModel` with intervals and validation.

    A subclass also supplies `ends_ahead`, `ends_of_run`, `linear_baseline` and `output_mean_`.
    """

    output_mean_: Floats

    def ends_ahead(self, record: Record, steps: int, coverage: float) -> Floats:
        """Rows x outputs x 2, around `values_ahead`."""
        raise NotImplementedError

    def ends_of_run(self, start: Start, coverage: float) -> Floats:
        """Rows x outputs x 2, around `values_of_run`."""
        raise NotImplementedError

    def linear_baseline(self) -> DynamicModel:
        """Linear models with lags of their own, tuned on the training record."""
        raise NotImplementedError

    def predict_interval(self, y: Any, u: Any = None, steps: int = 1, coverage: float = 0.9) -> Any:
        """Intervals around `predict`, with their two ends along a last axis."""
        record = self._record(y, u, steps)
        ends = self.ends_ahead(record, steps, coverage)
        return record.split(record.outputs[0].squeezed(ends), plain=True)

    def simulate_interval(self, y_start: Any, u: Any, coverage: float = 0.9) -> Any:
        """Intervals around `simulate`, of no width over `y_start`."""
        pairs, is_several = recordings_to_simulate(y_start, u)
        bands = []
        for outputs, inputs in pairs:
            start = self._simulation(outputs, inputs)
            given = start.y[..., None].repeat(2, axis=-1)
            after = self.ends_of_run(start, coverage) if start.count else given[:0]
            bands.append(outputs.squeezed(np.vstack([given, after])))
        return bands if is_several else bands[0]

    def forecast_interval(
        self, y: Any, horizon: int, u: Any = None, coverage: float = 0.9
    ) -> Floats:
        """Intervals around `forecast`."""
        outputs, start = self._forecast(y, horizon, u)
        return outputs.squeezed(self.ends_of_run(start, coverage))

    def validate(
        self, y: Any, u: Any = None, steps: int | None = None, skip: int = 0
    ) -> Validation:
        """Scores beside naive and linear baselines, and residual tests. Print the result.

        The horizons are one step, `steps` or the fitted horizon, and free run if there is an input.
        The first `skip` rows of each stretch only set the state, and are not scored.
        """
        require_count("skip", skip, least=0)
        record = self._record(y, u, 1 if steps is None else steps)
        model: Any = self
        return validate(model, self.linear_baseline(), self.output_mean_, record, steps, skip)

    def score(self, y: Any, u: Any = None) -> float:
        """R² at the fitted horizon, averaged over the outputs."""
        model: Any = self
        return r_squared(model, Series.of_record(self._record(y, u, 1)), self.horizon_)
