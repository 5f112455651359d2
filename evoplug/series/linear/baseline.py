"""The linear model that any dynamic model should beat."""

import math
from collections.abc import Iterable, Sequence
from dataclasses import replace
from typing import Any, Self

import numpy as np
from sklearn.base import BaseEstimator

from evoplug.equations import Equations
from evoplug.errors import require_count
from evoplug.models import DivergenceError, Horizon
from evoplug.numerics.arrays import Floats, Ints
from evoplug.series.lags import MAX_STEPS
from evoplug.series.linear.equations import tuned_equations
from evoplug.series.linear.stability import Behaviour, behaviours
from evoplug.series.linear.tuning import LinearModel, Tuner
from evoplug.series.records import Record
from evoplug.series.recursion import steps_ahead
from evoplug.series.screening import without_lone_errors
from evoplug.series.signals.layout import Layout
from evoplug.series.signals.model import SignalModel
from evoplug.series.signals.training import Training
from evoplug.series.starting import Start

_STEPS_TUNED = (1, 4, 16, 64)
_STEPS_OF_A_FREE_RUN = 256  # For predictions beyond those above, the free run's model is nearer.


class TunedLinear(SignalModel, BaseEstimator):  # type: ignore[misc]
    """A `DynamicModel` that holds a linear model for each of several horizons.

    Each has the orders, dead times and ridge that gave the least error at its horizon on held-back
    training rows. `predict` uses the model whose horizon is nearest to its `steps`, and `simulate`
    and `forecast` that of the free run.

    Parameters
    ----------
    horizon
        A horizon to tune for, beside 1, 4, 16 and 64 steps and the free run.

    Attributes
    ----------
    models_
        The `LinearModel` for each horizon.

    Examples
    --------
    >>> y = np.sin(np.arange(60.0))
    >>> TunedLinear().fit(y).forecast(y, 2).shape
    (2,)
    """

    def __init__(self, horizon: Horizon = 1) -> None:
        self.horizon = horizon

    def fit(self, y: Any, u: Any = None) -> Self:
        if self.horizon != "free":
            require_count("horizon, unless it is 'free',", self.horizon, most=MAX_STEPS)
        record = Training.of(y, u, flags=[])
        values = without_lone_errors(record.values, record.n_outputs)
        models = tuned_models(values, record.ages, record.n_outputs, [self.horizon])
        return self.holding(models, *record.names()).reading(record.layout)

    def holding(
        self, models: dict[Horizon, LinearModel], output_names: list[str], input_names: list[str]
    ) -> Self:
        """Become fitted, with what `tuned_models` gave."""
        self.models_ = models
        self.adopt(Layout(output_names, input_names))
        self.horizon_ = self.horizon
        self.history_ = max(model.lags.history for model in models.values())
        return self

    def reading(self, layout: Layout) -> Self:
        """Read signals as another model does, but look for no flags."""
        self.adopt(replace(layout, screen=None))
        return self

    def values_ahead(self, record: Record, steps: int) -> Floats:
        lags, line = self.models_[min(self.models_, key=lambda own: _distance(own, steps))]
        X = lags.table(record.values, record.ages)
        return steps_ahead(line.predict, X, lags.loops, steps, lags.n_outputs, None)

    def values_of_run(self, start: Start) -> Floats:
        lags, line = self.models_["free"]
        calm = np.zeros((1, start.count, lags.n_outputs))
        run = line.run(start.regressors(lags), lags.loops, calm)[0]
        if (is_wild := np.isinf(run).any(axis=1)).any():
            raise DivergenceError(start.first_step + int(is_wild.argmax()))
        return np.asarray(run)

    def plain_equations(self) -> Equations:
        names = self.output_names_, self.input_names_
        return tuned_equations(self.models_["free"], self.models_[1], *names)

    def _least_history(self) -> int:
        return self.models_["free"].lags.history

    def _least_input_lag(self) -> int:
        return self.models_["free"].lags.least_of_inputs


def tuned_models(
    values: Floats, ages: Ints, n_outputs: int,
    horizons: Iterable[Horizon] = (), kinds: Sequence[Behaviour] = (),
) -> dict[Horizon, LinearModel]:  # fmt: skip
    """The best for the usual horizons and these. `values` and `ages` are as in a `Record`.

    `kinds` are the outputs' behaviours, if those are known already.
    """
    tuner = Tuner(values, ages, n_outputs)
    if tuner.n_inputs and not kinds:
        kinds = behaviours(values, ages, n_outputs)
    integrating = tuple(place for place, own in enumerate(kinds) if own.kind == "integrating")
    # A fit to the error of a run is dear, so other horizons choose among those that exist by then.
    best: dict[Horizon, Any] = {
        horizon: tuner.best(horizon, integrating if horizon == "free" else ())
        for horizon in dict.fromkeys(["free", *horizons])
    }
    best |= {steps: tuner.best(steps, refit=False) for steps in _STEPS_TUNED if steps not in best}
    models = {structure: tuner.model(structure) for structure in set(best.values())}
    return {horizon: models[structure] for horizon, structure in best.items()}


def _distance(horizon: Horizon, steps: int) -> float:
    return abs(math.log((_STEPS_OF_A_FREE_RUN if isinstance(horizon, str) else horizon) / steps))
