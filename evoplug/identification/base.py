"""A whole dynamic model from two methods, with intervals from its errors at each horizon."""

from collections.abc import Callable
from typing import Any, NamedTuple, Self

import numpy as np
from scipy.special import ndtri
from sklearn.base import BaseEstimator
from sklearn.utils.validation import check_is_fitted

from evoplug.cloning import SharedExecutorMixin
from evoplug.display import Displayed
from evoplug.errors import require_count
from evoplug.flags import FlagSetting
from evoplug.identification.error_growth import ErrorGrowth
from evoplug.identification.linear import Arx, read_horizon
from evoplug.models import DivergenceError
from evoplug.numerics.arrays import Floats
from evoplug.saving import Fields
from evoplug.series.lags import MAX_LAG
from evoplug.series.linear.baseline import tuned_models
from evoplug.series.linear.tuning import thinned
from evoplug.series.records import Record
from evoplug.series.running import Series, require_finite
from evoplug.series.signals.layout import Layout
from evoplug.series.signals.model import ValidatedModel
from evoplug.series.signals.training import Training
from evoplug.series.starting import Start

# These settings describe the run. A file must not hold code, or say where to write.
_OF_THE_RUN = frozenset({"algorithm", "checkpoint", "n_jobs", "progress"})


class Estimate(NamedTuple):
    """`values` as rows x outputs, and their standard deviation from doubt about the model itself.

    Where that is costly to find, `spread` is a function, which only intervals call.

    Examples
    --------
    >>> Estimate(np.ones((2, 1)), lambda: np.zeros((2, 1))).deviations().shape
    (2, 1)
    """

    values: Floats
    spread: Floats | Callable[[], Floats]

    def deviations(self) -> Floats:
        return self.spread() if callable(self.spread) else self.spread


class BaseDynamicModel(Displayed, SharedExecutorMixin, ValidatedModel, BaseEstimator):  # type: ignore[misc]
    """A `DynamicModel` with intervals and validation, which takes data as `Narx` does.

    A subclass supplies `estimate_ahead`, `estimate_run`, and a `fit` that calls `read_training` and
    `remember`. That also sets `seed_`, `history_`, `horizon_`, and last `error_growth_`.

    It has the methods of `evoplug.control.DynamicTools` if it names its `plain_equations`.

    Examples
    --------
    >>> isinstance(ep.registry.create("dynamic_model", "state-space"), BaseDynamicModel)
    True
    """

    seed_: int
    error_growth_: ErrorGrowth

    def estimate_ahead(self, series: Series, steps: int) -> Estimate:
        """Every row from outputs at least `steps` rows old; NaN where there are too few."""
        raise NotImplementedError

    def estimate_run(self, y: Floats, u: Floats, count: int) -> Estimate:
        """The `count` rows after `y`. `u`, which may have no column, is as long as both."""
        raise NotImplementedError

    @classmethod
    def read_training(cls, y: Any, u: Any, flags: FlagSetting) -> Training:
        """An even record of numbers, with a gap for each flag and each lone absurd cell."""
        return Training.of(y, u, flags, drops_lone_errors=True, keeps_skips=cls.keeps_skipped_rows)

    def remember(self, record: Training) -> None:
        """Keep the training signals' names and ranges, and rows on which to tune the baseline."""
        outputs = record.values[:, : record.n_outputs]
        self.adopt(record.layout)
        self.output_mean_ = np.nanmean(outputs, axis=0)
        self.output_range_ = np.nanmin(outputs, axis=0), np.nanmax(outputs, axis=0)
        self._baseline_rows = thinned(record.values, record.ages)
        self._baseline: Arx | None = None

    def values_ahead(self, record: Record, steps: int) -> Floats:
        return self._ahead(record, steps).values

    def values_of_run(self, start: Start) -> Floats:
        return self._run(start).values

    def ends_ahead(self, record: Record, steps: int, coverage: float) -> Floats:
        return self._band(self._ahead(record, steps), np.array([steps]), coverage)

    def ends_of_run(self, start: Start, coverage: float) -> Floats:
        return self._band(self._run(start), np.arange(1.0, start.count + 1), coverage)

    def linear_baseline(self) -> Arx:
        """Linear models with lags of their own, tuned on the training record on first use."""
        check_is_fitted(self)
        if self._baseline is None:
            models = tuned_models(*self._baseline_rows, len(self.output_names_), [self.horizon_])
            names = self.output_names_, self.input_names_
            self._baseline = Arx(self.horizon_).holding(models, *names)
        return self._baseline.reading(self.layout_)

    @property
    def one_step_errors_(self) -> Floats:
        return self.error_growth_.one_step

    def shared_fields(self) -> dict[str, Any]:
        """What a codec saves of any `BaseDynamicModel`, beside its signals. `restored` reads it.

        - `settings`: all but `algorithm`, `checkpoint`, `n_jobs` and `progress`.
        - `levels`: each output's mean, least and greatest value.
        - `history`, `horizon`, `baseline`: `history_`, `horizon_`, and an `arx`.
        - `errors`: the `steps`, `sizes`, `one_step` and `widening` of its `ErrorGrowth`.
        """
        check_is_fitted(self)
        settings = self.get_params(deep=False) | {"random_state": self.seed_}
        return {
            "settings": {name: settings[name] for name in settings if name not in _OF_THE_RUN},
            "baseline": self.linear_baseline(),
            **self.layout_.fields(),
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
        self.adopt(Layout.from_fields(fields))
        n_outputs = len(self.output_names_)
        self.output_mean_, low, high = fields.array("levels", float, 3, n_outputs)
        self.output_range_ = low, high
        self.history_ = fields.get("history", int)
        require_count("the history", self.history_, least=0, most=MAX_LAG)
        self.horizon_ = read_horizon(fields)
        self.error_growth_ = ErrorGrowth.from_fields(Fields(fields.get("errors", dict)), n_outputs)
        self._baseline = fields.get("baseline", Arx)

    def _band(self, estimate: Estimate, steps: Floats, coverage: float) -> Floats:
        usual = self.error_growth_.half_widths(steps, coverage)
        half = np.hypot(usual, ndtri(0.5 + coverage / 2) * estimate.deviations())
        return np.stack([estimate.values - half, estimate.values + half], axis=-1)

    def _ahead(self, record: Record, steps: int) -> Estimate:
        estimate = self.estimate_ahead(Series.of_record(record), steps)
        if (is_infinite := np.isinf(estimate.values).any(axis=1)).any():
            raise DivergenceError(int(is_infinite.argmax()))
        return estimate

    def _run(self, start: Start) -> Estimate:
        try:
            estimate = self.estimate_run(*start.unbroken(self._least_history()), start.count)
            require_finite(estimate.values, 1)
        except DivergenceError as error:
            raise DivergenceError(error.step - 1 + start.first_step) from None
        return estimate
