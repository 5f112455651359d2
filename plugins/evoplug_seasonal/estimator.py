"""The model of trends and seasons that users call."""

import time
from collections.abc import Sequence
from numbers import Integral
from typing import TYPE_CHECKING, Any, Self

import numpy as np
from sklearn.utils.validation import check_is_fitted

import evoplug as ep
from evoplug.equations import Equations, EquationsError
from evoplug.errors import require_choice, require_count, require_positive
from evoplug.estimators import RandomState, seed_from
from evoplug.flags import FlagSetting
from evoplug.identification import BaseDynamicModel, ErrorGrowth, Estimate
from evoplug.models import Picture, Regressor
from evoplug.models.settings import set_everywhere
from evoplug.numerics.arrays import Floats, Indices
from evoplug.series.running import Series
from evoplug.series.seasons import MAX_PERIOD
from evoplug_seasonal import display
from evoplug_seasonal.fitting import fitted_forecaster
from evoplug_seasonal.forecaster import Forecaster
from evoplug_seasonal.intervals import STEPS

if TYPE_CHECKING:
    import pandas as pd

_FEWEST_ROWS = 4
_MOST_SEASONS = 4
_ERRORS_KEPT = 4000
_SHARE_WITHIN_ONE_SD = 0.6827
_LEAST_SECONDS = 1e-3


