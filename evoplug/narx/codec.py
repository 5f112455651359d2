"""What a model file holds of a `Narx`. docs/file-formats.md lists the fields."""

from typing import Any

import numpy as np
from sklearn.base import clone
from sklearn.utils.validation import check_is_fitted

from evoplug.errors import require_count
from evoplug.models import fits_free_run
from evoplug.narx.dynamics import Dynamics
from evoplug.narx.intervals import Errors
from evoplug.narx.lags import MAX_LAG, Lags
from evoplug.narx.linear import Line
from evoplug.narx.model import MAX_STEPS, Narx
from evoplug.saving import require_codec
from evoplug.saving.fields import Fields

_SETTINGS = ("y_lags", "u_lags", "delay", "horizon")


class NarxCodec:
    type = Narx
    version = 1

    def encode(self, model: Narx) -> dict[str, Any]:
        check_is_fitted(model)
        dynamics = model.dynamics_
        require_codec(dynamics.estimators[0])  # Before the errors, which may take refits.
        return {
            "settings": {name: _plain(getattr(model, name)) for name in _SETTINGS},
            "estimators": list(dynamics.estimators),
            "output_names": model.output_names_,
            "input_names": model.input_names_,
            "has_names": model.has_names_,
            "lags": list(map(list, dynamics.lags.by_signal)),
            "horizon": model.horizon_,
            "range": np.array([dynamics.low, dynamics.high]),
            "line": vars(model.line_),
            "errors": model.errors_._asdict(),
        }

    def decode(self, fields: Fields) -> Narx:
        estimators = fields.get("estimators", list)
        model = Narx(clone(estimators[0]), **fields.get("settings", dict))
        model.output_names_ = fields.list("output_names", str)
        model.input_names_ = fields.list("input_names", str)
        model.has_names_ = fields.list("has_names", bool, length=2)
        n_outputs = len(model.output_names_)
        n_inputs = len(model.input_names_)
        by_signal = fields.list("lags", list, length=n_outputs + n_inputs)
        for signal, own_lags in enumerate(by_signal):
            for lag in own_lags:
                require_count("a lag", lag, least=int(signal < n_outputs), most=MAX_LAG)
        lags = Lags(tuple(map(tuple, by_signal)), n_outputs)
        low, high = fields.array("range", float, 2, n_outputs)
        model.dynamics_ = Dynamics(estimators, lags, low, high)
        width = len(lags.pairs)
        if model.dynamics_.one_step(np.zeros((1, width))).shape != (1, n_outputs):
            raise ValueError("the estimator does not give one value for each output")
        line = Fields(fields.get("line", dict))
        centre = line.array("centre", float, width)
        level = line.array("level", float, n_outputs)
        model.line_ = Line(centre, line.array("slopes", float, width, n_outputs), level)
        model.horizon_ = fields.get("horizon", int, str)
        if model.horizon_ != "free":
            require_count("the horizon", model.horizon_, most=MAX_STEPS)
        errors = Fields(fields.get("errors", dict))
        model._errors = Errors(*(errors.array(n, float, None, n_outputs) for n in Errors._fields))
        require_count("the number of errors", len(model.errors_.one_step))
        if len(model.errors_.free_run) and not fits_free_run(estimators[0]):
            raise ValueError("the estimator cannot have been fitted in free run")
        return model


def _plain(setting: Any) -> Any:
    if isinstance(setting, dict):
        return {name: _plain(value) for name, value in setting.items()}
    return list(map(_plain, setting)) if isinstance(setting, list | tuple | range) else setting
