"""What a model file holds of a `Narx`."""

from dataclasses import replace
from typing import Any

import numpy as np
from sklearn.base import clone
from sklearn.utils.validation import check_is_fitted

from evoplug.errors import require_count
from evoplug.models import Horizon, fits_free_run
from evoplug.narx.dynamics import Dynamics
from evoplug.narx.intervals import Errors
from evoplug.narx.model import Narx
from evoplug.saving import require_codec
from evoplug.saving.fields import Fields
from evoplug.series.differences import Differences
from evoplug.series.lags import MAX_LAG, MAX_STEPS, Lags
from evoplug.series.linear.line import Line
from evoplug.series.linear.tuning import LinearModel
from evoplug.series.screening import FlagScreen
from evoplug.series.signals.layout import Layout

_SETTINGS = ("y_lags", "u_lags", "delay", "horizon", "flags")


class NarxCodec:
    """The signals' fields, and these. Version 1 has only the signals' names, and 2 their flags too.

    - `settings`, `estimators`, and the fitted `horizon`.
    - `lags`: for each output and then each input.
    - `range`: the outputs' in training. From version 2, also their `mean`.
    - `errors`: the `one_step` and `free_run` errors that intervals draw on. From version 2,
      `drift`.
    - `line`, in version 1 alone: the linear baseline's `centre`, `slopes` and `level`.
    - `baseline`, from version 2: a list of such lines, each with its `horizon` and `lags`.
    - `stability`, `differenced`, from version 2: `stability_`, and the outputs fitted as changes.
    """

    type = Narx
    version = 3

    def encode(self, model: Narx) -> dict[str, Any]:
        check_is_fitted(model)
        dynamics = model.dynamics_
        require_codec(dynamics.estimators[0])  # Before the errors, which may take refits.
        return {
            "settings": {name: _plain(getattr(model, name)) for name in _SETTINGS},
            "estimators": list(dynamics.estimators),
            **model.layout_.fields(),
            "lags": list(map(list, dynamics.lags.by_signal)),
            "horizon": model.horizon_,
            "stability": model.stability_,
            "differenced": list(dynamics.differences.outputs),
            "range": np.array([dynamics.low, dynamics.high]),
            "mean": model.output_mean_,
            "baseline": [
                {"horizon": horizon, "lags": list(map(list, lags.by_signal)), **vars(line)}
                for horizon, (lags, line) in model.linear_baseline().models_.items()
            ],
            "errors": model.errors_._asdict(),
        }

    def decode(self, fields: Fields) -> Narx:
        estimators = fields.get("estimators", list)
        model = Narx(clone(estimators[0]), **fields.get("settings", dict))
        model.adopt(Layout.from_fields(fields))
        n_outputs = len(model.output_names_)
        n_inputs = len(model.input_names_)
        lags = _lags(fields, n_outputs, n_inputs)
        low, high = fields.array("range", float, 2, n_outputs)
        differenced = [] if fields.version == 1 else fields.list("differenced", int)
        for output in differenced:
            require_count("a differenced output", output, least=0, most=n_outputs - 1)
            if not (Differences.are_possible(lags, output) and fits_free_run(estimators[0])):
                raise ValueError("an output cannot have been differenced")
        model.dynamics_ = Dynamics(estimators, Differences(lags, tuple(differenced)), low, high)
        width = len(lags.pairs)
        if model.dynamics_.one_step(np.zeros((1, width))).shape != (1, n_outputs):
            raise ValueError("the estimator does not give one value for each output")
        if fields.version == 1:  # Its baseline was least squares on the model's own lags.
            line = _line(Fields(fields.get("line", dict)), lags)
            model.output_mean_ = line.level
            model._linear_models = {"free": LinearModel(lags, line)}
            model.stability_ = []
            ranges = np.transpose([low, high]).tolist() + [[]] * n_inputs
            model.adopt(replace(model.layout_, screen=FlagScreen([], ranges)))
        else:
            model.output_mean_ = fields.array("mean", float, n_outputs)
            model._linear_models = _baseline(fields, n_outputs, n_inputs)
            model.stability_ = fields.list("stability", str)
        model.horizon_ = _horizon(fields)
        errors = Fields(fields.get("errors", dict))
        model._errors = Errors(
            errors.array("one_step", float, None, n_outputs),
            errors.array("free_run", float, None, n_outputs),
            np.zeros(n_outputs) if fields.version == 1 else errors.array("drift", float, n_outputs),
        )
        require_count("the number of errors", len(model.errors_.one_step))
        if len(model.errors_.free_run) and not fits_free_run(estimators[0]):
            raise ValueError("the estimator cannot have been fitted in free run")
        return model


def _lags(fields: Fields, n_outputs: int, n_inputs: int) -> Lags:
    by_signal = fields.list("lags", list, length=n_outputs + n_inputs)
    for signal, own_lags in enumerate(by_signal):
        for lag in own_lags:
            require_count("a lag", lag, least=int(signal < n_outputs), most=MAX_LAG)
    return Lags(tuple(map(tuple, by_signal)), n_outputs)


def _horizon(fields: Fields) -> Horizon:
    horizon: Horizon = fields.get("horizon", int, str)
    if horizon != "free":
        require_count("the horizon", horizon, most=MAX_STEPS)
    return horizon


def _line(fields: Fields, lags: Lags) -> Line:
    width = len(lags.pairs)
    slopes = fields.array("slopes", float, width, lags.n_outputs)
    level = fields.array("level", float, lags.n_outputs)
    return Line(fields.array("centre", float, width), slopes, level)


def _baseline(fields: Fields, n_outputs: int, n_inputs: int) -> dict[Horizon, LinearModel]:
    models = {}
    for entry in map(Fields, fields.list("baseline", dict)):
        lags = _lags(entry, n_outputs, n_inputs)
        models[_horizon(entry)] = LinearModel(lags, _line(entry, lags))
    if "free" not in models:
        raise ValueError("the baseline has no model for the free run")
    return models


def _plain(setting: Any) -> Any:
    if isinstance(setting, dict):
        return {name: _plain(value) for name, value in setting.items()}
    return list(map(_plain, setting)) if isinstance(setting, list | tuple | range) else setting