class Seasonal(BaseDynamicModel):
    """Forecasts a trend and its seasons, by a combination of exponential smoothing and its kin.

    It takes data, and predicts, forecasts and validates, as `evoplug.Narx` does. It finds the
    level, slope and pattern afresh in the rows that it is given, so give it all that you have.
    Values may be missing anywhere. Each output is modelled alone, and an input adds a multiple of
    its present value.

    Parameters
    ----------
    period
        The rows in a season, a list of them, or ``[]`` for no season. By default they are found
        from the dates and the values. Each is at most 9,000, and needs twice as many rows.
    remainder
        The name of a regressor for nonlinear dynamics beside the trend, or None. It is fitted only
        if a polynomial shows that there are some, and kept only if it helps on held-back rows.
    max_time, random_state, n_jobs
        Passed to that regressor.
    flags
        Values that a logger writes for a gap. By default the usual ones are recognised.

    Attributes
    ----------
    periods_
        The rows in each season.
    history_
        The fewest rows to forecast from: about one and a half of the longest period.

    Examples
    --------
    >>> import numpy as np
    >>> sales = 100 + np.arange(40) + np.tile([5, -10, 0, 5], 10)
    >>> Seasonal().fit(sales).periods_
    [4]
    """

    forecasters_: list[Forecaster]
    keeps_skipped_rows = True

    def __init__(
        self,
        period: int | Sequence[int] | str = "auto",
        *,
        remainder: str | None = "neural-tree",
        max_time: float | None = None,
        random_state: RandomState = None,
        n_jobs: Any = 1,
        flags: FlagSetting = "auto",
    ) -> None:
        self.period = period
        self.remainder = remainder
        self.max_time = max_time
        self.random_state = random_state
        self.n_jobs = n_jobs
        self.flags = flags

    def fit(self, y: Any, u: Any = None) -> Self:
        """Fit to outputs `y`, which are a series, a table or a list of recordings."""
        began = time.monotonic()
        periods = self._stated_periods()
        if self.max_time is not None:
            require_positive("max_time", self.max_time)
        if self.remainder is not None:
            require_choice("remainder", self.remainder, ep.registry.names("model"))
        record = self.read_training(y, u, self.flags)
        series = Series.of_record(record)
        if (count := int((~np.isnan(series.outputs)).sum(axis=0).min())) < _FEWEST_ROWS:
            raise ValueError(f"A trend takes {_FEWEST_ROWS} values, but got {count}. Give more.")
        seed = seed_from(self.random_state)

        def build() -> Regressor:
            regressor: Regressor = ep.registry.create("model", str(self.remainder))
            set_everywhere(regressor, "random_state", seed)
            set_everywhere(regressor, "flags", [])
            set_everywhere(regressor, "n_jobs", self.n_jobs)
            if self.max_time is not None:
                left = self.max_time - (time.monotonic() - began)
                set_everywhere(regressor, "max_time", max(left / 2, _LEAST_SECONDS))
            return regressor

        fits = []
        for output in series.outputs.T:
            stretches = [(output[rows], series.inputs[rows]) for rows in series.stretches]
            fits.append(
                fitted_forecaster(
                    stretches, periods, record.sampling, build if self.remainder else None
                )
            )
        self.remember(record)
        self.forecasters_ = [forecaster for forecaster, _ in fits]
        self.seed_ = seed
        self.history_ = max(forecaster.history for forecaster in self.forecasters_)
        self.horizon_ = 1
        sizes = np.dstack([sizes for _, sizes in fits])
        self.error_growth_ = ErrorGrowth(STEPS, sizes, series.outputs[:0])
        errors = series.outputs - self.estimate_ahead(series, 1).values
        one_step = errors[np.isfinite(errors).all(axis=1)][-_ERRORS_KEPT:]
        self.error_growth_ = ErrorGrowth(STEPS, sizes, one_step)
        last = max(series.stretches, key=lambda rows: rows.stop - rows.start)
        self.patterns_ = [
            display.latest_patterns(forecaster, output[last], series.inputs[last])
            for forecaster, output in zip(self.forecasters_, series.outputs.T, strict=True)
        ]
        return self

    @property
    def periods_(self) -> list[int]:
        return sorted({season.period for own in self.forecasters_ for season in own.seasons})

    def estimate_ahead(self, series: Series, steps: int) -> Estimate:
        values, spread = np.full((2, *series.outputs.shape), np.nan)
        for rows in series.stretches:
            y = series.outputs[rows][:-steps]
            if len(y) >= self.history_:
                given = y, series.inputs[rows], np.arange(len(y)), np.full(len(y), steps)
                values[rows][steps:], spread[rows][steps:] = self._estimate(*given)
        return Estimate(values, spread)

    def estimate_run(self, y: Floats, u: Floats, count: int) -> Estimate:
        if len(y) >= self.history_:
            estimate = self._estimate(y, u, np.full(count, len(y) - 1), np.arange(1, count + 1))
            if not np.isnan(estimate.values[0]).any():
                return estimate
        raise ValueError(
            f"The model needs {self.history_} row(s) from the first measured output to the last, "
            f"with no skip in their times. Give more, and mark skipped times with NaN."
        )

    def describe(self) -> str:
        """Each output's scale and seasons, and the weight of each method."""
        check_is_fitted(self)
        outputs = zip(self.output_names_, self.forecasters_, strict=True)
        return "\n".join(display.described(*output, self.input_names_) for output in outputs)

    def report_pictures(self, rows: "pd.DataFrame | None" = None) -> list[Picture]:
        """The first output's seasons, and the weight of each method."""
        check_is_fitted(self)
        return display.pictures(self.output_names_[0], self.forecasters_[0], self.patterns_[0])

    def plain_equations(self) -> Equations:
        """Raises `EquationsError`, since the forecast is not a recursion of one step."""
        raise EquationsError(
            "A model of trends and seasons takes the middle of six methods' whole forecasts, which "
            "is not a recursion of one step. It can forecast() from the rows so far, but to step, "
            "linearise or export, fit a Narx."
        )

    def _estimate(self, y: Floats, u: Floats, origins: Indices, steps: Indices) -> Estimate:
        """The spread is what missing last rows add to the error, on the transformed scale."""
        outputs = zip(self.forecasters_, y.T, strict=True)
        answers = [forecaster.ahead(own, u, origins, steps) for forecaster, own in outputs]
        values = np.column_stack([own for own, _ in answers])
        spread = np.zeros_like(values)
        for output, (_, ages) in enumerate(answers):
            if ages.any():
                usual, late = (
                    self.error_growth_.half_widths(own, _SHARE_WITHIN_ONE_SD)[:, output]
                    for own in (steps.astype(float), (steps + ages).astype(float))
                )
                spread[:, output] = np.sqrt((late**2 - usual**2).clip(0))
        return Estimate(values, spread)

    def _least_history(self) -> int:
        return 0  # Of unbroken rows. `estimate_run` says what it needs.

    def _band(self, estimate: Estimate, steps: Floats, coverage: float) -> Floats:
        transforms = [forecaster.transform for forecaster in self.forecasters_]
        centres = [own.forward(y) for own, y in zip(transforms, estimate.values.T, strict=True)]
        ends = super()._band(estimate._replace(values=np.column_stack(centres)), steps, coverage)
        for output, transform in enumerate(transforms):
            centre = estimate.values[:, output]
            low, high = transform.backward(ends[:, output]).T
            floor = np.where(transform.has_floor & (centre >= 0), 0.0, -np.inf)
            ends[:, output] = np.column_stack([low.clip(floor, centre), high.clip(centre)])
        return ends

    def _stated_periods(self) -> list[int] | None:
        if isinstance(self.period, str) and self.period == "auto":
            return None
        periods = [self.period] if isinstance(self.period, Integral) else self.period
        if not isinstance(periods, list | tuple) or len(periods) > _MOST_SEASONS:
            raise ValueError(
                f"period must be 'auto', a number of rows or a list of up to {_MOST_SEASONS}, but "
                f"is {self.period!r:.60}."
            )
        for period in periods:
            require_count("A period", period, most=MAX_PERIOD)
        return sorted({int(period) for period in periods} - {1})
