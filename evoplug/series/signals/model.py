"""The methods that users call on every dynamic model, built on a few that work on plain arrays."""

from collections.abc import Callable
from contextlib import suppress
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np
from scipy.special import ndtri
from sklearn.utils.validation import check_is_fitted

from evoplug.errors import require_count
from evoplug.flags import FlagSetting
from evoplug.models import DivergenceError, DynamicModel, Horizon
from evoplug.numerics.arrays import Floats
from evoplug.series.lags import MAX_HORIZON, MAX_STEPS
from evoplug.series.records import Record
from evoplug.series.running import Series
from evoplug.series.signals.features import with_known_levels
from evoplug.series.signals.grid import ends_at_own_times, predicted_at_own_times
from evoplug.series.signals.layout import Layout
from evoplug.series.signals.runs import Run
from evoplug.series.signals.tools import SignalTools, are_plans
from evoplug.series.spacing import Sampling
from evoplug.series.starting import Start, recordings_to_simulate
from evoplug.series.validation import Validation, r_squared, validate


class SignalModel(SignalTools):
    """Reads a user's signals, and gives answers their form.

    A subclass supplies `values_ahead` and `values_of_run`. Its `fit` reads a `Training`, passes
    that record's layout to `adopt`, and sets `history_` and `horizon_`.

    Attributes
    ----------
    output_names_, input_names_
        The signals' names. A category is an input for each level, such as ``mode=heat``.
    sampling_
        The training rows' `Sampling`, or None if they had no times.

    Notes
    -----
    **Gaps** are the end of a recording or of a group in a MultiIndex, a missing output, a blank
    row, a long hole in an input, and a skip in an index of even times. A *stretch* is a run of rows
    without one. A hole is short, and is filled, if it is up to five rows, or six times that input's
    usual interval if it is logged less often. A smooth input is interpolated, and any other holds
    its last value.

    **A level** that training never saw counts as an average level. Intervals then widen by as much
    as any known level would change the result.

    **Times are even** if nearly every step is within 35% of the usual one, or if they follow months
    or business days. Others go on a grid of at most 10,000,000 rows and 200,000,000 cells:

    - Its step is the outputs' mean interval, or the clock's own if rows were only dropped.
    - Outputs and smooth inputs are interpolated. Samples at one time, or in a burst, count as their
      mean.
    - Stepwise inputs and categories are held. One that changes in nearly every step is averaged
      over it.
    - A gap is a pause of over six times the interval that nine in ten stay within.

    New uneven rows go on the model's grid. `predict` answers at the times of `y`, and `simulate` at
    those of `u`. A forecast goes on a step at a time, or at the times of `u` if that continues the
    index of `y`. No prediction reads its own output or a later one.

    Examples
    --------
    >>> from sklearn.linear_model import Ridge
    >>> isinstance(ep.Narx(Ridge()), SignalModel)
    True
    """

    takes_categories = True
    keeps_skipped_rows = False
    """Whether, without inputs, a skip in even times is to be rows of NaN and not a break."""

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
        """Each output from the outputs `steps` rows before it; NaN where history is short.

        `alarms` flags the measured outputs that are improbably far from these.
        """
        record = self._record(y, u, steps)
        if record.times is None:
            return record.split(self.values_ahead(record, steps))
        rules = self.layout_.rules_at(record.times)
        return record.split(predicted_at_own_times(self.values_ahead, record, rules, steps))

    def simulate(self, y_start: Any, u: Any) -> Any:
        """Free run: as long as `u`, and beginning with `y_start`, of at least `history_` rows.

        `u` may also be a batch of plans for one `y_start`: a list, or plans x rows x inputs. The
        result is then an array with a first axis for the plans, in which infinity marks divergence.
        """
        if are_plans(y_start, u):
            return self._simulate_plans(y_start, u)
        runs, is_several = self._simulations(y_start, u)
        paths = []
        for run in runs:
            y, inputs = run.recording.y, run.recording.u
            paths.append(
                y.shaped(run.answer(self.values_of_run), None if inputs is None else inputs.index)
            )
        return paths if is_several else paths[0]

    def forecast(self, y: Any, horizon: int, u: Any = None) -> Any:
        """The `horizon` values after `y`. `u` starts with `y`, and goes on as far as is needed."""
        run = self._forecast(y, horizon, u)
        index = run.forecast_index(self.layout_, horizon)
        return run.recording.y.shaped(run.answer(self.values_of_run), index)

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

    def _simulations(self, y_start: Any, u: Any) -> tuple[list[Run], bool]:
        pairs, is_several = recordings_to_simulate(y_start, u)
        layout = self._layout
        recordings = [layout.recording(*pair, self._flags, "y_start") for pair in pairs]
        history = self._least_history()
        return [Run.of_simulation(layout, own, history) for own in recordings], is_several

    def _forecast(self, y: Any, horizon: int, u: Any) -> Run:
        require_count("horizon", horizon, most=MAX_HORIZON)
        recording = self._layout.recording(y, u, self._flags)
        needs = self._least_history(), self._least_input_lag()
        return Run.of_forecast(self.layout_, recording, horizon, *needs)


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
        band = partial(self._band_ahead, coverage=coverage)
        if record.times is None:
            ends = band(record, steps)
        else:
            rules = self.layout_.rules_at(record.times)
            ends = ends_at_own_times(self.values_ahead, band, record, rules, steps)
        ends = self._with_scatter(ends, coverage)
        return record.split(record.outputs[0].squeezed(ends), plain=True)

    def simulate_interval(self, y_start: Any, u: Any, coverage: float = 0.9) -> Any:
        """Intervals around `simulate`, of no width over `y_start`."""
        runs, is_several = self._simulations(y_start, u)
        bands = [self._band_of(run, coverage) for run in runs]
        return bands if is_several else bands[0]

    def forecast_interval(
        self, y: Any, horizon: int, u: Any = None, coverage: float = 0.9
    ) -> Floats:
        """Intervals around `forecast`."""
        return self._band_of(self._forecast(y, horizon, u), coverage)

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

    def _band_ahead(self, record: Record, steps: int, coverage: float) -> Floats:
        outputs, inputs = np.hsplit(record.values, [record.n_outputs])

        def predict(other: Floats) -> Floats:
            return self.values_ahead(replace(record, values=np.hstack([outputs, other])), steps)

        return self._with_any_level(self.ends_ahead(record, steps, coverage), inputs, predict)

    def _band_of(self, run: Run, coverage: float) -> Floats:
        def band(start: Start) -> Floats:
            def predict(other: Floats) -> Floats:
                return self.values_of_run(replace(start, u=other))

            return self._with_any_level(self.ends_of_run(start, coverage), start.u, predict)

        ends = run.answer(band, (2,))
        ends[len(run.given) :] = self._with_scatter(ends[len(run.given) :], coverage)
        return run.recording.y.squeezed(ends)

    def _with_any_level(
        self, ends: Floats, inputs: Floats, predict: Callable[[Floats], Floats]
    ) -> Floats:
        """Widened by as much as any known level would change, in place of an unseen one."""
        encoding = self.layout_.encoding
        centre = None
        shifts = np.zeros_like(ends)
        for other in () if encoding is None else with_known_levels(inputs, encoding):
            centre = predict(inputs) if centre is None else centre
            with suppress(DivergenceError):
                change = predict(other) - centre
                shifts = np.stack(
                    [np.fmin(shifts[..., 0], change), np.fmax(shifts[..., 1], change)], axis=-1
                )
        return ends + shifts

    def _with_scatter(self, ends: Floats, coverage: float) -> Floats:
        """A grid is smoother than the measurements that it came from, and so are its errors."""
        if not any(self.layout_.scatter):
            return ends
        half = np.diff(ends) / 2
        added = ndtri(0.5 + coverage / 2) * np.array(self.layout_.scatter)[:, None]
        with np.errstate(invalid="ignore"):
            return np.asarray(ends + np.nan_to_num(np.hypot(half, added) - half) * [-1, 1])
